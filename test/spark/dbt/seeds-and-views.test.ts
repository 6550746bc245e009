/** One project lives through the changes in turn. The reading of seeds and the kills are in test/python/. */
import { expect, test } from "vitest";
import { rollback } from "../../../src/run/rollback.ts";
import { validateDeep } from "../../../src/verify/deep/validate-deep.ts";
import { TestProject } from "../../support/project.ts";
import { rowsByName } from "../../support/rows.ts";

const ODD = `it's "$` + `{x}" \\n\n# COMMAND ----------\n"""ü`;
const DESCRIPTION = "Isn't TBLPROPERTIES (lakewright.entity)";
const project = new TestProject({
  "lakewright.yml": "name: demo\nvars: { least: 1 }",
  "models/seeds/rate.csv": `code,rate,since,note\r\n007,1.50,2026-01-31,"${ODD.replaceAll('"', '""')}"\r\n07,2,,\r\n`,
  "models/seeds/rate.yml": "keys: [code]\nchecks: [{ expect: rate > 0 }]",
  "models/tables/high.sql": 'SELECT * FROM silver.rate -- not by rand()\nWHERE rate > {{ var("least") }}',
  "models/tables/high.yml": `load: view\ndescription: ${DESCRIPTION}\ncolumns: { code: A code. }`,
  "models/tables/total.sql": "SELECT sum(rate) AS rate FROM gold.high",
  "models/tables/total.test.yml": "batches: [{ given: {}, expect: [{ rate: 3.5 }] }]",
  "models/tables/starred.sql": "SELECT * FROM (SELECT 1 AS n, 2 AS _lakewright_stated) -- as a dimension hides one",
  "models/tables/starred.yml": "load: view\ncolumns: { n: A number. }",
  "models/tables/logged.sql": "SELECT 1 AS n",
  "models/tables/logged.yml": "keys: [n]",
});
const rows = (queries) => rowsByName((sql) => project.sql(sql), queries);
const statuses = ({ steps }) => Object.fromEntries(steps.map(({ name, status }) => [name, status]));
const forms = async () =>
  (await project.sql("SHOW VIEWS IN gold")).flatMap((it) => (it.isTemporary ? [] : it.viewName)).sort();

test("a seed loads as it is written, a view stores nothing, and neither runs twice", async () => {
  await project.runOk();
  expect(
    await rows({ rate: "SELECT *, typeof(rate), typeof(since) FROM silver.rate", total: "TABLE gold.total" }),
  ).toEqual({
    rate: [`007|1.5|2026-01-31|${ODD}|decimal(18,2)|date`, "07|2|-|-|decimal(18,2)|date"],
    total: ["3.5"],
  });
  expect(await project.sql("TABLE gold.starred")).toEqual([{ n: 1 }]);
  const described = await project.rows("DESCRIBE EXTENDED gold.high");
  expect(described).toContainEqual(["Type", "VIEW", ""]);
  expect(described).toContainEqual(["Comment", DESCRIPTION, ""]);
  expect(described).toContainEqual(["code", "string", "A code."]);
  expect(new Set(Object.values(statuses(await project.runOk())))).toEqual(new Set(["unchanged"]));
});

test("a scenario loads the seed by itself, and validate --deep knows its columns", async () => {
  expect((await project.cli(["test"])).stdout).toMatch(/^passed +total$/m);
  const faulty = new TestProject({
    "models/seeds/good.csv": "id\n1\n",
    "models/seeds/bad.csv": "id\n1\nx\n",
    "models/seeds/bad.yml": "columns: { id: int }",
    "models/tables/reader.sql": "SELECT idd FROM silver.good",
  });
  expect((await validateDeep(faulty.load())).diagnostics).toMatchObject([
    {
      file: "models/seeds/bad.csv",
      line: 3,
      message: 'id "x": the value is not an int; send a whole number, such as 42',
    },
    { file: "models/tables/reader.sql", line: 1, hint: expect.stringContaining('"id"') },
  ]);
});

test("a view's reader follows the table under it, also in a run that leaves the view out", async () => {
  project.write({ "models/seeds/rate.csv": "code,rate,since,note\n007,1.50,2026-01-31,\n7,4,,\n" });
  const { step } = await project.runOk({ select: ["rate", "total"] });
  expect(step.rate).toMatchObject({ inserted: 1, updated: 1, deleted: 1 });
  expect(step.total.needs).toContain("rate");
  expect(await project.rows("SELECT double(rate) FROM gold.total")).toEqual([[5.5]]);
  expect(statuses(await project.runOk())).toMatchObject({ high: "unchanged", total: "unchanged" });
});

test("a faulty seed names its line, a view's check stops it, and so does a table with rows to lose", async () => {
  project.write({
    "models/seeds/twice.csv": "id\n2\n1\n2\n",
    "models/seeds/twice.yml": "keys: [id]",
    "models/tables/logged.sql": "SELECT 2 AS n",
    "models/tables/logged.yml": "load: view",
    "models/tables/checked.sql": "SELECT int(NULL) AS n",
    "models/tables/checked.yml": "load: view\nchecks: [{ not_null: [n] }]",
    "models/tables/high.sql": "SELECT code, int(raise_error('no')) AS rate FROM silver.rate",
    "models/tables/high.yml": "load: replace",
  });
  const { step } = await project.run();
  expect(step.twice.error).toMatch(/^models\/seeds\/twice.csv:4: id "2": duplicate key: .* the first on line 2/);
  expect(step.logged.error).toMatch(/holds rows that the view would not show.* `run -s logged --force`/);
  expect(step.checked.error).toContain("not_null(n): 1 of 1 rows");
  expect(step.high.status).toBe("failed");
  expect(await forms()).toEqual(["high", "starred"]); // it was put back when its table could not be written
  expect(await rows({ high: "SELECT code FROM gold.high", logged: "TABLE gold.logged" })).toEqual({
    high: ["007", "7"],
    logged: ["1"],
  });
});

test("a view and a table change places, a seed takes its file's new columns, and a rollback restores the seed", async () => {
  project.write({
    ...{ "models/seeds/twice.csv": null, "models/seeds/twice.yml": null },
    ...{ "models/tables/checked.sql": null, "models/tables/checked.yml": null },
    "models/seeds/rate.csv": "code,rate,rank\nA,3,1\n",
    "models/tables/high.sql": "SELECT * FROM silver.rate",
    "models/tables/total.yml": "load: view",
  });
  await project.runOk({ select: ["logged"], force: true });
  const { run } = await project.runOk();
  expect(await forms()).toEqual(["logged", "starred", "total"]);
  const queries = { rate: "TABLE silver.rate", high: "TABLE gold.high", total: "TABLE gold.total" };
  expect(await rows(queries)).toEqual({ rate: ["A|3|1"], high: ["A|3|1"], total: ["3"] });
  await rollback(project.load(), { run });
  expect(await rows(queries)).toEqual({ rate: ["007|1.5|2026-01-31|-", "7|4|-|-"], high: ["A|3|1"], total: ["3"] });
});
