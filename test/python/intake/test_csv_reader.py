import gzip
import json
import os
from pathlib import Path

import pytest
from reading import Like, file_format, pick, problems, read, read_path
from runtime.intake.validation.verdict import joined_verdict

DATA = Path(os.environ.get("LAKEWRIGHT_TEST_DATA", Path(__file__).parents[4] / "shared/data"))
TOWN = {"id": "int", "town": "string"}
THREE = {"id": "int", "a": "string", "b": "string"}
CLEAN = "id,town\n1,Tromsø\n2,Köln\n"
RAGGED = "id,a,b\n1,x,y\n2,x\n3,x,y,z\n4,x,"
OPTIONAL = {"id": {"type": "int", "header": "No."}, "day": {"type": "date", "optional": True}}

SAVED = {
    "a byte-order mark before a quote": ('\ufeff"id",town\n1,Tromsø\n2,Köln', {}),
    "titles, semicolons and empty rows": ("Towns;\r\n\r\nid;town\r\n;\r\n1;Tromsø\r\n  \r\n2;Köln\r\n\r\n", {}),
    "Excel's sep= line": ("sep=|\nid|town\n1|Tromsø\n2|Köln\n", {}),
    "another order, case and stray spaces": (" TOWN \t Id\rTromsø\t1\rKöln\t 2 \r", {}),
    "a space after each comma": ('id, town\n1, "Tromsø"\n2, Köln\n', {}),
    "empty columns at the right": ("id,town,,\n1,Tromsø,,\n2,Köln\n", {}),
    "a repeated header": ("id,town\n1,Tromsø\n\ufeffID,town\n2,Köln\n", {}),
    "gzip": (gzip.compress(CLEAN.encode()), {}),
    "UTF-16 with a mark": (("\ufeff" + CLEAN.replace("\n", "\r\n")).encode("utf-16-le"), {"encoding": "utf-16"}),
    "Windows-1252": (CLEAN.encode("latin-1"), {"encoding": "windows-1252"}),
    "no header": ("1|Tromsø\n2|Köln\n", {"header": False}),
    "no header, under titles": (
        "Towns\nof 2026\n1~Tromsø\n2~Köln\n",
        {"header": False, "skip_rows": 2, "delimiter": "~"},
    ),
    "a footer counted in rows": (f'{CLEAN}\n"see\nbelow"\nTotal,2\n\n', {"skip_footer": 2}),
    "a footer counted in lines": (f'{CLEAN}"see\nbelow"\nTotal,2\n', {"skip_footer": 3}),
    "a column that is ignored": ("x,id,town\n,1,Tromsø\n9,2,Köln", {"ignore_extra_columns": True}),
}


@pytest.mark.parametrize(("content", "settings"), SAVED.values(), ids=SAVED)
def test_the_same_rows_as_a_clean_file(content, settings):
    verdict = read(TOWN, content, **settings)
    assert pick(verdict, "outcome", "problems", "values") == ("loaded", [], [["1", "Tromsø"], ["2", "Köln"]])


WRITTEN = {
    "doubled quotes and backslashes": (
        THREE,
        {},
        'id,a,b\n1,"6"" pipe, steel",4\n2,"D:\\out\\",5',
        [["1", '6" pipe, steel', "4"], ["2", "D:\\out\\", "5"]],
    ),
    "a declared escape": (THREE, {"escape": "\\"}, 'id,a,b\n1,"6\\" x",C:\\temp', [["1", '6" x', "C:\\temp"]]),
    "no quoting": (TOWN, {"quote": ""}, 'id,town\n1,"Oslo', [["1", '"Oslo']]),
    "leading zeros": ({"branch": "string"}, {}, "branch\n007\n07\n7", [["007"], ["07"], ["7"]]),
    "spaces, and words for null": (THREE, {}, "id,a,b\n1, x ,NULL", [["1", " x ", "NULL"]]),
    "declared nulls": (THREE, {"null_values": ["NA"]}, "id,a,b\nNA,NA,NAB", [[None, None, "NAB"]]),
    "a header of another name, and an absent optional column": (OPTIONAL, {}, "no.\n4", [["4", None]]),
    "a space for an underscore": ({"zip_code": "string"}, {}, "Title\nZip Code\n01", [["01"]]),
    "no header, and no optional last column": (OPTIONAL, {"header": False}, "4\n", [["4", None]]),
    "no header, with it": (OPTIONAL, {"header": False}, "4|2026-01-02\n", [["4", "2026-01-02"]]),
    "a header alone": (TOWN, {}, "id,town\n", []),
}


@pytest.mark.parametrize(("columns", "settings", "content", "values"), WRITTEN.values(), ids=WRITTEN)
def test_values_stay_as_they_were_written(columns, settings, content, values):
    assert pick(read(columns, content, **settings), "outcome", "problems", "values") == ("loaded", [], values)


def test_a_line_break_in_a_value_and_the_lines_after_it():
    verdict = read(TOWN, 'Title\nid,town\n1,"north\r\ngate"\n\n2,x\n')
    assert pick(verdict, "values", "lines") == ([["1", "north\r\ngate"], ["2", "x"]], [3, 6])


def test_lines_are_counted_across_the_pieces_of_a_long_file():
    verdict = read(TOWN, "id,town\r\n" + '7,"é\r\nü"\r\n' * 90_000 + "x,y\r\n")
    assert problems(verdict, "line", "value") == [(180_002, "x")]
    assert set(map(tuple, verdict["values"])) == {("7", "é\r\nü")}


UNREADABLE = {
    "bytes of another encoding": ({}, CLEAN.encode("latin-1"), 2, r"F8 are not utf-8.*csv\.encoding"),
    "UTF-16 read as UTF-8": ({}, CLEAN.encode("utf-16-le")[:20], 1, r"NUL.*csv\.encoding"),
    "UTF-8 with a mark, read as Windows-1252": ({"encoding": "windows-1252"}, f"\ufeff{CLEAN}", 1, r"csv\.encoding"),
    "no bytes": ({}, "", None, "empty"),
    "a cut gzip": ({}, gzip.compress(CLEAN.encode())[:30], None, "cut short"),
    "an open quote": ({}, 'id,town\n1,x\n2,"y\n3,z\n', 3, "not closed"),
    "a field past the limit": ({}, "id,town\n1," + "x" * 4_000_001, 2, "limit of 4,000,000"),
}


@pytest.mark.parametrize(("settings", "content", "line", "message"), UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_file(settings, content, line, message):
    verdict = read(TOWN, content, **settings)
    assert (verdict["outcome"], problems(verdict, "line", "message")) == ("error_unreadable", [(line, Like(message))])


RENAMED = [(1, '"town" is missing; was it renamed to "city"'), (1, '"city" is new'), (2, "not an int")]
WRONG_COLUMNS = {
    "short and long rows": (THREE, {}, RAGGED, [(3, "2 fields"), (4, "4 fields")]),
    "a rename, with the faults of other columns": (TOWN, {}, "id,city\nx,y", RENAMED),
    "two fields for a single column": ({"a": "string"}, {"header": False}, "x,y\n", [(1, "2 fields")]),
    "a column twice": (TOWN, {}, "id,town,Town\n1,x,y", [(1, "twice")]),
    "a row above the header": (THREE, {}, "1,x,y\nid,a,b\n2,x,y", [(1, "looks like a row")]),
    "a narrow row above the header": (TOWN, {}, "1,x\nid,town\n2,y", [(1, "looks like a row")]),
    "a second header in another order": (TOWN, {}, "id,town\n1,x\ntown,id\ny,2", [(3, "order")]),
    "a value under no heading": (TOWN, {}, "id,town,\n1,x,y", [(2, "no name")]),
    "two separators that fit": (TOWN, {"header": False}, "1,a;b\n", [(1, r"csv\.delimiter")]),
    "columns past the limit": (TOWN, {}, "id,town" + ",c" * 2000, [(1, "limit is 2,000")]),
}


@pytest.mark.parametrize(("columns", "settings", "content", "found"), WRONG_COLUMNS.values(), ids=WRONG_COLUMNS)
def test_wrong_columns(columns, settings, content, found):
    verdict = read(columns, content, **settings)
    assert verdict["outcome"] == "error_columns"
    assert problems(verdict, "line", "message") == [(line, Like(message)) for line, message in found]


def test_a_declared_separator_is_enforced():
    assert "csv.delimiter" in read(TOWN, "id;town\n1;x", delimiter=",")["problems"][-1]["message"]


def test_counts_are_exact_samples_are_capped_and_a_late_fault_of_another_sort_is_among_them():
    verdict = read({**THREE, "a": {"type": "string", "nullable": False}}, "id,a,b\n" + "x,k,\n" * 5000 + "1,,")
    assert verdict["counts"] == [("error_types", "id", 5000), ("error_rules", "a", 1)]
    assert len(verdict["problems"]) == 51


def test_rows_are_set_aside_up_to_the_share_and_no_further():
    assert pick(read(THREE, RAGGED, quarantine=50), "outcome", "rows", "bad_rows", "lines") == ("loaded", 4, 2, [2, 5])
    assert pick(read(THREE, RAGGED, quarantine=49), "outcome", "notes") == ("error_columns", [Like("2 of 4 rows")])


@pytest.mark.skipif(not DATA.exists(), reason=f"needs the public data sets in {DATA}")
@pytest.mark.parametrize(
    "name",
    [
        *("simple", "simple_crlf", "empty", "empty_crlf", "comma_in_quotes", "escaped_quotes", "json"),
        *("newlines", "newlines_crlf", "quotes_and_newlines", "utf8"),
    ],
)
def test_csv_spectrum_gives_its_own_records_an_empty_field_being_null(name):
    records = json.loads((DATA / f"csv-spectrum/json/{name}.json").read_bytes())
    verdict = read(dict.fromkeys(records[0], "string"), (DATA / f"csv-spectrum/csvs/{name}.csv").read_bytes())
    assert verdict["values"] == [[value or None for value in record.values()] for record in records]


def test_a_last_row_of_totals_rejects_the_file_until_skip_footer_says_what_it_is():
    def ending_in(last, **settings):
        columns = {"name": "string", "city": "string", "sum": "int"}
        return read(columns, f"name,city,sum\nAnn,Ayr,1\nBo,Rio,2\n{last}\n\n", **settings)

    assert problems(ending_in("Total,,3"), "line", "message") == [(4, Like("totals.*skip_footer"))]
    verdicts = [ending_in("Total,,3", skip_footer=1), ending_in("Total,,3", skip_footer=0), ending_in("Total,Paris,3")]
    assert [(each["outcome"], len(each["values"])) for each in verdicts] == [
        ("loaded", 2),
        ("loaded", 3),
        ("loaded", 3),
    ]


@pytest.mark.parametrize("among", [2, 3, 8])
def test_splits_give_the_rows_the_lines_and_the_identity_of_the_whole_file(tmp_path, among):
    path = tmp_path / "file"
    path.write_bytes(("Title\r\nid,town\r\n" + "".join(f"{n},Köln\r\n" for n in range(500))).encode())
    whole = read_path(file_format(TOWN), path)
    splits = [read_path(file_format(TOWN), path, index, among) for index in range(among)]
    for key in ("values", "lines"):
        assert [row for split in splits for row in split[key]] == whole[key]
    assert pick(joined_verdict(splits), "rows", "identity") == pick(whole, "rows", "identity")


def test_splits_do_not_stand_if_one_starts_inside_a_quoted_value(tmp_path):
    path = tmp_path / "file"
    path.write_text('id,town\n1,"' + "2,x\n" * 100 + '"\n')
    assert joined_verdict([read_path(file_format(TOWN), path, index, 2) for index in range(2)]) is None
