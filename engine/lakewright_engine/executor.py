"""Executes notebooks cell by cell, as their platform would."""

import builtins
import functools
import io
import re
import runpy
import sys
import threading
import types
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import SparkSession

from .cells import parse_cells
from .jars import add_jars
from .masking import ENGINE_LOG_MASK, Mask
from .platforms import IMITATIONS
from .utilities import NotebookExit, secret_reader

_MAX_OUTPUT_LINES = 2000


@dataclass
class Execution:
    home: str
    platform: str
    notebooks: dict[str, str]
    """Source by address: the absolute path on Databricks, the name on Fabric."""
    entry: str
    parameters: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    spark_settings: dict[str, str] = field(default_factory=dict)
    jars: list[str] = field(default_factory=list)
    id: str = ""
    plugins: list[dict[str, Any]] = field(default_factory=list)
    """Each has a Python `file` whose prepare(namespace, options) may change what a notebook finds, and `options`."""


class Executor:
    def __init__(self, execution: Execution, new_session: Callable[[], SparkSession]) -> None:
        self._execution = execution
        self._platform = IMITATIONS[execution.platform]
        self._new_session = new_session
        self._plugins = [
            (runpy.run_path(plugin["file"])["prepare"], plugin.get("options", {})) for plugin in execution.plugins
        ]
        self._output: deque[str] = deque(maxlen=_MAX_OUTPUT_LINES)
        self._lock = threading.Lock()
        self._mask = Mask()
        self._read_secret = secret_reader(execution.secrets, [self._mask, ENGINE_LOG_MASK])

    def output(self) -> str:
        with self._lock:
            return "".join(self._output)

    def run(self, address: str, parameters: dict[str, str]) -> str | None:
        """Runs a notebook in a session and namespace of its own, and returns its exit value."""
        # As in a workspace, what a notebook defines belongs to __main__, so Spark sends it to workers by value.
        namespace: dict[str, Any] = {"__name__": "__main__"}
        try:
            self._fill_namespace(namespace, address, parameters)
            self._execute(address, namespace, parameters)
        except NotebookExit as ending:
            return str(ending)
        return None

    def _fill_namespace(self, namespace: dict[str, Any], address: str, parameters: dict[str, str]) -> None:
        execution = self._execution
        spark = self._new_session()
        for key, value in execution.spark_settings.items():
            spark.conf.set(key, value)
        add_jars(spark, execution.jars)

        def run_child(path: str, arguments: dict[str, str]) -> str | None:
            return self.run(self._platform.resolve(path, address), arguments)

        namespace.update(spark=spark, print=self._print, display=lambda shown: self._print(shown))
        namespace.update(self._platform.utilities(parameters, self._read_secret, run_child))
        for prepare, options in self._plugins:
            prepare(namespace, options)

    def _print(self, *values: object, **options: Any) -> None:
        if options.get("file") not in (None, sys.stdout, sys.stderr):
            return builtins.print(*values, **options)
        text = io.StringIO()
        builtins.print(*values, **{**options, "file": text})
        with self._lock:
            self._output.append(self._mask.apply(text.getvalue())[:10_000])

    def _execute(self, address: str, namespace: dict[str, Any], parameters: dict[str, str]) -> None:
        if address not in self._execution.notebooks:
            raise FileNotFoundError(
                f"there is no notebook {address} here; only the project's own files can run locally"
            )
        for number, cell in enumerate(parse_cells(self._execution.notebooks[address]), 1):
            if cell.language == "python":
                exec(_compile(cell.text, f"{address}, cell {number}"), namespace)
                if cell.is_parameters:
                    namespace.update(parameters)
            elif cell.language == "run":
                self._execute(self._platform.resolve(cell.text.strip().strip('"'), address), namespace, {})
            elif cell.language == "sql":
                for statement in _statements(cell.text):
                    namespace["spark"].sql(statement)
            elif cell.language != "md":
                raise NotImplementedError(f"%{cell.language} cells cannot run on the local target")


@functools.lru_cache(maxsize=512)
def _compile(text: str, name: str) -> types.CodeType:
    return compile(text, name, "exec", dont_inherit=True)


def _statements(sql: str) -> list[str]:
    pieces = re.findall(r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|--[^\n]*|/\*.*?\*/|[^;])+""", sql, re.DOTALL)
    return [piece for piece in pieces if re.sub(r"--.*", "", piece).strip()]
