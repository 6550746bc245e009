"""Checks the blocks that a reader gives, and writes their rows to work files in a standard form."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...base.problem_text import fault_and_advice
from ..definition import FileColumn, FileFormat
from ..findings import EMPTY_JSON_TEXT, Findings
from ..readers.reader import Reader, RowBlock
from ..readers.source_file import SourceFile
from ..values.column_check import ColumnCheck
from ..values.text_column import TextColumn
from .distinct_keys import DistinctKeys
from .key_prints import KeyPrints, key_hashing
from .record_list import RecordList
from .typed_check import column_check_for
from .typed_rows import TypedRows
from .verdict import Verdict, has_too_many_bad_rows
from .work_files import HeldWorkFiles, WorkFiles

_STAGED_ESCAPE = "\x01"
STAGED_ESCAPES = [(_STAGED_ESCAPE, "\x01e"), ("\n", "\x01n"), (EMPTY_JSON_TEXT, "\x01z")]
"""A work file has a line per row, with NUL between its fields: file number, line, 1 if the row is bad, then values."""

PartsWithKeys = list[tuple[FileFormat, list[str]]]


@dataclass(frozen=True)
class ReadRequest:
    """All that an executor needs to read any of a run's files."""

    reader: type[Reader[Any]]
    """Only this one is sent along, and not those of the other file types."""
    format: FileFormat
    keys: list[str]
    paths: list[str]
    from_paths: list[dict[str, str]]
    work_folder: str
    max_samples: int
    takes_old_dates: bool
    parts: PartsWithKeys = field(default_factory=list)
    record_mask: str | None = None
    """What a problem shows in place of a whole record, where that may hold a personal value."""
    takes_typed_rows: bool = False
    """Whether rows may be left as Parquet too, and not only as lines."""


def rows_folder(file_format: FileFormat) -> str:
    return f"rows_{file_format.part}" if file_format.part else "rows"


class FileReading:
    def __init__(
        self, request: ReadRequest, source: SourceFile, size: int, spellings: dict[str, int], work: WorkFiles
    ) -> None:
        split = source.split
        self._request, self._split, self._number, self._spellings = request, split, split.number, spellings
        self._format = request.format
        self._findings = Findings(request.max_samples)
        self.reader = request.reader(source, request.format, self._findings)
        self._rows = self._bad_rows = 0
        self._from_path: dict[str, str] = {}
        self._has_escapes = False
        self._read_columns: set[str] = set()
        name = "-".join(filter(None, [self._format.part, split.work_name]))
        self._keys = DistinctKeys(request.format, request.keys, KeyPrints(work, name, split, size))
        self.checks: dict[str, ColumnCheck] = {}
        self._read_path()
        self._rows_file = work.create_ahead(rows_folder(self._format), name)
        self._set_aside = work.create_ahead("set_aside", name) if self._format.quarantine_table else None
        is_typed = request.takes_typed_rows and not isinstance(work, HeldWorkFiles)
        self._typed = TypedRows(work, name, self._number, self._format) if is_typed else None
        self._records: RecordList | None = None
        if self._format.lists_records:
            self._records = RecordList(work.create("records", name), self._number, self._format.part)

    @property
    def spellings(self) -> dict[str, int]:
        return {name: check.spelling for name, check in self.checks.items()}

    def verdict(self, size: int, source: SourceFile) -> Verdict:
        findings, digest = self._findings, source.digest.copy()
        has_decimal_comma = any(check.has_decimal_comma for check in self.checks.values())
        for check in self.checks.values():
            check.conclude(findings, file_has_decimal_comma=has_decimal_comma)
        # With parts, the share is that of the whole file, and is judged later.
        is_too_bad = not self._request.parts and has_too_many_bad_rows(
            self._bad_rows, self._rows, self._format, findings.notes
        )
        digest.update(json.dumps(self._from_path, sort_keys=True).encode())
        return {
            "size": size,
            "rows": self._rows,
            "bad_rows": self._bad_rows,
            "is_refused": findings.is_fatal or is_too_bad,
            "problems": findings.problems,
            "counts": [(*sort, count) for sort, count in findings.counts.items()],
            "notes": findings.notes,
            "identity": digest.hexdigest()[:32],
            "from_path": self._from_path,
            "has_escapes": self._has_escapes,
            "typed_files": self._typed.conclude() if self._typed else [],
            "has_distinct_keys": self._keys.conclude(),
            "key_files": self._keys.prints.files,
            "key_hashing": key_hashing(),
            "key_place": self._key_place(),
            "key_ends": self._keys.ends if self._split.among > 1 else [],
            "currencies": [(name, sign) for name, check in self.checks.items() for sign in check.currencies],
            "spellings": self.spellings,
            "parts": [],
        }

    def require_columns(self) -> None:
        """A reader names missing columns better, with their line. None that it overlooks may load as null."""
        unread = [
            c.heading for c in self._format.content_columns if not c.optional and c.name not in self._read_columns
        ]
        if unread and self._rows > self._bad_rows and not self._findings.is_fatal:
            self._findings.compare_columns(None, unread, [], True)

    def _key_place(self) -> str | None:
        """A key of several columns has no cell."""
        headings = [column.heading for column in self._format.content_columns if column.name in self._request.keys]
        place = self._findings.place_before_line
        return place(headings[0] if len(headings) == 1 else None) if place else None

    def _check_of(self, column: FileColumn) -> ColumnCheck:
        if column.name not in self.checks:
            settled = self._spellings.get(column.name)
            self.checks[column.name] = column_check_for(column, self.reader, self._request.takes_old_dates, settled)
        return self.checks[column.name]

    def _read_path(self) -> None:
        given = self._request.from_paths[self._number]
        for column in [column for column in self._format.columns if column.name in given]:
            values, faults = self._check_of(column).convert([given[column.name]], [0])
            self._from_path[column.name] = values[0]
            for text, (outcome, message) in faults.items():
                self._findings.of_file(outcome, None, column.name, text, f"in the file's path: {message}")

    def take(self, block: RowBlock) -> None:
        block = self._records.listed(block) if self._records else block
        count, columns = len(block.lines), list[Sequence[str]]()
        self._read_columns.update(block.values)
        faults: list[tuple[int, str, str, str, str]] = []
        for column in self._format.columns:
            texts = block.values.get(column.name)
            if texts is None:
                columns.append([*self._escaped([self._from_path.get(column.name, "")])] * count)
                continue
            values, bad = self._check_of(column).convert(texts, block.lines)
            columns.append(self._escaped(values) if column.type == "string" else values)
            if bad:
                faults += [(at, column.heading, text, *bad[text]) for at, text in enumerate(texts) if text in bad]

        flags, reasons = [""] * count, dict[int, list[str]]()
        for at, heading, text, outcome, message in sorted(faults, key=lambda fault: fault[0]):
            self._findings.of_row(outcome, block.lines[at], heading, text or None, message)
            reasons.setdefault(at, []).append(f"{heading}: {fault_and_advice(message)[0]}")
            flags[at] = "1"
        for row in block.misshapen:
            shown = (self._request.record_mask or row.record) if row.value is None else row.value
            self._findings.of_row(row.outcome, row.line, row.column, shown, row.message)
        self._rows += count + len(block.misshapen)
        self._bad_rows += len(reasons) + len(block.misshapen)

        if count:
            self._keys.see(columns)
            if not (self._typed and self._typed.take_typed(block.lines, flags, columns)):
                fields = zip(itertools.repeat(str(self._number)), map(str, block.lines), flags, *columns)
                self._rows_file().write(("\n".join(map("\0".join, fields)) + "\n").encode())
        if self._set_aside:
            aside = [(block.lines[at], "; ".join(found), block.record(at)) for at, found in reasons.items()]
            aside += [
                (r.line, ": ".join(filter(None, [r.column, fault_and_advice(r.message)[0]])), r.record)
                for r in block.misshapen
            ]
            for line, reason, record in aside:
                where = {"file": self._number, "part": self._format.part, "line": line}
                self._set_aside().write(json.dumps({**where, "reason": reason, "record": record}).encode() + b"\n")

    def _escaped(self, values: Sequence[str]) -> Sequence[str]:
        if isinstance(values, TextColumn) and _STAGED_ESCAPE.encode() not in values.content:
            return values
        joined = "".join(values)
        for special, escape in STAGED_ESCAPES:
            if special in joined:
                values = [value.replace(special, escape) for value in values]
                self._has_escapes = True
        return values
