"""Whether every value of a lakehouse table arrives whole in the warehouse."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..base.errors import StepError
from ..base.frames import column_of

_ENDPOINT_MAX_BYTES = 8000
_ENDPOINT_TYPES = {
    **{"boolean": "bit", "tinyint": "smallint", "smallint": "smallint", "int": "int", "bigint": "bigint"},
    **{"float": "real", "double": "float", "decimal": "decimal", "date": "date", "timestamp": "datetime2"},
    **{"string": "varchar", "varchar": "varchar", "char": "varchar", "binary": "varbinary"},
}
_WIDER_IN_WAREHOUSE = {"smallint": ("int", "bigint"), "int": ("bigint",), "real": ("float",), "decimal": ("numeric",)}


@dataclass(frozen=True)
class WarehouseColumn:
    name: str
    type: str
    size: int = 0
    """Bytes of text or binary, where -1 is `max`; or the digits before a decimal's point."""
    scale: int = 0
    """The digits after the point, of a decimal or of the seconds."""

    def holds(self, other: "WarehouseColumn") -> bool:
        is_of_kind = self.type == other.type or self.type in _WIDER_IN_WAREHOUSE.get(other.type, ())
        return is_of_kind and (self.size == -1 or self.size >= other.size) and self.scale >= other.scale


def measure_for_warehouse(rows: DataFrame) -> tuple[int, list[WarehouseColumn]]:
    """The row count, and the least that each column needs. Refuses what the SQL endpoint would drop or cut."""
    kinds = {}
    for column in rows.schema.fields:
        spark_type = column.dataType.simpleString()
        if spark_type.split("(")[0] not in _ENDPOINT_TYPES:
            remedy = "Cast it to timestamp" if spark_type == "timestamp_ntz" else "Turn it into text with to_json"
            raise StepError(
                f"The column {column.name} is {spark_type}, which the SQL endpoint leaves out. "
                f"{remedy} in the stage, or list the other columns under `publish.columns`."
            )
        kinds[column.name] = _ENDPOINT_TYPES[spark_type.split("(")[0]]
    sized = [name for name, kind in kinds.items() if kind.startswith("var")]
    count, *longest = rows.agg(F.count("*"), *(F.max(F.octet_length(column_of(name))) for name in sized)).collect()[0]
    sizes = {name: size or 0 for name, size in zip(sized, longest, strict=True)}
    for name, size in sizes.items():
        if size > _ENDPOINT_MAX_BYTES:
            raise StepError(
                f"The column {name} holds a value of {size} bytes, which the SQL endpoint would cut at "
                f"{_ENDPOINT_MAX_BYTES}. Shorten it in the stage, or list the other columns under `publish.columns`."
            )
    return count, [_least_column(column, kinds[column.name], sizes) for column in rows.schema.fields]


def _least_column(column: T.StructField, kind: str, sizes: dict[str, int]) -> WarehouseColumn:
    shape = column.dataType
    if isinstance(shape, T.DecimalType):
        return WarehouseColumn(column.name, kind, shape.precision - shape.scale, shape.scale)
    return WarehouseColumn(column.name, kind, sizes.get(column.name, 0), 6 if kind == "datetime2" else 0)


def warehouse_misfits(needed: list[WarehouseColumn], stored: list[WarehouseColumn]) -> list[str]:
    """What is wrong with each column that the warehouse table cannot take."""
    by_name = {column.name: column for column in stored}
    return [
        f"{column.name} is missing" if column.name not in by_name else f"{column.name} is too narrow or of another type"
        for column in needed
        if column.name not in by_name or not by_name[column.name].holds(column)
    ]
