/** The graph of columns as the page has it: each hop once, with the words for it. The page follows the hops. */
import type { ColumnGraph, Supply, Use } from "../verify/lineage/graph.ts";
import type { Texts } from "./run-data.ts";

const HOW: Partial<Record<Supply | Use, string>> = {
  copy: "copied",
  computed: "computed",
  group: "in a grouping",
  distinct: "in a DISTINCT",
  order: "in an ordering",
  explode: "exploded",
  named: "named and dropped",
  history: "in the history",
  deletes: "marks deletes",
  layout: "in the layout",
};

export function columnData({ edges, sources, unknown }: ColumnGraph, { number }: Texts) {
  return {
    edges: edges.map(({ from, to, how }) =>
      [from.table, from.column, to.table, to.column ?? "", HOW[how] ?? `in a ${how}`].map(number),
    ),
    sources: sources.map(({ table, column, kind, place, name }) => {
      const words = kind === "generated" ? "Made by Lakewright" : `${name} in ${place}`;
      return [table, column, words].map(number);
    }),
    unknown: unknown.map(({ table, reason, reads }) => ({ table, reason, reads })),
  };
}
