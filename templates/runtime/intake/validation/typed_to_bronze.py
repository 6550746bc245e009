"""Copies a work file of typed rows into bronze's columns, on an executor."""

from dataclasses import dataclass
from typing import Any

from ..definition import FileColumn
from ..values.text_column import arrow_number, arrow_text, with_nulls
from .work_files import opened_ahead


@dataclass(frozen=True)
class TypedCopy:
    source: str
    destination: str
    columns: list[FileColumn]
    line_column: str
    constants: dict[str, str | int]
    """The further columns, which tell of the row's file."""

    def write(self) -> None:
        import pyarrow.parquet as pq

        created = opened_ahead(self.destination, "wb")
        with open(self.source, "rb") as source, created() as destination:
            typed = pq.ParquetFile(source)
            groups = (
                self._as_in_bronze(typed.read_row_group(at, use_threads=False)) for at in range(typed.num_row_groups)
            )
            first = next(groups)
            with pq.ParquetWriter(
                destination, first.schema, store_schema=False, dictionary_pagesize_limit=65536
            ) as writer:
                writer.write_table(first)
                for group in groups:
                    writer.write_table(group)

    def _as_in_bronze(self, typed: Any) -> Any:
        import pyarrow as pa
        import pyarrow.compute as pc

        _, lines, flags, *values = (column.combine_chunks() for column in typed.columns)
        values = [with_nulls(each) if each.type == pa.string() else each for each in values]
        constants = [
            pa.repeat(arrow_text(value) if isinstance(value, str) else arrow_number(value), len(lines))
            for value in self.constants.values()
        ]
        names = [*(column.name for column in self.columns), self.line_column, *self.constants]
        rows, is_good = pa.RecordBatch.from_arrays([*values, lines, *constants], names), pc.equal(flags, arrow_text(""))
        return pa.Table.from_batches([rows if pc.all(is_good).as_py() else rows.filter(is_good)])
