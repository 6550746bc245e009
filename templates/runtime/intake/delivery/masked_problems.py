"""Takes personal values out of a file's verdict, before any result, report or journal is made of it."""

import re

from ...base.masking import PERSONAL_MASK, is_masked, masked_value, personal_at_hand
from ..definition import FileFormat
from ..findings import ERROR_COLUMNS, ERROR_DUPLICATES, FoundProblem
from ..validation.verdict import Verdict
from .landing import LandedFile

_READINGS_OF_A_VALUE = re.compile(r"(?<=could be )[^;]+(?=; (?:send|say) )|(?<=if it is )[^,]+(?=, set format: )")
_TEXT_OF_THE_FILE = re.compile(r'(?<=^The footer starts ).*?(: ".*")|damaged.*?( \(.*\))', re.DOTALL)
_NEW_COLUMN = re.compile(r'the column ".*" is new;', re.DOTALL)
_GUESSED_RENAME = re.compile(r"; was it renamed to .*", re.DOTALL)


def mask_file(file: LandedFile, file_format: FileFormat, keys: list[str]) -> None:
    if personal_at_hand():
        mask_verdict(file.verdict, file_format, keys)
        for row in file.duplicates:
            row[: len(keys)] = [masked_value(key, value) for key, value in zip(keys, row, strict=False)]


def mask_verdict(verdict: Verdict, file_format: FileFormat, keys: list[str]) -> None:
    """A value stays only where it is known to be that of a column which is not personal."""
    personal = {text for c in file_format.columns if is_masked(c.name) for text in (c.name, c.heading)}
    plain = {text for column in file_format.columns for text in (column.name, column.heading)} - personal
    for problem in verdict["problems"]:
        is_of_keys = problem["kind"] == ERROR_DUPLICATES
        if any(map(is_masked, keys)) if is_of_keys else problem["column"] not in plain:
            problem["value"] = problem["value"] and PERSONAL_MASK
            problem["message"] = _without_file_text(_READINGS_OF_A_VALUE.sub(PERSONAL_MASK, problem["message"]))
    verdict["notes"] = list(map(_without_file_text, verdict["notes"]))
    if _lacks_every_column(verdict, file_format):
        _mask_new_columns(verdict, personal | plain)


def _without_file_text(text: str) -> str:
    return _TEXT_OF_THE_FILE.sub(lambda found: found[0].removesuffix(found[1] or found[2]), text)


def _lacks_every_column(verdict: Verdict, file_format: FileFormat) -> bool:
    """Then what was taken for the names of columns is likely a row."""
    faulty = {column for kind, column, _ in verdict["counts"] if kind == ERROR_COLUMNS}
    return all(column.heading in faulty for column in file_format.content_columns if not column.optional)


def _mask_new_columns(verdict: Verdict, known: set[str]) -> None:
    def masked(problem: FoundProblem) -> FoundProblem:
        if _NEW_COLUMN.match(problem["message"]):
            message = _NEW_COLUMN.sub(f"the column {PERSONAL_MASK} is new;", problem["message"])
            return {**problem, "column": PERSONAL_MASK, "message": message}
        return {**problem, "message": _GUESSED_RENAME.sub("; send the file with it", problem["message"])}

    verdict["problems"] = list(map(masked, verdict["problems"]))
    new = [sort for sort in verdict["counts"] if sort[0] == ERROR_COLUMNS and sort[1] and sort[1] not in known]
    others = [sort for sort in verdict["counts"] if sort not in new]
    verdict["counts"] = [*others, (ERROR_COLUMNS, PERSONAL_MASK, sum(count for *_, count in new))] if new else others
