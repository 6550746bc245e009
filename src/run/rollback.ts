import type { Restore } from "../contract/actions.ts";
import type { RunResult } from "../contract/results.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import type { Project } from "../project/load-project.ts";
import { endedRun, writesByTable } from "./ended-run.ts";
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
    const undone = await endedRun(project, workspace, options.run);
    const steps = undone.steps.filter(({ writes, files }) => writes.length + files.length > 0).map(({ name }) => name);
    const request = { run: undone.run, steps, writes: writesByTable(undone), force: options.force ?? false };
    const start = (preview: boolean, follow: FollowOptions) =>
      orchestrate(project, workspace, { action: "rollback", arguments: { ...request, preview } }, follow);
    if (options.approve)
      await options.approve(outputOf<"rollback">(await start(true, { say: options.say, signal: options.signal })));
    return start(false, options);
  });
}
