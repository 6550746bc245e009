"""Runs plain Python on the executors, in the one way that serverless compute allows."""

from collections.abc import Callable
from typing import Any

from pyspark.sql import functions as F

from ...run.step import Step

_MAX_TASKS = 256


def on_executors(step: Step, count: int, work: Callable[[int], object], kind: str, tasks: int = 0) -> list[Any]:
    """What `work` gives for each position below `count`, in that order. `kind` is its type in Spark.

    Without `tasks`, each position has a task of its own.
    """
    positions = step.spark.range(count, numPartitions=min(tasks or count, _MAX_TASKS))
    return [outcome for _, outcome in sorted(positions.select("id", F.udf(work, kind, useArrow=False)("id")).collect())]
