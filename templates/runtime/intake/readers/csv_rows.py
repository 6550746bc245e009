"""Turns the rows of a CSV file into blocks of columns."""

import csv
import io
import itertools
from collections.abc import Sequence

from ..definition import FileFormat
from ..findings import ERROR_COLUMNS, MAX_FILE_COLUMNS, UnreadableFile
from ..headings import heading_key, without_guard
from .csv_dialect import CsvDialect
from .csv_layout import CsvLayout
from .csv_quotes import StrayQuotes
from .reader import MisshapenRow, RowBlock


class CsvRowShaper:
    """Drops empty rows and repeated headers, sets apart rows of the wrong shape, and turns the rest into columns."""

    def __init__(self, layout: CsvLayout, file_format: FileFormat, dialect: CsvDialect, quotes: StrayQuotes) -> None:
        self._layout, self._quotes = layout, quotes
        self._names = [heading_key(cell) for cell in layout.header]
        self._sorted_names = sorted(self._names)
        self._first_words = {name.split()[0] for name in self._names if name}
        self._width = len(self._names)
        self._min_width = max(position for position, name in enumerate(self._names) if name) + 1
        unnamed = [position for position, name in enumerate(self._names) if not name]
        self._unnamed = [] if file_format.ignore_extra_columns else unnamed
        self._trims = layout.trims(dialect)
        self._expecting = "the header" if dialect.header else "the format"
        self.repeats: list[int] = []
        self.guarded: set[str] = set()
        """The columns in which a value had Excel's guard."""

    def block(self, lines: list[int], rows: list[list[str]]) -> RowBlock:
        misshapen: list[MisshapenRow] = []
        columns, guarded = self._columns(rows)
        if set(map(len, rows)) != {self._width} or self._quotes.split_records or not self._is_ordinary(columns):
            kept = [self._is_row(line, row, misshapen) for line, row in zip(lines, rows, strict=True)]
            lines, rows = list(itertools.compress(lines, kept)), list(itertools.compress(rows, kept))
            columns, guarded = self._columns(rows)
        self.guarded.update(name for name, position in self._layout.positions.items() if position in guarded)
        values = {name: columns[position] if rows else () for name, position in self._layout.positions.items()}
        if self._trims:
            values = {name: list(map(str.strip, texts)) for name, texts in values.items()}
        return RowBlock(lines, values, lambda index: self._text(rows[index]), misshapen)

    def _columns(self, rows: list[list[str]]) -> tuple[list[Sequence[str]], set[int]]:
        """Without Excel's guard, and the positions of those that had it."""
        columns: list[Sequence[str]] = list(zip(*rows, strict=False))
        guarded = set()
        for position, texts in enumerate(columns if self._quotes.may_have_guards else []):
            if '="' in "".join(texts) and (bare := tuple(map(without_guard, texts))) != texts:
                columns[position] = bare
                guarded.add(position)
        return columns, guarded

    def _is_ordinary(self, columns: list[Sequence[str]]) -> bool:
        """Whether one column shows that no row is empty or a header."""
        telling = columns[self._layout.positions[next(iter(self._layout.positions))]]
        words = heading_key(" ".join(telling)).split()
        return (
            all(map(str.strip, telling))
            and self._first_words.isdisjoint(words)
            and not any("".join(columns[position]).strip() for position in self._unnamed)
        )

    def _is_row(self, line: int, written: list[str], misshapen: list[MisshapenRow]) -> bool:
        row = list(map(without_guard, written)) if self._quotes.may_have_guards else written
        split_record = self._quotes.split_records.pop(line, None)
        if not "".join(row).strip():
            return False
        if len(row) > MAX_FILE_COLUMNS:
            message = f"the row has {len(row):,} fields, and the limit is {MAX_FILE_COLUMNS:,} columns"
            raise UnreadableFile(message, line, ERROR_COLUMNS)
        fits = len(row) in (self._width, self._min_width)
        if not fits:
            hint = "; quote a value that holds the separator" if len(row) > self._width else ""
            found = "1 field" if len(row) == 1 else f"{len(row)} fields"
            message = f"the row has {found} and {self._expecting} has {self._width}{hint}"
        elif split_record:
            message = (
                "a quote opens in the middle of a field and closes in a later one; put a separator before it, "
                "or quote each of those fields and write its own quotes twice"
            )
        elif stray := [position + 1 for position in self._unnamed if position < len(row) and row[position].strip()]:
            message = f"field {stray[0]} has a value but no name in the header"
        elif self._width > 1 and heading_key(row[0]) in self._names and self._is_header(row):
            if list(map(heading_key, row)) != self._names:
                raise UnreadableFile("a second header puts the columns in another order", line, ERROR_COLUMNS)
            self.repeats.append(line)
            return False
        else:
            return True
        record = split_record or self._text(written)
        misshapen.append(MisshapenRow(line, record, ERROR_COLUMNS, message, fits_by_chance=fits and bool(split_record)))
        return False

    def _is_header(self, row: list[str]) -> bool:
        return sorted(map(heading_key, row)) == self._sorted_names

    def _text(self, row: list[str]) -> str:
        text = io.StringIO()
        quote = "'" if self._layout.delimiter == '"' else '"'
        csv.writer(text, delimiter=self._layout.delimiter, quotechar=quote).writerow(row)
        return text.getvalue().removesuffix("\r\n")
