"""The table that a step loads: how it is made, written and reshaped."""

from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import types as T

from ..base.frames import column_of
from ..base.sql import sql_literal, sql_name, sql_names, sql_properties
from ..catalog.catalog import TableInfo
from ..catalog.column_changes import ColumnChanges
from ..catalog.columns import ColumnPlan, needs_column_mapping, refuse_untyped, require_columns
from ..catalog.commits import RESHAPE_WRITE_ID
from ..catalog.properties import (
    FIRST_ID_PROPERTY,
    HIDDEN_COLUMNS,
    MEMBERS_PROPERTY,
    OWNER_PROPERTY,
    UNKNOWN_KEY_PROPERTY,
    WRITE_ID_PROPERTY,
    restated_properties,
)
from ..catalog.renames import names_to_note
from ..catalog.type_shapes import type_sql
from ..contract.loads import LoadRule, UpdateRule
from ..run.step import Step
from ..run.table_writes import write_by_frame, write_by_sql
from ..serve.keys import release_keys
from .column_rules import UpdateRules


@dataclass(frozen=True)
class Target:
    table: str
    """schema.table, as in the definition."""
    load: LoadRule = "replace"
    keys: list[str] = field(default_factory=list)
    replace_by: list[str] = field(default_factory=list)
    order_by: list[str] = field(default_factory=list)
    delete_missing: bool = False
    delete_when: str | None = None
    on_update: UpdateRules | None = None
    """None where every column is overwritten."""
    changes: ColumnChanges = field(default_factory=ColumnChanges)
    adopt: bool = False
    description: str | None = None
    comments: dict[str, str] = field(default_factory=dict)
    """By column."""
    cluster_by: list[str] = field(default_factory=list)
    partition_by: list[str] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)
    write_id: str | None = None
    """For the commit of its rows to carry; see write_ids.py."""

    @property
    def is_snapshot(self) -> bool:
        """Whether a batch is the table's whole content."""
        return self.load == "replace" or self.delete_missing

    def is_key(self, column: str) -> bool:
        return column.lower() in map(str.lower, self.keys)

    def rule_of(self, column: str) -> UpdateRule:
        """The entity's default does not reach the keys, nor the columns of `order_by`."""
        is_exempt = column.lower() in map(str.lower, [*self.keys, *self.order_by])
        return "overwrite" if is_exempt or self.on_update is None else self.on_update.of(column)


def table_properties(step: Step, columns: list[str], old: TableInfo | None) -> dict[str, str]:
    """The properties for making a table, or for making it again without losing those that it has."""
    kept = restated_properties(old.properties) if old else {}
    mapping = {"delta.columnMapping.mode": "name"} if needs_column_mapping(columns) else {}
    return {**kept, **mapping, **({FIRST_ID_PROPERTY: old.id} if old else {OWNER_PROPERTY: step.name})}


def _layout_clause(rows: DataFrame, target: Target, old: TableInfo | None) -> str:
    """The definition's layout, or else the one that the table has."""
    laid = old if old and not (target.partition_by or target.cluster_by) else target
    if isinstance(laid, TableInfo) and laid.clusters_automatically:
        return "CLUSTER BY AUTO"
    require_columns(rows, laid.partition_by, "partition_by")
    require_columns(rows, laid.cluster_by, "cluster_by")
    if laid.partition_by:
        return f"PARTITIONED BY ({sql_names(laid.partition_by)})"
    return f"CLUSTER BY ({sql_names(laid.cluster_by)})" if laid.cluster_by else ""


def create_table(step: Step, rows: DataFrame, target: Target, old: TableInfo | None) -> int:
    """Makes the table from `rows`, or rebuilds it in one commit that keeps its history. Returns the row count."""
    refuse_untyped(rows.schema.fields)
    table = step.table(target.table)
    layout = _layout_clause(rows, target, old)
    properties = {**table_properties(step, rows.columns, old), **target.properties}
    properties |= names_to_note(properties, rows.columns, target.changes.was)
    if target.write_id:
        properties[WRITE_ID_PROPERTY] = target.write_id
    settings = f"TBLPROPERTIES ({sql_properties(properties)})" if properties else ""
    if description := target.description or (old and old.description):
        settings += f" COMMENT {sql_literal(description)}"
    if comments := {name.lower(): {"comment": text} for name, text in target.comments.items()}:
        rows = rows.select(*(column_of(n).alias(n, metadata=comments.get(n.lower(), {})) for n in rows.columns))
    release_keys(step, table)
    with step.committing(table) as commits:
        create = "CREATE OR REPLACE" if old else "CREATE"
        head = f"{create} TABLE {table} USING delta {layout} {settings}"
        write_by_sql(step.run, table, rows, lambda source: f"{head} AS SELECT * FROM {source}")
    return next((commit.inserted for commit in commits if commit.overwrites), 0)


def write_rows(step: Step, rows: DataFrame, target: Target, *, replacing: Column | None = None) -> None:
    """Adds rows that have all of the table's columns. The stored rows for which `replacing` holds make way."""
    table = step.table(target.table)
    stored = step.spark.table(table)

    def write(source: DataFrame) -> None:
        writer = source.writeTo(table)
        if target.write_id:
            writer = writer.option("userMetadata", target.write_id)
        if replacing is None:
            writer.append()
        else:
            writer.overwrite(replacing)

    replaced = 0 if replacing is None else stored.where(replacing).count()
    with step.committing(table) as commits:
        write_by_frame(step.run, table, rows.select(*map(column_of, stored.columns)), write)
    writes = [commit for commit in commits if commit.operation == "WRITE"]
    # Where there is only one, it is this write even if the platform has dropped its id.
    if own := next((commit for commit in writes if len(writes) == 1 or commit.carries(target.write_id or "")), None):
        step.result.inserted += own.inserted
        step.result.deleted += replaced


def as_plain_table(old: TableInfo) -> TableInfo:
    """For rebuilding a dimension that no longer has history or a surrogate key."""
    marks = (MEMBERS_PROPERTY, UNKNOWN_KEY_PROPERTY)
    return replace(old, properties={key: value for key, value in old.properties.items() if key not in marks})


def same_names(one: list[str], other: list[str]) -> bool:
    return [name.lower() for name in one] == [name.lower() for name in other]


def needs_new_layout(target: Target, old: TableInfo) -> bool:
    """Delta can change the columns that a table is clustered by. Any other change of layout is a rewrite."""
    if target.partition_by:
        return not same_names(target.partition_by, old.partition_by)
    return bool(target.cluster_by and not old.cluster_by)


def note_reshaping(step: Step, plan: ColumnPlan, target: Target, old: TableInfo) -> None:
    notes = {column.name: f"Added the column {column.name}." for column in plan.added}
    notes |= {name: f"Widened the column {name} to {wider.simpleString()}." for name, wider in plan.widened.items()}
    for name, note in notes.items():
        if name not in HIDDEN_COLUMNS:
            step.note(note)
    if needs_new_layout(target, old):
        step.note("Rewrote the table in its new layout.")


def reshape_table(step: Step, plan: ColumnPlan, target: Target, old: TableInfo) -> None:
    """Adds and widens columns, and changes the layout, ahead of a load. No stored value changes."""
    table = step.table(target.table)
    note_reshaping(step, plan, target, old)
    if plan.widened or needs_new_layout(target, old):
        # Rewriting works on every Delta version, and needs no table feature that the table's readers may lack.
        reshaping = replace(target, write_id=target.write_id and RESHAPE_WRITE_ID)
        create_table(step, plan.reshaped(step.spark.table(table)), reshaping, old)
    elif plan.added:
        with step.committing(table):
            if features := _features_for(plan.added):
                step.spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({sql_properties(features)})")
            columns = ", ".join(
                f"{sql_name(column.name)} {type_sql(column.dataType.jsonValue())}" for column in plan.added
            )
            step.spark.sql(f"ALTER TABLE {table} ADD COLUMNS ({columns})")


def _features_for(columns: list[T.StructField]) -> dict[str, str]:
    """The properties that a table must have before it can gain these columns."""
    features = {"delta.columnMapping.mode": "name"} if needs_column_mapping([c.name for c in columns]) else {}
    if any("timestamp_ntz" in column.dataType.simpleString() for column in columns):
        features["delta.feature.timestampNtz"] = "supported"
    return features
