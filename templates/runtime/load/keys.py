"""One row per key, before anything is written: MERGE would insert both of two new rows in silence."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ..base.errors import StepError
from ..base.fast_path import fast_path
from ..base.frames import column_of
from ..base.masking import masked_value
from ..base.sql import distinct_names, named_struct, sql_name

_KEYS_SHOWN = 5
_ORDER_THE_ROWS = "Make the keys unique, or add `order_by` to say which row wins."
_SETTLE_THE_TIE = "They differ but tie on `order_by`; add a column that settles it."


def comparable(column: T.StructField, alias: str = "") -> str:
    """The column in a form that Spark can compare: maps and variants have no equality of their own."""
    name = f"{alias}.{sql_name(column.name)}" if alias else sql_name(column.name)
    kind = column.dataType.simpleString()
    if isinstance(column.dataType, T.MapType) and "map<" not in kind[1:]:
        return f"array_sort(map_entries({name}))"
    return f"to_json({name})" if re.search(r"map<|(^|[<:])variant(?=[,>]|$)", kind) else name


def same_in(names: list[str], left: str, right: str, filled: Collection[str] = ()) -> str:
    """SQL that matches two aliases by these columns. A null equals a null; one side has none in those `filled`."""
    return " AND ".join(f"{left}.{sql_name(n)} {'=' if n in filled else '<=>'} {right}.{sql_name(n)}" for n in names)


def whole_row(columns: Sequence[T.StructField]) -> Column:
    """These columns as one value, to group or join by. Inside it a null equals a null."""
    return F.expr(whole_row_sql(columns))


def whole_row_sql(columns: Sequence[T.StructField], alias: str = "") -> str:
    return named_struct({f"_{position}": comparable(column, alias) for position, column in enumerate(columns)})


@dataclass(frozen=True)
class RowProfile:
    rows: int
    keys_are_distinct: bool
    flagged: list[int]


def profile_rows(rows: DataFrame, keys: list[str], flags: Sequence[str] = ()) -> RowProfile:
    """In one pass: how many rows there are, whether a key repeats, and for how many rows each of `flags` is true."""
    groups, keys_in_group = keys_as_bits(rows, keys) or (list(map(sql_name, keys)), "1")
    measures = [keys_in_group, "count(*)", *(f"count_if({flag})" for flag in flags)]
    counted = rows.groupBy(*map(F.expr, groups)).agg(
        *(F.expr(measure).alias(f"_count_{position}") for position, measure in enumerate(measures))
    )
    totals = counted.selectExpr(*(f"coalesce(sum(_count_{position}), 0)" for position in range(len(measures))))
    different, total, *flagged = totals.collect()[0]
    return RowProfile(total, bool(keys) and total == different, flagged)


@fast_path
def keys_as_bits(rows: DataFrame, keys: list[str]) -> tuple[list[str], str] | None:
    """SQL to group by, and for the keys in a group. 64 neighbouring integers share a group, and have a bit each."""
    types = {name.lower(): kind for name, kind in rows.dtypes} if keys else {}
    packed = next((key for key in keys if types.get(key.lower()) in ("int", "bigint")), None)
    if packed is None:
        return None
    number, others = sql_name(packed), [sql_name(key) for key in keys if key != packed]
    bits = f"bit_or(shiftleft(1L, CAST({number} & 63 AS INT)))"
    return [f"shiftright({number}, 6)", *others], f"coalesce(bit_count({bits}), 1)"


def refuse_duplicate_keys(rows: DataFrame, keys: list[str], advice: str) -> None:
    if not profile_rows(rows, keys).keys_are_distinct:
        _name_duplicate_keys(rows, keys, advice)


def _name_duplicate_keys(rows: DataFrame, keys: list[str], advice: str) -> None:
    counted = rows.groupBy(*map(column_of, keys)).agg(F.count("*").alias("_rows")).where("_rows > 1")
    shown = [column_of(key).cast("string") for key in keys]
    found = counted.orderBy(*map(column_of, keys)).select(*shown, "_rows").limit(_KEYS_SHOWN + 1).collect()
    if found:
        samples = [
            ", ".join(
                f"{key}={'NULL' if value is None else masked_value(key, value[:80])}"
                for key, value in zip(keys, row, strict=False)
            )
            + f" ({row[-1]} rows)"
            for row in found[:_KEYS_SHOWN]
        ]
        more = "; and more" if len(found) > _KEYS_SHOWN else ""
        raise StepError(f"The stage has duplicate keys, so nothing was written: {'; '.join(samples)}{more}. {advice}")


def one_row_per_key(rows: DataFrame, keys: list[str], order_by: list[str]) -> DataFrame:
    is_distinct = not order_by and profile_rows(rows, keys).keys_are_distinct
    return rows if is_distinct else winning_rows(rows, keys, order_by)


def winning_rows(rows: DataFrame, keys: list[str], order_by: list[str]) -> DataFrame:
    """For keys that may repeat: the highest row of each by `order_by`. Rows that differ may not tie."""
    if not order_by:
        _name_duplicate_keys(rows, keys, _ORDER_THE_ROWS)
        return rows
    by_key = Window.partitionBy(*map(column_of, keys)).orderBy(
        *(column_of(name).desc_nulls_last() for name in order_by)
    )
    ranked = rows.select("*", F.rank().over(by_key).alias("_rank"), F.row_number().over(by_key).alias("_place"))
    refuse_duplicate_keys(_variants(ranked.where("_rank = 1").drop("_rank", "_place")), keys, _SETTLE_THE_TIE)
    return ranked.where("_place = 1").drop("_rank", "_place")


def refuse_differing_ties(rows: DataFrame, keys: list[str], order_by: list[str]) -> None:
    """Where each of a key's rows counts, and not only the highest."""
    if order_by:
        refuse_duplicate_keys(_variants(rows), distinct_names([*keys, *order_by]), _SETTLE_THE_TIE)
    else:
        refuse_duplicate_keys(rows, keys, _ORDER_THE_ROWS)


def _variants(rows: DataFrame) -> DataFrame:
    return rows.selectExpr(*(f"{comparable(c)} AS {sql_name(c.name)}" for c in rows.schema.fields)).distinct()
