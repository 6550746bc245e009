"""What one task reads: a split of a large file, or some small files.

On object storage a file call takes longer than checking a small file. So those are fetched side by side, with one call
each, and share their work files.
"""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from ...base.files import FileEntry
from ..readers.source_file import FileSplit
from ..validation.file_reading import ReadRequest
from ..validation.validate_file import is_same_state, validate_file
from ..validation.verdict import Verdict
from ..validation.work_files import HeldWorkFiles, SharedWorkFiles
from .mount import if_within_reach, is_mounted_as_listed, unless_writes_refused

_MAX_SMALL_FILE_BYTES = 2_000_000
_BYTES_PER_READ_TASK = 4_000_000
_FILES_PER_READ_TASK = 50


@dataclass
class ReadBatch:
    splits: list[FileSplit] = field(default_factory=list)
    are_small: bool = True


@dataclass(frozen=True)
class _FetchedFile:
    state: os.stat_result
    content: bytes | None
    """None for one that has grown large, or that changed meanwhile."""


def read_batches(splits: list[FileSplit], sizes: dict[int, int]) -> list[ReadBatch]:
    """`sizes` are by file number."""
    large, small, room = [], list[ReadBatch](), 0
    for split in splits:
        size = sizes[split.number]
        if size > _MAX_SMALL_FILE_BYTES:
            large.append(ReadBatch([split], are_small=False))
            continue
        if not small or size > room or len(small[-1].splits) == _FILES_PER_READ_TASK:
            small.append(ReadBatch())
            room = _BYTES_PER_READ_TASK
        small[-1].splits.append(split)
        room -= size
    return [*large, *small]


@dataclass(frozen=True)
class BatchReading:
    request: ReadRequest
    listed: dict[int, FileEntry]
    """A file in it is read only where the mount shows it that way."""

    def on_executor(self, batch: ReadBatch, name: str) -> list[Verdict | None] | None:
        """None leaves the whole batch to the driver. `name` is that of its work files."""
        if not batch.are_small:
            return if_within_reach(self.paths(batch)[0], lambda: self.on_driver(batch, name))
        fetched = _fetch_files(self.paths(batch))
        return unless_writes_refused(lambda: self._read_small(batch, name, fetched)) if all(fetched) else None

    def on_driver(self, batch: ReadBatch, name: str) -> list[Verdict | None]:
        if batch.are_small:
            return self._read_small(batch, name, _fetch_files(self.paths(batch)))
        return [None if self._is_stale(split, None) else validate_file(self.request, split) for split in batch.splits]

    def paths(self, batch: ReadBatch) -> list[str]:
        return [self.request.paths[split.number] for split in batch.splits]

    def _read_small(self, batch: ReadBatch, name: str, fetched: list[_FetchedFile | None]) -> list[Verdict | None]:
        verdicts = []
        with SharedWorkFiles(self.request.work_folder, name) as shared:
            for split, file in zip(batch.splits, fetched, strict=True):
                held, content = HeldWorkFiles(), file.content if file else None
                verdict = None if self._is_stale(split, file) else validate_file(self.request, split, held, content)
                if verdict:
                    held.add_to(shared)
                verdicts.append(verdict)
        return verdicts

    def _is_stale(self, split: FileSplit, file: _FetchedFile | None) -> bool:
        if split.number not in self.listed:
            return False
        try:
            state = file.state if file else os.stat(self.request.paths[split.number])
        except FileNotFoundError:
            return True
        return not is_mounted_as_listed(state, self.listed[split.number])


def _fetch_files(paths: list[str]) -> list[_FetchedFile | None]:
    """None for a file that cannot be opened. A node may refuse threads, or keep its mount from them."""
    fetched: list[_FetchedFile | None] = [None] * len(paths)
    with contextlib.suppress(Exception), ThreadPoolExecutor(len(paths)) as pool:  # THREADS is the driver's
        fetched = list(pool.map(_fetch_file, paths))
    for at, path in enumerate(paths):
        fetched[at] = fetched[at] or _fetch_file(path)
        if not fetched[at]:
            break
    return fetched


def _fetch_file(path: str) -> _FetchedFile | None:
    try:
        with open(path, "rb") as file:
            before = os.fstat(file.fileno())
            content = file.read(before.st_size + 1) if before.st_size <= _MAX_SMALL_FILE_BYTES else b""
            is_whole = len(content) == before.st_size and is_same_state(before, os.fstat(file.fileno()))
    except OSError:
        return None
    return _FetchedFile(before, content if is_whole else None)
