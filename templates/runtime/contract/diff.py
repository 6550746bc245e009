"""What `diff` asks of Spark, and what it finds for each table."""

# Do not edit: scripts/contract.mjs writes this from src/contract/diff.ts.

from typing import Literal, TypedDict

from .results import TableWrite


class DiffVersions(TypedDict):
    start: str
    end: str
    open_end: str | None
    is_dated: bool
    """The rows say when they took effect. Otherwise the time is that of a run."""


class DiffTable(TypedDict):
    table: str
    """schema.table, which may end in *."""
    keys: list[str]
    was: dict[str, list[str]]
    """By column, its earlier names."""
    personal: list[str] | None
    """Null where not even an error can hold a personal value."""
    personal_all_but: list[str] | None
    surrogate_key: str | None
    unknown_key: int
    versions: DiffVersions | None
    points_at: dict[str, str]
    """By column, the dimension whose surrogate keys it holds."""


class DiffTarget(TypedDict):
    name: str
    catalog: list[str]
    """The parts of a table's name before its schema."""
    schema_prefix: str


class DiffRun(TypedDict):
    run: str
    started_ms: int
    writes: list[TableWrite]
    """One for each table."""


class DiffArguments(TypedDict):
    tables: list[DiffTable]
    dimensions: list[DiffTable]
    """Those that the tables point at."""
    claimed: list[str]
    """Tables that no name with a * stands for."""
    against: DiffTarget | None
    before: DiffRun | None
    ignore: list[str]
    """Columns to leave out, in lower case."""
    samples: int
    """How many of each kind of change, for each table."""
    preview: Literal["true"]


class DiffSample(TypedDict):
    change: Literal["added", "removed", "changed"]
    key: dict[str, str | None]
    before: dict[str, str | None]
    """Of a changed row, only the columns that differ."""
    after: dict[str, str | None]
    rows: int
    """Above 1 where a key or a whole row repeats."""


class DiffOfColumn(TypedDict):
    column: str
    change: Literal["added", "dropped", "retyped", "renamed"]
    before: str | None
    """Its type; of a renamed one, its name."""
    after: str | None


class TableDiff(TypedDict):
    table: str
    status: Literal["same", "differs", "added", "removed", "skipped", "failed"]
    """added and removed: the table is on one side only."""
    added: int
    removed: int
    changed: int
    columns: dict[str, int]
    """By column, in how many of the changed rows it differs."""
    samples: list[DiffSample]
    keys: list[str]
    """What rows were matched by. Without any, whole rows were."""
    schema: list[DiffOfColumn]
    notes: list[str]
    """With the reason for skipped, and the error for failed."""
