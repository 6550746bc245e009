"""{{ watermark(column) }}: the largest value in the target that is not of the future, as a literal."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from ..base.frames import column_of
from ..base.masking import masked_value
from ..base.sql import literal_text, sql_literal
from ..base.zones import MAX_AHEAD_OF_UTC
from ..catalog.properties import UNKNOWN_KEY_PROPERTY
from ..run.step import Step
from .held_watermarks import held_watermark


def watermark(step: Step, target: str, column: str, default: str = "'1900-01-01'") -> str:
    literal = held_watermark(step, column, lambda ceiling: _largest(step, target, column, ceiling)) or default
    step.result.watermark = masked_value(column, literal_text(literal))
    return literal


def _largest(step: Step, target: str, column: str, ceiling: str | None) -> str | None:
    """A time that lay in the future when it was loaded does not count, or no row of the present would load again."""
    table = step.table(target)
    info = None if step.full_refresh else step.run.catalog.describe(table)
    if info is None:
        return None
    stored = step.spark.table(table)
    types = {field.name.lower(): field.dataType.simpleString() for field in stored.schema.fields}
    kind = types.get(column.lower())
    if kind is None:
        return None
    if UNKNOWN_KEY_PROPERTY in info.properties:
        stored = stored.where(f"NOT coalesce({info.properties[UNKNOWN_KEY_PROPERTY]}, false)")
        if "is_inferred" in types:
            stored = stored.where("NOT coalesce(is_inferred, false)")
    value = column_of(column)
    if ceiling:
        stored = stored.where(value <= F.expr(ceiling))
    is_future = _is_after(value, kind, info.modified_ms + MAX_AHEAD_OF_UTC.seconds * 1000)
    # Delta answers a bare max from its statistics, so the search among the others is made only when it is needed.
    largest, is_ahead = stored.select(F.max(value).alias(column)).select(_as_text(value, kind), is_future).collect()[0]
    if not is_ahead:
        return _as_literal(largest, kind)
    fault = f"{target} has rows whose {column} lies in the future, up to {masked_value(column, largest)}"
    groups = [name.lower() for name in step.definition.replace_by]
    if groups and column.lower() not in groups:  # read again, such a row would take the place of its whole group
        step.warn(f"{fault}. So does the watermark, and no earlier row loads until you mend or delete them.")
        return _as_literal(largest, kind)
    if column not in step.future_values:
        step.warn(f"{fault}. The watermark passes over them; mend them at their source.")
    step.future_values[column] = stored.where(is_future).select(value)
    return _as_literal(stored.where(~is_future).select(_as_text(F.max(value), kind)).collect()[0][0], kind)


def _is_after(value: Column, kind: str, moment_ms: int) -> Column:
    """False for a value that is no time. Text is one if it starts with an ISO 8601 date."""
    moment = F.timestamp_millis(F.lit(moment_ms))
    if kind == "string":
        return value.rlike(r"^\d{4}-\d\d-\d\d") & (F.substring(value, 1, 10) > F.date_format(moment, "yyyy-MM-dd"))
    return value > moment.cast(kind) if kind in ("date", "timestamp", "timestamp_ntz") else F.lit(False)


def _as_text(value: Column, kind: str) -> Column:
    """Spark writes the text, as Python's datetime would bring the driver's time zone into it."""
    if kind == "timestamp":
        return F.date_format(value, "yyyy-MM-dd HH:mm:ss.SSSSSSXXX")
    return F.hex(value) if kind == "binary" else value.cast("string")


def _as_literal(text: str | None, kind: str) -> str | None:
    if text is None:
        return None
    if kind == "string":
        return sql_literal(text)
    prefix = {"timestamp": "TIMESTAMP ", "timestamp_ntz": "TIMESTAMP_NTZ ", "date": "DATE ", "binary": "X"}.get(kind)
    return f"{prefix}'{text}'" if prefix else f"CAST({sql_literal(text)} AS {kind})"
