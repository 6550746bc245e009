/** `run --var`, `run --requeue` and `freshness`, once each. The long tests go further. */
import { expect, test } from "vitest";
import { exitCodeOf } from "../../../src/run/result.ts";
import { land, projectOf, rowsOf } from "../intake/landing.ts";

const stock = (qty, more = {}) => ({
  keys: ["id"],
  bad_rows: { quarantine: "80%" },
  columns: { id: "int", qty },
  ...more,
});
const AWKWARD = "x' OR '1'='1 \\ {{ y }}";

test("a mended format takes rows out of quarantine, a variable holds for one run, and silence fails a run", async () => {
  const project = projectOf(
    { stock: stock("int") },
    {
      "lakewright.yml": "name: demo\nvars: { label: usual }",
      "models/tables/labelled.sql": `SELECT {{ var("label") }} AS label`,
    },
  );
  land(project, { "stock_1.csv": "id,qty\n1,1\n2,n/a\n3,n/a\n4,many\n", "stock_2.csv": "id,qty\n3,30\n" });
  const first = await project.runOk();

  const mended = stock({ type: "int", null_values: ["n/a"] }, { freshness: { fail: "1s" } });
  project.write({ "models/formats/stock.yml": JSON.stringify(mended) });
  const second = await project.run({ requeue: true, vars: { label: AWKWARD } });
  expect(second.step.stock).toMatchObject({ inserted: 1, requeued: { loaded: 1, superseded: 1, remaining: 1 } });
  expect(second.steps.map(({ status }) => status)).toEqual(["succeeded", "succeeded"]);
  expect(second.freshness).toMatchObject([{ name: "stock", status: "failed", last_rows_at: first.started_at }]);
  expect([exitCodeOf(second), second.error]).toEqual([1, expect.stringMatching(/^stock last brought rows/)]);
  expect(
    await rowsOf(project, {
      stock: "SELECT * FROM silver.stock",
      left: "SELECT file, line, record FROM silver.stock_quarantine",
      label: "SELECT * FROM gold.labelled",
      logged: "SELECT get_json_object(details, '$.vars.label') FROM lakewright.runs",
    }),
  ).toEqual({
    stock: ["1|1", "2|-", "3|30"],
    left: ["stock_1.csv|5|4,many"],
    label: [AWKWARD],
    logged: ["-", AWKWARD],
  });

  await project.runOk({ select: ["labelled"] });
  expect(await project.rows("SELECT * FROM gold.labelled")).toEqual([["usual"]]);
});
