"""Works out what a stage changes in a dimension, and refuses rows that contradict each other."""

from collections import Counter
from dataclasses import replace

from pyspark.sql import DataFrame

from ..base.errors import StepError
from ..catalog.catalog import TableInfo
from ..load.tombstones import known_deletes, without_deleted
from .changes import Comparison, overwriting_changes
from .checks import describe_samples, sample_rows
from .dimension_definition import Dimension
from .events import Timeline
from .history import history_changes
from .history_fast_paths import first_versions, without_settled_members


def changes_to_dimension(dimension: Dimension, pair: Comparison, old: TableInfo | None) -> DataFrame:
    """A frame of changes, as changes.py describes it. `old` is None where the table starts empty."""
    step, history, versions = pair.step, dimension.history, dimension.members.versions
    if old and not history.effective_from:  # a row without a time of its own cannot go before a delete
        pair = replace(pair, new=without_deleted(step, pair.new, pair.target))
    if versions is None:
        return overwriting_changes(pair)
    like = dimension.ordered_deletes(pair.new) if old and history.effective_from else None
    deletes = None if like is None else known_deletes(step, pair.target, like)
    timeline = Timeline(pair, history, versions, history.first_tracked(pair, old), deletes)
    if old is None:
        return first_versions(timeline) or history_changes(timeline)
    return history_changes(without_settled_members(timeline) or timeline)


def count_changes(dimension: Dimension, pair: Comparison, changes: DataFrame) -> Counter[str]:
    """How many changes there are of each kind. A clash stops the load."""
    counts = Counter({row[0]: row[1] for row in changes.groupBy("action").count().collect()})
    if counts["clash"]:
        raise StepError(_describe_clashes(dimension.history.effective_from, pair, changes.where("action = 'clash'")))
    return counts


def _describe_clashes(dated_by: str | None, pair: Comparison, clashes: DataFrame) -> str:
    keys = [column.name for column in pair.columns(pair.target.keys)]
    samples = sample_rows(
        pair.step, clashes.selectExpr("member.*", "timestamp_micros(starts) AS _time"), [*keys, "_time"]
    )
    if not dated_by:
        fault = f"Some versions start after the time of this run, {pair.step.run.clock}"
        advice = "Add `effective_from`, or mend those versions."
    elif any(sample["_time"] is None for sample in samples):
        samples = [sample for sample in samples if sample["_time"] is None]
        fault, advice = f"Some rows have no {dated_by}", "Give each row a time."
    else:
        fault = f"Rows that differ have the same key and the same {dated_by}, in the stage or against the table"
        advice = f"Add {'a column to ' if pair.target.order_by else ''}`order_by` to say which wins."
    named = [{(dated_by or "time") if k == "_time" else k: v for k, v in sample.items()} for sample in samples]
    return f"{fault}, so nothing was written: {describe_samples(named, keys)}. {advice}"
