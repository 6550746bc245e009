"""What a platform's imitation gives a notebook, and the parts that all of them share."""

import re
from collections.abc import Callable
from typing import Any, NoReturn, Protocol

from .masking import Mask

RunNotebook = Callable[[str, dict[str, str]], str | None]
ReadSecret = Callable[[str, str], str]


class Imitation(Protocol):
    def utilities(self, parameters: dict[str, str], read_secret: ReadSecret, run: RunNotebook) -> dict[str, Any]:
        """The globals that the platform gives a notebook, as far as notebooks can rely on them."""

    def resolve(self, path: str, current: str) -> str:
        """The address of the notebook that the one at `current` names as `path`."""


class NotebookExit(Exception):
    """As on the platforms, exit works by raising, and `except Exception` catches it."""


def exit_notebook(value: object = "") -> NoReturn:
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
