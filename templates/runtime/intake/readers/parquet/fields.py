"""The fields of a Parquet file by their paths, and their values in a batch of rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ....base.problem_text import advised
from ...definition import FileColumn
from ...findings import UnreadableFile
from ...typed_text import array_text, item_type
from ..reader import FileOutline
from .values import (
    ArrowArray,
    ArrowType,
    column_texts,
    in_lists,
    is_arrow_list,
    json_texts,
    plain_array,
    plain_type,
    sql_type_of,
    storable,
    uuid_texts,
)

MAX_PARQUET_DEPTH = 64


@dataclass(frozen=True)
class ParquetField:
    steps: tuple[str, ...]
    """From a column of the file through its structs."""
    type: ArrowType
    """That of its items, if it is a list."""
    lists: int
    """How many lie on the way, itself included."""
    lists_above: int
    is_uuid: bool

    @property
    def path(self) -> str:
        return ".".join(self.steps)

    @property
    def is_struct(self) -> bool:
        return str(self.type).startswith("struct")

    @property
    def is_null(self) -> bool:
        """pandas and Polars give this type to what holds no value, whatever it holds in other files."""
        return str(self.type) == "null"

    @property
    def is_nested(self) -> bool:
        """More deeply than an array can hold."""
        return bool(self.type.num_fields) or self.lists > 1

    def misfit(self, column: FileColumn) -> str | None:
        """Why the column cannot hold it."""
        is_json, is_array = column.format == "json", bool(item_type(column.type))
        if self.lists_above > 1 or (self.is_nested and not is_json):
            return advised(
                "this is nested; send single values",
                "read a field of it with path:, or keep all of it with format: json",
            )
        if is_array and not self.lists and not self.is_null:
            return "this holds no lists, as an array needs; send lists"
        if not is_array and (self.lists_above if is_json else self.lists):
            return advised("this holds lists; send single values", f"make the column array<{column.type}>")
        return None

    def texts(self, batch: Any, in_nanos: Any, column: FileColumn) -> list[str]:
        """`in_nanos` is the same batch, but with INT96 timestamps in nanoseconds."""

        def below(values: ArrowArray, nanos: ArrowArray, steps: tuple[str, ...], kind: str) -> list[str]:
            values, nanos = plain_array(values), plain_array(nanos)
            if (items := item_type(kind)) and is_arrow_list(values.type):
                texts = below(values.flatten(), nanos.flatten(), steps, items)
                return ["" if found is None else array_text(found) for found in in_lists(values, texts)]
            if steps:
                at = values.type.get_field_index(steps[0])
                return below(values.flatten()[at], nanos.flatten()[at], steps[1:], kind)
            if column.format == "json":
                return [text or "" for text in storable(json_texts(values))]
            return column_texts(uuid_texts(values) if self.is_uuid and kind == "string" else values, kind, nanos)

        return below(batch.column(self.steps[0]), in_nanos.column(self.steps[0]), self.steps[1:], column.type)


def parquet_fields(
    struct: ArrowType, with_uuids: set[str], parent: ParquetField | None = None
) -> Iterator[ParquetField]:
    """Each struct comes before its own fields. `with_uuids` names the columns of the file that have any."""
    for field in struct:
        steps, above = ((*parent.steps, field.name), parent.lists) if parent else ((field.name,), 0)
        kind, lists = plain_type(field.type), above
        while is_arrow_list(kind) and not hasattr(kind, "key_field"):
            kind, lists = plain_type(kind.value_type), lists + 1
        if len(steps) + lists > MAX_PARQUET_DEPTH:
            raise UnreadableFile(f"fields are nested deeper than the limit of {MAX_PARQUET_DEPTH} levels; flatten them")
        found = ParquetField(steps, kind, lists, above, steps[0] in with_uuids and str(kind) == "fixed_size_binary[16]")
        yield found
        if found.is_struct:
            yield from parquet_fields(kind, with_uuids, found)


def outline_parquet(fields: list[ParquetField]) -> FileOutline:
    """A column for each field of a struct. What lies deeper than one list is kept as JSON."""
    outline = FileOutline([])
    for field in fields:
        if not field.lists_above and (field.lists or not field.is_struct):
            kind = outline.types[field.path] = "string" if field.is_nested or field.is_uuid else sql_type_of(field.type)
            read_as = "binary" if kind == "binary" else "string"
            column = FileColumn(field.path, read_as, header=field.path, format="json" if field.is_nested else None)
            is_array = field.lists and not field.is_nested
            outline.columns.append(replace(column, type=f"array<{read_as}>") if is_array else column)
    return outline
