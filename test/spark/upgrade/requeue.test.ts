/** A release that knew no requeue, no freshness and only format 1 of the state log has loaded the files. */
import { describe, expect, test } from "vitest";
import { RUNS_LONG_TESTS, TestProject } from "../../support/project.ts";
import { describeUpgrade, today } from "../../support/release.ts";
import { appendFormat, land, lines, recordsOf, stepOf } from "./support.ts";

const stock = (max, more = {}) =>
  appendFormat("stock", { bad_rows: { quarantine: "50%" }, columns: { id: { type: "int", max } }, ...more });

describe.runIf(RUNS_LONG_TESTS)("long", () =>
  describeUpgrade((old, setUp) => {
    let first, second, stored;

    setUp(async () => {
      const project = new TestProject({ "lakewright.yml": "name: demo\nvars: { n: 1 }", ...stock(9) });
      land(project, { "stock/a.csv": "id\n1\n10\n" });
      first = await old.json(project, ["run"]);
      project.write(stock(99, { freshness: { fail: "1s" } }));
      second = await today.json(project, ["run", "--requeue", "--var", "n=2"], { code: 1 });
      await old.json(project.write(stock(99)), ["run"]);
      stored = await recordsOf(today, project, {
        stock: "SELECT id FROM silver.stock",
        runs: "SELECT format_version, get_json_object(details, '$.vars.n') n FROM lakewright.runs",
      });
    });

    test("its quarantined rows are requeued", () => {
      expect(stepOf(second, "stock").requeued).toEqual({ loaded: 1, superseded: 0, remaining: 0 });
      expect(lines(stored.stock)).toEqual(["1", "10"]);
    });

    test("freshness counts from its last delivery", () => {
      expect(second.freshness).toMatchObject([{ status: "failed", last_rows_at: first.started_at }]);
    });

    test("the state log gains a column, and that release can still write to it", () => {
      expect(lines(stored.runs)).toEqual(["1|-", "1|-", "2|2"]);
    });
  }),
);
