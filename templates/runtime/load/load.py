"""Puts rows into a step's table by its load rule, in one commit of data."""

import contextlib
from collections.abc import Callable, Iterator

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ..base.errors import StepError
from ..catalog.catalog import TableInfo
from ..catalog.column_changes import plain_load_refusal
from ..catalog.columns import ColumnPlan, name_map, plan_columns, require_columns
from ..catalog.properties import MEMBERS_PROPERTY
from ..contract.loads import LoadRule
from ..run.step import Step
from .append import rows_to_append
from .append_comparison import rows_not_in_table
from .change_columns import change_columns, require_masks_to_stay
from .dropped_or_restored import notice_lost_rows, warn_if_emptied
from .equal_rows import anti_join
from .erased_rows import without_erased
from .keys import one_row_per_key
from .merge import merge_rows
from .merge_fast_paths import HeldChanges, insert_past_watermark, merge_changes, merge_only_changes
from .merge_in_one_pass import changes_in_one_pass
from .on_update import stored_for_rules, with_rules_applied
from .ownership import require_writable
from .replace_by import insert_and_edit, replace_groups, replace_resent_rows
from .stored_edits import StoredEdits, with_corrected_rows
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
    change_columns(step, rows, target)
    if changes := changes_in_one_pass(step, rows, target):
        return commit_changes(step, changes, target)
    if target.keys or target.replace_by:  # then they are read more than once
        rows = step.materialize(rows)
    if target.on_update:
        rows = with_rules_applied(step, rows, target, stored_for_rules(step, rows, target))
    elif target.keys:
        rows = one_row_per_key(rows, target.keys, target.order_by)
    rows, target = resume_load(step, rows, target)
    commit_rows(step, rows, target)


def resume_load(step: Step, rows: DataFrame, target: Target) -> tuple[DataFrame, Target]:
    """Takes a staged table up where its last run left it. Gives the rows that it lacks, and their target."""
    is_plain_append = target.load == "append" and step.result.watermark is None
    notice_lost_rows(step, target, cannot_be_rebuilt=is_plain_append)
    if is_plain_append:
        return rows_to_append(step, rows, target)
    if target.load == "append":  # its watermark leaves out the stored rows, but for those of the future
        for name, values in step.future_values.items():
            rows = anti_join(rows, values) if name.lower() in name_map(rows) else rows
        rows = rows_not_in_table(step, rows, target) if step.reads_behind_watermark else rows
    return rows, target


def commit_rows(step: Step, rows: DataFrame, target: Target, edits: StoredEdits | None = None) -> None:
    """`rows` have one row per key, and are the same each time they are read. It adds to the step's counts."""
    if step.full_refresh:
        rebuild_table(step, rows, target)
    else:
        load_into_table(step, rows, target, edits)


def commit_changes(step: Step, changes: HeldChanges, target: Target) -> None:
    """The rest of a load, for a stage that has been checked and compared in one pass."""
    resume_load(step, changes.rows, target)
    with _one_load(step, changes.rows, target):
        merge_changes(step, changes, target)


def rebuild_table(step: Step, rows: DataFrame, target: Target) -> None:
    """Makes the table, or makes it again, as if these were its first rows."""
    rows = without_erased(step, rows, target)
    with _one_load(step, rows, target) as existing:
        if existing:
            require_masks_to_stay(step, target, existing)
        restart_deletes(step, target, ordered_deletes(rows, target))
        kept = rows.where(~F.expr(is_delete(target))) if target.delete_when else rows
        _rebuild(step, kept, target, existing and as_plain_table(existing))


def load_into_table(step: Step, rows: DataFrame, target: Target, edits: StoredEdits | None = None) -> None:
    """By the load rule. A table that does not exist is made."""
    if step.run.catalog.describe(step.table(target.table)) is None:
        return rebuild_table(step, rows, target)
    with _one_load(step, rows, target) as existing:
        assert existing
        if MEMBERS_PROPERTY in existing.properties:
            raise StepError(plain_load_refusal(target.table))
        _load_into(step, without_erased(step, rows, target), target, existing, edits or StoredEdits())


@contextlib.contextmanager
def _one_load(step: Step, rows: DataFrame, target: Target) -> Iterator[TableInfo | None]:
    """What comes before and after either kind of load. It gives the table as it is."""
    require_load_columns(rows, target)
    inserted, deleted = step.result.inserted, step.result.deleted
    yield require_writable(step, target.table, target.adopt)
    sync_table_properties(step, target)
    only_deleted = step.result.deleted > deleted and step.result.inserted == inserted
    if only_deleted:
        warn_if_emptied(step, target, step.spark.table(step.table(target.table)))


def require_load_columns(rows: DataFrame, target: Target) -> None:
    name_map(rows)  # refuses two columns of one name
    for purpose, names in (("keys", target.keys), ("order_by", target.order_by), ("replace_by", target.replace_by)):
        require_columns(rows, names, purpose)
    if target.on_update:
        require_columns(rows, list(target.on_update.by_column), "on_update")


def _rebuild(step: Step, rows: DataFrame, target: Target, existing: TableInfo | None) -> None:
    had = step.spark.table(step.table(target.table)).count() if existing else 0
    step.result.inserted += create_table(step, rows, target, existing)
    step.result.deleted += had


def _load_into(step: Step, rows: DataFrame, target: Target, existing: TableInfo, edits: StoredEdits) -> None:
    plan = plan_columns(rows, step.spark.table(step.table(target.table)).schema, target.table)
    if plan.absent and step.definition.kind == "export":  # any other has heeded its `on_lost_column`
        step.note(f"The new rows lack {', '.join(column.name for column in plan.absent)}, which the table keeps.")
    if target.load == "replace" and (plan.widened or needs_new_layout(target, existing)):
        note_reshaping(step, plan, target, existing)
        _rebuild(step, plan.full_rows(), target, existing)
    else:
        reshape_table(step, plan, target, existing)
        _load_rule(target.load)(step, plan, target, edits)


def _merge(step: Step, plan: ColumnPlan, target: Target, edits: StoredEdits) -> None:
    corrections = edits.corrections()
    remember_deletes(step, target, ordered_deletes(plan.rows, target))
    rows = without_deleted(step, plan.rows, target)
    rows = with_corrected_rows(step, rows, target, corrections) if corrections else rows
    if corrections is None and insert_past_watermark(step, rows, target):
        return
    if not merge_only_changes(step, rows, target):
        merge_rows(step, rows, target)


def _append(step: Step, plan: ColumnPlan, target: Target, edits: StoredEdits) -> None:
    if edits.removed is not None:
        replace_resent_rows(step, plan.full_rows(), target, edits.removed)
    elif corrections := edits.corrections():
        insert_and_edit(step, plan.rows, target, None, corrections)
    else:
        write_rows(step, plan.full_rows(), target)


def _replace(step: Step, plan: ColumnPlan, target: Target, _: StoredEdits) -> None:
    write_rows(step, plan.full_rows(), target, replacing=F.lit(True))


def _replace_by(step: Step, plan: ColumnPlan, target: Target, edits: StoredEdits) -> None:
    replace_groups(step, plan.full_rows(), target, edits.corrections())


def _load_rule(rule: LoadRule) -> Callable[[Step, ColumnPlan, Target, StoredEdits], None]:
    match rule:  # mypy fails if one is left out
        case "merge":
            return _merge
        case "append":
            return _append
        case "replace":
            return _replace
        case "replace_by":
            return _replace_by
