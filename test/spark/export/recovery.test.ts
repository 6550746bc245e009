/** An export with a watermark ends with every row once, whatever happened to its table or its last run. */
import { readdirSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { rollback } from "../../../src/run/rollback.ts";
import { startPostgres } from "../../support/databases/postgres.ts";
import { expectFailures, exportYaml, PluggedProject } from "../../support/databases/project.ts";
import { longTest } from "../../support/project.ts";

let database;
beforeAll(async () => {
  database = await startPostgres();
});
afterAll(() => database?.stop());

class Exporting extends PluggedProject {
  define = (tables) => this.write({ "models/exports/erp.yml": exportYaml(database.url, { retries: 0, tables }) });
  dying = (deaths) => this.plug("../../spark/intake/mishaps.py", { deaths });

  async ids(...names) {
    const lists = names.map(
      (name) => `SELECT '${name}', array_join(array_sort(collect_list(id)), ' ') FROM bronze.${name}`,
    );
    return Object.fromEntries(await this.rows(lists.join(" UNION ALL ")));
  }
}

longTest("a run that dies at any action, in a first load or in one that adds a column", async () => {
  // The actions are two saves of the journal, any ALTER TABLE, the write, and a last save.
  const deaths = {
    once_read: [2, "during"],
    unwritten: [3, "before"],
    once_in: [3, "after"],
    keyed: [3, "after"],
    at_last: [4, "after"],
  };
  const names = Object.keys(deaths);
  const each = (sql) => database.sql(names.map((name) => sql.replaceAll("@", name)).join(";"));
  const tables = names.map((name) => ({ name, watermark: "id", keys: name === "keyed" ? ["id"] : undefined }));
  const project = new Exporting().define(tables);

  each("CREATE TABLE @ AS SELECT generate_series(1, 2) AS id");
  expectFailures(await project.dying(deaths).run(), names.length);
  each("INSERT INTO @ VALUES (3)");
  await project.dying({}).runOk();
  each("ALTER TABLE @ ADD region text DEFAULT 'north'; INSERT INTO @ VALUES (4)");
  expectFailures(await project.dying(deaths).run(), names.length);
  each("INSERT INTO @ VALUES (5)");
  await project.dying({}).runOk();
  expect(await project.ids(...names)).toEqual(Object.fromEntries(names.map((name) => [name, "1 2 3 4 5"])));
});

longTest("a database that was paused, then a table that was dropped, restored or rolled back", async () => {
  const names = ["dropped", "restored", "undone", "widened"];
  const each = (sql) => database.sql(names.map((name) => sql.replaceAll("@", name)).join(";"));
  const tables = (where) =>
    names.map((name) => ({ name, watermark: "id", where: name === "restored" ? where : undefined }));
  const project = new Exporting();

  each("CREATE TABLE @ AS SELECT generate_series(1, 3) AS id");
  await project.define(tables("id > 1")).plug("paused.py").runOk();
  expect(project.logged()).toEqual(["refused"]);
  database.sql("INSERT INTO undone VALUES (4); ALTER TABLE widened ADD region text DEFAULT 'north'");
  await project.define(tables()).runOk({ select: ["erp.restored", "erp.widened"] });
  const { run } = await project.runOk({ select: ["erp.undone"] });
  await rollback(project.load(), { run });
  await project.sql("DROP TABLE bronze.dropped", "RESTORE TABLE bronze.restored TO VERSION AS OF 0");
  expect(await project.ids("restored", "undone")).toEqual({ restored: "2 3", undone: "1 2 3" });

  each("INSERT INTO @ VALUES (5)");
  database.sql("INSERT INTO widened VALUES (3, 'south')");
  const { step } = await project.runOk();
  expect(await project.ids(...names)).toEqual({
    ...{ dropped: "1 2 3 5", restored: "1 2 3 5", undone: "1 2 3 4 5", widened: "1 2 3 3 5" },
  });
  expect(await project.rows("SELECT region FROM bronze.widened WHERE id = 3 ORDER BY 1")).toEqual([[null], ["south"]]);
  expect(step["erp.undone"]).toMatchObject({ watermark: "3", notes: [] });
  expect(step["erp.restored"].notes).toEqual([expect.stringMatching(/restored or replaced, so the whole table/)]);
  expect(step["erp.dropped"].notes).toEqual([expect.stringMatching(/^Warning: bronze.dropped was gone/)]);
  expect(readdirSync(project.path("files/bronze/erp/dropped"))).toHaveLength(2);
  expect((await project.runOk({ select: ["erp.restored"] })).step["erp.restored"].watermark).toBe("5");
});

describe("a row dated in the future", () => {
  const UTC = "(now() AT TIME ZONE 'UTC')";
  /** The column's type, the misdated row's time, and that of a row that comes later. */
  const SOURCES = {
    far: ["timestamptz", "'2206-01-01Z'", "now()"],
    near: ["timestamptz", "now() + interval '3 hours'", "now()"],
    unzoned: ["timestamp", `${UTC} + interval '3 hours'`, UTC],
    tomorrow: ["date", `${UTC} + interval '1 day'`, UTC],
    passed: ["timestamptz", "now() - interval '1 day'", "now() - interval '36 hours'"],
    western: ["timestamp", `${UTC} - interval '1 hour'`, `${UTC} - interval '8 hours'`],
  };
  const names = Object.keys(SOURCES);
  let first, second, ids;

  beforeAll(async () => {
    const project = new Exporting().define(names.map((name) => ({ name, watermark: "at" })));
    /** Stands for the passing of time. */
    const remember = (name, facts) => {
      for (const slot of [0, 1]) {
        const [path] = readdirSync(project.root, { recursive: true }).filter((file) =>
          file.endsWith(`erp.${name}.${slot}.json`),
        );
        const saved = JSON.parse(project.read(path));
        project.write({ [path]: JSON.stringify({ ...saved, value: { ...saved.value, ...facts } }) });
      }
    };
    const hoursAgo = (hours) => new Date(Date.now() - hours * 3_600_000).toISOString().slice(0, 19);

    const misdated = hoursAgo(1);
    for (const [name, [type, time]] of Object.entries(SOURCES)) {
      database.sql(
        `CREATE TABLE ${name} (id int, at ${type}); INSERT INTO ${name} VALUES (1, '2020-01-01'), (2, ${time})`,
      );
    }
    first = await project.runOk();
    remember("passed", { read_at: hoursAgo(48) });
    remember("western", { misdated: [misdated, misdated] });
    for (const [name, [, , time]] of Object.entries(SOURCES)) database.sql(`INSERT INTO ${name} VALUES (3, ${time})`);
    second = await project.runOk();
    ids = await project.ids(...names);
  });

  test.each(names)("hides no later row: %s", (name) => expect(ids[name]).toBe("1 2 3"));

  test("is warned of on each run", () => {
    for (const { step } of [first, second]) {
      expect(step["erp.far"].notes).toEqual([expect.stringMatching(/^Warning: at lies in the future.*2206-01-01/)]);
      expect(step["erp.unzoned"].notes).toEqual([]);
    }
  });
});

test("Derby too is asked for its future rows", async () => {
  const rows = (more) => ({
    "files/erp.sql": `CREATE TABLE item (id INT, stamp TIMESTAMP);
      INSERT INTO item VALUES (1, '2020-01-01 00:00:00'), (2, '2206-01-01 00:00:00')${more};`,
  });
  const project = new Exporting({
    "models/exports/erp.yml": "url: 'jdbc:derby:memory:erp'\nseed: erp.sql\ntables: [{ name: item, watermark: stamp }]",
  });
  await project.write(rows("")).runOk();
  const { step } = await project.write(rows(", (3, '2021-01-01 00:00:00')")).runOk();
  expect(step["erp.item"].notes).toEqual([expect.stringMatching(/^Warning: STAMP lies in the future/)]);
  expect(await project.ids("item")).toEqual({ item: "1 2 3" });
});
