/** Where the columns of formats, seeds and exports enter the project. */
import type { ExportedTable } from "../../project/exports/tables.ts";
import { columnOptionsOf, type FormatColumn } from "../../project/formats/columns.ts";
import { pathColumns } from "../../project/formats/landing.ts";
import type { FormatEntity } from "../../project/kinds/format.ts";
import type { SeedEntity } from "../../project/kinds/seed.ts";
import { hasName } from "../../project/models/names.ts";
import type { Column } from "../deep/scratch-catalog.ts";
import type { Source } from "./graph.ts";

export function fileSources(format: FormatEntity): Source[] {
  const { name: entity, load, files, columns, type } = format;
  const nameInFile = (column: FormatColumn) => {
    if (hasName(pathColumns(files), column.name)) return `{${column.name}}`;
    const position = columnOptionsOf(column, type).find(([key]) => key === "at")?.[1];
    return String(position ?? column.path ?? column.header ?? column.name);
  };
  return columns.map((column) => ({
    table: load.table,
    column: column.name,
    entity,
    kind: "file",
    place: files,
    name: nameInFile(column),
  }));
}

export function seedSources({ name: entity, load, csvFile, columns }: SeedEntity, found: Column[]): Source[] {
  return found.map(({ name: column }) => {
    const name = String(columns.find(({ name }) => hasName([name], column))?.header ?? column);
    return { table: load.table, column, entity, kind: "seed", place: csvFile, name };
  });
}

export function exportSources(entity: string, exported: ExportedTable, table: string, columns: string[]): Source[] {
  return columns.map((column) => {
    const name = Object.entries(exported.rename ?? {}).find(([, own]) => hasName([own], column))?.[0] ?? column;
    return { table, column, entity, kind: "database", place: exported.name, name };
  });
}
