"""`after`: steps at the end of a run, for each entry whose tables differ from when it last succeeded.

It goes by the tables and not by what this run did, so that a change is not lost with a run that is killed.
"""

import contextlib
import functools
import threading

from ..base.journal import Journal
from ..base.masking import Personal
from ..contract.serving import AfterJournal, AfterProgress
from ..run.context import Run, StepResult
from ..run.skip_unchanged import digest_of
from ..run.step import Step
from ..run.step_definition import CLOSING_STEPS, STEPS, StepDefinition
from ..run.view_inputs import view_fingerprint
from .after_actions import own_tables_in, refresh_semantic_model, refresh_sql_endpoint, run_statement
from .after_entries import AfterEntry, after_entries
from .tables import ServedTable, entity_of, is_whole_run, served_tables, serves_readers, written_tables


def _after_steps(run: Run, performed: list[StepDefinition]) -> list[StepDefinition]:
    entries = after_entries(run) if serves_readers(run) else []
    return _AfterWork(run, entries, served_tables(run, performed)).plan() if entries else []


CLOSING_STEPS.append(_after_steps)


class _AfterWork:
    def __init__(self, run: Run, entries: list[AfterEntry], tables: list[ServedTable]) -> None:
        self._run, self._entries, self._all_tables = run, entries, tables
        self._journal: Journal[AfterJournal] = Journal(run.files, run.state_path("after"))
        self._saving = threading.Lock()
        self._fingerprints: dict[str, str | None] = {}
        self._statuses = {name: result.status for name, result in run.results.items()}
        ran, written = set(map(entity_of, self._statuses)), written_tables(run)
        if run.settings.select == []:  # a --resume that has only this to make up for
            ran = set(STEPS)
        self._tables = [table for table in tables if table.entity.name in ran or table.address in written]

    def plan(self) -> list[StepDefinition]:
        run, known = self._run, self._journal.value
        progress = {} if is_whole_run(run) else dict(known)
        due: list[AfterEntry] = []
        for entry in self._entries:
            before: AfterProgress = known.get(entry.key, {"seen": {}, "state": "done"})
            if entry.key in known:
                progress[entry.key] = before
            if not self._is_due(entry, before):
                continue
            obstacle = self._obstacle(entry)
            progress[entry.key] = {"seen": before["seen"], "state": "held" if obstacle else "owed"}
            if obstacle:
                error = f"Skipped because {obstacle} did not succeed. A later run makes up for it."
                run.results[entry.name] = StepResult(entry.name, "skipped", error=error, kind="after")
            else:
                due.append(entry)
        if progress != known:
            self._journal.value = progress
            self._journal.save()
        return [self._step_of(entry, due[:index]) for index, entry in enumerate(due)]

    def _tables_of(self, entry: AfterEntry) -> list[ServedTable]:
        return [table for table in self._tables if table.entity.name in entry.entities]

    def _is_due(self, entry: AfterEntry, progress: AfterProgress) -> bool:
        if progress["state"] == "owed" and not self._run.settings.action:
            return True
        if progress["state"] == "held" and self._tables_of(entry):
            return True
        return not self._now(entry).items() <= progress["seen"].items()

    def _obstacle(self, entry: AfterEntry) -> str | None:
        failed = (name for name, status in self._statuses.items() if status in ("failed", "skipped"))
        return next((name for name in failed if self._run.settings.action or entity_of(name) in entry.entities), None)

    def _now(self, entry: AfterEntry) -> dict[str, str]:
        return {table.address: found for table in self._tables_of(entry) if (found := self._fingerprint(table))}

    def _fingerprint(self, table: ServedTable) -> str | None:
        """A view whose rows cannot be known counts as changed whenever its step has done work."""
        if table.address not in self._fingerprints:
            info = table.describe(self._run)
            found = info.fingerprint if info else None
            if info and not found:
                with contextlib.suppress(Exception):  # a view that cannot be read has failed its own step
                    found = view_fingerprint(self._run, table.address)
                found = found or (self._run.id if self._statuses.get(table.entity.name) == "succeeded" else None)
            self._fingerprints[table.address] = digest_of(found) if found else None
        return self._fingerprints[table.address]

    def _step_of(self, entry: AfterEntry, earlier: list[AfterEntry]) -> StepDefinition:
        return StepDefinition(
            entry.name,
            functools.partial(self._perform, entry=entry),
            file=entry.action["file"],
            kind="after",
            writes=own_tables_in(self._run, entry.action),
            needs=[other.name for other in earlier if entry.follows(other)],
            personal=Personal([], all_but=[]) if any(STEPS[name].personal for name in entry.entities) else None,
        )

    def _perform(self, step: Step, entry: AfterEntry) -> None:
        if entry.action["does"] == "sql":
            run_statement(step, entry.action)
        elif entry.action["does"] == "sql_endpoint":
            names = [table.name for table in self._all_tables if table.entity.name in entry.entities]
            refresh_sql_endpoint(step, entry.action, names)
        else:
            refresh_semantic_model(step, entry.action)
        with self._saving:
            if step.result.writes:
                self._take_for_seen()
            seen = {**self._journal.value[entry.key]["seen"], **self._now(entry)}
            self._journal.value[entry.key] = {"seen": seen, "state": "done"}
            self._journal.save()

    def _take_for_seen(self) -> None:
        """What a statement writes calls for no statement in turn, or two of them would never come to rest."""
        before, self._fingerprints = self._fingerprints, {}
        for entry in self._entries:
            if entry.action["does"] == "sql" and (progress := self._journal.value.get(entry.key)):
                seen = progress["seen"]
                seen.update(
                    {table: now for table, now in self._now(entry).items() if seen.get(table) == before.get(table)}
                )
