"""A cell's stored value, and the text that it is for a column of each type."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from ....base.problem_text import advised
from ...definition import FileColumn
from ...findings import NOT_STORABLE, NOT_STORABLE_MESSAGE
from ...typed_text import TYPED

_FIRST_INEXACT_NUMBER = 10**15
_DAY_THAT_NEVER_WAS = 60
"""Excel counts 29 February 1900."""
_ISO_CELL = re.compile(
    r"(?P<whole>\d{4}-\d\d-\d\d|(?:\d{4}-\d\d-\d\d)?T?\d\d:\d\d(?::\d\d)?|PT(?:\d+[HM]){0,2}\d*)"
    r"(?P<fraction>\.\d+)?(?:S|(?P<zone>Z|[+-]\d\d:\d\d))?"
)


@dataclass(frozen=True)
class CellTime:
    """A number that is shown as a date, a time of day or a length of time."""

    text: str
    """ISO 8601, or hours, minutes and seconds."""


@dataclass(frozen=True)
class CellFault:
    text: str
    """What the cell shows."""
    message: str


CellValue = str | bool | int | float | CellTime | CellFault

NO_SAVED_RESULT = CellFault("", "the formula has no saved result; open the workbook in Excel and save it")


def error_cell(text: str) -> CellFault:
    return CellFault(
        text, advised("the cell holds an error; mend it", "list it under null_values if it means no value")
    )


def unescaped_cell(text: str) -> str | CellFault:
    """A workbook writes a control character as _x000D_."""
    from openpyxl.utils.escape import unescape

    text = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return CellFault(text, NOT_STORABLE_MESSAGE) if NOT_STORABLE.search(text) else text


def cell_time(days: float, *, from_1904: bool, is_length: bool = False) -> CellTime | CellFault:
    """To the millisecond, which is as far as Excel goes."""
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

    try:
        if not is_length and (days < 0 or (int(days) == _DAY_THAT_NEVER_WAS and not from_1904)):
            raise ValueError
        value = from_excel(days, MAC_EPOCH if from_1904 else WINDOWS_EPOCH, is_length)
    except (OverflowError, ValueError):
        return CellFault(
            repr(days), "the cell is shown as a date, but there is no day of this number; enter the date again"
        )
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        text = f"{'-' * (days < 0)}{hours:02}{(datetime.min + rest).time().isoformat()[2:]}"
    else:
        text = value.isoformat()
    return CellTime(text.rstrip("0") if "." in text else text)


def iso_cell_time(text: str, *, from_1904: bool, is_length: bool) -> CellTime | CellFault:
    """Strict Open XML writes dates out, with the noise of a float in their seconds. Some libraries add a zone."""
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_ISO8601, to_excel

    # openpyxl passes over whatever follows the start that it understands.
    if not (found := _ISO_CELL.fullmatch(text.strip().replace(" ", "T"))):
        return CellFault(text, "the cell is marked as a date, but is not written in ISO 8601; enter the date again")
    whole = from_ISO8601(found["whole"] + "S" * text.endswith("S"))
    days = to_excel(whole, MAC_EPOCH if from_1904 else WINDOWS_EPOCH)
    time = cell_time(days + float(found["fraction"] or 0) / 86_400, from_1904=from_1904, is_length=is_length)
    return CellTime(time.text + found["zone"]) if found["zone"] and isinstance(time, CellTime) else time


def shown_text(value: CellValue | None) -> str:
    """A number has the 15 digits that Excel keeps, so 0.1 + 0.2 is 0.3."""
    if isinstance(value, float):
        text = f"{value + 0:.15g}"
        return format(Decimal(text), "f") if "e" in text else text
    if isinstance(value, CellTime | CellFault):
        return value.text.removesuffix("T00:00:00")
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def cell_reader(column: FileColumn, *, from_1904: bool) -> Callable[[Any], str | CellFault]:
    """For a cell that is neither empty nor text."""
    is_time = column.type.startswith(("date", "timestamp"))
    is_number = not is_time and column.type not in ("string", "boolean")
    is_floating = column.type in ("float", "double")

    def of_number(number: float) -> str | CellFault:
        if column.format == "excel_serial":
            return read(cell_time(number, from_1904=from_1904))
        if is_floating:
            return TYPED + (repr(number) if column.type == "double" else f"{number:.15g}")
        if abs(number) >= _FIRST_INEXACT_NUMBER:
            message = "Excel keeps 15 digits of a number, so its last are gone; enter it again in a cell of text"
            return CellFault(shown_text(number), message)
        text = str(number) if type(number) is int else shown_text(number)
        return TYPED + text if is_number else text

    def read(value: Any) -> str | CellFault:
        if type(value) in (int, float):
            return of_number(value)
        if isinstance(value, CellFault):
            return value
        if isinstance(value, bool):
            return TYPED + shown_text(value) if column.type == "boolean" else shown_text(value)
        if is_number:
            message = "the cell is shown as a date or a time; if it is a number, give it a number's format"
            return CellFault(shown_text(value), message)
        text: str = value.text if column.type.startswith("timestamp") else shown_text(value)
        return TYPED + text if is_time else text

    return read
