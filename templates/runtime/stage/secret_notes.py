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
