/** What a run's result means to the command line. */
import type { ActionName, ActionOutput } from "../contract/actions.ts";
import type { FileResult, RunResult, StepResult } from "../contract/results.ts";
import { LakewrightError } from "../errors.ts";
import { listAt } from "../list-at.ts";
import { plural } from "../wording.ts";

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

/** An export's steps are named `<export>.<table>`. */
export const entityOf = ({ name }: Pick<StepResult, "name">): string => name.replace(/\..*/s, "");

/** Grants and `after` hooks end a run, as steps of no entity. */
export const isFollowUp = ({ kind }: StepResult): boolean => kind === "after" || kind === "grants";

export function stepsByEntity({ steps }: RunResult): Map<string, StepResult[]> {
  const byEntity = new Map<string, StepResult[]>();
  for (const step of steps) if (!isFollowUp(step)) listAt(byEntity, entityOf(step)).push(step);
  return byEntity;
}

export const wentWell = ({ status }: StepResult): boolean => status === "succeeded" || status === "unchanged";

export const isWarning = (note: string) => /^Warning\b/.test(note);

function checkWarnings({ checks }: StepResult): string[] {
  return checks.flatMap(({ status, check, message }) => (status === "warned" ? `The check ${check}: ${message}.` : []));
}

/** A check that warns is also among the notes, and counts once. */
export function warningsOf(step: StepResult): string[] {
  const noted = step.notes.filter((note) => isWarning(note) && !note.startsWith("Warning from the check "));
  const setAside = step.files.reduce((sum, { quarantined = 0 }) => sum + quarantined, 0);
  return [
    ...checkWarnings(step),
    ...noted.map((note) => note.replace(/^Warning: /, "")),
    ...(setAside > 0 ? [`${plural(setAside, "row")} set aside in quarantine.`] : []),
  ];
}

/** The members that a step added to dimensions, from its notes (templates/runtime/model/lookup_members.py). */
function inferredBy({ notes }: StepResult): { table: string; count: number }[] {
  return notes.flatMap((note) => {
    const [, count, table] = /^Inferred (\d+) members? of (\S+)\.$/.exec(note) ?? [];
    return table ? { table, count: Number(count) } : [];
  });
}

/** The members that a run inferred, each with the entity that got them and the step that added them. */
export function inferredIn({ steps }: RunResult, ownerOf: (table: string) => string | undefined) {
  return steps.flatMap((step) =>
    inferredBy(step).map(({ table, count }) => ({ entity: ownerOf(table), by: step.name, count })),
  );
}

/** Such as `succeeded with 2 warnings`. */
export function outcomeWords({ status, steps, notes }: RunResult): string {
  const warnings = steps.flatMap(warningsOf).length + notes.filter(isWarning).length;
  const rejected = steps.flatMap(({ files }) => files.filter(isRejected)).length;
  const flaws = [warnings > 0 && plural(warnings, "warning"), rejected > 0 && plural(rejected, "rejected file")];
  return status === "succeeded" && flaws.some(Boolean)
    ? `${status} with ${flaws.filter(Boolean).join(" and ")}`
    : status;
}

const FILE_OUTCOMES = new Map([
  ["already_loaded", "already loaded"],
  ["error_columns", "wrong columns"],
  ["error_types", "values of the wrong type"],
  ["error_rules", "values that break a rule"],
  ["error_duplicate_key_values", "duplicate keys"],
  ["error_unreadable", "unreadable"],
]);

export const fileOutcomeWords = ({ outcome }: Pick<FileResult, "outcome">): string =>
  FILE_OUTCOMES.get(outcome) ?? outcome.replace(/^error_/, "").replaceAll("_", " ");
