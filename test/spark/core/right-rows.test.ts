/** Loads that could succeed with wrong rows. Each case is an entity with a first stage and a second. */
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { TestProject } from "../../support/project.ts";
import { rowsOf } from "../intake/landing.ts";

/** Spark must see no ${ in a stage, so that the text first comes about as a value. */
const VARIABLE = "concat('$', '{env:HOME}')";
const TEXT = "$" + "{env:HOME}";
const values = (rows, columns) => `SELECT * FROM (SELECT ${rows.join(" UNION ALL SELECT ")}) AS t(${columns})`;
const since = (rows, kind) =>
  `SELECT * FROM (SELECT id, CAST(at AS ${kind}) AS at FROM VALUES ${rows} AS t(id, at)) WHERE at > {{ watermark(at) }}`;
const [PAST, PRESENT] = ["(1, '2020-01-01'), (2, '2206-01-01')", "(3, '2021-01-01')"];
const future = (kind) => [since(PAST, kind), since(`${PAST}, ${PRESENT}`, kind)];

const CASES = {
  by_text: [
    "load: { replace_by: [g] }\npartition_by: [g]\nchecks: [{ max_deleted: 50% }]",
    values([`${VARIABLE}, 1`, `'${process.env.HOME}', 1`, "NULL, 1", "'it\\'s', 1"], "g, n"),
    values([`${VARIABLE}, 2`, "NULL, 2"], "g, n"),
  ],
  by_flag: [
    "load: { replace_by: [flag] }",
    values(["true, 1", "false, 1", "NULL, 1"], "flag, n"),
    values(["true, 2", "NULL, 2"], "flag, n"),
  ],
  by_many: [
    "load: { replace_by: [g, h] }",
    "SELECT concat('g', id) AS g, id % 2 AS h, 1 AS n FROM range(100010)",
    "SELECT concat('g', id DIV 2) AS g, id DIV 2 % 2 AS h, 2 AS n FROM range(200000)",
  ],
  text_key: ["keys: [g]", values([`${VARIABLE}, 1`], "g, n"), values([`${VARIABLE}, 2`], "g, n")],
  text_mark: [
    "load: append",
    `SELECT ${VARIABLE} AS g`,
    `SELECT * FROM (${values([VARIABLE, "'%'"], "g")}) WHERE g > {{ watermark(g, '') }}`,
  ],
  future_append: ["load: append", ...future("timestamp")],
  future_merge: ["keys: [id]", ...future("date")],
  future_text: ["load: append", ...future("string")],
  future_groups: ["load: { replace_by: [id] }", ...future("timestamp")],
  own_time: [
    "keys: [id]\nhistory: [v]\neffective_from: at",
    values(["1, 'a', DATE '2026-01-01'", "1, 'a', DATE '2026-01-03'", "1, 'c', DATE '2026-01-05'"], "id, v, at"),
    values(["1, 'b', DATE '2026-01-02'", "1, 'c', DATE '2026-01-06'"], "id, v, at"),
  ],
  nested: [
    "keys: [id]",
    values(["1, named_struct('a', 1), array(named_struct('x', 1))", "3, NULL, NULL"], "id, s, list"),
    "SELECT 2 AS id, named_struct('b', 'new', 'A', 2) AS s, array(named_struct('x', 2, 'y', 3)) AS list",
  ],
  emptied: ["", "SELECT 1 AS id", "SELECT 1 AS id WHERE false"],
  all_gone: ["keys: [id]\nhistory: all\ndeletes: missing", "SELECT 1 id, 1 v", "SELECT 1 id, 1 v WHERE false"],
};

const project = new TestProject();
const files = (index) =>
  Object.fromEntries(
    Object.entries(CASES).map(([name, parts]) => [
      `models/${parts[0].includes("history") ? "dimensions" : "tables"}/${name}.${index ? "sql" : "yml"}`,
      parts[index],
    ]),
  );
let step, rows;

beforeAll(async () => {
  await project.write({ ...files(0), ...files(1) }).runOk();
  ({ step } = await project.write(files(2)).runOk());
  const whole = ["by_text", "by_flag", "text_key", "text_mark"].map((name) => [name, `TABLE gold.${name}`]);
  const ids = Object.keys(CASES).flatMap((name) =>
    name.startsWith("future") ? [[name, `SELECT id FROM gold.${name}`]] : [],
  );
  rows = await rowsOf(project, {
    ...Object.fromEntries([...whole, ...ids]),
    by_many: "SELECT n, count(*) FROM gold.by_many GROUP BY n",
    own_time: "SELECT v, day(at), day(valid_from) FROM gold.own_time",
    nested: "SELECT id, s IS NULL, s.a, s.b, list[0].x, list[0].y FROM gold.nested",
  });
});

test("a value that looks like a variable stays text, as a group, a key and a watermark", () => {
  expect(rows.by_text).toEqual([`${TEXT}|2`, "-|2", `${process.env.HOME}|1`, "it's|1"].sort());
  expect(rows.text_key).toEqual([`${TEXT}|2`]);
  expect(rows.text_mark).toEqual([TEXT, "%"]);
});

test("a boolean is a group like any other", () => {
  expect(rows.by_flag).toEqual(["-|2", "false|1", "true|2"]);
});

test("100,000 groups are replaced in one commit", () => {
  expect(rows.by_many).toEqual(["1|10", "2|200000"]);
  expect(step.by_many).toMatchObject({ inserted: 200_000, deleted: 100_000, writes: [{ version_after: 1 }] });
});

test.each(["future_append", "future_merge", "future_text"])("%s: a row of 2206 is no watermark", (name) => {
  expect(rows[name]).toEqual(["1", "2", "3"]);
  expect(step[name].notes).toEqual([expect.stringMatching(/^Warning: .*at lies in the future, up to 2206-01-01/)]);
});

test("where reading such a row again would cost its group, the step says that the watermark is in the future", () => {
  expect(step.future_groups.notes).toEqual([expect.stringMatching(/^Warning: .*So does the watermark/)]);
});

test("each version keeps its own effective_from value, also one that a late row has split off", () => {
  expect(rows.own_time).toEqual(["a|1|1", "a|3|3", "b|2|2", "c|5|5"]);
});

test("a struct gains a field, which is null in the old rows", () => {
  expect(rows.nested).toEqual(["1|false|1|-|1|-", "2|false|2|new|2|3", "3|true|-|-|-|-"]);
});

test.each(["emptied", "all_gone"])("%s: a table that goes from rows to none gets a warning", (name) => {
  expect(step[name].notes).toEqual([expect.stringMatching(/^Warning: .*had rows and now has none/)]);
});

test.each([
  ["held by the engine", []],
  ["held in files", [{ file: join(import.meta.dirname, "no_checkpoints.py"), options: {} }]],
])("the rows that were checked are those that are written, %s", async (_, more) => {
  const checked = "keys: [id]\nchecks: [{ not_null: [a b] }]";
  const entities = {
    checked: ["tables", checked],
    keyed: ["tables", "keys: [id]"],
    member: ["dimensions", `${checked}\nhistory: all`],
  };
  const names = Object.keys(entities);
  const spoil = Object.fromEntries(names.map((name) => [name, `INSERT INTO src.${name} VALUES (1, NULL)`]));
  const plugins = [{ file: join(import.meta.dirname, "shifting_source.py"), options: { spoil } }, ...more];
  const shifting = new TestProject({ ".lakewright/local/plugins.json": JSON.stringify(plugins) });
  for (const [name, [kind, yaml]] of Object.entries(entities)) {
    shifting.write({
      [`models/${kind}/${name}.yml`]: yaml,
      [`models/${kind}/${name}.sql`]: `SELECT id, v AS \`a b\` FROM src.${name}`,
    });
  }
  await shifting.sql("CREATE SCHEMA src", ...names.map((name) => `CREATE TABLE src.${name} AS SELECT 1 id, 'good' v`));
  await shifting.runOk();
  const queries = names.flatMap((name) => [
    [name, `SELECT id, \`a b\` FROM gold.${name}`],
    [`source_${name}`, `SELECT count(*) FROM src.${name}`],
  ]);
  const found = await rowsOf(shifting, Object.fromEntries(queries));
  for (const name of names) expect([found[name], found[`source_${name}`]]).toEqual([["1|good"], ["2"]]);
});
