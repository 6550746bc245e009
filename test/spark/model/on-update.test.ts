/** Random rows of many keys fall into batches and files at random. Each table must equal what the rules make of them all. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { longTest } from "../../support/project.ts";
import { land, projectOf, rowsOf } from "../intake/landing.ts";
import { columnsWith, tableAfterRules } from "../series/column-rules.ts";
import { feed, outcome } from "./support.ts";

const RULES = { plain: "overwrite", opened: "keep_first", town: "ignore_null", zip: "ignore_null", batch: "on_change" };
const { batch, ...STEADY } = RULES;
const FILES = [0, 1, 2, 3, 4, 5];
const inRun = (run) => FILES.filter((file) => file >> 1 === run);

const value = fc.constantFrom("a", "a", "b", null, null);
const event = fc.record({
  at: fc.integer({ min: 1, max: 12 }),
  file: fc.constantFrom(...FILES),
  plain: fc.constantFrom("p", "p", "p", "p", null),
  opened: value,
  town: value,
  zip: fc.constantFrom("z", null, null),
  deletes: fc.constantFrom(false, false, false, false, false, true),
});
/** A key's rows may tie, but not within a run. One key is null. */
const events = fc.uniqueArray(event, { minLength: 1, maxLength: 9, selector: ({ at, file }) => `${at} ${file >> 1}` });
const ROWS = fc
  .sample(fc.noBias(events), { seed: 18, numRuns: 400 })
  .flatMap((rows, id) => rows.map((row, number) => ({ ...row, id: id || null, batch: number })))
  .sort((a, b) => a.file - b.file);

const isFirstIn = (batchOf) => (row) => row === ROWS.find((it) => it.id === row.id && batchOf(it) === batchOf(row));
const ONE_A_RUN = ROWS.filter(isFirstIn(({ file }) => file >> 1));
const ONE_A_FILE = ROWS.filter(isFirstIn(({ file }) => file)).filter(({ id }) => id);
/** Only `feed` and `shared` take part in the first run. */
const later = (rows) => rows.filter(({ file }) => file >> 1 > 0);
const byTime = ({ at }) => at;
const live = (rows) => rows.map((row) => ({ ...row, deletes: false }));

/** Of the two formats of one table, each takes every other file, and lacks a column. Only one has a flag. */
const SHARED = ROWS.filter(({ id }) => id).map(({ plain, zip, ...row }) =>
  row.file % 2 ? { ...row, zip, deletes: false } : { ...row, plain, flag: "false" },
);

/** A snapshot deletes the keys that it lacks. */
const SNAPSHOTS = [...inRun(1), ...inRun(2)].flatMap((file) =>
  [...new Set(ONE_A_FILE.map(({ id }) => id))].map(
    (id) => live(ONE_A_FILE).find((row) => row.id === id && row.file === file) ?? { id, deletes: true },
  ),
);

const NAMES = ["id", "at", ...Object.keys(RULES)];
const EXPECTED = {
  "gold.feed": tableAfterRules(ROWS, RULES, byTime),
  "gold.member": tableAfterRules(live(later(ROWS)), { ...STEADY, batch: "overwrite" }, byTime),
  "gold.unordered": tableAfterRules(later(ONE_A_RUN), RULES),
  "silver.shared": tableAfterRules(SHARED, { ...RULES, flag: "overwrite" }, byTime),
  "silver.snapshot": tableAfterRules(SNAPSHOTS, RULES),
};

function format(names, more) {
  const column = (name) => ({ type: ["id", "at", "batch"].includes(name) ? "int" : "string", on_update: RULES[name] });
  return { keys: ["id"], columns: Object.fromEntries(names.map((name) => [name, column(name)])), ...more };
}
const without = (name) => NAMES.filter((other) => other !== name);
const FLAGGED = { deletes: { when: "deletes = 'true'" } };
const FORMATS = {
  even: format([...without("zip"), "deletes"], { table: "silver.shared", order_by: ["at"], ...FLAGGED }),
  odd: format(without("plain"), { table: "silver.shared", order_by: ["at"] }),
  snapshot: format(without("at"), { deletes: "missing" }),
};

const staged = (source, more) => JSON.stringify({ source, keys: ["id"], ...more });
const STAGED = {
  "models/tables/feed.yml": staged("src.rows", { order_by: ["at"], columns: columnsWith(RULES), ...FLAGGED }),
  "models/dimensions/member.yml": staged("src.rows", {
    order_by: ["at"],
    surrogate_key: "sk",
    on_update: "ignore_null",
    columns: columnsWith({ plain: "overwrite", opened: "keep_first", batch: "overwrite" }),
  }),
  "models/facts/unordered.yml": staged("src.single", {
    columns: columnsWith({ ...RULES, at: "on_change", deletes: "on_change" }),
    checks: [{ max_deleted: "90%" }],
    ...FLAGGED,
  }),
};

const show = (rows, names) => rows.map((row) => names.map((name) => row[name] ?? "-").join("|")).sort();
const shownIn = (table) => (/unordered|snapshot/.test(table) ? without("at") : NAMES);

async function expectTables(project) {
  const each = (made) => Object.fromEntries(Object.keys(EXPECTED).map((table) => [table, made(table)]));
  const query = (table) => `SELECT ${shownIn(table)} FROM ${table} ${table === "gold.member" ? "WHERE sk > 0" : ""}`;
  expect(await rowsOf(project, each(query))).toEqual(each((table) => show(EXPECTED[table], shownIn(table))));
}

function offer(project, run) {
  const columns = "id int, at int, plain string, opened string, town string, zip string, batch int, deletes string";
  const values = (all) => all.map((row) => [...NAMES, "deletes"].map((name) => row[name]));
  const ofRun = (all) => all.filter(({ file }) => file >> 1 === run);
  return project.sql(feed("rows", columns, values(ofRun(ROWS))), feed("single", columns, values(ofRun(ONE_A_RUN))));
}

function landFile(project, name, file, rows) {
  const names = Object.keys(FORMATS[name].columns);
  const lines = rows.filter((row) => row.file === file).map((row) => names.map((column) => row[column] ?? ""));
  land(project, { [`${name}_${file}.csv`]: [names, ...lines].join("\n") });
}

longTest(
  "late rows, deletes, returns and ties give what the rows give in their order; so do a repeat and a rebuild",
  async () => {
    const project = projectOf(FORMATS, STAGED);
    await project.sql("CREATE SCHEMA src");
    for (const run of [0, 1, 2]) {
      await offer(project, run);
      for (const file of inRun(run)) {
        landFile(project, file % 2 ? "odd" : "even", file, SHARED);
        if (run > 0) landFile(project, "snapshot", file, ONE_A_FILE);
      }
      const { steps } = await project.runOk(run > 0 ? {} : { select: ["feed", "even", "odd"] });
      expect(steps.flatMap(({ notes }) => notes).filter((note) => /lack|lost/.test(note))).toEqual([]);
    }
    await expectTables(project);

    const again = await project.runOk({ select: ["feed", "member"], force: true });
    expect(again.steps.map(outcome)).toEqual(Array(2).fill([0, 0, 0]));
    await project.runOk({ select: ["odd", "snapshot"], fullRefresh: true });
    await expectTables(project);
  },
);

test("rows whose order or meaning is in doubt are refused", async () => {
  const rules = "keys: [id]\non_update: ignore_null\n";
  const cases = {
    unordered: ["", "(1, 1, 1, 1), (1, 2, 1, 1)", /id=1 \(2 rows\).*add `order_by`/],
    tied: ["order_by: [at]", "(1, 1, 1, 1), (1, 1, 2, 1), (1, 2, 1, 1)", /id=1, at=1 \(2 rows\).*tie on `order_by`/],
    joint: [
      "order_by: [at]\ndeletes: { when: a = 1 AND b = 1 }",
      "(1, 1, 1, NULL), (1, 2, NULL, 1)",
      /several rows together meet deletes.when.*"id":1/,
    ],
    misspelt: ["columns: { c: { on_update: keep_first } }", "(1, 1, 1, 1)", /c is named in `on_update`/],
  };
  const files = Object.entries(cases).flatMap(([name, [more, rows]]) => [
    [`models/tables/${name}.yml`, rules + more],
    [`models/tables/${name}.sql`, `SELECT * FROM VALUES ${rows} AS t(id, at, a, b)`],
  ]);
  const { step } = await projectOf({}, Object.fromEntries(files)).run();
  for (const [name, [, , message]] of Object.entries(cases))
    expect([step[name].error, step[name].writes]).toEqual([expect.stringMatching(message), []]);
});
