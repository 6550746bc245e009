import { beforeAll, expect, test } from "vitest";
import { types } from "../../../src/report/types.ts";
import { typeErrors } from "../../support/compile.ts";
import { TestProject } from "../../support/project.ts";
import { pageOf } from "../../unit/report/page-of.ts";

const SQL = `SELECT 1 AS id, 9007199254740993L AS big, 7L AS small, 1.50 AS price, double('NaN') AS ratio, true AS fine,
  DATE'2026-03-01' AS day, TIMESTAMP'2026-03-01 10:00:00' AS at, X'01' AS bytes, 'a' AS \`order id\`,
  array(named_struct('n', 1, 'note', string(NULL))) AS lines, map(1, 2.5) AS rates`;

const CHECKS = `checks:
  - { not_null: [id], unique: [id, day], accepted: { id: [1] }, row_count: { min: 1 } }
  - { expect: id > 1, severity: warn }`;

const project = new TestProject({ "models/tables/wide.sql": SQL, "models/tables/wide.yml": CHECKS });

beforeAll(() => project.runOk());

test("the rows that a query gives fit the types, and other rows do not", async () => {
  const [row] = await project.sql("SELECT * FROM gold.wide");
  const wrong = Object.keys(row).map((name) => `// @ts-expect-error\nrow[${JSON.stringify(name)}] = Symbol();`);
  project.write({
    "tables.ts": (await types(project.load())).source,
    "app.ts": `import type { GoldWideRow } from "./tables.js";
      const row: GoldWideRow = ${JSON.stringify(row)};
      row.id.toFixed();\n${wrong.join("\n")}`,
  });
  expect(wrong).toHaveLength(12);
  expect(typeErrors(project, ["app.ts"])).toBe("");
});

test("the report has the run's counts, and a result for each declared check", async () => {
  const { entities, runs, texts } = await pageOf(project);
  const [[, status, , , inserted, updated, deleted, { checks }]] = runs[0].steps;
  expect(runs[0].criticalPath.map((index) => texts[index])).toEqual(["wide"]);
  expect([texts[status], inserted, updated, deleted]).toEqual(["warned", 1, 0, 0]);
  expect(checks.map(({ check }) => check)).toEqual(entities[0].checks.map(({ label }) => label));
  expect(checks.map(({ status }) => status)).toEqual(["passed", "passed", "passed", "passed", "warned"]);
});

test("columns that were not noted are found by the next run, though it has nothing to do", async () => {
  project.write({ "files/_lakewright/demo/local/columns.json": '{"wi' });
  expect((await project.runOk()).step.wide.status).toBe("unchanged");
  expect((await pageOf(project)).entities[0].tables[0].columns).toContainEqual(["price", "decimal(3,2)", ""]);
});

test("a new column reaches the types", async () => {
  await project.write({ "models/tables/wide.sql": `${SQL}, 2S AS added` }).runOk();
  expect((await types(project.load())).source).toContain("added: number | null;");
});
