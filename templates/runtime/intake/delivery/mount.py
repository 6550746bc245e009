"""Python reads landed files through a mount, which may serve an earlier file of the same name from its cache."""

import errno
import os
import re
import time
from collections.abc import Callable
from typing import TypeVar

from ...base.files import FileEntry, Files
from ...base.threads import THREADS
from .landing import PARALLEL_FILE_CALLS, LandedFile

LAKEHOUSE_MOUNT = "/lakehouse/default"
_MOUNT_TIME_PRECISION_MS = 1000
_WRITES_REFUSED = (errno.EACCES, errno.EPERM, errno.EROFS)
_Reached = TypeVar("_Reached")


def mounted_path(url: str) -> str:
    """Where Python finds a file of a volume, or of the notebook's own lakehouse."""
    in_lakehouse = re.fullmatch(r"(?:abfss://[^/]+/[^/]+/)?(Files(?:/.*)?)", url, re.DOTALL)
    if in_lakehouse:
        return f"{LAKEHOUSE_MOUNT}/{in_lakehouse[1]}"
    return re.sub(r"^file:|^dbfs:(?=/Volumes/)", "", url)


def if_within_reach(path: str, work: Callable[[], _Reached]) -> _Reached | None:
    """None on a node whose mount lacks the file, may not read it, or takes no writes."""
    try:
        open(path, "rb").close()  # a reader would lay a refusal to the file, and reject it
    except OSError:
        return None
    return unless_writes_refused(work)


def unless_writes_refused(work: Callable[[], _Reached]) -> _Reached | None:
    try:
        return work()
    except OSError as error:
        if error.errno in _WRITES_REFUSED:
            return None
        raise


def may_be_cached(entry: FileEntry, cache_seconds: float) -> bool:
    """Whether it landed so lately that a mount may still hold the file that had its name before."""
    return cache_seconds > 0 and time.time() - entry.modified_ms / 1000 < cache_seconds


def is_mounted_as_listed(seen: os.stat_result, entry: FileEntry) -> bool:
    """A file that was renamed into place is older than its name, so only this tells it from a cached one."""
    return seen.st_size == entry.size and abs(seen.st_mtime * 1000 - entry.modified_ms) < _MOUNT_TIME_PRECISION_MS


def copies_past_cache(files: Files, landed: list[LandedFile], folder: str) -> dict[int, str]:
    """By number, the URL of each file's copy, under a name that no mount has seen. A file that has gone gets none."""

    def copy(file: LandedFile) -> str | None:
        path = f"{folder}/{file.number}/{file.entry.name}"
        try:
            files.copy(file.entry.path, path)
        except Exception:
            if files.entries(file.entry.path):
                raise
            return None
        return files.url(path)

    urls = THREADS.map(copy, landed, PARALLEL_FILE_CALLS)
    return {file.number: url for file, url in zip(landed, urls, strict=True) if url}
