"""An engine plugin: Lakewright learns about tables through SQL alone, as it must on Databricks' serverless compute."""

from typing import Any


def prepare(namespace: dict[str, Any], options: dict[str, str]) -> None:
    namespace["spark"].conf.set("spark.lakewright.readDeltaLog", "false")
