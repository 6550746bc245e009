"""Replaces files by copies from which a person was erased. After a kill, the next run of any kind completes it."""

import uuid

from ..base.threads import THREADS
from ..contract.erasures import FileSwap
from .context import Run

_PARALLEL_COPIES = 8


def new_work_folder(run: Run) -> str:
    """For the copies. What a kill leaves in it goes at the start of the next run."""
    return f"{run.erasures.folder}/work/{uuid.uuid4().hex[:12]}"


def swap_files(run: Run, swap: FileSwap) -> None:
    """The sources of the copies are whole, and lie in a work folder."""
    path = f"{run.erasures.folder}/swaps/{uuid.uuid4().hex[:12]}.json"
    run.lock.check()
    run.files.write_json(path, swap)
    _carry_out_swap(run, swap)
    run.files.remove(path)


def finish_file_swaps(run: Run) -> None:
    """A swap whose file is half written had not begun."""
    for entry in run.files.entries(f"{run.erasures.folder}/swaps"):
        if swap := run.files.read_json(entry.path):
            _carry_out_swap(run, swap)
        run.files.remove(entry.path)
    run.files.remove(f"{run.erasures.folder}/work")


def _carry_out_swap(run: Run, swap: FileSwap) -> None:
    for path in swap["remove"]:
        run.files.remove(path)
    THREADS.map(lambda pair: run.files.copy(*pair), swap["copy"], _PARALLEL_COPIES)
