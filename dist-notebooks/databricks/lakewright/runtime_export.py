# Databricks notebook source
# MAGIC %md
# MAGIC # Lakewright runtime: export
# MAGIC
# MAGIC Exports the tables of a database over JDBC: to Parquet in the bronze zone, and from there into Delta.
# MAGIC
# MAGIC Other notebooks pull this one in with `%run`. A deploy replaces it.
# MAGIC
# MAGIC ## Contents
# MAGIC
# MAGIC - **export**
# MAGIC   - `definition`: What an export's definition says.
# MAGIC   - `dialect`: What differs between databases. The base class is standard SQL, and each dialect states only its differences.
# MAGIC   - `derby`: Apache Derby, the embedded database that comes with Spark. It is for examples and trials.
# MAGIC   - `mysql`: MySQL 8 and MariaDB 10.2, and later.
# MAGIC   - `postgres`: PostgreSQL 13 and later.
# MAGIC   - `sqlserver`: SQL Server 2012 and later, and Azure SQL.
# MAGIC   - `user_sql`: Puts variables into a `where` or `query` so that, to the source, each stays one value.
# MAGIC   - `values`: How each column travels from the source to Spark without changing a value.
# MAGIC   - `database`: The one door to a source database: Spark's JDBC reader.
# MAGIC   - `empty_source`: A source that suddenly shows nothing has more often lost a right than its rows.
# MAGIC   - `increment`: Incremental export. The watermark is read from the Delta table, so it moves exactly when a commit does.
# MAGIC   - `source_catalog`: What a database says of its tables.
# MAGIC   - `naming`: The names that a source's columns have in the lake.
# MAGIC   - `parquet_copy`: Writes rows into a folder of Parquet, and learns on the way whether they are those of last time.
# MAGIC   - `split`: Cuts a table into parts of equal row counts, however its keys are spread.
# MAGIC   - `watermark_state`: What an export with a watermark remembers, to know how far the values in its table can be trusted.
# MAGIC   - `watermark_bounds`: What the source is asked about its watermark column before a read, and the bounds that follow.
# MAGIC   - `extract`: Reads one table of the source into a folder of Parquet.
# MAGIC   - `latest_folder_view`: A table without keys or watermark needs no Delta copy: its name is a view of its latest folder.
# MAGIC   - `load_to_delta`: Loads an exported folder into a Delta table: the whole source, or what it has gained.
# MAGIC   - `row_security`: A row-level security policy hides rows without an error, unless the session asks for one.
# MAGIC   - `table_step`: The step of one table: a new folder of Parquet, and only then one change to its view or its Delta table.
# MAGIC   - `plan`: An export's own step: asks the database what it has, and adds a step for each table.

# COMMAND ----------

# MAGIC %md
# MAGIC ## export
# MAGIC
# MAGIC Exports the tables of a database over JDBC: to Parquet in the bronze zone, and from there into Delta.

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/definition.py

# COMMAND ----------

"""What an export's definition says."""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class FromSecret:
    name: str


@dataclass(frozen=True)
class SourceDatabase:
    url: str | FromSecret
    user: str | FromSecret | None = None
    password: FromSecret | None = None
    access_token: FromSecret | None = None
    entra: ServicePrincipal | None = None
    driver: str | None = None
    options: dict[str, str | FromSecret] = field(default_factory=dict)
    seed: str | None = None


@dataclass(frozen=True)
class ExportedTable:
    name: str
    """Schema.Table in the source, a pattern with *, or any name for a query."""
    table: str = ""
    """The name to read it by. For a pattern: the start of its tables' names, and a *."""
    keys: list[str] = field(default_factory=list)
    watermark: str | None = None
    lookback_seconds: int = 0
    lookback_amount: int = 0
    delete_missing: bool = False
    allow_empty: bool = False
    row_security: str | None = None
    """allow or refuse. None: refuse, once the table has been read without a policy."""
    columns: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)
    rename: dict[str, str] = field(default_factory=dict)
    where: str | None = None
    query: str | None = None
    split_by: str | None = None
    partitions: int | None = None
    timeout: float | None = None
    retries: int | None = None
    adopt: bool = False
    full_refresh: bool = True


@dataclass(frozen=True)
class Export:
    source: SourceDatabase
    tables: list[ExportedTable]
    max_connections: int
    retries: int
    exclude: list[str] = field(default_factory=list)
    schema: str = "bronze"
    unzoned_as_utc: bool = False
    store: str | None = None
    """delta or parquet, for the tables without keys or watermark. None: a view, unless a Delta table is there."""

    def table_for(self, name: str) -> str:
        """The same rule as deltaName in src/project/exports/tables.ts."""
        return f"{self.schema}.{re.sub('[^a-z0-9_]+', '_', name.lower())}"


def fits_table_pattern(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name, re.IGNORECASE | re.DOTALL))

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/dialect.py

# COMMAND ----------

"""What differs between databases. The base class is standard SQL, and each dialect states only its differences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pyspark.sql import types as T

MAX_DECIMAL_DIGITS = 38


@dataclass(frozen=True)
class SourceColumn:
    name: str
    type: str
    """The database's own name for it, in lower case and without a size."""
    precision: int = 0
    scale: int = 0
    key_position: int = 0
    """Its place in the primary key, from 1."""
    leads_index: bool = False


@dataclass(frozen=True)
class Quoting:
    """One kind of quotes, around a text or a name."""

    opening: str
    """A regular expression."""
    closing: str
    has_backslashes: bool = False

    def escape(self, text: str) -> str:
        text = text.replace(self.closing, self.closing * 2)
        return text.replace("\\", "\\\\") if self.has_backslashes else text


class Dialect:
    driver: ClassVar[str]
    properties: ClassVar[dict[str, str]] = {}
    tables_sql: ClassVar[str]
    """Gives schema, name, whether a pattern may match it, whether it is in the default schema, rows and bytes."""
    columns_sql: ClassVar[str]
    """For {schemas}, gives schema, table, position, and then the fields of SourceColumn."""
    types: ClassVar[dict[str, tuple[str, str]]]
    """By source type: the Spark type, and the expression that reads it exactly. Any other type is read as text.

    Dates and times travel as text, which no driver, JVM time zone or calendar can shift.
    """
    text_sql: ClassVar[str]
    count_sql: ClassVar[str] = "COUNT(*)"
    ordered_types: ClassVar[frozenset[str]]
    """The types that a table can be split on."""
    quotings: ClassVar[tuple[Quoting, ...]] = (Quoting("'", "'"), Quoting('"', '"'))
    """The first is that of plain text."""
    enclosures: ClassVar[tuple[str, ...]] = (r"--[^\n]*", r"/\*.*?\*/")
    """Regular expressions for comments, and for SQL (`body`) that stands between two of a `tag`."""
    policy_guard: ClassVar[str | None] = None
    """A setting under which a query fails where row-level security applies."""
    non_number_sql: ClassVar[str | None] = None
    """Gives the text of a decimal that is no number, such as NaN, and else null."""

    def connection_url(self, url: str) -> str:
        return url

    def quote(self, *parts: str) -> str:
        return ".".join('"' + part.replace('"', '""') + '"' for part in parts)

    def string(self, text: str) -> str:
        return f"'{self.quotings[0].escape(text)}'"

    def boolean(self, value: bool) -> str:
        return str(value).upper()

    def literal(self, column: SourceColumn, text: str) -> str:
        """A value of the column, from the text that `as_text` gives."""
        is_number = self.reading(column)[0].startswith(("smallint", "int", "bigint", "decimal"))
        return text if is_number and text.lstrip("-").replace(".", "", 1).isdigit() else self.string(text)

    def reading(self, column: SourceColumn) -> tuple[str, str]:
        """As in `types`. A bare `decimal` is one whose values have to be measured."""
        kind, expression = self.types.get(column.type, ("string", self.text_sql))
        if kind != "decimal":
            return kind, expression
        if 0 <= column.scale <= column.precision <= MAX_DECIMAL_DIGITS and column.precision:
            return f"decimal({column.precision},{column.scale})", expression
        return kind, self.text_sql

    def as_text(self, column: SourceColumn, value: str) -> str:
        kind, expression = self.reading(column)
        is_text = kind in ("string", "date", "timestamp", "timestamp_ntz") or expression == self.text_sql
        return expression.format(value) if is_text else self.text_sql.format(expression.format(value))

    def digits_sql(self, value: str) -> tuple[str, str]:
        """How many digits a decimal needs before its point, and after it."""
        raise NotImplementedError

    def column_from(self, row: Sequence[Any]) -> SourceColumn:
        name, kind, precision, scale, key_position, leads_index = row
        numbers = (int(number or 0) for number in (precision, scale, key_position))
        return SourceColumn(name, kind.lower(), next(numbers), next(numbers), next(numbers), bool(leads_index))

    def query_columns(self, query: str, seen: T.StructType, fetch: Callable[[str], list[Any]]) -> list[SourceColumn]:
        """The columns of a query. `seen` is what Spark makes of them, which blurs some types."""
        return [self.column_seen_as(column) for column in seen.fields]

    def column_seen_as(self, column: T.StructField) -> SourceColumn:
        shape = column.dataType
        if isinstance(shape, T.DecimalType):
            # Spark gives its own largest precision to a decimal that has a larger one, or none.
            precision = shape.precision if shape.precision < MAX_DECIMAL_DIGITS else 0
            return SourceColumn(column.name, "decimal", precision, shape.scale)
        if column.metadata.get("logical_time_type"):
            return SourceColumn(column.name, "time")
        names = {"string": "varchar", "binary": "blob", "integer": "int", "long": "bigint", "short": "smallint"}
        return SourceColumn(column.name, names.get(shape.typeName(), shape.typeName()))


def read_as_they_are(**spark_types: str) -> dict[str, tuple[str, str]]:
    """For `Dialect.types`: by Spark type, the source types that the driver reads exactly."""
    return {name: (kind, "{0}") for kind, names in spark_types.items() for name in names.split(", ")}

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/derby.py

# COMMAND ----------

"""Apache Derby, the embedded database that comes with Spark. It is for examples and trials."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar


class DerbyDialect(Dialect):
    driver = ""
    """Spark finds it by itself; its class differs between versions."""
    text_sql = "TRIM(CAST({0} AS CHAR(254)))"
    types: ClassVar[dict[str, tuple[str, str]]] = {
        **read_as_they_are(smallint="smallint", int="integer, int", bigint="bigint", float="real, float"),
        **read_as_they_are(double="double", boolean="boolean", decimal="decimal, numeric", binary="blob"),
        **read_as_they_are(string="char, varchar, long varchar, clob"),
        "date": ("date", text_sql),
        "timestamp": ("timestamp_ntz", text_sql),
    }
    ordered_types: ClassVar[frozenset[str]] = frozenset()
    tables_sql = """
        SELECT s.schemaname AS s, t.tablename AS t, CASE WHEN t.tabletype = 'T' THEN 1 ELSE 0 END AS m,
               CASE WHEN s.schemaname = CURRENT SCHEMA THEN 1 ELSE 0 END AS d, 0 AS r, 0 AS b
        FROM sys.systables t JOIN sys.sysschemas s ON s.schemaid = t.schemaid
        WHERE t.tabletype IN ('T', 'V')"""
    columns_sql = """
        SELECT s.schemaname AS s, t.tablename AS t, c.columnnumber AS p, c.columnname AS c,
               CAST(c.columndatatype AS VARCHAR(128)) AS y, c.columnnumber AS n,
               (SELECT CAST(g.descriptor AS VARCHAR(200)) FROM sys.sysconstraints x
                JOIN sys.syskeys k ON k.constraintid = x.constraintid
                JOIN sys.sysconglomerates g ON g.conglomerateid = k.conglomerateid
                WHERE x.tableid = t.tableid AND x.type = 'P') AS k
        FROM sys.syscolumns c
        JOIN sys.systables t ON t.tableid = c.referenceid
        JOIN sys.sysschemas s ON s.schemaid = t.schemaid
        WHERE s.schemaname IN ({schemas})"""

    def literal(self, column: SourceColumn, text: str) -> str:
        plain = super().literal(column, text)
        return f"{column.type.upper()}({plain})" if column.type in ("date", "timestamp") else plain

    def column_from(self, row: Sequence[Any]) -> SourceColumn:
        """Derby describes a type as `DECIMAL(9,2) NOT NULL`, and a key as `UNIQUE BTREE (1, 2)`."""
        name, declared, position, key = row
        kind = "blob" if "FOR BIT DATA" in declared else re.split(r" ?\(| NOT NULL", declared)[0].lower()
        precision, scale, *_ = [*map(int, re.findall(r"\d+", declared)), 0, 0]
        in_key = [int(number) for number in re.findall(r"\d+", key or "")]
        return SourceColumn(name, kind, precision, scale, in_key.index(position) + 1 if position in in_key else 0)

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/mysql.py

# COMMAND ----------

"""MySQL 8 and MariaDB 10.2, and later."""

from typing import ClassVar

from pyspark.sql import types as T


class MySqlDialect(Dialect):
    driver = "com.mysql.cj.jdbc.Driver"
    properties: ClassVar[dict[str, str]] = {
        "useCursorFetch": "true",  # without it the driver ignores the fetch size
        "tinyInt1isBit": "false",
        "yearIsDateType": "false",
        "sessionInitStatement": "SET time_zone = '+00:00', sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '')",
    }
    quotings = (Quoting("'", "'", has_backslashes=True), Quoting('"', '"', has_backslashes=True), Quoting("`", "`"))
    enclosures = (*Dialect.enclosures, r"#[^\n]*")
    text_sql = "CAST({0} AS CHAR)"
    types: ClassVar[dict[str, tuple[str, str]]] = {
        **read_as_they_are(int="int, mediumint", bigint="bigint", double="double", decimal="decimal"),
        **read_as_they_are(string="char, varchar, tinytext, text, mediumtext, longtext", smallint="smallint"),
        **read_as_they_are(binary="binary, varbinary, tinyblob, blob, mediumblob, longblob", boolean="boolean"),
        **dict.fromkeys(("tinyint", "tinyint unsigned", "year"), ("smallint", "CAST({0} AS SIGNED)")),
        **dict.fromkeys(("smallint unsigned", "mediumint unsigned"), ("int", "CAST({0} AS SIGNED)")),
        **dict.fromkeys(("geometry", "point", "linestring", "polygon"), ("string", "ST_AsText({0})")),
        "int unsigned": ("bigint", "CAST({0} AS SIGNED)"),
        "bigint unsigned": ("decimal(20,0)", "CAST({0} AS DECIMAL(20,0))"),
        "float": ("float", "({0} + 0e0)"),  # the server would send only six digits
        "bit(1)": ("boolean", "CAST({0} AS SIGNED)"),
        "bit": ("decimal(20,0)", "CAST(CAST({0} AS UNSIGNED) AS DECIMAL(20,0))"),
        "date": ("date", text_sql),
        "datetime": ("timestamp_ntz", text_sql),
        "timestamp": ("timestamp", text_sql),
    }
    ordered_types = frozenset(
        [f"{size}int{sign}" for size in ("tiny", "small", "medium", "", "big") for sign in ("", " unsigned")]
    ) | {"decimal", "date", "datetime", "timestamp", "char", "varchar"}
    tables_sql = """
        SELECT table_schema AS s, table_name AS t, CAST(table_type <> 'VIEW' AS SIGNED) AS m,
               CAST(table_schema = DATABASE() AS SIGNED) AS d, table_rows AS r, data_length AS b
        FROM information_schema.tables
        WHERE table_schema NOT IN ('mysql', 'information_schema', 'performance_schema', 'sys')
          AND table_type <> 'SEQUENCE'"""
    columns_sql = """
        SELECT c.table_schema AS s, c.table_name AS t, c.ordinal_position AS p, c.column_name AS c,
               CAST(CASE WHEN c.column_type = 'bit(1)' THEN 'bit(1)'
                         WHEN c.column_type LIKE '%unsigned%' AND c.data_type LIKE '%int'
                         THEN CONCAT(c.data_type, ' unsigned') ELSE c.data_type END AS CHAR) AS y,
               c.numeric_precision AS digits, c.numeric_scale AS fraction, i.key_position AS k, i.leads AS i
        FROM information_schema.columns c
        LEFT JOIN (
            SELECT table_schema AS s, table_name AS t, column_name AS c,
                   MAX(CASE WHEN index_name = 'PRIMARY' THEN seq_in_index END) AS key_position,
                   CAST(MAX(seq_in_index = 1) AS SIGNED) AS leads
            FROM information_schema.statistics WHERE table_schema IN ({schemas})
            GROUP BY table_schema, table_name, column_name
        ) i ON i.s = c.table_schema AND i.t = c.table_name AND i.c = c.column_name
        WHERE c.table_schema IN ({schemas})"""

    def quote(self, *parts: str) -> str:
        return ".".join("`" + part.replace("`", "``") + "`" for part in parts)

    def digits_sql(self, value: str) -> tuple[str, str]:
        text = f"CONCAT(CAST(ABS({value}) AS CHAR), '.')"
        fraction = f"SUBSTRING_INDEX(SUBSTRING({text}, LOCATE('.', {text}) + 1), '.', 1)"
        return f"LOCATE('.', {text}) - 1", f"LENGTH(TRIM(TRAILING '0' FROM {fraction}))"

    def column_seen_as(self, column: T.StructField) -> SourceColumn:
        """Spark cannot tell DATETIME from TIMESTAMP. Both are read as the clock shows them, which is in UTC here."""
        seen = super().column_seen_as(column)
        names = {"timestamp": "datetime", "timestamp_ntz": "datetime", "byte": "tinyint"}
        return SourceColumn(seen.name, names.get(seen.type, seen.type), seen.precision, seen.scale)


class MariaDbDialect(MySqlDialect):
    driver = "org.mariadb.jdbc.Driver"

    def connection_url(self, url: str) -> str:
        """Spark does not know jdbc:mariadb, and would put names in double quotes, which the server reads as text."""
        return f"jdbc:mysql:{url.split(':', 2)[2]}{'&' if '?' in url else '?'}permitMysqlScheme"

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/postgres.py

# COMMAND ----------

"""PostgreSQL 13 and later."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from pyspark.sql import types as T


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

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/sqlserver.py

# COMMAND ----------

"""SQL Server 2012 and later, and Azure SQL."""

from collections.abc import Callable
from typing import Any, ClassVar

from pyspark.sql import types as T


class SqlServerDialect(Dialect):
    driver = "com.microsoft.sqlserver.jdbc.SQLServerDriver"
    properties: ClassVar[dict[str, str]] = {"applicationName": "Lakewright", "responseBuffering": "adaptive"}
    text_sql = "CAST({0} AS nvarchar(max))"
    quotings = (*Dialect.quotings, Quoting(r"\[", "]"))
    count_sql = "COUNT_BIG(*)"
    types: ClassVar[dict[str, tuple[str, str]]] = {
        **read_as_they_are(smallint="smallint", int="int", bigint="bigint", float="real", double="float"),
        **read_as_they_are(boolean="bit", decimal="decimal, numeric", binary="binary, varbinary, image"),
        **read_as_they_are(string="char, nchar, varchar, nvarchar"),
        **dict.fromkeys(
            ("datetime", "datetime2", "smalldatetime"), ("timestamp_ntz", "CONVERT(varchar(27), {0}, 121)")
        ),
        "datetimeoffset": ("timestamp", "CONVERT(varchar(27), CAST(SWITCHOFFSET({0}, '+00:00') AS datetime2), 121)"),
        "date": ("date", "CONVERT(varchar(10), {0}, 23)"),
        "tinyint": ("smallint", "CAST({0} AS smallint)"),  # it has no sign, and Spark's has
        "money": ("decimal(19,4)", "CAST({0} AS decimal(19,4))"),
        "smallmoney": ("decimal(10,4)", "CAST({0} AS decimal(10,4))"),
        "uniqueidentifier": ("string", "LOWER(CAST({0} AS char(36)))"),
        "timestamp": ("bigint", "CAST({0} AS bigint)"),  # rowversion
    }
    ordered_types = frozenset(
        ("tinyint", "smallint", "int", "bigint", "decimal", "numeric", "date", "datetime", "datetime2")
    ) | {"char", "nchar", "varchar", "nvarchar", "uniqueidentifier"}
    tables_sql = """
        SELECT s.name AS s, o.name AS t, CASE WHEN o.type = 'U' THEN 1 ELSE 0 END AS m,
               CASE WHEN s.name = SCHEMA_NAME() THEN 1 ELSE 0 END AS d,
               (SELECT SUM(p.[rows]) FROM sys.partitions p WHERE p.object_id = o.object_id AND p.index_id < 2) AS r,
               (SELECT SUM(u.used_pages) * 8192 FROM sys.partitions p
                JOIN sys.allocation_units u ON u.container_id = p.partition_id
                WHERE p.object_id = o.object_id AND p.index_id < 2) AS b
        FROM sys.objects o
        JOIN sys.schemas s ON s.schema_id = o.schema_id
        WHERE o.type IN ('U', 'V') AND o.is_ms_shipped = 0"""
    columns_sql = """
        SELECT s.name AS s, o.name AS t, c.column_id AS p, c.name AS c, COALESCE(base.name, own.name) AS y,
               CAST(c.[precision] AS int) AS digits, CAST(c.scale AS int) AS fraction,
               (SELECT CAST(k.key_ordinal AS int) FROM sys.index_columns k
                JOIN sys.indexes x ON x.object_id = k.object_id AND x.index_id = k.index_id
                WHERE k.object_id = c.object_id AND k.column_id = c.column_id AND x.is_primary_key = 1) AS k,
               (SELECT COUNT(*) FROM sys.index_columns k
                WHERE k.object_id = c.object_id AND k.column_id = c.column_id AND k.key_ordinal = 1) AS i
        FROM sys.columns c
        JOIN sys.objects o ON o.object_id = c.object_id
        JOIN sys.schemas s ON s.schema_id = o.schema_id
        LEFT JOIN sys.types own ON own.user_type_id = c.user_type_id
        LEFT JOIN sys.types base ON base.user_type_id = c.system_type_id
        WHERE o.type IN ('U', 'V') AND s.name IN ({schemas})"""

    def quote(self, *parts: str) -> str:
        return ".".join("[" + part.replace("]", "]]") + "]" for part in parts)

    def string(self, text: str) -> str:
        return f"N{super().string(text)}"

    def boolean(self, value: bool) -> str:
        return str(int(value))

    def literal(self, column: SourceColumn, text: str) -> str:
        if column.type in ("datetime", "smalldatetime"):
            # Read as datetime2, the text means the same in every language; compared as one, .997 would not be itself.
            return f"CAST(CAST({self.string(text)} AS datetime2) AS {column.type})"
        if column.type in ("date", "datetime2", "datetimeoffset", "uniqueidentifier"):
            return f"CAST({self.string(text)} AS {column.type})"
        if column.type == "timestamp":
            return f"0x{max(int(text), 0):016X}"
        if column.type in ("char", "varchar"):
            return super().string(text)  # an N'' literal would keep the column's index from being used
        return super().literal(column, text)

    def query_columns(self, query: str, seen: T.StructType, fetch: Callable[[str], list[Any]]) -> list[SourceColumn]:
        described = fetch(
            "SELECT column_ordinal AS p, system_type_name AS y, CAST([precision] AS int) AS digits, "
            f"CAST(scale AS int) AS fraction FROM sys.dm_exec_describe_first_result_set({self.string(query)}, NULL, 0)"
        )
        return [
            SourceColumn(name, kind.split("(")[0], digits, fraction)
            for name, (_, kind, digits, fraction) in zip(seen.names, sorted(described), strict=True)
        ]

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/user_sql.py

# COMMAND ----------

"""Puts variables into a `where` or `query` so that, to the source, each stays one value."""

import re
from collections.abc import Callable


SOURCE_VARIABLE = r"""\{\{\s*var\(\s*["']([^"']+)["']\s*\)\s*\}\}"""


def variable_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def fill_source_sql(sql: str, dialect: Dialect, var: Callable[[str], object]) -> str:
    """Between quotes a variable is escaped for those quotes, in a comment it is left, and elsewhere it is a literal."""

    def fill(found: re.Match[str]) -> str:
        groups = found.groupdict()
        if found[1]:
            return _source_literal(dialect, var(found[1]))
        if tag := groups.get("tag"):
            body = fill_source_sql(groups["body"], dialect, var)
            if tag in body:
                raise StepError(f"A variable holds {tag}, which would end the quotes around it. Choose another tag.")
            return f"{tag}{body}{tag}"
        quoting = next((each for at, each in enumerate(dialect.quotings) if groups[f"q{at}"]), None)
        if quoting is None:
            return found[0]
        return re.sub(SOURCE_VARIABLE, lambda name: quoting.escape(variable_text(var(name[1]))), found[0])

    quoted = [f"(?P<q{at}>{_quoted_text(each)})" for at, each in enumerate(dialect.quotings)]
    return re.sub("|".join([SOURCE_VARIABLE, *quoted, *dialect.enclosures]), fill, sql, flags=re.DOTALL)


def _quoted_text(quoting: Quoting) -> str:
    end = re.escape(quoting.closing)
    character = rf"\\.|[^{end}\\]" if quoting.has_backslashes else f"[^{end}]"
    return f"{quoting.opening}(?:{SOURCE_VARIABLE}|{end}{end}|{character})*{end}"


def _source_literal(dialect: Dialect, value: object) -> str:
    if isinstance(value, bool):
        return dialect.boolean(value)
    return dialect.string(value) if isinstance(value, str) else f"({value})"

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/values.py

# COMMAND ----------

"""How each column travels from the source to Spark without changing a value."""

import json
import re
from dataclasses import dataclass


_USUAL_DECIMAL = "decimal(38,18)"
UNFIT_VALUE = re.compile(r"The column [^\n]*? holds .*?`types: \{ .*?: string \}`\.", re.DOTALL)


class UnfitValue(StepError):
    """A value of the source that its column's type cannot hold."""


def as_yaml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) else json.dumps(name, ensure_ascii=False)


def unfit_value_words(column: SourceColumn, kind: str) -> tuple[str, str]:
    """What a message says before the value, and after it."""
    setting = f"`types: {{ {as_yaml_key(column.name)}: string }}`"
    return (
        f"The column {column.name} holds ",
        f", which {kind} cannot hold exactly. To keep it as text, write {setting}.",
    )


@dataclass(frozen=True)
class Transfer:
    column: SourceColumn
    name: str
    """Its name in the lake."""
    type: str
    """The Spark type that it ends as."""
    source_sql: str
    is_text: bool
    """It arrives as text, to be parsed."""

    def converted(self, arrived: str) -> str:
        """SQL for the value, or an error where Spark would round it or make it null."""
        if self.type == "string" or not self.is_text:
            return f"CAST({arrived} AS {self.type})"
        text = f"concat({arrived}, 'Z')" if self.type == "timestamp" else arrived
        is_exact = f"NOT endswith({arrived}, 'BC')"
        if self.type.startswith("decimal"):
            is_exact = f"{arrived} RLIKE '^-?[0-9]*([.][0-9]{{0,{_decimal_shape(self.type)[1]}}}0*)?$'"
        before, after = map(sql_literal, unfit_value_words(self.column, self.type))
        return (
            f"coalesce(CASE WHEN {is_exact} THEN try_cast({text} AS {self.type}) END, "
            f"CASE WHEN {arrived} IS NOT NULL THEN raise_error(concat({before}, left({arrived}, 80), {after})) END)"
        )


def plan_transfer(
    dialect: Dialect, column: SourceColumn, name: str, wanted: str | None, unzoned_as_utc: bool
) -> Transfer:
    quoted = dialect.quote(column.name)
    if wanted:
        return Transfer(column, name, wanted, dialect.as_text(column, quoted), True)
    kind, expression = dialect.reading(column)
    is_text = kind in ("decimal", "date", "timestamp", "timestamp_ntz")
    if unzoned_as_utc and kind == "timestamp_ntz":
        kind = "timestamp"
    return Transfer(column, name, kind, expression.format(quoted), is_text)


def type_for_digits(whole: int, fraction: int, stored: str | None) -> str:
    """For a decimal without a usable declared size. The type stays as it is for as long as the values allow."""
    if stored == "string":
        return stored
    for kind in (stored, _USUAL_DECIMAL):
        if kind and kind.startswith("decimal"):
            precision, scale = _decimal_shape(kind)
            if whole <= precision - scale and fraction <= scale:
                return kind
    spare = MAX_DECIMAL_DIGITS - whole - fraction
    return f"decimal({MAX_DECIMAL_DIGITS},{fraction + spare // 2})" if spare >= 0 else "string"


def _decimal_shape(kind: str) -> tuple[int, int]:
    precision, scale = re.findall(r"\d+", kind)
    return int(precision), int(scale)

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/database.py

# COMMAND ----------

"""The one door to a source database: Spark's JDBC reader."""

import contextlib
import re
import time
import uuid
from collections.abc import Iterator
from copy import copy as shallow_copy
from typing import Any
from urllib.parse import unquote

from pyspark.sql import DataFrame
from pyspark.sql import types as T


_DIALECTS: dict[str, Dialect] = {
    "sqlserver": SqlServerDialect(),
    "postgresql": PostgresDialect(),
    "mysql": MySqlDialect(),
    "mariadb": MariaDbDialect(),
    "derby": DerbyDialect(),
}
_PASSWORD_IN_URL = re.compile(
    r"(?:password\d?|pwd|secret|token)\s*=\s*(?:\{((?:[^}]|\}\})*)\}|([^;&]*))|//[^/;?@:]*:([^/;?]*)@", re.IGNORECASE
)
_MAY_PASS = re.compile(
    r"connection (to .*)?(refused|reset|is closed|has been closed|attempt failed|was killed|timed out|is broken)"
    r"|terminating connection|I/O error|link failure|socket|end of stream|broken pipe|EOFException|deadlock"
    r"|is (starting up|shutting down)|shutdown in progress|not currently available|too many (clients|connections)"
    r"|TCP/IP connection|conflict with recovery|service is (currently )?busy",
    re.IGNORECASE,
)


class DatabaseUnavailable(Exception):
    """A failure that may pass, so the step is tried again."""


class DatabaseRefusal(StepError):
    """The database's own answer to a statement."""


class PolicyApplies(DatabaseRefusal):
    pass


class Database:
    def __init__(self, step: Step, source: SourceDatabase) -> None:
        self._source, self._guard = source, ""
        url = self._resolve(step, source.url)
        for found in _PASSWORD_IN_URL.finditer(url):
            password = next(filter(None, found.groups()), "")
            for spelling in (password, unquote(password), password.replace("}}", "}")):
                step.run.hide(spelling)
            if not isinstance(source.url, FromSecret):
                raise StepError("A variable put a password into the url. Give it as password: { secret: <name> }.")
        scheme = re.match(r"jdbc:(\w+):", url)
        if not scheme or scheme[1] not in _DIALECTS:
            raise StepError(f"The url must start with one of: {', '.join(f'jdbc:{name}:' for name in _DIALECTS)}.")
        self.dialect = _DIALECTS[scheme[1]]
        self._url = self.dialect.connection_url(url)
        if isinstance(source.url, FromSecret):
            step.run.hide(self._url)
        given = {"user": source.user, "password": source.password, "accessToken": source.access_token, **source.options}
        self._properties = {
            **self.dialect.properties,
            **({"driver": driver} if (driver := source.driver or self.dialect.driver) else {}),
            **{key: self._resolve(step, value) for key, value in given.items() if value is not None},
        }
        if source.seed:
            self._fill_from_seed(step, source.seed)

    def _resolve(self, step: Step, value: str | FromSecret) -> str:
        if isinstance(value, FromSecret):
            return step.run.secret(value.name)
        return re.sub(SOURCE_VARIABLE, lambda found: variable_text(step.var(found[1])), value)

    def user_sql(self, step: Step, sql: str) -> str:
        """A `where` or `query` with its variables as values, ready to stand inside parentheses."""
        return fill_source_sql(sql.strip().rstrip(";"), self.dialect, step.var) + "\n"

    def refusing_policies(self) -> "Database":
        guarded = shallow_copy(self)
        guarded._guard = self.dialect.policy_guard or ""
        return guarded

    def read(self, step: Step, query: str, parts: list[str] | None = None, **options: str) -> DataFrame:
        """One connection for each of `parts`, which are conditions on the query's columns."""
        seconds = max(1, int(min(step.deadline - time.monotonic(), step.timeout)) + 1)
        properties = {"fetchsize": "10000", "queryTimeout": str(seconds), **options, **self._properties}
        if self._guard:
            properties = _with_session_setting(properties, self._guard)
        if self._source.entra:
            properties["accessToken"] = self._source.entra.token(step.run, "https://database.windows.net")
        if parts:
            return step.spark.read.jdbc(self._url, f"({query}) exported", predicates=parts, properties=properties)
        return step.spark.read.jdbc(self._url, f"({query}) exported", properties=properties)

    def columns_of(self, step: Step, query: str) -> T.StructType:
        try:
            with database_errors():
                return self.read(step, query).schema
        except StepError as error:
            if twice := re.search(r"COLUMN_ALREADY_EXISTS\] The column `(.*)` already", str(error)):
                raise StepError(
                    f'The query gives two columns named "{twice[1]}", letter case aside, which Spark cannot tell '
                    "apart. Give one another name with AS."
                ) from None
            raise

    def fetch(self, step: Step, query: str) -> list[Any]:
        """For what describes tables, never for their rows."""
        with database_errors():
            return self.read(step, query).collect()

    def _fill_from_seed(self, step: Step, path: str) -> None:
        """Makes an in-memory database for this run alone. The reader runs each statement ahead of a dummy query."""
        script = step.run.files.read_text(path)
        if script is None:
            raise StepError(f"The seed {path} is not under the files root. Copy it to {step.run.files.url(path)}.")
        name, dummy = f"jdbc:derby:memory:seed{uuid.uuid4().hex}", "SELECT ibmreqd FROM sysibm.sysdummy1"
        self._url = f"{name};create=true"

        def drop(_: object) -> None:
            with contextlib.suppress(Exception):  # Derby reports even a drop that worked as an error
                step.spark.read.jdbc(f"{name};drop=true", "sysibm.sysdummy1").collect()

        AFTER_RUN.append(drop)
        for piece in re.findall(r"""(?:'[^']*'|"[^"]*"|--[^\n]*|[^;])+""", script):
            if re.sub(r"--.*", "", piece).strip():
                with database_errors():
                    self.read(step, dummy, sessionInitStatement=piece).collect()


def _with_session_setting(properties: dict[str, str], setting: str) -> dict[str, str]:
    """Ahead of the user's own statement, whose key Spark takes in any letter case."""
    given = {key.lower(): value for key, value in properties.items()}
    # With a fetch size Spark reads in a transaction. Kept to that, the setting reaches no other client of a pooler.
    statement = f"SET {'SESSION' if given['fetchsize'] == '0' else 'LOCAL'} {setting}"
    others = {key: value for key, value in properties.items() if key.lower() != "sessioninitstatement"}
    return {**others, "sessionInitStatement": "; ".join(filter(None, [statement, given.get("sessioninitstatement")]))}


@contextlib.contextmanager
def database_errors() -> Iterator[None]:
    """Sorts failures into those that another try may get past, and the rest, such as a wrong password."""
    try:
        yield
    except (StepError, DatabaseUnavailable):
        raise
    except Exception as error:
        text = str(error)
        if unfit := UNFIT_VALUE.search(text):
            raise UnfitValue(unfit[0]) from None
        if policy := re.search(r'affected by row-level security policy for table (".*")', text):
            raise PolicyApplies(f"A row-level security policy on {policy[1]} may hide rows from this login.") from None
        if "ClassNotFoundException" in text or "No suitable driver" in text:
            raise StepError(f"The JDBC driver is not installed on this compute: {explain(error)}") from None
        said = re.search(r"\b[\w.]*(?:SQL\w*|Communications)Exception: (.+)", text)
        cause = (said[1] if said else explain(error)).strip().rstrip(".")
        if _MAY_PASS.search(cause):
            raise DatabaseUnavailable(f"The connection to the database failed: {cause}.") from None
        raise (DatabaseRefusal(f"The database answered: {cause}.") if said else StepError(cause)) from None

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/empty_source.py

# COMMAND ----------

"""A source that suddenly shows nothing has more often lost a right than its rows."""


def refuse_deleting_all(step: Step, spec: ExportedTable, view: FileView | None) -> None:
    """For a table or view that exists, when the source showed no rows."""
    if not spec.delete_missing or spec.allow_empty:
        return
    had = view.count if view else step.spark.table(step.table(spec.table)).count()
    if had:
        raise StepError(
            f"The source shows no rows of {spec.name}, so `deletes: missing` would empty {spec.table}. Its "
            f"{_row_count_text(had)} stayed. Check the login's rights, row-level security and any `where`. If the "
            "source is meant to be empty, add `allow_empty: true`."
        )


def warn_of_empty_source(step: Step, name: str, had: int, has: int) -> None:
    if had and not has:
        step.warn(f"{name} had {_row_count_text(had)} and now has none, as its source shows none.")


def _row_count_text(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/increment.py

# COMMAND ----------

"""Incremental export. The watermark is read from the Delta table, so it moves exactly when a commit does."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Context, Decimal

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F


TIME_MARKS = ("date", "timestamp", "timestamp_ntz")


@dataclass(frozen=True)
class Overlap:
    """Where an increment starts: at the stored watermark itself, less the lookback."""

    watermark: str
    start: str
    condition: Column
    """Finds the rows from `start` on, in Spark. Rows without a watermark are always among them."""


def check_watermark(mark: Transfer, spec: ExportedTable) -> None:
    name, is_time = mark.column.name, mark.type in TIME_MARKS
    if not is_time and not mark.type.startswith(("smallint", "int", "bigint", "decimal")):
        raise StepError(f"The watermark {name} is read as {mark.type}. Choose a date, a timestamp or an exact number.")
    if is_time and spec.lookback_amount:
        raise StepError(f"The watermark {name} is a time, so `lookback` needs a unit, as in 2h.")
    if not is_time and spec.lookback_seconds:
        raise StepError(f"The watermark {name} is a number, so `lookback` must be a plain number too.")


def find_overlap(stored: DataFrame, mark: Transfer, spec: ExportedTable, ceiling: datetime) -> Overlap | None:
    """None where the table has no watermark yet. A time after `ceiling` does not count."""
    types = {column.name.lower(): column.dataType.simpleString() for column in stored.schema.fields}
    kind, name = types.get(mark.name.lower()), sql_name(mark.name)
    if kind in (None, "string"):
        return None
    if kind in TIME_MARKS:
        stored = stored.where(f"{name} <= {_spark_time(time_text(ceiling, kind), kind)}")
    largest = f"unix_micros(max({name}))" if kind == "timestamp" else f"CAST(max({name}) AS string)"
    value = stored.selectExpr(largest).collect()[0][0]
    if value is None:
        return None
    if kind in TIME_MARKS:
        latest = datetime(1970, 1, 1) + timedelta(microseconds=value) if kind == "timestamp" else _parse_clock(value)
        seconds = math.ceil(spec.lookback_seconds / 86400) * 86400 if kind == "date" else spec.lookback_seconds
        earliest = latest - min(timedelta(seconds=seconds), latest - datetime.min)
        watermark, start = time_text(latest, kind), time_text(earliest, kind)
        bound = _spark_time(start, kind)
    else:
        watermark = f"{Decimal(value):f}"
        start = f"{Context(prec=80).subtract(Decimal(value), spec.lookback_amount):f}"
        bound = start
    return Overlap(watermark, start, F.expr(f"{name} >= {bound} OR {name} IS NULL"))


def time_text(moment: datetime, kind: str) -> str:
    return str(moment.date() if kind == "date" else moment)


def _spark_time(text: str, kind: str) -> str:
    return f"CAST({sql_literal(text + ('Z' if kind == 'timestamp' else ''))} AS {kind})"


def _parse_clock(text: str) -> datetime:
    whole, _, fraction = text.partition(".")
    return datetime.fromisoformat(whole) + timedelta(microseconds=int(fraction.ljust(6, "0")))


def rows_not_stored(rows: DataFrame, stored: DataFrame, late_columns: list[str]) -> DataFrame:
    """A row that was stored before the table had its `late_columns` is known by its other columns."""
    known = {name.lower() for name in stored.columns}
    shared = [name for name in rows.columns if name.lower() in known]
    early = [name for name in shared if name.lower() not in late_columns]
    new = _surplus_rows(rows, stored, shared)
    if not early or early == shared:
        return new
    lacks_one = " OR ".join(f"{sql_name(name)} IS NULL" for name in shared if name not in early)
    return _surplus_rows(new, _surplus_rows(stored.where(lacks_one), rows, shared), early)


def _surplus_rows(rows: DataFrame, others: DataFrame, names: list[str]) -> DataFrame:
    """Counts equal rows: of three here and two among the others, one is left."""
    place = F.row_number().over(Window.partitionBy(*map(column_of, names)).orderBy(F.lit(0)))
    ours, theirs = (side.withColumn("_lakewright_copy", place) for side in (rows, others))
    return join_on_equal(ours, theirs, [*names, "_lakewright_copy"], "left_anti").drop("_lakewright_copy")


def join_on_equal(left: DataFrame, right: DataFrame, names: list[str], how: str) -> DataFrame:
    """A semi or anti join in which null equals null."""
    theirs = right.select(
        F.struct(*(column_of(name).alias(f"c{at}") for at, name in enumerate(names))).alias("_theirs")
    )
    ours = F.struct(*(column_of(name).alias(f"c{at}") for at, name in enumerate(names)))
    return left.join(theirs, ours == F.col("_theirs"), how)

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/source_catalog.py

# COMMAND ----------

"""What a database says of its tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches


@dataclass
class SourceTable:
    schema: str
    name: str
    is_base_table: bool
    in_default_schema: bool
    rows: int
    """An estimate, like `bytes`."""
    bytes: int
    columns: list[SourceColumn] = field(default_factory=list)

    def name_like(self, written: str) -> str | None:
        """Its name with the schema if `written` has one, and else without, which only the default schema allows."""
        if "." in written:
            return f"{self.schema}.{self.name}"
        return self.name if self.in_default_schema else None


def list_source_tables(step: Step, database: Database) -> list[SourceTable]:
    return [
        SourceTable(schema, name, bool(is_base), bool(is_default), int(rows or 0), int(size or 0))
        for schema, name, is_base, is_default, rows, size in sorted(
            database.fetch(step, database.dialect.tables_sql), key=lambda row: row[:2]
        )
    ]


def describe_source_tables(step: Step, database: Database, tables: Sequence[SourceTable]) -> None:
    """Fills in the tables' columns, with one query for all."""
    if not tables:
        return
    dialect, by_name = database.dialect, {(table.schema, table.name): table for table in tables}
    schemas = ", ".join(sorted({dialect.string(table.schema) for table in tables}))
    for row in sorted(database.fetch(step, dialect.columns_sql.format(schemas=schemas)), key=lambda row: row[2]):
        if row[:2] in by_name:
            by_name[row[:2]].columns.append(dialect.column_from(row[3:]))


def match_source_name(written: str, names: Sequence[str | None], what: str) -> int:
    """The position of the exact name, or else of the only one that differs in letter case alone."""
    if written in names:
        return names.index(written)
    alike = [position for position, name in enumerate(names) if name and name.lower() == written.lower()]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise StepError(f"The {what} {written} could be {' or '.join(str(names[at]) for at in alike)}. Write one.")
    known = {name.lower(): name for name in names if name}
    close = get_close_matches(written.lower(), known, 1)
    advice = f"Did you mean {known[close[0]]}?" if close else "Check the name, and that this user may read it."
    raise StepError(f"The source has no {what} {written}. {advice}")


def find_source_column(columns: Sequence[SourceColumn], written: str) -> SourceColumn:
    return columns[match_source_name(written, [column.name for column in columns], "column")]

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/naming.py

# COMMAND ----------

"""The names that a source's columns have in the lake."""

import re


def lake_names(columns: list[SourceColumn], rename: dict[str, str]) -> list[str]:
    """Refuses those that Spark could not tell apart, or would not take as they are."""
    renamed = {find_source_column(columns, name).name: new for name, new in rename.items()}
    taken: dict[str, str] = {}
    for column in columns:
        name = renamed.get(column.name, column.name)
        plain = re.sub(r"\W+", "_", name).strip("_").lower() or "column"
        if "${" in name:
            raise StepError(
                f'The column "{name}" has ${{ in its name, which Spark would take for a variable. Give it another '
                f"name, as in `rename: {{ {as_yaml_key(column.name)}: {plain} }}`, or leave it out of `columns`."
            )
        if name.lower() in taken:
            raise StepError(
                f'The columns "{taken[name.lower()]}" and "{column.name}" would have one name in Spark, which ignores '
                f"letter case. Give one another name, as in `rename: {{ {as_yaml_key(column.name)}: {plain}_2 }}`, "
                "or leave it out of `columns`."
            )
        taken[name.lower()] = column.name
    return [renamed.get(column.name, column.name) for column in columns]

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/parquet_copy.py

# COMMAND ----------

"""Writes rows into a folder of Parquet, and learns on the way whether they are those of last time."""

import contextlib
import hashlib
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T


@dataclass
class ParquetCopy:
    spark: SparkSession
    url: str
    schema: T.StructType
    measured: list[int | None]
    """Empty where the engine did not report what it observed."""

    @cached_property
    def rows(self) -> DataFrame:
        return self.spark.read.schema(self.schema).parquet(without_globbing(self.url))

    @cached_property
    def _measures(self) -> list[int | None]:
        return self.measured or list(_hashed(self.rows).selectExpr(*_MEASURES).collect()[0])

    @property
    def count(self) -> int:
        return self._measures[0] or 0

    @property
    def fingerprint(self) -> str:
        """The row count, and a text that is the same for the same rows in any order."""
        sums = self._measures[1:]
        return f"{self.count} {hashlib.sha256(f'{sums} {self.schema.simpleString()}'.encode()).hexdigest()[:24]}"


# The halves of a hash are summed apart, as their sums fit a bigint.
_MEASURES = (
    "count(*)",
    "sum(shiftright(_lakewright_hash, 32))",
    "sum(shiftright(shiftleft(_lakewright_hash, 32), 32))",
)


def _hashed(rows: DataFrame) -> DataFrame:
    # A hash passes over nulls, so they are hashed apart.
    parts = ", ".join(f"{name}, {name} IS NULL" for name in map(sql_name, rows.columns))
    return rows.selectExpr("*", f"xxhash64({parts}) AS _lakewright_hash")


def write_parquet(spark: SparkSession, rows: DataFrame, url: str) -> ParquetCopy:
    observation, names = Observation(), [f"m{position}" for position in range(len(_MEASURES))]
    measures = [F.expr(f"{sql} AS {name}") for sql, name in zip(_MEASURES, names, strict=True)]
    _hashed(rows).observe(observation, *measures).drop("_lakewright_hash").write.mode("overwrite").parquet(url)
    measured = []
    with contextlib.suppress(Exception):  # an older Spark Connect keeps them to itself
        found = observation.get
        measured = [found[name] for name in names]
    return ParquetCopy(spark, url, rows.schema, measured)

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/split.py

# COMMAND ----------

"""Cuts a table into parts of equal row counts, however its keys are spread."""


ROWS_PER_PART = 100_000
SPLIT_COLUMN = "split_key"
_MAX_KEYS_TRIED = 3
_LEAST_DENSITY = 0.9


def split_candidates(dialect: Dialect, columns: list[SourceColumn], split_by: str | None) -> list[SourceColumn]:
    """Best first: the primary key, then what leads an index, then whole numbers and the rest."""
    if split_by:
        column = find_source_column(columns, split_by)
        if column.type not in dialect.ordered_types:
            raise StepError(
                f"{column.name} is {column.type}, which cannot be cut into ranges. Name another column in `split_by`."
            )
        return [column]
    usable = [column for column in columns if column.type in dialect.ordered_types]
    usable.sort(key=lambda c: (c.key_position != 1, not c.leads_index, not c.key_position, "int" not in c.type))
    return usable[:_MAX_KEYS_TRIED]


def is_sole_key(column: SourceColumn, columns: list[SourceColumn]) -> bool:
    return "int" in column.type and [other for other in columns if other.key_position] == [column]


def even_cuts(step: Step, database: Database, rows_sql: str, key: SourceColumn, rows: int, parts: int) -> list[str]:
    """For a key of whole numbers with few gaps, whose ends the index gives without a scan. Else nothing."""
    dialect, name = database.dialect, database.dialect.quote(key.name)
    ends = ", ".join(f"{dialect.as_text(key, f'{end}({name})')} AS {end}_key" for end in ("MIN", "MAX"))
    least, most = database.fetch(step, f"SELECT {ends} FROM {rows_sql}")[0]
    span = 0 if least is None else int(most) - int(least) + 1
    if not _LEAST_DENSITY * span <= rows <= span / _LEAST_DENSITY:
        return []
    return [str(int(least) + position) for position in sorted({span * part // parts for part in range(1, parts)} - {0})]


def find_cuts(
    step: Step, database: Database, rows_sql: str, candidates: list[SourceColumn], count: int, parts: int
) -> tuple[SourceColumn, list[str]] | None:
    """A column and its values at equal distances, as literals. One whose values repeat too much gives way."""
    dialect, best = database.dialect, None
    places = ", ".join(str(count * part // parts + 1) for part in range(1, parts))
    for column in candidates:
        key = dialect.quote(column.name)
        numbered = f"SELECT {key} AS k, ROW_NUMBER() OVER (ORDER BY {key}) AS n FROM {rows_sql}"
        found = database.fetch(
            step, f"SELECT n, {dialect.as_text(column, 'k')} AS cut FROM ({numbered}) numbered WHERE n IN (1, {places})"
        )
        lowest, *values = [text for _, text in sorted(found, key=lambda row: row[0])] or [None]
        cuts = [dialect.literal(column, text) for text in dict.fromkeys(values) if text not in (None, lowest)]
        if cuts and (best is None or len(cuts) > len(best[1])):
            best = (column, cuts)
        if len(cuts) + 1 > parts / 2:
            break
    return best


def range_conditions(cuts: list[str]) -> list[str]:
    """Each row meets exactly one. Every earlier cut is repeated, so this holds even if a collation reorders them."""
    conditions = [f"({SPLIT_COLUMN} < {cuts[0]} OR {SPLIT_COLUMN} IS NULL)"]
    for position in range(1, len(cuts) + 1):
        bounds = [f"{SPLIT_COLUMN} >= {cut}" for cut in cuts[:position]]
        conditions.append(" AND ".join(bounds + [f"{SPLIT_COLUMN} < {cut}" for cut in cuts[position : position + 1]]))
    return conditions

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/watermark_state.py

# COMMAND ----------

"""What an export with a watermark remembers, to know how far the values in its table can be trusted."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import cast


MAX_AHEAD_OF_UTC = timedelta(hours=14)
_MAX_BEHIND_UTC = timedelta(hours=12)


def export_journal(step: Step) -> Journal[ExportJournal]:
    return cast(Journal[ExportJournal], step.journal)


def utc_clock() -> datetime:
    return datetime.now(timezone.utc).replace(tzinfo=None)


@dataclass(frozen=True)
class FutureRows:
    """The source holds a time that the clock in UTC has not reached."""

    misdated: tuple[datetime, datetime] | None
    """The first and last of the times that no zone has reached."""


class ExportProgress:
    """Lives in the step's journal. Whatever a kill leaves there can only make the next run read more."""

    def __init__(self, step: Step, table: str, old: TableInfo | None, identity: list[object]) -> None:
        self._step, self._table, self._old, self._identity = step, table, old, identity
        self._known, self._started = export_journal(step).value, utc_clock()
        self._version = step.run.catalog.version(table) if old else None

    @property
    def late_columns(self) -> list[str]:
        """In lower case, the columns that are null in some rows only because those were exported without them."""
        return list(self._known.get("late_columns", []))

    def lost_its_table(self) -> bool:
        return self._old is None and bool(self._known.get("identity")) and self._known.get("table") == self._table

    def reason_to_read_all(self, has_columns: bool) -> str | None:
        identity = self._known.get("identity", self._identity)
        if identity is None:
            return "An earlier run did not finish"
        if identity != self._identity or not has_columns:
            return "Its columns or its filter changed"
        # Any other version holds every row up to its own watermark.
        if self._known.get("has_unsound_versions") and self._was_restored():
            return "It was restored or replaced"
        return None

    def ceiling(self, is_zoned: bool) -> datetime:
        """No later time may be the watermark: rows that the last read could not yet see may lie below it."""
        read_at = datetime.fromisoformat(self._known.get("read_at", self._started.isoformat()))
        if is_zoned or not self._known.get("misdated"):
            return read_at
        before_misdated = datetime.fromisoformat(self._known["misdated"][0]) - timedelta(seconds=1)
        return min(read_at, max(read_at - _MAX_BEHIND_UTC, before_misdated))

    def before_write(self, columns: list[str], stored_columns: list[str], future: FutureRows | None) -> None:
        """The caller saves the journal."""
        known, earlier = self._known, self._known.get("identity")
        if stored_columns:
            had = {name.lower() for name in stored_columns}
            had &= {name.lower() for name in cast(list[str], earlier[3])} if earlier else had
            known["late_columns"] = sorted({*self.late_columns, *({name.lower() for name in columns} - had)})
        if future or (self._old and earlier and earlier != self._identity):
            known["has_unsound_versions"] = True
        if future and future.misdated:
            times = [*known.get("misdated", []), *(moment.isoformat() for moment in future.misdated)]
            known["misdated"] = [min(times), max(times)]
        if earlier != self._identity:
            known["identity"] = None
        known.setdefault("read_at", self._started.isoformat())

    def after_write(self) -> None:
        """The caller saves the journal."""
        known, version = self._known, self._version
        for write in self._step.result.writes:
            if version is None or write["version_before"] == version:  # else another's commit is still to be seen
                version = write["version_after"]
        info = self._step.run.catalog.describe(self._table)
        known.update({"read_at": self._started.isoformat(), "seen": [info.id if info else None, version]})
        if known.get("misdated") and known["misdated"][1] < (self._started - _MAX_BEHIND_UTC).isoformat():
            del known["misdated"]
        if self._old is None:
            known.pop("late_columns", None)

    def _was_restored(self) -> bool:
        if "seen" not in self._known or self._old is None or self._version is None:
            return False
        table_id, version = cast(tuple[str | None, int | None], self._known["seen"])
        if table_id != self._old.id or version is None or version > self._version:
            return True
        if version == self._version:
            return False
        history = self._step.spark.sql(f"DESCRIBE HISTORY {self._table}").where(f"version > {version}")
        since = [row[0] for row in history.select("operation").collect()]
        return len(since) < self._version - version or any(
            word in operation for operation in since for word in ("RESTORE", "REPLACE TABLE", "CLONE")
        )

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/watermark_bounds.py

# COMMAND ----------

"""What the source is asked about its watermark column before a read, and the bounds that follow."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any


class WatermarkBounds:
    def __init__(self, dialect: Dialect, mark: Transfer) -> None:
        self._dialect, self._column = dialect, mark.column
        self._name = name = dialect.quote(mark.column.name)
        self._is_misdated = ""
        ends = [f"MAX({name})"]
        if mark.type in TIME_MARKS:
            horizon = time_text(utc_clock().replace(microsecond=0) + MAX_AHEAD_OF_UTC, mark.type)
            self._is_misdated = self._is(">", horizon)
            misdated = f"CASE WHEN {self._is_misdated} THEN {name} END"
            ends = [f"MAX(CASE WHEN {self._is('<=', horizon)} THEN {name} END)", f"MIN({misdated})", f"MAX({misdated})"]
        self.measures = [dialect.as_text(mark.column, end) for end in ends]
        """Aggregates, whose values the methods below take as `found`."""

    def _is(self, comparison: str, text: str) -> str:
        return f"{self._name} {comparison} {self._dialect.literal(self._column, text)}"

    def from_start(self, start: str) -> str:
        return f"({self._is('>=', start)} OR {self._name} IS NULL)"

    def up_to_latest(self, found: Sequence[Any]) -> list[str]:
        """The parts are read at different moments. A change that only a later part saw must not move the watermark."""
        if found[0] is None:
            return []
        ways = [self._is("<=", found[0]), self._is_misdated, f"{self._name} IS NULL"]
        return [f"({' OR '.join(filter(None, ways))})"]

    def future_rows(self, step: Step, found: Sequence[Any]) -> FutureRows | None:
        if not self._is_misdated:
            return None
        latest, first, last = found
        if first is None:
            return FutureRows(None) if latest and _whole_seconds(latest) > utc_clock() else None
        step.warn(
            f"{self._column.name} lies in the future in some rows of the source, as late as {last}. They are "
            "loaded, and do not count as the watermark. Correct them in the source."
        )
        return FutureRows((_whole_seconds(first), _whole_seconds(last)))


def _whole_seconds(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text[:19])
    except ValueError:  # such as infinity, or a year of five digits
        return datetime.max

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/extract.py

# COMMAND ----------

"""Reads one table of the source into a folder of Parquet."""

import math
from dataclasses import dataclass, replace


_FETCH_BYTES = 8 * 1024 * 1024
_DRIVER_BYTES_PER_VALUE = 24
_MAX_FETCHED_ROWS = 50_000


@dataclass(frozen=True)
class TableJob:
    export: Export
    database: Database
    spec: ExportedTable
    source: SourceTable | None
    """None for a query."""
    connections: int
    folder: str
    is_through_policy: bool = False


class Extract:
    def __init__(self, step: Step, job: TableJob) -> None:
        self._step, self._job, self._database = step, job, job.database
        spec, self._dialect = job.spec, job.database.dialect
        if job.source:
            self._relation, self._columns = self._dialect.quote(job.source.schema, job.source.name), job.source.columns
        else:
            query = job.database.user_sql(step, spec.query or "")
            seen = job.database.columns_of(step, query)
            self._relation = f"({query}) queried"
            self._columns = self._dialect.query_columns(query, seen, lambda sql: job.database.fetch(step, sql))
        self._filters = [f"({job.database.user_sql(step, spec.where)})"] if spec.where else []
        self.transfers = self._plan_transfers()
        self.keys = [self._transfer_of(name).name for name in spec.keys]
        self.mark = self._transfer_of(spec.watermark) if spec.watermark else None
        if self.mark:
            check_watermark(self.mark, spec)
        filters = [*self._filters, *(["row-level security"] if job.is_through_policy else [])]
        self.identity: list[object] = [self._relation, filters, spec.watermark, [each.name for each in self.transfers]]
        """When this changes, rows below the watermark may be missing from the table."""
        self.future: FutureRows | None = None
        """Known once the rows are copied."""

    def _plan_transfers(self) -> list[Transfer]:
        spec = self._job.spec
        chosen = [find_source_column(self._columns, name) for name in spec.columns] or self._columns
        if not chosen:
            raise StepError("The source shows no columns of this table. Check that this user may read it.")
        wanted = {find_source_column(chosen, name).name: kind for name, kind in spec.types.items()}
        as_utc = self._job.export.unzoned_as_utc
        transfers = [
            plan_transfer(self._dialect, column, name, wanted.get(column.name), as_utc)
            for column, name in zip(chosen, lake_names(chosen, spec.rename), strict=True)
        ]
        finer = [each.column.name for each in transfers if each.type.startswith("timestamp") and each.column.scale > 6]
        if finer:
            self._step.note(f"Spark keeps six of the seven fractional digits of {', '.join(finer)}; see `types`.")
        return transfers

    def _transfer_of(self, name: str) -> Transfer:
        column = find_source_column([each.column for each in self.transfers], name)
        return next(each for each in self.transfers if each.column is column)

    def _rows_sql(self, filters: list[str]) -> str:
        return self._relation + (f" WHERE {' AND '.join(filters)}" if filters else "")

    def copy_rows(self, folder: str, overlap: Overlap | None, stored_types: dict[str, str]) -> ParquetCopy:
        try:
            return self._copy_rows(folder, overlap, stored_types)
        except UnfitValue as unfit:
            rebuild = f" Then rebuild {self._job.spec.table} once, with --full-refresh." if stored_types else ""
            raise StepError(f"{unfit}{rebuild}") from None

    def _copy_rows(self, folder: str, overlap: Overlap | None, stored_types: dict[str, str]) -> ParquetCopy:
        filters, dialect = list(self._filters), self._dialect
        mark_bounds = WatermarkBounds(dialect, self.mark) if self.mark else None
        if mark_bounds and overlap:
            filters.append(mark_bounds.from_start(overlap.start))
        unsized = [each for each in self.transfers if each.type == "decimal"]
        digits = [f"MAX({sql})" for each in unsized for sql in dialect.digits_sql(dialect.quote(each.column.name))]
        measures = [*digits, *(mark_bounds.measures if mark_bounds else [])]
        count, *found = self._measure(measures, filters) if measures else [None]
        for each, whole, fraction in zip(unsized, found[::2], found[1::2], strict=False):
            stored = stored_types.get(each.name.lower())
            kind = type_for_digits(int(whole or 0), int(fraction or 0), stored)
            self.transfers[self.transfers.index(each)] = replace(each, type=kind)
            if kind == "string":
                self._explain_text(each, stored, filters)
        if mark_bounds:
            filters += mark_bounds.up_to_latest(found[len(digits) :])
            self.future = mark_bounds.future_rows(self._step, found[len(digits) :])
        return self._copy(self.transfers, filters, count, folder)

    def copy_keys(self, folder: str) -> ParquetCopy:
        return self._copy([each for each in self.transfers if each.name in self.keys], self._filters, None, folder)

    def _explain_text(self, each: Transfer, stored: str | None, filters: list[str]) -> None:
        """For a decimal without a size, which no decimal of Spark's can hold."""
        name, odd = each.column.name, stored != "string" and self._find_non_number([each], filters)
        if stored not in (None, "string"):
            value = odd[1] if odd else "a number of too many digits"
            raise UnfitValue(value.join(unfit_value_words(each.column, str(stored))))
        if odd:
            self._step.note(
                f"The column {name} holds {odd[1]}, which no decimal can hold, so it is kept as text. "
                f"To have it always so, write `types: {{ {as_yaml_key(name)}: string }}`."
            )
        else:
            self._step.note(f"No decimal type holds every value of {name}, so it is kept as text.")

    def _find_non_number(self, transfers: list[Transfer], filters: list[str]) -> tuple[Transfer, str] | None:
        sql, decimals = self._dialect.non_number_sql, [each for each in transfers if each.type.startswith("decimal")]
        if not (sql and decimals):
            return None
        measures = [f"MAX({sql.format(self._dialect.quote(each.column.name))})" for each in decimals]
        found = zip(decimals, self._measure(measures, filters)[1:], strict=True)
        return next(((each, value) for each, value in found if value), None)

    def _measure(self, measures: list[str], filters: list[str]) -> list[str]:
        """The row count and `measures`."""
        selected = ", ".join(f"{sql} AS m{at}" for at, sql in enumerate([self._dialect.count_sql, *measures]))
        return list(self._database.fetch(self._step, f"SELECT {selected} FROM {self._rows_sql(filters)}")[0])

    def _parts(self, count: int) -> int:
        job = self._job
        return min(job.connections, count if job.spec.partitions else math.ceil(count / ROWS_PER_PART))

    def _split(self, filters: list[str], counted: str | None) -> tuple[SourceColumn, list[str]] | None:
        step, job, rows_sql = self._step, self._job, self._rows_sql(filters)
        candidates = split_candidates(self._dialect, self._columns, job.spec.split_by)
        if job.connections == 1:
            return None
        expected = int(counted) if counted else job.source.rows if job.source and not filters else 0
        if candidates and self._parts(expected) > 1 and is_sole_key(candidates[0], self._columns):
            cuts = even_cuts(step, self._database, rows_sql, candidates[0], expected, self._parts(expected))
            if cuts:
                return candidates[0], cuts
        count = int(counted or self._measure([], filters)[0])
        if self._parts(count) <= 1:
            return None
        split = find_cuts(step, self._database, rows_sql, candidates, count, self._parts(count))
        if split is None:
            step.note("Read in one part, as no column could split it. Name one in `split_by`.")
        return split

    def _copy(self, transfers: list[Transfer], filters: list[str], count: str | None, folder: str) -> ParquetCopy:
        step, source, split = self._step, self._job.source, self._split(filters, count)
        # Plain aliases keep the source's names away from Spark's own quoting.
        selected = [f"{each.source_sql} AS c{at}" for at, each in enumerate(transfers)]
        if split:
            selected.append(f"{self._dialect.quote(split[0].name)} AS {SPLIT_COLUMN}")
        width = source.bytes // source.rows if source and source.rows else 0
        fetch_size = max(10, _FETCH_BYTES // ((width or 4096) + _DRIVER_BYTES_PER_VALUE * len(selected)))
        values = [f"{each.converted(f'c{at}')} AS {sql_name(each.name)}" for at, each in enumerate(transfers)]
        try:
            with database_errors():
                arrived = self._database.read(
                    step,
                    f"SELECT {', '.join(selected)} FROM {self._rows_sql(filters)}",
                    range_conditions(split[1]) if split else None,
                    fetchsize=str(min(fetch_size, _MAX_FETCHED_ROWS)),
                )
                copy = write_parquet(step.spark, arrived.selectExpr(*values), step.run.files.url(folder))
        except StepError as error:
            # The driver names the class that it could not make, and not the column.
            if "BigDecimal" in str(error) and (odd := self._find_non_number(transfers, filters)):
                raise UnfitValue(odd[1].join(unfit_value_words(odd[0].column, odd[0].type))) from None
            raise
        if split:
            step.note(f"Read {copy.count:,} rows in {len(split[1]) + 1} parts, split on {split[0].name}.")
        return copy

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/latest_folder_view.py

# COMMAND ----------

"""A table without keys or watermark needs no Delta copy: its name is a view of its latest folder."""

import contextlib
from collections.abc import Iterator


def show_as_view(step: Step, name: str, copy: ParquetCopy, folder: str, old: FileView | None, *, must: bool) -> bool:
    """False where the platform refuses a new view and a Delta table may take its place."""
    files, version = step.run.files, folder_version(folder)
    is_forced = step.is_forced or step.result.writes  # an earlier try got this far
    if old and old.fingerprint == f"{copy.fingerprint} {old.version}" and not is_forced and is_intact(step, old):
        files.remove(folder)
        remove_expired_folders(files, old, old)
        step.result.status = "unchanged"
        return True
    view = FileView(step.table(name), step.name, folder, version, f"{copy.fingerprint} {version}")
    try:
        view = point_view(step, view, old, copy.schema.jsonValue())
    except Exception as error:
        if must or old or isinstance(error, StepError) or step.run.catalog.describe(view.name):
            raise
        step.result.writes.clear()
        step.note(f"It is kept as a Delta table, as a view of its files was refused: {explain(error)}")
        return False
    step.result.inserted, step.result.deleted = view.count, old.count if old else 0
    if old:
        warn_of_empty_source(step, name, old.count, view.count)
        remove_expired_folders(files, view, old)
    return True


@contextlib.contextmanager
def in_place_of_view(step: Step, old: FileView) -> Iterator[None]:
    """For a table that now needs Delta. No statement turns a view into a table, so a failed load brings it back."""
    step.check_may_write()
    step.spark.sql(f"DROP VIEW {old.name}")
    step.run.catalog.forget(old.name)
    try:
        yield
    except Exception:
        with contextlib.suppress(Exception):
            point_view(step, old, None)
            step.result.writes.clear()
        raise
    step.result.writes[0]["version_before"] = old.version  # so that a rollback does not empty it as a new table
    step.note(f"It is now a Delta table. The rows of its view were left in {old.folder}.")

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/load_to_delta.py

# COMMAND ----------

"""Loads an exported folder into a Delta table: the whole source, or what it has gained."""

import contextlib
from dataclasses import replace

from pyspark.sql import DataFrame


def load_whole(step: Step, copy: ParquetCopy, old: TableInfo | None, view: FileView | None, target: Target) -> bool:
    """False where the table already holds these rows, which spares every step after it."""
    content, rows = f"{copy.fingerprint} {target}", copy.rows
    if old and not step.is_forced and export_journal(step).value.get("content") == [content, old.fingerprint]:
        return False
    table = step.table(target.table)
    if target.load == "replace" and old and not target.adopt and step.spark.table(table).dtypes != rows.dtypes:
        step.note("The source's columns changed, and the table follows.")
        had = step.spark.table(table).count()
        step.result.inserted, step.result.deleted = create_table(step, rows, target, old), had
        warn_of_empty_source(step, target.table, had, copy.count)
    else:
        _check_source_keys(rows, target)
        with in_place_of_view(step, view) if view else contextlib.nullcontext():
            commit_rows(step, rows, target)
        warn_of_empty_source(step, target.table, view.count if view else 0, copy.count)
    written = step.run.catalog.describe(table)
    export_journal(step).value["content"] = [content, written.fingerprint if written else None]
    return True


def load_increment(
    step: Step,
    rows: DataFrame,
    keys: DataFrame | None,
    stored: DataFrame,
    overlap: Overlap | None,
    target: Target,
    late_columns: list[str],
) -> bool:
    """`keys` are all the keys that the source has now, where deletes count."""
    plan = plan_columns(rows, stored.schema, target.table)
    _check_source_keys(rows, target)
    if overlap:
        new = rows_not_stored(plan.rows.where(overlap.condition), stored.where(overlap.condition), late_columns)
    else:
        new = rows_not_stored(plan.rows, stored, late_columns)
    has_deletes = keys is not None and not join_on_equal(stored, keys, target.keys, "left_anti").isEmpty()
    if not (has_deletes or plan.added or step.run.settings.force) and new.isEmpty():
        return False
    if target.keys:
        new = plan.rows
    if keys is not None and has_deletes:
        # One MERGE both changes and deletes, so the rows that stay are part of its source.
        staying = join_on_equal(join_on_equal(stored, keys, target.keys, "left_semi"), new, target.keys, "left_anti")
        staying = staying.drop(*(column_of(column.name) for column in plan.absent))
        new = new.unionByName(staying, allowMissingColumns=True)
    commit_rows(step, new, replace(target, delete_missing=has_deletes))
    return True


def _check_source_keys(rows: DataFrame, target: Target) -> None:
    if target.keys:
        refuse_duplicate_keys(rows, target.keys, "List under `keys` the columns that identify a row of the source.")

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/row_security.py

# COMMAND ----------

"""A row-level security policy hides rows without an error, unless the session asks for one."""

from collections.abc import Callable
from dataclasses import replace


_PAST_THE_POLICY = "Give the login BYPASSRLS, or write `row_security: allow` to export only the rows that it is shown."


def mind_row_security(step: Step, job: TableJob, export: Callable[[Step, TableJob], None]) -> None:
    """Without a setting, a policy that was there from the start may be meant, and one that comes later is refused."""
    setting, journal, noted = job.spec.row_security, export_journal(step), len(step.result.notes)
    if job.database.dialect.policy_guard is None:
        return export(step, job)
    saw_all_rows = False
    if setting == "allow":
        export(step, replace(job, is_through_policy=True))
    else:
        try:
            export(step, replace(job, database=job.database.refusing_policies()))
            saw_all_rows = True
        except DatabaseRefusal as refusal:
            if setting == "refuse" or journal.value.get("saw_all_rows"):
                if isinstance(refusal, PolicyApplies):
                    raise StepError(f"{refusal} So {job.spec.table} was left as it was. {_PAST_THE_POLICY}") from None
                raise
            # A server may word its refusal in any language. If this try works, the guard was the cause.
            step.check_may_write()
            del step.result.notes[noted:]
            export(step, replace(job, is_through_policy=True))
            step.warn(f"a row-level security policy may hide rows of {job.spec.name}. {_PAST_THE_POLICY}")
    if journal.value.get("saw_all_rows", False) != saw_all_rows:
        journal.value["saw_all_rows"] = saw_all_rows
        journal.save()
    return None

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/table_step.py

# COMMAND ----------

"""The step of one table: a new folder of Parquet, and only then one change to its view or its Delta table."""

import contextlib
import uuid
from collections.abc import Iterator

from pyspark.sql import DataFrame


def export_table(step: Step, job: TableJob) -> None:
    mind_row_security(step, job, lambda step, job: _TableExport(step, job).run())


class _TableExport:
    def __init__(self, step: Step, job: TableJob) -> None:
        self.step, self.job, self.table = step, job, step.table(job.spec.table)
        spec, store, catalog = job.spec, job.export.store, step.run.catalog
        load: LoadRule = "merge" if spec.keys else "append" if spec.watermark else "replace"
        may_be_view = load == "replace" and not spec.adopt and store != "delta"
        found = catalog.describe_export(self.table) if load == "replace" else catalog.describe(self.table)
        self.view = file_view(self.table, found)
        self.is_view = may_be_view and (found is None or self.view is not None or store == "parquet")
        self.old = (
            None if self.view else require_writable(step, spec.table, spec.adopt, "view" if self.is_view else "delta")
        )
        if self.is_view and self.old:
            raise StepError(f"{spec.table} is a view that no export made. Drop it, or choose another name.")
        self.extract = Extract(step, job)
        self.target = Target(spec.table, load, self.extract.keys, delete_missing=spec.delete_missing, adopt=spec.adopt)
        self.stored = step.spark.table(self.table) if self.old and not step.full_refresh else None
        if self.stored is not None:
            _require_stored_keys(self.stored, self.extract, self.target)
        self.progress = ExportProgress(step, self.table, self.old, self.extract.identity) if self.extract.mark else None
        self.folder = new_version_folder(job.folder, step.run.id, self.table)
        self.keys_folder = step.run.state_path(f"export_keys/{uuid.uuid4().hex}")

    def run(self) -> None:
        if self.stored is not None and self.progress:
            self._export_increment(self.stored, self.progress)
        else:
            self._export_whole()

    def _export_increment(self, stored: DataFrame, progress: ExportProgress) -> None:
        step, spec = self.step, self.job.spec
        overlap = _trusted_overlap(step, self.job, self.extract, stored, progress)
        step.result.watermark = overlap.watermark if overlap else None
        with self._new_folders():
            copy = self.extract.copy_rows(self.folder, overlap, self._stored_types())
            keys = self.extract.copy_keys(self.keys_folder) if spec.delete_missing else None
            self._before_write(copy, (keys or copy).count)
            late_columns = [] if spec.keys else progress.late_columns
            changed = load_increment(
                step, copy.rows, keys.rows if keys else None, stored, overlap, self.target, late_columns
            )
        if not changed:
            step.run.files.remove(self.folder)
            step.result.status = "unchanged"
        self._after_write()

    def _export_whole(self) -> None:
        step, job, view = self.step, self.job, self.view
        was_dropped = self.progress is not None and self.progress.lost_its_table() and not (view or step.full_refresh)
        with self._new_folders():
            copy = self.extract.copy_rows(self.folder, None, self._stored_types())
            must = job.export.store == "parquet"
            if self.is_view and show_as_view(step, job.spec.table, copy, self.folder, view, must=must):
                export_journal(step).value["unfinished"] = []
                return export_journal(step).save()
            self._before_write(copy, copy.count)
            if not load_whole(step, copy, self.old, view, self.target):
                step.result.status = "unchanged"
        self._after_write()
        if was_dropped:
            step.warn(
                f"{job.spec.table} was gone, so it was made again from all the rows that the source has now. "
                f"What earlier runs exported is still under {job.folder}."
            )
        elif not view:
            self._remove_earlier_folders()

    def _stored_types(self) -> dict[str, str]:
        if self.stored is None or self.target.load == "replace":
            return {}
        return {name.lower(): kind for name, kind in self.stored.dtypes}

    @contextlib.contextmanager
    def _new_folders(self) -> Iterator[None]:
        """The journal names them first, so that those of a killed step are removed by the next."""
        step, keys_folders = self.step, [self.keys_folder] if self.job.spec.delete_missing else []
        _remove_unfinished(step)
        export_journal(step).value.update({"table": self.table, "unfinished": [self.folder, *keys_folders]})
        export_journal(step).save()
        try:
            yield
        except Exception:
            with contextlib.suppress(Exception):
                export_journal(step).value["unfinished"] = [self.folder]
                _remove_unfinished(step)
            raise
        finally:
            for folder in keys_folders:
                step.run.files.remove(folder)

    def _before_write(self, copy: ParquetCopy, rows_in_source: int) -> None:
        if (self.old or self.view) and not rows_in_source:
            refuse_deleting_all(self.step, self.job.spec, self.view)
        export_journal(self.step).value["unfinished"].remove(self.folder)
        if self.progress:
            self.progress.before_write(copy.schema.names, list(self._stored_types()), self.extract.future)
        export_journal(self.step).save()

    def _after_write(self) -> None:
        if self.progress:
            self.progress.after_write()
        export_journal(self.step).value.update({"identity": self.extract.identity, "unfinished": []})
        export_journal(self.step).save()

    def _remove_earlier_folders(self) -> None:
        """Also those from before folders were marked with their table."""
        files = self.step.run.files
        for path in (entry.path for entry in files.entries(self.job.folder) if entry.path != self.folder):
            if is_folder_of(self.table, path) or not is_version_folder(path):
                files.remove(path)


def _require_stored_keys(stored: DataFrame, extract: Extract, target: Target) -> None:
    """Stored rows without their key would match nothing, and stay beside their new copies."""
    if target.delete_missing and not extract.mark:
        return
    for key in extract.keys:
        if key.lower() not in map(str.lower, stored.columns):
            raise StepError(
                f"{target.table} has no column {key}, so its rows cannot be matched by `keys`. Give the key its "
                "earlier name under `rename`, or rebuild the table with --full-refresh."
            )


def _trusted_overlap(
    step: Step, job: TableJob, extract: Extract, stored: DataFrame, progress: ExportProgress
) -> Overlap | None:
    assert extract.mark
    has_columns = {each.name.lower() for each in extract.transfers} <= set(map(str.lower, stored.columns))
    if reason := progress.reason_to_read_all(has_columns):
        step.note(f"{reason}, so the whole table was read again.")
        return None
    is_zoned = job.database.dialect.reading(extract.mark.column)[0] == "timestamp"
    return find_overlap(stored, extract.mark, job.spec, progress.ceiling(is_zoned))


def _remove_unfinished(step: Step) -> None:
    """A step that was cut short may have got as far as pointing a view at its folder."""
    journal = export_journal(step).value
    for leftover in journal.get("unfinished", []):
        table = journal.get("table")
        view = table and file_view(table, step.run.catalog.describe_export(table))
        if not (view and view.folder == leftover):
            step.run.files.remove(leftover)

# COMMAND ----------

# MAGIC %md
# MAGIC ### export/plan.py

# COMMAND ----------

"""An export's own step: asks the database what it has, and adds a step for each table."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import cast


_LIST_TABLES_ACTION: ActionName = "list_source_tables"


@dataclass
class _PlannedTable:
    spec: ExportedTable
    source: SourceTable | None = None
    failure: str | None = None


def export_database(step: Step, export: Export) -> None:
    if step.run.settings.action == _LIST_TABLES_ACTION:
        return _report_source_tables(step, Database(step, export.source))
    database, planned = _plan_with_retries(step, export)
    _refuse_shared_tables(step, planned)
    chosen = [table for table in planned if _is_chosen(step, table.spec.name)]
    if not chosen:
        names = ", ".join(sorted(step.only or []))
        raise StepError(f"{names} is not among this export's tables." if names else "Every table is excluded.")
    step.only = None
    for table in chosen:
        step.spawn(_table_step(step, export, database, table))


def _is_chosen(step: Step, name: str) -> bool:
    return step.only is None or any(fits_table_pattern(f"{step.name}.{name}", wanted) for wanted in step.only)


def _plan_with_retries(step: Step, export: Export) -> tuple[Database | None, list[_PlannedTable]]:
    for attempt in range(export.retries + 1):
        try:
            database = Database(step, export.source)
            planned = _resolve_tables(export, list_source_tables(step, database))
            wanted = [table.source for table in planned if table.source and _is_chosen(step, table.spec.name)]
            describe_source_tables(step, database, wanted)
            return database, planned
        except Exception as error:
            failure = str(error) if isinstance(error, DatabaseUnavailable) else explain(error)
            if not isinstance(error, DatabaseUnavailable) or attempt == export.retries:
                break
            step.run.cancelled.wait(min(2**attempt, 30))
            step.check_may_write()
    # What was asked for still fails step by step, so that the log and --resume name it.
    specs = {spec.name.lower(): spec for spec in export.tables}
    for wanted_step in step.only or []:
        name = wanted_step.split(".", 1)[1]
        if any(fits_table_pattern(name, spec.name) for spec in export.tables):
            specs.setdefault(name, ExportedTable(name, export.table_for(name)))
    return None, [_PlannedTable(spec, failure=failure) for spec in specs.values()]


def _resolve_tables(export: Export, tables: list[SourceTable]) -> list[_PlannedTable]:
    """A table that is listed by name keeps its own settings, whatever pattern also fits it."""
    planned = [_PlannedTable(spec) for spec in export.tables if "*" not in spec.name]
    for table in planned:
        try:
            if not table.spec.query:
                names = [source.name_like(table.spec.name) for source in tables]
                table.source = tables[match_source_name(table.spec.name, names, "table")]
        except StepError as error:
            table.failure = str(error)
    taken = {id(table.source) for table in planned}
    for spec in (spec for spec in export.tables if "*" in spec.name):
        found = [source for source in tables if source.is_base_table and _table_fits(source, spec.name)]
        if not found:
            failure = f"No table of the source fits {spec.name}. Check the name, and that this user may read it."
            planned.append(_PlannedTable(spec, failure=failure))
        for source in found:
            if id(source) not in taken and not any(_table_fits(source, pattern) for pattern in export.exclude):
                taken.add(id(source))
                name = source.name_like(spec.name) or ""
                planned.append(_PlannedTable(replace(spec, name=name, table=export.table_for(name)), source))
    return planned


def _table_fits(source: SourceTable, pattern: str) -> bool:
    name = source.name_like(pattern)
    return name is not None and fits_table_pattern(name, pattern)


def _refuse_shared_tables(step: Step, planned: list[_PlannedTable]) -> None:
    """Names that a pattern found may come to the same Delta table, or to another entity's."""
    listed = {table: other.name for other in STEPS.values() for table in other.writes}
    uses = Counter(table.spec.table for table in planned)
    for table in planned:
        spec = table.spec
        if not table.failure and (uses[spec.table] > 1 or listed.get(spec.table, step.name) != step.name):
            table.failure = (
                f"{spec.name} would share {spec.table} with another table. List it with a `table` of its own, "
                "or exclude it."
            )


def _table_step(step: Step, export: Export, database: Database | None, table: _PlannedTable) -> StepDefinition:
    spec, parent = table.spec, step.definition
    child = replace(parent, name=f"{step.name}.{spec.name}", writes=[spec.table], limits={}, retries=0)
    if database is None or table.failure:
        # What reads a table of a pattern that failed must not run on its old rows.
        read = {name for other in STEPS.values() for name, writer in other.reads.items() if writer == step.name}
        claimed = sorted(name for name in read - set(parent.writes) if fits_table_pattern(name, spec.table))
        return replace(child, function=partial(_fail_with, table.failure), writes=claimed or child.writes)
    connections = _connections_for(step, export, table, child.name)
    folder = re.sub(r"[^\w .-]|[ .]$", lambda found: f"-{ord(found[0]):x}-", spec.name)
    job = TableJob(export, database, spec, table.source, connections, f"bronze/{step.name}/{folder}")
    return replace(
        child,
        function=partial(export_table, job=job),
        limits=dict.fromkeys(parent.limits, (connections, export.max_connections)),
        priority=table.source.bytes if table.source else 0,
        retries=export.retries if spec.retries is None else spec.retries,
        timeout=spec.timeout or parent.timeout,
        full_refresh=spec.full_refresh,
    )


def _connections_for(step: Step, export: Export, table: _PlannedTable, name: str) -> int:
    spec, settings = table.spec, step.run.settings
    if spec.partitions:
        return min(spec.partitions, export.max_connections)
    if spec.watermark and not spec.delete_missing and not settings.full_refresh and name in step.run.remembered:
        return 1
    if table.source and table.source.rows:
        return min(math.ceil(table.source.rows / ROWS_PER_PART), export.max_connections)
    return export.max_connections if spec.split_by else 1  # each part of a query or view would run all of it


def _fail_with(failure: str | None, step: Step) -> None:
    raise StepError(failure)


@lakewright_action(_LIST_TABLES_ACTION)
def _plan_listing(run: Run) -> list[StepDefinition]:
    return [STEPS[cast(ListingArguments, run.settings.arguments)["export"]]]


def _report_source_tables(step: Step, database: Database) -> None:
    tables = [table for table in list_source_tables(step, database) if table.is_base_table]
    describe_source_tables(step, database, tables)
    listed: list[ListedTable] = [
        {
            "name": f"{table.schema}.{table.name}",
            "rows": table.rows,
            "keys": [c.name for c in sorted(table.columns, key=lambda c: c.key_position) if c.key_position],
            "columns": [{"name": c.name, "type": database.dialect.reading(c)[0]} for c in table.columns],
        }
        for table in tables
    ]
    step.result.output = listed
