"""Whether a step can have anything to do. When in doubt, it runs."""

import hashlib
import json

from .step import STEPS, Step
from .view_inputs import view_stamp


def input_fingerprint(step: Step) -> str | None:
    """Of all that decides a step's rows, taken before it reads. None where that cannot be known."""
    definition = step.definition
    if not definition.repeatable:
        return None
    inputs = _stamps(step, [name for name in definition.reads if name not in definition.writes])
    if inputs is None:
        return None
    variables = [step.var(name) for name in definition.variables]
    return hashlib.sha256(
        json.dumps([step.run.settings.lakewright, definition.version, variables, inputs]).encode()
    ).hexdigest()[:24]


def is_unchanged(step: Step, fingerprint: str | None) -> bool:
    known = step.run.remembered.get(step.name, {})
    if fingerprint is None or step.run.settings.force or step.full_refresh or known.get("inputs") != fingerprint:
        return False
    return bool(known.get("outputs") == _outputs(step))


def remember_success(step: Step, fingerprint: str | None) -> None:
    result, definition = step.result, step.definition
    reads_itself = result.watermark is not None or any(name in definition.writes for name in definition.reads)
    # A stage that reads its own target has a new input after each change, and is settled only once it changes nothing.
    if fingerprint and not (reads_itself and result.inserted + result.updated + result.deleted):
        step.run.remembered.setdefault(step.name, {}).update(inputs=fingerprint, outputs=_outputs(step))


def _outputs(step: Step) -> list[str | None]:
    found = [step.run.catalog.describe(step.table(name)) for name in step.definition.writes]
    return [(info.stamp or info.format) if info else None for info in found]


def _stamps(step: Step, names: list[str]) -> list[str] | None:
    stamps = []
    for name in names:
        table, writer = step.table(name), STEPS.get(step.definition.reads[name] or "")
        info = step.run.catalog.describe(table, likely_export=bool(writer and writer.kind == "export"))
        stamp = info and (info.stamp or (info.format == "view" and view_stamp(step.run, table)))
        if not stamp:
            return None
        stamps.append(f"{table} {stamp}")
    return stamps
