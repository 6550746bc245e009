"""NOT NULL on the columns of a primary key. That is a commit, so the table's own step makes it, before any reads it."""

import contextlib
from collections.abc import Iterator

from ..base.sql import sql_name
from ..run.skip_unchanged import digest_of
from ..run.step import Step
from ..run.step_definition import AROUND_STEP, STEPS, StepDefinition
from .estate import estate_of, settle
from .keys import primary_key_of, release_keys, takes_keys_and_tags, warning_of_refusal


@contextlib.contextmanager
def _keeping_key_columns(step: Step) -> Iterator[None]:
    run, entity = step.run, STEPS.get(step.name)
    if not takes_keys_and_tags(run) or run.settings.action or entity is None:
        yield
        return
    parts = [other for other in STEPS.values() if other.part_of == step.name]
    are_free = [_free_former_key(step, writer) for writer in parts or [entity]]
    yield
    if all(are_free) and not parts and entity.writes and not entity.writes[0].endswith("*"):
        _require_values(step, entity)


AROUND_STEP.append(_keeping_key_columns)


def own_not_null(step: Step, table: str) -> list[str]:
    """The columns, in lower case, on which a rewrite need not keep NOT NULL: the step sets it again where it is due."""
    given = estate_of(step.run).given(table) if takes_keys_and_tags(step.run) else None
    return (given or {}).get("not_null", [])


def _nullability(step: Step, table: str) -> dict[str, bool]:
    """By column in lower case. Empty where there is no Delta table."""
    info = step.run.catalog.describe(table)
    fields = step.spark.table(table).schema.fields if info and info.format == "delta" else []
    return {each.name.lower(): each.nullable for each in fields}


def _key_state(step: Step, entity: StepDefinition) -> tuple[str, list[str], str | None]:
    key = [name.lower() for name in primary_key_of(step.run, entity)]
    return step.run.table(entity.writes[0]), key, digest_of(key) if key else None


def _free_former_key(step: Step, entity: StepDefinition) -> bool:
    """A column that has left the key may be null in this very load. False after a refusal, which is tried again."""
    if not entity.writes:
        return True
    table, key, fingerprint = _key_state(step, entity)
    if estate_of(step.run).settled["not_null"].get(table, fingerprint) == fingerprint:
        return True
    former = [name for name in own_not_null(step, table) if name not in key]
    nullable = _nullability(step, table) if former else {}
    if strict := [name for name in former if nullable.get(name) is False]:
        release_keys(step, table)
        return _alter_not_null(step, table, "DROP", strict, f"{entity.writes[0]} keeps NOT NULL on its former key")
    return True


def _alter_not_null(step: Step, table: str, verb: str, columns: list[str], consequence: str) -> bool:
    """False after a refusal, which is a warning."""
    is_done = False
    with step.committing(table), warning_of_refusal(step.run, consequence):
        for name in columns:
            step.spark.sql(f"ALTER TABLE {table} ALTER COLUMN {sql_name(name)} {verb} NOT NULL")
        is_done = True
    return is_done


def _require_values(step: Step, entity: StepDefinition) -> None:
    estate = estate_of(step.run)
    table, key, fingerprint = _key_state(step, entity)
    if estate.settled["not_null"].get(table) == fingerprint and not (key and step.run.settings.force):
        return
    nullable = _nullability(step, table) if key else {}
    if not nullable.keys() >= set(key):  # a format that has had no file yet
        return
    if loose := [name for name in key if nullable[name]]:
        estate.note({table: {"not_null": sorted({*own_not_null(step, table), *loose})}})
        _alter_not_null(step, table, "SET", loose, f"{entity.writes[0]} gets no primary key")
    if key:
        estate.settled["keys"][table] = ""
    settle(estate.settled["not_null"], table, fingerprint)
