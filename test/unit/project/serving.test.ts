import { expect, test } from "vitest";
import { compileProject } from "../../../src/generator/compile.ts";
import { servedFacts } from "../../../src/generator/served.ts";
import { servedTarget } from "../../../src/platforms/served-target.ts";
import { resolveTarget } from "../../../src/project/resolve-target.ts";
import { platformLimits } from "../../../src/verify/platform-limits.ts";
import { TestProject } from "../../support/project.ts";

const projectOf = (yaml, config = "", more = {}) =>
  new TestProject({
    "lakewright.yml": `name: demo\nvars: { team: sales }\n${config}`,
    "models/tables/a.sql": "SELECT 1 AS id",
    "models/tables/a.yml": yaml || "{}",
    ...more,
  });

function factsOf(project, name = "a") {
  const loaded = project.load();
  return servedFacts(
    loaded.entities.find((entity) => entity.name === name),
    loaded,
  );
}

test("grants and after are no part of a step's hash", () => {
  const hashOf = (yaml) => compileProject(projectOf(yaml).load())[0].hash;
  expect(hashOf("grants: { select: [x] }\nafter: [{ sql: 'OPTIMIZE {{ target_table }}' }]")).toBe(hashOf(""));
});

test.each([
  ["OPTIMIZE gold.a;", "OPTIMIZE <own_table gold.a>"],
  [
    "INSERT INTO audit.log SELECT t.id, 'gold.a' FROM `gold`.A t",
    "INSERT INTO <other_table audit.log> SELECT t.id, 'gold.a' FROM <own_table gold.a> t",
  ],
  ["UPDATE /* all */ gold.a SET a.id = {{ var('team') }}", "UPDATE /* all */ <own_table gold.a> SET a.id = <var team>"],
  [
    "CREATE VIEW x.v AS WITH w AS (TABLE gold.a) SELECT * FROM w, gold.a",
    "CREATE VIEW <other_table x.v> AS WITH w AS (TABLE <own_table gold.a>) SELECT * FROM w, <own_table gold.a>",
  ],
  ["DELETE FROM gold.a WHERE a.id = 1", "DELETE FROM <own_table gold.a> WHERE a.id = 1"],
  ["DROP TABLE IF EXISTS other.gold.a", "DROP TABLE IF EXISTS other.gold.a"],
  ["ANALYZE TABLE {{ target_table }} COMPUTE STATISTICS", "ANALYZE TABLE <own_table gold.a> COMPUTE STATISTICS"],
  ["VACUUM {{ catalog_name }}.gold.a", "VACUUM <own_table gold.a>"],
])("the tables of %s are found", (sql, expected) => {
  const [action] = factsOf(projectOf(JSON.stringify({ after: [{ sql }] }))).after;
  expect(action.sql.map((piece) => (piece.of ? `<${piece.of} ${piece.name}>` : piece)).join("")).toBe(expected);
});

test.each([
  ["after: [{ sql: 'SELECT 1; SELECT 2' }]", "", "sql holds one statement"],
  ["after: [{ sql: 'SELECT 1', refresh: sql_endpoint }]", "", "an entry of after has either sql or refresh"],
  ["after: [{ refresh: sql_endpoint, client_id: c }]", "", "a service principal needs"],
  ["after: [{ sql: 'SELECT {{ watermark(id) }}' }]", "", "this substitution has no meaning here"],
  ["", "after: [{ sql: 'OPTIMIZE {{ target_table }}' }]", "this substitution has no meaning here"],
  [`grants: { select: ["{{ var('teem') }}"] }`, "", 'unknown variable "teem"'],
  [`grants: { select: ["$\{TEAM}"] }`, "", "only lakewright.yml reads the environment"],
  ['grants: { select: ["a\\nb"] }', "", "this is not a name"],
])("%s%s is a fault", (yaml, config, message) => {
  expect(projectOf(yaml, config).faults()).toEqual([
    expect.objectContaining({
      file: config ? "lakewright.yml" : "models/tables/a.yml",
      message: expect.stringContaining(message),
    }),
  ]);
});

test.each([
  ["keys: [id]", undefined],
  ["keys: [id]\nchecks: [{ not_null: [ID] }]", ["id"]],
  ["keys: [id]\nchecks: [{ not_null: [id], severity: warn }]", undefined],
  ["keys: [id]\nchecks: [{ not_null: [id], where: id > 0 }]", undefined],
  ["keys: [id]\nchecks: [{ not_null: [id] }]\nload: view", undefined],
  ["keys: [id]\nchecks: [{ not_null: [id] }]\nload: { replace_by: [id] }", undefined],
  ["kind: dimension\nkeys: [id]\nhistory: all\nchecks: [{ not_null: [id] }]", ["id", "valid_from"]],
  ["kind: dimension\nkeys: [id]\nhistory: all\nsurrogate_key: k", ["k"]],
])("the primary key of %j is %j", (yaml, key) => {
  expect(factsOf(projectOf(yaml))?.primary_key).toEqual(key);
});

test("the formats of one table all state the grants of each", () => {
  const format = (team) => `table: silver.t\ncolumns: { id: int }\nload: append\ngrants: { select: [${team}] }`;
  const project = projectOf("", "", { "models/formats/x.yml": format("one"), "models/formats/y.yml": format("two") });
  expect(factsOf(project, "y").grants).toEqual({ SELECT: ["one", "two"] });
});

const TARGETS = `
grants: { select: [analysts] }
after: [{ refresh: sql_endpoint }, { refresh: { semantic_model: Sales } }, { sql: SELECT 1 }]
targets:
  lake: { platform: fabric, workspace: w, lakehouse: l, grants: { modify: [etl] } }
  bricks: { platform: databricks, catalog: c, files: /Volumes/c/s/v }
  mine: { platform: databricks, catalog: c, files: /Volumes/c/s/v, schema_prefix: me_, grants: { select: [me] } }`;

test("a sandbox gets neither the project's grants nor its refreshes", () => {
  const project = projectOf("", TARGETS).load();
  expect(servedTarget(project, resolveTarget(project, "mine"))).toEqual({
    grants: { SELECT: ["me"] },
    after: [{ does: "sql", sql: ["SELECT 1"], file: "lakewright.yml" }],
  });
});

test("validate says what each platform cannot do", () => {
  const published = { "models/tables/b.sql": "SELECT 1 AS id", "models/tables/b.yml": "publish: { warehouse: w }" };
  expect(platformLimits(projectOf("", TARGETS, published).load()).map((it) => `${it.target}: ${it.message}`)).toEqual([
    "lake: Spark on Fabric has no GRANT, so `grants` gives nobody access to a",
    expect.stringMatching(/^lake: .*`modify` lets nobody write a.* b$/),
    expect.stringMatching(/^lake: `refresh: sql_endpoint` has no credentials/),
    expect.stringMatching(/^bricks: Databricks has no SQL endpoint/),
    expect.stringMatching(/^bricks: the refresh of Sales will fail/),
  ]);
});
