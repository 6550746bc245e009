"""What some accepted files bring to one table, worked out before anything is written."""

from dataclasses import dataclass

from pyspark.sql import DataFrame

from ...contract.ledger import PendingDelivery
from ...load.erased_rows import erasure_guards, is_erased_row
from ...load.write_ids import intend_write
from ...run.step import Step
from .already_loaded import mark_repeats, resent_loads
from .bronze_by_column import BronzeByColumn
from .erased_markers import erased_as_markers, snapshot_rank
from .landing import LandedFile
from .loaded_files import FileLoad
from .staged_files import StagedFiles
from .table_writer import WriterRecords


@dataclass(frozen=True)
class DeliveryPlan:
    delivery: PendingDelivery
    files: list[LandedFile]
    """Those that go to bronze."""
    resent: list[FileLoad]
    """The earlier files whose place they take."""


def plan_delivery(
    step: Step, writers: list[WriterRecords], landed: list[LandedFile], *, rebuilds: bool
) -> DeliveryPlan:
    """For the first of the table's writers. It marks the repeats, and numbers the other files."""
    own = writers[0]
    accepted = [file.as_read_by(own.format) for file in landed if file.outcome == "loaded" and file.verdict["rows"]]
    known = own.files_in_bronze() if rebuilds else own.files_in_table()
    lacking = [writer for writer in writers if rebuilds and _warn_of_missing_bronze(step, writer)]
    if known or not step.run.settings.force:
        mark_repeats(accepted, own.ledger, known, None if own in lacking else own.ledger.last_identity, own.format)
    loaded = [file for file in accepted if not file.is_repeat]
    # A file that has rows for other parts only still takes the place of its namesake in this one.
    candidates = [file for file in loaded if file.good_rows or (own.format.part and own.format.replaces_resent)]
    resent = resent_loads(candidates, own.ledger, known, own.format) if known else []
    replacing = {load.name for load in resent}
    kept = [file for file in candidates if file.good_rows or file.name in replacing]

    # The formats of a table draw their numbers from one series, which is the order of a rebuild.
    start = max(writer.last_sequence for writer in writers) if kept else own.last_sequence
    for sequence, file in enumerate(kept, start + 1):
        file.sequence = sequence
    loads = [FileLoad(file.name, file.verdict["identity"], step.run.id, file.sequence > 0) for file in loaded]
    delivery: PendingDelivery = {
        "run": step.run.id,
        "write": intend_write(step, step.table(own.target.table)),
        "rebuilds": rebuilds,
        "bronze": own.bronze.folder_for(kept[-1].sequence) if kept else None,
        "last": loads[-1].identity if loads else None,
        "last_sequence": start + len(kept),
        "loaded_files": known.with_loads(loads).index if known else None,
        "moves": [],
        "set_aside": {},
    }
    if start > own.last_sequence:
        delivery["skipped_sequences"] = own.ledger.value.get("skipped_sequences", 0) + start - own.last_sequence
    return DeliveryPlan(delivery, kept, resent)


def keep_in_bronze(step: Step, own: WriterRecords, plan: DeliveryPlan, staged: StagedFiles) -> DataFrame | None:
    """Gives the rows as they are read back."""
    if plan.delivery["bronze"] is None:
        return None
    guards, by_column = erasure_guards(step, own.target), BronzeByColumn(step, own.format, own.bronze, staged)
    if not guards and (copied := by_column.copy_typed_rows(plan.delivery["bronze"], plan.files)) is not None:
        return copied
    rows = staged.good_rows(plan.files)
    rank = snapshot_rank(step, rows, own.format, own.target, guards)
    rows = erased_as_markers(rows, is_erased_row(step, rows, own.target), rank)
    if empty := [file for file in plan.files if not file.good_rows]:
        rows = rows.unionByName(own.bronze.markers(empty))
    rows = own.bronze.write(plan.delivery["bronze"], rows)
    staged.require_count(rows, sum(file.good_rows for file in plan.files) + len(empty))
    return rows


def _warn_of_missing_bronze(step: Step, writer: WriterRecords) -> bool:
    if lacking := writer.bronze.count_missing_files(writer.ledger.file_count or writer.last_sequence):
        step.warn(f"bronze/{writer.name} lacks {lacking} of the files that were loaded. Land them again.")
    return lacking > 0
