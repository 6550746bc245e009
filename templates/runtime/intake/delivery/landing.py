"""Finds the files that wait for a format."""

import re
from dataclasses import dataclass, field
from typing import Any

from ...base.files import FileEntry, Files
from ...base.threads import THREADS
from ...contract.patterns import UNFINISHED_FILE
from ..definition import FileFormat
from ..validation.verdict import Verdict, rejection_of

MAX_FILES_PER_RUN = 5000
PARALLEL_FILE_CALLS = 32

_STILL_ARRIVING = re.compile(UNFINISHED_FILE, re.IGNORECASE)


@dataclass
class LandedFile:
    entry: FileEntry
    name: str
    """Its path under the format's landing folder."""
    from_path: dict[str, str]
    number: int = 0
    """Its position among the files that are read together."""
    verdict_if_read: Verdict | None = None
    duplicates: list[list[Any]] = field(default_factory=list)
    is_repeat: bool = False
    sequence: int = 0
    """Its position among all the files that have ever been loaded into the table."""
    parts: "dict[str, LandedFile]" = field(default_factory=dict)
    """The file as each part has read it."""

    def as_read_by(self, file_format: FileFormat) -> "LandedFile":
        return self.parts[file_format.part] if file_format.part else self

    @property
    def was_read(self) -> bool:
        """False also for a file that changed meanwhile."""
        return self.verdict_if_read is not None

    @property
    def verdict(self) -> Verdict:
        """What `validate_file` and the check for duplicate keys found."""
        assert self.verdict_if_read is not None
        return self.verdict_if_read

    @property
    def outcome(self) -> str:
        return rejection_of(self.verdict) or ("already_loaded" if self.is_repeat else "loaded")

    @property
    def good_rows(self) -> int:
        """Less those of the parts that have had the file."""
        repeated = sum(part.good_rows for part in self.parts.values() if part.is_repeat)
        return self.verdict["rows"] - self.verdict["bad_rows"] - repeated


def waiting_files(files: Files, file_format: FileFormat) -> list[LandedFile]:
    """Oldest first."""
    pattern = file_format.pattern
    folders, found = [pattern.folder], []
    while folders:
        entries, folders = _entries_of(files, folders), []
        for entry in entries:
            if entry.is_folder:
                folders += [entry.path] if entry.path.count("/") < pattern.depth else []
            elif (from_path := pattern.match(entry.path)) is not None and not (
                _STILL_ARRIVING.search(entry.name)
                or any(other.match(entry.path) is not None for other in file_format.leave_to_others)
            ):
                found.append(LandedFile(entry, entry.path[len(pattern.folder) + 1 :], from_path))
    return sorted(found, key=lambda file: (file.entry.modified_ms, file.name))


def listed_now(files: Files, paths: list[str]) -> dict[str, FileEntry]:
    """Everything in the folders that hold `paths`."""
    return {entry.path: entry for entry in _entries_of(files, list({path.rpartition("/")[0] for path in paths}))}


def _entries_of(files: Files, folders: list[str]) -> list[FileEntry]:
    if len(folders) == 1:
        return files.entries(folders[0])
    return [entry for entries in THREADS.map(files.entries, folders, PARALLEL_FILE_CALLS) for entry in entries]
