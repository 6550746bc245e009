"""What becomes of a row that passes now: it is loaded only if nothing that came after its file has taken its place."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ....base.frames import column_of
from ....load.equal_rows import semi_join
from ..bronze import REQUEUED_SEQUENCE_TYPE
from ..file_order import replacing_markers
from ..ruled_delivery import has_rules
from ..staged_files import SOURCE_SEQUENCE
from ..table_load import TableLoad
from ..table_writer import WriterRecords
from .second_reading import TODAYS_REASON

IS_SUPERSEDED = "_lakewright_superseded"
_HIGHEST, _PARTLY = "_lakewright_highest", "_lakewright_partly"


def judged_against_bronze(table: TableLoad, rows: DataFrame) -> DataFrame:
    """`rows` are as bronze keeps them. Each gets IS_SUPERSEDED, and TODAYS_REASON if it has to stay after all."""
    own, *others = table.writers
    standing = _standing_rows_of(own)
    rows = _with_duplicate_keys(rows, standing, own).withColumn(IS_SUPERSEDED, F.lit(False))
    passing = rows.where(F.col(TODAYS_REASON).isNull()).select(*map(column_of, standing.columns))
    if own.target.load == "append":
        counting = own.standing_rows(passing)
        assert counting is not None
        files = counting.select(SOURCE_SEQUENCE).distinct().withColumn(_HIGHEST, F.lit(True))
        joined = rows.join(F.broadcast(files), SOURCE_SEQUENCE, "left")
        return joined.withColumn(IS_SUPERSEDED, F.col(_HIGHEST).isNull()).drop(_HIGHEST)
    is_merge = own.target.load == "merge"
    order = own.target.order_by if is_merge else []
    contests = [(standing.unionByName(passing), [*order, *own.format.file_order], True)]
    if own.heeds_markers and (earlier := own.bronze.earlier_rows(own.ledger.rolled_back)) is not None:
        contests.append((replacing_markers(earlier, own.target), own.format.file_order, True))
    for other in others:
        theirs = {column.name.lower() for column in other.format.columns}
        has_all = all(column.name.lower() in theirs for column in own.format.columns)
        contests.append((_standing_rows_of(other), order if other.target.order_by else [], has_all))
    rows = rows.withColumn(_PARTLY, F.lit(False))
    for rivals, ranked_by, has_all in contests:
        verdict = _PARTLY if is_merge and (has_rules(table.writers) or not has_all) else IS_SUPERSEDED
        rows = _flag_outranked(rows, rivals, replaced_group(own), ranked_by, verdict)
    advice = "it passes, but a newer row of its key was loaded and may lack some of its values; send both again"
    stays = F.when(F.col(_PARTLY) & ~F.col(IS_SUPERSEDED), advice)
    return rows.withColumn(TODAYS_REASON, F.coalesce(TODAYS_REASON, stays)).drop(_PARTLY)


def replaced_group(own: WriterRecords) -> list[str]:
    """The columns in which a later row equals those whose place it takes. None, where it takes that of all."""
    return [] if own.target.is_snapshot else own.target.replace_by or own.target.keys


def rows_of_same_files(own: WriterRecords, rows: DataFrame, *same: str) -> DataFrame:
    """The loaded rows of the files that `rows` are from, if they equal one of these in the columns `same`."""
    return semi_join(_standing_rows_of(own), rows.select(SOURCE_SEQUENCE, *map(column_of, same)))


def _standing_rows_of(writer: WriterRecords) -> DataFrame:
    rows = writer.standing_rows()
    return writer.bronze.no_rows() if rows is None else rows


def _with_duplicate_keys(rows: DataFrame, standing: DataFrame, own: WriterRecords) -> DataFrame:
    """Its file would have been rejected, had the row passed at first."""
    if not own.target.keys:
        return rows.withColumn(TODAYS_REASON, F.lit(None).cast("string"))
    names = dict.fromkeys([SOURCE_SEQUENCE, *own.target.keys, *own.target.order_by])
    key = list(map(column_of, names))
    loaded = semi_join(standing.select(*key), rows.select(*key)).withColumn(_HIGHEST, F.lit(True))
    advice = "ties with it on order_by" if own.target.order_by else "has it too"
    is_repeated = F.count("*").over(Window.partitionBy(*key)) > 1
    both = rows.unionByName(loaded, allowMissingColumns=True)
    reason = F.when(is_repeated, f"duplicate key: another row of the file {advice}")
    return both.withColumn(TODAYS_REASON, reason).where(F.col(_HIGHEST).isNull()).drop(_HIGHEST)


def _flag_outranked(rows: DataFrame, rivals: DataFrame, group: list[str], ranked_by: list[str], flag: str) -> DataFrame:
    def rank() -> Column:
        values = [*map(column_of, ranked_by), F.col(SOURCE_SEQUENCE).cast(REQUEUED_SEQUENCE_TYPE)]
        return F.struct(*(value.alias(f"_{position}") for position, value in enumerate(values)))

    names = [f"_lakewright_group_{position}" for position in range(len(group))]
    highest = rivals.groupBy(*map(column_of, group)).agg(F.max(rank())).toDF(*names, _HIGHEST)
    same = [column_of(ours).eqNullSafe(F.col(theirs)) for ours, theirs in zip(group, names, strict=True)]
    is_outranked = F.coalesce(F.col(_HIGHEST) > rank(), F.lit(False))
    joined = rows.join(highest, same or F.lit(True), "left")
    return joined.withColumn(flag, F.col(flag) | is_outranked).drop(*names, _HIGHEST)
