"""Publishing: wait for the SQL endpoint, then replace the warehouse table's rows in one transaction."""

import contextlib
import re
from dataclasses import dataclass, field
from functools import partial

from ..base.errors import StepError, explain
from ..base.frames import column_of
from ..catalog.columns import name_map, require_columns
from ..catalog.properties import HIDDEN_COLUMNS
from ..run.entra import ServicePrincipal
from ..run.step import Step
from ..serve.fabric_api import FabricApi
from ..serve.rest_api import pause_step
from ..serve.tables import writes_own_lakehouse
from .endpoint_sync import LakehouseTable, await_endpoint
from .warehouse import Warehouse, tsql_name
from .warehouse_columns import WarehouseColumn, measure_for_warehouse, warehouse_misfits

_WAREHOUSE_CONFLICT = re.compile(r"\b(24556|24706)\b")
_WAREHOUSE_REFUSAL = re.compile(r"\b(28000|18456)\b|Login failed|permission (was )?denied", re.IGNORECASE)


@dataclass(frozen=True)
class Publication:
    source: str
    warehouse: str
    table: str
    columns: list[str] = field(default_factory=list)
    adopt: bool = False
    principal: ServicePrincipal | None = None


def publish_table(step: Step, publication: Publication) -> None:
    """Does nothing when the warehouse already has this version of the table."""
    settings, destination = step.run.settings, f"{publication.warehouse}.{publication.table}"
    if not step.run.host.has_warehouses:
        return step.note(f"Publishing to {destination} is not applicable: this target is not on Fabric.")
    if not writes_own_lakehouse(step.run):
        return step.note(
            f"Publishing to {destination} is not applicable: this run does not write the target's own tables."
        )
    info = step.run.catalog.describe(step.table(publication.source))
    version = [info.fingerprint if info else None, destination, publication.columns]
    journal = step.journal
    if info is None or (journal.value.get("published") == version and not settings.force):
        return None
    journal.value.update({"published": None, "publishing": True})
    journal.save()
    try:
        count = _publish(step, publication)
    except Exception as error:
        raise StepError(
            f"{publication.source} was loaded, but not published to {destination}. {explain(error)}"
        ) from None
    journal.value.update({"published": version, "publishing": False})
    journal.save()
    if step.result.status == "unchanged":
        step.result.status = "running"
    return step.note(f"Published {count:,} rows to {destination}.")


def _publish(step: Step, publication: Publication) -> int:
    rows = step.spark.table(step.table(publication.source)).drop(*HIDDEN_COLUMNS)
    if publication.columns:
        require_columns(rows, publication.columns, "publish.columns")
        rows = rows.select(*(column_of(name_map(rows)[name.lower()]) for name in publication.columns))
    count, columns = measure_for_warehouse(rows)
    api = FabricApi(step, publication.principal)
    host, name = api.find_warehouse(publication.warehouse)
    source = tsql_name(step.catalog_name, *publication.source.split("."))
    select = f"SELECT {', '.join(tsql_name(column.name) for column in columns)} FROM {source}"
    table = LakehouseTable(publication.source, count, _last_change_ms(step, publication.source))
    for attempt in range(1, 5):
        try:
            token = api.token("https://database.windows.net")
            with contextlib.closing(Warehouse(host, name, token, int(step.timeout) + 1)) as warehouse:
                await_endpoint(step, api, table, partial(warehouse.count, f"({select}) AS published"))
                _replace_in_warehouse(step, warehouse, publication, columns, select, count)
            break
        except Exception as error:
            if _WAREHOUSE_REFUSAL.search(str(error)) and not isinstance(error, StepError):
                raise StepError(f"The warehouse refused: {explain(error)} {api.sign_in_advice}") from None
            if attempt == 4 or not _WAREHOUSE_CONFLICT.search(str(error)):
                raise
        pause_step(step, attempt)
    return count


def _last_change_ms(step: Step, table: str) -> int:
    """0 where that lies further back than the table's history."""
    commits = step.run.catalog.history.commits(step.table(table))
    return next((commit.modified_ms for commit in commits if commit.changes_rows), 0)


def _replace_in_warehouse(
    step: Step, warehouse: Warehouse, publication: Publication, columns: list[WarehouseColumn], select: str, count: int
) -> None:
    schema, name = publication.table.split(".")
    table, stored = tsql_name(schema, name), warehouse.columns(schema, name)
    created = step.journal.value.setdefault("created_in_warehouse", [])
    destination = [publication.warehouse.lower(), publication.table]
    if not stored and destination not in created:
        created.append(destination)
        step.journal.save()
    is_ours, misfits = destination in created, warehouse_misfits(columns, stored)
    if not is_ours and not publication.adopt:
        raise StepError(
            "It exists and Lakewright did not create it. Add `adopt: true` under `publish` to take it over."
        )
    if not is_ours and misfits:
        raise StepError(f"There, {'; '.join(misfits)}. Alter the warehouse table, or drop it to have it made anew.")

    had = warehouse.count(table) if stored and not count else 0
    if is_ours and (misfits or len(stored) != len(columns)):
        warehouse.ensure_schema(schema)
        statements = [*([f"DROP TABLE {table}"] if stored else []), f"CREATE TABLE {table} AS {select}"]
        if stored:
            step.note(
                f"The columns changed, so {publication.table} was made anew. "
                "Grants on the table itself are lost, but for those under `grants`."
            )
    else:
        names = ", ".join(tsql_name(column.name) for column in columns)
        statements = [f"DELETE FROM {table}", f"INSERT INTO {table} ({names}) {select}"]
    for statement in ["BEGIN TRANSACTION", *statements]:
        warehouse.execute(statement)
    copied = warehouse.count(table)
    if copied != count:
        raise StepError(f"{copied:,} rows arrived where the table has {count:,}, so the old rows were kept.")
    step.check_may_write()
    warehouse.execute("COMMIT TRANSACTION")
    if had:
        step.warn(f"{publication.source} has no rows, so {publication.table} in the warehouse was emptied.")
