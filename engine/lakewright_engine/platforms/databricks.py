"""Imitates Databricks: `dbutils`, and notebooks by their path."""

import posixpath
import shutil
from types import SimpleNamespace
from typing import Any

from ..local_fs import LocalFs
from ..utilities import ReadSecret, RunNotebook, exit_notebook


class Databricks:
    def utilities(self, parameters: dict[str, str], read_secret: ReadSecret, run: RunNotebook) -> dict[str, Any]:
        return {"dbutils": _dbutils(parameters, read_secret, run)}

    def resolve(self, path: str, current: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(current), path))


def _dbutils(parameters: dict[str, str], read_secret: ReadSecret, run: RunNotebook) -> SimpleNamespace:
    widgets = dict(parameters)

    def declare(name: str, defaultValue: str = "", *_labels: Any, **_more: Any) -> None:
        widgets.setdefault(name, defaultValue)

    def get(name: str) -> str:
        if name not in widgets:
            raise LookupError(f"InputWidgetNotDefined: no input widget named {name} is defined")
        return widgets[name]

    return SimpleNamespace(
        widgets=SimpleNamespace(
            text=declare, dropdown=declare, combobox=declare, get=get, getAll=widgets.copy, removeAll=lambda: None
        ),
        notebook=SimpleNamespace(
            run=lambda path, timeout_seconds, arguments=None: run(path, arguments or {}), exit=exit_notebook
        ),
        secrets=SimpleNamespace(get=read_secret, getBytes=lambda scope, key: read_secret(scope, key).encode()),
        fs=DatabricksFs(),
    )


class DatabricksFs(LocalFs):
    def _entry(self, path: str, name: str, is_folder: bool, size: int, modified: int) -> SimpleNamespace:
        end = "/" if is_folder else ""
        return SimpleNamespace(
            path=path + end, name=name + end, size=size, modificationTime=modified, isDir=lambda: is_folder
        )

    def mv(self, source: str, destination: str, recurse: bool = False) -> bool:
        self.locate(destination).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.locate(source), self.locate(destination))
        return True
