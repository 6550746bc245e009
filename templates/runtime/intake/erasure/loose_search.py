"""The values of a file that its format cannot read, as far as any can be made out."""

import re
import zipfile
from collections.abc import Iterator
from typing import BinaryIO

from ...base.key_digests import possible_values
from ..findings import MAX_RECORD_CHARACTERS
from ..readers.source_file import FileSplit, SourceFile, refuse_unpacking

_SHARED_TEXT_NUMBER = re.compile(r'(t="s"[^>]*>)\s*<v>\d+</v>')
_BETWEEN_TAGS = re.compile(r">([^<]+)<")


def loose_values(path: str, encoding: str) -> Iterator[str]:
    """It goes by the file's first bytes, as the file may not be of its format's type."""
    source = SourceFile(path, FileSplit(0))
    with source.open() as file:
        start = file.read(4)
        file.seek(0)
        if start == b"PAR1":
            yield from _parquet_values(file)
        elif start.startswith(b"PK\x03"):
            yield from _zipped_values(file, source.size, encoding)
        else:
            yield from _line_values(file, encoding)


def _line_values(file: BinaryIO, encoding: str) -> Iterator[str]:
    while line := file.readline(MAX_RECORD_CHARACTERS):
        narrow = line.replace(b"\0", b"")  # as in UTF-16
        for text in {narrow.decode(each, "replace") for each in (encoding, "utf-8", "cp1252")}:
            yield from possible_values(text.lstrip("\ufffdÿþ"))


def _parquet_values(file: BinaryIO) -> Iterator[str]:
    from pyarrow import parquet

    for batch in parquet.ParquetFile(file).iter_batches(4096):
        for column in batch.columns:
            for value in column.to_pylist():
                yield from possible_values(str(value))


def _zipped_values(file: BinaryIO, size: int, encoding: str) -> Iterator[str]:
    with zipfile.ZipFile(file) as archive:
        refuse_unpacking(sum(member.file_size for member in archive.infolist()), size)
        is_workbook = any(name.startswith("xl/") for name in archive.namelist())
        for name in archive.namelist():
            with archive.open(name) as member:
                if not is_workbook:
                    yield from _line_values(member, encoding)  # type: ignore[arg-type]
                elif name.startswith(("xl/worksheets/", "xl/sharedStrings")):
                    cells = _SHARED_TEXT_NUMBER.sub(r"\1", member.read().decode(errors="replace"))
                    for text in _BETWEEN_TAGS.findall(cells):
                        yield from possible_values(text)
