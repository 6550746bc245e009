"""For the readers of text: a file in pieces of bounded size, decoded strictly."""

import codecs
import io
import itertools
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from ...base.problem_text import advised
from ..definition import FileDialect
from ..findings import MAX_RECORD_CHARACTERS, UnreadableFile
from .source_file import SourceFile, count_splits

_SCAN_BYTES = 1024 * 1024
_LOST_DISK_BLOCK = "\0" * 512


@dataclass(frozen=True)
class TextDialect(FileDialect):
    encoding: str = "utf-8"


def count_line_splits(name: str, size: int, encoding: str) -> int:
    """For a reader whose splits each start after a line end."""
    has_other_line_ends = re.match(r"utf-?(16|32)|cp(037|500)", encoding, re.IGNORECASE)
    return 1 if has_other_line_ends else count_splits(name, size)


class FileText:
    def __init__(self, source: SourceFile, encoding: str, type_name: str) -> None:
        self._source, self._encoding = source, encoding
        self._advice = advised(f"save the file as {encoding}", f"set {type_name}.encoding to what it is")
        self.lines_before = 0
        """Those of earlier splits. Known once the first piece has been read."""

    def pieces(self) -> Iterator[str]:
        """No piece ends between the two halves of a CRLF."""
        return self._pieces_without("\0")

    def pieces_with_nuls(self) -> Iterator[str]:
        """For a reader that makes a bad row of one. A long run of them may stand for any number of rows."""
        return self._pieces_without(_LOST_DISK_BLOCK)

    def refusal_of_nul(self, line: int) -> UnreadableFile:
        message = f"a NUL character is here, so the file is damaged or is not {self._encoding}: remove it, or"
        return UnreadableFile(f"{message} {self._advice}", line)

    def _pieces_without(self, nuls: str) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self._encoding)()
        decoder_is_utf8 = codecs.lookup(self._encoding).name.startswith("utf-8")
        line, held, is_first = 1, "", self._source.split.index == 0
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
            if "\0" in text and nuls in text:
                raise self.refusal_of_nul(line + count_line_ends(text[: text.index(nuls)]))
            held = "\r" if data and text.endswith("\r") else ""
            text = text.removesuffix(held)
            line += count_line_ends(text)
            yield text

    def _bytes(self) -> Iterator[bytes]:
        """Ends with an empty piece."""
        yield from self._source.chunks() if self._source.split.among == 1 else self._bytes_of_split()
        yield b""

    def _bytes_of_split(self) -> Iterator[bytes]:
        source, split = self._source, self._source.split
        with source.open() as file:
            start, end = (_start_of_split(file, index, split.among) for index in (split.index, split.index + 1))
            self.lines_before = count_lines_in(source.chunks_in(file, 0, start))
            yield from source.chunks_in(file, start, end)


def count_lines_in(chunks: Iterable[bytes]) -> int:
    count, before = 0, b""
    for data in chunks:
        count += count_line_ends(data.decode("latin-1")) - (before + data[:1] == b"\r\n")
        before = data[-1:]
    return count


def _start_of_split(file: BinaryIO, index: int, among: int) -> int:
    file.seek(os.fstat(file.fileno()).st_size * index // among)
    while index and (data := file.readline(_SCAN_BYTES)) and not data.endswith(b"\n"):
        pass
    return file.tell()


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
                f"the line is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters; split it",
                count + 1,
            )
    if rest:
        yield [rest]


class LinesAhead:
    """Groups of lines, with a look past the present one. What was looked at is kept until its turn."""

    def __init__(self, groups: Iterator[list[str]]) -> None:
        self._groups, self._waiting = groups, deque[list[str]]()
        self.present: list[str] = []

    def advance(self) -> bool:
        group = self._waiting.popleft() if self._waiting else next(self._groups, None)
        self.present = group or []
        return group is not None

    def after(self, at: int) -> Iterator[str]:
        """Without their NULs."""
        rest = map(self.present.__getitem__, range(at + 1, len(self.present)))
        for line in itertools.chain(rest, itertools.chain.from_iterable(self._later_groups())):
            yield line.replace("\0", "")

    def _later_groups(self) -> Iterator[list[str]]:
        yield from list(self._waiting)
        for group in self._groups:
            self._waiting.append(group)
            yield group

    def take(self, at: int, count: int) -> list[str]:
        """The present group grows to hold them."""
        while (lacking := at + count - len(self.present)) > 0:
            group = self._waiting.popleft()
            self.present += group[:lacking]
            if len(group) > lacking:
                self._waiting.appendleft(group[lacking:])
        return self.present[at : at + count]
