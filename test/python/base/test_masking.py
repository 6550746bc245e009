"""No personal value reaches an error's words or a file's problems."""

import json
from pathlib import Path

import pytest
from reading import file_format
from runtime.base.errors import explain_text
from runtime.base.masking import PERSONAL_MASK, Personal, masked_value, masking
from runtime.base.threads import THREADS
from runtime.intake.delivery.masked_problems import mask_verdict
from runtime.intake.readers.file_types import READERS
from runtime.intake.readers.source_file import FileSplit
from runtime.intake.validation.file_reading import ReadRequest
from runtime.intake.validation.validate_file import validate_file

SPARK = "pyspark.errors.exceptions.captured"
CAST = """[CAST_INVALID_INPUT] The value 'O'Canary of the type "A" cannot be cast to "B"
x' of the type "STRING" cannot be cast to "INT" because it is malformed. SQLSTATE: 22018
== SQL (line 2, position 8) ==
SELECT CAST(name AS INT) AS n
       ^^^^^^^^^^^^^^^^^
"""
ABORTED = "An error occurred while calling o1.sql.\n: org.apache.spark.SparkException: Job aborted\nCaused by: "


@pytest.mark.parametrize(
    ("message", "module", "kind", "start"),
    [
        (
            CAST,
            SPARK,
            "NumberFormatException",
            '[CAST_INVALID_INPUT] A value of the type "STRING" cannot be cast to "INT", in CAST(name AS INT).',
        ),
        ("[USER_RAISED_EXCEPTION] Canary", SPARK, "SparkRuntimeException", "[USER_RAISED_EXCEPTION]."),
        ("Text Canary could not be parsed", SPARK, "DateTimeException", "DateTimeException."),
        ("Traceback (most recent call last):\nValueError: Canary", SPARK, "PythonException", "ValueError."),
        (f"{ABORTED}java.lang.RuntimeException: Canary", "py4j.protocol", "Py4JJavaError", "Py4JJavaError."),
        ("[DELTA_REPLACE_WHERE_MISMATCH] name : Canary", SPARK, "AnalysisException", "[DELTA_REPLACE_WHERE_MISMATCH]."),
    ],
)
def test_an_error_that_may_quote_a_row_keeps_only_its_kind_and_place(message, module, kind, start):
    assert "Canary" in explain_text(message, module, kind)
    with masking(Personal([])):
        said = explain_text(message, module, kind)
    assert said.startswith(start)
    assert "Canary" not in said


@pytest.mark.parametrize(
    ("message", "module", "kind"),
    [
        ("[UNRESOLVED_COLUMN] A column `nmae` cannot be resolved", SPARK, "AnalysisException"),
        ("[DIVIDE_BY_ZERO] Division by zero", SPARK, "ArithmeticException"),
        ("An error occurred while calling z:fs.ls.\n: Operation failed: 403", "py4j.protocol", "Py4JJavaError"),
        ("No space left on device", "builtins", "OSError"),
    ],
)
def test_an_error_that_saw_no_row_keeps_its_words(message, module, kind):
    whole = explain_text(message, module, kind)
    with masking(Personal(["name"])):
        assert explain_text(message, module, kind) == whole


def test_a_mask_holds_in_a_steps_helper_threads_and_ends_with_it():
    with masking(Personal([], all_but=["id"])):
        assert THREADS.map(lambda name: masked_value(name, "x"), ["ID", "Name"], 2) == ["x", PERSONAL_MASK]
        assert masked_value("name", None) is None
    assert masked_value("name", "x") == "x"


COLUMNS = {"id": "int", "born": {"type": "date", "header": "Day"}}


@pytest.mark.parametrize(
    ("content", "settings", "secret", "place"),
    [
        ("id,Day\n1,Canary\n", {}, "Canary", (2, "Day")),
        ("id,Day\n1,03/04/1987\n", {}, "1987", (2, "Day")),
        ("id,Day\n1,1700000000\n", {}, "2023", (2, "Day")),
        ("id,Day\n1,1987-01-01\n2,1987-01-01,x\n3,1987-01-01\n", {}, "1987", (3, None)),
        ("id,Day\nx,2001-01-01\n2,1987-01-01\n", {"skip_footer": 1}, "1987", (2, "id")),
        ('{"id": 1, "Day": "1987-01-01"}\n{"id": 2, "Day": "1987-01-01",}\n', {"type": "json"}, "1987", (2, None)),
        ('{"Canary": 1}\n', {"type": "json"}, "Canary", None),
    ],
)
def test_a_files_problems_say_where_and_not_what(tmp_path: Path, content, settings, secret, place):
    (path := tmp_path / "file").write_text(content)
    of_format = file_format(COLUMNS, **settings)

    def verdict_with(mask):
        reader = READERS[of_format.type]
        request = ReadRequest(reader, of_format, [], [str(path)], [{}], str(tmp_path), 50, True, record_mask=mask)
        return validate_file(request, FileSplit(0))

    assert secret in json.dumps(verdict_with(None))
    with masking(Personal(["born"])):
        mask_verdict(verdict := verdict_with(PERSONAL_MASK), of_format, [])
    assert secret not in json.dumps([verdict["problems"], verdict["notes"], verdict["counts"]])
    places = {(problem["line"], problem["column"]): problem["value"] for problem in verdict["problems"]}
    assert place is None or places[place] == ("x" if place[1] == "id" else PERSONAL_MASK)
