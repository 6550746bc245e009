/** The entries of an export's `tables`, checked and with their Delta names. */
import type { z } from "zod";
import type { Definition } from "../entity.ts";
import { type ExportInput, exportedTable } from "./schema.ts";

/** For a pattern, `table` is the start of its tables' names and a `*`. */
export type ExportedTable = z.output<typeof exportedTable> & { table: string };

/** The same rule as Export.table_for in templates/runtime/export/definition.py. */
export function deltaName(schema: string, name: string): string {
  const [start = "", ...rest] = name.toLowerCase().split("*");
  return `${schema.toLowerCase()}.${start.replace(/[^a-z0-9_]+/g, "_")}${rest.length > 0 ? "*" : ""}`;
}

/** The name that a column of the source has in the lake. */
export function lakeName({ rename = {} }: ExportedTable, name: string): string {
  return Object.entries(rename).find(([old]) => old.toLowerCase() === name.toLowerCase())?.[1] ?? name;
}

export function readTables(input: ExportInput, { fault }: Definition): ExportedTable[] {
  const seen = new Set<string>();
  return input.tables.flatMap((entry, index) => {
    const table = typeof entry === "string" ? exportedTable.parse({ name: entry }) : entry;
    const refuse = (key: string, message: string, hint: string) => fault(["tables", index, key], message, hint);
    if (seen.has(table.name.toLowerCase())) {
      refuse("name", `${table.name} is listed twice`, "Remove one, or give the second another name and a query.");
      return [];
    }
    seen.add(table.name.toLowerCase());
    checkTable(table, refuse);
    return {
      ...table,
      table: table.table ?? deltaName(input.schema, table.name),
      allow_empty: table.allow_empty ?? input.allow_empty,
      row_security: table.row_security ?? input.row_security,
    };
  });
}

function checkTable(
  table: z.output<typeof exportedTable>,
  refuse: (key: string, message: string, hint: string) => void,
) {
  for (const key of ["table", "query"] as const) {
    if (table[key] && table.name.includes("*")) {
      refuse(key, `a pattern cannot have a ${key}`, "List that table by its name.");
    }
  }
  if (table.lookback && !table.watermark) refuse("lookback", "lookback needs a watermark", "Add one, or remove it.");
  if (table.deletes === "missing" && !table.keys) {
    refuse("deletes", "deletes: missing needs keys", "Add the columns that identify a row.");
  }
  const listed = table.columns?.map((name) => name.toLowerCase());
  for (const name of [...(table.keys ?? []), ...(table.watermark ? [table.watermark] : [])]) {
    if (listed && !listed.includes(name.toLowerCase())) {
      refuse("columns", `"${name}" is a key or the watermark, but is not exported`, "Add it to columns.");
    }
  }
  const renamed = Object.values(table.rename ?? {}).map((name) => name.toLowerCase());
  if (new Set(renamed).size < renamed.length) {
    refuse("rename", "two columns get the same name", "Make them differ in more than letter case.");
  }
  for (const [name, type] of Object.entries(table.types ?? {})) {
    const [precision = 1, scale = 0] = type.match(/\d+/g)?.map(Number) ?? [];
    if (precision < 1 || precision > 38 || scale > precision) {
      refuse("types", `${name} cannot be ${type}`, "A decimal has 1 to 38 digits, its scale included. Try string.");
    }
  }
}
