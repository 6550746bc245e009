"""A table's side of a delivery. Whichever format is at work answers for the records of all that load the table."""

from ...base.sql import sql_name
from ...catalog.column_changes import ColumnChanges
from ...contract.ledger import PendingDelivery
from ...load.ownership import require_writable
from ...load.write_ids import intend_write, landed_commit
from ...run.step import Step
from .commit_delivery import DeliveredRows, commit_delivery, delivered_rows, has_other_layout, lacks_table_or_columns
from .landing import LandedFile
from .ledger_migration import migrate_ledger
from .loaded_files import FileLoad
from .plan_delivery import DeliveryPlan, keep_in_bronze, plan_delivery
from .reconcile_ledger import LedgerReconciliation
from .staged_files import StagedFiles
from .table_writer import TableWriter, WriterRecords


class TableLoad:
    def __init__(self, step: Step, writer: TableWriter) -> None:
        self.step, self._table = step, step.table(writer.target.table)
        defined = [writer, *writer.others]
        self.writers = [WriterRecords(step, each, defined) for each in defined]
        self.own = self.writers[0]
        self._rebuilds = False

    def record_landed_commits(self) -> None:
        """Of the deliveries that a run left under way."""
        for writer in self.writers:
            migrate_ledger(self.step, writer.ledger, writer.bronze, writer.target, writer.format.quarantine_table)
        for writer, pending in self._uncommitted():
            if "write" in pending and (commit := landed_commit(self.step, self._table, pending["write"])):
                self._record(writer, pending, commit.version)

    def forget_unaccepted(self) -> None:
        for writer, pending in self._uncommitted():
            if not writer.owes_commit:
                writer.forget_delivery()
            elif pending["bronze"]:
                writer.bronze.leave_out(pending["bronze"])

    def catch_up(self) -> None:
        """Finds out whether the table is to be rebuilt, and makes the commit that a part still owes."""
        step, names = self.step, [writer.name for writer in self.writers]
        for writer in self.writers if len(names) > 1 else []:
            writer.take_over_bronze()
        if not self._was_rebuilt_in_this_run():
            verdicts = [
                LedgerReconciliation(step, writer.ledger, writer.bronze, writer.target, names).needs_rebuild()
                for writer in self.writers
            ]
            self._rebuilds, step.result.notes = any(verdicts), list(dict.fromkeys(step.result.notes))
        if self.own.target.changes != ColumnChanges() and not self._rebuilds:
            self.own.change_stored_columns()  # what reads the table cannot wait for a file
        for writer, pending in self._uncommitted():
            self._commit_from_bronze(writer, pending)

    @property
    def is_due(self) -> bool:
        """Whether there is work even without files."""
        step = self.step
        return self._rebuilds or lacks_table_or_columns(step, self.writers) or has_other_layout(step, self.own.target)

    @property
    def exists(self) -> bool:
        return self.step.run.catalog.describe(self._table) is not None

    def require_writable(self) -> None:
        require_writable(self.step, self.own.target.table, self.own.target.adopt)

    def plan(self, files: list[LandedFile]) -> DeliveryPlan:
        return plan_delivery(self.step, self.writers, files, rebuilds=self._rebuilds)

    def keep(self, plan: DeliveryPlan, staged: StagedFiles) -> DeliveredRows:
        """Puts the rows in bronze, once the ledger has begun the delivery."""
        new = keep_in_bronze(self.step, self.own, plan, staged.of_part(self.own.format))
        return delivered_rows(self.step, self.own, plan.delivery, new, len(plan.files), plan.resent)

    def commit(self, delivery: PendingDelivery, rows: DeliveredRows) -> None:
        self._record(self.own, delivery, commit_delivery(self.step, self.writers, delivery, rows))

    def record_commit(self, delivery: PendingDelivery, version: int | None) -> None:
        """For a delivery whose rows were loaded in another way than by `commit`."""
        self._record(self.own, delivery, version)

    def _uncommitted(self) -> list[tuple[WriterRecords, PendingDelivery]]:
        under_way = [(writer, writer.ledger.pending) for writer in self.writers]
        return [(writer, pending) for writer, pending in under_way if pending and not pending.get("is_committed")]

    def _was_rebuilt_in_this_run(self) -> bool:
        run = self.step.run
        earlier = [run.results[writer.name] for writer in self.writers[1:] if writer.name in run.selected]
        written = {sql_name(*write["table"].split(".")) for result in earlier for write in result.writes}
        return self.step.full_refresh and self._table in written

    def _commit_from_bronze(self, writer: WriterRecords, delivery: PendingDelivery) -> None:
        step, part, folder = self.step, delivery["part"], delivery["bronze"]
        delivery["write"] = intend_write(step, self._table)
        if self._rebuilds:
            delivery.update({"rebuilds": True, "loaded_files": None})
        writer.ledger.save()
        new, resent = writer.bronze.read(folder) if folder else None, list(map(FileLoad._make, part["resent"]))
        rows = delivered_rows(step, writer, delivery, new, part["files"], resent)
        in_turn = [writer, *(other for other in self.writers if other is not writer)]
        self._record(writer, delivery, commit_delivery(step, in_turn, delivery, rows))
        writer.list_bronze_again()
        self._rebuilds = False
        if folder:
            step.note(f"Loaded the rows of {writer.name} that run {delivery['run']} had left in bronze.")

    def _record(self, writer: WriterRecords, delivery: PendingDelivery, version: int | None) -> None:
        """The others first: until the writer's own ledger has the commit, all of this is repeated."""
        self.step.versions_before_change.clear()  # the ledger is to count on the table as it is now
        names = [each.name for each in self.writers]
        for each in self.writers:
            known = each.ledger.other_formats
            each.ledger.set_other_formats(names if delivery["rebuilds"] else [*known, *names])
            if each is not writer and delivery["rebuilds"]:
                each.ledger.record_rebuild_by_other(version)
            elif each is not writer and each.ledger.other_formats != known:
                each.ledger.save()
        writer.ledger.record_commit(delivery, version)
