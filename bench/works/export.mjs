import { join } from "node:path";
import { withPostgres } from "../postgres.mjs";
import { mustAgree, peer, project, scratch, timedRun } from "../stage.mjs";

const STORES = { usual: { label: "" }, delta: { label: ", store: delta", store: "delta" } };
const LINKS = {
  "Export a database": { against: ["thread pool"], times: 1.3 },
  "Export over a 20 ms link": { against: ["one by one"], times: 2 },
};
export const goals = Object.fromEntries(
  Object.entries(LINKS).flatMap(([name, goal]) => Object.values(STORES).map(({ label }) => [name + label, goal])),
);

export const measure = ({ smallTables, exportRows }, round) =>
  withPostgres(20, async ({ sql, direct, delayed }) => {
    const tables = [...Array.from({ length: smallTables }, (_, index) => `small${index}`), "large"];
    for (const table of tables) {
      sql(`CREATE TABLE ${table} AS SELECT id, 'item ' || id AS name, (id % 1000)::numeric(9, 2) AS price, date '2026-01-01' + id % 300 AS day
        FROM generate_series(1, ${table === "large" ? exportRows : 1000}) id; ALTER TABLE ${table} ADD PRIMARY KEY (id); ANALYZE ${table}`);
    }
    const all = (nameOf) => tables.map((table) => `SELECT * FROM ${nameOf(table)}`).join(" UNION ALL ");
    const times = {};
    for (const [index, [name, { against }]] of Object.entries(LINKS).entries()) {
      const [url, id] = [[direct, delayed][index], `export${round}_${index}`];
      const ours = {};
      for (const store of Object.keys(STORES)) {
        const schema = `${id}_${store}`;
        const definition = {
          url,
          user: "bench",
          max_connections: 8,
          schema,
          store: STORES[store].store,
          tables: ["public.*"],
        };
        ours[store] = await timedRun(project(schema, { "models/exports/db.yml": JSON.stringify(definition) }));
      }
      const folder = join(scratch, `${id}_by_hand`);
      const byHand = await peer("export_by_hand.export", url, tables, folder, index === 0 ? 8 : 1);
      for (const [store, { label }] of Object.entries(STORES))
        times[name + label] = { [against[0]]: byHand.seconds, Lakewright: ours[store] };
      await mustAgree([
        ...Object.keys(STORES).map((store) => all((table) => `${id}_${store}.public_${table}`)),
        all((table) => `parquet.\`${folder}/${table}\``),
      ]);
    }
    return times;
  });
