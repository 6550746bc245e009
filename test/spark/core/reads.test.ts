/** However a table is named, its reader runs after it, has its new rows, and finds it in the sandbox. */
import { beforeAll, expect, test } from "vitest";
import { TestProject } from "../../support/project.ts";

const COMPUTED = "IDENTIFIER(lower('GOLD.') -- the schema\n || {{ var('name') }})";
const tables = (files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`models/tables/${name}`, text]));

const project = new TestProject({
  "lakewright.yml": "name: demo\nvars: { name: z_base }\ntargets: { local: { platform: local, schema_prefix: me_ } }",
  ...tables({
    "z_base.sql": "TABLE src.t",
    "aliased.sql": "SELECT b.id FROM range(1) order, gold.z_base b",
    "qualified.sql": "TABLE Spark_Catalog.`gold`.z_base",
    "constant.sql": "SELECT id FROM IDENTIFIER('gold.' || 'z_base')",
    "computed.sql": `SELECT id FROM ${COMPUTED}`,
    "computed.yml": "depends_on: [z_base]",
    "conditions.sql": "SELECT * FROM VALUES (1), (2), (3) AS v(n)",
    "conditions.yml": `keys: [n]
deletes: { when: "n IN (SELECT id FROM gold.z_base)" }
checks: [{ expect: "n > (SELECT max(id) + 1 FROM gold.z_base)", severity: warn }]`,
  }),
});
const ALL = ["aliased", "qualified", "constant", "computed"].map((name) => `SELECT max(id) FROM me_gold.${name}`);

beforeAll(() => project.sql("CREATE SCHEMA src", "CREATE TABLE src.t AS SELECT 1 id"));

test("readers follow their table, and are unchanged when it is", async () => {
  const first = await project.runOk();
  expect(first.step.conditions.checks).toMatchObject([
    { check: "expect(n > (SELECT max(id) + 1 FROM gold.z_base))", count: 1 },
  ]);
  await project.sql("INSERT INTO src.t VALUES (2)");
  await project.runOk();
  expect((await project.rows(ALL.join(" UNION ALL "))).flat()).toEqual([2, 2, 2, 2]);
  expect(await project.rows("TABLE me_gold.conditions")).toEqual([[3]]);
  const { steps } = await project.runOk();
  expect(steps.filter(({ status }) => status !== "unchanged").map(({ name }) => name)).toEqual(["computed"]);
});

test("a table that only Spark's plan shows is waited for", async () => {
  await project.sql("CREATE VIEW src.v AS TABLE me_gold.z_base");
  project.write(
    tables({
      "computed.yml": null,
      "viewed.sql": "SELECT 1 id WHERE EXISTS (TABLE src.v)",
      "checked.sql": "SELECT 1 id",
      "checked.yml": 'checks: [{ expect: "id IN (TABLE src.v)" }]',
    }),
  );
  const alone = await project.runOk({ select: ["viewed"] });
  expect(alone.step.viewed.notes).toEqual([expect.stringMatching(/^Warning: It reads gold.z_base through a view/)]);
  await project.sql("INSERT INTO src.t VALUES (6)");
  const { step } = await project.runOk({ select: ["z_base", "computed", "viewed", "checked"] });
  for (const name of ["computed", "viewed", "checked"]) {
    expect(step[name].notes).toEqual([expect.stringMatching(/reads gold.z_base.* Add `depends_on: \[z_base\]`/)]);
    expect(step[name].started_at >= step.z_base.ended_at).toBe(true);
  }
  expect(await project.rows("SELECT max(id) FROM me_gold.computed")).toEqual([[6]]);

  project.write(tables({ "viewed.yml": "depends_on: [z_base]" }));
  expect((await project.runOk({ select: ["z_base", "viewed"] })).step.viewed.notes).toEqual([]);
});

test("a reader of a table that its definition does not list is never unchanged", async () => {
  const [[version]] = await project.rows("SELECT version()");
  if (version < "4") return; // SQL functions came with Spark 4
  await project.sql("CREATE FUNCTION newest() RETURNS INT RETURN SELECT max(id) FROM src.t");
  project.write(tables({ "hidden.sql": "SELECT newest() AS id" }));
  await project.runOk({ select: ["hidden"] });
  await project.sql("INSERT INTO src.t VALUES (7)");
  await project.runOk({ select: ["hidden"] });
  expect(await project.rows("TABLE me_gold.hidden")).toEqual([[7]]);
});

test("Spark expands no ${…} in a stage, its clauses, its conditions or its variables", async () => {
  const HOME = "${env:HOME}";
  const text = new TestProject({
    "lakewright.yml": `name: demo\nvars: { dollar: $, empty: "", quote: "' OR '" }`,
    ...tables({
      "text.sql": `CREATE VIEW {{ source_table }} COMMENT '${HOME}' AS
        SELECT /* \${a*/'}' AS a, '{{ var("dollar") }}{env:HOME}' AS b, '\${{ var("empty") }}{env:HOME}' AS c,
          '\\{{ var("quote") }}' AS d, {{ watermark(e, '${HOME}') }} AS e, 1-{{ watermark(f, -1) }} AS f, id
        FROM range(2)`,
      "text.yml": `keys: [id]
description: '${HOME}'
deletes: { when: "id = 1 AND b = '${HOME}'" }
checks: [{ expect: "b = '${HOME}'" }, { accepted: { b: ['${HOME}'] } }]`,
    }),
  });
  await text.runOk();
  expect(await text.rows("TABLE gold.text")).toEqual([["}", HOME, HOME, "\\' OR '", HOME, 2, 0]]);
  for (const table of ["stage.text", "gold.text"])
    expect(await text.rows(`DESCRIBE EXTENDED ${table}`)).toContainEqual(["Comment", HOME, ""]);
});

test("to read one table of an export is not to wait for another", async () => {
  const sql = "SELECT id FROM bronze.a UNION ALL SELECT id FROM IDENTIFIER(lower('bronze.b'))";
  const exporting = new TestProject({
    "erp.sql": "CREATE TABLE a (id INT); CREATE TABLE b (id INT); INSERT INTO a VALUES (1); INSERT INTO b VALUES (2);",
    ...tables({ "waits.sql": sql, "waits.yml": "depends_on: [erp]", "hasty.sql": sql }),
  });
  exporting.write({
    "lakewright.yml": "name: demo\ntargets: { local: { platform: local, files: . } }",
    "models/exports/erp.yml": `url: "jdbc:derby:memory:erp"\nseed: erp.sql\ntables: [{ name: APP.A, table: bronze.a }, { name: APP.B, table: bronze.b }]`,
  });
  const { step } = await exporting.run();
  expect(step.hasty.notes.join()).toMatch(/Add `depends_on: \[erp\]`/);
  expect(step.waits.needs).toHaveLength(2);
  for (const name of ["waits", "hasty"])
    expect(await exporting.rows(`SELECT id FROM gold.${name} ORDER BY 1`)).toEqual([[1], [2]]);
});
