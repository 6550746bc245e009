"""What all the steps of one run share."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timezone

from ..base.errors import StepError, explain
from ..base.files import Files
from ..base.host import Host
from ..base.redaction import KNOWN_SECRETS
from ..base.settings import Settings
from ..base.sql import sql_name
from ..catalog.catalog import Catalog
from ..contract.journals import RunMemory
from ..contract.results import CheckResult, FileResult, Freshness, Requeued, StepStatus, TableWrite
from .erasures import Erasures
from .lock import Lock


def utc_now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


@dataclass
class StepResult:
    """The keys of StepResultJson, which describes them, with their defaults."""

    name: str
    status: StepStatus = "waiting"
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    seconds: float = 0
    error: str | None = None
    files: list[FileResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    writes: list[TableWrite] = field(default_factory=list)
    watermark: str | None = None
    kind: str = ""
    definition: str = ""
    needs: list[str] = field(default_factory=list)
    started_at: str | None = None
    ended_at: str | None = None
    output: object = None
    requeued: Requeued | None = None


class Run:
    def __init__(self, host: Host, settings: Settings) -> None:
        self.host = host
        self.spark = host.spark
        self.settings = settings
        self.id = settings.run_id
        self.files = Files(host, settings.files_root)
        self.catalog = Catalog(host)
        self.lock = Lock(self.files, settings)
        self.erasures = Erasures(self.files, self.state_path("erasures"))
        self.started_at = utc_now()
        self.clock = settings.clock or self.started_at
        """The time of the run, in ISO 8601 with its zone."""
        self.makes_checks = True
        """False in a scenario with `checks: false`."""
        self.results: dict[str, StepResult] = {}
        self.notes: list[str] = []
        self.selected: set[str] = set()
        self.some_tables_of: list[str] = []
        """The exports of which only some tables are selected."""
        self.table_rows: dict[str, int] = {}
        """By a table that the run has written, how many rows it has."""
        self.remembered: RunMemory = {}
        """By step, what earlier runs learned: fingerprint, duration, and how it left its table."""
        self.unfinished_runs: set[str] = set()
        """The runs that were killed since the last one that reached its end."""
        self.has_had_overrides = False
        """Whether this run or an earlier one had --var."""
        self.freshness: list[Freshness] = []
        self.is_only_stale = False
        """Its steps have all succeeded, and it fails for its `freshness` alone."""
        self.cancelled = threading.Event()
        self.writes_from_files = False
        """Set once the catalog has refused a write from a temporary view."""
        self.is_logged = not settings.arguments.get("preview")
        """False for work that must leave no row in the state log, such as a preview."""

    def table(self, name: str) -> str:
        """Where `schema.table` is when this project writes it, qualified and quoted."""
        schema, table = name.split(".", 1)
        return sql_name(self.settings.catalog_name, self.settings.schema_prefix + schema, table)

    def state_path(self, path: str) -> str:
        return f"{self.settings.state_folder}/{path}"

    def secret(self, name: str) -> str:
        if not self.settings.secrets:
            raise StepError(f"The secret {name} is needed, but the target has no `secrets`. Add it in lakewright.yml.")
        try:
            value = self.host.secret(self.settings.secrets, name)
        except Exception as error:
            raise StepError(f"Cannot read the secret {name}: {explain(error)}") from None
        self.hide(value)
        return value

    def hide(self, value: str | bytes) -> None:
        """From now on `redact` removes this text."""
        KNOWN_SECRETS.hide(value)

    def redact(self, text: str) -> str:
        return KNOWN_SECRETS.redact(text)


BEFORE_RUN: list[Callable[[Run], None]] = []
"""Called once the lock is held, and before the steps are planned."""

AFTER_RUN: list[Callable[[Run], None]] = []
"""Called when the steps have ended and before the result is written, to send notifications."""
