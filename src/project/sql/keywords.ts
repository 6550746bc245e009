/** Spark reserves no word: `order` or `from` may be an alias or a column. Its neighbours tell which it is. */
import { callsIdentifier, closingParenthesis, isName, readName } from "./table-name.ts";
import type { Token } from "./tokens.ts";

export const words = (text: string): Set<string> => new Set(text.split(" "));

const STARTS_QUERY = words("select from with table values");
const SET_OPERATORS = words("union intersect except minus");
const BEFORE_BY = words("group order cluster distribute sort");
const BEFORE_OPERAND = words("select distinct not case when");
const BETWEEN_OPERANDS = words("as and or then else between like on where having");
const AFTER_TABLE = words("left right full inner cross natural semi anti on using select where group lateral");
const AFTER_OPERAND = words("as and or not is in like ilike rlike regexp between div when then else end from join");

const isDigits = (token: Token | undefined) => /^\d+$/.test(token?.text ?? "");

/** The word at `index` in lower case. Empty for any other token, and for a part of a dotted name. */
export function keywordAt(code: Token[], index: number): string {
  const token = code[index];
  if (token?.type !== "word") return "";
  const afterDot = code[index - 1]?.text === "." && !isDigits(code[index - 2]);
  const beforeDot = code[index + 1]?.text === "." && !/^\d/.test(code[index + 2]?.text ?? "");
  return afterDot || beforeDot ? "" : token.text.toLowerCase();
}

/** A dotted name, a substitution or IDENTIFIER(…): none of them can follow a column or an alias. */
export function isSurelyTable(code: Token[], index: number): boolean {
  if (code[index]?.type === "substitution" || callsIdentifier(code, index)) return true;
  return !/^\d/.test(code[index]?.text ?? "") && readName(code, index).name.flat().length > 1;
}

/** Whether the FROM, JOIN or TABLE at `index` is the keyword. */
export function introducesTable(code: Token[], index: number, isCte: (name: string) => boolean): boolean {
  const [before, next] = [keywordAt(code, index - 1), keywordAt(code, index + 1)];
  if (before === "distinct" && followsIs(code, index - 1)) return false;
  if (code[index + 1]?.text === "(" || isSurelyTable(code, index + 1)) return true;
  if (!isName(code[index + 1])) return false;
  if (isCte(next)) return true;
  if (code[index - 1]?.text === "*" && keywordAt(code, index) === "join") return false;
  if (AFTER_OPERAND.has(next) || startsList(code, index + 1) || afterSetOperator(code, index + 1)) return false;
  return code[index + 2]?.text === "(" || !isOperand(code, index);
}

/** Whether the word at `index` follows the operator IS or IS NOT. */
function followsIs(code: Token[], index: number): boolean {
  const is = index - (keywordAt(code, index - 1) === "not" ? 2 : 1);
  return keywordAt(code, is) === "is" && !/^[,=<+/-]$/.test(code[is - 1]?.text ?? "");
}

/** Whether what precedes `index` needs a value or a name after it. */
function isOperand(code: Token[], index: number): boolean {
  if (/^[,=<+/%&|^~!-]$/.test(code[index - 1]?.text ?? "")) return true;
  const before = keywordAt(code, index - 1);
  if (before === "from") return keywordAt(code, index - 2) === "distinct" && followsIs(code, index - 2);
  if (BEFORE_OPERAND.has(before)) return keywordAt(code, index - 2) !== "as";
  return BETWEEN_OPERANDS.has(before) && !isOperand(code, index - 1);
}

/** Where the next query starts, if the word at `index` is UNION or its like. */
export function afterSetOperator(code: Token[], index: number): number | undefined {
  if (!SET_OPERATORS.has(keywordAt(code, index)) || code[index - 1]?.text === ",") return undefined;
  const next = index + (["all", "distinct"].includes(keywordAt(code, index + 1)) ? 2 : 1);
  return STARTS_QUERY.has(keywordAt(code, next)) || code[next]?.text === "(" ? next : undefined;
}

/**
 * Whether a clause starts here whose commas no longer separate tables. WHERE, HAVING and LIMIT need not be told from
 * names, as they hold no comma outside parentheses.
 */
export function startsList(code: Token[], index: number): boolean {
  const word = keywordAt(code, index);
  if (word === "window") return isName(code[index + 1]) && keywordAt(code, index + 2) === "as";
  return BEFORE_BY.has(word) && keywordAt(code, index + 1) === "by";
}

/** Whether the SELECT at `index` is that of `FROM t SELECT …`. It must be, if no other follows. */
export function startsLateSelect(code: Token[], index: number): boolean {
  if (/^[,=<>)]?$/.test(code[index + 1]?.text ?? "")) return false;
  const next = keywordAt(code, index + 1);
  const mayBeName = isOperand(code, index) || AFTER_OPERAND.has(next) || AFTER_TABLE.has(next);
  return !(mayBeName && hasLaterSelect(code, index));
}

function hasLaterSelect(code: Token[], index: number): boolean {
  for (let at = index + 1; at < code.length && code[at]?.text !== ")" && !afterSetOperator(code, at); at++) {
    if (code[at]?.text === "(") at = closingParenthesis(code, at);
    else if (keywordAt(code, at) === "select" && !/^[,)]?$/.test(code[at + 1]?.text ?? "")) {
      if (at === index + 1 || !isOperand(code, at)) return true;
    }
  }
  return false;
}
