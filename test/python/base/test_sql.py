"""Names and values as Spark SQL."""

import random
import re

import pytest
from runtime.base.errors import StepError
from runtime.base.sql import literal_text, sql_literal, sql_name, sql_names, sql_properties, sql_text


def test_a_name_is_quoted_part_by_part():
    assert sql_name("lake", "a.b", "tick`tock") == "`lake`.`a.b`.`tick``tock`"
    assert sql_names(["a b", "select"]) == "`a b`, `select`"


def test_a_name_that_spark_would_expand_is_refused():
    with pytest.raises(StepError, match="Choose another name"):
        sql_name("lake", "${env:HOME}")


@pytest.mark.parametrize(
    ("value", "literal"),
    [
        (None, "NULL"),
        (True, "true"),
        (7, "7"),
        (-1.5, "(-1.5)"),
        ("7", "'7'"),
        ("it's", r"'it\'s'"),
        ("C:\\new\n", r"'C:\\new\n'"),
        ("${env:HOME}", r"'$\{env:HOME}'"),
        ("US$", r"'US\u0024'"),
    ],
)
def test_a_literal(value, literal):
    assert sql_literal(value) == literal


def as_spark_reads(inside):
    assert "${" not in inside
    assert re.fullmatch(r"""(?:[^\\'"\n\r]|\\.)*""", inside), "the literal would end early"
    return re.sub(r"\\(u0024|.)", lambda found: {"n": "\n", "r": "\r", "u0024": "$"}.get(found[1], found[1]), inside)


def test_any_two_texts_side_by_side_come_back_from_a_literal():
    chance = random.Random(1)
    pieces = [*"\\'\"${}\n\r`;nrä😀", "u0024", "--", "${env:HOME}"]
    for _ in range(3000):
        one, other = ("".join(chance.choices(pieces, k=chance.randrange(6))) for _ in range(2))
        assert as_spark_reads(sql_text(one) + sql_text(other)) == one + other


def test_the_text_of_a_literal():
    assert [literal_text(each) for each in ("'a'", "DATE '2026-01-31'", "12")] == ["a", "2026-01-31", "12"]


def test_properties_are_literals():
    assert sql_properties({"a'b": "c", "d": "1"}) == r"'a\'b' = 'c', 'd' = '1'"
