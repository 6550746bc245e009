"""A key's print is a 64-bit number that equal keys share: a whole number itself, or else a hash.

So a file with as many distinct prints as rows has no duplicate key. Any other count proves nothing, and Spark looks.
"""

import functools
import itertools
from array import array
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from ..readers.source_file import FileSplit
from ..values.text_column import arrow_number, arrow_numbers, bytes_of_numbers, has_pyarrow
from .work_files import HeldWorkFiles, WorkFiles, opened_ahead

KEY_PRINTS_FOLDER = "keys"
_MAX_PRINTS_IN_SET = 500_000
_MAX_HELD_PRINTS = 1_000_000
_PRINTS_PER_READ, _MAX_READS_OF_PRINTS = 250_000, 40
_FILE_BYTES_PER_SHARE = 150_000_000
_MAX_PRINT_SHARES = 256
_SHARES_IN_COUNTING = 32
_ODD_SCATTERER = -0x61C8864680B583EB
"""Multiplying by it keeps distinct numbers distinct, and spreads them evenly over the high bits."""


def key_hashing() -> int:
    """Two processes' prints can be compared only if they agree on this."""
    return hash(("lakewright", 1))


class KeyPrints:
    """Those of a small file are counted here. Others go to work files, in shares that a task can count on its own."""

    def __init__(self, work: WorkFiles, name: str, split: FileSplit, size: int) -> None:
        self._work, self._name, self.is_whole = work, name, split.among == 1
        self._shares = min(_MAX_PRINT_SHARES, 1 << (size // _FILE_BYTES_PER_SHARE).bit_length())
        self._held, self._open_files = array("q"), list[Callable[[], IO[bytes]]]()
        self.are_kept = self.is_whole or has_pyarrow()
        self.files: list[list[str]] = []
        """For each share, the names of its work files."""

    def add(self, prints: "array[int]") -> None:
        self._held += prints
        if not self.is_whole:
            self._create_files()
        if len(self._held) > _MAX_PRINTS_IN_SET and not has_pyarrow():
            self.are_kept = False
        elif len(self._held) > _MAX_HELD_PRINTS:
            self._write()

    def conclude(self) -> bool:
        """Whether they are known to be distinct already."""
        if not self.are_kept:
            return False
        if self.files or not self.is_whole:
            self._write()
            return False
        count = len(set(self._held)) if len(self._held) <= _MAX_PRINTS_IN_SET else _count_distinct([self._held])
        return count == len(self._held)

    def _write(self) -> None:
        if isinstance(self._work, HeldWorkFiles):
            self.are_kept = False
            return
        self._create_files()
        for file, share in zip(self._open_files, _in_shares(self._held, self._shares, 56), strict=True):
            file().write(bytes_of_numbers(share))
        self._held = array("q")

    def _create_files(self) -> None:
        if not self.files:
            self.files = [[f"{self._name}.{share}"] for share in range(self._shares)]
            self._open_files = [self._work.create_ahead(KEY_PRINTS_FOLDER, name) for [name] in self.files]


def count_distinct_prints(paths: list[str]) -> int:
    """Of one share's work files. Past a limit of memory, the rest is not counted."""

    def pieces() -> Iterator[bytes]:
        for opened in [opened_ahead(path, "rb") for path in paths]:
            with opened() as file:
                yield from iter(functools.partial(file.read, 8 * _PRINTS_PER_READ), b"")

    return _count_distinct(itertools.islice(pieces(), _MAX_READS_OF_PRINTS))


def _count_distinct(contents: "Iterable[bytes | array[int]]") -> int:
    """Share by share, as a small hash table is quicker and takes less memory."""
    import pyarrow as pa

    divided = [_in_shares(content, _SHARES_IN_COUNTING, 48) for content in contents]
    return sum(len(pa.chunked_array(share).unique()) for share in zip(*divided, strict=True))


def _in_shares(content: "bytes | array[int]", count: int, lowest_bit: int) -> list[Any]:
    import pyarrow.compute as pc

    prints = arrow_numbers(content)
    scattered = pc.multiply(prints, arrow_number(_ODD_SCATTERER))
    shares = pc.bit_wise_and(pc.shift_right(scattered, arrow_number(lowest_bit)), arrow_number(count - 1))
    in_order, sizes = prints.take(pc.sort_indices(shares)), pc.value_counts(shares).to_pylist()
    divided, start = [in_order[:0]] * count, 0
    for share, size in sorted((each["values"], each["counts"]) for each in sizes):
        divided[share], start = in_order[start : start + size], start + size
    return divided
