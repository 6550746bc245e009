# Databricks notebook source
# MAGIC %md
# MAGIC # Lakewright runtime: intake
# MAGIC
# MAGIC File intake: reads and checks landed files on the executors, loads what is accepted once, and moves every file.
# MAGIC
# MAGIC Other notebooks pull this one in with `%run`. A deploy replaces it.
# MAGIC
# MAGIC ## Contents
# MAGIC
# MAGIC - **intake**
# MAGIC   - `definition`: A format, as its notebook spells it out.
# MAGIC   - `headings`: How a name in a file is matched to a column, whatever its case, its spacing or Excel's guard around it.
# MAGIC   - `findings`: What is found in one file. Counts are exact, and samples are capped.
# MAGIC   - `typed_text`: How a block of texts holds what is more than text: a value whose type the file states, and an array.
# MAGIC - **intake/values**
# MAGIC   - `number_signs`: Currency and percent signs around a number.
# MAGIC   - `spelling`: The ways in which a type's values may be written, and the choice of the one that fits a whole column.
# MAGIC   - `numbers`: Numbers: how they may be spelt, and whether a type holds one exactly.
# MAGIC   - `text_column`: A block's column as pyarrow holds it, so that it can be checked without a Python object for each value.
# MAGIC   - `counted_times`: Times that are written as a count: of seconds or milliseconds since 1970, or of a spreadsheet's days.
# MAGIC   - `timestamps`: Dates and timestamps: how they may be spelt, and whether a type holds one exactly.
# MAGIC   - `column_check`: Checks one column of one file, a block at a time, and turns its texts into ones that Spark casts exactly.
# MAGIC - **intake/readers**
# MAGIC   - `source_file`: A landed file's bytes, as a stream or with random access. Gzip is undone, and the content is hashed on the way.
# MAGIC   - `text_file`: For the readers of text: a file in pieces of bounded size, decoded strictly.
# MAGIC   - `csv/dialect`: The settings under a format's `csv:`, and Python's CSV parser set up by them.
# MAGIC   - `csv/likeness`: How much some fields look like a row of a file, where its quotes or its layout leave that open.
# MAGIC   - `csv/quotes`: What the quotes in the lines of a CSV file may mean.
# MAGIC   - `header_match`: Matches the cells of a header to a format's columns, in a CSV file or a sheet.
# MAGIC   - `csv/layout`: Finds a CSV file's separator and header by the names of the format's columns.
# MAGIC   - `csv/by_column`: Has pyarrow divide a group of lines into columns, where each line is a row and no quote is in any doubt.
# MAGIC   - `csv/doubts`: Weighs the two readings of a CSV file's lines where quotes are in doubt: one quoted value, or several rows.
# MAGIC   - `csv/fast_path`: Reads a group of sound lines in one call of the parser, to the same records as CsvRecordFinder finds one by one.
# MAGIC   - `csv/footer`: The end of a CSV file: a footer that the format declares, or a row of totals that it does not.
# MAGIC   - `reader`: The interface of a file type. A reader finds records and their fields; their values are checked elsewhere.
# MAGIC   - `csv/outline`: Guesses the separator and the header of a CSV file that has no format yet.
# MAGIC   - `csv/records`: Divides the lines of a CSV file into records, so that a fault costs its own record and no other.
# MAGIC   - `csv/second_table`: Notices a second table below a CSV file's first, whose rows would be bad or, worse, load as the first one's.
# MAGIC   - `csv/rows`: Turns the rows of a CSV file into blocks of columns.
# MAGIC   - `csv/parts`: A CSV file with record types: it has no header, and a field of each row says which part's columns the row has.
# MAGIC   - `csv/reader`: The reader of CSV files.
# MAGIC   - `excel/cells`: A cell's stored value, and the text that it is for a column of each type.
# MAGIC   - `xml/parser`: The standard XML parser with entities off, and a file's text as that parser should get it.
# MAGIC   - `excel/package`: A workbook as a zip file of XML parts, each of which is read a piece at a time.
# MAGIC   - `excel/workbook`: What the sheets of a workbook share: their list, the date system, the texts, and which styles show a date.
# MAGIC   - `excel/sheet`: The rows of one sheet, with the stored value of each cell.
# MAGIC   - `excel/layout`: Finds a workbook's sheet and its header by the names of the format's columns.
# MAGIC   - `excel/footer`: What follows the table in a sheet: a footer that the format declares, or totals and notes that it does not.
# MAGIC   - `excel/outline`: Guesses the sheet and the header of a workbook that has no format yet, and tells the types of its cells.
# MAGIC   - `excel/reader`: The reader of Excel workbooks.
# MAGIC   - `fixed/outline`: Finds the columns of a fixed-width file that has no format yet, where its lines show them beyond doubt.
# MAGIC   - `fixed/reader`: The reader of fixed-width files.
# MAGIC   - `json/records`: Parses a JSON array, JSON Lines or objects one after another, a record at a time.
# MAGIC   - `json/envelope`: JSON whose records lie under a key, as an API returns them. It is walked without holding more than a record.
# MAGIC   - `json/outline`: The columns of JSON records that have no format yet.
# MAGIC   - `json/reader`: The reader of JSON files.
# MAGIC   - `parquet/values`: The values of an Arrow array as texts that lose nothing.
# MAGIC   - `parquet/fields`: The fields of a Parquet file by their paths, and their values in a batch of rows.
# MAGIC   - `parquet/reader`: The reader of Parquet files.
# MAGIC   - `xml/paths`: The paths that an XML file has, and what each is to the format.
# MAGIC   - `xml/records`: Parses an XML file into records, a piece at a time.
# MAGIC   - `xml/outline`: Guesses which element of an XML file that has no format yet is a row, and finds its fields.
# MAGIC   - `xml/parts`: Holds the elements of an XML file against the records that its format's parts take.
# MAGIC   - `xml/splits`: Makes a document of each split of a large XML file: its stretch of records, between the tags of their ancestors.
# MAGIC   - `xml/reader`: The reader of XML files.
# MAGIC   - `file_types`: The reader of each file type. src/project/formats/file-types/index.ts lists their schemas.
# MAGIC - **intake/validation**
# MAGIC   - `work_files`: The files that reading leaves in the work folder, through the mount.
# MAGIC   - `key_prints`: A key's print is a 64-bit number that equal keys share: a whole number itself, or else a hash.
# MAGIC   - `distinct_keys`: Spares Spark the search for duplicate keys, where reading a file can show that it has none.
# MAGIC   - `record_list`: For `run --requeue`: lists every record of a file as text, by which a quarantined one is found again.
# MAGIC   - `typed_check`: The check of a column that holds more than text: values whose type the file states, or arrays.
# MAGIC   - `typed_rows`: Blocks that were read by column go to a work file of Parquet, which spares Spark dividing lines and casting texts.
# MAGIC   - `verdict`: All that comes back from the executor that has read a file.
# MAGIC   - `file_reading`: Checks the blocks that a reader gives, and writes their rows to work files in a standard form.
# MAGIC   - `typed_to_bronze`: Copies a work file of typed rows into bronze's columns, on an executor.
# MAGIC   - `validate_file`: Reads one file on an executor, with all its parts. Only its verdict comes back.
# MAGIC - **intake/erasure**
# MAGIC   - `find_records`: Reads a file as its format does, and finds the records that have an erased key.
# MAGIC   - `loose_search`: The values of a file that its format cannot read, as far as any can be made out.
# MAGIC   - `reports`: The reports beside a processed file, without the rows on erased people.
# MAGIC   - `rewrite_file`: Decides what becomes of one file, on an executor. A copy counts only if it reads as all the other records.
# MAGIC - **intake/delivery**
# MAGIC   - `landing`: Finds the files that wait for a format.
# MAGIC   - `loaded_files`: Every file that an append has loaded, by name, in pages. A run reads and writes only those of its own files' names.
# MAGIC   - `ledger`: What a format has loaded, and the delivery that is under way, kept in the step's journal.
# MAGIC   - `already_loaded`: Which of the accepted files have been loaded before, and which are sent again with other rows.
# MAGIC   - `staged_files`: The rows that reading has left in the work folder, as typed DataFrames.
# MAGIC   - `bronze`: Bronze: the accepted rows of each run as Parquet, from which a table can be built again.
# MAGIC   - `executor_tasks`: Runs plain Python on the executors, in the one way that serverless compute allows.
# MAGIC   - `mount`: Python reads landed files through a mount, which may serve an earlier file of the same name from its cache.
# MAGIC   - `bronze_by_column`: Spark writes Parquet row by row. Rows that pyarrow has typed reach bronze in half that time by column.
# MAGIC   - `free_names`: Finds a name under processed/ that replaces nothing. It asks for single names, as the folders grow without end.
# MAGIC   - `left_in_landing`: Files that have been dealt with but cannot be removed from the landing folder, as behind a read-only shortcut.
# MAGIC   - `outcomes`: A file's result, its reports, and its move to the folder of its outcome.
# MAGIC   - `file_order`: Folds several files into the rows of one load, which leaves what loading them one by one would.
# MAGIC   - `table_writer`: A format, or a part, as one who loads a table.
# MAGIC   - `count_key_prints`: Clears the large files whose keys are distinct in any order, without a pass over their rows.
# MAGIC   - `read_batch`: What one task reads: a split of a large file, or some small files.
# MAGIC   - `read_files`: Reads all of a format's waiting files in one Spark job, which leaves their rows in the work folder.
# MAGIC   - `duplicate_keys`: Finds the keys that repeat within a file, for all files in one query.
# MAGIC   - `masked_problems`: Takes personal values out of a file's verdict, before any result, report or journal is made of it.
# MAGIC   - `verdicts`: Gives files their verdicts. A file with parts gets one, from those of its parts.
# MAGIC   - `check_command`: `lakewright check`: the verdict that a run would give, for files that stay where they are.
# MAGIC   - `shared_table`: Rebuilds a table that several formats load, to what their deliveries made of it one after another.
# MAGIC   - `ruled_delivery`: Files under `on_update`. Each of their rows counts, where otherwise a key's last row would be all that matters.
# MAGIC   - `commit_delivery`: Turns a delivery's rows into one commit: a load by the table's rule, or its rebuilding from bronze.
# MAGIC   - `erased_markers`: An erased row leaves a marker in bronze, so that what the row had replaced stays replaced.
# MAGIC   - `plan_delivery`: What some accepted files bring to one table, worked out before anything is written.
# MAGIC   - `ledger_migration`: Turns a format's journal of format 1 into today's ledger.
# MAGIC   - `reconcile_ledger`: Before each run of a format: does its table still hold what the ledger says? Other people touch tables.
# MAGIC   - `table_load`: A table's side of a delivery. Whichever format is at work answers for the records of all that load the table.
# MAGIC   - `check_delivery`: Makes a format's `checks` before any of its tables is written. If one fails, the delivery never happened.
# MAGIC   - `erased_files`: Searches a format's files for erased people in one Spark job, and replaces those that have any.
# MAGIC   - `erased_in_delivery`: A delivery that has an erased person again: the rows reach neither bronze nor the quarantine, and leave the file.
# MAGIC   - `erase_format`: A format's share of `lakewright erase`: its bronze, its quarantine, and its files with their reports.
# MAGIC   - `settle`: `settle`: a file that changed lately may still be being written.
# MAGIC   - `intake`: The files' side of a delivery: which wait, what is wrong with them, and where they and their bad rows go.
# MAGIC   - `requeue/origins`: Where each file that has rows in quarantine lies now. Its rows are read from there, with its header and settings.
# MAGIC   - `requeue/second_reading`: Reads the files again, whole, under today's format, and finds their quarantined records in them.
# MAGIC   - `requeue/rivals`: What becomes of a row that passes now: it is loaded only if nothing that came after its file has taken its place.
# MAGIC   - `requeue/places`: A quarantined row keeps its file's place among all that have loaded the table, so a rebuild replays it there.
# MAGIC   - `requeue/table_requeue`: One table's side of a requeue. Its rows are a delivery in the ledger, so a kill or a rollback finds them there.
# MAGIC   - `requeue/requeue`: Tries a format's quarantined rows again: first each table takes those that pass, then the quarantine lets them go.
# MAGIC   - `load_files`: A format's step: check the waiting files, commit the accepted rows, and only then move the files.
# MAGIC   - `load_parts`: The step of a format with parts: one verdict for each file, a commit for each part, and only then the moves.
# MAGIC   - `udf_trial`: What a format's step asks of a thread beyond any other step: a Python function on an executor that opens files.

# COMMAND ----------

# MAGIC %md
# MAGIC ## intake
# MAGIC
# MAGIC File intake: reads and checks landed files on the executors, loads what is accepted once, and moves every file.

# COMMAND ----------

# MAGIC %md
# MAGIC ### `definition`, `headings`, `findings`, `typed_text`

# COMMAND ----------

# ===== intake/definition.py =====
"""A format, as its notebook spells it out."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class FileColumn:
    name: str
    type: str
    header: str | None = None
    """The file's name for it; in JSON, its path."""
    format: str | None = None
    timezone: str | None = None
    optional: bool = False
    nullable: bool = True
    accepted: list[str] | None = None
    min: str | None = None
    max: str | None = None
    pattern: str | None = None
    max_length: int | None = None
    century_from: int | None = None
    """The first of the hundred years that a year of two digits may mean."""
    options: dict[str, Any] = field(default_factory=dict)
    """The keys that only the format's file type has, for its reader."""
    null_values: list[str] | None = None
    """None leaves them to the dialect."""
    repeated_time: Literal["earlier", "later"] | None = None
    cuts_fraction: bool = False

    @property
    def heading(self) -> str:
        return self.header or self.name


@dataclass(frozen=True)
class FileDialect:
    """The settings that every file type has. A reader adds its own in a subclass. None leaves one to each file."""

    decimal: str | None = None
    thousands: str | None = None
    null_values: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LandingPattern:
    """A format's `files`, compiled by src/project/formats/landing.ts."""

    glob: str
    folder: str
    """It holds all the files."""
    regex: str
    """For a whole path under the files root, with a group for each of `columns`."""
    depth: int = 1
    """How many folders deep a file may lie."""
    columns: list[str] = field(default_factory=list)

    def match(self, path: str) -> dict[str, str] | None:
        """The columns that the path fills; None if it is another format's file."""
        found = path.startswith(f"{self.folder}/") and re.fullmatch(self.regex, path, re.IGNORECASE | re.DOTALL)
        return dict(zip(self.columns, found.groups(), strict=True)) if found else None


@dataclass(frozen=True)
class RecordType:
    """A part's `when`: its records have one of `values` from position `first` to `last`, counted from 1.

    In CSV, both are the number of a field.
    """

    first: int
    last: int
    values: list[str]


@dataclass(frozen=True)
class FileFormat:
    """One that has parts has no columns. Each of its parts is a format too."""

    pattern: LandingPattern
    columns: list[FileColumn]
    type: str
    dialect: FileDialect
    """Of the class that the type's reader names."""
    leave_to_others: list[LandingPattern] = field(default_factory=list)
    """The patterns of formats that take precedence."""
    ignore_extra_columns: bool = False
    file_order: list[str] = field(default_factory=list)
    settle_seconds: float | None = None
    """A file that changed more lately waits. None: the target's default."""
    replaces_resent: bool = False
    """In an append, a new file under a loaded one's name takes the place of its rows."""
    quarantine_percent: float = 0
    quarantine_table: str | None = None
    part: str | None = None
    """Of a part, its name."""
    when: RecordType | None = None
    lists_records: bool = False
    """Set for a requeue; see validation/record_list.py."""

    @property
    def path_columns(self) -> list[str]:
        return self.pattern.columns

    @property
    def content_columns(self) -> list[FileColumn]:
        return [column for column in self.columns if column.name not in self.path_columns]


# ===== intake/headings.py =====
"""How a name in a file is matched to a column, whatever its case, its spacing or Excel's guard around it."""

import itertools
import re
import unicodedata

_EXCEL_GUARD = re.compile(r' *="([^"]*(?:""[^"]*)*)" *')


def without_guard(text: str) -> str:
    """Exports write 00123 as the formula ="00123", so that Excel keeps its zeros."""
    guard = _EXCEL_GUARD.fullmatch(text) if '="' in text else None
    return guard[1].replace('""', '"') if guard else text


def heading_key(name: str) -> str:
    """What two spellings of one column name have in common."""
    return " ".join(unicodedata.normalize("NFC", without_guard(name.replace("\ufeff", ""))).casefold().split())


def distinct_headings(cells: list[str]) -> list[str]:
    """The names by which a format finds a header's cells: column_3 for a blank third one, `a (2)` for a second a."""
    keys = list(map(heading_key, cells))
    written, seen, numbers, headings = set(keys), set(), dict[str, int](), []
    for position, (cell, key) in enumerate(zip(cells, keys, strict=True), 1):
        name = without_guard(cell).strip() if key else f"column_{position}"
        if (key in seen) if key else (name in written):
            stem = key or name
            numbers[stem] = next(n for n in itertools.count(numbers.get(stem, 1) + 1) if f"{stem} ({n})" not in written)
            name = f"{name} ({numbers[stem]})"
        seen.add(key)
        headings.append(name)
    return headings


def path_key(path: str) -> str:
    """The same for a nested field, such as address.city."""
    return ".".join(map(heading_key, path.split(".")))


# ===== intake/findings.py =====
"""What is found in one file. Counts are exact, and samples are capped."""

import difflib
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypedDict


ERROR_COLUMNS, ERROR_TYPES, ERROR_RULES = "error_columns", "error_types", "error_rules"
ERROR_DUPLICATES, ERROR_UNREADABLE = "error_duplicate_key_values", "error_unreadable"
REJECTIONS = [ERROR_COLUMNS, ERROR_TYPES, ERROR_RULES, ERROR_DUPLICATES, ERROR_UNREADABLE]
"""A file with several faults goes under the first of these."""

MAX_FILE_COLUMNS = 2000
MAX_FIELD_CHARACTERS = 4_000_000
MAX_RECORD_CHARACTERS = 16_000_000
_MAX_VALUE_SHOWN = 200

EMPTY_JSON_TEXT = "\0"
"""Stands for "" in a block, where an empty value is null. No file's text holds a NUL."""
EMPTY_VALUE_MESSAGE = "the value may not be empty; fill it in"
NOT_STORABLE = re.compile("[\0\ud800-\udfff]")
NOT_STORABLE_MESSAGE = "this holds a NUL or half of a character, which is not text; remove it"


class UnreadableFile(Exception):
    """Reading cannot go on."""

    def __init__(self, message: str, line: int | None = None, outcome: str = ERROR_UNREADABLE) -> None:
        super().__init__(message)
        self.line, self.outcome = line, outcome


def field_too_long(heading: str, line: int | None) -> UnreadableFile:
    return UnreadableFile(
        f"{heading} is longer than the limit of {MAX_FIELD_CHARACTERS:,} characters; shorten it", line
    )


class FoundProblem(TypedDict):
    """It has no base class with optional keys, as such a class cannot be pickled for the executors."""

    place: str | None
    """Where a person finds it in a file that has no lines, such as Orders!C7."""
    line: int | None
    column: str | None
    value: str | None
    message: str
    kind: str
    """The outcome that it leads to."""


@dataclass
class Findings:
    max_samples: int
    problems: list[FoundProblem] = field(default_factory=list)
    counts: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    """By outcome and column."""
    is_fatal: bool = False
    """There is a fault of the whole file, which setting rows aside cannot mend."""
    notes: list[str] = field(default_factory=list)
    place_before_line: Callable[[str | None], str] | None = None
    """Of a column, such as Orders!C. A reader sets it if its file has no lines."""

    def of_row(self, outcome: str, line: int | None, column: str | None, value: str | None, message: str) -> None:
        self.counts[outcome, column] += 1
        # Past the cap, a fault of a new sort still gets a few samples.
        if len(self.problems) < self.max_samples or self.counts[outcome, column] <= 3:
            self.problems.append(file_problem(outcome, line, column, value, message))
            if self.place_before_line and line:
                self.problems[-1]["place"] = f"{self.place_before_line(column)}{line}"

    def of_file(self, outcome: str, line: int | None, column: str | None, value: str | None, message: str) -> None:
        self.is_fatal = True
        self.of_row(outcome, line, column, value, message)

    def of_unreadable(self, fault: UnreadableFile) -> None:
        self.of_file(fault.outcome, fault.line, None, None, str(fault))

    def compare_columns(self, line: int | None, missing: list[str], new: list[str], ignore_new: bool) -> None:
        unpaired = {heading_key(name): name for name in new}
        for name in missing:
            cutoff = 0 if len(missing) == len(new) == 1 else 0.6
            near = difflib.get_close_matches(heading_key(name), list(unpaired)[:200], 1, cutoff)
            message = f'the column "{name}" is missing; send the file with it'
            if near:
                renamed = f'was it renamed to "{shortened(unpaired.pop(near[0]))}"? Rename it back'
                message = advised(
                    f'the column "{name}" is missing; {renamed}', "to take the new name, set header to it"
                )
            self.of_file(ERROR_COLUMNS, line, name, None, message)
        for name in [] if ignore_new else map(shortened, new):
            message = advised(
                f'the column "{name}" is new; remove it', "add it to the format, or set extra_columns: ignore"
            )
            self.of_file(ERROR_COLUMNS, line, name, None, message)


def file_problem(outcome: str, line: int | None, column: str | None, value: str | None, message: str) -> FoundProblem:
    shown = value and shortened(value)
    return {"place": None, "line": line, "column": column, "value": shown, "message": message, "kind": outcome}


def shortened(text: str) -> str:
    shown = text[:_MAX_VALUE_SHOWN].replace(EMPTY_JSON_TEXT, "").encode("utf-8", "replace").decode()
    return shown + "…" if len(text) > _MAX_VALUE_SHOWN else shown


# ===== intake/typed_text.py =====
"""How a block of texts holds what is more than text: a value whose type the file states, and an array.

Both are marked with NUL, which no file's text holds, and which a problem's value leaves out.
"""

from collections.abc import Iterable

TYPED = "\0"
"""Before a number, a date or a boolean in its standard spelling, on which a format's settings have no bearing."""
_BETWEEN_ITEMS, _NULL_ITEM = "\0, ", "\0null"


def item_type(column_type: str) -> str | None:
    """Of an array."""
    return column_type[len("array<") : -1] if column_type.startswith("array<") else None


def array_text(items: Iterable[str]) -> str:
    return f"[{_BETWEEN_ITEMS.join([item or _NULL_ITEM for item in items])}]"


def array_items(text: str) -> list[str]:
    items = text[1:-1].split(_BETWEEN_ITEMS) if len(text) > 2 else []
    return ["" if item == _NULL_ITEM else item for item in items]

# COMMAND ----------

# MAGIC %md
# MAGIC ## intake/values
# MAGIC
# MAGIC How the values of each column type may be spelt, and the check of a column. No Spark.

# COMMAND ----------

# MAGIC %md
# MAGIC ### `number_signs`, `spelling`, `numbers`

# COMMAND ----------

# ===== intake/values/number_signs.py =====
"""Currency and percent signs around a number."""

import re
from decimal import Decimal

_SIGNS = r"[A-Z]{0,2}\$|[£¤¥֏؋৳฿៛\u20a0-\u20c0﷼＄￡￥￦]"  # noqa: RUF001
"""Without the cent, which is a part of another."""
_CODES = (
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KRW|MXN|MYR|NGN|NOK|NZD|PHP|PLN|"
    "RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR|kr|zł|Kč"
)
"""Any three letters would take in 5 MIO and 5 PCS. A space must part one from its number, or EUR001 were an amount."""
_CURRENCY = rf"{_SIGNS}|(?:{_CODES})(?=[ \u00a0\u202f])|(?<=[ \u00a0\u202f])(?:{_CODES})"
_ANY_CURRENCY = re.compile(_CURRENCY)
_GAP = r"[ \u00a0\u202f]*"
_AMOUNT = r"[^A-Za-z]*?[\d.,)-]"
_CURRENCY_BEFORE = re.compile(rf"([(+\-\u2212]?)(?:{_CURRENCY}){_GAP}({_AMOUNT})")
_CURRENCY_AFTER = re.compile(rf"({_AMOUNT}){_GAP}(?:{_CURRENCY})([)-]?)")
_PERCENT = re.compile(rf"({_AMOUNT}){_GAP}%([)-]?)")


def currency_in(text: str) -> str | None:
    found = _ANY_CURRENCY.search(text)
    return found[0] if found else None


def without_currency(text: str) -> str:
    found = _CURRENCY_BEFORE.fullmatch(text) or _CURRENCY_AFTER.fullmatch(text)
    return found[1] + found[2] if found else text


def without_percent(text: str) -> str:
    found = _PERCENT.fullmatch(text)
    return found[1] + found[2] if found else text


def hundredth_of(value: str) -> str:
    """Exact, however many digits it has."""
    text = format(Decimal(f"{value}E-2"), "f")
    return text.rstrip("0").rstrip(".")


# ===== intake/values/spelling.py =====
"""The ways in which a type's values may be written, and the choice of the one that fits a whole column."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any


FullMatch = Callable[[re.Pattern[str], str], object]


@dataclass(frozen=True)
class Spelling:
    name: str
    setting: str
    """What a format says to insist on it."""
    read: Callable[[str], str | None]
    """The value in one standard form, or None if the text is not spelt this way."""


class BadValue(Exception):
    """A value that is well spelt but cannot be stored as it is."""


class ValueType:
    """What the checks need to know of a column's type. The first spelling is the standard one, unless declared."""

    spellings: list[Spelling]

    def standard_samples(self, joined: str, fullmatch: FullMatch = re.fullmatch) -> list[str] | None:
        """If Spark can take every line of `joined` as it is: the values among them that tell spellings apart."""
        return None

    def lacking(self, text: str) -> str | None:
        """What a text leaves unsaid, if no spelling can give its value without making up digits."""
        return None

    def wanted(self, spelling: Spelling) -> str:
        """What to send in place of a text that this spelling does not read, with an example."""
        return f"one of {spelling.name}"

    def advice(self, text: str) -> str | None:
        """The setting under which a text that no spelling reads would be read."""
        return None

    def currencies(self, texts: Collection[str]) -> dict[str, str]:
        """The signs that its spellings pass over in these texts, each with the first text that has it."""
        return {}

    def stored(self, value: str) -> str:
        """A value that a spelling has read, as text that Spark casts exactly. It raises BadValue if there is none."""
        return value

    def comparable(self, value: str) -> Any:
        """A stored value, for rules to compare."""
        return value

    def rule_value(self, text: str) -> Any:
        """A value in a rule, for stored ones to be compared with."""
        return self.comparable(text)

    def is_beyond_doubt(self, text: str) -> bool:
        """Whether the standard reading of a text stands even though another spelling fits it."""
        return False

    def remark(self, chosen: Spelling, texts: list[str]) -> str | None:
        """How a column with these texts was read, where the format did not say and it is worth telling."""
        return None


class BooleanValues(ValueType):
    def __init__(self, column: FileColumn) -> None:
        pairs = [column.format] if column.format else ["true/false", "t/f", "yes/no", "y/n", "1/0", "on/off"]
        words = {
            word.strip().casefold(): value
            for pair in pairs
            for word, value in zip(pair.split("/"), ("true", "false"), strict=True)
        }
        self.spellings = [Spelling(", ".join(pairs), "", lambda text: words.get(text.casefold()))]
        self._other_pairs = pairs[1:]

    def remark(self, chosen: Spelling, texts: list[str]) -> str | None:
        words = {text.casefold() for text in texts}
        used = [pair for pair in self._other_pairs if words.intersection(pair.split("/"))]
        return f"with {', '.join(used)} for true/false" if used else None


SpellingFit = tuple[bool, tuple[int | None, ...]]
"""Whether a text is beyond doubt; and for each spelling, None if it does not fit or else the first that agrees."""


class SpellingEvidence:
    """A text that fits no spelling is a bad value whichever is chosen, and has no say."""

    def __init__(self, kind: ValueType) -> None:
        self._kind = kind
        self._counts: Counter[SpellingFit] = Counter()
        self._examples: dict[SpellingFit, tuple[int, str]] = {}

    def fit(self, text: str, values: list[str | None]) -> SpellingFit:
        agreeing = tuple(None if value is None else values.index(value) for value in values)
        return self._kind.is_beyond_doubt(text), agreeing

    def add(self, fit: SpellingFit, count: int, text: str, line_of: Callable[[str], int]) -> None:
        if fit not in self._examples:
            self._examples[fit] = (line_of(text), text)
        self._counts[fit] += count

    def _misfits(self) -> list[int]:
        telling = [(agreeing, count) for (_, agreeing), count in self._counts.items() if set(agreeing) != {None}]
        positions = range(len(self._kind.spellings))
        return [sum(count for agreeing, count in telling if agreeing[position] is None) for position in positions]

    def best(self) -> int:
        misfits = self._misfits()
        return misfits.index(min(misfits))

    def doubt(self, *, trusts_standard: bool = True) -> tuple[int, str, Spelling] | None:
        """The line and text of a value that another spelling reads otherwise, where the column does not rule it out."""
        misfits, best = self._misfits(), self.best()
        for other, spelling in enumerate(self._kind.spellings):
            is_needed = any(agreeing[best] is None and agreeing[other] is not None for _, agreeing in self._counts)
            if is_needed or misfits[other] == misfits[best]:
                for (is_sure, agreeing), (line, text) in self._examples.items():
                    readings = {agreeing[best], agreeing[other]}
                    if (
                        len(readings) == 2
                        and None not in readings
                        and (is_needed or best or not (is_sure and trusts_standard))
                    ):
                        return line, text, spelling
        return None


# ===== intake/values/numbers.py =====
"""Numbers: how they may be spelt, and whether a type holds one exactly."""

import math
import re
import struct
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal


_WHOLE_NUMBER_BITS = {"tinyint": 7, "smallint": 15, "int": 31, "bigint": 63}
_SPACE_MARKS = " \u00a0\u202f\u2009"
_APOSTROPHE_MARKS = "'\u2019"
_MAX_NUMBER_CHARACTERS = 400
_ACCOUNTING_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_MAYBE_THOUSANDS = r"-?[1-9][0-9]{0,2}\.[0-9]{3}"
_SCIENTIFIC = re.compile(r"[(+\-\u2212]?(\d*)(?:[.,](\d*))?[eE](\+?\d{1,3})[)-]?", re.ASCII)
_SHOWN_BY_SPREADSHEET = re.compile(r"^ *(-?[1-9](?:[.,]\d+)?[eE]\+\d\d) *$", re.ASCII | re.MULTILINE)
_WITH_UNIT = re.compile(r"[^\W\d]+\.? ?-?\d[\d.,]*|-?\d[\d.,]* ?[^\W\d]+\.?")
_MAX_DIGITS_SHOWN_IN_FULL = 11


def has_lost_digits(text: str) -> bool:
    """Whether an exponent stands for digits that were rounded away, rather than for the zeros of a round number.

    A spreadsheet shortens every long number. It and printf shorten others on request, and then write 1.23E+08.
    """
    found = _SCIENTIFIC.fullmatch(text)
    if not found:
        return False
    whole, part, power = found.groups("")
    written, unwritten = len((whole + part).lstrip("0")), int(power) - len(part)
    if not written or unwritten <= 0:
        return False
    return written + unwritten > _MAX_DIGITS_SHOWN_IN_FULL or (written > 2 and len(power) > 2)


def holds_shortened_number(texts: Sequence[str]) -> bool:
    """For a column of text, where 12E45 is a code like any other."""
    joined = "\n".join(texts)
    may_hold = "+" in joined and ("E+" in joined or "e+" in joined)
    return may_hold and any(map(has_lost_digits, _SHOWN_BY_SPREADSHEET.findall(joined)))


def _with_leading_minus(text: str) -> str:
    negative = _ACCOUNTING_NEGATIVE.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


@dataclass(frozen=True)
class NumberStyle:
    """What a reader can tell of its file, which decides whether 1.500 is in doubt."""

    may_group_integers: bool = False
    """In a column of whole numbers, 1.000 may be a thousand: the file is of a kind that people type."""
    suggests_decimal_comma: bool = False
    """In any column, 1.500 may well be 1500."""


class NumberValues(ValueType):
    def __init__(self, column: FileColumn, file_format: FileFormat, style: NumberStyle) -> None:
        self._type, self._is_percent = column.type, column.format == "percent"
        self._bits = _WHOLE_NUMBER_BITS.get(column.type)
        self._digits = [int(part) for part in re.findall(r"\d+", column.type)]
        self._trusts_point = not style.suggests_decimal_comma
        self._counts_things = bool(self._bits) and style.may_group_integers
        dialect = file_format.dialect
        marks = [dialect.decimal] if dialect.decimal else [mark for mark in ".," if mark != dialect.thousands]
        self.spellings = [self._spelling(mark, dialect.thousands, file_format.type) for mark in marks]
        self._reads_point = marks[0] == "."
        self._standard = re.compile(f"(?:{self._standard_pattern()}\n|\n)*")

    def _standard_pattern(self) -> str:
        """Numbers that the type is sure to hold."""
        if self._bits:
            return f"-?[0-9]{{1,{len(str(2**self._bits)) - 1}}}"
        if self._type == "float":
            return r"-?[0-9]{1,4}(?:\.[0-9]{1,2})?"
        precision, scale = self._digits or (35, 20)
        whole = f"[0-9]{{1,{precision - scale}}}" if precision > scale else "0"
        return f"-?{whole}" + (rf"(?:\.[0-9]{{1,{scale}}})?" if scale else "")

    def _spelling(self, mark: str, thousands: str | None, section: str) -> Spelling:
        between = {None: ".,".replace(mark, "") + _SPACE_MARKS + _APOSTROPHE_MARKS, " ": _SPACE_MARKS}
        marks = {**between, "'": _APOSTROPHE_MARKS}.get(thousands, thousands)
        grouped = rf"|[1-9]\d{{0,2}}(?P<mark>[{marks}])\d{{3}}(?:(?P=mark)\d{{3}})*" if marks else ""
        lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if marks and "," in marks else ""
        exponent = "()" if self._bits else r"([eE][+-]?\d{1,3})?"
        shape = re.compile(rf"([+\-\u2212]?)(\d*{grouped}{lakhs})(?:[{mark}](?P<part>\d*))?{exponent}", re.ASCII)
        keeps_fractions = not self._bits or (mark == "." and self._trusts_point)

        def read(text: str) -> str | None:
            if len(text) > _MAX_NUMBER_CHARACTERS:
                return None
            found = shape.fullmatch(text)
            if not found and not (text[:1].isdigit() and text[-1].isdigit()):
                found = shape.fullmatch(_with_leading_minus(text if self._is_percent else without_currency(text)))
            if not found or not (found[2] or found["part"]):
                return None
            whole = found[2] if found[2].isdigit() else re.sub(r"\D", "", found[2])
            part, power = found["part"] or "", found.groups()[-1]
            if power:
                whole, _, part = format(Decimal(f"0{whole}.{part}{power}"), "f").partition(".")
            value = f"{whole.lstrip('0') or '0'}.{part.rstrip('0')}".rstrip(".")
            if "." in value and not keeps_fractions:
                return None
            return value if found[1] in "+" or value == "0" else f"-{value}"

        def read_percent(text: str) -> str | None:
            bare = without_percent(text) if len(text) <= _MAX_NUMBER_CHARACTERS else text
            value = read(bare)
            if value is None or value == "0":
                return value
            return None if bare == text else hundredth_of(value)

        name = "a decimal point" if mark == "." else "a decimal comma"
        return Spelling(name, f'{section}.decimal: "{mark}"', read_percent if self._is_percent else read)

    def standard_samples(self, joined: str, fullmatch: FullMatch = re.fullmatch) -> list[str] | None:
        if self._is_percent or not fullmatch(self._standard, joined):
            return None
        if "." not in joined:
            return []
        if not self._reads_point:
            return None
        telling = re.search(rf"(?m)^(?!{_MAYBE_THOUSANDS}$).*\..*", joined) or re.search(r".*\..*", joined)
        return [telling[0]] if telling else []

    def is_beyond_doubt(self, text: str) -> bool:
        return self._trusts_point and "," not in text and not self._counts_things and not currency_in(text)

    def wanted(self, spelling: Spelling) -> str:
        if self._is_percent:
            return "a number with a % sign, such as 25%"
        if self._bits or self._digits[1:] == [0]:
            return "a whole number, such as 42"
        return f"a number with {spelling.name}, such as {'0.5' if spelling.read('0.5') else '0,5'}"

    def advice(self, text: str) -> str | None:
        if self._is_percent:
            return None if "%" in text else "format: percent needs a % sign; without the format, 12.5 is 12.5"
        if "%" in text:
            return "to read 12.5% as 0.125, set format: percent"
        return "to keep its letters, set type: string" if _WITH_UNIT.fullmatch(text) else None

    def currencies(self, texts: Collection[str]) -> dict[str, str]:
        signed = [(sign, text) for text in texts if (sign := currency_in(text))] if currency_in("".join(texts)) else []
        return {sign: text for sign, text in reversed(signed) if any(way.read(text.strip()) for way in self.spellings)}

    def remark(self, chosen: Spelling, texts: list[str]) -> str | None:
        if len(self.spellings) == 1:
            return None
        if chosen != self.spellings[0]:
            return "with a decimal comma" + (" and points between thousands" if "." in "".join(texts) else "")
        return "with commas between thousands" if any("," in text and chosen.read(text) for text in texts) else None

    def comparable(self, value: str) -> object:
        return Decimal(value)

    def lacking(self, text: str) -> str | None:
        if not (self._bits or self._digits) or not has_lost_digits(text):
            return None
        return advised(
            "its last digits are gone, as when a spreadsheet shortens a long number; export it again with every digit",
            "make the column a double if it is an estimate",
        )

    def stored(self, value: str) -> str:
        whole, _, part = value.lstrip("-").partition(".")
        if self._bits:
            if part:
                raise BadValue("the value is not a whole number; send one without a fraction, such as 42")
            if not -(2**self._bits) <= int(value) < 2**self._bits:
                raise BadValue(
                    f"the value is outside the range of {self._type}; "
                    f"send one from {-(2**self._bits)} to {2**self._bits - 1}"
                )
        elif self._digits:
            precision, scale = self._digits
            if len(part) > scale:
                raise BadValue(f"the value has {len(part)} decimal places; send at most {scale}, as nothing is rounded")
            if len(whole.lstrip("0")) > precision - scale:
                raise BadValue(
                    f"the value is too large for {self._type}; send at most {precision - scale} digits before the point"
                )
        else:
            self._check_floating(value, len((whole + part).strip("0")), is_whole=not part)
        return value

    def _check_floating(self, value: str, digits: int, is_whole: bool) -> None:
        number = float(value)
        if self._type == "float":
            number = struct.unpack("f", struct.pack("f", number))[0] if abs(number) < 3.4028235e38 else math.inf
        if math.isinf(number) or (number == 0 and digits):
            raise BadValue(f"the value is outside the range of {self._type}; check its exponent")
        if digits and (is_whole or self._type == "float") and Decimal(f"{number:.{digits - 1}e}") != Decimal(value):
            raise BadValue(
                advised(
                    f"the value has more digits than a {self._type} keeps; send fewer",
                    "to keep all, make the column a decimal",
                )
            )

# COMMAND ----------

# MAGIC %md
# MAGIC ### `text_column`, `counted_times`

# COMMAND ----------

# ===== intake/values/text_column.py =====
"""A block's column as pyarrow holds it, so that it can be checked without a Python object for each value."""

import itertools
import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

PYTHON_SPACES = (
    "\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
"""Those that str.strip removes."""


def has_pyarrow() -> bool:
    """Both platforms ship it. Without it, all is done row by row."""
    try:
        import pyarrow.compute  # noqa: F401
    except ImportError:
        return False
    return True


def arrow_numbers(numbers: "bytes | array[int]") -> Any:
    """Of 64 bits. Given Python's own values, pyarrow would import pandas, or look for it at every call."""
    import pyarrow as pa

    buffer = pa.py_buffer(numbers)
    return pa.Array.from_buffers(pa.int64(), buffer.size // 8, [None, buffer])


def arrow_number(number: int) -> Any:
    return arrow_numbers(array("q", [number]))[0]


def arrow_texts(texts: Iterable[str]) -> Any:
    import pyarrow as pa

    encoded = list(map(str.encode, texts))
    ends = array("i", itertools.accumulate(map(len, encoded), initial=0))
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def arrow_text(text: str) -> Any:
    return arrow_texts([text])[0]


def fullmatch_by_arrow(pattern: re.Pattern[str], text: str) -> bool:
    """In one pass, without backtracking. The pattern must mean the same to RE2."""
    import pyarrow.compute as pc

    return bool(pc.match_substring_regex(arrow_texts([text]), f"^(?:{pattern.pattern})$")[0].as_py())


def joined_by_lines(texts: Any) -> bytes:
    """A line end follows each."""
    import pyarrow as pa
    import pyarrow.compute as pc

    as_one = pa.LargeListArray.from_arrays(arrow_numbers(array("q", [0, len(texts)])), texts)
    return b"".join([pc.binary_join(as_one, arrow_text("\n"))[0].as_buffer(), b"\n"])


class TextColumn(Sequence[str]):
    """None of its texts holds a line break or a NUL. Whatever does not know it takes it as a list."""

    def __init__(self, texts: Any) -> None:
        self.array = texts
        self._joined: str | None = None
        self._texts: list[str] | None = None

    @property
    def joined(self) -> str:
        """A line end follows each text."""
        if self._joined is None:
            self._joined = joined_by_lines(self.array).decode()
        return self._joined

    @property
    def texts(self) -> list[str]:
        if self._texts is None:
            self._texts = self.joined.split("\n")[:-1]
        return self._texts

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, at: Any) -> Any:
        return self.texts[at]

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    @property
    def content(self) -> bytes:
        """The texts with nothing between them, which pyarrow has at hand."""
        _, ends, data = self.array.buffers()
        bounds = memoryview(ends).cast("B")[: 4 * (self.array.offset + len(self) + 1)].cast("i")
        return bytes(memoryview(data or b"")[bounds[self.array.offset] : bounds[-1]])

    @property
    def is_all_empty(self) -> bool:
        return not self.content

    @property
    def has_blank(self) -> bool:
        return not (self if self.content.isalnum() else self.stripped()).lengths()[0]

    def lengths(self) -> tuple[int, int]:
        """The least and the most, in bytes."""
        import pyarrow.compute as pc

        found = pc.min_max(pc.binary_length(self.array)).as_py()
        return found["min"], found["max"]

    def stripped(self) -> "TextColumn":
        import pyarrow.compute as pc

        return TextColumn(pc.utf8_trim(self.array, PYTHON_SPACES))

    def distinct(self) -> list[str]:
        return TextColumn(self.array.unique()).texts

    def emptied_of(self, nulls: Collection[str]) -> "TextColumn":
        import pyarrow.compute as pc

        is_null = pc.is_in(self.stripped().array, value_set=arrow_texts(nulls))
        return TextColumn(pc.if_else(is_null, arrow_text(""), self.array))

    def integers(self) -> "array[int]":
        """Of whole numbers in their standard spelling. Null is 0."""
        import pyarrow as pa
        import pyarrow.compute as pc

        numbers = pc.ascii_lpad(self.array, 1, "0").cast(pa.int64())
        return array("q", bytes_of_numbers(numbers))


def with_nulls(texts: Any) -> Any:
    """Of a pyarrow array, in which an empty text stands for null."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if TextColumn(texts).lengths()[0]:
        return texts
    return pc.if_else(pc.equal(texts, arrow_text("")), pa.nulls(len(texts), pa.string()), texts)


def bytes_of_numbers(numbers: Any) -> bytes:
    """Of a pyarrow array of 64-bit numbers without nulls."""
    return bytes(numbers.buffers()[1].slice(8 * numbers.offset, 8 * len(numbers))) if len(numbers) else b""


# ===== intake/values/counted_times.py =====
"""Times that are written as a count: of seconds or milliseconds since 1970, or of a spreadsheet's days."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from fractions import Fraction

_COUNT = re.compile(r"(-?\d{1,15})(?:(?:\.|(?<=\d{4}),)(\d{1,20}))?", re.ASCII)
"""The comma of 46,082 is not a decimal mark."""
_UNIX_EPOCH, _EXCEL_EPOCH = datetime(1970, 1, 1), datetime(1899, 12, 30)
_FIRST_SURE_SERIAL = 61
"""Excel counts a 29 February 1900, so programs disagree on the days before it."""
_MILLISECONDS_IN_DAY = 86_400_000


def _count_in(text: str) -> Fraction | None:
    found = _COUNT.fullmatch(text)
    return Fraction(f"{found[1]}.{found[2] or 0}") if found else None


def _time_after(epoch: datetime, seconds: Fraction) -> str | None:
    """ISO 8601, with every digit of the fraction."""
    whole, part = divmod(seconds, 1)
    try:
        return (epoch + timedelta(seconds=whole)).isoformat() + f".{int(part * 10**24):024}".rstrip("0").rstrip(".")
    except OverflowError:
        return None


def _unix_reader(per_second: int) -> Callable[[str], str | None]:
    def read(text: str) -> str | None:
        count = _count_in(text)
        return None if count is None else _time_after(_UNIX_EPOCH, count / per_second)

    return read


def _read_excel_serial(text: str) -> str | None:
    """A fraction of a day cannot be exact, and a spreadsheet keeps milliseconds."""
    days = _count_in(text)
    if days is None or days < _FIRST_SURE_SERIAL:
        return None
    return _time_after(_EXCEL_EPOCH, Fraction(round(days * _MILLISECONDS_IN_DAY), 1000))


UNIX_TIMES = {"unix_seconds": _unix_reader(1), "unix_millis": _unix_reader(1000)}
"""They are in UTC, whatever the column's zone."""
COUNTED_TIMES = {**UNIX_TIMES, "excel_serial": _read_excel_serial}
"""By the name in a column's `format`."""
COUNTS_IN_WORDS = {
    "unix_seconds": "the seconds since 1970, such as 1774968330",
    "unix_millis": "the milliseconds since 1970, such as 1774968330000",
    "excel_serial": "a spreadsheet's number of the day, such as 46112",
}


def likely_count_format(text: str) -> str | None:
    """That under which the text is a time of our age. No count is so under two."""
    return next((name for name, read in COUNTED_TIMES.items() if "1975" < (read(text) or "") < "2100"), None)

# COMMAND ----------

# MAGIC %md
# MAGIC ### `timestamps`

# COMMAND ----------

# ===== intake/values/timestamps.py =====
"""Dates and timestamps: how they may be spelt, and whether a type holds one exactly."""

import calendar
import re
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo


_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelt: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelt in (name, name[:3], name[:4])
}
_ZONE_SHAPE = r"(?P<zone>Z|UTC|GMT|[+-](?:0\d|1[0-8])(?::?[0-5]\d)?)"
_ANY_TIME_SHAPE = (
    r"(?:(?:T|,? +)(?P<H>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d{1,12}))?)?"
    rf"(?:[ \u202f]?(?P<half>[AP]M))? ?{_ZONE_SHAPE}?)?"
)
_DATE_FIELD_SHAPES = {
    "yyyy|uuuu": r"(?P<y>\d{4})",
    "yy": r"(?P<yy>\d\d)",
    "MMMM?": r"(?P<name>[a-z]{3,9})\.?",
    "MM": r"(?P<month>\d\d)",
    "M": r"(?P<month>\d\d?)",
    "dd": r"(?P<d>\d\d)",
    "d": r"(?P<d>\d\d?)",
    "HH|hh": r"(?P<H>\d\d)",
    "H|h": r"(?P<H>\d\d?)",
    "mm": r"(?P<minute>\d\d)",
    "m": r"(?P<minute>\d\d?)",
    "ss": r"(?P<second>\d\d)",
    "s": r"(?P<second>\d\d?)",
    "S+": r"(?P<part>\d{1,9})",
    "a": "(?P<half>[AP]M)",
    "E+": "[a-z]{3,9}",
    "X+|x+|Z": _ZONE_SHAPE,
}
_EXAMPLE_FIELDS = {
    **{"yyyy": "2026", "uuuu": "2026", "yy": "26", "MMMM": "March", "MMM": "Mar", "MM": "03", "M": "3", "d+": "31"},
    **{"H+": "14", "hh": "02", "h": "2", "m+": "45", "s+": "30", "a": "PM", "E{4,}": "Tuesday", "E+": "Tue"},
    **{"[Xx]{3,}": "+01:00", "[Xx]{2}|Z": "+0100", "[Xx]": "+01", "S": "0"},
}
_USUAL_CENTURY, FIRST_DOUBTFUL_YEAR = 2000, 50
_MARKER_DAYS = ((1, 1, 1), (9999, 12, 31))
"""They mean "always" and "never", in any zone."""
_ISO_DATE = "yyyy-MM-dd"
_DATE_PATTERNS = [
    *(_ISO_DATE, "yyyy-M-d", "yyyy/M/d", "yyyy.M.d", "yyyyMMdd", "d/M/yyyy", "M/d/yyyy", "d-M-yyyy", "M-d-yyyy"),
    *("d.M.yyyy", "d MMM yyyy", "d-MMM-yyyy", "MMM d, yyyy", "MMM d yyyy"),
]
"""None has a year of two digits, whose century only a format can settle."""
_STANDARD_DAY = (
    r"(?:19|[2-9]\d)\d\d-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d)|(?:0[13-9]|1[0-2])-30|(?:0[13578]|1[02])-31)"
)
_STANDARD_TIME = r"[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?"


def _date_shape(pattern: str) -> str:
    def shape(found: re.Match[str]) -> str:
        if found.lastindex:
            return list(_DATE_FIELD_SHAPES.values())[found.lastindex - 1]
        return re.escape(found[0].strip("'") or "'")

    return re.sub("|".join(f"({letters})" for letters in _DATE_FIELD_SHAPES) + "|'[^']*'|.", shape, pattern)


def _date_example(pattern: str) -> str:
    def spelt(found: re.Match[str]) -> str:
        return list(_EXAMPLE_FIELDS.values())[found.lastindex - 1] if found.lastindex else found[0].strip("'") or "'"

    return re.sub("|".join(f"({letters})" for letters in _EXAMPLE_FIELDS) + "|'[^']*'", spelt, pattern)


def _date_spelling(pattern: str, then: str, century_from: int) -> Spelling:
    shape = re.compile(_date_shape(pattern) + then, re.ASCII | re.IGNORECASE)

    def read(text: str) -> str | None:
        found = shape.fullmatch(text)
        return _read_timestamp(found.groupdict(), century_from) if found else None

    return Spelling(pattern, f"format: {pattern}", read)


def _read_timestamp(parts: dict[str, str], century_from: int) -> str | None:
    """ISO 8601, with every digit of the fraction; None for a day or time that does not exist."""
    hour, minute, second = (int(parts.get(name) or 0) for name in ("H", "minute", "second"))
    if half := parts.get("half"):
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    year = int(parts["y"]) if "y" in parts else century_from + (int(parts["yy"]) - century_from) % 100
    month = int(parts.get("month") or _MONTH_NUMBERS.get(parts["name"].lower(), 0))
    try:
        timestamp = datetime(year, month, int(parts.get("d") or 1), hour, minute, second)
    except ValueError:
        return None
    zone = (parts.get("zone") or "").replace(":", "")
    if zone:
        zone = "+00:00" if zone.isalpha() else f"{zone[:3]}:{zone[3:] or '00'}"
    return timestamp.isoformat() + f".{parts.get('part') or ''}".rstrip("0").rstrip(".") + zone


def _time_spellings(column: FileColumn) -> list[Spelling]:
    if column.format in COUNTED_TIMES:
        return [Spelling(column.format, f"format: {column.format}", COUNTED_TIMES[column.format])]
    patterns = [column.format] if column.format else _DATE_PATTERNS
    # A pattern that says nothing of the time of day leaves it open, for a timestamp.
    is_open = not column.format or (column.type != "date" and not re.search("[Hh]", column.format))
    then, century_from = _ANY_TIME_SHAPE if is_open else "", column.century_from or _USUAL_CENTURY
    return [_date_spelling(pattern, then, century_from) for pattern in patterns]


class TimestampValues(ValueType):
    def __init__(self, column: FileColumn, takes_old_dates: bool) -> None:
        self._column, self._type = column, column.type
        self._zone = ZoneInfo(column.timezone) if column.timezone and column.timezone != "UTC" else None
        self._earliest = "0001" if takes_old_dates else "1582-10-15" if column.type == "date" else "1900"
        self.spellings = _time_spellings(column)
        self._assumes_century = not column.century_from and "(?P<yy>" in _date_shape(column.format or "")
        time_of_day = {"date": "", "timestamp": f"{_STANDARD_TIME}Z?"}.get(column.type, _STANDARD_TIME)
        standard = re.compile(rf"(?:{_STANDARD_DAY}{time_of_day}\n|\n)*", re.ASCII)
        self._standard = None if column.format or self._zone else standard

    def standard_samples(self, joined: str, fullmatch: FullMatch = re.fullmatch) -> list[str] | None:
        if not self._standard or not fullmatch(self._standard, joined):
            return None
        if "-02-29" in joined and not all(calendar.isleap(int(year)) for year in re.findall(r"(\d+)-02-29", joined)):
            return None
        return [joined.lstrip("\n").partition("\n")[0]]

    def lacking(self, text: str) -> str | None:
        value = self.spellings[0].read(text) if self._assumes_century else None
        if not value or int(value[2:4]) < FIRST_DOUBTFUL_YEAR:
            return None
        return advised(
            f"the year could be 19{value[2:4]} or 20{value[2:4]}; say which is meant",
            "set century_from to the earliest year that the column can hold, such as 1930",
        )

    def wanted(self, spelling: Spelling) -> str:
        if spelling.name in COUNTS_IN_WORDS:
            return COUNTS_IN_WORDS[spelling.name]
        lacks_time = self._type != "date" and not re.search("[Hh]", spelling.name)
        pattern = f"{spelling.name} HH:mm:ss" if lacks_time else spelling.name
        what = "day" if self._type == "date" else "day and time"
        return f"a real {what} written as {pattern}, such as {_date_example(pattern)}"

    def advice(self, text: str) -> str | None:
        if (count := likely_count_format(text)) and count != self._column.format:
            return f"if it is {COUNTED_TIMES[count](text)}, set format: {count}".replace("T00:00:00", "")
        return None if self._column.format else "for another spelling, set format to its pattern"

    def stored(self, value: str) -> str:
        """A timestamp is given in UTC."""
        timestamp, is_exact = _split_timestamp(value)
        if self._type == "date":
            if value[10:19] != "T00:00:00" or timestamp.microsecond or not is_exact:
                raise BadValue(
                    advised(
                        "the value has a time of day, which a date would lose; send the day alone",
                        "to keep it, make the column a timestamp",
                    )
                )
        elif not is_exact and not self._column.cuts_fraction:
            raise BadValue(
                advised(
                    "the value is finer than the microsecond that a timestamp keeps; send at most six decimal places",
                    "to drop the rest, set fraction: cut",
                )
            )
        elif self._type == "timestamp_ntz" and timestamp.tzinfo:
            raise BadValue(
                advised(
                    "the value has a time zone, which the column would lose; send the local time without one",
                    "to keep it, make the column a timestamp",
                )
            )
        elif self._zone and not timestamp.tzinfo and self._column.format not in UNIX_TIMES:
            timestamp = self._in_own_zone(timestamp)
        text = value[:10] if self._type == "date" else _in_utc(timestamp).isoformat()
        if text < self._earliest:
            setting = "spark.sql.parquet.datetimeRebaseModeInWrite and int96RebaseModeInWrite"
            raise BadValue(
                advised(
                    f"the value is before {self._earliest}; send that or a later one",
                    f"this Spark stores earlier ones only with {setting} set to CORRECTED",
                )
            )
        return text

    def _in_own_zone(self, timestamp: datetime) -> datetime:
        earlier = timestamp.replace(tzinfo=self._zone)
        later = earlier.replace(fold=1)
        if earlier.utcoffset() == later.utcoffset():
            return earlier
        if _in_utc(earlier) > _in_utc(later):
            raise BadValue(
                advised(
                    f"clocks in {self._zone} skip this time; send the time that they showed",
                    "set timezone to the zone that it was written in",
                )
            )
        if not self._column.repeated_time:
            raise BadValue(
                advised(
                    f"clocks in {self._zone} show this time twice; say which is meant",
                    "set repeated_time to earlier or later",
                )
            )
        return later if self._column.repeated_time == "later" else earlier

    def remark(self, chosen: Spelling, texts: list[str]) -> str | None:
        if chosen.name == "unix_millis" and "unix_seconds" in map(likely_count_format, texts[:100]):
            return "as unix_millis, which puts times in 1970; if they are seconds, set format: unix_seconds"
        return None if chosen == self.spellings[0] else f"as {chosen.name}"

    def comparable(self, value: str) -> object:
        return _in_utc(_split_timestamp(value)[0])

    def rule_value(self, text: str) -> object:
        timestamp = _split_timestamp(text)[0]
        return _in_utc(timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=self._zone))


def _split_timestamp(value: str) -> tuple[datetime, bool]:
    """Also whether microseconds hold all of it. Python 3.10 reads neither Z nor a fraction of any length."""
    part = re.search(r"\.(\d+)", value)
    digits = part[1] if part else ""
    timestamp = datetime.fromisoformat(value.replace(f".{digits}", "").replace("Z", "+00:00"))
    return timestamp + timedelta(microseconds=int(digits[:6].ljust(6, "0"))), len(digits) <= 6


def _in_utc(timestamp: datetime) -> datetime:
    if timestamp.tzinfo and (timestamp.year, timestamp.month, timestamp.day) not in _MARKER_DAYS:
        timestamp = timestamp.astimezone(timezone.utc)
    return timestamp.replace(tzinfo=None)

# COMMAND ----------

# MAGIC %md
# MAGIC ### `column_check`

# COMMAND ----------

# ===== intake/values/column_check.py =====
"""Checks one column of one file, a block at a time, and turns its texts into ones that Spark casts exactly."""

import re
from collections import Counter
from collections.abc import Sequence


ValueFaults = dict[str, tuple[str, str]]
"""By a value's text: the outcome that it leads to, and why."""

_MAX_REMEMBERED_TEXTS = 100_000
"""Shared among a file's columns."""


def value_type(column: FileColumn, file_format: FileFormat, style: NumberStyle, takes_old_dates: bool) -> ValueType:
    if column.type == "string":
        return ValueType()
    if column.type == "boolean":
        return BooleanValues(column)
    if column.type.startswith(("date", "timestamp")):
        return TimestampValues(column, takes_old_dates)
    return NumberValues(column, file_format, style)


def null_texts(column: FileColumn, file_format: FileFormat) -> set[str]:
    return set(file_format.dialect.null_values if column.null_values is None else column.null_values)


class ColumnRules:
    def __init__(self, column: FileColumn, kind: ValueType) -> None:
        self._column, self._kind = column, kind
        self._accepted = column.accepted and {kind.rule_value(text) for text in column.accepted}
        self._min = None if column.min is None else kind.rule_value(column.min)
        self._max = None if column.max is None else kind.rule_value(column.max)
        self._pattern = None if column.pattern is None else re.compile(column.pattern)
        self.exist = bool(column.accepted or column.min or column.max or self._pattern or column.max_length)

    def broken_by(self, text: str) -> str:
        """Every rule that a stored value breaks; empty if none."""
        column, value, broken = self._column, self._kind.comparable(text), []
        if self._accepted and value not in self._accepted:
            broken.append(f"the value is not one of the accepted values: {shortened(', '.join(column.accepted or []))}")
        if self._min is not None and value < self._min:
            broken.append(f"the value is below the minimum of {column.min}")
        if self._max is not None and value > self._max:
            broken.append(f"the value is above the maximum of {column.max}")
        if self._pattern and not self._pattern.fullmatch(text):
            broken.append(f"the value does not match the pattern {column.pattern}")
        if column.max_length and len(text) > column.max_length:
            broken.append(f"the value has {len(text)} characters; send at most {column.max_length}")
        return "; ".join(broken)


class ColumnCheck:
    """Reads by the spelling that fits best so far. If a later block overturns it, the file must be read again."""

    def __init__(self, column: FileColumn, kind: ValueType, file_format: FileFormat, settled: int | None) -> None:
        self.column, self._kind = column, kind
        self._rules = ColumnRules(column, kind)
        self._nulls = null_texts(column, file_format)
        self._evidence = SpellingEvidence(kind)
        self._is_settled = settled is not None
        self._room = _MAX_REMEMBERED_TEXTS // len(file_format.columns)
        self._readings: dict[str, tuple[SpellingFit, list[str | None]]] = {}
        self._stored: dict[str, tuple[str, tuple[str, str] | None]] = {}
        self._has_converted = self._has_shortened_number = False
        self.currencies: dict[str, tuple[int, str]] = {}
        """The signs that were passed over, each with the line and the text that first had it."""
        self.spelling = settled or 0
        self.was_overturned = False

    def convert(self, texts: Sequence[str], lines: Sequence[int]) -> tuple[Sequence[str], ValueFaults]:
        """Null, and a value that is not of the type, come back empty."""
        if isinstance(texts, TextColumn):
            if sound := self._column_as_it_is(texts, lines):
                return sound, {}
            texts = texts.texts
        given = texts
        if self._nulls:
            texts = ["" if text.strip() in self._nulls else text for text in texts]
        if self.column.type == "string" and not self._has_shortened_number:
            self._has_shortened_number = holds_shortened_number(texts)
        faults: ValueFaults = {}
        values: Sequence[str]
        if self.column.type != "string" and any(texts) and not self._is_standard(texts, lines):
            values = self._read(texts, lines, faults)
        else:
            values = texts
            for text in set(texts) - {""} if self._rules.exist else ():
                if broken := self._rules.broken_by(text.replace(EMPTY_JSON_TEXT, "")):
                    faults[text] = (ERROR_RULES, broken)
        self._has_converted = self._has_converted or any(texts)
        if not self.column.nullable and (not all(map(str.strip, texts)) or EMPTY_JSON_TEXT in texts):
            for text, value in zip(given, texts, strict=True):
                if not value.strip() or value == EMPTY_JSON_TEXT:
                    faults[text] = (ERROR_RULES, EMPTY_VALUE_MESSAGE)
        return values, faults

    @fast_path
    def _column_as_it_is(self, given: TextColumn, lines: Sequence[int]) -> TextColumn | None:
        """Where every text has the standard spelling, and none a fault. It changes nothing before it declines."""
        texts, is_text = given.emptied_of(self._nulls) if self._nulls else given, self.column.type == "string"
        if not self.column.nullable and texts.has_blank:
            return None
        samples = [] if is_text or texts.is_all_empty else self._standard_samples_of(texts)
        if samples is None or (samples and self.spelling):
            return None
        if self._rules.exist and any(map(self._rules.broken_by, filter(None, texts.distinct()))):
            return None
        if samples:
            self._weigh(dict.fromkeys(samples, texts.joined.count(".") or len(texts)), texts, lines)
        if is_text and not self._has_shortened_number and b"+" in texts.content:
            self._has_shortened_number = holds_shortened_number([texts.joined])
        self._has_converted = self._has_converted or not texts.is_all_empty
        return texts

    def _standard_samples_of(self, texts: TextColumn) -> list[str] | None:
        """A type that is sure to hold some nines holds any digits that are no more."""
        if texts.content.isdigit() and self._kind.standard_samples("9" * texts.lengths()[1] + "\n") == []:
            return []
        return self._kind.standard_samples(texts.joined, fullmatch_by_arrow)

    def _is_standard(self, texts: Sequence[str], lines: Sequence[int]) -> bool:
        joined = "\n".join(texts) + "\n"
        samples = self._kind.standard_samples(joined) if joined.count("\n") == len(texts) else None
        if samples is None:
            return False
        if samples:
            self._weigh(dict.fromkeys(samples, joined.count(".") or len(texts)), texts, lines)
        return not samples or self.spelling == 0

    def _weigh(self, counts: dict[str, int], texts: Sequence[str], lines: Sequence[int]) -> None:
        if len(self._readings) > self._room:
            self._readings, self._stored = {}, {}
        for text, count in counts.items():
            if text not in self._readings:
                values = [spelling.read(text.strip()) for spelling in self._kind.spellings]
                self._readings[text] = self._evidence.fit(text, values), values
            self._evidence.add(self._readings[text][0], count, text, lambda text: lines[texts.index(text)])
        if not self._is_settled and (best := self._evidence.best()) != self.spelling:
            self.spelling, self._stored = best, {}
            self.was_overturned |= self._has_converted

    def _read(self, texts: Sequence[str], lines: Sequence[int], faults: ValueFaults) -> list[str]:
        counts = Counter(texts)
        self._weigh(counts, texts, lines)
        for sign, text in self._kind.currencies(counts).items():
            if sign not in self.currencies:
                self.currencies[sign] = (lines[texts.index(text)], text)
        stored = {}
        for text in counts:
            stored[text], fault = self._stored.get(text) or self._stored.setdefault(text, self._store(text))
            if fault:
                faults[text] = fault
        return list(map(stored.__getitem__, texts))

    def _store(self, text: str) -> tuple[str, tuple[str, str] | None]:
        if not text.strip():
            return "", None
        if lack := self._kind.lacking(text.strip()):
            return "", (ERROR_TYPES, lack)
        readings = self._readings[text][1]
        value = readings[self.spelling]
        if value is None:
            return "", (ERROR_TYPES, self._misspelt(text.strip(), readings))
        try:
            value = self._kind.stored(value)
        except BadValue as fault:
            return "", (ERROR_TYPES, str(fault))
        broken = self._rules.broken_by(value) if self._rules.exist else ""
        return value, (ERROR_RULES, broken) if broken else None

    def _misspelt(self, text: str, readings: list[str | None]) -> str:
        kind, chosen = self._kind, self._kind.spellings[self.spelling]
        message = f"the value is not {'an' if self.column.type == 'int' else 'a'} {self.column.type}"
        other = next((spelling for spelling, value in zip(kind.spellings, readings, strict=True) if value), None)
        if other:
            message += f" as the column has them, with {chosen.name}"
        advice = f"if {other.name} is right, set {other.setting}" if other else kind.advice(text)
        return advised(f"{message}; send {kind.wanted(chosen)}", advice)

    @property
    def has_decimal_comma(self) -> bool:
        return isinstance(self._kind, NumberValues) and self.spelling > 0

    def conclude(self, findings: Findings, *, file_has_decimal_comma: bool) -> None:
        """After the last block: says which spelling was taken, or that the column leaves it in doubt."""
        if self._has_shortened_number:
            findings.notes.append(
                f"{self.column.heading} has texts of the form 1.23457E+11. If they were long codes, a spreadsheet "
                "has dropped their last digits: export them again as text."
            )
        if self.column.type == "string":
            return
        self._conclude_currency(findings)
        chosen = self._kind.spellings[self.spelling]
        if doubt := self._evidence.doubt(trusts_standard=not file_has_decimal_comma):
            line, text, other = doubt
            one, another = (str(way.read(text.strip())).removesuffix("T00:00:00") for way in (chosen, other))
            plain = (
                "numbers without a mark between thousands"
                if isinstance(self._kind, NumberValues)
                else "the year first, such as 2026-03-31"
            )
            message = advised(
                f"the value is ambiguous: it could be {one} or {another}; send {plain}, or say which is meant",
                f"set {chosen.setting} or {other.setting}",
            )
            findings.of_file(ERROR_TYPES, line, self.column.heading, text, message)
        elif remark := self._kind.remark(chosen, [text.strip() for text in self._readings]):
            findings.notes.append(f"{self.column.heading} was read {remark}.")

    def _conclude_currency(self, findings: Findings) -> None:
        """Two reject the file, as setting rows aside would be to choose one."""
        signs = sorted(self.currencies, key=self.currencies.__getitem__)
        if len(signs) == 1:
            findings.notes.append(f"{self.column.heading} was read without its currency sign, {signs[0]}.")
        elif signs:
            (first_line, _), (line, text) = self.currencies[signs[0]], self.currencies[signs[1]]
            message = advised(
                f"the value is in {signs[1]}, but line {first_line} is in {signs[0]}; send one currency",
                "to keep both, set type: string",
            )
            findings.of_file(ERROR_TYPES, line, self.column.heading, text, message)

# COMMAND ----------

# MAGIC %md
# MAGIC ## intake/readers
# MAGIC
# MAGIC One reader for each file type, which turns a file into blocks of rows. No Spark.

# COMMAND ----------

# MAGIC %md
# MAGIC ### `source_file`, `text_file`, `csv/dialect`

# COMMAND ----------

# ===== intake/readers/source_file.py =====
"""A landed file's bytes, as a stream or with random access. Gzip is undone, and the content is hashed on the way."""

import contextlib
import gzip
import hashlib
import io
import os
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, cast


_MIN_SPLIT_BYTES = 16_000_000
_MAX_FILE_SPLITS = 8
MAX_UNPACKING_FACTOR = 500
_FREELY_UNPACKED_BYTES = 50_000_000


def count_splits(name: str, size: int) -> int:
    return 1 if name.lower().endswith(".gz") else max(1, min(_MAX_FILE_SPLITS, size // _MIN_SPLIT_BYTES))


def refuse_unpacking(unpacked: int, size: int) -> None:
    """For a file type that packs its content. No real table grows by so much, and time and memory would."""
    if unpacked > max(_FREELY_UNPACKED_BYTES, MAX_UNPACKING_FACTOR * size):
        limit = f"the limit of {MAX_UNPACKING_FACTOR} times its size"
        raise UnreadableFile(
            f"the file unpacks to {unpacked // 1_000_000:,} MB or more, which is past {limit}; send it unpacked"
        )


@dataclass(frozen=True)
class FileSplit:
    """One of the stretches of a file that are read side by side. Its reader decides where each starts."""

    number: int
    """The file's position among those that are read together."""
    index: int = 0
    among: int = 1

    @property
    def is_last(self) -> bool:
        return self.index == self.among - 1

    @property
    def work_name(self) -> str:
        return f"{self.number}_{self.index}.txt"


class SourceFile:
    def __init__(
        self, path: str, split: FileSplit, chunk_bytes: int = 256 * 1024, content: bytes | None = None
    ) -> None:
        """`content` is that of a small file which has been fetched already."""
        self.path, self.split, self._chunk_bytes, self._content = path, split, chunk_bytes, content
        self.bytes_read = 0
        self.digest = hashlib.sha256()
        """Of the whole file, once `finish_digest` has been called on its last split."""
        self._is_hashed = False

    @property
    def size(self) -> int:
        return os.path.getsize(self.path) if self._content is None else len(self._content)

    def whole(self) -> "SourceFile":
        """The same file, to look into from its start."""
        return SourceFile(self.path, FileSplit(0), content=self._content)

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """For a reader that must seek."""
        try:
            with (
                open(self.path, "rb") if self._content is None else io.BufferedReader(io.BytesIO(self._content)) as file
            ):
                is_gzip = file.peek(2)[:2] == b"\x1f\x8b"
                if is_gzip and self.split.among > 1:
                    raise UnreadableFile("a gzip file cannot be read in parts")
                yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if is_gzip else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UnreadableFile(f"the gzip file is damaged or cut short ({error}); send it again") from None
        except PermissionError:
            raise UnreadableFile(
                "there is no permission to read the file; send it again so that others may read it"
            ) from None

    def chunks(self, start: int = 0, end: int = sys.maxsize) -> Iterator[bytes]:
        """A file that is read once through in this way, in one call or several, needs no second pass for its hash."""
        with self.open() as file:
            yield from self.chunks_in(file, start, end)

    def chunks_in(self, file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
        """The same, where it is open already."""
        file.seek(start)
        while data := file.read(min(self._chunk_bytes, end - start)):
            start += len(data)
            self.bytes_read += len(data)
            if self.split.is_last:
                self.digest.update(data)
            yield data
        self._is_hashed = self.bytes_read == start and not file.read(1)

    def finish_digest(self) -> None:
        if self.split.is_last and not self._is_hashed:
            self.digest, self.bytes_read = hashlib.sha256(), 0
            for _ in self.chunks():
                pass


# ===== intake/readers/text_file.py =====
"""For the readers of text: a file in pieces of bounded size, decoded strictly."""

import codecs
import io
import itertools
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO


_SCAN_BYTES = 1024 * 1024
_LOST_DISK_BLOCK = "\0" * 512


@dataclass(frozen=True)
class TextDialect(FileDialect):
    encoding: str = "utf-8"


def count_line_splits(name: str, size: int, encoding: str) -> int:
    """For a reader whose splits each start after a line end."""
    has_other_line_ends = re.match(r"utf-?(16|32)|cp(037|500)", encoding, re.IGNORECASE)
    return 1 if has_other_line_ends else count_splits(name, size)


class FileText:
    def __init__(self, source: SourceFile, encoding: str, type_name: str) -> None:
        self._source, self._encoding = source, encoding
        self._advice = advised(f"save the file as {encoding}", f"set {type_name}.encoding to what it is")
        self.lines_before = 0
        """Those of earlier splits. Known once the first piece has been read."""

    def pieces(self) -> Iterator[str]:
        """No piece ends between the two halves of a CRLF."""
        return self._pieces_without("\0")

    def pieces_with_nuls(self) -> Iterator[str]:
        """For a reader that makes a bad row of one. A long run of them may stand for any number of rows."""
        return self._pieces_without(_LOST_DISK_BLOCK)

    def refusal_of_nul(self, line: int) -> UnreadableFile:
        message = f"a NUL character is here, so the file is damaged or is not {self._encoding}: remove it, or"
        return UnreadableFile(f"{message} {self._advice}", line)

    def _pieces_without(self, nuls: str) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self._encoding)()
        decoder_is_utf8 = codecs.lookup(self._encoding).name.startswith("utf-8")
        line, held, is_first = 1, "", self._source.split.index == 0
        for data in self._bytes():
            try:
                text = held + decoder.decode(data, not data)
            except UnicodeDecodeError as error:
                line += count_line_ends(held + error.object[: error.start].decode(error.encoding, "replace"))
                found = error.object[error.start : error.end].hex(" ").upper()
                raise UnreadableFile(f"the bytes {found} are not {self._encoding}: {self._advice}", line) from None
            except UnicodeError as error:
                raise UnreadableFile(f"{error}: {self._advice}", line) from None
            if is_first and data.startswith(codecs.BOM_UTF8) and not decoder_is_utf8:
                raise UnreadableFile(f"the file is marked as utf-8: {self._advice}", line)
            if is_first:
                text, is_first = text.removeprefix("\ufeff"), False
            if "\0" in text and nuls in text:
                raise self.refusal_of_nul(line + count_line_ends(text[: text.index(nuls)]))
            held = "\r" if data and text.endswith("\r") else ""
            text = text.removesuffix(held)
            line += count_line_ends(text)
            yield text

    def _bytes(self) -> Iterator[bytes]:
        """Ends with an empty piece."""
        yield from self._source.chunks() if self._source.split.among == 1 else self._bytes_of_split()
        yield b""

    def _bytes_of_split(self) -> Iterator[bytes]:
        source, split = self._source, self._source.split
        with source.open() as file:
            start, end = (_start_of_split(file, index, split.among) for index in (split.index, split.index + 1))
            self.lines_before = count_lines_in(source.chunks_in(file, 0, start))
            yield from source.chunks_in(file, start, end)


def count_lines_in(chunks: Iterable[bytes]) -> int:
    count, before = 0, b""
    for data in chunks:
        count += count_line_ends(data.decode("latin-1")) - (before + data[:1] == b"\r\n")
        before = data[-1:]
    return count


def _start_of_split(file: BinaryIO, index: int, among: int) -> int:
    file.seek(os.fstat(file.fileno()).st_size * index // among)
    while index and (data := file.readline(_SCAN_BYTES)) and not data.endswith(b"\n"):
        pass
    return file.tell()


def count_line_ends(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def whole_lines(pieces: Iterable[str]) -> Iterator[list[str]]:
    """The lines of each piece, with their line ends."""
    count, rest = 0, ""
    for piece in pieces:
        if "\n" in piece or "\r" in piece:
            lines = io.StringIO(rest + piece, newline="").readlines()
            rest = "" if lines[-1].endswith(("\n", "\r")) else lines.pop()
            count += len(lines)
            yield lines
        else:
            rest += piece
        if len(rest) > MAX_RECORD_CHARACTERS:
            raise UnreadableFile(
                f"the line is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters; split it",
                count + 1,
            )
    if rest:
        yield [rest]


class LinesAhead:
    """Groups of lines, with a look past the present one. What was looked at is kept until its turn."""

    def __init__(self, groups: Iterator[list[str]]) -> None:
        self._groups, self._waiting = groups, deque[list[str]]()
        self.present: list[str] = []

    def advance(self) -> bool:
        group = self._waiting.popleft() if self._waiting else next(self._groups, None)
        self.present = group or []
        return group is not None

    def after(self, at: int) -> Iterator[str]:
        """Without their NULs."""
        rest = map(self.present.__getitem__, range(at + 1, len(self.present)))
        for line in itertools.chain(rest, itertools.chain.from_iterable(self._later_groups())):
            yield line.replace("\0", "")

    def _later_groups(self) -> Iterator[list[str]]:
        yield from list(self._waiting)
        for group in self._groups:
            self._waiting.append(group)
            yield group

    def take(self, at: int, count: int) -> list[str]:
        """The present group grows to hold them."""
        while (lacking := at + count - len(self.present)) > 0:
            group = self._waiting.popleft()
            self.present += group[:lacking]
            if len(group) > lacking:
                self._waiting.appendleft(group[lacking:])
        return self.present[at : at + count]


# ===== intake/readers/csv/dialect.py =====
"""The settings under a format's `csv:`, and Python's CSV parser set up by them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any


CSV_NUMBERS = NumberStyle(may_group_integers=True)
_SEPARATOR_STAND_IN = "\udc1f"
"""Half of a character, which no decoded text holds."""


@dataclass(frozen=True)
class CsvDialect(TextDialect):
    delimiter: str | None = None
    quote: str = '"'
    escape: str | None = None
    header: bool = True
    skip_rows: int = 0
    skip_footer: int | None = None
    trim: bool | None = None
    ragged: bool = False
    multiline: bool | None = None
    second_table: str = "reject"
    row_names: bool = False
    keep_empty: bool = False

    @property
    def delimiters(self) -> list[str]:
        """The separators to try, the likeliest first."""
        usual = ";\t|," if self.decimal == "," else ",;\t|"
        return [self.delimiter] if self.delimiter else [mark for mark in usual if mark != self.quote]

    @property
    def own_escape(self) -> str | None:
        """None where a quote is only ever doubled."""
        return None if self.escape == self.quote else self.escape


def separator_character(delimiter: str) -> str:
    """Python's parser takes a single one."""
    return delimiter if len(delimiter) == 1 else _SEPARATOR_STAND_IN


def csv_parser(lines: Iterable[str], delimiter: str, dialect: CsvDialect, is_padded: bool = False) -> Any:
    """It gives each record's fields, counts lines in `line_num`, and raises csv.Error for a fault of quoting."""
    if dialect.own_escape:
        lines = _keeping_lone_escapes(lines, dialect.own_escape, f"{dialect.quote}{dialect.delimiter or ',;|'}")
    if len(delimiter) > 1:
        lines = (line.replace(delimiter, _SEPARATOR_STAND_IN) for line in lines)
    parser = csv.reader(
        lines,
        delimiter=separator_character(delimiter),
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=dialect.own_escape,
        skipinitialspace=is_padded and delimiter != " ",
        strict=True,
    )
    return parser if len(delimiter) == 1 else _LongSeparatorParser(parser, delimiter)


def _keeping_lone_escapes(lines: Iterable[str], escape: str, special: str) -> Iterator[str]:
    """Python's parser would drop the backslash of C:\\temp, where it escapes nothing."""
    pair = re.compile(f"{re.escape(escape)}(.?)", re.DOTALL)
    for line in lines:
        yield pair.sub(lambda at: at[0] if at[1] and at[1] in escape + special else escape + at[0], line)


class _LongSeparatorParser:
    """Puts the separator back into the quoted values that hold it."""

    def __init__(self, parser: Any, delimiter: str) -> None:
        self._parser, self._delimiter, self.line_num = parser, delimiter, 0

    def __iter__(self) -> "_LongSeparatorParser":
        return self

    def __next__(self) -> list[str]:
        cells: list[str] = next(self._parser)
        self.line_num = self._parser.line_num
        if _SEPARATOR_STAND_IN in "".join(cells):
            return [cell.replace(_SEPARATOR_STAND_IN, self._delimiter) for cell in cells]
        return cells


def leading_records(lines: list[str], delimiter: str, dialect: CsvDialect, count: int) -> list[tuple[list[str], int]]:
    """Each with the number of lines read up to its end. A line with a fault of quoting is a single field."""
    records: list[tuple[list[str], int]] = []
    read = 0
    while read < len(lines) and len(records) < count:
        parser = csv_parser((line.replace("\0", "") for line in lines[read:]), delimiter, dialect, is_padded=True)
        try:
            cells, read = next(parser), read + parser.line_num
        except csv.Error:
            cells, read = [lines[read].rstrip("\r\n")], read + 1
        records.append((cells, read))
    return records

# COMMAND ----------

# MAGIC %md
# MAGIC ### `csv/likeness`, `csv/quotes`, `header_match`

# COMMAND ----------

# ===== intake/readers/csv/likeness.py =====
"""How much some fields look like a row of a file, where its quotes or its layout leave that open."""

from collections.abc import Sequence


class RowLikeness:
    def __init__(self, file_format: FileFormat, positions: dict[str, int]) -> None:
        self._typed = [
            (
                positions[column.name],
                value_type(column, file_format, CSV_NUMBERS, True).spellings,
                {"", *null_texts(column, file_format)},
            )
            for column in file_format.columns
            if column.name in positions and column.type != "string"
        ]

    def is_text(self, position: int) -> bool:
        return all(position != typed for typed, _, _ in self._typed)

    def typed_fits(self, cells: Sequence[str]) -> list[bool]:
        """For each value in a column that is not text, whether it is spelt as that type."""
        return [
            any(way.read(text) for way in spellings)
            for position, spellings, nulls in self._typed
            if position < len(cells) and (text := without_guard(cells[position]).strip()) not in nulls
        ]


# ===== intake/readers/csv/quotes.py =====
"""What the quotes in the lines of a CSV file may mean."""

import csv
import re
from dataclasses import dataclass
from typing import Any


BAD_QUOTING = advised(
    "a quote is not closed, or text follows it; write a quote inside a quoted value twice",
    "for another way of quoting, set csv.quote or csv.escape",
)


def value_too_long(line: int | None) -> UnreadableFile:
    message = f"a field is longer than the limit of {MAX_FIELD_CHARACTERS:,} characters; is a quote open? Close it"
    return UnreadableFile(message, line)


@dataclass
class LineReading:
    cells: list[str]
    is_open: bool
    """The line ends inside a quoted value."""


class CsvLines:
    def __init__(self, delimiter: str, dialect: CsvDialect, is_padded: bool) -> None:
        self._delimiter, self._dialect, self._is_padded, self._quote = delimiter, dialect, is_padded, dialect.quote
        quote, separator = re.escape(dialect.quote or '"'), re.escape(delimiter)
        field_start = f"(?:^|(?<={separator})){' *' if is_padded else ''}"
        escaped = f"|{re.escape(dialect.own_escape)}." if dialect.own_escape else ""
        plain = f"[^{quote}{re.escape(dialect.own_escape or '')}]"
        self._opening = re.compile(field_start + quote)
        self._quoted = re.compile(f"{field_start}{quote}{plain}*(?:(?:{quote}{quote}{escaped}){plain}*)*{quote}")
        self._closing = re.compile(f"{quote}(?:{separator}|$)")

    def parser(self, lines: list[str]) -> Any:
        return csv_parser(lines, self._delimiter, self._dialect, self._is_padded)

    def has_quote(self, text: str) -> bool:
        return bool(self._quote) and self._quote in text

    def read(self, line: str) -> LineReading | None:
        """As the first line of a record. None if text follows a closing quote."""
        parser = self.parser([line, self._quote])
        try:
            return LineReading(next(parser), parser.line_num > 1)
        except csv.Error:
            return None

    def read_on(self, line: str) -> LineReading | None:
        """As a line that starts inside a quoted value."""
        return self.read(self._quote + line)

    def opens_value(self, line: str) -> bool:
        return bool(self._opening.search(line))

    def has_spare_closing_quote(self, line: str) -> bool:
        """At the end of a field, outside the values that the line quotes itself."""
        return self.has_quote(line) and bool(self._closing.search(self._quoted.sub("", line.rstrip("\r\n"))))

    def loose_cells(self, line: str) -> list[str]:
        """Its fields, if a quote that does not pair is a slip."""
        reading = self.read(line) if self.has_quote(line) else None
        cells = reading.cells if reading else []
        if not reading or reading.is_open:
            cells[-1:] = (cells[-1] if reading else line).rstrip("\r\n").split(self._delimiter)
        return [cell.strip(self._quote) for cell in cells]

    def has_overlapping_separators(self, text: str) -> bool:
        """With || as the separator, a|||b has two readings."""
        return len(self._delimiter) > 1 and text.split(self._delimiter) != text.rsplit(self._delimiter)

    def without_quoted(self, record: str) -> str:
        return self._quoted.sub("x", record) if self._quote else record


class StrayQuotes:
    """Finds a pair of quotes with a separator between them, which Python's parser takes for text.

    It sees rows beside the lines that they were read from, as only those tell which fields were quoted.
    """

    def __init__(self, delimiter: str, dialect: CsvDialect, is_padded: bool) -> None:
        self._quote, self._delimiter = dialect.quote, delimiter
        quote, separator = re.escape(dialect.quote or '"'), re.escape(separator_character(delimiter))
        self._literal = re.compile(quote * 2 + (f"|{re.escape(dialect.own_escape)}." if dialect.own_escape else ""))
        quoted = f"{' *' if is_padded else ''}{quote}[^{quote}]*{quote}"
        self._unquoted_fields = re.compile(f"(?:{quoted}|([^{separator}]*))(?:{separator}|$)")
        self.may_have_guards = False
        self.split_records: dict[int, str] = {}
        """By its line, the text of each row that is split between two quotes."""

    def see(self, rows: list[list[str]], starts: list[int], written: list[str], first_line: int) -> None:
        """`written` holds the lines of the rows, from `first_line` on, and `starts` the line of each row."""
        quote, text = self._quote, "".join(written)
        if not quote or not (quote in text or '"' in text):
            return
        joined = "".join(map("".join, rows))
        self.may_have_guards = self.may_have_guards or '="' in joined
        if quote not in joined:
            return
        if len(set(map(len, rows))) == 1 and sum(quote in "".join(column) for column in zip(*rows, strict=True)) < 2:
            return
        for row, start, end in zip(rows, starts, [*starts[1:], first_line + len(written)], strict=True):
            if "".join(row).count(quote) > 1 and sum(quote in cell for cell in row) > 1:
                record = "".join(written[start - first_line : end - first_line]).rstrip("\r\n")
                if self.is_split_between_quotes(record):
                    self.split_records[start] = record

    def is_split_between_quotes(self, record: str) -> bool:
        """Whether a quote inside one unquoted field may be closed by a quote in a later one."""
        record = record.replace(self._delimiter, separator_character(self._delimiter))
        fields = self._unquoted_fields.findall(self._literal.sub("", record))
        unpaired = [field.split(self._quote) for field in fields if field.count(self._quote) % 2]
        return any(map(_may_enclose_value, unpaired, unpaired[1:]))


def _may_enclose_value(opening: list[str], closing: list[str]) -> bool:
    """Of two fields, each cut at its quotes. Not so in O"Brien,D"Arcy, nor between inches as in 6" pipe,8"."""
    if closing[1][:1].isalnum():
        return False
    follow_numbers = opening[-2][-1:].isnumeric() and closing[0][-1:].isnumeric()
    return not follow_numbers or (opening[-1][:1].isalnum() and not closing[1].strip())


# ===== intake/readers/header_match.py =====
"""Matches the cells of a header to a format's columns, in a CSV file or a sheet."""


def header_positions(header: list[str], columns: list[FileColumn]) -> dict[str, int]:
    """Where each column is that the header has, by its name."""
    keys = list(map(heading_key, distinct_headings(header)))
    wanted = _columns_by_key(keys, columns)
    return {wanted[key].name: position for position, key in enumerate(keys) if key in wanted}


def compare_header(header: list[str], line: int, file_format: FileFormat, findings: Findings) -> None:
    """Reports the columns that are missing, new or there twice. A cell without a name is none of these."""
    if len(header) > MAX_FILE_COLUMNS:
        message = f"the header has {len(header):,} columns, and the limit is {MAX_FILE_COLUMNS:,}; send fewer"
        raise UnreadableFile(message, line, ERROR_COLUMNS)
    columns, headings, new = file_format.content_columns, distinct_headings(header), []
    wanted = _columns_by_key(list(map(heading_key, headings)), columns)
    for cell, heading in zip(header, headings, strict=True):
        if heading_key(heading) in wanted or not heading_key(cell):
            continue
        if first := wanted.get(heading_key(cell)):
            message = advised(
                "the header has this column twice; keep one", f'to load both, add a column with header: "{heading}"'
            )
            findings.of_file(ERROR_COLUMNS, line, first.heading, None, message)
        else:
            new.append(heading)
    found = header_positions(header, columns)
    missing = [column.heading for column in columns if column.name not in found and not column.optional]
    findings.compare_columns(line, missing, new, file_format.ignore_extra_columns)


def _columns_by_key(written: list[str], columns: list[FileColumn]) -> dict[str, FileColumn]:
    wanted = {heading_key(column.heading): column for column in columns}
    for key in sorted(wanted.keys() - written):  # a spreadsheet's "Order Date" will do for order_date
        wanted.setdefault(key.replace("_", " "), wanted[key])
    return wanted

# COMMAND ----------

# MAGIC %md
# MAGIC ### `csv/layout`, `csv/by_column`, `csv/doubts`

# COMMAND ----------

# ===== intake/readers/csv/layout.py =====
"""Finds a CSV file's separator and header by the names of the format's columns."""

from collections import Counter
from dataclasses import dataclass


HEADER_SEARCH_LINES = 100


@dataclass
class CsvLayout:
    delimiter: str
    header: list[str]
    """As written; for a file without one, the format's own names."""
    positions: dict[str, int]
    """Where each column is in a row, by its name."""
    lines_before_rows: int = 0
    is_padded: bool = False
    is_ragged: bool = False
    trailing: int = 0
    """How many empty fields the rows have after the header's last."""

    def __post_init__(self) -> None:
        named = [position for position, cell in enumerate(self.header) if heading_key(cell)]
        self._named_fields = max([*named, *self.positions.values()], default=0) + 1

    @property
    def fewest_fields(self) -> int:
        """A row may end before the empty names at the header's right."""
        return 1 if self.is_ragged else self._named_fields

    def fits(self, cells: list[str]) -> bool:
        """An empty field too many or too few may come of a slip anywhere in the row, which shifts what follows it."""
        width = len(self.header)
        if len(cells) > width:
            return (self.is_ragged or len(cells) == width + self.trailing) and not "".join(cells[width:]).strip()
        if self.trailing:
            return len(cells) == width and bool(cells[-1].strip())
        return self.is_ragged or len(cells) in (width, self.fewest_fields)

    def fields_near(self, cells: list[str], name: str) -> list[str]:
        """A field too many may have pushed a column's value to the right, and one too few pulled it to the left."""
        if (position := self.positions.get(name)) is None:
            return cells
        surplus = len(cells) - len(self.header)
        first = min(position, position + surplus - self.trailing)
        return cells[max(0, first) : max(position, position + len(cells) - self._named_fields) + 1]

    def trims(self, dialect: CsvDialect) -> bool:
        return self.is_padded if dialect.trim is None else dialect.trim


def find_csv_layout(head: list[str], file_format: FileFormat, dialect: CsvDialect, findings: Findings) -> CsvLayout:
    """`head` holds the file's first lines, after those that skip_rows passes over."""
    if dialect.header:
        layout = _by_header(head, file_format, dialect, findings)
    else:
        layout = _by_width(head, file_format, dialect)
    if not dialect.delimiter and layout.delimiter != "," and len(layout.header) > 1:
        findings.notes.append(f"The separator is {layout.delimiter!r}.".replace(r"'\t'", "a tab"))
    layout.is_ragged = dialect.ragged
    layout.trailing = 0 if dialect.ragged else _count_trailing_fields(head, layout, dialect)
    if layout.trailing:
        findings.notes.append("The rows end in a separator, which was passed over.")
    return layout


def _count_trailing_fields(head: list[str], layout: CsvLayout, dialect: CsvDialect) -> int:
    """Those that most of the first rows have."""
    width, lines = len(layout.header), head[layout.lines_before_rows :][:HEADER_SEARCH_LINES]
    rows = [
        cells
        for cells, _ in leading_records(lines, layout.delimiter, dialect, len(lines))
        if len(cells) >= width and "".join(cells).strip()
    ]
    counts = Counter(len(cells) - width for cells in rows if len(cells) > width and not "".join(cells[width:]).strip())
    return next((extra for extra, count in counts.items() if 2 * count > len(rows)), 0)


def _by_width(head: list[str], file_format: FileFormat, dialect: CsvDialect) -> CsvLayout:
    columns, delimiters = file_format.content_columns, dialect.delimiters
    if len(columns) == 1 and not file_format.ignore_extra_columns:
        delimiters = delimiters[:1]  # or a file with more columns would pass for one with another separator
    widths = {
        delimiter: [len(cells) for cells, _ in leading_records(head, delimiter, dialect, 100) if cells]
        for delimiter in delimiters
    }
    min_width = max((position + 1 for position, column in enumerate(columns) if not column.optional), default=1)
    max_width = MAX_FILE_COLUMNS if file_format.ignore_extra_columns else len(columns)
    fitting = {mark: [width for width in found if min_width <= width <= max_width] for mark, found in widths.items()}
    # Any separator fits a single column, so one that does divide the rows comes first.
    scores = {mark: (sum(width > 1 for width in found), len(found)) for mark, found in fitting.items()}
    best = [delimiter for delimiter in delimiters if scores[delimiter] == max(scores.values())]
    if len(best) > 1 and scores[best[0]][0]:
        message = advised(
            f"both {best[0]!r} and {best[1]!r} divide the rows into the format's columns; say which is the separator",
            "set csv.delimiter",
        )
        raise UnreadableFile(message, dialect.skip_rows + 1, ERROR_COLUMNS)
    delimiter = max(best, key=lambda candidate: sum(widths[candidate]))
    width = max(fitting[delimiter], key=fitting[delimiter].count, default=len(columns))
    header = [column.heading for column in columns[:width]] + ["(ignored)"] * (width - len(columns))
    return CsvLayout(delimiter, header, {column.name: position for position, column in enumerate(columns[:width])})


def _by_header(head: list[str], file_format: FileFormat, dialect: CsvDialect, findings: Findings) -> CsvLayout:
    columns = file_format.content_columns
    start, end, delimiter, header = _likeliest_header(head, file_format, dialect)
    line = dialect.skip_rows + start + 1
    if "\0" in "".join(head[start:end]):
        raise UnreadableFile(
            advised("the header has a NUL character; remove it", "set csv.encoding to what the file is"), line
        )
    is_padded = len(header) > 1 and head[start].count(f"{delimiter} ") >= len(header) - 1
    header = ["", *header] if dialect.row_names else header
    positions = header_positions(header[: MAX_FILE_COLUMNS + 1], columns)
    if not positions:
        keys = {heading_key(column.heading) for column in columns}
        _refuse_misquoted_header(head, list(keys | {key.replace("_", " ") for key in keys}), dialect)
    compare_header(header, line, file_format, findings)
    if not positions:
        hint = f", separated by {dialect.delimiter!r}" if dialect.delimiter else ""
        raise UnreadableFile(
            advised(
                f"no header was found; start the file with the names of the columns{hint}",
                "without one, set csv.header: false; for another separator, set csv.delimiter",
            ),
            line,
            ERROR_COLUMNS,
        )
    if any(without_guard(cell) != cell for cell in header):
        findings.notes.append('The header was read without Excel\'s guard, ="…".')
    layout = CsvLayout(delimiter, header, positions, end, is_padded)
    _pass_over_titles(head[:start], layout, file_format, dialect, findings)
    return layout


def _refuse_misquoted_header(head: list[str], names: list[str], dialect: CsvDialect) -> None:
    for number, line in enumerate(head[:HEADER_SEARCH_LINES], dialect.skip_rows + 1):
        for delimiter in dialect.delimiters:
            lines = CsvLines(delimiter, dialect, is_padded=True)
            found = set(names).intersection(map(heading_key, lines.loose_cells(line)))
            if lines.has_quote(line) and 2 * len(found) > len(names):
                raise UnreadableFile(f"in the header, {BAD_QUOTING}", number)


def _likeliest_header(head: list[str], file_format: FileFormat, dialect: CsvDialect) -> tuple[int, int, str, list[str]]:
    """Its first line, the line after its last, its separator and its cells."""
    wanted = {heading_key(column.heading) for column in file_format.content_columns}
    spelt = wanted | {key.replace("_", " ") for key in wanted}
    best: tuple[int, int, str, list[str]] = (0, 1, dialect.delimiters[0], [])
    best_score = (-1, 0)
    for start, line in enumerate(head[:HEADER_SEARCH_LINES]):
        for delimiter in dialect.delimiters if line.strip() else "":
            for cells, length in leading_records(head[start : start + 50], delimiter, dialect, 1):
                headings = distinct_headings(cells[: 10 * MAX_FILE_COLUMNS]) if "".join(cells).strip() else []
                matched = len(spelt.intersection(map(heading_key, headings)))
                score = (matched, len(cells) if best_score[0] < 0 or start == best[0] else 0)
                if score > best_score:
                    best, best_score = (start, start + length, delimiter, cells), score
        if best_score[0] >= len(wanted):
            break
    return best


def _pass_over_titles(
    lines: list[str], layout: CsvLayout, file_format: FileFormat, dialect: CsvDialect, findings: Findings
) -> None:
    """A line above the header that could be a row must not vanish."""
    has_titles, likeness = False, RowLikeness(file_format, layout.positions)
    for number, line in enumerate(lines, dialect.skip_rows + 1):
        [(cells, _)] = leading_records([line], layout.delimiter, dialect, 1)
        has_titles = has_titles or bool("".join(cells).strip())
        if len(cells) == len(layout.header) and _could_be_row(cells, layout, likeness):
            message = advised(
                "this line is above the header but looks like a row; move it below",
                "to pass over it, set csv.skip_rows",
            )
            findings.of_file(ERROR_COLUMNS, number, None, line.rstrip("\r\n"), message)
    if has_titles:
        line_number = dialect.skip_rows + len(lines) + 1
        findings.notes.append(f"The header is on line {line_number}; what is above it was not read.")


def _could_be_row(cells: list[str], layout: CsvLayout, likeness: RowLikeness) -> bool:
    """By the types of its values; or, where only texts are filled, by how full it is."""
    filled = sum(bool(without_guard(cells[position]).strip()) for position in layout.positions.values())
    if fits := likeness.typed_fits(cells):
        return all(fits) and 2 * filled > len(layout.positions)
    return filled > max(2, len(layout.positions) // 2)


# ===== intake/readers/csv/by_column.py =====
"""Has pyarrow divide a group of lines into columns, where each line is a row and no quote is in any doubt."""

import re
from collections.abc import Iterator, Sequence
from typing import Any


_FIELDS_READ_ROW_BY_ROW = 200_000
"""A file that has no more would not earn back the time of importing pyarrow."""
_MIN_LINES_BY_COLUMN = 300
"""Nor would a group of fewer earn back the calls for each column."""


class RowsByColumn(Sequence[list[str]]):
    """A row that is asked for is parsed in the plain way."""

    def __init__(self, lines: list[str], columns: list[TextColumn], parsing: CsvLines) -> None:
        self._lines, self.columns, self._parsing = lines, columns, parsing

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, at: Any) -> Any:
        return next(self._parsing.parser([self._lines[at]]))

    def __iter__(self) -> Iterator[list[str]]:
        yield from self._parsing.parser(self._lines)


class CsvColumnSplitter:
    def __init__(self, layout: CsvLayout, dialect: CsvDialect, parsing: CsvLines) -> None:
        self._layout, self._dialect, self._parsing = layout, dialect, parsing
        self._width = len(layout.header) + layout.trailing
        quote, separator = (f"\\x{ord(mark[0]):02x}" for mark in (dialect.quote or '"', layout.delimiter))
        marks = layout.delimiter + dialect.quote
        is_plain = len(layout.delimiter) == 1 and marks.isascii() and not (" " in marks and layout.trims(dialect))
        field = rf"{quote}(?:[^{quote}\r\n]|{quote}{quote})*{quote}|[^{quote}{separator}\r\n]*"
        self._well_quoted = re.compile(rf"(?:(?:{field})[{separator}\r\n])*(?:{field})") if is_plain else None

    @fast_path
    def rows_by_column(self, lines: list[str], first: int) -> RowsByColumn | None:
        is_worth_it = len(lines) >= _MIN_LINES_BY_COLUMN and first * self._width > _FIELDS_READ_ROW_BY_ROW
        if not (is_worth_it and self._well_quoted and has_pyarrow()):
            return None
        text, escape = "".join(lines), self._dialect.own_escape
        # pyarrow would drop a byte order mark.
        if len(text) > MAX_FIELD_CHARACTERS or text.startswith("\ufeff") or "\0" in text or (escape and escape in text):
            return None
        if '"' in text and '="' in text:  # it may be Excel's guard
            return None
        try:
            if self._parsing.has_quote(text) and not fullmatch_by_arrow(self._well_quoted, text):
                return None
            columns = self._columns(text.encode())
        except ValueError:  # a row of another width, or half of a character
            return None
        trailing = columns[len(self._layout.header) :]
        is_sound = len(columns[0]) == len(lines) and all(column.is_all_empty for column in trailing)
        return RowsByColumn(lines, columns, self._parsing) if is_sound else None

    def _columns(self, data: bytes) -> list[TextColumn]:
        import pyarrow as pa
        import pyarrow.csv as arrow_csv

        names = list(map(str, range(self._width)))
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=self._layout.delimiter, quote_char=self._dialect.quote or False, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
        return [TextColumn(column.chunk(0)) for column in table.combine_chunks().columns]


# ===== intake/readers/csv/doubts.py =====
"""Weighs the two readings of a CSV file's lines where quotes are in doubt: one quoted value, or several rows.

A line's signs of being a row are its separators and its values that are spelt as their column's type.
"""

import math
from collections.abc import Callable


_SIGNS_BEYOND_CHANCE = 12
_SIGNS_OF_DOUBT = 4
"""In a file's only value with line breaks. Among more, chance gives more."""
_MOST, _NEARLY_ALL = 0.5, 0.9
"""Shares of lines. Prose can have the right count of commas in most of its lines, but hardly in nearly all."""
_LINES_WEIGHED = 200
_SAY_WHICH = "set csv.multiline to true if values may hold line breaks, or to false if each line is a row"


class QuoteDoubts:
    def __init__(self, layout: CsvLayout, lines: CsvLines, likeness: RowLikeness) -> None:
        self._layout, self._lines, self._likeness = layout, lines, likeness
        self._long_records = 0
        self._strongest = (False, 0, 0, 0)
        """Of the good record that is most like rows: whether nearly all its lines are, its signs, and its lines."""
        self._last_row: tuple[int, str] | None = None
        """The line and text of the row that a spare closing quote would put in doubt."""
        self.follows_single_field = False

    def weigh(self, lines: list[str], cells: list[str] | None, number: int) -> tuple[list[str], list[str] | None]:
        """A record as its quotes have it; or only its first line, without fields, if the others are rows."""
        if len(lines) > 1 and cells and self._layout.fits(cells):
            self.see_long_records([cells], lambda _: (number, lines))
        elif len(lines) > 1 and self.are_rows(lines[1:], number):
            lines, cells = lines[:1], None
        self._mind_spare_quote("".join(lines), cells, number)
        self.remember("".join(lines), cells, number)
        return lines, cells

    def may_start_first_value(self, line: str) -> bool:
        """The last line of such a value has all of the row's separators, and one slip makes it a row of its own."""
        return self._likeness.is_text(0) and len(self._lines.loose_cells(line)) == 1 < len(self._layout.header)

    def are_rows(self, later: list[str], first: int) -> bool:
        """Of the lines that a bad line's quote may enclose. It raises UnreadableFile where they may be either."""
        signs = self._signs(later)
        if sum(signs) >= _SIGNS_BEYOND_CHANCE and _share_of_rows(signs, later) > _MOST:
            return True
        last = self._lines.read(later[-1])
        if signs or (last and last.is_open and not self._lines.read_on(later[-1])):
            raise _two_readings(first, first + len(later))
        return False

    def see_long_records(self, rows: list[list[str]], written: Callable[[int], tuple[int, list[str]]]) -> None:
        """They have a field for each column, as they may also have where a stray quote is closed by another.

        `written` gives the first line's number, and the lines, of the row at a position.
        """
        self._long_records += len(rows)
        delimiter, least = self._layout.delimiter, self._layout.fewest_fields - 1
        for at in [at for at, text in enumerate(map("".join, rows)) if text.count(delimiter) >= least]:
            first, lines = written(at)
            signs = self._signs(lines)
            share, unexplained = _share_of_rows(signs, lines), sum(signs) - max(signs, default=0)
            if unexplained and share > _MOST and (share >= _NEARLY_ALL, unexplained) > self._strongest[:2]:
                self._strongest = (share >= _NEARLY_ALL, unexplained, first, first + len(lines) - 1)

    def conclude(self, findings: Findings) -> None:
        are_nearly_all_rows, signs, first, last = self._strongest
        if are_nearly_all_rows and signs >= _SIGNS_OF_DOUBT + math.log2(self._long_records):
            raise _two_readings(first, last)
        if signs:
            findings.notes.append(f"Lines {first} to {last} were read as one row, but could be several; {_SAY_WHICH}.")

    def remember(self, record: str, cells: list[str] | None, number: int) -> None:
        if record.strip():
            is_row = cells is not None and self._layout.fits(cells)
            if is_row or self._lines.opens_value(record):
                self._last_row = (number, record) if is_row else None
            self.follows_single_field = not is_row and len(cells or []) == 1

    def _mind_spare_quote(self, record: str, cells: list[str] | None, number: int) -> None:
        """It may close a value whose opening quote is lost, or was closed early. Then a row holds only a part of it."""
        rest = self._lines.read_on(record) if self._lines.has_spare_closing_quote(record) else None
        if not rest:
            return
        if cells is not None and self._layout.fits(cells):
            if self.follows_single_field and len(rest.cells) == len(cells):
                raise _two_readings(number - 1, number)
        elif self._last_row and not self._signs([record]):
            first, text = self._last_row
            if len(rest.cells) == 1 or (cells and self._lines.has_quote(text)):
                raise _two_readings(first, number)

    def _signs(self, lines: list[str]) -> list[int]:
        """Of those that could be rows."""
        layout, signs = self._layout, []
        for line in lines[:_LINES_WEIGHED]:
            if line.strip() and line.count(layout.delimiter) + 1 >= layout.fewest_fields:
                cells = self._lines.loose_cells(line)
                if layout.fits(cells) and all(fits := self._likeness.typed_fits(cells)):
                    signs.append(len(cells) - 1 + len(fits))
        return signs


def _share_of_rows(signs: list[int], lines: list[str]) -> float:
    return len(signs) / max(1, sum(bool(line.strip()) for line in lines[:_LINES_WEIGHED]))


def _two_readings(first: int, last: int) -> UnreadableFile:
    message = f"lines {first} to {last} may be one row with line breaks in a quoted value, or rows with a stray quote"
    return UnreadableFile(advised(f"{message}; mend their quotes", f"{_SAY_WHICH}"), first)

# COMMAND ----------

# MAGIC %md
# MAGIC ### `csv/fast_path`, `csv/footer`, `reader`

# COMMAND ----------

# ===== intake/readers/csv/fast_path.py =====
"""Reads a group of sound lines in one call of the parser, to the same records as CsvRecordFinder finds one by one."""

import contextlib
import csv
import itertools
import operator
from collections.abc import Sequence


_RecordsRead = tuple[list[int], list[list[str]], int]
"""The line on which each record starts, its fields, and how many lines they all take."""


class CsvFastPath:
    def __init__(self, layout: CsvLayout, dialect: CsvDialect, lines: CsvLines, doubts: QuoteDoubts) -> None:
        self._layout, self._multiline, self._lines, self._doubts = layout, dialect.multiline, lines, doubts
        self._had_long_records = False
        self._splitter = CsvColumnSplitter(layout, dialect, lines)

    def records_by_column(self, lines: list[str], first: int) -> RowsByColumn | None:
        """All of them, each on a line of its own; or none."""
        rows = None if self._doubts.follows_single_field else self._splitter.rows_by_column(lines, first)
        if rows and self._multiline is None:
            self._tell_last_row(lines, range(first, first + len(lines)), rows, first)
        return rows

    @fast_path
    def records_at_once(self, lines: list[str], first: int) -> _RecordsRead | None:
        """Those above any fault of quoting."""
        text = "".join(lines)
        if "\0" in text or self._lines.has_overlapping_separators(text) or self._doubts.follows_single_field:
            return None
        starts, rows, read = self._parsed(lines, first)
        if self._lines.has_quote(text) and not self._all_fit(rows):
            return None
        if self._multiline is False and read > len(rows):
            return None
        if self._multiline is None:
            self._tell_doubts(lines[:read], starts, rows, first)
        return starts, rows, read

    def _parsed(self, lines: list[str], first: int) -> _RecordsRead:
        """Where each record is one line, their lines need not be counted."""
        if not self._had_long_records:
            with contextlib.suppress(csv.Error):
                if len(rows := list(self._lines.parser(lines))) == len(lines):
                    return list(range(first, first + len(rows))), rows, len(rows)
        starts, rows, read, parser = [], [], 0, self._lines.parser(lines)
        with contextlib.suppress(csv.Error):
            for row in parser:
                rows.append(row)
                starts.append(first + read)
                read = parser.line_num
        self._had_long_records = read > len(rows)
        return starts, rows, read

    def _all_fit(self, rows: list[list[str]]) -> bool:
        is_plain = not self._layout.trailing and set(map(len, rows)) <= {0, len(self._layout.header)}
        return is_plain or all(map(self._layout.fits, filter(None, rows)))

    def _tell_doubts(self, lines: list[str], starts: list[int], rows: list[list[str]], first: int) -> None:
        """They need only the records of several lines, and the last row with what follows it."""
        ends = [*starts[1:], first + len(lines)]

        def written(at: int) -> tuple[int, list[str]]:
            return starts[at], lines[starts[at] - first : ends[at] - first]

        if len(lines) > len(rows):
            long = [at for at, count in enumerate(map(operator.sub, ends, starts)) if count > 1]
            self._doubts.see_long_records([rows[at] for at in long], lambda nth: written(long[nth]))
        self._tell_last_row(lines, starts, rows, first)

    def _tell_last_row(self, lines: list[str], starts: Sequence[int], rows: Sequence[list[str]], first: int) -> None:
        last = next((at for at in reversed(range(len(rows))) if self._layout.fits(rows[at])), 0)
        for at, (start, end) in enumerate(itertools.pairwise([*starts[last:], first + len(lines)]), last):
            self._doubts.remember("".join(lines[start - first : end - first]), rows[at], start)


# ===== intake/readers/csv/footer.py =====
"""The end of a CSV file: a footer that the format declares, or a row of totals that it does not."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence


CsvRecords = tuple[Sequence[int], Sequence[list[str]]]
"""Some rows, after the line on which each starts."""
TOTALS_LABEL = re.compile(r"((grand |sub ?)?totals?|sum|summe|gesamt(summe)?|totaal|totale|total général):?", re.I)


def without_footer(
    records: Iterator[CsvRecords], count: int, fits: Callable[[list[str]], bool], findings: Findings
) -> Iterator[CsvRecords]:
    lines: list[int] = []
    rows: list[list[str]] = []
    for more_lines, more_rows in records:
        filled = [bool("".join(row).strip()) for row in more_rows]
        lines += itertools.compress(more_lines, filled)
        rows += itertools.compress(more_rows, filled)
        yield lines[:-count], rows[:-count]
        lines, rows = lines[-count:], rows[-count:]
    # Someone who counted lines, where footnotes span several, must not lose rows by it.
    start, covered = len(rows), 0
    while start and not (covered >= count and fits(rows[start - 1])):
        start -= 1
        covered += 1 + count_line_ends("".join(rows[start]))
    if rows[start:]:
        findings.notes.append(
            f'The footer starts on line {lines[start]}: "{shortened(" ".join(rows[start]).strip())}".'
        )
    yield lines[:start], rows[:start]


def refusing_totals(records: Iterator[CsvRecords], findings: Findings) -> Iterator[CsvRecords]:
    """A last row with only a word for a total and numbers would double every sum, if it is what it seems."""
    line, cells, count = 0, [], 0
    for lines, rows in records:
        count += len(rows)
        last = next((at for at in reversed(range(len(rows))) if "".join(rows[at]).strip()), None)
        if last is not None:
            line, cells = lines[last], rows[last]
        yield lines, rows
    if count > 1 and (label := totals_label_of(cells)):
        message = advised(
            "the last row looks like totals; send the file without them",
            "set csv.skip_footer to 1 to pass over it, or to 0 if it is data",
        )
        findings.of_file(ERROR_COLUMNS, line, None, label, message)


def totals_label_of(row: list[str]) -> str | None:
    cells = [text for cell in row if (text := without_guard(cell).strip())]
    is_numeric = not any(letter.isalpha() for cell in cells[1:] for letter in cell)
    return cells[0] if len(cells) > 1 and TOTALS_LABEL.fullmatch(cells[0]) and is_numeric else None


# ===== intake/readers/reader.py =====
"""The interface of a file type. A reader finds records and their fields; their values are checked elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar, cast


DialectOfReader = TypeVar("DialectOfReader", bound=FileDialect)
SomeReader = TypeVar("SomeReader", bound="Reader[Any]")


@dataclass
class MisshapenRow:
    """A record that cannot be divided into the columns."""

    line: int
    record: str
    outcome: str
    message: str
    column: str | None = None
    value: str | None = None
    """That of `column`, where the fault lies in it alone."""
    fields_near: Callable[[str], Sequence[str]] | None = field(default=None, compare=False, repr=False)
    """Where the reader can tell: for a column's name, the fields of which one must be that column's."""


@dataclass
class RowBlock:
    """Some thousands of records, column by column, so that a column can be checked in one go."""

    lines: Sequence[int]
    """Where a person finds each record, from 1: its line, or its row in a file that has no lines."""
    values: dict[str, Sequence[str]]
    """By column name, as text; "" is null. A column that the file lacks is left out."""
    record: Callable[[int], str]
    """A row as text, for the quarantine."""
    misshapen: list[MisshapenRow] = field(default_factory=list)


@dataclass
class FileOutline:
    """What a file shows of itself without a format."""

    columns: list[FileColumn]
    """Each of type string or array<string>, with what the reader needs to find it again."""
    settings: dict[str, object] = field(default_factory=dict)
    """Those of the dialect that a format should state; None for one that it need not."""
    marked_as_text: set[str] = field(default_factory=set)
    """The columns whose digits the file says are not numbers."""
    types: dict[str, str] = field(default_factory=dict)
    """By column, the type of its values or items, where the file states it."""
    has_unnamed_values: bool = False
    notes: list[str] = field(default_factory=list)


class Reader(ABC, Generic[DialectOfReader]):
    """Reads one split of one file, on an executor, in bounded memory.

    Every reader is in the notebook of every format. So one that needs a library imports it in its methods.
    """

    type_name: ClassVar[str]
    """As in a format's `type:`."""
    dialect_class: ClassVar[type[FileDialect]]
    package: ClassVar[str | None] = None
    """The library that it imports. The type's schema has its version."""
    has_typed_values: ClassVar[bool] = False
    """Its blocks mark the numbers, dates and booleans that the file does not hold as text; see typed_text.py."""
    number_style = NumberStyle()
    """`blocks` may set it, before it gives the first."""

    def __init__(self, source: SourceFile, file_format: FileFormat, findings: Findings) -> None:
        self.source, self.format, self.findings = source, file_format, findings
        self.dialect = cast(DialectOfReader, file_format.dialect)

    @abstractmethod
    def blocks(self) -> Iterator[RowBlock]:
        """Faults and notes go to `findings`; missing and new columns through its `compare_columns`.

        It raises UnreadableFile where it cannot go on.
        """

    def blocks_of_parts(self: SomeReader, parts: list[SomeReader]) -> Iterator[tuple[SomeReader, RowBlock]]:
        """Each part reads the file in turn. A type that can deal records out in one pass keeps those of no part."""
        for part in parts:
            try:
                yield from ((part, block) for block in part.blocks())
            except UnreadableFile as fault:
                part.findings.of_unreadable(fault)
        if self.format.ignore_extra_columns or any(part.findings.is_fatal for part in parts):
            return
        if untaken := shortened(", ".join(self.untaken_tables(parts))):
            advice = "add a part for each, or set extra_columns: ignore"
            self.findings.notes.append(f"No part takes {untaken}, so that was not read; {advice}.")

    def untaken_tables(self: SomeReader, parts: list[SomeReader]) -> list[str]:
        """In words, the file's sheets or arrays that have rows and are no part's."""
        return []

    @abstractmethod
    def outline(self, max_bytes: int) -> FileOutline:
        """For `add format`, from the start of the file. The format has no columns yet."""

    @classmethod
    def split_count(cls, name: str, size: int, dialect: DialectOfReader) -> int:
        """If any split has a problem the file is read again whole, so a reader may guess where splits start."""
        return 1


def not_of_one_part(fitting: Sequence[Reader[Any]]) -> str:
    """What is wrong with a line whose record type is that of these parts."""
    if fitting:
        names = " and ".join(str(part.format.part) for part in fitting)
        return advised(f"the line fits the parts {names}; check its record type", "narrow one's `when`")
    return advised(
        "the line fits no part; send only the agreed record types",
        "add one for its record type, or for a title or a trailer set skip_rows or skip_footer",
    )

# COMMAND ----------

# MAGIC %md
# MAGIC ### `csv/outline`, `csv/records`, `csv/second_table`

# COMMAND ----------

# ===== intake/readers/csv/outline.py =====
"""Guesses the separator and the header of a CSV file that has no format yet."""

import re
import statistics
from collections import Counter
from dataclasses import dataclass, field


NUMBER_OR_DATE = re.compile(r"[-+(£$€]*[\d.,:/ -]*\d[\d.,:/ %)-]*")
_SEPARATOR_SIGNS = re.compile(r"[,;\t|~^:#@*+!=¦§¬þ\x01-\x08\x1c-\x1f]{1,10}")
_COMMON_IN_VALUES = ":#@*+!="
_LINES_OF_TITLES = 30


@dataclass
class CsvOutline(FileOutline):
    header_line: int = 1
    header: list[str] = field(default_factory=list)
    """Its cells as they are written, one for each column."""


@dataclass
class _CsvTable:
    """The file as one separator divides it."""

    delimiter: str
    titles: int
    """How many records with any text are above the first of the table."""
    line: int
    records: list[list[str]]
    """From the header on."""
    has_sure_header: bool

    @property
    def rank(self) -> tuple[int, int, int]:
        width = len(self.records[0])
        divided = [cells for cells in self.records if len(cells) > 1 and _fields_in_use(cells) <= width > 1]
        return len(divided), sum(len(cells) == width for cells in divided), width

    @property
    def regularity(self) -> float:
        """The share of its records that have the commonest count of fields, above one."""
        counts = Counter(len(cells) for cells in self.records if len(cells) > 1)
        return max(counts.values(), default=0) / len(self.records) if len(self.records[0]) > 1 else 0

    @property
    def is_convincing(self) -> bool:
        return self.has_sure_header and 2 * self.rank[0] > len(self.records)


def outline_csv(head: list[str], dialect: CsvDialect) -> CsvOutline:
    head = head[: 2 * HEADER_SEARCH_LINES]
    tables = [table for delimiter in dialect.delimiters if (table := _table_under(head, delimiter, dialect))]
    if not tables:
        raise UnreadableFile("the first rows have no text", dialect.skip_rows + 1)
    table = max(tables, key=lambda table: table.rank)
    table = table if dialect.delimiter else _under_rarer_separator(head, table, dialect)
    has_rival = not dialect.header and sum(other.rank[2] > 1 for other in tables) > 1
    settings: dict[str, object] = {"delimiter": table.delimiter if table.delimiter != "," or has_rival else None}
    outline = CsvOutline([], settings, header_line=table.line)
    if table.titles:
        outline.notes.append(f"The header was taken from line {table.line}; a run passes over the titles above it.")
    rows = table.records[dialect.header :]
    header = table.records[0] if dialect.header else [""] * statistics.mode(map(len, rows))
    if dialect.header and _has_row_names(table, head[table.line - dialect.skip_rows - 1 :], dialect.quote):
        header, settings["row_names"] = ["", *header], True
    outline.header = header
    for position, heading in enumerate(distinct_headings(header)):
        name = f"column_{position + 1}"
        outline.columns.append(FileColumn(name, "string", header=heading if dialect.header else None))
        if any(without_guard(row[position]) != row[position] for row in rows if position < len(row)):
            outline.marked_as_text.add(name)
    return outline


def _has_row_names(table: _CsvTable, lines: list[str], quote: str) -> bool:
    """R's write.table quotes its header and each row's name, which is unique and has no heading."""
    header, *rows = table.records
    is_one_short = {len(row) for row in rows} == {len(header) + 1} and any(row[-1].strip() for row in rows)
    are_quoted = bool(quote) and all(line.startswith(quote) for line in lines if line.strip())
    return is_one_short and are_quoted and len({row[0] for row in rows}) == len(rows)


def _under_rarer_separator(head: list[str], usual: _CsvTable, dialect: CsvDialect) -> _CsvTable:
    """One that stands between the fields in the place of the usual one, or divides what that cannot."""
    signs = Counter(run for line in head for run in dict.fromkeys(_SEPARATOR_SIGNS.findall(line)))
    rare = [run for run, _ in signs.most_common(8) if run not in dialect.delimiters and run.strip(",\t")]
    rare = [run for run in rare if dialect.header or run not in _COMMON_IN_VALUES]
    tables = [table for run in rare if (table := _table_under(head, run, dialect)) and table.is_convincing]
    spaced = _table_under(head, " ", dialect)
    if spaced and _has_numbers_below(spaced.records) and spaced.rank[1] == len(spaced.records) and spaced.rank[2] > 2:
        tables.append(spaced)
    better = [table for table in tables if _divides_better(table, usual)]
    return max(better, key=lambda table: (table.rank[0], len(table.delimiter)), default=usual)


def _divides_better(rare: _CsvTable, usual: _CsvTable) -> bool:
    if usual.delimiter in rare.delimiter:
        is_as_good = rare.regularity >= usual.regularity or rare.line < usual.line or not usual.is_convincing
        return is_as_good and usual.delimiter not in "".join(rare.records[0])
    is_better = rare.rank[0] > usual.rank[0] or rare.regularity > usual.regularity
    return is_better and (rare.line < usual.line or not usual.is_convincing)


def _table_under(head: list[str], delimiter: str, dialect: CsvDialect) -> _CsvTable | None:
    records, lines, after_gap = [], [], set()
    line = dialect.skip_rows + 1
    for cells, end in leading_records(head, delimiter, dialect, len(head)):
        if "".join(cells).strip():
            records.append(cells)
            lines.append(line)
        else:
            after_gap.add(len(records))
        line = dialect.skip_rows + end + 1
    if not records:
        return None
    titles = _count_titles(records, after_gap) if dialect.header else 0
    is_sure = not titles or titles in after_gap or _has_numbers_below(records[titles:])
    return _CsvTable(delimiter, titles, lines[titles], records[titles:], is_sure)


def _count_titles(records: list[list[str]], after_gap: set[int]) -> int:
    """A title fills half of the columns at most, or less than a line below it that is clearly a header."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in records]
    usual = statistics.median_high([count for count in filled if count > 1] or [1])
    titles = next((at for at, count in enumerate(filled) if 2 * count > usual or _names_an_index(records, at)), 0)
    if not _names_an_index(records, titles):
        later = range(titles + 1, min(titles + _LINES_OF_TITLES, len(records) - 1))
        titles = next((at for at in later if _is_clearer_header(records, filled, at, titles, after_gap)), titles)
    if not titles:
        return 0
    header, rows = records[titles], records[titles + 1 :]
    is_table = 2 * sum(len(cells) > 1 and _fields_in_use(cells) <= len(header) for cells in rows) > len(rows)
    return titles if is_table and not NUMBER_OR_DATE.fullmatch(header[0]) else 0


def _is_clearer_header(records: list[list[str]], filled: list[int], at: int, first: int, after_gap: set[int]) -> bool:
    """Than the record `first` above it. Lines that start with a number are rows, and are never passed over."""
    if not _are_names(records[at]) or any(NUMBER_OR_DATE.fullmatch(cells[0]) for cells in records[first + 1 : at]):
        return False
    is_fullest = filled[at] > max(filled[:at])
    has_other_width = len(records[first]) != len(records[at]) and {len(cells) for cells in records[at:][:6]} == {
        filled[at]
    }
    if _has_numbers_below(records[at:]) and not _has_numbers_below(records[first:]):
        return is_fullest or has_other_width
    return is_fullest and at in after_gap and max(at, len(after_gap)) < len(records) - at


def _names_an_index(records: list[list[str]], at: int) -> bool:
    """pandas and R leave the first name blank."""
    cells, below = records[at], records[at + 1 : at + 2]
    is_as_wide = bool(below) and len(below[0]) == len(cells) > 1
    return is_as_wide and not cells[0].strip() and all(map(str.strip, cells[1:]))


def _are_names(cells: list[str]) -> bool:
    names = [name for name in map(heading_key, cells) if name]
    return len(set(names)) == len(names) and not any(map(NUMBER_OR_DATE.fullmatch, names))


def _has_numbers_below(records: list[list[str]]) -> bool:
    """Whether some column has a name in the first record, and only numbers or dates in the next few."""
    for position, name in enumerate(records[0]):
        below = [text for cells in records[1:6] if position < len(cells) and (text := cells[position].strip())]
        if below and all(map(NUMBER_OR_DATE.fullmatch, below)) and any(map(str.isalpha, name)):
            return True
    return False


def _fields_in_use(cells: list[str]) -> int:
    return next((at + 1 for at in reversed(range(len(cells))) if cells[at].strip()), 0)


# ===== intake/readers/csv/records.py =====
"""Divides the lines of a CSV file into records, so that a fault costs its own record and no other."""

import contextlib
import csv
import itertools
from collections.abc import Iterator


_LINES_SEARCHED_FOR_CLOSING = 100


class CsvRecordFinder:
    def __init__(self, layout: CsvLayout, dialect: CsvDialect, likeness: RowLikeness) -> None:
        self._layout, self._dialect = layout, dialect
        self._lines = CsvLines(layout.delimiter, dialect, layout.trims(dialect))
        self._doubts = QuoteDoubts(layout, self._lines, likeness)
        self._fast = CsvFastPath(layout, dialect, self._lines, self._doubts)
        self.quotes = StrayQuotes(layout.delimiter, dialect, layout.trims(dialect))
        self.unreadable: dict[int, MisshapenRow] = {}
        """By line, the records that have no fields. Each stands among the others as a single field."""

    def records(
        self, groups: Iterator[list[str]], first: int, findings: Findings, *, by_column: bool = False
    ) -> Iterator[CsvRecords]:
        ahead = LinesAhead(groups)
        while ahead.advance():
            if by_column and (columns := self._fast.records_by_column(ahead.present, first)):
                yield range(first, first + len(columns)), columns
                first += len(columns)
                continue
            starts, rows, read = self._fast.records_at_once(ahead.present, first) or ([], [], 0)
            while read < len(ahead.present):
                cells, count = self._read_record(ahead, read, first + read)
                starts.append(first + read)
                rows.append(cells)
                read += count
            self.quotes.see(rows, starts, ahead.present, first)
            first += read
            yield starts, rows
        self._doubts.conclude(findings)

    def _read_record(self, ahead: LinesAhead, at: int, number: int) -> tuple[list[str], int]:
        """Its fields, and how many lines it takes."""
        lines, cells = self._as_its_quotes_say(ahead, at, number)
        if self._dialect.multiline is None:
            lines, cells = self._doubts.weigh(lines, cells, number)
        record = "".join(ahead.take(at, len(lines)))
        if fault := self._fault_in(record, cells):
            cells = [record.rstrip("\r\n")]
            self.unreadable[number] = MisshapenRow(number, cells[0], *fault)
        return cells or [], len(lines)

    def _as_its_quotes_say(self, ahead: LinesAhead, at: int, number: int) -> tuple[list[str], list[str] | None]:
        """The record's lines, without NULs, and its fields. It has none where a quote is at fault."""
        line = ahead.present[at].replace("\0", "")
        reading = self._lines.read(line)
        if reading and not reading.is_open:
            return [line], reading.cells
        if not reading and len(line) > MAX_FIELD_CHARACTERS:
            raise value_too_long(number)
        if self._dialect.multiline is False:
            return [line], None
        if reading and (later := self._rest_of_record(line, reading.cells[-1], ahead.after(at), number)):
            return [line, *later], self._cells([line, *later], number)
        return [line, *self._up_to_closing_quote(line, ahead.after(at))], None

    def _rest_of_record(self, first: str, open_value: str, following: Iterator[str], number: int) -> list[str] | None:
        """After a line that ends inside a quoted value. None if a quote is not closed as it should be."""
        later, in_value, in_record, values = [], len(open_value), len(first), 1
        for line in following:
            later.append(line)
            in_value, in_record = in_value + len(line), in_record + len(line)
            if self._lines.has_quote(line):
                reading = self._lines.read_on(line)
                if not reading or not reading.is_open:
                    return later if reading else None
                if len(reading.cells) > 1:
                    in_value, values = len(reading.cells[-1]), values + 1
            if values > len(self._layout.header):
                break
            if in_value > MAX_FIELD_CHARACTERS or in_record > MAX_RECORD_CHARACTERS:
                with contextlib.suppress(UnreadableFile):
                    if self._doubts.are_rows(later, number):
                        break
                raise value_too_long(number)
        return None

    def _cells(self, lines: list[str], number: int) -> list[str]:
        try:
            cells: list[str] = next(self._lines.parser(lines))
        except csv.Error:
            raise value_too_long(number) from None
        return cells

    def _up_to_closing_quote(self, first: str, following: Iterator[str]) -> list[str]:
        """After a line with a fault of quoting, those that may be the rest of one of its values."""
        later, end = [], 0
        ends_at_any_quote = self._dialect.multiline is None and self._doubts.may_start_first_value(first)
        for line in itertools.islice(following, _LINES_SEARCHED_FOR_CLOSING):
            later.append(line)
            if not self._lines.has_quote(line):
                continue
            reading = self._lines.read_on(line)
            opens_another = bool(reading and reading.is_open and len(reading.cells) > 1)
            if not opens_another and ((reading and not reading.is_open) or self._lines.has_spare_closing_quote(line)):
                return later
            if opens_another or ends_at_any_quote:
                end = len(later)
            if not reading and self._lines.opens_value(line):
                break
        return later[:end]

    def _fault_in(self, record: str, cells: list[str] | None) -> tuple[str, str] | None:
        """Its outcome and its message."""
        if "\0" in record:
            return ERROR_UNREADABLE, advised(
                "a NUL character is here; remove it", "set csv.encoding to what the file is"
            )
        if cells is None:
            return ERROR_UNREADABLE, BAD_QUOTING
        lines = self._lines
        if lines.has_overlapping_separators(record) and lines.has_overlapping_separators(lines.without_quoted(record)):
            return ERROR_COLUMNS, "a value begins or ends with a part of the separator, and which is in doubt; quote it"
        return None


# ===== intake/readers/csv/second_table.py =====
"""Notices a second table below a CSV file's first, whose rows would be bad or, worse, load as the first one's."""


class SecondTableWatch:
    def __init__(self, layout: CsvLayout, dialect: CsvDialect, likeness: RowLikeness) -> None:
        self._is_wanted = dialect.second_table == "reject"
        self._layout, self._likeness = layout, likeness
        self._names = set(map(heading_key, layout.header)) - {""}
        self._lines_since_gap = 1
        self._follows_gap = False
        """Not in a file that has an empty line after each row."""
        self._header: tuple[int, list[str]] | None = None

    @property
    def is_alert(self) -> bool:
        """It must see the next row, however ordinary."""
        return self._follows_gap or self._header is not None

    def see_ordinary_rows(self, count: int) -> None:
        self._lines_since_gap += count

    def see_gap(self) -> None:
        self._follows_gap, self._lines_since_gap = self._follows_gap or self._lines_since_gap > 1, 0

    def see(self, line: int, cells: list[str]) -> None:
        """Any row that is neither empty nor the header again."""
        if self._header and len(cells) == len(self._header[1]):
            names = shortened(self._layout.delimiter.join(self._header[1]))
            advice = (
                "set csv.skip_footer to its number of lines to pass over it; "
                "if these are more rows, set csv.second_table: rows"
            )
            raise UnreadableFile(
                advised(f'a second table starts here, under "{names}"; put it in a file of its own', advice),
                self._header[0],
                ERROR_COLUMNS,
            )
        self._lines_since_gap += 1
        is_title = len(self._names) > 1 and not "".join(cells[1:]).strip()
        self._header = (line, cells) if self._is_wanted and not is_title and self._is_header(cells) else None
        self._follows_gap = self._follows_gap and is_title

    def _is_header(self, cells: list[str]) -> bool:
        if not self._follows_gap and self._names.isdisjoint(map(heading_key, cells[:2])):
            return False
        names = [name for name in map(heading_key, cells) if name]
        if len(set(names)) < max(2, len(names)) or not all(any(map(str.isalpha, name)) for name in names):
            return False
        fits = self._likeness.typed_fits(cells)
        is_no_row = not self._layout.fits(cells) or (bool(fits) and not any(fits))
        is_akin = 2 * len(self._names.intersection(names)) >= len(self._names)
        return (is_no_row or is_akin) if self._follows_gap else (is_no_row and is_akin)

# COMMAND ----------

# MAGIC %md
# MAGIC ### `csv/rows`, `csv/parts`

# COMMAND ----------

# ===== intake/readers/csv/rows.py =====
"""Turns the rows of a CSV file into blocks of columns."""

import csv
import functools
import io
import itertools
from collections.abc import Sequence


_LINES_NOTED = 20


class CsvRowShaper:
    """Drops empty rows and repeated headers, sets apart rows of the wrong shape, and turns the rest into columns."""

    def __init__(
        self, layout: CsvLayout, file_format: FileFormat, dialect: CsvDialect, finder: CsvRecordFinder
    ) -> None:
        self._layout, self._format, self._dialect = layout, file_format, dialect
        self._quotes, self._unreadable = finder.quotes, finder.unreadable
        self._names = [heading_key(cell) for cell in layout.header]
        self._sorted_names, self._headings = sorted(self._names), distinct_headings(layout.header)
        self._first_words = {name.split()[0] for name in self._names if name}
        self._width = len(self._names)
        unnamed = [at for at, name in enumerate(self._names) if not name and at not in layout.positions.values()]
        self._unnamed = [] if file_format.ignore_extra_columns else unnamed
        self._trims = layout.trims(dialect)
        self._expecting = "the header" if dialect.header else "the format"
        self.second_table = SecondTableWatch(layout, dialect, RowLikeness(file_format, layout.positions))
        self._repeats: list[int] = []
        self._set_aside_unread: list[int] = []
        self._guarded: set[str] = set()
        """The columns in which a value had Excel's guard."""

    def block(self, lines: Sequence[int], rows: Sequence[list[str]]) -> RowBlock:
        misshapen: list[MisshapenRow] = []
        columns: Sequence[Sequence[str]]
        if isinstance(rows, RowsByColumn):
            columns, guarded, is_even = rows.columns, set[int](), True
        else:
            columns, guarded = self._columns(rows)
            is_even = set(map(len, rows)) == {self._width + self._layout.trailing}
        if is_even and self._is_ordinary(columns):
            self.second_table.see_ordinary_rows(len(rows))
        else:
            rows = list(rows)
            kept = [self._is_row(line, row, misshapen) for line, row in zip(lines, rows, strict=True)]
            lines, rows = list(itertools.compress(lines, kept)), list(itertools.compress(rows, kept))
            columns, guarded = self._columns(list(map(self._filled_up, rows)) if self._layout.is_ragged else rows)
        self._guarded.update(name for name, position in self._layout.positions.items() if position in guarded)
        values = {name: columns[position] if rows else () for name, position in self._layout.positions.items()}
        if self._trims:
            values = {name: _stripped_texts(texts) for name, texts in values.items()}
        for column in self._format.content_columns if self._dialect.keep_empty else ():
            if column.type == "string" and column.name in values:
                values[column.name] = [text or EMPTY_JSON_TEXT for text in values[column.name]]
        return RowBlock(lines, values, lambda index: csv_text(rows[index], self._layout.delimiter), misshapen)

    def notes(self) -> list[str]:
        """After the last block."""
        by_line = {
            "The header is repeated on line {}: not a row.": self._repeats,
            "A fault of quoting or a NUL is on line {}: set aside, and the lines below were read as usual.": (
                self._set_aside_unread
            ),
        }
        guarded = [column.heading for column in self._format.columns if column.name in self._guarded]
        return [
            *(note.format(", ".join(map(str, lines[:_LINES_NOTED]))) for note, lines in by_line.items() if lines),
            *(f'{heading} was read without Excel\'s guard, ="…".' for heading in guarded),
        ]

    def _filled_up(self, row: list[str]) -> list[str]:
        return row[: self._width] + [""] * (self._width - len(row))

    def _columns(self, rows: Sequence[list[str]]) -> tuple[list[Sequence[str]], set[int]]:
        """Without Excel's guard, and the positions of those that had it."""
        columns: list[Sequence[str]] = list(zip(*rows, strict=False))
        guarded = set()
        for position, texts in enumerate(columns if self._quotes.may_have_guards else []):
            if '="' in "".join(texts) and (bare := tuple(map(without_guard, texts))) != texts:
                columns[position] = bare
                guarded.add(position)
        return columns, guarded

    def _is_ordinary(self, columns: Sequence[Sequence[str]]) -> bool:
        """Whether one column shows that no row is empty or a header."""
        if self._quotes.split_records or self._unreadable or self.second_table.is_alert:
            return False
        telling = columns[self._layout.positions[next(iter(self._layout.positions))]]
        empty = [*self._unnamed, *range(self._width, len(columns))]
        return self._tells_of_rows(telling) and not any("".join(columns[position]).strip() for position in empty)

    def _tells_of_rows(self, texts: Sequence[str]) -> bool:
        if isinstance(texts, TextColumn) and (folded := texts.content.lower()).isascii():
            words = filter(str.isdigit, self._first_words) if folded.isdigit() else self._first_words
            if not any(word.encode() in folded for word in words):
                return not texts.has_blank
        return all(map(str.strip, texts)) and self._first_words.isdisjoint(heading_key(" ".join(texts)).split())

    def _is_row(self, line: int, written: list[str], misshapen: list[MisshapenRow]) -> bool:
        row = list(map(without_guard, written)) if self._quotes.may_have_guards else written
        split_record = self._quotes.split_records.pop(line, None)
        if line in self._unreadable:
            misshapen.append(self._unread(line))
            return False
        if not "".join(row).strip():
            self.second_table.see_gap()
            return False
        if len(row) > MAX_FILE_COLUMNS:
            message = f"the row has {len(row):,} fields, and the limit is {MAX_FILE_COLUMNS:,} columns; send fewer"
            raise UnreadableFile(message, line, ERROR_COLUMNS)
        if self._width > 1 and heading_key(row[0]) in self._names and self._is_header(line, row):
            self._repeats.append(line)
            return False
        self.second_table.see(line, row)
        if not self._layout.fits(row):
            message = self._wrong_count(line, row)
        elif split_record:
            message = (
                "a quote opens in the middle of a field and closes in a later one; put a separator before it, "
                "or quote each of those fields and write its own quotes twice"
            )
        elif stray := [position for position in self._unnamed if position < len(row) and row[position].strip()]:
            message = advised(
                f"field {stray[0] + 1} has a value but no name in the header; remove it",
                f'add a column with header: "{self._headings[stray[0]]}", or set extra_columns: ignore',
            )
        else:
            return True
        record = split_record or csv_text(written, self._layout.delimiter)
        near = None if split_record else functools.partial(self._layout.fields_near, row)
        misshapen.append(MisshapenRow(line, record, ERROR_COLUMNS, message, fields_near=near))
        return False

    def _unread(self, line: int) -> MisshapenRow:
        row = self._unreadable.pop(line)
        if not self._format.quarantine_table:
            fault, advice = fault_and_advice(row.message)
            others = "with bad_rows: { quarantine: 1% } the other rows would load"
            row.message = advised(fault, f"{advice}; {others}" if advice else others)
        elif row.outcome == ERROR_UNREADABLE and len(self._set_aside_unread) < _LINES_NOTED:
            self._set_aside_unread.append(line)
        return row

    def _wrong_count(self, line: int, row: list[str]) -> str:
        found = "1 field" if len(row) == 1 else f"{len(row)} fields"
        if "".join(row[self._width :]).strip():
            advice = None
            is_first = line == self._dialect.skip_rows + self._layout.lines_before_rows + 1
            if is_first and self._dialect.header and len(row) == self._width + 1 and not self._dialect.row_names:
                advice = "set csv.row_names: true if each row starts with a name that has no heading"
            return advised(
                f"the row has {found} and {self._expecting} has {self._width}; quote a value that holds the separator",
                advice,
            )
        expected = f"{self._expecting} has {self._width}"
        if self._layout.trailing:
            expected = f"the other rows have {self._width + self._layout.trailing}"
        return advised(
            f"the row has {found} and {expected}; send as many, even if empty",
            "if only empty fields at the end differ, set csv.ragged: true",
        )

    def _is_header(self, line: int, row: list[str]) -> bool:
        row = ["", *row] if self._dialect.row_names else row
        names = list(map(heading_key, self._filled_up(row)))
        if sorted(names) != self._sorted_names or "".join(row[self._width :]).strip():
            return False
        if names != self._names:
            raise UnreadableFile(
                "a second header puts the columns in another order; send one table in a file", line, ERROR_COLUMNS
            )
        return True


def _stripped_texts(texts: Sequence[str]) -> Sequence[str]:
    return texts.stripped() if isinstance(texts, TextColumn) else list(map(str.strip, texts))


def csv_text(row: list[str], delimiter: str) -> str:
    text, single, quote = io.StringIO(), separator_character(delimiter), "'" if delimiter == '"' else '"'
    csv.writer(text, delimiter=single, quotechar=quote).writerow(cell.replace(delimiter, single) for cell in row)
    return text.getvalue().removesuffix("\r\n").replace(single, delimiter)


# ===== intake/readers/csv/parts.py =====
"""A CSV file with record types: it has no header, and a field of each row says which part's columns the row has."""

from collections.abc import Sequence
from dataclasses import replace


class CsvPart:
    """Its rows are read as those of a file of their own would be. So the first of them settle its layout."""

    def __init__(self, reader: Reader[CsvDialect], dialect: CsvDialect) -> None:
        self.reader, self._dialect = reader, dialect
        self.layout = self._layout_of([])
        self.likeness = RowLikeness(reader.format, self.layout.positions)
        self.shaper: CsvRowShaper | None = None

    def block(self, lines: list[int], rows: list[list[str]], finder: CsvRecordFinder) -> RowBlock:
        if self.shaper is None:
            self.layout = self._layout_of(rows[:HEADER_SEARCH_LINES])
            self.shaper = CsvRowShaper(self.layout, self.reader.format, self._dialect, finder)
        return self.shaper.block(lines, rows)

    def _layout_of(self, rows: list[list[str]]) -> CsvLayout:
        lines = [csv_text(row, self._dialect.delimiters[0]) for row in rows]
        as_written = replace(self._dialect, quote=CsvDialect.quote, escape=None)
        return find_csv_layout(lines, self.reader.format, as_written, self.reader.findings)


def _is_of_part(cells: Sequence[str], part: Reader[CsvDialect]) -> bool:
    when = part.format.when
    assert when
    return len(cells) >= when.first and cells[when.first - 1].strip() in when.values


def _parts_of_row(cells: Sequence[str], parts: list[CsvPart]) -> list[CsvPart]:
    return [part for part in parts if _is_of_part(cells, part.reader)]


class _LayoutOfParts(CsvLayout):
    """Where quotes are in doubt, a line could be a row if it could be one of its own part."""

    def __init__(self, delimiter: str, parts: list[CsvPart]) -> None:
        super().__init__(delimiter, max((part.layout.header for part in parts), key=len), {})
        self._parts = parts

    @property
    def fewest_fields(self) -> int:
        return min(part.layout.fewest_fields for part in self._parts)

    def fits(self, cells: list[str]) -> bool:
        return any(part.layout.fits(cells) for part in _parts_of_row(cells, self._parts))


class _LikenessOfParts(RowLikeness):
    def __init__(self, parts: list[CsvPart]) -> None:
        self._parts = parts

    def is_text(self, position: int) -> bool:
        return any(part.likeness.is_text(position) and not _says_type(part, position) for part in self._parts)

    def typed_fits(self, cells: Sequence[str]) -> list[bool]:
        """The record type is one more sign of a row."""
        return [fit for part in _parts_of_row(cells, self._parts) for fit in [True, *part.likeness.typed_fits(cells)]]


def _says_type(part: CsvPart, position: int) -> bool:
    return part.reader.format.when is not None and part.reader.format.when.first == position + 1


class CsvParts:
    def __init__(self, head: list[str], readers: Sequence[Reader[CsvDialect]]) -> None:
        """`head` holds the file's first lines."""
        given = readers[0].dialect

        def count_typed_rows(delimiter: str) -> int:
            records = leading_records(head, delimiter, given, HEADER_SEARCH_LINES)
            return sum(any(_is_of_part(cells, reader) for reader in readers) for cells, _ in records)

        delimiter = max(given.delimiters, key=count_typed_rows)
        dialect = replace(given, header=False, delimiter=delimiter)
        self.parts = [CsvPart(reader, dialect) for reader in readers]
        self.layout: CsvLayout = _LayoutOfParts(delimiter, self.parts)
        self.finder = CsvRecordFinder(self.layout, dialect, _LikenessOfParts(self.parts))

    def deal_out(self, lines: list[int], rows: list[list[str]]) -> tuple[dict[CsvPart, RowBlock], list[MisshapenRow]]:
        """Gives each part's rows, and those that are not of one part."""
        dealt: dict[CsvPart, tuple[list[int], list[list[str]]]] = {part: ([], []) for part in self.parts}
        strays = []
        for line, row in zip(lines, rows, strict=True):
            if line in self.finder.unreadable:
                strays.append(self.finder.unreadable.pop(line))
            elif len(takers := _parts_of_row(row, self.parts)) == 1:
                dealt[takers[0]][0].append(line)
                dealt[takers[0]][1].append(row)
            elif "".join(row).strip():
                record = self.finder.quotes.split_records.pop(line, None) or csv_text(row, self.layout.delimiter)
                message = not_of_one_part([part.reader for part in takers])
                strays.append(MisshapenRow(line, record, ERROR_COLUMNS, message))
        return {part: part.block(*own, self.finder) for part, own in dealt.items() if own[0]}, strays

# COMMAND ----------

# MAGIC %md
# MAGIC ### `csv/reader`, `excel/cells`, `xml/parser`

# COMMAND ----------

# ===== intake/readers/csv/reader.py =====
"""The reader of CSV files."""

import csv
import itertools
from collections.abc import Iterator
from dataclasses import replace


class CsvReader(Reader[CsvDialect]):
    type_name = "csv"
    dialect_class = CsvDialect
    number_style = CSV_NUMBERS

    @classmethod
    def split_count(cls, name: str, size: int, dialect: CsvDialect) -> int:
        """A split may start inside a quoted value. But then the one before it ends in an open quote, a problem."""
        return count_line_splits(name, size, dialect.encoding)

    def outline(self, max_bytes: int) -> CsvOutline:
        return outline_csv(self._head(self._text(self.source))[0], self.dialect)

    def blocks(self) -> Iterator[RowBlock]:
        dialect, findings = self.dialect, self.findings
        has_footer = bool(dialect.skip_footer) and self.source.split.is_last
        layout, finder, records = self.records(by_column=not has_footer)
        self.number_style = _numbers_in(layout)
        if dialect.skip_footer and self.source.split.is_last:
            records = without_footer(records, dialect.skip_footer, layout.fits, findings)
        elif dialect.skip_footer is None and self.source.split.is_last:
            records = refusing_totals(records, findings)
        if dialect.trim is None and layout.is_padded:
            findings.notes.append("The header has a space after each separator, so spaces around values were removed.")
        shaper = CsvRowShaper(layout, self.format, dialect, finder)
        shaper.second_table.see_ordinary_rows(self.source.split.index)  # each split above has some
        yield from itertools.starmap(shaper.block, records)
        if shaper.second_table.is_alert and not self.source.split.is_last:
            raise UnreadableFile("a second table may start where this split ends, so the file must be read whole")
        findings.notes += shaper.notes()

    def blocks_of_parts(self, parts: "list[CsvReader]") -> "Iterator[tuple[CsvReader, RowBlock]]":
        """In one pass. A line that cannot be read, or is not of one part, is a bad row of the file itself."""
        head, groups = self._head(self._text(self.source))
        dealer = CsvParts(head, parts)
        readers = dict(zip(dealer.parts, parts, strict=True))
        records = dealer.finder.records(itertools.chain([head], groups), self.dialect.skip_rows + 1, self.findings)
        if self.dialect.skip_footer:
            records = without_footer(records, self.dialect.skip_footer, dealer.layout.fits, self.findings)
        for reader in parts:
            reader.number_style = _numbers_in(dealer.layout)
        for blocks, strays in itertools.starmap(dealer.deal_out, records):
            yield from ((readers[part], block) for part, block in blocks.items())
            yield self, RowBlock([], {}, str, strays)
        for part in dealer.parts:
            part.reader.findings.notes += part.shaper.notes() if part.shaper else []

    def records(self, *, by_column: bool = False) -> tuple[CsvLayout, CsvRecordFinder, Iterator[CsvRecords]]:
        """All of this split's that are below the header, whatever their shape."""
        source, dialect = self.source, self.dialect
        is_first = source.split.index == 0
        head, groups = self._head(self._text(source if is_first else source.whole()))
        layout = find_csv_layout(head, self.format, dialect, self.findings)
        if is_first:
            first, skipped = head[layout.lines_before_rows :], dialect.skip_rows + layout.lines_before_rows
        else:
            text = self._text(source)
            groups = whole_lines(text.pieces_with_nuls())
            first, skipped = next(groups, []), text.lines_before
        finder = CsvRecordFinder(layout, dialect, RowLikeness(self.format, layout.positions))
        groups = itertools.chain([first], groups)
        return layout, finder, finder.records(groups, skipped + 1, self.findings, by_column=by_column)

    def _head(self, text: FileText) -> tuple[list[str], Iterator[list[str]]]:
        """Enough lines to find the layout in, after those that skip_rows passes over; and the groups that follow."""
        csv.field_size_limit(MAX_FIELD_CHARACTERS)
        skipped, head, groups = self.dialect.skip_rows, [], whole_lines(text.pieces_with_nuls())
        for lines in groups:
            head += lines
            if len(head) > skipped + 2 * HEADER_SEARCH_LINES or sum(map(len, head)) > MAX_FIELD_CHARACTERS:
                break
        if not any(line.strip() for line in head[skipped:]):
            raise UnreadableFile("the file is empty; a delivery without rows still needs its header")
        with_nul = [number for number, line in enumerate(head[:HEADER_SEARCH_LINES], 1) if "\0" in line]
        if 2 * len(with_nul) > len(head[:HEADER_SEARCH_LINES]):
            raise text.refusal_of_nul(with_nul[0])
        return head[skipped:], groups

    def _text(self, source: SourceFile) -> FileText:
        return FileText(source, self.dialect.encoding, self.type_name)


def _numbers_in(layout: CsvLayout) -> NumberStyle:
    """Semicolons separate fields where the comma is the decimal mark."""
    return replace(CSV_NUMBERS, suggests_decimal_comma=layout.delimiter == ";")


# ===== intake/readers/excel/cells.py =====
"""A cell's stored value, and the text that it is for a column of each type."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any


_FIRST_INEXACT_NUMBER = 10**15
_DAY_THAT_NEVER_WAS = 60
"""Excel counts 29 February 1900."""
_ISO_CELL = re.compile(
    r"(?P<whole>\d{4}-\d\d-\d\d|(?:\d{4}-\d\d-\d\d)?T?\d\d:\d\d(?::\d\d)?|PT(?:\d+[HM]){0,2}\d*)"
    r"(?P<fraction>\.\d+)?(?:S|(?P<zone>Z|[+-]\d\d:\d\d))?"
)


@dataclass(frozen=True)
class CellTime:
    """A number that is shown as a date, a time of day or a length of time."""

    text: str
    """ISO 8601, or hours, minutes and seconds."""


@dataclass(frozen=True)
class CellFault:
    text: str
    """What the cell shows."""
    message: str


CellValue = str | bool | int | float | CellTime | CellFault

NO_SAVED_RESULT = CellFault("", "the formula has no saved result; open the workbook in Excel and save it")


def error_cell(text: str) -> CellFault:
    return CellFault(
        text, advised("the cell holds an error; mend it", "list it under null_values if it means no value")
    )


def unescaped_cell(text: str) -> str | CellFault:
    """A workbook writes a control character as _x000D_."""
    from openpyxl.utils.escape import unescape

    text = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return CellFault(text, NOT_STORABLE_MESSAGE) if NOT_STORABLE.search(text) else text


def cell_time(days: float, *, from_1904: bool, is_length: bool = False) -> CellTime | CellFault:
    """To the millisecond, which is as far as Excel goes."""
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

    try:
        if not is_length and (days < 0 or (int(days) == _DAY_THAT_NEVER_WAS and not from_1904)):
            raise ValueError
        value = from_excel(days, MAC_EPOCH if from_1904 else WINDOWS_EPOCH, is_length)
    except (OverflowError, ValueError):
        return CellFault(
            repr(days), "the cell is shown as a date, but there is no day of this number; enter the date again"
        )
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        text = f"{'-' * (days < 0)}{hours:02}{(datetime.min + rest).time().isoformat()[2:]}"
    else:
        text = value.isoformat()
    return CellTime(text.rstrip("0") if "." in text else text)


def iso_cell_time(text: str, *, from_1904: bool, is_length: bool) -> CellTime | CellFault:
    """Strict Open XML writes dates out, with the noise of a float in their seconds. Some libraries add a zone."""
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_ISO8601, to_excel

    # openpyxl passes over whatever follows the start that it understands.
    if not (found := _ISO_CELL.fullmatch(text.strip().replace(" ", "T"))):
        return CellFault(text, "the cell is marked as a date, but is not written in ISO 8601; enter the date again")
    whole = from_ISO8601(found["whole"] + "S" * text.endswith("S"))
    days = to_excel(whole, MAC_EPOCH if from_1904 else WINDOWS_EPOCH)
    time = cell_time(days + float(found["fraction"] or 0) / 86_400, from_1904=from_1904, is_length=is_length)
    return CellTime(time.text + found["zone"]) if found["zone"] and isinstance(time, CellTime) else time


def shown_text(value: CellValue | None) -> str:
    """A number has the 15 digits that Excel keeps, so 0.1 + 0.2 is 0.3."""
    if isinstance(value, float):
        text = f"{value + 0:.15g}"
        return format(Decimal(text), "f") if "e" in text else text
    if isinstance(value, CellTime | CellFault):
        return value.text.removesuffix("T00:00:00")
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def cell_reader(column: FileColumn, *, from_1904: bool) -> Callable[[Any], str | CellFault]:
    """For a cell that is neither empty nor text."""
    is_time = column.type.startswith(("date", "timestamp"))
    is_number = not is_time and column.type not in ("string", "boolean")
    is_floating = column.type in ("float", "double")

    def of_number(number: float) -> str | CellFault:
        if column.format == "excel_serial":
            return read(cell_time(number, from_1904=from_1904))
        if is_floating:
            return TYPED + (repr(number) if column.type == "double" else f"{number:.15g}")
        if abs(number) >= _FIRST_INEXACT_NUMBER:
            message = "Excel keeps 15 digits of a number, so its last are gone; enter it again in a cell of text"
            return CellFault(shown_text(number), message)
        text = str(number) if type(number) is int else shown_text(number)
        return TYPED + text if is_number else text

    def read(value: Any) -> str | CellFault:
        if type(value) in (int, float):
            return of_number(value)
        if isinstance(value, CellFault):
            return value
        if isinstance(value, bool):
            return TYPED + shown_text(value) if column.type == "boolean" else shown_text(value)
        if is_number:
            message = "the cell is shown as a date or a time; if it is a number, give it a number's format"
            return CellFault(shown_text(value), message)
        text: str = value.text if column.type.startswith("timestamp") else shown_text(value)
        return TYPED + text if is_time else text

    return read


# ===== intake/readers/xml/parser.py =====
"""The standard XML parser with entities off, and a file's text as that parser should get it."""

import codecs
import contextlib
import re
from collections.abc import Iterator
from xml.parsers import expat


MAX_XML_DEPTH = 64
XML_TOO_DEEP = f"elements are nested deeper than the limit of {MAX_XML_DEPTH} levels; flatten them"
_STANDALONE = '<?xml version="1.0" standalone="yes"?>'
"""Unless a file stands alone, the parser drops an unknown &name; in silence, as a DTD might have declared it."""
_XML_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*\?>")
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*encoding\s*=\s*["']([\w.-]+)""")
_XML_STARTS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-16-le": (b"<\0",),
    "utf-16-be": (b"\0<",),
}


def local_name(name: str) -> str:
    """Without its prefix, or the namespace that ElementTree puts before it."""
    return name.rpartition("}")[2].rpartition(":")[2]


def parser_without_entities() -> "expat.XMLParserType":
    """For UTF-8. It fetches nothing, and refuses a file that declares an entity."""
    parser = expat.ParserCreate("utf-8")

    def refuse(name: str, *_: object) -> None:
        message = f"the file declares the entity {name}, and entities are not expanded; send it with them written out"
        raise UnreadableFile(message, parser.CurrentLineNumber)

    parser.EntityDeclHandler = refuse
    parser.buffer_text = True
    return parser


def feed_xml(parser: "expat.XMLParserType", data: bytes) -> None:
    """An empty piece ends the file."""
    try:
        parser.Parse(data, not data)
    except expat.ExpatError as error:
        fault = expat.ErrorString(error.code) if data else "the file is empty or cut short"
        character = error.offset + 1 - len(_STANDALONE) * (error.lineno == 1)
        raise UnreadableFile(f"this is not valid XML at character {character}: {fault}", error.lineno) from None


def xml_encoding(source: SourceFile) -> str:
    """That of the file's byte-order mark or its declaration."""
    with source.open() as file:
        start = file.read(1024)
    for encoding, marks in _XML_STARTS.items():
        if start.startswith(marks):
            return encoding
    declared = _DECLARED_ENCODING.match(start)
    name = declared[1].decode() if declared else "utf-8"
    with contextlib.suppress(LookupError, UnicodeError):
        # Text that .NET has held in memory says utf-16 however it is saved.
        return name if "<".encode(name) == b"<" else "utf-8"
    raise UnreadableFile(
        advised(
            f"the file declares the encoding {name}, which is not known; send it as utf-8",
            "set xml.encoding to what it is",
        ),
        1,
    )


def xml_pieces(source: SourceFile, encoding: str) -> Iterator[bytes]:
    """In UTF-8, with the lines of the file, and an empty piece last."""
    pieces = filter(None, FileText(source, encoding, "xml").pieces())
    first = next(pieces, "")
    declaration = _XML_DECLARATION.match(first)
    end = declaration.end() if declaration else 0
    yield (_STANDALONE + re.sub(r"[^\r\n]", " ", first[:end]) + first[end:]).encode()
    yield from map(str.encode, pieces)
    yield b""

# COMMAND ----------

# MAGIC %md
# MAGIC ### `excel/package`, `excel/workbook`

# COMMAND ----------

# ===== intake/readers/excel/package.py =====
"""A workbook as a zip file of XML parts, each of which is read a piece at a time."""

import contextlib
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import BinaryIO
from xml.etree import ElementTree


SAVE_AS_WORKBOOK = "open it in Excel and save it as an Excel Workbook (.xlsx)"
SHEET_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_STRICT_NAMESPACE = re.compile(rb"""(?<==["'])http://purl\.oclc\.org/ooxml/spreadsheetml/main""")
_PLAIN_PROLOG = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|<\?(?:(?!\?>).)*\?>|<!--(?:(?!-->).)*-->)*<[A-Za-z]", re.DOTALL)
"""A part that starts like this has no DOCTYPE, and so no entities."""
_PART_PIECE_BYTES = 64 * 1024
_OLD_OFFICE_MARK = bytes.fromhex("d0cf11e0a1b11ae1")
_LOCKED_MARK = "EncryptedPackage".encode("utf-16-le")


def damaged_workbook(detail: object, row: int | None = None) -> UnreadableFile:
    return UnreadableFile(f"the workbook is damaged or cut short ({detail}); send it again, or {SAVE_AS_WORKBOOK}", row)


@contextlib.contextmanager
def open_package(source: SourceFile) -> Iterator["WorkbookPackage"]:
    with source.open() as file:
        if not file.read(4).startswith(b"PK"):
            raise UnreadableFile(_what_it_is(file))
        try:
            with zipfile.ZipFile(file) as archive:
                yield WorkbookPackage(archive, source.size)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
            raise damaged_workbook(error) from None


def _what_it_is(file: BinaryIO) -> str:
    file.seek(0)
    data = file.read(_PART_PIECE_BYTES)
    if not data:
        return "the file is empty; a delivery without rows still needs its header"
    if not data.startswith(_OLD_OFFICE_MARK):
        is_markup = data.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith((b"<", b"MIME-Version"))
        kind = "a web page or XML" if is_markup else "something else, such as CSV"
        return advised(
            f"the file is no workbook but {kind}, whatever its name; {SAVE_AS_WORKBOOK}",
            "to take such files, change the format's type",
        )
    while data and _LOCKED_MARK not in data:  # the names of streams do not cross the ends of sectors
        data = file.read(_PART_PIECE_BYTES)
    if data:
        return "the workbook is locked by a password or a sensitivity label; remove that in Excel and save it again"
    return f"the file is a workbook of Excel 97-2003 (.xls); {SAVE_AS_WORKBOOK}"


class WorkbookPackage:
    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive = archive
        self._parts = {part.filename.replace("\\", "/").lower(): part for part in archive.infolist()}
        self.size = size
        refuse_unpacking(sum(part.file_size for part in self._parts.values()), size)
        if any(part.flag_bits & 1 for part in self._parts.values()):
            raise UnreadableFile("the file is a zip file with a password; send the workbook that is in it")
        if "mimetype" in self._parts:
            raise UnreadableFile(f"the file is an OpenDocument file (.ods); {SAVE_AS_WORKBOOK}")
        if "_rels/.rels" not in self._parts:
            raise UnreadableFile("the file is a zip file but no workbook; send the workbook that is in it")

    def related(self, part: str) -> dict[str, tuple[str, str]]:
        """By id, the kind and the name of each part that this one refers to."""
        folder, name = posixpath.split(part)
        return {
            link.get("Id", ""): (
                link.get("Type", "").rpartition("/")[2],
                posixpath.normpath(posixpath.join("/", folder, link.get("Target", ""))).lstrip("/"),
            )
            for link in self.elements(posixpath.join(folder, "_rels", f"{name}.rels"), "Relationship")
        }

    def pieces(self, name: str) -> Iterator[bytes]:
        """Strict Open XML differs, as far as values go, only in its namespace."""
        part = self._parts.get(name.lower())
        if not part or part.header_offset < 0 or part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise damaged_workbook(f"it has no readable part {name}")
        with self._archive.open(part) as file:
            first = file.read(_PART_PIECE_BYTES)
            if not _PLAIN_PROLOG.match(first):
                raise damaged_workbook(f"{name} is not plain XML")
            yield _STRICT_NAMESPACE.sub(SHEET_NAMESPACE.encode(), first, 1)
            while data := file.read(_PART_PIECE_BYTES):
                yield data

    def elements(self, part: str, *names: str) -> Iterator[ElementTree.Element]:
        """The whole elements of these names. Nothing else of the part stays in memory."""
        builder = ElementTree.TreeBuilder()
        top, parser, held = builder.start("", {}), ElementTree.XMLParser(target=builder), 0
        for data in self.pieces(part):
            _feed_part(parser, data)
            finished = _cut_finished(top, names)
            held = 0 if finished else held + len(data)
            if held > MAX_RECORD_CHARACTERS:
                raise UnreadableFile(
                    f"a row or a text is longer than the limit of {MAX_RECORD_CHARACTERS:,} bytes; shorten it"
                )
            yield from _named(finished, names)
        _feed_part(parser, b"")
        yield from _named(list(top), names)


def _feed_part(parser: ElementTree.XMLParser, data: bytes) -> None:
    """An empty piece ends the part. An encoding that the parser lacks is no ParseError."""
    try:
        if data:
            parser.feed(data)
        else:
            parser.close()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise damaged_workbook(error) from None


def _cut_finished(top: ElementTree.Element, names: tuple[str, ...]) -> list[ElementTree.Element]:
    """Only the last child of an element can still be open. They come back in the order of the file."""
    finished, parent, is_wanted = list[ElementTree.Element](), top, False
    for _ in range(MAX_XML_DEPTH + 1):
        if not len(parent):
            return finished
        if not is_wanted:
            finished += parent[:-1]
            del parent[:-1]
        parent = parent[-1]
        is_wanted = is_wanted or local_name(parent.tag) in names
    raise UnreadableFile(XML_TOO_DEEP)


def _named(trees: list[ElementTree.Element], names: tuple[str, ...]) -> list[ElementTree.Element]:
    """Mostly, all are such elements themselves."""
    if all(local_name(tag) in names for tag in {tree.tag for tree in trees}):
        return trees
    return [element for tree in trees for element in tree.iter() if local_name(element.tag) in names]


# ===== intake/readers/excel/workbook.py =====
"""What the sheets of a workbook share: their list, the date system, the texts, and which styles show a date.

openpyxl's own loader keeps all of it as objects, stops at styles that Excel takes, and reads no strict Open XML.
"""

import re
from array import array
from dataclasses import dataclass
from xml.etree import ElementTree


MAX_SHARED_TEXT_BYTES = 100_000_000
_TEXT_TAG, _RUN_TAG = f"{{{SHEET_NAMESPACE}}}t", f"{{{SHEET_NAMESPACE}}}r"
_RUNS = (_TEXT_TAG, _RUN_TAG)
_LOCAL_DATE_FORMATS = {*range(27, 37), *range(50, 59), *range(71, 82)}
"""Those that East Asian and Thai editions have built in."""
_NO_DIGIT_PLACES = re.compile(r'"[^"]*"|\[[^\]]*\]|\\.|[sS]\]?\.0+')


@dataclass(frozen=True)
class Sheet:
    name: str
    part: str
    is_hidden: bool


def rich_text(element: ElementTree.Element) -> str:
    """Of all its runs, without the phonetic guide."""
    if len(element) == 1 and element[0].tag == _TEXT_TAG:
        return element[0].text or ""
    return "".join(run.findtext(_TEXT_TAG if run.tag == _RUN_TAG else ".", "") for run in element if run.tag in _RUNS)


class SharedTexts:
    """In one buffer, as a million Python strings would take several times the room."""

    def __init__(self) -> None:
        self._buffer, self._ends = bytearray(), array("I", [0])

    def add(self, text: str) -> None:
        self._buffer += text.encode()
        self._ends.append(len(self._buffer))
        if len(self._buffer) + 4 * len(self._ends) > MAX_SHARED_TEXT_BYTES:
            limit = f"the limit of {MAX_SHARED_TEXT_BYTES // 1_000_000} MB"
            raise UnreadableFile(f"the workbook's different texts take more than {limit}; split it, or send CSV")

    def __getitem__(self, index: int) -> str:
        if index < 0:
            raise IndexError(index)
        return self._buffer[self._ends[index] : self._ends[index + 1]].decode()


class Workbook:
    def __init__(self, package: WorkbookPackage) -> None:
        self.package = package
        main = next((part for kind, part in package.related("").values() if kind == "officeDocument"), "")
        if main.endswith(".bin"):
            raise UnreadableFile(f"the file is a binary workbook (.xlsb); {SAVE_AS_WORKBOOK}")
        self.sheets: list[Sheet] = []
        self.counts_from_1904 = self.was_never_calculated = False
        related = package.related(main)
        for element in package.elements(main, "sheet", "workbookPr", "calcPr"):
            said = {local_name(key): value for key, value in element.items()}
            self.counts_from_1904 |= said.get("date1904") in ("1", "true")
            self.was_never_calculated |= said.get("fullCalcOnLoad") in ("1", "true")
            kind, part = related.get(said.get("id", ""), ("", ""))
            if kind == "worksheet":
                self.sheets.append(Sheet(said.get("name", ""), part, said.get("state", "visible") != "visible"))
        if not self.sheets:
            raise UnreadableFile("the file has no worksheet; send an Excel Workbook (.xlsx)")
        parts = dict(related.values())
        self.texts = SharedTexts()
        for element in package.elements(parts["sharedStrings"], "si") if "sharedStrings" in parts else ():
            self.texts.add(rich_text(element))
        self.date_styles = self._date_styles(parts["styles"]) if "styles" in parts else {}
        """By number, whether each shows a length of time rather than a date or a time of day."""

    def _date_styles(self, part: str) -> dict[int, bool]:
        from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format

        codes = {**dict.fromkeys(_LOCAL_DATE_FORMATS, "yyyy"), **BUILTIN_FORMATS}
        styles: list[int] = []
        try:
            for table in self.package.elements(part, "numFmts", "cellXfs"):
                numbers = [int(element.get("numFmtId", 0)) for element in table]
                if local_name(table.tag) == "cellXfs":
                    styles = numbers
                else:
                    codes |= zip(numbers, (element.get("formatCode", "") for element in table), strict=True)
        except ValueError as error:
            raise damaged_workbook(error) from None
        # The letters of a unit, as in 0.00 USD, make no date.
        dates = {
            number: is_timedelta_format(code)
            for number, code in codes.items()
            if is_date_format(f" {code[:255]}") and not re.search("[#0?]", _NO_DIGIT_PLACES.sub("", code[:255]))
        }
        return {style: dates[number] for style, number in enumerate(styles) if number in dates}

# COMMAND ----------

# MAGIC %md
# MAGIC ### `excel/sheet`, `excel/layout`

# COMMAND ----------

# ===== intake/readers/excel/sheet.py =====
"""The rows of one sheet, with the stored value of each cell."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from xml.etree import ElementTree


MAX_MERGED_RANGES = 500_000
_MERGED_RANGE = re.compile(rb"""<(?:\w+:)?mergeCell\s[^<>]*?ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})["']""")
_FORMULA_TAG, _VALUE_TAG, _CELL_TAG = (f"{{{SHEET_NAMESPACE}}}{name}" for name in "fvc")
_SHEET_ROW_TOO_LONG = f"the row is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters; shorten it"
_SUM_OF_COLUMN = re.compile(r"SUBTOTAL\(|SUM\(\$?([A-Z]+)\$?\d+:\$?\1\$?\d+\)")
_ONLY_SUM_OF_COLUMN = re.compile(r"\+?(?:SUBTOTAL\(\d+, ?|SUM\()([A-Z]+)\d+:\1(\d+)\)")
_CELL_BOOLEANS = {"1": True, "true": True, "0": False, "false": False}


class MergedRange(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int


@dataclass
class SheetRow:
    number: int
    cells: dict[int, CellValue] = field(default_factory=dict)
    """Those that are not empty, by column from 1. A merged range has its value in its first column, in every row."""
    merged: list[MergedRange] = field(default_factory=list)
    """The ranges that reach into it, and have a value."""
    is_hidden: bool = False
    has_sum: bool = False
    """A formula in it adds up a column."""
    subtotal: int | None = None
    """The column of a formula that only adds up the cells above itself."""
    characters: int = 0
    """Those of its texts, and one for each column up to its last cell."""

    def texts(self) -> list[str]:
        """From column A to its last cell."""
        texts = [""] * max(self.cells, default=0)
        for position, value in self.cells.items():
            texts[position - 1] = shown_text(value)
        return texts


def column_letters(column: int) -> str:
    from openpyxl.utils import get_column_letter

    return str(get_column_letter(column))


def cell_name(column: int, row: int) -> str:
    return f"{column_letters(column)}{row}"


class SheetRows:
    """openpyxl's read-only sheet trusts the dimension, and shows neither merged cells nor a formula without a result.

    So its parser of cells is given each one here.
    """

    def __init__(self, workbook: Workbook, sheet: Sheet) -> None:
        from openpyxl.worksheet._reader import WorkSheetParser

        self._workbook, self._sheet = workbook, sheet
        self._parser = WorkSheetParser(None, workbook.texts, data_only=True)
        self._time = functools.lru_cache(10_000)(functools.partial(cell_time, from_1904=workbook.counts_from_1904))

    def __iter__(self) -> Iterator[SheetRow]:
        """Those with a value of their own."""
        waiting, values, number = self._merged_ranges(), dict[MergedRange, CellValue | None](), 0
        package, characters = self._workbook.package, 0
        for element in package.elements(self._sheet.part, "row"):
            try:
                above, number = number, int(element.get("r") or number + 1)
                if number <= above:
                    raise ValueError(f"row {number} follows row {above}")
                row = self._row(number, element)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise damaged_workbook(error, number) from None
            characters += row.characters
            refuse_unpacking(characters, package.size)  # one shared text may stand in every cell
            while waiting and waiting[-1].top <= number:
                merged = waiting.pop()
                values[merged] = row.cells.get(merged.left) if merged.top == number else None
            if values:
                values = {merged: value for merged, value in values.items() if merged.bottom >= number}
                _fill_merged(row, values)
            for value in row.cells.values():
                if type(value) is not str or not value.isspace():
                    yield row
                    break

    def _merged_ranges(self) -> list[MergedRange]:
        """The last first. They are listed after all the rows, so the sheet's bytes are searched for them beforehand."""
        from openpyxl.utils import range_boundaries

        found, before = set(), b""
        for data in self._workbook.package.pieces(self._sheet.part):
            text, before = before + data, data[-200:]
            for name in _MERGED_RANGE.findall(text) if b"mergeCell" in text else ():
                left, top, right, bottom = range_boundaries(name.decode())
                found.add(MergedRange(top, bottom, left, right))
            if len(found) > MAX_MERGED_RANGES:
                raise UnreadableFile(
                    f"the sheet has more merged ranges than the limit of {MAX_MERGED_RANGES:,}; unmerge them"
                )
        return sorted(found, reverse=True)

    def _row(self, number: int, element: ElementTree.Element) -> SheetRow:
        row = SheetRow(number, {}, [], element.get("hidden") in ("1", "true"))
        parse, date_styles, cells = self._parser.parse_cell, self._workbook.date_styles, row.cells
        self._parser.row_counter, self._parser.col_counter = number, 0
        for written in element.findall(_CELL_TAG):
            kind, formula = written.get("t"), written.find(_FORMULA_TAG)
            cell = self._parse_written_out(written) if kind in ("inlineStr", "d", "b") else parse(written)
            value = cell["value"]
            if formula is not None:
                _mark_sum(row, cell["column"], formula.text or "")
                if self._lacks_result(value, written):
                    cells[cell["column"]] = NO_SAVED_RESULT
                    continue
            if type(value) is str:
                row.characters += len(value)
                if row.characters > MAX_RECORD_CHARACTERS:
                    raise UnreadableFile(_SHEET_ROW_TOO_LONG, number)
                value = error_cell(value) if kind == "e" else unescaped_cell(value) if "_x" in value else value or None
            elif cell["style_id"] in date_styles and type(value) in (int, float):
                value = self._time(value, is_length=date_styles[cell["style_id"]])
            if value is not None:
                cells[cell["column"]] = value
        row.characters += max(cells, default=0)
        return row

    def _lacks_result(self, value: object, written: ElementTree.Element) -> bool:
        """A program that cannot calculate saves none, or 0, and asks Excel to calculate on opening."""
        if value is None:
            return written.get("t") != "str" or written.find(_VALUE_TAG) is None
        return value == 0 and value is not False and self._workbook.was_never_calculated

    def _parse_written_out(self, written: ElementTree.Element) -> dict[str, Any]:
        """openpyxl is slow on a text in its cell, cuts a date in ISO 8601, and takes only 1 and 0 for a boolean."""
        kind, text, inline = written.get("t"), written.findtext(_VALUE_TAG), "".join(map(rich_text, written))
        del written[:]
        cell: dict[str, Any] = self._parser.parse_cell(written)
        if kind == "inlineStr":
            cell["value"] = inline or text
        elif text and kind == "b":
            cell["value"] = _CELL_BOOLEANS[text.strip().lower()]
        elif text:
            is_length = self._workbook.date_styles.get(cell["style_id"], False)
            cell["value"] = iso_cell_time(text, from_1904=self._workbook.counts_from_1904, is_length=is_length)
        return cell


def _mark_sum(row: SheetRow, column: int, formula: str) -> None:
    if _SUM_OF_COLUMN.search(formula):
        row.has_sum, added = True, _ONLY_SUM_OF_COLUMN.fullmatch(formula.replace("$", ""))
        if added and added[1] == column_letters(column) and int(added[2]) < row.number:
            row.subtotal = row.subtotal or column


def _fill_merged(row: SheetRow, values: dict[MergedRange, CellValue | None]) -> None:
    """A covered cell may still hold what it had before the merge. A row that has nothing else stays empty."""
    if len(values) > MAX_FILE_COLUMNS:
        raise UnreadableFile(
            f"the row has more merged ranges than the limit of {MAX_FILE_COLUMNS:,}; unmerge them", row.number
        )
    last = max(row.cells, default=0)
    for merged in values:
        for column in range(merged.left + (merged.top == row.number), min(merged.right, last) + 1):
            row.cells.pop(column, None)
    if row.cells:
        for merged, value in values.items():
            if value is not None:
                row.cells[merged.left] = value
                row.merged.append(merged)


# ===== intake/readers/excel/layout.py =====
"""Finds a workbook's sheet and its header by the names of the format's columns."""

import itertools
from dataclasses import dataclass


@dataclass(frozen=True)
class ExcelDialect(FileDialect):
    sheet: str | None = None
    header: bool = True
    skip_rows: int = 0
    skip_footer: int | None = None
    subtotals: str = "reject"
    trim: bool = False


@dataclass
class SheetLayout:
    sheet: Sheet
    header: SheetRow
    """For a sheet without one, an empty row above its first."""
    positions: dict[str, int]
    """Each column's in the sheet, from 1, by its name."""
    titles: list[SheetRow]

    def place_before_row(self, columns: list[FileColumn], heading: str | None) -> str:
        known = {name: position for position, name in enumerate(distinct_headings(self.header.texts()), 1)}
        known |= {column.heading: self.positions[column.name] for column in columns if column.name in self.positions}
        name = self.sheet.name
        return f"{name}!{column_letters(known[heading])}" if heading in known else f"{name}, row "


def sheet_names(sheets: list[Sheet]) -> str:
    return shortened(", ".join(f'"{sheet.name}"' + " (hidden)" * sheet.is_hidden for sheet in sheets))


def first_rows(workbook: Workbook, sheet: Sheet, skip_rows: int) -> list[SheetRow]:
    rows = itertools.dropwhile(lambda row: row.number <= skip_rows, SheetRows(workbook, sheet))
    return list(itertools.islice(rows, HEADER_SEARCH_LINES))


def find_sheet_layout(workbook: Workbook, file_format: FileFormat, dialect: ExcelDialect) -> SheetLayout:
    """Where no sheet fits, the nearest, so that what it lacks can be named."""
    columns, sheets = file_format.content_columns, _candidates(workbook, dialect.sheet)
    layouts = [_layout_of(sheet, first_rows(workbook, sheet, dialect.skip_rows), columns, dialect) for sheet in sheets]
    needed = {column.name for column in columns if not column.optional}
    fitting = [layout for layout in layouts if layout.positions and needed <= layout.positions.keys()]
    if len(fitting) > 1:
        names = sheet_names([layout.sheet for layout in fitting])
        message = advised(
            f"the sheets {names} all fit the format; send only one of them",
            "name one with excel.sheet, or list each under parts",
        )
        raise UnreadableFile(message, None, ERROR_COLUMNS)
    best = max(fitting or layouts, key=lambda layout: len(layout.positions), default=None)
    if best and (best.positions or not dialect.header):
        return best
    searched = sheet_names(sheets if dialect.sheet else workbook.sheets)
    raise UnreadableFile(
        advised(
            f"no header with the format's columns was found in {searched}; put their names above the rows",
            "without one, set excel.header: false; for a hidden sheet, set excel.sheet",
        ),
        None,
        ERROR_COLUMNS,
    )


def _candidates(workbook: Workbook, name: str | None) -> list[Sheet]:
    if name is None:
        return [sheet for sheet in workbook.sheets if not sheet.is_hidden]
    named = [sheet for sheet in workbook.sheets if heading_key(sheet.name) == heading_key(name)]
    if not named:
        message = advised(
            f'there is no sheet "{name}", only {sheet_names(workbook.sheets)}; rename it',
            "to read another, change excel.sheet",
        )
        raise UnreadableFile(message, None, ERROR_COLUMNS)
    return named


def _layout_of(sheet: Sheet, rows: list[SheetRow], columns: list[FileColumn], dialect: ExcelDialect) -> SheetLayout:
    if not dialect.header or not rows:
        positions = {column.name: position for position, column in enumerate(columns if rows else [], 1)}
        return SheetLayout(sheet, SheetRow(dialect.skip_rows), positions, [])
    found = [_positions_in(row, columns) for row in rows]
    # Any row has a blank cell that could be the column which the format calls column_1.
    named = [sum(position in row.cells for position in each.values()) for row, each in zip(rows, found, strict=True)]
    at = named.index(max(named))
    return SheetLayout(sheet, rows[at], found[at] if named[at] else {}, rows[:at])


def _positions_in(row: SheetRow, columns: list[FileColumn]) -> dict[str, int]:
    return {name: position + 1 for name, position in header_positions(row.texts(), columns).items()}


def check_sheet_header(layout: SheetLayout, file_format: FileFormat, findings: Findings) -> None:
    columns, header = file_format.content_columns, layout.header
    compare_header(header.texts(), header.number, file_format, findings)
    for row in layout.titles:
        if _could_be_sheet_row(row, layout, columns):
            message = advised(
                "this row is above the header but looks like data; move it below",
                "to pass over it, set excel.skip_rows",
            )
            findings.of_file(ERROR_COLUMNS, row.number, None, None, message)
    if layout.titles:
        findings.notes.append(f"The header is in row {header.number}; what is above it was not read.")


def _could_be_sheet_row(row: SheetRow, layout: SheetLayout, columns: list[FileColumn]) -> bool:
    """By the types of its cells; or, where only texts are filled, by how full it is."""
    filled = [column for column in columns if layout.positions.get(column.name, 0) in row.cells]
    typed = [row.cells[layout.positions[column.name]] for column in filled if column.type != "string"]
    if typed:
        return not any(map(is_word, typed)) and 2 * len(filled) > len(layout.positions)
    return len(filled) > max(2, len(layout.positions) // 2)


def is_word(cell: object) -> bool:
    return isinstance(cell, str) and not any(map(str.isdigit, cell))

# COMMAND ----------

# MAGIC %md
# MAGIC ### `excel/footer`, `excel/outline`, `excel/reader`

# COMMAND ----------

# ===== intake/readers/excel/footer.py =====
"""What follows the table in a sheet: a footer that the format declares, or totals and notes that it does not."""

from collections import deque
from collections.abc import Iterator


def without_sheet_footer(rows: Iterator[SheetRow], count: int, findings: Findings) -> Iterator[SheetRow]:
    held = deque[SheetRow]()
    for row in rows:
        held.append(row)
        if len(held) > count:
            yield held.popleft()
    if held:
        findings.notes.append(f'The footer starts in row {held[0].number}: "{shortened(_words_of(held[0]))}".')


def refusing_sheet_footer(rows: Iterator[SheetRow], width: int, findings: Findings) -> Iterator[SheetRow]:
    """Every row of a sheet is as wide as the table, so totals and notes would pass for rows."""
    end = SheetEnd(width)
    for row in rows:
        end.see(row)
        yield row
    if footer := end.footer():
        row, count = footer
        advice = f"set excel.skip_footer to {count} to pass over it, or to 0 if it is data"
        message = advised("this looks like totals or a note below the table; remove it", f"{advice}")
        findings.of_file(ERROR_COLUMNS, row.number, None, _words_of(row), message)


def refusing_subtotals(rows: Iterator[SheetRow], findings: Findings) -> Iterator[SheetRow]:
    """Each is reported a row late, so that a last one is not reported again if it was taken for a footer."""

    def refuse(row: SheetRow) -> None:
        if row.subtotal:
            advice = "set excel.subtotals: skip to pass over such rows, or keep if they are data"
            message = advised(
                f"{cell_name(row.subtotal, row.number)} adds up the cells above it, as a subtotal does; remove its row",
                f"{advice}",
            )
            findings.of_file(ERROR_COLUMNS, row.number, None, _words_of(row), message)

    last = SheetRow(0)
    for row in rows:
        refuse(last)
        yield (last := row)
    if not findings.is_fatal:
        refuse(last)


def without_subtotals(rows: Iterator[SheetRow], findings: Findings) -> Iterator[SheetRow]:
    count = 0
    for row in rows:
        if row.subtotal:
            count += 1
        else:
            yield row
    if count:
        findings.notes.append(f"Rows of subtotals were passed over: {count}.")


class SheetEnd:
    def __init__(self, width: int) -> None:
        self._width = width
        self._last = deque[SheetRow](maxlen=2)
        """Of those that are no notes."""
        self._first_note: SheetRow | None = None
        self._notes = 0

    def see(self, row: SheetRow) -> None:
        is_apart = bool(self._last) and row.number > self._last[-1].number + 1
        if is_apart and self._width > 1 and [type(cell) for cell in row.cells.values()] == [str]:
            self._first_note, self._notes = self._first_note or row, self._notes + 1
        elif is_apart and _starts_table(row, self._last[-1]):
            message = advised(
                "a second table starts here; move it to a sheet of its own", "to pass over it, set excel.skip_footer"
            )
            raise UnreadableFile(message, row.number, ERROR_COLUMNS)
        else:
            self._last.append(row)
            self._first_note, self._notes = None, 0

    def footer(self) -> tuple[SheetRow, int] | None:
        """Its first row, and how many it has."""
        if len(self._last) == 2 and _is_totals(self._last[1], self._last[0]):
            return self._last[1], self._notes + 1
        return (self._first_note, self._notes) if self._first_note else None


def _words_of(row: SheetRow) -> str:
    return " ".join(map(shown_text, row.cells.values()))


def _starts_table(row: SheetRow, above: SheetRow) -> bool:
    """It has only words, also where the table has numbers or dates."""
    has_other_types = any(not isinstance(above.cells.get(position, ""), str) for position in row.cells)
    return has_other_types and all(map(is_word, row.cells.values()))


def _is_totals(row: SheetRow, above: SheetRow) -> bool:
    texts = [cell.strip() for cell in row.cells.values() if isinstance(cell, str) and cell.strip()]
    is_labelled = len(texts) == 1 and len(row.cells) > 1 and TOTALS_LABEL.fullmatch(texts[0])
    return bool(is_labelled) or (row.has_sum and not above.has_sum)


# ===== intake/readers/excel/outline.py =====
"""Guesses the sheet and the header of a workbook that has no format yet, and tells the types of its cells."""

import itertools
from collections.abc import Iterable


_MAX_PROPOSED_SCALE = 6


def outline_workbook(workbook: Workbook, dialect: ExcelDialect, max_cells: int) -> FileOutline:
    """Of the sheet with the most cells in its first rows."""
    heads = {sheet: first_rows(workbook, sheet, 0) for sheet in workbook.sheets if not sheet.is_hidden}
    sheets = sorted(filter(heads.__getitem__, heads), key=lambda sheet: -sum(len(row.cells) for row in heads[sheet]))
    if not sheets:
        raise UnreadableFile("the file is empty")
    header = _likeliest_sheet_header(heads[sheets[0]]) if dialect.header else SheetRow(0)
    below = (row for row in SheetRows(workbook, sheets[0]) if row.number > header.number and row.cells != header.cells)
    most = max_cells // max(len(row.cells) for row in heads[sheets[0]]) + 1
    rows = list(itertools.islice(below, most))
    outline = FileOutline([])
    if len(sheets) > 1:
        outline.settings["sheet"] = sheets[0].name
        outline.notes.append(f'The sheet "{sheets[0].name}" was taken, and not {sheet_names(sheets[1:])}.')
    if header.number > heads[sheets[0]][0].number:
        outline.notes.append(f"The header was taken from row {header.number}; a run passes over the titles above it.")
    end = SheetEnd(len(header.cells or rows[0].cells))
    for row in rows:
        end.see(row)
    if len(rows) < most and (footer := end.footer()):
        outline.settings["skip_footer"] = footer[1]
        outline.notes.append(f"The rows from {footer[0].number} on were taken for totals or notes, and are not loaded.")
        del rows[-footer[1] :]
    if any(row.subtotal for row in rows):
        outline.settings["subtotals"] = "skip"
        outline.notes.append("Rows that add up the cells above them were taken for subtotals, and are not loaded.")
    _add_sheet_columns(outline, header, [row for row in rows if not row.subtotal])
    return outline


def _likeliest_sheet_header(rows: list[SheetRow]) -> SheetRow:
    """A title fills half of the columns at most."""
    widest = max(len(row.cells) for row in rows)
    return next(row for row in rows if 2 * len(row.cells) > widest)


def _add_sheet_columns(outline: FileOutline, header: SheetRow, rows: list[SheetRow]) -> None:
    filled = {position for row in rows for position in row.cells}
    names = dict(enumerate(distinct_headings(header.texts()), 1))
    if header.cells:
        positions = [position for position in names if position in filled or position in header.cells]
    else:
        positions = list(range(1, max(filled) + 1))
    outline.has_unnamed_values = bool(filled - set(positions))
    for position in positions:
        name = f"column_{position}"
        cells = [row.cells[position] for row in rows if position in row.cells]
        kind = _type_of_cells(cells)
        # Only a double takes a number of more than 15 digits.
        outline.columns.append(FileColumn(name, "double" if kind == "double" else "string", header=names.get(position)))
        if kind:
            outline.types[name] = kind
        elif not all(isinstance(cell, str) for cell in cells):
            outline.marked_as_text.add(name)
    errors = {cell.text for row in rows for cell in row.cells.values() if isinstance(cell, CellFault)}
    if "#N/A" in errors:
        outline.settings["null_values"] = ["#N/A"]
        outline.notes.append("Cells with the error #N/A were taken to mean no value.")


def _type_of_cells(cells: Iterable[CellValue]) -> str | None:
    """None for texts, and for cells of several types."""
    values = [cell for cell in cells if not isinstance(cell, CellFault)]
    kinds, texts = set(map(type, values)), list(map(shown_text, values))
    if kinds == {bool}:
        return "boolean"
    if kinds == {CellTime} and all("-" in text[1:] for text in texts):
        return "timestamp" if any("T" in text for text in texts) else "date"
    if not kinds or not kinds <= {int, float}:
        return None
    scale = max(len(text.partition(".")[2]) for text in texts)
    digits = max(len(text.lstrip("-").partition(".")[0]) for text in texts)
    if scale > _MAX_PROPOSED_SCALE or digits + scale > 15:
        return "double"
    # A cell does not keep the last zero of 12.50.
    return f"decimal(18,{max(scale, 2)})" if scale else "bigint"


# ===== intake/readers/excel/reader.py =====
"""The reader of Excel workbooks."""

import csv
import functools
import io
from collections.abc import Iterator, Sequence
from typing import Any


_SHEET_BLOCK_CELLS = 20_000
_SHEET_BLOCK_CHARACTERS = 1_000_000


class ExcelReader(Reader[ExcelDialect]):
    type_name = "excel"
    dialect_class = ExcelDialect
    package = "openpyxl"
    has_typed_values = True

    def outline(self, max_bytes: int) -> FileOutline:
        with open_package(self.source) as package:
            return outline_workbook(Workbook(package), self.dialect, max_cells=max_bytes // 4)

    def blocks(self) -> Iterator[RowBlock]:
        with open_package(self.source) as package:
            workbook = Workbook(package)
            layout = find_sheet_layout(workbook, self.format, self.dialect)
            self.findings.place_before_line = functools.partial(layout.place_before_row, self.format.content_columns)
            if len(workbook.sheets) > 1 and self.dialect.sheet is None:
                self.findings.notes.append(f'The sheet "{layout.sheet.name}" was read.')
            if self.dialect.header:
                check_sheet_header(layout, self.format, self.findings)
            for rows in _in_blocks(self._rows(workbook, layout), len(layout.positions)):
                yield self._block(rows, layout, workbook)

    def untaken_tables(self, parts: "list[ExcelReader]") -> list[str]:
        taken = {heading_key(part.dialect.sheet or "") for part in parts}
        with open_package(self.source) as package:
            workbook = Workbook(package)
            others = [sheet for sheet in workbook.sheets if heading_key(sheet.name) not in taken]
            return [f"the sheet {sheet_names([sheet])}" for sheet in others if first_rows(workbook, sheet, 0)]

    def _rows(self, workbook: Workbook, layout: SheetLayout) -> Iterator[SheetRow]:
        header, notes = layout.header, self.findings.notes
        rows = (
            row for row in SheetRows(workbook, layout.sheet) if row.number > header.number and row.cells != header.cells
        )
        hidden, filled = 0, None
        for row in self._without_totals(rows, len(layout.positions)):
            hidden += row.is_hidden
            if row.merged and not filled:
                filled = next((merged for merged in row.merged if merged.top < row.number), None)
            yield row
        if hidden:
            notes.append(f"Hidden rows were read like the others: {hidden}.")
        if filled:
            notes.append(f"Cells merged down, such as {_range_name(filled)}, gave their value to each of their rows.")

    def _without_totals(self, rows: Iterator[SheetRow], width: int) -> Iterator[SheetRow]:
        footer, subtotals = self.dialect.skip_footer, self.dialect.subtotals
        if footer is not None:
            rows = without_sheet_footer(rows, footer, self.findings)
        if subtotals == "skip":
            rows = without_subtotals(rows, self.findings)
        if footer is None:
            rows = refusing_sheet_footer(rows, width, self.findings)
        return refusing_subtotals(rows, self.findings) if subtotals == "reject" else rows

    def _block(self, rows: list[SheetRow], layout: SheetLayout, workbook: Workbook) -> RowBlock:
        named, read = layout.header.cells.keys() | layout.positions.values(), set(layout.positions.values())
        faults = {
            row.number: MisshapenRow(row.number, _row_text(row), ERROR_COLUMNS, message)
            for row in rows
            if (row.merged or not row.cells.keys() <= named) and (message := self._misfit(row, named, read))
        }
        values = {
            column.name: self._texts(column, rows, layout.positions[column.name], workbook, faults)
            for column in self.format.content_columns
            if column.name in layout.positions
        }
        if faults:
            kept = [at for at, row in enumerate(rows) if row.number not in faults]
            rows, values = (
                [rows[at] for at in kept],
                {name: [texts[at] for at in kept] for name, texts in values.items()},
            )
        return RowBlock([row.number for row in rows], values, lambda at: _row_text(rows[at]), list(faults.values()))

    def _misfit(self, row: SheetRow, named: set[int], read: set[int]) -> str | None:
        for merged in row.merged:
            if any(merged.left < position <= merged.right for position in read):
                return f"{_range_name(merged)} is merged across columns, so its value belongs to none; unmerge it"
        if not self.format.ignore_extra_columns:
            for position, cell in row.cells.items():
                if position not in named and shown_text(cell).strip():
                    advice = "to pass over it, set extra_columns: ignore"
                    return advised(
                        f"{cell_name(position, row.number)} has a value, but its column has no name; remove it",
                        f"{advice}",
                    )
        return None

    def _texts(
        self,
        column: FileColumn,
        rows: list[SheetRow],
        position: int,
        workbook: Workbook,
        faults: dict[int, MisshapenRow],
    ) -> Sequence[str]:
        """A cell that has no text adds its row to `faults`."""
        read = cell_reader(column, from_1904=workbook.counts_from_1904)
        cells = [row.cells.get(position, "") for row in rows]
        texts: list[Any] = [cell if type(cell) is str else read(cell) for cell in cells]
        if CellFault in map(type, texts):
            nulls = null_texts(column, self.format) - {""}
            for row, fault in zip(rows, texts, strict=True):
                if isinstance(fault, CellFault) and fault.text not in nulls and row.number not in faults:
                    faults[row.number] = MisshapenRow(
                        row.number, _row_text(row), ERROR_TYPES, fault.message, column.heading, value=fault.text
                    )
            texts = ["" if isinstance(text, CellFault) else text for text in texts]
        if len(longest := max(texts, key=len, default="")) > MAX_FIELD_CHARACTERS:
            raise field_too_long(column.heading, rows[texts.index(longest)].number)
        return list(map(str.strip, texts)) if self.dialect.trim else texts


def _in_blocks(rows: Iterator[SheetRow], width: int) -> Iterator[list[SheetRow]]:
    block, cells, characters = [], 0, 0
    for row in rows:
        block.append(row)
        cells, characters = cells + max(width, len(row.cells)), characters + row.characters
        if cells > _SHEET_BLOCK_CELLS or characters > _SHEET_BLOCK_CHARACTERS:
            yield block
            block, cells, characters = [], 0, 0
    yield block


def _range_name(merged: MergedRange) -> str:
    return f"{cell_name(merged.left, merged.top)}:{cell_name(merged.right, merged.bottom)}"


def _row_text(row: SheetRow) -> str:
    """As a line of CSV, from column A."""
    text, cells = io.StringIO(), {at: shown_text(cell).replace("\0", "") for at, cell in row.cells.items()}
    csv.writer(text).writerow(SheetRow(row.number, dict(cells)).texts())
    return text.getvalue().removesuffix("\r\n")

# COMMAND ----------

# MAGIC %md
# MAGIC ### `fixed/outline`, `fixed/reader`

# COMMAND ----------

# ===== intake/readers/fixed/outline.py =====
"""Finds the columns of a fixed-width file that has no format yet, where its lines show them beyond doubt."""

import itertools
import re


_RULER = re.compile(r" *[-=]+(?: +[-=]+)+ *")


def is_ruler(line: str) -> bool:
    """Dashes under each name of a header, as database clients print them."""
    return bool(_RULER.fullmatch(line))


def outline_fixed(lines: list[str]) -> FileOutline:
    if len(lines) < 2:
        raise UnreadableFile("one line cannot show where its columns start")
    header, width = lines[0], max(map(len, lines))
    starts = [found.start() for found in re.finditer(r"\S+", lines[1])] if is_ruler(lines[1]) else _column_starts(lines)
    spans = list(itertools.pairwise([0, *starts[1:], width]))
    names = [header[start:end].strip() for start, end in spans]
    is_header = all(re.search(r"[^\W\d]", name) for name in names) and len(set(map(heading_key, names))) == len(names)
    if not is_header or not 1 < len(spans) <= MAX_FILE_COLUMNS:
        raise UnreadableFile("it has no header with a name over each column, so nothing shows where they start")
    columns = [
        FileColumn(f"column_{start + 1}", "string", header=name, options={"at": f"{start + 1}-{end}"})
        for name, (start, end) in zip(names, spans, strict=True)
    ]
    return FileOutline(columns, {"short_lines": "pad" if min(map(len, lines)) < width else None})


def _column_starts(lines: list[str]) -> list[int]:
    """Of the stretches that are filled in some line. The spaces between two must belong to the left one."""
    filled = bytearray(max(map(len, lines)))
    for start, end in {found.span() for line in lines for found in re.finditer(r"\S+", line)}:
        filled[start:end] = b"x" * (end - start)
    spans = [found.span() for found in re.finditer(b"x+", filled)]
    if not any(_has_only_numbers([line[start:end] for line in lines[1:]]) for start, end in spans):
        raise UnreadableFile("its first line cannot be told from a row, so nothing shows where the columns start")
    for (_, before), (start, end) in itertools.pairwise(spans):
        cells = [line[start:end] for line in lines if line[start:end].strip()]
        is_left_aligned = not any(cell.startswith(" ") for cell in cells) and not _has_only_numbers(cells[1:])
        if start - before > 1 and not is_left_aligned:
            raise UnreadableFile(f"positions {before + 1} to {start} are blank, and may belong to either column")
    return [start for start, _ in spans]


def _has_only_numbers(cells: list[str]) -> bool:
    return not re.search(r"[^\W\d]", "".join(cells))


# ===== intake/readers/fixed/reader.py =====
"""The reader of fixed-width files."""

import codecs
import itertools
from collections.abc import Iterator
from dataclasses import dataclass


NumberedLines = tuple[list[int], list[str]]
"""Some lines without their line ends, after the number of each."""
_END_OF_FILE_MARK = "\x1a"
_MIN_BLOCK_LINES = 10
"""Enough to show their usual length."""


@dataclass(frozen=True)
class FixedDialect(TextDialect):
    unit: str | None = None
    skip_rows: int = 0
    skip_footer: int = 0
    short_lines: str = "reject"
    trim: bool = True


def fixed_span(at: str | int) -> slice:
    """Of positions such as 3-8, which count from 1."""
    first, _, last = str(at).partition("-")
    return slice(int(first) - 1, int(last or first))


def _take_lines(held: list[tuple[int, str]], leave: int) -> NumberedLines:
    taken = held[: max(0, len(held) - leave)]
    del held[: len(taken)]
    return [number for number, _ in taken], [line for _, line in taken]


class FixedReader(Reader[FixedDialect]):
    type_name = "fixed"
    dialect_class = FixedDialect

    def __init__(self, source: SourceFile, file_format: FileFormat, findings: Findings) -> None:
        super().__init__(source, file_format, findings)
        self._codec = codecs.lookup(self.dialect.encoding).name.removesuffix("-sig")
        self._spans = [(column, fixed_span(column.options["at"])) for column in file_format.content_columns]
        self._width = max((span.stop for _, span in self._spans), default=0)
        self._headings = {
            heading_key(spelt) for c, _ in self._spans for spelt in (c.heading, c.heading.replace("_", " "))
        }
        self._unit = self.dialect.unit or "characters"
        self._may_doubt_unit = self.dialect.unit is None
        self._has_header = False
        self._lengths: set[int] = set()
        """Of the latest lines in which characters and bytes are the same."""

    @classmethod
    def split_count(cls, name: str, size: int, dialect: FixedDialect) -> int:
        return count_line_splits(name, size, dialect.encoding)

    def outline(self, max_bytes: int) -> FileOutline:
        lines: list[str] = []
        for _, more in self._lines():
            lines += more
            if self.source.bytes_read > max_bytes:
                break
        return outline_fixed(lines)

    def blocks(self) -> Iterator[RowBlock]:
        return itertools.starmap(self._block, self._lines())

    def blocks_of_parts(self, parts: "list[FixedReader]") -> "Iterator[tuple[FixedReader, RowBlock]]":
        """In one pass. A line that fits no part, or several, is a bad row of the file itself."""
        self._width = max(part._width for part in parts)
        for numbers, lines in self._lines():
            fits = {part: part._are_own(lines) for part in parts}
            takers = [sum(each) for each in zip(*fits.values(), strict=True)]
            for part, marks in fits.items():
                if own := [at for at, is_own in enumerate(marks) if is_own and takers[at] == 1]:
                    yield part, part._block([numbers[at] for at in own], [lines[at] for at in own])
            strays = [
                MisshapenRow(numbers[at], lines[at], ERROR_COLUMNS, not_of_one_part([p for p in parts if fits[p][at]]))
                for at, count in enumerate(takers)
                if count != 1
            ]
            yield self, RowBlock([], {}, str, strays)

    def _are_own(self, lines: list[str]) -> list[bool]:
        when = self.format.when
        assert when
        return [text.strip(" ") in when.values for text in self._cut(lines, slice(when.first - 1, when.last))]

    def _lines(self) -> Iterator[NumberedLines]:
        """Those that are not blank, between the titles and the footer."""
        text, held = FileText(self.source, self.dialect.encoding, self.type_name), list[tuple[int, str]]()
        footer = self.dialect.skip_footer if self.source.split.is_last else 0
        count = 0
        for group in whole_lines(text.pieces_with_nuls()):
            numbered = enumerate((line.rstrip(f"\r\n{_END_OF_FILE_MARK}") for line in group), count + 1)
            before = text.lines_before
            held += [(before + n, line) for n, line in numbered if line.strip() and before + n > self.dialect.skip_rows]
            count += len(group)
            if count == 1 and not before and group:
                self._require_line_end(group[0])
            if len(held) > footer + _MIN_BLOCK_LINES:
                yield _take_lines(held, footer)
        yield _take_lines(held, footer)
        if not count:
            raise UnreadableFile("the file is empty; a delivery without rows needs a header or a line end")
        if held:
            self.findings.notes.append(f'The footer starts on line {held[0][0]}: "{shortened(held[0][1].strip())}".')

    def _require_line_end(self, first: str) -> None:
        """Records that follow each other without one would pass for a single record with extra columns."""
        if self._width and not first.endswith(("\r", "\n")) and len(first.rstrip()) > self._width * 1.5:
            raise UnreadableFile("the file has no line ends, and room for several records; end each with one", 1)

    def _cut(self, lines: list[str], span: slice) -> list[str]:
        """Half of a character comes back as U+FFFD."""
        if self._unit == "characters":
            return [line[span] for line in lines]
        return [
            line[span] if line.isascii() else line.encode(self._codec)[span].decode(self._codec, "replace")
            for line in lines
        ]

    def _block(self, numbers: list[int], lines: list[str]) -> RowBlock:
        kept, misshapen = [], []
        rows = list(self._without_header(numbers, lines))
        self._lengths = {len(line) for _, line in rows if line.isascii()} or self._lengths
        usual = {self._width, *(self._lengths if len(self._lengths) == 1 else ())}
        for number, line in rows:
            is_plain = len(line) == self._width and line.isascii() and "\0" not in line
            if not is_plain and (fault := self._fault_of(line, usual)):
                misshapen.append(MisshapenRow(number, line, *fault))
            else:
                kept.append((number, line))
                if not is_plain and self._may_doubt_unit and len(line) not in usual:
                    self._doubt_unit(number, line)
        records = [line for _, line in kept]
        values = {column.name: self._values(column, self._cut(records, span)) for column, span in self._spans}
        return RowBlock([number for number, _ in kept], dict(values), records.__getitem__, misshapen)

    def _doubt_unit(self, number: int, line: str) -> None:
        """For a line whose length shows no unit. It matters if a character of several bytes lies before a column."""
        before = line[: max(span.start for _, span in self._spans)]
        if not before.isascii() and len(before.encode(self._codec)) > len(before):
            self._may_doubt_unit = False
            self.findings.notes.append(
                f"Line {number} has other values if positions count bytes, and its length does not show which they "
                "count. Characters were taken; state it with fixed.unit."
            )

    def _values(self, column: FileColumn, texts: list[str]) -> list[str]:
        return texts if column.type == "string" and not self.dialect.trim else [text.strip(" ") for text in texts]

    def _without_header(self, numbers: list[int], lines: list[str]) -> Iterator[tuple[int, str]]:
        """A line of the columns' names is no row, wherever it stands. Nor is a ruler, in a file that has one."""
        column, span = self._spans[0]
        start = heading_key(column.heading)[:1]
        for number, line, first in zip(numbers, lines, self._cut(lines, span), strict=True):
            if first.lstrip()[:1].casefold() == start and self._is_header(line):
                if not self._has_header:
                    self.findings.notes.append(f"Line {number} is a header: not a row.")
                self._has_header = True
            elif not (self._has_header and is_ruler(line)):
                yield number, line

    def _is_header(self, line: str) -> bool:
        return all(heading_key(self._cut([line], span)[0]) in self._headings for _, span in self._spans)

    def _fault_of(self, line: str, usual_lengths: set[int]) -> tuple[str, str] | None:
        """`usual_lengths` tell a line that was padded in the other unit."""
        if "\0" in line:
            return ERROR_UNREADABLE, advised(
                "the line has a NUL character, which is not text; remove it",
                "if the file has another encoding, set fixed.encoding",
            )
        unit, other = self._unit, "bytes" if self._unit == "characters" else "characters"
        lengths = {"characters": len(line), "bytes": len(line if line.isascii() else line.encode(self._codec))}
        found = f"the line has {lengths[unit]} {unit}"
        if lengths[unit] not in usual_lengths and lengths[other] in usual_lengths:
            return ERROR_COLUMNS, advised(
                f"{found} but {lengths[other]} {other}; send {self._width} {unit}",
                f"if that is its width, set fixed.unit: {other}",
            )
        if lengths[unit] < self._width and self.dialect.short_lines != "pad" and not self._may_end_at(lengths[unit]):
            advice = "if its last spaces were dropped, set fixed.short_lines: pad; for a title or a trailer, skip_rows"
            return ERROR_COLUMNS, advised(
                f"{found} and the format has {self._width}; fill it up with spaces", f"{advice} or skip_footer"
            )
        if not self.format.ignore_extra_columns and self._cut([line], slice(self._width, None))[0].strip():
            return (
                ERROR_COLUMNS,
                advised(
                    f"{found} and the format has {self._width}; remove the rest",
                    "add a column, or set extra_columns: ignore",
                ),
            )
        splits = unit == "bytes" and "\ufffd" not in line and not line.isascii()
        if splits and any("\ufffd" in self._cut([line], span)[0] for _, span in self._spans):
            return ERROR_COLUMNS, advised(
                "a column ends in the middle of a character; keep each value within its bytes",
                "check fixed.unit and the positions",
            )
        return None

    def _may_end_at(self, length: int) -> bool:
        """Where that leaves out only optional columns, and the padding of a text before them."""
        return all(
            span.stop <= length
            or (column.optional and span.start >= length)
            or (column.type == "string" and span.start <= length)
            for column, span in self._spans
        )

# COMMAND ----------

# MAGIC %md
# MAGIC ### `json/records`, `json/envelope`, `json/outline`

# COMMAND ----------

# ===== intake/readers/json/records.py =====
"""Parses a JSON array, JSON Lines or objects one after another, a record at a time."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any


MAX_JSON_DEPTH = 64
_JSON_BLOCK_CHARACTERS = 500_000
_JSON_TOKEN = re.compile(r"[^ \t\r\n]")
JSON_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_JSON_DEPTH} levels; flatten it"

JsonRecord = tuple[int, str, Any]
"""Its line, its text and its value, or the error in place of the value."""


class JsonNumber(str):
    """A number as it was written, so that no digit is lost."""


class JsonObject(list[tuple[str, Any]]):
    """Pairs, so that a field that is given twice can be seen."""


def _json_decoder() -> json.JSONDecoder:
    return json.JSONDecoder(
        object_pairs_hook=JsonObject, parse_float=JsonNumber, parse_int=JsonNumber, parse_constant=JsonNumber
    )


def top_records(pieces: Iterator[str]) -> Iterator[JsonRecord]:
    start, pieces = json_start(pieces)
    return _json_lines(pieces) if is_json_lines(start) else JsonStream(pieces).records()


def json_start(pieces: Iterator[str]) -> tuple[str, Iterator[str]]:
    """The first piece, and all of them."""
    start = next((piece for piece in pieces if piece), "")
    return start, itertools.chain([start], pieces)


def json_batches(records: Iterator[JsonRecord]) -> Iterator[list[JsonRecord]]:
    while batch := _next_json_batch(records):
        yield batch


def is_json_lines(start: str) -> bool:
    """JSON Lines can be read on after a broken record, even the first. Any other JSON cannot."""

    def is_record(line: str) -> bool:
        try:
            return isinstance(_json_decoder().decode(line), JsonObject)
        except (json.JSONDecodeError, RecursionError):
            return False

    first, *more = map(is_record, re.split(r"[\r\n]\s*", start.lstrip(), maxsplit=3)[:3])
    return first or (more == [True, True] and not start.lstrip().startswith("["))


def _next_json_batch(records: Iterator[JsonRecord]) -> list[JsonRecord]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record[1])
        if size > _JSON_BLOCK_CHARACTERS or len(batch) >= 5000:
            break
    return batch


def _json_lines(pieces: Iterable[str]) -> Iterator[JsonRecord]:
    decoder = _json_decoder()
    for line, text in enumerate(map(str.strip, itertools.chain.from_iterable(whole_lines(pieces))), 1):
        try:
            if text:
                yield line, text, decoder.decode(text)
        except json.JSONDecodeError as error:
            yield line, text, error
        except RecursionError:
            raise UnreadableFile(JSON_TOO_DEEP, line) from None


class JsonStream:
    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._decoder = pieces, _json_decoder()
        self._text, self._at, self.line = "", 0, 1

    def records(self) -> Iterator[JsonRecord]:
        if not self.peek():
            raise UnreadableFile("the file is empty; a delivery without records is written []")
        if self.peek() != "[":
            while self.peek():
                yield self.value()
            return
        yield from (self.value() for _ in self.items())
        if self.peek():
            raise UnreadableFile("this is not valid JSON: something follows the closing ]", self.line)

    def items(self) -> Iterator[None]:
        """Of the array that comes next. The caller reads each."""
        return self._between("]")

    def members(self) -> Iterator[str]:
        """The keys of the object that comes next. The caller reads the value of each."""
        for _ in self._between("}"):
            key = self.value()[2] if self.peek() == '"' else None
            if key is None or self.peek() != ":":
                raise UnreadableFile("this is not valid JSON: a name in quotes and a colon are expected", self.line)
            self._at += 1
            yield key

    def _between(self, closing: str) -> Iterator[None]:
        self._at += 1
        more = self.peek() != closing
        while more:
            yield
            if more := self.peek() == ",":
                self._at += 1
        if self.peek() != closing:
            raise UnreadableFile(f"this is not valid JSON: a comma or the closing {closing} is missing", self.line)
        self._at += 1

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            token = _JSON_TOKEN.search(self._text, self._at)
            self._pass(token.start() if token else len(self._text))
            if token or not self._read_on():
                return token[0] if token else ""

    def _pass(self, end: int) -> str:
        passed, self._at = self._text[self._at : end], end
        self.line += count_line_ends(passed)
        return passed

    def _read_on(self) -> bool:
        """At least doubles what is held, so that a long record is not parsed again for every piece."""
        held = self._text[self._at :]
        self._text, self._at = held, 0
        for piece in self._pieces:
            self._text += piece
            if len(self._text) > 2 * len(held):
                break
        return len(self._text) > len(held)

    def value(self) -> JsonRecord:
        self.peek()
        line = self.line
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
                length = end - self._at
                # A number at the end of a piece may go on in the next.
                if not (isinstance(value, JsonNumber) and end + 2 >= len(self._text) and self._read_on()):
                    return line, self._pass(self._at + length), value
            except RecursionError:
                raise UnreadableFile(JSON_TOO_DEEP, line) from None
            except json.JSONDecodeError as error:
                where = line + count_line_ends(self._text[self._at : error.pos])
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if is_cut and len(self._text) - self._at > MAX_RECORD_CHARACTERS:
                    message = f"the record is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters; shorten it"
                    raise UnreadableFile(message, line) from None
                if not (is_cut and self._read_on()):
                    raise UnreadableFile(f"this is not valid JSON: {error.msg.removesuffix(' at')}", where) from None


# ===== intake/readers/json/envelope.py =====
"""JSON whose records lie under a key, as an API returns them. It is walked without holding more than a record."""

from collections.abc import Iterator
from dataclasses import dataclass, field


WHOLE_FILE = "."
"""As `json.records`: the values at the top are the records, whatever they hold."""
_ERROR_KEYS = ("error", "errors")


def records_under(pieces: Iterator[str], path: str, notes: list[str]) -> Iterator[JsonRecord]:
    """Of each value at the top, as pages come one after another. The path may lead through arrays."""
    stream, wanted, was_found = JsonStream(pieces), f"{path_key(path)}.", False
    has_error = False

    def walk(here: str, depth: int) -> Iterator[JsonRecord]:
        nonlocal was_found, has_error
        if depth > MAX_JSON_DEPTH:
            raise UnreadableFile(JSON_TOO_DEEP, stream.line)
        was_found = was_found or here == wanted
        if stream.peek() == "[":
            is_empty = True
            for _ in stream.items():
                is_empty = False
                if here == wanted:
                    yield stream.value()
                elif wanted.startswith(here):
                    yield from walk(here, depth + 1)
                else:
                    stream.value()
            was_found = was_found or (is_empty and wanted.startswith(here))
        elif stream.peek() == "{" and here != wanted:
            for key in stream.members():
                has_error |= not here and first_step(key) in _ERROR_KEYS and stream.peek() in ("{", "[", '"')
                yield from walk(f"{here}{path_key(key)}.", depth + 1)
        elif (record := stream.value())[2] is not None and here == wanted:
            yield record

    pages, lacking, first_lacking = 0, 0, 0
    while stream.peek():
        line, was_found, has_error = stream.line, False, False
        yield from walk("", 0)
        pages += 1
        if not was_found:
            if has_error:
                raise UnreadableFile(f'this has an error in place of "{path}"; send the data', line, ERROR_COLUMNS)
            lacking, first_lacking = lacking + 1, first_lacking or line
    if lacking == pages:
        raise UnreadableFile(
            advised(f'the file has no "{path}"; rename it back', "to read from elsewhere, change json.records"),
            None,
            ERROR_COLUMNS,
        )
    if lacking:
        notes.append(f'{lacking} of the {pages} objects have no "{path}", the first on line {first_lacking}.')


@dataclass
class JsonArray:
    length: int
    fields: set[str]
    """The first steps of those that its objects have."""


def first_step(path: str) -> str:
    return heading_key(path.partition(".")[0])


def _read_json_array(stream: JsonStream) -> JsonArray:
    length, keys = 0, set[str]()
    for _ in stream.items():
        length += 1
        if isinstance(value := stream.value()[2], JsonObject) and len(keys) <= MAX_FILE_COLUMNS:
            keys.update(dict(value))
    return JsonArray(length, set(map(first_step, keys)))


@dataclass
class JsonEnvelope:
    """What a file that is one object holds."""

    fields: set[str] = field(default_factory=set)
    """The first steps of its own."""
    arrays: dict[str, JsonArray] = field(default_factory=dict)
    """Those that are empty or hold objects, by their paths."""
    reports_error: bool = False
    """Then an empty array in it is no delivery without records."""

    def read(self, stream: JsonStream, parent: str = "", depth: int = 0) -> None:
        if depth > MAX_JSON_DEPTH:
            raise UnreadableFile(JSON_TOO_DEEP, stream.line)
        for key in stream.members():
            if not depth and len(self.fields) <= MAX_FILE_COLUMNS:
                self.fields.add(first_step(key))
            is_error = not depth and first_step(key) in _ERROR_KEYS
            if stream.peek() == "{":
                self.reports_error |= is_error
                self.read(stream, f"{parent}{key}.", depth + 1)
            elif stream.peek() == "[":
                array = _read_json_array(stream)
                self.reports_error |= is_error and array.length > 0
                if (array.fields or not array.length) and len(self.arrays) < MAX_FILE_COLUMNS:
                    self.arrays[parent + key] = array
            else:
                value = stream.value()[2]
                self.reports_error |= is_error and value not in (None, False, "", "0")

    def records_path(self, needed: set[str], known: set[str]) -> str:
        """`known` are the first steps of the columns' paths, and `needed` those of the ones that are not optional."""
        own = known & self.fields
        if own and needed <= own:
            return WHOLE_FILE
        matches = {path: known & array.fields for path, array in self.arrays.items() if known & array.fields}
        fitting = [path for path, found in matches.items() if needed <= found]
        if len(fitting) > 1:
            names = shortened(" and ".join(f'"{path}"' for path in fitting))
            message = advised(
                f"{names} each hold records with the format's fields; send only one of them",
                "name one with json.records",
            )
            raise UnreadableFile(message, None, ERROR_COLUMNS)
        # Where none fits, the nearest, so that what it lacks can be named.
        nearest = max(fitting or matches, key=lambda path: len(matches[path]), default=None)
        if nearest is not None and (fitting or len(matches[nearest]) > len(own)):
            return nearest
        is_without_records = needed and not own and not any(array.length for array in self.arrays.values())
        return next(iter(self.arrays), WHOLE_FILE) if is_without_records and not self.reports_error else WHOLE_FILE


def json_envelope(pieces: Iterator[str]) -> JsonEnvelope:
    """An empty one, unless the file is one object."""
    start, pieces = json_start(pieces)
    stream, envelope = JsonStream(pieces), JsonEnvelope()
    if stream.peek() == "{" and not (is_json_lines(start) and count_line_ends(start.strip())):
        envelope.read(stream)
    return JsonEnvelope() if stream.peek() else envelope


# ===== intake/readers/json/outline.py =====
"""The columns of JSON records that have no format yet."""

from typing import Any


def outline_json(records: list[JsonObject]) -> FileOutline:
    """A list of plain values is an array. Whatever else is nested is kept as JSON."""
    fields: dict[str, list[tuple[str, Any]]] = {}
    for record in records:
        for key, value in record:
            fields.setdefault(heading_key(key), []).append((key, value))
    fields.pop("", None)
    outline = FileOutline([])
    for name, found in fields.items():
        values = [value for _, value in found if value is not None]
        is_array = set(map(type, values)) == {list} and not any(isinstance(i, list) for each in values for i in each)
        items = [item for each in values for item in each] if is_array else values
        kind = "array<string>" if is_array else "string"
        form = "json" if any(isinstance(item, list) for item in items) else None
        outline.columns.append(
            FileColumn(name, kind, header=found[0][0], format=form, optional=len(found) < len(records))
        )
        if str in map(type, items):
            outline.marked_as_text.add(name)
    return outline

# COMMAND ----------

# MAGIC %md
# MAGIC ### `json/reader`, `parquet/values`

# COMMAND ----------

# ===== intake/readers/json/reader.py =====
"""The reader of JSON files."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class JsonDialect(TextDialect):
    records: str | None = None


class JsonReader(Reader[JsonDialect]):
    type_name = "json"
    dialect_class = JsonDialect

    def blocks(self) -> Iterator[RowBlock]:
        fields = _JsonFields(self.format)
        yield from map(fields.block, self._batches(self.dialect.records or self._find_records()))
        if fields.records:
            missing = [c.heading for c in self.format.content_columns if c.name not in fields.seen and not c.optional]
            first_new = min(fields.new.values(), default=None)
            self.findings.compare_columns(first_new, missing, list(fields.new), self.format.ignore_extra_columns)

    def outline(self, max_bytes: int) -> FileOutline:
        """In a file that is one object, its longest array of objects is taken for the records."""
        arrays = {path: array.length for path, array in self._envelope().arrays.items() if array.length}
        path = max(arrays, key=arrays.__getitem__, default=WHOLE_FILE)
        records = []
        for batch in self._batches(path):
            records += [value for _, _, value in batch if isinstance(value, JsonObject)]
            if self.source.bytes_read > max_bytes:
                break
        outline = outline_json(records)
        if arrays:
            outline.settings["records"] = path
            outline.notes.append(f'The rows were taken from "{path}"; nothing outside it is loaded.')
        return outline

    def untaken_tables(self, parts: "list[JsonReader]") -> list[str]:
        """An array on the way to a part's records is taken too."""
        paths = [part.dialect.records or WHOLE_FILE for part in parts]
        arrays = {} if WHOLE_FILE in paths else self._envelope().arrays

        def is_taken(array: str) -> bool:
            ways = [sorted([f"{path_key(array)}.", f"{path_key(path)}."], key=len) for path in paths]
            return any(inner.startswith(outer) for outer, inner in ways)

        return [f'the array "{path}"' for path, array in arrays.items() if array.length and not is_taken(path)]

    def _find_records(self) -> str:
        columns = self.format.content_columns
        needed = {first_step(column.heading) for column in columns if not column.optional}
        path = self._envelope().records_path(needed, {first_step(column.heading) for column in columns})
        if path != WHOLE_FILE:
            self.findings.notes.append(f'The records were read from "{shortened(path)}".')
        return path

    def _envelope(self) -> JsonEnvelope:
        return json_envelope(self._pieces(self.source.whole()))

    def _batches(self, path: str) -> Iterator[list[JsonRecord]]:
        pieces = self._pieces(self.source)
        if path == WHOLE_FILE:
            return json_batches(top_records(pieces))
        return json_batches(records_under(pieces, path, self.findings.notes))

    def _pieces(self, source: SourceFile) -> Iterator[str]:
        return FileText(source, self.dialect.encoding, self.type_name).pieces()


class _BadJsonRecord(Exception):
    """Its arguments are an outcome, a message and perhaps a column."""


class _JsonFields:
    """Takes the format's columns out of records, and remembers which fields the file has."""

    def __init__(self, file_format: FileFormat) -> None:
        self._columns = {path_key(c.heading): c for c in file_format.content_columns}
        self._parents = {path[: dot.start()] for path in self._columns for dot in re.finditer(r"\.", path)}
        self._decimal = file_format.dialect.decimal or "."
        self._ignores_new = file_format.ignore_extra_columns
        self._keys: dict[str, str] = {}
        self.records = 0
        self.seen: set[str] = set()
        self.new: dict[str, int] = {}
        """The line on which each unknown field first occurs."""

    def block(self, batch: list[JsonRecord]) -> RowBlock:
        lines, texts, rows, misshapen = [], [], [], []
        for line, text, value in batch:
            if text.count("{") + text.count("[") > MAX_JSON_DEPTH and _json_depth(value) > MAX_JSON_DEPTH:
                raise UnreadableFile(JSON_TOO_DEEP, line)
            row: dict[str, str] = {}
            try:
                if isinstance(value, json.JSONDecodeError):
                    raise _BadJsonRecord(
                        ERROR_UNREADABLE, f"this is not valid JSON at character {value.colno}: {value.msg}"
                    )
                if not isinstance(value, JsonObject):
                    raise _BadJsonRecord(ERROR_COLUMNS, "a record must be an object, in braces")
                self._take(value, "", row, line)
            except _BadJsonRecord as fault:
                misshapen.append(MisshapenRow(line, text, *fault.args))
                continue
            lines.append(line)
            texts.append(text)
            rows.append(row)
        self.records += len(rows)
        names = [column.name for column in self._columns.values()]
        return RowBlock(
            lines, {name: [row.get(name, "") for row in rows] for name in names}, texts.__getitem__, misshapen
        )

    def _take(self, pairs: JsonObject, parent: str, row: dict[str, str], line: int) -> None:
        if len(pairs) > MAX_FILE_COLUMNS or len(self.new) > MAX_FILE_COLUMNS:
            raise UnreadableFile(
                f"there are more fields than the limit of {MAX_FILE_COLUMNS:,}; send fewer", line, ERROR_COLUMNS
            )
        if len(self._keys) > 10 * MAX_FILE_COLUMNS:
            self._keys.clear()
        for key, value in pairs:
            path = parent + (self._keys.get(key) or self._keys.setdefault(key, heading_key(key)))
            column = self._columns.get(path)
            if column:
                self.seen.add(column.name)
                if column.name in row:
                    raise _BadJsonRecord(ERROR_COLUMNS, "the record has this field twice; keep one", column.heading)
                row[column.name] = self._text(value, column.type, column.format, column.heading, line)
            if path not in self._parents:
                if not column and (not self._ignores_new or len(self.new) < 100):
                    self.new.setdefault(parent + key, line)
            elif isinstance(value, JsonObject):
                self._take(value, f"{path}.", row, line)
            elif value is None:
                self.seen.update(c.name for inner, c in self._columns.items() if inner.startswith(f"{path}."))
            else:
                raise _BadJsonRecord(ERROR_TYPES, "this must be an object, as the format reads fields inside it", path)

    def _text(self, value: Any, kind: str, form: str | None, heading: str, line: int) -> str:
        if value is None:
            return ""
        if items := item_type(kind):
            if type(value) is not list:
                raise _BadJsonRecord(
                    ERROR_TYPES, "this must be a list, in brackets, as the column is an array", heading
                )
            return array_text([self._text(item, items, form, heading, line) for item in value])
        if form == "json" or isinstance(value, bool):
            text = _json_text(value)
        elif isinstance(value, list):
            message = advised(
                "this holds a list or an object; send a single value",
                "read it with path: or as an array, or keep it with format: json",
            )
            raise _BadJsonRecord(ERROR_TYPES, message, heading)
        elif isinstance(value, JsonNumber) and kind != "string":
            return value.replace(".", self._decimal)
        else:
            text = str(value)
        if len(text) > MAX_FIELD_CHARACTERS:
            raise field_too_long(heading, line)
        if NOT_STORABLE.search(text):
            raise _BadJsonRecord(ERROR_TYPES, NOT_STORABLE_MESSAGE, heading)
        return text or (EMPTY_JSON_TEXT if kind == "string" else "")


def _json_depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, list)]:
        depth += 1
        level = [inner[1] if isinstance(item, JsonObject) else inner for item in level for inner in item]
    return depth


def _json_text(value: Any) -> str:
    if isinstance(value, JsonObject):
        return "{" + ",".join(f"{_json_text(key)}:{_json_text(inner)}" for key, inner in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json_text, value)) + "]"
    return str(value) if isinstance(value, JsonNumber) else json.dumps(value, ensure_ascii=False)


# ===== intake/readers/parquet/values.py =====
"""The values of an Arrow array as texts that lose nothing."""

import itertools
import json
import uuid
from decimal import Decimal
from typing import Any


ArrowArray = Any
ArrowType = Any
UNSTORABLE_TEXT = "\ud800"
"""Before a value that holds a NUL, or bytes that are not UTF-8."""
_FLOAT_WORDS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_FIRST_INEXACT_DOUBLE = 2**53
_SQL_OF_ARROW = {
    **{"int8": "tinyint", "int16": "smallint", "int32": "int", "int64": "bigint", "bool": "boolean"},
    **{"uint8": "smallint", "uint16": "int", "uint32": "bigint", "uint64": "decimal(20,0)", "duration": "bigint"},
    **{"halffloat": "float", "float": "float", "double": "double", "date32": "date", "date64": "date"},
    **dict.fromkeys(("binary", "large_binary", "binary_view", "fixed_size_binary"), "binary"),
}


def plain_type(kind: ArrowType) -> ArrowType:
    """Without the dictionary or the extension that it comes in."""
    import pyarrow as pa

    return kind.value_type if pa.types.is_dictionary(kind) else getattr(kind, "storage_type", kind)


def plain_array(values: ArrowArray) -> ArrowArray:
    """A map is a list of keys with values."""
    import pyarrow as pa

    if pa.types.is_map(values.type):
        return values.view(
            pa.list_(pa.field("entries", pa.struct([values.type.key_field, values.type.item_field]), False))
        )
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else getattr(values, "storage", values)


def plain_bytes(values: ArrowArray) -> int:
    """Its size with each value written out. Arrow counts all of a dictionary in every batch, and each entry once."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(values.type) and "string" in str(values.type.value_type):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0) + len(values)
    values = plain_array(values)
    if is_arrow_list(values.type):
        return plain_bytes(values.flatten()) + len(values)
    return sum(map(plain_bytes, values.flatten())) if pa.types.is_struct(values.type) else int(values.nbytes)


def is_arrow_list(kind: ArrowType) -> bool:
    return hasattr(kind, "value_field")


def sql_type_of(kind: ArrowType) -> str:
    """The one that holds all its values."""
    name = str(kind).partition("[")[0].partition("(")[0]
    if name.startswith("decimal") and 0 <= kind.scale <= kind.precision <= 38:
        return f"decimal({kind.precision},{kind.scale})"
    return "timestamp" if name == "timestamp" else _SQL_OF_ARROW.get(name, "string")


def column_texts(values: ArrowArray, column_type: str, in_nanos: ArrowArray) -> list[str]:
    """`in_nanos` is the same array, but with INT96 timestamps in nanoseconds."""
    import pyarrow as pa

    own = sql_type_of(values.type)
    if column_type == "binary":
        found = values.cast(pa.large_binary()).to_pylist() if own == "binary" else _encoded(_texts(values))
        return ["" if value is None else f"0x{value.hex()}" for value in found]
    if own == "timestamp" and in_nanos.type != values.type:
        texts = _int96_texts(values, in_nanos, "Z" if column_type == "timestamp" else "")
    else:
        texts = storable(_texts(values.cast(pa.float64()) if (own, column_type) == ("float", "double") else values))
    if column_type == "string":
        return ["" if text is None else text or EMPTY_JSON_TEXT for text in texts]
    mark = TYPED if _family_of(own) == _family_of(column_type) else ""
    return [mark + text if text else "" for text in texts]


def uuid_texts(values: ArrowArray) -> ArrowArray:
    import pyarrow as pa

    return pa.array([value and str(uuid.UUID(bytes=value)) for value in values.to_pylist()], pa.string())


def storable(texts: list[str | None]) -> list[str | None]:
    joined = "".join(filter(None, texts))
    if ("\0" not in joined and joined.isascii()) or not NOT_STORABLE.search(joined):
        return texts
    return [UNSTORABLE_TEXT + NOT_STORABLE.sub("\ufffd", t) if t and NOT_STORABLE.search(t) else t for t in texts]


def _family_of(sql_type: str) -> str:
    if sql_type.startswith(("date", "timestamp")):
        return "time"
    return sql_type if sql_type in ("string", "binary", "boolean") else "number"


def _encoded(texts: list[str | None]) -> list[bytes | None]:
    return [None if text is None else text.encode("utf-8", "surrogateescape") for text in texts]


def _texts(values: ArrowArray) -> list[str | None]:
    """Bytes that are not UTF-8 come back as halves of characters."""
    import pyarrow as pa
    import pyarrow.compute as pc

    kind, own = values.type, sql_type_of(values.type)
    if pa.types.is_decimal(kind):
        return [None if value is None else format(value, "f") for value in values.to_pylist()]
    if own == "timestamp":
        local = _time_texts(values.cast(pa.int64()).cast(pa.timestamp(kind.unit)))
        short = pc.replace_substring_regex(pc.replace_substring(local, " ", "T"), r"(\.\d*[1-9])0*$|\.0*$", r"\1")
        return [text and text + "Z" * bool(kind.tz and "T" in text) for text in short.to_pylist()]
    if own == "binary" or "string" in str(kind):
        found = values.cast(pa.large_binary()).to_pylist()
        return [None if value is None else value.decode("utf-8", "surrogateescape") for value in found]
    texts: list[str | None] = (_time_texts(values) if own == "date" else values.cast(pa.string())).to_pylist()
    return [text and _float_text(text) for text in texts] if own in ("float", "double") else texts


def _time_texts(values: ArrowArray) -> ArrowArray:
    """DuckDB saves infinity as the largest count of days or microseconds, for which Arrow gives a complaint as text."""
    import pyarrow.compute as pc

    return pc.replace_substring_regex(values.cast("string"), r"^<value out of range: (-?)\d+>", r"\1infinity")


def _float_text(text: str) -> str:
    """An exponent is left only where it stands for digits that the number does not have."""
    if "e" in text and 1e-40 < abs(float(text)) < _FIRST_INEXACT_DOUBLE:
        return format(Decimal(text), "f")
    return _FLOAT_WORDS.get(text, text)


def _int96_texts(micros: ArrowArray, nanos: ArrowArray, zone: str) -> list[str | None]:
    """Microseconds lack the last digits, and nanoseconds overflow outside the years 1677 to 2262.

    Arrow writes a time before 1970 in a way that only nanoseconds read back; microseconds put it 584 years later.
    """
    texts, counts = [], (each.cast("int64").to_pylist() for each in (micros, nanos))
    for text, fine_text, coarse, fine in zip(_texts(micros), _texts(nanos), *counts, strict=True):
        if text and (rest := (fine - coarse * 1000) % 2**64):
            seconds, _, fraction = text.partition(".")
            text = fine_text if -(2**63) < coarse * 1000 < 2**64 else f"{seconds}.{fraction:0<6}{rest:03}"
        texts.append(text and text + zone)
    return texts


def json_texts(values: ArrowArray) -> list[str | None]:
    """For `format: json`."""
    import pyarrow as pa

    values = plain_array(values)
    if pa.types.is_struct(values.type):
        names = [json.dumps(field.name, ensure_ascii=False) for field in values.type]
        rows = zip(*map(json_texts, values.flatten()), strict=True)
        texts = [
            "{" + ",".join(f"{n}:{text or 'null'}" for n, text in zip(names, row, strict=True)) + "}" for row in rows
        ]
    elif is_arrow_list(values.type):
        texts = [
            f"[{','.join(item or 'null' for item in items or ())}]"
            for items in in_lists(values, json_texts(values.flatten()))
        ]
    else:
        own = sql_type_of(values.type)
        is_bare = _family_of(own) in ("number", "boolean")
        leaves = column_texts(values, own, values) if own == "binary" else _texts(values)
        texts = [
            str(t) if is_bare and t not in _FLOAT_WORDS.values() else json.dumps(t, ensure_ascii=False) for t in leaves
        ]
    return [text if is_there else None for text, is_there in zip(texts, values.is_valid().to_pylist(), strict=True)]


def in_lists(lists: ArrowArray, items: list[Any]) -> list[list[Any] | None]:
    """Deals out what was made of the flattened lists."""
    import pyarrow.compute as pc

    rest = iter(items)
    return [None if n is None else list(itertools.islice(rest, n)) for n in pc.list_value_length(lists).to_pylist()]

# COMMAND ----------

# MAGIC %md
# MAGIC ### `parquet/fields`, `parquet/reader`, `xml/paths`

# COMMAND ----------

# ===== intake/readers/parquet/fields.py =====
"""The fields of a Parquet file by their paths, and their values in a batch of rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any


MAX_PARQUET_DEPTH = 64


@dataclass(frozen=True)
class ParquetField:
    steps: tuple[str, ...]
    """From a column of the file through its structs."""
    type: ArrowType
    """That of its items, if it is a list."""
    lists: int
    """How many lie on the way, itself included."""
    lists_above: int
    is_uuid: bool

    @property
    def path(self) -> str:
        return ".".join(self.steps)

    @property
    def is_struct(self) -> bool:
        return str(self.type).startswith("struct")

    @property
    def is_null(self) -> bool:
        """pandas and Polars give this type to what holds no value, whatever it holds in other files."""
        return str(self.type) == "null"

    @property
    def is_nested(self) -> bool:
        """More deeply than an array can hold."""
        return bool(self.type.num_fields) or self.lists > 1

    def misfit(self, column: FileColumn) -> str | None:
        """Why the column cannot hold it."""
        is_json, is_array = column.format == "json", bool(item_type(column.type))
        if self.lists_above > 1 or (self.is_nested and not is_json):
            return advised(
                "this is nested; send single values",
                "read a field of it with path:, or keep all of it with format: json",
            )
        if is_array and not self.lists and not self.is_null:
            return "this holds no lists, as an array needs; send lists"
        if not is_array and (self.lists_above if is_json else self.lists):
            return advised("this holds lists; send single values", f"make the column array<{column.type}>")
        return None

    def texts(self, batch: Any, in_nanos: Any, column: FileColumn) -> list[str]:
        """`in_nanos` is the same batch, but with INT96 timestamps in nanoseconds."""

        def below(values: ArrowArray, nanos: ArrowArray, steps: tuple[str, ...], kind: str) -> list[str]:
            values, nanos = plain_array(values), plain_array(nanos)
            if (items := item_type(kind)) and is_arrow_list(values.type):
                texts = below(values.flatten(), nanos.flatten(), steps, items)
                return ["" if found is None else array_text(found) for found in in_lists(values, texts)]
            if steps:
                at = values.type.get_field_index(steps[0])
                return below(values.flatten()[at], nanos.flatten()[at], steps[1:], kind)
            if column.format == "json":
                return [text or "" for text in storable(json_texts(values))]
            return column_texts(uuid_texts(values) if self.is_uuid and kind == "string" else values, kind, nanos)

        return below(batch.column(self.steps[0]), in_nanos.column(self.steps[0]), self.steps[1:], column.type)


def parquet_fields(
    struct: ArrowType, with_uuids: set[str], parent: ParquetField | None = None
) -> Iterator[ParquetField]:
    """Each struct comes before its own fields. `with_uuids` names the columns of the file that have any."""
    for field in struct:
        steps, above = ((*parent.steps, field.name), parent.lists) if parent else ((field.name,), 0)
        kind, lists = plain_type(field.type), above
        while is_arrow_list(kind) and not hasattr(kind, "key_field"):
            kind, lists = plain_type(kind.value_type), lists + 1
        if len(steps) + lists > MAX_PARQUET_DEPTH:
            raise UnreadableFile(f"fields are nested deeper than the limit of {MAX_PARQUET_DEPTH} levels; flatten them")
        found = ParquetField(steps, kind, lists, above, steps[0] in with_uuids and str(kind) == "fixed_size_binary[16]")
        yield found
        if found.is_struct:
            yield from parquet_fields(kind, with_uuids, found)


def outline_parquet(fields: list[ParquetField]) -> FileOutline:
    """A column for each field of a struct. What lies deeper than one list is kept as JSON."""
    outline = FileOutline([])
    for field in fields:
        if not field.lists_above and (field.lists or not field.is_struct):
            kind = outline.types[field.path] = "string" if field.is_nested or field.is_uuid else sql_type_of(field.type)
            read_as = "binary" if kind == "binary" else "string"
            column = FileColumn(field.path, read_as, header=field.path, format="json" if field.is_nested else None)
            is_array = field.lists and not field.is_nested
            outline.columns.append(replace(column, type=f"array<{read_as}>") if is_array else column)
    return outline


# ===== intake/readers/parquet/reader.py =====
"""The reader of Parquet files."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any


ParquetFile = Any
_PARQUET_BLOCK_BYTES = 1_000_000
_PROBED_ROWS = 16
_FIRST_ARROW_WITH_CHECKSUMS = 15


class ParquetReader(Reader[FileDialect]):
    type_name = "parquet"
    dialect_class = FileDialect
    package = "pyarrow"
    has_typed_values = True

    @classmethod
    def split_count(cls, name: str, size: int, dialect: FileDialect) -> int:
        """Each takes a share of the rows."""
        return count_splits(name, size)

    def outline(self, max_bytes: int) -> FileOutline:
        with self._open() as file:
            return outline_parquet(self._fields(file))

    def blocks(self) -> Iterator[RowBlock]:
        self.findings.place_before_line = lambda _: "row "
        with self._open() as file:
            read = self._match(self._fields(file))
            if self.findings.is_fatal and not read:
                return
            names = list(dict.fromkeys(field.steps[0] for _, field in read))
            for first, batch, in_nanos in self._batches(file, names):
                values = {column.name: field.texts(batch, in_nanos, column) for column, field in read}
                yield self._block(range(first, first + batch.num_rows), values)

    @contextlib.contextmanager
    def _open(self, int96_unit: str = "us") -> Iterator[ParquetFile]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        how = {"buffer_size": 2**20, "pre_buffer": False}
        if int(pa.__version__.partition(".")[0]) >= _FIRST_ARROW_WITH_CHECKSUMS:
            how["page_checksum_verification"] = True
        with self.source.open() as file:
            try:
                yield pq.ParquetFile(file, coerce_int96_timestamp_unit=int96_unit, **how)
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                if getattr(error, "errno", None) or isinstance(error, MemoryError):
                    raise  # a fault of the store or the machine, and not of the file
                detail = str(error).partition("\n")[0][:200]
                message = f"the file is not Parquet, or is damaged, cut short or encrypted ({detail}); send it again"
                raise UnreadableFile(message) from None

    def _fields(self, file: ParquetFile) -> list[ParquetField]:
        if file.metadata.num_columns > MAX_FILE_COLUMNS:
            message = (
                f"the file has {file.metadata.num_columns:,} columns, and the limit is {MAX_FILE_COLUMNS:,}; send fewer"
            )
            raise UnreadableFile(message, None, ERROR_COLUMNS)
        with_uuids = {leaf.path.partition(".")[0] for leaf in _leaves(file) if leaf.logical_type.type == "UUID"}
        return list(parquet_fields(file.schema_arrow, with_uuids))

    def _match(self, fields: list[ParquetField]) -> list[tuple[FileColumn, ParquetField]]:
        """Each column that can be read, with its field."""
        wanted = {path_key(column.heading): column for column in self.format.content_columns}
        parents = {path[:at] for path in wanted for at, letter in enumerate(path) if letter == "."}
        read, seen, new = [], set(), []
        for field in fields:
            key = path_key(field.path)
            if key in seen and (key in wanted or key in parents):
                self.findings.of_file(ERROR_COLUMNS, None, field.path, None, "the file has this twice; keep one")
                return []
            seen.add(key)
            if column := wanted.get(key):
                if misfit := field.misfit(column):
                    self.findings.of_file(ERROR_TYPES, None, column.heading, None, misfit)
                else:
                    read.append((column, field))
            elif key in parents and field.is_null:
                below = {inner: column for inner, column in wanted.items() if inner.startswith(f"{key}.")}
                seen.update(below)
                read += [(column, field) for column in below.values()]
            elif key not in parents and (len(field.steps) == 1 or path_key(".".join(field.steps[:-1])) in parents):
                new.append(field.path)
        missing = [column.heading for key, column in wanted.items() if key not in seen and not column.optional]
        self.findings.compare_columns(None, missing, new, self.format.ignore_extra_columns)
        return read

    def _batches(self, file: ParquetFile, names: list[str]) -> Iterator[tuple[int, Any, Any]]:
        """The number of each one's first row, its rows, and those again with INT96 timestamps in nanoseconds."""
        split, size = self.source.split, self.source.size
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        # Asking for the metadata of an encrypted column's chunk would abort the process.
        refuse_unpacking(sum(max(each.total_byte_size, each.num_rows * each.num_columns) for each in groups), size)
        has_int96 = any(leaf.physical_type == "INT96" for leaf in _leaves(file))
        total = sum(group.num_rows for group in groups)
        start, end = (total * index // split.among for index in (split.index, split.index + 1))
        before, unpacked = 0, 0
        with self._open("ns") as again:
            for at, group in enumerate(groups):
                row, before = before, before + group.num_rows
                if before <= start or row >= end:
                    continue
                how = {"row_groups": [at], "columns": names, "use_threads": False}
                rows = _rows_per_batch(group, next(file.iter_batches(_PROBED_ROWS, **how), None))
                in_nanos = again.iter_batches(rows, **how)
                for batch in file.iter_batches(rows, **how):
                    unpacked += sum(map(plain_bytes, batch.columns))  # the metadata counts a value that repeats once
                    refuse_unpacking(unpacked, size)
                    fine = next(in_nanos) if has_int96 else batch
                    first, last = max(start - row, 0), min(end - row, batch.num_rows)
                    if first < last:
                        yield row + first + 1, batch[first:last], fine[first:last]
                    row += batch.num_rows
                    if row >= end:
                        break

    def _block(self, rows: Sequence[int], values: dict[str, list[str]]) -> RowBlock:
        def record(at: int) -> str:
            row = {name: NOT_STORABLE.sub("", texts[at]) if texts[at] else None for name, texts in values.items()}
            return json.dumps(row, ensure_ascii=False)

        faults: dict[int, MisshapenRow] = {}
        for column in self.format.content_columns:
            joined = "".join(texts := values.get(column.name, []))
            if len(joined) > MAX_FIELD_CHARACTERS or UNSTORABLE_TEXT in joined:
                for at, text in enumerate(texts):
                    if len(text) > MAX_FIELD_CHARACTERS:
                        raise field_too_long(column.heading, rows[at])
                    if UNSTORABLE_TEXT in text:
                        message = advised(f"{NOT_STORABLE_MESSAGE}", "if it is bytes, make the column binary")
                        faults[at] = MisshapenRow(rows[at], record(at), ERROR_TYPES, message, column.heading)
        if not faults:
            return RowBlock(rows, dict(values), record)
        kept = [at for at in range(len(rows)) if at not in faults]
        return RowBlock(
            [rows[at] for at in kept],
            {name: [texts[at] for at in kept] for name, texts in values.items()},
            lambda at: record(kept[at]),
            list(faults.values()),
        )


def _rows_per_batch(group: Any, first_rows: Any) -> int:
    """The metadata misses a long value that repeats, and the first rows miss one that comes later."""
    probed = sum(map(plain_bytes, first_rows.columns)) // first_rows.num_rows if first_rows else 0
    row_bytes = max(probed, group.total_byte_size // max(group.num_rows, 1), 8 * group.num_columns)
    return int(max(1, min(5000, _PARQUET_BLOCK_BYTES // row_bytes)))


def _leaves(file: ParquetFile) -> Iterator[Any]:
    return map(file.schema.column, range(file.metadata.num_columns))


# ===== intake/readers/xml/paths.py =====
"""The paths that an XML file has, and what each is to the format."""

from collections.abc import Container
from dataclasses import dataclass, field


OWN_TEXT = "."
"""The path of a record's own text."""
_MAX_XML_PATHS = 10 * MAX_FILE_COLUMNS


def xml_path_key(path: str) -> str:
    """What two spellings of a path have in common, whatever their prefixes."""
    steps = (("@" if step.startswith("@") else "") + local_name(step.lstrip("@")) for step in path.split("/"))
    return heading_key("/".join(steps))


@dataclass(eq=False)
class XmlNode:
    """An element or an attribute at one path. A file has few, however many records it has."""

    path: str
    """Below the record, or from the root where it is outside one."""
    line: int = 0
    """Where it first occurs."""
    depth: int = 0
    is_record: bool = False
    is_inside: bool = False
    """It is a record, or a field of one."""
    column: int | None = None
    """The position of the one that it fills."""
    children: dict[str, "XmlNode"] = field(default_factory=dict)
    attributes: dict[str, "XmlNode"] = field(default_factory=dict)

    @property
    def is_end(self) -> bool:
        """It is a field of a record, and has no fields of its own anywhere in the file."""
        leads_on = self.is_record or self.children or any(each.is_inside for each in self.attributes.values())
        return self.is_inside and not leads_on


class XmlPaths:
    def __init__(self, record: str, columns: list[FileColumn]) -> None:
        self._record = "/" + xml_path_key(record.strip("/"))
        self._columns = {xml_path_key(column.heading): at for at, column in enumerate(columns)}
        self._parents = {path[:at] for path in self._columns for at, letter in enumerate(path) if letter == "/"}
        self.root = XmlNode("")
        self.nodes: list[XmlNode] = []

    def add_element(self, parent: XmlNode, name: str, line: int) -> XmlNode:
        if parent.depth == MAX_XML_DEPTH:
            raise UnreadableFile(XML_TOO_DEEP, line)
        node = parent.children[name] = self._add(parent, local_name(name), line)
        if not node.is_inside and f"/{xml_path_key(node.path)}".endswith(self._record):
            node.path, node.column = OWN_TEXT, self._columns.get(OWN_TEXT)
            node.is_record = node.is_inside = True
        return node

    def add_attribute(self, element: XmlNode, name: str, line: int) -> XmlNode:
        """Those of XML itself are no fields. An element that xsi:nil marks is empty, and so null like any such."""
        prefix, _, local = name.rpartition(":")
        is_of_schema = bool(prefix) and local in ("nil", "type", "schemaLocation", "noNamespaceSchemaLocation")
        node = element.attributes[name] = self._add(element, f"@{local}", line)
        if "xmlns" in (prefix, name) or (is_of_schema and node.column is None):
            node.column, node.is_inside = None, False
        return node

    def _add(self, parent: XmlNode, step: str, line: int) -> XmlNode:
        if len(self.nodes) == _MAX_XML_PATHS:
            message = (
                f"the file has more different paths than the limit of {_MAX_XML_PATHS:,}; send fewer kinds of element"
            )
            raise UnreadableFile(message, line, ERROR_COLUMNS)
        path = step if parent.is_record or parent is self.root else f"{parent.path}/{step}"
        column = self._columns.get(xml_path_key(path)) if parent.is_inside else None
        self.nodes.append(XmlNode(path, line, parent.depth + 1, is_inside=parent.is_inside, column=column))
        return self.nodes[-1]

    def seen(self, with_text: Container[str]) -> set[int]:
        """The columns that the file has. An element that is always empty makes those below it null."""
        empty = tuple(
            f"{xml_path_key(n.path)}/" for n in self.nodes if n.is_end and n.column is None and n.path not in with_text
        )
        below = {at for path, at in self._columns.items() if path.startswith(empty)}
        return below | {node.column for node in self.nodes if node.column is not None}

    def new(self) -> dict[str, int]:
        """The paths in records that the format does not read, each with its first line. Of a branch, only its ends."""
        found: dict[str, int] = {}
        for node in self.nodes:
            if node.is_end and node.column is None and xml_path_key(node.path) not in self._parents:
                found.setdefault(node.path, node.line)
        return found

# COMMAND ----------

# MAGIC %md
# MAGIC ### `xml/records`, `xml/outline`, `xml/parts`, `xml/splits`

# COMMAND ----------

# ===== intake/readers/xml/records.py =====
"""Parses an XML file into records, a piece at a time."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any


_TAG_NAME = re.compile(rb"<([^\s/>]+)")


@dataclass
class XmlBatch:
    rows: list[list[Any]] = field(default_factory=list)
    """Each has a text or None by column, then its line and the bytes at which it starts and its end tag does."""
    repeats: dict[tuple[int, int], list[str]] = field(default_factory=dict)
    """By a row's first byte and a column: the texts after the first."""
    mixed: dict[int, int] = field(default_factory=dict)
    """By a row's first byte: a column whose element holds others."""
    data: bytes = b""
    offset: int = 0
    """That of `data` in the file."""

    def text_of(self, row: list[Any]) -> str:
        start, end = row[-2] - self.offset, row[-1] - self.offset
        name = _TAG_NAME.match(self.data, start)
        closing = name and re.compile(rb"</%b\s*>" % re.escape(name[1])).match(self.data, end)
        return self.data[start : closing.end() if closing else end].decode()


class XmlRecords:
    """The handlers run for every element, so they are closures, and leave all that is rare to `XmlPaths`."""

    def __init__(self, paths: XmlPaths, width: int) -> None:
        self._paths, self._width = paths, width
        self._parser = parser_without_entities()
        self._batch = XmlBatch()
        self._open: list[XmlNode] = []
        """The ancestors of the element that is being read."""
        self._text: list[str] = []
        self._row: list[Any] = []
        self.unread_text: dict[str, int] = {}
        """The paths of elements whose text no column takes, each with its first line."""

    def batches(self, pieces: Iterable[bytes]) -> Iterator[XmlBatch]:
        self._set_handlers()
        held, offset = b"", 0
        for data in pieces:
            feed_xml(self._parser, data)
            held += data
            done = self._batch
            if done.rows:
                done.data, done.offset = held, offset
                start = self._row[-2] if self._row else -1
                self._batch = XmlBatch(
                    repeats={key: more for key, more in done.repeats.items() if key[0] == start},
                    mixed={key: column for key, column in done.mixed.items() if key == start},
                )
                yield done
            if not self._row:
                self._text.clear()
            needed = self._row[-2] if self._row else max(offset, self._parser.CurrentByteIndex)
            held, offset = held[needed - offset :], needed
            if len(held) > MAX_RECORD_CHARACTERS:
                limit = f"the limit of {MAX_RECORD_CHARACTERS:,} bytes"
                message = f"a record, a tag or a comment is longer than {limit}; shorten it"
                raise UnreadableFile(message, self._row[-3] if self._row else self._parser.CurrentLineNumber)

    def _set_handlers(self) -> None:
        parser, paths, text, blank = self._parser, self._paths, self._text, [None] * self._width
        push, pop, take_text = self._open.append, self._open.pop, text.pop
        node, row = paths.root, self._row

        def start(name: str, attributes: dict[str, str]) -> None:
            nonlocal node, row
            if node.column is not None:
                self._batch.mixed.setdefault(row[-2], node.column)
            while text:
                if not take_text().isspace():
                    self._pass_text(node)
            push(node)
            try:
                node = node.children[name]
            except KeyError:
                node = paths.add_element(node, name, parser.CurrentLineNumber)
            if node.is_record:
                row = self._row = [*blank, parser.CurrentLineNumber, parser.CurrentByteIndex, 0]
            if attributes:
                for key, value in attributes.items():
                    found = node.attributes.get(key) or paths.add_attribute(node, key, parser.CurrentLineNumber)
                    if found.column is None:
                        continue
                    if row[found.column] is None:
                        row[found.column] = value
                    else:
                        self._repeat(found.column, value)

        def end(name: str) -> None:
            nonlocal node
            column = node.column
            if column is None:
                while text:
                    if not take_text().isspace():
                        self._pass_text(node)
            else:
                value = "".join(text)
                text.clear()
                if row[column] is None:
                    row[column] = value
                else:
                    self._repeat(column, value)
            if node.is_record:
                row[-1] = parser.CurrentByteIndex
                self._batch.rows.append(row)
                self._row = []
            node = pop()

        parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, text.append

    def _repeat(self, column: int, text: str) -> None:
        self._batch.repeats.setdefault((self._row[-2], column), []).append(text)

    def _pass_text(self, node: XmlNode) -> None:
        if node.is_inside and node.column is None:
            self.unread_text.setdefault(node.path, self._parser.CurrentLineNumber)


# ===== intake/readers/xml/outline.py =====
"""Guesses which element of an XML file that has no format yet is a row, and finds its fields."""

from collections import Counter


_XML_SCHEMA = "http://www.w3.org/2001/XMLSchema"
""".NET writes a schema before the rows. Its elements repeat too."""


def likeliest_record(pieces: list[bytes]) -> tuple[str, list[str]]:
    """The outermost element with fields that repeats, and others beside it that do. Else the outermost with values."""
    parser, paths, counts = parser_without_entities(), XmlPaths("", []), Counter[str]()
    stack, has_fields, schemas = [paths.root], set[str](), set[str]()

    def start(name: str, attributes: dict[str, str]) -> None:
        stack.append(stack[-1].children.get(name) or paths.add_element(stack[-1], name, parser.CurrentLineNumber))
        if stack[-1].depth > 1 and local_name(name) == "schema" and _XML_SCHEMA in attributes.values():
            schemas.add(f"{stack[-1].path}/")
        if f"{stack[-1].path}/".startswith(tuple(schemas)):
            return
        counts[stack[-1].path] += 1
        has_fields.add(stack[-2].path)
        if any(":" not in key and key != "xmlns" for key in attributes):
            has_fields.add(stack[-1].path)

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: stack.pop()
    for data in pieces:
        feed_xml(parser, data)
    repeating = [path for path, count in counts.most_common() if count > 1 and path in has_fields]
    outermost = [path for path in repeating if not any(path.startswith(f"{other}/") for other in repeating)]
    found = outermost or [node.path for node in paths.nodes if node.path in has_fields and not _only_wraps(node)][:1]
    if not found:
        raise UnreadableFile("it has no element with fields")
    name = found[0].rpartition("/")[2]
    is_unique = not any(f"/{path}".endswith(f"/{name}") for path in counts if not f"{path}/".startswith(f"{found[0]}/"))
    return name if is_unique else found[0], found[1:]


def _only_wraps(node: XmlNode) -> bool:
    return len(node.children) == 1 and any(child.children or node.depth == 1 for child in node.children.values())


def outline_xml(record: str, sample: list[bytes]) -> FileOutline:
    """The sample is read once for its paths, and once more for how often a record has each."""
    paths = XmlPaths(record, [])
    survey = XmlRecords(paths, 0)
    for _ in survey.batches(sample):
        pass
    holders = {xml_path_key(node.path) for node in paths.nodes if node.is_inside and node.children}
    found = {**paths.new(), **survey.unread_text}
    spelt = {xml_path_key(node.path): node.path for node in paths.nodes if node.is_inside and node.path in found}
    columns = [FileColumn(key, "string", header=path) for key, path in spelt.items() if key not in holders]
    outline, lacking, repeated = FileOutline([]), set[int](), set[int]()
    for batch in XmlRecords(XmlPaths(record, columns), len(columns)).batches(sample):
        lacking.update(at for row in batch.rows for at, text in enumerate(row) if text is None)
        repeated.update(at for _, at in batch.repeats)
    for at, column in enumerate(columns):
        kind, is_optional = ("array<string>", False) if at in repeated else ("string", at in lacking)
        outline.columns.append(FileColumn(column.name, kind, header=column.header, optional=is_optional))
    if mixed := [path for path in found if xml_path_key(path) in holders]:
        outline.has_unnamed_values = True
        outline.notes.append(
            f"The text between the elements in {record if mixed[0] == OWN_TEXT else mixed[0]} is not loaded."
        )
    return outline


# ===== intake/readers/xml/parts.py =====
"""Holds the elements of an XML file against the records that its format's parts take."""

from collections.abc import Iterator


_MAX_STRAY_NAMES = 10
"""Each takes a pass over the file."""


class XmlParts:
    def __init__(self, roots: dict[str, XmlNode]) -> None:
        """`roots` has the file's paths as each part has seen them."""
        self._elements: dict[str, XmlNode] = {}
        self.records: dict[str, str] = {}
        """By its path from the root, the part that takes an element."""
        for part, root in roots.items():
            for path, node in _elements_down_to_records(root, ""):
                self._elements[path] = node
                if node.is_record and (other := self.records.setdefault(path, part)) != part:
                    message = advised(
                        f"{path} fits both {other} and {part}; say which is meant", "name its parent in one xml.record"
                    )
                    raise UnreadableFile(message, node.line, ERROR_COLUMNS)

    def untaken(self) -> dict[str, XmlNode]:
        """The elements that are no part's record, and neither hold one nor lie in one."""
        return {
            path: node
            for path, node in self._elements.items()
            if not any(f"{path}/".startswith(f"{record}/") or record.startswith(f"{path}/") for record in self.records)
        }

    def strays(self) -> list[str]:
        """Those of them that stand beside a record and have fields, as a record of a new type would."""
        parents = {path.rpartition("/")[0] for path in self.records}
        beside = {path: node for path, node in self.untaken().items() if path.rpartition("/")[0] in parents}
        found = [path for path, node in beside.items() if node.children or node.attributes]
        if len(found) > _MAX_STRAY_NAMES:
            message = f"{len(found)} kinds of element fit no part, such as {found[0]}; remove them"
            raise UnreadableFile(
                advised(f"{message}", "add parts for them, or set extra_columns: ignore"),
                beside[found[0]].line,
                ERROR_COLUMNS,
            )
        return found


def _elements_down_to_records(parent: XmlNode, above: str) -> Iterator[tuple[str, XmlNode]]:
    for name, node in parent.children.items():
        path = f"{above}/{xml_path_key(name)}"
        yield path, node
        if not node.is_record:
            yield from _elements_down_to_records(node, path)


# ===== intake/readers/xml/splits.py =====
"""Makes a document of each split of a large XML file: its stretch of records, between the tags of their ancestors.

A stretch starts at what looks like a record's tag. Had that been in a comment, in a record or under other ancestors,
the split before it would not be well-formed with these closing tags, and the file would be read again whole.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO


_TAG_SEARCH_BYTES = 1024 * 1024
_NOT_IN_SPLITS = "this file cannot be read in splits"


def xml_split_pieces(source: SourceFile, encoding: str, record: str) -> Iterator[bytes]:
    """As `xml_pieces` gives them."""
    if encoding.lower().replace("-", "") != "utf8":
        raise UnreadableFile(_NOT_IN_SPLITS)
    split, size = source.split, source.size
    *ancestors, name = _names_down_to_record(source, record)
    tag = re.compile(rb"<%b[\s/>]" % re.escape(name.encode()))
    with source.open() as file:
        start = split.index and _next_tag(file, size * split.index // split.among, tag)
        end = size if split.is_last else _next_tag(file, size * (split.index + 1) // split.among, tag)
    if start:
        yield "".join(f"<{each}>" for each in ancestors).encode()
        lines = count_lines_in(source.chunks(0, start))
        yield from (b"\n" * min(_TAG_SEARCH_BYTES, lines - at) for at in range(0, lines, _TAG_SEARCH_BYTES))
    yield from source.chunks(start, end)
    if not split.is_last:
        yield "".join(f"</{each}>" for each in reversed(ancestors)).encode()
    yield b""


def _names_down_to_record(source: SourceFile, record: str) -> list[str]:
    """Of the first record, as the file spells them."""
    parser, paths, found = parser_without_entities(), XmlPaths(record, []), list[str]()
    stack = [("", paths.root)]

    def start(name: str, _: object) -> None:
        parent = stack[-1][1]
        stack.append((name, parent.children.get(name) or paths.add_element(parent, name, 0)))
        if stack[-1][1].is_record and not found:
            found.extend(name for name, _ in stack[1:])

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: stack.pop()
    with source.open() as file:
        head = file.read(_TAG_SEARCH_BYTES // 4)
    feed_xml(parser, head)
    if len(found) < 2 or b"<!DOCTYPE" in head:  # which may give attributes their defaults
        raise UnreadableFile(_NOT_IN_SPLITS)
    return found


def _next_tag(file: BinaryIO, position: int, tag: re.Pattern[bytes]) -> int:
    file.seek(position)
    if not (found := tag.search(file.read(_TAG_SEARCH_BYTES))):
        raise UnreadableFile(_NOT_IN_SPLITS)
    return position + found.start()

# COMMAND ----------

# MAGIC %md
# MAGIC ### `xml/reader`, `file_types`

# COMMAND ----------

# ===== intake/readers/xml/reader.py =====
"""The reader of XML files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any


_XML_ERROR_REPLY = re.compile("html|error(response)?|(service)?exceptionreport|envelope/body/fault")
"""What web servers, object stores and SOAP services send in place of the data."""


@dataclass(frozen=True)
class XmlDialect(FileDialect):
    record: str = ""
    encoding: str | None = None
    trim: bool = False
    keep_empty: bool = False


class XmlReader(Reader[XmlDialect]):
    type_name = "xml"
    dialect_class = XmlDialect

    @classmethod
    def split_count(cls, name: str, size: int, dialect: XmlDialect) -> int:
        return count_splits(name, size)

    def outline(self, max_bytes: int) -> FileOutline:
        sample = []
        for data in self._pieces():
            sample.append(data)
            if self.source.bytes_read > max_bytes:
                break
        record, others = likeliest_record(sample)
        outline = outline_xml(record, sample)
        outline.settings["record"] = record
        outline.notes += [f"{path} repeats too, and is not loaded." for path in others]
        return outline

    def blocks(self) -> Iterator[RowBlock]:
        columns = self.format.content_columns
        paths = self._paths = XmlPaths(self.dialect.record, columns)
        records = XmlRecords(paths, len(columns))
        yield from map(self._block, records.batches(self._pieces()))
        if not any(node.is_record for node in paths.nodes):
            if not self.format.part:
                self._without_records(paths.nodes)
            return
        seen = paths.seen(records.unread_text)
        missing = [c.heading for at, c in enumerate(columns) if not (at in seen or c.optional or item_type(c.type))]
        new = {**records.unread_text, **paths.new()}
        line = min(new.values(), default=None)
        self.findings.compare_columns(line, missing, list(new), self.format.ignore_extra_columns)

    def blocks_of_parts(self, parts: "list[XmlReader]") -> "Iterator[tuple[XmlReader, RowBlock]]":
        yield from super().blocks_of_parts(parts)
        if any(part.findings.is_fatal for part in parts):
            return
        elements = XmlParts({str(part.format.part): part._paths.root for part in parts})
        for part in parts:
            if part.format.part not in elements.records.values():
                part._without_records(elements.untaken().values())
        for path in [] if self.format.ignore_extra_columns else elements.strays():
            message = advised(
                f"the element {path} fits no part; remove it", "add one for it, or set extra_columns: ignore"
            )
            for batch in XmlRecords(XmlPaths(path, []), 0).batches(self._pieces()):
                strays = [MisshapenRow(row[-3], batch.text_of(row), ERROR_COLUMNS, message) for row in batch.rows]
                yield self, RowBlock([], {}, str, strays)

    def _pieces(self) -> Iterator[bytes]:
        encoding = self.dialect.encoding or xml_encoding(self.source)
        if self.source.split.among > 1:
            return xml_split_pieces(self.source, encoding, self.dialect.record)
        return xml_pieces(self.source, encoding)

    def _without_records(self, nodes: Iterable[XmlNode]) -> None:
        """A delivery without rows, unless it reports an error, or another element has the format's fields."""
        needed = {xml_path_key(c.heading).partition("/")[0] for c in self.format.content_columns if not c.optional}
        absent = f"the file has no element {self.dialect.record}"
        if self.source.split.among > 1:
            raise UnreadableFile(f"a split of {absent}")
        for node in nodes:
            if _XML_ERROR_REPLY.fullmatch(xml_path_key(node.path)):
                message = f"{absent}, and {node.path} makes it a web page or the report of an error; send the data"
                raise UnreadableFile(message, node.line, ERROR_COLUMNS)
            inner = [*node.children.values(), *node.attributes.values()]
            if needed and needed <= {xml_path_key(each.path).rpartition("/")[2] for each in inner}:
                message = advised(
                    f"{absent}, but {node.path} has the format's fields; rename it",
                    "to read it as it is, set xml.record",
                )
                raise UnreadableFile(message, node.line, ERROR_COLUMNS)
        self.findings.notes.append(f"There are no rows, as {absent}.")

    def _block(self, batch: XmlBatch) -> RowBlock:
        columns = self.format.content_columns
        faults = self._faults(batch)
        rows = [row for row in batch.rows if row[-2] not in faults] if faults else batch.rows
        misshapen = [
            MisshapenRow(row[-3], batch.text_of(row), ERROR_TYPES, *faults[row[-2]])
            for row in (batch.rows if faults else ())
            if row[-2] in faults
        ]
        *fields, lines, starts, _ = zip(*rows, strict=True) if rows else [()] * (len(columns) + 3)
        values: dict[str, Sequence[str]] = {}
        for at, (column, texts) in enumerate(zip(columns, fields, strict=True)):
            if item_type(column.type):
                values[column.name] = [
                    "" if text is None else array_text(self._texts([text, *batch.repeats.get((start, at), ())]))
                    for text, start in zip(texts, starts, strict=True)
                ]
            elif self.dialect.keep_empty and column.type == "string":
                values[column.name] = [
                    "" if written is None else text or EMPTY_JSON_TEXT
                    for written, text in zip(texts, self._texts(texts), strict=True)
                ]
            else:
                values[column.name] = self._texts(texts)
            if len(batch.data) > MAX_FIELD_CHARACTERS:
                for line, text in zip(lines, values[column.name], strict=True):
                    if len(text) > MAX_FIELD_CHARACTERS:
                        raise field_too_long(column.heading, line)
        return RowBlock(lines, values, lambda index: batch.text_of(rows[index]), misshapen)

    def _texts(self, texts: Sequence[Any]) -> Sequence[str]:
        if None in texts:
            texts = [text or "" for text in texts]
        return list(map(str.strip, texts)) if self.dialect.trim else texts

    def _faults(self, batch: XmlBatch) -> dict[int, tuple[str, str]]:
        """A message and a column, by a row's first byte."""
        columns, faults = self.format.content_columns, {}
        for (start, at), more in batch.repeats.items():
            if not item_type(kind := columns[at].type):
                message = advised(
                    f"the record has this {len(more) + 1} times; keep one",
                    f"to keep all, make the column array<{kind}>",
                )
                faults[start] = (message, columns[at].heading)
        for start, at in batch.mixed.items():
            faults[start] = (
                advised("this holds other elements; send it as text or CDATA", "to read one of them, set path to it"),
                columns[at].heading,
            )
        return faults


# ===== intake/readers/file_types.py =====
"""The reader of each file type. src/project/formats/file-types/index.ts lists their schemas."""

from typing import Any


_READER_LIST: list[type[Reader[Any]]] = [
    CsvReader,
    JsonReader,
    ExcelReader,
    XmlReader,
    FixedReader,
    ParquetReader,
]
READERS = {reader.type_name: reader for reader in _READER_LIST}

# COMMAND ----------

# MAGIC %md
# MAGIC ## intake/validation
# MAGIC
# MAGIC What an executor does with one file: reads it, checks its values and gives a verdict. No Spark.

# COMMAND ----------

# MAGIC %md
# MAGIC ### `work_files`, `key_prints`, `distinct_keys`, `record_list`, `typed_check`

# COMMAND ----------

# ===== intake/validation/work_files.py =====
"""The files that reading leaves in the work folder, through the mount."""

import contextlib
import functools
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import IO, Literal


_MAX_HELD_BYTES = 16_000_000


def opened_ahead(path: str, mode: Literal["rb", "wb"]) -> Callable[[], IO[bytes]]:
    return started_ahead(lambda: open(path, mode))


class WorkFiles(contextlib.ExitStack):
    """Leaving it closes them."""

    def __init__(self, work_folder: str) -> None:
        super().__init__()
        self._work_folder = work_folder

    def create(self, folder: str, name: str) -> IO[bytes]:
        return self.enter_context(self._open(folder, name))

    def create_ahead(self, folder: str, name: str) -> Callable[[], IO[bytes]]:
        """Reading goes on while storage makes the file. It is there in the end, even if nothing asks for it."""
        file = functools.cache(started_ahead(lambda: self._open(folder, name)))
        self.callback(lambda: file().close())
        return file

    def _open(self, folder: str, name: str) -> IO[bytes]:
        path = f"{self._work_folder}/{folder}/{name}"
        with contextlib.suppress(FileNotFoundError):  # an earlier task has mostly made the folder
            return open(path, "wb")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return open(path, "wb")


class HeldWorkFiles(WorkFiles):
    """Those of a small file. They stay on this node until its verdict stands, and then join those of its batch."""

    def __init__(self) -> None:
        super().__init__("")
        self._held: dict[tuple[str, str], IO[bytes]] = {}

    def create(self, folder: str, name: str) -> IO[bytes]:
        self._held[folder, name] = tempfile.SpooledTemporaryFile(_MAX_HELD_BYTES)  # noqa: SIM115
        return self._held[folder, name]

    def create_ahead(self, folder: str, name: str) -> Callable[[], IO[bytes]]:
        file = self.create(folder, name)
        return lambda: file

    def add_to(self, shared: "SharedWorkFiles") -> None:
        for (folder, _), file in self._held.items():
            with file:
                file.seek(0)
                shutil.copyfileobj(file, shared.in_folder(folder))


class SharedWorkFiles(WorkFiles):
    """One in each folder, for a batch of small files. Each line names its file by number."""

    def __init__(self, work_folder: str, name: str) -> None:
        super().__init__(work_folder)
        self._name, self._files = name, dict[str, IO[bytes]]()

    def in_folder(self, folder: str) -> IO[bytes]:
        if folder not in self._files:
            self._files[folder] = self.create(folder, self._name)
        return self._files[folder]


# ===== intake/validation/key_prints.py =====
"""A key's print is a 64-bit number that equal keys share: a whole number itself, or else a hash.

So a file with as many distinct prints as rows has no duplicate key. Any other count proves nothing, and Spark looks.
"""

import functools
import itertools
from array import array
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any


KEY_PRINTS_FOLDER = "keys"
_MAX_PRINTS_IN_SET = 500_000
_MAX_HELD_PRINTS = 1_000_000
_PRINTS_PER_READ, _MAX_READS_OF_PRINTS = 250_000, 40
_FILE_BYTES_PER_SHARE = 150_000_000
_MAX_PRINT_SHARES = 256
_SHARES_IN_COUNTING = 32
_ODD_SCATTERER = -0x61C8864680B583EB
"""Multiplying by it keeps distinct numbers distinct, and spreads them evenly over the high bits."""


def key_hashing() -> int:
    """Two processes' prints can be compared only if they agree on this."""
    return hash(("lakewright", 1))


class KeyPrints:
    """Those of a small file are counted here. Others go to work files, in shares that a task can count on its own."""

    def __init__(self, work: WorkFiles, name: str, split: FileSplit, size: int) -> None:
        self._work, self._name, self.is_whole = work, name, split.among == 1
        self._shares = min(_MAX_PRINT_SHARES, 1 << (size // _FILE_BYTES_PER_SHARE).bit_length())
        self._held, self._open_files = array("q"), list[Callable[[], IO[bytes]]]()
        self.are_kept = self.is_whole or has_pyarrow()
        self.files: list[list[str]] = []
        """For each share, the names of its work files."""

    def add(self, prints: "array[int]") -> None:
        self._held += prints
        if not self.is_whole:
            self._create_files()
        if len(self._held) > _MAX_PRINTS_IN_SET and not has_pyarrow():
            self.are_kept = False
        elif len(self._held) > _MAX_HELD_PRINTS:
            self._write()

    def conclude(self) -> bool:
        """Whether they are known to be distinct already."""
        if not self.are_kept:
            return False
        if self.files or not self.is_whole:
            self._write()
            return False
        count = len(set(self._held)) if len(self._held) <= _MAX_PRINTS_IN_SET else _count_distinct([self._held])
        return count == len(self._held)

    def _write(self) -> None:
        if isinstance(self._work, HeldWorkFiles):
            self.are_kept = False
            return
        self._create_files()
        for file, share in zip(self._open_files, _in_shares(self._held, self._shares, 56), strict=True):
            file().write(bytes_of_numbers(share))
        self._held = array("q")

    def _create_files(self) -> None:
        if not self.files:
            self.files = [[f"{self._name}.{share}"] for share in range(self._shares)]
            self._open_files = [self._work.create_ahead(KEY_PRINTS_FOLDER, name) for [name] in self.files]


def count_distinct_prints(paths: list[str]) -> int:
    """Of one share's work files. Past a limit of memory, the rest is not counted."""

    def pieces() -> Iterator[bytes]:
        for opened in [opened_ahead(path, "rb") for path in paths]:
            with opened() as file:
                yield from iter(functools.partial(file.read, 8 * _PRINTS_PER_READ), b"")

    return _count_distinct(itertools.islice(pieces(), _MAX_READS_OF_PRINTS))


def _count_distinct(contents: "Iterable[bytes | array[int]]") -> int:
    """Share by share, as a small hash table is quicker and takes less memory."""
    import pyarrow as pa

    divided = [_in_shares(content, _SHARES_IN_COUNTING, 48) for content in contents]
    return sum(len(pa.chunked_array(share).unique()) for share in zip(*divided, strict=True))


def _in_shares(content: "bytes | array[int]", count: int, lowest_bit: int) -> list[Any]:
    import pyarrow.compute as pc

    prints = arrow_numbers(content)
    scattered = pc.multiply(prints, arrow_number(_ODD_SCATTERER))
    shares = pc.bit_wise_and(pc.shift_right(scattered, arrow_number(lowest_bit)), arrow_number(count - 1))
    in_order, sizes = prints.take(pc.sort_indices(shares)), pc.value_counts(shares).to_pylist()
    divided, start = [in_order[:0]] * count, 0
    for share, size in sorted((each["values"], each["counts"]) for each in sizes):
        divided[share], start = in_order[start : start + size], start + size
    return divided


# ===== intake/validation/distinct_keys.py =====
"""Spares Spark the search for duplicate keys, where reading a file can show that it has none."""

import operator
from array import array
from collections.abc import Sequence
from typing import Any


class DistinctKeys:
    """Keys that ascend are distinct however many they are. So are others, if their prints are."""

    def __init__(self, file_format: FileFormat, keys: list[str], prints: KeyPrints) -> None:
        self._types = {
            position: column.type for position, column in enumerate(file_format.columns) if column.name in keys
        }
        # Equal values of the other types, such as 1.5 and 1.50, may differ as text.
        self._can_tell = bool(keys) and all(kind.endswith(("string", "date", "int")) for kind in self._types.values())
        self._ascend, self.prints = self._can_tell, prints
        self.ends: list[Any] = []
        """The first key and the last."""

    def see(self, columns: list[Sequence[str]]) -> None:
        if not self._can_tell or not (self._ascend or self.prints.are_kept):
            return
        parts = [_integers_in(columns[at]) if kind.endswith("int") else columns[at] for at, kind in self._types.items()]
        keys: Sequence[Any] = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
        if self._ascend:
            self._ascend = (not self.ends or self.ends[-1] < keys[0]) and all(map(operator.lt, keys, keys[1:]))
        self.ends = [(self.ends or keys)[0], keys[-1]]
        if self.prints.are_kept:
            self.prints.add(keys if isinstance(keys, array) else array("q", map(hash, keys)))

    def conclude(self) -> bool:
        """After the last block: whether they are known to be distinct."""
        if not self._can_tell:
            return False
        return (self._ascend and self.prints.is_whole) or self.prints.conclude() or self._ascend


def _integers_in(texts: Sequence[str]) -> "array[int]":
    return texts.integers() if isinstance(texts, TextColumn) else array("q", [int(text or 0) for text in texts])


# ===== intake/validation/record_list.py =====
"""For `run --requeue`: lists every record of a file as text, by which a quarantined one is found again."""

import json
from collections import Counter
from dataclasses import replace
from typing import IO


RECORDS_PER_LINE_STEP = 2**32
"""A line of JSON or XML may hold many records. Each one after the first has this added once more to its line."""


class RecordList:
    def __init__(self, work_file: IO[bytes], file_number: int, part: str | None) -> None:
        self._work_file, self._where = work_file, {"file": file_number, "part": part}
        self._on_line = Counter[int]()

    def listed(self, block: RowBlock) -> RowBlock:
        """The block, with a line of its own for each record."""
        lines = [self._add(line, block.record(at)) for at, line in enumerate(block.lines)]
        misshapen = [replace(row, line=self._add(row.line, row.record)) for row in block.misshapen]
        last = max(self._on_line, default=0)
        self._on_line = Counter({last: self._on_line[last]})  # only that line can go on in the next block
        return replace(block, lines=lines, misshapen=misshapen)

    def _add(self, line: int, record: str) -> int:
        own_line = line + self._on_line[line] * RECORDS_PER_LINE_STEP
        self._on_line[line] += 1
        self._work_file.write(json.dumps({**self._where, "line": own_line, "record": record}).encode() + b"\n")
        return own_line


# ===== intake/validation/typed_check.py =====
"""The check of a column that holds more than text: values whose type the file states, or arrays."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any


_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def column_check_for(
    column: FileColumn, reader: Reader[Any], takes_old_dates: bool, settled: int | None
) -> ColumnCheck:
    single = replace(column, type=(item_type(column.type) or column.type).replace("binary", "string"))
    kind = value_type(single, reader.format, reader.number_style, takes_old_dates)
    if item_type(column.type):
        return ArrayCheck(single, kind, reader.format, settled, takes_old_dates)
    if reader.has_typed_values and single.type != "string":
        return TypedCheck(single, kind, reader.format, settled, takes_old_dates)
    return ColumnCheck(single, kind, reader.format, settled)


class TypedCheck(ColumnCheck):
    """Typed values are checked apart, so that neither a setting nor the texts around them can change their reading."""

    def __init__(
        self, column: FileColumn, kind: ValueType, file_format: FileFormat, settled: int | None, takes_old_dates: bool
    ) -> None:
        super().__init__(column, kind, file_format, settled)
        plain = replace(column, format=None, century_from=None)
        standard = replace(file_format, dialect=FileDialect(".", "", file_format.dialect.null_values))
        self._typed = ColumnCheck(plain, value_type(plain, standard, NumberStyle(), takes_old_dates), standard, 0)
        self._takes_nan = column.type in ("float", "double") and not (column.min or column.max or column.accepted)

    def convert(self, texts: Sequence[str], lines: Sequence[int]) -> tuple[Sequence[str], ValueFaults]:
        count = 0 if self.column.type == "string" else "".join(texts).count(TYPED)
        if not count:
            return super().convert(texts, lines)
        if count + texts.count("") == len(texts):
            return self._convert_typed(texts, lines)
        values, faults = [""] * len(texts), ValueFaults()
        for convert, is_typed in ((self._convert_typed, True), (super().convert, False)):
            places = [at for at, text in enumerate(texts) if text.startswith(TYPED) == is_typed]
            converted, found = convert([texts[at] for at in places], [lines[at] for at in places])
            faults |= found
            for at, value in zip(places, converted, strict=True):
                values[at] = value
        return values, faults

    def _convert_typed(self, texts: Sequence[str], lines: Sequence[int]) -> tuple[Sequence[str], ValueFaults]:
        bare = [text[1:] for text in texts]
        values, faults = self._typed.convert(bare, lines)
        if faults and self._takes_nan:
            kept = {text for text in _NOT_FINITE if text in faults and faults[text][0] != ERROR_RULES}
            values = [text if text in kept else value for text, value in zip(bare, values, strict=True)]
            faults = {text: fault for text, fault in faults.items() if text not in kept}
        return values, {text and TYPED + text: fault for text, fault in faults.items()}


class ArrayCheck(TypedCheck):
    """Each item is checked as a value of its type. An array is stored as JSON, whose items are texts or null."""

    def __init__(
        self, column: FileColumn, kind: ValueType, file_format: FileFormat, settled: int | None, takes_old_dates: bool
    ) -> None:
        """`column` has the type of the items."""
        super().__init__(replace(column, nullable=True), kind, file_format, settled, takes_old_dates)
        self._may_be_null = column.nullable

    def convert(self, texts: Sequence[str], lines: Sequence[int]) -> tuple[Sequence[str], ValueFaults]:
        arrays = list(map(array_items, texts))
        item_lines = [line for line, items in zip(lines, arrays, strict=True) for _ in items]
        converted, bad = super().convert(list(itertools.chain.from_iterable(arrays)), item_lines)
        stored = (item.replace(EMPTY_JSON_TEXT, "") if item else None for item in converted)
        encode = json.JSONEncoder(ensure_ascii=False).encode
        values = [
            text and encode(list(itertools.islice(stored, len(items))))
            for text, items in zip(texts, arrays, strict=True)
        ]
        faults: ValueFaults = {} if self._may_be_null or all(texts) else {"": (ERROR_RULES, EMPTY_VALUE_MESSAGE)}
        for text, items in zip(texts, arrays, strict=True) if bad else ():
            for number, item in enumerate(items, 1):
                if item in bad:
                    faults.setdefault(text, (bad[item][0], f"item {number}: {bad[item][1]}"))
        return values, faults

# COMMAND ----------

# MAGIC %md
# MAGIC ### `typed_rows`, `verdict`

# COMMAND ----------

# ===== intake/validation/typed_rows.py =====
"""Blocks that were read by column go to a work file of Parquet, which spares Spark dividing lines and casting texts."""

from collections.abc import Callable, Sequence
from typing import IO, Any


TYPED_ROWS_FOLDER = "typed"
_ARROW_TYPES = {
    **{"tinyint": "int8", "smallint": "int16", "int": "int32", "bigint": "int64"},
    **{"float": "float32", "double": "float64", "boolean": "bool_"},
}
_TIME_TYPES = ("date", "timestamp", "timestamp_ntz")
_FIRST_UNDISPUTED_DAY = "1900"
"""Spark may refuse earlier days in a file of another's writing, as calendars differ on them."""
_ROW_GROUP_BYTES = 8_000_000


def is_typed_by_arrow(kind: str) -> bool:
    """Any other type stays the text that a line would hold, for Spark to cast."""
    return kind in _ARROW_TYPES or kind in _TIME_TYPES or kind.startswith("decimal(")


class TypedRows:
    """A row has the fields of a line, named _0 and so on: file number, line, 1 if it is bad, then values."""

    def __init__(self, work: WorkFiles, name: str, file_number: int, file_format: FileFormat) -> None:
        self._work, self._name, self._number = work, f"{name}.parquet", file_number
        self._types = [column.type for column in file_format.columns]
        self._file: Callable[[], IO[bytes]] | None = None
        self._writer: Any = None
        self._waiting, self._waiting_bytes = list[Any](), 0

    @fast_path
    def take_typed(self, lines: Sequence[int], flags: list[str], columns: list[Sequence[str]]) -> bool:
        if not isinstance(lines, range) or not any(isinstance(column, TextColumn) for column in columns):
            return False
        import pyarrow as pa
        import pyarrow.compute as pc

        texts = [column.array if isinstance(column, TextColumn) else arrow_texts(column) for column in columns]
        try:
            values = [_typed_by_arrow(column, kind) for column, kind in zip(texts, self._types, strict=True)]
        except pa.ArrowInvalid:  # a spelling that only Spark takes
            return False
        if any(column is None for column in values):
            return False
        count, self._file = len(lines), self._file or self._work.create_ahead(TYPED_ROWS_FOLDER, self._name)
        fields = [
            pa.repeat(arrow_number(self._number), count),
            pc.add(pc.cumulative_sum(pa.repeat(arrow_number(1), count)), arrow_number(lines[0] - 1)),
            arrow_texts(flags) if any(flags) else pa.repeat(arrow_text(""), count),
            *values,
        ]
        self._waiting.append(pa.RecordBatch.from_arrays(fields, [f"_{at}" for at in range(len(fields))]))
        self._waiting_bytes += self._waiting[-1].get_total_buffer_size()
        if self._waiting_bytes > _ROW_GROUP_BYTES:
            self._write_waiting()
        return True

    def conclude(self) -> list[str]:
        """After the last block: the name of its work file, if it has made one."""
        self._write_waiting()
        return [self._name] if self._writer else []

    def _write_waiting(self) -> None:
        if not (self._file and self._waiting):
            return
        import pyarrow as pa
        import pyarrow.parquet as pq

        table, self._waiting, self._waiting_bytes = pa.Table.from_batches(self._waiting), [], 0
        if not self._writer:
            how = {"compression": "none", "use_dictionary": ["_0", "_2"], "write_statistics": False}
            self._writer = self._work.enter_context(pq.ParquetWriter(self._file(), table.schema, **how))
        self._writer.write_table(table)


def _typed_by_arrow(texts: Any, kind: str) -> Any:
    """Of texts in the standard form. None leaves them to Spark."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not is_typed_by_arrow(kind):
        return texts
    texts = with_nulls(texts)
    if kind in _ARROW_TYPES:
        return texts.cast(getattr(pa, _ARROW_TYPES[kind])())
    if kind not in _TIME_TYPES:
        return texts.cast(pa.decimal128(*decimal_shape(kind)))
    if (pc.min(texts).as_py() or _FIRST_UNDISPUTED_DAY) < _FIRST_UNDISPUTED_DAY:
        return None
    if kind == "timestamp":
        return pc.ascii_rtrim(texts, "Z").cast(pa.timestamp("us")).cast(pa.timestamp("us", "UTC"))
    times = texts.cast(pa.timestamp("us"))
    return times.cast(pa.date32()) if kind == "date" else times  # pyarrow 14 casts no text to a date


# ===== intake/validation/verdict.py =====
"""All that comes back from the executor that has read a file."""

import itertools
from collections import Counter
from decimal import Decimal
from typing import Any, TypedDict


class Verdict(TypedDict):
    size: int
    rows: int
    bad_rows: int
    is_refused: bool
    problems: list[FoundProblem]
    """Samples."""
    counts: list[tuple[str, str | None, int]]
    """How many problems there are, by outcome and column."""
    notes: list[str]
    identity: str
    """A hash of the content and of the columns from the path."""
    from_path: dict[str, str]
    has_escapes: bool
    """Whether its work file has any."""
    typed_files: list[str]
    """The work files that hold more of its rows. See typed_rows.py."""
    has_distinct_keys: bool
    """False leaves it to Spark to find out."""
    key_files: list[list[str]]
    """The work files that hold the prints of its keys, for each share of them. See key_prints.py."""
    key_hashing: int
    key_place: str | None
    """In a file that has no lines, what stands before a row's number in the place of its key."""
    key_ends: list[Any]
    """The first key of a split, and its last."""
    spellings: dict[str, int]
    """By column, which of its type's spellings was taken."""
    currencies: list[tuple[str, str]]
    """The columns in which a sign was passed over, with the sign."""
    parts: list["Verdict"]


def has_too_many_bad_rows(bad_rows: int, rows: int, file_format: FileFormat, notes: list[str]) -> bool:
    is_too_bad = bad_rows * 100 > Decimal(str(file_format.quarantine_percent)) * rows
    if is_too_bad and file_format.quarantine_table:
        share = f"{bad_rows} of {rows} rows are bad"
        notes.append(f"{share}, more than the {file_format.quarantine_percent:g}% that may be set aside.")
    return is_too_bad


def rejection_of(verdict: Verdict) -> str | None:
    """The outcome of a file that is refused."""
    return min((sort[0] for sort in verdict["counts"]), key=REJECTIONS.index) if verdict["is_refused"] else None


def joined_verdict(of_splits: list[Verdict | None]) -> Verdict | None:
    """A file's verdict from those of its splits. They stand only if none has a problem and all spell values alike."""
    if len(of_splits) == 1:
        return of_splits[0]
    verdicts = [each for each in of_splits if each and not each["counts"]]
    if len(verdicts) < len(of_splits) or any(each["spellings"] != verdicts[-1]["spellings"] for each in verdicts):
        return None
    currencies = {(name, sign) for each in verdicts for name, sign in each["currencies"]}
    if len(dict(currencies)) < len(currencies):
        return None
    spans = [each["key_ends"] for each in verdicts if each["key_ends"]]
    are_comparable = len({(each["key_hashing"], len(each["key_files"])) for each in verdicts}) == 1
    shares = zip(*(each["key_files"] for each in verdicts), strict=True) if are_comparable else ()
    return {
        **verdicts[-1],
        "key_files": [list(itertools.chain.from_iterable(share)) for share in shares],
        "rows": sum(each["rows"] for each in verdicts),
        "notes": list(dict.fromkeys(note for each in verdicts for note in each["notes"])),
        "typed_files": [name for each in verdicts for name in each["typed_files"]],
        "has_escapes": any(each["has_escapes"] for each in verdicts),
        "has_distinct_keys": all(each["has_distinct_keys"] for each in verdicts)
        and all(one[-1] < other[0] for one, other in itertools.pairwise(spans)),
    }


def verdict_over_parts(own: Verdict, names: list[str], file_format: FileFormat) -> Verdict:
    """One verdict for the file. A problem names its part, unless all parts have it: then it is the file's."""
    parts, verdicts = dict(zip(names, own["parts"], strict=True)), [own, *own["parts"]]
    first, *others = own["parts"]
    common = [found for found in first["problems"] if others and all(found in part["problems"] for part in others)]
    problems, notes = [*own["problems"], *common], list(own["notes"])
    for name, part in parts.items():
        apart = [found for found in part["problems"] if found not in common]
        problems += [{**found, "message": f"part {name}: {found['message']}"} for found in apart]
        notes += [f"Part {name}: {note}" for note in part["notes"]]
    counts = Counter[tuple[str, str | None]]()
    for outcome, column, count in (sort for each in verdicts for sort in each["counts"]):
        counts[outcome, column] += count
    counts.subtract([(found["kind"], found["column"]) for found in common] * len(others))
    rows, bad_rows = sum(each["rows"] for each in verdicts), sum(each["bad_rows"] for each in verdicts)
    is_too_bad = has_too_many_bad_rows(bad_rows, rows, file_format, notes)
    return {
        **own,
        "rows": rows,
        "bad_rows": bad_rows,
        "is_refused": is_too_bad or any(each["is_refused"] for each in verdicts),
        "problems": problems,
        "counts": [(*sort, count) for sort, count in counts.items()],
        "notes": notes,
    }


def cause_of_rejection(verdict: Verdict, outcome: str) -> tuple[str, str | None]:
    """One fault, in words for a supplier, and apart from it what the engineer can set."""
    last = next((found for found in reversed(verdict["problems"]) if found["kind"] == outcome), None)
    if last is None:
        return outcome, None
    fault, advice = fault_and_advice(last["message"])
    return ": ".join(filter(None, [last["column"], fault])), advice

# COMMAND ----------

# MAGIC %md
# MAGIC ### `file_reading`, `typed_to_bronze`, `validate_file`

# COMMAND ----------

# ===== intake/validation/file_reading.py =====
"""Checks the blocks that a reader gives, and writes their rows to work files in a standard form."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


_STAGED_ESCAPE = "\x01"
STAGED_ESCAPES = [(_STAGED_ESCAPE, "\x01e"), ("\n", "\x01n"), (EMPTY_JSON_TEXT, "\x01z")]
"""A work file has a line per row, with NUL between its fields: file number, line, 1 if the row is bad, then values."""

PartsWithKeys = list[tuple[FileFormat, list[str]]]


@dataclass(frozen=True)
class ReadRequest:
    """All that an executor needs to read any of a run's files."""

    reader: type[Reader[Any]]
    """Only this one is sent along, and not those of the other file types."""
    format: FileFormat
    keys: list[str]
    paths: list[str]
    from_paths: list[dict[str, str]]
    work_folder: str
    max_samples: int
    takes_old_dates: bool
    parts: PartsWithKeys = field(default_factory=list)
    record_mask: str | None = None
    """What a problem shows in place of a whole record, where that may hold a personal value."""
    takes_typed_rows: bool = False
    """Whether rows may be left as Parquet too, and not only as lines."""


def rows_folder(file_format: FileFormat) -> str:
    return f"rows_{file_format.part}" if file_format.part else "rows"


class FileReading:
    def __init__(
        self, request: ReadRequest, source: SourceFile, size: int, spellings: dict[str, int], work: WorkFiles
    ) -> None:
        split = source.split
        self._request, self._split, self._number, self._spellings = request, split, split.number, spellings
        self._format = request.format
        self._findings = Findings(request.max_samples)
        self.reader = request.reader(source, request.format, self._findings)
        self._rows = self._bad_rows = 0
        self._from_path: dict[str, str] = {}
        self._has_escapes = False
        self._read_columns: set[str] = set()
        name = "-".join(filter(None, [self._format.part, split.work_name]))
        self._keys = DistinctKeys(request.format, request.keys, KeyPrints(work, name, split, size))
        self.checks: dict[str, ColumnCheck] = {}
        self._read_path()
        self._rows_file = work.create_ahead(rows_folder(self._format), name)
        self._set_aside = work.create_ahead("set_aside", name) if self._format.quarantine_table else None
        is_typed = request.takes_typed_rows and not isinstance(work, HeldWorkFiles)
        self._typed = TypedRows(work, name, self._number, self._format) if is_typed else None
        self._records: RecordList | None = None
        if self._format.lists_records:
            self._records = RecordList(work.create("records", name), self._number, self._format.part)

    @property
    def spellings(self) -> dict[str, int]:
        return {name: check.spelling for name, check in self.checks.items()}

    def verdict(self, size: int, source: SourceFile) -> Verdict:
        findings, digest = self._findings, source.digest.copy()
        has_decimal_comma = any(check.has_decimal_comma for check in self.checks.values())
        for check in self.checks.values():
            check.conclude(findings, file_has_decimal_comma=has_decimal_comma)
        # With parts, the share is that of the whole file, and is judged later.
        is_too_bad = not self._request.parts and has_too_many_bad_rows(
            self._bad_rows, self._rows, self._format, findings.notes
        )
        digest.update(json.dumps(self._from_path, sort_keys=True).encode())
        return {
            "size": size,
            "rows": self._rows,
            "bad_rows": self._bad_rows,
            "is_refused": findings.is_fatal or is_too_bad,
            "problems": findings.problems,
            "counts": [(*sort, count) for sort, count in findings.counts.items()],
            "notes": findings.notes,
            "identity": digest.hexdigest()[:32],
            "from_path": self._from_path,
            "has_escapes": self._has_escapes,
            "typed_files": self._typed.conclude() if self._typed else [],
            "has_distinct_keys": self._keys.conclude(),
            "key_files": self._keys.prints.files,
            "key_hashing": key_hashing(),
            "key_place": self._key_place(),
            "key_ends": self._keys.ends if self._split.among > 1 else [],
            "currencies": [(name, sign) for name, check in self.checks.items() for sign in check.currencies],
            "spellings": self.spellings,
            "parts": [],
        }

    def require_columns(self) -> None:
        """A reader names missing columns better, with their line. None that it overlooks may load as null."""
        unread = [
            c.heading for c in self._format.content_columns if not c.optional and c.name not in self._read_columns
        ]
        if unread and self._rows > self._bad_rows and not self._findings.is_fatal:
            self._findings.compare_columns(None, unread, [], True)

    def _key_place(self) -> str | None:
        """A key of several columns has no cell."""
        headings = [column.heading for column in self._format.content_columns if column.name in self._request.keys]
        place = self._findings.place_before_line
        return place(headings[0] if len(headings) == 1 else None) if place else None

    def _check_of(self, column: FileColumn) -> ColumnCheck:
        if column.name not in self.checks:
            settled = self._spellings.get(column.name)
            self.checks[column.name] = column_check_for(column, self.reader, self._request.takes_old_dates, settled)
        return self.checks[column.name]

    def _read_path(self) -> None:
        given = self._request.from_paths[self._number]
        for column in [column for column in self._format.columns if column.name in given]:
            values, faults = self._check_of(column).convert([given[column.name]], [0])
            self._from_path[column.name] = values[0]
            for text, (outcome, message) in faults.items():
                self._findings.of_file(outcome, None, column.name, text, f"in the file's path: {message}")

    def take(self, block: RowBlock) -> None:
        block = self._records.listed(block) if self._records else block
        count, columns = len(block.lines), list[Sequence[str]]()
        self._read_columns.update(block.values)
        faults: list[tuple[int, str, str, str, str]] = []
        for column in self._format.columns:
            texts = block.values.get(column.name)
            if texts is None:
                columns.append([*self._escaped([self._from_path.get(column.name, "")])] * count)
                continue
            values, bad = self._check_of(column).convert(texts, block.lines)
            columns.append(self._escaped(values) if column.type == "string" else values)
            if bad:
                faults += [(at, column.heading, text, *bad[text]) for at, text in enumerate(texts) if text in bad]

        flags, reasons = [""] * count, dict[int, list[str]]()
        for at, heading, text, outcome, message in sorted(faults, key=lambda fault: fault[0]):
            self._findings.of_row(outcome, block.lines[at], heading, text or None, message)
            reasons.setdefault(at, []).append(f"{heading}: {fault_and_advice(message)[0]}")
            flags[at] = "1"
        for row in block.misshapen:
            shown = (self._request.record_mask or row.record) if row.value is None else row.value
            self._findings.of_row(row.outcome, row.line, row.column, shown, row.message)
        self._rows += count + len(block.misshapen)
        self._bad_rows += len(reasons) + len(block.misshapen)

        if count:
            self._keys.see(columns)
            if not (self._typed and self._typed.take_typed(block.lines, flags, columns)):
                fields = zip(itertools.repeat(str(self._number)), map(str, block.lines), flags, *columns)
                self._rows_file().write(("\n".join(map("\0".join, fields)) + "\n").encode())
        if self._set_aside:
            aside = [(block.lines[at], "; ".join(found), block.record(at)) for at, found in reasons.items()]
            aside += [
                (r.line, ": ".join(filter(None, [r.column, fault_and_advice(r.message)[0]])), r.record)
                for r in block.misshapen
            ]
            for line, reason, record in aside:
                where = {"file": self._number, "part": self._format.part, "line": line}
                self._set_aside().write(json.dumps({**where, "reason": reason, "record": record}).encode() + b"\n")

    def _escaped(self, values: Sequence[str]) -> Sequence[str]:
        if isinstance(values, TextColumn) and _STAGED_ESCAPE.encode() not in values.content:
            return values
        joined = "".join(values)
        for special, escape in STAGED_ESCAPES:
            if special in joined:
                values = [value.replace(special, escape) for value in values]
                self._has_escapes = True
        return values


# ===== intake/validation/typed_to_bronze.py =====
"""Copies a work file of typed rows into bronze's columns, on an executor."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TypedCopy:
    source: str
    destination: str
    columns: list[FileColumn]
    line_column: str
    constants: dict[str, str | int]
    """The further columns, which tell of the row's file."""

    def write(self) -> None:
        import pyarrow.parquet as pq

        created = opened_ahead(self.destination, "wb")
        with open(self.source, "rb") as source, created() as destination:
            typed = pq.ParquetFile(source)
            groups = (
                self._as_in_bronze(typed.read_row_group(at, use_threads=False)) for at in range(typed.num_row_groups)
            )
            first = next(groups)
            with pq.ParquetWriter(
                destination, first.schema, store_schema=False, dictionary_pagesize_limit=65536
            ) as writer:
                writer.write_table(first)
                for group in groups:
                    writer.write_table(group)

    def _as_in_bronze(self, typed: Any) -> Any:
        import pyarrow as pa
        import pyarrow.compute as pc

        _, lines, flags, *values = (column.combine_chunks() for column in typed.columns)
        values = [with_nulls(each) if each.type == pa.string() else each for each in values]
        constants = [
            pa.repeat(arrow_text(value) if isinstance(value, str) else arrow_number(value), len(lines))
            for value in self.constants.values()
        ]
        names = [*(column.name for column in self.columns), self.line_column, *self.constants]
        rows, is_good = pa.RecordBatch.from_arrays([*values, lines, *constants], names), pc.equal(flags, arrow_text(""))
        return pa.Table.from_batches([rows if pc.all(is_good).as_py() else rows.filter(is_good)])


# ===== intake/validation/validate_file.py =====
"""Reads one file on an executor, with all its parts. Only its verdict comes back."""

import gc
import itertools
import os
from dataclasses import replace


def validate_file(
    request: ReadRequest, split: FileSplit, work: WorkFiles | None = None, content: bytes | None = None
) -> Verdict | None:
    """None for a file that changed or went while it was read. With its `content`, the file itself is not touched."""
    path, work = request.paths[split.number], work or WorkFiles(request.work_folder)
    if content is not None:
        return _settled_verdict(request, split, len(content), work, content)
    try:
        before = os.stat(path)
        verdict = _settled_verdict(request, split, before.st_size, work, None)
        return verdict if is_same_state(before, os.stat(path)) else None
    except FileNotFoundError:
        return None


def is_same_state(before: os.stat_result, after: os.stat_result) -> bool:
    return (before.st_size, before.st_mtime_ns) == (after.st_size, after.st_mtime_ns)


def _settled_verdict(
    request: ReadRequest, split: FileSplit, size: int, work: WorkFiles, content: bytes | None
) -> Verdict:
    gc.disable()  # millions of short-lived rows, and no cycles among them
    try:
        verdict, readings = _read_file(request, split, size, {}, work, content)
        if any(check.was_overturned for reading in readings for check in reading.checks.values()):
            spellings = {reading.reader.format.part: reading.spellings for reading in readings}
            verdict, _ = _read_file(request, split, size, spellings, work, content)
        return verdict
    finally:
        gc.enable()


def _read_file(
    request: ReadRequest,
    split: FileSplit,
    size: int,
    spellings: dict[str | None, dict[str, int]],
    work: WorkFiles,
    content: bytes | None,
) -> tuple[Verdict, list[FileReading]]:
    """With parts, the file's own verdict is so far only on the records that fit none."""
    requests = [request, *(replace(request, format=part, keys=keys) for part, keys in request.parts)]
    sources = [SourceFile(request.paths[split.number], split, content=content) for _ in requests]
    with work:
        readings = [
            FileReading(each, source, size, spellings.get(each.format.part, {}), work)
            for each, source in zip(requests, sources, strict=True)
        ]
        whole, *parts = readings
        of_reader, reader = {reading.reader: reading for reading in readings}, whole.reader
        try:
            of_parts = [part.reader for part in parts]
            blocks = reader.blocks_of_parts(of_parts) if parts else zip(itertools.repeat(reader), reader.blocks())
            for giver, block in blocks:
                of_reader[giver].take(block)
            if not any(part.reader.findings.is_fatal for part in parts):
                reader.source.finish_digest()
            for reading in readings:
                reading.require_columns()
        except UnreadableFile as fault:
            reader.findings.of_unreadable(fault)
        verdict = whole.verdict(size, reader.source)
        verdict["parts"] = [part.verdict(size, reader.source) for part in parts]
    return verdict, readings

# COMMAND ----------

# MAGIC %md
# MAGIC ## intake/erasure
# MAGIC
# MAGIC Finds erased people in landed files, and takes them out of those, their reports and the quarantine.

# COMMAND ----------

# MAGIC %md
# MAGIC ### `find_records`, `loose_search`, `reports`, `rewrite_file`

# COMMAND ----------

# ===== intake/erasure/find_records.py =====
"""Reads a file as its format does, and finds the records that have an erased key."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class SoughtKey:
    part: str | None
    columns: list[FileColumn]
    keys: ErasedKeys

    def is_in_record(self, record: str) -> bool:
        """For one that is not divided into columns."""
        cut = [record[fixed_span(column.options["at"])].strip() for column in self.columns if "at" in column.options]
        return self.keys.is_among(cut if cut else possible_values(record))

    def may_be_in(self, row: MisshapenRow, from_path: dict[str, str]) -> bool:
        """Only where the key can stand: elsewhere the same value is a quantity, or the key of someone else."""
        if row.fields_near is None:
            return self.is_in_record(row.record)
        names = [column.name for column in self.columns]
        cells = [cell for name in names for cell in ([from_path[name]] if name in from_path else row.fields_near(name))]
        return self.keys.is_among(value for cell in cells for value in (cell, *possible_values(cell)))


@dataclass(frozen=True)
class PersonSearch:
    """All that an executor needs to search any file of a format."""

    reader: type[Reader[Any]]
    format: FileFormat
    parts: list[FileFormat]
    sought: list[SoughtKey]
    doubted: frozenset[str] = frozenset()
    """The hashes of quarantined records in which some field has an erased key's value."""


@dataclass
class FoundRecords:
    spans: dict[int, int] = field(default_factory=dict)
    """By its first line, how many lines each of the erased people's records has."""
    hashes: set[str] = field(default_factory=set)
    cleared: set[str] = field(default_factory=set)
    """The doubted records that turn out to have another key."""
    others: int = 0
    """A hash of all other records, where that was asked for."""
    is_sure: bool = True
    """False where the format could not read all of the file's keys."""
    is_in_path: bool = False


def record_hash(record: str) -> str:
    return hashlib.sha256(record.encode(errors="replace")).hexdigest()


def find_records(search: PersonSearch, path: str, from_path: dict[str, str], *, hashes_others: bool) -> FoundRecords:
    def reader_of(file_format: FileFormat) -> Reader[Any]:
        return search.reader(SourceFile(path, FileSplit(0)), file_format, Findings(0))

    whole, parts = reader_of(search.format), list(map(reader_of, search.parts))
    finder, has_rows = _RecordFinder(search, from_path, hashes_others), False
    try:
        for reader, block in whole.blocks_of_parts(parts) if parts else ((whole, each) for each in whole.blocks()):
            finder.take(reader, block)
            has_rows |= bool(block.lines)
    except UnreadableFile:
        finder.found.is_sure = False
    if any(part.findings.is_fatal for part in parts) or (whole.findings.is_fatal and not has_rows):
        finder.found.is_sure = False
    return finder.found


class _RecordFinder:
    def __init__(self, search: PersonSearch, from_path: dict[str, str], hashes_others: bool) -> None:
        self._search, self._from_path, self._hashes_others = search, from_path, hashes_others
        self._checks: dict[tuple[str | None, str], Any] = {}
        self.found = FoundRecords()

    def take(self, reader: Reader[Any], block: RowBlock) -> None:
        part, count = reader.format.part, len(block.lines)
        sought = [each for each in self._search.sought if part in (each.part, None)]
        theirs, unread = set[int](), set[int]()
        for each in sought if count else []:
            values = [self._values(reader, block, column) for column in each.columns]
            are_numbers = [is_number_type(column.type) for column in each.columns]
            keys = list(zip(*values, strict=True))
            erased = {key for key in set(keys) if each.keys.has(key, are_numbers)}
            theirs.update(at for at, key in enumerate(keys) if key in erased)
            unread.update(at for at, key in enumerate(keys) if not all(key))
            self.found.is_in_path |= bool(erased) and any(column.name in self._from_path for column in each.columns)
        for at in range(count) if self._hashes_others or self._search.doubted else sorted(theirs):
            self._note(block.lines[at], block.record(at), at in theirs, is_proven=at not in unread)
        for row in block.misshapen:
            is_theirs = any(each.may_be_in(row, self._from_path) for each in sought)
            self._note(row.line, row.record, is_theirs, is_proven=row.fields_near is not None)

    def _values(self, reader: Reader[Any], block: RowBlock, column: FileColumn) -> Sequence[str]:
        """As the table would hold them. One that is not of the column's type is empty."""
        texts = block.values.get(column.name)
        if texts is None:
            self.found.is_sure &= column.name in self._from_path or column.optional
            texts = [self._from_path.get(column.name, "")] * len(block.lines)
        name = reader.format.part, column.name
        if name not in self._checks:
            self._checks[name] = column_check_for(column, reader, True, None)
        values: Sequence[str] = self._checks[name].convert(texts, block.lines)[0]
        return values

    def _note(self, line: int, record: str, is_theirs: bool, *, is_proven: bool) -> None:
        found, hashed = self.found, record_hash(record)
        if is_theirs:
            found.spans[line] = 1 + count_line_ends(record.rstrip("\r\n"))
            found.hashes.add(hashed)
            return
        found.others += int(hashed, 16)
        if is_proven and hashed in self._search.doubted:
            found.cleared.add(hashed)


# ===== intake/erasure/loose_search.py =====
"""The values of a file that its format cannot read, as far as any can be made out."""

import re
import zipfile
from collections.abc import Iterator
from typing import BinaryIO


_SHARED_TEXT_NUMBER = re.compile(r'(t="s"[^>]*>)\s*<v>\d+</v>')
_BETWEEN_TAGS = re.compile(r">([^<]+)<")


def loose_values(path: str, encoding: str) -> Iterator[str]:
    """It goes by the file's first bytes, as the file may not be of its format's type."""
    source = SourceFile(path, FileSplit(0))
    with source.open() as file:
        start = file.read(4)
        file.seek(0)
        if start == b"PAR1":
            yield from _parquet_values(file)
        elif start.startswith(b"PK\x03"):
            yield from _zipped_values(file, source.size, encoding)
        else:
            yield from _line_values(file, encoding)


def _line_values(file: BinaryIO, encoding: str) -> Iterator[str]:
    while line := file.readline(MAX_RECORD_CHARACTERS):
        narrow = line.replace(b"\0", b"")  # as in UTF-16
        for text in {narrow.decode(each, "replace") for each in (encoding, "utf-8", "cp1252")}:
            yield from possible_values(text.lstrip("\ufffdÿþ"))


def _parquet_values(file: BinaryIO) -> Iterator[str]:
    from pyarrow import parquet

    for batch in parquet.ParquetFile(file).iter_batches(4096):
        for column in batch.columns:
            for value in column.to_pylist():
                yield from possible_values(str(value))


def _zipped_values(file: BinaryIO, size: int, encoding: str) -> Iterator[str]:
    with zipfile.ZipFile(file) as archive:
        refuse_unpacking(sum(member.file_size for member in archive.infolist()), size)
        is_workbook = any(name.startswith("xl/") for name in archive.namelist())
        for name in archive.namelist():
            with archive.open(name) as member:
                if not is_workbook:
                    yield from _line_values(member, encoding)  # type: ignore[arg-type]
                elif name.startswith(("xl/worksheets/", "xl/sharedStrings")):
                    cells = _SHARED_TEXT_NUMBER.sub(r"\1", member.read().decode(errors="replace"))
                    for text in _BETWEEN_TAGS.findall(cells):
                        yield from possible_values(text)


# ===== intake/erasure/reports.py =====
"""The reports beside a processed file, without the rows on erased people."""

import csv
import io
import re


def reports_beside(path: str) -> list[str]:
    """Where its problems and its repeated keys are listed, if it has any."""
    folder, _, name = path.rpartition("/")
    return [f"{path}.problems.csv", f"{folder}/duplicaterecords_{name.removesuffix('.gz')}"]


def reported_file(path: str) -> str | None:
    """None for a file that is no report."""
    found = re.fullmatch(r"(.*)\.problems\.csv|(.*/)duplicaterecords_([^/]*)", path, re.DOTALL)
    return found and (found[1] or found[2] + found[3])


def report_without(text: str, path: str, lines: list[int], sought: list[SoughtKey]) -> tuple[str, int]:
    """Its new text, and how many rows it loses. `lines` are those of the people's records."""
    mark, starts = "\ufeff" if text.startswith("\ufeff") else "", set(map(str, lines))
    rows = list(csv.reader(io.StringIO(text.removeprefix(mark), newline="")))

    def is_theirs(row: list[str]) -> bool:
        if not path.endswith(".problems.csv"):
            return any(each.keys.is_among(cell.removeprefix("'") for cell in row[:-1]) for each in sought)
        where, column, value, *_ = [*row, "", "", ""]
        if re.sub(r".*\D", "", where) in starts:
            return True
        # A value of another column may equal the key by chance.
        return any(
            each.is_in_record(value) if not column else each.keys.is_in(value)
            for each in sought
            if not column or any(name.heading.lower() in column.lower() for name in each.columns)
        )

    kept = [*rows[:1], *(row for row in rows[1:] if not is_theirs(row))]
    out = io.StringIO()
    csv.writer(out).writerows(kept)
    return mark + out.getvalue(), len(rows) - len(kept)


# ===== intake/erasure/rewrite_file.py =====
"""Decides what becomes of one file, on an executor. A copy counts only if it reads as all the other records."""

import gzip
import io
import os
from collections.abc import Iterator
from typing import Literal, TypedDict


_TYPES_WITH_LINES = ("csv", "fixed", "json")


class FileFate(TypedDict):
    action: Literal["keep", "rewrite", "remove", "doubt", "unread"]
    """doubt: the format cannot read it, and only a number in it fits a key. unread: nothing can be made out."""
    reason: str
    lines: list[int]
    """Where the erased people's records start."""
    hashes: list[str]
    cleared: list[str]
    is_in_path: bool
    size: int
    """Of the copy, in a rewrite."""


def decide_fate(search: PersonSearch, path: str, from_path: dict[str, str], copy: str | None) -> FileFate:
    """For a rewrite, the new file is left at `copy`. Without `copy` none is tried, and the file counts as removed."""
    found = find_records(search, path, from_path, hashes_others=False)
    fate: FileFate = {
        "action": "remove",
        "reason": "",
        "lines": sorted(found.spans),
        "hashes": sorted(found.hashes),
        "cleared": sorted(found.cleared),
        "is_in_path": found.is_in_path,
        "size": 0,
    }
    if found.is_in_path:
        return {**fate, "reason": "its path holds the key"}
    if not found.is_sure:
        fate["reason"] = "its format cannot read all of it"
        return fate if found.spans else {**fate, "action": _loose_verdict(search, path)}
    if not found.spans:
        return {**fate, "action": "keep"}
    if search.format.type not in (*_TYPES_WITH_LINES, "parquet"):
        return {**fate, "reason": "a file of this type is not rewritten"}
    if copy and _is_rewritten(search, path, from_path, copy, found):
        return {**fate, "action": "rewrite", "size": os.path.getsize(copy)}
    return {**fate, "reason": "the records cannot be cut out of it"}


def _loose_verdict(search: PersonSearch, path: str) -> Literal["keep", "remove", "doubt", "unread"]:
    encoding = getattr(search.format.dialect, "encoding", "utf-8")

    def texts() -> Iterator[str]:
        return (value for value in loose_values(path, encoding) if not plain_number(value))

    try:
        if not any(each.keys.is_among(loose_values(path, encoding)) for each in search.sought):
            return "keep"
        return "remove" if any(each.keys.is_among(texts()) for each in search.sought) else "doubt"
    except FileNotFoundError:
        raise
    except Exception:
        return "unread"


def _is_rewritten(search: PersonSearch, path: str, from_path: dict[str, str], copy: str, found: FoundRecords) -> bool:
    os.makedirs(os.path.dirname(copy), exist_ok=True)
    gone = {line for first, count in found.spans.items() for line in range(first, first + count)}
    try:
        if search.format.type == "parquet":
            _copy_without_rows(path, copy, gone)
        else:
            _copy_with_empty_lines(path, copy, gone, getattr(search.format.dialect, "encoding", "utf-8"))
    except (UnreadableFile, ValueError, NotImplementedError):  # pyarrow's errors are of these kinds too
        return False
    before, after = (find_records(search, each, from_path, hashes_others=True) for each in (path, copy))
    return after.is_sure and not after.spans and after.others == before.others


def _copy_with_empty_lines(path: str, copy: str, gone: set[int], encoding: str) -> None:
    """The other records keep their line numbers, by which reports and the quarantine know them."""
    with SourceFile(path, FileSplit(0)).open() as file:
        create = gzip.open if isinstance(file, gzip.GzipFile) else open
        with (
            create(copy, "wt", encoding=encoding, newline="") as out,
            io.TextIOWrapper(file, encoding, newline="") as text,
        ):
            for number, line in enumerate(text, 1):
                out.write(line[len(line.rstrip("\r\n")) :] if number in gone else line)


def _copy_without_rows(path: str, copy: str, gone: set[int]) -> None:
    import pyarrow
    from pyarrow import parquet

    with SourceFile(path, FileSplit(0)).open() as file:
        source, first = parquet.ParquetFile(file), 1
        with parquet.ParquetWriter(copy, source.schema_arrow) as out:
            for batch in source.iter_batches():
                rows = range(first, first + batch.num_rows)
                out.write_batch(batch.filter(pyarrow.array([row not in gone for row in rows], pyarrow.bool_())))
                first += batch.num_rows

# COMMAND ----------

# MAGIC %md
# MAGIC ## intake/delivery
# MAGIC
# MAGIC A format's step on the driver: finds the waiting files, loads the accepted ones once, and moves them all.

# COMMAND ----------

# MAGIC %md
# MAGIC ### `landing`, `loaded_files`, `ledger`, `already_loaded`

# COMMAND ----------

# ===== intake/delivery/landing.py =====
"""Finds the files that wait for a format."""

import re
from dataclasses import dataclass, field
from typing import Any


MAX_FILES_PER_RUN = 5000
PARALLEL_FILE_CALLS = 32

_STILL_ARRIVING = re.compile(UNFINISHED_FILE, re.IGNORECASE)


@dataclass
class LandedFile:
    entry: FileEntry
    name: str
    """Its path under the format's landing folder."""
    from_path: dict[str, str]
    number: int = 0
    """Its position among the files that are read together."""
    verdict_if_read: Verdict | None = None
    duplicates: list[list[Any]] = field(default_factory=list)
    is_repeat: bool = False
    sequence: int = 0
    """Its position among all the files that have ever been loaded into the table."""
    parts: "dict[str, LandedFile]" = field(default_factory=dict)
    """The file as each part has read it."""

    def as_read_by(self, file_format: FileFormat) -> "LandedFile":
        return self.parts[file_format.part] if file_format.part else self

    @property
    def was_read(self) -> bool:
        """False also for a file that changed meanwhile."""
        return self.verdict_if_read is not None

    @property
    def verdict(self) -> Verdict:
        """What `validate_file` and the check for duplicate keys found."""
        assert self.verdict_if_read is not None
        return self.verdict_if_read

    @property
    def outcome(self) -> str:
        return rejection_of(self.verdict) or ("already_loaded" if self.is_repeat else "loaded")

    @property
    def good_rows(self) -> int:
        """Less those of the parts that have had the file."""
        repeated = sum(part.good_rows for part in self.parts.values() if part.is_repeat)
        return self.verdict["rows"] - self.verdict["bad_rows"] - repeated


def waiting_files(files: Files, file_format: FileFormat) -> list[LandedFile]:
    """Oldest first."""
    pattern = file_format.pattern
    folders, found = [pattern.folder], []
    while folders:
        entries, folders = _entries_of(files, folders), []
        for entry in entries:
            if entry.is_folder:
                folders += [entry.path] if entry.path.count("/") < pattern.depth else []
            elif (from_path := pattern.match(entry.path)) is not None and not (
                _STILL_ARRIVING.search(entry.name)
                or any(other.match(entry.path) is not None for other in file_format.leave_to_others)
            ):
                found.append(LandedFile(entry, entry.path[len(pattern.folder) + 1 :], from_path))
    return sorted(found, key=lambda file: (file.entry.modified_ms, file.name))


def listed_now(files: Files, paths: list[str]) -> dict[str, FileEntry]:
    """Everything in the folders that hold `paths`."""
    return {entry.path: entry for entry in _entries_of(files, list({path.rpartition("/")[0] for path in paths}))}


def _entries_of(files: Files, folders: list[str]) -> list[FileEntry]:
    if len(folders) == 1:
        return files.entries(folders[0])
    return [entry for entries in THREADS.map(files.entries, folders, PARALLEL_FILE_CALLS) for entry in entries]


# ===== intake/delivery/loaded_files.py =====
"""Every file that an append has loaded, by name, in pages. A run reads and writes only those of its own files' names.

A page is never changed: it is named by its content, and the ledger's index says which pages count.
"""

import hashlib
import json
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple


_MAX_LOADS_PER_PAGE = 2000
_MAX_LOADS_PER_NAME = 100
"""Only a name's last load counts. The others are kept for when later ones are rolled back."""


class FileLoad(NamedTuple):
    name: str
    identity: str
    run: str
    has_rows: bool
    """False where all its rows went to quarantine."""


class LoadedFiles:
    def __init__(self, files: Files, folder: str, index: PageIndex) -> None:
        self._files, self._folder, self.index = files, folder, index
        self._firsts = [first for first, _ in index]
        self._pages: dict[int, dict[str, list[FileLoad]]] = {}

    def loads_of(self, name: str) -> list[FileLoad]:
        """Oldest first."""
        return self._page(self._position_of(name)).get(name, [])

    def with_loads(self, loads: Iterable[FileLoad]) -> "LoadedFiles":
        """Writes the pages that differ. Nothing counts until the new index is saved."""
        changed: dict[int, dict[str, list[FileLoad]]] = {}
        for load in loads:
            position = self._position_of(load.name)
            if position not in changed:
                changed[position] = dict(self._page(position))
            changed[position][load.name] = [*changed[position].get(load.name, []), load][-_MAX_LOADS_PER_NAME:]
        index = list(self.index)
        for position in sorted(changed, reverse=True):
            pages = [[part[0].name, self._write_page(part)] for part in _split_page(changed[position])]
            pages[0][0] = self._firsts[position] if self.index else ""
            index[position : position + 1] = pages
        return LoadedFiles(self._files, self._folder, index)

    def remove_other_pages(self) -> None:
        kept = {file for _, file in self.index}
        for entry in self._files.entries(self._folder):
            if entry.name not in kept:
                self._files.remove(entry.path)

    def _position_of(self, name: str) -> int:
        return max(0, bisect_right(self._firsts, name) - 1)

    def _page(self, position: int) -> dict[str, list[FileLoad]]:
        if self.index and position not in self._pages:
            path = f"{self._folder}/{self.index[position][1]}"
            saved: LoadedFilesPage | None = self._files.read_json(path)
            if saved is None:
                raise StepError(
                    f"{path} is missing or damaged, so it is not known which files were loaded. Bring it back, or "
                    "rebuild the table with --full-refresh."
                )
            self._pages[position] = {}
            for load in map(FileLoad._make, saved):
                self._pages[position].setdefault(load.name, []).append(load)
        return self._pages.get(position, {})

    def _write_page(self, loads: list[FileLoad]) -> str:
        text = json.dumps(loads)
        file = f"{hashlib.sha256(text.encode()).hexdigest()[:20]}.json"
        if self._files.read_text(f"{self._folder}/{file}") != text:  # a page that counts must never be half written
            self._files.write_text(f"{self._folder}/{file}", text)
        return file


def _split_page(page: dict[str, list[FileLoad]]) -> list[list[FileLoad]]:
    """A page that has grown too large becomes half-full ones. A name's loads stay together."""
    is_large = sum(map(len, page.values())) > _MAX_LOADS_PER_PAGE
    parts: list[list[FileLoad]] = [[]]
    for name in sorted(page):
        if is_large and len(parts[-1]) >= _MAX_LOADS_PER_PAGE // 2:
            parts.append([])
        parts[-1] += page[name]
    return parts


# ===== intake/delivery/ledger.py =====
"""What a format has loaded, and the delivery that is under way, kept in the step's journal."""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast


MAX_KEPT_DELIVERIES = 1000

_BEFORE_THIS_TABLE = -2
"""The first version of a delivery that a dropped table had. It lies before any to which a rollback goes back."""


class DeliveryJournal:
    """That of the step's own format, or of another by its name. A format with parts keeps no more than this."""

    def __init__(self, step: Step, name: str | None = None) -> None:
        self._step, self.name = step, name or step.name
        self._keeper = step if self.name == step.name else Step(step.run, replace(step.definition, name=self.name))
        self.value = cast(FormatLedger, self._keeper.journal.value)

    @property
    def pending(self) -> PendingDelivery | None:
        return self.value.get("pending")

    def begin(self, delivery: PendingDelivery) -> None:
        self.value["pending"] = delivery
        self.save()

    def end(self) -> None:
        self.value.pop("pending", None)
        self.save()

    def save(self) -> None:
        self._step.run.lock.check()
        self._keeper.journal.save()


class IntakeLedger(DeliveryJournal):
    def __init__(self, step: Step, table: str, name: str | None = None) -> None:
        super().__init__(step, name)
        self._table = step.table(table)

    @property
    def file_count(self) -> int:
        """How many files it has put in bronze."""
        return self.value.get("last_sequence", 0) - self.value.get("skipped_sequences", 0)

    @property
    def deliveries(self) -> list[PastDelivery]:
        return list(self.value.get("deliveries", []))

    @property
    def rolled_back(self) -> set[str]:
        return set(self.value.get("rolled_back", []))

    @property
    def last_identity(self) -> str | None:
        gone = self.rolled_back
        return next((each["last"] for each in reversed(self.deliveries) if each["run"] not in gone), None)

    @property
    def other_formats(self) -> list[str]:
        """Those that may have rows in the table too, though they may no longer name it."""
        return self.value.get("other_formats", [])

    def set_other_formats(self, names: Iterable[str]) -> None:
        if others := sorted(set(names) - {self.name}):
            self.value["other_formats"] = others
        else:
            self.value.pop("other_formats", None)

    def loaded_files(self, index: PageIndex) -> LoadedFiles:
        return LoadedFiles(self._step.run.files, f"{self._keeper.journal_path}-files", index)

    def standing_loads(self, loaded: LoadedFiles, name: str) -> list[FileLoad]:
        gone = self.rolled_back
        return [load for load in loaded.loads_of(name) if load.run not in gone]

    def watch_table(self, info: TableInfo, version: int) -> None:
        """The table's history up to `version` is accounted for."""
        known = self.value.get("table")
        ids_from = known["ids_from"] if known and known["id"] == info.id else version
        self.value["table"] = {"name": self._table, "id": info.id, "version": version, "ids_from": ids_from}

    def record_commit(self, delivery: PendingDelivery, version: int | None) -> None:
        """`version` is that of its commit; None where it changed no row."""
        info, known = self._table_now(), self.value.get("table")
        version = self._version_or_latest(version)
        if delivery["rebuilds"]:
            self._move_deliveries_to(version)
        elif known is None or known["id"] != info.id or version == known["version"] + 1:
            self.watch_table(info, version)
        kept = self.deliveries
        if delivery["last"]:
            kept.append({"run": delivery["run"], "last": delivery["last"], "versions": [version]})
        self.value.update({"deliveries": kept[-MAX_KEPT_DELIVERIES:], "last_sequence": delivery["last_sequence"]})
        if skipped := delivery.get("skipped_sequences"):
            self.value["skipped_sequences"] = skipped
        self.value["loaded_files"] = delivery.pop("loaded_files")
        delivery["is_committed"] = True
        self.save()

    def record_rebuild_by_other(self, version: int | None) -> None:
        """Another format of the table has brought back this one's rows too."""
        self._move_deliveries_to(self._version_or_latest(version))
        self.value["loaded_files"] = None
        self.save()

    def end(self) -> None:
        super().end()
        if index := self.value.get("loaded_files"):
            self.loaded_files(index).remove_other_pages()

    def _move_deliveries_to(self, rebuilt_version: int) -> None:
        info, known, gone = self._table_now(), self.value.get("table"), self.rolled_back
        is_same_table = known is not None and known["id"] == info.id
        for each in self.deliveries:
            before = each["versions"][:1] if is_same_table else [_BEFORE_THIS_TABLE]
            each["versions"] = before if each["run"] in gone else [*before, rebuilt_version]
        self.watch_table(info, rebuilt_version)

    def _table_now(self) -> TableInfo:
        info = self._step.run.catalog.describe(self._table)
        assert info
        return info

    def _version_or_latest(self, version: int | None) -> int:
        head = self._table_now().head
        assert head
        return head().content_version if version is None else version


# ===== intake/delivery/already_loaded.py =====
"""Which of the accepted files have been loaded before, and which are sent again with other rows."""


def mark_repeats(
    files: list[LandedFile], ledger: IntakeLedger, loaded: LoadedFiles | None, last: str | None, file_format: FileFormat
) -> None:
    """A repeat has the content of `last`, the file loaded just before it; or, in an append, of the last with its name.

    A file that takes the place of another under its name is no repeat of a third.
    """
    for file in files:
        identity = file.verdict["identity"]
        earlier = ledger.standing_loads(loaded, file.name) if loaded else []
        is_resent = file_format.replaces_resent and bool(earlier)
        file.is_repeat = (identity == last and not is_resent) or (bool(earlier) and identity == earlier[-1].identity)
        last = last if file.is_repeat else identity


def resent_loads(
    files: list[LandedFile], ledger: IntakeLedger, loaded: LoadedFiles, file_format: FileFormat
) -> list[FileLoad]:
    """The earlier files whose place these take. Each file that has a namesake is told what becomes of it."""
    earlier, replaces = [], file_format.replaces_resent
    for file in files:
        if loads := [load for load in ledger.standing_loads(loaded, file.name) if load.has_rows]:
            fate = "make way for these" if replaces else "stay, unless the format has `resend: replace`"
            file.verdict["notes"].append(f"Run {loads[-1].run} loaded another file of this name. Its rows {fate}.")
            earlier.append(loads[-1])
    return earlier if replaces else []

# COMMAND ----------

# MAGIC %md
# MAGIC ### `staged_files`, `bronze`, `executor_tasks`

# COMMAND ----------

# ===== intake/delivery/staged_files.py =====
"""The rows that reading has left in the work folder, as typed DataFrames."""

import json

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


FILE_NUMBER, IS_BAD_ROW = "_lakewright_file", "_lakewright_bad"
SOURCE_FILE, SOURCE_LINE = "_source_file", "_source_line"
SOURCE_SEQUENCE, SOURCE_IDENTITY = "_source_sequence", "_source_identity"


class StagedFiles:
    def __init__(self, step: Step, file_format: FileFormat, work_folder: str) -> None:
        self._step, self._format, self.work_folder = step, file_format, work_folder
        self._work = step.run.files.url(work_folder)

    def of_part(self, part: FileFormat) -> "StagedFiles":
        return StagedFiles(self._step, part, self.work_folder)

    def work_lines(self) -> DataFrame:
        folder = without_globbing(f"{self._work}/{rows_folder(self._format)}")
        return self._step.spark.read.option("lineSep", "\n").text(folder)

    def rows(self, files: list[LandedFile]) -> DataFrame:
        """The format's columns, with each row's file number, its line, and whether it is bad."""
        rows, typed = self._rows_in_lines(files), [name for file in files for name in file.verdict["typed_files"]]
        return rows.union(self._typed_rows(typed, _have_escapes(files))) if typed else rows

    def _rows_in_lines(self, files: list[LandedFile]) -> DataFrame:
        # A filter on a part of `fields` would be pushed down, and split each line once more.
        split = self.work_lines().select(
            F.split("value", "\0").alias("fields"),
            F.substring_index("value", "\0", 1).cast("int").alias(FILE_NUMBER),
            F.substring_index("value", "\0", 3).endswith("\x001").alias(IS_BAD_ROW),
        )
        fields, has_escapes = F.col("fields"), _have_escapes(files)
        return split.select(
            *(_staged_value(fields[at], column, has_escapes) for at, column in enumerate(self._format.columns, 3)),
            fields[1].cast("bigint").alias(SOURCE_LINE),
            FILE_NUMBER,
            IS_BAD_ROW,
        )

    def _typed_rows(self, names: list[str], has_escapes: bool) -> DataFrame:
        columns = {f"_{at}": column for at, column in enumerate(self._format.columns, 3)}
        typed = {name: column.type for name, column in columns.items() if is_typed_by_arrow(column.type)}
        schema = ", ".join(
            ["_0 bigint, _1 bigint, _2 string", *(f"{name} {typed.get(name, 'string')}" for name in columns)]
        )
        urls = [without_globbing(f"{self._work}/{TYPED_ROWS_FOLDER}/{name}") for name in names]
        values = [
            F.col(name) if name in typed else _staged_value(F.col(name), column, has_escapes)
            for name, column in columns.items()
        ]
        rows = self._step.spark.read.schema(schema).parquet(*urls)
        return rows.select(*values, "_1", F.col("_0").cast("int"), F.col("_2") == "1")

    def good_rows(self, files: list[LandedFile]) -> DataFrame:
        """As bronze keeps them."""
        return self._good_with_sources(self.rows(files), files)

    def good_rows_in_lines(self, files: list[LandedFile]) -> DataFrame:
        """Those that are in no file of typed rows."""
        return self._good_with_sources(self._rows_in_lines(files), files)

    def set_aside(self, names: dict[str, str]) -> DataFrame:
        """The bad rows of the files that `names` lists by number."""
        spark, folder = self._step.spark, without_globbing(f"{self._work}/set_aside")
        rows = spark.read.schema("file int, line bigint, reason string, record string, part string").json(
            folder, mode="FAILFAST"
        )
        listed = [{"number": int(number), "name": name} for number, name in names.items()]
        named = rows.join(F.broadcast(small_frame(spark, listed, "number int, name string")), F.expr("file = number"))
        part = [] if self._format.columns else ["part"]
        return named.select(F.col("name").alias("file"), *part, "line", "reason", "record")

    def require_count(self, rows: DataFrame, checked: int) -> None:
        """They were written through a mount and read back past it, and a mount may lag."""
        if (read_back := rows.count()) != checked:
            raise StepError(
                f"{checked} rows were checked, but {read_back} came back from {self.work_folder}. "
                "Nothing was loaded, and the files still wait. Run again."
            )

    def _good_with_sources(self, rows: DataFrame, files: list[LandedFile]) -> DataFrame:
        def by_number(values: dict[int, object], kind: str) -> Column:
            listed = json.dumps([values.get(number) for number in range(max(values) + 1)])
            return F.get(F.from_json(F.lit(listed), f"array<{kind}>"), F.col(FILE_NUMBER))

        return (
            rows.where(~F.col(IS_BAD_ROW) & F.col(FILE_NUMBER).isin([file.number for file in files]))
            .withColumns(
                {
                    SOURCE_FILE: by_number({file.number: file.name for file in files}, "string"),
                    SOURCE_SEQUENCE: by_number({file.number: file.sequence for file in files}, "bigint"),
                    SOURCE_IDENTITY: by_number({file.number: file.verdict["identity"] for file in files}, "string"),
                }
            )
            .drop(FILE_NUMBER, IS_BAD_ROW)
        )


def _have_escapes(files: list[LandedFile]) -> bool:
    return any(file.verdict["has_escapes"] for file in files)


def _staged_value(text: Column, column: FileColumn, has_escapes: bool) -> Column:
    if kind := item_type(column.type):
        items = F.from_json(F.when(text != "", text), "array<string>")
        return F.transform(items, lambda item: _cast_from_text(item, kind)).alias(column.name)
    value = text
    if column.type == "string" and has_escapes:
        for special, escape in reversed(STAGED_ESCAPES):
            value = F.replace(value, F.lit(escape), F.lit(special.strip("\0")))
    return F.when(text != "", _cast_from_text(value, column.type)).alias(column.name)


def _cast_from_text(text: Column, kind: str) -> Column:
    if kind == "binary":
        return F.unhex(F.replace(text, F.lit("0x"), F.lit("")))
    if kind == "timestamp":  # the session's time zone must have no say
        return F.when(text.endswith("Z"), text).otherwise(F.concat(text, F.lit("Z"))).cast(kind)
    return text.cast(kind)


# ===== intake/delivery/bronze.py =====
"""Bronze: the accepted rows of each run as Parquet, from which a table can be built again."""

import functools
import hashlib
import itertools
import math
import re
from bisect import bisect_left
from collections.abc import Iterable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


SOURCE_DELIVERY = "_lakewright_delivery"
SOURCE_RUN, SOURCE_RECORD = "_source_run", "_source_record"
"""Only requeued rows have these: the run that set them aside, and a hash of their text in quarantine."""
REQUEUED_SEQUENCE_TYPE = "decimal(34,14)"

_REQUEUED = "_requeued"
_REQUEUED_FOLDER = re.compile(rf"{_REQUEUED}/(?P<shape>[0-9a-f]+)_(?P<run>.*)")
_BRONZE_FOLDER = re.compile(r"delivery=(?P<last>\d+)_(?P<shape>[0-9a-f]+)_(?P<run>.*)")
BRONZE_SOURCES = {SOURCE_LINE: "bigint", SOURCE_FILE: "string", SOURCE_SEQUENCE: "bigint", SOURCE_IDENTITY: "string"}


class Bronze:
    """A folder's name holds the sequence number of its last file, a hash of its columns, and its run.

    The rows that a run took out of quarantine lie apart, under the sequence numbers of the files that they came in.
    """

    def __init__(self, step: Step, name: str, file_format: FileFormat, changes: ColumnChanges) -> None:
        self._step, self._columns, self._changes = step, file_format.columns, changes
        self._root = f"bronze/{name}"
        self._left_out: set[str] = set()
        """The folders that this run has written or removed."""
        self._scanned: dict[tuple[str, ...], dict[int, FileLoad]] = {}

    @kept_property
    def _names(self) -> list[str]:
        """The folder is listed only when that is needed, as it grows with each delivery."""
        return [entry.name for entry in self._step.run.files.entries(self._root)]

    @kept_property
    def _listed(self) -> list[re.Match[str]]:
        """Oldest first."""
        names = map(_BRONZE_FOLDER.fullmatch, self._names)
        return sorted(filter(None, names), key=lambda name: int(name["last"]))

    @property
    def _earlier(self) -> list[re.Match[str]]:
        return [name for name in self._listed if f"{self._root}/{name[0]}" not in self._left_out]

    def first_delivery(self) -> float:
        """The sequence number of its last file. Infinite where there is none yet."""
        return int(self._earlier[0]["last"]) if self._earlier else math.inf

    def last_sequence(self) -> int:
        return int(self._earlier[-1]["last"]) if self._earlier else 0

    def leave_out(self, folder: str) -> None:
        """Its delivery is under way, so it does not count among the earlier ones."""
        self._left_out.add(folder)

    def remove(self, folder: str) -> None:
        self.leave_out(folder)
        self._step.run.files.remove(folder)

    def folder_for(self, last_sequence: int) -> str:
        return f"{self._root}/delivery={last_sequence:08}_{self._shape_and_run()}"

    def folder_for_requeued(self) -> str:
        return f"{self._root}/{_REQUEUED}/{self._shape_and_run()}"

    def _shape_and_run(self) -> str:
        shape = hashlib.sha256(repr([(column.name, column.type) for column in self._columns]).encode()).hexdigest()[:6]
        return f"{shape}_{run_in_folder_name(self._step.run.id)}"

    def write(self, folder: str, rows: DataFrame) -> DataFrame:
        """Gives the rows as they are read back."""
        self.leave_out(folder)
        rows.write.mode("overwrite").parquet(self._step.run.files.url(folder))
        return self.read_back(folder, rows)

    def read_back(self, folder: str, like: DataFrame) -> DataFrame:
        return self._step.spark.read.schema(like.schema).parquet(without_globbing(self._step.run.files.url(folder)))

    def read(self, folder: str) -> DataFrame:
        """In the format's present columns."""
        url = without_globbing(self._step.run.files.url(folder))
        return self._in_columns(self._step.spark.read.parquet(url), self._columns)

    def markers(self, files: list[LandedFile]) -> DataFrame:
        """A row without a line for each of these files, which take the place of others and bring no rows."""
        sources = [SOURCE_FILE, SOURCE_SEQUENCE, SOURCE_IDENTITY]
        listed = [{"name": f.name, "sequence": f.sequence, "identity": f.verdict["identity"]} for f in files]
        found = small_frame(self._step.spark, listed, "name string, sequence bigint, identity string")
        return self.no_rows().unionByName(found.toDF(*sources), allowMissingColumns=True)

    def deliveries(self, *more: str) -> DataFrame:
        """For each file's sequence number, the last of its folder. `more` are folders of this run."""
        names = [*self._earlier, *filter(None, (_BRONZE_FOLDER.search(folder) for folder in more))]
        ends = [0, *(int(name["last"]) for name in names)]
        spans = [{"first": before + 1, "last": last} for before, last in itertools.pairwise(ends)]
        return small_frame(self._step.spark, spans, "first bigint, last bigint").select(
            F.explode(F.sequence("first", "last")).alias(SOURCE_SEQUENCE), F.col("last").alias(SOURCE_DELIVERY)
        )

    def no_rows(self) -> DataFrame:
        types = {**{column.name: column.type for column in self._columns}, **BRONZE_SOURCES}
        return self._step.spark.range(0).select(*(F.lit(None).cast(kind).alias(name) for name, kind in types.items()))

    def earlier_rows(self, rolled_back: set[str]) -> DataFrame | None:
        """Those of all earlier runs but these, in the format's present columns."""
        undone = set(map(run_in_folder_name, rolled_back))
        rows = self._rows_in([name for name in self._earlier if name["run"] not in undone], self._columns)
        return _with_requeued(rows, self.requeued_rows(rolled_back))

    def requeued_rows(self, rolled_back: set[str], columns: list[FileColumn] | None = None) -> DataFrame | None:
        """Without those that one of these runs requeued, or whose file it loaded."""
        entries = self._step.run.files.entries(f"{self._root}/{_REQUEUED}") if _REQUEUED in self._names else []
        names = (_REQUEUED_FOLDER.fullmatch(f"{_REQUEUED}/{e.name}") for e in entries if e.path not in self._left_out)
        undone = sorted(map(run_in_folder_name, rolled_back))
        folders = [name for name in names if name and name["run"] not in undone]
        rows = self._rows_in(folders, columns or self._columns, SOURCE_RUN, SOURCE_RECORD)
        return None if rows is None else rows.where(~F.col(SOURCE_RUN).isin(undone))

    def rows_of(self, loads: list[FileLoad], columns: list[FileColumn], rolled_back: set[str]) -> DataFrame:
        runs = {run_in_folder_name(load.run) for load in loads}
        folders = [name for name in self._earlier if name["run"] in runs]
        kept = {(load.name, load.run): sequence for sequence, load in self._loads_in(folders).items()}
        sequences = [kept.get((load.name, run_in_folder_name(load.run))) for load in loads]
        rows = _with_requeued(self._rows_in(folders, columns), self.requeued_rows(rolled_back, columns))
        if rows is None or None in sequences:
            raise StepError(
                f"{loads[sequences.index(None)].name} was sent again, but {self._root} no longer has its earlier rows, "
                "so they cannot be taken out. Bring them back, or delete them from the table and rename the new file."
            )
        return without_markers(rows.where(F.col(SOURCE_SEQUENCE).isin(sequences)))

    def loads(self, known_runs: Iterable[str] = ()) -> list[FileLoad]:
        """Each file of the earlier runs, in the order of loading. A folder's name may spell a run's id another way."""
        spelled = {run_in_folder_name(run): run for run in known_runs}
        return [load._replace(run=spelled.get(load.run, load.run)) for load in self._loads_in(self._earlier).values()]

    def numbered_loads(self) -> dict[int, FileLoad]:
        """Each file of the earlier runs, by its sequence number. Its run is spelled as in a folder's name."""
        return self._loads_in(self._earlier)

    def count_missing_files(self, file_count: int) -> int:
        return max(0, file_count - len(self._loads_in(self._earlier)))

    def _loads_in(self, folders: list[re.Match[str]]) -> dict[int, FileLoad]:
        """By sequence number, of which each folder's name has the last."""
        names, ends = tuple(name[0] for name in folders), [int(name["last"]) for name in folders]
        if folders and names not in self._scanned:
            self._scanned[names] = {
                sequence: FileLoad(name, identity, folders[bisect_left(ends, sequence)]["run"], True)
                for sequence, name, identity in sorted(self._sources(folders).distinct().collect())
            }
        return self._scanned.get(names, {})

    def _sources(self, folders: list[re.Match[str]]) -> DataFrame:
        columns = ", ".join(
            f"{name} {BRONZE_SOURCES[name]}" for name in (SOURCE_SEQUENCE, SOURCE_FILE, SOURCE_IDENTITY)
        )
        return self._step.spark.read.schema(columns).parquet(*map(self._url, folders))

    def _url(self, folder: re.Match[str]) -> str:
        return without_globbing(self._step.run.files.url(f"{self._root}/{folder[0]}"))

    def _rows_in(self, folders: list[re.Match[str]], columns: list[FileColumn], *more: str) -> DataFrame | None:
        by_shape: dict[str, list[str]] = {}
        for name in folders:
            by_shape.setdefault(name["shape"], []).append(self._url(name))
        parts = [self._in_columns(self._step.spark.read.parquet(*urls), columns, *more) for urls in by_shape.values()]
        return functools.reduce(lambda some, more: some.unionByName(more), parts) if parts else None

    def _in_columns(self, rows: DataFrame, columns: list[FileColumn], *more: str) -> DataFrame:
        new_names = find_renames(rows.columns, {}, self._changes.was).new_names
        rows = rows.toDF(*(new_names.get(name, name) for name in rows.columns))
        kept = {name.lower(): kind for name, kind in rows.dtypes}
        values = [self._converted(rows, column, kept.get(column.name.lower())) for column in columns]
        return rows.select(*values, *BRONZE_SOURCES, *more)

    def _converted(self, rows: DataFrame, column: FileColumn, was: str | None) -> Column:
        if was is None or was == column.type:
            return (column_of(column.name) if was else F.lit(None).cast(column.type)).alias(column.name)
        name = sql_name(column.name)
        converted = f"try_cast({name} AS {column.type})"
        fits = f"try_cast({converted} AS {was}) <=> {name}"
        if column.name in self._changes.convert:
            of, to = shapes_of(rows.selectExpr(f"{name} AS _of", f"CAST(NULL AS {column.type}) AS _to")).values()
            converted, fits = conversion_of(name, of, to) or (converted, fits)
        for (value,) in rows.where(f"NOT {fits}").selectExpr(name).take(1):
            shown = masked_value(column.name, repr(str(value)[:80]))
            raise StepError(
                f"{self._root} holds {column.name} as {was}, and its value {shown} would not be the same "
                f"as {column.type}. Change the type back, or remove that folder and land the files again."
            )
        return F.expr(converted).alias(column.name)


def _with_requeued(rows: DataFrame | None, requeued: DataFrame | None) -> DataFrame | None:
    if requeued is None:
        return rows
    requeued = requeued.drop(SOURCE_RUN, SOURCE_RECORD)
    return requeued if rows is None else rows.unionByName(requeued)


def without_markers(rows: DataFrame) -> DataFrame:
    return rows.where(F.col(SOURCE_LINE).isNotNull())


def run_in_folder_name(run_id: str) -> str:
    return re.sub(r"[^\w.-]", "-", run_id)


# ===== intake/delivery/executor_tasks.py =====
"""Runs plain Python on the executors, in the one way that serverless compute allows."""

from collections.abc import Callable
from typing import Any

from pyspark.sql import functions as F


_MAX_TASKS = 256


def on_executors(step: Step, count: int, work: Callable[[int], object], kind: str, tasks: int = 0) -> list[Any]:
    """What `work` gives for each position below `count`, in that order. `kind` is its type in Spark.

    Without `tasks`, each position has a task of its own.
    """
    positions = step.spark.range(count, numPartitions=min(tasks or count, _MAX_TASKS))
    return [outcome for _, outcome in sorted(positions.select("id", F.udf(work, kind, useArrow=False)("id")).collect())]

# COMMAND ----------

# MAGIC %md
# MAGIC ### `mount`, `bronze_by_column`, `free_names`, `left_in_landing`

# COMMAND ----------

# ===== intake/delivery/mount.py =====
"""Python reads landed files through a mount, which may serve an earlier file of the same name from its cache."""

import errno
import os
import re
import time
from collections.abc import Callable
from typing import TypeVar


LAKEHOUSE_MOUNT = "/lakehouse/default"
_MOUNT_TIME_PRECISION_MS = 1000
_WRITES_REFUSED = (errno.EACCES, errno.EPERM, errno.EROFS)
_Reached = TypeVar("_Reached")


def mounted_path(url: str) -> str:
    """Where Python finds a file of a volume, or of the notebook's own lakehouse."""
    in_lakehouse = re.fullmatch(r"(?:abfss://[^/]+/[^/]+/)?(Files(?:/.*)?)", url, re.DOTALL)
    if in_lakehouse:
        return f"{LAKEHOUSE_MOUNT}/{in_lakehouse[1]}"
    return re.sub(r"^file:|^dbfs:(?=/Volumes/)", "", url)


def if_within_reach(path: str, work: Callable[[], _Reached]) -> _Reached | None:
    """None on a node whose mount lacks the file, may not read it, or takes no writes."""
    try:
        open(path, "rb").close()  # a reader would lay a refusal to the file, and reject it
    except OSError:
        return None
    return unless_writes_refused(work)


def unless_writes_refused(work: Callable[[], _Reached]) -> _Reached | None:
    try:
        return work()
    except OSError as error:
        if error.errno in _WRITES_REFUSED:
            return None
        raise


def may_be_cached(entry: FileEntry, cache_seconds: float) -> bool:
    """Whether it landed so lately that a mount may still hold the file that had its name before."""
    return cache_seconds > 0 and time.time() - entry.modified_ms / 1000 < cache_seconds


def is_mounted_as_listed(seen: os.stat_result, entry: FileEntry) -> bool:
    """A file that was renamed into place is older than its name, so only this tells it from a cached one."""
    return seen.st_size == entry.size and abs(seen.st_mtime * 1000 - entry.modified_ms) < _MOUNT_TIME_PRECISION_MS


def copies_past_cache(files: Files, landed: list[LandedFile], folder: str) -> dict[int, str]:
    """By number, the URL of each file's copy, under a name that no mount has seen. A file that has gone gets none."""

    def copy(file: LandedFile) -> str | None:
        path = f"{folder}/{file.number}/{file.entry.name}"
        try:
            files.copy(file.entry.path, path)
        except Exception:
            if files.entries(file.entry.path):
                raise
            return None
        return files.url(path)

    urls = THREADS.map(copy, landed, PARALLEL_FILE_CALLS)
    return {file.number: url for file, url in zip(landed, urls, strict=True) if url}


# ===== intake/delivery/bronze_by_column.py =====
"""Spark writes Parquet row by row. Rows that pyarrow has typed reach bronze in half that time by column."""

from pyspark.sql import DataFrame


_MIN_FIELDS_BY_COLUMN = 3_000_000
"""Fewer would not earn back the further Spark job."""


class BronzeByColumn:
    def __init__(self, step: Step, file_format: FileFormat, bronze: Bronze, staged: StagedFiles) -> None:
        self._step, self._columns, self._bronze, self._staged = step, file_format.columns, bronze, staged

    @fast_path
    def copy_typed_rows(self, folder: str, files: list[LandedFile]) -> DataFrame | None:
        """Gives the rows as they are read back. Where it declines halfway, the plain way overwrites the folder."""
        copies = [self._copy_of(file, name, folder) for file in files for name in file.verdict["typed_files"]]
        count = sum(file.good_rows for file in files)
        if not copies or count * len(self._columns) < _MIN_FIELDS_BY_COLUMN:
            return None
        is_final = all(column.type == "string" or is_typed_by_arrow(column.type) for column in self._columns)
        if not is_final or any(file.verdict["has_escapes"] or not file.good_rows for file in files):
            return None

        def copy(position: int) -> bool:
            try:
                copies[position].write()
            except (OSError, ImportError, ValueError):  # no mount, no pyarrow, or a work file that has not all arrived
                return False
            return True

        self._bronze.write(folder, in_lines := self._staged.good_rows_in_lines(files))
        if not all(on_executors(self._step, len(copies), copy, "boolean")):
            return None
        rows = self._bronze.read_back(folder, in_lines)
        return rows if rows.count() == count else None  # a mount may lag

    def _copy_of(self, file: LandedFile, name: str, folder: str) -> TypedCopy:
        url = self._step.run.files.url
        return TypedCopy(
            mounted_path(url(f"{self._staged.work_folder}/{TYPED_ROWS_FOLDER}/{name}")),
            # After Spark's own by name, as a reader takes the first file's schema for the folder's.
            mounted_path(url(f"{folder}/typed-{name}")),
            self._columns,
            SOURCE_LINE,
            {SOURCE_FILE: file.name, SOURCE_SEQUENCE: file.sequence, SOURCE_IDENTITY: file.verdict["identity"]},
        )


# ===== intake/delivery/free_names.py =====
"""Finds a name under processed/ that replaces nothing. It asks for single names, as the folders grow without end."""

import re
import threading
from dataclasses import dataclass, replace


_MAX_STEM_BYTES = 200
_MAX_NAMES_TRIED_AT_ONCE = 8


@dataclass(frozen=True)
class ProcessedName:
    """Where a file goes, with the reports beside it."""

    wanted: str
    has_problems: bool = False
    has_duplicates: bool = False
    copy: int = 1

    @property
    def paths(self) -> list[str]:
        """Of the file, of its report on problems, and of that on duplicate keys."""
        folder, _, name = self.wanted.rpartition("/")
        ending = re.search(r"(\.\w{1,8})?(\.gz)?\Z", name)
        suffix = ending[0] if ending else ""
        stem = name.removesuffix(suffix).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
        name = stem + (f"~{self.copy}" if self.copy > 1 else "") + suffix
        beside = [name, f"{name}.problems.csv", f"duplicaterecords_{name.removesuffix('.gz')}"]
        return [f"{folder}/{each}" for each in beside]

    @property
    def written(self) -> list[str]:
        file, problems, duplicates = self.paths
        return [file, *[problems] * self.has_problems, *[duplicates] * self.has_duplicates]


class PathLookup:
    """Where the platform's "not found" is not understood, it lists the folder, once."""

    def __init__(self, files: Files) -> None:
        self._files, self._listing = files, threading.Lock()
        self._names: dict[str, set[str]] = {}

    def exists(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if folder not in self._names and (answer := self._files.surely_exists(path)) is not None:
            return answer
        with self._listing:
            if folder not in self._names:
                self._names[folder] = {entry.name.lower() for entry in self._files.entries(folder)}
        return name.lower() in self._names[folder]


def free_names(files: Files, wanted: list[ProcessedName]) -> list[ProcessedName]:
    """No two of them differ only in case, which a store may not tell apart."""
    lookup = PathLookup(files)
    at_once = max(1, min(_MAX_NAMES_TRIED_AT_ONCE, PARALLEL_FILE_CALLS // max(1, len(wanted))))
    given: set[str] = set()
    names = []
    for name in THREADS.map(lambda name: _free_from(name, lookup, at_once), wanted, PARALLEL_FILE_CALLS):
        while not given.isdisjoint(map(str.lower, name.paths)):
            name = replace(name, copy=name.copy + 1)
            if given.isdisjoint(map(str.lower, name.paths)):
                name = _free_from(name, lookup, _MAX_NAMES_TRIED_AT_ONCE)
        given.update(map(str.lower, name.paths))
        names.append(name)
    return names


def _free_from(name: ProcessedName, lookup: PathLookup, at_once: int) -> ProcessedName:
    """The copy after the last that is taken. A name may come daily for years, so it doubles and then narrows down."""

    def is_taken(copy: int) -> bool:
        return any(map(lookup.exists, replace(name, copy=copy).written))

    if not is_taken(name.copy):
        return name
    taken, free = name.copy, 0
    while free != taken + 1:
        if free:
            step = -(-(free - taken) // (at_once + 1))
            tried = list(range(taken + step, free, step))
        else:
            tried = [taken * 2**power for power in range(1, at_once + 1)]
        answers = THREADS.map(is_taken, tried, at_once)
        free = next((copy for copy, answer in zip(tried, answers, strict=True) if not answer), free)
        taken = max([taken, *(copy for copy in tried if not free or copy < free)])
    return replace(name, copy=free)


# ===== intake/delivery/left_in_landing.py =====
"""Files that have been dealt with but cannot be removed from the landing folder, as behind a read-only shortcut."""

import itertools


def is_still_there(files: Files, entry: FileEntry) -> bool:
    """False also where another file has taken its name."""
    return [(now.size, now.modified_ms) for now in files.entries(entry.path)] == [(entry.size, entry.modified_ms)]


def removal_refusal(files: Files, entry: FileEntry) -> str | None:
    """Tries to remove a file. Gives the reason if that is refused."""
    try:
        if is_still_there(files, entry):
            files.remove(entry.path)
    except Exception as error:
        return explain(error)
    return None


def remember_left_files(step: Step, ledger: DeliveryJournal, refusals: dict[FileEntry, str]) -> None:
    """The caller saves the ledger."""
    if not refusals:
        return
    first, reason = next(iter(refusals.items()))
    more = f" and {len(refusals) - 1} more" if len(refusals) > 1 else ""
    problem = f"{first.path}{more} cannot be removed after the copy to processed/ ({reason})"
    advice = "Give the identity that runs this, or the shortcut's connection, the right to delete there."
    if not first.modified_ms:
        raise StepError(f"{problem}, and the listing has no time that would tell it from a new file. {advice}")
    left = ledger.value.get("left_in_landing", [])
    ledger.value["left_in_landing"] = [*left, *map(_as_left, refusals)]
    step.warn(f"{problem}. It is not read again unless it changes. {advice}")


def without_left_files(step: Step, ledger: DeliveryJournal, waiting: list[LandedFile]) -> list[LandedFile]:
    """Tries again to remove them, up to the first refusal, and forgets those that have gone."""
    known = {tuple(each) for each in ledger.value.get("left_in_landing", [])}
    if not known:
        return waiting
    step.check_may_write()
    left = [file.entry for file in waiting if tuple(_as_left(file.entry)) in known]
    staying = list(itertools.dropwhile(lambda entry: removal_refusal(step.run.files, entry) is None, left))
    if len(staying) < len(known):
        ledger.value["left_in_landing"] = list(map(_as_left, staying))
        ledger.save()
    return [file for file in waiting if tuple(_as_left(file.entry)) not in known]


def _as_left(entry: FileEntry) -> LeftFile:
    return [entry.path, entry.size, entry.modified_ms]

# COMMAND ----------

# MAGIC %md
# MAGIC ### `outcomes`, `file_order`, `table_writer`

# COMMAND ----------

# ===== intake/delivery/outcomes.py =====
"""A file's result, its reports, and its move to the folder of its outcome."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, cast


_PROBLEMS_IN_RESULT = 100


def file_result(file: LandedFile, max_problems: int | None = _PROBLEMS_IN_RESULT) -> FileResult:
    verdict, is_loaded = file.verdict, file.outcome == "loaded"
    problems = [] if file.is_repeat else _problems_by_line(file)
    # The samples that are kept show every sort of fault, however many of one sort come first.
    seen: Counter[tuple[str, str | None]] = Counter()
    shown: list[ReportedProblem] = []
    for position, problem in enumerate(problems):
        seen[problem["kind"], problem["column"]] += 1
        if max_problems is None or position < max_problems or seen[problem["kind"], problem["column"]] == 1:
            shown.append(
                {
                    "line": problem["line"],
                    "column": problem["column"],
                    "value": problem["value"],
                    "message": problem["message"],
                }
            )
            if advice := fault_and_advice(problem["message"])[1]:
                shown[-1]["advice"] = advice
            if problem["place"]:
                shown[-1]["place"] = problem["place"]
    return {
        "name": file.name,
        "outcome": file.outcome,
        "rows": verdict["rows"],
        "problems": shown,
        "problem_count": sum(count for _, _, count in verdict["counts"]) if problems else 0,
        "loaded": file.good_rows if is_loaded else 0,
        "quarantined": verdict["bad_rows"] if is_loaded else 0,
        "notes": verdict["notes"],
    }


def _problems_by_line(file: LandedFile) -> list[FoundProblem]:
    return sorted(file.verdict["problems"], key=lambda problem: problem["line"] or 0)


def processed_path(outcome: str, landed_at: str) -> str:
    """Where a file goes unless a namesake lies there."""
    return f"processed/{outcome}/{landed_at.removeprefix('landing/')}"


def plan_moves(files: Files, landed: list[LandedFile], keys: list[str]) -> list[FileMove]:
    """For each file: where it goes without replacing another, the reports to put beside it, and its result."""
    wanted = [
        ProcessedName(
            processed_path(file.outcome, file.entry.path),
            has_problems=bool(file.verdict["problems"]),
            has_duplicates=bool(file.duplicates),
        )
        for file in landed
    ]
    moves: list[FileMove] = []
    for file, name in zip(landed, free_names(files, wanted), strict=True):
        destination, report, duplicates = name.paths
        reports = {}
        result: FileResult = {**file_result(file), "moved_to": destination}
        if result["problems"]:
            reports[report], result["report"] = _problem_report(file), report
        if file.duplicates:
            reports[duplicates] = _spreadsheet_text([[*keys, "count"], *file.duplicates])
        entry = file.entry
        moves.append(
            {
                "path": entry.path,
                "size": entry.size,
                "modified_ms": entry.modified_ms,
                "reports": reports,
                "result": result,
            }
        )
    return moves


def carry_out_moves(files: Files, moves: list[FileMove], *, is_first_try: bool = False) -> dict[FileEntry, str]:
    """It can be repeated. A file that has been replaced since it was read is a new delivery, and stays.

    Gives the files that could be copied but not removed, each with the reason.
    """
    refusals: dict[FileEntry, str] = {}
    destinations = [cast(str, move["result"]["moved_to"]) for move in moves]
    THREADS.map(
        files.make_folder, {destination.rpartition("/")[0] for destination in destinations}, PARALLEL_FILE_CALLS
    )
    there, processed = listed_now(files, [move["path"] for move in moves]), PathLookup(files)

    def carry_out(move: FileMove, destination: str) -> None:
        entry = there.get(move["path"])
        if entry and (entry.size, entry.modified_ms) == (move["size"], move["modified_ms"]):
            for path, text in move["reports"].items():
                files.write_text(path, text)
            # A move is a copy and a removal on some stores, so one that was cut short leaves a part.
            if not is_first_try and processed.exists(destination):
                files.remove(destination)
            if refusal := move_or_copy(files, entry, destination):
                refusals[entry] = refusal
        elif not processed.exists(destination):
            move["result"].update({"moved_to": None, "report": None})

    THREADS.map(lambda pair: carry_out(*pair), zip(moves, destinations, strict=True), PARALLEL_FILE_CALLS)
    return refusals


def move_or_copy(files: Files, entry: FileEntry, destination: str) -> str | None:
    """A store may refuse a move out of a shortcut, or give up halfway. Gives the reason if the file stays behind."""
    try:
        files.move(entry.path, destination)
    except Exception:
        if is_still_there(files, entry):
            files.remove(destination)
            files.copy(entry.path, destination)
        if [copy.size for copy in files.entries(destination)] != [entry.size]:
            raise StepError(f"{entry.path} could be neither moved nor copied whole to {destination}.") from None
        return removal_refusal(files, entry)
    return None


def _problem_report(file: LandedFile) -> str:
    problems = _problems_by_line(file)
    where = "place" if any(problem["place"] for problem in problems) else "line"
    rows: list[list[Any]] = [
        [p["place"] or p["line"], p["column"], p["value"], *fault_and_advice(p["message"])] for p in problems
    ]
    listed = Counter((problem["kind"], problem["column"]) for problem in problems)
    for kind, column, count in file.verdict["counts"]:
        if count > listed[kind, column]:
            rows.append(
                [
                    None,
                    column,
                    None,
                    f"and {count - listed[kind, column]} more of this sort, {count} in all",
                    f"they count as {kind}",
                ]
            )
    return _spreadsheet_text([[where, "column", "value", "message", "advice"], *rows])


def _spreadsheet_text(rows: Iterable[list[Any]]) -> str:
    """CSV in which a text that a spreadsheet would run as a formula has an apostrophe before it."""

    def safe(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and re.match(r"[\t\r]|\s*[=+@-](?![\d.]*\Z)", cell)
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(safe, row) for row in rows)
    # Excel needs the mark to read anything but ASCII.
    return ("" if text.getvalue().isascii() else "\ufeff") + text.getvalue()


# ===== intake/delivery/file_order.py =====
"""Folds several files into the rows of one load, which leaves what loading them one by one would."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F


_FILE_RANK, _ROW_NUMBER = "_lakewright_rank", "_lakewright_position"


def file_rank(file_format: FileFormat) -> Column:
    return F.struct(*map(column_of, file_format.file_order), SOURCE_SEQUENCE)


def fold_files(rows: DataFrame, file_format: FileFormat, target: Target) -> DataFrame:
    """`rows` are as bronze keeps them. Those are left that count when the files are loaded in their order."""
    rank = file_rank(file_format)
    if target.is_snapshot or target.load == "replace_by":
        rows = rows_of_last_file(rows, [] if target.is_snapshot else target.replace_by, rank)
    elif target.load == "merge":
        return _newest_rows(rows, target.keys, [*map(column_of, target.order_by), rank])
    return fold_each_file(rows, target)


def fold_each_file(rows: DataFrame, target: Target) -> DataFrame:
    """Where no file's rows compete with another's: with `order_by`, a key's highest row counts."""
    order = list(map(column_of, target.order_by))
    return _newest_rows(rows, [*target.keys, SOURCE_SEQUENCE], order) if order else rows


def rows_of_last_file(rows: DataFrame, group: list[str], rank: Column) -> DataFrame:
    """For each value of the columns `group`, the rows that have the highest rank."""
    rows = rows.withColumn(_FILE_RANK, rank)
    latest = rows.groupBy(*map(column_of, group)).agg(F.max(_FILE_RANK).alias(_FILE_RANK))
    return _rows_like(rows, latest, [*group, _FILE_RANK]).drop(_FILE_RANK)


def replacing_markers(rows: DataFrame, target: Target) -> DataFrame:
    """A marker with a null in its group may have had the value taken out, so it replaces nothing."""
    markers = rows.where(F.col(SOURCE_LINE).isNull())
    for name in target.replace_by:
        markers = markers.where(column_of(name).isNotNull())
    return markers


def without_outranked_by_markers(rows: DataFrame, file_format: FileFormat, target: Target) -> DataFrame:
    """For a snapshot or `replace_by`: an erased row still takes the place of earlier files' rows."""
    group, markers, rank = target.replace_by, replacing_markers(rows, target), file_rank(file_format)
    aliases = {f"{_FILE_RANK}_{at}": column_of(name) for at, name in enumerate(group)}
    latest = markers.groupBy(*(value.alias(alias) for alias, value in aliases.items()))
    is_outranked = rank < F.col(_FILE_RANK)
    for alias, value in aliases.items():
        is_outranked &= value == F.col(alias)
    return rows.join(latest.agg(F.max(rank).alias(_FILE_RANK)), is_outranked, "left_anti")


def _newest_rows(rows: DataFrame, scope: list[str], order: list[Column]) -> DataFrame:
    newest_first = Window.partitionBy(*map(column_of, scope)).orderBy(*(column.desc() for column in order))
    return (
        rows.withColumn(_ROW_NUMBER, F.row_number().over(newest_first)).where(F.col(_ROW_NUMBER) == 1).drop(_ROW_NUMBER)
    )


def needs_earlier_rows(file_format: FileFormat, target: Target) -> bool:
    """Whether a row that came in an earlier run can beat a new one without the table showing it."""
    return target.load != "append" and bool(file_format.file_order or (target.order_by and target.delete_when))


def with_earlier_rivals(new: DataFrame, earlier: DataFrame, file_format: FileFormat, target: Target) -> DataFrame:
    """Adds the rows of files that rank after a late one, and the deletions that an old change must not undo."""
    rival = F.expr(target.delete_when) if target.delete_when and target.order_by else F.lit(False)
    if file_format.file_order:
        first = new.agg(F.min(file_rank(file_format)).alias(_FILE_RANK))
        earlier = earlier.crossJoin(F.broadcast(first))
        rival |= file_rank(file_format) > F.col(_FILE_RANK)
    rivals = earlier.where(rival).drop(_FILE_RANK)
    if not target.is_snapshot:
        rivals = _rows_like(rivals, new, target.replace_by or target.keys)
    return new.unionByName(rivals)


def without_reloaded_files(rows: DataFrame) -> DataFrame:
    """For an append: a file that was loaded again after its table was dropped is in bronze twice, and counts once."""
    files = rows.select(SOURCE_FILE, SOURCE_IDENTITY, SOURCE_SEQUENCE).distinct()
    before = F.lag(SOURCE_IDENTITY).over(Window.partitionBy(SOURCE_FILE).orderBy(SOURCE_SEQUENCE))
    firsts = files.withColumn(_ROW_NUMBER, before).where(~F.col(_ROW_NUMBER).eqNullSafe(F.col(SOURCE_IDENTITY)))
    return _rows_like(rows, firsts, [SOURCE_SEQUENCE])


def without_replaced_files(rows: DataFrame) -> DataFrame:
    """For `resend: replace`: of the files under one name, the last counts."""
    lasts = rows.groupBy(SOURCE_FILE).agg(F.max(SOURCE_SEQUENCE).alias(SOURCE_SEQUENCE))
    return _rows_like(rows, lasts, [SOURCE_SEQUENCE])


def _rows_like(rows: DataFrame, others: DataFrame, names: list[str]) -> DataFrame:
    """The rows that share these columns' values with one of `others`, nulls included."""
    return semi_join(rows, others.select(*map(column_of, names)))


# ===== intake/delivery/table_writer.py =====
"""A format, or a part, as one who loads a table."""

from dataclasses import dataclass, field, replace

from pyspark.sql import DataFrame


@dataclass(frozen=True)
class TableWriter:
    """As a notebook spells it out."""

    name: str
    format: FileFormat
    target: Target
    others: "list[TableWriter]" = field(default_factory=list)
    """The other formats of the table."""
    checks: "FileChecks | None" = None


class WriterRecords:
    """What one writer has loaded: its ledger and its bronze. `step` may be that of another writer of the table."""

    def __init__(self, step: Step, writer: TableWriter, all_writers: list[TableWriter]) -> None:
        self._step, self.name, self.format, self.target = step, writer.name, writer.format, writer.target
        if self.target.order_by and not self.target.delete_when and any(w.target.delete_when for w in all_writers):
            self.target = replace(self.target, delete_when="false")  # so that it heeds the others' tombstones
        self._others_columns = [c.name for other in all_writers if other is not writer for c in other.format.columns]
        self.checks = writer.checks
        self.ledger = IntakeLedger(step, writer.target.table, writer.name)
        self.bronze = Bronze(step, writer.name, writer.format, writer.target.changes)

    @property
    def last_sequence(self) -> int:
        value = self.ledger.value
        return value["last_sequence"] if "last_sequence" in value else self.bronze.last_sequence()

    @property
    def owes_commit(self) -> bool:
        """A part whose format has accepted the files must commit its rows, as other parts may have."""
        pending = self.ledger.pending
        if not pending or pending.get("is_committed") or "part" not in pending:
            return False
        whole = DeliveryJournal(self._step, pending["part"]["of"]).pending
        return bool(whole and whole["run"] == pending["run"] and whole.get("is_in_bronze"))

    def forget_delivery(self) -> None:
        """Its files are still waiting."""
        if self.ledger.pending and (folder := self.ledger.pending["bronze"]):
            self.bronze.remove(folder)
        self.ledger.end()

    def take_over_bronze(self) -> None:
        """Of a renamed format on a shared table, where a gap in its files' numbers is no missing file."""
        if "last_sequence" not in self.ledger.value and (last := self.bronze.last_sequence()):
            self.ledger.value.update({"last_sequence": last, "skipped_sequences": last - len(self.bronze.loads())})

    def change_stored_columns(self) -> None:
        own = {column.name.lower() for column in self.format.columns}
        others = [name for name in self._others_columns if name.lower() not in own]
        change_columns(self._step, self.in_own_columns(self.bronze.no_rows()), self.target, others)

    def list_bronze_again(self) -> None:
        self.bronze = Bronze(self._step, self.name, self.format, self.target.changes)

    def files_in_table(self) -> LoadedFiles | None:
        """In an append. Bronze tells where the table was loaded in another way so far."""
        index = self.ledger.value.get("loaded_files")
        return self.ledger.loaded_files(index) if index is not None and self._appends else self.files_in_bronze()

    def files_in_bronze(self) -> LoadedFiles | None:
        """In an append."""
        runs = [*self.ledger.rolled_back, *(each["run"] for each in self.ledger.deliveries)]
        return self.ledger.loaded_files([]).with_loads(self.bronze.loads(runs)) if self._appends else None

    def standing_rows(self, new: DataFrame | None = None) -> DataFrame | None:
        """All that a rebuild loads, as bronze keeps them. None where bronze holds nothing."""
        rows = self.bronze.earlier_rows(self.ledger.rolled_back)
        if rows is None:
            return None if new is None else self.counting_rows(new)
        rows = rows if new is None else rows.unionByName(new)
        if self._appends:
            rows = without_replaced_files(rows) if self.format.replaces_resent else without_reloaded_files(rows)
        return self.counting_rows(rows)

    @property
    def heeds_markers(self) -> bool:
        """Whether an erased row may have taken the place of other people's."""
        replaces = self.target.is_snapshot or self.target.load == "replace_by"
        return replaces and bool(self._step.run.erasures.guards_of(self.target.table, self.name))

    def counting_rows(self, rows: DataFrame) -> DataFrame:
        """Of some rows of bronze, without the markers and what they have replaced."""
        if self.heeds_markers:
            rows = without_outranked_by_markers(rows, self.format, self.target)
        return without_markers(rows)

    def in_own_columns(self, rows: DataFrame) -> DataFrame:
        return rows.select(*(column_of(column.name) for column in self.format.columns))

    @property
    def _appends(self) -> bool:
        return self.target.load == "append"

# COMMAND ----------

# MAGIC %md
# MAGIC ### `count_key_prints`, `read_batch`, `read_files`, `duplicate_keys`

# COMMAND ----------

# ===== intake/delivery/count_key_prints.py =====
"""Clears the large files whose keys are distinct in any order, without a pass over their rows."""

import contextlib
from collections import Counter


class KeyPrintCount:
    def __init__(self, step: Step, work_folder: str) -> None:
        self._step, self._work = step, step.run.files.url(work_folder)

    @fast_path
    def clear_distinct(self, files: list[LandedFile]) -> bool:
        """A print that is lost or out of reach only lowers the count, and then `find_duplicate_keys` looks."""
        suspects = [file for file in files if file.verdict["key_files"] and not file.verdict["has_distinct_keys"]]
        if not suspects:
            return False
        folder = f"{mounted_path(self._work)}/{KEY_PRINTS_FOLDER}"
        shares = [(file.number, names) for file in suspects for names in file.verdict["key_files"]]

        def count_share(position: int) -> int:
            with contextlib.suppress(OSError, ImportError):
                return count_distinct_prints([f"{folder}/{name}" for name in shares[position][1]])
            return 0

        distinct, counts = Counter[int](), on_executors(self._step, len(shares), count_share, "bigint")
        for (number, _), count in zip(shares, counts, strict=True):
            distinct[number] += count
        for file in suspects:
            file.verdict["has_distinct_keys"] = distinct[file.number] == file.verdict["rows"]
        return True


# ===== intake/delivery/read_batch.py =====
"""What one task reads: a split of a large file, or some small files.

On object storage a file call takes longer than checking a small file. So those are fetched side by side, with one call
each, and share their work files.
"""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field


_MAX_SMALL_FILE_BYTES = 2_000_000
_BYTES_PER_READ_TASK = 4_000_000
_FILES_PER_READ_TASK = 50


@dataclass
class ReadBatch:
    splits: list[FileSplit] = field(default_factory=list)
    are_small: bool = True


@dataclass(frozen=True)
class _FetchedFile:
    state: os.stat_result
    content: bytes | None
    """None for one that has grown large, or that changed meanwhile."""


def read_batches(splits: list[FileSplit], sizes: dict[int, int]) -> list[ReadBatch]:
    """`sizes` are by file number."""
    large, small, room = [], list[ReadBatch](), 0
    for split in splits:
        size = sizes[split.number]
        if size > _MAX_SMALL_FILE_BYTES:
            large.append(ReadBatch([split], are_small=False))
            continue
        if not small or size > room or len(small[-1].splits) == _FILES_PER_READ_TASK:
            small.append(ReadBatch())
            room = _BYTES_PER_READ_TASK
        small[-1].splits.append(split)
        room -= size
    return [*large, *small]


@dataclass(frozen=True)
class BatchReading:
    request: ReadRequest
    listed: dict[int, FileEntry]
    """A file in it is read only where the mount shows it that way."""

    def on_executor(self, batch: ReadBatch, name: str) -> list[Verdict | None] | None:
        """None leaves the whole batch to the driver. `name` is that of its work files."""
        if not batch.are_small:
            return if_within_reach(self.paths(batch)[0], lambda: self.on_driver(batch, name))
        fetched = _fetch_files(self.paths(batch))
        return unless_writes_refused(lambda: self._read_small(batch, name, fetched)) if all(fetched) else None

    def on_driver(self, batch: ReadBatch, name: str) -> list[Verdict | None]:
        if batch.are_small:
            return self._read_small(batch, name, _fetch_files(self.paths(batch)))
        return [None if self._is_stale(split, None) else validate_file(self.request, split) for split in batch.splits]

    def paths(self, batch: ReadBatch) -> list[str]:
        return [self.request.paths[split.number] for split in batch.splits]

    def _read_small(self, batch: ReadBatch, name: str, fetched: list[_FetchedFile | None]) -> list[Verdict | None]:
        verdicts = []
        with SharedWorkFiles(self.request.work_folder, name) as shared:
            for split, file in zip(batch.splits, fetched, strict=True):
                held, content = HeldWorkFiles(), file.content if file else None
                verdict = None if self._is_stale(split, file) else validate_file(self.request, split, held, content)
                if verdict:
                    held.add_to(shared)
                verdicts.append(verdict)
        return verdicts

    def _is_stale(self, split: FileSplit, file: _FetchedFile | None) -> bool:
        if split.number not in self.listed:
            return False
        try:
            state = file.state if file else os.stat(self.request.paths[split.number])
        except FileNotFoundError:
            return True
        return not is_mounted_as_listed(state, self.listed[split.number])


def _fetch_files(paths: list[str]) -> list[_FetchedFile | None]:
    """None for a file that cannot be opened. A node may refuse threads, or keep its mount from them."""
    fetched: list[_FetchedFile | None] = [None] * len(paths)
    with contextlib.suppress(Exception), ThreadPoolExecutor(len(paths)) as pool:  # THREADS is the driver's
        fetched = list(pool.map(_fetch_file, paths))
    for at, path in enumerate(paths):
        fetched[at] = fetched[at] or _fetch_file(path)
        if not fetched[at]:
            break
    return fetched


def _fetch_file(path: str) -> _FetchedFile | None:
    try:
        with open(path, "rb") as file:
            before = os.fstat(file.fileno())
            content = file.read(before.st_size + 1) if before.st_size <= _MAX_SMALL_FILE_BYTES else b""
            is_whole = len(content) == before.st_size and is_same_state(before, os.fstat(file.fileno()))
    except OSError:
        return None
    return _FetchedFile(before, content if is_whole else None)


# ===== intake/delivery/read_files.py =====
"""Reads all of a format's waiting files in one Spark job, which leaves their rows in the work folder."""

import contextlib
import itertools
import json
import re
import zoneinfo
from dataclasses import replace


_NO_MOUNT_ON_EXECUTORS = "The executors have no mount that they may use, so the driver read the files, one by one."


def samples_per_file(files: list[LandedFile]) -> int:
    return max(20, min(1000, 100_000 // len(files)))


class ReadingJob:
    def __init__(self, step: Step, file_format: FileFormat, work_folder: str) -> None:
        self._step, self._format, self._work_folder = step, file_format, work_folder
        self._work = step.run.files.url(work_folder)
        self._batch_numbers = itertools.count()

    def read(self, files: list[LandedFile], urls: list[str], keys: list[str], parts: PartsWithKeys) -> None:
        """Gives each file its number and verdict. One that changed meanwhile gets no verdict."""
        self._refuse_unusable_settings(
            [column for each in [self._format, *(part for part, _ in parts)] for column in each.columns]
        )
        for number, file in enumerate(files):
            file.number = number
        request = ReadRequest(
            READERS[self._format.type],
            self._format,
            keys,
            [mounted_path(url) for url in urls],
            [file.from_path for file in files],
            mounted_path(self._work),
            samples_per_file(files),
            engine_takes_old_dates(self._step),
            parts,
            record_mask=PERSONAL_MASK if self._step.definition.personal else None,
            takes_typed_rows=True,
        )
        if cache_seconds := self._step.run.host.mount_cache_seconds:
            older = [file for file in files if not may_be_cached(file.entry, cache_seconds)]
            self._read_files(request, older, {file.number: file.entry for file in older})
            self._read_copies(request, [file for file in files if not file.was_read])
        else:
            self._read_files(request, files, {})

    def _read_copies(self, request: ReadRequest, files: list[LandedFile]) -> None:
        copies = copies_past_cache(self._step.run.files, files, f"{self._work_folder}/copies")
        paths = [mounted_path(copies[at]) if at in copies else path for at, path in enumerate(request.paths)]
        self._read_files(replace(request, paths=paths), [file for file in files if file.number in copies], {})

    def _read_files(self, request: ReadRequest, files: list[LandedFile], listed: dict[int, FileEntry]) -> None:
        """A file in `listed` is read only where the mount shows it that way."""
        divided, sizes = (
            [self._splits_of(file, request) for file in files],
            {file.number: file.entry.size for file in files},
        )
        verdicts = self._read_splits(request, [split for splits in divided for split in splits], sizes, listed)
        again = {}
        for file, splits in zip(files, divided, strict=True):
            file.verdict_if_read = joined_verdict([verdicts[split] for split in splits])
            if not file.was_read and len(splits) > 1:
                again[FileSplit(file.number)] = file
                folders = ["rows", "set_aside"] if self._format.quarantine_table else ["rows"]
                # The first split's work files are written anew.
                void = [f"{self._work_folder}/{folder}/{split.work_name}" for split in splits[1:] for folder in folders]
                THREADS.map(self._step.run.files.remove, void, PARALLEL_FILE_CALLS)
        for split, verdict in self._read_splits(request, list(again), sizes, listed).items():
            again[split].verdict_if_read = verdict

    def _splits_of(self, file: LandedFile, request: ReadRequest) -> list[FileSplit]:
        if request.parts or self._format.lists_records:
            return [FileSplit(file.number)]
        count = request.reader.split_count(file.name, file.entry.size, self._format.dialect)
        return [FileSplit(file.number, index, count) for index in range(count)]

    def _read_splits(
        self, request: ReadRequest, splits: list[FileSplit], sizes: dict[int, int], listed: dict[int, FileEntry]
    ) -> dict[FileSplit, Verdict | None]:
        reading, batches = BatchReading(request, listed), read_batches(splits, sizes)
        names = [f"batch_{next(self._batch_numbers)}.txt" for _ in batches]

        def on_executor(position: int) -> str:
            return json.dumps(reading.on_executor(batches[position], names[position]))

        if not splits:
            return {}
        verdicts = dict[FileSplit, Verdict | None]()
        for position, text in enumerate(on_executors(self._step, len(batches), on_executor, "string")):
            found = json.loads(text) or self._read_on_driver(reading, batches[position], names[position])
            verdicts.update(zip(batches[position].splits, found, strict=True))
        return verdicts

    def _read_on_driver(self, reading: BatchReading, batch: ReadBatch, name: str) -> list[Verdict | None]:
        self._step.check_may_write()
        verdicts: list[Verdict | None] = json.loads(json.dumps(reading.on_driver(batch, name)))
        is_told = f"Warning: {_NO_MOUNT_ON_EXECUTORS}" in self._step.result.notes
        if not is_told and all(if_within_reach(path, lambda: True) for path in reading.paths(batch)):
            self._step.warn(_NO_MOUNT_ON_EXECUTORS)
        return verdicts

    def _refuse_unusable_settings(self, columns: list[FileColumn]) -> None:
        _require_package_of(self._format.type)
        for column in columns:
            try:
                re.compile(column.pattern or "")
                if column.timezone and column.timezone != "UTC":
                    zoneinfo.ZoneInfo(column.timezone)
            except (re.error, zoneinfo.ZoneInfoNotFoundError) as error:
                raise StepError(f"Python cannot use the pattern or timezone of {column.name}: {error}") from None


def engine_takes_old_dates(step: Step) -> bool:
    """Spark 3.5 fails a whole write for one date from before the Gregorian calendar, unless told otherwise."""
    with contextlib.suppress(Exception):
        modes = [f"spark.sql.parquet.{kind}RebaseModeInWrite" for kind in ("datetime", "int96")]
        return all(step.spark.conf.get(mode) != "EXCEPTION" for mode in modes)
    return True


def _require_package_of(file_type: str) -> None:
    package = READERS[file_type].package
    try:
        if package:
            __import__(package)
    except ImportError as error:
        raise StepError(
            f"A format of type {file_type} needs the Python package {package}, which is missing here ({error}). "
            f"A job gets it from `lakewright deploy`. To run a notebook alone, first run `%pip install {package}` in a "
            "cell above the others, or add the package to the compute's environment. The files still wait."
        ) from None


# ===== intake/delivery/duplicate_keys.py =====
"""Finds the keys that repeat within a file, for all files in one query."""

import functools
import operator

from pyspark.sql import Window
from pyspark.sql import functions as F


_FEW_ROWS = 500_000
"""Above this, a cheap pass that may clear all the files comes before the one that names lines."""


def find_duplicate_keys(staged: StagedFiles, files: list[LandedFile], file_format: FileFormat, target: Target) -> None:
    """Adds them to the verdicts. With `order_by` a key may repeat, unless rows that differ tie on it."""
    suspects = {
        file.number: file for file in files if file.verdict["rows"] > 1 and not file.verdict["has_distinct_keys"]
    }
    if not target.keys or not suspects:
        return
    # A rejected file's report lists all its faults, but a row that is set aside collides with nothing.
    refused = [number for number, file in suspects.items() if file.verdict["is_refused"]]
    rows = staged.rows(files).where(~F.col(IS_BAD_ROW) | F.col(FILE_NUMBER).isin(refused))
    is_large = sum(file.verdict["rows"] for file in suspects.values()) > _FEW_ROWS
    if is_large and not target.order_by and profile_rows(rows, [FILE_NUMBER, *target.keys]).keys_are_distinct:
        return
    given = [column_of(key).isNotNull() for key in target.keys if key not in file_format.path_columns]
    has_key = functools.reduce(operator.and_, given, F.lit(True))
    if target.order_by:
        whole = [column_of(column.name) for column in file_format.columns]
        rows = rows.groupBy(FILE_NUMBER, *whole).agg(F.min(SOURCE_LINE).alias(SOURCE_LINE))
    grouping = [column_of(name) for name in dict.fromkeys([*target.keys, *target.order_by])]
    repeated = rows.groupBy(FILE_NUMBER, *grouping).agg(
        F.count(F.when(has_key, 1)).alias("_lakewright_rows"),
        F.min(SOURCE_LINE).alias("_lakewright_first"),
        F.max(SOURCE_LINE).alias("_lakewright_last"),
    )
    in_file = Window.partitionBy(FILE_NUMBER)
    found = repeated.where("_lakewright_rows > 1").select(
        FILE_NUMBER,
        F.array(*(column_of(key).cast("string") for key in target.keys)),
        *("_lakewright_rows", "_lakewright_first", "_lakewright_last"),
        F.count("*").over(in_file),
        F.row_number().over(in_file.orderBy("_lakewright_first")).alias("_lakewright_position"),
    )
    samples = found.where(F.col("_lakewright_position") <= samples_per_file(files)).collect()

    heading = ", ".join(target.keys)
    remedy = "a key may occur once in a file, so send one row for it"
    if target.order_by:
        remedy = f"they differ but tie on {', '.join(target.order_by)}, so send only the one that holds"
    for number, key, count, first, last, total, position in sorted(samples, key=lambda sample: sample[-1]):
        if file := suspects.get(number):
            place = file.verdict["key_place"]
            message = (
                f"duplicate key: {count} rows have it, the first {'in row' if place else 'on line'} {first}; {remedy}"
            )
            value = ", ".join(part or "" for part in key)
            problem = file_problem(ERROR_DUPLICATES, last, heading, value, message)
            file.verdict["problems"].append({**problem, "place": place and f"{place}{last}"})
            file.duplicates.append([*key, count])
            if position == 1:
                file.verdict["counts"].append((ERROR_DUPLICATES, heading, total))
                file.verdict["is_refused"] = True

# COMMAND ----------

# MAGIC %md
# MAGIC ### `masked_problems`, `verdicts`, `check_command`, `shared_table`, `ruled_delivery`

# COMMAND ----------

# ===== intake/delivery/masked_problems.py =====
"""Takes personal values out of a file's verdict, before any result, report or journal is made of it."""

import re


_READINGS_OF_A_VALUE = re.compile(r"(?<=could be )[^;]+(?=; (?:send|say) )|(?<=if it is )[^,]+(?=, set format: )")
_TEXT_OF_THE_FILE = re.compile(r'(?<=^The footer starts ).*?(: ".*")|damaged.*?( \(.*\))', re.DOTALL)
_NEW_COLUMN = re.compile(r'the column ".*" is new;', re.DOTALL)
_GUESSED_RENAME = re.compile(r"; was it renamed to .*", re.DOTALL)


def mask_file(file: LandedFile, file_format: FileFormat, keys: list[str]) -> None:
    if personal_at_hand():
        mask_verdict(file.verdict, file_format, keys)
        for row in file.duplicates:
            row[: len(keys)] = [masked_value(key, value) for key, value in zip(keys, row, strict=False)]


def mask_verdict(verdict: Verdict, file_format: FileFormat, keys: list[str]) -> None:
    """A value stays only where it is known to be that of a column which is not personal."""
    personal = {text for c in file_format.columns if is_masked(c.name) for text in (c.name, c.heading)}
    plain = {text for column in file_format.columns for text in (column.name, column.heading)} - personal
    for problem in verdict["problems"]:
        is_of_keys = problem["kind"] == ERROR_DUPLICATES
        if any(map(is_masked, keys)) if is_of_keys else problem["column"] not in plain:
            problem["value"] = problem["value"] and PERSONAL_MASK
            problem["message"] = _without_file_text(_READINGS_OF_A_VALUE.sub(PERSONAL_MASK, problem["message"]))
    verdict["notes"] = list(map(_without_file_text, verdict["notes"]))
    if _lacks_every_column(verdict, file_format):
        _mask_new_columns(verdict, personal | plain)


def _without_file_text(text: str) -> str:
    return _TEXT_OF_THE_FILE.sub(lambda found: found[0].removesuffix(found[1] or found[2]), text)


def _lacks_every_column(verdict: Verdict, file_format: FileFormat) -> bool:
    """Then what was taken for the names of columns is likely a row."""
    faulty = {column for kind, column, _ in verdict["counts"] if kind == ERROR_COLUMNS}
    return all(column.heading in faulty for column in file_format.content_columns if not column.optional)


def _mask_new_columns(verdict: Verdict, known: set[str]) -> None:
    def masked(problem: FoundProblem) -> FoundProblem:
        if _NEW_COLUMN.match(problem["message"]):
            message = _NEW_COLUMN.sub(f"the column {PERSONAL_MASK} is new;", problem["message"])
            return {**problem, "column": PERSONAL_MASK, "message": message}
        return {**problem, "message": _GUESSED_RENAME.sub("; send the file with it", problem["message"])}

    verdict["problems"] = list(map(masked, verdict["problems"]))
    new = [sort for sort in verdict["counts"] if sort[0] == ERROR_COLUMNS and sort[1] and sort[1] not in known]
    others = [sort for sort in verdict["counts"] if sort not in new]
    verdict["counts"] = [*others, (ERROR_COLUMNS, PERSONAL_MASK, sum(count for *_, count in new))] if new else others


# ===== intake/delivery/verdicts.py =====
"""Gives files their verdicts. A file with parts gets one, from those of its parts."""

from dataclasses import replace


DUPLICATES_OF_PARTS = ["part", "key"]
"""The heading of the report on duplicate keys, where each part has keys of its own."""


def give_verdicts(
    step: Step,
    work_folder: str,
    files: list[LandedFile],
    urls: list[str],
    file_format: FileFormat,
    writers: list[TableWriter],
) -> None:
    """`writers` are the format itself, or its parts. A file that changed while it was read gets no verdict."""
    parts = [writer for writer in writers if writer.format.part]
    own_keys = [] if parts else writers[0].target.keys
    ReadingJob(step, file_format, work_folder).read(files, urls, own_keys, [(p.format, p.target.keys) for p in parts])
    read, names = [file for file in files if file.was_read], [part.name for part in parts]
    for file in read:
        verdicts = zip(names, file.verdict["parts"], strict=True)
        file.parts = {name: replace(file, verdict_if_read=verdict, duplicates=[]) for name, verdict in verdicts}
    for writer in writers:
        as_read = [file.as_read_by(writer.format) for file in read]
        KeyPrintCount(step, work_folder).clear_distinct(as_read)
        find_duplicate_keys(StagedFiles(step, writer.format, work_folder), as_read, writer.format, writer.target)
        for file in as_read:
            mask_file(file, writer.format, writer.target.keys)
    for file in read if parts else []:
        mask_file(file, file_format, [])
        file.verdict_if_read = verdict_over_parts(file.verdict, names, file_format)
        for name, part in file.parts.items():
            file.duplicates += [[name, ", ".join(text or "" for text in key), count] for *key, count in part.duplicates]
            part.verdict["notes"] = []  # the file has them now


# ===== intake/delivery/check_command.py =====
"""`lakewright check`: the verdict that a run would give, for files that stay where they are."""

import json
import os
from typing import cast


CHECK_ACTION: ActionName = "check"


def check_alone(name: str) -> str:
    """The files' results as JSON. It is no run: it takes no lock and logs nothing."""
    step = Step(Run(*host_and_settings(globals())), STEPS[name])
    with masking(step.definition.personal):
        try:
            step.definition.function(step)
        except Exception as error:
            raise RunFailed(explain(error)) from None
    return json.dumps(step.result.files)


def check_given_files(step: Step, file_format: FileFormat, writers: list[TableWriter]) -> None:
    paths = cast(CheckArguments, step.run.settings.arguments)["files"]
    files = [_given_file(path, file_format) for path in paths]
    give_verdicts(step, "work", files, paths, file_format, writers)
    for file in files:
        if not file.was_read:
            raise StepError(f"{file.entry.path} changed while it was read. Check it again.")
        if file_format.path_columns and not file.from_path:
            file.verdict["notes"].append(f"Its path is not like {file_format.pattern.glob}, so that was not checked.")
    step.result.files = [file_result(file, max_problems=None) for file in files]


def _given_file(path: str, file_format: FileFormat) -> LandedFile:
    """Its columns from the path are taken from as many of its last folders as the pattern has."""
    top, parts = file_format.pattern.folder, path.split(os.sep)
    tails = (f"{top}/{'/'.join(parts[start:])}" for start in reversed(range(len(parts))))
    from_path = next(filter(None, map(file_format.pattern.match, tails)), {})
    return LandedFile(FileEntry(path, parts[-1], False, os.path.getsize(path), 0), parts[-1], from_path)


# ===== intake/delivery/shared_table.py =====
"""Rebuilds a table that several formats load, to what their deliveries made of it one after another.

src/project/formats/shared-table.ts holds the formats to one load rule, and to an order that never goes back.
"""

import functools
from collections.abc import Iterable
from dataclasses import replace

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F


_TURN, _WRITER = "_lakewright_turn", "_lakewright_writer"
_ORDER, _DELETES, _COUNTS = "_lakewright_order", "_lakewright_deletes", "_lakewright_counts"


def rebuild_shared_table(step: Step, history: dict[WriterRecords, DataFrame], target: Target) -> None:
    """`history` has each writer's rows as bronze keeps them. Columns stand in the order in which their writers came."""
    writers = in_order_of_coming(history)
    names: dict[str, str] = {}
    for column in (column for writer in writers for column in writer.format.columns):
        names.setdefault(column.name.lower(), column.name)
    each_loaded = [
        _offered_rows(writer, history[writer]).withColumns(
            {_WRITER: F.lit(writer.name), _TURN: turn_among(writers, writer)}
        )
        for writer in writers
    ]
    rows = functools.reduce(lambda some, more: some.unionByName(more, allowMissingColumns=True), each_loaded)
    if target.load == "replace_by":
        rows = rows_of_last_file(rows, target.replace_by, F.col(_TURN))
    elif target.load == "merge":
        rows = _merged_rows(step, rows, writers, list(names))
    rows = rows.select(*(column_of(name).alias(name) for name in names.values()))
    rebuild_table(step, rows, replace(target, delete_when=None))


def in_order_of_coming(writers: Iterable[WriterRecords]) -> list[WriterRecords]:
    return sorted(writers, key=lambda writer: (writer.bronze.first_delivery(), writer.name.lower()))


def turn_among(writers: list[WriterRecords], writer: WriterRecords) -> Column:
    """Of its files. Formats that had tables of their own before may have used the same numbers."""
    return F.col(SOURCE_SEQUENCE) * len(writers) + writers.index(writer)


def _offered_rows(writer: WriterRecords, rows: DataFrame) -> DataFrame:
    """In a merge, the row that each delivery had for each key, unless an earlier one of the same format beat it."""
    target, pending = writer.target, writer.ledger.pending
    if target.load != "merge":
        return fold_files(rows, writer.format, target)
    under_way = pending["bronze"] if pending and not pending.get("is_committed") else None
    rows = rows.join(F.broadcast(writer.bronze.deliveries(*filter(None, [under_way]))), SOURCE_SEQUENCE, "left")
    rows = rows.withColumn(SOURCE_DELIVERY, F.coalesce(SOURCE_DELIVERY, SOURCE_SEQUENCE))  # of a requeued file
    order = [column_of(name).alias(f"_{position}") for position, name in enumerate(target.order_by)]
    rank = F.struct(*order, file_rank(writer.format))
    rows = _kept_if(
        rows, rank == F.max(rank).over(Window.partitionBy(*map(column_of, target.keys)).orderBy(SOURCE_DELIVERY))
    )
    return rows.withColumns({_DELETES: F.expr(is_delete(target)), _ORDER: F.struct(*order) if order else F.lit(None)})


def _merged_rows(step: Step, offered: DataFrame, writers: list[WriterRecords], columns: list[str]) -> DataFrame:
    """Each column has the value of the last row since its key's last delete whose format has that column."""
    target = next((writer.target for writer in writers if writer.target.order_by), writers[0].target)
    keys = list(map(column_of, target.keys))
    of_key, rows = Window.partitionBy(*keys), offered
    if target.order_by:
        rows = _kept_if(rows, F.col(_ORDER).isNull() | (F.col(_ORDER) == F.max(_ORDER).over(of_key.orderBy(_TURN))))
    if target.order_by and target.delete_when:
        named = {name.lower(): name for name in [*target.keys, *target.order_by]}
        restart_deletes(step, target, rows.where(F.col(_DELETES)).select(*map(column_of, named.values())))
    last_delete = F.max(F.when(F.col(_DELETES), F.col(_TURN))).over(of_key)
    rows = _kept_if(rows, F.col(_TURN) > F.coalesce(last_delete, F.lit(-1)))

    def last_value(name: str) -> Column:
        having = [w.name for w in writers if any(column.name.lower() == name for column in w.format.columns)]
        return F.max_by(column_of(name), F.when(F.col(_WRITER).isin(having), F.col(_TURN))).alias(name)

    return rows.groupBy(*keys).agg(F.max(_TURN), *(last_value(name) for name in columns if not target.is_key(name)))


def _kept_if(rows: DataFrame, condition: Column) -> DataFrame:
    """A filter cannot hold a window itself."""
    return rows.withColumn(_COUNTS, condition).where(F.col(_COUNTS)).drop(_COUNTS)


# ===== intake/delivery/ruled_delivery.py =====
"""Files under `on_update`. Each of their rows counts, where otherwise a key's last row would be all that matters."""

from dataclasses import replace

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T


_FROM_END, _STREAK = "_lakewright_from_end", "_lakewright_streak"


def has_rules(writers: list[WriterRecords]) -> bool:
    return any(writer.target.on_update for writer in writers)


def ruled_new_rows(step: Step, writers: list[WriterRecords], new: DataFrame) -> tuple[DataFrame, Target]:
    """The first writer's new rows, as bronze keeps them, become one per key. Gives them with the target to merge by."""
    own, *others = writers
    target = _ruled_target(own, writers)
    stored = stored_for_rules(step, new, target)
    if target.delete_missing:
        new, returned = _since_last_absence(new, target.keys)
        stored = None if stored is None else anti_join(stored, returned)
    theirs = {column.name.lower() for other in others for column in other.format.columns}
    shared = [] if stored is None else [field for field in stored.schema.fields if field.name.lower() in theirs]
    rows = merged_arrivals(step, _arrivals(own, new, F.col(SOURCE_SEQUENCE), shared), target, stored)
    # A key that was absent from one snapshot starts afresh, also below the order that is stored.
    return rows, replace(target, on_update=None, order_by=[] if target.delete_missing else target.order_by)


def rebuild_by_rules(step: Step, history: dict[WriterRecords, DataFrame], write_id: str) -> None:
    """`history` has each writer's rows as bronze keeps them, first those of the one at work."""
    writers = in_order_of_coming(history)
    target = replace(_ruled_target(next(iter(history)), writers), write_id=write_id)
    if target.delete_missing:
        history = {writer: _since_last_absence(rows, target.keys)[0] for writer, rows in history.items()}
    fields: dict[str, T.StructField] = {}
    for field in (field for writer in writers for field in writer.in_own_columns(history[writer]).schema.fields):
        fields.setdefault(field.name.lower(), field)
    arrivals, *more = (_arrivals(w, history[w], turn_among(writers, w), list(fields.values())) for w in writers)
    for rows in more:
        arrivals = arrivals.unionByName(rows)
    folded = step.materialize(fold_arrivals(step, arrivals, target, None))
    if target.delete_when:
        restart_deletes(step, target, ordered_deletes(folded, replace(target, delete_when=DELETE_FLAG)))
    kept = folded.where(f"NOT {DELETE_FLAG}").drop(DELETE_FLAG)
    rebuild_table(step, kept, replace(target, on_update=None, delete_when=None))


def _ruled_target(own: WriterRecords, writers: list[WriterRecords]) -> Target:
    """With the rules of all the table's formats. The columns of `file_order` are in the table, and order its rows."""
    rules = {column.name: writer.target.rule_of(column.name) for writer in writers for column in writer.format.columns}
    others_delete = any(writer.target.delete_when for writer in writers)
    return replace(
        own.target,
        on_update=UpdateRules(by_column=rules),
        order_by=list(dict.fromkeys([*own.target.order_by, *own.format.file_order])),
        delete_when=own.target.delete_when or ("false" if others_delete else None),
    )


def _arrivals(writer: WriterRecords, rows: DataFrame, turn: Column, table_fields: list[T.StructField]) -> DataFrame:
    own = {column.name.lower() for column in writer.format.columns}
    lacks = [field for field in table_fields if field.name.lower() not in own]
    return as_arrivals(rows, writer.target, turn, lacks).drop(*BRONZE_SOURCES)


def _since_last_absence(rows: DataFrame, keys: list[str]) -> tuple[DataFrame, DataFrame]:
    """Of snapshots: each key's rows since the last file that lacked it; and the keys that some file lacked."""
    key, latest_first = list(map(column_of, keys)), F.col(SOURCE_SEQUENCE).desc()
    files = rows.select(SOURCE_SEQUENCE).distinct().withColumn(_FROM_END, F.rank().over(Window.orderBy(latest_first)))
    ranked = rows.join(F.broadcast(files), SOURCE_SEQUENCE)
    ranked = ranked.withColumn(_STREAK, F.dense_rank().over(Window.partitionBy(*key).orderBy(latest_first)))
    streaks = ranked.groupBy(*key).agg(F.max(_STREAK).alias(_STREAK))
    broken = streaks.join(F.broadcast(files), F.col(_STREAK) < F.col(_FROM_END), "left_semi")
    return ranked.where(f"{_STREAK} = {_FROM_END}").select(*map(column_of, rows.columns)), broken.drop(_STREAK)

# COMMAND ----------

# MAGIC %md
# MAGIC ### `commit_delivery`, `erased_markers`, `plan_delivery`, `ledger_migration`

# COMMAND ----------

# ===== intake/delivery/commit_delivery.py =====
"""Turns a delivery's rows into one commit: a load by the table's rule, or its rebuilding from bronze."""

from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


@dataclass(frozen=True)
class DeliveredRows:
    new: DataFrame | None
    """As bronze keeps them."""
    file_count: int
    instead_of: DataFrame | None
    """The stored rows of the files that were sent again."""


def delivered_rows(
    step: Step, own: WriterRecords, delivery: PendingDelivery, new: DataFrame | None, count: int, resent: list[FileLoad]
) -> DeliveredRows:
    if delivery["rebuilds"] or not resent:
        return DeliveredRows(new, count, None)
    # The table has them also in the columns that the format has lost since.
    names, stored = {c.name.lower() for c in own.format.columns}, step.spark.table(step.table(own.target.table)).dtypes
    columns = [*own.format.columns, *(FileColumn(name, kind) for name, kind in stored if name.lower() not in names)]
    earlier = fold_each_file(own.bronze.rows_of(resent, columns, own.ledger.rolled_back), own.target)
    return DeliveredRows(new, count, earlier.select(*(column_of(column.name) for column in columns)))


def lacks_table_or_columns(step: Step, writers: list[WriterRecords]) -> bool:
    """A format that joins others adds its columns before its first file comes, as one alone makes its table."""
    own, table = writers[0], step.table(writers[0].target.table)
    if step.run.catalog.describe(table) is None:
        return True
    names = {column.name.lower() for column in own.format.columns}
    return len(writers) > 1 and not names <= set(map(str.lower, step.spark.table(table).columns))


def has_other_layout(step: Step, target: Target) -> bool:
    """Whether the table's partitions, clustering or properties are not yet those of the definition."""
    info = step.run.catalog.describe(step.table(target.table))
    return info is not None and (needs_new_layout(target, info) or bool(layout_statements(step, target, info)))


def commit_delivery(
    step: Step, writers: list[WriterRecords], delivery: PendingDelivery, rows: DeliveredRows
) -> int | None:
    """For the first of the table's writers. Gives the version of its commit; None where no row changed.

    No delivery without rows empties a table.
    """
    own, write_id = writers[0], delivery["write"]["id"]
    target, table = replace(own.target, write_id=write_id), step.table(own.target.table)
    if delivery["rebuilds"]:
        _rebuild_from_bronze(step, writers, delivery, rows.new)
    elif rows.new is not None:
        own.change_stored_columns()
        loaded, by_rule = rows_of_load(step, writers, delivery, rows.new, rows.file_count)
        load_into_table(step, loaded, replace(by_rule, write_id=write_id), StoredEdits(removed=rows.instead_of))
    elif lacks_table_or_columns(step, writers):
        load_into_table(step, own.in_own_columns(own.bronze.no_rows()), target)
    elif has_other_layout(step, target):
        _lay_out(step, target)
    return next((commit.version for commit in step.commits.get(table, []) if commit.carries(write_id)), None)


def rows_of_load(
    step: Step, writers: list[WriterRecords], delivery: PendingDelivery, new: DataFrame, count: int
) -> tuple[DataFrame, Target]:
    """The rows of `count` new files as one batch in the table's columns, and the target to load it by."""
    own = writers[0]
    if has_rules(writers):
        return ruled_new_rows(step, writers, without_markers(new))
    return own.in_own_columns(_folded_new_rows(step, writers, new, count, delivery["last_sequence"])), own.target


def _lay_out(step: Step, target: Target) -> None:
    table = step.table(target.table)
    info, stored = step.run.catalog.describe(table), step.spark.table(table)
    assert info
    reshape_table(step, plan_columns(stored, stored.schema, target.table), target, info)
    sync_table_properties(step, target)


def _rebuild_from_bronze(
    step: Step, writers: list[WriterRecords], delivery: PendingDelivery, new: DataFrame | None
) -> None:
    own, *others = writers
    target = replace(own.target, write_id=delivery["write"]["id"])
    standing = [own.standing_rows(new), *(other.standing_rows() for other in others)]
    if all(rows is None for rows in standing) and step.run.catalog.describe(step.table(target.table)):
        step.note(f"bronze/{own.name} holds no rows to rebuild from, so the table was left as it is.")
        delivery.update({"rebuilds": False, "loaded_files": own.ledger.value.get("loaded_files")})
        return
    history = {w: w.bronze.no_rows() if rows is None else rows for w, rows in zip(writers, standing, strict=True)}
    if has_rules(writers):
        rebuild_by_rules(step, history, delivery["write"]["id"])
    elif others:
        rebuild_shared_table(step, history, target)
    else:
        rebuild_table(step, own.in_own_columns(fold_files(history[own], own.format, target)), target)


def _folded_new_rows(step: Step, writers: list[WriterRecords], new: DataFrame, count: int, last: int) -> DataFrame:
    """`new` are those of `count` files, whose sequence numbers end at `last`."""
    own, *others = writers
    exists = step.run.catalog.describe(step.table(own.target.table)) is not None
    needs_rivals = exists and needs_earlier_rows(own.format, own.target)
    earlier = own.bronze.earlier_rows(own.ledger.rolled_back) if needs_rivals else None
    if earlier is not None:
        if not own.heeds_markers:
            new, earlier = without_markers(new), without_markers(earlier)
        rivals = with_earlier_rivals(new, earlier, own.format, own.target)
        rows = fold_files(own.counting_rows(rivals), own.format, own.target)
        # An earlier row that wins is not loaded again over what another format has written since.
        return rows.where(F.col(SOURCE_SEQUENCE) > last - count) if others else rows
    new = own.counting_rows(new)
    if count == 1 or own.target.is_snapshot:
        return fold_each_file(new.where(F.col(SOURCE_SEQUENCE) == last), own.target)
    return fold_files(new, own.format, own.target)


# ===== intake/delivery/erased_markers.py =====
"""An erased row leaves a marker in bronze, so that what the row had replaced stays replaced."""

from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


_GROUP = "_lakewright_group"


def erased_as_markers(rows: DataFrame, is_erased: Column | None, kept: dict[str, Column]) -> DataFrame:
    """A marker tells of its file, which so still counts as loaded. `kept` says when it keeps a further column."""
    if is_erased is None:
        return rows
    kept = {**kept, **dict.fromkeys((SOURCE_FILE, SOURCE_SEQUENCE, SOURCE_IDENTITY), F.lit(True))}
    return rows.select(*(F.when(~is_erased | kept.get(n, F.lit(False)), column_of(n)).alias(n) for n in rows.columns))


def snapshot_rank(
    step: Step, rows: DataFrame, file_format: FileFormat, target: Target, rules: list[ErasureRule]
) -> dict[str, Column]:
    """What a snapshot's markers keep: the `file_order` columns, which the file's name tells anyway. Never a key."""
    if not (rules and target.is_snapshot and file_format.file_order):
        return {}
    was = earlier_column_names(step, target)
    names = key_columns_among(rows.columns, file_format.file_order, was) or []
    has_key = any(key_columns_among(names, rule["place"]["columns"], was) for rule in rules)
    return {} if has_key else dict.fromkeys(names, F.lit(True))


def marking_erased(
    step: Step, file_format: FileFormat, target: Target, shapes: list[list[str]], rules: list[ErasureRule]
) -> FolderEdit:
    """Under `replace_by`, a marker names its group only if somebody else's row does, so it tells nothing new."""
    was = earlier_column_names(step, target)
    is_needed = target.load == "replace_by" and not is_erasure_preview(step)
    shared = _groups_of_others(step, target, shapes, rules, was) if is_needed else None

    def edit(rows: DataFrame, is_erased: Column) -> DataFrame:
        if shared is None or not (group := key_columns_among(rows.columns, target.replace_by, was)):
            return erased_as_markers(rows, is_erased, snapshot_rank(step, rows, file_format, target, rules))
        names = [*group, *(key_columns_among(rows.columns, file_format.file_order, was) or [])]
        joined = rows.join(shared, _group_text(group) == F.col(_GROUP), "left")
        return erased_as_markers(joined, is_erased, dict.fromkeys(names, F.col(_GROUP).isNotNull())).drop(_GROUP)

    return edit


def _group_text(names: list[str]) -> Column:
    return F.to_json(F.array(*(column_of(name).cast("string") for name in names)))


def _groups_of_others(
    step: Step, target: Target, shapes: list[list[str]], rules: list[ErasureRule], was: EarlierNames
) -> DataFrame | None:
    """Written down, as the folders are about to be rewritten."""
    found = []
    for rows in (rows for folders in shapes if (rows := folder_rows(step, folders)) is not None):
        others = without_markers(rows)
        for rule in rules:
            if key := key_columns_among(rows.columns, rule["place"]["columns"], was):
                others = others.where(~has_erased_key(step, rows, key, rule))
        if group := key_columns_among(rows.columns, target.replace_by, was):
            found.append(others.select(_group_text(group).alias(_GROUP)))
    return step.materialize(reduce(lambda some, more: some.union(more), found).distinct()) if found else None


# ===== intake/delivery/plan_delivery.py =====
"""What some accepted files bring to one table, worked out before anything is written."""

from dataclasses import dataclass

from pyspark.sql import DataFrame


@dataclass(frozen=True)
class DeliveryPlan:
    delivery: PendingDelivery
    files: list[LandedFile]
    """Those that go to bronze."""
    resent: list[FileLoad]
    """The earlier files whose place they take."""


def plan_delivery(
    step: Step, writers: list[WriterRecords], landed: list[LandedFile], *, rebuilds: bool
) -> DeliveryPlan:
    """For the first of the table's writers. It marks the repeats, and numbers the other files."""
    own = writers[0]
    accepted = [file.as_read_by(own.format) for file in landed if file.outcome == "loaded" and file.verdict["rows"]]
    known = own.files_in_bronze() if rebuilds else own.files_in_table()
    lacking = [writer for writer in writers if rebuilds and _warn_of_missing_bronze(step, writer)]
    if known or not step.run.settings.force:
        mark_repeats(accepted, own.ledger, known, None if own in lacking else own.ledger.last_identity, own.format)
    loaded = [file for file in accepted if not file.is_repeat]
    # A file that has rows for other parts only still takes the place of its namesake in this one.
    candidates = [file for file in loaded if file.good_rows or (own.format.part and own.format.replaces_resent)]
    resent = resent_loads(candidates, own.ledger, known, own.format) if known else []
    replacing = {load.name for load in resent}
    kept = [file for file in candidates if file.good_rows or file.name in replacing]

    # The formats of a table draw their numbers from one series, which is the order of a rebuild.
    start = max(writer.last_sequence for writer in writers) if kept else own.last_sequence
    for sequence, file in enumerate(kept, start + 1):
        file.sequence = sequence
    loads = [FileLoad(file.name, file.verdict["identity"], step.run.id, file.sequence > 0) for file in loaded]
    delivery: PendingDelivery = {
        "run": step.run.id,
        "write": intend_write(step, step.table(own.target.table)),
        "rebuilds": rebuilds,
        "bronze": own.bronze.folder_for(kept[-1].sequence) if kept else None,
        "last": loads[-1].identity if loads else None,
        "last_sequence": start + len(kept),
        "loaded_files": known.with_loads(loads).index if known else None,
        "moves": [],
        "set_aside": {},
    }
    if start > own.last_sequence:
        delivery["skipped_sequences"] = own.ledger.value.get("skipped_sequences", 0) + start - own.last_sequence
    return DeliveryPlan(delivery, kept, resent)


def keep_in_bronze(step: Step, own: WriterRecords, plan: DeliveryPlan, staged: StagedFiles) -> DataFrame | None:
    """Gives the rows as they are read back."""
    if plan.delivery["bronze"] is None:
        return None
    guards, by_column = erasure_guards(step, own.target), BronzeByColumn(step, own.format, own.bronze, staged)
    if not guards and (copied := by_column.copy_typed_rows(plan.delivery["bronze"], plan.files)) is not None:
        return copied
    rows = staged.good_rows(plan.files)
    rank = snapshot_rank(step, rows, own.format, own.target, guards)
    rows = erased_as_markers(rows, is_erased_row(step, rows, own.target), rank)
    if empty := [file for file in plan.files if not file.good_rows]:
        rows = rows.unionByName(own.bronze.markers(empty))
    rows = own.bronze.write(plan.delivery["bronze"], rows)
    staged.require_count(rows, sum(file.good_rows for file in plan.files) + len(empty))
    return rows


def _warn_of_missing_bronze(step: Step, writer: WriterRecords) -> bool:
    if lacking := writer.bronze.count_missing_files(writer.ledger.file_count or writer.last_sequence):
        step.warn(f"bronze/{writer.name} lacks {lacking} of the files that were loaded. Land them again.")
    return lacking > 0


# ===== intake/delivery/ledger_migration.py =====
"""Turns a format's journal of format 1 into today's ledger.

Format 1 listed the last 10,000 files under `loaded`, knew no versions, and told its writes by their row counts.
"""

from typing import cast

from pyspark.sql import functions as F


_FORMAT_1_MAX_FILES = 10_000


def migrate_ledger(step: Step, ledger: IntakeLedger, bronze: Bronze, target: Target, quarantine: str | None) -> None:
    pending, table = ledger.pending, step.table(target.table)
    old, old_pending = cast(Format1Ledger, ledger.value), cast(Format1Delivery, pending or {})
    if "loaded" not in old and "loaded" not in old_pending:
        return
    loaded, table_id = old.get("loaded", []), old.get("table_id")
    versions = _logged_versions(step, ledger.name, table_id)
    if pending:
        append = None if pending.get("is_committed") else old_pending.get("append")
        commit = append and _commit_by_count(step, table, append["mark"], append["rows"], append["rebuilt"])
        if pending["run"] in ledger.rolled_back:
            pending["is_committed"] = False
        elif commit and (info := step.run.catalog.describe(table)):
            loaded, table_id, pending["is_committed"] = [*loaded, *old_pending["loaded"]], info.id, True
            versions[pending["run"]] = commit.version
        mark = old_pending.get("set_aside_mark")
        if (
            mark
            and quarantine
            and _commit_by_count(step, step.table(quarantine), mark, old_pending["set_aside_rows"], False)
        ):
            pending["set_aside"] = {}
        if pending["bronze"] and not pending.get("is_committed"):
            bronze.remove(pending["bronze"])

    deliveries: list[PastDelivery] = []
    version = 0
    for run, identity in {run: identity for _, identity, run in loaded}.items():
        version = versions.get(run, version)  # a run that changed no row rests on the one before it
        deliveries.append({"run": run, "last": identity, "versions": [version]})
    new: FormatLedger = {
        "deliveries": deliveries[-MAX_KEPT_DELIVERIES:],
        "last_sequence": bronze.last_sequence() or len(loaded),
    }
    if table_id:
        seen, now = max(versions.values(), default=0), step.run.catalog.version(table)
        new["table"] = {"name": table, "id": table_id, "version": seen, "ids_from": now}
    if target.load == "append":
        loads = [FileLoad(name, identity, run, True) for name, identity, run in loaded]
        if len(loads) >= _FORMAT_1_MAX_FILES:
            listed = {(load.name, load.identity) for load in loads}
            loads = [*(load for load in bronze.loads() if (load.name, load.identity) not in listed), *loads]
        new["loaded_files"] = ledger.loaded_files([]).with_loads(loads).index
    for part in cast(list[dict[str, object]], [old, old_pending]):
        for key in Format1Ledger.__optional_keys__ | Format1Delivery.__optional_keys__:
            part.pop(key, None)
    ledger.value.update(new)
    ledger.save()


def _logged_versions(step: Step, name: str, table_id: str | None) -> dict[str, int]:
    """By run, the version at which the state log says that a step left the table."""
    log = step.run.table("lakewright.steps")
    if table_id is None or step.run.catalog.describe(log) is None:
        return {}
    writes = step.spark.table(log).where(F.col("name") == name).select("run", F.inline("writes"))
    ours = writes.where((F.col("table_id") == table_id) & F.col("version_after").isNotNull())
    latest = ours.orderBy(F.desc("version_after")).limit(2 * MAX_KEPT_DELIVERIES)
    return {row["run"]: row["version_after"] for row in latest.collect()}


def _commit_by_count(step: Step, table: str, mark: Format1Mark, rows: int, rebuilt: bool) -> Commit | None:
    """The table's creation or rebuilding after `mark`, or an append of so many rows."""
    for commit in reversed(standing_commits_since(step, table, mark["version"])):
        if (
            commit.overwrites
            if rebuilt or mark["id"] is None
            else commit.operation == "WRITE" and commit.inserted == rows
        ):
            return commit
    return None

# COMMAND ----------

# MAGIC %md
# MAGIC ### `reconcile_ledger`, `table_load`, `check_delivery`

# COMMAND ----------

# ===== intake/delivery/reconcile_ledger.py =====
"""Before each run of a format: does its table still hold what the ledger says? Other people touch tables."""

from collections.abc import Collection


class LedgerReconciliation:
    def __init__(
        self, step: Step, ledger: IntakeLedger, bronze: "Bronze", target: "Target", formats: Collection[str]
    ) -> None:
        """`formats` names all that load the table."""
        self._step, self._ledger, self._bronze, self._target = step, ledger, bronze, target
        self._table, self._formats = step.table(target.table), formats

    def needs_rebuild(self) -> bool:
        """Whether to rebuild the table from bronze. It stops where that may not be what the table's keeper wants."""
        rebuilds = self._compare_with_table()
        if rebuilds and (former := self._former_format()):
            self._step.warn(
                f"{former} also loaded {self._target.table}, but no longer names it, so the rebuild leaves out its "
                f"rows. They are still in bronze/{former}."
            )
        return rebuilds

    def _former_format(self) -> str | None:
        """One that was renamed, removed or given another table, and whose rows a rebuild would lose."""
        former = (name for name in self._ledger.other_formats if name not in self._formats)
        return next((name for name in former if self._step.run.files.entries(f"bronze/{name}")), None)

    def _compare_with_table(self) -> bool:
        step, value = self._step, self._ledger.value
        info, known = step.run.catalog.describe(self._table), value.get("table")
        is_renamed = known is not None and known["name"] != self._table and not (info and info.id == known["id"])
        if is_renamed:
            self._ledger.set_other_formats([])
        if known is None or (is_renamed and info and not self._is_ours(info)):
            self._start_with(info)
            return step.full_refresh
        back_to = value.get("rolled_back_to", {}).get(known["name"])
        if info and info.head and info.id == known["id"] and info.head().version >= known["version"]:
            if back_to is None and known["name"] == self._table and info.head().content_version <= known["version"]:
                return step.full_refresh
            self._examine_history(info, known, back_to)
        else:
            self._mark_gone(self._rolled_back_by(back_to, self._ledger.deliveries))
            if info is None:
                self._allow_rebuild("does not exist yet" if is_renamed else "was dropped")
            elif is_renamed:
                self._allow_rebuild(f"lacks what was loaded into {known['name'].replace('`', '')} since")
            else:
                self._accept_other_table(info)
        value.pop("rolled_back_to", None)
        self._ledger.save()
        return step.full_refresh or info is None or is_renamed

    def _is_ours(self, info: TableInfo) -> bool:
        return info.properties.get(OWNER_PROPERTY) in self._formats

    def _start_with(self, info: TableInfo | None) -> None:
        """Bronze tells which files are in a table of ours. In any other, none is."""
        value = self._ledger.value
        value.pop("rolled_back_to", None)
        value.update({"deliveries": [], "loaded_files": None if info and self._is_ours(info) else []})
        if info and (owner := info.properties.get(OWNER_PROPERTY)):
            self._ledger.set_other_formats([*self._ledger.other_formats, owner])
        if info and info.head:
            self._ledger.watch_table(info, info.head().version)

    def _examine_history(self, info: TableInfo, known: WatchedTable, back_to: int | None) -> None:
        step, history = self._step, self._step.run.catalog.history
        since = history.commits_after(self._table, known["version"])
        undoing = [commit for commit in since if commit.operation == "RESTORE" or commit.empties]
        edits = [commit for commit in since if commit not in undoing and _is_by_others(commit, known["ids_from"])]
        lost = self._deliveries_undone(known["version"], back_to) if undoing else []
        if step.full_refresh:
            return
        if edits and step.spark.table(self._table).isEmpty():
            self._stop_unless_accepted(f"was emptied by someone else ({describe_commits(edits)[0]})")
            self._forget_all()
        elif lost:
            count = f"{len(lost)} {'delivery' if len(lost) == 1 else 'deliveries'}"
            self._stop_unless_accepted(f"has lost the rows of {count} ({describe_commits(undoing)[0]})")
            self._mark_gone(lost)
        elif overwrites := [commit for commit in edits if commit.overwrites]:
            self._stop_unless_accepted(f"was overwritten by someone else ({describe_commits(overwrites)[0]})")
        elif edits:
            step.warn(
                f"{self._target.table} was changed by someone else ({describe_commits(edits)[0]}). Bronze does not "
                "have that change, so a rebuild would undo it."
            )
        self._ledger.watch_table(info, since[0].version if since else known["version"])

    def _deliveries_undone(self, seen: int, back_to: int | None) -> list[PastDelivery]:
        """Those that are gone though no rollback took them. Any that a RESTORE has brought back counts again."""
        ledger = self._ledger
        history = list(self._step.run.catalog.history.commits(self._table))
        stands, is_back = standing_versions(history), returned_versions(history, seen)
        standing = {each["run"] for each in ledger.deliveries if any(map(stands, each["versions"]))}
        returned = {each["run"] for each in ledger.deliveries if any(map(is_back, each["versions"]))}
        ledger.value["rolled_back"] = sorted(ledger.rolled_back - returned)
        self._mark_gone(self._rolled_back_by(back_to, [d for d in ledger.deliveries if d["run"] not in standing]))
        accounted = standing | ledger.rolled_back
        return [each for each in ledger.deliveries if each["run"] not in accounted]

    @staticmethod
    def _rolled_back_by(back_to: int | None, deliveries: list[PastDelivery]) -> list[PastDelivery]:
        """Those that came after that version. One that a rebuild after it had only brought back is not among them."""
        return [each for each in deliveries if back_to is not None and min(each["versions"], default=-1) > back_to]

    def _mark_gone(self, deliveries: list[PastDelivery]) -> None:
        kept = self._ledger.deliveries
        if len(kept) == MAX_KEPT_DELIVERIES and kept[0] in deliveries and not self._step.full_refresh:
            raise StepError(
                f"{self._target.table} went back by more than {MAX_KEPT_DELIVERIES} deliveries, so it is not known "
                "which files it holds. Rebuild it with --full-refresh."
            )
        self._ledger.value["rolled_back"] = sorted({*self._ledger.rolled_back, *(each["run"] for each in deliveries)})

    def _forget_all(self) -> None:
        self._mark_gone(self._ledger.deliveries)
        self._ledger.value.update({"deliveries": [], "loaded_files": []})

    def _allow_rebuild(self, fate: str) -> None:
        step, name = self._step, self._target.table
        if not (step.full_refresh or step.is_forced_alone):
            obstacle = None
            if self._target.adopt or not step.definition.full_refresh:
                obstacle = "it is adopted or has full_refresh: false, so it may have held rows that bronze lacks"
            elif lacking := self._bronze.count_missing_files(self._ledger.file_count):
                obstacle = f"bronze/{self._ledger.name} lacks {lacking} of the files that were loaded"
            elif former := self._former_format():
                obstacle = f"it also held the rows of {former}, which no longer names it"
            if obstacle:
                raise StepError(
                    f"{name} {fate}, and was not rebuilt: {obstacle}. Bring the table back (on Databricks: UNDROP "
                    f"TABLE), or rebuild it from what bronze has with `run -s {step.name} --force`."
                )
        step.warn(f"{name} {fate}, so it is rebuilt from bronze.")

    def _accept_other_table(self, info: TableInfo) -> None:
        """One that has rows is taken for a copy, which holds the same files."""
        require_writable(self._step, self._target.table, self._target.adopt)
        if self._step.full_refresh:
            return
        self._stop_unless_accepted("was dropped and made again by someone else")
        version = self._step.run.catalog.version(self._table)
        if self._step.spark.table(self._table).isEmpty():
            self._forget_all()
        gone = self._ledger.rolled_back
        for each in self._ledger.deliveries:
            each["versions"] = [] if each["run"] in gone else [version]
        self._ledger.watch_table(info, version)

    def _stop_unless_accepted(self, fate: str) -> None:
        step, name = self._step, self._target.table
        if not step.is_forced_alone:
            allow = "" if step.definition.full_refresh else " (and `full_refresh: true`)"
            raise StepError(
                f"{name} {fate}, so nothing was loaded. To bring all its rows back from bronze, use "
                f"`run -s {step.name} --full-refresh`{allow}. To keep it as it is, use `run -s {step.name} --force`."
            )
        step.note(f"{name} {fate}, and is kept as it is.")


def _is_by_others(commit: Commit, ids_from: int) -> bool:
    return commit.changes_rows and commit.version > ids_from and not commit.carries(WRITE_ID_PREFIX)


# ===== intake/delivery/table_load.py =====
"""A table's side of a delivery. Whichever format is at work answers for the records of all that load the table."""


class TableLoad:
    def __init__(self, step: Step, writer: TableWriter) -> None:
        self.step, self._table = step, step.table(writer.target.table)
        defined = [writer, *writer.others]
        self.writers = [WriterRecords(step, each, defined) for each in defined]
        self.own = self.writers[0]
        self._rebuilds = False

    def record_landed_commits(self) -> None:
        """Of the deliveries that a run left under way."""
        for writer in self.writers:
            migrate_ledger(self.step, writer.ledger, writer.bronze, writer.target, writer.format.quarantine_table)
        for writer, pending in self._uncommitted():
            if "write" in pending and (commit := landed_commit(self.step, self._table, pending["write"])):
                self._record(writer, pending, commit.version)

    def forget_unaccepted(self) -> None:
        for writer, pending in self._uncommitted():
            if not writer.owes_commit:
                writer.forget_delivery()
            elif pending["bronze"]:
                writer.bronze.leave_out(pending["bronze"])

    def catch_up(self) -> None:
        """Finds out whether the table is to be rebuilt, and makes the commit that a part still owes."""
        step, names = self.step, [writer.name for writer in self.writers]
        for writer in self.writers if len(names) > 1 else []:
            writer.take_over_bronze()
        if not self._was_rebuilt_in_this_run():
            verdicts = [
                LedgerReconciliation(step, writer.ledger, writer.bronze, writer.target, names).needs_rebuild()
                for writer in self.writers
            ]
            self._rebuilds, step.result.notes = any(verdicts), list(dict.fromkeys(step.result.notes))
        if self.own.target.changes != ColumnChanges() and not self._rebuilds:
            self.own.change_stored_columns()  # what reads the table cannot wait for a file
        for writer, pending in self._uncommitted():
            self._commit_from_bronze(writer, pending)

    @property
    def is_due(self) -> bool:
        """Whether there is work even without files."""
        step = self.step
        return self._rebuilds or lacks_table_or_columns(step, self.writers) or has_other_layout(step, self.own.target)

    @property
    def exists(self) -> bool:
        return self.step.run.catalog.describe(self._table) is not None

    def require_writable(self) -> None:
        require_writable(self.step, self.own.target.table, self.own.target.adopt)

    def plan(self, files: list[LandedFile]) -> DeliveryPlan:
        return plan_delivery(self.step, self.writers, files, rebuilds=self._rebuilds)

    def keep(self, plan: DeliveryPlan, staged: StagedFiles) -> DeliveredRows:
        """Puts the rows in bronze, once the ledger has begun the delivery."""
        new = keep_in_bronze(self.step, self.own, plan, staged.of_part(self.own.format))
        return delivered_rows(self.step, self.own, plan.delivery, new, len(plan.files), plan.resent)

    def commit(self, delivery: PendingDelivery, rows: DeliveredRows) -> None:
        self._record(self.own, delivery, commit_delivery(self.step, self.writers, delivery, rows))

    def record_commit(self, delivery: PendingDelivery, version: int | None) -> None:
        """For a delivery whose rows were loaded in another way than by `commit`."""
        self._record(self.own, delivery, version)

    def _uncommitted(self) -> list[tuple[WriterRecords, PendingDelivery]]:
        under_way = [(writer, writer.ledger.pending) for writer in self.writers]
        return [(writer, pending) for writer, pending in under_way if pending and not pending.get("is_committed")]

    def _was_rebuilt_in_this_run(self) -> bool:
        run = self.step.run
        earlier = [run.results[writer.name] for writer in self.writers[1:] if writer.name in run.selected]
        written = {sql_name(*write["table"].split(".")) for result in earlier for write in result.writes}
        return self.step.full_refresh and self._table in written

    def _commit_from_bronze(self, writer: WriterRecords, delivery: PendingDelivery) -> None:
        step, part, folder = self.step, delivery["part"], delivery["bronze"]
        delivery["write"] = intend_write(step, self._table)
        if self._rebuilds:
            delivery.update({"rebuilds": True, "loaded_files": None})
        writer.ledger.save()
        new, resent = writer.bronze.read(folder) if folder else None, list(map(FileLoad._make, part["resent"]))
        rows = delivered_rows(step, writer, delivery, new, part["files"], resent)
        in_turn = [writer, *(other for other in self.writers if other is not writer)]
        self._record(writer, delivery, commit_delivery(step, in_turn, delivery, rows))
        writer.list_bronze_again()
        self._rebuilds = False
        if folder:
            step.note(f"Loaded the rows of {writer.name} that run {delivery['run']} had left in bronze.")

    def _record(self, writer: WriterRecords, delivery: PendingDelivery, version: int | None) -> None:
        """The others first: until the writer's own ledger has the commit, all of this is repeated."""
        self.step.versions_before_change.clear()  # the ledger is to count on the table as it is now
        names = [each.name for each in self.writers]
        for each in self.writers:
            known = each.ledger.other_formats
            each.ledger.set_other_formats(names if delivery["rebuilds"] else [*known, *names])
            if each is not writer and delivery["rebuilds"]:
                each.ledger.record_rebuild_by_other(version)
            elif each is not writer and each.ledger.other_formats != known:
                each.ledger.save()
        writer.ledger.record_commit(delivery, version)


# ===== intake/delivery/check_delivery.py =====
"""Makes a format's `checks` before any of its tables is written. If one fails, the delivery never happened."""

from collections.abc import Callable, Mapping
from functools import partial

from pyspark.sql import DataFrame


Delivered = tuple[TableLoad, DeliveryPlan, DeliveredRows]
Prospects = Mapping[str, Callable[[], list[DataFrame]]]


def check_delivery(delivered: list[Delivered], files: list[LandedFile]) -> None:
    """`delivered` has the format's table, or that of each of its parts."""
    prospects = {each[0].own.target.table: partial(_rows_in_prospect, *each) for each in delivered}
    for table, plan, rows in delivered:
        try:
            _check_table(table, plan, rows, files, prospects)
        except StepError as error:
            part = f"Part {table.own.name}: " if table.own.format.part else ""
            raise StepError(
                f"{part}{error} The files still wait where they landed: mend or remove the one at fault, or change "
                "the check, and run again."
            ) from None


def _check_table(
    table: TableLoad,
    plan: DeliveryPlan,
    rows: DeliveredRows,
    files: list[LandedFile],
    prospects: Prospects,
) -> None:
    step, own = table.step, table.own
    accepted = (file.as_read_by(own.format) for file in files if file.outcome == "loaded")
    counts = {file.name: file.good_rows for file in accepted if not file.is_repeat}
    if own.checks is None or not counts:
        return
    own.checks.check_counts(step, counts)
    if rows.new is None:
        return
    columns = (column_of(column.name) for column in own.format.columns)
    located = without_markers(rows.new).select(SOURCE_FILE, SOURCE_LINE, *columns)
    own.checks.check_rows(step, located, own.target, SOURCE_FILE, prospects)
    if own.checks.caps_deletes and table.exists and not plan.delivery["rebuilds"]:
        loaded, target = rows_of_load(step, table.writers, plan.delivery, rows.new, rows.file_count)
        own.checks.check_deletes(step, loaded, target, rows.instead_of)


def _rows_in_prospect(table: TableLoad, plan: DeliveryPlan, rows: DeliveredRows) -> list[DataFrame]:
    """Those that a row of the delivery may refer to: the table's new rows, and those that it keeps."""
    own, step = table.own, table.step
    found = [own.bronze.no_rows() if rows.new is None else without_markers(rows.new)]
    if own.target.is_snapshot and rows.new is not None:
        return found
    if plan.delivery["rebuilds"]:
        return [*found, *(kept for writer in table.writers if (kept := writer.standing_rows()) is not None)]
    return [*found, step.spark.table(step.table(own.target.table))] if table.exists else found

# COMMAND ----------

# MAGIC %md
# MAGIC ### `erased_files`, `erased_in_delivery`, `erase_format`, `settle`

# COMMAND ----------

# ===== intake/delivery/erased_files.py =====
"""Searches a format's files for erased people in one Spark job, and replaces those that have any."""

import json
import os
import re
from dataclasses import dataclass


_FILES_PER_SEARCH_TASK = 8
_COPY_NUMBER = re.compile(r"~\d+(?=(\.\w{1,8})?(\.gz)?\Z)")


@dataclass
class SearchedFile:
    path: str
    copy: str
    fate: FileFate


def person_search(step: Step, file_format: FileFormat, writers: list[TableWriter]) -> PersonSearch | None:
    """None where nobody has been erased from the format's tables."""
    sought = []
    for writer in writers:
        by_name = {column.name: column for column in writer.format.columns}
        for rule in step.run.erasures.guards_of(writer.target.table, writer.name):
            was = earlier_column_names(step, writer.target)
            if names := key_columns_among(list(by_name), rule["place"]["columns"], was):
                columns = [by_name[name] for name in names]
                sought.append(SoughtKey(writer.format.part, columns, step.run.erasures.keys_of(rule)))
    parts = [writer.format for writer in writers if writer.format.part]
    return PersonSearch(READERS[file_format.type], file_format, parts, sought) if sought else None


def landed_paths(path: str) -> list[str]:
    """Where a landed or a processed file may have come in."""
    if not path.startswith("processed/"):
        return [path]
    rest = path.split("/", 2)[2]
    return [start + name for name in (_COPY_NUMBER.sub("", rest), rest) for start in ("landing/", "")]


def columns_from_path(file_format: FileFormat, path: str) -> dict[str, str] | None:
    """None where the file is not this format's."""
    for each in landed_paths(path):
        is_others = any(other.match(each) is not None for other in file_format.leave_to_others)
        if (found := file_format.pattern.match(each)) is not None and not is_others:
            return found
    return None


def search_files(step: Step, search: PersonSearch, paths: list[str], work: str | None) -> list[SearchedFile]:
    """With `work`, each file that can be rewritten gets its copy there."""
    if not paths:
        return []
    files, copies = step.run.files, [f"{work}/{at}/{path.rpartition('/')[2]}" for at, path in enumerate(paths)]
    listed = listed_now(files, paths) if step.run.host.mount_cache_seconds else {}
    mounted = [mounted_path(files.url(path)) for path in paths]
    from_paths = [columns_from_path(search.format, path) or {} for path in paths]
    outputs = [mounted_path(files.url(copy)) if work else None for copy in copies]

    def fate_text(at: int, source: str) -> str | None:
        return if_within_reach(source, lambda: json.dumps(decide_fate(search, source, from_paths[at], outputs[at])))

    def on_executor(at: int) -> str | None:
        entry, path = listed.get(paths[at]), mounted[at]
        is_current = entry is None or if_within_reach(path, lambda: is_mounted_as_listed(os.stat(path), entry))
        return fate_text(at, path) if is_current else None

    def on_driver(at: int) -> str:
        """Executors may have no mount, and a mount may serve an earlier file. It has never seen a new copy's name."""
        step.check_may_write()
        fresh = new_work_folder(step.run)
        try:
            files.copy(paths[at], f"{fresh}/file")
            text = fate_text(at, mounted_path(files.url(f"{fresh}/file")))
        finally:
            files.remove(fresh)
        if text is None:
            raise StepError(f"{paths[at]} cannot be read through the mount, so it was not searched for erased people.")
        return text

    texts = on_executors(step, len(paths), on_executor, "string", tasks=1 + len(paths) // _FILES_PER_SEARCH_TASK)
    return [SearchedFile(path, copies[at], json.loads(texts[at] or on_driver(at))) for at, path in enumerate(paths)]


def _require_whole_copy(step: Step, file: SearchedFile) -> None:
    """It was written through a mount and is copied past it, and a mount may lag."""
    if [entry.size for entry in step.run.files.entries(file.copy)] != [file.fate["size"]]:
        raise StepError(f"The new copy of {file.path} did not arrive whole, so the file was left as it is. Try again.")


def erase_in_files(step: Step, search: PersonSearch, found: list[SearchedFile], reports: list[str]) -> list[Removal]:
    """A file and its reports change in one swap: afterwards nothing could tell which rows of a report were meant."""
    run, work = step.run, new_work_folder(step.run)
    swap: FileSwap = {"remove": [], "copy": []}
    removals: list[Removal] = []
    lines = {report: file.fate["lines"] for file in found for report in reports_beside(file.path)}
    named = {report for file in found if file.fate["is_in_path"] for report in reports_beside(file.path)}
    for file in found:
        action, rows = file.fate["action"], len(file.fate["lines"]) or None
        place = f"{file.path.split('/')[0]}/…/{search.format.pattern.glob}" if file.fate["is_in_path"] else file.path
        if action == "rewrite":
            _require_whole_copy(step, file)
            swap["copy"].append([file.copy, file.path])
            removals.append({"place": place, "action": action, "rows": rows})
        elif action == "remove":
            removals.append({"place": place, "action": action, "rows": rows, "reason": file.fate["reason"]})
        swap["remove"] += [file.path] if action in ("rewrite", "remove") else []
    swap["remove"] += sorted(named)

    reports = [path for path in reports if path not in named]
    texts = THREADS.map(run.files.read_text, reports, PARALLEL_FILE_CALLS)
    for at, (path, text) in enumerate(zip(reports, texts, strict=True)):
        kept, count = report_without(text or "", path, lines.get(path, []), search.sought)
        if count:
            removals.append({"place": path, "action": "rewrite", "rows": count})
            swap["remove"].append(path)
            swap["copy"].append([f"{work}/{at}.csv", path])
            if not is_erasure_preview(step):
                run.files.write_text(f"{work}/{at}.csv", kept)
    if swap["remove"] and not is_erasure_preview(step):
        swap_files(run, swap)
        run.files.remove(work)
    return removals


# ===== intake/delivery/erased_in_delivery.py =====
"""A delivery that has an erased person again: the rows reach neither bronze nor the quarantine, and leave the file."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


def is_among_records(hashes: set[str]) -> Column:
    return F.sha2("record", 256).isin(sorted(hashes))


def without_erased_records(step: Step, search: PersonSearch, delivery: PendingDelivery, bad: DataFrame) -> DataFrame:
    """`bad` are the rows for the quarantine. Their files have not been moved yet."""
    paths = [move["path"] for move in delivery["moves"] if move["result"].get("quarantined")]
    there = listed_now(step.run.files, paths)
    found = search_files(step, search, [path for path in paths if path in there], None)
    hashes = {hashed for file in found for hashed in file.fate["hashes"]}
    return bad.where(~is_among_records(hashes)) if hashes else bad


def erase_from_delivered(step: Step, search: PersonSearch, journal: DeliveryJournal, moves: list[FileMove]) -> None:
    """Once the files are in processed/. It can be repeated."""
    by_path = {path: move for move in moves if (path := move["result"].get("moved_to"))}
    there, work = listed_now(step.run.files, list(by_path)), new_work_folder(step.run)
    found = search_files(step, search, [path for path in by_path if path in there], work)
    for file in found:
        _tell_in_result(by_path[file.path], file, search)
    reports = [path for move in moves for path in move["reports"] if path in there]
    if reports or any(file.fate["action"] != "keep" for file in found):
        journal.save()
        erase_in_files(step, search, found, reports)
        step.run.files.remove(work)
    for file in found:
        if file.fate["action"] == "remove":
            by_path[file.path]["result"]["moved_to"] = None


def _tell_in_result(move: FileMove, file: SearchedFile, search: PersonSearch) -> None:
    result, fate = move["result"], file.fate
    result["problems"] = [without_value(p) if p["line"] in fate["lines"] else p for p in result["problems"]]
    for each in search.sought:
        result["problems"] = ResultRedaction(each.keys).of(result["problems"], "problems")
    note = {
        "rewrite": f"Records of erased people: {len(fate['lines'])}. They were not loaded, and were cut from the file.",
        "remove": f"It has an erased person, who was not loaded. The file was not kept, as {fate['reason']}.",
        "doubt": "A number in it is the key of an erased person. If it is theirs, remove the file.",
        "unread": "It could not be searched for erased people.",
    }.get(fate["action"])
    if note and note not in result.setdefault("notes", []):
        result["notes"].append(note)


# ===== intake/delivery/erase_format.py =====
"""A format's share of `lakewright erase`: its bronze, its quarantine, and its files with their reports."""

import re
from dataclasses import replace
from typing import cast

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def erase_from_format(step: Step, file_format: FileFormat, writers: list[TableWriter]) -> None:
    for writer in writers:
        _erase_from_bronze(step, writer)
    if search := person_search(step, file_format, writers):
        _erase_from_processed(step, search)
        _note_waiting_files(step, search)
    _clear_last_delivery(step)


def _erase_from_bronze(step: Step, writer: TableWriter) -> None:
    if not (rules := step.run.erasures.guards_of(writer.target.table, writer.name)):
        return
    was, root = earlier_column_names(step, writer.target), f"bronze/{writer.name}"
    by_shape: dict[str, list[str]] = {}
    for entry in step.run.files.entries(root):
        if entry.name.startswith("delivery="):
            by_shape.setdefault(entry.name.split("_")[1], []).append(entry.path)
    shapes = list(by_shape.values())
    erase_in_folders(step, shapes, rules, was, marking_erased(step, writer.format, writer.target, shapes, rules))
    requeued = [[entry.path] for entry in step.run.files.entries(f"{root}/_requeued")]
    erase_in_folders(step, requeued, rules, was, dropping_erased)
    current = [writer.name, *(other.name for other in writer.others)]
    for name in DeliveryJournal(step, writer.name).value.get("other_formats", []):
        if name not in current and step.run.files.entries(f"bronze/{name}"):
            what = f"{name} no longer loads {writer.target.table}, so neither this nor its files were searched."
            note_remainder(step, f"bronze/{name}", what)


def _erase_from_processed(step: Step, search: PersonSearch) -> None:
    """The quarantine goes first, as only the files can tell which column of a record holds the key."""
    paths, reports = _processed_files(step, search.format)
    quarantine, work = _quarantined_rows(step, search.format), new_work_folder(step.run)
    if quarantine is not None:
        search = replace(search, doubted=_doubted_records(quarantine, search.sought))
    found = search_files(step, search, paths, work)
    if quarantine is not None:
        _erase_from_quarantine(step, search, quarantine, found)
    for file in found:
        if file.fate["action"] == "doubt":
            what = "Its format cannot read it, and a number in it fits the key. If that is the person, remove it."
            note_remainder(step, file.path, what)
        elif file.fate["action"] == "unread":
            note_remainder(step, file.path, "It cannot be read, so it was not searched. Remove it to be sure.")
    if any(file.fate["is_in_path"] for file in found):
        what = "The names of the person's files hold the key. They stay in bronze, journals and the state log."
        note_remainder(step, search.format.pattern.glob, what)
    for removal in erase_in_files(step, search, found, reports):
        note_removal(step, removal)
    step.run.files.remove(work)


def _processed_files(step: Step, file_format: FileFormat) -> tuple[list[str], list[str]]:
    """The format's files under each outcome, and their reports."""
    files, patterns = step.run.files, cast(EraseArguments, step.run.settings.arguments)["patterns"]
    inner = f"{file_format.pattern.folder}/".removeprefix("landing/")
    folders = [f"{entry.path}/{inner}".rstrip("/") for entry in files.entries("processed") if entry.is_folder]
    paths, reports = [], []
    for folder in folders:
        for entry in files.entries(folder):
            reported = reported_file(entry.path)
            if entry.is_folder:
                folders += [entry.path] if entry.path.count("/") <= file_format.pattern.depth + 1 else []
            elif reported is None and columns_from_path(file_format, entry.path) is not None:
                paths.append(entry.path)
            elif reported is None:
                landed = landed_paths(entry.path)
                if not any(re.fullmatch(each, path, re.IGNORECASE | re.DOTALL) for each in patterns for path in landed):
                    note_remainder(
                        step, folder, "It has files that fit no format's `files` now. They were not searched."
                    )
            elif any(columns_from_path(file_format, reported + ending) is not None for ending in ("", ".gz")):
                reports.append(entry.path)
    return sorted(paths), sorted(reports)


def _quarantined_rows(step: Step, file_format: FileFormat) -> DataFrame | None:
    """The table may be shared with other formats, whose keys are other people's."""
    name, pattern = file_format.quarantine_table, file_format.pattern
    if name is None or not delta_table_of(step, name):
        return None

    def is_own(file: str) -> bool:
        return columns_from_path(file_format, f"{pattern.folder}/{file}") is not None

    rows = step.spark.table(step.table(name))
    if sum(name in other.writes for other in STEPS.values()) == 1:
        return rows
    names = [file for (file,) in rows.select("file").distinct().collect() if is_own(file)]
    return rows.where(F.col("file").isin(names))


def _doubted_records(rows: DataFrame, sought: list[SoughtKey]) -> frozenset[str]:
    def may_be_theirs(record: str | None, part: str | None) -> bool:
        return any(each.is_in_record(record or "") for each in sought if part in (each.part, None))

    part = F.col("part") if "part" in rows.columns else F.lit(None).cast("string")
    doubted = rows.where(F.udf(may_be_theirs, "boolean", useArrow=False)("record", part))
    return frozenset(hashed for (hashed,) in doubted.select(F.sha2("record", 256)).distinct().collect())


def _erase_from_quarantine(step: Step, search: PersonSearch, rows: DataFrame, found: list[SearchedFile]) -> None:
    """A record in which some field fits goes too, unless its file shows that it has another key."""
    name = str(search.format.quarantine_table)
    cleared = {hashed for file in found for hashed in file.fate["cleared"]}
    hashes = {hashed for file in found for hashed in file.fate["hashes"]} | (search.doubted - cleared)
    theirs = rows.where(is_among_records(hashes)).select("file", F.sha2("record", 256).alias("_hash"))
    if hashes and (count := theirs.count()):
        note_removal(step, {"place": name, "action": "delete", "rows": count})
        same = "stored.file = new.file AND sha2(stored.record, 256) = new._hash"
        merge_erasure(step, name, theirs, same, "WHEN MATCHED THEN DELETE")


def _note_waiting_files(step: Step, search: PersonSearch) -> None:
    """They are the sender's until a run takes them."""
    paths = [file.entry.path for file in waiting_files(step.run.files, search.format)]
    for file in search_files(step, search, paths, None):
        if file.fate["action"] != "keep":
            place = search.format.pattern.glob if file.fate["is_in_path"] else file.path
            what = "It has not been taken yet. The run that takes it leaves the person out, and erases them from it."
            note_remainder(step, place, what)


def _clear_last_delivery(step: Step) -> None:
    """The older of a journal's two files still has the last delivery, with its problems."""
    journal, work = DeliveryJournal(step), step.run.state_path(f"intake/{step.name.lower()}")
    if journal.pending:
        what = f"A delivery was cut short, and its work files may hold the person. `run -s {step.name}` clears them."
        note_remainder(step, work, what)
    elif not is_erasure_preview(step):
        step.run.files.remove(work)
        journal.save()


# ===== intake/delivery/settle.py =====
"""`settle`: a file that changed lately may still be being written."""

import time


_MAX_CLOCK_SKEW_SECONDS = 300
"""A file dated further ahead was given its time by its sender, and would otherwise never settle."""


def settled_files(step: Step, file_format: FileFormat, waiting: list[LandedFile]) -> list[LandedFile]:
    """The others wait for the next run. A workspace's default is short, so there this run waits it out."""
    if step.run.settings.action == "test":  # a scenario has written its files whole
        return waiting
    seconds = file_format.settle_seconds
    if seconds is None:
        seconds = step.run.host.settle_seconds
    ages = {file.name: time.time() - file.entry.modified_ms / 1000 for file in waiting}
    young = [file for file in waiting if seconds and -_MAX_CLOCK_SKEW_SECONDS < ages[file.name] < seconds]
    if young and file_format.settle_seconds is None:
        step.run.cancelled.wait(seconds - max(0, min(ages[file.name] for file in young)))
        step.check_may_write()
        now = listed_now(step.run.files, [file.entry.path for file in young])
        young = [file for file in young if now.get(file.entry.path) != file.entry]
    if young:
        more = f" and {len(young) - 1} more" if len(young) > 1 else ""
        step.note(f"Waiting for the next run, as changed in the last {seconds:g} s (`settle`): {young[0].name}{more}.")
    names = {file.name for file in young}
    return [file for file in waiting if file.name not in names]

# COMMAND ----------

# MAGIC %md
# MAGIC ### `intake`, `requeue/origins`, `requeue/second_reading`, `requeue/rivals`

# COMMAND ----------

# ===== intake/delivery/intake.py =====
"""The files' side of a delivery: which wait, what is wrong with them, and where they and their bad rows go."""

import uuid
from decimal import Decimal
from typing import Any

from pyspark.sql import functions as F


def resumed_delivery_note(run: str) -> str:
    """A requeue finds by it which result lists that run's files."""
    return f"Finished the delivery that run {run} had committed before it stopped."


class Intake:
    def __init__(
        self, step: Step, file_format: FileFormat, writers: list[TableWriter], journal: DeliveryJournal
    ) -> None:
        """`writers` are the format itself, or its parts."""
        self._step, self._format, self._writers, self._journal = step, file_format, writers, journal
        self._files = step.run.files
        self._work_folder = step.run.state_path(f"intake/{step.name.lower()}")
        self._attempt = uuid.uuid4().hex[:12]
        """Names a folder of its own in the work folder, as a mount may remember what an earlier attempt wrote."""
        self.staged = self._staged_by(self._attempt)

    def waiting(self) -> list[LandedFile]:
        """Those that this run takes."""
        step = self._step
        waiting = without_left_files(step, self._journal, waiting_files(self._files, self._format))
        waiting = settled_files(step, self._format, waiting)
        if waiting or step.run.unfinished_runs:
            self._files.remove(self._work_folder)
        if len(waiting) > MAX_FILES_PER_RUN:
            step.note(f"A run takes {MAX_FILES_PER_RUN} files; {len(waiting) - MAX_FILES_PER_RUN} wait for the next.")
        return waiting[:MAX_FILES_PER_RUN]

    def inspect(self, waiting: list[LandedFile]) -> list[LandedFile]:
        """The files that held still while they were read, with their verdicts, in the order in which they apply."""
        if not waiting:
            return []
        paths = [file.entry.path for file in waiting]
        urls = list(map(self._files.url, paths))
        give_verdicts(self._step, self.staged.work_folder, waiting, urls, self._format, self._writers)
        now, steady = listed_now(self._files, paths), []
        for file in waiting:
            if now.get(file.entry.path) != file.entry or (file.was_read and file.verdict["size"] != file.entry.size):
                self._step.note(f"{file.name} changed while it was read, and waits for the next run.")
            elif file.was_read:
                steady.append(file)
            else:
                path = mounted_path(self._files.url(file.entry.path))
                raise StepError(f"{file.name} is listed, but no node can read it steadily through the mount at {path}.")
        return sorted(steady, key=self._order_by_path)

    def add_outcomes(self, delivery: PendingDelivery, files: list[LandedFile]) -> PendingDelivery:
        """Once it is known which files are repeats."""
        [first, *_] = self._writers
        with_bad_rows = [file for file in files if file.outcome == "loaded" and file.verdict["bad_rows"]]
        delivery["attempt"] = self._attempt
        delivery["moves"] = plan_moves(
            self._files, files, DUPLICATES_OF_PARTS if first.format.part else first.target.keys
        )
        delivery["set_aside"] = {str(file.number): file.name for file in with_bad_rows}
        return delivery

    def require_bad_rows_as_checked(self, delivery: PendingDelivery) -> None:
        if names := delivery["set_aside"]:
            checked = sum(move["result"]["quarantined"] for move in delivery["moves"])
            self.staged.require_count(self.staged.set_aside(names), checked)

    def resume(self, delivery: PendingDelivery) -> None:
        self._step.note(resumed_delivery_note(delivery["run"]))
        self.see_through(delivery, is_first_try=False)

    def see_through(self, delivery: PendingDelivery, *, is_first_try: bool = True) -> None:
        """All that follows the commit. It can be repeated."""
        self._set_rows_aside(delivery)
        self._step.run.lock.check()
        refusals = carry_out_moves(self._files, delivery["moves"], is_first_try=is_first_try)
        self._files.remove(self._work_folder)
        remember_left_files(self._step, self._journal, refusals)
        search = person_search(self._step, self._format, self._writers)
        if search:
            erase_from_delivered(self._step, search, self._journal, delivery["moves"])
        self._journal.end()
        if search:  # the journal's older file has the delivery's reports
            self._journal.save()
        self._step.result.files += [move["result"] for move in delivery["moves"]]

    def _staged_by(self, attempt: str | None) -> StagedFiles:
        return StagedFiles(self._step, self._format, "/".join(filter(None, [self._work_folder, attempt])))

    def _order_by_path(self, file: LandedFile) -> list[tuple[bool, Any]]:
        first = self._writers[0].format
        textual = {c.name for c in first.columns if c.type.startswith(("string", "boolean", "date", "time"))}
        values = [(name, file.as_read_by(first).verdict["from_path"][name]) for name in first.file_order]
        return [(bool(text), text if name in textual else Decimal(text or 0)) for name, text in values]

    def _set_rows_aside(self, delivery: PendingDelivery) -> None:
        step, table = self._step, self._format.quarantine_table
        if table is None or not delivery["set_aside"]:
            return
        if (write := delivery.get("set_aside_write")) and landed_commit(step, step.table(table), write):
            return
        write = delivery["set_aside_write"] = intend_write(step, step.table(table))
        self._journal.save()
        rows = self._staged_by(delivery.get("attempt")).set_aside(delivery["set_aside"])
        if search := person_search(step, self._format, self._writers):
            rows = without_erased_records(step, search, delivery, rows)
        adopt = any(writer.target.adopt for writer in self._writers)
        inserted = step.result.inserted
        try:
            target = Target(table, load="append", adopt=adopt, write_id=write["id"])
            load_into_table(step, rows.withColumn("run", F.lit(delivery["run"])), target)
        finally:
            step.result.inserted = inserted  # these rows are no part of the step's counts


# ===== intake/delivery/requeue/origins.py =====
"""Where each file that has rows in quarantine lies now. Its rows are read from there, with its header and settings."""

import functools
from dataclasses import dataclass

from pyspark.sql import DataFrame


@dataclass
class QuarantinedFile:
    run: str
    name: str
    is_surely_own: bool
    """False where rows under this run and name may be those of another format, which shares the quarantine."""
    file: LandedFile | None = None
    obstacle: str | None = None
    """Why none of its rows can be tried."""


class QuarantineOrigins:
    def __init__(self, step: Step, file_format: FileFormat) -> None:
        self._step, self._format = step, file_format
        table = file_format.quarantine_table
        self._sharing = [name for name, other in STEPS.items() if table in other.writes and name != step.name]
        self.result_of = functools.cache(functools.partial(past_result, step.run))

    def files_of(self, quarantine: DataFrame) -> list[QuarantinedFile]:
        """Without those of other formats."""
        found, paths = [], []
        for run, name in sorted(quarantine.select("run", "file").dropna().distinct().collect()):
            is_theirs = any(_set_aside_from(name, self._taken_by(other, run)) for other in self._sharing)
            own = _set_aside_from(name, self._taken_by(self._step.name, run))
            if own or not is_theirs:
                own = own or _set_aside_from(name, self._seen_through_later(run))
                found.append(QuarantinedFile(run, name, not is_theirs and bool(own or not self._sharing)))
                paths.append((own and own.get("moved_to")) or processed_path("loaded", self._landed_at(name)))
        there = listed_now(self._step.run.files, paths)
        for origin, path in zip(found, paths, strict=True):
            from_path = self._format.pattern.match(self._landed_at(origin.name))
            if path not in there:
                origin.obstacle = f"{path} is gone, so the row cannot be read again"
            elif from_path is None and self._format.path_columns:
                origin.obstacle = f"the file's name no longer fits {self._format.pattern.glob}"
            else:
                origin.file = LandedFile(there[path], origin.name, from_path or {})
        return found

    def _taken_by(self, step_name: str, run: str) -> list[FileResult]:
        if run == (now := self._step.run).id:
            return now.results[step_name].files if step_name in now.results else []
        steps = result["steps"] if (result := self.result_of(run)) else []
        return [file for step in steps if step["name"] == step_name for file in step["files"]]

    def _landed_at(self, name: str) -> str:
        return f"{self._format.pattern.folder}/{name}"

    def _seen_through_later(self, run: str) -> list[FileResult]:
        """The files of a run that was killed are in the result of the one that finished its delivery."""
        step, note = self._step, resumed_delivery_note(run)
        if note in step.result.notes:
            return step.result.files
        for result in past_results(step.run) if self.result_of(run) else ():
            if result["run"] == run:
                break
            for later in result["steps"]:
                if later["name"] == step.name and note in later["notes"]:
                    return later["files"]
        return []


def _set_aside_from(name: str, files: list[FileResult]) -> FileResult | None:
    return next((file for file in files if file["name"] == name and file.get("quarantined")), None)


# ===== intake/delivery/requeue/second_reading.py =====
"""Reads the files again, whole, under today's format, and finds their quarantined records in them."""

from dataclasses import replace

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F


QUARANTINED = "_lakewright_quarantined"
"""A struct that names a row of the quarantine table by all its columns but the reason."""
TODAYS_REASON = "_lakewright_reason"


class SecondReading:
    def __init__(self, step: Step, file_format: FileFormat, work_folder: str) -> None:
        self._step, self._format = step, _listing_records(file_format)
        self._staged = StagedFiles(step, self._format, work_folder)

    def read(self, origins: list[QuarantinedFile], tables: list[TableLoad]) -> None:
        """A file that today's format refuses as a whole gets an obstacle. Keys are compared later, with bronze."""
        files = [origin.file for origin in origins if origin.file]
        if not files:
            return
        owns = [table.own for table in tables]
        writers = [TableWriter(own.name, _listing_records(own.format), replace(own.target, keys=[])) for own in owns]
        urls = [self._step.run.files.url(file.entry.path) for file in files]
        give_verdicts(self._step, self._staged.work_folder, files, urls, self._format, writers)
        for origin in origins:
            if origin.file and not origin.file.was_read:
                origin.obstacle = f"{origin.file.entry.path} changed while it was read"
            elif origin.file and (outcome := rejection_of(origin.file.verdict)):
                fault, advice = cause_of_rejection(origin.file.verdict, outcome)
                origin.obstacle = f"today's format rejects the whole file: {fault}"
                if advice:
                    self._step.note(f"Today's format rejects {origin.name}, whose rows stay in quarantine; {advice}.")

    def find(self, quarantined: DataFrame, readable: list[QuarantinedFile], verified: list[int]) -> DataFrame:
        """Each of `quarantined`, which has QUARANTINED and FILE_NUMBER, with the `part` and `line` that it has today.

        TODAYS_REASON is null where it passes. A record is known by its line and text. Other settings may spell its
        text otherwise, so in a file that is `verified` to be the same, a line with one record is enough.
        """
        files = [origin.file for origin in readable if origin.file]
        records = self._work_rows("records", "record").where(F.col("file").isin([file.number for file in files]))
        self._staged.require_count(records, sum(file.verdict["rows"] for file in files))
        line, was = F.col("line") % RECORDS_PER_LINE_STEP, F.col(QUARANTINED)
        records = records.withColumn("is_alone", F.count("*").over(Window.partitionBy("file", line)) == 1)
        is_same = (F.col("record") == was["record"]) | (F.col("is_alone") & F.col("file").isin(verified))
        in_same_part = F.coalesce(F.col("part") == was["part"], F.lit(True))
        at_same_line = (F.col("file") == F.col(FILE_NUMBER)) & (line == was["line"])
        found = records.join(quarantined, at_same_line & in_same_part & is_same)
        faults = self._work_rows("set_aside", "reason").toDF("_file", "_part", "_line", TODAYS_REASON)
        judged = found.join(faults, F.expr("file = _file AND part <=> _part AND line = _line"), "left")
        return judged.select(QUARANTINED, FILE_NUMBER, "part", "line", TODAYS_REASON)

    def rows_of(self, found: DataFrame, part: FileFormat, readable: list[QuarantinedFile]) -> DataFrame:
        """Those of `found` that are the part's. One that passes has values in the part's columns."""
        files = [origin.file.as_read_by(part) for origin in readable if origin.file]
        values = self._staged.of_part(part).rows(files).where(~F.col(IS_BAD_ROW)).withColumn(IS_BAD_ROW, F.lit(False))
        own = found.where(F.col("part").eqNullSafe(F.lit(part.part))).drop("part")
        rows = own.withColumnRenamed("line", SOURCE_LINE).join(values, [FILE_NUMBER, SOURCE_LINE], "left")
        is_judged = F.col(TODAYS_REASON).isNotNull() | F.col(IS_BAD_ROW).isNotNull()
        return rows.where(is_judged).drop(IS_BAD_ROW).withColumn(SOURCE_LINE, F.col(QUARANTINED)["line"])

    def _work_rows(self, folder: str, text: str) -> DataFrame:
        url = without_globbing(self._step.run.files.url(f"{self._staged.work_folder}/{folder}"))
        return self._step.spark.read.schema(f"file int, part string, line bigint, {text} string").json(
            url, mode="FAILFAST"
        )


def _listing_records(file_format: FileFormat) -> FileFormat:
    return replace(file_format, lists_records=True, quarantine_percent=100)


# ===== intake/delivery/requeue/rivals.py =====
"""What becomes of a row that passes now: it is loaded only if nothing that came after its file has taken its place."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F


IS_SUPERSEDED = "_lakewright_superseded"
_HIGHEST, _PARTLY = "_lakewright_highest", "_lakewright_partly"


def judged_against_bronze(table: TableLoad, rows: DataFrame) -> DataFrame:
    """`rows` are as bronze keeps them. Each gets IS_SUPERSEDED, and TODAYS_REASON if it has to stay after all."""
    own, *others = table.writers
    standing = _standing_rows_of(own)
    rows = _with_duplicate_keys(rows, standing, own).withColumn(IS_SUPERSEDED, F.lit(False))
    passing = rows.where(F.col(TODAYS_REASON).isNull()).select(*map(column_of, standing.columns))
    if own.target.load == "append":
        counting = own.standing_rows(passing)
        assert counting is not None
        files = counting.select(SOURCE_SEQUENCE).distinct().withColumn(_HIGHEST, F.lit(True))
        joined = rows.join(F.broadcast(files), SOURCE_SEQUENCE, "left")
        return joined.withColumn(IS_SUPERSEDED, F.col(_HIGHEST).isNull()).drop(_HIGHEST)
    is_merge = own.target.load == "merge"
    order = own.target.order_by if is_merge else []
    contests = [(standing.unionByName(passing), [*order, *own.format.file_order], True)]
    if own.heeds_markers and (earlier := own.bronze.earlier_rows(own.ledger.rolled_back)) is not None:
        contests.append((replacing_markers(earlier, own.target), own.format.file_order, True))
    for other in others:
        theirs = {column.name.lower() for column in other.format.columns}
        has_all = all(column.name.lower() in theirs for column in own.format.columns)
        contests.append((_standing_rows_of(other), order if other.target.order_by else [], has_all))
    rows = rows.withColumn(_PARTLY, F.lit(False))
    for rivals, ranked_by, has_all in contests:
        verdict = _PARTLY if is_merge and (has_rules(table.writers) or not has_all) else IS_SUPERSEDED
        rows = _flag_outranked(rows, rivals, replaced_group(own), ranked_by, verdict)
    advice = "it passes, but a newer row of its key was loaded and may lack some of its values; send both again"
    stays = F.when(F.col(_PARTLY) & ~F.col(IS_SUPERSEDED), advice)
    return rows.withColumn(TODAYS_REASON, F.coalesce(TODAYS_REASON, stays)).drop(_PARTLY)


def replaced_group(own: WriterRecords) -> list[str]:
    """The columns in which a later row equals those whose place it takes. None, where it takes that of all."""
    return [] if own.target.is_snapshot else own.target.replace_by or own.target.keys


def rows_of_same_files(own: WriterRecords, rows: DataFrame, *same: str) -> DataFrame:
    """The loaded rows of the files that `rows` are from, if they equal one of these in the columns `same`."""
    return semi_join(_standing_rows_of(own), rows.select(SOURCE_SEQUENCE, *map(column_of, same)))


def _standing_rows_of(writer: WriterRecords) -> DataFrame:
    rows = writer.standing_rows()
    return writer.bronze.no_rows() if rows is None else rows


def _with_duplicate_keys(rows: DataFrame, standing: DataFrame, own: WriterRecords) -> DataFrame:
    """Its file would have been rejected, had the row passed at first."""
    if not own.target.keys:
        return rows.withColumn(TODAYS_REASON, F.lit(None).cast("string"))
    names = dict.fromkeys([SOURCE_SEQUENCE, *own.target.keys, *own.target.order_by])
    key = list(map(column_of, names))
    loaded = semi_join(standing.select(*key), rows.select(*key)).withColumn(_HIGHEST, F.lit(True))
    advice = "ties with it on order_by" if own.target.order_by else "has it too"
    is_repeated = F.count("*").over(Window.partitionBy(*key)) > 1
    both = rows.unionByName(loaded, allowMissingColumns=True)
    reason = F.when(is_repeated, f"duplicate key: another row of the file {advice}")
    return both.withColumn(TODAYS_REASON, reason).where(F.col(_HIGHEST).isNull()).drop(_HIGHEST)


def _flag_outranked(rows: DataFrame, rivals: DataFrame, group: list[str], ranked_by: list[str], flag: str) -> DataFrame:
    def rank() -> Column:
        values = [*map(column_of, ranked_by), F.col(SOURCE_SEQUENCE).cast(REQUEUED_SEQUENCE_TYPE)]
        return F.struct(*(value.alias(f"_{position}") for position, value in enumerate(values)))

    names = [f"_lakewright_group_{position}" for position in range(len(group))]
    highest = rivals.groupBy(*map(column_of, group)).agg(F.max(rank())).toDF(*names, _HIGHEST)
    same = [column_of(ours).eqNullSafe(F.col(theirs)) for ours, theirs in zip(group, names, strict=True)]
    is_outranked = F.coalesce(F.col(_HIGHEST) > rank(), F.lit(False))
    joined = rows.join(highest, same or F.lit(True), "left")
    return joined.withColumn(flag, F.col(flag) | is_outranked).drop(*names, _HIGHEST)

# COMMAND ----------

# MAGIC %md
# MAGIC ### `requeue/places`, `requeue/table_requeue`, `requeue/requeue`

# COMMAND ----------

# ===== intake/delivery/requeue/places.py =====
"""A quarantined row keeps its file's place among all that have loaded the table, so a rebuild replays it there."""

from bisect import bisect_left
from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class FilePlace:
    sequence: Decimal
    """A file that brought the table no row has no number. It gets a fraction above that of the file before it."""
    identity: str
    is_verified: bool
    """Bronze shows that the file is as it was when it was loaded."""


class _UnknownOrder(Exception):
    pass


class FilePlaces:
    def __init__(self, table: TableLoad, origins: QuarantineOrigins) -> None:
        self._table, self._origins = table, origins
        self._loads = {writer: writer.bronze.numbered_loads() for writer in table.writers}
        self._own = {(load.name, load.run): number for number, load in self._loads[table.own].items()}

    def place_of(self, origin: QuarantinedFile) -> FilePlace | str:
        """Or why its rows cannot be given one."""
        own, loads = self._table.own, self._loads[self._table.own]
        assert origin.file
        identity = origin.file.as_read_by(own.format).verdict["identity"]
        if origin.run in own.ledger.rolled_back:
            return f"its file is no longer in {own.target.table}, as run {origin.run} was taken back"
        if number := self._own.get((origin.name, run_in_folder_name(origin.run))):
            return FilePlace(Decimal(number), loads[number].identity, loads[number].identity == identity)
        try:
            moment = self._moment_of(own, origin.run, origin.name)
            before = max(self._last_before(writer, moment) for writer in self._table.writers)
        except _UnknownOrder as run:
            return f"the result of run {run} is gone, so it is not known which files came after this one"
        earlier = [number for number in loads if number <= before]
        namesakes = [number for number in earlier if loads[number].name == origin.name and own.target.load == "append"]
        for number in [*namesakes[-1:], *earlier[-1:]]:  # for this part it was a repeat of one of these
            if loads[number].identity == identity:
                return FilePlace(Decimal(number), identity, True)
        if own.format.replaces_resent:
            return "no row of its file was loaded, and `resend: replace` could not take this one out again"
        return FilePlace(before + moment, identity, False)

    def _last_before(self, writer: WriterRecords, moment: Decimal) -> int:
        loads = self._loads[writer]
        numbers = sorted(loads)
        count = bisect_left(numbers, moment, key=lambda n: self._moment_of(writer, loads[n].run, loads[n].name))
        return numbers[count - 1] if count else 0

    def _moment_of(self, writer: WriterRecords, run: str, name: str) -> Decimal:
        """Below 1: the second at which the step took the file, and then its turn among that step's files."""
        taker, now = STEPS[writer.name].part_of or writer.name, self._table.step.run
        if run == now.id:
            started, files = now.results[taker].started_at or now.started_at, now.results[taker].files
        elif result := self._origins.result_of(run):
            step = next((step for step in result["steps"] if step["name"] == taker), None)
            started, files = (step and step["started_at"]) or result["started_at"], step["files"] if step else []
        else:
            raise _UnknownOrder(run)
        turn = next((turn for turn, file in enumerate(files) if file["name"] == name), 0)
        return Decimal(int(parse_time(started).timestamp()) * 10_000 + turn).scaleb(-14)


# ===== intake/delivery/requeue/table_requeue.py =====
"""One table's side of a requeue. Its rows are a delivery in the ledger, so a kill or a rollback finds them there."""

from dataclasses import replace

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F


_NO_PLACE, _WAS_REQUEUED = "_lakewright_no_place", "_lakewright_was_requeued"


class TableRequeue:
    def __init__(self, table: TableLoad, origins: QuarantineOrigins, readable: list[QuarantinedFile]) -> None:
        self._table, self._step, self.own = table, table.step, table.own
        for writer in table.writers:
            writer.list_bronze_again()  # with what this run has delivered
        self._require_whole_bronze()
        places = FilePlaces(table, origins)
        self._places = [(origin, origin.file.number, places.place_of(origin)) for origin in readable if origin.file]
        self._new: DataFrame | None = None

    @property
    def verified_files(self) -> list[int]:
        return [
            number
            for origin, number, place in self._places
            if origin.is_surely_own and isinstance(place, FilePlace) and place.is_verified
        ]

    def judge(self, rows: DataFrame) -> DataFrame:
        """Gives each row's fate as QUARANTINED, TODAYS_REASON and IS_SUPERSEDED, and keeps those to be loaded."""
        rows = self._step.materialize(self._marked_if_requeued(self._placed(rows)))
        reason = F.when(F.col(_WAS_REQUEUED).isNull(), F.coalesce(TODAYS_REASON, _NO_PLACE))
        is_open = F.col(_WAS_REQUEUED).isNull() & reason.isNull()
        fates = rows.where(~is_open).select(QUARANTINED, reason.alias(TODAYS_REASON), F.lit(False).alias(IS_SUPERSEDED))
        passing = rows.where(is_open).drop(TODAYS_REASON, _NO_PLACE, _WAS_REQUEUED)
        if passing.isEmpty():
            return fates
        judged = self._step.materialize(judged_against_bronze(self._table, passing))
        new = judged.where(F.col(TODAYS_REASON).isNull() & ~F.col(IS_SUPERSEDED))
        new = without_erased(self._step, new, self.own.target)
        kept = [*self.own.bronze.no_rows().columns, SOURCE_RUN, SOURCE_RECORD]
        self._new = None if new.isEmpty() else new.select(*map(column_of, kept))
        return fates.unionByName(judged.select(*fates.columns))

    def rows_in_prospect(self) -> list[DataFrame]:
        stored = self._step.spark.table(self._step.table(self.own.target.table))
        return [stored] if self._new is None else [self._new, stored]

    def check(self, prospects: Prospects) -> None:
        """A file's rows are judged together, so those that it loaded before take part."""
        own, step, new = self.own, self._step, self._new
        if own.checks is None or new is None:
            return
        labels = new.select(SOURCE_SEQUENCE, F.concat_ws(" of run ", SOURCE_FILE, SOURCE_RUN).alias(SOURCE_FILE))
        rows = rows_of_same_files(own, new).unionByName(new.drop(SOURCE_RUN, SOURCE_RECORD)).drop(SOURCE_FILE)
        named = rows.join(labels.dropDuplicates([SOURCE_SEQUENCE]), SOURCE_SEQUENCE)
        located = named.select(SOURCE_FILE, SOURCE_LINE, *(column_of(column.name) for column in own.format.columns))
        try:
            own.checks.check_rows(step, located, own.target, SOURCE_FILE, prospects)
            if own.checks.caps_deletes:
                own.checks.check_deletes(step, *self._rows_of_load(new), None)
        except StepError as error:
            raise StepError(f"{error} No row of {own.name} left quarantine.") from None

    def commit(self) -> None:
        own, step, table = self.own, self._step, self._step.table(self.own.target.table)
        if self._new is None:
            return
        own.change_stored_columns()
        folder, write = own.bronze.folder_for_requeued(), intend_write(step, table)
        delivery: PendingDelivery = {
            "run": step.run.id,
            "write": write,
            "rebuilds": False,
            "bronze": folder,
            "last": own.ledger.last_identity or "requeued",
            "last_sequence": own.last_sequence,
            "loaded_files": own.ledger.value.get("loaded_files"),
            "moves": [],
            "set_aside": {},
        }
        own.ledger.begin(delivery)
        rows, target = self._rows_of_load(own.bronze.write(folder, self._new))
        load_into_table(step, rows, replace(target, write_id=write["id"]))
        landed = (commit.version for commit in step.commits.get(table, []) if commit.carries(write["id"]))
        self._table.record_commit(delivery, next(landed, None))
        own.ledger.end()

    def _rows_of_load(self, new: DataFrame) -> tuple[DataFrame, Target]:
        """Where a file replaces rows, it does so again, with those that it loaded before."""
        own, new = self.own, new.drop(SOURCE_RUN, SOURCE_RECORD)
        if has_rules(self._table.writers):
            return ruled_new_rows(self._step, self._table.writers, new)
        if own.target.load in ("replace", "replace_by"):
            new = new.unionByName(rows_of_same_files(own, new, *replaced_group(own)))
        return own.in_own_columns(fold_each_file(new, own.target)), own.target

    def _require_whole_bronze(self) -> None:
        for writer in self._table.writers:
            if lacking := writer.bronze.count_missing_files(writer.ledger.file_count):
                raise StepError(
                    f"bronze/{writer.name} lacks {lacking} of the files that were loaded, so it is not known which "
                    "quarantined rows are still the newest. Bring them back, or mend the rows in a new file."
                )

    def _placed(self, rows: DataFrame) -> DataFrame:
        listed = [
            {FILE_NUMBER: number, SOURCE_FILE: origin.name, SOURCE_RUN: run_in_folder_name(origin.run)}
            | (
                {SOURCE_SEQUENCE: f"{place.sequence:f}", SOURCE_IDENTITY: place.identity}
                if isinstance(place, FilePlace)
                else {_NO_PLACE: place}
            )
            for origin, number, place in self._places
        ]
        texts = (f"{name} string" for name in (SOURCE_FILE, SOURCE_RUN, SOURCE_SEQUENCE, SOURCE_IDENTITY, _NO_PLACE))
        places = small_frame(self._step.spark, listed, ", ".join([f"{FILE_NUMBER} int", *texts]))
        sequence = F.col(SOURCE_SEQUENCE).cast(REQUEUED_SEQUENCE_TYPE)
        record = F.sha2(F.col(QUARANTINED)["record"], 256)
        placed = rows.join(F.broadcast(places), FILE_NUMBER)
        return placed.withColumns({SOURCE_SEQUENCE: sequence, SOURCE_RECORD: record})

    def _marked_if_requeued(self, rows: DataFrame) -> DataFrame:
        """A killed run may have loaded a row and left it in quarantine. A repeated file may have put it there twice."""
        same = [SOURCE_SEQUENCE, SOURCE_LINE, SOURCE_RECORD]
        first = F.min(FILE_NUMBER).over(Window.partitionBy(*same))
        is_repeat = (F.col(FILE_NUMBER) > first) & F.coalesce(TODAYS_REASON, _NO_PLACE).isNull()
        loaded = self.own.bronze.requeued_rows(self.own.ledger.rolled_back)
        if loaded is None:
            rows = rows.withColumn(_WAS_REQUEUED, F.lit(None).cast("boolean"))
        else:
            rows = rows.join(loaded.select(*same).distinct().withColumn(_WAS_REQUEUED, F.lit(True)), same, "left")
        return rows.withColumn(_WAS_REQUEUED, F.coalesce(_WAS_REQUEUED, F.when(is_repeat, True))).drop(FILE_NUMBER)


# ===== intake/delivery/requeue/requeue.py =====
"""Tries a format's quarantined rows again: first each table takes those that pass, then the quarantine lets them go.

Bronze names each record that was requeued, so one that a kill has left in both places is not loaded twice.
"""

import functools
import uuid

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


_NOT_FOUND_AGAIN = "today's format finds no such record on this line of the file, which may have been changed"


def requeue_rows(step: Step, file_format: FileFormat, tables: list[TableLoad]) -> None:
    """`tables` are the format's own, or those of its parts. No delivery is under way."""
    name = file_format.quarantine_table
    if not step.run.settings.requeue or name is None or step.run.catalog.describe(step.table(name)) is None:
        return
    require_writable(step, name, any(table.own.target.adopt for table in tables))
    quarantine, origins = step.spark.table(step.table(name)), QuarantineOrigins(step, file_format)
    files = origins.files_of(quarantine)
    if not files:
        step.result.requeued = {"loaded": 0, "superseded": 0, "remaining": 0}
        return
    work_folder = step.run.state_path(f"intake/{step.name.lower()}")
    try:
        reading = SecondReading(step, file_format, f"{work_folder}/{uuid.uuid4().hex[:12]}")
        reading.read(files, tables)
        stored = _quarantined_from(step, quarantine, files)
        readable = [origin for origin in files if not origin.obstacle]
        requeues = [TableRequeue(table, origins, readable) for table in tables] if readable else []
        fates = step.materialize(_fates_of(stored, _judge_rows(step, stored, reading, requeues, readable)))
        prospects = {each.own.target.table: each.rows_in_prospect for each in requeues}
        for each in requeues:
            each.check(prospects)
        for each in requeues:
            each.commit()
        _update_quarantine(step, name, fates, has_parts="part" in quarantine.columns)
    finally:
        step.run.files.remove(work_folder)


def _quarantined_from(step: Step, quarantine: DataFrame, files: list[QuarantinedFile]) -> DataFrame:
    """Each distinct row, with its `copies`, and the reason that it gets if it is not found in its file."""
    listed = [
        {
            "run": origin.run,
            "file": origin.name,
            "number": origin.file.number if origin.file and not origin.obstacle else None,
            "unless_found": (origin.obstacle or _NOT_FOUND_AGAIN) if origin.is_surely_own else None,
        }
        for origin in files
    ]
    own = small_frame(step.spark, listed, "run string, file string, number int, unless_found string")
    part = F.col("part") if "part" in quarantine.columns else F.lit(None).cast("string")
    row = F.struct("run", "file", part.alias("part"), "line", "record").alias(QUARANTINED)
    rows = quarantine.join(F.broadcast(own), ["run", "file"])
    grouped = rows.groupBy(row, F.col("number").alias(FILE_NUMBER), "unless_found")
    return step.materialize(grouped.agg(F.count("*").alias("copies"), F.min("reason").alias("reason")))


def _judge_rows(
    step: Step, stored: DataFrame, reading: SecondReading, requeues: list[TableRequeue], readable: list[QuarantinedFile]
) -> DataFrame:
    """The fate of each row that is found, in each table whose record it is."""
    nothing = F.lit(None).cast("string").alias(TODAYS_REASON), F.lit(False).alias(IS_SUPERSEDED)
    if not requeues:
        return stored.select(QUARANTINED, *nothing).limit(0)
    verified = sorted({number for each in requeues for number in each.verified_files})
    found = step.materialize(reading.find(stored.select(QUARANTINED, FILE_NUMBER), readable, verified))
    fates = [each.judge(reading.rows_of(found, each.own.format, readable)) for each in requeues]
    if requeues[0].own.format.part:
        of_no_part = found.where(F.col("part").isNull() & F.col(TODAYS_REASON).isNotNull())
        fates.append(of_no_part.select(QUARANTINED, TODAYS_REASON, nothing[1]))
    return functools.reduce(lambda some, more: some.unionByName(more), fates)


def _fates_of(stored: DataFrame, judged: DataFrame) -> DataFrame:
    """One for each row. It leaves where TODAYS_REASON is null. A row that may be another format's has none."""
    each = judged.groupBy(QUARANTINED).agg(
        F.min(TODAYS_REASON).alias(TODAYS_REASON), F.min(IS_SUPERSEDED).alias(IS_SUPERSEDED)
    )
    is_found = F.col(IS_SUPERSEDED).isNotNull()
    rows = stored.join(each, QUARANTINED, "left").where(is_found | F.col("unless_found").isNotNull())
    return rows.withColumn(TODAYS_REASON, F.when(is_found, F.col(TODAYS_REASON)).otherwise(F.col("unless_found")))


def _update_quarantine(step: Step, name: str, fates: DataFrame, *, has_parts: bool) -> None:
    leaves, result = f"{TODAYS_REASON} IS NULL", step.result
    changes = f"NOT reason <=> {TODAYS_REASON}"
    sorts = [f"{leaves} AND NOT {IS_SUPERSEDED}", f"{leaves} AND {IS_SUPERSEDED}", f"NOT {leaves}", changes]
    sums = (f"coalesce(sum(IF({sort}, copies, 0)), 0)" for sort in sorts)
    loaded, superseded, remaining, changed = fates.selectExpr(*sums).collect()[0]
    if loaded or superseded or changed:
        names = ["run", "file", "line", "record", *(["part"] if has_parts else [])]
        same = " AND ".join(f"stored.{column} <=> new.{column}" for column in names)
        clauses = [
            f"WHEN MATCHED AND new.{leaves} THEN DELETE",
            f"WHEN MATCHED THEN UPDATE SET reason = new.{TODAYS_REASON}",
        ]
        counts = result.updated, result.deleted
        try:
            source = fates.where(f"{leaves} OR {changes}").select(f"{QUARANTINED}.*", TODAYS_REASON)
            run_merge(step, source, Target(name), same, clauses)
        finally:
            result.updated, result.deleted = counts  # these rows are no part of the step's counts
    result.requeued = {"loaded": loaded, "superseded": superseded, "remaining": remaining}
    step.note(f"Requeued from {name}: {loaded} loaded, {superseded} superseded by later files, {remaining} remaining.")

# COMMAND ----------

# MAGIC %md
# MAGIC ### `load_files`, `load_parts`, `udf_trial`

# COMMAND ----------

# ===== intake/delivery/load_files.py =====
"""A format's step: check the waiting files, commit the accepted rows, and only then move the files.

The intent is saved before the table is written. After a kill, a delivery whose commit landed is seen through, and one
whose commit did not is forgotten: its files are still waiting.
"""


def load_files(
    step: Step,
    file_format: FileFormat,
    target: Target,
    others: list[TableWriter] | None = None,
    checks: "FileChecks | None" = None,
) -> None:
    """`others` are the other formats of the table."""
    writer = TableWriter(step.name, file_format, target, others or [], checks)
    if step.run.settings.action == CHECK_ACTION:
        return check_given_files(step, file_format, [writer])
    if step.run.settings.action == ERASE_ACTION:
        return erase_from_format(step, file_format, [writer])
    table = TableLoad(step, writer)
    intake = Intake(step, file_format, [writer], table.own.ledger)
    table.record_landed_commits()
    table.forget_unaccepted()
    if (pending := table.own.ledger.pending) and pending.get("is_committed"):
        intake.resume(pending)
    table.catch_up()
    waiting = intake.waiting()
    if waiting or table.is_due:
        table.require_writable()
        _deliver_files(step, intake, table, intake.inspect(waiting))
    requeue_rows(step, file_format, [table])
    if not step.result.files and not step.result.writes:
        step.result.status = "unchanged"


def _deliver_files(step: Step, intake: Intake, table: TableLoad, files: list[LandedFile]) -> None:
    plan = table.plan(files)
    delivery = intake.add_outcomes(plan.delivery, files)
    table.own.ledger.begin(delivery)
    try:
        rows = table.keep(plan, intake.staged)
        intake.require_bad_rows_as_checked(delivery)
        check_delivery([(table, plan, rows)], files)
        table.commit(delivery, rows)
    except StepError:
        if not step.result.writes:
            table.own.forget_delivery()
        raise
    intake.see_through(delivery)


# ===== intake/delivery/load_parts.py =====
"""The step of a format with parts: one verdict for each file, a commit for each part, and only then the moves.

All parts' rows are in bronze before the first commit. Once one part has committed its rows, the others owe theirs,
and a later run makes those commits from bronze. Until then the delivery can be forgotten, as its files still wait.
"""

import contextlib
from collections.abc import Iterator


def load_parts(step: Step, file_format: FileFormat, parts: list[TableWriter]) -> None:
    if step.run.settings.action == CHECK_ACTION:
        check_given_files(step, file_format, parts)
    elif step.run.settings.action == ERASE_ACTION:
        erase_from_format(step, file_format, parts)
    else:
        _PartsDelivery(step, file_format, parts).run()


def report_part(step: Step) -> None:
    """A part's own step. Its format's has done the work, and has filled in its result."""
    if not step.result.writes:
        step.result.status = "unchanged"


class _PartsDelivery:
    def __init__(self, step: Step, file_format: FileFormat, parts: list[TableWriter]) -> None:
        self._step, self._format, self._journal = step, file_format, DeliveryJournal(step)
        self._intake = Intake(step, file_format, parts, self._journal)
        self._tables = [TableLoad(step.for_part(part.name), part) for part in parts]

    def run(self) -> None:
        self._recover()
        waiting = self._intake.waiting()
        if due := [table for table in self._tables if waiting or table.is_due]:
            for table in due:
                table.require_writable()
            self._deliver(due, self._intake.inspect(waiting))
        requeue_rows(self._step, self._format, self._tables)
        results = [self._step.result, *(table.step.result for table in self._tables)]
        if not any(result.files or result.writes for result in results):
            self._step.result.status = "unchanged"

    def _recover(self) -> None:
        pending = self._journal.pending
        for table in self._tables:
            table.record_landed_commits()
        if pending and not pending.get("is_committed") and not (pending.get("is_in_bronze") and self._landed()):
            self._journal.end()
            pending = None
        for table in self._tables:
            table.forget_unaccepted()
            with self._explaining_failure(table):
                table.catch_up()
        self._end_parts(pending)
        if pending:
            self._warn_of_former_parts(pending)
            self._intake.resume(pending)

    def _warn_of_former_parts(self, delivery: PendingDelivery) -> None:
        for name in delivery.get("parts", []):
            owed = DeliveryJournal(self._step, name).pending
            if owed and owed["bronze"] and not owed.get("is_committed"):
                self._step.warn(
                    f"{name} is no longer a part, so its table may lack the rows of run {delivery['run']}. "
                    "If it comes back, land those files again."
                )

    def _deliver(self, tables: list[TableLoad], files: list[LandedFile]) -> None:
        plans = [table.plan(files) for table in tables]
        for file in files:
            _note_fate_of_parts(file, tables)
        delivery: PendingDelivery = {"run": self._step.run.id, "bronze": None, "moves": [], "set_aside": {}}
        delivery["parts"] = [table.own.name for table in tables]
        self._journal.begin(self._intake.add_outcomes(delivery, files))
        delivered = []
        for table, plan in zip(tables, plans, strict=True):
            resent = [list[str | bool](load) for load in plan.resent]
            plan.delivery["part"] = {"of": self._step.name, "files": len(plan.files), "resent": resent}
            table.own.ledger.begin(plan.delivery)
            delivered.append((table, plan, table.keep(plan, self._intake.staged)))
        self._intake.require_bad_rows_as_checked(delivery)
        self._check_or_forget(delivered, files)
        delivery["is_in_bronze"] = True
        self._journal.save()
        for table, plan, rows in delivered:
            with self._explaining_failure(table):
                table.commit(plan.delivery, rows)
        self._end_parts(delivery)
        self._intake.see_through(delivery)

    def _check_or_forget(self, delivered: list[Delivered], files: list[LandedFile]) -> None:
        try:
            check_delivery(delivered, files)
        except StepError:
            for table, _, _ in delivered:
                table.own.forget_delivery()
            self._journal.end()
            raise

    def _end_parts(self, delivery: PendingDelivery | None) -> None:
        if delivery:
            delivery["is_committed"] = True
            self._journal.save()
        for table in self._tables:
            if table.own.ledger.pending:
                table.own.ledger.end()

    def _landed(self) -> list[str]:
        """The parts that have committed rows of the delivery under way."""
        under_way = {table.own.name: table.own.ledger.pending for table in self._tables}
        return [
            name for name, pending in under_way.items() if pending and pending.get("is_committed") and pending["bronze"]
        ]

    @contextlib.contextmanager
    def _explaining_failure(self, table: TableLoad) -> Iterator[None]:
        try:
            yield
        except Exception:
            pending, landed = self._journal.pending, self._landed()
            self._step.note(f"The part {table.own.name} could not be loaded.")
            if pending and landed and not pending.get("is_committed"):
                self._step.note(
                    f"The files' rows are in {', '.join(landed)}, and the next run loads the other parts from bronze. "
                    f"To give the delivery up instead, use `rollback {pending['run']}`."
                )
            raise


def _note_fate_of_parts(file: LandedFile, tables: list[TableLoad]) -> None:
    """A file is a repeat only if it is one for every part: a part that was added later has not had it."""
    file.is_repeat = all(part.is_repeat for part in file.parts.values())
    if file.outcome != "loaded" or not file.verdict["rows"]:
        return
    for table in tables:
        name, target = table.own.name, table.own.target
        part = file.parts[name]
        file.verdict["notes"] += [f"Part {name}: {note}" for note in part.verdict["notes"]]
        if part.is_repeat:
            file.verdict["notes"].append(f"Part {name} has had this file, and did not load it again.")
        elif target.is_snapshot and not part.good_rows:
            table.step.warn(f"{file.name} has no rows for {name}, so {target.table} keeps those that it had.")


# ===== intake/delivery/udf_trial.py =====
"""What a format's step asks of a thread beyond any other step: a Python function on an executor that opens files."""

import os

from pyspark.sql import functions as F


def _list_on_an_executor(run: Run) -> None:
    folder = mounted_path(run.files.url(run.state_path("lease")))
    count = F.udf(lambda _: len(os.listdir(folder)) if os.path.isdir(folder) else 0, "int", useArrow=False)
    run.spark.range(1, numPartitions=1).select(count("id")).collect()


THREAD_TRIALS["format"] = _list_on_an_executor
