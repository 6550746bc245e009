/** A run's result as text. */

import type { FileResult, RunResult, StepResult } from "../contract/results.ts";
import { targetFlag } from "../project/default-target.ts";
import type { Project } from "../project/load-project.ts";
import {
  entityOf,
  fileOutcomeWords,
  inferredIn,
  isRejected,
  outcomeWords,
  warningsOf,
  wentWell,
} from "../run/result.ts";
import { ownersOf } from "../run/standing/owners.ts";
import type { Standing } from "../run/standing/rule.ts";
import { plural } from "../wording.ts";
import { alignColumns, colors, printable } from "./output.ts";
import { standingLines } from "./show-standing.ts";

const PROBLEMS_SHOWN = 3;
const LOADED_FILES_SHOWN = 10;
const SELECTED_AT_MOST = 5;
const KINDS_THAT_LOAD_NOTHING = ["grants", "after", "test", "diff", "maintain", "clean"];

const STATUS_COLORS: Record<string, (text: string) => string> = {
  succeeded: colors.green,
  unchanged: colors.dim,
  waiting: colors.dim,
  running: colors.cyan,
  skipped: colors.yellow,
};

type ShownStep = StepResult & { inferred?: number };

export const colorOf = (status: string) => STATUS_COLORS[status] ?? colors.red;

function rowCounts(steps: StepResult[]): string[] {
  return (["inserted", "updated", "deleted"] as const).flatMap((key) => {
    const count = steps.reduce((sum, step) => sum + step[key], 0);
    return count > 0 ? `${count.toLocaleString("en")} ${key}` : [];
  });
}

/** A format with parts loads their rows, but each part's step counts its own. */
function countsOfParts({ name, kind }: StepResult, steps: StepResult[], project?: Project): string[] {
  if (kind !== "format") return [];
  const parts = project?.entities.filter((entity) => "partOf" in entity && entity.partOf === name) ?? [];
  const counts = rowCounts(parts.flatMap((part) => steps.filter((step) => step.name === part.name)));
  return counts.length > 0 ? [`in its parts: ${counts.join(", ")}`] : [];
}

/** `steps` are all of the run's. */
export function countsOf(step: ShownStep, steps: StepResult[], project?: Project): string {
  const rejected = step.files.filter(isRejected).length;
  const warnings = warningsOf(step).length;
  const parts = [
    ...rowCounts([step]),
    ...(step.inferred ? [`${step.inferred.toLocaleString("en")} inferred`] : []),
    ...(rejected > 0 ? [`${plural(rejected, "file")} rejected`] : []),
    ...(warnings > 0 ? [plural(warnings, "warning")] : []),
    ...countsOfParts(step, steps, project),
  ];
  if (parts.length > 0 || step.status !== "succeeded") return parts.join(", ");
  if (step.kind === "rollback") return `${plural(step.writes.length, "table")} restored`;
  return KINDS_THAT_LOAD_NOTHING.includes(step.kind) ? "" : "no rows changed";
}

export function fileLines(file: FileResult, limit = PROBLEMS_SHOWN): string[] {
  const problems = file.problems.slice(0, limit).map(({ line, place, column, value, message }) => {
    const where = [place ?? (line && `line ${line}`), column, value !== null && JSON.stringify(value)]
      .filter(Boolean)
      .join(", ");
    return `  ${where ? `${where}: ` : ""}${message}`;
  });
  const more = file.problems.length > limit ? ["  and more, listed in its .problems.csv"] : [];
  const outcome = isRejected(file) ? `rejected (${fileOutcomeWords(file)})` : fileOutcomeWords(file);
  return [`${file.name}: ${outcome}, ${plural(file.rows, "row")}`, ...problems, ...more].map(printable);
}

function detailLines(step: StepResult): string[] {
  const isPlain = (file: FileResult) => !isRejected(file) && !file.quarantined;
  const fine = step.files.filter(isPlain);
  const files = fine.length > LOADED_FILES_SHOWN ? step.files.filter((file) => !isPlain(file)) : step.files;
  return [
    ...(fine.length > LOADED_FILES_SHOWN ? [`${plural(fine.length, "file")} accepted`] : []),
    ...files.flatMap((file) => [
      ...fileLines(file),
      ...(file.quarantined ? [`  ${plural(file.quarantined, "row")} set aside`] : []),
      ...(file.notes ?? []).map((note) => `  ${printable(note)}`),
    ]),
    ...[...step.notes, ...(step.error ? [step.error] : [])].flatMap((text) => printable(text).split("\n")),
  ];
}

/** As in the report, a dimension into which a fact inferred members is not unchanged. */
function withInferred(result: RunResult, project?: Project): ShownStep[] {
  const members = inferredIn(result, (table) => project && ownersOf(project, table)[0]);
  return result.steps.map((step) => {
    const inferred = members.reduce((sum, { entity, count }) => sum + (entity === step.name ? count : 0), 0);
    return inferred > 0 ? { ...step, inferred, status: step.status === "unchanged" ? "succeeded" : step.status } : step;
  });
}

export function runText(result: RunResult, standing?: Standing, project?: Project): string {
  const startOf = ({ started_at }: StepResult) => (started_at ? Date.parse(started_at) : Number.MAX_VALUE);
  const steps = withInferred(result, project).sort((a, b) => startOf(a) - startOf(b));
  const rows = steps.map((step) => [
    step.status,
    printable(step.name),
    step.ended_at ? `${step.seconds.toFixed(1)} s` : "",
    countsOf(step, steps, project),
  ]);
  const table = alignColumns(rows, [2]).flatMap((line, index) => {
    const step = steps[index] as StepResult;
    return [line.replace(step.status, colorOf(step.status)), ...detailLines(step).map((detail) => `    ${detail}`)];
  });
  const tally = ["succeeded", "unchanged", "failed", "skipped", "running", "waiting"]
    .map((status) => [steps.filter((step) => step.status === status).length, status] as const)
    .filter(([count]) => count > 0)
    .map(([count, status]) => `${count} ${status}`);
  const title = `${result.action === "run" ? "Run" : `Run (${result.action})`} ${result.run} on ${result.target}`;
  const outcome = outcomeWords(result);
  const color = outcome === result.status ? colorOf(outcome) : colors.yellow;
  const summary = `${title}: ${color(outcome)}${steps.length > 0 ? ` after ${result.seconds.toFixed(1)} s (${tally.join(", ")})` : ""}`;
  const overridden = Object.entries(result.vars ?? {}).map(
    ([name, value]) => `With ${name} = ${JSON.stringify(value)}`,
  );
  const remarks = [...overridden, ...(result.error ? [result.error] : []), ...result.notes].map(printable);
  const warehouse = standing ? standingLines(standing, result) : [];
  return [
    ...table,
    ...(table.length > 0 ? [""] : []),
    summary,
    ...remarks,
    ...warehouse,
    ...nextSteps(result, standing, project),
  ].join("\n");
}

/** The table that was written last, as schema.table. A quarantine is not what a run was for. */
function lastWritten(steps: StepResult[], project?: Project): string | undefined {
  const withoutSchema = (table: string) => table.slice(table.lastIndexOf(".") + 1).toLowerCase();
  const quarantines = project?.entities.flatMap(({ writes }) =>
    writes.flatMap(({ name, sharedAs }) => (sharedAs === "quarantine" ? withoutSchema(name) : [])),
  );
  return steps
    .toSorted((a, b) => (a.ended_at ?? "").localeCompare(b.ended_at ?? ""))
    .flatMap(({ writes }) => writes)
    .findLast(({ table }) => !quarantines?.includes(withoutSchema(table)))
    ?.table.replace(/^[^.]*\./, "");
}

function nextSteps({ status, steps, target, action }: RunResult, standing?: Standing, project?: Project): string[] {
  const on = targetFlag(target);
  const rejected = steps.flatMap(({ files }) => files.filter(isRejected)).length;
  const written = lastWritten(steps, project);
  const advice = [];
  if (action !== "run") return [];
  if (status === "refused") advice.push(`Wait for it to end; \`lakewright status${on}\` shows how far it is.`);
  const ran = new Set(steps.map(entityOf));
  const passedBy = standing?.entities.filter(({ name, state }) => state === "failing" && !ran.has(name)) ?? [];
  if (passedBy.length > 0 && status !== "running") {
    const select = passedBy.length > SELECTED_AT_MOST ? "" : ` -s ${passedBy.map(({ name }) => `${name}+`).join(" ")}`;
    advice.push(`Mend what failed in an earlier run, then run \`lakewright run${select}${on}\`.`);
  }
  if (status === "failed" && !steps.every(wentWell))
    advice.push(`Mend what failed, then run \`lakewright run --resume${on}\`.`);
  if (status === "killed" || status === "cancelled") advice.push(`\`lakewright run --resume${on}\` finishes it.`);
  if (rejected > 0)
    advice.push(
      rejected === 1
        ? "The rejected file lies under processed/, with a report beside it. Mend it and land it again."
        : `The ${plural(rejected, "rejected file")} lie under processed/, with a report beside each. Mend them and land them again.`,
    );
  if (status === "succeeded" && written)
    advice.push(`See the rows with \`lakewright query "SELECT * FROM ${written} LIMIT 10"${on}\`.`);
  return advice.map((line, index) => `${index === 0 ? "Next:" : "     "} ${line}`);
}
