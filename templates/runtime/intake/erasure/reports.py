"""The reports beside a processed file, without the rows on erased people."""

import csv
import io
import re

from .find_records import SoughtKey


def reports_beside(path: str) -> list[str]:
    """Where its problems and its repeated keys are listed, if it has any."""
    folder, _, name = path.rpartition("/")
    return [f"{path}.problems.csv", f"{folder}/duplicaterecords_{name.removesuffix('.gz')}"]


def reported_file(path: str) -> str | None:
    """None for a file that is no report."""
    found = re.fullmatch(r"(.*)\.problems\.csv|(.*/)duplicaterecords_([^/]*)", path, re.DOTALL)
    return found and (found[1] or found[2] + found[3])


def report_without(text: str, path: str, lines: list[int], sought: list[SoughtKey]) -> tuple[str, int]:
    """Its new text, and how many rows it loses. `lines` are those of the people's records."""
    mark, starts = "\ufeff" if text.startswith("\ufeff") else "", set(map(str, lines))
    rows = list(csv.reader(io.StringIO(text.removeprefix(mark), newline="")))

    def is_theirs(row: list[str]) -> bool:
        if not path.endswith(".problems.csv"):
            return any(each.keys.is_among(cell.removeprefix("'") for cell in row[:-1]) for each in sought)
        where, column, value, *_ = [*row, "", "", ""]
        if re.sub(r".*\D", "", where) in starts:
            return True
        # A value of another column may equal the key by chance.
        return any(
            each.is_in_record(value) if not column else each.keys.is_in(value)
            for each in sought
            if not column or any(name.heading.lower() in column.lower() for name in each.columns)
        )

    kept = [*rows[:1], *(row for row in rows[1:] if not is_theirs(row))]
    out = io.StringIO()
    csv.writer(out).writerows(kept)
    return mark + out.getvalue(), len(rows) - len(kept)
