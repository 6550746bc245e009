"""When an entry of `after` is due."""

from types import SimpleNamespace

import pytest
from runtime.catalog.catalog import TableInfo
from runtime.run.context import StepResult
from runtime.run.step import Step
from runtime.run.step_definition import STEPS, StepDefinition
from runtime.serve import after

REFRESH = {"does": "semantic_model", "model": "Sales", "file": "x.yml"}


@pytest.fixture
def play(workspace, monkeypatch):
    """Takes each entity's status and its table's version, and gives the outcome of the refresh, if it has one."""
    for name in "ab":
        monkeypatch.setitem(
            STEPS, name, StepDefinition(name, print, writes=[f"gold.{name}"], served={"after": [REFRESH]})
        )
    monkeypatch.setattr(after, "refresh_semantic_model", lambda *_: None)

    def play(is_cut_short=False, **steps):
        run = workspace.run(select=list(steps))
        run.results = {name: StepResult(name, status) for name, (status, _) in steps.items()}

        def describe(table):
            head = SimpleNamespace(content_version=steps[table[-2]][1])
            return TableInfo("delta", head=lambda: head, properties={"lakewright.entity": ""})

        run.catalog = SimpleNamespace(describe=describe)
        due = after._after_steps(run, [])
        for definition in [] if is_cut_short else due:
            definition.function(Step(run, definition))
        return ["ran" for _ in due] + [result.status for result in run.results.values() if result.kind == "after"]

    return play


def test_it_runs_once_for_all_entities_and_only_after_a_change(play):
    assert play(a=("succeeded", 1), b=("succeeded", 1)) == ["ran"]
    assert play(a=("succeeded", 1), b=("unchanged", 1)) == []
    assert play(a=("unchanged", 2)) == ["ran"]  # a killed run had written it
    assert play(a=("unchanged", 2), b=("unchanged", 1)) == []


def test_one_that_did_not_end_is_repeated_by_any_run(play):
    assert play(True, a=("succeeded", 1)) == ["ran"]
    assert play(c=("unchanged", 0)) == ["ran"]
    assert play(c=("unchanged", 0)) == []


def test_a_failed_entity_holds_it_back_until_a_run_of_its_entities_succeeds(play):
    play(a=("succeeded", 1), b=("succeeded", 1))
    assert play(a=("succeeded", 2), b=("failed", 1)) == ["skipped"]
    assert play(c=("succeeded", 1)) == []
    assert play(b=("unchanged", 1), c=("failed", 1)) == ["ran"]
