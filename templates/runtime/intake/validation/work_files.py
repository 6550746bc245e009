"""The files that reading leaves in the work folder, through the mount."""

import contextlib
import functools
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import IO, Literal

from ...base.threads import started_ahead

_MAX_HELD_BYTES = 16_000_000


def opened_ahead(path: str, mode: Literal["rb", "wb"]) -> Callable[[], IO[bytes]]:
    return started_ahead(lambda: open(path, mode))


class WorkFiles(contextlib.ExitStack):
    """Leaving it closes them."""

    def __init__(self, work_folder: str) -> None:
        super().__init__()
        self._work_folder = work_folder

    def create(self, folder: str, name: str) -> IO[bytes]:
        return self.enter_context(self._open(folder, name))

    def create_ahead(self, folder: str, name: str) -> Callable[[], IO[bytes]]:
        """Reading goes on while storage makes the file. It is there in the end, even if nothing asks for it."""
        file = functools.cache(started_ahead(lambda: self._open(folder, name)))
        self.callback(lambda: file().close())
        return file

    def _open(self, folder: str, name: str) -> IO[bytes]:
        path = f"{self._work_folder}/{folder}/{name}"
        with contextlib.suppress(FileNotFoundError):  # an earlier task has mostly made the folder
            return open(path, "wb")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return open(path, "wb")


class HeldWorkFiles(WorkFiles):
    """Those of a small file. They stay on this node until its verdict stands, and then join those of its batch."""

    def __init__(self) -> None:
        super().__init__("")
        self._held: dict[tuple[str, str], IO[bytes]] = {}

    def create(self, folder: str, name: str) -> IO[bytes]:
        self._held[folder, name] = tempfile.SpooledTemporaryFile(_MAX_HELD_BYTES)  # noqa: SIM115
        return self._held[folder, name]

    def create_ahead(self, folder: str, name: str) -> Callable[[], IO[bytes]]:
        file = self.create(folder, name)
        return lambda: file

    def add_to(self, shared: "SharedWorkFiles") -> None:
        for (folder, _), file in self._held.items():
            with file:
                file.seek(0)
                shutil.copyfileobj(file, shared.in_folder(folder))


class SharedWorkFiles(WorkFiles):
    """One in each folder, for a batch of small files. Each line names its file by number."""

    def __init__(self, work_folder: str, name: str) -> None:
        super().__init__(work_folder)
        self._name, self._files = name, dict[str, IO[bytes]]()

    def in_folder(self, folder: str) -> IO[bytes]:
        if folder not in self._files:
            self._files[folder] = self.create(folder, self._name)
        return self._files[folder]
