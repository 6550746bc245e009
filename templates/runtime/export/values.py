"""How each column travels from the source to Spark without changing a value."""

import json
import re
from dataclasses import dataclass

from ..base.errors import StepError
from ..base.sql import decimal_shape, sql_literal
from .dialect import MAX_DECIMAL_DIGITS, Dialect, SourceColumn

_USUAL_DECIMAL = "decimal(38,18)"
UNFIT_VALUE = re.compile(
    r"The column (?P<column>[^\n]*?) holds (?P<value>.*?), which [^\n]*?`types: \{ .*?: string \}`\.", re.DOTALL
)


class UnfitValue(StepError):
    """A value of the source that its column's type cannot hold."""


def as_yaml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) else json.dumps(name, ensure_ascii=False)


def unfit_value_words(column: SourceColumn, kind: str) -> tuple[str, str]:
    """What a message says before the value, and after it."""
    setting = f"`types: {{ {as_yaml_key(column.name)}: string }}`"
    return (
        f"The column {column.name} holds ",
        f", which {kind} cannot hold exactly. To keep it as text, write {setting}.",
    )


@dataclass(frozen=True)
class Transfer:
    column: SourceColumn
    name: str
    """Its name in the lake."""
    type: str
    """The Spark type that it ends as."""
    source_sql: str
    is_text: bool
    """It arrives as text, to be parsed."""

    def converted(self, arrived: str) -> str:
        """SQL for the value, or an error where Spark would round it or make it null."""
        if self.type == "string" or not self.is_text:
            return f"CAST({arrived} AS {self.type})"
        text = f"concat({arrived}, 'Z')" if self.type == "timestamp" else arrived
        is_exact = f"NOT endswith({arrived}, 'BC')"
        if self.type.startswith("decimal"):
            is_exact = f"{arrived} RLIKE '^-?[0-9]*([.][0-9]{{0,{decimal_shape(self.type)[1]}}}0*)?$'"
        before, after = map(sql_literal, unfit_value_words(self.column, self.type))
        return (
            f"coalesce(CASE WHEN {is_exact} THEN try_cast({text} AS {self.type}) END, "
            f"CASE WHEN {arrived} IS NOT NULL THEN raise_error(concat({before}, left({arrived}, 80), {after})) END)"
        )


def plan_transfer(
    dialect: Dialect, column: SourceColumn, name: str, wanted: str | None, unzoned_as_utc: bool
) -> Transfer:
    quoted = dialect.quote(column.name)
    if wanted:
        return Transfer(column, name, wanted, dialect.as_text(column, quoted), True)
    kind, expression = dialect.reading(column)
    is_text = kind in ("decimal", "date", "timestamp", "timestamp_ntz")
    if unzoned_as_utc and kind == "timestamp_ntz":
        kind = "timestamp"
    return Transfer(column, name, kind, expression.format(quoted), is_text)


def type_for_digits(whole: int, fraction: int, stored: str | None) -> str:
    """For a decimal without a usable declared size. The type stays as it is for as long as the values allow."""
    if stored == "string":
        return stored
    for kind in (stored, _USUAL_DECIMAL):
        if kind and kind.startswith("decimal"):
            precision, scale = decimal_shape(kind)
            if whole <= precision - scale and fraction <= scale:
                return kind
    spare = MAX_DECIMAL_DIGITS - whole - fraction
    return f"decimal({MAX_DECIMAL_DIGITS},{fraction + spare // 2})" if spare >= 0 else "string"
