"""Puts rows into a step's table by its load rule, in one commit of data."""

from collections.abc import Callable

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ..base.errors import StepError
from ..catalog.catalog import TableInfo
from ..catalog.columns import ColumnPlan, name_map, plan_columns, require_columns
from ..catalog.properties import MEMBERS_PROPERTY
from ..run.step import Step
from .append import rows_to_append
from .corrections import StoredEdits, with_corrected_rows
from .keys import one_row_per_key
from .losses import notice_lost_rows, warn_if_emptied
from .merge import merge_rows
from .merge_fast_paths import merge_only_changes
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
from .tombstones import is_delete, ordered_deletes, remember_deletes, restart_deletes, without_deleted


def load_rows(step: Step, rows: DataFrame, target: Target) -> None:
    """The whole load of a stage that has no checks."""
    require_load_columns(rows, target)
    writable(step, target.table, target.adopt)
    if target.keys or target.replace_by:  # then they are read more than once
        rows = step.hold(rows)
    if target.keys:
        rows = one_row_per_key(rows, target.keys, target.order_by)
    commit_rows(step, *resume_load(step, rows, target))


def resume_load(step: Step, rows: DataFrame, target: Target) -> tuple[DataFrame, Target]:
    """Takes a staged table up where its last run left it. Gives the rows that it lacks, and their target."""
    notice_lost_rows(step, target, is_only_record=target.load == "append" and step.result.watermark is None)
    if target.load == "append":
        for name, values in step.future_values.items():  # the watermark did not keep these out
            rows = without_sharing(rows, values) if name.lower() in name_map(rows) else rows
    return rows_to_append(step, rows, target)


def commit_rows(step: Step, rows: DataFrame, target: Target, edits: StoredEdits | None = None) -> None:
    """`rows` have one row per key, and are the same each time they are read. It adds to the step's counts."""
    require_load_columns(rows, target)
    old = _plain_table(step, target)
    inserted, deleted = step.result.inserted, step.result.deleted
    if old is None or step.full_refresh:
        restart_deletes(step, target, ordered_deletes(rows, target))
        _rebuild(step, rows.where(~F.expr(is_delete(target))) if target.delete_when else rows, target, old)
    else:
        _load_into(step, rows, target, old, edits or StoredEdits())
    sync_table_properties(step, target)
    if step.result.deleted > deleted and step.result.inserted == inserted:
        warn_if_emptied(step, target, step.spark.table(step.table(target.table)))


def require_load_columns(rows: DataFrame, target: Target) -> None:
    name_map(rows)
    for purpose, names in (("keys", target.keys), ("order_by", target.order_by), ("replace_by", target.replace_by)):
        require_columns(rows, names, purpose)


def _plain_table(step: Step, target: Target) -> TableInfo | None:
    old = writable(step, target.table, target.adopt)
    if old is None or MEMBERS_PROPERTY not in old.properties:
        return old
    if not step.full_refresh:
        raise StepError(
            f"{target.table} has history or surrogate keys, which a plain load would spoil. Put `history` and "
            "`surrogate_key` back, or rebuild it with --full-refresh."
        )
    return as_plain_table(old)


def _rebuild(step: Step, rows: DataFrame, target: Target, old: TableInfo | None) -> None:
    had = step.spark.table(step.table(target.table)).count() if old else 0
    step.result.inserted += create_table(step, rows, target, old)
    step.result.deleted += had


def _load_into(step: Step, rows: DataFrame, target: Target, old: TableInfo, edits: StoredEdits) -> None:
    plan = plan_columns(rows, step.spark.table(step.table(target.table)).schema, target.table)
    if plan.absent:
        step.note(f"The new rows lack {', '.join(column.name for column in plan.absent)}, which the table keeps.")
    if target.load == "replace" and (plan.widened or needs_new_layout(target, old)):
        note_reshaping(step, plan, target, old)
        _rebuild(step, plan.full_rows(), target, old)
    else:
        reshape_table(step, plan, target, old)
        _LOAD_RULES[target.load](step, plan, target, edits)


def _merge(step: Step, plan: ColumnPlan, target: Target, edits: StoredEdits) -> None:
    corrections = edits.corrections()
    remember_deletes(step, target, ordered_deletes(plan.rows, target))
    rows = without_deleted(step, plan.rows, target)
    rows = with_corrected_rows(step, rows, target, corrections) if corrections else rows
    if not merge_only_changes(step, rows, target):
        merge_rows(step, rows, target)


def _append(step: Step, plan: ColumnPlan, target: Target, edits: StoredEdits) -> None:
    if edits.removed is not None:
        take_the_place_of(step, plan.full_rows(), target, edits.removed)
    elif corrections := edits.corrections():
        insert_and_edit(step, plan.rows, target, None, corrections)
    else:
        write_rows(step, plan.full_rows(), target)


def _replace(step: Step, plan: ColumnPlan, target: Target, _: StoredEdits) -> None:
    write_rows(step, plan.full_rows(), target, replacing=F.lit(True))


def _replace_by(step: Step, plan: ColumnPlan, target: Target, edits: StoredEdits) -> None:
    replace_groups(step, plan.full_rows(), target, edits.corrections())


_LOAD_RULES: dict[str, Callable[[Step, ColumnPlan, Target, StoredEdits], None]] = {
    "merge": _merge,
    "append": _append,
    "replace": _replace,
    "replace_by": _replace_by,
}
