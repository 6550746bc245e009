"""What the sheets of a workbook share: their list, the date system, the texts, and which styles show a date.

openpyxl's own loader keeps all of it as objects, stops at styles that Excel takes, and reads no strict Open XML.
"""

import re
from array import array
from dataclasses import dataclass
from xml.etree import ElementTree

from ...findings import UnreadableFile
from ..xml.parser import local_name
from .package import SAVE_AS_WORKBOOK, SHEET_NAMESPACE, WorkbookPackage, damaged_workbook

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
