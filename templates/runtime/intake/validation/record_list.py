"""For `run --requeue`: lists every record of a file as text, by which a quarantined one is found again."""

import json
from collections import Counter
from dataclasses import replace
from typing import IO

from ..readers.reader import RowBlock

RECORDS_PER_LINE_STEP = 2**32
"""A line of JSON or XML may hold many records. Each one after the first has this added once more to its line."""


class RecordList:
    def __init__(self, work_file: IO[bytes], file_number: int, part: str | None) -> None:
        self._work_file, self._where = work_file, {"file": file_number, "part": part}
        self._on_line = Counter[int]()

    def listed(self, block: RowBlock) -> RowBlock:
        """The block, with a line of its own for each record."""
        lines = [self._add(line, block.record(at)) for at, line in enumerate(block.lines)]
        misshapen = [replace(row, line=self._add(row.line, row.record)) for row in block.misshapen]
        last = max(self._on_line, default=0)
        self._on_line = Counter({last: self._on_line[last]})  # only that line can go on in the next block
        return replace(block, lines=lines, misshapen=misshapen)

    def _add(self, line: int, record: str) -> int:
        own_line = line + self._on_line[line] * RECORDS_PER_LINE_STEP
        self._on_line[line] += 1
        self._work_file.write(json.dumps({**self._where, "line": own_line, "record": record}).encode() + b"\n")
        return own_line
