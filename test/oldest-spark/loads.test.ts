/** Every kind of write on Spark 3.5, in Fabric's notebooks. One project holds the cases, so that a few runs serve all. */
import { beforeAll, beforeEach, expect, test, vi } from "vitest";
import { openEngine } from "../../src/platforms/local/launch.ts";
import { checkJava, findPython } from "../../src/platforms/local/prerequisites.ts";
import { SPARK_RELEASES } from "../../src/platforms/local/versions.ts";
import { land, outcomesOf, projectOf, rowsOf } from "../spark/intake/landing.ts";
import { mishaps } from "../support/mishaps.ts";
import { temporaryFolder } from "../support/project.ts";

/** Spark must see no ${ in a stage, so that the text first comes about as a value. */
const VARIABLE = "concat('$', '{env:HOME}')";
const TEXT = "$" + "{env:HOME}";
const values = (columns, ...rows) => `SELECT * FROM (SELECT ${rows.join(" UNION ALL SELECT ")}) AS t(${columns})`;
const march = (day) => `TIMESTAMP '2026-03-${day}'`;
const since = (...rows) => `${values("id, at", ...rows)} WHERE at > {{ watermark(at) }}`;
const EARLIER = ["1, TIMESTAMP '2020-01-01'", "2, TIMESTAMP '2206-01-01'"];

/** By entity: its definition, its first stage and its second. */
const ENTITIES = {
  "tables/replaced": ["", values("id", "1", "2"), values("id", "3")],
  "tables/by_few": [
    "load: { replace_by: [g] }",
    values("g, n", "'a', 1", "'it\\'s', 1", "NULL, 1"),
    values("g, n", "'it\\'s', 2", "NULL, 2"),
  ],
  "tables/by_text": [
    "load: { replace_by: [g] }\npartition_by: [g]",
    values("g, n", `${VARIABLE}, 1`, `'${process.env.HOME}', 1`),
    values("g, n", `${VARIABLE}, 2`),
  ],
  "tables/by_many": [
    "load: { replace_by: [g] }",
    "SELECT id AS g, 1 AS n FROM range(3010)",
    "SELECT id DIV 2 AS g, 2 AS n FROM range(6000)",
  ],
  "tables/merged": [
    "keys: [id]\ndeletes: missing",
    values("id, v", "1, 'same'", "2, 'old'", "3, 'gone'"),
    values("id, v", "1, 'same'", "2, 'new'", "4, 'added'"),
  ],
  "tables/nested": [
    "keys: [id]",
    "SELECT 1 AS id, named_struct('a', 1) AS s",
    "SELECT 2 AS id, named_struct('b', 'new', 'a', 2) AS s",
  ],
  "tables/future": ["load: append", since(...EARLIER), since(...EARLIER, "3, TIMESTAMP '2021-01-01'")],
  "dimensions/customer": [
    "keys: [id]\nsurrogate_key: sk\nhistory: [city]\neffective_from: since",
    values("id, city, since", `1, 'Ayr', ${march("05")}`, `1, 'Cork', ${march(20)}`),
    values("id, city, since", `1, 'Bath', ${march(10)}`),
  ],
  "facts/sale": [
    "load: append\nlookups:\n  buyer_key: { dimension: customer, match: { id: buyer }, as_of: at }",
    values("sale, buyer, at", `1, 1, ${march("06")}`, `2, 1, ${march(12)}`),
    values("sale, buyer, at", `3, 1, ${march(21)}`),
  ],
};
const files = (part) =>
  Object.fromEntries(
    Object.entries(ENTITIES).map(([path, parts]) => [`models/${path}.${part ? "sql" : "yml"}`, parts[part]]),
  );
const format = (name, more) => ({ files: `landing/${name}/*`, load: "append", columns: { id: "int" }, ...more });

const project = projectOf(
  {
    resent: format("resent", { resend: "replace", bad_rows: { quarantine: "50%" } }),
    dropped: format("dropped"),
    restored: format("restored"),
  },
  {
    ...files(0),
    ...files(1),
    "lakewright.yml": 'name: demo\ntargets: { local: { platform: local, spark: "3.5", notebooks: fabric } }',
    "models/tables/appended.yml": "load: append",
    "models/tables/appended.sql": "SELECT id FROM src.growing",
    "models/tables/created.yml": "load: append",
    "models/tables/created.sql": "SELECT id FROM src.growing",
    "models/tables/hidden.sql": "SELECT count(*) AS n FROM IDENTIFIER(concat('gold.', 'replaced'))",
    "models/tables/hidden.yml": "depends_on: [replaced]",
  },
);
let second, third, fourth, rows;

/** Spark 4.1 also runs on a Java and a Python that are too new for this one. */
function unmetPrerequisite() {
  try {
    checkJava(SPARK_RELEASES["3.5"]);
    findPython(SPARK_RELEASES["3.5"]);
  } catch (error) {
    return error.message;
  }
}
const unmet = unmetPrerequisite();
beforeEach(({ skip }) => skip(unmet !== undefined, unmet));

beforeAll(async () => {
  if (unmet) return console.error(`Skipped: ${unmet}`);
  vi.stubEnv("LAKEWRIGHT_ENGINE", process.env.LAKEWRIGHT_ENGINE_3_5 || temporaryFolder());
  const { release } = await openEngine({ home: process.env.LAKEWRIGHT_ENGINE, spark: "3.5", say: console.error });
  try {
    await runAll();
  } finally {
    await release();
  }
});

/** Steps may fail; the run itself must not. */
async function stepsOf(running) {
  const { error, step } = await running;
  if (error) throw new Error(error);
  return step;
}

async function runAll() {
  await project.sql("CREATE SCHEMA src", "CREATE TABLE src.growing USING delta AS SELECT 1 AS id");
  land(project, {
    "resent/a.csv": "id\n1\n2\nx\n",
    "resent/b.csv": "id\n1\n",
    "dropped/a.csv": "id\n1\n",
    "restored/a.csv": "id\n1\n",
  });
  await project.runOk({ exclude: ["created"] });

  // The second action of an append is its commit.
  await project.sql("INSERT OVERWRITE src.growing VALUES (2)");
  land(project, { "resent/a.csv": "id\n3\n", "restored/b.csv": "id\n2\n" });
  const deaths = { appended: [2, "after"], created: [2, "after"] };
  second = await stepsOf(project.write({ ...files(2), ...mishaps({ deaths }) }).run());

  await project.sql(
    "INSERT INTO src.growing VALUES (3)",
    "DROP TABLE silver.dropped",
    "RESTORE TABLE silver.restored TO VERSION AS OF 0",
  );
  land(project, { "dropped/a.csv": "id\n1\n", "dropped/b.csv": "id\n2\n", "restored/b.csv": "id\n2\n" });
  const select = ["appended", "created", "resent", "dropped", "restored"];
  third = await stepsOf(project.write(mishaps()).run({ select }));
  fourth = await stepsOf(project.run({ select: ["restored"], force: true }));

  const whole = (schema, ...names) => Object.fromEntries(names.map((name) => [name, `TABLE ${schema}.${name}`]));
  rows = await rowsOf(project, {
    ...whole("gold", "replaced", "hidden", "by_few", "by_text", "merged", "appended", "created"),
    ...whole("silver", "resent", "dropped", "restored"),
    version: "SELECT left(version(), 3)",
    by_many: "SELECT n, count(*) FROM gold.by_many GROUP BY n",
    nested: "SELECT id, s.a, s.b FROM gold.nested",
    future: "SELECT id FROM gold.future",
    customer: "SELECT city, day(since), day(valid_from), is_current FROM gold.customer WHERE id = 1",
    sale: "SELECT sale, city FROM gold.sale LEFT JOIN gold.customer ON sk = buyer_key",
    quarantine: "SELECT file, line FROM silver.resent_quarantine",
    runs: "SELECT status FROM lakewright.runs",
  });
}

const counts = ({ error, inserted, updated, deleted }) => error ?? [inserted, updated, deleted];

test("the engine is Spark 3.5, and each run reaches the state log", () => {
  expect(rows.version).toEqual(["3.5"]);
  expect(rows.runs).toEqual(["failed", "failed", "succeeded", "succeeded"]);
});

test.for([
  ["replaced", ["3"], [1, 0, 2]],
  ["by_few", ["-|2", "a|1", "it's|2"], [2, 0, 2]],
  ["by_text", [`${TEXT}|2`, `${process.env.HOME}|1`].sort(), [1, 0, 1]],
  ["by_many", ["1|10", "2|6000"], [6000, 0, 3000]],
  ["merged", ["1|same", "2|new", "4|added"], [1, 1, 1]],
])("%s has the right rows and counts", ([name, expected, changes]) => {
  expect([rows[name], counts(second[name])]).toEqual([expected, changes]);
});

test("a table that only the stage's plan shows is read after its writer", () => {
  expect(rows.hidden).toEqual(["1"]);
});

test("a struct gains a field, which is null in the old rows", () => {
  expect(rows.nested).toEqual(["1|1|-", "2|2|new"]);
});

test("a row of 2206 is no watermark", () => {
  expect(rows.future).toEqual(["1", "2", "3"]);
  expect(second.future.notes).toEqual([expect.stringMatching(/^Warning: .*at lies in the future, up to 2206-01-01/)]);
});

test("a late version takes its place in history, and the stored facts are pointed at it", () => {
  expect(rows.customer).toEqual(["Ayr|5|5|false", "Bath|10|10|false", "Cork|20|20|true"]);
  expect([rows.sale, counts(second.sale)]).toEqual([
    ["1|Ayr", "2|Bath", "3|Cork"],
    [1, 1, 0],
  ]);
});

test("a bad row goes to quarantine, and a file that is sent again takes the place of its own rows", () => {
  expect([rows.resent, rows.quarantine, counts(second.resent)]).toEqual([["1", "3"], ["a.csv|4"], [1, 0, 2]]);
  expect(third.resent).toMatchObject({ status: "unchanged", notes: [] });
});

test.for([
  ["appended", /died after write INSERT/, ["1", "2", "3"]],
  ["created", /died after sql CREATE TABLE/, ["2", "3"]],
])("%s was killed after its commit, and has each row once", ([name, death, expected]) => {
  expect(second[name].error).toMatch(death);
  expect(third[name]).toMatchObject({ inserted: 1, notes: [expect.stringMatching(/only the others/)] });
  expect(rows[name]).toEqual(expected);
});

test("a format's dropped table is rebuilt from bronze, and knows its files", () => {
  expect(third.dropped.notes).toEqual([expect.stringMatching(/^Warning: .*dropped.*rebuilt from bronze/)]);
  expect(outcomesOf(third.dropped)).toEqual({ "a.csv": "already_loaded", "b.csv": "loaded" });
  expect(rows.dropped).toEqual(["1", "2"]);
});

test("a format's restored table stops it, and once that is accepted the lost file loads again", () => {
  expect(third.restored.error).toMatch(/lost the rows of 1 delivery \(version 2: RESTORE\)/);
  expect(outcomesOf(fourth.restored)).toEqual({ "b.csv": "loaded" });
  expect(rows.restored).toEqual(["1", "2"]);
});
