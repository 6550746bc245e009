"""Spares Spark the search for duplicate keys, where reading a file can show that it has none."""

import operator
from array import array
from collections.abc import Sequence
from typing import Any

from ..definition import FileFormat
from ..values.text_column import TextColumn
from .key_prints import KeyPrints


class DistinctKeys:
    """Keys that ascend are distinct however many they are. So are others, if their prints are."""

    def __init__(self, file_format: FileFormat, keys: list[str], prints: KeyPrints) -> None:
        self._types = {
            position: column.type for position, column in enumerate(file_format.columns) if column.name in keys
        }
        # Equal values of the other types, such as 1.5 and 1.50, may differ as text.
        self._can_tell = bool(keys) and all(kind.endswith(("string", "date", "int")) for kind in self._types.values())
        self._ascend, self.prints = self._can_tell, prints
        self.ends: list[Any] = []
        """The first key and the last."""

    def see(self, columns: list[Sequence[str]]) -> None:
        if not self._can_tell or not (self._ascend or self.prints.are_kept):
            return
        parts = [_integers_in(columns[at]) if kind.endswith("int") else columns[at] for at, kind in self._types.items()]
        keys: Sequence[Any] = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
        if self._ascend:
            self._ascend = (not self.ends or self.ends[-1] < keys[0]) and all(map(operator.lt, keys, keys[1:]))
        self.ends = [(self.ends or keys)[0], keys[-1]]
        if self.prints.are_kept:
            self.prints.add(keys if isinstance(keys, array) else array("q", map(hash, keys)))

    def conclude(self) -> bool:
        """After the last block: whether they are known to be distinct."""
        if not self._can_tell:
            return False
        return (self._ascend and self.prints.is_whole) or self.prints.conclude() or self._ascend


def _integers_in(texts: Sequence[str]) -> "array[int]":
    return texts.integers() if isinstance(texts, TextColumn) else array("q", [int(text or 0) for text in texts])
