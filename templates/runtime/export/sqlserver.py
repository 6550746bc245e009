"""SQL Server 2012 and later, and Azure SQL."""

from collections.abc import Callable
from typing import Any, ClassVar

from pyspark.sql import types as T

from .dialect import Dialect, Quoting, SourceColumn, read_as_they_are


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
