"""The reader of XML files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ....base.problem_text import advised
from ...definition import FileDialect
from ...findings import (
    EMPTY_JSON_TEXT,
    ERROR_COLUMNS,
    ERROR_TYPES,
    MAX_FIELD_CHARACTERS,
    UnreadableFile,
    field_too_long,
)
from ...typed_text import array_text, item_type
from ..reader import FileOutline, MisshapenRow, Reader, RowBlock
from ..source_file import count_splits
from .outline import likeliest_record, outline_xml
from .parser import xml_encoding, xml_pieces
from .parts import XmlParts
from .paths import XmlNode, XmlPaths, xml_path_key
from .records import XmlBatch, XmlRecords
from .splits import xml_split_pieces

_XML_ERROR_REPLY = re.compile("html|error(response)?|(service)?exceptionreport|envelope/body/fault")
"""What web servers, object stores and SOAP services send in place of the data."""


@dataclass(frozen=True)
class XmlDialect(FileDialect):
    record: str = ""
    encoding: str | None = None
    trim: bool = False
    keep_empty: bool = False


class XmlReader(Reader[XmlDialect]):
    type_name = "xml"
    dialect_class = XmlDialect

    @classmethod
    def split_count(cls, name: str, size: int, dialect: XmlDialect) -> int:
        return count_splits(name, size)

    def outline(self, max_bytes: int) -> FileOutline:
        sample = []
        for data in self._pieces():
            sample.append(data)
            if self.source.bytes_read > max_bytes:
                break
        record, others = likeliest_record(sample)
        outline = outline_xml(record, sample)
        outline.settings["record"] = record
        outline.notes += [f"{path} repeats too, and is not loaded." for path in others]
        return outline

    def blocks(self) -> Iterator[RowBlock]:
        columns = self.format.content_columns
        paths = self._paths = XmlPaths(self.dialect.record, columns)
        records = XmlRecords(paths, len(columns))
        yield from map(self._block, records.batches(self._pieces()))
        if not any(node.is_record for node in paths.nodes):
            if not self.format.part:
                self._without_records(paths.nodes)
            return
        seen = paths.seen(records.unread_text)
        missing = [c.heading for at, c in enumerate(columns) if not (at in seen or c.optional or item_type(c.type))]
        new = {**records.unread_text, **paths.new()}
        line = min(new.values(), default=None)
        self.findings.compare_columns(line, missing, list(new), self.format.ignore_extra_columns)

    def blocks_of_parts(self, parts: "list[XmlReader]") -> "Iterator[tuple[XmlReader, RowBlock]]":
        yield from super().blocks_of_parts(parts)
        if any(part.findings.is_fatal for part in parts):
            return
        elements = XmlParts({str(part.format.part): part._paths.root for part in parts})
        for part in parts:
            if part.format.part not in elements.records.values():
                part._without_records(elements.untaken().values())
        for path in [] if self.format.ignore_extra_columns else elements.strays():
            message = advised(
                f"the element {path} fits no part; remove it", "add one for it, or set extra_columns: ignore"
            )
            for batch in XmlRecords(XmlPaths(path, []), 0).batches(self._pieces()):
                strays = [MisshapenRow(row[-3], batch.text_of(row), ERROR_COLUMNS, message) for row in batch.rows]
                yield self, RowBlock([], {}, str, strays)

    def _pieces(self) -> Iterator[bytes]:
        encoding = self.dialect.encoding or xml_encoding(self.source)
        if self.source.split.among > 1:
            return xml_split_pieces(self.source, encoding, self.dialect.record)
        return xml_pieces(self.source, encoding)

    def _without_records(self, nodes: Iterable[XmlNode]) -> None:
        """A delivery without rows, unless it reports an error, or another element has the format's fields."""
        needed = {xml_path_key(c.heading).partition("/")[0] for c in self.format.content_columns if not c.optional}
        absent = f"the file has no element {self.dialect.record}"
        if self.source.split.among > 1:
            raise UnreadableFile(f"a split of {absent}")
        for node in nodes:
            if _XML_ERROR_REPLY.fullmatch(xml_path_key(node.path)):
                message = f"{absent}, and {node.path} makes it a web page or the report of an error; send the data"
                raise UnreadableFile(message, node.line, ERROR_COLUMNS)
            inner = [*node.children.values(), *node.attributes.values()]
            if needed and needed <= {xml_path_key(each.path).rpartition("/")[2] for each in inner}:
                message = advised(
                    f"{absent}, but {node.path} has the format's fields; rename it",
                    "to read it as it is, set xml.record",
                )
                raise UnreadableFile(message, node.line, ERROR_COLUMNS)
        self.findings.notes.append(f"There are no rows, as {absent}.")

    def _block(self, batch: XmlBatch) -> RowBlock:
        columns = self.format.content_columns
        faults = self._faults(batch)
        rows = [row for row in batch.rows if row[-2] not in faults] if faults else batch.rows
        misshapen = [
            MisshapenRow(row[-3], batch.text_of(row), ERROR_TYPES, *faults[row[-2]])
            for row in (batch.rows if faults else ())
            if row[-2] in faults
        ]
        *fields, lines, starts, _ = zip(*rows, strict=True) if rows else [()] * (len(columns) + 3)
        values: dict[str, Sequence[str]] = {}
        for at, (column, texts) in enumerate(zip(columns, fields, strict=True)):
            if item_type(column.type):
                values[column.name] = [
                    "" if text is None else array_text(self._texts([text, *batch.repeats.get((start, at), ())]))
                    for text, start in zip(texts, starts, strict=True)
                ]
            elif self.dialect.keep_empty and column.type == "string":
                values[column.name] = [
                    "" if written is None else text or EMPTY_JSON_TEXT
                    for written, text in zip(texts, self._texts(texts), strict=True)
                ]
            else:
                values[column.name] = self._texts(texts)
            if len(batch.data) > MAX_FIELD_CHARACTERS:
                for line, text in zip(lines, values[column.name], strict=True):
                    if len(text) > MAX_FIELD_CHARACTERS:
                        raise field_too_long(column.heading, line)
        return RowBlock(lines, values, lambda index: batch.text_of(rows[index]), misshapen)

    def _texts(self, texts: Sequence[Any]) -> Sequence[str]:
        if None in texts:
            texts = [text or "" for text in texts]
        return list(map(str.strip, texts)) if self.dialect.trim else texts

    def _faults(self, batch: XmlBatch) -> dict[int, tuple[str, str]]:
        """A message and a column, by a row's first byte."""
        columns, faults = self.format.content_columns, {}
        for (start, at), more in batch.repeats.items():
            if not item_type(kind := columns[at].type):
                message = advised(
                    f"the record has this {len(more) + 1} times; keep one",
                    f"to keep all, make the column array<{kind}>",
                )
                faults[start] = (message, columns[at].heading)
        for start, at in batch.mixed.items():
            faults[start] = (
                advised("this holds other elements; send it as text or CDATA", "to read one of them, set path to it"),
                columns[at].heading,
            )
        return faults
