"""The platform that a notebook runs on, as the rest of the runtime sees it. `hosts/` has a class for each."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from .advice import Advice, find_advice
from .errors import explain
from .spark_engine import SparkEngine


class Host(ABC):
    default_schema = "default"
    """Where a one-part table name lies."""
    catalog_aliases: tuple[str, ...] = ()
    """Other names of the target's catalog."""
    name_parts_in_plans = 2
    """How many of the last parts of a table's name a query plan keeps as they were written."""
    has_warehouses = False
    """Whether `publish` applies."""
    has_sql_endpoint = False
    """Whether reports read through one, which shows only Delta tables and no `timestamp_ntz`."""
    progress_seconds = 2.0
    """The least time between two writes of a run's progress."""
    settle_seconds = 30
    """How long a landed file must be unchanged before it is read, where its format does not say."""
    mount_cache_seconds = 0
    """How long the mount through which Python reads files may serve one that has been replaced."""
    views_have_grants = False
    """Whether replacing a view may take rights away from its readers."""
    has_unity_catalog = False
    """Whether tables have grants, keys and tags."""
    is_workspace = True
    """False on a laptop, whose tables no dashboard reads."""
    advice: Sequence[Advice] = ()

    def __init__(self, notebook: dict[str, Any], utils: Any) -> None:
        self.notebook = notebook
        self.utils = utils
        """The platform's utilities, such as `dbutils`."""
        self.engine = SparkEngine(notebook["spark"])
        self.spark = self.engine.spark

    def say(self, line: str) -> None:
        self.notebook.get("print", print)(line)

    def explain(self, error: BaseException) -> str:
        """A failure as the user finally reads it: its cause, then the way out where the platform has a known one."""
        return "\n".join(filter(None, [explain(error), find_advice(self.advice, error)]))

    def run_notebook(self, address: str, seconds: int, arguments: dict[str, str]) -> str:
        """The text that the notebook passed to exit; empty if it just ended."""
        return str(self.utils.notebook.run(address, seconds, arguments) or "")

    @abstractmethod
    def notebook_address(self, project: str, folder: str, path: str) -> str:
        """How `run_notebook` names one of our notebooks."""

    @abstractmethod
    def parameter(self, name: str) -> str:
        """A notebook parameter; empty where the notebook does not declare it."""

    @abstractmethod
    def secret(self, store: str, name: str) -> str: ...

    @abstractmethod
    def move(self, source: str, destination: str) -> bool:
        """False where the platform says that it has not moved the file."""

    @abstractmethod
    def is_folder(self, listed: Any) -> bool:
        """`listed` is an entry of `utils.fs.ls`."""

    @abstractmethod
    def modified_ms(self, listed: Any) -> int:
        """0 where the listing does not say."""
