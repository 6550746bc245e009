"""`diff --run` calls no fact the same whose dimension has lost its earlier members."""

import importlib
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from runtime.base.errors import StepError
from runtime.catalog.catalog import TableInfo

PLAIN = {"keys": ["k"], "was": {}, "surrogate_key": None, "unknown_key": -1, "versions": None, "points_at": {}}
FACT = {**PLAIN, "table": "gold.fact", "points_at": {"k": "gold.dim"}}
WRITE = {"table": "lake.gold.dim", "table_id": "first", "version_before": 3, "version_after": 4}


@pytest.fixture
def status_of_fact(monkeypatch):
    """The fact is as it was before the run, at time 100. The dimension has had one commit."""
    for name in ("pyspark", "pyspark.sql"):
        monkeypatch.setitem(sys.modules, name, MagicMock())
    diff = importlib.import_module("runtime.actions.diff")
    monkeypatch.setattr(diff, "changes_of_columns", lambda *_: [])
    monkeypatch.setattr(diff, "compared_columns", lambda *_: [])
    monkeypatch.setattr(diff, "compare_rows", lambda *_: None)

    def status(dimension_id, made_ms, writes, ignore=()):
        rows = SimpleNamespace(columns=["k"], schema=None, drop=lambda *_: rows)
        head = SimpleNamespace(content_version=0)
        catalog = SimpleNamespace(
            describe=lambda name: TableInfo("delta", dimension_id if "dim" in name else "fact", lambda: head),
            history=SimpleNamespace(
                commits=lambda name: [SimpleNamespace(version=0, modified_ms=made_ms if "dim" in name else 1)]
            ),
        )
        before = {"run": "r", "started_ms": 100, "writes": writes}
        dimensions = [{**PLAIN, "table": "gold.dim", "surrogate_key": "k"}]
        asked = {"before": before, "against": None, "ignore": ignore, "samples": 0, "dimensions": dimensions}
        spark = SimpleNamespace(table=lambda _: rows, sql=lambda _: rows)
        run = SimpleNamespace(catalog=catalog, spark=spark, settings=SimpleNamespace(arguments=asked))
        step, here = SimpleNamespace(run=run, result=SimpleNamespace()), diff.TargetTables(run, ["lake"], "")
        diff._diff_table(step, FACT, here, diff.EarlierTables(here, before))
        return step.result.output["status"]

    return status


def test_it_is_the_same_while_the_dimension_is(status_of_fact):
    assert status_of_fact("first", 1, []) == "same"


@pytest.mark.parametrize("writes", [[WRITE], []], ids=["the run wrote it", "the run left it alone"])
def test_a_dimension_that_was_made_again_fails_it_unless_the_key_is_ignored(status_of_fact, writes):
    with pytest.raises(StepError, match=r"gold\.dim was dropped"):
        status_of_fact("second", 200, writes)
    assert status_of_fact("second", 200, writes, ["k"]) == "same"
