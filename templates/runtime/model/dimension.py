"""Loads a dimension that has history, a surrogate key or both: work out the changes, check them, write them."""

import json
from collections import Counter
from dataclasses import replace

from pyspark.sql import DataFrame

from ..base.errors import StepError
from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..catalog.columns import plan_columns, refuse_untyped, require_columns
from ..catalog.properties import LAST_KEY_PROPERTY, MEMBERS_PROPERTY, UNKNOWN_KEY_PROPERTY
from ..load.batch import can_spare_files, files_concerned
from ..load.keys import one_row_per_key
from ..load.load import require_load_columns
from ..load.losses import notice_lost_rows, warn_if_emptied
from ..load.ownership import writable
from ..load.table_properties import sync_table_properties
from ..load.target import Target, as_plain_table, create_table, needs_new_layout, reshape_table
from ..load.tombstones import known_deletes, ordered_deletes, remember_deletes, without_deleted
from ..run.step import Step
from .adoption import check_stored_members, complete_own_table, members_signature
from .changes import Comparison, overwriting_changes
from .checks import Check, caps_deletes, check_deletes, check_rows, describe_samples, sample_rows
from .dimension_rows import changed_rows, merge_changed_rows, with_former_keys
from .events import History, Timeline
from .fast_paths import first_versions, without_settled_members
from .history import history_changes
from .history_format import HISTORY_FORMAT, HISTORY_FORMAT_PROPERTY, migrate_history
from .instants import column_type, to_micros
from .members import INFERRED_COLUMN, SEEN_COLUMN, Members
from .surrogates import keep_last_key, last_key

_FIRST_TRACKED_PROPERTY = "lakewright.first_tracked"
"""The type 2 columns at the first load. What stored versions hold in any other is no evidence against a new row."""


def load_dimension(
    step: Step,
    rows: DataFrame,
    target: Target,
    members: Members,
    history: History | None = None,
    checks: list[Check] | None = None,
) -> None:
    _DimensionLoad(step, target, members, history or History(), checks or []).load(rows)


class _DimensionLoad:
    def __init__(self, step: Step, target: Target, members: Members, history: History, checks: list[Check]) -> None:
        self.step, self.members, self.history, self.checks = step, members, history, checks
        self.target = target
        self.table = step.table(target.table)
        self.is_one_per_key = False
        self.marks = {MEMBERS_PROPERTY: members_signature(target, members)}
        """The table properties to have once the load is done."""
        if members.surrogate_key:
            self.marks[UNKNOWN_KEY_PROPERTY] = members.is_unknown()
        if history.effective_from:
            self.marks[HISTORY_FORMAT_PROPERTY] = HISTORY_FORMAT

    def load(self, rows: DataFrame) -> None:
        step, target, dated_by = self.step, self.target, self.history.effective_from
        self._require_columns(rows)
        old = writable(step, target.table, target.adopt)
        notice_lost_rows(step, target, is_only_record=self.members.versions is not None)
        rows = step.hold(rows)
        is_undated = f"{to_micros(rows, dated_by)} IS NULL" if dated_by else "false"
        profile = check_rows(step, rows, target, self.checks, keys_repeat=bool(dated_by), also=is_undated)
        self.is_one_per_key = profile.keys_are_distinct
        if not (self.is_one_per_key or dated_by):
            rows, self.is_one_per_key = one_row_per_key(rows, target.keys, target.order_by), True
        if old is None or step.full_refresh:
            cannot_clash = old is None and profile.keys_are_distinct and not profile.flagged[0]
            self._build(rows, old, profile.rows if cannot_clash else None)
        else:
            self._update(rows, old)
        sync_table_properties(step, self._marked())
        if step.result.deleted:
            warn_if_emptied(step, target, self._live_members(step.spark.table(self.table)))

    def _require_columns(self, rows: DataFrame) -> None:
        dated_by = self.history.effective_from
        require_load_columns(rows, self.target)
        require_columns(rows, self.history.tracked or [], "history")
        require_columns(rows, [dated_by] if dated_by else [], "effective_from")
        start = self.members.versions and self.members.versions.start.lower()
        for name in self.members.own_columns():
            if column_type(rows, name) and not (dated_by and name.lower() == dated_by.lower() == start):
                raise StepError(
                    f"The stage has a column {name}, which the dimension makes itself. Leave it out or rename it."
                )

    def _marked(self) -> Target:
        return replace(self.target, properties={**self.target.properties, **self.marks})

    def _build(self, rows: DataFrame, old: TableInfo | None, inserts: int | None) -> None:
        """`inserts` is about how many rows it will have, where no pass is needed to look for clashes."""
        step, members, key = self.step, self.members, self.members.surrogate_key
        refuse_untyped(rows.schema.fields)
        pair = Comparison(step, self.target, members, rows, self._empty_table(rows))
        changes = self._changes(pair, None)
        if inserts is None:
            changes = (step.checkpoint(changes) if members.versions else None) or changes
            inserts = self._count(pair, changes)["insert"]
        last = last_key(step, self.table, members)
        former = step.spark.table(self.table) if old else None
        placeholders = None
        if former is not None and key and all(column_type(former, name) for name in [key, *self.target.keys]):
            changes, placeholders = with_former_keys(step, pair, changes, former)
            self.marks[LAST_KEY_PROPERTY] = str(last)
        built = changed_rows(pair, changes, last, inserts, with_unknown=bool(key)).drop("_action", "_was_start")
        had = 0 if former is None else former.count() - bool(old and UNKNOWN_KEY_PROPERTY in old.properties)
        self._remember_deletes(rows, afresh=True)
        built = built if placeholders is None else built.union(placeholders)
        made = create_table(step, built, self._marked(), old and as_plain_table(old))
        step.result.inserted += made - bool(key)
        step.result.deleted += had

    def _empty_table(self, rows: DataFrame) -> DataFrame:
        key, versions = self.members.surrogate_key, self.members.versions
        own = {name.lower() for name in self.members.own_columns()}
        last = versions.undated(rows.select()) if versions else {}
        last.update({INFERRED_COLUMN: "false"} if key else {})
        last.update({SEEN_COLUMN: "''"} if self.history.effective_from else {})
        return rows.selectExpr(
            *([f"0L AS {sql_name(key)}"] if key else []),
            *(sql_name(name) for name in rows.columns if name.lower() not in own),
            *(f"{value} AS {sql_name(name)}" for name, value in last.items()),
        ).where("false")

    def _update(self, rows: DataFrame, old: TableInfo) -> None:
        step, target, members = self.step, self.target, self.members
        is_new_to_us = old.properties.get(MEMBERS_PROPERTY) != self.marks[MEMBERS_PROPERTY]
        if is_new_to_us:
            complete_own_table(step, target, members, old, self.history.effective_from)
            check_stored_members(step, target, members)
            old = step.run.catalog.describe(self.table) or old
        migrate_history(step, target, members, old, self.history)
        stored = step.spark.table(self.table)
        plan = plan_columns(self._to_fit(rows), stored.schema, target.table)
        new = plan.rows.drop(SEEN_COLUMN).withColumnsRenamed({"_lakewright_start": self.history.effective_from or ""})
        plan.added = [column for column in plan.added if column.name != "_lakewright_start"]
        concerned = files_concerned(new, target) if can_spare_files(target, old) else "true"
        pair = Comparison(step, target, members, new, plan.reshaped(stored).alias("stored").where(concerned))
        changes = self._changes(pair, old)
        changes = step.checkpoint(changes) or changes
        counts = self._count(pair, changes)
        if caps_deletes(self.checks):
            check_deletes(step, self.checks, counts["close"] + counts["remove"], self._live_members(stored).count())
        lacks_unknown = bool(is_new_to_us and members.surrogate_key and stored.where(members.is_unknown()).isEmpty())
        last = last_key(step, self.table, members) if counts["insert"] or counts["remove"] else 0

        self._remember_deletes(new, afresh=False)
        if counts["remove"] and members.surrogate_key:
            keep_last_key(step, self.table, last)
        reshape_table(step, plan, target, step.run.catalog.describe(self.table) or old)
        if counts or lacks_unknown:
            if plan.added or plan.widened or needs_new_layout(target, old):  # Delta refuses a plan made before that
                pair = replace(pair, stored=step.spark.table(self.table).alias("stored").where(concerned))
                changes = self._changes(pair, old)
            changed = changed_rows(pair, changes, last, counts["insert"], with_unknown=lacks_unknown)
            merge_changed_rows(pair, changed, concerned)
        step.result.inserted += counts["insert"]
        step.result.updated += counts["update"]
        step.result.deleted += counts["close"] + counts["remove"]

    def _to_fit(self, rows: DataFrame) -> DataFrame:
        """The columns whose types the table must hold. A stage's own valid_from is converted, not stored."""
        dated_by, versions = self.history.effective_from, self.members.versions
        if not (dated_by and versions):
            return rows
        if dated_by.lower() == versions.start.lower():
            rows = rows.withColumnRenamed(dated_by, "_lakewright_start")
        return rows.selectExpr("*", f"CAST(NULL AS STRING) AS {SEEN_COLUMN}")

    def _changes(self, pair: Comparison, old: TableInfo | None) -> DataFrame:
        step, target, versions = self.step, self.target, self.members.versions
        if old and not self.history.effective_from:
            pair = replace(pair, new=without_deleted(step, pair.new, target))
        if versions is None:
            return overwriting_changes(pair)
        tracked = json.dumps([name.lower() for name in self.history.tracked_in(pair)])
        first = self.marks[_FIRST_TRACKED_PROPERTY] = (old.properties if old else {}).get(
            _FIRST_TRACKED_PROPERTY, tracked
        )
        deletes = self._deletes(pair.new) if old and self.history.effective_from else None
        known = None if deletes is None else known_deletes(step, target, deletes)
        timeline = Timeline(pair, self.history, versions, json.loads(first))
        if self.is_one_per_key and old is None:
            return first_versions(timeline)
        if self.is_one_per_key and known is None:
            timeline = Timeline(without_settled_members(timeline), self.history, versions, json.loads(first))
        return history_changes(timeline, known)

    def _deletes(self, rows: DataFrame) -> DataFrame | None:
        target, dated_by = self.target, self.history.effective_from
        return ordered_deletes(rows, replace(target, order_by=[dated_by, *target.order_by]) if dated_by else target)

    def _remember_deletes(self, rows: DataFrame, *, afresh: bool) -> None:
        if (deletes := self._deletes(rows)) is not None:
            remember_deletes(self.step, self.target, deletes, afresh=afresh)

    def _live_members(self, stored: DataFrame) -> DataFrame:
        members = self.members
        is_open = f"{members.versions.end_micros(stored)} IS NULL" if members.versions else "true"
        return stored.where(f"{is_open} AND NOT ({members.is_unknown()} OR {members.is_placeholder(stored)})")

    def _count(self, pair: Comparison, changes: DataFrame) -> Counter[str]:
        """How many changes there are of each kind. A clash stops the load."""
        counts = Counter({row[0]: row[1] for row in changes.groupBy("action").count().collect()})
        if not counts["clash"]:
            return counts
        dated_by, keys = self.history.effective_from, [column.name for column in pair.columns(self.target.keys)]
        clashes = changes.where("action = 'clash'").selectExpr("member.*", "timestamp_micros(starts) AS _time")
        samples = sample_rows(self.step, clashes, [*keys, "_time"])
        if not dated_by:
            fault = f"Some versions start after the time of this run, {self.step.run.clock}"
            advice = "Add `effective_from`, or mend those versions."
        elif any(sample["_time"] is None for sample in samples):
            samples = [sample for sample in samples if sample["_time"] is None]
            fault, advice = f"Some rows have no {dated_by}", "Give each row a time."
        else:
            fault = f"Rows that differ have the same key and the same {dated_by}, in the stage or against the table"
            advice = f"Add {'a column to ' if self.target.order_by else ''}`order_by` to say which wins."
        named = [{(dated_by or "time") if k == "_time" else k: v for k, v in sample.items()} for sample in samples]
        raise StepError(f"{fault}, so nothing was written: {describe_samples(named, keys)}. {advice}")
