import type { RunResult } from "../contract/results.ts";
import { LakewrightError } from "../errors.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { pastRuns } from "../run/history.ts";
import { reportHtml } from "./html.ts";
import { pageData } from "./page-data.ts";
import { projectTables } from "./tables.ts";

const DEFAULT_RUNS = 30;

export interface ReportOptions extends TargetOptions {
  /** The id of the run to show. Default: the latest run of the graph. */
  run?: string | undefined;
  /** How many runs the history covers, that one included. Default: 30. */
  runs?: number | undefined;
}

export interface Report {
  html: string;
  /** The run that it shows; null if the target has had none. */
  run: string | null;
  runs: number;
  entities: number;
  rejected: number;
}

/** Reads only the target's files, so it starts no Spark session. */
export function report(project: Project, options: ReportOptions = {}): Promise<Report> {
  return withWorkspace(project, options, async (workspace) => {
    const runs = await runsToShow(project, workspace, options);
    const data = pageData(project, workspace.target.name, runs, await projectTables(project, workspace));
    const counts = { runs: runs.length, entities: data.entities.length, rejected: data.rejected.length };
    return { html: reportHtml(data), run: runs[0]?.run ?? null, ...counts };
  });
}

async function runsToShow(project: Project, workspace: Workspace, options: ReportOptions): Promise<RunResult[]> {
  const runs: RunResult[] = [];
  for await (const result of pastRuns(project, workspace)) {
    if (result.action !== "run" || (runs.length === 0 && options.run && result.run !== options.run)) continue;
    if (runs.push(result) >= (options.runs ?? DEFAULT_RUNS)) break;
  }
  if (runs.length > 0 || !options.run) return runs;
  throw new LakewrightError(
    `there is no run ${options.run} of the graph on ${workspace.target.name}`,
    "List the runs with `lakewright status --list`.",
  );
}
