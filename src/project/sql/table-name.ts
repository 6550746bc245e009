/** Reads a table's name, written out or given to IDENTIFIER(…). */
import { parseSubstitution } from "./substitutions.ts";
import { isCode, SqlFault, type Token, tokenize } from "./tokens.ts";

/** A dotted name: the tokens of each part. A part has several when a substitution is glued to a word. */
export type DottedName = Token[][];

export function identifierOf({ type, text }: Token): string {
  return (type === "quoted" ? text.slice(1, -1).replaceAll("``", "`") : text).toLowerCase();
}

export const isName = (token: Token | undefined): token is Token =>
  token?.type === "word" || token?.type === "quoted" || token?.type === "substitution";

const glued = (a: Token, b: Token) =>
  a.offset + a.text.length === b.offset && [a.type, b.type].includes("substitution");

export const callsIdentifier = (code: Token[], index: number): boolean =>
  /^identifier$/i.test(code[index]?.text ?? "") && code[index + 1]?.text === "(";

/** Reads the dotted name at `start`, and gives the index after it. */
export function readName(code: Token[], start: number): { name: DottedName; end: number } {
  const name: DottedName = [];
  let end = start;
  for (let token = code[end]; isName(token); token = code[++end]) {
    const part = [token];
    for (let next = code[end + 1]; isName(next) && glued(token, next); next = code[end + 1]) {
      part.push(next);
      token = next;
      end++;
    }
    name.push(part);
    if (code[++end]?.text !== ".") break;
  }
  return { name, end };
}

/** Like `readName`, and sees through IDENTIFIER(…). No name means that only Spark can work it out. */
export function readTableName(code: Token[], start: number): { name: DottedName | undefined; end: number } {
  const { name, end } = readName(code, start);
  if (!callsIdentifier(code, end - 1)) return { name, end };
  const close = closingParenthesis(code, end);
  const inner = nameInText(code.slice(end + 1, close));
  const rest = code[close + 1]?.text === "." ? readTableName(code, close + 2) : { name: [], end: close + 1 };
  return { name: inner && rest.name && [...name.slice(0, -1), ...inner, ...rest.name], end: rest.end };
}

export function closingParenthesis(code: Token[], open: number): number {
  for (let index = open, depth = 0; index < code.length; index++) {
    if (code[index]?.text === "(") depth++;
    else if (code[index]?.text === ")" && --depth === 0) return index;
  }
  throw new SqlFault(code[open]?.offset ?? 0, "this ( is never closed", "Check the parentheses.");
}

/** The name that an expression spells, if it only joins plain strings and variables with || or concat(). */
export function nameInText(expression: Token[]): DottedName | undefined {
  let text = "";
  for (const [index, token] of expression.entries()) {
    const joins = /^[|(),]$/.test(token.text) || (/^concat$/i.test(token.text) && expression[index + 1]?.text === "(");
    if (token.type === "string" && /^['"][^\\]*$/.test(token.text)) text += token.text.slice(1, -1);
    else if (token.type === "substitution" && parseSubstitution(token.text)?.type === "var") text += token.text;
    else if (!joins) return undefined;
  }
  try {
    const code = tokenize(text).filter(isCode);
    const { name, end } = readName(code, 0);
    return end === code.length && isName(code.at(-1)) ? name : undefined;
  } catch (error) {
    if (error instanceof SqlFault) return undefined;
    throw error;
  }
}
