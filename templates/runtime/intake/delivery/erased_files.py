"""Searches a format's files for erased people in one Spark job, and replaces those that have any."""

import json
import os
import re
from dataclasses import dataclass

from ...actions.erase_findings import is_erasure_preview
from ...base.errors import StepError
from ...base.threads import THREADS
from ...contract.erasures import FileSwap, Removal
from ...load.erased_rows import earlier_column_names, key_columns_among
from ...run.file_swaps import new_work_folder, swap_files
from ...run.step import Step
from ..definition import FileFormat
from ..erasure.find_records import PersonSearch, SoughtKey
from ..erasure.reports import report_without, reports_beside
from ..erasure.rewrite_file import FileFate, decide_fate
from ..readers.file_types import READERS
from .executor_tasks import on_executors
from .landing import PARALLEL_FILE_CALLS, listed_now
from .mount import if_within_reach, is_mounted_as_listed, mounted_path
from .table_writer import TableWriter

_FILES_PER_SEARCH_TASK = 8
_COPY_NUMBER = re.compile(r"~\d+(?=(\.\w{1,8})?(\.gz)?\Z)")


@dataclass
class SearchedFile:
    path: str
    copy: str
    fate: FileFate


def person_search(step: Step, file_format: FileFormat, writers: list[TableWriter]) -> PersonSearch | None:
    """None where nobody has been erased from the format's tables."""
    sought = []
    for writer in writers:
        by_name = {column.name: column for column in writer.format.columns}
        for rule in step.run.erasures.guards_of(writer.target.table, writer.name):
            was = earlier_column_names(step, writer.target)
            if names := key_columns_among(list(by_name), rule["place"]["columns"], was):
                columns = [by_name[name] for name in names]
                sought.append(SoughtKey(writer.format.part, columns, step.run.erasures.keys_of(rule)))
    parts = [writer.format for writer in writers if writer.format.part]
    return PersonSearch(READERS[file_format.type], file_format, parts, sought) if sought else None


def landed_paths(path: str) -> list[str]:
    """Where a landed or a processed file may have come in."""
    if not path.startswith("processed/"):
        return [path]
    rest = path.split("/", 2)[2]
    return [start + name for name in (_COPY_NUMBER.sub("", rest), rest) for start in ("landing/", "")]


def columns_from_path(file_format: FileFormat, path: str) -> dict[str, str] | None:
    """None where the file is not this format's."""
    for each in landed_paths(path):
        is_others = any(other.match(each) is not None for other in file_format.leave_to_others)
        if (found := file_format.pattern.match(each)) is not None and not is_others:
            return found
    return None


def search_files(step: Step, search: PersonSearch, paths: list[str], work: str | None) -> list[SearchedFile]:
    """With `work`, each file that can be rewritten gets its copy there."""
    if not paths:
        return []
    files, copies = step.run.files, [f"{work}/{at}/{path.rpartition('/')[2]}" for at, path in enumerate(paths)]
    listed = listed_now(files, paths) if step.run.host.mount_cache_seconds else {}
    mounted = [mounted_path(files.url(path)) for path in paths]
    from_paths = [columns_from_path(search.format, path) or {} for path in paths]
    outputs = [mounted_path(files.url(copy)) if work else None for copy in copies]

    def fate_text(at: int, source: str) -> str | None:
        return if_within_reach(source, lambda: json.dumps(decide_fate(search, source, from_paths[at], outputs[at])))

    def on_executor(at: int) -> str | None:
        entry, path = listed.get(paths[at]), mounted[at]
        is_current = entry is None or if_within_reach(path, lambda: is_mounted_as_listed(os.stat(path), entry))
        return fate_text(at, path) if is_current else None

    def on_driver(at: int) -> str:
        """Executors may have no mount, and a mount may serve an earlier file. It has never seen a new copy's name."""
        step.check_may_write()
        fresh = new_work_folder(step.run)
        try:
            files.copy(paths[at], f"{fresh}/file")
            text = fate_text(at, mounted_path(files.url(f"{fresh}/file")))
        finally:
            files.remove(fresh)
        if text is None:
            raise StepError(f"{paths[at]} cannot be read through the mount, so it was not searched for erased people.")
        return text

    texts = on_executors(step, len(paths), on_executor, "string", tasks=1 + len(paths) // _FILES_PER_SEARCH_TASK)
    return [SearchedFile(path, copies[at], json.loads(texts[at] or on_driver(at))) for at, path in enumerate(paths)]


def _require_whole_copy(step: Step, file: SearchedFile) -> None:
    """It was written through a mount and is copied past it, and a mount may lag."""
    if [entry.size for entry in step.run.files.entries(file.copy)] != [file.fate["size"]]:
        raise StepError(f"The new copy of {file.path} did not arrive whole, so the file was left as it is. Try again.")


def erase_in_files(step: Step, search: PersonSearch, found: list[SearchedFile], reports: list[str]) -> list[Removal]:
    """A file and its reports change in one swap: afterwards nothing could tell which rows of a report were meant."""
    run, work = step.run, new_work_folder(step.run)
    swap: FileSwap = {"remove": [], "copy": []}
    removals: list[Removal] = []
    lines = {report: file.fate["lines"] for file in found for report in reports_beside(file.path)}
    named = {report for file in found if file.fate["is_in_path"] for report in reports_beside(file.path)}
    for file in found:
        action, rows = file.fate["action"], len(file.fate["lines"]) or None
        place = f"{file.path.split('/')[0]}/…/{search.format.pattern.glob}" if file.fate["is_in_path"] else file.path
        if action == "rewrite":
            _require_whole_copy(step, file)
            swap["copy"].append([file.copy, file.path])
            removals.append({"place": place, "action": action, "rows": rows})
        elif action == "remove":
            removals.append({"place": place, "action": action, "rows": rows, "reason": file.fate["reason"]})
        swap["remove"] += [file.path] if action in ("rewrite", "remove") else []
    swap["remove"] += sorted(named)

    reports = [path for path in reports if path not in named]
    texts = THREADS.map(run.files.read_text, reports, PARALLEL_FILE_CALLS)
    for at, (path, text) in enumerate(zip(reports, texts, strict=True)):
        kept, count = report_without(text or "", path, lines.get(path, []), search.sought)
        if count:
            removals.append({"place": path, "action": "rewrite", "rows": count})
            swap["remove"].append(path)
            swap["copy"].append([f"{work}/{at}.csv", path])
            if not is_erasure_preview(step):
                run.files.write_text(f"{work}/{at}.csv", kept)
    if swap["remove"] and not is_erasure_preview(step):
        swap_files(run, swap)
        run.files.remove(work)
    return removals
