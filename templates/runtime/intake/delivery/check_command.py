"""`lakewright check`: the verdict that a run would give, for files that stay where they are."""

import json
import os
from typing import cast

from ...base.errors import RunFailed, StepError, explain
from ...base.files import FileEntry
from ...base.hosts.detect import host_and_settings
from ...base.masking import masking
from ...contract.actions import ActionName, CheckArguments
from ...run.context import Run
from ...run.step import Step
from ...run.step_definition import STEPS
from ..definition import FileFormat
from .landing import LandedFile
from .outcomes import file_result
from .table_writer import TableWriter
from .verdicts import give_verdicts

CHECK_ACTION: ActionName = "check"


def check_alone(name: str) -> str:
    """The files' results as JSON. It is no run: it takes no lock and logs nothing."""
    step = Step(Run(*host_and_settings(globals())), STEPS[name])
    with masking(step.definition.personal):
        try:
            step.definition.function(step)
        except Exception as error:
            raise RunFailed(explain(error)) from None
    return json.dumps(step.result.files)


def check_given_files(step: Step, file_format: FileFormat, writers: list[TableWriter]) -> None:
    paths = cast(CheckArguments, step.run.settings.arguments)["files"]
    files = [_given_file(path, file_format) for path in paths]
    give_verdicts(step, "work", files, paths, file_format, writers)
    for file in files:
        if not file.was_read:
            raise StepError(f"{file.entry.path} changed while it was read. Check it again.")
        if file_format.path_columns and not file.from_path:
            file.verdict["notes"].append(f"Its path is not like {file_format.pattern.glob}, so that was not checked.")
    step.result.files = [file_result(file, max_problems=None) for file in files]


def _given_file(path: str, file_format: FileFormat) -> LandedFile:
    """Its columns from the path are taken from as many of its last folders as the pattern has."""
    top, parts = file_format.pattern.folder, path.split(os.sep)
    tails = (f"{top}/{'/'.join(parts[start:])}" for start in reversed(range(len(parts))))
    from_path = next(filter(None, map(file_format.pattern.match, tails)), {})
    return LandedFile(FileEntry(path, parts[-1], False, os.path.getsize(path), 0), parts[-1], from_path)
