"""Runs a stage notebook, and makes its failure the step's."""

import math
import time

from ..base.errors import StepError, error_names, explain_text
from ..base.masking import personal_at_hand
from ..run.step import Step
from .stage_secrets import hide_fetched_secrets


def run_others_notebook(step: Step, address: str, arguments: dict[str, str]) -> None:
    """One that lies in the workspace without being deployed, so that it leaves no notes."""
    if ending := _ending_of(step, address, arguments):
        raise StepError(_describe_ending(step, address, ending))


def run_own_notebook(step: Step, address: str, arguments: dict[str, str]) -> None:
    """One that pulls in stage/, and so notes the secrets that it fetches and the error that ends it."""
    run, files = step.run, step.run.files
    secret_notes = run.state_path(f"fetched_secrets/{step.name.lower()}.json")
    error_note = run.state_path(f"stage_errors/{run.id}.{step.name.lower()}.json")
    notes = {"lakewright_secret_notes": files.url(secret_notes), "lakewright_error_note": files.url(error_note)}
    ending = _ending_of(step, address, {**arguments, **notes})
    may_show = hide_fetched_secrets(run, secret_notes)
    noted = files.read_json(error_note) if isinstance(ending, Exception) else None
    files.remove(secret_notes)
    files.remove(error_note)
    if ending and not may_show:
        raise StepError(
            "The stage notebook failed. Its message is withheld, as it may hold a secret that this run could not "
            "fetch in order to hide it. Look at the notebook's own run."
        )
    if noted:
        raise StepError(f"The stage notebook failed: {explain_text(*noted, is_users=True)}")
    if ending:
        raise StepError(_describe_ending(step, address, ending))


def _ending_of(step: Step, address: str, arguments: dict[str, str]) -> Exception | str:
    """What it raised, or the text that it passed to exit. Empty where it went well."""
    seconds = max(1, math.ceil(step.deadline - time.monotonic()))
    try:
        said = step.run.host.run_notebook(address, seconds, arguments)
    except Exception as error:
        return error
    finally:
        step.run.catalog.forget_all()
    return said if said.strip() else ""


def _describe_ending(step: Step, address: str, ending: Exception | str) -> str:
    if isinstance(ending, str):
        if personal_at_hand():
            return "The stage notebook ended with a message, which is withheld, as it may quote a personal value."
        return step.run.redact(ending).strip()
    kind = type(ending)
    failure = f"The stage notebook failed: {explain_text(str(ending), kind.__module__, kind.__name__, is_users=True)}"
    if error_names(ending) & {"WorkflowException", "NotebookExecutionException"}:
        return f"{failure}\nIts own error is in the run of {address}, to which the output of this job's run links."
    return failure
