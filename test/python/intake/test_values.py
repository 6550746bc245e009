import pytest
from reading import Like, pick, problems, read

MONEY, WIDE = "decimal(10,2)", "decimal(30,4)"
SEMICOLONS = {"separator": ";"}
BERLIN = {"type": "timestamp", "timezone": "Europe/Berlin"}
SHORT = {"type": "date", "format": "dd/MM/yy"}


def column(details, texts, separator=",", **settings):
    lines = [f"id{separator}v", *(f'1{separator}"{text}"' for text in texts)]
    return read({"id": "int", "v": details}, "\n".join(lines), **settings)


def values_of(verdict):
    return [value for _, value in verdict["values"]]


def assert_reads(details, texts, values, **settings):
    verdict = column(details, texts, **settings)
    assert (verdict["problems"], values_of(verdict)) == ([], values)
    return verdict


def assert_refuses(details, texts, message, outcome="error_types", **settings):
    verdict = column(details, texts, **settings)
    assert (verdict["outcome"], problems(verdict, "column", "message")[-1]) == (outcome, ("v", Like(message)))


@pytest.mark.parametrize(
    ("details", "texts", "values", "note"),
    [
        (MONEY, ["3,75"], ["3.75"], "with a decimal comma"),
        (MONEY, ["1,500", "2.5", "1,23,456"], ["1500", "2.5", "123456"], "with commas between thousands"),
        ("date", ["03/04/2026", "13/4/2026"], ["2026-04-03", "2026-04-13"], "as d/M/yyyy"),
        ("boolean", ["Y", "n"], ["true", "false"], "with y/n for true/false"),
    ],
)
def test_a_note_says_which_spelling_was_taken(details, texts, values, note):
    assert f"v was read {note}." in assert_reads(details, texts, values)["notes"]


@pytest.mark.parametrize(
    ("details", "texts", "values", "settings"),
    [
        (MONEY, ["1.234,5", "1.500", "-,25"], ["1234.5", "1500", "-0.25"], {}),
        (MONEY, [" +1 234.500 ", ".0000", "1e3", "\u22127"], ["1234.5", "0", "1000", "-7"], {}),
        (MONEY, ["1,500"], ["1.5"], {"decimal": ","}),
        (MONEY, ["1,500"], ["1500"], {"thousands": ","}),
        (MONEY, ["(1,020.25)", "7.5-"], ["-1020.25", "-7.5"], {}),
        ("decimal(10,3)", ["1.250"], ["1.250"], {}),
        ("int", ["29", "1,099", "3.0", "2147483647"], ["29", "1099", "3", "2147483647"], {}),
        ("double", ["359790.79999999999", "1E-3"], ["359790.79999999999", "0.001"], {}),
        ("double", ["8.94412E+19"], ["89441200000000000000"], {}),
    ],
)
def test_numbers(details, texts, values, settings):
    assert_reads(details, texts, values, **settings)


@pytest.mark.parametrize(
    ("details", "texts", "message", "settings"),
    [
        (MONEY, ["1,500", "7"], "could be 1500 or 1.5; .*For the engineer: set csv.decimal", {}),
        (MONEY, ["1,500"], "ambiguous", {"quarantine": 100}),
        ("decimal(10,3)", ["1.250"], "ambiguous", SEMICOLONS),
        ("int", ["1.000", "12"], "could be 1 or 1000", {"separator": "\t"}),
        (MONEY, ["1.256"], "nothing is rounded", {}),
        (MONEY, ["2.5", "3,75"], "if a decimal comma is right", {}),
        (MONEY, ["2.5"], "with a decimal comma", {"decimal": ","}),
        ("decimal(6,2)", ["1234567.00"], "too large", {}),
        ("int", ["1.500"], "could be 1.5 or 1500", {}),
        ("int", ["1.5"], "not a whole number", {}),
        ("int", ["2147483648"], "outside the range", {}),
        ("double", ["9007199254740993"], "more digits", {}),
        ("float", ["16777217"], "more digits", {}),
        ("double", ["1e999"], "outside the range", {}),
        *(("double", [text], "not a double", {}) for text in ["1d", "NaN", "1_000", "12,34,5", "-", "٣", "1\n2", "5%"]),
    ],
)
def test_numbers_that_are_refused(details, texts, message, settings):
    assert_refuses(details, texts, message, **settings)


def test_a_decimal_comma_in_one_column_puts_a_point_in_another_in_doubt():
    verdict = read({"price": "decimal(9,3)", "rate": MONEY}, "price\trate\n1.250\t2,5\n")
    assert problems(verdict, "column", "message") == [("price", Like("1.25 or 1250"))]


def test_a_decimal_comma_that_the_column_contradicts_is_never_375():
    assert problems(column("decimal(6,2)", ["3,75", "1234567.00"], **SEMICOLONS), "line") == [(2,), (3,)]


def test_exponents_that_lose_nothing():
    exact = {"1.5E-3": "0.0015", "1E3": "1000", "1.5E+3": "1500", "1e+05": "100000", "1.25E7": "12500000"}
    exact |= {"1.2345E+02": "123.45", "1.23456789012E+11": "123456789012", "0E+20": "0", "0.00E+00": "0"}
    assert_reads(WIDE, list(exact), list(exact.values()))


SHORTENED = ["8.94412E+19", "8,94412E+19", "-8.94412e19", "(1.2E+11)", "1E+15", "1.23E+08", "1.23457e+06"]


@pytest.mark.parametrize(
    ("details", "texts", "message"),
    [
        *((WIDE, [text], "last digits are gone.*export it again") for text in SHORTENED),
        ("decimal(20,0)", ["89441200000000000001", "8.94412E+19"], "last digits are gone"),
        ("bigint", ["1.23457E+11"], "last digits are gone"),
        ("int", ["1E3"], "not an int"),
    ],
)
def test_exponents_that_are_refused(details, texts, message):
    assert_refuses(details, texts, message)


def test_json_numbers_and_texts_are_held_to_the_same():
    verdict = read({"v": WIDE}, '{"v":8.94412E+19}\n{"v":"8.94412E+19"}\n{"v":1e3}', type="json")
    assert (problems(verdict, "line"), verdict["values"]) == ([(1,), (2,)], [["1000"]])


def test_a_text_is_kept_with_a_note_if_it_looks_like_a_shortened_number():
    shortened = column({"type": "string", "nullable": False}, ["007", "8.94412E+19"])
    assert values_of(shortened) == ["007", "8.94412E+19"]
    assert shortened["notes"] == [Like("^v has texts .* dropped their last digits")]
    codes = column("string", ["12E45", "1E+03", "+4930123", "about 1.2E+19"])
    assert pick(codes, "outcome", "notes") == ("loaded", [])


@pytest.mark.parametrize(
    ("details", "texts", "values"),
    [
        ("date", ["03/04/2026", "4/13/2026"], ["2026-03-04", "2026-04-13"]),
        ("date", ["04/04/2026", ""], ["2026-04-04", None]),
        ("date", ["5-Mar-2026"], ["2026-03-05"]),
        ("date", ["2026-03-05 00:00:00.000"], ["2026-03-05"]),
        ({"type": "date", "format": "MM/dd/yy"}, ["03/04/26"], ["2026-03-04"]),
        (
            "timestamp",
            ["2026-03-05T01:02:03.120000000+02:00", "2026-03-05"],
            ["2026-03-04T23:02:03.120000", "2026-03-05T00:00:00"],
        ),
        ("timestamp", ["12/25/2026 12:05 AM"], ["2026-12-25T00:05:00"]),
        (BERLIN, ["2026-07-01 12:00:00", "2026-07-01 12:00:00Z"], ["2026-07-01T10:00:00", "2026-07-01T12:00:00"]),
        ({"type": "timestamp", "format": "yyyyMMdd'T'HHmm"}, ["20260305T0102"], ["2026-03-05T01:02:00"]),
    ],
)
def test_dates_and_times(details, texts, values):
    assert_reads(details, texts, values)


NO_DATES = ["2026-02-30", "2100-02-29", "2026-04-31", "2026-13-01", "0000-01-01", "2024", "2024-01-05 junk"]


@pytest.mark.parametrize(
    ("details", "texts", "message"),
    [
        ("date", ["03/04/2026"], "could be 2026-04-03 or 2026-03-04; .*For the engineer: set format:"),
        ("date", ["13/04/2026", "04/13/2026"], "not a date as the column has them"),
        ({"type": "date", "format": "dd/MM/yyyy"}, ["2026-03-04"], "dd/MM/yyyy"),
        *(("date", [text], "not a date") for text in [*NO_DATES, "03/04/26", "45123"]),
        ("date", ["2026-03-05 10:00"], "time of day"),
        ("timestamp", ["2026-03-05 24:00:00"], "not a timestamp"),
        ("timestamp", ["2026-03-05 01:02:03.1234567"], "microsecond"),
        (BERLIN, ["2026-03-29 02:30:00"], "skip this time"),
        ("timestamp_ntz", ["2026-03-05 01:02:03Z"], "time zone"),
    ],
)
def test_dates_and_times_that_are_refused(details, texts, message):
    assert_refuses(details, texts, message)


def test_a_spelling_that_the_last_row_settles_holds_for_the_first():
    assert set(values_of(column("date", ["03/04/2026"] * 60_000 + ["04/13/2026"]))) == {"2026-03-04", "2026-04-13"}
    assert set(values_of(column("decimal(10,3)", ["1.500"] * 60_000 + ["2,5"]))) == {"1500", "2.5"}


@pytest.mark.parametrize(
    ("details", "texts", "values"),
    [
        (SHORT, ["29/02/00", "31/12/49"], ["2000-02-29", "2049-12-31"]),
        (
            {**SHORT, "century_from": 1930},
            ["31/12/85", "01/01/30", "31/12/29"],
            ["1985-12-31", "1930-01-01", "2029-12-31"],
        ),
        ({**SHORT, "century_from": 2000}, ["31/12/85"], ["2085-12-31"]),
        ({"type": "timestamp", "format": "yyMMdd", "century_from": 1950}, ["991231 23:59"], ["1999-12-31T23:59:00"]),
        ({"type": "date", "format": "'yy' yyyy-MM"}, ["yy 2085-12"], ["2085-12-01"]),
    ],
)
def test_years_of_two_digits(details, texts, values):
    assert_reads(details, texts, values)


@pytest.mark.parametrize(
    ("details", "text", "message", "outcome"),
    [
        (SHORT, "31/12/85", "could be 1985 or 2085; .*For the engineer: set century_from", "error_types"),
        ({"type": "timestamp_ntz", "format": "d-MMM-yy H:mm"}, " 1-Jan-50 8:00", "century_from", "error_types"),
        (SHORT, "31/02/85", "not a date", "error_types"),
        ({**SHORT, "century_from": 1900}, "29/02/00", "not a date", "error_types"),
        ({**SHORT, "century_from": 1930, "min": "2000-01-01"}, "31/12/85", "below the min", "error_rules"),
    ],
)
def test_years_of_two_digits_that_are_refused(details, text, message, outcome):
    assert_refuses(details, [text], message, outcome)


def test_booleans():
    assert_reads({"type": "boolean", "format": "ja/nein"}, ["JA", "nein"], ["true", "false"])
    assert_refuses("boolean", ["2"], "not a boolean")
    assert_refuses({"type": "boolean", "format": "Y/N"}, ["true"], "Y/N")


def test_values_within_their_rules():
    details = {"type": MONEY, "min": "0", "max": "9.5", "accepted": ["0", "9.5"]}
    assert_reads(details, ["0", "9.50", ""], ["0", "9.50", None])


@pytest.mark.parametrize(
    ("details", "text", "message", "settings"),
    [
        ({"type": "string", "nullable": False}, " ", "may not be empty", {}),
        ({"type": "int", "nullable": False}, "-", "may not be empty", {"null_values": ["-"]}),
        ({"type": "string", "accepted": ["WA", "OR"]}, "wa", "accepted values: WA, OR", {}),
        ({"type": "int", "min": "0"}, "-1", "below the minimum of 0", {}),
        ({"type": "date", "max": "2026-01-01"}, "25/01/2026", "above the max", {}),
        ({"type": "timestamp", "min": "2026-01-01"}, "2025-12-31 23:59:59.5", "below the min", {}),
        ({"type": "string", "max_length": 2, "pattern": "[A-Z]+"}, "AB1", "pattern.*3 characters", {}),
    ],
)
def test_broken_rules(details, text, message, settings):
    assert_refuses(details, [text], message, "error_rules", **settings)
