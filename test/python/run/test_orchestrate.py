"""A whole run, as its notebook starts it."""

import json

import pytest
from runtime.base.errors import RunFailed
from runtime.run import orchestrate, results
from runtime.run.step_definition import STEPS, StepDefinition


@pytest.fixture
def run_project(workspace, files, monkeypatch):
    """Runs the steps `first` and `second`, which needs it. Returns the run's file."""
    for name in ("log_result", "log_earlier_result"):
        monkeypatch.setattr(results, name, lambda *_: None)
    monkeypatch.setitem(STEPS, "first", StepDefinition("first", lambda _: None))
    monkeypatch.setitem(STEPS, "second", StepDefinition("second", lambda _: None, needs=["first"]))

    def run_project(**settings):
        for name, value in workspace.notebook(run_id="this", **settings).items():
            monkeypatch.setattr(orchestrate, name, value, raising=False)
        try:
            exit_value = orchestrate.run_project()
        except RunFailed:
            exit_value = None
        result = files.read_json("state/runs/this.json")
        assert (exit_value and json.loads(exit_value)) == (result if result["status"] == "succeeded" else None)
        assert not any(path.startswith("state/lease/this") for path in workspace.fs.texts)
        return result

    return run_project


def outcome(result):
    return result["status"], {step["name"]: step["status"] for step in result["steps"]}


def test_a_failed_step_fails_the_run(run_project):
    STEPS["first"].function = lambda _: 1 / 0
    assert outcome(run_project()) == ("failed", {"first": "failed", "second": "skipped"})


def test_a_selection_runs_only_what_it_names_in_any_case(run_project):
    assert outcome(run_project(select=["SECOND"])) == ("succeeded", {"second": "succeeded"})


def test_an_unknown_name_runs_nothing(run_project):
    result = run_project(select=["first", "nobody"])
    assert outcome(result) == ("failed", {})
    assert result["error"].startswith("nobody is not among the deployed entities")


def test_a_busy_target_refuses_the_run(run_project, files):
    files.write_json("state/lease/other.json", {"kind": "run", "id": "other", "by": "ada", "expires": 1e12})
    result = run_project()
    assert outcome(result) == ("refused", {})
    assert "held by run other, started by ada" in result["error"]


@pytest.mark.parametrize(
    ("live", "error"),
    [({"state": "deploying", "deployment": "d1"}, "did not finish"), ({"state": "complete"}, "notebooks changed")],
)
def test_notebooks_that_may_be_a_mix_do_not_run(run_project, files, live, error):
    files.write_json("state/live.json", live)
    result = run_project(deployment="d1")
    assert outcome(result) == ("refused", {})
    assert error in result["error"]


@pytest.mark.parametrize(("stop", "status"), [(KeyboardInterrupt, "cancelled"), (SystemExit, "killed")])
def test_an_interrupt_ends_the_run_in_good_order(run_project, monkeypatch, stop, status):
    stops = [stop]

    def tick(_recorder, _changed):
        if stops:
            raise stops.pop()

    monkeypatch.setattr(results.Recorder, "tick", tick)
    STEPS["first"].function = lambda step: (step.run.cancelled.wait(20), step.check_may_write())
    assert outcome(run_project()) == (status, {"first": "failed", "second": "skipped"})


@pytest.mark.parametrize(("given", "error"), [({"x": 1}, "x is not among"), ({"n": "1"}, "n is a number")])
def test_an_override_that_does_not_fit_the_deployment_runs_nothing(run_project, given, error):
    result = run_project(vars={"n": 2}, var_overrides=given)
    assert (outcome(result), result["vars"]) == (("failed", {}), given)
    assert error in result["error"]
