"""A CSV file as blocks of rows, each row with the line on which it starts."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence

from ..definition import FileDialect, FileFormat
from ..findings import (
    ERROR_COLUMNS,
    ERROR_UNREADABLE,
    MAX_FIELD_CHARACTERS,
    MAX_FILE_COLUMNS,
    Findings,
    MisshapenRow,
    RowBlock,
    UnreadableFile,
    shortened,
)
from ..headings import heading_key, without_guard
from .csv_layout import HEADER_SEARCH_LINES, CsvLayout, csv_reader, find_csv_layout
from .csv_quotes import StrayQuotes
from .text_file import FileText, count_line_ends, whole_lines

_CsvRecords = tuple[list[int], list[list[str]]]
_MAX_QUOTE_FAULTS = 1000
_TOTALS_LABEL = re.compile(r"((grand |sub ?)?totals?|sum|summe|gesamt(summe)?|totaal|totale|total général):?", re.I)


def csv_blocks(text: FileText, file_format: FileFormat, findings: Findings) -> Iterator[RowBlock]:
    dialect = file_format.dialect
    csv.field_size_limit(MAX_FIELD_CHARACTERS)
    top = text.from_the_top()
    groups = _csv_lines(top or text, dialect)
    head: list[str] = []
    for lines in groups:
        head += lines
        if len(head) > dialect.skip_rows + HEADER_SEARCH_LINES or sum(map(len, head)) > MAX_FIELD_CHARACTERS:
            break
    layout = find_csv_layout(head[dialect.skip_rows :], file_format, findings)
    skipped = dialect.skip_rows + layout.lines_before_rows
    first = head[skipped:]
    if top:
        groups = _csv_lines(text, dialect)
        first, skipped = next(groups, []), text.lines_before
    quotes = StrayQuotes(layout.delimiter, dialect, _trims_values(layout, dialect))
    records = _csv_records(itertools.chain([first], groups), skipped, layout, dialect, quotes, findings)
    if dialect.skip_footer and text.part.is_last:
        records = _without_footer(records, dialect.skip_footer, len(layout.header), findings)
    elif dialect.skip_footer is None and text.part.is_last:
        records = _refusing_totals(records, findings)
    if dialect.trim is None and layout.is_padded:
        findings.notes.append("The header has a space after each separator, so spaces around values were removed.")
    shaper = _RowShaper(layout, file_format, quotes)
    yield from itertools.starmap(shaper.block, records)
    if shaper.repeats:
        findings.notes.append(f"The header is repeated on line {', '.join(map(str, shaper.repeats[:20]))}: not a row.")
    guarded = [column.heading for column in file_format.columns if column.name in shaper.guarded]
    findings.notes += [f'{heading} was read without Excel\'s guard, ="…".' for heading in guarded]


def _trims_values(layout: CsvLayout, dialect: FileDialect) -> bool:
    return layout.is_padded if dialect.trim is None else dialect.trim


def _csv_lines(text: FileText, dialect: FileDialect) -> Iterator[list[str]]:
    groups = whole_lines(text.pieces())
    return _keeping_lone_escapes(groups, dialect) if dialect.escape not in (None, dialect.quote) else groups


def _keeping_lone_escapes(groups: Iterator[list[str]], dialect: FileDialect) -> Iterator[list[str]]:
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
    dialect: FileDialect,
    quotes: StrayQuotes,
    findings: Findings,
) -> Iterator[_CsvRecords]:
    lines_given = lines_seen = 0
    unseen: list[str] = []

    def counted(lines: list[str]) -> list[str]:
        nonlocal lines_given
        lines_given += len(lines)
        unseen.extend(lines)
        return lines

    def watched() -> _CsvRecords:
        nonlocal lines_seen
        quotes.see(rows, lines, unseen[: read - lines_seen], first + lines_seen)
        del unseen[: read - lines_seen]
        lines_seen = read
        return lines, rows

    is_padded = _trims_values(layout, dialect)
    reader = csv_reader(itertools.chain.from_iterable(map(counted, groups)), layout.delimiter, dialect, is_padded)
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


def _without_footer(
    records: Iterator[_CsvRecords], count: int, width: int, findings: Findings
) -> Iterator[_CsvRecords]:
    lines: list[int] = []
    rows: list[list[str]] = []
    for more_lines, more_rows in records:
        filled = [bool("".join(row).strip()) for row in more_rows]
        lines += itertools.compress(more_lines, filled)
        rows += itertools.compress(more_rows, filled)
        yield lines[:-count], rows[:-count]
        lines, rows = lines[-count:], rows[-count:]
    # Someone who counted lines, where footnotes span several, must not lose rows by it.
    start, covered = len(rows), 0
    while start and not (covered >= count and len(rows[start - 1]) == width):
        start -= 1
        covered += 1 + count_line_ends("".join(rows[start]))
    if rows[start:]:
        findings.notes.append(
            f'The footer starts on line {lines[start]}: "{shortened(" ".join(rows[start]).strip())}".'
        )
    yield lines[:start], rows[:start]


def _refusing_totals(records: Iterator[_CsvRecords], findings: Findings) -> Iterator[_CsvRecords]:
    """A last row with only a word for a total and numbers would double every sum, if it is what it seems."""
    line, cells, count = 0, [], 0
    for lines, rows in records:
        count += len(rows)
        last = next((at for at in reversed(range(len(rows))) if "".join(rows[at]).strip()), None)
        if last is not None:
            line, cells = lines[last], [text for cell in rows[last] if (text := without_guard(cell).strip())]
        yield lines, rows
    is_numeric = not any(letter.isalpha() for cell in cells[1:] for letter in cell)
    if count > 1 and len(cells) > 1 and _TOTALS_LABEL.fullmatch(cells[0]) and is_numeric:
        message = "the last row looks like totals; set csv.skip_footer to 1 to pass over it, or to 0 if it is data"
        findings.of_file(ERROR_COLUMNS, line, None, cells[0], message)


class _RowShaper:
    """Drops empty rows and repeated headers, sets apart rows of the wrong shape, and turns the rest into columns."""

    def __init__(self, layout: CsvLayout, file_format: FileFormat, quotes: StrayQuotes) -> None:
        self._layout, self._quotes = layout, quotes
        self._names = [heading_key(cell) for cell in layout.header]
        self._sorted_names = sorted(self._names)
        self._first_words = {name.split()[0] for name in self._names if name}
        self._width = len(self._names)
        self._min_width = max(position for position, name in enumerate(self._names) if name) + 1
        unnamed = [position for position, name in enumerate(self._names) if not name]
        self._unnamed = [] if file_format.ignore_extra_columns else unnamed
        self._trims = _trims_values(layout, file_format.dialect)
        self._expecting = "the header" if file_format.dialect.header else "the format"
        self.repeats: list[int] = []
        self.guarded: set[str] = set()
        """The columns in which a value had Excel's guard."""

    def block(self, lines: list[int], rows: list[list[str]]) -> RowBlock:
        misshapen: list[MisshapenRow] = []
        columns, guarded = self._columns(rows)
        if set(map(len, rows)) != {self._width} or self._quotes.split_records or not self._is_ordinary(columns):
            kept = [self._is_row(line, row, misshapen) for line, row in zip(lines, rows, strict=True)]
            lines, rows = list(itertools.compress(lines, kept)), list(itertools.compress(rows, kept))
            columns, guarded = self._columns(rows)
        self.guarded.update(name for name, position in self._layout.positions.items() if position in guarded)
        values = {name: columns[position] if rows else () for name, position in self._layout.positions.items()}
        if self._trims:
            values = {name: list(map(str.strip, texts)) for name, texts in values.items()}
        return RowBlock(lines, values, lambda index: self._text(rows[index]), misshapen)

    def _columns(self, rows: list[list[str]]) -> tuple[list[Sequence[str]], set[int]]:
        """Without Excel's guard, and the positions of those that had it."""
        columns: list[Sequence[str]] = list(zip(*rows, strict=False))
        guarded = set()
        for position, texts in enumerate(columns if self._quotes.may_have_guards else []):
            if '="' in "".join(texts) and (bare := tuple(map(without_guard, texts))) != texts:
                columns[position] = bare
                guarded.add(position)
        return columns, guarded

    def _is_ordinary(self, columns: list[Sequence[str]]) -> bool:
        """Whether one column shows that no row is empty or a header."""
        telling = columns[self._layout.positions[next(iter(self._layout.positions))]]
        words = heading_key(" ".join(telling)).split()
        return (
            all(map(str.strip, telling))
            and self._first_words.isdisjoint(words)
            and not any("".join(columns[position]).strip() for position in self._unnamed)
        )

    def _is_row(self, line: int, written: list[str], misshapen: list[MisshapenRow]) -> bool:
        row = list(map(without_guard, written)) if self._quotes.may_have_guards else written
        split_record = self._quotes.split_records.pop(line, None)
        if not "".join(row).strip():
            return False
        if len(row) > MAX_FILE_COLUMNS:
            message = f"the row has {len(row):,} fields, and the limit is {MAX_FILE_COLUMNS:,} columns"
            raise UnreadableFile(message, line, ERROR_COLUMNS)
        if len(row) not in (self._width, self._min_width):
            hint = "; quote a value that holds the separator" if len(row) > self._width else ""
            found = "1 field" if len(row) == 1 else f"{len(row)} fields"
            message = f"the row has {found} and {self._expecting} has {self._width}{hint}"
        elif split_record:
            message = (
                "a quote opens in the middle of a field and closes in a later one; put a separator before it, "
                "or quote each of those fields and write its own quotes twice"
            )
        elif stray := [position + 1 for position in self._unnamed if position < len(row) and row[position].strip()]:
            message = f"field {stray[0]} has a value but no name in the header"
        elif self._width > 1 and heading_key(row[0]) in self._names and self._is_header(row):
            if list(map(heading_key, row)) != self._names:
                raise UnreadableFile("a second header puts the columns in another order", line, ERROR_COLUMNS)
            self.repeats.append(line)
            return False
        else:
            return True
        misshapen.append(MisshapenRow(line, split_record or self._text(written), ERROR_COLUMNS, message))
        return False

    def _is_header(self, row: list[str]) -> bool:
        return sorted(map(heading_key, row)) == self._sorted_names

    def _text(self, row: list[str]) -> str:
        text = io.StringIO()
        quote = "'" if self._layout.delimiter == '"' else '"'
        csv.writer(text, delimiter=self._layout.delimiter, quotechar=quote).writerow(row)
        return text.getvalue().removesuffix("\r\n")
