/** Other people drop, restore and edit the tables of formats. Each case is a format with two deliveries. */
import { rmSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { land, outcomesOf, projectOf, tablesOf } from "./landing.ts";

const DEEDS = {
  dropped: "DROP TABLE $t",
  no_bronze: "DROP TABLE $t",
  restored: "RESTORE TABLE $t TO VERSION AS OF 0",
  kept: "RESTORE TABLE $t TO TIMESTAMP AS OF '$first'",
  emptied: "DELETE FROM $t WHERE id > 0",
  edited: "UPDATE $t SET id = 5 WHERE id = 1",
  compacted: "OPTIMIZE $t",
};
const NAMES = Object.keys(DEEDS);
const project = projectOf(
  Object.fromEntries(
    NAMES.map((name) => [name, { files: `landing/${name}/*`, load: "append", columns: { id: "int" } }]),
  ),
  { "models/tables/below.sql": "TABLE silver.dropped", "models/tables/spared.sql": "TABLE silver.compacted" },
);
const deliver = (file, id, names = NAMES) =>
  land(project, Object.fromEntries(names.map((name) => [`${name}/${file}`, `id\n${id}\n`])));
let step, rows;

beforeAll(async () => {
  deliver("a.csv", 1);
  await project.runOk();
  deliver("b.csv", 2);
  await project.runOk();
  const first = (await project.sql("DESCRIBE HISTORY silver.kept")).find(({ version }) => version === 0).timestamp;
  await project.sql(...NAMES.map((name) => DEEDS[name].replace("$t", `silver.${name}`).replace("$first", first)));
  rmSync(project.path("files/bronze/no_bronze"), { recursive: true });
  deliver("b.csv", 2, ["dropped", "restored", "kept"]);
  ({ step } = await project.run());
  rows = await tablesOf(project, ["dropped", "restored", "edited"]);
});

test("a dropped table is rebuilt from bronze, knows its files, and what is below it keeps its rows", async () => {
  expect(rows.dropped).toEqual(["1", "2"]);
  expect(step.dropped.notes).toEqual([expect.stringMatching(/^Warning: .*dropped.*rebuilt from bronze/)]);
  expect(outcomesOf(step.dropped)).toEqual({ "b.csv": "already_loaded" });
  expect(await project.rows("SELECT id FROM gold.below ORDER BY 1")).toEqual([[1], [2]]);
});

test("where bronze cannot rebuild it, the step stops with the way out", () => {
  expect(step.no_bronze).toMatchObject({
    writes: [],
    error: expect.stringMatching(/lacks 2 of.*-s no_bronze --force/),
  });
});

test("a table that lost deliveries stops its format, and the files wait", () => {
  for (const name of ["restored", "kept"]) {
    expect(step[name].error).toMatch(/lost the rows of 1 delivery \(version 2: RESTORE\).*--full-refresh.*--force/);
    expect(step[name].files).toEqual([]);
  }
  expect(step.emptied.error).toMatch(/emptied by someone else/);
  expect(rows.restored).toEqual(["1"]);
});

test("an edit gets a warning, and compaction is no change to anyone", () => {
  expect(step.edited.notes).toEqual([expect.stringMatching(/^Warning: .*changed by someone else.*UPDATE/)]);
  expect(rows.edited).toEqual(["2", "5"]);
  expect([step.compacted, step.spared]).toMatchObject([{ status: "unchanged", notes: [] }, { status: "unchanged" }]);
});

test("--full-refresh brings the rows back; --force on that format alone lets the lost file load again", async () => {
  expect((await project.run({ select: ["kept", "emptied"], force: true })).step.kept.status).toBe("failed");
  const rebuilt = await project.runOk({ select: ["restored", "emptied"], fullRefresh: true });
  expect(outcomesOf(rebuilt.step.restored)).toEqual({ "b.csv": "already_loaded" });
  const accepted = await project.runOk({ select: ["kept"], force: true });
  expect(outcomesOf(accepted.step.kept)).toEqual({ "b.csv": "loaded" });
  const after = await project.runOk({ select: ["restored", "emptied", "kept", "edited"] });
  expect(after.steps.map(({ status, notes }) => [status, notes])).toEqual(Array(4).fill(["unchanged", []]));
  const both = ["1", "2"];
  expect(await tablesOf(project, ["restored", "emptied", "kept"])).toEqual({
    restored: both,
    emptied: both,
    kept: both,
  });
});

test("a rebuild can be rolled back, and takes no earlier delivery with it; a former table is brought up to date", async () => {
  const format = (more) =>
    JSON.stringify({ files: "landing/edited/*", load: "append", columns: { id: "int" }, ...more });
  await project.sql("DROP TABLE silver.dropped");
  project.write({ "models/formats/edited.yml": format({ table: "silver.moved" }) });
  deliver("c.csv", 3, ["edited", "compacted"]);
  const { run } = await project.runOk({ select: ["dropped", "compacted"], fullRefresh: true });
  await project.runOk({ select: ["edited"] });
  expect((await project.cli(["rollback", run, "--yes"])).code).toBe(0);
  project.write({ "models/formats/edited.yml": format({}) });

  const { step } = await project.run({ select: ["dropped", "compacted", "edited"] });
  expect(step.dropped.error).toMatch(/lost the rows of 2 deliveries/);
  expect(step.compacted.status).toBe("unchanged");
  expect(step.edited.notes).toEqual([expect.stringMatching(/^Warning: .*silver.moved.*rebuilt from bronze/)]);
  await project.runOk({ select: ["dropped"], fullRefresh: true });
  expect(await tablesOf(project, ["dropped", "compacted", "edited"])).toEqual({
    dropped: ["1", "2"],
    compacted: ["1", "2"],
    edited: ["1", "2", "3"],
  });
});
