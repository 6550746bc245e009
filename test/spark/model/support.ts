import { withWorkspace } from "../../../src/platforms/open-workspace.ts";
import { orchestrate } from "../../../src/run/orchestrator.ts";
import { checkResult } from "../../support/contract.ts";

const literal = (value) => (value === null ? "NULL" : `'${String(value).replace(/['\\]/g, "\\$&")}'`);

/** A statement that makes `src.<name>` show these rows. `columns` is like "id int, name string". */
export function feed(name, columns, rows) {
  const parts = columns.split(", ").map((column) => column.split(" "));
  const casts = parts.map(([column, type], index) => `CAST(col${index + 1} AS ${type}) AS ${column}`);
  const values = (rows.length > 0 ? rows : [parts.map(() => null)]).map((row) => `(${row.map(literal).join(", ")})`);
  return `CREATE OR REPLACE VIEW src.${name} AS SELECT ${casts} FROM VALUES ${values} WHERE ${rows.length > 0}`;
}

/** Midnight UTC on a day of March 2026, as `query` shows it. */
export const march = (day) => `2026-03-${String(day).padStart(2, "0")}T00:00:00Z`;

/** Runs with settings that the command line does not offer, such as a fixed clock. */
export async function runWith(project, overrides) {
  const loaded = project.load();
  const result = await withWorkspace(loaded, {}, (workspace) => orchestrate(loaded, workspace, overrides));
  if (checkResult(result).error) throw new Error(result.error);
  return Object.fromEntries(result.steps.map((step) => [step.name, step]));
}

/** A step's error, or else its counts. */
export const outcome = ({ error, inserted, updated, deleted }) => error ?? [inserted, updated, deleted];

/** The rows of several tables from one query, by table. Null values are kept. */
export async function tables(project, ...names) {
  const options = "map('ignoreNullFields', 'false', 'timestampFormat', \"yyyy-MM-dd'T'HH:mm:ssXXX\")";
  const selects = names.map((name) => `SELECT '${name}', to_json(struct(*), ${options}) FROM gold.${name}`);
  const rows = await project.rows(selects.join(" UNION ALL "));
  const of = (name) => rows.filter(([table]) => table === name).map(([, json]) => JSON.parse(json));
  return Object.fromEntries(names.map((name) => [name, of(name)]));
}

/** The named columns of each row, sorted. */
export const pick = (rows, ...columns) =>
  rows
    .map((row) => columns.map((column) => row[column]))
    .sort((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b), "en", { numeric: true }));
