/** Seeded queries in which keywords serve as aliases, columns, schemas and CTEs. Not all of them are valid. */

const KEYWORDS = `order group where having limit offset window qualify cluster distribute sort select from table values
  with recursive view stream by as all distinct end and not in is pivot identifier t u`.split(/\s+/);
/** Spark takes these as columns, though not as a table's alias. */
const COLUMNS = [...KEYWORDS, ..."join union except minus intersect lateral left on using".split(" ")];

export function randomQueries(seed, count) {
  let state = seed;
  const below = (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  const pick = (items) => items[below(items.length)];
  const oneOf = (...makers) => pick(makers)();
  const maybe = (make, odds = 3) => (below(odds) === 0 ? make() : "");
  const list = (make) => Array.from({ length: 1 + below(3) }, make).join(", ");
  const column = () => (below(2) ? pick(COLUMNS) : pick(["i", "t.j", "1", "1.", "'FROM s.no'", "`from`"]));
  const alias = () => maybe(() => ` ${pick(["", "AS "])}${pick(KEYWORDS)}`, 2);

  const table = () => {
    const name = `${pick(["s", "s", "c.s", "`S`", pick(KEYWORDS)])}.t${below(1000)}`;
    return below(8) ? name : `IDENTIFIER('${name}')`;
  };
  const expression = (depth) =>
    oneOf(
      column,
      column,
      () => `${column()} ${pick(["=", ">", "+", "*", "AND", "IS DISTINCT FROM"])} ${column()}`,
      () => `${pick(["extract(year", "trim(BOTH 'x'", "substring(s"])} FROM ${column()})`,
      () => `CAST(${column()} AS MAP<INT, INT>)`,
      () => `CASE WHEN ${column()} THEN 1 END`,
      () => (depth > 0 ? `${pick(["", "EXISTS ", "i IN "])}(${query(depth - 1)})` : column()),
    );
  const source = (depth) =>
    below(3) || depth === 0
      ? (below(8) ? table() : "cte") + maybe(() => " TABLESAMPLE (1 ROWS)", 12) + alias()
      : oneOf(
          () => `(${query(depth - 1)})${alias()}`,
          () => `(${relation(depth - 1)})`,
          () => "VALUES (1), (2) AS v(i)",
          () => `range(3)${alias()}`,
        );
  const relation = (depth) =>
    source(depth) +
    maybe(() => ` ${pick(["", "LEFT ", "ANTI "])}JOIN ${source(depth)}${maybe(() => ` ON ${expression(depth)}`, 2)}`);
  const select = (depth) => `SELECT ${below(4) ? list(() => expression(depth) + alias()) : "*"}`;
  const from = (depth) => `FROM ${list(() => relation(depth))}${maybe(() => " LATERAL VIEW explode(m) e AS k, v", 10)}`;
  const clauses = (depth) =>
    maybe(() => ` WHERE ${expression(depth)}`) +
    maybe(() => ` GROUP BY ${list(column)}`, 6) +
    maybe(() => " WINDOW v AS (), w AS ()", 12);
  const term = (depth) =>
    below(5)
      ? `${select(depth)} ${pick(["", "/* JOIN s.no */ ", "-- FROM s.no\n"])}${from(depth)}${clauses(depth)}`
      : oneOf(
          () => `TABLE ${table()}`,
          () => `${from(depth)} ${select(depth)}`,
        );
  const query = (depth) =>
    term(depth) +
    maybe(() => ` ${pick(["UNION ALL", "EXCEPT", "MINUS"])} ${term(0)}`, 6) +
    maybe(() => ` ${pick(["ORDER", "SORT", "CLUSTER"])} BY ${list(column)}`, 6);
  return Array.from({ length: count }, () => `WITH cte AS (TABLE ${table()}) ${query(below(3) ? 0 : 1)}`);
}
