"""Turns the rows of a CSV file into blocks of columns."""

import csv
import functools
import io
import itertools
from collections.abc import Sequence

from ....base.problem_text import advised, fault_and_advice
from ...definition import FileFormat
from ...findings import EMPTY_JSON_TEXT, ERROR_COLUMNS, ERROR_UNREADABLE, MAX_FILE_COLUMNS, UnreadableFile
from ...headings import distinct_headings, heading_key, without_guard
from ...values.text_column import TextColumn
from ..reader import MisshapenRow, RowBlock
from .by_column import RowsByColumn
from .dialect import CsvDialect, separator_character
from .layout import CsvLayout
from .likeness import RowLikeness
from .records import CsvRecordFinder
from .second_table import SecondTableWatch

_LINES_NOTED = 20


class CsvRowShaper:
    """Drops empty rows and repeated headers, sets apart rows of the wrong shape, and turns the rest into columns."""

    def __init__(
        self, layout: CsvLayout, file_format: FileFormat, dialect: CsvDialect, finder: CsvRecordFinder
    ) -> None:
        self._layout, self._format, self._dialect = layout, file_format, dialect
        self._quotes, self._unreadable = finder.quotes, finder.unreadable
        self._names = [heading_key(cell) for cell in layout.header]
        self._sorted_names, self._headings = sorted(self._names), distinct_headings(layout.header)
        self._first_words = {name.split()[0] for name in self._names if name}
        self._width = len(self._names)
        unnamed = [at for at, name in enumerate(self._names) if not name and at not in layout.positions.values()]
        self._unnamed = [] if file_format.ignore_extra_columns else unnamed
        self._trims = layout.trims(dialect)
        self._expecting = "the header" if dialect.header else "the format"
        self.second_table = SecondTableWatch(layout, dialect, RowLikeness(file_format, layout.positions))
        self._repeats: list[int] = []
        self._set_aside_unread: list[int] = []
        self._guarded: set[str] = set()
        """The columns in which a value had Excel's guard."""

    def block(self, lines: Sequence[int], rows: Sequence[list[str]]) -> RowBlock:
        misshapen: list[MisshapenRow] = []
        columns: Sequence[Sequence[str]]
        if isinstance(rows, RowsByColumn):
            columns, guarded, is_even = rows.columns, set[int](), True
        else:
            columns, guarded = self._columns(rows)
            is_even = set(map(len, rows)) == {self._width + self._layout.trailing}
        if is_even and self._is_ordinary(columns):
            self.second_table.see_ordinary_rows(len(rows))
        else:
            rows = list(rows)
            kept = [self._is_row(line, row, misshapen) for line, row in zip(lines, rows, strict=True)]
            lines, rows = list(itertools.compress(lines, kept)), list(itertools.compress(rows, kept))
            columns, guarded = self._columns(list(map(self._filled_up, rows)) if self._layout.is_ragged else rows)
        self._guarded.update(name for name, position in self._layout.positions.items() if position in guarded)
        values = {name: columns[position] if rows else () for name, position in self._layout.positions.items()}
        if self._trims:
            values = {name: _stripped_texts(texts) for name, texts in values.items()}
        for column in self._format.content_columns if self._dialect.keep_empty else ():
            if column.type == "string" and column.name in values:
                values[column.name] = [text or EMPTY_JSON_TEXT for text in values[column.name]]
        return RowBlock(lines, values, lambda index: csv_text(rows[index], self._layout.delimiter), misshapen)

    def notes(self) -> list[str]:
        """After the last block."""
        by_line = {
            "The header is repeated on line {}: not a row.": self._repeats,
            "A fault of quoting or a NUL is on line {}: set aside, and the lines below were read as usual.": (
                self._set_aside_unread
            ),
        }
        guarded = [column.heading for column in self._format.columns if column.name in self._guarded]
        return [
            *(note.format(", ".join(map(str, lines[:_LINES_NOTED]))) for note, lines in by_line.items() if lines),
            *(f'{heading} was read without Excel\'s guard, ="…".' for heading in guarded),
        ]

    def _filled_up(self, row: list[str]) -> list[str]:
        return row[: self._width] + [""] * (self._width - len(row))

    def _columns(self, rows: Sequence[list[str]]) -> tuple[list[Sequence[str]], set[int]]:
        """Without Excel's guard, and the positions of those that had it."""
        columns: list[Sequence[str]] = list(zip(*rows, strict=False))
        guarded = set()
        for position, texts in enumerate(columns if self._quotes.may_have_guards else []):
            if '="' in "".join(texts) and (bare := tuple(map(without_guard, texts))) != texts:
                columns[position] = bare
                guarded.add(position)
        return columns, guarded

    def _is_ordinary(self, columns: Sequence[Sequence[str]]) -> bool:
        """Whether one column shows that no row is empty or a header."""
        if self._quotes.split_records or self._unreadable or self.second_table.is_alert:
            return False
        telling = columns[self._layout.positions[next(iter(self._layout.positions))]]
        empty = [*self._unnamed, *range(self._width, len(columns))]
        return self._tells_of_rows(telling) and not any("".join(columns[position]).strip() for position in empty)

    def _tells_of_rows(self, texts: Sequence[str]) -> bool:
        if isinstance(texts, TextColumn) and (folded := texts.content.lower()).isascii():
            words = filter(str.isdigit, self._first_words) if folded.isdigit() else self._first_words
            if not any(word.encode() in folded for word in words):
                return not texts.has_blank
        return all(map(str.strip, texts)) and self._first_words.isdisjoint(heading_key(" ".join(texts)).split())

    def _is_row(self, line: int, written: list[str], misshapen: list[MisshapenRow]) -> bool:
        row = list(map(without_guard, written)) if self._quotes.may_have_guards else written
        split_record = self._quotes.split_records.pop(line, None)
        if line in self._unreadable:
            misshapen.append(self._unread(line))
            return False
        if not "".join(row).strip():
            self.second_table.see_gap()
            return False
        if len(row) > MAX_FILE_COLUMNS:
            message = f"the row has {len(row):,} fields, and the limit is {MAX_FILE_COLUMNS:,} columns; send fewer"
            raise UnreadableFile(message, line, ERROR_COLUMNS)
        if self._width > 1 and heading_key(row[0]) in self._names and self._is_header(line, row):
            self._repeats.append(line)
            return False
        self.second_table.see(line, row)
        if not self._layout.fits(row):
            message = self._wrong_count(line, row)
        elif split_record:
            message = (
                "a quote opens in the middle of a field and closes in a later one; put a separator before it, "
                "or quote each of those fields and write its own quotes twice"
            )
        elif stray := [position for position in self._unnamed if position < len(row) and row[position].strip()]:
            message = advised(
                f"field {stray[0] + 1} has a value but no name in the header; remove it",
                f'add a column with header: "{self._headings[stray[0]]}", or set extra_columns: ignore',
            )
        else:
            return True
        record = split_record or csv_text(written, self._layout.delimiter)
        near = None if split_record else functools.partial(self._layout.fields_near, row)
        misshapen.append(MisshapenRow(line, record, ERROR_COLUMNS, message, fields_near=near))
        return False

    def _unread(self, line: int) -> MisshapenRow:
        row = self._unreadable.pop(line)
        if not self._format.quarantine_table:
            fault, advice = fault_and_advice(row.message)
            others = "with bad_rows: { quarantine: 1% } the other rows would load"
            row.message = advised(fault, f"{advice}; {others}" if advice else others)
        elif row.outcome == ERROR_UNREADABLE and len(self._set_aside_unread) < _LINES_NOTED:
            self._set_aside_unread.append(line)
        return row

    def _wrong_count(self, line: int, row: list[str]) -> str:
        found = "1 field" if len(row) == 1 else f"{len(row)} fields"
        if "".join(row[self._width :]).strip():
            advice = None
            is_first = line == self._dialect.skip_rows + self._layout.lines_before_rows + 1
            if is_first and self._dialect.header and len(row) == self._width + 1 and not self._dialect.row_names:
                advice = "set csv.row_names: true if each row starts with a name that has no heading"
            return advised(
                f"the row has {found} and {self._expecting} has {self._width}; quote a value that holds the separator",
                advice,
            )
        expected = f"{self._expecting} has {self._width}"
        if self._layout.trailing:
            expected = f"the other rows have {self._width + self._layout.trailing}"
        return advised(
            f"the row has {found} and {expected}; send as many, even if empty",
            "if only empty fields at the end differ, set csv.ragged: true",
        )

    def _is_header(self, line: int, row: list[str]) -> bool:
        row = ["", *row] if self._dialect.row_names else row
        names = list(map(heading_key, self._filled_up(row)))
        if sorted(names) != self._sorted_names or "".join(row[self._width :]).strip():
            return False
        if names != self._names:
            raise UnreadableFile(
                "a second header puts the columns in another order; send one table in a file", line, ERROR_COLUMNS
            )
        return True


def _stripped_texts(texts: Sequence[str]) -> Sequence[str]:
    return texts.stripped() if isinstance(texts, TextColumn) else list(map(str.strip, texts))


def csv_text(row: list[str], delimiter: str) -> str:
    text, single, quote = io.StringIO(), separator_character(delimiter), "'" if delimiter == '"' else '"'
    csv.writer(text, delimiter=single, quotechar=quote).writerow(cell.replace(delimiter, single) for cell in row)
    return text.getvalue().removesuffix("\r\n").replace(single, delimiter)
