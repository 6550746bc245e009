"""A format, as its notebook spells it out."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class FileColumn:
    name: str
    type: str
    header: str | None = None
    """The file's name for it; in JSON, its path."""
    format: str | None = None
    timezone: str | None = None
    optional: bool = False
    nullable: bool = True
    accepted: list[str] | None = None
    min: str | None = None
    max: str | None = None
    pattern: str | None = None
    max_length: int | None = None
    century_from: int | None = None
    """The first of the hundred years that a year of two digits may mean."""
    options: dict[str, Any] = field(default_factory=dict)
    """The keys that only the format's file type has, for its reader."""
    null_values: list[str] | None = None
    """None leaves them to the dialect."""
    repeated_time: Literal["earlier", "later"] | None = None
    cuts_fraction: bool = False

    @property
    def heading(self) -> str:
        return self.header or self.name


@dataclass(frozen=True)
class FileDialect:
    """The settings that every file type has. A reader adds its own in a subclass. None leaves one to each file."""

    decimal: str | None = None
    thousands: str | None = None
    null_values: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LandingPattern:
    """A format's `files`, compiled by src/project/formats/landing.ts."""

    glob: str
    folder: str
    """It holds all the files."""
    regex: str
    """For a whole path under the files root, with a group for each of `columns`."""
    depth: int = 1
    """How many folders deep a file may lie."""
    columns: list[str] = field(default_factory=list)

    def match(self, path: str) -> dict[str, str] | None:
        """The columns that the path fills; None if it is another format's file."""
        found = path.startswith(f"{self.folder}/") and re.fullmatch(self.regex, path, re.IGNORECASE | re.DOTALL)
        return dict(zip(self.columns, found.groups(), strict=True)) if found else None


@dataclass(frozen=True)
class RecordType:
    """A part's `when`: its records have one of `values` from position `first` to `last`, counted from 1.

    In CSV, both are the number of a field.
    """

    first: int
    last: int
    values: list[str]


@dataclass(frozen=True)
class FileFormat:
    """One that has parts has no columns. Each of its parts is a format too."""

    pattern: LandingPattern
    columns: list[FileColumn]
    type: str
    dialect: FileDialect
    """Of the class that the type's reader names."""
    leave_to_others: list[LandingPattern] = field(default_factory=list)
    """The patterns of formats that take precedence."""
    ignore_extra_columns: bool = False
    file_order: list[str] = field(default_factory=list)
    settle_seconds: float | None = None
    """A file that changed more lately waits. None: the target's default."""
    replaces_resent: bool = False
    """In an append, a new file under a loaded one's name takes the place of its rows."""
    quarantine_percent: float = 0
    quarantine_table: str | None = None
    part: str | None = None
    """Of a part, its name."""
    when: RecordType | None = None
    lists_records: bool = False
    """Set for a requeue; see validation/record_list.py."""

    @property
    def path_columns(self) -> list[str]:
        return self.pattern.columns

    @property
    def content_columns(self) -> list[FileColumn]:
        return [column for column in self.columns if column.name not in self.path_columns]
