"""A block's lines in a work file, with NUL between the fields: file number, line, 1 if the row is bad, then values."""

import itertools
from collections.abc import Sequence

from ...base.fast_path import fast_path
from ..values.text_column import TextColumn, arrow_number, arrow_text, arrow_texts, joined_by_lines


def work_lines(number: int, lines: Sequence[int], flags: list[str], columns: list[Sequence[str]]) -> bytes:
    if text := work_lines_by_column(number, lines, flags, columns):
        return text
    fields = zip(itertools.repeat(str(number)), map(str, lines), flags, *columns)
    return ("\n".join(map("\0".join, fields)) + "\n").encode()


@fast_path
def work_lines_by_column(
    number: int, lines: Sequence[int], flags: list[str], columns: list[Sequence[str]]
) -> bytes | None:
    if not isinstance(lines, range) or not any(isinstance(column, TextColumn) for column in columns):
        return None
    import pyarrow as pa
    import pyarrow.compute as pc

    counted = pc.cumulative_sum(pa.repeat(arrow_number(1), len(lines)))
    numbers = pc.add(counted, arrow_number(lines[0] - 1)).cast(pa.string())
    arrays = [column.array if isinstance(column, TextColumn) else arrow_texts(column) for column in columns]
    marks = arrow_texts(flags) if any(flags) else arrow_text("")
    return joined_by_lines(
        pc.binary_join_element_wise(arrow_text(str(number)), numbers, marks, *arrays, arrow_text("\0"))
    )
