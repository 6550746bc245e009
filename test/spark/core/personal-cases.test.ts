/** Masking where a value takes a rarer way: parts, seeds, lookups, histories, conversions, exports and notebooks. */
import { expect, test } from "vitest";
import { RUNS_LONG_TESTS, TestProject } from "../../support/project.ts";

test.runIf(RUNS_LONG_TESTS)("each error says where, and has no personal value", async () => {
  const marked = "columns: { name: { personal: true } }";
  const project = new TestProject({
    "models/formats/feed.yml": `csv: { header: false }
parts:
  person: { when: { at: 1, is: P }, keys: [name], columns: { kind: string, name: { type: string, personal: true } } }
  town: { when: { at: 1, is: T }, columns: { kind: string, size: int } }`,
    "files/landing/feed_1.csv": "P,canary\nP,canary\nT,big\nX,canary\n",
    "models/seeds/staff.csv": "id,born\n1,canary\n",
    "models/seeds/staff.yml": "columns: { born: { type: date, personal: true } }",
    "models/exports/erp.yml": `url: 'jdbc:derby:memory:erp'\nseed: erp.sql
tables: [{ name: twice, keys: [name], rename: { name: who }, personal: [name] }, { name: typo, personal: [nmae] }]`,
    "files/erp.sql": `CREATE TABLE twice (name VARCHAR(9)); INSERT INTO twice VALUES ('canary'), ('canary');
      CREATE TABLE typo (name INT); INSERT INTO typo VALUES (1);`,
    "models/dimensions/member.sql":
      "SELECT concat('can', 'ary', id) AS name, 'Oslo' AS town, 'can' || 'ary' AS mail FROM range(2)",
    "models/dimensions/member.yml":
      "keys: [name]\nsurrogate_key: sk\ncolumns: { name: { personal: true }, mail: { personal: true } }",
    "models/facts/several.sql": "SELECT 'can' || 'ary' AS address",
    "models/facts/several.yml": "lookups: { sk: { dimension: member, match: { mail: address } } }",
    "models/facts/none.sql": "SELECT 'can' || 'ary9' AS buyer, 5 AS amount",
    "models/facts/none.yml": "lookups: { sk: { dimension: member, match: { name: buyer }, missing: fail } }",
    "models/dimensions/tied.sql": "SELECT mail, name, DATE '2026-01-01' AS since FROM gold.member WHERE sk > 0",
    "models/dimensions/tied.yml": "keys: [mail]\nhistory: all\neffective_from: since",
    "models/tables/raised.sql": "SELECT raise_error(name) IS NULL AS x FROM gold.member WHERE sk > 0",
    "models/tables/coded.py": "raise ValueError('can' + 'ary')",
    "models/tables/coded.yml": "depends_on: [member]",
    "models/tables/kept.sql": "SELECT 1 AS id, 'can' || 'ary' AS name",
    "models/tables/kept.yml": `keys: [id]\n${marked}`,
    "models/tables/latest.sql": "SELECT name FROM gold.kept WHERE name > {{ watermark(name, '') }}",
    "models/tables/latest.yml": "load: append",
  });
  const first = await project.run();
  const output = project.read(".lakewright/local/last-run.log");
  const marks = await project.runOk({ select: ["latest"], force: true });
  project.write({
    "models/tables/kept.sql": "SELECT 1 AS id, 2 AS name",
    "models/tables/kept.yml": "keys: [id]\ncolumns: { name: { personal: true, convert: true } }",
  });
  const converting = await project.run({ select: ["kept"] });

  const errors = Object.fromEntries(
    [...first.steps, ...converting.steps].flatMap(({ name, error }) => (error ? [[name, error]] : [])),
  );
  expect(errors).toEqual({
    staff: expect.stringContaining('staff.csv:2: born "[personal]"'),
    "erp.twice": expect.stringContaining("who=[personal] (2 rows)"),
    several: expect.stringMatching(/mail=\[personal\] fits more than one member.*name=\[personal\]/),
    none: expect.stringContaining("buyer=[personal], amount=5"),
    tied: expect.stringContaining("mail=[personal], since=2026-01-01"),
    raised: expect.stringContaining("[USER_RAISED_EXCEPTION]"),
    coded: expect.stringContaining("The stage notebook failed: ValueError."),
    kept: expect.stringContaining("name=[personal], id=1"),
  });
  expect(first.step.feed.files[0].problems.map(({ line, value }) => [line, value])).toEqual([
    [2, "[personal]"],
    [3, "big"],
    [4, "[personal]"],
  ]);
  expect(marks.step.latest.watermark).toBe("[personal]");
  expect(first.step["erp.typo"].notes).toContainEqual(expect.stringContaining("nmae is marked personal"));
  const duplicates = project.read("files/processed/error_columns/duplicaterecords_feed_1.csv");
  expect(JSON.stringify([first, marks, converting, duplicates, output]).match(/.{0,80}canary.{0,80}/g)).toBeNull();
});
