/** An export that lists its columns gives their names before it has run, though not their types. */

import { lakeName } from "../../project/exports/tables.ts";
import type { Project } from "../../project/load-project.ts";
import { UNKNOWN_TYPE } from "../deep/lookup-columns.ts";
import type { Column } from "../deep/scratch-catalog.ts";
import { type ColumnGraph, grouped, nameOf, supplies } from "./graph.ts";

/** By table, for those that are not `loaded`. Each is text, which Spark casts to whatever most expressions need. */
export function listedColumns({ entities }: Project, loaded: string[]): Map<string, Column[]> {
  const tables = entities.flatMap((entity) => (entity.kind === "export" ? entity.tables : []));
  return new Map(
    tables.flatMap((exported) => {
      const { table, columns } = exported;
      if (!columns || table.endsWith("*") || loaded.includes(table)) return [];
      return [[table, columns.map((name) => ({ name: lakeName(exported, name), type: "string" }))]];
    }),
  );
}

/** Takes the assumed type from those columns, and from all that they supply. */
export function withoutAssumedTypes(graph: ColumnGraph, listed: Map<string, Column[]>): ColumnGraph {
  const assumed = new Set(
    [...listed].flatMap(([table, columns]) => columns.map(({ name }) => nameOf({ table, column: name }))),
  );
  if (assumed.size === 0) return graph;
  const supplied = grouped(
    graph.edges.filter(({ how }) => supplies(how)),
    ({ from }) => nameOf(from),
  );
  for (const name of assumed) for (const { to } of supplied.get(name) ?? []) assumed.add(nameOf(to));
  const tables = graph.tables.map((own) => {
    const untyped = ({ name, type }: Column) => ({
      name,
      type: assumed.has(nameOf({ table: own.table, column: name })) ? UNKNOWN_TYPE : type,
    });
    return { ...own, columns: own.columns?.map(untyped) ?? null };
  });
  return { ...graph, tables };
}
