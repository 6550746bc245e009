// From a definition, through its notebook, to the reader. The readers' own cases are in test/python/intake.
import { expect, test } from "vitest";
import { COLUMNS, randomFiles } from "./random-files.ts";
import { fileCases, readFiles } from "./read-files.ts";

const given = fileCases();
const one = (details, more = {}) => ({ columns: { v: details }, ...more });
const loads = (...values) => ({ outcome: "loaded", values: values.map((value) => [value]) });
const breaks = (message) => ({ outcome: "error_rules", problems: [{ message: expect.stringMatching(message) }] });
const TITLED = { header: false, skip_rows: 1, skip_footer: 1, delimiter: "tab", trim: true, encoding: "windows-1252" };

for (const [name, definition, content, expected] of [
  ["the layout", one("string", { csv: TITLED }), Buffer.from("Title\n Köln, 1 \nend", "latin1"), loads("Köln, 1")],
  ["quote and escape", one("string", { csv: { quote: "'", escape: "\\" } }), "v\n'a\\'b,c'", loads("a'b,c")],
  ["decimal", one("double", { csv: { decimal: "," } }), 'v\n"1,500"', loads("1.5")],
  ["thousands", one("double", { csv: { thousands: "," } }), 'v\n"1,500"', loads("1500")],
  ["null_values", one("int", { csv: { null_values: [-1] } }), "v\n-1", loads(null)],
  ["header", one({ type: "int", header: 2024 }), "2024\n4", loads("4")],
  ["optional", { columns: { a: "int", b: { type: "int", optional: true } } }, "a\n4", { values: [["4", null]] }],
  ["path", one({ type: "int", path: "a.b" }, { type: "json" }), '{"a": {"b": 4}}', loads("4")],
  ["json:", one("int", { type: "json", json: { null_values: ["NA"] } }), '{"v": "NA"}', loads(null)],
  ["extra_columns", one("int", { extra_columns: "ignore" }), "x,v\n1,2", loads("2")],
  ["bad_rows", one("int", { bad_rows: { quarantine: "50%" } }), "v\n1\nx", { ...loads("1"), bad_rows: 1 }],
  ["timezone", one("timestamp", { timezone: "Europe/Berlin" }), "v\n2026-07-01 12:00:00", loads("2026-07-01T10:00:00")],
  ["century_from", one({ type: "date", format: "dd/MM/yy", century_from: 1930 }), "v\n31/12/85", loads("1985-12-31")],
  ["percent", one({ type: "double", format: "percent" }), "v\n12.5%", loads("0.125")],
  ["excel_serial", one({ type: "date", format: "excel_serial" }), "v\n46082", loads("2026-03-01")],
  ["own null_values", one({ type: "string", null_values: [] }, { csv: { null_values: ["NA"] } }), "v\nNA", loads("NA")],
  [
    "fraction and repeated_time",
    one({ type: "timestamp", fraction: "cut" }, { timezone: "Europe/Berlin", repeated_time: "later" }),
    "v\n2026-10-25 02:30:00.1234567",
    loads("2026-10-25T01:30:00.123456"),
  ],
  ["a key", one("int", { keys: ["v"], csv: { null_values: ["-"] } }), "v\n-", breaks(/may not be empty/)],
  ["nullable", one({ type: "int", nullable: false }, { type: "json" }), '{"v": null}', breaks(/may not be empty/)],
  ["numbers in rules", one({ type: "double", min: 0, max: 9.5, accepted: [0, 9.5] }), "v\n0\n9.5", loads("0", "9.5")],
  ["min", one({ type: "int", min: 0 }), "v\n-1", breaks(/below the minimum of 0/)],
  ["max", one({ type: "date", max: "2026-01-01" }), "v\n25/01/2026", breaks(/above the max/)],
  ["accepted", one({ type: "string", accepted: ["WA", "OR"] }), "v\nwa", breaks(/accepted values: WA, OR/)],
  ["varchar and pattern", one({ type: "varchar(2)", pattern: "[A-Z]+" }), "v\nAB1", breaks(/pattern.*3 characters/)],
]) {
  const verdict = given(definition, content);
  test(`${name} reaches the reader`, () => expect(verdict()).toMatchObject(expected));
}

test("random tables in random dialects read back the same", () => {
  const files = randomFiles(300, 20_260);
  const verdicts = readFiles(files.map(({ content }) => [{ columns: COLUMNS }, content]));
  const plain = (rows) => rows.map(([id, note, amount, ...rest]) => [id, note, amount && Number(amount), ...rest]);
  for (const [index, { rows }] of files.entries()) {
    expect(verdicts[index].problems).toEqual([]);
    expect(plain(verdicts[index].values)).toEqual(plain(rows));
  }
});
