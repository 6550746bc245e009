/** What lineage does once the graph is there: reading a name, the cache, and a plan without Spark. */
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { lineageText } from "../../../src/cli/show-lineage.ts";
import { localTables } from "../../../src/verify/deep/local-tables.ts";
import { cacheColumnGraph, cachedColumnGraph } from "../../../src/verify/lineage/cache.ts";
import { lineage } from "../../../src/verify/lineage/lineage.ts";
import { exportChanges } from "../../../src/verify/table-plan/export-changes.ts";
import { planTables } from "../../../src/verify/table-plan/plan-tables.ts";
import { TestProject } from "../../support/project.ts";
import { STATE, struct } from "../report/fixtures.ts";

const CITY = { table: "silver.stock", column: "City" };
const COPY = { table: "gold.kept", column: "City" };
const columns = [{ name: "City", type: "string" }];
const GRAPH = {
  tables: [
    { table: "silver.stock", entity: "stock", columns, reads: [] },
    { table: "gold.kept", entity: "kept", columns, reads: ["silver.stock", "gold.kept"] },
    { table: "bronze.hr_staff", entity: "erp", columns: null, reads: [] },
    { table: "bronze.hr_pay", entity: "erp", columns: null, reads: [] },
  ],
  edges: [
    { from: CITY, to: COPY, how: "copy", entity: "kept" },
    { from: COPY, to: COPY, how: "computed", entity: "kept" },
  ],
  sources: [{ ...CITY, entity: "stock", kind: "file", place: "landing/stock*", name: "Town\u001b" }],
  unknown: [],
};

const config = (far) =>
  `name: demo\nvars: { near: a, idle: a }\ntargets: { other: { platform: local, vars: { ${far}: b } } }`;

function cachedProject() {
  const project = new TestProject({
    "lakewright.yml": config("idle"),
    "models/formats/stock.yml": "columns: { City: string }",
    "models/tables/kept.sql": "SELECT * FROM silver.stock WHERE city = {{ var('near') }}",
    "models/exports/erp.yml": "url: jdbc:postgresql://127.0.0.1/erp\ntables: [hr.staff, hr.pay]",
  });
  const loaded = project.load();
  cacheColumnGraph(loaded, "local", localTables(loaded, "local"), GRAPH);
  return project;
}

const loaded = cachedProject().load();

test.for([
  ["stok.city", /no entity "stok"/, /Did you mean "stock"/],
  ["silver.stok.city", /no table "silver.stok"/, /Did you mean "silver.stock"/],
  ["stock.cty", /stock has no column "cty"/, /Did you mean "City"/],
  ["stock.town\u001b", /has no column/, /the source's name for the column "City"/],
  ["stock.city.x", /City has no field "x"/, /no fields/],
  ["erp.id", /several tables/, /as in bronze.hr_staff.id/],
])("%j is refused with a hint", async ([subject, message, hint]) => {
  await expect(lineage(loaded, subject)).rejects.toMatchObject({
    message: expect.stringMatching(message),
    hint: expect.stringMatching(hint),
    exitCode: 2,
  });
});

test("another letter case is taken with a note, a loop ends, and a header stays text", async () => {
  const notes = [];
  const found = await lineage(loaded, "KEPT.city", { say: (line) => notes.push(line) });
  expect(notes).toEqual(['Taking "KEPT.city" as kept.City.']);
  expect(found).toMatchObject({ name: "gold.kept.City", upstream: ["silver.stock.City"], downstream: [] });
  expect(lineageText(found)).toContain('"Town\\u001b" in landing/stock*');
});

test("the cache holds until the SQL's values or a borrowed table's columns change", () => {
  const project = cachedProject();
  const isCurrent = (files, target) => cachedColumnGraph(project.write(files).load(), target) !== undefined;
  const noted = (table) => ({ [`${STATE}/columns.json`]: JSON.stringify({ [table]: struct({ id: "integer" }) }) });
  expect(isCurrent({}, "other")).toBe(true);
  expect(isCurrent({ "lakewright.yml": config("near") }, "other")).toBe(false);
  expect(isCurrent(noted("bronze.hr_pay"))).toBe(false);
  expect(isCurrent(noted("silver.stock"))).toBe(true);
  const [file] = readdirSync(project.path(".lakewright/lineage"));
  expect(isCurrent({ [`.lakewright/lineage/${file}`]: '{"definitions":' })).toBe(false);
});

test("without Spark, a plan names the readers of a changed table as unknown", async () => {
  const shapes = { "silver.stock": struct({ City: "string", zip: "string" }) };
  const project = cachedProject().write({ [`${STATE}/columns.json`]: JSON.stringify(shapes) });
  expect((await planTables(project.load(), { deep: false })).columns).toEqual([
    {
      ...{ table: "silver.stock", column: "zip", change: "removed", was: "string", becomes: null, downstream: [] },
      unknown: [{ table: "gold.kept", reason: "its stage was not analysed" }],
    },
  ]);
});

const erp = (staff) => ({
  "models/exports/erp.yml": JSON.stringify({
    url: "jdbc:postgresql://127.0.0.1/erp",
    tables: [{ name: "hr.staff", ...staff }],
  }),
  "models/tables/kept.sql": "SELECT id, town AS place FROM bronze.hr_staff",
});
const lostIn = ({ changes }) => changes.map(({ column, becomes }) => `${column} ${becomes ?? "gone"}`);

test.for([
  [{}, []],
  [{ columns: ["ID", "Town", "new"] }, []],
  [{ columns: ["id", "City"], rename: { city: "town" } }, []],
  [{ rename: { id: "town", town: "id" } }, []],
  [{ columns: ["id"] }, ["town gone"]],
  [{ rename: { Town: "city" } }, ["town city"]],
  [{ rename: { village: "city" } }, [], ["bronze.hr_staff"]],
])("a plan compares an export with %j to its stored columns", async ([staff, lost, unchecked = []]) => {
  const shapes = { "bronze.hr_staff": struct({ id: "integer", town: "string" }) };
  const project = new TestProject({ ...erp(staff), [`${STATE}/columns.json`]: JSON.stringify(shapes) });
  const plan = await planTables(project.load(), { deep: false });
  expect(lostIn({ changes: plan.columns ?? [] })).toEqual(lost);
  expect(plan.unchecked.map(({ name }) => name)).toEqual(unchecked);
  for (const { unknown } of plan.columns ?? []) expect(unknown).toMatchObject([{ table: "gold.kept" }]);
});

test.for([
  [{ rename: { a: "town" } }, { rename: { a: "town" } }, []],
  [{ rename: { a: "town" } }, { rename: { A: "city" } }, ["town city"]],
  [{ rename: { a: "town" } }, {}, ["town a"]],
  [{ columns: ["id", "a"], rename: { a: "town" } }, { columns: ["id"] }, ["town gone"]],
  [{ columns: ["id", "town"] }, {}, []],
])("against a commit, an export goes from %j to %j", ([before, now, lost]) => {
  const [base, project] = [before, now].map((staff) => new TestProject(erp(staff)).load());
  expect(lostIn(exportChanges(project, base, new Map()))).toEqual(lost);
});
