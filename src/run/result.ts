/** What a run's result means to the command line. */
import type { ActionName, ActionOutput } from "../contract/actions.ts";
import type { FileResult, RunResult, StepResult } from "../contract/results.ts";
import { LakewrightError } from "../errors.ts";

export const isRejected = ({ outcome }: FileResult): boolean => outcome.startsWith("error_");

export function exitCodeOf({ status, steps }: RunResult): 0 | 1 | 3 {
  if (status !== "succeeded") return 1;
  return steps.some(({ files }) => files.some(isRejected)) ? 3 : 0;
}

/** A run that will never write its own ending. */
export function endedEarly(result: RunResult, status: "killed" | "cancelled" | "failed", error: string): RunResult {
  const steps = result.steps.map((step): StepResult => {
    if (step.status === "running")
      return { ...step, status: "failed", error: `The run was ${status} during this step.` };
    return step.status === "waiting"
      ? { ...step, status: "skipped", error: `The run was ${status} before this step.` }
      : step;
  });
  return { ...result, status, error, steps };
}

/** What the one step of an action had to tell. Throws if it did not succeed. */
export function outputOf<Name extends ActionName>({ status, error, steps: [step] }: RunResult): ActionOutput<Name> {
  if (status === "succeeded" && step) return step.output as ActionOutput<Name>;
  throw new LakewrightError(step?.error ?? error ?? `the run ended as ${status}`);
}
