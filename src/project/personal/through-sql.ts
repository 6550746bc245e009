/** Follows personal columns through a query by their names alone. It may name too many, and never too few. */
import type { Query } from "../sql/parse-query.ts";
import { isCode, tokenize } from "../sql/tokens.ts";
import { ALL_PERSONAL, hasPersonal, isPersonal, type PersonalSet, unionOf } from "./personal-set.ts";

/** A token in lower case, or what stands between parentheses. A quoted name keeps its opening backtick. */
type Piece = string | Piece[];

/** The items of one SELECT. */
type Selection = Piece[][];

/** The values that these clauses use do not reach the result. */
const FILTERS = [
  "where",
  "on",
  "using",
  "group",
  "order",
  "having",
  "qualify",
  "limit",
  "sort",
  "cluster",
  "distribute",
];
const SOURCES = ["with", "from", "join", "window"];
const SET_OPERATORS = ["union", "intersect", "except", "minus"];
/** These name or fill columns in ways that are not followed. */
const UNFOLLOWED = ["identifier", "pivot", "unpivot", "lateral", "recursive"];
/** As an item, each gives columns under names of its own. */
const GENERATORS = /^((pos)?explode(_outer)?|inline(_outer)?|stack|json_tuple|transform)$/;

export function throughSql(query: Query, inputs: PersonalSet): PersonalSet {
  if (!hasPersonal(inputs)) return inputs;
  const pieces = piecesOf(query);
  const unions: Selection[][] = [];
  if (!pieces || !collectSelections(pieces, unions)) return ALL_PERSONAL;
  let found = inputs;
  for (let before = -1; before < found.columns.length; ) {
    before = found.columns.length;
    const names = unions.flatMap((branches) => personalNames(branches, found));
    if (names.includes(undefined)) return ALL_PERSONAL;
    found = unionOf(found, { columns: names as string[] });
  }
  const outputs = pieces.includes("select") ? unions[0]?.[0]?.map(nameOf) : undefined;
  if (!outputs || outputs.includes(undefined)) return found;
  return unionOf({ columns: (outputs as string[]).filter((name) => isPersonal(found, name)) });
}

function piecesOf({ parts }: Query): Piece[] | undefined {
  if (parts.some((part) => part.type === "computed table" || (part.type === "value" && part.place === "name")))
    return undefined;
  const text = parts.map((part) => (part.type === "text" ? part.text : " 0 ")).join("");
  const open: Piece[][] = [[]];
  for (const token of tokenize(text).filter(isCode)) {
    const word = token.text.toLowerCase();
    if (word === "(") open.push([]);
    else if (word === ")") open.at(-2)?.push(open.pop() ?? []);
    else open.at(-1)?.push(token.type === "quoted" ? word.slice(0, -1).replaceAll("``", "`") : word);
  }
  return open[0];
}

const isQuery = (piece: Piece | undefined): boolean =>
  Array.isArray(piece) && (["select", "with", "from", "table"].includes(String(piece[0])) || isQuery(piece[0]));

const isStar = (item: Piece[]): boolean =>
  item.some((piece, at) => piece === "*" && (at === 0 || item[at - 1] === "."));

/** Adds each chain of SELECTs that UNION and its like join, the outermost first. False for SQL that is not followed. */
function collectSelections(pieces: Piece[], unions: Selection[][]): boolean {
  const branches: Selection[] = [];
  unions.push(branches);
  let [clause, operators] = ["", 0];
  for (const [at, piece] of pieces.entries()) {
    const [previous, items] = [pieces[at - 1], branches.at(-1)];
    const isName = previous === "." || previous === "as" || (piece === "from" && previous === "distinct");
    const word = typeof piece === "string" && !isName ? piece : "";
    if (UNFOLLOWED.includes(word) || (piece === ">" && previous === "|")) return false;
    if (word === "select") branches.push([[]]);
    const joins = SET_OPERATORS.includes(word) && !(previous === "*" && clause === "select");
    if (joins) operators++;
    if (joins || word === "select" || (isQuery(pieces) && startsClause(word, clause, pieces[at + 1]))) clause = word;
    else if (clause === "select" && piece === ",") items?.push([]);
    else if (clause === "select" && (items?.at(-1)?.length || !["distinct", "all"].includes(word)))
      items?.at(-1)?.push(piece);
    else if (["on", "using"].includes(clause) && piece === ",") clause = "from";
    if (!Array.isArray(piece)) continue;
    // A list of new names for columns, or a function that makes a table.
    if (SOURCES.includes(clause) && !isQuery(piece)) return false;
    // The names within an item or a filter are not seen outside it.
    const isEnclosed = clause === "select" || FILTERS.includes(clause);
    if (!collectSelections(piece, isEnclosed ? [] : unions)) return false;
  }
  return operators === 0 || branches.length === operators + 1;
}

/** Spark reserves no word, so within a list of columns only FROM is sure to end it. */
function startsClause(word: string, clause: string, next: Piece | undefined): boolean {
  if (clause === "select") return word === "from" || word === "where";
  if (["group", "order", "sort", "cluster", "distribute"].includes(word)) return next === "by";
  return FILTERS.includes(word) || SOURCES.includes(word);
}

/** The names that personal values take in a chain of SELECTs; undefined for one that cannot be told. */
function personalNames(branches: Selection[], known: PersonalSet): (string | undefined)[] {
  const [first = []] = branches;
  const stars = branches.flat().filter(isStar);
  if (stars.length > 0 && branches.length > 1) return [undefined];
  // The fields of a personal struct, as in address.*
  if (stars.some((item) => item[0] !== "*" && mentions(item.slice(0, item.indexOf("*")), known))) return [undefined];
  return first.flatMap((item, at) =>
    !isStar(item) && branches.some((items) => mentions(expressionOf(items[at] ?? []), known)) ? [nameOf(item)] : [],
  );
}

const expressionOf = (item: Piece[]): Piece[] => (item.at(-2) === "as" ? item.slice(0, -2) : item);

const asName = (piece: Piece | undefined): string | undefined =>
  typeof piece === "string" && /^[`\p{L}_]|^\d+[\p{L}_]/u.test(piece) ? piece.replace(/^`/, "") : undefined;

function mentions(pieces: Piece[], known: PersonalSet): boolean {
  return pieces.some((piece, at) => {
    if (Array.isArray(piece)) return pieces[at - 1] !== "count" && mentions(piece, known);
    if (piece === "*") return at === 0 || [",", ".", "select", "distinct", "all"].includes(String(pieces[at - 1]));
    const name = asName(piece);
    return name !== undefined && isPersonal(known, name);
  });
}

/** Undefined where Spark makes up the name, or the item gives several columns. */
function nameOf(item: Piece[]): string | undefined {
  if (isStar(item)) return undefined;
  const [last, before] = [asName(item.at(-1)), item.at(-2)];
  if (before === "as") return last;
  if (GENERATORS.test(String(item[0])) && Array.isArray(item[1])) return undefined;
  const isColumn = item.every((piece, at) => (at % 2 === 1 ? piece === "." : asName(piece) !== undefined));
  const isAlias =
    last !== "end" && (Array.isArray(before) || before === "end" || (item.length === 2 && asName(before)));
  return isColumn || isAlias ? last : undefined;
}
