/** An append with a quarantine is stopped at every point, a format for each, and then run again. */
import { beforeAll, expect, test } from "vitest";
import { mishaps } from "../../support/mishaps.ts";
import { filesIn, land, outcomesOf, projectOf, rowsOf } from "./landing.ts";

const ACTIONS = 12;
const TABLE_WRITE = 4;
const DEATHS = {
  ...Object.fromEntries(Array.from({ length: ACTIONS }, (_, done) => [`k${done + 1}_`, [done + 1, "after"]])),
  torn_: [TABLE_WRITE + 1, "during"],
  old_before_: [TABLE_WRITE, "before"],
  old_after_: [TABLE_WRITE, "after"],
};
const NAMES = Object.keys(DEATHS);
const format = (name) => ({ files: `landing/${name}/*`, load: "append", columns: { id: "int" } });

let project, stopped, waiting, again, rows;

beforeAll(async () => {
  const formats = NAMES.map((name) => [name, { ...format(name), bad_rows: { quarantine: "50%" } }]);
  project = projectOf({ ...Object.fromEntries(formats), growing: format("growing") });
  await project.runOk({ select: ["old_*"] });
  land(project, {
    ...Object.fromEntries(NAMES.map((name) => [`${name}/a.csv`, "id\n1\nx\n2\n"])),
    "growing/a.csv": "id\n1\n",
  });
  project.write(mishaps({ deaths: DEATHS, grows: project.path("files/landing/growing/a.csv") }));
  stopped = await project.run();
  waiting = filesIn(project, "landing");
  project.write(mishaps({}));
  again = await project.runOk();
  const queries = NAMES.map((name) => [
    name,
    `SELECT 'row', id FROM silver.${name} UNION ALL SELECT 'aside', line FROM silver.${name}_quarantine
     UNION ALL SELECT 'bronze', id FROM parquet.\`${project.path("files/bronze", name)}\``,
  ]);
  rows = await rowsOf(project, { ...Object.fromEntries(queries), growing: "SELECT * FROM silver.growing" });
});

test("the points run from the first action to the last", () => {
  for (const name of NAMES) expect(stopped.step[name].error).toMatch(/died/);
  expect(stopped.step[`k${TABLE_WRITE}_`].error).toMatch(/after sql CREATE TABLE/);
  expect(stopped.step.old_after_.error).toMatch(/after write INSERT INTO/);
  expect(again.step[`k${ACTIONS - 1}_`].status).toBe("succeeded");
  expect(again.step[`k${ACTIONS}_`].status).toBe("unchanged");
});

test("no file moves before its rows are committed", () => {
  for (let point = 1; point <= TABLE_WRITE; point++) expect(waiting).toContain(`k${point}_/a.csv`);
});

test.each(NAMES)("stopped at %s, every row and file is there once", (name) => {
  expect(rows[name]).toEqual(["aside|3", "bronze|1", "bronze|2", "row|1", "row|2"]);
  expect(filesIn(project, `processed/loaded/${name}`)).toEqual(["a.csv", "a.csv.problems.csv"]);
  expect(filesIn(project, `landing/${name}`)).toEqual([]);
});

test("a file that changes while it is read waits for the next run", () => {
  expect(stopped.step.growing).toMatchObject({ files: [], notes: [expect.stringContaining("waits")] });
  expect(rows.growing).toEqual(["1", "2"]);
});

test("after a rollback the same file loads again, and a rebuild has it once", async () => {
  const select = ["growing"];
  const deliver = async () => {
    land(project, { "growing/b.csv": "id\n3\n" });
    const run = await project.runOk({ select });
    expect(outcomesOf(run.step.growing)).toEqual({ "b.csv": "loaded" });
    return run;
  };
  const undone = await project.cli(["rollback", (await deliver()).run, "--yes"]);
  expect(undone.code, undone.stderr).toBe(0);
  await deliver();
  await project.runOk({ select, fullRefresh: true });
  expect(await project.rows("SELECT id FROM silver.growing ORDER BY id")).toEqual([[1], [2], [3]]);
});
