"""Divides the lines of a CSV file into records, so that a fault costs its own record and no other."""

import contextlib
import csv
import itertools
from collections.abc import Iterator

from ....base.problem_text import advised
from ...findings import (
    ERROR_COLUMNS,
    ERROR_UNREADABLE,
    MAX_FIELD_CHARACTERS,
    MAX_RECORD_CHARACTERS,
    Findings,
    UnreadableFile,
)
from ..reader import MisshapenRow
from ..text_file import LinesAhead
from .dialect import CsvDialect
from .doubts import QuoteDoubts
from .fast_path import CsvFastPath
from .footer import CsvRecords
from .layout import CsvLayout
from .likeness import RowLikeness
from .quotes import BAD_QUOTING, CsvLines, StrayQuotes, value_too_long

_LINES_SEARCHED_FOR_CLOSING = 100


class CsvRecordFinder:
    def __init__(self, layout: CsvLayout, dialect: CsvDialect, likeness: RowLikeness) -> None:
        self._layout, self._dialect = layout, dialect
        self._lines = CsvLines(layout.delimiter, dialect, layout.trims(dialect))
        self._doubts = QuoteDoubts(layout, self._lines, likeness)
        self._fast = CsvFastPath(layout, dialect, self._lines, self._doubts)
        self.quotes = StrayQuotes(layout.delimiter, dialect, layout.trims(dialect))
        self.unreadable: dict[int, MisshapenRow] = {}
        """By line, the records that have no fields. Each stands among the others as a single field."""

    def records(
        self, groups: Iterator[list[str]], first: int, findings: Findings, *, by_column: bool = False
    ) -> Iterator[CsvRecords]:
        ahead = LinesAhead(groups)
        while ahead.advance():
            if by_column and (columns := self._fast.records_by_column(ahead.present, first)):
                yield range(first, first + len(columns)), columns
                first += len(columns)
                continue
            starts, rows, read = self._fast.records_at_once(ahead.present, first) or ([], [], 0)
            while read < len(ahead.present):
                cells, count = self._read_record(ahead, read, first + read)
                starts.append(first + read)
                rows.append(cells)
                read += count
            self.quotes.see(rows, starts, ahead.present, first)
            first += read
            yield starts, rows
        self._doubts.conclude(findings)

    def _read_record(self, ahead: LinesAhead, at: int, number: int) -> tuple[list[str], int]:
        """Its fields, and how many lines it takes."""
        lines, cells = self._as_its_quotes_say(ahead, at, number)
        if self._dialect.multiline is None:
            lines, cells = self._doubts.weigh(lines, cells, number)
        record = "".join(ahead.take(at, len(lines)))
        if fault := self._fault_in(record, cells):
            cells = [record.rstrip("\r\n")]
            self.unreadable[number] = MisshapenRow(number, cells[0], *fault)
        return cells or [], len(lines)

    def _as_its_quotes_say(self, ahead: LinesAhead, at: int, number: int) -> tuple[list[str], list[str] | None]:
        """The record's lines, without NULs, and its fields. It has none where a quote is at fault."""
        line = ahead.present[at].replace("\0", "")
        reading = self._lines.read(line)
        if reading and not reading.is_open:
            return [line], reading.cells
        if not reading and len(line) > MAX_FIELD_CHARACTERS:
            raise value_too_long(number)
        if self._dialect.multiline is False:
            return [line], None
        if reading and (later := self._rest_of_record(line, reading.cells[-1], ahead.after(at), number)):
            return [line, *later], self._cells([line, *later], number)
        return [line, *self._up_to_closing_quote(line, ahead.after(at))], None

    def _rest_of_record(self, first: str, open_value: str, following: Iterator[str], number: int) -> list[str] | None:
        """After a line that ends inside a quoted value. None if a quote is not closed as it should be."""
        later, in_value, in_record, values = [], len(open_value), len(first), 1
        for line in following:
            later.append(line)
            in_value, in_record = in_value + len(line), in_record + len(line)
            if self._lines.has_quote(line):
                reading = self._lines.read_on(line)
                if not reading or not reading.is_open:
                    return later if reading else None
                if len(reading.cells) > 1:
                    in_value, values = len(reading.cells[-1]), values + 1
            if values > len(self._layout.header):
                break
            if in_value > MAX_FIELD_CHARACTERS or in_record > MAX_RECORD_CHARACTERS:
                with contextlib.suppress(UnreadableFile):
                    if self._doubts.are_rows(later, number):
                        break
                raise value_too_long(number)
        return None

    def _cells(self, lines: list[str], number: int) -> list[str]:
        try:
            cells: list[str] = next(self._lines.parser(lines))
        except csv.Error:
            raise value_too_long(number) from None
        return cells

    def _up_to_closing_quote(self, first: str, following: Iterator[str]) -> list[str]:
        """After a line with a fault of quoting, those that may be the rest of one of its values."""
        later, end = [], 0
        ends_at_any_quote = self._dialect.multiline is None and self._doubts.may_start_first_value(first)
        for line in itertools.islice(following, _LINES_SEARCHED_FOR_CLOSING):
            later.append(line)
            if not self._lines.has_quote(line):
                continue
            reading = self._lines.read_on(line)
            opens_another = bool(reading and reading.is_open and len(reading.cells) > 1)
            if not opens_another and ((reading and not reading.is_open) or self._lines.has_spare_closing_quote(line)):
                return later
            if opens_another or ends_at_any_quote:
                end = len(later)
            if not reading and self._lines.opens_value(line):
                break
        return later[:end]

    def _fault_in(self, record: str, cells: list[str] | None) -> tuple[str, str] | None:
        """Its outcome and its message."""
        if "\0" in record:
            return ERROR_UNREADABLE, advised(
                "a NUL character is here; remove it", "set csv.encoding to what the file is"
            )
        if cells is None:
            return ERROR_UNREADABLE, BAD_QUOTING
        lines = self._lines
        if lines.has_overlapping_separators(record) and lines.has_overlapping_separators(lines.without_quoted(record)):
            return ERROR_COLUMNS, "a value begins or ends with a part of the separator, and which is in doubt; quote it"
        return None
