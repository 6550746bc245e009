/** Public files as their publishers wrote them, and the way of every type from a file into Delta. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { check } from "../../../src/verify/check.ts";
import { DATA, hasData, NO_DATA } from "../../support/project.ts";
import { COLUMNS, randomFiles } from "../../unit/intake/random-files.ts";
import { land, projectOf, rowsOf } from "./landing.ts";

/** Names, each with :type unless it is a string. */
const columns = (text) =>
  Object.fromEntries(text.split(/,\s+/).map((item) => [item.split(":")[0], item.split(":")[1] ?? "string"]));
const headless = (text, csv = {}) => ({ columns: columns(text), csv: { header: false, ...csv } });
const UTF16 = { encoding: "utf-16" };

/** For each format: its file, its definition, and an aggregate with the figures that it must give. */
const SOURCES = {
  area: [
    "open-data/genesis-11111-01-01-4-gebietsflaeche.csv",
    headless("day:date, code, name, km2:decimal(8,2)", {
      encoding: "windows-1252",
      skip_rows: 6,
      skip_footer: 4,
      null_values: ["-"],
    }),
    [
      "count(DISTINCT code), count(km2), string(sum(km2)), max(day), count_if(name LIKE '%Lübeck%')",
      "526|449|1318299.08|2015-12-31|1",
    ],
  ],
  names: [
    "open-data/berlin-vornamen-mitte-2023.csv",
    { keys: ["vorname", "geschlecht", "position"], columns: columns("anzahl:int, vorname, geschlecht, position:int") },
    ["count(*), sum(anzahl), count_if(geschlecht = 'm')", "4394|7555|2245"],
  ],
  doses: [
    "open-data/nz-vaccine-doses-by-date.csv",
    { keys: ["Date"], columns: columns("Date:date, First dose administered:int, Second dose administered:int") },
    [
      "count(*), max(Date), sum(`First dose administered`), sum(`Second dose administered`)",
      "201|2021-09-07|2662131|1370579",
    ],
  ],
  buildings: [
    "open-data/trafford-listed-buildings.csv",
    {
      columns: columns("ListEntry:int, Name, Grade, ListDate:timestamp, AmendDate:timestamp, Easting:double"),
      ...{ keys: ["ListEntry"], extra_columns: "ignore", csv: { null_values: ["NA"] }, bad_rows: { quarantine: "2%" } },
    },
    ["count(*), count_if(Name LIKE '%\\r\\n%'), count_if(Grade = 'I')", "261|14|6"],
  ],
  libraries: [
    "open-data/newcastle-libraries-over-the-years.csv",
    { columns: columns("Current/Last Name, Address"), extra_columns: "ignore" },
    ["count(*), count_if(`Current/Last Name` IS NULL), count_if(Address LIKE '%\\n%')", "52|28|25"],
  ],
  account: [
    "adventureworks/earlier-edition/DimAccount.csv",
    headless(
      "id:int, parent:int, code:int, parent_code:int, name, type, operator, members, value_type, options",
      UTF16,
    ),
    ["count(*), count(parent), count(type), count(members), count(options)", "99|96|98|1|0"],
  ],
  currency: [
    "adventureworks/earlier-edition/DimCurrency.csv",
    headless("id:int, code:char(3), name", UTF16),
    ["count(DISTINCT code)", "105"],
  ],
  geography: [
    "adventureworks/earlier-edition/DimGeography.csv",
    headless("id:int, city, state, state_name, country, en, es, fr, zip, territory:int, ip", UTF16),
    ["count(*), count_if(zip = '04838')", "655|1"],
  ],
  product: [
    "adventureworks/earlier-edition/Product.csv",
    headless(`id:int, name, number, make:boolean, finished:boolean, color, safety:smallint, reorder:smallint,
      cost:decimal(19,4), price:decimal(19,4), size, size_unit, weight_unit, weight:decimal(8,2), days:int, line, class,
      style, subcategory:int, model:int, starts:timestamp, ends:timestamp, gone:timestamp, guid, modified:timestamp`),
    [
      "count(*), count(color), count(ends), string(sum(cost)), string(sum(price))",
      "504|256|98|130335.8925|221087.7900",
    ],
  ],
  vendor: [
    "adventureworks/earlier-edition/Vendor.csv",
    headless("id:int, account, name, rating:tinyint, preferred:boolean, active:boolean, url, modified:timestamp"),
    ["count(*), count(url)", "104|6"],
  ],
};

test("public files load to their known figures, or are rejected for the faults that they have", async (ctx) => {
  ctx.skip(!hasData, NO_DATA);
  const each = (part) =>
    Object.fromEntries(Object.entries(SOURCES).map(([name, source]) => [name, part(source, name)]));
  const strict = { ...SOURCES.buildings[1], bad_rows: "reject_file" };
  const project = projectOf({ ...each(([, format]) => format), strict });
  land(
    project,
    each(([file]) => readFileSync(join(DATA, file))),
  );
  const run = await project.runOk({ exclude: ["strict"] });
  expect(run.steps.flatMap(({ files }) => files.filter(({ outcome }) => outcome !== "loaded"))).toEqual([]);
  const queries = each(([, , [figures]], name) => `SELECT ${figures} FROM silver.${name}`);
  expect(await rowsOf(project, queries)).toEqual(each(([, , [, expected]]) => [expected]));
  expect(run.step.buildings.files).toMatchObject([{ rows: 265, loaded: 261, quarantined: 4 }]);

  const [refused] = await check(project.load(), [join(DATA, SOURCES.buildings[0])], { format: "strict" });
  expect(refused).toMatchObject({ outcome: "error_types", problem_count: 5 });
  expect(refused.problems.at(-1)).toMatchObject({ column: "ListEntry", value: "1389616" });
});

test("random tables, and the edges of every type, reach Delta unchanged on Fabric's rendering", async () => {
  const edges = "s, t:timestamp, n:timestamp_ntz, d:date, b:tinyint, x:decimal(38,10), f:float, g:double";
  const project = projectOf(
    { random: { load: "append", columns: COLUMNS }, edge: { type: "json", columns: columns(edges) } },
    { "lakewright.yml": "name: demo\ntargets: { local: { platform: local, notebooks: fabric } }" },
  );
  const files = randomFiles(40, 7);
  land(project, Object.fromEntries(files.map(({ content }, place) => [`random_${place}.csv`, content])));
  const nines = `-${"9".repeat(28)}.${"9".repeat(10)}`;
  const record = { s: "", t: "2026-01-01T00:00:00.000001+01:00", n: "9999-12-31 23:59:59", d: "1600-02-29", b: -128 };
  land(project, { "edge.json": JSON.stringify([{ ...record, x: nines, f: 0.5, g: 1e300 }]) });
  const run = await project.runOk();

  const loaded = files.filter((_, place) => run.step.random.files[place].outcome === "loaded");
  expect(loaded).toHaveLength(files.length);
  const found = await project.rows("SELECT string(id), note, amount, day, string(paid) FROM silver.random");
  const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();
  expect(sorted(found)).toEqual(sorted(files.flatMap(({ rows }) => rows)));
  expect(await project.rows("SELECT s, string(t), string(n), d, b, x, f, g FROM silver.edge")).toEqual([
    ["", "2025-12-31 23:00:00.000001", "9999-12-31 23:59:59", "1600-02-29", -128, nines, 0.5, 1e300],
  ]);
});
