"""Where each file that has rows in quarantine lies now. Its rows are read from there, with its header and settings."""

import functools
from dataclasses import dataclass

from pyspark.sql import DataFrame

from ....contract.results import FileResult
from ....run.past_results import past_result, past_results
from ....run.step import Step
from ....run.step_definition import STEPS
from ...definition import FileFormat
from ..intake import resumed_delivery_note
from ..landing import LandedFile, listed_now
from ..outcomes import processed_path


@dataclass
class QuarantinedFile:
    run: str
    name: str
    is_surely_own: bool
    """False where rows under this run and name may be those of another format, which shares the quarantine."""
    file: LandedFile | None = None
    obstacle: str | None = None
    """Why none of its rows can be tried."""


class QuarantineOrigins:
    def __init__(self, step: Step, file_format: FileFormat) -> None:
        self._step, self._format = step, file_format
        table = file_format.quarantine_table
        self._sharing = [name for name, other in STEPS.items() if table in other.writes and name != step.name]
        self.result_of = functools.cache(functools.partial(past_result, step.run))

    def files_of(self, quarantine: DataFrame) -> list[QuarantinedFile]:
        """Without those of other formats."""
        found, paths = [], []
        for run, name in sorted(quarantine.select("run", "file").dropna().distinct().collect()):
            is_theirs = any(_set_aside_from(name, self._taken_by(other, run)) for other in self._sharing)
            own = _set_aside_from(name, self._taken_by(self._step.name, run))
            if own or not is_theirs:
                own = own or _set_aside_from(name, self._seen_through_later(run))
                found.append(QuarantinedFile(run, name, not is_theirs and bool(own or not self._sharing)))
                paths.append((own and own.get("moved_to")) or processed_path("loaded", self._landed_at(name)))
        there = listed_now(self._step.run.files, paths)
        for origin, path in zip(found, paths, strict=True):
            from_path = self._format.pattern.match(self._landed_at(origin.name))
            if path not in there:
                origin.obstacle = f"{path} is gone, so the row cannot be read again"
            elif from_path is None and self._format.path_columns:
                origin.obstacle = f"the file's name no longer fits {self._format.pattern.glob}"
            else:
                origin.file = LandedFile(there[path], origin.name, from_path or {})
        return found

    def _taken_by(self, step_name: str, run: str) -> list[FileResult]:
        if run == (now := self._step.run).id:
            return now.results[step_name].files if step_name in now.results else []
        steps = result["steps"] if (result := self.result_of(run)) else []
        return [file for step in steps if step["name"] == step_name for file in step["files"]]

    def _landed_at(self, name: str) -> str:
        return f"{self._format.pattern.folder}/{name}"

    def _seen_through_later(self, run: str) -> list[FileResult]:
        """The files of a run that was killed are in the result of the one that finished its delivery."""
        step, note = self._step, resumed_delivery_note(run)
        if note in step.result.notes:
            return step.result.files
        for result in past_results(step.run) if self.result_of(run) else ():
            if result["run"] == run:
                break
            for later in result["steps"]:
                if later["name"] == step.name and note in later["notes"]:
                    return later["files"]
        return []


def _set_aside_from(name: str, files: list[FileResult]) -> FileResult | None:
    return next((file for file in files if file["name"] == name and file.get("quarantined")), None)
