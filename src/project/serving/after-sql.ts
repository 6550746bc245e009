/** The statement of an `after`, as text and holes. Unlike a stage it may name a table anywhere, not only in a FROM. */
import type { SqlHole } from "../../contract/serving.ts";
import type { Location, Report } from "../diagnostics.ts";
import type { Variables } from "../entity.ts";
import { parseQuery, type SqlPart } from "../sql/parse-query.ts";
import { isCode, SqlFault, tokenize } from "../sql/tokens.ts";

export type SqlPiece = string | SqlHole;

export interface AfterContext {
  /** What {{ target_table }} stands for, where there is one table. */
  target: string | undefined;
  vars: Variables;
  report: Report;
}

/** Stands for a table that {{ … }} names and that is not there. */
const NO_TABLE = "?";
const BEFORE_A_TABLE =
  /(^| )(table|view|into|overwrite|update|optimize|vacuum|using|clone|if( not)? exists|delete from)$/;
const IDENTIFIER = /^(?:(\w+)|`(\w+)`)$/;

/** Every table comes back as `other_table`: only the whole project tells which are its own. */
export function readAfterSql(
  text: string,
  at: Location,
  { target = NO_TABLE, vars, report }: AfterContext,
): SqlPiece[] {
  try {
    const tokens = tokenize(text.trim().replace(/;$/, ""));
    if (tokens.some((token) => isCode(token) && token.text === ";"))
      throw new SqlFault(0, "sql holds one statement", "Give each statement its own - sql: line.");
    const { parts } = parseQuery(tokens, { source: NO_TABLE, target, vars, locate: () => at, report });
    return joinTexts(withWrittenTables(parts).map((part) => pieceOf(part, target)));
  } catch (error) {
    if (!(error instanceof SqlFault)) throw error;
    report(at, error.message, error.hint);
    return [];
  }
}

/** Finds the `schema.table` after a word such as INTO or OPTIMIZE. Each text part is one token. */
function withWrittenTables(parts: SqlPart[]): SqlPart[] {
  const texts = parts.map((part) => (part.type === "text" ? part.text.toLowerCase() : "{}"));
  const identifierAt = (index: number) =>
    IDENTIFIER.exec(texts[index] ?? "")
      ?.slice(1)
      .join("");
  const found: SqlPart[] = [];
  const words: string[] = [];
  for (let index = 0; index < parts.length; index++) {
    const [schema, table, text = ""] = [identifierAt(index), identifierAt(index + 2), texts[index]];
    const isTwoParts = schema && table && texts[index + 1] === "." && ![".", "{}"].includes(texts[index + 3] ?? "");
    if (isTwoParts && BEFORE_A_TABLE.test(words.slice(-3).join(" "))) {
      found.push({ type: "table", name: `${schema}.${table}` });
      index += 2;
    } else found.push(parts[index] as SqlPart);
    if (!/^(\s|--|\/\*)/.test(text)) words.push(text);
  }
  return found;
}

function pieceOf(part: SqlPart, target: string): SqlPiece {
  if (part.type === "text") return part.text;
  if (part.type === "computed table")
    throw new SqlFault(0, "after takes no table that IDENTIFIER works out", "Write the table's name.");
  if (part.type === "table") {
    const spelt = part.pieces?.map((piece) => (typeof piece === "string" ? piece : `{{ var("${piece.variable}") }}`));
    return tableHole(spelt?.join("") ?? part.name, "code");
  }
  const { of, place } = part;
  if (of.type === "var") return { of: "var", name: of.name, place };
  if (of.type === "catalog_name") return { of: "catalog", name: "", place };
  return tableHole(of.type === "target_table" ? target : NO_TABLE, place);
}

function tableHole(name: string, place: SqlHole["place"]): SqlHole {
  if (name !== NO_TABLE) return { of: "other_table", name, place };
  throw new SqlFault(
    0,
    "this substitution has no meaning here",
    'after takes {{ catalog_name }}, {{ var("name") }} and, in an entity with one table, {{ target_table }}.',
  );
}

function joinTexts(pieces: SqlPiece[]): SqlPiece[] {
  const joined: SqlPiece[] = [];
  for (const piece of pieces) {
    if (typeof piece === "string" && typeof joined.at(-1) === "string") joined.push(`${joined.pop()}${piece}`);
    else joined.push(piece);
  }
  return joined;
}
