"""A workbook as a zip file of XML parts, each of which is read a piece at a time."""

import contextlib
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import BinaryIO
from xml.etree import ElementTree

from ....base.problem_text import advised
from ...findings import MAX_RECORD_CHARACTERS, UnreadableFile
from ..source_file import SourceFile, refuse_unpacking
from ..xml.parser import MAX_XML_DEPTH, XML_TOO_DEEP, local_name

SAVE_AS_WORKBOOK = "open it in Excel and save it as an Excel Workbook (.xlsx)"
SHEET_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_STRICT_NAMESPACE = re.compile(rb"""(?<==["'])http://purl\.oclc\.org/ooxml/spreadsheetml/main""")
_PLAIN_PROLOG = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|<\?(?:(?!\?>).)*\?>|<!--(?:(?!-->).)*-->)*<[A-Za-z]", re.DOTALL)
"""A part that starts like this has no DOCTYPE, and so no entities."""
_PART_PIECE_BYTES = 64 * 1024
_OLD_OFFICE_MARK = bytes.fromhex("d0cf11e0a1b11ae1")
_LOCKED_MARK = "EncryptedPackage".encode("utf-16-le")


def damaged_workbook(detail: object, row: int | None = None) -> UnreadableFile:
    return UnreadableFile(f"the workbook is damaged or cut short ({detail}); send it again, or {SAVE_AS_WORKBOOK}", row)


@contextlib.contextmanager
def open_package(source: SourceFile) -> Iterator["WorkbookPackage"]:
    with source.open() as file:
        if not file.read(4).startswith(b"PK"):
            raise UnreadableFile(_what_it_is(file))
        try:
            with zipfile.ZipFile(file) as archive:
                yield WorkbookPackage(archive, source.size)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
            raise damaged_workbook(error) from None


def _what_it_is(file: BinaryIO) -> str:
    file.seek(0)
    data = file.read(_PART_PIECE_BYTES)
    if not data:
        return "the file is empty; a delivery without rows still needs its header"
    if not data.startswith(_OLD_OFFICE_MARK):
        is_markup = data.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith((b"<", b"MIME-Version"))
        kind = "a web page or XML" if is_markup else "something else, such as CSV"
        return advised(
            f"the file is no workbook but {kind}, whatever its name; {SAVE_AS_WORKBOOK}",
            "to take such files, change the format's type",
        )
    while data and _LOCKED_MARK not in data:  # the names of streams do not cross the ends of sectors
        data = file.read(_PART_PIECE_BYTES)
    if data:
        return "the workbook is locked by a password or a sensitivity label; remove that in Excel and save it again"
    return f"the file is a workbook of Excel 97-2003 (.xls); {SAVE_AS_WORKBOOK}"


class WorkbookPackage:
    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive = archive
        self._parts = {part.filename.replace("\\", "/").lower(): part for part in archive.infolist()}
        self.size = size
        refuse_unpacking(sum(part.file_size for part in self._parts.values()), size)
        if any(part.flag_bits & 1 for part in self._parts.values()):
            raise UnreadableFile("the file is a zip file with a password; send the workbook that is in it")
        if "mimetype" in self._parts:
            raise UnreadableFile(f"the file is an OpenDocument file (.ods); {SAVE_AS_WORKBOOK}")
        if "_rels/.rels" not in self._parts:
            raise UnreadableFile("the file is a zip file but no workbook; send the workbook that is in it")

    def related(self, part: str) -> dict[str, tuple[str, str]]:
        """By id, the kind and the name of each part that this one refers to."""
        folder, name = posixpath.split(part)
        return {
            link.get("Id", ""): (
                link.get("Type", "").rpartition("/")[2],
                posixpath.normpath(posixpath.join("/", folder, link.get("Target", ""))).lstrip("/"),
            )
            for link in self.elements(posixpath.join(folder, "_rels", f"{name}.rels"), "Relationship")
        }

    def pieces(self, name: str) -> Iterator[bytes]:
        """Strict Open XML differs, as far as values go, only in its namespace."""
        part = self._parts.get(name.lower())
        if not part or part.header_offset < 0 or part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise damaged_workbook(f"it has no readable part {name}")
        with self._archive.open(part) as file:
            first = file.read(_PART_PIECE_BYTES)
            if not _PLAIN_PROLOG.match(first):
                raise damaged_workbook(f"{name} is not plain XML")
            yield _STRICT_NAMESPACE.sub(SHEET_NAMESPACE.encode(), first, 1)
            while data := file.read(_PART_PIECE_BYTES):
                yield data

    def elements(self, part: str, *names: str) -> Iterator[ElementTree.Element]:
        """The whole elements of these names. Nothing else of the part stays in memory."""
        builder = ElementTree.TreeBuilder()
        top, parser, held = builder.start("", {}), ElementTree.XMLParser(target=builder), 0
        for data in self.pieces(part):
            _feed_part(parser, data)
            finished = _cut_finished(top, names)
            held = 0 if finished else held + len(data)
            if held > MAX_RECORD_CHARACTERS:
                raise UnreadableFile(
                    f"a row or a text is longer than the limit of {MAX_RECORD_CHARACTERS:,} bytes; shorten it"
                )
            yield from _named(finished, names)
        _feed_part(parser, b"")
        yield from _named(list(top), names)


def _feed_part(parser: ElementTree.XMLParser, data: bytes) -> None:
    """An empty piece ends the part. An encoding that the parser lacks is no ParseError."""
    try:
        if data:
            parser.feed(data)
        else:
            parser.close()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise damaged_workbook(error) from None


def _cut_finished(top: ElementTree.Element, names: tuple[str, ...]) -> list[ElementTree.Element]:
    """Only the last child of an element can still be open. They come back in the order of the file."""
    finished, parent, is_wanted = list[ElementTree.Element](), top, False
    for _ in range(MAX_XML_DEPTH + 1):
        if not len(parent):
            return finished
        if not is_wanted:
            finished += parent[:-1]
            del parent[:-1]
        parent = parent[-1]
        is_wanted = is_wanted or local_name(parent.tag) in names
    raise UnreadableFile(XML_TOO_DEEP)


def _named(trees: list[ElementTree.Element], names: tuple[str, ...]) -> list[ElementTree.Element]:
    """Mostly, all are such elements themselves."""
    if all(local_name(tag) in names for tag in {tree.tag for tree in trees}):
        return trees
    return [element for tree in trees for element in tree.iter() if local_name(element.tag) in names]
