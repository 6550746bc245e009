"""The interface of a file type. A reader finds records and their fields; their values are checked elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar, cast

from ...base.problem_text import advised
from ..definition import FileColumn, FileDialect, FileFormat
from ..findings import Findings, UnreadableFile, shortened
from ..values.numbers import NumberStyle
from .source_file import SourceFile

DialectOfReader = TypeVar("DialectOfReader", bound=FileDialect)
SomeReader = TypeVar("SomeReader", bound="Reader[Any]")


@dataclass
class MisshapenRow:
    """A record that cannot be divided into the columns."""

    line: int
    record: str
    outcome: str
    message: str
    column: str | None = None
    value: str | None = None
    """That of `column`, where the fault lies in it alone."""
    fields_near: Callable[[str], Sequence[str]] | None = field(default=None, compare=False, repr=False)
    """Where the reader can tell: for a column's name, the fields of which one must be that column's."""


@dataclass
class RowBlock:
    """Some thousands of records, column by column, so that a column can be checked in one go."""

    lines: Sequence[int]
    """Where a person finds each record, from 1: its line, or its row in a file that has no lines."""
    values: dict[str, Sequence[str]]
    """By column name, as text; "" is null. A column that the file lacks is left out."""
    record: Callable[[int], str]
    """A row as text, for the quarantine."""
    misshapen: list[MisshapenRow] = field(default_factory=list)


@dataclass
class FileOutline:
    """What a file shows of itself without a format."""

    columns: list[FileColumn]
    """Each of type string or array<string>, with what the reader needs to find it again."""
    settings: dict[str, object] = field(default_factory=dict)
    """Those of the dialect that a format should state; None for one that it need not."""
    marked_as_text: set[str] = field(default_factory=set)
    """The columns whose digits the file says are not numbers."""
    types: dict[str, str] = field(default_factory=dict)
    """By column, the type of its values or items, where the file states it."""
    has_unnamed_values: bool = False
    notes: list[str] = field(default_factory=list)


class Reader(ABC, Generic[DialectOfReader]):
    """Reads one split of one file, on an executor, in bounded memory.

    Every reader is in the notebook of every format. So one that needs a library imports it in its methods.
    """

    type_name: ClassVar[str]
    """As in a format's `type:`."""
    dialect_class: ClassVar[type[FileDialect]]
    package: ClassVar[str | None] = None
    """The library that it imports. The type's schema has its version."""
    has_typed_values: ClassVar[bool] = False
    """Its blocks mark the numbers, dates and booleans that the file does not hold as text; see typed_text.py."""
    number_style = NumberStyle()
    """`blocks` may set it, before it gives the first."""

    def __init__(self, source: SourceFile, file_format: FileFormat, findings: Findings) -> None:
        self.source, self.format, self.findings = source, file_format, findings
        self.dialect = cast(DialectOfReader, file_format.dialect)

    @abstractmethod
    def blocks(self) -> Iterator[RowBlock]:
        """Faults and notes go to `findings`; missing and new columns through its `compare_columns`.

        It raises UnreadableFile where it cannot go on.
        """

    def blocks_of_parts(self: SomeReader, parts: list[SomeReader]) -> Iterator[tuple[SomeReader, RowBlock]]:
        """Each part reads the file in turn. A type that can deal records out in one pass keeps those of no part."""
        for part in parts:
            try:
                yield from ((part, block) for block in part.blocks())
            except UnreadableFile as fault:
                part.findings.of_unreadable(fault)
        if self.format.ignore_extra_columns or any(part.findings.is_fatal for part in parts):
            return
        if untaken := shortened(", ".join(self.untaken_tables(parts))):
            advice = "add a part for each, or set extra_columns: ignore"
            self.findings.notes.append(f"No part takes {untaken}, so that was not read; {advice}.")

    def untaken_tables(self: SomeReader, parts: list[SomeReader]) -> list[str]:
        """In words, the file's sheets or arrays that have rows and are no part's."""
        return []

    @abstractmethod
    def outline(self, max_bytes: int) -> FileOutline:
        """For `add format`, from the start of the file. The format has no columns yet."""

    @classmethod
    def split_count(cls, name: str, size: int, dialect: DialectOfReader) -> int:
        """If any split has a problem the file is read again whole, so a reader may guess where splits start."""
        return 1


def not_of_one_part(fitting: Sequence[Reader[Any]]) -> str:
    """What is wrong with a line whose record type is that of these parts."""
    if fitting:
        names = " and ".join(str(part.format.part) for part in fitting)
        return advised(f"the line fits the parts {names}; check its record type", "narrow one's `when`")
    return advised(
        "the line fits no part; send only the agreed record types",
        "add one for its record type, or for a title or a trailer set skip_rows or skip_footer",
    )
