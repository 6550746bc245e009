/**
 * The example and one case of every load, through the bin. The notebooks run on Spark Connect with the refusals of
 * serverless compute, and an OPTIMIZE follows each write. Each test goes on from the one before.
 */
import { existsSync, readdirSync } from "node:fs";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { driverJars } from "../../../src/platforms/local/drivers.ts";
import { startPostgres } from "../../support/databases/postgres.ts";
import { everyLoadDefinitions, expectEveryLoad, uploadEveryLoad, uploadTexts } from "../../support/every-load.ts";
import { exampleProject, expectExampleRows, uploadSamples } from "../../support/example.ts";
import { temporaryFolder } from "../../support/project.ts";
import { rowsByName } from "../../support/rows.ts";
import { startConnectEngine } from "../../support/stand-ins/databricks/connect-engine.ts";
import { startDatabricks } from "../../support/stand-ins/databricks/index.ts";
import { stubEnv } from "../../unit/databricks/site.ts";

const habits = { upkeep: true, sticky_views: true };
const standIn = await startDatabricks({ engineHome: temporaryFolder(), habits });
const database = await startPostgres();
const env = { ...standIn.env, DATABRICKS_HOST: standIn.host, DATABRICKS_WAREHOUSE_ID: standIn.warehouse };
const project = exampleProject().write({
  ...everyLoadDefinitions(1),
  "models/exports/erp.yml": `url: ${database.url}\nuser: owner\ntables: [{ name: item, keys: [id] }, code, tag]`,
  "models/tables/codes.sql": "CREATE VIEW {{ source_table }} AS SELECT id FROM bronze.code",
  "models/tables/viewed.py": 'spark.sql(f"CREATE OR REPLACE VIEW {source_table} AS SELECT 1 AS id")',
  "models/tables/viewed.yml": "keys: [id]\ndepends_on: []",
});
const DEV = { target: "dev" };
const READERS = [["analysts", "SELECT"]];
const GRANTS = { "bronze.code": READERS, "bronze.tag": READERS, "stage.codes": READERS };
const EXPORTED = { item: "TABLE bronze.item", code: "TABLE bronze.code", tag: "TABLE bronze.tag" };
const made = {};

async function lakewright(args, expected = 0) {
  const { code, stdout, stderr, json } = await project.cli([...args, "-t", "dev", "--json"], env);
  expect(code, stderr + stdout).toBe(expected);
  return json();
}

const query = (sql) => standIn.sql(sql);
const byName = ({ steps }, pick) => Object.fromEntries(steps.map((step) => [step.name, pick(step)]));
const counts = ({ inserted, updated, deleted }) => [inserted, updated, deleted];

/** Spark's own, which unlike the one after each write rewrites all of a table's files. */
async function optimize(columns) {
  for (const [table, column] of Object.entries(columns)) await query(`OPTIMIZE ${table} ZORDER BY (${column})`);
}

beforeAll(async () => {
  stubEnv(env);
  database.sql(`CREATE TABLE item AS SELECT 1 AS id, 'old' AS name;
    CREATE TABLE code AS SELECT 1 AS id; CREATE TABLE tag AS SELECT 1 AS id;`);
  made.stopEngine = await startConnectEngine(standIn.engineHome, await driverJars(project.load(), {}, console.error));
  made.findings = (await project.cli(["doctor", "--live", "-t", "dev", "--json"], env)).json();
  await lakewright(["deploy"]);
  await uploadSamples(project, "dev", env);
  await uploadEveryLoad(project, 1, DEV);
  made.first = await lakewright(["run"], 3); // some of the samples are there to be rejected
});

afterAll(async () => {
  vi.unstubAllEnvs();
  await Promise.all([made.stopEngine?.(), database.stop()]).finally(() => standIn.stop());
});

test("doctor --live finds nothing amiss", () => {
  expect(made.findings.filter(({ status }) => status === "failed")).toEqual([]);
});

test("the example leaves the same rows as on the local target, and counts them past the OPTIMIZE", async () => {
  expect(made.first.steps.filter(({ status }) => status !== "succeeded")).toEqual([]);
  await expectExampleRows((sql) => lakewright(["query", sql]));
  expect(byName(made.first, ({ inserted }) => inserted)).toMatchObject({
    ...{ customer: 5, dim_account: 3, fact_order: 6, state_summary: 3, account_totals: 3 },
    ...{ replaced: 2, by_few: 3, merged: 3, future: 2, sale: 2, "erp.item": 1, "erp.code": 1, codes: 1 },
  });
  const { columns, rows } = await query("DESCRIBE HISTORY gold.replaced");
  const operation = columns.findIndex(({ name }) => name === "operation");
  expect(rows.map((row) => row[operation])).toEqual(["OPTIMIZE", "CREATE TABLE AS SELECT"]);
  expect(readdirSync(standIn.file("processed/loaded"))).not.toEqual([]);
  expect(existsSync(project.path(".lakewright/local/warehouse"))).toBe(false);
});

test("status reads the same result back from the state log", async () => {
  const inOrder = (a, b) => a.name.localeCompare(b.name);
  const sorted = (result) => ({
    ...result,
    steps: result.steps.map((step) => ({ ...step, files: step.files.toSorted(inOrder) })).sort(inOrder),
  });
  standIn.requests.length = 0;
  expect(sorted(await lakewright(["status", made.first.run]))).toEqual(sorted(made.first));
  expect(standIn.requests.filter(({ path }) => path.includes("/fs/"))).toEqual([]);
});

test("a run that a trigger starts loads each change, and keeps grants and automatic clustering", async () => {
  await optimize({ "silver.customer": "number", "gold.sale": "sale" });
  standIn.estate({ grants: GRANTS, foreign: ["bronze.tag"], auto: ["gold.replaced", "stage.account_totals"] });
  standIn.fileFaults = { rules: [{ call: "head", path: "/steps/customer\\.", cut: 50, times: null }] };
  database.sql("UPDATE item SET name = 'new'; INSERT INTO code VALUES (2); UPDATE tag SET id = 2;");
  project.write(everyLoadDefinitions(2));
  await lakewright(["deploy"]);
  await uploadTexts(project, "customer", { "moved.csv": "number,name,city,state\n1,Alder Cycles,Bend,OR\n" }, DEV);
  const renamed = "account_key,account_name,account_type,modified_at\n4300,Service,Revenue,2026-03-01 08:00:00\n";
  await uploadTexts(project, "dimaccount", { "renamed.csv": renamed }, DEV);
  await uploadEveryLoad(project, 2, DEV);
  const { failure, exit_value } = await standIn.trigger("adventure (dev)");
  standIn.fileFaults = {};
  expect(failure).toBeNull();
  const result = JSON.parse(exit_value);
  expect(result).toMatchObject({ status: "succeeded", started_by: "the workspace", notes: [] });

  await expectEveryLoad(result.steps, query);
  expect(byName(result, counts)).toMatchObject({
    ...{ customer: [0, 1, 0], dim_account: [0, 1, 0], dim_customer: [1, 1, 0], state_summary: [0, 2, 0] },
    ...{ "erp.item": [0, 1, 0], "erp.code": [2, 0, 1], "erp.tag": [1, 0, 1], codes: [2, 0, 1] },
  });
  const queries = {
    ...EXPORTED,
    codes: "TABLE gold.codes",
    versions: "SELECT city, is_current FROM gold.dim_customer WHERE number = 1",
    totals: "SELECT account_name FROM gold.account_totals",
    states: "SELECT state, customers FROM gold.state_summary",
  };
  expect(await rowsByName(query, queries)).toEqual({
    ...{ item: ["1|new"], code: ["1", "2"], tag: ["2"], codes: ["1", "2"] },
    ...{ versions: ["Bend|true", "Seattle|false"], totals: ["Bikes", "Parts", "Service"] },
    states: ["ID|1", "OR|2", "WA|2"],
  });
  const { grants, auto, altered } = standIn.estate();
  expect({ grants, auto }).toEqual({ grants: GRANTS, auto: ["gold.replaced", "stage.account_totals"] });
  expect(Object.keys(altered)).toEqual(expect.arrayContaining(Object.keys(GRANTS)));
});

test("after more upkeep, a third run finds all unchanged that can be", async () => {
  await optimize({ "gold.resident": "id", "bronze.item": "id" });
  const result = await lakewright(["run"]);
  const ran = { ...result, steps: result.steps.filter(({ status }) => status !== "unchanged") };
  expect(byName(ran, counts)).toEqual({
    ...{ state_summary: [0, 0, 0], viewed: [0, 0, 0] }, // what they read cannot be known
    ...{ dim_account: [0, 0, 0], future: [0, 0, 0] }, // their own last load has moved their watermarks
    sale: [1, 0, 0], // a plain append adds its stage on every run
  });
});

test("failures name their cause and the way out, and what the run did write can be rolled back", async () => {
  database.sql("UPDATE item SET name = 'newer'; DELETE FROM code WHERE id = 1;");
  project.write({
    "models/tables/state_summary.py": 'raise KeyError("region")',
    "models/tables/viewed.py": "pass",
    "models/tables/codes.sql": "SELECT id FROM bronze.code AS forbidden",
    "models/exports/walled.yml": `url: ${database.url}?walled\nretries: 0\ntables: [{ name: tag, table: bronze.a }]`,
    "models/exports/guarded.yml": `url: ${database.url}?guarded\ntables: [{ name: tag, table: bronze.b }]`,
  });
  standIn.refusedUrls = [
    ["walled", "(org.postgresql.util.PSQLException) The connection attempt failed."],
    [
      "guarded",
      "[INSUFFICIENT_PERMISSIONS] Insufficient privileges:\nUser does not have permission SELECT on any file.",
    ],
  ];
  const refusals = [["AS forbidden", "PERMISSION_DENIED: User does not have SELECT on Table 'dev.bronze.code'."]];
  standIn.habits = { ...habits, refusals };
  await lakewright(["deploy"]);
  const result = await lakewright(["run", "-s", "erp", "walled", "guarded", "state_summary", "viewed", "codes"], 1);
  expect(byName(result, ({ status, error }) => error ?? status)).toEqual({
    ...{ "erp.item": "succeeded", "erp.code": "succeeded", "erp.tag": "unchanged" },
    state_summary: "models/tables/state_summary.py: The stage notebook failed: KeyError: 'region'",
    "walled.tag": expect.stringMatching(/attempt failed.*Free Edition/s),
    "guarded.tag": expect.stringContaining("GRANT SELECT ON ANY FILE"),
    viewed: expect.stringContaining("ended without writing"),
    codes: expect.stringContaining("GRANT SELECT ON TABLE dev.bronze.code TO"),
  });
  await lakewright(["rollback", result.run, "--yes"]);
  expect(await rowsByName(query, EXPORTED)).toEqual({ item: ["1|new"], code: ["1", "2"], tag: ["2"] });
  expect(standIn.estate().grants).toEqual(GRANTS);
});

test("the notebooks were held to what serverless compute allows", async () => {
  const attempts = {
    "spark.sparkContext": "JVM_ATTRIBUTE_NOT_SUPPORTED",
    "spark._jvm": "JVM_ATTRIBUTE_NOT_SUPPORTED",
    "spark.range(1).cache()": "NOT_SUPPORTED_WITH_SERVERLESS",
    "spark.range(1).localCheckpoint()": "NOT_SUPPORTED_WITH_SERVERLESS",
    'spark.conf.set("spark.x", "1")': "CONFIG_NOT_AVAILABLE",
    'spark.read.jdbc("jdbc:derby:memory:a;create=true", "t")': "No suitable driver",
    "spark.sql(\"SELECT int('x')\").collect()": "CAST_INVALID_INPUT",
  };
  for (const [attempt, refusal] of Object.entries(attempts)) {
    standIn.notebooks.set("/probe", `# Databricks notebook source\n${attempt}`);
    const task = { notebook_task: { notebook_path: "/probe" } };
    const work = { task, settings: {}, parameters: {}, signal: new AbortController().signal };
    expect((await standIn.execute(work)).failure).toContain(refusal);
  }
});
