"""What the catalog says of a table, asked once per run and again after each write."""

import contextlib
import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from .delta_log import DeltaLogHead
from .errors import is_missing_table
from .host import Host

OWNER_PROPERTY = "lakewright.entity"
"""On every table and view that Lakewright created: the entity that made it."""

CONTENT_PROPERTY = "lakewright.content"
"""On a view of exported files: its stamp, which changes when its rows do."""


@dataclass(frozen=True)
class TableInfo:
    format: str
    """delta, view, or another provider such as parquet."""
    id: str = ""
    stamp: str | None = None
    """The same for as long as a Delta table stays at one version. None where the rows cannot be known."""
    properties: dict[str, str] = field(default_factory=dict)
    partition_by: list[str] = field(default_factory=list)
    description: str | None = None
    detail: Callable[[str], Any] = lambda _: None
    """A column of DESCRIBE DETAIL, which may cost a replay of the table's log."""
    shape: Any = None
    """Its schema as JSON, where that was at hand."""

    @property
    def cluster_by(self) -> list[str]:
        return list(self.detail("clusteringColumns") or [])

    @property
    def files(self) -> int:
        return int(self.detail("numFiles") or 0)

    @property
    def size(self) -> int:
        return int(self.detail("sizeInBytes") or 0)


@dataclass(frozen=True)
class Commit:
    version: int
    modified_ms: int
    operation: str
    metrics: dict[str, str]

    def stamp(self, table_id: str) -> str:
        return _delta_stamp(table_id, self.modified_ms, lambda: self.version)


def view_info(properties: dict[str, str], shape: Any = None) -> TableInfo:
    return TableInfo("view", stamp=properties.get(CONTENT_PROPERTY), properties=properties, shape=shape)


def _delta_stamp(table_id: str, modified_ms: int, version: Callable[[], int]) -> str:
    """A commit's time names its version, which SQL gives only for a Spark job, unless the store keeps whole seconds."""
    return f"{table_id}@{modified_ms}" + ("" if modified_ms % 1000 else f"v{version()}")


def _milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


class Catalog:
    """Takes qualified, quoted names, as `Step.table` gives them."""

    def __init__(self, host: Host) -> None:
        self._host, self._spark = host, host.spark
        self._tables: dict[str, TableInfo | None] = {}
        self._schemas: set[str] = set()
        self._locks: dict[str, threading.Lock] = {}

    def describe(self, table: str, *, likely_export: bool = False) -> TableInfo | None:
        """None where there is no such table or view. `likely_export` spares opening the files of an export's view."""
        with self._locks.setdefault(table, threading.Lock()):
            if table not in self._tables:
                try:
                    self._tables[table] = self._describe_export(table) if likely_export else self._describe(table)
                except Exception as error:
                    if not is_missing_table(error):
                        raise
                    self._tables[table] = None
            return self._tables[table]

    def known_shape(self, table: str) -> Any:
        info = self._tables.get(table)
        return info and info.shape

    def remember(self, table: str, info: TableInfo) -> None:
        with self._locks.setdefault(table, threading.Lock()):
            self._tables[table] = info

    def forget(self, table: str) -> None:
        with self._locks.setdefault(table, threading.Lock()):
            self._tables.pop(table, None)

    def forget_all(self) -> None:
        for table in list(self._locks):
            self.forget(table)

    def version(self, table: str, known: list[Any] | None = None) -> int:
        """`known` is the stamp and version of an earlier commit. If that is still the last, it spares a Spark job."""
        if head := self._host.delta_log(table):
            return head.version
        info = self.describe(table) if known else None
        return int(known[1]) if known and info and info.stamp == known[0] else self._commit_in_history(table).version

    def after_commit(self, table: str, known: list[Any] | None) -> Commit:
        """The commit just made. If it follows `known` and changed only rows, the table need not be described again."""
        before = self._tables.get(table)
        self.forget(table)
        if head := self._host.delta_log(table):
            with contextlib.suppress(Exception):
                self.remember(table, self._info_in_log(table, head))
                said = head.commit()
                return Commit(head.version, head.modified_ms, said["operation"], said.get("operationMetrics", {}))
        commit = self._commit_in_history(table)
        if before and known == [before.stamp, commit.version - 1] and commit.operation in ("MERGE", "WRITE"):
            detail = self._lazy_detail(table, {})
            self.remember(table, replace(before, stamp=commit.stamp(before.id), detail=detail, shape=None))
        return commit

    def view_text(self, view: str) -> str | None:
        facts = {row[0]: row[1] for row in self._spark.sql(f"DESCRIBE EXTENDED {view}").collect()}
        return facts.get("View Text")

    def ensure_schema_of(self, table: str) -> None:
        schema = table.rsplit("`.`", 1)[0] + "`"
        with self._locks.setdefault(schema, threading.Lock()):
            # Asking first spares the right to create schemas, which a job's identity often lacks.
            if schema not in self._schemas and not self._schema_exists(schema):
                self._spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
            self._schemas.add(schema)

    def _schema_exists(self, schema: str) -> bool:
        try:
            return bool(self._spark.sql(f"DESCRIBE SCHEMA {schema}").collect())
        except Exception:
            return False

    def _info_in_log(self, table: str, head: DeltaLogHead) -> TableInfo:
        detail = head.detail()
        stamp = _delta_stamp(detail["id"], head.modified_ms, lambda: head.version)
        return replace(self._info(table, detail, stamp), shape=head.table.schema.jsonValue())

    def _commit_in_history(self, table: str) -> Commit:
        row = self._spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").collect()[0]
        return Commit(row["version"], _milliseconds(row["timestamp"]), row["operation"], row["operationMetrics"] or {})

    def _view(self, table: str) -> TableInfo:
        return view_info({row[0]: row[1] for row in self._spark.sql(f"SHOW TBLPROPERTIES {table}").collect()})

    def _describe_export(self, table: str) -> TableInfo | None:
        if not self._spark.catalog.tableExists(table):
            return None
        info = self._view(table)
        return info if info.stamp else self._describe(table)

    def _describe(self, table: str) -> TableInfo | None:
        if head := self._host.delta_log(table):
            with contextlib.suppress(Exception):
                return self._info_in_log(table, head)
        elif self._host.reads_logs and not self._spark.catalog.tableExists(table):
            return None
        try:
            detail = self._detail(table)
        except Exception as error:
            if is_missing_table(error) or "view" not in str(error).lower():
                raise
            return self._view(table)
        if detail["format"] != "delta":
            return self._info(table, detail, None)
        stamp = _delta_stamp(detail["id"], _milliseconds(detail["lastModified"]), lambda: self.version(table))
        return self._info(table, detail, stamp)

    def _detail(self, table: str) -> dict[str, Any]:
        return self._spark.sql(f"DESCRIBE DETAIL {table}").collect()[0].asDict()

    def _lazy_detail(self, table: str, known: dict[str, Any]) -> Callable[[str], Any]:
        whole = functools.cache(lambda: self._detail(table))
        return lambda column: (known if column in known else whole()).get(column)

    def _info(self, table: str, detail: dict[str, Any], stamp: str | None) -> TableInfo:
        return TableInfo(
            detail["format"] or "other",
            detail["id"] or "",
            stamp,
            dict(detail["properties"] or {}),
            list(detail["partitionColumns"] or []),
            detail["description"],
            self._lazy_detail(table, detail),
        )
