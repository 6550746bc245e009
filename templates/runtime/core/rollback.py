"""`lakewright rollback`: restores each table that a run changed to its version before."""

import json
from dataclasses import replace
from typing import Any

from .catalog import TableInfo
from .context import Run
from .errors import StepError
from .file_views import EMPTIED, VIEW_ID, FileView, file_view, point_view
from .files import without_globbing
from .given_keys import keys_given_before_rollback, largest_key_given
from .sql import sql_name
from .step import Step, StepDefinition, lakewright_action
from .target import MEMBERS_PROPERTY

_KEEP_ROWS = ("OPTIMIZE", "VACUUM START", "VACUUM END", "SET TBLPROPERTIES", "UNSET TBLPROPERTIES", "CHANGE COLUMN")
_ROW_METRICS = ("numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted")


@lakewright_action("rollback")
def _rollback_steps(run: Run) -> list[StepDefinition]:
    return [StepDefinition("rollback", _roll_back, kind="rollback")]


def _roll_back(step: Step) -> None:
    """Every table is judged before any is touched. With `preview`, that is all."""
    asked = step.run.settings.arguments
    plans = [_plan_restore(step, write) for write in asked["writes"]]
    step.result.output = plans
    if asked["preview"]:
        return
    blocked = [plan for plan in plans if plan["later"] and not asked["force"]]
    if blocked:
        names = ", ".join(plan["table"] for plan in blocked)
        raise StepError(
            f"Later writes to {names} would be lost, so nothing was restored. "
            "Roll back the later runs first, or add --force."
        )
    for name in asked["steps"]:  # first, so that after a kill no file counts as loaded whose rows are gone
        journal = Step(step.run, StepDefinition(name, _roll_back)).journal
        journal.value["rolled_back"] = sorted({*journal.value.get("rolled_back", []), asked["run"]})
        journal.save()
        step.run.remembered.pop(name, None)
    for plan in plans:
        table = sql_name(*plan["table"].split("."))
        info = step.run.catalog.describe(table)
        if info is None or plan["action"] == "leave":
            continue
        if view := file_view(table, info):
            _restore_view(step, view, plan["to_version"] or EMPTIED)
            continue
        _remember_last_key(step, table, info)
        with step.committing(table):
            if plan["action"] == "restore":
                step.spark.sql(f"RESTORE TABLE {table} TO VERSION AS OF {plan['to_version']}").collect()
            else:  # not dropped: its history, and with it the way back, stays
                step.spark.sql(f"DELETE FROM {table}").collect()


def _restore_view(step: Step, view: FileView, version: int) -> None:
    files, folder, count = step.run.files, view.folder, 0
    if version != EMPTIED:
        folder = view.versions(files)[version]
        count = step.spark.read.parquet(without_globbing(files.url(folder))).count()
    point_view(step, replace(view, folder=folder, version=version, stamp=f"{count} restored {version}"), view)


def _remember_last_key(step: Step, table: str, info: TableInfo) -> None:
    if key := json.loads(info.properties.get(MEMBERS_PROPERTY, "[null, null]"))[1]:
        given = keys_given_before_rollback(step.run)
        given.value[info.id] = largest_key_given(step, table, info, key)
        given.save()


def _plan_restore(step: Step, write: dict[str, Any]) -> dict[str, Any]:
    table = sql_name(*write["table"].split("."))
    before, after = write["version_before"], write["version_after"]
    plan = {"table": write["table"], "to_version": before, "action": "leave", "later": [], "reason": None}
    info = step.run.catalog.describe(table)
    if (view := file_view(table, info)) and write["table_id"] == VIEW_ID:
        return {**plan, **_plan_view_restore(step, view, before or EMPTIED, after)}
    if info is None or info.format != "delta" or write["table_id"] not in (None, info.id):
        return {**plan, "reason": "it was dropped or made again since"}
    if before is not None and after is not None and before > after:
        return {**plan, "reason": "the run turned it from a view into a table"}
    history = step.spark.sql(f"DESCRIBE HISTORY {table}").where(f"version > {-1 if before is None else before}")
    commits = [
        row.asDict()
        for row in history.select("version", "operation", "operationParameters", "operationMetrics").collect()
    ]
    # Where the run was cut short, nothing tells its commits from later ones.
    later = _not_undone([c for c in commits if after is None or c["version"] > after])
    if not _not_undone(commits):
        return {**plan, "reason": "it is already as it was"}
    described = [f"version {commit['version']}: {commit['operation']}" for commit in later]
    return {**plan, "action": "empty" if before is None else "restore", "later": described}


def _plan_view_restore(step: Step, view: FileView, before: int, after: int | None) -> dict[str, Any]:
    now = view.version
    if now == before or (after is not None and now < before < after):
        return {"reason": "it is already as it was"}
    if before != EMPTIED and before not in view.versions(step.run.files):
        return {"reason": "the files of its earlier export are gone"}
    later = [] if now == after else [f"version {now}: EXPORT"]
    return {"action": "empty" if before == EMPTIED else "restore", "later": later}


def _not_undone(commits: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The commits that changed rows and that no later RESTORE took back, newest first."""
    standing: list[dict[str, Any]] = []
    ceiling, floor = float("inf"), min((commit["version"] for commit in commits), default=0) - 1
    for commit in sorted(commits, key=lambda commit: -commit["version"]):
        restored_to = (commit["operationParameters"] or {}).get("version") if commit["operation"] == "RESTORE" else None
        idle_merge = commit["operation"] == "MERGE" and all(
            commit["operationMetrics"].get(key) == "0" for key in _ROW_METRICS
        )
        if commit["version"] > ceiling or commit["operation"] in _KEEP_ROWS or idle_merge:
            continue
        if restored_to is not None and int(restored_to) >= floor:
            ceiling = int(restored_to)
        else:
            standing.append(commit)
    return standing
