"""Whether a step may write a table: Lakewright leaves alone what it did not create."""

from ..base.errors import StepError
from ..catalog.catalog import TableInfo
from ..catalog.properties import OWNER_PROPERTY
from ..run.step import Step


def require_writable(step: Step, name: str, adopt: bool, form: str = "delta") -> TableInfo | None:
    """What is at `name` now, once it is known that this step may write it."""
    info = step.run.catalog.describe(step.table(name))
    if info and OWNER_PROPERTY not in info.properties and not adopt:
        raise StepError(
            f"{name} exists and Lakewright did not create it, so it was left alone. Add `adopt: true` to take it over."
        )
    if info and info.format != form:
        kinds = {"view": "a view", "delta": "a Delta table"}
        found = kinds.get(info.format, f"a {info.format} table")
        raise StepError(f"{name} is {found}, where {kinds[form]} is needed. Drop it, or choose another name.")
    return info
