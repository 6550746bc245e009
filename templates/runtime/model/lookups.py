"""Natural keys become surrogate keys. Each row finds at most one version, so no row is added or dropped."""

from dataclasses import dataclass

from pyspark.sql import DataFrame

from ..base.errors import StepError
from ..base.frames import column_of
from ..base.sql import sql_name, sql_names
from ..catalog.columns import holds_all_of, require_columns
from ..run.step import Step
from .dimension_columns import Members
from .micros import column_type, to_micros

_END_OF_TIME = f"{2**63 - 1}L"


@dataclass(frozen=True)
class Lookup:
    column: str
    """The fact's column that takes the key."""
    table: str
    members: Members
    match: dict[str, str]
    """The dimension's key columns, each with the fact's."""
    as_of: str | None = None
    missing: str = "unknown"

    def inputs(self) -> list[str]:
        return [*self.match.values(), *filter(None, [self.as_of])]

    def names_a_member(self) -> str:
        return "(" + " OR ".join(f"{sql_name(name)} IS NOT NULL" for name in self.match.values()) + ")"


def require_lookup_columns(step: Step, rows: DataFrame, lookup: Lookup) -> None:
    require_columns(rows, lookup.inputs(), f"lookups.{lookup.column}")
    if column_type(rows, lookup.column):
        raise StepError(f"The stage has a column {lookup.column}, which a lookup fills. Leave it out or rename it.")
    if step.run.catalog.describe(step.table(lookup.table)) is None:
        raise StepError(f"The dimension {lookup.table} does not exist yet. Run it first, with -s +{step.name}.")
    dimension = step.spark.table(step.table(lookup.table))
    for theirs, ours in lookup.match.items():
        one, other = (side.select(column_of(n)).schema[0].dataType for side, n in ((dimension, theirs), (rows, ours)))
        if not (holds_all_of(one, other) or holds_all_of(other, one)):
            raise StepError(
                f"{ours} is {other.simpleString()}, but {theirs} is {one.simpleString()} in {lookup.table}, so they "
                "might match wrongly. Cast it in the stage."
            )


def with_found_keys(step: Step, rows: DataFrame, lookups: list[Lookup]) -> DataFrame:
    """Adds _found_0, _found_1 and so on: the key for each lookup, or null where there is no such member."""
    joins = " ".join(_join(step, rows, lookup, position) for position, lookup in enumerate(lookups))
    found = ", ".join(f"_found_{position}" for position in range(len(lookups)))
    return step.spark.sql(f"SELECT fact.*, {found} FROM {step.view(rows)} fact {joins}")


def _join(step: Step, rows: DataFrame, lookup: Lookup, position: int) -> str:
    """A version reaches to the start of the next, the first one back to all time, so exactly one holds each moment."""
    members, table, alias = lookup.members, step.table(lookup.table), f"dimension_{position}"
    key = sql_name(str(members.surrogate_key))
    start = to_micros(step.spark.table(table), members.versions.start) if members.versions else "0L"
    in_turn = f"OVER (PARTITION BY {sql_names(lookup.match)} ORDER BY {start}, {key})"
    same = " AND ".join(f"{alias}._key_{n} <=> fact.{sql_name(ours)}" for n, ours in enumerate(lookup.match.values()))
    during = f"{alias}._until IS NULL"
    if lookup.as_of and members.versions:
        time = f"coalesce({to_micros(rows, lookup.as_of, 'fact')}, {_END_OF_TIME})"
        during = f"({alias}._is_first OR {time} >= {alias}._since) AND ({during} OR {time} < {alias}._until)"
    keys = ", ".join(f"{sql_name(theirs)} AS _key_{n}" for n, theirs in enumerate(lookup.match))
    return f"""LEFT JOIN (
        SELECT {keys}, {key} AS _found_{position}, {start} AS _since, lead({start}) {in_turn} AS _until,
            row_number() {in_turn} = 1 AS _is_first
        FROM {table} WHERE NOT ({members.is_unknown()})) {alias} ON {same} AND {during}"""


def without_member(step: Step, rows: DataFrame, lookup: Lookup) -> DataFrame:
    same = " AND ".join(f"d.{sql_name(theirs)} <=> fact.{sql_name(ours)}" for theirs, ours in lookup.match.items())
    known = f"(SELECT * FROM {step.table(lookup.table)} WHERE NOT ({lookup.members.is_unknown()}))"
    return step.spark.sql(f"SELECT fact.* FROM {step.view(rows)} fact ANTI JOIN {known} d ON {same}")
