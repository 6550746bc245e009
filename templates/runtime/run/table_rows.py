"""How many rows each table has, carried forward by its commits' own metrics, so that no step has to count them."""

import contextlib
from typing import cast

from ..catalog.commits import Commit
from ..contract.journals import CountedRows
from ..contract.results import TableWrite
from .context import Run

_COUNTED_ROWS = "table rows"
"""Beside the steps in a run's memory. No step's name has a space."""


def rows_after(commit: Commit, before: int | None) -> int | None:
    """None where the commit does not tell, as a RESTORE does not."""
    metrics = commit.metrics
    if commit.overwrites:
        return commit.inserted if "numOutputRows" in metrics or "SELECT" not in commit.operation else None
    if commit.empties:
        return 0
    if before is None or not commit.changes_rows or commit.operation == "UPDATE":
        return before
    is_append = commit.parameters.get("mode") == "Append" and "numOutputRows" in metrics
    deleted = "0" if is_append else metrics.get("numTargetRowsDeleted", metrics.get("numDeletedRows"))
    if deleted is None:
        return None
    return before - int(deleted) + (0 if commit.operation == "DELETE" else commit.inserted)


def carry_row_count(run: Run, table: str, write: TableWrite, since: list[Commit], unchanged_from: int | None) -> None:
    """`since` are a write's commits, newest first. Before them, no row had changed after version `unchanged_from`."""
    if not since:
        return
    known, rows = _counted(run).get(table), None
    if known and known[0] == write["table_id"] and int(known[1]) < since[-1].version:
        version, rows = int(known[1]), int(known[2])
        has_gap = version < since[-1].version - 1 and (unchanged_from is None or version < unchanged_from)
        if has_gap and not any(commit.overwrites for commit in since):  # a killed run, or another writer
            with contextlib.suppress(Exception):
                missed = run.catalog.history.commits_after(table, version)
                since = [*since, *(commit for commit in missed if commit.version < since[-1].version)]
            rows = rows if since[-1].version == version + 1 else None
    for commit in reversed(since):
        rows = rows_after(commit, rows)
    _note_row_count(run, table, write, rows)


def count_rows_if_unknown(run: Run, table: str, write: TableWrite) -> None:
    if table not in _counted(run):
        _note_row_count(run, table, write, run.spark.table(table).count())


def _note_row_count(run: Run, table: str, write: TableWrite, rows: int | None) -> None:
    if rows is None or write["version_after"] is None:
        _counted(run).pop(table, None)
        run.table_rows.pop(write["table"], None)
    else:
        _counted(run)[table] = [write["table_id"] or "", write["version_after"], rows]
        run.table_rows[write["table"]] = rows


def _counted(run: Run) -> CountedRows:
    return cast(CountedRows, run.remembered.setdefault(_COUNTED_ROWS, {}))
