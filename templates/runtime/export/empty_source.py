"""A source that suddenly shows nothing has more often lost a right than its rows."""

from ..base.errors import StepError
from ..load.parquet_views import FileView
from ..run.step import Step
from .definition import ExportedTable


def refuse_deleting_all(step: Step, spec: ExportedTable, view: FileView | None) -> None:
    """For a table or view that exists, when the source showed no rows."""
    if not spec.delete_missing or spec.allow_empty:
        return
    had = view.count if view else step.spark.table(step.table(spec.table)).count()
    if had:
        raise StepError(
            f"The source shows no rows of {spec.name}, so `deletes: missing` would empty {spec.table}. Its "
            f"{_row_count_text(had)} stayed. Check the login's rights, row-level security and any `where`. If the "
            "source is meant to be empty, add `allow_empty: true`."
        )


def warn_of_empty_source(step: Step, name: str, had: int, has: int) -> None:
    if had and not has:
        step.warn(f"{name} had {_row_count_text(had)} and now has none, as its source shows none.")


def _row_count_text(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
