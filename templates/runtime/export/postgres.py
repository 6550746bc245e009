"""PostgreSQL 13 and later."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from pyspark.sql import types as T

from .dialect import Dialect, Quoting, SourceColumn, read_as_they_are

_ESCAPE_STRING = Quoting(r"(?<![\w$])[eE]'", "'", has_backslashes=True)


class PostgresDialect(Dialect):
    driver = "org.postgresql.Driver"
    # Told the version, the driver sends its settings with the login, and spares each connection a round trip.
    properties: ClassVar[dict[str, str]] = {"ApplicationName": "Lakewright", "assumeMinServerVersion": "13"}
    quotings = (*Dialect.quotings, _ESCAPE_STRING)
    enclosures = (*Dialect.enclosures, r"(?<![\w$])(?P<tag>\$\w*\$)(?P<body>.*?)(?P=tag)")
    policy_guard = "row_security = off"
    non_number_sql = "CASE WHEN CAST({0} AS text) IN ('NaN', 'Infinity', '-Infinity') THEN CAST({0} AS text) END"
    text_sql = "CAST({0} AS text)"
    types: ClassVar[dict[str, tuple[str, str]]] = {
        **read_as_they_are(smallint="int2", int="int4", bigint="int8", float="float4", double="float8"),
        **read_as_they_are(boolean="bool", binary="bytea", decimal="numeric", string="text, varchar, bpchar"),
        "money": ("decimal(22,3)", "CAST({0} AS numeric(22,3))"),
        "bit(1)": ("boolean", "({0} = B'1')"),
        "date": ("date", text_sql),
        "timestamp": ("timestamp_ntz", text_sql),
        "timestamptz": ("timestamp", "CAST({0} AT TIME ZONE 'UTC' AS text)"),
    }
    ordered_types = frozenset(
        ("int2", "int4", "int8", "numeric", "date", "timestamp", "timestamptz", "text", "varchar", "bpchar", "uuid")
    )
    # Sizes come from the disk, as a table may never have been analysed. Asking would wait for one that is locked.
    tables_sql = """
        WITH RECURSIVE family(root, member) AS (
            SELECT oid, oid FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
            UNION ALL SELECT root, inhrelid FROM family JOIN pg_inherits ON inhparent = member
        ), locked AS (
            SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
        ), sizes AS (
            SELECT oid, CASE WHEN reltuples > 0 AND relpages > 0 THEN reltuples / relpages ELSE 100 END AS per_page,
                   CASE WHEN oid IN (TABLE locked) THEN relpages ELSE pg_relation_size(oid) / 8192 END AS pages,
                   CASE WHEN oid IN (TABLE locked) THEN relpages * 8192.0 ELSE pg_table_size(oid) END AS bytes
            FROM pg_class WHERE relkind IN ('r', 'm')
        )
        SELECT n.nspname::text AS s, c.relname::text AS t, (c.relkind IN ('r', 'p') AND NOT c.relispartition)::int AS m,
               (n.nspname = current_schema())::int AS d, sum(per_page * pages)::bigint AS r, sum(bytes)::bigint AS b
        FROM family
        JOIN pg_class c ON c.oid = root
        JOIN pg_namespace n ON n.oid = c.relnamespace
        LEFT JOIN sizes ON sizes.oid = member
        WHERE n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
        GROUP BY 1, 2, 3, 4"""
    columns_sql = """
        SELECT n.nspname::text AS s, c.relname::text AS t, a.attnum::int AS p, a.attname::text AS c,
               CASE WHEN base.typname = 'bit' AND m.size = 1 THEN 'bit(1)' ELSE base.typname::text END AS y,
               CASE WHEN base.typname = 'numeric' AND m.size > 0 THEN (m.size - 4) >> 16 END AS digits,
               CASE WHEN base.typname = 'numeric' AND m.size > 0 THEN (m.size - 4) & 65535 END AS fraction,
               (SELECT array_position(k.conkey, a.attnum) FROM pg_constraint k
                WHERE k.conrelid = c.oid AND k.contype = 'p') AS k,
               EXISTS (SELECT 1 FROM pg_index i WHERE i.indrelid = c.oid AND i.indkey[0] = a.attnum)::int AS i
        FROM pg_attribute a
        JOIN pg_class c ON c.oid = a.attrelid
        JOIN pg_namespace n ON n.oid = c.relnamespace
        JOIN pg_type own ON own.oid = a.atttypid
        JOIN pg_type base ON base.oid = CASE WHEN own.typtype = 'd' THEN own.typbasetype ELSE own.oid END
        CROSS JOIN LATERAL (SELECT greatest(a.atttypmod, own.typtypmod) AS size) m
        WHERE a.attnum > 0 AND NOT a.attisdropped AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
          AND n.nspname IN ({schemas})"""

    def string(self, text: str) -> str:
        """What a backslash means between plain quotes depends on the server's standard_conforming_strings."""
        return f"E'{_ESCAPE_STRING.escape(text)}'" if "\\" in text else super().string(text)

    def literal(self, column: SourceColumn, text: str) -> str:
        return super().literal(column, f"{text}+00" if column.type == "timestamptz" and text[-1].isdigit() else text)

    def digits_sql(self, value: str) -> tuple[str, str]:
        whole = f"CAST(trunc(abs({value})) AS text)"
        return f"CASE WHEN {whole} IN ('NaN', 'Infinity') THEN 999 ELSE length({whole}) END", f"min_scale({value})"

    def query_columns(self, query: str, seen: T.StructType, fetch: Callable[[str], list[Any]]) -> list[SourceColumn]:
        names = ", ".join(
            "(SELECT typname::text FROM pg_type WHERE oid = (SELECT CASE WHEN typtype = 'd' THEN typbasetype ELSE oid"
            f" END FROM pg_type WHERE oid = pg_typeof(q.{self.quote(name)}))) AS c{position}"
            for position, name in enumerate(seen.names)
        )
        kinds = fetch(f"SELECT {names} FROM (SELECT 1) one LEFT JOIN (SELECT * FROM ({query}) q LIMIT 0) q ON true")[0]
        return [
            replace(self.column_seen_as(column), type=kind) for column, kind in zip(seen.fields, kinds, strict=True)
        ]
