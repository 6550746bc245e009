# Databricks notebook source
# MAGIC %md
# MAGIC # Lakewright runtime: model
# MAGIC
# MAGIC Checks, dimensions with their history and surrogate keys, the lookups of facts, and the calendar.
# MAGIC
# MAGIC Other notebooks pull this one in with `%run`. A deploy replaces it.
# MAGIC
# MAGIC ## Contents
# MAGIC
# MAGIC - **model**
# MAGIC   - `micros`: Times as microseconds since 1970, so that nothing depends on the session's zone. A time without a zone is UTC.
# MAGIC   - `dimension_columns`: A dimension's conventions: which columns it makes itself, and how they are read and written.
# MAGIC   - `checks`: Checks on a stage. All that look at its rows share one pass; samples are fetched only for those that fail.
# MAGIC   - `comparison`: A stage beside its dimension. Comparing them gives a frame of changes: what the load will do, row by row.
# MAGIC   - `lookup_definition`: What a definition says of a lookup, and what it asks of the stage and the dimension.
# MAGIC   - `dimension_definition`: A dimension as its notebook spells it out, and what follows from that alone.
# MAGIC   - `surrogates`: New surrogate keys: above every key that the table ever held, and numbered by many tasks at once.
# MAGIC   - `tables`: A plain load, with its checks before it.
# MAGIC   - `adoption`: Taking over a stored dimension: one that another tool made, or one of ours whose definition has changed.
# MAGIC   - `date_dimension`: The built-in date dimension. No column depends on the session's time zone or language.
# MAGIC   - `history_roles`: What each column does in a history. All names are in lower case.
# MAGIC   - `history_timeline`: A stage and its table in the terms of events: all that is known of a member, stored or new, on one line of time.
# MAGIC   - `history_stated`: The stated column: a version's rows as the stage gave them, so that a late row can be put between them.
# MAGIC   - `history_events`: The events of each member that a load concerns: the stage's rows, and those that the table remembers.
# MAGIC   - `dimension_rows`: Turns a frame of changes into a dimension's rows, and writes them in one commit.
# MAGIC   - `lookup_spans`: A dimension as spans of time, of which exactly one holds each moment, so that a join finds at most one row.
# MAGIC   - `lookups`: Natural keys become surrogate keys. Each row finds at most one version, so no row is added or dropped.
# MAGIC   - `lookup_members`: Before a load: rows that fit several members are refused, and those that fit none refused or given a placeholder.
# MAGIC   - `repointing`: When a dimension has changed: the stored rows whose lookups now give another key, or other carried values.
# MAGIC   - `history_lookups`: Lookups in a history. Each version looks up at its own start, and one that is followed adds starts of its own.
# MAGIC   - `history_ties`: Events of one member at one time: which of them wins, and whether the others contradict it.
# MAGIC   - `history_rules`: `on_update` in a history with `effective_from`: each row is completed from those before it, stored or staged.
# MAGIC   - `history`: Type 2 history. Each member's versions are worked out anew from its events, in whatever order they came.
# MAGIC   - `history_fast_paths`: Cheaper ways to the changes that history.py gives.
# MAGIC   - `history_next_versions`: The commonest changes to a history, from one join: a member is new, is as it was, or moves on to its next version.
# MAGIC   - `type_1`: A dimension without history: a member's row is overwritten, and keeps its surrogate key.
# MAGIC   - `dimension_changes`: Works out what a stage changes in a dimension, and refuses rows that contradict each other.
# MAGIC   - `dimension_renames`: A dimension remembers its columns in its properties and in hidden columns. They follow a rename or a conversion.
# MAGIC   - `erased_members`: An erased member of a dimension stays as the erasure left it: loads pass over it, and a rebuild carries it along.
# MAGIC   - `history_format`: Brings a dimension that an earlier release stored up to today's layout.
# MAGIC   - `history_restate`: `restate`: the stage holds the whole history of its keys, and what earlier loads said of them is forgotten.
# MAGIC   - `type_1_lookups`: Lookups on a dimension that has a surrogate key and no history. Its rows are re-pointed as a fact's are.
# MAGIC   - `dimension`: Loads a dimension that has history, a surrogate key or both: check the stage, work out the changes, write them.
# MAGIC   - `repointing_fast_paths`: Which of a fact's stored rows a change in its dimensions can concern, told from the dimensions alone.
# MAGIC   - `fact`: Loads a fact: checks, placeholders for missing members, lookups, and new keys for stored rows that need them.
# MAGIC   - `file_checks`: A format's checks. Each file is judged on its own, so the verdict does not depend on which came with it.
# MAGIC   - `views`: `load: view`: the stage's query becomes a view, once its rows have passed their checks.

# COMMAND ----------

# MAGIC %md
# MAGIC ## model
# MAGIC
# MAGIC Checks, dimensions with their history and surrogate keys, the lookups of facts, and the calendar.

# COMMAND ----------

# MAGIC %md
# MAGIC ### `micros`, `dimension_columns`, `checks`

# COMMAND ----------

# ===== model/micros.py =====
"""Times as microseconds since 1970, so that nothing depends on the session's zone. A time without a zone is UTC."""

from datetime import datetime, timedelta, timezone

from pyspark.sql import DataFrame


DAY_MICROS = 86_400_000_000
TIME_TYPES = ("timestamp", "timestamp_ntz", "date")


def column_type(rows: DataFrame, name: str) -> str | None:
    return next((kind for column, kind in rows.dtypes if column.lower() == name.lower()), None)


def micros_of_text(text: str) -> int:
    time = datetime.fromisoformat(text.replace("Z", "+00:00"))
    since = time.replace(tzinfo=time.tzinfo or timezone.utc) - datetime(1970, 1, 1, tzinfo=timezone.utc)
    return since // timedelta(microseconds=1)


DAWN_MICROS = micros_of_text("1900-01-01")
"""The start of a row that has none of its own: the unknown member, or a placeholder."""


def to_micros(rows: DataFrame, name: str, alias: str = "") -> str:
    """SQL for a column of `rows`."""
    value, kind = f"{alias}{'.' if alias else ''}{sql_name(name)}", column_type(rows, name)
    if kind == "timestamp":
        return f"unix_micros({value})"
    if kind == "date":
        return f"(unix_date({value}) * {DAY_MICROS}L)"
    if kind == "timestamp_ntz":
        return f"unix_micros(CAST(concat(CAST({value} AS STRING), 'Z') AS TIMESTAMP))"
    if kind == "string":
        return f"unix_micros({timestamp_of_text(value, name)})"
    raise StepError(f"{name} is {kind}, where a date or a timestamp is needed. Cast it in the stage.")


def timestamp_of_text(value: str, name: str) -> str:
    day, time = r"^\d{4}-\d\d-\d\d", r"[ T]\d\d:\d\d:\d\d(\.\d+)?"
    zone = sql_literal(day + time + r"(Z|[+-]\d\d:\d\d)$")
    spelled = f"""CASE WHEN {value} RLIKE {sql_literal(day + "$")} THEN concat({value}, ' 00:00:00Z')
        WHEN {value} RLIKE {sql_literal(day + time + "$")} THEN concat({value}, 'Z')
        WHEN {value} RLIKE {zone} THEN {value} END"""
    refusal = f"concat({sql_literal(name + ' is not a time like 2026-01-31 09:30:00: ')}, {value})"
    return f"if({value} IS NULL, NULL, coalesce(try_cast({spelled} AS TIMESTAMP), raise_error({refusal})))"


def from_micros(micros: str, kind: str) -> str:
    if kind == "timestamp":
        return f"timestamp_micros({micros})"
    if kind == "string":
        return f"CAST({from_micros(micros, 'timestamp_ntz')} AS STRING)"
    days = f"CAST(({micros}) DIV {DAY_MICROS} - if(({micros}) % {DAY_MICROS} < 0, 1, 0) AS INT)"
    if kind == "date":
        return f"date_from_unix_date({days})"
    seconds = f"CAST(pmod({micros}, {DAY_MICROS}) AS DECIMAL(11, 0)) * 0.000001"
    return f"(TIMESTAMP_NTZ '1970-01-01 00:00:00' + make_dt_interval({days}, 0, 0, {seconds}))"


# ===== model/dimension_columns.py =====
"""A dimension's conventions: which columns it makes itself, and how they are read and written."""

from dataclasses import dataclass, field, replace

from pyspark.sql import DataFrame


INFERRED_COLUMN = "is_inferred"
SEEN_COLUMN = "_seen"
"""The further times at which the stage showed a version's values, as JSON. A late row between two of them splits it."""


@dataclass(frozen=True)
class Versions:
    """The columns that date a version."""

    start: str = "valid_from"
    end: str = "valid_to"
    current: str | None = "is_current"
    current_values: list[str] = field(default_factory=lambda: ["Y", "N"])
    open_end: str | None = None

    def end_micros(self, stored: DataFrame) -> str:
        """SQL that is null for an open end, which another tool may have written in any zone."""
        end = to_micros(stored, self.end)
        return f"if({end} >= {micros_of_text(self.open_end) - DAY_MICROS}L, NULL, {end})" if self.open_end else end

    def values(self, stored: DataFrame, start: str, end: str) -> dict[str, str]:
        """SQL for each column, from SQL for the microseconds of a version's start and end."""
        written_end = f"coalesce({end}, {micros_of_text(self.open_end)}L)" if self.open_end else end
        values = {
            self.start: from_micros(start, column_type(stored, self.start) or "timestamp"),
            self.end: from_micros(written_end, column_type(stored, self.end) or "timestamp"),
        }
        if self.current:
            kind = column_type(stored, self.current) or "boolean"
            yes, no = map(sql_literal, self.current_values) if kind == "string" else ("true", "false")
            values[self.current] = f"CAST(if({end} IS NULL, {yes}, {no}) AS {kind})"
        return values

    def undated(self, stored: DataFrame) -> dict[str, str]:
        return self.values(stored, f"{DAWN_MICROS}L", "CAST(NULL AS BIGINT)")


@dataclass(frozen=True)
class Members:
    """What a dimension and the facts that look into it must agree on."""

    surrogate_key: str | None = None
    unknown_key: int = -1
    versions: Versions | None = None
    parent_keys: dict[str, int] = field(default_factory=dict)
    """The columns that hold keys of other dimensions, each with that of its unknown member."""

    def own_columns(self) -> list[str]:
        versions = self.versions
        dating = [versions.start, versions.end, versions.current, SEEN_COLUMN, STATED_COLUMN] if versions else []
        keying = [self.surrogate_key, INFERRED_COLUMN] if self.surrogate_key else []
        return [name for name in [*keying, *dating] if name]

    def as_far_as_in(self, stored: DataFrame) -> "Members":
        """For a table that may not have been given its surrogate key or its history yet."""
        key, versions = self.surrogate_key, self.versions
        return replace(
            self,
            surrogate_key=key if key and column_type(stored, key) else None,
            versions=versions if versions and column_type(stored, versions.end) else None,
        )

    def is_unknown(self) -> str:
        return f"{sql_name(self.surrogate_key)} <=> {self.unknown_key}" if self.surrogate_key else "false"

    def is_placeholder(self, stored: DataFrame) -> str:
        has_flag = self.surrogate_key and column_type(stored, INFERRED_COLUMN)
        return f"coalesce(CAST({INFERRED_COLUMN} AS BOOLEAN), false)" if has_flag else "false"

    def live_rows(self, stored: DataFrame) -> DataFrame:
        """One for each member that the source has shown and not deleted."""
        is_open = f"{self.versions.end_micros(stored)} IS NULL" if self.versions else "true"
        return stored.where(f"{is_open} AND NOT ({self.is_unknown()} OR {self.is_placeholder(stored)})")


def select_as(shape: DataFrame, values: dict[str, str]) -> str:
    """A select list for all the columns of `shape`: the SQL given for each, else null."""
    given = {name.lower(): value for name, value in values.items()}
    return ", ".join(
        f"CAST({given.get(c.name.lower(), 'NULL')} AS {type_sql(c.dataType.jsonValue())}) AS {sql_name(c.name)}"
        for c in shape.schema.fields
    )


# ===== model/checks.py =====
"""Checks on a stage. All that look at its rows share one pass; samples are fetched only for those that fail."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import DataFrame


_RULES_FOR_EACH_ROW = ("not_null", "unique", "accepted", "references", "expect")


@dataclass(frozen=True)
class Check:
    rule: str
    """not_null, unique, accepted, references, expect, no_rows, row_count or max_deleted."""
    columns: list[str] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)
    table: str = ""
    their_columns: list[str] = field(default_factory=list)
    condition: str = ""
    sql: str = ""
    """The condition as Spark is given it, where that differs from how it was written."""
    where: str = ""
    where_sql: str = ""
    least: int | None = None
    most: float | None = None
    """Rows for row_count; a percentage for max_deleted."""
    severity: str = "error"

    def label(self) -> str:
        label = f"{self.rule}({self.condition or ', '.join(self.columns)})".removesuffix("()")
        return f"{label} where {self.where}" if self.where else label


@dataclass(frozen=True)
class CheckScope:
    unique_within: list[str]
    """Rows that differ in these columns are of different batches, and do not collide."""
    prospects: Mapping[str, Callable[[], list[DataFrame]]]
    """For each table that this load writes, the rows that may be referred to."""


def check_rows(
    step: Step,
    rows: DataFrame,
    target: Target,
    checks: list[Check],
    keys_may_repeat: bool,
    scope: CheckScope | None = None,
) -> RowProfile:
    """Gives what else the same pass showed."""
    checks = [check for check in checks if check.rule != "max_deleted" and step.run.makes_checks]
    if not (checks or target.keys):
        return RowProfile(0, False, [])
    scope = scope or CheckScope([], {target.table: lambda: _own_rows(step, rows, target)})
    flagged = _flagged(step, rows, target, checks, keys_may_repeat, scope) if checks else rows
    profile = profile_rows(flagged, target.keys, [f"_fails_{position}" for position in range(len(checks))])
    total, faults = profile.rows, []
    for position, (check, count) in enumerate(zip(checks, profile.flagged, strict=True)):
        if check.rule == "row_count":
            miscount = count_fault(check, total)
            faults.append(record_check(step, check, total if miscount else 0, miscount))
        elif check.rule == "no_rows":
            faults.append(_check_query(step, rows, target, check))
        else:
            samples = sample_rows(step, flagged.where(f"_fails_{position}"), rows.columns) if count else []
            shown = [*scope.unique_within, *target.keys, *check.columns]
            fault = count and f"{count} of {total} rows, such as {describe_samples(samples[:1], shown)}"
            faults.append(record_check(step, check, count, fault or None, samples))
    refuse_faults(faults)
    return profile


def checked_changes(step: Step, rows: DataFrame, target: Target, checks: list[Check]) -> HeldChanges | None:
    """What a merge will change, if one pass shows that and that no row fails. Else no check is made yet."""
    checks = checks if step.run.makes_checks else []
    if any(c.rule not in _RULES_FOR_EACH_ROW or c.severity == "warn" or c.table == target.table for c in checks):
        return None

    def flag_faults() -> tuple[DataFrame, list[str]]:
        flagged = _flagged(step, rows, target, checks, False, CheckScope([], {}))
        return flagged, [f"_fails_{position}" for position in range(len(checks))]

    if changes := changes_in_one_pass(step, rows, target, flag_faults if checks else None):
        for check in checks:
            record_check(step, check, 0, None)
    return changes


def _check_query(step: Step, rows: DataFrame, target: Target, check: Check) -> str | None:
    to_load = step.view(rows.where(f"NOT {is_delete(target)}"))
    query = (check.sql or check.condition).replace(step.table(target.table), to_load)
    found = _analysed(check, lambda: step.spark.sql(f"SELECT * FROM ({query}\n)"))
    names = [name if found.columns.count(name) == 1 else f"{name}_{n}" for n, name in enumerate(found.columns, 1)]
    count = found.count()
    samples = sample_rows(step, found.toDF(*names), names, known_as=found.columns) if count else []
    fault = f"it finds {count} row{'s' * (count > 1)}, such as {describe_samples(samples[:1], [])}" if count else None
    return record_check(step, check, count, fault, samples)


def count_fault(check: Check, total: int) -> str | None:
    if total < (check.least or 0):
        return f"{total} rows, not at least {check.least}"
    return f"{total} rows, not at most {check.most}" if check.most is not None and total > check.most else None


def _flagged(
    step: Step, rows: DataFrame, target: Target, checks: list[Check], keys_repeat: bool, scope: CheckScope
) -> DataFrame:
    """The rows with a column per check. A row that only deletes its key is counted, and passes."""
    flags, joins = [], []
    for position, check in enumerate(checks):
        live = f"NOT {is_delete(target)}"
        if check.where:
            live += f" AND {_is_true(rows, check, check.where_sql or check.where)}"
        require_columns(rows, check.columns, check.rule)
        names = [sql_name(name) for name in check.columns]
        filled = " AND ".join(f"{name} IS NOT NULL" for name in names)
        fails = "false"
        if check.rule == "not_null":
            fails = f"NOT ({filled})"
        elif check.rule == "accepted":
            is_text = rows.selectExpr(names[0]).dtypes[0][1] == "string"
            values = [json.dumps(v) if is_text and not isinstance(v, str) else v for v in check.values]
            fails = f"{names[0]} NOT IN ({', '.join(map(sql_literal, values))})"
        elif check.rule == "expect":
            fails = f"NOT {_is_true(rows, check, check.sql or check.condition)}"
        elif check.rule == "unique":
            over = f"OVER (PARTITION BY {sql_names([*scope.unique_within, *check.columns])})"
            fails = f"{filled} AND count_if({live}) {over} > 1"
            if keys_repeat and not {key.lower() for key in target.keys} <= {name.lower() for name in check.columns}:
                key = f"if({live}, struct({sql_names(target.keys)}), NULL)"  # a member may repeat its own value
                fails = f"{filled} AND min({key}) {over} <> max({key}) {over}"
        elif check.rule == "references":
            theirs = [f"_ref_{position}_{n}" for n in range(len(names))]
            found = ", ".join(f"{sql_name(c)} AS {alias}" for c, alias in zip(check.their_columns, theirs, strict=True))
            same = " AND ".join(f"{name} = {alias}" for name, alias in zip(names, theirs, strict=True))
            known = " UNION ALL ".join(f"SELECT {found} FROM {name}" for name in _referred(step, check, scope))
            joins.append(f"LEFT JOIN (SELECT DISTINCT * FROM ({known})) ON {same}")
            fails = f"{filled} AND {theirs[0]} IS NULL"
        flags.append(f"{live} AND ({fails}) AS _fails_{position}")
    return step.spark.sql(f"SELECT new.*, {', '.join(flags)} FROM {step.view(rows)} new {' '.join(joins)}")


def _referred(step: Step, check: Check, scope: CheckScope) -> list[str]:
    prospect = scope.prospects.get(check.table)
    return list(map(step.view, prospect())) if prospect else [step.table(check.table)]


def _own_rows(step: Step, rows: DataFrame, target: Target) -> list[DataFrame]:
    """Where a row refers to its own table, as to a parent, that row may come in the same load."""
    table, is_replaced = step.table(target.table), target.is_snapshot or step.full_refresh
    return [rows, step.spark.table(table)] if step.run.catalog.describe(table) and not is_replaced else [rows]


def _is_true(rows: DataFrame, check: Check, condition: str) -> str:
    _analysed(check, lambda: rows.where(condition))
    return f"(({condition}\n) IS TRUE)"


def _analysed(check: Check, query: Callable[[], DataFrame]) -> DataFrame:
    try:
        rows = query()
        _ = rows.schema  # Spark Connect analyses a query only when asked
    except Exception as error:
        raise StepError(f"The check {check.label()} cannot be made: {explain(error)}") from None
    return rows


def record_check(
    step: Step, check: Check, count: int, fault: str | None, samples: list[dict[str, str | None]] | None = None
) -> str | None:
    """Logs the outcome, and returns the fault if it must stop the load."""
    if not step.run.makes_checks:
        return None
    status: CheckStatus = "passed" if fault is None else "warned" if check.severity == "warn" else "failed"
    step.result.checks.append(
        {
            "check": check.label(),
            "severity": check.severity,
            "status": status,
            "count": count,
            "message": fault,
            "samples": samples or [],
        }
    )
    if status == "warned":
        step.note(f"Warning from the check {check.label()}: {fault}.")
    return f"{check.label()}: {fault}" if status == "failed" else None


def refuse_faults(faults: list[str | None]) -> None:
    found = [fault for fault in faults if fault]
    if found:
        many = "A check" if len(found) == 1 else f"{len(found)} checks"
        raise StepError(f"{many} failed, so nothing was written. {'. '.join(found)}.")


def caps_deletes(checks: list[Check]) -> bool:
    return any(check.rule == "max_deleted" for check in checks)


def check_deletes(step: Step, checks: list[Check], deleted: int, held: int) -> None:
    faults = []
    for check in (check for check in checks if check.rule == "max_deleted"):
        fault = None
        if deleted * 100 > (check.most or 0) * held:
            fault = (
                f"the load deletes {deleted} of {held} rows ({deleted / max(held, 1):.1%}), more than {check.most:g}%"
            )
        faults.append(record_check(step, check, deleted, fault))
    refuse_faults(faults)

# COMMAND ----------

# MAGIC %md
# MAGIC ### `comparison`, `lookup_definition`, `dimension_definition`, `surrogates`

# COMMAND ----------

# ===== model/comparison.py =====
"""A stage beside its dimension. Comparing them gives a frame of changes: what the load will do, row by row.

A frame of changes has these columns:
  member     a struct of the keys
  attributes a struct of the stage's other columns
  action     insert; update; close (a delete ends the version); remove; conflict; or update_seen (only what
             the version remembers of its rows changes)
  was_key    the surrogate key of the stored row, and was_start, its start
  starts     the version's start in microseconds, ends, its end, and seen, the value of _seen
  stated     the value of the stated column, only where the load keeps it
"""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import types as T


@dataclass(frozen=True)
class Comparison:
    """The stage and the table, with the same name and type for each column that they share."""

    step: Step
    target: Target
    members: Members
    new: DataFrame
    stored: DataFrame
    is_one_per_key: bool
    key_range: str = "true"
    """A condition on `stored` that holds for each row which the load can change."""
    is_narrowed: bool = False
    """`stored` has only members that the load concerns."""

    def columns(self, names: list[str]) -> list[T.StructField]:
        by_name = {column.name.lower(): column for column in self.new.schema.fields}
        return [by_name[name.lower()] for name in names]

    def attributes(self) -> list[T.StructField]:
        others = {name.lower() for name in [*self.target.keys, *self.members.own_columns()]}
        return [column for column in self.new.schema.fields if column.name.lower() not in others]

    def member(self) -> str:
        return struct_of(self.columns(self.target.keys))

    def staged_members(self) -> DataFrame:
        """A frame of members, whose one column is _lakewright_member."""
        return self.new.selectExpr(f"{self.member()} AS _lakewright_member")

    def of_members(self, rows: DataFrame, members: DataFrame) -> DataFrame:
        step, is_among = self.step, f"{self.member()} = _lakewright_member"
        return step.spark.sql(f"SELECT * FROM {step.view(rows)} SEMI JOIN {step.view(members)} ON {is_among}")

    def stored_key(self) -> str:
        key = self.members.surrogate_key
        return f"CAST({sql_name(key) if key else 'NULL'} AS BIGINT)"

    def stored_members(self) -> str:
        return f"(SELECT * FROM {self.step.view(self.stored)} WHERE NOT ({self.members.is_unknown()}))"


def struct_of(columns: list[T.StructField]) -> str:
    return named_struct({column.name: sql_name(column.name) for column in columns})


def comparable_struct_of(columns: list[T.StructField]) -> str:
    return named_struct({column.name: comparable(column) for column in columns})


# ===== model/lookup_definition.py =====
"""What a definition says of a lookup, and what it asks of the stage and the dimension."""

from dataclasses import dataclass, field

from pyspark.sql import DataFrame


ColumnPairs = dict[str, str]
"""The dimension's columns, each with that of the table which looks into it."""


@dataclass(frozen=True)
class Lookup:
    column: str
    """The column that takes the key."""
    table: str
    members: Members
    match: ColumnPairs
    as_of: str | None = None
    missing: str = "unknown"
    carry: ColumnPairs = field(default_factory=dict)
    otherwise: list[ColumnPairs] = field(default_factory=list)
    """What a row is matched by, in turn, where it has no value for `match`."""
    keys: list[str] | None = None
    """The dimension's keys, where a match names other columns."""

    def matches(self) -> list[ColumnPairs]:
        return [self.match, *self.otherwise]

    def is_by_key(self, match: ColumnPairs) -> bool:
        return self.keys is None or {name.lower() for name in match} == {name.lower() for name in self.keys}

    def matched(self) -> list[str]:
        return distinct_names([name for match in self.matches() for name in match.values()])

    def inputs(self) -> list[str]:
        return distinct_names([*self.matched(), *filter(None, [self.as_of])])

    def filled(self) -> list[str]:
        return [self.column, *self.carry.values()]

    def names_a_member(self) -> str:
        return _has_value(self.matched(), "")

    def names_by(self, match: ColumnPairs, alias: str = "") -> str:
        """SQL: of the matches, this is the first for which the row has a value."""
        earlier = self.matches()[: self.matches().index(match)]
        unused = [f"NOT {_has_value(list(other.values()), alias)}" for other in earlier]
        return " AND ".join([*unused, _has_value(list(match.values()), alias)])


def _has_value(names: list[str], alias: str) -> str:
    return "(" + " OR ".join(f"{alias}{'.' if alias else ''}{sql_name(name)} IS NOT NULL" for name in names) + ")"


def filled_columns(lookups: list[Lookup]) -> list[str]:
    return [name for lookup in lookups for name in lookup.filled()]


def staged_inputs(lookups: list[Lookup]) -> list[str]:
    """The stage's own columns from which all that the lookups fill follows."""
    filled = {name.lower() for name in filled_columns(lookups)}
    return distinct_names([name for lookup in lookups for name in lookup.inputs() if name.lower() not in filled])


def require_fit(step: Step, rows: DataFrame, lookup: Lookup) -> None:
    """`rows` have the lookup's inputs."""
    for name in lookup.filled():
        if column_type(rows, name):
            raise StepError(f"The stage has a column {name}, which a lookup fills. Leave it out or rename it.")
    if step.run.catalog.describe(step.table(lookup.table)) is None:
        raise StepError(f"The dimension {lookup.table} does not exist yet. Run it first, with -s +{step.name}.")
    dimension = step.spark.table(step.table(lookup.table))
    pairs = [pair for match in lookup.matches() for pair in match.items()]
    for theirs in [*(theirs for theirs, _ in pairs), *lookup.carry]:
        if not column_type(dimension, theirs):
            raise StepError(
                f"lookups.{lookup.column} names {theirs}, which {lookup.table} lacks. It has: "
                f"{', '.join(dimension.columns)}."
            )
    for theirs, ours in pairs:
        one, other = (side.select(column_of(n)).schema[0].dataType for side, n in ((dimension, theirs), (rows, ours)))
        if not (holds_all_of(one, other) or holds_all_of(other, one)):
            raise StepError(
                f"{ours} is {other.simpleString()}, but {theirs} is {one.simpleString()} in {lookup.table}, so they "
                "might match wrongly. Cast it in the stage."
            )


# ===== model/dimension_definition.py =====
"""A dimension as its notebook spells it out, and what follows from that alone."""

import json
from dataclasses import dataclass, field, replace

from pyspark.sql import DataFrame


HISTORY_FORMAT_PROPERTY = "lakewright.history_format"
_HISTORY_FORMAT = "2"
"""Format 1 had no such mark, and wrote a member's latest `effective_from` value into all its versions."""

FIRST_TRACKED_PROPERTY = "lakewright.first_tracked"


@dataclass(frozen=True)
class History:
    tracked: list[str] | None = None
    """The type 2 columns. None: all but those that order the rows, and those that are never a change."""
    effective_from: str | None = None
    restate: bool = False

    def tracked_in(self, comparison: Comparison) -> list[str]:
        ordering = {name.lower() for name in [*comparison.target.order_by, self.effective_from or "", UPDATES_COLUMN]}
        names = [column.name for column in comparison.attributes() if column.name.lower() not in ordering]
        return self.tracked or [name for name in names if comparison.target.rule_of(name) != "on_change"]

    def first_tracked(self, comparison: Comparison, old: TableInfo | None) -> list[str]:
        """The type 2 columns at the first load. What stored versions hold in another is no evidence against a row."""
        noted = old and old.properties.get(FIRST_TRACKED_PROPERTY)
        return list(json.loads(noted)) if noted else [name.lower() for name in self.tracked_in(comparison)]


def members_signature(target: Target, members: Members) -> str:
    versions = members.versions and vars(members.versions)
    return json.dumps([target.keys, members.surrogate_key, members.unknown_key, versions]).lower()


@dataclass(frozen=True)
class Dimension:
    target: Target
    members: Members
    history: History
    checks: list[Check]
    lookups: list[Lookup] = field(default_factory=list)

    def require_columns(self, rows: DataFrame) -> None:
        effective_from = self.history.effective_from
        require_load_columns(rows, self.target)
        filled = {name.lower() for name in filled_columns(self.lookups)}
        require_columns(rows, [name for name in self.history.tracked or [] if name.lower() not in filled], "history")
        require_columns(rows, [effective_from] if effective_from else [], "effective_from")
        start = self.members.versions and self.members.versions.start.lower()
        for name in self.members.own_columns():
            if column_type(rows, name) and not (effective_from and name.lower() == effective_from.lower() == start):
                raise StepError(
                    f"The stage has a column {name}, which the dimension makes itself. Leave it out or rename it."
                )

    def empty_table(self, rows: DataFrame) -> DataFrame:
        """The columns that a new table gets for this stage."""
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

    def properties(self, comparison: Comparison, old: TableInfo | None) -> dict[str, str]:
        """Those that its table has once a load is done."""
        properties = {**self.target.properties, MEMBERS_PROPERTY: members_signature(self.target, self.members)}
        if self.members.surrogate_key:
            properties[UNKNOWN_KEY_PROPERTY] = self.members.is_unknown()
        if self.members.versions:
            properties[FIRST_TRACKED_PROPERTY] = json.dumps(self.history.first_tracked(comparison, old))
        if self.history.effective_from:
            properties[HISTORY_FORMAT_PROPERTY] = _HISTORY_FORMAT
        return properties

    def ordered_deletes(self, rows: DataFrame) -> DataFrame | None:
        """A delete is ordered by its time first."""
        order = [*filter(None, [self.history.effective_from]), *self.target.order_by]
        return ordered_deletes(rows, replace(self.target, order_by=order))


# ===== model/surrogates.py =====
"""New surrogate keys: above every key that the table ever held, and numbered by many tasks at once."""


_KEYS_PER_TASK = 100_000


def last_key(step: Step, table: str, members: Members) -> int:
    info = step.run.catalog.describe(table)
    floor = max(0, members.unknown_key)
    if info is None or members.surrogate_key is None:
        return floor
    return max(floor, largest_key_given(step, table, info, members.surrogate_key))


def keep_last_key(step: Step, table: str, last: int) -> None:
    with step.committing(table):
        step.spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({sql_properties({LAST_KEY_PROPERTY: str(last)})})")


def numbered(known: str, identity: str, last: int, expected: int) -> str:
    """SQL for `known`, or where that is null, a new key. `identity` lists columns that tell the rows apart.

    Of n lanes, lane i takes the keys i, i + n, i + 2n and so on. `expected` only sets n: the keys are unique even if
    the count is wrong, and have next to no gaps, as a hash fills the lanes evenly.
    """
    lanes = expected // _KEYS_PER_TASK + 1
    lane = f"pmod(xxhash64({identity}), {lanes})"
    group = f"if({known} IS NULL, {lane}, -1 - pmod(xxhash64({identity}), 4096))"
    turn = f"row_number() OVER (PARTITION BY {group} ORDER BY {identity})"
    return f"coalesce({known}, {last + 1}L + {lane} + {lanes}L * ({turn} - 1))"

# COMMAND ----------

# MAGIC %md
# MAGIC ### `tables`, `adoption`, `date_dimension`, `history_roles`

# COMMAND ----------

# ===== model/tables.py =====
"""A plain load, with its checks before it."""

from dataclasses import replace

from pyspark.sql import DataFrame


ADOPTED_PROPERTY = "lakewright.adopted"
"""On a table that Lakewright took over: the keys under which its rows were found sound."""


def load_table(step: Step, rows: DataFrame, target: Target, checks: list[Check]) -> None:
    require_load_columns(rows, target)
    change_columns(step, rows, target)
    if changes := checked_changes(step, rows, target, checks):
        return commit_changes(step, changes, target)
    rows, target = checked_load(step, rows, target, checks)
    rows, target = resume_load(step, rows, target)
    commit_rows(step, rows, target)


def checked_load(step: Step, rows: DataFrame, target: Target, checks: list[Check]) -> tuple[DataFrame, Target]:
    """The rows to load, one per key, and the target to load them into, once every check has passed."""
    old = require_writable(step, target.table, target.adopt)
    rows = step.materialize(rows)
    profile = check_rows(step, rows, target, checks, bool(target.order_by))
    if target.on_update:
        rows = with_rules_applied(step, rows, target, stored_for_rules(step, rows, target))
    elif target.keys and not profile.keys_are_distinct:
        rows = winning_rows(rows, target.keys, target.order_by)
    if old is None or step.full_refresh:
        return rows, target
    stored = step.spark.table(step.table(target.table))
    keys = ",".join(target.keys).lower()
    if target.load == "merge" and OWNER_PROPERTY not in old.properties and old.properties.get(ADOPTED_PROPERTY) != keys:
        require_stored_columns(stored, target, target.keys)
        twice = stored.groupBy(*map(sql_name, target.keys)).count().where("`count` > 1")
        refuse_stored_rows(step, target, twice, target.keys, "holds a key more than once")
        target = replace(target, properties={**target.properties, ADOPTED_PROPERTY: keys})
    if caps_deletes(checks):
        check_deletes(step, checks, rows_lost(step, rows, stored, target), stored.count())
    return rows, target


def require_stored_columns(stored: DataFrame, target: Target, names: list[str]) -> None:
    lacking = [name for name in names if column_type(stored, name) is None]
    if lacking:
        raise StepError(
            f"{target.table} has no column {' or '.join(lacking)}, so it was left alone. It has: "
            f"{', '.join(stored.columns)}. Name its own columns in the definition."
        )


def refuse_stored_rows(step: Step, target: Target, faulty: DataFrame, shown: list[str], fault: str) -> None:
    samples = sample_rows(step, faulty, shown)
    if samples:
        raise StepError(
            f"{target.table} {fault}, so it was left alone: {describe_samples(samples, shown)}. "
            "Mend those rows or the definition, and run again."
        )


def rows_lost(step: Step, rows: DataFrame, stored: DataFrame, target: Target) -> int:
    """The stored keys that the load takes away; without keys, by how many rows the table shrinks."""
    if target.load == "append" or (target.load == "merge" and not (target.delete_missing or target.delete_when)):
        return 0
    if target.replace_by:
        stored = semi_join(stored, rows.select(*map(column_of, target.replace_by)))
    if not target.keys or not all(column_type(stored, key) for key in target.keys):
        return max(0, stored.count() - rows.count())
    same = same_in(target.keys, "stored", "new")
    if not target.delete_when:
        return step.spark.sql(
            f"SELECT 1 FROM {step.view(stored)} stored ANTI JOIN {step.view(rows)} new ON {same}"
        ).count()
    if target.order_by and all(column_type(stored, name) for name in target.order_by):
        new, old = (", ".join(f"{side}.{sql_name(name)}" for name in target.order_by) for side in ("new", "stored"))
        same += f" AND struct({new}) >= struct({old})"
    deletes = step.view(rows.where(is_delete(target)))
    return step.spark.sql(f"SELECT 1 FROM {step.view(stored)} stored SEMI JOIN {deletes} new ON {same}").count()


# ===== model/adoption.py =====
"""Taking over a stored dimension: one that another tool made, or one of ours whose definition has changed."""

import json

from pyspark.sql import DataFrame


def is_new_to_definition(target: Target, members: Members, old: TableInfo) -> bool:
    return old.properties.get(MEMBERS_PROPERTY) != members_signature(target, members)


def take_over(step: Step, dimension: Dimension, old: TableInfo) -> TableInfo:
    """The table, once it has the dimension's columns and its rows are known to be sound."""
    target, members = dimension.target, dimension.members
    _complete_own_table(step, target, members, old, dimension.history.effective_from)
    _check_stored_members(step, target, members)
    return step.run.catalog.describe(step.table(target.table)) or old


def _complete_own_table(
    step: Step, target: Target, members: Members, old: TableInfo, effective_from: str | None
) -> None:
    """Gives a table of ours the columns that it lacks, when its definition gains a surrogate key or history."""
    table = step.table(target.table)
    stored, key, versions = step.spark.table(table), members.surrogate_key, members.versions
    _, had_key, _, had_versions = json.loads(old.properties.get(MEMBERS_PROPERTY, "[0, null, 0, null]"))
    if OWNER_PROPERTY not in old.properties:
        return
    require_stored_columns(stored, target, target.keys)
    added: dict[str, str] = {}
    if key and not had_key and not column_type(stored, key):
        identity = sql_names([*target.keys, *([had_versions["start"]] if had_versions else [])])
        added[key] = numbered("CAST(NULL AS BIGINT)", identity, last_key(step, table, members), stored.count())
        added[INFERRED_COLUMN] = "false"
    if versions and not had_versions and not column_type(stored, versions.start):
        start = f"{DAWN_MICROS}L"
        if effective_from and column_type(stored, effective_from):
            start = f"coalesce({to_micros(stored, effective_from)}, {start})"
        added.update(versions.values(stored, start, "CAST(NULL AS BIGINT)"))
    added = {name: value for name, value in added.items() if not column_type(stored, name)}
    if added:
        create_table(step, stored.selectExpr("*", *(f"{v} AS {sql_name(n)}" for n, v in added.items())), target, old)
        step.note(f"Gave the stored rows {', '.join(added)}.")


def _check_stored_members(step: Step, target: Target, members: Members) -> None:
    stored, key, versions = step.spark.table(step.table(target.table)), members.surrogate_key, members.versions
    dating = [versions.start, versions.end, *filter(None, [versions.current])] if versions else []
    require_stored_columns(stored, target, [*target.keys, *filter(None, [key]), *dating])
    if key and column_type(stored, key) not in ("bigint", "int", "smallint"):
        raise StepError(f"{key} is {column_type(stored, key)} in {target.table}; a surrogate key is a whole number.")
    for name in dating[:2]:
        if column_type(stored, name) not in TIME_TYPES:
            raise StepError(
                f"{name} is {column_type(stored, name)} in {target.table}; it must be a date or a timestamp."
            )

    faults = _faults(stored, target, members)
    flagged = stored.selectExpr("*", *(f"{sql} AS _fault_{n}" for n, sql in enumerate(faults.values())))
    counts = flagged.selectExpr(*(f"count_if(_fault_{n})" for n in range(len(faults)))).collect()[0]
    for position, fault in enumerate(faults):
        if counts[position]:
            shown = [*filter(None, [key]), *target.keys, *dating]
            refuse_stored_rows(step, target, flagged.where(f"_fault_{position}"), shown, fault)


def _faults(stored: DataFrame, target: Target, members: Members) -> dict[str, str]:
    """For each way in which a table can be unsound, SQL that is true for the rows at fault."""
    faults, versions = {}, members.versions
    real = f"NOT ({members.is_unknown()})"
    by_member = f"PARTITION BY {real}, {sql_names(target.keys)}"
    if members.surrogate_key:
        key = sql_name(members.surrogate_key)
        faults["has a null or repeated surrogate key"] = f"{key} IS NULL OR count(*) OVER (PARTITION BY {key}) > 1"
    if versions is None:
        return {**faults, "holds a key more than once, and has no `history`": f"count(*) OVER ({by_member}) > 1"}
    start, end = to_micros(stored, versions.start), versions.end_micros(stored)
    following = f"lead({start}) OVER ({by_member} ORDER BY {start})"
    faults["has versions with no start or no length"] = f"{real} AND ({start} IS NULL OR {end} <= {start})"
    faults["has versions that overlap"] = f"{following} IS NOT NULL AND ({end} IS NULL OR {end} > {following})"
    if versions.current:
        flag = versions.values(stored, start, end)[versions.current]
        fault = (
            f"has versions whose {versions.current} and {versions.end} disagree (see `open_end` and `current_values`)"
        )
        faults[fault] = f"{real} AND NOT {sql_name(versions.current)} <=> {flag}"
    return faults


# ===== model/date_dimension.py =====
"""The built-in date dimension. No column depends on the session's time zone or language."""

from datetime import date

from pyspark.sql import DataFrame


_CALENDAR_DAYS = "'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'"
_CALENDAR_MONTHS = """'January', 'February', 'March', 'April', 'May', 'June', 'July', 'August', 'September', 'October',
    'November', 'December'"""


def calendar_rows(step: Step, first: str, last: str, *, fiscal_year_start: int, named_by: str) -> DataFrame:
    days = (date.fromisoformat(last) - date.fromisoformat(first)).days + 1
    fiscal = f"add_months(date, {1 - fiscal_year_start})"
    later = int(named_by == "end" and fiscal_year_start > 1)
    return step.spark.sql(f"""
        SELECT year(date) * 10000 + month(date) * 100 + day(date) AS date_key, date,
            year(date) AS year, if(month(date) <= 6, 1, 2) AS semester, quarter(date) AS quarter,
            month(date) AS month, elt(month(date), {_CALENDAR_MONTHS}) AS month_name,
            day(date) AS day_of_month, dayofyear(date) AS day_of_year,
            weekday(date) + 1 AS day_of_week, elt(weekday(date) + 1, {_CALENDAR_DAYS}) AS day_name,
            weekday(date) >= 5 AS is_weekend,
            extract(YEAROFWEEK FROM date) AS iso_year, weekofyear(date) AS iso_week,
            year({fiscal}) + {later} AS fiscal_year, if(month({fiscal}) <= 6, 1, 2) AS fiscal_semester,
            quarter({fiscal}) AS fiscal_quarter, month({fiscal}) AS fiscal_month
        FROM (SELECT date_add(DATE '{first}', CAST(id AS INT)) AS date FROM range(0, {days}, 1, 1))""")


def with_day_keys(step: Step, days: DataFrame, members: Members) -> DataFrame:
    """A day's surrogate key is its yyyymmdd, which no rebuild can change."""
    key = str(members.surrogate_key)
    others = [sql_name(name) for name in days.columns if name != key.lower()]
    keyed = days.selectExpr(f"CAST(date_key AS BIGINT) AS {sql_name(key)}", *others, f"false AS {INFERRED_COLUMN}")
    unknown = {"date_key": str(members.unknown_key), key: str(members.unknown_key), INFERRED_COLUMN: "false"}
    return keyed.union(step.spark.sql(f"SELECT {select_as(keyed, unknown)}"))


# ===== model/history_roles.py =====
"""What each column does in a history. All names are in lower case."""

from dataclasses import dataclass


_HAS_FOLLOWED_PROPERTY = "lakewright.has_followed"


@dataclass(frozen=True)
class ColumnRoles:
    tracked: set[str]
    """The stage's type 2 columns."""
    always_tracked: set[str]
    """Those of them that have been tracked from the first load."""
    followed: set[str]
    """The type 2 columns that lookups fill."""
    has_followed: bool
    """Some versions may have been started by a parent, under this definition or an earlier one."""
    looked_up: set[str]
    ordering: set[str]
    rules: dict[str, UpdateRule]
    """Of the stage's columns that are not simply overwritten."""

    def follows(self, lookup: Lookup) -> bool:
        return not self.followed.isdisjoint(_lowered(lookup.filled()))

    def on_change(self) -> set[str]:
        return {name for name, rule in self.rules.items() if rule == "on_change"}

    def as_last_written(self) -> set[str]:
        """Those in which a version holds what its own last row left: no later version's row changes them."""
        return {*self.on_change(), UPDATES_COLUMN}

    def properties(self) -> dict[str, str]:
        """What the table must remember for a later definition."""
        return {_HAS_FOLLOWED_PROPERTY: "true"} if self.has_followed else {}


def column_roles(dimension: Dimension, comparison: Comparison, old: TableInfo | None) -> ColumnRoles:
    target, history = dimension.target, dimension.history
    attributes = _lowered([column.name for column in comparison.attributes()])
    ordering = _lowered([*target.order_by, *filter(None, [history.effective_from])])
    looked_up = _lowered(filled_columns(dimension.lookups))

    def with_inputs(names: set[str]) -> set[str]:
        """A version must keep what its parent is found by."""
        for lookup in reversed(dimension.lookups):
            if names & _lowered(lookup.filled()):
                names = names | ((_lowered(lookup.inputs()) & attributes) - ordering)
        return names

    tracked = with_inputs(_lowered(history.tracked_in(comparison)) | (set() if history.tracked else looked_up))
    rules = {name: target.rule_of(name) for name in attributes - ordering - looked_up}
    return ColumnRoles(
        tracked=tracked - looked_up,
        always_tracked=(tracked - looked_up) & with_inputs(set(history.first_tracked(comparison, old))),
        followed=tracked & looked_up,
        has_followed=bool(tracked & looked_up or (old and _HAS_FOLLOWED_PROPERTY in old.properties)),
        looked_up=looked_up,
        ordering=ordering,
        rules={name: rule for name, rule in rules.items() if rule != "overwrite"},
    )


def _lowered(names: list[str]) -> set[str]:
    return {name.lower() for name in names}

# COMMAND ----------

# MAGIC %md
# MAGIC ### `history_timeline`, `history_stated`

# COMMAND ----------

# ===== model/history_timeline.py =====
"""A stage and its table in the terms of events: all that is known of a member, stored or new, on one line of time.

An event has these columns:
  member, attributes   as in a frame of changes
  at, order_value      when it happened, and its `order_by` among events at the same time
  is_deletion          whether it deletes the member
  origin               one of the numbers below; where time and order are equal, the higher wins
  tracked, all_values  the stage's type 2 columns and all the columns, in a form that can be compared
  always_tracked       the type 2 columns that have been tracked from the start
  followed             the type 2 columns that lookups fill
  recency              how new its type 1 columns are
  stored_row           at the start of a stored version: what its row holds
  stated               with column rules: the rows of its time, as history_stated.py keeps them
  has_conflict         it contradicts another, or has no place in time
"""

import copy
from collections.abc import Collection, Mapping
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import types as T


WITHDRAWN = -3
"""A stated row of a member that the stage restates. It only lends a like row its on_change values."""
MOMENT = -2
"""No row, but a time at which a version may start: a stored one did, or one of the parent's does."""
OUTRANKED = -1
"""An entry of _seen for a row that a delete outranked. It only says how new the type 1 values are."""
INFERRED = 0
"""The row that a fact made for a member that had not come yet."""
STORED_END = 1
"""The end of a stored version that no other follows at once."""
STORED_START = 2
"""The row that started a stored version, or any of its stated rows."""
SEEN_BEFORE = 3
"""An entry of _seen, or a delete that an earlier load saw."""
STAGED = 4
IMPLIED = 5
"""A delete or a return, at the time of the run, that a full snapshot implies."""

EVENT_VALUES = "attributes, tracked, all_values, always_tracked, followed"

SEEN_FORMAT = (
    "map('timeZone', 'UTC', 'timestampFormat', \"yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX\", "
    "'timestampNTZFormat', \"yyyy-MM-dd'T'HH:mm:ss.SSSSSS\")"
)


class Timeline:
    def __init__(
        self,
        dimension: Dimension,
        comparison: Comparison,
        versions: Versions,
        old: TableInfo | None = None,
        deletes: DataFrame | None = None,
    ) -> None:
        self.comparison = comparison
        self.versions = versions
        self.deletes = deletes
        """The keys, time and order of the deletes that earlier loads saw."""
        self.effective_from = dimension.history.effective_from
        self.restates = dimension.history.restate
        self.lookups = dimension.lookups
        self.roles = column_roles(dimension, comparison, old)
        self.keeps_stated = bool(self.effective_from and self.roles.rules)
        self.has_moments = self.keeps_stated or self.restates or self.roles.has_followed
        """Whether a stored start may be a MOMENT."""
        self.tick = DAY_MICROS if column_type(comparison.stored, versions.start) == "date" else 1
        """The microseconds in the finest step of a version's start."""
        self.clock = self.whole_ticks(f"{micros_of_text(comparison.step.run.clock)}L")
        self.has_order = bool(self.effective_from and (comparison.target.order_by or self.tick > 1))
        self._compared = {
            "tracked": self.columns(self.roles.tracked),
            "all_values": comparison.attributes(),
            "always_tracked": self.columns(self.roles.always_tracked),
            "followed": self.columns(self.roles.followed),
        }

    def columns(self, names: Collection[str]) -> list[T.StructField]:
        return [column for column in self.comparison.attributes() if column.name.lower() in names]

    def attributes_with(self, values: Mapping[str, str], attributes: str = "attributes") -> str:
        """SQL for a struct of attributes in which some, by their lower-case names, have other values."""
        return named_struct(
            {
                column.name: values.get(column.name.lower(), f"{attributes}.{sql_name(column.name)}")
                for column in self.comparison.attributes()
            }
        )

    def values_of(self, attributes: str) -> str:
        """A select list for EVENT_VALUES, from the name of a struct of attributes."""
        compared = (
            f"{named_struct({column.name: comparable(column, attributes) for column in columns})} AS {name}"
            for name, columns in self._compared.items()
        )
        return f"{attributes} AS attributes, {', '.join(compared)}"

    def staged(self) -> str:
        """SQL for the stage's rows, in an event's terms."""
        comparison = self.comparison
        return f"""SELECT {comparison.member()} AS member, {self._row_values()}, {self.timing(comparison.new)},
            {is_delete(comparison.target)} AS is_deletion, {STAGED} AS origin
            FROM {comparison.step.view(comparison.new)}"""

    def stored(self) -> str:
        """SQL for the table's versions, in an event's terms."""
        comparison, stored = self.comparison, self.comparison.stored
        exact = start = to_micros(stored, self.versions.start)
        if self.effective_from and column_type(stored, self.effective_from):
            exact = f"coalesce({to_micros(stored, self.effective_from)}, {start})"
        return f"""SELECT {comparison.member()} AS member, {self._row_values()}, {comparison.stored_key()} AS was_key,
            {start} AS starts, {self.versions.end_micros(stored)} AS ends, {self._recency(exact)} AS recency,
            {SEEN_COLUMN if self.effective_from else "CAST(NULL AS STRING)"} AS seen,
            {STATED_COLUMN if self.keeps_stated else "CAST(NULL AS ARRAY<INT>)"} AS stated,
            {comparison.members.is_placeholder(stored)} AS is_placeholder FROM {comparison.stored_members()}"""

    def seen_entry(self, alias: str = "") -> str:
        """SQL for an event as _seen keeps it, where its order is called `place`."""
        order = f"{alias}order_value" if self.has_order else "CAST(NULL AS INT)"
        return f"named_struct('at', {alias}at, 'place', {order})"

    def narrowed_to(self, members: DataFrame, new: DataFrame | None = None) -> "Timeline":
        """With only the stored rows of these members, which include all those of the stage, or of `new`."""
        comparison, narrowed = self.comparison, copy.copy(self)
        stored = comparison.of_members(comparison.stored, members)
        narrowed.comparison = replace(comparison, new=new or comparison.new, stored=stored, is_narrowed=True)
        return narrowed

    def whole_ticks(self, micros: str) -> str:
        return micros if self.tick == 1 else f"({micros} - pmod({micros}, {self.tick}))"

    def timing(self, rows: DataFrame) -> str:
        exact = to_micros(rows, self.effective_from) if self.effective_from else self.clock
        order_value = self._order_value(exact) if self.has_order else "0"
        return f"{self.whole_ticks(exact)} AS at, {order_value} AS order_value, {self._recency(exact)} AS recency"

    def order_type(self) -> str:
        if not self.has_order:
            return "int"
        return type_sql(self.comparison.new.selectExpr(self._order_value("0L")).schema[0].dataType.jsonValue())

    def _row_values(self) -> str:
        compared = (f"{comparable_struct_of(columns)} AS {name}" for name, columns in self._compared.items())
        return f"{struct_of(self.comparison.attributes())} AS attributes, {', '.join(compared)}"

    def _order_value(self, exact: str) -> str:
        """Where versions are dated by the day, the time of day orders the rows of one day."""
        order = self.comparison.columns(self.comparison.target.order_by)
        pairs = [f"{sql_literal(column.name)}, {sql_name(column.name)}" for column in order]
        pairs = [f"'_exact', {exact}", *pairs] if self.tick > 1 and self.effective_from else pairs
        return f"named_struct({', '.join(pairs)})" if pairs else "0"

    def _recency(self, exact: str) -> str:
        at = self.whole_ticks(exact) if self.effective_from else "0L"
        return f"named_struct('at', {at}, 'order_value', {self._order_value(exact)})"


# ===== model/history_stated.py =====
"""The stated column: a version's rows as the stage gave them, so that a late row can be put between them.

It is an array of entries: a row's time `at`, its order as `place` where rows have one, and its columns as `row`.
It is empty in a version that only the parent started. Where it is null, the version counts as stated in full.
"""

from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T


def _stated_columns(timeline: Timeline) -> list[T.StructField]:
    given = [c for c in timeline.comparison.attributes() if c.name.lower() not in timeline.roles.looked_up]
    return sorted(given, key=lambda column: column.name.lower())


def stated_entry(timeline: Timeline, place: str = "order_value") -> str:
    """SQL for an event's entry."""
    row = named_struct({column.name: f"attributes.{sql_name(column.name)}" for column in _stated_columns(timeline)})
    return named_struct({"at": "at", **({"place": place} if timeline.has_order else {}), "row": row})


def stated_attributes(timeline: Timeline, entry: str) -> str:
    """SQL for an entry's attributes."""
    unfilled = timeline.columns(timeline.roles.looked_up)
    nulls = {column.name.lower(): f"CAST(NULL AS {type_sql(column.dataType.jsonValue())})" for column in unfilled}
    return timeline.attributes_with(nulls, f"{entry}.row")


def stated_text(timeline: Timeline, stated: str) -> str:
    """SQL for a value of the column in a form that can be compared."""
    return f"to_json({stated}, {SEEN_FORMAT})" if timeline.keeps_stated else "CAST(NULL AS STRING)"


def stated_in_span(timeline: Timeline) -> str:
    """SQL that gathers the entries of a span's events. A return that a snapshot implies counts as a row."""
    if not timeline.keeps_stated:
        return "CAST(NULL AS ARRAY<INT>)"
    entry = stated_entry(timeline, f"CAST(NULL AS {timeline.order_type()})")
    is_return = f"origin = {IMPLIED} AND starts_span AND NOT is_deletion"
    return f"flatten(collect_list(coalesce(stated, if({is_return}, array({entry}), NULL))))"


def stated_value(timeline: Timeline) -> str:
    """SQL for a version's entries in order, with those that the delete at its end outranked."""
    if not timeline.keeps_stated:
        return "stated"
    one, other = (f"struct({s}.at, {s}.place)" if timeline.has_order else f"{s}.at" for s in ("one", "other"))
    return f"""array_sort(if(ends_in_deletion, concat(stated, stated_next), stated),
        (one, other) -> if({one} < {other}, -1, if({one} > {other}, 1, 0)))"""


def with_stated_column(dimension: Dimension, comparison: Comparison) -> Comparison:
    """The comparison, with the stated column in the shape that the stage's columns need."""
    versions = dimension.members.versions
    if versions is None or not (timeline := Timeline(dimension, comparison, versions)).keeps_stated:
        return comparison
    entries = f"SELECT array({stated_entry(timeline)}) FROM ({timeline.staged()})"
    kind = type_sql(comparison.step.spark.sql(entries).schema[0].dataType.jsonValue())
    empty = comparison.stored.selectExpr(f"CAST(NULL AS {kind})").schema[0].dataType
    return replace(comparison, stored=_refitted(comparison.stored, empty))


def reshape_stated(comparison: Comparison) -> None:
    """Gives the table the stated column of the comparison, once it has its other columns. No version changes."""
    step, target = comparison.step, comparison.target
    table, wanted = step.table(target.table), column_type(comparison.stored, STATED_COLUMN)
    if wanted is None or column_type(stored := step.spark.table(table), STATED_COLUMN) == wanted:
        return
    column, old = comparison.stored.schema[STATED_COLUMN], step.run.catalog.describe(table)
    if old and not column_type(stored, STATED_COLUMN):
        reshape_table(step, ColumnPlan(stored, [column], {}, []), target, old)
    else:
        create_table(step, _refitted(stored, column.dataType), target, old)


def _refitted(stored: DataFrame, kind: T.DataType) -> DataFrame:
    if not column_type(stored, STATED_COLUMN):
        return stored.withColumn(STATED_COLUMN, F.lit(None).cast(kind))
    held = stored.schema[STATED_COLUMN].dataType
    if held.simpleString() == kind.simpleString():
        return stored
    assert isinstance(held, T.ArrayType) and isinstance(kind, T.ArrayType)
    was, wanted = held.elementType, kind.elementType
    refitted = F.transform(STATED_COLUMN, lambda entry: _refitted_entry(entry, _fields(was), _fields(wanted)))
    return stored.withColumn(STATED_COLUMN, refitted.cast(kind))


def _refitted_entry(entry: Column, was: dict[str, T.StructField], wanted: dict[str, T.StructField]) -> Column:
    """A column that an entry lacks takes its version's value: null if it is new, or what it held when it was lost."""

    def value(column: T.StructField, part: str) -> Column:
        for source in (part, "row"):
            old = _fields(was[source].dataType).get(column.name.lower()) if source in was else None
            if old:
                return converted(entry[source][old.name], old.dataType, column.dataType)
        return entry["at"] if column.name == "_exact" else column_of(column.name)

    def struct(part: str) -> Column:
        columns = _fields(wanted[part].dataType).values()
        return F.struct(*(value(column, part).alias(column.name) for column in columns)).alias(part)

    return F.struct(entry["at"].alias("at"), *(struct(part) for part in ("place", "row") if part in wanted))


def _fields(kind: T.DataType) -> dict[str, T.StructField]:
    return {field.name.lower(): field for field in kind.fields} if isinstance(kind, T.StructType) else {}

# COMMAND ----------

# MAGIC %md
# MAGIC ### `history_events`, `dimension_rows`, `lookup_spans`

# COMMAND ----------

# ===== model/history_events.py =====
"""The events of each member that a load concerns: the stage's rows, and those that the table remembers."""


_EVENT_COLUMNS = f"member, {EVENT_VALUES}, at, order_value, recency, is_deletion, origin"


def member_events(timeline: Timeline) -> str:
    """SQL. A full snapshot concerns every member, and so may a change in a dimension that is looked up."""
    comparison = timeline.comparison
    concerns_all = comparison.target.delete_missing or timeline.lookups or comparison.is_narrowed
    concerned = "" if concerns_all else "LEFT SEMI JOIN staged USING (member)"

    def remembered(rows: str) -> str:
        if not timeline.restates:
            return f"SELECT *, false AS is_restated FROM ({rows}) {concerned}"
        return f"""SELECT *, is_staged IS TRUE AS is_restated FROM ({rows}) {concerned}
            LEFT JOIN (SELECT DISTINCT member, true AS is_staged FROM staged) USING (member)"""

    parts = [
        f"SELECT {_EVENT_COLUMNS}, stored_row FROM ({_version_events(timeline)})",
        f"SELECT {_EVENT_COLUMNS}, NULL FROM staged",
    ]
    if timeline.keeps_stated:
        parts.append(f"SELECT {_EVENT_COLUMNS}, NULL FROM ({_stated_events(timeline)})")
    if timeline.deletes is not None:
        deletes = f"""SELECT {comparison.member()} AS member, {timeline.timing(timeline.deletes)}
            FROM {comparison.step.view(timeline.deletes)}"""
        parts.append(f"""SELECT member, NULL, NULL, NULL, NULL, NULL, at, order_value, NULL, true, {SEEN_BEFORE}, NULL
            FROM ({remembered(deletes)}) WHERE NOT is_restated""")
    return f"""WITH staged AS ({timeline.staged()}), stored AS ({remembered(timeline.stored())})
        SELECT *, CAST(NULL AS ARRAY<INT>) AS stated, false AS has_conflict FROM ({" UNION ALL ".join(parts)})"""


def _version_events(timeline: Timeline) -> str:
    """Each stored version's start, its end, and the entries of _seen, unless stated or staged rows replace them."""
    kind = timeline.order_type()
    no_order = f"CAST({'NULL' if timeline.has_order else 0} AS {kind})"
    shape = sql_literal(f"array<struct<at: bigint, place: {kind}>>")
    is_told = "(is_restated OR stated IS NOT NULL)"
    seen_entries = f"from_json(if({is_told} OR seen IS NULL, '[]', seen), {shape}, {SEEN_FORMAT})"

    def event(at: str, order_value: str, origin: object) -> str:
        return f"named_struct('at', {at}, 'order_value', {order_value}, 'origin', {origin})"

    is_moment = f"{is_told} OR {_is_started_by_parent(timeline)}"
    start = event("starts", no_order, f"if(is_placeholder, {INFERRED}, if({is_moment}, {MOMENT}, {STORED_START}))")
    seen_origin = SEEN_BEFORE if timeline.keeps_stated else f"if(s.at >= ends, {OUTRANKED}, {SEEN_BEFORE})"
    seen_before = event("s.at", "s.place" if timeline.has_order else "0", seen_origin)
    own_recency = (
        "greatest(recency, named_struct('at', at, 'order_value', order_value))"
        if timeline.effective_from
        else "recency"
    )
    # `stands_apart`: the table already holds two like versions side by side, as an adopted one may. They stay two.
    stored_row = f"""struct(starts, was_key, ends, all_values, seen, {stated_text(timeline, "stated")} AS stated,
        is_placeholder, repeats AND same_parents AND NOT is_restated AS stands_apart)"""
    return f"""
        SELECT member, {timeline.values_of("own_attributes")}, at, order_value, origin, stored_row,
            if(origin = {MOMENT}, NULL, {own_recency}) AS recency, origin IN ({INFERRED}, {STORED_END}) AS is_deletion
        FROM (
            SELECT *, {_with_own_time(timeline)} AS own_attributes,
                if(origin IN ({INFERRED}, {MOMENT}, {STORED_START}), {stored_row}, NULL) AS stored_row
            FROM (
                SELECT *, NOT ends <=> lead(starts) OVER by_time AND ends IS NOT NULL AS is_ended,
                    tracked <=> lag(tracked) OVER by_time AND starts <=> lag(ends) OVER by_time AS repeats,
                    followed <=> lag(followed) OVER by_time AS same_parents
                FROM stored WINDOW by_time AS (PARTITION BY member ORDER BY starts))
            LATERAL VIEW inline(concat(
                array({start}, {event("ends", no_order, STORED_END)}), transform({seen_entries}, s -> {seen_before}))) e
            WHERE origin <> {STORED_END} OR is_ended AND NOT is_restated)"""


def _is_started_by_parent(timeline: Timeline) -> str:
    """SQL over a stored version. One from a parent that is no longer followed is known by its earlier own time."""
    if not timeline.roles.has_followed:
        return "false"
    if timeline.effective_from:
        return "repeats AND (NOT same_parents OR recency.at < starts)"
    # No row can come before a past start, which may therefore stand for a row.
    return f"repeats AND starts > {timeline.clock}"


def _with_own_time(timeline: Timeline) -> str:
    """An entry of _seen has its version's values, but for `effective_from`. A late row may make it a start."""
    dating = timeline.columns([(timeline.effective_from or "").lower()])
    if not dating:
        return "attributes"
    name, kind = dating[0].name, dating[0].dataType.simpleString()
    exact = "order_value._exact" if timeline.tick > 1 else "at"
    differs = f"origin = {SEEN_BEFORE} AND NOT {to_micros(timeline.comparison.new, name, 'attributes')} <=> {exact}"
    return timeline.attributes_with(
        {name.lower(): f"if({differs}, {from_micros(exact, kind)}, attributes.{sql_name(name)})"}
    )


def _stated_events(timeline: Timeline) -> str:
    order_value = "entry.place" if timeline.has_order else "0"
    return f"""
        SELECT member, {timeline.values_of("own_attributes")}, at, order_value, NULL AS recency, false AS is_deletion,
            if(is_restated, {WITHDRAWN}, {STORED_START}) AS origin
        FROM (
            SELECT member, is_restated, entry.at, {order_value} AS order_value,
                {stated_attributes(timeline, "entry")} AS own_attributes
            FROM stored LATERAL VIEW explode(stated) e AS entry)"""


# ===== model/dimension_rows.py =====
"""Turns a frame of changes into a dimension's rows, and writes them in one commit."""

from pyspark.sql import DataFrame


def undated_values(members: Members, stored: DataFrame, key: str, *, is_inferred: bool) -> dict[str, str]:
    """SQL for the columns of the unknown member, or of a placeholder."""
    dating = members.versions.undated(stored) if members.versions else {}
    parents = {name: str(unknown) for name, unknown in members.parent_keys.items()}
    return {**dating, **parents, str(members.surrogate_key): key, INFERRED_COLUMN: str(is_inferred)}


def _row_values(comparison: Comparison) -> dict[str, str]:
    """SQL, over numbered changes, for each column that a load sets."""
    members = comparison.members
    values = {column.name: f"member.{sql_name(column.name)}" for column in comparison.columns(comparison.target.keys)}
    values.update({column.name: f"attributes.{sql_name(column.name)}" for column in comparison.attributes()})
    if members.versions:
        values.update({**members.versions.values(comparison.stored, "starts", "ends"), SEEN_COLUMN: "seen"})
        values[STATED_COLUMN] = "stated"
    if members.surrogate_key:
        values.update({members.surrogate_key: "new_key", INFERRED_COLUMN: "false"})
    return {name: value for name, value in values.items() if column_type(comparison.stored, name)}


def changed_rows(comparison: Comparison, changes: DataFrame, last: int, inserts: int) -> DataFrame:
    """The table's columns, then _action and _was_start."""
    members = comparison.members
    key = numbered("was_key", "member, starts", last, inserts) if members.surrogate_key and inserts else "was_key"
    if (kind := column_type(comparison.stored, members.surrogate_key or "")) in ("int", "smallint"):
        key = (
            f"coalesce(try_cast({key} AS {kind}), raise_error('The surrogate keys have outgrown their type, {kind}.'))"
        )
    stated = "" if "stated" in changes.columns else ", NULL AS stated"  # without rules, what it held is out of date
    return comparison.step.spark.sql(f"""
        SELECT {select_as(comparison.stored, _row_values(comparison))}, action AS _action, was_start AS _was_start
        FROM (SELECT *, {key} AS new_key{stated} FROM {comparison.step.view(changes)})""")


def unknown_member_row(comparison: Comparison) -> DataFrame:
    """In the columns of `changed_rows`."""
    values = undated_values(
        comparison.members, comparison.stored, str(comparison.members.unknown_key), is_inferred=False
    )
    return comparison.step.spark.sql(
        f"SELECT {select_as(comparison.stored, values)}, 'insert' AS _action, NULL AS _was_start"
    )


def merge_changed_rows(comparison: Comparison, rows: DataFrame) -> None:
    step, members = comparison.step, comparison.members
    table = step.table(comparison.target.table)
    if members.surrogate_key:
        same = f"stored.{sql_name(members.surrogate_key)} = new.{sql_name(members.surrogate_key)}"
    else:
        start = to_micros(comparison.stored, members.versions.start, "stored") if members.versions else "NULL"
        same = f"{same_in(comparison.target.keys, 'stored', 'new')} AND {start} = new._was_start"
    names = list(_row_values(comparison))
    values = [f"new.{sql_name(name)}" for name in names]
    updates = ", ".join(f"{sql_name(name)} = {value}" for name, value in zip(names, values, strict=True))
    rest = f"""AS new ON {same} AND {comparison.key_range}
        WHEN MATCHED AND new._action = 'remove' THEN DELETE
        WHEN MATCHED AND new._action <> 'insert' THEN UPDATE SET {updates}
        WHEN NOT MATCHED AND new._action = 'insert' THEN INSERT ({sql_names(names)}) VALUES ({", ".join(values)})"""
    with step.committing(table):
        write_by_sql(step.run, table, rows, lambda source: f"MERGE INTO {table} AS stored USING {source} {rest}")


def with_former_keys(
    step: Step, comparison: Comparison, changes: DataFrame, former: DataFrame
) -> tuple[DataFrame, DataFrame]:
    """For a rebuild: the changes, with the keys that the table had given; and its placeholders that are still unfilled.

    A version keeps the key of the one with the same start. Failing that, a member's last version keeps the key of
    its last.
    """
    members = comparison.members
    keys = ", ".join(
        f"try_cast({sql_name(c.name)} AS {c.dataType.simpleString()}) AS {sql_name(c.name)}"
        for c in comparison.columns(comparison.target.keys)
    )
    is_dated = members.versions and column_type(former, members.versions.start)
    start = to_micros(former, members.versions.start) if members.versions and is_dated else "0L"
    known = step.view(
        step.spark.sql(f"""
            SELECT member, starts, max(old_key) AS old_key, max(is_placeholder) AS is_placeholder FROM (
                SELECT struct({keys}) AS member, {start} AS starts, {comparison.stored_key()} AS old_key,
                    {members.is_placeholder(former)} AS is_placeholder
                FROM {step.view(former)} WHERE NOT ({members.is_unknown()}))
            GROUP BY member, starts""")
    )
    fresh = step.view(changes.drop("was_key"))
    keyed = step.spark.sql(f"""
        SELECT *, coalesce(old_key, if(
            starts = max(starts) OVER whole_member AND NOT max(old_key <=> last_key) OVER whole_member, last_key, NULL
        )) AS was_key
        FROM {fresh} LEFT JOIN {known} USING (member, starts)
        LEFT JOIN (SELECT member, max_by(old_key, starts) AS last_key FROM {known} GROUP BY member) USING (member)
        WINDOW whole_member AS (PARTITION BY member)""")
    values = undated_values(members, comparison.stored, "old_key", is_inferred=True)
    values.update(
        {column.name: f"member.{sql_name(column.name)}" for column in comparison.columns(comparison.target.keys)}
    )
    unfilled = f"""SELECT {select_as(comparison.stored, values)} FROM {known}
        ANTI JOIN {fresh} USING (member) WHERE is_placeholder"""
    return keyed, step.spark.sql(unfilled)


# ===== model/lookup_spans.py =====
"""A dimension as spans of time, of which exactly one holds each moment, so that a join finds at most one row.

A span reaches from _since to before _until, in microseconds. The first has no _since, and the last no _until.
"""

from collections.abc import Sequence


def version_spans(step: Step, lookup: Lookup, keys: list[str], source: str = "", more: Sequence[str] = ()) -> str:
    """SQL for each member's versions: its `keys` as _value_0 and so on, a number for the _member, and the _key.

    `source` is read in the dimension's place, and `more` is selected too.
    """
    key, start = sql_name(str(lookup.members.surrogate_key)), _version_start(step, lookup)
    in_turn = f"OVER (PARTITION BY {sql_names(keys)} ORDER BY {start}, {key})"
    return f"""SELECT {_as_values(keys)}, CAST(first({key}) {in_turn} AS BIGINT) AS _member, {key} AS _key,
            if(row_number() {in_turn} = 1, NULL, {start}) AS _since, lead({start}) {in_turn} AS _until
            {"".join(f", {column}" for column in more)}
        FROM {source or step.table(lookup.table)} WHERE NOT ({lookup.members.is_unknown()})"""


def holdings(step: Step, lookup: Lookup, match: ColumnPairs) -> str:
    """SQL for each version's values, its member's _keys and number, and when it really _starts and _ends."""
    members, stored = lookup.members, step.spark.table(step.table(lookup.table))
    key, start, keys = sql_name(str(members.surrogate_key)), _version_start(step, lookup), sql_names(lookup.keys or [])
    end = members.versions.end_micros(stored) if members.versions else "CAST(NULL AS BIGINT)"
    in_turn = f"OVER (PARTITION BY {keys} ORDER BY {start}, {key})"
    return f"""SELECT * FROM (
            SELECT {_as_values(list(match))}, struct({keys}) AS _keys,
                CAST(first({key}) {in_turn} AS BIGINT) AS _member,
                {start} AS _starts, least({end}, lead({start}) {in_turn}) AS _ends,
                {members.is_placeholder(stored)} AS _is_placeholder
            FROM {step.table(lookup.table)} WHERE NOT ({members.is_unknown()}))
        WHERE NOT _is_placeholder AND (_ends IS NULL OR _starts < _ends)"""


def holder_spans(step: Step, lookup: Lookup, match: ColumnPairs) -> str:
    """SQL for who holds each value of columns that are not the keys: how many _holders at _held_at, and the _member.

    A value that nobody holds stays with those who held it last. Running totals keep the work linear: a member's
    number goes into the XOR when it takes the value and out when it gives it up, so a sole holder's is what remains.
    """
    values = ", ".join(f"_value_{position}" for position in range(len(match)))
    in_turn = f"OVER (PARTITION BY {values} ORDER BY _held_at)"
    return f"""SELECT {values}, _held_at, _holders, if(_holders = 1, _member, NULL) AS _member,
            if(row_number() {in_turn} = 1, NULL, _held_at) AS _since, lead(_held_at) {in_turn} AS _until
        FROM (
            SELECT DISTINCT {values}, _held_at, sum(_change) {in_turn} AS _holders,
                bit_xor(_member) {in_turn} AS _member
            FROM ({holdings(step, lookup, match)})
            LATERAL VIEW inline(array(struct(_starts AS t, 1 AS n), struct(_ends AS t, -1 AS n))) e AS _held_at, _change
            WHERE _held_at IS NOT NULL)
        WHERE _holders > 0"""


def _version_start(step: Step, lookup: Lookup) -> str:
    versions = lookup.members.versions
    return to_micros(step.spark.table(step.table(lookup.table)), versions.start) if versions else "0L"


def _as_values(names: list[str]) -> str:
    return ", ".join(f"{sql_name(name)} AS _value_{position}" for position, name in enumerate(names))

# COMMAND ----------

# MAGIC %md
# MAGIC ### `lookups`, `lookup_members`, `repointing`

# COMMAND ----------

# ===== model/lookups.py =====
"""Natural keys become surrogate keys. Each row finds at most one version, so no row is added or dropped."""

from functools import reduce

from pyspark.sql import DataFrame


FOUND_KEY = "_lakewright_found"
_END_OF_TIME = f"{2**63 - 1}L"


def require_lookup_columns(step: Step, rows: DataFrame, lookups: list[Lookup]) -> None:
    for lookup in lookups:
        require_columns(rows, lookup.inputs(), f"lookups.{lookup.column}")
        require_fit(step, rows, lookup)
        rows = with_lookup(step, rows, lookup) if _is_read_later(lookup, lookups) else rows


def _is_read_later(lookup: Lookup, lookups: list[Lookup]) -> bool:
    inputs = {name.lower() for other in lookups for name in other.inputs()}
    return any(name.lower() in inputs for name in lookup.filled())


def with_inputs_of(step: Step, rows: DataFrame, lookups: list[Lookup], lookup: Lookup) -> DataFrame:
    """`rows`, and what earlier lookups fill for later ones."""
    earlier = lookups[: lookups.index(lookup)]
    return with_lookups(step, rows, [other for other in earlier if _is_read_later(other, lookups)])


def with_lookups(step: Step, rows: DataFrame, lookups: list[Lookup]) -> DataFrame:
    """`rows`, then each lookup's key and carried columns. A lookup may read what an earlier one fills."""
    return reduce(lambda so_far, lookup: with_lookup(step, so_far, lookup), lookups, rows)


def with_lookup(step: Step, rows: DataFrame, lookup: Lookup, key: str = FOUND_KEY) -> DataFrame:
    """`key` is SQL for the key to take, over `rows` and the one that was found. Null is the unknown member's."""
    taken = f"coalesce({key}, {lookup.members.unknown_key}) AS {sql_name(lookup.column)}"
    keyed = with_found_key(step, rows, lookup).selectExpr(*map(sql_name, rows.columns), taken)
    return with_carried(step, keyed, lookup)


def with_found_key(step: Step, rows: DataFrame, lookup: Lookup) -> DataFrame:
    """Adds FOUND_KEY, which is null where no member fits, or several do."""
    joins = []
    for position, match in enumerate(lookup.matches()):
        version, holder = f"version_{position}", f"holder_{position}"
        if lookup.is_by_key(match):
            joins.append(f"LEFT JOIN ({version_spans(step, lookup, list(match))}) {version}")
            joins.append(f"ON {fits_span(rows, lookup, match, version)}")
        else:
            joins.append(f"LEFT JOIN ({holder_spans(step, lookup, match)}) {holder}")
            joins.append(f"ON {fits_span(rows, lookup, match, holder)}")
            joins.append(f"LEFT JOIN ({version_spans(step, lookup, lookup.keys or [])}) {version}")
            joins.append(f"ON {version}._member = {holder}._member AND {_is_during(rows, lookup, version)}")
    found = ", ".join(f"version_{position}._key" for position in range(len(lookup.matches())))
    return step.spark.sql(
        f"SELECT fact.*, coalesce({found}) AS {FOUND_KEY} FROM {step.view(rows)} fact {' '.join(joins)}"
    )


def with_carried(step: Step, rows: DataFrame, lookup: Lookup) -> DataFrame:
    """Adds the carried columns of the version whose key `rows` hold."""
    if not lookup.carry:
        return rows
    unknown = {name.lower(): key for name, key in lookup.members.parent_keys.items()}

    def value(theirs: str) -> str:
        stored = f"version.{sql_name(theirs)}"
        return f"coalesce({stored}, {unknown[theirs.lower()]})" if theirs.lower() in unknown else stored

    carried = ", ".join(f"{value(theirs)} AS {sql_name(ours)}" for theirs, ours in lookup.carry.items())
    return step.spark.sql(
        f"""SELECT fact.*, {carried} FROM {step.view(rows)} fact LEFT JOIN {step.table(lookup.table)} version
        ON version.{sql_name(str(lookup.members.surrogate_key))} = fact.{sql_name(lookup.column)}"""
    )


def fits_span(rows: DataFrame, lookup: Lookup, match: ColumnPairs, span: str) -> str:
    """SQL: the row of `rows`, as `fact`, has the span's values and lies in its time. A sole key may be null."""
    same = [f"{span}._value_{position} <=> fact.{sql_name(ours)}" for position, ours in enumerate(match.values())]
    is_named = [lookup.names_by(match, "fact")] if lookup.otherwise or not lookup.is_by_key(match) else []
    return " AND ".join([*same, *is_named, _is_during(rows, lookup, span)])


def _is_during(rows: DataFrame, lookup: Lookup, span: str) -> str:
    if not (lookup.as_of and lookup.members.versions):
        return f"{span}._until IS NULL"
    time = f"coalesce({to_micros(rows, lookup.as_of, 'fact')}, {_END_OF_TIME})"
    return f"({span}._since IS NULL OR {time} >= {span}._since) AND ({span}._until IS NULL OR {time} < {span}._until)"


# ===== model/lookup_members.py =====
"""Before a load: rows that fit several members are refused, and those that fit none refused or given a placeholder."""

from functools import reduce

from pyspark.sql import DataFrame


def settle_members(step: Step, rows: DataFrame, target: Target, lookups: list[Lookup]) -> None:
    """`rows` are those of a load, without what the lookups fill. A row that only deletes its key needs no member."""
    kept = rows.where(f"NOT {is_delete(target)}")
    refuse_ambiguous(step, kept, lookups)
    strict = [lookup for lookup in lookups if lookup.missing == "fail"]
    refuse_faults([_check_members(step, with_inputs_of(step, kept, lookups, x), target, x) for x in strict])
    inferring = [lookup for lookup in lookups if lookup.missing == "infer"]
    for table in dict.fromkeys(lookup.table for lookup in inferring):
        roles = [lookup for lookup in inferring if lookup.table == table]
        if step.table(table) == step.run.table(table):
            wanted = [_missing_keys(step, with_inputs_of(step, kept, lookups, role), role) for role in roles]
            _infer_members(step, reduce(lambda one, other: one.unionByName(other), wanted).distinct(), roles[0])
        else:
            step.note(f"{table} is read from another target, so missing members are unknown and not inferred.")


def refuse_ambiguous(step: Step, rows: DataFrame, lookups: list[Lookup]) -> None:
    for lookup in lookups:
        for match in lookup.matches():
            if not lookup.is_by_key(match):
                _refuse_shared_values(step, with_inputs_of(step, rows, lookups, lookup), lookup, match)


def _refuse_shared_values(step: Step, rows: DataFrame, lookup: Lookup, match: ColumnPairs) -> None:
    all_shared = f"SELECT * FROM ({holder_spans(step, lookup, match)}) WHERE _holders > 1"
    first_shared = f"""SELECT * FROM ({all_shared}) shared
        SEMI JOIN {step.view(rows)} fact ON {fits_span(rows, lookup, match, "shared")}"""
    if step.spark.sql(all_shared).isEmpty() or step.spark.sql(first_shared).isEmpty():  # the first spares `rows`
        return
    values = [f"_value_{position}" for position in range(len(match))]
    keys = lookup.keys or []
    rivals = step.spark.sql(f"""
        SELECT {", ".join(f"held.{value}" for value in values)}, held._keys.*, timestamp_micros(_held_at) AS _held_at
        FROM ({first_shared} ORDER BY {", ".join(values)}, _held_at LIMIT 1) shared
        JOIN ({holdings(step, lookup, match)}) held ON {" AND ".join(f"held.{v} <=> shared.{v}" for v in values)}
            AND _starts <= _held_at AND (_ends IS NULL OR _held_at < _ends)
        ORDER BY held._keys""")
    known_as = [*match.values(), *keys, lookup.members.versions.start if lookup.members.versions else ""]
    samples = sample_rows(step, rivals, [*values, *keys, "_held_at"], known_as=known_as)
    shared = describe_samples([{name: samples[0][value] for name, value in zip(match, values, strict=True)}], [*match])
    members = describe_samples([{key: sample[key] for key in keys} for sample in samples], keys)
    since = f" at {samples[0]['_held_at']}" if lookup.members.versions else ""
    raise StepError(
        f"lookups.{lookup.column}: {shared} fits more than one member of {lookup.table}{since}, so nothing was "
        f"written: {members}. Mend the dimension, or match on columns that tell its members apart."
    )


def _without_member(step: Step, rows: DataFrame, lookup: Lookup) -> DataFrame:
    return with_found_key(step, rows, lookup).where(f"{FOUND_KEY} IS NULL").drop(FOUND_KEY)


def _check_members(step: Step, rows: DataFrame, target: Target, lookup: Lookup) -> str | None:
    lost = _without_member(step, rows, lookup)
    count = lost.count()
    samples = sample_rows(step, lost, rows.columns) if count else []
    shown = describe_samples(samples[:1], [*lookup.matched(), *target.keys])
    fault = f"{count} rows have no member in {lookup.table}, such as {shown}" if count else None
    return record_check(step, Check("lookup", [lookup.column]), count, fault, samples)


def _missing_keys(step: Step, rows: DataFrame, lookup: Lookup) -> DataFrame:
    """Under the dimension's names. Only a row that names a member by its keys can bring one about."""
    wanted = [
        _without_member(step, rows.where(lookup.names_by(match)), lookup).selectExpr(
            *(f"{sql_name(ours)} AS {sql_name(theirs)}" for theirs, ours in match.items())
        )
        for match in lookup.matches()
        if lookup.is_by_key(match)
    ]
    return reduce(lambda one, other: one.unionByName(other), wanted)


def _infer_members(step: Step, missing: DataFrame, lookup: Lookup) -> None:
    """One commit for all the roles of a dimension. The scheduler lets one step at a time write to it."""
    name, members, keys = lookup.table, lookup.members, missing.columns
    table, missing = step.table(name), without_erased(step, missing, Target(name), warns=False)
    stored = step.spark.table(table)
    exact = " AND ".join(f"try_cast({sql_name(k)} AS {column_type(stored, k)}) <=> {sql_name(k)}" for k in keys)
    count, fitting = missing.selectExpr("count(*)", f"count_if({exact})").collect()[0]
    if fitting < count:
        shown = describe_samples(sample_rows(step, missing.where(f"NOT ({exact})"), keys), keys)
        raise StepError(f"{name} cannot hold these keys, so they cannot be inferred: {shown}. Widen its key columns.")
    if not count:
        return
    key = numbered("CAST(NULL AS BIGINT)", sql_names(keys), last_key(step, table, members), count)
    with step.committing(table):
        if not column_type(stored, INFERRED_COLUMN):
            step.spark.sql(f"ALTER TABLE {table} ADD COLUMNS ({INFERRED_COLUMN} BOOLEAN)")
            stored = step.spark.table(table)
        values = {**undated_values(members, stored, key, is_inferred=True), **{k: sql_name(k) for k in keys}}
        insert = f"INSERT INTO {table} SELECT {select_as(stored, values)}"
        write_by_sql(step.run, table, missing, lambda source: f"{insert} FROM {source}")
    step.note(f"Inferred {count} {'member' if count == 1 else 'members'} of {name}.")


# ===== model/repointing.py =====
"""When a dimension has changed: the stored rows whose lookups now give another key, or other carried values."""

import contextlib
from collections.abc import Iterator

from pyspark.sql import DataFrame


@contextlib.contextmanager
def repointing(step: Step, target: Target, lookups: list[Lookup]) -> Iterator[bool]:
    """Around a load. It says whether stored rows may be stale: not if nothing has changed since the last load."""
    if not lookups:
        yield False
        return
    dimensions = fingerprints_of(step, [lookup.table for lookup in lookups])

    def state() -> list[str | list[str | None]]:
        return [step.definition.version, dimensions, fingerprints_of(step, [target.table])]

    memory = step.run.remembered.setdefault(step.name, {})
    yield memory.pop("pointed", None) != state()
    if all(dimensions):
        memory["pointed"] = state()


def fingerprints_of(step: Step, tables: list[str]) -> list[str | None]:
    return [info.fingerprint if (info := step.run.catalog.describe(step.table(name))) else None for name in tables]


def lookup_corrections(
    step: Step, rows: DataFrame, target: Target, lookups: list[Lookup], among: str
) -> Corrections | None:
    """For the load of `rows` into a table that has its final columns. All its stale rows meet the condition `among`."""
    stale = rows_to_repoint(step, step.spark.table(step.table(target.table)).where(among), rows, target, lookups)
    if stale is None:
        return None
    inputs, keys = staged_inputs(lookups), [lookup.column for lookup in lookups]
    columns = {name: f"_right_{position}" for position, name in enumerate(filled_columns(lookups))}
    corrections = stale.selectExpr(
        *map(sql_name, inputs),
        *(f"{former_column(key, lookups)} AS {sql_name(key)}" for key in keys),
        *(f"{sql_name(name)} AS {right}" for name, right in columns.items()),
    )
    return Corrections(corrections.dropDuplicates([*inputs, *keys]), [*inputs, *keys], columns)


def rows_to_repoint(
    step: Step, stored: DataFrame, rows: DataFrame, target: Target, lookups: list[Lookup]
) -> DataFrame | None:
    """`repointed_rows`, if there are any. A stored row that stays beside `rows` may not fit several members."""
    kept = _rows_that_stay(step, stored, rows, target)
    refuse_ambiguous(step, kept.drop(*filled_columns(lookups)), lookups)
    stale = repointed_rows(step, stored, target, lookups)
    if stale.isEmpty():
        return None
    warn_of_lost_members(step, _rows_that_stay(step, stale, rows, target), lookups)
    return stale


def repointed_rows(step: Step, stored: DataFrame, target: Target, lookups: list[Lookup]) -> DataFrame:
    """The stale rows of `stored`, which has all that the lookups read and fill, with the right values.

    What they held is in further columns.
    """
    filled = [name.lower() for name in filled_columns(lookups)]
    rows = stored.toDF(*(former_column(name, lookups) if name.lower() in filled else name for name in stored.columns))
    for lookup in lookups:
        key = _adopted_key(lookup, former_column(lookup.column, lookups)) if target.adopt else FOUND_KEY
        rows = with_lookup(step, rows, lookup, key)
    fields = {column.name.lower(): column for column in rows.schema.fields}
    same = [f"{comparable(fields[name])} <=> {comparable(fields[former_column(name, lookups)])}" for name in filled]
    return rows.where(f"NOT ({' AND '.join(same)})")


def former_column(name: str, lookups: list[Lookup]) -> str:
    return f"_lakewright_was_{[filled.lower() for filled in filled_columns(lookups)].index(name.lower())}"


def _adopted_key(lookup: Lookup, stored: str) -> str:
    """A row keeps a key that cannot be worked out again, as one that was loaded by another tool may."""
    is_known = lookup.names_a_member() + (f" AND {sql_name(lookup.as_of)} IS NOT NULL" if lookup.as_of else "")
    return f"coalesce(if({is_known}, {FOUND_KEY}, NULL), nullif({stored}, {lookup.members.unknown_key}), {FOUND_KEY})"


def _rows_that_stay(step: Step, stored: DataFrame, rows: DataFrame, target: Target) -> DataFrame:
    """Those of `stored` that the load of `rows` neither overwrites nor deletes."""
    if target.replace_by:
        return anti_join(stored, rows.select(*map(column_of, target.replace_by)))
    if target.load != "merge":
        return stored
    join, ranking = ("SEMI", is_older(target)) if target.delete_missing else ("ANTI", f"NOT {is_older(target)}")
    return step.spark.sql(
        f"""SELECT * FROM {step.view(stored)} stored {join} JOIN {step.view(rows)} new
        ON {same_in(target.keys, "stored", "new")} AND {ranking}"""
    )


def warn_of_lost_members(step: Step, stale: DataFrame, lookups: list[Lookup]) -> None:
    """Where it is unexpected: a member gave up a value of which it keeps no history, or `missing` is fail."""
    for lookup in lookups:
        if lookup.keys or lookup.missing == "fail":
            unknown, former = lookup.members.unknown_key, former_column(lookup.column, lookups)
            if lost := stale.where(f"{sql_name(lookup.column)} = {unknown} AND {former} <> {unknown}").count():
                step.warn(
                    f"{lost} of the stored rows no longer find a member in {lookup.table}, so their {lookup.column} "
                    f"is now {unknown}. A dimension remembers a former value or member only through `history`."
                )

# COMMAND ----------

# MAGIC %md
# MAGIC ### `history_lookups`, `history_ties`, `history_rules`

# COMMAND ----------

# ===== model/history_lookups.py =====
"""Lookups in a history. Each version looks up at its own start, and one that is followed adds starts of its own.

  child's rows       1st                      20th
  parent's versions  key 7 ......  10th key 9 ............
  events             1st, key 7    10th, key 9  20th, key 9

A lookup works on columns, so an event is taken apart into its attributes and the rest, and put together again.
"""

from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


_WHOLE, _TIME, _SINCE, _UNTIL = (f"_lakewright_{name}" for name in ("whole", "time", "since", "until"))


def at_own_time(lookups: list[Lookup]) -> list[Lookup]:
    return [replace(lookup, as_of=lookup.as_of or _TIME) for lookup in lookups]


def with_lookup_columns(dimension: Dimension, comparison: Comparison) -> Comparison:
    """The stage and the empty table, with the columns that the lookups will fill."""
    step, rows, lookups = comparison.step, comparison.new, dimension.lookups
    require_lookup_columns(step, rows, lookups)
    filled = with_lookups(step, rows, lookups).schema.fields[len(rows.columns) :]
    rows = rows.select("*", *(F.lit(None).cast(column.dataType).alias(column.name) for column in filled))
    return replace(comparison, new=rows, stored=dimension.empty_table(rows))


def settle_parents(timeline: Timeline, events: str) -> None:
    """Refuses the staged rows whose parent is in doubt or must not be missing, and infers parents."""
    comparison, lookups = timeline.comparison, at_own_time(timeline.lookups)
    names = [name for name in comparison.new.columns if name.lower() not in timeline.roles.looked_up]
    rows = comparison.step.spark.sql(f"""SELECT {as_lookup_inputs(timeline, names, "at")} FROM ({events})
        WHERE origin = {STAGED} AND NOT is_deletion AND at IS NOT NULL""")
    settle_members(comparison.step, rows, replace(comparison.target, delete_when=None), lookups)


def warn_of_lost_parents(dimension: Dimension, comparison: Comparison, changes: DataFrame) -> None:
    """For the versions of members that are not in the stage."""
    step, lookups, versions = comparison.step, dimension.lookups, dimension.members.versions
    if not (lookups and versions):
        return
    keys = ", ".join(
        f"attributes.{sql_name(x.column)}, was.{sql_name(x.column)} AS {former_column(x.column, lookups)}"
        for x in lookups
    )
    stored = f"""SELECT {comparison.member()} AS member, {to_micros(comparison.stored, versions.start)} AS was_start,
        struct({sql_names([lookup.column for lookup in lookups])}) AS was FROM {comparison.stored_members()}"""
    updated = step.spark.sql(f"""SELECT {keys} FROM {step.view(changes)} JOIN ({stored}) USING (member, was_start)
        ANTI JOIN {step.view(comparison.staged_members())} ON member = _lakewright_member WHERE action = 'update'""")
    warn_of_lost_members(step, updated, lookups)


def with_parents_followed(timeline: Timeline, events: str) -> str:
    """Fills what the followed lookups fill, and repeats a row at each start of its parent's until the next row."""
    step, lookups = timeline.comparison.step, [x for x in timeline.lookups if timeline.roles.follows(x)]
    if not lookups:
        return events
    gives_values = f"{_WHOLE}.origin <> {MOMENT} AND NOT {_WHOLE}.is_deletion"
    rows = step.spark.sql(f"""
        SELECT {as_lookup_inputs(timeline, staged_inputs(lookups), "at")}, struct(*) AS {_WHOLE}, at AS {_SINCE},
            lead(if(origin = {MOMENT}, NULL, at)) IGNORE NULLS OVER (PARTITION BY member ORDER BY at) AS {_UNTIL}
        FROM ({events})""")
    refuse_ambiguous(step, rows.where(gives_values), at_own_time(lookups))
    for lookup in at_own_time(lookups):
        if lookup.members.versions and lookup.as_of == _TIME:
            rows = with_carried(step, _at_each_version(timeline, rows, lookup, gives_values), lookup)
        else:
            rows = with_lookup(step, rows, lookup)
    return f"""
        SELECT member, {timeline.values_of("filled")}, inferred_row, latest, since AS at, order_value, is_deletion,
            if(since > at, {MOMENT}, origin) AS origin, if(since > at, NULL, stored_row) AS stored_row,
            if(since > at, NULL, stated) AS stated, has_conflict, is_blank
        FROM (
            SELECT {_WHOLE}.*, {_SINCE} AS since, {_filled_attributes(timeline, lookups)} AS filled
            FROM {step.view(rows)})"""


def _at_each_version(timeline: Timeline, rows: DataFrame, lookup: Lookup, gives_values: str) -> DataFrame:
    """A row stays with the member that it found at its own time, even if another later takes that member's name."""
    step = timeline.comparison.step
    spans = version_spans(step, lookup, lookup.keys or list(lookup.match))
    ticked = f"""SELECT * FROM (
            SELECT _member, _key, {timeline.whole_ticks("_since")} AS _since, {timeline.whole_ticks("_until")} AS _until
            FROM ({spans}))
        WHERE _since < _until IS NOT FALSE"""
    kept = sql_names([name for name in rows.columns if name not in (_SINCE, _UNTIL)])
    return step.spark.sql(f"""
        SELECT {kept}, greatest({_SINCE}, _lakewright_version.starts) AS {_SINCE},
            least({_UNTIL}, _lakewright_version.ends) AS {_UNTIL},
            coalesce(_lakewright_version.key, {lookup.members.unknown_key}) AS {sql_name(lookup.column)}
        FROM {step.view(with_found_key(step, rows, lookup))}
        LEFT JOIN (SELECT _key AS {FOUND_KEY}, _member AS _lakewright_parent FROM ({spans})) USING ({FOUND_KEY})
        LEFT JOIN (
            SELECT named_struct('parent', _member, 'key', _key, 'starts', _since, 'ends', _until) AS _lakewright_version
            FROM ({ticked}))
        ON _lakewright_version.parent = _lakewright_parent AND {gives_values}
            AND (_lakewright_version.starts < {_UNTIL}) IS NOT FALSE
            AND ({_SINCE} < _lakewright_version.ends) IS NOT FALSE""")


def with_other_lookups(timeline: Timeline, versions: str) -> str:
    """Fills what the lookups that are not followed fill."""
    step, lookups = timeline.comparison.step, [x for x in timeline.lookups if not timeline.roles.follows(x)]
    if not lookups:
        return versions
    inputs = as_lookup_inputs(timeline, staged_inputs(lookups), "starts")
    rows = step.spark.sql(f"SELECT {inputs}, struct(*) AS {_WHOLE} FROM ({versions})")
    refuse_ambiguous(step, rows.where(f"NOT {_WHOLE}.is_deletion"), at_own_time(lookups))
    rest = ", ".join(f"{_WHOLE}.{name}" for name in rows.select(f"{_WHOLE}.*").columns if name != "attributes")
    return f"""SELECT {rest}, {_filled_attributes(timeline, lookups)} AS attributes
        FROM {step.view(with_lookups(step, rows, at_own_time(lookups)))}"""


def as_lookup_inputs(timeline: Timeline, names: list[str], at: str) -> str:
    """A select list for these columns of the stage, and for the time of the lookups."""
    comparison = timeline.comparison

    def value(name: str) -> str:
        if name.lower() == timeline.versions.start.lower():
            return from_micros(at, column_type(comparison.new, name) or "timestamp")
        return f"{'member' if comparison.target.is_key(name) else 'attributes'}.{sql_name(name)}"

    # Where versions are dated by the day, the parent's last version of that day counts.
    time = f"timestamp_micros({at} + {timeline.tick - 1}) AS {_TIME}"
    return ", ".join([*(f"{value(name)} AS {sql_name(name)}" for name in names), time])


def _filled_attributes(timeline: Timeline, lookups: list[Lookup]) -> str:
    filled = timeline.columns({name.lower() for name in filled_columns(lookups)})
    values = {c.name.lower(): f"CAST({sql_name(c.name)} AS {type_sql(c.dataType.jsonValue())})" for c in filled}
    return timeline.attributes_with(values, f"{_WHOLE}.attributes")


# ===== model/history_ties.py =====
"""Events of one member at one time: which of them wins, and whether the others contradict it."""


TIE_FACTS = "struct(origin, order_value, is_deletion, all_values, always_tracked)"


def one_event_per_time(timeline: Timeline, events: str) -> str:
    """Of a member's events at one time, the highest ranked wins. A stored start that is left alone `is_blank`."""
    return f"""
        SELECT * FROM (
            SELECT member, {EVENT_VALUES}, inferred_row, latest, at, order_value, origin, is_deletion, ranking,
                origin = {MOMENT} AS is_blank,
                first(stored_row, true) OVER at_one_time AS stored_row, first(stated, true) OVER at_one_time AS stated,
                max(has_conflict OR {contradicts_winner(timeline)}) OVER at_one_time AS has_conflict
            FROM (
                SELECT *, row_number() OVER ranked AS ranking, first({TIE_FACTS}) OVER ranked AS winner
                FROM ({events}) WINDOW ranked AS (
                    PARTITION BY member, at ORDER BY origin = {IMPLIED} DESC, order_value DESC NULLS LAST, origin DESC))
            WINDOW at_one_time AS (PARTITION BY member, at))
        WHERE ranking = 1"""


def contradicts_winner(timeline: Timeline) -> str:
    """SQL, over an event and the TIE_FACTS of its `winner`. A staged winner conflicts with a different equal."""
    # A stored row is a rival only where the source dates it. Its untracked columns are simply overwritten.
    rivals = (STORED_START, SEEN_BEFORE, STAGED, IMPLIED) if timeline.effective_from else (STAGED, IMPLIED)
    is_tied = f"winner.origin = {STAGED} AND origin IN {rivals} AND order_value <=> winner.order_value"
    tracked_differ = "NOT always_tracked <=> winner.always_tracked" if timeline.effective_from else "false"
    values_differ = f"if(origin = {STAGED}, NOT all_values <=> winner.all_values, {tracked_differ})"
    return f"{is_tied} AND (is_deletion <> winner.is_deletion OR NOT is_deletion AND {values_differ})"


# ===== model/history_rules.py =====
"""`on_update` in a history with `effective_from`: each row is completed from those before it, stored or staged.

  rows        1st Seattle, gold    2nd Tacoma, null (late)    3rd null, silver
  completed   Seattle, gold        Tacoma, gold               Tacoma, silver

A life is a member's rows from one delete to the next. Nothing passes from one life to another.
"""


_PASSED_ON = "member, at, order_value, origin, is_deletion, stored_row, has_conflict"
_IN_LIFE = "OVER (PARTITION BY member, life ORDER BY at, order_value ROWS UNBOUNDED PRECEDING)"


def with_rows_completed(timeline: Timeline, events: str) -> str:
    """The events, complete. What their rows held as they came is in `stated`."""
    events = _one_row_per_place(timeline, events)
    events = _in_lives(timeline, events)
    events = _with_gaps_filled(timeline, events)
    events = _with_on_change_values(timeline, events)
    return f"""
        SELECT {_PASSED_ON}, stated, {timeline.values_of("attributes")},
            if(life IS NULL, NULL, named_struct('at', at, 'order_value', order_value)) AS recency
        FROM ({events})"""


def _values_but(timeline: Timeline, names: set[str]) -> str:
    """SQL for an event's attributes, less these and those that lookups fill, in a form that can be compared."""
    left_out = names | timeline.roles.looked_up
    return whole_row_sql([c for c in timeline.comparison.attributes() if c.name.lower() not in left_out], "attributes")


def _one_row_per_place(timeline: Timeline, events: str) -> str:
    """A row that comes again takes the place of the stored one. If only on_change values differ, those stay."""
    on_change = timeline.roles.on_change()
    told_before = f"if(origin IN ({WITHDRAWN}, {STORED_START}), struct(attributes, all_values), NULL)"
    return f"""
        SELECT {_PASSED_ON}, is_row, if(before.all_values <=> all_values, before.attributes, attributes) AS attributes
        FROM (
            SELECT member, at, order_value, origin, is_deletion, is_row, attributes, all_values, ranking,
                first(stored_row, true) OVER in_place AS stored_row, first({told_before}, true) OVER in_place AS before,
                max({contradicts_winner(timeline)}) OVER in_place AS has_conflict
            FROM (
                SELECT *, row_number() OVER ranked AS ranking, first({TIE_FACTS}) OVER ranked AS winner
                FROM (
                    SELECT {_PASSED_ON}, attributes, always_tracked, origin NOT IN ({MOMENT}, {INFERRED}) AS is_row,
                        {_values_but(timeline, on_change)} AS all_values, all_values AS tie_break
                    FROM ({events}) DISTRIBUTE BY member)
                WINDOW ranked AS (PARTITION BY member, is_row, at, order_value ORDER BY origin DESC, tie_break))
            WINDOW in_place AS (PARTITION BY member, is_row, at, order_value))
        WHERE ranking = 1 AND origin <> {WITHDRAWN}"""


def _in_lives(timeline: Timeline, events: str) -> str:
    """Numbers the lives; an event that gives no values has none. A row outranks a stored end at its own time."""
    entry = f"if(is_row AND NOT is_deletion, {stated_entry(timeline)}, NULL)"
    return f"""
        SELECT {_PASSED_ON}, attributes, if(size(stated) > 0, stated, NULL) AS stated,
            if(is_row AND NOT is_deletion, count_if(ends_life) OVER in_order, NULL) AS life
        FROM (
            SELECT *, collect_list({entry}) OVER at_one_time AS stated,
                is_row AND is_deletion AND (origin <> {STORED_END} OR count(*) OVER at_one_time = 1) AS ends_life
            FROM ({events}) WINDOW at_one_time AS (PARTITION BY member, at))
        WINDOW in_order AS (PARTITION BY member ORDER BY at, order_value)"""


def _with_gaps_filled(timeline: Timeline, events: str) -> str:
    pick = {"ignore_null": "last", "keep_first": "first"}
    filled = {
        name: f"{pick[rule]}(attributes.{sql_name(name)}, true) {_IN_LIFE}"
        for name, rule in timeline.roles.rules.items()
        if rule in pick
    }
    return f"SELECT {_PASSED_ON}, stated, life, {timeline.attributes_with(filled)} AS attributes FROM ({events})"


def _with_on_change_values(timeline: Timeline, events: str) -> str:
    """They are those of the last row that changed another column."""
    on_change = timeline.roles.on_change()
    if not on_change:
        return events
    values = _values_but(timeline, on_change | timeline.roles.ordering)
    changes = f"NOT {values} <=> lag({values}) OVER (PARTITION BY member, life ORDER BY at, order_value)"
    held = {name: f"changer.{sql_name(name)}" for name in on_change}
    return f"""
        SELECT {_PASSED_ON}, stated, life, {timeline.attributes_with(held)} AS attributes
        FROM (
            SELECT *, last(if(changes, attributes, NULL), true) {_IN_LIFE} AS changer
            FROM (SELECT *, {changes} AS changes FROM ({events})))"""

# COMMAND ----------

# MAGIC %md
# MAGIC ### `history`, `history_fast_paths`, `history_next_versions`

# COMMAND ----------

# ===== model/history.py =====
"""Type 2 history. Each member's versions are worked out anew from its events, in whatever order they came.

The table has Seattle from the 1st, seen again on the 3rd. The stage brings a late row, Tacoma on the 2nd:

  events      1st Seattle (stored start)   2nd Tacoma (staged)   3rd Seattle (seen before)
  spans       Seattle from the 1st         Tacoma from the 2nd   Seattle from the 3rd
  changes     update: it ends on the 2nd   insert                insert

history_timeline.py says what an event's columns are. Each stage is SQL that reads the one before it.
"""

from pyspark.sql import DataFrame


def history_changes(timeline: Timeline) -> DataFrame:
    """A frame of changes. Every window and group is by member, so without lookups the events are shuffled once."""
    events = complete_events(timeline)
    events = _with_member_facts(timeline, events)
    events = _with_implied_events(timeline, events)
    events = one_event_per_time(timeline, events)
    events = with_parents_followed(timeline, events)
    events = _with_values_at_moments(timeline, events)
    versions = _versions(timeline, _spans(timeline, events))
    versions = with_other_lookups(timeline, versions)
    return timeline.comparison.step.spark.sql(_differences_from_table(timeline, versions))


def complete_events(timeline: Timeline) -> str:
    events = member_events(timeline)
    return with_rows_completed(timeline, events) if timeline.keeps_stated else events


def _with_member_facts(timeline: Timeline, events: str) -> str:
    """Each event, with what holds for its member as a whole: its latest values, and the row that a fact inferred."""
    is_stored = f"origin IN ({STORED_END}, {STORED_START}, {SEEN_BEFORE})"
    values = "struct(attributes, at, order_value)"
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
            FROM ({events}) WINDOW of_member AS (PARTITION BY member))
        WHERE origin NOT IN ({INFERRED}, {OUTRANKED}) AND ({is_not_stale})"""


def _with_implied_events(timeline: Timeline, events: str) -> str:
    """Adds what a full snapshot implies: a member that it lacks is deleted now, and one that it shows is there now."""
    implies, latest = "false", "latest"
    if timeline.comparison.target.delete_missing:
        is_missing = "newest_staged IS NULL AND stored_row IS NOT NULL AND stored_row.ends IS NULL"
        is_back = f"origin = {STAGED} AND recency = newest_staged AND at <= last_deleted_at"
        implies = f"({is_missing}) OR ({is_back})"
        if timeline.effective_from:
            # A return is dated by the run, and must not outrank the source's own later rows in the type 1 columns.
            latest = "if(newest_staged.at <= last_deleted_at, coalesce(latest_staged, latest), latest)"
    now = f"greatest({timeline.clock}, last_at + if(origin = {STAGED}, 0, {timeline.tick}))"
    clock_went_back = "false" if timeline.effective_from else f"origin = {STAGED} AND at < last_at"
    return f"""
        SELECT member, {EVENT_VALUES}, inferred_row, {latest} AS latest, order_value, if(implied, {now}, at) AS at,
            if(implied, {IMPLIED}, origin) AS origin, if(implied, origin <> {STAGED}, is_deletion) AS is_deletion,
            if(implied, NULL, stored_row) AS stored_row, if(implied, NULL, stated) AS stated,
            (has_conflict OR at IS NULL OR {clock_went_back}) IS TRUE AS has_conflict
        FROM ({events}) LATERAL VIEW explode(if({implies}, array(false, true), array(false))) e AS implied"""


def _with_values_at_moments(timeline: Timeline, events: str) -> str:
    """At a stored start that no row accounts for, the member is as it was just before, or not there yet."""
    if not timeline.has_moments:
        return events
    values = f"if(is_blank, NULL, struct({EVENT_VALUES}, is_deletion))"
    return f"""
        SELECT member, {", ".join(f"held.{name}" for name in EVENT_VALUES.split(", "))}, inferred_row, latest, at,
            order_value, origin, held.is_deletion IS NOT FALSE AS is_deletion, stored_row, stated, has_conflict
        FROM (
            SELECT *, last({values}, true) OVER (PARTITION BY member ORDER BY at, is_blank) AS held FROM ({events}))"""


def _spans(timeline: Timeline, events: str) -> str:
    """A row for each stretch of time in which a member is deleted, or keeps its tracked values."""
    changes_itself = """NOT is_deletion <=> lag(is_deletion) OVER by_time
        OR NOT is_deletion AND (NOT tracked <=> lag(tracked) OVER by_time OR stored_row.stands_apart IS TRUE)"""
    follows_parent = "NOT is_deletion AND NOT followed <=> lag(followed) OVER by_time"
    return f"""
        SELECT member, span, min(at) AS starts, first(is_deletion) AS is_deletion, first(latest) AS latest,
            min_by(attributes, at) AS earliest, max_by(attributes, at) AS final, max(changes_itself) AS is_own,
            array_sort(collect_list(stored_row)) AS stored_rows, first(inferred_row) AS inferred_row,
            min(if(has_conflict, struct(at), NULL)) AS conflict, {stated_in_span(timeline)} AS stated,
            array_sort(collect_list(if(origin IN ({IMPLIED}, {MOMENT}), NULL, {timeline.seen_entry()}))) AS seen_entries
        FROM (
            SELECT *, count_if(starts_span) OVER (PARTITION BY member ORDER BY at) AS span
            FROM (
                SELECT *, changes_itself OR follows_parent AS starts_span FROM (
                    SELECT *, {changes_itself} AS changes_itself, {follows_parent} AS follows_parent
                    FROM ({events}) WINDOW by_time AS (PARTITION BY member ORDER BY at))))
        GROUP BY member, span"""


def _versions(timeline: Timeline, spans: str) -> str:
    """Each span with its end, and what its row is to hold."""
    return f"""
        SELECT member, starts, ends, is_deletion, ends_in_deletion, conflict, stored_rows,
            if(starts = first_start, inferred_row, NULL) AS inferred_row, {_version_attributes(timeline)} AS attributes,
            {_seen_value(timeline)} AS seen, {stated_value(timeline)} AS stated
        FROM (
            SELECT *, lead(starts) OVER by_time AS ends, lead(is_deletion) OVER by_time AS ends_in_deletion,
                lead(stated) OVER by_time AS stated_next,
                min(if(is_deletion, NULL, starts)) OVER (PARTITION BY member) AS first_start,
                max(if(is_deletion, NULL, starts)) OVER (PARTITION BY member) AS last_start
            FROM ({spans}) WINDOW by_time AS (PARTITION BY member ORDER BY span))"""


def _version_attributes(timeline: Timeline) -> str:
    """The tracked columns, `effective_from` and on_change values are the version's own; the others, the latest."""
    roles = timeline.roles
    own = {*roles.tracked, *roles.looked_up, (timeline.effective_from or "").lower()}
    values = {name: f"earliest.{sql_name(name)}" for name in own}
    values.update({name: f"final.{sql_name(name)}" for name in roles.as_last_written()})
    return timeline.attributes_with(values, "latest.attributes")


def _seen_value(timeline: Timeline) -> str:
    """The rows that a version's start does not tell of. The last also keeps the time of one that a delete outranked."""
    if not timeline.effective_from:
        return "CAST(NULL AS STRING)"
    entries = "filter(seen_entries, s -> s.at > starts OR s.place IS NOT NULL OR NOT is_own)"
    if timeline.has_order:
        is_outranked = "starts = last_start AND latest.at >= ends"
        entries = f"if({is_outranked}, array_append({entries}, {timeline.seen_entry('latest.')}), {entries})"
    return f"nullif(to_json({entries}, {SEEN_FORMAT}), '[]')"


def _differences_from_table(timeline: Timeline, versions: str) -> str:
    """A version takes over the first stored row that starts within it, and so its key. Any other is removed."""
    candidates = "stored_rows"
    if timeline.restates:  # only the row with the same start will do
        candidates = "if(exists(stored_rows, r -> r.starts = starts), stored_rows, concat(array(NULL), stored_rows))"
    return f"""
        SELECT * FROM (
            SELECT member, attributes, old.was_key, old.starts AS was_start, ends, seen,
                {"stated," if timeline.keeps_stated else ""} if(conflict IS NULL, starts, conflict.at) AS starts,
                CASE WHEN conflict IS NOT NULL THEN 'conflict'
                    WHEN is_deletion OR stored_index > 0 THEN if(old IS NULL, NULL, 'remove')
                    WHEN old IS NULL THEN 'insert'
                    WHEN old.is_placeholder THEN 'update'
                    WHEN old.ends IS NULL AND ends_in_deletion THEN 'close'
                    WHEN NOT struct(starts, ends, all_values) <=> struct(old.starts, old.ends, old.all_values)
                        THEN 'update'
                    WHEN NOT (seen <=> old.seen AND {stated_text(timeline, "stated")} <=> old.stated)
                        THEN 'update_seen' END AS action
            FROM (
                SELECT member, {timeline.values_of("attributes")}, starts, ends, is_deletion, ends_in_deletion,
                    conflict, seen, stated, stored_index, coalesce(stored_row, inferred_row) AS old
                FROM ({versions}) LATERAL VIEW OUTER posexplode({candidates}) e AS stored_index, stored_row))
        WHERE action IS NOT NULL"""


# ===== model/history_fast_paths.py =====
"""Cheaper ways to the changes that history.py gives."""

from dataclasses import replace

from pyspark.sql import DataFrame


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


# ===== model/history_next_versions.py =====
"""The commonest changes to a history, from one join: a member is new, is as it was, or moves on to its next version.

The plan of history.py costs Spark seconds to prepare, whatever the rows. It is made only for the other members.
"""

from pyspark.sql import DataFrame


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

# COMMAND ----------

# MAGIC %md
# MAGIC ### `type_1`, `dimension_changes`, `dimension_renames`, `erased_members`, `history_format`, `history_restate`, `type_1_lookups`

# COMMAND ----------

# ===== model/type_1.py =====
"""A dimension without history: a member's row is overwritten, and keeps its surrogate key."""

from pyspark.sql import DataFrame


def ruled_members(step: Step, rows: DataFrame, target: Target, members: Members) -> DataFrame:
    """Under `on_update`: one whole row per member. Neither the unknown member nor a placeholder has values to keep."""
    stored = stored_for_rules(step, rows, target)
    if stored is not None:
        stored = members.as_far_as_in(stored).live_rows(stored)
    return with_rules_applied(step, rows, target, stored)


def type_1_changes(comparison: Comparison) -> DataFrame:
    """A frame of changes. The stage has one row per key."""
    target, attributes = comparison.target, comparison.attributes()
    shared = f"""{comparison.member()} AS member, {comparable_struct_of(attributes)} AS all_values,
        {struct_of(comparison.columns(target.order_by))} AS order_value"""
    return comparison.step.spark.sql(f"""
        SELECT * FROM (
            SELECT coalesce(new.member, stored.member) AS member, new.attributes, stored.was_key,
                CAST(NULL AS BIGINT) AS was_start, 0L AS starts, CAST(NULL AS BIGINT) AS ends,
                CAST(NULL AS STRING) AS seen,
                CASE WHEN stored.member IS NULL THEN if(new.is_deletion, NULL, 'insert')
                    WHEN stored.is_placeholder THEN if(new.is_deletion IS NOT FALSE, NULL, 'update')
                    WHEN new.member IS NULL THEN 'remove'
                    WHEN new.order_value < stored.order_value THEN NULL
                    WHEN new.is_deletion THEN 'remove'
                    WHEN NOT new.all_values <=> stored.all_values THEN 'update' END AS action
            FROM (SELECT {shared}, {struct_of(attributes)} AS attributes, {is_delete(target)} AS is_deletion
                FROM {comparison.step.view(comparison.new)}) new
            {"FULL" if target.delete_missing else "LEFT"} JOIN (
                SELECT {shared}, {comparison.stored_key()} AS was_key,
                    {comparison.members.is_placeholder(comparison.stored)} AS is_placeholder
                FROM {comparison.stored_members()}) stored ON new.member = stored.member)
        WHERE action IS NOT NULL""")


# ===== model/dimension_changes.py =====
"""Works out what a stage changes in a dimension, and refuses rows that contradict each other."""

from collections import Counter
from dataclasses import replace

from pyspark.sql import DataFrame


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


# ===== model/dimension_renames.py =====
"""A dimension remembers its columns in its properties and in hidden columns. They follow a rename or a conversion."""

import json

from pyspark.sql import DataFrame


_DATING = ("start", "end", "current")


def rename_dimension_columns(step: Step, target: Target) -> None:
    rename_columns(step, target, _remembered_by_dimension)


def change_dimension_columns(step: Step, rows: DataFrame, dimension: Dimension) -> None:
    target = dimension.target
    if step.full_refresh and target.changes.was:
        rename_dimension_columns(step, target)
    elif info := step.run.catalog.describe(step.table(target.table)):
        require_lookup_columns(step, rows, dimension.lookups)
        given = with_lookups(step, rows, dimension.lookups)
        formerly_made = [name for name in _made_so_far(info) if name.lower() not in name_map(given)]
        made = [*dimension.members.own_columns(), *formerly_made]
        change_columns(step, given, target, made, _remembered_by_dimension)


def _made_so_far(info: TableInfo) -> list[str]:
    """The columns that an earlier definition made are not lost, and never dropped."""
    _, key, _, versions = json.loads(info.properties.get(MEMBERS_PROPERTY, "[0, null, 0, null]"))
    return Members(key, versions=versions and Versions(**versions)).own_columns()


def _remembered_by_dimension(step: Step, target: Target, change: TableChange, info: TableInfo) -> Remembered:
    shapes, columns = shapes_of(step.spark.table(step.table(target.table))), {}
    order = {name.lower() for name in target.order_by}
    place = {name: shape for name, shape in shapes.items() if change.name_of(name).lower() in order}
    if SEEN_COLUMN in shapes and place.keys() & {*change.renamed, *change.converted}:
        columns[SEEN_COLUMN] = _seen_after(change, place)
    if STATED_COLUMN in shapes:
        columns[STATED_COLUMN] = _entries_after(change, STATED_COLUMN, shapes[STATED_COLUMN]["elementType"])
    return Remembered(columns, _properties_after(change, info.properties))


def _seen_after(change: TableChange, order: dict[str, Shape]) -> Conversion:
    """JSON leaves out a null, and so `_exact` where the versions are not dated by the day."""
    entry = struct_shape({"at": "long", "place": struct_shape({"_exact": "long", **order})})
    parsed = f"from_json({SEEN_COLUMN}, {sql_literal(f'array<{type_sql(entry)}>')}, {SEEN_FORMAT})"
    entries = _entries_after(change, parsed, entry)
    return Conversion(f"to_json({entries.value}, {SEEN_FORMAT})", entries.fits)


def _entries_after(change: TableChange, array: str, entry: Shape) -> Conversion:
    """The structs within an entry hold values by the names of the table's columns."""
    parts = {}
    for name, shape in fields_of(entry).items():
        part = f"_entry.{sql_name(name)}"
        fields = change.columns(fields_of(shape), f"{part}.") if family_of(shape) == "struct" else {}
        parts[name] = as_struct(part, fields) if fields else Conversion(part)
    return for_each_item(array, "_entry", as_struct("_entry", parts))


def _properties_after(change: TableChange, properties: dict[str, str]) -> dict[str, str]:
    after = {}
    if MEMBERS_PROPERTY in properties:
        keys, key, unknown_key, versions = json.loads(properties[MEMBERS_PROPERTY])
        key = key and change.name_of(key)
        versions = versions and versions | {role: change.name_of(versions[role]) for role in _DATING if versions[role]}
        after[MEMBERS_PROPERTY] = json.dumps([[*map(change.name_of, keys)], key, unknown_key, versions]).lower()
        if key:
            after[UNKNOWN_KEY_PROPERTY] = Members(key, unknown_key).is_unknown()
    if FIRST_TRACKED_PROPERTY in properties:
        tracked = change.names_of(json.loads(properties[FIRST_TRACKED_PROPERTY]))
        after[FIRST_TRACKED_PROPERTY] = json.dumps([name.lower() for name in tracked])
    return after


# ===== model/erased_members.py =====
"""An erased member of a dimension stays as the erasure left it: loads pass over it, and a rebuild carries it along."""

from pyspark.sql import DataFrame


def erased_versions(comparison: Comparison, former: DataFrame) -> list[DataFrame]:
    """Those of the table that is being rebuilt, in its new columns. Empty where nobody was erased from it."""
    is_erased = is_erased_row(comparison.step, former, comparison.target, warns=False)
    if is_erased is None:
        return []
    values = {
        column.name: f"try_cast({sql_name(column.name)} AS {type_sql(column.dataType.jsonValue())})"
        if kind != column.dataType.simpleString()
        else sql_name(column.name)
        for column in comparison.stored.schema.fields
        if (kind := column_type(former, column.name))
    }
    kept = comparison.step.view(former.where(is_erased))
    return [comparison.step.spark.sql(f"SELECT {select_as(comparison.stored, values)} FROM {kept}")]


# ===== model/history_format.py =====
"""Brings a dimension that an earlier release stored up to today's layout."""


def migrate_history(step: Step, dimension: Dimension, old: TableInfo) -> None:
    """Gives each version its own time back. It can be repeated, and leaves alone a table that another tool made."""
    table, members, effective_from = (
        step.table(dimension.target.table),
        dimension.members,
        dimension.history.effective_from,
    )
    if HISTORY_FORMAT_PROPERTY in old.properties or OWNER_PROPERTY not in old.properties:
        return
    stored = step.spark.table(table)
    kind = effective_from and column_type(stored, effective_from)
    if not (effective_from and kind and members.versions and column_type(stored, SEEN_COLUMN)):
        return
    start = to_micros(stored, members.versions.start)
    is_later = f"{to_micros(stored, effective_from)} > {start}"
    if count := stored.where(is_later).count():
        with step.committing(table):
            step.spark.sql(
                f"UPDATE {table} SET {sql_name(effective_from)} = {from_micros(start, kind)} WHERE {is_later}"
            )
        step.note(f"Gave {count} stored versions their own {effective_from} back, in place of their member's latest.")


# ===== model/history_restate.py =====
"""`restate`: the stage holds the whole history of its keys, and what earlier loads said of them is forgotten."""

from pyspark.sql import DataFrame


def require_whole_histories(dimension: Dimension, comparison: Comparison, unfiltered: DataFrame) -> None:
    """Refuses a filter that keeps a row of a key and drops an earlier one. A later one may only just have come."""
    step, keys, dating = comparison.step, dimension.target.keys, str(dimension.history.effective_from)
    staged, named, time = step.view(comparison.new), [*keys, dating], sql_name(dating)
    left_out = step.spark.sql(f"""
        SELECT * FROM (SELECT DISTINCT {sql_names(named)} FROM {step.view(unfiltered)}) whole
        SEMI JOIN (SELECT {sql_names(keys)}, max({time}) AS {time} FROM {staged} GROUP BY {sql_names(keys)}) latest
            ON {same_in(keys, "whole", "latest")} AND whole.{time} < latest.{time}
        ANTI JOIN {staged} kept ON {same_in(named, "whole", "kept")}
        ORDER BY {sql_names(named)}""")
    if samples := sample_rows(step, left_out, named):
        raise StepError(
            "restate needs each key's whole history, but the stage's watermark() or is_incremental() leaves out "
            f"earlier rows of its keys, so nothing was written: {describe_samples(samples, named)}. "
            "Select the keys by the filter and then all their rows, or remove restate."
        )


def restate_deletes(comparison: Comparison, deletes: DataFrame | None) -> None:
    """Goes before the table's own commit, and can be repeated."""
    step, target = comparison.step, comparison.target
    if deletes is None or (known := known_deletes(step, target, deletes)) is None:
        return remember_deletes(step, target, deletes)
    of_others = step.spark.sql(
        f"""SELECT * FROM {step.view(known)} gone ANTI JOIN {step.view(comparison.new)} new
        ON {same_in(target.keys, "gone", "new")}"""
    )
    right = of_others.union(deletes)
    keep = remember_deletes if known.subtract(right).isEmpty() else restart_deletes
    return keep(step, target, right)


# ===== model/type_1_lookups.py =====
"""Lookups on a dimension that has a surrogate key and no history. Its rows are re-pointed as a fact's are."""

from dataclasses import replace


def with_parents(dimension: Dimension, comparison: Comparison) -> Comparison:
    """The stage, which has one whole row per key, gets what the lookups fill."""
    step, rows, lookups = comparison.step, comparison.new, dimension.lookups
    require_lookup_columns(step, rows, lookups)
    settle_members(step, rows, dimension.target, lookups)
    rows = step.materialize(with_lookups(step, rows, lookups))
    return replace(comparison, new=rows, stored=dimension.empty_table(rows))


def with_repointed_members(dimension: Dimension, comparison: Comparison) -> Comparison:
    """The stage also gets each stored member that is stale, put right, so that one commit does both."""
    step, rows, target = comparison.step, comparison.new, dimension.target
    stale = rows_to_repoint(step, dimension.members.live_rows(comparison.stored), rows, target, dimension.lookups)
    if stale is None:
        return comparison
    edited = plan_columns(stale.select(*map(column_of, rows.columns)), rows.schema, target.table).rows
    return replace(comparison, new=step.materialize(with_edited_rows(step, rows, target, edited)))

# COMMAND ----------

# MAGIC %md
# MAGIC ### `dimension`, `repointing_fast_paths`, `fact`, `file_checks`

# COMMAND ----------

# ===== model/dimension.py =====
"""Loads a dimension that has history, a surrogate key or both: check the stage, work out the changes, write them."""

from dataclasses import replace
from functools import reduce

from pyspark.sql import DataFrame


def load_dimension(
    step: Step,
    rows: DataFrame,
    target: Target,
    members: Members,
    history: History | None = None,
    checks: list[Check] | None = None,
    lookups: list[Lookup] | None = None,
    unfiltered: DataFrame | None = None,
) -> None:
    """`unfiltered` is a restating stage as it would be on a first run."""
    dimension = Dimension(target, members, history or History(), checks or [], lookups or [])
    dimension.require_columns(rows)
    change_dimension_columns(step, rows, dimension)
    existing = require_writable(step, target.table, target.adopt)
    notice_lost_rows(step, target, cannot_be_rebuilt=members.versions is not None)
    comparison = _checked_stage(step, dimension, without_erased(step, rows, target))
    if unfiltered is not None and existing and not step.full_refresh:
        require_whole_histories(dimension, comparison, unfiltered)
    if lookups:
        comparison = (with_lookup_columns if members.versions else with_parents)(dimension, comparison)
    with repointing(step, target, dimension.lookups) as may_be_stale:
        if existing is None or step.full_refresh:
            _build_dimension(dimension, comparison, existing)
        else:
            _update_dimension(dimension, comparison, existing, may_be_stale)
    if step.result.deleted:
        warn_if_emptied(step, target, members.live_rows(step.spark.table(step.table(target.table))))


def _checked_stage(step: Step, dimension: Dimension, rows: DataFrame) -> Comparison:
    """The stage beside an empty table. A key has one row, unless `effective_from` gives each its place in time."""
    target, effective_from, rows = dimension.target, dimension.history.effective_from, step.materialize(rows)
    keys_may_repeat = bool(effective_from or target.order_by)
    is_one_per_key = check_rows(step, rows, target, dimension.checks, keys_may_repeat).keys_are_distinct
    if target.on_update and not effective_from:
        rows, is_one_per_key = ruled_members(step, rows, target, dimension.members), True
    if not (is_one_per_key or effective_from):
        rows, is_one_per_key = winning_rows(rows, target.keys, target.order_by), True
    return Comparison(step, target, dimension.members, rows, dimension.empty_table(rows), is_one_per_key)


def _build_dimension(dimension: Dimension, comparison: Comparison, existing: TableInfo | None) -> None:
    step, members = comparison.step, dimension.members
    table, properties = step.table(dimension.target.table), _dimension_properties(dimension, comparison, None)
    refuse_untyped(comparison.new.schema.fields)
    comparison = with_stated_column(dimension, comparison)
    changes = initial_changes(dimension, comparison)
    inserts = count_or_refuse_changes(dimension, comparison, changes)["insert"]
    last = last_key(step, table, members)

    unknown_rows = [unknown_member_row(comparison)] if members.surrogate_key else []
    inferred_rows = []
    if existing and _has_keys_to_keep(dimension, step.spark.table(table)):
        former = step.spark.table(table)
        others = without_erased(step, former, dimension.target, warns=False)
        changes, inferred = with_former_keys(step, comparison, changes, others)
        inferred_rows += [inferred, *erased_versions(comparison, former)]
        properties[LAST_KEY_PROPERTY] = str(last)
    parts = [changed_rows(comparison, changes, last, inserts), *unknown_rows, *inferred_rows]
    built = reduce(lambda some, more: some.union(more), (rows.drop("_action", "_was_start") for rows in parts))
    had = _rows_but_unknown(step, table, existing) if existing else 0

    restart_deletes(step, dimension.target, dimension.ordered_deletes(comparison.new))
    target = replace(dimension.target, properties=properties)
    step.result.inserted += create_table(step, built, target, existing and as_plain_table(existing)) - len(unknown_rows)
    step.result.deleted += had
    sync_table_properties(step, target)


def _update_dimension(dimension: Dimension, comparison: Comparison, existing: TableInfo, may_be_stale: bool) -> None:
    step, target, members = comparison.step, dimension.target, dimension.members
    table, lacks_unknown = step.table(target.table), False
    if is_new_to_definition(target, members, existing):
        existing = take_over(step, dimension, existing)
        lacks_unknown = bool(members.surrogate_key and step.spark.table(table).where(members.is_unknown()).isEmpty())
    migrate_history(step, dimension, existing)

    stored = without_erased(step, step.spark.table(table), target, warns=False)
    plan = _plan_dimension_columns(dimension, comparison.new, stored)
    comparison = with_stated_column(dimension, replace(comparison, new=plan.rows, stored=plan.reshaped(stored)))
    if may_be_stale and members.versions is None:
        comparison = with_repointed_members(dimension, comparison)
    if not (dimension.lookups and members.versions):  # else a parent may change any member
        comparison = in_key_range(comparison, existing)
    changes = incremental_changes(dimension, comparison, existing, may_be_stale)
    counts = count_or_refuse_changes(dimension, comparison, changes)
    if counts["update"]:
        warn_of_lost_parents(dimension, comparison, changes)
    deletes = counts["close"] + counts["remove"]
    if caps_deletes(dimension.checks):
        check_deletes(step, dimension.checks, deletes, members.live_rows(stored).count())
    gives_or_frees_keys = counts["insert"] or counts["remove"]
    last = last_key(step, table, members) if gives_or_frees_keys else 0
    changed = changed_rows(comparison, changes, last, counts["insert"])

    if dimension.history.restate:
        restate_deletes(comparison, dimension.ordered_deletes(plan.rows))
    else:
        remember_deletes(step, target, dimension.ordered_deletes(plan.rows))
    if counts["remove"] and members.surrogate_key:
        keep_last_key(step, table, last)
    reshape_table(step, plan, target, step.run.catalog.describe(table) or existing)
    reshape_stated(comparison)
    if counts or lacks_unknown:
        merge_changed_rows(comparison, changed.union(unknown_member_row(comparison)) if lacks_unknown else changed)
    step.result.inserted += counts["insert"]
    step.result.updated += counts["update"]
    step.result.deleted += deletes
    sync_table_properties(step, replace(target, properties=_dimension_properties(dimension, comparison, existing)))


def _dimension_properties(dimension: Dimension, comparison: Comparison, old: TableInfo | None) -> dict[str, str]:
    of_roles = column_roles(dimension, comparison, old).properties() if dimension.members.versions else {}
    return {**dimension.properties(comparison, old), **of_roles}


def _has_keys_to_keep(dimension: Dimension, former: DataFrame) -> bool:
    key = dimension.members.surrogate_key
    return key is not None and all(column_type(former, name) for name in [key, *dimension.target.keys])


def _rows_but_unknown(step: Step, table: str, existing: TableInfo) -> int:
    return step.spark.table(table).count() - (1 if UNKNOWN_KEY_PROPERTY in existing.properties else 0)


def _plan_dimension_columns(dimension: Dimension, rows: DataFrame, stored: DataFrame) -> ColumnPlan:
    """With `effective_from` the table needs _seen. A stage's own valid_from is converted, and not stored as it is."""
    effective_from, versions = dimension.history.effective_from, dimension.members.versions
    if not (effective_from and versions):
        return plan_columns(rows, stored.schema, dimension.target.table)
    set_aside = "_lakewright_start"
    if effective_from.lower() == versions.start.lower():
        rows = rows.withColumnRenamed(effective_from, set_aside)
    rows = rows.selectExpr("*", f"CAST(NULL AS STRING) AS {sql_name(SEEN_COLUMN)}")
    plan = plan_columns(rows, stored.schema, dimension.target.table)
    plan.added = [column for column in plan.added if column.name != set_aside]
    plan.rows = plan.rows.drop(SEEN_COLUMN).withColumnRenamed(set_aside, effective_from)
    return plan


# ===== model/repointing_fast_paths.py =====
"""Which of a fact's stored rows a change in its dimensions can concern, told from the dimensions alone.

Each stored row was right for the span of lookup_spans.py that it found. If that span is still there, it still is.
"""

from typing import cast


_MAX_FILES_LOOKED_UP_WHOLE = 8
_MAX_BYTES_LOOKED_UP_WHOLE = 8_000_000
_DAWN_OF_TIME = -(2**63) + 1


@fast_path
def rows_near_changes(step: Step, target: Target, lookups: list[Lookup], pointed: object) -> str | None:
    """A condition that every stale row meets, and by which Delta can skip files. It is "false" if none can be stale.

    `pointed` is what `repointing` remembered after the last load.
    """
    if not pointed or target.adopt or step.full_refresh or not _is_worth_narrowing(step, target):
        return None
    definition, dimensions, own = cast(tuple[str, list[str], list[str]], pointed)
    if definition != step.definition.version or own != fingerprints_of(step, [target.table]):
        return None
    conditions = []
    for lookup, was, now in zip(lookups, dimensions, fingerprints_of(step, [x.table for x in lookups]), strict=True):
        if was == now:
            continue
        table_id, _, version = was.rpartition("@")
        if not (now or "").startswith(f"{table_id}@") or lookup.otherwise or not lookup.is_by_key(lookup.match):
            return None
        try:
            conditions += _near_changes_since(step, target, lookup, int(version))
        except Exception:  # that version has been vacuumed, or had other columns
            return None
    return " OR ".join(conditions) or "false"


def forget_if_dimensions_moved(step: Step, target: Target, lookups: list[Lookup]) -> None:
    """After a load. If a dimension was written meanwhile, it is unknown which of its versions the rows have found."""
    memory, tables = step.run.remembered.get(step.name, {}), [lookup.table for lookup in lookups]
    if "pointed" in memory and _is_worth_narrowing(step, target):
        pointed = memory.pop("pointed")
        for name in tables:
            step.run.catalog.forget(step.table(name))
        if pointed[1] == fingerprints_of(step, tables):
            memory["pointed"] = pointed


def _is_worth_narrowing(step: Step, target: Target) -> bool:
    info = step.run.catalog.describe(step.table(target.table))
    return bool(info and (info.files > _MAX_FILES_LOOKED_UP_WHOLE or info.size > _MAX_BYTES_LOOKED_UP_WHOLE))


def _near_changes_since(step: Step, target: Target, lookup: Lookup, version: int) -> list[str]:
    table = step.table(lookup.table)
    former, columns = f"{table} VERSION AS OF {version}", step.spark.table(table).schema.fields
    if step.spark.sql(f"SELECT * FROM {former}").dtypes != step.spark.table(table).dtypes:
        raise TypeError("Its spans cannot be compared with those of now.")
    compared = {name.lower() for name in [*lookup.match, *lookup.carry]}
    held = f"{whole_row_sql([column for column in columns if column.name.lower() in compared])} AS _held"
    old, new = (version_spans(step, lookup, list(lookup.match), source, [held]) for source in (former, table))
    gained, least, most, earliest = step.spark.sql(f"""
        SELECT count_if(_is_there AND NOT _starts_alike), min(_key), max(_key),
            min(if(_key IS NULL, NULL, coalesce(if(_starts_alike, _first_end, _since), {_DAWN_OF_TIME}L)))
        FROM (
            SELECT old._key, old._since, new._key IS NOT NULL AS _is_there, least(old._until, new._until) AS _first_end,
                old._held <=> new._held AND old._since <=> new._since AS _starts_alike,
                old._until <=> new._until AS _ends_alike
            FROM ({old}) old FULL JOIN ({new}) new ON old._key = new._key)
        WHERE NOT (_starts_alike AND _ends_alike)""").collect()[0]

    key = sql_name(lookup.column)
    without_member = [f"{key} = {lookup.members.unknown_key}"] if gained or lookup.carry else []
    if least is None:
        return without_member
    return [
        *without_member,
        f"({key} >= {least} AND {key} <= {most} AND {_not_before(step, target, lookup, earliest)})",
    ]


def _not_before(step: Step, target: Target, lookup: Lookup, micros: int) -> str:
    """With two days to spare, which covers any zone. A row without a time takes the newest version."""
    kind = column_type(step.spark.table(step.table(target.table)), lookup.as_of or "")
    if not lookup.members.versions or micros == _DAWN_OF_TIME or kind not in TIME_TYPES:
        return "true"
    time = sql_name(str(lookup.as_of))
    return f"({time} IS NULL OR {time} >= CAST(timestamp_micros({micros - 2 * DAY_MICROS}L) AS {kind}))"


# ===== model/fact.py =====
"""Loads a fact: checks, placeholders for missing members, lookups, and new keys for stored rows that need them."""

from pyspark.sql import DataFrame


def load_fact(
    step: Step, rows: DataFrame, target: Target, lookups: list[Lookup], checks: list[Check] | None = None
) -> None:
    require_lookup_columns(step, rows, lookups)
    require_load_columns(rows, target)
    change_columns(step, with_lookups(step, rows, lookups), target)
    rows, target = checked_load(step, rows, target, checks or [])
    rows, target = resume_load(step, rows, target)
    settle_members(step, rows, target, lookups)
    pointed = step.run.remembered.get(step.name, {}).get("pointed")
    with repointing(step, target, lookups) as may_be_stale:
        # Only now, or a member that another fact infers meanwhile would count as looked at.
        among = (rows_near_changes(step, target, lookups, pointed) or "true") if may_be_stale else "false"
        edits = StoredEdits(lambda: lookup_corrections(step, rows, target, lookups, among))
        commit_rows(step, with_lookups(step, rows, lookups), target, None if among == "false" else edits)
    forget_if_dimensions_moved(step, target, lookups)


# ===== model/file_checks.py =====
"""A format's checks. Each file is judged on its own, so the verdict does not depend on which came with it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pyspark.sql import DataFrame


@dataclass(frozen=True)
class FileChecks:
    checks: list[Check]

    def check_counts(self, step: Step, rows_by_file: dict[str, int]) -> None:
        faults = []
        for check in (check for check in self.checks if check.rule == "row_count"):
            wrong = {name: fault for name, rows in rows_by_file.items() if (fault := count_fault(check, rows))}
            first = next((f"{name} has {fault}" for name, fault in wrong.items()), None)
            more = f", and {len(wrong) - 1} more files fail too" if len(wrong) > 1 else ""
            faults.append(record_check(step, check, sum(rows_by_file[name] for name in wrong), first and first + more))
        refuse_faults(faults)

    def check_rows(
        self,
        step: Step,
        rows: DataFrame,
        target: Target,
        file_column: str,
        prospects: Mapping[str, Callable[[], list[DataFrame]]],
    ) -> None:
        if checks := [check for check in self.checks if check.rule not in ("row_count", "max_deleted")]:
            check_rows(step, rows, target, checks, bool(target.order_by), CheckScope([file_column], prospects))

    @property
    def caps_deletes(self) -> bool:
        return caps_deletes(self.checks)

    def check_deletes(self, step: Step, rows: DataFrame, target: Target, instead_of: DataFrame | None) -> None:
        """`rows` are those of the one load. In an append they may take the place of others."""
        stored = step.spark.table(step.table(target.table))
        lost = rows_lost(step, rows, stored, target) if instead_of is None else instead_of.count() - rows.count()
        check_deletes(step, self.checks, max(0, lost), stored.count())

# COMMAND ----------

# MAGIC %md
# MAGIC ### `views`

# COMMAND ----------

# ===== model/views.py =====
"""`load: view`: the stage's query becomes a view, once its rows have passed their checks."""

from pyspark.sql import DataFrame


def load_view(step: Step, query: str, rows: DataFrame, target: Target, checks: list[Check]) -> None:
    """`rows` are those of `query`, less the hidden columns of the tables that it reads."""
    run, view = step.run, step.table(target.table)
    if step.spark.sql(query).columns != rows.columns:
        query = f"SELECT {sql_names(rows.columns)} FROM ({query}\n)"
    found = run.catalog.describe(view)
    old = require_writable(step, target.table, target.adopt, found.format if found else "view")
    require_load_columns(rows, target)
    if not check_rows(step, rows, target, checks, False).keys_are_distinct and target.keys:
        refuse_duplicate_keys(rows, target.keys, "Make the keys unique, or remove `keys`.")
    clauses = _view_clauses(rows, target)
    properties = {**target.properties, REPEATABLE_PROPERTY: str(step.definition.repeatable).lower()}
    # With the columns, as a view keeps those that its * stood for when it was made.
    definition = digest_of([query, clauses, properties, rows.dtypes])
    if old and old.properties.get(VIEW_PROPERTY) == definition and is_as_left(step) and not step.is_forced:
        if not (checks or target.keys):
            step.result.status = "unchanged"
        return
    if old and old.format != "view":
        _require_expendable(step, rows, target, old)
    properties |= {OWNER_PROPERTY: step.name, VIEW_PROPERTY: definition}
    run.catalog.ensure_schema_of(view)
    with step.writing(view, QUERY_VIEW_ID, None):
        if old is None:
            replace_view(run, view, query, properties, clauses)
        elif old.format == "view":
            if CONTENT_PROPERTY in old.properties:  # an export's, which would hide every later change
                run.spark.sql(f"ALTER VIEW {view} UNSET TBLPROPERTIES ('{CONTENT_PROPERTY}')")
            redefine_view(run, view, query, properties, clauses)
        else:
            with making_way(step, "TABLE", view, query):
                replace_view(run, view, query, properties, clauses)
            step.note(f"{target.table} was a table, and is now a view.")
    run.catalog.forget(view)
    run.remembered.get(step.name, {}).pop("table", None)  # it is not to be missed, if it is ever a table again


def _view_clauses(rows: DataFrame, target: Target) -> str:
    def comment(text: str | None) -> str:
        """Escaped, so that `with_properties` finds no property in it."""
        return " COMMENT " + sql_literal(text).replace("(", r"\u0028").replace(".", r"\u002e") if text else ""

    comments = {name.lower(): text for name, text in target.comments.items()}
    columns = ", ".join(sql_name(name) + comment(comments.get(name.lower())) for name in rows.columns)
    return (f"({columns})" if comments else "") + comment(target.description)


def _require_expendable(step: Step, rows: DataFrame, target: Target, old: TableInfo) -> None:
    if step.is_forced_alone:
        return
    if OWNER_PROPERTY not in old.properties:
        doubt = "Lakewright did not create it"
    elif not step.definition.full_refresh:
        doubt = "it has full_refresh: false"
    elif step.full_refresh or _was_replaced_last(step, target, old) or _shows_all_stored(step, rows, target):
        return
    else:
        doubt = "it holds rows that the view would not show, and that its stage may never give again"
    raise StepError(
        f"{target.table} is a table, and {doubt}, so it was left alone. "
        f"To drop it and make the view, use `run -s {step.name} --force`."
    )


def _was_replaced_last(step: Step, target: Target, old: TableInfo) -> bool:
    """Then it holds only what its next run would have thrown away."""
    memory = step.run.remembered.get(step.name, {})
    now = [step.table(target.table), old.id, old.head and old.head().content_version]
    return memory.get("is_replaced", False) and memory.get("table") == now


def _shows_all_stored(step: Step, rows: DataFrame, target: Target) -> bool:
    stored = step.spark.table(step.table(target.table)).drop(*HIDDEN_COLUMNS)
    if not set(stored.dtypes) <= set(rows.dtypes):
        return stored.isEmpty()
    row = whole_row(stored.schema.fields).alias("row")
    return stored.select(row).exceptAll(rows.select(row)).isEmpty()
