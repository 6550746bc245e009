"""What the catalog says of a table, asked once per run and again after each write."""

import contextlib
import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile, tee
from typing import Any

from ..base.errors import error_names, is_missing_table
from ..base.host import Host
from ..base.sql import sql_literal, sql_name
from .commits import Commit
from .delta_log import DeltaLogHead, delta_log_of
from .properties import AUTO_CLUSTERING_PROPERTY, CONTENT_PROPERTY, FIRST_ID_PROPERTY, PERSONAL_TAG
from .table_history import TableHead, TableHistory, epoch_ms

_REFUSED_FOR_A_VIEW = {"EXPECT_TABLE_NOT_VIEW", "DELTA_UNSUPPORTED_DESCRIBE_DETAIL_VIEW"}


@dataclass(frozen=True)
class TableInfo:
    format: str
    """delta, view, or another provider such as parquet."""
    id: str = ""
    """It stays the same when Lakewright rebuilds or rewrites the table."""
    head: Callable[[], TableHead] | None = None
    """Of a Delta table. The first call may cost a look at its history."""
    properties: dict[str, str] = field(default_factory=dict)
    partition_by: list[str] = field(default_factory=list)
    description: str | None = None
    detail: Callable[[str], Any] = lambda _: None
    """A column of DESCRIBE DETAIL, which may cost a replay of the table's log."""
    shape: Any = None
    """Its schema as JSON, where that was at hand."""
    modified_ms: int = 0

    @property
    def fingerprint(self) -> str | None:
        """The same for as long as rows and columns are, whatever upkeep is done. None where they cannot be known."""
        if self.head:
            return f"{self.id}@{self.head().content_version}"
        return self.properties.get(CONTENT_PROPERTY) if self.format == "view" else None

    @property
    def cluster_by(self) -> list[str]:
        return list(self.detail("clusteringColumns") or [])

    @property
    def clusters_automatically(self) -> bool:
        """Whether the platform chooses `cluster_by`. Its versions say so in one of two places."""
        return self.properties.get(AUTO_CLUSTERING_PROPERTY) == "true" or bool(self.detail(AUTO_CLUSTERING_PROPERTY))

    @property
    def files(self) -> int:
        return int(self.detail("numFiles") or 0)

    @property
    def size(self) -> int:
        return int(self.detail("sizeInBytes") or 0)


def view_info(properties: dict[str, str], shape: Any = None) -> TableInfo:
    return TableInfo("view", properties=properties, shape=shape)


class Catalog:
    """Takes qualified, quoted names, as `Step.table` gives them."""

    def __init__(self, host: Host) -> None:
        self._host, self._spark = host, host.spark
        self.history = TableHistory(host)
        self._tables: dict[str, TableInfo | None] = {}
        self._schemas: set[str] = set()
        self._locks: dict[str, threading.Lock] = {}

    def describe(self, table: str) -> TableInfo | None:
        """None where there is no such table or view."""
        return self._described(table, self._describe)

    def describe_export(self, table: str) -> TableInfo | None:
        """The same, for what is likely a view of exported files: it spares opening them."""
        return self._described(table, self._describe_export)

    def _described(self, table: str, describe: Callable[[str], TableInfo | None]) -> TableInfo | None:
        with self._locks.setdefault(table, threading.Lock()):
            if table not in self._tables:
                try:
                    self._tables[table] = describe(table)
                except Exception as error:
                    if not is_missing_table(error):
                        raise
                    self._tables[table] = None
            return self._tables[table]

    def knows(self, table: str) -> bool:
        return table in self._tables

    def known_shape(self, table: str) -> Any:
        info = self._tables.get(table)
        return info and info.shape

    def remember(self, table: str, info: TableInfo | None) -> None:
        with self._locks.setdefault(table, threading.Lock()):
            self._tables[table] = info

    def forget(self, table: str) -> None:
        with self._locks.setdefault(table, threading.Lock()):
            self._tables.pop(table, None)

    def forget_all(self) -> None:
        for table in list(self._locks):
            self.forget(table)

    def version(self, table: str) -> int:
        if log := delta_log_of(self._host, table):
            return log.version
        info = self.describe(table)
        return info.head().version if info and info.head else -1

    def after_commit(self, table: str, version_before: int) -> list[Commit]:
        """The commits since, newest first. If they changed only rows, the table need not be described again."""
        before = self._tables.get(table)
        self.forget(table)
        for_head, commits = tee(self.history.latest_commits(table))
        since = list(takewhile(lambda commit: commit.version > version_before, commits))
        only_rows = all(commit.operation in ("MERGE", "WRITE", "OPTIMIZE") for commit in since)
        info = before if before and only_rows and not self._host.engine.reads_logs else self.describe(table)
        if info:
            head = self.history.learn_head(table, info.id, for_head)
            if info is before:
                modified_ms = since[0].modified_ms if since else info.modified_ms
                info = replace(info, detail=self._lazy_detail(table, {}), shape=None, modified_ms=modified_ms)
            self.remember(table, replace(info, head=lambda: head))
        return since

    def view_text(self, view: str) -> str | None:
        return {row[0]: row[1] for row in self.extended(view)}.get("View Text")

    def extended(self, table: str) -> list[Any]:
        return self._spark.sql(f"DESCRIBE EXTENDED {table}").collect()

    def altered_at(self, table: str) -> object:
        """When a table or view was last defined or altered. None where no information schema tells."""
        return next(iter(self._information(table, "tables", "table_schema", "last_altered")), None)

    def tagged_columns(self, table: str) -> list[str]:
        """By others. Lakewright's own tag follows a column to its new name."""
        return self._information(table, "column_tags", "schema_name", "column_name", f"tag_name <> '{PERSONAL_TAG}'")

    def _information(self, table: str, view: str, schema_column: str, column: str, *conditions: str) -> list[Any]:
        catalog, schema, name = table[1:-1].lower().split("`.`")
        try:
            found = self._spark.sql(
                f"SELECT {column} FROM {sql_name(catalog)}.information_schema.{view} "
                f"WHERE {schema_column} = {sql_literal(schema)} AND table_name = {sql_literal(name)}"
                + "".join(f" AND {condition}" for condition in conditions)
            ).collect()
        except Exception:
            return []
        return [row[0] for row in found]

    def ensure_schema_of(self, table: str) -> None:
        schema = table.rsplit("`.`", 1)[0] + "`"
        with self._locks.setdefault(schema, threading.Lock()):
            if schema not in self._schemas:
                self._ensure_schema(schema)
            self._schemas.add(schema)

    def _ensure_schema(self, schema: str) -> None:
        """Asking first spares the right to create schemas, which a job's identity often lacks."""
        try:
            self._spark.sql(f"DESCRIBE SCHEMA {schema}").collect()
        except Exception as refusal:
            try:
                self._spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
            except Exception:
                if is_missing_table(refusal):
                    raise
                raise refusal from None  # it may well be there, and then another right is lacking

    def _info_in_log(self, table: str, log: DeltaLogHead) -> TableInfo:
        return replace(self._info(table, log.detail(), log.modified_ms), shape=log.table.schema.jsonValue())

    def _view(self, table: str) -> TableInfo:
        return view_info({row[0]: row[1] for row in self._spark.sql(f"SHOW TBLPROPERTIES {table}").collect()})

    def _describe_export(self, table: str) -> TableInfo | None:
        if not self._spark.catalog.tableExists(table):
            return None
        info = self._view(table)
        return info if info.fingerprint else self._describe(table)

    def _describe(self, table: str) -> TableInfo | None:
        if head := delta_log_of(self._host, table):
            with contextlib.suppress(Exception):
                return self._info_in_log(table, head)
        elif self._host.engine.reads_logs and not self._spark.catalog.tableExists(table):
            return None
        try:
            detail = self._detail(table)
        except Exception as error:
            if is_missing_table(error) or not (error_names(error) & _REFUSED_FOR_A_VIEW or self.view_text(table)):
                raise
            return self._view(table)
        return self._info(table, detail, epoch_ms(detail["lastModified"]) if detail["format"] == "delta" else None)

    def _detail(self, table: str) -> dict[str, Any]:
        return self._spark.sql(f"DESCRIBE DETAIL {table}").collect()[0].asDict()

    def _lazy_detail(self, table: str, known: dict[str, Any]) -> Callable[[str], Any]:
        whole = functools.cache(lambda: self._detail(table))
        return lambda column: (known if column in known else whole()).get(column)

    def _info(self, table: str, detail: dict[str, Any], modified_ms: int | None) -> TableInfo:
        properties = dict(detail["properties"] or {})
        table_id = properties.get(FIRST_ID_PROPERTY) or detail["id"] or ""
        head = functools.cache(lambda: self.history.head(table, table_id, modified_ms or 0))
        return TableInfo(
            detail["format"] or "other",
            table_id,
            None if modified_ms is None else head,
            properties,
            list(detail["partitionColumns"] or []),
            detail["description"],
            self._lazy_detail(table, detail),
            modified_ms=modified_ms or 0,
        )
