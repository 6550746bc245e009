"""What Databricks does to a notebook, or may. An Execution plugin that follows ../engine-plugin.py, with these options:

estate           a JSON file with what Unity Catalog knows and open-source Spark does not, by "schema.name":
                   foreign  the views that are somebody else's, which may be replaced but not altered
                   auto     the tables that are clustered automatically
refusals         [pattern, error]: a statement that the pattern is found in fails with that text
upkeep           commit an OPTIMIZE after each write
sticky_views     a replace keeps a view's properties, as runtime 19 may
"""

import contextlib
import functools
import json
import os
import re
import shutil
import threading
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

from pyspark.sql import functions as F

_NAME = r"(?:`?\w+`?\.)?`?(\w+)`?\.`?(\w+)`?"
_WRITE = re.compile(
    rf"\s*(?:MERGE INTO|INSERT (?:INTO|OVERWRITE)|DELETE FROM|UPDATE|(?:CREATE(?: OR REPLACE)?|RESTORE) TABLE)"
    rf"(?: IF NOT EXISTS)?\s+{_NAME}"
)
_SERVER_PROPERTIES = {
    "io.unitycatalog.tableId": "1",
    "ucTableId": "1",
    "delta.coordinatedCommits.commitCoordinator-preview": "unity-catalog",
}
_CHILD_FAILED = (
    "An error occurred while calling o1._run.\n: com.databricks.WorkflowException: "
    "com.databricks.NotebookExecutionException: FAILED: Workload failed, see run output for details"
)
_editing = threading.RLock()
_running = threading.local()


class UnityCatalog:
    """Stands between a notebook and `spark.sql`."""

    def __init__(self, spark, options):
        self._spark, self._execute, self._options = spark, spark.sql, options
        spark.stand_in_estate = self._estate
        self._answers = {
            rf"CREATE OR REPLACE VIEW {_NAME}": self._replace_view,
            rf"ALTER VIEW {_NAME} (AS\b)?": self._alter_view,
            r"SELECT last_altered FROM \S+\.information_schema\.tables "
            r"WHERE table_schema = '(\w+)' AND table_name = '(\w+)'": self._last_altered,
            rf"DESCRIBE EXTENDED {_NAME}": self._describe_extended,
            rf"DESCRIBE DETAIL {_NAME}": self._describe_detail,
            rf"CREATE OR REPLACE TABLE {_NAME}": self._replace_table,
        }

    def sql(self, text, *more, **named):
        for pattern, error in self._options.get("refusals", []):
            if re.search(pattern, text):
                raise RuntimeError(error)
        for pattern, answer in self._answers.items():
            if found := re.match(pattern, text):
                return answer(text, f"{found[1]}.{found[2]}".lower(), *found.groups()[2:])
        return self._execute(text, *more, **named)

    @contextlib.contextmanager
    def _estate(self):
        with _editing:
            file = Path(self._options["estate"])
            known = json.loads(file.read_text()) if file.exists() else {}
            estate = {"foreign": [], "auto": [], "altered": {}, **known}
            yield estate
            file.write_text(json.dumps(estate))

    @staticmethod
    def _rows(rows):
        return SimpleNamespace(collect=lambda: rows)

    def _replace_view(self, text, view):
        is_sticky = self._options.get("sticky_views") and self._spark.catalog.tableExists(view)
        kept = self._execute(f"SHOW TBLPROPERTIES {view}").collect() if is_sticky else []
        self._execute(text)
        for key, value in kept:
            if key.startswith("lakewright.") and f"'{key}'" not in text:
                self._execute(f"ALTER VIEW {view} SET TBLPROPERTIES ('{key}' = '{value}')")
        with self._estate() as estate:
            estate["altered"][view] = time.time()

    def _alter_view(self, text, view, query):
        with self._estate() as estate:
            if query and view in estate["foreign"]:
                raise RuntimeError(f"PERMISSION_DENIED: User is not an owner of Table '{view}'.")
            estate["altered"][view] = time.time()
        return self._execute(text)

    def _last_altered(self, _text, view):
        with self._estate() as estate:
            return self._rows([(estate["altered"].get(view),)])

    def _describe_extended(self, text, _view):
        """A view's text has its paths as the notebook wrote them."""
        rows = self._execute(text).collect()
        for prefix, folder in self._spark.stand_in_names.paths.items():
            rows = [(name, value.replace(folder, prefix), *rest) for name, value, *rest in rows]
        return self._rows(rows)

    def _describe_detail(self, text, table):
        with self._estate() as estate:
            added = {**_SERVER_PROPERTIES, **({"clusterByAuto": "true"} if table in estate["auto"] else {})}
        more = F.create_map(*(F.lit(part) for pair in added.items() for part in pair))
        return self._execute(text).withColumn("properties", F.map_concat("properties", more))

    def _replace_table(self, text, table):
        if named := [key for key in [*_SERVER_PROPERTIES, "clusterByAuto"] if f"'{key}'" in text]:
            raise RuntimeError(f"[DELTA_CANNOT_MODIFY_TABLE_PROPERTY] {named[0]} cannot be specified by the user.")
        with self._estate() as estate:
            if "CLUSTER BY AUTO" not in text and table in estate["auto"]:
                estate["auto"].remove(table)
        return self._execute(text.replace("CLUSTER BY AUTO", ""))


def _compact(table):
    """Commits what auto compaction would: the last write's files give way to others with the same rows.

    It writes the log itself, as Spark's OPTIMIZE takes seconds, and commits nothing where a table has one file.
    """
    last = max(table.glob("_delta_log/*[0-9].json"))
    actions, now = [json.loads(line) for line in last.read_text().splitlines()], time.time_ns() // 1_000_000
    commit = [{"commitInfo": {"timestamp": now, "operation": "OPTIMIZE", "operationParameters": {"auto": True}}}]
    moved = {}
    for add in (action["add"] for action in actions if "add" in action and "%" not in action["add"]["path"]):
        moved[add["path"]] = path = re.sub(r"[^/]+$", f"{uuid.uuid4()}.parquet", add["path"])
        shutil.copyfile(table / add["path"], table / path)
        commit.append({"remove": {"path": add["path"], "deletionTimestamp": now, "dataChange": False}})
        commit.append({"add": {**add, "path": path, "dataChange": False}})
    following, draft = last.with_stem(f"{int(last.stem) + 1:020}"), table / f".{uuid.uuid4()}"
    if last.with_suffix(".crc").exists():  # without it, Delta replays the whole log
        checksum = json.loads(last.with_suffix(".crc").read_text())
        for add in checksum.get("allFiles", []):
            add["path"] = moved.get(add["path"], add["path"])
        following.with_suffix(".crc").write_text(json.dumps(checksum) + "\n")
    draft.write_text("".join(json.dumps(action) + "\n" for action in commit))
    os.link(draft, following)
    draft.unlink()


def _compact_after_writes(spark):
    warehouse, execute = Path(spark.conf.get("spark.sql.warehouse.dir").removeprefix("file:")), spark.sql

    def compact(found):
        if found:
            _compact(warehouse / f"{found[1]}.db".lower() / found[2].lower())

    def sql(text, *more, **named):
        answer = execute(text, *more, **named)
        compact(_WRITE.match(text))
        return answer

    spark.sql, spark.stand_in_compact = sql, lambda name: compact(re.fullmatch(_NAME, name))
    frame = spark.range(0)
    for method in ("append", "overwrite"):
        _then_compact(type(frame.writeTo("a.b")), method, lambda writer, *_: writer._table_name)
    for method in ("saveAsTable", "insertInto"):
        _then_compact(type(frame.write), method, lambda _, name, *__: name)


def _then_compact(kind, method, table_of):
    """For the writers of Spark Connect."""
    original = getattr(kind, method)

    def write(self, *values, **named):
        original(self, *values, **named)
        if compact := vars(self._spark).get("stand_in_compact"):
            compact(table_of(self, *values))

    if not vars(kind).get(f"stand_in_compacts_{method}"):
        setattr(kind, method, functools.wraps(original, updated=())(write))
        setattr(kind, f"stand_in_compacts_{method}", True)


def _hide_errors_of_children(namespace):
    """A child's cells end as in IPython, and its caller learns only that it failed. It runs on the caller's thread."""
    notebooks, after_cell = namespace["dbutils"].notebook, getattr(_running, "after_cell", [])
    run = notebooks.run

    def run_as_job(*values):
        _running.after_cell = listeners = []
        try:
            return run(*values)
        except Exception as error:
            for listener in listeners:
                listener(SimpleNamespace(error_before_exec=None, error_in_exec=error))
        raise RuntimeError(_CHILD_FAILED)

    events = SimpleNamespace(register=lambda event, listener: {"post_run_cell": after_cell}[event].append(listener))
    notebooks.run, namespace["get_ipython"] = run_as_job, lambda: SimpleNamespace(events=events)


def prepare(namespace, options):
    spark = namespace["spark"]
    spark.sql = UnityCatalog(spark, options).sql
    if options.get("upkeep"):
        _compact_after_writes(spark)
    _hide_errors_of_children(namespace)
