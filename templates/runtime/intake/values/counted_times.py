"""Times that are written as a count: of seconds or milliseconds since 1970, or of a spreadsheet's days."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from fractions import Fraction

_COUNT = re.compile(r"(-?\d{1,15})(?:(?:\.|(?<=\d{4}),)(\d{1,20}))?", re.ASCII)
"""The comma of 46,082 is not a decimal mark."""
_UNIX_EPOCH, _EXCEL_EPOCH = datetime(1970, 1, 1), datetime(1899, 12, 30)
_FIRST_SURE_SERIAL = 61
"""Excel counts a 29 February 1900, so programs disagree on the days before it."""
_MILLISECONDS_IN_DAY = 86_400_000


def _count_in(text: str) -> Fraction | None:
    found = _COUNT.fullmatch(text)
    return Fraction(f"{found[1]}.{found[2] or 0}") if found else None


def _time_after(epoch: datetime, seconds: Fraction) -> str | None:
    """ISO 8601, with every digit of the fraction."""
    whole, part = divmod(seconds, 1)
    try:
        return (epoch + timedelta(seconds=whole)).isoformat() + f".{int(part * 10**24):024}".rstrip("0").rstrip(".")
    except OverflowError:
        return None


def _unix_reader(per_second: int) -> Callable[[str], str | None]:
    def read(text: str) -> str | None:
        count = _count_in(text)
        return None if count is None else _time_after(_UNIX_EPOCH, count / per_second)

    return read


def _read_excel_serial(text: str) -> str | None:
    """A fraction of a day cannot be exact, and a spreadsheet keeps milliseconds."""
    days = _count_in(text)
    if days is None or days < _FIRST_SURE_SERIAL:
        return None
    return _time_after(_EXCEL_EPOCH, Fraction(round(days * _MILLISECONDS_IN_DAY), 1000))


UNIX_TIMES = {"unix_seconds": _unix_reader(1), "unix_millis": _unix_reader(1000)}
"""They are in UTC, whatever the column's zone."""
COUNTED_TIMES = {**UNIX_TIMES, "excel_serial": _read_excel_serial}
"""By the name in a column's `format`."""
COUNTS_IN_WORDS = {
    "unix_seconds": "the seconds since 1970, such as 1774968330",
    "unix_millis": "the milliseconds since 1970, such as 1774968330000",
    "excel_serial": "a spreadsheet's number of the day, such as 46112",
}


def likely_count_format(text: str) -> str | None:
    """That under which the text is a time of our age. No count is so under two."""
    return next((name for name, read in COUNTED_TIMES.items() if "1975" < (read(text) or "") < "2100"), None)
