"""Type 2 history. Each member's versions are worked out anew from its events, in whatever order they came."""

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from ..base.sql import sql_literal, sql_name
from .events import IMPLIED, PLACEHOLDER, SEEN_BEFORE, SEEN_FORMAT, STAGED, STORED_END, STORED_START, Timeline
from .times import from_micros, to_micros

_EVENT_VALUES = "member, attributes, tracked, whole, firm, spare"


def history_changes(timeline: Timeline) -> DataFrame:
    """A frame of changes. Every window and group is by member, so the events are shuffled once."""
    return timeline.pair.step.spark.sql(f"""
        WITH events AS ({timeline.events()}),
        with_member_facts AS ({_with_member_facts(timeline)}),
        completed AS ({_completed(timeline)}),
        winners AS ({_winners(timeline)}),
        spans AS ({_spans(timeline)})
        {_differences(timeline)}""")


def _with_member_facts(timeline: Timeline) -> str:
    """Each event, with what holds for its member as a whole."""
    is_stored = f"origin BETWEEN {STORED_END} AND {STAGED - 1}"
    # Without a time of its own, a row that is older by `order_by` than the stored one has nowhere to go.
    is_heard = "true" if timeline.effective_from else f"origin <> {STAGED} OR recency >= newest"
    return f"""
        SELECT * FROM (
            SELECT *,
                max_by(struct(attributes, whole), if(gone, NULL, struct(recency, origin, at)))
                    OVER everything AS latest,
                max_by(struct(attributes, whole), if(origin = {STAGED} AND NOT gone, recency, NULL))
                    OVER everything AS latest_staged,
                first(if(origin = {PLACEHOLDER}, was, NULL), true) OVER everything AS spare,
                max(recency) OVER everything AS newest,
                max(if(origin = {STAGED}, recency, NULL)) OVER everything AS newest_staged,
                max(if({is_stored}, at, NULL)) OVER everything AS last_at,
                max(if({is_stored} AND gone, at, NULL)) OVER everything AS last_gone_at
            FROM events WINDOW everything AS (PARTITION BY member))
        WHERE origin <> {PLACEHOLDER} AND ({is_heard})"""


def _completed(timeline: Timeline) -> str:
    """Adds what a full snapshot implies: a member that it lacks has gone, and one that it shows is there now."""
    is_backwards = "false" if timeline.effective_from else f"origin = {STAGED} AND at < last_at"
    implies, latest = "false", "latest"
    if timeline.pair.target.delete_missing:
        has_gone = f"newest_staged IS NULL AND origin = {STORED_START} AND was.ends IS NULL"
        is_back = f"origin = {STAGED} AND recency = newest_staged AND at <= last_gone_at"
        implies = f"({has_gone}) OR ({is_back})"
        if timeline.effective_from:
            # A return is dated by the run, and must not outrank the source's own later rows in the type 1 columns.
            latest = "if(newest_staged.at <= last_gone_at, coalesce(latest_staged, latest), latest)"
    now = f"greatest({timeline.clock}, last_at + if(origin = {STAGED}, 0, {timeline.tick}))"
    return f"""
        SELECT {_EVENT_VALUES}, {latest} AS latest, place, if(implied, {now}, at) AS at,
            if(implied, {IMPLIED}, origin) AS origin,
            if(implied, origin <> {STAGED}, gone) AS gone, if(implied, NULL, was) AS was,
            (at IS NULL OR {is_backwards}) IS TRUE AS is_misplaced
        FROM with_member_facts LATERAL VIEW explode(if({implies}, array(false, true), array(false))) e AS implied"""


def _winners(timeline: Timeline) -> str:
    """One event for each time: the winner. It clashes with a different one that nothing ranks below it."""
    # Against a stored row only the tracked columns count: the others are simply overwritten.
    against_stored = "NOT firm <=> top.firm" if timeline.effective_from else "false"
    rivals = STORED_START if timeline.effective_from else STAGED
    return f"""
        SELECT * FROM (
            SELECT {_EVENT_VALUES}, latest, at, place, origin, gone, turn, first(was, true) OVER moment AS was,
                max(is_misplaced OR top.origin = {STAGED} AND origin >= {rivals} AND place <=> top.place AND (
                    gone <> top.gone OR NOT gone AND if(origin = {STAGED}, NOT whole <=> top.whole, {against_stored})
                )) OVER moment AS clashes
            FROM (
                SELECT *, row_number() OVER ranked AS turn,
                    first(struct(origin, place, gone, whole, firm)) OVER ranked AS top
                FROM completed WINDOW ranked AS (
                    PARTITION BY member, at ORDER BY origin = {IMPLIED} DESC, place DESC NULLS LAST, origin DESC))
            WINDOW moment AS (PARTITION BY member, at))
        WHERE turn = 1"""


def _spans(timeline: Timeline) -> str:
    """A row for each stretch of time in which a member is gone, or keeps its tracked values."""
    place = "place" if timeline.has_places else "CAST(NULL AS INT)"
    return f"""
        SELECT member, span, min(at) AS starts, first(gone) AS gone, first(latest) AS latest, first(spare) AS spare,
            min_by(struct(attributes, whole, origin, place), at) AS earliest,
            array_sort(collect_list(was)) AS stored_rows, min(if(clashes, struct(at), NULL)) AS clash,
            array_sort(collect_list(if(origin = {IMPLIED}, NULL, struct(at, {place} AS place)))) AS sightings
        FROM (
            SELECT *, count_if(is_change) OVER (PARTITION BY member ORDER BY at) AS span
            FROM (
                SELECT *, NOT gone <=> lag(gone) OVER in_turn
                    OR NOT gone AND (NOT tracked <=> lag(tracked) OVER in_turn OR was.apart IS TRUE) AS is_change
                FROM winners WINDOW in_turn AS (PARTITION BY member ORDER BY at)))
        GROUP BY member, span"""


def _differences(timeline: Timeline) -> str:
    """A version takes over the first stored row that starts within it, and so its key. Any other is removed."""
    seen = "CAST(NULL AS STRING)"
    if timeline.effective_from:
        seen = f"nullif(to_json(filter(sightings, s -> s.at > starts OR s.place IS NOT NULL), {SEEN_FORMAT}), '[]')"
    return f"""
        SELECT * FROM (
            SELECT member, attributes, was.was_key, was.starts AS was_start, ends, seen,
                if(clash IS NULL, starts, clash.at) AS starts,
                CASE WHEN clash IS NOT NULL THEN 'clash'
                    WHEN gone OR turn > 0 THEN if(was IS NULL, NULL, 'remove')
                    WHEN was IS NULL THEN 'insert'
                    WHEN was.ends IS NULL AND is_deleted AND NOT was.is_placeholder THEN 'close'
                    WHEN was.is_placeholder
                        OR NOT struct(starts, ends, whole) <=> struct(was.starts, was.ends, was.whole) THEN 'update'
                    WHEN NOT seen <=> was.seen THEN 'note' END AS action
            FROM (
                SELECT *, coalesce(stored_row, if(starts = first_start, spare, NULL)) AS was, {seen} AS seen,
                    {_version_values(timeline, "attributes")} AS attributes,
                    {_version_values(timeline, "whole")} AS whole
                FROM (
                    SELECT *, lead(starts) OVER in_turn AS ends, lead(gone) OVER in_turn AS is_deleted,
                        min(if(gone, NULL, starts)) OVER (PARTITION BY member) AS first_start
                    FROM spans WINDOW in_turn AS (PARTITION BY member ORDER BY span))
                LATERAL VIEW OUTER posexplode(stored_rows) e AS turn, stored_row))
        WHERE action IS NOT NULL"""


def _version_values(timeline: Timeline, form: str) -> str:
    """The tracked columns and `effective_from` are the version's own; the others are the member's latest."""

    def value(column: T.StructField) -> str:
        if column.name.lower() == (timeline.effective_from or "").lower():
            return _own_time(timeline, column)
        return f"{'earliest' if column.name.lower() in timeline.tracked else 'latest'}.{form}.{sql_name(column.name)}"

    pairs = [f"{sql_literal(column.name)}, {value(column)}" for column in timeline.pair.attributes()]
    return f"named_struct({', '.join(pairs)})" if pairs else "0"


def _own_time(timeline: Timeline, column: T.StructField) -> str:
    """Where a late row has split a version, the second part starts at a sighting, of which only the time was kept."""
    exact = "earliest.place._exact" if timeline.tick > 1 else "starts"
    is_split = f"""earliest.origin = {SEEN_BEFORE}
        AND NOT {to_micros(timeline.pair.new, column.name, "earliest.attributes")} <=> {exact}"""
    sighted = from_micros(exact, column.dataType.simpleString())
    return f"if({is_split}, {sighted}, earliest.attributes.{sql_name(column.name)})"
