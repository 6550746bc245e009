"""A seed's columns and faults. Its values go through the formats' reader, whose own tests hold the rest."""

import pytest
from runtime.intake.definition import FileColumn
from runtime.intake.readers.csv.dialect import CsvDialect
from runtime.seeds.read_seed import Seed, UnreadableSeed, describe_seed_problem, read_seed

AS_DBT = {
    "infer": "dbt",
    "dialect": CsvDialect(delimiter=",", decimal=".", thousands=",", null_values=["null"], skip_footer=0, trim=False),
}


@pytest.fixture
def read(tmp_path):
    def read(text, keys=(), **more):
        seed = Seed(**{"file": "s.csv", "lines": [text], "dialect": CsvDialect(), **more})
        reading = read_seed(seed, list(keys), str(tmp_path), takes_old_dates=True)
        faults = [(found["line"], describe_seed_problem(found)) for found in reading.verdict["problems"]]
        columns = {column.name: column.type for column in reading.format.columns}
        return columns, [line.split("\0")[3:] for line in reading.work_lines], faults, reading.verdict["notes"]

    return read


@pytest.mark.parametrize(
    ("values", "exact", "in_dbt", "stored_by_dbt"),
    [
        ("1|-20", "bigint", "bigint", "1|-20"),
        ("007|7", "string", "bigint", "007|7"),
        ("1.5|2", "decimal(18,1)", "double", "1.5|2"),
        ("1.0|2.0", "decimal(18,1)", "bigint", "1|2"),
        ('"1,500"|3', "bigint", "bigint", "1500|3"),
        ("null|3", "bigint", "bigint", "|3"),
        ("|", "string", "bigint", "|"),
        ("TRUE|false", "boolean", "boolean", "true|false"),
        ("2026-01-31|", "date", "date", "2026-01-31|"),
        ("2026-01-31 09:30:00|", "timestamp", "timestamp", "2026-01-31T09:30:00|"),
        ("2026-01-31T09:30:00|", "timestamp", "timestamp", "2026-01-31T09:30:00|"),
        ("31.01.2026|", "date", "string", "31.01.2026|"),
        ("01/02/2026|", "string", "string", "01/02/2026|"),
        ("12/31/45|", "string", "string", "12/31/45|"),
        ("NA|DE", "string", "string", "NA|DE"),
    ],
)
def test_a_type_is_inferred_exactly_or_as_dbt_does(read, values, exact, in_dbt, stored_by_dbt):
    text = "k,v\n" + "".join(f"a,{value}\n" for value in values.split("|"))
    columns, _, faults, _ = read(text)
    assert (columns["v"], faults) == (exact, [])
    columns, rows, faults, _ = read(text, **AS_DBT)
    stored = [row[1].replace(" ", "T").removesuffix("Z") for row in rows]
    assert (columns["v"], stored, faults) == (in_dbt, stored_by_dbt.split("|"), [])


@pytest.mark.parametrize("value", ["12%", "1e3", "NaN", "1_000"])
def test_what_dbt_would_read_otherwise_is_a_fault(read, value):
    assert [line for line, _ in read(f"share\n{value}\n", **AS_DBT)[2]] == [2]


def test_declared_columns_keep_the_files_order_and_their_own_names(read):
    declared = [FileColumn("zip", "string"), FileColumn("order_date", "string"), FileColumn("n", "int", header="No.")]
    columns, rows, faults, _ = read(
        "No.,Order Date,ZIP,x,\n1,2026-01-02,1234,y,\n", columns=declared, untyped=["order_date"]
    )
    assert list(columns.items()) == [("n", "int"), ("order_date", "date"), ("zip", "string"), ("x", "string")]
    assert (rows, faults) == ([["1", "2026-01-02", "1234", "y"]], [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
def test_a_file_as_a_spreadsheet_saves_it(read, encoding):
    text = "name;price\r\nMüller;1,50\r\nGröße;12,25\r\n".encode(encoding).decode("latin-1")
    dialect = CsvDialect(encoding=encoding.removesuffix("-sig"))
    columns, rows, faults, _ = read(text, encoding="latin-1", dialect=dialect)
    assert (columns, faults) == ({"name": "string", "price": "decimal(18,2)"}, [])
    assert rows == [["Müller", "1.5"], ["Größe", "12.25"]]


def test_a_heading_that_looks_made_up_is_a_column(read):
    columns, _, faults, _ = read("price,price (2025),column_3,\n1,2,,\n")
    assert (list(columns), faults) == (["price", "price (2025)", "column_3"], [])


def test_a_lone_word_above_divided_lines_is_a_heading_or_a_title_as_the_definition_says(read):
    text = "pattern\na|b\nc|d\n"
    with pytest.raises(UnreadableSeed, match="may head the only column"):
        read(text)
    assert read(text, dialect=CsvDialect(delimiter=","))[:2] == ({"pattern": "string"}, [["a|b"], ["c|d"]])
    assert read(text, dialect=CsvDialect(skip_rows=1))[1] == [["c", "d"]]
    assert read(f"All {text}")[3] == ["The header is on line 2; what is above it was not read."]


def test_a_header_alone_is_a_seed_without_rows(read):
    assert read("a,b\n")[:3] == ({"a": "string", "b": "string"}, [], [])


def test_a_column_that_lists_its_nulls_gets_no_others(read):
    listing = {"columns": [FileColumn("n", "string", null_values=["?"])], "untyped": ["n"]}
    assert read("n\n1\n?\n", **listing)[:2] == ({"n": "bigint"}, [["1"], [""]])
    assert read("n\n1\nNA\n", **listing)[:2] == ({"n": "string"}, [["1"], ["NA"]])


def test_a_guess_in_doubt_is_told(read):
    assert read("zip\n0123\n")[3] == ["zip was read as string: text, as a number would lose its leading zeros or plus."]
    assert read("n\n1\n-\n")[3] == ['n was read as bigint: the values ["-"] are taken to mean no value.']


@pytest.mark.parametrize(
    ("text", "more", "line", "said"),
    [
        ("a,b\n1,2\n3,4,5\n6,7\n", {}, 3, "3 fields"),
        ("a,b\n1,2\n3\n6,7\n", {}, 3, "1 field"),
        ('a,b\n1,"2\n3,4\n', {}, 2, "quote"),
        ("a,b,A\n1,2,3\n", {}, 1, "twice"),
        ("a,b\n1,2\n,3\n", {"keys": ["A"]}, 3, "a: the value may not be empty"),
        ("a\n1\n", {"columns": [FileColumn("b", "int")]}, 1, 'the column "b" is missing'),
        ("a\n1\n9\n", {"columns": [FileColumn("a", "int", max="5")]}, 3, 'a "9": the value is above the maximum of 5'),
        ("_source_line\n1\n", {}, 1, "cannot name a column"),
        ("", {}, None, "empty"),
    ],
)
def test_a_fault_has_its_line(read, text, more, line, said):
    try:
        faults = read(text, **more)[2]
    except UnreadableSeed as fault:
        faults = [(fault.problem["line"], fault.problem["message"])]
    assert [at for at, message in faults if said in message] == [line], faults
