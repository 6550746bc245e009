/** Lineage for a terminal: a column as two trees, an entity as a line for each column. */
import { type ColumnGraph, type Edge, grouped, nameOf, type Source, type Unknown } from "../verify/lineage/graph.ts";
import type { ColumnLineage, Lineage } from "../verify/lineage/lineage.ts";
import { firstFew, plural } from "../wording.ts";
import { alignColumns, colors, printable } from "./output.ts";

const MAX_NAMES_IN_LINE = 3;

export const howText = (ways: string[]): string => [...new Set(ways)].join(", ");

const hows = (edges: Edge[]) => howText(edges.map(({ how }) => how));

const withFields = (end: Edge["to"]) => [nameOf(end), ...(end.field ?? [])].join(".");

function sourceText({ kind, name, place, entity }: Source): string {
  if (kind === "outside") return "a table from outside the project";
  if (kind === "generated") return `made in ${place}`;
  return `"${name}" in ${place}${kind === "database" ? `, through ${entity}` : ""}`;
}

const unknownLine = ({ table, entity, reason }: Unknown) => `  unknown: ${table} (${entity}): ${reason}`;

const unknownOrigin = (unknown: Unknown) => [
  unknownLine(unknown),
  ...unknown.reads.map((table) => `    perhaps from ${table}`),
];

function section(title: string, lines: string[], otherwise?: string): string[] {
  if (lines.length === 0 && !otherwise) return [];
  return ["", colors.bold(title), ...(lines.length > 0 ? lines : [`  ${otherwise}`]).map(printable)];
}

export function lineageText(lineage: Lineage): string {
  const { name, columns, indirect, unknown } = lineage;
  const [above, below] = columns ? tableLines(lineage) : [tree(lineage, "upstream"), tree(lineage, "downstream")];
  return [
    colors.bold(printable(name)),
    ...section("Columns", columnLines(columns ?? [])),
    ...section(
      "Comes from",
      [...above, ...unknown.upstream.flatMap(unknownOrigin)],
      columns ? undefined : "a table from outside the project",
    ),
    ...section(
      "Is used by",
      [...below, ...unknown.downstream.map(unknownLine)],
      indirect.length > 0 ? undefined : "nothing in this project",
    ),
    ...section(
      "May change, through the rows",
      indirect.map((table) => `  ${table}`),
    ),
  ].join("\n");
}

function tree({ name, edges, sources }: Lineage, side: keyof Lineage["edges"]): string[] {
  const [near, far] = side === "upstream" ? (["to", "from"] as const) : (["from", "to"] as const);
  const branches = grouped(edges[side], (edge) => nameOf(edge[near]));
  const entering = grouped(side === "upstream" ? sources : [], nameOf);
  const root =
    [...branches.keys(), ...entering.keys()].find((key) => key === name || name.startsWith(`${key}.`)) ?? name;
  const seen = new Set([root]);
  const rowsUnder = (column: string, indent: string): string[][] => [
    ...(entering.get(column) ?? []).map((source) => [indent + sourceText(source)]),
    ...[...grouped(branches.get(column) ?? [], (edge) => withFields(edge[far]))].flatMap(([label, hops]) => {
      const next = hops[0]?.[far].column === undefined ? undefined : nameOf(hops[0][far]);
      if (next === undefined || !(branches.has(next) || entering.has(next))) return [[indent + label, hows(hops)]];
      if (seen.has(next)) return [[indent + label, `${hows(hops)} (see above)`]];
      seen.add(next);
      return [[indent + label, hows(hops)], ...rowsUnder(next, `${indent}  `)];
    }),
  ];
  const rows = rowsUnder(root, "  ");
  // A source's line is long and has no second cell, so it does not set the width.
  const aligned = alignColumns(rows.map((row) => (row.length > 1 ? row : [])));
  return rows.map(([text = ""], at) => aligned[at] || text);
}

function tableLines({ edges }: Lineage): [string[], string[]] {
  const lines = (hops: Edge[], far: "from" | "to") => {
    const between = hops.filter(({ from, to }) => from.table !== to.table);
    return alignColumns(
      [...grouped(between, (edge) => edge[far].table)].map(([table, all]) => [`  ${table}`, hows(all)]),
    );
  };
  return [lines(edges.upstream, "from"), lines(edges.downstream, "to")];
}

function columnLines(columns: ColumnLineage[]): string[] {
  const rows = columns.map(({ name, sources, upstream, uses }) => {
    const own = sources.filter((source) => nameOf(source) === name).map(sourceText);
    const origin = firstFew(own.length > 0 ? own : upstream.slice(0, 1), MAX_NAMES_IN_LINE) || "unknown";
    const more = own.length === 0 && upstream.length > 1 ? ` and ${upstream.length - 1} more` : "";
    return [`  ${name}`, origin + more, howText(uses) || "none"];
  });
  return rows.length > 0 ? alignColumns([["  name", "from", "uses"], ...rows]) : [];
}

export function graphText({ tables, edges, unknown }: ColumnGraph): string {
  const sizes = [...new Map(tables.map(({ table, columns }) => [table, columns?.length ?? 0])).values()];
  const count = sizes.reduce((sum, size) => sum + size, 0);
  return [
    `${plural(count, "column")} in ${plural(sizes.length, "table")}, with ${plural(edges.length, "link")}.`,
    ...unknown.map(unknownLine).map(printable),
    "`lakewright lineage <entity>.<column>` follows one.",
  ].join("\n");
}
