"""The lakehouse's SQL endpoint trails Spark, and until it catches up it serves the old rows without an error."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from ..base.errors import StepError
from ..run.step import Step
from ..serve.fabric_api import FabricApi, sync_status
from ..serve.rest_api import pause_step

_ENDPOINT_WAIT_SECONDS = 900
_NOT_YET_AT_ENDPOINT = re.compile(r"42S02|42S22|Invalid (object|column) name")
_NOT_SYNCED = "it reports no sync since the table's last change"


@dataclass(frozen=True)
class LakehouseTable:
    name: str
    """As schema.table."""
    rows: int
    changed_ms: int


def await_endpoint(step: Step, api: FabricApi, table: LakehouseTable, count_at_endpoint: Callable[[], int]) -> None:
    """An update keeps the row count, so the endpoint must also have synced since the last change."""
    give_up = min(time.monotonic() + _ENDPOINT_WAIT_SECONDS, step.deadline - 5)
    pause = 1.0
    while True:
        is_synced = _last_sync(table.name, api.refresh_endpoint()) >= table.changed_ms // 1000
        lag = _difference(table, count_at_endpoint) or (None if is_synced else _NOT_SYNCED)
        if lag is None:
            return
        if time.monotonic() + pause > give_up:
            break
        pause_step(step, pause)
        pause = min(pause * 2, 30)
    if lag == _NOT_SYNCED and step.is_forced_alone:
        return step.warn(f"{table.name} was published by its row count alone, as the SQL endpoint lags: {lag}.")
    by_count = f" If it shows the right rows, `run -s {step.name} --force` goes by their count." * (lag == _NOT_SYNCED)
    raise StepError(f"The lakehouse's SQL endpoint has not caught up: {lag}. Run again later.{by_count}")


def _difference(table: LakehouseTable, count_at_endpoint: Callable[[], int]) -> str | None:
    try:
        seen = count_at_endpoint()
    except Exception as error:
        if not _NOT_YET_AT_ENDPOINT.search(str(error)):
            raise
        return f"it lacks the table or a column ({error})"
    return None if seen == table.rows else f"it shows {seen:,} rows where the table has {table.rows:,}"


def _last_sync(table: str, statuses: list[Any]) -> float:
    """In whole seconds, as Fabric may give no finer; 0 for never. `NotRun` is said of stale tables too."""
    status = sync_status(table, statuses)
    began = status.get("startDateTime") if status.get("status") == "Success" else None
    moment = max(status.get("lastSuccessfulSyncDateTime") or "", began or "")  # the first may name the sync before
    return datetime.fromisoformat(moment[:19]).replace(tzinfo=timezone.utc).timestamp() if moment else 0
