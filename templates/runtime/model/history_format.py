"""Brings a dimension that an earlier release stored up to today's layout."""

from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..catalog.properties import OWNER_PROPERTY
from ..run.step import Step
from .dimension_definition import HISTORY_FORMAT_PROPERTY, Dimension
from .members import SEEN_COLUMN
from .times import column_type, from_micros, to_micros


def migrate_history(step: Step, dimension: Dimension, old: TableInfo) -> None:
    """Gives each version its own time back. It can be repeated, and leaves alone a table that another tool made."""
    table, members, dated_by = step.table(dimension.target.table), dimension.members, dimension.history.effective_from
    if HISTORY_FORMAT_PROPERTY in old.properties or OWNER_PROPERTY not in old.properties:
        return
    stored = step.spark.table(table)
    kind = dated_by and column_type(stored, dated_by)
    if not (dated_by and kind and members.versions and column_type(stored, SEEN_COLUMN)):
        return
    start = to_micros(stored, members.versions.start)
    is_later = f"{to_micros(stored, dated_by)} > {start}"
    if count := stored.where(is_later).count():
        with step.committing(table):
            step.spark.sql(f"UPDATE {table} SET {sql_name(dated_by)} = {from_micros(start, kind)} WHERE {is_later}")
        step.note(f"Gave {count} stored versions their own {dated_by} back, in place of their member's latest.")
