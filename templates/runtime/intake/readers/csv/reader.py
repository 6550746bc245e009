"""The reader of CSV files."""

import csv
import itertools
from collections.abc import Iterator
from dataclasses import replace

from ...findings import MAX_FIELD_CHARACTERS, UnreadableFile
from ...values.numbers import NumberStyle
from ..reader import Reader, RowBlock
from ..source_file import SourceFile
from ..text_file import FileText, count_line_splits, whole_lines
from .dialect import CSV_NUMBERS, CsvDialect
from .footer import CsvRecords, refusing_totals, without_footer
from .layout import HEADER_SEARCH_LINES, CsvLayout, find_csv_layout
from .likeness import RowLikeness
from .outline import CsvOutline, outline_csv
from .parts import CsvParts
from .records import CsvRecordFinder
from .rows import CsvRowShaper


class CsvReader(Reader[CsvDialect]):
    type_name = "csv"
    dialect_class = CsvDialect
    number_style = CSV_NUMBERS

    @classmethod
    def split_count(cls, name: str, size: int, dialect: CsvDialect) -> int:
        """A split may start inside a quoted value. But then the one before it ends in an open quote, a problem."""
        return count_line_splits(name, size, dialect.encoding)

    def outline(self, max_bytes: int) -> CsvOutline:
        return outline_csv(self._head(self._text(self.source))[0], self.dialect)

    def blocks(self) -> Iterator[RowBlock]:
        dialect, findings = self.dialect, self.findings
        has_footer = bool(dialect.skip_footer) and self.source.split.is_last
        layout, finder, records = self.records(by_column=not has_footer)
        self.number_style = _numbers_in(layout)
        if dialect.skip_footer and self.source.split.is_last:
            records = without_footer(records, dialect.skip_footer, layout.fits, findings)
        elif dialect.skip_footer is None and self.source.split.is_last:
            records = refusing_totals(records, findings)
        if dialect.trim is None and layout.is_padded:
            findings.notes.append("The header has a space after each separator, so spaces around values were removed.")
        shaper = CsvRowShaper(layout, self.format, dialect, finder)
        shaper.second_table.see_ordinary_rows(self.source.split.index)  # each split above has some
        yield from itertools.starmap(shaper.block, records)
        if shaper.second_table.is_alert and not self.source.split.is_last:
            raise UnreadableFile("a second table may start where this split ends, so the file must be read whole")
        findings.notes += shaper.notes()

    def blocks_of_parts(self, parts: "list[CsvReader]") -> "Iterator[tuple[CsvReader, RowBlock]]":
        """In one pass. A line that cannot be read, or is not of one part, is a bad row of the file itself."""
        head, groups = self._head(self._text(self.source))
        dealer = CsvParts(head, parts)
        readers = dict(zip(dealer.parts, parts, strict=True))
        records = dealer.finder.records(itertools.chain([head], groups), self.dialect.skip_rows + 1, self.findings)
        if self.dialect.skip_footer:
            records = without_footer(records, self.dialect.skip_footer, dealer.layout.fits, self.findings)
        for reader in parts:
            reader.number_style = _numbers_in(dealer.layout)
        for blocks, strays in itertools.starmap(dealer.deal_out, records):
            yield from ((readers[part], block) for part, block in blocks.items())
            yield self, RowBlock([], {}, str, strays)
        for part in dealer.parts:
            part.reader.findings.notes += part.shaper.notes() if part.shaper else []

    def records(self, *, by_column: bool = False) -> tuple[CsvLayout, CsvRecordFinder, Iterator[CsvRecords]]:
        """All of this split's that are below the header, whatever their shape."""
        source, dialect = self.source, self.dialect
        is_first = source.split.index == 0
        head, groups = self._head(self._text(source if is_first else source.whole()))
        layout = find_csv_layout(head, self.format, dialect, self.findings)
        if is_first:
            first, skipped = head[layout.lines_before_rows :], dialect.skip_rows + layout.lines_before_rows
        else:
            text = self._text(source)
            groups = whole_lines(text.pieces_with_nuls())
            first, skipped = next(groups, []), text.lines_before
        finder = CsvRecordFinder(layout, dialect, RowLikeness(self.format, layout.positions))
        groups = itertools.chain([first], groups)
        return layout, finder, finder.records(groups, skipped + 1, self.findings, by_column=by_column)

    def _head(self, text: FileText) -> tuple[list[str], Iterator[list[str]]]:
        """Enough lines to find the layout in, after those that skip_rows passes over; and the groups that follow."""
        csv.field_size_limit(MAX_FIELD_CHARACTERS)
        skipped, head, groups = self.dialect.skip_rows, [], whole_lines(text.pieces_with_nuls())
        for lines in groups:
            head += lines
            if len(head) > skipped + 2 * HEADER_SEARCH_LINES or sum(map(len, head)) > MAX_FIELD_CHARACTERS:
                break
        if not any(line.strip() for line in head[skipped:]):
            raise UnreadableFile("the file is empty; a delivery without rows still needs its header")
        with_nul = [number for number, line in enumerate(head[:HEADER_SEARCH_LINES], 1) if "\0" in line]
        if 2 * len(with_nul) > len(head[:HEADER_SEARCH_LINES]):
            raise text.refusal_of_nul(with_nul[0])
        return head[skipped:], groups

    def _text(self, source: SourceFile) -> FileText:
        return FileText(source, self.dialect.encoding, self.type_name)


def _numbers_in(layout: CsvLayout) -> NumberStyle:
    """Semicolons separate fields where the comma is the decimal mark."""
    return replace(CSV_NUMBERS, suggests_decimal_comma=layout.delimiter == ";")
