"""The settings under a format's `csv:`, and Python's CSV parser set up by them."""

import csv
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..values.numbers import NumberStyle
from .text_file import TextDialect

CSV_NUMBERS = NumberStyle(may_group_integers=True)


@dataclass(frozen=True)
class CsvDialect(TextDialect):
    delimiter: str | None = None
    quote: str = '"'
    escape: str | None = None
    header: bool = True
    skip_rows: int = 0
    skip_footer: int | None = None
    trim: bool | None = None

    @property
    def delimiters(self) -> str:
        """The separators to try, the likeliest first."""
        usual = ";\t|," if self.decimal == "," else ",;\t|"
        return self.delimiter or usual.replace(self.quote, "")


def csv_parser(lines: Iterable[str], delimiter: str, dialect: CsvDialect, is_padded: bool = False) -> Any:
    return csv.reader(
        lines,
        delimiter=delimiter,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=None if dialect.escape == dialect.quote else dialect.escape,
        skipinitialspace=is_padded and delimiter != " ",
        strict=True,
    )


def leading_records(lines: list[str], delimiter: str, dialect: CsvDialect, count: int) -> list[tuple[list[str], int]]:
    """Each with the number of lines read up to its end."""
    reader, records = csv_parser(lines, delimiter, dialect, is_padded=True), []
    try:
        for cells in itertools.islice(reader, count):
            records.append((cells, reader.line_num))
    except csv.Error:
        pass  # the wrong separator, or a fault that reading the rows will report
    return records
