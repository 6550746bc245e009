import type { CleanedTables } from "../contract/actions.ts";
import { deployedItems, undeploy } from "../deploy/undeploy.ts";
import { UsageError } from "../errors.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import type { Project } from "../project/load-project.ts";
import { orchestrate } from "./orchestrator.ts";
import { outputOf } from "./result.ts";

export interface Cleaning extends CleanedTables {
  /** The notebooks and jobs that were deployed for it. */
  items: string[];
}

export interface CleanOptions extends TargetOptions {
  /** Sees what will go before it does. Throw to stop. */
  approve?: ((cleaning: Cleaning) => Promise<void> | void) | undefined;
}

/** Removes a sandbox. */
export function clean(project: Project, options: CleanOptions): Promise<Cleaning> {
  return withWorkspace(project, options, async (workspace) => {
    if (!workspace.target.schema_prefix) {
      throw new UsageError(
        `${workspace.target.name} is no sandbox, so clean leaves it alone`,
        "Name a target that has a schema_prefix, with -t.",
      );
    }
    const written = project.entities.flatMap(({ writes }) => writes.map(({ name }) => name.replace(/\..*/s, "")));
    const schemas = [...new Set([...written, "lakewright"])];
    const tables = async (request: { schemas: string[]; preview: boolean }) =>
      outputOf<"clean">(
        await orchestrate(project, workspace, { action: "clean", arguments: request }, { say: options.say }),
      );
    await options.approve?.({
      ...(await tables({ schemas, preview: true })),
      items: await deployedItems(project, workspace),
    });
    return { ...(await tables({ schemas, preview: false })), items: await undeploy(project, workspace) };
  });
}
