"""Names and values as Spark SQL. Users' text enters a statement only through these."""

import re
from collections.abc import Iterable, Mapping

from .errors import StepError


def sql_name(*parts: str) -> str:
    """A quoted identifier; several parts are joined by dots."""
    for part in parts:
        if "${" in part:
            raise StepError(f"The name {part} holds ${{, which Spark would take for a variable. Choose another name.")
    return ".".join("`" + part.replace("`", "``") + "`" for part in parts)


def sql_names(names: Iterable[str]) -> str:
    return ", ".join(sql_name(name) for name in names)


def sql_text(value: object) -> str:
    """A value for the inside of a string literal of either quote. Spark would drop an unescaped ${…}."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    text = re.sub(r"""[\\'"{]""", r"\\\g<0>", text).replace("\n", "\\n").replace("\r", "\\r")
    return text[:-1] + "\\u0024" if text.endswith("$") else text  # a { may follow it


def sql_literal(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, (bool, int, float)):
        return f"({value})" if value < 0 else str(value).lower()
    return f"'{sql_text(value)}'"


def literal_text(literal: str) -> str:
    """What a literal holds, for a substitution that already stands between quotes."""
    quoted = re.search(r"""(['"])(.*)\1""", literal, re.DOTALL)
    return quoted.group(2) if quoted else literal


def sql_properties(properties: Mapping[str, str]) -> str:
    return ", ".join(f"{sql_literal(key)} = {sql_literal(value)}" for key, value in properties.items())


def distinct_names(names: list[str]) -> list[str]:
    return list({name.lower(): name for name in names}.values())


def named_struct(values: dict[str, str]) -> str:
    """`values` are SQL, by field. Without any it is a constant, which compares equal as an empty struct would."""
    pairs = ", ".join(f"{sql_literal(name)}, {sql}" for name, sql in values.items())
    return f"named_struct({pairs})" if pairs else "0"


def decimal_shape(kind: str) -> tuple[int, int]:
    """The precision and scale of a type such as decimal(9,2)."""
    precision, scale = re.findall(r"\d+", kind)
    return int(precision), int(scale)
