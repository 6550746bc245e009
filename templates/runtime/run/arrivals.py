"""When each format and export last brought rows. It is kept in the run's memory, so asking costs no Spark job."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

from ..contract.journals import Arrivals
from ..contract.results import RunResult
from .context import Run, parse_time
from .past_results import past_result, past_results
from .step_definition import STEPS

_ARRIVALS = "arrivals of rows"
"""Beside the steps in a run's memory. No step's name has a space."""
_LEAST_RESULTS_SEARCHED = 200


def remembered_arrivals(run: Run) -> Arrivals:
    return cast(Arrivals, run.remembered.setdefault(_ARRIVALS, {}))


def update_arrivals(run: Run, watched: Mapping[str, float]) -> Arrivals:
    """Adds what this run has brought. Each of `watched`, which has its longest limit, has an entry afterwards."""
    known = remembered_arrivals(run)
    is_forced = run.settings.full_refresh or run.settings.force
    for name in _bringers(map(vars, run.results.values()), is_forced, run.settings.var_overrides):
        known[name] = {"at": run.clock, "has_rows": True}
    if unknown := watched.keys() - known.keys():
        known.update(_search_results(run, unknown, max(watched[name] for name in unknown)))
    for name in run.unfinished_runs if watched else ():  # a run that was killed has not saved its memory
        if result := past_result(run, name):
            _learn_from_result(known, result)
    return known


def _bringers(steps: Iterable[Mapping[str, Any]], is_forced: bool, overridden: Iterable[str]) -> set[str]:
    """A file counts even if it changes no row. Rows that a forced export only wrote again do not, nor a backfill's."""
    found = set()
    for step in steps:
        has_file = any(file["outcome"] == "loaded" and file.get("loaded") for file in step["files"])
        has_changes = step["updated"] or step["inserted"] > (step["deleted"] if is_forced else 0)
        entity = STEPS.get(step["name"].split(".")[0])
        if entity is None or not set(entity.variables).isdisjoint(overridden):
            continue
        if has_changes if entity.kind == "export" else entity.kind == "format" and has_file:
            found.add(entity.name)
    return found


def _learn_from_result(known: Arrivals, result: RunResult) -> None:
    at = result["started_at"]
    steps = result["steps"] if result["action"] == "run" else []
    for name in _bringers(steps, result["full_refresh"], result.get("vars", {})):
        if name not in known or not known[name]["has_rows"] or parse_time(known[name]["at"]) < parse_time(at):
            known[name] = {"at": at, "has_rows": True}


def _search_results(run: Run, names: set[str], longest_seconds: float) -> Arrivals:
    """For those that an earlier release ran, or whose memory is lost. Without rows, the time is their first run's."""
    found: Arrivals = {name: {"at": run.clock, "has_rows": False} for name in names}
    now = parse_time(run.clock)
    for count, result in enumerate(past_results(run), 1):
        started = parse_time(result["started_at"])
        _learn_from_result(found, result)
        for name in names & {step["name"].split(".")[0] for step in result["steps"]}:
            if not found[name]["has_rows"] and started < parse_time(found[name]["at"]):
                found[name]["at"] = result["started_at"]
        is_far_enough = count >= _LEAST_RESULTS_SEARCHED and (now - started).total_seconds() > longest_seconds
        if is_far_enough or all(found[name]["has_rows"] for name in names):
            break
    return {name: found[name] for name in names}
