/** Writes a stage's SQL as a Python string whose holes are named local variables. */
import type { SqlPart } from "../project/sql/parse-query.ts";
import { Code, escapeInvisible, literal } from "./python.ts";

export interface PythonSql {
  /** Assignments that must come before the string, in order. */
  bindings: { name: string; value: string }[];
  sql: Code;
}

const RESERVED =
  `and as assert async await break class continue def del elif else except finally for from global if import
  in is lambda nonlocal not or pass raise return try while with yield step rows target source spark watermark sql_name sql_text
  sql_literal literal_text watermark_in_name computed_table table_named_at_run_time`.split(/\s+/);

/** The string starts with a line break, so its second line is the query's first. */
export function sqlToPython(parts: SqlPart[], tables: { source: string; target: string }, indent: number): PythonSql {
  const names = new Map<string, string>();
  const taken = new Set(RESERVED);
  const bind = (wish: string, value: string): string => {
    const base = wish
      .toLowerCase()
      .replace(/\W+/g, "_")
      .replace(/^(?![a-z])/, "t_");
    let name = names.get(value);
    if (name) return name;
    name = base;
    for (let count = 2; taken.has(name); count++) name = `${base}_${count}`;
    taken.add(name);
    names.set(value, name);
    return name;
  };
  const holes = parts.some(({ type }) => type !== "text");
  const margin = " ".repeat(indent);
  const body = parts.map((part) => {
    if (part.type !== "text") return `{${bind(...hole(part, tables))}}`;
    const text = escapeInvisible(part.text.replaceAll("\\", "\\\\"));
    // Inside a literal a margin would change the value, and a line that starts with # could pass for a cell marker.
    const placed = part.literal
      ? text.replace(/\n(\s*)#/g, "\n$1\\x23").replace(/ \n/g, "\\x20\n")
      : text.replace(/[ \t]*\n(?!\n)/g, `\n${margin}`);
    return holes ? placed.replace(/[{}]/g, "$&$&") : placed;
  });
  const text = body.join("").replace(/"(?="")/g, '\\"');
  return {
    bindings: [...names].map(([value, name]) => ({ name, value })),
    sql: new Code(`${holes ? "f" : ""}"""\n${margin}${text}\n${margin}"""`),
  };
}

/** SQL as one Python expression, for a short piece that needs no variables of its own. */
export function sqlExpression(parts: SqlPart[], tables = { source: "", target: "" }): Code {
  const pieces: (string | Code)[] = [];
  for (const part of parts) {
    if (part.type !== "text") pieces.push(new Code(hole(part, tables)[1]));
    else if (typeof pieces.at(-1) === "string") pieces.push(`${pieces.pop()}${part.text}`);
    else pieces.push(part.text);
  }
  return new Code(pieces.map((piece) => literal(piece)).join(" + ") || '""');
}

/** A good name for the hole, and the Python that fills it. */
function hole(part: Exclude<SqlPart, { type: "text" }>, tables: { source: string; target: string }): [string, string] {
  if (part.type === "computed table")
    return ["computed", `computed_table(step, ${sqlExpression(part.expression, tables).source})`];
  if (part.type === "table") {
    const pieces = (part.pieces ?? [part.name]).map((piece) =>
      typeof piece === "string" ? piece : new Code(`step.var_in_name(${literal(piece.variable)})`),
    );
    const name = pieces
      .map((piece) => literal(piece))
      .join(" + ")
      .replace(/(?<!\\)" \+ "/g, "");
    return [
      part.name.split(".").slice(-2).join("_"),
      part.pieces ? `table_named_at_run_time(step, ${name})` : `step.table(${name})`,
    ];
  }
  const { of, place } = part;
  const inString = (value: string) => (place === "string" ? `sql_text(${value})` : value);
  switch (of.type) {
    case "source_table":
      return [
        "source_table",
        inString(`step.table(${literal(tables.source)})`) + (place === "code" ? "" : '.replace("`", "")'),
      ];
    case "target_table":
      return [
        "target_table",
        inString(`step.table(${literal(tables.target)})`) + (place === "code" ? "" : '.replace("`", "")'),
      ];
    case "catalog_name":
      return ["catalog", place === "code" ? "sql_name(step.catalog_name)" : inString("step.catalog_name")];
    case "var": {
      const name = literal(of.name);
      return [
        of.name,
        {
          code: `sql_literal(step.var(${name}))`,
          string: `sql_text(step.var(${name}))`,
          name: `step.var_in_name(${name})`,
        }[place],
      ];
    }
    case "watermark": {
      const call = `watermark(step, ${[tables.target, of.column, ...(of.fallback ? [of.fallback] : [])].map((text) => literal(text)).join(", ")})`;
      return [
        `last_${of.column}`,
        { code: call, string: `literal_text(${call})`, name: `watermark_in_name(${call})` }[place],
      ];
    }
  }
}
