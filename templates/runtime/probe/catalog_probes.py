"""Probes of what Unity Catalog keeps about a table. Nothing is granted to anybody."""

from ..base.errors import StepError, explain
from ..catalog.properties import PERSONAL_TAG
from ..run.view_changes import own_grants
from ..serve.keys import stored_constraints
from ..serve.tags import personal_tags
from .examination import Caveat, Examination


def probe_keys_and_tags(exam: Examination) -> str | Caveat | None:
    run, table = exam.run, exam.run.table("probe.written")
    if not run.host.has_unity_catalog:
        return None
    own_grants(run, "TABLE", table)
    column = run.spark.table(table).columns[0]
    try:
        for change in (
            f"ALTER COLUMN `{column}` SET NOT NULL",
            f"ADD CONSTRAINT probed PRIMARY KEY (`{column}`)",
            f"ALTER COLUMN `{column}` SET TAGS ('{PERSONAL_TAG}' = 'true')",
        ):
            run.spark.sql(f"ALTER TABLE {table} {change}")
        if table.lower() not in stored_constraints(run, [table]).keys() & personal_tags(run).keys():
            raise StepError("the information schema does not show them")
        run.spark.sql(f"ALTER TABLE {table} DROP CONSTRAINT IF EXISTS `probed` CASCADE")
    except Exception as error:
        return Caveat(
            f"a key or a tag is refused: {explain(error)[:300]}",
            "A run goes on without it, and warns. `declare_keys: false` on the target stops it from trying keys.",
        )
    return "a table's grants can be read, and a primary key and a column's tag are set and read back"
