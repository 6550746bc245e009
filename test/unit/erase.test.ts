/** What an erasure decides before it asks the target: the key's digests, its tables, and the fate of each below. */
import { expect, test } from "vitest";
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
