/** `run --requeue`, `run --var`, `freshness`, `diff`, `erase` and a large CSV file, in three runs on any stand-in. */
import { randomBytes } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { deploy } from "../../src/deploy/deploy.ts";
import { diff, erase } from "../../src/index.ts";
import { dataRemaining, filesHolding, pythonWithReaders, removalsOf } from "./erasing.ts";
import { formatFile, uploadTexts } from "./every-load.ts";
import { TestProject } from "./project.ts";
import { rowsByName } from "./rows.ts";

const ON = { target: "now" };
const AWKWARD = "x' OR '1'='1 \\ {{ y }}";

/** By type, what the large file's odd and even rows hold, and how Spark shows it. */
const TYPED = {
  string: [
    ['"é, ""😀"""', "plain"],
    ['é, "😀"', "plain"],
  ],
  "decimal(9,2)": [
    ["1.5", ""],
    ["1.50", "-"],
  ],
  double: [
    ["0.30000000000000004", "1e10"],
    ["0.30000000000000004", "1.0E10"],
  ],
  boolean: [
    ["Y", "false"],
    ["true", "false"],
  ],
  date: [
    ["0001-01-01", "9999-12-31"],
    ["0001-01-01", "9999-12-31"],
  ],
  timestamp: [
    ["1753-01-01 00:00:00", "2026-01-02T03:04:05.000006Z"],
    ["1753-01-01 00:00:00", "2026-01-02 03:04:05.000006"],
  ],
  timestamp_ntz: [
    ["2026-03-29 02:30:00", "1500-02-28 00:00:00"],
    ["2026-03-29 02:30:00", "1500-02-28 00:00:00"],
  ],
};
const NAMES = Object.keys(TYPED).map((_, at) => `c${at}`);
/** Enough for the later half to be read by column. */
const ROWS = 50_000;
const largeRow = (at) => [(at * 7919) % ROWS, ...Object.values(TYPED).map(([texts]) => texts[at % 2])].join();
const LARGE = [["id", ...NAMES].join(), ...Array.from({ length: ROWS }, (_, at) => largeRow(at))].join("\n");

const customer = (max, more) =>
  formatFile("customer", {
    keys: ["id"],
    bad_rows: { quarantine: "90%" },
    columns: { id: "int", name: { type: "string", personal: true }, visits: { type: "int", max } },
    ...more,
  });

const tickets = (last) => ({
  "models/tables/ticket.sql": `SELECT id, uuid() AS code FROM range(1, ${last + 1})
    WHERE id > {{ watermark(id, 0) }} AND {{ var("label") }} <> ''`,
});

const DEFINITIONS = {
  ...customer(9),
  ...tickets(1),
  "models/tables/ticket.yml": "load: append",
  ...formatFile("large", {
    load: "append",
    keys: ["id"],
    columns: { id: "int", ...Object.fromEntries(Object.keys(TYPED).map((type, at) => [NAMES[at], type])) },
  }),
  "models/dimensions/member.yml": "keys: [id]\nsurrogate_key: sk",
  "models/dimensions/member.sql": "SELECT id, upper(name) AS name FROM silver.customer",
  "models/facts/visit.yml": "lookups: { member_key: { dimension: member, match: { id: who } } }",
  "models/facts/visit.sql": `SELECT 2 AS who, map('label', {{ var("label") }}) AS tags`,
};

/** The other target's tables. Its member 2 has another surrogate key, which its visit points at. */
const EARLIER = {
  member: "(7, 2L, 'BOB'), (8, 3L, 'CYRUS'), (9, 6L, 'FAY') AS t(sk, id, name)",
  visit: "(2, map('label', 'usual'), 7), (2, map('label', 'usual'), 8) AS t(who, tags, member_key)",
};

const countsOf = (diffs) =>
  diffs.map(({ table, status, added, removed, changed, notes }) =>
    [table, status, added, removed, changed, ...notes].join(" "),
  );

/** Declares the tests, each of which goes on from the one before. `local` is the target on which `erase` analyses. */
export function playDayTwo(standIn, local = {}) {
  // A warm engine with one catalog may have played before.
  const [now, old] = ["now", "old"].map((name) => `${name}_${randomBytes(3).toString("hex")}_`);
  const project = new TestProject({
    ...DEFINITIONS,
    "lakewright.yml": `name: demo
vars: { label: usual }
targets:
  local: ${JSON.stringify({ platform: "local", ...local })}
  now: ${standIn.target({ schema_prefix: now })}
  old: ${standIn.target({ schema_prefix: old })}`,
  });
  const rowsOf = (queries) => rowsByName((sql) => standIn.sql(sql), queries);
  const people = {
    customer: `TABLE ${now}silver.customer`,
    left: `SELECT record FROM ${now}silver.customer_quarantine`,
    member: `SELECT id, name FROM ${now}gold.member WHERE sk > 0`,
    visit: `SELECT id, tags.label FROM ${now}gold.visit JOIN ${now}gold.member ON sk = member_key`,
  };
  const traces = () => filesHolding(python, standIn.file(), "Zelda", "ZELDA");
  let python, first, second;

  beforeAll(async () => {
    python = await pythonWithReaders();
    await deploy(project.load(), ON);
    const texts = {
      "a.csv": "id,name,visits\n2,Bob,1\n918273,Zelda,20\n3,Cy,30\n4,Di,400\n918273,Zelda,x\n",
      "b.csv": "id,name,visits\n3,Cy,3\n",
    };
    await uploadTexts(project, "customer", texts, ON);
    await uploadTexts(project, "large", { "a.csv": LARGE }, ON);
    first = await project.runOk(ON);
    await deploy(project.write({ ...customer(99, { freshness: { fail: "1s" } }), ...tickets(2) }).load(), ON);
    second = await project.run({ ...ON, requeue: true, vars: { label: AWKWARD }, exclude: ["large"] });
  });

  test("a large file has the same values in the rows that are read by column", async () => {
    expect(first.step.large).toMatchObject({ inserted: ROWS, notes: [] });
    const shown = NAMES.map((name) => `string(${name}) AS ${name}`);
    const { large } = await rowsOf({
      large: `SELECT ${shown}, count(DISTINCT id) FROM ${now}silver.large GROUP BY ALL`,
    });
    const expected = [0, 1].map((at) => [...Object.values(TYPED).map(([, texts]) => texts[at]), ROWS / 2].join("|"));
    expect(large).toEqual(expected.sort());
  });

  test("a run requeues the mended rows, takes a variable, and fails for a silent supplier", async () => {
    expect(second.steps.map(({ error }) => error).filter(Boolean)).toEqual([]);
    expect(second.step.customer.requeued).toEqual({ loaded: 1, superseded: 1, remaining: 2 });
    expect(second).toMatchObject({
      status: "failed",
      freshness: [{ name: "customer", status: "failed", last_rows_at: first.started_at }],
    });
    const logged = `SELECT get_json_object(details, '$.vars.label') FROM ${now}lakewright.runs`;
    expect(await rowsOf({ ...people, logged })).toEqual({
      customer: ["2|Bob|1", "3|Cy|3", "918273|Zelda|20"],
      left: ["4,Di,400", "918273,Zelda,x"],
      member: ["2|BOB", "3|CY", "918273|ZELDA"],
      visit: [`2|${AWKWARD}`],
      logged: ["-", AWKWARD],
    });
  });

  test("diff --run shows what that run changed", async () => {
    const found = await diff(project.load(), { ...ON, run: second.run });
    expect(countsOf(found)).toEqual([
      "gold.member differs 1 0 0",
      "gold.ticket differs 1 0 0",
      "gold.visit differs 1 1 0",
      "silver.customer differs 1 0 0",
      "silver.large same 0 0 0",
    ]);
    expect(found[3].samples).toMatchObject([{ key: { id: "918273" }, after: { name: "[personal]", visits: "20" } }]);
  });

  test("erase leaves no byte of the person", async () => {
    expect(traces()).not.toEqual([]);
    const done = await erase(project.load(), { ...ON, entity: "customer", key: { id: 918273 } });
    expect(removalsOf(done)).toEqual(
      expect.arrayContaining([
        "silver.customer delete 1",
        "silver.customer_quarantine delete 1",
        "gold.member blank 1",
      ]),
    );
    expect(dataRemaining(done)).toEqual([expect.stringMatching(/^gold\.visit: .* come from another source/)]);
    expect(traces()).toEqual([]);
  });

  test("the next run leaves the person out of a delivery, and doubles no row of the backfill", async () => {
    await uploadTexts(project, "customer", { "c.csv": "id,name,visits\n918273,Zelda,1\n5,Ed,5\n" }, ON);
    const third = await project.runOk({ ...ON, exclude: ["large"] });
    expect(third.freshness).toMatchObject([{ status: "passed" }]);
    expect(traces()).toEqual([]);
    expect(await rowsOf({ ...people, ticket: `SELECT id FROM ${now}gold.ticket` })).toEqual({
      ticket: ["1", "2"],
      customer: ["2|Bob|1", "3|Cy|3", "5|Ed|5"],
      left: ["4,Di,400"],
      member: ["2|BOB", "3|CY", "5|ED", "918273|-"],
      visit: ["2|usual"],
    });
  });

  test("diff --against goes by key and by member, whatever the surrogate keys", async () => {
    await standIn.sql(`CREATE SCHEMA ${old}gold`);
    for (const [name, rows] of Object.entries(EARLIER))
      await standIn.sql(`CREATE VIEW ${old}gold.${name} AS SELECT * FROM VALUES ${rows}`);
    const found = await diff(project.load(), { ...ON, against: "old", select: ["member", "visit"] });
    expect(countsOf(found)).toEqual(["gold.member differs 2 1 1", "gold.visit differs 0 1 0"]);
    expect(found[1].samples).toMatchObject([{ change: "removed", before: { member_key: '{"id":3}' } }]);
  });
}
