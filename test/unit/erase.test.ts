/** What an erasure decides before it asks the target: the key's digests, its tables, and the fate of each below. */
import { expect, test } from "vitest";
import { erasurePlanText, erasureText } from "../../src/cli/show-erasure.ts";
import { keyDigests } from "../../src/erase/key-digests.ts";
import { planErasure } from "../../src/erase/plan-erasure.ts";
import { TestProject } from "../support/project.ts";

const digestsOf = (type, text) => keyDigests("salt", [{ column: "id", type, text }]);

test("a key is compared as a value of its column's type, and no message quotes it", () => {
  expect(digestsOf("int", "007")[0]).toBe("afb8f3146394cda7a7d9a17c7c897619");
  expect(digestsOf("decimal(9,2)", "+7.00")).toEqual(digestsOf("bigint", "7"));
  expect(digestsOf("string", "007")).not.toContain(digestsOf("string", "7")[0]);
  expect(() => digestsOf("int", "7.5")).toThrow(/^the value for id is no int$/);
  expect(() => digestsOf("date", "2026-02-30")).toThrow(/is no date/);
  expect(() => digestsOf("timestamp", "2026-02-03")).toThrow(/which is no key/);
});

const FORMAT = "keys: [id]\ncolumns: { id: int, name: { type: string, personal: true } }";

/** `edges` are `from.table.column > to.table.column`, each a copy. */
function planOf(files, edges, more = {}) {
  const project = new TestProject({ "models/formats/customer.yml": FORMAT, ...files }).load();
  const end = (name) => ({ table: name.replace(/\.\w+$/, ""), column: name.split(".")[2] });
  const hops = edges.map((edge) => edge.split(" > ").map(end));
  const graph = {
    tables: [],
    edges: hops.map(([from, to]) => ({ from, to, how: "copy", entity: to.table.split(".")[1] })),
    sources: [],
    unknown: more.unknown ?? [],
  };
  const asked = { entity: "customer", key: { ID: "918273" }, salt: "salt", graph, exported: new Map(), ...more };
  const { request, remaining } = planErasure(project, asked);
  const places = request.places.map(({ table, action, columns }) => [table, action, ...columns].join(" "));
  return { request, places, remaining: remaining.map(({ place, what }) => `${place}: ${what}`) };
}

test("a column that also holds others' ids is not taken for the key, and what is made from it is named too", () => {
  const { request, places, remaining } = planOf(
    {
      "models/formats/supplier.yml": FORMAT,
      "models/tables/party.yml": "keys: [id]",
      "models/tables/party.sql": "SELECT id FROM silver.customer UNION SELECT id FROM silver.supplier",
      "models/tables/below.sql": "SELECT id FROM gold.party",
      "models/tables/shown.yml": "load: view",
      "models/tables/shown.sql": "SELECT id FROM silver.customer",
      "models/tables/kept.yml": "load: append",
      "models/tables/kept.sql": "SELECT id AS who FROM gold.shown",
    },
    [
      "silver.customer.id > gold.party.id",
      "silver.supplier.id > gold.party.id",
      "gold.party.id > gold.below.id",
      "silver.customer.id > gold.shown.id",
      "gold.shown.id > gold.kept.who",
    ],
  );
  expect(places).toEqual(["silver.customer delete id", "gold.kept delete who"]);
  expect(remaining).toEqual([
    expect.stringMatching(/^gold.party: It keeps earlier rows, and has id/),
    expect.stringMatching(/^gold.below: It is made from a table in which the person remains/),
  ]);
  expect(JSON.stringify(request)).not.toContain("918273");
});

test("a notebook's table is rebuilt if each run replaces it, and else named", () => {
  const notebook = (name, load) => ({
    [`models/tables/${name}.yml`]: `load: ${load}\ndepends_on: [customer]`,
    [`models/tables/${name}.py`]: "write_stage(spark.range(1))",
  });
  const unknown = ["fresh", "piled"].map((entity) => ({
    entity,
    table: `gold.${entity}`,
    reason: "its stage is a notebook",
    reads: ["silver.customer"],
  }));
  const { places, remaining } = planOf({ ...notebook("fresh", "replace"), ...notebook("piled", "append") }, [], {
    unknown,
  });
  expect(places).toEqual(["silver.customer delete id", "stage.fresh rebuild", "gold.fresh rebuild"]);
  expect(remaining.map((line) => line.split(", and")[0])).toEqual([
    "stage.piled: Its columns cannot be followed (its stage is a notebook)",
    "gold.piled: Its columns cannot be followed (its stage is a notebook)",
  ]);
});

test("only a source with the key's columns is erased from, and never two tables by their own ids", () => {
  const files = {
    "models/exports/erp.yml": "url: 'jdbc:derby:memory:erp'\ntables: [person, item]",
    "models/tables/names.sql": "SELECT name FROM silver.customer",
  };
  const exported = new Map(["person", "item"].map((name) => [`bronze.${name}`, [{ name: "id", type: "int" }]]));
  expect(() => planOf(files, [], { entity: "names" })).toThrow(/no format or export/);
  expect(() => planOf(files, [], { key: { mail: "a" } })).toThrow(/customer has no table with mail/);
  expect(() => planOf(files, [], { entity: "erp" })).toThrow(/not known on this target/);
  expect(() => planOf(files, [], { entity: "erp", exported })).toThrow(/may mean something else in each/);
  expect(planOf(files, [], { entity: "erp.person", exported }).places).toEqual(["bronze.person delete id"]);
});

test("a row that only refers to the person is someone else's, and is not deleted", () => {
  const sql = "SELECT a.id, b.id AS boss FROM silver.customer a LEFT JOIN silver.customer b ON a.name = b.name";
  const { places, remaining } = planOf(
    {
      "models/dimensions/staff.yml": "keys: [ID]\nhistory: all",
      "models/dimensions/staff.sql": sql,
      "models/tables/today.yml": "keys: [id]\ndeletes: missing",
      "models/tables/today.sql": sql,
    },
    ["staff", "today"].flatMap((table) => ["id", "boss"].map((name) => `silver.customer.id > gold.${table}.${name}`)),
  );
  expect(places.slice(1).sort()).toEqual(["gold.staff delete id", "gold.today delete id", "gold.today rebuild"]);
  expect(remaining).toEqual([expect.stringMatching(/^gold.staff: Rows with the key in boss are other people's/)]);
});

test("rows from before a change of the value, and a member that was inferred from it, are named", () => {
  const { remaining } = planOf(
    {
      "models/dimensions/dim_name.yml": "keys: [label]\nsurrogate_key: sk",
      "models/dimensions/dim_name.sql": "SELECT 'a' AS label",
      "models/facts/visit.yml":
        "load: append\nlookups: { sk: { dimension: dim_name, match: { label: name }, missing: infer } }",
      "models/facts/visit.sql": "SELECT name FROM silver.customer",
    },
    ["silver.customer.name > gold.visit.name"],
    { key: { name: "Zelda" } },
  );
  expect(remaining).toEqual([
    expect.stringMatching(/^silver.customer: .* same id and another name stay.* erase from customer by id too/),
    expect.stringMatching(/^gold.dim_name: A member that visit has inferred may have the key in label/),
  ]);
});

test("a key that is nowhere is not called erased because some table runs again", () => {
  const removed = [{ place: "gold.total", action: "rebuild", rows: null }];
  const erasure = { entity: "customer", columns: ["id"], digest: "d", run: "r", removed, remaining: [] };
  expect(erasurePlanText(erasure)).toMatch(/^Nothing of this id was found/);
  expect(erasureText(erasure)).toMatch(/^No row or file of customer had this key/);
});
