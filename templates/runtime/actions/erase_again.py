"""Keeps an erasure in force: after a rollback has restored a table, and after a kill."""

from ..load.erased_rows import earlier_column_names, key_columns_among
from ..load.target import Target
from ..load.tombstones import tombstone_table
from ..run.context import BEFORE_RUN, Run
from ..run.file_swaps import finish_file_swaps
from ..run.step import Step
from ..run.step_definition import StepDefinition
from .erase_findings import ERASE_ACTION, is_erasure_preview
from .erase_table import apply_erasure_rule, delta_table_of


def _open_erasures(run: Run) -> None:
    if not run.erasures.open():
        return
    finish_file_swaps(run)
    step = Step(run, StepDefinition(ERASE_ACTION, erase_from_restored))
    try:
        if not is_erasure_preview(step):
            erase_from_restored(step)
    finally:
        step.clean_up()
    for record in run.erasures.value.get("records", []):
        if record["finished_at"] is None and run.settings.action != ERASE_ACTION:
            run.notes.append(
                f"Warning: the erasure from {record['entity']} that run {record['run']} began is not finished, so the "
                "person may still be in some tables and files. Give the same `lakewright erase` again."
            )


BEFORE_RUN.append(_open_erasures)


def _erased_table(run: Run, table: str) -> str | None:
    """The one that `table` is, or whose tombstones it has. `table` is qualified and quoted."""
    names = (rule["place"]["table"] for rule in run.erasures.rules)
    return next((name for name in names if table in (run.table(name), run.table(tombstone_table(name)))), None)


def erasure_against_restore(step: Step, table: str, version: int) -> str | None:
    """Why that version must not come back: it may hold an erased person, who could not be found in it again."""
    name = _erased_table(step.run, table)
    info = delta_table_of(step, name) if name else None
    if name is None or info is None or table != step.run.table(name):
        return None
    columns = step.spark.sql(f"SELECT * FROM {table} VERSION AS OF {version}").columns
    was = earlier_column_names(step, Target(name))
    for rule in step.run.erasures.rules_of(name):
        if not rule["place"]["columns"]:
            clean = rule.get("clean_from")
            is_safe = clean is not None and (clean[0] != info.id or version >= int(clean[1]))
        else:
            is_safe = key_columns_among(columns, rule["place"]["columns"], was) is not None
        if not is_safe:
            return "that version may hold someone who was erased since"
    return None


def intend_erasing_again(run: Run, tables: list[str]) -> None:
    """Before they are restored. If the rollback is killed, the next run erases from them first."""
    if names := sorted({name for table in tables if (name := _erased_table(run, table))}):
        run.erasures.value["restored"] = names
        run.erasures.save()


def erase_from_restored(step: Step) -> None:
    """The step's own output stays as it is."""
    erasures, output = step.run.erasures, step.result.output
    if not (restored := erasures.value.get("restored")):
        return
    step.result.output = None
    try:
        for rule in erasures.rules:
            if rule["place"]["table"] in restored and rule["place"]["columns"]:
                apply_erasure_rule(step, rule)
    finally:
        step.result.output = output
    erasures.value["restored"] = []
    erasures.save()
