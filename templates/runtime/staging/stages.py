"""The five forms of a stage. Each gives the rows to load."""

import re
from collections.abc import Callable

from pyspark.sql import DataFrame

from ..base.errors import StepError, explain
from ..base.sql import literal_text, sql_properties
from ..catalog.catalog import TableInfo
from ..catalog.columns import name_map, refuse_untyped
from ..catalog.properties import HIDDEN_COLUMNS, OWNER_PROPERTY, with_properties
from ..load.ownership import require_writable
from ..load.target import table_properties
from ..run.context import Run
from ..run.step import Step
from ..run.view_changes import redefine_view, replace_view
from .child_notebook import run_others_notebook, run_own_notebook
from .places import place_of_line
from .reads import verify_reads

_STALE_PROPERTY = "lakewright.awaits_run"


def stage_source(step: Step, source: str) -> DataFrame:
    if step.run.catalog.describe(step.table(source)) is None:
        raise StepError(
            f"There is no stage file, and the source {source} does not exist. Add {step.name}.sql, or set `source`."
        )
    rows = step.spark.table(step.table(source))
    verify_reads(step, rows)
    return rows.drop(*HIDDEN_COLUMNS)


def watermark_in_name(literal: str) -> str:
    """A watermark between backticks, as in a path. Nothing can be escaped there."""
    text = literal_text(literal)
    if re.search(r"[`$\\{]", text):
        raise StepError(f"The watermark {literal} cannot be part of a name.")
    return text


def stage_query(step: Step, sql: str, *, file: str, line: int | str = 1) -> DataFrame:
    """`sql` starts with a line break; what follows is at `line` of the user's file."""
    step.origin, step.stage_sql = file, sql
    try:
        rows = step.spark.sql(sql)
        _ = rows.schema  # Spark Connect analyses a query only when asked
    except Exception as error:
        message = explain(error)
        located = re.search(r";? ?\(?line (\d+),? pos \d+\)?;?", str(error))
        if located:
            step.origin = f"{file}:{place_of_line(line, max(0, int(located[1]) - 2))}"
            message = message.replace(located[0].rstrip(";"), "").strip()
        raise StepError(message) from None
    visible = rows.drop(*HIDDEN_COLUMNS)
    name_map(visible)
    verify_reads(step, rows)
    return visible


def stage_view(
    step: Step, sql: str, *, source: str, file: str, line: int | str = 1, clauses: str = "", adopt: bool = False
) -> DataFrame:
    stage_query(step, sql, file=file, line=line)
    view = step.table(source)
    old = require_writable(step, source, adopt, "view")
    step.run.catalog.ensure_schema_of(view)
    step.check_may_write()
    (redefine_view if old else replace_view)(step.run, view, sql, {OWNER_PROPERTY: step.name}, clauses)
    step.run.catalog.forget(view)
    return step.spark.table(view).drop(*HIDDEN_COLUMNS)


def stage_table(
    step: Step, sql: str, *, source: str, file: str, line: int | str = 1, clauses: str = "", adopt: bool = False
) -> DataFrame:
    rows = stage_query(step, sql, file=file, line=line)
    refuse_untyped(rows.schema.fields)
    table = step.table(source)
    old = require_writable(step, source, adopt)
    properties = table_properties(step, rows.columns, old)
    if old and not re.search(r"(?i)\b(CLUSTER|PARTITIONED)\s+BY\b", clauses) and old.clusters_automatically:
        clauses = f"CLUSTER BY AUTO {clauses}"
    with step.committing(table):
        step.spark.sql(f"CREATE OR REPLACE TABLE {table} USING delta {with_properties(clauses, properties)} AS {sql}")
    return step.spark.table(table).drop(*HIDDEN_COLUMNS)


def stage_notebook(step: Step, path: str, *, source: str, target: str, file: str | None = None) -> DataFrame:
    """Runs a user's notebook: our copy of `file`, or without one, the workspace's own notebook at `path`."""
    run, settings, table = step.run, step.run.settings, step.table(source)
    step.origin = file or path
    address = run.host.notebook_address(settings.project, settings.notebook_folder, path) if file else path
    before = run.catalog.describe(table)
    version = run.catalog.version(table) if before and before.head else None
    run.catalog.ensure_schema_of(table)
    step.check_may_write()
    is_view_untouched = _watch_view(run, table) if before and before.format == "view" else None
    arguments = {
        "source_table": settings.schema_prefix + source,
        "target_table": settings.schema_prefix + target,
        "catalog_name": step.catalog_name,
    }
    (run_own_notebook if file else run_others_notebook)(step, address, arguments)

    after = run.catalog.describe(table)
    is_as_before = False
    if before and after and version is not None and after.id == before.id:
        is_as_before = all(commit.is_upkeep for commit in run.catalog.history.commits_after(table, version))
    if after is None or is_as_before or (is_view_untouched and is_view_untouched(after)):
        raise StepError(f"The stage notebook ended without writing {source}. End it with write_stage(rows).")
    if before is None and after.format in ("delta", "view"):  # so that another form of stage may take its place
        kind = "VIEW" if after.format == "view" else "TABLE"
        step.spark.sql(f"ALTER {kind} {table} SET TBLPROPERTIES ({sql_properties({OWNER_PROPERTY: step.name})})")
        run.catalog.forget(table)
    return step.spark.table(table).drop(*HIDDEN_COLUMNS)


def _watch_view(run: Run, view: str) -> Callable[[TableInfo], bool]:
    """A view has no version, so it is marked. Where a new definition may keep the mark, the catalog's time tells."""
    run.spark.sql(f"ALTER VIEW {view} SET TBLPROPERTIES ({sql_properties({_STALE_PROPERTY: run.id})})")

    def altered_at() -> object:
        return run.catalog.altered_at(view) if run.host.views_have_grants else None

    marked_at = altered_at()
    return lambda now: _STALE_PROPERTY in now.properties and (marked_at is None or altered_at() in (marked_at, None))
