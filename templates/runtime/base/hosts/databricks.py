"""Databricks: `dbutils`, widgets as parameters, and notebooks by their path."""

from typing import Any

from ..host import Host


class DatabricksHost(Host):
    def notebook_address(self, project: str, folder: str, path: str) -> str:
        return f"{folder.rstrip('/')}/{path}"

    def parameter(self, name: str) -> str:
        try:
            return str(self.utils.widgets.get(name)).strip()
        except Exception:
            return ""

    def secret(self, store: str, name: str) -> str:
        return str(self.utils.secrets.get(store, name))

    def move(self, source: str, destination: str) -> None:
        self.utils.fs.mv(source, destination)

    def is_folder(self, listed: Any) -> bool:
        return bool(listed.name.endswith("/"))

    def modified_ms(self, listed: Any) -> int:
        return int(getattr(listed, "modificationTime", 0) or 0)
