"""Makes the benchmark's inputs, and digests of its results."""

import os
import time
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession


def write_csv_files(spark: SparkSession, folder: str, files: int, rows: int) -> None:
    """A fifth of each file's keys repeat the file before."""
    Path(folder).mkdir()
    for number in range(files):
        path, first = Path(folder, f"sales_{number:04}.csv"), number * rows * 4 // 5
        with path.open("w") as file:
            file.write("id,name,city,quantity,price,day\n")
            file.writelines(
                f"{key},item {key},city {key % 97},{number},{key % 1000}.25,2026-01-{key % 28 + 1:02}\n"
                for key in range(first, first + rows)
            )
        landed = time.time() - 3600 + number
        os.utime(path, (landed, landed))


def make_star(
    spark: SparkSession, schema: str, dimensions: list[str], members: int, facts: list[str], events: int
) -> None:
    spark.sql(f"CREATE SCHEMA {schema}")
    for name in dimensions:
        spark.sql(f"""CREATE TABLE {schema}.{name} USING delta AS SELECT id, concat('member ', id) AS label,
            concat('s', id % 50) AS segment, TIMESTAMP '2026-01-01' AS updated_at FROM range({members})""")
    for name in facts:
        keys = ", ".join(f"pmod(hash(id, '{role}'), {members}) AS {role}_id" for role in "abc")
        spark.sql(
            f"CREATE TABLE {schema}.{name} USING delta AS SELECT id, {keys}, id % 1000 AS amount FROM range({events})"
        )
    _read_once(spark, schema, dimensions + facts)


def change_star(spark: SparkSession, schema: str, dimensions: list[str], facts: list[str]) -> None:
    for name in dimensions:
        spark.sql(
            f"UPDATE {schema}.{name} SET label = 'changed', updated_at = TIMESTAMP '2026-01-02' WHERE id % 100 = 0"
        )
    for name in facts:
        spark.sql(f"UPDATE {schema}.{name} SET amount = amount + 1 WHERE id % 100 = 0")
    _read_once(spark, schema, dimensions + facts)


def _read_once(spark: SparkSession, schema: str, tables: list[str]) -> None:
    """So that the first contender does not pay for reading the sources' logs."""
    for name in tables:
        spark.table(f"{schema}.{name}").take(1)


def collect_garbage(spark: SparkSession) -> None:
    java: Any = spark._jvm
    java.System.gc()


def digests(spark: SparkSession, queries: list[str]) -> list[str]:
    """Each query's row count and a sum of its rows' hashes."""
    found = []
    for query in queries:
        rows = spark.sql(query)
        texts = rows.toDF(*(f"c{at}" for at in range(len(rows.columns)))).selectExpr("concat_ws('|', *) AS text")
        count, total = texts.selectExpr("count(*)", "sum(hash(text))").collect()[0]
        found.append(f"{count} {total}")
    return found
