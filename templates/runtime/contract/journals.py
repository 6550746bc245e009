"""What the runtime keeps from one run to the next. A journal starts as {}, so every key of its value is optional."""

# Do not edit: scripts/contract.mjs writes this from src/contract/journals.ts.

from typing import TypedDict


class _JournalFileOptional(TypedDict, total=False):
    format: int
    """Without it, 1. The code that reads a value migrates it, by its keys."""


class JournalFile(_JournalFileOptional):
    """<name>.0.json and <name>.1.json. Saves alternate between the two, and the newer whole one counts."""

    sequence: int
    value: object


class OpenRuns(TypedDict, total=False):
    """The journal open_runs."""

    unlogged: list[str]
    """The runs that are not in the state log yet."""
    unfinished: list[str]
    """The runs that were killed since the last whole one that succeeded."""
    has_had_overrides: bool
    """Some run overrode a variable, so a step's watermark may be held."""


LastKeys = dict[str, int]
"""The journal last_keys: by table id, the largest surrogate key before a rollback."""


class StepMemory(TypedDict, total=False):
    seconds: float
    inputs: str
    """The fingerprint of all that decided its rows."""
    outputs: list[str | None]
    """The fingerprint of each table that it writes."""
    table: list[str | int | None]
    """How it left its table: name, id and version. A rollback clears the version."""
    is_replaced: bool
    """Whether that load replaced all rows with those of other tables."""
    pointed: list[str | list[str | None]]
    """When a fact's keys were last right: its definition, and its dimensions' and its own fingerprints."""
    watermark: list[str | None]
    """Its table's fingerprint after a load, a column, and the largest value there as a literal."""
    log_exists: bool
    """Only under the empty name, which stands for the run itself."""
    null_keys: bool
    """Only earlier releases read this and the next."""
    commit: list[str | int | None]


TableHeads = dict[str, list[str | int]]
"""By table: its id, the time of its last commit, its version, and the last version that changed rows."""

CountedRows = dict[str, list[str | int]]
"""By table: its id, a version, and how many rows it had at that version."""


class ArrivalTold(TypedDict):
    status: str
    at: str


class _ArrivalOptional(TypedDict, total=False):
    told: ArrivalTold
    """The last notice that it is late."""


class Arrival(_ArrivalOptional):
    at: str
    """When it last brought rows, or without any, when it first ran."""
    has_rows: bool


Arrivals = dict[str, Arrival]
"""By format or export."""

RunMemory = dict[str, StepMemory]
"""The journal memory: by step, what earlier runs learned. The keys with a space are no steps."""


class WriteIntent(TypedDict):
    """Saved before a write that must not happen twice, whose commit then carries the id."""

    id: str
    version: int
    """The table's version before the write, or -1."""


class AppendAttempt(TypedDict):
    id: str | None
    """Null for one that format 1 began. The next two are as in a WriteIntent."""
    version: int
    through: list[str]
    """The steps above it that its origin looks through."""
    origin: str | None
    """The fingerprint of what decided its rows, and the day."""
    continues: bool
    """It adds to the rows of the attempts before it. Any other was the whole stage."""


class _StepJournalAppendsOptional(TypedDict, total=False):
    is_finished: bool


class StepJournalAppends(_StepJournalAppendsOptional):
    run: str
    attempts: list[AppendAttempt]


class StepJournalAppend(TypedDict):
    run: str
    work: list[object]
    version: int


class StepJournal(TypedDict, total=False):
    """The journal steps/<name>, as any step may use it. Formats and exports add keys of their own."""

    appends: StepJournalAppends
    """The attempts to append a stage since the step last finished."""
    append: StepJournalAppend
    """Format 1's only attempt."""
    published: list[str | list[str] | None] | None
    """What the warehouse has: the table's fingerprint, the place and the columns."""
    publishing: bool
    held_watermarks: dict[str, str | None]
    """By column, the literal that its watermark was before a run with --var. Null: its default."""
    created_in_warehouse: list[list[str]]
    """The warehouse and name of each table that publishing made."""


class ExportJournal(TypedDict, total=False):
    """What the step of an exported table adds to its journal."""

    table: str
    unfinished: list[str]
    """Folders to remove if the step is cut short."""
    identity: list[object] | None
    """The relation, filters, watermark and columns that were read. Null while a change is under way."""
    content: list[str | None]
    """The fingerprints of the rows last loaded whole, and of the table after that."""
    saw_all_rows: bool
    """No row security hid any."""
    read_at: str
    """When the last read began, in UTC."""
    seen: list[str | int | None]
    """The table's id and version after the last write."""
    late_columns: list[str]
    """Null in some rows only because those were exported without them."""
    misdated: list[str]
    """The first and last source time that no zone had reached."""
    has_unsound_versions: bool
    """Some version of the table lacks rows below its own watermark."""


class ViewChange(TypedDict):
    """A file in view_changes/, while a view gets another query in several statements."""

    view: str
    """Qualified and quoted."""
    replaces: str
    """The fingerprint of the text that it had."""
    properties: dict[str, str]
    """Those that go with its new text."""


class ViewSwap(TypedDict):
    """A file in view_swaps/, while a view takes a table's place, or a table a view's."""

    name: str
    """Qualified and quoted."""
