/** Puts a project's column graph together, from its definitions and Spark's analysis of them. */

import { writerOf } from "../../generator/stage-sql.ts";
import { destination } from "../../generator/steps/publish.ts";
import { lakeName } from "../../project/exports/tables.ts";
import type { ExportEntity } from "../../project/kinds/export.ts";
import type { Project } from "../../project/load-project.ts";
import { lookupsOf } from "../../project/models/lookups.ts";
import { hasName } from "../../project/models/names.ts";
import type { Analyser } from "../deep/analyser.ts";
import type { Staged } from "../deep/named-columns.ts";
import type { Column } from "../deep/scratch-catalog.ts";
import { addedColumns } from "../deep/table-columns.ts";
import { definedEdges, type Hop, hops, type Loader } from "./defined-edges.ts";
import { type ColumnGraph, type GraphTable, nameOf, type TableColumn } from "./graph.ts";
import { distinct } from "./origins.ts";
import { type QueryEdges, queryEdges } from "./query-edges.ts";
import { exportSources, fileSources, seedSources } from "./sources.ts";

/** `stored` names tables that are known to exist, from which an export's patterns take theirs. */
export async function buildGraph(project: Project, analyser: Analyser, stored: string[]): Promise<ColumnGraph> {
  const loaders = project.entities.filter((entity) => "load" in entity);
  const queries = await queryEdges(loaders, analyser);
  const builder = new GraphBuilder(project, analyser);
  for (const entity of loaders)
    await builder.addLoader(
      entity,
      queries.filter((query) => query.entity === entity),
    );
  const read = builder.tablesRead();
  for (const entity of project.entities)
    if (entity.kind === "export") await builder.addExport(entity, [...read, ...stored]);
  for (const table of read) await builder.addIfMissing(table);
  return builder.finish();
}

const namesOf = (columns: Column[] | null | undefined) => (columns ?? []).map(({ name }) => name);

class GraphBuilder {
  readonly #graph: ColumnGraph = { tables: [], edges: [], sources: [], unknown: [] };
  readonly #project: Project;
  readonly #analyser: Analyser;

  constructor(project: Project, analyser: Analyser) {
    this.#project = project;
    this.#analyser = analyser;
  }

  async addLoader(entity: Loader, queries: QueryEdges[]): Promise<void> {
    const { name, load } = entity;
    const columns =
      this.#analyser.found.get(name)?.table ?? this.#analyser.columnsOf(load.table) ?? (await this.#asRead(load.table));
    const own: GraphTable = { table: load.table, entity: name, columns, reads: [] };
    this.#graph.tables.push(own);
    this.#add(name, [...queries.flatMap(({ edges }) => edges), ...definedEdges(entity, columns)]);
    if (entity.kind === "format") this.#graph.sources.push(...fileSources(entity));
    else if (entity.kind !== "seed")
      this.#addStaged(
        entity,
        own,
        queries.filter(({ isStage }) => isStage),
      );
    else if (columns) this.#graph.sources.push(...seedSources(entity, columns));
    else this.#unseen(own, "its file has a fault, which `lakewright validate --deep` shows", []);
    for (const { isStage, unseen, reads } of queries) {
      // Where the table's own columns are not known, that has been said.
      const hidden = reads.filter((table) => columns || table !== load.table);
      if (!isStage && unseen && hidden.length > 0) this.#unseen(own, unseen, hidden, true);
    }
  }

  #addStaged(entity: Staged, own: GraphTable, stages: QueryEdges[]): void {
    const { name, file, stage, source } = entity;
    const staged = this.#analyser.found.get(name)?.stage;
    const isCalendar = entity.kind === "dimension" && entity.calendar !== undefined;
    const added = entity.kind === "dimension" ? namesOf(addedColumns(entity)) : [];
    const inputs = isCalendar ? [] : this.#inputsOf(entity, stages);
    const hasOwnSource = stage.form === "view" || stage.form === "table";
    own.reads = distinct([
      ...(hasOwnSource ? [source] : inputs),
      ...lookupsOf(entity).flatMap(({ target }) => target?.load.table ?? []),
    ]);
    const made: GraphTable = hasOwnSource
      ? { table: source, entity: name, columns: staged ?? null, reads: inputs }
      : own;
    if (hasOwnSource) this.#graph.tables.push(made);
    if (!isCalendar && (hasOwnSource || stage.form === "none"))
      this.#add(
        name,
        copies(
          source,
          own.table,
          namesOf(staged).filter((column) => !hasName(added, column)),
        ),
      );

    const unseen = staged ? stages.find((query) => query.unseen)?.unseen : this.#analyser.whyUnknown(name);
    if (unseen) for (const table of new Set([made, own])) this.#unseen(table, unseen, inputs);
    const fed = new Set(stages.flatMap(({ edges }) => edges.map(({ to }) => to.column?.toLowerCase())));
    const unfed =
      unseen || (stage.form === "none" && !isCalendar)
        ? []
        : namesOf(staged).filter((column) => !fed.has(column.toLowerCase()));
    for (const [table, columns, place] of [
      [made.table, unfed, "file" in stage ? stage.file : file],
      [own.table, added, file],
    ] as const)
      for (const column of columns)
        this.#graph.sources.push({ table, column, entity: name, kind: "generated", place, name: column });
    this.#addPublished(entity, own);
  }

  /** A notebook, or a query that hides what it reads, is taken to read what it says that it depends on. */
  #inputsOf({ name, stage, source }: Staged, stages: QueryEdges[]): string[] {
    if (stage.form === "none") return [source];
    const named = stages.flatMap(({ reads, edges }) => [...reads, ...edges.map(({ from }) => from.table)]);
    const isSeen = stage.form !== "notebook" && (stage.query.readsOnlyTables || stages.every(({ unseen }) => !unseen));
    if (isSeen) return distinct(named);
    const { entities, graph } = this.#project;
    const needed = entities.filter((other) => graph[name]?.needs.includes(other.name));
    const declared = entities.find((other) => other.name === name)?.dependsOn.map((it) => it.name.toLowerCase()) ?? [];
    const written = needed.flatMap((other) => ("load" in other ? other.load.table : other.writes.map((it) => it.name)));
    return distinct([...named, ...written, ...declared.filter((table) => table.includes("."))]);
  }

  #addPublished({ name, load, publish }: Staged, own: GraphTable): void {
    if (!publish) return;
    const table = `${publish.warehouse}.${destination(load, publish)}`.toLowerCase();
    const columns = own.columns?.filter((column) => !publish.columns || hasName(publish.columns, column.name)) ?? null;
    this.#graph.tables.push({ table, entity: name, columns, reads: [own.table], published: true });
    this.#add(name, copies(own.table, table, publish.columns ?? namesOf(columns)));
  }

  async addExport({ name: entity, tables }: ExportEntity, known: string[]): Promise<void> {
    const listed = tables.map(({ table }) => table);
    const fits = (pattern: string, table: string) =>
      table.startsWith(pattern.slice(0, -1)) &&
      !listed.includes(table) &&
      writerOf(this.#project, table)?.name === entity;
    for (const exported of tables) {
      const matching = exported.table.endsWith("*")
        ? distinct(known.filter((table) => fits(exported.table, table)))
        : [];
      for (const table of matching.length > 0 ? matching : [exported.table]) {
        const own = { table, entity, columns: table.endsWith("*") ? null : await this.#asRead(table), reads: [] };
        const inLake = (names: (string | undefined)[] = []) =>
          names.flatMap((name) => (name ? lakeName(exported, name) : []));
        const uses = [
          ...hops(table, inLake(exported.keys), "key"),
          ...hops(table, inLake([exported.watermark]), "watermark"),
        ];
        this.#graph.tables.push(own);
        this.#add(entity, uses);
        const columns = own.columns ? namesOf(own.columns) : uses.map(({ from }) => from.column);
        this.#graph.sources.push(...exportSources(entity, exported, table, columns));
        if (!own.columns)
          this.#unseen(own, "its columns are known once it lists them, or has run on the local target", []);
      }
    }
  }

  tablesRead(): string[] {
    const { tables, edges, unknown } = this.#graph;
    return distinct([...[...tables, ...unknown].flatMap(({ reads }) => reads), ...edges.map(({ from }) => from.table)]);
  }

  /** For a table that is read: one from outside the project, a quarantine, or what a notebook has staged. */
  async addIfMissing(table: string): Promise<void> {
    if (table.endsWith("*") || this.#graph.tables.some((other) => other.table === table)) return;
    const writer = writerOf(this.#project, table);
    const own: GraphTable = { table, entity: writer?.name ?? "", columns: await this.#asRead(table), reads: [] };
    this.#graph.tables.push(own);
    if (writer) {
      own.reads = "stage" in writer ? this.#inputsOf(writer, []) : writer.writes.slice(0, 1).map(({ name }) => name);
      this.#unseen(
        own,
        "stage" in writer ? "its stage is a notebook" : "a quarantine holds whole rows as text",
        own.reads,
      );
    } else
      for (const column of namesOf(own.columns))
        this.#graph.sources.push({ table, column, entity: "", kind: "outside", place: table, name: column });
  }

  /** Gives each column the spelling that its table has. */
  finish(): ColumnGraph {
    const { tables, edges, sources, unknown } = this.#graph;
    const spellings = new Map(
      tables.flatMap(({ table, columns }) =>
        namesOf(columns).map((column) => [nameOf({ table, column }).toLowerCase(), column]),
      ),
    );
    const spelled = <T extends Partial<TableColumn> & { table: string }>(end: T): T => {
      const [key, { column }] = [nameOf(end).toLowerCase(), end];
      if (column === undefined) return end;
      if (!spellings.has(key)) spellings.set(key, column);
      return { ...end, column: spellings.get(key) };
    };
    const tidy = edges.map((edge) => ({ ...edge, from: spelled(edge.from), to: spelled(edge.to) }));
    // A pattern stands for the tables that are known to match it.
    const matching = (name: string) =>
      tables.flatMap(({ table }) => (name.endsWith("*") && table.startsWith(name.slice(0, -1)) ? table : []));
    for (const each of [...tables, ...unknown])
      each.reads = distinct(each.reads.flatMap((name) => (matching(name).length > 0 ? matching(name) : name)));
    return { tables, edges: distinct(tidy), sources: distinct(sources.map(spelled)), unknown: distinct(unknown) };
  }

  #add(entity: string, edges: Hop[]): void {
    for (const edge of edges) this.#graph.edges.push({ ...edge, entity });
  }

  #unseen({ entity, table }: GraphTable, reason: string, reads: string[], isCondition = false): void {
    this.#graph.unknown.push({ entity, table, reason, reads, ...(isCondition && { condition: true }) });
  }

  async #asRead(table: string): Promise<Column[] | null> {
    return (await this.#analyser.columnsAsRead(table)) ?? null;
  }
}

const copies = (from: string, table: string, columns: string[]): Hop[] =>
  columns.flatMap((column) => hops(from, [column], "copy", { table, column }));
