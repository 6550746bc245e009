"""Cuts a table into parts of equal row counts, however its keys are spread."""

from ..base.errors import StepError
from ..run.step import Step
from .database import Database
from .dialect import Dialect, SourceColumn
from .source_catalog import find_source_column

ROWS_PER_PART = 100_000
SPLIT_COLUMN = "split_key"
_MAX_KEYS_TRIED = 3
_LEAST_DENSITY = 0.9


def split_candidates(dialect: Dialect, columns: list[SourceColumn], split_by: str | None) -> list[SourceColumn]:
    """Best first: the primary key, then what leads an index, then whole numbers and the rest."""
    if split_by:
        column = find_source_column(columns, split_by)
        if column.type not in dialect.ordered_types:
            raise StepError(
                f"{column.name} is {column.type}, which cannot be cut into ranges. Name another column in `split_by`."
            )
        return [column]
    usable = [column for column in columns if column.type in dialect.ordered_types]
    usable.sort(key=lambda c: (c.key_position != 1, not c.leads_index, not c.key_position, "int" not in c.type))
    return usable[:_MAX_KEYS_TRIED]


def is_sole_key(column: SourceColumn, columns: list[SourceColumn]) -> bool:
    return "int" in column.type and [other for other in columns if other.key_position] == [column]


def even_cuts(step: Step, database: Database, rows_sql: str, key: SourceColumn, rows: int, parts: int) -> list[str]:
    """For a key of whole numbers with few gaps, whose ends the index gives without a scan. Else nothing."""
    dialect, name = database.dialect, database.dialect.quote(key.name)
    ends = ", ".join(f"{dialect.as_text(key, f'{end}({name})')} AS {end}_key" for end in ("MIN", "MAX"))
    least, most = database.fetch(step, f"SELECT {ends} FROM {rows_sql}")[0]
    span = 0 if least is None else int(most) - int(least) + 1
    if not _LEAST_DENSITY * span <= rows <= span / _LEAST_DENSITY:
        return []
    return [str(int(least) + position) for position in sorted({span * part // parts for part in range(1, parts)} - {0})]


def find_cuts(
    step: Step, database: Database, rows_sql: str, candidates: list[SourceColumn], count: int, parts: int
) -> tuple[SourceColumn, list[str]] | None:
    """A column and its values at equal distances, as literals. One whose values repeat too much gives way."""
    dialect, best = database.dialect, None
    places = ", ".join(str(count * part // parts + 1) for part in range(1, parts))
    for column in candidates:
        key = dialect.quote(column.name)
        numbered = f"SELECT {key} AS k, ROW_NUMBER() OVER (ORDER BY {key}) AS n FROM {rows_sql}"
        found = database.fetch(
            step, f"SELECT n, {dialect.as_text(column, 'k')} AS cut FROM ({numbered}) numbered WHERE n IN (1, {places})"
        )
        lowest, *values = [text for _, text in sorted(found, key=lambda row: row[0])] or [None]
        cuts = [dialect.literal(column, text) for text in dict.fromkeys(values) if text not in (None, lowest)]
        if cuts and (best is None or len(cuts) > len(best[1])):
            best = (column, cuts)
        if len(cuts) + 1 > parts / 2:
            break
    return best


def range_conditions(cuts: list[str]) -> list[str]:
    """Each row meets exactly one. Every earlier cut is repeated, so this holds even if a collation reorders them."""
    conditions = [f"({SPLIT_COLUMN} < {cuts[0]} OR {SPLIT_COLUMN} IS NULL)"]
    for position in range(1, len(cuts) + 1):
        bounds = [f"{SPLIT_COLUMN} >= {cut}" for cut in cuts[:position]]
        conditions.append(" AND ".join(bounds + [f"{SPLIT_COLUMN} < {cut}" for cut in cuts[position : position + 1]]))
    return conditions
