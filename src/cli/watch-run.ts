import type { RunResult } from "../contract/results.ts";
import { UsageError } from "../errors.ts";
import { withWorkspace } from "../platforms/open-workspace.ts";
import { selectEntities } from "../project/select.ts";
import { type RunOptions, runOn } from "../run/run.ts";
import { selectionOf } from "../run/selection.ts";
import { type Landed, lookAtLanding, nextLanding } from "../run/watch.ts";
import { type Context, interruption } from "./command.ts";
import { followRun } from "./follow-run.ts";
import { printJson, say } from "./output.ts";

/** Runs once, then runs each format and what is downstream of it as its files land, until Ctrl-C. */
export async function watchRun(context: Context, flags: RunOptions): Promise<void> {
  const project = await context.load();
  const signal = interruption();
  const results: RunResult[] = [];
  await withWorkspace(project, context.on, async (workspace) => {
    const root = workspace.filesOnDisk;
    if (!root) {
      throw new UsageError(
        "--watch works on the local target only",
        "In a workspace, set trigger: { file_arrival: true }.",
      );
    }
    const chosen = await selectionOf(project, workspace.target.name, flags);
    let options = flags;
    for (let landed: Landed | undefined = await lookAtLanding(project, root); landed; ) {
      if (options === flags || options.select?.length) {
        const result = await followRun(context, (follow) => runOn(project, workspace, { ...options, ...follow }), {
          signal,
          quiet: context.json,
        });
        results.push(result);
        if (result.status === "refused") landed.clear();
        if (!signal.aborted) say(`Watching for files in ${root}. Press Ctrl-C to stop.`);
      }
      landed = await nextLanding(project, root, landed, signal);
      const affected = landed ? selectEntities(project, { select: [...landed.keys()].map((name) => `${name}+`) }) : [];
      options = {
        select: affected.filter((name) => chosen?.includes(name) ?? true),
        defer: flags.defer,
        vars: flags.vars,
      };
    }
  });
  if (context.json) printJson(results);
  process.exitCode = 0;
}
