# Fabric notebook source

# METADATA ********************

# META {
# META   "kernel_info": {
# META     "name": "synapse_pyspark"
# META   },
# META   "dependencies": {}
# META }

# MARKDOWN ********************

# # Lakewright runtime: intake
# 
# File intake: reads and checks landed files on the executors, loads what is accepted once, and moves every file.
# 
# Other notebooks pull this one in with `%run`. A deploy replaces it.
# 
# ## Contents
# 
# - **intake**
#   - `definition`: A format, as its notebook spells it out.
#   - `headings`: How a name in a file is matched to a column, whatever its case, its spacing or Excel's guard around it.
#   - `findings`: What is found in one file. Counts are exact, and samples are capped.
# - **intake/values**
#   - `spelling`: The ways in which a type's values may be written, and the choice of the one that fits a whole column.
#   - `numbers`: Numbers: how they may be spelt, and whether a type holds one exactly.
#   - `timestamps`: Dates and timestamps: how they may be spelt, and whether a type holds one exactly.
#   - `column_check`: Checks one column of one file, a block at a time, and turns its texts into ones that Spark casts exactly.
# - **intake/readers**
#   - `source_file`: A landed file's bytes, as a stream or with random access. Gzip is undone, and the content is hashed on the way.
#   - `text_file`: For the readers of text: a file in pieces of bounded size, decoded strictly.
#   - `csv_dialect`: The settings under a format's `csv:`, and Python's CSV parser set up by them.
#   - `csv_footer`: The end of a CSV file: a footer that the format declares, or a row of totals that it does not.
#   - `csv_layout`: Finds a CSV file's separator and header by the names of the format's columns.
#   - `reader`: The interface of a file type. A reader finds records and their fields; their values are checked elsewhere.
#   - `csv_outline`: Guesses the separator and the header of a CSV file that has no format yet.
#   - `csv_quotes`: Finds a pair of quotes with a separator between them, which Python's CSV reader takes for text.
#   - `csv_rows`: Turns the rows of a CSV file into blocks of columns.
#   - `csv_reader`: The reader of CSV files.
#   - `json_records`: Parses a JSON array, JSON Lines or objects one after another, a record at a time.
#   - `json_reader`: The reader of JSON files.
#   - `file_types`: The reader of each file type. src/project/formats/file-types/index.ts lists their schemas.
# - **intake/validation**
#   - `distinct_keys`: Spares Spark the search for duplicate keys, where reading a file can show that it has none.
#   - `verdict`: All that comes back from the executor that has read a file.
#   - `validate_file`: Reads one file on an executor. Its rows go to a work file in a standard form, and only its verdict comes back.
# - **intake/delivery**
#   - `landing`: Finds the files that wait for a format.
#   - `loaded_files`: Every file that an append has loaded, by name, in pages. A run reads and writes only those of its own files' names.
#   - `ledger`: What a format has loaded, and the delivery that is under way, kept in the step's journal.
#   - `already_loaded`: Which of the waiting files have been loaded before.
#   - `read_files`: Reads all of a format's waiting files in one Spark job, and gives their rows back as a typed DataFrame.
#   - `bronze`: Bronze: the accepted rows of each run as Parquet, from which a table can be built again.
#   - `duplicate_keys`: Finds the keys that repeat within a file, for all files in one query.
#   - `outcomes`: A file's result, its reports, and its move to the folder of its outcome.
#   - `check_command`: `lakewright check`: the verdict that a run would give, for files that stay where they are.
#   - `file_order`: Folds several files into the rows of one load, which leaves what loading them one by one would.
#   - `ledger_migration`: Turns a format's journal of format 1 into today's ledger.
#   - `reconcile_ledger`: Before each run of a format: does its table still hold what the ledger says? Other people touch tables.
#   - `settle`: `settle`: a file that changed lately may still be being written.
#   - `load_files`: A format's step: check the waiting files, commit the accepted rows, and only then move the files.

# MARKDOWN ********************

# ## intake
# 
# File intake: reads and checks landed files on the executors, loads what is accepted once, and moves every file.

# MARKDOWN ********************

# ### intake/definition.py

# CELL ********************

"""A format, as its notebook spells it out."""

import re
from dataclasses import dataclass, field
from typing import Any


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
class FileFormat:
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

    @property
    def path_columns(self) -> list[str]:
        return self.pattern.columns

    @property
    def content_columns(self) -> list[FileColumn]:
        return [column for column in self.columns if column.name not in self.path_columns]

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/headings.py

# CELL ********************

"""How a name in a file is matched to a column, whatever its case, its spacing or Excel's guard around it."""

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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/findings.py

# CELL ********************

"""What is found in one file. Counts are exact, and samples are capped."""

import difflib
from collections import Counter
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


class UnreadableFile(Exception):
    """Reading cannot go on."""

    def __init__(self, message: str, line: int | None = None, outcome: str = ERROR_UNREADABLE) -> None:
        super().__init__(message)
        self.line, self.outcome = line, outcome


class FoundProblem(TypedDict):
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

    def of_row(self, outcome: str, line: int | None, column: str | None, value: str | None, message: str) -> None:
        self.counts[outcome, column] += 1
        # Past the cap, a fault of a new sort still gets a few samples.
        if len(self.problems) < self.max_samples or self.counts[outcome, column] <= 3:
            self.problems.append(file_problem(outcome, line, column, value, message))

    def of_file(self, outcome: str, line: int | None, column: str | None, value: str | None, message: str) -> None:
        self.is_fatal = True
        self.of_row(outcome, line, column, value, message)

    def compare_columns(self, line: int | None, missing: list[str], new: list[str], ignore_new: bool) -> None:
        unpaired = {heading_key(name): name for name in new}
        for name in missing:
            cutoff = 0 if len(missing) == len(new) == 1 else 0.6
            near = difflib.get_close_matches(heading_key(name), list(unpaired)[:200], 1, cutoff)
            message = f'the column "{name}" is missing'
            if near:
                message += f'; was it renamed to "{shortened(unpaired.pop(near[0]))}"? Rename it back, or set header:'
            self.of_file(ERROR_COLUMNS, line, name, None, message)
        for name in [] if ignore_new else map(shortened, new):
            message = f'the column "{name}" is new; remove it, add it to the format, or set extra_columns: ignore'
            self.of_file(ERROR_COLUMNS, line, name, None, message)


def file_problem(outcome: str, line: int | None, column: str | None, value: str | None, message: str) -> FoundProblem:
    return {"line": line, "column": column, "value": value and shortened(value), "message": message, "kind": outcome}


def shortened(text: str) -> str:
    shown = text[:_MAX_VALUE_SHOWN].replace(EMPTY_JSON_TEXT, "").encode("utf-8", "replace").decode()
    return shown + "…" if len(text) > _MAX_VALUE_SHOWN else shown

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ## intake/values
# 
# How the values of each column type may be spelt, and the check of a column. No Spark.

# MARKDOWN ********************

# ### intake/values/spelling.py

# CELL ********************

"""The ways in which a type's values may be written, and the choice of the one that fits a whole column."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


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

    def standard_samples(self, joined: str) -> list[str] | None:
        """If Spark can take every line of `joined` as it is: the values among them that tell spellings apart."""
        return None

    def lacking(self, text: str) -> str | None:
        """What a text leaves unsaid, if no spelling can give its value without making up digits."""
        return None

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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/values/numbers.py

# CELL ********************

"""Numbers: how they may be spelt, and whether a type holds one exactly."""

import math
import re
import struct
from collections.abc import Sequence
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


@dataclass(frozen=True)
class NumberStyle:
    """What a reader can tell of its file, which decides whether 1.500 is in doubt."""

    may_group_integers: bool = False
    """In a column of whole numbers, 1.000 may be a thousand: the file is of a kind that people type."""
    suggests_decimal_comma: bool = False
    """In any column, 1.500 may well be 1500."""


class NumberValues(ValueType):
    def __init__(self, column: FileColumn, file_format: FileFormat, style: NumberStyle) -> None:
        self._type = column.type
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
            if text.endswith((")", "-")) and (negative := _ACCOUNTING_NEGATIVE.fullmatch(text)):
                text = f"-{negative[1] or negative[2]}"
            found = shape.fullmatch(text) if len(text) <= _MAX_NUMBER_CHARACTERS else None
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

        name = "a decimal point" if mark == "." else "a decimal comma"
        return Spelling(name, f'{section}.decimal: "{mark}"', read)

    def standard_samples(self, joined: str) -> list[str] | None:
        if not self._standard.fullmatch(joined):
            return None
        if "." not in joined:
            return []
        if not self._reads_point:
            return None
        telling = re.search(rf"(?m)^(?!{_MAYBE_THOUSANDS}$).*\..*", joined) or re.search(r".*\..*", joined)
        return [telling[0]] if telling else []

    def is_beyond_doubt(self, text: str) -> bool:
        return self._trusts_point and "," not in text and not self._counts_things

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
        return (
            "its last digits are gone, as when a spreadsheet shortens a long number; "
            "export it again with every digit, or make the column a double if it is an estimate"
        )

    def stored(self, value: str) -> str:
        whole, _, part = value.lstrip("-").partition(".")
        if self._bits:
            if part:
                raise BadValue(f"not a whole number, as {self._type} needs")
            if not -(2**self._bits) <= int(value) < 2**self._bits:
                raise BadValue(f"outside the range of {self._type}, {-(2**self._bits)} to {2**self._bits - 1}")
        elif self._digits:
            precision, scale = self._digits
            if len(part) > scale:
                raise BadValue(f"has {len(part)} decimal places and {self._type} keeps {scale}; nothing is rounded")
            if len(whole.lstrip("0")) > precision - scale:
                raise BadValue(f"too large for {self._type}, which has {precision - scale} digits before the point")
        else:
            self._check_floating(value, len((whole + part).strip("0")), is_whole=not part)
        return value

    def _check_floating(self, value: str, digits: int, is_whole: bool) -> None:
        number = float(value)
        if self._type == "float":
            number = struct.unpack("f", struct.pack("f", number))[0] if abs(number) < 3.4028235e38 else math.inf
        if math.isinf(number) or (number == 0 and digits):
            raise BadValue(f"outside the range of {self._type}")
        if digits and (is_whole or self._type == "float") and Decimal(f"{number:.{digits - 1}e}") != Decimal(value):
            raise BadValue(f"has more digits than a {self._type} keeps; make the column a decimal")

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/values/timestamps.py

# CELL ********************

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
_USUAL_CENTURY, FIRST_DOUBTFUL_YEAR = 2000, 50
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


class TimestampValues(ValueType):
    def __init__(self, column: FileColumn, takes_old_dates: bool) -> None:
        self._type = column.type
        self._zone = ZoneInfo(column.timezone) if column.timezone and column.timezone != "UTC" else None
        self._earliest = "0001" if takes_old_dates else "1582-10-15" if column.type == "date" else "1900"
        patterns = [column.format] if column.format else _DATE_PATTERNS
        # A pattern that says nothing of the time of day leaves it open, for a timestamp.
        is_open = not column.format or (column.type != "date" and not re.search("[Hh]", column.format))
        then, century_from = _ANY_TIME_SHAPE if is_open else "", column.century_from or _USUAL_CENTURY
        self.spellings = [_date_spelling(pattern, then, century_from) for pattern in patterns]
        self._assumes_century = not column.century_from and "(?P<yy>" in _date_shape(column.format or "")
        time_of_day = {"date": "", "timestamp": f"{_STANDARD_TIME}Z?"}.get(column.type, _STANDARD_TIME)
        standard = re.compile(rf"(?:{_STANDARD_DAY}{time_of_day}\n|\n)*", re.ASCII)
        self._standard = None if column.format or self._zone else standard

    def standard_samples(self, joined: str) -> list[str] | None:
        if not self._standard or not self._standard.fullmatch(joined):
            return None
        if "-02-29" in joined and not all(calendar.isleap(int(year)) for year in re.findall(r"(\d+)-02-29", joined)):
            return None
        return [joined.lstrip("\n").partition("\n")[0]]

    def lacking(self, text: str) -> str | None:
        value = self.spellings[0].read(text) if self._assumes_century else None
        if not value or int(value[2:4]) < FIRST_DOUBTFUL_YEAR:
            return None
        return (
            f"the year could be 19{value[2:4]} or 20{value[2:4]}; "
            "set century_from to the earliest year that the column can hold, such as 1930"
        )

    def stored(self, value: str) -> str:
        """A timestamp is given in UTC."""
        timestamp, is_exact = _split_timestamp(value)
        if self._type == "date":
            if value[10:19] != "T00:00:00" or timestamp.microsecond or not is_exact:
                raise BadValue("has a time of day, which a date would lose; make the column a timestamp")
        elif not is_exact:
            raise BadValue("is finer than the microsecond that a timestamp keeps; nothing is rounded")
        elif self._type == "timestamp_ntz" and timestamp.tzinfo:
            raise BadValue("has a time zone, which timestamp_ntz would lose; make the column a timestamp")
        elif self._zone and not timestamp.tzinfo:
            timestamp = timestamp.replace(tzinfo=self._zone)
            if timestamp.utcoffset() != timestamp.replace(fold=1).utcoffset():
                raise BadValue(f"clocks in {self._zone} skip or repeat this time; write it with its offset from UTC")
        try:
            text = value[:10] if self._type == "date" else _in_utc(timestamp).isoformat()
        except OverflowError:
            raise BadValue("outside the years 1 to 9999 in UTC") from None
        if text < self._earliest:
            setting = "spark.sql.parquet.datetimeRebaseModeInWrite and int96RebaseModeInWrite"
            raise BadValue(f"before {self._earliest}, which this Spark stores only with {setting} set to CORRECTED")
        return text

    def remark(self, chosen: Spelling, texts: list[str]) -> str | None:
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
    return timestamp.astimezone(timezone.utc).replace(tzinfo=None) if timestamp.tzinfo else timestamp

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/values/column_check.py

# CELL ********************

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
            broken.append(f"not one of the accepted values: {shortened(', '.join(column.accepted or []))}")
        if self._min is not None and value < self._min:
            broken.append(f"below the min of {column.min}")
        if self._max is not None and value > self._max:
            broken.append(f"above the max of {column.max}")
        if self._pattern and not self._pattern.fullmatch(text):
            broken.append(f"does not match the pattern {column.pattern}")
        if column.max_length and len(text) > column.max_length:
            broken.append(f"has {len(text)} characters, and max_length is {column.max_length}")
        return "; ".join(broken)


class ColumnCheck:
    """Reads by the spelling that fits best so far. If a later block overturns it, the file must be read again."""

    def __init__(self, column: FileColumn, kind: ValueType, file_format: FileFormat, settled: int | None) -> None:
        self.column, self._kind = column, kind
        self._rules = ColumnRules(column, kind)
        self._nulls = set(file_format.dialect.null_values)
        self._evidence = SpellingEvidence(kind)
        self._is_settled = settled is not None
        self._room = _MAX_REMEMBERED_TEXTS // len(file_format.columns)
        self._readings: dict[str, tuple[SpellingFit, list[str | None]]] = {}
        self._stored: dict[str, tuple[str, tuple[str, str] | None]] = {}
        self._has_converted = self._has_shortened_number = False
        self.spelling = settled or 0
        self.was_overturned = False

    def convert(self, texts: Sequence[str], lines: Sequence[int]) -> tuple[Sequence[str], ValueFaults]:
        """Null, and a value that is not of the type, come back empty."""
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
                    faults[text] = (ERROR_RULES, "may not be empty")
        return values, faults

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
            return "", (ERROR_TYPES, self._misspelt(readings))
        try:
            value = self._kind.stored(value)
        except BadValue as fault:
            return "", (ERROR_TYPES, str(fault))
        broken = self._rules.broken_by(value) if self._rules.exist else ""
        return value, (ERROR_RULES, broken) if broken else None

    def _misspelt(self, readings: list[str | None]) -> str:
        kind, chosen = self._kind, self._kind.spellings[self.spelling]
        message = f"not {'an' if self.column.type == 'int' else 'a'} {self.column.type}"
        other = next((spelling for spelling, value in zip(kind.spellings, readings, strict=True) if value), None)
        if other:
            return (
                f"{message} as the column has them, with {chosen.name}; if {other.name} is right, set {other.setting}"
            )
        if not isinstance(kind, NumberValues):
            unknown = isinstance(kind, TimestampValues) and not self.column.format
            return f"{message} written as {chosen.name}" + ("; for another spelling, set format:" if unknown else "")
        return message if len(kind.spellings) > 1 else f"{message} written with {chosen.name}, as the format has it"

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
        chosen = self._kind.spellings[self.spelling]
        if doubt := self._evidence.doubt(trusts_standard=not file_has_decimal_comma):
            line, text, other = doubt
            one, another = (str(way.read(text.strip())).removesuffix("T00:00:00") for way in (chosen, other))
            message = f"is ambiguous: it could be {one} or {another}; set {chosen.setting} or {other.setting}"
            findings.of_file(ERROR_TYPES, line, self.column.heading, text, message)
        elif remark := self._kind.remark(chosen, [text.strip() for text in self._readings]):
            findings.notes.append(f"{self.column.heading} was read {remark}.")

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ## intake/readers
# 
# One reader for each file type, which turns a file into blocks of rows. No Spark.

# MARKDOWN ********************

# ### intake/readers/source_file.py

# CELL ********************

"""A landed file's bytes, as a stream or with random access. Gzip is undone, and the content is hashed on the way."""

import contextlib
import gzip
import hashlib
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, cast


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
    def __init__(self, path: str, split: FileSplit, chunk_bytes: int = 256 * 1024) -> None:
        self.path, self.split, self._chunk_bytes = path, split, chunk_bytes
        self.bytes_read = 0
        self.digest = hashlib.sha256()
        """Of the whole file, once `finish_digest` has been called on its last split."""
        self._is_hashed = False

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """For a reader that must seek."""
        try:
            with open(self.path, "rb") as file:
                is_gzip = file.peek(2)[:2] == b"\x1f\x8b"
                if is_gzip and self.split.among > 1:
                    raise UnreadableFile("a gzip file cannot be read in parts")
                yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if is_gzip else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UnreadableFile(f"the gzip file is damaged or cut short ({error}); send it again") from None
        except PermissionError:
            raise UnreadableFile("there is no permission to read the file") from None

    def chunks(self, start: int = 0, end: int = sys.maxsize) -> Iterator[bytes]:
        """A file that is read once through in this way, in one call or several, needs no second pass for its hash."""
        with self.open() as file:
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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/readers/text_file.py

# CELL ********************

"""For the readers of text: a file in pieces of bounded size, decoded strictly."""

import codecs
import io
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO


_MIN_SPLIT_BYTES = 16_000_000
_MAX_FILE_SPLITS = 8
_SCAN_BYTES = 1024 * 1024


@dataclass(frozen=True)
class TextDialect(FileDialect):
    encoding: str = "utf-8"


def count_line_splits(name: str, size: int, encoding: str) -> int:
    """For a reader whose splits each start after a line end."""
    has_other_line_ends = re.match(r"utf-?(16|32)|cp(037|500)", encoding, re.IGNORECASE)
    if has_other_line_ends or name.lower().endswith(".gz"):
        return 1
    return max(1, min(_MAX_FILE_SPLITS, size // _MIN_SPLIT_BYTES))


class FileText:
    def __init__(self, source: SourceFile, encoding: str, type_name: str) -> None:
        self._source, self._encoding = source, encoding
        self._advice = f"save the file as {encoding}, or set {type_name}.encoding to what it is"
        self.lines_before = 0
        """Those of earlier splits. Known once the first piece has been read."""

    def pieces(self) -> Iterator[str]:
        """No piece ends between the two halves of a CRLF."""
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
            if "\0" in text:
                line += count_line_ends(text[: text.index("\0")])
                message = f"a NUL character is here, so the file is damaged or is not {self._encoding}: remove it, or"
                raise UnreadableFile(f"{message} {self._advice}", line)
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
        before = b""
        for data in source.chunks(0, start):
            self.lines_before += count_line_ends(data.decode("latin-1")) - (before + data[:1] == b"\r\n")
            before = data[-1:]
        yield from source.chunks(start, end)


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
                f"the line is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters", count + 1
            )
    if rest:
        yield [rest]

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/readers/csv_dialect.py

# CELL ********************

"""The settings under a format's `csv:`, and Python's CSV parser set up by them."""

import csv
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


CSV_NUMBERS = NumberStyle(may_group_integers=True)


@dataclass(frozen=True)
class CsvDialect(TextDialect):
    delimiter: str | None = None
    quote: str = '"'
    escape: str | None = None
    header: bool = True
    skip_rows: int = 0
    skip_footer: int | None = None
    trim: bool | None = None

    @property
    def delimiters(self) -> str:
        """The separators to try, the likeliest first."""
        usual = ";\t|," if self.decimal == "," else ",;\t|"
        return self.delimiter or usual.replace(self.quote, "")


def csv_parser(lines: Iterable[str], delimiter: str, dialect: CsvDialect, is_padded: bool = False) -> Any:
    return csv.reader(
        lines,
        delimiter=delimiter,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=None if dialect.escape == dialect.quote else dialect.escape,
        skipinitialspace=is_padded and delimiter != " ",
        strict=True,
    )


def leading_records(lines: list[str], delimiter: str, dialect: CsvDialect, count: int) -> list[tuple[list[str], int]]:
    """Each with the number of lines read up to its end."""
    reader, records = csv_parser(lines, delimiter, dialect, is_padded=True), []
    try:
        for cells in itertools.islice(reader, count):
            records.append((cells, reader.line_num))
    except csv.Error:
        pass  # the wrong separator, or a fault that reading the rows will report
    return records

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/readers/csv_footer.py

# CELL ********************

"""The end of a CSV file: a footer that the format declares, or a row of totals that it does not."""

import itertools
import re
from collections.abc import Iterator


CsvRecords = tuple[list[int], list[list[str]]]
"""Some rows, after the line on which each starts."""
_TOTALS_LABEL = re.compile(r"((grand |sub ?)?totals?|sum|summe|gesamt(summe)?|totaal|totale|total général):?", re.I)


def without_footer(records: Iterator[CsvRecords], count: int, width: int, findings: Findings) -> Iterator[CsvRecords]:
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
    while start and not (covered >= count and len(rows[start - 1]) == width):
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
            line, cells = lines[last], [text for cell in rows[last] if (text := without_guard(cell).strip())]
        yield lines, rows
    is_numeric = not any(letter.isalpha() for cell in cells[1:] for letter in cell)
    if count > 1 and len(cells) > 1 and _TOTALS_LABEL.fullmatch(cells[0]) and is_numeric:
        message = "the last row looks like totals; set csv.skip_footer to 1 to pass over it, or to 0 if it is data"
        findings.of_file(ERROR_COLUMNS, line, None, cells[0], message)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/readers/csv_layout.py

# CELL ********************

"""Finds a CSV file's separator and header by the names of the format's columns."""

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
    return layout


def _by_width(head: list[str], file_format: FileFormat, dialect: CsvDialect) -> CsvLayout:
    columns, delimiters = file_format.content_columns, dialect.delimiters
    if len(columns) == 1 and not file_format.ignore_extra_columns:
        delimiters = delimiters[0]  # or a file with more columns would pass for one with another separator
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
        message = f"both {best[0]!r} and {best[1]!r} divide the rows into the format's columns; set csv.delimiter"
        raise UnreadableFile(message, dialect.skip_rows + 1, ERROR_COLUMNS)
    delimiter = max(best, key=lambda candidate: sum(widths[candidate]))
    width = max(fitting[delimiter], key=fitting[delimiter].count, default=len(columns))
    header = [column.heading for column in columns[:width]] + ["(ignored)"] * (width - len(columns))
    return CsvLayout(delimiter, header, {column.name: position for position, column in enumerate(columns[:width])})


def _by_header(head: list[str], file_format: FileFormat, dialect: CsvDialect, findings: Findings) -> CsvLayout:
    columns = file_format.content_columns
    wanted = {heading_key(column.heading): column for column in columns}
    start, end, delimiter, header = _likeliest_header(head, file_format, dialect)
    written = set(map(heading_key, header))
    for key in sorted(wanted.keys() - written):  # a spreadsheet's "Order Date" will do for order_date
        wanted.setdefault(key.replace("_", " "), wanted[key])
    line = dialect.skip_rows + start + 1
    if len(header) > MAX_FILE_COLUMNS:
        message = f"the header has {len(header):,} columns, and the limit is {MAX_FILE_COLUMNS:,}"
        raise UnreadableFile(message, line, ERROR_COLUMNS)

    positions: dict[str, int] = {}
    new = []
    for position, cell in enumerate(header):
        column = wanted.get(heading_key(cell))
        if column and column.name in positions:
            findings.of_file(ERROR_COLUMNS, line, column.heading, None, "the header has this column twice; keep one")
        elif column:
            positions[column.name] = position
        elif heading_key(cell):
            new.append(without_guard(cell).strip())
    missing = [column.heading for column in columns if column.name not in positions and not column.optional]
    findings.compare_columns(line, missing, new, file_format.ignore_extra_columns)
    if not positions:
        hint = f"is the separator {dialect.delimiter!r}, as csv.delimiter says" if dialect.delimiter else "is it there"
        raise UnreadableFile(
            f"no header was found: {hint}? Without one, set csv.header: false; for a separator other than , ; tab "
            "and |, set csv.delimiter",
            line,
            ERROR_COLUMNS,
        )
    if any(without_guard(cell) != cell for cell in header):
        findings.notes.append('The header was read without Excel\'s guard, ="…".')
    is_padded = len(header) > 1 and head[start].count(f"{delimiter} ") >= len(header) - 1
    layout = CsvLayout(delimiter, header, positions, end, is_padded)
    _pass_over_titles(head[:start], layout, file_format, dialect, findings)
    return layout


def _likeliest_header(head: list[str], file_format: FileFormat, dialect: CsvDialect) -> tuple[int, int, str, list[str]]:
    """Its first line, the line after its last, its separator and its cells."""
    wanted = {heading_key(column.heading) for column in file_format.content_columns}
    spelt = wanted | {key.replace("_", " ") for key in wanted}
    best: tuple[int, int, str, list[str]] = (0, 1, dialect.delimiters[0], [])
    best_score = (-1, 0)
    for start, line in enumerate(head[:HEADER_SEARCH_LINES]):
        for delimiter in dialect.delimiters if line.strip() else "":
            for cells, length in leading_records(head[start : start + 50], delimiter, dialect, 1):
                matched = len(spelt.intersection(map(heading_key, cells[: 10 * MAX_FILE_COLUMNS])))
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
    has_titles = False
    for number, line in enumerate(lines, dialect.skip_rows + 1):
        cells = next((cells for cells, _ in leading_records([line], layout.delimiter, dialect, 1)), [line])
        has_titles = has_titles or bool("".join(cells).strip())
        values = [without_guard(cell).strip() for cell in cells]
        if len(cells) == len(layout.header) and _could_be_row(values, layout, file_format):
            message = "this line is above the header but looks like a row; move it below, or set csv.skip_rows"
            findings.of_file(ERROR_COLUMNS, number, None, line.rstrip("\r\n"), message)
    if has_titles:
        line_number = dialect.skip_rows + len(lines) + 1
        findings.notes.append(f"The header is on line {line_number}; what is above it was not read.")


def _could_be_row(cells: list[str], layout: CsvLayout, file_format: FileFormat) -> bool:
    """By the types of its values; or, where only texts are filled, by how full it is."""
    filled = [
        column
        for column in file_format.columns
        if column.name in layout.positions and cells[layout.positions[column.name]]
    ]
    fits = [
        any(
            way.read(cells[layout.positions[column.name]])
            for way in value_type(column, file_format, CSV_NUMBERS, True).spellings
        )
        for column in filled
        if column.type != "string"
    ]
    if fits:
        return all(fits) and 2 * len(filled) > len(layout.positions)
    return len(filled) > max(2, len(layout.positions) // 2)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/readers/reader.py

# CELL ********************

"""The interface of a file type. A reader finds records and their fields; their values are checked elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar, cast


DialectOfReader = TypeVar("DialectOfReader", bound=FileDialect)


@dataclass
class MisshapenRow:
    """A record that cannot be divided into the columns."""

    line: int
    record: str
    outcome: str
    message: str
    column: str | None = None
    fits_by_chance: bool = False
    """It has a field for each column, but perhaps not the right one."""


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
    """Each of type string, with what the reader needs to find it again."""
    settings: dict[str, object] = field(default_factory=dict)
    """Those of the dialect that a format should state; None for one that it need not."""
    marked_as_text: set[str] = field(default_factory=set)
    """The columns whose digits the file says are not numbers."""
    has_unnamed_values: bool = False
    notes: list[str] = field(default_factory=list)


class Reader(ABC, Generic[DialectOfReader]):
    """Reads one split of one file, on an executor, in bounded memory.

    Every reader is sent to the executors with every format. So one that needs a library imports it in its methods.
    """

    type_name: ClassVar[str]
    """As in a format's `type:`."""
    dialect_class: ClassVar[type[FileDialect]]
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

    @abstractmethod
    def outline(self, max_bytes: int) -> FileOutline:
        """For `add format`, from the start of the file. The format has no columns yet."""

    @classmethod
    def split_count(cls, name: str, size: int, dialect: DialectOfReader) -> int:
        """If any split has a problem the file is read again whole, so a reader may guess where splits start."""
        return 1

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/readers/csv_outline.py

# CELL ********************

"""Guesses the separator and the header of a CSV file that has no format yet."""

import re
import statistics
from dataclasses import dataclass


_NUMBER_OR_DATE = re.compile(r"[\d.,:/ -]+")


@dataclass
class _CsvTable:
    """The file as one separator divides it."""

    delimiter: str
    titles: int
    """How many records with any text are above the first of the table."""
    line: int
    records: list[list[str]]
    """From the header on."""

    @property
    def rank(self) -> tuple[int, int]:
        width = len(self.records[0])
        return sum(len(cells) == width for cells in self.records) if width > 1 else 0, width


def outline_csv(head: list[str], dialect: CsvDialect) -> FileOutline:
    tables = [table for delimiter in dialect.delimiters if (table := _table_under(head, delimiter, dialect))]
    if not tables:
        raise UnreadableFile("the first row has no text, or a quote in it is not closed", dialect.skip_rows + 1)
    table = max(tables, key=lambda table: table.rank)
    has_rival = not dialect.header and sum(other.rank[1] > 1 for other in tables) > 1
    outline = FileOutline([], {"delimiter": table.delimiter if table.delimiter != "," or has_rival else None})
    if table.titles:
        outline.notes.append(f"The header was taken from line {table.line}; a run passes over the titles above it.")
    rows, headings = table.records[dialect.header :], set()
    for position, cell in enumerate(table.records[0]):
        name, values = f"column_{position + 1}", [row[position] for row in rows if position < len(row)]
        if not dialect.header:
            outline.columns.append(FileColumn(name, "string"))
        elif not heading_key(cell):
            outline.has_unnamed_values |= bool("".join(values).strip())
        elif heading_key(cell) not in headings:
            headings.add(heading_key(cell))
            outline.columns.append(FileColumn(name, "string", header=without_guard(cell).strip()))
        if any(without_guard(value) != value for value in values):
            outline.marked_as_text.add(name)
    return outline


def _table_under(head: list[str], delimiter: str, dialect: CsvDialect) -> _CsvTable | None:
    records, lines, line = [], [], dialect.skip_rows + 1
    for cells, end in leading_records(head, delimiter, dialect, 2 * HEADER_SEARCH_LINES):
        if "".join(cells).strip():
            records.append(cells)
            lines.append(line)
        line = dialect.skip_rows + end + 1
    titles = _count_titles(records) if dialect.header else 0
    return _CsvTable(delimiter, titles, lines[titles], records[titles:]) if records else None


def _count_titles(records: list[list[str]]) -> int:
    """A title fills half of the columns at most. None is passed over unless a header and its rows follow."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in records]
    usual = statistics.median_high([count for count in filled if count > 1] or [1])
    titles = next((at for at, count in enumerate(filled) if 2 * count > usual), 0)
    if not titles:
        return 0
    header, rows = records[titles], records[titles + 1 :]
    is_table = 2 * sum(len(cells) == len(header) for cells in rows) > len(rows)
    return titles if is_table and not _NUMBER_OR_DATE.fullmatch(header[0]) else 0

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/readers/csv_quotes.py

# CELL ********************

"""Finds a pair of quotes with a separator between them, which Python's CSV reader takes for text."""

import re


class StrayQuotes:
    """Sees rows beside the lines that they were read from, as only those tell which fields were quoted."""

    def __init__(self, delimiter: str, dialect: CsvDialect, is_padded: bool) -> None:
        self._quote = dialect.quote
        quote, separator = re.escape(dialect.quote or '"'), re.escape(delimiter)
        has_escape = dialect.escape not in (None, dialect.quote)
        self._literal = re.compile(quote * 2 + (f"|{re.escape(dialect.escape or '')}." if has_escape else ""))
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
        values = list(map("".join, rows))
        joined = "".join(values)
        self.may_have_guards = self.may_have_guards or '="' in joined
        if quote not in joined:
            return
        for row, value, start, end in zip(rows, values, starts, [*starts[1:], first_line + len(written)], strict=True):
            if value.count(quote) > 1 and sum(quote in cell for cell in row) > 1:
                record = "".join(written[start - first_line : end - first_line]).rstrip("\r\n")
                if self.is_split_between_quotes(record):
                    self.split_records[start] = record

    def is_split_between_quotes(self, record: str) -> bool:
        """Whether a quote inside one unquoted field may be closed by a quote in a later one."""
        fields = self._unquoted_fields.findall(self._literal.sub("", record))
        unpaired = [field.split(self._quote) for field in fields if field.count(self._quote) % 2]
        return any(map(_may_enclose_value, unpaired, unpaired[1:]))


def _may_enclose_value(opening: list[str], closing: list[str]) -> bool:
    """Of two fields, each cut at its quotes. Not so in O"Brien,D"Arcy, nor between inches as in 6" pipe,8"."""
    if closing[1][:1].isalnum():
        return False
    follow_numbers = opening[-2][-1:].isnumeric() and closing[0][-1:].isnumeric()
    return not follow_numbers or (opening[-1][:1].isalnum() and not closing[1].strip())

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/readers/csv_rows.py

# CELL ********************

"""Turns the rows of a CSV file into blocks of columns."""

import csv
import io
import itertools
from collections.abc import Sequence


class CsvRowShaper:
    """Drops empty rows and repeated headers, sets apart rows of the wrong shape, and turns the rest into columns."""

    def __init__(self, layout: CsvLayout, file_format: FileFormat, dialect: CsvDialect, quotes: StrayQuotes) -> None:
        self._layout, self._quotes = layout, quotes
        self._names = [heading_key(cell) for cell in layout.header]
        self._sorted_names = sorted(self._names)
        self._first_words = {name.split()[0] for name in self._names if name}
        self._width = len(self._names)
        self._min_width = max(position for position, name in enumerate(self._names) if name) + 1
        unnamed = [position for position, name in enumerate(self._names) if not name]
        self._unnamed = [] if file_format.ignore_extra_columns else unnamed
        self._trims = layout.trims(dialect)
        self._expecting = "the header" if dialect.header else "the format"
        self.repeats: list[int] = []
        self.guarded: set[str] = set()
        """The columns in which a value had Excel's guard."""

    def block(self, lines: list[int], rows: list[list[str]]) -> RowBlock:
        misshapen: list[MisshapenRow] = []
        columns, guarded = self._columns(rows)
        if set(map(len, rows)) != {self._width} or self._quotes.split_records or not self._is_ordinary(columns):
            kept = [self._is_row(line, row, misshapen) for line, row in zip(lines, rows, strict=True)]
            lines, rows = list(itertools.compress(lines, kept)), list(itertools.compress(rows, kept))
            columns, guarded = self._columns(rows)
        self.guarded.update(name for name, position in self._layout.positions.items() if position in guarded)
        values = {name: columns[position] if rows else () for name, position in self._layout.positions.items()}
        if self._trims:
            values = {name: list(map(str.strip, texts)) for name, texts in values.items()}
        return RowBlock(lines, values, lambda index: self._text(rows[index]), misshapen)

    def _columns(self, rows: list[list[str]]) -> tuple[list[Sequence[str]], set[int]]:
        """Without Excel's guard, and the positions of those that had it."""
        columns: list[Sequence[str]] = list(zip(*rows, strict=False))
        guarded = set()
        for position, texts in enumerate(columns if self._quotes.may_have_guards else []):
            if '="' in "".join(texts) and (bare := tuple(map(without_guard, texts))) != texts:
                columns[position] = bare
                guarded.add(position)
        return columns, guarded

    def _is_ordinary(self, columns: list[Sequence[str]]) -> bool:
        """Whether one column shows that no row is empty or a header."""
        telling = columns[self._layout.positions[next(iter(self._layout.positions))]]
        words = heading_key(" ".join(telling)).split()
        return (
            all(map(str.strip, telling))
            and self._first_words.isdisjoint(words)
            and not any("".join(columns[position]).strip() for position in self._unnamed)
        )

    def _is_row(self, line: int, written: list[str], misshapen: list[MisshapenRow]) -> bool:
        row = list(map(without_guard, written)) if self._quotes.may_have_guards else written
        split_record = self._quotes.split_records.pop(line, None)
        if not "".join(row).strip():
            return False
        if len(row) > MAX_FILE_COLUMNS:
            message = f"the row has {len(row):,} fields, and the limit is {MAX_FILE_COLUMNS:,} columns"
            raise UnreadableFile(message, line, ERROR_COLUMNS)
        fits = len(row) in (self._width, self._min_width)
        if not fits:
            hint = "; quote a value that holds the separator" if len(row) > self._width else ""
            found = "1 field" if len(row) == 1 else f"{len(row)} fields"
            message = f"the row has {found} and {self._expecting} has {self._width}{hint}"
        elif split_record:
            message = (
                "a quote opens in the middle of a field and closes in a later one; put a separator before it, "
                "or quote each of those fields and write its own quotes twice"
            )
        elif stray := [position + 1 for position in self._unnamed if position < len(row) and row[position].strip()]:
            message = f"field {stray[0]} has a value but no name in the header"
        elif self._width > 1 and heading_key(row[0]) in self._names and self._is_header(row):
            if list(map(heading_key, row)) != self._names:
                raise UnreadableFile("a second header puts the columns in another order", line, ERROR_COLUMNS)
            self.repeats.append(line)
            return False
        else:
            return True
        record = split_record or self._text(written)
        misshapen.append(MisshapenRow(line, record, ERROR_COLUMNS, message, fits_by_chance=fits and bool(split_record)))
        return False

    def _is_header(self, row: list[str]) -> bool:
        return sorted(map(heading_key, row)) == self._sorted_names

    def _text(self, row: list[str]) -> str:
        text = io.StringIO()
        quote = "'" if self._layout.delimiter == '"' else '"'
        csv.writer(text, delimiter=self._layout.delimiter, quotechar=quote).writerow(row)
        return text.getvalue().removesuffix("\r\n")

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/readers/csv_reader.py

# CELL ********************

"""The reader of CSV files."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace


_MAX_QUOTE_FAULTS = 1000


class CsvReader(Reader[CsvDialect]):
    type_name = "csv"
    dialect_class = CsvDialect
    number_style = CSV_NUMBERS

    @classmethod
    def split_count(cls, name: str, size: int, dialect: CsvDialect) -> int:
        """A split may start inside a quoted value. But then the one before it ends in an open quote, a problem."""
        return count_line_splits(name, size, dialect.encoding)

    def outline(self, max_bytes: int) -> FileOutline:
        return outline_csv(self._head(self._lines(self._text(self.source))), self.dialect)

    def blocks(self) -> Iterator[RowBlock]:
        dialect, findings = self.dialect, self.findings
        layout, groups, skipped = self._find_rows()
        # Semicolons separate fields where the comma is the decimal mark.
        self.number_style = replace(CSV_NUMBERS, suggests_decimal_comma=layout.delimiter == ";")
        quotes = StrayQuotes(layout.delimiter, dialect, layout.trims(dialect))
        records = _csv_records(groups, skipped, layout, dialect, quotes, findings)
        if dialect.skip_footer and self.source.split.is_last:
            records = without_footer(records, dialect.skip_footer, len(layout.header), findings)
        elif dialect.skip_footer is None and self.source.split.is_last:
            records = refusing_totals(records, findings)
        if dialect.trim is None and layout.is_padded:
            findings.notes.append("The header has a space after each separator, so spaces around values were removed.")
        shaper = CsvRowShaper(layout, self.format, dialect, quotes)
        yield from itertools.starmap(shaper.block, records)
        if shaper.repeats:
            lines = ", ".join(map(str, shaper.repeats[:20]))
            findings.notes.append(f"The header is repeated on line {lines}: not a row.")
        guarded = [column.heading for column in self.format.columns if column.name in shaper.guarded]
        findings.notes += [f'{heading} was read without Excel\'s guard, ="…".' for heading in guarded]

    def _find_rows(self) -> tuple[CsvLayout, Iterator[list[str]], int]:
        """The layout, the lines of this split's rows in groups, and how many lines of the file come before them."""
        source, dialect = self.source, self.dialect
        is_first = source.split.index == 0
        groups = self._lines(self._text(source if is_first else SourceFile(source.path, FileSplit(0))))
        head = self._head(groups)
        layout = find_csv_layout(head, self.format, dialect, self.findings)
        if is_first:
            first, skipped = head[layout.lines_before_rows :], dialect.skip_rows + layout.lines_before_rows
        else:
            text = self._text(source)
            groups = self._lines(text)
            first, skipped = next(groups, []), text.lines_before
        return layout, itertools.chain([first], groups), skipped

    def _head(self, groups: Iterator[list[str]]) -> list[str]:
        """Enough lines to find the header in, after those that skip_rows passes over."""
        csv.field_size_limit(MAX_FIELD_CHARACTERS)
        skipped, head = self.dialect.skip_rows, []
        for lines in groups:
            head += lines
            if len(head) > skipped + HEADER_SEARCH_LINES or sum(map(len, head)) > MAX_FIELD_CHARACTERS:
                break
        if not any(line.strip() for line in head[skipped:]):
            raise UnreadableFile("the file is empty; a delivery without rows still needs its header")
        return head[skipped:]

    def _text(self, source: SourceFile) -> FileText:
        return FileText(source, self.dialect.encoding, self.type_name)

    def _lines(self, text: FileText) -> Iterator[list[str]]:
        groups, dialect = whole_lines(text.pieces()), self.dialect
        return _keeping_lone_escapes(groups, dialect) if dialect.escape not in (None, dialect.quote) else groups


def _keeping_lone_escapes(groups: Iterator[list[str]], dialect: CsvDialect) -> Iterator[list[str]]:
    """Python's reader would drop the backslash of C:\\temp, where it escapes nothing."""
    escape = dialect.escape or ""
    special = f"{escape}{dialect.quote}{dialect.delimiter or ',;|'}"
    pair = re.compile(f"{re.escape(escape)}(.?)", re.DOTALL)
    for lines in groups:
        yield [pair.sub(lambda at: at[0] if at[1] and at[1] in special else escape + at[0], line) for line in lines]


def _csv_records(
    groups: Iterator[list[str]],
    skipped: int,
    layout: CsvLayout,
    dialect: CsvDialect,
    quotes: StrayQuotes,
    findings: Findings,
) -> Iterator[CsvRecords]:
    lines_given = lines_seen = 0
    unseen: list[str] = []

    def counted(lines: list[str]) -> list[str]:
        nonlocal lines_given
        lines_given += len(lines)
        unseen.extend(lines)
        return lines

    def watched() -> CsvRecords:
        nonlocal lines_seen
        quotes.see(rows, lines, unseen[: read - lines_seen], first + lines_seen)
        del unseen[: read - lines_seen]
        lines_seen = read
        return lines, rows

    is_padded = layout.trims(dialect)
    reader = csv_parser(itertools.chain.from_iterable(map(counted, groups)), layout.delimiter, dialect, is_padded)
    first, read, block_end = skipped + 1, 0, 0
    lines: list[int] = []
    rows: list[list[str]] = []
    for _ in range(_MAX_QUOTE_FAULTS):
        try:
            for row in reader:
                rows.append(row)
                lines.append(first + read)
                read = reader.line_num
                if read > block_end:
                    yield watched()
                    lines, rows, block_end = [], [], lines_given
            break
        except csv.Error as error:
            if "field limit" in str(error):
                message = f"a field is longer than the limit of {MAX_FIELD_CHARACTERS:,} characters; is a quote open?"
                raise UnreadableFile(message, first + read) from None
            message = "a quote is not closed, or text follows it; write a quote inside a quoted value twice"
            findings.of_file(ERROR_UNREADABLE, first + read, None, None, f"{message}, or set csv.quote or csv.escape")
            read = reader.line_num
    else:
        raise UnreadableFile(f"reading stopped after {_MAX_QUOTE_FAULTS:,} faults of quoting", first + read)
    yield watched()

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/readers/json_records.py

# CELL ********************

"""Parses a JSON array, JSON Lines or objects one after another, a record at a time."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any


MAX_JSON_DEPTH = 64
_JSON_BLOCK_CHARACTERS = 500_000
_JSON_TOKEN = re.compile(r"[^ \t\r\n]")
JSON_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_JSON_DEPTH} levels"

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


def json_batches(pieces: Iterator[str]) -> Iterator[list[JsonRecord]]:
    start = next((piece for piece in pieces if piece), "")
    pieces = itertools.chain([start], pieces)
    records = _json_lines(pieces) if _is_json_lines(start) else _JsonStream(pieces).records()
    while batch := _next_json_batch(records):
        yield batch


def _is_json_lines(start: str) -> bool:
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


class _JsonStream:
    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces, self._decoder = pieces, _json_decoder()
        self._text, self._at, self._line = "", 0, 1

    def records(self) -> Iterator[JsonRecord]:
        if not self._peek():
            raise UnreadableFile("the file is empty; a delivery without records is written []")
        if self._peek() != "[":
            while self._peek():
                yield self._value()
            return
        self._at += 1
        more = self._peek() != "]"
        while more:
            yield self._value()
            if more := self._peek() == ",":
                self._at += 1
        if self._peek() != "]":
            raise UnreadableFile("not valid JSON: a comma or the closing ] is missing", self._line)
        self._at += 1
        if self._peek():
            raise UnreadableFile("not valid JSON: something follows the closing ]", self._line)

    def _peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            token = _JSON_TOKEN.search(self._text, self._at)
            self._pass(token.start() if token else len(self._text))
            if token or not self._read_on():
                return token[0] if token else ""

    def _pass(self, end: int) -> str:
        passed, self._at = self._text[self._at : end], end
        self._line += count_line_ends(passed)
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

    def _value(self) -> JsonRecord:
        self._peek()
        line = self._line
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
                return line, self._pass(end), value
            except RecursionError:
                raise UnreadableFile(JSON_TOO_DEEP, line) from None
            except json.JSONDecodeError as error:
                where = line + count_line_ends(self._text[self._at : error.pos])
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if is_cut and len(self._text) - self._at > MAX_RECORD_CHARACTERS:
                    message = f"the record is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters"
                    raise UnreadableFile(message, line) from None
                if not (is_cut and self._read_on()):
                    raise UnreadableFile(f"not valid JSON: {error.msg.removesuffix(' at')}", where) from None

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/readers/json_reader.py

# CELL ********************

"""The reader of JSON files."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any


_NOT_STORABLE = re.compile("[\0\ud800-\udfff]")


class JsonReader(Reader[TextDialect]):
    type_name = "json"
    dialect_class = TextDialect

    def blocks(self) -> Iterator[RowBlock]:
        fields = _JsonFields(self.format)
        yield from map(fields.block, self._batches())
        if fields.records:
            missing = [c.heading for c in self.format.content_columns if c.name not in fields.seen and not c.optional]
            first_new = min(fields.new.values(), default=None)
            self.findings.compare_columns(first_new, missing, list(fields.new), self.format.ignore_extra_columns)

    def outline(self, max_bytes: int) -> FileOutline:
        """A column for each field of the records. One that holds objects or lists is kept as JSON."""
        records, counts = 0, Counter[str]()
        kinds: dict[str, set[type]] = {}
        for batch in self._batches():
            for record in (value for _, _, value in batch if isinstance(value, JsonObject)):
                records += 1
                for key, value in record:
                    counts[key] += 1
                    kinds.setdefault(key, set()).add(type(value))
            if self.source.bytes_read > max_bytes:
                break
        spellings: dict[str, list[str]] = {}
        for key in filter(heading_key, kinds):
            spellings.setdefault(heading_key(key), []).append(key)
        outline = FileOutline([])
        for name, keys in spellings.items():
            found = {kind for key in keys for kind in kinds[key]}
            is_optional = sum(counts[key] for key in keys) < records
            form = "json" if found & {list, JsonObject} else None
            outline.columns.append(FileColumn(name, "string", header=keys[0], format=form, optional=is_optional))
            if str in found:
                outline.marked_as_text.add(name)
        return outline

    def _batches(self) -> Iterator[list[JsonRecord]]:
        return json_batches(FileText(self.source, self.dialect.encoding, self.type_name).pieces())


class _BadJsonRecord(Exception):
    """Its arguments are an outcome, a message and perhaps a column."""


class _JsonFields:
    """Takes the format's columns out of records, and remembers which fields the file has."""

    def __init__(self, file_format: FileFormat) -> None:
        self._columns = {".".join(map(heading_key, c.heading.split("."))): c for c in file_format.content_columns}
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
                    raise _BadJsonRecord(ERROR_UNREADABLE, f"not valid JSON at character {value.colno}: {value.msg}")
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
            raise UnreadableFile(f"there are more fields than the limit of {MAX_FILE_COLUMNS:,}", line, ERROR_COLUMNS)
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
        if form == "json" or isinstance(value, bool):
            text = _json_text(value)
        elif isinstance(value, list):
            message = "this holds a list or an object; read a field of it with path:, or keep it with format: json"
            raise _BadJsonRecord(ERROR_TYPES, message, heading)
        elif isinstance(value, JsonNumber) and kind != "string":
            return value.replace(".", self._decimal)
        else:
            text = str(value)
        if len(text) > MAX_FIELD_CHARACTERS:
            raise UnreadableFile(f"{heading} is longer than the limit of {MAX_FIELD_CHARACTERS:,} characters", line)
        if _NOT_STORABLE.search(text):
            raise _BadJsonRecord(ERROR_TYPES, "this holds a NUL or half of a character, which is not text", heading)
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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/readers/file_types.py

# CELL ********************

"""The reader of each file type. src/project/formats/file-types/index.ts lists their schemas."""

from typing import Any


_READER_LIST: list[type[Reader[Any]]] = [
    CsvReader,
    JsonReader,
]
READERS = {reader.type_name: reader for reader in _READER_LIST}

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ## intake/validation
# 
# What an executor does with one file: reads it, checks its values and gives a verdict. No Spark.

# MARKDOWN ********************

# ### intake/validation/distinct_keys.py

# CELL ********************

"""Spares Spark the search for duplicate keys, where reading a file can show that it has none."""

import operator
from collections.abc import Sequence
from typing import Any


_MAX_REMEMBERED_KEYS = 500_000


class DistinctKeys:
    """Keys that ascend are distinct however many they are. Others are remembered, up to a limit, in a whole file."""

    def __init__(self, file_format: FileFormat, keys: list[str], *, is_whole: bool) -> None:
        self._types = {
            position: column.type for position, column in enumerate(file_format.columns) if column.name in keys
        }
        # Equal values of the other types, such as 1.5 and 1.50, may differ as text.
        self._ascend = bool(keys) and all(kind.endswith(("string", "date", "int")) for kind in self._types.values())
        self._hashes: set[int] | None = set() if self._ascend and is_whole else None
        self.ends: list[tuple[Any, ...]] = []
        """The first key and the last."""

    @property
    def are_distinct(self) -> bool:
        return self._ascend or self._hashes is not None

    def see(self, columns: list[Sequence[str]]) -> None:
        if not self.are_distinct:
            return
        parts = [
            [int(text or 0) for text in columns[position]] if kind.endswith("int") else columns[position]
            for position, kind in self._types.items()
        ]
        keys = list(zip(*parts, strict=True))
        in_turn = self.ends[-1:] + keys
        self._ascend = self._ascend and all(map(operator.lt, in_turn, in_turn[1:]))
        self.ends = [(self.ends or keys)[0], keys[-1]]
        if self._hashes is not None:
            expected = len(self._hashes) + len(keys)
            self._hashes.update(map(hash, keys))
            if not len(self._hashes) == expected <= _MAX_REMEMBERED_KEYS:
                self._hashes = None

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/validation/verdict.py

# CELL ********************

"""All that comes back from the executor that has read a file."""

import itertools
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
    has_distinct_keys: bool
    """False leaves it to Spark to find out."""
    key_ends: list[tuple[Any, ...]]
    """The first key of a split, and its last."""
    spellings: dict[str, int]
    """By column, which of its type's spellings was taken."""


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
    spans = [each["key_ends"] for each in verdicts if each["key_ends"]]
    return {
        **verdicts[-1],
        "rows": sum(each["rows"] for each in verdicts),
        "notes": list(dict.fromkeys(note for each in verdicts for note in each["notes"])),
        "has_escapes": any(each["has_escapes"] for each in verdicts),
        "has_distinct_keys": all(each["has_distinct_keys"] for each in verdicts)
        and all(one[-1] < other[0] for one, other in itertools.pairwise(spans)),
    }

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/validation/validate_file.py

# CELL ********************

"""Reads one file on an executor. Its rows go to a work file in a standard form, and only its verdict comes back."""

import contextlib
import gc
import itertools
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TextIO


STAGED_ESCAPES = [("\x01", "\x01e"), ("\n", "\x01n"), (EMPTY_JSON_TEXT, "\x01z")]
"""A work file has a line per row, with NUL between its fields: file number, line, 1 if the row is bad, then values."""


@dataclass(frozen=True)
class ReadRequest:
    """All that an executor needs to read any of a run's files."""

    format: FileFormat
    keys: list[str]
    paths: list[str]
    from_paths: list[dict[str, str]]
    work_folder: str
    max_samples: int
    takes_old_dates: bool


def validate_file(request: ReadRequest, split: FileSplit) -> Verdict | None:
    """None for a file that changed or went while it was read."""
    path = request.paths[split.number]
    gc.disable()  # millions of short-lived rows, and no cycles among them
    try:
        before = os.stat(path)
        reading = _FileReading(request, split, {})
        verdict = reading.read(before.st_size)
        if any(check.was_overturned for check in reading.checks.values()):
            verdict = _FileReading(request, split, verdict["spellings"]).read(before.st_size)
        after = os.stat(path)
        return verdict if (before.st_size, before.st_mtime_ns) == (after.st_size, after.st_mtime_ns) else None
    except FileNotFoundError:
        return None
    finally:
        gc.enable()


class _FileReading:
    def __init__(self, request: ReadRequest, split: FileSplit, spellings: dict[str, int]) -> None:
        self._request, self._split, self._number, self._spellings = request, split, split.number, spellings
        self._format = request.format
        self._findings = Findings(request.max_samples)
        self._reader = READERS[request.format.type](
            SourceFile(request.paths[split.number], split), request.format, self._findings
        )
        self._rows = self._bad_rows = 0
        self._from_path: dict[str, str] = {}
        self._has_escapes = False
        self._read_columns: set[str] = set()
        self._keys = DistinctKeys(request.format, request.keys, is_whole=split.among == 1)
        self.checks: dict[str, ColumnCheck] = {}

    def read(self, size: int) -> Verdict:
        findings, file_format, source = self._findings, self._format, self._reader.source
        self._read_path()
        with contextlib.ExitStack() as files:
            rows = files.enter_context(self._work_file("rows"))
            set_aside = files.enter_context(self._work_file("set_aside")) if file_format.quarantine_table else None
            try:
                for block in self._reader.blocks():
                    self._take(block, rows, set_aside)
                source.finish_digest()
                self._require_columns()
            except UnreadableFile as fault:
                findings.of_file(fault.outcome, fault.line, None, None, str(fault))
        has_decimal_comma = any(check.has_decimal_comma for check in self.checks.values())
        for check in self.checks.values():
            check.conclude(findings, file_has_decimal_comma=has_decimal_comma)
        is_too_bad = self._bad_rows * 100 > Decimal(str(file_format.quarantine_percent)) * self._rows
        if is_too_bad and file_format.quarantine_table:
            share = f"{self._bad_rows} of {self._rows} rows are bad"
            findings.notes.append(f"{share}, more than the {file_format.quarantine_percent:g}% that may be set aside.")
        source.digest.update(json.dumps(self._from_path, sort_keys=True).encode())
        return {
            "size": size,
            "rows": self._rows,
            "bad_rows": self._bad_rows,
            "is_refused": findings.is_fatal or is_too_bad,
            "problems": findings.problems,
            "counts": [(*sort, count) for sort, count in findings.counts.items()],
            "notes": findings.notes,
            "identity": source.digest.hexdigest()[:32],
            "from_path": self._from_path,
            "has_escapes": self._has_escapes,
            "has_distinct_keys": self._keys.are_distinct,
            "key_ends": self._keys.ends if self._split.among > 1 else [],
            "spellings": {name: check.spelling for name, check in self.checks.items()},
        }

    def _require_columns(self) -> None:
        """A reader names missing columns better, with their line. None that it overlooks may load as null."""
        unread = [
            c.heading for c in self._format.content_columns if not c.optional and c.name not in self._read_columns
        ]
        if unread and self._rows > self._bad_rows and not self._findings.is_fatal:
            self._findings.compare_columns(None, unread, [], True)

    def _work_file(self, folder: str) -> TextIO:
        os.makedirs(f"{self._request.work_folder}/{folder}", exist_ok=True)
        return open(f"{self._request.work_folder}/{folder}/{self._split.work_name}", "w", encoding="utf-8", newline="")

    def _check_of(self, column: FileColumn) -> ColumnCheck:
        if column.name not in self.checks:
            kind = value_type(column, self._format, self._reader.number_style, self._request.takes_old_dates)
            self.checks[column.name] = ColumnCheck(column, kind, self._format, self._spellings.get(column.name))
        return self.checks[column.name]

    def _read_path(self) -> None:
        given = self._request.from_paths[self._number]
        for column in [column for column in self._format.columns if column.name in given]:
            values, faults = self._check_of(column).convert([given[column.name]], [0])
            self._from_path[column.name] = values[0]
            for text, (outcome, message) in faults.items():
                self._findings.of_file(outcome, None, column.name, text, f"in the file's path: {message}")

    def _take(self, block: RowBlock, rows: TextIO, set_aside: TextIO | None) -> None:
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
            reasons.setdefault(at, []).append(f"{heading}: {message}")
            flags[at] = "1"
        for row in block.misshapen:
            self._findings.of_row(row.outcome, row.line, row.column, row.record, row.message)
        self._rows += count + len(block.misshapen)
        self._bad_rows += len(reasons) + len(block.misshapen)

        if count:
            self._keys.see(columns)
            fields = zip(itertools.repeat(str(self._number)), map(str, block.lines), flags, *columns)
            rows.write("\n".join(map("\0".join, fields)) + "\n")
        if set_aside:
            aside = [(block.lines[at], "; ".join(found), block.record(at)) for at, found in reasons.items()]
            aside += [(r.line, ": ".join(filter(None, [r.column, r.message])), r.record) for r in block.misshapen]
            for line, reason, record in aside:
                set_aside.write(json.dumps({"file": self._number, "line": line, "reason": reason, "record": record}))
                set_aside.write("\n")

    def _escaped(self, values: Sequence[str]) -> Sequence[str]:
        joined = "".join(values)
        for special, escape in STAGED_ESCAPES:
            if special in joined:
                values = [value.replace(special, escape) for value in values]
                self._has_escapes = True
        return values

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ## intake/delivery
# 
# A format's step on the driver: finds the waiting files, loads the accepted ones once, and moves them all.

# MARKDOWN ********************

# ### intake/delivery/landing.py

# CELL ********************

"""Finds the files that wait for a format."""

import re
from dataclasses import dataclass, field
from typing import Any


MAX_FILES_PER_RUN = 5000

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
    """Its position among all the files that the format has ever loaded."""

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
        return self.verdict["rows"] - self.verdict["bad_rows"]


def waiting_files(files: Files, file_format: FileFormat) -> list[LandedFile]:
    """Oldest first."""
    pattern = file_format.pattern
    folders, found = [pattern.folder], []
    for folder in folders:
        for entry in files.entries(folder):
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
    folders = {path.rpartition("/")[0] for path in paths}
    return {entry.path: entry for folder in folders for entry in files.entries(folder)}

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/loaded_files.py

# CELL ********************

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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/ledger.py

# CELL ********************

"""What a format has loaded, and the delivery that is under way, kept in the step's journal."""

from typing import cast


MAX_KEPT_DELIVERIES = 1000

_BEFORE_THIS_TABLE = -2
"""The first version of a delivery that a dropped table had. It lies before any to which a rollback goes back."""


class IntakeLedger:
    def __init__(self, step: Step, table: str) -> None:
        self._step, self._table = step, step.table(table)
        self.value = cast(FormatLedger, step.journal.value)

    @property
    def pending(self) -> PendingDelivery | None:
        return self.value.get("pending")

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

    def loaded_files(self, index: PageIndex) -> LoadedFiles:
        return LoadedFiles(self._step.run.files, f"{self._step.journal_path}-files", index)

    def standing_loads(self, loaded: LoadedFiles, name: str) -> list[FileLoad]:
        gone = self.rolled_back
        return [load for load in loaded.loads_of(name) if load.run not in gone]

    def watch_table(self, info: TableInfo, version: int) -> None:
        """The table's history up to `version` is accounted for."""
        known = self.value.get("table")
        ids_from = known["ids_from"] if known and known["id"] == info.id else version
        self.value["table"] = {"name": self._table, "id": info.id, "version": version, "ids_from": ids_from}

    def begin(self, delivery: PendingDelivery) -> None:
        self.value["pending"] = delivery
        self.save()

    def record_commit(self, delivery: PendingDelivery, version: int | None) -> None:
        """`version` is that of its commit; None where it changed no row."""
        info, known = self._step.run.catalog.describe(self._table), self.value.get("table")
        assert info and info.head
        is_same_table, kept = known is not None and known["id"] == info.id, self.deliveries
        version = info.head().content_version if version is None else version
        if delivery["rebuilds"]:
            gone = self.rolled_back
            for each in kept:
                before = each["versions"][:1] if is_same_table else [_BEFORE_THIS_TABLE]
                each["versions"] = before if each["run"] in gone else [*before, version]
        if delivery["rebuilds"] or not is_same_table or (known and version == known["version"] + 1):
            self.watch_table(info, version)
        if delivery["last"]:
            kept.append({"run": delivery["run"], "last": delivery["last"], "versions": [version]})
        self.value.update({"deliveries": kept[-MAX_KEPT_DELIVERIES:], "last_sequence": delivery["last_sequence"]})
        self.value["loaded_files"] = delivery.pop("loaded_files")
        delivery["is_committed"] = True
        self.save()

    def end(self) -> None:
        self.value.pop("pending", None)
        self.save()
        if index := self.value.get("loaded_files"):
            self.loaded_files(index).remove_other_pages()

    def save(self) -> None:
        self._step.run.lock.check()
        self._step.journal.save()

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/already_loaded.py

# CELL ********************

"""Which of the waiting files have been loaded before."""


def mark_repeats(
    files: list[LandedFile], ledger: IntakeLedger, loaded: LoadedFiles | None, last: str | None, file_format: FileFormat
) -> None:
    """A repeat has the content of `last`, the file loaded just before it; or, in an append, of the last with its name.

    A file that takes the place of another under its name is no repeat of a third.
    """
    for file in files:
        if file.outcome == "loaded" and file.verdict["rows"]:
            identity = file.verdict["identity"]
            earlier = ledger.standing_loads(loaded, file.name) if loaded else []
            is_resent = file_format.replaces_resent and bool(earlier)
            file.is_repeat = (identity == last and not is_resent) or (
                bool(earlier) and identity == earlier[-1].identity
            )
            last = last if file.is_repeat else identity

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/read_files.py

# CELL ********************

"""Reads all of a format's waiting files in one Spark job, and gives their rows back as a typed DataFrame."""

import contextlib
import json
import re
import zoneinfo

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


FILE_NUMBER, IS_BAD_ROW = "_lakewright_file", "_lakewright_bad"
SOURCE_FILE, SOURCE_LINE = "_source_file", "_source_line"
SOURCE_SEQUENCE, SOURCE_IDENTITY = "_source_sequence", "_source_identity"

LAKEHOUSE_MOUNT = "/lakehouse/default"
_BYTES_PER_READ_TASK = 4_000_000
_FILES_PER_READ_TASK = 50


def mounted_path(url: str) -> str:
    """Where Python finds a file. Volumes, and the notebook's own lakehouse, are mounted on every node."""
    in_lakehouse = re.fullmatch(r"(?:abfss://[^/]+/[^/]+/)?(Files(?:/.*)?)", url, re.DOTALL)
    if in_lakehouse:
        return f"{LAKEHOUSE_MOUNT}/{in_lakehouse[1]}"
    return re.sub(r"^file:|^dbfs:(?=/Volumes/)", "", url)


def samples_per_file(files: list[LandedFile]) -> int:
    return max(20, min(1000, 100_000 // len(files)))


class StagedFiles:
    def __init__(self, step: Step, file_format: FileFormat, work_folder: str) -> None:
        self._step, self._format, self._work_folder = step, file_format, work_folder
        self._work = step.run.files.url(work_folder)

    def read(self, files: list[LandedFile], urls: list[str], keys: list[str]) -> None:
        """Gives each file its number and verdict. One that changed meanwhile gets no verdict."""
        self._refuse_unusable_settings()
        request = ReadRequest(
            self._format,
            keys,
            [mounted_path(url) for url in urls],
            [file.from_path for file in files],
            mounted_path(self._work),
            samples_per_file(files),
            self._takes_old_dates(),
        )
        for number, file in enumerate(files):
            file.number = number
        divided = [self._splits_of(file) for file in files]
        verdicts = self._read_splits(request, files, [split for splits in divided for split in splits])
        again = []
        for file, splits in zip(files, divided, strict=True):
            file.verdict_if_read = joined_verdict([verdicts[split] for split in splits])
            if not file.was_read and len(splits) > 1:
                again.append(FileSplit(file.number))
                for split in splits:
                    self._step.run.files.remove(f"{self._work_folder}/rows/{split.work_name}")
        for split, verdict in self._read_splits(request, files, again).items():
            files[split.number].verdict_if_read = verdict

    def _splits_of(self, file: LandedFile) -> list[FileSplit]:
        count = READERS[self._format.type].split_count(file.name, file.entry.size, self._format.dialect)
        return [FileSplit(file.number, index, count) for index in range(count)]

    def _read_splits(
        self, request: ReadRequest, files: list[LandedFile], splits: list[FileSplit]
    ) -> dict[FileSplit, Verdict | None]:
        if not splits:
            return {}
        size = sum(files[split.number].entry.size // split.among for split in splits)
        tasks = 1 + max(size // _BYTES_PER_READ_TASK, len(splits) // _FILES_PER_READ_TASK)
        positions = self._step.spark.range(len(splits), numPartitions=min(tasks, len(splits), 256))
        read = F.udf(lambda position: json.dumps(validate_file(request, splits[position])), "string", useArrow=False)
        return {splits[position]: json.loads(text) for position, text in positions.select("id", read("id")).collect()}

    def _refuse_unusable_settings(self) -> None:
        for column in self._format.columns:
            try:
                re.compile(column.pattern or "")
                if column.timezone and column.timezone != "UTC":
                    zoneinfo.ZoneInfo(column.timezone)
            except (re.error, zoneinfo.ZoneInfoNotFoundError) as error:
                raise StepError(f"Python cannot use the pattern or timezone of {column.name}: {error}") from None

    def _takes_old_dates(self) -> bool:
        """Spark 3.5 fails a whole write for one date from before the Gregorian calendar, unless told otherwise."""
        with contextlib.suppress(Exception):
            modes = [f"spark.sql.parquet.{kind}RebaseModeInWrite" for kind in ("datetime", "int96")]
            return all(self._step.spark.conf.get(mode) != "EXCEPTION" for mode in modes)
        return True

    def rows(self, files: list[LandedFile]) -> DataFrame:
        """The format's columns, with each row's file number, its line, and whether it is bad."""
        lines = self._step.spark.read.option("lineSep", "\n").text(without_globbing(f"{self._work}/rows"))
        # A filter on a part of `fields` would be pushed down, and split each line once more.
        split = lines.select(
            F.split("value", "\0").alias("fields"),
            F.substring_index("value", "\0", 1).cast("int").alias(FILE_NUMBER),
            F.substring_index("value", "\0", 3).endswith("\x001").alias(IS_BAD_ROW),
        )
        fields, has_escapes = F.col("fields"), any(file.verdict["has_escapes"] for file in files)
        return split.select(
            *(_staged_value(fields[at], column, has_escapes) for at, column in enumerate(self._format.columns, 3)),
            fields[1].cast("bigint").alias(SOURCE_LINE),
            FILE_NUMBER,
            IS_BAD_ROW,
        )

    def good_rows(self, files: list[LandedFile]) -> DataFrame:
        """As bronze keeps them."""
        return self._with_sources(self.rows(files).where(~F.col(IS_BAD_ROW)).drop(IS_BAD_ROW), files)

    def set_aside(self, names: dict[str, str]) -> DataFrame:
        """The bad rows of the files that `names` lists by number."""
        spark, folder = self._step.spark, without_globbing(f"{self._work}/set_aside")
        rows = spark.read.schema("file int, line bigint, reason string, record string").json(folder, mode="FAILFAST")
        listed = [{"number": int(number), "name": name} for number, name in names.items()]
        named = rows.join(F.broadcast(small_frame(spark, listed, "number int, name string")), F.expr("file = number"))
        return named.select(F.col("name").alias("file"), "line", "reason", "record")

    def _with_sources(self, rows: DataFrame, files: list[LandedFile]) -> DataFrame:
        def by_number(values: dict[int, object], kind: str) -> Column:
            listed = json.dumps([values.get(number) for number in range(max(values) + 1)])
            return F.get(F.from_json(F.lit(listed), f"array<{kind}>"), F.col(FILE_NUMBER))

        return (
            rows.where(F.col(FILE_NUMBER).isin([file.number for file in files]))
            .withColumns(
                {
                    SOURCE_FILE: by_number({file.number: file.name for file in files}, "string"),
                    SOURCE_SEQUENCE: by_number({file.number: file.sequence for file in files}, "bigint"),
                    SOURCE_IDENTITY: by_number({file.number: file.verdict["identity"] for file in files}, "string"),
                }
            )
            .drop(FILE_NUMBER)
        )


def _staged_value(text: Column, column: FileColumn, has_escapes: bool) -> Column:
    value = text
    if column.type == "string" and has_escapes:
        for special, escape in reversed(STAGED_ESCAPES):
            value = F.replace(value, F.lit(escape), F.lit(special.strip("\0")))
    elif column.type == "timestamp":  # the session's time zone must have no say
        value = F.when(text.endswith("Z"), text).otherwise(F.concat(text, F.lit("Z")))
    return F.when(text != "", value.cast(column.type)).alias(column.name)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/bronze.py

# CELL ********************

"""Bronze: the accepted rows of each run as Parquet, from which a table can be built again."""

import functools
import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


_BRONZE_FOLDER = re.compile(r"delivery=(?P<last>\d+)_(?P<shape>[0-9a-f]+)_(?P<run>.*)")
_BRONZE_SOURCES = {SOURCE_LINE: "bigint", SOURCE_FILE: "string", SOURCE_SEQUENCE: "bigint", SOURCE_IDENTITY: "string"}


class Bronze:
    """A folder's name holds the sequence number of its last file, a hash of its columns, and its run."""

    def __init__(self, step: Step, file_format: FileFormat) -> None:
        self._step, self._columns = step, file_format.columns
        self._root = f"bronze/{step.name}"
        self._left_out: set[str] = set()
        """The folders that this run has written or removed."""

    @functools.cached_property
    def _listed(self) -> list[re.Match[str]]:
        """Oldest first. The folder is listed only when that is needed, as it grows with each delivery."""
        names = (_BRONZE_FOLDER.fullmatch(entry.name) for entry in self._step.run.files.entries(self._root))
        return sorted(filter(None, names), key=lambda name: int(name["last"]))

    @property
    def _earlier(self) -> list[re.Match[str]]:
        return [name for name in self._listed if f"{self._root}/{name[0]}" not in self._left_out]

    def last_sequence(self) -> int:
        return int(self._earlier[-1]["last"]) if self._earlier else 0

    def remove(self, folder: str) -> None:
        self._left_out.add(folder)
        self._step.run.files.remove(folder)

    def folder_for(self, last_sequence: int) -> str:
        shape = hashlib.sha256(repr([(column.name, column.type) for column in self._columns]).encode()).hexdigest()[:6]
        return f"{self._root}/delivery={last_sequence:08}_{shape}_{_as_folder_name(self._step.run.id)}"

    def write(self, folder: str, rows: DataFrame) -> DataFrame:
        """Gives the rows as they are read back."""
        url = self._step.run.files.url(folder)
        self._left_out.add(folder)
        rows.write.mode("overwrite").parquet(url)
        return self._step.spark.read.schema(rows.schema).parquet(without_globbing(url))

    def no_rows(self) -> DataFrame:
        types = {**{column.name: column.type for column in self._columns}, **_BRONZE_SOURCES}
        return self._step.spark.range(0).select(*(F.lit(None).cast(kind).alias(name) for name, kind in types.items()))

    def earlier_rows(self, rolled_back: set[str]) -> DataFrame | None:
        """Those of all earlier runs but these, in the format's present columns."""
        undone = set(map(_as_folder_name, rolled_back))
        return self._rows_in([name for name in self._earlier if name["run"] not in undone])

    def rows_of(self, loads: list[FileLoad]) -> DataFrame:
        runs = {_as_folder_name(load.run) for load in loads}
        folders = [name for name in self._earlier if name["run"] in runs]
        kept = {(load.name, load.run): sequence for sequence, load in self._loads_in(folders).items()}
        sequences = [kept.get((load.name, _as_folder_name(load.run))) for load in loads]
        rows = self._rows_in(folders)
        if rows is None or None in sequences:
            raise StepError(
                f"{loads[sequences.index(None)].name} was sent again, but {self._root} no longer has its earlier rows, "
                "so they cannot be taken out. Bring them back, or delete them from the table and rename the new file."
            )
        return rows.where(F.col(SOURCE_SEQUENCE).isin(sequences))

    def loads(self, known_runs: Iterable[str] = ()) -> list[FileLoad]:
        """Each file of the earlier runs, in the order of loading. A folder's name may spell a run's id another way."""
        spelled = {_as_folder_name(run): run for run in known_runs}
        return [load._replace(run=spelled.get(load.run, load.run)) for load in self._loads_in(self._earlier).values()]

    def count_missing_files(self, last_sequence: int) -> int:
        kept = self._sources(self._earlier).select(SOURCE_SEQUENCE).distinct().count() if self._earlier else 0
        return max(0, last_sequence - kept)

    def _loads_in(self, folders: list[re.Match[str]]) -> dict[int, FileLoad]:
        """By sequence number, of which each folder's name has the last."""
        ends = [int(name["last"]) for name in folders]
        found = sorted(self._sources(folders).distinct().collect()) if folders else []
        return {
            sequence: FileLoad(name, identity, folders[bisect_left(ends, sequence)]["run"], True)
            for sequence, name, identity in found
        }

    def _sources(self, folders: list[re.Match[str]]) -> DataFrame:
        columns = ", ".join(
            f"{name} {_BRONZE_SOURCES[name]}" for name in (SOURCE_SEQUENCE, SOURCE_FILE, SOURCE_IDENTITY)
        )
        return self._step.spark.read.schema(columns).parquet(*map(self._url, folders))

    def _url(self, folder: re.Match[str]) -> str:
        return without_globbing(self._step.run.files.url(f"{self._root}/{folder[0]}"))

    def _rows_in(self, folders: list[re.Match[str]]) -> DataFrame | None:
        by_shape: dict[str, list[str]] = {}
        for name in folders:
            by_shape.setdefault(name["shape"], []).append(self._url(name))
        parts = [self._in_present_columns(self._step.spark.read.parquet(*urls)) for urls in by_shape.values()]
        return functools.reduce(lambda some, more: some.unionByName(more), parts) if parts else None

    def _in_present_columns(self, rows: DataFrame) -> DataFrame:
        kept = {name.lower(): kind for name, kind in rows.dtypes}
        values = [self._converted(rows, column, kept.get(column.name.lower())) for column in self._columns]
        return rows.select(*values, *_BRONZE_SOURCES)

    def _converted(self, rows: DataFrame, column: FileColumn, was: str | None) -> Column:
        if was is None or was == column.type:
            return (column_of(column.name) if was else F.lit(None).cast(column.type)).alias(column.name)
        name = sql_name(column.name)
        converted = f"try_cast({name} AS {column.type})"
        for (value,) in rows.where(f"NOT try_cast({converted} AS {was}) <=> {name}").selectExpr(name).take(1):
            raise StepError(
                f"{self._root} holds {column.name} as {was}, and its value {str(value)[:80]!r} would not be the same "
                f"as {column.type}. Change the type back, or remove that folder and land the files again."
            )
        return F.expr(converted).alias(column.name)


def _as_folder_name(run_id: str) -> str:
    return re.sub(r"[^\w.-]", "-", run_id)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/duplicate_keys.py

# CELL ********************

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
    advice = "they differ but tie on order_by" if target.order_by else "a key may occur once in a file"
    for number, key, count, first, last, total, position in sorted(samples, key=lambda sample: sample[-1]):
        if file := suspects.get(number):
            message = f"duplicate key: {count} rows have it, the first on line {first}; {advice}"
            value = ", ".join(part or "" for part in key)
            file.verdict["problems"].append(file_problem(ERROR_DUPLICATES, last, heading, value, message))
            file.duplicates.append([*key, count])
            if position == 1:
                file.verdict["counts"].append((ERROR_DUPLICATES, heading, total))
                file.verdict["is_refused"] = True

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/outcomes.py

# CELL ********************

"""A file's result, its reports, and its move to the folder of its outcome."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast


_PROBLEMS_IN_RESULT = 100
_MAX_STEM_BYTES = 200
_PARALLEL_MOVES = 8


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


def plan_moves(files: Files, landed: list[LandedFile], keys: list[str]) -> list[FileMove]:
    """For each file: where it goes without replacing another, the reports to put beside it, and its result."""
    wanted = [f"processed/{file.outcome}/{file.entry.path.removeprefix('landing/')}" for file in landed]
    taken = {path.lower() for path in listed_now(files, wanted)}
    moves: list[FileMove] = []
    for file, path in zip(landed, wanted, strict=True):
        destination, report, duplicates = _free_paths(path, taken)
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


def _free_paths(path: str, taken: set[str]) -> list[str]:
    folder, _, name = path.rpartition("/")
    ending = re.search(r"(\.\w{1,8})?(\.gz)?\Z", name)
    suffix = ending[0] if ending else ""
    stem = name.removesuffix(suffix).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    copy = 1
    while True:
        name = stem + (f"~{copy}" if copy > 1 else "") + suffix
        beside = [name, f"{name}.problems.csv", f"duplicaterecords_{name.removesuffix('.gz')}"]
        paths = [f"{folder}/{each}" for each in beside]
        if taken.isdisjoint(map(str.lower, paths)):
            taken.update(map(str.lower, paths))
            return paths
        copy += 1


def carry_out_moves(files: Files, moves: list[FileMove]) -> None:
    """It can be repeated. A file that has been replaced since it was read is a new delivery, and stays."""
    destinations = [cast(str, move["result"]["moved_to"]) for move in moves]
    there = listed_now(files, [*destinations, *(move["path"] for move in moves)])
    for folder in {destination.rpartition("/")[0] for destination in destinations}:
        files.make_folder(folder)

    def carry_out(move: FileMove, destination: str) -> None:
        entry = there.get(move["path"])
        if entry and (entry.size, entry.modified_ms) == (move["size"], move["modified_ms"]):
            for path, text in move["reports"].items():
                files.write_text(path, text)
            if destination in there:  # a move is a copy and a removal on some stores, and this one was cut short
                files.remove(destination)
            files.move(entry.path, destination)
        elif destination not in there:
            move["result"].update({"moved_to": None, "report": None})

    with ThreadPoolExecutor(_PARALLEL_MOVES) as pool:
        list(pool.map(carry_out, moves, destinations))


def _problem_report(file: LandedFile) -> str:
    problems = _problems_by_line(file)
    rows = [[problem[key] for key in ("line", "column", "value", "message")] for problem in problems]
    listed = Counter((problem["kind"], problem["column"]) for problem in problems)
    for kind, column, count in file.verdict["counts"]:
        if count > listed[kind, column]:
            rows.append([None, column, None, f"and {count - listed[kind, column]} more of {kind}, {count} in all"])
    return _spreadsheet_text([["line", "column", "value", "message"], *rows])


def _spreadsheet_text(rows: Iterable[list[Any]]) -> str:
    """CSV in which a text that a spreadsheet would run as a formula has an apostrophe before it."""

    def safe(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and re.match(r"[\t\r]|\s*[=+@-](?![\d.]*\Z)", cell)
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(safe, row) for row in rows)
    # Excel needs the mark to read anything but ASCII.
    return ("" if text.getvalue().isascii() else "\ufeff") + text.getvalue()

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/check_command.py

# CELL ********************

"""`lakewright check`: the verdict that a run would give, for files that stay where they are."""

import json
import os
from typing import cast


CHECK_ACTION: ActionName = "check"


def check_alone(name: str) -> str:
    """The files' results as JSON. It is no run: it takes no lock and logs nothing."""
    step = Step(Run(*host_and_settings(globals())), STEPS[name])
    try:
        step.definition.function(step)
    except Exception as error:
        raise RunFailed(explain(error)) from None
    return json.dumps(step.result.files)


def check_given_files(step: Step, file_format: FileFormat, target: Target) -> None:
    paths = cast(CheckArguments, step.run.settings.arguments)["files"]
    files = [_given_file(path, file_format) for path in paths]
    staged = StagedFiles(step, file_format, "work")
    staged.read(files, paths, target.keys)
    for file in files:
        if not file.was_read:
            raise StepError(f"{file.entry.path} changed while it was read. Check it again.")
        if file_format.path_columns and not file.from_path:
            file.verdict["notes"].append(f"Its path is not like {file_format.pattern.glob}, so that was not checked.")
    find_duplicate_keys(staged, files, file_format, target)
    step.result.files = [file_result(file, max_problems=None) for file in files]


def _given_file(path: str, file_format: FileFormat) -> LandedFile:
    """Its columns from the path are taken from as many of its last folders as the pattern has."""
    top, parts = file_format.pattern.folder, path.split(os.sep)
    tails = (f"{top}/{'/'.join(parts[start:])}" for start in reversed(range(len(parts))))
    from_path = next(filter(None, map(file_format.pattern.match, tails)), {})
    return LandedFile(FileEntry(path, parts[-1], False, os.path.getsize(path), 0), parts[-1], from_path)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/file_order.py

# CELL ********************

"""Folds several files into the rows of one load, which leaves what loading them one by one would."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F


_FILE_RANK, _ROW_NUMBER = "_lakewright_rank", "_lakewright_position"


def _file_rank(file_format: FileFormat) -> Column:
    return F.struct(*map(column_of, file_format.file_order), SOURCE_SEQUENCE)


def fold_files(rows: DataFrame, file_format: FileFormat, target: Target, *, is_one_file: bool) -> DataFrame:
    """`rows` are as bronze keeps them. The result has only the format's columns."""
    rows, rank = rows.withColumn(_FILE_RANK, _file_rank(file_format)), F.col(_FILE_RANK)
    if not is_one_file and (target.is_snapshot or target.load == "replace_by"):
        group = [] if target.is_snapshot else target.replace_by
        latest = rows.groupBy(*map(column_of, group)).agg(F.max(rank).alias(_FILE_RANK))
        rows = _rows_like(rows, latest, [*group, _FILE_RANK])
    if target.order_by or (target.load == "merge" and not is_one_file and not target.is_snapshot):
        # Appending leaves earlier files' rows alone, so there a key's rows compete only within a file.
        scope = [*target.keys, *([] if target.load == "merge" else [SOURCE_SEQUENCE])]
        newest_first = [*(column_of(name).desc() for name in target.order_by), rank.desc()]
        position = F.row_number().over(Window.partitionBy(*map(column_of, scope)).orderBy(*newest_first))
        rows = rows.withColumn(_ROW_NUMBER, position).where(F.col(_ROW_NUMBER) == 1)
    return rows.select(*(column_of(column.name) for column in file_format.columns))


def needs_earlier_rows(file_format: FileFormat, target: Target) -> bool:
    """Whether a row that came in an earlier run can beat a new one without the table showing it."""
    return target.load != "append" and bool(file_format.file_order or (target.order_by and target.delete_when))


def with_earlier_rivals(new: DataFrame, earlier: DataFrame, file_format: FileFormat, target: Target) -> DataFrame:
    """Adds the rows of files that rank after a late one, and the deletions that an old change must not undo."""
    rival = F.expr(target.delete_when) if target.delete_when and target.order_by else F.lit(False)
    if file_format.file_order:
        first = new.agg(F.min(_file_rank(file_format)).alias(_FILE_RANK))
        earlier = earlier.crossJoin(F.broadcast(first))
        rival |= _file_rank(file_format) > F.col(_FILE_RANK)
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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/ledger_migration.py

# CELL ********************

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
    versions = _logged_versions(step, table_id)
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


def _logged_versions(step: Step, table_id: str | None) -> dict[str, int]:
    """By run, the version at which the state log says that this step left the table."""
    log = step.run.table("lakewright.steps")
    if table_id is None or step.run.catalog.describe(log) is None:
        return {}
    writes = step.spark.table(log).where(F.col("name") == step.name).select("run", F.inline("writes"))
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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/reconcile_ledger.py

# CELL ********************

"""Before each run of a format: does its table still hold what the ledger says? Other people touch tables."""


class LedgerReconciliation:
    def __init__(self, step: Step, ledger: IntakeLedger, bronze: "Bronze", target: "Target") -> None:
        self._step, self._ledger, self._bronze, self._target = step, ledger, bronze, target
        self._table = step.table(target.table)

    def needs_rebuild(self) -> bool:
        """Whether to rebuild the table from bronze. It stops where that may not be what the table's keeper wants."""
        step, value = self._step, self._ledger.value
        info, known = step.run.catalog.describe(self._table), value.get("table")
        is_former_table = info is not None and info.properties.get(OWNER_PROPERTY) == step.name
        is_renamed = known is not None and known["name"] != self._table and not (info and info.id == known["id"])
        if known is None or (is_renamed and info and not is_former_table):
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
                step.full_refresh = True
            else:
                self._accept_other_table(info)
        value.pop("rolled_back_to", None)
        self._ledger.save()
        return step.full_refresh or info is None

    def _start_with(self, info: TableInfo | None) -> None:
        """Bronze tells which files are in a table of ours. In any other, none is."""
        value = self._ledger.value
        value.pop("rolled_back_to", None)
        is_ours = info is not None and info.properties.get(OWNER_PROPERTY) == self._step.name
        value.update({"deliveries": [], "loaded_files": None if is_ours else []})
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
            elif lacking := self._bronze.count_missing_files(self._ledger.value.get("last_sequence", 0)):
                obstacle = f"bronze/{step.name} lacks {lacking} of the files that were loaded"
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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/settle.py

# CELL ********************

"""`settle`: a file that changed lately may still be being written."""

import time


_MAX_CLOCK_SKEW_SECONDS = 300
"""A file dated further ahead was given its time by its sender, and would otherwise never settle."""


def settled_files(step: Step, file_format: FileFormat, waiting: list[LandedFile]) -> list[LandedFile]:
    """The others wait for the next run. A workspace's default is short, so there this run waits it out."""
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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### intake/delivery/load_files.py

# CELL ********************

"""A format's step: check the waiting files, commit the accepted rows, and only then move the files.

The intent is saved before the table is written. After a kill, a delivery whose commit landed is seen through, and one
whose commit did not is forgotten: its files are still waiting.
"""

from dataclasses import replace
from decimal import Decimal
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def load_files(step: Step, file_format: FileFormat, target: Target) -> None:
    if step.run.settings.action == CHECK_ACTION:
        check_given_files(step, file_format, target)
    else:
        _Intake(step, file_format, target).run()


class _Intake:
    def __init__(self, step: Step, file_format: FileFormat, target: Target) -> None:
        self._step, self._format, self._target = step, file_format, target
        self._files = step.run.files
        self._ledger = IntakeLedger(step, target.table)
        self._bronze = Bronze(step, file_format)
        self._work_folder = step.run.state_path(f"intake/{step.name.lower()}")
        self._staged = StagedFiles(step, file_format, self._work_folder)
        self._rebuilds = False

    def run(self) -> None:
        step, ledger, target = self._step, self._ledger, self._target
        migrate_ledger(step, ledger, self._bronze, target, self._format.quarantine_table)
        if ledger.pending:
            self._recover(ledger.pending)
        self._rebuilds = LedgerReconciliation(step, ledger, self._bronze, target).needs_rebuild()
        waiting = settled_files(step, self._format, waiting_files(self._files, self._format))
        if len(waiting) > MAX_FILES_PER_RUN:
            step.note(f"A run takes {MAX_FILES_PER_RUN} files; {len(waiting) - MAX_FILES_PER_RUN} wait for the next.")
        if waiting or self._rebuilds or step.run.catalog.describe(step.table(target.table)) is None:
            require_writable(step, target.table, target.adopt)
            self._deliver(self._inspect(waiting[:MAX_FILES_PER_RUN]))
        if not step.result.files and not step.result.writes:
            step.result.status = "unchanged"

    def _inspect(self, waiting: list[LandedFile]) -> list[LandedFile]:
        """The files that held still while they were read, with their verdicts, in the order in which they apply."""
        if not waiting:
            return []
        self._files.remove(self._work_folder)
        self._staged.read(waiting, [self._files.url(file.entry.path) for file in waiting], self._target.keys)
        find_duplicate_keys(self._staged, [file for file in waiting if file.was_read], self._format, self._target)
        now, steady = listed_now(self._files, [file.entry.path for file in waiting]), []
        for file in waiting:
            # A mount may serve an earlier file of that name from its cache.
            if now.get(file.entry.path) != file.entry or (file.was_read and file.verdict["size"] != file.entry.size):
                self._step.note(f"{file.name} changed while it was read, and waits for the next run.")
            elif file.was_read:
                steady.append(file)
            else:
                path = mounted_path(self._files.url(file.entry.path))
                raise StepError(f"{file.name} is listed, but the executors cannot read it steadily at {path}.")
        steady.sort(key=self._order_by_path)
        return steady

    def _order_by_path(self, file: LandedFile) -> list[tuple[bool, Any]]:
        textual = {c.name for c in self._format.columns if c.type.startswith(("string", "boolean", "date", "time"))}
        values = [(name, file.verdict["from_path"][name]) for name in self._format.file_order]
        return [(bool(text), text if name in textual else Decimal(text or 0)) for name, text in values]

    def _deliver(self, files: list[LandedFile]) -> None:
        step, ledger, bronze = self._step, self._ledger, self._bronze
        last_sequence = ledger.value["last_sequence"] if "last_sequence" in ledger.value else bronze.last_sequence()
        known = self._files_in_table()
        lacks_files = self._rebuilds and self._warn_of_missing_bronze(last_sequence)
        if known or not step.run.settings.force:
            mark_repeats(files, ledger, known, None if lacks_files else ledger.last_identity, self._format)
        loaded = [file for file in files if file.outcome == "loaded" and file.verdict["rows"]]
        with_rows = [file for file in loaded if file.good_rows]
        for sequence, file in enumerate(with_rows, last_sequence + 1):
            file.sequence = sequence
        resent = self._resent(with_rows, known) if known else []
        instead_of = self._stored_rows_of(resent) if resent and not self._rebuilds else None
        loads = [FileLoad(file.name, file.verdict["identity"], step.run.id, file.good_rows > 0) for file in loaded]
        folder = bronze.folder_for(with_rows[-1].sequence) if with_rows else None
        delivery: PendingDelivery = {
            "run": step.run.id,
            "write": intend_write(step, step.table(self._target.table)),
            "rebuilds": self._rebuilds,
            "bronze": folder,
            "last": loads[-1].identity if loads else None,
            "last_sequence": last_sequence + len(with_rows),
            "loaded_files": known.with_loads(loads).index if known else None,
            "moves": plan_moves(self._files, files, self._target.keys),
            "set_aside": {str(file.number): file.name for file in loaded if file.verdict["bad_rows"]},
        }
        ledger.begin(delivery)
        new = bronze.write(folder, self._staged.good_rows(with_rows)) if folder else None
        ledger.record_commit(delivery, self._commit(delivery, new, with_rows, instead_of))
        self._see_through(delivery)

    def _resent(self, files: list[LandedFile], known: LoadedFiles) -> list[FileLoad]:
        """The earlier files whose place these take. Each file that has a namesake is told what becomes of it."""
        earlier, replaces = [], self._format.replaces_resent
        for file in files:
            if loads := [load for load in self._ledger.standing_loads(known, file.name) if load.has_rows]:
                fate = "make way for these" if replaces else "stay, unless the format has `resend: replace`"
                file.verdict["notes"].append(f"Run {loads[-1].run} loaded another file of this name. Its rows {fate}.")
                earlier.append(loads[-1])
        return earlier if replaces else []

    def _files_in_table(self) -> LoadedFiles | None:
        """In an append. Bronze tells where the table is to be rebuilt from it, or was loaded in another way so far."""
        ledger, index = self._ledger, self._ledger.value.get("loaded_files")
        if self._target.load != "append":
            return None
        if index is None or self._rebuilds:
            runs = [*ledger.rolled_back, *(each["run"] for each in ledger.deliveries)]
            return ledger.loaded_files([]).with_loads(self._bronze.loads(runs))
        return ledger.loaded_files(index)

    def _warn_of_missing_bronze(self, last_sequence: int) -> bool:
        if lacking := self._bronze.count_missing_files(last_sequence):
            self._step.warn(f"bronze/{self._step.name} lacks {lacking} of the files that were loaded. Land them again.")
        return lacking > 0

    def _commit(
        self, delivery: PendingDelivery, new: DataFrame | None, files: list[LandedFile], instead_of: DataFrame | None
    ) -> int | None:
        """The version of its commit; None where no row changed."""
        step, write_id = self._step, delivery["write"]["id"]
        try:
            rows = self._rows_to_load(new, files)
            if rows is not None:
                target = replace(self._target, write_id=write_id)
                commit_rows(step, rows, target, StoredEdits(removed=instead_of))
            elif self._rebuilds:
                delivery.update({"rebuilds": False, "loaded_files": self._ledger.value.get("loaded_files")})
        except StepError:
            if not step.result.writes:
                self._forget(delivery)
            raise
        commits = step.commits.get(step.table(self._target.table), [])
        return next((commit.version for commit in commits if commit.carries(write_id)), None)

    def _stored_rows_of(self, loads: list[FileLoad]) -> DataFrame:
        """As the table has them: also in its columns that the format has lost since."""
        step, names = self._step, {column.name.lower() for column in self._format.columns}
        stored = step.spark.table(step.table(self._target.table)).dtypes
        former = [FileColumn(name, kind) for name, kind in stored if name.lower() not in names]
        whole = replace(self._format, columns=[*self._format.columns, *former])
        return fold_files(Bronze(step, whole).rows_of(loads), whole, self._target, is_one_file=False)

    def _rows_to_load(self, new: DataFrame | None, files: list[LandedFile]) -> DataFrame | None:
        """None where the table is to stay as it is: no delivery without rows empties it."""
        step, file_format, target, bronze = self._step, self._format, self._target, self._bronze
        exists = step.run.catalog.describe(step.table(target.table)) is not None
        needs_rivals = new is not None and exists and needs_earlier_rows(file_format, target)
        earlier = bronze.earlier_rows(self._ledger.rolled_back) if self._rebuilds or needs_rivals else None
        is_one_file = earlier is None and (len(files) <= 1 or target.is_snapshot)
        if earlier is not None and self._rebuilds:
            rows = earlier if new is None else earlier.unionByName(new)
            if target.load == "append":
                rows = without_replaced_files(rows) if file_format.replaces_resent else without_reloaded_files(rows)
        elif new is None:
            if exists and step.full_refresh:
                step.note(f"bronze/{step.name} holds no rows to rebuild from, so the table was left as it is.")
            if exists:
                return None
            rows = bronze.no_rows()
        elif earlier is not None:
            rows = with_earlier_rivals(new, earlier, file_format, target)
        else:
            rows = new.where(F.col(SOURCE_SEQUENCE) == files[-1].sequence) if is_one_file else new
        return fold_files(rows, file_format, target, is_one_file=is_one_file)

    def _recover(self, delivery: PendingDelivery) -> None:
        if not delivery.get("is_committed"):
            table, write = self._step.table(self._target.table), delivery.get("write")
            commit = write and landed_commit(self._step, table, write)
            if not commit:
                return self._forget(delivery)
            self._ledger.record_commit(delivery, commit.version)
        self._step.note(f"Finished the delivery that run {delivery['run']} had committed before it stopped.")
        self._see_through(delivery)

    def _forget(self, delivery: PendingDelivery) -> None:
        if delivery["bronze"]:
            self._bronze.remove(delivery["bronze"])
        self._ledger.end()

    def _see_through(self, delivery: PendingDelivery) -> None:
        self._set_rows_aside(delivery)
        self._step.run.lock.check()
        carry_out_moves(self._files, delivery["moves"])
        self._files.remove(self._work_folder)
        self._ledger.end()
        self._step.result.files += [move["result"] for move in delivery["moves"]]

    def _set_rows_aside(self, delivery: PendingDelivery) -> None:
        step, table = self._step, self._format.quarantine_table
        if table is None or not delivery["set_aside"]:
            return
        if (write := delivery.get("set_aside_write")) and landed_commit(step, step.table(table), write):
            return
        write = delivery["set_aside_write"] = intend_write(step, step.table(table))
        self._ledger.save()
        rows = self._staged.set_aside(delivery["set_aside"]).withColumn("run", F.lit(delivery["run"]))
        # These rows are no part of the step's counts, and a full refresh must not drop those set aside before.
        inserted, full_refresh, step.full_refresh = step.result.inserted, step.full_refresh, False
        try:
            target = Target(table, load="append", adopt=self._target.adopt, write_id=write["id"])
            commit_rows(step, rows, target)
        finally:
            step.result.inserted, step.full_refresh = inserted, full_refresh

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }
