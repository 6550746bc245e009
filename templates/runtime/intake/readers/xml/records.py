"""Parses an XML file into records, a piece at a time."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ...findings import MAX_RECORD_CHARACTERS, UnreadableFile
from .parser import feed_xml, parser_without_entities
from .paths import XmlNode, XmlPaths

_TAG_NAME = re.compile(rb"<([^\s/>]+)")


@dataclass
class XmlBatch:
    rows: list[list[Any]] = field(default_factory=list)
    """Each has a text or None by column, then its line and the bytes at which it starts and its end tag does."""
    repeats: dict[tuple[int, int], list[str]] = field(default_factory=dict)
    """By a row's first byte and a column: the texts after the first."""
    mixed: dict[int, int] = field(default_factory=dict)
    """By a row's first byte: a column whose element holds others."""
    data: bytes = b""
    offset: int = 0
    """That of `data` in the file."""

    def text_of(self, row: list[Any]) -> str:
        start, end = row[-2] - self.offset, row[-1] - self.offset
        name = _TAG_NAME.match(self.data, start)
        closing = name and re.compile(rb"</%b\s*>" % re.escape(name[1])).match(self.data, end)
        return self.data[start : closing.end() if closing else end].decode()


class XmlRecords:
    """The handlers run for every element, so they are closures, and leave all that is rare to `XmlPaths`."""

    def __init__(self, paths: XmlPaths, width: int) -> None:
        self._paths, self._width = paths, width
        self._parser = parser_without_entities()
        self._batch = XmlBatch()
        self._open: list[XmlNode] = []
        """The ancestors of the element that is being read."""
        self._text: list[str] = []
        self._row: list[Any] = []
        self.unread_text: dict[str, int] = {}
        """The paths of elements whose text no column takes, each with its first line."""

    def batches(self, pieces: Iterable[bytes]) -> Iterator[XmlBatch]:
        self._set_handlers()
        held, offset = b"", 0
        for data in pieces:
            feed_xml(self._parser, data)
            held += data
            done = self._batch
            if done.rows:
                done.data, done.offset = held, offset
                start = self._row[-2] if self._row else -1
                self._batch = XmlBatch(
                    repeats={key: more for key, more in done.repeats.items() if key[0] == start},
                    mixed={key: column for key, column in done.mixed.items() if key == start},
                )
                yield done
            if not self._row:
                self._text.clear()
            needed = self._row[-2] if self._row else max(offset, self._parser.CurrentByteIndex)
            held, offset = held[needed - offset :], needed
            if len(held) > MAX_RECORD_CHARACTERS:
                limit = f"the limit of {MAX_RECORD_CHARACTERS:,} bytes"
                message = f"a record, a tag or a comment is longer than {limit}; shorten it"
                raise UnreadableFile(message, self._row[-3] if self._row else self._parser.CurrentLineNumber)

    def _set_handlers(self) -> None:
        parser, paths, text, blank = self._parser, self._paths, self._text, [None] * self._width
        push, pop, take_text = self._open.append, self._open.pop, text.pop
        node, row = paths.root, self._row

        def start(name: str, attributes: dict[str, str]) -> None:
            nonlocal node, row
            if node.column is not None:
                self._batch.mixed.setdefault(row[-2], node.column)
            while text:
                if not take_text().isspace():
                    self._pass_text(node)
            push(node)
            try:
                node = node.children[name]
            except KeyError:
                node = paths.add_element(node, name, parser.CurrentLineNumber)
            if node.is_record:
                row = self._row = [*blank, parser.CurrentLineNumber, parser.CurrentByteIndex, 0]
            if attributes:
                for key, value in attributes.items():
                    found = node.attributes.get(key) or paths.add_attribute(node, key, parser.CurrentLineNumber)
                    if found.column is None:
                        continue
                    if row[found.column] is None:
                        row[found.column] = value
                    else:
                        self._repeat(found.column, value)

        def end(name: str) -> None:
            nonlocal node
            column = node.column
            if column is None:
                while text:
                    if not take_text().isspace():
                        self._pass_text(node)
            else:
                value = "".join(text)
                text.clear()
                if row[column] is None:
                    row[column] = value
                else:
                    self._repeat(column, value)
            if node.is_record:
                row[-1] = parser.CurrentByteIndex
                self._batch.rows.append(row)
                self._row = []
            node = pop()

        parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, text.append

    def _repeat(self, column: int, text: str) -> None:
        self._batch.repeats.setdefault((self._row[-2], column), []).append(text)

    def _pass_text(self, node: XmlNode) -> None:
        if node.is_inside and node.column is None:
            self.unread_text.setdefault(node.path, self._parser.CurrentLineNumber)
