"""Create or merge: puts checked rows into a step's table, in one commit of data."""

from collections.abc import Callable

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from .care import care_for_table
from .catalog import TableInfo
from .columns import name_map, plan_columns, require_columns
from .corrections import Corrections, insert_and_correct, with_corrected_rows
from .errors import StepError
from .keys import one_row_per_key
from .merge import merge_rows
from .sql import column_of, sql_literal, sql_name
from .step import Step
from .target import (
    MEMBERS_PROPERTY,
    Target,
    as_plain_table,
    create_table,
    needs_new_layout,
    note_reshaping,
    reshape_table,
    writable,
)
from .tombstones import is_delete, ordered_deletes, remember_deletes, without_deleted

_APPENDS = ("WRITE", "MERGE", "CREATE TABLE AS SELECT")
"""How an append shows in a table's history. It is a MERGE when it corrects stored rows too."""


def load_rows(
    step: Step,
    rows: DataFrame,
    target: Target,
    *,
    keys_checked: bool = False,
    repeat_safe: bool = False,
    corrections: Callable[[], Corrections | None] = lambda: None,
) -> None:
    """Adds what it did to the step's counts.

    keys_checked: the caller knows that there is one row per key.
    repeat_safe: the caller itself sees to it that an append is not repeated after a crash.
    corrections: asked for changes to the stored rows, once the table has its final columns.
    """
    require_load_columns(rows, target)
    old = writable(step, target.table, target.adopt)
    if old and MEMBERS_PROPERTY in old.properties:
        if not step.full_refresh:
            raise StepError(
                f"{target.table} has history or surrogate keys, which a plain load would spoil. Put `history` and "
                "`surrogate_key` back, or rebuild it with --full-refresh."
            )
        old = as_plain_table(old)
    if target.keys and not keys_checked:
        rows = one_row_per_key(rows, target.keys, target.order_by)
    repeat_safe |= step.result.watermark is not None  # the stage itself leaves out what is already there
    if target.load == "append" and not repeat_safe and _appended_by_killed_run(step, target, old):
        step.note("A run that did not finish had already appended these rows, so they were not appended again.")
    elif old is None or step.full_refresh:
        if (deletes := ordered_deletes(rows, target)) is not None:
            remember_deletes(step, target, deletes, afresh=True)
        _rebuild(step, rows.where(~F.expr(is_delete(target))) if target.delete_when else rows, target, old)
    else:
        _load_into(step, rows, target, old, corrections)
    care_for_table(step, target)


def require_load_columns(rows: DataFrame, target: Target) -> None:
    name_map(rows)
    for purpose, names in (("keys", target.keys), ("order_by", target.order_by), ("replace_by", target.replace_by)):
        require_columns(rows, names, purpose)


def _load_into(
    step: Step, rows: DataFrame, target: Target, old: TableInfo, corrections: Callable[[], Corrections | None]
) -> None:
    plan = plan_columns(rows, step.spark.table(step.table(target.table)).schema, target.table)
    if plan.absent:
        step.note(f"The new rows lack {', '.join(column.name for column in plan.absent)}, which the table keeps.")
    if target.load == "replace" and (plan.widened or needs_new_layout(target, old)):
        note_reshaping(step, plan, target, old)
        _rebuild(step, plan.full_rows(), target, old)
        return
    reshape_table(step, plan, target, old)
    fixes = None if target.load == "replace" else corrections()
    if target.load == "merge":
        if (deletes := ordered_deletes(plan.rows, target)) is not None:
            remember_deletes(step, target, deletes, afresh=False)
        rows = without_deleted(step, plan.rows, target)
        merge_rows(step, with_corrected_rows(step, rows, target, fixes) if fixes else rows, target)
    elif fixes:
        replaced = sharing_values(plan.rows, target.replace_by) if target.replace_by else None
        insert_and_correct(step, plan.rows, target, fixes, replaced)
    else:
        _write(step, plan.full_rows(), target)


def _rebuild(step: Step, rows: DataFrame, target: Target, old: TableInfo | None) -> None:
    had = step.spark.table(step.table(target.table)).count() if old else 0
    step.result.inserted += create_table(step, rows, target, old)
    step.result.deleted += had


def _write(step: Step, rows: DataFrame, target: Target) -> None:
    table = step.table(target.table)
    stored = step.spark.table(table)
    rows = rows.select(*map(column_of, stored.columns))
    if target.load == "append":
        statement, replaced = f"INSERT INTO {table}", 0
    elif target.load == "replace":
        statement, replaced = f"INSERT OVERWRITE {table}", stored.count()
    else:
        where = sharing_values(rows, target.replace_by)
        if where is None:
            return
        statement, replaced = f"INSERT INTO {table} REPLACE WHERE {where}", stored.where(where).count()
    with step.committing(table) as metrics:
        step.spark.sql(f"{statement} SELECT * FROM {step.view(rows)}")
    if step.result.writes[-1]["version_after"] != step.result.writes[-1]["version_before"]:
        step.result.inserted += int(metrics.get("numOutputRows", 0)) - int(metrics.get("numCopiedRows", 0))
        step.result.deleted += replaced


def sharing_values(rows: DataFrame, names: list[str]) -> str | None:
    """A condition for the rows that share these columns' values with `rows`; None if `rows` is empty."""
    from_rows = rows.select(*map(column_of, names))
    types = [column.dataType.simpleString() for column in from_rows.schema.fields]
    found = from_rows.distinct().select(*(column_of(name).cast("string") for name in names)).collect()
    terms = [
        " AND ".join(
            f"{sql_name(n)} <=> CAST({sql_literal(v)} AS {t})" for n, v, t in zip(names, row, types, strict=True)
        )
        for row in found
    ]
    while len(terms) > 1:  # a balanced tree, as a long chain of ORs overflows the parser's stack
        terms = [" OR ".join(f"({term})" for term in terms[at : at + 2]) for at in range(0, len(terms), 2)]
    return terms[0] if terms else None


def _appended_by_killed_run(step: Step, target: Target, old: TableInfo | None) -> bool:
    """An append cannot be repeated safely, so its intent is recorded first; the table's history tells the rest."""
    catalog, table = step.run.catalog, step.table(target.table)
    # A fact adds placeholders to the dimensions that it holds, so their versions say nothing of its rows.
    held = [target.table, *(name.removeprefix("table ") for name in step.definition.limits)]
    sources = [catalog.describe(step.table(name)) for name in step.definition.reads if name not in held]
    work = [
        step.definition.version,
        [step.var(name) for name in step.definition.variables],
        [s and s.stamp for s in sources],
    ]
    version = catalog.version(table) if old else -1
    intent = step.journal.value.get("append")
    landed = False
    cut_short = intent and (intent["run"] in step.run.unfinished_runs or step.journal.value.get("publishing"))
    if intent and cut_short and intent["work"] == work and version > intent["version"]:
        since = step.spark.sql(f"DESCRIBE HISTORY {table} LIMIT {version - intent['version']}").collect()
        landed = not step.full_refresh and any(row["operation"] in _APPENDS for row in since)
    step.journal.value["append"] = {
        "run": step.run.id,
        "work": work,
        "version": intent["version"] if intent and landed else version,
    }
    step.journal.save()
    return landed
