/** Reads the stage of a table, dimension or fact, in any of its five forms. */
import { existsSync } from "node:fs";
import { posix, resolve } from "node:path";
import { z } from "zod";
import type { Location } from "./diagnostics.ts";
import type { Definition } from "./entity.ts";
import { readText } from "./read-text.ts";
import { parseQuery, type Query, type QueryContext, spellTable } from "./sql/parse-query.ts";
import { readStatement } from "./sql/statement.ts";
import { SqlFault, tokenize } from "./sql/tokens.ts";
import { readStageCells, type StageCell } from "./stage-notebook.ts";

export const stageField = z
  .union([
    z.string(),
    z.strictObject({ notebook: z.string().describe("A notebook that is already in the workspace.") }),
  ])
  .describe("A .sql, .py or .ipynb file. Default: the file of the same name, if there is one.");

export type Stage =
  | { form: "none" }
  /** `line` is the line of `file` where the query's text starts. */
  | { form: "query" | "view" | "table"; file: string; line: number; clauses: string; query: Query }
  | { form: "notebook"; file: string; cells: StageCell[] }
  | { form: "notebook"; workspacePath: string };

type Tables = Pick<QueryContext, "source" | "target">;

/** A stage with a fault is reported, and stands as none. */
export function readStage(
  written: z.output<typeof stageField> | undefined,
  tables: Tables,
  definition: Definition,
): Stage {
  if (typeof written === "object") return { form: "notebook", workspacePath: written.notebook };
  const file = stageFile(written, definition);
  const text = file && readText(definition.root, file, definition.report);
  if (file === undefined || text === undefined) return { form: "none" };
  if (/\.sql$/i.test(file)) return readSqlStage(file, text, tables, definition);
  return { form: "notebook", file, cells: readStageCells(file, text, definition.report) };
}

function stageFile(
  written: string | undefined,
  { file, root, siblings, fault, markUsed }: Definition,
): string | undefined {
  if (written === undefined) {
    if (siblings.length > 1)
      fault([], `there are several stages: ${siblings.join(", ")}`, "Name the one to use with stage:.");
    return siblings[0];
  }
  const path = posix.join(posix.dirname(file), written.replaceAll("\\", "/"));
  markUsed(path);
  if (!/\.(sql|py|ipynb)$/i.test(path))
    fault(["stage"], "a stage is a .sql, .py or .ipynb file", "Put the SQL in a file, and name that.");
  else if (!existsSync(resolve(root, path)))
    fault(["stage"], `the stage ${path} does not exist`, "The path starts at this file's folder.");
  else return path;
  return undefined;
}

function readSqlStage(file: string, text: string, tables: Tables, { vars, report }: Definition): Stage {
  const starts = [0, ...[...text.matchAll(/\n/g)].map(({ index }) => index + 1)];
  const locate = (offset: number): Location => {
    const line = starts.findLastIndex((start) => start <= offset);
    return { file, line: line + 1, column: offset - (starts[line] ?? 0) + 1 };
  };
  try {
    const { form, creates, clauses, query: tokens } = readStatement(tokenize(text));
    if (creates && spellTable(creates, tables)?.join("") !== tables.source) {
      const hint = "Write {{ source_table }} here, and set source: to choose its name.";
      report(locate(creates[0]?.[0]?.offset ?? 0), `a stage may create only its source, ${tables.source}`, hint);
    }
    const solid = tokens.map(({ type }) => type !== "space");
    const trimmed = tokens.slice(solid.indexOf(true), solid.lastIndexOf(true) + 1);
    const query = parseQuery(trimmed, { ...tables, vars, locate, report });
    return { form, file, line: locate(trimmed[0]?.offset ?? 0).line, clauses, query };
  } catch (error) {
    if (!(error instanceof SqlFault)) throw error;
    report(locate(error.offset), error.message, error.hint);
    return { form: "none" };
  }
}
