"""What Lakewright has put on tables, and where it need not look again.

A run's memory holds fingerprints, so that a run in which nothing changed asks nothing. A journal holds what may be
taken back, and is saved ahead of each statement. Nothing is ever given because either says so: whoever may land files
could write to both.
"""

import threading
from typing import cast
from weakref import WeakKeyDictionary

from ..base.journal import Journal
from ..base.kept_property import kept_property
from ..contract.serving import GivenByLakewright, GivenToTable, ServedMemory
from ..run.context import Run

_SERVED_TABLES = "served tables"
_ESTATES: "WeakKeyDictionary[object, Estate]" = WeakKeyDictionary()
_FINDING_ESTATE = threading.Lock()


class Estate:
    def __init__(self, run: Run) -> None:
        self._files, self._path = run.files, run.state_path("given")
        self._saving = threading.RLock()
        was_remembered = _SERVED_TABLES in run.remembered
        empty: ServedMemory = {"grants": {}, "keys": {}, "not_null": {}, "tags": {}, "killed_runs": []}
        self.settled = cast("dict[str, ServedMemory]", run.remembered).setdefault(_SERVED_TABLES, empty)
        if not was_remembered or not run.unfinished_runs <= set(self.settled["killed_runs"]):
            self._doubt_all()
        self.settled["killed_runs"] = sorted(run.unfinished_runs)

    def _doubt_all(self) -> None:
        settled = self.settled
        for known in (settled["grants"], settled["keys"], settled["not_null"], settled["tags"]):
            known.update(dict.fromkeys([*known, *self._journal.value], ""))

    @kept_property
    def _journal(self) -> Journal[GivenByLakewright]:
        return Journal(self._files, self._path)

    def given(self, table: str) -> GivenToTable | None:
        """None where Lakewright has put nothing on it."""
        with self._saving:
            return self._journal.value.get(table)

    def note(self, changes: GivenByLakewright) -> None:
        """An entry without keys says only that the table is to be looked at after a kill."""
        with self._saving:
            value = self._journal.value
            merged = {table: cast(GivenToTable, {**value.get(table, {}), **new}) for table, new in changes.items()}
            if any(value.get(table) != entry for table, entry in merged.items()):
                self._journal.value = {**value, **merged}
                try:
                    self._journal.save()
                except Exception:
                    self._journal.value = value
                    raise


def estate_of(run: Run) -> Estate:
    with _FINDING_ESTATE:
        if run not in _ESTATES:
            _ESTATES[run] = Estate(run)
        return _ESTATES[run]


def settle(known: dict[str, str], table: str, fingerprint: str | None) -> None:
    """None where the table is to have nothing."""
    if fingerprint is None:
        known.pop(table, None)
    else:
        known[table] = fingerprint
