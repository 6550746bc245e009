import type { DeferredTarget } from "../contract/settings.ts";
import { platformOf } from "../platforms/index.ts";
import { withWorkspace } from "../platforms/open-workspace.ts";
import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";

/** Where a target's tables are, as this workspace's Spark session names them. Undefined where it has no name for them. */
export function tablesOfTarget(
  project: Project,
  { target: own }: Workspace,
  name: string,
): Promise<DeferredTarget | undefined> {
  return withWorkspace(project, { target: name }, async (workspace) => {
    const other = workspace.target;
    const catalog = other.platform === own.platform && (await platformOf(own).deferTo(own, other, workspace));
    return catalog ? { ...catalog, schema_prefix: other.schema_prefix ?? "" } : undefined;
  });
}
