"""A cell's stored value counts, never its look or its formula."""

import pytest
from reading import Like, pick, problems, read, set_aside
from workbooks import (
    CHINESE_DATE,
    DATE,
    DATE_TIME,
    DOLLARS,
    HOURS,
    OWN_DATE,
    PERCENT,
    TIME,
    ZEROS,
    Cell,
    formula,
    number,
    workbook,
)

RICH = '<is><r><rPr><b/></rPr><t>To</t></r><r><t>kyo</t></r><rPh sb="0" eb="1"><t>guide</t></rPh></is>'


def column_of(cells, kind, settings="", **dialect):
    return read({"v": kind}, workbook([["v"], *([cell] for cell in cells)], settings=settings), type="excel", **dialect)


def values_of(verdict):
    assert verdict["problems"] == []
    return [value for (value,) in verdict["values"]]


STORED = {
    "a date": (number(46082, DATE), "date", "2026-03-01"),
    "a date in a Chinese edition": (number(46082, CHINESE_DATE), "date", "2026-03-01"),
    "a date under another spelling": (number(46085, DATE), {"type": "date", "format": "MM/dd/yy"}, "2026-03-04"),
    "a date before the day that never was": (number(59, DATE), "date", "1900-02-28"),
    "a date as a timestamp": (number(46082, DATE), "timestamp", "2026-03-01T00:00:00"),
    "a date as text": (number(46082, DATE), "string", "2026-03-01"),
    "a time that the look hides": (number(46082.416666666664, DATE), "timestamp", "2026-03-01T10:00:00"),
    "milliseconds": (number(46082.5 + 0.25 / 86400, OWN_DATE), "timestamp_ntz", "2026-03-01T12:00:00.25"),
    "a local time": (
        number(46082.5, DATE_TIME),
        {"type": "timestamp", "timezone": "Asia/Tokyo"},
        "2026-03-01T03:00:00",
    ),
    "a date written out": (Cell("<v>2026-03-01T09:59:59.99999979</v>", "d", DATE), "timestamp", "2026-03-01T10:00:00"),
    "a time of day": (number(0.75, TIME), "string", "18:00:00"),
    "a length of time": (number(1.5 + 1 / 1440, HOURS), "string", "36:01:00"),
    "a day number": (46082, {"type": "date", "format": "excel_serial"}, "2026-03-01"),
    "a number that spells a date": (20260301, "date", "2026-03-01"),
    "0.1 + 0.2 as a decimal": (0.1 + 0.2, "decimal(5,1)", "0.3"),
    "0.1 + 0.2 as a double": (0.1 + 0.2, "double", "0.30000000000000004"),
    "0.1 + 0.2 as text": (0.1 + 0.2, "string", "0.3"),
    "an exponent": (number("1.5E-7"), "decimal(12,9)", "0.00000015"),
    "15 digits": (number("1.23456789012345E+14"), "bigint", "123456789012345"),
    "a whole number as text": (number("1200.0"), "string", "1200"),
    "zeros that are only shown": (number(123, ZEROS), "string", "123"),
    "a percentage": (number(0.125, PERCENT), {"type": "decimal(9,3)", "format": "percent"}, "0.125"),
    "a unit that has a date's letters": (number(5, DOLLARS), "int", "5"),
    "a boolean under another spelling": (False, {"type": "boolean", "format": "J/N"}, "false"),
    "a boolean as text": (True, "string", "true"),
    "a number as a boolean": (1, "boolean", "true"),
    "a boolean in a word": (Cell("<v>false</v>", "b"), "boolean", "false"),
    "a date written with a space": (Cell("<v>2026-03-01 10:00:00</v>", "d"), "timestamp", "2026-03-01T10:00:00"),
    "a date written with a zone": (
        Cell("<v>2026-03-01T10:00:00+02:00</v>", "d"),
        "string",
        "2026-03-01T10:00:00+02:00",
    ),
    "a time written out": (Cell("<v>18:00:00.000</v>", "d", TIME), "string", "18:00:00"),
    "a length of time written out": (Cell("<v>PT36H0M1.5S</v>", "d", HOURS), "string", "36:00:01.5"),
    "a formula's result": (formula("B2/C2", 2.5), "decimal(5,1)", "2.5"),
    "a formula's result of 0": (formula("B2-B2", 0), "int", "0"),
    "a formula's text": (formula("A1", "x", "str"), "string", "x"),
    "a rich text in the cell": (Cell(RICH, "inlineStr"), "string", "Tokyo"),
    "escapes": ("a_x000D_\nb_x005F_x000D__xD83D__xDE00_", "string", "a\r\nb_x000D_😀"),
    "a text that looks like an error": ("#N/A", "string", "#N/A"),
}


@pytest.mark.parametrize(("cell", "kind", "value"), STORED.values(), ids=STORED)
def test_stored_values(cell, kind, value):
    assert values_of(column_of([cell], kind)) == [value]


REFUSED = {
    "16 digits": (4111111111111110, "bigint", "keeps 15 digits"),
    "20 digits as text": (number("8.9441200000000004E+19"), "string", "keeps 15 digits"),
    "more places than the look shows": (number(2.345, DOLLARS), "decimal(9,2)", "nothing is rounded"),
    "a date as a number": (number(46054, DATE), "int", "shown as a date"),
    "a number as a date": (46082, "date", "format"),
    "a time in a date": (number(46082.5, DATE), "date", "time of day"),
    "29 February 1900": (number(60, DATE), "date", "no day of this number"),
    "a day past 9999": (number(9e9, DATE), "string", "no day of this number"),
    "a boolean as a number": (True, "int", "not an int"),
    "a formula of text without a result": (formula("B2", None, "str"), "string", "no saved result"),
    "a date with more after it": (Cell("<v>2026-03-01 at ten</v>", "d"), "date", "not written in ISO 8601"),
    "a NUL": ("a_x0000_", "string", "NUL"),
}


@pytest.mark.parametrize(("cell", "kind", "message"), REFUSED.values(), ids=REFUSED)
def test_problems(cell, kind, message):
    assert problems(column_of([cell], kind), "kind", "place", "message") == [
        ("error_types", "Orders!A2", Like(message))
    ]


def test_the_1904_system():
    cells, settings = [number(44620, DATE), 44620], '<workbookPr date1904="1"/>'
    assert values_of(column_of(cells, {"type": "date", "format": "excel_serial"}, settings)) == ["2026-03-01"] * 2


@pytest.mark.parametrize("dialect", [{}, {"decimal": ",", "thousands": "."}], ids=["found", "declared"])
def test_a_decimal_comma_is_for_texts_only(dialect):
    assert values_of(column_of([1.234, "1.234,5", 1.5, "2,25"], "decimal(9,3)", **dialect)) == [
        "1.234",
        "1234.5",
        "1.5",
        "2.25",
    ]


def test_dates_beside_texts_do_not_settle_their_spelling():
    assert values_of(column_of([number(46085, DATE), "13/04/2026"], "date")) == ["2026-03-04", "2026-04-13"]
    assert problems(column_of([number(46085, DATE), "03/04/2026"], "date"), "place", "message") == [
        ("Orders!A3", Like("ambiguous"))
    ]


def test_rules_and_null_values_hold_for_numbers_too():
    content = workbook([["id", "v"], [1, -1], [2, 7], [3, "8"], [4, None], [5, 3]])
    verdict = read(
        {"id": "int", "v": {"type": "int", "max": "5", "nullable": False}}, content, type="excel", null_values=["-1"]
    )
    assert problems(verdict, "place", "value", "message") == [
        ("Orders!B2", "-1", "the value may not be empty; fill it in"),
        ("Orders!B3", "7", "the value is above the maximum of 5"),
        ("Orders!B4", "8", "the value is above the maximum of 5"),
        ("Orders!B5", None, "the value may not be empty; fill it in"),
    ]


@pytest.mark.parametrize("kind", ["decimal(5,1)", "string"])
def test_an_error_or_a_formula_without_a_result_is_never_a_value(kind):
    results = [formula("B2/2", 2.5), formula("B3/0", "#DIV/0!", "e"), formula("B4/2"), formula('""', "", "str")]
    content = workbook([["id", "each"], *([n, cell] for n, cell in enumerate(results, 1))])
    verdict = read({"id": "int", "each": kind}, content, type="excel", quarantine=50)
    assert pick(verdict, "outcome", "values") == ("loaded", [["1", "2.5"], ["4", None]])
    assert problems(verdict, "place", "column", "value", "message") == [
        ("Orders!B3", "each", "#DIV/0!", Like("null_values")),
        ("Orders!B4", "each", "", Like("no saved result")),
    ]
    assert set_aside(verdict, "line", "record") == [(3, "2,#DIV/0!"), (4, "3,")]
    declared = read({"id": "int", "each": kind}, content, type="excel", quarantine=50, null_values=["#DIV/0!"])
    assert declared["values"] == [["1", "2.5"], ["2", None], ["4", None]]


def test_a_zero_that_a_program_saved_in_place_of_a_result():
    verdict = column_of([formula("1+1", 0), formula("1+1", 2)], "int", '<calcPr fullCalcOnLoad="1"/>')
    assert problems(verdict, "place", "message") == [("Orders!A2", Like("no saved result"))]
