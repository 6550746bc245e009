import type { DeployedSettings } from "../contract/settings.ts";
import { packageVersion } from "../package.ts";
import type { Target } from "../project/config.ts";
import type { Project } from "../project/load-project.ts";
import { fillEnvironment } from "../project/resolve-target.ts";
import { selectEntities } from "../project/select.ts";
import { platformOf } from "./index.ts";
import { servedTarget } from "./served-target.ts";
import type { Workspace } from "./workspace.ts";

/** Where a target keeps its lock, results and deployment record. Projects and catalogs may share a files root. */
export function stateFolder(project: Project, target: Target): string {
  const key = platformOf(target).stateKey(target);
  const parts = [project.config.name, [key, target.schema_prefix].filter(Boolean).join(".")];
  return `_lakewright/${parts.map((part) => part.toLowerCase().replace(/[^\w.-]/g, "_")).join("/")}`;
}

/** The content of a target's settings notebook, apart from what a deploy adds. */
export async function targetSettings(
  project: Project,
  workspace: Pick<Workspace, "target" | "workspaceSettings">,
): Promise<DeployedSettings> {
  const { config } = project;
  const { target } = workspace;
  const served = servedTarget(project, target);
  return {
    lakewright: packageVersion(),
    project: config.name,
    target: target.name,
    platform: target.platform,
    ...(await workspace.workspaceSettings()),
    state_folder: stateFolder(project, target),
    schema_prefix: target.schema_prefix ?? "",
    vars: fillEnvironment(project, { ...config.vars, ...target.vars }, ["vars"]),
    parallelism: config.parallelism,
    timeout: config.timeout,
    jobs: Object.fromEntries(Object.entries(config.jobs).map(([name, job]) => [name, selectEntities(project, job)])),
    notify: fillEnvironment(project, config.notify, ["notify"]),
    ...(served && { served }),
    deployment: "",
    commit: null,
  };
}
