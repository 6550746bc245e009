"""Cheaper ways to the changes that history.py gives."""

from dataclasses import replace

from pyspark.sql import DataFrame

from ..base.fast_path import fast_path
from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..load.merge_fast_paths import stored_key_range
from .comparison import Comparison
from .history_lookups import as_lookup_inputs, at_own_time
from .history_timeline import SEEN_FORMAT, Timeline
from .lookup_definition import Lookup, filled_columns, staged_inputs
from .repointing import repointed_rows


def in_key_range(comparison: Comparison, existing: TableInfo) -> Comparison:
    """Without the stored rows in files that cannot hold the stage's keys, where that is worth finding out."""
    step, target = comparison.step, comparison.target
    key_range = None if target.delete_missing else stored_key_range(step, comparison.new, target.keys, existing)
    if key_range is None:
        return comparison
    return replace(comparison, stored=comparison.stored.alias("stored").where(key_range), key_range=key_range)


@fast_path
def first_versions(timeline: Timeline) -> DataFrame | None:
    """The changes to an empty table: each row is its member's only version."""
    if not timeline.comparison.is_one_per_key or timeline.keeps_stated or timeline.lookups:
        return None
    seen = f"to_json(array({timeline.seen_entry()}), {SEEN_FORMAT})" if timeline.has_order else "CAST(NULL AS STRING)"
    return timeline.comparison.step.spark.sql(f"""
        SELECT member, attributes, CAST(NULL AS BIGINT) AS was_key, CAST(NULL AS BIGINT) AS was_start,
            CAST(NULL AS BIGINT) AS ends, {seen} AS seen, at AS starts, if(at IS NULL, 'conflict', 'insert') AS action
        FROM ({timeline.staged()}) WHERE at IS NULL OR NOT is_deletion""")


@fast_path
def without_settled_members(timeline: Timeline) -> Timeline | None:
    """Leaves out each member whose row tells nothing new, which in a full snapshot is nearly every one."""
    comparison = timeline.comparison
    step = comparison.step
    if not comparison.is_one_per_key or timeline.deletes is not None:
        return None
    if timeline.has_moments or timeline.lookups:
        return None
    # The open version is the row itself, and the closed ones already have its type 1 values.
    settles = f"""NOT new.is_deletion AND NOT old.is_placeholder AND new.at >= old.starts
        AND if(old.ends IS NULL, {is_settled_open_version(timeline)}, {alike_in(overwritten_columns(timeline))})"""
    versions = f"SELECT *, max(ends IS NULL) OVER (PARTITION BY member) AS is_open FROM ({timeline.stored()})"
    unsettled = step.spark.sql(f"""
        SELECT DISTINCT coalesce(new.member, old.member) AS _lakewright_member FROM ({timeline.staged()}) new
        {"FULL" if comparison.target.delete_missing else "LEFT"} JOIN ({versions}) old ON new.member = old.member
        WHERE (old.is_open AND {settles}) IS NOT TRUE""")
    unsettled = step.materialize(unsettled)
    return timeline.narrowed_to(unsettled, comparison.of_members(comparison.new, unsettled))


def is_settled_open_version(timeline: Timeline) -> str:
    """SQL: the open version `old` has the values of the staged row `new`, and knows of its time."""
    is_known = "true"
    if timeline.effective_from:
        is_start = "false" if timeline.has_order else "new.at = old.starts"
        is_known = f"({is_start} OR contains(old.seen, to_json({timeline.seen_entry('new.')}, {SEEN_FORMAT})))"
    return f"{alike_in(_undated_columns(timeline))} AND {is_known}"


def overwritten_columns(timeline: Timeline) -> list[str]:
    """Those in which all of a member's versions hold its latest values."""
    own = timeline.roles.tracked | timeline.roles.as_last_written()
    return [name for name in _undated_columns(timeline) if name.lower() not in own]


def alike_in(names: list[str]) -> str:
    return " AND ".join(f"new.all_values.{name} <=> old.all_values.{name}" for name in map(sql_name, names)) or "true"


def _undated_columns(timeline: Timeline) -> list[str]:
    dating = (timeline.effective_from or "").lower()
    return [column.name for column in timeline.comparison.attributes() if column.name.lower() != dating]


@fast_path
def without_unaffected_members(timeline: Timeline, may_be_stale: bool) -> Timeline | None:
    """With lookups: leaves out each member that is not in the stage, and whose versions have the right parents."""
    comparison = timeline.comparison
    if not timeline.lookups or comparison.target.delete_missing:
        return None
    affected = comparison.staged_members()
    if may_be_stale:
        followed = [lookup for lookup in timeline.lookups if timeline.roles.follows(lookup)]
        if not all(_is_told_by_both_ends(timeline, lookup) for lookup in followed):
            return None
        affected = affected.union(_stale_members(timeline, timeline.lookups, "starts"))
        if any(lookup.members.versions for lookup in followed):
            affected = affected.union(_stale_members(timeline, followed, f"ends - {timeline.tick}"))
        affected = comparison.step.materialize(affected.distinct())
    return timeline.narrowed_to(affected)


def _is_told_by_both_ends(timeline: Timeline, lookup: Lookup) -> bool:
    """Whether a version that has the right key at its start and at its end has it throughout."""
    if any(name.lower() in timeline.roles.ordering for name in lookup.inputs()):  # they vary within a version
        return False
    is_by_key = all(map(lookup.is_by_key, lookup.matches()))
    return not lookup.members.versions or (is_by_key and lookup.column.lower() in timeline.roles.followed)


def _stale_members(timeline: Timeline, lookups: list[Lookup], at: str) -> DataFrame:
    step, target = timeline.comparison.step, replace(timeline.comparison.target, adopt=False)
    columns = as_lookup_inputs(timeline, [*staged_inputs(lookups), *filled_columns(lookups)], at)
    versions = f"SELECT member AS _lakewright_member, {columns} FROM ({timeline.stored()}) WHERE NOT is_placeholder"
    return repointed_rows(step, step.spark.sql(versions), target, at_own_time(lookups)).select("_lakewright_member")
