import { expect, test } from "vitest";
import { parseQuery } from "../../../src/project/sql/parse-query.ts";
import { tokenize } from "../../../src/project/sql/tokens.ts";
import { watermarkFilter } from "../../../src/project/sql/watermark-filter.ts";

function filterOf(sql) {
  const context = { source: "stage.t", target: "gold.t", vars: {}, locate: () => ({}), report: expect.unreachable };
  return watermarkFilter(parseQuery(tokenize(sql.replaceAll("@", "{{ watermark(id, 0) }}")), context).parts);
}

test.each([
  ["SELECT id FROM s.t WHERE id > @", ">"],
  ["select * from s.t where ID >= @ -- or limit", ">="],
  ["SELECT f.*, d.name FROM s.t f JOIN s.d d ON d.k = f.k OR d.k IS NULL WHERE (a OR b) AND f.id > @ AND c", ">"],
  ["SELECT DISTINCT f.number AS `id`, 'group' FROM s.t f WHERE f.number > @", ">"],
  ["WITH a AS (SELECT max(n) id FROM s.t GROUP BY k LIMIT 9) SELECT id FROM a WHERE id > @", ">"],
  ["SELECT * FROM (SELECT *, rank() OVER (ORDER BY n) r FROM s.t) WHERE r = 1 AND id > @", ">"],
])("a higher watermark only takes rows away: %s", (sql, comparison) => {
  expect(filterOf(sql)).toBe(comparison);
});

test.each([
  "SELECT id FROM s.t",
  "SELECT id FROM s.t WHERE id < @",
  "SELECT id FROM s.t WHERE id <> @",
  "SELECT id FROM s.t WHERE NOT id > @",
  "SELECT id FROM s.t WHERE -id > @",
  "SELECT id FROM s.t WHERE id > @ - 5",
  "SELECT id FROM s.t WHERE id > @ IS FALSE",
  "SELECT id FROM s.t WHERE id > @ AND id < @ + 100",
  "SELECT id FROM s.t WHERE a OR b AND id > @",
  "SELECT id FROM s.t WHERE CASE WHEN a AND id > @ AND b THEN false ELSE true END",
  "SELECT id FROM s.t WHERE a BETWEEN b AND id > @",
  "SELECT id FROM s.t WHERE id > '@'",
  "SELECT id, '@' AS since FROM s.t WHERE id > @",
  "SELECT id FROM s.t WHERE id > @ AND a ORDER BY id LIMIT 100",
  "SELECT id, count(*) FROM s.t WHERE id > @ AND a GROUP BY id",
  "SELECT max(id) AS id FROM s.t WHERE id > @",
  "SELECT id, coalesce(lag(n) OVER (ORDER BY id), 0) FROM s.t WHERE id > @",
  "SELECT id FROM s.u EXCEPT SELECT id FROM s.t WHERE id > @",
  "SELECT * EXCEPT (id), n AS id FROM s.t WHERE id > @",
  "SELECT id FROM s.t WHERE id > @ AND a |> AGGREGATE min(id) AS id",
  "SELECT id - 10 AS id FROM s.t WHERE id > @",
  "SELECT id AS other, n AS id FROM s.t WHERE id > @",
  "SELECT (n - 10) AS id FROM s.t WHERE (n) > @",
  "SELECT (a).id FROM s.t WHERE (b).id > @",
  "SELECT * FROM s.t WHERE n > @",
  "SELECT * FROM s.t WHERE payload.id > @",
  "SELECT a.* FROM s.t a, s.u b WHERE b.id > @",
  "SELECT a.id FROM s.t a LEFT JOIN s.u b ON b.id > @ WHERE b.id IS NULL",
  "SELECT id FROM s.t WHERE id NOT IN (SELECT id FROM s.u WHERE id > @)",
])("a higher watermark may bring other rows: %s", (sql) => {
  expect(filterOf(sql)).toBeUndefined();
});
