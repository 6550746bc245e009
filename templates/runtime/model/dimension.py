"""Loads a dimension that has history, a surrogate key or both: check the stage, work out the changes, write them."""

from dataclasses import replace
from functools import reduce

from pyspark.sql import DataFrame

from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..catalog.columns import ColumnPlan, plan_columns, refuse_untyped
from ..catalog.properties import LAST_KEY_PROPERTY, UNKNOWN_KEY_PROPERTY
from ..load.dropped_or_restored import notice_lost_rows, warn_if_emptied
from ..load.erased_rows import without_erased
from ..load.keys import winning_rows
from ..load.ownership import require_writable
from ..load.table_properties import sync_table_properties
from ..load.target import Target, as_plain_table, create_table, reshape_table
from ..load.tombstones import remember_deletes, restart_deletes
from ..run.step import Step
from .adoption import is_new_to_definition, take_over
from .checks import Check, caps_deletes, check_deletes, check_rows
from .comparison import Comparison
from .dimension_changes import count_or_refuse_changes, incremental_changes, initial_changes
from .dimension_columns import SEEN_COLUMN, Members
from .dimension_definition import Dimension, History
from .dimension_renames import change_dimension_columns
from .dimension_rows import changed_rows, merge_changed_rows, unknown_member_row, with_former_keys
from .erased_members import erased_versions
from .history_fast_paths import in_key_range
from .history_format import migrate_history
from .history_lookups import warn_of_lost_parents, with_lookup_columns
from .history_restate import require_whole_histories, restate_deletes
from .history_roles import column_roles
from .history_stated import reshape_stated, with_stated_column
from .lookup_definition import Lookup
from .micros import column_type
from .repointing import repointing
from .surrogates import keep_last_key, last_key
from .type_1 import ruled_members
from .type_1_lookups import with_parents, with_repointed_members


def load_dimension(
    step: Step,
    rows: DataFrame,
    target: Target,
    members: Members,
    history: History | None = None,
    checks: list[Check] | None = None,
    lookups: list[Lookup] | None = None,
    unfiltered: DataFrame | None = None,
) -> None:
    """`unfiltered` is a restating stage as it would be on a first run."""
    dimension = Dimension(target, members, history or History(), checks or [], lookups or [])
    dimension.require_columns(rows)
    change_dimension_columns(step, rows, dimension)
    existing = require_writable(step, target.table, target.adopt)
    notice_lost_rows(step, target, cannot_be_rebuilt=members.versions is not None)
    comparison = _checked_stage(step, dimension, without_erased(step, rows, target))
    if unfiltered is not None and existing and not step.full_refresh:
        require_whole_histories(dimension, comparison, unfiltered)
    if lookups:
        comparison = (with_lookup_columns if members.versions else with_parents)(dimension, comparison)
    with repointing(step, target, dimension.lookups) as may_be_stale:
        if existing is None or step.full_refresh:
            _build_dimension(dimension, comparison, existing)
        else:
            _update_dimension(dimension, comparison, existing, may_be_stale)
    if step.result.deleted:
        warn_if_emptied(step, target, members.live_rows(step.spark.table(step.table(target.table))))


def _checked_stage(step: Step, dimension: Dimension, rows: DataFrame) -> Comparison:
    """The stage beside an empty table. A key has one row, unless `effective_from` gives each its place in time."""
    target, effective_from, rows = dimension.target, dimension.history.effective_from, step.materialize(rows)
    keys_may_repeat = bool(effective_from or target.order_by)
    is_one_per_key = check_rows(step, rows, target, dimension.checks, keys_may_repeat).keys_are_distinct
    if target.on_update and not effective_from:
        rows, is_one_per_key = ruled_members(step, rows, target, dimension.members), True
    if not (is_one_per_key or effective_from):
        rows, is_one_per_key = winning_rows(rows, target.keys, target.order_by), True
    return Comparison(step, target, dimension.members, rows, dimension.empty_table(rows), is_one_per_key)


def _build_dimension(dimension: Dimension, comparison: Comparison, existing: TableInfo | None) -> None:
    step, members = comparison.step, dimension.members
    table, properties = step.table(dimension.target.table), _dimension_properties(dimension, comparison, None)
    refuse_untyped(comparison.new.schema.fields)
    comparison = with_stated_column(dimension, comparison)
    changes = initial_changes(dimension, comparison)
    inserts = count_or_refuse_changes(dimension, comparison, changes)["insert"]
    last = last_key(step, table, members)

    unknown_rows = [unknown_member_row(comparison)] if members.surrogate_key else []
    inferred_rows = []
    if existing and _has_keys_to_keep(dimension, step.spark.table(table)):
        former = step.spark.table(table)
        others = without_erased(step, former, dimension.target, warns=False)
        changes, inferred = with_former_keys(step, comparison, changes, others)
        inferred_rows += [inferred, *erased_versions(comparison, former)]
        properties[LAST_KEY_PROPERTY] = str(last)
    parts = [changed_rows(comparison, changes, last, inserts), *unknown_rows, *inferred_rows]
    built = reduce(lambda some, more: some.union(more), (rows.drop("_action", "_was_start") for rows in parts))
    had = _rows_but_unknown(step, table, existing) if existing else 0

    restart_deletes(step, dimension.target, dimension.ordered_deletes(comparison.new))
    target = replace(dimension.target, properties=properties)
    step.result.inserted += create_table(step, built, target, existing and as_plain_table(existing)) - len(unknown_rows)
    step.result.deleted += had
    sync_table_properties(step, target)


def _update_dimension(dimension: Dimension, comparison: Comparison, existing: TableInfo, may_be_stale: bool) -> None:
    step, target, members = comparison.step, dimension.target, dimension.members
    table, lacks_unknown = step.table(target.table), False
    if is_new_to_definition(target, members, existing):
        existing = take_over(step, dimension, existing)
        lacks_unknown = bool(members.surrogate_key and step.spark.table(table).where(members.is_unknown()).isEmpty())
    migrate_history(step, dimension, existing)

    stored = without_erased(step, step.spark.table(table), target, warns=False)
    plan = _plan_dimension_columns(dimension, comparison.new, stored)
    comparison = with_stated_column(dimension, replace(comparison, new=plan.rows, stored=plan.reshaped(stored)))
    if may_be_stale and members.versions is None:
        comparison = with_repointed_members(dimension, comparison)
    if not (dimension.lookups and members.versions):  # else a parent may change any member
        comparison = in_key_range(comparison, existing)
    changes = incremental_changes(dimension, comparison, existing, may_be_stale)
    counts = count_or_refuse_changes(dimension, comparison, changes)
    if counts["update"]:
        warn_of_lost_parents(dimension, comparison, changes)
    deletes = counts["close"] + counts["remove"]
    if caps_deletes(dimension.checks):
        check_deletes(step, dimension.checks, deletes, members.live_rows(stored).count())
    gives_or_frees_keys = counts["insert"] or counts["remove"]
    last = last_key(step, table, members) if gives_or_frees_keys else 0
    changed = changed_rows(comparison, changes, last, counts["insert"])

    if dimension.history.restate:
        restate_deletes(comparison, dimension.ordered_deletes(plan.rows))
    else:
        remember_deletes(step, target, dimension.ordered_deletes(plan.rows))
    if counts["remove"] and members.surrogate_key:
        keep_last_key(step, table, last)
    reshape_table(step, plan, target, step.run.catalog.describe(table) or existing)
    reshape_stated(comparison)
    if counts or lacks_unknown:
        merge_changed_rows(comparison, changed.union(unknown_member_row(comparison)) if lacks_unknown else changed)
    step.result.inserted += counts["insert"]
    step.result.updated += counts["update"]
    step.result.deleted += deletes
    sync_table_properties(step, replace(target, properties=_dimension_properties(dimension, comparison, existing)))


def _dimension_properties(dimension: Dimension, comparison: Comparison, old: TableInfo | None) -> dict[str, str]:
    of_roles = column_roles(dimension, comparison, old).properties() if dimension.members.versions else {}
    return {**dimension.properties(comparison, old), **of_roles}


def _has_keys_to_keep(dimension: Dimension, former: DataFrame) -> bool:
    key = dimension.members.surrogate_key
    return key is not None and all(column_type(former, name) for name in [key, *dimension.target.keys])


def _rows_but_unknown(step: Step, table: str, existing: TableInfo) -> int:
    return step.spark.table(table).count() - (1 if UNKNOWN_KEY_PROPERTY in existing.properties else 0)


def _plan_dimension_columns(dimension: Dimension, rows: DataFrame, stored: DataFrame) -> ColumnPlan:
    """With `effective_from` the table needs _seen. A stage's own valid_from is converted, and not stored as it is."""
    effective_from, versions = dimension.history.effective_from, dimension.members.versions
    if not (effective_from and versions):
        return plan_columns(rows, stored.schema, dimension.target.table)
    set_aside = "_lakewright_start"
    if effective_from.lower() == versions.start.lower():
        rows = rows.withColumnRenamed(effective_from, set_aside)
    rows = rows.selectExpr("*", f"CAST(NULL AS STRING) AS {sql_name(SEEN_COLUMN)}")
    plan = plan_columns(rows, stored.schema, dimension.target.table)
    plan.added = [column for column in plan.added if column.name != set_aside]
    plan.rows = plan.rows.drop(SEEN_COLUMN).withColumnRenamed(set_aside, effective_from)
    return plan
