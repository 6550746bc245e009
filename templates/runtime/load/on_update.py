"""Applies `on_update` ahead of a merge: a batch becomes one whole row per key, which then only has to be written."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..base.frames import column_of
from ..base.sql import sql_literal, sql_names
from ..catalog.columns import name_map, plan_columns
from ..catalog.properties import UPDATES_COLUMN
from ..run.step import Step
from .equal_rows import semi_join
from .keys import refuse_differing_ties
from .merge import DELETE_FLAG
from .merge_fast_paths import stored_key_range
from .target import Target
from .tombstones import is_delete, known_deletes, ordered_deletes
from .update_events import ARRIVAL_LACKS, ARRIVAL_TURN, EventShape, arriving_events, stored_events, tombstone_events
from .update_fold import fold_events


def stored_for_rules(step: Step, rows: DataFrame, target: Target) -> DataFrame | None:
    """At least those that share a key with `rows`. None where the table is to be made, or made again."""
    table = step.table(target.table)
    info = None if step.full_refresh else step.run.catalog.describe(table)
    if info is None:
        return None
    stored = step.spark.table(table).alias("stored")
    has_keys = set(map(str.lower, target.keys)) <= set(map(str.lower, stored.columns))
    return stored.where((has_keys and stored_key_range(step, rows, target.keys, info)) or "true")


def with_rules_applied(step: Step, rows: DataFrame, target: Target, stored: DataFrame | None) -> DataFrame:
    """For a stage, whose rows have no order but that of `order_by`."""
    refuse_differing_ties(rows, target.keys, target.order_by)
    return merged_arrivals(step, as_arrivals(rows, target, F.lit(0)), target, stored)


def as_arrivals(rows: DataFrame, target: Target, turn: Column, lacks: list[T.StructField] | None = None) -> DataFrame:
    """`turn` orders the rows that tie on `order_by`. `lacks` are columns of the table that these rows leave alone."""
    arrivals = rows.select(
        "*",
        turn.alias(ARRIVAL_TURN),
        F.expr(is_delete(target)).alias(DELETE_FLAG),
        F.expr("CAST(array() AS array<string>)").alias(ARRIVAL_LACKS),
    )
    return _leaving_alone(arrivals, lacks or [])


def _leaving_alone(arrivals: DataFrame, columns: list[T.StructField]) -> DataFrame:
    if not columns:
        return arrivals
    names = F.array(*(F.lit(field.name.lower()) for field in columns))
    nulls = (F.lit(None).cast(field.dataType).alias(field.name) for field in columns)
    return arrivals.withColumn(ARRIVAL_LACKS, F.concat(ARRIVAL_LACKS, names)).select("*", *nulls)


def merged_arrivals(step: Step, arrivals: DataFrame, target: Target, stored: DataFrame | None) -> DataFrame:
    """One row per key, of which `deletes.when` holds only where the key's last row deletes it."""
    folded = step.view(fold_arrivals(step, arrivals, target, stored))
    key = f"to_json(struct({sql_names(target.keys)}))"
    fault = sql_literal(
        "Under on_update, values of several rows together meet deletes.when, though none of those rows does. "
        "Give the condition's columns `on_update: overwrite`. The key is "
    )
    guard = f"if({is_delete(target)} AND NOT {DELETE_FLAG}, raise_error({fault} || {key}), true)"
    return step.materialize(step.spark.sql(f"SELECT * FROM {folded} WHERE {guard}").drop(DELETE_FLAG))


def fold_arrivals(step: Step, arrivals: DataFrame, target: Target, stored: DataFrame | None) -> DataFrame:
    """One row per key, with a flag for a delete."""
    marks = (ARRIVAL_TURN, DELETE_FLAG, ARRIVAL_LACKS)
    if stored is None:
        shape = EventShape(target, arrivals.drop(*marks).schema.fields)
        return fold_events(shape, arriving_events(shape, arrivals), [])
    former = _entry_fields(stored)
    # What the entries say of a lost column stays, as the column does.
    unstaged = {field.name.lower() for field in former} - name_map(arrivals).keys()
    lost = [field for field in stored.schema.fields if field.name.lower() in unstaged]
    plan = plan_columns(_leaving_alone(arrivals, lost), stored.schema, target.table)
    rows = plan.rows.drop(*marks)
    shape, keys = EventShape(target, rows.schema.fields), rows.select(*map(column_of, target.keys))
    events = arriving_events(shape, plan.rows).union(stored_events(shape, semi_join(plan.reshaped(stored), keys)))
    deletes = ordered_deletes(rows, target)
    if deletes is not None and (tombstones := known_deletes(step, target, deletes)) is not None:
        events = events.union(tombstone_events(shape, semi_join(tombstones, keys)))
    folded = fold_events(shape, events, former)
    return folded.select(*(column_of(name) for name in folded.columns if name.lower() not in unstaged))


def _entry_fields(stored: DataFrame) -> list[T.StructField]:
    match stored.schema[UPDATES_COLUMN].dataType if UPDATES_COLUMN in stored.columns else None:
        case T.ArrayType(elementType=T.StructType(fields=fields)):
            return fields
    return []
