"""The check of a column that holds more than text: values whose type the file states, or arrays."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..definition import FileColumn, FileDialect, FileFormat
from ..findings import EMPTY_JSON_TEXT, EMPTY_VALUE_MESSAGE, ERROR_RULES
from ..readers.reader import Reader
from ..typed_text import TYPED, array_items, item_type
from ..values.column_check import ColumnCheck, ValueFaults, value_type
from ..values.numbers import NumberStyle
from ..values.spelling import ValueType

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def column_check_for(
    column: FileColumn, reader: Reader[Any], takes_old_dates: bool, settled: int | None
) -> ColumnCheck:
    single = replace(column, type=(item_type(column.type) or column.type).replace("binary", "string"))
    kind = value_type(single, reader.format, reader.number_style, takes_old_dates)
    if item_type(column.type):
        return ArrayCheck(single, kind, reader.format, settled, takes_old_dates)
    if reader.has_typed_values and single.type != "string":
        return TypedCheck(single, kind, reader.format, settled, takes_old_dates)
    return ColumnCheck(single, kind, reader.format, settled)


class TypedCheck(ColumnCheck):
    """Typed values are checked apart, so that neither a setting nor the texts around them can change their reading."""

    def __init__(
        self, column: FileColumn, kind: ValueType, file_format: FileFormat, settled: int | None, takes_old_dates: bool
    ) -> None:
        super().__init__(column, kind, file_format, settled)
        plain = replace(column, format=None, century_from=None)
        standard = replace(file_format, dialect=FileDialect(".", "", file_format.dialect.null_values))
        self._typed = ColumnCheck(plain, value_type(plain, standard, NumberStyle(), takes_old_dates), standard, 0)
        self._takes_nan = column.type in ("float", "double") and not (column.min or column.max or column.accepted)

    def convert(self, texts: Sequence[str], lines: Sequence[int]) -> tuple[Sequence[str], ValueFaults]:
        count = 0 if self.column.type == "string" else "".join(texts).count(TYPED)
        if not count:
            return super().convert(texts, lines)
        if count + texts.count("") == len(texts):
            return self._convert_typed(texts, lines)
        values, faults = [""] * len(texts), ValueFaults()
        for convert, is_typed in ((self._convert_typed, True), (super().convert, False)):
            places = [at for at, text in enumerate(texts) if text.startswith(TYPED) == is_typed]
            converted, found = convert([texts[at] for at in places], [lines[at] for at in places])
            faults |= found
            for at, value in zip(places, converted, strict=True):
                values[at] = value
        return values, faults

    def _convert_typed(self, texts: Sequence[str], lines: Sequence[int]) -> tuple[Sequence[str], ValueFaults]:
        bare = [text[1:] for text in texts]
        values, faults = self._typed.convert(bare, lines)
        if faults and self._takes_nan:
            kept = {text for text in _NOT_FINITE if text in faults and faults[text][0] != ERROR_RULES}
            values = [text if text in kept else value for text, value in zip(bare, values, strict=True)]
            faults = {text: fault for text, fault in faults.items() if text not in kept}
        return values, {text and TYPED + text: fault for text, fault in faults.items()}


class ArrayCheck(TypedCheck):
    """Each item is checked as a value of its type. An array is stored as JSON, whose items are texts or null."""

    def __init__(
        self, column: FileColumn, kind: ValueType, file_format: FileFormat, settled: int | None, takes_old_dates: bool
    ) -> None:
        """`column` has the type of the items."""
        super().__init__(replace(column, nullable=True), kind, file_format, settled, takes_old_dates)
        self._may_be_null = column.nullable

    def convert(self, texts: Sequence[str], lines: Sequence[int]) -> tuple[Sequence[str], ValueFaults]:
        arrays = list(map(array_items, texts))
        item_lines = [line for line, items in zip(lines, arrays, strict=True) for _ in items]
        converted, bad = super().convert(list(itertools.chain.from_iterable(arrays)), item_lines)
        stored = (item.replace(EMPTY_JSON_TEXT, "") if item else None for item in converted)
        encode = json.JSONEncoder(ensure_ascii=False).encode
        values = [
            text and encode(list(itertools.islice(stored, len(items))))
            for text, items in zip(texts, arrays, strict=True)
        ]
        faults: ValueFaults = {} if self._may_be_null or all(texts) else {"": (ERROR_RULES, EMPTY_VALUE_MESSAGE)}
        for text, items in zip(texts, arrays, strict=True) if bad else ():
            for number, item in enumerate(items, 1):
                if item in bad:
                    faults.setdefault(text, (bad[item][0], f"item {number}: {bad[item][1]}"))
        return values, faults
