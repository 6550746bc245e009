"""The reader of Excel workbooks."""

import csv
import functools
import io
from collections.abc import Iterator, Sequence
from typing import Any

from ....base.problem_text import advised
from ...definition import FileColumn
from ...findings import ERROR_COLUMNS, ERROR_TYPES, MAX_FIELD_CHARACTERS, field_too_long
from ...headings import heading_key
from ...values.column_check import null_texts
from ..reader import FileOutline, MisshapenRow, Reader, RowBlock
from .cells import CellFault, cell_reader, shown_text
from .footer import refusing_sheet_footer, refusing_subtotals, without_sheet_footer, without_subtotals
from .layout import ExcelDialect, SheetLayout, check_sheet_header, find_sheet_layout, first_rows, sheet_names
from .outline import outline_workbook
from .package import open_package
from .sheet import MergedRange, SheetRow, SheetRows, cell_name
from .workbook import Workbook

_SHEET_BLOCK_CELLS = 20_000
_SHEET_BLOCK_CHARACTERS = 1_000_000


class ExcelReader(Reader[ExcelDialect]):
    type_name = "excel"
    dialect_class = ExcelDialect
    package = "openpyxl"
    has_typed_values = True

    def outline(self, max_bytes: int) -> FileOutline:
        with open_package(self.source) as package:
            return outline_workbook(Workbook(package), self.dialect, max_cells=max_bytes // 4)

    def blocks(self) -> Iterator[RowBlock]:
        with open_package(self.source) as package:
            workbook = Workbook(package)
            layout = find_sheet_layout(workbook, self.format, self.dialect)
            self.findings.place_before_line = functools.partial(layout.place_before_row, self.format.content_columns)
            if len(workbook.sheets) > 1 and self.dialect.sheet is None:
                self.findings.notes.append(f'The sheet "{layout.sheet.name}" was read.')
            if self.dialect.header:
                check_sheet_header(layout, self.format, self.findings)
            for rows in _in_blocks(self._rows(workbook, layout), len(layout.positions)):
                yield self._block(rows, layout, workbook)

    def untaken_tables(self, parts: "list[ExcelReader]") -> list[str]:
        taken = {heading_key(part.dialect.sheet or "") for part in parts}
        with open_package(self.source) as package:
            workbook = Workbook(package)
            others = [sheet for sheet in workbook.sheets if heading_key(sheet.name) not in taken]
            return [f"the sheet {sheet_names([sheet])}" for sheet in others if first_rows(workbook, sheet, 0)]

    def _rows(self, workbook: Workbook, layout: SheetLayout) -> Iterator[SheetRow]:
        header, notes = layout.header, self.findings.notes
        rows = (
            row for row in SheetRows(workbook, layout.sheet) if row.number > header.number and row.cells != header.cells
        )
        hidden, filled = 0, None
        for row in self._without_totals(rows, len(layout.positions)):
            hidden += row.is_hidden
            if row.merged and not filled:
                filled = next((merged for merged in row.merged if merged.top < row.number), None)
            yield row
        if hidden:
            notes.append(f"Hidden rows were read like the others: {hidden}.")
        if filled:
            notes.append(f"Cells merged down, such as {_range_name(filled)}, gave their value to each of their rows.")

    def _without_totals(self, rows: Iterator[SheetRow], width: int) -> Iterator[SheetRow]:
        footer, subtotals = self.dialect.skip_footer, self.dialect.subtotals
        if footer is not None:
            rows = without_sheet_footer(rows, footer, self.findings)
        if subtotals == "skip":
            rows = without_subtotals(rows, self.findings)
        if footer is None:
            rows = refusing_sheet_footer(rows, width, self.findings)
        return refusing_subtotals(rows, self.findings) if subtotals == "reject" else rows

    def _block(self, rows: list[SheetRow], layout: SheetLayout, workbook: Workbook) -> RowBlock:
        named, read = layout.header.cells.keys() | layout.positions.values(), set(layout.positions.values())
        faults = {
            row.number: MisshapenRow(row.number, _row_text(row), ERROR_COLUMNS, message)
            for row in rows
            if (row.merged or not row.cells.keys() <= named) and (message := self._misfit(row, named, read))
        }
        values = {
            column.name: self._texts(column, rows, layout.positions[column.name], workbook, faults)
            for column in self.format.content_columns
            if column.name in layout.positions
        }
        if faults:
            kept = [at for at, row in enumerate(rows) if row.number not in faults]
            rows, values = (
                [rows[at] for at in kept],
                {name: [texts[at] for at in kept] for name, texts in values.items()},
            )
        return RowBlock([row.number for row in rows], values, lambda at: _row_text(rows[at]), list(faults.values()))

    def _misfit(self, row: SheetRow, named: set[int], read: set[int]) -> str | None:
        for merged in row.merged:
            if any(merged.left < position <= merged.right for position in read):
                return f"{_range_name(merged)} is merged across columns, so its value belongs to none; unmerge it"
        if not self.format.ignore_extra_columns:
            for position, cell in row.cells.items():
                if position not in named and shown_text(cell).strip():
                    advice = "to pass over it, set extra_columns: ignore"
                    return advised(
                        f"{cell_name(position, row.number)} has a value, but its column has no name; remove it",
                        f"{advice}",
                    )
        return None

    def _texts(
        self,
        column: FileColumn,
        rows: list[SheetRow],
        position: int,
        workbook: Workbook,
        faults: dict[int, MisshapenRow],
    ) -> Sequence[str]:
        """A cell that has no text adds its row to `faults`."""
        read = cell_reader(column, from_1904=workbook.counts_from_1904)
        cells = [row.cells.get(position, "") for row in rows]
        texts: list[Any] = [cell if type(cell) is str else read(cell) for cell in cells]
        if CellFault in map(type, texts):
            nulls = null_texts(column, self.format) - {""}
            for row, fault in zip(rows, texts, strict=True):
                if isinstance(fault, CellFault) and fault.text not in nulls and row.number not in faults:
                    faults[row.number] = MisshapenRow(
                        row.number, _row_text(row), ERROR_TYPES, fault.message, column.heading, value=fault.text
                    )
            texts = ["" if isinstance(text, CellFault) else text for text in texts]
        if len(longest := max(texts, key=len, default="")) > MAX_FIELD_CHARACTERS:
            raise field_too_long(column.heading, rows[texts.index(longest)].number)
        return list(map(str.strip, texts)) if self.dialect.trim else texts


def _in_blocks(rows: Iterator[SheetRow], width: int) -> Iterator[list[SheetRow]]:
    block, cells, characters = [], 0, 0
    for row in rows:
        block.append(row)
        cells, characters = cells + max(width, len(row.cells)), characters + row.characters
        if cells > _SHEET_BLOCK_CELLS or characters > _SHEET_BLOCK_CHARACTERS:
            yield block
            block, cells, characters = [], 0, 0
    yield block


def _range_name(merged: MergedRange) -> str:
    return f"{cell_name(merged.left, merged.top)}:{cell_name(merged.right, merged.bottom)}"


def _row_text(row: SheetRow) -> str:
    """As a line of CSV, from column A."""
    text, cells = io.StringIO(), {at: shown_text(cell).replace("\0", "") for at, cell in row.cells.items()}
    csv.writer(text).writerow(SheetRow(row.number, dict(cells)).texts())
    return text.getvalue().removesuffix("\r\n")
