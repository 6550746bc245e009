/** Quotes inside a sample's fields, read as a run reads them; see templates/runtime/intake/csv_quotes.py. */

/** Exports write 00123 as the formula ="00123", so that Excel keeps its zeros. */
export function withoutGuard(text: string): string {
  return /^ *="([^"]*(?:""[^"]*)*)" *$/.exec(text)?.[1]?.replaceAll('""', '"') ?? text;
}

/** Whether a quote inside one unquoted field may be closed by a quote in a later one. */
export function isSplitBetweenQuotes(record: string, delimiter: string): boolean {
  const separator = delimiter.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const fields = record.replaceAll('""', "").matchAll(new RegExp(`(?:"[^"]*"|(.*?))(?:${separator}|$)`, "gs"));
  const unpaired = [...fields].map(([, text = ""]) => text.split('"')).filter((pieces) => pieces.length % 2 === 0);
  return unpaired.slice(1).some((closing, index) => mayEncloseValue(unpaired[index] ?? [], closing));
}

/** Of two fields, each cut at its quotes. Not so in O"Brien,D"Arcy, nor between inches as in 6" pipe,8". */
function mayEncloseValue(opening: string[], [last = "", after = ""]: string[]): boolean {
  const [before = "", first = ""] = opening.slice(-2);
  const startsWord = (text: string) => /^[\p{L}\p{N}]/u.test(text);
  if (startsWord(after)) return false;
  const followNumbers = [before, last].every((text) => /\p{N}$/u.test(text));
  return !followNumbers || (startsWord(first) && after.trim() === "");
}
