"""Every file that an append has loaded, by name, in pages. A run reads and writes only those of its own files' names.

A page is never changed: it is named by its content, and the ledger's index says which pages count.
"""

import hashlib
import json
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from ...base.errors import StepError
from ...base.files import Files
from ...contract.ledger import LoadedFilesPage, PageIndex

_MAX_LOADS_PER_PAGE = 2000
_MAX_LOADS_PER_NAME = 100
"""Only a name's last load counts. The others are kept for when later ones are rolled back."""


class FileLoad(NamedTuple):
    name: str
    identity: str
    run: str
    has_rows: bool
    """False where all its rows went to quarantine."""


class LoadedFiles:
    def __init__(self, files: Files, folder: str, index: PageIndex) -> None:
        self._files, self._folder, self.index = files, folder, index
        self._firsts = [first for first, _ in index]
        self._pages: dict[int, dict[str, list[FileLoad]]] = {}

    def loads_of(self, name: str) -> list[FileLoad]:
        """Oldest first."""
        return self._page(self._position_of(name)).get(name, [])

    def with_loads(self, loads: Iterable[FileLoad]) -> "LoadedFiles":
        """Writes the pages that differ. Nothing counts until the new index is saved."""
        changed: dict[int, dict[str, list[FileLoad]]] = {}
        for load in loads:
            position = self._position_of(load.name)
            if position not in changed:
                changed[position] = dict(self._page(position))
            changed[position][load.name] = [*changed[position].get(load.name, []), load][-_MAX_LOADS_PER_NAME:]
        index = list(self.index)
        for position in sorted(changed, reverse=True):
            pages = [[part[0].name, self._write_page(part)] for part in _split_page(changed[position])]
            pages[0][0] = self._firsts[position] if self.index else ""
            index[position : position + 1] = pages
        return LoadedFiles(self._files, self._folder, index)

    def remove_other_pages(self) -> None:
        kept = {file for _, file in self.index}
        for entry in self._files.entries(self._folder):
            if entry.name not in kept:
                self._files.remove(entry.path)

    def _position_of(self, name: str) -> int:
        return max(0, bisect_right(self._firsts, name) - 1)

    def _page(self, position: int) -> dict[str, list[FileLoad]]:
        if self.index and position not in self._pages:
            path = f"{self._folder}/{self.index[position][1]}"
            saved: LoadedFilesPage | None = self._files.read_json(path)
            if saved is None:
                raise StepError(
                    f"{path} is missing or damaged, so it is not known which files were loaded. Bring it back, or "
                    "rebuild the table with --full-refresh."
                )
            self._pages[position] = {}
            for load in map(FileLoad._make, saved):
                self._pages[position].setdefault(load.name, []).append(load)
        return self._pages.get(position, {})

    def _write_page(self, loads: list[FileLoad]) -> str:
        text = json.dumps(loads)
        file = f"{hashlib.sha256(text.encode()).hexdigest()[:20]}.json"
        if self._files.read_text(f"{self._folder}/{file}") != text:  # a page that counts must never be half written
            self._files.write_text(f"{self._folder}/{file}", text)
        return file


def _split_page(page: dict[str, list[FileLoad]]) -> list[list[FileLoad]]:
    """A page that has grown too large becomes half-full ones. A name's loads stay together."""
    is_large = sum(map(len, page.values())) > _MAX_LOADS_PER_PAGE
    parts: list[list[FileLoad]] = [[]]
    for name in sorted(page):
        if is_large and len(parts[-1]) >= _MAX_LOADS_PER_PAGE // 2:
            parts.append([])
        parts[-1] += page[name]
    return parts
