"""A delivery that has an erased person again: the rows reach neither bronze nor the quarantine, and leave the file."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ...actions.erase_results import ResultRedaction, without_value
from ...contract.ledger import FileMove, PendingDelivery
from ...run.file_swaps import new_work_folder
from ...run.step import Step
from ..erasure.find_records import PersonSearch
from .erased_files import SearchedFile, erase_in_files, search_files
from .landing import listed_now
from .ledger import DeliveryJournal


def is_among_records(hashes: set[str]) -> Column:
    return F.sha2("record", 256).isin(sorted(hashes))


def without_erased_records(step: Step, search: PersonSearch, delivery: PendingDelivery, bad: DataFrame) -> DataFrame:
    """`bad` are the rows for the quarantine. Their files have not been moved yet."""
    paths = [move["path"] for move in delivery["moves"] if move["result"].get("quarantined")]
    there = listed_now(step.run.files, paths)
    found = search_files(step, search, [path for path in paths if path in there], None)
    hashes = {hashed for file in found for hashed in file.fate["hashes"]}
    return bad.where(~is_among_records(hashes)) if hashes else bad


def erase_from_delivered(step: Step, search: PersonSearch, journal: DeliveryJournal, moves: list[FileMove]) -> None:
    """Once the files are in processed/. It can be repeated."""
    by_path = {path: move for move in moves if (path := move["result"].get("moved_to"))}
    there, work = listed_now(step.run.files, list(by_path)), new_work_folder(step.run)
    found = search_files(step, search, [path for path in by_path if path in there], work)
    for file in found:
        _tell_in_result(by_path[file.path], file, search)
    reports = [path for move in moves for path in move["reports"] if path in there]
    if reports or any(file.fate["action"] != "keep" for file in found):
        journal.save()
        erase_in_files(step, search, found, reports)
        step.run.files.remove(work)
    for file in found:
        if file.fate["action"] == "remove":
            by_path[file.path]["result"]["moved_to"] = None


def _tell_in_result(move: FileMove, file: SearchedFile, search: PersonSearch) -> None:
    result, fate = move["result"], file.fate
    result["problems"] = [without_value(p) if p["line"] in fate["lines"] else p for p in result["problems"]]
    for each in search.sought:
        result["problems"] = ResultRedaction(each.keys).of(result["problems"], "problems")
    note = {
        "rewrite": f"Records of erased people: {len(fate['lines'])}. They were not loaded, and were cut from the file.",
        "remove": f"It has an erased person, who was not loaded. The file was not kept, as {fate['reason']}.",
        "doubt": "A number in it is the key of an erased person. If it is theirs, remove the file.",
        "unread": "It could not be searched for erased people.",
    }.get(fate["action"])
    if note and note not in result.setdefault("notes", []):
        result["notes"].append(note)
