"""Threads that wait a moment for more work.

A thread's first call into Spark opens a connection to the JVM, and one to a Hive metastore. That costs more than
describing a table.
"""

import contextlib
import contextvars
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

from .fast_path import fast_path

_Inbox = SimpleQueue[tuple[Callable[[], object], str]]

_IDLE_SECONDS = 10


class KeptThreads:
    def __init__(self) -> None:
        self.idle: list[_Inbox] = []
        """The last to have worked is at the end. Whoever takes one out must give it work."""

    def life_from(self, work: Callable[[], object], name: str) -> Callable[[], None]:
        """What a new thread runs. It does not hold on to its first work."""
        inbox: _Inbox = SimpleQueue()
        inbox.put((work, name))
        return lambda: self._serve(inbox)

    def _serve(self, inbox: _Inbox) -> None:
        while self._work_on_next(inbox):
            self.idle.append(inbox)

    def _work_on_next(self, inbox: _Inbox) -> bool:
        try:
            work, name = inbox.get(timeout=_IDLE_SECONDS)
        except Empty:
            with contextlib.suppress(ValueError):
                self.idle.remove(inbox)
                return False
            work, name = inbox.get()  # it was taken just now
        threading.current_thread().name = name
        contextvars.Context().run(work)
        return True


@fast_path
def on_kept_thread(kept: KeptThreads, work: Callable[[], object], name: str) -> bool:
    """Declines where none is idle."""
    try:
        inbox = kept.idle.pop()
    except IndexError:
        return False
    inbox.put((work, name))
    return True
