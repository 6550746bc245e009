"""`freshness`: whether each format and export of a run has brought rows lately. It holds back no step."""

from datetime import timezone

from ..contract.journals import Arrival
from ..contract.results import CheckStatus, Freshness
from .arrivals import remembered_arrivals, update_arrivals
from .context import Run, parse_time
from .step_definition import STEPS, FreshnessLimits

_REMINDER_SECONDS = 23 * 3600
"""Less than a day, so that each run of a daily schedule reminds."""
_TIME_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


def judge_freshness(run: Run) -> None:
    """Called when the steps have ended. It fills `run.freshness`."""
    if run.settings.action:
        return
    watched = {name: limits for name in sorted(run.selected) if (limits := STEPS[name].freshness)}
    longest = {name: max(limits.warn or 0, limits.fail or 0) for name, limits in watched.items()}
    try:
        arrivals = update_arrivals(run, longest)
    except Exception as error:
        run.notes.append(f"Warning: freshness was not checked, as past runs cannot be read. {run.host.explain(error)}")
        return
    run.freshness = [_freshness_of(run, name, limits, arrivals[name]) for name, limits in watched.items()]
    run.notes += [f"Warning: {each['message']}" for each in run.freshness if each["status"] == "warned"]


def _freshness_of(run: Run, name: str, limits: FreshnessLimits, arrival: Arrival) -> Freshness:
    since = parse_time(arrival["at"])
    seconds = max(0, round((parse_time(run.clock) - since).total_seconds()))
    status: CheckStatus = "passed"
    verdict = ""
    if limits.fail and seconds > limits.fail:
        status, verdict = "failed", f" Its freshness fails after {_length_of_time(limits.fail)}."
    elif limits.warn and seconds > limits.warn:
        status, verdict = "warned", f" Its freshness warns after {_length_of_time(limits.warn)}."
    when = f"{_length_of_time(seconds)} ago, at {since.astimezone(timezone.utc):%Y-%m-%d %H:%M} UTC"
    fact = "last brought rows" if arrival["has_rows"] else "has brought no rows since a run first looked for them"
    return {
        "name": name,
        "status": status,
        "last_rows_at": arrival["at"] if arrival["has_rows"] else None,
        "since": arrival["at"],
        "seconds": seconds,
        "warn_seconds": limits.warn,
        "fail_seconds": limits.fail,
        "message": f"{name} {fact} {when}.{verdict}",
    }


def _length_of_time(seconds: int) -> str:
    """In its largest unit and the next, as in 1d 2h."""
    parts: list[str] = []
    for unit, size in _TIME_UNITS:
        count, seconds = divmod(seconds, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0s"


def is_untold(run: Run, late: Freshness) -> bool:
    """People hear when a source becomes late, when it gets worse, and once a day after that."""
    told = remembered_arrivals(run)[late["name"]].get("told")
    if not told or told["status"] != late["status"]:
        return True
    return (parse_time(run.clock) - parse_time(told["at"])).total_seconds() >= _REMINDER_SECONDS


def remember_told(run: Run, late: Freshness) -> None:
    remembered_arrivals(run)[late["name"]]["told"] = {"status": late["status"], "at": run.clock}
