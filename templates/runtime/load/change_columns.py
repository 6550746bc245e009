"""Renames, converts and drops a table's stored columns as its definition asks, ahead of a load.

The table is rewritten in one commit, with all that remembers its columns. Delta's column mapping would spare that for
a rename, but takes several commits, cannot be rolled back, and shuts out some readers.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from pyspark.sql import DataFrame

from ..base.errors import StaleStage, StepError
from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..catalog.column_changes import TableChange, plain_load_refusal, plan_renames, plan_table_change
from ..catalog.columns import shapes_of
from ..catalog.commits import RESHAPE_WRITE_ID
from ..catalog.conversions import Conversion, as_struct, for_each_item
from ..catalog.properties import MEMBERS_PROPERTY, UPDATES_COLUMN
from ..catalog.protections import constraints_after, masked_columns, refuse_partial_view, refuse_unmasking
from ..catalog.renames import names_to_note, noted_names
from ..catalog.type_shapes import Shape, fields_of, struct_shape
from ..run.step import Step
from ..serve.key_columns import own_not_null
from .conversion_checks import require_distinct_keys, require_fitting_values
from .ownership import require_writable
from .table_properties import sync_table_properties
from .target import Target, create_table
from .tombstones import tombstone_target


@dataclass(frozen=True)
class Remembered:
    """What else in a table holds its columns' names or values, as it must be after a change."""

    columns: dict[str, Conversion] = field(default_factory=dict)
    properties: dict[str, str] = field(default_factory=dict)


Remember = Callable[[Step, Target, TableChange, TableInfo], Remembered]


def _remembered_by_table(step: Step, target: Target, change: TableChange, info: TableInfo) -> Remembered:
    if MEMBERS_PROPERTY in info.properties and not step.full_refresh:
        raise StepError(plain_load_refusal(target.table))
    return Remembered()


def rename_columns(step: Step, target: Target, remember: Remember = _remembered_by_table) -> None:
    """Ahead of a stage that reads its own table, and of a rebuild that keeps surrogate keys."""
    if info := require_writable(step, target.table, target.adopt):
        change = _renames_of(step, target, info)
        if change.refusal and not step.full_refresh:
            raise StepError(change.refusal)
        _make_change(step, target, info, change, remember)


def change_columns(
    step: Step,
    rows: DataFrame,
    target: Target,
    filled_elsewhere: Collection[str] = (),
    remember: Remember = _remembered_by_table,
) -> None:
    """Of `rows`, only the names and types count."""
    info = require_writable(step, target.table, target.adopt)
    if info is None or step.full_refresh:
        return
    stored, noted = shapes_of(step.spark.table(step.table(target.table))), noted_names(info.properties)
    change = plan_table_change(target.table, stored, noted, shapes_of(rows), target.changes, filled_elsewhere)
    if change.refusal:
        raise StepError(change.refusal)
    _make_change(step, target, info, change, remember)
    if change.rewrites and (step.result.watermark is not None or target.table in step.definition.reads):
        raise StaleStage


def require_masks_to_stay(step: Step, target: Target, info: TableInfo) -> None:
    """Ahead of any write that makes the table again under its new names."""
    if target.changes.was and (change := _renames_of(step, target, info)).renamed:
        catalog, table = step.run.catalog, step.table(target.table)
        refuse_unmasking(target.table, change, masked_columns(catalog.extended(table)) + catalog.tagged_columns(table))


def _renames_of(step: Step, target: Target, info: TableInfo) -> TableChange:
    columns = step.spark.table(step.table(target.table)).columns
    return plan_renames(target.table, columns, noted_names(info.properties), target.changes.was)


def _make_change(step: Step, target: Target, info: TableInfo, change: TableChange, remember: Remember) -> None:
    """The deleted keys go first, and note their own renames, so that a kill between the two tables does no harm."""
    changes = [(target, info, change, remember)]
    deleted = tombstone_target(target)
    if (target.changes.was or change.converted) and (kept := step.run.catalog.describe(step.table(deleted.table))):
        theirs = _renames_of(step, deleted, kept)
        types = {change.name_of(name).lower(): shape for name, shape in change.converted.items()}
        for name in step.spark.table(step.table(deleted.table)).columns:
            if shape := types.get(theirs.name_of(name).lower()):
                theirs.converted[name] = shape
        changes.append((deleted, kept, theirs, _remembered_by_table))
    for write in reversed([_checked_write(step, *each) for each in changes]):
        write()
    for finding in change.findings:
        if finding["effect"] == "rewrites":
            step.note(finding["message"])
        elif finding["effect"] == "warns" and not any(finding["message"] in note for note in step.result.notes):
            step.warn(finding["message"])


def _checked_write(
    step: Step, target: Target, info: TableInfo, change: TableChange, remember: Remember
) -> Callable[[], object]:
    table = step.table(target.table)
    stored = step.spark.table(table)
    if not change.rewrites:
        note = names_to_note(info.properties, stored.columns, target.changes.was)
        return lambda: sync_table_properties(step, Target(target.table, properties=note))
    refuse_partial_view(target.table, step.run.catalog.extended(table))
    require_masks_to_stay(step, target, info)
    not_null = [column.name for column in stored.schema.fields if not column.nullable]
    not_null = [name for name in not_null if name.lower() not in own_not_null(step, table)]
    info = replace(info, properties=constraints_after(target.table, change, info.properties, not_null))
    remembered = remember(step, target, change, info)
    shapes = shapes_of(stored)
    columns = change.columns(shapes) | remembered.columns
    if UPDATES_COLUMN in shapes:
        columns[UPDATES_COLUMN] = _updates_after(change, shapes[UPDATES_COLUMN]["elementType"])
    if change.converted:
        require_fitting_values(step, target, change, stored, columns)
        require_distinct_keys(step, target, change, stored, columns)
    rows = stored.selectExpr(*(f"{column.value} AS {sql_name(name)}" for name, column in columns.items()))
    comments = {change.name_of(c.name): c.metadata["comment"] for c in stored.schema.fields if "comment" in c.metadata}
    rewritten = Target(
        target.table,
        changes=target.changes,
        comments=comments,
        properties=target.properties | remembered.properties,
        write_id=RESHAPE_WRITE_ID,
    )
    return lambda: _rewrite(step, rows, rewritten, _laid_out_after(change, info))


def _rewrite(step: Step, rows: DataFrame, target: Target, old: TableInfo) -> None:
    table = step.table(target.table)
    version = step.run.catalog.version(table)
    create_table(step, rows, target, old)
    step.versions_before_change.setdefault(table, version)


def _updates_after(change: TableChange, entry: Shape) -> Conversion:
    """The events that `on_update` keeps hold a struct for each column, with its `value`."""
    said = fields_of(entry)
    wrapped = {
        name: struct_shape(fields_of(said[name]) | {"value": shape})
        for name, shape in change.converted.items()
        if name in said
    }
    fields = replace(change, converted=wrapped).columns(said, "_entry.")
    return for_each_item(UPDATES_COLUMN, "_entry", as_struct("_entry", fields))


def _laid_out_after(change: TableChange, info: TableInfo) -> TableInfo:
    layout = {"clusteringColumns": change.names_of(info.cluster_by)}
    return replace(
        info,
        partition_by=change.names_of(info.partition_by),
        detail=lambda column: layout[column] if column in layout else info.detail(column),
    )
