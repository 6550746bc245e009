"""The cheapest statements that we know for the star. They commit no bad key, and record nothing."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypedDict

from pyspark.sql import SparkSession


class Table(TypedDict):
    name: str
    source: str
    query: str
    kind: str
    """One of plain, tracked, merged and growing. The last two are facts."""
    needs: list[str]


def create(spark: SparkSession, tables: list[Table]) -> None:
    def load(table: Table) -> None:
        spark.sql(f"CREATE TABLE {table['name']} USING delta AS {_stored_rows(table)}")

    spark.sql(f"CREATE SCHEMA {tables[0]['name'].split('.')[0]}")
    _in_order(tables, load)


def update(spark: SparkSession, tables: list[Table]) -> None:
    loads = {"plain": _merge_all, "tracked": _add_versions, "merged": _merge_changes, "growing": _append}
    _in_order(tables, lambda table: loads[table["kind"]](spark, table))


def look(spark: SparkSession, tables: list[Table]) -> None:
    """Nothing less can tell that no table and no source has changed."""

    def look_at(name: str) -> object:
        is_classic = ".connect" not in type(spark).__module__
        return spark.table(name) if is_classic else spark.sql(f"DESCRIBE DETAIL {name}").collect()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(look_at, [name for table in tables for name in (table["source"], table["name"])]))


def _in_order(tables: list[Table], load: Callable[[Table], None]) -> None:
    """Each table comes after those that it needs."""

    started: dict[str, Future[None]] = {}

    def when_ready(table: Table) -> None:
        for name in table["needs"]:
            started[name].result()
        load(table)

    with ThreadPoolExecutor(4) as pool:
        for table in tables:
            started[table["name"]] = pool.submit(when_ready, table)
    for each in started.values():
        each.result()


def _checked(query: str) -> str:
    """A bad key fails the statement that reads the rows. That is cheaper than a check of its own, or holding them."""
    return f"""SELECT * EXCEPT (is_sound) FROM (
            SELECT *, id IS NOT NULL AND row_number() OVER (PARTITION BY id ORDER BY id) = 1 AS is_sound FROM ({query})
        ) WHERE assert_true(is_sound) IS NULL"""


def _stored_rows(table: Table) -> str:
    rows = _checked(table["query"])
    return f"SELECT *, CAST(NULL AS timestamp) AS valid_to FROM ({rows})" if table["kind"] == "tracked" else rows


def _merge_all(spark: SparkSession, table: Table) -> None:
    """For a small table, this costs less than finding its changes first."""
    spark.sql(f"""MERGE INTO {table["name"]} old USING ({_stored_rows(table)}) new ON old.id = new.id
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")


def _add_versions(spark: SparkSession, table: Table) -> None:
    spark.sql(f"""MERGE INTO {table["name"]} old USING (
            SELECT new.*, explode(array(new.id, NULL)) AS closes FROM ({_stored_rows(table)}) new
            JOIN {table["name"]} old ON new.id = old.id AND old.valid_to IS NULL AND new.updated_at > old.updated_at
        ) new ON old.id = new.closes AND old.valid_to IS NULL
        WHEN MATCHED THEN UPDATE SET valid_to = new.updated_at WHEN NOT MATCHED THEN INSERT *""")


def _merge_changes(spark: SparkSession, table: Table) -> None:
    name, changes = table["name"], f"{table['name'].replace('.', '_')}_changes"
    same = " AND ".join(f"old.{column} <=> new.{column}" for column in spark.table(name).columns)
    differing = spark.sql(f"""SELECT /*+ MERGE(old) */ new.* FROM ({_stored_rows(table)}) new
        ANTI JOIN {name} old ON old.id = new.id AND ({same}) IS TRUE""")
    folder = f"{os.environ['BENCH_SCRATCH']}/{changes}"
    differing.write.parquet(folder)
    spark.read.schema(differing.schema).parquet(folder).hint("broadcast").createOrReplaceTempView(changes)
    spark.sql(f"MERGE INTO {name} old USING {changes} new ON old.id = new.id WHEN MATCHED THEN UPDATE SET *")


def _append(spark: SparkSession, table: Table) -> None:
    (largest,) = spark.sql(f"SELECT max(id) FROM {table['name']}").collect()[0]
    query = f"{table['query']} WHERE f.id > {largest}"
    spark.sql(f"INSERT INTO {table['name']} {_checked(query)}")
