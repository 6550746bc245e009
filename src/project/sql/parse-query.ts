/** Turns users' SQL into text and holes that the notebook fills at run time. */
import { VOLATILE_FUNCTIONS, VOLATILE_TEXTS, VOLATILE_WORDS } from "../../contract/patterns.ts";
import { type Location, type Report, suggest } from "../diagnostics.ts";
import type { Read, Variables } from "../entity.ts";
import { pieceOfString, plainText, portableString } from "./escape-variables.ts";
import { findTables, type TableReference } from "./find-tables.ts";
import { parseSubstitution, SUBSTITUTIONS, type Substitution, splitSubstitutions } from "./substitutions.ts";
import { callsIdentifier, closingParenthesis, type DottedName, identifierOf } from "./table-name.ts";
import { isCode, SqlFault, type Token } from "./tokens.ts";

export type SqlPart =
  /** `literal` marks the inside of a string or quoted name, whose white space must not change. */
  | { type: "text"; text: string; literal?: boolean }
  /** A table that is read. `pieces` spells a name that has variables in it. */
  | { type: "table"; name: string; pieces?: (string | { variable: string })[] }
  /** A table that IDENTIFIER(…) names by an expression, which Spark works out at run time. */
  | { type: "computed table"; expression: SqlPart[] }
  /** `place` is where the value lands: on its own, inside a string literal, or as part of a name. */
  | { type: "value"; of: Substitution; place: "code" | "string" | "name" };

export interface Query {
  parts: SqlPart[];
  reads: Read[];
  variables: string[];
  /** Where it first uses watermark(), if it does. */
  watermarkAt: Location | undefined;
  /** False when the same inputs may give other rows: it reads the clock, chance, a path or something unnamed. */
  repeatable: boolean;
  /** True when `reads` has all its inputs, so that only the clock and chance can make it unrepeatable. */
  readsOnlyTables: boolean;
}

export interface QueryContext {
  source: string;
  target: string;
  vars: Variables;
  locate(offset: number): Location;
  report: Report;
  /** True where a {{ … }} between quotes is only text. */
  verbatim?: boolean;
}

const FILE_SOURCES = /^(delta|parquet|csv|json|text|orc|avro|binaryfile|xml)$/;
const VOLATILE_WORD = new RegExp(`^(${VOLATILE_WORDS})$`, "i");
const VOLATILE_TEXT = new RegExp(`^.(${VOLATILE_TEXTS}).$`, "i");
const VOLATILE_CALL = new RegExp(`^(${VOLATILE_FUNCTIONS.join("|")})$`, "i");

export function parseQuery(tokens: Token[], context: QueryContext): Query {
  const code = tokens.filter(isCode);
  const scan = findTables(code);
  const inTableNames = new Set(scan.tables.flatMap((table) => table.tokens));
  const query: Query = {
    parts: [],
    reads: [],
    variables: [],
    watermarkAt: undefined,
    readsOnlyTables: !scan.opaque,
    repeatable: !scan.opaque && !isVolatile(code.filter((token) => !inTableNames.has(token))),
  };
  query.parts = partsOf(tokens, new Map(scan.tables.map((table) => [table.tokens[0], table])), query, context);
  for (const feed of scan.feeds) namedTable(feed, query, context);
  return query;
}

function partsOf(
  tokens: Token[],
  tables: Map<Token | undefined, TableReference>,
  query: Query,
  context: QueryContext,
): SqlPart[] {
  const parts: SqlPart[] = [];
  for (let index = 0; index < tokens.length; index++) {
    const reference = tables.get(tokens[index]);
    const last = reference ? tokens.indexOf(reference.tokens.at(-1) as Token, index) : index;
    const written = tokens.slice(index, last + 1);
    const table = reference && (namedTable(reference, query, context) ?? computedTable(written, query, context));
    if (table) {
      // Errors are placed by their line, so the line breaks inside the name are kept.
      const breaks = written.flatMap(({ text }) => text.match(/\n/g) ?? []).join("");
      parts.push(table, ...(breaks ? [{ type: "text" as const, text: breaks }] : []));
      index = last;
    } else parts.push(...tokenParts(tokens, index, query, context));
  }
  return parts;
}

function tokenParts(tokens: Token[], index: number, query: Query, context: QueryContext): SqlPart[] {
  const token = tokens[index] as Token;
  const value = (of: Substitution, place: "code" | "string" | "name"): SqlPart => {
    note(of, context.locate(token.offset), query, context);
    return { type: "value", of, place };
  };
  if (token.type === "substitution") {
    const of = parseSubstitution(token.text);
    if (!of) {
      reportUnknown(token, context);
      return [];
    }
    const inName = [tokens[index - 1], tokens[index + 1]].some((next) => next?.type === "word" || next?.text === ".");
    const part = value(of, inName && of.type === "var" ? "name" : "code");
    // A second minus, from a negative value, would start a comment.
    return of.type === "watermark" && tokens[index - 1]?.text === "-" ? [{ type: "text", text: " " }, part] : [part];
  }
  if (token.text === "{") {
    throw new SqlFault(
      token.offset,
      "{ is not SQL here, and Spark would drop ${…} in silence",
      context.verbatim
        ? "Write the value itself, or make it a column of the stage."
        : `Use a substitution: ${SUBSTITUTIONS.map((s) => `{{ ${s} }}`).join(", ")}.`,
    );
  }
  if (token.type !== "string" && token.type !== "quoted") return [{ type: "text", text: plainText(token) }];
  if (context.verbatim) return [{ type: "text", text: plainText(token), literal: true }];
  const isString = token.type === "string";
  return splitSubstitutions(isString ? portableString(token.text) : token.text).map((piece) => {
    if (typeof piece !== "string") return value(piece, isString ? "string" : "name");
    return {
      type: "text",
      text: isString ? pieceOfString(piece) : plainText({ ...token, text: piece }),
      literal: true,
    };
  });
}

function isVolatile(code: Token[]): boolean {
  return code.some((token, index) => {
    if (token.type === "string") return VOLATILE_TEXT.test(token.text);
    const called = code[index + 1]?.text === "(" && token.type !== "symbol";
    const ownFunction = called && code[index - 1]?.text === ".";
    return ownFunction || VOLATILE_WORD.test(token.text) || (called && VOLATILE_CALL.test(token.text));
  });
}

function note(of: Substitution, at: Location, query: Query, { vars, report }: QueryContext): void {
  if (of.type === "watermark") query.watermarkAt ??= at;
  if (of.type !== "var") return;
  if (!query.variables.includes(of.name)) query.variables.push(of.name);
  if (!Object.hasOwn(vars, of.name)) {
    report(
      at,
      `unknown variable "${of.name}"`,
      `Add it under vars in lakewright.yml. ${suggest(of.name, Object.keys(vars), "variables")}`,
    );
  }
}

function reportUnknown(token: Token, { locate, report }: QueryContext): void {
  const inner = token.text.slice(2, -2).trim();
  let hint = suggest(inner, SUBSTITUTIONS, "substitutions");
  if (/^(ref|source)\(/.test(inner))
    hint = "Write the table's name, such as silver.customer: dependencies are found from it.";
  if (/^watermark\b/.test(inner)) hint = "Write the column bare and the default as a literal: {{ watermark(id, 0) }}.";
  report(locate(token.offset), `unknown substitution ${token.text}`, hint);
}

/** The pieces of a table's name, with a leading {{ catalog_name }} dropped; undefined for a path or a fault. */
export function spellTable(
  name: DottedName,
  context: Pick<QueryContext, "source" | "target">,
): (string | { variable: string })[] | undefined {
  const parts = name.map((part) =>
    part.flatMap((token) => {
      if (token.type === "substitution") return parseSubstitution(token.text) ?? [undefined];
      const pieces = token.type === "quoted" ? splitSubstitutions(token.text.slice(1, -1)) : [token.text];
      return pieces.map((piece) => (typeof piece === "string" ? piece.replaceAll("``", "`").toLowerCase() : piece));
    }),
  );
  const [first] = parts[0] ?? [];
  if (typeof first === "object" && parts[0]?.length === 1) {
    if (parts.length === 1 && first.type === "source_table") return [context.source];
    if (parts.length === 1 && first.type === "target_table") return [context.target];
    if (parts.length === 3 && first.type === "catalog_name") parts.shift();
  }
  const pieces: (string | { variable: string })[] = [];
  for (const [index, part] of parts.entries()) {
    if (index > 0) pieces.push(".");
    for (const piece of part) {
      if (typeof piece === "string" && !/[./]/.test(piece)) pieces.push(piece);
      else if (typeof piece === "object" && piece.type === "var") pieces.push({ variable: piece.name });
      else return undefined;
    }
  }
  return pieces;
}

/** Notes the read. Undefined for a path, and for a name that is not known before the run. */
function namedTable({ name, tokens }: TableReference, query: Query, context: QueryContext): SqlPart | undefined {
  const [first, second] = name?.map(([token]) => token) ?? [];
  const isPath =
    name?.length === 2 && first && FILE_SOURCES.test(identifierOf(first)) && /[/:]/.test(second?.text ?? "");
  const pieces = name && !isPath ? spellTable(name, context) : undefined;
  const variables = pieces?.filter((piece) => typeof piece !== "string") ?? [];
  const isPlain = ({ variable }: { variable: string }) => /^[\w.]+$/.test(String(context.vars[variable]));
  query.readsOnlyTables &&= pieces !== undefined && variables.length === 0;
  query.repeatable &&= query.readsOnlyTables;
  if (!pieces || (callsIdentifier(tokens, 0) && !variables.every(isPlain))) return undefined;
  const at = context.locate(tokens[0]?.offset ?? 0);
  for (const { variable } of variables) note({ type: "var", name: variable }, at, query, context);
  const table = pieces
    .map((piece) => (typeof piece === "string" ? piece : String(context.vars[piece.variable]).toLowerCase()))
    .join("");
  query.reads.push({ name: table, at });
  return variables.length === 0 ? { type: "table", name: table } : { type: "table", name: table, pieces };
}

function computedTable(written: Token[], query: Query, context: QueryContext): SqlPart | undefined {
  const code = written.filter(isCode);
  if (!callsIdentifier(code, 0) || closingParenthesis(code, 1) < code.length - 1) return undefined;
  const inner = written.slice(written.indexOf(code[1] as Token) + 1, -1);
  const onOneLine = inner.map((token): Token => (isCode(token) ? token : { ...token, type: "space", text: " " }));
  return { type: "computed table", expression: partsOf(onOneLine, new Map(), query, context) };
}
