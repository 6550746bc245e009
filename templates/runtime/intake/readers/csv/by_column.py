"""Has pyarrow divide a group of lines into columns, where each line is a row and no quote is in any doubt."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ....base.fast_path import fast_path
from ...findings import MAX_FIELD_CHARACTERS
from ...values.text_column import TextColumn, fullmatch_by_arrow, has_pyarrow
from .dialect import CsvDialect
from .layout import CsvLayout
from .quotes import CsvLines

_FIELDS_READ_ROW_BY_ROW = 200_000
"""A file that has no more would not earn back the time of importing pyarrow."""
_MIN_LINES_BY_COLUMN = 300
"""Nor would a group of fewer earn back the calls for each column."""


class RowsByColumn(Sequence[list[str]]):
    """A row that is asked for is parsed in the plain way."""

    def __init__(self, lines: list[str], columns: list[TextColumn], parsing: CsvLines) -> None:
        self._lines, self.columns, self._parsing = lines, columns, parsing

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, at: Any) -> Any:
        return next(self._parsing.parser([self._lines[at]]))

    def __iter__(self) -> Iterator[list[str]]:
        yield from self._parsing.parser(self._lines)


class CsvColumnSplitter:
    def __init__(self, layout: CsvLayout, dialect: CsvDialect, parsing: CsvLines) -> None:
        self._layout, self._dialect, self._parsing = layout, dialect, parsing
        self._width = len(layout.header) + layout.trailing
        quote, separator = (f"\\x{ord(mark[0]):02x}" for mark in (dialect.quote or '"', layout.delimiter))
        marks = layout.delimiter + dialect.quote
        is_plain = len(layout.delimiter) == 1 and marks.isascii() and not (" " in marks and layout.trims(dialect))
        field = rf"{quote}(?:[^{quote}\r\n]|{quote}{quote})*{quote}|[^{quote}{separator}\r\n]*"
        self._well_quoted = re.compile(rf"(?:(?:{field})[{separator}\r\n])*(?:{field})") if is_plain else None

    @fast_path
    def rows_by_column(self, lines: list[str], first: int) -> RowsByColumn | None:
        is_worth_it = len(lines) >= _MIN_LINES_BY_COLUMN and first * self._width > _FIELDS_READ_ROW_BY_ROW
        if not (is_worth_it and self._well_quoted and has_pyarrow()):
            return None
        text, escape = "".join(lines), self._dialect.own_escape
        # pyarrow would drop a byte order mark.
        if len(text) > MAX_FIELD_CHARACTERS or text.startswith("\ufeff") or "\0" in text or (escape and escape in text):
            return None
        if '"' in text and '="' in text:  # it may be Excel's guard
            return None
        try:
            if self._parsing.has_quote(text) and not fullmatch_by_arrow(self._well_quoted, text):
                return None
            columns = self._columns(text.encode())
        except ValueError:  # a row of another width, or half of a character
            return None
        trailing = columns[len(self._layout.header) :]
        is_sound = len(columns[0]) == len(lines) and all(column.is_all_empty for column in trailing)
        return RowsByColumn(lines, columns, self._parsing) if is_sound else None

    def _columns(self, data: bytes) -> list[TextColumn]:
        import pyarrow as pa
        import pyarrow.csv as arrow_csv

        names = list(map(str, range(self._width)))
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=self._layout.delimiter, quote_char=self._dialect.quote or False, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
        return [TextColumn(column.chunk(0)) for column in table.combine_chunks().columns]
