"""Dates and timestamps: how they may be spelt, and whether a type holds one exactly."""

import calendar
import re
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from ...base.problem_text import advised
from ..definition import FileColumn
from .counted_times import COUNTED_TIMES, COUNTS_IN_WORDS, UNIX_TIMES, likely_count_format
from .spelling import BadValue, FullMatch, Spelling, ValueType

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelt: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelt in (name, name[:3], name[:4])
}
_ZONE_SHAPE = r"(?P<zone>Z|UTC|GMT|[+-](?:0\d|1[0-8])(?::?[0-5]\d)?)"
_ANY_TIME_SHAPE = (
    r"(?:(?:T|,? +)(?P<H>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d{1,12}))?)?"
    rf"(?:[ \u202f]?(?P<half>[AP]M))? ?{_ZONE_SHAPE}?)?"
)
_DATE_FIELD_SHAPES = {
    "yyyy|uuuu": r"(?P<y>\d{4})",
    "yy": r"(?P<yy>\d\d)",
    "MMMM?": r"(?P<name>[a-z]{3,9})\.?",
    "MM": r"(?P<month>\d\d)",
    "M": r"(?P<month>\d\d?)",
    "dd": r"(?P<d>\d\d)",
    "d": r"(?P<d>\d\d?)",
    "HH|hh": r"(?P<H>\d\d)",
    "H|h": r"(?P<H>\d\d?)",
    "mm": r"(?P<minute>\d\d)",
    "m": r"(?P<minute>\d\d?)",
    "ss": r"(?P<second>\d\d)",
    "s": r"(?P<second>\d\d?)",
    "S+": r"(?P<part>\d{1,9})",
    "a": "(?P<half>[AP]M)",
    "E+": "[a-z]{3,9}",
    "X+|x+|Z": _ZONE_SHAPE,
}
_EXAMPLE_FIELDS = {
    **{"yyyy": "2026", "uuuu": "2026", "yy": "26", "MMMM": "March", "MMM": "Mar", "MM": "03", "M": "3", "d+": "31"},
    **{"H+": "14", "hh": "02", "h": "2", "m+": "45", "s+": "30", "a": "PM", "E{4,}": "Tuesday", "E+": "Tue"},
    **{"[Xx]{3,}": "+01:00", "[Xx]{2}|Z": "+0100", "[Xx]": "+01", "S": "0"},
}
_USUAL_CENTURY, FIRST_DOUBTFUL_YEAR = 2000, 50
_MARKER_DAYS = ((1, 1, 1), (9999, 12, 31))
"""They mean "always" and "never", in any zone."""
_ISO_DATE = "yyyy-MM-dd"
_DATE_PATTERNS = [
    *(_ISO_DATE, "yyyy-M-d", "yyyy/M/d", "yyyy.M.d", "yyyyMMdd", "d/M/yyyy", "M/d/yyyy", "d-M-yyyy", "M-d-yyyy"),
    *("d.M.yyyy", "d MMM yyyy", "d-MMM-yyyy", "MMM d, yyyy", "MMM d yyyy"),
]
"""None has a year of two digits, whose century only a format can settle."""
_STANDARD_DAY = (
    r"(?:19|[2-9]\d)\d\d-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d)|(?:0[13-9]|1[0-2])-30|(?:0[13578]|1[02])-31)"
)
_STANDARD_TIME = r"[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?"


def _date_shape(pattern: str) -> str:
    def shape(found: re.Match[str]) -> str:
        if found.lastindex:
            return list(_DATE_FIELD_SHAPES.values())[found.lastindex - 1]
        return re.escape(found[0].strip("'") or "'")

    return re.sub("|".join(f"({letters})" for letters in _DATE_FIELD_SHAPES) + "|'[^']*'|.", shape, pattern)


def _date_example(pattern: str) -> str:
    def spelt(found: re.Match[str]) -> str:
        return list(_EXAMPLE_FIELDS.values())[found.lastindex - 1] if found.lastindex else found[0].strip("'") or "'"

    return re.sub("|".join(f"({letters})" for letters in _EXAMPLE_FIELDS) + "|'[^']*'", spelt, pattern)


def _date_spelling(pattern: str, then: str, century_from: int) -> Spelling:
    shape = re.compile(_date_shape(pattern) + then, re.ASCII | re.IGNORECASE)

    def read(text: str) -> str | None:
        found = shape.fullmatch(text)
        return _read_timestamp(found.groupdict(), century_from) if found else None

    return Spelling(pattern, f"format: {pattern}", read)


def _read_timestamp(parts: dict[str, str], century_from: int) -> str | None:
    """ISO 8601, with every digit of the fraction; None for a day or time that does not exist."""
    hour, minute, second = (int(parts.get(name) or 0) for name in ("H", "minute", "second"))
    if half := parts.get("half"):
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    year = int(parts["y"]) if "y" in parts else century_from + (int(parts["yy"]) - century_from) % 100
    month = int(parts.get("month") or _MONTH_NUMBERS.get(parts["name"].lower(), 0))
    try:
        timestamp = datetime(year, month, int(parts.get("d") or 1), hour, minute, second)
    except ValueError:
        return None
    zone = (parts.get("zone") or "").replace(":", "")
    if zone:
        zone = "+00:00" if zone.isalpha() else f"{zone[:3]}:{zone[3:] or '00'}"
    return timestamp.isoformat() + f".{parts.get('part') or ''}".rstrip("0").rstrip(".") + zone


def _time_spellings(column: FileColumn) -> list[Spelling]:
    if column.format in COUNTED_TIMES:
        return [Spelling(column.format, f"format: {column.format}", COUNTED_TIMES[column.format])]
    patterns = [column.format] if column.format else _DATE_PATTERNS
    # A pattern that says nothing of the time of day leaves it open, for a timestamp.
    is_open = not column.format or (column.type != "date" and not re.search("[Hh]", column.format))
    then, century_from = _ANY_TIME_SHAPE if is_open else "", column.century_from or _USUAL_CENTURY
    return [_date_spelling(pattern, then, century_from) for pattern in patterns]


class TimestampValues(ValueType):
    def __init__(self, column: FileColumn, takes_old_dates: bool) -> None:
        self._column, self._type = column, column.type
        self._zone = ZoneInfo(column.timezone) if column.timezone and column.timezone != "UTC" else None
        self._earliest = "0001" if takes_old_dates else "1582-10-15" if column.type == "date" else "1900"
        self.spellings = _time_spellings(column)
        self._assumes_century = not column.century_from and "(?P<yy>" in _date_shape(column.format or "")
        time_of_day = {"date": "", "timestamp": f"{_STANDARD_TIME}Z?"}.get(column.type, _STANDARD_TIME)
        standard = re.compile(rf"(?:{_STANDARD_DAY}{time_of_day}\n|\n)*", re.ASCII)
        self._standard = None if column.format or self._zone else standard

    def standard_samples(self, joined: str, fullmatch: FullMatch = re.fullmatch) -> list[str] | None:
        if not self._standard or not fullmatch(self._standard, joined):
            return None
        if "-02-29" in joined and not all(calendar.isleap(int(year)) for year in re.findall(r"(\d+)-02-29", joined)):
            return None
        return [joined.lstrip("\n").partition("\n")[0]]

    def lacking(self, text: str) -> str | None:
        value = self.spellings[0].read(text) if self._assumes_century else None
        if not value or int(value[2:4]) < FIRST_DOUBTFUL_YEAR:
            return None
        return advised(
            f"the year could be 19{value[2:4]} or 20{value[2:4]}; say which is meant",
            "set century_from to the earliest year that the column can hold, such as 1930",
        )

    def wanted(self, spelling: Spelling) -> str:
        if spelling.name in COUNTS_IN_WORDS:
            return COUNTS_IN_WORDS[spelling.name]
        lacks_time = self._type != "date" and not re.search("[Hh]", spelling.name)
        pattern = f"{spelling.name} HH:mm:ss" if lacks_time else spelling.name
        what = "day" if self._type == "date" else "day and time"
        return f"a real {what} written as {pattern}, such as {_date_example(pattern)}"

    def advice(self, text: str) -> str | None:
        if (count := likely_count_format(text)) and count != self._column.format:
            return f"if it is {COUNTED_TIMES[count](text)}, set format: {count}".replace("T00:00:00", "")
        return None if self._column.format else "for another spelling, set format to its pattern"

    def stored(self, value: str) -> str:
        """A timestamp is given in UTC."""
        timestamp, is_exact = _split_timestamp(value)
        if self._type == "date":
            if value[10:19] != "T00:00:00" or timestamp.microsecond or not is_exact:
                raise BadValue(
                    advised(
                        "the value has a time of day, which a date would lose; send the day alone",
                        "to keep it, make the column a timestamp",
                    )
                )
        elif not is_exact and not self._column.cuts_fraction:
            raise BadValue(
                advised(
                    "the value is finer than the microsecond that a timestamp keeps; send at most six decimal places",
                    "to drop the rest, set fraction: cut",
                )
            )
        elif self._type == "timestamp_ntz" and timestamp.tzinfo:
            raise BadValue(
                advised(
                    "the value has a time zone, which the column would lose; send the local time without one",
                    "to keep it, make the column a timestamp",
                )
            )
        elif self._zone and not timestamp.tzinfo and self._column.format not in UNIX_TIMES:
            timestamp = self._in_own_zone(timestamp)
        text = value[:10] if self._type == "date" else _in_utc(timestamp).isoformat()
        if text < self._earliest:
            setting = "spark.sql.parquet.datetimeRebaseModeInWrite and int96RebaseModeInWrite"
            raise BadValue(
                advised(
                    f"the value is before {self._earliest}; send that or a later one",
                    f"this Spark stores earlier ones only with {setting} set to CORRECTED",
                )
            )
        return text

    def _in_own_zone(self, timestamp: datetime) -> datetime:
        earlier = timestamp.replace(tzinfo=self._zone)
        later = earlier.replace(fold=1)
        if earlier.utcoffset() == later.utcoffset():
            return earlier
        if _in_utc(earlier) > _in_utc(later):
            raise BadValue(
                advised(
                    f"clocks in {self._zone} skip this time; send the time that they showed",
                    "set timezone to the zone that it was written in",
                )
            )
        if not self._column.repeated_time:
            raise BadValue(
                advised(
                    f"clocks in {self._zone} show this time twice; say which is meant",
                    "set repeated_time to earlier or later",
                )
            )
        return later if self._column.repeated_time == "later" else earlier

    def remark(self, chosen: Spelling, texts: list[str]) -> str | None:
        if chosen.name == "unix_millis" and "unix_seconds" in map(likely_count_format, texts[:100]):
            return "as unix_millis, which puts times in 1970; if they are seconds, set format: unix_seconds"
        return None if chosen == self.spellings[0] else f"as {chosen.name}"

    def comparable(self, value: str) -> object:
        return _in_utc(_split_timestamp(value)[0])

    def rule_value(self, text: str) -> object:
        timestamp = _split_timestamp(text)[0]
        return _in_utc(timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=self._zone))


def _split_timestamp(value: str) -> tuple[datetime, bool]:
    """Also whether microseconds hold all of it. Python 3.10 reads neither Z nor a fraction of any length."""
    part = re.search(r"\.(\d+)", value)
    digits = part[1] if part else ""
    timestamp = datetime.fromisoformat(value.replace(f".{digits}", "").replace("Z", "+00:00"))
    return timestamp + timedelta(microseconds=int(digits[:6].ljust(6, "0"))), len(digits) <= 6


def _in_utc(timestamp: datetime) -> datetime:
    if timestamp.tzinfo and (timestamp.year, timestamp.month, timestamp.day) not in _MARKER_DAYS:
        timestamp = timestamp.astimezone(timezone.utc)
    return timestamp.replace(tzinfo=None)
