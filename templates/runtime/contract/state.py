"""The files in a target's state folder that one side writes and the other reads."""

# Do not edit: scripts/contract.mjs writes this from src/contract/state.ts.

from typing import Literal, TypedDict

from .changes import LoadedAs


class _LockFileOptional(TypedDict, total=False):
    engine: str | None
    """The local engine that runs the holder."""


class LockFile(_LockFileOptional):
    """lease/<id>-<random>.json, one for each that holds the target or is trying to."""

    kind: Literal["run", "deploy"]
    id: str
    by: str
    since: float
    """Seconds since 1970, like `expires`."""
    expires: float


class _LiveDeploymentOptional(TypedDict, total=False):
    contract: int
    """The CONTRACT_VERSION of the notebooks. Without it, 1."""
    run_options: list[str]
    """Those of LATER_RUN_OPTIONS that the notebooks heed."""


class LiveDeployment(_LiveDeploymentOptional):
    """live.json, which a run checks before it starts. It is written before the first item and after the last."""

    format: int
    state: Literal["complete", "deploying"]
    deployment: str
    fingerprint: str
    """Of all the items, whatever the commit."""
    rendering: str
    """Of the rendered notebooks, whatever the target."""
    commit: str | None
    """The full id."""
    dirty: bool
    """Whether the files differed from that commit."""
    by: str
    at: str


class SparkArray(TypedDict):
    type: Literal["array"]
    elementType: "SparkType"
    containsNull: bool


class SparkMap(TypedDict):
    type: Literal["map"]
    keyType: "SparkType"
    valueType: "SparkType"
    valueContainsNull: bool


class SparkFieldMetadata(TypedDict, total=False):
    comment: str


class _SparkFieldOptional(TypedDict, total=False):
    metadata: SparkFieldMetadata


class SparkField(_SparkFieldOptional):
    name: str
    type: "SparkType"
    nullable: bool


class _SparkStructOptional(TypedDict, total=False):
    loaded_as: LoadedAs
    """Lakewright's own addition to a table's schema."""


class SparkStruct(_SparkStructOptional):
    type: Literal["struct"]
    fields: list[SparkField]


SparkType = str | SparkArray | SparkMap | SparkStruct

TableShapes = dict[str, SparkStruct | None]
"""columns.json: by `schema.table`, its schema as Spark gives it, or null for a table that is missing."""
