"""A format's share of `lakewright erase`: its bronze, its quarantine, and its files with their reports."""

import re
from dataclasses import replace
from typing import cast

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ...actions.erase_findings import is_erasure_preview, note_remainder, note_removal
from ...actions.erase_folders import dropping_erased, erase_in_folders
from ...actions.erase_table import delta_table_of, merge_erasure
from ...contract.erasures import EraseArguments
from ...load.erased_rows import earlier_column_names
from ...run.file_swaps import new_work_folder
from ...run.step import Step
from ...run.step_definition import STEPS
from ..definition import FileFormat
from ..erasure.find_records import PersonSearch, SoughtKey
from ..erasure.reports import reported_file
from .erased_files import SearchedFile, columns_from_path, erase_in_files, landed_paths, person_search, search_files
from .erased_in_delivery import is_among_records
from .erased_markers import marking_erased
from .landing import waiting_files
from .ledger import DeliveryJournal
from .table_writer import TableWriter


def erase_from_format(step: Step, file_format: FileFormat, writers: list[TableWriter]) -> None:
    for writer in writers:
        _erase_from_bronze(step, writer)
    if search := person_search(step, file_format, writers):
        _erase_from_processed(step, search)
        _note_waiting_files(step, search)
    _clear_last_delivery(step)


def _erase_from_bronze(step: Step, writer: TableWriter) -> None:
    if not (rules := step.run.erasures.guards_of(writer.target.table, writer.name)):
        return
    was, root = earlier_column_names(step, writer.target), f"bronze/{writer.name}"
    by_shape: dict[str, list[str]] = {}
    for entry in step.run.files.entries(root):
        if entry.name.startswith("delivery="):
            by_shape.setdefault(entry.name.split("_")[1], []).append(entry.path)
    shapes = list(by_shape.values())
    erase_in_folders(step, shapes, rules, was, marking_erased(step, writer.format, writer.target, shapes, rules))
    requeued = [[entry.path] for entry in step.run.files.entries(f"{root}/_requeued")]
    erase_in_folders(step, requeued, rules, was, dropping_erased)
    current = [writer.name, *(other.name for other in writer.others)]
    for name in DeliveryJournal(step, writer.name).value.get("other_formats", []):
        if name not in current and step.run.files.entries(f"bronze/{name}"):
            what = f"{name} no longer loads {writer.target.table}, so neither this nor its files were searched."
            note_remainder(step, f"bronze/{name}", what)


def _erase_from_processed(step: Step, search: PersonSearch) -> None:
    """The quarantine goes first, as only the files can tell which column of a record holds the key."""
    paths, reports = _processed_files(step, search.format)
    quarantine, work = _quarantined_rows(step, search.format), new_work_folder(step.run)
    if quarantine is not None:
        search = replace(search, doubted=_doubted_records(quarantine, search.sought))
    found = search_files(step, search, paths, work)
    if quarantine is not None:
        _erase_from_quarantine(step, search, quarantine, found)
    for file in found:
        if file.fate["action"] == "doubt":
            what = "Its format cannot read it, and a number in it fits the key. If that is the person, remove it."
            note_remainder(step, file.path, what)
        elif file.fate["action"] == "unread":
            note_remainder(step, file.path, "It cannot be read, so it was not searched. Remove it to be sure.")
    if any(file.fate["is_in_path"] for file in found):
        what = "The names of the person's files hold the key. They stay in bronze, journals and the state log."
        note_remainder(step, search.format.pattern.glob, what)
    for removal in erase_in_files(step, search, found, reports):
        note_removal(step, removal)
    step.run.files.remove(work)


def _processed_files(step: Step, file_format: FileFormat) -> tuple[list[str], list[str]]:
    """The format's files under each outcome, and their reports."""
    files, patterns = step.run.files, cast(EraseArguments, step.run.settings.arguments)["patterns"]
    inner = f"{file_format.pattern.folder}/".removeprefix("landing/")
    folders = [f"{entry.path}/{inner}".rstrip("/") for entry in files.entries("processed") if entry.is_folder]
    paths, reports = [], []
    for folder in folders:
        for entry in files.entries(folder):
            reported = reported_file(entry.path)
            if entry.is_folder:
                folders += [entry.path] if entry.path.count("/") <= file_format.pattern.depth + 1 else []
            elif reported is None and columns_from_path(file_format, entry.path) is not None:
                paths.append(entry.path)
            elif reported is None:
                landed = landed_paths(entry.path)
                if not any(re.fullmatch(each, path, re.IGNORECASE | re.DOTALL) for each in patterns for path in landed):
                    note_remainder(
                        step, folder, "It has files that fit no format's `files` now. They were not searched."
                    )
            elif any(columns_from_path(file_format, reported + ending) is not None for ending in ("", ".gz")):
                reports.append(entry.path)
    return sorted(paths), sorted(reports)


def _quarantined_rows(step: Step, file_format: FileFormat) -> DataFrame | None:
    """The table may be shared with other formats, whose keys are other people's."""
    name, pattern = file_format.quarantine_table, file_format.pattern
    if name is None or not delta_table_of(step, name):
        return None

    def is_own(file: str) -> bool:
        return columns_from_path(file_format, f"{pattern.folder}/{file}") is not None

    rows = step.spark.table(step.table(name))
    if sum(name in other.writes for other in STEPS.values()) == 1:
        return rows
    names = [file for (file,) in rows.select("file").distinct().collect() if is_own(file)]
    return rows.where(F.col("file").isin(names))


def _doubted_records(rows: DataFrame, sought: list[SoughtKey]) -> frozenset[str]:
    def may_be_theirs(record: str | None, part: str | None) -> bool:
        return any(each.is_in_record(record or "") for each in sought if part in (each.part, None))

    part = F.col("part") if "part" in rows.columns else F.lit(None).cast("string")
    doubted = rows.where(F.udf(may_be_theirs, "boolean", useArrow=False)("record", part))
    return frozenset(hashed for (hashed,) in doubted.select(F.sha2("record", 256)).distinct().collect())


def _erase_from_quarantine(step: Step, search: PersonSearch, rows: DataFrame, found: list[SearchedFile]) -> None:
    """A record in which some field fits goes too, unless its file shows that it has another key."""
    name = str(search.format.quarantine_table)
    cleared = {hashed for file in found for hashed in file.fate["cleared"]}
    hashes = {hashed for file in found for hashed in file.fate["hashes"]} | (search.doubted - cleared)
    theirs = rows.where(is_among_records(hashes)).select("file", F.sha2("record", 256).alias("_hash"))
    if hashes and (count := theirs.count()):
        note_removal(step, {"place": name, "action": "delete", "rows": count})
        same = "stored.file = new.file AND sha2(stored.record, 256) = new._hash"
        merge_erasure(step, name, theirs, same, "WHEN MATCHED THEN DELETE")


def _note_waiting_files(step: Step, search: PersonSearch) -> None:
    """They are the sender's until a run takes them."""
    paths = [file.entry.path for file in waiting_files(step.run.files, search.format)]
    for file in search_files(step, search, paths, None):
        if file.fate["action"] != "keep":
            place = search.format.pattern.glob if file.fate["is_in_path"] else file.path
            what = "It has not been taken yet. The run that takes it leaves the person out, and erases them from it."
            note_remainder(step, place, what)


def _clear_last_delivery(step: Step) -> None:
    """The older of a journal's two files still has the last delivery, with its problems."""
    journal, work = DeliveryJournal(step), step.run.state_path(f"intake/{step.name.lower()}")
    if journal.pending:
        what = f"A delivery was cut short, and its work files may hold the person. `run -s {step.name}` clears them."
        note_remainder(step, work, what)
    elif not is_erasure_preview(step):
        step.run.files.remove(work)
        journal.save()
