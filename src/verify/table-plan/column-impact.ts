/** What lies downstream of the columns that a change removes, renames or retypes. */
import type { Project } from "../../project/load-project.ts";
import { hasName } from "../../project/models/names.ts";
import type { Analyse } from "../deep/validate-deep.ts";
import { buildGraph } from "../lineage/build-graph.ts";
import { type ColumnGraph, type Edge, grouped, nameOf } from "../lineage/graph.ts";
import { tracer } from "../lineage/trace.ts";
import { type ColumnChange, readersOf } from "./changed-columns.ts";
import { asRead, type NewColumns } from "./new-columns.ts";
import type { StoredTables } from "./stored-tables.ts";

export interface ColumnImpact extends ColumnChange {
  /** What uses it under the new definitions, over all hops. */
  downstream: Affected[];
  /** What may use it, each with why that cannot be seen. */
  unknown: { table: string; reason: string }[];
}

/** `change` and `becomes` are there for a column that is itself removed, renamed or retyped. */
export interface Affected extends Partial<Pick<ColumnChange, "change" | "becomes">> {
  /** `schema.table.column`, or a `schema.table` whose making uses it. */
  name: string;
  how: Edge["how"][];
}

/**
 * The graph is that of the new definitions with the lost columns put back, so a stage that still names one is seen.
 * Only then are that stage's own changes known, which may hide further ones. `changesIn` finds those in some columns.
 */
export async function tracedImpact(
  project: Project,
  analyse: Analyse,
  { stored, columns: first }: { stored: StoredTables; columns: NewColumns },
  changesIn: (columns: NewColumns) => ColumnChange[],
): Promise<ColumnImpact[]> {
  let [columns, changes] = [first, changesIn(first)];
  if (changes.every(({ table }) => readersOf(project, table).length === 0)) return [];
  for (;;) {
    const [earlier, lost] = [columns, changes.filter(({ change }) => change !== "retyped")];
    const analyser = await analyse(project, (table, derived) => {
      const read = asRead(project, table, derived, stored);
      const names = read?.map(({ name }) => name) ?? [];
      const back = lost.filter((change) => change.table === table && !hasName(names, change.column));
      return read && [...read, ...back.map(({ column, was }) => ({ name: column, type: was || "string" }))];
    });
    columns = { ...earlier, of: (entity) => earlier.of(entity) ?? analyser.columnsOf(entity.load.table) };
    changes = changesIn(columns);
    if (changes.filter(({ change }) => change !== "retyped").length <= lost.length)
      return impactIn(await buildGraph(project, analyser, [...stored.keys()]), changes);
  }
}

/** A change that follows from another is listed under that one. */
function impactIn(graph: ColumnGraph, changes: ColumnChange[]): ColumnImpact[] {
  const trace = tracer(graph);
  const byName = new Map(changes.map((change) => [nameOf(change).toLowerCase(), change]));
  const impacts = changes.map((change): ColumnImpact => {
    const { downstream, edges, unknown } = trace([change]);
    const reaching = grouped(edges.downstream, ({ to }) => nameOf(to));
    const affected = downstream.map((name) => {
      const own = byName.get(name.toLowerCase());
      const how = [...new Set(reaching.get(name)?.map((edge) => edge.how))];
      return { name, how, ...(own && { change: own.change, becomes: own.becomes }) };
    });
    return {
      ...change,
      downstream: affected,
      unknown: unknown.downstream.map(({ table, reason }) => ({ table, reason })),
    };
  });
  const reaches = (one: ColumnImpact, other: ColumnImpact) =>
    hasName(
      one.downstream.map(({ name }) => name),
      nameOf(other),
    );
  return impacts.filter(
    (impact) =>
      impact.downstream.length + impact.unknown.length > 0 &&
      !impacts.some((other) => reaches(other, impact) && !reaches(impact, other)),
  );
}

/** Without Spark, only the tables that read a changed one are known. */
export function untracedImpact(project: Project, changes: ColumnChange[], reason: string): ColumnImpact[] {
  return changes.flatMap((change) => {
    const unknown = readersOf(project, change.table).map(({ load }) => ({ table: load.table, reason }));
    return unknown.length > 0 ? { ...change, downstream: [], unknown } : [];
  });
}
