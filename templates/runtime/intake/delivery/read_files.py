"""Reads all of a format's waiting files in one Spark job, which leaves their rows in the work folder."""

import contextlib
import itertools
import json
import re
import zoneinfo
from dataclasses import replace

from ...base.errors import StepError
from ...base.files import FileEntry
from ...base.masking import PERSONAL_MASK
from ...base.threads import THREADS
from ...run.step import Step
from ..definition import FileColumn, FileFormat
from ..readers.file_types import READERS
from ..readers.source_file import FileSplit
from ..validation.file_reading import PartsWithKeys, ReadRequest
from ..validation.verdict import Verdict, joined_verdict
from .executor_tasks import on_executors
from .landing import PARALLEL_FILE_CALLS, LandedFile
from .mount import copies_past_cache, if_within_reach, may_be_cached, mounted_path
from .read_batch import BatchReading, ReadBatch, read_batches

_NO_MOUNT_ON_EXECUTORS = "The executors have no mount that they may use, so the driver read the files, one by one."


def samples_per_file(files: list[LandedFile]) -> int:
    return max(20, min(1000, 100_000 // len(files)))


class ReadingJob:
    def __init__(self, step: Step, file_format: FileFormat, work_folder: str) -> None:
        self._step, self._format, self._work_folder = step, file_format, work_folder
        self._work = step.run.files.url(work_folder)
        self._batch_numbers = itertools.count()

    def read(self, files: list[LandedFile], urls: list[str], keys: list[str], parts: PartsWithKeys) -> None:
        """Gives each file its number and verdict. One that changed meanwhile gets no verdict."""
        self._refuse_unusable_settings(
            [column for each in [self._format, *(part for part, _ in parts)] for column in each.columns]
        )
        for number, file in enumerate(files):
            file.number = number
        request = ReadRequest(
            READERS[self._format.type],
            self._format,
            keys,
            [mounted_path(url) for url in urls],
            [file.from_path for file in files],
            mounted_path(self._work),
            samples_per_file(files),
            engine_takes_old_dates(self._step),
            parts,
            record_mask=PERSONAL_MASK if self._step.definition.personal else None,
            takes_typed_rows=True,
        )
        if cache_seconds := self._step.run.host.mount_cache_seconds:
            older = [file for file in files if not may_be_cached(file.entry, cache_seconds)]
            self._read_files(request, older, {file.number: file.entry for file in older})
            self._read_copies(request, [file for file in files if not file.was_read])
        else:
            self._read_files(request, files, {})

    def _read_copies(self, request: ReadRequest, files: list[LandedFile]) -> None:
        copies = copies_past_cache(self._step.run.files, files, f"{self._work_folder}/copies")
        paths = [mounted_path(copies[at]) if at in copies else path for at, path in enumerate(request.paths)]
        self._read_files(replace(request, paths=paths), [file for file in files if file.number in copies], {})

    def _read_files(self, request: ReadRequest, files: list[LandedFile], listed: dict[int, FileEntry]) -> None:
        """A file in `listed` is read only where the mount shows it that way."""
        divided, sizes = (
            [self._splits_of(file, request) for file in files],
            {file.number: file.entry.size for file in files},
        )
        verdicts = self._read_splits(request, [split for splits in divided for split in splits], sizes, listed)
        again = {}
        for file, splits in zip(files, divided, strict=True):
            file.verdict_if_read = joined_verdict([verdicts[split] for split in splits])
            if not file.was_read and len(splits) > 1:
                again[FileSplit(file.number)] = file
                folders = ["rows", "set_aside"] if self._format.quarantine_table else ["rows"]
                # The first split's work files are written anew.
                void = [f"{self._work_folder}/{folder}/{split.work_name}" for split in splits[1:] for folder in folders]
                THREADS.map(self._step.run.files.remove, void, PARALLEL_FILE_CALLS)
        for split, verdict in self._read_splits(request, list(again), sizes, listed).items():
            again[split].verdict_if_read = verdict

    def _splits_of(self, file: LandedFile, request: ReadRequest) -> list[FileSplit]:
        if request.parts or self._format.lists_records:
            return [FileSplit(file.number)]
        count = request.reader.split_count(file.name, file.entry.size, self._format.dialect)
        return [FileSplit(file.number, index, count) for index in range(count)]

    def _read_splits(
        self, request: ReadRequest, splits: list[FileSplit], sizes: dict[int, int], listed: dict[int, FileEntry]
    ) -> dict[FileSplit, Verdict | None]:
        reading, batches = BatchReading(request, listed), read_batches(splits, sizes)
        names = [f"batch_{next(self._batch_numbers)}.txt" for _ in batches]

        def on_executor(position: int) -> str:
            return json.dumps(reading.on_executor(batches[position], names[position]))

        if not splits:
            return {}
        verdicts = dict[FileSplit, Verdict | None]()
        for position, text in enumerate(on_executors(self._step, len(batches), on_executor, "string")):
            found = json.loads(text) or self._read_on_driver(reading, batches[position], names[position])
            verdicts.update(zip(batches[position].splits, found, strict=True))
        return verdicts

    def _read_on_driver(self, reading: BatchReading, batch: ReadBatch, name: str) -> list[Verdict | None]:
        self._step.check_may_write()
        verdicts: list[Verdict | None] = json.loads(json.dumps(reading.on_driver(batch, name)))
        is_told = f"Warning: {_NO_MOUNT_ON_EXECUTORS}" in self._step.result.notes
        if not is_told and all(if_within_reach(path, lambda: True) for path in reading.paths(batch)):
            self._step.warn(_NO_MOUNT_ON_EXECUTORS)
        return verdicts

    def _refuse_unusable_settings(self, columns: list[FileColumn]) -> None:
        _require_package_of(self._format.type)
        for column in columns:
            try:
                re.compile(column.pattern or "")
                if column.timezone and column.timezone != "UTC":
                    zoneinfo.ZoneInfo(column.timezone)
            except (re.error, zoneinfo.ZoneInfoNotFoundError) as error:
                raise StepError(f"Python cannot use the pattern or timezone of {column.name}: {error}") from None


def engine_takes_old_dates(step: Step) -> bool:
    """Spark 3.5 fails a whole write for one date from before the Gregorian calendar, unless told otherwise."""
    with contextlib.suppress(Exception):
        modes = [f"spark.sql.parquet.{kind}RebaseModeInWrite" for kind in ("datetime", "int96")]
        return all(step.spark.conf.get(mode) != "EXCEPTION" for mode in modes)
    return True


def _require_package_of(file_type: str) -> None:
    package = READERS[file_type].package
    try:
        if package:
            __import__(package)
    except ImportError as error:
        raise StepError(
            f"A format of type {file_type} needs the Python package {package}, which is missing here ({error}). "
            f"A job gets it from `lakewright deploy`. To run a notebook alone, first run `%pip install {package}` in a "
            "cell above the others, or add the package to the compute's environment. The files still wait."
        ) from None
