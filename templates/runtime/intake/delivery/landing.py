"""Finds the files that wait for a format. src/project/formats/landing.ts matches in the same way."""

import re
from dataclasses import dataclass, field
from typing import Any

from ...base.files import FileEntry, Files
from ..definition import FileFormat
from ..findings import REJECTIONS

MAX_FILES_PER_RUN = 5000

_FILE_WILDCARD = re.compile(r"(\*\*/|\*|\?|\{[^{}/]+\})")
_FILE_WILDCARD_SHAPES = {"**/": "(?:[^/]+/)*", "*": "[^/]*", "?": "[^/]"}
_STILL_ARRIVING = re.compile(r"\.(tmp|part|partial|filepart|crdownload)$", re.IGNORECASE)


@dataclass
class LandedFile:
    entry: FileEntry
    name: str
    """Its path under the format's landing folder."""
    from_path: dict[str, str]
    number: int = 0
    """Its position among the files that are read together."""
    verdict: dict[str, Any] = field(default_factory=dict)
    """What `read_landed_file` and the check for duplicate keys found."""
    duplicates: list[list[Any]] = field(default_factory=list)
    is_repeat: bool = False
    sequence: int = 0
    """Its position among all the files that the format has ever loaded."""

    @property
    def outcome(self) -> str:
        if self.verdict["is_refused"]:
            return min((str(sort[0]) for sort in self.verdict["counts"]), key=REJECTIONS.index)
        return "already_loaded" if self.is_repeat else "loaded"

    @property
    def good_rows(self) -> int:
        return int(self.verdict["rows"] - self.verdict["bad_rows"])


def landing_folder(pattern: str) -> str:
    return _FILE_WILDCARD.split(pattern)[0].rpartition("/")[0]


def landing_shape(pattern: str) -> re.Pattern[str]:
    """It has a group for each column from the path."""
    parts = [
        _FILE_WILDCARD_SHAPES.get(part, "([^/]+?)") if position % 2 else re.escape(part)
        for position, part in enumerate(_FILE_WILDCARD.split(pattern))
    ]
    return re.compile("".join(parts) + r"(?:\.gz)?", re.IGNORECASE | re.DOTALL)


def waiting_files(files: Files, file_format: FileFormat) -> list[LandedFile]:
    """Oldest first."""
    top, shape = landing_folder(file_format.pattern), landing_shape(file_format.pattern)
    others = [(f"{landing_folder(pattern)}/", landing_shape(pattern)) for pattern in file_format.leave_to_others]
    depth = 100 if "**" in file_format.pattern else file_format.pattern.count("/")
    folders, found = [top], []
    for folder in folders:
        for entry in files.entries(folder):
            if entry.is_folder:
                folders += [entry.path] if entry.path.count("/") < depth else []
            elif (match := shape.fullmatch(entry.path)) and not (
                _STILL_ARRIVING.search(entry.name)
                or any(entry.path.startswith(start) and other.fullmatch(entry.path) for start, other in others)
            ):
                from_path = dict(zip(file_format.path_columns, match.groups(), strict=True))
                found.append(LandedFile(entry, entry.path[len(top) + 1 :], from_path))
    return sorted(found, key=lambda file: (file.entry.modified_ms, file.name))


def listed_now(files: Files, paths: list[str]) -> dict[str, FileEntry]:
    """Everything in the folders that hold `paths`."""
    folders = {path.rpartition("/")[0] for path in paths}
    return {entry.path: entry for folder in folders for entry in files.entries(folder)}
