"""The step of one table: a new folder of Parquet, and only then one change to its view or its Delta table."""

import contextlib
import uuid
from collections.abc import Iterator

from pyspark.sql import DataFrame

from ..base.errors import StepError
from ..base.masking import masked_value
from ..contract.loads import LoadRule
from ..load.ownership import require_writable
from ..load.parquet_views import file_view, is_folder_of, is_version_folder, new_version_folder
from ..load.target import Target
from ..run.step import Step
from .empty_source import refuse_deleting_all
from .endpoint_defaults import may_be_view, reads_as_utc
from .extract import Extract, TableJob
from .increment import Overlap, find_overlap
from .latest_folder_view import show_as_view
from .load_to_delta import load_increment, load_whole
from .parquet_copy import ParquetCopy
from .row_security import mind_row_security
from .watermark_state import ExportProgress, export_journal


def export_table(step: Step, job: TableJob) -> None:
    mind_row_security(step, job, lambda step, job: _TableExport(step, job).run())


class _TableExport:
    def __init__(self, step: Step, job: TableJob) -> None:
        self.step, self.job, self.table = step, job, step.table(job.spec.table)
        spec, store, catalog = job.spec, job.export.store, step.run.catalog
        load: LoadRule = "merge" if spec.keys else "append" if spec.watermark else "replace"
        found = catalog.describe_export(self.table) if load == "replace" else catalog.describe(self.table)
        self.view = file_view(self.table, found)
        is_free = found is None or self.view is not None or store == "parquet"
        suits_view = load == "replace" and not spec.adopt and is_free
        self.is_view = suits_view and may_be_view(step, job.export, spec.table, self.view is not None)
        self.old = (
            None if self.view else require_writable(step, spec.table, spec.adopt, "view" if self.is_view else "delta")
        )
        if self.is_view and self.old:
            raise StepError(f"{spec.table} is a view that no export made. Drop it, or choose another name.")
        self.extract = Extract(step, job, reads_as_utc(step, job.export, spec.table, self._types_so_far))
        self.target = Target(spec.table, load, self.extract.keys, delete_missing=spec.delete_missing, adopt=spec.adopt)
        self.stored = step.spark.table(self.table) if self.old and not step.full_refresh else None
        if self.stored is not None:
            _require_stored_keys(self.stored, self.extract, self.target)
        self.progress = ExportProgress(step, self.table, self.old, self.extract.identity) if self.extract.mark else None
        self.folder = new_version_folder(job.folder, step.run.id, self.table)
        self.keys_folder = step.run.state_path(f"export_keys/{uuid.uuid4().hex}")

    def _types_so_far(self) -> dict[str, str]:
        """None are known of a view whose files have gone."""
        is_readable = self.step.run.files.entries(self.view.folder) if self.view else self.old is not None
        return dict(self.step.spark.table(self.table).dtypes) if is_readable else {}

    def run(self) -> None:
        if self.stored is not None and self.progress:
            self._export_increment(self.stored, self.progress)
        else:
            self._export_whole()

    def _export_increment(self, stored: DataFrame, progress: ExportProgress) -> None:
        step, spec = self.step, self.job.spec
        overlap = _trusted_overlap(step, self.job, self.extract, stored, progress)
        step.result.watermark = masked_value(spec.watermark or "", overlap.watermark) if overlap else None
        with self._new_folders():
            copy = self.extract.copy_rows(self.folder, overlap, self._stored_types())
            keys = self.extract.copy_keys(self.keys_folder) if spec.delete_missing else None
            self._before_write(copy, (keys or copy).count)
            late_columns = [] if spec.keys else progress.late_columns
            changed = load_increment(
                step, copy.rows, keys.rows if keys else None, stored, overlap, self.target, late_columns
            )
        if not changed:
            step.run.files.remove(self.folder)
            step.result.status = "unchanged"
        self._after_write()

    def _export_whole(self) -> None:
        step, job, view = self.step, self.job, self.view
        was_dropped = self.progress is not None and self.progress.lost_its_table() and not (view or step.full_refresh)
        with self._new_folders():
            copy = self.extract.copy_rows(self.folder, None, self._stored_types())
            must = job.export.store == "parquet"
            if self.is_view and show_as_view(step, job.spec.table, copy, self.folder, view, must=must):
                export_journal(step).value["unfinished"] = []
                return export_journal(step).save()
            self._before_write(copy, copy.count)
            if not load_whole(step, copy, self.old, view, self.target):
                step.result.status = "unchanged"
        self._after_write()
        if was_dropped:
            step.warn(
                f"{job.spec.table} was gone, so it was made again from all the rows that the source has now. "
                f"What earlier runs exported is still under {job.folder}."
            )
        elif not view:
            self._remove_earlier_folders()

    def _stored_types(self) -> dict[str, str]:
        if self.stored is None or self.target.load == "replace":
            return {}
        return {name.lower(): kind for name, kind in self.stored.dtypes}

    @contextlib.contextmanager
    def _new_folders(self) -> Iterator[None]:
        """The journal names them first, so that those of a killed step are removed by the next."""
        step, keys_folders = self.step, [self.keys_folder] if self.job.spec.delete_missing else []
        _remove_unfinished(step)
        export_journal(step).value.update({"table": self.table, "unfinished": [self.folder, *keys_folders]})
        export_journal(step).save()
        try:
            yield
        except Exception:
            with contextlib.suppress(Exception):
                export_journal(step).value["unfinished"] = [self.folder]
                _remove_unfinished(step)
            raise
        finally:
            for folder in keys_folders:
                step.run.files.remove(folder)

    def _before_write(self, copy: ParquetCopy, rows_in_source: int) -> None:
        if (self.old or self.view) and not rows_in_source:
            refuse_deleting_all(self.step, self.job.spec, self.view)
        export_journal(self.step).value["unfinished"].remove(self.folder)
        if self.progress:
            self.progress.before_write(copy.schema.names, list(self._stored_types()), self.extract.future)
        export_journal(self.step).save()

    def _after_write(self) -> None:
        if self.progress:
            self.progress.after_write()
        export_journal(self.step).value.update({"identity": self.extract.identity, "unfinished": []})
        export_journal(self.step).save()

    def _remove_earlier_folders(self) -> None:
        """Also those from before folders were marked with their table."""
        files = self.step.run.files
        for path in (entry.path for entry in files.entries(self.job.folder) if entry.path != self.folder):
            if is_folder_of(self.table, path) or not is_version_folder(path):
                files.remove(path)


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
    journal = export_journal(step).value
    for leftover in journal.get("unfinished", []):
        table = journal.get("table")
        view = table and file_view(table, step.run.catalog.describe_export(table))
        if not (view and view.folder == leftover):
            step.run.files.remove(leftover)
