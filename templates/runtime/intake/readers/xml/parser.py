"""The standard XML parser with entities off, and a file's text as that parser should get it."""

import codecs
import contextlib
import re
from collections.abc import Iterator
from xml.parsers import expat

from ....base.problem_text import advised
from ...findings import UnreadableFile
from ..source_file import SourceFile
from ..text_file import FileText

MAX_XML_DEPTH = 64
XML_TOO_DEEP = f"elements are nested deeper than the limit of {MAX_XML_DEPTH} levels; flatten them"
_STANDALONE = '<?xml version="1.0" standalone="yes"?>'
"""Unless a file stands alone, the parser drops an unknown &name; in silence, as a DTD might have declared it."""
_XML_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*\?>")
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*encoding\s*=\s*["']([\w.-]+)""")
_XML_STARTS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-16-le": (b"<\0",),
    "utf-16-be": (b"\0<",),
}


def local_name(name: str) -> str:
    """Without its prefix, or the namespace that ElementTree puts before it."""
    return name.rpartition("}")[2].rpartition(":")[2]


def parser_without_entities() -> "expat.XMLParserType":
    """For UTF-8. It fetches nothing, and refuses a file that declares an entity."""
    parser = expat.ParserCreate("utf-8")

    def refuse(name: str, *_: object) -> None:
        message = f"the file declares the entity {name}, and entities are not expanded; send it with them written out"
        raise UnreadableFile(message, parser.CurrentLineNumber)

    parser.EntityDeclHandler = refuse
    parser.buffer_text = True
    return parser


def feed_xml(parser: "expat.XMLParserType", data: bytes) -> None:
    """An empty piece ends the file."""
    try:
        parser.Parse(data, not data)
    except expat.ExpatError as error:
        fault = expat.ErrorString(error.code) if data else "the file is empty or cut short"
        character = error.offset + 1 - len(_STANDALONE) * (error.lineno == 1)
        raise UnreadableFile(f"this is not valid XML at character {character}: {fault}", error.lineno) from None


def xml_encoding(source: SourceFile) -> str:
    """That of the file's byte-order mark or its declaration."""
    with source.open() as file:
        start = file.read(1024)
    for encoding, marks in _XML_STARTS.items():
        if start.startswith(marks):
            return encoding
    declared = _DECLARED_ENCODING.match(start)
    name = declared[1].decode() if declared else "utf-8"
    with contextlib.suppress(LookupError, UnicodeError):
        # Text that .NET has held in memory says utf-16 however it is saved.
        return name if "<".encode(name) == b"<" else "utf-8"
    raise UnreadableFile(
        advised(
            f"the file declares the encoding {name}, which is not known; send it as utf-8",
            "set xml.encoding to what it is",
        ),
        1,
    )


def xml_pieces(source: SourceFile, encoding: str) -> Iterator[bytes]:
    """In UTF-8, with the lines of the file, and an empty piece last."""
    pieces = filter(None, FileText(source, encoding, "xml").pieces())
    first = next(pieces, "")
    declaration = _XML_DECLARATION.match(first)
    end = declaration.end() if declaration else 0
    yield (_STANDALONE + re.sub(r"[^\r\n]", " ", first[:end]) + first[end:]).encode()
    yield from map(str.encode, pieces)
    yield b""
