"""The storage profile: it counts each file call and commit, and delays it as object storage might.

A file call is one of `dbutils.fs`, or Python's own on a mount, on the driver or in a worker. Spark's reads and
writes of data files are not delayed, for any contender.
"""

import functools
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

_SECONDS = {"call": 0.1, "move": 0.3, "commit": 1.0}
_UTILITIES = {**dict.fromkeys(("ls", "head", "put", "mkdirs", "rm", "cp"), "call"), "mv": "move"}
_AUDIT_EVENTS = {
    **dict.fromkeys(("open", "os.listdir", "os.scandir", "os.mkdir", "os.remove", "os.rmdir"), "call"),
    "os.rename": "move",
}

_SCRATCH = os.environ["BENCH_SCRATCH"]
_ON_STORAGE = re.compile(rf"{re.escape(_SCRATCH)}/[^/]+(/files|_files?)(/|$)")
# Files, because Python's workers are other processes.
_SCALE, _CALLS = Path(_SCRATCH, "storage.scale"), Path(_SCRATCH, "storage.calls")
_thread = threading.local()


def _pay(kind: str, what: str) -> None:
    with _CALLS.open("a") as calls:
        calls.write(f"{what}\n")
    time.sleep(_SECONDS[kind] * float(_SCALE.read_text()))


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    is_call = event in _AUDIT_EVENTS and _ON_STORAGE.match(str(arguments[0]))
    if is_call and not getattr(_thread, "is_in_utility", False):
        _pay(_AUDIT_EVENTS[event], f"{event} {arguments[0]!s}")


def _delayed(name: str, utility: Callable[..., Any]) -> Callable[..., Any]:
    def call(path: str, *values: Any, **named: Any) -> Any:
        _pay(_UTILITIES[name], f"{name} {path}")
        _thread.is_in_utility = True
        try:
            return utility(path, *values, **named)
        finally:
            _thread.is_in_utility = False

    return call


@functools.cache
def delay_mounts() -> None:
    sys.addaudithook(_on_audit_event)


def delay_utilities(fs: Any) -> None:
    for name in _UTILITIES:
        setattr(fs, name, _delayed(name, getattr(fs, name)))


def java() -> Any:
    """Also where the notebook's session is Spark Connect's, whose server is in this process."""
    from pyspark import SparkContext

    return SparkContext._jvm


def totals(_spark: Any, scale: float = 0) -> dict[str, int]:
    """What has been done so far. From now on the delays are `scale` times the profile's."""
    delay_mounts()
    _SCALE.write_text(str(scale))
    _CALLS.touch()
    java().SlowCommits.delay(round(1000 * _SECONDS["commit"] * scale))
    return {
        "file calls": _CALLS.read_bytes().count(b"\n"),
        "Spark jobs": java().org.apache.spark.SparkContext.getOrCreate().dagScheduler().numTotalJobs(),
        "commits": java().SlowCommits.count(),
    }
