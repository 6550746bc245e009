import type { QueryResult } from "../../platforms/workspace.ts";
import { plural } from "../../wording.ts";
import { type CommandSpec, contextOf, positiveInteger } from "../command.ts";
import { alignColumns, print, printable, printJson, say } from "../output.ts";

const NUMERIC = /^(tinyint|smallint|int|bigint|float|double|decimal)\b/;

const asText = (value: unknown) => (typeof value === "object" ? JSON.stringify(value) : String(value));

/** Null is an empty field, and an empty string a quoted one. Text that a spreadsheet would run gets an apostrophe. */
function csvText({ columns, rows }: QueryResult): string {
  const field = (value: unknown, numeric: boolean) => {
    if (value === null) return "";
    const text = asText(value);
    const safe = !numeric && /^[=+@\t\r-]./s.test(text) && Number.isNaN(Number(text)) ? `'${text}` : text;
    return /[",\r\n]|^$/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  };
  const lines = rows.map((row) => row.map((value, index) => field(value, NUMERIC.test(columns[index]?.type ?? ""))));
  return [columns.map(({ name }) => field(name, false)), ...lines].map((line) => line.join(",")).join("\n");
}

function tableText({ columns, rows }: QueryResult): string {
  if (columns.length === 0) return "Done.";
  const cells = rows.map((row) =>
    row.map((value) => (value === null ? "NULL" : printable(asText(value)).replace(/\n/g, "\\n"))),
  );
  const numeric = columns.flatMap(({ type }, index) => (NUMERIC.test(type) ? [index] : []));
  const names = columns.map(({ name }) => printable(name));
  return [
    ...alignColumns([names, names.map((name) => "-".repeat(name.length)), ...cells], numeric),
    `(${plural(rows.length, "row")})`,
  ].join("\n");
}

export default {
  group: "Look:",
  summary: "Run a SQL statement on the target and print its rows",
  examples: [
    ['lakewright query "SELECT * FROM silver.customer"', "Print a table"],
    ['lakewright query --csv -t prod "SELECT * FROM lakewright.steps" > steps.csv', "Save part of the state log"],
  ],
  define: (command) =>
    command
      .argument("<sql>", "the statement; two-part names are in the target's catalog")
      .option("--csv", "print CSV")
      .option("--limit <rows>", "the most rows to fetch (default: 100,000)", positiveInteger)
      .action(async (sql: string, { csv, limit }: { csv?: boolean; limit?: number }) => {
        const { json, on, load } = contextOf(command);
        const [project, { query, rowObjects }] = await Promise.all([load(), import("../../run/query.ts")]);
        const result = await query(project, sql, { ...on, limit });
        if (json) printJson(rowObjects(result));
        else print(csv ? csvText(result) : tableText(result));
        if (result.truncated) say(`There are more rows than these ${result.rows.length}. Raise --limit to fetch them.`);
      }),
} satisfies CommandSpec;
