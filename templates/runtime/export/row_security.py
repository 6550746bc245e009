"""A row-level security policy hides rows without an error, unless the session asks for one."""

from collections.abc import Callable
from dataclasses import replace

from ..base.errors import StepError
from ..run.step import Step
from .database import DatabaseRefusal, PolicyApplies
from .extract import TableJob
from .watermark_state import export_journal

_PAST_THE_POLICY = "Give the login BYPASSRLS, or write `row_security: allow` to export only the rows that it is shown."


def mind_row_security(step: Step, job: TableJob, export: Callable[[Step, TableJob], None]) -> None:
    """Without a setting, a policy that was there from the start may be meant, and one that comes later is refused."""
    setting, journal, noted = job.spec.row_security, export_journal(step), len(step.result.notes)
    if job.database.dialect.policy_guard is None:
        return export(step, job)
    saw_all_rows = False
    if setting == "allow":
        export(step, replace(job, is_through_policy=True))
    else:
        try:
            export(step, replace(job, database=job.database.refusing_policies()))
            saw_all_rows = True
        except DatabaseRefusal as refusal:
            if setting == "refuse" or journal.value.get("saw_all_rows"):
                if isinstance(refusal, PolicyApplies):
                    raise StepError(f"{refusal} So {job.spec.table} was left as it was. {_PAST_THE_POLICY}") from None
                raise
            # A server may word its refusal in any language. If this try works, the guard was the cause.
            step.check_may_write()
            del step.result.notes[noted:]
            export(step, replace(job, is_through_policy=True))
            step.warn(f"a row-level security policy may hide rows of {job.spec.name}. {_PAST_THE_POLICY}")
    if journal.value.get("saw_all_rows", False) != saw_all_rows:
        journal.value["saw_all_rows"] = saw_all_rows
        journal.save()
    return None
