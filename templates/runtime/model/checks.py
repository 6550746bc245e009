"""Checks on a stage. All that look at its rows share one pass; samples are fetched only for those that fail."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import DataFrame

from ..base.errors import StepError, explain
from ..base.sql import sql_literal, sql_name, sql_names
from ..catalog.columns import require_columns
from ..contract.results import CheckStatus
from ..load.keys import RowProfile, profile_rows
from ..load.merge_fast_paths import HeldChanges
from ..load.merge_in_one_pass import changes_in_one_pass
from ..load.samples import describe_samples, sample_rows
from ..load.target import Target
from ..load.tombstones import is_delete
from ..run.step import Step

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
