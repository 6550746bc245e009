/** A target's notebooks with its settings, for teams that deploy with the platform's own tools. */
import { UsageError } from "../errors.ts";
import { platformOf, platformTitles } from "../platforms/index.ts";
import type { TargetOptions } from "../platforms/open-workspace.ts";
import { DEFAULT_TARGET } from "../project/default-target.ts";
import type { Project } from "../project/load-project.ts";
import { targetAsWritten } from "../project/resolve-target.ts";

/** Files by their path under dist-notebooks/: for the named target, or else for all that need no sign-in. */
export async function bundleFiles(
  project: Project,
  { target = DEFAULT_TARGET, say = () => {} }: TargetOptions = {},
): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  for (const name of target && target !== DEFAULT_TARGET ? [target] : offlineTargets(project)) {
    const { bundle, title } = platformOf(targetAsWritten(project, name));
    if (!bundle) throw new UsageError(`${name} is ${title}, so it has no bundle`, "Name a workspace's target with -t.");
    for (const [path, text] of await bundle.files(project, name, say))
      files.set(`bundle-${name.replace(/[^\w-]/g, "_")}/${path}`, text);
  }
  return files;
}

/** Sandboxes are left out. */
function offlineTargets({ config }: Project): string[] {
  const names = Object.entries(config.targets)
    .filter(([, target]) => platformOf(target).bundle?.isOffline && !target.schema_prefix)
    .map(([name]) => name);
  if (names.length > 0) return names;
  throw new UsageError(
    `a bundle is for one workspace, and no ${platformTitles(({ bundle }) => bundle?.isOffline)} target is defined`,
    `Add one, or name a ${platformTitles(({ bundle }) => bundle && !bundle.isOffline)} target with -t.`,
  );
}
