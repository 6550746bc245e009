"""Compares two tables' rows by their values, never by a hash.

Equal rows cancel each other, one for one. A key that is then left with one row on each side has changed. Any other row
that is left was added or removed.
"""

from typing import Any

from pyspark.sql import DataFrame

from ..base.masking import masked_value
from ..base.sql import named_struct
from ..contract.diff import DiffSample, TableDiff
from ..load.samples import sample_text, text_for_sample
from ..run.step import Step
from .diff_columns import ComparedColumn

_AFTER, _BEFORE = 0, 1
_HAS_CHANGED = "(_added = 1 AND _removed = 1)"


def compare_rows(
    step: Step, pair: tuple[DataFrame, DataFrame], columns: list[ComparedColumn], most_samples: int, found: TableDiff
) -> None:
    """Fills in the counts and samples of `found`, by its keys. Without any, the whole row is the key."""
    wanted = {key.lower() for key in found["keys"]}
    by_alias = {f"_{position}": column for position, column in enumerate(columns)}
    keys = [alias for alias, column in by_alias.items() if not wanted or column.name.lower() in wanted]
    others = [alias for alias in by_alias if alias not in keys]
    differences = step.materialize(_differences(step, pair, by_alias, keys, others))
    found["added"], found["removed"], found["changed"], *counts = differences.selectExpr(
        *(f"coalesce(sum(if({_HAS_CHANGED}, 0, {count})), 0)" for count in ("_added", "_removed")),
        f"count_if({_HAS_CHANGED})",
        *(f"count_if({_HAS_CHANGED} AND {_value_differs(alias)})" for alias in others),
    ).collect()[0]
    found["columns"] = {by_alias[alias].name: count for alias, count in zip(others, counts, strict=True) if count}
    if most_samples and found["added"] + found["removed"] + found["changed"]:
        rows = _sampled_differences(step, differences, by_alias, keys, most_samples)
        found["samples"] = [_as_sample(step, row, by_alias, keys if wanted else []) for row in rows]


def _value_differs(alias: str) -> str:
    return f"NOT _after.{alias} <=> _before.{alias}"


def _differences(
    step: Step,
    pair: tuple[DataFrame, DataFrame],
    columns: dict[str, ComparedColumn],
    keys: list[str],
    others: list[str],
) -> DataFrame:
    """A row for each key that differs, with how many of its rows are left on each side, and one of each side."""
    after, before = (
        rows.selectExpr(*(f"{column.values[side]} AS {alias}" for alias, column in columns.items()), f"{sign} AS _sign")
        for side, (rows, sign) in enumerate(zip(pair, (1, -1), strict=True))
    )
    surplus = after.union(before).groupBy(*columns).sum("_sign").toDF(*columns, "_surplus").where("_surplus <> 0")
    row = named_struct({alias: alias for alias in others})
    measures = [
        "sum(greatest(_surplus, 0)) AS _added",
        "sum(greatest(-_surplus, 0)) AS _removed",
        f"first(if(_surplus > 0, {row}, NULL), true) AS _after",
        f"first(if(_surplus < 0, {row}, NULL), true) AS _before",
    ]
    grouping = f"GROUP BY {', '.join(keys)}" if keys else ""
    return step.spark.sql(f"SELECT {', '.join([*keys, *measures])} FROM {step.view(surplus)} {grouping}")


def _sampled_differences(
    step: Step, differences: DataFrame, columns: dict[str, ComparedColumn], keys: list[str], most: int
) -> list[Any]:
    """Those of the lowest keys, so that asking again gives the same."""

    def texts(side: int, row: str) -> str:
        values = (column.text(alias if alias in keys else f"{row}.{alias}", side) for alias, column in columns.items())
        return f"array({', '.join(map(text_for_sample, values))})"

    differing = ", ".join("false" if alias in keys else _value_differs(alias) for alias in columns)
    shown = f"{texts(_AFTER, '_after')} AS after, {texts(_BEFORE, '_before')} AS before, array({differing}) AS differs"
    kinds = {
        "changed": (_HAS_CHANGED, "1L"),
        "added": (f"_added > 0 AND NOT {_HAS_CHANGED}", "_added"),
        "removed": (f"_removed > 0 AND NOT {_HAS_CHANGED}", "_removed"),
    }
    view, order = step.view(differences), f"ORDER BY {', '.join(keys)}" if keys else ""
    queries = [
        f"SELECT '{change}' AS change, {count} AS copies, {shown} "
        f"FROM (SELECT * FROM {view} WHERE {condition} {order} LIMIT {int(most)})"
        for change, (condition, count) in kinds.items()
    ]
    return step.spark.sql(" UNION ALL ".join(queries)).collect()


def _as_sample(step: Step, row: Any, columns: dict[str, ComparedColumn], keys: list[str]) -> DiffSample:
    change = row["change"]

    def values(side: str, aliases: list[str]) -> dict[str, str | None]:
        texts = dict(zip(columns, row[side], strict=True))
        return {columns[a].name: masked_value(columns[a].name, sample_text(step, texts[a])) for a in aliases}

    shown = [
        a
        for a, differs in zip(columns, row["differs"], strict=True)
        if (differs if change == "changed" else a not in keys)
    ]
    return {
        "change": change,
        "key": values("before" if change == "removed" else "after", keys),
        "before": {} if change == "added" else values("before", shown),
        "after": {} if change == "removed" else values("after", shown),
        "rows": row["copies"],
    }
