/** Starts the orchestrator notebook on a target and follows it to its result. */

import { randomBytes } from "node:crypto";
import type { RunResult } from "../contract/results.ts";
import type { Overrides } from "../contract/settings.ts";
import { requireCompatibleDeployment } from "../deploy/compatibility.ts";
import { messageOf } from "../errors.ts";
import { renderWithSettings } from "../generator/render.ts";
import { whoAmI } from "../lock/acquire.ts";
import { lockHolders, readJson } from "../lock/holders.ts";
import { stateFolder, targetSettings } from "../platforms/target-settings.ts";
import type { JobState, StartedJob, Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import type { Say } from "../say.ts";
import { withMacroPlaces } from "./macro-places.ts";
import { endedEarly } from "./result.ts";

/** Databricks limits a run's parameters to 10,000 bytes. */
const MAX_PARAMETER_BYTES = 4000;

export interface FollowOptions {
  say?: Say | undefined;
  /** Called with the result so far, whenever it may have changed. */
  onProgress?: ((result: RunResult) => void) | undefined;
  /** Cancels the run in the workspace. */
  signal?: AbortSignal | undefined;
}

export const newRunId = (): string =>
  `${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}-${randomBytes(2).toString("hex")}`;

/** The result of a run that has not written one. */
export function blankResult(project: Project, workspace: Workspace, run: string, overrides: Overrides = {}): RunResult {
  return {
    run,
    status: "running",
    target: workspace.target.name,
    commit: null,
    project: project.config.name,
    action: overrides.action ?? "run",
    full_refresh: overrides.full_refresh === true,
    started_by: whoAmI(),
    started_at: new Date().toISOString(),
    ended_at: null,
    seconds: 0,
    error: null,
    notes: [],
    steps: [],
    ...(overrides.var_overrides && { vars: overrides.var_overrides }),
    ...(overrides.requeue && { requeue: true }),
  };
}

export async function orchestrate(
  project: Project,
  workspace: Workspace,
  overrides: Overrides,
  options: FollowOptions = {},
): Promise<RunResult> {
  await requireCompatibleDeployment(project, workspace, overrides);
  const state = stateFolder(project, workspace.target);
  const [holder] = await lockHolders(workspace, state);
  const runId = newRunId();
  const blank = blankResult(project, workspace, runId, overrides);
  if (holder) {
    const since = new Date(holder.since * 1000).toISOString().replace(/\.\d+/, "");
    const error = `the target ${workspace.target.name} is held by ${holder.kind} ${holder.id}, started by ${holder.by} at ${since}`;
    return { ...blank, status: "refused", error };
  }

  const request = asciiJson({ started_by: whoAmI(), wait_seconds: 0, ...overrides });
  const requestFile = request.length > MAX_PARAMETER_BYTES ? `${state}/requests/${runId}.json` : undefined;
  if (requestFile) await workspace.files.write(requestFile, request);
  const job = await workspace.start({
    runId,
    parameters: { run_id: runId, overrides: requestFile ? `@${requestFile}` : request },
    async notebooks() {
      const { currentCommit } = await import("../git/current-commit.ts");
      const [settings, commit] = await Promise.all([targetSettings(project, workspace), currentCommit(project.root)]);
      return renderWithSettings(project, { ...settings, commit }, workspace.rendering);
    },
  });
  if (workspace.items) options.say?.(`Started run ${runId} as ${job.url ?? job.id}`);
  const read = async () => {
    const written = await readJson<RunResult>(workspace, `${state}/runs/${runId}.json`);
    return written && withMacroPlaces(project, written);
  };
  const result = await follow(job, blank, read, options);
  if (result.status === "unknown") return result;
  if (requestFile) await workspace.files.remove(requestFile);
  // The job has ended, so a lock that it left is a dead one's.
  for (const { id, path } of await lockHolders(workspace, state)) if (id === runId) await workspace.files.remove(path);
  return result;
}

/** Also without braces side by side, which Databricks would read as one of its own references. */
function asciiJson(value: unknown): string {
  const escaped = (found: string) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[^ -~]|(?<=\{)\{/g, escaped);
}

async function follow(
  job: StartedJob,
  blank: RunResult,
  read: () => Promise<RunResult | undefined>,
  options: FollowOptions,
): Promise<RunResult> {
  let result = blank;
  let state: JobState = { phase: "queued" };
  let cancelled = false;
  try {
    while (state.phase === "queued" || state.phase === "running") {
      if (options.signal?.aborted && !cancelled) {
        options.say?.("Cancelling the run. Press Ctrl-C again to leave without waiting.");
        await job.cancel();
        cancelled = true;
      }
      const next = await job.poll();
      if (next.phase === "queued" && next.message && next.message !== state.message)
        options.say?.(`Waiting: ${next.message}`);
      state = next;
      if (state.phase !== "queued") result = (await read()) ?? result;
      if (result !== blank) options.onProgress?.(result);
    }
  } catch (error) {
    const where = `Run ${blank.run} (${job.url ?? job.id}) may still be going; see \`lakewright status ${blank.run}\`.`;
    return result.status === "running"
      ? { ...result, status: "unknown", error: `lost contact: ${messageOf(error)}. ${where}` }
      : result;
  }
  if (result.status !== "running") return result;
  if (cancelled || state.phase === "cancelled") return endedEarly(result, "cancelled", "The run was cancelled.");
  const cause = state.message ?? "The notebook ended without writing its result.";
  return endedEarly(result, result === blank ? "failed" : "killed", cause);
}
