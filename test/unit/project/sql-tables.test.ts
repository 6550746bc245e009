import { expect, test } from "vitest";
import { parseQuery } from "../../../src/project/sql/parse-query.ts";
import { tokenize } from "../../../src/project/sql/tokens.ts";

function parse(sql) {
  const report = (_, message) => expect.fail(message);
  return parseQuery(tokenize(sql), {
    source: "stage.me",
    target: "gold.me",
    vars: { zone: "raw" },
    locate: () => ({}),
    report,
  });
}

test.each([
  ["SELECT * FROM a.b x, `a`.`C` JOIN a.d ON 1 = 1, a.e LEFT ANTI JOIN c.a.f USING (i, j)", "a.b a.c a.d a.e c.a.f"],
  ["WITH x AS (SELECT * FROM x), y (c) AS (SELECT * FROM x JOIN a.y) SELECT * FROM y, X", "x a.y"],
  ["WITH RECURSIVE r AS (SELECT 1 UNION ALL SELECT * FROM r, a.b) SELECT * FROM r", "a.b"],
  ["SELECT * FROM (WITH x AS (SELECT 1) SELECT * FROM x) q, x", "x"],
  ["SELECT extract(year FROM d), trim(BOTH 'x' FROM s), i IS NOT DISTINCT FROM j FROM a.b", "a.b"],
  ["SELECT 'FROM a.no', t.from /* FROM /* a.no */ a.no */ FROM a.b t -- JOIN a.no", "a.b"],
  ["SELECT r'\\' FROM a.b WHERE s = 'it\\'s FROM a.no'", "a.b"],
  ["SELECT * FROM a.b LATERAL VIEW explode(m) t AS k, v JOIN a.c", "a.b a.c"],
  ["SELECT * FROM VALUES (1), (2) AS t(i), a.b, range(3) ORDER BY i, j", "a.b"],
  ["SELECT (SELECT max(i) FROM a.c), i FROM (a.b JOIN (a.d) ON true) WHERE i IN (TABLE a.e)", "a.c a.b a.d a.e"],
  ["TABLE a.b UNION ALL TABLE a.c", "a.b a.c"],
  ["FROM a.b SELECT i, j", "a.b"],
  ["FROM a.b |> WHERE i > 1 |> JOIN a.c USING (i) |> AGGREGATE sum(i), max(j)", "a.b a.c"],
  ["SELECT * FROM a.b VERSION AS OF 3 PIVOT (sum(i) FOR k IN (1, 2)) GROUP BY x, y", "a.b"],
  ["SELECT * EXCEPT (i, j) FROM a.b EXCEPT SELECT * FROM a.c", "a.b a.c"],
  ["SELECT * FROM a.b o JOIN a.c c ON o.i = sort AND o.j = window, a.d", "a.b a.c a.d"],
  ["SELECT * FROM {{ catalog_name }}.a.b, `{{ catalog_name }}`.a.c, {{ target_table }}", "a.b a.c gold.me"],
  ['SELECT * FROM {{ var("zone") }}_eu.b', "raw_eu.b"],
  ["SELECT * FROM parquet.`/data/x`, delta.a", "delta.a"],
  ["SELECT * FROM a.b order, a.c group, a.d AS where, a.e select, a.f from, a.g", "a.b a.c a.d a.e a.f a.g"],
  ["SELECT from, 1 AS from, 2 from FROM a.b window JOIN a.c limit ON join = minus, a.d", "a.b a.c a.d"],
  ["SELECT CAST(table AS INT), f(x) table, trim(FROM s), 1. FROM order.by, values.x", "order.by values.x"],
  ["SELECT * FROM a.b WHERE m::map<int, int> IS NULL WINDOW v AS (), w AS ()", "a.b"],
  ["SELECT * FROM a.b JOIN a.c ON 2 * join WHERE j", "a.b a.c"],
  ["SELECT i, minus all FROM a.b select JOIN a.c, a.d ORDER BY i", "a.b a.c a.d"],
  ["WITH stream AS (TABLE a.b) SELECT * FROM stream JOIN a.c", "a.b a.c"],
  ["SELECT * FROM f(1, TABLE a.b), table_changes('a.c', 1)", "a.b a.c"],
  ["SELECT * FROM a.b -- goes on \\\n JOIN a.no\n JOIN a.c", "a.b a.c"],
  ["SELECT * FROM IDENTIFIER('A.`b`'), identifier(concat('a', '.') || 'c'), a.IDENTIFIER('d')", "a.b a.c a.d"],
  [`SELECT * FROM IDENTIFIER({{ var("zone") }} || '.b'), IDENTIFIER('{{ target_table }}')`, "raw.b gold.me"],
  ["WITH x AS (SELECT 1) SELECT * FROM IDENTIFIER('x'), IDENTIFIER(lower('a.b')), a.c", "a.c"],
])("%s", (sql, tables) => {
  expect(
    parse(sql)
      .reads.map(({ name }) => name)
      .join(" "),
  ).toBe(tables);
});

test.each([
  ["SELECT now(), 1", false],
  ["SELECT current_date", false],
  ["SELECT DATE 'today'", false],
  ["SELECT * FROM a.b ORDER BY rand()", false],
  ["SELECT my.own(i) FROM a.b", false],
  ["SELECT * FROM IDENTIFIER('a.b')", true],
  ["SELECT * FROM IDENTIFIER(lower('a.b'))", false],
  ["SELECT * FROM table_changes('a.b', 1)", false],
  ["SELECT * FROM csv.`/x`", false],
  ["SELECT read_file(path) FROM a.b", false],
  ["SELECT now, 'rand()', count(*) FROM a.b, range(2)", true],
])("%s is repeatable: %s", (sql, repeatable) => {
  expect(parse(sql).repeatable).toBe(repeatable);
});
