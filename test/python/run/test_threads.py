"""Where threads are refused, a run goes on without them."""

import json
import threading
from types import SimpleNamespace

import pytest
from runtime.base.threads import THREADS
from runtime.contract.constants import LOCK_SECONDS
from runtime.run import lock as lock_module
from runtime.run.scheduler import Scheduler
from runtime.run.step_definition import StepDefinition


def is_main():
    return threading.current_thread() is threading.main_thread()


@pytest.fixture
def perform(workspace):
    """Runs a, b and c, which needs both. Each lists a folder. Gives the run, and on which thread each step ended."""
    workspace.spark.range = lambda *_, **__: SimpleNamespace(collect=list)

    def perform(more=lambda _: None):
        run, ended = workspace.run(), {}

        def work(step):
            run.files.entries("landing")
            more(step)
            step.check_may_write()
            ended[step.name] = "main" if is_main() else "thread"

        run.lock.acquire()
        scheduler = Scheduler(run, lambda _: None)
        scheduler.add(
            [StepDefinition("a", work), StepDefinition("b", work), StepDefinition("c", work, needs=["a", "b"])]
        )
        scheduler.run()
        run.lock.release()
        return run, ended

    return perform


def test_where_no_thread_starts_the_steps_run_one_by_one_under_a_longer_hold(perform, workspace, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    def check_hold(step):
        [hold] = [json.loads(text) for path, text in workspace.fs.texts.items() if "/lease/" in path]
        assert hold["expires"] - hold["since"] >= step.timeout + LOCK_SECONDS

    monkeypatch.setattr(threading.Thread, "start", refuse)
    run, ended = perform(check_hold)
    assert ended == dict.fromkeys("abc", "main")
    assert run.notes == [
        "The steps ran one by one, as this compute refuses threads: RuntimeError: can't start new thread"
    ]
    assert THREADS.map(str, [1, 2], 8) == ["1", "2"]


def test_steps_that_fail_only_in_a_thread_are_started_again_without_one(perform, workspace):
    def only_on_main(*_):
        if not is_main():
            raise PermissionError("Missing Credential Scope")

    workspace.fs.before_each = only_on_main
    run, ended = perform()
    assert ended == dict.fromkeys("abc", "main")
    assert [(result.status, result.error) for result in run.results.values()] == [("succeeded", None)] * 3
    assert "Missing Credential Scope" in run.notes[0]


def test_a_step_with_a_fault_of_its_own_fails_once_and_threads_stay(perform):
    calls = []
    run, ended = perform(lambda step: step.name == "a" and (calls.append(1), 1 / 0))
    assert (calls, ended, run.notes, THREADS.refusal) == ([1], {"b": "thread"}, [], None)


@pytest.mark.parametrize("failures", [[True, False, False], [True, True]])
def test_a_fault_that_passes_or_is_everywhere_is_no_refusal(failures):
    def work():
        if failures.pop(0):
            raise OSError("503")

    if failures[1]:
        with pytest.raises(OSError, match="503"):
            THREADS.try_out(work)
    else:
        THREADS.try_out(work)
    assert (failures, THREADS.refusal) == ([], None)


def test_threads_that_passed_their_trial_are_not_tried_after_each_failure(perform, workspace):
    jobs = []
    workspace.spark.range = lambda *_, **__: SimpleNamespace(collect=lambda: jobs.append(1))
    run, _ = perform(lambda _: 1 / 0)
    assert ([run.results[name].status for name in "ab"], jobs) == (["failed", "failed"], [1])


def test_a_step_that_is_started_again_goes_by_what_was_saved(perform, workspace):
    """Its first try had noted in memory that the delivery was over, and could not save that."""
    found, finished = [], []

    def deliver(step):
        if step.name == "a":
            found.append(step.journal.value.pop("pending", None))
            step.result.checks.append("not_null")
            step.on_success.append(lambda: finished.append(1))
            step.journal.save()

    def refuse_in_threads(operation, path):
        if not is_main() and (operation == "put" or "lease" in path):
            raise PermissionError("Missing Credential Scope")

    workspace.fs.store("state/steps/a.1.json", json.dumps({"sequence": 1, "value": {"pending": "delivery"}}))
    workspace.fs.before_each = refuse_in_threads
    run, _ = perform(deliver)
    assert (found, finished, run.results["a"].checks) == (["delivery"] * 2, [1], ["not_null"])


def test_a_long_step_keeps_the_hold_that_no_thread_can_renew(perform, workspace, monkeypatch):
    monkeypatch.setattr(lock_module, "time", workspace.clock)
    renewed = threading.Event()

    def last_long(step):
        for _ in range(4 if step.name == "c" else 0):
            renewed.clear()
            workspace.clock.sleep(LOCK_SECONDS / 2)
            renewed.wait(2)

    workspace.fs.before_each = lambda operation, _: operation == "put" and is_main() and renewed.set()
    run, ended = perform(last_long)
    assert (run.results["c"].error, ended["c"]) == (None, "thread")


def test_a_step_that_fails_once_its_work_is_done_is_not_started_again(perform, workspace):
    """An append has by then been marked as finished, and would be made twice."""
    appended = []

    def refuse_in_threads(*_):
        if appended and not is_main():
            raise OSError("503")

    def append(step):
        if step.name == "c":
            step.on_success.append(lambda: appended.append(1) or step.journal.save())

    workspace.fs.before_each = refuse_in_threads
    run, _ = perform(append)
    assert (appended, run.results["c"].error) == ([1], "OSError: 503")


def test_files_read_ahead_are_asked_for_once_and_side_by_side(workspace, files):
    files.write_json("state/a.json", [1])
    head, together, asked = workspace.fs.head, threading.Barrier(2, timeout=30), []

    def head_in_step(url, most):
        asked.append(url)
        together.wait()
        return head(url, most)

    workspace.fs.head = head_in_step
    files.read_ahead(["state/a.json", "state/absent.json"])
    assert (files.read_json("state/a.json"), files.read_json("state/absent.json"), len(asked)) == ([1], None, 2)
    workspace.fs.head = head
    files.write_json("state/a.json", [2])
    assert files.read_json("state/a.json") == [2]


def test_a_read_ahead_that_its_thread_may_not_make_is_made_again_and_not_taken_for_absent(workspace, files):
    def on_main_only(call):
        def guarded(*values):
            if not is_main():
                raise PermissionError("no credentials in this thread")
            return call(*values)

        return guarded

    files.write_json("state/a.json", [1])
    workspace.fs.head, workspace.fs.ls = on_main_only(workspace.fs.head), on_main_only(workspace.fs.ls)
    files.read_ahead(["state/a.json"], ["state"])
    assert files.read_json("state/a.json") == [1]
    assert [entry.name for entry in files.entries("state")] == ["a.json"]


def test_steps_read_their_journals_side_by_side(perform, workspace):
    together = threading.Barrier(2, timeout=5)
    workspace.fs.before_each = lambda _, path: path.endswith(("/a.0.json", "/b.0.json")) and together.wait()
    run, _ = perform(lambda step: step.journal)
    assert (together.broken, [result.status for result in run.results.values()]) == (False, ["succeeded"] * 3)
