"""Reads all of a format's waiting files in one Spark job, and gives their rows back as a typed DataFrame."""

import contextlib
import json
import re
import zoneinfo

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ...base.errors import StepError
from ...base.files import without_globbing
from ...base.frames import small_frame
from ...run.step import Step
from ..definition import FileColumn, FileFormat
from ..readers.file_types import READERS
from ..readers.source_file import FileSplit
from ..validation.validate_file import STAGED_ESCAPES, ReadRequest, validate_file
from ..validation.verdict import Verdict, joined_verdict
from .landing import LandedFile

FILE_NUMBER, IS_BAD_ROW = "_lakewright_file", "_lakewright_bad"
SOURCE_FILE, SOURCE_LINE = "_source_file", "_source_line"
SOURCE_SEQUENCE, SOURCE_IDENTITY = "_source_sequence", "_source_identity"

LAKEHOUSE_MOUNT = "/lakehouse/default"
_BYTES_PER_READ_TASK = 4_000_000
_FILES_PER_READ_TASK = 50


def mounted_path(url: str) -> str:
    """Where Python finds a file. Volumes, and the notebook's own lakehouse, are mounted on every node."""
    in_lakehouse = re.fullmatch(r"(?:abfss://[^/]+/[^/]+/)?(Files(?:/.*)?)", url, re.DOTALL)
    if in_lakehouse:
        return f"{LAKEHOUSE_MOUNT}/{in_lakehouse[1]}"
    return re.sub(r"^file:|^dbfs:(?=/Volumes/)", "", url)


def samples_per_file(files: list[LandedFile]) -> int:
    return max(20, min(1000, 100_000 // len(files)))


class StagedFiles:
    def __init__(self, step: Step, file_format: FileFormat, work_folder: str) -> None:
        self._step, self._format, self._work_folder = step, file_format, work_folder
        self._work = step.run.files.url(work_folder)

    def read(self, files: list[LandedFile], urls: list[str], keys: list[str]) -> None:
        """Gives each file its number and verdict. One that changed meanwhile gets no verdict."""
        self._refuse_unusable_settings()
        request = ReadRequest(
            self._format,
            keys,
            [mounted_path(url) for url in urls],
            [file.from_path for file in files],
            mounted_path(self._work),
            samples_per_file(files),
            self._takes_old_dates(),
        )
        for number, file in enumerate(files):
            file.number = number
        divided = [self._splits_of(file) for file in files]
        verdicts = self._read_splits(request, files, [split for splits in divided for split in splits])
        again = []
        for file, splits in zip(files, divided, strict=True):
            file.verdict_if_read = joined_verdict([verdicts[split] for split in splits])
            if not file.was_read and len(splits) > 1:
                again.append(FileSplit(file.number))
                for split in splits:
                    self._step.run.files.remove(f"{self._work_folder}/rows/{split.work_name}")
        for split, verdict in self._read_splits(request, files, again).items():
            files[split.number].verdict_if_read = verdict

    def _splits_of(self, file: LandedFile) -> list[FileSplit]:
        count = READERS[self._format.type].split_count(file.name, file.entry.size, self._format.dialect)
        return [FileSplit(file.number, index, count) for index in range(count)]

    def _read_splits(
        self, request: ReadRequest, files: list[LandedFile], splits: list[FileSplit]
    ) -> dict[FileSplit, Verdict | None]:
        if not splits:
            return {}
        size = sum(files[split.number].entry.size // split.among for split in splits)
        tasks = 1 + max(size // _BYTES_PER_READ_TASK, len(splits) // _FILES_PER_READ_TASK)
        positions = self._step.spark.range(len(splits), numPartitions=min(tasks, len(splits), 256))
        read = F.udf(lambda position: json.dumps(validate_file(request, splits[position])), "string", useArrow=False)
        return {splits[position]: json.loads(text) for position, text in positions.select("id", read("id")).collect()}

    def _refuse_unusable_settings(self) -> None:
        for column in self._format.columns:
            try:
                re.compile(column.pattern or "")
                if column.timezone and column.timezone != "UTC":
                    zoneinfo.ZoneInfo(column.timezone)
            except (re.error, zoneinfo.ZoneInfoNotFoundError) as error:
                raise StepError(f"Python cannot use the pattern or timezone of {column.name}: {error}") from None

    def _takes_old_dates(self) -> bool:
        """Spark 3.5 fails a whole write for one date from before the Gregorian calendar, unless told otherwise."""
        with contextlib.suppress(Exception):
            modes = [f"spark.sql.parquet.{kind}RebaseModeInWrite" for kind in ("datetime", "int96")]
            return all(self._step.spark.conf.get(mode) != "EXCEPTION" for mode in modes)
        return True

    def rows(self, files: list[LandedFile]) -> DataFrame:
        """The format's columns, with each row's file number, its line, and whether it is bad."""
        lines = self._step.spark.read.option("lineSep", "\n").text(without_globbing(f"{self._work}/rows"))
        # A filter on a part of `fields` would be pushed down, and split each line once more.
        split = lines.select(
            F.split("value", "\0").alias("fields"),
            F.substring_index("value", "\0", 1).cast("int").alias(FILE_NUMBER),
            F.substring_index("value", "\0", 3).endswith("\x001").alias(IS_BAD_ROW),
        )
        fields, has_escapes = F.col("fields"), any(file.verdict["has_escapes"] for file in files)
        return split.select(
            *(_staged_value(fields[at], column, has_escapes) for at, column in enumerate(self._format.columns, 3)),
            fields[1].cast("bigint").alias(SOURCE_LINE),
            FILE_NUMBER,
            IS_BAD_ROW,
        )

    def good_rows(self, files: list[LandedFile]) -> DataFrame:
        """As bronze keeps them."""
        return self._with_sources(self.rows(files).where(~F.col(IS_BAD_ROW)).drop(IS_BAD_ROW), files)

    def set_aside(self, names: dict[str, str]) -> DataFrame:
        """The bad rows of the files that `names` lists by number."""
        spark, folder = self._step.spark, without_globbing(f"{self._work}/set_aside")
        rows = spark.read.schema("file int, line bigint, reason string, record string").json(folder, mode="FAILFAST")
        listed = [{"number": int(number), "name": name} for number, name in names.items()]
        named = rows.join(F.broadcast(small_frame(spark, listed, "number int, name string")), F.expr("file = number"))
        return named.select(F.col("name").alias("file"), "line", "reason", "record")

    def _with_sources(self, rows: DataFrame, files: list[LandedFile]) -> DataFrame:
        def by_number(values: dict[int, object], kind: str) -> Column:
            listed = json.dumps([values.get(number) for number in range(max(values) + 1)])
            return F.get(F.from_json(F.lit(listed), f"array<{kind}>"), F.col(FILE_NUMBER))

        return (
            rows.where(F.col(FILE_NUMBER).isin([file.number for file in files]))
            .withColumns(
                {
                    SOURCE_FILE: by_number({file.number: file.name for file in files}, "string"),
                    SOURCE_SEQUENCE: by_number({file.number: file.sequence for file in files}, "bigint"),
                    SOURCE_IDENTITY: by_number({file.number: file.verdict["identity"] for file in files}, "string"),
                }
            )
            .drop(FILE_NUMBER)
        )


def _staged_value(text: Column, column: FileColumn, has_escapes: bool) -> Column:
    value = text
    if column.type == "string" and has_escapes:
        for special, escape in reversed(STAGED_ESCAPES):
            value = F.replace(value, F.lit(escape), F.lit(special.strip("\0")))
    elif column.type == "timestamp":  # the session's time zone must have no say
        value = F.when(text.endswith("Z"), text).otherwise(F.concat(text, F.lit("Z")))
    return F.when(text != "", value.cast(column.type)).alias(column.name)
