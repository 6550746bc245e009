"""An engine plugin: the notebook's Spark Connect session refuses what serverless compute does, whoever asks."""

import runpy
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

_STAND_IN = runpy.run_path(str(Path(__file__).parents[2] / "test/support/stand-ins/engine-plugin.py"))


def prepare(namespace: dict[str, Any], options: dict[str, str]) -> None:
    fs = namespace["dbutils"].fs
    on_this_disk = fs.locate
    _STAND_IN["prepare"](namespace, {"serverless": True})
    fs.locate = on_this_disk
    SparkSession.Builder.getOrCreate = lambda _: namespace["spark"]  # type: ignore[method-assign]
