/** A comparison of tables as text for a terminal, and as Markdown for a pull request. */
import type { DiffOfColumn, DiffSample, TableDiff } from "../contract/diff.ts";
import { inline, MAX_MARKDOWN_ROWS, withDetails } from "./markdown.ts";
import { alignColumns, colors, printable } from "./output.ts";

const VERDICTS: Record<TableDiff["status"], string> = {
  same: "same",
  differs: "differs",
  added: "new table",
  removed: "missing here",
  skipped: "not compared",
  failed: "failed",
};
const SIGNS = { added: "+", removed: "-", changed: "~" };
const HEADINGS = ["Table", "Result", "Added", "Removed", "Changed"];

export const differs = ({ status }: TableDiff): boolean => ["differs", "added", "removed"].includes(status);

function summary(tables: TableDiff[]): string {
  if (tables.length === 0) return "There is no table to compare.";
  const counts = {
    different: tables.filter(differs).length,
    "the same": tables.filter(({ status }) => status === "same").length,
    "not compared": tables.filter(({ status }) => status === "skipped").length,
    failed: tables.filter(({ status }) => status === "failed").length,
  };
  const parts = Object.entries(counts).flatMap(([label, count]) => (count > 0 ? `${count} ${label}` : []));
  return `${tables.length} ${tables.length === 1 ? "table" : "tables"}: ${parts.join(", ")}.`;
}

function cellsOf(found: TableDiff): string[] {
  const counts = [found.added, found.removed, found.changed];
  return [
    found.table,
    VERDICTS[found.status],
    ...counts.map((count) => (differs(found) ? count.toLocaleString("en") : "")),
  ];
}

function columnLine({ column, change, before, after }: DiffOfColumn): string {
  if (change === "renamed") return `Column ${before} is now ${after}.`;
  return change === "retyped"
    ? `Column ${column} was ${before}, and is ${after}.`
    : `Column ${column} (${after ?? before}) is ${change}.`;
}

/** Quoted where it could be taken for a null, for nothing, or for several values. */
const shown = (value: string | null | undefined): string =>
  value == null
    ? "NULL"
    : /^$|^NULL$|^\s|\s$|[,\n\r\t]|->/.test(value) && !/^[[{]/.test(value)
      ? JSON.stringify(value)
      : value;

function sampleLine({ change, key, before, after, rows }: DiffSample): string {
  const pairs = (values: DiffSample["key"]) => Object.entries(values).map(([name, value]) => `${name}=${shown(value)}`);
  const values =
    change === "changed"
      ? Object.keys(after).map((name) => `${name} ${shown(before[name])} -> ${shown(after[name])}`)
      : pairs({ ...before, ...after });
  const parts = [pairs(key), values].map((part) => part.join(", ")).filter(Boolean);
  return `${SIGNS[change]} ${parts.join(": ")}${rows > 1 ? ` (${rows} rows)` : ""}`;
}

function detailLines({ schema, columns, samples, notes }: TableDiff): string[] {
  const counts = Object.entries(columns).map(([name, count]) => `${name} (${count.toLocaleString("en")})`);
  const lines = [
    ...schema.map(columnLine),
    ...(counts.length > 0 ? [`Changed: ${counts.join(", ")}.`] : []),
    ...samples.map(sampleLine),
  ];
  return [...lines.map((line) => line.replaceAll("\n", "\\n")), ...notes.flatMap((note) => note.split("\n"))].map(
    printable,
  );
}

export function diffText(title: string, tables: TableDiff[]): string {
  const told = tables.filter(({ status }) => status !== "same");
  const grid = told.length > 0 ? ["", ...alignColumns([HEADINGS, ...told.map(cellsOf)], [2, 3, 4]).map(printable)] : [];
  const details = told.flatMap((found) => {
    const lines = detailLines(found).map(
      (line) => `  ${(line[0] === "+" ? colors.green : line[0] === "-" ? colors.red : String)(line)}`,
    );
    return lines.length > 0 ? ["", colors.bold(printable(found.table)), ...lines] : [];
  });
  return [printable(`Tables of ${title}`), ...grid, ...details, "", summary(tables)].join("\n");
}

export function diffMarkdown(title: string, tables: TableDiff[]): string {
  const told = tables.filter(({ status }) => status !== "same");
  const row = (cells: string[]) => `| ${cells.map(inline).join(" | ")} |`;
  const rows = told.slice(0, MAX_MARKDOWN_ROWS).map((found) => row(cellsOf(found)));
  const blocks = [`### Tables of ${inline(title)}`, `**${summary(tables)}**`];
  if (rows.length > 0) blocks.push([row(HEADINGS), "|---|---|--:|--:|--:|", ...rows].join("\n"));
  const details = told.map((found) => ({ title: found.table, text: detailLines(found).join("\n") }));
  return withDetails(
    blocks,
    details,
    told.length > rows.length,
    "This is cut short; `lakewright diff` prints all of it.",
  );
}
