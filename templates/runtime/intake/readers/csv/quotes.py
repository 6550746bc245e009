"""What the quotes in the lines of a CSV file may mean."""

import csv
import re
from dataclasses import dataclass
from typing import Any

from ....base.problem_text import advised
from ...findings import MAX_FIELD_CHARACTERS, UnreadableFile
from .dialect import CsvDialect, csv_parser, separator_character

BAD_QUOTING = advised(
    "a quote is not closed, or text follows it; write a quote inside a quoted value twice",
    "for another way of quoting, set csv.quote or csv.escape",
)


def value_too_long(line: int | None) -> UnreadableFile:
    message = f"a field is longer than the limit of {MAX_FIELD_CHARACTERS:,} characters; is a quote open? Close it"
    return UnreadableFile(message, line)


@dataclass
class LineReading:
    cells: list[str]
    is_open: bool
    """The line ends inside a quoted value."""


class CsvLines:
    def __init__(self, delimiter: str, dialect: CsvDialect, is_padded: bool) -> None:
        self._delimiter, self._dialect, self._is_padded, self._quote = delimiter, dialect, is_padded, dialect.quote
        quote, separator = re.escape(dialect.quote or '"'), re.escape(delimiter)
        field_start = f"(?:^|(?<={separator})){' *' if is_padded else ''}"
        escaped = f"|{re.escape(dialect.own_escape)}." if dialect.own_escape else ""
        plain = f"[^{quote}{re.escape(dialect.own_escape or '')}]"
        self._opening = re.compile(field_start + quote)
        self._quoted = re.compile(f"{field_start}{quote}{plain}*(?:(?:{quote}{quote}{escaped}){plain}*)*{quote}")
        self._closing = re.compile(f"{quote}(?:{separator}|$)")

    def parser(self, lines: list[str]) -> Any:
        return csv_parser(lines, self._delimiter, self._dialect, self._is_padded)

    def has_quote(self, text: str) -> bool:
        return bool(self._quote) and self._quote in text

    def read(self, line: str) -> LineReading | None:
        """As the first line of a record. None if text follows a closing quote."""
        parser = self.parser([line, self._quote])
        try:
            return LineReading(next(parser), parser.line_num > 1)
        except csv.Error:
            return None

    def read_on(self, line: str) -> LineReading | None:
        """As a line that starts inside a quoted value."""
        return self.read(self._quote + line)

    def opens_value(self, line: str) -> bool:
        return bool(self._opening.search(line))

    def has_spare_closing_quote(self, line: str) -> bool:
        """At the end of a field, outside the values that the line quotes itself."""
        return self.has_quote(line) and bool(self._closing.search(self._quoted.sub("", line.rstrip("\r\n"))))

    def loose_cells(self, line: str) -> list[str]:
        """Its fields, if a quote that does not pair is a slip."""
        reading = self.read(line) if self.has_quote(line) else None
        cells = reading.cells if reading else []
        if not reading or reading.is_open:
            cells[-1:] = (cells[-1] if reading else line).rstrip("\r\n").split(self._delimiter)
        return [cell.strip(self._quote) for cell in cells]

    def has_overlapping_separators(self, text: str) -> bool:
        """With || as the separator, a|||b has two readings."""
        return len(self._delimiter) > 1 and text.split(self._delimiter) != text.rsplit(self._delimiter)

    def without_quoted(self, record: str) -> str:
        return self._quoted.sub("x", record) if self._quote else record


class StrayQuotes:
    """Finds a pair of quotes with a separator between them, which Python's parser takes for text.

    It sees rows beside the lines that they were read from, as only those tell which fields were quoted.
    """

    def __init__(self, delimiter: str, dialect: CsvDialect, is_padded: bool) -> None:
        self._quote, self._delimiter = dialect.quote, delimiter
        quote, separator = re.escape(dialect.quote or '"'), re.escape(separator_character(delimiter))
        self._literal = re.compile(quote * 2 + (f"|{re.escape(dialect.own_escape)}." if dialect.own_escape else ""))
        quoted = f"{' *' if is_padded else ''}{quote}[^{quote}]*{quote}"
        self._unquoted_fields = re.compile(f"(?:{quoted}|([^{separator}]*))(?:{separator}|$)")
        self.may_have_guards = False
        self.split_records: dict[int, str] = {}
        """By its line, the text of each row that is split between two quotes."""

    def see(self, rows: list[list[str]], starts: list[int], written: list[str], first_line: int) -> None:
        """`written` holds the lines of the rows, from `first_line` on, and `starts` the line of each row."""
        quote, text = self._quote, "".join(written)
        if not quote or not (quote in text or '"' in text):
            return
        joined = "".join(map("".join, rows))
        self.may_have_guards = self.may_have_guards or '="' in joined
        if quote not in joined:
            return
        if len(set(map(len, rows))) == 1 and sum(quote in "".join(column) for column in zip(*rows, strict=True)) < 2:
            return
        for row, start, end in zip(rows, starts, [*starts[1:], first_line + len(written)], strict=True):
            if "".join(row).count(quote) > 1 and sum(quote in cell for cell in row) > 1:
                record = "".join(written[start - first_line : end - first_line]).rstrip("\r\n")
                if self.is_split_between_quotes(record):
                    self.split_records[start] = record

    def is_split_between_quotes(self, record: str) -> bool:
        """Whether a quote inside one unquoted field may be closed by a quote in a later one."""
        record = record.replace(self._delimiter, separator_character(self._delimiter))
        fields = self._unquoted_fields.findall(self._literal.sub("", record))
        unpaired = [field.split(self._quote) for field in fields if field.count(self._quote) % 2]
        return any(map(_may_enclose_value, unpaired, unpaired[1:]))


def _may_enclose_value(opening: list[str], closing: list[str]) -> bool:
    """Of two fields, each cut at its quotes. Not so in O"Brien,D"Arcy, nor between inches as in 6" pipe,8"."""
    if closing[1][:1].isalnum():
        return False
    follow_numbers = opening[-2][-1:].isnumeric() and closing[0][-1:].isnumeric()
    return not follow_numbers or (opening[-1][:1].isalnum() and not closing[1].strip())
