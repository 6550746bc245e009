import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { listSourceTables } from "../../../src/run/source-tables.ts";
import { PASSWORD, startPostgres } from "../../support/databases/postgres.ts";
import { expectFailures, exportYaml, PluggedProject } from "../../support/databases/project.ts";

let database;
beforeAll(async () => {
  database = await startPostgres();
});
afterAll(() => database?.stop());

describe("one export of many kinds of table, in a session at UTC+9", () => {
  let project, result, seen, reads;
  beforeAll(async () => {
    database.sql(`
      CREATE SCHEMA "Shop";
      CREATE DOMAIN flag AS boolean;
      CREATE TABLE "Shop"."Values" (id int, cash money, plain numeric, wide numeric, huge numeric, sized numeric(9,2),
        uid uuid, clock time, zoned timestamptz, unzoned timestamp, day date, one bit, bits bit(3), bytes bytea,
        yes flag, padded char(4), list int[], "it's {x}" text);
      INSERT INTO "Shop"."Values" VALUES
        (1, 4321.09, 0.5, 1e-22, 0.5, 1.25, 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', '23:45:10.5',
         '2024-03-31 02:30:00.123456+02', '2024-03-31 02:30:00.123456', '0001-01-01', '1', '101', '\\x00ff', true, 'ab',
         '{1,NULL}', 'ä"\\'),
        (2, -7, 123456789012345.678, 12.5, 1234567890123456789012345, NULL, NULL, NULL, NULL, NULL, NULL, '0', NULL,
         NULL, NULL, NULL, NULL, NULL);
      INSERT INTO "Shop"."Values" (id, cash, huge) VALUES (3, 12.50, 1e-22);
      CREATE TABLE "Shop"."Order" ("group" text, "LineNo" int, "net value" numeric(5,1));
      INSERT INTO "Shop"."Order" SELECT 'g', n, 1.5 FROM unnest(ARRAY[-3, 0, 8, NULL, NULL]) n;
      CREATE TABLE "Shop"."Skewed" (tenant int, id bigint, PRIMARY KEY (tenant, id));
      INSERT INTO "Shop"."Skewed" SELECT 1, generate_series(1, 310000) UNION ALL SELECT 1, 9000000000;
      CREATE TABLE dense (id int PRIMARY KEY); INSERT INTO dense SELECT generate_series(-9, 30); ANALYZE dense;
      CREATE TABLE gapped (id bigint PRIMARY KEY); INSERT INTO gapped VALUES (1), (2), (3), (9000000000); ANALYZE gapped;
      CREATE TABLE "Shop"."Empty" (id int PRIMARY KEY);
      CREATE TABLE "Shop"."Tmp_old" (id int);
      CREATE TABLE uids (id uuid PRIMARY KEY, region text, secret text);
      INSERT INTO uids SELECT md5(n::text)::uuid, CASE WHEN n <= 90 THEN 'o''x' END, 's' FROM generate_series(1, 99) n;
      CREATE TABLE endless (day date); INSERT INTO endless VALUES ('infinity');
      CREATE TABLE rounded (rate numeric); INSERT INTO rounded VALUES (1.256);
      CREATE TABLE twice (id int); INSERT INTO twice VALUES (5), (5);
      CREATE TABLE slow (id int);
      ANALYZE "Shop"."Skewed";
      BEGIN; LOCK TABLE slow; PREPARE TRANSACTION 'holds the lock';`);
    project = new PluggedProject({
      "lakewright.yml": `name: demo\nvars: { region: "o'x" }\n`,
      "models/exports/erp.yml": exportYaml(database.url, {
        max_connections: 4,
        tables: [
          "Shop.*",
          { name: "shop.order", split_by: "LineNo", partitions: 3 },
          { name: "uids", partitions: 3, columns: ["ID"], where: 'region = {{ var("region") }} -- a comment' },
          { name: "cash", query: `SELECT cash, clock, zoned, wide FROM "Shop"."Values" WHERE id = 1;` },
          ...["dense", "gapped"].map((name) => ({ name, partitions: 2 })),
          { name: "rounded", types: { rate: "decimal(5,2)" } },
          { name: "twice", keys: ["id"] },
          { name: "slow", timeout: 1 },
          ...["endless", "Shop.Skewd", "Nowhere.*"],
        ],
        exclude: ["Shop.tmp_*"],
      }),
      "models/tables/after_failure.sql": "SELECT * FROM bronze.nowhere_thing",
    }).plug("watch_reads.py", { time_zone: "Asia/Tokyo" });
    result = await project.run();
    reads = project.logged();
    expectFailures(result, 6);
    seen = await project.tables({
      values:
        "SELECT * EXCEPT (unzoned), CAST(unzoned AS string) AS unzoned, unix_micros(zoned) AS micros FROM bronze.shop_values",
      types: "SELECT typeof(struct(cash, plain, wide, huge, zoned, unzoned, one)) AS t FROM bronze.shop_values LIMIT 1",
      order: "SELECT * FROM bronze.shop_order",
      skewed: "SELECT count(*) AS n, count(DISTINCT id) AS ids FROM bronze.shop_skewed",
      parts: `SELECT count(*) AS n FROM parquet.\`${project.path("files/bronze/erp/Shop.Skewed/*")}\` GROUP BY _metadata.file_name`,
      halves: `SELECT min(id) AS least, count(*) AS n FROM (${["dense", "gapped"]
        .map((name) => `SELECT id, _metadata.file_path FROM parquet.\`${project.path(`files/bronze/erp/${name}/*`)}\``)
        .join(" UNION ALL ")}) GROUP BY file_path`,
      empty: "SELECT count(id) AS n FROM bronze.shop_empty",
      uids: "SELECT count(*) AS n, count(DISTINCT *) AS ids FROM bronze.uids",
      cash: "SELECT cash, clock, unix_micros(zoned) AS micros, wide FROM bronze.cash",
    });
  });
  const column = (name) => seen.values.map((row) => row[name]);

  test("each table is a step, and a failure stops no other", () => {
    const named = (status) => result.steps.filter((step) => step.status === status).map(({ name }) => name);
    expect(named("succeeded").sort()).toEqual(
      ["Shop.Empty", "Shop.Skewed", "Shop.Values", "cash", "dense", "gapped", "shop.order", "uids"].map(
        (name) => `erp.${name}`,
      ),
    );
    expect(named("failed")).toHaveLength(6);
    expect(named("skipped")).toEqual(["after_failure"]);
  });

  test("the largest table starts first, and has all the connections to itself", () => {
    const largest = result.step["erp.Shop.Skewed"];
    for (const name of ["erp.Shop.Values", "erp.uids", "erp.cash"]) {
      expect(result.step[name].started_at >= largest.ended_at).toBe(true);
    }
  });

  test("skewed keys are cut by row counts, on a column that was not named", () => {
    expect(seen.skewed).toEqual([{ n: "310001", ids: "310001" }]);
    expect(seen.parts.map(({ n }) => n)).toEqual(["77500", "77500", "77500", "77501"]);
    expect(result.step["erp.Shop.Skewed"].notes).toEqual(["Read 310,001 rows in 4 parts, split on id."]);
  });

  test("a key without gaps is cut by its ends, with no scan of the source, and one with gaps by row counts", () => {
    expect(seen.halves.map(({ least, n }) => `${n} from ${least}`).sort()).toEqual([
      "2 from 1",
      "2 from 3",
      "20 from -9",
      "20 from 11",
    ]);
    const scans = (name) => reads.filter(({ sql }) => sql.includes(`"${name}"`) && /COUNT|ROW_NUMBER/.test(sql));
    expect([scans("dense").length, scans("gapped").length]).toEqual([0, 2]);
  });

  test("nulls in the split column, reserved words, mixed case and spaces", () => {
    expect(seen.order.map((row) => row.LineNo)).toEqual(["-3", "0", "8", null, null]);
    expect(seen.order[0]).toEqual({ group: "g", LineNo: "-3", "net value": "1.5" });
    expect(result.step["erp.shop.order"].notes[0]).toMatch(/parts, split on LineNo/);
  });

  test("a uuid key splits; columns, where and a variable with a quote apply", () => {
    expect(seen.uids).toEqual([{ n: "90", ids: "90" }]);
    expect(result.step["erp.uids"].notes).toEqual(["Read 90 rows in 3 parts, split on id."]);
    expect(reads.filter(({ sql }) => sql.includes('"secret"'))).toEqual([]);
  });

  test("an empty table has its columns", () => expect(seen.empty).toEqual([{ n: "0" }]));

  test("every read has a fetch size", () => {
    expect(reads.length).toBeGreaterThan(10);
    for (const { fetchsize } of reads) expect(Number(fetchsize)).toBeGreaterThan(0);
  });

  test("money, and decimals without a scale, are exact", () => {
    expect(column("cash").map(Number)).toEqual([4321.09, -7, 12.5]);
    expect(column("plain")).toEqual(["0.500000000000000000", "123456789012345.678000000000000000", null]);
    expect(column("wide").map((text) => text && Number(text))).toEqual([1e-22, 12.5, null]);
    expect(column("huge")).toEqual(["0.5", "1234567890123456789012345", "0.0000000000000000000001"]);
    expect(seen.types[0].t).toBe(
      "struct<cash:decimal(22,3),plain:decimal(38,18),wide:decimal(38,29),huge:string,zoned:timestamp,unzoned:timestamp_ntz,one:boolean>",
    );
  });

  test("times, uuids, bits and bytes are exact", () => {
    expect(seen.values[0]).toMatchObject({
      ...{ clock: "23:45:10.5", unzoned: "2024-03-31 02:30:00.123456", micros: "1711845000123456", day: "0001-01-01" },
      ...{ uid: "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", one: true, bits: "101", bytes: "AP8=", yes: true },
      ...{ sized: "1.25", padded: "ab  ", list: "{1,NULL}", "it's {x}": 'ä"\\' },
    });
    expect(column("one")).toEqual([true, false, null]);
  });

  test("a query's values are as exact as a table's", () => {
    expect(seen.cash).toMatchObject([{ cash: "4321.090", clock: "23:45:10.5", micros: "1711845000123456" }]);
    expect(Number(seen.cash[0].wide)).toBe(1e-22);
  });

  test.each([
    ["endless", /The column day holds infinity, which date cannot hold exactly/],
    ["rounded", /The column rate holds 1.256, which decimal\(5,2\) cannot hold exactly/],
    ["twice", /duplicate keys.*id=5 \(2 rows\)/],
    ["slow", /timed out after 1 s/],
    ["Shop.Skewd", /no table Shop.Skewd. Did you mean Shop.Skewed\?/],
    ["Nowhere.*", /No table of the source fits Nowhere\.\*/],
  ])("%s fails, and says why", (name, message) => expect(result.step[`erp.${name}`].error).toMatch(message));

  test("a table that failed leaves no Parquet", () => {
    const files = readdirSync(project.path("files/bronze/erp"), { recursive: true });
    expect(files.filter((path) => /^(endless|rounded|twice)\/./.test(path))).toEqual([]);
  });

  test("the password is in no file, result or log", () => {
    expect(project.filesHolding(PASSWORD)).toEqual([]);
    expect(JSON.stringify(result)).not.toContain(PASSWORD);
    expect(readFileSync(join(process.env.LAKEWRIGHT_ENGINE, "engine.log"), "utf8")).not.toContain(PASSWORD);
  });

  test("the tables can be listed with their keys", async () => {
    const login = { url: database.url, user: "reader", password: { secret: "db_password" } };
    const tables = await listSourceTables(project.load(), login);
    expect(tables.find(({ name }) => name === "Shop.Skewed")).toMatchObject({
      keys: ["tenant", "id"],
      columns: [
        { name: "tenant", type: "int" },
        { name: "id", type: "bigint" },
      ],
    });
    await expect(listSourceTables(project.load(), { ...login, user: "stranger" })).rejects.toThrow(
      /password authentication failed for user "stranger"/,
    );
  });
});
