"""What a run is told: the deployed settings, with its own parameters on top."""

import json
import secrets as random_tokens
from dataclasses import dataclass, field, fields
from datetime import datetime, timezone
from typing import Literal

from ..contract.actions import ActionName
from ..contract.serving import ServedTarget
from ..contract.settings import DeferredTarget, NotifySettings, PlatformDetails
from .errors import RunFailed
from .files import Files
from .host import Host


@dataclass
class Settings:
    """The keys of DeployedSettings and of RunRequest, which describe them, with their defaults."""

    project: str
    target: str
    platform: str
    catalog_name: str
    files_root: str
    state_folder: str
    lakewright: str = ""
    notebook_folder: str = ""
    schema_prefix: str = ""
    secrets: str = ""
    vars: dict[str, str | float | bool] = field(default_factory=dict)
    parallelism: int = 8
    timeout: float = 3600
    jobs: dict[str, list[str]] = field(default_factory=dict)
    notify: NotifySettings = field(default_factory=NotifySettings)
    deployment: str = ""
    commit: str | None = None
    platform_details: PlatformDetails = field(default_factory=PlatformDetails)
    served: ServedTarget = field(default_factory=ServedTarget)

    run_id: str = ""
    select: list[str] | None = None
    full_refresh: bool = False
    force: bool = False
    var_overrides: dict[str, str | float | bool] = field(default_factory=dict)
    requeue: bool = False
    started_by: str = "the workspace"
    wait_seconds: float = 7200
    defer: DeferredTarget | None = None
    clock: str | None = None
    action: ActionName | Literal[""] = ""
    arguments: dict[str, object] = field(default_factory=dict)


def read_settings(host: Host) -> Settings:
    values = dict(host.notebook["LAKEWRIGHT_SETTINGS"])
    values.update(
        {name: host.parameter(name) for name in ("catalog_name", "files_root", "run_id") if host.parameter(name)}
    )
    values.update({name: host.parameter(name).lower() in ("true", "1", "yes") for name in ("full_refresh", "force")})
    job, select, overrides = (host.parameter(name) for name in ("job", "select", "overrides"))
    if job and job not in values["jobs"]:
        raise RunFailed(f"There is no job {job!r}. Jobs: {', '.join(values['jobs']) or 'none'}.")
    if job or select:
        values["select"] = (
            [name.strip() for name in select.split(",") if name.strip()] if select else values["jobs"][job]
        )
    if overrides.startswith("@"):  # too long for a parameter, so it waits in a file
        files, path = Files(host, values["files_root"]), overrides[1:]
        overrides = files.read_text(path) or ""
        if not overrides:
            raise RunFailed(f"The request {path} is missing. Start the run again.")
    values.update(json.loads(overrides or "{}"))
    settings = Settings(**{known.name: values[known.name] for known in fields(Settings) if known.name in values})
    now = datetime.now(timezone.utc)
    settings.run_id = settings.run_id or f"{now:%Y%m%dT%H%M%SZ}-{random_tokens.token_hex(2)}"
    return settings
