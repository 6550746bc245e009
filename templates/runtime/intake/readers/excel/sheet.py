"""The rows of one sheet, with the stored value of each cell."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ...findings import MAX_FILE_COLUMNS, MAX_RECORD_CHARACTERS, UnreadableFile
from ..source_file import refuse_unpacking
from .cells import NO_SAVED_RESULT, CellValue, cell_time, error_cell, iso_cell_time, shown_text, unescaped_cell
from .package import SHEET_NAMESPACE, damaged_workbook
from .workbook import Sheet, Workbook, rich_text

MAX_MERGED_RANGES = 500_000
_MERGED_RANGE = re.compile(rb"""<(?:\w+:)?mergeCell\s[^<>]*?ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})["']""")
_FORMULA_TAG, _VALUE_TAG, _CELL_TAG = (f"{{{SHEET_NAMESPACE}}}{name}" for name in "fvc")
_SHEET_ROW_TOO_LONG = f"the row is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters; shorten it"
_SUM_OF_COLUMN = re.compile(r"SUBTOTAL\(|SUM\(\$?([A-Z]+)\$?\d+:\$?\1\$?\d+\)")
_ONLY_SUM_OF_COLUMN = re.compile(r"\+?(?:SUBTOTAL\(\d+, ?|SUM\()([A-Z]+)\d+:\1(\d+)\)")
_CELL_BOOLEANS = {"1": True, "true": True, "0": False, "false": False}


class MergedRange(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int


@dataclass
class SheetRow:
    number: int
    cells: dict[int, CellValue] = field(default_factory=dict)
    """Those that are not empty, by column from 1. A merged range has its value in its first column, in every row."""
    merged: list[MergedRange] = field(default_factory=list)
    """The ranges that reach into it, and have a value."""
    is_hidden: bool = False
    has_sum: bool = False
    """A formula in it adds up a column."""
    subtotal: int | None = None
    """The column of a formula that only adds up the cells above itself."""
    characters: int = 0
    """Those of its texts, and one for each column up to its last cell."""

    def texts(self) -> list[str]:
        """From column A to its last cell."""
        texts = [""] * max(self.cells, default=0)
        for position, value in self.cells.items():
            texts[position - 1] = shown_text(value)
        return texts


def column_letters(column: int) -> str:
    from openpyxl.utils import get_column_letter

    return str(get_column_letter(column))


def cell_name(column: int, row: int) -> str:
    return f"{column_letters(column)}{row}"


class SheetRows:
    """openpyxl's read-only sheet trusts the dimension, and shows neither merged cells nor a formula without a result.

    So its parser of cells is given each one here.
    """

    def __init__(self, workbook: Workbook, sheet: Sheet) -> None:
        from openpyxl.worksheet._reader import WorkSheetParser

        self._workbook, self._sheet = workbook, sheet
        self._parser = WorkSheetParser(None, workbook.texts, data_only=True)
        self._time = functools.lru_cache(10_000)(functools.partial(cell_time, from_1904=workbook.counts_from_1904))

    def __iter__(self) -> Iterator[SheetRow]:
        """Those with a value of their own."""
        waiting, values, number = self._merged_ranges(), dict[MergedRange, CellValue | None](), 0
        package, characters = self._workbook.package, 0
        for element in package.elements(self._sheet.part, "row"):
            try:
                above, number = number, int(element.get("r") or number + 1)
                if number <= above:
                    raise ValueError(f"row {number} follows row {above}")
                row = self._row(number, element)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise damaged_workbook(error, number) from None
            characters += row.characters
            refuse_unpacking(characters, package.size)  # one shared text may stand in every cell
            while waiting and waiting[-1].top <= number:
                merged = waiting.pop()
                values[merged] = row.cells.get(merged.left) if merged.top == number else None
            if values:
                values = {merged: value for merged, value in values.items() if merged.bottom >= number}
                _fill_merged(row, values)
            for value in row.cells.values():
                if type(value) is not str or not value.isspace():
                    yield row
                    break

    def _merged_ranges(self) -> list[MergedRange]:
        """The last first. They are listed after all the rows, so the sheet's bytes are searched for them beforehand."""
        from openpyxl.utils import range_boundaries

        found, before = set(), b""
        for data in self._workbook.package.pieces(self._sheet.part):
            text, before = before + data, data[-200:]
            for name in _MERGED_RANGE.findall(text) if b"mergeCell" in text else ():
                left, top, right, bottom = range_boundaries(name.decode())
                found.add(MergedRange(top, bottom, left, right))
            if len(found) > MAX_MERGED_RANGES:
                raise UnreadableFile(
                    f"the sheet has more merged ranges than the limit of {MAX_MERGED_RANGES:,}; unmerge them"
                )
        return sorted(found, reverse=True)

    def _row(self, number: int, element: ElementTree.Element) -> SheetRow:
        row = SheetRow(number, {}, [], element.get("hidden") in ("1", "true"))
        parse, date_styles, cells = self._parser.parse_cell, self._workbook.date_styles, row.cells
        self._parser.row_counter, self._parser.col_counter = number, 0
        for written in element.findall(_CELL_TAG):
            kind, formula = written.get("t"), written.find(_FORMULA_TAG)
            cell = self._parse_written_out(written) if kind in ("inlineStr", "d", "b") else parse(written)
            value = cell["value"]
            if formula is not None:
                _mark_sum(row, cell["column"], formula.text or "")
                if self._lacks_result(value, written):
                    cells[cell["column"]] = NO_SAVED_RESULT
                    continue
            if type(value) is str:
                row.characters += len(value)
                if row.characters > MAX_RECORD_CHARACTERS:
                    raise UnreadableFile(_SHEET_ROW_TOO_LONG, number)
                value = error_cell(value) if kind == "e" else unescaped_cell(value) if "_x" in value else value or None
            elif cell["style_id"] in date_styles and type(value) in (int, float):
                value = self._time(value, is_length=date_styles[cell["style_id"]])
            if value is not None:
                cells[cell["column"]] = value
        row.characters += max(cells, default=0)
        return row

    def _lacks_result(self, value: object, written: ElementTree.Element) -> bool:
        """A program that cannot calculate saves none, or 0, and asks Excel to calculate on opening."""
        if value is None:
            return written.get("t") != "str" or written.find(_VALUE_TAG) is None
        return value == 0 and value is not False and self._workbook.was_never_calculated

    def _parse_written_out(self, written: ElementTree.Element) -> dict[str, Any]:
        """openpyxl is slow on a text in its cell, cuts a date in ISO 8601, and takes only 1 and 0 for a boolean."""
        kind, text, inline = written.get("t"), written.findtext(_VALUE_TAG), "".join(map(rich_text, written))
        del written[:]
        cell: dict[str, Any] = self._parser.parse_cell(written)
        if kind == "inlineStr":
            cell["value"] = inline or text
        elif text and kind == "b":
            cell["value"] = _CELL_BOOLEANS[text.strip().lower()]
        elif text:
            is_length = self._workbook.date_styles.get(cell["style_id"], False)
            cell["value"] = iso_cell_time(text, from_1904=self._workbook.counts_from_1904, is_length=is_length)
        return cell


def _mark_sum(row: SheetRow, column: int, formula: str) -> None:
    if _SUM_OF_COLUMN.search(formula):
        row.has_sum, added = True, _ONLY_SUM_OF_COLUMN.fullmatch(formula.replace("$", ""))
        if added and added[1] == column_letters(column) and int(added[2]) < row.number:
            row.subtotal = row.subtotal or column


def _fill_merged(row: SheetRow, values: dict[MergedRange, CellValue | None]) -> None:
    """A covered cell may still hold what it had before the merge. A row that has nothing else stays empty."""
    if len(values) > MAX_FILE_COLUMNS:
        raise UnreadableFile(
            f"the row has more merged ranges than the limit of {MAX_FILE_COLUMNS:,}; unmerge them", row.number
        )
    last = max(row.cells, default=0)
    for merged in values:
        for column in range(merged.left + (merged.top == row.number), min(merged.right, last) + 1):
            row.cells.pop(column, None)
    if row.cells:
        for merged, value in values.items():
            if value is not None:
                row.cells[merged.left] = value
                row.merged.append(merged)
