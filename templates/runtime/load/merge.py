"""MERGE on keys: null-safe, and touching only rows that changed and the files that can hold them."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ..base.errors import StepError
from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..run.step import Step
from .batch import MAX_FILES_READ_WHOLE, Batch, can_spare_files, files_concerned, profile_batch
from .keys import comparable
from .target import Target
from .tombstones import is_delete, same_in

_DELETE_FLAG, _STORED_FLAG, _UNSURE_FLAG = "_lakewright_delete", "_lakewright_stored", "_lakewright_unsure"
_MAX_SMALL_BYTES = 2_000_000


def merge_rows(step: Step, rows: DataFrame, target: Target) -> None:
    """`rows` has one row per key, and only columns that the table has."""
    table = step.table(target.table)
    same_key, has_stored, has_new = same_in(target.keys, "stored", "new"), True, True
    info = step.run.catalog.describe(table)
    concerned = files_concerned(rows, target) if can_spare_files(target, info) else "true"
    batch = _held_changes(step, rows, target, concerned)
    if batch is None:  # an unsure row is then simply merged, which will do unless it may be older than the stored one
        changes = _rows_that_differ(step, rows, target, "true" if target.order_by else concerned)
    elif not batch.count:
        return
    else:
        is_small = _is_small(info)  # then reading it costs less than choosing its files
        changes, same_key = batch.rows, batch.same_key if is_small else f"{batch.same_key} AND {batch.key_range}"
        # Delta has cheaper plans for a MERGE that only updates, and for one that only inserts.
        has_stored, has_new = batch.flagged[0] > 0, batch.flagged[0] < batch.count
    keys = {key.lower() for key in target.keys}
    names = [sql_name(name) for name in rows.columns]
    updates = ", ".join(f"{sql_name(name)} = new.{sql_name(name)}" for name in rows.columns if name.lower() not in keys)
    inserts = f"({', '.join(names)}) VALUES ({', '.join(f'new.{name}' for name in names)})"
    may_delete = has_stored and (target.delete_when or target.delete_missing)
    clauses = [
        f"WHEN MATCHED AND new.{_DELETE_FLAG} THEN DELETE" if may_delete else "",
        f"WHEN MATCHED THEN UPDATE SET {updates}" if has_stored and updates else "",
        f"WHEN NOT MATCHED AND NOT new.{_DELETE_FLAG} THEN INSERT {inserts}" if has_new else "",
    ]
    changes, has_id = with_write_id(changes, target)
    merge = f"MERGE INTO {table} AS stored USING {step.view(changes)} AS new ON {has_id}{same_key} {' '.join(clauses)}"
    try:
        count_merge(step, table, merge)
    except Exception as error:
        if "MULTIPLE_SOURCE_ROW" not in str(error):
            raise
        raise StepError(
            f"{target.table} holds a key more than once, so nothing was written. Remove the repeats, or rebuild it "
            "with --full-refresh."
        ) from None


def _held_changes(step: Step, rows: DataFrame, target: Target, key_range: str) -> Batch | None:
    """First on two guesses that spare work: that keys are filled, and stay in the range that a first look showed."""
    memory = step.run.remembered.setdefault(step.name, {})
    for concerned, are_filled in ((key_range, not memory.get("null_keys")), ("true", False)):
        held = step.checkpoint(_rows_that_differ(step, rows, target, concerned, are_filled=are_filled))
        if held is None:
            return None
        batch = profile_batch(held, target.keys, [_STORED_FLAG, _UNSURE_FLAG, f"NOT ({_filled(target.keys)})"])
        if not batch.flagged[1]:
            break
        memory["null_keys"] = not are_filled or batch.flagged[2] > 0
    return batch


def _is_small(info: TableInfo | None) -> bool:
    return info is not None and info.size <= _MAX_SMALL_BYTES and info.files <= MAX_FILES_READ_WHOLE


def _filled(keys: list[str]) -> str:
    return " AND ".join(f"{sql_name(key)} IS NOT NULL" for key in keys)


def _rows_that_differ(
    step: Step, rows: DataFrame, target: Target, concerned: str, *, are_filled: bool = False
) -> DataFrame:
    """Delta rewrites every file in which a key matches, even if no clause applies, so it is given only these.

    A row that belies `concerned` or `are_filled` is always among them, flagged as unsure.
    """
    table, new = step.table(target.table), step.view(rows)
    keys = {key.lower() for key in target.keys}
    values = [column for column in rows.schema.fields if column.name.lower() not in keys]
    same_key = same_in(target.keys, "stored", "new")
    joined, is_sure = same_key, concerned
    if are_filled:  # Spark joins faster on = than on <=>
        joined = " AND ".join(f"stored.{key} = new.{key}" for key in map(sql_name, target.keys))
        is_sure += f" AND {_filled(target.keys)}"
    unchanged = " AND ".join(f"{comparable(c, 'stored')} <=> {comparable(c, 'new')}" for c in values) or "true"
    older = "false"
    if target.order_by:
        ours, theirs = (", ".join(f"{side}.{sql_name(n)}" for n in target.order_by) for side in ("new", "stored"))
        older = f"struct({ours}) < struct({theirs})"
    info = step.run.catalog.describe(table)
    # Parquet is so compact that Spark would broadcast a million stored rows, which costs more than sorting them.
    hint = "" if _is_small(info) else "/*+ MERGE(stored) */"
    changes = f"""SELECT {hint} new.*, stored.{_STORED_FLAG} IS NOT NULL AS {_STORED_FLAG}
        FROM (SELECT *, {is_delete(target)} AS {_DELETE_FLAG}, ({is_sure}) IS NOT TRUE AS {_UNSURE_FLAG}
            FROM {new} stored) new
        LEFT JOIN (SELECT *, true AS {_STORED_FLAG} FROM {table} stored WHERE {concerned}) stored ON {joined}
        WHERE {_UNSURE_FLAG}
            OR if(stored.{_STORED_FLAG}, NOT ({older} OR NOT {_DELETE_FLAG} AND {unchanged}), NOT {_DELETE_FLAG})"""
    if target.delete_missing:
        blanked = ", ".join(sql_name(name) if name.lower() in keys else "NULL" for name in rows.columns)
        changes += f"""
            UNION ALL SELECT DISTINCT {blanked}, true, false, true
            FROM {table} stored ANTI JOIN {new} new ON {same_key}"""
    return step.spark.sql(changes)


def with_write_id(source: DataFrame, target: Target) -> tuple[DataFrame, str]:
    """A MERGE takes no user metadata of its own, but its commit records its condition. This is how that starts."""
    if not target.write_id:
        return source, ""
    return source.withColumn(
        "_lakewright_write", F.lit(target.write_id)
    ), f"new._lakewright_write = '{target.write_id}' AND "


def count_merge(step: Step, table: str, merge: str) -> None:
    """Runs a MERGE statement, and adds what it did to the step's counts."""
    with step.committing(table):
        counts = step.spark.sql(merge).collect()[0].asDict()
        step.result.inserted += counts.get("num_inserted_rows") or 0
        step.result.updated += counts.get("num_updated_rows") or 0
        step.result.deleted += counts.get("num_deleted_rows") or 0
