"""Checks a stage and compares it with its table in one pass, which holds only the rows that differ.

The plain way holds the whole stage, then reads it once for its checks and keys and once more to compare it.
"""

from collections.abc import Callable

from pyspark.sql import DataFrame

from ..base.fast_path import fast_path
from ..base.sql import sql_name, sql_names
from ..catalog.columns import plan_columns
from ..catalog.properties import MEMBERS_PROPERTY, OWNER_PROPERTY
from ..run.step import Step
from .batch import profile_batch
from .erased_rows import erasure_guards
from .keys import same_in
from .merge import DELETE_FLAG, is_unchanged_row
from .merge_fast_paths import STORED_FLAG, HeldChanges, bounds_of_new_keys, is_read_whole, stored_join_hint
from .target import Target, needs_new_layout

_DOUBT_FLAG = "_lakewright_doubt"

FlagFaults = Callable[[], tuple[DataFrame, list[str]]]
"""Gives the stage with further columns, and the names of those that are true for a row which fails a check."""


@fast_path
def changes_in_one_pass(
    step: Step, rows: DataFrame, target: Target, flag_faults: FlagFaults | None = None
) -> HeldChanges | None:
    """Declines, with nothing written, where a row fails a check or a key is null or repeats: the plain way says why."""
    table = step.table(target.table)
    info = None if step.full_refresh else step.run.catalog.describe(table)
    has_rules = target.order_by or target.on_update or target.delete_when or target.delete_missing
    if target.load != "merge" or has_rules or info is None or info.format != "delta":
        return None
    if OWNER_PROPERTY not in info.properties or MEMBERS_PROPERTY in info.properties or needs_new_layout(target, info):
        return None
    if erasure_guards(step, target) or not (info.files and is_read_whole(step, info)):
        return None
    if bounds_of_new_keys(step, target):  # then nothing needs comparing
        return None
    plan = plan_columns(rows, step.spark.table(table).schema, target.table)
    if plan.added or plan.widened or plan.rows.dtypes != rows.dtypes:
        return None

    flagged, faults = flag_faults() if flag_faults else (rows, [])
    keys = sql_names(target.keys)
    doubts = [f"row_number() OVER (PARTITION BY {keys} ORDER BY {keys}) > 1", *faults]
    doubts += [f"{sql_name(key)} IS NULL" for key in target.keys]
    # With = between the keys, the join needs the rows as the window has already shuffled and sorted them.
    differing = step.spark.sql(f"""
        SELECT {stored_join_hint(info)} new.*, false AS {DELETE_FLAG}, stored.{STORED_FLAG} IS NOT NULL AS {STORED_FLAG}
        FROM (SELECT {sql_names(rows.columns)}, ({" OR ".join(doubts)}) IS TRUE AS {_DOUBT_FLAG}
            FROM {step.view(flagged)}) new
        LEFT JOIN (SELECT *, true AS {STORED_FLAG} FROM {table}) stored
            ON {same_in(target.keys, "stored", "new", target.keys)}
        WHERE new.{_DOUBT_FLAG} OR stored.{STORED_FLAG} IS NULL OR NOT {is_unchanged_row(rows, target)}""")
    held = step.materialize(differing)
    batch = profile_batch(held, target.keys, [STORED_FLAG, _DOUBT_FLAG])
    return None if batch.flagged[1] else HeldChanges(held.drop(_DOUBT_FLAG), batch, info)
