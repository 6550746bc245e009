/** Steps that were much slower or smaller than usual, and tables that shrank. */
import type { RunResult, StepResult } from "../contract/results.ts";
import { listAt } from "../list-at.ts";
import { entityOf, wentWell } from "../run/result.ts";
import { lengthOfTime, plural } from "../wording.ts";
import type { Size } from "./sizes.ts";

const LEAST_RUNS = 5;
const SLOWER = { times: 3, seconds: 10 };
const SMALLER = { times: 5, rows: 20 };
const SHRUNK = { times: 2, rows: 100 };

export interface Oddity {
  why: string;
  run: RunResult;
}

const rowsChanged = ({ inserted, updated, deleted }: StepResult) => inserted + updated + deleted;

function quartiles(values: number[]): number[] {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted.length < LEAST_RUNS ? [] : [1, 2, 3].map((q) => sorted[Math.round((q * (sorted.length - 1)) / 4)] ?? 0);
}

/** By the quartiles, so that a step whose weekends are always quiet is not odd on each of them. */
function oddities(step: StepResult, before: StepResult[]): string[] {
  const worked = before.filter(({ status }) => status === "succeeded");
  const [, usualTime = 0, long = Number.POSITIVE_INFINITY] = quartiles(worked.map(({ seconds }) => seconds));
  const [few = 0, usualRows = 0] = quartiles(before.map(rowsChanged));
  const isSlow = step.seconds > Math.max(long * SLOWER.times, long + SLOWER.seconds);
  const isSmall = few >= SMALLER.rows && rowsChanged(step) * SMALLER.times < few;
  const subject = step.name.includes(".") ? step.name : "It";
  const usually = lengthOfTime(Math.max(1, Math.round(usualTime)));
  return [
    isSlow ? `${subject} took ${lengthOfTime(step.seconds)}, and usually takes ${usually}.` : [],
    isSmall ? `${subject} changed ${plural(rowsChanged(step), "row")}, and usually ${plural(usualRows, "row")}.` : [],
  ].flat();
}

/** By entity, what was odd in its newest steps. A rebuild or a backfill is neither odd nor usual. */
export function unusualSteps(newestFirst: RunResult[]): Map<string, Oddity[]> {
  const byStep = new Map<string, { step: StepResult; run: RunResult }[]>();
  for (const run of newestFirst)
    if (run.action === "run")
      for (const step of run.steps.filter(wentWell)) listAt(byStep, step.name).push({ step, run });
  const isRegular = ({ run }: { run: RunResult }) => !run.full_refresh && !run.vars && !run.requeue;
  const found = new Map<string, Oddity[]>();
  for (const [newest, ...before] of byStep.values()) {
    if (!newest || !isRegular(newest)) continue;
    const usual = before.filter(isRegular).map(({ step }) => step);
    for (const why of oddities(newest.step, usual)) listAt(found, entityOf(newest.step)).push({ why, run: newest.run });
  }
  return found;
}

export function shrinkage(table: string, [newest, before]: Size[], runs: RunResult[]): Oddity[] {
  const [run, has, had] = [newest && runs[newest[0]], newest?.[1], before?.[1] ?? 0];
  if (!run || typeof has !== "number" || had < SHRUNK.rows || has * SHRUNK.times >= had) return [];
  return [{ why: `${table} shrank from ${plural(had, "row")} to ${has.toLocaleString("en")}.`, run }];
}
