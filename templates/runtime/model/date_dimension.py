"""The built-in date dimension. No column depends on the session's time zone or language."""

from datetime import date

from pyspark.sql import DataFrame

from ..base.sql import sql_name
from ..run.step import Step
from .dimension_columns import INFERRED_COLUMN, Members, select_as

_CALENDAR_DAYS = "'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday', 'Sunday'"
_CALENDAR_MONTHS = """'January', 'February', 'March', 'April', 'May', 'June', 'July', 'August', 'September', 'October',
    'November', 'December'"""


def calendar_rows(step: Step, first: str, last: str, *, fiscal_year_start: int, named_by: str) -> DataFrame:
    days = (date.fromisoformat(last) - date.fromisoformat(first)).days + 1
    fiscal = f"add_months(date, {1 - fiscal_year_start})"
    later = int(named_by == "end" and fiscal_year_start > 1)
    return step.spark.sql(f"""
        SELECT year(date) * 10000 + month(date) * 100 + day(date) AS date_key, date,
            year(date) AS year, if(month(date) <= 6, 1, 2) AS semester, quarter(date) AS quarter,
            month(date) AS month, elt(month(date), {_CALENDAR_MONTHS}) AS month_name,
            day(date) AS day_of_month, dayofyear(date) AS day_of_year,
            weekday(date) + 1 AS day_of_week, elt(weekday(date) + 1, {_CALENDAR_DAYS}) AS day_name,
            weekday(date) >= 5 AS is_weekend,
            extract(YEAROFWEEK FROM date) AS iso_year, weekofyear(date) AS iso_week,
            year({fiscal}) + {later} AS fiscal_year, if(month({fiscal}) <= 6, 1, 2) AS fiscal_semester,
            quarter({fiscal}) AS fiscal_quarter, month({fiscal}) AS fiscal_month
        FROM (SELECT date_add(DATE '{first}', CAST(id AS INT)) AS date FROM range(0, {days}, 1, 1))""")


def with_day_keys(step: Step, days: DataFrame, members: Members) -> DataFrame:
    """A day's surrogate key is its yyyymmdd, which no rebuild can change."""
    key = str(members.surrogate_key)
    others = [sql_name(name) for name in days.columns if name != key.lower()]
    keyed = days.selectExpr(f"CAST(date_key AS BIGINT) AS {sql_name(key)}", *others, f"false AS {INFERRED_COLUMN}")
    unknown = {"date_key": str(members.unknown_key), key: str(members.unknown_key), INFERRED_COLUMN: "false"}
    return keyed.union(step.spark.sql(f"SELECT {select_as(keyed, unknown)}"))
