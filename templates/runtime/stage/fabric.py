"""On Fabric, where parameters are plain variables: a stand-in for `dbutils`, for a notebook written for Databricks."""

from types import SimpleNamespace
from typing import Any

from .secret_notes import _note_secrets


def _prepare_on_fabric(notebook: dict[str, Any]) -> None:
    utils = notebook["notebookutils"]
    readers = ["getSecret", "getSecretWithLS", "getToken", "getConnectionStringOrCreds", "getFullConnectionString"]
    _note_secrets(notebook["lakewright_secret_notes"], [utils, notebook.get("mssparkutils")], "credentials", readers)
    widgets = {name: notebook[name] for name in ("source_table", "target_table", "catalog_name")}

    def declare(name: str, defaultValue: str = "", *_labels: Any, **_more: Any) -> None:
        widgets.setdefault(name, defaultValue)

    notebook["dbutils"] = SimpleNamespace(
        widgets=SimpleNamespace(
            text=declare,
            dropdown=declare,
            combobox=declare,
            get=widgets.__getitem__,
            getAll=widgets.copy,
            removeAll=lambda: None,
        ),
        notebook=utils.notebook,
        fs=utils.fs,
    )


if "notebookutils" in globals():
    _prepare_on_fabric(globals())
