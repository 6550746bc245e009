"""Takes a person out of the samples and messages of a result."""

import json
import re
from dataclasses import dataclass
from typing import Any

from ..base.key_digests import ErasedKeys

ERASED_MARK = "[erased]"

_FREE_TEXTS = ("error", "message", "notes", "watermark")
_ONLY_A_MARK = re.compile(r"\[\w+\]")


@dataclass(frozen=True)
class ResultRedaction:
    keys: ErasedKeys
    personal: frozenset[str] = frozenset()
    """The columns whose values go whoever they belong to, as a problem does not say whose row it is in."""

    def of(self, value: Any, name: str = "") -> Any:
        """`value` is a result, or the part of one that has this name."""
        if isinstance(value, str):
            return ERASED_MARK if name in _FREE_TEXTS and self.keys.is_in(value) else value
        if isinstance(value, list):
            kept = [item for item in value if not (name == "samples" and self._is_their_sample(item))]
            return [self.of(item, name) for item in kept]
        if not isinstance(value, dict):
            return value
        if name == "problems" and self._is_their_problem(value):
            value = without_value(value)
        return {key: self.of(inner, key) for key, inner in value.items()}

    def of_json(self, text: str, name: str) -> str | None:
        """None where nothing changes."""
        value = json.loads(text)
        redacted = self.of(value, name)
        return None if redacted == value else json.dumps(redacted)

    def _is_their_sample(self, sample: dict[str, str | None]) -> bool:
        return self.keys.is_among(filter(None, sample.values()))

    def _is_their_problem(self, problem: dict[str, Any]) -> bool:
        if not problem.get("value") or _ONLY_A_MARK.fullmatch(problem["value"]):
            return False
        return (problem.get("column") or "").lower() in self.personal or self.keys.is_in(problem["value"])


def without_value(problem: Any) -> Any:
    if not problem["value"]:
        return problem
    value = re.compile(rf"(?<!\w){re.escape(problem['value'])}(?!\w)")
    texts = {key: value.sub(ERASED_MARK, problem[key]) for key in ("message", "advice") if key in problem}
    return {**problem, "value": ERASED_MARK, **texts}
