"""Folds several files into the rows of one load, which leaves what loading them one by one would."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ...base.frames import column_of
from ...load.equal_rows import semi_join
from ...load.target import Target
from ..definition import FileFormat
from .staged_files import SOURCE_FILE, SOURCE_IDENTITY, SOURCE_LINE, SOURCE_SEQUENCE

_FILE_RANK, _ROW_NUMBER = "_lakewright_rank", "_lakewright_position"


def file_rank(file_format: FileFormat) -> Column:
    return F.struct(*map(column_of, file_format.file_order), SOURCE_SEQUENCE)


def fold_files(rows: DataFrame, file_format: FileFormat, target: Target) -> DataFrame:
    """`rows` are as bronze keeps them. Those are left that count when the files are loaded in their order."""
    rank = file_rank(file_format)
    if target.is_snapshot or target.load == "replace_by":
        rows = rows_of_last_file(rows, [] if target.is_snapshot else target.replace_by, rank)
    elif target.load == "merge":
        return _newest_rows(rows, target.keys, [*map(column_of, target.order_by), rank])
    return fold_each_file(rows, target)


def fold_each_file(rows: DataFrame, target: Target) -> DataFrame:
    """Where no file's rows compete with another's: with `order_by`, a key's highest row counts."""
    order = list(map(column_of, target.order_by))
    return _newest_rows(rows, [*target.keys, SOURCE_SEQUENCE], order) if order else rows


def rows_of_last_file(rows: DataFrame, group: list[str], rank: Column) -> DataFrame:
    """For each value of the columns `group`, the rows that have the highest rank."""
    rows = rows.withColumn(_FILE_RANK, rank)
    latest = rows.groupBy(*map(column_of, group)).agg(F.max(_FILE_RANK).alias(_FILE_RANK))
    return _rows_like(rows, latest, [*group, _FILE_RANK]).drop(_FILE_RANK)


def replacing_markers(rows: DataFrame, target: Target) -> DataFrame:
    """A marker with a null in its group may have had the value taken out, so it replaces nothing."""
    markers = rows.where(F.col(SOURCE_LINE).isNull())
    for name in target.replace_by:
        markers = markers.where(column_of(name).isNotNull())
    return markers


def without_outranked_by_markers(rows: DataFrame, file_format: FileFormat, target: Target) -> DataFrame:
    """For a snapshot or `replace_by`: an erased row still takes the place of earlier files' rows."""
    group, markers, rank = target.replace_by, replacing_markers(rows, target), file_rank(file_format)
    aliases = {f"{_FILE_RANK}_{at}": column_of(name) for at, name in enumerate(group)}
    latest = markers.groupBy(*(value.alias(alias) for alias, value in aliases.items()))
    is_outranked = rank < F.col(_FILE_RANK)
    for alias, value in aliases.items():
        is_outranked &= value == F.col(alias)
    return rows.join(latest.agg(F.max(rank).alias(_FILE_RANK)), is_outranked, "left_anti")


def _newest_rows(rows: DataFrame, scope: list[str], order: list[Column]) -> DataFrame:
    newest_first = Window.partitionBy(*map(column_of, scope)).orderBy(*(column.desc() for column in order))
    return (
        rows.withColumn(_ROW_NUMBER, F.row_number().over(newest_first)).where(F.col(_ROW_NUMBER) == 1).drop(_ROW_NUMBER)
    )


def needs_earlier_rows(file_format: FileFormat, target: Target) -> bool:
    """Whether a row that came in an earlier run can beat a new one without the table showing it."""
    return target.load != "append" and bool(file_format.file_order or (target.order_by and target.delete_when))


def with_earlier_rivals(new: DataFrame, earlier: DataFrame, file_format: FileFormat, target: Target) -> DataFrame:
    """Adds the rows of files that rank after a late one, and the deletions that an old change must not undo."""
    rival = F.expr(target.delete_when) if target.delete_when and target.order_by else F.lit(False)
    if file_format.file_order:
        first = new.agg(F.min(file_rank(file_format)).alias(_FILE_RANK))
        earlier = earlier.crossJoin(F.broadcast(first))
        rival |= file_rank(file_format) > F.col(_FILE_RANK)
    rivals = earlier.where(rival).drop(_FILE_RANK)
    if not target.is_snapshot:
        rivals = _rows_like(rivals, new, target.replace_by or target.keys)
    return new.unionByName(rivals)


def without_reloaded_files(rows: DataFrame) -> DataFrame:
    """For an append: a file that was loaded again after its table was dropped is in bronze twice, and counts once."""
    files = rows.select(SOURCE_FILE, SOURCE_IDENTITY, SOURCE_SEQUENCE).distinct()
    before = F.lag(SOURCE_IDENTITY).over(Window.partitionBy(SOURCE_FILE).orderBy(SOURCE_SEQUENCE))
    firsts = files.withColumn(_ROW_NUMBER, before).where(~F.col(_ROW_NUMBER).eqNullSafe(F.col(SOURCE_IDENTITY)))
    return _rows_like(rows, firsts, [SOURCE_SEQUENCE])


def without_replaced_files(rows: DataFrame) -> DataFrame:
    """For `resend: replace`: of the files under one name, the last counts."""
    lasts = rows.groupBy(SOURCE_FILE).agg(F.max(SOURCE_SEQUENCE).alias(SOURCE_SEQUENCE))
    return _rows_like(rows, lasts, [SOURCE_SEQUENCE])


def _rows_like(rows: DataFrame, others: DataFrame, names: list[str]) -> DataFrame:
    """The rows that share these columns' values with one of `others`, nulls included."""
    return semi_join(rows, others.select(*map(column_of, names)))
