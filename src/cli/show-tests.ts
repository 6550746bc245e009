/** The result of `lakewright test` as text. */

import type { RowDiff, ScenarioFailure } from "../contract/actions.ts";
import type { RunResult, StepResult } from "../contract/results.ts";
import { plural } from "../wording.ts";
import { alignColumns, colors, printable } from "./output.ts";

const MATCHING_ROWS_SHOWN = 10;

export function testsText({ steps, error, notes }: RunResult): string {
  const failed = steps.filter(({ status }) => status !== "succeeded").length;
  const tally = `${plural(steps.length, "scenario")}: ${steps.length - failed} passed, ${failed} failed`;
  const remarks = [...(error ? [error] : []), ...notes].map(printable);
  return [...steps.flatMap(scenarioLines), ...(steps.length > 0 ? ["", tally] : []), ...remarks].join("\n");
}

function scenarioLines({ name, status, error, output }: StepResult): string[] {
  if (status === "succeeded") return [`${colors.green("passed")}  ${printable(name)}`];
  const diff = output as ScenarioFailure | null;
  const details = [...printable(error ?? "").split("\n"), ...(diff?.columns ? diffLines(diff as RowDiff) : [])];
  return [`${colors.red("failed")}  ${printable(name)}`, ...details.map((line) => `    ${line}`)];
}

/** Sorted, so that an expected row lies next to the one that came in its place. */
function diffLines({ columns, missing, unexpected, matching }: RowDiff): string[] {
  const cell = (value: string | null) => {
    if (value === null) return "NULL";
    return printable(/^(NULL)?$|^\s|\s$|[\n\t"]/.test(value) ? JSON.stringify(value) : value);
  };
  const marked = (mark: string, rows: RowDiff["missing"]) => rows.map((row) => [mark, ...row.map(cell)]);
  const rows = [
    ...marked(" ", matching.length > MATCHING_ROWS_SHOWN ? [] : matching),
    ...marked("-", missing),
    ...marked("+", unexpected),
  ].sort((a, b) => a.slice(1).join("\n").localeCompare(b.slice(1).join("\n"), "en", { numeric: true }));
  const painted = alignColumns([[" ", ...columns.map(cell)], ...rows]).map((line) => {
    if (line.startsWith("-")) return colors.red(line);
    return line.startsWith("+") ? colors.green(line) : line;
  });
  return [...painted, colors.dim("(- expected but not there, + there but not expected)")];
}
