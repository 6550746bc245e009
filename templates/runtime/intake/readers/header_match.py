"""Matches the cells of a header to a format's columns, in a CSV file or a sheet."""

from ...base.problem_text import advised
from ..definition import FileColumn, FileFormat
from ..findings import ERROR_COLUMNS, MAX_FILE_COLUMNS, Findings, UnreadableFile
from ..headings import distinct_headings, heading_key


def header_positions(header: list[str], columns: list[FileColumn]) -> dict[str, int]:
    """Where each column is that the header has, by its name."""
    keys = list(map(heading_key, distinct_headings(header)))
    wanted = _columns_by_key(keys, columns)
    return {wanted[key].name: position for position, key in enumerate(keys) if key in wanted}


def compare_header(header: list[str], line: int, file_format: FileFormat, findings: Findings) -> None:
    """Reports the columns that are missing, new or there twice. A cell without a name is none of these."""
    if len(header) > MAX_FILE_COLUMNS:
        message = f"the header has {len(header):,} columns, and the limit is {MAX_FILE_COLUMNS:,}; send fewer"
        raise UnreadableFile(message, line, ERROR_COLUMNS)
    columns, headings, new = file_format.content_columns, distinct_headings(header), []
    wanted = _columns_by_key(list(map(heading_key, headings)), columns)
    for cell, heading in zip(header, headings, strict=True):
        if heading_key(heading) in wanted or not heading_key(cell):
            continue
        if first := wanted.get(heading_key(cell)):
            message = advised(
                "the header has this column twice; keep one", f'to load both, add a column with header: "{heading}"'
            )
            findings.of_file(ERROR_COLUMNS, line, first.heading, None, message)
        else:
            new.append(heading)
    found = header_positions(header, columns)
    missing = [column.heading for column in columns if column.name not in found and not column.optional]
    findings.compare_columns(line, missing, new, file_format.ignore_extra_columns)


def _columns_by_key(written: list[str], columns: list[FileColumn]) -> dict[str, FileColumn]:
    wanted = {heading_key(column.heading): column for column in columns}
    for key in sorted(wanted.keys() - written):  # a spreadsheet's "Order Date" will do for order_date
        wanted.setdefault(key.replace("_", " "), wanted[key])
    return wanted
