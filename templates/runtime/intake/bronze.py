"""Bronze: the accepted rows of each run as Parquet, from which a table can be built again."""

import functools
import hashlib
import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ..core.errors import StepError
from ..core.files import without_globbing
from ..core.sql import column_of, sql_name
from ..core.step import Step
from .definition import FileColumn, FileFormat
from .staged import SOURCE_FILE, SOURCE_IDENTITY, SOURCE_LINE, SOURCE_SEQUENCE

_BRONZE_FOLDER = re.compile(r"delivery=(?P<last>\d+)_(?P<shape>[0-9a-f]+)_(?P<run>.*)")
_BRONZE_SOURCES = {SOURCE_LINE: "bigint", SOURCE_FILE: "string", SOURCE_SEQUENCE: "bigint", SOURCE_IDENTITY: "string"}


class Bronze:
    """A folder's name holds the sequence number of its last file, a hash of its columns, and its run."""

    def __init__(self, step: Step, file_format: FileFormat) -> None:
        self._step, self._columns = step, file_format.columns
        self._root = f"bronze/{step.name}"
        names = (_BRONZE_FOLDER.fullmatch(entry.name) for entry in step.run.files.entries(self._root))
        self._earlier = [name for name in names if name]
        self.last_sequence = max((int(name["last"]) for name in self._earlier), default=0)

    def folder_for(self, last_sequence: int) -> str:
        shape = hashlib.sha256(repr([(column.name, column.type) for column in self._columns]).encode()).hexdigest()[:6]
        return f"{self._root}/delivery={last_sequence:08}_{shape}_{_as_folder_name(self._step.run.id)}"

    def write(self, folder: str, rows: DataFrame) -> DataFrame:
        """Gives the rows as they are read back."""
        url = self._step.run.files.url(folder)
        rows.write.mode("overwrite").parquet(url)
        return self._step.spark.read.schema(rows.schema).parquet(without_globbing(url))

    def no_rows(self) -> DataFrame:
        types = {**{column.name: column.type for column in self._columns}, **_BRONZE_SOURCES}
        return self._step.spark.range(0).select(*(F.lit(None).cast(kind).alias(name) for name, kind in types.items()))

    def earlier_rows(self) -> DataFrame | None:
        """Those of all earlier runs that were not rolled back, in the format's present columns."""
        undone = set(map(_as_folder_name, self._step.journal.value.get("rolled_back", [])))
        by_shape: dict[str, list[str]] = {}
        for name in self._earlier:
            if name["run"] not in undone:
                url = self._step.run.files.url(f"{self._root}/{name[0]}")
                by_shape.setdefault(name["shape"], []).append(without_globbing(url))
        parts = [self._in_present_columns(self._step.spark.read.parquet(*urls)) for urls in by_shape.values()]
        return functools.reduce(lambda some, more: some.unionByName(more), parts) if parts else None

    def _in_present_columns(self, rows: DataFrame) -> DataFrame:
        kept = {name.lower(): kind for name, kind in rows.dtypes}
        values = [self._converted(rows, column, kept.get(column.name.lower())) for column in self._columns]
        return rows.select(*values, *_BRONZE_SOURCES)

    def _converted(self, rows: DataFrame, column: FileColumn, was: str | None) -> Column:
        if was is None or was == column.type:
            return (column_of(column.name) if was else F.lit(None).cast(column.type)).alias(column.name)
        name = sql_name(column.name)
        converted = f"try_cast({name} AS {column.type})"
        for (value,) in rows.where(f"NOT try_cast({converted} AS {was}) <=> {name}").selectExpr(name).take(1):
            raise StepError(
                f"{self._root} holds {column.name} as {was}, and its value {str(value)[:80]!r} would not be the same "
                f"as {column.type}. Change the type back, or remove that folder and land the files again."
            )
        return F.expr(converted).alias(column.name)


def _as_folder_name(run_id: str) -> str:
    return re.sub(r"[^\w.-]", "-", run_id)
