"""Clears the large files whose keys are distinct in any order, without a pass over their rows."""

import contextlib
from collections import Counter

from ...base.fast_path import fast_path
from ...run.step import Step
from ..validation.key_prints import KEY_PRINTS_FOLDER, count_distinct_prints
from .executor_tasks import on_executors
from .landing import LandedFile
from .mount import mounted_path


class KeyPrintCount:
    def __init__(self, step: Step, work_folder: str) -> None:
        self._step, self._work = step, step.run.files.url(work_folder)

    @fast_path
    def clear_distinct(self, files: list[LandedFile]) -> bool:
        """A print that is lost or out of reach only lowers the count, and then `find_duplicate_keys` looks."""
        suspects = [file for file in files if file.verdict["key_files"] and not file.verdict["has_distinct_keys"]]
        if not suspects:
            return False
        folder = f"{mounted_path(self._work)}/{KEY_PRINTS_FOLDER}"
        shares = [(file.number, names) for file in suspects for names in file.verdict["key_files"]]

        def count_share(position: int) -> int:
            with contextlib.suppress(OSError, ImportError):
                return count_distinct_prints([f"{folder}/{name}" for name in shares[position][1]])
            return 0

        distinct, counts = Counter[int](), on_executors(self._step, len(shares), count_share, "bigint")
        for (number, _), count in zip(shares, counts, strict=True):
            distinct[number] += count
        for file in suspects:
            file.verdict["has_distinct_keys"] = distinct[file.number] == file.verdict["rows"]
        return True
