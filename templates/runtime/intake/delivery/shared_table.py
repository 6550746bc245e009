"""Rebuilds a table that several formats load, to what their deliveries made of it one after another.

src/project/formats/shared-table.ts holds the formats to one load rule, and to an order that never goes back.
"""

import functools
from collections.abc import Iterable
from dataclasses import replace

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from ...base.frames import column_of
from ...load.load import rebuild_table
from ...load.target import Target
from ...load.tombstones import is_delete, restart_deletes
from ...run.step import Step
from .bronze import SOURCE_DELIVERY
from .file_order import file_rank, fold_files, rows_of_last_file
from .staged_files import SOURCE_SEQUENCE
from .table_writer import WriterRecords

_TURN, _WRITER = "_lakewright_turn", "_lakewright_writer"
_ORDER, _DELETES, _COUNTS = "_lakewright_order", "_lakewright_deletes", "_lakewright_counts"


def rebuild_shared_table(step: Step, history: dict[WriterRecords, DataFrame], target: Target) -> None:
    """`history` has each writer's rows as bronze keeps them. Columns stand in the order in which their writers came."""
    writers = in_order_of_coming(history)
    names: dict[str, str] = {}
    for column in (column for writer in writers for column in writer.format.columns):
        names.setdefault(column.name.lower(), column.name)
    each_loaded = [
        _offered_rows(writer, history[writer]).withColumns(
            {_WRITER: F.lit(writer.name), _TURN: turn_among(writers, writer)}
        )
        for writer in writers
    ]
    rows = functools.reduce(lambda some, more: some.unionByName(more, allowMissingColumns=True), each_loaded)
    if target.load == "replace_by":
        rows = rows_of_last_file(rows, target.replace_by, F.col(_TURN))
    elif target.load == "merge":
        rows = _merged_rows(step, rows, writers, list(names))
    rows = rows.select(*(column_of(name).alias(name) for name in names.values()))
    rebuild_table(step, rows, replace(target, delete_when=None))


def in_order_of_coming(writers: Iterable[WriterRecords]) -> list[WriterRecords]:
    return sorted(writers, key=lambda writer: (writer.bronze.first_delivery(), writer.name.lower()))


def turn_among(writers: list[WriterRecords], writer: WriterRecords) -> Column:
    """Of its files. Formats that had tables of their own before may have used the same numbers."""
    return F.col(SOURCE_SEQUENCE) * len(writers) + writers.index(writer)


def _offered_rows(writer: WriterRecords, rows: DataFrame) -> DataFrame:
    """In a merge, the row that each delivery had for each key, unless an earlier one of the same format beat it."""
    target, pending = writer.target, writer.ledger.pending
    if target.load != "merge":
        return fold_files(rows, writer.format, target)
    under_way = pending["bronze"] if pending and not pending.get("is_committed") else None
    rows = rows.join(F.broadcast(writer.bronze.deliveries(*filter(None, [under_way]))), SOURCE_SEQUENCE, "left")
    rows = rows.withColumn(SOURCE_DELIVERY, F.coalesce(SOURCE_DELIVERY, SOURCE_SEQUENCE))  # of a requeued file
    order = [column_of(name).alias(f"_{position}") for position, name in enumerate(target.order_by)]
    rank = F.struct(*order, file_rank(writer.format))
    rows = _kept_if(
        rows, rank == F.max(rank).over(Window.partitionBy(*map(column_of, target.keys)).orderBy(SOURCE_DELIVERY))
    )
    return rows.withColumns({_DELETES: F.expr(is_delete(target)), _ORDER: F.struct(*order) if order else F.lit(None)})


def _merged_rows(step: Step, offered: DataFrame, writers: list[WriterRecords], columns: list[str]) -> DataFrame:
    """Each column has the value of the last row since its key's last delete whose format has that column."""
    target = next((writer.target for writer in writers if writer.target.order_by), writers[0].target)
    keys = list(map(column_of, target.keys))
    of_key, rows = Window.partitionBy(*keys), offered
    if target.order_by:
        rows = _kept_if(rows, F.col(_ORDER).isNull() | (F.col(_ORDER) == F.max(_ORDER).over(of_key.orderBy(_TURN))))
    if target.order_by and target.delete_when:
        named = {name.lower(): name for name in [*target.keys, *target.order_by]}
        restart_deletes(step, target, rows.where(F.col(_DELETES)).select(*map(column_of, named.values())))
    last_delete = F.max(F.when(F.col(_DELETES), F.col(_TURN))).over(of_key)
    rows = _kept_if(rows, F.col(_TURN) > F.coalesce(last_delete, F.lit(-1)))

    def last_value(name: str) -> Column:
        having = [w.name for w in writers if any(column.name.lower() == name for column in w.format.columns)]
        return F.max_by(column_of(name), F.when(F.col(_WRITER).isin(having), F.col(_TURN))).alias(name)

    return rows.groupBy(*keys).agg(F.max(_TURN), *(last_value(name) for name in columns if not target.is_key(name)))


def _kept_if(rows: DataFrame, condition: Column) -> DataFrame:
    """A filter cannot hold a window itself."""
    return rows.withColumn(_COUNTS, condition).where(F.col(_COUNTS)).drop(_COUNTS)
