/** Grants, keys, tags and `after` through the Databricks stand-in. Each test goes on from the one before. */
import { expect, test } from "vitest";
import { checkStateFolder } from "../../support/contract.ts";
import { CLIENT, grantsOf, servedOnDatabricks, statuses } from "./support.ts";

const ODD = "o`brien; DROP TABLE x --";
const REFRESH = `{ refresh: { semantic_model: sales, workspace: BI }, ${CLIENT} }`;
const { standIn, powerBi, project, configure, play, keys, tagged } = await servedOnDatabricks({
  "models/dimensions/customer.sql": "SELECT 1 AS id, 'Ada' AS name",
  "models/dimensions/customer.yml": `
keys: [id]
surrogate_key: customer_key
columns: { name: { personal: true } }
grants: { select: [${JSON.stringify(ODD)}] }
after: [${REFRESH}]`,
  "models/facts/sale.sql": "SELECT 1 AS customer_id, 5 AS amount",
  "models/facts/sale.yml": `
lookups: { customer_key: { dimension: customer, match: { id: customer_id } } }
after:
  - ${REFRESH}
  - sql: CREATE VIEW gold.total AS SELECT sum(amount) AS amount FROM {{ target_table }}`,
});

test("the first run gives the grants, declares the keys and tags, and fails with its refresh", async () => {
  configure("grants: { select: [analysts] }", { grants: { modify: ["etl"] } });
  powerBi.failures.push("The gateway is offline.");
  const result = await play();
  expect(statuses(result)).toEqual({
    ...{ customer: "succeeded", sale: "succeeded", "table grants": "succeeded", "after sale": "succeeded" },
    "refresh model BI/sales": expect.stringMatching(/customer.yml: The refresh of Sales ended as Failed: The gateway/),
  });
  expect(result).toMatchObject({ status: "failed", notes: [] });
  const everyone = ["analysts SELECT", "etl MODIFY", "etl SELECT"];
  expect(grantsOf(standIn)).toEqual({
    "": ["analysts USE CATALOG", "etl USE CATALOG", `${ODD} USE CATALOG`],
    gold: ["analysts USE SCHEMA", "etl USE SCHEMA", `${ODD} USE SCHEMA`],
    "gold.customer": [...everyone, `${ODD} SELECT`],
    "gold.sale": everyone,
  });
  expect(keys()).toEqual(["gold.customer (customer_key)", "gold.sale (customer_key) -> gold.customer"]);
  expect(tagged()).toEqual(["gold.customer.name"]);
  expect((await standIn.sql("TABLE gold.total")).rows.flat().map(String)).toEqual(["5"]);
  expect(powerBi.refreshes).toHaveLength(1);
});

test("a change of grants alone loads nothing and spares those made by hand; the refresh is made up for", async () => {
  const { grants } = standIn.estate();
  standIn.estate({ grants: { ...grants, "gold.sale": [...grants["gold.sale"], ["auditors", "SELECT"]] } });
  configure("grants: { select: [auditors] }");
  powerBi.busyFor = 1;
  expect(statuses(await play())).toEqual({
    ...{ customer: "unchanged", sale: "unchanged" },
    ...{ "table grants": "succeeded", "refresh model BI/sales": "succeeded" },
  });
  expect(grantsOf(standIn)).toMatchObject({
    "gold.customer": ["auditors SELECT", `${ODD} SELECT`],
    "gold.sale": ["auditors SELECT"],
  });
  expect(powerBi.refreshes).toHaveLength(2);
});

test("with nothing changed, nothing is asked or refreshed", async () => {
  const result = await play();
  expect([statuses(result), result.governed]).toEqual([{ customer: "unchanged", sale: "unchanged" }, []]);
  expect(powerBi.refreshes).toHaveLength(2);
  expect(checkStateFolder(standIn.file("_lakewright/demo/dev"))).toEqual(
    expect.arrayContaining(["given.1.json", "after.1.json"]),
  );
});

test("once no definition names a grant, only the one made by hand stays", async () => {
  configure("");
  project.write({ "models/dimensions/customer.yml": "keys: [id]\nsurrogate_key: customer_key" });
  expect((await play()).status).toBe("succeeded");
  const { "": _catalog, gold: _schema, ...onTables } = grantsOf(standIn);
  expect([onTables, tagged()]).toEqual([{ "gold.sale": ["auditors SELECT"] }, []]);
});
