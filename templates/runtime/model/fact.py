"""Loads a fact: checks, placeholders for missing members, lookups, and new keys for stored rows that need them."""

from pyspark.sql import DataFrame

from ..load.change_columns import change_columns
from ..load.load import commit_rows, require_load_columns, resume_load
from ..load.stored_edits import StoredEdits
from ..load.target import Target
from ..run.step import Step
from .checks import Check
from .lookup_definition import Lookup
from .lookup_members import settle_members
from .lookups import require_lookup_columns, with_lookups
from .repointing import lookup_corrections, repointing
from .repointing_fast_paths import forget_if_dimensions_moved, rows_near_changes
from .tables import checked_load


def load_fact(
    step: Step, rows: DataFrame, target: Target, lookups: list[Lookup], checks: list[Check] | None = None
) -> None:
    require_lookup_columns(step, rows, lookups)
    require_load_columns(rows, target)
    change_columns(step, with_lookups(step, rows, lookups), target)
    rows, target = checked_load(step, rows, target, checks or [])
    rows, target = resume_load(step, rows, target)
    settle_members(step, rows, target, lookups)
    pointed = step.run.remembered.get(step.name, {}).get("pointed")
    with repointing(step, target, lookups) as may_be_stale:
        # Only now, or a member that another fact infers meanwhile would count as looked at.
        among = (rows_near_changes(step, target, lookups, pointed) or "true") if may_be_stale else "false"
        edits = StoredEdits(lambda: lookup_corrections(step, rows, target, lookups, among))
        commit_rows(step, with_lookups(step, rows, lookups), target, None if among == "false" else edits)
    forget_if_dimensions_moved(step, target, lookups)
