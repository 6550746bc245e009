"""A file's result, its reports, and its move to the folder of its outcome."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, cast

from ...base.errors import StepError
from ...base.files import FileEntry, Files
from ...base.problem_text import fault_and_advice
from ...base.threads import THREADS
from ...contract.ledger import FileMove
from ...contract.results import FileResult, ReportedProblem
from ..findings import FoundProblem
from .free_names import PathLookup, ProcessedName, free_names
from .landing import PARALLEL_FILE_CALLS, LandedFile, listed_now
from .left_in_landing import is_still_there, removal_refusal

_PROBLEMS_IN_RESULT = 100


def file_result(file: LandedFile, max_problems: int | None = _PROBLEMS_IN_RESULT) -> FileResult:
    verdict, is_loaded = file.verdict, file.outcome == "loaded"
    problems = [] if file.is_repeat else _problems_by_line(file)
    # The samples that are kept show every sort of fault, however many of one sort come first.
    seen: Counter[tuple[str, str | None]] = Counter()
    shown: list[ReportedProblem] = []
    for position, problem in enumerate(problems):
        seen[problem["kind"], problem["column"]] += 1
        if max_problems is None or position < max_problems or seen[problem["kind"], problem["column"]] == 1:
            shown.append(
                {
                    "line": problem["line"],
                    "column": problem["column"],
                    "value": problem["value"],
                    "message": problem["message"],
                }
            )
            if advice := fault_and_advice(problem["message"])[1]:
                shown[-1]["advice"] = advice
            if problem["place"]:
                shown[-1]["place"] = problem["place"]
    return {
        "name": file.name,
        "outcome": file.outcome,
        "rows": verdict["rows"],
        "problems": shown,
        "problem_count": sum(count for _, _, count in verdict["counts"]) if problems else 0,
        "loaded": file.good_rows if is_loaded else 0,
        "quarantined": verdict["bad_rows"] if is_loaded else 0,
        "notes": verdict["notes"],
    }


def _problems_by_line(file: LandedFile) -> list[FoundProblem]:
    return sorted(file.verdict["problems"], key=lambda problem: problem["line"] or 0)


def processed_path(outcome: str, landed_at: str) -> str:
    """Where a file goes unless a namesake lies there."""
    return f"processed/{outcome}/{landed_at.removeprefix('landing/')}"


def plan_moves(files: Files, landed: list[LandedFile], keys: list[str]) -> list[FileMove]:
    """For each file: where it goes without replacing another, the reports to put beside it, and its result."""
    wanted = [
        ProcessedName(
            processed_path(file.outcome, file.entry.path),
            has_problems=bool(file.verdict["problems"]),
            has_duplicates=bool(file.duplicates),
        )
        for file in landed
    ]
    moves: list[FileMove] = []
    for file, name in zip(landed, free_names(files, wanted), strict=True):
        destination, report, duplicates = name.paths
        reports = {}
        result: FileResult = {**file_result(file), "moved_to": destination}
        if result["problems"]:
            reports[report], result["report"] = _problem_report(file), report
        if file.duplicates:
            reports[duplicates] = _spreadsheet_text([[*keys, "count"], *file.duplicates])
        entry = file.entry
        moves.append(
            {
                "path": entry.path,
                "size": entry.size,
                "modified_ms": entry.modified_ms,
                "reports": reports,
                "result": result,
            }
        )
    return moves


def carry_out_moves(files: Files, moves: list[FileMove], *, is_first_try: bool = False) -> dict[FileEntry, str]:
    """It can be repeated. A file that has been replaced since it was read is a new delivery, and stays.

    Gives the files that could be copied but not removed, each with the reason.
    """
    refusals: dict[FileEntry, str] = {}
    destinations = [cast(str, move["result"]["moved_to"]) for move in moves]
    THREADS.map(
        files.make_folder, {destination.rpartition("/")[0] for destination in destinations}, PARALLEL_FILE_CALLS
    )
    there, processed = listed_now(files, [move["path"] for move in moves]), PathLookup(files)

    def carry_out(move: FileMove, destination: str) -> None:
        entry = there.get(move["path"])
        if entry and (entry.size, entry.modified_ms) == (move["size"], move["modified_ms"]):
            for path, text in move["reports"].items():
                files.write_text(path, text)
            # A move is a copy and a removal on some stores, so one that was cut short leaves a part.
            if not is_first_try and processed.exists(destination):
                files.remove(destination)
            if refusal := move_or_copy(files, entry, destination):
                refusals[entry] = refusal
        elif not processed.exists(destination):
            move["result"].update({"moved_to": None, "report": None})

    THREADS.map(lambda pair: carry_out(*pair), zip(moves, destinations, strict=True), PARALLEL_FILE_CALLS)
    return refusals


def move_or_copy(files: Files, entry: FileEntry, destination: str) -> str | None:
    """A store may refuse a move out of a shortcut, or give up halfway. Gives the reason if the file stays behind."""
    try:
        files.move(entry.path, destination)
    except Exception:
        if is_still_there(files, entry):
            files.remove(destination)
            files.copy(entry.path, destination)
        if [copy.size for copy in files.entries(destination)] != [entry.size]:
            raise StepError(f"{entry.path} could be neither moved nor copied whole to {destination}.") from None
        return removal_refusal(files, entry)
    return None


def _problem_report(file: LandedFile) -> str:
    problems = _problems_by_line(file)
    where = "place" if any(problem["place"] for problem in problems) else "line"
    rows: list[list[Any]] = [
        [p["place"] or p["line"], p["column"], p["value"], *fault_and_advice(p["message"])] for p in problems
    ]
    listed = Counter((problem["kind"], problem["column"]) for problem in problems)
    for kind, column, count in file.verdict["counts"]:
        if count > listed[kind, column]:
            rows.append(
                [
                    None,
                    column,
                    None,
                    f"and {count - listed[kind, column]} more of this sort, {count} in all",
                    f"they count as {kind}",
                ]
            )
    return _spreadsheet_text([[where, "column", "value", "message", "advice"], *rows])


def _spreadsheet_text(rows: Iterable[list[Any]]) -> str:
    """CSV in which a text that a spreadsheet would run as a formula has an apostrophe before it."""

    def safe(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and re.match(r"[\t\r]|\s*[=+@-](?![\d.]*\Z)", cell)
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(safe, row) for row in rows)
    # Excel needs the mark to read anything but ASCII.
    return ("" if text.getvalue().isascii() else "\ufeff") + text.getvalue()
