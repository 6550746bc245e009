"""Which of a fact's stored rows a change in its dimensions can concern, told from the dimensions alone.

Each stored row was right for the span of lookup_spans.py that it found. If that span is still there, it still is.
"""

from typing import cast

from ..base.fast_path import fast_path
from ..base.sql import sql_name
from ..load.keys import whole_row_sql
from ..load.target import Target
from ..run.step import Step
from .lookup_definition import Lookup
from .lookup_spans import version_spans
from .micros import DAY_MICROS, TIME_TYPES, column_type
from .repointing import fingerprints_of

_MAX_FILES_LOOKED_UP_WHOLE = 8
_MAX_BYTES_LOOKED_UP_WHOLE = 8_000_000
_DAWN_OF_TIME = -(2**63) + 1


@fast_path
def rows_near_changes(step: Step, target: Target, lookups: list[Lookup], pointed: object) -> str | None:
    """A condition that every stale row meets, and by which Delta can skip files. It is "false" if none can be stale.

    `pointed` is what `repointing` remembered after the last load.
    """
    if not pointed or target.adopt or step.full_refresh or not _is_worth_narrowing(step, target):
        return None
    definition, dimensions, own = cast(tuple[str, list[str], list[str]], pointed)
    if definition != step.definition.version or own != fingerprints_of(step, [target.table]):
        return None
    conditions = []
    for lookup, was, now in zip(lookups, dimensions, fingerprints_of(step, [x.table for x in lookups]), strict=True):
        if was == now:
            continue
        table_id, _, version = was.rpartition("@")
        if not (now or "").startswith(f"{table_id}@") or lookup.otherwise or not lookup.is_by_key(lookup.match):
            return None
        try:
            conditions += _near_changes_since(step, target, lookup, int(version))
        except Exception:  # that version has been vacuumed, or had other columns
            return None
    return " OR ".join(conditions) or "false"


def forget_if_dimensions_moved(step: Step, target: Target, lookups: list[Lookup]) -> None:
    """After a load. If a dimension was written meanwhile, it is unknown which of its versions the rows have found."""
    memory, tables = step.run.remembered.get(step.name, {}), [lookup.table for lookup in lookups]
    if "pointed" in memory and _is_worth_narrowing(step, target):
        pointed = memory.pop("pointed")
        for name in tables:
            step.run.catalog.forget(step.table(name))
        if pointed[1] == fingerprints_of(step, tables):
            memory["pointed"] = pointed


def _is_worth_narrowing(step: Step, target: Target) -> bool:
    info = step.run.catalog.describe(step.table(target.table))
    return bool(info and (info.files > _MAX_FILES_LOOKED_UP_WHOLE or info.size > _MAX_BYTES_LOOKED_UP_WHOLE))


def _near_changes_since(step: Step, target: Target, lookup: Lookup, version: int) -> list[str]:
    table = step.table(lookup.table)
    former, columns = f"{table} VERSION AS OF {version}", step.spark.table(table).schema.fields
    if step.spark.sql(f"SELECT * FROM {former}").dtypes != step.spark.table(table).dtypes:
        raise TypeError("Its spans cannot be compared with those of now.")
    compared = {name.lower() for name in [*lookup.match, *lookup.carry]}
    held = f"{whole_row_sql([column for column in columns if column.name.lower() in compared])} AS _held"
    old, new = (version_spans(step, lookup, list(lookup.match), source, [held]) for source in (former, table))
    gained, least, most, earliest = step.spark.sql(f"""
        SELECT count_if(_is_there AND NOT _starts_alike), min(_key), max(_key),
            min(if(_key IS NULL, NULL, coalesce(if(_starts_alike, _first_end, _since), {_DAWN_OF_TIME}L)))
        FROM (
            SELECT old._key, old._since, new._key IS NOT NULL AS _is_there, least(old._until, new._until) AS _first_end,
                old._held <=> new._held AND old._since <=> new._since AS _starts_alike,
                old._until <=> new._until AS _ends_alike
            FROM ({old}) old FULL JOIN ({new}) new ON old._key = new._key)
        WHERE NOT (_starts_alike AND _ends_alike)""").collect()[0]

    key = sql_name(lookup.column)
    without_member = [f"{key} = {lookup.members.unknown_key}"] if gained or lookup.carry else []
    if least is None:
        return without_member
    return [
        *without_member,
        f"({key} >= {least} AND {key} <= {most} AND {_not_before(step, target, lookup, earliest)})",
    ]


def _not_before(step: Step, target: Target, lookup: Lookup, micros: int) -> str:
    """With two days to spare, which covers any zone. A row without a time takes the newest version."""
    kind = column_type(step.spark.table(step.table(target.table)), lookup.as_of or "")
    if not lookup.members.versions or micros == _DAWN_OF_TIME or kind not in TIME_TYPES:
        return "true"
    time = sql_name(str(lookup.as_of))
    return f"({time} IS NULL OR {time} >= CAST(timestamp_micros({micros - 2 * DAY_MICROS}L) AS {kind}))"
