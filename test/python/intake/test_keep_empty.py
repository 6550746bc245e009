"""With keep_empty, a text that is there but empty differs from one that is absent."""

from reading import pick, problems, read

COLUMNS = {"id": "int", "fax": {"type": "string", "optional": True}, "tier": "int"}


def test_an_empty_csv_field_is_an_empty_text_only_in_a_string():
    content = 'id,fax,tier\n1,,\n2,"",3\n3, ,3\n4,NA,3\n5,12,3\n'
    found = read(COLUMNS, content, keep_empty=True, trim=True, null_values=["NA"])
    assert found["values"] == [["1", "", None], ["2", "", "3"], ["3", "", "3"], ["4", None, "3"], ["5", "12", "3"]]


def test_a_column_that_a_csv_file_lacks_stays_null():
    assert read(COLUMNS, "id,tier\n1,2\n", keep_empty=True)["values"] == [["1", None, "2"]]


def test_an_empty_xml_element_or_attribute_differs_from_an_absent_one():
    columns = {**COLUMNS, "note": {"type": "string", "header": "@note"}}
    content = """<all>
        <c note=""><id>1</id><fax/><tier/></c>
        <c><id>2</id></c>
        <c note="x"><id>3</id><fax> </fax><tier>2</tier></c></all>"""
    found = read(columns, content, type="xml", record="c", keep_empty=True, trim=True)
    assert found["values"] == [["1", "", None, ""], ["2", None, None, None], ["3", "", "2", "x"]]


def test_an_empty_text_is_still_refused_where_a_value_is_required():
    found = read({"id": "int", "name": {"type": "string", "nullable": False}}, "id,name\n1,\n", keep_empty=True)
    assert pick(found, "outcome") == ("error_rules",)
    assert problems(found, "line", "message") == [(2, "the value may not be empty; fill it in")]
