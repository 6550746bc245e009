"""A large CSV file is first read in parts, side by side, each starting after a line end.

That is a guess, as the line end may be inside a quoted value. But then the part before it ends in an open quote. So
the parts stand only if none has any problem and all spell their values alike; otherwise the file is read whole.
"""

import itertools
import re
from dataclasses import dataclass
from typing import Any, BinaryIO

from ..definition import FileFormat

_MIN_PART_BYTES = 16_000_000
_MAX_FILE_PARTS = 8
_SCAN_BYTES = 1024 * 1024


@dataclass(frozen=True)
class FilePart:
    number: int
    """The file's position among those that are read together."""
    index: int = 0
    among: int = 1

    @property
    def is_last(self) -> bool:
        return self.index == self.among - 1

    @property
    def work_name(self) -> str:
        return f"{self.number}_{self.index}.txt"

    def byte_range(self, file: BinaryIO, size: int) -> tuple[int, int]:
        def boundary(index: int) -> int:
            file.seek(size * index // self.among)
            while index and (data := file.readline(_SCAN_BYTES)) and not data.endswith(b"\n"):
                pass
            return file.tell()

        return boundary(self.index), boundary(self.index + 1)


def parts_of_file(number: int, name: str, size: int, file_format: FileFormat) -> list[FilePart]:
    has_other_line_ends = re.match(r"utf-?(16|32)|cp(037|500)", file_format.dialect.encoding, re.IGNORECASE)
    is_divisible = file_format.type == "csv" and not has_other_line_ends and not name.lower().endswith(".gz")
    count = max(1, min(_MAX_FILE_PARTS, size // _MIN_PART_BYTES)) if is_divisible else 1
    return [FilePart(number, index, count) for index in range(count)]


def joined_verdict(verdicts: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The file's verdict from those of its parts, in order; None if it must be read whole."""
    last = verdicts[-1]
    if len(verdicts) == 1:
        return last
    if not all(verdicts) or any(each["counts"] or each["spellings"] != last["spellings"] for each in verdicts):
        return None
    spans = [each["key_ends"] for each in verdicts if each["key_ends"]]
    return {
        **last,
        "rows": sum(each["rows"] for each in verdicts),
        "notes": list(dict.fromkeys(note for each in verdicts for note in each["notes"])),
        "has_escapes": any(each["has_escapes"] for each in verdicts),
        "has_distinct_keys": all(each["has_distinct_keys"] for each in verdicts)
        and all(one[-1] < other[0] for one, other in itertools.pairwise(spans)),
    }
