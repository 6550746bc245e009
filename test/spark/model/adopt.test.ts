import { beforeAll, expect, test } from "vitest";
import { TestProject } from "../../support/project.ts";
import { feed, outcome, pick, runWith, tables } from "./support.ts";

const CONVENTIONS = `source: src.customer
adopt: true
keys: [id]
surrogate_key: CustomerKey
unknown_key: 0
history: [city]
history_columns: { from: StartDate, to: EndDate, current: Active, open_end: 9999-12-31 }
`;
const project = new TestProject({
  "models/dimensions/customer.yml": `${CONVENTIONS}effective_from: changed`,
  "models/dimensions/broken.yml": CONVENTIONS,
  "models/facts/sale.yml": `source: src.sale
adopt: true
keys: [sale]
lookups: { CustomerKey: { dimension: customer, match: { id: buyer }, as_of: day, missing: infer } }`,
});
const COLUMNS = "CustomerKey int, id int, city string, StartDate date, EndDate date, Active string, LoadedBy string";
const STORED = [
  [0, -1, "Unknown", "1900-01-01", "9999-12-31", "Y", "old"],
  [40, 1, "Ayr", "2020-01-01", "2021-01-01", "N", "old"],
  [41, 1, "Ayr", "2021-01-01", "9999-12-31", "Y", "old"],
  [70, 2, "Cork", "2020-01-01", "9999-12-31", "Y", "old"],
];
let steps;
let after;

beforeAll(async () => {
  await project.sql(
    "CREATE SCHEMA src",
    "CREATE SCHEMA gold",
    feed("old", COLUMNS, STORED),
    "CREATE TABLE gold.customer USING delta AS SELECT * FROM src.old",
    "CREATE TABLE gold.broken USING delta AS SELECT * FROM src.old UNION ALL SELECT 71, 2, 'Ely', DATE '2022-01-01', DATE '9999-12-31', 'Y', 'old'",
    "CREATE TABLE gold.sale USING delta AS SELECT 1 AS sale, 40 AS CustomerKey",
    feed("customer", "id int, city string, changed timestamp_ntz", [
      [1, "Bath", "2026-03-05 23:30:00"],
      [3, "Derry", "2026-03-06 00:30:00"],
    ]),
    feed("sale", "sale int, buyer int, day date", [
      [2, 1, "2026-03-04"],
      [3, 1, "2026-03-05"],
      [4, 5, "2026-03-05"],
      [5, null, null],
    ]),
  );
  steps = await runWith(project, {});
  expect([steps.customer.error, steps.sale.error]).toEqual([null, null]);
  after = await tables(project, "customer", "sale");
});

test("an adopted dimension keeps its rows, keys and conventions, and carries on from its largest key", () => {
  expect(outcome(steps.customer)).toEqual([2, 1, 0]);
  expect(pick(after.customer, ...COLUMNS.split(", ").map((column) => column.split(" ")[0]))).toEqual([
    STORED[0],
    STORED[1],
    [41, 1, "Ayr", "2021-01-01", "2026-03-05", "N", "old"],
    STORED[3],
    [71, 1, "Bath", "2026-03-05", "9999-12-31", "Y", null],
    [72, 3, "Derry", "2026-03-06", "9999-12-31", "Y", null],
    [73, 5, null, "1900-01-01", "9999-12-31", "Y", null],
  ]);
});

test("an adopted fact keeps the keys that cannot be worked out again, and their type", async () => {
  expect(pick(after.sale, "sale", "CustomerKey")).toEqual([
    [1, 40],
    [2, 41],
    [3, 71],
    [4, 73],
    [5, 0],
  ]);
  expect(await project.sql("DESCRIBE gold.sale")).toContainEqual(
    expect.objectContaining({ col_name: "CustomerKey", data_type: "int" }),
  );
});

test("a table with overlapping versions is left alone", () => {
  expect(steps.broken.error).toMatch(
    /gold.broken has versions that overlap, so it was left alone: CustomerKey=70, id=2/,
  );
  expect(steps.broken.writes).toEqual([]);
});
