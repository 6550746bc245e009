"""Reading by column gives the same verdict and rows as reading row by row.

LAKEWRIGHT_TEST_FILES sets the number of random files.
"""

import functools
import os
import random
import struct
import sys
from collections import Counter
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from reading import file_format
from runtime.intake.readers.csv import by_column
from runtime.intake.readers.csv.reader import CsvReader
from runtime.intake.readers.source_file import FileSplit, SourceFile
from runtime.intake.validation import validate_file as validation
from runtime.intake.validation.file_reading import ReadRequest
from runtime.intake.validation.typed_to_bronze import TypedCopy
from runtime.intake.values.column_check import ColumnCheck
from runtime.intake.values.text_column import PYTHON_SPACES

FILES = int(os.environ.get("LAKEWRIGHT_TEST_FILES", "60"))

CASTS = {
    **dict.fromkeys(["tinyint", "int", "bigint"], int),
    "float": lambda text: struct.unpack("f", struct.pack("f", float(text)))[0],
    "double": float,
    "decimal(6,3)": lambda text: Decimal(text).quantize(Decimal("0.001")) + 0,
    "boolean": {"true": True, "false": False}.__getitem__,
    "date": date.fromisoformat,
    "timestamp": lambda text: moment(text).replace(tzinfo=timezone.utc),
    "timestamp_ntz": lambda text: moment(text),
}
NUMBERS = ["1", "-0", "007", "42", "-17"]
DAYS = ["2026-01-02", "2024-02-29", "1900-01-01", "9999-12-31"]
SOUND = {
    "string": ["oak", "a b", "é", "漢", "tall, thin", 'the "big" one', "x;y", " pad ", "paid", "it's", "\x01n", "😀"],
    "tinyint": NUMBERS,
    "int": [*NUMBERS, "999999999"],
    "bigint": [*NUMBERS, "-999999999999999999"],
    "float": [*NUMBERS, "1.25"],
    "double": [*NUMBERS, "1.500", "0.25", "123456789012345.1"],
    "decimal(6,3)": [*NUMBERS, "1.500", "999.25"],
    "boolean": ["true", "false", "Y", "0"],
    "date": DAYS,
    "timestamp": [f"{day}{time}" for day in DAYS for time in (" 23:59:59", "T00:00:00.123456Z")],
    "timestamp_ntz": [f"{day} 01:02:03.5" for day in DAYS],
}
ODD = [
    *(
        "",
        " ",
        "\t",
        "\xa0",
        "\x1c",
        "\u2028",
        "\u200b",
        "\ufeffx",
        "NA",
        " NA\u3000",
        "null",
        "-",
        "a\nb",
        "a\r\nb",
        "\r",
    ),
    *(
        " 1",
        "1 ",
        "+1",
        "--1",
        "\u22121",
        "1-",
        "(1)",
        "1.",
        ".5",
        "1,5",
        "1,500",
        "1.500",
        "1 000",
        "$1",
        "€1",
        "5%",
        "\u0661",
    ),
    *("1e3", "1E+11", "1.23457E+11", "1e999", "NaN", "inf", "0x1f", "127", "128", "-129", "2147483647", "2147483648"),
    *("9223372036854775807", "9223372036854775808", "16777217", "0.0001", "1000.001", "9" * 40),
    *("2026-02-29", "2026-02-30", "2026-04-31", "1899-12-31", "0001-01-01", "01/02/2026", "13/01/2026", "01/13/2026"),
    *("2026-1-2", "20260102", "2026-01-02 24:00:00", "2026-01-02T01:02:03+02:00", "2026-01-02 01:02:03.1234567"),
    *('="007"', "a=", '"', '6"', "\\", "a\\,b", "\0", "id", "ID", "c1", "Total"),
]
RULES = [{}, {}, {}, {"nullable": False}, {"null_values": ["1", ""]}, {"null_values": []}]
OWN_RULES = {
    "string": [{"max_length": 14}, {"pattern": "[^@]{0,20}"}, {"accepted": SOUND["string"]}],
    "int": [{"min": "-17"}, {"max": "100"}],
    "double": [{"min": "-17"}, {"format": "percent"}],
    "date": [{"min": "1900-01-01"}, {"format": "yyyy-dd-MM"}],
    "timestamp": [{"timezone": "Europe/Berlin"}],
}
SETTINGS = {
    "encoding": ["utf-16", "cp1252", "utf-8-sig"],
    "quote": ["'", ""],
    "escape": ["\\"],
    "header": [False],
    "skip_footer": [0, 1],
    "trim": [True],
    "ragged": [True],
    "multiline": [True, False],
    "keep_empty": [True],
    "decimal": [".", ","],
    "thousands": ["."],
    "null_values": [["NA", "null"], ["-", "oak"]],
    "ignore_extra_columns": [True],
    "quarantine": [100, 100, 5],
}


def moment(text):
    whole, _, fraction = text.removesuffix("Z").partition(".")
    return datetime.fromisoformat(whole).replace(microsecond=int(fraction.ljust(6, "0")))


def random_file(rng):
    """Its format, its keys and its bytes."""
    kinds = rng.choices(list(SOUND), [4, *[1] * (len(SOUND) - 1)], k=rng.randint(1, 4))
    columns = {f"c{at}": {"type": kind, **rng.choice(RULES + OWN_RULES.get(kind, []))} for at, kind in enumerate(kinds)}
    has_ids = rng.random() < 0.7
    columns = {"id": rng.choice(["bigint", "string"]), **columns} if has_ids else columns
    settings = {name: rng.choice(ways) for name, ways in SETTINGS.items() if rng.random() < 0.12}
    quote, separator = settings.get("quote", '"'), rng.choice([",", ",", ",", ";", "\t", "|", " ", "||", "§"])
    oddness, quoting, gaps = rng.choice([0, 0.01, 0.05]), rng.choice([0, 0, 0.3, 1]), rng.choice([0, 0, 0.2, 1])
    end, trailing = rng.choice(["\n", "\n", "\r\n", "\r"]), separator * (rng.random() < 0.1)

    def written(text):
        needs_quotes = any(mark in text for mark in (separator, quote or "\n", "\n", "\r"))
        is_quoted = rng.random() < (1 - 3 * oddness if needs_quotes else quoting)
        return quote + text.replace(quote or "\0", quote * 2) + quote if is_quoted else text

    def value(at, kind):
        if rng.random() < oddness:
            return rng.choice(ODD)
        return "" if at == 1 and rng.random() < gaps else rng.choice(SOUND[kind])

    header, lines = separator.join(columns), []
    for number in rng.choice([range(60), rng.sample(range(60), 60), rng.choices(range(2000), k=60)]):
        cells = [*[str(number)] * has_ids, *(value(at, kind) for at, kind in enumerate(kinds))]
        line = separator.join(map(written, cells)) + trailing
        slips = ["", header, f"{line}{separator}x", line.rpartition(separator)[0], f"{quote}{line}", f"{line}{quote}"]
        slips += [f"x{quote}", f"\ufeff{line}", line.replace(separator, f"{separator} "), separator * len(cells[1:])]
        lines.append(rng.choice(slips) if rng.random() < oddness else line)
    lines += [f"Total{separator}1" + separator * (len(columns) - 2)] * (rng.random() < 0.1)
    text = end.join([*[header] * settings.get("header", True), *lines]) + rng.choice([end, end, "", end * 2])
    content = text.encode(settings.get("encoding", "utf-8"), "replace")
    keys = rng.sample(list(columns), min(len(columns), rng.choice([0, 1, 1, 2])))
    return file_format(columns, delimiter=separator, **settings), keys, content


def repr_of(value):
    return value.isoformat() if isinstance(value, datetime) else repr(value)


def rows_in(path):
    return [list(row.values()) for row in pq.ParquetFile(path).read().to_pylist()]


def require_same_in_bronze(request, path, typed):
    copy = path.with_name("bronze")
    TypedCopy(str(path), str(copy), request.format.columns, "line", {"file": "é.csv", "sequence": 7}).write()
    good = [[*(None if v == "" else v for v in values), line, "é.csv", 7] for _, line, bad, *values in typed if not bad]
    assert rows_in(copy) == good


def reading_of(request, split):
    """Its verdict, its rows with the values that Spark will have, and its other work files."""
    verdict, work = validation.validate_file(request, split), Path(request.work_folder)
    casts = [int, int, str, *(CASTS.get(column.type, str) for column in request.format.columns)]
    lines = (work / "rows" / split.work_name).read_bytes().decode().split("\n")[:-1]
    rows = [
        [cast(text) if text or cast is str else None for cast, text in zip(casts, line.split("\0"), strict=True)]
        for line in lines
    ]
    for name in verdict.pop("typed_files"):
        typed = rows_in(work / "typed" / name)
        require_same_in_bronze(request, work / "typed" / name, typed)
        rows += typed
    others = [path for folder in ("set_aside", "keys") for path in work.glob(f"{folder}/{split.work_name}*")]
    return verdict, sorted(str(list(map(repr_of, row))) for row in rows), {path: path.read_bytes() for path in others}


@pytest.fixture
def taken(monkeypatch):
    """How often a column was checked at once, and how often that was declined."""
    counts, check = Counter(), ColumnCheck._column_as_it_is

    def counted(*given):
        sound = check(*given)
        counts[sound is not None] += 1
        return sound

    monkeypatch.setattr(ColumnCheck, "_column_as_it_is", counted)
    monkeypatch.setattr(by_column, "_MIN_LINES_BY_COLUMN", 1)
    monkeypatch.setattr("runtime.intake.readers.csv.reader.HEADER_SEARCH_LINES", 2)
    return counts


def test_both_ways_read_a_random_file_alike(monkeypatch, tmp_path, taken):
    path = tmp_path / "file"
    for seed in range(FILES):
        rng = random.Random(seed)
        of_format, keys, content = random_file(rng)
        path.write_bytes(content)
        among = 1 if of_format.dialect.encoding == "utf-16" else rng.choice([1, 1, 2])
        split = FileSplit(0, rng.randrange(among), among)
        request = ReadRequest(
            CsvReader,
            of_format,
            keys,
            [str(path)],
            [{}],
            str(tmp_path / "work"),
            50,
            seed % 2 == 0,
            takes_typed_rows=True,
        )
        monkeypatch.setattr(validation, "SourceFile", functools.partial(SourceFile, chunk_bytes=rng.randint(60, 600)))
        monkeypatch.setattr(by_column, "_FIELDS_READ_ROW_BY_ROW", sys.maxsize)
        row_by_row = reading_of(request, split)
        monkeypatch.setattr(by_column, "_FIELDS_READ_ROW_BY_ROW", 0)
        assert reading_of(request, split) == row_by_row, f"seed {seed}"
    assert any(tmp_path.glob("work/typed/*"))
    assert taken[True] > 3 * FILES and taken[False] > FILES / 2


def test_the_spaces_are_those_of_python():
    assert set(PYTHON_SPACES) == set(filter(str.isspace, map(chr, range(0x10000))))
