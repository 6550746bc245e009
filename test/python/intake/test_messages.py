"""A supplier is told what to send, and only the engineer what to set."""

import ast
import re
from pathlib import Path

import pytest
from reading import problems, read, set_aside
from runtime import intake
from runtime.base.problem_text import fault_and_advice
from runtime.intake.validation.verdict import cause_of_rejection

SETTING = re.compile(
    r"(?<!be )\bset (?!aside)|make the column|\b(csv|excel|fixed|json|xml)\.[a-z]"
    r"|\b(?<!'s )(path|format|type|header|parts):|`"
    r"|extra_columns|null_values|skip_(rows|footer)|max_length|order_by|bad_rows"
)
FOLDER = Path(intake.__file__).parent
SOURCES = [
    *(path for folder in ("readers", "values", "validation") for path in sorted((FOLDER / folder).rglob("*.py"))),
    *(FOLDER / "findings.py", FOLDER / "delivery/duplicate_keys.py"),
]
FOR_THE_ENGINEER = re.compile(r"advice|remark|outline|others|_SAY_WHICH")
"""The functions and variables whose texts no supplier reads."""


def supplier_texts(node):
    """Every text of several words, except for documentation, notes and advice."""
    name = getattr(node, "name", None) or (ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else "")
    called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    is_documentation = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if is_documentation or FOR_THE_ENGINEER.fullmatch(name) or called.endswith("notes.append"):
        return
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    else:
        for child in node.args[:1] if called == "advised" else ast.iter_child_nodes(node):
            yield from supplier_texts(child)


def test_no_text_for_a_supplier_names_a_setting_or_seems_cut_off():
    texts = [text for path in SOURCES for text in supplier_texts(ast.parse(path.read_text())) if text.count(" ") > 3]
    assert len(texts) > 150
    assert [text for text in texts if SETTING.search(text) or text.endswith(":")] == []


@pytest.mark.parametrize(
    "column",
    [
        *("date", "timestamp", "timestamp_ntz", "int", "double", "decimal(2,2)", "decimal(5,0)"),
        {"type": "double", "format": "percent"},
        *({"type": "date", "format": each} for each in ("d MMMM yy", "EEE dd.MM.yyyy", "excel_serial")),
        *(
            {"type": "timestamp", "format": each}
            for each in ("M/d/yyyy h:mm a", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "d/M/yyyy", "unix_seconds", "unix_millis")
        ),
    ],
    ids=str,
)
def test_the_example_in_a_message_loads(column):
    [(message,)] = problems(read({"v": column}, "v\nsoon\n"), "message")
    example = fault_and_advice(message)[0].partition(", such as ")[2]
    verdict = read({"v": column}, f'v\n"{example}"\n')
    assert verdict["outcome"] == "loaded"
    assert verdict["values"] != [[None]]


def test_a_bad_timestamp_shows_a_timestamp_and_keeps_the_setting_apart():
    verdict = read({"at": "timestamp"}, "at\nsoon\n", quarantine=100)
    fault = (
        "the value is not a timestamp; "
        "send a real day and time written as yyyy-MM-dd HH:mm:ss, such as 2026-03-31 14:45:30"
    )
    [(message,)] = problems(verdict, "message")
    assert fault_and_advice(message) == (fault, "for another spelling, set format to its pattern")
    assert set_aside(verdict, "reason") == [(f"at: {fault}",)]


def test_the_cause_that_a_requeue_writes_into_quarantine_has_no_advice():
    verdict = read({"at": "timestamp"}, "at\nsoon\n")
    fault, advice = cause_of_rejection(verdict, verdict["outcome"])
    assert fault.startswith("at: the value is not a timestamp")
    assert fault.endswith("14:45:30")
    assert advice == "for another spelling, set format to its pattern"
