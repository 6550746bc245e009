"""Reads Delta tables' histories, and remembers between runs where each table stood."""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, takewhile
from typing import NamedTuple

from ..base.host import Host
from ..contract.journals import TableHeads
from .commits import Commit
from .delta_log import delta_log_of

_FIRST_PAGE_COMMITS = 8


class TableHead(NamedTuple):
    version: int
    content_version: int
    """The last version at which rows or columns changed."""


def epoch_ms(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


class TableHistory:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.known: TableHeads = {}
        """Losing it only costs time."""

    def commits(self, table: str) -> Iterator[Commit]:
        """Newest first, as far back as the log is kept. They are fetched as they are asked for."""
        limit, below = _FIRST_PAGE_COMMITS, None
        while True:
            rows = self._host.spark.sql(f"DESCRIBE HISTORY {table} LIMIT {limit}").collect()
            for row in sorted(rows, key=lambda row: -row["version"]):
                if below is None or row["version"] < below:
                    below = row["version"]
                    yield Commit(
                        row["version"],
                        epoch_ms(row["timestamp"]),
                        row["operation"] or "",
                        row["operationParameters"] or {},
                        row["operationMetrics"] or {},
                        row["userMetadata"],
                    )
            if len(rows) < limit or below == 0:
                return
            limit *= 16

    def latest_commits(self, table: str) -> Iterator[Commit]:
        """Like `commits`, and without a Spark job where the driver can read the log. Only the first has its time."""
        below = None
        if head := delta_log_of(self._host, table):
            with contextlib.suppress(Exception):
                for version in range(head.version, -1, -1):
                    commit = head.commit(version)
                    below = version
                    yield commit
                return
        yield from (commit for commit in self.commits(table) if below is None or commit.version < below)

    def commits_after(self, table: str, version: int) -> list[Commit]:
        return list(takewhile(lambda commit: commit.version > version, self.latest_commits(table)))

    def head(self, table: str, table_id: str, modified_ms: int) -> TableHead:
        """A commit's time names its version, unless the store keeps whole seconds."""
        known = self.known.get(table, [])
        if known[:2] == [table_id, modified_ms] and modified_ms % 1000:
            return TableHead(*map(int, known[2:]))
        return self.learn_head(table, table_id, self.latest_commits(table))

    def known_content_version(self, table: str, version: int | None) -> int | None:
        """That of the table at `version`, if it is at hand."""
        known = self.known.get(table)
        return int(known[3]) if known and known[2] == version else None

    def learn_head(self, table: str, table_id: str, commits: Iterator[Commit]) -> TableHead:
        newest = changed = next(commits)
        for changed in chain([newest], commits):
            if changed.changes_content:
                head = TableHead(newest.version, changed.version)
                break
        else:
            head = TableHead(newest.version, self._content_before(table, table_id, changed.version))
        self.known[table] = [table_id, newest.modified_ms, *head]
        return head

    def _content_before(self, table: str, table_id: str, oldest: int) -> int:
        """For a log that holds only upkeep, from `oldest` on. The last change must not seem to move as it expires."""
        known_id, _, version, content_version = self.known.get(table) or ["", 0, 0, 0]
        return min(int(content_version), oldest) if known_id == table_id and int(version) >= oldest - 1 else oldest
