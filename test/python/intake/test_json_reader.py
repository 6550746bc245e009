import pytest
from reading import Like, pick, problems, read

COLUMNS = {"id": "bigint", "city": {"type": "string", "header": "address.city"}, "total": "decimal(30,2)"}
FIRST = '{"id": 9007199254740993, "address": {"city": ""}, "total": 1234567890123456789012.10}'
SECOND = '{"ID": "2", "address": null}'
VALUES = [["9007199254740993", "", "1234567890123456789012.10"], ["2", None, None]]

LAYOUTS = {
    "JSON Lines": (f"\ufeff{FIRST}\r\n\r\n{SECOND}\r\n", [1, 3]),
    "an array": (f"[\n{FIRST},\n{SECOND}\n]", [2, 3]),
    "objects spread over lines": (f"{FIRST}\n{SECOND}".replace(", ", ",\n"), [1, 4]),
}


@pytest.mark.parametrize(("content", "lines"), LAYOUTS.values(), ids=LAYOUTS)
def test_every_digit_is_kept_and_an_empty_text_is_not_null(content, lines):
    assert pick(read(COLUMNS, content, type="json"), "outcome", "values", "lines") == ("loaded", VALUES, lines)


def test_an_array_longer_than_a_piece():
    verdict = read(COLUMNS, "[" + ",\r\n".join([FIRST] * 20_000) + ', {"id": 1.5}]', type="json")
    assert (verdict["rows"], problems(verdict, "line", "column", "value")) == (20_001, [(20_000, "id", "1.5")])


def test_an_empty_array_is_a_delivery_without_rows():
    assert pick(read(COLUMNS, "[ ]", type="json"), "outcome", "rows") == ("loaded", 0)


def test_format_json_keeps_a_nested_value_as_text():
    verdict = read({"tags": {"type": "string", "format": "json"}}, '{"tags": [1.10, {"a": "é"}]}', type="json")
    assert verdict["values"] == [['[1.10,{"a":"é"}]']]


@pytest.mark.parametrize("lines", [[FIRST, '{"id": 3,', SECOND], ['{"id": 3,', FIRST, SECOND]], ids=["later", "first"])
def test_a_line_that_is_broken_can_be_set_aside(lines):
    verdict = read(COLUMNS, "\n".join(lines), type="json", quarantine=50)
    assert pick(verdict, "outcome", "rows", "bad_rows", "values") == ("loaded", 3, 1, VALUES)


FAULTS = {
    "a cut array": (f'[{FIRST},\n{{"id": 3', "error_unreadable", "not valid JSON"),
    "an array without its end": (f"[{FIRST}", "error_unreadable", r"closing \]"),
    "a second array": (f"[{FIRST}][]", "error_unreadable", "follows"),
    "nothing": (" \n", "error_unreadable", "empty"),
    "nesting past the limit": ('{"id": ' + "[" * 70 + "]" * 70 + "}", "error_unreadable", "64 levels"),
    "nesting far past it": ("[" * 100_000, "error_unreadable", "64 levels"),
    "a renamed field": (
        '{"id": 1, "total": 1, "address": {"town": "x"}}',
        "error_columns",
        'renamed to "address.town"',
    ),
    "a field twice": ('{"id": 1, "id": 2}', "error_columns", "twice"),
    "a record that is no object": ("[1]", "error_columns", "must be an object"),
    "a list for a value": ('{"id": [1]}', "error_types", "list or an object"),
    "half a character": ('{"address": {"city": "\\ud800"}}', "error_types", "half of a character"),
    "true for a number": ('{"id": true, "total": 1, "address": null}', "error_types", "not a bigint"),
    "a number that would be rounded": ('{"id": 1.500, "total": 1, "address": null}', "error_types", "whole number"),
}


@pytest.mark.parametrize(("content", "outcome", "message"), FAULTS.values(), ids=FAULTS)
def test_faults(content, outcome, message):
    verdict = read(COLUMNS, content, type="json")
    assert (verdict["outcome"], verdict["problems"][0]["message"]) == (outcome, Like(message))
