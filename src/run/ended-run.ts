/** A past run, for the commands that go back to before it. */
import type { RunResult, TableWrite } from "../contract/results.ts";
import { LakewrightError, UsageError } from "../errors.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import { readRun } from "./history.ts";

export async function endedRun(project: Project, workspace: Workspace, id: string): Promise<RunResult> {
  const result = await readRun(project, workspace, id);
  if (!result)
    throw new UsageError(
      `there is no run ${id} on ${workspace.target.name}`,
      "List the runs with `lakewright status --list`.",
    );
  if (result.status === "running")
    throw new LakewrightError(`run ${result.run} is still going`, "Wait for it, or cancel it.");
  return result;
}

/** Several steps may write one table, as facts do that infer members of a dimension. */
export function writesByTable({ steps }: RunResult): TableWrite[] {
  const tables = new Map<string, TableWrite>();
  const oldestFirst = steps
    .flatMap(({ writes }) => writes)
    .sort((a, b) => (a.version_before ?? -1) - (b.version_before ?? -1));
  for (const write of oldestFirst) {
    const first = tables.get(write.table) ?? write;
    const after = write.version_after === null ? null : Math.max(first.version_after ?? -1, write.version_after);
    tables.set(write.table, { ...first, table_id: first.table_id ?? write.table_id, version_after: after });
  }
  return [...tables.values()];
}
