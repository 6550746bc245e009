/** `run --requeue` under each load rule, with parts and shared tables, and through kills, rebuilds and rollbacks. */
import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { rollback } from "../../../src/run/rollback.ts";
import { mishaps } from "../../support/mishaps.ts";
import { RUNS_LONG_TESTS } from "../../support/project.ts";
import { land, projectOf, rowsOf, tablesOf } from "./landing.ts";

const wide = (name, body) => test.runIf(RUNS_LONG_TESTS)(name, body, 1_200_000);
const bad_rows = { quarantine: "100%" };

/** `formats(v)` has a column v that may be up to 9. Mended, it may be up to 99. */
function mendable(formats) {
  const project = projectOf(formats({ type: "int", max: 9 }));
  const mended = Object.entries(formats({ type: "int", max: 99 }));
  const files = mended.map(([name, format]) => [`models/formats/${name}.yml`, JSON.stringify(format)]);
  return { project, mend: () => project.write(Object.fromEntries(files)) };
}

const countsOf = ({ steps }) =>
  Object.fromEntries(steps.flatMap(({ name, requeued }) => (requeued ? [[name, Object.values(requeued)]] : [])));

wide("a requeued row takes the place that its file had, also in a rebuild", async () => {
  const { project, mend } = mendable((v) => ({
    feed: { bad_rows, keys: ["id"], deletes: { when: "v = 0" }, columns: { id: "int", v } },
    days: { bad_rows, load: { replace_by: ["day"] }, columns: { day: "int", v } },
    snap: { bad_rows, columns: { v } },
    sent: { bad_rows, load: "append", resend: "replace", type: "json", columns: { v } },
  }));
  land(project, {
    "feed_1.csv": "id,v\n1,1\n2,20\n3,30\n4,4\n4,40\n5,500\n6,6\n7,7\n",
    "feed_2.csv": "id,v\n6,60\n7,70\n",
    "feed_3.csv": "id,v\n3,0\n7,8\n",
    "days_1.csv": "day,v\n1,1\n2,2\n3,3\n3,30\n",
    "days_2.csv": "day,v\n1,4\n1,40\n2,50\n3,5\n",
    "snap_1.csv": "v\n1\n10\n",
    "snap_2.csv": "v\n2\n20\n",
    "sent_a.json": '[{"v":1},{"v":10}]',
    "sent_b.json": '[{"v":2},{"v":20},{"v":20},{"v":200}]',
  });
  await project.runOk();
  mend();
  land(project, { "sent_a.json": '[{"v":3}]' });
  expect(countsOf(await project.runOk({ requeue: true }))).toEqual({
    feed: [2, 2, 2],
    days: [2, 1, 0],
    snap: [1, 1, 0],
    sent: [2, 1, 1],
  });
  const tables = {
    feed: ["1|1", "2|20", "4|4", "6|60", "7|8"],
    days: ["1|4", "1|40", "2|50", "3|5"],
    snap: ["2", "20"],
    sent: ["2", "20", "20", "3"],
  };
  expect(await tablesOf(project, Object.keys(tables))).toEqual(tables);
  expect(await project.rows("SELECT record, reason FROM silver.feed_quarantine ORDER BY line")).toEqual([
    ["4,40", expect.stringMatching(/^duplicate key/)],
    ["5,500", expect.stringMatching(/^v: .*99/)],
  ]);

  await project.runOk({ fullRefresh: true });
  expect(await tablesOf(project, Object.keys(tables))).toEqual(tables);
  land(project, { "sent_b.json": '[{"v":4}]' });
  await project.runOk({ select: ["sent"] });
  expect(await tablesOf(project, ["sent"])).toEqual({ sent: ["3", "4"] });
});

wide("parts, a new part and a shared table are requeued, and a rollback puts the rows back", async () => {
  const part = (is, v) => ({ when: { at: 1, is }, load: "append", columns: { v: { ...v, at: "2-3" } } });
  const sharing = (v) => ({ bad_rows, table: "silver.both", keys: ["id"], columns: { id: "int", v } });
  const { project, mend } = mendable((v) => ({
    wire: { bad_rows, type: "fixed", parts: { one: part("A", v), ...(v.max > 9 && { two: part("B", v) }) } },
    east: { ...sharing(v), files: "landing/east/*" },
    west: { ...sharing(v), files: "landing/west/*" },
  }));
  land(project, { "wire_1.txt": "A01\nA10\nB20\nC30\n", "east/a.csv": "id,v\n1,1\n2,20\n3,30\n" });
  await project.runOk();
  land(project, { "west/a.csv": "id,v\n2,2\n4,40\n" });
  await project.runOk();
  mend();
  const requeued = await project.runOk({ requeue: true });
  expect(countsOf(requeued)).toEqual({ wire: [2, 0, 1], east: [1, 1, 0], west: [1, 0, 0] });
  const names = ["one", "two", "both"];
  const tables = { one: ["1", "10"], two: ["20"], both: ["1|1", "2|2", "3|30", "4|40"] };
  expect(await tablesOf(project, names)).toEqual(tables);

  expect(await rollback(project.load(), { run: requeued.run })).toMatchObject({ status: "succeeded" });
  await project.runOk({ fullRefresh: true });
  expect(await tablesOf(project, names)).toEqual({ one: ["1"], two: [], both: ["1|1", "2|2"] });
  expect(countsOf(await project.runOk({ requeue: true }))).toEqual(countsOf(requeued));
  await project.runOk({ fullRefresh: true });
  expect(await tablesOf(project, names)).toEqual(tables);
});

wide("order_by and column rules decide, and a file that is gone or a check that fails keeps the rows", async () => {
  const ordered = (v) => ({ bad_rows, keys: ["id"], order_by: ["at"], columns: { id: "int", at: "int", v } });
  const { project, mend } = mendable((v) => ({
    timed: ordered(v),
    ruled: { ...ordered(v), on_update: "ignore_null" },
    gone: { bad_rows, load: "append", columns: { v } },
    checked: { bad_rows, load: "append", columns: { id: "int", v }, checks: [{ unique: ["id"] }] },
  }));
  for (const name of ["timed", "ruled"])
    land(project, {
      [`${name}_1.csv`]: "id,at,v\n1,5,50\n2,1,10\n3,1,1\n",
      [`${name}_2.csv`]: "id,at,v\n1,2,2\n2,2,\n",
    });
  land(project, { "gone.csv": "v\n1\n10\n", "checked.csv": "id,v\n1,1\n1,10\n" });
  await project.runOk();
  rmSync(project.path("files/processed/loaded/gone.csv"));
  mend();
  const result = await project.run({ requeue: true });
  expect(result.step.checked.error).toMatch(/checked\.csv.*No row of checked left quarantine/s);
  expect(countsOf(result)).toEqual({ timed: [1, 1, 0], ruled: [1, 0, 1], gone: [0, 0, 1] });
  const rows = ["1|5|50", "2|2|-", "3|1|1"];
  const tables = { timed: rows, ruled: rows, gone: ["1"], checked: ["1|1"] };
  const queries = Object.fromEntries(Object.keys(tables).map((name) => [name, `SELECT * FROM silver.${name}`]));
  queries.ruled = "SELECT id, at, v FROM silver.ruled";
  expect(await rowsOf(project, queries)).toEqual(tables);
  await project.runOk({ fullRefresh: true, select: ["timed", "ruled"] });
  expect(await rowsOf(project, queries)).toEqual(tables);
});

wide("killed after any action, a requeue that is resumed loads each row once", async () => {
  const names = Array.from({ length: 6 }, (_, done) => `k${done + 1}_`);
  const { project, mend } = mendable((v) =>
    Object.fromEntries(names.map((name) => [name, { bad_rows, load: "append", columns: { v } }])),
  );
  land(project, Object.fromEntries(names.map((name) => [`${name}.csv`, "v\n1\n10\n100\n"])));
  await project.runOk();
  const deaths = Object.fromEntries(names.map((name, done) => [name, [done + 1, "after"]]));
  const stopped = await mend().write(mishaps({ deaths })).run({ requeue: true });
  expect(names.filter((name) => !/died/.test(stopped.step[name].error))).toEqual(names.slice(-1));
  await project.write(mishaps({})).runOk({ resume: true });
  const rowsIn = (name) => `SELECT v FROM silver.${name} UNION ALL SELECT -line FROM silver.${name}_quarantine`;
  const queries = Object.fromEntries(names.map((name) => [name, rowsIn(name)]));
  const once = Object.fromEntries(names.map((name) => [name, ["-4", "1", "10"]]));
  expect(await rowsOf(project, queries)).toEqual(once);
  await project.runOk({ fullRefresh: true });
  expect(await rowsOf(project, queries)).toEqual(once);
});
