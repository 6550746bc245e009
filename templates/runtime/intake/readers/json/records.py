"""Parses a JSON array, JSON Lines or objects one after another, a record at a time."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ...findings import MAX_RECORD_CHARACTERS, UnreadableFile
from ..text_file import count_line_ends, whole_lines

MAX_JSON_DEPTH = 64
_JSON_BLOCK_CHARACTERS = 500_000
_JSON_TOKEN = re.compile(r"[^ \t\r\n]")
JSON_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_JSON_DEPTH} levels; flatten it"

JsonRecord = tuple[int, str, Any]
"""Its line, its text and its value, or the error in place of the value."""


class JsonNumber(str):
    """A number as it was written, so that no digit is lost."""


class JsonObject(list[tuple[str, Any]]):
    """Pairs, so that a field that is given twice can be seen."""


def _json_decoder() -> json.JSONDecoder:
    return json.JSONDecoder(
        object_pairs_hook=JsonObject, parse_float=JsonNumber, parse_int=JsonNumber, parse_constant=JsonNumber
    )


def top_records(pieces: Iterator[str]) -> Iterator[JsonRecord]:
    start, pieces = json_start(pieces)
    return _json_lines(pieces) if is_json_lines(start) else JsonStream(pieces).records()


def json_start(pieces: Iterator[str]) -> tuple[str, Iterator[str]]:
    """The first piece, and all of them."""
    start = next((piece for piece in pieces if piece), "")
    return start, itertools.chain([start], pieces)


def json_batches(records: Iterator[JsonRecord]) -> Iterator[list[JsonRecord]]:
    while batch := _next_json_batch(records):
        yield batch


def is_json_lines(start: str) -> bool:
    """JSON Lines can be read on after a broken record, even the first. Any other JSON cannot."""

    def is_record(line: str) -> bool:
        try:
            return isinstance(_json_decoder().decode(line), JsonObject)
        except (json.JSONDecodeError, RecursionError):
            return False

    first, *more = map(is_record, re.split(r"[\r\n]\s*", start.lstrip(), maxsplit=3)[:3])
    return first or (more == [True, True] and not start.lstrip().startswith("["))


def _next_json_batch(records: Iterator[JsonRecord]) -> list[JsonRecord]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record[1])
        if size > _JSON_BLOCK_CHARACTERS or len(batch) >= 5000:
            break
    return batch


def _json_lines(pieces: Iterable[str]) -> Iterator[JsonRecord]:
    decoder = _json_decoder()
    for line, text in enumerate(map(str.strip, itertools.chain.from_iterable(whole_lines(pieces))), 1):
        try:
            if text:
                yield line, text, decoder.decode(text)
        except json.JSONDecodeError as error:
            yield line, text, error
        except RecursionError:
            raise UnreadableFile(JSON_TOO_DEEP, line) from None


class JsonStream:
    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._decoder = pieces, _json_decoder()
        self._text, self._at, self.line = "", 0, 1

    def records(self) -> Iterator[JsonRecord]:
        if not self.peek():
            raise UnreadableFile("the file is empty; a delivery without records is written []")
        if self.peek() != "[":
            while self.peek():
                yield self.value()
            return
        yield from (self.value() for _ in self.items())
        if self.peek():
            raise UnreadableFile("this is not valid JSON: something follows the closing ]", self.line)

    def items(self) -> Iterator[None]:
        """Of the array that comes next. The caller reads each."""
        return self._between("]")

    def members(self) -> Iterator[str]:
        """The keys of the object that comes next. The caller reads the value of each."""
        for _ in self._between("}"):
            key = self.value()[2] if self.peek() == '"' else None
            if key is None or self.peek() != ":":
                raise UnreadableFile("this is not valid JSON: a name in quotes and a colon are expected", self.line)
            self._at += 1
            yield key

    def _between(self, closing: str) -> Iterator[None]:
        self._at += 1
        more = self.peek() != closing
        while more:
            yield
            if more := self.peek() == ",":
                self._at += 1
        if self.peek() != closing:
            raise UnreadableFile(f"this is not valid JSON: a comma or the closing {closing} is missing", self.line)
        self._at += 1

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            token = _JSON_TOKEN.search(self._text, self._at)
            self._pass(token.start() if token else len(self._text))
            if token or not self._read_on():
                return token[0] if token else ""

    def _pass(self, end: int) -> str:
        passed, self._at = self._text[self._at : end], end
        self.line += count_line_ends(passed)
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

    def value(self) -> JsonRecord:
        self.peek()
        line = self.line
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
                length = end - self._at
                # A number at the end of a piece may go on in the next.
                if not (isinstance(value, JsonNumber) and end + 2 >= len(self._text) and self._read_on()):
                    return line, self._pass(self._at + length), value
            except RecursionError:
                raise UnreadableFile(JSON_TOO_DEEP, line) from None
            except json.JSONDecodeError as error:
                where = line + count_line_ends(self._text[self._at : error.pos])
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if is_cut and len(self._text) - self._at > MAX_RECORD_CHARACTERS:
                    message = f"the record is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters; shorten it"
                    raise UnreadableFile(message, line) from None
                if not (is_cut and self._read_on()):
                    raise UnreadableFile(f"this is not valid JSON: {error.msg.removesuffix(' at')}", where) from None
