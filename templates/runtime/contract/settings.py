"""What a run is told: the settings notebook that a deploy writes, and the options of one run."""

# Do not edit: scripts/contract.mjs writes this from src/contract/settings.ts.

from typing import Literal, TypedDict

from .actions import ActionName
from .results import VariableValues
from .serving import ServedTarget


class NotifySettingsEmailSmtpPassword(TypedDict):
    secret: str
    """The secret's name in the secret scope or Key Vault; locally, LAKEWRIGHT_SECRET_<NAME>."""


class _NotifySettingsEmailSmtpOptional(TypedDict, total=False):
    user: str
    """Who signs in. Default: the sender."""
    password: NotifySettingsEmailSmtpPassword
    """The secret that holds the password."""
    tls: Literal["starttls", "implicit", "none"]
    """Default: implicit on port 465, otherwise STARTTLS, which a password requires off this machine."""


class NotifySettingsEmailSmtp(_NotifySettingsEmailSmtpOptional):
    host: str
    """The server's name."""
    port: int
    """Its port."""


_NotifySettingsEmailOptional = TypedDict(
    "_NotifySettingsEmailOptional",
    {
        "from": str,
        "smtp": NotifySettingsEmailSmtp,
    },
    total=False,
)


class NotifySettingsEmail(_NotifySettingsEmailOptional):
    to: list[str]
    """Who hears of every rejected file and failed step."""


class NotifySettingsWebhookUrl(TypedDict):
    secret: str
    """The secret's name in the secret scope or Key Vault; locally, LAKEWRIGHT_SECRET_<NAME>."""


class NotifySettingsWebhook(TypedDict):
    url: NotifySettingsWebhookUrl
    """The secret that holds the webhook's URL."""


class NotifySettings(TypedDict, total=False):
    email: NotifySettingsEmail
    """One mail per run with rejected files, failed steps or late sources."""
    webhook: NotifySettingsWebhook
    """An incoming webhook of Teams or Slack."""


class PlatformDetails(TypedDict, total=False):
    """What only one platform needs."""

    engine: str
    """Local: the id of the engine."""
    workspace_id: str
    """Fabric, like all that follow."""
    lakehouse_id: str
    lakehouse_name: str
    sql_endpoint_id: str
    api: str
    authority: str
    """Where a service principal signs in. On Databricks too, like the next."""
    power_bi: str


class _DeployedSettingsOptional(TypedDict, total=False):
    lakewright: str
    """The version that rendered the notebooks. After an upgrade no step counts as unchanged."""
    served: ServedTarget


class DeployedSettings(_DeployedSettingsOptional):
    """LAKEWRIGHT_SETTINGS, in the one notebook that differs between targets."""

    project: str
    target: str
    platform: str
    catalog_name: str
    files_root: str
    """As Spark and the platform's file utilities name it."""
    state_folder: str
    """Under the files root: the lock, the results of runs and the deployment record."""
    notebook_folder: str
    """The absolute workspace folder of the notebooks, on Databricks."""
    schema_prefix: str
    secrets: str
    """The secret scope, or the Key Vault's URL."""
    vars: VariableValues
    parallelism: int
    timeout: float
    jobs: dict[str, list[str]]
    """The entities that each job selects."""
    notify: NotifySettings
    deployment: str
    """Identifies what is deployed. When set, a run starts only if live.json agrees."""
    commit: str | None
    platform_details: PlatformDetails


class _DeferredTargetOptional(TypedDict, total=False):
    workspace: str
    """Only where it is not the run's own."""


class DeferredTarget(_DeferredTargetOptional):
    """Where the tables of unselected entities are read."""

    catalog_name: str
    schema_prefix: str


class RunRequest(TypedDict, total=False):
    """The orchestrator's parameter `overrides`, as JSON. It may also replace any deployed setting."""

    run_id: str
    select: list[str] | None
    """Null selects every entity."""
    full_refresh: bool
    force: bool
    var_overrides: VariableValues
    """Values for some of `vars`, each of the same type."""
    requeue: bool
    """Formats try their quarantined rows again."""
    started_by: str
    wait_seconds: float
    """How long to wait for a target that is held. The command line does not wait."""
    defer: DeferredTarget | None
    clock: str | None
    """A fixed time of the run, in ISO 8601."""
    action: ActionName | Literal[""]
    """Work other than the graph, such as a rollback."""
    arguments: dict[str, object]
    """Those that the action takes."""
