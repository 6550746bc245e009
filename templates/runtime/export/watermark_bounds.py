"""What the source is asked about its watermark column before a read, and the bounds that follow."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from ..base.masking import masked_value
from ..base.zones import MAX_AHEAD_OF_UTC
from ..run.step import Step
from .dialect import Dialect
from .increment import TIME_MARKS, time_text
from .values import Transfer
from .watermark_state import FutureRows, utc_clock


class WatermarkBounds:
    def __init__(self, dialect: Dialect, mark: Transfer) -> None:
        self._dialect, self._column = dialect, mark.column
        self._name = name = dialect.quote(mark.column.name)
        self._is_misdated = ""
        ends = [f"MAX({name})"]
        if mark.type in TIME_MARKS:
            horizon = time_text(utc_clock().replace(microsecond=0) + MAX_AHEAD_OF_UTC, mark.type)
            self._is_misdated = self._is(">", horizon)
            misdated = f"CASE WHEN {self._is_misdated} THEN {name} END"
            ends = [f"MAX(CASE WHEN {self._is('<=', horizon)} THEN {name} END)", f"MIN({misdated})", f"MAX({misdated})"]
        self.measures = [dialect.as_text(mark.column, end) for end in ends]
        """Aggregates, whose values the methods below take as `found`."""

    def _is(self, comparison: str, text: str) -> str:
        return f"{self._name} {comparison} {self._dialect.literal(self._column, text)}"

    def from_start(self, start: str) -> str:
        return f"({self._is('>=', start)} OR {self._name} IS NULL)"

    def up_to_latest(self, found: Sequence[Any]) -> list[str]:
        """The parts are read at different moments. A change that only a later part saw must not move the watermark."""
        if found[0] is None:
            return []
        ways = [self._is("<=", found[0]), self._is_misdated, f"{self._name} IS NULL"]
        return [f"({' OR '.join(filter(None, ways))})"]

    def future_rows(self, step: Step, found: Sequence[Any]) -> FutureRows | None:
        if not self._is_misdated:
            return None
        latest, first, last = found
        if first is None:
            return FutureRows(None) if latest and _whole_seconds(latest) > utc_clock() else None
        shown = masked_value(self._column.name, last)
        step.warn(
            f"{self._column.name} lies in the future in some rows of the source, as late as {shown}. They are "
            "loaded, and do not count as the watermark. Correct them in the source."
        )
        return FutureRows((_whole_seconds(first), _whole_seconds(last)))


def _whole_seconds(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text[:19])
    except ValueError:  # such as infinity, or a year of five digits
        return datetime.max
