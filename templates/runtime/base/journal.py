"""What a run must still know after a crash."""

from typing import Any

from .errors import StepError
from .files import Files

JOURNAL_FORMAT = 2
"""Format 1 had no such mark. What it kept is migrated by the code that reads it, which knows it by its keys."""


class Journal:
    """A JSON value that survives a kill at any point. Saves alternate between two files; the newer whole one counts."""

    def __init__(self, files: Files, path: str) -> None:
        self._files = files
        self._path = path
        saved = [files.read_json(f"{path}.{slot}.json") for slot in (0, 1)]
        newest: dict[str, Any] = max(
            filter(None, saved), key=lambda entry: entry["sequence"], default={"sequence": 0, "value": {}}
        )
        if newest.get("format", 1) > JOURNAL_FORMAT:
            raise StepError(f"{path} was written by a newer Lakewright. Upgrade, and deploy again.")
        self._sequence: int = newest["sequence"]
        self.value: dict[str, Any] = newest["value"]

    def save(self) -> None:
        sequence = self._sequence + 1
        saved = {"format": JOURNAL_FORMAT, "sequence": sequence, "value": self.value}
        self._files.write_json(f"{self._path}.{sequence % 2}.json", saved)
        self._sequence = sequence
