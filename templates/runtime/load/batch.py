"""What one pass over a batch tells Delta: which files can hold its keys, and whether it is small."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from ..base.sql import sql_literal, sql_name
from .keys import same_in

_LITERALS = {"tinyint": "{}Y", "smallint": "{}S", "int": "{}", "bigint": "{}L", "date": "DATE '{}'"}
_MAX_BROADCAST_BYTES = 8_000_000


@dataclass(frozen=True)
class BatchProfile:
    count: int
    is_small: bool
    """Small enough to broadcast."""
    key_range: str
    """A condition on `stored` that each of the batch's keys meets."""
    same_key: str
    """Matches `stored` with `new`, by = where the batch always fills a key."""
    flagged: list[int]


def profile_batch(rows: DataFrame, keys: list[str], flags: Sequence[str] = ()) -> BatchProfile:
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
    same_key = same_in(keys, "stored", "new", [key for key in keys if sql_name(key) in filled])
    is_small = (size or 0) <= _MAX_BROADCAST_BYTES
    return BatchProfile(count, is_small, " AND ".join(terms) or "true", same_key, found[len(spans) :])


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
