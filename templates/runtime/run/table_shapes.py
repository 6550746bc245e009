"""Notes the columns of the project's tables after a run, so that `report`, `types` and `plan` need no Spark session."""

import contextlib
from typing import cast

from ..base.errors import is_missing_table
from ..base.threads import THREADS
from ..catalog.properties import HIDDEN_COLUMNS, MEMBERS_PROPERTY
from ..catalog.renames import noted_names
from ..contract.changes import LoadedAs
from ..contract.state import SparkStruct, TableShapes
from .context import AFTER_RUN, Run
from .step_definition import STEPS


def record_table_shapes(run: Run) -> None:
    """By `schema.table`, its schema as JSON, or None if it is missing. A failure here never fails the run."""
    path = run.state_path("columns.json")

    def describe(table: str) -> None:
        try:
            name = run.table(table)
            shape = cast(SparkStruct, run.catalog.known_shape(name) or run.spark.table(name).schema.jsonValue())
            shape = {**shape, "fields": [field for field in shape["fields"] if field["name"] not in HIDDEN_COLUMNS]}
            loaded_as = _loaded_as(run, table, noted.get(table))
            shapes[table] = {**shape, "loaded_as": loaded_as} if loaded_as else shape
        except Exception as error:
            if is_missing_table(error):
                shapes[table] = None
            else:
                shapes.pop(table, None)  # so that the next run looks again

    with contextlib.suppress(Exception):
        noted: TableShapes = run.files.read_json(path) or {}
        shapes = dict(noted)
        tables = _tables_committed_to(run) | _other_tables_to_describe(run, set(noted))
        THREADS.map(describe, tables, run.settings.parallelism)
        if shapes != noted:
            run.files.write_json(path, shapes)


def _loaded_as(run: Run, table: str, before: SparkStruct | None) -> LoadedAs | None:
    """A rollback leaves it unknown which definition the rows are of."""
    writers = [step for step in STEPS.values() if table in step.writes and step.kind != "export"]
    info = run.catalog.describe(run.table(table)) if writers else None
    if info is None:
        return None
    facts: LoadedAs = {"was": noted_names(info.properties), "has_members": MEMBERS_PROPERTY in info.properties}
    facts["is_view"] = info.format == "view"
    if run.settings.action == "rollback":
        return facts
    for step in [] if run.settings.action else writers:
        if (result := run.results.get(step.name)) and result.status in ("succeeded", "unchanged"):
            facts["definition"] = step.version
            return {**facts, "history": step.history_version} if step.history_version else facts
    return {**before["loaded_as"], **facts} if before and "loaded_as" in before else facts


def _tables_committed_to(run: Run) -> set[str]:
    """Those of the project's own, which a name that ends in * may claim."""
    start = f"{run.settings.catalog_name}.{run.settings.schema_prefix}"
    written = {write["table"].removeprefix(start) for step in run.results.values() for write in step.writes}
    declared = {table for step in STEPS.values() for table in step.writes}
    prefixes = tuple(table[:-1] for table in declared if table.endswith("*"))
    return {table for table in written if table in declared or table.startswith(prefixes)}


def _other_tables_to_describe(run: Run, noted: set[str]) -> set[str]:
    """A step that did work may have replaced a view, and a table may never have been noted."""
    statuses = {} if run.settings.action else {step.name: step.status for step in run.results.values()}
    ran = {name.split(".")[0] for name, status in statuses.items() if status in ("succeeded", "unchanged")}
    return {
        table
        for entity in ran & STEPS.keys()
        for table in STEPS[entity].writes
        if not table.endswith("*") and (table not in noted or statuses.get(entity) == "succeeded")
    }


AFTER_RUN.append(record_table_shapes)
