"""Asks the run's own check whether a column's texts would load as some type."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..base.problem_text import fault_and_advice
from ..intake.definition import FileColumn, FileFormat
from ..intake.findings import Findings, FoundProblem
from ..intake.values.column_check import ColumnCheck, value_type
from ..intake.values.numbers import NumberStyle


@dataclass(frozen=True)
class ColumnReading:
    values: Sequence[str]
    """As they would be stored."""
    has_decimal_comma: bool
    ambiguity: str | None
    """Why a run would refuse the column although each value is of the type."""


@dataclass(frozen=True)
class ColumnProbe:
    """All that a run knows of a file when it checks one of its columns."""

    format: FileFormat
    number_style: NumberStyle
    file_has_decimal_comma: bool = False

    def read(self, column: FileColumn, texts: Sequence[str]) -> ColumnReading | None:
        """None if some value is not of the type."""
        kind = value_type(column, self.format, self.number_style, takes_old_dates=True)
        first = next((text.strip() for text in texts if text not in (column.null_values or [])), None)
        if column.type != "string" and first and not any(way.read(first) for way in kind.spellings):
            return None
        check, findings = ColumnCheck(column, kind, self.format, None), Findings(1)
        values, faults = check.convert(texts, range(len(texts)))
        if faults:
            return None
        check.conclude(findings, file_has_decimal_comma=self.file_has_decimal_comma)
        if len(check.currencies) > 1:
            return None
        ambiguity = next((_ambiguity_in_brief(found) for found in findings.problems), None)
        return ColumnReading(values, check.has_decimal_comma or self.format.dialect.decimal == ",", ambiguity)

    def loads(self, column: FileColumn, texts: Sequence[str]) -> bool:
        reading = self.read(column, texts)
        return reading is not None and not reading.ambiguity


def _ambiguity_in_brief(problem: FoundProblem) -> str:
    """For whoever writes the format, and sends nothing."""
    fault, advice = fault_and_advice(problem["message"])
    return f"{problem['value']} {fault.removeprefix('the value ').partition('; send ')[0]}; {advice}"
