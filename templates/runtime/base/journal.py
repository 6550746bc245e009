"""What a run must still know after a crash."""

from typing import Generic, TypeVar, cast

from ..contract.constants import JOURNAL_FORMAT
from ..contract.journals import JournalFile
from .errors import StepError
from .files import Files

_JournalValue = TypeVar("_JournalValue")


def journal_files(path: str) -> list[str]:
    return [f"{path}.{slot}.json" for slot in (0, 1)]


class Journal(Generic[_JournalValue]):
    """A JSON value that survives a kill at any point. Saves alternate between two files; the newer whole one counts."""

    def __init__(self, files: Files, path: str) -> None:
        self._files = files
        self._path = path
        first, second = journal_files(path)
        files.read_ahead([second])
        saved: list[JournalFile | None] = [files.read_json(first), files.read_json(second)]
        empty: JournalFile = {"sequence": 0, "value": {}}
        newest = max(filter(None, saved), key=lambda entry: entry["sequence"], default=empty)
        if newest.get("format", 1) > JOURNAL_FORMAT:
            raise StepError(f"{path} was written by a newer Lakewright. Upgrade, and deploy again.")
        self._sequence = newest["sequence"]
        self.value = cast(_JournalValue, newest["value"])

    def save(self) -> None:
        sequence = self._sequence + 1
        saved: JournalFile = {"format": JOURNAL_FORMAT, "sequence": sequence, "value": self.value}
        self._files.write_json(journal_files(self._path)[sequence % 2], saved)
        self._sequence = sequence
