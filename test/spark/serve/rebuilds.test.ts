/** Grants, keys and tags through each way of making a table again. Each test goes on from the one before. */
import { writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { rollback } from "../../../src/run/rollback.ts";
import { uploadTexts } from "../../support/every-load.ts";
import { RUNS_LONG_TESTS } from "../../support/project.ts";
import { CLIENT, DEV, grantsOf, servedOnDatabricks, statuses } from "./support.ts";

const CHECKED = "checks: [{ not_null: [code] }]";
const CUSTOMER = `keys: [id]\nsurrogate_key: customer_key\n`;
const { standIn, powerBi, project, configure, play, keys, tagged } = await servedOnDatabricks({
  "models/formats/item.yml": "keys: [id]\ncolumns: { id: int, n: int }\nbad_rows: { quarantine: 60% }",
  "models/exports/erp.yml": `
url: jdbc:derby:memory:served${process.pid};create=true
seed: erp.sql
tables: ["APP.*"]`,
  "models/dimensions/customer.sql": "SELECT 1 AS id, 'Ada' AS name",
  "models/dimensions/customer.yml": `${CUSTOMER}columns: { name: { personal: true } }`,
  "models/facts/sale.sql": "SELECT 1 AS customer_id, 5 AS amount",
  "models/facts/sale.yml": `
lookups: { customer_key: { dimension: customer, match: { id: customer_id } } }
after: [{ sql: "UPDATE gold.sale SET amount = amount + 1" }]`,
  "models/dimensions/price.sql": "SELECT 'a' AS code, 1 AS cents",
  "models/dimensions/price.yml": `keys: [code]\nhistory: all\n${CHECKED}`,
  "models/tables/shown.sql": "SELECT 'a' AS code",
  "models/tables/shown.yml": `keys: [code]\n${CHECKED}\ngrants: { modify: [etl] }`,
});
const PROJECT = `grants: { select: [analysts] }\nafter: [{ refresh: { semantic_model: Sales, workspace: BI }, ${CLIENT} }]`;
const CLUSTER = { compute: { cluster_id: "c1" } };
const READ = ["analysts SELECT"];
const STAR = ["gold.customer (customer_key)", "gold.sale (customer_key) -> gold.customer"];

async function playOk(options) {
  const result = await play(options);
  expect([result.status, result.notes], JSON.stringify(statuses(result))).toEqual(["succeeded", []]);
  return result;
}

const onTables = () => Object.fromEntries(Object.entries(grantsOf(standIn)).filter(([name]) => name.includes(".")));
const amounts = async () => (await standIn.sql("SELECT amount FROM gold.sale")).rows.flat().map(String);

describe.runIf(RUNS_LONG_TESTS)("on Databricks", () => {
  test("the project's grants open neither an export nor a quarantine", async () => {
    standIn.clusters.c1 = {};
    writeFileSync(standIn.file("erp.sql"), "CREATE TABLE code (id INT);\nINSERT INTO code VALUES (1);");
    configure(PROJECT, CLUSTER);
    await uploadTexts(project, "item", { "item.csv": "id,n\n1,1\n2,x\n" }, DEV);
    await playOk();
    expect(onTables()).toEqual({
      ...{ "silver.item": READ, "gold.customer": READ, "gold.sale": READ, "gold.price": READ },
      "gold.shown": [...READ, "etl MODIFY", "etl SELECT"],
    });
    expect(keys()).toEqual([...STAR, "gold.price (code,valid_from)", "gold.shown (code)", "silver.item (id)"].sort());
    expect(await amounts()).toEqual(["6"]);
  });

  test("an export's own grants reach the tables of its pattern; a statement's write calls for nothing more", async () => {
    project.write({ "models/exports/erp.yml": `${project.read("models/exports/erp.yml")}\ngrants: { select: [ops] }` });
    const result = await playOk();
    expect(result.steps.filter(({ kind }) => kind === "after")).toEqual([]);
    expect(result.step.sale.status).toBe("unchanged");
    expect(onTables()["bronze.app_code"]).toEqual(["ops SELECT"]);
    expect([await amounts(), powerBi.refreshes.length]).toEqual([["6"], 1]);
  });

  test("a rename of a tagged column, a view in a table's place and a key that may now be null all go through", async () => {
    project.write({
      "models/dimensions/customer.sql": "SELECT 1 AS id, 'Ada' AS called",
      "models/dimensions/customer.yml": `${CUSTOMER}columns: { called: { personal: true, was: name } }`,
      "models/tables/shown.yml": "load: view\ngrants: { modify: [etl] }",
      "models/dimensions/price.sql": "SELECT CAST(NULL AS string) AS code, 1 AS cents",
      "models/dimensions/price.yml": "keys: [code]\nhistory: all",
    });
    await playOk({ select: ["customer", "shown", "price"] });
    expect(keys()).toEqual([...STAR, "silver.item (id)"]);
    expect(tagged()).toEqual(["gold.customer.called"]);
    expect(onTables()["gold.shown"]).toEqual([...READ, "etl SELECT"]);
    expect(JSON.stringify((await standIn.sql("SHOW TBLPROPERTIES gold.customer")).rows)).not.toContain("not_null");
  });

  test("a full refresh and its rollback keep all, and the dashboard follows both", async () => {
    const [grants, refreshes] = [onTables(), powerBi.refreshes.length];
    const all = () => [onTables(), keys(), tagged()];
    const expected = [grants, [...STAR, "silver.item (id)"], ["gold.customer.called"]];
    const rebuilt = await playOk({ select: ["customer", "item"], fullRefresh: true });
    expect(all()).toEqual(expected);
    const undone = await rollback(project.load(), { ...DEV, run: rebuilt.run });
    expect([undone.status, undone.notes]).toEqual(["succeeded", []]);
    expect(all()).toEqual(expected);
    expect(powerBi.refreshes).toHaveLength(refreshes + 2);
  });

  test("a table that was dropped gets all again; a failed step holds back the refresh", async () => {
    await standIn.sql("DROP TABLE gold.sale");
    project.write({ "models/tables/shown.sql": "SELECT nothing" });
    const refreshes = powerBi.refreshes.length;
    const result = await play({ select: ["sale", "shown"] });
    expect(statuses(result)).toMatchObject({
      ...{ sale: "succeeded", "after sale": "succeeded" },
      "refresh model BI/Sales": expect.stringContaining("shown did not succeed"),
    });
    expect([onTables()["gold.sale"], keys()]).toEqual([READ, [...STAR, "silver.item (id)"]]);
    expect(powerBi.refreshes).toHaveLength(refreshes);
  });

  test("a table whose entity has gone loses its grants, and declare_keys: false takes the keys off", async () => {
    project.write({ "models/tables/shown.sql": null, "models/tables/shown.yml": null });
    configure(PROJECT, { ...CLUSTER, declare_keys: false });
    expect((await playOk()).step["refresh model BI/Sales"].status).toBe("succeeded");
    expect([onTables()["gold.shown"], keys()]).toEqual([undefined, []]);
  });

  test("an export's view that becomes a table keeps a grant that was made by hand", async () => {
    const { grants } = standIn.estate();
    const both = [["auditors", "SELECT"], ...grants["bronze.app_code"]];
    standIn.estate({ grants: { ...grants, "bronze.app_code": both } });
    project.write({ "models/exports/erp.yml": `${project.read("models/exports/erp.yml")}\nstore: delta` });
    const { steps } = await playOk({ select: ["erp"] });
    expect(steps[0].notes).toContainEqual(expect.stringContaining("It is now a Delta table."));
    expect(onTables()["bronze.app_code"]).toEqual(["auditors SELECT", "ops SELECT"]);
  });
});
