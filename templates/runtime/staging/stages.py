"""The five forms of a stage. Each gives the rows to load."""

import math
import re
import time

from pyspark.sql import DataFrame

from ..base.errors import StepError, explain
from ..base.sql import literal_text, sql_properties
from ..catalog.columns import name_map, refuse_untyped
from ..catalog.properties import OWNER_PROPERTY
from ..load.ownership import require_writable
from ..load.target import table_properties
from ..run.step import Step
from .reads import verify_reads
from .stage_secrets import hide_fetched_secrets

_STALE_PROPERTY = "lakewright.awaits_run"


def stage_source(step: Step, source: str) -> DataFrame:
    if step.run.catalog.describe(step.table(source)) is None:
        raise StepError(
            f"There is no stage file, and the source {source} does not exist. Add {step.name}.sql, or set `source`."
        )
    rows = step.spark.table(step.table(source))
    verify_reads(step, rows)
    return rows


def watermark_in_name(literal: str) -> str:
    """A watermark between backticks, as in a path. Nothing can be escaped there."""
    text = literal_text(literal)
    if re.search(r"[`$\\{]", text):
        raise StepError(f"The watermark {literal} cannot be part of a name.")
    return text


def stage_query(step: Step, sql: str, *, file: str, line: int = 1) -> DataFrame:
    """`sql` starts with a line break; what follows is at `line` of the user's file."""
    step.origin = file
    try:
        rows = step.spark.sql(sql)
        _ = rows.schema  # Spark Connect analyses a query only when asked
    except Exception as error:
        message = explain(error)
        located = re.search(r";? ?\(?line (\d+),? pos \d+\)?;?", str(error))
        if located:
            step.origin = f"{file}:{max(line, int(located[1]) + line - 2)}"
            message = message.replace(located[0].rstrip(";"), "").strip()
        raise StepError(message) from None
    name_map(rows)
    verify_reads(step, rows)
    return rows


def stage_view(
    step: Step, sql: str, *, source: str, file: str, line: int = 1, clauses: str = "", adopt: bool = False
) -> DataFrame:
    stage_query(step, sql, file=file, line=line)
    view = step.table(source)
    require_writable(step, source, adopt, "view")
    step.run.catalog.ensure_schema_of(view)
    step.check_may_write()
    step.spark.sql(f"CREATE OR REPLACE VIEW {view} {_with_properties(clauses, {OWNER_PROPERTY: step.name})} AS {sql}")
    step.run.catalog.forget(view)
    return step.spark.table(view)


def stage_table(
    step: Step, sql: str, *, source: str, file: str, line: int = 1, clauses: str = "", adopt: bool = False
) -> DataFrame:
    rows = stage_query(step, sql, file=file, line=line)
    refuse_untyped(rows.schema.fields)
    table = step.table(source)
    properties = table_properties(step, rows.columns, require_writable(step, source, adopt))
    with step.committing(table):
        step.spark.sql(f"CREATE OR REPLACE TABLE {table} USING delta {_with_properties(clauses, properties)} AS {sql}")
    return step.spark.table(table)


def _with_properties(clauses: str, properties: dict[str, str]) -> str:
    ours = sql_properties({key: value for key, value in properties.items() if key not in clauses})
    if not ours:
        return clauses
    merged, found = re.subn(r"(?i)\bTBLPROPERTIES\s*\(", lambda match: f"{match[0]}{ours}, ", clauses, count=1)
    return merged if found else f"{clauses} TBLPROPERTIES ({ours})"


def stage_notebook(step: Step, path: str, *, source: str, target: str, file: str | None = None) -> DataFrame:
    """Runs a user's notebook: our copy of `file`, or without one, the workspace's own notebook at `path`."""
    run, settings, table = step.run, step.run.settings, step.table(source)
    step.origin = file or path
    address = run.host.notebook_address(settings.project, settings.notebook_folder, path) if file else path
    before = run.catalog.describe(table)
    version = run.catalog.version(table) if before and before.head else None
    run.catalog.ensure_schema_of(table)
    step.check_may_write()
    if before and before.format == "view":  # a view has no version, but replacing it clears this mark
        step.spark.sql(f"ALTER VIEW {table} SET TBLPROPERTIES ({sql_properties({_STALE_PROPERTY: run.id})})")
    arguments = {
        "source_table": settings.schema_prefix + source,
        "target_table": settings.schema_prefix + target,
        "catalog_name": step.catalog_name,
    }
    _run_stage_notebook(step, address, arguments, notes_secrets=file is not None)

    after = run.catalog.describe(table)
    is_as_before = False
    if before and after and version is not None and after.id == before.id:
        is_as_before = all(commit.is_upkeep for commit in run.catalog.history.commits_after(table, version))
    if after is None or _STALE_PROPERTY in after.properties or is_as_before:
        raise StepError(f"The stage notebook ended without writing {source}. End it with write_stage(rows).")
    if before is None and after.format in ("delta", "view"):  # so that another form of stage may take its place
        kind = "VIEW" if after.format == "view" else "TABLE"
        step.spark.sql(f"ALTER {kind} {table} SET TBLPROPERTIES ({sql_properties({OWNER_PROPERTY: step.name})})")
        run.catalog.forget(table)
    return step.spark.table(table)


def _run_stage_notebook(step: Step, address: str, arguments: dict[str, str], *, notes_secrets: bool) -> None:
    run, notes = step.run, step.run.state_path(f"fetched_secrets/{step.name.lower()}.json")
    if notes_secrets:
        arguments = {**arguments, "lakewright_secret_notes": run.files.url(notes)}
    said, failure = "", None
    try:
        said = run.host.run_notebook(address, max(1, math.ceil(step.deadline - time.monotonic())), arguments)
    except Exception as error:
        failure = error
    finally:
        run.catalog.forget_all()
    may_show = not notes_secrets or hide_fetched_secrets(run, notes)
    if notes_secrets:
        run.files.remove(notes)
    if (failure or said.strip()) and not may_show:
        raise StepError(
            "The stage notebook failed. Its message is withheld, as it may hold a secret that this run could not "
            "fetch in order to hide it. Look at the notebook's own run."
        )
    if failure:
        raise StepError(f"The stage notebook failed: {explain(failure)}")
    if said.strip():
        raise StepError(run.redact(said).strip())
