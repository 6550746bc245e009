import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { parse } from "yaml";
import { applyProposal, openDraft } from "../../../src/scaffold/proposal.ts";
import { proposeFormat } from "../../../src/scaffold/propose-format.ts";
import { inlineMap, review } from "../../../src/scaffold/yaml-text.ts";
import { TestProject } from "../../support/project.ts";
import { readFiles } from "../intake/read-files.ts";

async function propose(file, content, options = {}) {
  const project = new TestProject({ [file]: content });
  const added = applyProposal(project.root, await proposeFormat(openDraft(project.root), project.path(file), options));
  expect(added.diagnostics).toEqual([]);
  const text = project.read(added.written[0]);
  return { ...added, text, yaml: parse(text) };
}

test("a sample gives names, types, a dialect, a pattern and a key, marked for review", async () => {
  const { written, yaml, text } = await propose(
    "PriceList_2026-03-01.csv",
    "\ufeffName;Artikel Nr;Größe;name?;2024;Preis\r\na;007;M;x;1;1,50\r\na;008;L;y;2;12\r\n",
  );
  expect(written).toEqual(["models/formats/price_list.yml"]);
  expect(yaml).toMatchObject({
    files: "landing/PriceList*",
    keys: ["artikel_nr"],
    csv: { delimiter: ";", decimal: "," },
  });
  expect(yaml.columns).toMatchObject({
    artikel_nr: { type: "string", header: "Artikel Nr" },
    grosse: { type: "string", header: "Größe" },
    column_2024: { type: "bigint", header: "2024" },
    name_2: { type: "string", header: "name?" },
    preis: "decimal(18,2)",
  });
  expect(text).toMatch(/^# REVIEW/);
});

test("a format is not named for its sample's month, and a landed sample need not be landed", async () => {
  const { written, next } = await propose("files/landing/orders_March_2026.csv", "id\n1\n");
  expect(written).toEqual(["models/formats/orders.yml"]);
  expect(next.join("\n")).not.toContain("landing folder");
});

test.each([
  ["order_id,line,amount\n1,1,5\n1,2,6\n2,1,7\n", ["order_id", "line"]],
  ["city,code\na,1\nb,2\n", ["code"]],
  ["id,amount\n1,5\n,6\n", undefined],
  ["id,amount\n1,5\n1,6\n", undefined],
])("the key of %j is %j, and without one the format appends", async (content, keys) => {
  const { yaml } = await propose("a.csv", content);
  expect([yaml.keys, yaml.load]).toEqual([keys, keys ? undefined : "append"]);
});

test("a century is proposed only where a run would ask for one, and the sample loads under it", async () => {
  const content = "born,seen\n31/12/85,12/25/26\n01/02/03,1/2/03\n";
  const { yaml, text } = await propose("a.csv", content);
  expect([yaml.columns.born.century_from, yaml.columns.seen.century_from]).toEqual([1950, undefined]);
  expect(text).toMatch(/born.*REVIEW: years are taken as 1950 to 2049/);
  expect(readFiles([[yaml, content]])[0].values).toEqual([
    ["1985-12-31", "2026-12-25"],
    ["2003-02-01", "2003-01-02"],
  ]);
});

test("Excel's guard comes off and marks a text", async () => {
  const content = '="code",day,n\n="123","=""2026-03-01""",1\n\n="124",="",2\n';
  const { yaml } = await propose("a.csv", content);
  expect(yaml).toEqual({ keys: ["code"], columns: { code: "string", day: "date", n: "bigint" } });
  expect(readFiles([[yaml, content]])[0]).toMatchObject({ problems: [], lines: [2, 4] });
});

test("JSON keeps quoted digits as text, long numbers exact and absent fields optional", async () => {
  const { yaml } = await propose(
    "a.json",
    '[{"id":9007199254740993,"zip":"12","at":{"x":1}},{"id":9007199254740992,"zip":"3"}]',
  );
  expect(yaml).toEqual({
    ...{ type: "json", keys: ["id"] },
    columns: { id: "bigint", zip: "string", at: { type: "string", format: "json", optional: true } },
  });
});

test("a large sample is cut at a whole row, also inside a quoted value", async () => {
  const rows = Array.from({ length: 50 }, (_, index) => `${index},"${"é\n".repeat(40_000)}"`);
  const { yaml, text } = await propose("a.csv", `id,note\n${rows.join("\n")}`);
  expect(yaml.columns).toEqual({ id: "bigint", note: "string" });
  expect(text).toContain("the first 34 rows");
});

test("a large sample gets a key of two columns", async () => {
  const rows = Array.from({ length: 60 }, (_, index) => `${index >> 1},${index % 2},${"x".repeat(80_000)}`);
  const { yaml, text } = await propose("a.csv", `order_id,line,note\n${rows.join("\n")}`);
  expect([yaml.keys, text]).toEqual([["order_id", "line"], expect.stringContaining("the first")]);
});

test("the encoding and a missing header are told, never guessed", async () => {
  const bytes = Buffer.from("1\tKöln\n2\tUlm\n", "latin1");
  await expect(propose("a.txt", bytes)).rejects.toMatchObject({ hint: expect.stringContaining("--encoding") });
  expect((await propose("a.txt", bytes, { encoding: "iso-8859-1" })).notes[0]).toContain("--no-header");
  expect((await propose("a.txt", bytes, { encoding: "iso-8859-1", header: false })).yaml).toMatchObject({
    csv: { delimiter: "\t", encoding: "iso-8859-1", header: false },
    columns: { column_1: "bigint", column_2: "string" },
  });
});

test.each([
  ["a.csv", "", /is empty/],
  ["a.csv", "a,b\n1,2,3\n", /line 2/],
  ["a.csv", 'a,b\n1,"2\n', /line 2: a quote is not closed/],
  ["a.csv", 'a,b,c\n1,x,y\n2,é"tall, thin"\n', /line 3: a quote opens/],
  ["a.json", "[1]", /line 1: a record must be an object/],
  ["2026.csv", "a\n1\n", /not a valid name/],
])("%s holding %j is refused", async (file, content, message) => {
  await expect(propose(file, content)).rejects.toMatchObject({ exitCode: 2, message: expect.stringMatching(message) });
});

test("a packed sample with titles, padding and thousands loads under its proposal", async () => {
  const content = gzipSync("Prices\n\nid; units; price\n1; 1.500; 2,5\n2; 12; 3\n");
  const { written, yaml } = await propose("price_2026.csv.gz", content);
  expect(written).toEqual(["models/formats/price.yml"]);
  expect(readFiles([[yaml, content]])[0].values).toEqual([
    ["1", "1500", "2.5"],
    ["2", "12", "3"],
  ]);
});

test("without Python it says what to install", async () => {
  vi.stubEnv("LAKEWRIGHT_PYTHON", "no-such-python");
  onTestFinished(() => vi.unstubAllEnvs());
  await expect(propose("a.csv", "a\n1\n")).rejects.toMatchObject({
    message: "add format needs Python 3.10 or later, and no-such-python is not one",
    hint: expect.stringContaining("apt install python3"),
  });
});

test("any text stays text in a proposed definition", () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.string(), fc.constantFrom("null", "007", "a: b", "*a", "No"));
  const staysText = (value) => {
    expect(parse(review(value, `a: ${inlineMap({ b: value })}`))).toEqual({ a: { b: value } });
  };
  fc.assert(fc.property(text, staysText), { seed: 1, numRuns: 200 });
});
