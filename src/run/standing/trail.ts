/** What past runs did to one entity, read backwards for as long as it still bears on the present. */
import type { Freshness, RunResult, StepResult } from "../../contract/results.ts";
import { isRejected, wentWell } from "../result.ts";

export interface Moment {
  run: string;
  at: string;
  /** It grows towards the past. */
  age: number;
}

export interface Attempt extends Moment {
  step: StepResult;
}

/** A step's failures, or its skips, that no later run has made good. */
export interface Streak {
  newest: Attempt;
  oldest: Moment;
}

/** Adds an attempt that is older than those before. */
export function extendStreak(streaks: Map<string, Streak>, key: string, attempt: Attempt): void {
  streaks.set(key, { newest: streaks.get(key)?.newest ?? attempt, oldest: attempt });
}

/** Maps are by step, as an export has one for each of its tables. */
export class Trail {
  readonly failures = new Map<string, Streak>();
  readonly skips = new Map<string, Streak>();
  /** Newest first, the steps whose findings stand: a run that changes nothing leaves a load's flaws in the table. */
  readonly findings: Attempt[] = [];
  active: Attempt | undefined;
  lastSuccess: Moment | undefined;
  lastChange: Moment | undefined;
  rolledBack: Moment | undefined;
  arrival: (Moment & Pick<Freshness, "since" | "last_rows_at">) | undefined;
  readonly #succeeded = new Map<string, Moment>();
  readonly #loaded = new Set<string>();
  /** The newest run that took all of the entity. Any other step is of a table that has since left it. */
  #whole: (Moment & { steps: Set<string> }) | undefined;
  readonly #name: string;

  constructor(name: string) {
    this.#name = name;
  }

  /** Whether older runs can add no failure. */
  get knowsFailures(): boolean {
    return this.#hasEveryStep(this.#succeeded);
  }

  get knowsLastLoad(): boolean {
    return this.#hasEveryStep(this.#loaded);
  }

  /** Without the other runs, the trail would be the same. */
  get moments(): (Moment | undefined)[] {
    const ends = [...this.failures.values(), ...this.skips.values()].flatMap(({ newest, oldest }) => [newest, oldest]);
    const marks = [this.active, this.lastChange, this.rolledBack, this.arrival, this.#whole];
    return [...ends, ...marks, ...this.findings, ...this.#succeeded.values()];
  }

  /** `steps` are the entity's own in `run`, which is older than those before. */
  add(run: RunResult, moment: Moment, steps: StepResult[]): void {
    const key = (step: StepResult) => (step.name.includes(".") ? step.name.toLowerCase() : this.#name);
    // An export's own step gives way to those of its tables, once it has listed them.
    const hasTables = steps.some((step) => key(step) !== this.#name);
    if (hasTables && !this.#succeeded.has(this.#name)) this.#succeeded.set(this.#name, moment);
    const isWhole = hasTables ? !run.some_tables_of?.includes(this.#name) : steps.every(wentWell);
    if (isWhole) this.#whole ??= { ...moment, steps: new Set(steps.map(key)) };
    for (const step of steps) {
      if (step.inserted + step.updated + step.deleted > 0) this.lastChange ??= moment;
      if (key(step) === this.#name || (this.#whole?.steps.has(key(step)) ?? true))
        this.#addAttempt(key(step), { ...moment, step });
    }
  }

  addRollback(moment: Moment): void {
    this.lastChange ??= moment;
    if (!this.lastSuccess) this.rolledBack ??= moment;
  }

  #hasEveryStep(done: { has(name: string): boolean }): boolean {
    return this.#whole !== undefined && [...this.#whole.steps].every((name) => done.has(name));
  }

  #addAttempt(name: string, attempt: Attempt): void {
    const { step } = attempt;
    const isNewest = !this.#succeeded.has(name);
    if (step.status === "running" || step.status === "waiting") this.active ??= attempt;
    else if (!wentWell(step) && isNewest)
      extendStreak(step.status === "failed" ? this.failures : this.skips, name, attempt);
    if (!wentWell(step)) return;
    this.lastSuccess ??= attempt;
    if (isNewest) this.#succeeded.set(name, attempt);
    // A step that loads nothing gives its warnings again in each run, for as long as they hold.
    if (!this.#loaded.has(name) && (isNewest || isLoad(step) || step.files.some(isRejected)))
      this.findings.push(attempt);
    if (isLoad(step)) this.#loaded.add(name);
  }
}

/** Whether it looked at new rows, so that what it found replaces what earlier steps did. */
function isLoad(step: StepResult): boolean {
  if (step.files.length > 0) return step.files.some((file) => !isRejected(file) && file.outcome !== "already_loaded");
  return step.status === "succeeded" || step.checks.length > 0;
}
