"""NOT NULL on the columns of a primary key. That is a commit, so the table's own step makes it, before any reads it."""

import contextlib
from collections.abc import Iterator

from ..base.sql import sql_name
from ..run.skip_unchanged import digest_of
from ..run.step import Step
from ..run.step_definition import AROUND_STEP, STEPS, StepDefinition
from .estate import estate_of, settle
from .keys import primary_key_of, release_keys, warning_of_refusal


@contextlib.contextmanager
def _keeping_key_columns(step: Step) -> Iterator[None]:
    run, entity = step.run, STEPS.get(step.name)
    if not run.host.has_unity_catalog or run.settings.action or entity is None:
        yield
        return
    parts = [other for other in STEPS.values() if other.part_of == step.name]
    for writer in parts or [entity]:
        _free_former_key(step, writer)
    yield
    if not parts and entity.writes and not entity.writes[0].endswith("*"):
        _require_values(step, entity)


AROUND_STEP.append(_keeping_key_columns)


def own_not_null(step: Step, table: str) -> list[str]:
    """The columns, in lower case, on which a rewrite need not keep NOT NULL: the step sets it again where it is due."""
    given = estate_of(step.run).given(table) if step.run.host.has_unity_catalog else None
    return (given or {}).get("not_null", [])


def _nullability(step: Step, table: str) -> dict[str, bool]:
    """By column in lower case. Empty where there is no Delta table."""
    info = step.run.catalog.describe(table)
    fields = step.spark.table(table).schema.fields if info and info.format == "delta" else []
    return {each.name.lower(): each.nullable for each in fields}


def _key_state(step: Step, entity: StepDefinition) -> tuple[str, list[str], str | None]:
    key = [name.lower() for name in primary_key_of(step.run, entity)]
    return step.run.table(entity.writes[0]), key, digest_of(key) if key else None


def _free_former_key(step: Step, entity: StepDefinition) -> None:
    """A column that has left the key may be null in this very load."""
    if not entity.writes:
        return
    table, key, fingerprint = _key_state(step, entity)
    if estate_of(step.run).settled["not_null"].get(table, fingerprint) == fingerprint:
        return
    former = [name for name in own_not_null(step, table) if name not in key]
    nullable = _nullability(step, table) if former else {}
    if strict := [name for name in former if nullable.get(name) is False]:
        release_keys(step, table)
        with step.committing(table):
            for name in strict:
                step.spark.sql(f"ALTER TABLE {table} ALTER COLUMN {sql_name(name)} DROP NOT NULL")


def _require_values(step: Step, entity: StepDefinition) -> None:
    estate = estate_of(step.run)
    table, key, fingerprint = _key_state(step, entity)
    if estate.settled["not_null"].get(table) == fingerprint:
        return
    nullable = _nullability(step, table) if key else {}
    if not nullable.keys() >= set(key):  # a format that has had no file yet
        return
    if loose := [name for name in key if nullable[name]]:
        estate.note({table: {"not_null": sorted({*own_not_null(step, table), *loose})}})
        with step.committing(table), warning_of_refusal(step.run, f"{entity.writes[0]} gets no primary key"):
            for name in loose:
                step.spark.sql(f"ALTER TABLE {table} ALTER COLUMN {sql_name(name)} SET NOT NULL")
    if key:
        estate.settled["keys"][table] = ""
    settle(estate.settled["not_null"], table, fingerprint)
