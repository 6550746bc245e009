/** The tables of a format or export in which an erasure starts. */
import { UsageError } from "../errors.ts";
import type { Entity } from "../project/kinds/index.ts";
import type { Project } from "../project/load-project.ts";
import { personalColumns } from "../project/personal/personal-columns.ts";
import { hasPersonal } from "../project/personal/personal-set.ts";
import type { Column } from "../verify/deep/scratch-catalog.ts";

export interface SourceTable {
  table: string;
  entity: Entity;
  /** Undefined where it has never been exported. */
  columns: Column[] | undefined;
  /** Those that identify its own rows. */
  keys: string[];
  /** What to give `erase` for this table alone. */
  name: string;
}

export const sameName = (one: string, other: string): boolean => one.toLowerCase() === other.toLowerCase();

export const columnNamed = (columns: Column[] | null | undefined, name: string): Column | undefined =>
  columns?.find((column) => sameName(column.name, name));

/** `name` is a format, a part, an export, or one of an export's tables as `export.Schema.Table`. */
export function sourceEntity({ entities }: Project, name: string): Entity {
  const entity = entities.find((each) => sameName(each.name, name.split(".")[0] ?? ""));
  if (entity?.kind === "export" || (entity?.kind === "format" && !name.includes("."))) return entity;
  const sources = entities.filter(({ kind }) => kind === "format" || kind === "export").map((each) => each.name);
  throw new UsageError(
    entity ? `${name} is no format or export, so a load would bring the person back` : `there is no entity ${name}`,
    `Name where the person enters the project: ${sources.slice(0, 20).join(", ") || "a format or an export"}.`,
  );
}

/** `known` has the columns of exported tables, by `schema.table`. */
export function tablesOf(entity: Entity, known: Map<string, Column[]>): SourceTable[] {
  if (entity.kind === "format")
    return ("parts" in entity ? entity.parts : [entity]).map((writer) => {
      const { load, columns, name } = writer;
      return { table: load.table, entity: writer, columns, keys: load.keys, name };
    });
  if (entity.kind !== "export") return [];
  const listed = entity.tables.map(({ table }) => table);
  return entity.tables.flatMap(({ table, keys = [], name }): SourceTable[] => {
    if (!table.endsWith("*"))
      return [{ table, entity, columns: known.get(table), keys, name: `${entity.name}.${name}` }];
    const fitting = [...known].filter(([each]) => each.startsWith(table.slice(0, -1)) && !listed.includes(each));
    return fitting.map(([each, columns]) => ({ table: each, entity, columns, keys, name: `${entity.name}.${each}` }));
  });
}

/** Those that have all of the key's columns. Two tables' own ids are not one person's, so then one must be named. */
export function tablesWithKey(project: Project, tables: SourceTable[], name: string, key: string[]): SourceTable[] {
  const isNamed = (each: SourceTable) =>
    [each.name, `${each.entity.name}.${each.table}`].some((spelling) => sameName(spelling, name));
  const named = name.includes(".") ? tables.filter(isNamed) : tables;
  if (named.length === 0)
    throw new UsageError(`there is no table ${name}`, `Name one of ${tables.map((each) => each.name).join(", ")}.`);
  const holders = named.filter(({ columns }) => key.every((column) => columnNamed(columns, column)));
  if (holders.length === 0) {
    const columns = [...new Set(named.flatMap((each) => each.columns?.map((column) => column.name) ?? []))];
    throw columns.length > 0
      ? new UsageError(`${name} has no table with ${key.join(" and ")}`, `Its columns: ${columns.join(", ")}.`)
      : new UsageError(`the columns of ${name} are not known on this target`, "Run it once, then erase.");
  }
  const isOwnId = ({ keys }: SourceTable) =>
    [["id"], keys].some((own) => own.length === key.length && own.every((one) => key.some((k) => sameName(k, one))));
  if (holders.filter(isOwnId).length < 2) return holders;
  const personal = holders.filter(({ table }) => hasPersonal(personalColumns(project, table)));
  if (personal.length === 1) return personal;
  throw new UsageError(
    `${key.join(" and ")} may mean something else in each of ${holders.map(({ table }) => table).join(", ")}`,
    `Erase from one at a time: ${holders.map((each) => each.name).join(", ")}.`,
  );
}
