"""All that is known of each member that a load concerns, stored or new, as events on one line of time.

An event has these columns:
  member, attributes  as in a frame of changes
  at, place           when it happened, and its `order_by` among events at the same time
  gone                whether it is a delete
  origin              one of the numbers below; where time and place are equal, the higher wins
  tracked, whole      the type 2 columns and all the columns, in a form that can be compared
  firm                the type 2 columns that have been tracked from the start
  recency             how new its type 1 columns are
  was                 at the start of a stored row: what that row holds
"""

import copy
from dataclasses import replace

from pyspark.sql import DataFrame

from ..base.sql import sql_literal, sql_name
from ..load.target import type_sql
from ..load.tombstones import is_delete
from .changes import Comparison, comparable_struct_of, struct_of
from .dimension_definition import History
from .members import SEEN_COLUMN, Versions
from .times import DAY_MICROS, column_type, micros_of_text, to_micros

PLACEHOLDER, STORED_END, STORED_START, SEEN_BEFORE, STAGED, IMPLIED = range(6)

SEEN_FORMAT = (
    "map('timeZone', 'UTC', 'timestampFormat', \"yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX\", "
    "'timestampNTZFormat', \"yyyy-MM-dd'T'HH:mm:ss.SSSSSS\")"
)


class Timeline:
    def __init__(
        self,
        pair: Comparison,
        history: History,
        versions: Versions,
        first_tracked: list[str],
        deletes: DataFrame | None,
    ) -> None:
        self.pair = pair
        self.versions = versions
        self.deletes = deletes
        """The keys, time and order of the deletes that earlier loads saw."""
        self.effective_from = history.effective_from
        self.tick = DAY_MICROS if column_type(pair.stored, versions.start) == "date" else 1
        self.clock = self._whole_ticks(f"{micros_of_text(pair.step.run.clock)}L")
        self.has_places = bool(self.effective_from and (pair.target.order_by or self.tick > 1))
        tracked = pair.columns(history.tracked_in(pair))
        self.tracked = {column.name.lower() for column in tracked}
        self._values = f"""{struct_of(pair.attributes())} AS attributes,
            {comparable_struct_of(tracked)} AS tracked, {comparable_struct_of(pair.attributes())} AS whole,
            {comparable_struct_of([c for c in tracked if c.name.lower() in first_tracked])} AS firm"""

    def staged(self) -> str:
        """SQL for the stage's rows, in an event's terms."""
        pair = self.pair
        return f"""SELECT {pair.member()} AS member, {self._values}, {self._timing(pair.new)},
            {is_delete(pair.target)} AS gone, {STAGED} AS origin FROM {pair.step.view(pair.new)}"""

    def narrowed_to(self, new: DataFrame, stored: DataFrame) -> "Timeline":
        narrowed = copy.copy(self)
        narrowed.pair = replace(self.pair, new=new, stored=stored, is_narrowed=True)
        return narrowed

    def events(self) -> str:
        """SQL."""
        pair, deletes = self.pair, self.deletes
        concerned = "" if pair.target.delete_missing or pair.is_narrowed else "LEFT SEMI JOIN staged USING (member)"
        columns = "member, attributes, tracked, whole, firm, at, place, recency, gone, origin"
        earlier = ""
        if deletes is not None:
            earlier = f"""UNION ALL SELECT member, NULL, NULL, NULL, NULL, at, place, NULL, true, {SEEN_BEFORE}, NULL
                FROM (SELECT {pair.member()} AS member, {self._timing(deletes)} FROM {pair.step.view(deletes)})
                {concerned}"""
        return f"""WITH staged AS ({self.staged()}), stored AS (SELECT * FROM ({self.stored()}) {concerned})
            SELECT {columns}, was FROM ({self._stored_events()})
            UNION ALL SELECT {columns}, NULL FROM staged {earlier}"""

    def _whole_ticks(self, micros: str) -> str:
        return micros if self.tick == 1 else f"({micros} - pmod({micros}, {self.tick}))"

    def _place(self, exact: str) -> str:
        """Where versions are dated by the day, the time of day orders the rows of one day."""
        order = self.pair.columns(self.pair.target.order_by)
        pairs = [f"{sql_literal(column.name)}, {sql_name(column.name)}" for column in order]
        pairs = [f"'_exact', {exact}", *pairs] if self.tick > 1 and self.effective_from else pairs
        return f"named_struct({', '.join(pairs)})" if pairs else "0"

    def _timing(self, rows: DataFrame) -> str:
        exact = to_micros(rows, self.effective_from) if self.effective_from else self.clock
        place = self._place(exact) if self.has_places else "0"
        return f"{self._whole_ticks(exact)} AS at, {place} AS place, {self._recency(exact)} AS recency"

    def _recency(self, exact: str) -> str:
        at = self._whole_ticks(exact) if self.effective_from else "0L"
        return f"named_struct('at', {at}, 'place', {self._place(exact)})"

    def stored(self) -> str:
        """SQL for the table's versions, in an event's terms."""
        pair, stored = self.pair, self.pair.stored
        exact = start = to_micros(stored, self.versions.start)
        if self.effective_from and column_type(stored, self.effective_from):
            exact = f"coalesce({to_micros(stored, self.effective_from)}, {start})"
        return f"""SELECT {pair.member()} AS member, {self._values}, {pair.stored_key()} AS was_key, {start} AS starts,
            {self.versions.end_micros(stored)} AS ends, {self._recency(exact)} AS recency,
            {SEEN_COLUMN if self.effective_from else "CAST(NULL AS STRING)"} AS seen,
            {pair.members.is_placeholder(stored)} AS is_placeholder FROM {pair.stored_members()}"""

    def _stored_events(self) -> str:
        kind = "int"
        if self.has_places:
            kind = type_sql(self.pair.new.selectExpr(self._place("0L")).schema[0].dataType.jsonValue())
        no_place = f"CAST({'NULL' if self.has_places else 0} AS {kind})"
        shape = sql_literal(f"array<struct<at: bigint, place: {kind}>>")
        sightings = f"from_json(coalesce(seen, '[]'), {shape}, {SEEN_FORMAT})"

        def event(at: str, place: str, origin: object) -> str:
            return f"named_struct('at', {at}, 'place', {place}, 'origin', {origin})"

        start = event("starts", no_place, f"if(is_placeholder, {PLACEHOLDER}, {STORED_START})")
        sighting = event("s.at", "s.place" if self.has_places else "0", SEEN_BEFORE)
        own_recency = (
            "recency" if not self.effective_from else "greatest(recency, named_struct('at', at, 'place', place))"
        )
        # `apart`: the table already holds two like versions side by side, as an adopted one may. They stay two.
        return f"""
            SELECT member, attributes, tracked, whole, firm, at, place, {own_recency} AS recency, origin,
                origin <= {STORED_END} AS gone,
                if(origin IN ({PLACEHOLDER}, {STORED_START}),
                    struct(starts, was_key, ends, whole, seen, is_placeholder, apart), NULL) AS was
            FROM (
                SELECT *, NOT ends <=> lead(starts) OVER in_turn AND ends IS NOT NULL AS is_ended,
                    tracked <=> lag(tracked) OVER in_turn AND starts <=> lag(ends) OVER in_turn AS apart
                FROM stored WINDOW in_turn AS (PARTITION BY member ORDER BY starts))
            LATERAL VIEW inline(concat(
                array({start}, {event("ends", no_place, STORED_END)}), transform({sightings}, s -> {sighting}))) e
            WHERE origin <> {STORED_END} OR is_ended"""
