/** Pieces of a proposed definition. It is written as text so that its comments stand where a reader needs them. */

const RESERVED = /^(true|false|null|yes|no|on|off|y|n)$/i;

/** Text that YAML reads back as the same text, in a block or in brackets. */
export function scalar(text: string): string {
  return /^[\p{L}_][\p{L}\p{N}_./*-]*$/u.test(text) && !RESERVED.test(text) ? text : JSON.stringify(text);
}

export function list(items: string[]): string {
  return `[${items.map(scalar).join(", ")}]`;
}

/** A map on one line. Undefined values are left out. */
export function inlineMap(map: Record<string, string | number | boolean | string[] | undefined>): string {
  const pairs = Object.entries(map).flatMap(([key, value]) => {
    if (value === undefined) return [];
    return `${scalar(key)}: ${typeof value === "string" ? scalar(value) : Array.isArray(value) ? list(value) : value}`;
  });
  return `{ ${pairs.join(", ")} }`;
}

export function comment(text: string): string {
  return `# ${text.replace(/[\p{Cc}\p{Zl}\p{Zp}]+/gu, " ")}`;
}

/** Marks a guess, on a line of its own or after `line`. */
export function review(text: string | undefined, line = ""): string {
  return text ? `${line}${line && "  "}${comment(`REVIEW: ${text}`)}` : line;
}

/** A file from its lines. Those that are not text are left out. */
export function fileOf(...lines: (string | false | undefined)[]): string {
  return `${lines.filter((line) => typeof line === "string").join("\n")}\n`;
}

/** "Order ID" and "OrderID" become order_id. */
export function snakeCase(text: string): string {
  return text
    .replace(/(\p{Ll}|\p{N})(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll}{2})/gu, "$1$3_$2$4")
    .toLowerCase()
    .replaceAll("ß", "ss")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^a-z0-9]+/g, "_")
    .replace(/^_|_$/g, "");
}
