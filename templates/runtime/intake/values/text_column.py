"""A block's column as pyarrow holds it, so that it can be checked without a Python object for each value."""

import itertools
import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

PYTHON_SPACES = (
    "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
"""Those that str.strip removes."""


def has_pyarrow() -> bool:
    """Both platforms ship it. Without it, all is done row by row."""
    try:
        import pyarrow.compute  # noqa: F401
    except ImportError:
        return False
    return True


def arrow_numbers(numbers: "bytes | array[int]") -> Any:
    """Of 64 bits. Given Python's own values, pyarrow would import pandas, or look for it at every call."""
    import pyarrow as pa

    buffer = pa.py_buffer(numbers)
    return pa.Array.from_buffers(pa.int64(), buffer.size // 8, [None, buffer])


def arrow_number(number: int) -> Any:
    return arrow_numbers(array("q", [number]))[0]


def arrow_texts(texts: Iterable[str]) -> Any:
    import pyarrow as pa

    encoded = list(map(str.encode, texts))
    ends = array("i", itertools.accumulate(map(len, encoded), initial=0))
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def arrow_text(text: str) -> Any:
    return arrow_texts([text])[0]


def fullmatch_by_arrow(pattern: re.Pattern[str], text: str) -> bool:
    """In one pass, without backtracking. The pattern must mean the same to RE2."""
    import pyarrow.compute as pc

    return bool(pc.match_substring_regex(arrow_texts([text]), f"^(?:{pattern.pattern})$")[0].as_py())


def joined_by_lines(texts: Any) -> bytes:
    """A line end follows each."""
    import pyarrow as pa
    import pyarrow.compute as pc

    as_one = pa.LargeListArray.from_arrays(arrow_numbers(array("q", [0, len(texts)])), texts)
    return b"".join([pc.binary_join(as_one, arrow_text("\n"))[0].as_buffer(), b"\n"])


class TextColumn(Sequence[str]):
    """None of its texts holds a line break or a NUL. Whatever does not know it takes it as a list."""

    def __init__(self, texts: Any) -> None:
        self.array = texts
        self._joined: str | None = None
        self._texts: list[str] | None = None

    @property
    def joined(self) -> str:
        """A line end follows each text."""
        if self._joined is None:
            self._joined = joined_by_lines(self.array).decode()
        return self._joined

    @property
    def texts(self) -> list[str]:
        if self._texts is None:
            self._texts = self.joined.split("\n")[:-1]
        return self._texts

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, at: Any) -> Any:
        return self.texts[at]

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    @property
    def content(self) -> bytes:
        """The texts with nothing between them, which pyarrow has at hand."""
        _, ends, data = self.array.buffers()
        bounds = memoryview(ends).cast("B")[: 4 * (self.array.offset + len(self) + 1)].cast("i")
        return bytes(memoryview(data or b"")[bounds[self.array.offset] : bounds[-1]])

    @property
    def is_all_empty(self) -> bool:
        return not self.content

    @property
    def has_blank(self) -> bool:
        return not (self if self.content.isalnum() else self.stripped()).lengths()[0]

    def lengths(self) -> tuple[int, int]:
        """The least and the most, in bytes."""
        import pyarrow.compute as pc

        found = pc.min_max(pc.binary_length(self.array)).as_py()
        return found["min"], found["max"]

    def stripped(self) -> "TextColumn":
        import pyarrow.compute as pc

        return TextColumn(pc.utf8_trim(self.array, PYTHON_SPACES))

    def distinct(self) -> list[str]:
        return TextColumn(self.array.unique()).texts

    def emptied_of(self, nulls: Collection[str]) -> "TextColumn":
        import pyarrow.compute as pc

        is_null = pc.is_in(self.stripped().array, value_set=arrow_texts(nulls))
        return TextColumn(pc.if_else(is_null, arrow_text(""), self.array))

    def integers(self) -> "array[int]":
        """Of whole numbers in their standard spelling. Null is 0."""
        import pyarrow as pa
        import pyarrow.compute as pc

        numbers = pc.ascii_lpad(self.array, 1, "0").cast(pa.int64())
        return array("q", bytes_of_numbers(numbers))


def with_nulls(texts: Any) -> Any:
    """Of a pyarrow array, in which an empty text stands for null."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if TextColumn(texts).lengths()[0]:
        return texts
    return pc.if_else(pc.equal(texts, arrow_text("")), pa.nulls(len(texts), pa.string()), texts)


def bytes_of_numbers(numbers: Any) -> bytes:
    """Of a pyarrow array of 64-bit numbers without nulls."""
    return bytes(numbers.buffers()[1].slice(8 * numbers.offset, 8 * len(numbers))) if len(numbers) else b""
