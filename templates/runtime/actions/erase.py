"""`lakewright erase`: notes a key in the register, then takes it out of files, tables and past results, in that order.

From the first step on, no load lets the key in. Each later step can be repeated, and cleans what the ones after it are
made from, so a run between two tries brings nothing back.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import cast

from ..base.errors import StepError
from ..base.key_digests import ErasedKeys
from ..base.masking import Personal
from ..contract.erasures import EraseArguments, ErasureRecord, ErasureRule, PublishedCopy
from ..run.context import Run, utc_now
from ..run.step import Step
from ..run.step_definition import STEPS, StepDefinition, lakewright_action
from .erase_findings import ERASE_ACTION, is_erasure_preview, note_removal
from .erase_folders import erase_exported_files
from .erase_history import redact_past_results
from .erase_results import ResultRedaction
from .erase_table import apply_erasure_rule, delta_table_of, note_similar_keys, purge_and_note_old_versions

REPUBLISHERS: list[Callable[[Step, PublishedCopy], None]] = []
"""The runtime that publishes adds its own. Only a project that needs it has it."""


@lakewright_action("erase")
def _erasure_steps(run: Run) -> list[StepDefinition]:
    asked = cast(EraseArguments, run.settings.arguments)
    _require_as_asked(run, asked)
    record: ErasureRecord = {
        "run": run.id,
        "at": run.started_at,
        "by": run.settings.started_by,
        "entity": asked["entity"],
        "columns": asked["columns"],
        "digest": asked["digests"][0],
        "finished_at": None,
    }
    record = run.erasures.add(asked, record)
    steps = [_erasure_step("note the key", _begin_erasure)]
    steps += [_erasure_step(f"files of {name}", partial(_erase_files, name=name)) for name in asked["formats"]]
    for table in dict.fromkeys(place["table"] for place in asked["places"]):
        rules = [rule for rule in run.erasures.rules_of(table) if rule["place"] in asked["places"]]
        rebuilt = [name for rule in rules if rule["place"]["action"] == "rebuild" for name in rule["place"]["entities"]]
        if rebuilt and not asked["preview"] and run.catalog.describe(run.table(table)):
            steps += [STEPS[name] for name in rebuilt if STEPS[name] not in steps]
        steps.append(_erasure_step(f"rows of {table}", partial(_erase_table, name=table, rules=rules, asked=asked)))
    for copy in asked["published"] if run.host.has_warehouses else []:
        steps.append(_erasure_step(f"copy of {copy['source']}", partial(_publish_again, copy=copy)))
    steps.append(_erasure_step("past results", partial(_end_erasure, asked=asked, record=record)))
    return [replace(step, needs=[each.name for each in steps[:at][-1:]]) for at, step in enumerate(steps)]


def _erasure_step(name: str, function: Callable[[Step], None]) -> StepDefinition:
    return StepDefinition(name, function, kind=ERASE_ACTION, personal=Personal([], all_but=[]))


def _require_as_asked(run: Run, asked: EraseArguments) -> None:
    if run.erasures.value.get("salt", asked["salt"]) != asked["salt"]:
        raise StepError("Another erasure began on this target meanwhile, so nothing was changed. Erase again.")
    for name in [*asked["formats"], *(name for place in asked["places"] for name in place["entities"])]:
        if name not in STEPS:
            raise StepError(f"{name} is not among the deployed entities, so nothing was changed. Deploy first.")


def _begin_erasure(step: Step) -> None:
    if not is_erasure_preview(step):
        step.run.erasures.save()
        for folder in ("scratch", "export_keys", "stage_errors"):  # what a killed run may have left
            step.run.files.remove(step.run.state_path(folder))


@contextlib.contextmanager
def _acting_as(step: Step, name: str) -> Iterator[Step]:
    """With that entity's journal, and this step's result."""
    other = Step(step.run, STEPS[name])
    other.result, other.deadline = step.result, step.deadline
    try:
        yield other
    finally:
        other.clean_up()


def _erase_files(step: Step, name: str) -> None:
    """Only a format's own function knows how its files are read. Under this action it erases, and loads nothing."""
    with _acting_as(step, name) as own:
        own.definition.function(own)


def _erase_table(step: Step, name: str, rules: list[ErasureRule], asked: EraseArguments) -> None:
    if export := asked["exported"].get(name):
        erase_exported_files(step, export, name)
    for rule in rules:
        if rule["place"]["columns"]:
            apply_erasure_rule(step, rule)
            if rule["place"]["action"] == "delete" and rule["place"].get("guards"):
                note_similar_keys(step, rule, asked["similar"])
        elif info := delta_table_of(step, name):
            if rule["place"]["action"] == "rebuild":
                note_removal(step, {"place": name, "action": "rebuild", "rows": None})
            rule["clean_from"] = [info.id, step.run.catalog.version(step.table(name))]
            purge_and_note_old_versions(step, name)


def _publish_again(step: Step, copy: PublishedCopy) -> None:
    with _acting_as(step, copy["entity"]) as own:
        for publish in REPUBLISHERS:
            publish(own, copy)


def _end_erasure(step: Step, asked: EraseArguments, record: ErasureRecord) -> None:
    keys = ErasedKeys(asked["salt"], frozenset(asked["digests"]))
    redact_past_results(step, ResultRedaction(keys, frozenset(asked["personal"])), asked["steps"])
    if not is_erasure_preview(step):
        record["finished_at"] = utc_now()
        step.run.lock.check()
        step.run.erasures.save()
