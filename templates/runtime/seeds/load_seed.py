"""Makes a seed's table hold its file's rows and columns, and no others."""

import tempfile

from pyspark.sql import DataFrame

from ..base.errors import StepError
from ..base.files import FileEntry
from ..base.frames import column_of, small_frame
from ..base.masking import is_masked
from ..catalog.properties import MEMBERS_PROPERTY
from ..intake.delivery.duplicate_keys import find_duplicate_keys
from ..intake.delivery.landing import LandedFile
from ..intake.delivery.masked_problems import mask_file
from ..intake.delivery.read_files import engine_takes_old_dates
from ..intake.delivery.staged_files import StagedFiles
from ..intake.findings import FoundProblem
from ..load.load import commit_rows, rebuild_table, require_load_columns, resume_load
from ..load.target import Target
from ..model.checks import Check
from ..model.tables import checked_load
from ..run.step import Step
from .read_seed import SEED_PROBLEMS_SHOWN, Seed, SeedReading, UnreadableSeed, describe_seed_problem, read_seed


class _SeedRows(StagedFiles):
    """The file came in the notebook, so the driver has its rows, and they need no work folder."""

    def __init__(self, step: Step, reading: SeedReading) -> None:
        super().__init__(step, reading.format, "")
        self._reading = reading

    def work_lines(self) -> DataFrame:
        return small_frame(self._step.spark, [{"value": line} for line in self._reading.work_lines], "value string")


def load_seed(step: Step, seed: Seed, target: Target, checks: list[Check]) -> None:
    rows, target = resume_load(step, *checked_load(step, _rows_of_seed(step, seed, target), target, checks))
    table = step.table(target.table)
    old = step.run.catalog.describe(table)
    if old and MEMBERS_PROPERTY not in old.properties and step.spark.table(table).dtypes != rows.dtypes:
        step.note(f"The columns are now {', '.join(' '.join(column) for column in rows.dtypes)}.")
        rebuild_table(step, rows, target)
    else:
        commit_rows(step, rows, target)


def _rows_of_seed(step: Step, seed: Seed, target: Target) -> DataFrame:
    try:
        with tempfile.TemporaryDirectory() as folder:
            reading = read_seed(seed, target.keys, folder, takes_old_dates=engine_takes_old_dates(step))
    except UnreadableSeed as fault:
        raise _refusal_of_seed(step, seed, [fault.problem], 1) from None
    verdict, staged = reading.verdict, _SeedRows(step, reading)
    file = LandedFile(FileEntry(seed.file, seed.file, False, verdict["size"], 0), seed.file, {}, 0, verdict)
    rows = staged.rows([file]).select(*(column_of(column.name) for column in reading.format.columns))
    if not verdict["is_refused"]:
        require_load_columns(rows, target)
        find_duplicate_keys(staged, [file], reading.format, target)
    mask_file(file, reading.format, target.keys)
    if verdict["is_refused"]:
        raise _refusal_of_seed(step, seed, verdict["problems"], sum(count for *_, count in verdict["counts"]))
    for note in verdict["notes"]:
        column, is_guess, guess = note.partition(" was read as ")
        step.note(f"{column}{is_guess}{guess.split(': ')[0].rstrip('.')}." if is_guess and is_masked(column) else note)
    return rows


def _refusal_of_seed(step: Step, seed: Seed, problems: list[FoundProblem], count: int) -> StepError:
    first, *others = sorted(problems, key=lambda problem: problem["line"] or 0)[:SEED_PROBLEMS_SHOWN]
    step.origin = f"{seed.file}:{first['line'] or 1}"
    said = [describe_seed_problem(first), *(f"Line {p['line'] or 1}: {describe_seed_problem(p)}" for p in others)]
    more = [f"And {count - len(said)} more"] if count > len(said) else []
    return StepError(". ".join([*said, *more, "Nothing was loaded."]))
