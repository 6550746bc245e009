"""What a run asks of Fabric's REST API: where a warehouse is, and a refresh of the SQL endpoint."""

import re
import threading
from typing import Any
from urllib.parse import quote

from ..base.errors import StepError
from ..run.entra import ServicePrincipal
from ..run.step import Step
from .rest_api import RestApi, pause_step

_ONE_REFRESH_AT_A_TIME = threading.Lock()


def sync_status(table: str, statuses: list[Any]) -> Any:
    """That of `schema.table` among those of a refresh; empty if it has none. Raises where its sync failed."""
    named = {re.sub(r"[\[\]]", "", each["tableName"]).lower(): each for each in statuses}
    status = named.get(table.lower()) or named.get(table.lower().partition(".")[2]) or {}
    if status.get("status") == "Failure":
        cause = (status.get("error") or {}).get("message", "it gives no reason")
        raise StepError(f"The SQL endpoint cannot read {table}: {cause}")
    return status


class FabricApi(RestApi):
    title = "Fabric"
    resource = "https://api.fabric.microsoft.com"

    def __init__(self, step: Step, principal: ServicePrincipal | None, key: str = "`publish`") -> None:
        """`key` is where the user would name a principal."""
        self._details = step.run.settings.platform_details
        super().__init__(step, principal, self._details["api"].rstrip("/").removesuffix("/v1") + "/v1")
        self._workspace = f"workspaces/{self._details['workspace_id']}"
        self._key = key

    @property
    def sign_in_advice(self) -> str:
        """For a refusal of `token`, by the API or by the warehouse."""
        if self._principal:
            return (
                f"Give the principal {self._principal.client_id} the Contributor role in the workspace. "
                "The tenant must also admit it to Fabric's APIs."
            )
        return (
            "A service principal's notebook token does not cover warehouses or the SQL endpoint: "
            f"give {self._key} a tenant_id, client_id and client_secret. A user needs the Contributor role."
        )

    def find_warehouse(self, wanted: str) -> tuple[str, str]:
        """The warehouse's host and name."""
        names, query = [], ""
        while True:
            page, _ = self._call(f"{self._workspace}/warehouses{query}")
            for item in page["value"]:
                if wanted.lower() in (item["displayName"].lower(), item["id"].lower()):
                    return item["properties"]["connectionString"], item["displayName"]
                names.append(item["displayName"])
            if not page.get("continuationToken"):
                raise StepError(f"The workspace has no warehouse {wanted}. It has: {', '.join(names) or 'none'}.")
            query = f"?continuationToken={quote(page['continuationToken'], safe='%')}"

    def refresh_endpoint(self) -> list[Any]:
        """Has the lakehouse's SQL endpoint read the Delta logs, and gives each table's sync status."""
        path = f"{self._workspace}/sqlEndpoints/{self._details['sql_endpoint_id']}/refreshMetadata"
        with _ONE_REFRESH_AT_A_TIME:
            result, headers = self._call(path, {})
            if result is None:
                result = self._await_operation(headers)
        return list(result["value"])

    def _await_operation(self, headers: Any) -> Any:
        # Not the Location header: it names another host, which should not get the token.
        path = f"operations/{headers['x-ms-operation-id']}"
        while True:
            pause_step(self._step, min(float(headers.get("Retry-After", 2)), 5))
            state, headers = self._call(path)
            if state["status"] == "Succeeded":
                return self._call(f"{path}/result")[0]
            if state["status"] == "Failed":
                raise StepError(f"Refreshing the SQL endpoint failed: {(state.get('error') or {}).get('message')}")
