"""The surrogate keys that a dimension ever gave out, which facts may hold even after their rows have gone."""

from ..base.journal import Journal
from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..catalog.properties import LAST_KEY_PROPERTY
from ..contract.journals import LastKeys
from ..run.context import Run
from ..run.step import Step


def largest_key_given(step: Step, table: str, info: TableInfo, key: str) -> int:
    return max(_largest_in_table(step, table, info, key), int(_keys_before_rollback(step.run).value.get(info.id, 0)))


def remember_keys_given(step: Step, table: str, info: TableInfo, key: str) -> None:
    """Before a RESTORE, which undoes the table's own record of them."""
    given = _keys_before_rollback(step.run)
    given.value[info.id] = max(_largest_in_table(step, table, info, key), int(given.value.get(info.id, 0)))
    given.save()


def _keys_before_rollback(run: Run) -> Journal[LastKeys]:
    return Journal(run.files, run.state_path("last_keys"))


def _largest_in_table(step: Step, table: str, info: TableInfo, key: str) -> int:
    stored, largest = step.spark.table(table), None
    if key.lower() in map(str.lower, stored.columns):
        largest = stored.selectExpr(f"max({sql_name(key)})").collect()[0][0]
    return max(int(largest or 0), int(info.properties.get(LAST_KEY_PROPERTY, 0)))
