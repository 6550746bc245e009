"""Keys and tags against the stand-in's Unity Catalog, with tables that are only their columns."""

import contextlib
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from runtime.catalog.catalog import TableInfo
from runtime.run.step import Step
from runtime.run.step_definition import STEPS, StepDefinition
from runtime.serve.key_columns import _keeping_key_columns
from runtime.serve.keys import _declare_keys, release_keys
from runtime.serve.tags import _tag_personal_columns

_STAND_IN = Path(__file__).parents[2] / "support/stand-ins/databricks/governance.py"
Governance = runpy.run_path(str(_STAND_IN))["Governance"]
STAR = {"gold.dim": [{"columns": ["k"]}], "gold.fact": [{"columns": ["k"], "parent": "gold.dim"}]}


class Lake:
    """As Spark and as the run's catalog."""

    def __init__(self, workspace):
        self.workspace, self.estate, self.columns, self.remembered, self.refusals = workspace, {}, {}, {}, []
        self.conf = SimpleNamespace(get=lambda *_: "false")
        self.catalog = SimpleNamespace(getTable=lambda _: SimpleNamespace(tableType="MANAGED"))
        self.stand_in_estate = lambda: contextlib.nullcontext(self.estate)
        self.sql = Governance(self, {"refusals": self.refusals}).sql

    def sql(self, text):
        """What the stand-in leaves to Spark."""
        table, column = re.search(r"(`?gold`?\.`?\w+)`?(?: ALTER COLUMN `(\w+)`)?", text).groups()
        table = table.replace("`", "")
        self.columns[table] = {**self.columns[table], column: True} if column else {"k": True, "name": True}

    def table(self, name):
        columns = self.columns[".".join(name.replace("`", "").split(".")[-2:])]
        fields = [SimpleNamespace(name=name, nullable=flag, dataType="long") for name, flag in columns.items()]
        rows = SimpleNamespace(isEmpty=lambda: True)
        return SimpleNamespace(columns=list(columns), schema=SimpleNamespace(fields=fields), where=lambda _: rows)

    def describe(self, name):
        is_there = name.replace("`", "").removeprefix("lake.") in self.columns
        return TableInfo("delta", properties={"lakewright.entity": ""}) if is_there else None

    def play(self, *rebuilt, loaded=(), is_killed=False, **settings):
        """Gives the run's notes."""
        self.workspace.spark, self.estate["governed"] = self, []
        run = self.workspace.run(platform="databricks", parallelism=1, **settings)
        run.catalog, run.lock, run.remembered = self, SimpleNamespace(check=lambda: None), self.remembered
        run.results.update({name: SimpleNamespace(status="succeeded", writes=[]) for name in loaded})
        for name in STEPS:
            step = Step(run, STEPS[name])
            step.committing = lambda _: contextlib.nullcontext()
            with _keeping_key_columns(step):
                if name in rebuilt:
                    release_keys(step, run.table(f"gold.{name}"))
                    self.sql(f"CREATE OR REPLACE TABLE gold.{name}")
        if is_killed:
            self.remembered = {}
        else:
            _declare_keys(run, [])
            _tag_personal_columns(run, [])
        return run.notes

    @property
    def keys(self):
        return {table: list(found.values()) for table, found in self.estate["constraints"].items() if found}


@pytest.fixture
def lake(workspace, monkeypatch):
    served = {
        "dim": {"primary_key": ["K"], "personal": {"gold.dim": ["name", "absent"]}},
        "fact": {"foreign_keys": {"k": ["gold.dim", "k"]}},
    }
    for name, facts in served.items():
        monkeypatch.setitem(STEPS, name, StepDefinition(name, print, writes=[f"gold.{name}"], served=facts))
    lake = Lake(workspace)
    written = Governance._change_nullability.__globals__
    monkeypatch.setitem(written, "_commit_not_null", lambda _, column: lake.columns["gold.dim"].update({column: False}))
    assert lake.play("dim", "fact") == []
    return lake


def test_they_are_declared_once(lake):
    assert (lake.keys, lake.estate["tags"]) == (STAR, {"gold.dim": {"name": ["lakewright_personal"]}})
    assert (lake.play(), lake.estate["governed"]) == ([], [])


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_rebuild_of_the_dimension_is_not_blocked_and_loses_none(lake, is_killed):
    assert lake.play("dim", is_killed=is_killed) + lake.play() == []
    assert (lake.keys, list(lake.estate["tags"]["gold.dim"])) == (STAR, ["name"])


def test_a_column_that_left_the_key_may_be_null_again(lake):
    STEPS["dim"].served = {}
    assert (lake.play(), lake.keys, lake.columns["gold.dim"]["k"]) == ([], {}, True)
    assert lake.estate["tags"] == {"gold.dim": {}}


def test_a_new_lookup_gets_its_foreign_key_though_a_run_without_the_fact_came_first(lake):
    STEPS["fact"].served["foreign_keys"]["second"] = ["gold.dim", "k"]
    assert (lake.play(loaded=["dim"]), lake.keys) == ([], STAR)
    assert (lake.play(loaded=["dim"]), lake.estate["governed"]) == ([], [])
    lake.columns["gold.fact"]["second"] = True
    assert lake.play(loaded=["fact"]) == []
    assert [key["columns"] for key in lake.keys["gold.fact"]] == [["k"], ["second"]]
    assert (lake.play(loaded=["fact"]), lake.estate["governed"]) == ([], [])


def test_a_refusal_is_a_warning_that_is_not_repeated(lake):
    lake.refusals.append(["FOREIGN KEY", "PERMISSION_DENIED: no"])
    assert ["k is not declared as a key of gold.fact" in note for note in lake.play("fact")] == [True]
    assert lake.play() == []


@pytest.mark.parametrize("refused", ["SET NOT NULL", "information_schema", "CONSTRAINT", "TAGS", "."])
def test_no_refusal_fails_a_step_and_force_tries_again(lake, refused):
    lake.estate.update(constraints={}, tags={})
    lake.refusals.append([refused, "PERMISSION_DENIED: no"])
    assert {note.split()[0] for note in lake.play("dim", "fact")} == {"Warning:"}
    lake.refusals.clear()
    assert (lake.play(force=True), lake.keys) == ([], STAR)


def test_a_former_key_that_cannot_be_freed_is_a_warning_and_is_freed_later(lake):
    STEPS["dim"].served = {}
    lake.refusals.append(["DROP NOT NULL", "PERMISSION_DENIED: no"])
    assert ["gold.dim keeps NOT NULL on its former key" in note for note in lake.play()] == [True]
    lake.refusals.clear()
    assert (lake.play(), lake.columns["gold.dim"]["k"]) == ([], True)


def test_a_former_key_is_freed_again_after_a_rollback_has_restored_its_not_null(lake):
    STEPS["dim"].served = {}
    lake.play()
    lake.play("dim", action="rollback")
    lake.columns["gold.dim"]["k"] = False
    assert (lake.play(), lake.columns["gold.dim"]["k"]) == ([], True)


def test_the_hive_metastore_is_asked_nothing(lake):
    lake.remembered = {}
    assert (lake.play("fact", catalog_name="hive_metastore"), lake.estate["governed"]) == ([], [])
