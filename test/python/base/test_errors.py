"""Failures in words, and without secrets."""

import json
from urllib.parse import quote, quote_plus

import pytest
from runtime.base.errors import (
    StepError,
    error_names,
    explain,
    is_denied,
    is_missing_table,
    is_write_conflict,
    lost_its_executor,
)
from runtime.base.redaction import KNOWN_SECRETS, Secrets

SparkError = type("AnalysisException", (Exception,), {"__module__": "pyspark.errors"})
STACK = "\n\tat org.apache.spark.Foo.bar(Foo.scala:1)"
SECRET = "hunter2hunter2 'q\"\\/ä\nsecond-line-hunter2"


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (StepError("As written;\nwhole."), "As written;\nwhole."),
        (KeyError("id"), "KeyError: 'id'"),
        (TimeoutError(), "TimeoutError"),
        (SparkError("[UNRESOLVED_COLUMN] No `x`. SQLSTATE: 42703;\n'Project ['x]"), "[UNRESOLVED_COLUMN] No `x`."),
        (
            SparkError("[PARSE_SYNTAX_ERROR] Near 'FORM'.\n== SQL ==\nSELECT 1 FORM"),
            "[PARSE_SYNTAX_ERROR] Near 'FORM'.",
        ),
        (
            SparkError(
                "An error occurred while calling o1.sql."
                f"\n: org.apache.spark.SparkException: [TASK_WRITE_FAILED] x{STACK}"
                f"\nCaused by: org.apache.spark.SparkArithmeticException: [DIVIDE_BY_ZERO] Division by zero.{STACK}"
                f"\nCaused by: java.lang.RuntimeException: deeper{STACK}"
            ),
            "[DIVIDE_BY_ZERO] Division by zero.",
        ),
        (SparkError(f"Job aborted.{STACK}\nCaused by: java.io.IOException: No space left{STACK}"), "No space left"),
        (
            SparkError("From the worker:\nTraceback (most recent call last):\n  File x\nValueError: bad"),
            "ValueError: bad",
        ),
        (SparkError("x" * 5000), "x" * 2000),
    ],
    ids=["ours", "python", "wordless", "plan", "statement", "error-class", "last-cause", "worker", "long"],
)
def test_an_error_is_explained_by_its_cause(error, words):
    assert explain(error) == words


def test_errors_are_told_apart_by_their_text_or_class():
    by_class = type("ConcurrentAppendException", (Exception,), {})()
    errors = [by_class, SparkError("[DELTA_METADATA_CHANGED]"), SparkError("[TABLE_OR_VIEW_NOT_FOUND]"), OSError()]
    assert [is_write_conflict(error) for error in errors] == [True, True, False, False]
    assert [is_missing_table(error) for error in errors] == [False, False, True, False]


def knowing(*values):
    secrets = Secrets()
    for value in values:
        secrets.hide(value)
    return secrets


@pytest.mark.parametrize(
    "spelling",
    [SECRET, repr(SECRET)[1:-1], json.dumps(SECRET)[1:-1], quote(SECRET), quote_plus(SECRET), SECRET.splitlines()[1]],
    ids=["plain", "python", "json", "url", "form", "one-line"],
)
def test_a_secret_is_found_however_it_is_spelled(spelling):
    assert knowing(SECRET).redact(f"<{spelling}> and <{spelling}>") == "<[secret]> and <[secret]>"


def test_a_secret_in_bytes_is_found():
    assert knowing(b"key\xff-bytes").redact(str(b"key\xff-bytes")) == "b'[secret]'"


def test_a_secret_that_was_cut_short_is_found():
    assert knowing(SECRET).redact(f"ValueError: {SECRET[:12]}...") == "ValueError: [secret]..."


def test_a_secret_inside_another_leaves_no_part_of_it():
    assert knowing("abc", "abc-def").redact("abc-def abc") == "[secret] [secret]"


def test_an_empty_secret_or_one_that_is_part_of_the_mark_spoils_no_text():
    secrets = knowing("", "secret")
    assert secrets.redact(secrets.redact("my secret")) == "my [secret]"


def test_a_secret_goes_before_the_explanation_is_cut():
    KNOWN_SECRETS.hide(SECRET)
    assert explain(ValueError("x" * 1988 + SECRET)).endswith("x[secret]")


def test_a_run_hides_the_secrets_that_it_reads(workspace):
    workspace.secrets["db"] = SECRET
    step = workspace.step()
    step.note(f"Signed in with {step.run.secret('db')}.")
    assert step.result.notes == ["Signed in with [secret]."]
    with pytest.raises(StepError, match="Cannot read the secret absent"):
        step.run.secret("absent")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("(io.delta.exceptions.ConcurrentAppendException) [DELTA_CONCURRENT_APPEND.WITHOUT_HINT] x", is_write_conflict),
        ("An error occurred while calling o1.\n: io.delta.exceptions.MetadataChangedException: x", is_write_conflict),
        (f"Job aborted.{STACK}\nCaused by: org.a.DeltaErrors$ProtocolChangedException\n", is_write_conflict),
        ("[SCHEMA_NOT_FOUND] The schema `a` cannot be found.", is_missing_table),
        ("[RequestId=1 ErrorClass=PERMISSION_DENIED.X] No.", is_denied),
        ("[UNAUTHORIZED_ACCESS] Unauthorized access:\nPERMISSION_DENIED: User is not an owner", is_denied),
        ("com.databricks.sql.UnauthorizedAccessException: PERMISSION_DENIED: User does not have", is_denied),
        (
            "Job aborted: (h executor 1): org.apache.spark.SparkException: [CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND] rdd_1",
            lost_its_executor,
        ),
        ("[CAST_INVALID_INPUT] The value '[TABLE_OR_VIEW_NOT_FOUND]' of the type STRING", None),
        ("[UNRESOLVED_COLUMN] No `SCHEMA_NOT_FOUND`, `DELTA_CONCURRENT_USERS` or `PERMISSION_DENIED`.", None),
        ("java.io.IOException: 503\n\tat org.a.Errors.throwConcurrentAppendException(Errors.scala:404)", None),
    ],
)
def test_an_error_is_known_by_a_class_or_code_that_it_states_and_by_no_other_word(text, kind):
    kinds = [is_write_conflict, is_missing_table, is_denied, lost_its_executor]
    assert [each for each in kinds if each(SparkError(text))] == [kind] * bool(kind)


def test_a_code_may_hold_a_digit():
    assert "NOT_SUPPORTED_COMMAND_FOR_V2_TABLE" in error_names(SparkError("[NOT_SUPPORTED_COMMAND_FOR_V2_TABLE] No."))
