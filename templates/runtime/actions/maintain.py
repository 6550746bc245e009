"""`lakewright maintain`: compacts the project's tables, and removes the files that no kept version needs."""

from functools import partial
from typing import cast

from ..catalog.properties import OWNER_PROPERTY
from ..contract.actions import Compaction, MaintainArguments
from ..load.tombstones import tombstone_table
from ..run.context import Run
from ..run.step import Step
from ..run.step_definition import StepDefinition, lakewright_action
from ..run.table_rows import count_rows_if_unknown
from .table_patterns import tables_named_like


@lakewright_action("maintain")
def plan_maintenance(run: Run) -> list[StepDefinition]:
    asked = cast(MaintainArguments, run.settings.arguments)
    names = dict.fromkeys(name for pattern in asked["tables"] for name in _tables_named(run, pattern))
    return [StepDefinition(name, partial(_maintain_table, name=name), kind="maintain", writes=[name]) for name in names]


def _tables_named(run: Run, pattern: str) -> list[str]:
    if not pattern.endswith("*"):
        return [pattern, *filter(lambda name: run.catalog.describe(run.table(name)), [tombstone_table(pattern)])]
    return tables_named_like(run, pattern, [run.settings.catalog_name], run.settings.schema_prefix)


def _maintain_table(step: Step, name: str) -> None:
    table, arguments = step.table(name), cast(MaintainArguments, step.run.settings.arguments)
    info = step.run.catalog.describe(table)
    if (
        info is None
        or info.format != "delta"
        or not (OWNER_PROPERTY in info.properties or name in arguments["adopted"])
    ):
        step.result.status = "unchanged"
        if info and info.format == "delta":
            step.note("Left alone, as Lakewright did not create it.")
        return
    with step.committing(table):
        metrics = step.spark.sql(f"OPTIMIZE {table}").collect()[0]["metrics"]
    before, after = metrics["numFilesRemoved"], metrics["numFilesAdded"]
    if before:
        step.note(f"Compacted {before} files into {after}.")
    days = arguments.get("retain_days")
    with step.committing(table):
        step.spark.sql(f"VACUUM {table} {f'RETAIN {int(days) * 24} HOURS' if days else ''}").collect()
    if write := step.write_record(table):
        count_rows_if_unknown(step.run, table, write)
    step.result.output = Compaction(files_compacted=before, files_written=after)
