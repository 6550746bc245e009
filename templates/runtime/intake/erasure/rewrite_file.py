"""Decides what becomes of one file, on an executor. A copy counts only if it reads as all the other records."""

import gzip
import io
import os
from collections.abc import Iterator
from typing import Literal, TypedDict

from ...base.key_digests import plain_number
from ..findings import UnreadableFile
from ..readers.source_file import FileSplit, SourceFile
from .find_records import FoundRecords, PersonSearch, find_records
from .loose_search import loose_values

_TYPES_WITH_LINES = ("csv", "fixed", "json")


class FileFate(TypedDict):
    action: Literal["keep", "rewrite", "remove", "doubt", "unread"]
    """doubt: the format cannot read it, and only a number in it fits a key. unread: nothing can be made out."""
    reason: str
    lines: list[int]
    """Where the erased people's records start."""
    hashes: list[str]
    cleared: list[str]
    is_in_path: bool
    size: int
    """Of the copy, in a rewrite."""


def decide_fate(search: PersonSearch, path: str, from_path: dict[str, str], copy: str | None) -> FileFate:
    """For a rewrite, the new file is left at `copy`. Without `copy` none is tried, and the file counts as removed."""
    found = find_records(search, path, from_path, hashes_others=False)
    fate: FileFate = {
        "action": "remove",
        "reason": "",
        "lines": sorted(found.spans),
        "hashes": sorted(found.hashes),
        "cleared": sorted(found.cleared),
        "is_in_path": found.is_in_path,
        "size": 0,
    }
    if found.is_in_path:
        return {**fate, "reason": "its path holds the key"}
    if not found.is_sure:
        fate["reason"] = "its format cannot read all of it"
        return fate if found.spans else {**fate, "action": _loose_verdict(search, path)}
    if not found.spans:
        return {**fate, "action": "keep"}
    if search.format.type not in (*_TYPES_WITH_LINES, "parquet"):
        return {**fate, "reason": "a file of this type is not rewritten"}
    if copy and _is_rewritten(search, path, from_path, copy, found):
        return {**fate, "action": "rewrite", "size": os.path.getsize(copy)}
    return {**fate, "reason": "the records cannot be cut out of it"}


def _loose_verdict(search: PersonSearch, path: str) -> Literal["keep", "remove", "doubt", "unread"]:
    encoding = getattr(search.format.dialect, "encoding", "utf-8")

    def texts() -> Iterator[str]:
        return (value for value in loose_values(path, encoding) if not plain_number(value))

    try:
        if not any(each.keys.is_among(loose_values(path, encoding)) for each in search.sought):
            return "keep"
        return "remove" if any(each.keys.is_among(texts()) for each in search.sought) else "doubt"
    except FileNotFoundError:
        raise
    except Exception:
        return "unread"


def _is_rewritten(search: PersonSearch, path: str, from_path: dict[str, str], copy: str, found: FoundRecords) -> bool:
    os.makedirs(os.path.dirname(copy), exist_ok=True)
    gone = {line for first, count in found.spans.items() for line in range(first, first + count)}
    try:
        if search.format.type == "parquet":
            _copy_without_rows(path, copy, gone)
        else:
            _copy_with_empty_lines(path, copy, gone, getattr(search.format.dialect, "encoding", "utf-8"))
    except (UnreadableFile, ValueError, NotImplementedError):  # pyarrow's errors are of these kinds too
        return False
    before, after = (find_records(search, each, from_path, hashes_others=True) for each in (path, copy))
    return after.is_sure and not after.spans and after.others == before.others


def _copy_with_empty_lines(path: str, copy: str, gone: set[int], encoding: str) -> None:
    """The other records keep their line numbers, by which reports and the quarantine know them."""
    with SourceFile(path, FileSplit(0)).open() as file:
        create = gzip.open if isinstance(file, gzip.GzipFile) else open
        with (
            create(copy, "wt", encoding=encoding, newline="") as out,
            io.TextIOWrapper(file, encoding, newline="") as text,
        ):
            for number, line in enumerate(text, 1):
                out.write(line[len(line.rstrip("\r\n")) :] if number in gone else line)


def _copy_without_rows(path: str, copy: str, gone: set[int]) -> None:
    import pyarrow
    from pyarrow import parquet

    with SourceFile(path, FileSplit(0)).open() as file:
        source, first = parquet.ParquetFile(file), 1
        with parquet.ParquetWriter(copy, source.schema_arrow) as out:
            for batch in source.iter_batches():
                rows = range(first, first + batch.num_rows)
                out.write_batch(batch.filter(pyarrow.array([row not in gone for row in rows], pyarrow.bool_())))
                first += batch.num_rows
