/** What makes a step run again. unchanged-series.test.ts holds random series of these events against --force. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { TestProject } from "../../support/project.ts";

test("a step runs for a change to its source, a view under it, its table or its variables, and for nothing else", async () => {
  const project = new TestProject({
    "lakewright.yml": "name: demo\nvars: { plus: 0 }",
    "models/tables/a.sql": 'SELECT id + {{ var("plus") }} AS id FROM src.outer',
    "models/tables/b.sql": "SELECT id FROM src.t",
  });
  const runsAfter = async (...statements) => {
    await project.sql(...statements);
    const { steps } = await project.runOk();
    return steps.flatMap(({ name, status }) => (status === "unchanged" ? [] : [name])).join("");
  };
  await runsAfter(
    "CREATE SCHEMA src",
    "CREATE TABLE src.t AS SELECT 1 id",
    "CREATE VIEW src.inner AS SELECT id FROM src.t",
    "CREATE VIEW src.outer AS SELECT id FROM range(1) r JOIN src.inner USING (id) UNION ALL TABLE src.inner",
  );
  expect(await runsAfter()).toBe("");
  expect(await runsAfter("INSERT INTO src.t VALUES (2)")).toBe("ab");
  expect(await runsAfter("CREATE OR REPLACE VIEW src.inner AS SELECT id * 3 AS id FROM src.t")).toBe("a");
  expect(await runsAfter("INSERT INTO gold.a VALUES (-1)")).toBe("a");
  project.write({ "lakewright.yml": "name: demo\nvars: { plus: 1 }" });
  expect(await runsAfter()).toBe("a");
  expect(await project.rows("SELECT id FROM gold.a ORDER BY 1")).toEqual([[4], [7]]);
});

test("in doubt a step runs: the clock behind a view, and a table that is not Delta", async () => {
  const project = new TestProject({
    "models/tables/clock.sql": "TABLE src.today",
    "models/tables/plain.sql": "TABLE src.plain",
  });
  await project.sql(
    "CREATE SCHEMA src",
    "CREATE VIEW src.today AS SELECT current_date AS day",
    "CREATE TABLE src.plain USING parquet AS SELECT 1 id",
  );
  await project.runOk();
  expect((await project.runOk()).steps.map(({ status }) => status)).toEqual(["succeeded", "succeeded"]);
});

test("in a new session an unchanged step starts no Spark job, and SQL alone comes to the same verdicts", async () => {
  const project = new TestProject({
    "models/tables/a.yml": "keys: [id]\ncluster_by: [id]",
    "models/tables/a.sql": "TABLE src.t",
    "models/tables/b.sql": "TABLE gold.a",
  });
  await project.sql("CREATE SCHEMA src", "CREATE TABLE src.t AS SELECT 1 id");
  const run = async (read_log) => {
    const options = { home: project.path(".lakewright/local"), read_log };
    const plugins = JSON.stringify([{ file: join(import.meta.dirname, "new_session.py"), options }]);
    const { steps } = await project.write({ ".lakewright/local/plugins.json": plugins }).runOk();
    const jobs = JSON.parse(project.read(".lakewright/local/jobs.json"));
    const versions = steps.flatMap(({ writes }) => writes.map((write) => [write.version_before, write.version_after]));
    return { versions, jobs: jobs.a + jobs.b };
  };
  await run("true");
  expect(await run("true")).toEqual({ versions: [], jobs: 0 });
  const bySql = await run("false");
  expect(bySql.versions).toEqual([]);
  expect(bySql.jobs).toBeGreaterThan(0);

  await project.sql("INSERT INTO src.t VALUES (2)");
  expect((await run("false")).versions).toEqual([
    [0, 1],
    [0, 1],
  ]);
  expect(await run("true")).toEqual({ versions: [], jobs: 0 });
  expect(await project.rows("SELECT id FROM gold.b ORDER BY 1")).toEqual([[1], [2]]);
});
