"""Makes the benchmark's inputs, and digests of its results."""

import os
import time
from pathlib import Path

import storage
from pyspark.sql import SparkSession

_LARGE_PRIME = 2_654_435_761


def write_csv_files(spark: SparkSession, folder: str, files: int, rows: int, order: str) -> None:
    """A fifth of each file's keys repeat the file before. They are "ascending" or "shuffled"."""
    Path(folder).mkdir()
    stride = {"ascending": 1, "shuffled": _LARGE_PRIME}[order]
    for number in range(files):
        path, first = Path(folder, f"sales_{number:04}.csv"), number * rows * 4 // 5
        with path.open("w") as file:
            file.write("id,name,city,quantity,price,day\n")
            file.writelines(
                f"{key},item {key},city {key % 97},{number},{key % 1000}.25,2026-01-{key % 28 + 1:02}\n"
                for key in (first + at * stride % rows for at in range(rows))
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
        spark.sql(f"CREATE TABLE {schema}.{name} USING delta AS {_events(0, events, members, '2026-01-31')}")


def make_fact_with_feed(spark: SparkSession, schema: str, name: str, members: int, events: int) -> None:
    spark.sql(f"CREATE SCHEMA {schema}")
    spark.sql(f"""CREATE TABLE {schema}.{name} USING delta TBLPROPERTIES (delta.enableChangeDataFeed = true)
        AS {_events(0, events, members, "2026-01-31")}""")


def _events(start: int, end: int, members: int, day: str) -> str:
    keys = ", ".join(f"pmod(hash(id, '{role}'), {members}) AS {role}_id" for role in "abc")
    return f"SELECT id, {keys}, id % 1000 AS amount, DATE '{day}' AS day FROM range({start}, {end})"


def change_dimensions(spark: SparkSession, schema: str, dimensions: list[str]) -> None:
    for name in dimensions:
        spark.sql(
            f"UPDATE {schema}.{name} SET label = 'changed', updated_at = TIMESTAMP '2026-01-02' WHERE id % 100 = 0"
        )


def change_facts(spark: SparkSession, schema: str, facts: list[str], *_sizes: int) -> None:
    for name in facts:
        spark.sql(f"UPDATE {schema}.{name} SET amount = amount + 1 WHERE id % 100 = 0")


def grow_facts(spark: SparkSession, schema: str, facts: list[str], members: int, events: int) -> None:
    for name in facts:
        spark.sql(f"INSERT INTO {schema}.{name} {_events(events, events * 101 // 100, members, '2026-02-01')}")


def three_small_merges(spark: SparkSession) -> None:
    table = f"warm_up_{time.time_ns()}"
    spark.sql(f"CREATE TABLE {table} USING delta AS SELECT id, 0 AS turn FROM range(1000)")
    for turn in (1, 2, 3):
        spark.sql(f"""MERGE INTO {table} old USING (SELECT id, {turn} AS turn FROM range({turn * 500}, 2000)) new
            ON old.id = new.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")


def read_once(spark: SparkSession, schema: str, tables: list[str]) -> None:
    for name in tables:
        spark.table(f"{schema}.{name}").take(1)


def collect_garbage(_spark: SparkSession) -> None:
    storage.java().System.gc()


def digests(spark: SparkSession, queries: list[str]) -> list[str]:
    """Each query's row count and a sum of its rows' hashes."""
    found = []
    for query in queries:
        rows = spark.sql(query)
        texts = rows.toDF(*(f"c{at}" for at in range(len(rows.columns)))).selectExpr("concat_ws('|', *) AS text")
        count, total = texts.selectExpr("count(*)", "sum(hash(text))").collect()[0]
        found.append(f"{count} {total}")
    return found
