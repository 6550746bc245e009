"""Appends once: after a run that did not finish, the rows that it had appended are not appended again."""

from dataclasses import replace

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from ..base.errors import StepError, explain
from ..base.frames import column_of
from ..base.sql import sql_literal, sql_name
from ..catalog.columns import converted, wider_type
from ..catalog.commits import Commit
from ..contract.journals import AppendAttempt
from ..run.freshness import origin_fingerprint
from ..run.step import Step
from .keys import whole_row
from .target import Target
from .write_ids import intend_write, landed_commit, standing_commits_since

_FORMAT_1_APPENDS = ("WRITE", "MERGE", "CREATE TABLE AS SELECT", "CREATE OR REPLACE TABLE AS SELECT")


def rows_to_append(step: Step, rows: DataFrame, target: Target) -> tuple[DataFrame, Target]:
    """The rows that are still to be appended, and the target with an id for their write. Other loads pass through.

    The journal's `appends` lists the attempts since the step last finished. One that `continues` adds to the rows of
    those before it; any other was the whole stage.
    """
    if target.load != "append" or step.result.watermark is not None:  # such a stage leaves out what is there
        return rows, target
    table, journal = step.table(target.table), step.journal
    attempts = [(attempt, commit) for attempt in _open_attempts(step) if (commit := _commit_of(step, table, attempt))]
    attempts = attempts[max((n for n, (attempt, _) in enumerate(attempts) if not attempt["continues"]), default=0) :]
    fingerprint = origin_fingerprint(step)
    origin, rest = fingerprint and f"{fingerprint} {step.run.started_at[:10]}", None
    if attempts and not (step.full_refresh or step.is_forced_alone):
        rows, commits = step.hold(rows), [commit for _, commit in attempts]
        is_same_work = origin and origin == attempts[-1][0]["origin"]
        if is_same_work and rows.count() == sum(commit.inserted for commit in commits):
            rest = rows.limit(0)
        else:
            rest = _rows_beyond(step, rows, target, commits)
        _explain_recovery(step, rest)
    attempt: AppendAttempt = {**intend_write(step, table), "origin": origin, "continues": rest is not None}
    journal.value.pop("append", None)
    journal.value["appends"] = {"run": step.run.id, "attempts": [*(earlier for earlier, _ in attempts), attempt]}
    journal.save()
    step.on_success.append(lambda: _mark_finished(step))
    return rows if rest is None else rest, replace(target, write_id=str(attempt["id"]))


def _mark_finished(step: Step) -> None:
    step.journal.value["appends"]["is_finished"] = True
    step.journal.save()


def _open_attempts(step: Step) -> list[AppendAttempt]:
    """Those of a step that did not finish, or of a run that did not."""
    saved = step.journal.value
    if old := saved.get("append"):  # format 1, whose writes had no id
        is_open = old["run"] in step.run.unfinished_runs or saved.get("publishing")
        attempt: AppendAttempt = {
            "id": None,
            "table_id": None,
            "version": old["version"],
            "origin": None,
            "continues": False,
        }
        return [attempt] if is_open else []
    appends = saved.get("appends")
    is_open = appends and (not appends.get("is_finished") or appends["run"] in step.run.unfinished_runs)
    return list(saved["appends"]["attempts"]) if is_open else []


def _commit_of(step: Step, table: str, attempt: AppendAttempt) -> Commit | None:
    if write_id := attempt["id"]:
        return landed_commit(
            step, table, {"id": write_id, "table_id": attempt["table_id"], "version": attempt["version"]}
        )
    since = standing_commits_since(step, table, None, attempt["version"])
    writes = [commit for commit in reversed(since) if commit.operation in _FORMAT_1_APPENDS]
    return next((commit for commit in writes if not commit.overwrites), writes[0] if writes else None)


def _rows_beyond(step: Step, rows: DataFrame, target: Target, commits: list[Commit]) -> DataFrame | None:
    """What the stage has gained, if it still has every row that `commits` added. None: it is another batch."""
    try:
        compared = _columns_to_compare(step, rows, target, commits[0])
        added = _rows_added_by(step, compared, target, commits)
        staged = rows.withColumn("_lakewright_row", whole_row(compared.schema.fields))
        copy = F.row_number().over(Window.partitionBy("_lakewright_row").orderBy(F.lit(0)))
        numbered = step.hold(staged.withColumn("_lakewright_copy", copy))
        is_last_copy = F.expr("_lakewright_row = _lakewright_added AND _lakewright_copy = _lakewright_copies")
        added = step.hold(added)
        if not added.join(numbered, is_last_copy, "left_anti").isEmpty():
            return None
    except Exception as error:
        step.check_may_write()
        raise StepError(
            f"A run that did not finish had appended to {target.table}, and its rows cannot be read back to compare "
            f"them with the stage: {explain(error)} To append the whole stage now, use `run -s {step.name} --force`."
        ) from None
    is_there = F.expr("_lakewright_row = _lakewright_added AND _lakewright_copy <= _lakewright_copies")
    return numbered.join(added, is_there, "left_anti").drop("_lakewright_row", "_lakewright_copy")


def _columns_to_compare(step: Step, rows: DataFrame, target: Target, first: Commit) -> DataFrame:
    """Those that the table had then, less any that holds nothing but the time of this run."""
    had = {column.name.lower(): column.dataType for column in _as_of(step, target, first.version).schema.fields}
    shared = [column for column in rows.schema.fields if column.name.lower() in had]
    times = [column.name for column in shared if column.dataType.simpleString().startswith("timestamp")]
    since = f"CAST({sql_literal(step.run.started_at)} AS TIMESTAMP) - INTERVAL 1 SECOND"
    tests = [f"bool_and(({sql_name(name)} BETWEEN {since} AND current_timestamp()) IS TRUE)" for name in times]
    verdicts = rows.selectExpr(*tests).collect()[0] if times else []
    clocks = {name for name, is_clock in zip(times, verdicts, strict=True) if is_clock}
    return rows.select(*(column_of(column.name) for column in shared if column.name not in clocks))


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
            is_wider = wider_type(was, column.dataType) is not None
            values.append((converted(value, was, column.dataType) if is_wider else F.lit(None)).alias(column.name))
        state = stored.select(*values).select(
            whole_row(like.schema.fields).alias("_lakewright_added"), F.lit(weight).alias("_lakewright_copies")
        )
        weighted = state if weighted is None else weighted.union(state)
    assert weighted is not None
    counted = weighted.groupBy("_lakewright_added").agg(F.sum("_lakewright_copies").alias("_lakewright_copies"))
    return counted.where("_lakewright_copies > 0")


def _as_of(step: Step, target: Target, version: int) -> DataFrame:
    return step.spark.sql(f"SELECT * FROM {step.table(target.table)} VERSION AS OF {version}")


def _explain_recovery(step: Step, rest: DataFrame | None) -> None:
    if rest is None:
        step.note("A run that did not finish had appended other rows than these, so all of these were appended too.")
    elif rest.isEmpty():
        step.note("A run that did not finish had already appended these rows, so they were not appended again.")
    else:
        step.note("A run that did not finish had already appended some of these rows, so only the others were.")
