import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isSplitBetweenQuotes } from "../../../src/scaffold/sample/quotes.ts";
import { fileCases, readFiles } from "./read-files.ts";

const given = fileCases();
const three = (more = {}) => ({ columns: { id: "int", a: "string", b: "string" }, ...more });
const QUARANTINE = { bad_rows: { quarantine: "100%" } };

function gives(row, values, csv = {}) {
  const verdict = given(three({ csv }), `id,a,b\n${row}\n`);
  test(`${row} loads with ${JSON.stringify(csv)}`, () =>
    expect(verdict()).toMatchObject({ problems: [], values: [["1", ...values]] }));
}

describe("Excel's guard", () => {
  gives('1,="00123","=""00123"""', ["00123", "00123"]);
  gives('1,="","=""6"""" x, y"""', [null, '6" x, y']);
  gives('1, ="007" ,"=\\"08\\""', ["007", "08"], { escape: "\\", trim: true });
  gives('1,="NA",x', [null, "x"], { null_values: ["NA"] });
  gives('1,=1+1,="a"&"b"', ["=1+1", '="a"&"b"']);
  gives('1,x="1",="1"x', ['x="1"', '="1"x']);
  gives('1,="007",x', ['="007"', "x"], { quote: "" });

  const columns = { n: "bigint", price: "decimal(5,2)", day: "date", paid: "boolean", plain: "string" };
  const header = '="n";"=""price""";day;paid;plain';
  const typed = given({ columns }, `${header}\n="007";="1,5";="2026-03-01";="Y";=x\n="";="";;;\n${header}\n`);
  test("comes off every type and the header, with a note for each", () => {
    expect(typed().values).toEqual([["007", "1.5", "2026-03-01", "true", "=x"]]);
    const noted = typed().notes.flatMap((note) => /^(.+) was read without Excel's guard/.exec(note)?.[1] ?? []);
    expect(noted).toEqual(["The header", "n", "price", "day", "paid"]);
  });

  const named = given({ columns: { code: { type: "string", header: '="code"' } } }, '="code"\n="01"');
  test("may be part of a column's header setting", () => expect(named().values).toEqual([["01"]]));
  const above = given(three(), 'x,y,="1"\na,b,id\nx,y,2\n="Total",,="3"\n');
  test("hides neither a row above the header nor totals", () =>
    expect(above().problems).toMatchObject([{ line: 1 }, { line: 4, message: expect.stringContaining("totals") }]));
  const json = given({ type: "json", columns: { a: "string" } }, JSON.stringify({ a: '="01"' }));
  test("means nothing in JSON", () => expect(json().values).toEqual([['="01"']]));
});

describe("a quote in the middle of an unquoted field", () => {
  for (const fields of [
    ['6" pipe', "steel"],
    ['6" pipe', '8" pipe'],
    ['6" pipe', '8"'],
    ['½"', "5'11\""],
    ['6"x8"', 'the "big" one'],
    ['O"Brien', 'D"Arcy'],
    ["40°26'46\"N", "79°58'56\"W"],
  ])
    gives(`1,${fields.join(",")}`, fields);
  gives('1,6" pipe,"tall, thin"', ['6" pipe', "tall, thin"]);
  gives('1,"Ann""tall"," thin"""', ['Ann"tall', ' thin"']);
  gives('1,Ann\\"tall, thin\\"', ['Ann"tall', ' thin"'], { escape: "\\" });
  gives('1,Ann"tall, thin"', ['Ann"tall', ' thin"'], { quote: "" });
  gives('1,x,y\nsee"a,b,c"', ["x", "y"], { skip_footer: 1 });

  for (const [row, csv] of [
    ['1,Ann"tall, thin"'],
    ['1, "tall, thin"'],
    ['1,said "yes, do" twice'],
    ['1,Ann"a ""b, c"" d"'],
    ['1,7"Main St, 12"'],
    ['1,="1,5"'],
    ['1"a,b,c"'],
    ["1,Ann'tall, thin'", { quote: "'" }],
    ['1,Ann"a\\"b, c"', { escape: "\\" }],
  ]) {
    const content = `id,a,b\r\n7,x,y\r\n${row}\r\n8,x,y\r\n`;
    const [rejected, setAside] = [{}, QUARANTINE].map((more) => given(three({ csv, ...more }), content));
    test(`${row} is a bad row, which is reported as it was written`, () => {
      const problems = [{ line: 3, value: row, message: expect.stringContaining("put a separator before it") }];
      expect(rejected()).toMatchObject({ outcome: "error_columns", problems });
      expect(setAside()).toMatchObject({ outcome: "loaded", rows: 3, bad_rows: 1, lines: [2, 4] });
    });
  }

  const long = given(three(QUARANTINE), `id,a,b\n${'7,"6""\nx","8"""\n1,Ann"tall, thin"\n'.repeat(30_000)}`);
  test("is found in every piece of a long file", () => {
    expect(long()).toMatchObject({ rows: 60_000, bad_rows: 30_000 });
    expect(new Set(long().values.map(([id]) => id))).toEqual(new Set(["7"]));
  });

  test("the reader, which looks at few rows, sets aside those that the rule of add format names", () => {
    const text = fc.string({ unit: fc.constantFrom('"', '"', "a", "6", " ", "é", "."), maxLength: 4 });
    const field = fc.oneof(
      text.map((value) => value.replace(/^"/, 'x"')),
      text.map((value) => `"${value.replaceAll('"', '""').replace(".", ",")}"`),
    );
    const rows = fc.sample(fc.tuple(field, field), { numRuns: 5000, seed: 1 }).map((fields) => `1,${fields.join(",")}`);
    const good = rows.flatMap((row, index) => (isSplitBetweenQuotes(row, ",") ? [] : index + 2));
    expect(rows.length - good.length).toBeGreaterThan(20);
    expect(readFiles([[three(QUARANTINE), `id,a,b\n${rows.join("\n")}`]])[0].lines).toEqual(good);
  });
});
