"""Work side by side, or one piece after another on a platform that refuses threads."""

import contextlib
import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import TypeVar

from .errors import explain
from .kept_threads import KeptThreads, on_kept_thread

_Piece = TypeVar("_Piece")
_Done = TypeVar("_Done")

_THREAD_TRIAL_SECONDS = 600


def _thread_refusal(work: Callable[[], object], name: str) -> Exception | None:
    """None once the thread has started."""
    try:
        threading.Thread(target=work, name=name, daemon=True).start()
    except Exception as error:
        return error
    return None


def _start_if_allowed(work: Callable[[], object], name: str) -> bool:
    return _thread_refusal(work, name) is None


def _keep_outcome(outcome: Future[_Done], work: Callable[[], _Done]) -> None:
    try:
        outcome.set_result(work())
    except BaseException as error:
        outcome.set_exception(error)


def started_ahead(
    work: Callable[[], _Done], start: Callable[[Callable[[], object], str], bool] = _start_if_allowed
) -> Callable[[], _Done]:
    """Starts work that may be repeated. The function given back waits for it, and does it again if it failed.

    The driver calls it as `THREADS.ahead`.
    """
    outcome: Future[_Done] = Future()
    if not start(lambda: _keep_outcome(outcome, work), "lakewright-ahead"):
        return work
    return lambda: work() if isinstance(outcome.exception(), Exception) else outcome.result()


class Threads:
    def __init__(self) -> None:
        self.refusal: str | None = None
        """Once set, all work stays on the notebook's own thread."""
        self._kept = KeptThreads()

    def start(self, work: Callable[[], object], name: str) -> bool:
        """False where threads are refused."""
        if self.refusal is None and on_kept_thread(self._kept, work, name):
            return True
        return self._start_new(self._kept.life_from(work, name), name)

    def _start_new(self, work: Callable[[], object], name: str) -> bool:
        if self.refusal is None:
            if (error := _thread_refusal(work, name)) is None:
                return True
            self.refusal = explain(error)
        return False

    def map(self, work: Callable[[_Piece], _Done], pieces: Iterable[_Piece], most: int) -> list[_Done]:
        """On threads, every piece is tried before the first failure is raised."""
        calls = [functools.partial(copy_context().run, functools.partial(work, piece)) for piece in pieces]
        outcomes: list[Future[_Done]] = [Future() for _ in calls]
        waiting = deque(zip(outcomes, calls, strict=True))

        def take_turns() -> None:
            with contextlib.suppress(IndexError):
                while True:
                    _keep_outcome(*waiting.popleft())

        if not sum(self.start(take_turns, "lakewright-helper") for _ in calls[:most]):
            return [call() for call in calls]
        wait(outcomes)
        return [each.result() for each in outcomes]

    def ahead(self, work: Callable[[], _Done]) -> Callable[[], _Done]:
        """For a file call, which would only take a kept thread from work that needs Spark."""
        return started_ahead(work, self._start_new)

    def try_out(self, work: Callable[[], object]) -> None:
        """Counts threads as refused if `work` fails in one and not in this. Raises if it fails here too."""
        failures, ended = [], threading.Event()

        def attempt() -> None:
            try:
                work()
            except Exception as error:
                failures.append(explain(error))
            finally:
                ended.set()

        for _ in range(2):  # a fault that passes by itself is no refusal
            ended.clear()
            count = len(failures)
            if not self.start(attempt, "lakewright-trial"):
                return
            if not ended.wait(_THREAD_TRIAL_SECONDS) or len(failures) == count:
                return
            work()
        self.refusal = failures[0]


THREADS = Threads()
