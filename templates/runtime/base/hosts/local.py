"""The local engine: plain Spark on a local disk, with the utilities of the platform whose notebooks it executes."""

from typing import Any

from ..host import Host


class LocalHost(Host):
    progress_seconds = 0.2
    settle_seconds = 0
    is_workspace = False

    def __init__(self, imitated: Host) -> None:
        super().__init__(imitated.notebook, imitated.utils)
        self._imitated = imitated
        self.engine.allow_old_dates()

    def notebook_address(self, project: str, folder: str, path: str) -> str:
        return self._imitated.notebook_address(project, folder, path)

    def parameter(self, name: str) -> str:
        return self._imitated.parameter(name)

    def secret(self, store: str, name: str) -> str:
        return self._imitated.secret(store, name)

    def move(self, source: str, destination: str) -> bool:
        return self._imitated.move(source, destination)

    def is_folder(self, listed: Any) -> bool:
        return self._imitated.is_folder(listed)

    def modified_ms(self, listed: Any) -> int:
        return self._imitated.modified_ms(listed)
