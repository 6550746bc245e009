"""A name that is a view of one folder of Parquet. Each folder is a version, numbered by its time in milliseconds."""

import hashlib
import json
import re
import time
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import Any

from ..base.files import Files, without_globbing
from ..base.sql import sql_name, sql_properties
from ..catalog.catalog import TableInfo, view_info
from ..catalog.properties import CONTENT_PROPERTY, OWNER_PROPERTY
from ..run.step import Step
from ..run.view_changes import redefine_view

VIEW_ID = "view"
"""What the state log has for such a view's table_id."""

EMPTIED = 0
"""The version of a view that a rollback left without rows."""

_STATE_PROPERTY = "lakewright.files"
_FOLDER_NAME = re.compile(r"-(?P<version>\d{13})-(?P<table>[0-9a-f]{8})$")
_KEPT_MS = 7 * 86_400_000
"""As long as Delta keeps the files of a replaced version."""


@dataclass(frozen=True)
class FileView:
    name: str
    """Qualified and quoted."""
    owner: str = ""
    folder: str = ""
    version: int = -1
    fingerprint: str = "0"
    """It starts with the row count."""
    size: int = -1
    places: list[str] = field(default_factory=list)
    """The folders that hold its versions. There are several once its source was renamed."""

    @property
    def count(self) -> int:
        return int(self.fingerprint.split()[0])

    def query(self, files: Files) -> str:
        source = sql_name(without_globbing(files.url(self.folder)))
        return f"SELECT * FROM parquet.{source}{' WHERE false' if self.version == EMPTIED else ''}"

    def versions(self, files: Files) -> dict[int, str]:
        """Its folders, oldest first."""
        paths = [entry.path for parent in self.places for entry in files.entries(parent)]
        return dict(sorted((folder_version(path), path) for path in paths if is_folder_of(self.name, path)))


def file_view(name: str, info: TableInfo | None) -> FileView | None:
    if info is None or info.format != "view" or CONTENT_PROPERTY not in info.properties:
        return None
    state = json.loads(bytes.fromhex(info.properties.get(_STATE_PROPERTY, "")) or "{}")
    return FileView(**{**state, "name": name, "fingerprint": info.fingerprint})


def _table_tag(table: str) -> str:
    return hashlib.sha256(table.lower().encode()).hexdigest()[:8]


def new_version_folder(parent: str, run_id: str, table: str) -> str:
    """It is marked as this table's, since a view that was left behind under another name may use the same parent."""
    return f"{parent}/{run_id}-{time.time_ns() // 1_000_000}-{_table_tag(table)}"


def is_version_folder(path: str) -> bool:
    return bool(_FOLDER_NAME.search(path))


def is_folder_of(table: str, path: str) -> bool:
    return (found := _FOLDER_NAME.search(path)) is not None and found["table"] == _table_tag(table)


def folder_version(path: str) -> int:
    found = _FOLDER_NAME.search(path)
    assert found
    return int(found["version"])


def _parquet_bytes(files: Files, folder: str) -> int:
    return sum(entry.size for entry in files.entries(folder) if entry.name.endswith(".parquet"))


def is_intact(step: Step, view: FileView) -> bool:
    """Whether its files and its text are still those that it was given."""
    files = step.run.files
    return view.size == _parquet_bytes(files, view.folder) and step.run.catalog.view_text(view.name) == view.query(
        files
    )


def point_view(step: Step, view: FileView, old: FileView | None, shape: Any = None) -> FileView:
    """One change to the catalog, logged like a commit."""
    files, catalog = step.run.files, step.run.catalog
    places = sorted({*(old or view).places, view.folder.rpartition("/")[0]})
    view = replace(view, size=_parquet_bytes(files, view.folder), places=places)
    # In hexadecimal, as Spark hides a property whose value holds a word such as "password", or the "url" in "hourly".
    state = json.dumps({key: value for key, value in asdict(view).items() if key not in ("name", "fingerprint")})
    properties = {OWNER_PROPERTY: view.owner, CONTENT_PROPERTY: view.fingerprint, _STATE_PROPERTY: state.encode().hex()}
    catalog.ensure_schema_of(view.name)
    with step.writing(view.name, VIEW_ID, old.version if old else None) as record:
        if old:
            redefine_view(step.run, view.name, view.query(files), properties)
        else:
            step.spark.sql(
                f"CREATE VIEW {view.name} TBLPROPERTIES ({sql_properties(properties)}) AS {view.query(files)}"
            )
        record["version_after"] = view.version
        step.run.table_rows[record["table"]] = view.count
        catalog.remember(view.name, view_info(properties, shape))
    return view


def remove_expired_folders(files: Files, view: FileView, before: FileView) -> None:
    """A replaced folder stays for a while, for `rollback` and for queries that are still reading it."""
    expired = time.time_ns() // 1_000_000 - _KEPT_MS
    for (_, path), (replaced_at, _) in pairwise(view.versions(files).items()):
        if replaced_at < expired and path not in (view.folder, before.folder):
            files.remove(path)
