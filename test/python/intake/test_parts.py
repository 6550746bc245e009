"""A file that holds several tables gets one verdict."""

import json
from dataclasses import replace

import pytest
from reading import Like, file_format, pick, problems
from runtime.intake.definition import RecordType
from runtime.intake.readers.file_types import READERS
from runtime.intake.readers.source_file import FileSplit
from runtime.intake.validation.file_reading import ReadRequest
from runtime.intake.validation.validate_file import validate_file
from runtime.intake.validation.verdict import rejection_of, verdict_over_parts
from workbooks import workbook


@pytest.fixture
def read_parts(tmp_path):
    """A part is its columns and its own settings. Adds `outcome`, good `values` by part, and `set_aside`."""

    def read_parts(kind, parts, content, **settings):
        path, whole, formats = tmp_path / "file", file_format({}, kind, **settings), []
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        for name, (columns, own) in parts.items():
            dialect = {key: value for key, value in own.items() if key != "when"}
            part = file_format(columns, kind, **settings, **dialect)
            formats.append((replace(part, part=name, when=own.get("when")), []))
        request = ReadRequest(READERS[whole.type], whole, [], [str(path)], [{}], str(tmp_path), 50, True, formats)
        verdict = verdict_over_parts(validate_file(request, FileSplit(0)), list(parts), whole)

        def lines(folder):
            return [line for file in sorted(tmp_path.glob(f"{folder}/*")) for line in file.read_text().splitlines()]

        rows = {name: [line.split("\0") for line in lines(f"rows_{name}")] for name in parts}
        return {
            **verdict,
            "outcome": rejection_of(verdict) or "loaded",
            "values": {name: [row[3:] for row in found if not row[2]] for name, found in rows.items()},
            "set_aside": [pick(json.loads(line), "part", "line", "record") for line in lines("set_aside")],
        }

    return read_parts


def at(kind, positions):
    return {"type": kind, "options": {"at": positions}}


WIRE = {
    "company": ({"cik": at("int", "4-5"), "name": at("string", "6-9")}, {"when": RecordType(1, 3, ["CMP"])}),
    "price": ({"close": at("double", "4-12")}, {"when": RecordType(1, 3, ["P", "PRC"])}),
}


def test_each_line_goes_to_the_part_of_its_record_type(read_parts):
    verdict = read_parts("fixed", WIRE, "CMP01Acme\nPRC      1.5\n\nP        2.5\nCMP02Bolt\n")
    assert pick(verdict, "outcome", "rows") == ("loaded", 4)
    assert verdict["values"] == {"company": [["01", "Acme"], ["02", "Bolt"]], "price": [["1.5"], ["2.5"]]}
    assert len({part["identity"] for part in verdict["parts"]}) == 1


def test_a_fault_in_one_part_rejects_the_file_and_names_the_part(read_parts):
    verdict = read_parts("fixed", WIRE, "CMP01Acme\nPRC      one\n")
    assert verdict["outcome"] == "error_types"
    assert problems(verdict, "line", "column", "message") == [(2, "close", Like("^part price: "))]


def test_a_line_of_no_part_or_of_two_is_a_bad_row(read_parts):
    parts = {**WIRE, "ninety": ({"rest": at("string", "6-9")}, {"when": RecordType(4, 5, ["90"])})}
    verdict = read_parts("fixed", parts, "CMP01Acme\nFIN01\nCMP90Both\n")
    assert verdict["outcome"] == "error_columns"
    assert problems(verdict, "line", "message") == [(2, Like("fits no part")), (3, Like("parts company and ninety"))]


@pytest.mark.parametrize(("share", "outcome"), [(50, "loaded"), (49, "error_columns")])
def test_the_share_that_may_be_set_aside_is_of_the_whole_file(read_parts, share, outcome):
    verdict = read_parts("fixed", WIRE, "CMP01Acme\nCMP02Bolt\nPRC      one\nFIN01\n", quarantine=share)
    assert pick(verdict, "outcome", "rows", "bad_rows") == (outcome, 4, 2)
    assert verdict["set_aside"] == [(None, 4, "FIN01"), ("price", 3, "PRC      one")]


def test_a_late_row_settles_a_spelling_in_its_own_part(read_parts):
    days = {name: ({"day": at("date", "2-11")}, {"when": RecordType(1, 1, [name])}) for name in "ab"}
    verdict = read_parts("fixed", days, "a03/04/2026\nb03/04/2026\n" * 20_000 + "a13/04/2026\nb04/13/2026\n")
    assert [values[0] for values in verdict["values"].values()] == [["2026-04-03"], ["2026-03-04"]]
    assert verdict["rows"] == 40_002


def typed(says, **columns):
    return {"kind": "string", **columns}, {"when": RecordType(1, 1, [says])}


BATCH = {"head": typed("H", day="date"), "item": typed("D", id="int", note="string", price="double"), "end": typed("T")}
ITEMS = [["D", "1", "a", "1.5"], ["D", "2", "b", "2.5"]]


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("H,2026-03-01\nD,1,a,1.5\n\nD,2,b,2.5\nT\n", {}),
        ('\ufeff"H";2026-03-01\r\n"D";1;"a";1,5\r\n"D";2;"b";2,5\r\n"T"', {}),
        ("H|2026-03-01|\nD|1|a|1.5|\nD|2|b|2.5|\nT|\n", {}),
        ("H,2026-03-01,,\nD,1,a,1.5\nD,2,b,2.5\nT,,,\n", {}),
        ("H,2026-03-01,x\nD,1,a,1.5,x\nD,2,b,2.5,x\nT,4\n", {"ignore_extra_columns": True}),
        (
            "Title\nH||2026-03-01\nD||1||a||1.5\nD||2||b||2.5\nT\nEnd\n",
            {"delimiter": "||", "skip_rows": 1, "skip_footer": 1},
        ),
    ],
)
def test_each_csv_row_goes_to_the_part_of_its_record_type(read_parts, content, settings):
    verdict = read_parts("csv", BATCH, content, **settings)
    assert pick(verdict, "problems", "values") == ([], {"head": [["H", "2026-03-01"]], "item": ITEMS, "end": [["T"]]})


def test_a_csv_part_that_starts_late_is_read_as_if_it_came_first(read_parts):
    verdict = read_parts("csv", BATCH, 'D,1,"a",1.5,\n' * 50_000 + "T,\n")
    assert (*pick(verdict, "problems", "rows"), verdict["values"]["end"]) == ([], 50_001, [["T"]])


def test_a_line_of_a_quoted_value_is_no_record_of_a_part(read_parts):
    verdict = read_parts("csv", BATCH, 'D,1,"see\nT\nbelow",1.5\n')
    assert pick(verdict, "outcome", "rows") == ("loaded", 1)


def test_a_bad_csv_line_costs_one_line(read_parts):
    rest = "D,2,b,2.5\n" * 5
    verdict = read_parts("csv", BATCH, f'X,"1,2"\nH,2026-03-01,7,8\nD,1,"a,1.5\n{rest}D,3,\0,1\nT\n', quarantine=50)
    assert pick(verdict, "outcome", "values") == ("loaded", {"head": [], "item": ITEMS[1:] * 5, "end": [["T"]]})
    assert [row[:2] for row in verdict["set_aside"]] == [(None, 1), (None, 3), (None, 9), ("head", 2)]
    assert verdict["set_aside"][0][2] == 'X,"1,2"'


def test_csv_rows_between_two_stray_quotes_are_not_taken_for_one_value(read_parts):
    verdict = read_parts("csv", BATCH, 'D,1,"a,1.5\nH,2026-03-01\nD,2,b,2.5\nD,3,c",3.5\n')
    assert problems(verdict, "message") == [(Like("lines 1 to 4 may be one row"),)]


@pytest.mark.parametrize(
    ("kind", "own", "content", "untaken"),
    [
        (
            "excel",
            {"sheet": "orders"},
            workbook({"Orders": [["id"], [1]], "New": [["id"], [2]], "Sheet3": []}),
            'sheet "New"',
        ),
        ("json", {"records": "a.b"}, '{"a": [{"b": [{"id": 1}]}], "c": {"d": [{"id": 2}]}, "e": []}', 'array "c.d"'),
    ],
    ids=["excel", "json"],
)
def test_a_sheet_or_array_with_rows_that_no_part_takes_gets_a_note(read_parts, kind, own, content, untaken):
    parts = {"orders": ({"id": "int"}, own)}
    verdict = read_parts(kind, parts, content)
    assert pick(verdict, "outcome", "rows", "notes") == ("loaded", 1, [Like(f"^No part takes the {untaken}, so")])
    assert read_parts(kind, parts, content, ignore_extra_columns=True)["notes"] == []


FEED = {"shop": ({"id": "int"}, {"record": "Shop"}), "item": ({"id": "int", "name": "string"}, {"record": "Item"})}
SHOP, ITEM = "<Shop><id>1</id></Shop>", "<Item><id>2</id><name>nail</name></Item>"


def test_xml_parts_take_their_own_elements_and_one_may_have_none(read_parts):
    verdict = read_parts("xml", FEED, f"<r><sent>today</sent>{SHOP}<all>{ITEM}</all></r>")
    assert pick(verdict, "outcome", "values") == ("loaded", {"shop": [["1"]], "item": [["2", "nail"]]})
    verdict = read_parts("xml", FEED, f"<r>{ITEM}</r>")
    assert pick(verdict, "outcome", "notes") == ("loaded", [Like("^Part shop: There are no rows")])


def test_an_element_beside_the_records_that_no_part_takes_is_a_bad_row(read_parts):
    content = f'<r>{SHOP}{ITEM}\n<Van plate="X"/></r>'
    assert problems(read_parts("xml", FEED, content), "line", "message") == [(2, Like("/r/van fits no part"))]
    assert read_parts("xml", FEED, content, ignore_extra_columns=True)["outcome"] == "loaded"
    assert read_parts("xml", FEED, content, quarantine=50)["set_aside"] == [(None, 2, '<Van plate="X"/>')]


def test_a_renamed_element_is_not_taken_for_a_part_without_rows(read_parts):
    verdict = read_parts("xml", FEED, f"<r><a>{SHOP}</a><b>{ITEM.replace('Item', 'Thing')}</b></r>")
    assert problems(verdict, "message") == [(Like("no element Item, but r/b/Thing has"),)]


def test_an_element_that_fits_two_parts_rejects_the_file(read_parts):
    parts = {"shop": FEED["shop"], "open": ({"id": "int"}, {"record": "Open/Shop"})}
    assert problems(read_parts("xml", parts, f"<Open>{SHOP}</Open>"), "message") == [(Like("both shop and open"),)]


def test_a_fault_that_every_part_meets_is_reported_once(read_parts):
    verdict = read_parts("xml", FEED, f"<r>{SHOP}")
    assert problems(verdict, "message") == [(Like("^this is not valid XML"),)]
    assert verdict["counts"] == [("error_unreadable", None, 1)]


def test_sheets_are_parts_and_a_workbook_that_lacks_one_is_rejected(read_parts):
    parts = {"orders": ({"id": "int"}, {"sheet": "Orders"}), "lines": ({"item": "string"}, {"sheet": "Lines"})}
    verdict = read_parts("excel", parts, workbook({"Lines": [["item"], ["nail"]], "Orders": [["id"], [1], [2]]}))
    assert pick(verdict, "outcome", "values") == ("loaded", {"orders": [["1"], ["2"]], "lines": [["nail"]]})
    verdict = read_parts("excel", parts, workbook({"Orders": [["id"], [3]]}))
    assert verdict["outcome"] == "error_columns"
    assert problems(verdict, "message") == [(Like('^part lines: there is no sheet "Lines"'),)]


def test_arrays_are_parts(read_parts):
    parts = {"users": ({"id": "int"}, {"records": "data.users"}), "teams": ({"id": "int"}, {"records": "teams"})}
    verdict = read_parts("json", parts, json.dumps({"data": {"users": [{"id": 1}]}, "teams": [{"id": 2}]}))
    assert pick(verdict, "outcome", "notes", "values") == ("loaded", [], {"users": [["1"]], "teams": [["2"]]})
