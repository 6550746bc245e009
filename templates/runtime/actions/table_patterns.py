"""The stored tables that a name such as `bronze.sales_*` stands for."""

from ..base.errors import is_missing_table
from ..base.sql import sql_name
from ..run.context import Run


def tables_named_like(run: Run, pattern: str, catalog: list[str], schema_prefix: str) -> list[str]:
    """As `schema.table`, without the prefix."""
    schema, start = pattern.removesuffix("*").split(".", 1)
    try:
        listing = run.spark.sql(f"SHOW TABLES IN {sql_name(*catalog, schema_prefix + schema)}")
        found = [row["tableName"] for row in listing.where("NOT isTemporary").collect()]
    except Exception as error:
        if is_missing_table(error):
            return []
        raise
    return [f"{schema}.{name}" for name in found if name.startswith(start)]
