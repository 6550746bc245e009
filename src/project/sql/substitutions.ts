/** The closed language inside `{{ }}`. Nothing in it is ever executed. */

export type Substitution =
  | { type: "source_table" | "target_table" | "catalog_name" }
  | { type: "var"; name: string }
  /** `fallback` is a SQL literal, whose text is safe between either kind of quote. */
  | { type: "watermark"; column: string; fallback: string | undefined };

export const SUBSTITUTIONS = ["source_table", "target_table", "catalog_name", "watermark(column)", 'var("name")'];

const LITERAL = String.raw`-?\d+(?:\.\d+)?|(?:(?:date|timestamp|timestamp_ntz)\s*)?(?:'[^'\\]*'|"[^"\\]*")`;
const WATERMARK = new RegExp(
  String.raw`^watermark\(\s*([\p{L}\p{N}_]+|\x60[^\x60]+\x60)\s*(?:,\s*(${LITERAL})\s*)?\)$`,
  "iu",
);

/** What `{{ … }}` means, if it is one of ours. */
export function parseSubstitution(text: string): Substitution | undefined {
  const inner = text.slice(2, -2).trim();
  if (inner === "source_table" || inner === "target_table" || inner === "catalog_name") return { type: inner };
  const name = /^var\(\s*(["'])([^"']+)\1\s*\)$/.exec(inner)?.[2];
  if (name) return { type: "var", name };
  const [, column, written] = WATERMARK.exec(inner) ?? [];
  const fallback = written?.replace(/(?<=['"].*)['"{](?=.)/gs, "\\$&");
  return column ? { type: "watermark", column: column.replaceAll("`", ""), fallback } : undefined;
}

/** Cuts text at the substitutions in it. Any other `{{` stays text. */
export function splitSubstitutions(text: string): (string | Substitution)[] {
  const pieces = text.split(/(\{\{[^{}\n]*\}\})/);
  return pieces
    .map((piece, index) => (index % 2 === 1 && parseSubstitution(piece)) || piece)
    .filter((piece) => piece !== "");
}
