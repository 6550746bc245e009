"""Bronze: the accepted rows of each run as Parquet, from which a table can be built again."""

import functools
import hashlib
import itertools
import math
import re
from bisect import bisect_left
from collections.abc import Iterable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ...base.errors import StepError
from ...base.files import without_globbing
from ...base.frames import column_of, small_frame
from ...base.kept_property import kept_property
from ...base.masking import masked_value
from ...base.sql import sql_name
from ...catalog.column_changes import ColumnChanges
from ...catalog.columns import shapes_of
from ...catalog.conversions import conversion_of
from ...catalog.renames import find_renames
from ...run.step import Step
from ..definition import FileColumn, FileFormat
from .landing import LandedFile
from .loaded_files import FileLoad
from .staged_files import SOURCE_FILE, SOURCE_IDENTITY, SOURCE_LINE, SOURCE_SEQUENCE

SOURCE_DELIVERY = "_lakewright_delivery"
SOURCE_RUN, SOURCE_RECORD = "_source_run", "_source_record"
"""Only requeued rows have these: the run that set them aside, and a hash of their text in quarantine."""
REQUEUED_SEQUENCE_TYPE = "decimal(34,14)"

_REQUEUED = "_requeued"
_REQUEUED_FOLDER = re.compile(rf"{_REQUEUED}/(?P<shape>[0-9a-f]+)_(?P<run>.*)")
_BRONZE_FOLDER = re.compile(r"delivery=(?P<last>\d+)_(?P<shape>[0-9a-f]+)_(?P<run>.*)")
BRONZE_SOURCES = {SOURCE_LINE: "bigint", SOURCE_FILE: "string", SOURCE_SEQUENCE: "bigint", SOURCE_IDENTITY: "string"}


class Bronze:
    """A folder's name holds the sequence number of its last file, a hash of its columns, and its run.

    The rows that a run took out of quarantine lie apart, under the sequence numbers of the files that they came in.
    """

    def __init__(self, step: Step, name: str, file_format: FileFormat, changes: ColumnChanges) -> None:
        self._step, self._columns, self._changes = step, file_format.columns, changes
        self._root = f"bronze/{name}"
        self._left_out: set[str] = set()
        """The folders that this run has written or removed."""
        self._scanned: dict[tuple[str, ...], dict[int, FileLoad]] = {}

    @kept_property
    def _names(self) -> list[str]:
        """The folder is listed only when that is needed, as it grows with each delivery."""
        return [entry.name for entry in self._step.run.files.entries(self._root)]

    @kept_property
    def _listed(self) -> list[re.Match[str]]:
        """Oldest first."""
        names = map(_BRONZE_FOLDER.fullmatch, self._names)
        return sorted(filter(None, names), key=lambda name: int(name["last"]))

    @property
    def _earlier(self) -> list[re.Match[str]]:
        return [name for name in self._listed if f"{self._root}/{name[0]}" not in self._left_out]

    def first_delivery(self) -> float:
        """The sequence number of its last file. Infinite where there is none yet."""
        return int(self._earlier[0]["last"]) if self._earlier else math.inf

    def last_sequence(self) -> int:
        return int(self._earlier[-1]["last"]) if self._earlier else 0

    def leave_out(self, folder: str) -> None:
        """Its delivery is under way, so it does not count among the earlier ones."""
        self._left_out.add(folder)

    def remove(self, folder: str) -> None:
        self.leave_out(folder)
        self._step.run.files.remove(folder)

    def folder_for(self, last_sequence: int) -> str:
        return f"{self._root}/delivery={last_sequence:08}_{self._shape_and_run()}"

    def folder_for_requeued(self) -> str:
        return f"{self._root}/{_REQUEUED}/{self._shape_and_run()}"

    def _shape_and_run(self) -> str:
        shape = hashlib.sha256(repr([(column.name, column.type) for column in self._columns]).encode()).hexdigest()[:6]
        return f"{shape}_{run_in_folder_name(self._step.run.id)}"

    def write(self, folder: str, rows: DataFrame) -> DataFrame:
        """Gives the rows as they are read back."""
        self.leave_out(folder)
        rows.write.mode("overwrite").parquet(self._step.run.files.url(folder))
        return self.read_back(folder, rows)

    def read_back(self, folder: str, like: DataFrame) -> DataFrame:
        return self._step.spark.read.schema(like.schema).parquet(without_globbing(self._step.run.files.url(folder)))

    def read(self, folder: str) -> DataFrame:
        """In the format's present columns."""
        url = without_globbing(self._step.run.files.url(folder))
        return self._in_columns(self._step.spark.read.parquet(url), self._columns)

    def markers(self, files: list[LandedFile]) -> DataFrame:
        """A row without a line for each of these files, which take the place of others and bring no rows."""
        sources = [SOURCE_FILE, SOURCE_SEQUENCE, SOURCE_IDENTITY]
        listed = [{"name": f.name, "sequence": f.sequence, "identity": f.verdict["identity"]} for f in files]
        found = small_frame(self._step.spark, listed, "name string, sequence bigint, identity string")
        return self.no_rows().unionByName(found.toDF(*sources), allowMissingColumns=True)

    def deliveries(self, *more: str) -> DataFrame:
        """For each file's sequence number, the last of its folder. `more` are folders of this run."""
        names = [*self._earlier, *filter(None, (_BRONZE_FOLDER.search(folder) for folder in more))]
        ends = [0, *(int(name["last"]) for name in names)]
        spans = [{"first": before + 1, "last": last} for before, last in itertools.pairwise(ends)]
        return small_frame(self._step.spark, spans, "first bigint, last bigint").select(
            F.explode(F.sequence("first", "last")).alias(SOURCE_SEQUENCE), F.col("last").alias(SOURCE_DELIVERY)
        )

    def no_rows(self) -> DataFrame:
        types = {**{column.name: column.type for column in self._columns}, **BRONZE_SOURCES}
        return self._step.spark.range(0).select(*(F.lit(None).cast(kind).alias(name) for name, kind in types.items()))

    def earlier_rows(self, rolled_back: set[str]) -> DataFrame | None:
        """Those of all earlier runs but these, in the format's present columns."""
        undone = set(map(run_in_folder_name, rolled_back))
        rows = self._rows_in([name for name in self._earlier if name["run"] not in undone], self._columns)
        return _with_requeued(rows, self.requeued_rows(rolled_back))

    def requeued_rows(self, rolled_back: set[str], columns: list[FileColumn] | None = None) -> DataFrame | None:
        """Without those that one of these runs requeued, or whose file it loaded."""
        entries = self._step.run.files.entries(f"{self._root}/{_REQUEUED}") if _REQUEUED in self._names else []
        names = (_REQUEUED_FOLDER.fullmatch(f"{_REQUEUED}/{e.name}") for e in entries if e.path not in self._left_out)
        undone = sorted(map(run_in_folder_name, rolled_back))
        folders = [name for name in names if name and name["run"] not in undone]
        rows = self._rows_in(folders, columns or self._columns, SOURCE_RUN, SOURCE_RECORD)
        return None if rows is None else rows.where(~F.col(SOURCE_RUN).isin(undone))

    def rows_of(self, loads: list[FileLoad], columns: list[FileColumn], rolled_back: set[str]) -> DataFrame:
        runs = {run_in_folder_name(load.run) for load in loads}
        folders = [name for name in self._earlier if name["run"] in runs]
        kept = {(load.name, load.run): sequence for sequence, load in self._loads_in(folders).items()}
        sequences = [kept.get((load.name, run_in_folder_name(load.run))) for load in loads]
        rows = _with_requeued(self._rows_in(folders, columns), self.requeued_rows(rolled_back, columns))
        if rows is None or None in sequences:
            raise StepError(
                f"{loads[sequences.index(None)].name} was sent again, but {self._root} no longer has its earlier rows, "
                "so they cannot be taken out. Bring them back, or delete them from the table and rename the new file."
            )
        return without_markers(rows.where(F.col(SOURCE_SEQUENCE).isin(sequences)))

    def loads(self, known_runs: Iterable[str] = ()) -> list[FileLoad]:
        """Each file of the earlier runs, in the order of loading. A folder's name may spell a run's id another way."""
        spelled = {run_in_folder_name(run): run for run in known_runs}
        return [load._replace(run=spelled.get(load.run, load.run)) for load in self._loads_in(self._earlier).values()]

    def numbered_loads(self) -> dict[int, FileLoad]:
        """Each file of the earlier runs, by its sequence number. Its run is spelled as in a folder's name."""
        return self._loads_in(self._earlier)

    def count_missing_files(self, file_count: int) -> int:
        return max(0, file_count - len(self._loads_in(self._earlier)))

    def _loads_in(self, folders: list[re.Match[str]]) -> dict[int, FileLoad]:
        """By sequence number, of which each folder's name has the last."""
        names, ends = tuple(name[0] for name in folders), [int(name["last"]) for name in folders]
        if folders and names not in self._scanned:
            self._scanned[names] = {
                sequence: FileLoad(name, identity, folders[bisect_left(ends, sequence)]["run"], True)
                for sequence, name, identity in sorted(self._sources(folders).distinct().collect())
            }
        return self._scanned.get(names, {})

    def _sources(self, folders: list[re.Match[str]]) -> DataFrame:
        columns = ", ".join(
            f"{name} {BRONZE_SOURCES[name]}" for name in (SOURCE_SEQUENCE, SOURCE_FILE, SOURCE_IDENTITY)
        )
        return self._step.spark.read.schema(columns).parquet(*map(self._url, folders))

    def _url(self, folder: re.Match[str]) -> str:
        return without_globbing(self._step.run.files.url(f"{self._root}/{folder[0]}"))

    def _rows_in(self, folders: list[re.Match[str]], columns: list[FileColumn], *more: str) -> DataFrame | None:
        by_shape: dict[str, list[str]] = {}
        for name in folders:
            by_shape.setdefault(name["shape"], []).append(self._url(name))
        parts = [self._in_columns(self._step.spark.read.parquet(*urls), columns, *more) for urls in by_shape.values()]
        return functools.reduce(lambda some, more: some.unionByName(more), parts) if parts else None

    def _in_columns(self, rows: DataFrame, columns: list[FileColumn], *more: str) -> DataFrame:
        new_names = find_renames(rows.columns, {}, self._changes.was).new_names
        rows = rows.toDF(*(new_names.get(name, name) for name in rows.columns))
        kept = {name.lower(): kind for name, kind in rows.dtypes}
        values = [self._converted(rows, column, kept.get(column.name.lower())) for column in columns]
        return rows.select(*values, *BRONZE_SOURCES, *more)

    def _converted(self, rows: DataFrame, column: FileColumn, was: str | None) -> Column:
        if was is None or was == column.type:
            return (column_of(column.name) if was else F.lit(None).cast(column.type)).alias(column.name)
        name = sql_name(column.name)
        converted = f"try_cast({name} AS {column.type})"
        fits = f"try_cast({converted} AS {was}) <=> {name}"
        if column.name in self._changes.convert:
            of, to = shapes_of(rows.selectExpr(f"{name} AS _of", f"CAST(NULL AS {column.type}) AS _to")).values()
            converted, fits = conversion_of(name, of, to) or (converted, fits)
        for (value,) in rows.where(f"NOT {fits}").selectExpr(name).take(1):
            shown = masked_value(column.name, repr(str(value)[:80]))
            raise StepError(
                f"{self._root} holds {column.name} as {was}, and its value {shown} would not be the same "
                f"as {column.type}. Change the type back, or remove that folder and land the files again."
            )
        return F.expr(converted).alias(column.name)


def _with_requeued(rows: DataFrame | None, requeued: DataFrame | None) -> DataFrame | None:
    if requeued is None:
        return rows
    requeued = requeued.drop(SOURCE_RUN, SOURCE_RECORD)
    return requeued if rows is None else rows.unionByName(requeued)


def without_markers(rows: DataFrame) -> DataFrame:
    return rows.where(F.col(SOURCE_LINE).isNotNull())


def run_in_folder_name(run_id: str) -> str:
    return re.sub(r"[^\w.-]", "-", run_id)
