"""The state log: three Delta tables that a run appends to once, at its end."""

import json
import random
import re
import time

from ..base.errors import is_missing_table, is_write_conflict
from ..base.frames import column_of, small_frame
from ..base.sql import sql_properties
from ..base.threads import THREADS
from ..catalog.properties import OWNER_PROPERTY
from ..contract.results import FileResult, RunResult, StepResultJson
from .context import Run
from .table_writes import write_by_sql

LOG_FORMAT = 2
"""Format 2 gave `runs` and `steps` the column `details`: as JSON, the keys of a result that have no column."""
_FORMAT_PROPERTY = {"lakewright.format_version": str(LOG_FORMAT)}

_LOG_COLUMNS = {
    "steps": """run string, name string, kind string, status string, started_at timestamp, ended_at timestamp,
        seconds double, inserted bigint, updated bigint, deleted bigint, watermark string, definition string,
        commit string, error string, notes array<string>, checks string, needs array<string>,
        writes array<struct<table: string, table_id: string, version_before: bigint, version_after: bigint>>,
        format_version int, details string""",
    "files": """run string, step string, name string, outcome string, rows bigint, problems string, details string,
        logged_at timestamp, format_version int""",
    "runs": """run string, project string, target string, status string, action string, started_at timestamp,
        ended_at timestamp, seconds double, commit string, started_by string, full_refresh boolean, error string,
        notes array<string>, format_version int, details string""",
}


def log_result(run: Run, result: RunResult) -> None:
    _append_to_logs(run, _log_records(result))


def log_earlier_result(run: Run, result: RunResult) -> None:
    """Its own run may have logged some of it before it died."""
    records = _log_records(result)
    _append_to_logs(
        run, {name: [] if rows and _is_logged(run, name, result["run"]) else rows for name, rows in records.items()}
    )


def _is_logged(run: Run, name: str, run_id: str) -> bool:
    table = run.table(f"lakewright.{name}")
    return run.spark.catalog.tableExists(table) and bool(
        run.spark.table(table).where(column_of("run") == run_id).take(1)
    )


def _log_records(result: RunResult) -> dict[str, list[dict[str, object]]]:
    shared = {"run": result["run"], "commit": result["commit"], "format_version": LOG_FORMAT}
    return {
        "runs": [_with_details("runs", {**result, "steps": None, **shared})],
        "steps": [
            _with_details(
                "steps", {**step, "files": None, "output": None, "checks": json.dumps(step["checks"]), **shared}
            )
            for step in result["steps"]
        ],
        "files": [{**_file_record(step, file), **shared} for step in result["steps"] for file in step["files"]],
    }


def _with_details(name: str, record: dict[str, object]) -> dict[str, object]:
    columns = re.findall(r"(?:^|,)\s*(\w+) ", _LOG_COLUMNS[name])
    details = {key: value for key, value in record.items() if key not in columns and value is not None}
    return {**record, "details": json.dumps(details) if details else None}


def _append_to_logs(run: Run, records: dict[str, list[dict[str, object]]]) -> None:
    first_run = not run.remembered.get("", {}).get("log_exists")
    wanted = [name for name, rows in records.items() if rows or first_run]
    THREADS.map(lambda name: _append_log(run, name, records[name]), wanted, len(records))
    run.remembered[""] = {"log_exists": True}


def _file_record(step: StepResultJson, file: FileResult) -> dict[str, object]:
    named = {"name": file["name"], "outcome": file["outcome"], "rows": file["rows"]}
    details = {key: value for key, value in file.items() if key not in (*named, "problems")}
    texts = {"problems": json.dumps(file.get("problems", [])), "details": json.dumps(details)}
    return {**named, **texts, "step": step["name"], "logged_at": step["ended_at"]}


def _append_log(run: Run, name: str, records: list[dict[str, object]]) -> None:
    table = run.table(f"lakewright.{name}")
    exists, attempts = "" in run.remembered or run.spark.catalog.tableExists(table), 8
    if exists and not records:
        return
    rows = small_frame(run.spark, records, _LOG_COLUMNS[name])
    properties = sql_properties({OWNER_PROPERTY: "state log", **_FORMAT_PROPERTY})
    create = f"CREATE TABLE {table} USING delta TBLPROPERTIES ({properties})"
    for attempt in range(attempts):
        try:
            if not exists:
                run.catalog.ensure_schema_of(table)
                write_by_sql(run, table, rows, lambda source: f"{create} AS SELECT * FROM {source}")
            else:
                write_by_sql(run, table, rows, lambda source: f"INSERT INTO {table} BY NAME SELECT * FROM {source}")
            return
        except Exception as error:
            if exists and is_missing_table(error):
                exists = False
                continue
            if exists and not is_write_conflict(error) and _migrate_log(run, table):
                continue
            if attempt == attempts - 1 or (exists and not is_write_conflict(error)):
                raise
            exists = True  # another project on this catalog may have just made it
            time.sleep(random.uniform(0.2, 1))
    raise RuntimeError(f"could not create {table}")


def _migrate_log(run: Run, table: str) -> bool:
    """False unless it was of format 1. Its earlier rows stay as they are."""
    if "details" in run.spark.table(table).columns:
        return False
    run.spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({sql_properties(_FORMAT_PROPERTY)})")
    run.spark.sql(f"ALTER TABLE {table} ADD COLUMNS (details string)")
    return True
