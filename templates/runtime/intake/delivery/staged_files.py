"""The rows that reading has left in the work folder, as typed DataFrames."""

import json

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ...base.errors import StepError
from ...base.files import without_globbing
from ...base.frames import small_frame
from ...run.step import Step
from ..definition import FileColumn, FileFormat
from ..typed_text import item_type
from ..validation.file_reading import STAGED_ESCAPES, rows_folder
from ..validation.typed_rows import TYPED_ROWS_FOLDER, is_typed_by_arrow
from .landing import LandedFile

FILE_NUMBER, IS_BAD_ROW = "_lakewright_file", "_lakewright_bad"
SOURCE_FILE, SOURCE_LINE = "_source_file", "_source_line"
SOURCE_SEQUENCE, SOURCE_IDENTITY = "_source_sequence", "_source_identity"


class StagedFiles:
    def __init__(self, step: Step, file_format: FileFormat, work_folder: str) -> None:
        self._step, self._format, self.work_folder = step, file_format, work_folder
        self._work = step.run.files.url(work_folder)

    def of_part(self, part: FileFormat) -> "StagedFiles":
        return StagedFiles(self._step, part, self.work_folder)

    def work_lines(self) -> DataFrame:
        folder = without_globbing(f"{self._work}/{rows_folder(self._format)}")
        return self._step.spark.read.option("lineSep", "\n").text(folder)

    def rows(self, files: list[LandedFile]) -> DataFrame:
        """The format's columns, with each row's file number, its line, and whether it is bad."""
        rows, typed = self._rows_in_lines(files), [name for file in files for name in file.verdict["typed_files"]]
        return rows.union(self._typed_rows(typed, _have_escapes(files))) if typed else rows

    def _rows_in_lines(self, files: list[LandedFile]) -> DataFrame:
        # A filter on a part of `fields` would be pushed down, and split each line once more.
        split = self.work_lines().select(
            F.split("value", "\0").alias("fields"),
            F.substring_index("value", "\0", 1).cast("int").alias(FILE_NUMBER),
            F.substring_index("value", "\0", 3).endswith("\x001").alias(IS_BAD_ROW),
        )
        fields, has_escapes = F.col("fields"), _have_escapes(files)
        return split.select(
            *(_staged_value(fields[at], column, has_escapes) for at, column in enumerate(self._format.columns, 3)),
            fields[1].cast("bigint").alias(SOURCE_LINE),
            FILE_NUMBER,
            IS_BAD_ROW,
        )

    def _typed_rows(self, names: list[str], has_escapes: bool) -> DataFrame:
        columns = {f"_{at}": column for at, column in enumerate(self._format.columns, 3)}
        typed = {name: column.type for name, column in columns.items() if is_typed_by_arrow(column.type)}
        schema = ", ".join(
            ["_0 bigint, _1 bigint, _2 string", *(f"{name} {typed.get(name, 'string')}" for name in columns)]
        )
        urls = [without_globbing(f"{self._work}/{TYPED_ROWS_FOLDER}/{name}") for name in names]
        values = [
            F.col(name) if name in typed else _staged_value(F.col(name), column, has_escapes)
            for name, column in columns.items()
        ]
        rows = self._step.spark.read.schema(schema).parquet(*urls)
        return rows.select(*values, "_1", F.col("_0").cast("int"), F.col("_2") == "1")

    def good_rows(self, files: list[LandedFile]) -> DataFrame:
        """As bronze keeps them."""
        return self._good_with_sources(self.rows(files), files)

    def good_rows_in_lines(self, files: list[LandedFile]) -> DataFrame:
        """Those that are in no file of typed rows."""
        return self._good_with_sources(self._rows_in_lines(files), files)

    def set_aside(self, names: dict[str, str]) -> DataFrame:
        """The bad rows of the files that `names` lists by number."""
        spark, folder = self._step.spark, without_globbing(f"{self._work}/set_aside")
        rows = spark.read.schema("file int, line bigint, reason string, record string, part string").json(
            folder, mode="FAILFAST"
        )
        listed = [{"number": int(number), "name": name} for number, name in names.items()]
        named = rows.join(F.broadcast(small_frame(spark, listed, "number int, name string")), F.expr("file = number"))
        part = [] if self._format.columns else ["part"]
        return named.select(F.col("name").alias("file"), *part, "line", "reason", "record")

    def require_count(self, rows: DataFrame, checked: int) -> None:
        """They were written through a mount and read back past it, and a mount may lag."""
        if (read_back := rows.count()) != checked:
            raise StepError(
                f"{checked} rows were checked, but {read_back} came back from {self.work_folder}. "
                "Nothing was loaded, and the files still wait. Run again."
            )

    def _good_with_sources(self, rows: DataFrame, files: list[LandedFile]) -> DataFrame:
        def by_number(values: dict[int, object], kind: str) -> Column:
            listed = json.dumps([values.get(number) for number in range(max(values) + 1)])
            return F.get(F.from_json(F.lit(listed), f"array<{kind}>"), F.col(FILE_NUMBER))

        return (
            rows.where(~F.col(IS_BAD_ROW) & F.col(FILE_NUMBER).isin([file.number for file in files]))
            .withColumns(
                {
                    SOURCE_FILE: by_number({file.number: file.name for file in files}, "string"),
                    SOURCE_SEQUENCE: by_number({file.number: file.sequence for file in files}, "bigint"),
                    SOURCE_IDENTITY: by_number({file.number: file.verdict["identity"] for file in files}, "string"),
                }
            )
            .drop(FILE_NUMBER, IS_BAD_ROW)
        )


def _have_escapes(files: list[LandedFile]) -> bool:
    return any(file.verdict["has_escapes"] for file in files)


def _staged_value(text: Column, column: FileColumn, has_escapes: bool) -> Column:
    if kind := item_type(column.type):
        items = F.from_json(F.when(text != "", text), "array<string>")
        return F.transform(items, lambda item: _cast_from_text(item, kind)).alias(column.name)
    value = text
    if column.type == "string" and has_escapes:
        for special, escape in reversed(STAGED_ESCAPES):
            value = F.replace(value, F.lit(escape), F.lit(special.strip("\0")))
    return F.when(text != "", _cast_from_text(value, column.type)).alias(column.name)


def _cast_from_text(text: Column, kind: str) -> Column:
    if kind == "binary":
        return F.unhex(F.replace(text, F.lit("0x"), F.lit("")))
    if kind == "timestamp":  # the session's time zone must have no say
        return F.when(text.endswith("Z"), text).otherwise(F.concat(text, F.lit("Z"))).cast(kind)
    return text.cast(kind)
