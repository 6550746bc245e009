"""A publish waits until the SQL endpoint has the table's last change, and says why a token was refused."""

import io
from datetime import datetime, timezone
from types import SimpleNamespace
from urllib.error import HTTPError

import pytest
from runtime.base.errors import StepError
from runtime.publish import endpoint_sync
from runtime.publish.endpoint_sync import LakehouseTable, await_endpoint
from runtime.run.entra import ServicePrincipal
from runtime.serve import fabric_api, rest_api

CHANGED = datetime(2026, 3, 1, 12, 0, 5, 700_000, timezone.utc)
TABLE = LakehouseTable("gold.sale", 2, int(CHANGED.timestamp() * 1000))
BEFORE, AFTER = "2026-03-01T12:00:04.9999999Z", "2026-03-01T12:00:05Z"


def status(synced, name="gold.sale", **more):
    return [{"tableName": name, "status": "NotRun", "lastSuccessfulSyncDateTime": synced, **more}]


@pytest.fixture
def refreshes_needed(workspace, monkeypatch):
    """The endpoint gives these replies in turn, then the last for ever, and always shows as many rows as Spark."""
    monkeypatch.setattr(endpoint_sync, "time", SimpleNamespace(monotonic=workspace.clock.time))

    def wait(*replies, **settings):
        step, given = workspace.step(**settings), []
        step.run.cancelled.wait = workspace.clock.sleep

        def refresh():
            given.append(replies[min(len(given), len(replies) - 1)])
            return given[-1]

        await_endpoint(step, SimpleNamespace(refresh_endpoint=refresh), TABLE, lambda: TABLE.rows)
        return len(given), step.result.notes

    return wait


@pytest.mark.parametrize("name", ["gold.sale", "[Gold].[Sale]", "sale"])
def test_stale_rows_of_equal_count_are_waited_out(refreshes_needed, name):
    stale = [[], status(None, name), status(BEFORE, name), status(AFTER, "silver.sale")]
    assert refreshes_needed(*stale, status(AFTER, name)) == (5, [])


def test_a_sync_that_began_after_the_change_counts_though_it_names_the_one_before(refreshes_needed):
    too_early, in_time = (status(BEFORE, status="Success", startDateTime=began) for began in (BEFORE, AFTER))
    assert refreshes_needed(status(BEFORE, startDateTime=AFTER), too_early, in_time) == (3, [])


def test_an_endpoint_that_never_syncs_fails_the_publish(refreshes_needed):
    with pytest.raises(StepError, match=r"no sync since the table's last change.*run -s stock --force"):
        refreshes_needed(status(BEFORE))


def test_forcing_that_step_goes_by_the_count_after_the_wait(refreshes_needed):
    refreshes, notes = refreshes_needed(status(BEFORE), force=True)
    assert refreshes > 10
    assert notes[0].startswith("Warning: gold.sale was published by its row count alone")


def test_a_failed_sync_is_not_waited_for(refreshes_needed):
    with pytest.raises(StepError, match=r"cannot read gold\.sale: bad log"):
        refreshes_needed(status(BEFORE, status="Failure", error={"message": "bad log"}))


@pytest.mark.parametrize(
    ("principal", "way_out"),
    [(None, "give `publish` a tenant_id"), (ServicePrincipal("t", "c1", "s"), "principal c1 the Contributor role")],
)
def test_a_refused_token_names_the_way_out(workspace, monkeypatch, principal, way_out):
    def refuse(request, timeout):
        raise HTTPError(request.full_url, 403, "Forbidden", {}, io.BytesIO(b'{"errorCode":"InsufficientScopes"}'))

    monkeypatch.setattr(rest_api, "urlopen", refuse)
    details = {"api": "http://127.0.0.1:1", "workspace_id": "w", "sql_endpoint_id": "e"}
    api = fabric_api.FabricApi(workspace.step(platform_details=details), principal)
    api.token = lambda _: "narrow"
    with pytest.raises(StepError, match=f"403.*InsufficientScopes.*{way_out}"):
        api.refresh_endpoint()
