"""What a format has loaded, and the delivery that is under way, kept in the step's journal."""

from typing import cast

from ...catalog.catalog import TableInfo
from ...contract.ledger import FormatLedger, PageIndex, PastDelivery, PendingDelivery
from ...run.step import Step
from .loaded_files import FileLoad, LoadedFiles

MAX_KEPT_DELIVERIES = 1000

_BEFORE_THIS_TABLE = -2
"""The first version of a delivery that a dropped table had. It lies before any to which a rollback goes back."""


class IntakeLedger:
    def __init__(self, step: Step, table: str) -> None:
        self._step, self._table = step, step.table(table)
        self.value = cast(FormatLedger, step.journal.value)

    @property
    def pending(self) -> PendingDelivery | None:
        return self.value.get("pending")

    @property
    def deliveries(self) -> list[PastDelivery]:
        return list(self.value.get("deliveries", []))

    @property
    def rolled_back(self) -> set[str]:
        return set(self.value.get("rolled_back", []))

    @property
    def last_identity(self) -> str | None:
        gone = self.rolled_back
        return next((each["last"] for each in reversed(self.deliveries) if each["run"] not in gone), None)

    def loaded_files(self, index: PageIndex) -> LoadedFiles:
        return LoadedFiles(self._step.run.files, f"{self._step.journal_path}-files", index)

    def standing_loads(self, loaded: LoadedFiles, name: str) -> list[FileLoad]:
        gone = self.rolled_back
        return [load for load in loaded.loads_of(name) if load.run not in gone]

    def watch_table(self, info: TableInfo, version: int) -> None:
        """The table's history up to `version` is accounted for."""
        known = self.value.get("table")
        ids_from = known["ids_from"] if known and known["id"] == info.id else version
        self.value["table"] = {"name": self._table, "id": info.id, "version": version, "ids_from": ids_from}

    def begin(self, delivery: PendingDelivery) -> None:
        self.value["pending"] = delivery
        self.save()

    def record_commit(self, delivery: PendingDelivery, version: int | None) -> None:
        """`version` is that of its commit; None where it changed no row."""
        info, known = self._step.run.catalog.describe(self._table), self.value.get("table")
        assert info and info.head
        is_same_table, kept = known is not None and known["id"] == info.id, self.deliveries
        version = info.head().content_version if version is None else version
        if delivery["rebuilds"]:
            gone = self.rolled_back
            for each in kept:
                before = each["versions"][:1] if is_same_table else [_BEFORE_THIS_TABLE]
                each["versions"] = before if each["run"] in gone else [*before, version]
        if delivery["rebuilds"] or not is_same_table or (known and version == known["version"] + 1):
            self.watch_table(info, version)
        if delivery["last"]:
            kept.append({"run": delivery["run"], "last": delivery["last"], "versions": [version]})
        self.value.update({"deliveries": kept[-MAX_KEPT_DELIVERIES:], "last_sequence": delivery["last_sequence"]})
        self.value["loaded_files"] = delivery.pop("loaded_files")
        delivery["is_committed"] = True
        self.save()

    def end(self) -> None:
        self.value.pop("pending", None)
        self.save()
        if index := self.value.get("loaded_files"):
            self.loaded_files(index).remove_other_pages()

    def save(self) -> None:
        self._step.run.lock.check()
        self._step.journal.save()
