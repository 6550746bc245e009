"""Small files cost one file call each, made side by side, and only a file with a verdict leaves rows."""

import builtins
import os
import threading
from pathlib import Path

import pytest
from reading import file_format
from runtime.base.files import FileEntry
from runtime.intake.delivery.read_batch import BatchReading, ReadBatch, read_batches
from runtime.intake.readers.csv.reader import CsvReader
from runtime.intake.readers.source_file import FileSplit
from runtime.intake.validation.file_reading import ReadRequest
from runtime.intake.validation.validate_file import validate_file

FILES = 20
BATCH = ReadBatch([FileSplit(number) for number in range(FILES)])


@pytest.fixture
def files_request(tmp_path):
    """The last row of each file has it read again, and the one before is set aside."""
    paths = [str(tmp_path / f"{number}.csv") for number in range(FILES)]
    for number, path in enumerate(paths):
        Path(path).write_text(f"id,day\n{number},01/02/2026\nx,01/02/2026\n99,01/13/2026")
    of_format = file_format({"id": "int", "day": "date"}, quarantine=50)
    return ReadRequest(CsvReader, of_format, ["id"], paths, [{}] * FILES, str(tmp_path / "work"), 50, True)


def before_each_open(monkeypatch, act):
    real = builtins.open
    monkeypatch.setattr(builtins, "open", lambda path, *more: (act(str(path)), real(path, *more))[1])


def numbers_with_rows(request):
    return {int(line.split("\0")[0]) for line in Path(request.work_folder, "rows/batch").read_text().splitlines()}


def test_a_batch_gives_what_its_files_give_alone(files_request):
    verdicts = BatchReading(files_request, {}).on_executor(BATCH, "batch")
    assert verdicts == [validate_file(files_request, split) for split in BATCH.splits]
    for folder in (Path(files_request.work_folder, name) for name in ("rows", "set_aside")):
        alone = "".join((folder / split.work_name).read_text() for split in BATCH.splits)
        assert (folder / "batch").read_text() == alone != ""


def test_each_file_is_opened_once_and_all_at_the_same_time(monkeypatch, files_request):
    opened, together = [], threading.Barrier(FILES, timeout=30)
    before_each_open(monkeypatch, lambda path: (opened.append(path), path.endswith(".csv") and together.wait()))
    assert all(BatchReading(files_request, {}).on_executor(BATCH, "batch"))
    assert sorted(set(opened) - set(files_request.paths)) == [
        f"{files_request.work_folder}/{name}/batch" for name in ("rows", "set_aside")
    ]
    assert sum(path.endswith(".csv") for path in opened) == FILES


def test_a_mount_that_serves_no_other_thread_is_read_on_this_one(monkeypatch, files_request):
    def refuse(path):
        if threading.current_thread() is not threading.main_thread():
            raise PermissionError(path)

    before_each_open(monkeypatch, refuse)
    assert all(BatchReading(files_request, {}).on_executor(BATCH, "batch"))


def test_a_file_that_has_gone_or_is_not_the_listed_one_has_neither_verdict_nor_rows(files_request):
    os.remove(files_request.paths[3])
    reading = BatchReading(files_request, {5: FileEntry("landing/5.csv", "5.csv", False, 1, 0)})
    assert reading.on_executor(BATCH, "batch") is None
    assert [at for at, verdict in enumerate(reading.on_driver(BATCH, "batch")) if verdict is None] == [3, 5]
    assert numbers_with_rows(files_request) == set(range(FILES)) - {3, 5}


def test_a_batch_is_bounded_by_files_and_by_bytes():
    sizes = dict(enumerate([10] * 60 + [1_500_000] * 3 + [5_000_000]))
    batches = read_batches(list(map(FileSplit, sizes)), sizes)
    assert [(len(batch.splits), batch.are_small) for batch in batches] == [
        (1, False),
        (50, True),
        (12, True),
        (1, True),
    ]
