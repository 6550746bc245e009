import type { Workspace } from "../platforms/workspace.ts";
import type { Project } from "../project/load-project.ts";
import type { Say } from "../say.ts";

/** Says so if what is deployed is not the checkout. A local target does not load the code of deploys. */
export async function sayIfStale(project: Project, workspace: Workspace, say: Say | undefined): Promise<void> {
  if (!workspace.items) return;
  const notice = await (await import("../deploy/stale-deployment.ts")).deploymentNotice(project, workspace);
  if (notice) say?.(notice);
}
