import type { RunResult } from "../contract/results.ts";
import { messageOf } from "../errors.ts";
import type { FollowOptions } from "../run/orchestrator.ts";
import { exitCodeOf } from "../run/result.ts";
import { standingAfter } from "../run/standing/standing.ts";
import { type Context, interruption } from "./command.ts";
import { print, printJson } from "./output.ts";
import { showProgress } from "./progress.ts";
import { runText } from "./show-run.ts";

/** Shows a run as it goes, prints its result and sets the exit code. Ctrl-C cancels it. With `quiet`, the caller prints the JSON. */
export async function followRun(
  { json, on, loaded }: Context,
  start: (options: FollowOptions & { target: string }) => Promise<RunResult>,
  { signal = interruption(), quiet = false }: { signal?: AbortSignal; quiet?: boolean } = {},
): Promise<RunResult> {
  const progress = showProgress(loaded);
  const result = await start({ target: on.target, say: progress.say, onProgress: progress.update, signal }).finally(
    progress.end,
  );
  if (!json) print(runText(result, await standingToShow(loaded, on, result), loaded));
  else if (!quiet) printJson(result);
  process.exitCode = exitCodeOf(result);
  return result;
}

/** The run's own result is shown whatever becomes of this. */
async function standingToShow(project: Context["loaded"], on: Context["on"], result: RunResult) {
  if (!project || result.status === "refused" || result.status === "unknown") return undefined;
  try {
    return await standingAfter(project, { target: on.target }, result);
  } catch (error) {
    on.say(`How the other entities stand could not be read: ${messageOf(error)}`);
    return undefined;
  }
}
