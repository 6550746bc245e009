/** A project's column graph: from the cache, or else from the local Spark. It needs no data and no workspace. */
import type { TargetOptions } from "../../platforms/open-workspace.ts";
import { DEFAULT_TARGET } from "../../project/default-target.ts";
import type { Project } from "../../project/load-project.ts";
import { withAnalysis } from "../deep/validate-deep.ts";
import { buildGraph } from "./build-graph.ts";
import { cacheColumnGraph, cachedColumnGraph } from "./cache.ts";
import type { ColumnGraph } from "./graph.ts";
import { listedColumns, withoutAssumedTypes } from "./listed-columns.ts";
import { localTables } from "./local-tables.ts";

export interface LineageOptions extends TargetOptions {
  /** Analyses the project even if the cached graph is current. */
  refresh?: boolean | undefined;
  /** False fails where Spark would have to be installed first. */
  installs?: boolean | undefined;
}

export async function columnGraph(project: Project, options: LineageOptions = {}): Promise<ColumnGraph> {
  const { target = DEFAULT_TARGET, refresh } = options;
  const cached = refresh ? undefined : cachedColumnGraph(project, target);
  if (cached) return cached;
  const local = localTables(project, target);
  const listed = listedColumns(project, local.names);
  const found = await withAnalysis(project, options, async (analyse) =>
    buildGraph(project, await analyse(project, (table) => listed.get(table)), local.names),
  );
  const graph = withoutAssumedTypes(found, listed);
  cacheColumnGraph(project, target, local, graph);
  return graph;
}
