"""Values that carry a sign or are a count, and the settings that a column has for itself."""

import pytest
from reading import Like, file_format, pick, problems, read, read_path
from runtime.intake.validation.verdict import joined_verdict

MONEY = {"type": "decimal(10,2)"}
SHARE = {"type": "decimal(9,4)", "format": "percent"}
BERLIN = {"type": "timestamp", "timezone": "Europe/Berlin"}
CHICAGO = {"type": "timestamp", "timezone": "America/Chicago"}
MILLIS, SECONDS, SERIAL = ({**BERLIN, "format": name} for name in ("unix_millis", "unix_seconds", "excel_serial"))
TWICE = "2026-10-25 02:30:00"


def column(details, texts, **settings):
    return read({"v": details}, "\n".join(["v", *(f'"{text}"' for text in texts)]), **settings)


@pytest.mark.parametrize(
    ("sign", "values"),
    [
        ("$", {"$1,200.50": "1200.5", "-$3.00": "-3", "$-4": "-4", "($5.25)": "-5.25", "$ (6)": "-6", "7": "7"}),
        ("€", {"1.200,50 €": "1200.5", "-3,00\u00a0€": "-3", "€ 4,5": "4.5", "5,00- €": "-5", "(6€)": "-6"}),
        ("USD", {"USD 1,200.50": "1200.5", "-3.00 USD": "-3", "(USD 4)": "-4", "USD -5": "-5"}),
        ("kr", {"3,50 kr": "3.5"}),
        ("R$", {"R$ 1.200,50": "1200.5"}),
        ("₹", {"₹1,23,456.5": "123456.5"}),
    ],
)
def test_one_currency_sign_is_passed_over_with_a_note(sign, values):
    verdict = column(MONEY, values)
    assert pick(verdict, "problems", "values") == ([], [[value] for value in values.values()])
    assert f"v was read without its currency sign, {sign}." in verdict["notes"]


@pytest.mark.parametrize("text", ["R$ 1.200", "₺1.200", "1.200 ₫", "1.200 €", "$1.200", "1.200 EUR"])
def test_three_digits_after_a_point_are_in_doubt_in_any_currency(text):
    assert problems(column(MONEY, [text]), "message") == [
        (Like("could be 1.2 or 1200; .*For the engineer: set csv.decimal"),)
    ]
    assert [column(MONEY, [text], decimal=mark)["values"] for mark in ".,"] == [[["1.2"]], [["1200"]]]


@pytest.mark.parametrize("text", ["5 MIO", "3.00 CR", "EUR001"])
def test_other_letters_are_no_currency(text):
    assert problems(column(MONEY, [text]), "message") == [(Like("set type: string"),)]


@pytest.mark.parametrize("other", ["€2", "A$2", "2 EUR"])
def test_two_currencies_reject_the_file_however_far_apart(tmp_path, other):
    path, of_format = tmp_path / "file", file_format({"v": MONEY}, quarantine=50)
    path.write_text("v\n$1\n" + "1\n" * 140_000 + f"{other}\n", encoding="utf-8")
    verdict = read_path(of_format, path)
    assert verdict["outcome"] == "error_types"
    assert problems(verdict, "line", "value", "message") == [(140_003, other, Like(r"line 2 is in \$.*type: string"))]
    assert joined_verdict([read_path(of_format, path, index, 3) for index in range(3)]) is None


def test_splits_stand_where_only_some_have_the_sign(tmp_path):
    path = tmp_path / "file"
    path.write_text("v\n$1\n" + "1\n" * 100)
    assert joined_verdict([read_path(file_format({"v": MONEY}), path, index, 2) for index in range(2)])["rows"] == 101


def test_the_sign_of_a_text_that_is_no_number_does_not_count():
    assert pick(column(MONEY, ["$1", "€ tbd"], quarantine=50), "outcome", "values") == ("loaded", [["1"]])


@pytest.mark.parametrize(
    ("details", "values"),
    [
        (SHARE, {"12.5%": "0.125", "-3 %": "-0.03", "(0.25%)": "-0.0025", "1,000.0%": "10", "0%": "0", "0": "0"}),
        (SHARE, {"12,5 %": "0.125"}),
        ({**SHARE, "type": "decimal(38,2)"}, {"1" * 36 + "%": "1" * 34 + ".11"}),
        (MILLIS, {"1772359200000": "2026-03-01T10:00:00", "-1": "1969-12-31T23:59:59.999000"}),
        (SECONDS, {"1772359200.25": "2026-03-01T10:00:00.250000", "1792888200": "2026-10-25T00:30:00"}),
        ({"type": "date", "format": "unix_seconds"}, {"1772323200": "2026-03-01"}),
        ({"type": "date", "format": "excel_serial"}, {"46082": "2026-03-01", "61": "1900-03-01"}),
        (SERIAL, {"46082.416666666664": "2026-03-01T09:00:00", "46082,5": "2026-03-01T11:00:00"}),
        ({**BERLIN, "cuts_fraction": True}, {"2026-03-01T10:00:00.1234567Z": "2026-03-01T10:00:00.123456"}),
        ({**BERLIN, "repeated_time": "earlier"}, {TWICE: "2026-10-25T00:30:00"}),
        ({**BERLIN, "repeated_time": "later"}, {TWICE: "2026-10-25T01:30:00"}),
        (CHICAGO, {"9999-12-31 23:59:59": "9999-12-31T23:59:59", "9999-12-31": "9999-12-31T00:00:00"}),
        (BERLIN, {"0001-01-01 00:00:00": "0001-01-01T00:00:00", "9999-12-31T23:59:59-06:00": "9999-12-31T23:59:59"}),
        ({**BERLIN, "max": "9999-12-31"}, {"9999-12-31": "9999-12-31T00:00:00"}),
    ],
)
def test_values_under_their_setting(details, values):
    assert pick(column(details, values), "problems", "values") == ([], [[value] for value in values.values()])


@pytest.mark.parametrize(
    ("details", "text", "message"),
    [
        *((MONEY, text, "not a decimal") for text in ["$", "$$1", "$1€", "1$2", "50¢", "-$-1", "$1E3", "$ -"]),
        (MONEY, "1.500 €", "could be 1.5 or 1500; .*For the engineer: set csv.decimal"),
        (MONEY, "12.5%", "set format: percent"),
        (SHARE, "12.5", "needs a % sign"),
        (SHARE, "$1%", "not a decimal"),
        (SHARE, "1.234%", "5 decimal places"),
        (BERLIN, "1772359200000", "if it is 2026-03-01T10:00:00, set format: unix_millis"),
        (SECONDS, "1772359200000", "set format: unix_millis"),
        ({"type": "date"}, "46082", "if it is 2026-03-01, set format: excel_serial"),
        ({"type": "date", "format": "excel_serial"}, "46082.5", "time of day"),
        *((SERIAL, text, "not a timestamp") for text in ["60", "0", "146,082", "2958466"]),
        (SECONDS, "1.1234567", "set fraction: cut"),
        (BERLIN, "2026-03-01T10:00:00.1234567Z", "set fraction: cut"),
        (BERLIN, TWICE, "twice; .*For the engineer: set repeated_time"),
        (
            {**BERLIN, "repeated_time": "earlier"},
            "2026-03-29 02:30:00",
            "skip this time; .*For the engineer: set timezone",
        ),
    ],
)
def test_a_refusal_names_the_way_in(details, text, message):
    assert problems(column(details, [text]), "message") == [(Like(message),)]


def test_seconds_that_are_read_as_milliseconds_get_a_note():
    assert column(MILLIS, ["1772359200"])["notes"] == [Like("in 1970.*unix_seconds")]
    assert column(MILLIS, ["1772359200000", "0"])["notes"] == []


def test_a_columns_null_values_take_the_place_of_the_formats():
    columns = {"iso": {"type": "string", "null_values": []}, "n": "int", "v": {"type": "string", "null_values": ["-"]}}
    verdict = read(columns, "iso,n,v\nNA,NA,NA\n-,1,-\n", null_values=["NA"])
    assert verdict["values"] == [["NA", None, "NA"], ["-", "1", None]]
