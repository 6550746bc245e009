"""Tags the personal columns in Unity Catalog, so that they can be searched for. A refusal is a warning."""

from ..base.sql import sql_literal, sql_name
from ..base.threads import THREADS
from ..catalog.properties import PERSONAL_TAG
from ..run.context import Run
from ..run.skip_unchanged import digest_of
from ..run.step_definition import CLOSING_STEPS, StepDefinition
from .estate import estate_of, settle
from .keys import takes_keys_and_tags, warning_of_refusal
from .tables import ServedTable, served_tables, serves_readers, written_tables


def _personal_columns(table: ServedTable) -> list[str]:
    return table.entity.served.get("personal", {}).get(table.claim, [])


def _tags_fingerprint(table: ServedTable) -> str | None:
    return digest_of(columns) if (columns := _personal_columns(table)) else None


def _tag_personal_columns(run: Run, performed: list[StepDefinition]) -> list[StepDefinition]:
    """Any write may have added a column or made the table anew."""
    if not (takes_keys_and_tags(run) and serves_readers(run)):
        return []
    settled, written = estate_of(run).settled["tags"], written_tables(run)
    due = {
        table.address: table
        for table in served_tables(run, performed)
        if settled.get(table.address) != _tags_fingerprint(table)
        or (_personal_columns(table) and (table.address in written or run.settings.force))
    }
    if due:
        settled.update(dict.fromkeys(due, ""))
        with warning_of_refusal(run, "No personal column was tagged"):
            tagged = personal_tags(run)
            estate_of(run).note({address: {} for address, table in due.items() if _personal_columns(table)})
            THREADS.map(lambda table: _set_tags(run, table, tagged), due.values(), run.settings.parallelism)
    return []


CLOSING_STEPS.append(_tag_personal_columns)


def personal_tags(run: Run) -> dict[str, set[str]]:
    """By table. All is in lower case."""
    catalog, tagged = run.settings.catalog_name, dict[str, set[str]]()
    for schema, table, column in run.spark.sql(
        f"SELECT schema_name, table_name, column_name FROM {sql_name(catalog)}.information_schema.column_tags "
        f"WHERE tag_name = {sql_literal(PERSONAL_TAG)}"
    ).collect():
        tagged.setdefault(sql_name(catalog, schema, table).lower(), set()).add(column.lower())
    return tagged


def _set_tags(run: Run, table: ServedTable, tagged: dict[str, set[str]]) -> None:
    """The next run tries again after a refusal. ALTER TABLE is also the statement for a view's columns."""
    personal, has_tag, tag = set(_personal_columns(table)), tagged.get(table.address.lower(), set()), PERSONAL_TAG
    with warning_of_refusal(run, f"The personal columns of {table.name} are not tagged"):
        is_there = personal != has_tag and table.describe(run)
        for name in run.spark.table(table.address).columns if is_there else []:
            if (name.lower() in personal) != (name.lower() in has_tag):
                change = f"SET TAGS ('{tag}' = 'true')" if name.lower() in personal else f"UNSET TAGS ('{tag}')"
                run.lock.check()
                run.spark.sql(f"ALTER TABLE {table.address} ALTER COLUMN {sql_name(name)} {change}")
        settle(estate_of(run).settled["tags"], table.address, _tags_fingerprint(table))
