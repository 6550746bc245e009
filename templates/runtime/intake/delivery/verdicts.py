"""Gives files their verdicts. A file with parts gets one, from those of its parts."""

from dataclasses import replace

from ...run.step import Step
from ..definition import FileFormat
from ..validation.verdict import verdict_over_parts
from .count_key_prints import KeyPrintCount
from .duplicate_keys import find_duplicate_keys
from .landing import LandedFile
from .masked_problems import mask_file
from .read_files import ReadingJob
from .staged_files import StagedFiles
from .table_writer import TableWriter

DUPLICATES_OF_PARTS = ["part", "key"]
"""The heading of the report on duplicate keys, where each part has keys of its own."""


def give_verdicts(
    step: Step,
    work_folder: str,
    files: list[LandedFile],
    urls: list[str],
    file_format: FileFormat,
    writers: list[TableWriter],
) -> None:
    """`writers` are the format itself, or its parts. A file that changed while it was read gets no verdict."""
    parts = [writer for writer in writers if writer.format.part]
    own_keys = [] if parts else writers[0].target.keys
    ReadingJob(step, file_format, work_folder).read(files, urls, own_keys, [(p.format, p.target.keys) for p in parts])
    read, names = [file for file in files if file.was_read], [part.name for part in parts]
    for file in read:
        verdicts = zip(names, file.verdict["parts"], strict=True)
        file.parts = {name: replace(file, verdict_if_read=verdict, duplicates=[]) for name, verdict in verdicts}
    for writer in writers:
        as_read = [file.as_read_by(writer.format) for file in read]
        KeyPrintCount(step, work_folder).clear_distinct(as_read)
        find_duplicate_keys(StagedFiles(step, writer.format, work_folder), as_read, writer.format, writer.target)
        for file in as_read:
            mask_file(file, writer.format, writer.target.keys)
    for file in read if parts else []:
        mask_file(file, file_format, [])
        file.verdict_if_read = verdict_over_parts(file.verdict, names, file_format)
        for name, part in file.parts.items():
            file.duplicates += [[name, ", ".join(text or "" for text in key), count] for *key, count in part.duplicates]
            part.verdict["notes"] = []  # the file has them now
