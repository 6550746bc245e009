"""An erased row leaves a marker in bronze, so that what the row had replaced stays replaced."""

from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ...actions.erase_findings import is_erasure_preview
from ...actions.erase_folders import FolderEdit, folder_rows
from ...base.frames import column_of
from ...catalog.renames import EarlierNames
from ...contract.erasures import ErasureRule
from ...load.erased_rows import earlier_column_names, has_erased_key, key_columns_among
from ...load.target import Target
from ...run.step import Step
from ..definition import FileFormat
from .bronze import without_markers
from .staged_files import SOURCE_FILE, SOURCE_IDENTITY, SOURCE_SEQUENCE

_GROUP = "_lakewright_group"


def erased_as_markers(rows: DataFrame, is_erased: Column | None, kept: dict[str, Column]) -> DataFrame:
    """A marker tells of its file, which so still counts as loaded. `kept` says when it keeps a further column."""
    if is_erased is None:
        return rows
    kept = {**kept, **dict.fromkeys((SOURCE_FILE, SOURCE_SEQUENCE, SOURCE_IDENTITY), F.lit(True))}
    return rows.select(*(F.when(~is_erased | kept.get(n, F.lit(False)), column_of(n)).alias(n) for n in rows.columns))


def snapshot_rank(
    step: Step, rows: DataFrame, file_format: FileFormat, target: Target, rules: list[ErasureRule]
) -> dict[str, Column]:
    """What a snapshot's markers keep: the `file_order` columns, which the file's name tells anyway. Never a key."""
    if not (rules and target.is_snapshot and file_format.file_order):
        return {}
    was = earlier_column_names(step, target)
    names = key_columns_among(rows.columns, file_format.file_order, was) or []
    has_key = any(key_columns_among(names, rule["place"]["columns"], was) for rule in rules)
    return {} if has_key else dict.fromkeys(names, F.lit(True))


def marking_erased(
    step: Step, file_format: FileFormat, target: Target, shapes: list[list[str]], rules: list[ErasureRule]
) -> FolderEdit:
    """Under `replace_by`, a marker names its group only if somebody else's row does, so it tells nothing new."""
    was = earlier_column_names(step, target)
    is_needed = target.load == "replace_by" and not is_erasure_preview(step)
    shared = _groups_of_others(step, target, shapes, rules, was) if is_needed else None

    def edit(rows: DataFrame, is_erased: Column) -> DataFrame:
        if shared is None or not (group := key_columns_among(rows.columns, target.replace_by, was)):
            return erased_as_markers(rows, is_erased, snapshot_rank(step, rows, file_format, target, rules))
        names = [*group, *(key_columns_among(rows.columns, file_format.file_order, was) or [])]
        joined = rows.join(shared, _group_text(group) == F.col(_GROUP), "left")
        return erased_as_markers(joined, is_erased, dict.fromkeys(names, F.col(_GROUP).isNotNull())).drop(_GROUP)

    return edit


def _group_text(names: list[str]) -> Column:
    return F.to_json(F.array(*(column_of(name).cast("string") for name in names)))


def _groups_of_others(
    step: Step, target: Target, shapes: list[list[str]], rules: list[ErasureRule], was: EarlierNames
) -> DataFrame | None:
    """Written down, as the folders are about to be rewritten."""
    found = []
    for rows in (rows for folders in shapes if (rows := folder_rows(step, folders)) is not None):
        others = without_markers(rows)
        for rule in rules:
            if key := key_columns_among(rows.columns, rule["place"]["columns"], was):
                others = others.where(~has_erased_key(step, rows, key, rule))
        if group := key_columns_among(rows.columns, target.replace_by, was):
            found.append(others.select(_group_text(group).alias(_GROUP)))
    return step.materialize(reduce(lambda some, more: some.union(more), found).distinct()) if found else None
