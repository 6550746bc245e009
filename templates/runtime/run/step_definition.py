"""How a notebook declares a step, or an action beside the graph."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..base.masking import Personal
from ..contract.actions import ActionName
from ..contract.serving import ServedEntity
from .context import Run

if TYPE_CHECKING:
    from .step import Step


@dataclass(frozen=True)
class FreshnessLimits:
    """The seconds that it may go without bringing rows."""

    warn: int | None = None
    fail: int | None = None


@dataclass
class StepDefinition:
    name: str
    function: "Callable[[Step], None]"
    file: str = ""
    kind: str = ""
    writes: list[str] = field(default_factory=list)
    reads: dict[str, str | None] = field(default_factory=dict)
    """Each table that it reads, and the entity that writes it; None for a table from outside the project."""
    needs: list[str] = field(default_factory=list)
    awaits_all: list[str] = field(default_factory=list)
    """The exports in its `depends_on`: it waits for all their tables, not only for those that it reads."""
    variables: list[str] = field(default_factory=list)
    repeatable: bool = False
    """The same definition, variables and inputs give the same table, so the step can be `unchanged`."""
    reads_only_tables: bool = False
    """Though it is not repeatable, nothing decides its rows but those, the clock and chance."""
    past_watermark: str = ""
    """> or >=, where its stage only leaves out rows by comparing a column with that column's watermark, and where to
    load some of its rows again would change nothing."""
    replace_by: list[str] = field(default_factory=list)
    timeout: float | None = None
    full_refresh: bool = True
    version: str = ""
    """A hash of the step's rendered work."""
    history_version: str = ""
    """Of a dimension with history: a hash of what decides its versions, for `plan`."""
    limits: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By the name of something scarce: how much the step takes, and how much there is."""
    priority: float = 0
    """Among steps that are ready, the highest starts first."""
    retries: int = 0
    notify: list[str] = field(default_factory=list)
    """Who else is mailed when the step fails or rejects a file."""
    freshness: FreshnessLimits | None = None
    part_of: str | None = None
    """The format whose step does this one's work."""
    stops_on_reject: bool = False
    is_view: bool = False
    served: ServedEntity = field(default_factory=ServedEntity)
    personal: Personal | None = None
    """None where it neither reads nor writes a personal column."""


STEPS: dict[str, StepDefinition] = {}
ACTIONS: dict[str, Callable[[Run], list[StepDefinition]]] = {}
AROUND_STEP: "list[Callable[[Step], AbstractContextManager[None]]]" = []
"""Entered around the function of each step that is not passed over as unchanged."""
CLOSING_STEPS: list[Callable[[Run, list[StepDefinition]], list[StepDefinition]]] = []
"""Called with the run's steps once they have ended. The steps that they give are run last."""


def lakewright_step(name: str, **facts: Any) -> "Callable[[Callable[[Step], None]], None]":
    def declare(function: "Callable[[Step], None]") -> None:
        STEPS[name] = StepDefinition(name, function, **facts)

    return declare


def lakewright_action(name: ActionName) -> Callable[[Callable[[Run], list[StepDefinition]]], None]:
    """Declares work beside the graph. Its steps run under the same lock and go to the same log."""
    return lambda plan: ACTIONS.__setitem__(name, plan)
