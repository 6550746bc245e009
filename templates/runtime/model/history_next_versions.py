"""The commonest changes to a history, from one join: a member is new, is as it was, or moves on to its next version.

The plan of history.py costs Spark seconds to prepare, whatever the rows. It is made only for the other members.
"""

from pyspark.sql import DataFrame

from ..base.fast_path import fast_path
from ..base.sql import named_struct, sql_name
from .history import history_changes
from .history_fast_paths import alike_in, is_settled_open_version, overwritten_columns
from .history_timeline import SEEN_FORMAT, Timeline


@fast_path
def next_versions(timeline: Timeline) -> DataFrame | None:
    """A frame of changes. It declines where rows have an order beside their time, or a version depends on more."""
    comparison = timeline.comparison
    step, target = comparison.step, comparison.target
    if not comparison.is_one_per_key or timeline.deletes is not None or timeline.has_moments or timeline.lookups:
        return None
    if timeline.has_order or target.order_by or target.on_update:
        return None
    unsettled = step.materialize(
        step.spark.sql(f"""
            SELECT * FROM (
                SELECT coalesce(new.member, old.member) AS member, new.attributes, new.at, old.was_key, old.seen,
                    old.attributes AS was_attributes, old.starts AS was_start, {_what_happens(timeline)} AS happens
                FROM ({timeline.staged()}) new {"FULL" if target.delete_missing else "LEFT"} JOIN
                    ({_last_versions(timeline)}) old ON new.member = old.member)
            WHERE happens <> 'nothing'""")
    )
    changes = step.spark.sql(f"""
        SELECT member, if(is_ended, was_attributes, attributes) AS attributes, if(is_ended, was_key, NULL) AS was_key,
            if(is_ended, was_start, NULL) AS was_start, if(is_ended, at, NULL) AS ends,
            if(is_ended, seen, NULL) AS seen, if(is_ended, was_start, at) AS starts,
            if(is_ended, 'update', 'insert') AS action
        FROM {step.view(unsettled)} LATERAL VIEW explode(array(false, true)) e AS is_ended
        WHERE happens = 'next' OR happens = 'first' AND NOT is_ended""")
    others = unsettled.where("happens = 'other'").selectExpr("member AS _lakewright_member")
    if others.isEmpty():
        return changes
    of_others = history_changes(timeline.narrowed_to(others, comparison.of_members(comparison.new, others)))
    return step.materialize(changes.unionByName(of_others))


def _last_versions(timeline: Timeline) -> str:
    """SQL for each member's last version. It `is_regular` if no other is open, newer, or differs in a type 1 column."""
    type_1 = named_struct({name: f"all_values.{sql_name(name)}" for name in overwritten_columns(timeline)})
    return f"""
        SELECT * FROM (
            SELECT *, row_number() OVER by_time AS place,
                ends IS NULL AND count_if(ends IS NULL OR is_placeholder) OVER whole = 1 AND NOT is_placeholder
                    AND max(recency) OVER whole = recency AND min(type_1) OVER whole <=> max(type_1) OVER whole
                    AS is_regular
            FROM (SELECT *, {type_1} AS type_1 FROM ({timeline.stored()}))
            WINDOW by_time AS (PARTITION BY member ORDER BY starts DESC), whole AS (
                PARTITION BY member ORDER BY starts DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING))
        WHERE place = 1"""


def _what_happens(timeline: Timeline) -> str:
    """SQL over a staged row, `new`, and its member's last version, `old`."""
    is_after_all = "new.at > old.starts"
    if timeline.effective_from:
        seen = f"from_json(coalesce(old.seen, '[]'), 'array<struct<at: bigint>>', {SEEN_FORMAT})"
        is_after_all += f" AND new.at > old.recency.at AND new.at > coalesce(array_max({seen}.at), old.starts)"
    return f"""CASE WHEN new.member IS NULL OR new.at IS NULL OR new.is_deletion THEN 'other'
        WHEN old.member IS NULL THEN 'first'
        WHEN old.is_regular AND new.at >= old.starts AND {is_settled_open_version(timeline)} THEN 'nothing'
        WHEN old.is_regular AND {is_after_all} AND NOT new.tracked <=> old.tracked
            AND {alike_in(overwritten_columns(timeline))} THEN 'next'
        ELSE 'other' END"""
