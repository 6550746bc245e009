"""What one entry of `after` does."""

import contextlib
from collections.abc import Iterator

from ..base.errors import StepError, error_names
from ..base.sql import sql_literal, sql_name, sql_text
from ..contract.serving import AfterAction, SqlHole
from ..run.context import Run
from ..run.skip_unchanged import is_as_left, remember_success
from ..run.step import Step
from ..run.step_definition import STEPS
from .fabric_api import FabricApi, sync_status
from .power_bi import PowerBi
from .rest_api import principal_of
from .tables import with_variables


def own_tables_in(run: Run, action: AfterAction) -> list[str]:
    """The project's tables that a statement names, and so may write."""
    holes = [piece for piece in action.get("sql", []) if not isinstance(piece, str)]
    return sorted({with_variables(run, hole["name"]).lower() for hole in holes if hole["of"] == "own_table"})


def run_statement(step: Step, action: AfterAction) -> None:
    statement = "".join(piece if isinstance(piece, str) else _filled_hole(step, piece) for piece in action["sql"])
    with contextlib.ExitStack() as stack:
        for name in own_tables_in(step.run, action):
            stack.enter_context(_as_part_of_the_load(step, name))
        step.check_may_write()
        try:
            step.spark.sql(statement).take(1)  # a command runs at once, but a query only when it is read
        except Exception as error:
            if step.run.host.is_workspace or "NOT_SUPPORTED_COMMAND_FOR_V2_TABLE" not in error_names(error):
                raise
            step.warn("It was passed over, as open-source Delta has no such statement.")


def _filled_hole(step: Step, hole: SqlHole) -> str:
    place, catalog = hole["place"], step.catalog_name
    if hole["of"] == "var":
        value = step.var(hole["name"])
        return (
            step.var_in_name(hole["name"]) if place == "name" else (sql_literal if place == "code" else sql_text)(value)
        )
    if hole["of"] == "catalog":
        quoted = sql_name(catalog)
    elif hole["of"] == "own_table":
        quoted = step.run.table(with_variables(step.run, hole["name"]).lower())
    else:
        parts = with_variables(step.run, hole["name"]).split(".")
        quoted = sql_name(*[catalog, step.run.host.default_schema][: max(0, 3 - len(parts))], *parts)
    plain = quoted.replace("`", "")
    return {"code": quoted, "string": sql_text(plain), "name": plain}[place]


@contextlib.contextmanager
def _as_part_of_the_load(step: Step, name: str) -> Iterator[None]:
    """A statement's commits are logged for `rollback`, and are no edit for which the table's step must run again."""
    run, table = step.run, step.run.table(name)
    writers = [Step(run, entity) for entity in STEPS.values() if name in entity.writes and entity.repeatable]
    settled = [writer for writer in writers if is_as_left(writer)]
    info = run.catalog.describe(table)
    try:
        with step.committing(table) if info and info.format == "delta" else contextlib.nullcontext():
            yield
    finally:
        run.catalog.forget(table)
        record = step.write_record(table)
        if record and (info := run.catalog.describe(table)) and run.catalog.version(table) == record["version_before"]:
            step.result.writes.remove(record)
    for writer in settled:
        remember_success(writer, run.remembered[writer.name].get("inputs"))


def refresh_sql_endpoint(step: Step, action: AfterAction, tables: list[str]) -> None:
    """It covers the whole lakehouse, but only a failure of one of `tables` counts."""
    if not step.run.host.has_sql_endpoint:
        return _pass_over(step, "this target has no SQL endpoint")
    if not step.run.settings.platform_details.get("sql_endpoint_id"):
        raise StepError("The lakehouse had no SQL endpoint yet when the project was deployed. Deploy again.")
    statuses = FabricApi(step, principal_of(action.get("client")), "the entry of `after`").refresh_endpoint()
    for name in tables:
        sync_status(step.run.settings.schema_prefix + name, statuses)


def refresh_semantic_model(step: Step, action: AfterAction) -> None:
    run = step.run
    if not run.host.is_workspace:
        return _pass_over(step, "no semantic model reads a local run's tables")
    own_workspace = run.settings.platform_details.get("workspace_id")
    workspace = with_variables(run, action["workspace"]) if "workspace" in action else own_workspace
    if not workspace or not (own_workspace or "client" in action):
        raise StepError(
            "Outside Fabric, a refresh needs the model's workspace, and a tenant_id, client_id and client_secret."
        )
    PowerBi(step, principal_of(action.get("client"))).refresh(workspace, with_variables(run, action["model"]))


def _pass_over(step: Step, reason: str) -> None:
    step.note(f"It was passed over, as {reason}.")
    step.result.status = "unchanged"
