"""Reads one table of the source into a folder of Parquet."""

import math
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame

from ..core.errors import StepError
from ..core.sql import sql_name
from ..core.step import Step
from .database import Database, database_errors
from .definition import Export, ExportedTable
from .dialect import SourceColumn
from .increment import Overlap, check_watermark
from .parquet_copy import ParquetCopy, write_parquet
from .source_catalog import SourceTable, find_source_column
from .split import ROWS_PER_PART, SPLIT_COLUMN, even_cuts, find_cuts, is_sole_key, range_conditions, split_candidates
from .values import Transfer, plan_transfer, type_for_digits

_FETCH_BYTES = 8 * 1024 * 1024
_DRIVER_BYTES_PER_VALUE = 24
_MOST_FETCHED_ROWS = 50_000


@dataclass(frozen=True)
class TableJob:
    export: Export
    database: Database
    spec: ExportedTable
    source: SourceTable | None
    """None for a query."""
    connections: int
    folder: str


class Extract:
    def __init__(self, step: Step, job: TableJob) -> None:
        self._step, self._job, self._database = step, job, job.database
        spec, self._dialect = job.spec, job.database.dialect
        if job.source:
            self._relation, self._columns = self._dialect.quote(job.source.schema, job.source.name), job.source.columns
        else:
            query = job.database.user_sql(step, spec.query or "")
            with database_errors():
                seen = job.database.read(step, query).schema
            self._relation = f"({query}) queried"
            self._columns = self._dialect.query_columns(query, seen, lambda sql: job.database.fetch(step, sql))
        self._filters = [f"({job.database.user_sql(step, spec.where)})"] if spec.where else []
        self.transfers = self._plan_transfers()
        self.keys = [self._transfer_of(name).column.name for name in spec.keys]
        self.mark = self._transfer_of(spec.watermark) if spec.watermark else None
        if self.mark:
            check_watermark(self.mark, spec)
        self.identity = [self._relation, self._filters, spec.watermark, [each.column.name for each in self.transfers]]
        """When this changes, rows below the watermark may be missing from the table."""

    def _plan_transfers(self) -> list[Transfer]:
        spec = self._job.spec
        chosen = [find_source_column(self._columns, name) for name in spec.columns] or self._columns
        names = [column.name.lower() for column in chosen]
        if not chosen:
            raise StepError("The source shows no columns of this table. Check that this user may read it.")
        for column in chosen:
            if names.count(column.name.lower()) > 1:
                raise StepError(f"Two columns are named {column.name}, letter case aside. Rename one in a `query`.")
        wanted = {find_source_column(chosen, name).name: kind for name, kind in spec.types.items()}
        as_utc = self._job.export.unzoned_as_utc
        transfers = [plan_transfer(self._dialect, column, wanted.get(column.name), as_utc) for column in chosen]
        finer = [each.column.name for each in transfers if each.type.startswith("timestamp") and each.column.scale > 6]
        if finer:
            self._step.note(f"Spark keeps six of the seven fractional digits of {', '.join(finer)}; see `types`.")
        return transfers

    def _transfer_of(self, name: str) -> Transfer:
        column = find_source_column([each.column for each in self.transfers], name)
        return next(each for each in self.transfers if each.column is column)

    def _rows_sql(self, filters: list[str]) -> str:
        return self._relation + (f" WHERE {' AND '.join(filters)}" if filters else "")

    def copy_rows(self, folder: str, overlap: Overlap | None, stored_types: dict[str, str]) -> ParquetCopy:
        filters, dialect = list(self._filters), self._dialect
        if self.mark and overlap:
            filters.append(self._mark_is(">=", overlap.start))
        unsized = [each for each in self.transfers if each.type == "decimal"]
        measures = [f"MAX({sql})" for each in unsized for sql in dialect.digits_sql(dialect.quote(each.column.name))]
        if self.mark:
            measures.append(dialect.as_text(self.mark.column, f"MAX({dialect.quote(self.mark.column.name)})"))
        count, *found = self._measure(measures, filters) if measures else [None]
        for each, whole, fraction in zip(unsized, found[::2], found[1::2], strict=False):
            kind = type_for_digits(int(whole or 0), int(fraction or 0), stored_types.get(each.column.name.lower()))
            self.transfers[self.transfers.index(each)] = replace(each, type=kind)
            if kind == "string":
                self._step.note(f"No decimal type holds every value of {each.column.name}, so it is kept as text.")
        if self.mark and found[-1] is not None:
            # The parts are read at different moments. A change that only a later part saw must not move the watermark.
            filters.append(self._mark_is("<=", found[-1]))
        return self._copy(self.transfers, filters, count, folder)

    def copy_keys(self, folder: str) -> DataFrame:
        keys = [each for each in self.transfers if each.column.name in self.keys]
        return self._copy(keys, self._filters, None, folder).rows

    def _mark_is(self, comparison: str, text: str) -> str:
        assert self.mark
        name = self._dialect.quote(self.mark.column.name)
        return f"({name} {comparison} {self._dialect.literal(self.mark.column, text)} OR {name} IS NULL)"

    def _measure(self, measures: list[str], filters: list[str]) -> list[str]:
        """The row count and `measures`."""
        selected = ", ".join(f"{sql} AS m{at}" for at, sql in enumerate([self._dialect.count_sql, *measures]))
        return list(self._database.fetch(self._step, f"SELECT {selected} FROM {self._rows_sql(filters)}")[0])

    def _parts(self, count: int) -> int:
        job = self._job
        return min(job.connections, count if job.spec.partitions else math.ceil(count / ROWS_PER_PART))

    def _split(self, filters: list[str], counted: str | None) -> tuple[SourceColumn, list[str]] | None:
        step, job, rows_sql = self._step, self._job, self._rows_sql(filters)
        candidates = split_candidates(self._dialect, self._columns, job.spec.split_by)
        if job.connections == 1:
            return None
        expected = int(counted) if counted else job.source.rows if job.source and not filters else 0
        if candidates and self._parts(expected) > 1 and is_sole_key(candidates[0], self._columns):
            cuts = even_cuts(step, self._database, rows_sql, candidates[0], expected, self._parts(expected))
            if cuts:
                return candidates[0], cuts
        count = int(counted or self._measure([], filters)[0])
        if self._parts(count) <= 1:
            return None
        split = find_cuts(step, self._database, rows_sql, candidates, count, self._parts(count))
        if split is None:
            step.note("Read in one part, as no column could split it. Name one in `split_by`.")
        return split

    def _copy(self, transfers: list[Transfer], filters: list[str], count: str | None, folder: str) -> ParquetCopy:
        step, source, split = self._step, self._job.source, self._split(filters, count)
        # Plain aliases keep the source's names away from Spark's own quoting.
        selected = [f"{each.source_sql} AS c{at}" for at, each in enumerate(transfers)]
        if split:
            selected.append(f"{self._dialect.quote(split[0].name)} AS {SPLIT_COLUMN}")
        width = source.bytes // source.rows if source and source.rows else 0
        fetch_size = max(10, _FETCH_BYTES // ((width or 4096) + _DRIVER_BYTES_PER_VALUE * len(selected)))
        with database_errors():
            arrived = self._database.read(
                step,
                f"SELECT {', '.join(selected)} FROM {self._rows_sql(filters)}",
                range_conditions(split[1]) if split else None,
                fetchsize=str(min(fetch_size, _MOST_FETCHED_ROWS)),
            )
            values = [
                f"{each.converted(f'c{at}')} AS {sql_name(each.column.name)}" for at, each in enumerate(transfers)
            ]
            copy = write_parquet(step.spark, arrived.selectExpr(*values), step.run.files.url(folder))
        if split:
            step.note(f"Read {copy.count:,} rows in {len(split[1]) + 1} parts, split on {split[0].name}.")
        return copy
