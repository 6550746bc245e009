import { expect, test } from "vitest";
import { rollback } from "../../../src/run/rollback.ts";
import { TestProject } from "../../support/project.ts";

test("rollback restores a run's tables, guards later writes, and lets the data load again", async () => {
  const project = new TestProject({
    "models/formats/stock.yml": "keys: [id]\ncolumns: { id: int, n: int }",
    "models/tables/seen.yml": "load: append",
    "models/tables/seen.sql": "SELECT id FROM silver.stock WHERE id > {{ watermark(id, 0) }}",
  });
  const deliver = (rows) => project.write({ "files/landing/stock.csv": `id,n\n${rows}\n` }).runOk();
  const state = async () =>
    (
      await project.rows(
        "SELECT concat(id, '=', n) FROM silver.stock UNION ALL SELECT concat('seen ', id) FROM gold.seen ORDER BY 1",
      )
    ).join(" ");
  const first = await deliver("1,10");
  const second = await deliver("1,11\n2,20");

  const refused = await rollback(project.load(), { run: first.run });
  expect(refused.steps[0]).toMatchObject({
    status: "failed",
    writes: [],
    error: expect.stringMatching(/Later writes to .*silver.stock/),
  });

  const undone = await project.cli(["rollback", second.run, "--yes"]);
  expect(undone).toMatchObject({ code: 0, stderr: expect.stringMatching(/silver.stock +restore to version 0/) });
  expect(await state()).toBe("1=10 seen 1");

  expect((await deliver("1,11\n2,20")).step.stock.files).toMatchObject([{ outcome: "loaded" }]);
  expect(await state()).toBe("1=11 2=20 seen 1 seen 2");

  expect((await rollback(project.load(), { run: first.run, force: true })).status).toBe("succeeded");
  expect(await state()).toBe("");
  expect(
    await project.rows("SELECT status FROM lakewright.runs WHERE action = 'rollback' ORDER BY started_at"),
  ).toEqual([["failed"], ["succeeded"], ["succeeded"]]);
});

test("a surrogate key that a rolled-back run gave out is not given again", async () => {
  const project = new TestProject({ "models/dimensions/member.yml": "keys: [id]\nsurrogate_key: sk" });
  const load = (id) => project.write({ "models/dimensions/member.sql": `SELECT ${id} AS id` }).runOk();
  await load(1);
  const undone = await project.cli(["rollback", (await load(50)).run, "--yes"]);
  expect(undone.stdout + undone.stderr).toMatch(/1 table restored/);
  await load(51);
  expect(await project.rows("SELECT id, sk FROM gold.member WHERE sk > 0 ORDER BY 1")).toEqual([
    [1, 1],
    [51, 3],
  ]);
});

test("where one table's earlier version was vacuumed away, no table is restored", async () => {
  const project = new TestProject();
  const load = (id) =>
    project.write({ "models/tables/a.sql": `SELECT ${id} AS id`, "models/tables/b.sql": "TABLE gold.a" }).runOk();
  await load(1);
  const { run } = await load(2);
  const retention = "delta.deletedFileRetentionDuration";
  await project.sql(
    `ALTER TABLE gold.b SET TBLPROPERTIES (${retention} = 'interval 0 seconds')`,
    "VACUUM gold.b",
    `ALTER TABLE gold.b UNSET TBLPROPERTIES (${retention})`,
  );
  expect((await rollback(project.load(), { run })).steps[0]).toMatchObject({
    writes: [],
    error: expect.stringMatching(/Version 0 of .*gold.b can no longer be read, so nothing was restored/),
  });
  expect(await project.rows("TABLE gold.a UNION ALL TABLE gold.b")).toEqual([[2], [2]]);
});
