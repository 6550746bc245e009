"""A name that is a view of one folder of Parquet. Each folder is a version, numbered by its time in milliseconds."""

import re
import time
from itertools import pairwise
from typing import Any

from .catalog import CONTENT_PROPERTY, OWNER_PROPERTY, TableInfo, view_info
from .files import Files, without_globbing
from .sql import sql_name, sql_properties
from .step import Step

VIEW_ID = "view"
"""What the state log has for such a view's table_id."""

EMPTIED = 0
"""The version of a view that a rollback left without rows."""

_FOLDER_PROPERTY, _VERSION_PROPERTY, _BYTES_PROPERTY = "lakewright.folder", "lakewright.version", "lakewright.bytes"
_KEPT_MS = 7 * 86_400_000
"""As long as Delta keeps the files of a replaced version."""


def is_file_view(info: TableInfo | None) -> bool:
    return info is not None and info.format == "view" and _FOLDER_PROPERTY in info.properties


def view_folder(info: TableInfo) -> str:
    return info.properties[_FOLDER_PROPERTY]


def view_version(info: TableInfo) -> int:
    return int(info.properties.get(_VERSION_PROPERTY, -1))


def view_row_count(info: TableInfo | None) -> int:
    return int(info.stamp.split()[0]) if info and info.stamp else 0


def new_version_folder(parent: str, run_id: str) -> str:
    return f"{parent}/{run_id}-{time.time_ns() // 1_000_000}"


def _folder_version(path: str) -> int:
    found = re.search(r"-(\d{13})$", path)
    return int(found[1]) if found else -1


def _version_folders(files: Files, sibling: str) -> list[tuple[int, str]]:
    return sorted((_folder_version(entry.path), entry.path) for entry in files.entries(sibling.rpartition("/")[0]))


def folder_of_version(files: Files, info: TableInfo, version: int) -> str | None:
    return dict(_version_folders(files, view_folder(info))).get(version) if version > 0 else None


def _parquet_bytes(files: Files, folder: str) -> str:
    return str(sum(entry.size for entry in files.entries(folder) if entry.name.endswith(".parquet")))


def has_its_files(files: Files, info: TableInfo) -> bool:
    return info.properties.get(_BYTES_PROPERTY) == _parquet_bytes(files, view_folder(info))


def point_view(
    step: Step, view: str, folder: str, stamp: str, old: TableInfo | None, *, empty: bool = False, shape: Any = None
) -> None:
    """One change to the catalog, logged like a commit. `stamp` starts with the row count."""
    files, catalog = step.run.files, step.run.catalog
    version = EMPTIED if empty else _folder_version(folder)
    properties = {
        OWNER_PROPERTY: old.properties[OWNER_PROPERTY] if old else step.name,
        CONTENT_PROPERTY: stamp,
        _FOLDER_PROPERTY: folder,
        _VERSION_PROPERTY: str(version),
        _BYTES_PROPERTY: _parquet_bytes(files, folder),
    }
    source = sql_name(without_globbing(files.url(folder)))
    catalog.ensure_schema_of(view)
    with step.writing(view, VIEW_ID, view_version(old) if old else None) as record:
        step.spark.sql(
            f"CREATE {'OR REPLACE ' if old else ''}VIEW {view} TBLPROPERTIES ({sql_properties(properties)}) "
            f"AS SELECT * FROM parquet.{source}{' WHERE false' if empty else ''}"
        )
        record["version_after"] = version
        catalog.remember(view, view_info(properties, shape))


def remove_expired_folders(files: Files, current: str, before: str = "") -> None:
    """A replaced folder stays for a while, for `rollback` and for queries that are still reading it."""
    expired = time.time_ns() // 1_000_000 - _KEPT_MS
    for (_, path), (replaced_at, _) in pairwise(_version_folders(files, current)):
        if replaced_at < expired and path not in (current, before):
            files.remove(path)
