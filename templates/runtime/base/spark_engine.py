"""What only some Spark engines have. Spark Connect and serverless compute lack parts of it."""

import contextlib
import itertools
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_READ_LOG_SETTING = "spark.lakewright.readDeltaLog"


class SparkEngine:
    def __init__(self, spark: "SparkSession") -> None:
        self.spark = spark
        self.over_connect = ".connect" in type(spark).__module__
        self.reads_logs = not self.over_connect and spark.conf.get(_READ_LOG_SETTING, "true") != "false"
        """Whether a Delta table's log can be read through the JVM."""
        self._can_checkpoint: bool | None = None
        self._this_thread = threading.local()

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

    def allow_old_dates(self) -> None:
        """Spark 3.5 fails a write for one date before 1582 or timestamp before 1900. Spark 4 does not."""
        for kind, way in itertools.product(("datetime", "int96"), ("Write", "Read")):
            mode = f"spark.sql.parquet.{kind}RebaseModeIn{way}"
            with contextlib.suppress(Exception):
                if self.spark.conf.get(mode) == "EXCEPTION":
                    self.spark.conf.set(mode, "CORRECTED")

    @contextlib.contextmanager
    def tagged(self, tag: str) -> Iterator[None]:
        """Marks the Spark jobs that this thread starts, so that `cancel` can find them."""
        if getattr(self._this_thread, "tag", None) == tag:
            yield
            return
        self._this_thread.tag = tag
        with contextlib.suppress(Exception):
            if self.over_connect:
                self.spark.addTag(tag)
            else:
                self.spark.sparkContext.setJobGroup(tag, tag, True)
        try:
            yield
        finally:
            self._this_thread.tag = None
            with contextlib.suppress(Exception):
                if self.over_connect:
                    self.spark.removeTag(tag)
                else:  # the thread may go on to another step's work
                    self.spark.sparkContext.setJobGroup("lakewright", "lakewright")

    def cancel(self, tag: str) -> None:
        """Stops the tagged jobs where the engine allows it."""
        with contextlib.suppress(Exception):
            if self.over_connect:
                self.spark.interruptTag(tag)
            else:
                self.spark.sparkContext.cancelJobGroup(tag)
