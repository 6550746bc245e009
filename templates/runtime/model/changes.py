"""What a load will do to a dimension, row by row, and the simple case: a dimension without history.

A frame of changes has these columns:
  member     a struct of the keys
  attributes a struct of the stage's other columns
  action     insert; update; close (a delete ends the version); note (only _seen changes); remove; or clash
  was_key    the surrogate key of the stored row, and was_start, its start
  starts     the version's start in microseconds, ends, its end, and seen, the value of _seen
"""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from ..base.sql import sql_literal, sql_name
from ..load.keys import comparable
from ..load.target import Target
from ..load.tombstones import is_delete
from ..run.step import Step
from .members import Members


@dataclass(frozen=True)
class Comparison:
    """The stage and the table, with the same name and type for each column that they share."""

    step: Step
    target: Target
    members: Members
    new: DataFrame
    stored: DataFrame
    is_one_per_key: bool
    is_narrowed: bool = False
    """`stored` has only members that the load concerns."""

    def columns(self, names: list[str]) -> list[T.StructField]:
        by_name = {column.name.lower(): column for column in self.new.schema.fields}
        return [by_name[name.lower()] for name in names]

    def attributes(self) -> list[T.StructField]:
        others = {name.lower() for name in [*self.target.keys, *self.members.own_columns()]}
        return [column for column in self.new.schema.fields if column.name.lower() not in others]

    def member(self) -> str:
        return struct_of(self.columns(self.target.keys))

    def stored_key(self) -> str:
        key = self.members.surrogate_key
        return f"CAST({sql_name(key) if key else 'NULL'} AS BIGINT)"

    def stored_members(self) -> str:
        return f"(SELECT * FROM {self.step.view(self.stored)} WHERE NOT ({self.members.is_unknown()}))"


def struct_of(columns: list[T.StructField]) -> str:
    return _named_struct({column.name: sql_name(column.name) for column in columns})


def comparable_struct_of(columns: list[T.StructField]) -> str:
    return _named_struct({column.name: comparable(column) for column in columns})


def _named_struct(values: dict[str, str]) -> str:
    return (
        f"named_struct({', '.join(f'{sql_literal(name)}, {sql}' for name, sql in values.items())})" if values else "0"
    )


def overwriting_changes(pair: Comparison) -> DataFrame:
    """The stage has one row per key."""
    target, attributes = pair.target, pair.attributes()
    shared = f"""{pair.member()} AS member, {comparable_struct_of(attributes)} AS whole,
        {struct_of(pair.columns(target.order_by))} AS place"""
    return pair.step.spark.sql(f"""
        SELECT * FROM (
            SELECT coalesce(new.member, stored.member) AS member, new.attributes, stored.was_key,
                CAST(NULL AS BIGINT) AS was_start, 0L AS starts, CAST(NULL AS BIGINT) AS ends,
                CAST(NULL AS STRING) AS seen,
                CASE WHEN stored.member IS NULL THEN if(new.gone, NULL, 'insert')
                    WHEN stored.is_placeholder THEN if(new.gone IS NOT FALSE, NULL, 'update')
                    WHEN new.member IS NULL THEN 'remove'
                    WHEN new.place < stored.place THEN NULL
                    WHEN new.gone THEN 'remove'
                    WHEN NOT new.whole <=> stored.whole THEN 'update' END AS action
            FROM (SELECT {shared}, {struct_of(attributes)} AS attributes, {is_delete(target)} AS gone
                FROM {pair.step.view(pair.new)}) new
            {"FULL" if target.delete_missing else "LEFT"} JOIN (
                SELECT {shared}, {pair.stored_key()} AS was_key,
                    {pair.members.is_placeholder(pair.stored)} AS is_placeholder
                FROM {pair.stored_members()}) stored ON new.member = stored.member)
        WHERE action IS NOT NULL""")
