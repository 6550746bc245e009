/** Tells whether a query uses its watermark only to leave out rows, so that a higher one can bring no other row. */
import type { SqlPart } from "./parse-query.ts";
import { isCode, tokenize } from "./tokens.ts";

const WATERMARK = "{{watermark}}";
/** After these, a row depends on which others have passed the filter. */
const MIXES_ROWS = /^(group|having|limit|offset|qualify|over|union|except|minus|intersect|transform)$/;
/** Beside these, a comparison between two ANDs need not hold for a row. */
const LOOSENS_A_CONDITION = /^(or|between|case)$/;

/**
 * The comparison in `SELECT x, … FROM … WHERE x > {{ watermark(x) }} AND …`, and undefined for any other form.
 * Since x is selected as it is and nothing is grouped, Spark refuses an aggregate beside it.
 */
export function watermarkFilter(parts: SqlPart[]): ">" | ">=" | undefined {
  const [column, ...further] = watermarkColumns(parts);
  if (!column || further.length > 0) return undefined;
  const words = outerWords(parts);
  const [select = -1, where = -1, mark = -1] = ["select", "where", WATERMARK].map((word) => words.indexOf(word));
  if (select < 0 || where < select || mark < where || words.lastIndexOf("select") !== select) return undefined;
  if (words.some((word, at) => MIXES_ROWS.test(word) || (word === "|" && words[at + 1] === ">"))) return undefined;
  const condition = words.slice(where + 1);
  if (condition.some((word) => LOOSENS_A_CONDITION.test(word))) return undefined;

  const term = splitAt(condition, "and").find((each) => each.at(-1) === WATERMARK) ?? [];
  const [, name = "", orEqual] = /^((?:\S+ \. )*\S+) > (= )?\S+$/.exec(term.join(" ")) ?? [];
  const list = words.slice(select + (words[select + 1] === "distinct" ? 2 : 1), words.indexOf("from", select));
  // What stood in parentheses is gone, so two of them look alike.
  return name && !name.includes("(") && isSelectedAs(list, name, column) ? (orEqual ? ">=" : ">") : undefined;
}

function watermarkColumns(parts: SqlPart[]): string[] {
  return parts.flatMap((part) => {
    if (part.type === "computed table") return watermarkColumns(part.expression);
    return part.type === "value" && part.of.type === "watermark" ? [part.of.column.toLowerCase()] : [];
  });
}

/** The query's tokens in lower case. Of what is in parentheses, only the OVER of the outermost SELECT is kept. */
function outerWords(parts: SqlPart[]): string[] {
  const text = parts.map((part) => {
    if (part.type === "text") return part.text;
    return part.type === "value" && part.of.type === "watermark" ? WATERMARK : "{{other}}";
  });
  const tokens = tokenize(text.join("")).filter(isCode);
  const words = tokens.map((token) => token.text.toLowerCase());
  const areSubqueries: boolean[] = [];
  return words.filter((word, at) => {
    const isKept = areSubqueries.length === 0 || (word === "over" && !areSubqueries.includes(true));
    if (word === "(") areSubqueries.push(words[at + 1] === "select");
    if (word === ")") areSubqueries.pop();
    return isKept;
  });
}

function isSelectedAs(list: string[], name: string, column: string): boolean {
  const items = splitAt(list, ",").map((item) => item.join(" "));
  const spellings = [column, `\`${column}\``];
  const keepsItsName = spellings.includes(name.split(" . ").at(-1) ?? "");
  const fitting = [
    ...spellings.flatMap((alias) => [`${name} as ${alias}`, `${name} ${alias}`]),
    ...(keepsItsName ? [name, name.replace(/\S+$/, "*")] : []),
  ];
  return items.some((item) => fitting.includes(item));
}

function splitAt(words: string[], separator: string): string[][] {
  const groups: string[][] = [[]];
  for (const word of words) {
    if (word === separator) groups.push([]);
    else groups.at(-1)?.push(word);
  }
  return groups;
}
