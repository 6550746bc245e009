/** Runs from the state log where a warehouse can read it, and from the result files for those that it lacks. */

import type { RunResult } from "../contract/results.ts";
import { IncompatibleDeployment, requireCompatibleDeployment } from "../deploy/compatibility.ts";
import { LakewrightError, messageOf } from "../errors.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { pastRuns, readRun } from "./history.ts";
import { loggedRuns, newestFirst } from "./logged-runs.ts";

/** The result of a run, by default the latest; undefined if the target has had none. */
export async function status(
  project: Project,
  options: TargetOptions & { run?: string | undefined } = {},
): Promise<RunResult | undefined> {
  const { run } = options;
  if (!run) return (await recentRuns(project, { ...options, count: 1 }))[0];
  return withWorkspace(project, options, async (workspace) => {
    const [logged] = await fromLog(project, workspace, { run }, options);
    if (logged) return logged;
    await warnIfIncompatible(project, workspace, options);
    const result = await readRun(project, workspace, run);
    if (result) return result;
    throw new LakewrightError(
      `there is no run ${run} on ${workspace.target.name}`,
      "List the runs with `lakewright status --list`.",
    );
  });
}

/** The latest runs, newest first. */
export function recentRuns(project: Project, options: TargetOptions & { count: number }): Promise<RunResult[]> {
  const { count } = options;
  return withWorkspace(project, options, async (workspace) => {
    await warnIfIncompatible(project, workspace, options);
    const logged = await fromLog(project, workspace, { count }, options);
    const results: RunResult[] = [];
    for await (const result of pastRuns(project, workspace, logged)) if (results.push(result) >= count) break;
    const withoutFile = logged.filter((result) => !results.includes(result));
    return withoutFile.length > 0 ? [...results, ...withoutFile].sort(newestFirst).slice(0, count) : results;
  });
}

/** Before result files are read. That harms nothing, so whoever is on call still gets what can be read. */
async function warnIfIncompatible(project: Project, workspace: Workspace, { say }: TargetOptions): Promise<void> {
  try {
    await requireCompatibleDeployment(project, workspace);
  } catch (error) {
    if (error instanceof IncompatibleDeployment) say?.(`This may be incomplete, as ${error.message}. ${error.hint}`);
  }
}

function fromLog(
  project: Project,
  workspace: Workspace,
  wanted: Parameters<typeof loggedRuns>[2],
  { say }: TargetOptions,
) {
  return loggedRuns(project, workspace, wanted).catch((error): RunResult[] => {
    say?.(`The state log could not be read, so this comes from the result files: ${messageOf(error)}`);
    return [];
  });
}
