/** Each fast path against the plain way: twins of each load take the same random batches, one without fast paths. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { REPOSITORY, RUNS_LONG_TESTS, TestProject } from "../../support/project.ts";
import { feed, march, outcome, pick, runWith, tables } from "./support.ts";

const BATCHES = [0, 1, 2, 3];
const state = fc.tuple(fc.integer({ min: 1, max: 4 }), fc.constantFrom("a", "b", null), fc.constantFrom("p", "q"));
const choice = fc.constantFrom(0, 0, 0, 1, 1, 2, null);
/** Each member has three states on different days. A batch shows one of them, or lacks the member. */
const members = fc.sample(
  fc.tuple(
    fc.uniqueArray(state, { minLength: 3, maxLength: 3, selector: ([day]) => day }),
    ...BATCHES.map(() => choice),
  ),
  { seed: 11, numRuns: 150 },
);
/** One key is null. The last batch has only keys from the middle, so that files can be skipped. */
const rowsOf = (batch) =>
  members.flatMap(([states, ...shown], id) => {
    const [day, tier, name] = states[shown[batch]] ?? [];
    const isShown = day && (batch < 3 || (id > 40 && id < 70));
    return isShown ? [[id ? id - 64 : null, Math.floor(id / 15), march(day), day % 2, tier, name]] : [];
  });

/** They only grow. Some have no time, and some a member that never comes. */
const eventsOf = (batch) =>
  Array.from({ length: 100 * (batch + 1) }, (_, n) => {
    const [id, at] = [((n * 7) % 160) - 64, n % 11 ? march(1 + (n % 5)) : null];
    return [n + 1, id, n % 10, at, march(1 + Math.floor(n / 50))];
  });

const HISTORY = "keys: [id]\nhistory: [tier]\neffective_from: at";
const lookupInto = (kind, more) => `lookups: { member_key: { dimension: ${kind}_fast, match: { id: id }, ${more} } }`;
const KINDS = {
  history: `${HISTORY}\npartition_by: [part]\nsurrogate_key: sk`,
  following_history: `${HISTORY.replace("tier", "tier, parent_key")}
lookups: { parent_key: { dimension: history_fast, match: { id: part }, carry: { name: parent_name } } }`,
  ordered_history: `${HISTORY}\norder_by: [seq]`,
  snapshot_history: `${HISTORY}\ndeletes: missing`,
  merge: "keys: [id]\npartition_by: [part]",
  feed: "keys: [id]\norder_by: [at]\ndeletes: { when: \"name = 'q' AND tier = 'a'\" }",
  snapshot: "keys: [id]\ndeletes: missing",
  groups: "load: { replace_by: [part, tier] }",
  twice: "keys: [part, seq]",
  checked: "keys: [id]\nchecks: [not_null: [part], unique: [id], expect: seq < 2]",
  ...(RUNS_LONG_TESTS && {
    growing: "keys: [sent, n]",
    looking: `keys: [n]\npartition_by: [part]\n${lookupInto("history", "as_of: at")}`,
    undated_history: "keys: [id]\nhistory: [tier]\nsurrogate_key: sk",
    whole_history: "keys: [id]\nhistory: all\neffective_from: at\ndeletes: { when: \"name = 'q' AND tier = 'a'\" }",
    keyed: "keys: [id]\nsurrogate_key: sk\ndeletes: missing",
    carrying: `keys: [n]\npartition_by: [part]\n${lookupInto("keyed", "carry: { name: name }")}`,
    newest: `load: append\npartition_by: [part]\n${lookupInto("history", "carry: { tier: tier }")}`,
    updating: "keys: [id]\norder_by: [n]",
    future: "keys: [n]",
    failing: "keys: [n]\nchecks: [expect: n <> 250]",
    repeating: "keys: [n]",
  }),
};
const past = (condition) => `SELECT * FROM src.events WHERE ${condition}`;
/** The other kinds read src.batch as it is. */
const STAGES = {
  checked: "SELECT * FROM src.batch WHERE id IS NOT NULL",
  growing: past("sent > {{ watermark(sent) }}"),
  ...Object.fromEntries(["looking", "carrying", "newest"].map((kind) => [kind, past("n > {{ watermark(n, 0) }}")])),
  updating: past("sent >= {{ watermark(sent) }}"),
  future: `SELECT * FROM (SELECT n, if(n = 150, TIMESTAMP '2999-01-01', sent) AS sent FROM src.events)
    WHERE sent > {{ watermark(sent) }}`,
  failing: "TABLE src.events",
  repeating: "SELECT if(n = 250, 1, n) AS n, id FROM src.events",
};
/** From which batch on a kind fails, and why. */
const FAULTS = { twice: [0, /duplicate/], failing: [2, /check failed/], repeating: [2, /duplicate/] };
/** Only the long form has facts, so only it takes these. */
const OF_FACTS = ["caught_up_with_watermark", "insert_past_watermark", "remembered_watermark", "rows_near_changes"];
const TWINS = Object.keys(KINDS).flatMap((kind) => [`${kind}_fast`, `${kind}_plain`]);

function fastPathNames() {
  const root = join(REPOSITORY, "templates/runtime");
  const files = readdirSync(root, { recursive: true }).filter((file) => file.endsWith(".py"));
  const sources = files.map((file) => readFileSync(join(root, file), "utf8")).join("");
  return [...sources.matchAll(/^@fast_path\ndef (\w+)/gm)].map(([, name]) => name).sort();
}

test("random batches leave the same rows, counts and errors with the fast paths as without", async () => {
  const project = new TestProject();
  const plugin = {
    file: join(REPOSITORY, "test/support/fast_path_switch.py"),
    options: { log: project.path("taken") },
  };
  project.write({ ".lakewright/local/plugins.json": JSON.stringify([plugin]) });
  for (const name of TWINS) {
    const kind = name.replace(/_[a-z]+$/, "");
    const [path, sql] = [`models/${STAGES[kind] ? "facts" : "dimensions"}/${name}`, STAGES[kind]];
    project.write({ [`${path}.yml`]: `${sql ? "" : "source: src.batch\n"}${KINDS[kind]}` });
    if (sql) project.write({ [`${path}.sql`]: sql });
  }
  await project.sql("CREATE SCHEMA src");
  for (const batch of BATCHES) {
    const events = feed("events", "n int, id int, part int, at timestamp, sent timestamp", eventsOf(batch));
    await project.sql(
      feed("batch", "id int, part int, at timestamp, seq int, tier string, name string", rowsOf(batch)),
      ...(RUNS_LONG_TESTS ? [events] : []),
    );
    const steps = await runWith(project, { clock: march(21 + batch) });
    for (const kind of Object.keys(KINDS)) {
      const [fast, plain] = ["fast", "plain"].map((way) => outcome(steps[`${kind}_${way}`]));
      const [from, fault] = FAULTS[kind] ?? [];
      if (batch >= from) expect([fast.replace("_fast", "_plain"), fast]).toEqual([plain, expect.stringMatching(fault)]);
      else expect([fast, steps[`${kind}_fast`].error], kind).toEqual([plain, null]);
      expect(steps[`${kind}_fast`].checks, kind).toEqual(steps[`${kind}_plain`].checks);
    }
  }

  // With nothing new, the plain way reads past the new watermark, and finds nothing.
  const watermarked = Object.keys(KINDS).filter((kind) => STAGES[kind]?.includes("watermark"));
  const select = watermarked.flatMap((kind) => [`${kind}_fast`, `${kind}_plain`]);
  const again = RUNS_LONG_TESTS ? await runWith(project, { select }) : {};
  for (const kind of watermarked) {
    const [fast, plain] = [again[`${kind}_fast`], again[`${kind}_plain`]];
    const status = kind === "future" ? "succeeded" : "unchanged";
    expect([fast.status, plain.status, outcome(plain)], kind).toEqual([status, "succeeded", [0, 0, 0]]);
  }

  const found = await tables(project, ...TWINS.filter((name) => !name.startsWith("twice")));
  const whole = (rows) => pick(rows, ...Object.keys(rows[0]));
  for (const kind of Object.keys(KINDS).filter((kind) => kind !== "twice")) {
    expect(found[`${kind}_fast`].length).toBeGreaterThan(kind.includes("history") ? members.length : 10);
    expect(whole(found[`${kind}_fast`]), kind).toEqual(whole(found[`${kind}_plain`]));
  }
  const expected = fastPathNames().filter((name) => RUNS_LONG_TESTS || !OF_FACTS.includes(name));
  expect([...new Set(project.read("taken").trim().split("\n"))].sort()).toEqual(expected);
});
