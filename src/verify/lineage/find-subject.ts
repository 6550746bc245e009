/** Reads what `lineage` was asked about: an entity or a table, then perhaps a column and its fields. */
import { UsageError } from "../../errors.ts";
import { writerOf } from "../../generator/stage-sql.ts";
import { suggest } from "../../project/diagnostics.ts";
import type { Entity } from "../../project/kinds/index.ts";
import type { Project } from "../../project/load-project.ts";
import { hasName } from "../../project/models/names.ts";
import { shapeOf } from "../table-plan/shape-of.ts";
import type { ColumnGraph, Edge, GraphTable } from "./graph.ts";

export interface Asked {
  /** The entity or table, as the project spells it. */
  owner: string;
  entity: Entity | undefined;
  /** What follows it, split at the dots. */
  path: string[];
}

/** Needs no Spark, so that a slip is told at once. A table's name goes before an entity's. */
export function readSubject(project: Project, text: string): Asked {
  const parts = text.replaceAll("`", "").split(".");
  const read = project.entities.flatMap(({ reads }) => reads.map(({ name }) => name));
  for (const length of [3, 2]) {
    const table = parts.slice(0, length).join(".").toLowerCase();
    const isTable = read.includes(table) || (length === 2 && writerOf(project, table));
    if (parts.length >= length && isTable) return { owner: table, entity: undefined, path: parts.slice(length) };
  }
  const [first = "", ...path] = parts;
  const entity = project.entities.find(({ name }) => hasName([name], first));
  if (entity) return { owner: entity.name, entity, path };
  const tables = [...new Set([...project.entities.flatMap(({ writes }) => writes.map(({ name }) => name)), ...read])];
  if (path.length > 0 && tables.some((table) => table.startsWith(`${first.toLowerCase()}.`)))
    throw new UsageError(`there is no table "${first}.${path[0]}"`, suggest(`${first}.${path[0]}`, tables, "tables"));
  throw new UsageError(
    `there is no entity "${first}"`,
    suggest(
      first,
      project.entities.map(({ name }) => name),
      "entities",
    ),
  );
}

export function tablesOf(graph: ColumnGraph, { owner, entity }: Asked): GraphTable[] {
  const loaders = entity && "parts" in entity ? entity.parts : entity && "load" in entity ? [entity] : [];
  const names = entity ? loaders.map(({ load }) => load.table) : [owner];
  const fits = ({ table, entity: writer }: GraphTable) =>
    entity?.kind === "export" ? writer === owner : names.includes(table);
  const tables = graph.tables
    .filter(fits)
    .filter(({ table }, at, all) => all.findIndex((it) => it.table === table) === at);
  if (tables.length > 0) return tables;
  const hint =
    "Ask for the entity that writes it. An export's pattern has its tables once it has run on the local target.";
  throw new UsageError(`nothing is known of the columns of ${owner}`, hint);
}

/** In a table whose columns are not known, any name may be one. */
export function findColumn(graph: ColumnGraph, asked: Asked): Edge["from"] {
  const { owner, path } = asked;
  const tables = tablesOf(graph, asked);
  const whole = path.join(".");
  const found = tables.flatMap(({ table, columns }) => {
    const named = (name = "") => columns?.find((column) => hasName([column.name], name));
    const [exact, start] = [named(whole), named(path[0])];
    if (exact) return [{ table, column: exact.name }];
    return start ? [{ table, column: start.name, field: fieldsIn(start.name, start.type, path.slice(1)) }] : [];
  });
  const choices =
    found.length > 0
      ? found
      : tables.flatMap(({ table, columns }) => (columns ? [] : { table, column: spelling(graph, table, whole) }));
  const [first, second] = choices;
  if (first && !second) return first;
  if (first) {
    const hint = `Name the table, as in ${first.table}.${whole}. It may be in ${choices.map(({ table }) => table).join(", ")}.`;
    throw new UsageError(`${owner} has several tables that may hold "${whole}"`, hint);
  }
  const names = new Set(tables.flatMap(({ columns }) => columns?.map(({ name }) => name) ?? []));
  const header = graph.sources.find(
    ({ table, name }) => hasName([name], whole) && tables.some((it) => it.table === table),
  );
  const hint = header
    ? `That is the source's name for the column "${header.column}".`
    : suggest(whole, names, "columns");
  throw new UsageError(`${owner} has no column "${whole}"`, hint);
}

function spelling({ edges }: ColumnGraph, table: string, name: string): string {
  const ends = edges.flatMap(({ from, to }) => [from, to]);
  return ends.find((end) => end.table === table && hasName([end.column ?? ""], name))?.column ?? name;
}

function fieldsIn(column: string, type: string, path: string[]): string[] {
  let [shape, name] = [shapeOf(type), column];
  return path.map((step) => {
    const fields = typeof shape === "object" && shape.type === "struct" ? shape.fields : [];
    const field = fields.find((it) => hasName([it.name], step));
    if (!field)
      throw new UsageError(
        `${name} has no field "${step}"`,
        suggest(
          step,
          fields.map((it) => it.name),
          "fields",
        ),
      );
    [shape, name] = [field.type, `${name}.${field.name}`];
    return field.name;
  });
}
