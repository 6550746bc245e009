"""Calls to Microsoft's REST APIs, as a service principal or as whoever runs the notebook."""

import json
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from ..base.errors import StepError
from ..contract.serving import EntraClient
from ..run.entra import ServicePrincipal
from ..run.step import Step

_REST_ATTEMPTS = 6


class ApiRefusal(StepError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def pause_step(step: Step, seconds: float) -> None:
    step.run.cancelled.wait(seconds)
    step.check_may_write()


def principal_of(client: EntraClient | None) -> ServicePrincipal | None:
    return ServicePrincipal(**client) if client else None


class RestApi:
    title: str
    resource: str
    """What its tokens are for."""

    def __init__(self, step: Step, principal: ServicePrincipal | None, base: str) -> None:
        self._step = step
        self._principal = principal
        self._base = base

    @property
    def sign_in_advice(self) -> str:
        """For a refusal of `token`."""
        raise NotImplementedError

    def token(self, resource: str) -> str:
        run = self._step.run
        if self._principal:
            return self._principal.token(run, resource)
        token = str(run.host.utils.credentials.getToken("pbi"))
        run.hide(token)
        return token

    def _call(self, path: str, body: object = None, attempt: int = 1) -> tuple[Any, Any]:
        """The reply and its headers. With a body it is a POST."""
        request = Request(f"{self._base}/{path}", None if body is None else json.dumps(body).encode())
        if body is not None:
            request.add_header("Content-Type", "application/json")
        request.add_unredirected_header("Authorization", f"Bearer {self.token(self.resource)}")
        try:
            with urlopen(request, timeout=960) as reply:
                return json.loads(reply.read() or "null"), reply.headers
        except HTTPError as refusal:
            if (refusal.code == 429 or refusal.code >= 500) and attempt < _REST_ATTEMPTS:
                pause_step(self._step, float(refusal.headers.get("Retry-After", 2**attempt)))
                return self._call(path, body, attempt + 1)
            advice = f" {self.sign_in_advice}" if refusal.code in (401, 403) else ""
            cause = self._step.run.redact(refusal.read().decode(errors="replace"))[:300]  # half a token is not found
            raise ApiRefusal(f"{self.title} answered {refusal.code} to {path}: {cause}{advice}", refusal.code) from None
