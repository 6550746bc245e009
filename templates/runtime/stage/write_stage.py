"""How a stage notebook hands its rows over."""

from pyspark.sql import DataFrame


def write_stage(rows: DataFrame) -> None:
    """Makes `rows` the stage that Lakewright loads once this notebook has ended."""
    writer = rows.write.format("delta").mode("overwrite").option("overwriteSchema", "true")
    if any(set(column) & set(" ,;{}()\n\t=") for column in rows.columns):
        writer = writer.option("delta.columnMapping.mode", "name")
    writer.saveAsTable(globals()["source_table"])
