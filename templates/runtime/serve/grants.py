"""`grants`: a step at the end of a run, which is there only if a table was written or its grants were changed."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ..base.errors import StepError
from ..base.sql import sql_name
from ..base.threads import THREADS
from ..run.context import Run
from ..run.skip_unchanged import digest_of
from ..run.step import Step
from ..run.step_definition import CLOSING_STEPS, STEPS, StepDefinition
from .estate import estate_of, settle
from .grant_places import WAREHOUSE_PLACES, CatalogTable, Grant, GrantPlace, open_the_way
from .tables import (
    ServedTable,
    is_whole_run,
    served_tables,
    serves_readers,
    with_variables,
    writes_own_lakehouse,
    written_tables,
)

_MAX_FAILURES_SHOWN = 10


@dataclass(frozen=True)
class GrantedTable:
    key: str
    """In the journal. In Unity Catalog, the table's address."""
    title: str
    wanted: list[Grant]
    open: Callable[[Step], contextlib.AbstractContextManager[GrantPlace | None]]
    was_touched: bool = False
    """Whether this run may have made it anew."""
    only_revokes: bool = False
    was_settled: bool = False
    """Whether these very grants were in place after an earlier run."""

    @property
    def fingerprint(self) -> str | None:
        return digest_of([self.wanted, self.only_revokes]) if self.wanted else None


def _grant_steps(run: Run, performed: list[StepDefinition]) -> list[StepDefinition]:
    if not serves_readers(run):
        return []
    if run.host.has_unity_catalog:
        tables = _in_unity_catalog(run, served_tables(run, performed))
    elif run.host.has_warehouses and writes_own_lakehouse(run) and WAREHOUSE_PLACES:
        tables = _in_warehouses(run, served_tables(run, performed))
    else:
        return []
    settled, estate, due = estate_of(run).settled["grants"], estate_of(run), []
    for table in tables:
        if settled.get(table.key) == table.fingerprint and not (table.wanted and table.was_touched):
            continue
        if table.wanted or (estate.given(table.key) or {}).get("grants"):
            due.append(replace(table, was_settled=settled.get(table.key) == table.fingerprint))
            settled[table.key] = ""
        else:
            settle(settled, table.key, None)
    work = functools.partial(_bring_into_line, tables=due)
    return [StepDefinition("table grants", work, kind="grants")] if due else []


CLOSING_STEPS.append(_grant_steps)


def _wanted_grants(run: Run, table: ServedTable) -> list[Grant]:
    own = {} if run.settings.schema_prefix else table.entity.served.get("grants", {})
    shared = run.settings.served.get("grants", {}) if table.inherits_grants else {}
    named = [(with_variables(run, name), right) for each in (shared, own) for right in each for name in each[right]]
    return sorted({_grant_key(grant): grant for grant in named}.values())


def _grant_key(grant: Grant) -> Grant:
    """Both platforms take a principal's name in any letter case."""
    return grant[0].lower(), grant[1]


def _is_forced(run: Run, table: ServedTable) -> bool:
    return run.settings.force and table.entity.name in run.selected


def _in_unity_catalog(run: Run, tables: list[ServedTable]) -> list[GrantedTable]:
    written = written_tables(run)
    found = {
        table.address: GrantedTable(
            table.address,
            table.name,
            _wanted_grants(run, table),
            functools.partial(_open_in_catalog, address=table.address, table=table),
            table.address in written or _is_forced(run, table),
        )
        for table in tables
    }
    return [*found.values(), *_no_longer_served(run, set(found))]


def _no_longer_served(run: Run, served: set[str]) -> Iterator[GrantedTable]:
    """Tables whose entity has gone, and those of an export's pattern that this run has not come across."""
    settings = run.settings
    start = sql_name(settings.catalog_name, settings.schema_prefix)[:-1]
    patterns = [(claim, entity) for entity in STEPS.values() for claim in entity.writes if claim.endswith("*")]
    for key in list(estate_of(run).settled["grants"]):
        if key in served or not key.startswith(start):
            continue
        name = key.removeprefix(start)[:-1].replace("`.`", ".")
        address = run.table(name)
        table = GrantedTable(key, name, [], functools.partial(_open_in_catalog, address=address), only_revokes=True)
        fitting = [
            ServedTable(name, address, entity, claim) for claim, entity in patterns if name.startswith(claim[:-1])
        ]
        if fitting:
            wanted = _wanted_grants(run, fitting[0])
            if estate_of(run).settled["grants"][key] != replace(table, wanted=wanted, only_revokes=False).fingerprint:
                yield replace(table, wanted=wanted)
        elif is_whole_run(run):
            yield table


@contextlib.contextmanager
def _open_in_catalog(step: Step, address: str, table: ServedTable | None = None) -> Iterator[GrantPlace | None]:
    info = table.describe(step.run) if table else step.run.catalog.describe_export(address)
    yield CatalogTable(step, address, is_view=info.format == "view") if info else None


def _in_warehouses(run: Run, tables: list[ServedTable]) -> list[GrantedTable]:
    def granted(table: ServedTable) -> GrantedTable:
        name, published = table.entity.name, table.entity.served["published"]
        title = f"{published['warehouse']}.{published['table']}"
        has_worked = name in run.results and run.results[name].status in ("succeeded", "failed")
        wanted = [grant for grant in _wanted_grants(run, table) if grant[1] == "SELECT"]
        opened = WAREHOUSE_PLACES[0]
        return GrantedTable(title, title, wanted, lambda step: opened(step, name, published), has_worked)

    return [granted(table) for table in tables if "published" in table.entity.served]


def _bring_into_line(step: Step, tables: list[GrantedTable]) -> None:
    """One table's failure does not keep the others from their grants."""
    run = step.run
    failures: dict[str, str] = {}
    newcomers: dict[str, list[Grant]] = {}

    def attempt(table: GrantedTable) -> None:
        try:
            with table.open(step) as place:
                newcomers[table.key], refusals = _apply_grants(step, table, place) if place else ([], [])
        except Exception as error:
            refusals = [run.host.explain(error)]
        if refusals:
            failures[table.key] = f"{table.title}: {' '.join(refusals)}"

    THREADS.map(attempt, tables, run.settings.parallelism)
    if run.host.has_unity_catalog:
        _let_readers_in(step, newcomers)
    for table in tables:
        if table.key not in failures:
            settle(estate_of(run).settled["grants"], table.key, table.fingerprint)
    if failures:
        shown = sorted(failures.values())[:_MAX_FAILURES_SHOWN]
        raise StepError("\n".join(["Some grants are not as defined. The next run tries again.", *shown]))
    if not step.result.notes:
        step.result.status = "unchanged"


def _apply_grants(step: Step, table: GrantedTable, place: GrantPlace) -> tuple[list[Grant], list[str]]:
    """The grants whose holders may be new to the table's schema, and the refusals."""
    estate = estate_of(step.run)

    def noted() -> list[Grant]:
        return [(principal, right) for principal, right in (estate.given(table.key) or {}).get("grants", [])]

    def note(grants: list[Grant]) -> None:
        if set(grants) != set(noted()):
            estate.note({table.key: {"grants": [list(grant) for grant in sorted(grants)]}})

    def among(grants: list[Grant], others: list[Grant]) -> list[Grant]:
        return [grant for grant in grants if _grant_key(grant) in map(_grant_key, others)]

    held = [grant for grant in place.held() if grant[1] in place.privileges]
    wanted = [grant for grant in table.wanted if grant[1] in place.privileges]
    ours = among(noted(), held)
    missing = [] if table.only_revokes else [grant for grant in wanted if not among([grant], held)]
    surplus = [grant for grant in ours if not among([grant], wanted)]
    note([*ours, *missing])
    refusals = [
        *_change_grants(step, place.revoke, surplus, f"Revoked {{}} on {table.title} from"),
        *_change_grants(step, place.give, missing, f"Granted {{}} on {table.title} to"),
    ]
    # A statement whose reply was lost may have worked.
    now = place.held() if refusals else [grant for grant in [*held, *missing] if not among([grant], surplus)]
    note(among([*ours, *missing], now))
    return among(missing if table.was_settled else wanted, now), refusals


def _change_grants(step: Step, change: Callable[[Grant], None], grants: list[Grant], done: str) -> Iterator[str]:
    """Gives the refusals. In `done`, {} stands for the privilege."""
    for principal, privilege in grants:
        step.check_may_write()
        try:
            change((principal, privilege))
            step.note(f"{done.replace('{}', privilege, 1)} {principal}.")
        except Exception as error:
            yield f"{privilege} for {principal}: {step.run.host.explain(error)}"


def _let_readers_in(step: Step, newcomers: dict[str, list[Grant]]) -> None:
    by_schema: dict[str, set[str]] = {}
    for address, grants in newcomers.items():
        for principal, _ in grants:
            by_schema.setdefault(address.rsplit("`.`", 1)[0] + "`", set()).add(principal)
    if by_schema:
        open_the_way(step, "CATALOG", sql_name(step.catalog_name), sorted(set().union(*by_schema.values())))
    for schema, principals in sorted(by_schema.items()):
        open_the_way(step, "SCHEMA", schema, sorted(principals))
