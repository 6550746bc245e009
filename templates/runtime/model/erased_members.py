"""An erased member of a dimension stays as the erasure left it: loads pass over it, and a rebuild carries it along."""

from pyspark.sql import DataFrame

from ..base.sql import sql_name
from ..catalog.type_shapes import type_sql
from ..load.erased_rows import is_erased_row
from .comparison import Comparison
from .dimension_columns import select_as
from .micros import column_type


def erased_versions(comparison: Comparison, former: DataFrame) -> list[DataFrame]:
    """Those of the table that is being rebuilt, in its new columns. Empty where nobody was erased from it."""
    is_erased = is_erased_row(comparison.step, former, comparison.target, warns=False)
    if is_erased is None:
        return []
    values = {
        column.name: f"try_cast({sql_name(column.name)} AS {type_sql(column.dataType.jsonValue())})"
        if kind != column.dataType.simpleString()
        else sql_name(column.name)
        for column in comparison.stored.schema.fields
        if (kind := column_type(former, column.name))
    }
    kept = comparison.step.view(former.where(is_erased))
    return [comparison.step.spark.sql(f"SELECT {select_as(comparison.stored, values)} FROM {kept}")]
