/** The runs as the page has them. There may be a hundred thousand steps, so each is a short list. */
import type { FileResult, RunResult, StepResult } from "../contract/results.ts";
import { isPersonal, type PersonalSet } from "../project/personal/personal-set.ts";
import {
  entityOf,
  fileOutcomeWords,
  inferredIn,
  isRejected,
  isWarning,
  outcomeWords,
  warningsOf,
  wentWell,
} from "../run/result.ts";
import { criticalPath } from "./critical-path.ts";

/** As in templates/runtime/base/masking.py. */
const MASK = "[personal]";

/** Gives each text a number, so that the page holds it once. */
export class Texts {
  readonly #numbers = new Map<string, number>();

  readonly number = (text: string): number => {
    if (!this.#numbers.has(text)) this.#numbers.set(text, this.#numbers.size);
    return this.#numbers.get(text) as number;
  };

  get all(): string[] {
    return [...this.#numbers.keys()];
  }
}

function statusOf(step: StepResult): string {
  if (!wentWell(step)) return step.status;
  return step.files.some(isRejected) ? "rejected" : warningsOf(step).length > 0 ? "warned" : step.status;
}

/** Only what a step has. Of the checks that passed, only each step's newest results. */
function detailsOf(step: StepResult, texts: Texts, withChecks: Set<string>) {
  const checks = withChecks.has(step.name) ? [] : step.checks;
  if (checks.length > 0) withChecks.add(step.name);
  const { loaded, superseded, remaining } = step.requeued ?? {};
  const requeued = `From quarantine: ${loaded} loaded, ${superseded} superseded, ${remaining} remaining.`;
  const isUntold = step.requeued && !step.notes.some((note) => note.startsWith("Requeued from "));
  const details = Object.entries({
    error: step.error === null ? null : texts.number(step.error),
    watermark: step.watermark,
    needs: step.status === "skipped" ? step.needs.map(texts.number) : null,
    warnings: warningsOf(step),
    notes: [...step.notes.filter((note) => !isWarning(note)), ...(isUntold ? [requeued] : [])],
    checks: checks.map(({ check, status, message }) => ({ check, status, message })),
    files: step.files.map((file) => [file.name, fileOutcomeWords(file), file.rows, isRejected(file)]),
  }).filter(([, value]) => (Array.isArray(value) ? value.length > 0 : value !== null));
  return details.length > 0 ? [Object.fromEntries(details)] : [];
}

/** `runs` are newest first. A step's start is in seconds after its run's. What is still running lasts until `now`. */
export function runsData(runs: RunResult[], texts: Texts, ownerOf: (table: string) => string | undefined, now: Date) {
  const withChecks = new Set<string>();
  const secondsOf = ({ status, started_at, seconds }: RunResult | StepResult) =>
    status === "running" && started_at ? Math.max(0, (now.getTime() - Date.parse(started_at)) / 1000) : seconds;
  return runs.map((result) => {
    const { run, action, status, started_at, started_by, commit, full_refresh, requeue, vars, error, notes } = result;
    const startOf = (step: StepResult) =>
      step.started_at ? (Date.parse(step.started_at) - Date.parse(started_at)) / 1000 : null;
    const steps = result.steps
      .toSorted((a, b) => (startOf(a) ?? Number.MAX_VALUE) - (startOf(b) ?? Number.MAX_VALUE))
      .map((step) => [
        ...[step.name, statusOf(step)].map(texts.number),
        ...[startOf(step), secondsOf(step), step.inserted, step.updated, step.deleted],
        ...detailsOf(step, texts, withChecks),
      ]);
    const inferred = inferredIn(result, ownerOf);
    return {
      ...{ run, action, status, started_at, started_by, commit, full_refresh, requeue, vars, error, notes },
      ...{ outcome: outcomeWords(result), seconds: secondsOf(result), steps, inferred },
      lateness: result.freshness?.flatMap(({ status, message }) => (status === "passed" ? [] : message)),
      criticalPath: criticalPath(result.steps.map((step) => ({ ...step, seconds: secondsOf(step) }))).map(texts.number),
    };
  });
}

/** A run masks the columns that were personal then. This also masks those that have been marked since. */
export function rejectedFiles(runs: RunResult[], personalOf: (entity: string) => PersonalSet | undefined) {
  const shown = (file: FileResult, entity: string, run: number) => {
    const personal = personalOf(entity);
    const problems = file.problems.map((problem) => {
      const { column, value } = problem;
      return personal && value !== null && (column === null || isPersonal(personal, column))
        ? { ...problem, value: MASK }
        : problem;
    });
    const unlisted = Math.max(0, (file.problem_count ?? 0) - problems.length);
    const { name, rows, report } = file;
    return { name, outcome: fileOutcomeWords(file), rows, report, problems, unlisted, run, entity };
  };
  return runs.flatMap(({ steps }, run) =>
    steps.flatMap((step) => step.files.filter(isRejected).map((file) => shown(file, entityOf(step), run))),
  );
}
