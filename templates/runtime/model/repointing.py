"""When a dimension has changed: the stored rows whose lookups now give another key, or other carried values."""

import contextlib
from collections.abc import Iterator

from pyspark.sql import DataFrame

from ..base.frames import column_of
from ..base.sql import sql_name
from ..load.equal_rows import anti_join
from ..load.keys import comparable, same_in
from ..load.merge import is_older
from ..load.stored_edits import Corrections
from ..load.target import Target
from ..run.step import Step
from .lookup_definition import Lookup, filled_columns, staged_inputs
from .lookup_members import refuse_ambiguous
from .lookups import FOUND_KEY, with_lookup


@contextlib.contextmanager
def repointing(step: Step, target: Target, lookups: list[Lookup]) -> Iterator[bool]:
    """Around a load. It says whether stored rows may be stale: not if nothing has changed since the last load."""
    if not lookups:
        yield False
        return
    dimensions = fingerprints_of(step, [lookup.table for lookup in lookups])

    def state() -> list[str | list[str | None]]:
        return [step.definition.version, dimensions, fingerprints_of(step, [target.table])]

    memory = step.run.remembered.setdefault(step.name, {})
    yield memory.pop("pointed", None) != state()
    if all(dimensions):
        memory["pointed"] = state()


def fingerprints_of(step: Step, tables: list[str]) -> list[str | None]:
    return [info.fingerprint if (info := step.run.catalog.describe(step.table(name))) else None for name in tables]


def lookup_corrections(
    step: Step, rows: DataFrame, target: Target, lookups: list[Lookup], among: str
) -> Corrections | None:
    """For the load of `rows` into a table that has its final columns. All its stale rows meet the condition `among`."""
    stale = rows_to_repoint(step, step.spark.table(step.table(target.table)).where(among), rows, target, lookups)
    if stale is None:
        return None
    inputs, keys = staged_inputs(lookups), [lookup.column for lookup in lookups]
    columns = {name: f"_right_{position}" for position, name in enumerate(filled_columns(lookups))}
    corrections = stale.selectExpr(
        *map(sql_name, inputs),
        *(f"{former_column(key, lookups)} AS {sql_name(key)}" for key in keys),
        *(f"{sql_name(name)} AS {right}" for name, right in columns.items()),
    )
    return Corrections(corrections.dropDuplicates([*inputs, *keys]), [*inputs, *keys], columns)


def rows_to_repoint(
    step: Step, stored: DataFrame, rows: DataFrame, target: Target, lookups: list[Lookup]
) -> DataFrame | None:
    """`repointed_rows`, if there are any. A stored row that stays beside `rows` may not fit several members."""
    kept = _rows_that_stay(step, stored, rows, target)
    refuse_ambiguous(step, kept.drop(*filled_columns(lookups)), lookups)
    stale = repointed_rows(step, stored, target, lookups)
    if stale.isEmpty():
        return None
    warn_of_lost_members(step, _rows_that_stay(step, stale, rows, target), lookups)
    return stale


def repointed_rows(step: Step, stored: DataFrame, target: Target, lookups: list[Lookup]) -> DataFrame:
    """The stale rows of `stored`, which has all that the lookups read and fill, with the right values.

    What they held is in further columns.
    """
    filled = [name.lower() for name in filled_columns(lookups)]
    rows = stored.toDF(*(former_column(name, lookups) if name.lower() in filled else name for name in stored.columns))
    for lookup in lookups:
        key = _adopted_key(lookup, former_column(lookup.column, lookups)) if target.adopt else FOUND_KEY
        rows = with_lookup(step, rows, lookup, key)
    fields = {column.name.lower(): column for column in rows.schema.fields}
    same = [f"{comparable(fields[name])} <=> {comparable(fields[former_column(name, lookups)])}" for name in filled]
    return rows.where(f"NOT ({' AND '.join(same)})")


def former_column(name: str, lookups: list[Lookup]) -> str:
    return f"_lakewright_was_{[filled.lower() for filled in filled_columns(lookups)].index(name.lower())}"


def _adopted_key(lookup: Lookup, stored: str) -> str:
    """A row keeps a key that cannot be worked out again, as one that was loaded by another tool may."""
    is_known = lookup.names_a_member() + (f" AND {sql_name(lookup.as_of)} IS NOT NULL" if lookup.as_of else "")
    return f"coalesce(if({is_known}, {FOUND_KEY}, NULL), nullif({stored}, {lookup.members.unknown_key}), {FOUND_KEY})"


def _rows_that_stay(step: Step, stored: DataFrame, rows: DataFrame, target: Target) -> DataFrame:
    """Those of `stored` that the load of `rows` neither overwrites nor deletes."""
    if target.replace_by:
        return anti_join(stored, rows.select(*map(column_of, target.replace_by)))
    if target.load != "merge":
        return stored
    join, ranking = ("SEMI", is_older(target)) if target.delete_missing else ("ANTI", f"NOT {is_older(target)}")
    return step.spark.sql(
        f"""SELECT * FROM {step.view(stored)} stored {join} JOIN {step.view(rows)} new
        ON {same_in(target.keys, "stored", "new")} AND {ranking}"""
    )


def warn_of_lost_members(step: Step, stale: DataFrame, lookups: list[Lookup]) -> None:
    """Where it is unexpected: a member gave up a value of which it keeps no history, or `missing` is fail."""
    for lookup in lookups:
        if lookup.keys or lookup.missing == "fail":
            unknown, former = lookup.members.unknown_key, former_column(lookup.column, lookups)
            if lost := stale.where(f"{sql_name(lookup.column)} = {unknown} AND {former} <> {unknown}").count():
                step.warn(
                    f"{lost} of the stored rows no longer find a member in {lookup.table}, so their {lookup.column} "
                    f"is now {unknown}. A dimension remembers a former value or member only through `history`."
                )
