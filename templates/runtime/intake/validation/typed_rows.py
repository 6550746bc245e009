"""Blocks that were read by column go to a work file of Parquet, which spares Spark dividing lines and casting texts."""

from collections.abc import Callable, Sequence
from typing import IO, Any

from ...base.fast_path import fast_path
from ...base.sql import decimal_shape
from ..definition import FileFormat
from ..values.text_column import TextColumn, arrow_number, arrow_text, arrow_texts, with_nulls
from .work_files import WorkFiles

TYPED_ROWS_FOLDER = "typed"
_ARROW_TYPES = {
    **{"tinyint": "int8", "smallint": "int16", "int": "int32", "bigint": "int64"},
    **{"float": "float32", "double": "float64", "boolean": "bool_"},
}
_TIME_TYPES = ("date", "timestamp", "timestamp_ntz")
_FIRST_UNDISPUTED_DAY = "1900"
"""Spark may refuse earlier days in a file of another's writing, as calendars differ on them."""
_ROW_GROUP_BYTES = 8_000_000


def is_typed_by_arrow(kind: str) -> bool:
    """Any other type stays the text that a line would hold, for Spark to cast."""
    return kind in _ARROW_TYPES or kind in _TIME_TYPES or kind.startswith("decimal(")


class TypedRows:
    """A row has the fields of a line, named _0 and so on: file number, line, 1 if it is bad, then values."""

    def __init__(self, work: WorkFiles, name: str, file_number: int, file_format: FileFormat) -> None:
        self._work, self._name, self._number = work, f"{name}.parquet", file_number
        self._types = [column.type for column in file_format.columns]
        self._file: Callable[[], IO[bytes]] | None = None
        self._writer: Any = None
        self._waiting, self._waiting_bytes = list[Any](), 0

    @fast_path
    def take_typed(self, lines: Sequence[int], flags: list[str], columns: list[Sequence[str]]) -> bool:
        if not isinstance(lines, range) or not any(isinstance(column, TextColumn) for column in columns):
            return False
        import pyarrow as pa
        import pyarrow.compute as pc

        texts = [column.array if isinstance(column, TextColumn) else arrow_texts(column) for column in columns]
        try:
            values = [_typed_by_arrow(column, kind) for column, kind in zip(texts, self._types, strict=True)]
        except pa.ArrowInvalid:  # a spelling that only Spark takes
            return False
        if any(column is None for column in values):
            return False
        count, self._file = len(lines), self._file or self._work.create_ahead(TYPED_ROWS_FOLDER, self._name)
        fields = [
            pa.repeat(arrow_number(self._number), count),
            pc.add(pc.cumulative_sum(pa.repeat(arrow_number(1), count)), arrow_number(lines[0] - 1)),
            arrow_texts(flags) if any(flags) else pa.repeat(arrow_text(""), count),
            *values,
        ]
        self._waiting.append(pa.RecordBatch.from_arrays(fields, [f"_{at}" for at in range(len(fields))]))
        self._waiting_bytes += self._waiting[-1].get_total_buffer_size()
        if self._waiting_bytes > _ROW_GROUP_BYTES:
            self._write_waiting()
        return True

    def conclude(self) -> list[str]:
        """After the last block: the name of its work file, if it has made one."""
        self._write_waiting()
        return [self._name] if self._writer else []

    def _write_waiting(self) -> None:
        if not (self._file and self._waiting):
            return
        import pyarrow as pa
        import pyarrow.parquet as pq

        table, self._waiting, self._waiting_bytes = pa.Table.from_batches(self._waiting), [], 0
        if not self._writer:
            how = {"compression": "none", "use_dictionary": ["_0", "_2"], "write_statistics": False}
            self._writer = self._work.enter_context(pq.ParquetWriter(self._file(), table.schema, **how))
        self._writer.write_table(table)


def _typed_by_arrow(texts: Any, kind: str) -> Any:
    """Of texts in the standard form. None leaves them to Spark."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not is_typed_by_arrow(kind):
        return texts
    texts = with_nulls(texts)
    if kind in _ARROW_TYPES:
        return texts.cast(getattr(pa, _ARROW_TYPES[kind])())
    if kind not in _TIME_TYPES:
        return texts.cast(pa.decimal128(*decimal_shape(kind)))
    if (pc.min(texts).as_py() or _FIRST_UNDISPUTED_DAY) < _FIRST_UNDISPUTED_DAY:
        return None
    if kind == "timestamp":
        return pc.ascii_rtrim(texts, "Z").cast(pa.timestamp("us")).cast(pa.timestamp("us", "UTC"))
    times = texts.cast(pa.timestamp("us"))
    return times.cast(pa.date32()) if kind == "date" else times  # pyarrow 14 casts no text to a date
