"""Names and small values as parts of a DataFrame.

PySpark is imported where it is used, so that all of base/ and run/ can be imported without it.
"""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .sql import sql_name

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession


def column_of(name: str) -> "Column":
    """A column by its exact name, even one with a dot in it."""
    from pyspark.sql import functions as F

    return F.col(sql_name(name))


def small_frame(spark: "SparkSession", rows: Sequence[Mapping[str, Any]], columns: str) -> "DataFrame":
    """A few records as a DataFrame, without the Python workers that createDataFrame starts."""
    from pyspark.sql import functions as F

    records = F.from_json(F.lit(json.dumps(list(rows))), f"array<struct<{columns}>>", {"mode": "FAILFAST"})
    return spark.range(1, numPartitions=1).select(F.inline(records))
