"""Where a grant is kept: on a table in Unity Catalog, or on its copy in a Fabric Warehouse."""

import contextlib
from collections.abc import Callable
from typing import Protocol

from ..base.errors import is_denied
from ..base.sql import sql_name
from ..contract.serving import PublishedTo
from ..run.step import Step
from ..run.view_changes import give_grants, own_grants

Grant = tuple[str, str]
"""A principal and a privilege."""


class GrantPlace(Protocol):
    privileges: tuple[str, ...]
    """Those that it can have."""

    def held(self) -> list[Grant]:
        """Those on the table itself, whoever gave them."""

    def give(self, grant: Grant) -> None: ...

    def revoke(self, grant: Grant) -> None: ...


WAREHOUSE_PLACES: list[Callable[[Step, str, PublishedTo], contextlib.AbstractContextManager[GrantPlace | None]]] = []
"""Opens an entity's published table; None where there is none yet. The notebook of `publish` adds the one way."""


class CatalogTable:
    def __init__(self, step: Step, address: str, *, is_view: bool) -> None:
        self._run, self._address = step.run, address
        self._form = "VIEW" if is_view else "TABLE"
        self.privileges: tuple[str, ...] = ("SELECT",) if is_view else ("SELECT", "MODIFY")

    def held(self) -> list[Grant]:
        return own_grants(self._run, self._form, self._address)

    def give(self, grant: Grant) -> None:
        give_grants(self._run, self._form, self._address, [grant])

    def revoke(self, grant: Grant) -> None:
        principal, privilege = grant
        self._run.spark.sql(f"REVOKE {privilege} ON {self._form} {self._address} FROM {sql_name(principal)}")


def open_the_way(step: Step, kind: str, name: str, principals: list[str]) -> None:
    """USE CATALOG or USE SCHEMA. They show no rows, and are never revoked: other projects may rest on them."""
    right = f"USE {kind}"
    try:
        rows = step.spark.sql(f"SHOW GRANTS ON {kind} {name}").collect()
    except Exception as error:
        if not is_denied(error):
            raise
        rows = []
    holders = {row[0].lower() for row in rows if row[1].replace("_", " ") in (right, "ALL PRIVILEGES", "OWN")}
    for principal in [] if "account users" in holders else principals:
        if principal.lower() in holders:
            continue
        statement = f"GRANT {right} ON {kind} {name} TO {sql_name(principal)}"
        try:
            step.spark.sql(statement)
        except Exception as error:
            if not is_denied(error):
                raise
            step.warn(f"This run may not give {right}. If {principal} cannot read, ask the owner to run: {statement}")
