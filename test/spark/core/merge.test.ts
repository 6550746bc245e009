/** What a merge spares itself must not change its rows. */
import { rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { TestProject } from "../../support/project.ts";

const counts = ({ inserted, updated, error }) => error ?? [inserted, updated];
const stages = (rows) =>
  Object.fromEntries(Object.entries(rows).map(([name, sql]) => [`models/tables/${name}.sql`, sql]));

test("a batch reads only the files that can hold its keys, and a repeated key is always found", async () => {
  const project = new TestProject({
    "models/tables/wide.yml": "keys: [id]\npartition_by: [part]",
    "models/tables/text.yml": "keys: [name, id]",
    "models/tables/edges.yml": "keys: [id]",
    "models/tables/was_appended.yml": "load: append",
    ...stages({
      wide: "SELECT id, id DIV 10 AS part, 0L AS n FROM range(120)",
      text: "SELECT * FROM VALUES ('it\\'s', 1, 0), ('ÿ', NULL, 0), (NULL, 2, 0), ('', 3, 0) AS t(name, id, n)",
      edges: "SELECT explode(array(-9223372036854775808, -64, -1, 0, 63, 64, NULL, 9223372036854775807)) AS id",
      was_appended: "SELECT explode(array(1, 1)) AS id, 0 AS n",
    }),
  });
  await project.runOk();
  const [[far]] = await project.rows("SELECT _metadata.file_path FROM gold.wide WHERE id = 115");
  rmSync(fileURLToPath(far));
  project.write({
    "models/tables/was_appended.yml": "keys: [id]",
    ...stages({
      wide: "SELECT id, id DIV 10 AS part, id % 2 AS n FROM range(20, 24)",
      text: "SELECT * FROM VALUES ('it\\'s', 1, 0), ('ÿ', NULL, 1), (NULL, 2, 1), ('', 3, 1), ('😀', 4, 1) AS t(name, id, n)",
      edges: "SELECT explode(array(-1L, 63, NULL, NULL)) AS id",
      was_appended: "SELECT 1 AS id, 1 AS n",
    }),
  });
  const { step } = await project.run();
  expect([step.wide, step.text, step.edges, step.was_appended].map(counts)).toEqual([
    [0, 2],
    [1, 3],
    expect.stringMatching(/duplicate keys.*id=NULL \(2 rows\)/),
    expect.stringMatching(/gold.was_appended holds a key more than once/),
  ]);
  expect(await project.rows("SELECT count(*), sum(n) FROM gold.text")).toEqual([[5, 4]]);
});

test("a dimension's batch, too, reads only the files that can hold its keys", async () => {
  const stage = (rows, n) => ({
    "models/dimensions/member.sql": `SELECT id, id DIV 10 AS part, ${n} AS n FROM ${rows}`,
  });
  const project = new TestProject({
    "models/dimensions/member.yml": "keys: [id]\nhistory: [n]\npartition_by: [part]",
    ...stage("range(120)", "0L"),
  });
  await project.runOk();
  const [[far]] = await project.rows("SELECT _metadata.file_path FROM gold.member WHERE id = 115");
  rmSync(fileURLToPath(far));
  expect(counts((await project.write(stage("range(20, 24)", "id % 2")).run()).step.member)).toEqual([2, 2]);
  expect(await project.rows("SELECT n, is_current FROM gold.member WHERE id = 21 ORDER BY valid_from")).toEqual([
    [0, false],
    [1, true],
  ]);
});

test("a stage that gives more keys each time that it is read doubles no member and loses no change", async () => {
  const stage = (rows) => ({ "models/dimensions/member.sql": rows, "models/tables/plain.sql": rows });
  const project = new TestProject({
    "models/dimensions/member.yml": "keys: [id]\nsurrogate_key: sk\npartition_by: [part]",
    "models/tables/plain.yml": "keys: [id]\npartition_by: [part]",
    ...stage("SELECT id, id % 10 AS part, 0 AS n FROM range(20000)"),
  });
  await project.runOk();
  const growing = `SELECT id, id % 10 AS part, 1 AS n FROM range(20000) WHERE id * 10 < unix_millis(now()) - ${Date.now()}`;
  const { step } = await project.write(stage(growing)).runOk();
  for (const name of ["member", "plain"]) {
    const [[rows, changed, highest]] = await project.rows(
      `SELECT count(id), count_if(n = 1), max(if(n = 1, id, 0)) FROM gold.${name}`,
    );
    expect([rows, changed, ...counts(step[name])], name).toEqual([20000, highest + 1, 0, changed]);
  }
});
