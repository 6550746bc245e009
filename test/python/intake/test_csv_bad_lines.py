"""One bad line costs one line, and where two readings fit the file is refused."""

import csv
import io
import random
import tracemalloc

import pytest
from reading import Like, file_format, pick, problems, read, read_path, set_aside
from runtime.intake.findings import Findings
from runtime.intake.readers.csv import quotes as csv_quotes
from runtime.intake.readers.csv.fast_path import CsvFastPath
from runtime.intake.readers.csv.reader import CsvReader
from runtime.intake.readers.csv.records import CsvRecordFinder
from runtime.intake.readers.source_file import FileSplit, SourceFile
from runtime.intake.validation.verdict import joined_verdict

PAIR = {"id": "int", "v": "string"}
THREE = {"id": "int", "a": "string", "b": "string"}
TEXTS = dict.fromkeys("abc", "string")


def numbered(first, last, rest="x"):
    return "".join(f"{number},{rest}\n" for number in range(first, last + 1))


@pytest.mark.parametrize(
    "line", ['1,"never closed', '"1,x', '1,"a"b', '1,""a"', '1,"', "1,a\0b", "\0", '1,\0"a"', '1,"two\nli\0nes"']
)
def test_a_bad_line_is_set_aside_and_a_value_with_line_breaks_stays_whole(line):
    content = f'id,v\n{line}\n{numbered(2, 40)}41,"north\ngate"\n'
    verdict = read(PAIR, content, quarantine=5)
    assert pick(verdict, "outcome", "rows", "bad_rows") == ("loaded", 41, 1)
    assert verdict["values"] == [*([str(number), "x"] for number in range(2, 41)), ["41", "north\ngate"]]
    assert (set_aside(verdict, "line", "record"), verdict["notes"]) == ([(2, line)], [Like("on line 2: set aside")])
    assert problems(read(PAIR, content), "line", "message") == [(2, Like("(quote|NUL).*bad_rows: { quarantine"))]


@pytest.mark.parametrize("record", ['2,"6" pipe\nof steel"', '2,"north\nga"te"', '2,"a\nb",c'])
def test_a_bad_record_of_several_lines_is_set_aside_as_one(record):
    verdict = read(PAIR, f"id,v\n1,x\n{record}\n3,x\n", quarantine=50)
    assert (verdict["lines"], set_aside(verdict, "line", "record")) == ([2, 5], [(3, record)])


TWO_READINGS = {
    "a stray quote that another closes": (PAIR, 'id,v\n1,"a\n2,b\n3,c"\n4,d\n', 2, 4),
    "the same, far below": (PAIR, f'id,v\n0,"x\ny"\n1,"a\n{numbered(2, 300)}301,6"\n', 4, 304),
    "the same, with a field too many": (THREE, 'id,a,b\n1,a,"b\n2,a,b\n3,6",b\n', 2, 4),
    "a bad line whose value may go on": (PAIR, 'id,v\n1,"6" pipe\n2,b"\n', 2, 3),
    "a value that is closed early": (PAIR, 'id,v\n1,"north"\ngate"\n', 2, 3),
    "a value whose opening quote is lost": (PAIR, 'id,v\n1,north\nby\ngate"\n', 2, 4),
    "the same, in the first column": (TEXTS, 'a,b,c\nnorth\ngate",y,z\n', 2, 3),
    "a first value that may go on": (TEXTS, 'a,b,c\n"north\n"gate",y,z\n', 2, 3),
}


@pytest.mark.parametrize(("columns", "content", "first", "last"), TWO_READINGS.values(), ids=TWO_READINGS)
def test_two_readings_refuse_the_file_until_the_format_says_which(columns, content, first, last):
    verdict = read(columns, content, quarantine=100)
    assert verdict["outcome"] == "error_unreadable"
    assert problems(verdict, "line", "message")[-1] == (first, Like(f"lines {first} to {last} .*csv.multiline"))
    for multiline in (True, False):
        assert read(columns, content, quarantine=100, multiline=multiline)["outcome"] == "loaded"


def test_what_multiline_says():
    content = 'id,v\n1,"a\n2,b\n3,c"\n'
    assert read(PAIR, content, multiline=True)["values"] == [["1", "a\n2,b\n3,c"]]
    assert read(PAIR, content, multiline=False, quarantine=50)["values"] == [["2", "b"], ["3", 'c"']]


def test_many_rows_below_an_open_quote_are_rows_although_an_inch_mark_closes_it():
    verdict = read(THREE, f'id,a,b\n1,a,"b\n{numbered(2, 9, "a,b")}10,6",b\n', quarantine=10)
    assert pick(verdict, "outcome", "lines") == ("loaded", list(range(3, 12)))


@pytest.mark.parametrize(
    ("columns", "row", "notes"),
    [
        (TEXTS, '"north\ngate",y,z', []),
        (TEXTS, 'x,y,"1 Main St\nSpringfield, IL"', []),
        (PAIR, '1,"Dear Ann,\nthanks, and\nbye, Bo"', []),
        (PAIR, '1,"Main St\n12, rear"', [Like("Lines 2 to 3 were read as one row")]),
        ({"a": "string", "b": "string"}, 'x,"y\nz,w"', [Like("Lines 2 to 3 were read as one row.*csv.multiline")]),
        ({"a": "string", "b": "string"}, 'x,"' + "row, row\nyour boat, gently\ndown\n" * 9 + '"', [Like("one row")]),
    ],
)
def test_a_value_that_looks_like_rows_by_chance_loads(columns, row, notes):
    verdict = read(columns, f"{','.join(columns)}\n{row}\n")
    assert pick(verdict, "values", "notes") == (list(csv.reader([row])), notes)


@pytest.mark.parametrize(
    ("content", "line"), [("id,\0v\n1,x\n2,x\n", 1), (f"id,v\n1,x\n2,{chr(0) * 600}x\n3,x\n", 3), ('id,"v\n1,x\n', 1)]
)
def test_a_spoilt_header_or_a_lost_block_refuses_the_file(content, line):
    verdict = read(PAIR, content, quarantine=100)
    assert verdict["is_refused"]
    assert problems(verdict, "line", "message")[-1] == (line, Like("NUL|in the header, a quote"))


def test_a_footer_may_have_any_quotes():
    assert read(PAIR, 'id,v\n1,x\n"Total" is net\n', skip_footer=1)["outcome"] == "loaded"


def test_an_open_quote_looks_no_further_than_the_longest_value(tmp_path):
    path = tmp_path / "file"
    path.write_text('id,v\n0,"open\n' + numbered(1, 12_000, "x" * 2000))
    tracemalloc.start()
    try:
        reader = CsvReader(SourceFile(str(path), FileSplit(0)), file_format(PAIR), Findings(5))
        counts = [(len(block.lines), len(block.misshapen)) for block in reader.blocks()]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert list(map(sum, zip(*counts, strict=True))) == [12_000, 1]
    assert peak < path.stat().st_size / 3


def test_a_text_of_many_lines_past_the_limit_is_not_taken_for_an_open_quote():
    verdict = read(PAIR, 'id,v\n1,"' + ("x" * 999 + "\n") * 4001 + '"\n', quarantine=100)
    assert problems(verdict, "line", "message") == [(2, Like("limit of 4,000,000"))]


@pytest.mark.parametrize("line", ['1,"open', '1,""x""', 'x",y,"z', '1,"a"b'])
def test_the_work_for_many_bad_lines_grows_with_their_number(monkeypatch, line):
    parsed, parser = [], csv_quotes.csv_parser
    monkeypatch.setattr(csv_quotes, "csv_parser", lambda *given: parsed.append(1) or parser(*given))
    assert read(PAIR, "id,v\n" + f"{line}\n" * 1500, quarantine=100)["values"] == []
    assert len(parsed) < 20 * 1500


def test_a_bad_line_in_any_split_has_the_file_read_whole(tmp_path):
    path, of_format = tmp_path / "file", file_format(PAIR, quarantine=50)
    for at in range(29):
        path.write_text(f'id,v\n{numbered(1, at)}0,"open\n{numbered(at + 1, 30)}31,6"\n')
        assert joined_verdict([read_path(of_format, path, index, 4) for index in range(4)]) is None


WORDS = ["oak", "elm", "a b", "tall, thin", 'the "big" one', '6"', "é", "", ";", "12 Main St"]


def random_table(chance):
    """Its columns, its rows, and the text of each row."""
    kinds = chance.sample(["int", "string", "string", "string"], chance.randint(2, 4))
    delimiter, end = chance.choice([",", ";", "\t"]), chance.choice(["\n", "\r\n"])
    quoting, breaks = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), chance.choice([0, 0.2])

    def text():
        # A line of a value that is a row to the letter cannot be told from one, so these have no separator.
        lines = chance.choices(["north gate", "bay 2", 'the "big" one', ""], k=chance.randint(1, 2))
        return end.join(["see", *lines]) if chance.random() < breaks else chance.choice(WORDS)

    rows = [[str(number) if kind == "int" else text() for kind in kinds] for number in range(chance.randint(3, 25))]
    rows, written = [row for row in rows if any(row)], []
    for row in [[f"c{at}" for at in range(len(kinds))], *rows]:
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=delimiter, quoting=quoting, lineterminator=end).writerow(row)
        written.append(buffer.getvalue())
    return {f"c{at}": kind for at, kind in enumerate(kinds)}, delimiter, rows, written


def spoilt(record, chance):
    body = record.rstrip("\r\n")
    at, quotes = chance.randint(0, len(body)), [at for at, letter in enumerate(body) if letter == '"']
    at -= body[at - 1 : at + 1] == "\r\n"
    if quotes and chance.random() < 0.25:
        at = chance.choice(quotes)
        return record[:at] + record[at + 1 :]
    return record[:at] + chance.choice('"""\0') + record[at:]


def is_valid(record, delimiter, width):
    """A quote inside an unquoted field is text, so some slips leave a valid file."""
    try:
        rows = list(csv.reader(io.StringIO(record, newline=""), delimiter=delimiter, strict=True))
    except csv.Error:
        return False
    return "\0" not in record and {len(row) for row in rows if row} == {width}


def test_with_one_row_spoilt_exactly_the_others_load_or_the_file_is_refused(tmp_path):
    outcomes = []
    for seed in range(1000):
        chance = random.Random(seed)
        columns, delimiter, rows, written = random_table(chance)
        at = chance.randrange(len(rows))
        written[at + 1] = spoilt(written[at + 1], chance)
        *above, last = written[at + 1].splitlines()
        has_lost_closing_quote = above and '"' not in last and is_valid(last, delimiter, len(columns))
        if has_lost_closing_quote or is_valid(written[at + 1], delimiter, len(columns)):
            continue
        verdict = read(columns, "".join(written), quarantine=100, delimiter=delimiter)
        outcomes.append(verdict["outcome"])
        if verdict["is_refused"]:
            assert "csv.multiline" in verdict["problems"][-1]["message"], seed
        else:
            assert verdict["values"] == [[text or None for text in row] for row in rows[:at] + rows[at + 1 :]], seed
    assert outcomes.count("loaded") > 0.9 * len(outcomes) > 500


def test_neither_the_fast_path_nor_the_size_of_a_piece_changes_a_verdict(monkeypatch):
    def verdicts():
        for seed in range(150):
            chance = random.Random(seed)
            columns, delimiter, _, written = random_table(chance)
            body = [spoilt(record, chance) if chance.random() < 0.05 else record for record in written[1:]]
            verdict = read(columns, "".join([written[0], *body]), quarantine=100, delimiter=delimiter)
            found = (*pick(verdict, "values", "lines", "notes"), sorted(set_aside(verdict, "line", "reason", "record")))
            yield verdict["problems"][-1] if verdict["is_refused"] else found

    def in_small_groups(finder, groups, *rest, **_):
        lines = [line for group in groups for line in group]
        size = 1 + len(lines) % 4
        return records(finder, (lines[at : at + size] for at in range(0, len(lines), size)), *rest)

    whole, records = list(verdicts()), CsvRecordFinder.records
    monkeypatch.setattr(CsvRecordFinder, "records", in_small_groups)
    assert list(verdicts()) == whole
    monkeypatch.setattr(CsvFastPath, "records_at_once", lambda *_: None)
    assert list(verdicts()) == whole
