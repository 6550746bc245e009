"""The target's files, by paths relative to its files root."""

import functools
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from .errors import is_missing_file
from .host import Host
from .threads import THREADS

_FIRST_READ_BYTES = 1024 * 1024
_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class FileEntry:
    path: str
    name: str
    is_folder: bool
    size: int
    modified_ms: int
    """0 where the platform's listing does not say."""


def without_globbing(url: str) -> str:
    """For Spark's readers, which take a path as a pattern."""
    return re.sub(r"[\[\]{}*?]", r"\\\g<0>", url)


class Files:
    def __init__(self, host: Host, root: str) -> None:
        self._host = host
        self._fs = host.utils.fs
        self.root = root.rstrip("/")
        self._read_ahead: dict[str, Callable[[], Any]] = {}
        self._listed_ahead: dict[str, Callable[[], list[FileEntry]]] = {}

    def url(self, path: str) -> str:
        """The path as Spark and the platform's utilities take it."""
        return f"{self.root}/{path}" if path else self.root

    def read_ahead(self, json_files: Iterable[str], folders: Iterable[str] = ()) -> None:
        """Starts these calls side by side, for the next `read_json` or `entries` of each. Nothing may write between."""
        for path in set(json_files) - self._read_ahead.keys():
            self._read_ahead[path] = THREADS.ahead(functools.partial(self._read_json, path))
        for folder in folders:
            self._listed_ahead[folder] = THREADS.ahead(functools.partial(self._entries, folder))

    def entries(self, folder: str) -> list[FileEntry]:
        """One level of a folder; nothing if it does not exist."""
        started = self._listed_ahead.pop(folder, None)
        return started() if started else self._entries(folder)

    def _entries(self, folder: str) -> list[FileEntry]:
        return [self._entry(folder, info) for info in self._listing(folder) or []]

    def surely_exists(self, path: str) -> bool | None:
        """In one call, however large its folder is. None where the platform fails in words that are not known here."""
        try:
            self._fs.ls(self.url(path))
        except Exception as error:
            return False if is_missing_file(error) else None
        return True

    def _listing(self, path: str) -> list[Any] | None:
        """A file lists itself. None where nothing is there."""
        return self._unless_absent(path, lambda url: list(self._fs.ls(url)))

    def _unless_absent(self, path: str, call: Callable[[str], _Answer]) -> _Answer | None:
        """None where nothing is at `path`. Any other failure is raised: a journal that cannot be read is not empty."""
        try:
            return call(self.url(path))
        except Exception as error:
            if is_missing_file(error) or self._is_unlisted(path):
                return None
            raise

    def _is_unlisted(self, path: str) -> bool:
        """Platforms have many ways to say "not found". For one that is not known here, the folder above can tell."""
        folder, _, name = path.rstrip("/").rpartition("/")
        try:
            return bool(name) and name.lower() not in {entry.name.lower() for entry in self._entries(folder)}
        except Exception:
            return False

    def _entry(self, folder: str, info: Any) -> FileEntry:
        name = info.name.rstrip("/")
        path = f"{folder}/{name}" if folder else name
        return FileEntry(path, name, self._host.is_folder(info), info.size, self._host.modified_ms(info))

    def read_text(self, path: str) -> str | None:
        """The whole file, or None where there is none."""
        start = self._head(path, _FIRST_READ_BYTES)
        return None if start is None else self._read_to_end(path, start)

    def _head(self, path: str, most_bytes: int) -> str | None:
        return self._unless_absent(path, lambda url: str(self._fs.head(url, most_bytes)))

    def _read_to_end(self, path: str, start: str) -> str | None:
        """`head` stops without a word at a limit of the platform's own, so only the file's size tells."""
        listed = self._listing(path)
        if listed is None:
            return None
        size = sum(info.size for info in listed)
        text = start if len(start.encode()) == size else self._head(path, max(size, _FIRST_READ_BYTES))
        if text is None or len(text.encode()) == size:
            return text
        return self._unless_absent(path, self._read_by_spark)

    def _read_by_spark(self, url: str) -> str:
        [file] = self._host.spark.read.format("binaryFile").load(without_globbing(url)).collect()
        return bytes(file["content"]).decode(errors="replace")

    def write_text(self, path: str, text: str) -> None:
        """Not atomic on every platform: a reader may see an empty or partial file."""
        if self._fs.put(self.url(path), text, True) is False:
            raise OSError(f"{self.url(path)} could not be written")

    def read_json(self, path: str) -> Any:
        """An object or a list. None for a file that is missing or half written."""
        started = self._read_ahead.pop(path, None)
        return started() if started else self._read_json(path)

    def _read_json(self, path: str) -> Any:
        start = self._head(path, _FIRST_READ_BYTES)
        if start is None:
            return None
        value = _parsed_json(start)  # one that parses is whole, which spares asking for its size
        return _parsed_json(self._read_to_end(path, start) or "") if value is None else value

    def write_json(self, path: str, value: object) -> None:
        self.write_text(path, json.dumps(value))

    def make_folder(self, path: str) -> None:
        if self._fs.mkdirs(self.url(path)) is False and self._listing(path) is None:
            raise OSError(f"the folder {self.url(path)} could not be made")

    def move(self, source: str, destination: str) -> None:
        """The caller makes sure that nothing is at `destination`, and that its folder exists."""
        if not self._host.move(self.url(source), self.url(destination)):
            raise OSError(f"{self.url(source)} could not be moved to {self.url(destination)}")

    def copy(self, source: str, destination: str) -> None:
        """Copies one file, and makes the destination's folder."""
        self.make_folder(destination.rpartition("/")[0])
        if self._fs.cp(self.url(source), self.url(destination)) is False:
            raise OSError(f"{source} could not be copied to {destination}")

    def remove(self, path: str) -> None:
        """Removes a file or a whole folder, if it is there."""
        for _ in range(2):  # False also means that nothing was there, and a rival's lock file may have come since
            if self._unless_absent(path, lambda url: self._fs.rm(url, True)) is not False or not self._listing(path):
                return
        raise OSError(f"{self.url(path)} could not be removed")


def _parsed_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return None
