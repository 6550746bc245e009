/** Past runs, from the result files that mirror the state log. Reading them starts no Spark session. */

import type { RunResult } from "../contract/results.ts";
import { lockHolders, readJson } from "../lock/holders.ts";
import { stateFolder } from "../platforms/target-settings.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { endedEarly } from "./result.ts";

/** Newest first. A run that was refused is left out: it did nothing. The files of `known` runs are not read. */
export async function* pastRuns(
  project: Project,
  workspace: Workspace,
  known: RunResult[] = [],
): AsyncGenerator<RunResult> {
  const files = await workspace.files.list(`${stateFolder(project, workspace.target)}/runs`);
  // Runs of a target never overlap, so the last written is the last run. An id gives its time only to the second.
  const second = (name: string) => name.split("-", 1)[0] ?? "";
  files.sort((a, b) => second(b.name).localeCompare(second(a.name), "en") || b.modifiedMs - a.modifiedMs);
  for (const { name } of files) {
    const id = name.replace(/\.json$/, "");
    const result = known.find(({ run }) => run === id) ?? (await readRun(project, workspace, id));
    if (result && result.status !== "refused") yield result;
  }
}

/** A run that says it is running, and whose hold on the target has ended, was killed. */
export async function readRun(project: Project, workspace: Workspace, id: string): Promise<RunResult | undefined> {
  if (!/^[\w-]+$/.test(id)) return undefined;
  const state = stateFolder(project, workspace.target);
  const read = () => readJson<RunResult>(workspace, `${state}/runs/${id}.json`);
  const first = (await read()) ?? (await read());
  if (first?.status !== "running" || (await lockHolders(workspace, state)).some((holder) => holder.id === id))
    return first;
  const second = (await read()) ?? first;
  return second.status === "running" ? endedEarly(second, "killed", "The run was killed before it ended.") : second;
}

export async function lastGraphRun(project: Project, workspace: Workspace): Promise<RunResult | undefined> {
  for await (const result of pastRuns(project, workspace)) if (result.action === "run") return result;
  return undefined;
}
