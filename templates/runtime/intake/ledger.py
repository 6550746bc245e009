"""What a format has loaded, and the delivery that is under way, kept in the step's journal."""

from typing import Any

from ..core.step import Step
from .landing import LandedFile

_MOST_REMEMBERED_FILES = 10_000


class IntakeLedger:
    """`loaded` lists [name, identity, run] in the order of loading. `pending` is a delivery not yet seen through."""

    def __init__(self, step: Step, table: str) -> None:
        self._step, self._table = step, step.table(table)
        self._value = step.journal.value

    @property
    def pending(self) -> dict[str, Any] | None:
        return self._value.get("pending")

    def was_rolled_back(self, run_id: str) -> bool:
        return run_id in self._value.get("rolled_back", [])

    def _table_id(self) -> str | None:
        info = self._step.run.catalog.describe(self._table)
        return info.id if info else None

    def forget_if_rows_are_gone(self, can_replay: bool) -> None:
        """After a table was dropped, or when it is rebuilt without bronze, no file is a repeat."""
        is_same_table = self._value.get("table_id") == self._table_id()
        if not (can_replay if self._step.full_refresh else is_same_table):
            self._value["loaded"] = []

    def mark_repeats(self, files: list[LandedFile], is_append: bool) -> None:
        """A repeat has the content of the file loaded just before it; or, in an append, of the last with its name."""
        if self._step.run.settings.force and not is_append:
            return
        loaded = [entry for entry in self._value.get("loaded", []) if not self.was_rolled_back(entry[2])]
        last = loaded[-1][1] if loaded else None
        by_name = {name: identity for name, identity, _ in loaded} if is_append else {}
        for file in files:
            if file.outcome == "loaded" and file.verdict["rows"]:
                identity = file.verdict["identity"]
                file.is_repeat = identity == last or (is_append and identity == by_name.get(file.name))
                if not file.is_repeat:
                    last = by_name[file.name] = identity

    def begin(self, delivery: dict[str, Any]) -> None:
        self._value["pending"] = delivery
        self.save()

    def record_commit(self, delivery: dict[str, Any]) -> None:
        loaded = [*self._value.get("loaded", []), *delivery["loaded"]][-_MOST_REMEMBERED_FILES:]
        self._value.update(loaded=loaded, table_id=self._table_id())
        delivery["is_committed"] = True
        self.save()

    def end(self) -> None:
        self._value.pop("pending", None)
        self.save()

    def save(self) -> None:
        self._step.run.lease.check()
        self._step.journal.save()


def table_mark(step: Step, table: str) -> dict[str, Any]:
    """Where a table's history stands before a write."""
    catalog, name = step.run.catalog, step.table(table)
    info = catalog.describe(name)
    is_delta = info is not None and info.format == "delta"
    return {"id": info and info.id, "version": catalog.version(name) if is_delta else -1}


def was_written_since(step: Step, table: str, mark: dict[str, Any], rows: int, *, rebuilt: bool = False) -> bool:
    """Whether the history after `mark` has the table's creation or rebuilding, or an append of so many rows."""
    now = table_mark(step, table)
    if now["id"] != mark["id"]:
        return mark["id"] is None
    if now["version"] <= mark["version"]:
        return False
    since = step.spark.sql(f"DESCRIBE HISTORY {step.table(table)} LIMIT {now['version'] - mark['version']}").collect()
    if rebuilt:
        return any("REPLACE TABLE" in commit["operation"] for commit in since)
    appends = [commit["operationMetrics"] or {} for commit in since if commit["operation"] == "WRITE"]
    return any(int(metrics.get("numOutputRows", rows)) == rows for metrics in appends)
