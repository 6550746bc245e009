# Databricks notebook source
# MAGIC %md
# MAGIC # Lakewright runtime: stage
# MAGIC
# MAGIC What a stage notebook finds ready: its parameters, `write_stage`, and on Fabric a stand-in for `dbutils`.
# MAGIC
# MAGIC Other notebooks pull this one in with `%run`. A deploy replaces it.

# COMMAND ----------

"""Notes the names of the secrets that this notebook fetches, never their values, so that its caller can hide them."""

import functools
import json
import threading
from collections.abc import Callable
from typing import Any

_SECRET_READERS = {
    "secrets": ("get", "getBytes"),
    "credentials": (
        *("getSecret", "getSecretWithLS", "getToken"),
        *("getConnectionStringOrCreds", "getFullConnectionString"),
    ),
}


def _note_secrets(notebook: dict[str, Any]) -> None:
    on_fabric = "notebookutils" in notebook
    utils = notebook["notebookutils" if on_fabric else "dbutils"]
    path = notebook["lakewright_secret_notes"] if on_fabric else utils.widgets.get("lakewright_secret_notes")
    fetches: list[dict[str, Any]] = []
    lock = threading.Lock()

    def note(fetch: dict[str, Any]) -> None:
        with lock:
            if fetch not in fetches:
                utils.fs.put(path, json.dumps([*fetches, fetch], default=str), True)
                fetches.append(fetch)

    def noting(function: str, read: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(read)
        def read_and_note(*arguments: Any, **keywords: Any) -> Any:
            secret = read(*arguments, **keywords)
            note({"function": function, "arguments": arguments, "keywords": keywords})
            return secret

        return read_and_note

    if not path:  # someone is running the notebook by hand
        return
    group = "credentials" if on_fabric else "secrets"
    # The functions are replaced where they are, so that `import notebookutils` finds the same ones.
    for owner in (utils, notebook.get("mssparkutils") if on_fabric else None):
        readers = getattr(owner, group, None)
        for name in _SECRET_READERS[group]:
            if read := getattr(readers, name, None):
                try:
                    setattr(readers, name, noting(f"{group}.{name}", read))
                except (AttributeError, TypeError):
                    note({"function": "unknown"})  # the caller then shows none of this notebook's text


_note_secrets(globals())

# COMMAND ----------

"""Runs at the top of a user's stage notebook."""

from types import SimpleNamespace
from typing import Any

from pyspark.sql import DataFrame

_notebook: dict[str, Any] = globals()

if "dbutils" in _notebook and "notebookutils" not in _notebook:
    for _name in ("source_table", "target_table", "catalog_name"):
        _notebook[_name] = _notebook["dbutils"].widgets.get(_name)
    # A stage has a session of its own on Databricks, so two-part names can safely resolve in the target's catalog.
    _notebook["spark"].catalog.setCurrentCatalog(_notebook["catalog_name"])
else:
    # Lets a notebook written for Databricks run on Fabric, where parameters are plain variables.
    _widgets = {name: _notebook[name] for name in ("source_table", "target_table", "catalog_name")}

    def _declare_widget(name: str, defaultValue: str = "", *_labels: Any, **_more: Any) -> None:
        _widgets.setdefault(name, defaultValue)

    _notebook["dbutils"] = SimpleNamespace(
        widgets=SimpleNamespace(
            text=_declare_widget,
            dropdown=_declare_widget,
            combobox=_declare_widget,
            get=_widgets.__getitem__,
            getAll=_widgets.copy,
            removeAll=lambda: None,
        ),
        notebook=_notebook["notebookutils"].notebook,
        fs=_notebook["notebookutils"].fs,
    )


def write_stage(rows: DataFrame) -> None:
    """Makes `rows` the stage that Lakewright loads once this notebook has ended."""
    writer = rows.write.format("delta").mode("overwrite").option("overwriteSchema", "true")
    if any(set(column) & set(" ,;{}()\n\t=") for column in rows.columns):
        writer = writer.option("delta.columnMapping.mode", "name")
    writer.saveAsTable(_notebook["source_table"])
