"""A step at work: what its function may ask for."""

import contextlib
import math
import re
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ..base.errors import StepError
from ..base.journal import Journal
from ..base.kept_property import kept_property
from ..base.scratch import written_and_read_back
from ..base.sql import sql_name
from ..catalog.commits import Commit
from ..contract.journals import StepJournal
from ..contract.results import TableWrite
from .context import Run, StepResult
from .step_definition import STEPS, StepDefinition
from .table_rows import carry_row_count
from .table_writes import temporary_view

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class Step:
    def __init__(self, run: Run, definition: StepDefinition) -> None:
        self.run = run
        self.spark = run.spark
        self.definition = definition
        self.name = definition.name
        self.catalog_name = run.settings.catalog_name
        self.result = StepResult(self.name, kind=definition.kind, definition=definition.version, needs=definition.needs)
        self.full_refresh = run.settings.full_refresh and definition.full_refresh
        self.timeout = definition.timeout or run.settings.timeout
        self.deadline = math.inf
        self.origin = definition.file
        """The user's file that an error is laid to."""
        self.children: list[StepDefinition] = []
        self.only: set[str] | None = None
        """Where the selection names some of this step's children, their lower-case names."""
        self.must_wait_for: str | None = None
        self.waited_for: set[str] = set()
        """The writers of tables that its definition does not name, and that it was started again after."""
        self.is_writing = False
        self.has_done_its_work = False
        """From then on it must not be tried again: its journal may say that nothing is left to recover."""
        self.commits: dict[str, list[Commit]] = {}
        """By table, the commits that came about while this step wrote it, less upkeep."""
        self.on_success: list[Callable[[], None]] = []
        self.is_increment = False
        """Whether its stage was told that is_incremental() is true."""
        self.stage_sql: str | None = None
        self.reads_behind_watermark = False
        """Whether a watermark is held, so that its stage may bring rows that the table has."""
        self.watermarks: dict[str, str] = {}
        """By column, a literal that no stored value is above."""
        self.is_caught_up = False
        """Whether its stage, given the watermark that this load has left, would bring nothing more."""
        self.future_values: dict[str, DataFrame] = {}
        """By column, the stored values that a watermark passed over."""
        self.making_way: dict[str, Callable[[], contextlib.AbstractContextManager[None]]] = {}
        """By table, what clears its place for the first write."""
        self.versions_before_change: dict[str, int] = {}
        """By table whose columns it has changed, the version to go back to if it fails."""
        self._runner = self
        """The step on whose thread, and by whose deadline, this one works."""
        self.parts: list[Step] = []
        self._views = contextlib.ExitStack()
        self._viewed: dict[int, tuple[DataFrame, str]] = {}
        self._scratch_copies = 0
        self._deferred: dict[str, str] = {}

    def for_part(self, name: str) -> "Step":
        """Works within this step under a part's name, and adds to that part's result."""
        part = Step(self.run, STEPS[name])
        part._runner, part.result = self, self.run.results[name]
        part.full_refresh &= name in self.run.selected
        self.parts.append(part)
        return part

    def table(self, name: str) -> str:
        """A table's qualified, quoted name on this target."""
        settings, parts = self.run.settings, name.split(".")
        if len(parts) != 2:
            short = self.in_own_catalog(name)
            if short and self.definition.reads.get(name) and self.definition.reads.get(short):
                return self.table(short)
            return sql_name(self.catalog_name, *short.split(".")) if short and len(parts) == 1 else sql_name(*parts)
        writer = self.definition.reads.get(name, self.name)
        if writer is None:
            return sql_name(self.catalog_name, *parts)
        if settings.defer and writer != self.name and not self._is_written_in_run(name, writer):
            catalog = filter(None, [settings.defer.get("workspace"), settings.defer["catalog_name"]])
            deferred = sql_name(*catalog, settings.defer["schema_prefix"] + parts[0], parts[1])
            self._deferred[deferred] = writer
            return deferred
        return self.run.table(name)

    def _is_written_in_run(self, table: str, writer: str) -> bool:
        selected = self.run.selected
        return writer in selected or any(table in STEPS[name].writes for name in selected & STEPS.keys())

    def in_own_catalog(self, name: str) -> str | None:
        """A shorter or longer name as `schema.table`, if it lies in the target's catalog."""
        parts, host = name.split("."), self.run.host
        if len(parts) == 1:
            return f"{host.default_schema}.{name}"
        is_own = parts[0] in (self.catalog_name.lower(), *host.catalog_aliases)
        return ".".join(parts[1:]) if len(parts) == 3 and is_own else None

    def var(self, name: str) -> Any:
        return self.run.settings.var_overrides.get(name, self.run.settings.vars[name])

    def var_in_name(self, name: str) -> str:
        value = str(self.var(name))
        if not re.fullmatch(r"[\w.]+", value):
            raise StepError(
                f"The variable {name} is part of a name, so it may hold only letters, digits and _, not {value!r}."
            )
        return value

    def note(self, text: str) -> None:
        self.result.notes.append(self.run.redact(text))

    def warn(self, text: str) -> None:
        self.note(f"Warning: {text}")

    @property
    def is_forced(self) -> bool:
        """It must write, even if the rows are those of last time."""
        return self.full_refresh or self.run.settings.force

    @property
    def is_forced_alone(self) -> bool:
        """`run -s <name> --force` accepts a loss at which the step has stopped. A wider --force does not."""
        return self.run.settings.force and self.run.selected == {self.name}

    def view(self, rows: "DataFrame") -> str:
        """A name to read `rows` by in SQL, until this step ends. A write takes them through `write_by_sql`."""
        if id(rows) not in self._viewed:
            self._viewed[id(rows)] = rows, self._views.enter_context(temporary_view(self.run, rows))
        return self._viewed[id(rows)][1]

    def materialize(self, rows: "DataFrame") -> "DataFrame":
        """`rows`, read from their sources once, so that each use sees the same ones on any engine."""
        held = self.run.host.engine.checkpoint(rows)
        if held is None:
            self._scratch_copies += 1
            held = written_and_read_back(
                rows, self.run.files.url(f"{self._state_path('scratch')}/{self._scratch_copies}")
            )
        self.check_may_write()
        return held

    def clean_up(self) -> None:
        while self.parts:
            self.parts.pop().clean_up()
        self._views.close()
        self._viewed.clear()
        if self._scratch_copies:
            with contextlib.suppress(Exception):
                self.run.files.remove(self._state_path("scratch"))

    def forget_failed_try(self) -> None:
        """The next try goes by what was saved, as after a kill. The counts and writes stay, as they have happened."""
        vars(self).pop("journal", None)
        self.children.clear()
        self.on_success.clear()
        self.watermarks.clear()
        self.result.checks.clear()

    def spawn(self, child: StepDefinition) -> None:
        """Adds a step to this run. It starts after this one, and takes this one's place in the result."""
        if self.only is None or child.name.lower() in self.only:
            self.children.append(child)

    @kept_property
    def journal(self) -> Journal[StepJournal]:
        """What this step must know after a crash. Save it before doing what it describes."""
        return Journal(self.run.files, self.journal_path)

    @property
    def journal_path(self) -> str:
        return self._state_path("steps")

    def _state_path(self, folder: str) -> str:
        name = re.sub(r"[^\w.]", lambda c: f"-{ord(c[0]):x}-", self.name.lower())
        return self.run.state_path(f"{folder}/{name}")

    def check_may_write(self) -> None:
        if self.run.cancelled.is_set():
            raise StepError("The run was cancelled.")
        if time.monotonic() > self._runner.deadline:
            raise StepError(self.timed_out_message())
        self.run.lock.check()

    def timed_out_message(self) -> str:
        return f"The step timed out after {self.timeout:g} s. If it needs longer, raise `timeout`."

    @contextlib.contextmanager
    def writing(self, table: str, table_id: str | None, version: int | None) -> Iterator[TableWrite]:
        """Wraps a change to a table or view that is now at `version`. The caller completes the record for the log."""
        record = self.write_record(table)
        self._runner.is_writing = True
        try:
            self.check_may_write()
            if record is None:
                record = {
                    "table": _plain(table),
                    "table_id": table_id,
                    "version_before": version,
                    "version_after": None,
                }
                self.result.writes.append(record)
            yield record
        except BaseException:
            self.run.catalog.forget(table)
            raise
        finally:
            self._runner.is_writing = False

    def write_record(self, table: str) -> TableWrite | None:
        return next((write for write in self.result.writes if write["table"] == _plain(table)), None)

    @contextlib.contextmanager
    def committing(self, table: str) -> Iterator[list[Commit]]:
        """Wraps each write to a Delta table, and logs its versions. Afterwards the list holds the commits it made."""
        if table in self._deferred:
            raise StepError(
                f"This step would write {table}, which --defer only reads. Select {self._deferred[table]} too."
            )
        catalog = self.run.catalog
        before = catalog.describe(table)
        version = catalog.version(table) if before else None
        if before is None:
            catalog.ensure_schema_of(table)
        made: list[Commit] = []
        unchanged_from = catalog.history.known_content_version(table, version)
        with self.writing(table, before.id if before else None, version) as record:
            with self.making_way.pop(table, contextlib.nullcontext)():
                yield made
            runner = self._runner
            runner.deadline, deadline = math.inf, runner.deadline  # the write has landed: do not cancel its record
            since = catalog.after_commit(table, -1 if version is None else version)
            record["version_after"] = since[0].version if since else version
            after = before or catalog.describe(table)
            record["table_id"] = after.id if after else ""
            carry_row_count(self.run, table, record, since, unchanged_from)
            made += [commit for commit in since if not commit.is_upkeep]
            self.commits.setdefault(table, []).extend(made)
            runner.deadline = deadline


def _plain(table: str) -> str:
    return table[1:-1].replace("`.`", ".")
