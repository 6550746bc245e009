"""Brings a dimension that an earlier release stored up to today's layout."""

from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..catalog.properties import OWNER_PROPERTY
from ..run.step import Step
from .dimension_columns import SEEN_COLUMN
from .dimension_definition import HISTORY_FORMAT_PROPERTY, Dimension
from .micros import column_type, from_micros, to_micros


def migrate_history(step: Step, dimension: Dimension, old: TableInfo) -> None:
    """Gives each version its own time back. It can be repeated, and leaves alone a table that another tool made."""
    table, members, effective_from = (
        step.table(dimension.target.table),
        dimension.members,
        dimension.history.effective_from,
    )
    if HISTORY_FORMAT_PROPERTY in old.properties or OWNER_PROPERTY not in old.properties:
        return
    stored = step.spark.table(table)
    kind = effective_from and column_type(stored, effective_from)
    if not (effective_from and kind and members.versions and column_type(stored, SEEN_COLUMN)):
        return
    start = to_micros(stored, members.versions.start)
    is_later = f"{to_micros(stored, effective_from)} > {start}"
    if count := stored.where(is_later).count():
        with step.committing(table):
            step.spark.sql(
                f"UPDATE {table} SET {sql_name(effective_from)} = {from_micros(start, kind)} WHERE {is_later}"
            )
        step.note(f"Gave {count} stored versions their own {effective_from} back, in place of their member's latest.")
