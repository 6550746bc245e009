"""Refreshes a Power BI semantic model, and waits for the outcome."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ..base.errors import StepError
from ..run.entra import ServicePrincipal
from ..run.step import Step
from .rest_api import ApiRefusal, RestApi, pause_step

_GROUPS_IN_A_PAGE = 5000
_LONGEST_PAUSE_SECONDS = 30
_ANOTHER_REFRESH_RUNS = re.compile(r"already executing|RefreshInProgress|another refresh", re.IGNORECASE)
_REFRESH_IS_UNDER_WAY = ("Unknown", "NotStarted", "InProgress")


def _named_item(items: list[Any], wanted: str, kind: str, where: str) -> Any:
    """Names are matched here, so that none becomes part of a route or a filter."""
    found = [item for item in items if wanted.lower() in (item["name"].lower(), item["id"].lower())]
    if len(found) > 1:
        raise StepError(f"Several {kind}s are named {wanted}. Give the id of one: {', '.join(i['id'] for i in found)}.")
    if not found:
        names = ", ".join(item["name"] for item in items[:20]) or "none"
        raise StepError(f"There is no {kind} {wanted} {where}. There are: {names}.")
    return found[0]


class PowerBi(RestApi):
    title = "Power BI"
    resource = "https://analysis.windows.net/powerbi/api"

    def __init__(self, step: Step, principal: ServicePrincipal | None) -> None:
        address = step.run.settings.platform_details.get("power_bi", "https://api.powerbi.com")
        super().__init__(step, principal, f"{address.rstrip('/')}/v1.0/myorg")

    @property
    def sign_in_advice(self) -> str:
        who = f"the principal {self._principal.client_id}" if self._principal else "whoever runs"
        return (
            f"Give {who} the Contributor role in the model's workspace. The tenant must admit a principal to its APIs."
        )

    def refresh(self, workspace: str, model: str) -> None:
        group = _named_item(self._groups(), workspace, "workspace", "that this identity can see")
        models = f"groups/{quote(group['id'], safe='')}/datasets"
        found = _named_item(self._call(models)[0]["value"], model, "semantic model", f"in {group['name']}")
        refreshes = f"{models}/{quote(found['id'], safe='')}/refreshes"
        is_enhanced = bool(group.get("isOnDedicatedCapacity"))  # a shared capacity takes no options
        started = self._start(refreshes, {"type": "Full"} if is_enhanced else {"notifyOption": "NoNotification"})
        for _ in self._looks():
            state = self._state(refreshes, started, is_enhanced)
            status = state.get("extendedStatus") or state.get("status", "Unknown")
            if status == "Completed":
                return
            if status not in _REFRESH_IS_UNDER_WAY:
                said = [message.get("message", "") for message in state.get("messages") or []]
                cause = " ".join(said) or state.get("serviceExceptionJson") or "Power BI gives no reason."
                raise StepError(f"The refresh of {found['name']} ended as {status}: {cause}")

    def _groups(self) -> list[Any]:
        groups: list[Any] = []
        while True:
            page = self._call(f"groups?$top={_GROUPS_IN_A_PAGE}&$skip={len(groups)}")[0]["value"]
            groups += page
            if len(page) < _GROUPS_IN_A_PAGE:
                return groups

    def _looks(self) -> Iterator[None]:
        """At once, then ever more rarely, until the step's time is up."""
        pause = 0.25
        while True:
            yield
            pause_step(self._step, pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    def _start(self, refreshes: str, options: object) -> str:
        """One that is under way may have read the old rows, so it is waited out and not joined."""
        looks = self._looks()
        while True:
            next(looks)
            try:
                headers = self._call(refreshes, options)[1]
            except ApiRefusal as refusal:
                if refusal.status != 409 and not _ANOTHER_REFRESH_RUNS.search(str(refusal)):
                    raise
                continue
            if started := headers.get("x-ms-request-id") or headers.get("RequestId"):
                return str(started)
            raise StepError("Power BI has accepted the refresh and given no id for it, so its outcome is not known.")

    def _state(self, refreshes: str, started: str, is_enhanced: bool) -> Any:
        if is_enhanced:
            return self._call(f"{refreshes}/{quote(started, safe='')}")[0] or {}
        history = self._call(f"{refreshes}?$top=10")[0]["value"]
        return next((each for each in history if each.get("requestId") == started), {})
