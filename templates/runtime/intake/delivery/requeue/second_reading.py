"""Reads the files again, whole, under today's format, and finds their quarantined records in them."""

from dataclasses import replace

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ....base.files import without_globbing
from ....run.step import Step
from ...definition import FileFormat
from ...validation.record_list import RECORDS_PER_LINE_STEP
from ...validation.verdict import cause_of_rejection, rejection_of
from ..staged_files import FILE_NUMBER, IS_BAD_ROW, SOURCE_LINE, StagedFiles
from ..table_load import TableLoad
from ..table_writer import TableWriter
from ..verdicts import give_verdicts
from .origins import QuarantinedFile

QUARANTINED = "_lakewright_quarantined"
"""A struct that names a row of the quarantine table by all its columns but the reason."""
TODAYS_REASON = "_lakewright_reason"


class SecondReading:
    def __init__(self, step: Step, file_format: FileFormat, work_folder: str) -> None:
        self._step, self._format = step, _listing_records(file_format)
        self._staged = StagedFiles(step, self._format, work_folder)

    def read(self, origins: list[QuarantinedFile], tables: list[TableLoad]) -> None:
        """A file that today's format refuses as a whole gets an obstacle. Keys are compared later, with bronze."""
        files = [origin.file for origin in origins if origin.file]
        if not files:
            return
        owns = [table.own for table in tables]
        writers = [TableWriter(own.name, _listing_records(own.format), replace(own.target, keys=[])) for own in owns]
        urls = [self._step.run.files.url(file.entry.path) for file in files]
        give_verdicts(self._step, self._staged.work_folder, files, urls, self._format, writers)
        for origin in origins:
            if origin.file and not origin.file.was_read:
                origin.obstacle = f"{origin.file.entry.path} changed while it was read"
            elif origin.file and (outcome := rejection_of(origin.file.verdict)):
                fault, advice = cause_of_rejection(origin.file.verdict, outcome)
                origin.obstacle = f"today's format rejects the whole file: {fault}"
                if advice:
                    self._step.note(f"Today's format rejects {origin.name}, whose rows stay in quarantine; {advice}.")

    def find(self, quarantined: DataFrame, readable: list[QuarantinedFile], verified: list[int]) -> DataFrame:
        """Each of `quarantined`, which has QUARANTINED and FILE_NUMBER, with the `part` and `line` that it has today.

        TODAYS_REASON is null where it passes. A record is known by its line and text. Other settings may spell its
        text otherwise, so in a file that is `verified` to be the same, a line with one record is enough.
        """
        files = [origin.file for origin in readable if origin.file]
        records = self._work_rows("records", "record").where(F.col("file").isin([file.number for file in files]))
        self._staged.require_count(records, sum(file.verdict["rows"] for file in files))
        line, was = F.col("line") % RECORDS_PER_LINE_STEP, F.col(QUARANTINED)
        records = records.withColumn("is_alone", F.count("*").over(Window.partitionBy("file", line)) == 1)
        is_same = (F.col("record") == was["record"]) | (F.col("is_alone") & F.col("file").isin(verified))
        in_same_part = F.coalesce(F.col("part") == was["part"], F.lit(True))
        at_same_line = (F.col("file") == F.col(FILE_NUMBER)) & (line == was["line"])
        found = records.join(quarantined, at_same_line & in_same_part & is_same)
        faults = self._work_rows("set_aside", "reason").toDF("_file", "_part", "_line", TODAYS_REASON)
        judged = found.join(faults, F.expr("file = _file AND part <=> _part AND line = _line"), "left")
        return judged.select(QUARANTINED, FILE_NUMBER, "part", "line", TODAYS_REASON)

    def rows_of(self, found: DataFrame, part: FileFormat, readable: list[QuarantinedFile]) -> DataFrame:
        """Those of `found` that are the part's. One that passes has values in the part's columns."""
        files = [origin.file.as_read_by(part) for origin in readable if origin.file]
        values = self._staged.of_part(part).rows(files).where(~F.col(IS_BAD_ROW)).withColumn(IS_BAD_ROW, F.lit(False))
        own = found.where(F.col("part").eqNullSafe(F.lit(part.part))).drop("part")
        rows = own.withColumnRenamed("line", SOURCE_LINE).join(values, [FILE_NUMBER, SOURCE_LINE], "left")
        is_judged = F.col(TODAYS_REASON).isNotNull() | F.col(IS_BAD_ROW).isNotNull()
        return rows.where(is_judged).drop(IS_BAD_ROW).withColumn(SOURCE_LINE, F.col(QUARANTINED)["line"])

    def _work_rows(self, folder: str, text: str) -> DataFrame:
        url = without_globbing(self._step.run.files.url(f"{self._staged.work_folder}/{folder}"))
        return self._step.spark.read.schema(f"file int, part string, line bigint, {text} string").json(
            url, mode="FAILFAST"
        )


def _listing_records(file_format: FileFormat) -> FileFormat:
    return replace(file_format, lists_records=True, quarantine_percent=100)
