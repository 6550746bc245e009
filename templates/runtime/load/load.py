"""Create or merge: puts checked rows into a step's table, in one commit of data."""

from collections.abc import Callable

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ..base.errors import StepError
from ..catalog.catalog import TableInfo
from ..catalog.columns import name_map, plan_columns, require_columns
from ..catalog.properties import MEMBERS_PROPERTY
from ..run.step import Step
from .append import rows_to_append
from .corrections import Corrections, with_corrected_rows
from .keys import one_row_per_key
from .losses import notice_lost_rows, warn_if_emptied
from .merge import merge_rows
from .ownership import writable
from .replace_by import insert_and_edit, replace_groups, take_the_place_of, without_sharing
from .table_properties import sync_table_properties
from .target import (
    Target,
    as_plain_table,
    create_table,
    needs_new_layout,
    note_reshaping,
    reshape_table,
    write_rows,
)
from .tombstones import is_delete, ordered_deletes, remember_deletes, without_deleted


def load_rows(
    step: Step,
    rows: DataFrame,
    target: Target,
    *,
    keys_checked: bool = False,
    repeat_safe: bool = False,
    corrections: Callable[[], Corrections | None] = lambda: None,
    instead_of: DataFrame | None = None,
) -> None:
    """Adds what it did to the step's counts.

    keys_checked: the caller knows that there is one row per key, and that each reading gives the same rows.
    repeat_safe: the caller itself sees to what happened between two runs: a crash, a drop, a restore.
    corrections: asked for changes to the stored rows, once the table has its final columns.
    instead_of: in an append, stored rows that go in the same commit.
    """
    require_load_columns(rows, target)
    old = writable(step, target.table, target.adopt)
    if old and MEMBERS_PROPERTY in old.properties:
        if not step.full_refresh:
            raise StepError(
                f"{target.table} has history or surrogate keys, which a plain load would spoil. Put `history` and "
                "`surrogate_key` back, or rebuild it with --full-refresh."
            )
        old = as_plain_table(old)
    if not keys_checked and (target.keys or target.replace_by):
        rows = step.hold(rows)
        rows = one_row_per_key(rows, target.keys, target.order_by) if target.keys else rows
    if not repeat_safe:
        rows, target = resume_load(step, rows, target)
    inserted, deleted = step.result.inserted, step.result.deleted
    if old is None or step.full_refresh:
        if (deletes := ordered_deletes(rows, target)) is not None:
            remember_deletes(step, target, deletes, afresh=True)
        _rebuild(step, rows.where(~F.expr(is_delete(target))) if target.delete_when else rows, target, old)
    else:
        _load_into(step, rows, target, old, corrections, instead_of)
    sync_table_properties(step, target)
    if step.result.deleted > deleted and step.result.inserted == inserted:
        warn_if_emptied(step, target, step.spark.table(step.table(target.table)))


def resume_load(step: Step, rows: DataFrame, target: Target) -> tuple[DataFrame, Target]:
    """Takes a staged table up where its last run left it. Gives the rows that it lacks, and their target."""
    notice_lost_rows(step, target, is_only_record=target.load == "append" and step.result.watermark is None)
    if target.load == "append":
        for name, values in step.future_values.items():  # the watermark did not keep these out
            rows = without_sharing(rows, values) if name.lower() in name_map(rows) else rows
    return rows_to_append(step, rows, target)


def require_load_columns(rows: DataFrame, target: Target) -> None:
    name_map(rows)
    for purpose, names in (("keys", target.keys), ("order_by", target.order_by), ("replace_by", target.replace_by)):
        require_columns(rows, names, purpose)


def _load_into(
    step: Step,
    rows: DataFrame,
    target: Target,
    old: TableInfo,
    corrections: Callable[[], Corrections | None],
    instead_of: DataFrame | None,
) -> None:
    plan = plan_columns(rows, step.spark.table(step.table(target.table)).schema, target.table)
    if plan.absent:
        step.note(f"The new rows lack {', '.join(column.name for column in plan.absent)}, which the table keeps.")
    if target.load == "replace" and (plan.widened or needs_new_layout(target, old)):
        note_reshaping(step, plan, target, old)
        _rebuild(step, plan.full_rows(), target, old)
        return
    reshape_table(step, plan, target, old)
    fixes = None if target.load == "replace" else corrections()
    if target.load == "merge":
        if (deletes := ordered_deletes(plan.rows, target)) is not None:
            remember_deletes(step, target, deletes, afresh=False)
        rows = without_deleted(step, plan.rows, target)
        merge_rows(step, with_corrected_rows(step, rows, target, fixes) if fixes else rows, target)
    elif target.load == "replace":
        write_rows(step, plan.full_rows(), target, replacing=F.lit(True))
    elif target.load == "replace_by":
        replace_groups(step, plan.full_rows(), target, fixes)
    elif instead_of is not None:
        take_the_place_of(step, plan.full_rows(), target, instead_of)
    elif fixes:
        insert_and_edit(step, plan.rows, target, None, fixes)
    else:
        write_rows(step, plan.full_rows(), target)


def _rebuild(step: Step, rows: DataFrame, target: Target, old: TableInfo | None) -> None:
    had = step.spark.table(step.table(target.table)).count() if old else 0
    step.result.inserted += create_table(step, rows, target, old)
    step.result.deleted += had
