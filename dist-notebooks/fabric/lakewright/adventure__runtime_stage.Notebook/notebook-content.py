# Fabric notebook source

# METADATA ********************

# META {
# META   "kernel_info": {
# META     "name": "synapse_pyspark"
# META   },
# META   "dependencies": {}
# META }

# MARKDOWN ********************

# # Lakewright runtime: stage
# 
# What a stage notebook finds ready: its parameters, `write_stage`, and on Fabric a stand-in for `dbutils`.
# 
# Other notebooks pull this one in with `%run`. A deploy replaces it.
# 
# ## Contents
# 
# - **stage**
#   - `secret_notes`: Notes the names of the secrets that this notebook fetches, never their values, so that its caller can hide them.
#   - `databricks`: On Databricks: widgets become variables, and names resolve in the target's catalog.
#   - `fabric`: On Fabric, where parameters are plain variables: a stand-in for `dbutils`, for a notebook written for Databricks.
#   - `write_stage`: How a stage notebook hands its rows over.

# MARKDOWN ********************

# ## stage
# 
# What a stage notebook finds ready: its parameters, `write_stage`, and on Fabric a stand-in for `dbutils`.

# MARKDOWN ********************

# ### stage/secret_notes.py

# CELL ********************

"""Notes the names of the secrets that this notebook fetches, never their values, so that its caller can hide them."""

import functools
import json
import threading
from collections.abc import Callable
from typing import Any


def _note_secrets(path: str, utilities: list[Any], group: str, names: list[str]) -> None:
    """Watches the functions `group.name` of each of `utilities`, and writes the notes to `path` through the first."""
    fetches: list[dict[str, Any]] = []
    lock = threading.Lock()

    def note(fetch: dict[str, Any]) -> None:
        with lock:
            if fetch not in fetches:
                utilities[0].fs.put(path, json.dumps([*fetches, fetch], default=str), True)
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
    # The functions are replaced where they are, so that `import notebookutils` finds the same ones.
    for owner in utilities:
        readers = getattr(owner, group, None)
        for name in names:
            if read := getattr(readers, name, None):
                try:
                    setattr(readers, name, noting(f"{group}.{name}", read))
                except (AttributeError, TypeError):
                    note({"function": "unknown"})  # the caller then shows none of this notebook's text

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### stage/databricks.py

# CELL ********************

"""On Databricks: widgets become variables, and names resolve in the target's catalog."""

from typing import Any


def _prepare_on_databricks(notebook: dict[str, Any]) -> None:
    utils = notebook["dbutils"]
    _note_secrets(utils.widgets.get("lakewright_secret_notes"), [utils], "secrets", ["get", "getBytes"])
    for name in ("source_table", "target_table", "catalog_name"):
        notebook[name] = utils.widgets.get(name)
    # A stage has a session of its own on Databricks, so two-part names can safely resolve in the target's catalog.
    notebook["spark"].catalog.setCurrentCatalog(notebook["catalog_name"])


if "dbutils" in globals() and "notebookutils" not in globals():
    _prepare_on_databricks(globals())

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### stage/fabric.py

# CELL ********************

"""On Fabric, where parameters are plain variables: a stand-in for `dbutils`, for a notebook written for Databricks."""

from types import SimpleNamespace
from typing import Any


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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### stage/write_stage.py

# CELL ********************

"""How a stage notebook hands its rows over."""

from pyspark.sql import DataFrame


def write_stage(rows: DataFrame) -> None:
    """Makes `rows` the stage that Lakewright loads once this notebook has ended."""
    writer = rows.write.format("delta").mode("overwrite").option("overwriteSchema", "true")
    if any(set(column) & set(" ,;{}()\n\t=") for column in rows.columns):
        writer = writer.option("delta.columnMapping.mode", "name")
    writer.saveAsTable(globals()["source_table"])

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }
