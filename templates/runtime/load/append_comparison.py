"""Compares a stage with the rows that an unfinished run appended, which it reads from the table's earlier versions."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ..base.errors import StepError
from ..base.frames import column_of
from ..base.sql import sql_literal, sql_name
from ..base.zones import MAX_AHEAD_OF_UTC
from ..catalog.columns import converted, wider_type
from ..catalog.commits import Commit
from ..catalog.conversions import conversion_of
from ..catalog.renames import find_renames, names_noted_at
from ..run.step import Step
from .equal_rows import copy_number, surplus_rows
from .keys import whole_row
from .target import Target

_UUID = "[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"
_ZONE_STEP_SECONDS = 900


def rows_beyond(step: Step, rows: DataFrame, target: Target, commits: list[Commit]) -> DataFrame | None:
    """What the stage has gained, if it still has every row that `commits` added. None: it is another batch."""
    had = {name.lower() for name in _as_of(step, target, commits[0].version).columns}
    clocks = _clock_columns(step, rows)
    compared = [name for name in rows.columns if name.lower() in had and name not in clocks]
    rest = _beyond_in(step, rows, target, commits, compared)
    if rest is None:
        _refuse_doubt(step, rows, target, commits, compared)
    return rest


def rows_not_in_table(step: Step, rows: DataFrame, target: Target) -> DataFrame:
    """For a stage that reads again what it may have appended. The time of loading is no difference, nor is chance."""
    table = step.table(target.table)
    if step.full_refresh or step.run.catalog.describe(table) is None:
        return rows
    rows, stored = step.materialize(rows), step.spark.table(table)
    had, made = {name.lower() for name in stored.columns}, _clock_columns(step, rows) | _chance_columns(step)
    return surplus_rows(rows, stored, [name for name in rows.columns if name.lower() in had and name not in made])


def _chance_columns(step: Step) -> set[str]:
    """Those that differ between two readings of the stage. Both are in one query, so they see the same tables."""
    if step.stage_sql is None:
        return set()
    readings = [step.spark.sql(step.stage_sql) for _ in range(2)]
    names = readings[0].columns
    digests = [f"sum(CAST(xxhash64(to_json(struct({sql_name(name)}))) AS DECIMAL(38)))" for name in names]
    first, second = (reading.selectExpr(*digests, "count(*)") for reading in readings)
    one, other = first.union(second).collect()
    differing = {name for at, name in enumerate(names) if one[at] != other[at]}
    picks_rows_by_chance = one[-1] != other[-1] or len(differing) == len(names)
    return set() if picks_rows_by_chance else differing


def _beyond_in(
    step: Step, rows: DataFrame, target: Target, commits: list[Commit], names: list[str]
) -> DataFrame | None:
    like = rows.select(*map(column_of, names))
    added = step.materialize(_rows_added_by(step, like, target, commits))
    staged = rows.withColumn("_lakewright_row", whole_row(like.schema.fields))
    numbered = step.materialize(staged.withColumn("_lakewright_copy", copy_number(like.schema.fields)))
    is_last_copy = F.expr("_lakewright_row = _lakewright_added AND _lakewright_copy = _lakewright_copies")
    if not added.join(numbered, is_last_copy, "left_anti").isEmpty():
        return None
    is_there = F.expr("_lakewright_row = _lakewright_added AND _lakewright_copy <= _lakewright_copies")
    return numbered.join(added, is_there, "left_anti").drop("_lakewright_row", "_lakewright_copy")


def _clock_columns(step: Step, rows: DataFrame) -> set[str]:
    """Those that hold nothing but the time of this run, or one such time shifted into a zone."""
    start = f"(unix_seconds(CAST({sql_literal(step.run.started_at)} AS TIMESTAMP)) - 1)"
    elapsed = f"(unix_seconds(current_timestamp()) - {start})"

    def is_clock(name: str) -> str:
        since = f"(unix_seconds(CAST({name} AS TIMESTAMP)) - {start})"
        is_near = f"abs({since}) <= {MAX_AHEAD_OF_UTC.seconds} + {elapsed}"
        is_shifted = f"{is_near} AND pmod({since}, {_ZONE_STEP_SECONDS}) <= {elapsed}"
        return f"""bool_and(({since} BETWEEN 0 AND {elapsed}) IS TRUE)
            OR min({name}) = max({name}) AND bool_and(({is_shifted}) IS TRUE)"""

    times = [name for name, kind in rows.dtypes if kind.startswith("timestamp")]
    verdicts = rows.selectExpr(*(is_clock(sql_name(name)) for name in times)).collect()[0] if times else []
    return {name for name, verdict in zip(times, verdicts, strict=True) if verdict}


def _refuse_doubt(step: Step, rows: DataFrame, target: Target, commits: list[Commit], compared: list[str]) -> None:
    """Rows that differ only where the clock or chance may have been at work can be the same ones, or new ones."""
    doubtful = [name for name in compared if _may_be_made_anew(step, rows.select(column_of(name)), target, commits)]
    others = [name for name in compared if name not in doubtful]
    if doubtful and others and _beyond_in(step, rows, target, commits, others) is not None:
        first, table = commits[0], step.run.settings.schema_prefix + target.table
        undo = (
            f"DELETE FROM {table}"
            if first.overwrites
            else f"RESTORE TABLE {table} TO VERSION AS OF {first.version - 1}"
        )
        raise StepError(
            f"A run that did not finish had appended rows to {target.table} that differ from the stage's only in "
            f"{', '.join(doubtful)}, so nothing was written. If they are the same rows, take them out with `{undo}` "
            f"and run again. If they are others, append these too with `run -s {step.name} --force`."
        )


def _may_be_made_anew(step: Step, column: DataFrame, target: Target, commits: list[Commit]) -> bool:
    """A column of times, fractions or UUIDs that has none of the values that were appended."""
    ((name, kind),) = column.dtypes
    if kind == "string":
        is_made = rf"{_UUID}|^\d{{4}}-\d\d-\d\d[ T]\d\d:"
        if not column.where(~column_of(name).rlike(is_made)).isEmpty():
            return False
    elif not kind.startswith(("timestamp", "double")):
        return False
    is_shared = whole_row(column.schema.fields) == F.col("_lakewright_added")
    return column.join(_rows_added_by(step, column, target, commits), is_shared, "left_semi").isEmpty()


def _rows_added_by(step: Step, like: DataFrame, target: Target, commits: list[Commit]) -> DataFrame:
    """Each distinct row, in the columns of `like`, with the number of its copies."""
    states = [(commit.version, 1) for commit in commits]
    states += [(commit.version - 1, -1) for commit in commits if not commit.overwrites]
    weighted = None
    for version, weight in states:
        stored = _as_of(step, target, version)
        types = {column.name.lower(): column.dataType for column in stored.schema.fields}
        values = []
        for column in like.schema.fields:
            was, value = types[column.name.lower()], column_of(column.name)
            if wider_type(was, column.dataType):
                value = converted(value, was, column.dataType)
            else:
                conversion = conversion_of(sql_name(column.name), was.jsonValue(), column.dataType.jsonValue())
                value = F.expr(conversion.value if conversion else "NULL")
            values.append(value.alias(column.name))
        state = stored.select(*values).select(
            whole_row(like.schema.fields).alias("_lakewright_added"), F.lit(weight).alias("_lakewright_copies")
        )
        weighted = state if weighted is None else weighted.union(state)
    assert weighted is not None
    counted = weighted.groupBy("_lakewright_added").agg(F.sum("_lakewright_copies").alias("_lakewright_copies"))
    return counted.where("_lakewright_copies > 0")


def _as_of(step: Step, target: Target, version: int) -> DataFrame:
    """Under the names that its columns have now."""
    table = step.table(target.table)
    rows = step.spark.sql(f"SELECT * FROM {table} VERSION AS OF {version}")
    if not target.changes.was:
        return rows
    info = step.run.catalog.describe(table)
    noted = names_noted_at(version, info.properties if info else {}, step.run.catalog.history.commits(table))
    new_names = find_renames(rows.columns, noted, target.changes.was).new_names
    return rows.toDF(*(new_names.get(name, name) for name in rows.columns))
