"""Tries a format's quarantined rows again: first each table takes those that pass, then the quarantine lets them go.

Bronze names each record that was requeued, so one that a kill has left in both places is not loaded twice.
"""

import functools
import uuid

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ....base.frames import small_frame
from ....load.merge import run_merge
from ....load.ownership import require_writable
from ....load.target import Target
from ....run.step import Step
from ...definition import FileFormat
from ..staged_files import FILE_NUMBER
from ..table_load import TableLoad
from .origins import QuarantinedFile, QuarantineOrigins
from .rivals import IS_SUPERSEDED
from .second_reading import QUARANTINED, TODAYS_REASON, SecondReading
from .table_requeue import TableRequeue

_NOT_FOUND_AGAIN = "today's format finds no such record on this line of the file, which may have been changed"


def requeue_rows(step: Step, file_format: FileFormat, tables: list[TableLoad]) -> None:
    """`tables` are the format's own, or those of its parts. No delivery is under way."""
    name = file_format.quarantine_table
    if not step.run.settings.requeue or name is None or step.run.catalog.describe(step.table(name)) is None:
        return
    require_writable(step, name, any(table.own.target.adopt for table in tables))
    quarantine, origins = step.spark.table(step.table(name)), QuarantineOrigins(step, file_format)
    files = origins.files_of(quarantine)
    if not files:
        step.result.requeued = {"loaded": 0, "superseded": 0, "remaining": 0}
        return
    work_folder = step.run.state_path(f"intake/{step.name.lower()}")
    try:
        reading = SecondReading(step, file_format, f"{work_folder}/{uuid.uuid4().hex[:12]}")
        reading.read(files, tables)
        stored = _quarantined_from(step, quarantine, files)
        readable = [origin for origin in files if not origin.obstacle]
        requeues = [TableRequeue(table, origins, readable) for table in tables] if readable else []
        fates = step.materialize(_fates_of(stored, _judge_rows(step, stored, reading, requeues, readable)))
        prospects = {each.own.target.table: each.rows_in_prospect for each in requeues}
        for each in requeues:
            each.check(prospects)
        for each in requeues:
            each.commit()
        _update_quarantine(step, name, fates, has_parts="part" in quarantine.columns)
    finally:
        step.run.files.remove(work_folder)


def _quarantined_from(step: Step, quarantine: DataFrame, files: list[QuarantinedFile]) -> DataFrame:
    """Each distinct row, with its `copies`, and the reason that it gets if it is not found in its file."""
    listed = [
        {
            "run": origin.run,
            "file": origin.name,
            "number": origin.file.number if origin.file and not origin.obstacle else None,
            "unless_found": (origin.obstacle or _NOT_FOUND_AGAIN) if origin.is_surely_own else None,
        }
        for origin in files
    ]
    own = small_frame(step.spark, listed, "run string, file string, number int, unless_found string")
    part = F.col("part") if "part" in quarantine.columns else F.lit(None).cast("string")
    row = F.struct("run", "file", part.alias("part"), "line", "record").alias(QUARANTINED)
    rows = quarantine.join(F.broadcast(own), ["run", "file"])
    grouped = rows.groupBy(row, F.col("number").alias(FILE_NUMBER), "unless_found")
    return step.materialize(grouped.agg(F.count("*").alias("copies"), F.min("reason").alias("reason")))


def _judge_rows(
    step: Step, stored: DataFrame, reading: SecondReading, requeues: list[TableRequeue], readable: list[QuarantinedFile]
) -> DataFrame:
    """The fate of each row that is found, in each table whose record it is."""
    nothing = F.lit(None).cast("string").alias(TODAYS_REASON), F.lit(False).alias(IS_SUPERSEDED)
    if not requeues:
        return stored.select(QUARANTINED, *nothing).limit(0)
    verified = sorted({number for each in requeues for number in each.verified_files})
    found = step.materialize(reading.find(stored.select(QUARANTINED, FILE_NUMBER), readable, verified))
    fates = [each.judge(reading.rows_of(found, each.own.format, readable)) for each in requeues]
    if requeues[0].own.format.part:
        of_no_part = found.where(F.col("part").isNull() & F.col(TODAYS_REASON).isNotNull())
        fates.append(of_no_part.select(QUARANTINED, TODAYS_REASON, nothing[1]))
    return functools.reduce(lambda some, more: some.unionByName(more), fates)


def _fates_of(stored: DataFrame, judged: DataFrame) -> DataFrame:
    """One for each row. It leaves where TODAYS_REASON is null. A row that may be another format's has none."""
    each = judged.groupBy(QUARANTINED).agg(
        F.min(TODAYS_REASON).alias(TODAYS_REASON), F.min(IS_SUPERSEDED).alias(IS_SUPERSEDED)
    )
    is_found = F.col(IS_SUPERSEDED).isNotNull()
    rows = stored.join(each, QUARANTINED, "left").where(is_found | F.col("unless_found").isNotNull())
    return rows.withColumn(TODAYS_REASON, F.when(is_found, F.col(TODAYS_REASON)).otherwise(F.col("unless_found")))


def _update_quarantine(step: Step, name: str, fates: DataFrame, *, has_parts: bool) -> None:
    leaves, result = f"{TODAYS_REASON} IS NULL", step.result
    changes = f"NOT reason <=> {TODAYS_REASON}"
    sorts = [f"{leaves} AND NOT {IS_SUPERSEDED}", f"{leaves} AND {IS_SUPERSEDED}", f"NOT {leaves}", changes]
    sums = (f"coalesce(sum(IF({sort}, copies, 0)), 0)" for sort in sorts)
    loaded, superseded, remaining, changed = fates.selectExpr(*sums).collect()[0]
    if loaded or superseded or changed:
        names = ["run", "file", "line", "record", *(["part"] if has_parts else [])]
        same = " AND ".join(f"stored.{column} <=> new.{column}" for column in names)
        clauses = [
            f"WHEN MATCHED AND new.{leaves} THEN DELETE",
            f"WHEN MATCHED THEN UPDATE SET reason = new.{TODAYS_REASON}",
        ]
        counts = result.updated, result.deleted
        try:
            source = fates.where(f"{leaves} OR {changes}").select(f"{QUARANTINED}.*", TODAYS_REASON)
            run_merge(step, source, Target(name), same, clauses)
        finally:
            result.updated, result.deleted = counts  # these rows are no part of the step's counts
    result.requeued = {"loaded": loaded, "superseded": superseded, "remaining": remaining}
    step.note(f"Requeued from {name}: {loaded} loaded, {superseded} superseded by later files, {remaining} remaining.")
