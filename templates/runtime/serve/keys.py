"""Primary and foreign keys in Unity Catalog. They only inform, so a refusal is a warning and fails nothing.

A constraint's name is a fingerprint of what it says, and tells Lakewright's from those of others.
"""

import contextlib
from collections.abc import Iterable, Iterator

from ..base.sql import sql_literal, sql_name, sql_names
from ..base.threads import THREADS
from ..run.context import Run
from ..run.skip_unchanged import digest_of
from ..run.step import Step
from ..run.step_definition import CLOSING_STEPS, StepDefinition
from .estate import estate_of, settle
from .tables import ServedTable, served_tables, serves_readers, written_tables

_PRIMARY_PREFIX = "lakewright_pk_"
_FOREIGN_PREFIX = "lakewright_fk_"
_WAITING = " waiting"
"""Ends the fingerprint of a table with a key that cannot be declared until its step has run."""

Constraints = dict[str, dict[str, str]]
"""By table in lower case and by name, the type of each."""


def takes_keys_and_tags(run: Run) -> bool:
    """A workspace's older metastore shows as a catalog, and has neither."""
    return run.host.has_unity_catalog and run.settings.catalog_name.lower() != "hive_metastore"


def primary_key_of(run: Run, entity: StepDefinition) -> list[str]:
    return entity.served.get("primary_key", []) if run.settings.served.get("declares_keys", True) else []


def release_keys(step: Step, table: str) -> None:
    """Ahead of a write that makes the table again, which a key must not block. The run ends by declaring them."""
    if not takes_keys_and_tags(step.run):
        return
    estate = estate_of(step.run)
    for known in (estate.settled["not_null"], estate.settled["tags"]):
        if table in known:
            known[table] = ""
    if step.run.settings.action and (estate.given(table) or {}).get("not_null"):
        estate.settled["not_null"][table] = ""  # a restore may bring back that of a former key
    if table not in estate.settled["keys"]:
        return
    estate.settled["keys"].update(dict.fromkeys(list(estate.settled["keys"]), ""))  # others' foreign keys go with it
    if estate.given(table) is not None and step.run.catalog.describe(table):
        with warning_of_refusal(step.run, f"The keys of {table} were not taken off"):
            _drop_constraints(step.run, table, stored_constraints(step.run, [table]), ())


@contextlib.contextmanager
def warning_of_refusal(run: Run, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        run.notes.append(run.redact(f"Warning: {what.replace('`', '')}: {run.host.explain(error)}"))


def stored_constraints(run: Run, tables: Iterable[str]) -> Constraints:
    catalog = run.settings.catalog_name
    schemas = ", ".join(map(sql_literal, sorted({table.lower().split("`.`")[1] for table in tables})))
    stored: Constraints = {}
    for schema, table, name, kind in run.spark.sql(
        "SELECT table_schema, table_name, constraint_name, constraint_type "
        f"FROM {sql_name(catalog)}.information_schema.table_constraints WHERE table_schema IN ({schemas})"
    ).collect():
        stored.setdefault(sql_name(catalog, schema, table).lower(), {})[name] = kind
    return stored


def _drop_constraints(run: Run, table: str, stored: Constraints, kept: Iterable[str]) -> bool:
    """Lakewright's own. True if a primary key went, and with it the foreign keys to it."""
    own = [name for name in stored.get(table.lower(), {}) if name.startswith((_PRIMARY_PREFIX, _FOREIGN_PREFIX))]
    doomed = sorted(set(own).difference(kept))
    for name in doomed:
        run.lock.check()
        run.spark.sql(f"ALTER TABLE {table} DROP CONSTRAINT IF EXISTS {sql_name(name)} CASCADE")
        del stored[table.lower()][name]
    return any(name.startswith(_PRIMARY_PREFIX) for name in doomed)


def _wanted_constraints(run: Run, table: ServedTable) -> dict[str, tuple[list[str], tuple[str, str] | None]]:
    """By name: the columns, and for a foreign key the table and column that it refers to."""
    if not run.settings.served.get("declares_keys", True):
        return {}
    keys: list[tuple[list[str], tuple[str, str] | None]] = [
        ([column], (run.table(parent), key))
        for column, (parent, key) in table.entity.served.get("foreign_keys", {}).items()
    ]
    if columns := primary_key_of(run, table.entity):
        keys.append((columns, None))
    return {(_FOREIGN_PREFIX if key[1] else _PRIMARY_PREFIX) + digest_of([table.name, key]): key for key in keys}


def _declare_keys(run: Run, performed: list[StepDefinition]) -> list[StepDefinition]:
    """One table's key may be what another's waited for, so if any is in doubt, all are looked at."""
    if not (takes_keys_and_tags(run) and serves_readers(run)):
        return []
    settled = estate_of(run).settled["keys"]
    served = {table.address: table for table in served_tables(run, performed)}
    prints = {address: _keys_fingerprint(run, table) for address, table in served.items()}
    tables = [table for address, table in served.items() if prints[address] or address in settled]
    is_forced = run.settings.force and not run.settings.action
    written = written_tables(run)

    def is_in_doubt(table: ServedTable) -> bool:
        if settled.get(table.address) != f"{prints[table.address]}{_WAITING}":
            return settled.get(table.address) != prints[table.address]
        result = run.results.get(table.entity.name)
        return table.address in written or (result is not None and result.status == "succeeded")

    if any(is_forced or is_in_doubt(table) for table in tables):
        with warning_of_refusal(run, "No keys were declared"):
            waiting = _reconcile_keys(run, tables)
            for table in tables:
                known = prints[table.address]
                settle(settled, table.address, f"{known}{_WAITING}" if table.address in waiting else known)
    return []


CLOSING_STEPS.append(_declare_keys)


def _keys_fingerprint(run: Run, table: ServedTable) -> str | None:
    names = sorted(_wanted_constraints(run, table))
    return digest_of(names) if names else None


def _reconcile_keys(run: Run, tables: list[ServedTable]) -> set[str]:
    """Gives the tables whose columns do not yet fit one of their keys."""
    waiting: set[str] = set()
    wanted = {table.address: _wanted_constraints(run, table) for table in tables}
    parents = {parent[0] for keys in wanted.values() for _, parent in keys.values() if parent}
    stored = stored_constraints(run, {*wanted, *parents})
    estate_of(run).note({address: {} for address, keys in wanted.items() if keys})
    if [address for address in wanted if _drop_constraints(run, address, stored, wanted[address])]:
        stored = stored_constraints(run, {*wanted, *parents})

    def has_primary_key(address: str) -> bool:
        return "PRIMARY KEY" in stored.get(address.lower(), {}).values()

    def add(table: ServedTable, *, is_foreign: bool) -> None:
        for name, (columns, parent) in wanted[table.address].items():
            if bool(parent) != is_foreign or name in stored.get(table.address.lower(), {}):
                continue
            with warning_of_refusal(run, f"{', '.join(columns)} is not declared as a key of {table.name}"):
                if not has_primary_key(parent[0]) if parent else has_primary_key(table.address):
                    continue
                if not _has_columns(run, table, columns, or_nullable=is_foreign):
                    waiting.add(table.address)
                    continue
                kind = "FOREIGN KEY" if parent else "PRIMARY KEY"
                rest = f" REFERENCES {parent[0]} ({sql_name(parent[1])})" if parent else ""
                run.lock.check()
                run.spark.sql(f"ALTER TABLE {table.address} ADD CONSTRAINT {name} {kind} ({sql_names(columns)}){rest}")
                stored.setdefault(table.address.lower(), {})[name] = kind

    THREADS.map(lambda table: add(table, is_foreign=False), tables, run.settings.parallelism)
    THREADS.map(lambda table: add(table, is_foreign=True), tables, run.settings.parallelism)
    return waiting


def _has_columns(run: Run, table: ServedTable, columns: list[str], *, or_nullable: bool = False) -> bool:
    """False until the table's step has run under this definition."""
    info = table.describe(run)
    if info is None or info.format != "delta":
        return False
    fit = {
        each.name.lower() for each in run.spark.table(table.address).schema.fields if or_nullable or not each.nullable
    }
    return fit.issuperset(map(str.lower, columns))
