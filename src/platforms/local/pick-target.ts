/** For the commands that need the local engine itself, whatever the project's other targets are. */
import { UsageError } from "../../errors.ts";
import { DEFAULT_TARGET } from "../../project/default-target.ts";
import type { Project } from "../../project/load-project.ts";
import { resolveTarget } from "../../project/resolve-target.ts";
import type { Workspace } from "../workspace.ts";
import { type LocalTarget, localTarget } from "./target.ts";
import { LocalWorkspace } from "./workspace.ts";

/** The named target if it is a local one, or else the default target if that is. */
export function nearestLocalTarget(project: Project, name = DEFAULT_TARGET): LocalTarget | undefined {
  const target = resolveTarget(project, project.config.targets[name]?.platform === "local" ? name : DEFAULT_TARGET);
  return target.platform === "local" ? target : undefined;
}

export const plainLocalTarget = (): LocalTarget => ({
  ...localTarget.parse({ platform: "local" }),
  name: DEFAULT_TARGET,
});

export function requireEngine(workspace: Workspace): LocalWorkspace {
  if (workspace instanceof LocalWorkspace) return workspace;
  throw new UsageError(`${workspace.target.name} is not a local target`, "Only local targets have an engine.");
}
