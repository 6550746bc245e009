"""Erases from folders of Parquet: a format's bronze, and an export's files."""

from collections.abc import Callable
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ..base.errors import error_names
from ..base.files import without_globbing
from ..base.threads import THREADS
from ..catalog.renames import EarlierNames
from ..contract.erasures import ErasureRule
from ..load.erased_rows import has_erased_key, key_columns_among
from ..load.parquet_views import EMPTIED, file_view, is_folder_of, is_intact, is_version_folder, point_view
from ..run.file_swaps import new_work_folder, swap_files
from ..run.step import Step
from .erase_findings import is_erasure_preview, note_remainder, note_removal

_PARALLEL_FOLDERS = 4

FolderEdit = Callable[[DataFrame, Column], DataFrame]
"""From a folder's rows and the condition of the erased ones, the rows that it is to hold."""


def dropping_erased(rows: DataFrame, is_erased: Column) -> DataFrame:
    return rows.where(~is_erased)


def erase_in_folders(
    step: Step, groups: list[list[str]], rules: list[ErasureRule], was: EarlierNames, edit: FolderEdit
) -> None:
    """The folders of a group have the same columns, so one job searches them all."""

    def erase_in(folders: list[str]) -> list[tuple[str, int]]:
        if (rows := folder_rows(step, folders)) is None:
            return []
        is_erased = F.lit(False)
        for rule in rules:
            if columns := key_columns_among(rows.columns, rule["place"]["columns"], was):
                is_erased |= has_erased_key(step, rows, columns, rule)
            else:
                for folder in folders:
                    lacking = ", ".join(rule["place"]["columns"])
                    note_remainder(step, folder, f"Its rows have no column {lacking}, so they were not searched.")
        folder_name = F.split("_metadata.file_path", "/")
        counts: dict[str, int] = dict(rows.where(is_erased).groupBy(F.element_at(folder_name, -2)).count().collect())
        if len(folders) == 1:  # a path escapes some characters, which only an export's folder may hold
            counts = {folders[0].rpartition("/")[2]: sum(counts.values())}
        found = [(folder, count) for folder in folders if (count := counts.get(folder.rpartition("/")[2]))]
        for folder, _ in [] if is_erasure_preview(step) else found:
            _rewrite_folder(step, folder, lambda rows: edit(rows, is_erased))
        return found

    for found in THREADS.map(erase_in, groups, _PARALLEL_FOLDERS):
        for folder, count in found:
            note_removal(step, {"place": folder, "action": "rewrite", "rows": count})


def folder_rows(step: Step, folders: list[str]) -> DataFrame | None:
    """None where a kill has left them without a file."""
    try:
        rows = step.spark.read.parquet(*(without_globbing(step.run.files.url(folder)) for folder in folders))
        _ = rows.schema
    except Exception as error:
        if "UNABLE_TO_INFER_SCHEMA" in error_names(error):
            return None
        raise
    return rows


def _rewrite_folder(step: Step, folder: str, edit: Callable[[DataFrame], DataFrame]) -> None:
    files, work = step.run.files, new_work_folder(step.run)
    edit(step.spark.read.parquet(without_globbing(files.url(folder)))).write.parquet(files.url(work))
    written = [entry for entry in files.entries(work) if entry.name.endswith(".parquet")]
    step.check_may_write()
    swap_files(step.run, {"remove": [folder], "copy": [[entry.path, f"{folder}/{entry.name}"] for entry in written]})
    files.remove(work)


def erase_exported_files(step: Step, export: str, name: str) -> None:
    """All versions of the table's files, so that a rollback may go back to any."""
    files, table = step.run.files, step.table(name)
    view = file_view(table, step.run.catalog.describe_export(table))
    parents = {*(view.places if view else []), *(e.path for e in files.entries(f"bronze/{export}") if e.is_folder)}
    folders = []
    for paths in ([entry.path for entry in files.entries(parent) if entry.is_folder] for parent in sorted(parents)):
        if own := [path for path in paths if is_folder_of(table, path)]:
            folders += [*own, *(path for path in paths if not is_version_folder(path))]  # of an earlier release
    for folder in [] if is_erasure_preview(step) else folders:
        files.remove(f"{folder}/_temporary")  # what a killed export had written
    rules = [rule for rule in step.run.erasures.rules_of(name) if rule["place"].get("guards")]
    erase_in_folders(step, [[folder] for folder in folders], rules, {}, dropping_erased)
    if view and view.version != EMPTIED and not is_erasure_preview(step) and not is_intact(step, view):
        rows = folder_rows(step, [view.folder]) if view.folder in folders else None
        if rows is not None:  # a new fingerprint, so that what reads the view runs again
            point_view(step, replace(view, fingerprint=f"{rows.count()} erased {step.run.id} {view.version}"), view)
