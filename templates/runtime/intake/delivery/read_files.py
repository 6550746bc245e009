"""Reads all of a format's waiting files in one Spark job, which leaves their rows in the work folder."""

import contextlib
import json
import re
import zoneinfo
from dataclasses import replace

from pyspark.sql import functions as F

from ...base.errors import StepError
from ...base.files import FileEntry
from ...base.masking import PERSONAL_MASK
from ...run.step import Step
from ..definition import FileColumn, FileFormat
from ..readers.file_types import READERS
from ..readers.source_file import FileSplit
from ..validation.file_reading import PartsWithKeys, ReadRequest
from ..validation.validate_file import validate_file
from ..validation.verdict import Verdict, joined_verdict
from .landing import LandedFile
from .mount import copies_past_cache, if_within_reach, is_mounted_as_listed, may_be_cached, mounted_path

_BYTES_PER_READ_TASK = 4_000_000
_FILES_PER_READ_TASK = 50
_NO_MOUNT_ON_EXECUTORS = "The executors have no mount that they may use, so the driver read the files, one by one."


def samples_per_file(files: list[LandedFile]) -> int:
    return max(20, min(1000, 100_000 // len(files)))


class ReadingJob:
    def __init__(self, step: Step, file_format: FileFormat, work_folder: str) -> None:
        self._step, self._format, self._work_folder = step, file_format, work_folder
        self._work = step.run.files.url(work_folder)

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
                for split in splits[1:]:  # the first one's work files are written anew
                    for folder in ["rows", "set_aside"] if self._format.quarantine_table else ["rows"]:
                        self._step.run.files.remove(f"{self._work_folder}/{folder}/{split.work_name}")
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
        paths = [request.paths[split.number] for split in splits]

        def verdict_text(position: int) -> str:
            split = splits[position]
            is_stale = split.number in listed and not is_mounted_as_listed(paths[position], listed[split.number])
            return json.dumps(None if is_stale else validate_file(request, split))

        def on_executor(position: int) -> str | None:
            return if_within_reach(paths[position], lambda: verdict_text(position))

        if not splits:
            return {}
        size = sum(sizes[split.number] // split.among for split in splits)
        tasks = 1 + max(size // _BYTES_PER_READ_TASK, len(splits) // _FILES_PER_READ_TASK)
        positions = self._step.spark.range(len(splits), numPartitions=min(tasks, len(splits), 256))
        read = F.udf(on_executor, "string", useArrow=False)
        texts: dict[int, str | None] = dict(positions.select("id", read("id")).collect())
        for position in [position for position, text in texts.items() if text is None]:
            self._step.check_may_write()
            texts[position] = verdict_text(position)
            is_told = f"Warning: {_NO_MOUNT_ON_EXECUTORS}" in self._step.result.notes
            if not is_told and if_within_reach(paths[position], lambda: True):
                self._step.warn(_NO_MOUNT_ON_EXECUTORS)
        return {splits[position]: json.loads(text or "null") for position, text in texts.items()}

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
