"""Puts a view where a table was, or a table where a view was. No statement does both, so the old one is dropped first.

Meanwhile a spare view beside it holds the view's query and the grants, and a note names the place. Wherever the
change stops, `finish_swaps` leaves a table or that view there, with the grants.
"""

import contextlib
from collections.abc import Iterator

from ..base.sql import sql_name
from ..catalog.properties import OWNER_PROPERTY, VIEW_PROPERTY
from ..contract.journals import ViewSwap
from .context import Run
from .skip_unchanged import digest_of
from .step import Step
from .view_changes import give_grants, owed_grants, owing, own_grants, replace_view

QUERY_VIEW_ID = "query"
"""In the log, in the place of a table's id: a run defined this view, or made a table of it."""

VIEW_SWAPS = "view_swaps"
_MAY_FOLLOW_A_VIEW = ("table", "dimension", "fact", "seed")
_ONLY_ON_TABLES = ("MODIFY", "REFRESH")
_ONLY_GRANTS = "spare for grants"
_UNREADABLE_VIEW = "SELECT CAST(raise_error('This view is being replaced by a table.') AS STRING) AS unfinished"


@contextlib.contextmanager
def making_way(step: Step, form: str, name: str, query: str | None) -> Iterator[None]:
    """Drops the TABLE or VIEW `name`, for the caller to make the other. If it does not, a view of `query` is made.

    Without a query the name stays free, and the grants wait for whatever a later run puts there.
    """
    run, swap = step.run, ViewSwap(name=name)
    note = run.state_path(f"{VIEW_SWAPS}/{digest_of(name)}.json")
    if run.files.read_json(note):
        _finish_swap(run, note)
    grants = own_grants(run, form, name) if run.host.views_have_grants else []
    run.files.write_json(note, swap)
    try:
        if query or grants:
            marks = _marks(step.name, "spare" if query else _ONLY_GRANTS)
            replace_view(run, _spare_view(name), query or _UNREADABLE_VIEW, {**marks, **owing(grants)}, "")
        step.check_may_write()
        run.spark.sql(f"DROP {form} {name}")
        yield
    except Exception:
        with contextlib.suppress(Exception):
            _finish_swap(run, note)
        raise
    _finish_swap(run, note)


@contextlib.contextmanager
def past_former_view(step: Step) -> Iterator[None]:
    """For an entity that was a view: the step finds no table, and the view serves its readers until the first write."""
    definition, catalog = step.definition, step.run.catalog
    table = step.table(definition.writes[0]) if definition.writes and definition.kind in _MAY_FOLLOW_A_VIEW else None
    info = catalog.describe(table) if table and not definition.is_view else None
    if not (table and info and VIEW_PROPERTY in info.properties):
        yield
        return
    catalog.remember(table, None)
    step.making_way[table] = lambda: making_way(step, "VIEW", table, _readable_query(step.run, table))
    try:
        yield
    finally:
        was_written = step.making_way.pop(table, None) is None
        catalog.forget(table)
    if was_written and (record := step.write_record(table)):
        record["table_id"] = QUERY_VIEW_ID
        step.note(f"{definition.writes[0]} was a view, and is now a table.")


def finish_swaps(run: Run) -> bool:
    """Called before any step. True if there were any: grants may then wait for a table that a step will make."""
    notes = run.files.entries(run.state_path(VIEW_SWAPS))
    for note in notes:
        try:
            _finish_swap(run, note.path)
        except Exception as error:
            cause = run.host.explain(error)
            run.notes.append(run.redact(f"Warning: a change between a table and a view is still unfinished. {cause}"))
    return bool(notes)


def _finish_swap(run: Run, note: str) -> None:
    if swap := run.files.read_json(note):
        name, catalog = sql_name(*swap["name"][1:-1].split("`.`")), run.catalog
        spare = _spare_view(name)
        catalog.forget(spare)
        catalog.forget(name)
        if kept := catalog.describe(spare):
            now, grants = catalog.describe(name), owed_grants(kept)
            if now is None and kept.properties[VIEW_PROPERTY] == _ONLY_GRANTS:
                return
            if now is None:
                replace_view(run, name, catalog.view_text(spare) or "", _marks(kept.properties[OWNER_PROPERTY]), "")
            if now and now.format != "view":
                give_grants(run, "TABLE", name, grants)
            else:
                give_grants(run, "VIEW", name, [grant for grant in grants if grant[1] not in _ONLY_ON_TABLES])
            run.spark.sql(f"DROP VIEW {spare}")
            catalog.forget(name)
    run.files.remove(note)


def _spare_view(name: str) -> str:
    return f"{name.rsplit('`.`', 1)[0]}`.`lakewright_spare_{digest_of(name)}`"


def _marks(entity: str, purpose: str = "spare") -> dict[str, str]:
    return {OWNER_PROPERTY: entity, VIEW_PROPERTY: purpose}


def _readable_query(run: Run, view: str) -> str:
    """A view whose tables have lost a column cannot be made again, and must not stand in the way for that."""
    query = run.catalog.view_text(view) or _UNREADABLE_VIEW
    try:
        _ = run.spark.sql(query).schema
    except Exception:
        return _UNREADABLE_VIEW
    return query
