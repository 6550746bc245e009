"""What a table's history says, held against a simulated table that keeps every version's rows."""

import random

import pytest
from runtime.catalog.commits import Commit, not_restored_away, restored_version, standing_versions
from stand_ins import DeltaTable

NAME = "`lake`.`gold`.`t`"


@pytest.fixture
def table(workspace):
    """Versions 0, 1 and 2 have each appended."""
    workspace.spark.tables[NAME] = table = DeltaTable()
    for _ in range(3):
        table.append()
    return table


@pytest.fixture
def history(workspace):
    return lambda: list(workspace.run().catalog.history.commits(NAME))


def standing(commits, versions=range(3)):
    return set(filter(standing_versions(commits), versions))


def test_a_restore_by_version_takes_back_what_came_after(table, history):
    table.restore(0)
    table.append()
    assert [commit.version for commit in not_restored_away(history())] == [4, 3, 0]


@pytest.mark.parametrize(
    ("later_ms", "version"), [(-1, 0), (0, 1), (249, 1), (749, 1), (1249, 1), (1250, 2), (9000, 2)]
)
def test_a_restore_by_time_goes_to_the_last_version_at_that_time(table, history, later_ms, version):
    table.restore_by_time(1, later_ms)
    assert restored_version(history()[0], history()) == version


def test_a_restore_of_a_restore_brings_rows_back(table, history):
    table.restore(0)
    assert standing(history()) == {0}
    table.restore(2)
    assert standing(history()) == {0, 1, 2}
    table.restore(3)
    assert standing(history()) == {0}


def test_emptying_takes_all_rows_until_it_is_restored_away(table, history):
    table.truncate()
    table.append()
    assert standing(history(), [0, 1, 2, 4]) == {4}
    table.restore(1)
    assert standing(history(), [0, 1, 2, 4]) == {0, 1}


def test_what_the_log_has_forgotten_stands_unless_a_restore_went_behind_it(table, history):
    table.oldest_kept = 2
    assert standing(history()) == {0, 1, 2}
    table.oldest_kept = table.restore(0)
    assert standing(history()) == {0}


@pytest.mark.parametrize("seed", range(20))
def test_the_standing_versions_are_those_whose_rows_the_table_has(table, history, seed):
    chance, appends = random.Random(seed), [0, 1, 2]
    for _ in range(40):
        earlier = chance.randint(0, table.version)
        match chance.choice(["append", "append", "append", "optimize", "truncate", "by version", "by time"]):
            case "append":
                appends.append(table.append())
            case "optimize":
                table.commit("OPTIMIZE")
            case "truncate":
                table.truncate()
            case "by version":
                table.restore(earlier)
            case "by time":
                table.restore_by_time(earlier, chance.randrange(1250))
        commits = history()
        assert standing(commits, appends) == table.rows
        kept = commits[: chance.randint(1, len(commits))]
        in_the_log = [version for version in appends if version >= kept[-1].version]
        assert standing(kept, in_the_log) == table.rows.intersection(in_the_log)


MERGE_COUNTS = dict.fromkeys(["numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted"], "0")


@pytest.mark.parametrize(
    ("operation", "parameters", "metrics", "traits"),
    [
        ("OPTIMIZE", {}, {}, "is_upkeep"),
        ("VACUUM END", {}, {}, "is_upkeep"),
        ("ADD COLUMNS", {}, {}, "changes_content"),
        ("MERGE", {}, MERGE_COUNTS, ""),
        ("MERGE", {}, {**MERGE_COUNTS, "numTargetRowsDeleted": "1"}, "changes_content changes_rows"),
        ("MERGE", {}, {}, "changes_content changes_rows"),
        ("NOT YET INVENTED", {}, {}, "changes_content changes_rows"),
        ("TRUNCATE", {}, {}, "changes_content changes_rows empties"),
        ("DELETE", {"predicate": "[]"}, {}, "changes_content changes_rows empties"),
        ("DELETE", {"predicate": '["(id > 0)"]'}, {}, "changes_content changes_rows"),
        ("WRITE", {"mode": "Overwrite"}, {}, "changes_content changes_rows overwrites"),
        ("WRITE", {"mode": "Overwrite", "predicate": '["(g = 1)"]'}, {}, "changes_content changes_rows"),
        ("CREATE OR REPLACE TABLE AS SELECT", {}, {}, "changes_content changes_rows overwrites"),
    ],
)
def test_what_a_commit_does(operation, parameters, metrics, traits):
    commit = Commit(1, 0, operation, parameters, metrics)
    known = ["is_upkeep", "changes_content", "changes_rows", "empties", "overwrites"]
    assert [trait for trait in known if getattr(commit, trait)] == traits.split()


def test_a_write_id_is_found_only_where_a_write_puts_it():
    carriers = [
        Commit(1, 0, "WRITE", user_metadata="id-1"),
        Commit(1, 0, "MERGE", {"predicate": '["(w = id-1)"]'}),
        Commit(1, 0, "CREATE TABLE AS SELECT", {"properties": '{"lakewright.write":"id-1"}'}),
    ]
    others = [Commit(1, 0, "SET TBLPROPERTIES", {"properties": "id-1"}), Commit(1, 0, "DELETE", {"predicate": "id-1"})]
    assert [commit for commit in carriers + others if commit.carries("id-1")] == carriers
    assert not any(commit.carries("id-2") for commit in carriers)


def test_a_long_history_is_read_whole_in_few_statements(workspace, table, history):
    for _ in range(297):
        table.append()
    assert [commit.version for commit in history()] == list(range(299, -1, -1))
    assert len(workspace.spark.statements) == 3


def test_upkeep_leaves_a_fingerprint_as_it_is(workspace, table):
    def fingerprint():
        return workspace.run().catalog.describe(NAME).fingerprint

    before = fingerprint()
    table.commit("OPTIMIZE")
    assert fingerprint() == before
    table.append()
    assert fingerprint() != before
