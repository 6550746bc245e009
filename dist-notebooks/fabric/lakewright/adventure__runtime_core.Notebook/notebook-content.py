# Fabric notebook source

# METADATA ********************

# META {
# META   "kernel_info": {
# META     "name": "synapse_pyspark"
# META   },
# META   "dependencies": {}
# META }

# MARKDOWN ********************

# # Lakewright runtime: core
# 
# What every step shares: platform calls, the scheduler, the lock, the state log and loading a table. A run starts at `run_project`, and a load at `commit_rows`. A merge mostly runs as `merge_only_changes`. Dimensions, history and facts are in `runtime_model`.
# 
# Other notebooks pull this one in with `%run`. A deploy replaces it.
# 
# ## Contents
# 
# - **contract**
#   - `results`: The result of a run, which the orchestrator keeps in runs/<id>.json.
#   - `actions`: Work beside the graph: what each action takes, and what its steps give as `output`.
#   - `loads`: The ways in which rows enter a table.
#   - `changes`: What a change of definition means for a stored table.
#   - `constants`: The numbers that the command line and the runtime agree on.
#   - `diff`: What `diff` asks of Spark, and what it finds for each table.
#   - `erasures`: Who has been erased from a target, as salted digests, and what `erase` is asked and answers.
#   - `journals`: What the runtime keeps from one run to the next. A journal starts as {}, so every key of its value is optional.
#   - `ledger`: What a format has loaded, and the delivery that is under way.
#   - `patterns`: Regular expressions that both sides apply, in any letter case.
#   - `probe`: `doctor --live`: what its notebook is asked, and the report that it keeps up to date.
#   - `serving`: What makes a loaded table ready for its readers: grants, keys, tags, and what runs after a change.
#   - `settings`: What a run is told: the settings notebook that a deploy writes, and the options of one run.
#   - `state`: The files in a target's state folder that one side writes and the other reads.
# - **base**
#   - `masked_errors`: What may be said of an error that may quote a personal value.
#   - `masking`: Keeps the values of personal columns out of samples and messages.
#   - `redaction`: Keeps secrets out of messages.
#   - `errors`: Failures in words that name the cause, without Java's stack or Spark's plan.
#   - `advice`: The way out of a failure that comes from how a workspace is set up. Each `Host` has a table of them.
#   - `fast_path`: Marks a function as a fast path: it does what a plainer one does, for less, or declines by giving None or False.
#   - `spark_engine`: What only some Spark engines have. Spark Connect and serverless compute lack parts of it.
#   - `host`: The platform that a notebook runs on, as the rest of the runtime sees it. `hosts/` has a class for each.
#   - `kept_threads`: Threads that wait a moment for more work.
#   - `threads`: Work side by side, or one piece after another on a platform that refuses threads.
#   - `files`: The target's files, by paths relative to its files root.
#   - `sql`: Names and values as Spark SQL. Users' text enters a statement only through these.
#   - `frames`: Names and small values as parts of a DataFrame.
#   - `journal`: What a run must still know after a crash.
#   - `kept_property`: A property that is worked out once for each object.
#   - `key_digests`: Recognises an erased key by its salted digest, so that nothing has to keep the key.
#   - `problem_text`: A file's problem has two readers: its supplier, who is told what to send, and the engineer, who can set things.
#   - `scratch`: Holds rows in files, on an engine that cannot hold them itself.
#   - `settings`: What a run is told: the deployed settings, with its own parameters on top.
#   - `zones`: What holds for every time zone.
# - **base/hosts**
#   - `databricks`: Databricks: `dbutils`, widgets as parameters, and notebooks by their path.
#   - `fabric`: Fabric: `notebookutils`, variables as parameters, and notebooks by a name that is unique in the workspace.
#   - `local`: The local engine: plain Spark on a local disk, with the utilities of the platform whose notebooks it executes.
#   - `detect`: Tells which platform a notebook runs on.
# - **catalog**
#   - `commits`: What a Delta table's history says: which commits changed rows, whose they were, and which still stand.
#   - `delta_log`: A Delta table's newest version as the driver holds it. In SQL, the same answers cost up to three Spark jobs.
#   - `properties`: The table properties and hidden columns that several parts of the runtime read, and how a statement sets them.
#   - `table_history`: Reads Delta tables' histories, and remembers between runs where each table stood.
#   - `catalog`: What the catalog says of a table, asked once per run and again after each write.
#   - `type_shapes`: Which types hold which. A shape is a type in Spark's JSON form, so `plan` can ask without Spark.
#   - `conversions`: `convert`: SQL that casts a value, and SQL that tells whether it came through whole, with ANSI mode on or off.
#   - `renames`: `was`: which stored column each renamed one is.
#   - `column_changes`: What a stored table needs in order to take new columns. A run and `plan` both ask here, and say the same.
#   - `columns`: Fits incoming columns to a table's, refusing any change of type that could lose data.
#   - `protections`: What others have set on a table to guard it, and how a change of its columns bears on that.
# - **run**
#   - `erasures`: The register of the people who have been erased from this target.
#   - `lock`: One holder per target, with nothing but files: no write here needs to be atomic.
#   - `context`: What all the steps of one run share.
#   - `past_results`: The results of earlier runs, from their files.
#   - `step_definition`: How a notebook declares a step, or an action beside the graph.
#   - `arrivals`: When each format and export last brought rows. It is kept in the run's memory, so asking costs no Spark job.
#   - `entra`: Microsoft Entra tokens for a service principal.
#   - `file_swaps`: Replaces files by copies from which a person was erased. After a kill, the next run of any kind completes it.
#   - `freshness`: `freshness`: whether each format and export of a run has brought rows lately. It holds back no step.
#   - `table_writes`: The one way in which rows reach a table: from a temporary view, or from files where the catalog refuses that.
#   - `state_log`: The state log: three Delta tables that a run appends to once, at its end.
#   - `results`: The result of a run as a JSON file: the one way back to the command line, on every platform.
#   - `notify`: Tells people of rejected files, failed steps and late sources: a mail per recipient and run, and a webhook call.
#   - `table_rows`: How many rows each table has, carried forward by its commits' own metrics, so that no step has to count them.
#   - `step`: A step at work: what its function may ask for.
#   - `overrides`: `run --var`: which steps a run's own values of variables reach.
#   - `view_inputs`: Sees through a view to the Delta tables under it, without a Spark job.
#   - `skip_unchanged`: Whether a step can have anything to do. When in doubt, it runs.
#   - `take_back`: A change of columns comes before its load, which needs the new columns for its checks. If that fails, both do.
#   - `view_changes`: Gives a view another query without taking it from its readers.
#   - `view_swaps`: Puts a view where a table was, or a table where a view was. No statement does both, so the old one is dropped first.
#   - `run_step`: Performs one step, mostly on a thread of its own.
#   - `thread_trial`: A platform may tie its credentials to the notebook's own thread. Then what a step does fails in any other.
#   - `scheduler`: Runs steps side by side, each as soon as what it needs has finished.
#   - `orchestrate`: A whole run: take the lock, run the steps, log them, and hand back the result.
#   - `table_shapes`: Notes the columns of the project's tables after a run, so that `report`, `types` and `plan` need no Spark session.
# - **serve**
#   - `rest_api`: Calls to Microsoft's REST APIs, as a service principal or as whoever runs the notebook.
#   - `fabric_api`: What a run asks of Fabric's REST API: where a warehouse is, and a refresh of the SQL endpoint.
#   - `power_bi`: Refreshes a Power BI semantic model, and waits for the outcome.
#   - `tables`: The tables that readers see: each entity's own, and never a stage, a quarantine or a table of deleted keys.
#   - `after_actions`: What one entry of `after` does.
#   - `after_entries`: The entries of `after` as one list: statements first, then the SQL endpoint, then semantic models, each once.
#   - `after`: `after`: steps at the end of a run, for each entry whose tables differ from when it last succeeded.
#   - `estate`: What Lakewright has put on tables, and where it need not look again.
#   - `grant_places`: Where a grant is kept: on a table in Unity Catalog, or on its copy in a Fabric Warehouse.
#   - `grants`: `grants`: a step at the end of a run, which is there only if a table was written or its grants were changed.
#   - `keys`: Primary and foreign keys in Unity Catalog. They only inform, so a refusal is a warning and fails nothing.
#   - `key_columns`: NOT NULL on the columns of a primary key. That is a commit, so the table's own step makes it, before any reads it.
#   - `tags`: Tags the personal columns in Unity Catalog, so that they can be searched for. A refusal is a warning.
# - **load**
#   - `keys`: One row per key, before anything is written: MERGE would insert both of two new rows in silence.
#   - `equal_rows`: Which rows are also among others. Here a null equals a null.
#   - `column_rules`: `on_update`: what a merge does with each column of a row whose key it has stored.
#   - `target`: The table that a step loads: how it is made, written and reshaped.
#   - `append_comparison`: Compares a stage with the rows that an unfinished run appended, which it reads from the table's earlier versions.
#   - `append_origin`: The origin of a stage: all that decides its rows but the clock and chance.
#   - `tombstones`: The deletes of a change feed, kept so that an older row that comes later cannot bring its key back.
#   - `merge`: What a merge means: by key, a new row is inserted, a changed one updated, and a flagged or missing one deleted.
#   - `write_id_trial`: Finds out, on a table made for the purpose, whether this platform's commits keep a write's id.
#   - `write_ids`: A write that must not happen twice carries an id in its own commit, so the table can tell whether it landed.
#   - `append`: Appends once: after a run that did not finish, the rows that it had appended are not appended again.
#   - `batch`: What one pass over a batch tells Delta: which files can hold its keys, and whether it is small.
#   - `samples`: A few of the rows at fault, for a message.
#   - `conversion_checks`: Before `convert` writes: every stored value must come through whole, and no two keys may become one.
#   - `ownership`: Whether a step may write a table: Lakewright leaves alone what it did not create.
#   - `table_properties`: Brings a table's comments, properties and clustering into line with its definition.
#   - `change_columns`: Renames, converts and drops a table's stored columns as its definition asks, ahead of a load.
#   - `dropped_or_restored`: Notices when a staged table has lost its rows: to a DROP, to a RESTORE, or to a stage that has none.
#   - `erased_rows`: Keeps erased people out of a load.
#   - `issued_keys`: The surrogate keys that a dimension ever gave out, which facts may hold even after their rows have gone.
#   - `merge_fast_paths`: Cheaper ways to the rows that merge.py gives.
#   - `merge_in_one_pass`: Checks a stage and compares it with its table in one pass, which holds only the rows that differ.
#   - `update_events`: What a batch, the stored rows and the tombstones say of each key, in the one shape that the rules fold.
#   - `update_fold`: What the rules of `on_update` mean: a key's events, in their order, fold into one row.
#   - `on_update`: Applies `on_update` ahead of a merge: a batch becomes one whole row per key, which then only has to be written.
#   - `stored_edits`: Changes to stored rows that go into the same commit as a load: a fact's keys, or a re-sent file's rows.
#   - `replace_by`: New rows take the place of the stored ones that share their values in some columns, in one commit.
#   - `load`: Puts rows into a step's table by its load rule, in one commit of data.
#   - `parquet_views`: A name that is a view of one folder of Parquet. Each folder is a version, numbered by its time in milliseconds.
# - **staging**
#   - `stage_secrets`: A stage notebook runs elsewhere, and notes which secrets it fetched. Fetching them again lets this run hide them.
#   - `child_notebook`: Runs a stage notebook, and makes its failure the step's.
#   - `held_watermarks`: A run with `--var` may load rows beyond a watermark while it leaves out others below them.
#   - `increment`: is_incremental(): whether a stage may leave out what its target already holds.
#   - `places`: Where a line of a stage's query was written.
#   - `reads`: The tables that a stage reads and that its text does not show: Spark's analysed plan names them.
#   - `stages`: The five forms of a stage. Each gives the rows to load.
#   - `watermark`: {{ watermark(column) }}: the largest value in the target that is not of the future, as a literal.
# - **actions**
#   - `clean`: `lakewright clean`: removes what Lakewright made under a target's schema_prefix, and nothing else.
#   - `diff_columns`: The columns of two tables: how they differ, and each shared one in a form that compares exactly.
#   - `table_patterns`: The stored tables that a name such as `bronze.sales_*` stands for.
#   - `diff_sides`: Where `diff` finds a table's rows: on a target as it is now, or as they were before a run.
#   - `diff_members`: Takes out of two tables what may differ though they say the same: surrogate keys, and the times of runs.
#   - `diff_rows`: Compares two tables' rows by their values, never by a hash.
#   - `diff`: `lakewright diff`: compares each table with another target's, or with what it was before a run.
#   - `erase_findings`: What a step of an erasure is asked, and what it has to tell.
#   - `erase_folders`: Erases from folders of Parquet: a format's bronze, and an export's files.
#   - `erase_results`: Takes a person out of the samples and messages of a result.
#   - `erase_table`: Deletes or blanks the rows of erased people in a Delta table, in a commit that names no key.
#   - `erase_history`: Redacts what past runs have said of a person: in their result files, and in the state log.
#   - `erase`: `lakewright erase`: notes a key in the register, then takes it out of files, tables and past results, in that order.
#   - `erase_again`: Keeps an erasure in force: after a rollback has restored a table, and after a kill.
#   - `maintain`: `lakewright maintain`: compacts the project's tables, and removes the files that no kept version needs.
#   - `rollback`: `lakewright rollback`: restores each table that a run changed to its version before.
#   - `scenario_rows`: A scenario's rows, which travel as text: read as a table's types, and compared with its rows.
#   - `scenario`: `lakewright test`: plays each scenario's batches through the real steps, in schemas and a folder of its own.

# MARKDOWN ********************

# ## contract
# 
# All that crosses to the command line or is kept between runs. Generated from src/contract.

# MARKDOWN ********************

# ### `results`, `actions`, `loads`, `changes`, `constants`

# CELL ********************

# ===== contract/results.py =====
"""The result of a run, which the orchestrator keeps in runs/<id>.json."""

# Do not edit: scripts/contract.mjs writes this from src/contract/results.ts.

from typing import Literal, TypedDict


class _ReportedProblemOptional(TypedDict, total=False):
    place: str
    """Where a person finds it in such a file, as in Orders!C7."""
    advice: str
    """What only the engineer can set. A supplier is not told."""


class ReportedProblem(_ReportedProblemOptional):
    line: int | None
    """In a workbook or a Parquet file, the row."""
    column: str | None
    value: str | None
    message: str
    """What is wrong and what to send, and then any `advice`."""


class _FileResultOptional(TypedDict, total=False):
    problem_count: int
    """Exact, where `problems` is a sample."""
    loaded: int
    quarantined: int
    notes: list[str]
    moved_to: str | None
    """A path under the files root, like `report`."""
    report: str | None


class FileResult(_FileResultOptional):
    name: str
    outcome: str
    """loaded, already_loaded, or an outcome that starts with error_."""
    rows: int
    problems: list[ReportedProblem]


CheckStatus = Literal["passed", "warned", "failed"]


class CheckResult(TypedDict):
    check: str
    severity: str
    status: CheckStatus
    count: int
    message: str | None
    samples: list[dict[str, str | None]]


class TableWrite(TypedDict):
    table: str
    """catalog.schema.table"""
    table_id: str | None
    version_before: int | None
    """Null where the step created the table."""
    version_after: int | None
    """Null where the write failed, or the run was killed during it."""


StepStatus = Literal["waiting", "running", "succeeded", "unchanged", "failed", "skipped"]
"""waiting and running occur only while the run does."""


class Requeued(TypedDict):
    """What became of a format's quarantined rows. Only the remaining ones are still there."""

    loaded: int
    superseded: int
    """They pass, and a later file has taken their place."""
    remaining: int


class Freshness(TypedDict):
    name: str
    """A format or an export."""
    status: CheckStatus
    last_rows_at: str | None
    """Null where it is not known to have brought any."""
    since: str
    """That time, or else that of its first run."""
    seconds: float
    """From `since` to this run."""
    warn_seconds: float | None
    fail_seconds: float | None
    message: str


VariableValues = dict[str, str | float | bool]


class _StepResultJsonOptional(TypedDict, total=False):
    requeued: Requeued | None


class StepResultJson(_StepResultJsonOptional):
    name: str
    status: StepStatus
    inserted: int
    updated: int
    deleted: int
    seconds: float
    error: str | None
    files: list[FileResult]
    notes: list[str]
    checks: list[CheckResult]
    writes: list[TableWrite]
    watermark: str | None
    kind: str
    definition: str
    """The hash of the step's rendered work."""
    needs: list[str]
    started_at: str | None
    ended_at: str | None
    output: object
    """What an action has to tell the command line."""


RunStatus = Literal["running", "succeeded", "failed", "cancelled", "killed", "refused", "unknown"]
"""refused: the target was held. unknown: the connection was lost, and the run may be going on."""


class _RunResultOptional(TypedDict, total=False):
    vars: VariableValues
    """The variables that it overrode."""
    requeue: bool
    freshness: list[Freshness]
    """Of each of its entities that has the key."""
    table_rows: dict[str, int]
    """By a table that it wrote, the rows that it left there, where that is known."""
    some_tables_of: list[str]
    """The exports of which only some tables were selected."""


class RunResult(_RunResultOptional):
    run: str
    status: RunStatus
    target: str
    commit: str | None
    project: str
    action: str
    """run, or the name of other work such as rollback."""
    full_refresh: bool
    started_by: str | None
    started_at: str
    ended_at: str | None
    seconds: float
    error: str | None
    notes: list[str]
    steps: list[StepResultJson]


# ===== contract/actions.py =====
"""Work beside the graph: what each action takes, and what its steps give as `output`."""

# Do not edit: scripts/contract.mjs writes this from src/contract/actions.ts.

from typing import Literal, TypedDict


class RollbackArguments(TypedDict):
    run: str
    """The run to undo."""
    steps: list[str]
    """Those of its steps that wrote a table or took a file."""
    writes: list[TableWrite]
    """One for each table."""
    force: bool
    preview: bool
    """Changes nothing, and leaves no row in the state log."""


class Restore(TypedDict):
    table: str
    to_version: int | None
    action: Literal["restore", "empty", "leave"]
    """empty: the run created the table, which loses its rows and keeps its history."""
    later: list[str]
    """Later writes that restoring would lose."""
    reason: str | None
    """Why it is left."""


class MaintainArguments(TypedDict):
    tables: list[str]
    """A name may end in *."""
    adopted: list[str]
    """Those of the tables that Lakewright did not create, and may look after."""
    retain_days: int | None


class Compaction(TypedDict):
    files_compacted: int
    files_written: int


class CleanArguments(TypedDict):
    schemas: list[str]
    """Without the sandbox's prefix."""
    preview: bool
    """Changes nothing, and leaves no row in the state log."""


class CleanedTables(TypedDict):
    removed: list[str]
    """Tables and views that Lakewright made in the sandbox."""
    kept: list[str]
    """What someone else put in its schemas."""


TextRows = list[list[str | None]]
"""A scenario's rows travel as text, which Spark reads as each column's type."""


class _GivenTableOptional(TypedDict, total=False):
    like_stored: bool
    """Where the target has the table, its columns count, not `columns`."""


class GivenTable(_GivenTableOptional):
    table: str
    columns: dict[str, str]
    """The type of each."""
    rows: TextRows
    is_written: bool
    """A step may write to it, so a view will not do."""


class ScenarioBatchExpect(TypedDict):
    columns: list[str]
    rows: TextRows


class _ScenarioBatchOptional(TypedDict, total=False):
    files: dict[str, str]
    """The text of each, by its path under the files root."""
    expect: ScenarioBatchExpect
    error: str


class ScenarioBatch(_ScenarioBatchOptional):
    at: str
    given: list[GivenTable]


class _ScenarioOptional(TypedDict, total=False):
    skips_checks: bool


class Scenario(_ScenarioOptional):
    name: str
    file: str
    entities: list[str]
    """Those to run, in order. The last is the one under test, and `table` is its table."""
    table: str
    prefix: str
    """Goes before each of `schemas`, which are dropped afterwards."""
    schemas: list[str]
    batches: list[ScenarioBatch]


class ScenarioArguments(TypedDict):
    scenarios: list[Scenario]


class RowDiff(TypedDict):
    columns: list[str]
    missing: TextRows
    unexpected: TextRows
    matching: TextRows


class _ScenarioFailureOptional(TypedDict, total=False):
    columns: list[str]
    missing: TextRows
    unexpected: TextRows
    matching: TextRows


class ScenarioFailure(_ScenarioFailureOptional):
    """It has the rows where the table differs from what was expected."""

    batch: int


class CheckArguments(TypedDict):
    files: list[str]
    """Absolute paths on the engine's machine."""


class ListingArguments(TypedDict):
    export: str
    """Whose database to list."""
    preview: bool
    """Changes nothing, and leaves no row in the state log."""


class ListedTableColumns(TypedDict):
    name: str
    type: str


class ListedTable(TypedDict):
    name: str
    """Schema.Table, as an export's `tables` takes it."""
    rows: int
    """The database's estimate."""
    keys: list[str]
    columns: list[ListedTableColumns]
    """With Spark's types. A bare `decimal` gets its size when it is exported."""


ActionName = Literal["rollback", "maintain", "clean", "diff", "erase", "test", "check", "list_source_tables"]


# ===== contract/loads.py =====
"""The ways in which rows enter a table."""

# Do not edit: scripts/contract.mjs writes this from src/contract/loads.ts.

from typing import Literal

LoadRule = Literal["merge", "append", "replace", "replace_by"]

UpdateRule = Literal["overwrite", "keep_first", "ignore_null", "on_change"]

LostColumnRule = Literal["keep", "fail", "drop"]


# ===== contract/changes.py =====
"""What a change of definition means for a stored table."""

# Do not edit: scripts/contract.mjs writes this from src/contract/changes.ts.

from typing import Literal, TypedDict


WayOut = Literal["was", "convert", "on_lost_column", "restate", "full_refresh"]

ChangeEffect = Literal["adds", "rewrites", "warns", "fails"]


class TableFinding(TypedDict):
    effect: ChangeEffect
    column: str | None
    message: str
    needs: list[WayOut]
    """Each of these settles it. The likeliest is first."""


class _LoadedAsOptional(TypedDict, total=False):
    is_view: bool
    definition: str
    """The hash of the step that last loaded it, unless rolled back since."""
    history: str
    """The hash of what decided its versions in that load."""


class LoadedAs(_LoadedAsOptional):
    """What `plan` must know of a stored table beside its columns."""

    was: dict[str, list[str]]
    """The earlier names that the table has noted for its columns."""
    has_members: bool
    """It has history or a surrogate key."""


class TableQuestion(TypedDict):
    """What `plan` asks templates/plan_tables.py about one table."""

    table: str
    stored: dict[str, object]
    """By column, its type in Spark's JSON form."""
    noted: dict[str, list[str]]
    new: dict[str, object] | None
    """Null where the new rows' columns are not known."""
    filled_elsewhere: list[str]
    loses_members: bool
    was: dict[str, list[str]]
    convert: list[str]
    on_lost: LostColumnRule


# ===== contract/constants.py =====
"""The numbers that the command line and the runtime agree on."""

# Do not edit: scripts/contract.mjs writes this from src/contract/constants.ts.

CONTRACT_VERSION = 1

OLDEST_CONTRACT_VERSION = 1

JOURNAL_FORMAT = 2

LOCK_SECONDS = 180

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `diff`, `erasures`

# CELL ********************

# ===== contract/diff.py =====
"""What `diff` asks of Spark, and what it finds for each table."""

# Do not edit: scripts/contract.mjs writes this from src/contract/diff.ts.

from typing import Literal, TypedDict


class DiffVersions(TypedDict):
    start: str
    end: str
    open_end: str | None
    is_dated: bool
    """The rows say when they took effect. Otherwise the time is that of a run."""


class DiffTable(TypedDict):
    table: str
    """schema.table, which may end in *."""
    keys: list[str]
    was: dict[str, list[str]]
    """By column, its earlier names."""
    personal: list[str] | None
    """Null where not even an error can hold a personal value."""
    personal_all_but: list[str] | None
    surrogate_key: str | None
    unknown_key: int
    versions: DiffVersions | None
    points_at: dict[str, str]
    """By column, the dimension whose surrogate keys it holds."""


class DiffTarget(TypedDict):
    name: str
    catalog: list[str]
    """The parts of a table's name before its schema."""
    schema_prefix: str


class DiffRun(TypedDict):
    run: str
    started_ms: int
    writes: list[TableWrite]
    """One for each table."""


class DiffArguments(TypedDict):
    tables: list[DiffTable]
    dimensions: list[DiffTable]
    """Those that the tables point at."""
    claimed: list[str]
    """Tables that no name with a * stands for."""
    against: DiffTarget | None
    before: DiffRun | None
    ignore: list[str]
    """Columns to leave out, in lower case."""
    samples: int
    """How many of each kind of change, for each table."""
    preview: Literal["true"]


class DiffSample(TypedDict):
    change: Literal["added", "removed", "changed"]
    key: dict[str, str | None]
    before: dict[str, str | None]
    """Of a changed row, only the columns that differ."""
    after: dict[str, str | None]
    rows: int
    """Above 1 where a key or a whole row repeats."""


class DiffOfColumn(TypedDict):
    column: str
    change: Literal["added", "dropped", "retyped", "renamed"]
    before: str | None
    """Its type; of a renamed one, its name."""
    after: str | None


class TableDiff(TypedDict):
    table: str
    status: Literal["same", "differs", "added", "removed", "skipped", "failed"]
    """added and removed: the table is on one side only."""
    added: int
    removed: int
    changed: int
    columns: dict[str, int]
    """By column, in how many of the changed rows it differs."""
    samples: list[DiffSample]
    keys: list[str]
    """What rows were matched by. Without any, whole rows were."""
    schema: list[DiffOfColumn]
    notes: list[str]
    """With the reason for skipped, and the error for failed."""


# ===== contract/erasures.py =====
"""Who has been erased from a target, as salted digests, and what `erase` is asked and answers."""

# Do not edit: scripts/contract.mjs writes this from src/contract/erasures.ts.

from typing import Literal, TypedDict


class _PersonalNamesOptional(TypedDict, total=False):
    all_but: list[str]
    """Where it cannot be told which: every column counts but these."""


class PersonalNames(_PersonalNamesOptional):
    columns: list[str]
    """In lower case."""


class ErasedMembers(TypedDict):
    """The versions of a dimension whose `columns` hold the key."""

    table: str
    columns: list[str]
    surrogate_key: str


class _ErasurePlaceOptional(TypedDict, total=False):
    through: ErasedMembers
    guards: bool
    """Later loads pass over the key: in a source, or of a dimension's member."""
    blank: PersonalNames
    keep: list[str]
    """The columns that are never blanked."""
    disguise: list[str]
    """Personal columns that tell rows apart. Text in them gives way to its digest."""


class ErasurePlace(_ErasurePlaceOptional):
    table: str
    entities: list[str]
    """Those that load it."""
    action: Literal["delete", "blank", "rebuild", "hold"]
    """hold: a format's step erases from it. As after a rebuild, no earlier version may be restored."""
    columns: list[str]
    """Those that hold the key; with `through`, the one that holds a surrogate key."""


class _ErasureRuleOptional(TypedDict, total=False):
    clean_from: list[str | int]
    """Of a table that is rebuilt or held: its id, and its first version without these people."""


class ErasureRule(_ErasureRuleOptional):
    place: ErasurePlace
    digests: list[str]
    """Each is the digests of a key's columns, joined by dots. See base/key_digests.py."""


class ErasureRecord(TypedDict):
    run: str
    """The run that began it."""
    at: str
    by: str
    entity: str
    columns: list[str]
    digest: str
    finished_at: str | None


class ErasureRegister(TypedDict, total=False):
    """The journal erasures/register. It must not be lost, or later deliveries bring people back."""

    salt: str
    records: list[ErasureRecord]
    rules: list[ErasureRule]
    restored: list[str]
    """The tables that a rollback has restored, and has not erased from again yet."""


class FileSwap(TypedDict):
    """A file in erasures/swaps/, while files are replaced by their copies without a person."""

    remove: list[str]
    copy: list[list[str]]


class PublishedCopyPrincipal(TypedDict):
    tenant_id: str
    client_id: str
    secret: str


class _PublishedCopyOptional(TypedDict, total=False):
    principal: PublishedCopyPrincipal


class PublishedCopy(_PublishedCopyOptional):
    entity: str
    source: str
    warehouse: str
    table: str
    columns: list[str]
    adopt: bool


class EraseArguments(TypedDict):
    entity: str
    columns: list[str]
    salt: str
    digests: list[str]
    """The first is that of the key as its own table holds it. The key itself is never sent."""
    similar: list[str]
    """Of the key in lower case and without spaces around it. They are not kept."""
    places: list[ErasurePlace]
    """Each after those that it is made from."""
    formats: list[str]
    """The steps that take the files."""
    patterns: list[str]
    """Of all the project's formats, as regular expressions."""
    exported: dict[str, str]
    """By table, the export whose folders hold its rows."""
    published: list[PublishedCopy]
    steps: list[str]
    """Those whose past results may quote the person."""
    personal: list[str]
    """The personal columns of the formats, by name and by heading, in lower case."""
    preview: bool
    """Changes nothing, and leaves no row in the state log."""


class _RemovalOptional(TypedDict, total=False):
    reason: str
    """Why a file is removed and not rewritten."""


class Removal(_RemovalOptional):
    place: str
    """A table, or a path under the files root."""
    action: Literal["delete", "blank", "rebuild", "rewrite", "remove", "publish", "redact"]
    rows: int | None
    """Null where they cannot be counted."""


class Remainder(TypedDict):
    place: str
    kind: Literal["old_versions", "table_log", "data"]
    what: str
    until: str | None
    """The time from which it can be cleared. Null: somebody has to act."""


class ErasureFindings(TypedDict):
    removed: list[Removal]
    remaining: list[Remainder]

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `journals`, `ledger`, `patterns`, `probe`

# CELL ********************

# ===== contract/journals.py =====
"""What the runtime keeps from one run to the next. A journal starts as {}, so every key of its value is optional."""

# Do not edit: scripts/contract.mjs writes this from src/contract/journals.ts.

from typing import TypedDict


class _JournalFileOptional(TypedDict, total=False):
    format: int
    """Without it, 1. The code that reads a value migrates it, by its keys."""


class JournalFile(_JournalFileOptional):
    """<name>.0.json and <name>.1.json. Saves alternate between the two, and the newer whole one counts."""

    sequence: int
    value: object


class OpenRuns(TypedDict, total=False):
    """The journal open_runs."""

    unlogged: list[str]
    """The runs that are not in the state log yet."""
    unfinished: list[str]
    """The runs that were killed since the last whole one that succeeded."""
    has_had_overrides: bool
    """Some run overrode a variable, so a step's watermark may be held."""


LastKeys = dict[str, int]
"""The journal last_keys: by table id, the largest surrogate key before a rollback."""


class StepMemory(TypedDict, total=False):
    seconds: float
    inputs: str
    """The fingerprint of all that decided its rows."""
    outputs: list[str | None]
    """The fingerprint of each table that it writes."""
    table: list[str | int | None]
    """How it left its table: name, id and version. A rollback clears the version."""
    is_replaced: bool
    """Whether that load replaced all rows with those of other tables."""
    pointed: list[str | list[str | None]]
    """When a fact's keys were last right: its definition, and its dimensions' and its own fingerprints."""
    watermark: list[str | None]
    """Its table's fingerprint after a load, a column, and the largest value there as a literal."""
    log_exists: bool
    """Only under the empty name, which stands for the run itself."""
    null_keys: bool
    """Only earlier releases read this and the next."""
    commit: list[str | int | None]


TableHeads = dict[str, list[str | int]]
"""By table: its id, the time of its last commit, its version, and the last version that changed rows."""

CountedRows = dict[str, list[str | int]]
"""By table: its id, a version, and how many rows it had at that version."""


class ArrivalTold(TypedDict):
    status: str
    at: str


class _ArrivalOptional(TypedDict, total=False):
    told: ArrivalTold
    """The last notice that it is late."""


class Arrival(_ArrivalOptional):
    at: str
    """When it last brought rows, or without any, when it first ran."""
    has_rows: bool


Arrivals = dict[str, Arrival]
"""By format or export."""

RunMemory = dict[str, StepMemory]
"""The journal memory: by step, what earlier runs learned. The keys with a space are no steps."""


class WriteIntent(TypedDict):
    """Saved before a write that must not happen twice, whose commit then carries the id."""

    id: str
    version: int
    """The table's version before the write, or -1."""


class AppendAttempt(TypedDict):
    id: str | None
    """Null for one that format 1 began. The next two are as in a WriteIntent."""
    version: int
    through: list[str]
    """The steps above it that its origin looks through."""
    origin: str | None
    """The fingerprint of what decided its rows, and the day."""
    continues: bool
    """It adds to the rows of the attempts before it. Any other was the whole stage."""


class _StepJournalAppendsOptional(TypedDict, total=False):
    is_finished: bool


class StepJournalAppends(_StepJournalAppendsOptional):
    run: str
    attempts: list[AppendAttempt]


class StepJournalAppend(TypedDict):
    run: str
    work: list[object]
    version: int


class StepJournal(TypedDict, total=False):
    """The journal steps/<name>, as any step may use it. Formats and exports add keys of their own."""

    appends: StepJournalAppends
    """The attempts to append a stage since the step last finished."""
    append: StepJournalAppend
    """Format 1's only attempt."""
    published: list[str | list[str] | None] | None
    """What the warehouse has: the table's fingerprint, the place and the columns."""
    publishing: bool
    held_watermarks: dict[str, str | None]
    """By column, the literal that its watermark was before a run with --var. Null: its default."""
    created_in_warehouse: list[list[str]]
    """The warehouse and name of each table that publishing made."""


class ExportJournal(TypedDict, total=False):
    """What the step of an exported table adds to its journal."""

    table: str
    unfinished: list[str]
    """Folders to remove if the step is cut short."""
    identity: list[object] | None
    """The relation, filters, watermark and columns that were read. Null while a change is under way."""
    content: list[str | None]
    """The fingerprints of the rows last loaded whole, and of the table after that."""
    saw_all_rows: bool
    """No row security hid any."""
    read_at: str
    """When the last read began, in UTC."""
    seen: list[str | int | None]
    """The table's id and version after the last write."""
    late_columns: list[str]
    """Null in some rows only because those were exported without them."""
    misdated: list[str]
    """The first and last source time that no zone had reached."""
    has_unsound_versions: bool
    """Some version of the table lacks rows below its own watermark."""


class ViewChange(TypedDict):
    """A file in view_changes/, while a view gets another query in several statements."""

    view: str
    """Qualified and quoted."""
    replaces: str
    """The fingerprint of the text that it had."""
    properties: dict[str, str]
    """Those that go with its new text."""


class ViewSwap(TypedDict):
    """A file in view_swaps/, while a view takes a table's place, or a table a view's."""

    name: str
    """Qualified and quoted."""


# ===== contract/ledger.py =====
"""What a format has loaded, and the delivery that is under way."""

# Do not edit: scripts/contract.mjs writes this from src/contract/ledger.ts.

from typing import TypedDict


PageIndex = list[list[str]]
"""For each page of loaded files, in order: the first name that it may hold, and its file."""

LoadedFilesPage = list[list[str | bool]]
"""A file in steps/<name>-files/. Each load is a name, an identity, a run, and whether it brought rows."""


class FileMove(TypedDict):
    path: str
    size: int
    modified_ms: int
    reports: dict[str, str]
    """By path, the text of each report to put beside the file."""
    result: FileResult


LeftFile = list[str | int]
"""The path, size and time of a landed file that has been dealt with, but could not be removed."""


class PendingPart(TypedDict):
    """What it takes to commit a part's rows in a later run."""

    of: str
    """The format, whose own pending delivery has the files."""
    files: int
    """How many have rows in the bronze folder."""
    resent: LoadedFilesPage
    """The earlier files whose place they take."""


class _PendingDeliveryOptional(TypedDict, total=False):
    write: WriteIntent
    """One that format 1 began lacks this and the next four."""
    rebuilds: bool
    last: str | None
    """The identity of its last file."""
    last_sequence: int
    loaded_files: PageIndex | None
    """Moves to the ledger with the commit."""
    attempt: str
    """Its folder in the format's work folder. Without it, that folder itself."""
    set_aside_write: WriteIntent
    is_committed: bool
    skipped_sequences: int
    """Moves to the ledger with the commit."""
    part: PendingPart
    parts: list[str]
    """Of a format with parts: those that it had."""
    is_in_bronze: bool
    """Of a format with parts: each has its rows there, and is to commit them."""


class PendingDelivery(_PendingDeliveryOptional):
    run: str
    bronze: str | None
    """The folder of its rows."""
    moves: list[FileMove]
    set_aside: dict[str, str]
    """By number, the files with rows for the quarantine table."""


class PastDelivery(TypedDict):
    run: str
    last: str
    """The identity of its last file."""
    versions: list[int]
    """Those of the table that brought its rows."""


class WatchedTable(TypedDict):
    name: str
    id: str
    version: int
    """Its history has been looked at up to here."""
    ids_from: int
    """After this version, each of the format's own commits carries a write id."""


class FormatLedger(TypedDict, total=False):
    """What the step of a format adds to its journal."""

    table: WatchedTable
    deliveries: list[PastDelivery]
    """The latest ones."""
    rolled_back: list[str]
    """The runs whose deliveries are no longer in the table."""
    rolled_back_to: dict[str, int]
    """By table, the version to which `rollback` has restored it since the last run."""
    loaded_files: PageIndex | None
    """In an append. Null where bronze has to tell."""
    last_sequence: int
    """The number of the last file in bronze."""
    skipped_sequences: int
    """How many numbers below that went to other formats of the table."""
    other_formats: list[str]
    """Those that have loaded the table too, since it was last rebuilt."""
    left_in_landing: list[LeftFile]
    pending: PendingDelivery
    """A delivery that is not yet seen through."""


class Format1Mark(TypedDict):
    """Where a table's history stood before a write."""

    id: str | None
    version: int


class Format1DeliveryAppend(TypedDict):
    mark: Format1Mark
    rows: int
    rebuilt: bool


class Format1Delivery(TypedDict, total=False):
    """The keys of a pending delivery that only format 1 has."""

    loaded: list[list[str]]
    append: Format1DeliveryAppend
    set_aside_mark: Format1Mark
    set_aside_rows: int


class Format1Ledger(TypedDict, total=False):
    """The keys of a ledger that only format 1 has."""

    loaded: list[list[str]]
    """The name, identity and run of the last 10,000 files."""
    table_id: str | None


# ===== contract/patterns.py =====
"""Regular expressions that both sides apply, in any letter case."""

# Do not edit: scripts/contract.mjs writes this from src/contract/patterns.ts.

UNFINISHED_FILE = "[.](tmp|part|partial|filepart|crdownload)$"

VOLATILE_WORDS = "current_\\w+|localtimestamp|session_user|tablesample"

VOLATILE_TEXTS = "now|today|yesterday|tomorrow"

VOLATILE_FUNCTIONS = [
    "now|getdate|curdate|unix_timestamp",
    "rand\\w*|uniform|uuid|shuffle|aes_encrypt",
    "monotonically_increasing_id|spark_partition_id|input_file_\\w+",
    "user|is_\\w*member|secret|try_secret",
    "reflect|try_reflect|java_method|http_request|ai_\\w+",
    "identifier|table_changes|read_\\w+",
]


# ===== contract/probe.py =====
"""`doctor --live`: what its notebook is asked, and the report that it keeps up to date."""

# Do not edit: scripts/contract.mjs writes this from src/contract/probe.ts.

from typing import Literal, TypedDict


class ProbePlace(TypedDict):
    """Where one probe makes its tables and files."""

    id: str
    schema: str
    folder: str
    """Under the target's files root."""


class ProbeRequestDrivers(TypedDict):
    export: str
    scheme: str
    driver: str
    is_seeded: bool


class ProbeRequest(TypedDict):
    target_files_root: str
    """The probe's own files root is its folder in there."""
    report: str
    """The path of the report, under the target's files root."""
    place: ProbePlace
    abandoned: list[ProbePlace]
    """Those of earlier probes that did not clean up."""
    shortcuts: list[str]
    """The landing folders that are shortcuts, and exist."""
    secrets: list[str]
    """Those that the project reads."""
    packages: list[str]
    """The Python modules that the project's formats import."""
    publishes: bool
    drivers: list[ProbeRequestDrivers]
    """The scheme is empty where the URL is a secret, and the driver where the scheme decides."""


class _ProbeFindingOptional(TypedDict, total=False):
    hint: str


class ProbeFinding(_ProbeFindingOptional):
    check: str
    status: Literal["ok", "warning", "failed"]
    message: str


class ProbeReport(TypedDict):
    stage: Literal["including", "probing", "ended"]
    """including: the notebook has started, is about to `%run` the runtime, and has made nothing."""
    findings: list[ProbeFinding]
    untried: list[str]
    """The checks that have not ended. The first is under way."""
    removed: list[str]
    """The ids of the places that are gone."""

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `serving`, `settings`, `state`

# CELL ********************

# ===== contract/serving.py =====
"""What makes a loaded table ready for its readers: grants, keys, tags, and what runs after a change."""

# Do not edit: scripts/contract.mjs writes this from src/contract/serving.ts.

from typing import Literal, TypedDict


class EntraClient(TypedDict):
    tenant_id: str
    client_id: str
    secret: str
    """The name of the secret, not its value."""


class SqlHole(TypedDict):
    of: Literal["own_table", "other_table", "catalog", "var"]
    name: str
    """A table's may hold {{ var("name") }}."""
    place: Literal["code", "string", "name"]
    """On its own, inside a string literal, or as part of a name."""


class _AfterActionOptional(TypedDict, total=False):
    sql: list[str | SqlHole]
    model: str
    workspace: str
    """That of the model. Default: the target's."""
    client: EntraClient


class AfterAction(_AfterActionOptional):
    """One entry of `after`."""

    does: Literal["sql", "sql_endpoint", "semantic_model"]
    file: str
    """Where it was written."""


Grantees = dict[str, list[str]]
"""By privilege, such as SELECT, who is to have it."""


class _PublishedToOptional(TypedDict, total=False):
    client: EntraClient


class PublishedTo(_PublishedToOptional):
    warehouse: str
    table: str


class ServedEntity(TypedDict, total=False):
    """In a step's declaration, and no part of its hash: a change here loads nothing again."""

    grants: Grantees
    inherits_grants: bool
    """Whether it also gets those of the settings. Default: true."""
    adopted: list[str]
    """The tables that count as the entity's though Lakewright did not create them."""
    published: PublishedTo
    after: list[AfterAction]
    primary_key: list[str]
    """Only columns that no load leaves null."""
    foreign_keys: dict[str, list[str]]
    """By column: a table and its key."""
    personal: dict[str, list[str]]


class ServedTarget(TypedDict, total=False):
    """In the settings: what the project file and the target say for all entities."""

    grants: Grantees
    after: list[AfterAction]
    declares_keys: bool


class ServedMemory(TypedDict):
    """By table, the fingerprint of what was last put in place. An empty one has it looked at again."""

    grants: dict[str, str]
    keys: dict[str, str]
    not_null: dict[str, str]
    tags: dict[str, str]
    killed_runs: list[str]
    """Those that have been made up for."""


class GivenToTable(TypedDict, total=False):
    grants: list[list[str]]
    """Each a principal and a privilege."""
    not_null: list[str]
    """The columns that Lakewright has ever made NOT NULL."""


GivenByLakewright = dict[str, GivenToTable]
"""The journal given: by table, what Lakewright may take back. It is saved before it is given."""


class AfterProgress(TypedDict):
    seen: dict[str, str]
    """The fingerprints of its tables when it last succeeded."""
    state: Literal["done", "owed", "held"]
    """held: a failed step kept it from being tried."""


AfterJournal = dict[str, AfterProgress]
"""The journal after: by the fingerprint of an entry of `after`."""


# ===== contract/settings.py =====
"""What a run is told: the settings notebook that a deploy writes, and the options of one run."""

# Do not edit: scripts/contract.mjs writes this from src/contract/settings.ts.

from typing import Literal, TypedDict


class NotifySettingsEmailSmtpPassword(TypedDict):
    secret: str
    """The secret's name in the secret scope or Key Vault; locally, LAKEWRIGHT_SECRET_<NAME>."""


class _NotifySettingsEmailSmtpOptional(TypedDict, total=False):
    user: str
    """Who signs in. Default: the sender."""
    password: NotifySettingsEmailSmtpPassword
    """The secret that holds the password."""
    tls: Literal["starttls", "implicit", "none"]
    """Default: implicit on port 465, otherwise STARTTLS, which a password requires off this machine."""


class NotifySettingsEmailSmtp(_NotifySettingsEmailSmtpOptional):
    host: str
    """The server's name."""
    port: int
    """Its port."""


_NotifySettingsEmailOptional = TypedDict(
    "_NotifySettingsEmailOptional",
    {
        "from": str,
        "smtp": NotifySettingsEmailSmtp,
    },
    total=False,
)


class NotifySettingsEmail(_NotifySettingsEmailOptional):
    to: list[str]
    """Who hears of every rejected file and failed step."""


class NotifySettingsWebhookUrl(TypedDict):
    secret: str
    """The secret's name in the secret scope or Key Vault; locally, LAKEWRIGHT_SECRET_<NAME>."""


class NotifySettingsWebhook(TypedDict):
    url: NotifySettingsWebhookUrl
    """The secret that holds the webhook's URL."""


class NotifySettings(TypedDict, total=False):
    email: NotifySettingsEmail
    """One mail per run with rejected files, failed steps or late sources."""
    webhook: NotifySettingsWebhook
    """An incoming webhook of Teams or Slack."""


class PlatformDetails(TypedDict, total=False):
    """What only one platform needs."""

    engine: str
    """Local: the id of the engine."""
    workspace_id: str
    """Fabric, like all that follow."""
    lakehouse_id: str
    lakehouse_name: str
    sql_endpoint_id: str
    api: str
    authority: str
    """Where a service principal signs in. On Databricks too, like the next."""
    power_bi: str


class _DeployedSettingsOptional(TypedDict, total=False):
    lakewright: str
    """The version that rendered the notebooks. After an upgrade no step counts as unchanged."""
    served: ServedTarget


class DeployedSettings(_DeployedSettingsOptional):
    """LAKEWRIGHT_SETTINGS, in the one notebook that differs between targets."""

    project: str
    target: str
    platform: str
    catalog_name: str
    files_root: str
    """As Spark and the platform's file utilities name it."""
    state_folder: str
    """Under the files root: the lock, the results of runs and the deployment record."""
    notebook_folder: str
    """The absolute workspace folder of the notebooks, on Databricks."""
    schema_prefix: str
    secrets: str
    """The secret scope, or the Key Vault's URL."""
    vars: VariableValues
    parallelism: int
    timeout: float
    jobs: dict[str, list[str]]
    """The entities that each job selects."""
    notify: NotifySettings
    deployment: str
    """Identifies what is deployed. When set, a run starts only if live.json agrees."""
    commit: str | None
    platform_details: PlatformDetails


class _DeferredTargetOptional(TypedDict, total=False):
    workspace: str
    """Only where it is not the run's own."""


class DeferredTarget(_DeferredTargetOptional):
    """Where the tables of unselected entities are read."""

    catalog_name: str
    schema_prefix: str


class RunRequest(TypedDict, total=False):
    """The orchestrator's parameter `overrides`, as JSON. It may also replace any deployed setting."""

    run_id: str
    select: list[str] | None
    """Null selects every entity."""
    full_refresh: bool
    force: bool
    var_overrides: VariableValues
    """Values for some of `vars`, each of the same type."""
    requeue: bool
    """Formats try their quarantined rows again."""
    started_by: str
    wait_seconds: float
    """How long to wait for a target that is held. The command line does not wait."""
    defer: DeferredTarget | None
    clock: str | None
    """A fixed time of the run, in ISO 8601."""
    action: ActionName | Literal[""]
    """Work other than the graph, such as a rollback."""
    arguments: dict[str, object]
    """Those that the action takes."""


# ===== contract/state.py =====
"""The files in a target's state folder that one side writes and the other reads."""

# Do not edit: scripts/contract.mjs writes this from src/contract/state.ts.

from typing import Literal, TypedDict


class _LockFileOptional(TypedDict, total=False):
    engine: str | None
    """The local engine that runs the holder."""


class LockFile(_LockFileOptional):
    """lease/<id>-<random>.json, one for each that holds the target or is trying to."""

    kind: Literal["run", "deploy"]
    id: str
    by: str
    since: float
    """Seconds since 1970, like `expires`."""
    expires: float


class _LiveDeploymentOptional(TypedDict, total=False):
    contract: int
    """The CONTRACT_VERSION of the notebooks. Without it, 1."""
    run_options: list[str]
    """Those of LATER_RUN_OPTIONS that the notebooks heed."""


class LiveDeployment(_LiveDeploymentOptional):
    """live.json, which a run checks before it starts. It is written before the first item and after the last."""

    format: int
    state: Literal["complete", "deploying"]
    deployment: str
    fingerprint: str
    """Of all the items, whatever the commit."""
    rendering: str
    """Of the rendered notebooks, whatever the target."""
    commit: str | None
    """The full id."""
    dirty: bool
    """Whether the files differed from that commit."""
    by: str
    at: str


class SparkArray(TypedDict):
    type: Literal["array"]
    elementType: "SparkType"
    containsNull: bool


class SparkMap(TypedDict):
    type: Literal["map"]
    keyType: "SparkType"
    valueType: "SparkType"
    valueContainsNull: bool


class SparkFieldMetadata(TypedDict, total=False):
    comment: str


class _SparkFieldOptional(TypedDict, total=False):
    metadata: SparkFieldMetadata


class SparkField(_SparkFieldOptional):
    name: str
    type: "SparkType"
    nullable: bool


class _SparkStructOptional(TypedDict, total=False):
    loaded_as: LoadedAs
    """Lakewright's own addition to a table's schema."""


class SparkStruct(_SparkStructOptional):
    type: Literal["struct"]
    fields: list[SparkField]


SparkType = str | SparkArray | SparkMap | SparkStruct

TableShapes = dict[str, SparkStruct | None]
"""columns.json: by `schema.table`, its schema as Spark gives it, or null for a table that is missing."""

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ## base
# 
# Errors, SQL quoting, files, settings, and the calls that differ between platforms.

# MARKDOWN ********************

# ### `masked_errors`, `masking`, `redaction`, `errors`, `advice`, `fast_path`, `spark_engine`

# CELL ********************

# ===== base/masked_errors.py =====
"""What may be said of an error that may quote a personal value.

No pattern can find a value in free text, so an error keeps its words only where its kind is known to quote none.
"""

import re

_WITHHELD = "Its own words are withheld, as they may quote a personal value."

_BEFORE_ANY_ROW = ("AnalysisException", "ParseException")
_ANALYSIS_THAT_QUOTES = re.compile(r"DELTA_REPLACE_WHERE_MISMATCH|DELTA_VIOLATE_|DELTA_EXCEED_|does not conform to")
_QUOTES_NOTHING = re.compile(
    r"\[(DELTA_CONCURRENT\w*|DELTA_(METADATA|PROTOCOL)_CHANGED|DELTA_NOT_NULL_CONSTRAINT_VIOLATED|NOT_NULL_\w+"
    r"|DELTA_MULTIPLE_SOURCE_ROW_MATCHING\w*|(DIVIDE|REMAINDER)_BY_ZERO|SCALAR_SUBQUERY_TOO_MANY_ROWS|NULL_MAP_KEY"
    r"|FAILED_READ_FILE\.FILE_NOT_EXIST|CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND|INSUFFICIENT_PERMISSIONS|UNAUTHORIZED_ACCESS"
    r"|SPARK_JOB_CANCELLED|UNABLE_TO_ACQUIRE_MEMORY)[\].]|PERMISSION_DENIED: |Java heap space|ExecutorLostFailure"
)
_LEADING_KIND = re.compile(r"\[([A-Z][A-Z_.]+)\]|(?:\w+\.)*(\w+(?:Error|Exception)): ")
_CAST_TYPES = re.compile(r'.*of the type ("[\w(), <>:]+" cannot be cast to "[\w(), <>:]+")', re.DOTALL)
_BROKEN_CONSTRAINT = re.compile(r"\[DELTA_VIOLATE_CONSTRAINT_WITH_VALUES\] CHECK constraint (\w+) ")
_MARKED_SQL = re.compile(r"^== SQL.* ==\n(.*)\n( *)(\^+)$", re.MULTILINE)


def ran_through_spark(whole: str, module: str) -> bool:
    """Py4J also carries the errors of the platform's file calls, which see no row."""
    if module.startswith("py4j"):
        return "org.apache.spark.sql" in whole or "Job aborted" in whole
    return module.startswith(("pyspark", "delta"))


def without_values(cause: str, whole: str, class_name: str) -> str:
    """`cause` is the gist of the error's `whole` text. Its kind stays, and its place in the SQL."""
    is_of_analysis = class_name in _BEFORE_ANY_ROW and not _ANALYSIS_THAT_QUOTES.search(cause)
    if is_of_analysis or _QUOTES_NOTHING.match(cause):
        return cause
    leading = _LEADING_KIND.match(cause)
    kind = class_name if not leading else leading[2] or f"[{leading[1]}]"
    if kind.startswith("[CAST_") and (types := _CAST_TYPES.match(cause)):
        kind += f" A value of the type {types[1]}"
    elif constraint := _BROKEN_CONSTRAINT.match(cause):
        kind += f" A row breaks the constraint {constraint[1]}"
    places = [line[len(indent) :][: len(marks)] for line, indent, marks in _MARKED_SQL.findall(whole)]
    return f"{kind}{f', in {places[-1]}' if places else ''}. {_WITHHELD}"


# ===== base/masking.py =====
"""Keeps the values of personal columns out of samples and messages."""

import contextlib
import logging
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field

PERSONAL_MASK = "[personal]"

_SPARKS_ERROR_LOGGERS = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")


@dataclass(frozen=True)
class Personal:
    """The columns to mask, in lower case. A step that only reads personal columns has this too, and names none."""

    columns: list[str]
    all_but: list[str] | None = None
    """Where it cannot be told which: every column counts but these."""
    at_source: dict[str, list[str]] = field(default_factory=dict)
    """Of an export: by table, the source's columns that its definition marks."""

    def covers(self, column: str) -> bool:
        name = column.lower()
        return name in self.columns or (self.all_but is not None and name not in self.all_but)


_PERSONAL_AT_HAND: ContextVar[Personal | None] = ContextVar("personal", default=None)


def personal_at_hand() -> Personal | None:
    """That of the step which this thread works for."""
    return _PERSONAL_AT_HAND.get()


def is_masked(column: str) -> bool:
    personal = personal_at_hand()
    return personal is not None and personal.covers(column)


def masked_value(column: str, value: str | None) -> str | None:
    """A null stays, as it tells nothing of a person and much of the fault."""
    return PERSONAL_MASK if value is not None and is_masked(column) else value


@contextlib.contextmanager
def masking(personal: Personal | None) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        undo.callback(_PERSONAL_AT_HAND.reset, _PERSONAL_AT_HAND.set(personal))
        for logger in _sparks_error_loggers() if personal else []:
            only_others = lambda _: personal_at_hand() is None  # noqa: E731  each step removes its own
            logger.addFilter(only_others)
            undo.callback(logger.removeFilter, only_others)
        yield


def _sparks_error_loggers() -> list[logging.Logger]:
    """PySpark 4 prints each error of a query, with its values, before it raises it."""
    try:
        from pyspark.logger import PySparkLogger
    except ImportError:
        return []
    return [PySparkLogger.getLogger(name) for name in _SPARKS_ERROR_LOGGERS]


# ===== base/redaction.py =====
"""Keeps secrets out of messages."""

import json
import re
from urllib.parse import quote, quote_plus

_HIDDEN_MARK = "[secret]"
_SHORTEST_FRAGMENT = 8


class Secrets:
    def __init__(self) -> None:
        self._spellings: set[str] = set()

    def hide(self, secret: str | bytes) -> None:
        """From now on `redact` removes it, also as Python, JSON or a URL would escape it, and each of its lines."""
        text = secret if isinstance(secret, str) else bytes(secret).decode(errors="replace")
        escaped = repr(secret)[repr(secret).index(repr(secret)[-1]) + 1 : -1]
        lines = [line.strip() for line in text.splitlines() if len(line.strip()) >= _SHORTEST_FRAGMENT]
        in_url = [quote(secret), quote(secret, safe=""), quote_plus(secret)]
        found = {text, text.strip(), escaped, json.dumps(text)[1:-1], *in_url, *lines}
        self._spellings.update(found - {""})

    def redact(self, text: str) -> str:
        spellings = sorted(self._spellings.copy(), key=len, reverse=True)
        if not spellings:
            return text
        text = re.sub(
            "|".join(map(re.escape, sorted([_HIDDEN_MARK, *spellings], key=len, reverse=True))), _HIDDEN_MARK, text
        )
        # The platform may have cut the text short in the middle of a secret.
        end = len(text.rstrip(".… \n"))
        for spelling in spellings:
            start = text.rfind(spelling[:_SHORTEST_FRAGMENT], 0, end)
            if len(spelling) > _SHORTEST_FRAGMENT and start >= 0 and spelling.startswith(text[start:end]):
                return text[:start] + _HIDDEN_MARK + text[end:]
        return text


KNOWN_SECRETS = Secrets()
"""Those that this notebook has read."""


# ===== base/errors.py =====
"""Failures in words that name the cause, without Java's stack or Spark's plan."""

import re


class StepError(Exception):
    """A failure whose message is already written for the user."""


class MustWait(StepError):
    """The step has found that it reads what `writer` writes. The scheduler starts it again once that has ended."""

    def __init__(self, message: str, writer: str) -> None:
        super().__init__(message)
        self.writer = writer


class StaleStage(Exception):
    """The step has changed the columns of the table that its stage read, and starts again."""


class RunFailed(Exception):
    """Ends the notebook as failed, after the result has been written."""


_WRAPPERS = re.compile(
    r"^(An error occurred while calling|Job aborted|\[TASK_WRITE_FAILED|Traceback|Exception thrown in)"
)
_NOISE = re.compile(r"\n\s*(?:at [\w$./<>]+\(|JVM stacktrace|Driver stacktrace|== (?:SQL|DataFrame)|\+- |:- )|;\n")
_JAVA_CLASS = re.compile(r"^(?::\s*)?\(?(?:[a-z]\w*\.)+\w+(?:Exception|Error)\)?:? ")
_JAVA_NAME = r"(?:[a-z]\w*\.)+(?:\w+\$)*(\w*(?:Exception|Error))"
_THROWN_CLASS = re.compile(rf"(?:\A\(?|^: ){_JAVA_NAME}\b", re.MULTILINE)
_STATED_NAME = re.compile(
    rf"(?:\A\(?|(?<=[:)\]] )|(?<=:\n))(?:{_JAVA_NAME}(?=[:)]|$)|\[([A-Z][A-Z_\d]+)[A-Z_\d.]*\]|([A-Z]+_[A-Z_]+)(?=: ))"
    r"| ErrorClass=([A-Z_]+)",
    re.MULTILINE,
)
"""A class or an error code, where Java, Spark and Unity Catalog put one: ahead of a message."""
_MISSING_TABLE = {
    *("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND", "DELTA_TABLE_NOT_FOUND"),
    *("TABLE_DOES_NOT_EXIST", "SCHEMA_DOES_NOT_EXIST"),
}
_WRITE_CONFLICT = re.compile(
    r"DELTA_CONCURRENT\w*|DELTA_(METADATA|PROTOCOL)_CHANGED|(Delta)?(Concurrent\w+|MetadataChanged|ProtocolChanged)Exception"
)
_STORAGE_IS_GONE = re.compile(
    r"(Filesystem|Container|Workspace|Artifact|Item)NotFound|NoSuchBucket|VOLUME_NOT_FOUND|\(Permission denied\)"
    r"|\b(filesystem|container|bucket|volume|schema|catalog)( \S+)? does not exist",
    re.IGNORECASE,
)


def explain(error: BaseException) -> str:
    """The cause of an exception, in at most a few lines."""
    if isinstance(error, StepError):
        return str(error)
    return explain_text(str(error), type(error).__module__, type(error).__name__)


def explain_text(message: str, module: str, class_name: str, *, is_users: bool = False) -> str:
    """The same, for one that is not at hand. Secrets go first, as half of one would not be found.

    `is_users` is for an error of the user's own code, which may put any value in it.
    """
    text = whole = KNOWN_SECRETS.redact(message).strip()
    in_worker = re.findall(r"^\w[\w.]*(?:Error|Exception): .*", text, re.MULTILINE) if "Traceback" in text else []
    if in_worker:
        text = in_worker[-1]
    elif _WRAPPERS.match(text):
        causes = re.findall(r"(?:^Caused by: |^: |executor \w+\): )(.+)", text, re.MULTILINE)
        text = next(
            (cause for cause in causes if re.search(r"\[[A-Z_.]+\]", cause) and "_FAILED" not in cause), None
        ) or (causes[-1] if causes else text)
    text = _JAVA_CLASS.sub("", _NOISE.split(text, 1)[0].strip())
    text = re.sub(r"\s*SQLSTATE: \w+", "", text)[:2000]
    may_quote = personal_at_hand() and (is_users or ran_through_spark(whole, module))
    if may_quote and (said := without_values(text, whole, class_name)) != text:
        return said
    from_spark = module.startswith(("pyspark", "py4j", "delta"))
    return text if from_spark and text else f"{class_name}: {text}".rstrip(": ")


def error_names(error: BaseException) -> set[str]:
    """The classes and codes of an error and its causes, but no word of a stack, a plan or a quoted value.

    They are read from its text, as the exception's own class differs between Spark 3.5, Spark 4 and Spark Connect.
    """
    stated = {"".join(groups) for groups in _STATED_NAME.findall(str(error))}
    return stated | {kind.__name__ for kind in type(error).__mro__}


def is_missing_file(error: BaseException) -> bool:
    """Java gives the same class for a volume or lakehouse that is gone, which is no empty one."""
    if isinstance(error, FileNotFoundError):
        return True
    thrown = _THROWN_CLASS.search(text := str(error))
    if not thrown or not thrown[1].endswith(("FileNotFoundException", "NoSuchFileException")):
        return False
    return not _STORAGE_IS_GONE.search(_NOISE.split(text, 1)[0])


def is_missing_table(error: BaseException) -> bool:
    return bool(error_names(error) & _MISSING_TABLE)


def is_denied(error: BaseException) -> bool:
    return bool(error_names(error) & {"PERMISSION_DENIED", "INSUFFICIENT_PERMISSIONS", "UNAUTHORIZED_ACCESS"})


def lost_its_executor(error: BaseException) -> bool:
    """Rows that were held for a write went with a worker, before the write could commit."""
    return "CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND" in error_names(error)


def is_write_conflict(error: BaseException) -> bool:
    return any(map(_WRITE_CONFLICT.fullmatch, error_names(error)))


# ===== base/advice.py =====
"""The way out of a failure that comes from how a workspace is set up. Each `Host` has a table of them."""

import re
from collections.abc import Callable, Iterable


Advice = tuple[str, str | Callable[[re.Match[str]], str]]
"""A pattern, and what to say where it is found, as `re.sub` takes a replacement."""

NO_EGRESS = (
    r"UnknownHostException|NoRouteToHostException|gaierror|[Nn]ame resolution|Name or service not known"
    r"|Network is unreachable|urlopen error|[Cc]annot reach |onnection attempt failed|TCP/IP connection to the host"
    r"|link failure|[Cc]onnect(ion)? timed out|Socket fail to connect"
)
"""How Python and the JDBC drivers say that a host cannot be reached."""

_MOST_CAUSES = 5


def find_advice(table: Iterable[Advice], error: BaseException) -> str:
    """The first that fits the words, classes or codes of the error, or of one that it was raised in place of."""
    causes = [error]
    while len(causes) < _MOST_CAUSES and (cause := causes[-1].__cause__ or causes[-1].__context__):
        causes.append(cause)
    with masking(None):  # the words are only searched
        text = "\n".join(line for cause in causes for line in (explain(cause), *sorted(error_names(cause))))
    for pattern, way_out in table:
        if found := re.search(pattern, text):
            return way_out(found) if callable(way_out) else found.expand(way_out)
    return ""


# ===== base/fast_path.py =====
"""Marks a function as a fast path: it does what a plainer one does, for less, or declines by giving None or False."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Outcome = TypeVar("_Outcome")


def fast_path(function: Callable[_Arguments, _Outcome]) -> Callable[_Arguments, _Outcome | None]:
    """The tests and the benchmark put a `fast_path_switch` into the notebook, to compare each with the plain way."""

    @functools.wraps(function)
    def attempt(*values: _Arguments.args, **named: _Arguments.kwargs) -> _Outcome | None:
        switch = globals().get("fast_path_switch", lambda name, take: take())
        outcome: _Outcome | None = switch(function.__name__, lambda: function(*values, **named))
        return outcome

    return attempt


# ===== base/spark_engine.py =====
"""What only some Spark engines have. Spark Connect and serverless compute lack parts of it."""

import contextlib
import itertools
import threading
from collections.abc import Iterator


_READ_LOG_SETTING = "spark.lakewright.readDeltaLog"


class SparkEngine:
    def __init__(self, spark: "SparkSession") -> None:
        self.spark = spark
        self.over_connect = ".connect" in type(spark).__module__
        self.reads_logs = not self.over_connect and spark.conf.get(_READ_LOG_SETTING, "true") != "false"
        """Whether a Delta table's log can be read through the JVM."""
        self._can_checkpoint: bool | None = None
        self._this_thread = threading.local()

    def checkpoint(self, rows: "DataFrame") -> "DataFrame | None":
        """`rows` as they are now, held by the executors. None where the engine refuses, as serverless compute may."""
        # Tried on next to nothing, so that a fault of `rows` is not taken for a refusal.
        if self._can_checkpoint is None:
            try:
                self.spark.range(0).localCheckpoint(eager=self.over_connect)
                self._can_checkpoint = True
            except Exception:
                self._can_checkpoint = False
        return rows.localCheckpoint(eager=self.over_connect) if self._can_checkpoint else None

    def allow_old_dates(self) -> None:
        """Spark 3.5 fails a write for one date before 1582 or timestamp before 1900. Spark 4 does not."""
        for kind, way in itertools.product(("datetime", "int96"), ("Write", "Read")):
            mode = f"spark.sql.parquet.{kind}RebaseModeIn{way}"
            with contextlib.suppress(Exception):
                if self.spark.conf.get(mode) == "EXCEPTION":
                    self.spark.conf.set(mode, "CORRECTED")

    @contextlib.contextmanager
    def tagged(self, tag: str) -> Iterator[None]:
        """Marks the Spark jobs that this thread starts, so that `cancel` can find them."""
        if getattr(self._this_thread, "tag", None) == tag:
            yield
            return
        self._this_thread.tag = tag
        with contextlib.suppress(Exception):
            if self.over_connect:
                self.spark.addTag(tag)
            else:
                self.spark.sparkContext.setJobGroup(tag, tag, True)
        try:
            yield
        finally:
            self._this_thread.tag = None
            with contextlib.suppress(Exception):
                if self.over_connect:
                    self.spark.removeTag(tag)
                else:  # the thread may go on to another step's work
                    self.spark.sparkContext.setJobGroup("lakewright", "lakewright")

    def cancel(self, tag: str) -> None:
        """Stops the tagged jobs where the engine allows it."""
        with contextlib.suppress(Exception):
            if self.over_connect:
                self.spark.interruptTag(tag)
            else:
                self.spark.sparkContext.cancelJobGroup(tag)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `host`, `kept_threads`, `threads`

# CELL ********************

# ===== base/host.py =====
"""The platform that a notebook runs on, as the rest of the runtime sees it. `hosts/` has a class for each."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any


class Host(ABC):
    default_schema = "default"
    """Where a one-part table name lies."""
    catalog_aliases: tuple[str, ...] = ()
    """Other names of the target's catalog."""
    name_parts_in_plans = 2
    """How many of the last parts of a table's name a query plan keeps as they were written."""
    has_warehouses = False
    """Whether `publish` applies."""
    has_sql_endpoint = False
    """Whether reports read through one, which shows only Delta tables and no `timestamp_ntz`."""
    progress_seconds = 2.0
    """The least time between two writes of a run's progress."""
    settle_seconds = 30
    """How long a landed file must be unchanged before it is read, where its format does not say."""
    mount_cache_seconds = 0
    """How long the mount through which Python reads files may serve one that has been replaced."""
    views_have_grants = False
    """Whether replacing a view may take rights away from its readers."""
    has_unity_catalog = False
    """Whether tables have grants, keys and tags."""
    is_workspace = True
    """False on a laptop, whose tables no dashboard reads."""
    advice: Sequence[Advice] = ()

    def __init__(self, notebook: dict[str, Any], utils: Any) -> None:
        self.notebook = notebook
        self.utils = utils
        """The platform's utilities, such as `dbutils`."""
        self.engine = SparkEngine(notebook["spark"])
        self.spark = self.engine.spark

    def say(self, line: str) -> None:
        self.notebook.get("print", print)(line)

    def explain(self, error: BaseException) -> str:
        """A failure as the user finally reads it: its cause, then the way out where the platform has a known one."""
        return "\n".join(filter(None, [explain(error), find_advice(self.advice, error)]))

    def run_notebook(self, address: str, seconds: int, arguments: dict[str, str]) -> str:
        """The text that the notebook passed to exit; empty if it just ended."""
        return str(self.utils.notebook.run(address, seconds, arguments) or "")

    @abstractmethod
    def notebook_address(self, project: str, folder: str, path: str) -> str:
        """How `run_notebook` names one of our notebooks."""

    @abstractmethod
    def parameter(self, name: str) -> str:
        """A notebook parameter; empty where the notebook does not declare it."""

    @abstractmethod
    def secret(self, store: str, name: str) -> str: ...

    @abstractmethod
    def move(self, source: str, destination: str) -> bool:
        """False where the platform says that it has not moved the file."""

    @abstractmethod
    def is_folder(self, listed: Any) -> bool:
        """`listed` is an entry of `utils.fs.ls`."""

    @abstractmethod
    def modified_ms(self, listed: Any) -> int:
        """0 where the listing does not say."""


# ===== base/kept_threads.py =====
"""Threads that wait a moment for more work.

A thread's first call into Spark opens a connection to the JVM, and one to a Hive metastore. That costs more than
describing a table.
"""

import contextlib
import contextvars
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue


_Inbox = SimpleQueue[tuple[Callable[[], object], str]]

_IDLE_SECONDS = 10


class KeptThreads:
    def __init__(self) -> None:
        self.idle: list[_Inbox] = []
        """The last to have worked is at the end. Whoever takes one out must give it work."""

    def life_from(self, work: Callable[[], object], name: str) -> Callable[[], None]:
        """What a new thread runs. It does not hold on to its first work."""
        inbox: _Inbox = SimpleQueue()
        inbox.put((work, name))
        return lambda: self._serve(inbox)

    def _serve(self, inbox: _Inbox) -> None:
        while self._work_on_next(inbox):
            self.idle.append(inbox)

    def _work_on_next(self, inbox: _Inbox) -> bool:
        try:
            work, name = inbox.get(timeout=_IDLE_SECONDS)
        except Empty:
            with contextlib.suppress(ValueError):
                self.idle.remove(inbox)
                return False
            work, name = inbox.get()  # it was taken just now
        threading.current_thread().name = name
        contextvars.Context().run(work)
        return True


@fast_path
def on_kept_thread(kept: KeptThreads, work: Callable[[], object], name: str) -> bool:
    """Declines where none is idle."""
    try:
        inbox = kept.idle.pop()
    except IndexError:
        return False
    inbox.put((work, name))
    return True


# ===== base/threads.py =====
"""Work side by side, or one piece after another on a platform that refuses threads."""

import contextlib
import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import TypeVar


_Piece = TypeVar("_Piece")
_Done = TypeVar("_Done")

_THREAD_TRIAL_SECONDS = 600


def _thread_refusal(work: Callable[[], object], name: str) -> Exception | None:
    """None once the thread has started."""
    try:
        threading.Thread(target=work, name=name, daemon=True).start()
    except Exception as error:
        return error
    return None


def _start_if_allowed(work: Callable[[], object], name: str) -> bool:
    return _thread_refusal(work, name) is None


def _keep_outcome(outcome: Future[_Done], work: Callable[[], _Done]) -> None:
    try:
        outcome.set_result(work())
    except BaseException as error:
        outcome.set_exception(error)


def started_ahead(
    work: Callable[[], _Done], start: Callable[[Callable[[], object], str], bool] = _start_if_allowed
) -> Callable[[], _Done]:
    """Starts work that may be repeated. The function given back waits for it, and does it again if it failed.

    The driver calls it as `THREADS.ahead`.
    """
    outcome: Future[_Done] = Future()
    if not start(lambda: _keep_outcome(outcome, work), "lakewright-ahead"):
        return work
    return lambda: work() if isinstance(outcome.exception(), Exception) else outcome.result()


class Threads:
    def __init__(self) -> None:
        self.refusal: str | None = None
        """Once set, all work stays on the notebook's own thread."""
        self._kept = KeptThreads()

    def start(self, work: Callable[[], object], name: str) -> bool:
        """False where threads are refused."""
        if self.refusal is None and on_kept_thread(self._kept, work, name):
            return True
        return self._start_new(self._kept.life_from(work, name), name)

    def _start_new(self, work: Callable[[], object], name: str) -> bool:
        if self.refusal is None:
            if (error := _thread_refusal(work, name)) is None:
                return True
            self.refusal = explain(error)
        return False

    def map(self, work: Callable[[_Piece], _Done], pieces: Iterable[_Piece], most: int) -> list[_Done]:
        """On threads, every piece is tried before the first failure is raised."""
        calls = [functools.partial(copy_context().run, functools.partial(work, piece)) for piece in pieces]
        outcomes: list[Future[_Done]] = [Future() for _ in calls]
        waiting = deque(zip(outcomes, calls, strict=True))

        def take_turns() -> None:
            with contextlib.suppress(IndexError):
                while True:
                    _keep_outcome(*waiting.popleft())

        if not sum(self.start(take_turns, "lakewright-helper") for _ in calls[:most]):
            return [call() for call in calls]
        wait(outcomes)
        return [each.result() for each in outcomes]

    def ahead(self, work: Callable[[], _Done]) -> Callable[[], _Done]:
        """For a file call, which would only take a kept thread from work that needs Spark."""
        return started_ahead(work, self._start_new)

    def try_out(self, work: Callable[[], object]) -> None:
        """Counts threads as refused if `work` fails in one and not in this. Raises if it fails here too."""
        failures, ended = [], threading.Event()

        def attempt() -> None:
            try:
                work()
            except Exception as error:
                failures.append(explain(error))
            finally:
                ended.set()

        for _ in range(2):  # a fault that passes by itself is no refusal
            ended.clear()
            count = len(failures)
            if not self.start(attempt, "lakewright-trial"):
                return
            if not ended.wait(_THREAD_TRIAL_SECONDS) or len(failures) == count:
                return
            work()
        self.refusal = failures[0]


THREADS = Threads()

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `files`, `sql`, `frames`, `journal`, `kept_property`, `key_digests`

# CELL ********************

# ===== base/files.py =====
"""The target's files, by paths relative to its files root."""

import functools
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar


_FIRST_READ_BYTES = 1024 * 1024
_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class FileEntry:
    path: str
    name: str
    is_folder: bool
    size: int
    modified_ms: int
    """0 where the platform's listing does not say."""


def without_globbing(url: str) -> str:
    """For Spark's readers, which take a path as a pattern."""
    return re.sub(r"[\[\]{}*?]", r"\\\g<0>", url)


class Files:
    def __init__(self, host: Host, root: str) -> None:
        self._host = host
        self._fs = host.utils.fs
        self.root = root.rstrip("/")
        self._read_ahead: dict[str, Callable[[], Any]] = {}
        self._listed_ahead: dict[str, Callable[[], list[FileEntry]]] = {}

    def url(self, path: str) -> str:
        """The path as Spark and the platform's utilities take it."""
        return f"{self.root}/{path}" if path else self.root

    def read_ahead(self, json_files: Iterable[str], folders: Iterable[str] = ()) -> None:
        """Starts these calls side by side, for the next `read_json` or `entries` of each. Nothing may write between."""
        for path in set(json_files) - self._read_ahead.keys():
            self._read_ahead[path] = THREADS.ahead(functools.partial(self._read_json, path))
        for folder in folders:
            self._listed_ahead[folder] = THREADS.ahead(functools.partial(self._entries, folder))

    def entries(self, folder: str) -> list[FileEntry]:
        """One level of a folder; nothing if it does not exist."""
        started = self._listed_ahead.pop(folder, None)
        return started() if started else self._entries(folder)

    def _entries(self, folder: str) -> list[FileEntry]:
        return [self._entry(folder, info) for info in self._listing(folder) or []]

    def surely_exists(self, path: str) -> bool | None:
        """In one call, however large its folder is. None where the platform fails in words that are not known here."""
        try:
            self._fs.ls(self.url(path))
        except Exception as error:
            return False if is_missing_file(error) else None
        return True

    def _listing(self, path: str) -> list[Any] | None:
        """A file lists itself. None where nothing is there."""
        return self._unless_absent(path, lambda url: list(self._fs.ls(url)))

    def _unless_absent(self, path: str, call: Callable[[str], _Answer]) -> _Answer | None:
        """None where nothing is at `path`. Any other failure is raised: a journal that cannot be read is not empty."""
        try:
            return call(self.url(path))
        except Exception as error:
            if is_missing_file(error) or self._is_unlisted(path):
                return None
            raise

    def _is_unlisted(self, path: str) -> bool:
        """Platforms have many ways to say "not found". For one that is not known here, the folder above can tell."""
        folder, _, name = path.rstrip("/").rpartition("/")
        try:
            return bool(name) and name.lower() not in {entry.name.lower() for entry in self._entries(folder)}
        except Exception:
            return False

    def _entry(self, folder: str, info: Any) -> FileEntry:
        name = info.name.rstrip("/")
        path = f"{folder}/{name}" if folder else name
        return FileEntry(path, name, self._host.is_folder(info), info.size, self._host.modified_ms(info))

    def read_text(self, path: str) -> str | None:
        """The whole file, or None where there is none."""
        start = self._head(path, _FIRST_READ_BYTES)
        return None if start is None else self._read_to_end(path, start)

    def _head(self, path: str, most_bytes: int) -> str | None:
        return self._unless_absent(path, lambda url: str(self._fs.head(url, most_bytes)))

    def _read_to_end(self, path: str, start: str) -> str | None:
        """`head` stops without a word at a limit of the platform's own, so only the file's size tells."""
        listed = self._listing(path)
        if listed is None:
            return None
        size = sum(info.size for info in listed)
        text = start if len(start.encode()) == size else self._head(path, max(size, _FIRST_READ_BYTES))
        if text is None or len(text.encode()) == size:
            return text
        return self._unless_absent(path, self._read_by_spark)

    def _read_by_spark(self, url: str) -> str:
        [file] = self._host.spark.read.format("binaryFile").load(without_globbing(url)).collect()
        return bytes(file["content"]).decode(errors="replace")

    def write_text(self, path: str, text: str) -> None:
        """Not atomic on every platform: a reader may see an empty or partial file."""
        if self._fs.put(self.url(path), text, True) is False:
            raise OSError(f"{self.url(path)} could not be written")

    def read_json(self, path: str) -> Any:
        """An object or a list. None for a file that is missing or half written."""
        started = self._read_ahead.pop(path, None)
        return started() if started else self._read_json(path)

    def _read_json(self, path: str) -> Any:
        start = self._head(path, _FIRST_READ_BYTES)
        if start is None:
            return None
        value = _parsed_json(start)  # one that parses is whole, which spares asking for its size
        return _parsed_json(self._read_to_end(path, start) or "") if value is None else value

    def write_json(self, path: str, value: object) -> None:
        self.write_text(path, json.dumps(value))

    def make_folder(self, path: str) -> None:
        if self._fs.mkdirs(self.url(path)) is False and self._listing(path) is None:
            raise OSError(f"the folder {self.url(path)} could not be made")

    def move(self, source: str, destination: str) -> None:
        """The caller makes sure that nothing is at `destination`, and that its folder exists."""
        if not self._host.move(self.url(source), self.url(destination)):
            raise OSError(f"{self.url(source)} could not be moved to {self.url(destination)}")

    def copy(self, source: str, destination: str) -> None:
        """Copies one file, and makes the destination's folder."""
        self.make_folder(destination.rpartition("/")[0])
        if self._fs.cp(self.url(source), self.url(destination)) is False:
            raise OSError(f"{source} could not be copied to {destination}")

    def remove(self, path: str) -> None:
        """Removes a file or a whole folder, if it is there."""
        for _ in range(2):  # False also means that nothing was there, and a rival's lock file may have come since
            if self._unless_absent(path, lambda url: self._fs.rm(url, True)) is not False or not self._listing(path):
                return
        raise OSError(f"{self.url(path)} could not be removed")


def _parsed_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return None


# ===== base/sql.py =====
"""Names and values as Spark SQL. Users' text enters a statement only through these."""

import re
from collections.abc import Iterable, Mapping


def sql_name(*parts: str) -> str:
    """A quoted identifier; several parts are joined by dots."""
    for part in parts:
        if "${" in part:
            raise StepError(f"The name {part} holds ${{, which Spark would take for a variable. Choose another name.")
    return ".".join("`" + part.replace("`", "``") + "`" for part in parts)


def sql_names(names: Iterable[str]) -> str:
    return ", ".join(sql_name(name) for name in names)


def sql_text(value: object) -> str:
    """A value for the inside of a string literal of either quote. Spark would drop an unescaped ${…}."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    text = re.sub(r"""[\\'"{]""", r"\\\g<0>", text).replace("\n", "\\n").replace("\r", "\\r")
    return text[:-1] + "\\u0024" if text.endswith("$") else text  # a { may follow it


def sql_literal(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, (bool, int, float)):
        return f"({value})" if value < 0 else str(value).lower()
    return f"'{sql_text(value)}'"


def literal_text(literal: str) -> str:
    """What a literal holds, for a substitution that already stands between quotes."""
    quoted = re.search(r"""(['"])(.*)\1""", literal, re.DOTALL)
    return quoted.group(2) if quoted else literal


def sql_properties(properties: Mapping[str, str]) -> str:
    return ", ".join(f"{sql_literal(key)} = {sql_literal(value)}" for key, value in properties.items())


def distinct_names(names: list[str]) -> list[str]:
    return list({name.lower(): name for name in names}.values())


def named_struct(values: dict[str, str]) -> str:
    """`values` are SQL, by field. Without any it is a constant, which compares equal as an empty struct would."""
    pairs = ", ".join(f"{sql_literal(name)}, {sql}" for name, sql in values.items())
    return f"named_struct({pairs})" if pairs else "0"


def decimal_shape(kind: str) -> tuple[int, int]:
    """The precision and scale of a type such as decimal(9,2)."""
    precision, scale = re.findall(r"\d+", kind)
    return int(precision), int(scale)


# ===== base/frames.py =====
"""Names and small values as parts of a DataFrame.

PySpark is imported where it is used, so that all of base/ and run/ can be imported without it.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any


def column_of(name: str) -> "Column":
    """A column by its exact name, even one with a dot in it."""
    from pyspark.sql import functions as F

    return F.col(sql_name(name))


def small_frame(spark: "SparkSession", rows: Sequence[Mapping[str, Any]], columns: str) -> "DataFrame":
    """A few records as a DataFrame, without the Python workers that createDataFrame starts."""
    from pyspark.sql import functions as F

    records = F.from_json(F.lit(json.dumps(list(rows))), f"array<struct<{columns}>>", {"mode": "FAILFAST"})
    return spark.range(1, numPartitions=1).select(F.inline(records))


# ===== base/journal.py =====
"""What a run must still know after a crash."""

from typing import Generic, TypeVar, cast


_JournalValue = TypeVar("_JournalValue")


def journal_files(path: str) -> list[str]:
    return [f"{path}.{slot}.json" for slot in (0, 1)]


class Journal(Generic[_JournalValue]):
    """A JSON value that survives a kill at any point. Saves alternate between two files; the newer whole one counts."""

    def __init__(self, files: Files, path: str) -> None:
        self._files = files
        self._path = path
        first, second = journal_files(path)
        files.read_ahead([second])
        saved: list[JournalFile | None] = [files.read_json(first), files.read_json(second)]
        empty: JournalFile = {"sequence": 0, "value": {}}
        newest = max(filter(None, saved), key=lambda entry: entry["sequence"], default=empty)
        if newest.get("format", 1) > JOURNAL_FORMAT:
            raise StepError(f"{path} was written by a newer Lakewright. Upgrade, and deploy again.")
        self._sequence = newest["sequence"]
        self.value = cast(_JournalValue, newest["value"])

    def save(self) -> None:
        sequence = self._sequence + 1
        saved: JournalFile = {"format": JOURNAL_FORMAT, "sequence": sequence, "value": self.value}
        self._files.write_json(journal_files(self._path)[sequence % 2], saved)
        self._sequence = sequence


# ===== base/kept_property.py =====
"""A property that is worked out once for each object."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Kept = TypeVar("_Kept")


class kept_property(Generic[_Kept]):
    """Before Python 3.12, `functools.cached_property` has one lock for all objects, so steps would take turns."""

    def __init__(self, work_out: Callable[[Any], _Kept]) -> None:
        self._work_out = work_out

    def __get__(self, holder: object, _class: type) -> _Kept:
        kept: _Kept = vars(holder).setdefault(self._work_out.__name__, self._work_out(holder))
        return kept


# ===== base/key_digests.py =====
"""Recognises an erased key by its salted digest, so that nothing has to keep the key.

A value is hashed as text or as a number, in which 007 and 7.0 are 7. src/erase/key-digests.ts does the same.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator


DISGUISE_PREFIX = "erased-"
"""Before its digest, where that stands for a text which tells rows apart."""

_DIGEST_LENGTH = 32
_WHOLE_NUMBER_TYPES = ("tinyint", "smallint", "int", "bigint")
_NUMBER_IN_KEY = re.compile(r"([+-]?)0*([0-9]+)(?:\.([0-9]*?)0*)?")
_BETWEEN_FIELDS = re.compile(r'[,;|\t\r\n"<>=\[\]{}]')
_QUOTED_OR_NAMED = re.compile(r'"([^"]+)"|=([^\s,;]+)')


def is_number_type(kind: str) -> bool:
    return kind in (*_WHOLE_NUMBER_TYPES, "float", "double") or kind.startswith("decimal")


def plain_number(text: str) -> str | None:
    if not (found := _NUMBER_IN_KEY.fullmatch(text)):
        return None
    digits = f"{found[2]}.{found[3]}" if found[3] else found[2]
    return f"-{digits}" if found[1] == "-" and digits != "0" else digits


def digest_sql(salt: str, column: str, kind: str) -> str:
    """SQL for the digest of a column's value. `column` is SQL."""
    text = f"CAST({column} AS STRING)"
    if is_number_type(kind) and kind not in _WHOLE_NUMBER_TYPES:
        exact = column if kind.startswith("decimal") else f"try_cast({column} AS DECIMAL(38, 10))"
        text = f"regexp_replace(CAST({exact} AS STRING), '[.]0*$|([.][0-9]*[1-9])0+$', '$1')"
    start = sql_literal(f"{salt}{'n' if is_number_type(kind) else 't'}:")
    digest = f"left(sha2(concat({start}, {text}), 256), {_DIGEST_LENGTH})"
    if kind != "string":
        return digest
    return f"if({is_disguised_sql(column)}, right({column}, {_DIGEST_LENGTH}), {digest})"


def is_disguised_sql(column: str) -> str:
    return f"(startswith({column}, '{DISGUISE_PREFIX}') AND length({column}) = {len(DISGUISE_PREFIX) + _DIGEST_LENGTH})"


class ErasedKeys:
    def __init__(self, salt: str, digests: frozenset[str]) -> None:
        self.salt, self.digests = salt, digests
        self._parts = frozenset(part for digest in digests for part in digest.split("."))

    def digest(self, value: str, is_number: bool) -> str:
        text = f"n:{plain_number(value) or value}" if is_number else f"t:{value}"
        return hashlib.sha256(f"{self.salt}{text}".encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]

    def has(self, values: Iterable[str], are_numbers: Iterable[bool]) -> bool:
        """`values` are those of the key's columns."""
        return ".".join(map(self.digest, values, are_numbers)) in self.digests

    def is_among(self, values: Iterable[str]) -> bool:
        """Where the columns cannot be told apart: whether each value of some key is one of these."""
        seen = set[str]()
        for value in values:
            found = [self.digest(value, False), *([self.digest(value, True)] if plain_number(value) else [])]
            seen.update(self._parts.intersection(found))
        return bool(seen) and any(seen.issuperset(digest.split(".")) for digest in self.digests)

    def is_in(self, text: str) -> bool:
        return self.is_among(possible_values(text))


def possible_values(text: str) -> Iterator[str]:
    """What may be a value in a record of any file type, or in a message. A number counts only as a whole field."""
    for field in _BETWEEN_FIELDS.split(text):
        if value := field.strip(" :'\ufeff"):
            yield value
            words = (word.strip(".:'()") for word in value.split())
            yield from (word for word in words if word and not plain_number(word))
    yield from (quoted or named.rstrip(".") for quoted, named in _QUOTED_OR_NAMED.findall(text))

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `problem_text`, `scratch`, `settings`, `zones`

# CELL ********************

# ===== base/problem_text.py =====
"""A file's problem has two readers: its supplier, who is told what to send, and the engineer, who can set things."""

_BEFORE_ADVICE = ". For the engineer: "


def advised(fault: str, advice: str | None) -> str:
    """`fault` says what is wrong and what to send, and names no setting. It stays one text, to be raised or stored."""
    return f"{fault}{_BEFORE_ADVICE}{advice}" if advice else fault


def fault_and_advice(message: str) -> tuple[str, str | None]:
    fault, found, advice = message.rpartition(_BEFORE_ADVICE)
    return (fault, advice) if found else (message, None)


# ===== base/scratch.py =====
"""Holds rows in files, on an engine that cannot hold them itself."""


def written_and_read_back(rows: "DataFrame", url: str) -> "DataFrame":
    """Columns are stored by their place, as Parquet takes neither every name nor a bare NULL."""
    from pyspark.sql import functions as F
    from pyspark.sql import types as T

    columns = {f"_{position}": column for position, column in enumerate(rows.schema.fields)}
    typed = [name for name, column in columns.items() if not isinstance(column.dataType, T.NullType)]
    stored = rows.toDF(*columns).select(F.lit(True).alias("_row"), *typed)
    stored.write.mode("overwrite").parquet(url)
    shape = [T.StructField("_row", T.BooleanType()), *(T.StructField(name, columns[name].dataType) for name in typed)]
    copy = rows.sparkSession.read.schema(T.StructType(shape)).parquet(without_globbing(url))
    return copy.select(
        *(
            (F.col(name) if name in typed else F.lit(None)).alias(column.name, metadata=column.metadata)
            for name, column in columns.items()
        )
    )


# ===== base/settings.py =====
"""What a run is told: the deployed settings, with its own parameters on top."""

import json
import secrets as random_tokens
from dataclasses import dataclass, field, fields
from datetime import datetime, timezone
from typing import Literal


@dataclass
class Settings:
    """The keys of DeployedSettings and of RunRequest, which describe them, with their defaults."""

    project: str
    target: str
    platform: str
    catalog_name: str
    files_root: str
    state_folder: str
    lakewright: str = ""
    notebook_folder: str = ""
    schema_prefix: str = ""
    secrets: str = ""
    vars: dict[str, str | float | bool] = field(default_factory=dict)
    parallelism: int = 8
    timeout: float = 3600
    jobs: dict[str, list[str]] = field(default_factory=dict)
    notify: NotifySettings = field(default_factory=NotifySettings)
    deployment: str = ""
    commit: str | None = None
    platform_details: PlatformDetails = field(default_factory=PlatformDetails)
    served: ServedTarget = field(default_factory=ServedTarget)

    run_id: str = ""
    select: list[str] | None = None
    full_refresh: bool = False
    force: bool = False
    var_overrides: dict[str, str | float | bool] = field(default_factory=dict)
    requeue: bool = False
    started_by: str = "the workspace"
    wait_seconds: float = 7200
    defer: DeferredTarget | None = None
    clock: str | None = None
    action: ActionName | Literal[""] = ""
    arguments: dict[str, object] = field(default_factory=dict)


def read_settings(host: Host) -> Settings:
    values = dict(host.notebook["LAKEWRIGHT_SETTINGS"])
    values.update(
        {name: host.parameter(name) for name in ("catalog_name", "files_root", "run_id") if host.parameter(name)}
    )
    values.update({name: host.parameter(name).lower() in ("true", "1", "yes") for name in ("full_refresh", "force")})
    job, select, overrides = (host.parameter(name) for name in ("job", "select", "overrides"))
    if job and job not in values["jobs"]:
        raise RunFailed(f"There is no job {job!r}. Jobs: {', '.join(values['jobs']) or 'none'}.")
    if job or select:
        values["select"] = (
            [name.strip() for name in select.split(",") if name.strip()] if select else values["jobs"][job]
        )
    if overrides.startswith("@"):  # too long for a parameter, so it waits in a file
        files, path = Files(host, values["files_root"]), overrides[1:]
        overrides = files.read_text(path) or ""
        if not overrides:
            raise RunFailed(f"The request {path} is missing. Start the run again.")
    values.update(json.loads(overrides or "{}"))
    settings = Settings(**{known.name: values[known.name] for known in fields(Settings) if known.name in values})
    now = datetime.now(timezone.utc)
    settings.run_id = settings.run_id or f"{now:%Y%m%dT%H%M%SZ}-{random_tokens.token_hex(2)}"
    return settings


# ===== base/zones.py =====
"""What holds for every time zone."""

from datetime import timedelta

MAX_AHEAD_OF_UTC = timedelta(hours=14)
"""A local time without its zone may be this far ahead and still be of the present."""

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ## base/hosts
# 
# Each platform's utilities and habits, behind `Host`.

# MARKDOWN ********************

# ### `databricks`, `fabric`, `local`, `detect`

# CELL ********************

# ===== base/hosts/databricks.py =====
"""Databricks: `dbutils`, widgets as parameters, and notebooks by their path."""

import re
from typing import Any


def _grant_advice(found: re.Match[str]) -> str:
    rights, kind, name = found.groups()
    quoted = ".".join(part if re.fullmatch(r"\w+", part) else f"`{part}`" for part in name.replace("`", "").split("."))
    return (
        f"Ask its owner to run: GRANT {rights.replace(' and ', ', ')} ON {kind.upper()} {quoted} "
        "TO `<the job's Run as>`."
    )


_DATABRICKS_ADVICE = (
    (
        r"(?i)permission SELECT on any file",
        "This compute asks for that right before it uses a JDBC driver. An admin can run GRANT SELECT ON ANY FILE TO "
        "`<the job's Run as>`, which is a broad right. Otherwise set `compute` to a dedicated cluster.",
    ),
    (
        r"does not have (?:permission )?([A-Z]+(?:(?:,| and)? [A-Z]+)*) (?:privilege )?on "
        r"(?i:(catalog|schema|table|view|volume|function)) ['`]([^'\s]+)['`]",
        _grant_advice,
    ),
    (
        r"is not an owner of|does not have MANAGE",
        "Make the job's Run as its owner (ALTER … OWNER TO), or grant it MANAGE.",
    ),
    (
        r"(?i)VOLUME_NOT_FOUND|\bvolume \S+ does not exist",
        "Check `files` on the target, or make the volume with CREATE VOLUME.",
    ),
    (
        r"NO_SUCH_CATALOG|CATALOG_NOT_FOUND|is not accessible in current workspace",
        "Check the catalog's name, and that it is bound to this workspace.",
    ),
    (
        r"(?i)Secret does not exist with scope|(READ|get) permission on (secret )?scope|secret-scopes\.secrets",
        "Check `secrets` on the target. Add the secret with `databricks secrets put-secret <scope> <name>`, and let "
        "the job's Run as read it with `databricks secrets put-acl <scope> <principal> READ`.",
    ),
    (
        r"Unable to access the notebook|[Nn]otebook not found",
        "Check that the notebook is there, and give the job's Run as CAN RUN on its folder.",
    ),
    (
        r"QUOTA_EXCEEDED",
        "Unity Catalog holds as many of these as it allows. Drop some (`lakewright clean` drops a sandbox), or ask "
        "Databricks for a higher quota.",
    ),
    (
        r"RESOURCE_EXHAUSTED|free daily limit|limit for se[rv]+erless",
        "The workspace is at its limit of compute. Run again when other work has ended, or lower `parallelism`. Free "
        "Edition's allowance comes back the next day.",
    ),
    (
        r"JDBC driver is not installed",
        "Serverless compute takes no drivers. Set `compute` to a cluster that has this one as a library.",
    ),
    (
        r"PERMISSION_DENIED|INSUFFICIENT_PERMISSIONS|AccessDeniedException",
        "The job's Run as lacks a right. It needs USE CATALOG, USE SCHEMA, READ VOLUME and WRITE VOLUME for `files`, "
        "and CREATE TABLE, SELECT and MODIFY in the schemas that it writes.",
    ),
    (
        NO_EGRESS,
        "If the address is right, this compute may have no way out to it. Free Edition reaches only a few sites; "
        "elsewhere, ask an admin to allow the host in the network policy or the firewall.",
    ),
)


class DatabricksHost(Host):
    advice = _DATABRICKS_ADVICE
    views_have_grants = True
    has_unity_catalog = True

    def notebook_address(self, project: str, folder: str, path: str) -> str:
        return f"{folder.rstrip('/')}/{path}"

    def parameter(self, name: str) -> str:
        try:
            return str(self.utils.widgets.get(name)).strip()
        except Exception:
            return ""

    def secret(self, store: str, name: str) -> str:
        return str(self.utils.secrets.get(store, name))

    def move(self, source: str, destination: str) -> bool:
        return self.utils.fs.mv(source, destination) is not False

    def is_folder(self, listed: Any) -> bool:
        return bool(listed.name.endswith("/"))

    def modified_ms(self, listed: Any) -> int:
        return int(getattr(listed, "modificationTime", 0) or 0)


# ===== base/hosts/fabric.py =====
"""Fabric: `notebookutils`, variables as parameters, and notebooks by a name that is unique in the workspace."""

from typing import Any


_FABRIC_ADVICE = (
    (
        r"TooManyRequestsForCapacity",
        "The capacity has no Spark cores free. Stop idle sessions in the Monitor hub, or use a larger capacity.",
    ),
    (
        r"CapacityNotActive|capacity is (currently )?paused",
        "The capacity that holds this item is paused. Resume it in the Azure portal.",
    ),
    (
        r"CapacityLimitExceeded|capacity has exceeded its limits",
        "The capacity has used more than its size allows, so Fabric refuses new work. Wait until the Capacity Metrics "
        "app shows the excess paid back, or use a larger capacity.",
    ),
    (
        r"Client with IP address \S+ is not allowed|Deny Public Network Access",
        "The database's firewall keeps Fabric out. Allow Azure services there, or give the workspace a managed "
        "private endpoint to it.",
    ),
    (
        f"{NO_EGRESS}|Login timeout expired",
        "If the address is right, the workspace may have no way out to it. With outbound access protection on, it "
        "reaches only hosts to which an admin has added a managed private endpoint. Spark cannot use a data gateway.",
    ),
    (
        r"Cannot read the secret",
        "Check the name, and that `secrets` on the target is the Key Vault's URL. Whoever starts the run, or owns its "
        "schedule, needs the role Key Vault Secrets User there.",
    ),
    (
        r"JDBC driver is not installed",
        "Add its jar to a Fabric environment, publish that, and name it as the target's `environment`.",
    ),
    (
        r'AccessDeniedException|"Forbidden", 403|AuthorizationPermissionMismatch',
        "Whoever starts the run, or owns its schedule, needs the Contributor role in the workspace of that lakehouse. "
        "Behind a shortcut, the shortcut's connection needs the right.",
    ),
)


class FabricHost(Host):
    advice = _FABRIC_ADVICE
    default_schema = "dbo"
    catalog_aliases = ("spark_catalog",)
    name_parts_in_plans = 1  # a plan may give the schema a name of its own
    has_warehouses = True
    has_sql_endpoint = True
    mount_cache_seconds = 120

    def __init__(self, notebook: dict[str, Any], utils: Any) -> None:
        super().__init__(notebook, utils)
        self.engine.allow_old_dates()

    def notebook_address(self, project: str, folder: str, path: str) -> str:
        return f"{project.replace('-', '_')}__{path.rsplit('/', 1)[-1]}"

    def parameter(self, name: str) -> str:
        return str(self.notebook.get(name, "")).strip()

    def secret(self, store: str, name: str) -> str:
        return str(self.utils.credentials.getSecret(store, name))

    def move(self, source: str, destination: str) -> bool:
        return self.utils.fs.mv(source, destination, True, False) is not False

    def is_folder(self, listed: Any) -> bool:
        return bool(listed.isDir)

    def modified_ms(self, listed: Any) -> int:
        return int(getattr(listed, "modifyTime", 0) or 0)


# ===== base/hosts/local.py =====
"""The local engine: plain Spark on a local disk, with the utilities of the platform whose notebooks it executes."""

from typing import Any


class LocalHost(Host):
    progress_seconds = 0.2
    settle_seconds = 0
    is_workspace = False

    def __init__(self, imitated: Host) -> None:
        super().__init__(imitated.notebook, imitated.utils)
        self._imitated = imitated
        self.engine.allow_old_dates()

    def notebook_address(self, project: str, folder: str, path: str) -> str:
        return self._imitated.notebook_address(project, folder, path)

    def parameter(self, name: str) -> str:
        return self._imitated.parameter(name)

    def secret(self, store: str, name: str) -> str:
        return self._imitated.secret(store, name)

    def move(self, source: str, destination: str) -> bool:
        return self._imitated.move(source, destination)

    def is_folder(self, listed: Any) -> bool:
        return self._imitated.is_folder(listed)

    def modified_ms(self, listed: Any) -> int:
        return self._imitated.modified_ms(listed)


# ===== base/hosts/detect.py =====
"""Tells which platform a notebook runs on."""

from collections.abc import Callable
from typing import Any


_HOSTS_BY_UTILITIES: dict[str, Callable[[dict[str, Any], Any], Host]] = {
    "notebookutils": FabricHost,
    "dbutils": DatabricksHost,
}
"""By the global that the platform gives a notebook. The first that is there counts: `dbutils` may be a stand-in."""


def host_and_settings(notebook: dict[str, Any]) -> tuple[Host, Settings]:
    """`notebook` is the notebook's globals. Only the settings tell the local engine from what it imitates."""
    name = next(name for name in _HOSTS_BY_UTILITIES if name in notebook)
    host = _HOSTS_BY_UTILITIES[name](notebook, notebook[name])
    settings = read_settings(host)
    return LocalHost(host) if settings.platform == "local" else host, settings

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ## catalog
# 
# What a table is: its versions, columns and properties.

# MARKDOWN ********************

# ### `commits`, `delta_log`, `properties`, `table_history`

# CELL ********************

# ===== catalog/commits.py =====
"""What a Delta table's history says: which commits changed rows, whose they were, and which still stand."""

import math
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime

WRITE_ID_PREFIX = "lakewright-write-"
RESHAPE_WRITE_ID = f"{WRITE_ID_PREFIX}reshape"
"""Of a rewrite that loads no rows. It shows that the commit is Lakewright's own."""

_UPKEEP = {
    *("OPTIMIZE", "VACUUM START", "VACUUM END", "REORG", "CLUSTER BY", "COMPUTE STATS", "ROW TRACKING BACKFILL"),
    *("SET TBLPROPERTIES", "UNSET TBLPROPERTIES", "UPGRADE PROTOCOL", "ADD CONSTRAINT", "DROP CONSTRAINT"),
}
_COLUMN_CHANGES = {"ADD COLUMNS", "CHANGE COLUMN"}
_MERGE_COUNTS = ("numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted")


def new_write_id() -> str:
    return WRITE_ID_PREFIX + uuid.uuid4().hex


@dataclass(frozen=True)
class Commit:
    version: int
    modified_ms: int
    operation: str
    parameters: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, str] = field(default_factory=dict)
    user_metadata: str | None = None

    @property
    def is_upkeep(self) -> bool:
        return self.operation in _UPKEEP

    @property
    def changes_content(self) -> bool:
        """Whether rows or columns may differ after it. An operation that is not known here counts as a change."""
        is_idle = self.operation == "MERGE" and all(self.metrics.get(key) == "0" for key in _MERGE_COUNTS)
        return not (self.is_upkeep or is_idle)

    @property
    def changes_rows(self) -> bool:
        return self.changes_content and self.operation not in _COLUMN_CHANGES

    @property
    def empties(self) -> bool:
        has_no_condition = self.parameters.get("predicate") in (None, "[]", '["true"]')
        return self.operation == "TRUNCATE" or (self.operation == "DELETE" and has_no_condition)

    @property
    def overwrites(self) -> bool:
        """Whether the table has only this commit's rows after it."""
        is_whole = self.parameters.get("mode") == "Overwrite" and self.parameters.get("predicate") in (None, "", "[]")
        return is_whole or ("TABLE" in self.operation and self.operation.startswith(("CREATE", "REPLACE")))

    @property
    def inserted(self) -> int:
        if self.operation == "MERGE":
            return int(self.metrics.get("numTargetRowsInserted", 0))
        return int(self.metrics.get("numOutputRows", 0)) - int(self.metrics.get("numCopiedRows", 0))

    def carries(self, write_id: str) -> bool:
        """A write's id is in its user metadata, in a MERGE's condition, or among a new table's properties."""
        properties = self.parameters.get("properties") if self.overwrites else None
        condition = self.parameters.get("predicate") if self.operation == "MERGE" else None
        return any(write_id in (text or "") for text in (self.user_metadata, properties, condition))


def restored_version(restore: Commit, history: list[Commit]) -> int:
    """The version that a RESTORE went back to. One that named a time has it in the driver's zone."""
    if (version := restore.parameters.get("version")) is not None:
        return int(version)
    whole, _, fraction = restore.parameters["timestamp"].partition(".")
    moment_ms = round(datetime.fromisoformat(whole).timestamp() * 1000) + int(f"{fraction:0<3}"[:3])
    earlier = [c.version for c in history if c.version < restore.version and c.modified_ms <= moment_ms]
    return max(earlier, default=-1)


def not_restored_away(history: list[Commit]) -> list[Commit]:
    """The commits that the table's present state descends from. Both lists are newest first."""
    kept, ceiling = [], math.inf
    for commit in history:
        if commit.version <= ceiling:
            kept.append(commit)
            ceiling = restored_version(commit, history) if commit.operation == "RESTORE" else commit.version
    return kept


def standing_versions(history: list[Commit]) -> Callable[[int], bool]:
    """Tells whether what a version wrote is still in the table. `history` is all that the log keeps, newest first."""
    standing: set[int] = set()
    for commit in (descent := not_restored_away(history)):
        standing.add(commit.version)
        if commit.empties:
            return standing.__contains__
    oldest = descent[-1]
    expired = restored_version(oldest, history) if oldest.operation == "RESTORE" else oldest.version - 1
    return lambda version: version in standing or version <= expired


def returned_versions(history: list[Commit], seen: int) -> Callable[[int], bool]:
    """Tells whether what a version wrote is in the table again, given that it was not at version `seen`.

    One that the log has forgotten may have been undone by a commit that is forgotten too. It is back only if the log
    shows both its undoing and its return.
    """
    stands, until_seen = standing_versions(history), [commit for commit in history if commit.version <= seen]
    stood = standing_versions(until_seen) if until_seen else lambda _: True
    return lambda version: stands(version) and (version >= history[-1].version or not stood(version))


def describe_commits(commits: Iterable[Commit]) -> list[str]:
    return [f"version {commit.version}: {commit.operation}" for commit in commits]


# ===== catalog/delta_log.py =====
"""A Delta table's newest version as the driver holds it. In SQL, the same answers cost up to three Spark jobs.

This leans on Delta's own classes, so it is reached only through `delta_log_of`, and SQL answers where it fails.
"""

import json
from contextlib import closing
from typing import Any


class DeltaLogHead:
    def __init__(self, table: "DataFrame") -> None:
        # Spark resolves the name, so the platform's catalog and its rights apply. Under a view, this raises.
        files = table._jdf.queryExecution().analyzed().child().relation().location()
        self.table = table
        self._log, self._snapshot = files.deltaLog(), files.getSnapshot()
        self.version = int(self._snapshot.version())
        self.modified_ms = int(self._snapshot.logSegment().lastCommitFileModificationTimestamp())

    def detail(self) -> dict[str, Any]:
        """What DESCRIBE DETAIL would say, less what only a replay of the log can tell."""
        metadata = json.loads(self._snapshot.metadata().json())["metaData"]
        features = json.loads(self._snapshot.protocol().json())["protocol"].get("writerFeatures", [])
        checksum = self._snapshot.checksumOpt()
        sizes = checksum.get() if checksum.isDefined() else None
        return {
            "format": "delta",
            "id": metadata["id"],
            "description": metadata.get("description"),
            "properties": metadata["configuration"],
            "partitionColumns": metadata["partitionColumns"],
            **({"numFiles": sizes.numFiles(), "sizeInBytes": sizes.tableSizeBytes()} if sizes else {}),
            **({} if {"clustering", "liquid"} & set(features) else {"clusteringColumns": [], "clusterByAuto": False}),
        }

    def commit(self, version: int) -> Commit:
        """A commit's own account of itself, which is the first line of its file."""
        path = self._log.logPath().suffix(f"/{version:020}.json")
        with closing(self._log.store().readAsIterator(path, self._log.newDeltaHadoopConf())) as lines:
            said = json.loads(lines.next())["commitInfo"]
        return Commit(
            version,
            self.modified_ms if version == self.version else 0,
            said["operation"],
            {key: str(value) for key, value in said.get("operationParameters", {}).items() if value is not None},
            said.get("operationMetrics", {}),
            said.get("userMetadata"),
        )


def delta_log_of(host: Host, table: str) -> DeltaLogHead | None:
    """None where the engine hides Delta's classes, and for what is no Delta table."""
    try:
        return DeltaLogHead(host.spark.table(table)) if host.engine.reads_logs else None
    except Exception:
        return None


# ===== catalog/properties.py =====
"""The table properties and hidden columns that several parts of the runtime read, and how a statement sets them."""

import re


OWNER_PROPERTY = "lakewright.entity"
"""On every table and view that Lakewright created: the entity that made it."""

CONTENT_PROPERTY = "lakewright.content"
"""On a view of exported files: its fingerprint, which changes when its rows do."""

VIEW_PROPERTY = "lakewright.view"
"""On the view of an entity with `load: view`: the fingerprint of its definition."""

MEMBERS_PROPERTY = "lakewright.members"
"""On a dimension with history or a surrogate key: the keys and conventions under which it is known to be sound."""

LAST_KEY_PROPERTY = "lakewright.last_key"
"""Set before rows leave the table, so that their keys are not given out again."""

UNKNOWN_KEY_PROPERTY = "lakewright.unknown_member"
"""On a dimension with an unknown member: the SQL condition that finds its row."""

FIRST_ID_PROPERTY = "lakewright.first_id"
"""Delta gives a table a new id when it is replaced, though its history goes on. This keeps the one that it had."""

WRITE_ID_PROPERTY = "lakewright.write"
"""The id of the write that made the table."""

UPDATES_COLUMN = "_lakewright_updates"
"""Under `on_update` with an order: which of a key's rows gave each value. See load/update_events.py."""

STATED_COLUMN = "_lakewright_stated"
"""Under `on_update` in a dated history: a version's rows as they came. See model/history_stated.py."""

HIDDEN_COLUMNS = (UPDATES_COLUMN, STATED_COLUMN)
"""A table's own records, which no stage that reads it passes on."""

PERSONAL_TAG = "lakewright_personal"
"""In Unity Catalog, on each personal column."""

AUTO_CLUSTERING_PROPERTY = "clusterByAuto"

_SET_BY_THE_PLATFORM = (
    *("delta.columnMapping.max", "delta.rowTracking.", "delta.inCommitTimestampEnablement", "clusteringColumns"),
    *("delta.coordinatedCommits.", "delta.workloadBasedColumns.", "io.unitycatalog.tableId", "ucTableId"),
    AUTO_CLUSTERING_PROPERTY,
)


def restated_properties(properties: dict[str, str]) -> dict[str, str]:
    """Those that a statement which replaces the table must name again. It may be refused for naming the others."""
    return {
        key: value
        for key, value in properties.items()
        if key != WRITE_ID_PROPERTY and not key.startswith(_SET_BY_THE_PLATFORM)
    }


def with_properties(clauses: str, properties: dict[str, str]) -> str:
    """A user's clauses of a CREATE statement, with those of `properties` that they do not set."""
    ours = sql_properties({key: value for key, value in properties.items() if key not in clauses})
    if not ours:
        return clauses
    merged, found = re.subn(r"(?i)\bTBLPROPERTIES\s*\(", lambda match: f"{match[0]}{ours}, ", clauses, count=1)
    return merged if found else f"{clauses} TBLPROPERTIES ({ours})"


# ===== catalog/table_history.py =====
"""Reads Delta tables' histories, and remembers between runs where each table stood."""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, takewhile
from typing import NamedTuple


_FIRST_PAGE_COMMITS = 8


class TableHead(NamedTuple):
    version: int
    content_version: int
    """The last version at which rows or columns changed."""


def epoch_ms(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


class TableHistory:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.known: TableHeads = {}
        """Losing it only costs time."""

    def commits(self, table: str) -> Iterator[Commit]:
        """Newest first, as far back as the log is kept. They are fetched as they are asked for."""
        limit, below = _FIRST_PAGE_COMMITS, None
        while True:
            rows = self._host.spark.sql(f"DESCRIBE HISTORY {table} LIMIT {limit}").collect()
            for row in sorted(rows, key=lambda row: -row["version"]):
                if below is None or row["version"] < below:
                    below = row["version"]
                    yield Commit(
                        row["version"],
                        epoch_ms(row["timestamp"]),
                        row["operation"] or "",
                        row["operationParameters"] or {},
                        row["operationMetrics"] or {},
                        row["userMetadata"],
                    )
            if len(rows) < limit or below == 0:
                return
            limit *= 16

    def latest_commits(self, table: str) -> Iterator[Commit]:
        """Like `commits`, and without a Spark job where the driver can read the log. Only the first has its time."""
        below = None
        if head := delta_log_of(self._host, table):
            with contextlib.suppress(Exception):
                for version in range(head.version, -1, -1):
                    commit = head.commit(version)
                    below = version
                    yield commit
                return
        yield from (commit for commit in self.commits(table) if below is None or commit.version < below)

    def commits_after(self, table: str, version: int) -> list[Commit]:
        return list(takewhile(lambda commit: commit.version > version, self.latest_commits(table)))

    def head(self, table: str, table_id: str, modified_ms: int) -> TableHead:
        """A commit's time names its version, unless the store keeps whole seconds."""
        known = self.known.get(table, [])
        if known[:2] == [table_id, modified_ms] and modified_ms % 1000:
            return TableHead(*map(int, known[2:]))
        return self.learn_head(table, table_id, self.latest_commits(table))

    def known_content_version(self, table: str, version: int | None) -> int | None:
        """That of the table at `version`, if it is at hand."""
        known = self.known.get(table)
        return int(known[3]) if known and known[2] == version else None

    def learn_head(self, table: str, table_id: str, commits: Iterator[Commit]) -> TableHead:
        newest = changed = next(commits)
        for changed in chain([newest], commits):
            if changed.changes_content:
                head = TableHead(newest.version, changed.version)
                break
        else:
            head = TableHead(newest.version, self._content_before(table, table_id, changed.version))
        self.known[table] = [table_id, newest.modified_ms, *head]
        return head

    def _content_before(self, table: str, table_id: str, oldest: int) -> int:
        """For a log that holds only upkeep, from `oldest` on. The last change must not seem to move as it expires."""
        known_id, _, version, content_version = self.known.get(table) or ["", 0, 0, 0]
        return min(int(content_version), oldest) if known_id == table_id and int(version) >= oldest - 1 else oldest

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `catalog`, `type_shapes`

# CELL ********************

# ===== catalog/catalog.py =====
"""What the catalog says of a table, asked once per run and again after each write."""

import contextlib
import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile, tee
from typing import Any


_REFUSED_FOR_A_VIEW = {"EXPECT_TABLE_NOT_VIEW", "DELTA_UNSUPPORTED_DESCRIBE_DETAIL_VIEW"}


@dataclass(frozen=True)
class TableInfo:
    format: str
    """delta, view, or another provider such as parquet."""
    id: str = ""
    """It stays the same when Lakewright rebuilds or rewrites the table."""
    head: Callable[[], TableHead] | None = None
    """Of a Delta table. The first call may cost a look at its history."""
    properties: dict[str, str] = field(default_factory=dict)
    partition_by: list[str] = field(default_factory=list)
    description: str | None = None
    detail: Callable[[str], Any] = lambda _: None
    """A column of DESCRIBE DETAIL, which may cost a replay of the table's log."""
    shape: Any = None
    """Its schema as JSON, where that was at hand."""
    modified_ms: int = 0

    @property
    def fingerprint(self) -> str | None:
        """The same for as long as rows and columns are, whatever upkeep is done. None where they cannot be known."""
        if self.head:
            return f"{self.id}@{self.head().content_version}"
        return self.properties.get(CONTENT_PROPERTY) if self.format == "view" else None

    @property
    def cluster_by(self) -> list[str]:
        return list(self.detail("clusteringColumns") or [])

    @property
    def clusters_automatically(self) -> bool:
        """Whether the platform chooses `cluster_by`. Its versions say so in one of two places."""
        return self.properties.get(AUTO_CLUSTERING_PROPERTY) == "true" or bool(self.detail(AUTO_CLUSTERING_PROPERTY))

    @property
    def files(self) -> int:
        return int(self.detail("numFiles") or 0)

    @property
    def size(self) -> int:
        return int(self.detail("sizeInBytes") or 0)


def view_info(properties: dict[str, str], shape: Any = None) -> TableInfo:
    return TableInfo("view", properties=properties, shape=shape)


class Catalog:
    """Takes qualified, quoted names, as `Step.table` gives them."""

    def __init__(self, host: Host) -> None:
        self._host, self._spark = host, host.spark
        self.history = TableHistory(host)
        self._tables: dict[str, TableInfo | None] = {}
        self._schemas: set[str] = set()
        self._locks: dict[str, threading.Lock] = {}

    def describe(self, table: str) -> TableInfo | None:
        """None where there is no such table or view."""
        return self._described(table, self._describe)

    def describe_export(self, table: str) -> TableInfo | None:
        """The same, for what is likely a view of exported files: it spares opening them."""
        return self._described(table, self._describe_export)

    def _described(self, table: str, describe: Callable[[str], TableInfo | None]) -> TableInfo | None:
        with self._locks.setdefault(table, threading.Lock()):
            if table not in self._tables:
                try:
                    self._tables[table] = describe(table)
                except Exception as error:
                    if not is_missing_table(error):
                        raise
                    self._tables[table] = None
            return self._tables[table]

    def knows(self, table: str) -> bool:
        return table in self._tables

    def known_shape(self, table: str) -> Any:
        info = self._tables.get(table)
        return info and info.shape

    def remember(self, table: str, info: TableInfo | None) -> None:
        with self._locks.setdefault(table, threading.Lock()):
            self._tables[table] = info

    def forget(self, table: str) -> None:
        with self._locks.setdefault(table, threading.Lock()):
            self._tables.pop(table, None)

    def forget_all(self) -> None:
        for table in list(self._locks):
            self.forget(table)

    def version(self, table: str) -> int:
        if log := delta_log_of(self._host, table):
            return log.version
        info = self.describe(table)
        return info.head().version if info and info.head else -1

    def after_commit(self, table: str, version_before: int) -> list[Commit]:
        """The commits since, newest first. If they changed only rows, the table need not be described again."""
        before = self._tables.get(table)
        self.forget(table)
        for_head, commits = tee(self.history.latest_commits(table))
        since = list(takewhile(lambda commit: commit.version > version_before, commits))
        only_rows = all(commit.operation in ("MERGE", "WRITE", "OPTIMIZE") for commit in since)
        info = before if before and only_rows and not self._host.engine.reads_logs else self.describe(table)
        if info:
            head = self.history.learn_head(table, info.id, for_head)
            if info is before:
                modified_ms = since[0].modified_ms if since else info.modified_ms
                info = replace(info, detail=self._lazy_detail(table, {}), shape=None, modified_ms=modified_ms)
            self.remember(table, replace(info, head=lambda: head))
        return since

    def view_text(self, view: str) -> str | None:
        return {row[0]: row[1] for row in self.extended(view)}.get("View Text")

    def extended(self, table: str) -> list[Any]:
        return self._spark.sql(f"DESCRIBE EXTENDED {table}").collect()

    def altered_at(self, table: str) -> object:
        """When a table or view was last defined or altered. None where no information schema tells."""
        return next(iter(self._information(table, "tables", "table_schema", "last_altered")), None)

    def tagged_columns(self, table: str) -> list[str]:
        """By others. Lakewright's own tag follows a column to its new name."""
        return self._information(table, "column_tags", "schema_name", "column_name", f"tag_name <> '{PERSONAL_TAG}'")

    def _information(self, table: str, view: str, schema_column: str, column: str, *conditions: str) -> list[Any]:
        catalog, schema, name = table[1:-1].lower().split("`.`")
        try:
            found = self._spark.sql(
                f"SELECT {column} FROM {sql_name(catalog)}.information_schema.{view} "
                f"WHERE {schema_column} = {sql_literal(schema)} AND table_name = {sql_literal(name)}"
                + "".join(f" AND {condition}" for condition in conditions)
            ).collect()
        except Exception:
            return []
        return [row[0] for row in found]

    def ensure_schema_of(self, table: str) -> None:
        schema = table.rsplit("`.`", 1)[0] + "`"
        with self._locks.setdefault(schema, threading.Lock()):
            if schema not in self._schemas:
                self._ensure_schema(schema)
            self._schemas.add(schema)

    def _ensure_schema(self, schema: str) -> None:
        """Asking first spares the right to create schemas, which a job's identity often lacks."""
        try:
            self._spark.sql(f"DESCRIBE SCHEMA {schema}").collect()
        except Exception as refusal:
            try:
                self._spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
            except Exception:
                if is_missing_table(refusal):
                    raise
                raise refusal from None  # it may well be there, and then another right is lacking

    def _info_in_log(self, table: str, log: DeltaLogHead) -> TableInfo:
        return replace(self._info(table, log.detail(), log.modified_ms), shape=log.table.schema.jsonValue())

    def _view(self, table: str) -> TableInfo:
        return view_info({row[0]: row[1] for row in self._spark.sql(f"SHOW TBLPROPERTIES {table}").collect()})

    def _describe_export(self, table: str) -> TableInfo | None:
        if not self._spark.catalog.tableExists(table):
            return None
        info = self._view(table)
        return info if info.fingerprint else self._describe(table)

    def _describe(self, table: str) -> TableInfo | None:
        if head := delta_log_of(self._host, table):
            with contextlib.suppress(Exception):
                return self._info_in_log(table, head)
        elif self._host.engine.reads_logs and not self._spark.catalog.tableExists(table):
            return None
        try:
            detail = self._detail(table)
        except Exception as error:
            if is_missing_table(error) or not (error_names(error) & _REFUSED_FOR_A_VIEW or self.view_text(table)):
                raise
            return self._view(table)
        return self._info(table, detail, epoch_ms(detail["lastModified"]) if detail["format"] == "delta" else None)

    def _detail(self, table: str) -> dict[str, Any]:
        return self._spark.sql(f"DESCRIBE DETAIL {table}").collect()[0].asDict()

    def _lazy_detail(self, table: str, known: dict[str, Any]) -> Callable[[str], Any]:
        whole = functools.cache(lambda: self._detail(table))
        return lambda column: (known if column in known else whole()).get(column)

    def _info(self, table: str, detail: dict[str, Any], modified_ms: int | None) -> TableInfo:
        properties = dict(detail["properties"] or {})
        table_id = properties.get(FIRST_ID_PROPERTY) or detail["id"] or ""
        head = functools.cache(lambda: self.history.head(table, table_id, modified_ms or 0))
        return TableInfo(
            detail["format"] or "other",
            table_id,
            None if modified_ms is None else head,
            properties,
            list(detail["partitionColumns"] or []),
            detail["description"],
            self._lazy_detail(table, detail),
            modified_ms=modified_ms or 0,
        )


# ===== catalog/type_shapes.py =====
"""Which types hold which. A shape is a type in Spark's JSON form, so `plan` can ask without Spark."""

import re
from typing import Any


Shape = Any

_SQL_NAMES = {"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}
_INTEGER_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}
_FAMILIES = {
    **dict.fromkeys([*_INTEGER_DIGITS, "float", "double", "decimal"], "number"),
    **dict.fromkeys(["date", "timestamp", "timestamp_ntz"], "time"),
    **dict.fromkeys(["string", "varchar", "char"], "text"),
}


def shape_text(shape: Shape) -> str:
    """As Spark's simpleString has it."""
    match family_of(shape):
        case "array":
            return f"array<{shape_text(shape['elementType'])}>"
        case "map":
            return f"map<{shape_text(shape['keyType'])},{shape_text(shape['valueType'])}>"
        case "struct":
            return "struct<" + ",".join(f"{name}:{shape_text(kind)}" for name, kind in fields_of(shape).items()) + ">"
    return _SQL_NAMES.get(str(shape), str(shape))


def type_sql(shape: object) -> str:
    """A type's JSON form as SQL. Unlike simpleString, it quotes the names inside a struct."""
    if not isinstance(shape, dict):
        return str(shape)
    if shape["type"] == "array":
        return f"array<{type_sql(shape['elementType'])}>"
    if shape["type"] == "map":
        return f"map<{type_sql(shape['keyType'])}, {type_sql(shape['valueType'])}>"
    return (
        "struct<"
        + ", ".join(f"{sql_name(inner['name'])}: {type_sql(inner['type'])}" for inner in shape["fields"])
        + ">"
    )


def family_of(shape: Shape) -> str:
    """number, time or text; or else the type's own name, such as boolean or array."""
    if isinstance(shape, dict):
        return str(shape["type"])
    name = _SQL_NAMES.get(str(shape), str(shape)).split("(")[0]
    return _FAMILIES.get(name, name)


def fields_of(struct: Shape) -> dict[str, Shape]:
    return {field["name"]: field["type"] for field in struct["fields"]}


def struct_shape(fields: dict[str, Shape]) -> Shape:
    listed = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in fields.items()]
    return {"type": "struct", "fields": listed}


def shape_holds(wide: Shape, narrow: Shape) -> bool:
    """Whether every value of one type is exactly a value of the other."""
    to, of = shape_text(wide), shape_text(narrow)
    if to == of or of == "void":
        return True
    if family_of(wide) == family_of(narrow) == "array":
        return shape_holds(wide["elementType"], narrow["elementType"])
    room, needed = _exact_digits(to) or {"double": (15, 0)}.get(to), _exact_digits(of)
    if room and needed and (to.startswith("decimal") or of in _INTEGER_DIGITS):
        return room[0] >= needed[0] and room[1] >= needed[1]
    return (of, to) in {("float", "double"), ("date", "timestamp_ntz")}


def _exact_digits(kind: str) -> tuple[int, int] | None:
    """Before the point, and after it."""
    if decimal := re.fullmatch(r"decimal\((\d+),(\d+)\)", kind):
        return int(decimal[1]) - int(decimal[2]), int(decimal[2])
    return (_INTEGER_DIGITS[kind], 0) if kind in _INTEGER_DIGITS else None


def wider_shape(stored: Shape, new: Shape) -> Shape | None:
    """A type that holds the values of both, if one does. A struct may gain fields, and lose none."""
    if shape_holds(stored, new):
        return stored
    match family_of(stored), family_of(new):
        case "struct", "struct":
            unmatched, fields = {name.lower(): (name, kind) for name, kind in fields_of(new).items()}, {}
            for name, kind in fields_of(stored).items():
                other = unmatched.pop(name.lower(), None)
                fields[name] = other and wider_shape(kind, other[1])
            return struct_shape(fields | dict(unmatched.values())) if all(fields.values()) else None
        case "array", "array":
            element = wider_shape(stored["elementType"], new["elementType"])
            return element and {**stored, "elementType": element, "containsNull": True}
        case "map", "map" if shape_text(stored["keyType"]) == shape_text(new["keyType"]):
            value = wider_shape(stored["valueType"], new["valueType"])
            return value and {**stored, "valueType": value, "valueContainsNull": True}
    return new if shape_holds(new, stored) else None

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `conversions`, `renames`, `column_changes`

# CELL ********************

# ===== catalog/conversions.py =====
"""`convert`: SQL that casts a value, and SQL that tells whether it came through whole, with ANSI mode on or off."""

from typing import NamedTuple


_DAY_TEXT = r"\d{4}-\d\d-\d\d"
_TIME_TEXT = r"[ T]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_TEXT_OF_TYPE = {
    "date": _DAY_TEXT,
    "timestamp_ntz": f"{_DAY_TEXT}({_TIME_TEXT})?",
    "timestamp": rf"{_DAY_TEXT}({_TIME_TEXT}(Z|[+-]\d\d:\d\d)?)?",
}
_NUMBER_TEXT = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|NaN|-?Infinity"
"""Spark's own casts also take `2024` and `2024-01-05 junk` for dates, and `1d` for a number."""

_CONVERTIBLE = {
    *((one, one) for one in ("number", "time", "text")),
    *(("text", other) for other in ("number", "time", "boolean", "binary")),
    *((other, "text") for other in ("number", "time", "boolean", "binary")),
    *(("number", "boolean"), ("boolean", "number")),
}
"""A number is no time: it may count seconds or days, or spell a date."""


class Conversion(NamedTuple):
    value: str
    fits: str = "true"
    """True for a null, and never null itself."""


def conversion_of(value: str, of: Shape, to: Shape) -> Conversion | None:
    """None where no value of the one type can be the other."""
    if shape_text(of) == shape_text(to):
        return Conversion(value)
    each = f"_item_{len(shape_text(of))}"  # an inner type's text is shorter, so no two lambdas share a name
    match family_of(of), family_of(to):
        case "array", "array":
            item = conversion_of(each, of["elementType"], to["elementType"])
            return item and for_each_item(value, each, item)
        case "map", "map" if shape_text(of["keyType"]) == shape_text(to["keyType"]):
            item = conversion_of(each, of["valueType"], to["valueType"])
            return item and Conversion(
                f"transform_values({value}, ({each}_key, {each}) -> {item.value})",
                for_each_item(f"map_values({value})", each, item).fits,
            )
        case "struct", "struct":
            return _struct_conversion(value, fields_of(of), fields_of(to))
        case families if families in _CONVERTIBLE:
            cast = f"try_cast({value} AS {shape_text(to)})"
            return Conversion(cast, f"({value} IS NULL OR ({_is_whole(value, cast, of, to)}) IS TRUE)")
    return None


def for_each_item(array: str, each: str, item: Conversion) -> Conversion:
    """`item` is written in terms of `each`."""
    return Conversion(
        f"transform({array}, {each} -> {item.value})", f"(forall({array}, {each} -> {item.fits}) IS NOT FALSE)"
    )


def as_struct(value: str, fields: dict[str, Conversion]) -> Conversion:
    """`fields` are written in terms of `value`, and the result is null where that is."""
    struct = named_struct({name: field.value for name, field in fields.items()})
    fits = " AND ".join(field.fits for field in fields.values())
    return Conversion(f"if({value} IS NULL, NULL, {struct})", f"({fits})")


def _struct_conversion(value: str, of: dict[str, Shape], to: dict[str, Shape]) -> Conversion | None:
    """Fields are matched by name. One that goes must be null."""
    unmatched, fields = {name.lower(): name for name in of}, {}
    for name, kind in to.items():
        old = unmatched.pop(name.lower(), None)
        field = conversion_of(f"{value}.{sql_name(old)}", of[old], kind) if old else _null_of(kind)
        if field is None:
            return None
        fields[name] = field
    whole = as_struct(value, fields)
    are_null = [f"{value}.{sql_name(name)} IS NULL" for name in unmatched.values()]
    return Conversion(whole.value, f"({' AND '.join([whole.fits, *are_null])})")


def _null_of(kind: Shape) -> Conversion:
    return Conversion(f"CAST(NULL AS {type_sql(kind)})")


def _is_whole(value: str, cast: str, of: Shape, to: Shape) -> str:
    def is_spelt(pattern: str) -> str:
        return f"{value} RLIKE {sql_literal(f'^ *({pattern}) *$')} AND {cast} IS NOT NULL"

    same_digits = f"{_digits_of(value)} = {_digits_of(cast)}"
    match family_of(of), family_of(to):
        case _ if shape_holds(to, of):
            return "true"
        case "number", "number":
            return same_digits
        case "text", "number":
            return f"{is_spelt(_NUMBER_TEXT)} AND {same_digits}"
        case "text", "time":
            return is_spelt(_TEXT_OF_TYPE[shape_text(to)])
        case "text", "boolean":
            return f"{cast} IS NOT NULL"
    return f"try_cast({cast} AS {shape_text(of)}) = {value}"


def _digits_of(number: str) -> str:
    """Its significant digits. A cast that rounds, overflows or underflows changes them."""
    digits = f"regexp_replace(CAST({number} AS STRING), '[eE].*|[^0-9]', '')"
    return f"regexp_replace({digits}, '^0+|0+$', '')"


# ===== catalog/renames.py =====
"""`was`: which stored column each renamed one is.

Names alone cannot tell whether a swap has been made, so a table notes the earlier names of its columns in a property.
The commit that renames them sets it too.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import takewhile


WAS_PROPERTY = "lakewright.was"

EarlierNames = dict[str, list[str]]
"""By column, oldest first."""


@dataclass(frozen=True)
class Renames:
    new_names: dict[str, str] = field(default_factory=dict)
    """By stored name."""
    doubts: dict[str, list[str]] = field(default_factory=dict)
    """By column, the stored ones of which each could be it. These are not renamed."""


def noted_names(properties: Mapping[str, str]) -> EarlierNames:
    return dict(json.loads(properties.get(WAS_PROPERTY, "{}")))


def names_noted_at(version: int, properties: Mapping[str, str], history: Iterable[Commit]) -> EarlierNames:
    """`properties` are the table's now, and `history` is newest first."""
    for commit in history:
        if WAS_PROPERTY in (written := json.loads(commit.parameters.get("properties", "{}"))):
            if commit.version <= version:
                return noted_names(written)
            properties = {}
    return noted_names(properties)


def names_to_note(properties: Mapping[str, str], columns: Iterable[str], was: EarlierNames) -> dict[str, str]:
    """The property, for a table whose `columns` have their present names. Empty where there is nothing to note."""
    present = {name.lower() for name in columns}
    noted = {name: earlier for name, earlier in noted_names(properties).items() if name in present}
    noted |= {name.lower(): [old.lower() for old in earlier] for name, earlier in was.items()}
    return {WAS_PROPERTY: json.dumps(noted, sort_keys=True)} if noted or WAS_PROPERTY in properties else {}


def find_renames(stored: Iterable[str], noted: EarlierNames, was: EarlierNames) -> Renames:
    """A column is the stored one that has gone through most of its names. Among equals, the earliest name counts."""
    spelt = {name.lower(): name for name in stored}
    claims = sorted(
        (-_shared_past([*noted.get(name, []), name], names[: position + 1]), position, column, name)
        for column, earlier in was.items()
        for names in [[each.lower() for each in [*earlier, column]]]
        for position, name in enumerate(names)
        if name in spelt
    )
    origins: dict[str, str] = {}
    strength = {}
    for score, _, column, name in claims:
        if column not in origins and name not in origins.values():
            origins[column], strength[column] = name, score
    doubts: dict[str, list[str]] = {}
    for score, _, column, name in claims:
        if name not in origins.values() and (score == strength[column] or name == column.lower()):
            doubts.setdefault(column, [spelt[origins[column]]]).append(spelt[name])
    moves = {name: column for column, name in origins.items() if name != column.lower() and column not in doubts}
    while blocked := [name for name, column in moves.items() if column.lower() in spelt.keys() - moves.keys()]:
        column = moves.pop(blocked[0])
        doubts[column] = [spelt[blocked[0]], spelt[column.lower()]]
    return Renames({spelt[name]: column for name, column in moves.items()}, doubts)


def _shared_past(one: list[str], other: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(reversed(one), reversed(other), strict=False))))


# ===== catalog/column_changes.py =====
"""What a stored table needs in order to take new columns. A run and `plan` both ask here, and say the same."""

from collections.abc import Collection
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ColumnChanges:
    """As a definition asks for them."""

    was: EarlierNames = field(default_factory=dict)
    convert: list[str] = field(default_factory=list)
    on_lost: LostColumnRule = "keep"


@dataclass
class TableChange:
    renamed: dict[str, str] = field(default_factory=dict)
    """By stored name, as are the next two."""
    converted: dict[str, Shape] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    findings: list[TableFinding] = field(default_factory=list)

    @property
    def rewrites(self) -> bool:
        return bool(self.renamed or self.converted or self.dropped)

    @property
    def refusal(self) -> str:
        return " ".join(finding["message"] for finding in self.findings if finding["effect"] == "fails")

    def name_of(self, stored: str) -> str:
        return next((new for old, new in self.renamed.items() if old.lower() == stored.lower()), stored)

    def names_of(self, stored: list[str]) -> list[str]:
        dropped = {name.lower() for name in self.dropped}
        return [self.name_of(name) for name in stored if name.lower() not in dropped]

    def columns(self, stored: dict[str, Shape], prefix: str = "") -> dict[str, Conversion]:
        """By its new name, each that stays. With a prefix, these are the fields of a struct that repeats them."""
        columns = {}
        for name, shape in stored.items():
            if name not in self.dropped:
                value = prefix + sql_name(name)
                conversion = conversion_of(value, shape, self.converted.get(name, shape))
                columns[self.name_of(name)] = conversion or Conversion(value)
        return columns

    def says(self, effect: ChangeEffect, column: str, message: str, *needs: WayOut) -> None:
        self.findings.append({"effect": effect, "column": column, "message": message, "needs": list(needs)})


def plain_load_refusal(table: str) -> str:
    return (
        f"{table} has history or surrogate keys, which a plain load would spoil. Put `history` and "
        "`surrogate_key` back, or rebuild it with --full-refresh."
    )


def plan_renames(table: str, stored: Collection[str], noted: EarlierNames, was: EarlierNames) -> TableChange:
    renames = find_renames(stored, noted, was)
    change = TableChange(renames.new_names)
    for old, new in renames.new_names.items():
        change.says("rewrites", new, f"{old} is renamed to {new}.")
    for column, (one, other, *_) in renames.doubts.items():
        message = (
            f"{table} has both {one} and {other}, so it is not known which is {column}. Roll back the run that "
            "added the second, remove `was` to keep both, or rebuild the table with --full-refresh."
        )
        change.says("fails", column, message, "full_refresh")
    return change


def plan_table_change(
    table: str,
    stored: dict[str, Shape],
    noted: EarlierNames,
    new: dict[str, Shape],
    changes: ColumnChanges,
    filled_elsewhere: Collection[str] = (),
) -> TableChange:
    """`filled_elsewhere` are those that a dimension makes itself, or that other formats load."""
    change = plan_renames(table, stored, noted, changes.was)
    elsewhere = {name.lower() for name in [*filled_elsewhere, *HIDDEN_COLUMNS]}
    given = {name.lower(): name for name in new if name.lower() not in elsewhere}
    for name in changes.was:
        if name.lower() not in given.keys() | elsewhere:
            message = f"{name} has a `was`, but the new rows have no such column. Give them one, or remove `was`."
            change.says("fails", name, message, "was")
    if change.refusal:
        return change

    lost = []
    for name, shape in stored.items():
        if (present := change.name_of(name).lower()) in given:
            _plan_type(change, table, name, shape, new[given.pop(present)], changes)
        elif present not in elsewhere:
            lost.append(name)
    added = {name: shape_text(new[name]) for name in given.values()}
    for name in added:
        change.says("adds", name, f"{name} is added.")
    for name in lost:
        heirs = [heir for heir, kind in added.items() if kind == shape_text(stored[name])]
        _plan_loss(change, table, name, heirs, changes.on_lost)
    return change


def _plan_type(change: TableChange, table: str, stored: str, of: Shape, to: Shape, changes: ColumnChanges) -> None:
    name, was, now, wider = change.name_of(stored), shape_text(of), shape_text(to), wider_shape(of, to)
    is_asked, is_possible = name.lower() in map(str.lower, changes.convert), conversion_of(name, of, to) is not None
    if is_asked and is_possible and not (wider and shape_text(wider) == now):
        change.converted[stored] = to
        change.says("rewrites", name, f"{name} is converted from {was} to {now}.")
    elif wider is None:
        message = f"The column {name} is {was} in {table} and {now} in the new rows"
        rebuild = f"Cast it to {was}, or rebuild the table with --full-refresh."
        if is_possible:
            message += f"; converting could lose data. {rebuild} `convert: true` converts it if every value fits."
            change.says("fails", name, message, "convert", "full_refresh")
        else:
            change.says("fails", name, f"{message}, and cannot be converted. {rebuild}", "full_refresh")
    elif shape_text(wider) != was:
        change.says("adds", name, f"{name} is widened from {was} to {shape_text(wider)}.")


def _plan_loss(change: TableChange, table: str, name: str, heirs: list[str], rule: LostColumnRule) -> None:
    """`heirs` are the new columns of its type."""
    lack = f"The new rows lack {name}"
    renaming = f" If it is now {' or '.join(heirs)}, give that column `was: {name}`." if heirs else ""
    needs: list[WayOut] = ["was"] if heirs else []
    if rule == "drop":
        change.dropped.append(name)
        change.says("warns" if heirs else "rewrites", name, f"{lack}, which is dropped.{renaming}", *needs)
    elif rule == "fail":
        message = f"{lack}, which {table} has.{renaming} To go on without it, set `on_lost_column` to keep or drop."
        change.says("fails", name, message, *needs, "on_lost_column")
    else:
        message = f"{lack}, which the table keeps.{renaming} `on_lost_column: drop` removes it."
        change.says("warns", name, message, *needs, "on_lost_column")

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `columns`, `protections`

# CELL ********************

# ===== catalog/columns.py =====
"""Fits incoming columns to a table's, refusing any change of type that could lose data."""

import re
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T


def holds_all_of(wide: T.DataType, narrow: T.DataType) -> bool:
    return shape_holds(wide.jsonValue(), narrow.jsonValue())


def wider_type(stored: T.DataType, new: T.DataType) -> T.DataType | None:
    shape = wider_shape(stored.jsonValue(), new.jsonValue())
    if shape in (None, stored.jsonValue()):
        return shape and stored
    return T.StructType.fromJson(struct_shape({"wider": shape}))[0].dataType


def converted(value: Column, of: T.DataType, to: T.DataType) -> Column:
    """Like a cast, but a struct's fields are matched by name, and one that it lacks is null."""
    if of.simpleString() == to.simpleString():
        return value
    if isinstance(of, T.StructType) and isinstance(to, T.StructType):
        had = {field.name.lower(): field for field in of.fields}

        def part(field: T.StructField) -> Column:
            old = had.get(field.name.lower())
            if old is None:
                return F.lit(None).cast(field.dataType)
            return converted(value.getField(old.name), old.dataType, field.dataType)

        return F.when(value.isNotNull(), F.struct(*(part(field).alias(field.name) for field in to.fields)))
    if isinstance(of, T.ArrayType) and isinstance(to, T.ArrayType):
        elements = of.elementType, to.elementType
        return F.transform(value, lambda element: converted(element, *elements))
    if isinstance(of, T.MapType) and isinstance(to, T.MapType):
        values = of.valueType, to.valueType
        return F.transform_values(value, lambda _, each: converted(each, *values))
    return value.cast(to)


def shapes_of(rows: DataFrame) -> dict[str, Shape]:
    return fields_of(rows.schema.jsonValue())


def name_map(rows: DataFrame) -> dict[str, str]:
    """Column names by their lower case, which is how Spark compares them."""
    names: dict[str, str] = {}
    for name in rows.columns:
        if name.lower() in names:
            raise StepError(f"The stage has two columns named {name}. Give one another name with AS.")
        names[name.lower()] = name
    return names


def require_columns(rows: DataFrame, names: list[str], purpose: str) -> None:
    present = name_map(rows)
    for name in names:
        if name.lower() not in present:
            raise StepError(
                f"{name} is named in `{purpose}` but is no column of the stage. It has: {', '.join(rows.columns)}."
            )


def needs_column_mapping(names: list[str]) -> bool:
    return any(set(name) & set(" ,;{}()\n\t=") for name in names)


def refuse_untyped(fields: list[T.StructField]) -> None:
    for column in fields:
        if isinstance(column.dataType, T.NullType) or re.search(r"[<:,]void\b(?!:)", column.dataType.simpleString()):
            raise StepError(f"The column {column.name} is a bare NULL and has no type. Write CAST(NULL AS <type>).")


@dataclass
class ColumnPlan:
    rows: DataFrame
    """The incoming rows, with the table's spelling and final type for each column."""
    added: list[T.StructField]
    widened: dict[str, T.DataType]
    absent: list[T.StructField]
    """In the table and not in the rows."""

    def full_rows(self) -> DataFrame:
        return self.rows.select("*", *(F.lit(None).cast(column.dataType).alias(column.name) for column in self.absent))

    def reshaped(self, stored: DataFrame) -> DataFrame:
        """The stored rows as they will be once the table has its added and widened columns."""
        return stored.select(
            *(
                converted(column_of(c.name), c.dataType, self.widened[c.name]).alias(c.name, metadata=c.metadata)
                if c.name in self.widened
                else column_of(c.name)
                for c in stored.schema.fields
            ),
            *(F.lit(None).cast(column.dataType).alias(column.name) for column in self.added),
        )


def plan_columns(rows: DataFrame, stored: T.StructType, table: str) -> ColumnPlan:
    unmatched = {column.name.lower(): column for column in stored.fields}
    selected, added, widened = [], [], {}
    for column in rows.schema.fields:
        old = unmatched.pop(column.name.lower(), None)
        if old is None:
            added.append(column)
            old = column
        final = wider_type(old.dataType, column.dataType)
        if final is None:
            was, now = old.dataType.simpleString(), column.dataType.simpleString()
            raise StepError(
                f"The column {old.name} is {was} in {table} and {now} in the new rows; converting could lose "
                f"data, so nothing was written. Cast it to {was}, or rebuild the table with --full-refresh."
            )
        if final.simpleString() != old.dataType.simpleString():
            widened[old.name] = final
        selected.append(converted(column_of(column.name), column.dataType, final).alias(old.name))
    refuse_untyped([*added, *(T.StructField(name, kind) for name, kind in widened.items())])
    return ColumnPlan(rows.select(*selected), added, widened, list(unmatched.values()))


# ===== catalog/protections.py =====
"""What others have set on a table to guard it, and how a change of its columns bears on that."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile


_CONSTRAINT_PREFIX = "delta.constraints."
_TEXT_OR_NAME = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`((?:``|[^`])+)`|(\w+)\b(?!\s*\()""")

Description = Sequence[Sequence[str | None]]
"""The rows of DESCRIBE EXTENDED."""


def masked_columns(described: Description) -> list[str]:
    labels = [(row[0] or "").strip() for row in described]
    listed = labels[labels.index("# Column Masks") + 1 :] if "# Column Masks" in labels else []
    return [name.strip("`") for name in takewhile(lambda label: label and not label.startswith("#"), listed)]


def has_row_filter(described: Description) -> bool:
    return any(row[0] == "Row Filter" and " ON (" in (row[1] or "") for row in described)


def refuse_partial_view(table: str, described: Description) -> None:
    """A rewrite stores what it reads, so it would make for good what a mask or a filter hides from the run."""
    guards = [f"a mask on {name}" for name in masked_columns(described)] + ["a row filter"] * has_row_filter(described)
    if guards:
        raise StepError(
            f"{table} has {' and '.join(guards)}, so its columns were not changed: a rewrite would lose what is hidden "
            "from this run. Keep its readers out, take that off for one run, and set it again."
        )


def refuse_unmasking(table: str, change: TableChange, guarded: Iterable[str]) -> None:
    """A mask or a tag stays with a column's name, and a policy may mask by tag."""
    for name in guarded:
        if (new := change.name_of(name)) != name:
            raise StepError(
                f"{name} has a mask or a tag in {table} that {new} would lack, so it was not renamed. Keep the "
                f"table's readers out, take that off for one run, and set it on {new}."
            )


def constraints_after(
    table: str, change: TableChange, properties: Mapping[str, str], not_null: Iterable[str]
) -> dict[str, str]:
    """The properties, with their CHECK constraints. A table made from a query has no NOT NULL, so that becomes one."""
    after = {}
    added = {f"{_CONSTRAINT_PREFIX}not_null_{name.encode().hex()}": _is_filled(name) for name in not_null}
    moved = {name.lower(): name for name in [*change.renamed, *change.dropped]}
    for key, value in {**properties, **added}.items():
        names = _names_in(value) if key.startswith(_CONSTRAINT_PREFIX) else []
        name = next((moved[name] for name in names if name in moved), None)
        if name is None:
            after[key] = value
        elif names[1:] != ["is", "not", "null"]:
            constraint = key.removeprefix(_CONSTRAINT_PREFIX)
            raise StepError(
                f"The constraint {constraint} of {table} names {name}, so its columns were not changed. Run "
                f"ALTER TABLE {table} DROP CONSTRAINT {constraint}, and add it again afterwards."
            )
        elif name not in change.dropped:
            after[key] = _is_filled(change.name_of(name))
    return after


def _is_filled(name: str) -> str:
    return f"{sql_name(name)} IS NOT NULL"


def _names_in(condition: str) -> list[str]:
    """Its words in lower case, less those of texts and the names of functions."""
    found = _TEXT_OR_NAME.findall(condition)
    return [(quoted.replace("``", "`") or bare).lower() for quoted, bare in found if quoted or bare]

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ## run
# 
# A run and its steps: the scheduler, the lock, results, the state log and notifications.

# MARKDOWN ********************

# ### `erasures`, `lock`, `context`, `past_results`

# CELL ********************

# ===== run/erasures.py =====
"""The register of the people who have been erased from this target."""


class Erasures:
    """Empty until it is opened, as it stays in a scenario test."""

    def __init__(self, files: Files, folder: str) -> None:
        self._files, self.folder = files, folder
        self.value: ErasureRegister = {}

    def open(self) -> bool:
        """A target from which nobody was erased pays one listing for it."""
        if not self._files.entries(self.folder):
            return False
        self.value = self._journal().value
        return True

    def save(self) -> None:
        journal = self._journal()
        journal.value = self.value
        journal.save()

    def _journal(self) -> Journal[ErasureRegister]:
        return Journal(self._files, f"{self.folder}/register")

    @property
    def rules(self) -> list[ErasureRule]:
        return self.value.get("rules", [])

    def rules_of(self, table: str) -> list[ErasureRule]:
        return [rule for rule in self.rules if rule["place"]["table"] == table]

    def guards_of(self, table: str, entity: str | None) -> list[ErasureRule]:
        """Those that a load heeds. They follow an entity to another table, and a table to another entity."""
        return [
            rule
            for rule in self.rules
            if rule["place"].get("guards") and (rule["place"]["table"] == table or entity in rule["place"]["entities"])
        ]

    def keys_of(self, *rules: ErasureRule) -> ErasedKeys:
        return ErasedKeys(self.value["salt"], frozenset(digest for rule in rules for digest in rule["digests"]))

    def add(self, asked: EraseArguments, record: ErasureRecord) -> ErasureRecord:
        """Gives the record that counts: that of an earlier try, if there was one. Nothing is saved."""
        self.value["salt"] = asked["salt"]
        rules, records = self.value.setdefault("rules", []), self.value.setdefault("records", [])
        for place in asked["places"]:
            known = next((rule for rule in rules if _identity(rule["place"]) == _identity(place)), None)
            if known:
                rules.remove(known)
            rules.append({"place": place, "digests": sorted({*asked["digests"], *(known["digests"] if known else [])})})
        for earlier in records:
            if all(dict(earlier)[key] == dict(record)[key] for key in ("entity", "columns", "digest")):
                earlier["finished_at"] = None
                return earlier
        records.append(record)
        return record


def _identity(place: ErasurePlace) -> object:
    return place["table"], place["action"], place["columns"], place.get("through")


# ===== run/lock.py =====
"""One holder per target, with nothing but files: no write here needs to be atomic.

A contender writes a lock file under a name of its own, then lists the folder. If it sees no other live one it holds
the target; otherwise it withdraws. Of two that try at once, at least one sees the other. The holder renews its
file, so a dead one expires. The command line follows the same steps for a deploy.
"""

import contextlib
import random
import threading
import time
from typing import cast


_RENEWAL_SECONDS = LOCK_SECONDS / 9


class TargetBusy(Exception):
    pass


class Lock:
    def __init__(self, files: Files, settings: Settings) -> None:
        self._files = files
        self._settings = settings
        self._folder = f"{settings.state_folder}/lease"
        self._path = f"{self._folder}/{settings.run_id}-{random.getrandbits(32):08x}.json"
        self._since = time.time()
        self._expires = self._last_stood_in = 0.0
        self._released = threading.Event()
        self._writing = threading.Lock()

    def acquire(self) -> None:
        give_up = time.time() + self._settings.wait_seconds
        for attempt in range(1_000_000):
            self._write()
            rival = self._rival()
            if rival is None:
                THREADS.start(self._keep_renewing, "lakewright-lock")
                return
            self._files.remove(self._path)
            just_arrived = time.time() - rival.get("since", 0) < 2 and attempt < 5  # it may be withdrawing too
            if time.time() >= give_up and not just_arrived:
                holder = f"{rival.get('kind', 'a run')} {rival.get('id', '')}".strip()
                raise TargetBusy(
                    f"the target {self._settings.target} is held by {holder}, started by {rival.get('by', 'someone')}"
                )
            time.sleep(random.uniform(0.05, 0.5) if just_arrived else random.uniform(1, min(15, 2 + attempt)))

    def check(self) -> None:
        """Called before each write: a holder that could not renew in time must not go on."""
        if time.time() > self._expires - LOCK_SECONDS / 6:
            raise StepError("This run could not renew its hold on the target, so it wrote nothing more. Run again.")

    def hold_for(self, seconds: float) -> None:
        """For work during which no thread can renew the hold. One that has lapsed stays so."""
        with self._writing:
            if time.time() < self._expires:
                self._write(seconds)

    def renew_if_behind(self) -> None:
        """For the notebook's own thread, where another may start but not call on files."""
        now = time.time()
        if self._expires - now < LOCK_SECONDS - 3 * _RENEWAL_SECONDS and now - self._last_stood_in > _RENEWAL_SECONDS:
            self._last_stood_in = now
            self._renew()

    def release(self) -> None:
        with self._writing:
            self._released.set()
            self._files.remove(self._path)

    def _write(self, extra_seconds: float = 0) -> None:
        expires = max(self._expires, time.time() + LOCK_SECONDS + extra_seconds)
        holder: LockFile = {
            "kind": "run",
            "id": self._settings.run_id,
            "by": self._settings.started_by,
            "since": self._since,
            "expires": expires,
            "engine": self._engine(),
        }
        self._files.write_json(self._path, holder)
        self._expires = expires

    def _keep_renewing(self) -> None:
        while not self._released.wait(_RENEWAL_SECONDS):
            self._renew()

    def _renew(self) -> None:
        with self._writing, contextlib.suppress(Exception):  # check() notices when this keeps failing
            if time.time() < self._expires and not self._released.is_set():
                self._write()

    def _engine(self) -> str | None:
        return self._settings.platform_details.get("engine")

    def _rival(self) -> LockFile | None:
        for entry in self._files.entries(self._folder):
            if entry.path == self._path:
                continue
            holder: LockFile | None = self._files.read_json(entry.path)
            for _ in range(3):  # unreadable: withdrawn, being rewritten, or cut short by a kill
                if holder is None and self._files.read_text(entry.path) is not None:
                    time.sleep(0.3)
                    holder = self._files.read_json(entry.path)
            if holder is None:
                still_there = self._files.read_text(entry.path) is not None
                expires = entry.modified_ms / 1000 + LOCK_SECONDS if still_there and not self._engine() else 0
                holder = cast(LockFile, {"expires": expires})  # nothing else is known of it
            # A local home admits one engine at a time, so a file from another engine is a dead one's.
            if holder["expires"] > time.time() and holder.get("engine") in (None, self._engine()):
                return holder
            self._files.remove(entry.path)
        return None


# ===== run/context.py =====
"""What all the steps of one run share."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timezone


def utc_now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


@dataclass
class StepResult:
    """The keys of StepResultJson, which describes them, with their defaults."""

    name: str
    status: StepStatus = "waiting"
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    seconds: float = 0
    error: str | None = None
    files: list[FileResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    writes: list[TableWrite] = field(default_factory=list)
    watermark: str | None = None
    kind: str = ""
    definition: str = ""
    needs: list[str] = field(default_factory=list)
    started_at: str | None = None
    ended_at: str | None = None
    output: object = None
    requeued: Requeued | None = None


class Run:
    def __init__(self, host: Host, settings: Settings) -> None:
        self.host = host
        self.spark = host.spark
        self.settings = settings
        self.id = settings.run_id
        self.files = Files(host, settings.files_root)
        self.catalog = Catalog(host)
        self.lock = Lock(self.files, settings)
        self.erasures = Erasures(self.files, self.state_path("erasures"))
        self.started_at = utc_now()
        self.clock = settings.clock or self.started_at
        """The time of the run, in ISO 8601 with its zone."""
        self.makes_checks = True
        """False in a scenario with `checks: false`."""
        self.results: dict[str, StepResult] = {}
        self.notes: list[str] = []
        self.selected: set[str] = set()
        self.some_tables_of: list[str] = []
        """The exports of which only some tables are selected."""
        self.table_rows: dict[str, int] = {}
        """By a table that the run has written, how many rows it has."""
        self.remembered: RunMemory = {}
        """By step, what earlier runs learned: fingerprint, duration, and how it left its table."""
        self.unfinished_runs: set[str] = set()
        """The runs that were killed since the last one that reached its end."""
        self.has_had_overrides = False
        """Whether this run or an earlier one had --var."""
        self.freshness: list[Freshness] = []
        self.is_only_stale = False
        """Its steps have all succeeded, and it fails for its `freshness` alone."""
        self.cancelled = threading.Event()
        self.writes_from_files = False
        """Set once the catalog has refused a write from a temporary view."""
        self.is_logged = not settings.arguments.get("preview")
        """False for work that must leave no row in the state log, such as a preview."""

    def table(self, name: str) -> str:
        """Where `schema.table` is when this project writes it, qualified and quoted."""
        schema, table = name.split(".", 1)
        return sql_name(self.settings.catalog_name, self.settings.schema_prefix + schema, table)

    def state_path(self, path: str) -> str:
        return f"{self.settings.state_folder}/{path}"

    def secret(self, name: str) -> str:
        if not self.settings.secrets:
            raise StepError(f"The secret {name} is needed, but the target has no `secrets`. Add it in lakewright.yml.")
        try:
            value = self.host.secret(self.settings.secrets, name)
        except Exception as error:
            raise StepError(f"Cannot read the secret {name}: {explain(error)}") from None
        self.hide(value)
        return value

    def hide(self, value: str | bytes) -> None:
        """From now on `redact` removes this text."""
        KNOWN_SECRETS.hide(value)

    def redact(self, text: str) -> str:
        return KNOWN_SECRETS.redact(text)


BEFORE_RUN: list[Callable[[Run], None]] = []
"""Called once the lock is held, and before the steps are planned."""

AFTER_RUN: list[Callable[[Run], None]] = []
"""Called when the steps have ended and before the result is written, to send notifications."""


# ===== run/past_results.py =====
"""The results of earlier runs, from their files."""

from collections.abc import Iterator


_RESULTS_AT_ONCE = 16


def past_result(run: Run, run_id: str) -> RunResult | None:
    result: RunResult | None = run.files.read_json(run.state_path(f"runs/{run_id}.json"))
    return result


def past_results(run: Run) -> Iterator[RunResult]:
    """Newest first. They are read as they are asked for."""
    entries = [entry for entry in run.files.entries(run.state_path("runs")) if entry.name != f"{run.id}.json"]
    paths = [entry.path for entry in sorted(entries, key=lambda entry: (entry.modified_ms, entry.name), reverse=True)]
    for start in range(0, len(paths), _RESULTS_AT_ONCE):
        some = THREADS.map(run.files.read_json, paths[start : start + _RESULTS_AT_ONCE], _RESULTS_AT_ONCE)
        yield from filter(None, some)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `step_definition`, `arrivals`, `entra`, `file_swaps`, `freshness`, `table_writes`

# CELL ********************

# ===== run/step_definition.py =====
"""How a notebook declares a step, or an action beside the graph."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class FreshnessLimits:
    """The seconds that it may go without bringing rows."""

    warn: int | None = None
    fail: int | None = None


@dataclass
class StepDefinition:
    name: str
    function: "Callable[[Step], None]"
    file: str = ""
    kind: str = ""
    writes: list[str] = field(default_factory=list)
    reads: dict[str, str | None] = field(default_factory=dict)
    """Each table that it reads, and the entity that writes it; None for a table from outside the project."""
    needs: list[str] = field(default_factory=list)
    awaits_all: list[str] = field(default_factory=list)
    """The exports in its `depends_on`: it waits for all their tables, not only for those that it reads."""
    variables: list[str] = field(default_factory=list)
    repeatable: bool = False
    """The same definition, variables and inputs give the same table, so the step can be `unchanged`."""
    reads_only_tables: bool = False
    """Though it is not repeatable, nothing decides its rows but those, the clock and chance."""
    past_watermark: str = ""
    """> or >=, where its stage only leaves out rows by comparing a column with that column's watermark, and where to
    load some of its rows again would change nothing."""
    replace_by: list[str] = field(default_factory=list)
    timeout: float | None = None
    full_refresh: bool = True
    version: str = ""
    """A hash of the step's rendered work."""
    history_version: str = ""
    """Of a dimension with history: a hash of what decides its versions, for `plan`."""
    limits: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By the name of something scarce: how much the step takes, and how much there is."""
    priority: float = 0
    """Among steps that are ready, the highest starts first."""
    retries: int = 0
    notify: list[str] = field(default_factory=list)
    """Who else is mailed when the step fails or rejects a file."""
    freshness: FreshnessLimits | None = None
    part_of: str | None = None
    """The format whose step does this one's work."""
    stops_on_reject: bool = False
    is_view: bool = False
    served: ServedEntity = field(default_factory=ServedEntity)
    personal: Personal | None = None
    """None where it neither reads nor writes a personal column."""


STEPS: dict[str, StepDefinition] = {}
ACTIONS: dict[str, Callable[[Run], list[StepDefinition]]] = {}
AROUND_STEP: "list[Callable[[Step], AbstractContextManager[None]]]" = []
"""Entered around the function of each step that is not passed over as unchanged."""
CLOSING_STEPS: list[Callable[[Run, list[StepDefinition]], list[StepDefinition]]] = []
"""Called with the run's steps once they have ended. The steps that they give are run last."""


def lakewright_step(name: str, **facts: Any) -> "Callable[[Callable[[Step], None]], None]":
    def declare(function: "Callable[[Step], None]") -> None:
        STEPS[name] = StepDefinition(name, function, **facts)

    return declare


def lakewright_action(name: ActionName) -> Callable[[Callable[[Run], list[StepDefinition]]], None]:
    """Declares work beside the graph. Its steps run under the same lock and go to the same log."""
    return lambda plan: ACTIONS.__setitem__(name, plan)


# ===== run/arrivals.py =====
"""When each format and export last brought rows. It is kept in the run's memory, so asking costs no Spark job."""

from collections.abc import Iterable, Mapping
from typing import Any, cast


_ARRIVALS = "arrivals of rows"
"""Beside the steps in a run's memory. No step's name has a space."""
_LEAST_RESULTS_SEARCHED = 200


def remembered_arrivals(run: Run) -> Arrivals:
    return cast(Arrivals, run.remembered.setdefault(_ARRIVALS, {}))


def update_arrivals(run: Run, watched: Mapping[str, float]) -> Arrivals:
    """Adds what this run has brought. Each of `watched`, which has its longest limit, has an entry afterwards."""
    known = remembered_arrivals(run)
    is_forced = run.settings.full_refresh or run.settings.force
    for name in _bringers(map(vars, run.results.values()), is_forced, run.settings.var_overrides):
        known[name] = {"at": run.clock, "has_rows": True}
    if unknown := watched.keys() - known.keys():
        known.update(_search_results(run, unknown, max(watched[name] for name in unknown)))
    for name in run.unfinished_runs if watched else ():  # a run that was killed has not saved its memory
        if result := past_result(run, name):
            _learn_from_result(known, result)
    return known


def _bringers(steps: Iterable[Mapping[str, Any]], is_forced: bool, overridden: Iterable[str]) -> set[str]:
    """A file counts even if it changes no row. Rows that a forced export only wrote again do not, nor a backfill's."""
    found = set()
    for step in steps:
        has_file = any(file["outcome"] == "loaded" and file.get("loaded") for file in step["files"])
        has_changes = step["updated"] or step["inserted"] > (step["deleted"] if is_forced else 0)
        entity = STEPS.get(step["name"].split(".")[0])
        if entity is None or not set(entity.variables).isdisjoint(overridden):
            continue
        if has_changes if entity.kind == "export" else entity.kind == "format" and has_file:
            found.add(entity.name)
    return found


def _learn_from_result(known: Arrivals, result: RunResult) -> None:
    at = result["started_at"]
    steps = result["steps"] if result["action"] == "run" else []
    for name in _bringers(steps, result["full_refresh"], result.get("vars", {})):
        if name not in known or not known[name]["has_rows"] or parse_time(known[name]["at"]) < parse_time(at):
            known[name] = {"at": at, "has_rows": True}


def _search_results(run: Run, names: set[str], longest_seconds: float) -> Arrivals:
    """For those that an earlier release ran, or whose memory is lost. Without rows, the time is their first run's."""
    found: Arrivals = {name: {"at": run.clock, "has_rows": False} for name in names}
    now = parse_time(run.clock)
    for count, result in enumerate(past_results(run), 1):
        started = parse_time(result["started_at"])
        _learn_from_result(found, result)
        for name in names & {step["name"].split(".")[0] for step in result["steps"]}:
            if not found[name]["has_rows"] and started < parse_time(found[name]["at"]):
                found[name]["at"] = result["started_at"]
        is_far_enough = count >= _LEAST_RESULTS_SEARCHED and (now - started).total_seconds() > longest_seconds
        if is_far_enough or all(found[name]["has_rows"] for name in names):
            break
    return {name: found[name] for name in names}


# ===== run/entra.py =====
"""Microsoft Entra tokens for a service principal."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class ServicePrincipal:
    tenant_id: str
    client_id: str
    secret: str
    """The name of the secret, not its value."""

    def token(self, run: Run, resource: str) -> str:
        from urllib.error import HTTPError, URLError
        from urllib.parse import quote, urlencode
        from urllib.request import urlopen

        authority = run.settings.platform_details.get("authority", "https://login.microsoftonline.com")
        form = {
            "grant_type": "client_credentials",
            "client_id": self.client_id,
            "client_secret": run.secret(self.secret),
            "scope": f"{resource}/.default",
        }
        address = f"{authority}/{quote(self.tenant_id, safe='')}/oauth2/v2.0/token"
        try:
            with urlopen(address, urlencode(form).encode(), timeout=60) as reply:
                token = str(json.load(reply)["access_token"])
        except HTTPError as refusal:
            if refusal.code not in (400, 401):
                raise
            cause = json.load(refusal).get("error_description", refusal.reason).splitlines()[0]
            raise StepError(f"Entra refused the client {self.client_id}: {cause}") from None
        except URLError as failure:
            raise ConnectionError(f"cannot reach Entra at {authority}: {failure.reason}") from None
        run.hide(token)
        return token


# ===== run/file_swaps.py =====
"""Replaces files by copies from which a person was erased. After a kill, the next run of any kind completes it."""

import uuid


_PARALLEL_COPIES = 8


def new_work_folder(run: Run) -> str:
    """For the copies. What a kill leaves in it goes at the start of the next run."""
    return f"{run.erasures.folder}/work/{uuid.uuid4().hex[:12]}"


def swap_files(run: Run, swap: FileSwap) -> None:
    """The sources of the copies are whole, and lie in a work folder."""
    path = f"{run.erasures.folder}/swaps/{uuid.uuid4().hex[:12]}.json"
    run.lock.check()
    run.files.write_json(path, swap)
    _carry_out_swap(run, swap)
    run.files.remove(path)


def finish_file_swaps(run: Run) -> None:
    """A swap whose file is half written had not begun."""
    for entry in run.files.entries(f"{run.erasures.folder}/swaps"):
        if swap := run.files.read_json(entry.path):
            _carry_out_swap(run, swap)
        run.files.remove(entry.path)
    run.files.remove(f"{run.erasures.folder}/work")


def _carry_out_swap(run: Run, swap: FileSwap) -> None:
    for path in swap["remove"]:
        run.files.remove(path)
    THREADS.map(lambda pair: run.files.copy(*pair), swap["copy"], _PARALLEL_COPIES)


# ===== run/freshness.py =====
"""`freshness`: whether each format and export of a run has brought rows lately. It holds back no step."""

from datetime import timezone


_REMINDER_SECONDS = 23 * 3600
"""Less than a day, so that each run of a daily schedule reminds."""
_TIME_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


def judge_freshness(run: Run) -> None:
    """Called when the steps have ended. It fills `run.freshness`."""
    if run.settings.action:
        return
    watched = {name: limits for name in sorted(run.selected) if (limits := STEPS[name].freshness)}
    longest = {name: max(limits.warn or 0, limits.fail or 0) for name, limits in watched.items()}
    try:
        arrivals = update_arrivals(run, longest)
    except Exception as error:
        run.notes.append(f"Warning: freshness was not checked, as past runs cannot be read. {run.host.explain(error)}")
        return
    run.freshness = [_freshness_of(run, name, limits, arrivals[name]) for name, limits in watched.items()]
    run.notes += [f"Warning: {each['message']}" for each in run.freshness if each["status"] == "warned"]


def _freshness_of(run: Run, name: str, limits: FreshnessLimits, arrival: Arrival) -> Freshness:
    since = parse_time(arrival["at"])
    seconds = max(0, round((parse_time(run.clock) - since).total_seconds()))
    status: CheckStatus = "passed"
    verdict = ""
    if limits.fail and seconds > limits.fail:
        status, verdict = "failed", f" Its freshness fails after {_length_of_time(limits.fail)}."
    elif limits.warn and seconds > limits.warn:
        status, verdict = "warned", f" Its freshness warns after {_length_of_time(limits.warn)}."
    when = f"{_length_of_time(seconds)} ago, at {since.astimezone(timezone.utc):%Y-%m-%d %H:%M} UTC"
    fact = "last brought rows" if arrival["has_rows"] else "has brought no rows since a run first looked for them"
    return {
        "name": name,
        "status": status,
        "last_rows_at": arrival["at"] if arrival["has_rows"] else None,
        "since": arrival["at"],
        "seconds": seconds,
        "warn_seconds": limits.warn,
        "fail_seconds": limits.fail,
        "message": f"{name} {fact} {when}.{verdict}",
    }


def _length_of_time(seconds: int) -> str:
    """In its largest unit and the next, as in 1d 2h."""
    parts: list[str] = []
    for unit, size in _TIME_UNITS:
        count, seconds = divmod(seconds, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0s"


def is_untold(run: Run, late: Freshness) -> bool:
    """People hear when a source becomes late, when it gets worse, and once a day after that."""
    told = remembered_arrivals(run)[late["name"]].get("told")
    if not told or told["status"] != late["status"]:
        return True
    return (parse_time(run.clock) - parse_time(told["at"])).total_seconds() >= _REMINDER_SECONDS


def remember_told(run: Run, late: Freshness) -> None:
    remembered_arrivals(run)[late["name"]]["told"] = {"status": late["status"], "at": run.clock}


# ===== run/table_writes.py =====
"""The one way in which rows reach a table: from a temporary view, or from files where the catalog refuses that.

Fabric has been seen to refuse a write into a three-part name from a temporary view, before anything is written.
"""

import contextlib
import hashlib
import uuid
from collections.abc import Callable, Iterator
from typing import Any


_VIEW_REFUSED = "REQUIRES_SINGLE_PART_NAMESPACE"


def write_by_sql(run: Run, table: str, rows: "DataFrame", statement: Callable[[str], str]) -> list[Any]:
    """Executes the statement, which is given what to select `rows` from. Returns its result."""
    if not run.writes_from_files:
        with _noting_refusal(run), temporary_view(run, rows) as view:
            return run.spark.sql(statement(view)).collect()
    with _copy_in_files(run, table, rows) as (url, _):
        columns = ", ".join(
            f"{'NULL' if kind == 'void' else f'_{position}'} AS {sql_name(name)}"
            for position, (name, kind) in enumerate(rows.dtypes)
        )
        return run.spark.sql(statement(f"(SELECT {columns} FROM parquet.{sql_name(without_globbing(url))})")).collect()


def write_by_frame(run: Run, table: str, rows: "DataFrame", write: Callable[["DataFrame"], None]) -> None:
    if not run.writes_from_files:
        with _noting_refusal(run):
            return write(rows)
    with _copy_in_files(run, table, rows) as (_, copy):
        write(copy)


@contextlib.contextmanager
def _noting_refusal(run: Run) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if _VIEW_REFUSED not in error_names(error):
            raise
        if not run.writes_from_files:
            run.writes_from_files = True
            run.notes.append("The catalog refuses writes from temporary views, so rows went through files.")


@contextlib.contextmanager
def temporary_view(run: Run, rows: "DataFrame") -> Iterator[str]:
    """A name for `rows` in SQL that nothing else in the session has."""
    name = f"lakewright_{uuid.uuid4().hex[:12]}"
    rows.createOrReplaceTempView(name)
    try:
        yield name
    finally:
        with contextlib.suppress(Exception):
            run.spark.catalog.dropTempView(name)


@contextlib.contextmanager
def _copy_in_files(run: Run, table: str, rows: "DataFrame") -> Iterator[tuple[str, "DataFrame"]]:
    """A table has one writer at a time, so its next write clears away a copy that a kill has left."""
    folder = run.state_path(f"scratch/-{hashlib.sha256(table.encode()).hexdigest()[:16]}")
    url = run.files.url(f"{folder}/{uuid.uuid4().hex[:12]}")  # Spark may remember what a path held
    try:
        yield url, written_and_read_back(rows, url)
    finally:
        with contextlib.suppress(Exception):
            run.files.remove(folder)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `state_log`, `results`

# CELL ********************

# ===== run/state_log.py =====
"""The state log: three Delta tables that a run appends to once, at its end."""

import json
import random
import re
import time


LOG_FORMAT = 2
"""Format 2 gave `runs` and `steps` the column `details`: as JSON, the keys of a result that have no column."""
_FORMAT_PROPERTY = {"lakewright.format_version": str(LOG_FORMAT)}

_LOG_COLUMNS = {
    "steps": """run string, name string, kind string, status string, started_at timestamp, ended_at timestamp,
        seconds double, inserted bigint, updated bigint, deleted bigint, watermark string, definition string,
        commit string, error string, notes array<string>, checks string, needs array<string>,
        writes array<struct<table: string, table_id: string, version_before: bigint, version_after: bigint>>,
        format_version int, details string""",
    "files": """run string, step string, name string, outcome string, rows bigint, problems string, details string,
        logged_at timestamp, format_version int""",
    "runs": """run string, project string, target string, status string, action string, started_at timestamp,
        ended_at timestamp, seconds double, commit string, started_by string, full_refresh boolean, error string,
        notes array<string>, format_version int, details string""",
}


def log_result(run: Run, result: RunResult) -> None:
    _append_to_logs(run, _log_records(result))


def log_earlier_result(run: Run, result: RunResult) -> None:
    """Its own run may have logged some of it before it died."""
    records = _log_records(result)
    _append_to_logs(
        run, {name: [] if rows and _is_logged(run, name, result["run"]) else rows for name, rows in records.items()}
    )


def _is_logged(run: Run, name: str, run_id: str) -> bool:
    table = run.table(f"lakewright.{name}")
    return run.spark.catalog.tableExists(table) and bool(
        run.spark.table(table).where(column_of("run") == run_id).take(1)
    )


def _log_records(result: RunResult) -> dict[str, list[dict[str, object]]]:
    shared = {"run": result["run"], "commit": result["commit"], "format_version": LOG_FORMAT}
    return {
        "runs": [_with_details("runs", {**result, "steps": None, **shared})],
        "steps": [
            _with_details(
                "steps", {**step, "files": None, "output": None, "checks": json.dumps(step["checks"]), **shared}
            )
            for step in result["steps"]
        ],
        "files": [{**_file_record(step, file), **shared} for step in result["steps"] for file in step["files"]],
    }


def _with_details(name: str, record: dict[str, object]) -> dict[str, object]:
    columns = re.findall(r"(?:^|,)\s*(\w+) ", _LOG_COLUMNS[name])
    details = {key: value for key, value in record.items() if key not in columns and value is not None}
    return {**record, "details": json.dumps(details) if details else None}


def _append_to_logs(run: Run, records: dict[str, list[dict[str, object]]]) -> None:
    first_run = not run.remembered.get("", {}).get("log_exists")
    wanted = [name for name, rows in records.items() if rows or first_run]
    THREADS.map(lambda name: _append_log(run, name, records[name]), wanted, len(records))
    run.remembered[""] = {"log_exists": True}


def _file_record(step: StepResultJson, file: FileResult) -> dict[str, object]:
    named = {"name": file["name"], "outcome": file["outcome"], "rows": file["rows"]}
    details = {key: value for key, value in file.items() if key not in (*named, "problems")}
    texts = {"problems": json.dumps(file.get("problems", [])), "details": json.dumps(details)}
    return {**named, **texts, "step": step["name"], "logged_at": step["ended_at"]}


def _append_log(run: Run, name: str, records: list[dict[str, object]]) -> None:
    table = run.table(f"lakewright.{name}")
    exists, attempts = "" in run.remembered or run.spark.catalog.tableExists(table), 8
    if exists and not records:
        return
    rows = small_frame(run.spark, records, _LOG_COLUMNS[name])
    properties = sql_properties({OWNER_PROPERTY: "state log", **_FORMAT_PROPERTY})
    create = f"CREATE TABLE {table} USING delta TBLPROPERTIES ({properties})"
    for attempt in range(attempts):
        try:
            if not exists:
                run.catalog.ensure_schema_of(table)
                write_by_sql(run, table, rows, lambda source: f"{create} AS SELECT * FROM {source}")
            else:
                write_by_sql(run, table, rows, lambda source: f"INSERT INTO {table} BY NAME SELECT * FROM {source}")
            return
        except Exception as error:
            if exists and is_missing_table(error):
                exists = False
                continue
            if exists and not is_write_conflict(error) and _migrate_log(run, table):
                continue
            if attempt == attempts - 1 or (exists and not is_write_conflict(error)):
                raise
            exists = True  # another project on this catalog may have just made it
            time.sleep(random.uniform(0.2, 1))
    raise RuntimeError(f"could not create {table}")


def _migrate_log(run: Run, table: str) -> bool:
    """False unless it was of format 1. Its earlier rows stay as they are."""
    if "details" in run.spark.table(table).columns:
        return False
    run.spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({sql_properties(_FORMAT_PROPERTY)})")
    run.spark.sql(f"ALTER TABLE {table} ADD COLUMNS (details string)")
    return True


# ===== run/results.py =====
"""The result of a run as a JSON file: the one way back to the command line, on every platform."""

import contextlib
import time
from typing import cast


_TABLE_HEADS = "table heads"
"""Beside the steps in a run's memory. No step's name has a space."""


def is_rejected(file: FileResult) -> bool:
    return file["outcome"].startswith("error_")


class Recorder:
    """Keeps a run's file up to date, and sees to it that every run reaches the state log, even a killed one."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._is_stale = False
        self._next_write = 0.0
        self._interval = run.host.progress_seconds

    def result(self, status: RunStatus, error: str | None = None) -> RunResult:
        run, settings, result = self._run, self._run.settings, self._bare_result(status, error)
        if run.table_rows:
            result["table_rows"] = dict(run.table_rows)
        if run.some_tables_of:
            result["some_tables_of"] = run.some_tables_of
        if settings.var_overrides:
            result["vars"] = {
                name: run.redact(value) if isinstance(value, str) else value
                for name, value in settings.var_overrides.items()
            }
        if settings.requeue:
            result["requeue"] = True
        if run.freshness:
            result["freshness"] = run.freshness
        return result

    def _bare_result(self, status: RunStatus, error: str | None = None) -> RunResult:
        run, settings = self._run, self._run.settings
        now = utc_now()
        return {
            "run": run.id,
            "status": status,
            "target": settings.target,
            "commit": settings.commit,
            "project": settings.project,
            "action": f"{settings.action} preview" if settings.arguments.get("preview") else settings.action or "run",
            "full_refresh": settings.full_refresh,
            "started_by": settings.started_by,
            "started_at": run.started_at,
            "ended_at": None if status == "running" else now,
            "seconds": round((parse_time(now) - parse_time(run.started_at)).total_seconds(), 2),
            "error": error and run.redact(error),
            "notes": run.notes,
            "steps": [cast(StepResultJson, dict(vars(step))) for step in run.results.values()],
        }

    def write(self, result: RunResult) -> None:
        self._run.files.write_json(self._run.state_path(f"runs/{result['run']}.json"), result)

    def begin(self) -> None:
        """Called once the lock is held, so any run that is still open here is dead."""
        run = self._run
        self._open: Journal[OpenRuns] = Journal(run.files, run.state_path("open_runs"))
        self._memory: Journal[RunMemory] = Journal(run.files, run.state_path("memory"))
        run.remembered = self._memory.value
        run.catalog.history.known = cast(TableHeads, run.remembered.setdefault(_TABLE_HEADS, {}))
        self._earlier: list[str] = [name for name in self._open.value.get("unlogged", []) if name != run.id]
        run.unfinished_runs = set(self._open.value.get("unfinished", []))
        self._open.value |= {"unlogged": [*self._earlier, run.id], "unfinished": sorted({*run.unfinished_runs, run.id})}
        if run.settings.var_overrides:
            self._open.value["has_had_overrides"] = True
        run.has_had_overrides = self._open.value.get("has_had_overrides", False)
        self._open.save()
        self.write(self.result("running"))

    def tick(self, changed: bool) -> None:
        self._is_stale |= changed
        if self._is_stale and time.monotonic() >= self._next_write:
            started = time.monotonic()
            with contextlib.suppress(Exception):  # progress is a courtesy; the final result is not
                self.write(self.result("running"))
            self._is_stale = False
            self._next_write = time.monotonic() + max(self._interval, 10 * (time.monotonic() - started))

    def end(self, status: RunStatus, error: str | None) -> RunResult:
        run = self._run
        result = self.result(status, error)
        unlogged = list(self._open.value["unlogged"])
        try:
            for name in self._earlier if run.is_logged else []:
                self._log_earlier(name)
                unlogged.remove(name)
            if run.is_logged:
                log_result(run, result)
            unlogged.remove(run.id)
        except Exception as failure:
            cause = run.host.explain(failure)
            run.notes.append(run.redact(f"The state log could not be written; the next run will add this one. {cause}"))
        self._memory.save()
        self.write(result)
        # A killed run's appends are recognised until a whole run has got past them.
        is_whole = (
            (status == "succeeded" or run.is_only_stale) and run.settings.select is None and not run.settings.action
        )
        own = {run.id} if status in ("killed", "cancelled") else set()
        self._open.value |= {"unlogged": unlogged, "unfinished": [] if is_whole else sorted(run.unfinished_runs | own)}
        self._open.save()
        return result

    def _log_earlier(self, name: str) -> None:
        result: RunResult | None = self._run.files.read_json(self._run.state_path(f"runs/{name}.json"))
        if result is None:
            result = {
                **self._bare_result("running"),
                "run": name,
                "commit": None,
                "started_by": None,
                "notes": [],
                "steps": [],
            }
        if result["status"] == "running":
            result.update({"status": "killed", "error": "The run was killed before it ended."})
            for step in result["steps"]:
                if step["status"] == "running":
                    step.update({"status": "failed", "error": "The run was killed during this step."})
                elif step["status"] == "waiting":
                    step.update({"status": "skipped", "error": "The run was killed before this step."})
            self.write(result)
        log_earlier_result(self._run, result)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `notify`, `table_rows`

# CELL ********************

# ===== run/notify.py =====
"""Tells people of rejected files, failed steps and late sources: a mail per recipient and run, and a webhook call."""

import contextlib
import csv
import io
import json
import smtplib
import ssl
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from email.message import EmailMessage
from email.utils import formatdate, make_msgid


_NOTIFY_SECONDS = 30
_MAX_PROBLEMS_IN_MAIL = 10
_MAX_FILES_IN_MAIL = 100
_MAX_ATTACHED_BYTES = 10_000_000
_MAX_WEBHOOK_CHARACTERS = 2800
_SEND_AGAIN = "Nothing in a rejected file was loaded. Please mend it and send the whole file again."


def send_notifications(run: Run) -> None:
    """A notification that fails is noted in the run's log, and changes nothing else."""
    troubled = [step for step in run.results.values() if step.status == "failed" or any(map(is_rejected, step.files))]
    late = [each for each in run.freshness if each["status"] != "passed" and is_untold(run, each)]
    names = {step.name for step in troubled}
    troubled += [StepResult(each["name"]) for each in late if each["name"] not in names]
    if not troubled or run.settings.action or run.cancelled.is_set():
        return
    email, webhook = run.settings.notify.get("email"), run.settings.notify.get("webhook")
    notes = len(run.notes)
    if email and email.get("smtp"):
        for to, steps in _audiences(email, troubled):
            with _noting_failure(run, "mail"):
                _send_mail(run, email, to, steps)
    if webhook:
        with _noting_failure(run, "webhook call"):
            _call_webhook(run, webhook, troubled)
    is_sent = (webhook or (email and email.get("smtp"))) and len(run.notes) == notes
    for each in late if is_sent else []:
        remember_told(run, each)


def _late_among(run: Run, steps: list[StepResult]) -> list[Freshness]:
    names = {step.name for step in steps}
    return [each for each in run.freshness if each["status"] != "passed" and each["name"] in names]


@contextlib.contextmanager
def _noting_failure(run: Run, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        run.notes.append(run.redact(f"The {what} could not be sent: {run.host.explain(error)}"))


AFTER_RUN.append(send_notifications)


def _audiences(email: NotifySettingsEmail, troubled: list[StepResult]) -> list[tuple[list[str], list[StepResult]]]:
    """A format's own recipients hear only of that format: one supplier must not see another's data.

    They never share a mail with the engineers, who are also told what they can set.
    """
    heard: dict[str, list[str]] = defaultdict(list)
    for step in troubled:
        own = STEPS[step.name].notify if step.name in STEPS else []
        for address in dict.fromkeys([*email.get("to", []), *own]):
            heard[address].append(step.name)
    groups: dict[tuple[bool, tuple[str, ...]], list[str]] = defaultdict(list)
    for address, names in heard.items():
        groups[address in email.get("to", []), tuple(names)].append(address)
    return [(addresses, [step for step in troubled if step.name in names]) for (_, names), addresses in groups.items()]


def _headline(run: Run, steps: list[StepResult]) -> str:
    counts = {
        ("file", "rejected"): sum(is_rejected(file) for step in steps for file in step.files),
        ("step", "failed"): sum(step.status == "failed" for step in steps),
        ("source", "late"): len(_late_among(run, steps)),
    }
    what = ", ".join(f"{count} {noun}{'s' * (count > 1)} {verb}" for (noun, verb), count in counts.items() if count)
    return " ".join(f"{run.settings.project} on {run.settings.target}: {what}".split())


def rejection_lines(step: StepResult, file: FileResult, max_problems: int, *, to_supplier: bool = False) -> list[str]:
    lines = [f"{file['name']} ({step.name}) was rejected{'.' if to_supplier else ': ' + file['outcome']}"]
    for problem in file["problems"][:max_problems]:
        line, value = problem.get("line"), problem.get("value")
        place = [
            problem.get("place") or (f"line {line}" if line else None),
            problem.get("column"),
            value and repr(value),
        ]
        message = fault_and_advice(problem["message"])[0] if to_supplier else problem["message"]
        lines.append("  " + ": ".join(filter(None, [", ".join(filter(None, place)), message])))
    return lines


def _trouble_lines(run: Run, steps: list[StepResult], max_problems: int, *, to_supplier: bool = False) -> list[str]:
    lines = [f"{step.name} failed: {step.error}" for step in steps if step.status == "failed"]
    lines += [late["message"] for late in _late_among(run, steps)]
    rejected = [(step, file) for step in steps for file in step.files if is_rejected(file)]
    for step, file in rejected[:_MAX_FILES_IN_MAIL]:
        lines += rejection_lines(step, file, max_problems, to_supplier=to_supplier)
    if len(rejected) > _MAX_FILES_IN_MAIL:
        lines.append(f"{len(rejected) - _MAX_FILES_IN_MAIL} more files were rejected.")
    if rejected and to_supplier:
        lines += ["", _SEND_AGAIN]
    return [run.redact(line) for line in [*lines, "", f"Run {run.id}"]]


def _report_without_advice(report: str) -> str:
    """A report's columns begin with the place, the column, the value and the message."""
    text = io.StringIO()
    csv.writer(text).writerows(row[:4] for row in csv.reader(io.StringIO(report, newline="")))
    return text.getvalue()


def _compose_mail(run: Run, email: NotifySettingsEmail, to: list[str], steps: list[StepResult]) -> EmailMessage:
    message, sender, to_supplier = EmailMessage(), email["from"], to[0] not in email.get("to", [])
    message["From"], message["To"], message["Subject"] = sender, ", ".join(to), _headline(run, steps)
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=sender.split("@")[-1])
    message.set_content(
        "\n".join(_trouble_lines(run, steps, _MAX_PROBLEMS_IN_MAIL, to_supplier=to_supplier)), cte="quoted-printable"
    )
    room = _MAX_ATTACHED_BYTES
    reports = [path for step in steps for file in step.files if is_rejected(file) and (path := file.get("report"))]
    for path in reports[:_MAX_FILES_IN_MAIL]:
        text = run.files.read_text(path) or ""
        report = (_report_without_advice(text) if to_supplier else text).encode()
        if 0 < len(report) <= room:
            room -= len(report)
            message.add_attachment(report, "text", "csv", filename=" ".join(path.rsplit("/", 1)[-1].split()))
    return message


def _send_mail(run: Run, email: NotifySettingsEmail, to: list[str], steps: list[StepResult]) -> None:
    smtp = email["smtp"]
    host, port, trust = smtp["host"], smtp["port"], ssl.create_default_context()
    tls = smtp.get("tls") or ("implicit" if port == 465 else None)
    password = run.secret(smtp["password"]["secret"]) if smtp.get("password") else None
    message = _compose_mail(run, email, to, steps)
    with (
        smtplib.SMTP_SSL(host, port, timeout=_NOTIFY_SECONDS, context=trust)
        if tls == "implicit"
        else smtplib.SMTP(host, port, timeout=_NOTIFY_SECONDS)
    ) as server:
        server.ehlo()
        on_this_machine = host in ("localhost", "127.0.0.1", "::1")
        if tls == "starttls" or (tls is None and not on_this_machine and (password or server.has_extn("starttls"))):
            server.starttls(context=trust)
        if password:
            server.login(smtp.get("user") or email["from"], password)
        refused = server.send_message(message, email["from"], to)
    if refused:
        run.notes.append(f"The mail server refused these recipients: {', '.join(refused)}.")


def _call_webhook(run: Run, webhook: NotifySettingsWebhook, steps: list[StepResult]) -> None:
    url = run.secret(webhook["url"]["secret"]).strip()
    run.hide("/".join(url.split("/")[3:]) if url.count("/") > 3 else "")
    lines = "\n".join([_headline(run, steps), *_trouble_lines(run, steps, 3)])[:_MAX_WEBHOOK_CHARACTERS]
    # Slack and Teams' older connectors read `text`, where < could start a mention. Teams' workflows read the card,
    # whose text runs are never Markdown.
    body: dict[str, object] = {"text": lines.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")}
    if "slack" not in url.split("/")[2]:
        blocks = [
            {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}
            for line in lines.split("\n")
            if line
        ]
        card = {"type": "AdaptiveCard", "version": "1.4", "body": blocks}
        body.update(
            type="message", attachments=[{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]
        )
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    urllib.request.urlopen(request, timeout=_NOTIFY_SECONDS).close()


# ===== run/table_rows.py =====
"""How many rows each table has, carried forward by its commits' own metrics, so that no step has to count them."""

import contextlib
from typing import cast


_COUNTED_ROWS = "table rows"
"""Beside the steps in a run's memory. No step's name has a space."""


def rows_after(commit: Commit, before: int | None) -> int | None:
    """None where the commit does not tell, as a RESTORE does not."""
    metrics = commit.metrics
    if commit.overwrites:
        return commit.inserted if "numOutputRows" in metrics or "SELECT" not in commit.operation else None
    if commit.empties:
        return 0
    if before is None or not commit.changes_rows or commit.operation == "UPDATE":
        return before
    is_append = commit.parameters.get("mode") == "Append" and "numOutputRows" in metrics
    deleted = "0" if is_append else metrics.get("numTargetRowsDeleted", metrics.get("numDeletedRows"))
    if deleted is None:
        return None
    return before - int(deleted) + (0 if commit.operation == "DELETE" else commit.inserted)


def carry_row_count(run: Run, table: str, write: TableWrite, since: list[Commit], unchanged_from: int | None) -> None:
    """`since` are a write's commits, newest first. Before them, no row had changed after version `unchanged_from`."""
    if not since:
        return
    known, rows = _counted(run).get(table), None
    if known and known[0] == write["table_id"] and int(known[1]) < since[-1].version:
        version, rows = int(known[1]), int(known[2])
        has_gap = version < since[-1].version - 1 and (unchanged_from is None or version < unchanged_from)
        if has_gap and not any(commit.overwrites for commit in since):  # a killed run, or another writer
            with contextlib.suppress(Exception):
                missed = run.catalog.history.commits_after(table, version)
                since = [*since, *(commit for commit in missed if commit.version < since[-1].version)]
            rows = rows if since[-1].version == version + 1 else None
    for commit in reversed(since):
        rows = rows_after(commit, rows)
    _note_row_count(run, table, write, rows)


def count_rows_if_unknown(run: Run, table: str, write: TableWrite) -> None:
    if table not in _counted(run):
        _note_row_count(run, table, write, run.spark.table(table).count())


def _note_row_count(run: Run, table: str, write: TableWrite, rows: int | None) -> None:
    if rows is None or write["version_after"] is None:
        _counted(run).pop(table, None)
        run.table_rows.pop(write["table"], None)
    else:
        _counted(run)[table] = [write["table_id"] or "", write["version_after"], rows]
        run.table_rows[write["table"]] = rows


def _counted(run: Run) -> CountedRows:
    return cast(CountedRows, run.remembered.setdefault(_COUNTED_ROWS, {}))

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `step`, `overrides`, `view_inputs`

# CELL ********************

# ===== run/step.py =====
"""A step at work: what its function may ask for."""

import contextlib
import math
import re
import time
from collections.abc import Callable, Iterator
from typing import Any


class Step:
    def __init__(self, run: Run, definition: StepDefinition) -> None:
        self.run = run
        self.spark = run.spark
        self.definition = definition
        self.name = definition.name
        self.catalog_name = run.settings.catalog_name
        self.result = StepResult(self.name, kind=definition.kind, definition=definition.version, needs=definition.needs)
        self.full_refresh = run.settings.full_refresh and definition.full_refresh
        self.timeout = definition.timeout or run.settings.timeout
        self.deadline = math.inf
        self.origin = definition.file
        """The user's file that an error is laid to."""
        self.children: list[StepDefinition] = []
        self.only: set[str] | None = None
        """Where the selection names some of this step's children, their lower-case names."""
        self.must_wait_for: str | None = None
        self.waited_for: set[str] = set()
        """The writers of tables that its definition does not name, and that it was started again after."""
        self.is_writing = False
        self.has_done_its_work = False
        """From then on it must not be tried again: its journal may say that nothing is left to recover."""
        self.commits: dict[str, list[Commit]] = {}
        """By table, the commits that came about while this step wrote it, less upkeep."""
        self.on_success: list[Callable[[], None]] = []
        self.is_increment = False
        """Whether its stage was told that is_incremental() is true."""
        self.stage_sql: str | None = None
        self.reads_behind_watermark = False
        """Whether a watermark is held, so that its stage may bring rows that the table has."""
        self.watermarks: dict[str, str] = {}
        """By column, a literal that no stored value is above."""
        self.is_caught_up = False
        """Whether its stage, given the watermark that this load has left, would bring nothing more."""
        self.future_values: dict[str, DataFrame] = {}
        """By column, the stored values that a watermark passed over."""
        self.making_way: dict[str, Callable[[], contextlib.AbstractContextManager[None]]] = {}
        """By table, what clears its place for the first write."""
        self.versions_before_change: dict[str, int] = {}
        """By table whose columns it has changed, the version to go back to if it fails."""
        self._runner = self
        """The step on whose thread, and by whose deadline, this one works."""
        self.parts: list[Step] = []
        self._views = contextlib.ExitStack()
        self._viewed: dict[int, tuple[DataFrame, str]] = {}
        self._scratch_copies = 0
        self._deferred: dict[str, str] = {}

    def for_part(self, name: str) -> "Step":
        """Works within this step under a part's name, and adds to that part's result."""
        part = Step(self.run, STEPS[name])
        part._runner, part.result = self, self.run.results[name]
        part.full_refresh &= name in self.run.selected
        self.parts.append(part)
        return part

    def table(self, name: str) -> str:
        """A table's qualified, quoted name on this target."""
        settings, parts = self.run.settings, name.split(".")
        if len(parts) != 2:
            short = self.in_own_catalog(name)
            if short and self.definition.reads.get(name) and self.definition.reads.get(short):
                return self.table(short)
            return sql_name(self.catalog_name, *short.split(".")) if short and len(parts) == 1 else sql_name(*parts)
        writer = self.definition.reads.get(name, self.name)
        if writer is None:
            return sql_name(self.catalog_name, *parts)
        if settings.defer and writer != self.name and not self._is_written_in_run(name, writer):
            catalog = filter(None, [settings.defer.get("workspace"), settings.defer["catalog_name"]])
            deferred = sql_name(*catalog, settings.defer["schema_prefix"] + parts[0], parts[1])
            self._deferred[deferred] = writer
            return deferred
        return self.run.table(name)

    def _is_written_in_run(self, table: str, writer: str) -> bool:
        selected = self.run.selected
        return writer in selected or any(table in STEPS[name].writes for name in selected & STEPS.keys())

    def in_own_catalog(self, name: str) -> str | None:
        """A shorter or longer name as `schema.table`, if it lies in the target's catalog."""
        parts, host = name.split("."), self.run.host
        if len(parts) == 1:
            return f"{host.default_schema}.{name}"
        is_own = parts[0] in (self.catalog_name.lower(), *host.catalog_aliases)
        return ".".join(parts[1:]) if len(parts) == 3 and is_own else None

    def var(self, name: str) -> Any:
        return self.run.settings.var_overrides.get(name, self.run.settings.vars[name])

    def var_in_name(self, name: str) -> str:
        value = str(self.var(name))
        if not re.fullmatch(r"[\w.]+", value):
            raise StepError(
                f"The variable {name} is part of a name, so it may hold only letters, digits and _, not {value!r}."
            )
        return value

    def note(self, text: str) -> None:
        self.result.notes.append(self.run.redact(text))

    def warn(self, text: str) -> None:
        self.note(f"Warning: {text}")

    @property
    def is_forced(self) -> bool:
        """It must write, even if the rows are those of last time."""
        return self.full_refresh or self.run.settings.force

    @property
    def is_forced_alone(self) -> bool:
        """`run -s <name> --force` accepts a loss at which the step has stopped. A wider --force does not."""
        return self.run.settings.force and self.run.selected == {self.name}

    def view(self, rows: "DataFrame") -> str:
        """A name to read `rows` by in SQL, until this step ends. A write takes them through `write_by_sql`."""
        if id(rows) not in self._viewed:
            self._viewed[id(rows)] = rows, self._views.enter_context(temporary_view(self.run, rows))
        return self._viewed[id(rows)][1]

    def materialize(self, rows: "DataFrame") -> "DataFrame":
        """`rows`, read from their sources once, so that each use sees the same ones on any engine."""
        held = self.run.host.engine.checkpoint(rows)
        if held is None:
            self._scratch_copies += 1
            held = written_and_read_back(
                rows, self.run.files.url(f"{self._state_path('scratch')}/{self._scratch_copies}")
            )
        self.check_may_write()
        return held

    def clean_up(self) -> None:
        while self.parts:
            self.parts.pop().clean_up()
        self._views.close()
        self._viewed.clear()
        if self._scratch_copies:
            with contextlib.suppress(Exception):
                self.run.files.remove(self._state_path("scratch"))

    def forget_failed_try(self) -> None:
        """The next try goes by what was saved, as after a kill. The counts and writes stay, as they have happened."""
        vars(self).pop("journal", None)
        self.children.clear()
        self.on_success.clear()
        self.watermarks.clear()
        self.result.checks.clear()

    def spawn(self, child: StepDefinition) -> None:
        """Adds a step to this run. It starts after this one, and takes this one's place in the result."""
        if self.only is None or child.name.lower() in self.only:
            self.children.append(child)

    @kept_property
    def journal(self) -> Journal[StepJournal]:
        """What this step must know after a crash. Save it before doing what it describes."""
        return Journal(self.run.files, self.journal_path)

    @property
    def journal_path(self) -> str:
        return self._state_path("steps")

    def _state_path(self, folder: str) -> str:
        name = re.sub(r"[^\w.]", lambda c: f"-{ord(c[0]):x}-", self.name.lower())
        return self.run.state_path(f"{folder}/{name}")

    def check_may_write(self) -> None:
        if self.run.cancelled.is_set():
            raise StepError("The run was cancelled.")
        if time.monotonic() > self._runner.deadline:
            raise StepError(self.timed_out_message())
        self.run.lock.check()

    def timed_out_message(self) -> str:
        return f"The step timed out after {self.timeout:g} s. If it needs longer, raise `timeout`."

    @contextlib.contextmanager
    def writing(self, table: str, table_id: str | None, version: int | None) -> Iterator[TableWrite]:
        """Wraps a change to a table or view that is now at `version`. The caller completes the record for the log."""
        record = self.write_record(table)
        self._runner.is_writing = True
        try:
            self.check_may_write()
            if record is None:
                record = {
                    "table": _plain(table),
                    "table_id": table_id,
                    "version_before": version,
                    "version_after": None,
                }
                self.result.writes.append(record)
            yield record
        except BaseException:
            self.run.catalog.forget(table)
            raise
        finally:
            self._runner.is_writing = False

    def write_record(self, table: str) -> TableWrite | None:
        return next((write for write in self.result.writes if write["table"] == _plain(table)), None)

    @contextlib.contextmanager
    def committing(self, table: str) -> Iterator[list[Commit]]:
        """Wraps each write to a Delta table, and logs its versions. Afterwards the list holds the commits it made."""
        if table in self._deferred:
            raise StepError(
                f"This step would write {table}, which --defer only reads. Select {self._deferred[table]} too."
            )
        catalog = self.run.catalog
        before = catalog.describe(table)
        version = catalog.version(table) if before else None
        if before is None:
            catalog.ensure_schema_of(table)
        made: list[Commit] = []
        unchanged_from = catalog.history.known_content_version(table, version)
        with self.writing(table, before.id if before else None, version) as record:
            with self.making_way.pop(table, contextlib.nullcontext)():
                yield made
            runner = self._runner
            runner.deadline, deadline = math.inf, runner.deadline  # the write has landed: do not cancel its record
            since = catalog.after_commit(table, -1 if version is None else version)
            record["version_after"] = since[0].version if since else version
            after = before or catalog.describe(table)
            record["table_id"] = after.id if after else ""
            carry_row_count(self.run, table, record, since, unchanged_from)
            made += [commit for commit in since if not commit.is_upkeep]
            self.commits.setdefault(table, []).extend(made)
            runner.deadline = deadline


def _plain(table: str) -> str:
    return table[1:-1].replace("`.`", ".")


# ===== run/overrides.py =====
"""`run --var`: which steps a run's own values of variables reach."""


def require_deployed_variables(settings: Settings) -> None:
    """The command line has checked them against its checkout, from which a deployment may differ."""
    for name, value in settings.var_overrides.items():
        if name not in settings.vars:
            raise StepError(f"{name} is not among the deployed variables. Check its spelling, or deploy first.")
        if (wanted := _kind_of_variable(settings.vars[name])) != _kind_of_variable(value):
            raise StepError(f"The deployed variable {name} is {wanted}, which {value!r} is not.")


def _kind_of_variable(value: object) -> str:
    kinds: dict[type, str] = {bool: "true or false", int: "a number", float: "a number", str: "text"}
    return kinds.get(type(value), "no single value")


def uses_override(step: Step) -> bool:
    return not step.run.settings.var_overrides.keys().isdisjoint(step.definition.variables)


def is_reached_by_override(step: Step) -> bool:
    """Whether it, or a step above it, uses a variable that this run overrides."""
    overridden = step.run.settings.var_overrides.keys()
    above, seen = [step.definition] if overridden else [], set[str]()
    for definition in above:
        above += [STEPS[name] for name in (STEPS.keys() & definition.needs) - seen]
        seen.update(definition.needs)
    return any(not overridden.isdisjoint(definition.variables) for definition in above)


# ===== run/view_inputs.py =====
"""Sees through a view to the Delta tables under it, without a Spark job."""

import math
import re
from collections.abc import Collection


REPEATABLE_PROPERTY = "lakewright.repeatable"
"""On the view of an entity: true where its parsed stage showed that only its tables decide its rows."""

_VOLATILE_SQL = re.compile(
    rf"""\b({VOLATILE_WORDS})\b | ['"]({VOLATILE_TEXTS})['"] | \b({"|".join(VOLATILE_FUNCTIONS)})\s*\(
    | \.\s*(\w+|`[^`]*`)\s*\(""",
    re.IGNORECASE | re.VERBOSE,
)
_PLAN_NODE = re.compile(r"^([ :|+-]*)(\w+) ?(.*)$", re.MULTILINE)
_PURE_NODES = {
    *("Project", "Filter", "Aggregate", "Join", "LateralJoin", "Union", "Intersect", "Except", "Distinct", "Sort"),
    *("Window", "Generate", "Expand", "GlobalLimit", "LocalLimit", "Offset", "SubqueryAlias", "ResolvedHint"),
    *("WithCTE", "CTERelationDef", "CTERelationRef", "LocalRelation", "OneRowRelation", "Range"),
}


def view_fingerprint(run: Run, view: str) -> str | None:
    """The texts of the views and the fingerprints of the tables under a view. None if anything else is there."""
    plan = run.spark.sql(f"EXPLAIN EXTENDED SELECT * FROM {view}").collect()[0][0]
    analysed = re.search(r"== Analyzed Logical Plan ==\n.*\n((?:.+\n)+)", plan)
    parts, export_depth = set(), math.inf
    for indent, node, rest in _PLAN_NODE.findall(analysed[1]) if analysed else []:
        if len(indent) > export_depth:  # an export's view has a fingerprint of its own, for the files under it
            continue
        export_depth = math.inf
        if node in _PURE_NODES:
            continue
        named = re.match(r"\(?((?:`?[\w-]+`?\.){2,3}`?\w+`?)[\[,]", rest)
        if not named or node not in ("View", "Relation"):
            return None
        name = sql_name(*named[1].replace("`", "").split("."))
        info = run.catalog.describe_export(name) if node == "View" else run.catalog.describe(name)
        part = info.fingerprint if info else None
        if node == "View" and part:
            export_depth = len(indent)
        elif node == "View":
            part = _view_definition(run, name, info.properties if info else {})
        if part is None:
            return None
        parts.add(f"{name} {part}")
    return "\n".join(sorted(parts)) or None


def needs_through_views(name: str, selected: Collection[str]) -> list[str]:
    """A view shows its tables as they are, so its readers wait for those even in a run that leaves the view out."""
    needs = list(STEPS[name].needs)
    for need in needs:
        if need not in selected and need in STEPS and STEPS[need].is_view:
            needs += [further for further in STEPS[need].needs if further not in needs]
    return needs


def _view_definition(run: Run, view: str, properties: dict[str, str]) -> str | None:
    """The same text gives other columns when a view with a * is defined again. Its property tells of that."""
    is_repeatable = properties.get(REPEATABLE_PROPERTY) == "true"
    text = run.catalog.view_text(view) if is_repeatable else _steady_view_text(run, view)
    return text and text + properties.get(VIEW_PROPERTY, "")


def _steady_view_text(run: Run, view: str) -> str | None:
    """None for a view that reads the clock, chance or a function of the user's. A plan's text may cut those off."""
    text = run.catalog.view_text(view)
    return None if not text or _VOLATILE_SQL.search(text) else text

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `skip_unchanged`, `take_back`, `view_changes`, `view_swaps`

# CELL ********************

# ===== run/skip_unchanged.py =====
"""Whether a step can have anything to do. When in doubt, it runs."""

import contextlib
import hashlib
import json


def input_fingerprint(step: Step) -> str | None:
    """Of all that decides a step's rows, taken before it reads. None where that cannot be known."""
    definition = step.definition
    if not _is_repeatable(definition):
        return None
    inputs = table_fingerprints(step, [name for name in definition.reads if name not in definition.writes])
    if inputs is None:
        return None
    variables = [step.var(name) for name in definition.variables]
    return digest_of([step.run.settings.lakewright, definition.version, variables, inputs])


def _is_repeatable(definition: StepDefinition) -> bool:
    """An append is only where its watermark keeps out the rows that it has."""
    return definition.repeatable or bool(definition.past_watermark and definition.reads_only_tables)


def is_unchanged(step: Step, fingerprint: str | None) -> bool:
    known = step.run.remembered.get(step.name, {})
    if fingerprint is None or step.is_forced or uses_override(step) or known.get("inputs") != fingerprint:
        return False
    return is_as_left(step)


def is_as_left(step: Step) -> bool:
    """Whether all that the step writes is known to be as it was when the step last succeeded."""
    return step.run.remembered.get(step.name, {}).get("outputs") == _outputs(step)


def remember_success(step: Step, fingerprint: str | None) -> None:
    result, definition = step.result, step.definition
    reads_itself = result.watermark is not None or any(name in definition.writes for name in definition.reads)
    # A stage that reads its own target has a new input after each change, and is settled only once it changes nothing.
    is_settled = step.is_caught_up or not (reads_itself and result.inserted + result.updated + result.deleted)
    if fingerprint and is_settled and _is_repeatable(definition):  # the stage's plan may have shown that it is not
        step.run.remembered.setdefault(step.name, {}).update({"inputs": fingerprint, "outputs": _outputs(step)})


def _outputs(step: Step) -> list[str | None]:
    """With the properties and the description, which a step puts right when someone has changed them."""
    catalog = step.run.catalog

    def fingerprint(table: str) -> str | None:
        if (info := catalog.describe(table)) is None:
            return None
        content = catalog.view_text(table) if step.definition.is_view else info.fingerprint
        return digest_of([content or info.format, info.properties, info.description])

    return [fingerprint(step.table(name)) for name in step.definition.writes]


def digest_of(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:24]


def table_fingerprints(step: Step, names: list[str]) -> list[str] | None:
    fingerprints = []
    for name in names:
        table, info = step.table(name), _described_table(step, name)
        fingerprint = info and (info.fingerprint or (info.format == "view" and view_fingerprint(step.run, table)))
        if not fingerprint:
            return None
        fingerprints.append(f"{table} {fingerprint}")
    return fingerprints


def _described_table(step: Step, name: str) -> TableInfo | None:
    catalog, writer = step.run.catalog, STEPS.get(step.definition.reads.get(name) or "")
    return (catalog.describe_export if writer and writer.kind == "export" else catalog.describe)(step.table(name))


@fast_path
def tables_side_by_side(step: Step, job_tag: str) -> bool:
    """Has the catalog ask about all of a step's tables at once. A question that fails is asked again in its turn."""
    definition, run = step.definition, step.run
    own = {*definition.reads, *definition.writes} if _is_repeatable(definition) else set()
    names = [name for name in own if not run.catalog.knows(step.table(name))]
    if len(names) < 2:
        return False

    def ask(name: str) -> None:
        with contextlib.suppress(Exception), run.host.engine.tagged(job_tag):
            if (info := _described_table(step, name)) and info.head:
                info.head()

    with contextlib.suppress(Exception):
        THREADS.map(ask, names, run.settings.parallelism)
    return True


# ===== run/take_back.py =====
"""A change of columns comes before its load, which needs the new columns for its checks. If that fails, both do."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def taking_back_column_changes(step: Step) -> Iterator[None]:
    try:
        yield
    except Exception:
        for each in [step, *step.parts]:
            try:
                _take_back(each)
            except Exception as error:
                each.warn(f"The change of columns stays until `rollback {step.run.id}`: {explain(error)}")
        raise


def _take_back(step: Step) -> None:
    """Not once rows have been written in the new columns."""
    history, versions = step.run.catalog.history, step.versions_before_change
    since = (commit for table, version in versions.items() for commit in history.commits_after(table, version))
    if not versions or any(commit.changes_rows and not commit.carries(RESHAPE_WRITE_ID) for commit in since):
        return
    for table, version in reversed(versions.items()):
        with step.committing(table):
            step.spark.sql(f"RESTORE TABLE {table} TO VERSION AS OF {version}").collect()
    step.note("The change of columns was taken back, as the step failed.")


# ===== run/view_changes.py =====
"""Gives a view another query without taking it from its readers.

Where replacing a view drops its grants, it is altered instead, or replaced and granted again. Either takes several
statements, so the change is noted first, and the next run finishes one that was cut short.
"""

import contextlib
import json
import re


VIEW_CHANGES = "view_changes"
_OWED_GRANTS_PROPERTY = "lakewright.owed_grants"
"""Between a replace and its grants. They are not in the note, as whoever may land files could write one."""


def redefine_view(run: Run, view: str, query: str, properties: dict[str, str], clauses: str = "") -> None:
    """For a view that exists. `clauses` are those that may stand between a view's name and AS."""
    if not run.host.views_have_grants:
        return replace_view(run, view, query, properties, clauses)
    change: ViewChange = {"view": view, "replaces": digest_of(run.catalog.view_text(view)), "properties": properties}
    note = run.state_path(f"{VIEW_CHANGES}/{digest_of(view)}.json")
    run.files.write_json(note, change)
    try:
        if clauses or not _alter_view(run, view, query, properties):  # ALTER VIEW takes no clauses
            _replace_and_grant(run, view, query, properties, clauses)
    except Exception:
        with contextlib.suppress(Exception):
            _finish_view_change(run, note)
        raise
    run.files.remove(note)


def finish_view_changes(run: Run) -> None:
    """Called before any step, so that none finds a view whose properties describe other rows than it shows."""
    for note in run.files.entries(run.state_path(VIEW_CHANGES)) if run.host.views_have_grants else []:
        try:
            _finish_view_change(run, note.path)
        except Exception as error:
            cause = run.host.explain(error)
            run.notes.append(run.redact(f"Warning: an earlier run's change of a view is still unfinished. {cause}"))


def _finish_view_change(run: Run, note: str) -> None:
    if change := run.files.read_json(note):
        view = sql_name(*change["view"][1:-1].split("`.`"))
        run.catalog.forget(view)
        info = run.catalog.describe_export(view)
        if info and info.format == "view":
            _grant_again(run, view, owed_grants(info))
            # A platform may take the properties away when the query is altered, even to the same text.
            if OWNER_PROPERTY not in info.properties or digest_of(run.catalog.view_text(view)) != change["replaces"]:
                _set_view_properties(run, view, change["properties"])
        run.catalog.forget(view)
    run.files.remove(note)


def replace_view(run: Run, view: str, query: str, properties: dict[str, str], clauses: str) -> None:
    run.spark.sql(f"CREATE OR REPLACE VIEW {view} {with_properties(clauses, properties)} AS {query}")


def _set_view_properties(run: Run, view: str, properties: dict[str, str]) -> None:
    run.spark.sql(f"ALTER VIEW {view} SET TBLPROPERTIES ({sql_properties(properties)})")


def _alter_view(run: Run, view: str, query: str, properties: dict[str, str]) -> bool:
    """False where the run is not the view's owner, who alone may alter it."""
    try:
        run.spark.sql(f"ALTER VIEW {view} AS {query}")
    except Exception as error:
        if is_denied(error):
            return False
        raise
    _set_view_properties(run, view, properties)
    return True


def _replace_and_grant(run: Run, view: str, query: str, properties: dict[str, str], clauses: str) -> None:
    grants = sorted({*own_grants(run, "VIEW", view), *owed_grants(run.catalog.describe_export(view))})
    replace_view(run, view, query, {**properties, **owing(grants)}, clauses)
    _grant_again(run, view, grants)


def owing(grants: list[tuple[str, str]]) -> dict[str, str]:
    """As a property. In hexadecimal, as Spark hides one whose value holds a word such as "secret"."""
    return {_OWED_GRANTS_PROPERTY: json.dumps(grants).encode().hex()} if grants else {}


def own_grants(run: Run, form: str, name: str) -> list[tuple[str, str]]:
    """Each a principal and a privilege. Those that come from the schema and the catalog are left out."""
    try:
        rows = run.spark.sql(f"SHOW GRANTS ON {form} {name}").collect()
    except Exception as error:
        if "ParseException" in error_names(error):  # an engine without grants
            return []
        raise
    return [(row[0], row[1]) for row in rows if row[2].upper() in ("TABLE", "VIEW") and row[1] != "OWN"]


def owed_grants(info: TableInfo | None) -> list[tuple[str, str]]:
    owed = bytes.fromhex(info.properties.get(_OWED_GRANTS_PROPERTY, "") if info else "")
    return [(principal, privilege) for principal, privilege in json.loads(owed or "[]")]


def give_grants(run: Run, form: str, name: str, grants: list[tuple[str, str]]) -> None:
    for principal, privilege in grants:
        run.spark.sql(f"GRANT {re.sub('[^A-Z]', ' ', privilege.upper())} ON {form} {name} TO {sql_name(principal)}")


def _grant_again(run: Run, view: str, grants: list[tuple[str, str]]) -> None:
    give_grants(run, "VIEW", view, grants)
    if grants:
        run.spark.sql(f"ALTER VIEW {view} UNSET TBLPROPERTIES ('{_OWED_GRANTS_PROPERTY}')")


# ===== run/view_swaps.py =====
"""Puts a view where a table was, or a table where a view was. No statement does both, so the old one is dropped first.

Meanwhile a spare view beside it holds the view's query and the grants, and a note names the place. Wherever the
change stops, `finish_swaps` leaves a table or that view there, with the grants.
"""

import contextlib
from collections.abc import Iterator


QUERY_VIEW_ID = "query"
"""In the log, in the place of a table's id: a run defined this view, or made a table of it."""

VIEW_SWAPS = "view_swaps"
_MAY_FOLLOW_A_VIEW = ("table", "dimension", "fact", "seed")
_ONLY_ON_TABLES = ("MODIFY", "REFRESH")
_ONLY_GRANTS = "spare for grants"
_UNREADABLE_VIEW = "SELECT CAST(raise_error('This view is being replaced by a table.') AS STRING) AS unfinished"


@contextlib.contextmanager
def making_way(step: Step, form: str, name: str, query: str | None) -> Iterator[None]:
    """Drops the TABLE or VIEW `name`, for the caller to make the other. If it does not, a view of `query` is made.

    Without a query the name stays free, and the grants wait for whatever a later run puts there.
    """
    run, swap = step.run, ViewSwap(name=name)
    note = run.state_path(f"{VIEW_SWAPS}/{digest_of(name)}.json")
    if run.files.read_json(note):
        _finish_swap(run, note)
    grants = own_grants(run, form, name) if run.host.views_have_grants else []
    run.files.write_json(note, swap)
    try:
        if query or grants:
            marks = _marks(step.name, "spare" if query else _ONLY_GRANTS)
            replace_view(run, _spare_view(name), query or _UNREADABLE_VIEW, {**marks, **owing(grants)}, "")
        step.check_may_write()
        run.spark.sql(f"DROP {form} {name}")
        yield
    except Exception:
        with contextlib.suppress(Exception):
            _finish_swap(run, note)
        raise
    _finish_swap(run, note)


@contextlib.contextmanager
def past_former_view(step: Step) -> Iterator[None]:
    """For an entity that was a view: the step finds no table, and the view serves its readers until the first write."""
    definition, catalog = step.definition, step.run.catalog
    table = step.table(definition.writes[0]) if definition.writes and definition.kind in _MAY_FOLLOW_A_VIEW else None
    info = catalog.describe(table) if table and not definition.is_view else None
    if not (table and info and VIEW_PROPERTY in info.properties):
        yield
        return
    catalog.remember(table, None)
    step.making_way[table] = lambda: making_way(step, "VIEW", table, _readable_query(step.run, table))
    try:
        yield
    finally:
        was_written = step.making_way.pop(table, None) is None
        catalog.forget(table)
    if was_written and (record := step.write_record(table)):
        record["table_id"] = QUERY_VIEW_ID
        step.note(f"{definition.writes[0]} was a view, and is now a table.")


def finish_swaps(run: Run) -> bool:
    """Called before any step. True if there were any: grants may then wait for a table that a step will make."""
    notes = run.files.entries(run.state_path(VIEW_SWAPS))
    for note in notes:
        try:
            _finish_swap(run, note.path)
        except Exception as error:
            cause = run.host.explain(error)
            run.notes.append(run.redact(f"Warning: a change between a table and a view is still unfinished. {cause}"))
    return bool(notes)


def _finish_swap(run: Run, note: str) -> None:
    if swap := run.files.read_json(note):
        name, catalog = sql_name(*swap["name"][1:-1].split("`.`")), run.catalog
        spare = _spare_view(name)
        catalog.forget(spare)
        catalog.forget(name)
        if kept := catalog.describe(spare):
            now, grants = catalog.describe(name), owed_grants(kept)
            if now is None and kept.properties[VIEW_PROPERTY] == _ONLY_GRANTS:
                return
            if now is None:
                replace_view(run, name, catalog.view_text(spare) or "", _marks(kept.properties[OWNER_PROPERTY]), "")
            if now and now.format != "view":
                give_grants(run, "TABLE", name, grants)
            else:
                give_grants(run, "VIEW", name, [grant for grant in grants if grant[1] not in _ONLY_ON_TABLES])
            run.spark.sql(f"DROP VIEW {spare}")
            catalog.forget(name)
    run.files.remove(note)


def _spare_view(name: str) -> str:
    return f"{name.rsplit('`.`', 1)[0]}`.`lakewright_spare_{digest_of(name)}`"


def _marks(entity: str, purpose: str = "spare") -> dict[str, str]:
    return {OWNER_PROPERTY: entity, VIEW_PROPERTY: purpose}


def _readable_query(run: Run, view: str) -> str:
    """A view whose tables have lost a column cannot be made again, and must not stand in the way for that."""
    query = run.catalog.view_text(view) or _UNREADABLE_VIEW
    try:
        _ = run.spark.sql(query).schema
    except Exception:
        return _UNREADABLE_VIEW
    return query

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `run_step`, `thread_trial`, `scheduler`

# CELL ********************

# ===== run/run_step.py =====
"""Performs one step, mostly on a thread of its own."""

import contextlib
import time


_CONFLICT_RETRIES = 3
_MAX_TRIES = 100


def job_tag(step: Step) -> str:
    return f"lakewright {step.run.id} {step.name}".replace(",", " ")


def perform(step: Step) -> tuple[StepStatus, str | None]:
    """The step's status and error. A function with nothing to do says so by setting its result's status."""
    with masking(step.definition.personal):
        return _outcome_of(step)


def _outcome_of(step: Step) -> tuple[StepStatus, str | None]:
    run = step.run
    try:
        with run.host.engine.tagged(job_tag(step)):
            if run.settings.full_refresh and not step.full_refresh and not run.settings.action:
                step.note("Loaded as usual and not rebuilt, as it has full_refresh: false.")
            tables_side_by_side(step, job_tag(step))
            fingerprint = input_fingerprint(step)
            if is_unchanged(step, fingerprint):
                return "unchanged", None
            run.remembered.get(step.name, {}).pop("inputs", None)
            with taking_back_column_changes(step), contextlib.ExitStack() as around:
                for wrap in AROUND_STEP:
                    around.enter_context(wrap(step))
                _call_with_retries(step)
            step.has_done_its_work = True
            for finish in step.on_success:
                finish()
            remember_success(step, fingerprint)
            return "unchanged" if step.result.status == "unchanged" else "succeeded", None
    except Exception as error:
        step.must_wait_for = error.writer if isinstance(error, MustWait) else None
        return "failed", failure_text(step, run.host.explain(error))
    finally:
        step.clean_up()


def failure_text(step: Step, cause: str) -> str:
    if step.run.cancelled.is_set():
        cause = "The run was cancelled."
    elif time.monotonic() > step.deadline:
        cause = step.timed_out_message()
    return step.run.redact(f"{step.origin}: {cause}" if step.origin else cause)


def _call_with_retries(step: Step) -> None:
    for attempt in range(_MAX_TRIES):
        try:
            with past_former_view(step):
                return step.definition.function(step)
        except StaleStage:
            step.forget_failed_try()
            step.future_values.clear()
        except Exception as error:
            allowed = (
                _CONFLICT_RETRIES if is_write_conflict(error) or lost_its_executor(error) else step.definition.retries
            )
            if attempt >= allowed or isinstance(error, StepError):
                raise
            step.check_may_write()
            step.note(f"Tried again after: {explain(error)}")
            step.forget_failed_try()
            step.run.cancelled.wait(min(2**attempt, 30))
    raise StepError(f"The step did not finish in {_MAX_TRIES} tries.")


# ===== run/thread_trial.py =====
"""A platform may tie its credentials to the notebook's own thread. Then what a step does fails in any other."""

import contextlib
from collections.abc import Callable


THREAD_TRIALS: dict[str, Callable[[Run], object]] = {}
"""By kind of step: a small piece of what only that kind does. It changes nothing."""


def try_threads(run: Run, kind: str) -> None:
    """Afterwards `THREADS` knows whether they are refused. Raises if the work fails on this thread too."""

    def work() -> None:
        run.files.entries(run.state_path("lease"))
        run.spark.range(1, numPartitions=1).collect()
        if trial := THREAD_TRIALS.get(kind):
            trial(run)

    THREADS.try_out(work)


class ThreadTrials:
    """One for each kind of step that fails in a thread, as no other step starts during a trial."""

    def __init__(self, run: Run) -> None:
        self._run, self._tried = run, set[str]()

    def is_refused(self, kind: str) -> bool:
        if kind not in self._tried:
            with contextlib.suppress(Exception):
                try_threads(self._run, kind)
                self._tried.add(kind)
        return THREADS.refusal is not None


# ===== run/scheduler.py =====
"""Runs steps side by side, each as soon as what it needs has finished."""

import heapq
import queue
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace


_TICK_SECONDS = 0.2
_GRACE_SECONDS = 3
"""How long a stopped step may take to notice. After that it is left behind, and can no longer write."""


class Scheduler:
    def __init__(self, run: Run, on_tick: Callable[[bool], None]) -> None:
        self._run = run
        self._on_tick = on_tick
        self._steps: dict[str, Step] = {}
        self._awaited: dict[str, set[str]] = {}
        self._dependents: dict[str, list[str]] = defaultdict(list)
        self._ready: list[tuple[float, float, str]] = []
        self._running: dict[str, float] = {}
        self._in_threads: set[str] = set()
        self._thread_trials = ThreadTrials(run)
        self._stopping: dict[str, float] = {}
        self._in_use: Counter[str] = Counter()
        self._path_seconds: dict[str, float] = {}
        self._ended: queue.SimpleQueue[tuple[Step, StepStatus, str | None]] = queue.SimpleQueue()
        self.stopped_because: str | None = None
        """The first rejection by a format with `on_reject: stop`. It fails the run, even if nothing is downstream."""

    def add(self, definitions: list[StepDefinition]) -> list[Step]:
        """Needs that are not in the run count as met."""
        steps = [Step(self._run, definition) for definition in definitions]
        for step in steps:
            self._steps[step.name] = step
            self._run.results[step.name] = step.result
        for step in steps:
            self._await(step.name, {need for need in step.definition.needs if need in self._run.results})
        self._measure_paths([step.name for step in steps])
        for step in steps:
            self._queue_if_ready(step.name)
        return steps

    @property
    def definitions(self) -> list[StepDefinition]:
        """With those that appeared during the run."""
        return [step.definition for step in self._steps.values()]

    def run(self) -> None:
        """Returns when every step has ended. It may be called again after an interruption."""
        changed = False
        while self._ready or self._running:
            self._on_tick(self._start_ready() or changed)  # in this order, as no step need wait for the progress file
            changed = False
            try:
                step, status, error = self._ended.get(timeout=_TICK_SECONDS if self._running else 0)
                self._finish(step, status, error)
                changed = True
            except queue.Empty:
                pass
            self._stop_overdue()
            self._run.lock.renew_if_behind()

    def _await(self, name: str, needs: set[str]) -> None:
        self._awaited.setdefault(name, set()).update(needs)
        for need in needs:
            self._dependents[need].append(name)

    def _measure_paths(self, names: list[str]) -> None:
        """For each step, the longest chain of past durations that starts at it."""
        unmeasured = {name: len(self._dependents[name]) for name in names}
        leaves = [name for name in names if unmeasured[name] == 0]
        for name in leaves:
            after = max((self._path_seconds[other] for other in self._dependents[name]), default=0)
            self._path_seconds[name] = after + self._run.remembered.get(name, {}).get("seconds", 1)
            for need in self._awaited[name] & unmeasured.keys():
                unmeasured[need] -= 1
                if unmeasured[need] == 0:
                    leaves.append(need)

    def _queue_if_ready(self, name: str) -> None:
        step = self._steps[name]
        if not self._awaited[name] and step.result.status == "waiting":
            heapq.heappush(self._ready, (-step.definition.priority, -self._path_seconds[name], name))

    def _resources(self, step: Step) -> dict[str, tuple[int, int]]:
        return {**{f"table {table}": (1, 1) for table in step.definition.writes}, **step.definition.limits}

    def _start_ready(self) -> bool:
        started, passed_over, reserved = False, [], set[str]()
        while self._ready and len(self._running) < (1 if THREADS.refusal else self._run.settings.parallelism):
            entry = heapq.heappop(self._ready)
            step = self._steps[entry[-1]]
            wanted = self._resources(step)
            short = {key for key, (takes, most) in wanted.items() if self._in_use[key] + min(takes, most) > most}
            if self._run.cancelled.is_set():
                self._skip(step.name, "The run was cancelled.")
            elif short or reserved & wanted.keys():
                reserved |= short  # or small steps would keep a large one waiting to the end
                passed_over.append(entry)
            else:
                self._start(step)
                started = True
        for entry in passed_over:
            heapq.heappush(self._ready, entry)
        return started

    def _start(self, step: Step) -> None:
        self._in_use.update({key: min(amounts) for key, amounts in self._resources(step).items()})
        self._running[step.name] = time.monotonic()
        step.deadline = time.monotonic() + step.timeout
        step.result.status, step.result.started_at = "running", utc_now()
        if THREADS.start(lambda: self._ended.put((step, *perform(step))), step.name):
            self._in_threads.add(step.name)
        else:
            self._perform_here(step)

    def _perform_here(self, step: Step) -> None:
        """Nothing can stop it meanwhile, but past its deadline it writes no more."""
        note = f"The steps ran one by one, as this compute refuses threads: {THREADS.refusal}"
        if note not in self._run.notes:
            self._run.notes.append(note)
        self._in_threads.discard(step.name)
        self._run.lock.hold_for(step.timeout)
        self._on_tick(True)
        self._ended.put((step, *perform(step)))

    def _failed_for_its_thread(self, step: Step) -> bool:
        was_stopped = self._run.cancelled.is_set() or time.monotonic() > step.deadline
        may_repeat = step.name in self._in_threads and not (was_stopped or step.has_done_its_work)
        return may_repeat and self._thread_trials.is_refused(step.definition.kind)

    def _stop_overdue(self) -> None:
        now = time.monotonic()
        for step in [self._steps[name] for name in self._running]:
            if now > step.deadline or self._run.cancelled.is_set():
                self._run.host.engine.cancel(job_tag(step))
                # A write that is under way is awaited: only its end tells whether the table changed.
                if now - self._stopping.setdefault(step.name, now) > _GRACE_SECONDS and not step.is_writing:
                    self._finish(step, "failed", failure_text(step, "The step was stopped."))

    def _finish(self, step: Step, status: StepStatus, error: str | None) -> None:
        if step.name not in self._running:
            return
        result = step.result
        result.seconds = round(time.monotonic() - self._running.pop(step.name), 2)
        self._in_use.subtract({key: min(amounts) for key, amounts in self._resources(step).items()})
        if step.must_wait_for and self._start_again_after(step, step.must_wait_for):
            return
        if status == "failed" and self._failed_for_its_thread(step):
            result.status = "waiting"
            step.forget_failed_try()
            return self._queue_if_ready(step.name)
        result.status, result.error, result.ended_at = status, error, utc_now()
        self._run.host.say(f"{step.name}: {status} in {result.seconds:g} s" + (f": {error}" if error else ""))
        if status == "succeeded":
            self._run.remembered.setdefault(step.name, {})["seconds"] = result.seconds
        if status != "failed" and step.children:
            self._hand_over(step)
        obstacle = f"{step.name} failed" if status == "failed" else self._stopping_rejection(step)
        if obstacle and status != "failed":
            self.stopped_because = self.stopped_because or obstacle
        for name in self._dependents.pop(step.name, []):
            if obstacle:
                self._skip(name, f"Skipped because {obstacle}.")
            else:
                self._awaited[name].discard(step.name)
                self._queue_if_ready(name)

    def _stopping_rejection(self, step: Step) -> str | None:
        if not step.definition.stops_on_reject:
            return None
        taker = self._run.results[step.definition.part_of or step.name]
        rejected = next(filter(is_rejected, taker.files), None)
        return f"{taker.name} rejected {rejected['name']}, and has on_reject: stop" if rejected else None

    def _start_again_after(self, step: Step, writer: str) -> bool:
        """False where the writer itself waits for this step."""
        writers = {name: result.status for name, result in self._run.results.items() if name.split(".")[0] == writer}
        unfinished = {name for name, status in writers.items() if status in ("waiting", "running")}
        upstream = list(unfinished)
        for name in upstream:
            upstream.extend(self._awaited[name].difference(upstream))
        if step.name in upstream:
            return False
        again = Step(self._run, replace(step.definition, awaits_all=[*step.definition.awaits_all, writer]))
        again.waited_for, again.result.needs = {*step.waited_for, writer}, sorted({*step.result.needs, *writers})
        self._steps[step.name], self._run.results[step.name] = again, again.result
        if failed := [name for name, status in writers.items() if status in ("failed", "skipped")]:
            self._skip(step.name, f"Skipped because {failed[0]} did not succeed.")
        self._await(step.name, unfinished)
        self._queue_if_ready(step.name)
        return True

    def _hand_over(self, parent: Step) -> None:
        """What waited for the parent now waits for the children whose tables it reads, or else for all of them."""
        del self._run.results[parent.name]
        self.add(parent.children)
        writers = {table: child.name for child in parent.children for table in child.writes}
        for name in self._dependents[parent.name]:
            waiting = self._steps[name]
            tables = [table for table, writer in waiting.definition.reads.items() if writer == parent.name]
            needs = {writers[t] for t in tables if t in writers}
            if not tables or parent.name in waiting.definition.awaits_all:
                needs = {child.name for child in parent.children}
            waiting.result.needs = sorted({*waiting.result.needs, *needs} - {parent.name})
            self._await(name, needs)

    def _skip(self, first: str, reason: str) -> None:
        names = [first]
        for name in names:
            result = self._steps[name].result
            if result.status == "waiting":
                result.status, result.error = "skipped", reason
                names.extend(self._dependents.pop(name, []))

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `orchestrate`, `table_shapes`

# CELL ********************

# ===== run/orchestrate.py =====
"""A whole run: take the lock, run the steps, log them, and hand back the result."""

import json
from dataclasses import replace


_MAX_EXIT_CHARACTERS = 1_000_000


class _StaleDeployment(Exception):
    """A deploy ended after this notebook had pulled in its code."""


def run_project() -> str:
    host, settings = host_and_settings(globals())
    try:
        result = _run(host, settings)
    except _StaleDeployment:
        address = host.notebook_address(settings.project, settings.notebook_folder, "run")
        arguments = {name: host.parameter(name) for name in ("catalog_name", "files_root")}
        return host.run_notebook(address, 7 * 86400, {**arguments, "overrides": json.dumps(_same_request(settings))})
    text = json.dumps(result)
    return text if len(text) < _MAX_EXIT_CHARACTERS else json.dumps({**result, "steps": []})


def _same_request(settings: Settings) -> RunRequest:
    """For the notebooks that a deploy has just written. This run has done its waiting."""
    return {
        "run_id": settings.run_id,
        "select": settings.select,
        "full_refresh": settings.full_refresh,
        "force": settings.force,
        "var_overrides": settings.var_overrides,
        "requeue": settings.requeue,
        "started_by": settings.started_by,
        "defer": settings.defer,
        "action": settings.action,
        "arguments": settings.arguments,
        "wait_seconds": 0,
    }


def run_alone(name: str) -> str:
    """Runs one entity as a run of its own, and returns its step object."""
    host, settings = host_and_settings(globals())
    settings.select = [name]
    try:
        steps = _run(host, settings)["steps"]
    except _StaleDeployment:
        raise RunFailed("A deploy ended while this notebook waited. Run it again.") from None
    own = [step for step in steps if step["kind"] not in ("grants", "after")]
    if len(own) == 1 and own[0]["name"] == name:
        return json.dumps(own[0])
    totals = {key: sum(step[key] for step in steps) for key in ("inserted", "updated", "deleted", "seconds")}
    return json.dumps({"name": name, "status": "succeeded", **totals, "error": None, "files": [], "steps": steps})


def _run(host: Host, settings: Settings) -> RunResult:
    run = Run(host, settings)
    recorder = Recorder(run)
    try:
        run.lock.acquire()
        try:
            state_side_by_side(run)
            _check_deployment(run)
            recorder.begin()
            result = recorder.end(*_run_steps(run, recorder))
        finally:
            run.lock.release()
    except TargetBusy as refusal:
        result = recorder.result("refused", str(refusal))
        recorder.write(result)
    except _StaleDeployment:
        raise
    except Exception as failure:
        raise RunFailed(f"Run {run.id} cannot keep its state in {run.files.root}. {host.explain(failure)}") from failure
    if result["status"] != "succeeded":
        failures = [f"{step['name']}: {step['error']}" for step in result["steps"] if step["status"] == "failed"]
        raise RunFailed(
            "\n".join([f"Run {run.id} {result['status']}.", *filter(None, [result["error"]]), *failures[:20]])
        )
    return result


@fast_path
def state_side_by_side(run: Run) -> bool:
    """Asks at once for all that a run reads of its state, which only the holder of the lock writes."""
    files = [*journal_files("open_runs"), *journal_files("memory"), "columns.json"]
    files += ["live.json"] if run.settings.deployment else []
    folders = [VIEW_SWAPS, VIEW_CHANGES] if run.host.views_have_grants else [VIEW_SWAPS]
    run.files.read_ahead(map(run.state_path, files), [*map(run.state_path, folders), run.erasures.folder])
    return True


def _check_deployment(run: Run) -> None:
    """The settings are deployed last and pulled in first, so if they match the record, all the other code does."""
    if not run.settings.deployment:
        return
    marker: LiveDeployment | None = run.files.read_json(run.state_path("live.json"))
    if not marker or marker.get("state") != "complete":
        raise TargetBusy("the last deploy did not finish, so the notebooks may be a mix; deploy again")
    if marker.get("deployment") != run.settings.deployment:
        if run.settings.wait_seconds:
            raise _StaleDeployment
        raise TargetBusy("the notebooks changed while this run was starting; run again, or deploy if this persists")


def _run_steps(run: Run, recorder: Recorder) -> tuple[RunStatus, str | None]:
    """The run's status and error."""
    scheduler = Scheduler(run, recorder.tick)
    status: RunStatus | None = None
    error = None
    try:
        require_deployed_variables(run.settings)
        finish_view_changes(run)
        had_swaps = finish_swaps(run)
        for prepare in BEFORE_RUN:
            prepare(run)
        _plan_steps(run, scheduler)
        scheduler.run()
        if had_swaps:
            finish_swaps(run)
        scheduler.add([step for plan in CLOSING_STEPS for step in plan(run, scheduler.definitions)])
        scheduler.run()
    except (KeyboardInterrupt, SystemExit) as stop:
        status = "cancelled" if isinstance(stop, KeyboardInterrupt) else "killed"
        error = f"The run was {status}."
        run.cancelled.set()
        scheduler.run()
    except Exception as failure:
        status, error = "failed", run.host.explain(failure)
        run.cancelled.set()
    judge_freshness(run)
    for listener in AFTER_RUN:
        listener(run)
    if scheduler.stopped_because and not status:
        return "failed", f"{scheduler.stopped_because}."
    failed = any(step.status in ("failed", "skipped") for step in run.results.values())
    stale = [each["message"] for each in run.freshness if each["status"] == "failed"]
    run.is_only_stale = bool(stale) and not (status or failed)
    return status or ("failed" if failed or stale else "succeeded"), error or "\n".join(stale) or None


def _plan_steps(run: Run, scheduler: Scheduler) -> None:
    if run.settings.action:
        scheduler.add(ACTIONS[run.settings.action](run))
        return
    names = list(STEPS) if run.settings.select is None else run.settings.select
    known = {name.lower(): name for name in STEPS}
    chosen: dict[str, set[str]] = {}
    for name in names:
        entity = known.get(name.split(".")[0].lower())
        if entity is None:
            raise StepError(f"{name} is not among the deployed entities. Check its spelling, or deploy first.")
        chosen.setdefault(entity, set()).add(name.lower())
    run.selected = set(chosen)
    for whole, parts in _parts_by_format().items():
        if not chosen.keys().isdisjoint([whole, *parts]):  # a file is loaded whole, so they run together
            run.selected.update(parts if run.selected.isdisjoint(parts) else [])
            chosen.update({name: {name.lower()} for name in [whole, *parts]})
    planned = [replace(STEPS[name], needs=needs_through_views(name, chosen)) for name in sorted(chosen, key=str.lower)]
    for step in scheduler.add(planned):
        step.only = None if step.name.lower() in chosen[step.name] else chosen[step.name]
        run.some_tables_of += [step.name] if step.only else []


def _parts_by_format() -> dict[str, list[str]]:
    parts: dict[str, list[str]] = {}
    for definition in STEPS.values():
        if definition.part_of:
            parts.setdefault(definition.part_of, []).append(definition.name)
    return parts


# ===== run/table_shapes.py =====
"""Notes the columns of the project's tables after a run, so that `report`, `types` and `plan` need no Spark session."""

import contextlib
from typing import cast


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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ## serve
# 
# Makes loaded tables ready for their readers: grants, keys and tags, and what `after` runs.

# MARKDOWN ********************

# ### `rest_api`, `fabric_api`, `power_bi`, `tables`

# CELL ********************

# ===== serve/rest_api.py =====
"""Calls to Microsoft's REST APIs, as a service principal or as whoever runs the notebook."""

import json
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


_REST_ATTEMPTS = 6


class ApiRefusal(StepError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def pause_step(step: Step, seconds: float) -> None:
    step.run.cancelled.wait(seconds)
    step.check_may_write()


def principal_of(client: EntraClient | None) -> ServicePrincipal | None:
    return ServicePrincipal(**client) if client else None


class RestApi:
    title: str
    resource: str
    """What its tokens are for."""

    def __init__(self, step: Step, principal: ServicePrincipal | None, base: str) -> None:
        self._step = step
        self._principal = principal
        self._base = base

    @property
    def sign_in_advice(self) -> str:
        """For a refusal of `token`."""
        raise NotImplementedError

    def token(self, resource: str) -> str:
        run = self._step.run
        if self._principal:
            return self._principal.token(run, resource)
        token = str(run.host.utils.credentials.getToken("pbi"))
        run.hide(token)
        return token

    def _call(self, path: str, body: object = None, attempt: int = 1) -> tuple[Any, Any]:
        """The reply and its headers. With a body it is a POST."""
        request = Request(f"{self._base}/{path}", None if body is None else json.dumps(body).encode())
        if body is not None:
            request.add_header("Content-Type", "application/json")
        request.add_unredirected_header("Authorization", f"Bearer {self.token(self.resource)}")
        try:
            with urlopen(request, timeout=960) as reply:
                return json.loads(reply.read() or "null"), reply.headers
        except HTTPError as refusal:
            if (refusal.code == 429 or refusal.code >= 500) and attempt < _REST_ATTEMPTS:
                pause_step(self._step, float(refusal.headers.get("Retry-After", 2**attempt)))
                return self._call(path, body, attempt + 1)
            advice = f" {self.sign_in_advice}" if refusal.code in (401, 403) else ""
            cause = self._step.run.redact(refusal.read().decode(errors="replace"))[:300]  # half a token is not found
            raise ApiRefusal(f"{self.title} answered {refusal.code} to {path}: {cause}{advice}", refusal.code) from None


# ===== serve/fabric_api.py =====
"""What a run asks of Fabric's REST API: where a warehouse is, and a refresh of the SQL endpoint."""

import re
import threading
from typing import Any
from urllib.parse import quote


_ONE_REFRESH_AT_A_TIME = threading.Lock()


def sync_status(table: str, statuses: list[Any]) -> Any:
    """That of `schema.table` among those of a refresh; empty if it has none. Raises where its sync failed."""
    named = {re.sub(r"[\[\]]", "", each["tableName"]).lower(): each for each in statuses}
    status = named.get(table.lower()) or named.get(table.lower().partition(".")[2]) or {}
    if status.get("status") == "Failure":
        cause = (status.get("error") or {}).get("message", "it gives no reason")
        raise StepError(f"The SQL endpoint cannot read {table}: {cause}")
    return status


class FabricApi(RestApi):
    title = "Fabric"
    resource = "https://api.fabric.microsoft.com"

    def __init__(self, step: Step, principal: ServicePrincipal | None, key: str = "`publish`") -> None:
        """`key` is where the user would name a principal."""
        self._details = step.run.settings.platform_details
        super().__init__(step, principal, self._details["api"].rstrip("/").removesuffix("/v1") + "/v1")
        self._workspace = f"workspaces/{self._details['workspace_id']}"
        self._key = key

    @property
    def sign_in_advice(self) -> str:
        """For a refusal of `token`, by the API or by the warehouse."""
        if self._principal:
            return (
                f"Give the principal {self._principal.client_id} the Contributor role in the workspace. "
                "The tenant must also admit it to Fabric's APIs."
            )
        return (
            "A service principal's notebook token does not cover warehouses or the SQL endpoint: "
            f"give {self._key} a tenant_id, client_id and client_secret. A user needs the Contributor role."
        )

    def find_warehouse(self, wanted: str) -> tuple[str, str]:
        """The warehouse's host and name."""
        names, query = [], ""
        while True:
            page, _ = self._call(f"{self._workspace}/warehouses{query}")
            for item in page["value"]:
                if wanted.lower() in (item["displayName"].lower(), item["id"].lower()):
                    return item["properties"]["connectionString"], item["displayName"]
                names.append(item["displayName"])
            if not page.get("continuationToken"):
                raise StepError(f"The workspace has no warehouse {wanted}. It has: {', '.join(names) or 'none'}.")
            query = f"?continuationToken={quote(page['continuationToken'], safe='%')}"

    def refresh_endpoint(self) -> list[Any]:
        """Has the lakehouse's SQL endpoint read the Delta logs, and gives each table's sync status."""
        path = f"{self._workspace}/sqlEndpoints/{self._details['sql_endpoint_id']}/refreshMetadata"
        with _ONE_REFRESH_AT_A_TIME:
            result, headers = self._call(path, {})
            if result is None:
                result = self._await_operation(headers)
        return list(result["value"])

    def _await_operation(self, headers: Any) -> Any:
        # Not the Location header: it names another host, which should not get the token.
        path = f"operations/{headers['x-ms-operation-id']}"
        while True:
            pause_step(self._step, min(float(headers.get("Retry-After", 2)), 5))
            state, headers = self._call(path)
            if state["status"] == "Succeeded":
                return self._call(f"{path}/result")[0]
            if state["status"] == "Failed":
                raise StepError(f"Refreshing the SQL endpoint failed: {(state.get('error') or {}).get('message')}")


# ===== serve/power_bi.py =====
"""Refreshes a Power BI semantic model, and waits for the outcome."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote


_GROUPS_IN_A_PAGE = 5000
_LONGEST_PAUSE_SECONDS = 30
_ANOTHER_REFRESH_RUNS = re.compile(r"already executing|RefreshInProgress|another refresh", re.IGNORECASE)
_REFRESH_IS_UNDER_WAY = ("Unknown", "NotStarted", "InProgress")


def _named_item(items: list[Any], wanted: str, kind: str, where: str) -> Any:
    """Names are matched here, so that none becomes part of a route or a filter."""
    found = [item for item in items if wanted.lower() in (item["name"].lower(), item["id"].lower())]
    if len(found) > 1:
        raise StepError(f"Several {kind}s are named {wanted}. Give the id of one: {', '.join(i['id'] for i in found)}.")
    if not found:
        names = ", ".join(item["name"] for item in items[:20]) or "none"
        raise StepError(f"There is no {kind} {wanted} {where}. There are: {names}.")
    return found[0]


class PowerBi(RestApi):
    title = "Power BI"
    resource = "https://analysis.windows.net/powerbi/api"

    def __init__(self, step: Step, principal: ServicePrincipal | None) -> None:
        address = step.run.settings.platform_details.get("power_bi", "https://api.powerbi.com")
        super().__init__(step, principal, f"{address.rstrip('/')}/v1.0/myorg")

    @property
    def sign_in_advice(self) -> str:
        who = f"the principal {self._principal.client_id}" if self._principal else "whoever runs"
        return (
            f"Give {who} the Contributor role in the model's workspace. The tenant must admit a principal to its APIs."
        )

    def refresh(self, workspace: str, model: str) -> None:
        group = _named_item(self._groups(), workspace, "workspace", "that this identity can see")
        models = f"groups/{quote(group['id'], safe='')}/datasets"
        found = _named_item(self._call(models)[0]["value"], model, "semantic model", f"in {group['name']}")
        refreshes = f"{models}/{quote(found['id'], safe='')}/refreshes"
        is_enhanced = bool(group.get("isOnDedicatedCapacity"))  # a shared capacity takes no options
        started = self._start(refreshes, {"type": "Full"} if is_enhanced else {"notifyOption": "NoNotification"})
        for _ in self._looks():
            state = self._state(refreshes, started, is_enhanced)
            status = state.get("extendedStatus") or state.get("status", "Unknown")
            if status == "Completed":
                return
            if status not in _REFRESH_IS_UNDER_WAY:
                said = [message.get("message", "") for message in state.get("messages") or []]
                cause = " ".join(said) or state.get("serviceExceptionJson") or "Power BI gives no reason."
                raise StepError(f"The refresh of {found['name']} ended as {status}: {cause}")

    def _groups(self) -> list[Any]:
        groups: list[Any] = []
        while True:
            page = self._call(f"groups?$top={_GROUPS_IN_A_PAGE}&$skip={len(groups)}")[0]["value"]
            groups += page
            if len(page) < _GROUPS_IN_A_PAGE:
                return groups

    def _looks(self) -> Iterator[None]:
        """At once, then ever more rarely, until the step's time is up."""
        pause = 0.25
        while True:
            yield
            pause_step(self._step, pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    def _start(self, refreshes: str, options: object) -> str:
        """One that is under way may have read the old rows, so it is waited out and not joined."""
        looks = self._looks()
        while True:
            next(looks)
            try:
                headers = self._call(refreshes, options)[1]
            except ApiRefusal as refusal:
                if refusal.status != 409 and not _ANOTHER_REFRESH_RUNS.search(str(refusal)):
                    raise
                continue
            if started := headers.get("x-ms-request-id") or headers.get("RequestId"):
                return str(started)
            raise StepError("Power BI has accepted the refresh and given no id for it, so its outcome is not known.")

    def _state(self, refreshes: str, started: str, is_enhanced: bool) -> Any:
        if is_enhanced:
            return self._call(f"{refreshes}/{quote(started, safe='')}")[0] or {}
        history = self._call(f"{refreshes}?$top=10")[0]["value"]
        return next((each for each in history if each.get("requestId") == started), {})


# ===== serve/tables.py =====
"""The tables that readers see: each entity's own, and never a stage, a quarantine or a table of deleted keys."""

import re
from dataclasses import dataclass


_VARIABLE_IN_NAME = re.compile(r"""\{\{\s*var\(\s*["']([^"']+)["']\s*\)\s*\}\}""")


@dataclass(frozen=True)
class ServedTable:
    name: str
    """As schema.table."""
    address: str
    """Qualified and quoted."""
    entity: StepDefinition
    claim: str
    """The name, or the export's pattern that it fits."""

    def describe(self, run: Run) -> TableInfo | None:
        """None also for somebody else's table at that name, which the step has left alone."""
        describe = run.catalog.describe_export if self.entity.kind == "export" else run.catalog.describe
        info = describe(self.address)
        is_adopted = self.claim in self.entity.served.get("adopted", [])
        return info if info and (OWNER_PROPERTY in info.properties or is_adopted) else None

    @property
    def inherits_grants(self) -> bool:
        """Raw copies of a source are opened only by their own entity."""
        is_raw = self.entity.kind == "export" or self.name.startswith("bronze.")
        return self.entity.served.get("inherits_grants", True) and not is_raw


def served_tables(run: Run, performed: list[StepDefinition]) -> list[ServedTable]:
    """Of all entities that the notebook declares. An export's pattern counts for the tables that this run found."""
    with_parts = {entity.part_of for entity in STEPS.values()}
    named = {name for entity in STEPS.values() for name in entity.writes}
    tables = []
    for entity in (entity for entity in STEPS.values() if entity.name not in with_parts):
        for claim in entity.writes if entity.kind == "export" else entity.writes[:1]:
            names = [claim]
            if claim.endswith("*"):
                found = {name for step in performed if entity_of(step.name) == entity.name for name in step.writes}
                names = sorted(name for name in found - named if name.startswith(claim[:-1]))
            tables += [ServedTable(name, run.table(name), entity, claim) for name in names]
    return tables


def entity_of(step_name: str) -> str:
    return step_name.split(".")[0]


def written_tables(run: Run) -> set[str]:
    return {sql_name(*write["table"].split(".")) for result in run.results.values() for write in result.writes}


def serves_readers(run: Run) -> bool:
    """Of the work beside the graph, only that which changes the project's rows."""
    return run.is_logged and run.settings.action in ("", "rollback", "erase")


def is_whole_run(run: Run) -> bool:
    """Only then is it sure that what the notebook does not declare has left the project."""
    return run.settings.select is None and not run.settings.action


def writes_own_lakehouse(run: Run) -> bool:
    settings = run.settings
    return not settings.schema_prefix and settings.catalog_name == settings.platform_details.get("lakehouse_name")


def with_variables(run: Run, name: str) -> str:
    filled = _VARIABLE_IN_NAME.sub(lambda found: str(run.settings.vars[found[1]]), name)
    if not filled.strip():
        raise StepError(f"{name} is empty on this target. Give the variable a value.")
    return filled

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `after_actions`, `after_entries`, `after`, `estate`

# CELL ********************

# ===== serve/after_actions.py =====
"""What one entry of `after` does."""

import contextlib
from collections.abc import Iterator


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


# ===== serve/after_entries.py =====
"""The entries of `after` as one list: statements first, then the SQL endpoint, then semantic models, each once."""

from dataclasses import dataclass


_AFTER_ORDER = ("sql", "sql_endpoint", "semantic_model")


@dataclass
class AfterEntry:
    name: str
    """Its step's. It has a space, which no entity's has."""
    key: str
    """In the journal."""
    action: AfterAction
    entities: set[str]
    """Those whose changes call for it, and whose failures hold it back."""

    def follows(self, earlier: "AfterEntry") -> bool:
        kinds = (earlier.action["does"], self.action["does"])
        if kinds == ("sql_endpoint", "semantic_model"):
            return True
        return kinds[0] == "sql" and not self.entities.isdisjoint(earlier.entities)


def after_entries(run: Run) -> list[AfterEntry]:
    def applies(action: AfterAction) -> bool:
        return action["does"] == "sql" or not run.settings.schema_prefix

    lists = [(name, {name}, list(filter(applies, entity.served.get("after", [])))) for name, entity in STEPS.items()]
    entries: dict[str, AfterEntry] = {}
    for owner, entities, actions in [*lists, ("the project", set(STEPS), run.settings.served.get("after", []))]:
        statements = [action for action in actions if action["does"] == "sql"]
        for index, action in enumerate(statements):
            key = digest_of([owner, action["sql"], statements[:index].count(action)])
            name = f"after {owner} {index + 1}" if len(statements) > 1 else f"after {owner}"
            entries[key] = AfterEntry(name, key, action, entities)
        for action in (action for action in actions if action["does"] != "sql"):
            name = _refresh_name(run, action)
            key = digest_of(name.lower())
            entry = entries.setdefault(key, AfterEntry(name, key, action, set()))
            entry.entities |= entities
            if "client" in action and "client" not in entry.action:
                entry.action = action
    return sorted(entries.values(), key=lambda entry: _AFTER_ORDER.index(entry.action["does"]))


def _refresh_name(run: Run, action: AfterAction) -> str:
    if action["does"] == "sql_endpoint":
        return "refresh sql_endpoint"
    names = [action["workspace"], action["model"]] if "workspace" in action else [action["model"]]
    return "refresh model " + "/".join(with_variables(run, name) for name in names)


# ===== serve/after.py =====
"""`after`: steps at the end of a run, for each entry whose tables differ from when it last succeeded.

It goes by the tables and not by what this run did, so that a change is not lost with a run that is killed.
"""

import contextlib
import functools
import threading


def _after_steps(run: Run, performed: list[StepDefinition]) -> list[StepDefinition]:
    entries = after_entries(run) if serves_readers(run) else []
    return _AfterWork(run, entries, served_tables(run, performed)).plan() if entries else []


CLOSING_STEPS.append(_after_steps)


class _AfterWork:
    def __init__(self, run: Run, entries: list[AfterEntry], tables: list[ServedTable]) -> None:
        self._run, self._entries, self._all_tables = run, entries, tables
        self._journal: Journal[AfterJournal] = Journal(run.files, run.state_path("after"))
        self._saving = threading.Lock()
        self._fingerprints: dict[str, str | None] = {}
        self._statuses = {name: result.status for name, result in run.results.items()}
        ran, written = set(map(entity_of, self._statuses)), written_tables(run)
        if run.settings.select == []:  # a --resume that has only this to make up for
            ran = set(STEPS)
        self._tables = [table for table in tables if table.entity.name in ran or table.address in written]

    def plan(self) -> list[StepDefinition]:
        run, known = self._run, self._journal.value
        progress = {} if is_whole_run(run) else dict(known)
        due: list[AfterEntry] = []
        for entry in self._entries:
            before: AfterProgress = known.get(entry.key, {"seen": {}, "state": "done"})
            if entry.key in known:
                progress[entry.key] = before
            if not self._is_due(entry, before):
                continue
            obstacle = self._obstacle(entry)
            progress[entry.key] = {"seen": before["seen"], "state": "held" if obstacle else "owed"}
            if obstacle:
                error = f"Skipped because {obstacle} did not succeed. A later run makes up for it."
                run.results[entry.name] = StepResult(entry.name, "skipped", error=error, kind="after")
            else:
                due.append(entry)
        if progress != known:
            self._journal.value = progress
            self._journal.save()
        return [self._step_of(entry, due[:index]) for index, entry in enumerate(due)]

    def _tables_of(self, entry: AfterEntry) -> list[ServedTable]:
        return [table for table in self._tables if table.entity.name in entry.entities]

    def _is_due(self, entry: AfterEntry, progress: AfterProgress) -> bool:
        if progress["state"] == "owed" and not self._run.settings.action:
            return True
        if progress["state"] == "held" and self._tables_of(entry):
            return True
        return not self._now(entry).items() <= progress["seen"].items()

    def _obstacle(self, entry: AfterEntry) -> str | None:
        failed = (name for name, status in self._statuses.items() if status in ("failed", "skipped"))
        return next((name for name in failed if self._run.settings.action or entity_of(name) in entry.entities), None)

    def _now(self, entry: AfterEntry) -> dict[str, str]:
        return {table.address: found for table in self._tables_of(entry) if (found := self._fingerprint(table))}

    def _fingerprint(self, table: ServedTable) -> str | None:
        """A view whose rows cannot be known counts as changed whenever its step has done work."""
        if table.address not in self._fingerprints:
            info = table.describe(self._run)
            found = info.fingerprint if info else None
            if info and not found:
                with contextlib.suppress(Exception):  # a view that cannot be read has failed its own step
                    found = view_fingerprint(self._run, table.address)
                found = found or (self._run.id if self._statuses.get(table.entity.name) == "succeeded" else None)
            self._fingerprints[table.address] = digest_of(found) if found else None
        return self._fingerprints[table.address]

    def _step_of(self, entry: AfterEntry, earlier: list[AfterEntry]) -> StepDefinition:
        return StepDefinition(
            entry.name,
            functools.partial(self._perform, entry=entry),
            file=entry.action["file"],
            kind="after",
            writes=own_tables_in(self._run, entry.action),
            needs=[other.name for other in earlier if entry.follows(other)],
            personal=Personal([], all_but=[]) if any(STEPS[name].personal for name in entry.entities) else None,
        )

    def _perform(self, step: Step, entry: AfterEntry) -> None:
        if entry.action["does"] == "sql":
            run_statement(step, entry.action)
        elif entry.action["does"] == "sql_endpoint":
            names = [table.name for table in self._all_tables if table.entity.name in entry.entities]
            refresh_sql_endpoint(step, entry.action, names)
        else:
            refresh_semantic_model(step, entry.action)
        with self._saving:
            if step.result.writes:
                self._take_for_seen()
            seen = {**self._journal.value[entry.key]["seen"], **self._now(entry)}
            self._journal.value[entry.key] = {"seen": seen, "state": "done"}
            self._journal.save()

    def _take_for_seen(self) -> None:
        """What a statement writes calls for no statement in turn, or two of them would never come to rest."""
        before, self._fingerprints = self._fingerprints, {}
        for entry in self._entries:
            if entry.action["does"] == "sql" and (progress := self._journal.value.get(entry.key)):
                seen = progress["seen"]
                seen.update(
                    {table: now for table, now in self._now(entry).items() if seen.get(table) == before.get(table)}
                )


# ===== serve/estate.py =====
"""What Lakewright has put on tables, and where it need not look again.

A run's memory holds fingerprints, so that a run in which nothing changed asks nothing. A journal holds what may be
taken back, and is saved ahead of each statement. Nothing is ever given because either says so: whoever may land files
could write to both.
"""

import threading
from typing import cast
from weakref import WeakKeyDictionary


_SERVED_TABLES = "served tables"
_ESTATES: "WeakKeyDictionary[object, Estate]" = WeakKeyDictionary()
_FINDING_ESTATE = threading.Lock()


class Estate:
    def __init__(self, run: Run) -> None:
        self._files, self._path = run.files, run.state_path("given")
        self._saving = threading.RLock()
        was_remembered = _SERVED_TABLES in run.remembered
        empty: ServedMemory = {"grants": {}, "keys": {}, "not_null": {}, "tags": {}, "killed_runs": []}
        self.settled = cast("dict[str, ServedMemory]", run.remembered).setdefault(_SERVED_TABLES, empty)
        if not was_remembered or not run.unfinished_runs <= set(self.settled["killed_runs"]):
            self._doubt_all()
        self.settled["killed_runs"] = sorted(run.unfinished_runs)

    def _doubt_all(self) -> None:
        settled = self.settled
        for known in (settled["grants"], settled["keys"], settled["not_null"], settled["tags"]):
            known.update(dict.fromkeys([*known, *self._journal.value], ""))

    @kept_property
    def _journal(self) -> Journal[GivenByLakewright]:
        return Journal(self._files, self._path)

    def given(self, table: str) -> GivenToTable | None:
        """None where Lakewright has put nothing on it."""
        with self._saving:
            return self._journal.value.get(table)

    def note(self, changes: GivenByLakewright) -> None:
        """An entry without keys says only that the table is to be looked at after a kill."""
        with self._saving:
            value = self._journal.value
            merged = {table: cast(GivenToTable, {**value.get(table, {}), **new}) for table, new in changes.items()}
            if any(value.get(table) != entry for table, entry in merged.items()):
                self._journal.value = {**value, **merged}
                try:
                    self._journal.save()
                except Exception:
                    self._journal.value = value
                    raise


def estate_of(run: Run) -> Estate:
    with _FINDING_ESTATE:
        if run not in _ESTATES:
            _ESTATES[run] = Estate(run)
        return _ESTATES[run]


def settle(known: dict[str, str], table: str, fingerprint: str | None) -> None:
    """None where the table is to have nothing."""
    if fingerprint is None:
        known.pop(table, None)
    else:
        known[table] = fingerprint

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `grant_places`, `grants`

# CELL ********************

# ===== serve/grant_places.py =====
"""Where a grant is kept: on a table in Unity Catalog, or on its copy in a Fabric Warehouse."""

import contextlib
from collections.abc import Callable
from typing import Protocol


Grant = tuple[str, str]
"""A principal and a privilege."""


class GrantPlace(Protocol):
    privileges: tuple[str, ...]
    """Those that it can have."""

    def held(self) -> list[Grant]:
        """Those on the table itself, whoever gave them."""

    def give(self, grant: Grant) -> None: ...

    def revoke(self, grant: Grant) -> None: ...


WAREHOUSE_PLACES: list[Callable[[Step, str, PublishedTo], contextlib.AbstractContextManager[GrantPlace | None]]] = []
"""Opens an entity's published table; None where there is none yet. The notebook of `publish` adds the one way."""


class CatalogTable:
    def __init__(self, step: Step, address: str, *, is_view: bool) -> None:
        self._run, self._address = step.run, address
        self._form = "VIEW" if is_view else "TABLE"
        self.privileges: tuple[str, ...] = ("SELECT",) if is_view else ("SELECT", "MODIFY")

    def held(self) -> list[Grant]:
        return own_grants(self._run, self._form, self._address)

    def give(self, grant: Grant) -> None:
        give_grants(self._run, self._form, self._address, [grant])

    def revoke(self, grant: Grant) -> None:
        principal, privilege = grant
        self._run.spark.sql(f"REVOKE {privilege} ON {self._form} {self._address} FROM {sql_name(principal)}")


def open_the_way(step: Step, kind: str, name: str, principals: list[str]) -> None:
    """USE CATALOG or USE SCHEMA. They show no rows, and are never revoked: other projects may rest on them."""
    right = f"USE {kind}"
    try:
        rows = step.spark.sql(f"SHOW GRANTS ON {kind} {name}").collect()
    except Exception as error:
        if not is_denied(error):
            raise
        rows = []
    holders = {row[0].lower() for row in rows if row[1].replace("_", " ") in (right, "ALL PRIVILEGES", "OWN")}
    for principal in [] if "account users" in holders else principals:
        if principal.lower() in holders:
            continue
        statement = f"GRANT {right} ON {kind} {name} TO {sql_name(principal)}"
        try:
            step.spark.sql(statement)
        except Exception as error:
            if not is_denied(error):
                raise
            step.warn(f"This run may not give {right}. If {principal} cannot read, ask the owner to run: {statement}")


# ===== serve/grants.py =====
"""`grants`: a step at the end of a run, which is there only if a table was written or its grants were changed."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace


_MAX_FAILURES_SHOWN = 10


@dataclass(frozen=True)
class GrantedTable:
    key: str
    """In the journal. In Unity Catalog, the table's address."""
    title: str
    wanted: list[Grant]
    open: Callable[[Step], contextlib.AbstractContextManager[GrantPlace | None]]
    was_touched: bool = False
    """Whether this run may have made it anew."""
    only_revokes: bool = False
    was_settled: bool = False
    """Whether these very grants were in place after an earlier run."""

    @property
    def fingerprint(self) -> str | None:
        return digest_of([self.wanted, self.only_revokes]) if self.wanted else None


def _grant_steps(run: Run, performed: list[StepDefinition]) -> list[StepDefinition]:
    if not serves_readers(run):
        return []
    if run.host.has_unity_catalog:
        tables = _in_unity_catalog(run, served_tables(run, performed))
    elif run.host.has_warehouses and writes_own_lakehouse(run) and WAREHOUSE_PLACES:
        tables = _in_warehouses(run, served_tables(run, performed))
    else:
        return []
    settled, estate, due = estate_of(run).settled["grants"], estate_of(run), []
    for table in tables:
        if settled.get(table.key) == table.fingerprint and not (table.wanted and table.was_touched):
            continue
        if table.wanted or (estate.given(table.key) or {}).get("grants"):
            due.append(replace(table, was_settled=settled.get(table.key) == table.fingerprint))
            settled[table.key] = ""
        else:
            settle(settled, table.key, None)
    work = functools.partial(_bring_into_line, tables=due)
    return [StepDefinition("table grants", work, kind="grants")] if due else []


CLOSING_STEPS.append(_grant_steps)


def _wanted_grants(run: Run, table: ServedTable) -> list[Grant]:
    own = {} if run.settings.schema_prefix else table.entity.served.get("grants", {})
    shared = run.settings.served.get("grants", {}) if table.inherits_grants else {}
    named = [(with_variables(run, name), right) for each in (shared, own) for right in each for name in each[right]]
    return sorted({_grant_key(grant): grant for grant in named}.values())


def _grant_key(grant: Grant) -> Grant:
    """Both platforms take a principal's name in any letter case."""
    return grant[0].lower(), grant[1]


def _is_forced(run: Run, table: ServedTable) -> bool:
    return run.settings.force and table.entity.name in run.selected


def _in_unity_catalog(run: Run, tables: list[ServedTable]) -> list[GrantedTable]:
    written = written_tables(run)
    found = {
        table.address: GrantedTable(
            table.address,
            table.name,
            _wanted_grants(run, table),
            functools.partial(_open_in_catalog, address=table.address, table=table),
            table.address in written or _is_forced(run, table),
        )
        for table in tables
    }
    return [*found.values(), *_no_longer_served(run, set(found))]


def _no_longer_served(run: Run, served: set[str]) -> Iterator[GrantedTable]:
    """Tables whose entity has gone, and those of an export's pattern that this run has not come across."""
    settings = run.settings
    start = sql_name(settings.catalog_name, settings.schema_prefix)[:-1]
    patterns = [(claim, entity) for entity in STEPS.values() for claim in entity.writes if claim.endswith("*")]
    for key in list(estate_of(run).settled["grants"]):
        if key in served or not key.startswith(start):
            continue
        name = key.removeprefix(start)[:-1].replace("`.`", ".")
        address = run.table(name)
        table = GrantedTable(key, name, [], functools.partial(_open_in_catalog, address=address), only_revokes=True)
        fitting = [
            ServedTable(name, address, entity, claim) for claim, entity in patterns if name.startswith(claim[:-1])
        ]
        if fitting:
            wanted = _wanted_grants(run, fitting[0])
            if estate_of(run).settled["grants"][key] != replace(table, wanted=wanted, only_revokes=False).fingerprint:
                yield replace(table, wanted=wanted)
        elif is_whole_run(run):
            yield table


@contextlib.contextmanager
def _open_in_catalog(step: Step, address: str, table: ServedTable | None = None) -> Iterator[GrantPlace | None]:
    info = table.describe(step.run) if table else step.run.catalog.describe_export(address)
    yield CatalogTable(step, address, is_view=info.format == "view") if info else None


def _in_warehouses(run: Run, tables: list[ServedTable]) -> list[GrantedTable]:
    def granted(table: ServedTable) -> GrantedTable:
        name, published = table.entity.name, table.entity.served["published"]
        title = f"{published['warehouse']}.{published['table']}"
        has_worked = name in run.results and run.results[name].status in ("succeeded", "failed")
        wanted = [grant for grant in _wanted_grants(run, table) if grant[1] == "SELECT"]
        opened = WAREHOUSE_PLACES[0]
        return GrantedTable(title, title, wanted, lambda step: opened(step, name, published), has_worked)

    return [granted(table) for table in tables if "published" in table.entity.served]


def _bring_into_line(step: Step, tables: list[GrantedTable]) -> None:
    """One table's failure does not keep the others from their grants."""
    run = step.run
    failures: dict[str, str] = {}
    newcomers: dict[str, list[Grant]] = {}

    def attempt(table: GrantedTable) -> None:
        try:
            with table.open(step) as place:
                newcomers[table.key], refusals = _apply_grants(step, table, place) if place else ([], [])
        except Exception as error:
            refusals = [run.host.explain(error)]
        if refusals:
            failures[table.key] = f"{table.title}: {' '.join(refusals)}"

    THREADS.map(attempt, tables, run.settings.parallelism)
    if run.host.has_unity_catalog:
        _let_readers_in(step, newcomers)
    for table in tables:
        if table.key not in failures:
            settle(estate_of(run).settled["grants"], table.key, table.fingerprint)
    if failures:
        shown = sorted(failures.values())[:_MAX_FAILURES_SHOWN]
        raise StepError("\n".join(["Some grants are not as defined. The next run tries again.", *shown]))
    if not step.result.notes:
        step.result.status = "unchanged"


def _apply_grants(step: Step, table: GrantedTable, place: GrantPlace) -> tuple[list[Grant], list[str]]:
    """The grants whose holders may be new to the table's schema, and the refusals."""
    estate = estate_of(step.run)

    def noted() -> list[Grant]:
        return [(principal, right) for principal, right in (estate.given(table.key) or {}).get("grants", [])]

    def note(grants: list[Grant]) -> None:
        if set(grants) != set(noted()):
            estate.note({table.key: {"grants": [list(grant) for grant in sorted(grants)]}})

    def among(grants: list[Grant], others: list[Grant]) -> list[Grant]:
        return [grant for grant in grants if _grant_key(grant) in map(_grant_key, others)]

    held = [grant for grant in place.held() if grant[1] in place.privileges]
    wanted = [grant for grant in table.wanted if grant[1] in place.privileges]
    ours = among(noted(), held)
    missing = [] if table.only_revokes else [grant for grant in wanted if not among([grant], held)]
    surplus = [grant for grant in ours if not among([grant], wanted)]
    note([*ours, *missing])
    refusals = [
        *_change_grants(step, place.revoke, surplus, f"Revoked {{}} on {table.title} from"),
        *_change_grants(step, place.give, missing, f"Granted {{}} on {table.title} to"),
    ]
    # A statement whose reply was lost may have worked.
    now = place.held() if refusals else [grant for grant in [*held, *missing] if not among([grant], surplus)]
    note(among([*ours, *missing], now))
    return among(missing if table.was_settled else wanted, now), refusals


def _change_grants(step: Step, change: Callable[[Grant], None], grants: list[Grant], done: str) -> Iterator[str]:
    """Gives the refusals. In `done`, {} stands for the privilege."""
    for principal, privilege in grants:
        step.check_may_write()
        try:
            change((principal, privilege))
            step.note(f"{done.replace('{}', privilege, 1)} {principal}.")
        except Exception as error:
            yield f"{privilege} for {principal}: {step.run.host.explain(error)}"


def _let_readers_in(step: Step, newcomers: dict[str, list[Grant]]) -> None:
    by_schema: dict[str, set[str]] = {}
    for address, grants in newcomers.items():
        for principal, _ in grants:
            by_schema.setdefault(address.rsplit("`.`", 1)[0] + "`", set()).add(principal)
    if by_schema:
        open_the_way(step, "CATALOG", sql_name(step.catalog_name), sorted(set().union(*by_schema.values())))
    for schema, principals in sorted(by_schema.items()):
        open_the_way(step, "SCHEMA", schema, sorted(principals))

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `keys`, `key_columns`, `tags`

# CELL ********************

# ===== serve/keys.py =====
"""Primary and foreign keys in Unity Catalog. They only inform, so a refusal is a warning and fails nothing.

A constraint's name is a fingerprint of what it says, and tells Lakewright's from those of others.
"""

import contextlib
from collections.abc import Iterable, Iterator


_PRIMARY_PREFIX = "lakewright_pk_"
_FOREIGN_PREFIX = "lakewright_fk_"
_WAITING = " waiting"
"""Ends the fingerprint of a table with a key that cannot be declared until its step has run."""

Constraints = dict[str, dict[str, str]]
"""By table in lower case and by name, the type of each."""


def takes_keys_and_tags(run: Run) -> bool:
    """A workspace's older metastore shows as a catalog, and has neither."""
    return run.host.has_unity_catalog and run.settings.catalog_name.lower() != "hive_metastore"


def primary_key_of(run: Run, entity: StepDefinition) -> list[str]:
    return entity.served.get("primary_key", []) if run.settings.served.get("declares_keys", True) else []


def release_keys(step: Step, table: str) -> None:
    """Ahead of a write that makes the table again, which a key must not block. The run ends by declaring them."""
    if not takes_keys_and_tags(step.run):
        return
    estate = estate_of(step.run)
    for known in (estate.settled["not_null"], estate.settled["tags"]):
        if table in known:
            known[table] = ""
    if step.run.settings.action and (estate.given(table) or {}).get("not_null"):
        estate.settled["not_null"][table] = ""  # a restore may bring back that of a former key
    if table not in estate.settled["keys"]:
        return
    estate.settled["keys"].update(dict.fromkeys(list(estate.settled["keys"]), ""))  # others' foreign keys go with it
    if estate.given(table) is not None and step.run.catalog.describe(table):
        with warning_of_refusal(step.run, f"The keys of {table} were not taken off"):
            _drop_constraints(step.run, table, stored_constraints(step.run, [table]), ())


@contextlib.contextmanager
def warning_of_refusal(run: Run, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        run.notes.append(run.redact(f"Warning: {what.replace('`', '')}: {run.host.explain(error)}"))


def stored_constraints(run: Run, tables: Iterable[str]) -> Constraints:
    catalog = run.settings.catalog_name
    schemas = ", ".join(map(sql_literal, sorted({table.lower().split("`.`")[1] for table in tables})))
    stored: Constraints = {}
    for schema, table, name, kind in run.spark.sql(
        "SELECT table_schema, table_name, constraint_name, constraint_type "
        f"FROM {sql_name(catalog)}.information_schema.table_constraints WHERE table_schema IN ({schemas})"
    ).collect():
        stored.setdefault(sql_name(catalog, schema, table).lower(), {})[name] = kind
    return stored


def _drop_constraints(run: Run, table: str, stored: Constraints, kept: Iterable[str]) -> bool:
    """Lakewright's own. True if a primary key went, and with it the foreign keys to it."""
    own = [name for name in stored.get(table.lower(), {}) if name.startswith((_PRIMARY_PREFIX, _FOREIGN_PREFIX))]
    doomed = sorted(set(own).difference(kept))
    for name in doomed:
        run.lock.check()
        run.spark.sql(f"ALTER TABLE {table} DROP CONSTRAINT IF EXISTS {sql_name(name)} CASCADE")
        del stored[table.lower()][name]
    return any(name.startswith(_PRIMARY_PREFIX) for name in doomed)


def _wanted_constraints(run: Run, table: ServedTable) -> dict[str, tuple[list[str], tuple[str, str] | None]]:
    """By name: the columns, and for a foreign key the table and column that it refers to."""
    if not run.settings.served.get("declares_keys", True):
        return {}
    keys: list[tuple[list[str], tuple[str, str] | None]] = [
        ([column], (run.table(parent), key))
        for column, (parent, key) in table.entity.served.get("foreign_keys", {}).items()
    ]
    if columns := primary_key_of(run, table.entity):
        keys.append((columns, None))
    return {(_FOREIGN_PREFIX if key[1] else _PRIMARY_PREFIX) + digest_of([table.name, key]): key for key in keys}


def _declare_keys(run: Run, performed: list[StepDefinition]) -> list[StepDefinition]:
    """One table's key may be what another's waited for, so if any is in doubt, all are looked at."""
    if not (takes_keys_and_tags(run) and serves_readers(run)):
        return []
    settled = estate_of(run).settled["keys"]
    served = {table.address: table for table in served_tables(run, performed)}
    prints = {address: _keys_fingerprint(run, table) for address, table in served.items()}
    tables = [table for address, table in served.items() if prints[address] or address in settled]
    is_forced = run.settings.force and not run.settings.action
    written = written_tables(run)

    def is_in_doubt(table: ServedTable) -> bool:
        if settled.get(table.address) != f"{prints[table.address]}{_WAITING}":
            return settled.get(table.address) != prints[table.address]
        result = run.results.get(table.entity.name)
        return table.address in written or (result is not None and result.status == "succeeded")

    if any(is_forced or is_in_doubt(table) for table in tables):
        with warning_of_refusal(run, "No keys were declared"):
            waiting = _reconcile_keys(run, tables)
            for table in tables:
                known = prints[table.address]
                settle(settled, table.address, f"{known}{_WAITING}" if table.address in waiting else known)
    return []


CLOSING_STEPS.append(_declare_keys)


def _keys_fingerprint(run: Run, table: ServedTable) -> str | None:
    names = sorted(_wanted_constraints(run, table))
    return digest_of(names) if names else None


def _reconcile_keys(run: Run, tables: list[ServedTable]) -> set[str]:
    """Gives the tables whose columns do not yet fit one of their keys."""
    waiting: set[str] = set()
    wanted = {table.address: _wanted_constraints(run, table) for table in tables}
    parents = {parent[0] for keys in wanted.values() for _, parent in keys.values() if parent}
    stored = stored_constraints(run, {*wanted, *parents})
    estate_of(run).note({address: {} for address, keys in wanted.items() if keys})
    if [address for address in wanted if _drop_constraints(run, address, stored, wanted[address])]:
        stored = stored_constraints(run, {*wanted, *parents})

    def has_primary_key(address: str) -> bool:
        return "PRIMARY KEY" in stored.get(address.lower(), {}).values()

    def add(table: ServedTable, *, is_foreign: bool) -> None:
        for name, (columns, parent) in wanted[table.address].items():
            if bool(parent) != is_foreign or name in stored.get(table.address.lower(), {}):
                continue
            with warning_of_refusal(run, f"{', '.join(columns)} is not declared as a key of {table.name}"):
                if not has_primary_key(parent[0]) if parent else has_primary_key(table.address):
                    continue
                if not _has_columns(run, table, columns, or_nullable=is_foreign):
                    waiting.add(table.address)
                    continue
                kind = "FOREIGN KEY" if parent else "PRIMARY KEY"
                rest = f" REFERENCES {parent[0]} ({sql_name(parent[1])})" if parent else ""
                run.lock.check()
                run.spark.sql(f"ALTER TABLE {table.address} ADD CONSTRAINT {name} {kind} ({sql_names(columns)}){rest}")
                stored.setdefault(table.address.lower(), {})[name] = kind

    THREADS.map(lambda table: add(table, is_foreign=False), tables, run.settings.parallelism)
    THREADS.map(lambda table: add(table, is_foreign=True), tables, run.settings.parallelism)
    return waiting


def _has_columns(run: Run, table: ServedTable, columns: list[str], *, or_nullable: bool = False) -> bool:
    """False until the table's step has run under this definition."""
    info = table.describe(run)
    if info is None or info.format != "delta":
        return False
    fit = {
        each.name.lower() for each in run.spark.table(table.address).schema.fields if or_nullable or not each.nullable
    }
    return fit.issuperset(map(str.lower, columns))


# ===== serve/key_columns.py =====
"""NOT NULL on the columns of a primary key. That is a commit, so the table's own step makes it, before any reads it."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def _keeping_key_columns(step: Step) -> Iterator[None]:
    run, entity = step.run, STEPS.get(step.name)
    if not takes_keys_and_tags(run) or run.settings.action or entity is None:
        yield
        return
    parts = [other for other in STEPS.values() if other.part_of == step.name]
    are_free = [_free_former_key(step, writer) for writer in parts or [entity]]
    yield
    if all(are_free) and not parts and entity.writes and not entity.writes[0].endswith("*"):
        _require_values(step, entity)


AROUND_STEP.append(_keeping_key_columns)


def own_not_null(step: Step, table: str) -> list[str]:
    """The columns, in lower case, on which a rewrite need not keep NOT NULL: the step sets it again where it is due."""
    given = estate_of(step.run).given(table) if takes_keys_and_tags(step.run) else None
    return (given or {}).get("not_null", [])


def _nullability(step: Step, table: str) -> dict[str, bool]:
    """By column in lower case. Empty where there is no Delta table."""
    info = step.run.catalog.describe(table)
    fields = step.spark.table(table).schema.fields if info and info.format == "delta" else []
    return {each.name.lower(): each.nullable for each in fields}


def _key_state(step: Step, entity: StepDefinition) -> tuple[str, list[str], str | None]:
    key = [name.lower() for name in primary_key_of(step.run, entity)]
    return step.run.table(entity.writes[0]), key, digest_of(key) if key else None


def _free_former_key(step: Step, entity: StepDefinition) -> bool:
    """A column that has left the key may be null in this very load. False after a refusal, which is tried again."""
    if not entity.writes:
        return True
    table, key, fingerprint = _key_state(step, entity)
    if estate_of(step.run).settled["not_null"].get(table, fingerprint) == fingerprint:
        return True
    former = [name for name in own_not_null(step, table) if name not in key]
    nullable = _nullability(step, table) if former else {}
    if strict := [name for name in former if nullable.get(name) is False]:
        release_keys(step, table)
        return _alter_not_null(step, table, "DROP", strict, f"{entity.writes[0]} keeps NOT NULL on its former key")
    return True


def _alter_not_null(step: Step, table: str, verb: str, columns: list[str], consequence: str) -> bool:
    """False after a refusal, which is a warning."""
    is_done = False
    with step.committing(table), warning_of_refusal(step.run, consequence):
        for name in columns:
            step.spark.sql(f"ALTER TABLE {table} ALTER COLUMN {sql_name(name)} {verb} NOT NULL")
        is_done = True
    return is_done


def _require_values(step: Step, entity: StepDefinition) -> None:
    estate = estate_of(step.run)
    table, key, fingerprint = _key_state(step, entity)
    if estate.settled["not_null"].get(table) == fingerprint and not (key and step.run.settings.force):
        return
    nullable = _nullability(step, table) if key else {}
    if not nullable.keys() >= set(key):  # a format that has had no file yet
        return
    if loose := [name for name in key if nullable[name]]:
        estate.note({table: {"not_null": sorted({*own_not_null(step, table), *loose})}})
        _alter_not_null(step, table, "SET", loose, f"{entity.writes[0]} gets no primary key")
    if key:
        estate.settled["keys"][table] = ""
    settle(estate.settled["not_null"], table, fingerprint)


# ===== serve/tags.py =====
"""Tags the personal columns in Unity Catalog, so that they can be searched for. A refusal is a warning."""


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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ## load
# 
# Puts rows into a table: append, replace and merge, each in one commit.

# MARKDOWN ********************

# ### `keys`, `equal_rows`, `column_rules`, `target`

# CELL ********************

# ===== load/keys.py =====
"""One row per key, before anything is written: MERGE would insert both of two new rows in silence."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T


_KEYS_SHOWN = 5
_ORDER_THE_ROWS = "Make the keys unique, or add `order_by` to say which row wins."
_SETTLE_THE_TIE = "They differ but tie on `order_by`; add a column that settles it."


def comparable(column: T.StructField, alias: str = "") -> str:
    """The column in a form that Spark can compare: maps and variants have no equality of their own."""
    name = f"{alias}.{sql_name(column.name)}" if alias else sql_name(column.name)
    kind = column.dataType.simpleString()
    if isinstance(column.dataType, T.MapType) and "map<" not in kind[1:]:
        return f"array_sort(map_entries({name}))"
    return f"to_json({name})" if re.search(r"map<|(^|[<:])variant(?=[,>]|$)", kind) else name


def same_in(names: list[str], left: str, right: str, filled: Collection[str] = ()) -> str:
    """SQL that matches two aliases by these columns. A null equals a null; one side has none in those `filled`."""
    return " AND ".join(f"{left}.{sql_name(n)} {'=' if n in filled else '<=>'} {right}.{sql_name(n)}" for n in names)


def whole_row(columns: Sequence[T.StructField]) -> Column:
    """These columns as one value, to group or join by. Inside it a null equals a null."""
    return F.expr(whole_row_sql(columns))


def whole_row_sql(columns: Sequence[T.StructField], alias: str = "") -> str:
    return named_struct({f"_{position}": comparable(column, alias) for position, column in enumerate(columns)})


@dataclass(frozen=True)
class RowProfile:
    rows: int
    keys_are_distinct: bool
    flagged: list[int]


def profile_rows(rows: DataFrame, keys: list[str], flags: Sequence[str] = ()) -> RowProfile:
    """In one pass: how many rows there are, whether a key repeats, and for how many rows each of `flags` is true."""
    groups, keys_in_group = keys_as_bits(rows, keys) or (list(map(sql_name, keys)), "1")
    measures = [keys_in_group, "count(*)", *(f"count_if({flag})" for flag in flags)]
    counted = rows.groupBy(*map(F.expr, groups)).agg(
        *(F.expr(measure).alias(f"_count_{position}") for position, measure in enumerate(measures))
    )
    totals = counted.selectExpr(*(f"coalesce(sum(_count_{position}), 0)" for position in range(len(measures))))
    different, total, *flagged = totals.collect()[0]
    return RowProfile(total, bool(keys) and total == different, flagged)


@fast_path
def keys_as_bits(rows: DataFrame, keys: list[str]) -> tuple[list[str], str] | None:
    """SQL to group by, and for the keys in a group. 64 neighbouring integers share a group, and have a bit each."""
    types = {name.lower(): kind for name, kind in rows.dtypes} if keys else {}
    packed = next((key for key in keys if types.get(key.lower()) in ("int", "bigint")), None)
    if packed is None:
        return None
    number, others = sql_name(packed), [sql_name(key) for key in keys if key != packed]
    bits = f"bit_or(shiftleft(1L, CAST({number} & 63 AS INT)))"
    return [f"shiftright({number}, 6)", *others], f"coalesce(bit_count({bits}), 1)"


def refuse_duplicate_keys(rows: DataFrame, keys: list[str], advice: str) -> None:
    if not profile_rows(rows, keys).keys_are_distinct:
        _name_duplicate_keys(rows, keys, advice)


def _name_duplicate_keys(rows: DataFrame, keys: list[str], advice: str) -> None:
    counted = rows.groupBy(*map(column_of, keys)).agg(F.count("*").alias("_rows")).where("_rows > 1")
    shown = [column_of(key).cast("string") for key in keys]
    found = counted.orderBy(*map(column_of, keys)).select(*shown, "_rows").limit(_KEYS_SHOWN + 1).collect()
    if found:
        samples = [
            ", ".join(
                f"{key}={'NULL' if value is None else masked_value(key, value[:80])}"
                for key, value in zip(keys, row, strict=False)
            )
            + f" ({row[-1]} rows)"
            for row in found[:_KEYS_SHOWN]
        ]
        more = "; and more" if len(found) > _KEYS_SHOWN else ""
        raise StepError(f"The stage has duplicate keys, so nothing was written: {'; '.join(samples)}{more}. {advice}")


def one_row_per_key(rows: DataFrame, keys: list[str], order_by: list[str]) -> DataFrame:
    is_distinct = not order_by and profile_rows(rows, keys).keys_are_distinct
    return rows if is_distinct else winning_rows(rows, keys, order_by)


def winning_rows(rows: DataFrame, keys: list[str], order_by: list[str]) -> DataFrame:
    """For keys that may repeat: the highest row of each by `order_by`. Rows that differ may not tie."""
    if not order_by:
        _name_duplicate_keys(rows, keys, _ORDER_THE_ROWS)
        return rows
    by_key = Window.partitionBy(*map(column_of, keys)).orderBy(
        *(column_of(name).desc_nulls_last() for name in order_by)
    )
    ranked = rows.select("*", F.rank().over(by_key).alias("_rank"), F.row_number().over(by_key).alias("_place"))
    refuse_duplicate_keys(_variants(ranked.where("_rank = 1").drop("_rank", "_place")), keys, _SETTLE_THE_TIE)
    return ranked.where("_place = 1").drop("_rank", "_place")


def refuse_differing_ties(rows: DataFrame, keys: list[str], order_by: list[str]) -> None:
    """Where each of a key's rows counts, and not only the highest."""
    if order_by:
        refuse_duplicate_keys(_variants(rows), distinct_names([*keys, *order_by]), _SETTLE_THE_TIE)
    else:
        refuse_duplicate_keys(rows, keys, _ORDER_THE_ROWS)


def _variants(rows: DataFrame) -> DataFrame:
    return rows.selectExpr(*(f"{comparable(c)} AS {sql_name(c.name)}" for c in rows.schema.fields)).distinct()


# ===== load/equal_rows.py =====
"""Which rows are also among others. Here a null equals a null."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T


def semi_join(rows: DataFrame, values: DataFrame) -> DataFrame:
    """Those that equal a row of `values` in its columns."""
    return _joined_on_values(rows, values, "left_semi")


def anti_join(rows: DataFrame, values: DataFrame) -> DataFrame:
    return _joined_on_values(rows, values, "left_anti")


def _joined_on_values(rows: DataFrame, values: DataFrame, how: str) -> DataFrame:
    names = [f"_lakewright_{position}" for position in range(len(values.columns))]
    same = [column_of(ours).eqNullSafe(F.col(theirs)) for ours, theirs in zip(values.columns, names, strict=True)]
    return rows.join(values.toDF(*names), same, how)


def surplus_rows(rows: DataFrame, others: DataFrame, names: list[str]) -> DataFrame:
    """Counts equal rows: of three here and two among the others, one is left."""
    copy = copy_number(rows.select(*map(column_of, names)).schema.fields)
    ours, theirs = (side.withColumn("_lakewright_copy", copy) for side in (rows, others))
    return anti_join(ours, theirs.select(*map(column_of, names), "_lakewright_copy")).drop("_lakewright_copy")


def copy_number(columns: Sequence[T.StructField]) -> Column:
    """Counts from 1 through the rows that are equal in these columns."""
    return F.row_number().over(Window.partitionBy(whole_row(columns)).orderBy(F.lit(0)))


# ===== load/column_rules.py =====
"""`on_update`: what a merge does with each column of a row whose key it has stored."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class UpdateRules:
    default: UpdateRule = "overwrite"
    by_column: dict[str, UpdateRule] = field(default_factory=dict)

    def of(self, column: str) -> UpdateRule:
        return next((rule for name, rule in self.by_column.items() if name.lower() == column.lower()), self.default)


# ===== load/target.py =====
"""The table that a step loads: how it is made, written and reshaped."""

from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import types as T


@dataclass(frozen=True)
class Target:
    table: str
    """schema.table, as in the definition."""
    load: LoadRule = "replace"
    keys: list[str] = field(default_factory=list)
    replace_by: list[str] = field(default_factory=list)
    order_by: list[str] = field(default_factory=list)
    delete_missing: bool = False
    delete_when: str | None = None
    on_update: UpdateRules | None = None
    """None where every column is overwritten."""
    changes: ColumnChanges = field(default_factory=ColumnChanges)
    adopt: bool = False
    description: str | None = None
    comments: dict[str, str] = field(default_factory=dict)
    """By column."""
    cluster_by: list[str] = field(default_factory=list)
    partition_by: list[str] = field(default_factory=list)
    properties: dict[str, str] = field(default_factory=dict)
    write_id: str | None = None
    """For the commit of its rows to carry; see write_ids.py."""

    @property
    def is_snapshot(self) -> bool:
        """Whether a batch is the table's whole content."""
        return self.load == "replace" or self.delete_missing

    def is_key(self, column: str) -> bool:
        return column.lower() in map(str.lower, self.keys)

    def rule_of(self, column: str) -> UpdateRule:
        """The entity's default does not reach the keys, nor the columns of `order_by`."""
        is_exempt = column.lower() in map(str.lower, [*self.keys, *self.order_by])
        return "overwrite" if is_exempt or self.on_update is None else self.on_update.of(column)


def table_properties(step: Step, columns: list[str], old: TableInfo | None) -> dict[str, str]:
    """The properties for making a table, or for making it again without losing those that it has."""
    kept = restated_properties(old.properties) if old else {}
    mapping = {"delta.columnMapping.mode": "name"} if needs_column_mapping(columns) else {}
    return {**kept, **mapping, **({FIRST_ID_PROPERTY: old.id} if old else {OWNER_PROPERTY: step.name})}


def _layout_clause(rows: DataFrame, target: Target, old: TableInfo | None) -> str:
    """The definition's layout, or else the one that the table has."""
    laid = old if old and not (target.partition_by or target.cluster_by) else target
    if isinstance(laid, TableInfo) and laid.clusters_automatically:
        return "CLUSTER BY AUTO"
    require_columns(rows, laid.partition_by, "partition_by")
    require_columns(rows, laid.cluster_by, "cluster_by")
    if laid.partition_by:
        return f"PARTITIONED BY ({sql_names(laid.partition_by)})"
    return f"CLUSTER BY ({sql_names(laid.cluster_by)})" if laid.cluster_by else ""


def create_table(step: Step, rows: DataFrame, target: Target, old: TableInfo | None) -> int:
    """Makes the table from `rows`, or rebuilds it in one commit that keeps its history. Returns the row count."""
    refuse_untyped(rows.schema.fields)
    table = step.table(target.table)
    layout = _layout_clause(rows, target, old)
    properties = {**table_properties(step, rows.columns, old), **target.properties}
    properties |= names_to_note(properties, rows.columns, target.changes.was)
    if target.write_id:
        properties[WRITE_ID_PROPERTY] = target.write_id
    settings = f"TBLPROPERTIES ({sql_properties(properties)})" if properties else ""
    if description := target.description or (old and old.description):
        settings += f" COMMENT {sql_literal(description)}"
    if comments := {name.lower(): {"comment": text} for name, text in target.comments.items()}:
        rows = rows.select(*(column_of(n).alias(n, metadata=comments.get(n.lower(), {})) for n in rows.columns))
    release_keys(step, table)
    with step.committing(table) as commits:
        create = "CREATE OR REPLACE" if old else "CREATE"
        head = f"{create} TABLE {table} USING delta {layout} {settings}"
        write_by_sql(step.run, table, rows, lambda source: f"{head} AS SELECT * FROM {source}")
    return next((commit.inserted for commit in commits if commit.overwrites), 0)


def write_rows(step: Step, rows: DataFrame, target: Target, *, replacing: Column | None = None) -> None:
    """Adds rows that have all of the table's columns. The stored rows for which `replacing` holds make way."""
    table = step.table(target.table)
    stored = step.spark.table(table)

    def write(source: DataFrame) -> None:
        writer = source.writeTo(table)
        if target.write_id:
            writer = writer.option("userMetadata", target.write_id)
        if replacing is None:
            writer.append()
        else:
            writer.overwrite(replacing)

    replaced = 0 if replacing is None else stored.where(replacing).count()
    with step.committing(table) as commits:
        write_by_frame(step.run, table, rows.select(*map(column_of, stored.columns)), write)
    writes = [commit for commit in commits if commit.operation == "WRITE"]
    # Where there is only one, it is this write even if the platform has dropped its id.
    if own := next((commit for commit in writes if len(writes) == 1 or commit.carries(target.write_id or "")), None):
        step.result.inserted += own.inserted
        step.result.deleted += replaced


def as_plain_table(old: TableInfo) -> TableInfo:
    """For rebuilding a dimension that no longer has history or a surrogate key."""
    marks = (MEMBERS_PROPERTY, UNKNOWN_KEY_PROPERTY)
    return replace(old, properties={key: value for key, value in old.properties.items() if key not in marks})


def same_names(one: list[str], other: list[str]) -> bool:
    return [name.lower() for name in one] == [name.lower() for name in other]


def needs_new_layout(target: Target, old: TableInfo) -> bool:
    """Delta can change the columns that a table is clustered by. Any other change of layout is a rewrite."""
    if target.partition_by:
        return not same_names(target.partition_by, old.partition_by)
    return bool(target.cluster_by and not old.cluster_by)


def note_reshaping(step: Step, plan: ColumnPlan, target: Target, old: TableInfo) -> None:
    notes = {column.name: f"Added the column {column.name}." for column in plan.added}
    notes |= {name: f"Widened the column {name} to {wider.simpleString()}." for name, wider in plan.widened.items()}
    for name, note in notes.items():
        if name not in HIDDEN_COLUMNS:
            step.note(note)
    if needs_new_layout(target, old):
        step.note("Rewrote the table in its new layout.")


def reshape_table(step: Step, plan: ColumnPlan, target: Target, old: TableInfo) -> None:
    """Adds and widens columns, and changes the layout, ahead of a load. No stored value changes."""
    table = step.table(target.table)
    note_reshaping(step, plan, target, old)
    if plan.widened or needs_new_layout(target, old):
        # Rewriting works on every Delta version, and needs no table feature that the table's readers may lack.
        reshaping = replace(target, write_id=target.write_id and RESHAPE_WRITE_ID)
        create_table(step, plan.reshaped(step.spark.table(table)), reshaping, old)
    elif plan.added:
        with step.committing(table):
            if features := _features_for(plan.added):
                step.spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({sql_properties(features)})")
            columns = ", ".join(
                f"{sql_name(column.name)} {type_sql(column.dataType.jsonValue())}" for column in plan.added
            )
            step.spark.sql(f"ALTER TABLE {table} ADD COLUMNS ({columns})")


def _features_for(columns: list[T.StructField]) -> dict[str, str]:
    """The properties that a table must have before it can gain these columns."""
    features = {"delta.columnMapping.mode": "name"} if needs_column_mapping([c.name for c in columns]) else {}
    if any("timestamp_ntz" in column.dataType.simpleString() for column in columns):
        features["delta.feature.timestampNtz"] = "supported"
    return features

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `append_comparison`, `append_origin`, `tombstones`, `merge`

# CELL ********************

# ===== load/append_comparison.py =====
"""Compares a stage with the rows that an unfinished run appended, which it reads from the table's earlier versions."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


_UUID = "[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"
_ZONE_STEP_SECONDS = 900


def rows_beyond(step: Step, rows: DataFrame, target: Target, commits: list[Commit]) -> DataFrame | None:
    """What the stage has gained, if it still has every row that `commits` added. None: it is another batch."""
    had = {name.lower() for name in _as_of(step, target, commits[0].version).columns}
    clocks = _clock_columns(step, rows)
    compared = [name for name in rows.columns if name.lower() in had and name not in clocks]
    rest = _beyond_in(step, rows, target, commits, compared)
    if rest is None:
        _refuse_doubt(step, rows, target, commits, compared)
    return rest


def rows_not_in_table(step: Step, rows: DataFrame, target: Target) -> DataFrame:
    """For a stage that reads again what it may have appended. The time of loading is no difference, nor is chance."""
    table = step.table(target.table)
    if step.full_refresh or step.run.catalog.describe(table) is None:
        return rows
    rows, stored = step.materialize(rows), step.spark.table(table)
    had, made = {name.lower() for name in stored.columns}, _clock_columns(step, rows) | _chance_columns(step)
    return surplus_rows(rows, stored, [name for name in rows.columns if name.lower() in had and name not in made])


def _chance_columns(step: Step) -> set[str]:
    """Those that differ between two readings of the stage. Both are in one query, so they see the same tables."""
    if step.stage_sql is None:
        return set()
    readings = [step.spark.sql(step.stage_sql) for _ in range(2)]
    names = readings[0].columns
    digests = [f"sum(CAST(xxhash64(to_json(struct({sql_name(name)}))) AS DECIMAL(38)))" for name in names]
    first, second = (reading.selectExpr(*digests, "count(*)") for reading in readings)
    one, other = first.union(second).collect()
    differing = {name for at, name in enumerate(names) if one[at] != other[at]}
    picks_rows_by_chance = one[-1] != other[-1] or len(differing) == len(names)
    return set() if picks_rows_by_chance else differing


def _beyond_in(
    step: Step, rows: DataFrame, target: Target, commits: list[Commit], names: list[str]
) -> DataFrame | None:
    like = rows.select(*map(column_of, names))
    added = step.materialize(_rows_added_by(step, like, target, commits))
    staged = rows.withColumn("_lakewright_row", whole_row(like.schema.fields))
    numbered = step.materialize(staged.withColumn("_lakewright_copy", copy_number(like.schema.fields)))
    is_last_copy = F.expr("_lakewright_row = _lakewright_added AND _lakewright_copy = _lakewright_copies")
    if not added.join(numbered, is_last_copy, "left_anti").isEmpty():
        return None
    is_there = F.expr("_lakewright_row = _lakewright_added AND _lakewright_copy <= _lakewright_copies")
    return numbered.join(added, is_there, "left_anti").drop("_lakewright_row", "_lakewright_copy")


def _clock_columns(step: Step, rows: DataFrame) -> set[str]:
    """Those that hold nothing but the time of this run, or one such time shifted into a zone."""
    start = f"(unix_seconds(CAST({sql_literal(step.run.started_at)} AS TIMESTAMP)) - 1)"
    elapsed = f"(unix_seconds(current_timestamp()) - {start})"

    def is_clock(name: str) -> str:
        since = f"(unix_seconds(CAST({name} AS TIMESTAMP)) - {start})"
        is_near = f"abs({since}) <= {MAX_AHEAD_OF_UTC.seconds} + {elapsed}"
        is_shifted = f"{is_near} AND pmod({since}, {_ZONE_STEP_SECONDS}) <= {elapsed}"
        return f"""bool_and(({since} BETWEEN 0 AND {elapsed}) IS TRUE)
            OR min({name}) = max({name}) AND bool_and(({is_shifted}) IS TRUE)"""

    times = [name for name, kind in rows.dtypes if kind.startswith("timestamp")]
    verdicts = rows.selectExpr(*(is_clock(sql_name(name)) for name in times)).collect()[0] if times else []
    return {name for name, verdict in zip(times, verdicts, strict=True) if verdict}


def _refuse_doubt(step: Step, rows: DataFrame, target: Target, commits: list[Commit], compared: list[str]) -> None:
    """Rows that differ only where the clock or chance may have been at work can be the same ones, or new ones."""
    doubtful = [name for name in compared if _may_be_made_anew(step, rows.select(column_of(name)), target, commits)]
    others = [name for name in compared if name not in doubtful]
    if doubtful and others and _beyond_in(step, rows, target, commits, others) is not None:
        first, table = commits[0], step.run.settings.schema_prefix + target.table
        undo = (
            f"DELETE FROM {table}"
            if first.overwrites
            else f"RESTORE TABLE {table} TO VERSION AS OF {first.version - 1}"
        )
        raise StepError(
            f"A run that did not finish had appended rows to {target.table} that differ from the stage's only in "
            f"{', '.join(doubtful)}, so nothing was written. If they are the same rows, take them out with `{undo}` "
            f"and run again. If they are others, append these too with `run -s {step.name} --force`."
        )


def _may_be_made_anew(step: Step, column: DataFrame, target: Target, commits: list[Commit]) -> bool:
    """A column of times, fractions or UUIDs that has none of the values that were appended."""
    ((name, kind),) = column.dtypes
    if kind == "string":
        is_made = rf"{_UUID}|^\d{{4}}-\d\d-\d\d[ T]\d\d:"
        if not column.where(~column_of(name).rlike(is_made)).isEmpty():
            return False
    elif not kind.startswith(("timestamp", "double")):
        return False
    is_shared = whole_row(column.schema.fields) == F.col("_lakewright_added")
    return column.join(_rows_added_by(step, column, target, commits), is_shared, "left_semi").isEmpty()


def _rows_added_by(step: Step, like: DataFrame, target: Target, commits: list[Commit]) -> DataFrame:
    """Each distinct row, in the columns of `like`, with the number of its copies."""
    states = [(commit.version, 1) for commit in commits]
    states += [(commit.version - 1, -1) for commit in commits if not commit.overwrites]
    weighted = None
    for version, weight in states:
        stored = _as_of(step, target, version)
        types = {column.name.lower(): column.dataType for column in stored.schema.fields}
        values = []
        for column in like.schema.fields:
            was, value = types[column.name.lower()], column_of(column.name)
            if wider_type(was, column.dataType):
                value = converted(value, was, column.dataType)
            else:
                conversion = conversion_of(sql_name(column.name), was.jsonValue(), column.dataType.jsonValue())
                value = F.expr(conversion.value if conversion else "NULL")
            values.append(value.alias(column.name))
        state = stored.select(*values).select(
            whole_row(like.schema.fields).alias("_lakewright_added"), F.lit(weight).alias("_lakewright_copies")
        )
        weighted = state if weighted is None else weighted.union(state)
    assert weighted is not None
    counted = weighted.groupBy("_lakewright_added").agg(F.sum("_lakewright_copies").alias("_lakewright_copies"))
    return counted.where("_lakewright_copies > 0")


def _as_of(step: Step, target: Target, version: int) -> DataFrame:
    """Under the names that its columns have now."""
    table = step.table(target.table)
    rows = step.spark.sql(f"SELECT * FROM {table} VERSION AS OF {version}")
    if not target.changes.was:
        return rows
    info = step.run.catalog.describe(table)
    noted = names_noted_at(version, info.properties if info else {}, step.run.catalog.history.commits(table))
    new_names = find_renames(rows.columns, noted, target.changes.was).new_names
    return rows.toDF(*(new_names.get(name, name) for name in rows.columns))


# ===== load/append_origin.py =====
"""The origin of a stage: all that decides its rows but the clock and chance.

An input that is made again on each run, as its own stage reads the clock, says nothing by its version. So the origin
looks through the steps above it, down to the tables that they read.
"""

from collections.abc import Collection


def steps_to_look_through(step: Step) -> list[str]:
    """Those above it that this run has brought up to date, so that their tables follow from their inputs."""
    found, definitions = set[str](), [step.definition]
    for definition in definitions:
        for name in set(definition.needs) - found:
            result = step.run.results.get(name)
            if (
                name in STEPS
                and _reads_only_tables(STEPS[name])
                and result
                and result.status in ("succeeded", "unchanged")
            ):
                found.add(name)
                definitions.append(STEPS[name])
    return sorted(found)


def origin_of(step: Step, through: Collection[str]) -> str | None:
    """With the day, which a stage may read too. None where it cannot be known."""
    origins: dict[str, str | None] = {}

    def origin(of: Step) -> str | None:
        definition, facts = of.definition, []
        # A fact adds placeholders to the dimensions that it holds, so their versions say nothing of its rows.
        own = [*definition.writes, *(name.removeprefix("table ") for name in definition.limits)]
        for table, writer in definition.reads.items():
            if table in own:
                continue
            if (
                writer
                and writer in through
                and writer in definition.needs
                and writer in STEPS
                and writer not in origins
            ):
                origins[writer] = origin(Step(step.run, STEPS[writer]))
            facts.append(origins.get(writer or "") or table_fingerprints(of, [table]))
        is_known = _reads_only_tables(definition) and all(facts)
        return (
            digest_of([definition.version, [of.var(name) for name in definition.variables], facts])
            if is_known
            else None
        )

    found = origin(step)
    return found and f"{found} {step.run.started_at[:10]}"


def _reads_only_tables(definition: StepDefinition) -> bool:
    return definition.repeatable or definition.reads_only_tables


# ===== load/tombstones.py =====
"""The deletes of a change feed, kept so that an older row that comes later cannot bring its key back."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


_TOMBSTONE_PREFIX = "lakewright.deleted__"


def tombstone_table(table: str) -> str:
    return _TOMBSTONE_PREFIX + table.replace(".", "__")


def tombstone_target(target: Target) -> Target:
    return Target(tombstone_table(target.table), changes=target.changes)


def is_delete(target: Target) -> str:
    """SQL that is true for a row which deletes its key, and false for any other."""
    return f"coalesce(({target.delete_when}\n), false)" if target.delete_when else "false"


def known_deletes(step: Step, target: Target, like: DataFrame) -> DataFrame | None:
    """In the columns and types of `like`. Deletes that were kept under other keys or another order do not count."""
    table = step.table(tombstone_table(target.table))
    if step.run.catalog.describe(table) is None:
        return None
    kept = step.spark.table(table)
    if [name.lower() for name in kept.columns] != [name.lower() for name in like.columns]:
        return None
    return kept.select(*(column_of(c.name).cast(c.dataType).alias(c.name) for c in like.schema.fields))


def remember_deletes(step: Step, target: Target, deletes: DataFrame | None) -> None:
    """Goes before the table's own commit: repeating it after a crash adds nothing."""
    if deletes is None:
        return
    name, known = tombstone_table(target.table), known_deletes(step, target, deletes)
    table = step.table(name)
    unseen = deletes.distinct() if known is None else deletes.subtract(known)
    if unseen.isEmpty():
        return
    if known is not None and step.spark.table(table).dtypes == unseen.dtypes:
        with step.committing(table):
            write_by_sql(step.run, table, unseen, lambda source: f"INSERT INTO {table} SELECT * FROM {source}")
    else:
        create_table(
            step,
            unseen if known is None else known.union(unseen),
            tombstone_target(target),
            step.run.catalog.describe(table),
        )


def restart_deletes(step: Step, target: Target, deletes: DataFrame | None) -> None:
    """For a table that is built anew: these are all the deletes that it has seen."""
    if deletes is None:
        return
    name = tombstone_table(target.table)
    info = step.run.catalog.describe(step.table(name))
    if info or not deletes.isEmpty():
        create_table(step, deletes.distinct(), tombstone_target(target), info)


def ordered_deletes(rows: DataFrame, target: Target) -> DataFrame | None:
    """The keys and order of the rows that delete; None where deletes have no order to remember."""
    if not (target.delete_when and target.order_by):
        return None
    names = {name.lower(): name for name in [*target.keys, *target.order_by]}
    return rows.where(F.expr(is_delete(target))).select(*map(column_of, names.values()))


def without_deleted(step: Step, rows: DataFrame, target: Target) -> DataFrame:
    """Leaves out the rows that are older than a delete of their key."""
    deletes = ordered_deletes(rows, target)
    known = None if deletes is None else known_deletes(step, target, deletes)
    if known is None:
        return rows
    order = sql_names(target.order_by)
    return step.spark.sql(
        f"""SELECT {sql_names(rows.columns)} FROM (SELECT *, struct({order}) AS _place FROM {step.view(rows)}) new
        LEFT ANTI JOIN (SELECT *, struct({order}) AS _place FROM {step.view(known)}) gone
        ON {same_in(target.keys, "new", "gone")} AND new._place < gone._place"""
    )


# ===== load/merge.py =====
"""What a merge means: by key, a new row is inserted, a changed one updated, and a flagged or missing one deleted.

A table that has rows gets the same result for less from `merge_only_changes`, in merge_fast_paths.py.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


DELETE_FLAG = "_lakewright_delete"


def merge_rows(step: Step, rows: DataFrame, target: Target) -> None:
    """`rows` has one row per key, and only columns that the table has. A null in a key equals a null."""
    flagged = rows.withColumn(DELETE_FLAG, F.expr(is_delete(target)))
    is_not_older, updates = f"NOT {is_older(target)}", update_clause(rows, target)
    clauses = [
        f"WHEN MATCHED AND {is_not_older} AND new.{DELETE_FLAG} THEN DELETE",
        f"WHEN MATCHED AND {is_not_older} AND NOT {is_unchanged_row(rows, target)} THEN {updates}" if updates else "",
        f"WHEN NOT MATCHED AND NOT new.{DELETE_FLAG} THEN {insert_clause(rows)}",
        "WHEN NOT MATCHED BY SOURCE THEN DELETE" if target.delete_missing else "",
    ]
    run_merge(step, flagged, target, same_in(target.keys, "stored", "new"), clauses)


def is_older(target: Target) -> str:
    """SQL: by `order_by` the new row ranks below the stored one, and so changes nothing."""
    new_order, stored_order = (
        ", ".join(f"{side}.{sql_name(name)}" for name in target.order_by) for side in ("new", "stored")
    )
    return f"(struct({new_order}) < struct({stored_order}))" if target.order_by else "false"


def is_unchanged_row(rows: DataFrame, target: Target) -> str:
    values = [column for column in rows.schema.fields if not target.is_key(column.name)]
    same = " AND ".join(f"{comparable(column, 'stored')} <=> {comparable(column, 'new')}" for column in values)
    return f"({same or 'true'})"


def update_clause(rows: DataFrame, target: Target) -> str | None:
    """None where the rows have nothing but their keys."""
    names = [sql_name(name) for name in rows.columns if not target.is_key(name)]
    return "UPDATE SET " + ", ".join(f"{name} = new.{name}" for name in names) if names else None


def insert_clause(rows: DataFrame) -> str:
    return f"INSERT ({sql_names(rows.columns)}) VALUES ({', '.join(f'new.{sql_name(n)}' for n in rows.columns)})"


def run_merge(step: Step, source: DataFrame, target: Target, on: str, clauses: list[str]) -> None:
    """Merges `source`, as `new`, into the table, as `stored`, and adds what it did to the step's counts."""
    table = step.table(target.table)
    if target.write_id:  # a MERGE takes no user metadata of its own, but its commit records its condition
        source = source.withColumn("_lakewright_write", F.lit(target.write_id))
        on = f"new._lakewright_write = '{target.write_id}' AND {on}"
    rest = f"AS new ON {on} {' '.join(clauses)}"
    try:
        with step.committing(table):
            said = write_by_sql(step.run, table, source, lambda new: f"MERGE INTO {table} AS stored USING {new} {rest}")
            counts = said[0].asDict()
            step.result.inserted += counts.get("num_inserted_rows") or 0
            step.result.updated += counts.get("num_updated_rows") or 0
            step.result.deleted += counts.get("num_deleted_rows") or 0
    except Exception as error:
        if "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE" not in error_names(error):
            raise
        raise StepError(
            f"{target.table} holds a key more than once, so nothing was written. Remove the repeats, or rebuild it "
            "with --full-refresh."
        ) from None

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `write_id_trial`, `write_ids`, `append`, `batch`, `samples`, `conversion_checks`, `ownership`

# CELL ********************

# ===== load/write_id_trial.py =====
"""Finds out, on a table made for the purpose, whether this platform's commits keep a write's id."""

import uuid

from pyspark.sql import functions as F


WAYS_TO_WRITE = ("CREATE", "WRITE", "MERGE")
"""Each carries the id in a place of its own."""


def way_of(commit: Commit) -> str | None:
    """None for a commit that no write with an id would make."""
    return commit.operation if commit.operation in WAYS_TO_WRITE else "CREATE" if commit.overwrites else None


def ways_that_drop_ids(step: Step, name: str) -> list[str]:
    """Makes the table `name`, and gives it the rows 0, 1 and 2, each in another way."""
    table, write_id = step.table(name), new_write_id()
    target = Target(name, write_id=write_id)
    first, second, third = (
        step.spark.range(1, numPartitions=1).select((F.col("id") + n).alias("id")) for n in range(3)
    )
    create_table(step, first, target, step.run.catalog.describe(table))
    write_rows(step, second, target)
    run_merge(step, third, target, "stored.id = new.id", ["WHEN NOT MATCHED THEN INSERT (id) VALUES (new.id)"])
    # A recovery reads the history, not the log.
    kept = {way_of(commit) for commit in step.run.catalog.history.commits(table) if commit.carries(write_id)}
    return [way for way in WAYS_TO_WRITE if way not in kept]


def commits_without_ids(step: Step, commits: list[Commit]) -> list[Commit]:
    """Those of the commits that were made in a way which leaves no id here."""
    name = f"lakewright.write_id_trial__{uuid.uuid5(uuid.NAMESPACE_OID, step.journal_path).hex[:12]}"
    aside = Step(step.run, StepDefinition(step.name, lambda _: None))  # its writes are none of the step's
    try:
        dropping = ways_that_drop_ids(aside, name)
    finally:
        step.spark.sql(f"DROP TABLE IF EXISTS {aside.table(name)}")
        step.run.catalog.forget(aside.table(name))
    return [commit for commit in commits if way_of(commit) in dropping]


# ===== load/write_ids.py =====
"""A write that must not happen twice carries an id in its own commit, so the table can tell whether it landed.

The step saves an intent, then writes. After a crash it looks for the intent's id, whoever else has committed since.
"""


def intend_write(step: Step, table: str) -> WriteIntent:
    version = step.run.catalog.version(table) if step.run.catalog.describe(table) else -1
    return {"id": new_write_id(), "version": version}


def standing_commits_since(step: Step, table: str, version: int) -> list[Commit]:
    """Those after `version` that no RESTORE has taken back, and after which nobody emptied the table. Newest first."""
    info = step.run.catalog.describe(table)
    if info is None or info.head is None or info.head().version <= version:
        return []
    history = list(step.run.catalog.history.commits(table))
    if history[-1].version > version + 1 and not (step.full_refresh or step.is_forced_alone):
        raise StepError(
            f"A run stopped while it wrote {table}, and the table's history no longer reaches back to tell whether "
            f"the write landed. Rebuild it with --full-refresh, or write again with `run -s {step.name} --force`."
        )
    standing = []
    for commit in not_restored_away(history):
        if commit.version <= version or commit.empties:
            break
        standing.append(commit)
    return standing


def landed_commit(step: Step, table: str, intent: WriteIntent) -> Commit | None:
    since = standing_commits_since(step, table, intent["version"])
    landed = next((commit for commit in since if commit.carries(intent["id"])), None)
    if landed is None and not (step.full_refresh or step.is_forced_alone):
        _refuse_unmarked_commits(
            step, table, [commit for commit in since if way_of(commit) and not commit.carries(WRITE_ID_PREFIX)]
        )
    return landed


def _refuse_unmarked_commits(step: Step, table: str, unmarked: list[Commit]) -> None:
    """A commit without an id is someone else's only on a platform that keeps ids."""
    if doubtful := unmarked and commits_without_ids(step, unmarked):
        version = doubtful[-1].version
        undo = f"RESTORE TABLE {table} TO VERSION AS OF {version - 1}" if version else f"DROP TABLE {table}"
        raise StepError(
            f"A run stopped while it wrote {table}. Version {version} may be that write, but this platform drops the "
            f"id that would tell, so nothing was written. If it is, take it back with {undo}, and run again. If it "
            f"is someone else's, use `run -s {step.name} --force`."
        )


# ===== load/append.py =====
"""Appends once: after a run that did not finish, the rows that it had appended are not appended again."""

from dataclasses import replace

from pyspark.sql import DataFrame


_FORMAT_1_APPENDS = ("WRITE", "MERGE", "CREATE TABLE AS SELECT", "CREATE OR REPLACE TABLE AS SELECT")


def rows_to_append(step: Step, rows: DataFrame, target: Target) -> tuple[DataFrame, Target]:
    """The rows that are still to be appended, and the target with an id for their write.

    The journal's `appends` lists the attempts since the step last finished. One that `continues` adds to the rows of
    those before it; any other was the whole stage.
    """
    table, journal = step.table(target.table), step.journal
    attempts = [(attempt, commit) for attempt in _open_attempts(step) if (commit := _commit_of(step, table, attempt))]
    attempts = attempts[max((n for n, (attempt, _) in enumerate(attempts) if not attempt["continues"]), default=0) :]
    rest = None
    if attempts and not step.full_refresh:
        rows = step.materialize(rows)
        rest = _rest_of_stage(step, rows, target, attempts[-1][0], [commit for _, commit in attempts])
        _explain_recovery(step, rest)
    through = steps_to_look_through(step)
    attempt: AppendAttempt = {
        **intend_write(step, table),
        "origin": origin_of(step, through),
        "through": through,
        "continues": rest is not None,
    }
    journal.value.pop("append", None)
    journal.value["appends"] = {"run": step.run.id, "attempts": [*(earlier for earlier, _ in attempts), attempt]}
    journal.save()
    step.on_success.append(lambda: _mark_finished(step))
    return rows if rest is None else rest, replace(target, write_id=str(attempt["id"]))


def _rest_of_stage(
    step: Step, rows: DataFrame, target: Target, last: AppendAttempt, commits: list[Commit]
) -> DataFrame | None:
    """The rows beyond those that `commits` added. None: the stage is another batch, or --force says so in doubt."""
    is_same_work = last["origin"] and last["origin"] == origin_of(step, last["through"])
    # An increment changes with the table, so its rows need not be those that were appended from the same inputs.
    if is_same_work and (step.is_increment or rows.count() == sum(commit.inserted for commit in commits)):
        return rows.limit(0)
    try:
        return rows_beyond(step, rows, target, commits)
    except Exception as error:
        step.check_may_write()
        if step.is_forced_alone:
            return None
        if isinstance(error, StepError):
            raise
        raise StepError(
            f"A run that did not finish had appended to {target.table}, and its rows cannot be read back to compare "
            f"them with the stage: {explain(error)} To append the whole stage now, use `run -s {step.name} --force`."
        ) from None


def _mark_finished(step: Step) -> None:
    step.journal.value["appends"]["is_finished"] = True
    step.journal.save()


def _open_attempts(step: Step) -> list[AppendAttempt]:
    """Those of a step that did not finish, or of a run that did not."""
    saved = step.journal.value
    if old := saved.get("append"):  # format 1, whose writes had no id
        is_open = old["run"] in step.run.unfinished_runs or saved.get("publishing")
        attempt: AppendAttempt = {
            "id": None,
            "version": old["version"],
            "origin": None,
            "through": [],
            "continues": False,
        }
        return [attempt] if is_open else []
    appends = saved.get("appends")
    is_open = appends and (not appends.get("is_finished") or appends["run"] in step.run.unfinished_runs)
    return list(saved["appends"]["attempts"]) if is_open else []


def _commit_of(step: Step, table: str, attempt: AppendAttempt) -> Commit | None:
    if write_id := attempt["id"]:
        return landed_commit(step, table, {"id": write_id, "version": attempt["version"]})
    since = standing_commits_since(step, table, attempt["version"])
    writes = [commit for commit in reversed(since) if commit.operation in _FORMAT_1_APPENDS]
    return next((commit for commit in writes if not commit.overwrites), writes[0] if writes else None)


def _explain_recovery(step: Step, rest: DataFrame | None) -> None:
    if rest is None:
        step.note("A run that did not finish had appended other rows than these, so all of these were appended too.")
    elif rest.isEmpty():
        step.note("A run that did not finish had already appended these rows, so they were not appended again.")
    else:
        step.note("A run that did not finish had already appended some of these rows, so only the others were.")


# ===== load/batch.py =====
"""What one pass over a batch tells Delta: which files can hold its keys, and whether it is small."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame


_LITERALS = {"tinyint": "{}Y", "smallint": "{}S", "int": "{}", "bigint": "{}L", "date": "DATE '{}'"}
_MAX_BROADCAST_BYTES = 8_000_000


@dataclass(frozen=True)
class BatchProfile:
    count: int
    is_small: bool
    """Small enough to broadcast."""
    key_range: str
    """A condition on `stored` that each of the batch's keys meets."""
    same_key: str
    """Matches `stored` with `new`, by = where the batch always fills a key."""
    flagged: list[int]


def profile_batch(rows: DataFrame, keys: list[str], flags: Sequence[str] = ()) -> BatchProfile:
    types = {name.lower(): kind for name, kind in rows.dtypes}
    bounded = {sql_name(key): types[key.lower()] for key in keys if types[key.lower()] in (*_LITERALS, "string")}
    # In hexadecimal, so that text which is not UTF-8 shows as such.
    spans = [f"struct(hex(CAST(min({n}) AS STRING)), hex(CAST(max({n}) AS STRING)), count({n}))" for n in bounded]
    width = ", ".join(_bytes_of(sql_name(name), kind) for name, kind in rows.dtypes)
    size = f"sum(aggregate(array({width}), 0L, (total, part) -> total + 16 + coalesce(part, 0)))"
    count, size, *found = rows.selectExpr("count(*)", size, *spans, *(f"count_if({f})" for f in flags)).collect()[0]
    terms = [
        _span(f"stored.{name}", kind, count, *ends) for (name, kind), ends in zip(bounded.items(), found, strict=False)
    ]
    filled = {name for name, ends in zip(bounded, found, strict=False) if ends[2] == count}
    same_key = same_in(keys, "stored", "new", [key for key in keys if sql_name(key) in filled])
    is_small = (size or 0) <= _MAX_BROADCAST_BYTES
    return BatchProfile(count, is_small, " AND ".join(terms) or "true", same_key, found[len(spans) :])


def _span(column: str, kind: str, rows: int, least: str, most: str, filled: int) -> str:
    """Plain comparisons with literals of the same type, which Delta can hold against each file."""
    ways = [f"{column} IS NULL"] if filled < rows else []
    if filled:
        try:
            low, high = (bytes.fromhex(end).decode() for end in (least, most))
        except UnicodeDecodeError:
            return "true"
        low, high = (sql_literal(end) if kind == "string" else _LITERALS[kind].format(end) for end in (low, high))
        ways.append(f"{column} >= {low} AND {column} <= {high}")
    return f"({' OR '.join(ways) or 'false'})"


def _bytes_of(column: str, kind: str) -> str:
    is_sized = kind.startswith(("string", "binary", "variant")) or "<" in kind
    return f"octet_length(CAST({column} AS STRING))" if is_sized else "0"


# ===== load/samples.py =====
"""A few of the rows at fault, for a message."""

from pyspark.sql import DataFrame


_SAMPLE_ROWS = 5
_SAMPLE_CHARACTERS = 200
_LONGEST_SECRET = 8192


def text_for_sample(text: str) -> str:
    """SQL for as much of a text as `sample_text` needs."""
    return f"left({text}, {_SAMPLE_CHARACTERS + _LONGEST_SECRET})"


def sample_text(step: Step, text: str | None) -> str | None:
    return text and step.run.redact(text)[:_SAMPLE_CHARACTERS]


def sample_rows(
    step: Step, rows: DataFrame, columns: list[str], *, known_as: list[str] | None = None
) -> list[dict[str, str | None]]:
    """Personal values are masked. `known_as` has the columns' own names, where `rows` have them under others."""
    texts = [text_for_sample(f"CAST({sql_name(name)} AS STRING)") for name in columns]
    return [
        {
            name: masked_value(own_name, sample_text(step, value))
            for name, own_name, value in zip(columns, known_as or columns, row, strict=True)
        }
        for row in rows.selectExpr(*texts).limit(_SAMPLE_ROWS).collect()
    ]


def describe_samples(samples: list[dict[str, str | None]], first: list[str]) -> str:
    wanted = {name.lower() for name in first}
    return "; ".join(
        ", ".join(
            f"{name}={'NULL' if sample[name] is None else sample[name]}"
            for name in sorted(sample, key=lambda name: name.lower() not in wanted)[: max(6, len(wanted))]
        )
        for sample in samples
    )


# ===== load/conversion_checks.py =====
"""Before `convert` writes: every stored value must come through whole, and no two keys may become one."""

from pyspark.sql import DataFrame


_OTHER_WAYS = "Mend them there, choose another type, or rebuild the table with --full-refresh."


def require_fitting_values(
    step: Step, target: Target, change: TableChange, stored: DataFrame, columns: dict[str, Conversion]
) -> None:
    """`columns` are by their new names, and in terms of `stored`."""
    counts = stored.selectExpr(*(f"count_if(NOT {column.fits})" for column in columns.values())).collect()[0]
    old_names = {change.name_of(name): name for name in stored.columns if name not in change.dropped}
    for (name, column), count in zip(columns.items(), counts, strict=True):
        if count:
            old = old_names[name]
            shown = list(dict.fromkeys([old, *_stored_keys(target, change, stored)]))
            samples = describe_samples(sample_rows(step, stored.where(f"NOT {column.fits}"), shown), shown)
            kind = shape_text(change.converted[old]) if old in change.converted else "the new types"
            raise StepError(
                f"In {count} {'row' if count == 1 else 'rows'} of {target.table}, {old} does not fit {kind}, so "
                f"nothing was converted: {samples}. {_OTHER_WAYS}"
            )


def require_distinct_keys(
    step: Step, target: Target, change: TableChange, stored: DataFrame, columns: dict[str, Conversion]
) -> None:
    keys = _stored_keys(target, change, stored)
    if not change.converted.keys() & keys:
        return
    new_key = f"struct({', '.join(columns[change.name_of(key)].value for key in keys)})"
    members = stored.selectExpr(*map(sql_name, keys)).distinct()
    rivals = members.selectExpr("*", f"count(*) OVER (PARTITION BY {new_key}) AS _lakewright_rivals")
    if samples := sample_rows(step, rivals.where("_lakewright_rivals > 1"), keys):
        raise StepError(
            f"Keys that differ in {target.table} would become the same, so nothing was converted: "
            f"{describe_samples(samples, keys)}. {_OTHER_WAYS}"
        )


def _stored_keys(target: Target, change: TableChange, stored: DataFrame) -> list[str]:
    return [name for name in stored.columns if name not in change.dropped and target.is_key(change.name_of(name))]


# ===== load/ownership.py =====
"""Whether a step may write a table: Lakewright leaves alone what it did not create."""


def require_writable(step: Step, name: str, adopt: bool, form: str = "delta") -> TableInfo | None:
    """What is at `name` now, once it is known that this step may write it."""
    info = step.run.catalog.describe(step.table(name))
    if info and OWNER_PROPERTY not in info.properties and not adopt:
        raise StepError(
            f"{name} exists and Lakewright did not create it, so it was left alone. Add `adopt: true` to take it over."
        )
    if info and info.format != form:
        kinds = {"view": "a view", "delta": "a Delta table"}
        found = kinds.get(info.format, f"a {info.format} table")
        raise StepError(f"{name} is {found}, where {kinds[form]} is needed. Drop it, or choose another name.")
    return info

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `table_properties`, `change_columns`, `dropped_or_restored`, `erased_rows`, `issued_keys`

# CELL ********************

# ===== load/table_properties.py =====
"""Brings a table's comments, properties and clustering into line with its definition."""


def sync_table_properties(step: Step, target: Target) -> None:
    """Sets what differs, and removes nothing: others may comment on a table and set properties too."""
    if not (target.description or target.comments or target.properties or target.cluster_by):
        return
    table = step.table(target.table)
    info = step.run.catalog.describe(table)
    if info is None:
        return
    statements = layout_statements(step, target, info)
    if target.description and target.description != info.description:
        statements.append(f"COMMENT ON TABLE {table} IS {sql_literal(target.description)}")
    columns = {c.name.lower(): c for c in step.spark.table(table).schema.fields} if target.comments else {}
    for name, comment in target.comments.items():
        column = columns.get(name.lower())
        if column is None:
            step.note(f"{name} is described under `columns`, but {target.table} has no such column.")
        elif column.metadata.get("comment") != comment:
            statements.append(
                f"ALTER TABLE {table} ALTER COLUMN {sql_name(column.name)} COMMENT {sql_literal(comment)}"
            )
    if statements:
        with step.committing(table):
            for statement in statements:
                step.spark.sql(statement)


def layout_statements(step: Step, target: Target, info: TableInfo) -> list[str]:
    """For the properties and the clustering that differ."""
    table, statements = step.table(target.table), []
    # Delta keeps its own spelling of a property's name.
    stored = {key.lower(): value for key, value in info.properties.items()}
    properties = {key: value for key, value in target.properties.items() if stored.get(key.lower()) != value}
    if properties:
        statements.append(f"ALTER TABLE {table} SET TBLPROPERTIES ({sql_properties(properties)})")
    if target.cluster_by and not same_names(target.cluster_by, info.cluster_by):
        statements.append(f"ALTER TABLE {table} CLUSTER BY ({sql_names(target.cluster_by)})")
    return statements


# ===== load/change_columns.py =====
"""Renames, converts and drops a table's stored columns as its definition asks, ahead of a load.

The table is rewritten in one commit, with all that remembers its columns. Delta's column mapping would spare that for
a rename, but takes several commits, cannot be rolled back, and shuts out some readers.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from pyspark.sql import DataFrame


@dataclass(frozen=True)
class Remembered:
    """What else in a table holds its columns' names or values, as it must be after a change."""

    columns: dict[str, Conversion] = field(default_factory=dict)
    properties: dict[str, str] = field(default_factory=dict)


Remember = Callable[[Step, Target, TableChange, TableInfo], Remembered]


def _remembered_by_table(step: Step, target: Target, change: TableChange, info: TableInfo) -> Remembered:
    if MEMBERS_PROPERTY in info.properties and not step.full_refresh:
        raise StepError(plain_load_refusal(target.table))
    return Remembered()


def rename_columns(step: Step, target: Target, remember: Remember = _remembered_by_table) -> None:
    """Ahead of a stage that reads its own table, and of a rebuild that keeps surrogate keys."""
    if info := require_writable(step, target.table, target.adopt):
        change = _renames_of(step, target, info)
        if change.refusal and not step.full_refresh:
            raise StepError(change.refusal)
        _make_change(step, target, info, change, remember)


def change_columns(
    step: Step,
    rows: DataFrame,
    target: Target,
    filled_elsewhere: Collection[str] = (),
    remember: Remember = _remembered_by_table,
) -> None:
    """Of `rows`, only the names and types count."""
    info = require_writable(step, target.table, target.adopt)
    if info is None or step.full_refresh:
        return
    stored, noted = shapes_of(step.spark.table(step.table(target.table))), noted_names(info.properties)
    change = plan_table_change(target.table, stored, noted, shapes_of(rows), target.changes, filled_elsewhere)
    if change.refusal:
        raise StepError(change.refusal)
    _make_change(step, target, info, change, remember)
    if change.rewrites and (step.result.watermark is not None or target.table in step.definition.reads):
        raise StaleStage


def require_masks_to_stay(step: Step, target: Target, info: TableInfo) -> None:
    """Ahead of any write that makes the table again under its new names."""
    if target.changes.was and (change := _renames_of(step, target, info)).renamed:
        catalog, table = step.run.catalog, step.table(target.table)
        refuse_unmasking(target.table, change, masked_columns(catalog.extended(table)) + catalog.tagged_columns(table))


def _renames_of(step: Step, target: Target, info: TableInfo) -> TableChange:
    columns = step.spark.table(step.table(target.table)).columns
    return plan_renames(target.table, columns, noted_names(info.properties), target.changes.was)


def _make_change(step: Step, target: Target, info: TableInfo, change: TableChange, remember: Remember) -> None:
    """The deleted keys go first, and note their own renames, so that a kill between the two tables does no harm."""
    changes = [(target, info, change, remember)]
    deleted = tombstone_target(target)
    if (target.changes.was or change.converted) and (kept := step.run.catalog.describe(step.table(deleted.table))):
        theirs = _renames_of(step, deleted, kept)
        types = {change.name_of(name).lower(): shape for name, shape in change.converted.items()}
        for name in step.spark.table(step.table(deleted.table)).columns:
            if shape := types.get(theirs.name_of(name).lower()):
                theirs.converted[name] = shape
        changes.append((deleted, kept, theirs, _remembered_by_table))
    for write in reversed([_checked_write(step, *each) for each in changes]):
        write()
    for finding in change.findings:
        if finding["effect"] == "rewrites":
            step.note(finding["message"])
        elif finding["effect"] == "warns" and not any(finding["message"] in note for note in step.result.notes):
            step.warn(finding["message"])


def _checked_write(
    step: Step, target: Target, info: TableInfo, change: TableChange, remember: Remember
) -> Callable[[], object]:
    table = step.table(target.table)
    stored = step.spark.table(table)
    if not change.rewrites:
        note = names_to_note(info.properties, stored.columns, target.changes.was)
        return lambda: sync_table_properties(step, Target(target.table, properties=note))
    refuse_partial_view(target.table, step.run.catalog.extended(table))
    require_masks_to_stay(step, target, info)
    not_null = [column.name for column in stored.schema.fields if not column.nullable]
    not_null = [name for name in not_null if name.lower() not in own_not_null(step, table)]
    info = replace(info, properties=constraints_after(target.table, change, info.properties, not_null))
    remembered = remember(step, target, change, info)
    shapes = shapes_of(stored)
    columns = change.columns(shapes) | remembered.columns
    if UPDATES_COLUMN in shapes:
        columns[UPDATES_COLUMN] = _updates_after(change, shapes[UPDATES_COLUMN]["elementType"])
    if change.converted:
        require_fitting_values(step, target, change, stored, columns)
        require_distinct_keys(step, target, change, stored, columns)
    rows = stored.selectExpr(*(f"{column.value} AS {sql_name(name)}" for name, column in columns.items()))
    comments = {change.name_of(c.name): c.metadata["comment"] for c in stored.schema.fields if "comment" in c.metadata}
    rewritten = Target(
        target.table,
        changes=target.changes,
        comments=comments,
        properties=target.properties | remembered.properties,
        write_id=RESHAPE_WRITE_ID,
    )
    return lambda: _rewrite(step, rows, rewritten, _laid_out_after(change, info))


def _rewrite(step: Step, rows: DataFrame, target: Target, old: TableInfo) -> None:
    table = step.table(target.table)
    version = step.run.catalog.version(table)
    create_table(step, rows, target, old)
    step.versions_before_change.setdefault(table, version)


def _updates_after(change: TableChange, entry: Shape) -> Conversion:
    """The events that `on_update` keeps hold a struct for each column, with its `value`."""
    said = fields_of(entry)
    wrapped = {
        name: struct_shape(fields_of(said[name]) | {"value": shape})
        for name, shape in change.converted.items()
        if name in said
    }
    fields = replace(change, converted=wrapped).columns(said, "_entry.")
    return for_each_item(UPDATES_COLUMN, "_entry", as_struct("_entry", fields))


def _laid_out_after(change: TableChange, info: TableInfo) -> TableInfo:
    layout = {"clusteringColumns": change.names_of(info.cluster_by)}
    return replace(
        info,
        partition_by=change.names_of(info.partition_by),
        detail=lambda column: layout[column] if column in layout else info.detail(column),
    )


# ===== load/dropped_or_restored.py =====
"""Notices when a staged table has lost its rows: to a DROP, to a RESTORE, or to a stage that has none."""

from typing import cast

from pyspark.sql import DataFrame


def notice_lost_rows(step: Step, target: Target, *, cannot_be_rebuilt: bool) -> None:
    """Compares the table with how the step last left it. `cannot_be_rebuilt`: no stage can give its rows again."""
    table, memory = step.table(target.table), step.run.remembered.setdefault(step.name, {})

    def remember() -> None:
        if (info := step.run.catalog.describe(table)) and info.head:
            memory["table"] = [table, info.id, info.head().content_version]
            memory["is_replaced"] = target.load == "replace" and target.table not in step.definition.reads

    step.on_success.append(remember)
    name, table_id, version = cast(tuple[str | None, str | None, int | None], memory.get("table", [None] * 3))
    is_whole_stage = target.is_snapshot and not cannot_be_rebuilt
    if name != table or is_whole_stage or step.full_refresh:
        return
    info = step.run.catalog.describe(table)
    if info is None or info.id != table_id:
        if cannot_be_rebuilt and not (step.is_forced_alone or info):
            raise StepError(
                f"{target.table} was dropped, and its stage cannot give its earlier rows again. Bring the table back "
                f"(on Databricks: UNDROP TABLE), or start it anew with `run -s {step.name} --force`."
            )
        step.warn(f"{target.table} was dropped since its last load. Rows that its stage no longer gives are gone.")
    elif version is not None and info.head and info.head().content_version > version:
        history = step.run.catalog.history
        suspects = [c for c in history.commits_after(table, version) if c.operation == "RESTORE" or c.empties]
        if suspects:
            since = [commit for commit in not_restored_away(list(history.commits(table))) if commit.version >= version]
            if since[-1].version != version or any(commit.empties for commit in since):
                step.warn(
                    f"{target.table} lost rows that had been loaded ({describe_commits(suspects)[0]}). "
                    "Those that its stage no longer gives are gone."
                )


def warn_if_emptied(step: Step, target: Target, remaining: DataFrame) -> None:
    if remaining.isEmpty():
        step.warn(
            f"{target.table} had rows and now has none. If that is wrong, undo it with `rollback {step.run.id}`; "
            "a `row_count` or `max_deleted` check stops such a load."
        )


# ===== load/erased_rows.py =====
"""Keeps erased people out of a load."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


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


# ===== load/issued_keys.py =====
"""The surrogate keys that a dimension ever gave out, which facts may hold even after their rows have gone."""


def largest_key_given(step: Step, table: str, info: TableInfo, key: str) -> int:
    return max(_largest_in_table(step, table, info, key), int(_keys_before_rollback(step.run).value.get(info.id, 0)))


def remember_keys_given(step: Step, table: str, info: TableInfo, key: str) -> None:
    """Before a RESTORE, which undoes the table's own record of them."""
    given = _keys_before_rollback(step.run)
    given.value[info.id] = max(_largest_in_table(step, table, info, key), int(given.value.get(info.id, 0)))
    given.save()


def _keys_before_rollback(run: Run) -> Journal[LastKeys]:
    return Journal(run.files, run.state_path("last_keys"))


def _largest_in_table(step: Step, table: str, info: TableInfo, key: str) -> int:
    stored, largest = step.spark.table(table), None
    if key.lower() in map(str.lower, stored.columns):
        largest = stored.selectExpr(f"max({sql_name(key)})").collect()[0][0]
    return max(int(largest or 0), int(info.properties.get(LAST_KEY_PROPERTY, 0)))

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `merge_fast_paths`, `merge_in_one_pass`, `update_events`

# CELL ********************

# ===== load/merge_fast_paths.py =====
"""Cheaper ways to the rows that merge.py gives."""

from dataclasses import dataclass

from pyspark.sql import DataFrame


STORED_FLAG = "_lakewright_stored"
_MAX_FILES_READ_WHOLE = 8
_MAX_SMALL_BYTES = 2_000_000


@dataclass(frozen=True)
class HeldChanges:
    rows: DataFrame
    """The rows to insert, update or delete, each flagged as a delete or not, and as stored or not."""
    batch: BatchProfile
    """Its first flag counts the stored ones."""
    table: TableInfo


@fast_path
def insert_past_watermark(step: Step, rows: DataFrame, target: Target) -> bool:
    """Where the stage has only rows whose key is above the largest stored one, none needs comparing.

    It is still a MERGE, so that Delta sees a key that another writer adds meanwhile. The bound lets it skip every file.
    """
    bounds = bounds_of_new_keys(step, target)
    if not bounds:
        return False
    # The stage may have compared in another way than the table does, as under a collation.
    worst = rows.alias("stored").selectExpr(f"({' AND '.join(bounds)}) IS TRUE AS is_past").orderBy("is_past").first()
    if worst and not worst[0]:
        return False
    if worst:
        on = " AND ".join([same_in(target.keys, "stored", "new"), *bounds])
        run_merge(step, rows, target, on, [f"WHEN NOT MATCHED THEN {insert_clause(rows)}"])
    return True


def bounds_of_new_keys(step: Step, target: Target) -> list[str]:
    """Conditions on `stored` that each staged key meets, and no stored one did when the watermark was read."""
    known = step.watermarks if step.definition.past_watermark == ">" else {}
    return [f"stored.{sql_name(name)} > {largest}" for name, largest in known.items() if target.is_key(name)]


@fast_path
def merge_only_changes(step: Step, rows: DataFrame, target: Target) -> bool:
    """Delta rewrites each file in which a key matches, even if no clause applies, so it is given only rows that differ.

    Where none does, the table gets no commit. It declines for an empty table.
    """
    info = step.run.catalog.describe(step.table(target.table))
    if info is None or not info.files:
        return False
    changes = step.materialize(_rows_that_differ(step, rows, target, info))
    merge_changes(step, HeldChanges(changes, profile_batch(changes, target.keys, [STORED_FLAG]), info), target)
    return True


def merge_changes(step: Step, changes: HeldChanges, target: Target) -> None:
    batch, stored, rows = changes.batch, changes.batch.flagged[0], changes.rows.drop(DELETE_FLAG, STORED_FLAG)
    if not batch.count:
        return
    # Delta has cheaper plans for a MERGE that only updates, and for one that only inserts.
    may_delete, updates = target.delete_when or target.delete_missing, update_clause(rows, target)
    clauses = [
        f"WHEN MATCHED AND new.{DELETE_FLAG} THEN DELETE" if stored and may_delete else "",
        f"WHEN MATCHED THEN {updates}" if stored and updates else "",
        f"WHEN NOT MATCHED AND NOT new.{DELETE_FLAG} THEN {insert_clause(rows)}" if stored < batch.count else "",
    ]
    on = batch.same_key if _is_small(changes.table) else f"{batch.same_key} AND {batch.key_range}"
    run_merge(step, changes.rows.hint("broadcast") if batch.is_small else changes.rows, target, on, clauses)


@fast_path
def stored_key_range(step: Step, rows: DataFrame, keys: list[str], info: TableInfo | None) -> str | None:
    """A condition on `stored` by which Delta skips the files that cannot hold these rows' keys."""
    if info is None or is_read_whole(step, info):
        return None
    return profile_batch(rows.selectExpr(*map(sql_name, keys)), keys).key_range


def is_read_whole(step: Step, info: TableInfo) -> bool:
    """Whether a comparison is unlikely to gain by choosing files. An increment may well concern none of them."""
    is_increment = step.is_increment or step.result.watermark is not None
    return _is_small(info) if is_increment else info.files <= _MAX_FILES_READ_WHOLE


def stored_join_hint(info: TableInfo) -> str:
    """Parquet is so compact that Spark would broadcast a million stored rows, which costs more than sorting them."""
    return "" if _is_small(info) else "/*+ MERGE(stored) */"


def _rows_that_differ(step: Step, rows: DataFrame, target: Target, info: TableInfo) -> DataFrame:
    table, new = step.table(target.table), step.view(rows)
    same_key = same_in(target.keys, "stored", "new")
    in_range = None if target.delete_missing else stored_key_range(step, rows, target.keys, info)
    changes = f"""SELECT {stored_join_hint(info)} new.*, stored.{STORED_FLAG} IS NOT NULL AS {STORED_FLAG}
        FROM (SELECT *, {is_delete(target)} AS {DELETE_FLAG} FROM {new}) new
        LEFT JOIN (SELECT *, true AS {STORED_FLAG} FROM {table} stored WHERE {in_range or "true"}) stored ON {same_key}
        WHERE if(stored.{STORED_FLAG},
            NOT {is_older(target)} AND ({DELETE_FLAG} OR NOT {is_unchanged_row(rows, target)}), NOT {DELETE_FLAG})"""
    if target.delete_missing:
        only_keys = ", ".join(sql_name(name) if target.is_key(name) else "NULL" for name in rows.columns)
        changes += (
            f" UNION ALL SELECT DISTINCT {only_keys}, true, true FROM {table} stored ANTI JOIN {new} new ON {same_key}"
        )
    return step.spark.sql(changes)


def _is_small(info: TableInfo) -> bool:
    """Then reading all of it costs less than choosing its files."""
    return info.size <= _MAX_SMALL_BYTES and info.files <= _MAX_FILES_READ_WHOLE


# ===== load/merge_in_one_pass.py =====
"""Checks a stage and compares it with its table in one pass, which holds only the rows that differ.

The plain way holds the whole stage, then reads it once for its checks and keys and once more to compare it.
"""

from collections.abc import Callable

from pyspark.sql import DataFrame


_DOUBT_FLAG = "_lakewright_doubt"

FlagFaults = Callable[[], tuple[DataFrame, list[str]]]
"""Gives the stage with further columns, and the names of those that are true for a row which fails a check."""


@fast_path
def changes_in_one_pass(
    step: Step, rows: DataFrame, target: Target, flag_faults: FlagFaults | None = None
) -> HeldChanges | None:
    """Declines, with nothing written, where a row fails a check or a key is null or repeats: the plain way says why."""
    table = step.table(target.table)
    info = None if step.full_refresh else step.run.catalog.describe(table)
    has_rules = target.order_by or target.on_update or target.delete_when or target.delete_missing
    if target.load != "merge" or has_rules or info is None or info.format != "delta":
        return None
    if OWNER_PROPERTY not in info.properties or MEMBERS_PROPERTY in info.properties or needs_new_layout(target, info):
        return None
    if erasure_guards(step, target) or not (info.files and is_read_whole(step, info)):
        return None
    if bounds_of_new_keys(step, target):  # then nothing needs comparing
        return None
    plan = plan_columns(rows, step.spark.table(table).schema, target.table)
    if plan.added or plan.widened or plan.rows.dtypes != rows.dtypes:
        return None

    flagged, faults = flag_faults() if flag_faults else (rows, [])
    keys = sql_names(target.keys)
    doubts = [f"row_number() OVER (PARTITION BY {keys} ORDER BY {keys}) > 1", *faults]
    doubts += [f"{sql_name(key)} IS NULL" for key in target.keys]
    # With = between the keys, the join needs the rows as the window has already shuffled and sorted them.
    differing = step.spark.sql(f"""
        SELECT {stored_join_hint(info)} new.*, false AS {DELETE_FLAG}, stored.{STORED_FLAG} IS NOT NULL AS {STORED_FLAG}
        FROM (SELECT {sql_names(rows.columns)}, ({" OR ".join(doubts)}) IS TRUE AS {_DOUBT_FLAG}
            FROM {step.view(flagged)}) new
        LEFT JOIN (SELECT *, true AS {STORED_FLAG} FROM {table}) stored
            ON {same_in(target.keys, "stored", "new", target.keys)}
        WHERE new.{_DOUBT_FLAG} OR stored.{STORED_FLAG} IS NULL OR NOT {is_unchanged_row(rows, target)}""")
    held = step.materialize(differing)
    batch = profile_batch(held, target.keys, [STORED_FLAG, _DOUBT_FLAG])
    return None if batch.flagged[1] else HeldChanges(held.drop(_DOUBT_FLAG), batch, info)


# ===== load/update_events.py =====
"""What a batch, the stored rows and the tombstones say of each key, in the one shape that the rules fold.

A frame of events has these columns:
  _key, _place  structs of the keys and of `order_by`
  _turn         orders the events of one place: tombstones, stored events, then the batch's from 0
  _deletes      true where the event deletes its key
  _v0, _v1, …   for each other column a struct with its `value`; null where the event says nothing of it

With `order_by`, a stored row keeps in a hidden column the events that a late row or a late delete could still bring to
bear. A value that the row itself shows is only marked there, so the row stays the truth if someone corrects it.
"""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import types as T


ARRIVAL_TURN, ARRIVAL_LACKS = "_lakewright_arrival", "_lakewright_lacks"
_ENTRY, _POSITION = "_lakewright_entry", "_lakewright_entry_number"
_TOMBSTONE_TURN, _FIRST_STORED_TURN = -(2**31), 1 - 2**31


@dataclass(frozen=True)
class RuledColumn:
    field: T.StructField
    rule: UpdateRule
    said: str
    """Its column in a frame of events."""

    def saying(self, value: str) -> str:
        """SQL for what a row with this value says."""
        said = f"named_struct('value', {value})"
        return f"if({value} IS NULL, NULL, {said})" if self.rule in ("keep_first", "ignore_null") else said


@dataclass(frozen=True)
class EventShape:
    target: Target
    fields: list[T.StructField]
    """The table's columns that the batch has, in their order."""

    def named(self, names: list[str]) -> list[T.StructField]:
        by_name = {field.name.lower(): field for field in self.fields}
        return [by_name[name] for name in dict.fromkeys(map(str.lower, names))]

    @property
    def keys(self) -> list[T.StructField]:
        return self.named(self.target.keys)

    @property
    def order(self) -> list[T.StructField]:
        return self.named(self.target.order_by)

    @property
    def columns(self) -> list[RuledColumn]:
        placing = {field.name for field in [*self.keys, *self.order]}
        others = (field for field in self.fields if field.name not in placing)
        return [RuledColumn(field, self.target.rule_of(field.name), f"_v{at}") for at, field in enumerate(others)]

    def updates_type(self) -> T.ArrayType:
        entry = T.StructType().add(DELETE_FLAG, "boolean")
        for field in [*self.order, *(column.field for column in self.columns)]:
            entry.add(field.name, T.StructType().add("value", field.dataType).add("shown", "boolean"))
        return T.ArrayType(entry)

    def events(self, rows: DataFrame, place: str, turn: str, deletes: str, said: list[str]) -> DataFrame:
        values = (f"{value} AS {column.said}" for column, value in zip(self.columns, said, strict=True))
        return rows.selectExpr(
            f"{whole_row_sql(self.keys)} AS _key",
            f"{place} AS _place",
            f"{turn} AS _turn",
            f"{deletes} AS _deletes",
            *values,
        )


def arriving_events(shape: EventShape, arrivals: DataFrame) -> DataFrame:
    said = [
        f"if(array_contains({ARRIVAL_LACKS}, {sql_literal(name.lower())}), NULL, {column.saying(sql_name(name))})"
        for column in shape.columns
        for name in [column.field.name]
    ]
    return shape.events(arrivals, whole_row_sql(shape.order), ARRIVAL_TURN, DELETE_FLAG, said)


def tombstone_events(shape: EventShape, tombstones: DataFrame) -> DataFrame:
    return shape.events(
        tombstones, whole_row_sql(shape.order), str(_TOMBSTONE_TURN), "true", ["NULL"] * len(shape.columns)
    )


def stored_events(shape: EventShape, stored: DataFrame) -> DataFrame:
    """A row that was last written without the rules counts as one event, at its own place."""
    own_place, deletes = whole_row_sql(shape.order), f"{_ENTRY}.{DELETE_FLAG} IS TRUE"
    if not (shape.order and UPDATES_COLUMN in stored.columns):
        said = [column.saying(sql_name(column.field.name)) for column in shape.columns]
        return shape.events(stored, own_place, str(_FIRST_STORED_TURN), "false", said)
    updates = converted(column_of(UPDATES_COLUMN), stored.schema[UPDATES_COLUMN].dataType, shape.updates_type())
    last_place = _place_of(shape, f"try_element_at({UPDATES_COLUMN}, -1)")
    current = f"if({last_place} <=> {own_place}, {UPDATES_COLUMN}, NULL)"
    entries = (
        stored.withColumn(UPDATES_COLUMN, updates)
        .selectExpr("*", *(f"{_is_unmarked(column)} AS {_unmarked(column)}" for column in shape.columns))
        .selectExpr("*", f"posexplode_outer({current}) AS ({_POSITION}, {_ENTRY})")
    )
    place = f"if({_ENTRY} IS NULL, {own_place}, {_place_of(shape, _ENTRY)})"
    turn = f"{_FIRST_STORED_TURN} + coalesce({_POSITION}, 0)"
    return shape.events(entries, place, turn, deletes, list(map(_said_by_entry, shape.columns)))


def _place_of(shape: EventShape, entry: str) -> str:
    return named_struct({f"_{at}": f"{entry}.{sql_name(field.name)}.value" for at, field in enumerate(shape.order)})


def _unmarked(column: RuledColumn) -> str:
    return f"_lakewright_unmarked{column.said}"


def _is_unmarked(column: RuledColumn) -> str:
    """SQL: the row has a value that none of its events gave it."""
    name = sql_name(column.field.name)
    return f"{name} IS NOT NULL AND NOT exists({UPDATES_COLUMN}, {_ENTRY} -> {_ENTRY}.{name}.shown IS TRUE)"


def _said_by_entry(column: RuledColumn) -> str:
    name = sql_name(column.field.name)
    kept = f"{_ENTRY}.{name}"
    return f"""CASE WHEN {_ENTRY}.{DELETE_FLAG} THEN NULL
        WHEN {_ENTRY} IS NULL OR {kept}.shown OR {_unmarked(column)} THEN {column.saying(name)}
        WHEN {kept} IS NOT NULL THEN {column.saying(f"{kept}.value")} END"""


def entry_sql(shape: EventShape, former: list[T.StructField]) -> str:
    """An event as the hidden column keeps it. A column's `_shows` and `_needs` are as update_fold.py makes them.

    `former` are the fields that the stored entries have, and may not lose.
    """
    parts = {DELETE_FLAG: "_deletes"}
    for at, field in enumerate(shape.order):
        parts[field.name] = f"named_struct('value', _place._{at}, 'shown', false)"
    for column in shape.columns:
        said = column.said
        kept = f"named_struct('value', if({said}_shows, NULL, {said}.value), 'shown', {said}_shows)"
        parts[column.field.name] = f"if({said}_needs, {kept}, NULL)"
    present = set(map(str.lower, parts))
    lost = {
        f.name: f"CAST(NULL AS {type_sql(f.dataType.jsonValue())})" for f in former if f.name.lower() not in present
    }
    return named_struct(parts | lost)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `update_fold`, `on_update`, `stored_edits`

# CELL ********************

# ===== load/update_fold.py =====
"""What the rules of `on_update` mean: a key's events, in their order, fold into one row.

Each step takes and gives a frame of events, as update_events.py describes it. All are by key, so they share a shuffle.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T


_OF_KEY = "OVER (PARTITION BY _key)"


def fold_events(shape: EventShape, events: DataFrame, former: list[T.StructField]) -> DataFrame:
    """One row for each key, flagged where the batch leaves it deleted. A key that was deleted before gets none."""
    events = _since_last_delete(shape, events)
    if len(_telling(shape)) < len(shape.columns):
        events = _with_changes(shape, _one_per_place(shape, _with_floor(shape, _without_repeats(shape, events))))
    else:  # without on_change, it does not matter which row was the last change
        events = _one_per_place(shape, events.selectExpr("*", "_last AS _floor"))
    events = _with_shown_values(shape, events)
    values = {field.name: f"first(_key._{at})" for at, field in enumerate(shape.keys)}
    values |= {field.name: f"max(_place)._{at}" for at, field in enumerate(shape.order)}
    values |= {c.field.name: f"first(if({c.said}_shows, {c.said}, NULL), true).value" for c in shape.columns}
    results = [f"{values[field.name]} AS {sql_name(field.name)}" for field in shape.fields]
    if shape.order:
        events = _with_needed_values(shape, events)
        is_kept = " OR ".join(["_deletes", "_at = _last", *(f"{column.said}_needs" for column in shape.columns)])
        kept = f"collect_list(if({is_kept}, named_struct('at', _at, 'entry', {entry_sql(shape, former)}), NULL))"
        results.append(f"array_sort({kept}, (one, other) -> one.at - other.at).entry AS {UPDATES_COLUMN}")
    events = events.where("NOT (_deletes AND _at = _last AND _turn < 0)")
    by_key = events.groupBy(F.col("_key").alias("_lakewright_key"))
    return by_key.agg(*map(F.expr, results), F.bool_and("_deletes").alias(DELETE_FLAG)).drop("_lakewright_key")


def _since_last_delete(shape: EventShape, events: DataFrame) -> DataFrame:
    """Adds `_at`, which counts through a key's events. A row that follows a delete inherits nothing."""
    numbered = events.selectExpr("*", "row_number() OVER (PARTITION BY _key ORDER BY _place, _turn) AS _at")
    bounded = numbered.selectExpr("*", f"max(if(_deletes, _at, 0)) {_OF_KEY} AS _first", f"max(_at) {_OF_KEY} AS _last")
    said = (f"if(_deletes AND _at < _last, NULL, {column.said}) AS {column.said}" for column in shape.columns)
    return bounded.where("_at >= _first").selectExpr("_key", "_place", "_turn", "_deletes", "_at", "_last", *said)


def _without_repeats(shape: EventShape, events: DataFrame) -> DataFrame:
    """Rows of one place apply as they came. One that says nothing new beside the others there is a repeat."""
    is_new = (
        f"({c.said} IS NOT NULL AND {c.said}_before IS NULL)"
        + ("" if c.rule == "keep_first" else f" OR {_differs(c, '_before')}")
        for c in _telling(shape)
    )
    found = _with_earlier(shape, events, "_key, _place").where(" OR ".join(["_starts", *is_new]))
    return found.selectExpr(*(name for name in events.columns if name != "_last"), f"max(_at) {_OF_KEY} AS _last")


def _with_floor(shape: EventShape, events: DataFrame) -> DataFrame:
    """Adds `_floor`: whatever comes late, the key's last change lies after this event."""
    latest = [column for column in _telling(shape) if column.rule != "keep_first"]
    finals = (f"{_winner(column)} {_OF_KEY} AS {column.said}_final" for column in latest)
    is_outdated = " OR ".join(_differs(column, "_final") for column in latest) or "false"
    return events.selectExpr("*", *finals).selectExpr("*", f"max(if({is_outdated}, _at, 0)) {_OF_KEY} AS _floor")


def _one_per_place(shape: EventShape, events: DataFrame) -> DataFrame:
    """Joins the events of each place, but for those after the floor, of which any may be the last change."""
    said = [f"{_winner(column)} AS {column.said}" for column in shape.columns]
    greatest = (f"max({name}) AS {name}" for name in ("_turn", "_at", "_last", "_floor"))
    apart = F.expr("if(_at > _floor, _at, 0)").alias("_apart")
    return events.groupBy("_key", "_place", "_deletes", apart).agg(*map(F.expr, [*greatest, *said]))


def _winner(column: RuledColumn) -> str:
    """SQL that aggregates events to the first or last that says something of the column."""
    end = "min_by" if column.rule == "keep_first" else "max_by"
    return f"{end}({column.said}, if({column.said} IS NULL, NULL, _at))"


def _with_earlier(shape: EventShape, events: DataFrame, scope: str) -> DataFrame:
    """Adds `_starts` for the first row of a scope, and `_before` for each column: what was last said of it there."""
    earlier = f"OVER (PARTITION BY {scope} ORDER BY _at ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
    before = (f"last({column.said}, true) {earlier} AS {column.said}_before" for column in _telling(shape))
    return events.selectExpr("*", f"count_if(NOT _deletes) {earlier} = 0 AS _starts", *before)


def _with_changes(shape: EventShape, events: DataFrame) -> DataFrame:
    """Adds `_changes`: the event is a key's first, or gives a new value to a column that is not on_change."""
    changes = (
        f"({c.said} IS NOT NULL AND {c.said}_before IS NULL)" if c.rule == "keep_first" else _differs(c, "_before")
        for c in _telling(shape)
    )
    return _with_earlier(shape, events, "_key").selectExpr("*", f"{' OR '.join(['_starts', *changes])} AS _changes")


def _with_shown_values(shape: EventShape, events: DataFrame) -> DataFrame:
    """Adds `_shows` for each column: the row gets this event's value."""
    shows = []
    for column in shape.columns:
        counts = f"{column.said} IS NOT NULL" + (" AND _changes" if column.rule == "on_change" else "")
        end = "min" if column.rule == "keep_first" else "max"
        shows.append(f"_at <=> {end}(if({counts}, _at, NULL)) {_OF_KEY} AS {column.said}_shows")
    return events.selectExpr("*", *shows)


def _with_needed_values(shape: EventShape, events: DataFrame) -> DataFrame:
    """Adds `_needs` for each column: the row shows this event's value, or might after a late row or a late delete."""
    needs = []
    for column in shape.columns:
        is_said = f"{column.said} IS NOT NULL"
        if column.rule == "keep_first":  # a late delete makes the first value after it the first of all
            needed = is_said if shape.target.delete_when else f"{column.said}_shows OR ({is_said} AND _at > _floor)"
        elif column.rule == "on_change":
            needed = f"{is_said} AND _at > _floor"
        else:
            needed = f"{is_said} AND _at >= max(if({is_said} AND _at <= _floor, _at, 0)) {_OF_KEY}"
        needs.append(f"{needed} AS {column.said}_needs")
    return events.selectExpr("*", *needs)


def _differs(column: RuledColumn, other: str) -> str:
    """SQL: the event says another value than its column with the suffix `other` holds."""
    value = T.StructField("value", column.field.dataType)
    is_same = f"{comparable(value, column.said)} <=> {comparable(value, column.said + other)}"
    return f"({column.said} IS NOT NULL AND NOT {is_same})"


def _telling(shape: EventShape) -> list[RuledColumn]:
    """The columns in which a new value is a change."""
    return [column for column in shape.columns if column.rule != "on_change"]


# ===== load/on_update.py =====
"""Applies `on_update` ahead of a merge: a batch becomes one whole row per key, which then only has to be written."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T


def stored_for_rules(step: Step, rows: DataFrame, target: Target) -> DataFrame | None:
    """At least those that share a key with `rows`. None where the table is to be made, or made again."""
    table = step.table(target.table)
    info = None if step.full_refresh else step.run.catalog.describe(table)
    if info is None:
        return None
    stored = step.spark.table(table).alias("stored")
    has_keys = set(map(str.lower, target.keys)) <= set(map(str.lower, stored.columns))
    return stored.where((has_keys and stored_key_range(step, rows, target.keys, info)) or "true")


def with_rules_applied(step: Step, rows: DataFrame, target: Target, stored: DataFrame | None) -> DataFrame:
    """For a stage, whose rows have no order but that of `order_by`."""
    refuse_differing_ties(rows, target.keys, target.order_by)
    return merged_arrivals(step, as_arrivals(rows, target, F.lit(0)), target, stored)


def as_arrivals(rows: DataFrame, target: Target, turn: Column, lacks: list[T.StructField] | None = None) -> DataFrame:
    """`turn` orders the rows that tie on `order_by`. `lacks` are columns of the table that these rows leave alone."""
    arrivals = rows.select(
        "*",
        turn.alias(ARRIVAL_TURN),
        F.expr(is_delete(target)).alias(DELETE_FLAG),
        F.expr("CAST(array() AS array<string>)").alias(ARRIVAL_LACKS),
    )
    return _leaving_alone(arrivals, lacks or [])


def _leaving_alone(arrivals: DataFrame, columns: list[T.StructField]) -> DataFrame:
    if not columns:
        return arrivals
    names = F.array(*(F.lit(field.name.lower()) for field in columns))
    nulls = (F.lit(None).cast(field.dataType).alias(field.name) for field in columns)
    return arrivals.withColumn(ARRIVAL_LACKS, F.concat(ARRIVAL_LACKS, names)).select("*", *nulls)


def merged_arrivals(step: Step, arrivals: DataFrame, target: Target, stored: DataFrame | None) -> DataFrame:
    """One row per key, of which `deletes.when` holds only where the key's last row deletes it."""
    folded = step.view(fold_arrivals(step, arrivals, target, stored))
    key = f"to_json(struct({sql_names(target.keys)}))"
    fault = sql_literal(
        "Under on_update, values of several rows together meet deletes.when, though none of those rows does. "
        "Give the condition's columns `on_update: overwrite`. The key is "
    )
    guard = f"if({is_delete(target)} AND NOT {DELETE_FLAG}, raise_error({fault} || {key}), true)"
    return step.materialize(step.spark.sql(f"SELECT * FROM {folded} WHERE {guard}").drop(DELETE_FLAG))


def fold_arrivals(step: Step, arrivals: DataFrame, target: Target, stored: DataFrame | None) -> DataFrame:
    """One row per key, with a flag for a delete."""
    marks = (ARRIVAL_TURN, DELETE_FLAG, ARRIVAL_LACKS)
    if stored is None:
        shape = EventShape(target, arrivals.drop(*marks).schema.fields)
        return fold_events(shape, arriving_events(shape, arrivals), [])
    former = _entry_fields(stored)
    # What the entries say of a lost column stays, as the column does.
    unstaged = {field.name.lower() for field in former} - name_map(arrivals).keys()
    lost = [field for field in stored.schema.fields if field.name.lower() in unstaged]
    plan = plan_columns(_leaving_alone(arrivals, lost), stored.schema, target.table)
    rows = plan.rows.drop(*marks)
    shape, keys = EventShape(target, rows.schema.fields), rows.select(*map(column_of, target.keys))
    events = arriving_events(shape, plan.rows).union(stored_events(shape, semi_join(plan.reshaped(stored), keys)))
    deletes = ordered_deletes(rows, target)
    if deletes is not None and (tombstones := known_deletes(step, target, deletes)) is not None:
        events = events.union(tombstone_events(shape, semi_join(tombstones, keys)))
    folded = fold_events(shape, events, former)
    return folded.select(*(column_of(name) for name in folded.columns if name.lower() not in unstaged))


def _entry_fields(stored: DataFrame) -> list[T.StructField]:
    match stored.schema[UPDATES_COLUMN].dataType if UPDATES_COLUMN in stored.columns else None:
        case T.ArrayType(elementType=T.StructType(fields=fields)):
            return fields
    return []


# ===== load/stored_edits.py =====
"""Changes to stored rows that go into the same commit as a load: a fact's keys, or a re-sent file's rows."""

from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import DataFrame


@dataclass(frozen=True)
class Corrections:
    rows: DataFrame
    """The `match` columns, with no combination twice, and the columns that `columns` names."""
    match: list[str]
    columns: dict[str, str]
    """For each column to set, the column of `rows` with its value."""


@dataclass(frozen=True)
class StoredEdits:
    corrections: Callable[[], Corrections | None] = lambda: None
    """Asked once the table has its final columns."""
    removed: DataFrame | None = None
    """In an append: rows of which one stored copy each goes."""


def with_corrected_rows(step: Step, rows: DataFrame, target: Target, corrections: Corrections) -> DataFrame:
    """For a merge: `rows`, and each corrected row that none of them takes the place of."""
    fixed = {name.lower(): value for name, value in corrections.columns.items()}
    values = ", ".join(
        f"fix.{fixed[name.lower()]}" if name.lower() in fixed else f"stored.{sql_name(name)}" for name in rows.columns
    )
    corrected = step.spark.sql(
        f"""SELECT {values} FROM {step.table(target.table)} stored
        JOIN {step.view(corrections.rows)} fix ON {same_in(corrections.match, "stored", "fix")}"""
    )
    return with_edited_rows(step, rows, target, corrected)


def with_edited_rows(step: Step, rows: DataFrame, target: Target, edited: DataFrame) -> DataFrame:
    """`edited` are stored rows as they should be, with the columns of `rows` in the same order."""
    order = "".join(f"{sql_name(name)} DESC NULLS LAST, " for name in target.order_by)
    by_key = f"PARTITION BY {sql_names(target.keys)}"
    return step.spark.sql(
        f"""SELECT {sql_names(rows.columns)} FROM (
            SELECT *, row_number() OVER ({by_key} ORDER BY {order}_is_new DESC) AS _place,
                max(_is_new) OVER ({by_key}) AS _is_staged
            FROM (SELECT *, true AS _is_new FROM {step.view(rows)} UNION ALL SELECT *, false FROM {step.view(edited)}))
        WHERE _place = 1 {"AND _is_staged" if target.delete_missing else ""}"""
    )

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `replace_by`, `load`

# CELL ********************

# ===== load/replace_by.py =====
"""New rows take the place of the stored ones that share their values in some columns, in one commit."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


_MAX_LISTED_VALUES = 200
_MAX_LISTED_CHARACTERS = 200
_LISTED_TYPES = ("string", "date", "tinyint", "smallint", "int", "bigint", "decimal")


def replace_groups(step: Step, rows: DataFrame, target: Target, corrections: Corrections | None) -> None:
    """`rows` have all of the table's columns, and are the same each time they are read."""
    values = rows.select(*map(column_of, target.replace_by)).distinct()
    if corrections or not replace_listed_values(step, rows, target, values):
        insert_and_edit(step, rows, target, values, corrections)


def replace_resent_rows(step: Step, rows: DataFrame, target: Target, earlier: DataFrame) -> None:
    """Inserts `rows`, and deletes one stored copy of each row of `earlier`. Other copies go too, and come back."""
    stored = step.spark.table(step.table(target.table))
    earlier = plan_columns(earlier, stored.schema, target.table).rows
    row = whole_row(earlier.schema.fields)
    copies = earlier.groupBy(row.alias("_lakewright_gone")).agg(F.count("*").alias("_lakewright_copies"))
    copy = copy_number(earlier.schema.fields)
    numbered = stored.join(copies, row == F.col("_lakewright_gone")).withColumn("_lakewright_copy", copy)
    kept = step.materialize(
        numbered.where("_lakewright_copy > _lakewright_copies").select(*map(column_of, stored.columns))
    )
    unmoved, deleted = kept.count(), step.result.deleted
    insert_and_edit(step, rows.unionByName(kept), target, earlier, None)
    step.result.inserted -= unmoved
    step.result.deleted -= unmoved
    if lacking := earlier.count() - (step.result.deleted - deleted):
        step.warn(f"{lacking} of the rows to replace were not in {target.table}. Any that was edited by hand stays.")


def insert_and_edit(
    step: Step, rows: DataFrame, target: Target, removed: DataFrame | None, corrections: Corrections | None
) -> None:
    """One MERGE inserts `rows`, deletes each stored row that equals one of `removed`, and corrects others.

    No value becomes SQL text. A row to insert has a `_salt` that no stored row matches, and that spreads the join.
    """
    table = step.table(target.table)
    stored = step.spark.table(table)
    wanted = {
        name.lower() for name in [*(removed.columns if removed else []), *(corrections.match if corrections else [])]
    }
    match = [column for column in stored.schema.fields if column.name.lower() in wanted]
    edits, key, fixed = [], whole_row(match).alias("_match"), corrections.columns if corrections else {}
    if removed and corrections:  # both then name the stored rows by the same columns
        groups = stored.select(*(column_of(column.name) for column in match)).distinct()
        removed = semi_join(groups, removed)
        same = whole_row([column for column in match if column.name.lower() in map(str.lower, corrections.match)])
        fixes = corrections.rows.select(same.alias("_fixed"), *fixed.values())
        edits.append(groups.subtract(removed).join(fixes, same == F.col("_fixed")).select(key, *fixed.values()))
    elif corrections:
        edits.append(corrections.rows.select(key, *fixed.values()))
    if removed:
        edits.append(removed.select(key, F.lit(True).alias("_is_removed")).distinct())
    inserts = rows.toDF(*(f"_new_{position}" for position in range(len(rows.columns))))
    source = inserts.withColumn("_salt", F.xxhash64(F.to_json(F.struct("*"))).bitwiseOR(1))
    for edit in edits:
        source = source.unionByName(edit.withColumn("_salt", F.lit(0)), allowMissingColumns=True)
    stored_key = whole_row_sql(match, "stored")
    on = f"named_struct('k', {stored_key}, 's', 0L) = named_struct('k', new._match, 's', new._salt)"
    if removed and not corrections:
        on += f" AND {stored_key_range(step, removed, removed.columns, step.run.catalog.describe(table)) or 'true'}"
    updates = ", ".join(f"{sql_name(name)} = new.{value}" for name, value in fixed.items())
    clauses = [
        "WHEN MATCHED AND new._is_removed THEN DELETE" if removed else "",
        f"WHEN MATCHED THEN UPDATE SET {updates}" if updates else "",
        f"WHEN NOT MATCHED AND new._salt <> 0 THEN INSERT ({sql_names(rows.columns)})",
        f"VALUES ({sql_names(inserts.columns)})",
    ]
    run_merge(step, source, target, on, clauses)


@fast_path
def replace_listed_values(step: Step, rows: DataFrame, target: Target, values: DataFrame) -> bool:
    """For a few plain values, which Delta can hold against each file.

    Delta turns the condition into text and parses it again, so no value may be one that this could change.
    """
    types = [kind for _, kind in values.dtypes]
    if not all(kind.split("(")[0] in _LISTED_TYPES for kind in types):
        return False
    texts = (F.left(column_of(name).cast("string"), F.lit(_MAX_LISTED_CHARACTERS + 1)) for name in values.columns)
    found = values.select(*texts).limit(_MAX_LISTED_VALUES + 1).collect()
    if len(found) > _MAX_LISTED_VALUES or not all(_is_plain(text) for row in found for text in row):
        return False
    if not found:
        return True
    terms = [
        " AND ".join(
            f"{sql_name(name)} <=> CAST({sql_literal(text)} AS {kind})"
            for name, text, kind in zip(values.columns, row, types, strict=True)
        )
        for row in found
    ]
    while len(terms) > 1:  # a balanced tree, as a long chain of ORs overflows the parser's stack
        terms = [" OR ".join(f"({term})" for term in terms[at : at + 2]) for at in range(0, len(terms), 2)]
    write_rows(step, rows, target, replacing=F.expr(terms[0]))
    return True


def _is_plain(text: str | None) -> bool:
    return text is None or (
        len(text) <= _MAX_LISTED_CHARACTERS and text.isprintable() and not set(text) & set("$\\\ufffd")
    )


# ===== load/load.py =====
"""Puts rows into a step's table by its load rule, in one commit of data."""

import contextlib
from collections.abc import Callable, Iterator

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def load_rows(step: Step, rows: DataFrame, target: Target) -> None:
    """The whole load of a stage that has no checks."""
    require_load_columns(rows, target)
    change_columns(step, rows, target)
    if changes := changes_in_one_pass(step, rows, target):
        return commit_changes(step, changes, target)
    if target.keys or target.replace_by:  # then they are read more than once
        rows = step.materialize(rows)
    if target.on_update:
        rows = with_rules_applied(step, rows, target, stored_for_rules(step, rows, target))
    elif target.keys:
        rows = one_row_per_key(rows, target.keys, target.order_by)
    rows, target = resume_load(step, rows, target)
    commit_rows(step, rows, target)


def resume_load(step: Step, rows: DataFrame, target: Target) -> tuple[DataFrame, Target]:
    """Takes a staged table up where its last run left it. Gives the rows that it lacks, and their target."""
    is_plain_append = target.load == "append" and step.result.watermark is None
    notice_lost_rows(step, target, cannot_be_rebuilt=is_plain_append)
    if is_plain_append:
        return rows_to_append(step, rows, target)
    if target.load == "append":  # its watermark leaves out the stored rows, but for those of the future
        for name, values in step.future_values.items():
            rows = anti_join(rows, values) if name.lower() in name_map(rows) else rows
        rows = rows_not_in_table(step, rows, target) if step.reads_behind_watermark else rows
    return rows, target


def commit_rows(step: Step, rows: DataFrame, target: Target, edits: StoredEdits | None = None) -> None:
    """`rows` have one row per key, and are the same each time they are read. It adds to the step's counts."""
    if step.full_refresh:
        rebuild_table(step, rows, target)
    else:
        load_into_table(step, rows, target, edits)


def commit_changes(step: Step, changes: HeldChanges, target: Target) -> None:
    """The rest of a load, for a stage that has been checked and compared in one pass."""
    resume_load(step, changes.rows, target)
    with _one_load(step, changes.rows, target):
        merge_changes(step, changes, target)


def rebuild_table(step: Step, rows: DataFrame, target: Target) -> None:
    """Makes the table, or makes it again, as if these were its first rows."""
    rows = without_erased(step, rows, target)
    with _one_load(step, rows, target) as existing:
        if existing:
            require_masks_to_stay(step, target, existing)
        restart_deletes(step, target, ordered_deletes(rows, target))
        kept = rows.where(~F.expr(is_delete(target))) if target.delete_when else rows
        _rebuild(step, kept, target, existing and as_plain_table(existing))


def load_into_table(step: Step, rows: DataFrame, target: Target, edits: StoredEdits | None = None) -> None:
    """By the load rule. A table that does not exist is made."""
    if step.run.catalog.describe(step.table(target.table)) is None:
        return rebuild_table(step, rows, target)
    with _one_load(step, rows, target) as existing:
        assert existing
        if MEMBERS_PROPERTY in existing.properties:
            raise StepError(plain_load_refusal(target.table))
        _load_into(step, without_erased(step, rows, target), target, existing, edits or StoredEdits())


@contextlib.contextmanager
def _one_load(step: Step, rows: DataFrame, target: Target) -> Iterator[TableInfo | None]:
    """What comes before and after either kind of load. It gives the table as it is."""
    require_load_columns(rows, target)
    inserted, deleted = step.result.inserted, step.result.deleted
    yield require_writable(step, target.table, target.adopt)
    sync_table_properties(step, target)
    only_deleted = step.result.deleted > deleted and step.result.inserted == inserted
    if only_deleted:
        warn_if_emptied(step, target, step.spark.table(step.table(target.table)))


def require_load_columns(rows: DataFrame, target: Target) -> None:
    name_map(rows)  # refuses two columns of one name
    for purpose, names in (("keys", target.keys), ("order_by", target.order_by), ("replace_by", target.replace_by)):
        require_columns(rows, names, purpose)
    if target.on_update:
        require_columns(rows, list(target.on_update.by_column), "on_update")


def _rebuild(step: Step, rows: DataFrame, target: Target, existing: TableInfo | None) -> None:
    had = step.spark.table(step.table(target.table)).count() if existing else 0
    step.result.inserted += create_table(step, rows, target, existing)
    step.result.deleted += had


def _load_into(step: Step, rows: DataFrame, target: Target, existing: TableInfo, edits: StoredEdits) -> None:
    plan = plan_columns(rows, step.spark.table(step.table(target.table)).schema, target.table)
    if plan.absent and step.definition.kind == "export":  # any other has heeded its `on_lost_column`
        step.note(f"The new rows lack {', '.join(column.name for column in plan.absent)}, which the table keeps.")
    if target.load == "replace" and (plan.widened or needs_new_layout(target, existing)):
        note_reshaping(step, plan, target, existing)
        _rebuild(step, plan.full_rows(), target, existing)
    else:
        reshape_table(step, plan, target, existing)
        _load_rule(target.load)(step, plan, target, edits)


def _merge(step: Step, plan: ColumnPlan, target: Target, edits: StoredEdits) -> None:
    corrections = edits.corrections()
    remember_deletes(step, target, ordered_deletes(plan.rows, target))
    rows = without_deleted(step, plan.rows, target)
    rows = with_corrected_rows(step, rows, target, corrections) if corrections else rows
    if corrections is None and insert_past_watermark(step, rows, target):
        return
    if not merge_only_changes(step, rows, target):
        merge_rows(step, rows, target)


def _append(step: Step, plan: ColumnPlan, target: Target, edits: StoredEdits) -> None:
    if edits.removed is not None:
        replace_resent_rows(step, plan.full_rows(), target, edits.removed)
    elif corrections := edits.corrections():
        insert_and_edit(step, plan.rows, target, None, corrections)
    else:
        write_rows(step, plan.full_rows(), target)


def _replace(step: Step, plan: ColumnPlan, target: Target, _: StoredEdits) -> None:
    write_rows(step, plan.full_rows(), target, replacing=F.lit(True))


def _replace_by(step: Step, plan: ColumnPlan, target: Target, edits: StoredEdits) -> None:
    replace_groups(step, plan.full_rows(), target, edits.corrections())


def _load_rule(rule: LoadRule) -> Callable[[Step, ColumnPlan, Target, StoredEdits], None]:
    match rule:  # mypy fails if one is left out
        case "merge":
            return _merge
        case "append":
            return _append
        case "replace":
            return _replace
        case "replace_by":
            return _replace_by

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `parquet_views`

# CELL ********************

# ===== load/parquet_views.py =====
"""A name that is a view of one folder of Parquet. Each folder is a version, numbered by its time in milliseconds."""

import hashlib
import json
import re
import time
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from typing import Any


VIEW_ID = "view"
"""What the state log has for such a view's table_id."""

EMPTIED = 0
"""The version of a view that a rollback left without rows."""

_STATE_PROPERTY = "lakewright.files"
_FOLDER_NAME = re.compile(r"-(?P<version>\d{13})-(?P<table>[0-9a-f]{8})$")
_KEPT_MS = 7 * 86_400_000
"""As long as Delta keeps the files of a replaced version."""


@dataclass(frozen=True)
class FileView:
    name: str
    """Qualified and quoted."""
    owner: str = ""
    folder: str = ""
    version: int = -1
    fingerprint: str = "0"
    """It starts with the row count."""
    size: int = -1
    places: list[str] = field(default_factory=list)
    """The folders that hold its versions. There are several once its source was renamed."""

    @property
    def count(self) -> int:
        return int(self.fingerprint.split()[0])

    def query(self, files: Files) -> str:
        source = sql_name(without_globbing(files.url(self.folder)))
        return f"SELECT * FROM parquet.{source}{' WHERE false' if self.version == EMPTIED else ''}"

    def versions(self, files: Files) -> dict[int, str]:
        """Its folders, oldest first."""
        paths = [entry.path for parent in self.places for entry in files.entries(parent)]
        return dict(sorted((folder_version(path), path) for path in paths if is_folder_of(self.name, path)))


def file_view(name: str, info: TableInfo | None) -> FileView | None:
    if info is None or info.format != "view" or CONTENT_PROPERTY not in info.properties:
        return None
    state = json.loads(bytes.fromhex(info.properties.get(_STATE_PROPERTY, "")) or "{}")
    return FileView(**{**state, "name": name, "fingerprint": info.fingerprint})


def _table_tag(table: str) -> str:
    return hashlib.sha256(table.lower().encode()).hexdigest()[:8]


def new_version_folder(parent: str, run_id: str, table: str) -> str:
    """It is marked as this table's, since a view that was left behind under another name may use the same parent."""
    return f"{parent}/{run_id}-{time.time_ns() // 1_000_000}-{_table_tag(table)}"


def is_version_folder(path: str) -> bool:
    return bool(_FOLDER_NAME.search(path))


def is_folder_of(table: str, path: str) -> bool:
    return (found := _FOLDER_NAME.search(path)) is not None and found["table"] == _table_tag(table)


def folder_version(path: str) -> int:
    found = _FOLDER_NAME.search(path)
    assert found
    return int(found["version"])


def _parquet_bytes(files: Files, folder: str) -> int:
    return sum(entry.size for entry in files.entries(folder) if entry.name.endswith(".parquet"))


def is_intact(step: Step, view: FileView) -> bool:
    """Whether its files and its text are still those that it was given."""
    files = step.run.files
    return view.size == _parquet_bytes(files, view.folder) and step.run.catalog.view_text(view.name) == view.query(
        files
    )


def point_view(step: Step, view: FileView, old: FileView | None, shape: Any = None) -> FileView:
    """One change to the catalog, logged like a commit."""
    files, catalog = step.run.files, step.run.catalog
    places = sorted({*(old or view).places, view.folder.rpartition("/")[0]})
    view = replace(view, size=_parquet_bytes(files, view.folder), places=places)
    # In hexadecimal, as Spark hides a property whose value holds a word such as "password", or the "url" in "hourly".
    state = json.dumps({key: value for key, value in asdict(view).items() if key not in ("name", "fingerprint")})
    properties = {OWNER_PROPERTY: view.owner, CONTENT_PROPERTY: view.fingerprint, _STATE_PROPERTY: state.encode().hex()}
    catalog.ensure_schema_of(view.name)
    with step.writing(view.name, VIEW_ID, old.version if old else None) as record:
        if old:
            redefine_view(step.run, view.name, view.query(files), properties)
        else:
            step.spark.sql(
                f"CREATE VIEW {view.name} TBLPROPERTIES ({sql_properties(properties)}) AS {view.query(files)}"
            )
        record["version_after"] = view.version
        step.run.table_rows[record["table"]] = view.count
        catalog.remember(view.name, view_info(properties, shape))
    return view


def remove_expired_folders(files: Files, view: FileView, before: FileView) -> None:
    """A replaced folder stays for a while, for `rollback` and for queries that are still reading it."""
    expired = time.time_ns() // 1_000_000 - _KEPT_MS
    for (_, path), (replaced_at, _) in pairwise(view.versions(files).items()):
        if replaced_at < expired and path not in (view.folder, before.folder):
            files.remove(path)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ## staging
# 
# Gives a step its rows: the forms of a stage, the tables that it reads, and watermarks.

# MARKDOWN ********************

# ### `stage_secrets`, `child_notebook`, `held_watermarks`, `increment`, `places`, `reads`

# CELL ********************

# ===== staging/stage_secrets.py =====
"""A stage notebook runs elsewhere, and notes which secrets it fetched. Fetching them again lets this run hide them."""

import functools
import json


def hide_fetched_secrets(run: Run, notes: str) -> bool:
    """False if some cannot be hidden. `notes` is the file that stage/secret_notes.py writes."""
    try:
        text = run.files.read_text(notes)
        fetches = [] if text is None else json.loads(text)
    except Exception:
        return False
    all_hidden = True
    for fetch in fetches:
        try:
            read = functools.reduce(getattr, fetch["function"].split("."), run.host.utils)
            run.hide(read(*fetch["arguments"], **fetch["keywords"]))
        except Exception:
            all_hidden = False
    return all_hidden


# ===== staging/child_notebook.py =====
"""Runs a stage notebook, and makes its failure the step's."""

import math
import time


def run_others_notebook(step: Step, address: str, arguments: dict[str, str]) -> None:
    """One that lies in the workspace without being deployed, so that it leaves no notes."""
    if ending := _ending_of(step, address, arguments):
        raise StepError(_describe_ending(step, address, ending))


def run_own_notebook(step: Step, address: str, arguments: dict[str, str]) -> None:
    """One that pulls in stage/, and so notes the secrets that it fetches and the error that ends it."""
    run, files = step.run, step.run.files
    secret_notes = run.state_path(f"fetched_secrets/{step.name.lower()}.json")
    error_note = run.state_path(f"stage_errors/{run.id}.{step.name.lower()}.json")
    notes = {"lakewright_secret_notes": files.url(secret_notes), "lakewright_error_note": files.url(error_note)}
    ending = _ending_of(step, address, {**arguments, **notes})
    may_show = hide_fetched_secrets(run, secret_notes)
    noted = files.read_json(error_note) if isinstance(ending, Exception) else None
    files.remove(secret_notes)
    files.remove(error_note)
    if ending and not may_show:
        raise StepError(
            "The stage notebook failed. Its message is withheld, as it may hold a secret that this run could not "
            "fetch in order to hide it. Look at the notebook's own run."
        )
    if noted:
        raise StepError(f"The stage notebook failed: {explain_text(*noted, is_users=True)}")
    if ending:
        raise StepError(_describe_ending(step, address, ending))


def _ending_of(step: Step, address: str, arguments: dict[str, str]) -> Exception | str:
    """What it raised, or the text that it passed to exit. Empty where it went well."""
    seconds = max(1, math.ceil(step.deadline - time.monotonic()))
    try:
        said = step.run.host.run_notebook(address, seconds, arguments)
    except Exception as error:
        return error
    finally:
        step.run.catalog.forget_all()
    return said if said.strip() else ""


def _describe_ending(step: Step, address: str, ending: Exception | str) -> str:
    if isinstance(ending, str):
        if personal_at_hand():
            return "The stage notebook ended with a message, which is withheld, as it may quote a personal value."
        return step.run.redact(ending).strip()
    kind = type(ending)
    failure = f"The stage notebook failed: {explain_text(str(ending), kind.__module__, kind.__name__, is_users=True)}"
    if error_names(ending) & {"WorkflowException", "NotebookExecutionException"}:
        return f"{failure}\nIts own error is in the run of {address}, to which the output of this job's run links."
    return failure


# ===== staging/held_watermarks.py =====
"""A run with `--var` may load rows beyond a watermark while it leaves out others below them.

So the watermark is held where it stood, in the step's journal, until an ordinary run has read on from there.
"""

from collections.abc import Callable


def held_watermark(step: Step, column: str, largest: Callable[[str | None], str | None]) -> str | None:
    """`largest` gives the table's largest value up to a ceiling. Both are literals."""
    if not step.run.has_had_overrides:
        return largest(None)
    held, name = step.journal.value.get("held_watermarks", {}), column.lower()
    is_overridden = is_reached_by_override(step)
    if name not in held and not is_overridden:
        return largest(None)
    ceiling = held.get(name)
    literal = None if name in held and ceiling is None else largest(ceiling)
    step.reads_behind_watermark = True
    if is_overridden:
        step.journal.value["held_watermarks"] = {**held, name: literal}
        step.journal.save()
    else:
        step.on_success.append(lambda: _release_watermarks(step))
    return literal


def _release_watermarks(step: Step) -> None:
    if step.journal.value.pop("held_watermarks", None):
        step.note("Read on from the watermark that the table had before a run with --var.")
        step.journal.save()


# ===== staging/increment.py =====
"""is_incremental(): whether a stage may leave out what its target already holds."""


def is_incremental(step: Step, target: str) -> bool:
    """An empty table counts as none: a filter by its largest value would keep every row out of it for good."""
    table = step.table(target)
    info = None if step.full_refresh else step.run.catalog.describe(table)
    step.is_increment = info is not None and info.format != "view" and not step.spark.table(table).isEmpty()
    return step.is_increment


# ===== staging/places.py =====
"""Where a line of a stage's query was written."""


def place_of_line(line: int | str, index: int) -> str:
    """The place of the query's line `index`, from 0.

    `line` is where the query starts in its file. For a template it has a place for every line instead: in
    "3-5 6,cents:2" the fourth is the stage's line 6, which has words from the second line of the macro `cents`.
    """
    if isinstance(line, int):
        return str(line + index)
    places: list[str] = []
    for entry in line.split():
        lines, *macros = entry.split(",")
        first, _, last = lines.partition("-")
        used = "".join(f", line {number} of the macro {name}" for name, number in (each.split(":") for each in macros))
        places += [f"{number}{used}" for number in range(int(first), int(last or first) + 1)]
    return places[min(index, len(places) - 1)]


# ===== staging/reads.py =====
"""The tables that a stage reads and that its text does not show: Spark's analysed plan names them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from pyspark.sql import DataFrame


_NAME_PART = r"`(?:``|[^`])+`|\w+"
_TABLE_IN_PLAN = re.compile(rf"SubqueryAlias ((?:(?:{_NAME_PART})\.){{2,}}(?:{_NAME_PART}))$")


def computed_table(step: Step, expression: str) -> str:
    """The table that IDENTIFIER(expression) names, qualified and quoted."""
    try:
        name = step.spark.sql(f"SELECT {expression}").collect()[0][0]
    except Exception as error:
        raise StepError(f"IDENTIFIER({expression}) cannot be worked out: {explain(error)}") from None
    if not isinstance(name, str) or not re.fullmatch(rf"\s*({_NAME_PART})(\s*\.\s*({_NAME_PART}))*\s*", name):
        raise StepError(f"IDENTIFIER({expression}) gives {name!r}, which is no table's name.")
    parts = _name_parts(name)
    if len(parts) == 1 or re.search(r"[./:]", "".join(parts)):  # it may be a CTE, or a path
        return sql_name(*parts)
    return table_named_at_run_time(step, ".".join(parts))


def table_named_at_run_time(step: Step, name: str) -> str:
    """Like `Step.table`, for a name that may differ from those that the step declares."""
    name, reads = name.lower(), step.definition.reads
    short = step.in_own_catalog(name) or name
    if name not in reads:
        writer = reads.get(short) or _writer_of(short)
        _require_order(step, short, writer, behind_view=False)
        reads[name] = reads[short] = writer
    return step.table(name)


def verify_reads(step: Step, rows: DataFrame) -> None:
    """Sees to it that no rows come from a table before this run has written it."""
    declared = [step.table(name) for name in step.definition.reads]
    known = {_last_parts(step, _name_parts(table)) for table in declared}
    found = list(_tables_in_plan(step, rows))
    in_stage = {_last_parts(step, parts) for parts, _ in found}
    for table, writer in zip(declared, step.definition.reads.values(), strict=True):
        if writer is None and _last_parts(step, _name_parts(table)) not in in_stage:  # a check or a condition reads it
            info = step.run.catalog.describe(table)
            if info and info.format == "view":
                found.extend(_tables_in_plan(step, step.spark.table(table)))
    for parts, behind_view in found:
        if name := _name_in_project(step, parts):
            _require_order(step, name, _writer_of(name), behind_view=behind_view)
        if not behind_view and _last_parts(step, parts) not in known:
            _never_unchanged(step)


def _tables_in_plan(step: Step, rows: DataFrame) -> Iterator[tuple[list[str], bool]]:
    """Each table's or view's name in full, and whether it lies behind a view. LIMIT 0 spares listing their files."""
    plan = step.spark.sql(f"EXPLAIN EXTENDED SELECT 1 FROM {step.view(rows)} LIMIT 0").collect()[0][0]
    analysed = plan.partition("== Analyzed Logical Plan ==")[2].partition("\n== Optimized Logical Plan ==")[0]
    if "SubqueryAlias" not in analysed:
        _never_unchanged(step)
    view_depth = None
    for indent, node in re.findall(r"^([ :|]*[+:]- )(.*)$", analysed, re.MULTILINE):
        if view_depth is not None and len(indent) <= view_depth:
            view_depth = None
        if named := _TABLE_IN_PLAN.match(node):
            yield _name_parts(named[1].lower()), view_depth is not None
            view_depth = view_depth or len(indent)


def _name_parts(name: str) -> list[str]:
    return [part[1:-1].replace("``", "`") if part[0] == "`" else part for part in re.findall(_NAME_PART, name)]


def _last_parts(step: Step, parts: list[str]) -> str:
    """What a plan keeps of a name as it was written."""
    return ".".join(parts[-step.run.host.name_parts_in_plans :]).lower()


def _name_in_project(step: Step, parts: list[str]) -> str | None:
    """The `schema.table` by which a definition would write this table."""
    name, prefix = step.in_own_catalog(".".join(parts)), step.run.settings.schema_prefix.lower()
    return name.removeprefix(prefix) if name and name.startswith(prefix) else None


def _writer_of(table: str) -> str | None:
    """Of several formats, the one that waits for the others."""
    if writers := [step.name for step in STEPS.values() if table in step.writes]:
        return max(writers, key=lambda name: len(_upstream(name)))
    claims = {name: step.name for step in STEPS.values() for name in step.writes}
    fitting = [claim for claim in claims if claim.endswith("*") and table.startswith(claim[:-1])]
    return claims.get(max(fitting, key=len, default=""))


def _upstream(entity: str) -> set[str]:
    """The entity, and all that it waits for."""
    names, seen = [entity], {entity}
    for name in names:
        needs = set(STEPS[name].needs if name in STEPS else []) - seen
        seen |= needs
        names.extend(needs)
    return seen


def _waits_for(step: Step, table: str, writer: str) -> bool:
    """An export's tables are steps of their own, and to wait for one is not to wait for another."""
    upstream = _upstream(step.name)
    if writer in STEPS and STEPS[writer].kind == "export":
        steps = [STEPS[name] for name in upstream if name in STEPS]
        return any(writer in other.awaits_all or (table in other.reads and writer in other.needs) for other in steps)
    return writer in upstream


def _require_order(step: Step, table: str, writer: str | None, *, behind_view: bool) -> None:
    if writer is None or _waits_for(step, table, writer):
        return
    _never_unchanged(step)
    is_cycle = step.name in _upstream(writer)
    fault = f"It reads {table}{' through a view' if behind_view else ''}, " + (
        f"which {writer} writes only after this step: a cycle."
        if is_cycle
        else f"and its definition does not say that it needs {writer}, which writes it. Add `depends_on: [{writer}]`."
    )
    if writer in step.run.selected and is_cycle and not behind_view:
        raise StepError(fault)
    if writer in step.run.selected and not is_cycle and writer not in step.waited_for:
        raise MustWait(fault, writer)
    if f"Warning: {fault}" not in step.result.notes:
        step.warn(fault)


def _never_unchanged(step: Step) -> None:
    step.definition = replace(step.definition, repeatable=False, reads_only_tables=False)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `stages`, `watermark`

# CELL ********************

# ===== staging/stages.py =====
"""The five forms of a stage. Each gives the rows to load."""

import re
from collections.abc import Callable

from pyspark.sql import DataFrame


_STALE_PROPERTY = "lakewright.awaits_run"


def stage_source(step: Step, source: str) -> DataFrame:
    if step.run.catalog.describe(step.table(source)) is None:
        raise StepError(
            f"There is no stage file, and the source {source} does not exist. Add {step.name}.sql, or set `source`."
        )
    rows = step.spark.table(step.table(source))
    verify_reads(step, rows)
    return rows.drop(*HIDDEN_COLUMNS)


def watermark_in_name(literal: str) -> str:
    """A watermark between backticks, as in a path. Nothing can be escaped there."""
    text = literal_text(literal)
    if re.search(r"[`$\\{]", text):
        raise StepError(f"The watermark {literal} cannot be part of a name.")
    return text


def stage_query(step: Step, sql: str, *, file: str, line: int | str = 1) -> DataFrame:
    """`sql` starts with a line break; what follows is at `line` of the user's file."""
    step.origin, step.stage_sql = file, sql
    try:
        rows = step.spark.sql(sql)
        _ = rows.schema  # Spark Connect analyses a query only when asked
    except Exception as error:
        message = explain(error)
        located = re.search(r";? ?\(?line (\d+),? pos \d+\)?;?", str(error))
        if located:
            step.origin = f"{file}:{place_of_line(line, max(0, int(located[1]) - 2))}"
            message = message.replace(located[0].rstrip(";"), "").strip()
        raise StepError(message) from None
    visible = rows.drop(*HIDDEN_COLUMNS)
    name_map(visible)
    verify_reads(step, rows)
    return visible


def stage_view(
    step: Step, sql: str, *, source: str, file: str, line: int | str = 1, clauses: str = "", adopt: bool = False
) -> DataFrame:
    stage_query(step, sql, file=file, line=line)
    view = step.table(source)
    old = require_writable(step, source, adopt, "view")
    step.run.catalog.ensure_schema_of(view)
    step.check_may_write()
    (redefine_view if old else replace_view)(step.run, view, sql, {OWNER_PROPERTY: step.name}, clauses)
    step.run.catalog.forget(view)
    return step.spark.table(view).drop(*HIDDEN_COLUMNS)


def stage_table(
    step: Step, sql: str, *, source: str, file: str, line: int | str = 1, clauses: str = "", adopt: bool = False
) -> DataFrame:
    rows = stage_query(step, sql, file=file, line=line)
    refuse_untyped(rows.schema.fields)
    table = step.table(source)
    old = require_writable(step, source, adopt)
    properties = table_properties(step, rows.columns, old)
    if old and not re.search(r"(?i)\b(CLUSTER|PARTITIONED)\s+BY\b", clauses) and old.clusters_automatically:
        clauses = f"CLUSTER BY AUTO {clauses}"
    with step.committing(table):
        step.spark.sql(f"CREATE OR REPLACE TABLE {table} USING delta {with_properties(clauses, properties)} AS {sql}")
    return step.spark.table(table).drop(*HIDDEN_COLUMNS)


def stage_notebook(step: Step, path: str, *, source: str, target: str, file: str | None = None) -> DataFrame:
    """Runs a user's notebook: our copy of `file`, or without one, the workspace's own notebook at `path`."""
    run, settings, table = step.run, step.run.settings, step.table(source)
    step.origin = file or path
    address = run.host.notebook_address(settings.project, settings.notebook_folder, path) if file else path
    before = run.catalog.describe(table)
    version = run.catalog.version(table) if before and before.head else None
    run.catalog.ensure_schema_of(table)
    step.check_may_write()
    is_view_untouched = _watch_view(run, table) if before and before.format == "view" else None
    arguments = {
        "source_table": settings.schema_prefix + source,
        "target_table": settings.schema_prefix + target,
        "catalog_name": step.catalog_name,
    }
    (run_own_notebook if file else run_others_notebook)(step, address, arguments)

    after = run.catalog.describe(table)
    is_as_before = False
    if before and after and version is not None and after.id == before.id:
        is_as_before = all(commit.is_upkeep for commit in run.catalog.history.commits_after(table, version))
    if after is None or is_as_before or (is_view_untouched and is_view_untouched(after)):
        raise StepError(f"The stage notebook ended without writing {source}. End it with write_stage(rows).")
    if before is None and after.format in ("delta", "view"):  # so that another form of stage may take its place
        kind = "VIEW" if after.format == "view" else "TABLE"
        step.spark.sql(f"ALTER {kind} {table} SET TBLPROPERTIES ({sql_properties({OWNER_PROPERTY: step.name})})")
        run.catalog.forget(table)
    return step.spark.table(table).drop(*HIDDEN_COLUMNS)


def _watch_view(run: Run, view: str) -> Callable[[TableInfo], bool]:
    """A view has no version, so it is marked. Where a new definition may keep the mark, the catalog's time tells."""
    run.spark.sql(f"ALTER VIEW {view} SET TBLPROPERTIES ({sql_properties({_STALE_PROPERTY: run.id})})")

    def altered_at() -> object:
        return run.catalog.altered_at(view) if run.host.views_have_grants else None

    marked_at = altered_at()
    return lambda now: _STALE_PROPERTY in now.properties and (marked_at is None or altered_at() in (marked_at, None))


# ===== staging/watermark.py =====
"""{{ watermark(column) }}: the largest value in the target that is not of the future, as a literal."""

import contextlib

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


_NUMBER_TYPES = ("tinyint", "smallint", "int", "bigint", "decimal")


def watermark(step: Step, target: str, column: str, default: str = "'1900-01-01'") -> str:
    def largest(ceiling: str | None) -> str | None:
        known = None if ceiling else remembered_watermark(step, target, column)
        return known or _largest(step, target, column, ceiling)

    literal = held_watermark(step, column, largest) or default
    step.result.watermark = masked_value(column, literal_text(literal))

    def after_load() -> None:
        with contextlib.suppress(Exception):  # in doubt, the next run reads the stage
            step.is_caught_up = bool(caught_up_with_watermark(step, target, column, literal))

    if step.definition.past_watermark:
        step.on_success.append(after_load)
    return literal


@fast_path
def caught_up_with_watermark(step: Step, target: str, column: str, used: str) -> bool:
    """Spares the next run a stage that could only give rows which this load had.

    Each loaded value is at least the watermark that was `used`, so the next is no lower, and lets no other row through.
    That fails where a value lies in the future, and where text was compared with a number or a time.
    """
    result, info = step.result, step.run.catalog.describe(step.table(target))
    if step.reads_behind_watermark or not (info and result.inserted + result.updated):
        return False
    stored = step.spark.table(step.table(target))
    kind = _watermark_type(stored, column)
    if kind is None or (kind.startswith("string") and not used.startswith(("'", '"'))):
        return False
    if kind.partition("(")[0] in _NUMBER_TYPES:
        return True
    largest, is_ahead = _largest_value(stored, column, kind, info)
    literal = _as_literal(largest, kind)
    if literal and not is_ahead and not is_masked(column):
        step.run.remembered.setdefault(step.name, {})["watermark"] = [info.fingerprint, column, literal]
    return not is_ahead


@fast_path
def remembered_watermark(step: Step, target: str, column: str) -> str | None:
    """The one that the last load read after its commit, if the table still has the same rows."""
    known = step.run.remembered.get(step.name, {}).get("watermark")
    info = step.run.catalog.describe(step.table(target)) if known and not step.full_refresh else None
    if not (known and info and known[2] and known[:2] == [info.fingerprint, column]):
        return None
    step.watermarks[column] = known[2]
    return known[2]


def _largest(step: Step, target: str, column: str, ceiling: str | None) -> str | None:
    """A time that lay in the future when it was loaded does not count, or no row of the present would load again."""
    table = step.table(target)
    info = None if step.full_refresh else step.run.catalog.describe(table)
    if info is None:
        return None
    stored = step.spark.table(table)
    kind = _watermark_type(stored, column)
    if kind is None:
        return None
    if UNKNOWN_KEY_PROPERTY in info.properties:
        stored = stored.where(f"NOT coalesce({info.properties[UNKNOWN_KEY_PROPERTY]}, false)")
        if _watermark_type(stored, "is_inferred"):
            stored = stored.where("NOT coalesce(is_inferred, false)")
    if ceiling:
        stored = stored.where(column_of(column) <= F.expr(ceiling))
    largest, is_ahead = _largest_value(stored, column, kind, info)
    if not is_ahead:
        literal = _as_literal(largest, kind)
        if literal and not ceiling and UNKNOWN_KEY_PROPERTY not in info.properties:
            step.watermarks[column] = literal
        return literal
    value, is_future = column_of(column), _is_future(column, kind, info)
    fault = f"{target} has rows whose {column} lies in the future, up to {masked_value(column, largest)}"
    groups = [name.lower() for name in step.definition.replace_by]
    if groups and column.lower() not in groups:  # read again, such a row would take the place of its whole group
        step.warn(f"{fault}. So does the watermark, and no earlier row loads until you mend or delete them.")
        return _as_literal(largest, kind)
    if column not in step.future_values:
        step.warn(f"{fault}. The watermark passes over them; mend them at their source.")
    step.future_values[column] = stored.where(is_future).select(value)
    return _as_literal(stored.where(~is_future).select(_as_text(F.max(value), kind)).collect()[0][0], kind)


def _watermark_type(stored: DataFrame, column: str) -> str | None:
    return next((c.dataType.simpleString() for c in stored.schema.fields if c.name.lower() == column.lower()), None)


def _largest_value(stored: DataFrame, column: str, kind: str, info: TableInfo) -> tuple[str | None, bool]:
    """As text, and whether it lies in the future. Delta answers a bare max from its statistics."""
    value = column_of(column)
    largest = stored.select(F.max(value).alias(column))
    text, is_ahead = largest.select(_as_text(value, kind), _is_future(column, kind, info)).collect()[0]
    return text, bool(is_ahead)


def _is_future(column: str, kind: str, info: TableInfo) -> Column:
    """False for a value that is no time. Text is one if it starts with an ISO 8601 date."""
    value, moment = column_of(column), F.timestamp_millis(F.lit(info.modified_ms + MAX_AHEAD_OF_UTC.seconds * 1000))
    if kind == "string":
        return value.rlike(r"^\d{4}-\d\d-\d\d") & (F.substring(value, 1, 10) > F.date_format(moment, "yyyy-MM-dd"))
    return value > moment.cast(kind) if kind in ("date", "timestamp", "timestamp_ntz") else F.lit(False)


def _as_text(value: Column, kind: str) -> Column:
    """Spark writes the text, as Python's datetime would bring the driver's time zone into it."""
    if kind == "timestamp":
        return F.date_format(value, "yyyy-MM-dd HH:mm:ss.SSSSSSXXX")
    return F.hex(value) if kind == "binary" else value.cast("string")


def _as_literal(text: str | None, kind: str) -> str | None:
    if text is None:
        return None
    if kind == "string":
        return sql_literal(text)
    prefix = {"timestamp": "TIMESTAMP ", "timestamp_ntz": "TIMESTAMP_NTZ ", "date": "DATE ", "binary": "X"}.get(kind)
    return f"{prefix}'{text}'" if prefix else f"CAST({sql_literal(text)} AS {kind})"

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ## actions
# 
# Work beside the graph: rollback, maintain, clean and scenario tests.

# MARKDOWN ********************

# ### `clean`, `diff_columns`, `table_patterns`, `diff_sides`

# CELL ********************

# ===== actions/clean.py =====
"""`lakewright clean`: removes what Lakewright made under a target's schema_prefix, and nothing else."""

from typing import cast


@lakewright_action("clean")
def _clean_steps(run: Run) -> list[StepDefinition]:
    return [StepDefinition("clean", _clean_sandbox, kind="clean")]


def _clean_sandbox(step: Step) -> None:
    settings = step.run.settings
    if not settings.schema_prefix or not step.run.files.root.endswith(f"/sandboxes/{settings.schema_prefix}"):
        raise StepError("This target has no schema_prefix, so it is no sandbox.")
    step.run.is_logged = False  # the sandbox's own log goes too
    asked = cast(CleanArguments, settings.arguments)
    found: CleanedTables = {"removed": [], "kept": []}
    # Only the project's own schemas: the prefix of one sandbox may be the start of another's.
    for schema in (settings.schema_prefix + name for name in asked["schemas"]):
        qualified = sql_name(step.catalog_name, schema)
        try:
            names = [
                row["tableName"]
                for row in step.spark.sql(f"SHOW TABLES IN {qualified}").collect()
                if not row["isTemporary"]
            ]
        except Exception as error:
            if is_missing_table(error):
                continue
            raise
        kept = len(found["kept"])
        for name in names:
            table = sql_name(step.catalog_name, schema, name)
            info = step.run.catalog.describe(table)
            is_ours = info is not None and OWNER_PROPERTY in info.properties
            found["removed" if is_ours else "kept"].append(f"{schema}.{name}")
            if info and is_ours and not asked["preview"]:
                step.check_may_write()
                step.spark.sql(f"DROP {'VIEW' if info.format == 'view' else 'TABLE'} {table}")
        if len(found["kept"]) == kept and not asked["preview"]:
            step.spark.sql(f"DROP SCHEMA IF EXISTS {qualified} RESTRICT")
    if not asked["preview"]:
        step.run.remembered.clear()
        for folder in ("bronze", "processed", step.run.state_path("steps")):
            step.run.files.remove(folder)
    step.result.output = found


# ===== actions/diff_columns.py =====
"""The columns of two tables: how they differ, and each shared one in a form that compares exactly."""

from collections.abc import Collection
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import types as T


_EXACT_JSON = (
    "map('ignoreNullFields', 'false', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSSXXX', "
    "'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
)


@dataclass(frozen=True)
class ComparedColumn:
    """Each pair is for the side after, and the side before."""

    name: str
    values: tuple[str, str]
    """SQL of one type, which is equal exactly when the values are."""
    texts: tuple[str, str]
    """SQL that shows such a value, which stands at @."""

    def text(self, value: str, side: int) -> str:
        return self.texts[side].replace("@", value)


def exact_json(value: str) -> str:
    return f"to_json({value}, {_EXACT_JSON})"


def own_records(spec: DiffTable) -> list[str]:
    """The columns in which a table remembers how its rows came."""
    return [*HIDDEN_COLUMNS, *(["_seen"] if spec["versions"] else [])]


def _present_names(rows: DataFrame, was: dict[str, list[str]]) -> list[str]:
    stored, renamed = set(map(str.lower, rows.columns)), {}
    for name, earlier in was.items():
        if name.lower() not in stored and (held := [old for old in earlier if old.lower() in stored]):
            renamed[held[-1].lower()] = name
    return [renamed.get(name.lower(), name) for name in rows.columns]


def under_present_names(rows: DataFrame, was: dict[str, list[str]]) -> DataFrame:
    return rows.toDF(*_present_names(rows, was)) if was else rows


def changes_of_columns(
    stored: tuple[DataFrame, DataFrame], was: dict[str, list[str]], left_out: list[str]
) -> list[DiffOfColumn]:
    after, before = (
        dict(zip(map(str.lower, _present_names(rows, was)), rows.schema.fields, strict=True)) for rows in stored
    )
    changes: list[DiffOfColumn] = []
    for name in (name for name in {**after, **before} if name not in left_out):
        new, old = after.get(name), before.get(name)
        new_type, old_type = (field.dataType.simpleString() if field else None for field in (new, old))
        if not new or not old:
            column = (new or before[name]).name
            changes.append(
                {"column": column, "change": "added" if new else "dropped", "before": old_type, "after": new_type}
            )
            continue
        if new.name != old.name:
            changes.append({"column": new.name, "change": "renamed", "before": old.name, "after": new.name})
        if new_type != old_type:
            changes.append({"column": new.name, "change": "retyped", "before": old_type, "after": new_type})
    return changes


def compared_columns(after: DataFrame, before: DataFrame, left_out: Collection[str]) -> list[ComparedColumn]:
    earlier = {field.name.lower(): field.dataType for field in before.schema.fields}
    return [
        _compared_column(field.name, field.dataType, earlier[field.name.lower()])
        for field in after.schema.fields
        if field.name.lower() in earlier and field.name.lower() not in left_out
    ]


def _compared_column(name: str, new: T.DataType, old: T.DataType) -> ComparedColumn:
    column = sql_name(name)
    after, before = _exact_value(column, new), _exact_value(column, old)
    if new.simpleString() == old.simpleString():
        return ComparedColumn(name, (after, before), (_value_text("@", new), _value_text("@", old)))
    if {family_of(new.jsonValue()), family_of(old.jsonValue())} in ({"number"}, {"time"}):
        # Each side keeps its own value whole, so no rounding can make two of them equal.
        both = named_struct(
            {f"_{side}": f"try_cast({column} AS {kind.simpleString()})" for side, kind in enumerate((new, old))}
        )
        return ComparedColumn(name, (both, both), (_value_text("@._0", new), _value_text("@._1", old)))
    return ComparedColumn(name, (_value_text(after, new), _value_text(before, old)), ("@", "@"))


def _exact_value(value: str, kind: T.DataType, depth: int = 0) -> str:
    """Maps and variants have no equality of their own, at any depth, and a collation's may ignore letter case."""
    item = f"_item_{depth}"
    if isinstance(kind, T.MapType):
        parts = {"key": kind.keyType, "value": kind.valueType}
        entry = named_struct({name: _exact_value(f"{item}.{name}", of, depth + 1) for name, of in parts.items()})
        return f"array_sort(transform(map_entries({value}), {item} -> {entry}))"
    if isinstance(kind, T.ArrayType):
        inner = _exact_value(item, kind.elementType, depth + 1)
        return value if inner == item else f"transform({value}, {item} -> {inner})"
    if isinstance(kind, T.StructType):
        plain = {field.name: f"{value}.{sql_name(field.name)}" for field in kind.fields}
        exact = {field.name: _exact_value(plain[field.name], field.dataType, depth) for field in kind.fields}
        return value if exact == plain else f"if({value} IS NULL, NULL, {named_struct(exact)})"
    if kind.simpleString() == "variant":
        return f"to_json({value})"
    return f"collate({value}, 'UTF8_BINARY')" if kind.simpleString().startswith("string collate") else value


def _value_text(value: str, kind: T.DataType) -> str:
    if isinstance(kind, (T.MapType, T.ArrayType, T.StructType)):
        return exact_json(value)
    return f"hex({value})" if isinstance(kind, T.BinaryType) else f"CAST({value} AS STRING)"


# ===== actions/table_patterns.py =====
"""The stored tables that a name such as `bronze.sales_*` stands for."""


def tables_named_like(run: Run, pattern: str, catalog: list[str], schema_prefix: str) -> list[str]:
    """As `schema.table`, without the prefix."""
    schema, start = pattern.removesuffix("*").split(".", 1)
    try:
        listing = run.spark.sql(f"SHOW TABLES IN {sql_name(*catalog, schema_prefix + schema)}")
        found = [row["tableName"] for row in listing.where("NOT isTemporary").collect()]
    except Exception as error:
        if is_missing_table(error):
            return []
        raise
    return [f"{schema}.{name}" for name in found if name.startswith(start)]


# ===== actions/diff_sides.py =====
"""Where `diff` finds a table's rows: on a target as it is now, or as they were before a run."""

import contextlib
import re
from collections.abc import Iterator

from pyspark.sql import DataFrame


_LOST_FILE = re.compile(r"FileNotFound|NoSuchFile|FAILED_READ_FILE|DELTA_FILE_NOT_FOUND")
_KEEP_LONGER = (
    "Compare with a later run. To keep versions longer, set delta.deletedFileRetentionDuration under properties."
)


class NoEarlierRows(Exception):
    """It is in the nature of the table, and no fault."""


class TargetTables:
    """Takes names as the project writes them: `schema.table`."""

    def __init__(self, run: Run, catalog: list[str], schema_prefix: str) -> None:
        self.run, self.catalog, self.schema_prefix = run, catalog, schema_prefix

    def table(self, name: str) -> str:
        schema, table = name.split(".", 1)
        return sql_name(*self.catalog, self.schema_prefix + schema, table)

    def named_like(self, pattern: str) -> list[str]:
        return tables_named_like(self.run, pattern, self.catalog, self.schema_prefix)

    def exists(self, name: str) -> bool:
        return self.run.catalog.describe(self.table(name)) is not None

    def rows(self, name: str) -> DataFrame | None:
        return self.run.spark.table(self.table(name)) if self.exists(name) else None

    def is_known_to_be_same(self, _name: str) -> bool:
        """As the table of that name in this run's target, without a look at its rows."""
        return False

    @contextlib.contextmanager
    def explaining_lost_files(self, _name: str) -> Iterator[None]:
        yield


def other_target(run: Run, asked: DiffArguments) -> TargetTables:
    """Spark calls the tables of a catalog that it cannot see missing, and each would then count as new."""
    against = asked["against"]
    assert against
    there = TargetTables(run, against["catalog"], against["schema_prefix"])
    names = [*(spec["table"] for spec in asked["tables"]), "lakewright.runs"]
    try:
        if any(there.named_like(name) if name.endswith("*") else there.exists(name) for name in names):
            return there
        cause = "None of its tables was found."
    except Exception as error:
        cause = explain(error)
    raise StepError(
        f"{run.settings.target} cannot reach the tables of {against['name']} in {'.'.join(there.catalog)}. {cause}\n"
        f"Check that {against['name']} has had a run, that its catalog can be seen from this workspace, and that the "
        f"identity which runs {run.settings.target} may read it."
    )


class EarlierTables(TargetTables):
    def __init__(self, now: TargetTables, before: DiffRun) -> None:
        super().__init__(now.run, now.catalog, now.schema_prefix)
        self._before = before
        self._writes = {sql_name(*write["table"].split(".")): write for write in before["writes"]}
        self._versions: dict[str, int | None] = {}

    def rows(self, name: str) -> DataFrame | None:
        table = self.table(name)
        info, write = self.run.catalog.describe(table), self._writes.get(table)
        if view := file_view(table, info):
            return self._exported_rows(name, view, write)
        if (info and info.format != "delta") or (write and _was_a_view(write)):
            raise NoEarlierRows("It is or was a view, which keeps no earlier rows.")
        if write and write["version_before"] is None:
            return None
        if self._was_dropped(name, info):
            raise StepError(f"{name} was dropped or made again since run {self._before['run']}, with its history.")
        version = self._version(name) if info else None
        if version is None:
            return None
        try:
            rows = self.run.spark.sql(f"SELECT * FROM {table} VERSION AS OF {version}")
            _ = rows.schema  # Spark Connect analyses a query only when asked
        except Exception as error:
            raise self._gone(name, explain(error)) from None
        return rows

    def is_known_to_be_same(self, name: str) -> bool:
        info: TableInfo | None = self.run.catalog.describe(self.table(name))
        version = self._version(name) if info and info.head and not self._was_dropped(name, info) else None
        return bool(info and info.head and version is not None and info.head().content_version <= version)

    def _was_dropped(self, name: str, info: TableInfo | None) -> bool:
        """Since the run wrote it. A table that is made again counts its versions from 0."""
        write = self._writes.get(self.table(name))
        return write is not None and (info is None or write["table_id"] not in (None, info.id))

    @contextlib.contextmanager
    def explaining_lost_files(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, StepError) or not any(map(_LOST_FILE.search, error_names(error))):
                raise
            raise self._gone(
                name, f"Its files, or a dimension's, are gone, as after a VACUUM: {explain(error)}"
            ) from None

    def _gone(self, name: str, cause: str) -> StepError:
        return StepError(
            f"{name} can no longer be read as it was before run {self._before['run']}. {cause}\n{_KEEP_LONGER}"
        )

    def _version(self, name: str) -> int | None:
        """None where the table was made later. One that the run did not write may have changed since."""
        if write := self._writes.get(self.table(name)):
            return write["version_before"]
        if name not in self._versions:
            self._versions[name] = self._version_at_start(name)
        return self._versions[name]

    def _version_at_start(self, name: str) -> int | None:
        for commit in self.run.catalog.history.commits(self.table(name)):
            if commit.modified_ms < self._before["started_ms"]:
                return commit.version
            if commit.version == 0:
                return None
        raise self._gone(name, "Its log does not go back so far.")

    def _exported_rows(self, name: str, view: FileView, write: TableWrite | None) -> DataFrame | None:
        files = self.run.files
        folders = view.versions(files)
        if write and write["version_before"] in (None, EMPTIED):
            return None if write["version_before"] is None else self.run.spark.table(view.name).limit(0)
        earlier = (version for version in folders if version < self._before["started_ms"])
        version = write["version_before"] if write else max(earlier, default=None)
        if version is None or version not in folders:
            raise StepError(f"No export of {name} from before run {self._before['run']} is kept.")
        return self.run.spark.read.parquet(without_globbing(files.url(folders[version])))


def _was_a_view(write: TableWrite) -> bool:
    before, after = write["version_before"], write["version_after"]
    is_renumbered = before is not None and after is not None and before > after
    return write["table_id"] in (VIEW_ID, QUERY_VIEW_ID) or is_renumbered

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `diff_members`, `diff_rows`, `diff`, `erase_findings`

# CELL ********************

# ===== actions/diff_members.py =====
"""Takes out of two tables what may differ though they say the same: surrogate keys, and the times of runs."""

from typing import cast

from pyspark.sql import DataFrame


def has_columns(frames: list[DataFrame], names: list[str]) -> bool:
    return all({name.lower() for name in names} <= set(map(str.lower, rows.columns)) for rows in frames)


def without_unknown_member(rows: DataFrame, spec: DiffTable) -> DataFrame:
    key = spec["surrogate_key"]
    return rows.where(f"NOT {sql_name(key)} <=> {spec['unknown_key']}") if key and has_columns([rows], [key]) else rows


def comparable_rows(
    step: Step, spec: DiffTable, sides: tuple[TargetTables, TargetTables], pair: list[DataFrame], notes: list[str]
) -> tuple[list[DataFrame], list[str]]:
    """Also gives the dimensions whose keys stay numbers, as their members are not known."""
    asked, unseen = cast(DiffArguments, step.run.settings.arguments), []
    left_out = [*own_records(spec), *filter(None, [spec["surrogate_key"]])]
    pair = [rows.drop(*left_out) for rows in _members(asked, spec, pair)]
    if _goes_by_position(asked, spec):
        notes.append("It has no effective_from, so a key's versions were matched from the latest back, not by time.")
    dimensions = {dimension["table"]: dimension for dimension in asked["dimensions"]}
    for column, name in spec["points_at"].items():
        if not has_columns(pair, [column]) or column.lower() in asked["ignore"]:
            continue
        if known := _members_by_key(asked, dimensions[name], sides):
            unknown = dimensions[name]["unknown_key"]
            pair = [_pointing(step, rows, column, each, unknown) for rows, each in zip(pair, known, strict=True)]
        else:
            notes.append(f"{column} was compared by its number, as the members of {name} are not on both sides.")
            unseen.append(name)
    return pair, unseen


def _goes_by_position(asked: DiffArguments, spec: DiffTable) -> bool:
    """Two targets never ran at the same moments."""
    return bool(asked["against"] and spec["versions"] and not spec["versions"]["is_dated"])


def _members(asked: DiffArguments, spec: DiffTable, pair: list[DataFrame]) -> list[DataFrame]:
    pair, versions = [without_unknown_member(rows, spec) for rows in pair], spec["versions"]
    if not (versions and _goes_by_position(asked, spec)):
        return pair
    if not has_columns(pair, [*spec["keys"], versions["start"], versions["end"]]):
        return pair
    start, end = sql_name(versions["start"]), sql_name(versions["end"])
    back = f"row_number() OVER (PARTITION BY {sql_names(spec['keys'])} ORDER BY {start} DESC) - 1"
    is_open = f"{end} IS NULL"
    if open_end := versions["open_end"]:  # which another tool may have written in any zone
        is_open += f" OR CAST({end} AS DATE) >= date_sub(DATE {sql_literal(open_end[:10])}, 1)"
    values = {
        versions["start"]: f"if({back} = 0, 'latest', concat('latest - ', {back}))",
        versions["end"]: f"if({is_open}, 'open', 'ended')",
    }
    return [rows.selectExpr(*_replacing(rows, values)) for rows in pair]


def _replacing(rows: DataFrame, values: dict[str, str]) -> list[str]:
    given = {name.lower(): value for name, value in values.items()}
    return [f"{given.get(name.lower(), sql_name(name))} AS {sql_name(name)}" for name in rows.columns]


def _members_by_key(
    asked: DiffArguments, spec: DiffTable, sides: tuple[TargetTables, TargetTables]
) -> list[DataFrame] | None:
    """For each side, the surrogate keys, each with a text that names its member and version."""
    try:
        after, before = (side.rows(spec["table"]) for side in sides)
    except NoEarlierRows:
        return None
    if asked["against"]:  # a sandbox that lacks the dimension took its keys from the other target's, by --defer
        after, before = before if after is None else after, after if before is None else before
    if after is None or before is None:
        return None
    pair = [under_present_names(rows, spec["was"]) for rows in (after, before)]
    key, versions = spec["surrogate_key"], spec["versions"]
    if not (key and has_columns(pair, [key, *spec["keys"]])):
        return None
    names = [*spec["keys"], *([versions["start"]] if versions and has_columns(pair, [versions["start"]]) else [])]
    member = exact_json(named_struct({name: sql_name(name) for name in names}))
    return [
        rows.selectExpr(f"{sql_name(key)} AS _lakewright_key", f"{member} AS _lakewright_member")
        for rows in _members(asked, spec, pair)
    ]


def _pointing(step: Step, rows: DataFrame, column: str, members: DataFrame, unknown_key: int) -> DataFrame:
    key = sql_name(column)
    pointed_at = f"""CASE WHEN {key} = {unknown_key} THEN 'the unknown member'
        ELSE coalesce(_lakewright_member, concat('no member: ', {key})) END"""
    return step.spark.sql(f"""
        SELECT {", ".join(_replacing(rows, {column: pointed_at}))} FROM {step.view(rows)}
        LEFT JOIN (
            SELECT _lakewright_key, min(_lakewright_member) AS _lakewright_member
            FROM {step.view(members)} GROUP BY _lakewright_key
        ) ON {key} = _lakewright_key""")


# ===== actions/diff_rows.py =====
"""Compares two tables' rows by their values, never by a hash.

Equal rows cancel each other, one for one. A key that is then left with one row on each side has changed. Any other row
that is left was added or removed.
"""

from typing import Any

from pyspark.sql import DataFrame


_AFTER, _BEFORE = 0, 1
_HAS_CHANGED = "(_added = 1 AND _removed = 1)"


def compare_rows(
    step: Step, pair: tuple[DataFrame, DataFrame], columns: list[ComparedColumn], most_samples: int, found: TableDiff
) -> None:
    """Fills in the counts and samples of `found`, by its keys. Without any, the whole row is the key."""
    wanted = {key.lower() for key in found["keys"]}
    by_alias = {f"_{position}": column for position, column in enumerate(columns)}
    keys = [alias for alias, column in by_alias.items() if not wanted or column.name.lower() in wanted]
    others = [alias for alias in by_alias if alias not in keys]
    differences = step.materialize(_differences(step, pair, by_alias, keys, others))
    found["added"], found["removed"], found["changed"], *counts = differences.selectExpr(
        *(f"coalesce(sum(if({_HAS_CHANGED}, 0, {count})), 0)" for count in ("_added", "_removed")),
        f"count_if({_HAS_CHANGED})",
        *(f"count_if({_HAS_CHANGED} AND {_value_differs(alias)})" for alias in others),
    ).collect()[0]
    found["columns"] = {by_alias[alias].name: count for alias, count in zip(others, counts, strict=True) if count}
    if most_samples and found["added"] + found["removed"] + found["changed"]:
        rows = _sampled_differences(step, differences, by_alias, keys, most_samples)
        found["samples"] = [_as_sample(step, row, by_alias, keys if wanted else []) for row in rows]


def _value_differs(alias: str) -> str:
    return f"NOT _after.{alias} <=> _before.{alias}"


def _differences(
    step: Step,
    pair: tuple[DataFrame, DataFrame],
    columns: dict[str, ComparedColumn],
    keys: list[str],
    others: list[str],
) -> DataFrame:
    """A row for each key that differs, with how many of its rows are left on each side, and one of each side."""
    after, before = (
        rows.selectExpr(*(f"{column.values[side]} AS {alias}" for alias, column in columns.items()), f"{sign} AS _sign")
        for side, (rows, sign) in enumerate(zip(pair, (1, -1), strict=True))
    )
    surplus = after.union(before).groupBy(*columns).sum("_sign").toDF(*columns, "_surplus").where("_surplus <> 0")
    row = named_struct({alias: alias for alias in others})
    measures = [
        "sum(greatest(_surplus, 0)) AS _added",
        "sum(greatest(-_surplus, 0)) AS _removed",
        f"first(if(_surplus > 0, {row}, NULL), true) AS _after",
        f"first(if(_surplus < 0, {row}, NULL), true) AS _before",
    ]
    grouping = f"GROUP BY {', '.join(keys)}" if keys else ""
    return step.spark.sql(f"SELECT {', '.join([*keys, *measures])} FROM {step.view(surplus)} {grouping}")


def _sampled_differences(
    step: Step, differences: DataFrame, columns: dict[str, ComparedColumn], keys: list[str], most: int
) -> list[Any]:
    """Those of the lowest keys, so that asking again gives the same."""

    def texts(side: int, row: str) -> str:
        values = (column.text(alias if alias in keys else f"{row}.{alias}", side) for alias, column in columns.items())
        return f"array({', '.join(map(text_for_sample, values))})"

    differing = ", ".join("false" if alias in keys else _value_differs(alias) for alias in columns)
    shown = f"{texts(_AFTER, '_after')} AS after, {texts(_BEFORE, '_before')} AS before, array({differing}) AS differs"
    kinds = {
        "changed": (_HAS_CHANGED, "1L"),
        "added": (f"_added > 0 AND NOT {_HAS_CHANGED}", "_added"),
        "removed": (f"_removed > 0 AND NOT {_HAS_CHANGED}", "_removed"),
    }
    view, order = step.view(differences), f"ORDER BY {', '.join(keys)}" if keys else ""
    queries = [
        f"SELECT '{change}' AS change, {count} AS copies, {shown} "
        f"FROM (SELECT * FROM {view} WHERE {condition} {order} LIMIT {int(most)})"
        for change, (condition, count) in kinds.items()
    ]
    return step.spark.sql(" UNION ALL ".join(queries)).collect()


def _as_sample(step: Step, row: Any, columns: dict[str, ComparedColumn], keys: list[str]) -> DiffSample:
    change = row["change"]

    def values(side: str, aliases: list[str]) -> dict[str, str | None]:
        texts = dict(zip(columns, row[side], strict=True))
        return {columns[a].name: masked_value(columns[a].name, sample_text(step, texts[a])) for a in aliases}

    shown = [
        a
        for a, differs in zip(columns, row["differs"], strict=True)
        if (differs if change == "changed" else a not in keys)
    ]
    return {
        "change": change,
        "key": values("before" if change == "removed" else "after", keys),
        "before": {} if change == "added" else values("before", shown),
        "after": {} if change == "removed" else values("after", shown),
        "rows": row["copies"],
    }


# ===== actions/diff.py =====
"""`lakewright diff`: compares each table with another target's, or with what it was before a run."""

from functools import partial
from typing import cast

from pyspark.sql import DataFrame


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


# ===== actions/erase_findings.py =====
"""What a step of an erasure is asked, and what it has to tell."""

from typing import cast


ERASE_ACTION = "erase"


def is_erasure_preview(step: Step) -> bool:
    return bool(step.run.settings.arguments.get("preview"))


def erasure_findings(step: Step) -> ErasureFindings:
    step.result.output = step.result.output or {"removed": [], "remaining": []}
    return cast(ErasureFindings, step.result.output)


def note_removal(step: Step, removal: Removal) -> None:
    erasure_findings(step)["removed"].append(removal)


def note_remainder(step: Step, place: str, what: str) -> None:
    """Of data that stays until somebody acts."""
    remainder: Remainder = {"place": place, "kind": "data", "what": what, "until": None}
    if remainder not in (remaining := erasure_findings(step)["remaining"]):
        remaining.append(remainder)

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `erase_folders`, `erase_results`, `erase_table`, `erase_history`

# CELL ********************

# ===== actions/erase_folders.py =====
"""Erases from folders of Parquet: a format's bronze, and an export's files."""

from collections.abc import Callable
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


_PARALLEL_FOLDERS = 4

FolderEdit = Callable[[DataFrame, Column], DataFrame]
"""From a folder's rows and the condition of the erased ones, the rows that it is to hold."""


def dropping_erased(rows: DataFrame, is_erased: Column) -> DataFrame:
    return rows.where(~is_erased)


def erase_in_folders(
    step: Step, groups: list[list[str]], rules: list[ErasureRule], was: EarlierNames, edit: FolderEdit
) -> None:
    """The folders of a group have the same columns, so one job searches them all."""

    def erase_in(folders: list[str]) -> list[tuple[str, int]]:
        if (rows := folder_rows(step, folders)) is None:
            return []
        is_erased = F.lit(False)
        for rule in rules:
            if columns := key_columns_among(rows.columns, rule["place"]["columns"], was):
                is_erased |= has_erased_key(step, rows, columns, rule)
            else:
                for folder in folders:
                    lacking = ", ".join(rule["place"]["columns"])
                    note_remainder(step, folder, f"Its rows have no column {lacking}, so they were not searched.")
        folder_name = F.split("_metadata.file_path", "/")
        counts: dict[str, int] = dict(rows.where(is_erased).groupBy(F.element_at(folder_name, -2)).count().collect())
        if len(folders) == 1:  # a path escapes some characters, which only an export's folder may hold
            counts = {folders[0].rpartition("/")[2]: sum(counts.values())}
        found = [(folder, count) for folder in folders if (count := counts.get(folder.rpartition("/")[2]))]
        for folder, _ in [] if is_erasure_preview(step) else found:
            _rewrite_folder(step, folder, lambda rows: edit(rows, is_erased))
        return found

    for found in THREADS.map(erase_in, groups, _PARALLEL_FOLDERS):
        for folder, count in found:
            note_removal(step, {"place": folder, "action": "rewrite", "rows": count})


def folder_rows(step: Step, folders: list[str]) -> DataFrame | None:
    """None where a kill has left them without a file."""
    try:
        rows = step.spark.read.parquet(*(without_globbing(step.run.files.url(folder)) for folder in folders))
        _ = rows.schema
    except Exception as error:
        if "UNABLE_TO_INFER_SCHEMA" in error_names(error):
            return None
        raise
    return rows


def _rewrite_folder(step: Step, folder: str, edit: Callable[[DataFrame], DataFrame]) -> None:
    files, work = step.run.files, new_work_folder(step.run)
    edit(step.spark.read.parquet(without_globbing(files.url(folder)))).write.parquet(files.url(work))
    written = [entry for entry in files.entries(work) if entry.name.endswith(".parquet")]
    step.check_may_write()
    swap_files(step.run, {"remove": [folder], "copy": [[entry.path, f"{folder}/{entry.name}"] for entry in written]})
    files.remove(work)


def erase_exported_files(step: Step, export: str, name: str) -> None:
    """All versions of the table's files, so that a rollback may go back to any."""
    files, table = step.run.files, step.table(name)
    view = file_view(table, step.run.catalog.describe_export(table))
    parents = {*(view.places if view else []), *(e.path for e in files.entries(f"bronze/{export}") if e.is_folder)}
    folders = []
    for paths in ([entry.path for entry in files.entries(parent) if entry.is_folder] for parent in sorted(parents)):
        if own := [path for path in paths if is_folder_of(table, path)]:
            folders += [*own, *(path for path in paths if not is_version_folder(path))]  # of an earlier release
    for folder in [] if is_erasure_preview(step) else folders:
        files.remove(f"{folder}/_temporary")  # what a killed export had written
    rules = [rule for rule in step.run.erasures.rules_of(name) if rule["place"].get("guards")]
    erase_in_folders(step, [[folder] for folder in folders], rules, {}, dropping_erased)
    if view and view.version != EMPTIED and not is_erasure_preview(step) and not is_intact(step, view):
        rows = folder_rows(step, [view.folder]) if view.folder in folders else None
        if rows is not None:  # a new fingerprint, so that what reads the view runs again
            point_view(step, replace(view, fingerprint=f"{rows.count()} erased {step.run.id} {view.version}"), view)


# ===== actions/erase_results.py =====
"""Takes a person out of the samples and messages of a result."""

import json
import re
from dataclasses import dataclass
from typing import Any


ERASED_MARK = "[erased]"

_FREE_TEXTS = ("error", "message", "notes", "watermark")
_ONLY_A_MARK = re.compile(r"\[\w+\]")


@dataclass(frozen=True)
class ResultRedaction:
    keys: ErasedKeys
    personal: frozenset[str] = frozenset()
    """The columns whose values go whoever they belong to, as a problem does not say whose row it is in."""

    def of(self, value: Any, name: str = "") -> Any:
        """`value` is a result, or the part of one that has this name."""
        if isinstance(value, str):
            return ERASED_MARK if name in _FREE_TEXTS and self.keys.is_in(value) else value
        if isinstance(value, list):
            kept = [item for item in value if not (name == "samples" and self._is_their_sample(item))]
            return [self.of(item, name) for item in kept]
        if not isinstance(value, dict):
            return value
        if name == "problems" and self._is_their_problem(value):
            value = without_value(value)
        return {key: self.of(inner, key) for key, inner in value.items()}

    def of_json(self, text: str, name: str) -> str | None:
        """None where nothing changes."""
        value = json.loads(text)
        redacted = self.of(value, name)
        return None if redacted == value else json.dumps(redacted)

    def _is_their_sample(self, sample: dict[str, str | None]) -> bool:
        return self.keys.is_among(filter(None, sample.values()))

    def _is_their_problem(self, problem: dict[str, Any]) -> bool:
        if not problem.get("value") or _ONLY_A_MARK.fullmatch(problem["value"]):
            return False
        return (problem.get("column") or "").lower() in self.personal or self.keys.is_in(problem["value"])


def without_value(problem: Any) -> Any:
    if not problem["value"]:
        return problem
    value = re.compile(rf"(?<!\w){re.escape(problem['value'])}(?!\w)")
    texts = {key: value.sub(ERASED_MARK, problem[key]) for key in ("message", "advice") if key in problem}
    return {**problem, "value": ERASED_MARK, **texts}


# ===== actions/erase_table.py =====
"""Deletes or blanks the rows of erased people in a Delta table, in a commit that names no key."""

import re
from datetime import datetime, timedelta, timezone

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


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


# ===== actions/erase_history.py =====
"""Redacts what past runs have said of a person: in their result files, and in the state log."""

from pyspark.sql import functions as F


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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `erase`, `erase_again`, `maintain`

# CELL ********************

# ===== actions/erase.py =====
"""`lakewright erase`: notes a key in the register, then takes it out of files, tables and past results, in that order.

From the first step on, no load lets the key in. Each later step can be repeated, and cleans what the ones after it are
made from, so a run between two tries brings nothing back.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import cast


REPUBLISHERS: list[Callable[[Step, PublishedCopy], None]] = []
"""The runtime that publishes adds its own. Only a project that needs it has it."""


@lakewright_action("erase")
def _erasure_steps(run: Run) -> list[StepDefinition]:
    asked = cast(EraseArguments, run.settings.arguments)
    _require_as_asked(run, asked)
    record: ErasureRecord = {
        "run": run.id,
        "at": run.started_at,
        "by": run.settings.started_by,
        "entity": asked["entity"],
        "columns": asked["columns"],
        "digest": asked["digests"][0],
        "finished_at": None,
    }
    record = run.erasures.add(asked, record)
    steps = [_erasure_step("note the key", _begin_erasure)]
    steps += [_erasure_step(f"files of {name}", partial(_erase_files, name=name)) for name in asked["formats"]]
    for table in dict.fromkeys(place["table"] for place in asked["places"]):
        rules = [rule for rule in run.erasures.rules_of(table) if rule["place"] in asked["places"]]
        rebuilt = [name for rule in rules if rule["place"]["action"] == "rebuild" for name in rule["place"]["entities"]]
        if rebuilt and not asked["preview"] and run.catalog.describe(run.table(table)):
            steps += [STEPS[name] for name in rebuilt if STEPS[name] not in steps]
        steps.append(_erasure_step(f"rows of {table}", partial(_erase_table, name=table, rules=rules, asked=asked)))
    for copy in asked["published"] if run.host.has_warehouses else []:
        steps.append(_erasure_step(f"copy of {copy['source']}", partial(_publish_again, copy=copy)))
    steps.append(_erasure_step("past results", partial(_end_erasure, asked=asked, record=record)))
    return [replace(step, needs=[each.name for each in steps[:at][-1:]]) for at, step in enumerate(steps)]


def _erasure_step(name: str, function: Callable[[Step], None]) -> StepDefinition:
    return StepDefinition(name, function, kind=ERASE_ACTION, personal=Personal([], all_but=[]))


def _require_as_asked(run: Run, asked: EraseArguments) -> None:
    if run.erasures.value.get("salt", asked["salt"]) != asked["salt"]:
        raise StepError("Another erasure began on this target meanwhile, so nothing was changed. Erase again.")
    for name in [*asked["formats"], *(name for place in asked["places"] for name in place["entities"])]:
        if name not in STEPS:
            raise StepError(f"{name} is not among the deployed entities, so nothing was changed. Deploy first.")


def _begin_erasure(step: Step) -> None:
    if not is_erasure_preview(step):
        step.run.erasures.save()
        for folder in ("scratch", "export_keys", "stage_errors"):  # what a killed run may have left
            step.run.files.remove(step.run.state_path(folder))


@contextlib.contextmanager
def _acting_as(step: Step, name: str) -> Iterator[Step]:
    """With that entity's journal, and this step's result."""
    other = Step(step.run, STEPS[name])
    other.result, other.deadline = step.result, step.deadline
    try:
        yield other
    finally:
        other.clean_up()


def _erase_files(step: Step, name: str) -> None:
    """Only a format's own function knows how its files are read. Under this action it erases, and loads nothing."""
    with _acting_as(step, name) as own:
        own.definition.function(own)


def _erase_table(step: Step, name: str, rules: list[ErasureRule], asked: EraseArguments) -> None:
    if export := asked["exported"].get(name):
        erase_exported_files(step, export, name)
    for rule in rules:
        if rule["place"]["columns"]:
            apply_erasure_rule(step, rule)
            if rule["place"]["action"] == "delete" and rule["place"].get("guards"):
                note_similar_keys(step, rule, asked["similar"])
        elif info := delta_table_of(step, name):
            if rule["place"]["action"] == "rebuild":
                note_removal(step, {"place": name, "action": "rebuild", "rows": None})
            rule["clean_from"] = [info.id, step.run.catalog.version(step.table(name))]
            purge_and_note_old_versions(step, name)


def _publish_again(step: Step, copy: PublishedCopy) -> None:
    with _acting_as(step, copy["entity"]) as own:
        for publish in REPUBLISHERS:
            publish(own, copy)


def _end_erasure(step: Step, asked: EraseArguments, record: ErasureRecord) -> None:
    keys = ErasedKeys(asked["salt"], frozenset(asked["digests"]))
    redact_past_results(step, ResultRedaction(keys, frozenset(asked["personal"])), asked["steps"])
    if not is_erasure_preview(step):
        record["finished_at"] = utc_now()
        step.run.lock.check()
        step.run.erasures.save()


# ===== actions/erase_again.py =====
"""Keeps an erasure in force: after a rollback has restored a table, and after a kill."""


def _open_erasures(run: Run) -> None:
    if not run.erasures.open():
        return
    finish_file_swaps(run)
    step = Step(run, StepDefinition(ERASE_ACTION, erase_from_restored))
    try:
        if not is_erasure_preview(step):
            erase_from_restored(step)
    finally:
        step.clean_up()
    for record in run.erasures.value.get("records", []):
        if record["finished_at"] is None and run.settings.action != ERASE_ACTION:
            run.notes.append(
                f"Warning: the erasure from {record['entity']} that run {record['run']} began is not finished, so the "
                "person may still be in some tables and files. Give the same `lakewright erase` again."
            )


BEFORE_RUN.append(_open_erasures)


def _erased_table(run: Run, table: str) -> str | None:
    """The one that `table` is, or whose tombstones it has. `table` is qualified and quoted."""
    names = (rule["place"]["table"] for rule in run.erasures.rules)
    return next((name for name in names if table in (run.table(name), run.table(tombstone_table(name)))), None)


def erasure_against_restore(step: Step, table: str, version: int) -> str | None:
    """Why that version must not come back: it may hold an erased person, who could not be found in it again."""
    name = _erased_table(step.run, table)
    info = delta_table_of(step, name) if name else None
    if name is None or info is None or table != step.run.table(name):
        return None
    columns = step.spark.sql(f"SELECT * FROM {table} VERSION AS OF {version}").columns
    was = earlier_column_names(step, Target(name))
    for rule in step.run.erasures.rules_of(name):
        if not rule["place"]["columns"]:
            clean = rule.get("clean_from")
            is_safe = clean is not None and (clean[0] != info.id or version >= int(clean[1]))
        else:
            is_safe = key_columns_among(columns, rule["place"]["columns"], was) is not None
        if not is_safe:
            return "that version may hold someone who was erased since"
    return None


def intend_erasing_again(run: Run, tables: list[str]) -> None:
    """Before they are restored. If the rollback is killed, the next run erases from them first."""
    if names := sorted({name for table in tables if (name := _erased_table(run, table))}):
        run.erasures.value["restored"] = names
        run.erasures.save()


def erase_from_restored(step: Step) -> None:
    """The step's own output stays as it is."""
    erasures, output = step.run.erasures, step.result.output
    if not (restored := erasures.value.get("restored")):
        return
    step.result.output = None
    try:
        for rule in erasures.rules:
            if rule["place"]["table"] in restored and rule["place"]["columns"]:
                apply_erasure_rule(step, rule)
    finally:
        step.result.output = output
    erasures.value["restored"] = []
    erasures.save()


# ===== actions/maintain.py =====
"""`lakewright maintain`: compacts the project's tables, and removes the files that no kept version needs."""

from functools import partial
from typing import cast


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

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }

# MARKDOWN ********************

# ### `rollback`, `scenario_rows`, `scenario`

# CELL ********************

# ===== actions/rollback.py =====
"""`lakewright rollback`: restores each table that a run changed to its version before."""

import json
import time
from dataclasses import replace
from typing import cast


_AS_IT_WAS = "it is already as it was"
_TOO_NEW_TO_VACUUM_MS = 3_600_000


@lakewright_action("rollback")
def _rollback_steps(run: Run) -> list[StepDefinition]:
    return [StepDefinition("rollback", _roll_back, kind="rollback")]


def _roll_back(step: Step) -> None:
    """Every table is judged before any is touched. With `preview`, that is all."""
    asked = cast(RollbackArguments, step.run.settings.arguments)
    plans = [_plan_restore(step, write) for write in asked["writes"]]
    step.result.output = plans
    if asked["preview"]:
        return
    blocked = [plan for plan in plans if plan["later"] and not asked["force"]]
    if blocked:
        names = ", ".join(plan["table"] for plan in blocked)
        raise StepError(
            f"Later writes to {names} would be lost, so nothing was restored. "
            "Roll back the later runs first, or add --force."
        )
    restored = {
        sql_name(*plan["table"].split(".")): -1 if plan["to_version"] is None else plan["to_version"]
        for plan in plans
        if plan["reason"] in (None, _AS_IT_WAS)
    }
    sharing = [
        name for name, other in STEPS.items() if other.kind == "format" and _writes_any(step.run, other, restored)
    ]
    for name in {*asked["steps"], *sharing}:  # first, so that after a kill the loss is still known to be meant
        _tell_step(step.run, name, restored)
    intend_erasing_again(step.run, list(restored))
    for plan in plans:
        table = sql_name(*plan["table"].split("."))
        info = step.run.catalog.describe(table)
        if info is None or plan["action"] == "leave":
            continue
        if view := file_view(table, info):
            _restore_view(step, view, plan["to_version"] or EMPTIED)
            continue
        _remember_last_key(step, table, info)
        release_keys(step, table)
        with step.committing(table):
            if plan["action"] == "restore":
                step.spark.sql(f"RESTORE TABLE {table} TO VERSION AS OF {plan['to_version']}").collect()
            else:  # not dropped: its history, and with it the way back, stays
                step.spark.sql(f"DELETE FROM {table}").collect()
    erase_from_restored(step)


def _writes_any(run: Run, definition: StepDefinition, tables: dict[str, int]) -> bool:
    return any(run.table(name) in tables for name in definition.writes)


def _tell_step(run: Run, name: str, restored: dict[str, int]) -> None:
    """A format's next run learns from its table which deliveries are gone, and from this that they were meant to go."""
    if left_as := run.remembered.pop(name, {}).get("table"):
        run.remembered[name] = {"table": [*left_as[:2], None]}  # a drop is still to be noticed, but not this restore
    definition = STEPS.get(name)
    if definition is None or definition.kind != "format":
        return
    journal = Step(run, definition).journal
    back_to = cast(FormatLedger, journal.value).setdefault("rolled_back_to", {})
    for table in filter(restored.__contains__, map(run.table, definition.writes)):
        back_to[table] = min(back_to.get(table, restored[table]), restored[table])
    journal.save()
    if definition.part_of and _writes_any(run, definition, restored):
        _withdraw_delivery(Step(run, STEPS[definition.part_of]))


def _withdraw_delivery(format_step: Step) -> None:
    """The parts that a delivery has not reached yet are not to get it. Its files are still waiting."""
    pending = cast(FormatLedger, format_step.journal.value).get("pending")
    if pending and not pending.get("is_committed"):
        pending["is_in_bronze"] = False
        format_step.journal.save()


def _restore_view(step: Step, view: FileView, version: int) -> None:
    files, folder, count = step.run.files, view.folder, 0
    if version != EMPTIED:
        folder = view.versions(files)[version]
        count = step.spark.read.parquet(without_globbing(files.url(folder))).count()
    point_view(step, replace(view, folder=folder, version=version, fingerprint=f"{count} restored {version}"), view)


def _remember_last_key(step: Step, table: str, info: TableInfo) -> None:
    if key := json.loads(info.properties.get(MEMBERS_PROPERTY, "[null, null]"))[1]:
        remember_keys_given(step, table, info, key)


def _plan_restore(step: Step, write: TableWrite) -> Restore:
    table = sql_name(*write["table"].split("."))
    before, after = write["version_before"], write["version_after"]
    plan: Restore = {"table": write["table"], "to_version": before, "action": "leave", "later": [], "reason": None}
    if write["table_id"] == QUERY_VIEW_ID:
        return {**plan, "reason": "it is or was a view, which has no earlier rows; run its earlier definition"}
    catalog = step.run.catalog
    info = catalog.describe_export(table) if write["table_id"] == VIEW_ID else catalog.describe(table)
    if (view := file_view(table, info)) and write["table_id"] == VIEW_ID:
        return _plan_view_restore(step, plan, view, before or EMPTIED, after)
    if info is None or info.format != "delta" or write["table_id"] not in (None, info.id):
        return {**plan, "reason": "it was dropped or made again since"}
    if before is not None and after is not None and before > after:
        return {**plan, "reason": "the run turned it from a view into a table"}
    history = list(step.run.catalog.history.commits(table))
    # Where the run was cut short, nothing tells its commits from later ones.
    later = _changes_since(history, before if after is None else after)
    if not _changes_since(history, before):
        return {**plan, "reason": _AS_IT_WAS}
    if before is not None:
        _require_readable(step, write["table"], before, history)
        if reason := erasure_against_restore(step, table, before):
            return {**plan, "reason": reason}
    return {**plan, "action": "empty" if before is None else "restore", "later": describe_commits(later)}


def _require_readable(step: Step, name: str, version: int, history: list[Commit]) -> None:
    """A RESTORE that failed would leave the run half undone. Not every platform logs its VACUUMs."""
    settled_ms = time.time() * 1000 - _TOO_NEW_TO_VACUUM_MS
    since = [commit for commit in history if commit.version > version]
    try:
        rows = step.spark.sql(f"SELECT * FROM {sql_name(*name.split('.'))} VERSION AS OF {version}")
        _ = rows.schema
        if any(commit.operation == "VACUUM START" or commit.modified_ms < settled_ms for commit in since):
            rows.selectExpr("max(rand())").collect()  # Delta would answer a count from its log
    except Exception as error:
        raise StepError(
            f"Version {version} of {name} can no longer be read, so nothing was restored: {explain(error)}"
        ) from None


def _plan_view_restore(step: Step, plan: Restore, view: FileView, before: int, after: int | None) -> Restore:
    now = view.version
    if now == before or (after is not None and now < before < after):
        return {**plan, "reason": _AS_IT_WAS}
    if before != EMPTIED and before not in view.versions(step.run.files):
        return {**plan, "reason": "the files of its earlier export are gone"}
    later = [] if now == after else [f"version {now}: EXPORT"]
    return {**plan, "action": "empty" if before == EMPTIED else "restore", "later": later}


def _changes_since(history: list[Commit], version: int | None) -> list[Commit]:
    """The commits after `version` that changed rows and that no later RESTORE took back, newest first."""
    floor = -1 if version is None else version
    return [
        commit
        for commit in not_restored_away(history)
        if commit.version > floor
        and commit.changes_content
        and commit.operation != "CHANGE COLUMN"
        and not commit.carries(ERASURE_WRITE_ID)  # it is made again after the restore
        and not (commit.operation == "RESTORE" and restored_version(commit, history) >= floor)
    ]


# ===== actions/scenario_rows.py =====
"""A scenario's rows, which travel as text: read as a table's types, and compared with its rows."""

import json
from collections import Counter

from pyspark.sql import DataFrame


_MAX_SCENARIO_ROWS = 2000


def literal_rows(columns: dict[str, str], rows: TextRows) -> str:
    """A query for rows of text, each value read as its column's type."""
    values = ", ".join(f"({', '.join(map(sql_literal, row))})" for row in rows or [[None] * len(columns)])
    typed = [
        f"{_text_as(f'CAST(col{position} AS STRING)', kind, name)} AS {sql_name(name)}"
        for position, (name, kind) in enumerate(columns.items(), 1)
    ]
    return f"SELECT {', '.join(typed)} FROM VALUES {values} WHERE {bool(rows)}"


def _text_as(text: str, kind: str, column: str) -> str:
    """A value that does not fit its type exactly is an error, with ANSI mode on or off."""
    if "<" in kind:
        return f"from_json({text}, {sql_literal(kind)}, map('mode', 'FAILFAST'))"
    value = f"try_cast({text} AS {kind})"
    if kind.lower() == "timestamp":  # UTC, unless it names a zone
        zoned = f"concat({text}, CASE length({text}) WHEN 10 THEN ' 00:00:00Z' WHEN 16 THEN ':00Z' ELSE 'Z' END)"
        value = f"coalesce(try_cast({zoned} AS TIMESTAMP), {value})"
    elif kind.lower().startswith("decimal"):
        value = f"if(CAST({value} AS DOUBLE) = try_cast({text} AS DOUBLE), {value}, NULL)"
    refusal = f"concat({sql_literal(f'{column} is {kind}, which cannot hold ')}, {text})"
    return f"if({text} IS NULL, NULL, coalesce({value}, raise_error({refusal})))"


def _rows_as_text(rows: DataFrame, columns: dict[str, str]) -> list[tuple[str | None, ...]]:
    def shown(name: str, kind: str) -> str:
        if kind != "timestamp":
            return f"to_json({sql_name(name)})" if "<" in kind else f"CAST({sql_name(name)} AS STRING)"
        return f"CAST(convert_timezone(current_timezone(), 'UTC', CAST({sql_name(name)} AS TIMESTAMP_NTZ)) AS STRING)"

    found = rows.selectExpr(*(shown(*column) for column in columns.items())).limit(_MAX_SCENARIO_ROWS + 1).collect()
    if len(found) > _MAX_SCENARIO_ROWS:
        raise StepError(f"A scenario compares at most {_MAX_SCENARIO_ROWS} rows, and the table has more.")
    return [tuple(row) for row in found]


def compare_expected_rows(step: Step, sandbox: Run, name: str, names: list[str], expected: TextRows) -> None:
    info = sandbox.catalog.describe(sandbox.table(name))
    if info is None:
        if expected:
            raise StepError(f"Rows were expected, but {name} was never made.")
        return
    stored = step.spark.table(sandbox.table(name))
    if UNKNOWN_KEY_PROPERTY in info.properties:
        stored = stored.where(f"NOT coalesce({info.properties[UNKNOWN_KEY_PROPERTY]}, false)")
    types = {column.name.lower(): type_sql(column.dataType.jsonValue()) for column in stored.schema.fields}
    for column in names:
        if column.lower() not in types:
            raise StepError(f"{name} has no column {column}. It has: {', '.join(stored.columns)}.")
    columns = {column: types[column.lower()] for column in names or stored.columns}
    found = Counter(_rows_as_text(stored, columns))
    wanted = Counter(_rows_as_text(step.spark.sql(literal_rows(columns, expected)), columns))
    if found != wanted:
        parts = (wanted - found, found - wanted, found & wanted)
        missing, unexpected, matching = (sorted(map(list, rows.elements()), key=json.dumps) for rows in parts)
        step.result.output = RowDiff(columns=list(columns), missing=missing, unexpected=unexpected, matching=matching)
        raise StepError(f"{name} differs: {len(missing)} missing, {len(unexpected)} unexpected.")


# ===== actions/scenario.py =====
"""`lakewright test`: plays each scenario's batches through the real steps, in schemas and a folder of its own."""

from dataclasses import replace
from functools import partial
from typing import cast


_MAX_PROBLEMS_SHOWN = 10


@lakewright_action("test")
def plan_scenarios(run: Run) -> list[StepDefinition]:
    return [
        StepDefinition(scenario["name"], partial(_play_scenario, scenario=scenario), scenario["file"], "test")
        for scenario in cast(ScenarioArguments, run.settings.arguments)["scenarios"]
    ]


def _play_scenario(step: Step, scenario: Scenario) -> None:
    outer, folder = step.run.settings, step.run.state_path(f"tests/{scenario['prefix']}")
    settings = replace(
        outer,
        schema_prefix=outer.schema_prefix + scenario["prefix"],
        files_root=step.run.files.url(folder),
        state_folder="_lakewright",
        defer=None,
    )
    sandbox = Run(step.run.host, settings)
    sandbox.lock, sandbox.cancelled = step.run.lock, step.run.cancelled
    sandbox.makes_checks = not scenario.get("skips_checks")

    def clear() -> None:
        for schema in scenario["schemas"]:
            name = sql_name(settings.catalog_name, settings.schema_prefix + schema)
            step.spark.sql(f"DROP SCHEMA IF EXISTS {name} CASCADE")
        step.run.files.remove(folder)

    clear()  # a test that was killed may have left them
    try:
        for number, batch in enumerate(scenario["batches"], 1):
            sandbox.id, sandbox.clock = f"{outer.run_id}-{number}", batch["at"]
            try:
                _supply_batch(step, sandbox, scenario, batch)
                _judge_batch(step, sandbox, scenario, batch, _run_entities(step, sandbox, scenario["entities"]))
            except Exception as error:
                diff = cast(RowDiff | None, step.result.output)
                failure: ScenarioFailure = {"batch": number, **diff} if diff else {"batch": number}
                step.result.output = failure
                raise StepError(f"batch {number}: {explain(error)}") from None
    finally:
        clear()


def _supply_batch(step: Step, sandbox: Run, scenario: Scenario, batch: ScenarioBatch) -> None:
    for written in batch["given"]:
        given = _like_stored(step, scenario, written) if written.get("like_stored") else written
        table = sandbox.table(given["table"])
        sandbox.catalog.ensure_schema_of(table)
        step.check_may_write()
        form = f"TABLE {table} USING delta" if given["is_written"] else f"VIEW {table}"
        if given["table"] == scenario["table"]:
            mapping = {"delta.columnMapping.mode": "name"} if needs_column_mapping(list(given["columns"])) else {}
            form += f" TBLPROPERTIES ({sql_properties({**mapping, OWNER_PROPERTY: scenario['entities'][-1]})})"
        step.spark.sql(f"CREATE OR REPLACE {form} AS {literal_rows(given['columns'], given['rows'])}")
        sandbox.catalog.forget(table)
    for path, text in batch.get("files", {}).items():
        sandbox.files.write_text(path, text)


def _like_stored(step: Step, scenario: Scenario, given: GivenTable) -> GivenTable:
    """The rows in the columns of the target's own table, as the entities under test would find that."""
    name = given["table"]
    readers = [STEPS[entity] for entity in scenario["entities"] if entity in STEPS and name in STEPS[entity].reads]
    table = Step(step.run, readers[0]).table(name) if readers else step.run.table(name)
    if step.run.catalog.describe(table) is None:
        lacking = f"{name} is not on this target yet, so it has only the columns that its rows name."
        if not given["columns"]:
            raise StepError(f"{lacking} Run first, or list them under types.")
        step.note(lacking)
        return given
    columns = {column.name: type_sql(column.dataType.jsonValue()) for column in step.spark.table(table).schema.fields}
    rows = [dict(zip(map(str.lower, given["columns"]), row, strict=True)) for row in given["rows"]]
    if unknown := {column for row in rows for column, text in row.items() if text} - set(map(str.lower, columns)):
        raise StepError(f"{name} has no column {min(unknown)}. It has: {', '.join(columns)}.")
    return {**given, "columns": columns, "rows": [[row.get(column.lower()) for column in columns] for row in rows]}


def _run_entities(step: Step, sandbox: Run, names: list[str]) -> str | None:
    """The first error, or the rejection of a file."""
    sandbox.results = {name: StepResult(name) for name in STEPS}  # a format fills in those of its parts
    for name in names:
        if name not in STEPS:
            raise StepError(f"{name} is not among the deployed entities. Deploy first.")
        # With a writer named for it, a table from outside the project is read from the sandbox too.
        inner = Step(sandbox, replace(STEPS[name], reads=dict.fromkeys(STEPS[name].reads, name)))
        inner.deadline = step.deadline
        error, rejected = perform(inner)[1], filter(is_rejected, inner.result.files)
        lines = [line for file in rejected for line in rejection_lines(inner.result, file, _MAX_PROBLEMS_SHOWN)]
        if error or lines:
            return error or "\n".join(lines)
    return None


def _judge_batch(step: Step, sandbox: Run, scenario: Scenario, batch: ScenarioBatch, error: str | None) -> None:
    expected = batch.get("error")
    if error and not (expected and expected in error):
        raise StepError(error + (f' The error was expected to say "{expected}".' if expected else ""))
    if expected and not error:
        raise StepError(f'The load succeeded, but was expected to fail with "{expected}".')
    if batch.get("expect"):
        compare_expected_rows(step, sandbox, scenario["table"], batch["expect"]["columns"], batch["expect"]["rows"])

# METADATA ********************

# META {
# META   "language": "python",
# META   "language_group": "synapse_pyspark"
# META }
