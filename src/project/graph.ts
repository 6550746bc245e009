import { PLATFORMS, platformOf } from "../platforms/index.ts";
import type { Config } from "./config.ts";
import { type Location, type Report, suggest } from "./diagnostics.ts";
import type { EntityBase } from "./entity.ts";
import { defaultTarget } from "./resolve-target.ts";

export interface GraphNode {
  /** The entities that must finish first, sorted. */
  needs: string[];
  /** Each table that it reads, and the entity that writes it; null for a table from outside the project. */
  reads: Record<string, string | null>;
}

export type Graph = Record<string, GraphNode>;

type Edges = Map<string, Map<string, Location>>;

/** Links entities by the tables that they read and write. `faulty` names entities that could not be read. */
export function buildGraph(
  entities: EntityBase[],
  faulty: ReadonlySet<string>,
  targets: Config["targets"],
  report: Report,
): Graph {
  const writerOf = findWriters(entities, report);
  const byName = new Map(entities.map((entity) => [entity.name.toLowerCase(), entity]));
  const edges: Edges = new Map();
  const graph: Graph = {};
  for (const entity of entities) {
    const needs = new Map<string, Location>();
    const reads: GraphNode["reads"] = {};
    for (const { name, at, yields } of entity.reads) {
      const writer = writerOf(name);
      const meant = byName.get(name)?.writes[0];
      if (meant) report(at, `the table "${name}" has no schema`, `Write ${meant.name}.`);
      reads[name] = writer?.name ?? null;
      if (writer && writer !== entity && !yields) needs.set(writer.name, at);
    }
    for (const { name, at } of entity.dependsOn) {
      const other = byName.get(name.toLowerCase()) ?? writerOf(name.toLowerCase());
      if (other) needs.set(other.name, at);
      else if (!faulty.has(name.toLowerCase())) {
        report(
          at,
          `"${name}" is no entity of this project, nor a table that one writes`,
          suggest(name, byName.keys(), "entities"),
        );
      }
    }
    edges.set(entity.name, needs);
    graph[entity.name] = { needs: [], reads };
  }
  reportCycles(edges, report);

  // These edges give way to a cycle. A name in full may be another catalog's table, which only the run can tell.
  for (const entity of entities) {
    const node = graph[entity.name] as GraphNode;
    for (const { name, at, yields } of entity.reads) {
      for (const table of [...(yields ? [name] : []), ...ownSpellings(name, targets)]) {
        const writer = writerOf(table)?.name;
        if (!writer || (writer !== entity.name && waitsFor(edges, writer, entity.name))) continue;
        if (writer !== entity.name) edges.get(entity.name)?.set(writer, at);
        node.reads[name] = node.reads[table] = writer;
      }
    }
    node.needs = [...(edges.get(entity.name)?.keys() ?? [])].sort();
  }
  return graph;
}

/** The `schema.table` names that a shorter or a longer name stands for on some target. */
function ownSpellings(name: string, targets: Config["targets"]): string[] {
  const parts = name.split(".");
  if (parts.length === 1) return [...new Set(PLATFORMS.map(({ defaultSchema }) => `${defaultSchema}.${name}`))];
  if (parts.length === 2) return [];
  const catalogs = [defaultTarget(), ...Object.values(targets)].map((target) => platformOf(target).catalog(target));
  const mayBeOwn = (catalog: string) => catalog.toLowerCase() === parts.at(-3) || catalog.includes("${");
  return catalogs.some(mayBeOwn) ? [parts.slice(-2).join(".")] : [];
}

function waitsFor(edges: Edges, entity: string, other: string): boolean {
  const upstream = new Set([entity]);
  for (const name of upstream) for (const need of edges.get(name)?.keys() ?? []) upstream.add(need);
  return upstream.has(other);
}

function findWriters(entities: EntityBase[], report: Report): (table: string) => EntityBase | undefined {
  const writers = new Map<string, EntityBase>();
  for (const entity of entities) {
    for (const { name, at } of entity.writes) {
      const other = writers.get(name);
      if (name.startsWith("lakewright."))
        report(at, "the schema lakewright is kept for the state log", "Choose another schema.");
      if (!other) writers.set(name, entity);
      else if (other === entity) report(at, `${entity.name} writes ${name} twice`, "Give its tables different names.");
      else
        report(
          at,
          `${entity.name} and ${other.name} (${other.file}) both write ${name}`,
          "Give one of them another table.",
        );
    }
  }
  const prefixes = [...writers].filter(([name]) => name.endsWith("*")).sort(([a], [b]) => b.length - a.length);
  return (table) => writers.get(table) ?? prefixes.find(([prefix]) => table.startsWith(prefix.slice(0, -1)))?.[1];
}

/** A depth-first walk with its own stack, as a chain of entities can be longer than the call stack allows. */
function reportCycles(edges: Edges, report: Report): void {
  const state = new Map<string, "open" | "done">();
  const visit = (name: string) => {
    state.set(name, "open");
    return { name, rest: (edges.get(name) ?? new Map<string, Location>()).entries() };
  };
  for (const first of edges.keys()) {
    const path = state.has(first) ? [] : [visit(first)];
    for (let top = path.at(-1); top; top = path.at(-1)) {
      const edge = top.rest.next().value;
      if (!edge) {
        state.set(top.name, "done");
        path.pop();
      } else if (state.get(edge[0]) === "open") {
        const names = path.map(({ name }) => name);
        const chain = [top.name, ...names.slice(names.indexOf(edge[0]))].join(" -> ");
        report(edge[1], `a cycle: ${chain}`, "Each of these needs the next. Remove one of the reads or depends_on.");
      } else if (!state.has(edge[0])) path.push(visit(edge[0]));
    }
  }
}
