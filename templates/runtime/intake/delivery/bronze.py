"""Bronze: the accepted rows of each run as Parquet, from which a table can be built again."""

import functools
import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ...base.errors import StepError
from ...base.files import without_globbing
from ...base.frames import column_of
from ...base.sql import sql_name
from ...run.step import Step
from ..definition import FileColumn, FileFormat
from .loaded_files import FileLoad
from .read_files import SOURCE_FILE, SOURCE_IDENTITY, SOURCE_LINE, SOURCE_SEQUENCE

_BRONZE_FOLDER = re.compile(r"delivery=(?P<last>\d+)_(?P<shape>[0-9a-f]+)_(?P<run>.*)")
_BRONZE_SOURCES = {SOURCE_LINE: "bigint", SOURCE_FILE: "string", SOURCE_SEQUENCE: "bigint", SOURCE_IDENTITY: "string"}


class Bronze:
    """A folder's name holds the sequence number of its last file, a hash of its columns, and its run."""

    def __init__(self, step: Step, file_format: FileFormat) -> None:
        self._step, self._columns = step, file_format.columns
        self._root = f"bronze/{step.name}"
        self._left_out: set[str] = set()
        """The folders that this run has written or removed."""

    @functools.cached_property
    def _listed(self) -> list[re.Match[str]]:
        """Oldest first. The folder is listed only when that is needed, as it grows with each delivery."""
        names = (_BRONZE_FOLDER.fullmatch(entry.name) for entry in self._step.run.files.entries(self._root))
        return sorted(filter(None, names), key=lambda name: int(name["last"]))

    @property
    def _earlier(self) -> list[re.Match[str]]:
        return [name for name in self._listed if f"{self._root}/{name[0]}" not in self._left_out]

    def last_sequence(self) -> int:
        return int(self._earlier[-1]["last"]) if self._earlier else 0

    def remove(self, folder: str) -> None:
        self._left_out.add(folder)
        self._step.run.files.remove(folder)

    def folder_for(self, last_sequence: int) -> str:
        shape = hashlib.sha256(repr([(column.name, column.type) for column in self._columns]).encode()).hexdigest()[:6]
        return f"{self._root}/delivery={last_sequence:08}_{shape}_{_as_folder_name(self._step.run.id)}"

    def write(self, folder: str, rows: DataFrame) -> DataFrame:
        """Gives the rows as they are read back."""
        url = self._step.run.files.url(folder)
        self._left_out.add(folder)
        rows.write.mode("overwrite").parquet(url)
        return self._step.spark.read.schema(rows.schema).parquet(without_globbing(url))

    def no_rows(self) -> DataFrame:
        types = {**{column.name: column.type for column in self._columns}, **_BRONZE_SOURCES}
        return self._step.spark.range(0).select(*(F.lit(None).cast(kind).alias(name) for name, kind in types.items()))

    def earlier_rows(self, rolled_back: set[str]) -> DataFrame | None:
        """Those of all earlier runs but these, in the format's present columns."""
        undone = set(map(_as_folder_name, rolled_back))
        return self._rows_in([name for name in self._earlier if name["run"] not in undone])

    def rows_of(self, loads: list[FileLoad]) -> DataFrame:
        runs = {_as_folder_name(load.run) for load in loads}
        folders = [name for name in self._earlier if name["run"] in runs]
        kept = {(load.name, load.run): sequence for sequence, load in self._loads_in(folders).items()}
        sequences = [kept.get((load.name, _as_folder_name(load.run))) for load in loads]
        rows = self._rows_in(folders)
        if rows is None or None in sequences:
            raise StepError(
                f"{loads[sequences.index(None)].name} was sent again, but {self._root} no longer has its earlier rows, "
                "so they cannot be taken out. Bring them back, or delete them from the table and rename the new file."
            )
        return rows.where(F.col(SOURCE_SEQUENCE).isin(sequences))

    def loads(self, known_runs: Iterable[str] = ()) -> list[FileLoad]:
        """Each file of the earlier runs, in the order of loading. A folder's name may spell a run's id another way."""
        spelled = {_as_folder_name(run): run for run in known_runs}
        return [load._replace(run=spelled.get(load.run, load.run)) for load in self._loads_in(self._earlier).values()]

    def count_missing_files(self, last_sequence: int) -> int:
        kept = self._sources(self._earlier).select(SOURCE_SEQUENCE).distinct().count() if self._earlier else 0
        return max(0, last_sequence - kept)

    def _loads_in(self, folders: list[re.Match[str]]) -> dict[int, FileLoad]:
        """By sequence number, of which each folder's name has the last."""
        ends = [int(name["last"]) for name in folders]
        found = sorted(self._sources(folders).distinct().collect()) if folders else []
        return {
            sequence: FileLoad(name, identity, folders[bisect_left(ends, sequence)]["run"], True)
            for sequence, name, identity in found
        }

    def _sources(self, folders: list[re.Match[str]]) -> DataFrame:
        columns = ", ".join(
            f"{name} {_BRONZE_SOURCES[name]}" for name in (SOURCE_SEQUENCE, SOURCE_FILE, SOURCE_IDENTITY)
        )
        return self._step.spark.read.schema(columns).parquet(*map(self._url, folders))

    def _url(self, folder: re.Match[str]) -> str:
        return without_globbing(self._step.run.files.url(f"{self._root}/{folder[0]}"))

    def _rows_in(self, folders: list[re.Match[str]]) -> DataFrame | None:
        by_shape: dict[str, list[str]] = {}
        for name in folders:
            by_shape.setdefault(name["shape"], []).append(self._url(name))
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
