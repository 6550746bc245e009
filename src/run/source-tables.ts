/** Lists a database's tables, through the same code that exports them. */

import type { ActionOutput, ListedTable } from "../contract/actions.ts";
import { LakewrightError, UsageError } from "../errors.ts";
import { type TargetOptions, withWorkspace } from "../platforms/open-workspace.ts";
import { exportKind } from "../project/kinds/export.ts";
import type { Project } from "../project/load-project.ts";
import { orchestrate } from "./orchestrator.ts";

export interface SourceOptions extends TargetOptions {
  url: string | { secret: string };
  user?: string | undefined;
  password?: { secret: string } | undefined;
  driver?: string | undefined;
  seed?: string | undefined;
}

const NAME = "source";

/** Runs on a local target: the others execute only what is deployed. */
export async function listSourceTables(project: Project, options: SourceOptions): Promise<ListedTable[]> {
  const { url, user, password, driver, seed } = options;
  const refuse = (_where: unknown, message: string, hint: string) => {
    throw new UsageError(message, hint);
  };
  const entity = exportKind.define({
    name: NAME,
    file: "",
    root: project.root,
    vars: project.config.vars,
    siblings: [],
    markUsed() {},
    report: refuse,
    fault: refuse,
    source: {
      value: { url, user, password, driver, seed, retries: 0, tables: ["*.*"] },
      locate: () => project.locate([]),
    },
  });
  const alone = {
    ...project,
    config: { ...project.config, jobs: {}, notify: {} },
    entities: entity ? [entity] : [],
    graph: { [NAME]: { needs: [], reads: {} } },
  };
  const result = await withWorkspace(alone, options, (workspace) => {
    if (workspace.items) {
      throw new UsageError("a database's tables are listed from this machine", "Use a local target.");
    }
    return orchestrate(alone, workspace, { action: "list_source_tables", arguments: { export: NAME, preview: true } });
  });
  const [step] = result.steps;
  if (step?.status === "succeeded") return step.output as ActionOutput<"list_source_tables">;
  throw new LakewrightError(
    `cannot list the tables: ${step?.error ?? result.error}`,
    "Check the URL, the user and the password's secret.",
  );
}
