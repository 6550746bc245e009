import { expect, test } from "vitest";
import { compileProject } from "../../../src/generator/compile.ts";
import { personalColumns, personalOfStep } from "../../../src/project/personal/personal-columns.ts";
import { isPersonal } from "../../../src/project/personal/personal-set.ts";
import { TestProject } from "../../support/project.ts";

const person = (mark = true) =>
  `keys: [id]\ncolumns: { id: int, town: string, Name: { type: string, personal: ${mark} }, born: { type: date, personal: ${mark} } }`;
const load = (files) => new TestProject({ "models/formats/person.yml": person(), ...files }).load();
const stepOf = (project, name) =>
  personalOfStep(
    project,
    project.entities.find((entity) => entity.name === name),
  );

const QUERIES = [
  ["SELECT id, town FROM silver.person WHERE name = 'x' ORDER BY born", ""],
  ["SELECT town, count(name) AS n FROM silver.person GROUP BY town", ""],
  ["SELECT id, upper(p.NAME) AS a, year(born) b FROM silver.person p", "a b"],
  ["SELECT id, CASE WHEN name > 'm' THEN 1 END a FROM silver.person", "a"],
  ["WITH x AS (SELECT name AS b, id FROM silver.person), y AS (SELECT b a, id FROM x) SELECT a, id FROM y", "a"],
  ["SELECT town AS a, id FROM silver.person UNION ALL SELECT name, id FROM silver.person", "a"],
  ["SELECT id, (SELECT max(name) FROM silver.person) AS a FROM silver.person", "a"],
  ["SELECT id, to_json(struct(*)) AS a FROM silver.person", "a"],
  ["SELECT id, `name` AS `a` FROM silver.person", "a"],
  ["SELECT *, name AS a FROM silver.person", "name a"],
  ["SELECT a, id FROM (SELECT name, id FROM silver.person) t(a, id)", "id town name a b n"],
  ["SELECT id, a FROM silver.person LATERAL VIEW explode(array(name)) t AS a", "id town name a b n"],
  ["SELECT s.* FROM (SELECT named_struct('a', name) AS s FROM silver.person)", "id town name a b n"],
  ["SELECT * FROM (SELECT town AS a FROM silver.person) UNION SELECT name FROM silver.person", "id town name a b n"],
];

test("a mark follows a column's values through SQL, and takes all columns where it cannot", () => {
  const project = load(Object.fromEntries(QUERIES.map(([sql], at) => [`models/tables/t${at}.sql`, sql])));
  const found = QUERIES.map(([sql], at) => {
    const set = personalColumns(project, `gold.t${at}`);
    return [sql, ["id", "town", "name", "a", "b", "n"].filter((name) => isPersonal(set, name)).join(" ")];
  });
  expect(found).toEqual(QUERIES);
});

test("it passes views, lookups, calendars and checks, and stops at personal: false", () => {
  const project = load({
    "models/tables/v.sql": "SELECT id, name AS who, born, year(born) AS cohort FROM silver.person",
    "models/tables/v.yml": "load: view\ncolumns: { cohort: { personal: false } }",
    "models/dimensions/day.yml": "calendar: { from: 1900-01-01, to: 1900-01-02 }",
    "models/dimensions/d.sql": "SELECT * FROM gold.v",
    "models/dimensions/d.yml": `keys: [who]\nsurrogate_key: d_key\nhistory: all\neffective_from: born
lookups: { born_key: { dimension: day, match: { date: born } } }`,
    "models/facts/f.sql": "SELECT 1 AS ref, 2 AS amount",
    "models/facts/f.yml": "lookups: { d_key: { dimension: d, match: { id: ref }, carry: { born: birthday } } }",
    "models/tables/towns.sql": "SELECT town FROM silver.person",
    "models/tables/towns.yml": "load: view",
    "models/tables/below.sql": "TABLE gold.towns",
    "models/tables/checked.sql": "SELECT 1 AS id",
    "models/tables/checked.yml": "checks: [{ no_rows: SELECT name AS culprit FROM silver.person }]",
    "models/tables/apart.sql": "SELECT 'x' AS name",
    "models/tables/coded.py": "pass",
    "models/tables/coded.yml": "depends_on: [person]\ncolumns: { id: { personal: false } }",
  });
  expect(personalColumns(project, "gold.v")).toEqual({ columns: ["born", "who"] });
  expect(personalColumns(project, "gold.d").columns).toEqual(["born", "born_key", "valid_from", "valid_to", "who"]);
  expect(personalColumns(project, "gold.f")).toEqual({ columns: ["birthday"] });
  expect(personalColumns(project, "gold.coded")).toEqual({ columns: [], allBut: ["id"] });
  expect(stepOf(project, "f")).toEqual({ columns: ["birthday", "valid_from", "who"] });
  expect(stepOf(project, "checked")).toEqual({ columns: ["culprit"] });
  expect(stepOf(project, "below")).toEqual({ columns: [] });
  expect([stepOf(project, "towns"), stepOf(project, "apart")]).toEqual([{ columns: [] }, undefined]);
});

test("an export's mark holds under the source's name and the lake's", () => {
  const project = load({
    "models/exports/erp.yml": `url: jdbc:postgresql://127.0.0.1/erp
tables: [{ name: hr.staff, table: erp.staff, personal: [Full Name], rename: { full name: full_name } }]`,
    "models/tables/t.sql": "SELECT full_name AS a, 1 AS b FROM erp.staff",
  });
  expect(stepOf(project, "erp")).toEqual({ columns: ["full name", "full_name"] });
  expect(personalColumns(project, "gold.t")).toEqual({ columns: ["a"] });
});

test("a mark reaches the notebooks, and changes no step's hash", () => {
  const [marked, plain] = [true, false].map((mark) =>
    compileProject(load({ "models/formats/person.yml": person(mark), "models/tables/t.sql": "TABLE silver.person" })),
  );
  expect(marked.map(({ hash }) => hash)).toEqual(plain.map(({ hash }) => hash));
  for (const { code } of marked) expect(code).toContain('personal=Personal(["born", "name"])');
  for (const { code } of plain) expect(code).not.toContain("Personal");
});
