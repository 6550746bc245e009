"""The result of a run as a JSON file: the one way back to the command line, on every platform."""

import contextlib
import time
from typing import cast

from ..base.journal import Journal
from ..contract.journals import OpenRuns, RunMemory, TableHeads
from ..contract.results import FileResult, RunResult, RunStatus, StepResultJson
from .context import Run, parse_time, utc_now
from .state_log import log_earlier_result, log_result

_TABLE_HEADS = "table heads"
"""Beside the steps in a run's memory. No step's name has a space."""


def is_rejected(file: FileResult) -> bool:
    return file["outcome"].startswith("error_")


class Recorder:
    """Keeps a run's file up to date, and sees to it that every run reaches the state log, even a killed one."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._is_stale = False
        self._next_write = 0.0
        self._interval = run.host.progress_seconds

    def result(self, status: RunStatus, error: str | None = None) -> RunResult:
        run, settings, result = self._run, self._run.settings, self._bare_result(status, error)
        if run.table_rows:
            result["table_rows"] = dict(run.table_rows)
        if run.some_tables_of:
            result["some_tables_of"] = run.some_tables_of
        if settings.var_overrides:
            result["vars"] = {
                name: run.redact(value) if isinstance(value, str) else value
                for name, value in settings.var_overrides.items()
            }
        if settings.requeue:
            result["requeue"] = True
        if run.freshness:
            result["freshness"] = run.freshness
        return result

    def _bare_result(self, status: RunStatus, error: str | None = None) -> RunResult:
        run, settings = self._run, self._run.settings
        now = utc_now()
        return {
            "run": run.id,
            "status": status,
            "target": settings.target,
            "commit": settings.commit,
            "project": settings.project,
            "action": f"{settings.action} preview" if settings.arguments.get("preview") else settings.action or "run",
            "full_refresh": settings.full_refresh,
            "started_by": settings.started_by,
            "started_at": run.started_at,
            "ended_at": None if status == "running" else now,
            "seconds": round((parse_time(now) - parse_time(run.started_at)).total_seconds(), 2),
            "error": error and run.redact(error),
            "notes": run.notes,
            "steps": [cast(StepResultJson, dict(vars(step))) for step in run.results.values()],
        }

    def write(self, result: RunResult) -> None:
        self._run.files.write_json(self._run.state_path(f"runs/{result['run']}.json"), result)

    def begin(self) -> None:
        """Called once the lock is held, so any run that is still open here is dead."""
        run = self._run
        self._open: Journal[OpenRuns] = Journal(run.files, run.state_path("open_runs"))
        self._memory: Journal[RunMemory] = Journal(run.files, run.state_path("memory"))
        run.remembered = self._memory.value
        run.catalog.history.known = cast(TableHeads, run.remembered.setdefault(_TABLE_HEADS, {}))
        self._earlier: list[str] = [name for name in self._open.value.get("unlogged", []) if name != run.id]
        run.unfinished_runs = set(self._open.value.get("unfinished", []))
        self._open.value |= {"unlogged": [*self._earlier, run.id], "unfinished": sorted({*run.unfinished_runs, run.id})}
        if run.settings.var_overrides:
            self._open.value["has_had_overrides"] = True
        run.has_had_overrides = self._open.value.get("has_had_overrides", False)
        self._open.save()
        self.write(self.result("running"))

    def tick(self, changed: bool) -> None:
        self._is_stale |= changed
        if self._is_stale and time.monotonic() >= self._next_write:
            started = time.monotonic()
            with contextlib.suppress(Exception):  # progress is a courtesy; the final result is not
                self.write(self.result("running"))
            self._is_stale = False
            self._next_write = time.monotonic() + max(self._interval, 10 * (time.monotonic() - started))

    def end(self, status: RunStatus, error: str | None) -> RunResult:
        run = self._run
        result = self.result(status, error)
        unlogged = list(self._open.value["unlogged"])
        try:
            for name in self._earlier if run.is_logged else []:
                self._log_earlier(name)
                unlogged.remove(name)
            if run.is_logged:
                log_result(run, result)
            unlogged.remove(run.id)
        except Exception as failure:
            cause = run.host.explain(failure)
            run.notes.append(run.redact(f"The state log could not be written; the next run will add this one. {cause}"))
        self._memory.save()
        self.write(result)
        # A killed run's appends are recognised until a whole run has got past them.
        is_whole = (
            (status == "succeeded" or run.is_only_stale) and run.settings.select is None and not run.settings.action
        )
        own = {run.id} if status in ("killed", "cancelled") else set()
        self._open.value |= {"unlogged": unlogged, "unfinished": [] if is_whole else sorted(run.unfinished_runs | own)}
        self._open.save()
        return result

    def _log_earlier(self, name: str) -> None:
        result: RunResult | None = self._run.files.read_json(self._run.state_path(f"runs/{name}.json"))
        if result is None:
            result = {
                **self._bare_result("running"),
                "run": name,
                "commit": None,
                "started_by": None,
                "notes": [],
                "steps": [],
            }
        if result["status"] == "running":
            result.update({"status": "killed", "error": "The run was killed before it ended."})
            for step in result["steps"]:
                if step["status"] == "running":
                    step.update({"status": "failed", "error": "The run was killed during this step."})
                elif step["status"] == "waiting":
                    step.update({"status": "skipped", "error": "The run was killed before this step."})
            self.write(result)
        log_earlier_result(self._run, result)
