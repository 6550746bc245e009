import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startMariaDb } from "../../support/databases/mariadb.ts";
import { PASSWORD } from "../../support/databases/postgres.ts";
import { expectFailures, exportYaml, PluggedProject } from "../../support/databases/project.ts";

const TRICK = `\\' OR "1" -- `;

let database, project, result, seen;
beforeAll(async () => {
  database = await startMariaDb();
  database.sql(`
    SET time_zone = '+00:00', sql_mode = '';
    CREATE TABLE \`Order\` (\`group\` varchar(9) PRIMARY KEY, \`net value\` decimal(9,2), wide decimal(65,30),
      tiny tinyint(1), big bigint unsigned, small_float float, one bit, bits bit(9), clock time(1), unzoned datetime(6),
      zoned timestamp(6) NULL, born year, bytes varbinary(4), choice enum('b', 'a'));
    INSERT INTO \`Order\` VALUES ('A', 1.25, 1e-22, 2, 18446744073709551615, 16777215, 1, 257, '-838:59:58.5',
      '2024-03-31 02:30:00.123456', '2024-03-31 00:30:00.123456', 2024, x'00ff', 'a');
    INSERT INTO \`Order\` (\`group\`) VALUES ('b\\\\'), ('C''s'), ('d'), ('É'), ('f');
    CREATE TABLE zero (day date); INSERT INTO zero VALUES ('0000-00-00');`);
  const address = `//127.0.0.1:${database.port}/shop`;
  process.env.LAKEWRIGHT_SECRET_SHOP_URL = `jdbc:mysql:${address}?user=reader&password=${encodeURIComponent(PASSWORD)}`;
  const order = { name: "Order", partitions: 3, keys: ["group"], watermark: "zoned" };
  const filled = `SELECT 'it\\'s' AS a, "{{ var('trick') }}" AS b, # it's
    {{ var("trick") }} AS c, '{{ var("trick") }}' AS d`;
  project = new PluggedProject({
    "lakewright.yml": `name: demo\nvars: { trick: ${JSON.stringify(TRICK)} }`,
    "models/exports/maria.yml": exportYaml(`jdbc:mariadb:${address}`, {
      schema: "maria",
      tables: [
        order,
        "shop.z*",
        { name: "asked", query: "SELECT clock, unzoned, wide, tiny FROM `Order` WHERE one" },
        { name: "filled", query: filled },
      ],
    }),
    "models/exports/mysql.yml": exportYaml(
      { secret: "shop_url" },
      { user: undefined, password: undefined, schema: "mysql", tables: [order, { name: "no", query: "SELECT no" }] },
    ),
  });
  result = await project.run();
  const all = (schema) =>
    `SELECT * EXCEPT (unzoned), CAST(unzoned AS string) AS unzoned, unix_micros(zoned) AS micros FROM ${schema}.order`;
  expectFailures(result, 2);
  seen = await project.tables({
    maria: all("maria"),
    mysql: all("mysql"),
    filled: "TABLE maria.filled",
    asked: "SELECT clock, CAST(unzoned AS string) AS unzoned, wide, tiny FROM maria.asked",
  });
});
afterAll(() => database?.stop());

describe.each(["maria", "mysql"])("through the %s driver, from a server at UTC+9", (name) => {
  test("a text key that ignores case splits, and every row comes once", () => {
    expect(seen[name].map((row) => row.group)).toEqual(["A", "C's", "b\\", "d", "f", "É"]);
    expect(result.step[`${name}.Order`].notes).toEqual(["Read 6 rows in 3 parts, split on group."]);
  });

  test("values are exact", () => {
    expect(seen[name][0]).toMatchObject({
      ...{ "net value": "1.25", tiny: "2", big: "18446744073709551615", one: true, bits: "257", born: "2024" },
      ...{ clock: "-838:59:58.5", unzoned: "2024-03-31 02:30:00.123456", micros: "1711845000123456" },
      ...{ bytes: "AP8=", choice: "a" },
    });
    expect([seen[name][0].wide, seen[name][0].small_float].map(Number)).toEqual([1e-22, 16777215]);
  });
});

test("a query's values are exact", () => {
  expect(seen.asked).toMatchObject([{ clock: "-838:59:58.5", unzoned: "2024-03-31 02:30:00.123456", tiny: "2" }]);
  expect(Number(seen.asked[0].wide)).toBe(1e-22);
});

test("a variable stays text in every kind of quotes", () => {
  expect(seen.filled).toEqual([{ a: "it's", b: TRICK, c: TRICK, d: TRICK }]);
});

test("a zero date is refused by its column", () => {
  expect(result.step["maria.shop.zero"].error).toMatch(/The column day holds 0000-00-00/);
});

test("a URL from a secret shows in no error or file", () => {
  expect(result.step["mysql.no"].error).toMatch(/The database answered: Unknown column 'no'/);
  expect(project.filesHolding("canary")).toEqual([]);
});
