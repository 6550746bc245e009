"""Finds a workbook's sheet and its header by the names of the format's columns."""

import itertools
from dataclasses import dataclass

from ....base.problem_text import advised
from ...definition import FileColumn, FileDialect, FileFormat
from ...findings import ERROR_COLUMNS, Findings, UnreadableFile, shortened
from ...headings import distinct_headings, heading_key
from ..csv.layout import HEADER_SEARCH_LINES
from ..header_match import compare_header, header_positions
from .sheet import SheetRow, SheetRows, column_letters
from .workbook import Sheet, Workbook


@dataclass(frozen=True)
class ExcelDialect(FileDialect):
    sheet: str | None = None
    header: bool = True
    skip_rows: int = 0
    skip_footer: int | None = None
    subtotals: str = "reject"
    trim: bool = False


@dataclass
class SheetLayout:
    sheet: Sheet
    header: SheetRow
    """For a sheet without one, an empty row above its first."""
    positions: dict[str, int]
    """Each column's in the sheet, from 1, by its name."""
    titles: list[SheetRow]

    def place_before_row(self, columns: list[FileColumn], heading: str | None) -> str:
        known = {name: position for position, name in enumerate(distinct_headings(self.header.texts()), 1)}
        known |= {column.heading: self.positions[column.name] for column in columns if column.name in self.positions}
        name = self.sheet.name
        return f"{name}!{column_letters(known[heading])}" if heading in known else f"{name}, row "


def sheet_names(sheets: list[Sheet]) -> str:
    return shortened(", ".join(f'"{sheet.name}"' + " (hidden)" * sheet.is_hidden for sheet in sheets))


def first_rows(workbook: Workbook, sheet: Sheet, skip_rows: int) -> list[SheetRow]:
    rows = itertools.dropwhile(lambda row: row.number <= skip_rows, SheetRows(workbook, sheet))
    return list(itertools.islice(rows, HEADER_SEARCH_LINES))


def find_sheet_layout(workbook: Workbook, file_format: FileFormat, dialect: ExcelDialect) -> SheetLayout:
    """Where no sheet fits, the nearest, so that what it lacks can be named."""
    columns, sheets = file_format.content_columns, _candidates(workbook, dialect.sheet)
    layouts = [_layout_of(sheet, first_rows(workbook, sheet, dialect.skip_rows), columns, dialect) for sheet in sheets]
    needed = {column.name for column in columns if not column.optional}
    fitting = [layout for layout in layouts if layout.positions and needed <= layout.positions.keys()]
    if len(fitting) > 1:
        names = sheet_names([layout.sheet for layout in fitting])
        message = advised(
            f"the sheets {names} all fit the format; send only one of them",
            "name one with excel.sheet, or list each under parts",
        )
        raise UnreadableFile(message, None, ERROR_COLUMNS)
    best = max(fitting or layouts, key=lambda layout: len(layout.positions), default=None)
    if best and (best.positions or not dialect.header):
        return best
    searched = sheet_names(sheets if dialect.sheet else workbook.sheets)
    raise UnreadableFile(
        advised(
            f"no header with the format's columns was found in {searched}; put their names above the rows",
            "without one, set excel.header: false; for a hidden sheet, set excel.sheet",
        ),
        None,
        ERROR_COLUMNS,
    )


def _candidates(workbook: Workbook, name: str | None) -> list[Sheet]:
    if name is None:
        return [sheet for sheet in workbook.sheets if not sheet.is_hidden]
    named = [sheet for sheet in workbook.sheets if heading_key(sheet.name) == heading_key(name)]
    if not named:
        message = advised(
            f'there is no sheet "{name}", only {sheet_names(workbook.sheets)}; rename it',
            "to read another, change excel.sheet",
        )
        raise UnreadableFile(message, None, ERROR_COLUMNS)
    return named


def _layout_of(sheet: Sheet, rows: list[SheetRow], columns: list[FileColumn], dialect: ExcelDialect) -> SheetLayout:
    if not dialect.header or not rows:
        positions = {column.name: position for position, column in enumerate(columns if rows else [], 1)}
        return SheetLayout(sheet, SheetRow(dialect.skip_rows), positions, [])
    found = [_positions_in(row, columns) for row in rows]
    # Any row has a blank cell that could be the column which the format calls column_1.
    named = [sum(position in row.cells for position in each.values()) for row, each in zip(rows, found, strict=True)]
    at = named.index(max(named))
    return SheetLayout(sheet, rows[at], found[at] if named[at] else {}, rows[:at])


def _positions_in(row: SheetRow, columns: list[FileColumn]) -> dict[str, int]:
    return {name: position + 1 for name, position in header_positions(row.texts(), columns).items()}


def check_sheet_header(layout: SheetLayout, file_format: FileFormat, findings: Findings) -> None:
    columns, header = file_format.content_columns, layout.header
    compare_header(header.texts(), header.number, file_format, findings)
    for row in layout.titles:
        if _could_be_sheet_row(row, layout, columns):
            message = advised(
                "this row is above the header but looks like data; move it below",
                "to pass over it, set excel.skip_rows",
            )
            findings.of_file(ERROR_COLUMNS, row.number, None, None, message)
    if layout.titles:
        findings.notes.append(f"The header is in row {header.number}; what is above it was not read.")


def _could_be_sheet_row(row: SheetRow, layout: SheetLayout, columns: list[FileColumn]) -> bool:
    """By the types of its cells; or, where only texts are filled, by how full it is."""
    filled = [column for column in columns if layout.positions.get(column.name, 0) in row.cells]
    typed = [row.cells[layout.positions[column.name]] for column in filled if column.type != "string"]
    if typed:
        return not any(map(is_word, typed)) and 2 * len(filled) > len(layout.positions)
    return len(filled) > max(2, len(layout.positions) // 2)


def is_word(cell: object) -> bool:
    return isinstance(cell, str) and not any(map(str.isdigit, cell))
