"""What a step of an erasure is asked, and what it has to tell."""

from typing import cast

from ..contract.erasures import ErasureFindings, Remainder, Removal
from ..run.step import Step

ERASE_ACTION = "erase"


def is_erasure_preview(step: Step) -> bool:
    return bool(step.run.settings.arguments.get("preview"))


def erasure_findings(step: Step) -> ErasureFindings:
    step.result.output = step.result.output or {"removed": [], "remaining": []}
    return cast(ErasureFindings, step.result.output)


def note_removal(step: Step, removal: Removal) -> None:
    erasure_findings(step)["removed"].append(removal)


def note_remainder(step: Step, place: str, what: str) -> None:
    """Of data that stays until somebody acts."""
    remainder: Remainder = {"place": place, "kind": "data", "what": what, "until": None}
    if remainder not in (remaining := erasure_findings(step)["remaining"]):
        remaining.append(remainder)
