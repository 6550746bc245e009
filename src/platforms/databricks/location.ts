/** The names and paths that a project has in a workspace. */
import { UsageError } from "../../errors.ts";
import type { Project } from "../../project/load-project.ts";
import type { DatabricksTarget } from "./target.ts";
import { VOLUME_HINT, VOLUME_PATH, WORKSPACE_HINT, WORKSPACE_PATH } from "./target.ts";

export interface DatabricksLocation {
  /** Starts with /Workspace/. */
  folder: string;
  files: string;
  /** The name of the job that runs the whole project. */
  job: string;
}

/** /Users/x and /Workspace/Users/x are one object, and replies use either. */
export const inWorkspace = (path: string): string => `/Workspace${path.replace(/^\/Workspace(?=\/|$)/, "")}`;

/** Like the state folder, these follow the catalog and the schema prefix, so that two sandboxes share nothing. */
export function locationOf({ config }: Project, target: DatabricksTarget): DatabricksLocation {
  const home = [target.catalog, target.schema_prefix].filter(Boolean).join(".").toLowerCase();
  const folder = target.folder ?? `/Shared/lakewright/${config.name}/${home}`;
  if (!VOLUME_PATH.test(target.files)) throw new UsageError(`files: ${target.files} is not in a volume`, VOLUME_HINT);
  if (!WORKSPACE_PATH.test(folder)) throw new UsageError(`folder: ${folder} is not a workspace folder`, WORKSPACE_HINT);
  return {
    folder: inWorkspace(folder).replace(/\/$/, ""),
    files: target.files.replace(/\/$/, ""),
    job: `${config.name} (${home})`,
  };
}
