"""Keeps the values of personal columns out of samples and messages."""

import contextlib
import logging
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field

PERSONAL_MASK = "[personal]"

_SPARKS_ERROR_LOGGERS = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")


@dataclass(frozen=True)
class Personal:
    """The columns to mask, in lower case. A step that only reads personal columns has this too, and names none."""

    columns: list[str]
    all_but: list[str] | None = None
    """Where it cannot be told which: every column counts but these."""
    at_source: dict[str, list[str]] = field(default_factory=dict)
    """Of an export: by table, the source's columns that its definition marks."""

    def covers(self, column: str) -> bool:
        name = column.lower()
        return name in self.columns or (self.all_but is not None and name not in self.all_but)


_PERSONAL_AT_HAND: ContextVar[Personal | None] = ContextVar("personal", default=None)


def personal_at_hand() -> Personal | None:
    """That of the step which this thread works for."""
    return _PERSONAL_AT_HAND.get()


def is_masked(column: str) -> bool:
    personal = personal_at_hand()
    return personal is not None and personal.covers(column)


def masked_value(column: str, value: str | None) -> str | None:
    """A null stays, as it tells nothing of a person and much of the fault."""
    return PERSONAL_MASK if value is not None and is_masked(column) else value


@contextlib.contextmanager
def masking(personal: Personal | None) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        undo.callback(_PERSONAL_AT_HAND.reset, _PERSONAL_AT_HAND.set(personal))
        for logger in _sparks_error_loggers() if personal else []:
            only_others = lambda _: personal_at_hand() is None  # noqa: E731  each step removes its own
            logger.addFilter(only_others)
            undo.callback(logger.removeFilter, only_others)
        yield


def _sparks_error_loggers() -> list[logging.Logger]:
    """PySpark 4 prints each error of a query, with its values, before it raises it."""
    try:
        from pyspark.logger import PySparkLogger
    except ImportError:
        return []
    return [PySparkLogger.getLogger(name) for name in _SPARKS_ERROR_LOGGERS]
