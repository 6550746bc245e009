"""`lakewright rollback`: restores each table that a run changed to its version before."""

import json
import time
from dataclasses import replace
from typing import cast

from ..base.errors import StepError, explain
from ..base.files import without_globbing
from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..catalog.commits import Commit, describe_commits, not_restored_away, restored_version
from ..catalog.properties import MEMBERS_PROPERTY
from ..contract.actions import Restore, RollbackArguments
from ..contract.ledger import FormatLedger
from ..contract.results import TableWrite
from ..load.issued_keys import remember_keys_given
from ..load.parquet_views import EMPTIED, VIEW_ID, FileView, file_view, point_view
from ..run.context import Run
from ..run.step import Step
from ..run.step_definition import STEPS, StepDefinition, lakewright_action
from ..run.view_swaps import QUERY_VIEW_ID
from ..serve.keys import release_keys
from .erase_again import erase_from_restored, erasure_against_restore, intend_erasing_again
from .erase_table import ERASURE_WRITE_ID

_AS_IT_WAS = "it is already as it was"
_TOO_NEW_TO_VACUUM_MS = 3_600_000


@lakewright_action("rollback")
def _rollback_steps(run: Run) -> list[StepDefinition]:
    return [StepDefinition("rollback", _roll_back, kind="rollback")]


def _roll_back(step: Step) -> None:
    """Every table is judged before any is touched. With `preview`, that is all."""
    asked = cast(RollbackArguments, step.run.settings.arguments)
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
    restored = {
        sql_name(*plan["table"].split(".")): -1 if plan["to_version"] is None else plan["to_version"]
        for plan in plans
        if plan["reason"] in (None, _AS_IT_WAS)
    }
    sharing = [
        name for name, other in STEPS.items() if other.kind == "format" and _writes_any(step.run, other, restored)
    ]
    for name in {*asked["steps"], *sharing}:  # first, so that after a kill the loss is still known to be meant
        _tell_step(step.run, name, restored)
    intend_erasing_again(step.run, list(restored))
    for plan in plans:
        table = sql_name(*plan["table"].split("."))
        info = step.run.catalog.describe(table)
        if info is None or plan["action"] == "leave":
            continue
        if view := file_view(table, info):
            _restore_view(step, view, plan["to_version"] or EMPTIED)
            continue
        _remember_last_key(step, table, info)
        release_keys(step, table)
        with step.committing(table):
            if plan["action"] == "restore":
                step.spark.sql(f"RESTORE TABLE {table} TO VERSION AS OF {plan['to_version']}").collect()
            else:  # not dropped: its history, and with it the way back, stays
                step.spark.sql(f"DELETE FROM {table}").collect()
    erase_from_restored(step)


def _writes_any(run: Run, definition: StepDefinition, tables: dict[str, int]) -> bool:
    return any(run.table(name) in tables for name in definition.writes)


def _tell_step(run: Run, name: str, restored: dict[str, int]) -> None:
    """A format's next run learns from its table which deliveries are gone, and from this that they were meant to go."""
    if left_as := run.remembered.pop(name, {}).get("table"):
        run.remembered[name] = {"table": [*left_as[:2], None]}  # a drop is still to be noticed, but not this restore
    definition = STEPS.get(name)
    if definition is None or definition.kind != "format":
        return
    journal = Step(run, definition).journal
    back_to = cast(FormatLedger, journal.value).setdefault("rolled_back_to", {})
    for table in filter(restored.__contains__, map(run.table, definition.writes)):
        back_to[table] = min(back_to.get(table, restored[table]), restored[table])
    journal.save()
    if definition.part_of and _writes_any(run, definition, restored):
        _withdraw_delivery(Step(run, STEPS[definition.part_of]))


def _withdraw_delivery(format_step: Step) -> None:
    """The parts that a delivery has not reached yet are not to get it. Its files are still waiting."""
    pending = cast(FormatLedger, format_step.journal.value).get("pending")
    if pending and not pending.get("is_committed"):
        pending["is_in_bronze"] = False
        format_step.journal.save()


def _restore_view(step: Step, view: FileView, version: int) -> None:
    files, folder, count = step.run.files, view.folder, 0
    if version != EMPTIED:
        folder = view.versions(files)[version]
        count = step.spark.read.parquet(without_globbing(files.url(folder))).count()
    point_view(step, replace(view, folder=folder, version=version, fingerprint=f"{count} restored {version}"), view)


def _remember_last_key(step: Step, table: str, info: TableInfo) -> None:
    if key := json.loads(info.properties.get(MEMBERS_PROPERTY, "[null, null]"))[1]:
        remember_keys_given(step, table, info, key)


def _plan_restore(step: Step, write: TableWrite) -> Restore:
    table = sql_name(*write["table"].split("."))
    before, after = write["version_before"], write["version_after"]
    plan: Restore = {"table": write["table"], "to_version": before, "action": "leave", "later": [], "reason": None}
    if write["table_id"] == QUERY_VIEW_ID:
        return {**plan, "reason": "it is or was a view, which has no earlier rows; run its earlier definition"}
    catalog = step.run.catalog
    info = catalog.describe_export(table) if write["table_id"] == VIEW_ID else catalog.describe(table)
    if (view := file_view(table, info)) and write["table_id"] == VIEW_ID:
        return _plan_view_restore(step, plan, view, before or EMPTIED, after)
    if info is None or info.format != "delta" or write["table_id"] not in (None, info.id):
        return {**plan, "reason": "it was dropped or made again since"}
    if before is not None and after is not None and before > after:
        return {**plan, "reason": "the run turned it from a view into a table"}
    history = list(step.run.catalog.history.commits(table))
    # Where the run was cut short, nothing tells its commits from later ones.
    later = _changes_since(history, before if after is None else after)
    if not _changes_since(history, before):
        return {**plan, "reason": _AS_IT_WAS}
    if before is not None:
        _require_readable(step, write["table"], before, history)
        if reason := erasure_against_restore(step, table, before):
            return {**plan, "reason": reason}
    return {**plan, "action": "empty" if before is None else "restore", "later": describe_commits(later)}


def _require_readable(step: Step, name: str, version: int, history: list[Commit]) -> None:
    """A RESTORE that failed would leave the run half undone. Not every platform logs its VACUUMs."""
    settled_ms = time.time() * 1000 - _TOO_NEW_TO_VACUUM_MS
    since = [commit for commit in history if commit.version > version]
    try:
        rows = step.spark.sql(f"SELECT * FROM {sql_name(*name.split('.'))} VERSION AS OF {version}")
        _ = rows.schema
        if any(commit.operation == "VACUUM START" or commit.modified_ms < settled_ms for commit in since):
            rows.selectExpr("max(rand())").collect()  # Delta would answer a count from its log
    except Exception as error:
        raise StepError(
            f"Version {version} of {name} can no longer be read, so nothing was restored: {explain(error)}"
        ) from None


def _plan_view_restore(step: Step, plan: Restore, view: FileView, before: int, after: int | None) -> Restore:
    now = view.version
    if now == before or (after is not None and now < before < after):
        return {**plan, "reason": _AS_IT_WAS}
    if before != EMPTIED and before not in view.versions(step.run.files):
        return {**plan, "reason": "the files of its earlier export are gone"}
    later = [] if now == after else [f"version {now}: EXPORT"]
    return {**plan, "action": "empty" if before == EMPTIED else "restore", "later": later}


def _changes_since(history: list[Commit], version: int | None) -> list[Commit]:
    """The commits after `version` that changed rows and that no later RESTORE took back, newest first."""
    floor = -1 if version is None else version
    return [
        commit
        for commit in not_restored_away(history)
        if commit.version > floor
        and commit.changes_content
        and commit.operation != "CHANGE COLUMN"
        and not commit.carries(ERASURE_WRITE_ID)  # it is made again after the restore
        and not (commit.operation == "RESTORE" and restored_version(commit, history) >= floor)
    ]
