"""Grants end as defined, and those made by hand stay, wherever a run is cut short."""

import contextlib
import itertools
import re
from types import SimpleNamespace

import pytest
from runtime.catalog.catalog import TableInfo
from runtime.run.results import Recorder
from runtime.run.run_step import perform
from runtime.run.step import Step
from runtime.run.step_definition import STEPS, StepDefinition
from runtime.serve.grants import _grant_steps
from stand_ins import Killed, Workspace

TABLE = "`lake`.`gold`.`sale`"
BY_HAND = ("Auditors", "SELECT")


class Unity:
    """One table's grants, as Spark and as the run's catalog."""

    def __init__(self):
        self.grants, self.statements = {TABLE: {BY_HAND}}, []
        self.properties = {"lakewright.entity": "sale"}
        self.before_each = self.after_each = lambda statement: None
        self.conf = SimpleNamespace(get=lambda *_: "false")
        self.sparkContext = SimpleNamespace(setJobGroup=lambda *_: None)
        self.history = SimpleNamespace()

    def sql(self, statement):
        self.statements.append(statement)
        self.before_each(statement)
        verb, right, kind, name, who = re.fullmatch(r"(\w+) (.+) ON (\w+) (\S+)(?: \w+ `(.+)`)?", statement).groups()
        held = self.grants.setdefault(name, set())
        if verb != "SHOW":
            (held.add if verb == "GRANT" else held.discard)((who, right))
        self.after_each(statement)
        return SimpleNamespace(collect=lambda: [(*grant, kind) for grant in held])

    def describe(self, _name):
        return TableInfo("delta", properties=self.properties)

    describe_export = describe


@pytest.fixture(autouse=True)
def sale(monkeypatch):
    monkeypatch.setitem(STEPS, "sale", StepDefinition("sale", print, kind="fact", writes=["gold.sale"]))
    monkeypatch.setattr("runtime.run.results.log_result", lambda *_: None)
    monkeypatch.setattr("runtime.run.results.log_earlier_result", lambda *_: None)


def play(workspace, unity, readers):
    """The end of a run. Gives the step's error and notes, or None where there was no step."""
    workspace.spark = unity
    run = workspace.run(platform="databricks", parallelism=1, served={"grants": {"SELECT": readers}})
    run.catalog, run.lock = unity, SimpleNamespace(check=lambda: None)
    recorder = Recorder(run)
    recorder.begin()
    steps = [Step(run, definition) for definition in _grant_steps(run, [])]
    outcomes = [(perform(step)[1], step.result.notes) for step in steps]
    recorder.end("failed" if outcomes and outcomes[0][0] else "succeeded", None)
    return next(iter(outcomes), None)


@pytest.mark.parametrize("mishap", [Killed, OSError])
@pytest.mark.parametrize("next_readers", [["auditors", "sales"], []])
def test_a_change_that_stops_at_any_call_is_finished_or_taken_back(mishap, next_readers):
    for calls in range(200):
        workspace, unity, left = Workspace(), Unity(), itertools.count(calls, -1)
        play(workspace, unity, ["analysts", "auditors"])

        def stop(*_, left=left):
            if next(left) == 0:
                raise mishap

        unity.before_each = unity.after_each = workspace.fs.before_each = stop
        with contextlib.suppress(mishap):
            play(workspace, unity, ["auditors", "sales"])
        if next(left) >= 0:
            break
        play(workspace, unity, next_readers)
        assert unity.grants[TABLE] == {BY_HAND, *[("sales", "SELECT")] * bool(next_readers)}, calls
        assert not next_readers or ("sales", "USE SCHEMA") in unity.grants["`lake`.`gold`"], calls
    assert calls > 20


def test_a_run_with_nothing_to_do_reads_no_journal(workspace):
    play(workspace, unity := Unity(), ["analysts"])
    unity.statements.clear()
    workspace.fs.calls.clear()
    assert play(workspace, unity, ["analysts"]) is None
    assert (unity.statements, [call for call in workspace.fs.calls if "given" in call[1]]) == ([], [])


def test_a_refused_name_keeps_no_other_out_and_is_not_taken_for_given(workspace):
    def refuse(statement):
        if "typo" in statement:
            raise RuntimeError("PRINCIPAL_DOES_NOT_EXIST: no such name")
        if statement.startswith("GRANT USE CATALOG"):
            raise RuntimeError("PERMISSION_DENIED: User does not have MANAGE on Catalog 'lake'.")

    (unity := Unity()).before_each = refuse
    error, notes = play(workspace, unity, ["typo", "analysts"])
    assert "gold.sale: SELECT for typo" in error
    assert notes[-1].endswith("ask the owner to run: GRANT USE CATALOG ON CATALOG `lake` TO `analysts`")
    unity.grants[TABLE].add(("typo", "SELECT"))
    play(workspace, unity, [])
    assert unity.grants[TABLE] == {BY_HAND, ("typo", "SELECT")}


def test_somebody_elses_table_at_an_entitys_name_is_not_opened(workspace):
    (unity := Unity()).properties = {}
    play(workspace, unity, ["analysts"])
    assert unity.statements == []
