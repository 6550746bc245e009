"""Spark writes Parquet row by row. Rows that pyarrow has typed reach bronze in half that time by column."""

from pyspark.sql import DataFrame

from ...base.fast_path import fast_path
from ...run.step import Step
from ..definition import FileFormat
from ..validation.typed_rows import TYPED_ROWS_FOLDER, is_typed_by_arrow
from ..validation.typed_to_bronze import TypedCopy
from .bronze import Bronze
from .executor_tasks import on_executors
from .landing import LandedFile
from .mount import mounted_path
from .staged_files import SOURCE_FILE, SOURCE_IDENTITY, SOURCE_LINE, SOURCE_SEQUENCE, StagedFiles

_MIN_FIELDS_BY_COLUMN = 3_000_000
"""Fewer would not earn back the further Spark job."""


class BronzeByColumn:
    def __init__(self, step: Step, file_format: FileFormat, bronze: Bronze, staged: StagedFiles) -> None:
        self._step, self._columns, self._bronze, self._staged = step, file_format.columns, bronze, staged

    @fast_path
    def copy_typed_rows(self, folder: str, files: list[LandedFile]) -> DataFrame | None:
        """Gives the rows as they are read back. Where it declines halfway, the plain way overwrites the folder."""
        copies = [self._copy_of(file, name, folder) for file in files for name in file.verdict["typed_files"]]
        count = sum(file.good_rows for file in files)
        if not copies or count * len(self._columns) < _MIN_FIELDS_BY_COLUMN:
            return None
        is_final = all(column.type == "string" or is_typed_by_arrow(column.type) for column in self._columns)
        if not is_final or any(file.verdict["has_escapes"] or not file.good_rows for file in files):
            return None

        def copy(position: int) -> bool:
            try:
                copies[position].write()
            except (OSError, ImportError, ValueError):  # no mount, no pyarrow, or a work file that has not all arrived
                return False
            return True

        self._bronze.write(folder, in_lines := self._staged.good_rows_in_lines(files))
        if not all(on_executors(self._step, len(copies), copy, "boolean")):
            return None
        rows = self._bronze.read_back(folder, in_lines)
        return rows if rows.count() == count else None  # a mount may lag

    def _copy_of(self, file: LandedFile, name: str, folder: str) -> TypedCopy:
        url = self._step.run.files.url
        return TypedCopy(
            mounted_path(url(f"{self._staged.work_folder}/{TYPED_ROWS_FOLDER}/{name}")),
            # After Spark's own by name, as a reader takes the first file's schema for the folder's.
            mounted_path(url(f"{folder}/typed-{name}")),
            self._columns,
            SOURCE_LINE,
            {SOURCE_FILE: file.name, SOURCE_SEQUENCE: file.sequence, SOURCE_IDENTITY: file.verdict["identity"]},
        )
