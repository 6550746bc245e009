/** Erasing through a whole warehouse, from every file type and from exports, with kills, rebuilds and rollbacks. */
import { execFileSync } from "node:child_process";
import { gzipSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { deploy, erase, maintain, query, rollback, upload } from "../../../src/index.ts";
import { dataRemaining, filesHolding, pythonWithReaders, removalsOf } from "../../support/erasing.ts";
import { mishaps } from "../../support/mishaps.ts";
import { RUNS_LONG_TESTS, TestProject } from "../../support/project.ts";
import { ON_PROD, projectOnFabric } from "../../support/stand-ins/fabric/project.ts";
import { site } from "../../unit/databricks/site.ts";
import { land, projectOf } from "../intake/landing.ts";

const NAME = { type: "string", personal: true };
let python;

const traces = (project, ...texts) => filesHolding(python, project.path("files"), "Zelda", "ZELDA", ...texts);

/** The tables whose present rows hold the person. */
async function tablesHolding(project, tables, pattern = "zelda") {
  const found = tables.map(
    (table) => `SELECT '${table}' FROM ${table} t WHERE lower(to_json(struct(t.*))) RLIKE '${pattern}'`,
  );
  return (await project.rows(`SELECT DISTINCT * FROM (${found.join(" UNION ALL ")}) ORDER BY 1`)).flat();
}

describe.skipIf(!RUNS_LONG_TESTS)("erase", { timeout: 900_000 }, () => {
  beforeAll(async () => {
    python = await pythonWithReaders();
  }, 600_000);

  test("what the person's row had replaced does not come back with a full refresh", async () => {
    const columns = { id: "int", shop: "string", day: "int" };
    const parts = { whole: { load: "replace", columns }, grouped: { load: { replace_by: ["shop"] }, columns } };
    const project = projectOf(
      Object.fromEntries(
        Object.entries(parts).map(([name, part]) => [
          name,
          { ...part, files: `landing/${name}_{day}.csv`, file_order: ["day"] },
        ]),
      ),
    );
    const head = "id,shop\n";
    land(project, {
      "whole_1.csv": `${head}1,a\n`,
      "whole_2.csv": `${head}7,a\n`,
      "grouped_1.csv": `${head}1,a\n2,b\n3,\n`,
      "grouped_2.csv": `${head}7,a\n7,Zelda\n`,
    });
    await project.runOk();
    for (const name of Object.keys(parts)) await erase(project.load(), { entity: name, key: { id: 7 } });
    await project.runOk({ fullRefresh: true });
    const ids = "SELECT id FROM silver.whole UNION ALL SELECT id FROM silver.grouped ORDER BY 1";
    expect(await project.rows(ids)).toEqual([[2], [3]]);
    expect(traces(project).filter((path) => path.includes("bronze"))).toEqual([]);
    land(project, { "whole_0.csv": `${head}4,a\n`, "grouped_0.csv": `${head}4,a\n5,c\n` });
    await project.runOk();
    expect(await project.rows(ids)).toEqual([[2], [3], [5]]);
  });

  test("a warehouse: facts add up, and no refresh, requeue or rollback brings the person back", async () => {
    const customer = {
      keys: ["id"],
      order_by: ["v"],
      deletes: { when: "op = 'D'" },
      bad_rows: { quarantine: "70%" },
      properties: { "delta.enableDeletionVectors": "true", "delta.deletedFileRetentionDuration": "interval 0 hours" },
      columns: { id: "int", name: NAME, city: "string", v: "int", op: "string" },
    };
    const project = projectOf(
      { customer, sale: { load: "append", columns: { customer_id: "int", amount: "int" } } },
      {
        "models/dimensions/dim_customer.yml":
          "keys: [customer_id]\nsurrogate_key: sk\nhistory: all\ndeletes: missing\nfull_refresh: true",
        "models/dimensions/dim_customer.sql": "SELECT id AS customer_id, name, city FROM silver.customer",
        "models/facts/fact_sale.yml": `load: replace
lookups: { customer_key: { dimension: dim_customer, match: { customer_id: customer_id }, carry: [name], missing: fail } }`,
        "models/facts/fact_sale.sql": "SELECT * FROM silver.sale",
        "models/tables/contact.yml": "keys: [who]",
        "models/tables/contact.sql": "SELECT CAST(id AS STRING) AS who, upper(name) AS label FROM silver.customer",
        "models/tables/names.sql": "SELECT name FROM silver.customer",
        "models/tables/seen.yml": "keys: [name]",
        "models/tables/seen.sql": "SELECT name FROM silver.customer",
      },
    );
    const head = "id,name,city,v,op\n";
    land(project, {
      "customer_1.csv": `${head}7,Zelda,Oslo,1,U\n2,Bob,Rome,7,U\n3,Cy,Bern,1,U\n`,
      "sale_1.csv": "customer_id,amount\n7,10\n2,5\n",
    });
    await project.runOk();
    land(project, {
      "customer_2.csv": `${head}7,"Zelda\nII",Riga,2,U\n007,Zelda,Riga,soon,U\n4,Di,7,later,U\n7,Zelda,too,many,fields,here\n7,Zelda,,0,D\n3,Cy,Graz,2,U\n`,
      "customer_3.csv": `${head}7,Zelda,Oslo,3,U\n7,Zelda,Pisa,3,U\n5,Ed,Nice,1,U\n`,
    });
    await project.runOk();
    const tables = ["silver.customer", "silver.customer_quarantine", "gold.dim_customer", "gold.fact_sale"];
    tables.push("gold.contact", "gold.names", "gold.seen", "lakewright.files", "lakewright.steps");
    const before = traces(project);

    const unasked = await project.cli(["erase", "customer", "--key", "id=007"]);
    expect(unasked).toMatchObject({ code: 2, stderr: expect.stringMatching(/silver.customer +delete 1 row/) });
    expect(traces(project)).toEqual(before);

    const erased = await project.cli(["erase", "customer", "--key", "id=007", "--yes", "--json"]);
    expect(erased, erased.stderr).toMatchObject({ code: 0 });
    expect(removalsOf(erased.json())).toEqual(
      expect.arrayContaining([
        "silver.customer_quarantine delete 2",
        "processed/loaded/customer_2.csv rewrite 4",
        "processed/error_duplicate_key_values/customer_3.csv rewrite 2",
        "processed/error_duplicate_key_values/duplicaterecords_customer_3.csv rewrite 1",
        "gold.contact delete 1",
        "gold.dim_customer blank 2",
        "gold.fact_sale blank 1",
        "gold.names rebuild",
      ]),
    );
    expect(dataRemaining(erased.json())).toEqual([
      expect.stringMatching(/^gold.seen: It keeps earlier rows, and has name from/),
      expect.stringMatching(/^gold.fact_sale: Rows that name the person in customer_id/),
    ]);
    const expectErased = async (others) => {
      expect(traces(project)).toEqual([]);
      expect(await tablesHolding(project, tables)).toEqual(others);
      expect(
        await project.rows(`SELECT d.customer_id, sum(amount) FROM gold.fact_sale JOIN gold.dim_customer d
          ON sk = customer_key GROUP BY 1 ORDER BY 1`),
      ).toEqual([
        [2, 5],
        [7, 10],
      ]);
    };
    await expectErased(["gold.seen"]);
    expect(await project.rows("SELECT record FROM silver.customer_quarantine")).toEqual([["4,Di,7,later,U"]]);

    await maintain(project.load(), { select: ["customer"] });
    const [[folder]] = await project.rows(
      "SELECT regexp_extract(_metadata.file_path, ':(.*/customer)/', 1) FROM silver.customer",
    );
    expect(filesHolding(python, folder, "Zelda").filter((path) => !path.startsWith("_delta_log/"))).toEqual([]);

    land(project, { "customer_4.csv": `${head}7,Zelda,Oslo,9,U\n7,Zelda,Oslo,bad,U\n6,Flo,Linz,1,U\n` });
    const third = await project.runOk({ fullRefresh: true });
    expect(third.step.customer.files[0].notes).toContainEqual(expect.stringMatching(/Records of erased people: 2/));
    await expectErased([]);
    await project.runOk({ requeue: true });
    await expectErased([]);
    expect(
      await project.rows("SELECT city, valid_to IS NULL FROM gold.dim_customer WHERE customer_id = 7 ORDER BY 1"),
    ).toEqual([
      ["Oslo", false],
      ["Riga", true],
    ]);
  });

  test("a kill, a run in between and a rollback, with a key that is itself personal", async () => {
    const project = projectOf(
      { member: { keys: ["email"], bad_rows: { quarantine: "50%" }, columns: { email: NAME, name: NAME, n: "int" } } },
      {
        "models/dimensions/dim_member.yml": "keys: [email]\nsurrogate_key: sk\ndeletes: missing",
        "models/dimensions/dim_member.sql": "SELECT * FROM silver.member",
        "models/tables/names.sql": "SELECT name FROM silver.member",
      },
    );
    const tables = ["silver.member", "silver.member_quarantine", "gold.dim_member", "gold.names"];
    land(project, { "member_1.csv": "email,name,n\nzelda@x.org,Zelda,1\nbob@x.org,Bob,1\nzelda@x.org,Zelda,x\n" });
    await project.runOk();
    land(project, { "member_2.csv": "email,name,n\nzelda@x.org,Zelda,2\nbob@x.org,Bob,2\nbob@x.org,Bob,x\n" });
    const second = await project.runOk();
    const erasing = () => erase(project.load(), { entity: "member", key: { email: "zelda@x.org" } });

    for (const [subject, death] of [
      ["bronze/member", [1, "after"]],
      ["processed/loaded", [1, "after"]],
      ["MERGE INTO", [2, "after"]],
    ]) {
      project.write(mishaps({ deaths: { [subject]: death } }));
      await expect(erasing()).rejects.toMatchObject({ hint: expect.stringMatching(/not finished/) });
      const between = await project.write(mishaps()).runOk({ select: ["names"] });
      expect(between.notes).toContainEqual(expect.stringMatching(/erasure from member .* is not finished/));
    }
    await erasing();
    expect(traces(project, "zelda")).toEqual([]);
    expect(await tablesHolding(project, tables)).toEqual([]);
    expect(project.read("files/processed/loaded/member_1.csv")).toBe("email,name,n\n\nbob@x.org,Bob,1\n\n");

    project.write(mishaps({ deaths: { "MERGE INTO": [1, "before"] } }));
    const killed = await rollback(project.load(), { run: second.run, force: true });
    expect(killed.status).toBe("failed");
    expect(killed.steps[0].output.filter(({ reason }) => /erased/.test(reason)).map(({ table }) => table)).toEqual(
      expect.arrayContaining([expect.stringMatching(/gold.names/), expect.stringMatching(/member_quarantine/)]),
    );
    expect((await project.write(mishaps()).runOk()).notes).toEqual([]);
    expect(await tablesHolding(project, tables)).toEqual([]);
    expect(await project.rows("SELECT left(email, 7), name, n FROM gold.dim_member WHERE sk > 0 ORDER BY 1")).toEqual([
      ["bob@x.o", "Bob", 1],
      ["erased-", null, 1],
    ]);
    expect(JSON.stringify(await project.rows("DESCRIBE HISTORY silver.member"))).not.toMatch(/erasure[^\]]*zelda/);
  });

  test("other people keep their rows: a similar key, a misshapen row with the key's value, and a subordinate", async () => {
    const columns = { shop: "int", code: "string", name: NAME, boss: "string", n: "int" };
    const project = projectOf(
      { staff: { keys: ["shop", "code"], bad_rows: { quarantine: "70%" }, columns } },
      {
        "models/tables/chart.yml": "keys: [shop, code]",
        "models/tables/chart.sql": `SELECT a.shop, a.code, b.code AS boss
          FROM silver.staff a LEFT JOIN silver.staff b ON a.shop = b.shop AND a.boss = b.code`,
      },
    );
    land(project, {
      "staff_1.csv": "shop,code,name,boss,n\n1,Zq,Zelda,,1\n1, zq,Al,,1\n1,B,Bob,Zq,1\n1,C,Cy,Zq\n1,Zq,Zelda,\n",
    });
    await project.runOk();

    const done = await erase(project.load(), { entity: "staff", key: { shop: 1, code: "Zq" } });
    expect(dataRemaining(done)).toEqual([
      expect.stringMatching(/^gold.chart: Rows with the key in boss are other people's/),
      expect.stringMatching(/^silver.staff: Rows with the key in other capitals or with spaces around it: 1\./),
    ]);
    expect(traces(project)).toEqual([]);
    expect(project.read("files/processed/loaded/staff_1.csv")).toBe(
      "shop,code,name,boss,n\n\n1, zq,Al,,1\n1,B,Bob,Zq,1\n1,C,Cy,Zq\n\n",
    );
    expect(
      await project.rows("SELECT code FROM gold.chart UNION ALL SELECT record FROM silver.staff_quarantine ORDER BY 1"),
    ).toEqual([[" zq"], ["1,C,Cy,Zq"], ["B"]]);
  });

  test("formats of every type that share a table, and a format with parts", async () => {
    const columns = { id: "int", name: NAME };
    const shared = (type, more = {}) => ({ type, table: "silver.person", load: "append", columns, ...more });
    const project = projectOf({
      a: shared("csv", { files: "landing/a/*" }),
      b: shared("json"),
      c: shared("xml", { xml: { record: "p" } }),
      d: shared("excel"),
      e: shared("parquet"),
      wire: {
        type: "fixed",
        parts: {
          owner: {
            when: { at: 1, is: "O" },
            table: "silver.person",
            load: "append",
            columns: { id: { type: "int", at: "2-4" }, name: { ...NAME, at: "5-9" } },
          },
          car: {
            when: { at: 1, is: "C" },
            columns: { id: { type: "int", at: "2-4" }, make: { type: "string", at: "5-9" } },
          },
        },
      },
    });
    land(project, {
      "a/1.csv.gz": gzipSync("id,name\n7,Zelda\n1,Al\n"),
      "b_1.json": '{"id": 7, "name": "Zelda"}\n{"id": 2, "name": "Bo"}\n',
      "c_1.xml": "<all><p><id>7</id><name>Zelda</name></p><p><id>3</id><name>Cy</name></p></all>",
      "wire_1.txt": "O007Zelda\nC007Volvo\nO006Flo  \n",
    });
    const typed = `import sys, openpyxl, pyarrow as pa, pyarrow.parquet as pq
book = openpyxl.Workbook()
for row in [["id", "name"], [7, "Zelda"], [4, "Di"]]: book.active.append(row)
book.save(sys.argv[1] + "/d_1.xlsx")
pq.write_table(pa.table({"id": [7, 5], "name": ["Zelda", "Ed"]}), sys.argv[1] + "/e_1.parquet")`;
    execFileSync(python, ["-c", typed, project.path("files/landing")]);
    await project.runOk();
    expect(traces(project)).toHaveLength(12);

    const done = await erase(project.load(), { entity: "owner", key: { id: 7 } });
    expect(removalsOf(done).filter((line) => !line.startsWith("bronze/"))).toEqual([
      "processed/loaded/a/1.csv.gz rewrite 1",
      "processed/loaded/b_1.json rewrite 1",
      "processed/loaded/c_1.xml remove 1",
      "processed/loaded/d_1.xlsx remove 1",
      "processed/loaded/e_1.parquet rewrite 1",
      "processed/loaded/wire_1.txt rewrite 1",
      "silver.person delete 6",
    ]);
    expect(traces(project)).toEqual([]);
    const again = await project.runOk({ fullRefresh: true });
    expect(again.steps.flatMap(({ notes }) => notes).filter((note) => note.startsWith("Warning"))).toEqual([]);
    expect((await project.rows("SELECT id FROM silver.person ORDER BY 1")).flat()).toEqual([1, 2, 3, 4, 5, 6]);
    expect(await project.rows("SELECT * FROM silver.car")).toEqual([[7, "Volvo"]]);
  });

  test("an export's views, tables and folders", async () => {
    const seed = (
      more,
    ) => `CREATE TABLE person (cid INT, name VARCHAR(9)); CREATE TABLE note (n INT, cid INT, body VARCHAR(9));
      INSERT INTO person VALUES (7, 'Zelda'), (2, 'Bob')${more}; INSERT INTO note VALUES (1, 7, 'Zelda'), (2, 2, 'hi');`;
    const project = new TestProject({
      "models/exports/erp.yml": `url: 'jdbc:derby:memory:erp'\nseed: erp.sql
tables: [{ name: person, personal: [name] }, { name: note, keys: [n], watermark: n }]`,
      "models/dimensions/dim_person.yml": "keys: [cid]\nsurrogate_key: sk",
      "models/dimensions/dim_person.sql": "SELECT * FROM bronze.person",
      "files/erp.sql": seed(""),
    });
    const tables = ["bronze.person", "bronze.note", "gold.dim_person"];
    await project.runOk();
    const second = await project.write({ "files/erp.sql": seed(", (3, 'Cy')") }).runOk();

    const done = await erase(project.load(), { entity: "erp", key: { cid: 7 } });
    expect(removalsOf(done)).toEqual([
      "bronze/erp/person rewrite 1",
      "bronze/erp/person rewrite 1",
      "bronze/erp/note rewrite 1",
      "bronze.note delete 1",
      "gold.dim_person blank 1",
    ]);
    for (const act of [
      () => {},
      async () => expect((await rollback(project.load(), { run: second.run })).status).toBe("succeeded"),
      () => project.runOk({ fullRefresh: true }),
    ]) {
      await act();
      expect(traces(project)).toEqual(["erp.sql"]);
      expect(await tablesHolding(project, tables)).toEqual([]);
    }
    expect((await project.rows("SELECT name FROM gold.dim_person WHERE sk > 0 ORDER BY cid")).flat()).toEqual([
      "Bob",
      "Cy",
      null,
    ]);
  });

  test.each(["Databricks", "Fabric"])("on %s", async (platform) => {
    const files = {
      "models/formats/customer.yml": JSON.stringify({
        keys: ["mail"],
        settle: "0s",
        columns: { mail: NAME, n: "int" },
      }),
      "models/tables/a.yml": "keys: [mail]",
      "models/tables/a.sql": "SELECT mail FROM silver.customer",
      "customer_1.csv": "mail,n\nZelda,1\nBob,2\n",
    };
    const made = platform === "Fabric" ? await projectOnFabric({ files, onJob: undefined }) : await site({ files });
    const { project, fabric, standIn = fabric, on = ON_PROD } = made;
    await deploy(project.load(), on);
    await upload(project.load(), { ...on, files: [project.path("customer_1.csv")] });
    await project.runOk(on);
    const done = await erase(project.load(), { ...on, entity: "customer", key: { mail: "Zelda" } });
    expect(removalsOf(done).slice(1)).toEqual([
      "processed/loaded/customer_1.csv rewrite 1",
      "silver.customer delete 1",
      "gold.a delete 1",
    ]);
    expect(filesHolding(python, standIn.file(""), "Bob")).toHaveLength(2);
    expect(filesHolding(python, standIn.file(""), "Zelda")).toEqual([]);
    expect((await query(project.load(), "SELECT mail FROM gold.a", on)).rows).toEqual([["Bob"]]);
  });
});
