/** Tells a stage's form, and where its query starts. */
import { plainText } from "./escape-variables.ts";
import { type DottedName, readName } from "./table-name.ts";
import { isCode, SqlFault, type Token } from "./tokens.ts";

export interface Statement {
  form: "query" | "view" | "table";
  /** The name after CREATE VIEW or CREATE TABLE. */
  creates: DottedName | undefined;
  /** What stands between that name and AS, such as PARTITIONED BY (…). */
  clauses: string;
  /** The query's tokens, with its comments, without a closing semicolon. */
  query: Token[];
}

const STARTS_QUERY = /^(select|with|from|values|table|\()$/i;
const FORMS_HINT = "A stage is one query, or one CREATE VIEW or CREATE TABLE {{ source_table }} AS <query>.";

export function readStatement(tokens: Token[]): Statement {
  const all = tokens.filter(isCode);
  const semicolon = all.findIndex(({ text }) => text === ";");
  const code = semicolon < 0 ? all : all.slice(0, semicolon);
  const extra = all.slice(code.length).find(({ text }) => text !== ";");
  if (extra) throw new SqlFault(extra.offset, "a stage holds one statement, and this is a second", FORMS_HINT);
  const [first] = code;
  if (!first) throw new SqlFault(0, "the stage is empty", FORMS_HINT);
  const between = (from: number, to: number) => tokens.filter(({ offset }) => offset >= from && offset < to);
  const end = all[semicolon]?.offset ?? Number.POSITIVE_INFINITY;
  if (STARTS_QUERY.test(first.text)) return { form: "query", creates: undefined, clauses: "", query: between(0, end) };

  const opening = code
    .slice(0, 9)
    .map(({ text }) => `${text} `)
    .join("");
  const head = /^create (?:or replace )?(temp(?:orary)? )?(view|table) (?:if not exists )?/i.exec(opening);
  if (!head)
    throw new SqlFault(first.offset, `a stage cannot start with "${opening.split(" ", 2).join(" ")}"`, FORMS_HINT);
  const { name, end: afterName } = readName(code, head[0].trim().split(" ").length);
  const as = code.find(
    (token, index) => index >= afterName && /^as$/i.test(token.text) && STARTS_QUERY.test(code[index + 1]?.text ?? ""),
  );
  if (!as) throw new SqlFault(first.offset, "this CREATE has no AS <query>", FORMS_HINT);
  const query = between(as.offset + 1, end);
  if (head[1]) return { form: "query", creates: undefined, clauses: "", query };

  const written = between(code[afterName]?.offset ?? 0, as.offset).map((token) =>
    isCode(token) ? plainText(token) : " ",
  );
  const clauses = written
    .join("")
    .replace(/(^|\s)using\s+delta\b/i, "")
    .trim();
  const refused = code.slice(afterName, code.indexOf(as)).find(({ text }, index, rest) => {
    return (
      /^location$/i.test(text) ||
      text.startsWith("{") ||
      (/^using$/i.test(text) && !/^delta$/i.test(rest[index + 1]?.text ?? ""))
    );
  });
  if (refused)
    throw new SqlFault(
      refused.offset,
      `${refused.text} cannot be used here`,
      "A stage table is a managed Delta table. Remove this clause.",
    );
  return { form: /view/i.test(head[2] ?? "") ? "view" : "table", creates: name, clauses, query };
}
