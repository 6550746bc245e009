import { expect, test } from "vitest";
import { erase } from "../../../src/index.ts";
import { filesHolding, pythonWithReaders, removalsOf } from "../../support/erasing.ts";
import { TestProject } from "../../support/project.ts";

test("erase takes a person out of files, bronze and tables, and a later delivery does not bring them back", async () => {
  const python = await pythonWithReaders();
  const project = new TestProject({
    "models/formats/customer.yml": "keys: [id]\ncolumns: { id: int, name: { type: string, personal: true } }",
    "models/dimensions/dim_customer.yml": "keys: [id]\nsurrogate_key: sk",
    "models/dimensions/dim_customer.sql": "SELECT id, upper(name) AS name FROM silver.customer",
    "files/landing/customer_1.csv": "id,name\n0918273,Zelda\n2,Bob\n",
  });
  const traces = () => filesHolding(python, project.path("files"), "Zelda", "ZELDA", "918273");
  await project.runOk();
  expect(traces()).toHaveLength(2);

  const done = await erase(project.load(), { entity: "customer", key: { id: "00918273" } });
  expect(removalsOf(done)).toEqual([
    "bronze/customer rewrite 1",
    "processed/loaded/customer_1.csv rewrite 1",
    "silver.customer delete 1",
    "gold.dim_customer blank 1",
  ]);
  const [{ place, until }] = done.remaining.filter(({ kind }) => kind === "old_versions");
  expect([place, Math.round((Date.parse(until) - Date.now()) / 86_400_000)]).toEqual(["silver.customer", 7]);
  expect(traces()).toEqual([]);

  await project.write({ "files/landing/customer_2.csv": "id,name\n918273,Zelda\n3,Cy\n" }).runOk();
  expect(traces()).toEqual([]);
  expect(project.read("files/processed/loaded/customer_2.csv")).toBe("id,name\n\n3,Cy\n");
  expect(
    await project.rows(`SELECT sk, id, d.name, c.name AS source FROM gold.dim_customer d
      FULL JOIN silver.customer c USING (id) WHERE id IS NOT NULL ORDER BY 1`),
  ).toEqual([
    [1, 2, "BOB", "Bob"],
    [2, 918273, null, null],
    [3, 3, "CY", "Cy"],
  ]);
});
