/** After a run with --var, an ordinary one misses no row and doubles none. */
import { expect, test } from "vitest";
import { RUNS_LONG_TESTS, TestProject } from "../../support/project.ts";
import { rowsOf } from "../intake/landing.ts";

const wide = (name, body) => test.runIf(RUNS_LONG_TESTS)(name, body, 1_200_000);
const IN_REGION = `FROM raw.sale WHERE n > {{ watermark(n, 0) }} AND region = {{ var("region") }}`;

wide("the watermarks of a merge, an append and a table below them are held", async () => {
  const project = new TestProject({
    "lakewright.yml": "name: demo\nvars: { region: eu }",
    "models/tables/merged.yml": "keys: [n]",
    "models/tables/merged.sql": `SELECT n ${IN_REGION}`,
    "models/tables/added.yml": "load: append",
    "models/tables/added.sql": `SELECT n, current_timestamp() AS loaded_at ${IN_REGION}`,
    "models/tables/below.yml": "load: append",
    "models/tables/below.sql": `SELECT n, current_timestamp() AS loaded_at FROM {{ ref("merged") }} WHERE n > {{ watermark(n, 0) }}`,
  });
  await project.sql("CREATE SCHEMA raw", "CREATE TABLE raw.sale USING delta AS SELECT 1 AS n, 'eu' AS region");
  await project.runOk();
  await project.sql("INSERT INTO raw.sale VALUES (2, 'eu'), (3, 'us')");
  await project.runOk({ vars: { region: "us" } });
  const again = await project.runOk({ vars: { region: "us" } });
  expect(again.steps.map(({ inserted, watermark }) => [inserted, watermark])).toEqual(Array(3).fill([0, "1"]));
  await project.runOk();
  const queries = Object.fromEntries(again.steps.map(({ name }) => [name, `SELECT n FROM gold.${name}`]));
  const all = ["1", "2", "3"];
  expect(await rowsOf(project, queries)).toEqual({ merged: all, added: all, below: all });
  expect((await project.runOk()).steps.map(({ watermark }) => watermark)).toEqual(["3", "3", "3"]);
});

wide("an export reads all again after a backfill, keeps to its database, and knows when it brought rows", async () => {
  const seed = (rows) => ({
    "files/erp.sql": `CREATE TABLE sale (n int, region varchar(9));\nINSERT INTO sale VALUES ${rows};`,
  });
  const sale = { name: "APP.SALE", table: "bronze.sale", watermark: "N", where: `region = {{ var("region") }}` };
  const erp = { url: 'jdbc:derby:memory:{{ var("db") }}', seed: "erp.sql", freshness: { warn: "1s" }, tables: [sale] };
  const project = new TestProject({
    "lakewright.yml": "name: demo\nvars: { region: eu, db: erp }",
    "models/exports/erp.yml": JSON.stringify(erp),
    ...seed("(1, 'eu')"),
  });
  const first = await project.runOk();
  expect(first.freshness).toMatchObject([{ name: "erp", status: "passed", last_rows_at: first.started_at }]);
  const backfill = await project.write(seed("(1, 'eu'), (2, 'eu'), (3, 'us')")).runOk({ vars: { region: "us" } });
  expect(backfill.freshness).toMatchObject([{ status: "warned", last_rows_at: first.started_at }]);
  expect((await project.runOk()).freshness).toMatchObject([{ status: "passed" }]);
  expect(await project.rows("SELECT n FROM bronze.sale ORDER BY n")).toEqual([[1], [2], [3]]);
  const [redirected] = (await project.run({ vars: { db: "archive" } })).steps;
  expect(redirected.error).toMatch(/--var db changes the url/);
});
