"""Works out what a stage changes in a dimension, and refuses rows that contradict each other."""

from collections import Counter
from dataclasses import replace

from pyspark.sql import DataFrame

from ..base.errors import StepError
from ..catalog.catalog import TableInfo
from ..load.samples import describe_samples, sample_rows
from ..load.tombstones import known_deletes, without_deleted
from .comparison import Comparison
from .dimension_definition import Dimension
from .history import complete_events, history_changes
from .history_fast_paths import first_versions, without_settled_members, without_unaffected_members
from .history_lookups import settle_parents
from .history_next_versions import next_versions
from .history_timeline import Timeline
from .type_1 import type_1_changes


def initial_changes(dimension: Dimension, comparison: Comparison) -> DataFrame:
    """A frame of changes, as comparison.py describes it, to a table that starts empty. It is the same at each read."""
    step, versions = comparison.step, dimension.members.versions
    if versions is None:
        return step.materialize(type_1_changes(comparison))
    timeline = Timeline(dimension, comparison, versions)
    if timeline.lookups:
        settle_parents(timeline, complete_events(timeline))
    return first_versions(timeline) or step.materialize(history_changes(timeline))


def incremental_changes(
    dimension: Dimension, comparison: Comparison, existing: TableInfo, may_be_stale: bool
) -> DataFrame:
    step, target, history, versions = comparison.step, dimension.target, dimension.history, dimension.members.versions
    earlier_deletes = None
    if not history.effective_from:  # a row without a time of its own cannot go before a delete
        comparison = replace(comparison, new=without_deleted(step, comparison.new, target))
    elif (staged_deletes := dimension.ordered_deletes(comparison.new)) is not None:
        earlier_deletes = known_deletes(step, target, staged_deletes)
    if versions is None:
        return step.materialize(type_1_changes(comparison))
    timeline = Timeline(dimension, comparison, versions, existing, earlier_deletes)
    if timeline.lookups:
        settle_parents(timeline, complete_events(timeline.narrowed_to(comparison.staged_members())))
        may_be_stale = may_be_stale or any(lookup.missing == "infer" for lookup in timeline.lookups)
        return step.materialize(history_changes(without_unaffected_members(timeline, may_be_stale) or timeline))
    return next_versions(timeline) or step.materialize(history_changes(without_settled_members(timeline) or timeline))


def count_or_refuse_changes(dimension: Dimension, comparison: Comparison, changes: DataFrame) -> Counter[str]:
    """How many changes there are of each kind. A conflict stops the load."""
    counts = Counter({row[0]: row[1] for row in changes.groupBy("action").count().collect()})
    if counts["conflict"]:
        conflicts = changes.where("action = 'conflict'")
        raise StepError(_describe_conflicts(dimension.history.effective_from, comparison, conflicts))
    return counts


def _describe_conflicts(effective_from: str | None, comparison: Comparison, conflicts: DataFrame) -> str:
    keys = [column.name for column in comparison.columns(comparison.target.keys)]
    dated = conflicts.selectExpr("member.*", "timestamp_micros(starts) AS _time")
    samples = sample_rows(comparison.step, dated, [*keys, "_time"], known_as=[*keys, effective_from or ""])
    if not effective_from:
        fault = f"Some versions start after the time of this run, {comparison.step.run.clock}"
        advice = "Add `effective_from`, or mend those versions."
    elif any(sample["_time"] is None for sample in samples):
        samples = [sample for sample in samples if sample["_time"] is None]
        fault, advice = f"Some rows have no {effective_from}", "Give each row a time."
    else:
        fault = f"Rows that differ have the same key and the same {effective_from}, in the stage or against the table"
        advice = f"Add {'a column to ' if comparison.target.order_by else ''}`order_by` to say which wins."
    named = [{(effective_from or "time") if k == "_time" else k: v for k, v in sample.items()} for sample in samples]
    return f"{fault}, so nothing was written: {describe_samples(named, keys)}. {advice}"
