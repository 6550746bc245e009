import type { Restore } from "../contract/actions.ts";
import type { RunResult, TableWrite } from "../contract/results.ts";
import { LakewrightError, UsageError } from "../errors.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import type { Project } from "../project/load-project.ts";
import { readRun } from "./history.ts";
import { type FollowOptions, orchestrate } from "./orchestrator.ts";
import { outputOf } from "./result.ts";

export interface RollbackOptions extends TargetOptions, FollowOptions {
  run: string;
  /** Restores even where a later write would be lost. */
  force?: boolean | undefined;
  /** Sees what will be done before it is. Throw to stop. */
  approve?: ((restores: Restore[]) => Promise<void> | void) | undefined;
}

/** Restores the tables that a run changed. The result is that of the rollback, itself a logged run. */
export function rollback(project: Project, options: RollbackOptions): Promise<RunResult> {
  return withWorkspace(project, options, async (workspace) => {
    const undone = await readRun(project, workspace, options.run);
    if (!undone)
      throw new UsageError(
        `there is no run ${options.run} on ${workspace.target.name}`,
        "List the runs with `lakewright status --list`.",
      );
    if (undone.status === "running")
      throw new LakewrightError(`run ${undone.run} is still going`, "Wait for it, or cancel it.");
    const steps = undone.steps.filter(({ writes, files }) => writes.length + files.length > 0).map(({ name }) => name);
    const request = { run: undone.run, steps, writes: writesByTable(undone), force: options.force ?? false };
    const start = (preview: boolean, follow: FollowOptions) =>
      orchestrate(project, workspace, { action: "rollback", arguments: { ...request, preview } }, follow);
    if (options.approve)
      await options.approve(outputOf<"rollback">(await start(true, { say: options.say, signal: options.signal })));
    return start(false, options);
  });
}

/** Several steps may write one table, as facts do that infer members of a dimension. */
function writesByTable({ steps }: RunResult): TableWrite[] {
  const tables = new Map<string, TableWrite>();
  const oldestFirst = steps
    .flatMap(({ writes }) => writes)
    .sort((a, b) => (a.version_before ?? -1) - (b.version_before ?? -1));
  for (const write of oldestFirst) {
    const first = tables.get(write.table) ?? write;
    const after = write.version_after === null ? null : Math.max(first.version_after ?? -1, write.version_after);
    tables.set(write.table, { ...first, table_id: first.table_id ?? write.table_id, version_after: after });
  }
  return [...tables.values()];
}
