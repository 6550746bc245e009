"""Finds a name under processed/ that replaces nothing. It asks for single names, as the folders grow without end."""

import re
import threading
from dataclasses import dataclass, replace

from ...base.files import Files
from ...base.threads import THREADS
from .landing import PARALLEL_FILE_CALLS

_MAX_STEM_BYTES = 200
_MAX_NAMES_TRIED_AT_ONCE = 8


@dataclass(frozen=True)
class ProcessedName:
    """Where a file goes, with the reports beside it."""

    wanted: str
    has_problems: bool = False
    has_duplicates: bool = False
    copy: int = 1

    @property
    def paths(self) -> list[str]:
        """Of the file, of its report on problems, and of that on duplicate keys."""
        folder, _, name = self.wanted.rpartition("/")
        ending = re.search(r"(\.\w{1,8})?(\.gz)?\Z", name)
        suffix = ending[0] if ending else ""
        stem = name.removesuffix(suffix).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
        name = stem + (f"~{self.copy}" if self.copy > 1 else "") + suffix
        beside = [name, f"{name}.problems.csv", f"duplicaterecords_{name.removesuffix('.gz')}"]
        return [f"{folder}/{each}" for each in beside]

    @property
    def written(self) -> list[str]:
        file, problems, duplicates = self.paths
        return [file, *[problems] * self.has_problems, *[duplicates] * self.has_duplicates]


class PathLookup:
    """Where the platform's "not found" is not understood, it lists the folder, once."""

    def __init__(self, files: Files) -> None:
        self._files, self._listing = files, threading.Lock()
        self._names: dict[str, set[str]] = {}

    def exists(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if folder not in self._names and (answer := self._files.surely_exists(path)) is not None:
            return answer
        with self._listing:
            if folder not in self._names:
                self._names[folder] = {entry.name.lower() for entry in self._files.entries(folder)}
        return name.lower() in self._names[folder]


def free_names(files: Files, wanted: list[ProcessedName]) -> list[ProcessedName]:
    """No two of them differ only in case, which a store may not tell apart."""
    lookup = PathLookup(files)
    at_once = max(1, min(_MAX_NAMES_TRIED_AT_ONCE, PARALLEL_FILE_CALLS // max(1, len(wanted))))
    given: set[str] = set()
    names = []
    for name in THREADS.map(lambda name: _free_from(name, lookup, at_once), wanted, PARALLEL_FILE_CALLS):
        while not given.isdisjoint(map(str.lower, name.paths)):
            name = replace(name, copy=name.copy + 1)
            if given.isdisjoint(map(str.lower, name.paths)):
                name = _free_from(name, lookup, _MAX_NAMES_TRIED_AT_ONCE)
        given.update(map(str.lower, name.paths))
        names.append(name)
    return names


def _free_from(name: ProcessedName, lookup: PathLookup, at_once: int) -> ProcessedName:
    """The copy after the last that is taken. A name may come daily for years, so it doubles and then narrows down."""

    def is_taken(copy: int) -> bool:
        return any(map(lookup.exists, replace(name, copy=copy).written))

    if not is_taken(name.copy):
        return name
    taken, free = name.copy, 0
    while free != taken + 1:
        if free:
            step = -(-(free - taken) // (at_once + 1))
            tried = list(range(taken + step, free, step))
        else:
            tried = [taken * 2**power for power in range(1, at_once + 1)]
        answers = THREADS.map(is_taken, tried, at_once)
        free = next((copy for copy, answer in zip(tried, answers, strict=True) if not answer), free)
        taken = max([taken, *(copy for copy in tried if not free or copy < free)])
    return replace(name, copy=free)
