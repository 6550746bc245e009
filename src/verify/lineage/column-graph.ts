/** A project's column graph: from the cache, or else from the local Spark. It needs no data and no workspace. */
import type { TargetOptions } from "../../platforms/open-workspace.ts";
import { DEFAULT_TARGET } from "../../project/default-target.ts";
import type { Project } from "../../project/load-project.ts";
import { localTables } from "../deep/local-tables.ts";
import type { Column } from "../deep/scratch-catalog.ts";
import { withAnalysis } from "../deep/validate-deep.ts";
import { buildGraph } from "./build-graph.ts";
import { cacheColumnGraph, cachedColumnGraph } from "./cache.ts";
import type { ColumnGraph } from "./graph.ts";
import { listedColumns, withoutAssumedTypes } from "./listed-columns.ts";

export interface LineageOptions extends TargetOptions {
  /** Analyses the project even if the cached graph is current. */
  refresh?: boolean | undefined;
  /** False fails where Spark would have to be installed first. */
  installs?: boolean | undefined;
}

/** `stored` has columns that another target's tables are known to have. A graph that rests on them is not cached. */
export async function columnGraph(
  project: Project,
  options: LineageOptions = {},
  stored = new Map<string, Column[]>(),
): Promise<ColumnGraph> {
  const { target = DEFAULT_TARGET, refresh } = options;
  const cached = refresh || stored.size > 0 ? undefined : cachedColumnGraph(project, target);
  if (cached) return cached;
  const local = localTables(project, target);
  const listed = listedColumns(project, local.names);
  const found = await withAnalysis(project, options, async (analyse) =>
    buildGraph(project, await analyse(project, (table) => stored.get(table) ?? listed.get(table)), [
      ...local.names,
      ...stored.keys(),
    ]),
  );
  const graph = withoutAssumedTypes(found, listed);
  if (stored.size === 0) cacheColumnGraph(project, target, local, graph);
  return graph;
}
