import type { ActionRequest } from "../contract/actions.ts";
import type { RunResult } from "../contract/results.ts";
import { UsageError } from "../errors.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import type { Project } from "../project/load-project.ts";
import { type Selection, selectEntities } from "../project/select.ts";
import { type FollowOptions, orchestrate } from "./orchestrator.ts";

export interface MaintainOptions extends TargetOptions, Selection, FollowOptions {
  /** How long old versions stay readable. Default: each table's own setting, which is 7 days unless changed. */
  retainDays?: number | undefined;
}

const MIN_RETAIN_DAYS = 7;
const STATE_LOG = ["lakewright.runs", "lakewright.steps", "lakewright.files"];

/** Compacts and vacuums the selected entities' tables; without a selection, the state log too. */
export async function maintain(project: Project, options: MaintainOptions = {}): Promise<RunResult> {
  const { select, exclude, retainDays = null } = options;
  if (retainDays !== null && retainDays < MIN_RETAIN_DAYS) {
    const hint = "To keep less, set delta.deletedFileRetentionDuration under the table's properties.";
    throw new UsageError(`--retain-days must be at least ${MIN_RETAIN_DAYS}`, hint);
  }
  const chosen = selectEntities(project, { select, exclude });
  const entities = project.entities.filter(({ name }) => chosen.includes(name));
  const tables = [
    ...entities.flatMap(({ writes }) => writes.map(({ name }) => name)),
    ...(select?.length ? [] : STATE_LOG),
  ];
  const adopted = entities.flatMap((entity) => ("load" in entity && entity.load.adopt ? [entity.load.table] : []));
  const request: ActionRequest = { action: "maintain", arguments: { tables, adopted, retain_days: retainDays } };
  return withWorkspace(project, options, (workspace) => orchestrate(project, workspace, request, options));
}
