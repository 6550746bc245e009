"""Gives a view another query without taking it from its readers.

Where replacing a view drops its grants, it is altered instead, or replaced and granted again. Either takes several
statements, so the change is noted first, and the next run finishes one that was cut short.
"""

import contextlib
import json
import re

from ..base.errors import error_names, is_denied
from ..base.sql import sql_name, sql_properties
from ..catalog.catalog import TableInfo
from ..catalog.properties import OWNER_PROPERTY, with_properties
from ..contract.journals import ViewChange
from .context import Run
from .skip_unchanged import digest_of

VIEW_CHANGES = "view_changes"
_OWED_GRANTS_PROPERTY = "lakewright.owed_grants"
"""Between a replace and its grants. They are not in the note, as whoever may land files could write one."""


def redefine_view(run: Run, view: str, query: str, properties: dict[str, str], clauses: str = "") -> None:
    """For a view that exists. `clauses` are those that may stand between a view's name and AS."""
    if not run.host.views_have_grants:
        return replace_view(run, view, query, properties, clauses)
    change: ViewChange = {"view": view, "replaces": digest_of(run.catalog.view_text(view)), "properties": properties}
    note = run.state_path(f"{VIEW_CHANGES}/{digest_of(view)}.json")
    run.files.write_json(note, change)
    try:
        if clauses or not _alter_view(run, view, query, properties):  # ALTER VIEW takes no clauses
            _replace_and_grant(run, view, query, properties, clauses)
    except Exception:
        with contextlib.suppress(Exception):
            _finish_view_change(run, note)
        raise
    run.files.remove(note)


def finish_view_changes(run: Run) -> None:
    """Called before any step, so that none finds a view whose properties describe other rows than it shows."""
    for note in run.files.entries(run.state_path(VIEW_CHANGES)) if run.host.views_have_grants else []:
        try:
            _finish_view_change(run, note.path)
        except Exception as error:
            cause = run.host.explain(error)
            run.notes.append(run.redact(f"Warning: an earlier run's change of a view is still unfinished. {cause}"))


def _finish_view_change(run: Run, note: str) -> None:
    if change := run.files.read_json(note):
        view = sql_name(*change["view"][1:-1].split("`.`"))
        run.catalog.forget(view)
        info = run.catalog.describe_export(view)
        if info and info.format == "view":
            _grant_again(run, view, owed_grants(info))
            # A platform may take the properties away when the query is altered, even to the same text.
            if OWNER_PROPERTY not in info.properties or digest_of(run.catalog.view_text(view)) != change["replaces"]:
                _set_view_properties(run, view, change["properties"])
        run.catalog.forget(view)
    run.files.remove(note)


def replace_view(run: Run, view: str, query: str, properties: dict[str, str], clauses: str) -> None:
    run.spark.sql(f"CREATE OR REPLACE VIEW {view} {with_properties(clauses, properties)} AS {query}")


def _set_view_properties(run: Run, view: str, properties: dict[str, str]) -> None:
    run.spark.sql(f"ALTER VIEW {view} SET TBLPROPERTIES ({sql_properties(properties)})")


def _alter_view(run: Run, view: str, query: str, properties: dict[str, str]) -> bool:
    """False where the run is not the view's owner, who alone may alter it."""
    try:
        run.spark.sql(f"ALTER VIEW {view} AS {query}")
    except Exception as error:
        if is_denied(error):
            return False
        raise
    _set_view_properties(run, view, properties)
    return True


def _replace_and_grant(run: Run, view: str, query: str, properties: dict[str, str], clauses: str) -> None:
    grants = sorted({*own_grants(run, "VIEW", view), *owed_grants(run.catalog.describe_export(view))})
    replace_view(run, view, query, {**properties, **owing(grants)}, clauses)
    _grant_again(run, view, grants)


def owing(grants: list[tuple[str, str]]) -> dict[str, str]:
    """As a property. In hexadecimal, as Spark hides one whose value holds a word such as "secret"."""
    return {_OWED_GRANTS_PROPERTY: json.dumps(grants).encode().hex()} if grants else {}


def own_grants(run: Run, form: str, name: str) -> list[tuple[str, str]]:
    """Each a principal and a privilege. Those that come from the schema and the catalog are left out."""
    try:
        rows = run.spark.sql(f"SHOW GRANTS ON {form} {name}").collect()
    except Exception as error:
        if "ParseException" in error_names(error):  # an engine without grants
            return []
        raise
    return [(row[0], row[1]) for row in rows if row[2].upper() in ("TABLE", "VIEW") and row[1] != "OWN"]


def owed_grants(info: TableInfo | None) -> list[tuple[str, str]]:
    owed = bytes.fromhex(info.properties.get(_OWED_GRANTS_PROPERTY, "") if info else "")
    return [(principal, privilege) for principal, privilege in json.loads(owed or "[]")]


def give_grants(run: Run, form: str, name: str, grants: list[tuple[str, str]]) -> None:
    for principal, privilege in grants:
        run.spark.sql(f"GRANT {re.sub('[^A-Z]', ' ', privilege.upper())} ON {form} {name} TO {sql_name(principal)}")


def _grant_again(run: Run, view: str, grants: list[tuple[str, str]]) -> None:
    give_grants(run, "VIEW", view, grants)
    if grants:
        run.spark.sql(f"ALTER VIEW {view} UNSET TBLPROPERTIES ('{_OWED_GRANTS_PROPERTY}')")
