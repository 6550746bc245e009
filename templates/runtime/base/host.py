"""Every call that differs between Databricks and Fabric, and every use of what only some engines have."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


_READ_LOG_SETTING = "spark.lakewright.readDeltaLog"


class Host:
    def __init__(self, notebook: dict[str, Any]) -> None:
        self.notebook = notebook
        self.spark: SparkSession = notebook["spark"]
        self.on_fabric = "notebookutils" in notebook
        self.utils: Any = notebook["notebookutils" if self.on_fabric else "dbutils"]
        self.over_connect = ".connect" in type(self.spark).__module__
        self.reads_logs = not self.over_connect and self.spark.conf.get(_READ_LOG_SETTING, "true") != "false"
        self._can_checkpoint: bool | None = None

    def say(self, line: str) -> None:
        self.notebook.get("print", print)(line)

    def parameter(self, name: str) -> str:
        """A notebook parameter; empty where the notebook does not declare it."""
        if self.on_fabric:
            return str(self.notebook.get(name, "")).strip()
        try:
            return str(self.utils.widgets.get(name)).strip()
        except Exception:
            return ""

    def secret(self, store: str, name: str) -> str:
        if self.on_fabric:
            return str(self.utils.credentials.getSecret(store, name))
        return str(self.utils.secrets.get(store, name))

    def notebook_address(self, project: str, folder: str, path: str) -> str:
        """How `run_notebook` names one of our notebooks."""
        if self.on_fabric:
            return f"{project.replace('-', '_')}__{path.rsplit('/', 1)[-1]}"
        return f"{folder.rstrip('/')}/{path}"

    def run_notebook(self, address: str, seconds: int, arguments: dict[str, str]) -> str:
        """The text that the notebook passed to exit; empty if it just ended."""
        return str(self.utils.notebook.run(address, seconds, arguments) or "")

    def move(self, source: str, destination: str) -> None:
        if self.on_fabric:
            self.utils.fs.mv(source, destination, True, False)
        else:
            self.utils.fs.mv(source, destination)

    def checkpoint(self, rows: "DataFrame") -> "DataFrame | None":
        """`rows` as they are now, held by the executors. None where the engine refuses, as serverless compute may."""
        # Tried on next to nothing, so that a fault of `rows` is not taken for a refusal.
        if self._can_checkpoint is None:
            try:
                self.spark.range(0).localCheckpoint(eager=self.over_connect)
                self._can_checkpoint = True
            except Exception:
                self._can_checkpoint = False
        return rows.localCheckpoint(eager=self.over_connect) if self._can_checkpoint else None

    @contextlib.contextmanager
    def tagged(self, tag: str) -> Iterator[None]:
        """Marks the Spark jobs that this thread starts, so that `cancel` can find them."""
        with contextlib.suppress(Exception):
            if self.over_connect:
                self.spark.addTag(tag)
            else:
                self.spark.sparkContext.setJobGroup(tag, tag, True)
        try:
            yield
        finally:
            with contextlib.suppress(Exception):
                if self.over_connect:
                    self.spark.removeTag(tag)

    def cancel(self, tag: str) -> None:
        """Stops the tagged jobs where the engine allows it."""
        with contextlib.suppress(Exception):
            if self.over_connect:
                self.spark.interruptTag(tag)
            else:
                self.spark.sparkContext.cancelJobGroup(tag)
