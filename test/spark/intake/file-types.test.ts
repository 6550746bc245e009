/** Each file type beside CSV, and arrays, from landing to table. Their readers' own cases are in test/python/intake/. */
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { installEngine, installPackages } from "../../../src/platforms/local/launch.ts";
import { packagesOf } from "../../../src/project/formats/packages.ts";
import { check } from "../../../src/verify/check.ts";
import { REPOSITORY } from "../../support/project.ts";
import { land, outcomesOf, projectOf, rowsOf } from "./landing.ts";

const project = projectOf({
  stock: {
    type: "excel",
    keys: ["id"],
    bad_rows: { quarantine: "40%" },
    columns: { id: "int", depot: "string", price: "decimal(9,2)", counted: { type: "date", format: "dd/MM/yyyy" } },
  },
  reading: {
    type: "parquet",
    columns: {
      ...{ id: "bigint", amount: "decimal(38,10)", level: "double", at: "timestamp", raw: "binary" },
      samples: { type: "array<float>", path: "probe.samples" },
    },
  },
  order: {
    type: "xml",
    xml: { record: "order" },
    timezone: "Europe/Berlin",
    columns: { id: { type: "int", path: "@id" }, calls: { type: "array<timestamp>", path: "calls/at" } },
  },
  town: {
    type: "fixed",
    fixed: { unit: "bytes" },
    columns: { id: { type: "int", at: "1-2" }, name: { type: "string", at: "3-8" }, size: { type: "int", at: 9 } },
  },
  post: { type: "json", keys: ["id"], columns: { id: "int", tags: "array<string>" } },
});
const posts = (...tags) => JSON.stringify({ count: tags.length, value: tags.map((each, id) => ({ id, tags: each })) });
const ODD_TAGS = ['a\n"b"\u0001', "", null];

beforeAll(async () => {
  land(project, {
    "order.xml": `<o:all xmlns:o="urn:o"><o:order id="1"><calls><at>2026-03-01 10:00</at><at/></calls></o:order>
      <o:order id="2"/></o:all>`,
    "town.txt": "01Köln 7\r\n02Oslo  8\r\n",
    "post_1.json": posts(ODD_TAGS, [], ["x"]),
  });
  const { python } = await installEngine("4.1", console.error);
  await installPackages("4.1", packagesOf(project.load().entities), console.error);
  execFileSync(python, [join(import.meta.dirname, "typed_files.py"), project.path("files/landing")]);
}, 600_000);

test("every type loads, a workbook's problems name their cells, and arrays merge", async () => {
  const { step } = await project.runOk();
  expect(outcomesOf(step.stock)).toEqual({ "stock_1.xlsx": "loaded", "stock_2.xlsx": "error_types" });
  expect(step.stock.files[0].problems).toMatchObject([{ line: 5, place: "Stock!C5", value: "#DIV/0!" }]);
  expect(project.read("files/processed/error_types/stock_2.xlsx.problems.csv")).toMatch(
    /^place,column,value,message,advice\r\nStock!C3,price,,.*no saved result.*\r\nStock!D4,counted,soon,.*\r\nStock!A5,id,5,.*the first in row 4/,
  );

  land(project, { "post_2.json": posts(ODD_TAGS, null, ["x", "y"]) });
  expect((await project.runOk({ select: ["post"] })).step.post).toMatchObject({ inserted: 0, updated: 2 });

  expect(
    await rowsOf(project, {
      stock: "SELECT * FROM silver.stock",
      aside: "SELECT file, line, record FROM silver.stock_quarantine",
      reading:
        "SELECT string(id), string(amount), level, unix_micros(at), hex(raw), to_json(samples) FROM silver.reading",
      order: "SELECT id, to_json(transform(calls, at -> unix_seconds(at))) FROM silver.`order`",
      town: "SELECT * FROM silver.town",
      post: "SELECT id, to_json(tags) FROM silver.post",
    }),
  ).toEqual({
    stock: ["1|north|0.3|2026-03-04", "2|north|1.5|2026-04-13"],
    aside: ["stock_1.xlsx|5|3,south,#DIV/0!"],
    reading: [
      "2|-|-Infinity|-||-",
      "9223372036854775807|1234567890123456789012345678.0123456789|NaN|1772359200123456|00FF|[0.5,null]",
    ],
    order: ["1|[1772355600,null]", "2|-"],
    town: ["1|Köln|7", "2|Oslo|8"],
    post: [`0|${JSON.stringify(ODD_TAGS)}`, "1|-", '2|["x","y"]'],
  });
});

test("where the package is missing, the message says how to get it", async () => {
  const plugin = { file: join(REPOSITORY, "test/support/stand-ins/databricks/packages.py"), options: { declared: [] } };
  project.write({ ".lakewright/local/plugins.json": JSON.stringify([plugin]), "stock.xlsx": "" });
  await expect(check(project.load(), [project.path("stock.xlsx")])).rejects.toThrow("%pip install openpyxl");
});
