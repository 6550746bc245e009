"""`lakewright diff`: compares each table with another target's, or with what it was before a run."""

from functools import partial
from typing import cast

from pyspark.sql import DataFrame

from ..base.errors import StepError
from ..base.masking import Personal
from ..contract.diff import DiffArguments, DiffTable, TableDiff
from ..run.context import Run
from ..run.step import Step
from ..run.step_definition import StepDefinition, lakewright_action
from .diff_columns import changes_of_columns, compared_columns, own_records, under_present_names
from .diff_members import comparable_rows, has_columns, without_unknown_member
from .diff_rows import compare_rows
from .diff_sides import EarlierTables, NoEarlierRows, TargetTables, other_target


@lakewright_action("diff")
def plan_diff(run: Run) -> list[StepDefinition]:
    asked = cast(DiffArguments, run.settings.arguments)
    here = TargetTables(run, [run.settings.catalog_name], run.settings.schema_prefix)
    there = EarlierTables(here, asked["before"]) if asked["before"] else other_target(run, asked)
    specs = {spec["table"]: spec for spec in asked["tables"] if not spec["table"].endswith("*")}
    for spec in sorted(asked["tables"], key=lambda spec: -len(spec["table"])):
        if spec["table"].endswith("*"):
            for name in {*here.named_like(spec["table"]), *there.named_like(spec["table"])} - set(asked["claimed"]):
                specs.setdefault(name, {**spec, "table": name})
    return [
        StepDefinition(
            f"diff {name}",
            partial(_diff_table, spec=spec, here=here, there=there),
            kind="diff",
            personal=_personal_of(spec),
        )
        for name, spec in sorted(specs.items())
    ]


def _personal_of(spec: DiffTable) -> Personal | None:
    return None if spec["personal"] is None else Personal(spec["personal"], spec["personal_all_but"])


def _diff_table(step: Step, spec: DiffTable, here: TargetTables, there: TargetTables) -> None:
    name = spec["table"]
    found: TableDiff = {
        "table": name,
        "status": "same",
        "added": 0,
        "removed": 0,
        "changed": 0,
        "columns": {},
        "samples": [],
        "keys": spec["keys"],
        "schema": [],
        "notes": [],
    }
    try:
        with there.explaining_lost_files(name):
            after, before = here.rows(name), there.rows(name)
            if after is not None and before is not None:
                if not all(map(there.is_known_to_be_same, [name, *spec["points_at"].values()])):
                    _compare_tables(step, spec, (here, there), (after, before), found)
            elif after is not None:
                found.update({"status": "added", "added": without_unknown_member(after, spec).count()})
            elif before is not None:
                found.update({"status": "removed", "removed": without_unknown_member(before, spec).count()})
            else:
                found.update({"status": "skipped", "notes": ["It is on neither side."]})
    except NoEarlierRows as reason:
        found.update({"status": "skipped", "notes": [str(reason)]})
    step.result.output = found


def _compare_tables(
    step: Step,
    spec: DiffTable,
    sides: tuple[TargetTables, TargetTables],
    stored: tuple[DataFrame, DataFrame],
    found: TableDiff,
) -> None:
    asked = cast(DiffArguments, step.run.settings.arguments)
    found["schema"] = changes_of_columns(stored, spec["was"], [*asked["ignore"], *own_records(spec)])
    pair = [under_present_names(rows, spec["was"]) for rows in stored]
    keys = spec["keys"]
    if not has_columns(pair, keys):
        found["notes"].append(f"One side lacks a key of {', '.join(keys)}, so whole rows were compared.")
        keys = []
    elif spec["versions"] and has_columns(pair, [spec["versions"]["start"]]):
        keys = [*keys, spec["versions"]["start"]]
    (after, before), unseen = comparable_rows(step, spec, sides, pair, found["notes"])
    left_out = set(asked["ignore"]) - {key.lower() for key in keys}
    found["keys"] = keys
    compare_rows(step, (after, before), compared_columns(after, before, left_out), asked["samples"], found)
    if found["added"] or found["removed"] or found["changed"] or found["schema"]:
        found["status"] = "differs"
    elif unseen and asked["before"]:
        raise StepError(
            f"{spec['table']} has the same values, but its keys may stand for other members: {unseen[0]} was dropped, "
            f"made or given other keys since run {asked['before']['run']} began.\n"
            "Compare with a later run, or leave the key's column out with --ignore."
        )
