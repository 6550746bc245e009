"""The reader of Parquet files."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from ....base.problem_text import advised
from ...definition import FileColumn, FileDialect
from ...findings import (
    ERROR_COLUMNS,
    ERROR_TYPES,
    MAX_FIELD_CHARACTERS,
    MAX_FILE_COLUMNS,
    NOT_STORABLE,
    NOT_STORABLE_MESSAGE,
    UnreadableFile,
    field_too_long,
)
from ...headings import path_key
from ..reader import FileOutline, MisshapenRow, Reader, RowBlock
from ..source_file import count_splits, refuse_unpacking
from .fields import ParquetField, outline_parquet, parquet_fields
from .values import UNSTORABLE_TEXT, plain_bytes

ParquetFile = Any
_PARQUET_BLOCK_BYTES = 1_000_000
_PROBED_ROWS = 16
_FIRST_ARROW_WITH_CHECKSUMS = 15


class ParquetReader(Reader[FileDialect]):
    type_name = "parquet"
    dialect_class = FileDialect
    package = "pyarrow"
    has_typed_values = True

    @classmethod
    def split_count(cls, name: str, size: int, dialect: FileDialect) -> int:
        """Each takes a share of the rows."""
        return count_splits(name, size)

    def outline(self, max_bytes: int) -> FileOutline:
        with self._open() as file:
            return outline_parquet(self._fields(file))

    def blocks(self) -> Iterator[RowBlock]:
        self.findings.place_before_line = lambda _: "row "
        with self._open() as file:
            read = self._match(self._fields(file))
            if self.findings.is_fatal and not read:
                return
            names = list(dict.fromkeys(field.steps[0] for _, field in read))
            for first, batch, in_nanos in self._batches(file, names):
                values = {column.name: field.texts(batch, in_nanos, column) for column, field in read}
                yield self._block(range(first, first + batch.num_rows), values)

    @contextlib.contextmanager
    def _open(self, int96_unit: str = "us") -> Iterator[ParquetFile]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        how = {"buffer_size": 2**20, "pre_buffer": False}
        if int(pa.__version__.partition(".")[0]) >= _FIRST_ARROW_WITH_CHECKSUMS:
            how["page_checksum_verification"] = True
        with self.source.open() as file:
            try:
                yield pq.ParquetFile(file, coerce_int96_timestamp_unit=int96_unit, **how)
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                if getattr(error, "errno", None) or isinstance(error, MemoryError):
                    raise  # a fault of the store or the machine, and not of the file
                detail = str(error).partition("\n")[0][:200]
                message = f"the file is not Parquet, or is damaged, cut short or encrypted ({detail}); send it again"
                raise UnreadableFile(message) from None

    def _fields(self, file: ParquetFile) -> list[ParquetField]:
        if file.metadata.num_columns > MAX_FILE_COLUMNS:
            message = (
                f"the file has {file.metadata.num_columns:,} columns, and the limit is {MAX_FILE_COLUMNS:,}; send fewer"
            )
            raise UnreadableFile(message, None, ERROR_COLUMNS)
        with_uuids = {leaf.path.partition(".")[0] for leaf in _leaves(file) if leaf.logical_type.type == "UUID"}
        return list(parquet_fields(file.schema_arrow, with_uuids))

    def _match(self, fields: list[ParquetField]) -> list[tuple[FileColumn, ParquetField]]:
        """Each column that can be read, with its field."""
        wanted = {path_key(column.heading): column for column in self.format.content_columns}
        parents = {path[:at] for path in wanted for at, letter in enumerate(path) if letter == "."}
        read, seen, new = [], set(), []
        for field in fields:
            key = path_key(field.path)
            if key in seen and (key in wanted or key in parents):
                self.findings.of_file(ERROR_COLUMNS, None, field.path, None, "the file has this twice; keep one")
                return []
            seen.add(key)
            if column := wanted.get(key):
                if misfit := field.misfit(column):
                    self.findings.of_file(ERROR_TYPES, None, column.heading, None, misfit)
                else:
                    read.append((column, field))
            elif key in parents and field.is_null:
                below = {inner: column for inner, column in wanted.items() if inner.startswith(f"{key}.")}
                seen.update(below)
                read += [(column, field) for column in below.values()]
            elif key not in parents and (len(field.steps) == 1 or path_key(".".join(field.steps[:-1])) in parents):
                new.append(field.path)
        missing = [column.heading for key, column in wanted.items() if key not in seen and not column.optional]
        self.findings.compare_columns(None, missing, new, self.format.ignore_extra_columns)
        return read

    def _batches(self, file: ParquetFile, names: list[str]) -> Iterator[tuple[int, Any, Any]]:
        """The number of each one's first row, its rows, and those again with INT96 timestamps in nanoseconds."""
        split, size = self.source.split, self.source.size
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        # Asking for the metadata of an encrypted column's chunk would abort the process.
        refuse_unpacking(sum(max(each.total_byte_size, each.num_rows * each.num_columns) for each in groups), size)
        has_int96 = any(leaf.physical_type == "INT96" for leaf in _leaves(file))
        total = sum(group.num_rows for group in groups)
        start, end = (total * index // split.among for index in (split.index, split.index + 1))
        before, unpacked = 0, 0
        with self._open("ns") as again:
            for at, group in enumerate(groups):
                row, before = before, before + group.num_rows
                if before <= start or row >= end:
                    continue
                how = {"row_groups": [at], "columns": names, "use_threads": False}
                rows = _rows_per_batch(group, next(file.iter_batches(_PROBED_ROWS, **how), None))
                in_nanos = again.iter_batches(rows, **how)
                for batch in file.iter_batches(rows, **how):
                    unpacked += sum(map(plain_bytes, batch.columns))  # the metadata counts a value that repeats once
                    refuse_unpacking(unpacked, size)
                    fine = next(in_nanos) if has_int96 else batch
                    first, last = max(start - row, 0), min(end - row, batch.num_rows)
                    if first < last:
                        yield row + first + 1, batch[first:last], fine[first:last]
                    row += batch.num_rows
                    if row >= end:
                        break

    def _block(self, rows: Sequence[int], values: dict[str, list[str]]) -> RowBlock:
        def record(at: int) -> str:
            row = {name: NOT_STORABLE.sub("", texts[at]) if texts[at] else None for name, texts in values.items()}
            return json.dumps(row, ensure_ascii=False)

        faults: dict[int, MisshapenRow] = {}
        for column in self.format.content_columns:
            joined = "".join(texts := values.get(column.name, []))
            if len(joined) > MAX_FIELD_CHARACTERS or UNSTORABLE_TEXT in joined:
                for at, text in enumerate(texts):
                    if len(text) > MAX_FIELD_CHARACTERS:
                        raise field_too_long(column.heading, rows[at])
                    if UNSTORABLE_TEXT in text:
                        message = advised(f"{NOT_STORABLE_MESSAGE}", "if it is bytes, make the column binary")
                        faults[at] = MisshapenRow(rows[at], record(at), ERROR_TYPES, message, column.heading)
        if not faults:
            return RowBlock(rows, dict(values), record)
        kept = [at for at in range(len(rows)) if at not in faults]
        return RowBlock(
            [rows[at] for at in kept],
            {name: [texts[at] for at in kept] for name, texts in values.items()},
            lambda at: record(kept[at]),
            list(faults.values()),
        )


def _rows_per_batch(group: Any, first_rows: Any) -> int:
    """The metadata misses a long value that repeats, and the first rows miss one that comes later."""
    probed = sum(map(plain_bytes, first_rows.columns)) // first_rows.num_rows if first_rows else 0
    row_bytes = max(probed, group.total_byte_size // max(group.num_rows, 1), 8 * group.num_columns)
    return int(max(1, min(5000, _PARQUET_BLOCK_BYTES // row_bytes)))


def _leaves(file: ParquetFile) -> Iterator[Any]:
    return map(file.schema.column, range(file.metadata.num_columns))
