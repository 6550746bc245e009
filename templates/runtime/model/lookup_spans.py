"""A dimension as spans of time, of which exactly one holds each moment, so that a join finds at most one row.

A span reaches from _since to before _until, in microseconds. The first has no _since, and the last no _until.
"""

from collections.abc import Sequence

from ..base.sql import sql_name, sql_names
from ..run.step import Step
from .lookup_definition import ColumnPairs, Lookup
from .micros import to_micros


def version_spans(step: Step, lookup: Lookup, keys: list[str], source: str = "", more: Sequence[str] = ()) -> str:
    """SQL for each member's versions: its `keys` as _value_0 and so on, a number for the _member, and the _key.

    `source` is read in the dimension's place, and `more` is selected too.
    """
    key, start = sql_name(str(lookup.members.surrogate_key)), _version_start(step, lookup)
    in_turn = f"OVER (PARTITION BY {sql_names(keys)} ORDER BY {start}, {key})"
    return f"""SELECT {_as_values(keys)}, CAST(first({key}) {in_turn} AS BIGINT) AS _member, {key} AS _key,
            if(row_number() {in_turn} = 1, NULL, {start}) AS _since, lead({start}) {in_turn} AS _until
            {"".join(f", {column}" for column in more)}
        FROM {source or step.table(lookup.table)} WHERE NOT ({lookup.members.is_unknown()})"""


def holdings(step: Step, lookup: Lookup, match: ColumnPairs) -> str:
    """SQL for each version's values, its member's _keys and number, and when it really _starts and _ends."""
    members, stored = lookup.members, step.spark.table(step.table(lookup.table))
    key, start, keys = sql_name(str(members.surrogate_key)), _version_start(step, lookup), sql_names(lookup.keys or [])
    end = members.versions.end_micros(stored) if members.versions else "CAST(NULL AS BIGINT)"
    in_turn = f"OVER (PARTITION BY {keys} ORDER BY {start}, {key})"
    return f"""SELECT * FROM (
            SELECT {_as_values(list(match))}, struct({keys}) AS _keys,
                CAST(first({key}) {in_turn} AS BIGINT) AS _member,
                {start} AS _starts, least({end}, lead({start}) {in_turn}) AS _ends,
                {members.is_placeholder(stored)} AS _is_placeholder
            FROM {step.table(lookup.table)} WHERE NOT ({members.is_unknown()}))
        WHERE NOT _is_placeholder AND (_ends IS NULL OR _starts < _ends)"""


def holder_spans(step: Step, lookup: Lookup, match: ColumnPairs) -> str:
    """SQL for who holds each value of columns that are not the keys: how many _holders at _held_at, and the _member.

    A value that nobody holds stays with those who held it last. Running totals keep the work linear: a member's
    number goes into the XOR when it takes the value and out when it gives it up, so a sole holder's is what remains.
    """
    values = ", ".join(f"_value_{position}" for position in range(len(match)))
    in_turn = f"OVER (PARTITION BY {values} ORDER BY _held_at)"
    return f"""SELECT {values}, _held_at, _holders, if(_holders = 1, _member, NULL) AS _member,
            if(row_number() {in_turn} = 1, NULL, _held_at) AS _since, lead(_held_at) {in_turn} AS _until
        FROM (
            SELECT DISTINCT {values}, _held_at, sum(_change) {in_turn} AS _holders,
                bit_xor(_member) {in_turn} AS _member
            FROM ({holdings(step, lookup, match)})
            LATERAL VIEW inline(array(struct(_starts AS t, 1 AS n), struct(_ends AS t, -1 AS n))) e AS _held_at, _change
            WHERE _held_at IS NOT NULL)
        WHERE _holders > 0"""


def _version_start(step: Step, lookup: Lookup) -> str:
    versions = lookup.members.versions
    return to_micros(step.spark.table(step.table(lookup.table)), versions.start) if versions else "0L"


def _as_values(names: list[str]) -> str:
    return ", ".join(f"{sql_name(name)} AS _value_{position}" for position, name in enumerate(names))
