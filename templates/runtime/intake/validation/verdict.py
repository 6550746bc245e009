"""All that comes back from the executor that has read a file."""

import itertools
from collections import Counter
from decimal import Decimal
from typing import Any, TypedDict

from ...base.problem_text import fault_and_advice
from ..definition import FileFormat
from ..findings import REJECTIONS, FoundProblem


class Verdict(TypedDict):
    size: int
    rows: int
    bad_rows: int
    is_refused: bool
    problems: list[FoundProblem]
    """Samples."""
    counts: list[tuple[str, str | None, int]]
    """How many problems there are, by outcome and column."""
    notes: list[str]
    identity: str
    """A hash of the content and of the columns from the path."""
    from_path: dict[str, str]
    has_escapes: bool
    """Whether its work file has any."""
    typed_files: list[str]
    """The work files that hold more of its rows. See typed_rows.py."""
    has_distinct_keys: bool
    """False leaves it to Spark to find out."""
    key_files: list[list[str]]
    """The work files that hold the prints of its keys, for each share of them. See key_prints.py."""
    key_hashing: int
    key_place: str | None
    """In a file that has no lines, what stands before a row's number in the place of its key."""
    key_ends: list[Any]
    """The first key of a split, and its last."""
    spellings: dict[str, int]
    """By column, which of its type's spellings was taken."""
    currencies: list[tuple[str, str]]
    """The columns in which a sign was passed over, with the sign."""
    parts: list["Verdict"]


def has_too_many_bad_rows(bad_rows: int, rows: int, file_format: FileFormat, notes: list[str]) -> bool:
    is_too_bad = bad_rows * 100 > Decimal(str(file_format.quarantine_percent)) * rows
    if is_too_bad and file_format.quarantine_table:
        share = f"{bad_rows} of {rows} rows are bad"
        notes.append(f"{share}, more than the {file_format.quarantine_percent:g}% that may be set aside.")
    return is_too_bad


def rejection_of(verdict: Verdict) -> str | None:
    """The outcome of a file that is refused."""
    return min((sort[0] for sort in verdict["counts"]), key=REJECTIONS.index) if verdict["is_refused"] else None


def joined_verdict(of_splits: list[Verdict | None]) -> Verdict | None:
    """A file's verdict from those of its splits. They stand only if none has a problem and all spell values alike."""
    if len(of_splits) == 1:
        return of_splits[0]
    verdicts = [each for each in of_splits if each and not each["counts"]]
    if len(verdicts) < len(of_splits) or any(each["spellings"] != verdicts[-1]["spellings"] for each in verdicts):
        return None
    currencies = {(name, sign) for each in verdicts for name, sign in each["currencies"]}
    if len(dict(currencies)) < len(currencies):
        return None
    spans = [each["key_ends"] for each in verdicts if each["key_ends"]]
    are_comparable = len({(each["key_hashing"], len(each["key_files"])) for each in verdicts}) == 1
    shares = zip(*(each["key_files"] for each in verdicts), strict=True) if are_comparable else ()
    return {
        **verdicts[-1],
        "key_files": [list(itertools.chain.from_iterable(share)) for share in shares],
        "rows": sum(each["rows"] for each in verdicts),
        "notes": list(dict.fromkeys(note for each in verdicts for note in each["notes"])),
        "typed_files": [name for each in verdicts for name in each["typed_files"]],
        "has_escapes": any(each["has_escapes"] for each in verdicts),
        "has_distinct_keys": all(each["has_distinct_keys"] for each in verdicts)
        and all(one[-1] < other[0] for one, other in itertools.pairwise(spans)),
    }


def verdict_over_parts(own: Verdict, names: list[str], file_format: FileFormat) -> Verdict:
    """One verdict for the file. A problem names its part, unless all parts have it: then it is the file's."""
    parts, verdicts = dict(zip(names, own["parts"], strict=True)), [own, *own["parts"]]
    first, *others = own["parts"]
    common = [found for found in first["problems"] if others and all(found in part["problems"] for part in others)]
    problems, notes = [*own["problems"], *common], list(own["notes"])
    for name, part in parts.items():
        apart = [found for found in part["problems"] if found not in common]
        problems += [{**found, "message": f"part {name}: {found['message']}"} for found in apart]
        notes += [f"Part {name}: {note}" for note in part["notes"]]
    counts = Counter[tuple[str, str | None]]()
    for outcome, column, count in (sort for each in verdicts for sort in each["counts"]):
        counts[outcome, column] += count
    counts.subtract([(found["kind"], found["column"]) for found in common] * len(others))
    rows, bad_rows = sum(each["rows"] for each in verdicts), sum(each["bad_rows"] for each in verdicts)
    is_too_bad = has_too_many_bad_rows(bad_rows, rows, file_format, notes)
    return {
        **own,
        "rows": rows,
        "bad_rows": bad_rows,
        "is_refused": is_too_bad or any(each["is_refused"] for each in verdicts),
        "problems": problems,
        "counts": [(*sort, count) for sort, count in counts.items()],
        "notes": notes,
    }


def cause_of_rejection(verdict: Verdict, outcome: str) -> tuple[str, str | None]:
    """One fault, in words for a supplier, and apart from it what the engineer can set."""
    last = next((found for found in reversed(verdict["problems"]) if found["kind"] == outcome), None)
    if last is None:
        return outcome, None
    fault, advice = fault_and_advice(last["message"])
    return ": ".join(filter(None, [last["column"], fault])), advice
