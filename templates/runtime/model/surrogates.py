"""New surrogate keys: above every key that the table ever held, and numbered by many tasks at once."""

from ..base.sql import sql_properties
from ..catalog.properties import LAST_KEY_PROPERTY
from ..load.issued_keys import largest_key_given
from ..run.step import Step
from .dimension_columns import Members

_KEYS_PER_TASK = 100_000


def last_key(step: Step, table: str, members: Members) -> int:
    info = step.run.catalog.describe(table)
    floor = max(0, members.unknown_key)
    if info is None or members.surrogate_key is None:
        return floor
    return max(floor, largest_key_given(step, table, info, members.surrogate_key))


def keep_last_key(step: Step, table: str, last: int) -> None:
    with step.committing(table):
        step.spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({sql_properties({LAST_KEY_PROPERTY: str(last)})})")


def numbered(known: str, identity: str, last: int, expected: int) -> str:
    """SQL for `known`, or where that is null, a new key. `identity` lists columns that tell the rows apart.

    Of n lanes, lane i takes the keys i, i + n, i + 2n and so on. `expected` only sets n: the keys are unique even if
    the count is wrong, and have next to no gaps, as a hash fills the lanes evenly.
    """
    lanes = expected // _KEYS_PER_TASK + 1
    lane = f"pmod(xxhash64({identity}), {lanes})"
    group = f"if({known} IS NULL, {lane}, -1 - pmod(xxhash64({identity}), 4096))"
    turn = f"row_number() OVER (PARTITION BY {group} ORDER BY {identity})"
    return f"coalesce({known}, {last + 1}L + {lane} + {lanes}L * ({turn} - 1))"
