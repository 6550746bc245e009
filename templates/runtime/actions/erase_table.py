"""Deletes or blanks the rows of erased people in a Delta table, in a commit that names no key."""

import re
from datetime import datetime, timedelta, timezone

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ..base.frames import column_of
from ..base.key_digests import DISGUISE_PREFIX, digest_sql, is_disguised_sql
from ..base.sql import sql_name
from ..catalog.catalog import TableInfo
from ..catalog.commits import WRITE_ID_PREFIX
from ..catalog.properties import HIDDEN_COLUMNS
from ..contract.erasures import ErasurePlace, ErasureRule
from ..load.erased_rows import earlier_column_names, has_erased_key, key_columns_among, key_digest_sql
from ..load.merge import run_merge
from ..load.target import Target
from ..load.tombstones import tombstone_table
from ..run.step import Step
from .erase_findings import erasure_findings, is_erasure_preview, note_remainder, note_removal

ERASURE_WRITE_ID = f"{WRITE_ID_PREFIX}erasure"

_INTERVAL_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}


def delta_table_of(step: Step, name: str) -> TableInfo | None:
    info = step.run.catalog.describe(step.table(name))
    return info if info and info.format == "delta" else None


def apply_erasure_rule(step: Step, rule: ErasureRule) -> None:
    """To its table and that table's tombstones. It can be repeated, and then writes nothing."""
    place, name = rule["place"], rule["place"]["table"]
    if not delta_table_of(step, name):
        return
    was = earlier_column_names(step, Target(name))
    stored = step.spark.table(step.table(name))
    if (columns := key_columns_among(stored.columns, place["columns"], was)) is None:
        lacking = ", ".join(place["columns"])
        return note_remainder(step, name, f"It has no column {lacking} yet. Run it, and erase again.")
    _erase_rows(step, name, stored, columns, rule, _blank_values(step, stored, place, columns))
    if "through" not in place and delta_table_of(step, deletes := tombstone_table(name)):
        stored = step.spark.table(step.table(deletes))
        if columns := key_columns_among(stored.columns, place["columns"], was):
            _erase_rows(step, deletes, stored, columns, rule, None)


def note_similar_keys(step: Step, rule: ErasureRule, similar: list[str]) -> None:
    """Text is compared exactly, so a key in other capitals may be someone else's. Only whoever asks can tell."""
    name = rule["place"]["table"]
    if not step.run.catalog.describe(step.table(name)):
        return
    stored, was = step.spark.table(step.table(name)), earlier_column_names(step, Target(name))
    columns = key_columns_among(stored.columns, rule["place"]["columns"], was) or []
    if texts := [column for column in columns if dict(stored.dtypes)[column] == "string"]:
        folded = {column: F.lower(F.regexp_replace(column_of(column), r"(?U)^\s+|\s+$", "")) for column in texts}
        others = stored.where(~has_erased_key(step, stored, columns, rule)).withColumns(folded)
        if count := others.where(has_erased_key(step, others, columns, {**rule, "digests": similar})).count():
            what = f"Rows with the key in other capitals or with spaces around it: {count}. They were not erased."
            note_remainder(step, name, f"{what} If they are the person's, erase by that spelling too.")


def _erase_rows(
    step: Step, name: str, stored: DataFrame, columns: list[str], rule: ErasureRule, values: dict[str, str] | None
) -> None:
    """`values` has SQL for each column to set. Without it, the rows are deleted."""
    differs = " OR ".join(f"NOT stored.{sql_name(column)} <=> {value}" for column, value in (values or {}).items())
    is_due = "true" if values is None else differs or "false"
    identity, theirs = _identity_and_rows(step, stored, columns, rule)
    found = step.spark.sql(f"SELECT {identity} AS _identity FROM {step.view(theirs)} stored WHERE {is_due}")
    count = found.count()
    if count:
        note_removal(step, {"place": name, "action": "delete" if values is None else "blank", "rows": count})
        sets = ", ".join(f"{sql_name(column)} = {value}" for column, value in (values or {}).items())
        change = "DELETE" if values is None else f"UPDATE SET {sets}"
        merge_erasure(step, name, found, f"{identity} = new._identity", f"WHEN MATCHED AND ({is_due}) THEN {change}")
    purge_and_note_old_versions(step, name)


def _identity_and_rows(step: Step, stored: DataFrame, columns: list[str], rule: ErasureRule) -> tuple[str, DataFrame]:
    """SQL over `stored` for what tells the people's rows, and those rows."""
    through = rule["place"].get("through")
    if through is None:
        theirs = stored.where(has_erased_key(step, stored, columns, rule))
        return key_digest_sql(step, stored, columns, "stored."), theirs
    identity, versions = f"stored.{sql_name(columns[0])}", stored.where("false").selectExpr("0L")
    if delta_table_of(step, through["table"]):
        members = step.spark.table(step.table(through["table"]))
        was = earlier_column_names(step, Target(through["table"]))
        if keys := key_columns_among(members.columns, [*through["columns"], through["surrogate_key"]], was):
            versions = members.where(has_erased_key(step, members, keys[:-1], rule)).selectExpr(sql_name(keys[-1]))
    is_theirs = f"{identity} IN (SELECT * FROM {step.view(versions)})"
    return identity, step.spark.sql(f"SELECT * FROM {step.view(stored)} stored WHERE {is_theirs}")


def _blank_values(step: Step, stored: DataFrame, place: ErasurePlace, keys: list[str]) -> dict[str, str] | None:
    if place["action"] != "blank":
        return None
    personal, was = place["blank"], earlier_column_names(step, Target(place["table"]))

    def present(names: list[str]) -> list[str]:
        return [found for name in names for found in key_columns_among(stored.columns, [name], was) or []]

    blanked = [*present(personal["columns"]), *present([] if "through" in place else list(HIDDEN_COLUMNS))]
    if "all_but" in personal:
        blanked += [name for name in stored.columns if name.lower() not in personal["all_but"]]
    kept = {*keys, *present(place.get("keep", []))}
    values = {name: "NULL" for name in blanked if name not in kept}
    for name in present(place.get("disguise", [])):
        column = f"stored.{sql_name(name)}"
        if dict(stored.dtypes)[name] == "string":
            disguise = f"concat('{DISGUISE_PREFIX}', {digest_sql(step.run.erasures.value['salt'], column, 'string')})"
            values[name] = f"if({is_disguised_sql(column)}, {column}, {disguise})"
        else:
            note_remainder(step, place["table"], f"{name} is personal, but stays: it tells rows apart, and is no text.")
    return values


def merge_erasure(step: Step, name: str, found: DataFrame, on: str, clause: str) -> None:
    """A DELETE would put its condition in the table's log, and could carry no write id. A preview does nothing."""
    if not is_erasure_preview(step):
        run_merge(step, step.materialize(found.distinct()), Target(name, write_id=ERASURE_WRITE_ID), on, [clause])


def purge_and_note_old_versions(step: Step, name: str) -> None:
    """A deletion vector only hides a row, also one that an earlier load deleted, so such files are written anew."""
    info = delta_table_of(step, name)
    if info is None:
        return
    has_vectors = info.properties.get("delta.enableDeletionVectors", "").lower() == "true"
    if not is_erasure_preview(step) and (has_vectors or "deletionVectors" in (info.detail("tableFeatures") or [])):
        with step.committing(step.table(name)):
            step.spark.sql(f"REORG TABLE {step.table(name)} APPLY (PURGE)").collect()
    findings = erasure_findings(step)["remaining"]
    if not any(each["place"] == name and each["kind"] == "old_versions" for each in findings):
        versions = "Earlier versions may hold the person. `lakewright maintain` removes their files."
        log = "Its Delta log has each file's least and greatest values. Delta drops old entries when it checkpoints."
        until = _after_retention(info, "delta.deletedFileRetentionDuration", "7 days")
        findings.append({"place": name, "kind": "old_versions", "what": versions, "until": until})
        until = _after_retention(info, "delta.logRetentionDuration", "30 days")
        findings.append({"place": name, "kind": "table_log", "what": log, "until": until})


def _after_retention(info: TableInfo, setting: str, default: str) -> str:
    units = "|".join(_INTERVAL_SECONDS)
    spans = re.findall(rf"(\d+)\s*({units})", info.properties.get(setting, default).lower())
    kept = timedelta(seconds=sum(int(count) * _INTERVAL_SECONDS[unit] for count, unit in spans))
    return f"{datetime.now(timezone.utc) + kept:%Y-%m-%dT%H:%M:%SZ}"
