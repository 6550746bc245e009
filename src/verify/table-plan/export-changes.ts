/** The columns that an export's `columns` and `rename` take from its tables. The source is not asked. */
import { writerOf } from "../../generator/stage-sql.ts";
import { type ExportedTable, lakeName } from "../../project/exports/tables.ts";
import type { Project } from "../../project/load-project.ts";
import { hasName } from "../../project/models/names.ts";
import { sqlType } from "../../project/spark-types.ts";
import { UNKNOWN_TYPE } from "../deep/lookup-columns.ts";
import { listedColumns } from "../lineage/listed-columns.ts";
import { type ColumnChange, readersOf } from "./changed-columns.ts";
import type { TablePlan } from "./plan-tables.ts";
import { shapesOf } from "./shape-of.ts";
import type { StoredTables } from "./stored-tables.ts";

export interface ExportChanges {
  changes: ColumnChange[];
  unchecked: TablePlan["unchecked"];
}

const UNKNOWN_NAME = "the earlier name of a renamed column is not known, and `--against` would find it";

/** Against the definitions of `base`, or else against the stored columns. Only tables that something reads count. */
export function exportChanges(project: Project, base: Project | undefined, stored: StoredTables): ExportChanges {
  const found: ExportChanges = { changes: [], unchecked: [] };
  const read = project.entities.flatMap(({ reads }) => reads.map(({ name }) => name.toLowerCase()));
  for (const table of new Set([...stored.keys(), ...read, ...entriesOf(project).map((it) => it.table)])) {
    const [now, before] = [entryOf(project, table), base && entryOf(base, table)];
    if (!now || readersOf(project, table).length === 0) continue;
    const shapes = stored.get(table)?.columns ?? {};
    const lost = before ? lostSince(before, now) : lostOfStored(Object.keys(shapes), now);
    for (const [column, becomes] of lost) {
      const was = shapes[column] ? sqlType(shapes[column]) : UNKNOWN_TYPE;
      found.changes.push({ table, column, change: becomes ? "renamed" : "removed", was, becomes });
    }
    const isUntraced = (names: string[]) => !names.some((name) => hasName(Object.keys(shapes), name));
    if (!base && stored.has(table) && !now.columns && Object.entries(now.rename ?? {}).some(isUntraced))
      found.unchecked.push({ name: table, reason: UNKNOWN_NAME });
  }
  return found;
}

const entriesOf = ({ entities }: Project) => entities.flatMap((it) => (it.kind === "export" ? it.tables : []));

function entryOf(project: Project, table: string): ExportedTable | undefined {
  const writer = table.endsWith("*") ? undefined : writerOf(project, table);
  if (writer?.kind !== "export") return undefined;
  const fits = (it: ExportedTable) => it.table.endsWith("*") && table.startsWith(it.table.slice(0, -1));
  return writer.tables.find((it) => it.table === table) ?? writer.tables.find(fits);
}

/** A name in the lake, and the column's new name if it has one. */
type Lost = [column: string, becomes: string | null];

/** Undefined for a column of the source that is left out. */
const exportedAs = (entry: ExportedTable, source: string) =>
  !entry.columns || hasName(entry.columns, source) ? lakeName(entry, source) : undefined;

const namedSources = ({ columns, rename = {} }: ExportedTable) => columns ?? Object.keys(rename);

function lostAmong(columns: { source: string; column: string }[], now: ExportedTable): Lost[] {
  const given = namedSources(now).map((source) => lakeName(now, source));
  return columns.flatMap(({ source, column }): Lost[] => {
    const name = exportedAs(now, source);
    return hasName(name ? [...given, name] : given, column) ? [] : [[column, name ?? null]];
  });
}

const lostOfStored = (columns: string[], now: ExportedTable) =>
  lostAmong(
    columns.map((column) => ({ source: column, column })),
    now,
  );

function lostSince(before: ExportedTable, now: ExportedTable): Lost[] {
  const named = before.columns ?? [...namedSources(before), ...Object.keys(now.rename ?? {})];
  const sources = new Map(named.map((source) => [source.toLowerCase(), source]));
  return lostAmong(
    [...sources.values()].map((source) => ({ source, column: lakeName(before, source) })),
    now,
  );
}

/**
 * For the analysis of stages, which may use a column's new name already. A listed column that is not stored is taken
 * for text, as in `lineage`. The tables in `local` lend their own columns.
 */
export function withExportedColumns(
  project: Project,
  stored: StoredTables,
  { changes }: ExportChanges,
  local: string[],
): StoredTables {
  const [tables, listed] = [new Map(stored), listedColumns(project, [])];
  for (const table of new Set(changes.map((it) => it.table))) {
    const known = stored.get(table);
    if (!known && (local.includes(table) || !listed.has(table))) continue;
    const columns = { ...known?.columns };
    const renamed = changes.flatMap(({ table: own, becomes, was }) =>
      own === table && becomes ? { name: becomes, type: was || "string" } : [],
    );
    for (const column of [...renamed, ...(listed.get(table) ?? [])])
      if (!hasName(Object.keys(columns), column.name)) Object.assign(columns, shapesOf([column]));
    tables.set(table, { was: {}, has_members: false, ...known, columns });
  }
  return tables;
}
