"""Cheaper ways to the rows that merge.py gives."""

from dataclasses import dataclass

from pyspark.sql import DataFrame

from ..base.fast_path import fast_path
from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..run.step import Step
from .batch import BatchProfile, profile_batch
from .keys import same_in
from .merge import DELETE_FLAG, insert_clause, is_older, is_unchanged_row, run_merge, update_clause
from .target import Target
from .tombstones import is_delete

STORED_FLAG = "_lakewright_stored"
_MAX_FILES_READ_WHOLE = 8
_MAX_SMALL_BYTES = 2_000_000


@dataclass(frozen=True)
class HeldChanges:
    rows: DataFrame
    """The rows to insert, update or delete, each flagged as a delete or not, and as stored or not."""
    batch: BatchProfile
    """Its first flag counts the stored ones."""
    table: TableInfo


@fast_path
def insert_past_watermark(step: Step, rows: DataFrame, target: Target) -> bool:
    """Where the stage has only rows whose key is above the largest stored one, none needs comparing.

    It is still a MERGE, so that Delta sees a key that another writer adds meanwhile. The bound lets it skip every file.
    """
    bounds = bounds_of_new_keys(step, target)
    if not bounds:
        return False
    # The stage may have compared in another way than the table does, as under a collation.
    worst = rows.alias("stored").selectExpr(f"({' AND '.join(bounds)}) IS TRUE AS is_past").orderBy("is_past").first()
    if worst and not worst[0]:
        return False
    if worst:
        on = " AND ".join([same_in(target.keys, "stored", "new"), *bounds])
        run_merge(step, rows, target, on, [f"WHEN NOT MATCHED THEN {insert_clause(rows)}"])
    return True


def bounds_of_new_keys(step: Step, target: Target) -> list[str]:
    """Conditions on `stored` that each staged key meets, and no stored one did when the watermark was read."""
    known = step.watermarks if step.definition.past_watermark == ">" else {}
    return [f"stored.{sql_name(name)} > {largest}" for name, largest in known.items() if target.is_key(name)]


@fast_path
def merge_only_changes(step: Step, rows: DataFrame, target: Target) -> bool:
    """Delta rewrites each file in which a key matches, even if no clause applies, so it is given only rows that differ.

    Where none does, the table gets no commit. It declines for an empty table.
    """
    info = step.run.catalog.describe(step.table(target.table))
    if info is None or not info.files:
        return False
    changes = step.materialize(_rows_that_differ(step, rows, target, info))
    merge_changes(step, HeldChanges(changes, profile_batch(changes, target.keys, [STORED_FLAG]), info), target)
    return True


def merge_changes(step: Step, changes: HeldChanges, target: Target) -> None:
    batch, stored, rows = changes.batch, changes.batch.flagged[0], changes.rows.drop(DELETE_FLAG, STORED_FLAG)
    if not batch.count:
        return
    # Delta has cheaper plans for a MERGE that only updates, and for one that only inserts.
    may_delete, updates = target.delete_when or target.delete_missing, update_clause(rows, target)
    clauses = [
        f"WHEN MATCHED AND new.{DELETE_FLAG} THEN DELETE" if stored and may_delete else "",
        f"WHEN MATCHED THEN {updates}" if stored and updates else "",
        f"WHEN NOT MATCHED AND NOT new.{DELETE_FLAG} THEN {insert_clause(rows)}" if stored < batch.count else "",
    ]
    on = batch.same_key if _is_small(changes.table) else f"{batch.same_key} AND {batch.key_range}"
    run_merge(step, changes.rows.hint("broadcast") if batch.is_small else changes.rows, target, on, clauses)


@fast_path
def stored_key_range(step: Step, rows: DataFrame, keys: list[str], info: TableInfo | None) -> str | None:
    """A condition on `stored` by which Delta skips the files that cannot hold these rows' keys."""
    if info is None or is_read_whole(step, info):
        return None
    return profile_batch(rows.selectExpr(*map(sql_name, keys)), keys).key_range


def is_read_whole(step: Step, info: TableInfo) -> bool:
    """Whether a comparison is unlikely to gain by choosing files. An increment may well concern none of them."""
    is_increment = step.is_increment or step.result.watermark is not None
    return _is_small(info) if is_increment else info.files <= _MAX_FILES_READ_WHOLE


def stored_join_hint(info: TableInfo) -> str:
    """Parquet is so compact that Spark would broadcast a million stored rows, which costs more than sorting them."""
    return "" if _is_small(info) else "/*+ MERGE(stored) */"


def _rows_that_differ(step: Step, rows: DataFrame, target: Target, info: TableInfo) -> DataFrame:
    table, new = step.table(target.table), step.view(rows)
    same_key = same_in(target.keys, "stored", "new")
    in_range = None if target.delete_missing else stored_key_range(step, rows, target.keys, info)
    changes = f"""SELECT {stored_join_hint(info)} new.*, stored.{STORED_FLAG} IS NOT NULL AS {STORED_FLAG}
        FROM (SELECT *, {is_delete(target)} AS {DELETE_FLAG} FROM {new}) new
        LEFT JOIN (SELECT *, true AS {STORED_FLAG} FROM {table} stored WHERE {in_range or "true"}) stored ON {same_key}
        WHERE if(stored.{STORED_FLAG},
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
