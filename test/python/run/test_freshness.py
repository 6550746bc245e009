"""How long a source has been silent, over a series of runs. Nothing here has a Spark session to ask."""

import contextlib
from datetime import datetime, timedelta, timezone

import pytest
from runtime.base.errors import RunFailed
from runtime.run import notify, orchestrate, results
from runtime.run.step_definition import STEPS, FreshnessLimits, StepDefinition

START = datetime.now(timezone.utc)
HOUR = 3600
LOADED = {"name": "a.csv", "outcome": "loaded", "rows": 2, "loaded": 2, "problems": []}


@pytest.fixture
def told(monkeypatch):
    """The headline and lines of each notice."""
    notices = []

    def call_webhook(run, _webhook, steps):
        notices.append([notify._headline(run, steps), *notify._trouble_lines(run, steps, 1)])

    monkeypatch.setattr(notify, "_call_webhook", call_webhook)
    return notices


@pytest.fixture
def run_at(workspace, files, monkeypatch, told):
    """Runs the format `stock`, which takes `file`, and the table `report` below it, so many hours from now."""
    for name in ("log_result", "log_earlier_result"):
        monkeypatch.setattr(results, name, lambda *_: None)
    stock = StepDefinition("stock", lambda _: None, kind="format", freshness=FreshnessLimits(26 * HOUR, 72 * HOUR))
    monkeypatch.setitem(STEPS, "stock", stock)
    monkeypatch.setitem(STEPS, "report", StepDefinition("report", lambda _: None, needs=["stock"]))

    def run_at(hours, file=None, **settings):
        stock.function = lambda step: step.result.files.extend([file] if file else [])
        clock, run_id = (START + timedelta(hours=hours)).isoformat(), f"at-{hours:03}"
        notebook = workspace.notebook(run_id=run_id, clock=clock, notify={"webhook": {"url": {}}}, **settings)
        for name, value in notebook.items():
            monkeypatch.setattr(orchestrate, name, value, raising=False)
        with contextlib.suppress(RunFailed):
            orchestrate.run_project()
        return files.read_json(f"state/runs/{run_id}.json")

    return run_at


def verdict(result):
    [freshness] = result["freshness"]
    return result["status"], freshness["status"], round(freshness["seconds"] / HOUR)


def forget(workspace):
    for path in [path for path in workspace.fs.texts if path.startswith("state/memory")]:
        del workspace.fs.texts[path]


def test_silence_warns_then_fails_and_holds_back_no_step(run_at):
    assert verdict(run_at(0, LOADED)) == ("succeeded", "passed", 0)
    assert verdict(run_at(26)) == ("succeeded", "passed", 26)
    warned, failed = run_at(27), run_at(73)
    assert verdict(warned) == ("succeeded", "warned", 27)
    assert warned["notes"][0].startswith("Warning: stock last brought rows 1d 3h ago")
    assert verdict(failed) == ("failed", "failed", 73)
    assert failed["error"].endswith("Its freshness fails after 3d.")
    assert {step["status"] for step in failed["steps"]} == {"succeeded"}
    assert "freshness" not in run_at(74, select=["report"])
    assert verdict(run_at(75, LOADED)) == ("succeeded", "passed", 0)


@pytest.mark.parametrize(
    "change", [{"outcome": "already_loaded"}, {"outcome": "error_types"}, {"rows": 0, "loaded": 0}], ids=str
)
def test_a_file_without_new_rows_does_not_count(run_at, change):
    run_at(0, LOADED)
    assert verdict(run_at(30, LOADED | change)) == ("succeeded", "warned", 30)


def test_where_nothing_ever_came_the_time_counts_from_the_first_run(run_at):
    assert run_at(0)["freshness"][0]["last_rows_at"] is None
    assert verdict(run_at(80)) == ("failed", "failed", 80)


@pytest.mark.parametrize("file", [LOADED, None])
def test_without_a_memory_of_it_the_results_of_past_runs_tell(run_at, workspace, file):
    first = run_at(0, file)
    run_at(1)
    forget(workspace)
    later = run_at(30)
    assert verdict(later) == ("succeeded", "warned", 30)
    assert later["freshness"][0]["last_rows_at"] == (first["started_at"] if file else None)


def test_people_hear_when_it_gets_worse_and_once_a_day(run_at, told):
    run_at(0, LOADED)
    heard_at = []
    for hours in (25, 27, 28, 51, 60, 73, 74):
        told.clear()
        run_at(hours)
        heard_at += [hours] * len(told)
        assert all(notice[0] == "demo on local: 1 source late" and "stock last" in notice[1] for notice in told)
    assert heard_at == [27, 51, 73]


def test_a_notice_that_was_not_sent_is_tried_again(run_at, told, monkeypatch):
    run_at(0, LOADED)
    with monkeypatch.context() as broken:
        broken.setattr(notify, "_call_webhook", lambda *_: 1 / 0)
        run_at(27)
    run_at(28)
    assert len(told) == 1
