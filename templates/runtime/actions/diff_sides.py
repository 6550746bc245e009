"""Where `diff` finds a table's rows: on a target as it is now, or as they were before a run."""

import contextlib
import re
from collections.abc import Iterator

from pyspark.sql import DataFrame

from ..base.errors import StepError, error_names, explain
from ..base.files import without_globbing
from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..contract.diff import DiffArguments, DiffRun
from ..contract.results import TableWrite
from ..load.parquet_views import EMPTIED, VIEW_ID, FileView, file_view
from ..run.context import Run
from ..run.view_swaps import QUERY_VIEW_ID
from .table_patterns import tables_named_like

_LOST_FILE = re.compile(r"FileNotFound|NoSuchFile|FAILED_READ_FILE|DELTA_FILE_NOT_FOUND")
_KEEP_LONGER = (
    "Compare with a later run. To keep versions longer, set delta.deletedFileRetentionDuration under properties."
)


class NoEarlierRows(Exception):
    """It is in the nature of the table, and no fault."""


class TargetTables:
    """Takes names as the project writes them: `schema.table`."""

    def __init__(self, run: Run, catalog: list[str], schema_prefix: str) -> None:
        self.run, self.catalog, self.schema_prefix = run, catalog, schema_prefix

    def table(self, name: str) -> str:
        schema, table = name.split(".", 1)
        return sql_name(*self.catalog, self.schema_prefix + schema, table)

    def named_like(self, pattern: str) -> list[str]:
        return tables_named_like(self.run, pattern, self.catalog, self.schema_prefix)

    def exists(self, name: str) -> bool:
        return self.run.catalog.describe(self.table(name)) is not None

    def rows(self, name: str) -> DataFrame | None:
        return self.run.spark.table(self.table(name)) if self.exists(name) else None

    def is_known_to_be_same(self, _name: str) -> bool:
        """As the table of that name in this run's target, without a look at its rows."""
        return False

    @contextlib.contextmanager
    def explaining_lost_files(self, _name: str) -> Iterator[None]:
        yield


def other_target(run: Run, asked: DiffArguments) -> TargetTables:
    """Spark calls the tables of a catalog that it cannot see missing, and each would then count as new."""
    against = asked["against"]
    assert against
    there = TargetTables(run, against["catalog"], against["schema_prefix"])
    names = [*(spec["table"] for spec in asked["tables"]), "lakewright.runs"]
    try:
        if any(there.named_like(name) if name.endswith("*") else there.exists(name) for name in names):
            return there
        cause = "None of its tables was found."
    except Exception as error:
        cause = explain(error)
    raise StepError(
        f"{run.settings.target} cannot reach the tables of {against['name']} in {'.'.join(there.catalog)}. {cause}\n"
        f"Check that {against['name']} has had a run, that its catalog can be seen from this workspace, and that the "
        f"identity which runs {run.settings.target} may read it."
    )


class EarlierTables(TargetTables):
    def __init__(self, now: TargetTables, before: DiffRun) -> None:
        super().__init__(now.run, now.catalog, now.schema_prefix)
        self._before = before
        self._writes = {sql_name(*write["table"].split(".")): write for write in before["writes"]}
        self._versions: dict[str, int | None] = {}

    def rows(self, name: str) -> DataFrame | None:
        table = self.table(name)
        info, write = self.run.catalog.describe(table), self._writes.get(table)
        if view := file_view(table, info):
            return self._exported_rows(name, view, write)
        if (info and info.format != "delta") or (write and _was_a_view(write)):
            raise NoEarlierRows("It is or was a view, which keeps no earlier rows.")
        if write and write["version_before"] is None:
            return None
        if self._was_dropped(name, info):
            raise StepError(f"{name} was dropped or made again since run {self._before['run']}, with its history.")
        version = self._version(name) if info else None
        if version is None:
            return None
        try:
            rows = self.run.spark.sql(f"SELECT * FROM {table} VERSION AS OF {version}")
            _ = rows.schema  # Spark Connect analyses a query only when asked
        except Exception as error:
            raise self._gone(name, explain(error)) from None
        return rows

    def is_known_to_be_same(self, name: str) -> bool:
        info: TableInfo | None = self.run.catalog.describe(self.table(name))
        version = self._version(name) if info and info.head and not self._was_dropped(name, info) else None
        return bool(info and info.head and version is not None and info.head().content_version <= version)

    def _was_dropped(self, name: str, info: TableInfo | None) -> bool:
        """Since the run wrote it. A table that is made again counts its versions from 0."""
        write = self._writes.get(self.table(name))
        return write is not None and (info is None or write["table_id"] not in (None, info.id))

    @contextlib.contextmanager
    def explaining_lost_files(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, StepError) or not any(map(_LOST_FILE.search, error_names(error))):
                raise
            raise self._gone(
                name, f"Its files, or a dimension's, are gone, as after a VACUUM: {explain(error)}"
            ) from None

    def _gone(self, name: str, cause: str) -> StepError:
        return StepError(
            f"{name} can no longer be read as it was before run {self._before['run']}. {cause}\n{_KEEP_LONGER}"
        )

    def _version(self, name: str) -> int | None:
        """None where the table was made later. One that the run did not write may have changed since."""
        if write := self._writes.get(self.table(name)):
            return write["version_before"]
        if name not in self._versions:
            self._versions[name] = self._version_at_start(name)
        return self._versions[name]

    def _version_at_start(self, name: str) -> int | None:
        for commit in self.run.catalog.history.commits(self.table(name)):
            if commit.modified_ms < self._before["started_ms"]:
                return commit.version
            if commit.version == 0:
                return None
        raise self._gone(name, "Its log does not go back so far.")

    def _exported_rows(self, name: str, view: FileView, write: TableWrite | None) -> DataFrame | None:
        files = self.run.files
        folders = view.versions(files)
        if write and write["version_before"] in (None, EMPTIED):
            return None if write["version_before"] is None else self.run.spark.table(view.name).limit(0)
        earlier = (version for version in folders if version < self._before["started_ms"])
        version = write["version_before"] if write else max(earlier, default=None)
        if version is None or version not in folders:
            raise StepError(f"No export of {name} from before run {self._before['run']} is kept.")
        return self.run.spark.read.parquet(without_globbing(files.url(folders[version])))


def _was_a_view(write: TableWrite) -> bool:
    before, after = write["version_before"], write["version_after"]
    is_renumbered = before is not None and after is not None and before > after
    return write["table_id"] in (VIEW_ID, QUERY_VIEW_ID) or is_renumbered
