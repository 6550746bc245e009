"""The files' side of a delivery: which wait, what is wrong with them, and where they and their bad rows go."""

import uuid
from decimal import Decimal
from typing import Any

from pyspark.sql import functions as F

from ...base.errors import StepError
from ...contract.ledger import PendingDelivery
from ...load.load import load_into_table
from ...load.target import Target
from ...load.write_ids import intend_write, landed_commit
from ...run.step import Step
from ..definition import FileFormat
from .erased_files import person_search
from .erased_in_delivery import erase_from_delivered, without_erased_records
from .landing import MAX_FILES_PER_RUN, LandedFile, listed_now, waiting_files
from .ledger import DeliveryJournal
from .left_in_landing import remember_left_files, without_left_files
from .mount import mounted_path
from .outcomes import carry_out_moves, plan_moves
from .settle import settled_files
from .staged_files import StagedFiles
from .table_writer import TableWriter
from .verdicts import DUPLICATES_OF_PARTS, give_verdicts


def resumed_delivery_note(run: str) -> str:
    """A requeue finds by it which result lists that run's files."""
    return f"Finished the delivery that run {run} had committed before it stopped."


class Intake:
    def __init__(
        self, step: Step, file_format: FileFormat, writers: list[TableWriter], journal: DeliveryJournal
    ) -> None:
        """`writers` are the format itself, or its parts."""
        self._step, self._format, self._writers, self._journal = step, file_format, writers, journal
        self._files = step.run.files
        self._work_folder = step.run.state_path(f"intake/{step.name.lower()}")
        self._attempt = uuid.uuid4().hex[:12]
        """Names a folder of its own in the work folder, as a mount may remember what an earlier attempt wrote."""
        self.staged = self._staged_by(self._attempt)

    def waiting(self) -> list[LandedFile]:
        """Those that this run takes."""
        step = self._step
        waiting = without_left_files(step, self._journal, waiting_files(self._files, self._format))
        waiting = settled_files(step, self._format, waiting)
        if waiting or step.run.unfinished_runs:
            self._files.remove(self._work_folder)
        if len(waiting) > MAX_FILES_PER_RUN:
            step.note(f"A run takes {MAX_FILES_PER_RUN} files; {len(waiting) - MAX_FILES_PER_RUN} wait for the next.")
        return waiting[:MAX_FILES_PER_RUN]

    def inspect(self, waiting: list[LandedFile]) -> list[LandedFile]:
        """The files that held still while they were read, with their verdicts, in the order in which they apply."""
        if not waiting:
            return []
        paths = [file.entry.path for file in waiting]
        urls = list(map(self._files.url, paths))
        give_verdicts(self._step, self.staged.work_folder, waiting, urls, self._format, self._writers)
        now, steady = listed_now(self._files, paths), []
        for file in waiting:
            if now.get(file.entry.path) != file.entry or (file.was_read and file.verdict["size"] != file.entry.size):
                self._step.note(f"{file.name} changed while it was read, and waits for the next run.")
            elif file.was_read:
                steady.append(file)
            else:
                path = mounted_path(self._files.url(file.entry.path))
                raise StepError(f"{file.name} is listed, but no node can read it steadily through the mount at {path}.")
        return sorted(steady, key=self._order_by_path)

    def add_outcomes(self, delivery: PendingDelivery, files: list[LandedFile]) -> PendingDelivery:
        """Once it is known which files are repeats."""
        [first, *_] = self._writers
        with_bad_rows = [file for file in files if file.outcome == "loaded" and file.verdict["bad_rows"]]
        delivery["attempt"] = self._attempt
        delivery["moves"] = plan_moves(
            self._files, files, DUPLICATES_OF_PARTS if first.format.part else first.target.keys
        )
        delivery["set_aside"] = {str(file.number): file.name for file in with_bad_rows}
        return delivery

    def require_bad_rows_as_checked(self, delivery: PendingDelivery) -> None:
        if names := delivery["set_aside"]:
            checked = sum(move["result"]["quarantined"] for move in delivery["moves"])
            self.staged.require_count(self.staged.set_aside(names), checked)

    def resume(self, delivery: PendingDelivery) -> None:
        self._step.note(resumed_delivery_note(delivery["run"]))
        self.see_through(delivery, is_first_try=False)

    def see_through(self, delivery: PendingDelivery, *, is_first_try: bool = True) -> None:
        """All that follows the commit. It can be repeated."""
        self._set_rows_aside(delivery)
        self._step.run.lock.check()
        refusals = carry_out_moves(self._files, delivery["moves"], is_first_try=is_first_try)
        self._files.remove(self._work_folder)
        remember_left_files(self._step, self._journal, refusals)
        search = person_search(self._step, self._format, self._writers)
        if search:
            erase_from_delivered(self._step, search, self._journal, delivery["moves"])
        self._journal.end()
        if search:  # the journal's older file has the delivery's reports
            self._journal.save()
        self._step.result.files += [move["result"] for move in delivery["moves"]]

    def _staged_by(self, attempt: str | None) -> StagedFiles:
        return StagedFiles(self._step, self._format, "/".join(filter(None, [self._work_folder, attempt])))

    def _order_by_path(self, file: LandedFile) -> list[tuple[bool, Any]]:
        first = self._writers[0].format
        textual = {c.name for c in first.columns if c.type.startswith(("string", "boolean", "date", "time"))}
        values = [(name, file.as_read_by(first).verdict["from_path"][name]) for name in first.file_order]
        return [(bool(text), text if name in textual else Decimal(text or 0)) for name, text in values]

    def _set_rows_aside(self, delivery: PendingDelivery) -> None:
        step, table = self._step, self._format.quarantine_table
        if table is None or not delivery["set_aside"]:
            return
        if (write := delivery.get("set_aside_write")) and landed_commit(step, step.table(table), write):
            return
        write = delivery["set_aside_write"] = intend_write(step, step.table(table))
        self._journal.save()
        rows = self._staged_by(delivery.get("attempt")).set_aside(delivery["set_aside"])
        if search := person_search(step, self._format, self._writers):
            rows = without_erased_records(step, search, delivery, rows)
        adopt = any(writer.target.adopt for writer in self._writers)
        inserted = step.result.inserted
        try:
            target = Target(table, load="append", adopt=adopt, write_id=write["id"])
            load_into_table(step, rows.withColumn("run", F.lit(delivery["run"])), target)
        finally:
            step.result.inserted = inserted  # these rows are no part of the step's counts
