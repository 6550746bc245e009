"""A format's step: check the waiting files, commit the accepted rows, and only then move the files.

The intent is saved before the table is written. After a kill, a delivery whose commit landed is seen through, and one
whose commit did not is forgotten: its files are still waiting.
"""

from typing import TYPE_CHECKING

from ...actions.erase_findings import ERASE_ACTION
from ...base.errors import StepError
from ...load.target import Target
from ...run.step import Step
from ..definition import FileFormat
from .check_command import CHECK_ACTION, check_given_files
from .check_delivery import check_delivery
from .erase_format import erase_from_format
from .intake import Intake
from .landing import LandedFile
from .requeue.requeue import requeue_rows
from .table_load import TableLoad
from .table_writer import TableWriter

if TYPE_CHECKING:
    from ...model.file_checks import FileChecks


def load_files(
    step: Step,
    file_format: FileFormat,
    target: Target,
    others: list[TableWriter] | None = None,
    checks: "FileChecks | None" = None,
) -> None:
    """`others` are the other formats of the table."""
    writer = TableWriter(step.name, file_format, target, others or [], checks)
    if step.run.settings.action == CHECK_ACTION:
        return check_given_files(step, file_format, [writer])
    if step.run.settings.action == ERASE_ACTION:
        return erase_from_format(step, file_format, [writer])
    table = TableLoad(step, writer)
    intake = Intake(step, file_format, [writer], table.own.ledger)
    table.record_landed_commits()
    table.forget_unaccepted()
    if (pending := table.own.ledger.pending) and pending.get("is_committed"):
        intake.resume(pending)
    table.catch_up()
    waiting = intake.waiting()
    if waiting or table.is_due:
        table.require_writable()
        _deliver_files(step, intake, table, intake.inspect(waiting))
    requeue_rows(step, file_format, [table])
    if not step.result.files and not step.result.writes:
        step.result.status = "unchanged"


def _deliver_files(step: Step, intake: Intake, table: TableLoad, files: list[LandedFile]) -> None:
    plan = table.plan(files)
    delivery = intake.add_outcomes(plan.delivery, files)
    table.own.ledger.begin(delivery)
    try:
        rows = table.keep(plan, intake.staged)
        intake.require_bad_rows_as_checked(delivery)
        check_delivery([(table, plan, rows)], files)
        table.commit(delivery, rows)
    except StepError:
        if not step.result.writes:
            table.own.forget_delivery()
        raise
    intake.see_through(delivery)
