"""A table without keys or watermark needs no Delta copy: its name is a view of its latest folder."""

import contextlib
from collections.abc import Iterator

from ..base.errors import StepError, explain
from ..load.parquet_views import FileView, folder_version, is_intact, point_view, remove_expired_folders
from ..run.step import Step
from ..run.view_swaps import making_way
from .empty_source import warn_of_empty_source
from .parquet_copy import ParquetCopy


def show_as_view(step: Step, name: str, copy: ParquetCopy, folder: str, old: FileView | None, *, must: bool) -> bool:
    """False where the platform refuses a new view and a Delta table may take its place."""
    files, version = step.run.files, folder_version(folder)
    is_forced = step.is_forced or step.result.writes  # an earlier try got this far
    if old and old.fingerprint == f"{copy.fingerprint} {old.version}" and not is_forced and is_intact(step, old):
        files.remove(folder)
        remove_expired_folders(files, old, old)
        step.result.status = "unchanged"
        return True
    view = FileView(step.table(name), step.name, folder, version, f"{copy.fingerprint} {version}")
    try:
        view = point_view(step, view, old, copy.schema.jsonValue())
    except Exception as error:
        if must or old or isinstance(error, StepError) or step.run.catalog.describe(view.name):
            raise
        step.result.writes.clear()
        step.note(f"It is kept as a Delta table, as a view of its files was refused: {explain(error)}")
        return False
    step.result.inserted, step.result.deleted = view.count, old.count if old else 0
    if old:
        warn_of_empty_source(step, name, old.count, view.count)
        remove_expired_folders(files, view, old)
    return True


@contextlib.contextmanager
def in_place_of_view(step: Step, old: FileView) -> Iterator[None]:
    """For a table that now needs Delta. No statement turns a view into a table, so a failed load brings it back."""
    with making_way(step, "VIEW", old.name, None):
        step.run.catalog.forget(old.name)
        try:
            yield
        except Exception:
            with contextlib.suppress(Exception):
                point_view(step, old, None)
                step.result.writes.clear()
            raise
    step.result.writes[0]["version_before"] = old.version  # so that a rollback does not empty it as a new table
    step.note(f"It is now a Delta table. The rows of its view were left in {old.folder}.")
