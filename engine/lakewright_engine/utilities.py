"""`dbutils` and `notebookutils`, as far as notebooks can rely on them."""

import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

from .local_fs import DatabricksFs, FabricFs
from .masking import Mask

RunNotebook = Callable[[str, dict[str, str]], str | None]
ReadSecret = Callable[[str, str], str]


class NotebookExit(Exception):
    """As on the platforms, exit works by raising, and `except Exception` catches it."""


def _exit(value: object = "") -> NoReturn:
    raise NotebookExit(str(value))


def secret_reader(secrets: dict[str, str], masks: list[Mask]) -> ReadSecret:
    def read(scope: str, key: str) -> str:
        name = re.sub(r"\W", "_", key).upper()
        if name not in secrets:
            raise LookupError(f"set the environment variable LAKEWRIGHT_SECRET_{name}")
        for mask in masks:
            mask.add(secrets[name])
        return secrets[name]

    return read


def make_dbutils(parameters: dict[str, str], read_secret: ReadSecret, run: RunNotebook) -> SimpleNamespace:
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
            run=lambda path, timeout_seconds, arguments=None: run(path, arguments or {}), exit=_exit
        ),
        secrets=SimpleNamespace(get=read_secret, getBytes=lambda scope, key: read_secret(scope, key).encode()),
        fs=DatabricksFs(),
    )


def make_notebookutils(read_secret: ReadSecret, run: RunNotebook) -> SimpleNamespace:
    return SimpleNamespace(
        notebook=SimpleNamespace(
            run=lambda path, timeout_seconds=90, arguments=None: run(path, arguments or {}) or "", exit=_exit
        ),
        credentials=SimpleNamespace(getSecret=read_secret),
        runtime=SimpleNamespace(context={}),
        fs=FabricFs(),
    )
