"""Taking over a stored dimension: one that another tool made, or one of ours whose definition has changed."""

import json

from pyspark.sql import DataFrame

from ..base.errors import StepError
from ..base.sql import sql_name, sql_names
from ..catalog.catalog import TableInfo
from ..catalog.properties import MEMBERS_PROPERTY, OWNER_PROPERTY
from ..load.target import Target, create_table
from ..run.step import Step
from .dimension_columns import INFERRED_COLUMN, Members
from .dimension_definition import Dimension, members_signature
from .micros import DAWN_MICROS, TIME_TYPES, column_type, to_micros
from .surrogates import last_key, numbered
from .tables import refuse_stored_rows, require_stored_columns


def is_new_to_definition(target: Target, members: Members, old: TableInfo) -> bool:
    return old.properties.get(MEMBERS_PROPERTY) != members_signature(target, members)


def take_over(step: Step, dimension: Dimension, old: TableInfo) -> TableInfo:
    """The table, once it has the dimension's columns and its rows are known to be sound."""
    target, members = dimension.target, dimension.members
    _complete_own_table(step, target, members, old, dimension.history.effective_from)
    _check_stored_members(step, target, members)
    return step.run.catalog.describe(step.table(target.table)) or old


def _complete_own_table(
    step: Step, target: Target, members: Members, old: TableInfo, effective_from: str | None
) -> None:
    """Gives a table of ours the columns that it lacks, when its definition gains a surrogate key or history."""
    table = step.table(target.table)
    stored, key, versions = step.spark.table(table), members.surrogate_key, members.versions
    _, had_key, _, had_versions = json.loads(old.properties.get(MEMBERS_PROPERTY, "[0, null, 0, null]"))
    if OWNER_PROPERTY not in old.properties:
        return
    require_stored_columns(stored, target, target.keys)
    added: dict[str, str] = {}
    if key and not had_key and not column_type(stored, key):
        identity = sql_names([*target.keys, *([had_versions["start"]] if had_versions else [])])
        added[key] = numbered("CAST(NULL AS BIGINT)", identity, last_key(step, table, members), stored.count())
        added[INFERRED_COLUMN] = "false"
    if versions and not had_versions and not column_type(stored, versions.start):
        start = f"{DAWN_MICROS}L"
        if effective_from and column_type(stored, effective_from):
            start = f"coalesce({to_micros(stored, effective_from)}, {start})"
        added.update(versions.values(stored, start, "CAST(NULL AS BIGINT)"))
    added = {name: value for name, value in added.items() if not column_type(stored, name)}
    if added:
        create_table(step, stored.selectExpr("*", *(f"{v} AS {sql_name(n)}" for n, v in added.items())), target, old)
        step.note(f"Gave the stored rows {', '.join(added)}.")


def _check_stored_members(step: Step, target: Target, members: Members) -> None:
    stored, key, versions = step.spark.table(step.table(target.table)), members.surrogate_key, members.versions
    dating = [versions.start, versions.end, *filter(None, [versions.current])] if versions else []
    require_stored_columns(stored, target, [*target.keys, *filter(None, [key]), *dating])
    if key and column_type(stored, key) not in ("bigint", "int", "smallint"):
        raise StepError(f"{key} is {column_type(stored, key)} in {target.table}; a surrogate key is a whole number.")
    for name in dating[:2]:
        if column_type(stored, name) not in TIME_TYPES:
            raise StepError(
                f"{name} is {column_type(stored, name)} in {target.table}; it must be a date or a timestamp."
            )

    faults = _faults(stored, target, members)
    flagged = stored.selectExpr("*", *(f"{sql} AS _fault_{n}" for n, sql in enumerate(faults.values())))
    counts = flagged.selectExpr(*(f"count_if(_fault_{n})" for n in range(len(faults)))).collect()[0]
    for position, fault in enumerate(faults):
        if counts[position]:
            shown = [*filter(None, [key]), *target.keys, *dating]
            refuse_stored_rows(step, target, flagged.where(f"_fault_{position}"), shown, fault)


def _faults(stored: DataFrame, target: Target, members: Members) -> dict[str, str]:
    """For each way in which a table can be unsound, SQL that is true for the rows at fault."""
    faults, versions = {}, members.versions
    real = f"NOT ({members.is_unknown()})"
    by_member = f"PARTITION BY {real}, {sql_names(target.keys)}"
    if members.surrogate_key:
        key = sql_name(members.surrogate_key)
        faults["has a null or repeated surrogate key"] = f"{key} IS NULL OR count(*) OVER (PARTITION BY {key}) > 1"
    if versions is None:
        return {**faults, "holds a key more than once, and has no `history`": f"count(*) OVER ({by_member}) > 1"}
    start, end = to_micros(stored, versions.start), versions.end_micros(stored)
    following = f"lead({start}) OVER ({by_member} ORDER BY {start})"
    faults["has versions with no start or no length"] = f"{real} AND ({start} IS NULL OR {end} <= {start})"
    faults["has versions that overlap"] = f"{following} IS NOT NULL AND ({end} IS NULL OR {end} > {following})"
    if versions.current:
        flag = versions.values(stored, start, end)[versions.current]
        fault = (
            f"has versions whose {versions.current} and {versions.end} disagree (see `open_end` and `current_values`)"
        )
        faults[fault] = f"{real} AND NOT {sql_name(versions.current)} <=> {flag}"
    return faults
