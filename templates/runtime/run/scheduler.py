"""Runs steps side by side, each as soon as what it needs has finished."""

import heapq
import queue
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

from ..base.threads import THREADS
from ..contract.results import StepStatus
from .context import Run, utc_now
from .results import is_rejected
from .run_step import failure_text, job_tag, perform
from .step import Step
from .step_definition import StepDefinition
from .thread_trial import ThreadTrials

_TICK_SECONDS = 0.2
_GRACE_SECONDS = 3
"""How long a stopped step may take to notice. After that it is left behind, and can no longer write."""


class Scheduler:
    def __init__(self, run: Run, on_tick: Callable[[bool], None]) -> None:
        self._run = run
        self._on_tick = on_tick
        self._steps: dict[str, Step] = {}
        self._awaited: dict[str, set[str]] = {}
        self._dependents: dict[str, list[str]] = defaultdict(list)
        self._ready: list[tuple[float, float, str]] = []
        self._running: dict[str, float] = {}
        self._in_threads: set[str] = set()
        self._thread_trials = ThreadTrials(run)
        self._stopping: dict[str, float] = {}
        self._in_use: Counter[str] = Counter()
        self._path_seconds: dict[str, float] = {}
        self._ended: queue.SimpleQueue[tuple[Step, StepStatus, str | None]] = queue.SimpleQueue()
        self.stopped_because: str | None = None
        """The first rejection by a format with `on_reject: stop`. It fails the run, even if nothing is downstream."""

    def add(self, definitions: list[StepDefinition]) -> list[Step]:
        """Needs that are not in the run count as met."""
        steps = [Step(self._run, definition) for definition in definitions]
        for step in steps:
            self._steps[step.name] = step
            self._run.results[step.name] = step.result
        for step in steps:
            self._await(step.name, {need for need in step.definition.needs if need in self._run.results})
        self._measure_paths([step.name for step in steps])
        for step in steps:
            self._queue_if_ready(step.name)
        return steps

    @property
    def definitions(self) -> list[StepDefinition]:
        """With those that appeared during the run."""
        return [step.definition for step in self._steps.values()]

    def run(self) -> None:
        """Returns when every step has ended. It may be called again after an interruption."""
        changed = False
        while self._ready or self._running:
            self._on_tick(self._start_ready() or changed)  # in this order, as no step need wait for the progress file
            changed = False
            try:
                step, status, error = self._ended.get(timeout=_TICK_SECONDS if self._running else 0)
                self._finish(step, status, error)
                changed = True
            except queue.Empty:
                pass
            self._stop_overdue()
            self._run.lock.renew_if_behind()

    def _await(self, name: str, needs: set[str]) -> None:
        self._awaited.setdefault(name, set()).update(needs)
        for need in needs:
            self._dependents[need].append(name)

    def _measure_paths(self, names: list[str]) -> None:
        """For each step, the longest chain of past durations that starts at it."""
        unmeasured = {name: len(self._dependents[name]) for name in names}
        leaves = [name for name in names if unmeasured[name] == 0]
        for name in leaves:
            after = max((self._path_seconds[other] for other in self._dependents[name]), default=0)
            self._path_seconds[name] = after + self._run.remembered.get(name, {}).get("seconds", 1)
            for need in self._awaited[name] & unmeasured.keys():
                unmeasured[need] -= 1
                if unmeasured[need] == 0:
                    leaves.append(need)

    def _queue_if_ready(self, name: str) -> None:
        step = self._steps[name]
        if not self._awaited[name] and step.result.status == "waiting":
            heapq.heappush(self._ready, (-step.definition.priority, -self._path_seconds[name], name))

    def _resources(self, step: Step) -> dict[str, tuple[int, int]]:
        return {**{f"table {table}": (1, 1) for table in step.definition.writes}, **step.definition.limits}

    def _start_ready(self) -> bool:
        started, passed_over, reserved = False, [], set[str]()
        while self._ready and len(self._running) < (1 if THREADS.refusal else self._run.settings.parallelism):
            entry = heapq.heappop(self._ready)
            step = self._steps[entry[-1]]
            wanted = self._resources(step)
            short = {key for key, (takes, most) in wanted.items() if self._in_use[key] + min(takes, most) > most}
            if self._run.cancelled.is_set():
                self._skip(step.name, "The run was cancelled.")
            elif short or reserved & wanted.keys():
                reserved |= short  # or small steps would keep a large one waiting to the end
                passed_over.append(entry)
            else:
                self._start(step)
                started = True
        for entry in passed_over:
            heapq.heappush(self._ready, entry)
        return started

    def _start(self, step: Step) -> None:
        self._in_use.update({key: min(amounts) for key, amounts in self._resources(step).items()})
        self._running[step.name] = time.monotonic()
        step.deadline = time.monotonic() + step.timeout
        step.result.status, step.result.started_at = "running", utc_now()
        if THREADS.start(lambda: self._ended.put((step, *perform(step))), step.name):
            self._in_threads.add(step.name)
        else:
            self._perform_here(step)

    def _perform_here(self, step: Step) -> None:
        """Nothing can stop it meanwhile, but past its deadline it writes no more."""
        note = f"The steps ran one by one, as this compute refuses threads: {THREADS.refusal}"
        if note not in self._run.notes:
            self._run.notes.append(note)
        self._in_threads.discard(step.name)
        self._run.lock.hold_for(step.timeout)
        self._on_tick(True)
        self._ended.put((step, *perform(step)))

    def _failed_for_its_thread(self, step: Step) -> bool:
        was_stopped = self._run.cancelled.is_set() or time.monotonic() > step.deadline
        may_repeat = step.name in self._in_threads and not (was_stopped or step.has_done_its_work)
        return may_repeat and self._thread_trials.is_refused(step.definition.kind)

    def _stop_overdue(self) -> None:
        now = time.monotonic()
        for step in [self._steps[name] for name in self._running]:
            if now > step.deadline or self._run.cancelled.is_set():
                self._run.host.engine.cancel(job_tag(step))
                # A write that is under way is awaited: only its end tells whether the table changed.
                if now - self._stopping.setdefault(step.name, now) > _GRACE_SECONDS and not step.is_writing:
                    self._finish(step, "failed", failure_text(step, "The step was stopped."))

    def _finish(self, step: Step, status: StepStatus, error: str | None) -> None:
        if step.name not in self._running:
            return
        result = step.result
        result.seconds = round(time.monotonic() - self._running.pop(step.name), 2)
        self._in_use.subtract({key: min(amounts) for key, amounts in self._resources(step).items()})
        if step.must_wait_for and self._start_again_after(step, step.must_wait_for):
            return
        if status == "failed" and self._failed_for_its_thread(step):
            result.status = "waiting"
            step.forget_failed_try()
            return self._queue_if_ready(step.name)
        result.status, result.error, result.ended_at = status, error, utc_now()
        self._run.host.say(f"{step.name}: {status} in {result.seconds:g} s" + (f": {error}" if error else ""))
        if status == "succeeded":
            self._run.remembered.setdefault(step.name, {})["seconds"] = result.seconds
        if status != "failed" and step.children:
            self._hand_over(step)
        obstacle = f"{step.name} failed" if status == "failed" else self._stopping_rejection(step)
        if obstacle and status != "failed":
            self.stopped_because = self.stopped_because or obstacle
        for name in self._dependents.pop(step.name, []):
            if obstacle:
                self._skip(name, f"Skipped because {obstacle}.")
            else:
                self._awaited[name].discard(step.name)
                self._queue_if_ready(name)

    def _stopping_rejection(self, step: Step) -> str | None:
        if not step.definition.stops_on_reject:
            return None
        taker = self._run.results[step.definition.part_of or step.name]
        rejected = next(filter(is_rejected, taker.files), None)
        return f"{taker.name} rejected {rejected['name']}, and has on_reject: stop" if rejected else None

    def _start_again_after(self, step: Step, writer: str) -> bool:
        """False where the writer itself waits for this step."""
        writers = {name: result.status for name, result in self._run.results.items() if name.split(".")[0] == writer}
        unfinished = {name for name, status in writers.items() if status in ("waiting", "running")}
        upstream = list(unfinished)
        for name in upstream:
            upstream.extend(self._awaited[name].difference(upstream))
        if step.name in upstream:
            return False
        again = Step(self._run, replace(step.definition, awaits_all=[*step.definition.awaits_all, writer]))
        again.waited_for, again.result.needs = {*step.waited_for, writer}, sorted({*step.result.needs, *writers})
        self._steps[step.name], self._run.results[step.name] = again, again.result
        if failed := [name for name, status in writers.items() if status in ("failed", "skipped")]:
            self._skip(step.name, f"Skipped because {failed[0]} did not succeed.")
        self._await(step.name, unfinished)
        self._queue_if_ready(step.name)
        return True

    def _hand_over(self, parent: Step) -> None:
        """What waited for the parent now waits for the children whose tables it reads, or else for all of them."""
        del self._run.results[parent.name]
        self.add(parent.children)
        writers = {table: child.name for child in parent.children for table in child.writes}
        for name in self._dependents[parent.name]:
            waiting = self._steps[name]
            tables = [table for table, writer in waiting.definition.reads.items() if writer == parent.name]
            needs = {writers[t] for t in tables if t in writers}
            if not tables or parent.name in waiting.definition.awaits_all:
                needs = {child.name for child in parent.children}
            waiting.result.needs = sorted({*waiting.result.needs, *needs} - {parent.name})
            self._await(name, needs)

    def _skip(self, first: str, reason: str) -> None:
        names = [first]
        for name in names:
            result = self._steps[name].result
            if result.status == "waiting":
                result.status, result.error = "skipped", reason
                names.extend(self._dependents.pop(name, []))
