"""The cheapest statements that we know for an export: each table is copied and hashed in one job, and given a name.

They are told the tables' names, keys and sizes, and keep no journal.
"""

from concurrent.futures import ThreadPoolExecutor

from export_by_hand import CONNECTION
from pyspark.sql import Observation, SparkSession
from pyspark.sql import functions as F

_CONNECTIONS = 8
_ROWS_PER_PART = 100_000


def export(spark: SparkSession, url: str, rows: dict[str, int], folder: str, schema: str, store: str | None) -> None:
    def copy(table: str) -> None:
        parts, path = min(_CONNECTIONS, rows[table] // _ROWS_PER_PART), f"{folder}/{table}"
        split = ("id", 1, rows[table], parts) if parts > 1 else (None, None, None, None)
        source = spark.read.jdbc(url, table, *split, properties=CONNECTION)
        source.observe(Observation(), F.expr("bit_xor(xxhash64(id, name, price, day))")).write.parquet(path)
        if store == "delta":
            spark.read.schema(source.schema).parquet(path).write.format("delta").saveAsTable(f"{schema}.{table}")
        else:
            spark.sql(f"CREATE VIEW {schema}.{table} AS SELECT * FROM parquet.`{path}`")

    spark.sql(f"CREATE SCHEMA {schema}")
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        list(pool.map(copy, sorted(rows, key=lambda table: -rows[table])))
