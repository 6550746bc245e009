"""Performs one step, mostly on a thread of its own."""

import contextlib
import time

from ..base.errors import MustWait, StaleStage, StepError, explain, is_write_conflict, lost_its_executor
from ..base.masking import masking
from ..contract.results import StepStatus
from .skip_unchanged import input_fingerprint, is_unchanged, remember_success, tables_side_by_side
from .step import Step
from .step_definition import AROUND_STEP
from .take_back import taking_back_column_changes
from .view_swaps import past_former_view

_CONFLICT_RETRIES = 3
_MAX_TRIES = 100


def job_tag(step: Step) -> str:
    return f"lakewright {step.run.id} {step.name}".replace(",", " ")


def perform(step: Step) -> tuple[StepStatus, str | None]:
    """The step's status and error. A function with nothing to do says so by setting its result's status."""
    with masking(step.definition.personal):
        return _outcome_of(step)


def _outcome_of(step: Step) -> tuple[StepStatus, str | None]:
    run = step.run
    try:
        with run.host.engine.tagged(job_tag(step)):
            if run.settings.full_refresh and not step.full_refresh and not run.settings.action:
                step.note("Loaded as usual and not rebuilt, as it has full_refresh: false.")
            tables_side_by_side(step, job_tag(step))
            fingerprint = input_fingerprint(step)
            if is_unchanged(step, fingerprint):
                return "unchanged", None
            run.remembered.get(step.name, {}).pop("inputs", None)
            with taking_back_column_changes(step), contextlib.ExitStack() as around:
                for wrap in AROUND_STEP:
                    around.enter_context(wrap(step))
                _call_with_retries(step)
            step.has_done_its_work = True
            for finish in step.on_success:
                finish()
            remember_success(step, fingerprint)
            return "unchanged" if step.result.status == "unchanged" else "succeeded", None
    except Exception as error:
        step.must_wait_for = error.writer if isinstance(error, MustWait) else None
        return "failed", failure_text(step, run.host.explain(error))
    finally:
        step.clean_up()


def failure_text(step: Step, cause: str) -> str:
    if step.run.cancelled.is_set():
        cause = "The run was cancelled."
    elif time.monotonic() > step.deadline:
        cause = step.timed_out_message()
    return step.run.redact(f"{step.origin}: {cause}" if step.origin else cause)


def _call_with_retries(step: Step) -> None:
    for attempt in range(_MAX_TRIES):
        try:
            with past_former_view(step):
                return step.definition.function(step)
        except StaleStage:
            step.forget_failed_try()
            step.future_values.clear()
        except Exception as error:
            allowed = (
                _CONFLICT_RETRIES if is_write_conflict(error) or lost_its_executor(error) else step.definition.retries
            )
            if attempt >= allowed or isinstance(error, StepError):
                raise
            step.check_may_write()
            step.note(f"Tried again after: {explain(error)}")
            step.forget_failed_try()
            step.run.cancelled.wait(min(2**attempt, 30))
    raise StepError(f"The step did not finish in {_MAX_TRIES} tries.")
