/** Lineage by column from Spark's analysed plans, on a project that has never run. */
import { beforeAll, expect, test } from "vitest";
import { lineageText } from "../../../src/cli/show-lineage.ts";
import { planMarkdown, planText } from "../../../src/cli/show-plan.ts";
import { personalColumns } from "../../../src/project/personal/personal-columns.ts";
import { isPersonal } from "../../../src/project/personal/personal-set.ts";
import { cachedColumnGraph } from "../../../src/verify/lineage/cache.ts";
import { columnGraph } from "../../../src/verify/lineage/column-graph.ts";
import { nameOf, supplies } from "../../../src/verify/lineage/graph.ts";
import { lineage } from "../../../src/verify/lineage/lineage.ts";
import { traceColumn } from "../../../src/verify/lineage/trace.ts";
import { planTables } from "../../../src/verify/table-plan/plan-tables.ts";
import { TestProject } from "../../support/project.ts";
import { commit } from "../../unit/release/repository.ts";
import { STATE, struct } from "../../unit/report/fixtures.ts";
import { edgesOf, QUERIES, STAGES } from "./queries.ts";

const project = new TestProject({
  ...STAGES,
  "lakewright.yml": "name: demo\ntargets: { prod: { platform: fabric, workspace: w, lakehouse: l } }",
  "models/seeds/region.csv": "town,zone\nBath,west\n",
  "models/exports/erp.yml": `url: jdbc:postgresql://127.0.0.1/erp
tables: [{ name: hr.staff, keys: [no] }, { name: hr.pay, columns: [no, Sum], rename: { Sum: wage } }]`,
  "models/tables/staff.sql": "SELECT s.*, r.zone FROM bronze.hr_staff s JOIN silver.region r USING (town)",
  "models/tables/wages.sql": "SELECT wage * 12 AS yearly FROM bronze.hr_pay",
  "models/tables/scored.py": "write_stage(spark.table('silver.o'))",
  "models/tables/scored.yml": "depends_on: [o]",
  "models/tables/hidden.sql": "SELECT * FROM IDENTIFIER(lower('GOLD.WAGES'))",
  "models/tables/hidden.yml": "depends_on: [wages]",
  "models/tables/best.sql": "SELECT * FROM gold.scored",
  "models/tables/people.sql": "SELECT p.*, zone FROM silver.p JOIN silver.region ON town = city",
  "models/tables/people.yml": "load: view",
  "models/dimensions/person.sql":
    "CREATE VIEW {{ source_table }} (id, who, zone) AS SELECT id, name, zone FROM gold.people",
  "models/dimensions/person.yml": "keys: [id]\nsurrogate_key: person_key\nhistory: [zone]",
  "models/dimensions/alias.sql": "SELECT name AS word, id FROM silver.o",
  "models/dimensions/alias.yml": "keys: [word]\nsurrogate_key: alias_key",
  "models/facts/called.yml": `source: silver.p
lookups: { alias_key: { dimension: alias, match: [{ id: boss }, { word: name }], missing: infer } }`,
  "models/facts/sale.sql": `SELECT id, p, amount, current_date() AS day FROM silver.o
    {% if is_incremental() %} WHERE name <> '' AND id > {{ watermark(id) }} {% endif %}`,
  "models/facts/sale.yml": `keys: [id]
order_by: [day]
deletes: { when: "p < 0" }
lookups: { buyer: { dimension: person, match: { id: p }, as_of: day, carry: { who: buyer_name, zone: zone } } }
checks:
  - { expect: "amount > 0", where: "id IN (SELECT boss FROM silver.p)" }
  - no_rows: SELECT * FROM silver.p WHERE tags IS NULL
publish: { warehouse: dw, columns: [id, zone] }`,
});

let graph;
beforeAll(async () => {
  graph = await columnGraph(project.load(), { target: "prod" });
});

const ask = (subject) => lineage(project.load(), subject);
const said = (entity) => edgesOf(graph, entity);

test.for(Object.keys(QUERIES))("the query %s", (name) => {
  expect(graph.unknown.filter(({ entity }) => entity === name)).toEqual([]);
  expect(said(name).sort()).toEqual(QUERIES[name][1].toSorted());
});

test("a fact's column goes back to a file's header, through a lookup, a view and a star", async () => {
  const found = await ask("SALE.Buyer_Name");
  expect(found.name).toBe("gold.sale.buyer_name");
  expect(found.upstream).toEqual(
    expect.arrayContaining(["gold.person.who", "stage.person.who", "gold.people.name", "silver.p.name", "silver.o.p"]),
  );
  expect(found.upstream).not.toContain("silver.o.amount");
  expect(lineageText(found)).toMatch(/silver\.p\.name +copy\n +"Full Name" in landing\/p\*/);
  const zone = await ask("region.zone");
  expect(zone.sources).toMatchObject([{ kind: "seed", place: "models/seeds/region.csv" }]);
  expect(zone.downstream).toEqual([
    "gold.people.zone",
    "stage.person.zone",
    "gold.person.zone",
    "gold.sale.zone",
    "dw.dbo.sale.zone",
  ]);
});

test("keys, orders, watermarks, deletes, checks and the filter of an increment are uses", () => {
  expect(
    said("sale")
      .filter((edge) => edge.split(" ").length === 2)
      .sort(),
  ).toEqual([
    ...["o.id filter", "o.name filter", "p.boss check", "p.tags check", "sale.amount check", "sale.day order"],
    ...["sale.id check", "sale.id key", "sale.id watermark", "sale.p deletes"],
  ]);
});

test("a struct's fields are kept apart", async () => {
  expect((await ask("p.city")).downstream).toContain("gold.unpacked.place");
  expect((await ask("p.name")).downstream).not.toContain("gold.unpacked.place");
  expect((await ask("packed.s.who")).upstream).toEqual(["silver.p.name"]);
});

test("what cannot be seen is unknown, and never unused", async () => {
  const amount = await ask("o.amount");
  expect(amount.unknown.downstream).toMatchObject([{ table: "gold.scored", reason: "its stage is a notebook" }]);
  expect(amount.indirect).toContain("gold.best");
  expect((await ask("wages.yearly")).unknown.downstream).toMatchObject([{ table: "gold.hidden" }]);
  expect((await ask("best.anything")).unknown.upstream).toMatchObject([{ table: "gold.best", reads: ["gold.scored"] }]);
  expect((await ask("bronze.hr_staff.town")).unknown).toMatchObject({
    upstream: [{ entity: "erp" }],
    downstream: [{ entity: "staff", reason: expect.stringContaining("known only once erp has run") }],
  });
  expect((await ask("region")).columns.map(({ uses }) => uses)).toEqual([
    ["join", "unknown"],
    ["copy", "unknown"],
  ]);
});

test("an export that lists its columns is followed, and no type is made up", async () => {
  expect((await ask("wages.yearly")).sources).toMatchObject([{ kind: "database", place: "hr.pay", name: "Sum" }]);
  expect(graph.tables.find(({ table }) => table === "gold.wages").columns).toEqual([{ name: "yearly", type: "" }]);
});

test("the marks that are followed without Spark cover all that is copied or computed from a personal column", () => {
  const values = { ...graph, edges: graph.edges.filter(({ how }) => supplies(how)) };
  const stored = new Set(graph.tables.flatMap(({ table, published }) => (published ? [] : table)));
  const { edges } = traceColumn(values, { table: "silver.p", column: "name" });
  const holding = edges.downstream.map(({ to }) => to).filter(({ table }) => stored.has(table));
  expect(holding.map(nameOf)).toEqual(
    expect.arrayContaining(["gold.sale.buyer_name", "gold.recursion.v", "gold.alias.word"]),
  );
  const loaded = project.load();
  expect(holding.filter(({ table, column }) => !isPersonal(personalColumns(loaded, table), column))).toEqual([]);
});

test("the command answers from the cache without Spark, until a definition changes", async () => {
  const { code, json } = await project.cli(["lineage", "by_macro.v", "--json"], {
    LAKEWRIGHT_ENGINE: "",
    JAVA_HOME: project.root,
  });
  expect([code, json()]).toMatchObject([0, { upstream: ["silver.p.name"], downstream: [] }]);
  project.write({ "models/macros/loud.sql": "{% macro loud(column) %}city{% endmacro %}" });
  expect(cachedColumnGraph(project.load())).toBeUndefined();
});

test("a plan names what lies below a removed, renamed or retyped column", async () => {
  const format = (columns) => ({
    "models/formats/stock.yml": `on_lost_column: drop\ncolumns: { id: int, ${columns} }`,
  });
  const changing = new TestProject({
    ...format("n: int, town: string, note: string, idle: string"),
    "models/tables/v.sql": "SELECT id, n, town, id AS code FROM silver.stock",
    "models/tables/v.yml": "load: view",
    "models/tables/total.sql": "SELECT n, note AS remark FROM silver.stock",
    "models/tables/picked.sql": "SELECT code FROM gold.v WHERE town = 'Bath'",
    "models/tables/all_n.sql": "SELECT n FROM silver.stock",
  });
  const against = commit(changing.root);
  changing.write({
    ...format("n: bigint, city: { type: string, was: town }"),
    "models/tables/v.sql": "SELECT id, n, town FROM silver.stock",
  });
  const plan = { target: "local", differs: true, ...(await planTables(changing.load(), { against })) };
  const outline = plan.columns.map((it) => [
    `${nameOf(it)} ${it.change}`,
    it.downstream.map(({ name }) => name).sort(),
  ]);
  expect(Object.fromEntries(outline)).toEqual({
    "silver.stock.n retyped": ["gold.all_n.n", "gold.total.n", "gold.v.n"],
    "silver.stock.town renamed": ["gold.picked", "gold.v.town"],
    "silver.stock.note removed": ["gold.total.remark"],
    "gold.v.code removed": ["gold.picked.code"],
  });
  expect(planText(plan)).toContain("silver.stock.n goes from int to bigint\n    gold.all_n.n (copy; becomes bigint)");
  expect(planMarkdown(plan)).toContain("| silver.stock.note is removed | gold.total.remark (copy) |");
});

test("a plan names what lies below a column that an export loses", async () => {
  const erp = (staff) => ({
    "models/exports/erp.yml": `url: jdbc:postgresql://127.0.0.1/erp\ntables: [{ name: hr.staff, ${staff} }]`,
  });
  const changing = new TestProject({
    ...erp("columns: [id, a, pay, idle], rename: { a: town }"),
    "models/tables/staff.sql": "SELECT id, town AS place, pay FROM bronze.hr_staff",
    "models/tables/places.sql": "SELECT upper(place) AS label FROM gold.staff",
  });
  const against = commit(changing.root);
  changing.write(erp("columns: [id, a], rename: { a: city }"));
  const outline = async (options) =>
    (await planTables(changing.load(), options)).columns.map(({ column, change, downstream }) =>
      [column, change, ...downstream.map(({ name }) => name)].join(" "),
    );
  const below = ["gold.staff.place gold.places.label", "pay removed gold.staff.pay"];
  expect(await outline({ against })).toEqual([`town renamed ${below[0]}`, below[1]]);
  const stored = struct({ id: "integer", town: "string", pay: "long", idle: "date" });
  changing.write({ [`${STATE}/columns.json`]: JSON.stringify({ "bronze.hr_staff": stored }) });
  expect(await outline({})).toEqual([`town removed ${below[0]}`, below[1]]);
});
