"""Notices a second table below a CSV file's first, whose rows would be bad or, worse, load as the first one's."""

from ....base.problem_text import advised
from ...findings import ERROR_COLUMNS, UnreadableFile, shortened
from ...headings import heading_key
from .dialect import CsvDialect
from .layout import CsvLayout
from .likeness import RowLikeness


class SecondTableWatch:
    def __init__(self, layout: CsvLayout, dialect: CsvDialect, likeness: RowLikeness) -> None:
        self._is_wanted = dialect.second_table == "reject"
        self._layout, self._likeness = layout, likeness
        self._names = set(map(heading_key, layout.header)) - {""}
        self._lines_since_gap = 1
        self._follows_gap = False
        """Not in a file that has an empty line after each row."""
        self._header: tuple[int, list[str]] | None = None

    @property
    def is_alert(self) -> bool:
        """It must see the next row, however ordinary."""
        return self._follows_gap or self._header is not None

    def see_ordinary_rows(self, count: int) -> None:
        self._lines_since_gap += count

    def see_gap(self) -> None:
        self._follows_gap, self._lines_since_gap = self._follows_gap or self._lines_since_gap > 1, 0

    def see(self, line: int, cells: list[str]) -> None:
        """Any row that is neither empty nor the header again."""
        if self._header and len(cells) == len(self._header[1]):
            names = shortened(self._layout.delimiter.join(self._header[1]))
            advice = (
                "set csv.skip_footer to its number of lines to pass over it; "
                "if these are more rows, set csv.second_table: rows"
            )
            raise UnreadableFile(
                advised(f'a second table starts here, under "{names}"; put it in a file of its own', advice),
                self._header[0],
                ERROR_COLUMNS,
            )
        self._lines_since_gap += 1
        is_title = len(self._names) > 1 and not "".join(cells[1:]).strip()
        self._header = (line, cells) if self._is_wanted and not is_title and self._is_header(cells) else None
        self._follows_gap = self._follows_gap and is_title

    def _is_header(self, cells: list[str]) -> bool:
        if not self._follows_gap and self._names.isdisjoint(map(heading_key, cells[:2])):
            return False
        names = [name for name in map(heading_key, cells) if name]
        if len(set(names)) < max(2, len(names)) or not all(any(map(str.isalpha, name)) for name in names):
            return False
        fits = self._likeness.typed_fits(cells)
        is_no_row = not self._layout.fits(cells) or (bool(fits) and not any(fits))
        is_akin = 2 * len(self._names.intersection(names)) >= len(self._names)
        return (is_no_row or is_akin) if self._follows_gap else (is_no_row and is_akin)
