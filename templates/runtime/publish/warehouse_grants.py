"""`grants` on a published table, in T-SQL. Fabric makes the database user at a principal's first GRANT."""

import contextlib
from collections.abc import Iterator

from ..contract.serving import PublishedTo
from ..run.step import Step
from ..run.step_definition import STEPS
from ..serve.fabric_api import FabricApi
from ..serve.grant_places import WAREHOUSE_PLACES, Grant, GrantPlace
from ..serve.rest_api import principal_of
from .warehouse import Warehouse, tsql_name


class WarehouseTable:
    privileges: tuple[str, ...] = ("SELECT",)

    def __init__(self, warehouse: Warehouse, schema: str, name: str) -> None:
        self._warehouse, self._table = warehouse, tsql_name(schema, name)

    def held(self) -> list[Grant]:
        """A DENY counts, as a GRANT would lift it."""
        found = self._warehouse.execute(
            "SELECT who.name, what.permission_name FROM sys.database_permissions AS what "
            "JOIN sys.database_principals AS who ON who.principal_id = what.grantee_principal_id "
            "WHERE what.class = 1 AND what.minor_id = 0 AND what.major_id = OBJECT_ID(?)",
            self._table,
        ).fetchall()
        return [(principal, privilege) for principal, privilege in found]

    def give(self, grant: Grant) -> None:
        self._warehouse.execute(f"GRANT SELECT ON OBJECT::{self._table} TO {tsql_name(grant[0])}")

    def revoke(self, grant: Grant) -> None:
        self._warehouse.execute(f"REVOKE SELECT ON OBJECT::{self._table} FROM {tsql_name(grant[0])}")


@contextlib.contextmanager
def _open_published_table(step: Step, entity: str, published: PublishedTo) -> Iterator[GrantPlace | None]:
    """Only a table that publishing has made or filled: any other at that name is somebody else's."""
    journal = Step(step.run, STEPS[entity]).journal.value
    destination, last = f"{published['warehouse']}.{published['table']}", journal.get("published")
    created = [tuple(place) for place in journal.get("created_in_warehouse", [])]
    if not ((last and last[1] == destination) or (published["warehouse"].lower(), published["table"]) in created):
        yield None
        return
    api = FabricApi(step, principal_of(published.get("client")))
    host, database = api.find_warehouse(published["warehouse"])
    schema, name = published["table"].split(".")
    token = api.token("https://database.windows.net")
    with contextlib.closing(Warehouse(host, database, token, int(step.timeout) + 1)) as warehouse:
        yield WarehouseTable(warehouse, schema, name) if warehouse.columns(schema, name) else None


WAREHOUSE_PLACES.append(_open_published_table)
