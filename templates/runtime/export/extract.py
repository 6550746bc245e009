"""Reads one table of the source into a folder of Parquet."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..base.errors import StepError
from ..base.sql import sql_name
from ..load.erased_rows import without_erased
from ..load.target import Target
from ..run.step import Step
from .database import Database, database_errors
from .definition import Export, ExportedTable
from .dialect import SourceColumn
from .increment import Overlap, check_watermark
from .naming import lake_names
from .parquet_copy import ParquetCopy, write_parquet
from .source_catalog import SourceTable, find_source_column
from .split import ROWS_PER_PART, SPLIT_COLUMN, even_cuts, find_cuts, is_sole_key, range_conditions, split_candidates
from .values import Transfer, UnfitValue, as_yaml_key, plan_transfer, type_for_digits, unfit_value_words
from .watermark_bounds import WatermarkBounds
from .watermark_state import FutureRows

_FETCH_BYTES = 8 * 1024 * 1024
_DRIVER_BYTES_PER_VALUE = 24
_MAX_FETCHED_ROWS = 50_000


@dataclass(frozen=True)
class TableJob:
    export: Export
    database: Database
    spec: ExportedTable
    source: SourceTable | None
    """None for a query."""
    connections: int
    folder: str
    is_through_policy: bool = False


class Extract:
    def __init__(self, step: Step, job: TableJob, as_utc: Callable[[str], bool]) -> None:
        self._step, self._job, self._database = step, job, job.database
        spec, self._dialect = job.spec, job.database.dialect
        if job.source:
            self._relation, self._columns = self._dialect.quote(job.source.schema, job.source.name), job.source.columns
        else:
            query = job.database.user_sql(step, spec.query or "")
            seen = job.database.columns_of(step, query)
            self._relation = f"({query}) queried"
            self._columns = self._dialect.query_columns(query, seen, lambda sql: job.database.fetch(step, sql))
        self._filters = [f"({job.database.user_sql(step, spec.where)})"] if spec.where else []
        self.transfers = self._plan_transfers(as_utc)
        self._warn_of_stray_marks()
        self.keys = [self._transfer_of(name).name for name in spec.keys]
        self.mark = self._transfer_of(spec.watermark) if spec.watermark else None
        if self.mark:
            check_watermark(self.mark, spec)
            for name in job.database.redirected_by:
                raise StepError(
                    f"--var {name} changes the url, and another database's {spec.watermark} would move this table's "
                    "watermark. Leave the table out of the run, or give that database an export of its own."
                )
        filters = [*self._filters, *(["row-level security"] if job.is_through_policy else [])]
        self.identity: list[object] = [self._relation, filters, spec.watermark, [each.name for each in self.transfers]]
        """When this changes, rows below the watermark may be missing from the table."""
        self.future: FutureRows | None = None
        """Known once the rows are copied."""

    def _warn_of_stray_marks(self) -> None:
        """A misspelt mark would leave its column unmasked."""
        personal, known = self._step.definition.personal, {column.name.lower() for column in self._columns}
        for name in personal.at_source.get(self._job.spec.table, []) if personal else []:
            if name.lower() not in known:
                self._step.warn(f"{name} is marked personal, but the source has no such column. Write its name there.")

    def _plan_transfers(self, as_utc: Callable[[str], bool]) -> list[Transfer]:
        spec = self._job.spec
        chosen = [find_source_column(self._columns, name) for name in spec.columns] or self._columns
        if not chosen:
            raise StepError("The source shows no columns of this table. Check that this user may read it.")
        wanted = {find_source_column(chosen, name).name: kind for name, kind in spec.types.items()}
        transfers = [
            plan_transfer(self._dialect, column, name, wanted.get(column.name), as_utc(name))
            for column, name in zip(chosen, lake_names(chosen, spec.rename), strict=True)
        ]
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
        try:
            return self._copy_rows(folder, overlap, stored_types)
        except UnfitValue as unfit:
            rebuild = f" Then rebuild {self._job.spec.table} once, with --full-refresh." if stored_types else ""
            raise StepError(f"{unfit}{rebuild}") from None

    def _copy_rows(self, folder: str, overlap: Overlap | None, stored_types: dict[str, str]) -> ParquetCopy:
        filters, dialect = list(self._filters), self._dialect
        mark_bounds = WatermarkBounds(dialect, self.mark) if self.mark else None
        if mark_bounds and overlap:
            filters.append(mark_bounds.from_start(overlap.start))
        unsized = [each for each in self.transfers if each.type == "decimal"]
        digits = [f"MAX({sql})" for each in unsized for sql in dialect.digits_sql(dialect.quote(each.column.name))]
        measures = [*digits, *(mark_bounds.measures if mark_bounds else [])]
        count, *found = self._measure(measures, filters) if measures else [None]
        for each, whole, fraction in zip(unsized, found[::2], found[1::2], strict=False):
            stored = stored_types.get(each.name.lower())
            kind = type_for_digits(int(whole or 0), int(fraction or 0), stored)
            self.transfers[self.transfers.index(each)] = replace(each, type=kind)
            if kind == "string":
                self._explain_text(each, stored, filters)
        if mark_bounds:
            filters += mark_bounds.up_to_latest(found[len(digits) :])
            self.future = mark_bounds.future_rows(self._step, found[len(digits) :])
        return self._copy(self.transfers, filters, count, folder)

    def copy_keys(self, folder: str) -> ParquetCopy:
        return self._copy([each for each in self.transfers if each.name in self.keys], self._filters, None, folder)

    def _explain_text(self, each: Transfer, stored: str | None, filters: list[str]) -> None:
        """For a decimal without a size, which no decimal of Spark's can hold."""
        name, odd = each.column.name, stored != "string" and self._find_non_number([each], filters)
        if stored not in (None, "string"):
            value = odd[1] if odd else "a number of too many digits"
            raise UnfitValue(value.join(unfit_value_words(each.column, str(stored))))
        if odd:
            self._step.note(
                f"The column {name} holds {odd[1]}, which no decimal can hold, so it is kept as text. "
                f"To have it always so, write `types: {{ {as_yaml_key(name)}: string }}`."
            )
        else:
            self._step.note(f"No decimal type holds every value of {name}, so it is kept as text.")

    def _find_non_number(self, transfers: list[Transfer], filters: list[str]) -> tuple[Transfer, str] | None:
        sql, decimals = self._dialect.non_number_sql, [each for each in transfers if each.type.startswith("decimal")]
        if not (sql and decimals):
            return None
        measures = [f"MAX({sql.format(self._dialect.quote(each.column.name))})" for each in decimals]
        found = zip(decimals, self._measure(measures, filters)[1:], strict=True)
        return next(((each, value) for each, value in found if value), None)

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
        values = [f"{each.converted(f'c{at}')} AS {sql_name(each.name)}" for at, each in enumerate(transfers)]
        try:
            with database_errors():
                arrived = self._database.read(
                    step,
                    f"SELECT {', '.join(selected)} FROM {self._rows_sql(filters)}",
                    range_conditions(split[1]) if split else None,
                    fetchsize=str(min(fetch_size, _MAX_FETCHED_ROWS)),
                )
                rows = without_erased(step, arrived.selectExpr(*values), Target(self._job.spec.table), warns=False)
                copy = write_parquet(step.spark, rows, step.run.files.url(folder))
        except StepError as error:
            # The driver names the class that it could not make, and not the column.
            if "BigDecimal" in str(error) and (odd := self._find_non_number(transfers, filters)):
                raise UnfitValue(odd[1].join(unfit_value_words(odd[0].column, odd[0].type))) from None
            raise
        if split:
            step.note(f"Read {copy.count:,} rows in {len(split[1]) + 1} parts, split on {split[0].name}.")
        return copy
