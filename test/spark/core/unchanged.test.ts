/** Skipping unchanged steps must never show in the rows. Two copies of a graph see one random series of events. */
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { TestProject } from "../../support/project.ts";

const EVENTS = {
  "a source row": (step) => [`INSERT INTO src.t VALUES (${step + 2})`],
  "another inner view": (step) => [`CREATE OR REPLACE VIEW src.inner AS SELECT id * ${step + 2} AS id FROM src.t`],
  "someone writes the target": () => ["lazy", "eager"].map((copy) => `INSERT INTO gold.${copy}_a VALUES (-1)`),
  "another variable": () => [],
  nothing: () => [],
};

test("any series of runs leaves the same rows as the same series with --force", async () => {
  const project = new TestProject({ "lakewright.yml": "name: demo\nvars: { plus: 0 }" });
  for (const copy of ["lazy", "eager"]) {
    project.write({
      [`models/tables/${copy}_a.sql`]: 'SELECT id + {{ var("plus") }} AS id FROM src.outer',
      [`models/tables/${copy}_b.sql`]: "SELECT id FROM src.t",
    });
  }
  await project.sql(
    "CREATE SCHEMA src",
    "CREATE TABLE src.t AS SELECT 1 id",
    "CREATE VIEW src.inner AS SELECT id FROM src.t",
    "CREATE VIEW src.outer AS SELECT id FROM range(1) r JOIN src.inner USING (id) UNION ALL TABLE src.inner",
  );
  const names = Object.keys(EVENTS);
  const [series] = fc.sample(fc.shuffledSubarray(names, { minLength: names.length }), { seed: 7, numRuns: 1 });
  const ran = {};
  let plus = 0;
  for (const [index, event] of ["first", ...series].entries()) {
    if (event === "another variable") plus++;
    project.write({ "lakewright.yml": `name: demo\nvars: { plus: ${plus} }` });
    await project.sql(...(EVENTS[event]?.(index) ?? []));
    const [lazy] = [
      await project.runOk({ select: ["lazy_*"] }),
      await project.runOk({ select: ["eager_a"], force: true }),
    ];
    ran[event] = lazy.steps
      .filter(({ status }) => status !== "unchanged")
      .map(({ name }) => name.slice(-1))
      .join("");
    const [[lazyRows, eagerRows]] = await project.rows(
      `SELECT ${["lazy", "eager"].map((copy) => `(SELECT sort_array(collect_list(id)) FROM gold.${copy}_a)`)}`,
    );
    expect(lazyRows, event).toEqual(eagerRows);
  }
  expect(ran).toEqual({
    first: "ab",
    "a source row": "ab",
    "another inner view": "a",
    "someone writes the target": "a",
    "another variable": "a",
    nothing: "",
  });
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
