"""Takes out of two tables what may differ though they say the same: surrogate keys, and the times of runs."""

from typing import cast

from pyspark.sql import DataFrame

from ..base.sql import named_struct, sql_literal, sql_name, sql_names
from ..contract.diff import DiffArguments, DiffTable
from ..run.step import Step
from .diff_columns import exact_json, own_records, under_present_names
from .diff_sides import NoEarlierRows, TargetTables


def has_columns(frames: list[DataFrame], names: list[str]) -> bool:
    return all({name.lower() for name in names} <= set(map(str.lower, rows.columns)) for rows in frames)


def without_unknown_member(rows: DataFrame, spec: DiffTable) -> DataFrame:
    key = spec["surrogate_key"]
    return rows.where(f"NOT {sql_name(key)} <=> {spec['unknown_key']}") if key and has_columns([rows], [key]) else rows


def comparable_rows(
    step: Step, spec: DiffTable, sides: tuple[TargetTables, TargetTables], pair: list[DataFrame], notes: list[str]
) -> tuple[list[DataFrame], list[str]]:
    """Also gives the dimensions whose keys stay numbers, as their members are not known."""
    asked, unseen = cast(DiffArguments, step.run.settings.arguments), []
    left_out = [*own_records(spec), *filter(None, [spec["surrogate_key"]])]
    pair = [rows.drop(*left_out) for rows in _members(asked, spec, pair)]
    if _goes_by_position(asked, spec):
        notes.append("It has no effective_from, so a key's versions were matched from the latest back, not by time.")
    dimensions = {dimension["table"]: dimension for dimension in asked["dimensions"]}
    for column, name in spec["points_at"].items():
        if not has_columns(pair, [column]) or column.lower() in asked["ignore"]:
            continue
        if known := _members_by_key(asked, dimensions[name], sides):
            unknown = dimensions[name]["unknown_key"]
            pair = [_pointing(step, rows, column, each, unknown) for rows, each in zip(pair, known, strict=True)]
        else:
            notes.append(f"{column} was compared by its number, as the members of {name} are not on both sides.")
            unseen.append(name)
    return pair, unseen


def _goes_by_position(asked: DiffArguments, spec: DiffTable) -> bool:
    """Two targets never ran at the same moments."""
    return bool(asked["against"] and spec["versions"] and not spec["versions"]["is_dated"])


def _members(asked: DiffArguments, spec: DiffTable, pair: list[DataFrame]) -> list[DataFrame]:
    pair, versions = [without_unknown_member(rows, spec) for rows in pair], spec["versions"]
    if not (versions and _goes_by_position(asked, spec)):
        return pair
    if not has_columns(pair, [*spec["keys"], versions["start"], versions["end"]]):
        return pair
    start, end = sql_name(versions["start"]), sql_name(versions["end"])
    back = f"row_number() OVER (PARTITION BY {sql_names(spec['keys'])} ORDER BY {start} DESC) - 1"
    is_open = f"{end} IS NULL"
    if open_end := versions["open_end"]:  # which another tool may have written in any zone
        is_open += f" OR CAST({end} AS DATE) >= date_sub(DATE {sql_literal(open_end[:10])}, 1)"
    values = {
        versions["start"]: f"if({back} = 0, 'latest', concat('latest - ', {back}))",
        versions["end"]: f"if({is_open}, 'open', 'ended')",
    }
    return [rows.selectExpr(*_replacing(rows, values)) for rows in pair]


def _replacing(rows: DataFrame, values: dict[str, str]) -> list[str]:
    given = {name.lower(): value for name, value in values.items()}
    return [f"{given.get(name.lower(), sql_name(name))} AS {sql_name(name)}" for name in rows.columns]


def _members_by_key(
    asked: DiffArguments, spec: DiffTable, sides: tuple[TargetTables, TargetTables]
) -> list[DataFrame] | None:
    """For each side, the surrogate keys, each with a text that names its member and version."""
    try:
        after, before = (side.rows(spec["table"]) for side in sides)
    except NoEarlierRows:
        return None
    if asked["against"]:  # a sandbox that lacks the dimension took its keys from the other target's, by --defer
        after, before = before if after is None else after, after if before is None else before
    if after is None or before is None:
        return None
    pair = [under_present_names(rows, spec["was"]) for rows in (after, before)]
    key, versions = spec["surrogate_key"], spec["versions"]
    if not (key and has_columns(pair, [key, *spec["keys"]])):
        return None
    names = [*spec["keys"], *([versions["start"]] if versions and has_columns(pair, [versions["start"]]) else [])]
    member = exact_json(named_struct({name: sql_name(name) for name in names}))
    return [
        rows.selectExpr(f"{sql_name(key)} AS _lakewright_key", f"{member} AS _lakewright_member")
        for rows in _members(asked, spec, pair)
    ]


def _pointing(step: Step, rows: DataFrame, column: str, members: DataFrame, unknown_key: int) -> DataFrame:
    key = sql_name(column)
    pointed_at = f"""CASE WHEN {key} = {unknown_key} THEN 'the unknown member'
        ELSE coalesce(_lakewright_member, concat('no member: ', {key})) END"""
    return step.spark.sql(f"""
        SELECT {", ".join(_replacing(rows, {column: pointed_at}))} FROM {step.view(rows)}
        LEFT JOIN (
            SELECT _lakewright_key, min(_lakewright_member) AS _lakewright_member
            FROM {step.view(members)} GROUP BY _lakewright_key
        ) ON {key} = _lakewright_key""")
