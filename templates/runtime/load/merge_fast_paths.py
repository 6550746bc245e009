"""Cheaper ways to the rows that merge.py gives."""

from pyspark.sql import DataFrame

from ..base.fast_path import fast_path
from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..run.step import Step
from .batch import profile_batch
from .keys import same_in
from .merge import DELETE_FLAG, insert_clause, is_older, is_unchanged_row, run_merge, update_clause
from .target import Target
from .tombstones import is_delete

_STORED_FLAG = "_lakewright_stored"
_MAX_FILES_READ_WHOLE = 8
_MAX_SMALL_BYTES = 2_000_000


@fast_path
def merge_only_changes(step: Step, rows: DataFrame, target: Target) -> bool:
    """Delta rewrites each file in which a key matches, even if no clause applies, so it is given only rows that differ.

    Where none does, the table gets no commit. It declines for an empty table.
    """
    info = step.run.catalog.describe(step.table(target.table))
    if info is None or not info.files:
        return False
    changes = step.materialize(_rows_that_differ(step, rows, target, info))
    batch = profile_batch(changes, target.keys, [_STORED_FLAG])
    (stored,) = batch.flagged
    # Delta has cheaper plans for a MERGE that only updates, and for one that only inserts.
    may_delete, updates = target.delete_when or target.delete_missing, update_clause(rows, target)
    clauses = [
        f"WHEN MATCHED AND new.{DELETE_FLAG} THEN DELETE" if stored and may_delete else "",
        f"WHEN MATCHED THEN {updates}" if stored and updates else "",
        f"WHEN NOT MATCHED AND NOT new.{DELETE_FLAG} THEN {insert_clause(rows)}" if stored < batch.count else "",
    ]
    if batch.count:
        on = batch.same_key if _is_small(info) else f"{batch.same_key} AND {batch.key_range}"
        run_merge(step, changes.hint("broadcast") if batch.is_small else changes, target, on, clauses)
    return True


@fast_path
def stored_key_range(rows: DataFrame, keys: list[str], info: TableInfo | None) -> str | None:
    """A condition on `stored` by which Delta skips the files that cannot hold these rows' keys."""
    if info is None or info.files <= _MAX_FILES_READ_WHOLE:
        return None
    return profile_batch(rows.selectExpr(*map(sql_name, keys)), keys).key_range


def _rows_that_differ(step: Step, rows: DataFrame, target: Target, info: TableInfo) -> DataFrame:
    """The rows to insert, update or delete, each flagged as a delete or not, and as stored or not."""
    table, new = step.table(target.table), step.view(rows)
    same_key = same_in(target.keys, "stored", "new")
    in_range = None if target.delete_missing else stored_key_range(rows, target.keys, info)
    # Parquet is so compact that Spark would broadcast a million stored rows, which costs more than sorting them.
    hint = "" if _is_small(info) else "/*+ MERGE(stored) */"
    changes = f"""SELECT {hint} new.*, stored.{_STORED_FLAG} IS NOT NULL AS {_STORED_FLAG}
        FROM (SELECT *, {is_delete(target)} AS {DELETE_FLAG} FROM {new}) new
        LEFT JOIN (SELECT *, true AS {_STORED_FLAG} FROM {table} stored WHERE {in_range or "true"}) stored ON {same_key}
        WHERE if(stored.{_STORED_FLAG},
            NOT {is_older(target)} AND ({DELETE_FLAG} OR NOT {is_unchanged_row(rows, target)}), NOT {DELETE_FLAG})"""
    if target.delete_missing:
        only_keys = ", ".join(sql_name(name) if target.is_key(name) else "NULL" for name in rows.columns)
        changes += (
            f" UNION ALL SELECT DISTINCT {only_keys}, true, true FROM {table} stored ANTI JOIN {new} new ON {same_key}"
        )
    return step.spark.sql(changes)


def _is_small(info: TableInfo) -> bool:
    """Then reading all of it costs less than choosing its files."""
    return info.size <= _MAX_SMALL_BYTES and info.files <= _MAX_FILES_READ_WHOLE
