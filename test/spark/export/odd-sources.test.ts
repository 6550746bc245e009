/** Names and values that Spark, the driver or the source could take for something else. */
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Spark's own variables are the subject
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { startPostgres } from "../../support/databases/postgres.ts";
import { expectFailures, exportYaml, PluggedProject } from "../../support/databases/project.ts";

const TRICK = "${env:HOME} \\' OR 1=1 -- ? {d x}";
const ODD = "${env:HOME}";
const VARIABLE = '{{ var("trick") }}';

let database, project, first;
const define = (tables) => project.write({ "models/exports/erp.yml": exportYaml(database.url, { tables }) });

beforeAll(async () => {
  database = await startPostgres();
  database.sql(`
    CREATE TABLE twins (id int, "Name" text, "name" text); INSERT INTO twins VALUES (1, 'upper', 'lower');
    CREATE TABLE "t${ODD}" ("${ODD}" int); INSERT INTO "t${ODD}" VALUES (1);
    CREATE TABLE sized (id int, fine numeric(9,2), v numeric(9,2)); INSERT INTO sized VALUES (1, 1, 'NaN'), (2, 2, 1.5);
    CREATE TABLE unsized (v numeric); INSERT INTO unsized VALUES ('-Infinity'), (1.5);
    CREATE TABLE later (id int, v numeric); INSERT INTO later VALUES (1, 1.5);
    CREATE TABLE tricky (k text); INSERT INTO tricky VALUES ('!'), ($$${TRICK}$$), ('\\'), ('z');`);
  project = new PluggedProject({
    "lakewright.yml": stringify({ name: "demo", vars: { trick: TRICK, column: "k" } }),
  }).plug("watch_reads.py");
  first = await define([
    ...["twins", `t${ODD}`, "sized", "unsized"],
    { name: "starred", query: "SELECT * FROM twins" },
    { name: "later", keys: ["id"] },
    { name: "tricky", partitions: 4 },
    {
      name: "filled",
      query: `SELECT $$it's$$ AS a, E'\\'' AS b, ${VARIABLE} AS bare, '${VARIABLE}' AS plain, E'${VARIABLE}' AS escaped
        FROM tricky WHERE "{{ var("column") }}" = ${VARIABLE}`,
    },
  ]).run();
  expectFailures(first, 4);
});
afterAll(() => database?.stop());

test.each([
  ["twins", 'The columns "Name" and "name" would have one name'],
  ["twins", "`rename: { name: name_2 }`"],
  ["starred", 'two columns named "name", letter case aside'],
  [`t${ODD}`, `\`rename: { "${ODD}": env_home }\``],
  ["sized", "The column v holds NaN, which decimal(9,2) cannot hold exactly"],
  ["sized", "`types: { v: string }`"],
])("%s fails with %s", (name, words) => expect(first.step[`erp.${name}`].error).toContain(words));

test("a variable and the bounds of a split stay text, and a decimal without a size becomes text", async () => {
  const seen = await project.tables({
    filled: "TABLE bronze.filled",
    tricky: "TABLE bronze.tricky",
    unsized: "TABLE bronze.unsized",
  });
  expect(seen.filled).toEqual([{ a: "it's", b: "'", bare: TRICK, plain: TRICK, escaped: TRICK }]);
  expect(seen.tricky.map(({ k }) => k)).toEqual(["!", TRICK, "\\", "z"]);
  expect(first.step["erp.tricky"].notes).toEqual(["Read 4 rows in 4 parts, split on k."]);
  expect(seen.unsized).toEqual([{ v: "-Infinity" }, { v: "1.5" }]);
  expect(first.step["erp.unsized"].notes).toEqual([expect.stringMatching(/v holds -Infinity.*types: { v: string }/)]);
});

describe("doing as the messages say", () => {
  const twins = { name: "twins", keys: ["name"], watermark: "id", deletes: "missing", rename: { name: "name_2" } };

  test("a table that has the column as a decimal is also told to rebuild", async () => {
    database.sql("INSERT INTO later VALUES (2, 'NaN')");
    const result = await define([
      twins,
      { name: `t${ODD}`, rename: { [ODD]: "env_home" } },
      { name: "sized", types: { v: "string" } },
      { name: "later", keys: ["id"] },
    ]).run();
    expectFailures(result, 1);
    expect(result.step["erp.later"].error).toMatch(/v holds NaN.*`types: { v: string }`.*--full-refresh/);
  });

  test("every value arrives", async () => {
    await define([{ name: "later", keys: ["id"], types: { v: "string" } }]).runOk({ fullRefresh: true });
    database.sql("INSERT INTO twins VALUES (2, 'upper', 'other')");
    await define([twins]).runOk();
    const seen = await project.tables({
      twins: "TABLE bronze.twins",
      odd: "TABLE bronze.t_env_home_",
      sized: "SELECT v FROM bronze.sized",
      later: "SELECT v FROM bronze.later",
    });
    expect(seen).toEqual({
      twins: [
        { id: "1", Name: "upper", name_2: "lower" },
        { id: "2", Name: "upper", name_2: "other" },
      ],
      odd: [{ env_home: "1" }],
      sized: [{ v: "1.50" }, { v: "NaN" }],
      later: [{ v: "1.5" }, { v: "NaN" }],
    });
  });

  test("a key cannot be renamed under its stored rows", async () => {
    const { step } = await define([{ ...twins, rename: { name: "other" } }]).run();
    expect(step["erp.twins"].error).toMatch(/bronze.twins has no column other.*--full-refresh/);
  });
});
