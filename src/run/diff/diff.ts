import type { DiffArguments, TableDiff } from "../../contract/diff.ts";
import type { RunResult, StepResult } from "../../contract/results.ts";
import { LakewrightError, UsageError } from "../../errors.ts";
import { type TargetOptions, withWorkspace } from "../../platforms/open-workspace.ts";
import { stateFolder } from "../../platforms/target-settings.ts";
import type { Workspace } from "../../platforms/workspace.ts";
import type { Project } from "../../project/load-project.ts";
import type { Selection } from "../../project/select.ts";
import { endedRun, writesByTable } from "../ended-run.ts";
import { type FollowOptions, orchestrate } from "../orchestrator.ts";
import { tablesOfTarget } from "../other-target.ts";
import { selectionOf } from "../selection.ts";
import { comparedTables } from "./compared-tables.ts";

export interface DiffOptions extends TargetOptions, Selection, FollowOptions {
  /** The target to compare with. */
  against?: string | undefined;
  /** Compares with the tables as they were before this run instead. */
  run?: string | undefined;
  /** Columns to leave out, in every table that has them. */
  ignore?: string[] | undefined;
  /** How many added, removed and changed rows to show of each table. Default: 5. */
  samples?: number | undefined;
}

const MAX_SAMPLES = 100;

/** How the target's tables differ from the other side's. A table that cannot be compared is in the result. */
export async function diff(project: Project, options: DiffOptions): Promise<TableDiff[]> {
  const { against, run, ignore = [], samples = 5 } = options;
  if ((against === undefined) === (run === undefined))
    throw new UsageError("diff needs one thing to compare with", "Give --against <target>, or --run <id>.");
  if (!(Number.isInteger(samples) && samples >= 0 && samples <= MAX_SAMPLES))
    throw new UsageError(
      `--samples must be a whole number from 0 to ${MAX_SAMPLES}`,
      "For more rows, use `lakewright query`.",
    );
  return withWorkspace(project, options, async (workspace) => {
    const request: DiffArguments = {
      ...comparedTables(project, await selectionOf(project, workspace.target.name, options)),
      against: against === undefined ? null : await otherTarget(project, workspace, against),
      before: run === undefined ? null : await startOfRun(project, workspace, run),
      ignore: ignore.map((name) => name.toLowerCase()),
      samples,
      preview: true,
    };
    if (request.tables.length === 0) return [];
    const result = await orchestrate(project, workspace, { action: "diff", arguments: request }, options);
    // It holds rows of the tables, and would pass for the target's latest run.
    if (result.status === "succeeded" || result.status === "failed")
      await workspace.files.remove(`${stateFolder(project, workspace.target)}/runs/${result.run}.json`);
    return diffsOf(result);
  });
}

async function otherTarget(project: Project, workspace: Workspace, name: string): Promise<DiffArguments["against"]> {
  const own = workspace.target.name;
  const [theirs, ours] = await Promise.all([name, own].map((target) => tablesOfTarget(project, workspace, target)));
  if (!theirs) {
    throw new UsageError(
      `${own} cannot read the tables of ${name}`,
      "One Spark session reads both, so they must be on the same platform, and locally have the same home.",
    );
  }
  if (JSON.stringify(theirs).toLowerCase() === JSON.stringify(ours)?.toLowerCase()) {
    throw new UsageError(
      `from ${own}, the names of ${name}'s tables lead to its own`,
      "Compare with a target that has another catalog or schema_prefix. -t names the first target.",
    );
  }
  const catalog = [...(theirs.workspace ? [theirs.workspace] : []), theirs.catalog_name];
  return { name, catalog, schema_prefix: theirs.schema_prefix };
}

async function startOfRun(project: Project, workspace: Workspace, id: string): Promise<DiffArguments["before"]> {
  const result = await endedRun(project, workspace, id);
  return { run: result.run, started_ms: Date.parse(result.started_at), writes: writesByTable(result) };
}

function diffsOf({ status, error, steps }: RunResult): TableDiff[] {
  if (error === "KeyError: 'diff'")
    throw new LakewrightError("the deployed notebooks are older than diff", "Deploy to this target first.");
  if (error || (status !== "succeeded" && status !== "failed"))
    throw new LakewrightError(error ?? `the comparison ended as ${status}`);
  return steps.map((step) => (step.status === "succeeded" ? (step.output as TableDiff) : failedDiff(step)));
}

function failedDiff({ name, error }: StepResult): TableDiff {
  const nothing = { added: 0, removed: 0, changed: 0, columns: {}, samples: [], keys: [], schema: [] };
  return { table: name.replace(/^diff /, ""), status: "failed", ...nothing, notes: error ? [error] : [] };
}
