"""A landed file's bytes, as a stream or with random access. Gzip is undone, and the content is hashed on the way."""

import contextlib
import gzip
import hashlib
import io
import os
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, cast

from ..findings import UnreadableFile

_MIN_SPLIT_BYTES = 16_000_000
_MAX_FILE_SPLITS = 8
MAX_UNPACKING_FACTOR = 500
_FREELY_UNPACKED_BYTES = 50_000_000


def count_splits(name: str, size: int) -> int:
    return 1 if name.lower().endswith(".gz") else max(1, min(_MAX_FILE_SPLITS, size // _MIN_SPLIT_BYTES))


def refuse_unpacking(unpacked: int, size: int) -> None:
    """For a file type that packs its content. No real table grows by so much, and time and memory would."""
    if unpacked > max(_FREELY_UNPACKED_BYTES, MAX_UNPACKING_FACTOR * size):
        limit = f"the limit of {MAX_UNPACKING_FACTOR} times its size"
        raise UnreadableFile(
            f"the file unpacks to {unpacked // 1_000_000:,} MB or more, which is past {limit}; send it unpacked"
        )


@dataclass(frozen=True)
class FileSplit:
    """One of the stretches of a file that are read side by side. Its reader decides where each starts."""

    number: int
    """The file's position among those that are read together."""
    index: int = 0
    among: int = 1

    @property
    def is_last(self) -> bool:
        return self.index == self.among - 1

    @property
    def work_name(self) -> str:
        return f"{self.number}_{self.index}.txt"


class SourceFile:
    def __init__(
        self, path: str, split: FileSplit, chunk_bytes: int = 256 * 1024, content: bytes | None = None
    ) -> None:
        """`content` is that of a small file which has been fetched already."""
        self.path, self.split, self._chunk_bytes, self._content = path, split, chunk_bytes, content
        self.bytes_read = 0
        self.digest = hashlib.sha256()
        """Of the whole file, once `finish_digest` has been called on its last split."""
        self._is_hashed = False

    @property
    def size(self) -> int:
        return os.path.getsize(self.path) if self._content is None else len(self._content)

    def whole(self) -> "SourceFile":
        """The same file, to look into from its start."""
        return SourceFile(self.path, FileSplit(0), content=self._content)

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """For a reader that must seek."""
        try:
            with (
                open(self.path, "rb") if self._content is None else io.BufferedReader(io.BytesIO(self._content)) as file
            ):
                is_gzip = file.peek(2)[:2] == b"\x1f\x8b"
                if is_gzip and self.split.among > 1:
                    raise UnreadableFile("a gzip file cannot be read in parts")
                yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if is_gzip else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UnreadableFile(f"the gzip file is damaged or cut short ({error}); send it again") from None
        except PermissionError:
            raise UnreadableFile(
                "there is no permission to read the file; send it again so that others may read it"
            ) from None

    def chunks(self, start: int = 0, end: int = sys.maxsize) -> Iterator[bytes]:
        """A file that is read once through in this way, in one call or several, needs no second pass for its hash."""
        with self.open() as file:
            yield from self.chunks_in(file, start, end)

    def chunks_in(self, file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
        """The same, where it is open already."""
        file.seek(start)
        while data := file.read(min(self._chunk_bytes, end - start)):
            start += len(data)
            self.bytes_read += len(data)
            if self.split.is_last:
                self.digest.update(data)
            yield data
        self._is_hashed = self.bytes_read == start and not file.read(1)

    def finish_digest(self) -> None:
        if self.split.is_last and not self._is_hashed:
            self.digest, self.bytes_read = hashlib.sha256(), 0
            for _ in self.chunks():
                pass
