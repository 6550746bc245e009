"""A format, as its notebook spells it out."""

import re
from dataclasses import dataclass, field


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

    @property
    def heading(self) -> str:
        return self.header or self.name


@dataclass(frozen=True)
class FileDialect:
    """None leaves a setting to what each file shows."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    quote: str = '"'
    escape: str | None = None
    header: bool = True
    skip_rows: int = 0
    skip_footer: int | None = None
    trim: bool | None = None
    decimal: str | None = None
    thousands: str | None = None
    null_values: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FileFormat:
    pattern: str
    columns: list[FileColumn]
    leave_to_others: list[str] = field(default_factory=list)
    """The patterns of formats with a better claim to a file."""
    type: str = "csv"
    dialect: FileDialect = field(default_factory=FileDialect)
    ignore_extra_columns: bool = False
    file_order: list[str] = field(default_factory=list)
    settle_seconds: float | None = None
    """A file that changed more lately waits. None: the target's default."""
    replaces_resent: bool = False
    """In an append, a new file under a loaded one's name takes the place of its rows."""
    quarantine_percent: float = 0
    quarantine_table: str | None = None

    @property
    def path_columns(self) -> list[str]:
        return re.findall(r"\{([^{}/]+)\}", self.pattern)

    @property
    def content_columns(self) -> list[FileColumn]:
        from_path = self.path_columns
        return [column for column in self.columns if column.name not in from_path]
