"""What every step shares, short of loading rows, needs no PySpark. Nor does reading a file."""

import importlib
import importlib.util
from pathlib import Path

import pytest
import runtime

ROOT = Path(runtime.__file__).parent
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for package in ("base", "catalog", "run", "intake/readers", "intake/values", "intake/validation")
    for path in sorted((ROOT / package).rglob("[a-z]*.py"))
]
NEED_SPARK = ["catalog.columns"]


def test_pyspark_is_not_installed():
    assert importlib.util.find_spec("pyspark") is None, "run these tests with `npm run test:python`"


@pytest.mark.parametrize("name", [name for name in MODULES if name not in NEED_SPARK])
def test_imports_without_pyspark(name):
    assert importlib.import_module(f"runtime.{name}").__doc__
