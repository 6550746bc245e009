"""Reads a file as its format does, and finds the records that have an erased key."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...base.key_digests import ErasedKeys, is_number_type, possible_values
from ..definition import FileColumn, FileFormat
from ..findings import Findings, UnreadableFile
from ..readers.fixed.reader import fixed_span
from ..readers.reader import MisshapenRow, Reader, RowBlock
from ..readers.source_file import FileSplit, SourceFile
from ..readers.text_file import count_line_ends
from ..validation.typed_check import column_check_for


@dataclass(frozen=True)
class SoughtKey:
    part: str | None
    columns: list[FileColumn]
    keys: ErasedKeys

    def is_in_record(self, record: str) -> bool:
        """For one that is not divided into columns."""
        cut = [record[fixed_span(column.options["at"])].strip() for column in self.columns if "at" in column.options]
        return self.keys.is_among(cut if cut else possible_values(record))

    def may_be_in(self, row: MisshapenRow, from_path: dict[str, str]) -> bool:
        """Only where the key can stand: elsewhere the same value is a quantity, or the key of someone else."""
        if row.fields_near is None:
            return self.is_in_record(row.record)
        names = [column.name for column in self.columns]
        cells = [cell for name in names for cell in ([from_path[name]] if name in from_path else row.fields_near(name))]
        return self.keys.is_among(value for cell in cells for value in (cell, *possible_values(cell)))


@dataclass(frozen=True)
class PersonSearch:
    """All that an executor needs to search any file of a format."""

    reader: type[Reader[Any]]
    format: FileFormat
    parts: list[FileFormat]
    sought: list[SoughtKey]
    doubted: frozenset[str] = frozenset()
    """The hashes of quarantined records in which some field has an erased key's value."""


@dataclass
class FoundRecords:
    spans: dict[int, int] = field(default_factory=dict)
    """By its first line, how many lines each of the erased people's records has."""
    hashes: set[str] = field(default_factory=set)
    cleared: set[str] = field(default_factory=set)
    """The doubted records that turn out to have another key."""
    others: int = 0
    """A hash of all other records, where that was asked for."""
    is_sure: bool = True
    """False where the format could not read all of the file's keys."""
    is_in_path: bool = False


def record_hash(record: str) -> str:
    return hashlib.sha256(record.encode(errors="replace")).hexdigest()


def find_records(search: PersonSearch, path: str, from_path: dict[str, str], *, hashes_others: bool) -> FoundRecords:
    def reader_of(file_format: FileFormat) -> Reader[Any]:
        return search.reader(SourceFile(path, FileSplit(0)), file_format, Findings(0))

    whole, parts = reader_of(search.format), list(map(reader_of, search.parts))
    finder, has_rows = _RecordFinder(search, from_path, hashes_others), False
    try:
        for reader, block in whole.blocks_of_parts(parts) if parts else ((whole, each) for each in whole.blocks()):
            finder.take(reader, block)
            has_rows |= bool(block.lines)
    except UnreadableFile:
        finder.found.is_sure = False
    if any(part.findings.is_fatal for part in parts) or (whole.findings.is_fatal and not has_rows):
        finder.found.is_sure = False
    return finder.found


class _RecordFinder:
    def __init__(self, search: PersonSearch, from_path: dict[str, str], hashes_others: bool) -> None:
        self._search, self._from_path, self._hashes_others = search, from_path, hashes_others
        self._checks: dict[tuple[str | None, str], Any] = {}
        self.found = FoundRecords()

    def take(self, reader: Reader[Any], block: RowBlock) -> None:
        part, count = reader.format.part, len(block.lines)
        sought = [each for each in self._search.sought if part in (each.part, None)]
        theirs, unread = set[int](), set[int]()
        for each in sought if count else []:
            values = [self._values(reader, block, column) for column in each.columns]
            are_numbers = [is_number_type(column.type) for column in each.columns]
            keys = list(zip(*values, strict=True))
            erased = {key for key in set(keys) if each.keys.has(key, are_numbers)}
            theirs.update(at for at, key in enumerate(keys) if key in erased)
            unread.update(at for at, key in enumerate(keys) if not all(key))
            self.found.is_in_path |= bool(erased) and any(column.name in self._from_path for column in each.columns)
        for at in range(count) if self._hashes_others or self._search.doubted else sorted(theirs):
            self._note(block.lines[at], block.record(at), at in theirs, is_proven=at not in unread)
        for row in block.misshapen:
            is_theirs = any(each.may_be_in(row, self._from_path) for each in sought)
            self._note(row.line, row.record, is_theirs, is_proven=row.fields_near is not None)

    def _values(self, reader: Reader[Any], block: RowBlock, column: FileColumn) -> Sequence[str]:
        """As the table would hold them. One that is not of the column's type is empty."""
        texts = block.values.get(column.name)
        if texts is None:
            self.found.is_sure &= column.name in self._from_path or column.optional
            texts = [self._from_path.get(column.name, "")] * len(block.lines)
        name = reader.format.part, column.name
        if name not in self._checks:
            self._checks[name] = column_check_for(column, reader, True, None)
        values: Sequence[str] = self._checks[name].convert(texts, block.lines)[0]
        return values

    def _note(self, line: int, record: str, is_theirs: bool, *, is_proven: bool) -> None:
        found, hashed = self.found, record_hash(record)
        if is_theirs:
            found.spans[line] = 1 + count_line_ends(record.rstrip("\r\n"))
            found.hashes.add(hashed)
            return
        found.others += int(hashed, 16)
        if is_proven and hashed in self._search.doubted:
            found.cleared.add(hashed)
