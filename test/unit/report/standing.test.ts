import { rmSync } from "node:fs";
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { runText } from "../../../src/cli/show-run.ts";
import { standing, standingAfter } from "../../../src/run/standing/standing.ts";
import { status } from "../../../src/run/status.ts";
import { TestProject } from "../../support/project.ts";
import { failed, lease, runFile, runId, STATE, skipped } from "./fixtures.ts";

const MODELS = {
  "models/formats/feed.yml": "freshness: { warn: 26h, fail: 3d }\ncolumns: { id: int }",
  "models/tables/a.sql": "SELECT * FROM silver.feed",
  "models/tables/b.sql": "SELECT * FROM gold.a",
  "models/tables/c.sql": "SELECT 1 AS id",
};
const ALL_WELL = { feed: {}, a: {}, b: {}, c: {} };
const A_FAILS = { ...ALL_WELL, a: failed("No such column."), b: skipped("a") };
const UNCHANGED = { status: "unchanged" };
const WARNED = { checks: [{ check: "unique(id)", status: "warned", message: "2 rows" }] };
const file = (outcome) => ({ files: [{ name: "x.csv", outcome, rows: 1, problems: [] }] });

/** Each run is its steps by name, with the run's own fields under `run`. They start on 1 March, a day apart. */
function afterRuns(runs, models = MODELS) {
  const project = new TestProject(models);
  for (const [index, run] of runs.entries()) addRun(project, index + 1, run);
  return project;
}

function addRun(project, day, { run, ...steps }) {
  const listed = Object.entries(steps).map(([name, fields]) => [name, 0, 1, fields]);
  const hasFailed = Object.values(steps).some(({ status }) => status === "failed");
  project.write(runFile(day, listed, { status: hasFailed ? "failed" : "succeeded", ...run }));
}

async function faultsOf(project) {
  const { entities, others } = await standing(project.load());
  const faulty = [...entities, ...others].filter(({ state }) => state !== "ok");
  return Object.fromEntries(faulty.map(({ name, state }) => [name, state]));
}

afterEach(() => vi.useRealTimers());

const HELD = { a: "failing", b: "held_back" };
const restored = { writes: [{ table: "local.gold.a", version_before: 2, version_after: 3 }] };

test.each([
  ["a failure outlasts a run of another entity", [A_FAILS, { c: {} }], HELD],
  ["and a success downstream", [A_FAILS, { b: {} }], HELD],
  ["and a run that skips it", [A_FAILS, { feed: {}, a: skipped("feed") }], HELD],
  ...["diff", "erase", "maintain", "test", "rollback preview"].map((action) => [
    `and ${action}`,
    [A_FAILS, { a: {}, b: {}, run: { action } }],
    HELD,
  ]),
  ["a success clears it, but not what was skipped", [A_FAILS, { a: {} }], { b: "held_back" }],
  ["a whole run clears all", [A_FAILS, ALL_WELL], {}],
  ["a killed run fails what it was doing", [ALL_WELL, { a: { status: "running" }, run: { status: "running" } }], HELD],
  ["a warning outlasts runs that load nothing", [{ ...ALL_WELL, c: WARNED }, { c: UNCHANGED }], { c: "warned" }],
  ["but not a clean load", [{ ...ALL_WELL, c: WARNED }, { c: {} }], {}],
  ["a rejection lasts", [{ ...ALL_WELL, feed: file("error_types") }, { feed: UNCHANGED }], { feed: "rejected" }],
  ["until a file loads", [{ ...ALL_WELL, feed: file("error_types") }, { feed: file("loaded") }], {}],
  ["new rows leave readers behind", [ALL_WELL, { feed: { inserted: 1 } }], { a: "behind", b: "behind" }],
  ["a rollback", [ALL_WELL, { rollback: restored, run: { action: "rollback" } }], { a: "rolled_back", b: "behind" }],
  ["what never ran", [{ feed: {}, a: {}, b: {} }], { c: "not_run" }],
  ["a hook holds nothing back", [{ ...ALL_WELL, "after a 2": failed("No.") }, { c: {} }], { a: "failing" }],
  [
    "and is cleared by its success",
    [
      { ...ALL_WELL, "after a": failed("No.") },
      { c: {}, "after a": {} },
    ],
    {},
  ],
  ["or once it is no longer due", [{ ...ALL_WELL, "after a": failed("No.") }, ALL_WELL], {}],
  ["a failed scenario is none", [ALL_WELL, { "keeps history": failed("No."), run: { action: "test" } }], {}],
  ["grants", [{ ...ALL_WELL, "table grants": failed("No.") }, { c: {} }], { "table grants": "failing" }],
])("%s", async (_, runs, expected) => expect(await faultsOf(afterRuns(runs))).toEqual(expected));

const TWO_TABLES = { "erp.S.A": failed("Gone."), "erp.S.B": {} };

test.each([
  ["a run of another table", { "erp.S.B": {}, run: { some_tables_of: ["erp"] } }, { erp: "failing" }],
  ["its own success", { "erp.S.A": {}, run: { some_tables_of: ["erp"] } }, {}],
  ["a whole run that no longer has it", { "erp.S.B": {} }, {}],
])("an export's failing table, after %s", async (_, later, expected) => {
  const models = { "models/exports/erp.yml": "url: jdbc:postgresql://db.example.com/erp\ntables: [S.*]" };
  expect(await faultsOf(afterRuns([TWO_TABLES, later], models))).toEqual(expected);
});

test("a retry that is still going on clears nothing", async () => {
  const going = { a: { status: "running" }, c: { status: "waiting" }, run: { status: "running" } };
  expect(await faultsOf(afterRuns([A_FAILS, going]).write(lease(2)))).toEqual({ ...HELD, c: "waiting" });
});

test.each([
  ["2026-03-02T06:00Z", {}],
  ["2026-03-02T08:00Z", { feed: "late" }],
  ["2026-03-04T06:00Z", { feed: "stale" }],
])("a source ages with no run to look at it: %s", async (now, expected) => {
  vi.useFakeTimers({ now: new Date(now), toFake: ["Date"] });
  const freshness = [{ name: "feed", status: "passed", since: "2026-03-01T05:00:00.000Z", last_rows_at: null }];
  expect(await faultsOf(afterRuns([{ ...ALL_WELL, run: { freshness } }]))).toEqual(expected);
});

test("a failure keeps its first time and its last error behind 150 runs, which are then not read again", async () => {
  const project = afterRuns([ALL_WELL, A_FAILS, { a: failed("Still.") }, ...Array(150).fill({ c: {} })]);
  const concerns = [{ state: "failing", why: "Still.", since: "2026-03-02T05:00:00.000Z", run: runId(3) }];
  const first = await standing(project.load());
  expect(first.entities[0]).toMatchObject({ name: "a", concerns, holds_back: ["b"] });
  addRun(project, 50, ALL_WELL);
  expect(await standing(project.load())).toEqual(first);
});

test("leaving out the runs that are spent changes nothing", async () => {
  const step = fc.constantFrom(
    {},
    { inserted: 1 },
    UNCHANGED,
    WARNED,
    failed("No."),
    skipped("a"),
    file("error_types"),
  );
  const run = fc.record({ feed: step, a: step, b: step, c: step, "after a": step }, { requiredKeys: [] });
  const holds = async (earlier, later) => {
    const project = afterRuns([...earlier, ...Array(25).fill({})]);
    const loaded = project.load();
    await standing(loaded);
    for (const [index, one] of later.entries()) addRun(project, 50 + index, one);
    const quick = await standing(loaded);
    rmSync(project.path(".lakewright/spent-runs"), { recursive: true });
    expect(quick).toEqual(await standing(loaded));
  };
  const series = fc.asyncProperty(
    fc.array(run, { minLength: 8, maxLength: 12 }),
    fc.array(run, { maxLength: 2 }),
    holds,
  );
  await fc.assert(series, { seed: 1, numRuns: 15 });
});

test("the summary of a run says what is still failing, and counts warnings", async () => {
  const warned = { checks: [...WARNED.checks, { check: "not_null(id)", status: "warned", message: "1 row" }] };
  const project = afterRuns([A_FAILS, { c: warned }]).load();
  const result = await status(project);
  expect(
    runText(result, await standingAfter(project, {}, result))
      .split("\n")
      .slice(2),
  ).toEqual([
    `Run ${runId(2)} on local: succeeded with 2 warnings after 1.0 s (1 succeeded)`,
    "The warehouse on local: 1 failing, 1 held back, 1 with warnings, 1 up to date",
    "  a: failing since 2026-03-01 05:00 UTC",
    "    No such column.",
    "    It holds back b.",
    "Next: Mend what failed in an earlier run, then run `lakewright run -s a+`.",
  ]);
});

test("the summary shows an inferred member on its dimension's line", async () => {
  const project = afterRuns([{ a: UNCHANGED, b: { notes: ["Inferred 1 member of gold.a."] }, c: UNCHANGED }]).load();
  const text = runText(await status(project), undefined, project);
  expect(text).toMatch(/^succeeded +a .* 1 inferred$/m);
  expect(text).toMatch(/^unchanged +c /m);
  expect(text).toContain("(2 succeeded, 1 unchanged)");
});

test("the summary of a format with parts counts their rows, and proposes no query of its quarantine", async () => {
  const models = {
    "models/formats/wire.yml": `bad_rows: { quarantine: 5% }
parts:
  head: { when: { at: 1, is: H }, load: append, columns: { kind: string } }
  line: { when: { at: 1, is: L }, load: append, columns: { kind: string } }`,
  };
  const wrote = (table, more) => ({ kind: "format", writes: [{ table: `local.silver.${table}` }], ...more });
  const textAfter = async (run) => {
    const project = afterRuns([run], models).load();
    return runText(await status(project), undefined, project);
  };
  const wire = wrote("wire_quarantine");
  const text = await textAfter({ head: wrote("head", { inserted: 1 }), line: wrote("line", { inserted: 2 }), wire });
  expect(text).toMatch(/^succeeded +wire .* in its parts: 3 inserted$/m);
  expect(text).toContain("SELECT * FROM silver.line LIMIT");
  expect(await textAfter({ wire })).not.toContain("Next:");
});

test("only a step that loads rows is said to have changed none", async () => {
  const project = afterRuns([{ a: {}, b: { kind: "test" }, grants: {} }]).load();
  const lines = runText(await status(project)).split("\n");
  expect(lines.filter((line) => line.includes("no rows changed"))).toEqual([expect.stringMatching(/^succeeded +a /)]);
});

test("the summary puts skipped steps after their cause, and counts the earlier warnings that it leaves out", async () => {
  const warned = { checks: [...WARNED.checks, { check: "not_null(id)", status: "warned", message: "1 row" }] };
  const project = afterRuns([{ c: warned }, { b: { ...skipped("a"), started_at: null }, a: failed("No.") }]).load();
  const text = runText(await status(project), await standing(project));
  expect(text).toMatch(/^failed +a .*^skipped +b/ms);
  expect(text).toContain("    The check unique(id): 2 rows.\n    And 1 more.");
});

test("status adds the standing to the latest run", async () => {
  const project = afterRuns([A_FAILS, { c: {} }]);
  const { standing: shown, ...run } = (await project.cli(["status", "--json"])).json();
  expect(run).toEqual(JSON.parse(project.read(`${STATE}/runs/${runId(2)}.json`)));
  expect(shown.tally).toEqual({ failing: 1, held_back: 1, ok: 2 });
});
