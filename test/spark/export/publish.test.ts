import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { planErasure } from "../../../src/erase/plan-erasure.ts";
import { withWorkspace } from "../../../src/platforms/open-workspace.ts";
import { orchestrate } from "../../../src/run/orchestrator.ts";
import { columnGraph } from "../../../src/verify/lineage/column-graph.ts";
import { PluggedProject } from "../../support/databases/project.ts";
import { tsqlPackages } from "../../support/databases/tsql.ts";
import { RUNS_LONG_TESTS } from "../../support/project.ts";

const PRINCIPAL = "tenant_id: t1, client_id: c1, client_secret: { secret: publisher }";
const project = new PluggedProject({
  "lakewright.yml": "name: demo\ntargets:\n  local: { platform: local, notebooks: fabric }\n",
  "models/tables/sale.yml": `publish: { warehouse: Sales_WH, table: "mart.Sale]s", ${PRINCIPAL} }`,
  "models/tables/sale.sql": "SELECT * FROM VALUES (1, 'a', 1.25), (2, 'b', 2.50) AS t(id, `the name`, price)",
  "models/tables/nested.yml": "publish: { warehouse: Sales_WH }",
  "models/tables/nested.sql": "SELECT array(1) AS list, repeat('ä', 4001) AS essay",
  "warehouse/rows.json": "{}",
});

/** Fabric's API and Entra. The first refresh reports success before the endpoint has the table. */
const requests = [];
const synced = { tableName: "gold.sale" };
let staleReplies = 0;
const server = createServer(async (request, response) => {
  const { url, headers } = request;
  requests.push({ url, token: headers.authorization, form: new URLSearchParams(await text(request)) });
  const reply = (body, status = 200, more = {}) => response.writeHead(status, more).end(JSON.stringify(body));
  const refreshes = requests.filter((seen) => seen.url.endsWith("refreshMetadata")).length;
  if (url === "/t1/oauth2/v2.0/token") return reply({ access_token: `for ${requests.at(-1).form.get("scope")}` });
  if (url === "/v1/workspaces/w1/warehouses") return reply({ value: [], continuationToken: "2" });
  if (url === "/v1/workspaces/w1/warehouses?continuationToken=2") {
    return reply({ value: [{ id: "h1", displayName: "sales_wh", properties: { connectionString: "wh.invalid" } }] });
  }
  if (url === "/v1/workspaces/w1/sqlEndpoints/e1/refreshMetadata") {
    if (refreshes === 1) return reply({ errorCode: "RequestBlocked" }, 429, { "Retry-After": "0" });
    if (refreshes === 2) return reply({ value: [] });
    return reply(null, 202, { "x-ms-operation-id": "o1", "Retry-After": "0" });
  }
  if (url === "/v1/operations/o1") return reply({ status: "Succeeded" });
  if (url !== "/v1/operations/o1/result") return reply({ errorCode: "NoSuchRoute" }, 404);
  if (staleReplies-- > 0) return reply({ value: [{ ...synced, status: "NotRun" }] });
  project.write({ "warehouse/sync": "" });
  synced.lastSuccessfulSyncDateTime = new Date().toISOString();
  return reply({ value: [{ ...synced, status: "Success" }] });
});

let packages;
beforeAll(async () => {
  process.env.LAKEWRIGHT_SECRET_PUBLISHER = "canary;7&x";
  packages = await tsqlPackages();
  await once(server.listen(0, "127.0.0.1"), "listening");
});
afterAll(() => server.close());

/** Runs the Fabric notebooks on the local engine, with the settings of a Fabric target. */
async function runOnFabric(select, warehouse = {}, request = {}) {
  project.plug("warehouse_stand_in.py", { packages, folder: project.path("warehouse"), ...warehouse });
  const api = `http://127.0.0.1:${server.address().port}`;
  const ids = { workspace_id: "w1", sql_endpoint_id: "e1", lakehouse_name: "spark_catalog" };
  const settings = { select, platform: "fabric", platform_details: { ...ids, api, authority: api }, ...request };
  const loaded = project.load();
  const { steps } = await withWorkspace(loaded, {}, (workspace) => orchestrate(loaded, workspace, settings));
  return Object.fromEntries(steps.map((step) => [step.name, step]));
}
const published = () => JSON.parse(project.read("warehouse/rows.json"));
const writes = () => project.logged().flatMap(({ sql }) => (sql && !sql.startsWith("SELECT") ? [sql] : []));
const FIRST_ROWS = [
  ["1", "a", "1.25"],
  ["2", "b", "2.50"],
];

describe("the first run", () => {
  let steps;
  beforeAll(async () => {
    steps = await runOnFabric(null);
  });

  test("waits for the endpoint, and creates the table from the lakehouse", () => {
    expect(steps.sale).toMatchObject({ error: null, notes: ["Published 2 rows to Sales_WH.mart.Sale]s."] });
    expect(published()).toEqual({ "mart.Sale]s": FIRST_ROWS });
    expect(writes()).toEqual([
      "CREATE SCHEMA [mart]",
      "BEGIN TRANSACTION",
      "CREATE TABLE [mart].[Sale]]s] AS SELECT [id], [the name], [price] FROM [spark_catalog].[gold].[sale]",
      "COMMIT TRANSACTION",
    ]);
  });

  test("signs in as the service principal, with a token for each service, and keeps its secret", () => {
    expect(requests[0].form.get("client_secret")).toBe("canary;7&x");
    expect(requests[1].token).toBe("Bearer for https://api.fabric.microsoft.com/.default");
    const [{ address, token }] = project.logged();
    expect(address).toContain("Server=wh.invalid,1433;Database={sales_wh}");
    expect([...token].reverse().join("")).toBe("for https://database.windows.net/.default");
    expect(project.filesHolding("canary")).toEqual([]);
  });

  test("refuses a column that would be dropped", () => {
    expect(steps.nested.error).toMatch(/The column list is array<int>, which the SQL endpoint leaves out/);
  });
});

test("a failure inside the transaction keeps the old rows; text that would be cut is refused", async () => {
  project.write({
    "models/tables/sale.sql": "SELECT * FROM VALUES (1, 'a', 9.99), (2, 'b', 2.50) AS t(id, `the name`, price)",
    "models/tables/nested.yml": "publish: { warehouse: Sales_WH, columns: [essay] }",
  });
  const { sale, nested } = await runOnFabric(null, { fail_at: "INSERT" });
  expect(sale.error).toMatch(/gold.sale was loaded, but not published.*Communication link failure/);
  expect(published()).toEqual({ "mart.Sale]s": FIRST_ROWS });
  expect(nested.error).toMatch(/essay holds a value of 8002 bytes, which the SQL endpoint would cut at 8000/);
});

test("the next run publishes it, and the one after has nothing to do", async () => {
  expect((await runOnFabric(["sale"])).sale.error).toBeNull();
  expect(writes().map((sql) => sql.split(" ")[0])).toEqual(["BEGIN", "DELETE", "INSERT", "COMMIT"]);
  expect(published()["mart.Sale]s"][0]).toEqual(["1", "a", "9.99"]);
  expect((await runOnFabric(["sale"])).sale.status).toBe("unchanged");
  expect(project.logged()).toEqual([]);
});

test("an update is not published from an endpoint that still shows as many old rows", async () => {
  project.write({ "models/tables/sale.sql": project.read("models/tables/sale.sql").replace("9.99", "8.88") });
  staleReplies = 1;
  expect((await runOnFabric(["sale"])).sale.error).toBeNull();
  expect(published()["mart.Sale]s"][0]).toEqual(["1", "a", "8.88"]);
});

test("a table that lost all its rows is published with a warning", async () => {
  const rows = project.read("models/tables/sale.sql");
  project.write({ "models/tables/sale.sql": `${rows} WHERE id > 2` });
  const { sale } = await runOnFabric(["sale"]);
  project.write({ "models/tables/sale.sql": rows });
  expect(sale.notes).toContain("Warning: gold.sale has no rows, so mart.Sale]s in the warehouse was emptied.");
  expect(published()["mart.Sale]s"]).toEqual([]);
});

test.runIf(RUNS_LONG_TESTS)("grants are given in the warehouse, again to a new table, and taken back", async () => {
  const [definition, rows] = ["yml", "sql"].map((ending) => project.read(`models/tables/sale.${ending}`));
  const granted = async (files) => {
    project.write(files);
    const steps = await runOnFabric(["sale"]);
    expect([steps.sale.error, steps["table grants"].error]).toEqual([null, null]);
    return JSON.parse(project.read("warehouse/grants.json"))["[mart].[Sale]]s]"];
  };
  const readers = { "models/tables/sale.yml": `${definition}\ngrants: { select: ["a]; --"] }` };
  expect(await granted(readers)).toEqual(["a]; --"]);
  expect(await granted({ "models/tables/sale.sql": rows.replace("*", "*, 1 AS more") })).toEqual(["a]; --"]);
  expect(writes()).toContain("DROP TABLE [mart].[Sale]]s]");
  project.write({ "warehouse/grants.json": JSON.stringify({ "[mart].[Sale]]s]": ["a]; --", "by hand"] }) });
  expect(await granted({ "models/tables/sale.yml": definition })).toEqual(["by hand"]);
  project.write({ "models/tables/sale.sql": rows });
  await project.sql("DROP TABLE gold.sale");
});

test("another's table needs adopt, and must be wide enough", async () => {
  const before = `CREATE TABLE IF NOT EXISTS dbo.sale AS SELECT 7 AS id, 'x' AS "the name", 0.5 AS price`;
  project.write({ "models/tables/sale.yml": "keys: [id]\npublish: { warehouse: h1 }" });
  expect((await runOnFabric(["sale"], { before })).sale.error).toMatch(/Lakewright did not create it/);
  expect(requests.at(-1).token).toBe("Bearer notebook-pbi");
  project.write({ "models/tables/sale.yml": "publish: { warehouse: h1, adopt: true }" });
  expect((await runOnFabric(["sale"])).sale.error).toMatch(/price is too narrow/);
  expect(published()["dbo.sale"]).toEqual([["7", "x", "0.5"]]);
});

test("a warehouse that refuses a principal's notebook token says what to add", async () => {
  const { sale } = await runOnFabric(["sale"], { refuses_token: "notebook-pbi" });
  expect(sale.error).toMatch(/The warehouse refused:.*Login failed.*give `publish` a tenant_id/);
});

test("on another platform it is noted as not applicable", async () => {
  const { step } = await project.runOk({ select: ["nested"] });
  expect(step.nested.notes).toEqual([expect.stringMatching(/Sales_WH.dbo.nested is not applicable/)]);
});

test.runIf(RUNS_LONG_TESTS)("an erasure publishes again", async () => {
  project.write({
    "models/formats/person.yml": "keys: [id]\nsettle: 0s\ncolumns: { id: int }",
    "models/tables/sale.yml": `keys: [id]\npublish: { warehouse: Sales_WH, table: dbo.buyer, ${PRINCIPAL} }`,
    "models/tables/sale.sql": "SELECT id FROM silver.person",
    "files/landing/person.csv": "id\n7\n2\n",
  });
  await project.sql("DROP TABLE IF EXISTS gold.sale");
  expect((await runOnFabric(["person", "sale"])).sale.error).toBeNull();
  expect(published()["dbo.buyer"]).toHaveLength(2);
  const graph = await columnGraph(project.load());
  const asked = { entity: "person", key: { id: "7" }, salt: "salt", graph, exported: new Map() };
  const erasing = { ...planErasure(project.load(), asked).request, preview: false };
  const steps = await runOnFabric(null, {}, { action: "erase", arguments: erasing });
  expect(steps["copy of gold.sale"]).toMatchObject({
    error: null,
    output: { removed: [{ place: "Sales_WH.dbo.buyer", action: "publish" }], remaining: [{ kind: "old_versions" }] },
  });
  expect(published()["dbo.buyer"]).toEqual([["2"]]);
});
