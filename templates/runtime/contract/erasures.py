"""Who has been erased from a target, as salted digests, and what `erase` is asked and answers."""

# Do not edit: scripts/contract.mjs writes this from src/contract/erasures.ts.

from typing import Literal, TypedDict


class _PersonalNamesOptional(TypedDict, total=False):
    all_but: list[str]
    """Where it cannot be told which: every column counts but these."""


class PersonalNames(_PersonalNamesOptional):
    columns: list[str]
    """In lower case."""


class ErasedMembers(TypedDict):
    """The versions of a dimension whose `columns` hold the key."""

    table: str
    columns: list[str]
    surrogate_key: str


class _ErasurePlaceOptional(TypedDict, total=False):
    through: ErasedMembers
    guards: bool
    """Later loads pass over the key: in a source, or of a dimension's member."""
    blank: PersonalNames
    keep: list[str]
    """The columns that are never blanked."""
    disguise: list[str]
    """Personal columns that tell rows apart. Text in them gives way to its digest."""


class ErasurePlace(_ErasurePlaceOptional):
    table: str
    entities: list[str]
    """Those that load it."""
    action: Literal["delete", "blank", "rebuild", "hold"]
    """hold: a format's step erases from it. As after a rebuild, no earlier version may be restored."""
    columns: list[str]
    """Those that hold the key; with `through`, the one that holds a surrogate key."""


class _ErasureRuleOptional(TypedDict, total=False):
    clean_from: list[str | int]
    """Of a table that is rebuilt or held: its id, and its first version without these people."""


class ErasureRule(_ErasureRuleOptional):
    place: ErasurePlace
    digests: list[str]
    """Each is the digests of a key's columns, joined by dots. See base/key_digests.py."""


class ErasureRecord(TypedDict):
    run: str
    """The run that began it."""
    at: str
    by: str
    entity: str
    columns: list[str]
    digest: str
    finished_at: str | None


class ErasureRegister(TypedDict, total=False):
    """The journal erasures/register. It must not be lost, or later deliveries bring people back."""

    salt: str
    records: list[ErasureRecord]
    rules: list[ErasureRule]
    restored: list[str]
    """The tables that a rollback has restored, and has not erased from again yet."""


class FileSwap(TypedDict):
    """A file in erasures/swaps/, while files are replaced by their copies without a person."""

    remove: list[str]
    copy: list[list[str]]


class PublishedCopyPrincipal(TypedDict):
    tenant_id: str
    client_id: str
    secret: str


class _PublishedCopyOptional(TypedDict, total=False):
    principal: PublishedCopyPrincipal


class PublishedCopy(_PublishedCopyOptional):
    entity: str
    source: str
    warehouse: str
    table: str
    columns: list[str]
    adopt: bool


class EraseArguments(TypedDict):
    entity: str
    columns: list[str]
    salt: str
    digests: list[str]
    """The first is that of the key as its own table holds it. The key itself is never sent."""
    similar: list[str]
    """Of the key in lower case and without spaces around it. They are not kept."""
    places: list[ErasurePlace]
    """Each after those that it is made from."""
    formats: list[str]
    """The steps that take the files."""
    patterns: list[str]
    """Of all the project's formats, as regular expressions."""
    exported: dict[str, str]
    """By table, the export whose folders hold its rows."""
    published: list[PublishedCopy]
    steps: list[str]
    """Those whose past results may quote the person."""
    personal: list[str]
    """The personal columns of the formats, by name and by heading, in lower case."""
    preview: bool
    """Changes nothing, and leaves no row in the state log."""


class _RemovalOptional(TypedDict, total=False):
    reason: str
    """Why a file is removed and not rewritten."""


class Removal(_RemovalOptional):
    place: str
    """A table, or a path under the files root."""
    action: Literal["delete", "blank", "rebuild", "rewrite", "remove", "publish", "redact"]
    rows: int | None
    """Null where they cannot be counted."""


class Remainder(TypedDict):
    place: str
    kind: Literal["old_versions", "table_log", "data"]
    what: str
    until: str | None
    """The time from which it can be cleared. Null: somebody has to act."""


class ErasureFindings(TypedDict):
    removed: list[Removal]
    remaining: list[Remainder]
