/** Holds the words and figures that the runtime writes to what `status` and the report make of them. */
import { cpSync } from "node:fs";
import { expect, test } from "vitest";
import { standing } from "../../../src/run/standing/standing.ts";
import { TestProject } from "../../support/project.ts";
import { SHOP, STATE } from "../../unit/report/fixtures.ts";
import { pageOf } from "../../unit/report/page-of.ts";

test("a failure outlasts a run that passes it by, and a dimension shows the member that a fact inferred", async () => {
  const project = new TestProject(SHOP);
  const first = await project.run();
  expect(first.status).toBe("failed");
  project.write({ "models/facts/fact_order.sql": "SELECT * FROM VALUES (2, 2), (3, 9) AS t(id, buyer)" });
  await project.runOk({ select: ["fact_order"] });
  // Records the runs that test/unit/report/page.test.ts shows in a browser.
  if (process.env.LAKEWRIGHT_TEST_RECORD)
    cpSync(project.path(STATE, "runs"), "test/unit/report/recorded", { recursive: true });

  const { entities } = await standing(project.load());
  expect(entities).toMatchObject([
    { name: "broken", state: "failing", holds_back: ["summary"], concerns: [{ run: first.run }] },
    { name: "dim_customer", state: "warned", concerns: [{ why: expect.stringContaining("unique(state)") }] },
    { name: "fact_order", state: "ok" },
    { name: "summary", state: "held_back" },
  ]);
  const { runs, entities: shown } = await pageOf(project);
  expect(runs[0].inferred).toEqual([{ entity: "dim_customer", by: "fact_order", count: 1 }]);
  const [counts] = await project.rows(
    "SELECT (SELECT count(*) FROM gold.dim_customer), (SELECT count(*) FROM gold.fact_order)",
  );
  expect(counts).toEqual([4, 3]);
  expect(shown.slice(1, 3).map(({ tables }) => tables[0].sizes.map(([, rows]) => rows))).toEqual([
    [4, 3],
    [3, 2],
  ]);
});
