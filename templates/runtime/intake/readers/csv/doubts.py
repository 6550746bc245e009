"""Weighs the two readings of a CSV file's lines where quotes are in doubt: one quoted value, or several rows.

A line's signs of being a row are its separators and its values that are spelt as their column's type.
"""

import math
from collections.abc import Callable

from ....base.problem_text import advised
from ...findings import Findings, UnreadableFile
from .layout import CsvLayout
from .likeness import RowLikeness
from .quotes import CsvLines

_SIGNS_BEYOND_CHANCE = 12
_SIGNS_OF_DOUBT = 4
"""In a file's only value with line breaks. Among more, chance gives more."""
_MOST, _NEARLY_ALL = 0.5, 0.9
"""Shares of lines. Prose can have the right count of commas in most of its lines, but hardly in nearly all."""
_LINES_WEIGHED = 200
_SAY_WHICH = "set csv.multiline to true if values may hold line breaks, or to false if each line is a row"


class QuoteDoubts:
    def __init__(self, layout: CsvLayout, lines: CsvLines, likeness: RowLikeness) -> None:
        self._layout, self._lines, self._likeness = layout, lines, likeness
        self._long_records = 0
        self._strongest = (False, 0, 0, 0)
        """Of the good record that is most like rows: whether nearly all its lines are, its signs, and its lines."""
        self._last_row: tuple[int, str] | None = None
        """The line and text of the row that a spare closing quote would put in doubt."""
        self.follows_single_field = False

    def weigh(self, lines: list[str], cells: list[str] | None, number: int) -> tuple[list[str], list[str] | None]:
        """A record as its quotes have it; or only its first line, without fields, if the others are rows."""
        if len(lines) > 1 and cells and self._layout.fits(cells):
            self.see_long_records([cells], lambda _: (number, lines))
        elif len(lines) > 1 and self.are_rows(lines[1:], number):
            lines, cells = lines[:1], None
        self._mind_spare_quote("".join(lines), cells, number)
        self.remember("".join(lines), cells, number)
        return lines, cells

    def may_start_first_value(self, line: str) -> bool:
        """The last line of such a value has all of the row's separators, and one slip makes it a row of its own."""
        return self._likeness.is_text(0) and len(self._lines.loose_cells(line)) == 1 < len(self._layout.header)

    def are_rows(self, later: list[str], first: int) -> bool:
        """Of the lines that a bad line's quote may enclose. It raises UnreadableFile where they may be either."""
        signs = self._signs(later)
        if sum(signs) >= _SIGNS_BEYOND_CHANCE and _share_of_rows(signs, later) > _MOST:
            return True
        last = self._lines.read(later[-1])
        if signs or (last and last.is_open and not self._lines.read_on(later[-1])):
            raise _two_readings(first, first + len(later))
        return False

    def see_long_records(self, rows: list[list[str]], written: Callable[[int], tuple[int, list[str]]]) -> None:
        """They have a field for each column, as they may also have where a stray quote is closed by another.

        `written` gives the first line's number, and the lines, of the row at a position.
        """
        self._long_records += len(rows)
        delimiter, least = self._layout.delimiter, self._layout.fewest_fields - 1
        for at in [at for at, text in enumerate(map("".join, rows)) if text.count(delimiter) >= least]:
            first, lines = written(at)
            signs = self._signs(lines)
            share, unexplained = _share_of_rows(signs, lines), sum(signs) - max(signs, default=0)
            if unexplained and share > _MOST and (share >= _NEARLY_ALL, unexplained) > self._strongest[:2]:
                self._strongest = (share >= _NEARLY_ALL, unexplained, first, first + len(lines) - 1)

    def conclude(self, findings: Findings) -> None:
        are_nearly_all_rows, signs, first, last = self._strongest
        if are_nearly_all_rows and signs >= _SIGNS_OF_DOUBT + math.log2(self._long_records):
            raise _two_readings(first, last)
        if signs:
            findings.notes.append(f"Lines {first} to {last} were read as one row, but could be several; {_SAY_WHICH}.")

    def remember(self, record: str, cells: list[str] | None, number: int) -> None:
        if record.strip():
            is_row = cells is not None and self._layout.fits(cells)
            if is_row or self._lines.opens_value(record):
                self._last_row = (number, record) if is_row else None
            self.follows_single_field = not is_row and len(cells or []) == 1

    def _mind_spare_quote(self, record: str, cells: list[str] | None, number: int) -> None:
        """It may close a value whose opening quote is lost, or was closed early. Then a row holds only a part of it."""
        rest = self._lines.read_on(record) if self._lines.has_spare_closing_quote(record) else None
        if not rest:
            return
        if cells is not None and self._layout.fits(cells):
            if self.follows_single_field and len(rest.cells) == len(cells):
                raise _two_readings(number - 1, number)
        elif self._last_row and not self._signs([record]):
            first, text = self._last_row
            if len(rest.cells) == 1 or (cells and self._lines.has_quote(text)):
                raise _two_readings(first, number)

    def _signs(self, lines: list[str]) -> list[int]:
        """Of those that could be rows."""
        layout, signs = self._layout, []
        for line in lines[:_LINES_WEIGHED]:
            if line.strip() and line.count(layout.delimiter) + 1 >= layout.fewest_fields:
                cells = self._lines.loose_cells(line)
                if layout.fits(cells) and all(fits := self._likeness.typed_fits(cells)):
                    signs.append(len(cells) - 1 + len(fits))
        return signs


def _share_of_rows(signs: list[int], lines: list[str]) -> float:
    return len(signs) / max(1, sum(bool(line.strip()) for line in lines[:_LINES_WEIGHED]))


def _two_readings(first: int, last: int) -> UnreadableFile:
    message = f"lines {first} to {last} may be one row with line breaks in a quoted value, or rows with a stray quote"
    return UnreadableFile(advised(f"{message}; mend their quotes", f"{_SAY_WHICH}"), first)
