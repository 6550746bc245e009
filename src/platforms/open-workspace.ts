import type { Project } from "../project/load-project.ts";
import { resolveTarget } from "../project/resolve-target.ts";
import type { Say } from "../say.ts";
import { platformOf } from "./index.ts";
import { resolveSandbox } from "./sandbox.ts";
import type { Workspace } from "./workspace.ts";

export interface TargetOptions {
  /** Default: local. */
  target?: string | undefined;
  say?: Say | undefined;
}

/** Opening sends nothing. */
export async function openWorkspace(
  project: Project,
  { target: name, say = () => {} }: TargetOptions,
): Promise<Workspace> {
  const target = await resolveSandbox(project.root, resolveTarget(project, name));
  return platformOf(target).open(project, target, say);
}

export async function withWorkspace<T>(
  project: Project,
  options: TargetOptions,
  use: (workspace: Workspace) => Promise<T>,
): Promise<T> {
  const workspace = await openWorkspace(project, options);
  try {
    return await use(workspace);
  } finally {
    await workspace.close();
  }
}
