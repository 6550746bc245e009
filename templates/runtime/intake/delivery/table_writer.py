"""A format, or a part, as one who loads a table."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from pyspark.sql import DataFrame

from ...base.frames import column_of
from ...load.change_columns import change_columns
from ...load.target import Target
from ...run.step import Step
from ..definition import FileFormat
from .bronze import Bronze, without_markers
from .file_order import without_outranked_by_markers, without_reloaded_files, without_replaced_files
from .ledger import DeliveryJournal, IntakeLedger
from .loaded_files import LoadedFiles

if TYPE_CHECKING:
    from ...model.file_checks import FileChecks


@dataclass(frozen=True)
class TableWriter:
    """As a notebook spells it out."""

    name: str
    format: FileFormat
    target: Target
    others: "list[TableWriter]" = field(default_factory=list)
    """The other formats of the table."""
    checks: "FileChecks | None" = None


class WriterRecords:
    """What one writer has loaded: its ledger and its bronze. `step` may be that of another writer of the table."""

    def __init__(self, step: Step, writer: TableWriter, all_writers: list[TableWriter]) -> None:
        self._step, self.name, self.format, self.target = step, writer.name, writer.format, writer.target
        if self.target.order_by and not self.target.delete_when and any(w.target.delete_when for w in all_writers):
            self.target = replace(self.target, delete_when="false")  # so that it heeds the others' tombstones
        self._others_columns = [c.name for other in all_writers if other is not writer for c in other.format.columns]
        self.checks = writer.checks
        self.ledger = IntakeLedger(step, writer.target.table, writer.name)
        self.bronze = Bronze(step, writer.name, writer.format, writer.target.changes)

    @property
    def last_sequence(self) -> int:
        value = self.ledger.value
        return value["last_sequence"] if "last_sequence" in value else self.bronze.last_sequence()

    @property
    def owes_commit(self) -> bool:
        """A part whose format has accepted the files must commit its rows, as other parts may have."""
        pending = self.ledger.pending
        if not pending or pending.get("is_committed") or "part" not in pending:
            return False
        whole = DeliveryJournal(self._step, pending["part"]["of"]).pending
        return bool(whole and whole["run"] == pending["run"] and whole.get("is_in_bronze"))

    def forget_delivery(self) -> None:
        """Its files are still waiting."""
        if self.ledger.pending and (folder := self.ledger.pending["bronze"]):
            self.bronze.remove(folder)
        self.ledger.end()

    def take_over_bronze(self) -> None:
        """Of a renamed format on a shared table, where a gap in its files' numbers is no missing file."""
        if "last_sequence" not in self.ledger.value and (last := self.bronze.last_sequence()):
            self.ledger.value.update({"last_sequence": last, "skipped_sequences": last - len(self.bronze.loads())})

    def change_stored_columns(self) -> None:
        own = {column.name.lower() for column in self.format.columns}
        others = [name for name in self._others_columns if name.lower() not in own]
        change_columns(self._step, self.in_own_columns(self.bronze.no_rows()), self.target, others)

    def list_bronze_again(self) -> None:
        self.bronze = Bronze(self._step, self.name, self.format, self.target.changes)

    def files_in_table(self) -> LoadedFiles | None:
        """In an append. Bronze tells where the table was loaded in another way so far."""
        index = self.ledger.value.get("loaded_files")
        return self.ledger.loaded_files(index) if index is not None and self._appends else self.files_in_bronze()

    def files_in_bronze(self) -> LoadedFiles | None:
        """In an append."""
        runs = [*self.ledger.rolled_back, *(each["run"] for each in self.ledger.deliveries)]
        return self.ledger.loaded_files([]).with_loads(self.bronze.loads(runs)) if self._appends else None

    def standing_rows(self, new: DataFrame | None = None) -> DataFrame | None:
        """All that a rebuild loads, as bronze keeps them. None where bronze holds nothing."""
        rows = self.bronze.earlier_rows(self.ledger.rolled_back)
        if rows is None:
            return None if new is None else self.counting_rows(new)
        rows = rows if new is None else rows.unionByName(new)
        if self._appends:
            rows = without_replaced_files(rows) if self.format.replaces_resent else without_reloaded_files(rows)
        return self.counting_rows(rows)

    @property
    def heeds_markers(self) -> bool:
        """Whether an erased row may have taken the place of other people's."""
        replaces = self.target.is_snapshot or self.target.load == "replace_by"
        return replaces and bool(self._step.run.erasures.guards_of(self.target.table, self.name))

    def counting_rows(self, rows: DataFrame) -> DataFrame:
        """Of some rows of bronze, without the markers and what they have replaced."""
        if self.heeds_markers:
            rows = without_outranked_by_markers(rows, self.format, self.target)
        return without_markers(rows)

    def in_own_columns(self, rows: DataFrame) -> DataFrame:
        return rows.select(*(column_of(column.name) for column in self.format.columns))

    @property
    def _appends(self) -> bool:
        return self.target.load == "append"
