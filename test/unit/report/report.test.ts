import fc from "fast-check";
import { expect, test } from "vitest";
import { criticalPath } from "../../../src/report/critical-path.ts";
import { report } from "../../../src/report/report.ts";
import { TestProject } from "../../support/project.ts";
import { runFile, smallProject } from "./fixtures.ts";
import { dataOf, pageOf } from "./page-of.ts";

test("the command writes one file and says what is in it", async () => {
  const project = smallProject();
  const file = project.path(".lakewright/report.html");
  const summary = { file, run: "20260302T050000Z-0000", runs: 2, entities: 6, rejected: 2 };
  expect((await project.cli(["report", "--json"])).json()).toEqual(summary);
  expect(dataOf(project.read(".lakewright/report.html")).project).toBe("demo");
});

test("it can show an earlier run, or fewer, and refuses one that is not there", async () => {
  const project = smallProject().load();
  expect(await report(project, { run: "20260301T050000Z-0000" })).toMatchObject({ runs: 1, rejected: 1 });
  expect(await report(project, { runs: 1 })).toMatchObject({ run: "20260302T050000Z-0000", runs: 1 });
  await expect(report(project, { run: "nope" })).rejects.toThrow("there is no run nope");
});

test("an export is one entity with the worst of its steps, and its URL stays out", async () => {
  const project = new TestProject({
    "models/exports/erp.yml": "url: jdbc:postgresql://db.example.com/erp?sslkey=private\ntables: [Sales.*]",
    ...runFile(1, [
      ["erp.Sales.A", 1, 4, { inserted: 5 }],
      ["erp.Sales.B", 2, 5, { inserted: 6, status: "failed" }],
    ]),
  });
  const { html } = await report(project.load());
  const { entities, origins } = dataOf(html);
  expect(entities[0]).toMatchObject({
    state: "failing",
    needs: [origins[0].name],
  });
  expect(origins).toMatchObject([{ kind: "database", label: "erp (postgresql)" }]);
  expect(html).not.toContain("sslkey");
});

test("on an earlier run, it shows the warehouse as that run left it", async () => {
  const { isPast, tally } = await pageOf(smallProject(), { run: "20260301T050000Z-0000" });
  expect([isPast, tally]).toEqual([true, { rejected: 1, not_run: 4, ok: 1 }]);
});

test.each([
  ["much slower", { seconds: 70 }, {}, ["It took 1m 10s, and usually takes 20s."]],
  ["a little slower", { seconds: 50 }, {}, []],
  ["much smaller", { inserted: 3 }, {}, ["It changed 3 rows, and usually 1,000 rows."]],
  ["as small as on any weekend", { inserted: 100 }, {}, []],
  ["without its usual rows", { status: "unchanged", inserted: 0 }, {}, ["It changed 0 rows, and usually 1,000 rows."]],
  ["a rebuild", { seconds: 900 }, { full_refresh: true }, []],
  ["a backfill", { inserted: 3 }, { vars: { day: "1" } }, []],
  ["a table that shrank", {}, { table_rows: { "local.gold.t": 40 } }, ["gold.t shrank from 5,000 rows to 40."]],
])("what is unusual: %s", async (_, step, run, expected) => {
  const project = new TestProject({ "models/tables/t.sql": "SELECT 1" });
  const table_rows = { "local.gold.t": 5000 };
  for (let day = 1; day <= 14; day++)
    project.write(runFile(day, [["t", 0, 20, { inserted: day % 7 < 2 ? 100 : 1000 }]], { table_rows }));
  project.write(runFile(15, [["t", 0, 20, { inserted: 1000, ...step }]], run));
  expect((await pageOf(project)).entities[0].concerns.map(({ why }) => why)).toEqual(expected);
});

test("the critical path is a chain, and no chain is longer", () => {
  const drafts = fc.array(fc.tuple(fc.nat(9), fc.uniqueArray(fc.nat(9), { maxLength: 3 })), { maxLength: 10 });
  const holds = (draft) => {
    const steps = draft.map(([seconds, needs], index) => ({
      ...{ name: `${index}`, seconds },
      needs: [...needs.filter((need) => need < index).map(String), "not selected"],
    }));
    const longest = (name) => (steps[name] ? steps[name].seconds + Math.max(...steps[name].needs.map(longest)) : 0);
    const path = criticalPath(steps.toReversed());
    for (const [index, name] of path.slice(1).entries()) expect(steps[name].needs).toContain(path[index]);
    expect(path.reduce((sum, name) => sum + steps[name].seconds, 0)).toBe(
      Math.max(0, ...steps.map(({ name }) => longest(name))),
    );
  };
  fc.assert(fc.property(drafts, holds), { seed: 1 });
});
