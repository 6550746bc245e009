"""Makes a format's `checks` before any of its tables is written. If one fails, the delivery never happened."""

from collections.abc import Callable, Mapping
from functools import partial

from pyspark.sql import DataFrame

from ...base.errors import StepError
from ...base.frames import column_of
from .bronze import without_markers
from .commit_delivery import DeliveredRows, rows_of_load
from .landing import LandedFile
from .plan_delivery import DeliveryPlan
from .staged_files import SOURCE_FILE, SOURCE_LINE
from .table_load import TableLoad

Delivered = tuple[TableLoad, DeliveryPlan, DeliveredRows]
Prospects = Mapping[str, Callable[[], list[DataFrame]]]


def check_delivery(delivered: list[Delivered], files: list[LandedFile]) -> None:
    """`delivered` has the format's table, or that of each of its parts."""
    prospects = {each[0].own.target.table: partial(_rows_in_prospect, *each) for each in delivered}
    for table, plan, rows in delivered:
        try:
            _check_table(table, plan, rows, files, prospects)
        except StepError as error:
            part = f"Part {table.own.name}: " if table.own.format.part else ""
            raise StepError(
                f"{part}{error} The files still wait where they landed: mend or remove the one at fault, or change "
                "the check, and run again."
            ) from None


def _check_table(
    table: TableLoad,
    plan: DeliveryPlan,
    rows: DeliveredRows,
    files: list[LandedFile],
    prospects: Prospects,
) -> None:
    step, own = table.step, table.own
    accepted = (file.as_read_by(own.format) for file in files if file.outcome == "loaded")
    counts = {file.name: file.good_rows for file in accepted if not file.is_repeat}
    if own.checks is None or not counts:
        return
    own.checks.check_counts(step, counts)
    if rows.new is None:
        return
    columns = (column_of(column.name) for column in own.format.columns)
    located = without_markers(rows.new).select(SOURCE_FILE, SOURCE_LINE, *columns)
    own.checks.check_rows(step, located, own.target, SOURCE_FILE, prospects)
    if own.checks.caps_deletes and table.exists and not plan.delivery["rebuilds"]:
        loaded, target = rows_of_load(step, table.writers, plan.delivery, rows.new, rows.file_count)
        own.checks.check_deletes(step, loaded, target, rows.instead_of)


def _rows_in_prospect(table: TableLoad, plan: DeliveryPlan, rows: DeliveredRows) -> list[DataFrame]:
    """Those that a row of the delivery may refer to: the table's new rows, and those that it keeps."""
    own, step = table.own, table.step
    found = [own.bronze.no_rows() if rows.new is None else without_markers(rows.new)]
    if own.target.is_snapshot and rows.new is not None:
        return found
    if plan.delivery["rebuilds"]:
        return [*found, *(kept for writer in table.writers if (kept := writer.standing_rows()) is not None)]
    return [*found, step.spark.table(step.table(own.target.table))] if table.exists else found
