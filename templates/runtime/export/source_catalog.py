"""What a database says of its tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from ..base.errors import StepError
from ..run.step import Step
from .database import Database
from .dialect import SourceColumn


@dataclass
class SourceTable:
    schema: str
    name: str
    is_base_table: bool
    in_default_schema: bool
    rows: int
    """An estimate, like `bytes`."""
    bytes: int
    columns: list[SourceColumn] = field(default_factory=list)

    def name_like(self, written: str) -> str | None:
        """Its name with the schema if `written` has one, and else without, which only the default schema allows."""
        if "." in written:
            return f"{self.schema}.{self.name}"
        return self.name if self.in_default_schema else None


def list_source_tables(step: Step, database: Database) -> list[SourceTable]:
    return [
        SourceTable(schema, name, bool(is_base), bool(is_default), int(rows or 0), int(size or 0))
        for schema, name, is_base, is_default, rows, size in sorted(
            database.fetch(step, database.dialect.tables_sql), key=lambda row: row[:2]
        )
    ]


def describe_source_tables(step: Step, database: Database, tables: Sequence[SourceTable]) -> None:
    """Fills in the tables' columns, with one query for all."""
    if not tables:
        return
    dialect, by_name = database.dialect, {(table.schema, table.name): table for table in tables}
    schemas = ", ".join(sorted({dialect.string(table.schema) for table in tables}))
    for row in sorted(database.fetch(step, dialect.columns_sql.format(schemas=schemas)), key=lambda row: row[2]):
        if row[:2] in by_name:
            by_name[row[:2]].columns.append(dialect.column_from(row[3:]))


def match_source_name(written: str, names: Sequence[str | None], what: str) -> int:
    """The position of the exact name, or else of the only one that differs in letter case alone."""
    if written in names:
        return names.index(written)
    alike = [position for position, name in enumerate(names) if name and name.lower() == written.lower()]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise StepError(f"The {what} {written} could be {' or '.join(str(names[at]) for at in alike)}. Write one.")
    known = {name.lower(): name for name in names if name}
    close = get_close_matches(written.lower(), known, 1)
    advice = f"Did you mean {known[close[0]]}?" if close else "Check the name, and that this user may read it."
    raise StepError(f"The source has no {what} {written}. {advice}")


def find_source_column(columns: Sequence[SourceColumn], written: str) -> SourceColumn:
    return columns[match_source_name(written, [column.name for column in columns], "column")]
