"""The tables that readers see: each entity's own, and never a stage, a quarantine or a table of deleted keys."""

import re
from dataclasses import dataclass

from ..base.errors import StepError
from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..catalog.properties import OWNER_PROPERTY
from ..run.context import Run
from ..run.step_definition import STEPS, StepDefinition

_VARIABLE_IN_NAME = re.compile(r"""\{\{\s*var\(\s*["']([^"']+)["']\s*\)\s*\}\}""")


@dataclass(frozen=True)
class ServedTable:
    name: str
    """As schema.table."""
    address: str
    """Qualified and quoted."""
    entity: StepDefinition
    claim: str
    """The name, or the export's pattern that it fits."""

    def describe(self, run: Run) -> TableInfo | None:
        """None also for somebody else's table at that name, which the step has left alone."""
        describe = run.catalog.describe_export if self.entity.kind == "export" else run.catalog.describe
        info = describe(self.address)
        is_adopted = self.claim in self.entity.served.get("adopted", [])
        return info if info and (OWNER_PROPERTY in info.properties or is_adopted) else None

    @property
    def inherits_grants(self) -> bool:
        """Raw copies of a source are opened only by their own entity."""
        is_raw = self.entity.kind == "export" or self.name.startswith("bronze.")
        return self.entity.served.get("inherits_grants", True) and not is_raw


def served_tables(run: Run, performed: list[StepDefinition]) -> list[ServedTable]:
    """Of all entities that the notebook declares. An export's pattern counts for the tables that this run found."""
    with_parts = {entity.part_of for entity in STEPS.values()}
    named = {name for entity in STEPS.values() for name in entity.writes}
    tables = []
    for entity in (entity for entity in STEPS.values() if entity.name not in with_parts):
        for claim in entity.writes if entity.kind == "export" else entity.writes[:1]:
            names = [claim]
            if claim.endswith("*"):
                found = {name for step in performed if entity_of(step.name) == entity.name for name in step.writes}
                names = sorted(name for name in found - named if name.startswith(claim[:-1]))
            tables += [ServedTable(name, run.table(name), entity, claim) for name in names]
    return tables


def entity_of(step_name: str) -> str:
    return step_name.split(".")[0]


def written_tables(run: Run) -> set[str]:
    return {sql_name(*write["table"].split(".")) for result in run.results.values() for write in result.writes}


def serves_readers(run: Run) -> bool:
    """Of the work beside the graph, only that which changes the project's rows."""
    return run.is_logged and run.settings.action in ("", "rollback", "erase")


def is_whole_run(run: Run) -> bool:
    """Only then is it sure that what the notebook does not declare has left the project."""
    return run.settings.select is None and not run.settings.action


def writes_own_lakehouse(run: Run) -> bool:
    settings = run.settings
    return not settings.schema_prefix and settings.catalog_name == settings.platform_details.get("lakehouse_name")


def with_variables(run: Run, name: str) -> str:
    filled = _VARIABLE_IN_NAME.sub(lambda found: str(run.settings.vars[found[1]]), name)
    if not filled.strip():
        raise StepError(f"{name} is empty on this target. Give the variable a value.")
    return filled
