"""Keeps erased people out of a load."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ..base.key_digests import digest_sql
from ..base.sql import sql_name
from ..catalog.renames import EarlierNames, noted_names
from ..contract.erasures import ErasureRule
from ..run.step import Step
from .target import Target


def erasure_guards(step: Step, target: Target) -> list[ErasureRule]:
    is_own_table = step.definition.writes[:1] == [target.table]
    return step.run.erasures.guards_of(target.table, step.name if is_own_table else None)


def earlier_column_names(step: Step, target: Target) -> EarlierNames:
    info = step.run.catalog.describe(step.table(target.table))
    return {**noted_names(info.properties if info else {}), **target.changes.was}


def key_columns_among(present: list[str], wanted: list[str], was: EarlierNames) -> list[str] | None:
    """The columns may have been renamed since the erasure, or be in files from before a rename. None if one is gone."""
    spelt = {name.lower(): name for name in present}
    lines = [[name.lower() for name in [column, *reversed(earlier)]] for column, earlier in was.items()]
    found = []
    for name in map(str.lower, wanted):
        candidates = [name, *(other for line in lines if name in line for other in line)]
        found += [spelt[each] for each in candidates if each in spelt][:1]
    return found if len(found) == len(wanted) else None


def key_digest_sql(step: Step, rows: DataFrame, columns: list[str], alias: str = "") -> str:
    salt, types = step.run.erasures.value["salt"], dict(rows.dtypes)
    digests = [digest_sql(salt, f"{alias}{sql_name(name)}", types[name]) for name in columns]
    return f"""concat({", '.', ".join(digests)})"""


def has_erased_key(step: Step, rows: DataFrame, columns: list[str], rule: ErasureRule) -> Column:
    listed = ", ".join(f"'{digest}'" for digest in rule["digests"] if digest.replace(".", "").isalnum())
    return F.expr(f"coalesce({key_digest_sql(step, rows, columns)} IN ({listed}), false)")


def is_erased_row(step: Step, rows: DataFrame, target: Target, *, warns: bool = True) -> Column | None:
    """None where nobody has been erased from the table."""
    condition = None
    for rule in erasure_guards(step, target):
        wanted = rule["place"]["columns"]
        if columns := key_columns_among(rows.columns, wanted, earlier_column_names(step, target)):
            holds = has_erased_key(step, rows, columns, rule)
            condition = holds if condition is None else condition | holds
        elif warns:
            warning = (
                f"People were erased from {target.table} by {', '.join(wanted)}, which its new rows lack, so nothing "
                "keeps them out. Bring the column back, name it under `was`, or erase them by another key."
            )
            if f"Warning: {warning}" not in step.result.notes:
                step.warn(warning)
    return condition


def without_erased(step: Step, rows: DataFrame, target: Target, *, warns: bool = True) -> DataFrame:
    is_erased = is_erased_row(step, rows, target, warns=warns)
    return rows if is_erased is None else rows.where(~is_erased)
