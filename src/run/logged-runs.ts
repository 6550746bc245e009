/** Past runs as the state log has them (templates/runtime/run/state_log.py), where SQL can reach it cheaply. */

import type { FileResult, RunResult, StepResult } from "../contract/results.ts";
import { messageOf } from "../errors.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";

type Logged<T> = T & { run: string; format_version: number; details?: string | null };
type LoggedFile = Logged<Pick<FileResult, "name" | "outcome" | "rows">> &
  Record<"step" | "problems" | "details", string>;
type LoggedStep = Logged<Omit<StepResult, "checks">> & { checks: string; commit: unknown };

const AS_JSON = `to_json(struct(*), map('ignoreNullFields', 'false', 'timeZone', 'UTC',
  'timestampFormat', "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"))`;

const quoted = (name: string) => `\`${name.replaceAll("`", "``")}\``;

/** The one run named, or the latest `count`, newest first. Nothing where the target has no such way to its log. */
export async function loggedRuns(
  project: Project,
  workspace: Workspace,
  wanted: { run: string } | { count: number },
): Promise<RunResult[]> {
  if (!workspace.queryLog) return [];
  const { catalog_name } = await workspace.workspaceSettings();
  const schema = `${quoted(catalog_name)}.${quoted(`${workspace.target.schema_prefix ?? ""}lakewright`)}`;
  const choice = "run" in wanted ? "AND run = :run" : `ORDER BY started_at DESC LIMIT ${Math.trunc(wanted.count)}`;
  const ofChosen = (table: string) =>
    `SELECT '${table}', ${AS_JSON} FROM ${schema}.${table} WHERE run IN (SELECT run FROM chosen)`;
  const sql = `WITH chosen AS (SELECT * FROM ${schema}.runs WHERE project = :project ${choice})
    SELECT 'runs' AS log, ${AS_JSON} AS record FROM chosen UNION ALL ${ofChosen("steps")} UNION ALL ${ofChosen("files")}`;
  const parameters: Record<string, string> = { project: project.config.name };
  if ("run" in wanted) parameters.run = wanted.run;
  const { rows } = await workspace
    .queryLog(sql, parameters)
    .catch((error) =>
      /(TABLE_OR_VIEW|SCHEMA)_NOT_FOUND/.test(messageOf(error)) ? { rows: [] } : Promise.reject(error),
    );

  const records = <T>(log: string): T[] =>
    rows.flatMap(([name, json]) => (name === log ? JSON.parse(String(json)) : []));
  const files = records<LoggedFile>("files");
  const steps = records<LoggedStep>("steps").sort(
    (a, b) =>
      Date.parse(a.started_at ?? "9999") - Date.parse(b.started_at ?? "9999") || a.name.localeCompare(b.name, "en"),
  );
  return records<Logged<RunResult>>("runs")
    .map(({ format_version: _, details, ...result }) => ({
      ...result,
      ...JSON.parse(details ?? "{}"),
      steps: steps.filter(({ run }) => run === result.run).map((step) => stepOf(step, files)),
    }))
    .sort(newestFirst);
}

export const newestFirst = (a: RunResult, b: RunResult): number => Date.parse(b.started_at) - Date.parse(a.started_at);

function stepOf({ run, commit: _, format_version: __, details, ...step }: LoggedStep, files: LoggedFile[]): StepResult {
  return {
    ...step,
    requeued: null,
    ...JSON.parse(details ?? "{}"),
    checks: JSON.parse(step.checks),
    output: null,
    files: files
      .filter((file) => file.run === run && file.step === step.name)
      .map(({ name, outcome, rows, problems, details }) => ({
        name,
        outcome,
        rows,
        problems: JSON.parse(problems),
        ...JSON.parse(details),
      })),
  };
}
