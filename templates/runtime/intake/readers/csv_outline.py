"""Guesses the separator and the header of a CSV file that has no format yet."""

import re
import statistics
from dataclasses import dataclass

from ..definition import FileColumn
from ..findings import UnreadableFile
from ..headings import heading_key, without_guard
from .csv_dialect import CsvDialect, leading_records
from .csv_layout import HEADER_SEARCH_LINES
from .reader import FileOutline

_NUMBER_OR_DATE = re.compile(r"[\d.,:/ -]+")


@dataclass
class _CsvTable:
    """The file as one separator divides it."""

    delimiter: str
    titles: int
    """How many records with any text are above the first of the table."""
    line: int
    records: list[list[str]]
    """From the header on."""

    @property
    def rank(self) -> tuple[int, int]:
        width = len(self.records[0])
        return sum(len(cells) == width for cells in self.records) if width > 1 else 0, width


def outline_csv(head: list[str], dialect: CsvDialect) -> FileOutline:
    tables = [table for delimiter in dialect.delimiters if (table := _table_under(head, delimiter, dialect))]
    if not tables:
        raise UnreadableFile("the first row has no text, or a quote in it is not closed", dialect.skip_rows + 1)
    table = max(tables, key=lambda table: table.rank)
    has_rival = not dialect.header and sum(other.rank[1] > 1 for other in tables) > 1
    outline = FileOutline([], {"delimiter": table.delimiter if table.delimiter != "," or has_rival else None})
    if table.titles:
        outline.notes.append(f"The header was taken from line {table.line}; a run passes over the titles above it.")
    rows, headings = table.records[dialect.header :], set()
    for position, cell in enumerate(table.records[0]):
        name, values = f"column_{position + 1}", [row[position] for row in rows if position < len(row)]
        if not dialect.header:
            outline.columns.append(FileColumn(name, "string"))
        elif not heading_key(cell):
            outline.has_unnamed_values |= bool("".join(values).strip())
        elif heading_key(cell) not in headings:
            headings.add(heading_key(cell))
            outline.columns.append(FileColumn(name, "string", header=without_guard(cell).strip()))
        if any(without_guard(value) != value for value in values):
            outline.marked_as_text.add(name)
    return outline


def _table_under(head: list[str], delimiter: str, dialect: CsvDialect) -> _CsvTable | None:
    records, lines, line = [], [], dialect.skip_rows + 1
    for cells, end in leading_records(head, delimiter, dialect, 2 * HEADER_SEARCH_LINES):
        if "".join(cells).strip():
            records.append(cells)
            lines.append(line)
        line = dialect.skip_rows + end + 1
    titles = _count_titles(records) if dialect.header else 0
    return _CsvTable(delimiter, titles, lines[titles], records[titles:]) if records else None


def _count_titles(records: list[list[str]]) -> int:
    """A title fills half of the columns at most. None is passed over unless a header and its rows follow."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in records]
    usual = statistics.median_high([count for count in filled if count > 1] or [1])
    titles = next((at for at, count in enumerate(filled) if 2 * count > usual), 0)
    if not titles:
        return 0
    header, rows = records[titles], records[titles + 1 :]
    is_table = 2 * sum(len(cells) == len(header) for cells in rows) > len(rows)
    return titles if is_table and not _NUMBER_OR_DATE.fullmatch(header[0]) else 0
