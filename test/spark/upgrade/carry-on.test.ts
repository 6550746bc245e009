/**
 * An earlier release builds a project with its own notebooks, and is killed in its last run. Today's code carries on.
 * Stages pick their rows by a variable, so no definition changes along the way.
 */
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { TestProject } from "../../support/project.ts";
import { describeUpgrade, lostFromJson, today } from "../../support/release.ts";
import { appendFormat, filesIn, land, lines, outcomesOf, recordsOf, stepOf } from "./support.ts";

const QUARANTINE = { bad_rows: { quarantine: "50%" } };

/** Where each step is when the run dies. */
const DEATHS = {
  uncommitted: ["before", "sql INSERT INTO \\S*`uncommitted`"],
  unrecorded: ["after", "sql INSERT INTO \\S*`unrecorded`"],
  unmoved: ["before", "mv \\S*/landing/unmoved/"],
  created: ["after", "sql CREATE TABLE \\S*`created`"],
  events: ["after", "sql INSERT INTO \\S*`events`"],
};
const KILLED_FORMATS = ["uncommitted", "unrecorded", "unmoved", "created"];
const WITH_BAD_ROW = "id\n2\nx\n3\n";
const INTERRUPTED_FILES = {
  "uncommitted/b.csv": "id\n2\n3\n",
  "unrecorded/b.csv": WITH_BAD_ROW,
  "unmoved/b.csv": WITH_BAD_ROW,
  "created/b.csv": "id\n1\n2\n3\n",
};

const STOCK = { "stock/a.csv": "id\n1\n", "stock/b.csv": "id\n2\n", "stock/c.csv": "id\n3\n" };
const CUSTOMERS = `id,name,city,at
1,Alder,Seattle,2026-03-01
1,Alder,Boise,2026-03-20
2,Birch,Eugene,2026-03-01
x,Nobody,Nowhere,2026-03-01
`;
/** A late move, a new name, a new member, and the member that a fact had inferred. */
const MORE_CUSTOMERS = `id,name,city,at
1,Alder,Tacoma,2026-03-10
2,Birch Bikes,Eugene,2026-03-25
3,Cedar,Spokane,2026-03-25
9,Ivy,Salem,2026-03-01
4,Dune,Bend,never
`;

const MODELS = {
  "models/formats/customer.yml": JSON.stringify({
    files: "landing/customer/*",
    keys: ["id", "at"],
    columns: { id: "int", name: "string", city: "string", at: "date" },
    ...QUARANTINE,
  }),
  "models/dimensions/dim_customer.yml": "keys: [id]\nsurrogate_key: sk\nhistory: [city]\neffective_from: at",
  "models/dimensions/dim_customer.sql": "SELECT id, name, city, at FROM silver.customer",
  "models/facts/sale.yml": `keys: [sale]
checks: [{ not_null: [customer] }]
lookups:
  sk: { dimension: dim_customer, match: { id: customer }, as_of: sold, missing: infer }`,
  "models/facts/sale.sql": `SELECT sale, customer, CAST(sold AS date) AS sold FROM VALUES
    (1, 1, 1, '2026-03-05'), (1, 2, 1, '2026-03-12'), (1, 3, 1, '2026-03-21'), (1, 4, 9, '2026-03-05'),
    (2, 5, 3, '2026-03-26') AS t(batch, sale, customer, sold) WHERE batch = {{ var("batch") }}`,
  "models/tables/feed.yml": `keys: [id]\norder_by: [seq]\ndeletes: { when: "op = 'D'" }`,
  "models/tables/feed.sql": `SELECT id, seq, op FROM VALUES
    (1, 1, 5, 'U'), (1, 2, 5, 'D'), (1, 3, 5, 'D'), (1, 4, 5, 'U'),
    (2, 1, 6, 'U'), (2, 2, 4, 'U'), (2, 3, 6, 'U'), (2, 4, 4, 'U') AS t(batch, id, seq, op)
    WHERE batch = {{ var("batch") }}`,
  "models/tables/steady.sql": "SELECT 7 AS n",
  "models/tables/events.yml": "load: append",
  "models/tables/events.sql": 'SELECT {{ var("day") }} AS day, n FROM gold.steady',
  ...appendFormat("stock"),
  ...appendFormat("uncommitted"),
  ...appendFormat("unrecorded", QUARANTINE),
  ...appendFormat("unmoved", QUARANTINE),
  ...appendFormat("created"),
};

const config = (vars) => ({ "lakewright.yml": JSON.stringify({ name: "demo", parallelism: 8, vars }) });
const plugins = (list) => ({ ".lakewright/local/plugins.json": JSON.stringify(list) });
const idsIn = (names) => Object.fromEntries(names.map((name) => [name, `SELECT id FROM silver.${name}`]));
const REBUILT = ["customer", "stock", "uncommitted", "unrecorded"];
const LOG_TABLES = ["runs", "steps", "files"];

const TABLES = {
  customer: "SELECT id, city FROM silver.customer",
  setAside: "SELECT file, line FROM silver.customer_quarantine",
  versions: "SELECT id, name, city, date(valid_from) since, date(valid_to) until, is_current FROM gold.dim_customer",
  keys: "SELECT id, city, sk FROM gold.dim_customer",
  sales: "SELECT sale, id, city FROM gold.sale LEFT JOIN gold.dim_customer USING (sk)",
  feed: "SELECT id, seq FROM gold.feed",
  steady: "SELECT n FROM gold.steady",
  events: "SELECT day FROM gold.events",
  ...idsIn(["stock", ...KILLED_FORMATS]),
  unmovedAside: "SELECT file, line FROM silver.unmoved_quarantine",
  ...Object.fromEntries(LOG_TABLES.map((name) => [name, `SELECT * FROM lakewright.${name}`])),
};
const LATER_TABLES = { ...TABLES, unrecordedAside: "SELECT file, line FROM silver.unrecorded_quarantine" };

/** The answers of the commands that only look. */
async function look(release, project, run) {
  return {
    "status <run>": await release.json(project, ["status", run]),
    "status --list": await release.json(project, ["status", "--list"]),
    query: await release.json(project, ["query", "SELECT 1 n, 1.5 exact, 2d rough, true yes, DATE '2026-03-01' day"]),
    types: await release.json(project, ["types", "--check"], { code: 1 }),
    report: await release.json(project, ["report"]),
  };
}

async function useOldRelease(old, project) {
  land(project, {
    "customer/a.csv": CUSTOMERS,
    "customer/wrong.csv": "id,town\n1,Bend\n",
    ...Object.fromEntries(
      ["stock", "uncommitted", "unrecorded", "unmoved"].map((name) => [`${name}/a.csv`, "id\n1\n"]),
    ),
  });
  const first = await old.json(project, ["run", "--exclude", "created"], { code: 3 });

  const deliverStock = (name) => {
    land(project, { [name]: STOCK[name] });
    return old.json(project, ["run", "-s", "stock"]);
  };
  const second = await deliverStock("stock/b.csv");
  const third = await deliverStock("stock/c.csv");
  const rollback = await old.json(project, ["rollback", third.run, "--yes"]);

  const kill = { file: join(import.meta.dirname, "kill.py"), options: { points: Object.values(DEATHS) } };
  project.write({ ...config({ batch: 1, day: 2 }), ...plugins([kill]) });
  land(project, INTERRUPTED_FILES);
  const killed = await old.json(project, ["run", "-s", ...Object.keys(DEATHS)], { code: 1 });
  project.write(plugins([]));

  return {
    ...{ first, second, third, rollback, killed },
    waiting: filesIn(project, "landing"),
    tables: await recordsOf(old, project, TABLES),
    answers: await look(old, project, first.run),
  };
}

async function useToday(project, before) {
  const answers = await look(today, project, before.first.run);

  project.write(config({ batch: 2, day: 2 }));
  land(project, {
    "customer/again.csv": CUSTOMERS,
    "customer/b.csv": MORE_CUSTOMERS,
    "customer/wrong.csv": "id,town\n2,Bend\n",
  });
  const first = await today.json(project, ["run"], { code: 3 });
  const tables = await recordsOf(today, project, LATER_TABLES);
  const [waiting, loaded] = [filesIn(project, "landing"), filesIn(project, "processed/loaded")];

  const rollback = await today.json(project, ["rollback", before.second.run, "--yes"]);
  const rolledBack = await recordsOf(today, project, idsIn(["stock"]));

  project.write(config({ batch: 2, day: 3 }));
  land(project, { ...STOCK, ...INTERRUPTED_FILES });
  const second = await today.json(project, ["run"]);
  const later = await recordsOf(today, project, LATER_TABLES);

  const refresh = await today.json(project, ["run", "--full-refresh", "-s", ...REBUILT]);
  const rebuilt = await recordsOf(today, project, { ...idsIn(REBUILT), customer: TABLES.customer });
  return { answers, first, tables, waiting, loaded, rollback, rolledBack, second, later, refresh, rebuilt };
}

describeUpgrade((old, setUp) => {
  let before, after;

  setUp(async () => {
    const project = new TestProject({ ...config({ batch: 1, day: 1 }), ...MODELS });
    before = await useOldRelease(old, project);
    after = await useToday(project, before);
  }, 1_800_000);

  describe("tables", () => {
    test("a history takes a late row and a new name", () => {
      expect(lines(after.tables.versions.filter(({ id }) => [1, 2, 3].includes(id)))).toEqual([
        "1|Alder|Boise|2026-03-20|-|true",
        "1|Alder|Seattle|2026-03-01|2026-03-10|false",
        "1|Alder|Tacoma|2026-03-10|2026-03-20|false",
        "2|Birch Bikes|Eugene|2026-03-01|-|true",
        "3|Cedar|Spokane|2026-03-25|-|true",
      ]);
    });

    test("every surrogate key stays, an inferred member's too, and new ones lie above them", () => {
      const kept = before.tables.keys.map((row) => (row.id === 9 ? { ...row, city: "Salem" } : row));
      const largest = Math.max(...kept.map(({ sk }) => sk));
      expect(kept).toHaveLength(5);
      expect(lines(after.later.keys.filter(({ sk }) => sk <= largest))).toEqual(lines(kept));
      expect(new Set(after.later.keys.map(({ sk }) => sk)).size).toBe(7);
    });

    test("a fact's stored rows follow the late version", () => {
      expect(lines(before.tables.sales)).toEqual(["1|1|Seattle", "2|1|Seattle", "3|1|Boise", "4|9|-"]);
      expect(lines(after.tables.sales)).toEqual(["1|1|Seattle", "2|1|Tacoma", "3|1|Boise", "4|9|Salem", "5|3|Spokane"]);
    });

    test("a tombstone keeps an older row out, and lets a newer one in", () => {
      expect(lines(before.tables.feed)).toEqual(["1|5", "4|5"]);
      expect(lines(after.tables.feed)).toEqual(["1|6", "3|6", "4|5"]);
    });

    test("a step with nothing new keeps its rows, and is unchanged by the second run", () => {
      for (const name of ["steady", "feed", "customer"]) expect(stepOf(after.second, name).status).toBe("unchanged");
      expect(lines(after.later.steady)).toEqual(["7"]);
      for (const name of ["customer", "versions", "keys", "sales", "feed"])
        expect(lines(after.later[name]), name).toEqual(lines(after.tables[name]));
    });
  });

  describe("formats", () => {
    test("the last file is still known, and a new one adds to the table and its quarantine", () => {
      expect(outcomesOf(after.first, "customer")).toEqual({
        "again.csv": "already_loaded",
        "b.csv": "loaded",
        "wrong.csv": "error_columns",
      });
      expect(stepOf(after.first, "customer")).toMatchObject({ inserted: 4, updated: 0, deleted: 0 });
      expect(lines(after.tables.setAside)).toEqual(["a.csv|5", "b.csv|6"]);
    });

    test("a full refresh replays the bronze of both releases, without what was rolled back or never committed", () => {
      expect(after.rebuilt.customer).toHaveLength(7);
      for (const name of REBUILT) {
        expect(stepOf(after.refresh, name).inserted, name).toBe(after.later[name].length);
        expect(lines(after.rebuilt[name]), name).toEqual(lines(after.later[name]));
      }
    });
  });

  describe("rollback", () => {
    test("one that the old release made still stands", () => {
      expect(lines(after.tables.stock)).toEqual(["1", "2"]);
    });

    test("a run of the old release can be rolled back", () => {
      expect(lines(after.rolledBack.stock)).toEqual(["1"]);
    });

    test("the files of both rolled-back runs load again, and no other", () => {
      expect(outcomesOf(after.second, "stock")).toEqual({
        "a.csv": "already_loaded",
        "b.csv": "loaded",
        "c.csv": "loaded",
      });
      expect(lines(after.later.stock)).toEqual(["1", "2", "3"]);
    });
  });

  describe("a killed run", () => {
    test("it died at the intended points", () => {
      expect(before.killed.status).toBe("killed");
      expect(before.waiting).toEqual(Object.keys(INTERRUPTED_FILES).sort());
      const counts = [...Object.keys(DEATHS), "unmovedAside"].map((name) => [name, before.tables[name].length]);
      expect(Object.fromEntries(counts)).toEqual({
        ...{ uncommitted: 1, unrecorded: 3, unmoved: 3, created: 3 },
        ...{ events: 2, unmovedAside: 1 },
      });
      expect(before.tables.runs.map(({ run }) => run)).not.toContain(before.killed.run);
    });

    test.each(KILLED_FORMATS)("the %s delivery is finished with every row once, and then known", (name) => {
      expect(lines(after.tables[name])).toEqual(["1", "2", "3"]);
      expect(outcomesOf(after.first, name)).toEqual({ "b.csv": "loaded" });
      expect(after.loaded).toContain(`${name}/b.csv`);
      expect(after.waiting).not.toContain(`${name}/b.csv`);
      expect(outcomesOf(after.second, name)).toEqual({ "b.csv": "already_loaded" });
      expect(lines(after.later[name])).toEqual(["1", "2", "3"]);
    });

    test("its bad rows are set aside once, whether or not it had got to them", () => {
      expect(lines(after.later.unmovedAside)).toEqual(["b.csv|3"]);
      expect(lines(after.later.unrecordedAside)).toEqual(["b.csv|3"]);
    });

    test("a plain append that had committed is not repeated, and the next one is not lost", () => {
      expect(lines(after.tables.events)).toEqual(["1", "2"]);
      expect(lines(after.later.events)).toEqual(["1", "2", "3"]);
    });
  });

  describe("the state log", () => {
    test.each(LOG_TABLES)("%s keeps every row and column", (name) => {
      const oldRuns = new Set(before.tables.runs.map(({ run }) => run));
      const sorted = (records) => records.toSorted((a, b) => identity(a).localeCompare(identity(b)));
      const identity = ({ run, step, name }) => `${run} ${step} ${name}`;
      expect(before.tables[name].length).toBeGreaterThan(3);
      expect(sorted(after.later[name].filter(({ run }) => oldRuns.has(run)))).toMatchObject(
        sorted(before.tables[name]),
      );
    });

    test("the rows of format 2 have details beside those of format 1", () => {
      const formats = after.later.runs.map(
        ({ format_version, details }) => `${format_version} ${details !== undefined}`,
      );
      expect(new Set(formats)).toEqual(new Set(["1 true", "2 true"]));
    });

    test("it lists the runs of both releases, and the killed one once", () => {
      const runs = [before.first, before.second, before.third, before.rollback, before.killed];
      runs.push(after.first, after.rollback, after.second);
      const outline = ({ run, action, status }) => ({ run, action, status });
      expect(lines(after.later.runs.map(outline))).toEqual(lines(runs.map(outline)));
    });

    test.each(["status <run>", "status --list", "query"])("%s answers as the old release did", (command) => {
      expect(after.answers[command]).toMatchObject(before.answers[command]);
    });

    test("the report counts the same runs and rejected files", () => {
      expect(after.answers.report).toMatchObject({ runs: before.answers.report.runs, rejected: 1 });
    });
  });

  test("JSON keeps every key and its type", () => {
    const printed = ({ answers, first, rollback }) => ({ ...answers, run: first, rollback });
    expect(lostFromJson(printed(before), printed(after))).toEqual([]);
  });
});
