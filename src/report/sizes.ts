import type { RunResult } from "../contract/results.ts";
import { listAt } from "../list-at.ts";
import { definedName } from "../run/standing/owners.ts";

/** The rows that a run left in a table. Null where it changed the table and could not tell. */
export type Size = [run: number, rows: number | null];

/** By `schema.table`, in the order of `runs`. */
export function tableSizes(runs: RunResult[], prefix: string | undefined): Map<string, Size[]> {
  const sizes = new Map<string, Size[]>();
  for (const [index, { steps, table_rows = {} }] of runs.entries()) {
    const changed = steps.flatMap(({ writes }) => writes).filter((one) => one.version_after !== one.version_before);
    for (const table of new Set([...changed.map((write) => write.table), ...Object.keys(table_rows)]))
      listAt(sizes, definedName(table, prefix)).push([index, table_rows[table] ?? null]);
  }
  return sizes;
}
