"""The surrogate keys that a dimension ever gave out, which facts may hold even after their rows have gone."""

from .catalog import TableInfo
from .context import Run
from .files import Journal
from .sql import sql_name
from .step import Step
from .target import LAST_KEY_PROPERTY


def keys_given_before_rollback(run: Run) -> Journal:
    """By table id, the largest surrogate key. RESTORE undoes the table's own record of it."""
    return Journal(run.files, run.state_path("last_keys"))


def largest_key_given(step: Step, table: str, info: TableInfo, key: str) -> int:
    stored, largest = step.spark.table(table), None
    if key.lower() in map(str.lower, stored.columns):
        largest = stored.selectExpr(f"max({sql_name(key)})").collect()[0][0]
    undone = int(keys_given_before_rollback(step.run).value.get(info.id, 0))
    return max(undone, int(largest or 0), int(info.properties.get(LAST_KEY_PROPERTY, 0)))
