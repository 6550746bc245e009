/** The statement of an `after`, as text and holes. Unlike a stage it may name a table anywhere, not only in a FROM. */
import type { SqlHole } from "../../contract/serving.ts";
import type { Location, Report } from "../diagnostics.ts";
import type { Variables } from "../entity.ts";
import { parseQuery, type SqlPart } from "../sql/parse-query.ts";
import { isCode, SqlFault, type Token, tokenize } from "../sql/tokens.ts";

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
    const context = { source: NO_TABLE, target, vars, locate: () => at, report };
    const parts = commandAndQuery(tokens).flatMap((half) => parseQuery(half, context).parts);
    return joinTexts(withWrittenTables(parts).map((part) => pieceOf(part, target)));
  } catch (error) {
    if (!(error instanceof SqlFault)) throw error;
    report(at, error.message, error.hint);
    return [];
  }
}

/** Cuts a statement such as INSERT … SELECT where its query starts, as only a query's tables can be found in full. */
function commandAndQuery(tokens: Token[]): Token[][] {
  let depth = 0;
  const outermost = tokens.filter(isCode).filter(({ text }) => {
    if (text === ")") depth--;
    return text === "(" ? depth++ === 0 : depth === 0;
  });
  const words = outermost.map(({ text }) => text.toLowerCase());
  const start = words.findIndex(
    (word, at) =>
      word === "select" || (word === "with" && /^recursive | (as|\()$/.test(`${words[at + 1]} ${words[at + 2]}`)),
  );
  if (
    start >= 0 &&
    words.some((word, at) => at > start && word === "insert" && /^(into|overwrite)$/.test(words[at + 1] ?? ""))
  )
    throw new SqlFault(0, "an INSERT must start its statement", "Write INSERT INTO <table> WITH … SELECT ….");
  const cut = start < 0 ? tokens.length : tokens.indexOf(outermost[start] as Token);
  return [tokens.slice(0, cut), tokens.slice(cut)];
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
    const part = parts[index] as SqlPart;
    const start =
      index + (part.type === "value" && part.of.type === "catalog_name" && texts[index + 1] === "." ? 2 : 0);
    const [schema, table, text = ""] = [identifierAt(start), identifierAt(start + 2), texts[index]];
    const isTwoParts = schema && table && texts[start + 1] === "." && ![".", "{}"].includes(texts[start + 3] ?? "");
    if (isTwoParts && BEFORE_A_TABLE.test(words.slice(-3).join(" "))) {
      found.push({ type: "table", name: `${schema}.${table}` });
      index = start + 2;
    } else found.push(part);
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
