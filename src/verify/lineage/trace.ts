/** Follows columns through the graph, over all hops and both ways. */
import { type ColumnGraph, type Edge, grouped, nameOf, type Source, type Unknown, type Use } from "./graph.ts";

export interface Trace {
  /** The columns that give or pick its values, as `schema.table.column`, the nearest first. */
  upstream: string[];
  /** The columns that it gives or picks values for and, as `schema.table`, the other tables whose making uses it. */
  downstream: string[];
  /** Further tables, made from rows that it helps to decide or from what cannot be seen. */
  indirect: string[];
  /** Where it, or what is upstream, enters the project. */
  sources: Source[];
  /** The hops, each with how the column is used. They include its own table's keys and checks. */
  edges: { upstream: Edge[]; downstream: Edge[] };
  /** Where the trail cannot be seen, and may go on. */
  unknown: { upstream: Unknown[]; downstream: Unknown[] };
}

type End = Edge["to"];

/** These leave a table's rows as they are. */
const HARMLESS: Edge["how"][] = ["check", "layout", "named"] satisfies Use[];

/** A table that puts a column of its own into a struct would lead on for ever. */
const MAX_DEPTH = 16;

const keyOf = (end: End) => nameOf(end).toLowerCase();

export const traceColumn = (graph: ColumnGraph, column: Edge["from"]): Trace => tracer(graph)([column]);

/** Indexes the graph once. A start without a column stands for its table's rows. */
export function tracer(graph: ColumnGraph): (starts: End[]) => Trace {
  const [byFrom, byTo] = [grouped(graph.edges, ({ from }) => keyOf(from)), grouped(graph.edges, ({ to }) => keyOf(to))];
  return (starts) => {
    const [up, down] = [walk(starts, byTo, "to", "from"), walk(starts, byFrom, "from", "to")];
    const own = new Set(starts.map(keyOf));
    const names = (ends: End[]) => [...new Set(ends.flatMap((end) => (own.has(keyOf(end)) ? [] : nameOf(end))))];
    const above = [...starts, ...up.map(({ from }) => from)];
    const below = [...starts, ...down.flatMap(({ to }) => (to.column === undefined ? [] : to))];
    const [tablesAbove, tablesBelow] = [above, below].map((ends) => new Set(ends.map(({ table }) => table)));
    const unseenBelow = graph.unknown.filter(({ reads }) => reads.some((table) => tablesBelow?.has(table)));
    const downstream = down.flatMap(({ from, to }) => (to.column === undefined && to.table === from.table ? [] : to));
    const reshaped = [
      ...starts.filter(({ column }) => column === undefined),
      ...down.flatMap(({ to, how }) => (to.column === undefined && !HARMLESS.includes(how) ? to : [])),
      ...unseenBelow.filter(({ condition }) => !condition),
    ];
    const listed = new Set([...starts, ...downstream, ...unseenBelow].map(({ table }) => table));
    const entering = new Set(above.map(keyOf));
    return {
      upstream: names(above),
      downstream: names(downstream),
      indirect: madeFrom(
        graph,
        reshaped.map(({ table }) => table),
      ).filter((table) => !listed.has(table)),
      sources: graph.sources.filter((source) => entering.has(keyOf(source))),
      edges: { upstream: up, downstream: down },
      unknown: {
        upstream: graph.unknown.filter(({ table, condition }) => !condition && tablesAbove?.has(table)),
        downstream: unseenBelow,
      },
    };
  };
}

/** Breadth first. Within a struct, it keeps to the fields that are concerned. */
function walk(starts: End[], edges: Map<string, Edge[]>, near: "from" | "to", far: "from" | "to"): Edge[] {
  const taken = new Set<Edge>();
  const stateOf = (end: End) => [JSON.stringify([keyOf(end), end.field ?? []]), end] as const;
  const reached = new Map(starts.map(stateOf));
  for (const end of reached.values()) {
    const wanted = end.field ?? [];
    for (const edge of edges.get(keyOf(end)) ?? []) {
      const given = edge[near].field ?? [];
      if (given.some((name, at) => at < wanted.length && name.toLowerCase() !== wanted[at]?.toLowerCase())) continue;
      taken.add(edge);
      const field = [...(edge[far].field ?? []), ...(edge.how === "copy" ? wanted.slice(given.length) : [])].slice(
        0,
        MAX_DEPTH,
      );
      if (edge[far].column !== undefined) reached.set(...stateOf({ ...edge[far], field }));
    }
  }
  return [...taken];
}

function madeFrom(graph: ColumnGraph, tables: string[]): string[] {
  const found = new Set(tables);
  for (const name of found) for (const { table, reads } of graph.tables) if (reads.includes(name)) found.add(table);
  return [...found];
}
