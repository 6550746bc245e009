"""A plain load, with its checks before it."""

from dataclasses import replace

from pyspark.sql import DataFrame

from ..base.errors import StepError
from ..base.frames import column_of
from ..base.sql import sql_name
from ..catalog.properties import OWNER_PROPERTY
from ..load.change_columns import change_columns
from ..load.equal_rows import semi_join
from ..load.keys import same_in, winning_rows
from ..load.load import commit_changes, commit_rows, require_load_columns, resume_load
from ..load.on_update import stored_for_rules, with_rules_applied
from ..load.ownership import require_writable
from ..load.samples import describe_samples, sample_rows
from ..load.target import Target
from ..load.tombstones import is_delete
from ..run.step import Step
from .checks import Check, caps_deletes, check_deletes, check_rows, checked_changes
from .micros import column_type

ADOPTED_PROPERTY = "lakewright.adopted"
"""On a table that Lakewright took over: the keys under which its rows were found sound."""


def load_table(step: Step, rows: DataFrame, target: Target, checks: list[Check]) -> None:
    require_load_columns(rows, target)
    change_columns(step, rows, target)
    if changes := checked_changes(step, rows, target, checks):
        return commit_changes(step, changes, target)
    rows, target = checked_load(step, rows, target, checks)
    rows, target = resume_load(step, rows, target)
    commit_rows(step, rows, target)


def checked_load(step: Step, rows: DataFrame, target: Target, checks: list[Check]) -> tuple[DataFrame, Target]:
    """The rows to load, one per key, and the target to load them into, once every check has passed."""
    old = require_writable(step, target.table, target.adopt)
    rows = step.materialize(rows)
    profile = check_rows(step, rows, target, checks, bool(target.order_by))
    if target.on_update:
        rows = with_rules_applied(step, rows, target, stored_for_rules(step, rows, target))
    elif target.keys and not profile.keys_are_distinct:
        rows = winning_rows(rows, target.keys, target.order_by)
    if old is None or step.full_refresh:
        return rows, target
    stored = step.spark.table(step.table(target.table))
    keys = ",".join(target.keys).lower()
    if target.load == "merge" and OWNER_PROPERTY not in old.properties and old.properties.get(ADOPTED_PROPERTY) != keys:
        require_stored_columns(stored, target, target.keys)
        twice = stored.groupBy(*map(sql_name, target.keys)).count().where("`count` > 1")
        refuse_stored_rows(step, target, twice, target.keys, "holds a key more than once")
        target = replace(target, properties={**target.properties, ADOPTED_PROPERTY: keys})
    if caps_deletes(checks):
        check_deletes(step, checks, rows_lost(step, rows, stored, target), stored.count())
    return rows, target


def require_stored_columns(stored: DataFrame, target: Target, names: list[str]) -> None:
    lacking = [name for name in names if column_type(stored, name) is None]
    if lacking:
        raise StepError(
            f"{target.table} has no column {' or '.join(lacking)}, so it was left alone. It has: "
            f"{', '.join(stored.columns)}. Name its own columns in the definition."
        )


def refuse_stored_rows(step: Step, target: Target, faulty: DataFrame, shown: list[str], fault: str) -> None:
    samples = sample_rows(step, faulty, shown)
    if samples:
        raise StepError(
            f"{target.table} {fault}, so it was left alone: {describe_samples(samples, shown)}. "
            "Mend those rows or the definition, and run again."
        )


def rows_lost(step: Step, rows: DataFrame, stored: DataFrame, target: Target) -> int:
    """The stored keys that the load takes away; without keys, by how many rows the table shrinks."""
    if target.load == "append" or (target.load == "merge" and not (target.delete_missing or target.delete_when)):
        return 0
    if target.replace_by:
        stored = semi_join(stored, rows.select(*map(column_of, target.replace_by)))
    if not target.keys or not all(column_type(stored, key) for key in target.keys):
        return max(0, stored.count() - rows.count())
    same = same_in(target.keys, "stored", "new")
    if not target.delete_when:
        return step.spark.sql(
            f"SELECT 1 FROM {step.view(stored)} stored ANTI JOIN {step.view(rows)} new ON {same}"
        ).count()
    if target.order_by and all(column_type(stored, name) for name in target.order_by):
        new, old = (", ".join(f"{side}.{sql_name(name)}" for name in target.order_by) for side in ("new", "stored"))
        same += f" AND struct({new}) >= struct({old})"
    deletes = step.view(rows.where(is_delete(target)))
    return step.spark.sql(f"SELECT 1 FROM {step.view(stored)} stored SEMI JOIN {deletes} new ON {same}").count()
