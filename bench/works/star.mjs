import { join } from "node:path";
import { dbtKeyTests, dbtMerge, dbtProject, meshModel, meshProject } from "../peer-projects.mjs";
import { mustAgree, peer, project, scratch, timedRun, writeFiles } from "../stage.mjs";

const against = ["dbt", "SQLMesh"];
export const goals = {
  "A star, first build": { against, times: 1.3 },
  "The star, 1% changed": { against, times: 1.1 },
  "The star, nothing new": { against, times: 8 },
};

const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

export async function measure({ dimensionRows, factRows, smallStar }, round) {
  const [plain, tracked, facts] = [
    numbered("d", smallStar ? 3 : 6),
    numbered("h", smallStar ? 1 : 2),
    numbered("f", smallStar ? 1 : 2),
  ];
  const [source, ours, dbt, mesh, bare] = ["src", "ours", "dbt", "mesh", "bare"].map((who) => `star${round}_${who}`);
  const members = (name) => `SELECT id, label, segment, updated_at FROM ${source}.${name}`;
  const events = (name, table) => {
    const [a, b, c] = plain.slice(3 * facts.indexOf(name)).map(table);
    return `SELECT f.id, f.amount, a.segment AS a, b.segment AS b, c.segment AS c FROM ${source}.${name} f
      JOIN ${a} a ON a.id = f.a_id JOIN ${b} b ON b.id = f.b_id JOIN ${c} c ON c.id = f.c_id`;
  };

  const files = { ours: {}, dbt: dbtProject(dbt), mesh: meshProject(join(scratch, mesh)) };
  for (const name of [...plain, ...tracked, ...facts]) {
    const select = (table) => (facts.includes(name) ? events(name, table) : members(name));
    const history = tracked.includes(name);
    const path = `models/${facts.includes(name) ? "facts" : "dimensions"}/${name}`;
    files.ours[`${path}.yml`] =
      `table: ${ours}.${name}\nkeys: [id]\nchecks: [not_null: [id]]\n${history ? "history: [label, segment]\neffective_from: updated_at" : ""}`;
    files.ours[`${path}.sql`] = select((other) => `${ours}.${other}`);
    files.dbt[`${history ? "snapshots" : "models"}/${name}.sql`] = history
      ? `{% snapshot ${name} %}{{ config(unique_key="id", strategy="timestamp", updated_at="updated_at", file_format="delta") }}\n${members(name)}\n{% endsnapshot %}`
      : dbtMerge(select((other) => `{{ ref("${other}") }}`));
    const kind = history ? "SCD_TYPE_2_BY_TIME (unique_key id)" : "INCREMENTAL_BY_UNIQUE_KEY (unique_key id)";
    files.mesh[`models/${name}.sql`] = meshModel(
      `${mesh}.${name}`,
      kind,
      history ? "id, valid_from" : "id",
      select((other) => `${mesh}.${other}`),
    );
  }
  const snapshots = tracked.map((name) => ({
    name,
    columns: [{ name: "dbt_scd_id", data_tests: ["unique", "not_null"] }],
  }));
  files.dbt["models/schema.yml"] = JSON.stringify({ version: 2, models: dbtKeyTests([...plain, ...facts]), snapshots });
  const roots = {
    ours: project(ours, files.ours, "parallelism: 4"),
    dbt: writeFiles(join(scratch, dbt), files.dbt),
    mesh: writeFiles(join(scratch, mesh), files.mesh),
  };

  const layers = [
    [...plain, ...tracked].map((name) => [name, members(name)]),
    facts.map((name) => [name, events(name, (other) => `${bare}.${other}`)]),
  ].map(Object.fromEntries);

  const times = {};
  for (const [day, name] of Object.keys(goals).entries()) {
    if (day === 0) await peer("sources.make_star", source, [...plain, ...tracked], dimensionRows, facts, factRows);
    if (day === 1) await peer("sources.change_star", source, [...plain, ...tracked], facts);
    times[name] = {
      dbt: (await peer("with_dbt.build", roots.dbt)).seconds,
      SQLMesh: (await peer("with_sqlmesh.run_day", roots.mesh, day)).seconds,
    };
    const floor = ["create", "update"][day];
    if (floor) times[name]["bare SQL"] = (await peer(`bare_sql.${floor}`, bare, layers, tracked)).seconds;
    times[name].Lakewright = await timedRun(roots.ours);
  }
  const all = (schema) => [
    ...[...plain, ...tracked].map((name) => `SELECT '${name}', id, concat(label, segment) FROM ${schema}.${name}`),
    ...facts.map((name) => `SELECT '${name}', id, concat_ws('/', amount, a, b, c) FROM ${schema}.${name}`),
  ];
  await mustAgree([ours, dbt, mesh, bare].map((schema) => all(schema).join(" UNION ALL ")));
  return times;
}
