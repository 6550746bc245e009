"""Which rows are also among others. Here a null equals a null."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..base.frames import column_of
from .keys import whole_row


def semi_join(rows: DataFrame, values: DataFrame) -> DataFrame:
    """Those that equal a row of `values` in its columns."""
    return _joined_on_values(rows, values, "left_semi")


def anti_join(rows: DataFrame, values: DataFrame) -> DataFrame:
    return _joined_on_values(rows, values, "left_anti")


def _joined_on_values(rows: DataFrame, values: DataFrame, how: str) -> DataFrame:
    names = [f"_lakewright_{position}" for position in range(len(values.columns))]
    same = [column_of(ours).eqNullSafe(F.col(theirs)) for ours, theirs in zip(values.columns, names, strict=True)]
    return rows.join(values.toDF(*names), same, how)


def surplus_rows(rows: DataFrame, others: DataFrame, names: list[str]) -> DataFrame:
    """Counts equal rows: of three here and two among the others, one is left."""
    copy = copy_number(rows.select(*map(column_of, names)).schema.fields)
    ours, theirs = (side.withColumn("_lakewright_copy", copy) for side in (rows, others))
    return anti_join(ours, theirs.select(*map(column_of, names), "_lakewright_copy")).drop("_lakewright_copy")


def copy_number(columns: Sequence[T.StructField]) -> Column:
    """Counts from 1 through the rows that are equal in these columns."""
    return F.row_number().over(Window.partitionBy(whole_row(columns)).orderBy(F.lit(0)))
