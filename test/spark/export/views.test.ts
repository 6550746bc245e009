/** A table without keys or watermark is a view of its latest folder of Parquet. */
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { rollback } from "../../../src/run/rollback.ts";
import { TestProject } from "../../support/project.ts";

const FILES = "my files [1] #1 100%";
// Spark hides the properties of a view that hold "url".
const FOLDER = `${FILES}/bronze/hourly/item`;
const seed = (values) => ({
  [`${FILES}/erp.sql`]: `CREATE TABLE item (id INT, "the name" VARCHAR(9)); INSERT INTO item VALUES ${values};`,
});
const definition = (rest = "tables: [item]") => ({
  "models/exports/hourly.yml": `url: 'jdbc:derby:memory:erp'\nseed: erp.sql\n${rest}`,
});

class Exporting extends TestProject {
  constructor(files) {
    super({ "lakewright.yml": `name: demo\ntargets: { local: { platform: local, files: "${FILES}" } }` });
    this.write({ ...definition(), ...files });
  }

  async item(files = {}) {
    const result = await this.write(files).run();
    return { ...result.step["hourly.item"], run: result.run, names: result.step.names };
  }

  items = async () => (await this.rows("SELECT * FROM bronze.item ORDER BY 1")).map((row) => row.join("=")).join(" ");
  kind = async () => ((await this.rows("SHOW VIEWS IN bronze")).length > 0 ? "view" : "table");
  folders = () => readdirSync(this.path(FOLDER)).sort();
  mishap = (options) =>
    this.write({
      ".lakewright/local/plugins.json": JSON.stringify([
        { file: join(import.meta.dirname, "../intake/mishaps.py"), options },
      ]),
    });
}

test("the same rows spare what reads them, and a failure leaves the last export", async () => {
  const project = new Exporting({ "models/tables/names.sql": "SELECT `the name` AS name FROM bronze.item" });
  expect(await project.item(seed("(1, 'a'), (2, NULL)"))).toMatchObject({ status: "succeeded", inserted: 2 });
  expect(await project.kind()).toBe("view");
  const unchanged = { status: "unchanged", writes: [] };
  expect(await project.item(seed("(2, NULL), (1, 'a')"))).toMatchObject({ ...unchanged, names: unchanged });
  expect(project.folders()).toHaveLength(1);

  const swapped = await project.item(seed("(1, NULL), (2, 'a'), (3, 'b')"));
  expect(swapped).toMatchObject({ inserted: 3, deleted: 2, names: { inserted: 3 } });
  expect((await project.item({ [`${FILES}/erp.sql`]: "CREATE TABLE bare (id INT);" })).error).toMatch(/no table item/);
  expect(await project.items()).toBe("1= 2=a 3=b");
});

test("what reads an export through another view runs only after the export changed", async () => {
  const project = new Exporting();
  await project.item(seed("(1, 'a')"));
  await project.sql("CREATE VIEW bronze.twice AS TABLE bronze.item UNION ALL TABLE bronze.item");
  project.write({ "models/tables/names.sql": "TABLE bronze.twice", "models/tables/names.yml": "depends_on: [hourly]" });
  expect((await project.item()).names).toMatchObject({ inserted: 2 });
  expect((await project.item()).names.status).toBe("unchanged");
  expect((await project.item(seed("(1, 'a'), (2, 'b')"))).names).toMatchObject({ inserted: 4 });
});

test("files that went missing are exported again, and a folder goes a week after it was replaced", async () => {
  const project = new Exporting();
  await project.item(seed("(1, 'a')"));
  const folder = project.path(FOLDER, project.folders()[0]);
  for (const name of readdirSync(folder).filter((name) => name.endsWith(".parquet"))) rmSync(join(folder, name));
  const aged = [30, 8, 6].map((days) => `0${30 - days}-${Date.now() - days * 86_400_000}${folder.slice(-9)}`);
  for (const name of aged) mkdirSync(project.path(FOLDER, name));

  expect((await project.item()).status).toBe("succeeded");
  expect(await project.items()).toBe("1=a");
  expect(project.folders().filter((name) => aged.includes(name))).toEqual(aged.slice(1));
});

test("rollback points the view back, run by run, and guards later exports", async () => {
  const project = new Exporting();
  const runs = [];
  for (const values of ["(1, 'a')", "(1, 'b')", "(1, 'c'), (2, 'd')"]) runs.push(await project.item(seed(values)));
  const undo = async ({ run }) => (await rollback(project.load(), { run })).steps[0];

  expect((await undo(runs[1])).error).toMatch(/Later writes to .*bronze.item/);
  await undo(runs[2]);
  expect(await project.items()).toBe("1=b");
  expect((await undo(runs[2])).output).toMatchObject([{ action: "leave", reason: "it is already as it was" }]);
  await undo(runs[1]);
  expect(await project.items()).toBe("1=a");
  await undo(runs[0]);
  expect(await project.items()).toBe("");

  const again = await project.item();
  expect(again).toMatchObject({ status: "succeeded", inserted: 2, deleted: 0 });
  const last = await project.item(seed("(1, 'e')"));
  rmSync(project.path(FOLDER, project.folders().at(-2)), { recursive: true });
  expect((await undo(last)).output).toMatchObject([{ action: "leave", reason: expect.stringMatching(/are gone/) }]);
  expect(await project.items()).toBe("1=e");
});

test("keys turn the view into a Delta table, which then stays one", async () => {
  const project = new Exporting();
  const keyed = definition("tables: [{ name: item, keys: [id] }]");
  await project.item(seed("(1, 'a'), (1, 'b')"));
  expect((await project.item(keyed)).error).toMatch(/duplicate keys/);
  project.mishap({ deaths: { "`item` USING delta": [1, "before"] } });
  expect((await project.item(seed("(1, 'c')"))).error).toMatch(/died before/);
  expect([await project.kind(), (await project.items()).split(" ").sort()]).toEqual(["view", ["1=a", "1=b"]]);

  project.mishap({});
  const turned = await project.item();
  expect(turned).toMatchObject({ status: "succeeded", inserted: 1 });
  expect((await rollback(project.load(), { run: turned.run })).steps[0].output).toMatchObject([
    { action: "leave", reason: "the run turned it from a view into a table" },
  ]);
  expect([await project.items(), project.folders().length]).toEqual(["1=c", 2]);
  await project.item({ ...definition(), ...seed("(2, 'd')") });
  expect([await project.kind(), await project.items(), project.folders().length]).toEqual(["table", "2=d", 1]);
});

test("a view that was altered by hand is put right, and what reads it runs again", async () => {
  const project = new Exporting({ "models/tables/names.sql": "SELECT id FROM bronze.item" });
  await project.item(seed("(1, 'a')"));
  await project.sql("ALTER VIEW bronze.item AS SELECT 99 AS id");
  expect(await project.item()).toMatchObject({ status: "succeeded", names: { status: "succeeded" } });
  expect(await project.items()).toBe("1=a");
});

test("a view keeps its folders when its source changes, and when another name takes over that source", async () => {
  const project = new Exporting();
  await project.item(seed("(1, 'a')"));
  const other = { [`${FILES}/erp.sql`]: "CREATE TABLE other (id INT); INSERT INTO other VALUES (7);" };
  const { run } = await project
    .write({ ...other, ...definition("tables: [{ name: other, table: bronze.item }]") })
    .runOk();
  expect(await project.items()).toBe("7");
  await rollback(project.load(), { run });
  expect(await project.items()).toBe("1=a");

  const renamed = definition("tables: [{ name: item, table: bronze.renamed, keys: [id] }]");
  expect(await project.item({ ...renamed, ...seed("(2, 'b')") })).toMatchObject({ inserted: 1 });
  expect(await project.items()).toBe("1=a");
});

test("where a view is refused the table is Delta, unless `store` asks for the view", async () => {
  const project = new Exporting(seed("(1, 'a')")).mishap({ deaths: { "CREATE VIEW": [1, "before"] } });
  expect((await project.item(definition("store: parquet\ntables: [item]"))).error).toMatch(/died before/);
  expect(await project.item(definition())).toMatchObject({
    inserted: 1,
    notes: [expect.stringMatching(/kept as a Delta table/)],
    writes: [{ version_before: null, version_after: 0 }],
  });
  expect([await project.kind(), await project.items()]).toEqual(["table", "1=a"]);
});

test("a step that dies just after it pointed the view keeps that folder", async () => {
  const project = new Exporting(definition("retries: 0\ntables: [item]"));
  await project.item(seed("(1, 'a')"));
  project.mishap({ deaths: { "REPLACE VIEW": [1, "after"] } });
  expect((await project.item(seed("(1, 'b')"))).error).toMatch(/died after/);
  expect(await project.items()).toBe("1=b");
  project.mishap({});
  expect((await project.item()).status).toBe("unchanged");
  expect(await project.items()).toBe("1=b");
});
