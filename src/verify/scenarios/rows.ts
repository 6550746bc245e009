/** A scenario's rows travel as text, which Spark reads as each column's type. */
import type { TextRows } from "../../contract/actions.ts";
import type { Row } from "./schema.ts";

/** In order of appearance, and without regard to letter case. */
export function columnsOf(rows: Row[]): string[] {
  return [...new Map(rows.flatMap(Object.keys).map((name) => [name.toLowerCase(), name])).values()];
}

export function textRows(rows: Row[], columns: string[]): TextRows {
  return rows.map((row) => {
    const values = new Map(Object.entries(row).map(([name, value]) => [name.toLowerCase(), value]));
    return columns.map((name) => {
      const value = values.get(name.toLowerCase()) ?? null;
      if (value === null) return null;
      return typeof value === "object" ? JSON.stringify(value) : String(value);
    });
  });
}

const SUGGESTED_TYPES: [string, RegExp][] = [
  ["boolean", /^(true|false)$/],
  ["bigint", /^-?(0|[1-9]\d{0,17})$/],
  ["decimal(28,10)", /^-?(0|[1-9]\d{0,17})(\.\d{1,10})?$/],
  ["date", /^\d{4}-\d\d-\d\d$/],
  ["timestamp", /^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/],
];

export function suggestedType(rows: Row[], column: string): string {
  const values = textRows(rows, [column]).flatMap(([value]) => value ?? []);
  const found = SUGGESTED_TYPES.find(([, form]) => values.length > 0 && values.every((value) => form.test(value)));
  return found?.[0] ?? "string";
}
