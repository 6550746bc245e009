/** Keeps a project's column graph under .lakewright, for as long as what it was made from stays the same. */
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { compileProject } from "../../generator/compile.ts";
import { shortHash } from "../../generator/short-hash.ts";
import { targetValues } from "../../generator/stage-sql.ts";
import { packageVersion } from "../../package.ts";
import { DEFAULT_TARGET } from "../../project/default-target.ts";
import type { Project } from "../../project/load-project.ts";
import { type LocalTables, localTables, readJsonFile } from "../deep/local-tables.ts";
import type { ColumnGraph } from "./graph.ts";

interface Cached {
  /** A hash of the definitions. */
  definitions: string;
  /** That of the tables whose columns the local target lent, or could have. */
  lent: string;
  graph: ColumnGraph;
}

/** Starts no Spark. Undefined unless `columnGraph` has seen the project as it is now. */
export function cachedColumnGraph(project: Project, target = DEFAULT_TARGET): ColumnGraph | undefined {
  const local = localTables(project, target);
  const cached = readJsonFile<Cached | null>(cacheFile(project, target));
  if (!cached || cached.definitions !== definitionsHash(project, local)) return undefined;
  return cached.lent === local.stamp(lentTables(project, cached.graph)) ? cached.graph : undefined;
}

/** `local` must have been read before the analysis. A folder that cannot be written only costs time. */
export function cacheColumnGraph(project: Project, target: string, local: LocalTables, graph: ColumnGraph): void {
  const file = cacheFile(project, target);
  const cached: Cached = {
    definitions: definitionsHash(project, local),
    lent: local.stamp(lentTables(project, graph)),
    graph,
  };
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, JSON.stringify(cached));
  } catch {}
}

/** Targets share a graph unless they give the SQL other values. */
function cacheFile(project: Project, target: string): string {
  const { catalog, vars } = targetValues(project, target);
  const { entities, root } = project;
  const namesCatalog = entities.some(({ reads }) => reads.some(({ name }) => name.split(".").length > 2));
  const values = [namesCatalog && catalog, entities.flatMap(({ variables }) => variables.map((name) => vars[name]))];
  return join(root, ".lakewright", "lineage", `${shortHash(JSON.stringify(values))}.json`);
}

function definitionsHash(project: Project, { spark }: LocalTables): string {
  const steps = compileProject(project).map(({ code }) => code);
  // A step's code does not say in which files it was written.
  const files = project.entities.map((entity) => "stage" in entity && "file" in entity.stage && entity.stage.file);
  return shortHash(JSON.stringify([packageVersion(), spark, steps, files]));
}

function lentTables({ entities }: Project, { tables, unknown }: ColumnGraph): string[] {
  const exported = entities.flatMap(({ kind, writes }) => (kind === "export" ? writes.map(({ name }) => name) : []));
  const outside = tables.flatMap(({ table, entity }) => (entity === "" ? table : []));
  // A stage that reads its own table may be analysed only once that table is there.
  const ownReaders = tables.flatMap(({ table, reads }) => (reads.includes(table) ? table : []));
  return [...exported, ...outside, ...ownReaders, ...unknown.map(({ table }) => table)];
}
