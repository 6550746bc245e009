"""A table without keys or watermark needs no Delta copy: its name is a view of its latest folder."""

import contextlib
from collections.abc import Iterator

from ..core.catalog import TableInfo
from ..core.errors import StepError, explain
from ..core.file_views import (
    EMPTIED,
    has_its_files,
    point_view,
    remove_expired_folders,
    view_folder,
    view_row_count,
    view_version,
)
from ..core.step import Step
from .parquet_copy import ParquetCopy


def show_as_view(step: Step, name: str, copy: ParquetCopy, folder: str, old: TableInfo | None, *, must: bool) -> bool:
    """False where the platform refuses a new view and a Delta table may take its place."""
    files, view = step.run.files, step.table(name)
    is_forced = step.full_refresh or step.run.settings.force or step.result.writes  # an earlier try got this far
    if old and old.stamp == copy.stamp and not is_forced and has_its_files(files, old):
        files.remove(folder)
        remove_expired_folders(files, view_folder(old))
        step.result.status = "unchanged"
        return True
    try:
        point_view(step, view, folder, copy.stamp, old, shape=copy.schema.jsonValue())
    except Exception as error:
        if must or old or isinstance(error, StepError) or step.run.catalog.describe(view):
            raise
        step.result.writes.clear()
        step.note(f"It is kept as a Delta table, as a view of its files was refused: {explain(error)}")
        return False
    step.result.inserted, step.result.deleted = copy.count, view_row_count(old)
    if old:
        remove_expired_folders(files, folder, view_folder(old))
    return True


@contextlib.contextmanager
def in_place_of_view(step: Step, name: str, old: TableInfo) -> Iterator[None]:
    """For a table that now needs Delta. No statement turns a view into a table, so a failed load brings it back."""
    view, catalog = step.table(name), step.run.catalog
    step.check_may_write()
    step.spark.sql(f"DROP VIEW {view}")
    catalog.forget(view)
    try:
        yield
    except Exception:
        with contextlib.suppress(Exception):
            point_view(step, view, view_folder(old), str(old.stamp), None, empty=view_version(old) == EMPTIED)
            step.result.writes.clear()
        raise
    step.note("It was a view of its files, and is now a Delta table.")
