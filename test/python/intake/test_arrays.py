"""Each item of an array is checked as a value of its type."""

import json

import pytest
from reading import Like, problems, read


def arrays_of(arrays, kind, **settings):
    return read({"v": kind}, json.dumps([{"v": each} for each in arrays]), type="json", **settings)


STORED = {
    "texts": ([["a, b", "", None, '"\n\x01', "null"], [], [None], [""], None], "array<string>", None),
    "numbers": ([[1, "2", None]], "array<int>", [["1", "2", None]]),
    "one spelling for the column": ([["03/04/2026"], ["13/04/2026"]], "array<date>", [["2026-04-03"], ["2026-04-13"]]),
    "a zone": (
        [["2026-03-01 10:00"]],
        {"type": "array<timestamp>", "timezone": "Asia/Tokyo"},
        [["2026-03-01T01:00:00"]],
    ),
    "null_values": ([["NA", "y"]], {"type": "array<boolean>", "null_values": ["NA"]}, [[None, "true"]]),
    "objects as JSON": ([[{"a": 1}, [2]]], {"type": "array<string>", "format": "json"}, [['{"a":1}', "[2]"]]),
}


@pytest.mark.parametrize(("arrays", "kind", "stored"), STORED.values(), ids=STORED)
def test_items_are_stored(arrays, kind, stored):
    assert [text and json.loads(text) for (text,) in arrays_of(arrays, kind)["values"]] == (stored or arrays)


FAULTS = {
    "an item of another type": ([1, "x", None], "array<int>", "[1, x, null]", "item 2: the value is not an int"),
    "an item that breaks a rule": (
        ["a", "bb"],
        {"type": "array<string>", "max_length": 1},
        "[a, bb]",
        "item 2: the value has 2",
    ),
    "no array where one is needed": (None, {"type": "array<int>", "nullable": False}, None, "may not be empty"),
    "a single value": (1, "array<int>", '{"v": 1}', "must be a list"),
    "a list in a list": ([[1]], "array<int>", '{"v": [[1]]}', "list or an object"),
}


@pytest.mark.parametrize(("array", "kind", "value", "message"), FAULTS.values(), ids=FAULTS)
def test_a_bad_item_makes_a_bad_row(array, kind, value, message):
    verdict = arrays_of([[], array, [None]], kind, quarantine=50)
    assert (verdict["values"], problems(verdict, "value", "message")) == (
        [["[]"], ["[null]"]],
        [(value, Like(message))],
    )
