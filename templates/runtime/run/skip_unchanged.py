"""Whether a step can have anything to do. When in doubt, it runs."""

import contextlib
import hashlib
import json

from ..base.fast_path import fast_path
from ..base.threads import THREADS
from ..catalog.catalog import TableInfo
from .overrides import uses_override
from .step import Step
from .step_definition import STEPS, StepDefinition
from .view_inputs import view_fingerprint


def input_fingerprint(step: Step) -> str | None:
    """Of all that decides a step's rows, taken before it reads. None where that cannot be known."""
    definition = step.definition
    if not _is_repeatable(definition):
        return None
    inputs = table_fingerprints(step, [name for name in definition.reads if name not in definition.writes])
    if inputs is None:
        return None
    variables = [step.var(name) for name in definition.variables]
    return digest_of([step.run.settings.lakewright, definition.version, variables, inputs])


def _is_repeatable(definition: StepDefinition) -> bool:
    """An append is only where its watermark keeps out the rows that it has."""
    return definition.repeatable or bool(definition.past_watermark and definition.reads_only_tables)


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
    is_settled = step.is_caught_up or not (reads_itself and result.inserted + result.updated + result.deleted)
    if fingerprint and is_settled and _is_repeatable(definition):  # the stage's plan may have shown that it is not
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
        table, info = step.table(name), _described_table(step, name)
        fingerprint = info and (info.fingerprint or (info.format == "view" and view_fingerprint(step.run, table)))
        if not fingerprint:
            return None
        fingerprints.append(f"{table} {fingerprint}")
    return fingerprints


def _described_table(step: Step, name: str) -> TableInfo | None:
    catalog, writer = step.run.catalog, STEPS.get(step.definition.reads.get(name) or "")
    return (catalog.describe_export if writer and writer.kind == "export" else catalog.describe)(step.table(name))


@fast_path
def tables_side_by_side(step: Step, job_tag: str) -> bool:
    """Has the catalog ask about all of a step's tables at once. A question that fails is asked again in its turn."""
    definition, run = step.definition, step.run
    own = {*definition.reads, *definition.writes} if _is_repeatable(definition) else set()
    names = [name for name in own if not run.catalog.knows(step.table(name))]
    if len(names) < 2:
        return False

    def ask(name: str) -> None:
        with contextlib.suppress(Exception), run.host.engine.tagged(job_tag):
            if (info := _described_table(step, name)) and info.head:
                info.head()

    with contextlib.suppress(Exception):
        THREADS.map(ask, names, run.settings.parallelism)
    return True
