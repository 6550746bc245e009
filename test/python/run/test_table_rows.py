"""A table's row count, carried through its commits."""

import pytest
from runtime.catalog.commits import Commit
from runtime.run.table_rows import carry_row_count, rows_after


def append(version, rows):
    return Commit(version, 0, "WRITE", {"mode": "Append"}, {"numOutputRows": str(rows)})


SLICE = {"mode": "Overwrite", "predicate": '["day = 1"]'}


@pytest.mark.parametrize(
    ("operation", "parameters", "metrics", "from_ten", "from_unknown"),
    [
        ("CREATE TABLE", {}, {}, 0, 0),
        ("CREATE TABLE AS SELECT", {}, {"numOutputRows": 3}, 3, 3),
        ("CREATE TABLE AS SELECT", {}, {}, None, None),
        ("WRITE", {"mode": "Append"}, {"numOutputRows": 3}, 13, None),
        ("WRITE", SLICE, {"numOutputRows": 5, "numCopiedRows": 2, "numDeletedRows": 4}, 9, None),
        ("WRITE", SLICE, {"numOutputRows": 5}, None, None),
        ("MERGE", {}, {"numTargetRowsInserted": 2, "numTargetRowsDeleted": 1, "numOutputRows": 9}, 11, None),
        ("DELETE", {"predicate": '["id = 1"]'}, {"numDeletedRows": 1, "numCopiedRows": 4}, 9, None),
        ("TRUNCATE", {}, {}, 0, 0),
        ("UPDATE", {}, {"numUpdatedRows": 1}, 10, None),
        ("OPTIMIZE", {}, {}, 10, None),
        ("RESTORE", {}, {}, None, None),
    ],
)
def test_what_each_commit_leaves(operation, parameters, metrics, from_ten, from_unknown):
    commit = Commit(1, 0, operation, parameters, {key: str(value) for key, value in metrics.items()})
    assert (rows_after(commit, 10), rows_after(commit, None)) == (from_ten, from_unknown)


@pytest.mark.parametrize(
    ("table_id", "unchanged_from", "log", "rows"),
    [
        ("a", 0, [], 11),  # only upkeep lies between, so the log is not read
        ("a", 2, [append(3, 1), append(2, 100), append(1, 1000)], 1111),
        ("a", None, [append(3, 1), append(2, 100)], None),  # the log has forgotten version 1
        ("another", 0, [], None),
    ],
)
def test_commits_that_no_run_saw_count_or_make_it_unknown(workspace, table_id, unchanged_from, log, rows):
    run = workspace.run()
    run.catalog.history.commits_after = lambda *_: log
    created = Commit(0, 0, "CREATE TABLE AS SELECT", {}, {"numOutputRows": "10"})
    carry_row_count(run, "t", {"table": "t", "table_id": "a", "version_after": 0}, [created], None)
    carry_row_count(run, "t", {"table": "t", "table_id": table_id, "version_after": 3}, [append(3, 1)], unchanged_from)
    assert run.table_rows.get("t") == rows
