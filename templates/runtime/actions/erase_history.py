"""Redacts what past runs have said of a person: in their result files, and in the state log."""

from pyspark.sql import functions as F

from ..base.threads import THREADS
from ..contract.results import RunResult
from ..run.step import Step
from .erase_findings import is_erasure_preview, note_removal
from .erase_results import ResultRedaction
from .erase_table import delta_table_of, merge_erasure, purge_and_note_old_versions

_PARALLEL_RESULT_FILES = 8

_LOGGED_TEXTS = {
    "steps": ("name", ["error", "watermark", "notes", "checks"]),
    "files": ("step", ["problems", "details"]),
}
"""By table of the log: the column that names the step, and those that may quote a row."""
_HOLD_JSON = ("checks", "problems", "details")


def redact_past_results(step: Step, redaction: ResultRedaction, entities: list[str]) -> None:
    """Only the steps of these entities: in any other, the same value is someone else's."""
    run, names = step.run, {name.lower() for name in entities}

    def redact_file(path: str) -> bool:
        result: RunResult | None = run.files.read_json(path)
        if result is None or result["run"] == run.id:
            return False
        steps = [redaction.of(s) if s["name"].split(".")[0].lower() in names else s for s in result["steps"]]
        if steps != result["steps"] and not is_erasure_preview(step):
            run.files.write_json(path, {**result, "steps": steps})
        return steps != result["steps"]

    paths = [entry.path for entry in run.files.entries(run.state_path("runs"))]
    for path, is_changed in zip(paths, THREADS.map(redact_file, paths, _PARALLEL_RESULT_FILES), strict=True):
        if is_changed:
            note_removal(step, {"place": path, "action": "redact", "rows": None})
    for log, (named_in, columns) in _LOGGED_TEXTS.items():
        if delta_table_of(step, f"lakewright.{log}"):
            _redact_log(step, f"lakewright.{log}", redaction, named_in, columns, sorted(names))


def _redact_log(
    step: Step, name: str, redaction: ResultRedaction, named_in: str, columns: list[str], entities: list[str]
) -> None:
    """The texts of a row travel as one array of JSON, which also finds the row again."""
    stored = step.spark.table(step.table(name))
    types = dict(stored.dtypes)

    def as_json(column: str) -> str:
        text = f"to_json(array(stored.{column}))"
        return f"concat('[', coalesce(stored.{column}, 'null'), ']')" if column in _HOLD_JSON else text

    def redacted(texts: list[str]) -> list[str] | None:
        new = [redaction.of_json(text, column) for text, column in zip(texts, columns, strict=True)]
        return [after or before for after, before in zip(new, texts, strict=True)] if any(new) else None

    def from_json(at: int, column: str) -> str:
        text = f"new._after[{at}]"
        if column in _HOLD_JSON:
            return f"nullif(substring({text}, 2, length({text}) - 2), 'null')"
        return f"from_json({text}, 'array<{types[column]}>')[0]"

    texts = f"array({', '.join(map(as_json, columns))})"
    own = stored.where(F.lower(F.substring_index(named_in, ".", 1)).isin(entities)).alias("stored")
    before = own.selectExpr("run", f"{named_in} AS _step", f"{texts} AS _before")
    after = F.udf(redacted, "array<string>", useArrow=False)("_before")
    found = step.materialize(before.withColumn("_after", after)).where("_after IS NOT NULL")
    if count := found.count():
        note_removal(step, {"place": name, "action": "redact", "rows": count})
        sets = ", ".join(f"{column} = {from_json(at, column)}" for at, column in enumerate(columns))
        same = f"stored.run = new.run AND stored.{named_in} = new._step AND {texts} = new._before"
        merge_erasure(step, name, found, same, f"WHEN MATCHED THEN UPDATE SET {sets}")
    if count or any(commit.operation == "MERGE" for commit in step.run.catalog.history.commits(step.table(name))):
        purge_and_note_old_versions(step, name)
