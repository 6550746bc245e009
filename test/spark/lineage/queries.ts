/** Stages over `silver.p` and `silver.o`, each with all that the graph must say of it, as `<column> <how> <result>`. */

const FORMATS = {
  "models/formats/p.yml": `keys: [id]
columns: { id: int, name: { type: string, header: Full Name, personal: true }, City: string, boss: int, tags: string }`,
  "models/formats/o.yml": "columns: { id: int, p: int, amount: int, name: string }",
};

const STAR = ["o.id copy id", "o.p copy p", "o.amount copy amount", "o.name copy name"];

export const QUERIES: Record<string, [sql: string, edges: string[]]> = {
  star: ["SELECT * FROM silver.o WHERE amount > 0", [...STAR, "o.amount filter"]],
  left_out: ["SELECT * EXCEPT (name) FROM silver.o", [...STAR.slice(0, 3), "o.name named"]],
  casts: [
    "SELECT CAST(ID AS string) AS a, upper(name) AS b, b || city AS c, 1 AS d FROM silver.p ORDER BY boss",
    ["p.id copy a", "p.name computed b", "p.name computed c", "p.City computed c", "p.boss order"],
  ],
  // The star of b brings o.name, which nothing needs. The list of a needs p.tags, though it is then dropped.
  ctes: [
    `WITH a AS (SELECT id, name, tags FROM silver.p), b AS (SELECT * FROM silver.o),
      idle AS (SELECT 1 FROM silver.p WHERE boss > 0)
    SELECT a.name FROM a JOIN b ON a.id = b.p`,
    ["p.name copy name", "p.id join", "o.p join", "p.tags named", "p.boss named"],
  ],
  cte_twice: [
    `WITH a AS (SELECT id, boss, name, city FROM silver.p)
    SELECT x.name AS own, y.city AS theirs FROM (SELECT * FROM a UNION ALL SELECT id, p, name, '' FROM silver.o) x
    JOIN a y ON x.boss = y.id`,
    ["p.name copy own", "o.name copy own", "p.City copy theirs", "p.boss join", "o.p join", "p.id join", "o.id named"],
  ],
  self_join: [
    "SELECT a.name, b.city FROM silver.p a LEFT JOIN silver.p b ON a.boss = b.id",
    ["p.name copy name", "p.City copy city", "p.boss join", "p.id join"],
  ],
  full_join: [
    "SELECT id, amount FROM silver.p FULL JOIN silver.o USING (id)",
    ["p.id computed id", "o.id computed id", "o.amount copy amount", "p.id join", "o.id join"],
  ],
  sets: [
    "SELECT city AS v FROM silver.p UNION SELECT name FROM silver.p EXCEPT SELECT name FROM silver.o",
    [
      "p.City copy v",
      "p.name copy v",
      "p.City distinct",
      "p.name distinct",
      "p.City filter",
      "p.name filter",
      "o.name filter",
    ],
  ],
  grouped: [
    "SELECT p, count(name) AS n, sum(amount) FILTER (WHERE id > 0) AS s, count(*) AS c FROM silver.o GROUP BY p HAVING max(id) > 1",
    ["o.p copy p", "o.name count n", "o.amount computed s", "o.id filter s", "o.p group", "o.id filter"],
  ],
  rolled: [
    "SELECT city, sum(boss) AS s FROM silver.p GROUP BY ROLLUP (city, id)",
    ["p.City copy city", "p.boss computed s", "p.City group", "p.id group"],
  ],
  windows: [
    `SELECT r, before FROM (SELECT rank() OVER w AS r, lag(name) OVER w AS before, row_number() OVER (ORDER BY boss) AS n
      FROM silver.p WINDOW w AS (PARTITION BY city ORDER BY id)) WHERE n = 1`,
    [
      "p.City window r",
      "p.id window r",
      "p.name computed before",
      "p.City window before",
      "p.id window before",
      "p.boss window",
    ],
  ],
  subqueries: [
    `SELECT (SELECT max(amount) FROM silver.o WHERE o.p = x.id) AS most FROM silver.p x
    WHERE EXISTS (SELECT * FROM silver.o WHERE o.id = x.boss) AND city IN (SELECT name FROM silver.o)`,
    [
      "o.amount computed most",
      "o.p filter most",
      "p.id filter most",
      "o.id filter",
      "p.boss filter",
      "p.City filter",
      "o.name filter",
    ],
  ],
  exploded: [
    "SELECT id, tag FROM silver.p LATERAL VIEW explode(transform(split(tags, ','), t -> t || name)) AS tag",
    ["p.id copy id", "p.tags computed tag", "p.name computed tag", "p.tags explode", "p.name explode"],
  ],
  sideways: [
    "SELECT l.who, l.amount FROM silver.p x, LATERAL (SELECT x.name AS who, amount FROM silver.o WHERE o.p = x.id) l",
    ["p.name copy who", "o.amount copy amount", "o.p filter", "p.id filter"],
  ],
  unpivoted: [
    "SELECT id, v FROM (SELECT id, name, city FROM silver.p) UNPIVOT INCLUDE NULLS (v FOR k IN (name, city))",
    ["p.id copy id", "p.name copy v", "p.City copy v"],
  ],
  pivoted: [
    "SELECT * FROM (SELECT p, name, amount FROM silver.o) PIVOT (sum(amount) FOR name IN ('a'))",
    ["o.p copy p", "o.amount computed a", "o.name computed a", "o.p group", "o.name group"],
  ],
  recursion: [
    `WITH RECURSIVE r (id, v) AS (SELECT id, city FROM silver.p UNION ALL SELECT p.id, r.v || p.name FROM r JOIN silver.p p ON p.boss = r.id)
    SELECT v FROM r`,
    ["p.City copy v", "p.City computed v", "p.name computed v", "p.boss join", "p.id join"],
  ],
  packed: [
    "SELECT named_struct('who', name, 'place', city) AS s FROM silver.p",
    ["p.name copy s.who", "p.City copy s.place"],
  ],
  unpacked: ["SELECT s.place FROM gold.packed", ["packed.s.place copy place"]],
  by_macro: ["SELECT {{ loud('name') }} AS v FROM {{ ref('p') }}", ["p.name computed v"]],
};

/** The project files of all of them. */
export const STAGES = {
  ...FORMATS,
  ...Object.fromEntries(Object.entries(QUERIES).map(([name, [sql]]) => [`models/tables/${name}.sql`, sql])),
  "models/macros/loud.sql": "{% macro loud(column) %}upper({{ column }}){% endmacro %}",
};

const short = ({ table, column, field = [] }) => [table.split(".")[1], column, ...field].join(".");

/** What the graph says of an entity, written as in QUERIES. */
export function edgesOf(graph, entity) {
  const own = graph.edges.filter((edge) => edge.entity === entity);
  return own.map(({ from, how, to }) =>
    [short(from), how, to.column && [to.column, ...(to.field ?? [])].join(".")].join(" ").trim(),
  );
}
