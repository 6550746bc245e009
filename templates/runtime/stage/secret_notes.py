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
