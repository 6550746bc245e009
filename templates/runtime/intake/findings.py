"""What is found in one file. Counts are exact, and samples are capped."""

import difflib
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypedDict

from ..base.problem_text import advised
from .headings import heading_key

ERROR_COLUMNS, ERROR_TYPES, ERROR_RULES = "error_columns", "error_types", "error_rules"
ERROR_DUPLICATES, ERROR_UNREADABLE = "error_duplicate_key_values", "error_unreadable"
REJECTIONS = [ERROR_COLUMNS, ERROR_TYPES, ERROR_RULES, ERROR_DUPLICATES, ERROR_UNREADABLE]
"""A file with several faults goes under the first of these."""

MAX_FILE_COLUMNS = 2000
MAX_FIELD_CHARACTERS = 4_000_000
MAX_RECORD_CHARACTERS = 16_000_000
_MAX_VALUE_SHOWN = 200

EMPTY_JSON_TEXT = "\0"
"""Stands for "" in a block, where an empty value is null. No file's text holds a NUL."""
EMPTY_VALUE_MESSAGE = "the value may not be empty; fill it in"
NOT_STORABLE = re.compile("[\0\ud800-\udfff]")
NOT_STORABLE_MESSAGE = "this holds a NUL or half of a character, which is not text; remove it"


class UnreadableFile(Exception):
    """Reading cannot go on."""

    def __init__(self, message: str, line: int | None = None, outcome: str = ERROR_UNREADABLE) -> None:
        super().__init__(message)
        self.line, self.outcome = line, outcome


def field_too_long(heading: str, line: int | None) -> UnreadableFile:
    return UnreadableFile(
        f"{heading} is longer than the limit of {MAX_FIELD_CHARACTERS:,} characters; shorten it", line
    )


class FoundProblem(TypedDict):
    """It has no base class with optional keys, as such a class cannot be pickled for the executors."""

    place: str | None
    """Where a person finds it in a file that has no lines, such as Orders!C7."""
    line: int | None
    column: str | None
    value: str | None
    message: str
    kind: str
    """The outcome that it leads to."""


@dataclass
class Findings:
    max_samples: int
    problems: list[FoundProblem] = field(default_factory=list)
    counts: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    """By outcome and column."""
    is_fatal: bool = False
    """There is a fault of the whole file, which setting rows aside cannot mend."""
    notes: list[str] = field(default_factory=list)
    place_before_line: Callable[[str | None], str] | None = None
    """Of a column, such as Orders!C. A reader sets it if its file has no lines."""

    def of_row(self, outcome: str, line: int | None, column: str | None, value: str | None, message: str) -> None:
        self.counts[outcome, column] += 1
        # Past the cap, a fault of a new sort still gets a few samples.
        if len(self.problems) < self.max_samples or self.counts[outcome, column] <= 3:
            self.problems.append(file_problem(outcome, line, column, value, message))
            if self.place_before_line and line:
                self.problems[-1]["place"] = f"{self.place_before_line(column)}{line}"

    def of_file(self, outcome: str, line: int | None, column: str | None, value: str | None, message: str) -> None:
        self.is_fatal = True
        self.of_row(outcome, line, column, value, message)

    def of_unreadable(self, fault: UnreadableFile) -> None:
        self.of_file(fault.outcome, fault.line, None, None, str(fault))

    def compare_columns(self, line: int | None, missing: list[str], new: list[str], ignore_new: bool) -> None:
        unpaired = {heading_key(name): name for name in new}
        for name in missing:
            cutoff = 0 if len(missing) == len(new) == 1 else 0.6
            near = difflib.get_close_matches(heading_key(name), list(unpaired)[:200], 1, cutoff)
            message = f'the column "{name}" is missing; send the file with it'
            if near:
                renamed = f'was it renamed to "{shortened(unpaired.pop(near[0]))}"? Rename it back'
                message = advised(
                    f'the column "{name}" is missing; {renamed}', "to take the new name, set header to it"
                )
            self.of_file(ERROR_COLUMNS, line, name, None, message)
        for name in [] if ignore_new else map(shortened, new):
            message = advised(
                f'the column "{name}" is new; remove it', "add it to the format, or set extra_columns: ignore"
            )
            self.of_file(ERROR_COLUMNS, line, name, None, message)


def file_problem(outcome: str, line: int | None, column: str | None, value: str | None, message: str) -> FoundProblem:
    shown = value and shortened(value)
    return {"place": None, "line": line, "column": column, "value": shown, "message": message, "kind": outcome}


def shortened(text: str) -> str:
    shown = text[:_MAX_VALUE_SHOWN].replace(EMPTY_JSON_TEXT, "").encode("utf-8", "replace").decode()
    return shown + "…" if len(text) > _MAX_VALUE_SHOWN else shown
