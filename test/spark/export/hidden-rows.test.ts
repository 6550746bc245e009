/** A source that shows nothing, or only what a policy lets through. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startPostgres } from "../../support/databases/postgres.ts";
import { expectFailures, exportYaml, PluggedProject } from "../../support/databases/project.ts";

const deleting = { keys: ["id"], deletes: "missing" };
const TABLES = {
  whole: deleting,
  scanned: { ...deleting, watermark: "id" },
  allowed: { ...deleting, watermark: "id", allow_empty: true },
  viewed: {},
  secured: { ...deleting, allow_empty: true },
  trusting: { ...deleting, row_security: "allow" },
  tenant: { watermark: "id" },
};

let database, project, first, second, counts;
const define = (tables, more = {}) =>
  project.write({
    "models/exports/erp.yml": exportYaml(database.url, {
      options: { sessioninitstatement: "SET app.least = 41" },
      tables: Object.entries(tables).map(([name, settings]) => ({ name, ...settings })),
      ...more,
    }),
  });
const countRows = async (...names) =>
  Object.fromEntries(
    await project.rows(names.map((name) => `SELECT '${name}' AS t, count(*) FROM bronze.${name}`).join(" UNION ALL ")),
  );

beforeAll(async () => {
  database = await startPostgres();
  for (const name of Object.keys(TABLES)) database.sql(`CREATE TABLE ${name} AS SELECT generate_series(1, 50) AS id`);
  database.sql(`
    ALTER TABLE tenant ENABLE ROW LEVEL SECURITY;
    CREATE POLICY some_rows ON tenant USING (id >= current_setting('app.least', true)::int);`);
  project = new PluggedProject();
  first = await define(TABLES).runOk();
  database.sql(`
    TRUNCATE whole, scanned, allowed, viewed;
    ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
    ALTER TABLE trusting ENABLE ROW LEVEL SECURITY;`);
  second = await project.run();
  expectFailures(second, 4);
  counts = await countRows(...Object.keys(TABLES));
});
afterAll(() => database?.stop());

test.each(["whole", "scanned", "trusting"])("%s shows no rows, so it fails and keeps its own", (name) => {
  expect(second.step[`erp.${name}`].error).toMatch(/shows no rows.*Its 50 rows stayed.*`allow_empty: true`/);
  expect(counts[name]).toBe(50);
});

test("allow_empty lets a table be emptied", () => expect(counts.allowed).toBe(0));

test("a view is emptied with a warning", () => {
  expect(counts.viewed).toBe(0);
  expect(second.step["erp.viewed"].notes).toEqual([expect.stringMatching(/^Warning: bronze.viewed had 50 rows/)]);
});

test("a policy that is switched on later is refused, whatever allow_empty says", () => {
  expect(second.step["erp.secured"].error).toMatch(/policy on "secured".*BYPASSRLS.*`row_security: allow`/);
  expect(counts.secured).toBe(50);
});

test("a policy that was there from the start is read through, with a warning", () => {
  expect(counts.tenant).toBe(10);
  for (const { step } of [first, second]) {
    expect(step["erp.tenant"].notes).toEqual([expect.stringMatching(/^Warning: a row-level security policy/)]);
  }
});

describe("the ways out", () => {
  test("the export's settings apply to each table that has none of its own", async () => {
    database.sql("CREATE POLICY few ON secured USING (id <= 5)");
    const { whole, secured, scanned, tenant } = TABLES;
    const result = await define(
      { whole, secured, scanned: { ...scanned, allow_empty: false }, tenant: { ...tenant, row_security: "refuse" } },
      { allow_empty: true, row_security: "allow" },
    ).run();
    expectFailures(result, 2);
    expect(result.step["erp.tenant"].error).toMatch(/policy on "tenant"/);
    expect(await countRows("whole", "secured", "scanned")).toEqual({ whole: 0, secured: 5, scanned: 50 });
  });

  test("rows that a policy hid below the watermark arrive once the login may see them", async () => {
    database.sql("ALTER ROLE reader BYPASSRLS");
    await define({ tenant: TABLES.tenant }).runOk();
    expect(await countRows("tenant")).toEqual({ tenant: 50 });
  });
});
