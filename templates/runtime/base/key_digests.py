"""Recognises an erased key by its salted digest, so that nothing has to keep the key.

A value is hashed as text or as a number, in which 007 and 7.0 are 7. src/erase/key-digests.ts does the same.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator

from .sql import sql_literal

DISGUISE_PREFIX = "erased-"
"""Before its digest, where that stands for a text which tells rows apart."""

_DIGEST_LENGTH = 32
_WHOLE_NUMBER_TYPES = ("tinyint", "smallint", "int", "bigint")
_NUMBER_IN_KEY = re.compile(r"([+-]?)0*([0-9]+)(?:\.([0-9]*?)0*)?")
_BETWEEN_FIELDS = re.compile(r'[,;|\t\r\n"<>=\[\]{}]')
_QUOTED_OR_NAMED = re.compile(r'"([^"]+)"|=([^\s,;]+)')


def is_number_type(kind: str) -> bool:
    return kind in (*_WHOLE_NUMBER_TYPES, "float", "double") or kind.startswith("decimal")


def plain_number(text: str) -> str | None:
    if not (found := _NUMBER_IN_KEY.fullmatch(text)):
        return None
    digits = f"{found[2]}.{found[3]}" if found[3] else found[2]
    return f"-{digits}" if found[1] == "-" and digits != "0" else digits


def digest_sql(salt: str, column: str, kind: str) -> str:
    """SQL for the digest of a column's value. `column` is SQL."""
    text = f"CAST({column} AS STRING)"
    if is_number_type(kind) and kind not in _WHOLE_NUMBER_TYPES:
        exact = column if kind.startswith("decimal") else f"try_cast({column} AS DECIMAL(38, 10))"
        text = f"regexp_replace(CAST({exact} AS STRING), '[.]0*$|([.][0-9]*[1-9])0+$', '$1')"
    start = sql_literal(f"{salt}{'n' if is_number_type(kind) else 't'}:")
    digest = f"left(sha2(concat({start}, {text}), 256), {_DIGEST_LENGTH})"
    if kind != "string":
        return digest
    return f"if({is_disguised_sql(column)}, right({column}, {_DIGEST_LENGTH}), {digest})"


def is_disguised_sql(column: str) -> str:
    return f"(startswith({column}, '{DISGUISE_PREFIX}') AND length({column}) = {len(DISGUISE_PREFIX) + _DIGEST_LENGTH})"


class ErasedKeys:
    def __init__(self, salt: str, digests: frozenset[str]) -> None:
        self.salt, self.digests = salt, digests
        self._parts = frozenset(part for digest in digests for part in digest.split("."))

    def digest(self, value: str, is_number: bool) -> str:
        text = f"n:{plain_number(value) or value}" if is_number else f"t:{value}"
        return hashlib.sha256(f"{self.salt}{text}".encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]

    def has(self, values: Iterable[str], are_numbers: Iterable[bool]) -> bool:
        """`values` are those of the key's columns."""
        return ".".join(map(self.digest, values, are_numbers)) in self.digests

    def is_among(self, values: Iterable[str]) -> bool:
        """Where the columns cannot be told apart: whether each value of some key is one of these."""
        seen = set[str]()
        for value in values:
            found = [self.digest(value, False), *([self.digest(value, True)] if plain_number(value) else [])]
            seen.update(self._parts.intersection(found))
        return bool(seen) and any(seen.issuperset(digest.split(".")) for digest in self.digests)

    def is_in(self, text: str) -> bool:
        return self.is_among(possible_values(text))


def possible_values(text: str) -> Iterator[str]:
    """What may be a value in a record of any file type, or in a message. A number counts only as a whole field."""
    for field in _BETWEEN_FIELDS.split(text):
        if value := field.strip(" :'\ufeff"):
            yield value
            words = (word.strip(".:'()") for word in value.split())
            yield from (word for word in words if word and not plain_number(word))
    yield from (quoted or named.rstrip(".") for quoted, named in _QUOTED_OR_NAMED.findall(text))
