"""What makes a loaded table ready for its readers: grants, keys, tags, and what runs after a change."""

# Do not edit: scripts/contract.mjs writes this from src/contract/serving.ts.

from typing import Literal, TypedDict


class EntraClient(TypedDict):
    tenant_id: str
    client_id: str
    secret: str
    """The name of the secret, not its value."""


class SqlHole(TypedDict):
    of: Literal["own_table", "other_table", "catalog", "var"]
    name: str
    """A table's may hold {{ var("name") }}."""
    place: Literal["code", "string", "name"]
    """On its own, inside a string literal, or as part of a name."""


class _AfterActionOptional(TypedDict, total=False):
    sql: list[str | SqlHole]
    model: str
    workspace: str
    """That of the model. Default: the target's."""
    client: EntraClient


class AfterAction(_AfterActionOptional):
    """One entry of `after`."""

    does: Literal["sql", "sql_endpoint", "semantic_model"]
    file: str
    """Where it was written."""


Grantees = dict[str, list[str]]
"""By privilege, such as SELECT, who is to have it."""


class _PublishedToOptional(TypedDict, total=False):
    client: EntraClient


class PublishedTo(_PublishedToOptional):
    warehouse: str
    table: str


class ServedEntity(TypedDict, total=False):
    """In a step's declaration, and no part of its hash: a change here loads nothing again."""

    grants: Grantees
    inherits_grants: bool
    """Whether it also gets those of the settings. Default: true."""
    adopted: list[str]
    """The tables that count as the entity's though Lakewright did not create them."""
    published: PublishedTo
    after: list[AfterAction]
    primary_key: list[str]
    """Only columns that no load leaves null."""
    foreign_keys: dict[str, list[str]]
    """By column: a table and its key."""
    personal: dict[str, list[str]]


class ServedTarget(TypedDict, total=False):
    """In the settings: what the project file and the target say for all entities."""

    grants: Grantees
    after: list[AfterAction]
    declares_keys: bool


class ServedMemory(TypedDict):
    """By table, the fingerprint of what was last put in place. An empty one has it looked at again."""

    grants: dict[str, str]
    keys: dict[str, str]
    not_null: dict[str, str]
    tags: dict[str, str]
    killed_runs: list[str]
    """Those that have been made up for."""


class GivenToTable(TypedDict, total=False):
    grants: list[list[str]]
    """Each a principal and a privilege."""
    not_null: list[str]
    """The columns that Lakewright has ever made NOT NULL."""


GivenByLakewright = dict[str, GivenToTable]
"""The journal given: by table, what Lakewright may take back. It is saved before it is given."""


class AfterProgress(TypedDict):
    seen: dict[str, str]
    """The fingerprints of its tables when it last succeeded."""
    state: Literal["done", "owed", "held"]
    """held: a failed step kept it from being tried."""


AfterJournal = dict[str, AfterProgress]
"""The journal after: by the fingerprint of an entry of `after`."""
