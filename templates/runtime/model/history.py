"""Type 2 history. Each member's versions are worked out anew from its events, in whatever order they came.

The table has Seattle from the 1st, seen again on the 3rd. The stage brings a late row, Tacoma on the 2nd:

  events      1st Seattle (stored start)   2nd Tacoma (staged)   3rd Seattle (seen before)
  spans       Seattle from the 1st         Tacoma from the 2nd   Seattle from the 3rd
  changes     update: it ends on the 2nd   insert                insert

history_timeline.py says what an event's columns are.
"""

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from ..base.sql import sql_literal, sql_name
from .history_timeline import (
    IMPLIED,
    INFERRED,
    OUTRANKED,
    SEEN_BEFORE,
    SEEN_FORMAT,
    STAGED,
    STORED_END,
    STORED_START,
    Timeline,
)
from .micros import from_micros, to_micros

_EVENT_VALUES = "member, attributes, tracked, all_values, always_tracked, inferred_row"


def history_changes(timeline: Timeline) -> DataFrame:
    """A frame of changes. Every window and group is by member, so the events are shuffled once."""
    return timeline.comparison.step.spark.sql(f"""
        WITH events AS ({timeline.events()}),
        with_member_facts AS ({_with_member_facts(timeline)}),
        with_implied_events AS ({_with_implied_events(timeline)}),
        one_event_per_time AS ({_one_event_per_time(timeline)}),
        spans AS ({_spans(timeline)})
        {_differences_from_table(timeline)}""")


def _with_member_facts(timeline: Timeline) -> str:
    """Each event, with what holds for its member as a whole: its latest values, and the row that a fact inferred."""
    is_stored = f"origin IN ({STORED_END}, {STORED_START}, {SEEN_BEFORE})"
    values = "struct(attributes, all_values, at, order_value)"
    # Without a time of its own, a row that is older by `order_by` than the stored one has nowhere to go.
    is_not_stale = "true" if timeline.effective_from else f"origin <> {STAGED} OR recency >= newest"
    return f"""
        SELECT * FROM (
            SELECT *,
                max_by({values}, if(is_deletion, NULL, struct(recency, origin, at)))
                    OVER of_member AS latest,
                max_by({values}, if(origin = {STAGED} AND NOT is_deletion, recency, NULL))
                    OVER of_member AS latest_staged,
                first(if(origin = {INFERRED}, stored_row, NULL), true) OVER of_member AS inferred_row,
                max(recency) OVER of_member AS newest,
                max(if(origin = {STAGED}, recency, NULL)) OVER of_member AS newest_staged,
                max(if({is_stored}, at, NULL)) OVER of_member AS last_at,
                max(if({is_stored} AND is_deletion, at, NULL)) OVER of_member AS last_deleted_at
            FROM events WINDOW of_member AS (PARTITION BY member))
        WHERE origin NOT IN ({INFERRED}, {OUTRANKED}) AND ({is_not_stale})"""


def _with_implied_events(timeline: Timeline) -> str:
    """Adds what a full snapshot implies: a member that it lacks is deleted now, and one that it shows is there now."""
    implies, latest = "false", "latest"
    if timeline.comparison.target.delete_missing:
        is_missing = f"newest_staged IS NULL AND origin = {STORED_START} AND stored_row.ends IS NULL"
        is_back = f"origin = {STAGED} AND recency = newest_staged AND at <= last_deleted_at"
        implies = f"({is_missing}) OR ({is_back})"
        if timeline.effective_from:
            # A return is dated by the run, and must not outrank the source's own later rows in the type 1 columns.
            latest = "if(newest_staged.at <= last_deleted_at, coalesce(latest_staged, latest), latest)"
    now = f"greatest({timeline.clock}, last_at + if(origin = {STAGED}, 0, {timeline.tick}))"
    clock_went_back = "false" if timeline.effective_from else f"origin = {STAGED} AND at < last_at"
    return f"""
        SELECT {_EVENT_VALUES}, {latest} AS latest, order_value, if(implied, {now}, at) AS at,
            if(implied, {IMPLIED}, origin) AS origin, if(implied, origin <> {STAGED}, is_deletion) AS is_deletion,
            if(implied, NULL, stored_row) AS stored_row, (at IS NULL OR {clock_went_back}) IS TRUE AS lacks_time
        FROM with_member_facts LATERAL VIEW explode(if({implies}, array(false, true), array(false))) e AS implied"""


def _one_event_per_time(timeline: Timeline) -> str:
    """Of a member's events at one time, the highest ranked wins. A staged winner conflicts with a different equal."""
    # A stored row is a rival only where the source dates it. Its untracked columns are simply overwritten.
    rivals = (STORED_START, SEEN_BEFORE, STAGED, IMPLIED) if timeline.effective_from else (STAGED, IMPLIED)
    is_tied = f"winner.origin = {STAGED} AND origin IN {rivals} AND order_value <=> winner.order_value"
    tracked_differ = "NOT always_tracked <=> winner.always_tracked" if timeline.effective_from else "false"
    values_differ = f"if(origin = {STAGED}, NOT all_values <=> winner.all_values, {tracked_differ})"
    differs = f"is_deletion <> winner.is_deletion OR NOT is_deletion AND {values_differ}"
    return f"""
        SELECT * FROM (
            SELECT {_EVENT_VALUES}, latest, at, order_value, origin, is_deletion, ranking,
                first(stored_row, true) OVER at_one_time AS stored_row,
                max(lacks_time OR {is_tied} AND ({differs})) OVER at_one_time AS has_conflict
            FROM (
                SELECT *, row_number() OVER ranked AS ranking,
                    first(struct(origin, order_value, is_deletion, all_values, always_tracked)) OVER ranked AS winner
                FROM with_implied_events WINDOW ranked AS (
                    PARTITION BY member, at ORDER BY origin = {IMPLIED} DESC, order_value DESC NULLS LAST, origin DESC))
            WINDOW at_one_time AS (PARTITION BY member, at))
        WHERE ranking = 1"""


def _spans(timeline: Timeline) -> str:
    """A row for each stretch of time in which a member is deleted, or keeps its tracked values."""
    starts_span = """NOT is_deletion <=> lag(is_deletion) OVER by_time
        OR NOT is_deletion AND (NOT tracked <=> lag(tracked) OVER by_time OR stored_row.stands_apart IS TRUE)"""
    return f"""
        SELECT member, span, min(at) AS starts, first(is_deletion) AS is_deletion, first(latest) AS latest,
            min_by(struct(attributes, all_values, origin, order_value), at) AS earliest,
            array_sort(collect_list(stored_row)) AS stored_rows, first(inferred_row) AS inferred_row,
            min(if(has_conflict, struct(at), NULL)) AS conflict,
            array_sort(collect_list(if(origin = {IMPLIED}, NULL, {timeline.seen_entry()}))) AS seen_entries
        FROM (
            SELECT *, count_if(starts_span) OVER (PARTITION BY member ORDER BY at) AS span
            FROM (
                SELECT *, {starts_span} AS starts_span
                FROM one_event_per_time WINDOW by_time AS (PARTITION BY member ORDER BY at)))
        GROUP BY member, span"""


def _differences_from_table(timeline: Timeline) -> str:
    """A version takes over the first stored row that starts within it, and so its key. Any other is removed."""
    return f"""
        SELECT * FROM (
            SELECT member, attributes, old.was_key, old.starts AS was_start, ends, seen,
                if(conflict IS NULL, starts, conflict.at) AS starts,
                CASE WHEN conflict IS NOT NULL THEN 'conflict'
                    WHEN is_deletion OR stored_index > 0 THEN if(old IS NULL, NULL, 'remove')
                    WHEN old IS NULL THEN 'insert'
                    WHEN old.is_placeholder THEN 'update'
                    WHEN old.ends IS NULL AND ends_in_deletion THEN 'close'
                    WHEN NOT struct(starts, ends, all_values) <=> struct(old.starts, old.ends, old.all_values)
                        THEN 'update'
                    WHEN NOT seen <=> old.seen THEN 'update_seen' END AS action
            FROM (
                SELECT *, coalesce(stored_row, if(starts = first_start, inferred_row, NULL)) AS old,
                    {_seen_value(timeline)} AS seen,
                    {_version_values(timeline, "attributes")} AS attributes,
                    {_version_values(timeline, "all_values")} AS all_values
                FROM (
                    SELECT *, lead(starts) OVER by_time AS ends, lead(is_deletion) OVER by_time AS ends_in_deletion,
                        min(if(is_deletion, NULL, starts)) OVER (PARTITION BY member) AS first_start,
                        max(if(is_deletion, NULL, starts)) OVER (PARTITION BY member) AS last_start
                    FROM spans WINDOW by_time AS (PARTITION BY member ORDER BY span))
                LATERAL VIEW OUTER posexplode(stored_rows) e AS stored_index, stored_row))
        WHERE action IS NOT NULL"""


def _seen_value(timeline: Timeline) -> str:
    """A version's events beside its start. The last also keeps the time of a later row that a delete outranked."""
    if not timeline.effective_from:
        return "CAST(NULL AS STRING)"
    entries = "filter(seen_entries, s -> s.at > starts OR s.place IS NOT NULL)"
    if timeline.has_order:
        is_outranked = "starts = last_start AND latest.at >= ends"
        entries = f"if({is_outranked}, array_append({entries}, {timeline.seen_entry('latest.')}), {entries})"
    return f"nullif(to_json({entries}, {SEEN_FORMAT}), '[]')"


def _version_values(timeline: Timeline, form: str) -> str:
    """The tracked columns and `effective_from` are the version's own; the others are the member's latest."""

    def value(column: T.StructField) -> str:
        if column.name.lower() == (timeline.effective_from or "").lower():
            return _own_time(timeline, column)
        return f"{'earliest' if column.name.lower() in timeline.tracked else 'latest'}.{form}.{sql_name(column.name)}"

    pairs = [f"{sql_literal(column.name)}, {value(column)}" for column in timeline.comparison.attributes()]
    return f"named_struct({', '.join(pairs)})" if pairs else "0"


def _own_time(timeline: Timeline, column: T.StructField) -> str:
    """Where a late row has split a version, the second part starts at an entry of _seen, which has only its time."""
    exact = "earliest.order_value._exact" if timeline.tick > 1 else "starts"
    is_split = f"""earliest.origin = {SEEN_BEFORE}
        AND NOT {to_micros(timeline.comparison.new, column.name, "earliest.attributes")} <=> {exact}"""
    seen_at = from_micros(exact, column.dataType.simpleString())
    return f"if({is_split}, {seen_at}, earliest.attributes.{sql_name(column.name)})"
