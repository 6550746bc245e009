/** Create or merge. Every case is an entity of one project, so that two runs serve them all. */
import { beforeAll, expect, test } from "vitest";
import { TestProject } from "../../support/project.ts";

const values = (rows, columns) => `SELECT * FROM VALUES ${rows} AS t(${columns})`;
const thousand = "SELECT id, id * 2 AS twice, map('k', id) AS m FROM range(1000)";

/** By entity: its YAML, its first stage and its second. */
const CASES = {
  twins_first: ["keys: [id]", values("(5,'red'),(5,'blue')", "id, v"), values("(5,'red'),(5,'blue')", "id, v")],
  twins_later: ["keys: [id]", values("(1,'x')", "id, v"), values("(5,'red'),(5,'blue')", "id, v")],
  ordered: [
    "keys: [id]\norder_by: [seq]",
    values("(5,1,'red'),(5,3,'blue'),(6,1,'a')", "id, seq, v"),
    values("(5,2,'late'),(6,2,'b'),(6,2,'b')", "id, seq, v"),
  ],
  null_key: [
    "keys: [store, till]",
    values("('S1',CAST(NULL AS int),10),('S2',1,NULL),('S3',1,5)", "store, till, n"),
    values("('S1',NULL,12,'new'),('S2',1,7,NULL),('S3',1,5,NULL),('S4',1,1,NULL)", "STORE, till, n, `a note`"),
  ],
  null_gone: [
    "keys: [id]\ndeletes: { when: gone }",
    values("(CAST(NULL AS int),false),(1,false)", "id, gone"),
    values("(CAST(NULL AS int),true),(1,false)", "id, gone"),
  ],
  null_same: ["keys: [id]", values("(CAST(NULL AS int),1)", "id, n"), values("(CAST(NULL AS int), 1)", "id, n")],
  wider: [
    "keys: [id]",
    "SELECT 1 id, CAST(1.25 AS decimal(6,2)) rate, 1 n",
    "SELECT 2 id, CAST(1.2575 AS decimal(8,4)) rate, 3000000000 n",
  ],
  lossy: ["keys: [id]", "SELECT 1 id, 12 bin", "SELECT 1 id, 'B-12' bin"],
  same: ["keys: [id]\nproperties: { delta.enableChangeDataFeed: 'true' }", thousand, `${thousand} WHERE true`],
  replaced: ["", values("(1),(2)", "id"), values("(3,'x')", "id, v")],
  foreign: ["table: theirs.t", "SELECT 1 id", "SELECT 1 id"],
  untyped: ["", "SELECT NULL AS b", "SELECT NULL AS b"],
};

const project = new TestProject();
const stage = (index) =>
  Object.fromEntries(
    Object.entries(CASES).map(([name, parts]) => [`models/tables/${name}.${index ? "sql" : "yml"}`, parts[index]]),
  );
const filesOfSame = "SELECT DISTINCT _metadata.file_name FROM gold.same ORDER BY 1";
let first;
let second;
let filesBefore;

beforeAll(async () => {
  await project.sql("CREATE SCHEMA theirs", "CREATE TABLE theirs.t AS SELECT 9 id");
  first = (await project.write({ ...stage(0), ...stage(1) }).run()).step;
  filesBefore = await project.rows(filesOfSame);
  second = (await project.write(stage(2)).run()).step;
});

test("duplicate keys stop the first load and a merge alike, and are named", async () => {
  for (const step of [first.twins_first, second.twins_first, second.twins_later]) {
    expect(step).toMatchObject({ status: "failed", writes: [], error: expect.stringContaining("id=5 (2 rows)") });
  }
  expect(await project.rows("SELECT * FROM gold.twins_later")).toEqual([[1, "x"]]);
  await expect(project.rows("TABLE gold.twins_first")).rejects.toThrow(/cannot be found/);
});

test("with order_by the highest row wins, also against the stored one", async () => {
  expect(await project.rows("SELECT id, v FROM gold.ordered ORDER BY id")).toEqual([
    [5, "blue"],
    [6, "b"],
  ]);
});

test("a null key is deleted, or left as it is, like any other", async () => {
  expect(second.null_gone).toMatchObject({ inserted: 0, deleted: 1 });
  expect(second.null_same).toMatchObject({ status: "succeeded", writes: [] });
  expect(await project.rows("SELECT id FROM gold.null_gone")).toEqual([[1]]);
});

test("a merge is null-safe, adds new columns and counts only rows that changed", async () => {
  expect([first.null_key, second.null_key]).toMatchObject([
    { inserted: 3, updated: 0 },
    { inserted: 1, updated: 2, deleted: 0 },
  ]);
  expect(await project.rows("SELECT * FROM gold.null_key ORDER BY store")).toEqual([
    ["S1", null, 12, "new"],
    ["S2", 1, 7, null],
    ["S3", 1, 5, null],
    ["S4", 1, 1, null],
  ]);
});

test("wider types widen the column, with no rounding or wrap-around", async () => {
  expect(await project.rows("SELECT rate, n FROM gold.wider ORDER BY id")).toEqual([
    ["1.2500", 1],
    ["1.2575", 3000000000],
  ]);
});

test("a type change that would lose data names the column and both types", async () => {
  expect(second.lossy.error).toMatch(/lossy.sql: The column bin is int in gold.lossy and string/);
  expect(await project.rows("SELECT bin FROM gold.lossy")).toEqual([[12]]);
});

test("the same rows again replace no file and add nothing to the change feed", async () => {
  expect(second.same).toMatchObject({ status: "succeeded", inserted: 0, updated: 0 });
  expect(await project.rows(filesOfSame)).toEqual(filesBefore);
  expect(await project.rows("SELECT _change_type, count(*) FROM table_changes('gold.same', 0) GROUP BY 1")).toEqual([
    ["insert", 1000],
  ]);
});

test("without keys the table is replaced", async () => {
  expect(second.replaced).toMatchObject({ inserted: 1, deleted: 2 });
  expect(await project.rows("TABLE gold.replaced")).toEqual([[3, "x"]]);
});

test("a bare NULL is refused, as its table could not be read", () => {
  expect(first.untyped.error).toMatch(/column b is a bare NULL/);
});

test("steps that end together are each logged once, in a log that did not exist", async () => {
  const count = Object.keys(CASES).length;
  expect(await project.rows("SELECT count(*), count(DISTINCT name) FROM lakewright.steps GROUP BY run")).toEqual([
    [count, count],
    [count, count],
  ]);
});

test("someone else's table is written only with adopt, and a full refresh takes a new type", async () => {
  expect(first.foreign.error).toMatch(/did not create it.*adopt: true/);
  expect(await project.rows("TABLE theirs.t")).toEqual([[9]]);
  project.write({ "models/tables/foreign.yml": "table: theirs.t\nadopt: true\nkeys: [id]" });
  const { step } = await project.runOk({ select: ["foreign", "lossy"], fullRefresh: true });
  expect(step.foreign.notes.join()).toMatch(/not rebuilt/);
  expect(
    await project.rows("SELECT collect_list(id), (SELECT bin FROM gold.lossy) FROM (TABLE theirs.t ORDER BY id)"),
  ).toEqual([[[1, 9], "B-12"]]);
});
