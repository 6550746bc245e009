"""Reads one file on an executor, with all its parts. Only its verdict comes back."""

import gc
import itertools
import os
from dataclasses import replace

from ..findings import UnreadableFile
from ..readers.source_file import FileSplit, SourceFile
from .file_reading import FileReading, ReadRequest
from .verdict import Verdict
from .work_files import WorkFiles


def validate_file(
    request: ReadRequest, split: FileSplit, work: WorkFiles | None = None, content: bytes | None = None
) -> Verdict | None:
    """None for a file that changed or went while it was read. With its `content`, the file itself is not touched."""
    path, work = request.paths[split.number], work or WorkFiles(request.work_folder)
    if content is not None:
        return _settled_verdict(request, split, len(content), work, content)
    try:
        before = os.stat(path)
        verdict = _settled_verdict(request, split, before.st_size, work, None)
        return verdict if is_same_state(before, os.stat(path)) else None
    except FileNotFoundError:
        return None


def is_same_state(before: os.stat_result, after: os.stat_result) -> bool:
    return (before.st_size, before.st_mtime_ns) == (after.st_size, after.st_mtime_ns)


def _settled_verdict(
    request: ReadRequest, split: FileSplit, size: int, work: WorkFiles, content: bytes | None
) -> Verdict:
    gc.disable()  # millions of short-lived rows, and no cycles among them
    try:
        verdict, readings = _read_file(request, split, size, {}, work, content)
        if any(check.was_overturned for reading in readings for check in reading.checks.values()):
            spellings = {reading.reader.format.part: reading.spellings for reading in readings}
            verdict, _ = _read_file(request, split, size, spellings, work, content)
        return verdict
    finally:
        gc.enable()


def _read_file(
    request: ReadRequest,
    split: FileSplit,
    size: int,
    spellings: dict[str | None, dict[str, int]],
    work: WorkFiles,
    content: bytes | None,
) -> tuple[Verdict, list[FileReading]]:
    """With parts, the file's own verdict is so far only on the records that fit none."""
    requests = [request, *(replace(request, format=part, keys=keys) for part, keys in request.parts)]
    sources = [SourceFile(request.paths[split.number], split, content=content) for _ in requests]
    with work:
        readings = [
            FileReading(each, source, size, spellings.get(each.format.part, {}), work)
            for each, source in zip(requests, sources, strict=True)
        ]
        whole, *parts = readings
        of_reader, reader = {reading.reader: reading for reading in readings}, whole.reader
        try:
            of_parts = [part.reader for part in parts]
            blocks = reader.blocks_of_parts(of_parts) if parts else zip(itertools.repeat(reader), reader.blocks())
            for giver, block in blocks:
                of_reader[giver].take(block)
            if not any(part.reader.findings.is_fatal for part in parts):
                reader.source.finish_digest()
            for reading in readings:
                reading.require_columns()
        except UnreadableFile as fault:
            reader.findings.of_unreadable(fault)
        verdict = whole.verdict(size, reader.source)
        verdict["parts"] = [part.verdict(size, reader.source) for part in parts]
    return verdict, readings
