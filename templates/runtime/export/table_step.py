"""The step of one table: a new folder of Parquet, and only then one change to its view or its Delta table."""

import contextlib
import uuid
from dataclasses import replace

from pyspark.sql import DataFrame

from ..base.errors import StepError
from ..base.frames import column_of
from ..catalog.catalog import TableInfo
from ..catalog.columns import plan_columns
from ..load.file_views import FileView, file_view, is_folder_of, new_version_folder
from ..load.keys import refuse_duplicate_keys
from ..load.load import commit_rows
from ..load.ownership import writable
from ..load.target import Target, create_table
from ..run.step import Step
from .empty_source import refuse_deleting_all, warn_of_empty_source
from .extract import Extract, TableJob
from .increment import Overlap, find_overlap, join_on_equal, rows_not_stored
from .parquet_copy import ParquetCopy
from .progress import ExportProgress
from .row_security import mind_row_security
from .whole_view import in_place_of_view, show_as_view


def export_table(step: Step, job: TableJob) -> None:
    mind_row_security(step, job, _export_rows)


def _export_rows(step: Step, job: TableJob) -> None:
    spec, store = job.spec, job.export.store
    load = "merge" if spec.keys else "append" if spec.watermark else "replace"
    may_be_view = load == "replace" and not spec.adopt and store != "delta"
    table = step.table(spec.table)
    found = step.run.catalog.describe(table, likely_export=may_be_view)
    view = file_view(table, found)
    is_view = may_be_view and (found is None or view is not None or store == "parquet")
    old = None if view else writable(step, spec.table, spec.adopt, "view" if is_view else "delta")
    if is_view and old:
        raise StepError(f"{spec.table} is a view that no export made. Drop it, or choose another name.")
    extract = Extract(step, job)
    target = Target(spec.table, load, extract.keys, delete_missing=spec.delete_missing, adopt=spec.adopt)
    stored = step.spark.table(table) if old and not step.full_refresh else None
    if stored is not None:
        _require_stored_keys(stored, extract, target)
    progress = ExportProgress(step, table, old, extract.identity) if extract.mark else None
    was_dropped = progress is not None and progress.lost_its_table() and not (view or step.full_refresh)
    overlap = _trusted_overlap(step, job, extract, stored, progress) if progress and stored is not None else None
    step.result.watermark = overlap.watermark if overlap else None

    files, journal = step.run.files, step.journal
    _remove_unfinished(step)
    folder = new_version_folder(job.folder, step.run.id, table)
    keys_folder = step.run.state_path(f"export_keys/{uuid.uuid4().hex}")
    journal.value.update(table=table, unfinished=[folder, *([keys_folder] if spec.delete_missing else [])])
    journal.save()
    is_increment = stored is not None and extract.mark is not None
    try:
        types = {} if stored is None or load == "replace" else {name.lower(): kind for name, kind in stored.dtypes}
        copy = extract.copy_rows(folder, overlap, types)
        if is_view and show_as_view(step, spec.table, copy, folder, view, must=store == "parquet"):
            journal.value["unfinished"] = []
            return journal.save()
        keys = extract.copy_keys(keys_folder) if is_increment and spec.delete_missing else None
        if (old or view) and not (keys or copy).count:
            refuse_deleting_all(step, spec, view)
        journal.value["unfinished"].remove(folder)
        if progress:
            progress.before_write(copy.schema.names, list(types), extract.future)
        journal.save()
        if stored is not None and progress:
            late_columns = [] if spec.keys else progress.late_columns
            changed = _load_increment(
                step, copy.rows, keys.rows if keys else None, stored, overlap, target, late_columns
            )
        else:
            changed = _load_whole(step, copy, old, view, target)
    except Exception:
        with contextlib.suppress(Exception):
            journal.value["unfinished"] = [folder]
            _remove_unfinished(step)
        raise
    finally:
        if spec.delete_missing:
            files.remove(keys_folder)
    if is_increment and not changed:
        files.remove(folder)
    if progress:
        progress.after_write()
    journal.value.update(identity=extract.identity, unfinished=[])
    journal.save()
    if was_dropped:
        step.warn(
            f"{spec.table} was gone, so it was made again from all the rows that the source has now. "
            f"What earlier runs exported is still under {job.folder}."
        )
    for entry in [] if is_increment or view or was_dropped else files.entries(job.folder):
        if entry.path != folder and is_folder_of(table, entry.path, if_unmarked=True):
            files.remove(entry.path)
    if not changed:
        step.result.status = "unchanged"


def _require_stored_keys(stored: DataFrame, extract: Extract, target: Target) -> None:
    """Stored rows without their key would match nothing, and stay beside their new copies."""
    if target.delete_missing and not extract.mark:
        return
    for key in extract.keys:
        if key.lower() not in map(str.lower, stored.columns):
            raise StepError(
                f"{target.table} has no column {key}, so its rows cannot be matched by `keys`. Give the key its "
                "earlier name under `rename`, or rebuild the table with --full-refresh."
            )


def _trusted_overlap(
    step: Step, job: TableJob, extract: Extract, stored: DataFrame, progress: ExportProgress
) -> Overlap | None:
    assert extract.mark
    has_columns = {each.name.lower() for each in extract.transfers} <= set(map(str.lower, stored.columns))
    if reason := progress.reason_to_read_all(has_columns):
        step.note(f"{reason}, so the whole table was read again.")
        return None
    is_zoned = job.database.dialect.reading(extract.mark.column)[0] == "timestamp"
    return find_overlap(stored, extract.mark, job.spec, progress.ceiling(is_zoned))


def _remove_unfinished(step: Step) -> None:
    """A step that was cut short may have got as far as pointing a view at its folder."""
    journal = step.journal.value
    for leftover in journal.get("unfinished", []):
        table = journal.get("table")
        view = table and file_view(table, step.run.catalog.describe(table, likely_export=True))
        if not (view and view.folder == leftover):
            step.run.files.remove(leftover)


def _load_whole(step: Step, copy: ParquetCopy, old: TableInfo | None, view: FileView | None, target: Target) -> bool:
    """False where the table already holds these rows, which spares every step after it."""
    content, rows = f"{copy.fingerprint} {target}", copy.rows
    is_forced = step.full_refresh or step.run.settings.force
    if old and not is_forced and step.journal.value.get("content") == [content, old.fingerprint]:
        return False
    table = step.table(target.table)
    if target.load == "replace" and old and not target.adopt and step.spark.table(table).dtypes != rows.dtypes:
        step.note("The source's columns changed, and the table follows.")
        had = step.spark.table(table).count()
        step.result.inserted, step.result.deleted = create_table(step, rows, target, old), had
        warn_of_empty_source(step, target.table, had, copy.count)
    else:
        _check_source_keys(rows, target)
        with in_place_of_view(step, view) if view else contextlib.nullcontext():
            commit_rows(step, rows, target)
        warn_of_empty_source(step, target.table, view.count if view else 0, copy.count)
    written = step.run.catalog.describe(table)
    step.journal.value["content"] = [content, written and written.fingerprint]
    return True


def _load_increment(
    step: Step,
    rows: DataFrame,
    keys: DataFrame | None,
    stored: DataFrame,
    overlap: Overlap | None,
    target: Target,
    late_columns: list[str],
) -> bool:
    """`keys` are all the keys that the source has now, where deletes count."""
    plan = plan_columns(rows, stored.schema, target.table)
    _check_source_keys(rows, target)
    if overlap:
        new = rows_not_stored(plan.rows.where(overlap.condition), stored.where(overlap.condition), late_columns)
    else:
        new = rows_not_stored(plan.rows, stored, late_columns)
    has_deletes = keys is not None and not join_on_equal(stored, keys, target.keys, "left_anti").isEmpty()
    if not (has_deletes or plan.added or step.run.settings.force) and new.isEmpty():
        return False
    if target.keys:
        new = plan.rows
    if keys is not None and has_deletes:
        # One MERGE both changes and deletes, so the rows that stay are part of its source.
        staying = join_on_equal(join_on_equal(stored, keys, target.keys, "left_semi"), new, target.keys, "left_anti")
        staying = staying.drop(*(column_of(column.name) for column in plan.absent))
        new = new.unionByName(staying, allowMissingColumns=True)
    commit_rows(step, new, replace(target, delete_missing=has_deletes))
    return True


def _check_source_keys(rows: DataFrame, target: Target) -> None:
    if target.keys:
        refuse_duplicate_keys(rows, target.keys, "List under `keys` the columns that identify a row of the source.")
