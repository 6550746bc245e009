"""A file's text in pieces of bounded size, decoded strictly and hashed on the way."""

import codecs
import gzip
import hashlib
import io
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from ..definition import FileFormat
from ..findings import MAX_RECORD_CHARACTERS, UnreadableFile
from .splits import FilePart

_PIECE_BYTES = 256 * 1024


class FileText:
    def __init__(self, path: str, file_format: FileFormat, part: FilePart) -> None:
        self._path, self._format, self.part = path, file_format, part
        self._encoding = file_format.dialect.encoding
        self._advice = f"save the file as {self._encoding}, or set {file_format.type}.encoding to what it is"
        self.digest = hashlib.sha256()
        """Of the whole file, once its last part has been read."""
        self.lines_before = 0
        """Known once the first piece has been read."""

    def pieces(self) -> Iterator[str]:
        """No piece ends between the two halves of a CRLF."""
        decoder = codecs.getincrementaldecoder(self._encoding)()
        decoder_is_utf8 = codecs.lookup(self._encoding).name.startswith("utf-8")
        line, held, is_first = 1, "", self.part.index == 0
        for data in self._bytes():
            try:
                text = held + decoder.decode(data, not data)
            except UnicodeDecodeError as error:
                line += count_line_ends(held + error.object[: error.start].decode(error.encoding, "replace"))
                found = error.object[error.start : error.end].hex(" ").upper()
                raise UnreadableFile(f"the bytes {found} are not {self._encoding}: {self._advice}", line) from None
            except UnicodeError as error:
                raise UnreadableFile(f"{error}: {self._advice}", line) from None
            if is_first and data.startswith(codecs.BOM_UTF8) and not decoder_is_utf8:
                raise UnreadableFile(f"the file is marked as utf-8: {self._advice}", line)
            if is_first:
                text, is_first = text.removeprefix("\ufeff"), False
            if "\0" in text:
                line += count_line_ends(text[: text.index("\0")])
                message = f"a NUL character is here, so the file is damaged or is not {self._encoding}: remove it, or"
                raise UnreadableFile(f"{message} {self._advice}", line)
            held = "\r" if data and text.endswith("\r") else ""
            text = text.removesuffix(held)
            line += count_line_ends(text)
            yield text

    def from_the_top(self) -> "FileText | None":
        """For a part that lacks the header: the whole file."""
        return FileText(self._path, self._format, FilePart(self.part.number)) if self.part.index else None

    def _bytes(self) -> Iterator[bytes]:
        """Ends with an empty piece."""
        try:
            with open(self._path, "rb") as file:
                is_gzip = file.peek(2)[:2] == b"\x1f\x8b"
                if is_gzip and self.part.among > 1:
                    raise UnreadableFile("a gzip file cannot be read in parts")
                stream = gzip.GzipFile(fileobj=file) if is_gzip else file
                left = self._seek_part(file) if self.part.among > 1 else sys.maxsize
                while data := stream.read(min(_PIECE_BYTES, left)):
                    left -= len(data)
                    self._hash(data)
                    yield data
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UnreadableFile(f"the gzip file is damaged or cut short ({error}); send it again") from None
        except PermissionError:
            raise UnreadableFile("there is no permission to read the file") from None
        yield b""

    def _seek_part(self, file: BinaryIO) -> int:
        """Counts the lines before the part, and gives its length."""
        start, end = self.part.byte_range(file, os.fstat(file.fileno()).st_size)
        file.seek(0)
        before = b""
        while data := file.read(min(_PIECE_BYTES, start - file.tell())):
            self._hash(data)
            self.lines_before += count_line_ends(data.decode("latin-1")) - (before + data[:1] == b"\r\n")
            before = data[-1:]
        return end - start

    def _hash(self, data: bytes) -> None:
        if self.part.is_last:
            self.digest.update(data)


def count_line_ends(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def whole_lines(pieces: Iterable[str]) -> Iterator[list[str]]:
    """The lines of each piece, with their line ends."""
    count, rest = 0, ""
    for piece in pieces:
        if "\n" in piece or "\r" in piece:
            lines = io.StringIO(rest + piece, newline="").readlines()
            rest = "" if lines[-1].endswith(("\n", "\r")) else lines.pop()
            count += len(lines)
            yield lines
        else:
            rest += piece
        if len(rest) > MAX_RECORD_CHARACTERS:
            raise UnreadableFile(
                f"the line is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters", count + 1
            )
    if rest:
        yield [rest]
