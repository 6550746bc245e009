"""Which of the runtime's modules need no PySpark."""

import importlib
import importlib.util

import pytest

WITHOUT_SPARK = ["base.errors", "base.redaction", "base.sql"]


def test_pyspark_is_not_installed():
    assert importlib.util.find_spec("pyspark") is None, "run these tests with `npm run test:python`"


@pytest.mark.parametrize("name", WITHOUT_SPARK)
def test_imports_without_pyspark(name):
    assert importlib.import_module(f"runtime.{name}").__doc__
