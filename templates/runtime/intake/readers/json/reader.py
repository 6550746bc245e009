"""The reader of JSON files."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ....base.problem_text import advised
from ...definition import FileFormat
from ...findings import (
    EMPTY_JSON_TEXT,
    ERROR_COLUMNS,
    ERROR_TYPES,
    ERROR_UNREADABLE,
    MAX_FIELD_CHARACTERS,
    MAX_FILE_COLUMNS,
    NOT_STORABLE,
    NOT_STORABLE_MESSAGE,
    UnreadableFile,
    field_too_long,
    shortened,
)
from ...headings import heading_key, path_key
from ...typed_text import array_text, item_type
from ..reader import FileOutline, MisshapenRow, Reader, RowBlock
from ..source_file import SourceFile
from ..text_file import FileText, TextDialect
from .envelope import WHOLE_FILE, JsonEnvelope, first_step, json_envelope, records_under
from .outline import outline_json
from .records import JSON_TOO_DEEP, MAX_JSON_DEPTH, JsonNumber, JsonObject, JsonRecord, json_batches, top_records


@dataclass(frozen=True)
class JsonDialect(TextDialect):
    records: str | None = None


class JsonReader(Reader[JsonDialect]):
    type_name = "json"
    dialect_class = JsonDialect

    def blocks(self) -> Iterator[RowBlock]:
        fields = _JsonFields(self.format)
        yield from map(fields.block, self._batches(self.dialect.records or self._find_records()))
        if fields.records:
            missing = [c.heading for c in self.format.content_columns if c.name not in fields.seen and not c.optional]
            first_new = min(fields.new.values(), default=None)
            self.findings.compare_columns(first_new, missing, list(fields.new), self.format.ignore_extra_columns)

    def outline(self, max_bytes: int) -> FileOutline:
        """In a file that is one object, its longest array of objects is taken for the records."""
        arrays = {path: array.length for path, array in self._envelope().arrays.items() if array.length}
        path = max(arrays, key=arrays.__getitem__, default=WHOLE_FILE)
        records = []
        for batch in self._batches(path):
            records += [value for _, _, value in batch if isinstance(value, JsonObject)]
            if self.source.bytes_read > max_bytes:
                break
        outline = outline_json(records)
        if arrays:
            outline.settings["records"] = path
            outline.notes.append(f'The rows were taken from "{path}"; nothing outside it is loaded.')
        return outline

    def untaken_tables(self, parts: "list[JsonReader]") -> list[str]:
        """An array on the way to a part's records is taken too."""
        paths = [part.dialect.records or WHOLE_FILE for part in parts]
        arrays = {} if WHOLE_FILE in paths else self._envelope().arrays

        def is_taken(array: str) -> bool:
            ways = [sorted([f"{path_key(array)}.", f"{path_key(path)}."], key=len) for path in paths]
            return any(inner.startswith(outer) for outer, inner in ways)

        return [f'the array "{path}"' for path, array in arrays.items() if array.length and not is_taken(path)]

    def _find_records(self) -> str:
        columns = self.format.content_columns
        needed = {first_step(column.heading) for column in columns if not column.optional}
        path = self._envelope().records_path(needed, {first_step(column.heading) for column in columns})
        if path != WHOLE_FILE:
            self.findings.notes.append(f'The records were read from "{shortened(path)}".')
        return path

    def _envelope(self) -> JsonEnvelope:
        return json_envelope(self._pieces(self.source.whole()))

    def _batches(self, path: str) -> Iterator[list[JsonRecord]]:
        pieces = self._pieces(self.source)
        if path == WHOLE_FILE:
            return json_batches(top_records(pieces))
        return json_batches(records_under(pieces, path, self.findings.notes))

    def _pieces(self, source: SourceFile) -> Iterator[str]:
        return FileText(source, self.dialect.encoding, self.type_name).pieces()


class _BadJsonRecord(Exception):
    """Its arguments are an outcome, a message and perhaps a column."""


class _JsonFields:
    """Takes the format's columns out of records, and remembers which fields the file has."""

    def __init__(self, file_format: FileFormat) -> None:
        self._columns = {path_key(c.heading): c for c in file_format.content_columns}
        self._parents = {path[: dot.start()] for path in self._columns for dot in re.finditer(r"\.", path)}
        self._decimal = file_format.dialect.decimal or "."
        self._ignores_new = file_format.ignore_extra_columns
        self._keys: dict[str, str] = {}
        self.records = 0
        self.seen: set[str] = set()
        self.new: dict[str, int] = {}
        """The line on which each unknown field first occurs."""

    def block(self, batch: list[JsonRecord]) -> RowBlock:
        lines, texts, rows, misshapen = [], [], [], []
        for line, text, value in batch:
            if text.count("{") + text.count("[") > MAX_JSON_DEPTH and _json_depth(value) > MAX_JSON_DEPTH:
                raise UnreadableFile(JSON_TOO_DEEP, line)
            row: dict[str, str] = {}
            try:
                if isinstance(value, json.JSONDecodeError):
                    raise _BadJsonRecord(
                        ERROR_UNREADABLE, f"this is not valid JSON at character {value.colno}: {value.msg}"
                    )
                if not isinstance(value, JsonObject):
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

    def _take(self, pairs: JsonObject, parent: str, row: dict[str, str], line: int) -> None:
        if len(pairs) > MAX_FILE_COLUMNS or len(self.new) > MAX_FILE_COLUMNS:
            raise UnreadableFile(
                f"there are more fields than the limit of {MAX_FILE_COLUMNS:,}; send fewer", line, ERROR_COLUMNS
            )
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
            elif isinstance(value, JsonObject):
                self._take(value, f"{path}.", row, line)
            elif value is None:
                self.seen.update(c.name for inner, c in self._columns.items() if inner.startswith(f"{path}."))
            else:
                raise _BadJsonRecord(ERROR_TYPES, "this must be an object, as the format reads fields inside it", path)

    def _text(self, value: Any, kind: str, form: str | None, heading: str, line: int) -> str:
        if value is None:
            return ""
        if items := item_type(kind):
            if type(value) is not list:
                raise _BadJsonRecord(
                    ERROR_TYPES, "this must be a list, in brackets, as the column is an array", heading
                )
            return array_text([self._text(item, items, form, heading, line) for item in value])
        if form == "json" or isinstance(value, bool):
            text = _json_text(value)
        elif isinstance(value, list):
            message = advised(
                "this holds a list or an object; send a single value",
                "read it with path: or as an array, or keep it with format: json",
            )
            raise _BadJsonRecord(ERROR_TYPES, message, heading)
        elif isinstance(value, JsonNumber) and kind != "string":
            return value.replace(".", self._decimal)
        else:
            text = str(value)
        if len(text) > MAX_FIELD_CHARACTERS:
            raise field_too_long(heading, line)
        if NOT_STORABLE.search(text):
            raise _BadJsonRecord(ERROR_TYPES, NOT_STORABLE_MESSAGE, heading)
        return text or (EMPTY_JSON_TEXT if kind == "string" else "")


def _json_depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, list)]:
        depth += 1
        level = [inner[1] if isinstance(item, JsonObject) else inner for item in level for inner in item]
    return depth


def _json_text(value: Any) -> str:
    if isinstance(value, JsonObject):
        return "{" + ",".join(f"{_json_text(key)}:{_json_text(inner)}" for key, inner in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json_text, value)) + "]"
    return str(value) if isinstance(value, JsonNumber) else json.dumps(value, ensure_ascii=False)
