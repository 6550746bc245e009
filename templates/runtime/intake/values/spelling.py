"""The ways in which a type's values may be written, and the choice of the one that fits a whole column."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from ..definition import FileColumn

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
