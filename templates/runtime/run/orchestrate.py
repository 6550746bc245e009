"""A whole run: take the lock, run the steps, log them, and hand back the result."""

import json
from dataclasses import replace

from ..base.errors import RunFailed, StepError
from ..base.fast_path import fast_path
from ..base.host import Host
from ..base.hosts.detect import host_and_settings
from ..base.journal import journal_files
from ..base.settings import Settings
from ..contract.results import RunResult, RunStatus
from ..contract.settings import RunRequest
from ..contract.state import LiveDeployment
from .context import AFTER_RUN, BEFORE_RUN, Run
from .freshness import judge_freshness
from .lock import TargetBusy
from .overrides import require_deployed_variables
from .results import Recorder
from .scheduler import Scheduler
from .step_definition import ACTIONS, CLOSING_STEPS, STEPS
from .view_changes import VIEW_CHANGES, finish_view_changes
from .view_inputs import needs_through_views
from .view_swaps import VIEW_SWAPS, finish_swaps

_MAX_EXIT_CHARACTERS = 1_000_000


class _StaleDeployment(Exception):
    """A deploy ended after this notebook had pulled in its code."""


def run_project() -> str:
    host, settings = host_and_settings(globals())
    try:
        result = _run(host, settings)
    except _StaleDeployment:
        address = host.notebook_address(settings.project, settings.notebook_folder, "run")
        arguments = {name: host.parameter(name) for name in ("catalog_name", "files_root")}
        return host.run_notebook(address, 7 * 86400, {**arguments, "overrides": json.dumps(_same_request(settings))})
    text = json.dumps(result)
    return text if len(text) < _MAX_EXIT_CHARACTERS else json.dumps({**result, "steps": []})


def _same_request(settings: Settings) -> RunRequest:
    """For the notebooks that a deploy has just written. This run has done its waiting."""
    return {
        "run_id": settings.run_id,
        "select": settings.select,
        "full_refresh": settings.full_refresh,
        "force": settings.force,
        "var_overrides": settings.var_overrides,
        "requeue": settings.requeue,
        "started_by": settings.started_by,
        "defer": settings.defer,
        "action": settings.action,
        "arguments": settings.arguments,
        "wait_seconds": 0,
    }


def run_alone(name: str) -> str:
    """Runs one entity as a run of its own, and returns its step object."""
    host, settings = host_and_settings(globals())
    settings.select = [name]
    try:
        steps = _run(host, settings)["steps"]
    except _StaleDeployment:
        raise RunFailed("A deploy ended while this notebook waited. Run it again.") from None
    own = [step for step in steps if step["kind"] not in ("grants", "after")]
    if len(own) == 1 and own[0]["name"] == name:
        return json.dumps(own[0])
    totals = {key: sum(step[key] for step in steps) for key in ("inserted", "updated", "deleted", "seconds")}
    return json.dumps({"name": name, "status": "succeeded", **totals, "error": None, "files": [], "steps": steps})


def _run(host: Host, settings: Settings) -> RunResult:
    run = Run(host, settings)
    recorder = Recorder(run)
    try:
        run.lock.acquire()
        try:
            state_side_by_side(run)
            _check_deployment(run)
            recorder.begin()
            result = recorder.end(*_run_steps(run, recorder))
        finally:
            run.lock.release()
    except TargetBusy as refusal:
        result = recorder.result("refused", str(refusal))
        recorder.write(result)
    except _StaleDeployment:
        raise
    except Exception as failure:
        raise RunFailed(f"Run {run.id} cannot keep its state in {run.files.root}. {host.explain(failure)}") from failure
    if result["status"] != "succeeded":
        failures = [f"{step['name']}: {step['error']}" for step in result["steps"] if step["status"] == "failed"]
        raise RunFailed(
            "\n".join([f"Run {run.id} {result['status']}.", *filter(None, [result["error"]]), *failures[:20]])
        )
    return result


@fast_path
def state_side_by_side(run: Run) -> bool:
    """Asks at once for all that a run reads of its state, which only the holder of the lock writes."""
    files = [*journal_files("open_runs"), *journal_files("memory"), "columns.json"]
    files += ["live.json"] if run.settings.deployment else []
    folders = [VIEW_SWAPS, VIEW_CHANGES] if run.host.views_have_grants else [VIEW_SWAPS]
    run.files.read_ahead(map(run.state_path, files), [*map(run.state_path, folders), run.erasures.folder])
    return True


def _check_deployment(run: Run) -> None:
    """The settings are deployed last and pulled in first, so if they match the record, all the other code does."""
    if not run.settings.deployment:
        return
    marker: LiveDeployment | None = run.files.read_json(run.state_path("live.json"))
    if not marker or marker.get("state") != "complete":
        raise TargetBusy("the last deploy did not finish, so the notebooks may be a mix; deploy again")
    if marker.get("deployment") != run.settings.deployment:
        if run.settings.wait_seconds:
            raise _StaleDeployment
        raise TargetBusy("the notebooks changed while this run was starting; run again, or deploy if this persists")


def _run_steps(run: Run, recorder: Recorder) -> tuple[RunStatus, str | None]:
    """The run's status and error."""
    scheduler = Scheduler(run, recorder.tick)
    status: RunStatus | None = None
    error = None
    try:
        require_deployed_variables(run.settings)
        finish_view_changes(run)
        had_swaps = finish_swaps(run)
        for prepare in BEFORE_RUN:
            prepare(run)
        _plan_steps(run, scheduler)
        scheduler.run()
        if had_swaps:
            finish_swaps(run)
        scheduler.add([step for plan in CLOSING_STEPS for step in plan(run, scheduler.definitions)])
        scheduler.run()
    except (KeyboardInterrupt, SystemExit) as stop:
        status = "cancelled" if isinstance(stop, KeyboardInterrupt) else "killed"
        error = f"The run was {status}."
        run.cancelled.set()
        scheduler.run()
    except Exception as failure:
        status, error = "failed", run.host.explain(failure)
        run.cancelled.set()
    judge_freshness(run)
    for listener in AFTER_RUN:
        listener(run)
    if scheduler.stopped_because and not status:
        return "failed", f"{scheduler.stopped_because}."
    failed = any(step.status in ("failed", "skipped") for step in run.results.values())
    stale = [each["message"] for each in run.freshness if each["status"] == "failed"]
    run.is_only_stale = bool(stale) and not (status or failed)
    return status or ("failed" if failed or stale else "succeeded"), error or "\n".join(stale) or None


def _plan_steps(run: Run, scheduler: Scheduler) -> None:
    if run.settings.action:
        scheduler.add(ACTIONS[run.settings.action](run))
        return
    names = list(STEPS) if run.settings.select is None else run.settings.select
    known = {name.lower(): name for name in STEPS}
    chosen: dict[str, set[str]] = {}
    for name in names:
        entity = known.get(name.split(".")[0].lower())
        if entity is None:
            raise StepError(f"{name} is not among the deployed entities. Check its spelling, or deploy first.")
        chosen.setdefault(entity, set()).add(name.lower())
    run.selected = set(chosen)
    for whole, parts in _parts_by_format().items():
        if not chosen.keys().isdisjoint([whole, *parts]):  # a file is loaded whole, so they run together
            run.selected.update(parts if run.selected.isdisjoint(parts) else [])
            chosen.update({name: {name.lower()} for name in [whole, *parts]})
    planned = [replace(STEPS[name], needs=needs_through_views(name, chosen)) for name in sorted(chosen, key=str.lower)]
    for step in scheduler.add(planned):
        step.only = None if step.name.lower() in chosen[step.name] else chosen[step.name]
        run.some_tables_of += [step.name] if step.only else []


def _parts_by_format() -> dict[str, list[str]]:
    parts: dict[str, list[str]] = {}
    for definition in STEPS.values():
        if definition.part_of:
            parts.setdefault(definition.part_of, []).append(definition.name)
    return parts
