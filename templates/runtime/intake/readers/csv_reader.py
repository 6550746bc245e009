"""The reader of CSV files."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from ..findings import ERROR_UNREADABLE, MAX_FIELD_CHARACTERS, Findings, UnreadableFile
from .csv_dialect import CSV_NUMBERS, CsvDialect, csv_parser
from .csv_footer import CsvRecords, refusing_totals, without_footer
from .csv_layout import HEADER_SEARCH_LINES, CsvLayout, find_csv_layout
from .csv_outline import outline_csv
from .csv_quotes import StrayQuotes
from .csv_rows import CsvRowShaper
from .reader import FileOutline, Reader, RowBlock
from .source_file import FileSplit, SourceFile
from .text_file import FileText, count_line_splits, whole_lines

_MAX_QUOTE_FAULTS = 1000


class CsvReader(Reader[CsvDialect]):
    type_name = "csv"
    dialect_class = CsvDialect
    number_style = CSV_NUMBERS

    @classmethod
    def split_count(cls, name: str, size: int, dialect: CsvDialect) -> int:
        """A split may start inside a quoted value. But then the one before it ends in an open quote, a problem."""
        return count_line_splits(name, size, dialect.encoding)

    def outline(self, max_bytes: int) -> FileOutline:
        return outline_csv(self._head(self._lines(self._text(self.source))), self.dialect)

    def blocks(self) -> Iterator[RowBlock]:
        dialect, findings = self.dialect, self.findings
        layout, groups, skipped = self._find_rows()
        # Semicolons separate fields where the comma is the decimal mark.
        self.number_style = replace(CSV_NUMBERS, suggests_decimal_comma=layout.delimiter == ";")
        quotes = StrayQuotes(layout.delimiter, dialect, layout.trims(dialect))
        records = _csv_records(groups, skipped, layout, dialect, quotes, findings)
        if dialect.skip_footer and self.source.split.is_last:
            records = without_footer(records, dialect.skip_footer, len(layout.header), findings)
        elif dialect.skip_footer is None and self.source.split.is_last:
            records = refusing_totals(records, findings)
        if dialect.trim is None and layout.is_padded:
            findings.notes.append("The header has a space after each separator, so spaces around values were removed.")
        shaper = CsvRowShaper(layout, self.format, dialect, quotes)
        yield from itertools.starmap(shaper.block, records)
        if shaper.repeats:
            lines = ", ".join(map(str, shaper.repeats[:20]))
            findings.notes.append(f"The header is repeated on line {lines}: not a row.")
        guarded = [column.heading for column in self.format.columns if column.name in shaper.guarded]
        findings.notes += [f'{heading} was read without Excel\'s guard, ="…".' for heading in guarded]

    def _find_rows(self) -> tuple[CsvLayout, Iterator[list[str]], int]:
        """The layout, the lines of this split's rows in groups, and how many lines of the file come before them."""
        source, dialect = self.source, self.dialect
        is_first = source.split.index == 0
        groups = self._lines(self._text(source if is_first else SourceFile(source.path, FileSplit(0))))
        head = self._head(groups)
        layout = find_csv_layout(head, self.format, dialect, self.findings)
        if is_first:
            first, skipped = head[layout.lines_before_rows :], dialect.skip_rows + layout.lines_before_rows
        else:
            text = self._text(source)
            groups = self._lines(text)
            first, skipped = next(groups, []), text.lines_before
        return layout, itertools.chain([first], groups), skipped

    def _head(self, groups: Iterator[list[str]]) -> list[str]:
        """Enough lines to find the header in, after those that skip_rows passes over."""
        csv.field_size_limit(MAX_FIELD_CHARACTERS)
        skipped, head = self.dialect.skip_rows, []
        for lines in groups:
            head += lines
            if len(head) > skipped + HEADER_SEARCH_LINES or sum(map(len, head)) > MAX_FIELD_CHARACTERS:
                break
        if not any(line.strip() for line in head[skipped:]):
            raise UnreadableFile("the file is empty; a delivery without rows still needs its header")
        return head[skipped:]

    def _text(self, source: SourceFile) -> FileText:
        return FileText(source, self.dialect.encoding, self.type_name)

    def _lines(self, text: FileText) -> Iterator[list[str]]:
        groups, dialect = whole_lines(text.pieces()), self.dialect
        return _keeping_lone_escapes(groups, dialect) if dialect.escape not in (None, dialect.quote) else groups


def _keeping_lone_escapes(groups: Iterator[list[str]], dialect: CsvDialect) -> Iterator[list[str]]:
    """Python's reader would drop the backslash of C:\\temp, where it escapes nothing."""
    escape = dialect.escape or ""
    special = f"{escape}{dialect.quote}{dialect.delimiter or ',;|'}"
    pair = re.compile(f"{re.escape(escape)}(.?)", re.DOTALL)
    for lines in groups:
        yield [pair.sub(lambda at: at[0] if at[1] and at[1] in special else escape + at[0], line) for line in lines]


def _csv_records(
    groups: Iterator[list[str]],
    skipped: int,
    layout: CsvLayout,
    dialect: CsvDialect,
    quotes: StrayQuotes,
    findings: Findings,
) -> Iterator[CsvRecords]:
    lines_given = lines_seen = 0
    unseen: list[str] = []

    def counted(lines: list[str]) -> list[str]:
        nonlocal lines_given
        lines_given += len(lines)
        unseen.extend(lines)
        return lines

    def watched() -> CsvRecords:
        nonlocal lines_seen
        quotes.see(rows, lines, unseen[: read - lines_seen], first + lines_seen)
        del unseen[: read - lines_seen]
        lines_seen = read
        return lines, rows

    is_padded = layout.trims(dialect)
    reader = csv_parser(itertools.chain.from_iterable(map(counted, groups)), layout.delimiter, dialect, is_padded)
    first, read, block_end = skipped + 1, 0, 0
    lines: list[int] = []
    rows: list[list[str]] = []
    for _ in range(_MAX_QUOTE_FAULTS):
        try:
            for row in reader:
                rows.append(row)
                lines.append(first + read)
                read = reader.line_num
                if read > block_end:
                    yield watched()
                    lines, rows, block_end = [], [], lines_given
            break
        except csv.Error as error:
            if "field limit" in str(error):
                message = f"a field is longer than the limit of {MAX_FIELD_CHARACTERS:,} characters; is a quote open?"
                raise UnreadableFile(message, first + read) from None
            message = "a quote is not closed, or text follows it; write a quote inside a quoted value twice"
            findings.of_file(ERROR_UNREADABLE, first + read, None, None, f"{message}, or set csv.quote or csv.escape")
            read = reader.line_num
    else:
        raise UnreadableFile(f"reading stopped after {_MAX_QUOTE_FAULTS:,} faults of quoting", first + read)
    yield watched()
