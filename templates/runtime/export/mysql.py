"""MySQL 8 and MariaDB 10.2, and later."""

from typing import ClassVar

from pyspark.sql import types as T

from .dialect import Dialect, Quoting, SourceColumn, read_as_they_are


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
