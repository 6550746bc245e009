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
