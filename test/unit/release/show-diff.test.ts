import { expect, test } from "vitest";
import { diffMarkdown, diffText } from "../../../src/cli/show-diff.ts";
import { comparedTables } from "../../../src/run/diff/compared-tables.ts";
import { diff } from "../../../src/run/diff/diff.ts";
import { TestProject } from "../../support/project.ts";

const same = {
  table: "gold.a",
  status: "same",
  added: 0,
  removed: 0,
  changed: 0,
  columns: {},
  samples: [],
  keys: [],
  schema: [],
  notes: [],
};
const changed = (value, more = {}) => ({
  ...{ ...same, table: "gold.b", status: "differs", changed: 1200, columns: { city: 1200 } },
  samples: [{ change: "changed", key: { id: "1" }, before: { city: null }, after: { city: value }, rows: 1 }],
  ...more,
});

test("the text lists what differs, and tells the text NULL from a null", () => {
  expect(diffText("mine against dev", [same, changed("NULL")])).toBe(`Tables of mine against dev

Table   Result   Added  Removed  Changed
gold.b  differs      0        0    1,200

gold.b
  Changed: city (1,200).
  ~ id=1: city NULL -> "NULL"

2 tables: 1 different, 1 the same.`);
});

test("in Markdown a value stays in its block and a name in its cell, and the whole fits a comment", () => {
  const markdown = diffMarkdown("a against b", [changed("```\n</details>@all\u001b", { table: "gold.x|<b>" })]);
  expect(markdown).toContain("| gold.x&#124;&#60;b&#62; | differs | 0 | 0 | 1,200 |");
  expect(markdown).toContain(
    '````diff\nChanged: city (1,200).\n~ id=1: city NULL -> "```\\n</details>@all\\u001b"\n````',
  );
  const long = diffMarkdown("a against b", Array(400).fill(changed("x".repeat(200))));
  expect([long.length < 65_536, long.endsWith("prints all of it.")]).toEqual([true, true]);
});

const project = new TestProject({
  "lakewright.yml": "name: demo\ntargets: { twin: { platform: local }, far: { platform: local, home: elsewhere } }",
  "models/dimensions/day.yml": "calendar: { from: 2026-01-01, to: 2026-01-02 }",
  "models/dimensions/person.yml": "keys: [mail]\nsurrogate_key: person_key\ncolumns: { mail: { personal: true } }",
  "models/dimensions/account.yml": `keys: [id]\nsurrogate_key: account_key
lookups: { person_key: { dimension: person, match: { mail: mail } } }`,
  "models/facts/trade.yml": `lookups:
  account_key: { dimension: account, match: { id: account }, carry: { person_key: owner_key } }
  day_key: { dimension: day, match: { date: day } }`,
  "models/exports/erp.yml": `url: jdbc:postgresql://127.0.0.1/erp\nschema: erp
tables: [{ name: hr.staff, keys: [No], rename: { no: id } }, sales.*]`,
}).load();

test("a carried key points at its own dimension, and is masked where that has personal keys", () => {
  const { tables, dimensions } = comparedTables(project, ["trade", "erp.hr.staff", "erp.sales.order"]);
  expect(tables).toMatchObject([
    { table: "gold.trade", personal: ["owner_key"] },
    { table: "erp.hr_staff", keys: ["id"] },
    { table: "erp.sales_order", keys: [] },
  ]);
  expect(tables[0].points_at).toEqual({ account_key: "gold.account", owner_key: "gold.person" });
  expect(dimensions.map(({ table }) => table)).toEqual(["gold.account", "gold.person"]);
});

test.for([
  [{}, "needs one thing to compare with"],
  [{ against: "far", run: "x" }, "needs one thing to compare with"],
  [{ run: "x", samples: 101 }, "from 0 to 100"],
  [{ run: "x" }, "there is no run x on local"],
  [{ against: "far" }, "local cannot read the tables of far"],
  [{ against: "twin" }, "the names of twin's tables lead to its own"],
])("diff refuses %j before Spark starts", async ([options, message]) => {
  await expect(diff(project, options)).rejects.toThrow(message);
});
