/** `lineage`: where a column comes from, and all that uses it. */
import type { Project } from "../../project/load-project.ts";
import { columnGraph, type LineageOptions } from "./column-graph.ts";
import { findColumn, readSubject, tablesOf } from "./find-subject.ts";
import { type ColumnGraph, type GraphTable, nameOf } from "./graph.ts";
import { type Trace, tracer } from "./trace.ts";

export interface Lineage extends Trace {
  /** The column as `schema.table.column`, or else the entity or table that was asked for. */
  name: string;
  /** Of an entity or a table: each column that is known. The rest of the answer is about them all, and the rows. */
  columns?: ColumnLineage[];
}

export interface ColumnLineage extends Pick<Trace, "upstream" | "downstream" | "sources"> {
  name: string;
  /** How it is used: where this is empty, nothing in the project uses it. */
  uses: (Trace["edges"]["downstream"][number]["how"] | "unknown")[];
}

/** `subject` is an entity or a `schema.table`, and then perhaps a column, in any letter case. */
export async function lineage(project: Project, subject: string, options: LineageOptions = {}): Promise<Lineage> {
  const asked = readSubject(project, subject);
  const graph = await columnGraph(project, options);
  const column = asked.path.length > 0 ? findColumn(graph, asked) : undefined;
  const spelled = [asked.owner, column?.column ?? [], column?.field ?? []].flat().join(".");
  if (spelled !== subject) options.say?.(`Taking "${subject}" as ${spelled}.`);
  if (!column) return { name: asked.owner, ...ofTables(graph, tablesOf(graph, asked)) };
  return { name: [nameOf(column), ...(column.field ?? [])].join("."), ...tracer(graph)([column]) };
}

function ofTables(graph: ColumnGraph, tables: GraphTable[]): Omit<Lineage, "name"> {
  const trace = tracer(graph);
  const starts = tables.flatMap(({ table, columns }) => {
    const mentioned = graph.edges.flatMap(({ from, to }) =>
      [from, to].flatMap((end) => (end.table === table && end.column) || []),
    );
    return [...new Set(columns?.map(({ name }) => name) ?? mentioned)].map((column) => ({ table, column }));
  });
  // The joins and filters of a stage that makes a table or view of its own decide the entity's rows too.
  const staged = graph.tables.filter((other) =>
    tables.some(({ entity, reads }) => entity === other.entity && reads.includes(other.table)),
  );
  const columns = starts.map((start): ColumnLineage => {
    const { upstream, downstream, sources, edges, unknown } = trace([start]);
    const direct = edges.downstream.flatMap(({ from, how }) => (nameOf(from) === nameOf(start) ? how : []));
    const isHidden = unknown.downstream.some(({ reads }) => reads.includes(start.table));
    return {
      name: nameOf(start),
      upstream,
      downstream,
      sources,
      uses: [...new Set(direct), ...(isHidden ? (["unknown"] as const) : [])],
    };
  });
  return { ...trace([...starts, ...[...tables, ...staged].map(({ table }) => ({ table }))]), columns };
}
