"""What becomes of a file, a report and a result that hold an erased person."""

import gzip
import io
import zipfile

import pytest
from reading import file_format
from runtime.actions.erase_results import ResultRedaction
from runtime.base.key_digests import ErasedKeys
from runtime.intake.erasure.find_records import PersonSearch, SoughtKey, record_hash
from runtime.intake.erasure.reports import report_without, reported_file
from runtime.intake.erasure.rewrite_file import decide_fate
from runtime.intake.readers.file_types import READERS

COLUMNS = {"id": "int", "name": "string"}


def keys_of(*values):
    hasher = ErasedKeys("salt", frozenset())
    return ErasedKeys("salt", frozenset([".".join(hasher.digest(str(v), isinstance(v, int)) for v in values)]))


def search_for(key, columns=COLUMNS, doubted=(), **settings):
    of_format = file_format(columns, **settings)
    sought = SoughtKey(None, [column for column in of_format.columns if column.name in key], keys_of(*key.values()))
    return PersonSearch(READERS[of_format.type], of_format, [], [sought], frozenset(doubted))


@pytest.fixture
def erased(tmp_path):
    def erase(content, key=None, **settings):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        fate = decide_fate(search_for(key or {"id": 7}, **settings), f"{tmp_path}/file", {}, f"{tmp_path}/copy/file")
        return {**fate, "text": (tmp_path / "copy/file").read_bytes() if fate["action"] == "rewrite" else None}

    return erase


def test_a_digest_is_the_one_that_the_command_line_makes():
    assert keys_of(7).digests == {"afb8f3146394cda7a7d9a17c7c897619"}


@pytest.mark.parametrize(
    ("content", "settings", "left"),
    [
        ("id,name\r\n007,Z\r\n2,7\r\n", {}, b"id,name\r\n\r\n2,7\r\n"),
        ('name,id\n"Z\nY",7\nB,2\n', {}, b"name,id\n\n\nB,2\n"),
        ("id,name\n7,Z,stray\n2,B\n70,C\n", {}, b"id,name\n\n2,B\n70,C\n"),
        ("id,name,new\n7,Z,1\n2,B,7\n", {}, b"id,name,new\n\n2,B,7\n"),
        ("id,name\n7,Z\n2,Bö\n".encode("utf-16"), {"encoding": "utf-16"}, "id,name\n\n2,Bö\n".encode("utf-16")),
        ('{"id":7,"name":"Z"}\n{"id":2,"name":"B"}', {"type": "json"}, b'\n{"id":2,"name":"B"}'),
        ('[\n{"id":7,\n"name":"Z"},\n{"id":2,"name":"B"}\n]', {"type": "json"}, b'[\n\n\n{"id":2,"name":"B"}\n]'),
    ],
)
def test_the_other_records_keep_their_bytes_and_their_lines(erased, content, settings, left):
    assert erased(content, **settings)["text"] == left


@pytest.mark.parametrize(
    ("record", "is_theirs"),
    [
        ("Z,7,x,1,2,stray", True),
        ("Z,Jr,7,x,1,2", True),
        ("7,x,1,2", True),
        ("Z,7", True),
        ("Z;7;x;1;2", True),
        ("B,2,x,1,2Z,7,x,1,2", True),
        ("B,2,x,7,7,7", False),
        ("B,2,7,7", False),
        ("7,2,x,1,2,stray", False),
    ],
)
def test_a_row_of_the_wrong_width_is_theirs_only_by_a_field_that_can_be_the_key(erased, record, is_theirs):
    columns = {"name": "string", "id": "int", "note": "string", "qty": "int", "size": "int"}
    content = f"name,id,note,qty,size\nA,1,x,1,1\nC,3,x,1,1\n{record}\n"
    fate = erased(content, columns=columns, doubted=[record_hash(record)])
    assert (fate["lines"], fate["cleared"]) == (([4], []) if is_theirs else ([], [record_hash(record)]))


def test_a_gzip_file_stays_one(erased):
    assert gzip.decompress(erased(gzip.compress(b"id,name\n7,Z\n2,B\n"))["text"]) == b"id,name\n\n2,B\n"


def test_a_file_goes_whole_where_cutting_would_take_another_record(erased):
    fate = erased('[{"id":7,"name":"Z"},{"id":2,"name":"B"}]', type="json")
    assert (fate["action"], fate["reason"]) == ("remove", "the records cannot be cut out of it")


def test_text_is_compared_exactly_and_a_key_by_all_its_columns(erased):
    content = "id,name\n7,007\n7,7\n8,007\n"
    assert erased(content, {"name": "007"})["lines"] == [2, 4]
    assert erased(content, {"id": 7, "name": "007"})["lines"] == [2]
    assert erased(content, {"name": "07"})["action"] == "keep"


def test_a_file_that_its_format_cannot_read_is_searched_by_value(erased):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("inner.csv", "id,name\n1,z@x.org\n")
    for content in ["a,b\n1,z@x.org\n", "id,name\n1,z@x.org\n".encode("utf-16"), archive.getvalue()]:
        assert erased(content, {"name": "z@x.org"})["action"] == "remove"
        assert erased(content, {"name": "y@x.org"})["action"] == "keep"
    assert erased("a,b\n7,Z\n")["action"] == "doubt"
    assert erased(gzip.compress(b"id,name\n7,Z\n")[:-9])["action"] == "unread"


def test_a_file_clears_a_quarantined_record_that_has_another_key(erased):
    columns, records = {"id": "int", "n": "int", "day": "date"}, ["2,7,soon", "x,7,soon"]
    fate = erased("\n".join(["id,n,day", *records]), columns=columns, doubted=map(record_hash, records))
    assert fate["cleared"] == [record_hash("2,7,soon")]


def test_reports_lose_the_persons_rows():
    sought = search_for({"id": 7}).sought
    problems = "line,column,value,message\r\n2,name,Z,bad\r\n3,name,7,bad\r\n9,id,007,twice\r\n"
    kept = "line,column,value,message\r\n3,name,7,bad\r\n"
    assert report_without(problems, "a.csv.problems.csv", [2], sought) == (kept, 2)
    assert report_without("id,count\r\n7,2\r\n2,7\r\n", "duplicaterecords_a", [], sought) == ("id,count\r\n2,7\r\n", 1)
    assert [reported_file(f"p/{name}") for name in ("a.problems.csv", "duplicaterecords_a", "a")] == [
        "p/a",
        "p/a",
        None,
    ]


def test_a_result_loses_what_quotes_the_key_or_a_personal_value():
    def result(error, samples, value, message):
        problems = [
            {"column": "Name", "value": value, "message": message},
            {"column": "n", "value": "x", "message": ""},
        ]
        rest = {"notes": ["7 rows"], "files": [{"rows": 7, "problems": problems}]}
        return {"error": error, "checks": [{"samples": samples}], **rest}

    before = result("such as id=7, name=Z.", [{"id": "7"}, {"id": "2"}], "Z", "Z is no Zone")
    after = result("[erased]", [{"id": "2"}], "[erased]", "[erased] is no Zone")
    assert ResultRedaction(keys_of(7), frozenset(["name"])).of(before) == after
