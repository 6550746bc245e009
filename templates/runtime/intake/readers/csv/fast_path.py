"""Reads a group of sound lines in one call of the parser, to the same records as CsvRecordFinder finds one by one."""

import contextlib
import csv
import itertools
import operator
from collections.abc import Sequence

from ....base.fast_path import fast_path
from .by_column import CsvColumnSplitter, RowsByColumn
from .dialect import CsvDialect
from .doubts import QuoteDoubts
from .layout import CsvLayout
from .quotes import CsvLines

_RecordsRead = tuple[list[int], list[list[str]], int]
"""The line on which each record starts, its fields, and how many lines they all take."""


class CsvFastPath:
    def __init__(self, layout: CsvLayout, dialect: CsvDialect, lines: CsvLines, doubts: QuoteDoubts) -> None:
        self._layout, self._multiline, self._lines, self._doubts = layout, dialect.multiline, lines, doubts
        self._had_long_records = False
        self._splitter = CsvColumnSplitter(layout, dialect, lines)

    def records_by_column(self, lines: list[str], first: int) -> RowsByColumn | None:
        """All of them, each on a line of its own; or none."""
        rows = None if self._doubts.follows_single_field else self._splitter.rows_by_column(lines, first)
        if rows and self._multiline is None:
            self._tell_last_row(lines, range(first, first + len(lines)), rows, first)
        return rows

    @fast_path
    def records_at_once(self, lines: list[str], first: int) -> _RecordsRead | None:
        """Those above any fault of quoting."""
        text = "".join(lines)
        if "\0" in text or self._lines.has_overlapping_separators(text) or self._doubts.follows_single_field:
            return None
        starts, rows, read = self._parsed(lines, first)
        if self._lines.has_quote(text) and not self._all_fit(rows):
            return None
        if self._multiline is False and read > len(rows):
            return None
        if self._multiline is None:
            self._tell_doubts(lines[:read], starts, rows, first)
        return starts, rows, read

    def _parsed(self, lines: list[str], first: int) -> _RecordsRead:
        """Where each record is one line, their lines need not be counted."""
        if not self._had_long_records:
            with contextlib.suppress(csv.Error):
                if len(rows := list(self._lines.parser(lines))) == len(lines):
                    return list(range(first, first + len(rows))), rows, len(rows)
        starts, rows, read, parser = [], [], 0, self._lines.parser(lines)
        with contextlib.suppress(csv.Error):
            for row in parser:
                rows.append(row)
                starts.append(first + read)
                read = parser.line_num
        self._had_long_records = read > len(rows)
        return starts, rows, read

    def _all_fit(self, rows: list[list[str]]) -> bool:
        is_plain = not self._layout.trailing and set(map(len, rows)) <= {0, len(self._layout.header)}
        return is_plain or all(map(self._layout.fits, filter(None, rows)))

    def _tell_doubts(self, lines: list[str], starts: list[int], rows: list[list[str]], first: int) -> None:
        """They need only the records of several lines, and the last row with what follows it."""
        ends = [*starts[1:], first + len(lines)]

        def written(at: int) -> tuple[int, list[str]]:
            return starts[at], lines[starts[at] - first : ends[at] - first]

        if len(lines) > len(rows):
            long = [at for at, count in enumerate(map(operator.sub, ends, starts)) if count > 1]
            self._doubts.see_long_records([rows[at] for at in long], lambda nth: written(long[nth]))
        self._tell_last_row(lines, starts, rows, first)

    def _tell_last_row(self, lines: list[str], starts: Sequence[int], rows: Sequence[list[str]], first: int) -> None:
        last = next((at for at in reversed(range(len(rows))) if self._layout.fits(rows[at])), 0)
        for at, (start, end) in enumerate(itertools.pairwise([*starts[last:], first + len(lines)]), last):
            self._doubts.remember("".join(lines[start - first : end - first]), rows[at], start)
