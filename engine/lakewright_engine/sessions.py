"""Spark itself: its settings for a laptop, its catalog, and a fresh session for each notebook."""

import os
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyspark
from pyspark.sql import SparkSession

_JAVA_OPTIONS = (
    "-Duser.timezone=UTC -Dfile.encoding=UTF-8 -XX:+UseParallelGC -XX:ReservedCodeCacheSize=512m "
    # The optimising compiler can take a third of a laptop's time, so it is kept for the loops over rows.
    "-XX:Tier3DelayOn=1 -XX:Tier4InvocationThreshold=150000 -XX:Tier4MinInvocationThreshold=20000 "
    "-XX:Tier4CompileThreshold=400000 -XX:Tier4BackEdgeThreshold=400000"
)


@dataclass(frozen=True)
class EngineOptions:
    home: str
    jars: list[str]
    memory: str
    master: str
    idle_seconds: float | None
    """None: stop with the command that started it."""
    cache: str = ""
    java: str = "java"
    """The program whose version the command line has checked."""


def _spark_settings(options: EngineOptions, java_option: str = "") -> dict[str, str]:
    home, cores = Path(options.home), str(os.cpu_count() or 2)
    return {
        "spark.master": options.master,
        "spark.app.name": "Lakewright",
        "spark.driver.memory": options.memory,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraClassPath": os.pathsep.join(options.jars),
        "spark.executor.extraClassPath": os.pathsep.join(options.jars),
        "spark.driver.extraJavaOptions": f"{_JAVA_OPTIONS} {java_option}",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.ui.retainedJobs": "50",
        "spark.ui.retainedStages": "50",
        "spark.sql.ui.retainedExecutions": "10",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalogImplementation": "hive",
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        "spark.hadoop.javax.jdo.option.ConnectionURL": "jdbc:derby:metastore;create=true",
        "spark.hadoop.hive.exec.scratchdir": str(home / "scratch"),
        "spark.sql.sources.default": "delta",
        "spark.sql.legacy.createHiveTableByDefault": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": cores,
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": cores,
        "spark.databricks.delta.snapshotPartitions": "1",
        # Spark keeps compiled code by class loader, so with a loader per session each run would compile all anew.
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
    }


class Sessions:
    def __init__(self, options: EngineOptions, java_option: str, after_crash: bool) -> None:
        self.home = options.home
        builder = SparkSession.Builder()
        for key, value in _spark_settings(options, java_option).items():
            builder = builder.config(key, value)
        self._own = builder.getOrCreate()
        self._own.sparkContext.setLogLevel("ERROR")
        self._own.sql("SHOW SCHEMAS").collect()  # opens the metastore once, before threads race to
        self._gateway: Any = self._own.sparkContext._gateway
        self._guests: dict[str, SparkSession] = {}
        self._lock = threading.Lock()
        if after_crash:
            _register_stray_tables(self._own, Path(options.home) / "warehouse")

    def open(self, home: str) -> SparkSession:
        """A new session on a home's catalog. Another home's catalog is kept in memory, and ends with the engine."""
        with self._lock:
            if home != self.home and home not in self._guests:
                self._guests[home] = self._guest(home)
            base = self._guests.get(home, self._own)
        return base.newSession()

    def _guest(self, home: str) -> SparkSession:
        jvm, context = self._gateway.jvm, self._own.sparkContext
        settings = jvm.java.util.HashMap()
        settings.put("spark.sql.catalogImplementation", "in-memory")
        settings.put("spark.sql.warehouse.dir", str(Path(home) / "warehouse"))
        package = jvm.org.apache.spark.sql if pyspark.__version__ < "4" else jvm.org.apache.spark.sql.classic
        java_session = package.SparkSession(context._jsc.sc(), settings)
        # Each catalog would follow every query of every other, for a UI that is off, until they fill the heap.
        context._jsc.sc().removeSparkListener(java_session.sharedState().statusStore().listener().get())
        guest = SparkSession(context, java_session)
        _register_stray_tables(guest, Path(home) / "warehouse")
        return guest

    def class_path(self) -> str:
        return str(self._gateway.jvm.java.lang.System.getProperty("java.class.path"))

    def is_alive(self) -> bool:
        return self._gateway.proc.poll() is None

    def stop(self) -> None:
        self._gateway.proc.terminate()
        try:
            self._gateway.proc.wait(10)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        self._gateway.proc.kill()
        self._gateway.proc.wait()


def _register_stray_tables(spark: SparkSession, warehouse: Path) -> None:
    """Creating a table is a Delta commit and then a catalog entry. A kill before or between them blocks its name."""
    for schema in sorted(warehouse.glob("*.db")):
        spark.sql(f"CREATE SCHEMA IF NOT EXISTS `{schema.stem}`")
        known = {row["tableName"] for row in spark.sql(f"SHOW TABLES IN `{schema.stem}`").collect()}
        for folder in [path for path in schema.iterdir() if path.is_dir() and path.name not in known]:
            if any(folder.glob("_delta_log/*.json")):
                _register(spark, schema.stem, folder)
            else:
                aside = warehouse.parent / "unfinished" / f"{schema.stem}.{folder.name}.{time.time_ns()}"
                aside.parent.mkdir(exist_ok=True)
                folder.rename(aside)


def _register(spark: SparkSession, schema: str, folder: Path) -> None:
    """As a managed table, so that DROP TABLE frees the name. SQL could only register it as an external one."""
    jvm: Any = spark._jvm
    java_session: Any = spark._jsparkSession
    state = java_session.sessionState()
    name = f"`{schema}`.`{folder.name}`"
    location = str(folder).replace("\\", "\\\\").replace("'", "\\'")
    spark.sql(f"CREATE TABLE {name} USING delta LOCATION '{location}'")
    entry = state.catalog().getTableRawMetadata(state.sqlParser().parseTableIdentifier(name))
    count = max(method.getParameterCount() for method in entry.getClass().getMethods() if method.getName() == "copy")
    fields = [getattr(entry, f"copy$default${position}")() for position in range(1, count + 1)]
    fields[1] = jvm.org.apache.spark.sql.catalyst.catalog.CatalogTableType.MANAGED()
    state.catalog().alterTable(entry.copy(*fields))
