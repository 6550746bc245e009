"""The step of a format with parts: one verdict for each file, a commit for each part, and only then the moves.

All parts' rows are in bronze before the first commit. Once one part has committed its rows, the others owe theirs,
and a later run makes those commits from bronze. Until then the delivery can be forgotten, as its files still wait.
"""

import contextlib
from collections.abc import Iterator

from ...actions.erase_findings import ERASE_ACTION
from ...base.errors import StepError
from ...contract.ledger import PendingDelivery
from ...run.step import Step
from ..definition import FileFormat
from .check_command import CHECK_ACTION, check_given_files
from .check_delivery import Delivered, check_delivery
from .erase_format import erase_from_format
from .intake import Intake
from .landing import LandedFile
from .ledger import DeliveryJournal
from .requeue.requeue import requeue_rows
from .table_load import TableLoad
from .table_writer import TableWriter


def load_parts(step: Step, file_format: FileFormat, parts: list[TableWriter]) -> None:
    if step.run.settings.action == CHECK_ACTION:
        check_given_files(step, file_format, parts)
    elif step.run.settings.action == ERASE_ACTION:
        erase_from_format(step, file_format, parts)
    else:
        _PartsDelivery(step, file_format, parts).run()


def report_part(step: Step) -> None:
    """A part's own step. Its format's has done the work, and has filled in its result."""
    if not step.result.writes:
        step.result.status = "unchanged"


class _PartsDelivery:
    def __init__(self, step: Step, file_format: FileFormat, parts: list[TableWriter]) -> None:
        self._step, self._format, self._journal = step, file_format, DeliveryJournal(step)
        self._intake = Intake(step, file_format, parts, self._journal)
        self._tables = [TableLoad(step.for_part(part.name), part) for part in parts]

    def run(self) -> None:
        self._recover()
        waiting = self._intake.waiting()
        if due := [table for table in self._tables if waiting or table.is_due]:
            for table in due:
                table.require_writable()
            self._deliver(due, self._intake.inspect(waiting))
        requeue_rows(self._step, self._format, self._tables)
        results = [self._step.result, *(table.step.result for table in self._tables)]
        if not any(result.files or result.writes for result in results):
            self._step.result.status = "unchanged"

    def _recover(self) -> None:
        pending = self._journal.pending
        for table in self._tables:
            table.record_landed_commits()
        if pending and not pending.get("is_committed") and not (pending.get("is_in_bronze") and self._landed()):
            self._journal.end()
            pending = None
        for table in self._tables:
            table.forget_unaccepted()
            with self._explaining_failure(table):
                table.catch_up()
        self._end_parts(pending)
        if pending:
            self._warn_of_former_parts(pending)
            self._intake.resume(pending)

    def _warn_of_former_parts(self, delivery: PendingDelivery) -> None:
        for name in delivery.get("parts", []):
            owed = DeliveryJournal(self._step, name).pending
            if owed and owed["bronze"] and not owed.get("is_committed"):
                self._step.warn(
                    f"{name} is no longer a part, so its table may lack the rows of run {delivery['run']}. "
                    "If it comes back, land those files again."
                )

    def _deliver(self, tables: list[TableLoad], files: list[LandedFile]) -> None:
        plans = [table.plan(files) for table in tables]
        for file in files:
            _note_fate_of_parts(file, tables)
        delivery: PendingDelivery = {"run": self._step.run.id, "bronze": None, "moves": [], "set_aside": {}}
        delivery["parts"] = [table.own.name for table in tables]
        self._journal.begin(self._intake.add_outcomes(delivery, files))
        delivered = []
        for table, plan in zip(tables, plans, strict=True):
            resent = [list[str | bool](load) for load in plan.resent]
            plan.delivery["part"] = {"of": self._step.name, "files": len(plan.files), "resent": resent}
            table.own.ledger.begin(plan.delivery)
            delivered.append((table, plan, table.keep(plan, self._intake.staged)))
        self._intake.require_bad_rows_as_checked(delivery)
        self._check_or_forget(delivered, files)
        delivery["is_in_bronze"] = True
        self._journal.save()
        for table, plan, rows in delivered:
            with self._explaining_failure(table):
                table.commit(plan.delivery, rows)
        self._end_parts(delivery)
        self._intake.see_through(delivery)

    def _check_or_forget(self, delivered: list[Delivered], files: list[LandedFile]) -> None:
        try:
            check_delivery(delivered, files)
        except StepError:
            for table, _, _ in delivered:
                table.own.forget_delivery()
            self._journal.end()
            raise

    def _end_parts(self, delivery: PendingDelivery | None) -> None:
        if delivery:
            delivery["is_committed"] = True
            self._journal.save()
        for table in self._tables:
            if table.own.ledger.pending:
                table.own.ledger.end()

    def _landed(self) -> list[str]:
        """The parts that have committed rows of the delivery under way."""
        under_way = {table.own.name: table.own.ledger.pending for table in self._tables}
        return [
            name for name, pending in under_way.items() if pending and pending.get("is_committed") and pending["bronze"]
        ]

    @contextlib.contextmanager
    def _explaining_failure(self, table: TableLoad) -> Iterator[None]:
        try:
            yield
        except Exception:
            pending, landed = self._journal.pending, self._landed()
            self._step.note(f"The part {table.own.name} could not be loaded.")
            if pending and landed and not pending.get("is_committed"):
                self._step.note(
                    f"The files' rows are in {', '.join(landed)}, and the next run loads the other parts from bronze. "
                    f"To give the delivery up instead, use `rollback {pending['run']}`."
                )
            raise


def _note_fate_of_parts(file: LandedFile, tables: list[TableLoad]) -> None:
    """A file is a repeat only if it is one for every part: a part that was added later has not had it."""
    file.is_repeat = all(part.is_repeat for part in file.parts.values())
    if file.outcome != "loaded" or not file.verdict["rows"]:
        return
    for table in tables:
        name, target = table.own.name, table.own.target
        part = file.parts[name]
        file.verdict["notes"] += [f"Part {name}: {note}" for note in part.verdict["notes"]]
        if part.is_repeat:
            file.verdict["notes"].append(f"Part {name} has had this file, and did not load it again.")
        elif target.is_snapshot and not part.good_rows:
            table.step.warn(f"{file.name} has no rows for {name}, so {target.table} keeps those that it had.")
