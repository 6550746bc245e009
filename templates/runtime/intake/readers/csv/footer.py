"""The end of a CSV file: a footer that the format declares, or a row of totals that it does not."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from ....base.problem_text import advised
from ...findings import ERROR_COLUMNS, Findings, shortened
from ...headings import without_guard
from ..text_file import count_line_ends

CsvRecords = tuple[Sequence[int], Sequence[list[str]]]
"""Some rows, after the line on which each starts."""
TOTALS_LABEL = re.compile(r"((grand |sub ?)?totals?|sum|summe|gesamt(summe)?|totaal|totale|total général):?", re.I)


def without_footer(
    records: Iterator[CsvRecords], count: int, fits: Callable[[list[str]], bool], findings: Findings
) -> Iterator[CsvRecords]:
    lines: list[int] = []
    rows: list[list[str]] = []
    for more_lines, more_rows in records:
        filled = [bool("".join(row).strip()) for row in more_rows]
        lines += itertools.compress(more_lines, filled)
        rows += itertools.compress(more_rows, filled)
        yield lines[:-count], rows[:-count]
        lines, rows = lines[-count:], rows[-count:]
    # Someone who counted lines, where footnotes span several, must not lose rows by it.
    start, covered = len(rows), 0
    while start and not (covered >= count and fits(rows[start - 1])):
        start -= 1
        covered += 1 + count_line_ends("".join(rows[start]))
    if rows[start:]:
        findings.notes.append(
            f'The footer starts on line {lines[start]}: "{shortened(" ".join(rows[start]).strip())}".'
        )
    yield lines[:start], rows[:start]


def refusing_totals(records: Iterator[CsvRecords], findings: Findings) -> Iterator[CsvRecords]:
    """A last row with only a word for a total and numbers would double every sum, if it is what it seems."""
    line, cells, count = 0, [], 0
    for lines, rows in records:
        count += len(rows)
        last = next((at for at in reversed(range(len(rows))) if "".join(rows[at]).strip()), None)
        if last is not None:
            line, cells = lines[last], rows[last]
        yield lines, rows
    if count > 1 and (label := totals_label_of(cells)):
        message = advised(
            "the last row looks like totals; send the file without them",
            "set csv.skip_footer to 1 to pass over it, or to 0 if it is data",
        )
        findings.of_file(ERROR_COLUMNS, line, None, label, message)


def totals_label_of(row: list[str]) -> str | None:
    cells = [text for cell in row if (text := without_guard(cell).strip())]
    is_numeric = not any(letter.isalpha() for cell in cells[1:] for letter in cell)
    return cells[0] if len(cells) > 1 and TOTALS_LABEL.fullmatch(cells[0]) and is_numeric else None
