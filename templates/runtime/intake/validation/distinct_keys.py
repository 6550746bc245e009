"""Spares Spark the search for duplicate keys, where reading a file can show that it has none."""

import operator
from collections.abc import Sequence
from typing import Any

from ..definition import FileFormat

_MAX_REMEMBERED_KEYS = 500_000


class DistinctKeys:
    """Keys that ascend are distinct however many they are. Others are remembered, up to a limit, in a whole file."""

    def __init__(self, file_format: FileFormat, keys: list[str], *, is_whole: bool) -> None:
        self._types = {
            position: column.type for position, column in enumerate(file_format.columns) if column.name in keys
        }
        # Equal values of the other types, such as 1.5 and 1.50, may differ as text.
        self._ascend = bool(keys) and all(kind.endswith(("string", "date", "int")) for kind in self._types.values())
        self._hashes: set[int] | None = set() if self._ascend and is_whole else None
        self.ends: list[tuple[Any, ...]] = []
        """The first key and the last."""

    @property
    def are_distinct(self) -> bool:
        return self._ascend or self._hashes is not None

    def see(self, columns: list[Sequence[str]]) -> None:
        if not self.are_distinct:
            return
        parts = [
            [int(text or 0) for text in columns[position]] if kind.endswith("int") else columns[position]
            for position, kind in self._types.items()
        ]
        keys = list(zip(*parts, strict=True))
        in_turn = self.ends[-1:] + keys
        self._ascend = self._ascend and all(map(operator.lt, in_turn, in_turn[1:]))
        self.ends = [(self.ends or keys)[0], keys[-1]]
        if self._hashes is not None:
            expected = len(self._hashes) + len(keys)
            self._hashes.update(map(hash, keys))
            if not len(self._hashes) == expected <= _MAX_REMEMBERED_KEYS:
                self._hashes = None
