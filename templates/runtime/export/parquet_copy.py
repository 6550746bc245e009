"""Writes rows into a folder of Parquet, and learns on the way whether they are those of last time."""

import contextlib
import hashlib
from dataclasses import dataclass

from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..base.files import without_globbing
from ..base.kept_property import kept_property
from ..base.sql import sql_name


@dataclass
class ParquetCopy:
    spark: SparkSession
    url: str
    schema: T.StructType
    measured: list[int | None]
    """Empty where the engine did not report what it observed."""

    @kept_property
    def rows(self) -> DataFrame:
        return self.spark.read.schema(self.schema).parquet(without_globbing(self.url))

    @kept_property
    def _measures(self) -> list[int | None]:
        return self.measured or list(_hashed(self.rows).selectExpr(*_MEASURES).collect()[0])

    @property
    def count(self) -> int:
        return self._measures[0] or 0

    @property
    def fingerprint(self) -> str:
        """The row count, and a text that is the same for the same rows in any order."""
        sums = self._measures[1:]
        return f"{self.count} {hashlib.sha256(f'{sums} {self.schema.simpleString()}'.encode()).hexdigest()[:24]}"


# The halves of a hash are summed apart, as their sums fit a bigint.
_MEASURES = (
    "count(*)",
    "sum(shiftright(_lakewright_hash, 32))",
    "sum(shiftright(shiftleft(_lakewright_hash, 32), 32))",
)


def _hashed(rows: DataFrame) -> DataFrame:
    # A hash passes over nulls, so they are hashed apart.
    parts = ", ".join(f"{name}, {name} IS NULL" for name in map(sql_name, rows.columns))
    return rows.selectExpr("*", f"xxhash64({parts}) AS _lakewright_hash")


def write_parquet(spark: SparkSession, rows: DataFrame, url: str) -> ParquetCopy:
    observation, names = Observation(), [f"m{position}" for position in range(len(_MEASURES))]
    measures = [F.expr(f"{sql} AS {name}") for sql, name in zip(_MEASURES, names, strict=True)]
    _hashed(rows).observe(observation, *measures).drop("_lakewright_hash").write.mode("overwrite").parquet(url)
    measured = []
    with contextlib.suppress(Exception):  # an older Spark Connect keeps them to itself
        found = observation.get
        measured = [found[name] for name in names]
    return ParquetCopy(spark, url, rows.schema, measured)
