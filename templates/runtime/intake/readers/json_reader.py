"""A JSON array or JSON Lines as blocks of rows, read a record at a time."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..definition import FileFormat
from ..findings import (
    EMPTY_JSON_TEXT,
    ERROR_COLUMNS,
    ERROR_TYPES,
    ERROR_UNREADABLE,
    MAX_FIELD_CHARACTERS,
    MAX_FILE_COLUMNS,
    MAX_RECORD_CHARACTERS,
    Findings,
    MisshapenRow,
    RowBlock,
    UnreadableFile,
)
from ..headings import heading_key
from .text_file import FileText, count_line_ends, whole_lines

MAX_JSON_DEPTH = 64
_JSON_BLOCK_CHARACTERS = 500_000
_JSON_TOKEN = re.compile(r"[^ \t\r\n]")
_NOT_STORABLE = re.compile("[\0\ud800-\udfff]")
_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_JSON_DEPTH} levels"


class _JsonNumber(str):
    """A number as it was written, so that no digit is lost."""


class _JsonObject(list[tuple[str, Any]]):
    """Pairs, so that a field that is given twice can be seen."""


def _json_decoder() -> json.JSONDecoder:
    return json.JSONDecoder(
        object_pairs_hook=_JsonObject, parse_float=_JsonNumber, parse_int=_JsonNumber, parse_constant=_JsonNumber
    )


def json_blocks(text: FileText, file_format: FileFormat, findings: Findings) -> Iterator[RowBlock]:
    pieces = text.pieces()
    start = next((piece for piece in pieces if piece), "")
    pieces = itertools.chain([start], pieces)
    fields = _JsonFields(file_format)
    records = _json_lines(pieces) if _is_json_lines(start) else _JsonStream(pieces).records()
    while batch := _next_json_batch(records):
        yield fields.block(batch)
    if fields.records:
        missing = [c.heading for c in file_format.content_columns if c.name not in fields.seen and not c.optional]
        first_new = min(fields.new.values(), default=None)
        findings.compare_columns(first_new, missing, list(fields.new), file_format.ignore_extra_columns)


def _is_json_lines(start: str) -> bool:
    """JSON Lines can be read on after a broken record, even the first. Any other JSON cannot."""

    def is_record(line: str) -> bool:
        try:
            return isinstance(_json_decoder().decode(line), _JsonObject)
        except (json.JSONDecodeError, RecursionError):
            return False

    first, *more = map(is_record, re.split(r"[\r\n]\s*", start.lstrip(), maxsplit=3)[:3])
    return first or (more == [True, True] and not start.lstrip().startswith("["))


def _next_json_batch(records: Iterator[tuple[int, str, Any]]) -> list[tuple[int, str, Any]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record[1])
        if size > _JSON_BLOCK_CHARACTERS or len(batch) >= 5000:
            break
    return batch


def _json_lines(pieces: Iterable[str]) -> Iterator[tuple[int, str, Any]]:
    """Each record's line, text and value, or the error in its place."""
    decoder = _json_decoder()
    for line, text in enumerate(map(str.strip, itertools.chain.from_iterable(whole_lines(pieces))), 1):
        try:
            if text:
                yield line, text, decoder.decode(text)
        except json.JSONDecodeError as error:
            yield line, text, error
        except RecursionError:
            raise UnreadableFile(_TOO_DEEP, line) from None


class _JsonStream:
    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._decoder = pieces, _json_decoder()
        self._text, self._at, self._line = "", 0, 1

    def records(self) -> Iterator[tuple[int, str, Any]]:
        if not self._peek():
            raise UnreadableFile("the file is empty; a delivery without records is written []")
        if self._peek() != "[":
            while self._peek():
                yield self._value()
            return
        self._at += 1
        more = self._peek() != "]"
        while more:
            yield self._value()
            if more := self._peek() == ",":
                self._at += 1
        if self._peek() != "]":
            raise UnreadableFile("not valid JSON: a comma or the closing ] is missing", self._line)
        self._at += 1
        if self._peek():
            raise UnreadableFile("not valid JSON: something follows the closing ]", self._line)

    def _peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            token = _JSON_TOKEN.search(self._text, self._at)
            self._pass(token.start() if token else len(self._text))
            if token or not self._read_on():
                return token[0] if token else ""

    def _pass(self, end: int) -> str:
        passed, self._at = self._text[self._at : end], end
        self._line += count_line_ends(passed)
        return passed

    def _read_on(self) -> bool:
        """At least doubles what is held, so that a long record is not parsed again for every piece."""
        held = self._text[self._at :]
        self._text, self._at = held, 0
        for piece in self._pieces:
            self._text += piece
            if len(self._text) > 2 * len(held):
                break
        return len(self._text) > len(held)

    def _value(self) -> tuple[int, str, Any]:
        self._peek()
        line = self._line
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
                return line, self._pass(end), value
            except RecursionError:
                raise UnreadableFile(_TOO_DEEP, line) from None
            except json.JSONDecodeError as error:
                where = line + count_line_ends(self._text[self._at : error.pos])
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if is_cut and len(self._text) - self._at > MAX_RECORD_CHARACTERS:
                    message = f"the record is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters"
                    raise UnreadableFile(message, line) from None
                if not (is_cut and self._read_on()):
                    raise UnreadableFile(f"not valid JSON: {error.msg.removesuffix(' at')}", where) from None


class _BadJsonRecord(Exception):
    """Its arguments are an outcome, a message and perhaps a column."""


class _JsonFields:
    """Takes the format's columns out of records, and remembers which fields the file has."""

    def __init__(self, file_format: FileFormat) -> None:
        self._columns = {".".join(map(heading_key, c.heading.split("."))): c for c in file_format.content_columns}
        self._parents = {path[: dot.start()] for path in self._columns for dot in re.finditer(r"\.", path)}
        self._decimal = file_format.dialect.decimal or "."
        self._ignores_new = file_format.ignore_extra_columns
        self._keys: dict[str, str] = {}
        self.records = 0
        self.seen: set[str] = set()
        self.new: dict[str, int] = {}
        """The line on which each unknown field first occurs."""

    def block(self, batch: list[tuple[int, str, Any]]) -> RowBlock:
        lines, texts, rows, misshapen = [], [], [], []
        for line, text, value in batch:
            if text.count("{") + text.count("[") > MAX_JSON_DEPTH and _json_depth(value) > MAX_JSON_DEPTH:
                raise UnreadableFile(_TOO_DEEP, line)
            row: dict[str, str] = {}
            try:
                if isinstance(value, json.JSONDecodeError):
                    raise _BadJsonRecord(ERROR_UNREADABLE, f"not valid JSON at character {value.colno}: {value.msg}")
                if not isinstance(value, _JsonObject):
                    raise _BadJsonRecord(ERROR_COLUMNS, "a record must be an object, in braces")
                self._take(value, "", row, line)
            except _BadJsonRecord as fault:
                misshapen.append(MisshapenRow(line, text, *fault.args))
                continue
            lines.append(line)
            texts.append(text)
            rows.append(row)
        self.records += len(rows)
        names = [column.name for column in self._columns.values()]
        return RowBlock(
            lines, {name: [row.get(name, "") for row in rows] for name in names}, texts.__getitem__, misshapen
        )

    def _take(self, pairs: _JsonObject, parent: str, row: dict[str, str], line: int) -> None:
        if len(pairs) > MAX_FILE_COLUMNS or len(self.new) > MAX_FILE_COLUMNS:
            raise UnreadableFile(f"there are more fields than the limit of {MAX_FILE_COLUMNS:,}", line, ERROR_COLUMNS)
        if len(self._keys) > 10 * MAX_FILE_COLUMNS:
            self._keys.clear()
        for key, value in pairs:
            path = parent + (self._keys.get(key) or self._keys.setdefault(key, heading_key(key)))
            column = self._columns.get(path)
            if column:
                self.seen.add(column.name)
                if column.name in row:
                    raise _BadJsonRecord(ERROR_COLUMNS, "the record has this field twice; keep one", column.heading)
                row[column.name] = self._text(value, column.type, column.format, column.heading, line)
            if path not in self._parents:
                if not column and (not self._ignores_new or len(self.new) < 100):
                    self.new.setdefault(parent + key, line)
            elif isinstance(value, _JsonObject):
                self._take(value, f"{path}.", row, line)
            elif value is None:
                self.seen.update(c.name for inner, c in self._columns.items() if inner.startswith(f"{path}."))
            else:
                raise _BadJsonRecord(ERROR_TYPES, "this must be an object, as the format reads fields inside it", path)

    def _text(self, value: Any, kind: str, form: str | None, heading: str, line: int) -> str:
        if value is None:
            return ""
        if form == "json" or isinstance(value, bool):
            text = _json_text(value)
        elif isinstance(value, list):
            message = "this holds a list or an object; read a field of it with path:, or keep it with format: json"
            raise _BadJsonRecord(ERROR_TYPES, message, heading)
        elif isinstance(value, _JsonNumber) and kind != "string":
            return value.replace(".", self._decimal)
        else:
            text = str(value)
        if len(text) > MAX_FIELD_CHARACTERS:
            raise UnreadableFile(f"{heading} is longer than the limit of {MAX_FIELD_CHARACTERS:,} characters", line)
        if _NOT_STORABLE.search(text):
            raise _BadJsonRecord(ERROR_TYPES, "this holds a NUL or half of a character, which is not text", heading)
        return text or (EMPTY_JSON_TEXT if kind == "string" else "")


def _json_depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, list)]:
        depth += 1
        level = [inner[1] if isinstance(item, _JsonObject) else inner for item in level for inner in item]
    return depth


def _json_text(value: Any) -> str:
    if isinstance(value, _JsonObject):
        return "{" + ",".join(f"{_json_text(key)}:{_json_text(inner)}" for key, inner in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json_text, value)) + "]"
    return str(value) if isinstance(value, _JsonNumber) else json.dumps(value, ensure_ascii=False)
