"""Finds a CSV file's separator and header by the names of the format's columns."""

from collections import Counter
from dataclasses import dataclass

from ....base.problem_text import advised
from ...definition import FileFormat
from ...findings import ERROR_COLUMNS, MAX_FILE_COLUMNS, Findings, UnreadableFile
from ...headings import distinct_headings, heading_key, without_guard
from ..header_match import compare_header, header_positions
from .dialect import CsvDialect, leading_records
from .likeness import RowLikeness
from .quotes import BAD_QUOTING, CsvLines

HEADER_SEARCH_LINES = 100


@dataclass
class CsvLayout:
    delimiter: str
    header: list[str]
    """As written; for a file without one, the format's own names."""
    positions: dict[str, int]
    """Where each column is in a row, by its name."""
    lines_before_rows: int = 0
    is_padded: bool = False
    is_ragged: bool = False
    trailing: int = 0
    """How many empty fields the rows have after the header's last."""

    def __post_init__(self) -> None:
        named = [position for position, cell in enumerate(self.header) if heading_key(cell)]
        self._named_fields = max([*named, *self.positions.values()], default=0) + 1

    @property
    def fewest_fields(self) -> int:
        """A row may end before the empty names at the header's right."""
        return 1 if self.is_ragged else self._named_fields

    def fits(self, cells: list[str]) -> bool:
        """An empty field too many or too few may come of a slip anywhere in the row, which shifts what follows it."""
        width = len(self.header)
        if len(cells) > width:
            return (self.is_ragged or len(cells) == width + self.trailing) and not "".join(cells[width:]).strip()
        if self.trailing:
            return len(cells) == width and bool(cells[-1].strip())
        return self.is_ragged or len(cells) in (width, self.fewest_fields)

    def fields_near(self, cells: list[str], name: str) -> list[str]:
        """A field too many may have pushed a column's value to the right, and one too few pulled it to the left."""
        if (position := self.positions.get(name)) is None:
            return cells
        surplus = len(cells) - len(self.header)
        first = min(position, position + surplus - self.trailing)
        return cells[max(0, first) : max(position, position + len(cells) - self._named_fields) + 1]

    def trims(self, dialect: CsvDialect) -> bool:
        return self.is_padded if dialect.trim is None else dialect.trim


def find_csv_layout(head: list[str], file_format: FileFormat, dialect: CsvDialect, findings: Findings) -> CsvLayout:
    """`head` holds the file's first lines, after those that skip_rows passes over."""
    if dialect.header:
        layout = _by_header(head, file_format, dialect, findings)
    else:
        layout = _by_width(head, file_format, dialect)
    if not dialect.delimiter and layout.delimiter != "," and len(layout.header) > 1:
        findings.notes.append(f"The separator is {layout.delimiter!r}.".replace(r"'\t'", "a tab"))
    layout.is_ragged = dialect.ragged
    layout.trailing = 0 if dialect.ragged else _count_trailing_fields(head, layout, dialect)
    if layout.trailing:
        findings.notes.append("The rows end in a separator, which was passed over.")
    return layout


def _count_trailing_fields(head: list[str], layout: CsvLayout, dialect: CsvDialect) -> int:
    """Those that most of the first rows have."""
    width, lines = len(layout.header), head[layout.lines_before_rows :][:HEADER_SEARCH_LINES]
    rows = [
        cells
        for cells, _ in leading_records(lines, layout.delimiter, dialect, len(lines))
        if len(cells) >= width and "".join(cells).strip()
    ]
    counts = Counter(len(cells) - width for cells in rows if len(cells) > width and not "".join(cells[width:]).strip())
    return next((extra for extra, count in counts.items() if 2 * count > len(rows)), 0)


def _by_width(head: list[str], file_format: FileFormat, dialect: CsvDialect) -> CsvLayout:
    columns, delimiters = file_format.content_columns, dialect.delimiters
    if len(columns) == 1 and not file_format.ignore_extra_columns:
        delimiters = delimiters[:1]  # or a file with more columns would pass for one with another separator
    widths = {
        delimiter: [len(cells) for cells, _ in leading_records(head, delimiter, dialect, 100) if cells]
        for delimiter in delimiters
    }
    min_width = max((position + 1 for position, column in enumerate(columns) if not column.optional), default=1)
    max_width = MAX_FILE_COLUMNS if file_format.ignore_extra_columns else len(columns)
    fitting = {mark: [width for width in found if min_width <= width <= max_width] for mark, found in widths.items()}
    # Any separator fits a single column, so one that does divide the rows comes first.
    scores = {mark: (sum(width > 1 for width in found), len(found)) for mark, found in fitting.items()}
    best = [delimiter for delimiter in delimiters if scores[delimiter] == max(scores.values())]
    if len(best) > 1 and scores[best[0]][0]:
        message = advised(
            f"both {best[0]!r} and {best[1]!r} divide the rows into the format's columns; say which is the separator",
            "set csv.delimiter",
        )
        raise UnreadableFile(message, dialect.skip_rows + 1, ERROR_COLUMNS)
    delimiter = max(best, key=lambda candidate: sum(widths[candidate]))
    width = max(fitting[delimiter], key=fitting[delimiter].count, default=len(columns))
    header = [column.heading for column in columns[:width]] + ["(ignored)"] * (width - len(columns))
    return CsvLayout(delimiter, header, {column.name: position for position, column in enumerate(columns[:width])})


def _by_header(head: list[str], file_format: FileFormat, dialect: CsvDialect, findings: Findings) -> CsvLayout:
    columns = file_format.content_columns
    start, end, delimiter, header = _likeliest_header(head, file_format, dialect)
    line = dialect.skip_rows + start + 1
    if "\0" in "".join(head[start:end]):
        raise UnreadableFile(
            advised("the header has a NUL character; remove it", "set csv.encoding to what the file is"), line
        )
    is_padded = len(header) > 1 and head[start].count(f"{delimiter} ") >= len(header) - 1
    header = ["", *header] if dialect.row_names else header
    positions = header_positions(header[: MAX_FILE_COLUMNS + 1], columns)
    if not positions:
        keys = {heading_key(column.heading) for column in columns}
        _refuse_misquoted_header(head, list(keys | {key.replace("_", " ") for key in keys}), dialect)
    compare_header(header, line, file_format, findings)
    if not positions:
        hint = f", separated by {dialect.delimiter!r}" if dialect.delimiter else ""
        raise UnreadableFile(
            advised(
                f"no header was found; start the file with the names of the columns{hint}",
                "without one, set csv.header: false; for another separator, set csv.delimiter",
            ),
            line,
            ERROR_COLUMNS,
        )
    if any(without_guard(cell) != cell for cell in header):
        findings.notes.append('The header was read without Excel\'s guard, ="…".')
    layout = CsvLayout(delimiter, header, positions, end, is_padded)
    _pass_over_titles(head[:start], layout, file_format, dialect, findings)
    return layout


def _refuse_misquoted_header(head: list[str], names: list[str], dialect: CsvDialect) -> None:
    for number, line in enumerate(head[:HEADER_SEARCH_LINES], dialect.skip_rows + 1):
        for delimiter in dialect.delimiters:
            lines = CsvLines(delimiter, dialect, is_padded=True)
            found = set(names).intersection(map(heading_key, lines.loose_cells(line)))
            if lines.has_quote(line) and 2 * len(found) > len(names):
                raise UnreadableFile(f"in the header, {BAD_QUOTING}", number)


def _likeliest_header(head: list[str], file_format: FileFormat, dialect: CsvDialect) -> tuple[int, int, str, list[str]]:
    """Its first line, the line after its last, its separator and its cells."""
    wanted = {heading_key(column.heading) for column in file_format.content_columns}
    spelt = wanted | {key.replace("_", " ") for key in wanted}
    best: tuple[int, int, str, list[str]] = (0, 1, dialect.delimiters[0], [])
    best_score = (-1, 0)
    for start, line in enumerate(head[:HEADER_SEARCH_LINES]):
        for delimiter in dialect.delimiters if line.strip() else "":
            for cells, length in leading_records(head[start : start + 50], delimiter, dialect, 1):
                headings = distinct_headings(cells[: 10 * MAX_FILE_COLUMNS]) if "".join(cells).strip() else []
                matched = len(spelt.intersection(map(heading_key, headings)))
                score = (matched, len(cells) if best_score[0] < 0 or start == best[0] else 0)
                if score > best_score:
                    best, best_score = (start, start + length, delimiter, cells), score
        if best_score[0] >= len(wanted):
            break
    return best


def _pass_over_titles(
    lines: list[str], layout: CsvLayout, file_format: FileFormat, dialect: CsvDialect, findings: Findings
) -> None:
    """A line above the header that could be a row must not vanish."""
    has_titles, likeness = False, RowLikeness(file_format, layout.positions)
    for number, line in enumerate(lines, dialect.skip_rows + 1):
        [(cells, _)] = leading_records([line], layout.delimiter, dialect, 1)
        has_titles = has_titles or bool("".join(cells).strip())
        if len(cells) == len(layout.header) and _could_be_row(cells, layout, likeness):
            message = advised(
                "this line is above the header but looks like a row; move it below",
                "to pass over it, set csv.skip_rows",
            )
            findings.of_file(ERROR_COLUMNS, number, None, line.rstrip("\r\n"), message)
    if has_titles:
        line_number = dialect.skip_rows + len(lines) + 1
        findings.notes.append(f"The header is on line {line_number}; what is above it was not read.")


def _could_be_row(cells: list[str], layout: CsvLayout, likeness: RowLikeness) -> bool:
    """By the types of its values; or, where only texts are filled, by how full it is."""
    filled = sum(bool(without_guard(cells[position]).strip()) for position in layout.positions.values())
    if fits := likeness.typed_fits(cells):
        return all(fits) and 2 * filled > len(layout.positions)
    return filled > max(2, len(layout.positions) // 2)
