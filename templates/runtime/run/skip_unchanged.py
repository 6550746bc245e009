"""Whether a step can have anything to do. When in doubt, it runs."""

import hashlib
import json

from .overrides import uses_override
from .step import Step
from .step_definition import STEPS
from .view_inputs import view_fingerprint


def input_fingerprint(step: Step) -> str | None:
    """Of all that decides a step's rows, taken before it reads. None where that cannot be known."""
    definition = step.definition
    if not definition.repeatable:
        return None
    inputs = table_fingerprints(step, [name for name in definition.reads if name not in definition.writes])
    if inputs is None:
        return None
    variables = [step.var(name) for name in definition.variables]
    return digest_of([step.run.settings.lakewright, definition.version, variables, inputs])


def is_unchanged(step: Step, fingerprint: str | None) -> bool:
    known = step.run.remembered.get(step.name, {})
    if fingerprint is None or step.is_forced or uses_override(step) or known.get("inputs") != fingerprint:
        return False
    return is_as_left(step)


def is_as_left(step: Step) -> bool:
    """Whether all that the step writes is known to be as it was when the step last succeeded."""
    return step.run.remembered.get(step.name, {}).get("outputs") == _outputs(step)


def remember_success(step: Step, fingerprint: str | None) -> None:
    result, definition = step.result, step.definition
    reads_itself = result.watermark is not None or any(name in definition.writes for name in definition.reads)
    # A stage that reads its own target has a new input after each change, and is settled only once it changes nothing.
    is_settled = not (reads_itself and result.inserted + result.updated + result.deleted)
    if fingerprint and is_settled and definition.repeatable:  # the stage's plan may have shown that it is not
        step.run.remembered.setdefault(step.name, {}).update({"inputs": fingerprint, "outputs": _outputs(step)})


def _outputs(step: Step) -> list[str | None]:
    """With the properties and the description, which a step puts right when someone has changed them."""
    catalog = step.run.catalog

    def fingerprint(table: str) -> str | None:
        if (info := catalog.describe(table)) is None:
            return None
        content = catalog.view_text(table) if step.definition.is_view else info.fingerprint
        return digest_of([content or info.format, info.properties, info.description])

    return [fingerprint(step.table(name)) for name in step.definition.writes]


def digest_of(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:24]


def table_fingerprints(step: Step, names: list[str]) -> list[str] | None:
    fingerprints = []
    for name in names:
        table, writer = step.table(name), STEPS.get(step.definition.reads[name] or "")
        catalog = step.run.catalog
        info = catalog.describe_export(table) if writer and writer.kind == "export" else catalog.describe(table)
        fingerprint = info and (info.fingerprint or (info.format == "view" and view_fingerprint(step.run, table)))
        if not fingerprint:
            return None
        fingerprints.append(f"{table} {fingerprint}")
    return fingerprints
