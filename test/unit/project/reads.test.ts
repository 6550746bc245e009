/** Which entities wait for which, and the SQL that is refused because Spark would expand it. */
import { expect, test } from "vitest";
import { stageSql } from "../../../src/generator/stage-sql.ts";
import { TestProject } from "../../support/project.ts";

const TARGETS = `name: demo
targets:
  dev: { platform: databricks, host: "https://x.invalid", catalog: Dev, files: /Volumes/a/b/c, schema_prefix: me_ }`;

const withReader = (sql, more = {}) =>
  new TestProject({
    "lakewright.yml": TARGETS,
    "models/tables/base.sql": "SELECT 1 id",
    "models/tables/reader.sql": sql,
    ...more,
  });

test.each([
  ["TABLE SPARK_CATALOG.Gold.`base`", ["base"]],
  ["TABLE `dev`.gold.base", ["base"]],
  ["TABLE legacy.gold.base", []],
  ["TABLE dev.gold.reader", []],
])("%s waits for %j", (sql, needs) => {
  expect(withReader(sql).load().graph.reader.needs).toEqual(needs);
});

test("a catalog that comes from the environment may be any", () => {
  const project = withReader("TABLE any.gold.base", { "lakewright.yml": TARGETS.replace("Dev", '"${CATALOG}"') });
  expect(project.load().graph.reader.needs).toEqual(["base"]);
});

test("a name with the target's own catalog takes the schema prefix, and another catalog's does not", () => {
  const project = withReader("SELECT * FROM dev.gold.base, legacy.gold.base, dev.src.t");
  expect(stageSql(project.load(), ["reader"], "dev")).toContain("FROM Dev.me_gold.base, legacy.gold.base, dev.src.t");
});

test("the tables of checks and delete conditions are waited for, unless that would make a cycle", () => {
  const when = 'keys: [id]\ndeletes: { when: "id IN (TABLE gold.base)" }';
  const { graph } = withReader("SELECT 1 id", {
    "models/tables/reader.yml": `${when}\nchecks: [{ expect: "id IN (TABLE gold.one) OR id IN (TABLE gold.after)" }]`,
    "models/tables/one.sql": "SELECT 1 id",
    "models/tables/after.sql": "TABLE gold.reader",
    "models/formats/feed.yml": `columns: { id: int }\n${when}`,
  }).load();
  expect(graph.reader).toEqual({
    needs: ["base", "one"],
    reads: { "gold.base": "base", "gold.one": "one", "gold.after": "after" },
  });
  expect(graph.feed.needs).toEqual(["base"]);
});

test.each([
  ["SELECT 1 AS `${env:HOME}`", "", /expand/],
  ["CREATE VIEW {{ source_table }} COMMENT ${x} AS SELECT 1", "", /cannot be used here/],
  ["SELECT 1 id", 'checks: [{ expect: "id = ${env:N}" }]', /not SQL here/],
  ["SELECT 1 id", `checks: [{ expect: 'id = {{ var("n") }}' }]`, /not substituted in a condition/],
  ["SELECT 1 id", 'keys: [id]\ndeletes: { when: "`${x}` = 1" }', /expand/],
])("%s %s is refused", (sql, yaml, message) => {
  const faults = withReader(sql, yaml ? { "models/tables/reader.yml": yaml } : {}).faults();
  expect(faults.map((fault) => fault.message)).toEqual([expect.stringMatching(message)]);
});
