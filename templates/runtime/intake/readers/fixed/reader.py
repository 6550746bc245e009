"""The reader of fixed-width files."""

import codecs
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from ....base.problem_text import advised
from ...definition import FileColumn, FileFormat
from ...findings import ERROR_COLUMNS, ERROR_UNREADABLE, Findings, UnreadableFile, shortened
from ...headings import heading_key
from ..reader import FileOutline, MisshapenRow, Reader, RowBlock, not_of_one_part
from ..source_file import SourceFile
from ..text_file import FileText, TextDialect, count_line_splits, whole_lines
from .outline import is_ruler, outline_fixed

NumberedLines = tuple[list[int], list[str]]
"""Some lines without their line ends, after the number of each."""
_END_OF_FILE_MARK = "\x1a"
_MIN_BLOCK_LINES = 10
"""Enough to show their usual length."""


@dataclass(frozen=True)
class FixedDialect(TextDialect):
    unit: str | None = None
    skip_rows: int = 0
    skip_footer: int = 0
    short_lines: str = "reject"
    trim: bool = True


def fixed_span(at: str | int) -> slice:
    """Of positions such as 3-8, which count from 1."""
    first, _, last = str(at).partition("-")
    return slice(int(first) - 1, int(last or first))


def _take_lines(held: list[tuple[int, str]], leave: int) -> NumberedLines:
    taken = held[: max(0, len(held) - leave)]
    del held[: len(taken)]
    return [number for number, _ in taken], [line for _, line in taken]


class FixedReader(Reader[FixedDialect]):
    type_name = "fixed"
    dialect_class = FixedDialect

    def __init__(self, source: SourceFile, file_format: FileFormat, findings: Findings) -> None:
        super().__init__(source, file_format, findings)
        self._codec = codecs.lookup(self.dialect.encoding).name.removesuffix("-sig")
        self._spans = [(column, fixed_span(column.options["at"])) for column in file_format.content_columns]
        self._width = max((span.stop for _, span in self._spans), default=0)
        self._headings = {
            heading_key(spelt) for c, _ in self._spans for spelt in (c.heading, c.heading.replace("_", " "))
        }
        self._unit = self.dialect.unit or "characters"
        self._may_doubt_unit = self.dialect.unit is None
        self._has_header = False
        self._lengths: set[int] = set()
        """Of the latest lines in which characters and bytes are the same."""

    @classmethod
    def split_count(cls, name: str, size: int, dialect: FixedDialect) -> int:
        return count_line_splits(name, size, dialect.encoding)

    def outline(self, max_bytes: int) -> FileOutline:
        lines: list[str] = []
        for _, more in self._lines():
            lines += more
            if self.source.bytes_read > max_bytes:
                break
        return outline_fixed(lines)

    def blocks(self) -> Iterator[RowBlock]:
        return itertools.starmap(self._block, self._lines())

    def blocks_of_parts(self, parts: "list[FixedReader]") -> "Iterator[tuple[FixedReader, RowBlock]]":
        """In one pass. A line that fits no part, or several, is a bad row of the file itself."""
        self._width = max(part._width for part in parts)
        for numbers, lines in self._lines():
            fits = {part: part._are_own(lines) for part in parts}
            takers = [sum(each) for each in zip(*fits.values(), strict=True)]
            for part, marks in fits.items():
                if own := [at for at, is_own in enumerate(marks) if is_own and takers[at] == 1]:
                    yield part, part._block([numbers[at] for at in own], [lines[at] for at in own])
            strays = [
                MisshapenRow(numbers[at], lines[at], ERROR_COLUMNS, not_of_one_part([p for p in parts if fits[p][at]]))
                for at, count in enumerate(takers)
                if count != 1
            ]
            yield self, RowBlock([], {}, str, strays)

    def _are_own(self, lines: list[str]) -> list[bool]:
        when = self.format.when
        assert when
        return [text.strip(" ") in when.values for text in self._cut(lines, slice(when.first - 1, when.last))]

    def _lines(self) -> Iterator[NumberedLines]:
        """Those that are not blank, between the titles and the footer."""
        text, held = FileText(self.source, self.dialect.encoding, self.type_name), list[tuple[int, str]]()
        footer = self.dialect.skip_footer if self.source.split.is_last else 0
        count = 0
        for group in whole_lines(text.pieces_with_nuls()):
            numbered = enumerate((line.rstrip(f"\r\n{_END_OF_FILE_MARK}") for line in group), count + 1)
            before = text.lines_before
            held += [(before + n, line) for n, line in numbered if line.strip() and before + n > self.dialect.skip_rows]
            count += len(group)
            if count == 1 and not before and group:
                self._require_line_end(group[0])
            if len(held) > footer + _MIN_BLOCK_LINES:
                yield _take_lines(held, footer)
        yield _take_lines(held, footer)
        if not count:
            raise UnreadableFile("the file is empty; a delivery without rows needs a header or a line end")
        if held:
            self.findings.notes.append(f'The footer starts on line {held[0][0]}: "{shortened(held[0][1].strip())}".')

    def _require_line_end(self, first: str) -> None:
        """Records that follow each other without one would pass for a single record with extra columns."""
        if self._width and not first.endswith(("\r", "\n")) and len(first.rstrip()) > self._width * 1.5:
            raise UnreadableFile("the file has no line ends, and room for several records; end each with one", 1)

    def _cut(self, lines: list[str], span: slice) -> list[str]:
        """Half of a character comes back as U+FFFD."""
        if self._unit == "characters":
            return [line[span] for line in lines]
        return [
            line[span] if line.isascii() else line.encode(self._codec)[span].decode(self._codec, "replace")
            for line in lines
        ]

    def _block(self, numbers: list[int], lines: list[str]) -> RowBlock:
        kept, misshapen = [], []
        rows = list(self._without_header(numbers, lines))
        self._lengths = {len(line) for _, line in rows if line.isascii()} or self._lengths
        usual = {self._width, *(self._lengths if len(self._lengths) == 1 else ())}
        for number, line in rows:
            is_plain = len(line) == self._width and line.isascii() and "\0" not in line
            if not is_plain and (fault := self._fault_of(line, usual)):
                misshapen.append(MisshapenRow(number, line, *fault))
            else:
                kept.append((number, line))
                if not is_plain and self._may_doubt_unit and len(line) not in usual:
                    self._doubt_unit(number, line)
        records = [line for _, line in kept]
        values = {column.name: self._values(column, self._cut(records, span)) for column, span in self._spans}
        return RowBlock([number for number, _ in kept], dict(values), records.__getitem__, misshapen)

    def _doubt_unit(self, number: int, line: str) -> None:
        """For a line whose length shows no unit. It matters if a character of several bytes lies before a column."""
        before = line[: max(span.start for _, span in self._spans)]
        if not before.isascii() and len(before.encode(self._codec)) > len(before):
            self._may_doubt_unit = False
            self.findings.notes.append(
                f"Line {number} has other values if positions count bytes, and its length does not show which they "
                "count. Characters were taken; state it with fixed.unit."
            )

    def _values(self, column: FileColumn, texts: list[str]) -> list[str]:
        return texts if column.type == "string" and not self.dialect.trim else [text.strip(" ") for text in texts]

    def _without_header(self, numbers: list[int], lines: list[str]) -> Iterator[tuple[int, str]]:
        """A line of the columns' names is no row, wherever it stands. Nor is a ruler, in a file that has one."""
        column, span = self._spans[0]
        start = heading_key(column.heading)[:1]
        for number, line, first in zip(numbers, lines, self._cut(lines, span), strict=True):
            if first.lstrip()[:1].casefold() == start and self._is_header(line):
                if not self._has_header:
                    self.findings.notes.append(f"Line {number} is a header: not a row.")
                self._has_header = True
            elif not (self._has_header and is_ruler(line)):
                yield number, line

    def _is_header(self, line: str) -> bool:
        return all(heading_key(self._cut([line], span)[0]) in self._headings for _, span in self._spans)

    def _fault_of(self, line: str, usual_lengths: set[int]) -> tuple[str, str] | None:
        """`usual_lengths` tell a line that was padded in the other unit."""
        if "\0" in line:
            return ERROR_UNREADABLE, advised(
                "the line has a NUL character, which is not text; remove it",
                "if the file has another encoding, set fixed.encoding",
            )
        unit, other = self._unit, "bytes" if self._unit == "characters" else "characters"
        lengths = {"characters": len(line), "bytes": len(line if line.isascii() else line.encode(self._codec))}
        found = f"the line has {lengths[unit]} {unit}"
        if lengths[unit] not in usual_lengths and lengths[other] in usual_lengths:
            return ERROR_COLUMNS, advised(
                f"{found} but {lengths[other]} {other}; send {self._width} {unit}",
                f"if that is its width, set fixed.unit: {other}",
            )
        if lengths[unit] < self._width and self.dialect.short_lines != "pad" and not self._may_end_at(lengths[unit]):
            advice = "if its last spaces were dropped, set fixed.short_lines: pad; for a title or a trailer, skip_rows"
            return ERROR_COLUMNS, advised(
                f"{found} and the format has {self._width}; fill it up with spaces", f"{advice} or skip_footer"
            )
        if not self.format.ignore_extra_columns and self._cut([line], slice(self._width, None))[0].strip():
            return (
                ERROR_COLUMNS,
                advised(
                    f"{found} and the format has {self._width}; remove the rest",
                    "add a column, or set extra_columns: ignore",
                ),
            )
        splits = unit == "bytes" and "\ufffd" not in line and not line.isascii()
        if splits and any("\ufffd" in self._cut([line], span)[0] for _, span in self._spans):
            return ERROR_COLUMNS, advised(
                "a column ends in the middle of a character; keep each value within its bytes",
                "check fixed.unit and the positions",
            )
        return None

    def _may_end_at(self, length: int) -> bool:
        """Where that leaves out only optional columns, and the padding of a text before them."""
        return all(
            span.stop <= length
            or (column.optional and span.start >= length)
            or (column.type == "string" and span.start <= length)
            for column, span in self._spans
        )
