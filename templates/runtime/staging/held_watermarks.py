"""A run with `--var` may load rows beyond a watermark while it leaves out others below them.

So the watermark is held where it stood, in the step's journal, until an ordinary run has read on from there.
"""

from collections.abc import Callable

from ..run.overrides import is_reached_by_override
from ..run.step import Step


def held_watermark(step: Step, column: str, largest: Callable[[str | None], str | None]) -> str | None:
    """`largest` gives the table's largest value up to a ceiling. Both are literals."""
    if not step.run.has_had_overrides:
        return largest(None)
    held, name = step.journal.value.get("held_watermarks", {}), column.lower()
    is_overridden = is_reached_by_override(step)
    if name not in held and not is_overridden:
        return largest(None)
    ceiling = held.get(name)
    literal = None if name in held and ceiling is None else largest(ceiling)
    step.reads_behind_watermark = True
    if is_overridden:
        step.journal.value["held_watermarks"] = {**held, name: literal}
        step.journal.save()
    else:
        step.on_success.append(lambda: _release_watermarks(step))
    return literal


def _release_watermarks(step: Step) -> None:
    if step.journal.value.pop("held_watermarks", None):
        step.note("Read on from the watermark that the table had before a run with --var.")
        step.journal.save()
