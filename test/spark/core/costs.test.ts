/** What a workspace charges for: Spark jobs, commits and file calls. A count that rises needs a reason. */
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TestProject } from "../../support/project.ts";

const project = new TestProject({
  "models/formats/sales.yml": "keys: [id]\ncolumns: { id: int, shop: int, amount: int }",
  "models/dimensions/dim_shop.yml": "keys: [shop]",
  "models/dimensions/dim_shop.sql": "SELECT DISTINCT shop FROM silver.sales",
  "models/facts/fact_sale.yml": "keys: [id]",
  "models/facts/fact_sale.sql": `SELECT s.* FROM silver.sales s JOIN gold.dim_shop d ON d.shop = s.shop
WHERE s.id > {{ watermark(id, -1) }}`,
});

const commitsSoFar = () =>
  readdirSync(project.root, { recursive: true }).filter((path) => /_delta_log.\d+\.json$/.test(path)).length;

let delivered = 0;

async function costOfDelivering(files) {
  for (const last = delivered + files; delivered < last; delivered++)
    project.write({ [`files/landing/sales_${delivered}.csv`]: `id,shop,amount\n${delivered},${delivered},5\n` });
  const plugin = { file: join(import.meta.dirname, "cost_counter.py"), options: { log: project.path("costs.json") } };
  project.write({ ".lakewright/local/plugins.json": JSON.stringify([plugin]) });
  const before = commitsSoFar();
  await project.runOk();
  rmSync(project.path(".lakewright/local/plugins.json"));
  const { jobs, calls } = JSON.parse(project.read("costs.json"));
  expect(calls).not.toContainEqual(expect.stringMatching(/^ls .*processed.loaded$/));
  return { jobs, commits: commitsSoFar() - before, fileCalls: calls.length };
}

test("a file, a dimension and a growing fact cost what they did", async () => {
  const costs = {
    first: await costOfDelivering(2),
    "two more files": await costOfDelivering(2),
    "nothing new": await costOfDelivering(0),
  };
  expect(costs).toEqual({
    first: { jobs: 22, commits: 6, fileCalls: 28 },
    "two more files": { jobs: 32, commits: 6, fileCalls: 26 },
    "nothing new": { jobs: 2, commits: 2, fileCalls: 13 }, // the state log's two tables
  });
  expect(await project.rows("SELECT count(*), sum(id) FROM gold.fact_sale")).toEqual([[4, 6]]);
});
