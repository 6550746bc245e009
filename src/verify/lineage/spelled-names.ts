/** A plan does not tell a column that a SELECT spells out from one that its star brings. The SQL does. */
import { isCode, tokenize } from "../../project/sql/tokens.ts";

/** The names, in lower case, in the list of columns of the SELECT that `sql` starts with. */
export function spelledNames(sql: string): Set<string> {
  const names = new Set<string>();
  let [depth, previous] = [0, ""];
  for (const { type, text } of tokenize(sql).filter(isCode)) {
    const word = text.toLowerCase();
    depth += Number(word === "(") - Number(word === ")");
    if (word === "from" && depth === 0 && names.has("select") && ![".", "distinct"].includes(previous)) break;
    if (previous !== "as" && type === "word") names.add(word);
    if (previous !== "as" && type === "quoted") names.add(word.slice(1, -1).replaceAll("``", "`"));
    previous = word;
  }
  return names;
}
