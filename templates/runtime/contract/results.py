"""The result of a run, which the orchestrator keeps in runs/<id>.json."""

# Do not edit: scripts/contract.mjs writes this from src/contract/results.ts.

from typing import Literal, TypedDict


class _ReportedProblemOptional(TypedDict, total=False):
    place: str
    """Where a person finds it in such a file, as in Orders!C7."""
    advice: str
    """What only the engineer can set. A supplier is not told."""


class ReportedProblem(_ReportedProblemOptional):
    line: int | None
    """In a workbook or a Parquet file, the row."""
    column: str | None
    value: str | None
    message: str
    """What is wrong and what to send, and then any `advice`."""


class _FileResultOptional(TypedDict, total=False):
    problem_count: int
    """Exact, where `problems` is a sample."""
    loaded: int
    quarantined: int
    notes: list[str]
    moved_to: str | None
    """A path under the files root, like `report`."""
    report: str | None


class FileResult(_FileResultOptional):
    name: str
    outcome: str
    """loaded, already_loaded, or an outcome that starts with error_."""
    rows: int
    problems: list[ReportedProblem]


CheckStatus = Literal["passed", "warned", "failed"]


class CheckResult(TypedDict):
    check: str
    severity: str
    status: CheckStatus
    count: int
    message: str | None
    samples: list[dict[str, str | None]]


class TableWrite(TypedDict):
    table: str
    """catalog.schema.table"""
    table_id: str | None
    version_before: int | None
    """Null where the step created the table."""
    version_after: int | None
    """Null where the write failed, or the run was killed during it."""


StepStatus = Literal["waiting", "running", "succeeded", "unchanged", "failed", "skipped"]
"""waiting and running occur only while the run does."""


class Requeued(TypedDict):
    """What became of a format's quarantined rows. Only the remaining ones are still there."""

    loaded: int
    superseded: int
    """They pass, and a later file has taken their place."""
    remaining: int


class Freshness(TypedDict):
    name: str
    """A format or an export."""
    status: CheckStatus
    last_rows_at: str | None
    """Null where it is not known to have brought any."""
    since: str
    """That time, or else that of its first run."""
    seconds: float
    """From `since` to this run."""
    warn_seconds: float | None
    fail_seconds: float | None
    message: str


VariableValues = dict[str, str | float | bool]


class _StepResultJsonOptional(TypedDict, total=False):
    requeued: Requeued | None


class StepResultJson(_StepResultJsonOptional):
    name: str
    status: StepStatus
    inserted: int
    updated: int
    deleted: int
    seconds: float
    error: str | None
    files: list[FileResult]
    notes: list[str]
    checks: list[CheckResult]
    writes: list[TableWrite]
    watermark: str | None
    kind: str
    definition: str
    """The hash of the step's rendered work."""
    needs: list[str]
    started_at: str | None
    ended_at: str | None
    output: object
    """What an action has to tell the command line."""


RunStatus = Literal["running", "succeeded", "failed", "cancelled", "killed", "refused", "unknown"]
"""refused: the target was held. unknown: the connection was lost, and the run may be going on."""


class _RunResultOptional(TypedDict, total=False):
    vars: VariableValues
    """The variables that it overrode."""
    requeue: bool
    freshness: list[Freshness]
    """Of each of its entities that has the key."""
    table_rows: dict[str, int]
    """By a table that it wrote, the rows that it left there, where that is known."""
    some_tables_of: list[str]
    """The exports of which only some tables were selected."""


class RunResult(_RunResultOptional):
    run: str
    status: RunStatus
    target: str
    commit: str | None
    project: str
    action: str
    """run, or the name of other work such as rollback."""
    full_refresh: bool
    started_by: str | None
    started_at: str
    ended_at: str | None
    seconds: float
    error: str | None
    notes: list[str]
    steps: list[StepResultJson]
