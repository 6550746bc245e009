/**
 * Holds the table scanner against Spark's own parser. LAKEWRIGHT_TEST_SEED and LAKEWRIGHT_TEST_QUERIES vary it.
 * A long run also meets queries with two valid parses, where Spark takes the one that nobody means.
 */
import { expect, test } from "vitest";
import { parseQuery } from "../../../src/project/sql/parse-query.ts";
import { tokenize } from "../../../src/project/sql/tokens.ts";
import { TestProject } from "../../support/project.ts";
import { randomQueries } from "./random-queries.ts";

const SEED = Number(process.env.LAKEWRIGHT_TEST_SEED ?? 1);
const COUNT = Number(process.env.LAKEWRIGHT_TEST_QUERIES ?? 600);

const parsing = (project) => `
import json, re
parser = spark._jsparkSession.sessionState().sqlParser()
def tables(sql):
    try:
        plan = parser.parsePlan(sql).toString()
    except Exception:
        return None
    return [name.replace(", ", ".").lower() for name in re.findall(r"UnresolvedRelation \\[(.*?)\\]", plan)]
with open(${JSON.stringify(project.path("queries.json"))}) as given, open(${JSON.stringify(project.path("tables.json"))}, "w") as found:
    json.dump([tables(sql) for sql in json.load(given)], found)
write_stage(spark.range(1))`;

const distinct = (names) => [...new Set(names)].filter((name) => name !== "cte").sort();

test(`the scanner finds the tables that Spark's parser does (seed ${SEED})`, async () => {
  const queries = randomQueries(SEED, COUNT);
  const project = new TestProject({ "models/tables/parse.yml": "depends_on: []" });
  project.write({
    "models/tables/parse.py": parsing(project),
    // Spark 3.5 leaves IDENTIFIER to its analyser.
    "queries.json": JSON.stringify(queries.map((sql) => sql.replace(/IDENTIFIER\('(.*?)'\)/g, "$1"))),
  });
  await project.runOk();
  const parsed = JSON.parse(project.read("tables.json"));
  const context = { source: "", target: "", vars: {}, locate: () => ({}), report: () => {} };
  const valid = queries.flatMap((sql, index) => (parsed[index] ? { sql, spark: distinct(parsed[index]) } : []));
  const differing = valid
    .map((query) => ({
      ...query,
      ours: distinct(parseQuery(tokenize(query.sql), context).reads.map(({ name }) => name)),
    }))
    .filter(({ spark, ours }) => spark.join() !== ours.join());
  expect(valid.length).toBeGreaterThan(COUNT / 2);
  expect(differing).toEqual([]);
});
