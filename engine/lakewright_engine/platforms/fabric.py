"""Imitates Fabric: `notebookutils`, and notebooks by their name."""

import shutil
from types import SimpleNamespace
from typing import Any

from ..local_fs import LocalFs
from ..utilities import ReadSecret, RunNotebook, exit_notebook


class Fabric:
    def utilities(self, parameters: dict[str, str], read_secret: ReadSecret, run: RunNotebook) -> dict[str, Any]:
        utils = _notebookutils(read_secret, run)
        return {"notebookutils": utils, "mssparkutils": utils}

    def resolve(self, path: str, current: str) -> str:
        return path


def _notebookutils(read_secret: ReadSecret, run: RunNotebook) -> SimpleNamespace:
    return SimpleNamespace(
        notebook=SimpleNamespace(
            run=lambda path, timeout_seconds=90, arguments=None: run(path, arguments or {}) or "", exit=exit_notebook
        ),
        credentials=SimpleNamespace(getSecret=read_secret),
        runtime=SimpleNamespace(context={}),
        fs=FabricFs(),
    )


class FabricFs(LocalFs):
    def _entry(self, path: str, name: str, is_folder: bool, size: int, modified: int) -> SimpleNamespace:
        return SimpleNamespace(
            path=path, name=name, size=size, modifyTime=modified, isDir=is_folder, isFile=not is_folder
        )

    def exists(self, path: str) -> bool:
        return self.locate(path).exists()

    def mv(self, source: str, destination: str, create_path: bool = False, overwrite: bool = False) -> bool:
        new = self.locate(destination)
        if new.exists() and not overwrite:
            raise FileExistsError(destination)
        if create_path:
            new.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.locate(source), new)
        return True
