/** Several formats through a first delivery, a second, and a rebuild from bronze. */
import { beforeAll, describe, expect, test } from "vitest";
import { filesIn, land, outcomesOf, projectOf, tablesOf } from "./landing.ts";

const pair = { id: "int", v: "string" };
const FORMATS = {
  shop: { keys: ["id"], columns: { id: "int", v: { type: "string", max_length: 5 } } },
  shop_log: { load: "append", columns: pair, bad_rows: { quarantine: "50%" } },
  snapshot: { files: "landing/snapshot/*", columns: pair },
  stock: {
    ...{ files: "landing/stock/{site}/{day}.csv", load: { replace_by: ["site"] }, file_order: ["day"] },
    columns: { "item no": "int", day: "date" },
  },
  saved: {
    ...{ keys: ["code"], bad_rows: { quarantine: "50%" } },
    columns: {
      ...{ code: "string", name: "string", size: "string", sim: "decimal(20,0)" },
      born: { type: "date", format: "dd/MM/yy", century_from: 1930 },
    },
  },
  spelt: {
    ...{ timezone: "Europe/Berlin", repeated_time: "earlier", bad_rows: { quarantine: "50%" } },
    csv: { delimiter: "||", null_values: ["NA"] },
    columns: {
      iso: { type: "string", header: "column_1", null_values: [] },
      price: "decimal(9,2)",
      share: { type: "decimal(9,3)", format: "percent" },
      seen: { type: "timestamp", format: "unix_millis" },
      day: { type: "date", format: "excel_serial" },
      stamp: { type: "timestamp", fraction: "cut" },
    },
  },
  feed: {
    ...{ type: "json", keys: ["id"], order_by: ["seq"], deletes: { when: "op = 'D'" } },
    columns: { id: "int", seq: "int", op: "string" },
  },
};
const NAMES = Object.keys(FORMATS);
const changes = (...rows) => JSON.stringify(rows.map(([id, seq, op]) => ({ id, seq, op })));

let project;

describe("a first delivery", () => {
  let run, tables, checked;
  beforeAll(async () => {
    project = projectOf(FORMATS);
    land(project, {
      "shop_z.csv": "id,v\n1,old\n2,b\n",
      "shop_a.csv": "v;id\nnew;1\nc;3\n",
      "shop_a_again.csv": "v;id\nnew;1\nc;3\n",
      "shop_all.csv": "id,v\n=1+1,a\n7,too long\n7,b\n",
      "shop_rules.csv": "id,v\n,a\n",
      "shop_twice.csv": "id,v\n5,a\n6,b\n05,c\n",
      "shop_zero.csv": "",
      "shop_late.csv.part": "id,v\n9,x",
      "shop_log.csv": "id,v\n1,a\n2\nx,c\n1,a\n",
      "snapshot/first.csv": "id,v\n1,a\n",
      "snapshot/_[a] {b}%20*.csv": "id,v\n2,b\n",
      "snapshot/.empty": "id,v\n",
      "stock/oslo/2026-01-03.csv": "item no\n3\n",
      "stock/oslo/2026-01-01.csv": "item no\n1\n",
      "stock/riga/2026-01-01.csv": "item no\n1\n",
      "stock/riga/soon.csv": "item no\n1\n",
      "saved.csv":
        '="code",name,size,sim,born\n="00123",6" pipe,8" pipe,1E3,31/12/85\n"=""007""",=x,,="12",01/01/29\n' +
        '3,Ann"tall, thin",1,01/01/01\n4,a,b,8.94412E+19,01/01/01\n',
      "spelt.csv":
        "||price||share||seen||day||stamp\nNA||$1,200.50||12.5%||1772359200000||46082||2026-10-25 02:30:00.1234567||\n" +
        '"open||1\nnul\0||1\na|b||-$3.00||NA||NA||NA||9999-12-31 23:59:59||\n',
      "feed_1.json": changes([1, 2, "U"], [1, 1, "I"], [2, 1, "I"], [2, 1, "I"], [3, 5, "D"]),
      "feed_2.json": changes([1, 1, "I"], [4, 1, "I"]),
      "feed_3.json": changes([8, 1, "I"], [8, 1, "U"]),
    });
    const paths = ["shop_z.csv", "shop_all.csv", "shop_twice.csv"].map((name) => `files/landing/${name}`);
    checked = await project.cli(["check", ...paths, "--json"]);
    run = await project.runOk();
    tables = await tablesOf(project, [...NAMES, "shop_log_quarantine"]);
  });

  test("each file has its outcome, and the later file wins a key", () => {
    expect(outcomesOf(run.step.shop)).toEqual({
      ...{ "shop_z.csv": "loaded", "shop_a.csv": "loaded", "shop_a_again.csv": "already_loaded" },
      ...{ "shop_all.csv": "error_types", "shop_rules.csv": "error_rules", "shop_zero.csv": "error_unreadable" },
      "shop_twice.csv": "error_duplicate_key_values",
    });
    expect(tables.shop).toEqual(["1|new", "2|b", "3|c"]);
    expect(filesIn(project, "landing")).toEqual(["shop_late.csv.part"]);
  });

  test("a report lists every fault, and is safe in a spreadsheet", () => {
    const { report } = run.step.shop.files.find(({ name }) => name === "shop_all.csv");
    expect(report).toBe("processed/error_types/shop_all.csv.problems.csv");
    expect(project.read(`files/${report}`)).toMatch(
      /^line,column,value,message,advice\r\n2,id,'=1\+1,"the value is not an int; send a whole number, such as 42",\r\n3,v,.*\r\n4,id,7,"dup/,
    );
    const duplicates = "files/processed/error_duplicate_key_values/duplicaterecords_shop_twice.csv";
    expect(project.read(duplicates)).toBe("id,count\r\n5,2\r\n");
  });

  test("check gives the run's verdicts", () => {
    expect(checked.code).toBe(3);
    expect(checked.json()).toHaveLength(3);
    for (const file of checked.json()) expect(run.step.shop.files).toContainEqual(expect.objectContaining(file));
  });

  test("rows read are rows loaded plus rows set aside", () => {
    expect(run.step.shop_log).toMatchObject({ inserted: 2, files: [{ rows: 4, loaded: 2, quarantined: 2 }] });
    expect(tables.shop_log).toEqual(["1|a", "1|a"]);
    expect(tables.shop_log_quarantine).toEqual([
      `shop_log.csv|3|the row has 1 field and the header has 2; send as many, even if empty|2|${run.run}`,
      `shop_log.csv|4|id: the value is not an int; send a whole number, such as 42|x,c|${run.run}`,
    ]);
  });

  test("what a spreadsheet saved has its right value, or is set aside as it was written", async () => {
    expect(tables.saved).toEqual(['00123|6" pipe|8" pipe|1000|1985-12-31', "007|=x|-|12|2029-01-01"]);
    expect(await project.rows("SELECT record FROM silver.saved_quarantine ORDER BY line")).toEqual([
      ['3,Ann"tall, thin",1,01/01/01'],
      ["4,a,b,8.94412E+19,01/01/01"],
    ]);
  });

  test("signs, counts and markers have their values, and an open quote or a NUL costs its own line", async () => {
    const values = "iso, string(price), string(share), string(seen), day, string(stamp)";
    expect(await project.rows(`SELECT ${values} FROM silver.spelt ORDER BY iso`)).toEqual([
      ["NA", "1200.50", "0.125", "2026-03-01 10:00:00", "2026-03-01", "2026-10-25 00:30:00.123456"],
      ["a|b", "-3.00", null, null, null, "9999-12-31 23:59:59"],
    ]);
    expect(await project.rows("SELECT line, record FROM silver.spelt_quarantine ORDER BY line")).toEqual([
      [3, '"open||1'],
      [4, "nul\0||1"],
    ]);
  });

  test("the last file with rows replaces, whatever its name", () => expect(tables.snapshot).toEqual(["2|b"]));

  test("the path fills columns, orders files and counts in their identity", () => {
    expect(tables.stock).toEqual(["1|2026-01-01|riga", "3|2026-01-03|oslo"]);
    expect(outcomesOf(run.step.stock)["riga/soon.csv"]).toBe("error_types");
  });

  test("in a change feed the highest wins, and a tie rejects the file", () => {
    expect(tables.feed).toEqual(["1|2|U", "2|1|I", "4|1|I"]);
    expect(outcomesOf(run.step.feed)["feed_3.json"]).toBe("error_duplicate_key_values");
  });
});

describe("a second delivery, then a rebuild", () => {
  let run, idle, tables, rebuilt;
  beforeAll(async () => {
    land(project, {
      "shop_a.csv": "v;id\nnew;1\nc;3\n",
      "shop_z.csv": "id,v\n1,new\n2,fixed\n4,d\n",
      "shop_log_2.csv": "id,v\n5,e\n",
      "shop_log.csv": "id,v\n1,a\n2\nx,c\n1,a\n",
      "snapshot/none.csv": "id,v\n",
      "stock/oslo/2026-01-02.csv": "item no\n2\n",
      "stock/riga/2026-01-02.csv": "item no\n2\n",
      "feed_4.json": changes([3, 4, "U"], [2, 2, "D"], [1, 1, "I"], [4, 2, "U"]),
    });
    run = await project.runOk();
    idle = await project.runOk();
    tables = await tablesOf(project, NAMES);
    const wider = { ...FORMATS.shop, columns: { id: "bigint", v: "string", more: { type: "date", optional: true } } };
    project.write({ "models/formats/shop.yml": JSON.stringify(wider) });
    await project.sql("DROP TABLE silver.snapshot");
    await project.runOk({ fullRefresh: true });
    rebuilt = await tablesOf(project, NAMES);
  });

  test("the same content is already loaded, and a corrected file under an old name loads beside the old one", () => {
    expect(outcomesOf(run.step.shop)).toEqual({ "shop_a.csv": "already_loaded", "shop_z.csv": "loaded" });
    expect(run.step.shop).toMatchObject({ inserted: 1, updated: 1 });
    expect(tables.shop).toEqual(["1|new", "2|fixed", "3|c", "4|d"]);
    expect(filesIn(project, "processed/loaded")).toEqual(expect.arrayContaining(["shop_z.csv", "shop_z~2.csv"]));
  });

  test("an append does not take a file twice", () => expect(tables.shop_log).toEqual(["1|a", "1|a", "5|e"]));
  test("an empty delivery leaves the table", () => expect(tables.snapshot).toEqual(["2|b"]));
  test("a late file does not beat a later day", () =>
    expect(tables.stock).toEqual(["2|2026-01-02|riga", "3|2026-01-03|oslo"]));
  test("an old change does not undo a deletion", () => expect(tables.feed).toEqual(["1|2|U", "4|2|U"]));
  test("with nothing waiting, nothing happens", () =>
    expect(idle.steps.map(({ status }) => status)).toEqual(NAMES.map(() => "unchanged")));
  test("bronze rebuilds the same tables, in the present columns", () =>
    expect(rebuilt).toEqual({ ...tables, shop: tables.shop.map((row) => `${row}|-`) }));
});
