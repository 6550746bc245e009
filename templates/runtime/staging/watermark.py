"""{{ watermark(column) }}: the largest value in the target that is not of the future, as a literal."""

import contextlib

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ..base.fast_path import fast_path
from ..base.frames import column_of
from ..base.masking import is_masked, masked_value
from ..base.sql import literal_text, sql_literal
from ..base.zones import MAX_AHEAD_OF_UTC
from ..catalog.catalog import TableInfo
from ..catalog.properties import UNKNOWN_KEY_PROPERTY
from ..run.step import Step
from .held_watermarks import held_watermark

_NUMBER_TYPES = ("tinyint", "smallint", "int", "bigint", "decimal")


def watermark(step: Step, target: str, column: str, default: str = "'1900-01-01'") -> str:
    def largest(ceiling: str | None) -> str | None:
        known = None if ceiling else remembered_watermark(step, target, column)
        return known or _largest(step, target, column, ceiling)

    literal = held_watermark(step, column, largest) or default
    step.result.watermark = masked_value(column, literal_text(literal))

    def after_load() -> None:
        with contextlib.suppress(Exception):  # in doubt, the next run reads the stage
            step.is_caught_up = bool(caught_up_with_watermark(step, target, column, literal))

    if step.definition.past_watermark:
        step.on_success.append(after_load)
    return literal


@fast_path
def caught_up_with_watermark(step: Step, target: str, column: str, used: str) -> bool:
    """Spares the next run a stage that could only give rows which this load had.

    Each loaded value is at least the watermark that was `used`, so the next is no lower, and lets no other row through.
    That fails where a value lies in the future, and where text was compared with a number or a time.
    """
    result, info = step.result, step.run.catalog.describe(step.table(target))
    if step.reads_behind_watermark or not (info and result.inserted + result.updated):
        return False
    stored = step.spark.table(step.table(target))
    kind = _watermark_type(stored, column)
    if kind is None or (kind.startswith("string") and not used.startswith(("'", '"'))):
        return False
    if kind.partition("(")[0] in _NUMBER_TYPES:
        return True
    largest, is_ahead = _largest_value(stored, column, kind, info)
    literal = _as_literal(largest, kind)
    if literal and not is_ahead and not is_masked(column):
        step.run.remembered.setdefault(step.name, {})["watermark"] = [info.fingerprint, column, literal]
    return not is_ahead


@fast_path
def remembered_watermark(step: Step, target: str, column: str) -> str | None:
    """The one that the last load read after its commit, if the table still has the same rows."""
    known = step.run.remembered.get(step.name, {}).get("watermark")
    info = step.run.catalog.describe(step.table(target)) if known and not step.full_refresh else None
    if not (known and info and known[2] and known[:2] == [info.fingerprint, column]):
        return None
    step.watermarks[column] = known[2]
    return known[2]


def _largest(step: Step, target: str, column: str, ceiling: str | None) -> str | None:
    """A time that lay in the future when it was loaded does not count, or no row of the present would load again."""
    table = step.table(target)
    info = None if step.full_refresh else step.run.catalog.describe(table)
    if info is None:
        return None
    stored = step.spark.table(table)
    kind = _watermark_type(stored, column)
    if kind is None:
        return None
    if UNKNOWN_KEY_PROPERTY in info.properties:
        stored = stored.where(f"NOT coalesce({info.properties[UNKNOWN_KEY_PROPERTY]}, false)")
        if _watermark_type(stored, "is_inferred"):
            stored = stored.where("NOT coalesce(is_inferred, false)")
    if ceiling:
        stored = stored.where(column_of(column) <= F.expr(ceiling))
    largest, is_ahead = _largest_value(stored, column, kind, info)
    if not is_ahead:
        literal = _as_literal(largest, kind)
        if literal and not ceiling and UNKNOWN_KEY_PROPERTY not in info.properties:
            step.watermarks[column] = literal
        return literal
    value, is_future = column_of(column), _is_future(column, kind, info)
    fault = f"{target} has rows whose {column} lies in the future, up to {masked_value(column, largest)}"
    groups = [name.lower() for name in step.definition.replace_by]
    if groups and column.lower() not in groups:  # read again, such a row would take the place of its whole group
        step.warn(f"{fault}. So does the watermark, and no earlier row loads until you mend or delete them.")
        return _as_literal(largest, kind)
    if column not in step.future_values:
        step.warn(f"{fault}. The watermark passes over them; mend them at their source.")
    step.future_values[column] = stored.where(is_future).select(value)
    return _as_literal(stored.where(~is_future).select(_as_text(F.max(value), kind)).collect()[0][0], kind)


def _watermark_type(stored: DataFrame, column: str) -> str | None:
    return next((c.dataType.simpleString() for c in stored.schema.fields if c.name.lower() == column.lower()), None)


def _largest_value(stored: DataFrame, column: str, kind: str, info: TableInfo) -> tuple[str | None, bool]:
    """As text, and whether it lies in the future. Delta answers a bare max from its statistics."""
    value = column_of(column)
    largest = stored.select(F.max(value).alias(column))
    text, is_ahead = largest.select(_as_text(value, kind), _is_future(column, kind, info)).collect()[0]
    return text, bool(is_ahead)


def _is_future(column: str, kind: str, info: TableInfo) -> Column:
    """False for a value that is no time. Text is one if it starts with an ISO 8601 date."""
    value, moment = column_of(column), F.timestamp_millis(F.lit(info.modified_ms + MAX_AHEAD_OF_UTC.seconds * 1000))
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
