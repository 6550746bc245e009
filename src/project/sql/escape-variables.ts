/** Spark expands ${…} anywhere in a statement, before it parses it. These keep users' text as it was written. */
import { SqlFault, type Token } from "./tokens.ts";

/** A token as SQL in which Spark finds nothing to expand, and which Spark 3.5 and 4 read alike. */
export function plainText({ type, text, offset }: Token): string {
  if (type === "string") return portableString(text).replaceAll("${", "$\\{");
  if (type === "comment") return text.replaceAll("${", "$ {");
  if (type === "quoted" && text.includes("${"))
    throw new SqlFault(offset, "Spark would expand the ${…} in this name", "Choose a name without ${.");
  return text;
}

/** 'it''s' differs between Spark 3.5 and 4, and a raw string can hold no escape. */
export function portableString(text: string): string {
  if (/^r/i.test(text)) return /\$\{|\{\{/.test(text) ? text.slice(1).replaceAll("\\", "\\\\") : text;
  const quote = text.charAt(0);
  return (
    quote + text.slice(1, -1).replace(/\\.|''|""/gs, (pair) => (pair === quote + quote ? `\\${quote}` : pair)) + quote
  );
}

/** A piece of a string beside a substitution. Its { cannot join a $ before it, nor its \ escape what comes after. */
export function pieceOfString(piece: string): string {
  const closed = /(?<!\\)(\\\\)*\\$/.test(piece) ? `${piece}\\` : piece;
  return closed.replace(/(?<=^|\$)\{/g, "\\{");
}
