"""Runs rendered formats' readers without Spark. Reads [[step body, path], ...] and prints the verdicts."""

import importlib
import json
import pkgutil
import sys
import textwrap

from reading import read_path
from runtime.intake import definition, readers

NOTEBOOK = {**vars(definition), "step": None, "Target": lambda *_, **__: None, "load_files": lambda *_: None}
for module in pkgutil.iter_modules(readers.__path__):
    NOTEBOOK.update(vars(importlib.import_module(f"{readers.__name__}.{module.name}")))


def read(body, path):
    names = dict(NOTEBOOK)
    exec(textwrap.dedent(body), names)
    return read_path(names["files"], path)


json.dump([read(*request) for request in json.load(sys.stdin)], sys.stdout)
