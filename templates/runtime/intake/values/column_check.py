"""Checks one column of one file, a block at a time, and turns its texts into ones that Spark casts exactly."""

import re
from collections import Counter
from collections.abc import Sequence

from ...base.fast_path import fast_path
from ...base.problem_text import advised
from ..definition import FileColumn, FileFormat
from ..findings import EMPTY_JSON_TEXT, EMPTY_VALUE_MESSAGE, ERROR_RULES, ERROR_TYPES, Findings, shortened
from .numbers import NumberStyle, NumberValues, holds_shortened_number
from .spelling import BadValue, BooleanValues, SpellingEvidence, SpellingFit, ValueType
from .text_column import TextColumn, fullmatch_by_arrow
from .timestamps import TimestampValues

ValueFaults = dict[str, tuple[str, str]]
"""By a value's text: the outcome that it leads to, and why."""

_MAX_REMEMBERED_TEXTS = 100_000
"""Shared among a file's columns."""


def value_type(column: FileColumn, file_format: FileFormat, style: NumberStyle, takes_old_dates: bool) -> ValueType:
    if column.type == "string":
        return ValueType()
    if column.type == "boolean":
        return BooleanValues(column)
    if column.type.startswith(("date", "timestamp")):
        return TimestampValues(column, takes_old_dates)
    return NumberValues(column, file_format, style)


def null_texts(column: FileColumn, file_format: FileFormat) -> set[str]:
    return set(file_format.dialect.null_values if column.null_values is None else column.null_values)


class ColumnRules:
    def __init__(self, column: FileColumn, kind: ValueType) -> None:
        self._column, self._kind = column, kind
        self._accepted = column.accepted and {kind.rule_value(text) for text in column.accepted}
        self._min = None if column.min is None else kind.rule_value(column.min)
        self._max = None if column.max is None else kind.rule_value(column.max)
        self._pattern = None if column.pattern is None else re.compile(column.pattern)
        self.exist = bool(column.accepted or column.min or column.max or self._pattern or column.max_length)

    def broken_by(self, text: str) -> str:
        """Every rule that a stored value breaks; empty if none."""
        column, value, broken = self._column, self._kind.comparable(text), []
        if self._accepted and value not in self._accepted:
            broken.append(f"the value is not one of the accepted values: {shortened(', '.join(column.accepted or []))}")
        if self._min is not None and value < self._min:
            broken.append(f"the value is below the minimum of {column.min}")
        if self._max is not None and value > self._max:
            broken.append(f"the value is above the maximum of {column.max}")
        if self._pattern and not self._pattern.fullmatch(text):
            broken.append(f"the value does not match the pattern {column.pattern}")
        if column.max_length and len(text) > column.max_length:
            broken.append(f"the value has {len(text)} characters; send at most {column.max_length}")
        return "; ".join(broken)


class ColumnCheck:
    """Reads by the spelling that fits best so far. If a later block overturns it, the file must be read again."""

    def __init__(self, column: FileColumn, kind: ValueType, file_format: FileFormat, settled: int | None) -> None:
        self.column, self._kind = column, kind
        self._rules = ColumnRules(column, kind)
        self._nulls = null_texts(column, file_format)
        self._evidence = SpellingEvidence(kind)
        self._is_settled = settled is not None
        self._room = _MAX_REMEMBERED_TEXTS // len(file_format.columns)
        self._readings: dict[str, tuple[SpellingFit, list[str | None]]] = {}
        self._stored: dict[str, tuple[str, tuple[str, str] | None]] = {}
        self._has_converted = self._has_shortened_number = False
        self.currencies: dict[str, tuple[int, str]] = {}
        """The signs that were passed over, each with the line and the text that first had it."""
        self.spelling = settled or 0
        self.was_overturned = False

    def convert(self, texts: Sequence[str], lines: Sequence[int]) -> tuple[Sequence[str], ValueFaults]:
        """Null, and a value that is not of the type, come back empty."""
        if isinstance(texts, TextColumn):
            if sound := self._column_as_it_is(texts, lines):
                return sound, {}
            texts = texts.texts
        given = texts
        if self._nulls:
            texts = ["" if text.strip() in self._nulls else text for text in texts]
        if self.column.type == "string" and not self._has_shortened_number:
            self._has_shortened_number = holds_shortened_number(texts)
        faults: ValueFaults = {}
        values: Sequence[str]
        if self.column.type != "string" and any(texts) and not self._is_standard(texts, lines):
            values = self._read(texts, lines, faults)
        else:
            values = texts
            for text in set(texts) - {""} if self._rules.exist else ():
                if broken := self._rules.broken_by(text.replace(EMPTY_JSON_TEXT, "")):
                    faults[text] = (ERROR_RULES, broken)
        self._has_converted = self._has_converted or any(texts)
        if not self.column.nullable and (not all(map(str.strip, texts)) or EMPTY_JSON_TEXT in texts):
            for text, value in zip(given, texts, strict=True):
                if not value.strip() or value == EMPTY_JSON_TEXT:
                    faults[text] = (ERROR_RULES, EMPTY_VALUE_MESSAGE)
        return values, faults

    @fast_path
    def _column_as_it_is(self, given: TextColumn, lines: Sequence[int]) -> TextColumn | None:
        """Where every text has the standard spelling, and none a fault. It changes nothing before it declines."""
        texts, is_text = given.emptied_of(self._nulls) if self._nulls else given, self.column.type == "string"
        if not self.column.nullable and texts.has_blank:
            return None
        samples = [] if is_text or texts.is_all_empty else self._standard_samples_of(texts)
        if samples is None or (samples and self.spelling):
            return None
        if self._rules.exist and any(map(self._rules.broken_by, filter(None, texts.distinct()))):
            return None
        if samples:
            self._weigh(dict.fromkeys(samples, texts.joined.count(".") or len(texts)), texts, lines)
        if is_text and not self._has_shortened_number and b"+" in texts.content:
            self._has_shortened_number = holds_shortened_number([texts.joined])
        self._has_converted = self._has_converted or not texts.is_all_empty
        return texts

    def _standard_samples_of(self, texts: TextColumn) -> list[str] | None:
        """A type that is sure to hold some nines holds any digits that are no more."""
        if texts.content.isdigit() and self._kind.standard_samples("9" * texts.lengths()[1] + "\n") == []:
            return []
        return self._kind.standard_samples(texts.joined, fullmatch_by_arrow)

    def _is_standard(self, texts: Sequence[str], lines: Sequence[int]) -> bool:
        joined = "\n".join(texts) + "\n"
        samples = self._kind.standard_samples(joined) if joined.count("\n") == len(texts) else None
        if samples is None:
            return False
        if samples:
            self._weigh(dict.fromkeys(samples, joined.count(".") or len(texts)), texts, lines)
        return not samples or self.spelling == 0

    def _weigh(self, counts: dict[str, int], texts: Sequence[str], lines: Sequence[int]) -> None:
        if len(self._readings) > self._room:
            self._readings, self._stored = {}, {}
        for text, count in counts.items():
            if text not in self._readings:
                values = [spelling.read(text.strip()) for spelling in self._kind.spellings]
                self._readings[text] = self._evidence.fit(text, values), values
            self._evidence.add(self._readings[text][0], count, text, lambda text: lines[texts.index(text)])
        if not self._is_settled and (best := self._evidence.best()) != self.spelling:
            self.spelling, self._stored = best, {}
            self.was_overturned |= self._has_converted

    def _read(self, texts: Sequence[str], lines: Sequence[int], faults: ValueFaults) -> list[str]:
        counts = Counter(texts)
        self._weigh(counts, texts, lines)
        for sign, text in self._kind.currencies(counts).items():
            if sign not in self.currencies:
                self.currencies[sign] = (lines[texts.index(text)], text)
        stored = {}
        for text in counts:
            stored[text], fault = self._stored.get(text) or self._stored.setdefault(text, self._store(text))
            if fault:
                faults[text] = fault
        return list(map(stored.__getitem__, texts))

    def _store(self, text: str) -> tuple[str, tuple[str, str] | None]:
        if not text.strip():
            return "", None
        if lack := self._kind.lacking(text.strip()):
            return "", (ERROR_TYPES, lack)
        readings = self._readings[text][1]
        value = readings[self.spelling]
        if value is None:
            return "", (ERROR_TYPES, self._misspelt(text.strip(), readings))
        try:
            value = self._kind.stored(value)
        except BadValue as fault:
            return "", (ERROR_TYPES, str(fault))
        broken = self._rules.broken_by(value) if self._rules.exist else ""
        return value, (ERROR_RULES, broken) if broken else None

    def _misspelt(self, text: str, readings: list[str | None]) -> str:
        kind, chosen = self._kind, self._kind.spellings[self.spelling]
        message = f"the value is not {'an' if self.column.type == 'int' else 'a'} {self.column.type}"
        other = next((spelling for spelling, value in zip(kind.spellings, readings, strict=True) if value), None)
        if other:
            message += f" as the column has them, with {chosen.name}"
        advice = f"if {other.name} is right, set {other.setting}" if other else kind.advice(text)
        return advised(f"{message}; send {kind.wanted(chosen)}", advice)

    @property
    def has_decimal_comma(self) -> bool:
        return isinstance(self._kind, NumberValues) and self.spelling > 0

    def conclude(self, findings: Findings, *, file_has_decimal_comma: bool) -> None:
        """After the last block: says which spelling was taken, or that the column leaves it in doubt."""
        if self._has_shortened_number:
            findings.notes.append(
                f"{self.column.heading} has texts of the form 1.23457E+11. If they were long codes, a spreadsheet "
                "has dropped their last digits: export them again as text."
            )
        if self.column.type == "string":
            return
        self._conclude_currency(findings)
        chosen = self._kind.spellings[self.spelling]
        if doubt := self._evidence.doubt(trusts_standard=not file_has_decimal_comma):
            line, text, other = doubt
            one, another = (str(way.read(text.strip())).removesuffix("T00:00:00") for way in (chosen, other))
            plain = (
                "numbers without a mark between thousands"
                if isinstance(self._kind, NumberValues)
                else "the year first, such as 2026-03-31"
            )
            message = advised(
                f"the value is ambiguous: it could be {one} or {another}; send {plain}, or say which is meant",
                f"set {chosen.setting} or {other.setting}",
            )
            findings.of_file(ERROR_TYPES, line, self.column.heading, text, message)
        elif remark := self._kind.remark(chosen, [text.strip() for text in self._readings]):
            findings.notes.append(f"{self.column.heading} was read {remark}.")

    def _conclude_currency(self, findings: Findings) -> None:
        """Two reject the file, as setting rows aside would be to choose one."""
        signs = sorted(self.currencies, key=self.currencies.__getitem__)
        if len(signs) == 1:
            findings.notes.append(f"{self.column.heading} was read without its currency sign, {signs[0]}.")
        elif signs:
            (first_line, _), (line, text) = self.currencies[signs[0]], self.currencies[signs[1]]
            message = advised(
                f"the value is in {signs[1]}, but line {first_line} is in {signs[0]}; send one currency",
                "to keep both, set type: string",
            )
            findings.of_file(ERROR_TYPES, line, self.column.heading, text, message)
