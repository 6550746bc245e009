"""What follows the table in a sheet: a footer that the format declares, or totals and notes that it does not."""

from collections import deque
from collections.abc import Iterator

from ....base.problem_text import advised
from ...findings import ERROR_COLUMNS, Findings, UnreadableFile, shortened
from ..csv.footer import TOTALS_LABEL
from .cells import shown_text
from .layout import is_word
from .sheet import SheetRow, cell_name


def without_sheet_footer(rows: Iterator[SheetRow], count: int, findings: Findings) -> Iterator[SheetRow]:
    held = deque[SheetRow]()
    for row in rows:
        held.append(row)
        if len(held) > count:
            yield held.popleft()
    if held:
        findings.notes.append(f'The footer starts in row {held[0].number}: "{shortened(_words_of(held[0]))}".')


def refusing_sheet_footer(rows: Iterator[SheetRow], width: int, findings: Findings) -> Iterator[SheetRow]:
    """Every row of a sheet is as wide as the table, so totals and notes would pass for rows."""
    end = SheetEnd(width)
    for row in rows:
        end.see(row)
        yield row
    if footer := end.footer():
        row, count = footer
        advice = f"set excel.skip_footer to {count} to pass over it, or to 0 if it is data"
        message = advised("this looks like totals or a note below the table; remove it", f"{advice}")
        findings.of_file(ERROR_COLUMNS, row.number, None, _words_of(row), message)


def refusing_subtotals(rows: Iterator[SheetRow], findings: Findings) -> Iterator[SheetRow]:
    """Each is reported a row late, so that a last one is not reported again if it was taken for a footer."""

    def refuse(row: SheetRow) -> None:
        if row.subtotal:
            advice = "set excel.subtotals: skip to pass over such rows, or keep if they are data"
            message = advised(
                f"{cell_name(row.subtotal, row.number)} adds up the cells above it, as a subtotal does; remove its row",
                f"{advice}",
            )
            findings.of_file(ERROR_COLUMNS, row.number, None, _words_of(row), message)

    last = SheetRow(0)
    for row in rows:
        refuse(last)
        yield (last := row)
    if not findings.is_fatal:
        refuse(last)


def without_subtotals(rows: Iterator[SheetRow], findings: Findings) -> Iterator[SheetRow]:
    count = 0
    for row in rows:
        if row.subtotal:
            count += 1
        else:
            yield row
    if count:
        findings.notes.append(f"Rows of subtotals were passed over: {count}.")


class SheetEnd:
    def __init__(self, width: int) -> None:
        self._width = width
        self._last = deque[SheetRow](maxlen=2)
        """Of those that are no notes."""
        self._first_note: SheetRow | None = None
        self._notes = 0

    def see(self, row: SheetRow) -> None:
        is_apart = bool(self._last) and row.number > self._last[-1].number + 1
        if is_apart and self._width > 1 and [type(cell) for cell in row.cells.values()] == [str]:
            self._first_note, self._notes = self._first_note or row, self._notes + 1
        elif is_apart and _starts_table(row, self._last[-1]):
            message = advised(
                "a second table starts here; move it to a sheet of its own", "to pass over it, set excel.skip_footer"
            )
            raise UnreadableFile(message, row.number, ERROR_COLUMNS)
        else:
            self._last.append(row)
            self._first_note, self._notes = None, 0

    def footer(self) -> tuple[SheetRow, int] | None:
        """Its first row, and how many it has."""
        if len(self._last) == 2 and _is_totals(self._last[1], self._last[0]):
            return self._last[1], self._notes + 1
        return (self._first_note, self._notes) if self._first_note else None


def _words_of(row: SheetRow) -> str:
    return " ".join(map(shown_text, row.cells.values()))


def _starts_table(row: SheetRow, above: SheetRow) -> bool:
    """It has only words, also where the table has numbers or dates."""
    has_other_types = any(not isinstance(above.cells.get(position, ""), str) for position in row.cells)
    return has_other_types and all(map(is_word, row.cells.values()))


def _is_totals(row: SheetRow, above: SheetRow) -> bool:
    texts = [cell.strip() for cell in row.cells.values() if isinstance(cell, str) and cell.strip()]
    is_labelled = len(texts) == 1 and len(row.cells) > 1 and TOTALS_LABEL.fullmatch(texts[0])
    return bool(is_labelled) or (row.has_sum and not above.has_sum)
