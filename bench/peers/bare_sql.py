"""The floor for the star: the statements alone, with no checks and no record of them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from pyspark.sql import SparkSession

Layers = list[dict[str, str]]
"""Each layer maps tables to their queries."""


def create(spark: SparkSession, schema: str, layers: Layers, tracked: list[str]) -> None:
    def load(name: str, query: str) -> None:
        spark.sql(f"CREATE TABLE {schema}.{name} USING delta AS {query}")

    spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
    _load_layers(layers, tracked, load)


def update(spark: SparkSession, schema: str, layers: Layers, tracked: list[str]) -> None:
    def load(name: str, query: str) -> None:
        table = f"{schema}.{name}"
        if name in tracked:
            spark.sql(f"""MERGE INTO {table} old USING (
                    SELECT new.*, explode(array(new.id, NULL)) AS closes FROM ({query}) new
                    JOIN {table} old ON new.id = old.id AND old.valid_to IS NULL AND new.updated_at > old.updated_at
                ) new ON old.id = new.closes AND old.valid_to IS NULL
                WHEN MATCHED THEN UPDATE SET valid_to = new.updated_at WHEN NOT MATCHED THEN INSERT *""")
        else:
            spark.sql(f"""MERGE INTO {table} old USING ({query}) new ON old.id = new.id
                WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")

    _load_layers(layers, tracked, load)


def _load_layers(layers: Layers, tracked: list[str], load: Callable[[str, str], None]) -> None:
    """The tables in `tracked` keep versions."""

    def query_of(name: str, query: str) -> str:
        return f"SELECT *, CAST(NULL AS timestamp) AS valid_to FROM ({query})" if name in tracked else query

    with ThreadPoolExecutor(4) as pool:
        for layer in layers:
            list(pool.map(load, layer, [query_of(name, query) for name, query in layer.items()]))
