"""Every run reaches the state log, even a killed one. A list stands for the log's tables."""

import pytest
from runtime.run import results
from runtime.run.context import StepResult
from runtime.run.results import Recorder
from stand_ins import Killed


@pytest.fixture(autouse=True)
def log(monkeypatch):
    logged = []

    def log_earlier_result(_run, result):
        if not any(earlier["run"] == result["run"] for earlier in logged):
            logged.append(result)

    monkeypatch.setattr(results, "log_result", lambda _run, result: logged.append(result))
    monkeypatch.setattr(results, "log_earlier_result", log_earlier_result)
    return logged


def begin(run):
    recorder = Recorder(run)
    recorder.begin()
    return recorder


def statuses(log):
    return [(result["run"], result["status"]) for result in log]


def test_a_killed_run_is_logged_by_the_next_with_how_far_it_came(workspace, files, log):
    run = workspace.run(run_id="dead")
    recorder = begin(run)
    run.results = {status: StepResult(status, status) for status in ("succeeded", "running", "waiting")}
    recorder.tick(True)
    assert files.read_json("state/runs/dead.json")["status"] == "running"

    begin(workspace.run(run_id="next")).end("succeeded", None)
    assert statuses(log) == [("dead", "killed"), ("next", "succeeded")]
    assert [(step["status"], step["error"]) for step in log[0]["steps"]] == [
        ("succeeded", None),
        ("failed", "The run was killed during this step."),
        ("skipped", "The run was killed before this step."),
    ]
    assert files.read_json("state/runs/dead.json") == log[0]


@pytest.mark.parametrize("share", [None, 0, 0.5, 1])
@pytest.mark.parametrize("write", range(1, 7))
def test_a_kill_at_any_write_logs_each_run_once(workspace, log, write, share):
    begin(workspace.run(run_id="a"))
    workspace.fs.tear_write(write, share)
    with pytest.raises(Killed):
        begin(workspace.run(run_id="b")).end("succeeded", None)
    heir = workspace.run(run_id="c")
    begin(heir).end("succeeded", None)
    begin(workspace.run(run_id="d")).end("succeeded", None)

    has_begun, has_ended = write > 1 or share == 1, write > 3
    b = [("b", "succeeded" if has_ended else "killed")] if has_begun else []
    assert statuses(log) == [("a", "killed"), *b, ("c", "succeeded"), ("d", "succeeded")]
    assert ("b" in heir.unfinished_runs) == (has_begun and (write, share) != (6, 1))


@pytest.mark.parametrize(
    ("settings", "status", "unfinished"),
    [
        ({}, "succeeded", set()),
        ({}, "failed", {"dead"}),
        ({"select": ["one"]}, "succeeded", {"dead"}),
        ({"action": "maintain"}, "succeeded", {"dead"}),
        ({}, "cancelled", {"dead", "between"}),
    ],
)
def test_a_killed_run_counts_as_unfinished_until_a_whole_run_succeeds(workspace, settings, status, unfinished):
    begin(workspace.run(run_id="dead"))
    begin(workspace.run(run_id="between", **settings)).end(status, None)
    begin(run := workspace.run())
    assert run.unfinished_runs == unfinished


def test_a_run_that_cannot_be_logged_says_so_and_is_logged_by_the_next(workspace, log, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(results, "log_result", lambda *_: 1 / 0)
        result = begin(workspace.run(run_id="first")).end("succeeded", None)
    assert result["notes"][0].startswith("The state log could not be written")
    begin(workspace.run(run_id="next")).end("failed", None)
    assert statuses(log) == [("first", "succeeded"), ("next", "failed")]


def test_a_preview_logs_nothing_and_leaves_a_killed_run_to_the_next(workspace, log):
    begin(workspace.run(run_id="dead"))
    begin(workspace.run(action="clean", arguments={"preview": True})).end("succeeded", None)
    assert log == []
    begin(workspace.run(run_id="next")).end("succeeded", None)
    assert statuses(log) == [("dead", "killed"), ("next", "succeeded")]


def test_what_a_run_has_learned_reaches_the_next(workspace):
    recorder = begin(run := workspace.run())
    run.remembered["slow"] = {"seconds": 9}
    recorder.end("failed", None)
    begin(later := workspace.run())
    assert later.remembered["slow"] == {"seconds": 9}
