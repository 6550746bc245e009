/** What past runs did to the steps that follow the entities: grants, and `after` hooks. */
import type { RunResult } from "../../contract/results.ts";
import { entityOf, isFollowUp, wentWell } from "../result.ts";
import { extendStreak, type Moment, type Streak } from "./trail.ts";

export class FollowUps {
  /** By step. */
  readonly failures = new Map<string, Streak>();
  readonly #succeeded = new Map<string, Moment>();
  /** By entity, the newest run that had it and did all its entities. Such a run repeats whatever is still due. */
  readonly #served = new Map<string, Moment>();
  readonly #entities: Set<string>;

  constructor(entities: string[]) {
    this.#entities = new Set(entities);
  }

  /** Whether older runs can add no failure. */
  get isKnown(): boolean {
    return this.#served.size === this.#entities.size;
  }

  get moments(): Moment[] {
    const ends = [...this.failures.values()].flatMap(({ newest, oldest }) => [newest, oldest]);
    return [...ends, ...this.#succeeded.values(), ...this.#served.values()];
  }

  /** The entity whose hook the step is, as in `after orders` or `after orders 2`. */
  ownerOf(step: string): string | undefined {
    const name = step.replace(/^after (\S+)( \d+)?$/, "$1");
    return this.#entities.has(name) ? name : undefined;
  }

  /** `run` is older than those before, and of any action. */
  add(run: RunResult, moment: Moment): void {
    for (const step of run.steps.filter(isFollowUp)) {
      const owner = this.ownerOf(step.name);
      const isNoLongerDue = !this.failures.has(step.name) && (owner ? this.#served.has(owner) : this.isKnown);
      if (this.#succeeded.has(step.name) || isNoLongerDue) continue;
      if (wentWell(step)) this.#succeeded.set(step.name, moment);
      else if (step.status === "failed") extendStreak(this.failures, step.name, { ...moment, step });
    }
    const hasEnded = run.action === "run" && (run.status === "succeeded" || run.status === "failed");
    if (!hasEnded || !run.steps.every((step) => wentWell(step) || isFollowUp(step))) return;
    for (const name of run.steps.map(entityOf))
      if (this.#entities.has(name) && !this.#served.has(name)) this.#served.set(name, moment);
  }
}
