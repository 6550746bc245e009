/** The result of a run, as the orchestrator writes it (templates/runtime/run/results.py). */
import { LakewrightError } from "../errors.ts";

export interface Problem {
  line: number | null;
  column: string | null;
  value: string | null;
  message: string;
}

export interface FileResult {
  name: string;
  /** loaded, already_loaded, or an outcome that starts with error_. */
  outcome: string;
  rows: number;
  problems: Problem[];
  /** Exact, where `problems` is a sample. */
  problem_count?: number;
  loaded?: number;
  quarantined?: number;
  notes?: string[];
  /** Paths under the files root. */
  moved_to?: string | null;
  report?: string | null;
}

export interface TableWrite {
  /** catalog.schema.table */
  table: string;
  table_id: string | null;
  /** Null where the step created the table. */
  version_before: number | null;
  /** Null where the write failed, or the run was killed during it. */
  version_after: number | null;
}

export interface StepResult {
  name: string;
  /** waiting and running occur only while the run does. */
  status: "waiting" | "running" | "succeeded" | "unchanged" | "failed" | "skipped";
  inserted: number;
  updated: number;
  deleted: number;
  seconds: number;
  error: string | null;
  files: FileResult[];
  notes: string[];
  checks: Record<string, unknown>[];
  writes: TableWrite[];
  watermark: string | null;
  kind: string;
  /** The hash of the step's rendered work. */
  definition: string;
  needs: string[];
  started_at: string | null;
  ended_at: string | null;
  output: unknown;
}

export interface RunResult {
  run: string;
  /** refused: the target was held. unknown: the connection was lost, and the run may be going on. */
  status: "running" | "succeeded" | "failed" | "cancelled" | "killed" | "refused" | "unknown";
  target: string;
  commit: string | null;
  project: string;
  /** run, or the name of other work such as rollback. */
  action: string;
  full_refresh: boolean;
  started_by: string | null;
  started_at: string;
  ended_at: string | null;
  seconds: number;
  error: string | null;
  notes: string[];
  steps: StepResult[];
}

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
export function outputOf<T>({ status, error, steps: [step] }: RunResult): T {
  if (status === "succeeded" && step) return step.output as T;
  throw new LakewrightError(step?.error ?? error ?? `the run ended as ${status}`);
}
