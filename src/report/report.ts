import type { RunResult } from "../contract/results.ts";
import { LakewrightError } from "../errors.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { pastRuns } from "../run/history.ts";
import { standingOn } from "../run/standing/standing.ts";
import { cachedColumnGraph } from "../verify/lineage/cache.ts";
import { reportHtml } from "./html.ts";
import { pageData } from "./page-data.ts";
import { tableSizes } from "./sizes.ts";
import { projectTables } from "./tables.ts";

const DEFAULT_RUNS = 30;
const SHOWN_ACTIONS = ["run", "rollback", "erase", "maintain"];

export interface ReportOptions extends TargetOptions {
  /** Shows the warehouse as this run of the graph left it. Default: as it is now. */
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
    const [{ runs, isPast }, tables] = await Promise.all([
      runsToShow(project, workspace, options),
      projectTables(project, workspace),
    ]);
    const data = pageData(project, {
      ...{ runs, isPast, tables, now: new Date() },
      standing: await standingOn(project, workspace, { known: runs, after: isPast ? runs[0] : undefined }),
      sizes: tableSizes(runs, workspace.target.schema_prefix),
      columnGraph: cachedColumnGraph(project, workspace.target.name),
    });
    const ofGraph = runs.filter(({ action }) => action === "run");
    const counts = { runs: ofGraph.length, entities: data.entities.length, rejected: data.rejected.length };
    return { html: reportHtml(data), run: ofGraph[0]?.run ?? null, ...counts };
  });
}

/** The runs of the graph, with the work among them that changes tables. */
async function runsToShow(project: Project, workspace: Workspace, options: ReportOptions) {
  const runs: RunResult[] = [];
  let [wanted, isPast] = [options.runs ?? DEFAULT_RUNS, false];
  for await (const result of pastRuns(project, workspace)) {
    if (!SHOWN_ACTIONS.includes(result.action)) continue;
    if (options.run && runs.length === 0 && (result.run !== options.run || result.action !== "run")) isPast = true;
    else if (runs.push(result) && result.action === "run" && --wanted === 0) break;
  }
  if (runs.length > 0 || !options.run) return { runs, isPast };
  throw new LakewrightError(
    `there is no run ${options.run} of the graph on ${workspace.target.name}`,
    "List the runs with `lakewright status --list`.",
  );
}
