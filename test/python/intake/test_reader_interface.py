"""A file type that is not lines of text needs only a reader."""

import gzip
import io
import zipfile

import pytest
from reading import pick, problems, read
from runtime.intake.definition import FileDialect
from runtime.intake.readers.file_types import READERS
from runtime.intake.readers.reader import FileOutline, Reader, RowBlock


class ZipReader(Reader):
    """A member for each column, with its values between commas."""

    dialect_class = FileDialect

    def outline(self, max_bytes):
        return FileOutline([])

    def blocks(self):
        with self.source.open() as file, zipfile.ZipFile(file) as archive:
            values = {name: archive.read(name).decode().split(",") for name in archive.namelist()}
        yield RowBlock(range(1, len(values["id"]) + 1), values, str)


@pytest.fixture(autouse=True)
def zip_type(monkeypatch):
    monkeypatch.setitem(READERS, "zip", ZipReader)


def zipped(ids):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(zipfile.ZipInfo("id"), ids)
    return data.getvalue()


def test_its_values_are_checked_and_its_bad_rows_set_aside():
    verdict = read({"id": "int"}, zipped("1,x,3"), type="zip", quarantine=50)
    assert pick(verdict, "outcome", "values") == ("loaded", [["1"], ["3"]])
    assert problems(verdict, "line", "message") == [(2, "the value is not an int; send a whole number, such as 42")]


def test_its_identity_is_that_of_its_content_although_it_seeks():
    contents = [zipped("1"), gzip.compress(zipped("1")), zipped("2")]
    one, packed, other = (read({"id": "int"}, content, type="zip")["identity"] for content in contents)
    assert one == packed != other
