import { join } from "node:path";
import { lowestSeconds } from "../lowest.mjs";
import { withPostgres } from "../postgres.mjs";
import { project, scratch } from "../scratch.mjs";
import { mustAgree, peer, timedRun } from "../stage.mjs";

/** Each rival writes what Lakewright is asked to: Parquet, or Delta tables. */
const CASES = {
  "Export a database": { link: "direct", rival: "thread pool", threads: 8, times: 1.1 },
  "Export a database, store: delta": { link: "direct", rival: "thread pool", threads: 8, times: 1.1, store: "delta" },
  "Export over a 20 ms link": { link: "delayed", rival: "one by one", threads: 1, times: 2 },
};

export const goals = Object.fromEntries(
  Object.entries(CASES).map(([name, { rival, times }]) => [name, { against: [rival], times }]),
);

export const measure = ({ smallTables, exportRows, withoutLowest }, round) =>
  withPostgres(20, async ({ sql, ...urls }) => {
    const tables = [...Array.from({ length: smallTables }, (_, index) => `small${index}`), "large"];
    const rows = Object.fromEntries(tables.map((table) => [table, table === "large" ? exportRows : 1000]));
    for (const table of tables) {
      sql(`CREATE TABLE ${table} AS SELECT id, 'item ' || id AS name, (id % 1000)::numeric(9, 2) AS price, date '2026-01-01' + id % 300 AS day
        FROM generate_series(1, ${rows[table]}) id; ALTER TABLE ${table} ADD PRIMARY KEY (id); ANALYZE ${table}`);
    }
    const all = (nameOf) => tables.map((table) => `SELECT * FROM ${nameOf(table)}`).join(" UNION ALL ");
    const times = {};
    for (const [index, [name, { link, rival, threads, store }]] of Object.entries(CASES).entries()) {
      const [url, schema] = [urls[link], `export${round}_${index}`];
      const definition = { url, user: "bench", max_connections: 8, schema, store, tables: ["public.*"] };
      const ours = await timedRun(project(schema, { "models/exports/db.yml": JSON.stringify(definition) }));
      const [write, place, nameOf] = store
        ? ["to_delta", `${schema}_by_hand`, (table) => `${place}.${table}`]
        : ["to_parquet", join(scratch, `${schema}_by_hand`), (table) => `parquet.\`${place}/${table}\``];
      const byHand = await peer(`export_by_hand.${write}`, url, tables, place, threads);
      times[name] = { [rival]: byHand.seconds, Lakewright: ours };
      await mustAgree([all((table) => `${schema}.public_${table}`), all(nameOf)]);
      if (withoutLowest) continue;
      const least = `${schema}_least`;
      times[name].lowest = await lowestSeconds("least_export.export", url, rows, join(scratch, least), least, store);
      await mustAgree([all((table) => `${least}.${table}`), all(nameOf)]);
    }
    return times;
  });
