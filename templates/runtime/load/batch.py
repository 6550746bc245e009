"""What one pass over a batch tells Delta: which files can hold its keys, and whether it is small."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from ..base.frames import column_of
from ..base.sql import sql_literal, sql_name
from ..catalog.catalog import TableInfo
from .target import Target

_LITERALS = {"tinyint": "{}Y", "smallint": "{}S", "int": "{}", "bigint": "{}L", "date": "DATE '{}'"}
_MAX_BROADCAST_BYTES = 8_000_000
MAX_FILES_READ_WHOLE = 8


@dataclass(frozen=True)
class Batch:
    rows: DataFrame
    """With a hint to broadcast them, if they are few."""
    count: int
    key_range: str
    """A condition on `stored` that each of the batch's keys meets."""
    same_key: str
    """Matches `stored` with `new`. Spark joins faster on =, which will do for a key that the batch always fills."""
    flagged: list[int]


def profile_batch(rows: DataFrame, keys: list[str], flags: Sequence[str] = ()) -> Batch:
    types = {name.lower(): kind for name, kind in rows.dtypes}
    bounded = {sql_name(key): types[key.lower()] for key in keys if types[key.lower()] in (*_LITERALS, "string")}
    # In hexadecimal, so that text which is not UTF-8 shows as such.
    spans = [f"struct(hex(CAST(min({n}) AS STRING)), hex(CAST(max({n}) AS STRING)), count({n}))" for n in bounded]
    width = ", ".join(_bytes_of(sql_name(name), kind) for name, kind in rows.dtypes)
    size = f"sum(aggregate(array({width}), 0L, (total, part) -> total + 16 + coalesce(part, 0)))"
    count, size, *found = rows.selectExpr("count(*)", size, *spans, *(f"count_if({f})" for f in flags)).collect()[0]
    terms = [
        _span(f"stored.{name}", kind, count, *ends) for (name, kind), ends in zip(bounded.items(), found, strict=False)
    ]
    filled = {name for name, ends in zip(bounded, found, strict=False) if ends[2] == count}
    same_key = " AND ".join(f"stored.{n} {'=' if n in filled else '<=>'} new.{n}" for n in map(sql_name, keys))
    hinted = rows.hint("broadcast") if (size or 0) <= _MAX_BROADCAST_BYTES else rows
    return Batch(hinted, count, " AND ".join(terms) or "true", same_key, found[len(spans) :])


def can_spare_files(target: Target, info: TableInfo | None) -> bool:
    """Whether `files_concerned` is worth its pass."""
    return info is not None and not target.delete_missing and info.files > MAX_FILES_READ_WHOLE


def files_concerned(rows: DataFrame, target: Target) -> str:
    """A condition on `stored` that leaves out files without these keys. Rows that are not held may outgrow it."""
    return profile_batch(rows.select(*map(column_of, target.keys)), target.keys).key_range


def _span(column: str, kind: str, rows: int, least: str, most: str, filled: int) -> str:
    """Plain comparisons with literals of the same type, which Delta can hold against each file."""
    ways = [f"{column} IS NULL"] if filled < rows else []
    if filled:
        try:
            low, high = (bytes.fromhex(end).decode() for end in (least, most))
        except UnicodeDecodeError:
            return "true"
        low, high = (sql_literal(end) if kind == "string" else _LITERALS[kind].format(end) for end in (low, high))
        ways.append(f"{column} >= {low} AND {column} <= {high}")
    return f"({' OR '.join(ways) or 'false'})"


def _bytes_of(column: str, kind: str) -> str:
    is_sized = kind.startswith(("string", "binary", "variant")) or "<" in kind
    return f"octet_length(CAST({column} AS STRING))" if is_sized else "0"
