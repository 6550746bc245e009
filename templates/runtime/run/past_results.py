"""The results of earlier runs, from their files."""

from collections.abc import Iterator

from ..base.threads import THREADS
from ..contract.results import RunResult
from .context import Run

_RESULTS_AT_ONCE = 16


def past_result(run: Run, run_id: str) -> RunResult | None:
    result: RunResult | None = run.files.read_json(run.state_path(f"runs/{run_id}.json"))
    return result


def past_results(run: Run) -> Iterator[RunResult]:
    """Newest first. They are read as they are asked for."""
    entries = [entry for entry in run.files.entries(run.state_path("runs")) if entry.name != f"{run.id}.json"]
    paths = [entry.path for entry in sorted(entries, key=lambda entry: (entry.modified_ms, entry.name), reverse=True)]
    for start in range(0, len(paths), _RESULTS_AT_ONCE):
        some = THREADS.map(run.files.read_json, paths[start : start + _RESULTS_AT_ONCE], _RESULTS_AT_ONCE)
        yield from filter(None, some)
