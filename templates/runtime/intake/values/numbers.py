"""Numbers: how they may be spelt, and whether a type holds one exactly."""

import math
import re
import struct
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal

from ...base.problem_text import advised
from ..definition import FileColumn, FileFormat
from .number_signs import currency_in, hundredth_of, without_currency, without_percent
from .spelling import BadValue, FullMatch, Spelling, ValueType

_WHOLE_NUMBER_BITS = {"tinyint": 7, "smallint": 15, "int": 31, "bigint": 63}
_SPACE_MARKS = " \u00a0\u202f\u2009"
_APOSTROPHE_MARKS = "'\u2019"
_MAX_NUMBER_CHARACTERS = 400
_ACCOUNTING_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_MAYBE_THOUSANDS = r"-?[1-9][0-9]{0,2}\.[0-9]{3}"
_SCIENTIFIC = re.compile(r"[(+\-\u2212]?(\d*)(?:[.,](\d*))?[eE](\+?\d{1,3})[)-]?", re.ASCII)
_SHOWN_BY_SPREADSHEET = re.compile(r"^ *(-?[1-9](?:[.,]\d+)?[eE]\+\d\d) *$", re.ASCII | re.MULTILINE)
_WITH_UNIT = re.compile(r"[^\W\d]+\.? ?-?\d[\d.,]*|-?\d[\d.,]* ?[^\W\d]+\.?")
_MAX_DIGITS_SHOWN_IN_FULL = 11


def has_lost_digits(text: str) -> bool:
    """Whether an exponent stands for digits that were rounded away, rather than for the zeros of a round number.

    A spreadsheet shortens every long number. It and printf shorten others on request, and then write 1.23E+08.
    """
    found = _SCIENTIFIC.fullmatch(text)
    if not found:
        return False
    whole, part, power = found.groups("")
    written, unwritten = len((whole + part).lstrip("0")), int(power) - len(part)
    if not written or unwritten <= 0:
        return False
    return written + unwritten > _MAX_DIGITS_SHOWN_IN_FULL or (written > 2 and len(power) > 2)


def holds_shortened_number(texts: Sequence[str]) -> bool:
    """For a column of text, where 12E45 is a code like any other."""
    joined = "\n".join(texts)
    may_hold = "+" in joined and ("E+" in joined or "e+" in joined)
    return may_hold and any(map(has_lost_digits, _SHOWN_BY_SPREADSHEET.findall(joined)))


def _with_leading_minus(text: str) -> str:
    negative = _ACCOUNTING_NEGATIVE.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


@dataclass(frozen=True)
class NumberStyle:
    """What a reader can tell of its file, which decides whether 1.500 is in doubt."""

    may_group_integers: bool = False
    """In a column of whole numbers, 1.000 may be a thousand: the file is of a kind that people type."""
    suggests_decimal_comma: bool = False
    """In any column, 1.500 may well be 1500."""


class NumberValues(ValueType):
    def __init__(self, column: FileColumn, file_format: FileFormat, style: NumberStyle) -> None:
        self._type, self._is_percent = column.type, column.format == "percent"
        self._bits = _WHOLE_NUMBER_BITS.get(column.type)
        self._digits = [int(part) for part in re.findall(r"\d+", column.type)]
        self._trusts_point = not style.suggests_decimal_comma
        self._counts_things = bool(self._bits) and style.may_group_integers
        dialect = file_format.dialect
        marks = [dialect.decimal] if dialect.decimal else [mark for mark in ".," if mark != dialect.thousands]
        self.spellings = [self._spelling(mark, dialect.thousands, file_format.type) for mark in marks]
        self._reads_point = marks[0] == "."
        self._standard = re.compile(f"(?:{self._standard_pattern()}\n|\n)*")

    def _standard_pattern(self) -> str:
        """Numbers that the type is sure to hold."""
        if self._bits:
            return f"-?[0-9]{{1,{len(str(2**self._bits)) - 1}}}"
        if self._type == "float":
            return r"-?[0-9]{1,4}(?:\.[0-9]{1,2})?"
        precision, scale = self._digits or (35, 20)
        whole = f"[0-9]{{1,{precision - scale}}}" if precision > scale else "0"
        return f"-?{whole}" + (rf"(?:\.[0-9]{{1,{scale}}})?" if scale else "")

    def _spelling(self, mark: str, thousands: str | None, section: str) -> Spelling:
        between = {None: ".,".replace(mark, "") + _SPACE_MARKS + _APOSTROPHE_MARKS, " ": _SPACE_MARKS}
        marks = {**between, "'": _APOSTROPHE_MARKS}.get(thousands, thousands)
        grouped = rf"|[1-9]\d{{0,2}}(?P<mark>[{marks}])\d{{3}}(?:(?P=mark)\d{{3}})*" if marks else ""
        lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if marks and "," in marks else ""
        exponent = "()" if self._bits else r"([eE][+-]?\d{1,3})?"
        shape = re.compile(rf"([+\-\u2212]?)(\d*{grouped}{lakhs})(?:[{mark}](?P<part>\d*))?{exponent}", re.ASCII)
        keeps_fractions = not self._bits or (mark == "." and self._trusts_point)

        def read(text: str) -> str | None:
            if len(text) > _MAX_NUMBER_CHARACTERS:
                return None
            found = shape.fullmatch(text)
            if not found and not (text[:1].isdigit() and text[-1].isdigit()):
                found = shape.fullmatch(_with_leading_minus(text if self._is_percent else without_currency(text)))
            if not found or not (found[2] or found["part"]):
                return None
            whole = found[2] if found[2].isdigit() else re.sub(r"\D", "", found[2])
            part, power = found["part"] or "", found.groups()[-1]
            if power:
                whole, _, part = format(Decimal(f"0{whole}.{part}{power}"), "f").partition(".")
            value = f"{whole.lstrip('0') or '0'}.{part.rstrip('0')}".rstrip(".")
            if "." in value and not keeps_fractions:
                return None
            return value if found[1] in "+" or value == "0" else f"-{value}"

        def read_percent(text: str) -> str | None:
            bare = without_percent(text) if len(text) <= _MAX_NUMBER_CHARACTERS else text
            value = read(bare)
            if value is None or value == "0":
                return value
            return None if bare == text else hundredth_of(value)

        name = "a decimal point" if mark == "." else "a decimal comma"
        return Spelling(name, f'{section}.decimal: "{mark}"', read_percent if self._is_percent else read)

    def standard_samples(self, joined: str, fullmatch: FullMatch = re.fullmatch) -> list[str] | None:
        if self._is_percent or not fullmatch(self._standard, joined):
            return None
        if "." not in joined:
            return []
        if not self._reads_point:
            return None
        telling = re.search(rf"(?m)^(?!{_MAYBE_THOUSANDS}$).*\..*", joined) or re.search(r".*\..*", joined)
        return [telling[0]] if telling else []

    def is_beyond_doubt(self, text: str) -> bool:
        return self._trusts_point and "," not in text and not self._counts_things and not currency_in(text)

    def wanted(self, spelling: Spelling) -> str:
        if self._is_percent:
            return "a number with a % sign, such as 25%"
        if self._bits or self._digits[1:] == [0]:
            return "a whole number, such as 42"
        return f"a number with {spelling.name}, such as {'0.5' if spelling.read('0.5') else '0,5'}"

    def advice(self, text: str) -> str | None:
        if self._is_percent:
            return None if "%" in text else "format: percent needs a % sign; without the format, 12.5 is 12.5"
        if "%" in text:
            return "to read 12.5% as 0.125, set format: percent"
        return "to keep its letters, set type: string" if _WITH_UNIT.fullmatch(text) else None

    def currencies(self, texts: Collection[str]) -> dict[str, str]:
        signed = [(sign, text) for text in texts if (sign := currency_in(text))] if currency_in("".join(texts)) else []
        return {sign: text for sign, text in reversed(signed) if any(way.read(text.strip()) for way in self.spellings)}

    def remark(self, chosen: Spelling, texts: list[str]) -> str | None:
        if len(self.spellings) == 1:
            return None
        if chosen != self.spellings[0]:
            return "with a decimal comma" + (" and points between thousands" if "." in "".join(texts) else "")
        return "with commas between thousands" if any("," in text and chosen.read(text) for text in texts) else None

    def comparable(self, value: str) -> object:
        return Decimal(value)

    def lacking(self, text: str) -> str | None:
        if not (self._bits or self._digits) or not has_lost_digits(text):
            return None
        return advised(
            "its last digits are gone, as when a spreadsheet shortens a long number; export it again with every digit",
            "make the column a double if it is an estimate",
        )

    def stored(self, value: str) -> str:
        whole, _, part = value.lstrip("-").partition(".")
        if self._bits:
            if part:
                raise BadValue("the value is not a whole number; send one without a fraction, such as 42")
            if not -(2**self._bits) <= int(value) < 2**self._bits:
                raise BadValue(
                    f"the value is outside the range of {self._type}; "
                    f"send one from {-(2**self._bits)} to {2**self._bits - 1}"
                )
        elif self._digits:
            precision, scale = self._digits
            if len(part) > scale:
                raise BadValue(f"the value has {len(part)} decimal places; send at most {scale}, as nothing is rounded")
            if len(whole.lstrip("0")) > precision - scale:
                raise BadValue(
                    f"the value is too large for {self._type}; send at most {precision - scale} digits before the point"
                )
        else:
            self._check_floating(value, len((whole + part).strip("0")), is_whole=not part)
        return value

    def _check_floating(self, value: str, digits: int, is_whole: bool) -> None:
        number = float(value)
        if self._type == "float":
            number = struct.unpack("f", struct.pack("f", number))[0] if abs(number) < 3.4028235e38 else math.inf
        if math.isinf(number) or (number == 0 and digits):
            raise BadValue(f"the value is outside the range of {self._type}; check its exponent")
        if digits and (is_whole or self._type == "float") and Decimal(f"{number:.{digits - 1}e}") != Decimal(value):
            raise BadValue(
                advised(
                    f"the value has more digits than a {self._type} keeps; send fewer",
                    "to keep all, make the column a decimal",
                )
            )
