"""Holds rows in files, on an engine that cannot hold them itself."""

from typing import TYPE_CHECKING

from .files import without_globbing

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def written_and_read_back(rows: "DataFrame", url: str) -> "DataFrame":
    """Columns are stored by their place, as Parquet takes neither every name nor a bare NULL."""
    from pyspark.sql import functions as F
    from pyspark.sql import types as T

    columns = {f"_{position}": column for position, column in enumerate(rows.schema.fields)}
    typed = [name for name, column in columns.items() if not isinstance(column.dataType, T.NullType)]
    stored = rows.toDF(*columns).select(F.lit(True).alias("_row"), *typed)
    stored.write.mode("overwrite").parquet(url)
    shape = [T.StructField("_row", T.BooleanType()), *(T.StructField(name, columns[name].dataType) for name in typed)]
    copy = rows.sparkSession.read.schema(T.StructType(shape)).parquet(without_globbing(url))
    return copy.select(
        *(
            (F.col(name) if name in typed else F.lit(None)).alias(column.name, metadata=column.metadata)
            for name, column in columns.items()
        )
    )
