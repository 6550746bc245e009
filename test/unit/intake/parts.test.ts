import { describe, expect, test } from "vitest";
import { renderNotebooks } from "../../../src/generator/render.ts";
import { formatNamed } from "../../../src/project/formats/find-format.ts";
import { formatFor } from "../../../src/project/formats/landing.ts";
import { columnsOfTable } from "../../../src/project/formats/shared-table.ts";
import { selectEntities } from "../../../src/project/select.ts";
import { pageData } from "../../../src/report/page-data.ts";
import { types } from "../../../src/report/types.ts";
import { standing } from "../../../src/run/standing/standing.ts";
import { TestProject } from "../../support/project.ts";

const projectOf = (formats, more = {}) =>
  new TestProject({
    ...Object.fromEntries(Object.entries(formats).map(([name, text]) => [`models/formats/${name}.yml`, text])),
    ...more,
  });
const faultsOf = (...given) =>
  projectOf(...given)
    .faults()
    .map(({ line, column, message }) => `${line}:${column} ${message}`);
const needsOf = ({ graph }) => Object.fromEntries(Object.entries(graph).map(([name, { needs }]) => [name, needs]));

const WIRE = `type: fixed
tags: [daily]
bad_rows: { quarantine: 1% }
parts:
  company: { when: { at: 1-3, is: CMP }, keys: [cik], columns: { cik: { type: int, at: 4-9 } } }
  trade: { when: { at: 1-3, is: [BUY, SEL] }, load: append, columns: { qty: { type: int, at: 4-9 } } }
`;

describe("a format with parts", () => {
  const project = projectOf(
    { wire: WIRE },
    {
      "models/tables/names.sql": "SELECT * FROM silver.company",
      "models/tables/faults.sql": "SELECT * FROM silver.wire_quarantine",
    },
  ).load();

  test("has an entity for each part, between it and the readers of their tables", () => {
    expect(needsOf(project)).toEqual({
      wire: [],
      company: ["wire"],
      trade: ["wire"],
      names: ["company"],
      faults: ["company", "trade", "wire"],
    });
  });

  test("stands for its parts in a selection, and a part for it where files are meant", () => {
    const selected = (...select) => selectEntities(project, { select });
    expect(selected("wire")).toEqual(["company", "trade", "wire"]);
    expect(selected("tag:daily")).toEqual(["company", "trade", "wire"]);
    expect(selected("+names")).toEqual(["company", "names", "wire"]);
    expect(selectEntities(project, { exclude: ["company", "trade"] })).toEqual(["faults", "names"]);
    expect(formatNamed(project.entities, "Trade").name).toBe("wire");
    expect(formatFor(project.entities, "landing/wire_1.txt").name).toBe("wire");
    expect(formatFor(project.entities, "landing/company.txt")).toBeUndefined();
  });

  test("shows in the lineage as the source of its parts, whose tables have types", async () => {
    const { entities } = pageData(project, {
      ...{ runs: [], isPast: false, tables: new Map(), sizes: new Map(), now: new Date() },
      standing: await standing(project),
    });
    expect(entities.filter(({ kind }) => kind === "format").map(({ name, needs }) => [name, needs])).toEqual([
      ["company", ["wire"]],
      ["trade", ["wire"]],
      ["wire", ["files:landing/wire*"]],
    ]);
    expect((await types(project)).tables).toEqual(["silver.company", "silver.trade"]);
  });

  test("can be run from a part's notebook", () => {
    const { text } = renderNotebooks(project, "databricks").find(({ path }) => path === "formats/trade");
    expect(text.match(/(?<=def build__)\w+/g)).toEqual(["company", "trade", "wire"]);
  });

  test("gives way to a part of its own name", () => {
    const { entities } = projectOf({ company: WIRE }).load();
    expect(entities.map(({ name, files }) => [name, files])).toEqual(
      ["company", "company_files", "trade"].map((name) => [name, "landing/company*"]),
    );
  });

  test("has each fault reported once, at its place", () => {
    const text = `type: fixed
keys: [id]
files: processed/*
resend: replace
parts:
  a: { when: { at: 1-2, is: AA }, keys: [di], columns: { id: { type: int, at: 3 } } }
  b: { when: { at: 1-2, is: [AA, BBB] }, columns: { id: int } }
  c: { columns: { id: { type: int, at: 3 } } }
  other: { when: { at: 1, is: D }, columns: { id: { type: int, at: 3 } } }
`;
    expect(faultsOf({ other: "columns: { id: int }", wire: text })).toEqual([
      "2:1 a format with parts has no keys of its own",
      "3:8 Lakewright writes that folder itself",
      "4:9 resend works only with an append",
      '6:42 "di" is not a column',
      '7:8 b and a both take "AA" at 1-2',
      '7:25 "BBB" is longer than the positions 1-2',
      '7:57 "id" has no positions',
      "8:3 the part must say which records are its own",
      '9:3 the name "other" is also used by models/formats/other.yml',
    ]);
  });

  test.each([
    ["type: parquet\nparts: { a: { columns: { id: int } } }", /Parquet file cannot have parts/],
    ["parts: { a: { when: { at: 1-2, is: A }, columns: { id: int } } }", /number of one field/],
    ["parts: { a: { when: { at: 2, is: A }, columns: { id: int } } }", /has no column 2/],
    ["csv: { header: true }\nparts: { a: { when: { at: 1, is: 10 }, columns: { id: int } } }", /has no header/],
    ["type: xml\nparts: {}", /parts is empty/],
    ["type: xml\nxml: { record: A }\nparts: { a: { columns: { id: int } } }", /must name its record/],
    ["type: xml\nparts: { a: &a { xml: { record: A }, columns: { id: int } }, b: *a }", /both take the record "a"/],
    [`${WIRE.replace("load: append", "table: silver.company")}`, /parts of one file/],
  ])("%j is refused", (text, message) => {
    expect(faultsOf({ wire: text })).toEqual([expect.stringMatching(message)]);
  });
});

describe("formats that share a table", () => {
  const format = (more = "", columns = "id: int, name: string") =>
    `table: silver.party\nkeys: [id]\ncolumns: { ${columns} }\n${more}`;
  const reader = { "models/tables/names.sql": "SELECT * FROM silver.party" };

  test("take turns by name, unless one depends on another, and readers wait for all", () => {
    const project = projectOf({ a: format("depends_on: [c]"), b: format(), c: format() }, reader).load();
    expect(needsOf(project)).toEqual({ c: [], a: ["c"], b: ["a", "c"], names: ["a", "b", "c"] });
  });

  test("take turns with a part through its format", () => {
    const part = "table: silver.party, keys: [id], xml: { record: P }, columns: { id: int }";
    const project = projectOf({ a: format(), feed: `type: xml\nparts: { p: { ${part} } }`, z: format() }).load();
    expect(needsOf(project)).toEqual({ a: [], feed: ["a"], p: ["feed"], z: ["a", "p"] });
  });

  test("give it all their columns, and may share its quarantine", async () => {
    const quarantine = "bad_rows: { quarantine: 1% }";
    const changes = format(`order_by: [n]\n${quarantine}`, "id: int, n: { type: int, nullable: false }");
    const project = projectOf({ a: format(quarantine), b: changes }).load();
    expect((await types(project)).tables).toEqual(["silver.party"]);
    expect(columnsOfTable(project.entities, "silver.party")).toMatchObject([
      { name: "id" },
      { name: "name" },
      { name: "n", nullable: true },
    ]);
  });

  test.each([
    [format("", "id: bigint"), /^3:16 b and a .* but id is bigint here and int there/],
    [format().replace("[id]", "[name]"), /keys is \[name\] here and \[id\] there/],
    [format("load: append"), /load is append here and merge there/],
    [format("load: replace"), /each file of b would remove the other's rows/],
    [format("deletes: missing"), /each file of b would remove the other's rows/],
    [format("full_refresh: false"), /full_refresh is false here and true there/],
    [format("order_by: [name]"), /a and b .* only b has order_by: \[name\]/],
  ])("%j is refused beside a merge", (text, message) => {
    expect(faultsOf({ a: format(), b: text })).toEqual([expect.stringMatching(message)]);
  });

  test("leave it to no other kind of entity", () => {
    const table = { "models/tables/b.sql": "SELECT 1 AS id", "models/tables/b.yml": "table: silver.party" };
    expect(faultsOf({ a: format() }, table)).toEqual([expect.stringMatching(/b and a .* both write silver.party$/)]);
  });
});
