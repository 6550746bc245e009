"""Cheaper ways to the changes that history.py gives. Both are for a stage with one row per key."""

from pyspark.sql import DataFrame

from ..base.fast_path import fast_path
from ..base.sql import sql_name
from .events import SEEN_FORMAT, Timeline


@fast_path
def first_versions(timeline: Timeline) -> DataFrame | None:
    """The changes to an empty table: each row is its member's only version."""
    if not timeline.pair.is_one_per_key:
        return None
    seen = f"to_json(array(struct(at, place)), {SEEN_FORMAT})" if timeline.has_places else "CAST(NULL AS STRING)"
    return timeline.pair.step.spark.sql(f"""
        SELECT member, attributes, CAST(NULL AS BIGINT) AS was_key, CAST(NULL AS BIGINT) AS was_start,
            CAST(NULL AS BIGINT) AS ends, {seen} AS seen, at AS starts, if(at IS NULL, 'clash', 'insert') AS action
        FROM ({timeline.staged()}) WHERE at IS NULL OR NOT gone""")


@fast_path
def without_settled_members(timeline: Timeline) -> Timeline | None:
    """Leaves out each member whose row tells nothing new, which in a full snapshot is nearly every one."""
    pair = timeline.pair
    step = pair.step
    if not pair.is_one_per_key or timeline.deletes is not None:
        return None
    is_known = "true"
    if timeline.effective_from:
        sighting = "struct(new.at, new.place)" if timeline.has_places else "struct(new.at)"
        is_start = "false" if timeline.has_places else "new.at = old.starts"
        is_known = f"({is_start} OR contains(old.seen, to_json({sighting}, {SEEN_FORMAT})))"
    values = [c.name for c in pair.attributes() if c.name.lower() != (timeline.effective_from or "").lower()]

    def alike(names: list[str]) -> str:
        return " AND ".join(f"new.whole.{name} <=> old.whole.{name}" for name in map(sql_name, names)) or "true"

    overwritten = [name for name in values if name.lower() not in timeline.tracked]
    # The open version is the row itself, and the closed ones already have its type 1 values.
    settles = f"""NOT new.gone AND NOT old.is_placeholder AND new.at >= old.starts
        AND if(old.ends IS NULL, {alike(values)} AND {is_known}, {alike(overwritten)})"""
    versions = f"SELECT *, max(ends IS NULL) OVER (PARTITION BY member) AS is_open FROM ({timeline.stored()})"
    unsettled = step.spark.sql(f"""
        SELECT DISTINCT coalesce(new.member, old.member) AS _lakewright_member FROM ({timeline.staged()}) new
        {"FULL" if pair.target.delete_missing else "LEFT"} JOIN ({versions}) old ON new.member = old.member
        WHERE (old.is_open AND {settles}) IS NOT TRUE""")
    unsettled = step.hold(unsettled)

    def of_unsettled(rows: DataFrame) -> DataFrame:
        return step.spark.sql(
            f"SELECT * FROM {step.view(rows)} SEMI JOIN {step.view(unsettled)} ON {pair.member()} = _lakewright_member"
        )

    return timeline.narrowed_to(of_unsettled(pair.new), of_unsettled(pair.stored))
