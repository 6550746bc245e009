"""The floor for the star: the statements alone, with no checks and no record of them."""

from concurrent.futures import ThreadPoolExecutor

from pyspark.sql import SparkSession


def build(spark: SparkSession, schema: str, layers: list[dict[str, str]], tracked: list[str], is_first: bool) -> None:
    """Each layer maps tables to their queries. Those in `tracked` keep versions."""

    def load(name: str, query: str) -> None:
        table = f"{schema}.{name}"
        if name in tracked:
            query = f"SELECT *, CAST(NULL AS timestamp) AS valid_to FROM ({query})"
        if is_first:
            spark.sql(f"CREATE TABLE {table} USING delta AS {query}")
        elif name in tracked:
            spark.sql(f"""MERGE INTO {table} old USING (
                    SELECT new.*, explode(array(new.id, NULL)) AS closes FROM ({query}) new
                    JOIN {table} old ON new.id = old.id AND old.valid_to IS NULL AND new.updated_at > old.updated_at
                ) new ON old.id = new.closes AND old.valid_to IS NULL
                WHEN MATCHED THEN UPDATE SET valid_to = new.updated_at WHEN NOT MATCHED THEN INSERT *""")
        else:
            spark.sql(f"""MERGE INTO {table} old USING ({query}) new ON old.id = new.id
                WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")

    spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
    with ThreadPoolExecutor(4) as pool:
        for layer in layers:
            list(pool.map(load, layer, layer.values()))
