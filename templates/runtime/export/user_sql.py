"""Puts variables into a `where` or `query` so that, to the source, each stays one value."""

import re
from collections.abc import Callable

from ..base.errors import StepError
from .dialect import Dialect, Quoting

SOURCE_VARIABLE = r"""\{\{\s*var\(\s*["']([^"']+)["']\s*\)\s*\}\}"""


def variable_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def fill_source_sql(sql: str, dialect: Dialect, var: Callable[[str], object]) -> str:
    """Between quotes a variable is escaped for those quotes, in a comment it is left, and elsewhere it is a literal."""

    def fill(found: re.Match[str]) -> str:
        groups = found.groupdict()
        if found[1]:
            return _source_literal(dialect, var(found[1]))
        if tag := groups.get("tag"):
            body = fill_source_sql(groups["body"], dialect, var)
            if tag in body:
                raise StepError(f"A variable holds {tag}, which would end the quotes around it. Choose another tag.")
            return f"{tag}{body}{tag}"
        quoting = next((each for at, each in enumerate(dialect.quotings) if groups[f"q{at}"]), None)
        if quoting is None:
            return found[0]
        return re.sub(SOURCE_VARIABLE, lambda name: quoting.escape(variable_text(var(name[1]))), found[0])

    quoted = [f"(?P<q{at}>{_quoted_text(each)})" for at, each in enumerate(dialect.quotings)]
    return re.sub("|".join([SOURCE_VARIABLE, *quoted, *dialect.enclosures]), fill, sql, flags=re.DOTALL)


def _quoted_text(quoting: Quoting) -> str:
    end = re.escape(quoting.closing)
    character = rf"\\.|[^{end}\\]" if quoting.has_backslashes else f"[^{end}]"
    return f"{quoting.opening}(?:{SOURCE_VARIABLE}|{end}{end}|{character})*{end}"


def _source_literal(dialect: Dialect, value: object) -> str:
    if isinstance(value, bool):
        return dialect.boolean(value)
    return dialect.string(value) if isinstance(value, str) else f"({value})"
