"""Loads a dimension that has history, a surrogate key or both: check the stage, work out the changes, write them."""

from dataclasses import replace

from pyspark.sql import DataFrame

from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..catalog.columns import ColumnPlan, plan_columns, refuse_untyped
from ..catalog.properties import LAST_KEY_PROPERTY, UNKNOWN_KEY_PROPERTY
from ..load.keys import winning_rows
from ..load.losses import notice_lost_rows, warn_if_emptied
from ..load.merge_fast_paths import stored_key_range
from ..load.ownership import writable
from ..load.table_properties import sync_table_properties
from ..load.target import Target, as_plain_table, create_table, reshape_table
from ..load.tombstones import remember_deletes, restart_deletes
from ..run.step import Step
from .adoption import is_new_to_definition, take_over
from .changes import Comparison
from .checks import Check, caps_deletes, check_deletes, check_rows
from .dimension_changes import changes_to_dimension, count_changes
from .dimension_definition import Dimension, History
from .dimension_rows import changed_rows, merge_changed_rows, unknown_member_row, with_former_keys
from .history_format import migrate_history
from .members import SEEN_COLUMN, Members
from .surrogates import keep_last_key, last_key
from .times import column_type


def load_dimension(
    step: Step,
    rows: DataFrame,
    target: Target,
    members: Members,
    history: History | None = None,
    checks: list[Check] | None = None,
) -> None:
    dimension = Dimension(target, members, history or History(), checks or [])
    dated_by = dimension.history.effective_from
    dimension.require_columns(rows)
    old = writable(step, target.table, target.adopt)
    notice_lost_rows(step, target, is_only_record=members.versions is not None)

    rows = step.hold(rows)
    keys_may_repeat = bool(dated_by or target.order_by)
    is_one_per_key = check_rows(step, rows, target, dimension.checks, keys_may_repeat).keys_are_distinct
    if not (is_one_per_key or dated_by):  # with `effective_from`, each of a key's rows has its place in time
        rows, is_one_per_key = winning_rows(rows, target.keys, target.order_by), True

    stage = Comparison(step, target, members, rows, dimension.empty_table(rows), is_one_per_key)
    if old is None or step.full_refresh:
        _build_dimension(dimension, stage, old)
    else:
        _update_dimension(dimension, stage, old)
    if step.result.deleted:
        warn_if_emptied(step, target, members.live_rows(step.spark.table(step.table(target.table))))


def _build_dimension(dimension: Dimension, pair: Comparison, old: TableInfo | None) -> None:
    """The stage against an empty table. A rebuild keeps the keys that the old one had given."""
    step, members, key = pair.step, pair.members, pair.members.surrogate_key
    table, properties = step.table(pair.target.table), dimension.properties(pair, None)
    refuse_untyped(pair.new.schema.fields)
    changes = step.hold(changes_to_dimension(dimension, pair, None))
    inserts = count_changes(dimension, pair, changes)["insert"]
    last = last_key(step, table, members)

    former, more = step.spark.table(table) if old else None, [unknown_member_row(pair)] if key else []
    if former is not None and key and all(column_type(former, name) for name in [key, *pair.target.keys]):
        changes, placeholders = with_former_keys(step, pair, changes, former)
        more.append(placeholders)
        properties[LAST_KEY_PROPERTY] = str(last)
    built = changed_rows(pair, changes, last, inserts).drop("_action", "_was_start")
    for rows in more:
        built = built.union(rows.drop("_action", "_was_start"))
    had = 0 if former is None else former.count() - bool(old and UNKNOWN_KEY_PROPERTY in old.properties)

    restart_deletes(step, pair.target, dimension.ordered_deletes(pair.new))
    target = replace(pair.target, properties=properties)
    step.result.inserted += create_table(step, built, target, old and as_plain_table(old)) - bool(key)
    step.result.deleted += had
    sync_table_properties(step, target)


def _update_dimension(dimension: Dimension, stage: Comparison, old: TableInfo) -> None:
    step, target, members, table = stage.step, stage.target, stage.members, stage.step.table(stage.target.table)
    if is_taken_over := is_new_to_definition(target, members, old):
        old = take_over(step, dimension, old)
    migrate_history(step, dimension, old)

    stored = step.spark.table(table)
    plan, new = _fitted_to_table(dimension, stage.new, stored)
    in_range = (None if target.delete_missing else stored_key_range(new, target.keys, old)) or "true"
    pair = replace(stage, new=new, stored=plan.reshaped(stored).alias("stored").where(in_range))
    changes = step.hold(changes_to_dimension(dimension, pair, old))
    counts = count_changes(dimension, pair, changes)
    deletes = counts["close"] + counts["remove"]
    if caps_deletes(dimension.checks):
        check_deletes(step, dimension.checks, deletes, members.live_rows(stored).count())
    lacks_unknown = is_taken_over and members.surrogate_key and stored.where(members.is_unknown()).isEmpty()
    last = last_key(step, table, members) if counts["insert"] or counts["remove"] else 0
    changed = changed_rows(pair, changes, last, counts["insert"])

    remember_deletes(step, target, dimension.ordered_deletes(new))
    if counts["remove"] and members.surrogate_key:
        keep_last_key(step, table, last)
    reshape_table(step, plan, target, step.run.catalog.describe(table) or old)
    if counts or lacks_unknown:
        merge_changed_rows(pair, changed.union(unknown_member_row(pair)) if lacks_unknown else changed, in_range)
    step.result.inserted += counts["insert"]
    step.result.updated += counts["update"]
    step.result.deleted += deletes
    sync_table_properties(step, replace(target, properties=dimension.properties(pair, old)))


def _fitted_to_table(dimension: Dimension, rows: DataFrame, stored: DataFrame) -> tuple[ColumnPlan, DataFrame]:
    """How the table must change, and the rows in its types. A stage's own valid_from is converted, not stored."""
    dated_by, versions, start = dimension.history.effective_from, dimension.members.versions, "_lakewright_start"
    if dated_by and versions:
        rows = rows.withColumnRenamed(dated_by, start) if dated_by.lower() == versions.start.lower() else rows
        rows = rows.selectExpr("*", f"CAST(NULL AS STRING) AS {sql_name(SEEN_COLUMN)}")
    plan = plan_columns(rows, stored.schema, dimension.target.table)
    plan.added = [column for column in plan.added if column.name != start]
    return plan, plan.rows.drop(SEEN_COLUMN).withColumnsRenamed({start: dated_by or ""})
