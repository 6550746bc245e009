"""An engine plugin that adds up the time of Lakewright's calls into Spark, by the function that makes them."""

import functools
import sys
import time
from collections.abc import Callable
from typing import Any


def prepare(namespace: dict[str, Any], options: dict[str, str]) -> None:
    spark = namespace["spark"]
    frame = spark.range(0)  # Spark Connect has classes of its own
    calls = {
        type(spark): ["sql"],
        type(frame): ["collect", "count", "isEmpty", "localCheckpoint"],
        type(spark.read): ["jdbc", "parquet"],
        type(frame.write): ["parquet"],
    }
    for owner, names in calls.items():
        for name in names:
            if not hasattr(getattr(owner, name), "is_timed"):
                setattr(owner, name, _timed(getattr(owner, name), options["log"]))


def _timed(method: Callable[..., Any], log: str) -> Callable[..., Any]:
    @functools.wraps(method)
    def timed(*args: Any, **options: Any) -> Any:
        caller, started = sys._getframe(1).f_code, time.perf_counter()
        try:
            return method(*args, **options)
        finally:
            if ", cell " in caller.co_filename:
                with open(log, "a") as file:
                    file.write(f"{caller.co_name} {time.perf_counter() - started}\n")

    timed.is_timed = True  # type: ignore[attr-defined]
    return timed
