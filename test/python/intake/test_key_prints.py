"""A file's keys are cleared in any order, and never if one repeats."""

import random

import pytest
from reading import file_format
from runtime.intake.readers.csv import by_column
from runtime.intake.readers.csv.reader import CsvReader
from runtime.intake.readers.source_file import FileSplit
from runtime.intake.validation import key_prints
from runtime.intake.validation.file_reading import ReadRequest
from runtime.intake.validation.validate_file import validate_file
from runtime.intake.validation.verdict import joined_verdict

ROWS = 700
FORMAT = file_format({"id": "bigint", "code": "string"})


@pytest.fixture
def verdict_of(monkeypatch, tmp_path):
    """The first of two splits is read row by row, and the second by column."""
    monkeypatch.setattr(by_column, "_FIELDS_READ_ROW_BY_ROW", 100)
    monkeypatch.setattr(key_prints, "_FILE_BYTES_PER_SHARE", 5000)
    monkeypatch.setattr(key_prints, "_MAX_PRINTS_IN_SET", 50)

    def read(rows, keys, among):
        (path := tmp_path / "file").write_text("id,code\n" + "".join(f"{row}\n" for row in rows))
        request = ReadRequest(CsvReader, FORMAT, keys, [str(path)], [{}], str(tmp_path), 50, True)
        return joined_verdict([validate_file(request, FileSplit(0, index, among)) for index in range(among)])

    return read


def is_cleared(verdict, work):
    shares = [[f"{work}/keys/{name}" for name in names] for names in verdict["key_files"]]
    return verdict["has_distinct_keys"] or sum(map(key_prints.count_distinct_prints, shares)) == verdict["rows"]


def shuffled_rows():
    rng = random.Random(1)
    return [f"{number},c{number}" for number in rng.sample(range(-(2**40), 2**40, 2**20), ROWS)]


@pytest.mark.parametrize(("among", "held"), [(1, 10_000), (1, 100), (2, 10_000), (2, 100)])
@pytest.mark.parametrize("keys", [["id"], ["code"], ["id", "code"]])
def test_keys_in_any_order_are_cleared_unless_one_repeats(monkeypatch, tmp_path, verdict_of, keys, among, held):
    monkeypatch.setattr(key_prints, "_MAX_HELD_PRINTS", held)
    rows = shuffled_rows()
    assert is_cleared(verdict_of(rows, keys, among), tmp_path)
    assert not is_cleared(verdict_of(["7,c7", *rows, "007,c7"], keys, among), tmp_path)


def test_splits_whose_processes_hash_differently_are_left_to_spark(monkeypatch, verdict_of):
    monkeypatch.setattr("runtime.intake.validation.file_reading.key_hashing", iter(range(2)).__next__)
    verdict = verdict_of(shuffled_rows(), ["code"], 2)
    assert (verdict["has_distinct_keys"], verdict["key_files"]) == (False, [])


def test_so_are_many_keys_without_pyarrow_unless_they_ascend(monkeypatch, verdict_of):
    monkeypatch.setattr(key_prints, "has_pyarrow", lambda: False)
    for among in (1, 2):
        verdict = verdict_of(shuffled_rows(), ["id"], among)
        assert (verdict["has_distinct_keys"], verdict["key_files"]) == (False, [])
        assert verdict_of([f"{number},c" for number in range(ROWS)], ["id"], among)["has_distinct_keys"]
