"""Times as microseconds since 1970, so that nothing depends on the session's zone. A time without a zone is UTC."""

from datetime import datetime, timedelta, timezone

from pyspark.sql import DataFrame

from ..base.errors import StepError
from ..base.sql import sql_literal, sql_name

DAY_MICROS = 86_400_000_000
TIME_TYPES = ("timestamp", "timestamp_ntz", "date")


def column_type(rows: DataFrame, name: str) -> str | None:
    return next((kind for column, kind in rows.dtypes if column.lower() == name.lower()), None)


def micros_of_text(text: str) -> int:
    time = datetime.fromisoformat(text.replace("Z", "+00:00"))
    since = time.replace(tzinfo=time.tzinfo or timezone.utc) - datetime(1970, 1, 1, tzinfo=timezone.utc)
    return since // timedelta(microseconds=1)


DAWN_MICROS = micros_of_text("1900-01-01")
"""The start of a row that has none of its own: the unknown member, or a placeholder."""


def to_micros(rows: DataFrame, name: str, alias: str = "") -> str:
    """SQL for a column of `rows`."""
    value, kind = f"{alias}{'.' if alias else ''}{sql_name(name)}", column_type(rows, name)
    if kind == "timestamp":
        return f"unix_micros({value})"
    if kind == "date":
        return f"(unix_date({value}) * {DAY_MICROS}L)"
    if kind == "timestamp_ntz":
        return f"unix_micros(CAST(concat(CAST({value} AS STRING), 'Z') AS TIMESTAMP))"
    if kind == "string":
        return f"unix_micros({timestamp_of_text(value, name)})"
    raise StepError(f"{name} is {kind}, where a date or a timestamp is needed. Cast it in the stage.")


def timestamp_of_text(value: str, name: str) -> str:
    day, time = r"^\d{4}-\d\d-\d\d", r"[ T]\d\d:\d\d:\d\d(\.\d+)?"
    zone = sql_literal(day + time + r"(Z|[+-]\d\d:\d\d)$")
    spelled = f"""CASE WHEN {value} RLIKE {sql_literal(day + "$")} THEN concat({value}, ' 00:00:00Z')
        WHEN {value} RLIKE {sql_literal(day + time + "$")} THEN concat({value}, 'Z')
        WHEN {value} RLIKE {zone} THEN {value} END"""
    refusal = f"concat({sql_literal(name + ' is not a time like 2026-01-31 09:30:00: ')}, {value})"
    return f"if({value} IS NULL, NULL, coalesce(try_cast({spelled} AS TIMESTAMP), raise_error({refusal})))"


def from_micros(micros: str, kind: str) -> str:
    if kind == "timestamp":
        return f"timestamp_micros({micros})"
    if kind == "string":
        return f"CAST({from_micros(micros, 'timestamp_ntz')} AS STRING)"
    days = f"CAST(({micros}) DIV {DAY_MICROS} - if(({micros}) % {DAY_MICROS} < 0, 1, 0) AS INT)"
    if kind == "date":
        return f"date_from_unix_date({days})"
    seconds = f"CAST(pmod({micros}, {DAY_MICROS}) AS DECIMAL(11, 0)) * 0.000001"
    return f"(TIMESTAMP_NTZ '1970-01-01 00:00:00' + make_dt_interval({days}, 0, 0, {seconds}))"
