"""Before a load: rows that fit several members are refused, and those that fit none refused or given a placeholder."""

from functools import reduce

from pyspark.sql import DataFrame

from ..base.errors import StepError
from ..base.sql import sql_name, sql_names
from ..load.erased_rows import without_erased
from ..load.samples import describe_samples, sample_rows
from ..load.target import Target
from ..load.tombstones import is_delete
from ..run.step import Step
from ..run.table_writes import write_by_sql
from .checks import Check, record_check, refuse_faults
from .dimension_columns import INFERRED_COLUMN, select_as
from .dimension_rows import undated_values
from .lookup_definition import ColumnPairs, Lookup
from .lookup_spans import holder_spans, holdings
from .lookups import FOUND_KEY, fits_span, with_found_key, with_inputs_of
from .micros import column_type
from .surrogates import last_key, numbered


def settle_members(step: Step, rows: DataFrame, target: Target, lookups: list[Lookup]) -> None:
    """`rows` are those of a load, without what the lookups fill. A row that only deletes its key needs no member."""
    kept = rows.where(f"NOT {is_delete(target)}")
    refuse_ambiguous(step, kept, lookups)
    strict = [lookup for lookup in lookups if lookup.missing == "fail"]
    refuse_faults([_check_members(step, with_inputs_of(step, kept, lookups, x), target, x) for x in strict])
    inferring = [lookup for lookup in lookups if lookup.missing == "infer"]
    for table in dict.fromkeys(lookup.table for lookup in inferring):
        roles = [lookup for lookup in inferring if lookup.table == table]
        if step.table(table) == step.run.table(table):
            wanted = [_missing_keys(step, with_inputs_of(step, kept, lookups, role), role) for role in roles]
            _infer_members(step, reduce(lambda one, other: one.unionByName(other), wanted).distinct(), roles[0])
        else:
            step.note(f"{table} is read from another target, so missing members are unknown and not inferred.")


def refuse_ambiguous(step: Step, rows: DataFrame, lookups: list[Lookup]) -> None:
    for lookup in lookups:
        for match in lookup.matches():
            if not lookup.is_by_key(match):
                _refuse_shared_values(step, with_inputs_of(step, rows, lookups, lookup), lookup, match)


def _refuse_shared_values(step: Step, rows: DataFrame, lookup: Lookup, match: ColumnPairs) -> None:
    all_shared = f"SELECT * FROM ({holder_spans(step, lookup, match)}) WHERE _holders > 1"
    first_shared = f"""SELECT * FROM ({all_shared}) shared
        SEMI JOIN {step.view(rows)} fact ON {fits_span(rows, lookup, match, "shared")}"""
    if step.spark.sql(all_shared).isEmpty() or step.spark.sql(first_shared).isEmpty():  # the first spares `rows`
        return
    values = [f"_value_{position}" for position in range(len(match))]
    keys = lookup.keys or []
    rivals = step.spark.sql(f"""
        SELECT {", ".join(f"held.{value}" for value in values)}, held._keys.*, timestamp_micros(_held_at) AS _held_at
        FROM ({first_shared} ORDER BY {", ".join(values)}, _held_at LIMIT 1) shared
        JOIN ({holdings(step, lookup, match)}) held ON {" AND ".join(f"held.{v} <=> shared.{v}" for v in values)}
            AND _starts <= _held_at AND (_ends IS NULL OR _held_at < _ends)
        ORDER BY held._keys""")
    known_as = [*match.values(), *keys, lookup.members.versions.start if lookup.members.versions else ""]
    samples = sample_rows(step, rivals, [*values, *keys, "_held_at"], known_as=known_as)
    shared = describe_samples([{name: samples[0][value] for name, value in zip(match, values, strict=True)}], [*match])
    members = describe_samples([{key: sample[key] for key in keys} for sample in samples], keys)
    since = f" at {samples[0]['_held_at']}" if lookup.members.versions else ""
    raise StepError(
        f"lookups.{lookup.column}: {shared} fits more than one member of {lookup.table}{since}, so nothing was "
        f"written: {members}. Mend the dimension, or match on columns that tell its members apart."
    )


def _without_member(step: Step, rows: DataFrame, lookup: Lookup) -> DataFrame:
    return with_found_key(step, rows, lookup).where(f"{FOUND_KEY} IS NULL").drop(FOUND_KEY)


def _check_members(step: Step, rows: DataFrame, target: Target, lookup: Lookup) -> str | None:
    lost = _without_member(step, rows, lookup)
    count = lost.count()
    samples = sample_rows(step, lost, rows.columns) if count else []
    shown = describe_samples(samples[:1], [*lookup.matched(), *target.keys])
    fault = f"{count} rows have no member in {lookup.table}, such as {shown}" if count else None
    return record_check(step, Check("lookup", [lookup.column]), count, fault, samples)


def _missing_keys(step: Step, rows: DataFrame, lookup: Lookup) -> DataFrame:
    """Under the dimension's names. Only a row that names a member by its keys can bring one about."""
    wanted = [
        _without_member(step, rows.where(lookup.names_by(match)), lookup).selectExpr(
            *(f"{sql_name(ours)} AS {sql_name(theirs)}" for theirs, ours in match.items())
        )
        for match in lookup.matches()
        if lookup.is_by_key(match)
    ]
    return reduce(lambda one, other: one.unionByName(other), wanted)


def _infer_members(step: Step, missing: DataFrame, lookup: Lookup) -> None:
    """One commit for all the roles of a dimension. The scheduler lets one step at a time write to it."""
    name, members, keys = lookup.table, lookup.members, missing.columns
    table, missing = step.table(name), without_erased(step, missing, Target(name), warns=False)
    stored = step.spark.table(table)
    exact = " AND ".join(f"try_cast({sql_name(k)} AS {column_type(stored, k)}) <=> {sql_name(k)}" for k in keys)
    count, fitting = missing.selectExpr("count(*)", f"count_if({exact})").collect()[0]
    if fitting < count:
        shown = describe_samples(sample_rows(step, missing.where(f"NOT ({exact})"), keys), keys)
        raise StepError(f"{name} cannot hold these keys, so they cannot be inferred: {shown}. Widen its key columns.")
    if not count:
        return
    key = numbered("CAST(NULL AS BIGINT)", sql_names(keys), last_key(step, table, members), count)
    with step.committing(table):
        if not column_type(stored, INFERRED_COLUMN):
            step.spark.sql(f"ALTER TABLE {table} ADD COLUMNS ({INFERRED_COLUMN} BOOLEAN)")
            stored = step.spark.table(table)
        values = {**undated_values(members, stored, key, is_inferred=True), **{k: sql_name(k) for k in keys}}
        insert = f"INSERT INTO {table} SELECT {select_as(stored, values)}"
        write_by_sql(step.run, table, missing, lambda source: f"{insert} FROM {source}")
    step.note(f"Inferred {count} {'member' if count == 1 else 'members'} of {name}.")
