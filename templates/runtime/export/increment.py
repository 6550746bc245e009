"""Incremental export. The watermark is read from the Delta table, so it moves exactly when a commit does."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Context, Decimal

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ..base.errors import StepError
from ..base.sql import sql_literal, sql_name
from ..load.equal_rows import surplus_rows
from .definition import ExportedTable
from .values import Transfer

TIME_MARKS = ("date", "timestamp", "timestamp_ntz")


@dataclass(frozen=True)
class Overlap:
    """Where an increment starts: at the stored watermark itself, less the lookback."""

    watermark: str
    start: str
    condition: Column
    """Finds the rows from `start` on, in Spark. Rows without a watermark are always among them."""


def check_watermark(mark: Transfer, spec: ExportedTable) -> None:
    name, is_time = mark.column.name, mark.type in TIME_MARKS
    if not is_time and not mark.type.startswith(("smallint", "int", "bigint", "decimal")):
        raise StepError(f"The watermark {name} is read as {mark.type}. Choose a date, a timestamp or an exact number.")
    if is_time and spec.lookback_amount:
        raise StepError(f"The watermark {name} is a time, so `lookback` needs a unit, as in 2h.")
    if not is_time and spec.lookback_seconds:
        raise StepError(f"The watermark {name} is a number, so `lookback` must be a plain number too.")


def find_overlap(stored: DataFrame, mark: Transfer, spec: ExportedTable, ceiling: datetime) -> Overlap | None:
    """None where the table has no watermark yet. A time after `ceiling` does not count."""
    types = {column.name.lower(): column.dataType.simpleString() for column in stored.schema.fields}
    kind, name = types.get(mark.name.lower()), sql_name(mark.name)
    if kind in (None, "string"):
        return None
    if kind in TIME_MARKS:
        stored = stored.where(f"{name} <= {_spark_time(time_text(ceiling, kind), kind)}")
    largest = f"unix_micros(max({name}))" if kind == "timestamp" else f"CAST(max({name}) AS string)"
    value = stored.selectExpr(largest).collect()[0][0]
    if value is None:
        return None
    if kind in TIME_MARKS:
        latest = datetime(1970, 1, 1) + timedelta(microseconds=value) if kind == "timestamp" else _parse_clock(value)
        seconds = math.ceil(spec.lookback_seconds / 86400) * 86400 if kind == "date" else spec.lookback_seconds
        earliest = latest - min(timedelta(seconds=seconds), latest - datetime.min)
        watermark, start = time_text(latest, kind), time_text(earliest, kind)
        bound = _spark_time(start, kind)
    else:
        watermark = f"{Decimal(value):f}"
        start = f"{Context(prec=80).subtract(Decimal(value), spec.lookback_amount):f}"
        bound = start
    return Overlap(watermark, start, F.expr(f"{name} >= {bound} OR {name} IS NULL"))


def time_text(moment: datetime, kind: str) -> str:
    return str(moment.date() if kind == "date" else moment)


def _spark_time(text: str, kind: str) -> str:
    return f"CAST({sql_literal(text + ('Z' if kind == 'timestamp' else ''))} AS {kind})"


def _parse_clock(text: str) -> datetime:
    whole, _, fraction = text.partition(".")
    return datetime.fromisoformat(whole) + timedelta(microseconds=int(fraction.ljust(6, "0")))


def rows_not_stored(rows: DataFrame, stored: DataFrame, late_columns: list[str]) -> DataFrame:
    """A row that was stored before the table had its `late_columns` is known by its other columns."""
    known = {name.lower() for name in stored.columns}
    shared = [name for name in rows.columns if name.lower() in known]
    early = [name for name in shared if name.lower() not in late_columns]
    new = surplus_rows(rows, stored, shared)
    if not early or early == shared:
        return new
    lacks_one = " OR ".join(f"{sql_name(name)} IS NULL" for name in shared if name not in early)
    return surplus_rows(new, surplus_rows(stored.where(lacks_one), rows, shared), early)
