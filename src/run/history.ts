/** Past runs, from the result files that mirror the state log. Reading them starts no Spark session. */

import type { RunResult } from "../contract/results.ts";
import { lockHolders, readJson } from "../lock/holders.ts";
import { stateFolder } from "../platforms/target-settings.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { endedEarly } from "./result.ts";

const MOST_READ_AT_ONCE = 12;

/** Newest first, without those in `leftOut` or refused, which did nothing. The files of `known` runs are not read. */
export async function* pastRuns(
  project: Project,
  workspace: Workspace,
  known: RunResult[] = [],
  leftOut: ReadonlySet<string> = new Set(),
): AsyncGenerator<RunResult> {
  const files = await workspace.files.list(`${stateFolder(project, workspace.target)}/runs`);
  // Runs of a target never overlap, so the last written is the last run. An id gives its time only to the second.
  const second = (name: string) => name.split("-", 1)[0] ?? "";
  files.sort((a, b) => second(b.name).localeCompare(second(a.name), "en") || b.modifiedMs - a.modifiedMs);
  const ids = files.map(({ name }) => name.replace(/\.json$/, "")).filter((id) => !leftOut.has(id));
  const read = (id: string) => known.find(({ run }) => run === id) ?? readRun(project, workspace, id);
  // Most callers want only the first few, so the batches start at one.
  for (let done = 0; done < ids.length; ) {
    const batch = ids.slice(done, done + Math.min(MOST_READ_AT_ONCE, Math.ceil((done + 1) / 4)));
    done += batch.length;
    for (const result of await Promise.all(batch.map(read))) if (result && result.status !== "refused") yield result;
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
