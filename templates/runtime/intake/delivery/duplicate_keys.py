"""Finds the keys that repeat within a file, for all files in one query."""

import functools
import operator

from pyspark.sql import Window
from pyspark.sql import functions as F

from ...base.frames import column_of
from ...load.keys import profile_rows
from ...load.target import Target
from ..definition import FileFormat
from ..findings import ERROR_DUPLICATES, file_problem
from .landing import LandedFile
from .read_files import samples_per_file
from .staged_files import FILE_NUMBER, IS_BAD_ROW, SOURCE_LINE, StagedFiles

_FEW_ROWS = 500_000
"""Above this, a cheap pass that may clear all the files comes before the one that names lines."""


def find_duplicate_keys(staged: StagedFiles, files: list[LandedFile], file_format: FileFormat, target: Target) -> None:
    """Adds them to the verdicts. With `order_by` a key may repeat, unless rows that differ tie on it."""
    suspects = {
        file.number: file for file in files if file.verdict["rows"] > 1 and not file.verdict["has_distinct_keys"]
    }
    if not target.keys or not suspects:
        return
    # A rejected file's report lists all its faults, but a row that is set aside collides with nothing.
    refused = [number for number, file in suspects.items() if file.verdict["is_refused"]]
    rows = staged.rows(files).where(~F.col(IS_BAD_ROW) | F.col(FILE_NUMBER).isin(refused))
    is_large = sum(file.verdict["rows"] for file in suspects.values()) > _FEW_ROWS
    if is_large and not target.order_by and profile_rows(rows, [FILE_NUMBER, *target.keys]).keys_are_distinct:
        return
    given = [column_of(key).isNotNull() for key in target.keys if key not in file_format.path_columns]
    has_key = functools.reduce(operator.and_, given, F.lit(True))
    if target.order_by:
        whole = [column_of(column.name) for column in file_format.columns]
        rows = rows.groupBy(FILE_NUMBER, *whole).agg(F.min(SOURCE_LINE).alias(SOURCE_LINE))
    grouping = [column_of(name) for name in dict.fromkeys([*target.keys, *target.order_by])]
    repeated = rows.groupBy(FILE_NUMBER, *grouping).agg(
        F.count(F.when(has_key, 1)).alias("_lakewright_rows"),
        F.min(SOURCE_LINE).alias("_lakewright_first"),
        F.max(SOURCE_LINE).alias("_lakewright_last"),
    )
    in_file = Window.partitionBy(FILE_NUMBER)
    found = repeated.where("_lakewright_rows > 1").select(
        FILE_NUMBER,
        F.array(*(column_of(key).cast("string") for key in target.keys)),
        *("_lakewright_rows", "_lakewright_first", "_lakewright_last"),
        F.count("*").over(in_file),
        F.row_number().over(in_file.orderBy("_lakewright_first")).alias("_lakewright_position"),
    )
    samples = found.where(F.col("_lakewright_position") <= samples_per_file(files)).collect()

    heading = ", ".join(target.keys)
    remedy = "a key may occur once in a file, so send one row for it"
    if target.order_by:
        remedy = f"they differ but tie on {', '.join(target.order_by)}, so send only the one that holds"
    for number, key, count, first, last, total, position in sorted(samples, key=lambda sample: sample[-1]):
        if file := suspects.get(number):
            place = file.verdict["key_place"]
            message = (
                f"duplicate key: {count} rows have it, the first {'in row' if place else 'on line'} {first}; {remedy}"
            )
            value = ", ".join(part or "" for part in key)
            problem = file_problem(ERROR_DUPLICATES, last, heading, value, message)
            file.verdict["problems"].append({**problem, "place": place and f"{place}{last}"})
            file.duplicates.append([*key, count])
            if position == 1:
                file.verdict["counts"].append((ERROR_DUPLICATES, heading, total))
                file.verdict["is_refused"] = True
