/** Masking in a run, and `diff` between two targets. Views stand in for tables where they can, as they cost no commit. */
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { simpleParser } from "mailparser";
import { SMTPServer } from "smtp-server";
import { expect, onTestFinished, test } from "vitest";
import { TableDiff } from "../../../src/contract/diff.ts";
import { report } from "../../../src/report/report.ts";
import { diff } from "../../../src/run/diff/diff.ts";
import { check } from "../../../src/verify/check.ts";
import { TestProject } from "../../support/project.ts";

const textsUnder = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => [name, readFileSync(join(parentPath, name), "utf8")]);

test("no personal value reaches a result, the log, a mail, a file's report or the page", async () => {
  const mails = [];
  const smtp = new SMTPServer({
    authOptional: true,
    disableReverseLookup: true,
    disabledCommands: ["STARTTLS"],
    onData: (stream, _, done) => simpleParser(stream).then((mail) => done(void mails.push(mail))),
  });
  await once(smtp.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => smtp.close());
  const project = new TestProject({
    "lakewright.yml": `name: demo
notify: { email: { to: [team@example.com], from: lake@example.com, smtp: { host: 127.0.0.1, port: ${smtp.server.address().port} } } }`,
    "models/formats/person.yml": `keys: [mail]
columns: { mail: { type: string, personal: true }, born: { type: date, header: Birthday, personal: true }, age: int }`,
    "files/landing/person_1.csv":
      "mail,Birthday,age\ncanary1,canary2,1\ncanary1,1987-01-01,old\ncanary3,1987-01-01,3,4\ncanary4,,5\n",
    "models/tables/staff.sql": "SELECT * FROM hr.staff",
    "models/tables/staff.yml": "load: view\ncolumns: { name: { personal: true } }",
    "models/tables/cast.sql": "SELECT CAST(name AS INT) AS n FROM gold.staff",
    "models/tables/twice.sql": "SELECT upper(name) AS who, town FROM gold.staff",
    "models/tables/twice.yml": "keys: [who, town]",
    "models/tables/checked.sql": "SELECT name AS who, town FROM gold.staff",
    "models/tables/checked.yml": `checks: [{ expect: town = 'Bern' }, { no_rows: "SELECT name AS x, name AS x FROM gold.staff" }]`,
  });
  await project.sql(
    "CREATE SCHEMA hr",
    "CREATE VIEW hr.staff AS SELECT concat('can', 'ary''s', id div 2) AS name, 'Oslo' AS town FROM range(0, 2, 1, 1)",
  );
  const checked = await check(project.load(), [project.path("files/landing/person_1.csv")], {});
  const result = await project.run();

  const { problems } = result.step.person.files[0];
  expect(problems.map(({ line, column, value }) => [line, column, value])).toEqual([
    [2, "Birthday", "[personal]"],
    [3, "age", "old"],
    [3, "mail", "[personal]"],
    [4, null, "[personal]"],
  ]);
  expect(result.step.cast.error).toMatch(/cast\.sql: \[CAST_INVALID_INPUT\].*"STRING".*"INT", in CAST\(name AS INT\)/);
  expect(result.step.twice.error).toContain("who=[personal], town=Oslo (2 rows)");
  expect(result.step.checked.checks.map(({ samples }) => samples[0])).toEqual([
    { who: "[personal]", town: "Oslo" },
    { x_1: "[personal]", x_2: "[personal]" },
  ]);

  const places = {
    result,
    checked,
    mails: mails.map(({ text, attachments }) => [text, ...attachments.map(({ content }) => content.toString())]),
    // All but the rejected file itself.
    files: textsUnder(project.path("files")).filter(([name]) => name !== "person_1.csv"),
    output: project.read(".lakewright/local/last-run.log"),
    log: await project.rows(
      ["runs", "steps", "files"].map((name) => `SELECT to_json(struct(*)) FROM lakewright.${name}`).join(" UNION ALL "),
    ),
    page: (await report(project.load(), {})).html,
  };
  for (const [place, content] of Object.entries(places)) {
    expect(JSON.stringify(content), place).toContain("[personal]");
    expect(JSON.stringify(content).match(/.{0,80}(canary|1987-01).{0,80}/gi), place).toBeNull();
  }
});

test("diff matches rows by key, by version and as multisets, and tells each difference and no other", async () => {
  const project = new TestProject({
    "lakewright.yml": `name: demo
targets: { old: { platform: local, schema_prefix: old_ }, unused: { platform: local, schema_prefix: unused_ } }`,
    "models/tables/odd.yml": "keys: [id]\ncolumns: { city: { was: town }, name: { personal: true } }",
    "models/tables/bag.yml": "load: append",
    "models/tables/fresh.yml": "load: append",
    "models/dimensions/member.yml": "keys: [id]\nsurrogate_key: member_key\nhistory: all\neffective_from: since",
    "models/facts/sale.yml": "keys: [id]\nlookups: { member_key: { dimension: member, match: { id: member } } }",
  });
  const nested = (entries) => `array(named_struct('m', map(${entries})))`;
  const [january, june] = ["DATE '2026-01-01'", "DATE '2026-06-01'"];
  const views = {
    "old_gold.odd": `(1, 'a', 'x', double('NaN'), ${nested("'a', 1, 'b', NULL")}, 1, 0), (2, 'a', 'x', NULL, ${nested("'a', NULL")}, 1, 0),
      (NULL, '', 'canary', 0, NULL, 1, 0), (4, 'a', 'x', 0, NULL, 1, 0) AS t(id, town, name, x, deep, n, gone)`,
    "gold.odd": `(1, 'a', 'x', double('NaN'), ${nested("'b', NULL, 'a', 1")}, 1.0, 0), (2, 'A', 'x', NULL, ${nested("'b', NULL")}, 1.0, 0),
      (NULL, NULL, 'canary ', 0, NULL, 1.5, 0), (5, 'a', 'canary', 0, NULL, 1.0, 0) AS t(id, city, name, x, deep, n, more)`,
    "old_gold.bag": "('a', 'bc'), ('x', NULL), ('x', NULL), ('x', NULL) AS t(p, q)",
    "gold.bag": "('ab', 'c'), ('x', NULL) AS t(p, q)",
    "gold.fresh": "(1), (1) AS t(id)",
    "old_gold.member": `(-1, NULL, NULL, ${january}), (1, 7, 'a', ${january}), (2, 7, 'b', ${june}), (3, 8, 'c', ${january}) AS t(member_key, id, tier, valid_from)`,
    "gold.member": `(-1, NULL, NULL, ${january}), (2, 7, 'a', ${january}), (3, 7, 'B', ${june}), (1, 8, 'c', ${january}) AS t(member_key, id, tier, valid_from)`,
    "old_gold.sale": "(1, 1), (2, 3), (3, 2), (4, -1) AS t(id, member_key)",
    "gold.sale": "(1, 2), (2, 1), (3, 2), (4, -1) AS t(id, member_key)",
  };
  await project.sql(
    ...["gold", "old_gold"].map((schema) => `CREATE SCHEMA ${schema}`),
    ...Object.entries(views).map(([name, rows]) => `CREATE VIEW ${name} AS SELECT * FROM VALUES ${rows}`),
  );
  const found = await diff(project.load(), { against: "old" });
  const [bag, fresh, member, odd, sale] = found.map((table) => TableDiff.parse(table));

  expect(
    found.map(({ table, status, added, removed, changed, notes }) => [
      table,
      status,
      added,
      removed,
      changed,
      ...notes,
    ]),
  ).toEqual([
    ["gold.bag", "differs", 1, 3, 0],
    ["gold.fresh", "added", 2, 0, 0],
    ["gold.member", "differs", 0, 0, 1],
    ["gold.odd", "differs", 1, 1, 2],
    ["gold.sale", "differs", 0, 0, 1],
  ]);
  expect(bag.samples.at(-1)).toEqual({ change: "removed", key: {}, before: { p: "x", q: null }, after: {}, rows: 2 });
  expect(fresh.samples).toEqual([]);
  expect(member.samples).toMatchObject([{ key: { id: "7", valid_from: "2026-06-01" }, after: { tier: "B" } }]);
  expect(odd.columns).toEqual({ city: 2, name: 1, deep: 1, n: 1 });
  expect(odd.schema.map(Object.values)).toEqual([
    ["city", "renamed", "town", "city"],
    ["n", "retyped", "int", "decimal(2,1)"],
    ["more", "added", null, "int"],
    ["gone", "dropped", "int", null],
  ]);
  expect(odd.samples[0]).toMatchObject({
    key: { id: null },
    before: { city: "", name: "[personal]", n: "1" },
    after: { city: null, name: "[personal]", n: "1.5" },
  });
  // The same number, which stands for another version.
  expect(sale.samples).toMatchObject([
    {
      key: { id: "3" },
      before: { member_key: '{"id":7,"valid_from":"2026-06-01"}' },
      after: { member_key: '{"id":7,"valid_from":"2026-01-01"}' },
    },
  ]);
  expect(JSON.stringify(found)).not.toContain("canary");
  expect(textsUnder(project.path("files")).filter(([, text]) => text.includes("samples"))).toEqual([]);
  await expect(diff(project.load(), { against: "unused" })).rejects.toThrow("local cannot reach the tables of unused");
});
