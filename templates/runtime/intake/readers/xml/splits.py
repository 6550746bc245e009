"""Makes a document of each split of a large XML file: its stretch of records, between the tags of their ancestors.

A stretch starts at what looks like a record's tag. Had that been in a comment, in a record or under other ancestors,
the split before it would not be well-formed with these closing tags, and the file would be read again whole.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO

from ...findings import UnreadableFile
from ..source_file import SourceFile
from ..text_file import count_lines_in
from .parser import feed_xml, parser_without_entities
from .paths import XmlPaths

_TAG_SEARCH_BYTES = 1024 * 1024
_NOT_IN_SPLITS = "this file cannot be read in splits"


def xml_split_pieces(source: SourceFile, encoding: str, record: str) -> Iterator[bytes]:
    """As `xml_pieces` gives them."""
    if encoding.lower().replace("-", "") != "utf8":
        raise UnreadableFile(_NOT_IN_SPLITS)
    split, size = source.split, source.size
    *ancestors, name = _names_down_to_record(source, record)
    tag = re.compile(rb"<%b[\s/>]" % re.escape(name.encode()))
    with source.open() as file:
        start = split.index and _next_tag(file, size * split.index // split.among, tag)
        end = size if split.is_last else _next_tag(file, size * (split.index + 1) // split.among, tag)
    if start:
        yield "".join(f"<{each}>" for each in ancestors).encode()
        lines = count_lines_in(source.chunks(0, start))
        yield from (b"\n" * min(_TAG_SEARCH_BYTES, lines - at) for at in range(0, lines, _TAG_SEARCH_BYTES))
    yield from source.chunks(start, end)
    if not split.is_last:
        yield "".join(f"</{each}>" for each in reversed(ancestors)).encode()
    yield b""


def _names_down_to_record(source: SourceFile, record: str) -> list[str]:
    """Of the first record, as the file spells them."""
    parser, paths, found = parser_without_entities(), XmlPaths(record, []), list[str]()
    stack = [("", paths.root)]

    def start(name: str, _: object) -> None:
        parent = stack[-1][1]
        stack.append((name, parent.children.get(name) or paths.add_element(parent, name, 0)))
        if stack[-1][1].is_record and not found:
            found.extend(name for name, _ in stack[1:])

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: stack.pop()
    with source.open() as file:
        head = file.read(_TAG_SEARCH_BYTES // 4)
    feed_xml(parser, head)
    if len(found) < 2 or b"<!DOCTYPE" in head:  # which may give attributes their defaults
        raise UnreadableFile(_NOT_IN_SPLITS)
    return found


def _next_tag(file: BinaryIO, position: int, tag: re.Pattern[bytes]) -> int:
    file.seek(position)
    if not (found := tag.search(file.read(_TAG_SEARCH_BYTES))):
        raise UnreadableFile(_NOT_IN_SPLITS)
    return position + found.start()
