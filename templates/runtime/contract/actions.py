"""Work beside the graph: what each action takes, and what its steps give as `output`."""

# Do not edit: scripts/contract.mjs writes this from src/contract/actions.ts.

from typing import Literal, TypedDict

from .results import TableWrite


class RollbackArguments(TypedDict):
    run: str
    """The run to undo."""
    steps: list[str]
    """Those of its steps that wrote a table or took a file."""
    writes: list[TableWrite]
    """One for each table."""
    force: bool
    preview: bool
    """Changes nothing, and leaves no row in the state log."""


class Restore(TypedDict):
    table: str
    to_version: int | None
    action: Literal["restore", "empty", "leave"]
    """empty: the run created the table, which loses its rows and keeps its history."""
    later: list[str]
    """Later writes that restoring would lose."""
    reason: str | None
    """Why it is left."""


class MaintainArguments(TypedDict):
    tables: list[str]
    """A name may end in *."""
    adopted: list[str]
    """Those of the tables that Lakewright did not create, and may look after."""
    retain_days: int | None


class Compaction(TypedDict):
    files_compacted: int
    files_written: int


class CleanArguments(TypedDict):
    schemas: list[str]
    """Without the sandbox's prefix."""
    preview: bool
    """Changes nothing, and leaves no row in the state log."""


class CleanedTables(TypedDict):
    removed: list[str]
    """Tables and views that Lakewright made in the sandbox."""
    kept: list[str]
    """What someone else put in its schemas."""


TextRows = list[list[str | None]]
"""A scenario's rows travel as text, which Spark reads as each column's type."""


class _GivenTableOptional(TypedDict, total=False):
    like_stored: bool
    """Where the target has the table, its columns count, not `columns`."""


class GivenTable(_GivenTableOptional):
    table: str
    columns: dict[str, str]
    """The type of each."""
    rows: TextRows
    is_written: bool
    """A step may write to it, so a view will not do."""


class ScenarioBatchExpect(TypedDict):
    columns: list[str]
    rows: TextRows


class _ScenarioBatchOptional(TypedDict, total=False):
    files: dict[str, str]
    """The text of each, by its path under the files root."""
    expect: ScenarioBatchExpect
    error: str


class ScenarioBatch(_ScenarioBatchOptional):
    at: str
    given: list[GivenTable]


class _ScenarioOptional(TypedDict, total=False):
    skips_checks: bool


class Scenario(_ScenarioOptional):
    name: str
    file: str
    entities: list[str]
    """Those to run, in order. The last is the one under test, and `table` is its table."""
    table: str
    prefix: str
    """Goes before each of `schemas`, which are dropped afterwards."""
    schemas: list[str]
    batches: list[ScenarioBatch]


class ScenarioArguments(TypedDict):
    scenarios: list[Scenario]


class RowDiff(TypedDict):
    columns: list[str]
    missing: TextRows
    unexpected: TextRows
    matching: TextRows


class _ScenarioFailureOptional(TypedDict, total=False):
    columns: list[str]
    missing: TextRows
    unexpected: TextRows
    matching: TextRows


class ScenarioFailure(_ScenarioFailureOptional):
    """It has the rows where the table differs from what was expected."""

    batch: int


class CheckArguments(TypedDict):
    files: list[str]
    """Absolute paths on the engine's machine."""


class ListingArguments(TypedDict):
    export: str
    """Whose database to list."""
    preview: bool
    """Changes nothing, and leaves no row in the state log."""


class ListedTableColumns(TypedDict):
    name: str
    type: str


class ListedTable(TypedDict):
    name: str
    """Schema.Table, as an export's `tables` takes it."""
    rows: int
    """The database's estimate."""
    keys: list[str]
    columns: list[ListedTableColumns]
    """With Spark's types. A bare `decimal` gets its size when it is exported."""


ActionName = Literal["rollback", "maintain", "clean", "diff", "erase", "test", "check", "list_source_tables"]
