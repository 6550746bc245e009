"""Turns a delivery's rows into one commit: a load by the table's rule, or its rebuilding from bronze."""

from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ...base.frames import column_of
from ...catalog.columns import plan_columns
from ...contract.ledger import PendingDelivery
from ...load.load import load_into_table, rebuild_table
from ...load.stored_edits import StoredEdits
from ...load.table_properties import layout_statements, sync_table_properties
from ...load.target import Target, needs_new_layout, reshape_table
from ...run.step import Step
from ..definition import FileColumn
from .bronze import without_markers
from .file_order import fold_each_file, fold_files, needs_earlier_rows, with_earlier_rivals
from .loaded_files import FileLoad
from .ruled_delivery import has_rules, rebuild_by_rules, ruled_new_rows
from .shared_table import rebuild_shared_table
from .staged_files import SOURCE_SEQUENCE
from .table_writer import WriterRecords


@dataclass(frozen=True)
class DeliveredRows:
    new: DataFrame | None
    """As bronze keeps them."""
    file_count: int
    instead_of: DataFrame | None
    """The stored rows of the files that were sent again."""


def delivered_rows(
    step: Step, own: WriterRecords, delivery: PendingDelivery, new: DataFrame | None, count: int, resent: list[FileLoad]
) -> DeliveredRows:
    if delivery["rebuilds"] or not resent:
        return DeliveredRows(new, count, None)
    # The table has them also in the columns that the format has lost since.
    names, stored = {c.name.lower() for c in own.format.columns}, step.spark.table(step.table(own.target.table)).dtypes
    columns = [*own.format.columns, *(FileColumn(name, kind) for name, kind in stored if name.lower() not in names)]
    earlier = fold_each_file(own.bronze.rows_of(resent, columns, own.ledger.rolled_back), own.target)
    return DeliveredRows(new, count, earlier.select(*(column_of(column.name) for column in columns)))


def lacks_table_or_columns(step: Step, writers: list[WriterRecords]) -> bool:
    """A format that joins others adds its columns before its first file comes, as one alone makes its table."""
    own, table = writers[0], step.table(writers[0].target.table)
    if step.run.catalog.describe(table) is None:
        return True
    names = {column.name.lower() for column in own.format.columns}
    return len(writers) > 1 and not names <= set(map(str.lower, step.spark.table(table).columns))


def has_other_layout(step: Step, target: Target) -> bool:
    """Whether the table's partitions, clustering or properties are not yet those of the definition."""
    info = step.run.catalog.describe(step.table(target.table))
    return info is not None and (needs_new_layout(target, info) or bool(layout_statements(step, target, info)))


def commit_delivery(
    step: Step, writers: list[WriterRecords], delivery: PendingDelivery, rows: DeliveredRows
) -> int | None:
    """For the first of the table's writers. Gives the version of its commit; None where no row changed.

    No delivery without rows empties a table.
    """
    own, write_id = writers[0], delivery["write"]["id"]
    target, table = replace(own.target, write_id=write_id), step.table(own.target.table)
    if delivery["rebuilds"]:
        _rebuild_from_bronze(step, writers, delivery, rows.new)
    elif rows.new is not None:
        own.change_stored_columns()
        loaded, by_rule = rows_of_load(step, writers, delivery, rows.new, rows.file_count)
        load_into_table(step, loaded, replace(by_rule, write_id=write_id), StoredEdits(removed=rows.instead_of))
    elif lacks_table_or_columns(step, writers):
        load_into_table(step, own.in_own_columns(own.bronze.no_rows()), target)
    elif has_other_layout(step, target):
        _lay_out(step, target)
    return next((commit.version for commit in step.commits.get(table, []) if commit.carries(write_id)), None)


def rows_of_load(
    step: Step, writers: list[WriterRecords], delivery: PendingDelivery, new: DataFrame, count: int
) -> tuple[DataFrame, Target]:
    """The rows of `count` new files as one batch in the table's columns, and the target to load it by."""
    own = writers[0]
    if has_rules(writers):
        return ruled_new_rows(step, writers, without_markers(new))
    return own.in_own_columns(_folded_new_rows(step, writers, new, count, delivery["last_sequence"])), own.target


def _lay_out(step: Step, target: Target) -> None:
    table = step.table(target.table)
    info, stored = step.run.catalog.describe(table), step.spark.table(table)
    assert info
    reshape_table(step, plan_columns(stored, stored.schema, target.table), target, info)
    sync_table_properties(step, target)


def _rebuild_from_bronze(
    step: Step, writers: list[WriterRecords], delivery: PendingDelivery, new: DataFrame | None
) -> None:
    own, *others = writers
    target = replace(own.target, write_id=delivery["write"]["id"])
    standing = [own.standing_rows(new), *(other.standing_rows() for other in others)]
    if all(rows is None for rows in standing) and step.run.catalog.describe(step.table(target.table)):
        step.note(f"bronze/{own.name} holds no rows to rebuild from, so the table was left as it is.")
        delivery.update({"rebuilds": False, "loaded_files": own.ledger.value.get("loaded_files")})
        return
    history = {w: w.bronze.no_rows() if rows is None else rows for w, rows in zip(writers, standing, strict=True)}
    if has_rules(writers):
        rebuild_by_rules(step, history, delivery["write"]["id"])
    elif others:
        rebuild_shared_table(step, history, target)
    else:
        rebuild_table(step, own.in_own_columns(fold_files(history[own], own.format, target)), target)


def _folded_new_rows(step: Step, writers: list[WriterRecords], new: DataFrame, count: int, last: int) -> DataFrame:
    """`new` are those of `count` files, whose sequence numbers end at `last`."""
    own, *others = writers
    exists = step.run.catalog.describe(step.table(own.target.table)) is not None
    needs_rivals = exists and needs_earlier_rows(own.format, own.target)
    earlier = own.bronze.earlier_rows(own.ledger.rolled_back) if needs_rivals else None
    if earlier is not None:
        if not own.heeds_markers:
            new, earlier = without_markers(new), without_markers(earlier)
        rivals = with_earlier_rivals(new, earlier, own.format, own.target)
        rows = fold_files(own.counting_rows(rivals), own.format, own.target)
        # An earlier row that wins is not loaded again over what another format has written since.
        return rows.where(F.col(SOURCE_SEQUENCE) > last - count) if others else rows
    new = own.counting_rows(new)
    if count == 1 or own.target.is_snapshot:
        return fold_each_file(new.where(F.col(SOURCE_SEQUENCE) == last), own.target)
    return fold_files(new, own.format, own.target)
