"""The baselines for an export: one JDBC read and one write per table."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

CONNECTION = {"user": "bench", "driver": "org.postgresql.Driver", "fetchsize": "10000"}


def to_parquet(spark: SparkSession, url: str, tables: list[str], folder: str, threads: int) -> None:
    _export(spark, url, tables, threads, lambda table, rows: rows.write.parquet(f"{folder}/{table}"))


def to_delta(spark: SparkSession, url: str, tables: list[str], schema: str, threads: int) -> None:
    spark.sql(f"CREATE SCHEMA {schema}")
    _export(
        spark, url, tables, threads, lambda table, rows: rows.write.format("delta").saveAsTable(f"{schema}.{table}")
    )


def _export(
    spark: SparkSession, url: str, tables: list[str], threads: int, write: Callable[[str, DataFrame], None]
) -> None:
    driver = max((Path(sys.prefix).parent / "jars").glob("postgresql-*.jar"))  # fetched by Lakewright's own run

    def copy(table: str) -> None:
        spark.sql(f"ADD JAR '{driver}'")  # a thread finds a driver only through its own class loader
        write(table, spark.read.jdbc(url, table, properties=CONNECTION))

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(copy, tables))
