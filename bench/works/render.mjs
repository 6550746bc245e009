import { join } from "node:path";
import { PEER_FOLDER } from "../engine.mjs";
import { manyTables } from "../many-tables.mjs";
import { dbtKeyTests, dbtMerge, dbtProject, meshModel, meshProject } from "../peer-projects.mjs";
import { lakewright, project, scratch, timed, writeFiles } from "../scratch.mjs";

export const goals = { "Render a large project": { against: ["dbt", "SQLMesh"], times: 10 } };

const query = (index, table = (other) => `gold.t${other}`) =>
  index < 2
    ? "SELECT 1 AS id, 1 AS amount"
    : `SELECT a.id, a.amount + b.amount AS amount FROM ${table(index >> 1)} a JOIN ${table(index >> 2)} b ON a.id = b.id`;

/** Each contender is a whole process, on a project that it has not seen. */
export async function measure({ entities }, round) {
  const [ours, dbt, mesh] = ["ours", "dbt", "mesh"].map((who) => `render${round}_${who}`);
  const files = { ours: manyTables(entities, query), dbt: dbtProject(dbt), mesh: meshProject(join(scratch, mesh)) };
  for (let index = 0; index < entities; index++) {
    files.dbt[`models/t${index}.sql`] = dbtMerge(query(index, (other) => `{{ ref("t${other}") }}`));
    files.dbt[`models/t${index}.yml`] = JSON.stringify({ version: 2, models: dbtKeyTests([`t${index}`]) });
    files.mesh[`models/t${index}.sql`] = meshModel(
      `gold.t${index}`,
      "INCREMENTAL_BY_UNIQUE_KEY (unique_key id)",
      "id",
      query(index),
    );
  }
  const python = (name, content, args) =>
    timed(`${PEER_FOLDER}/bin/python`, args, {
      cwd: writeFiles(join(scratch, name), content),
      env: { DO_NOT_TRACK: "1" },
    });
  return {
    "Render a large project": {
      dbt: (await python(dbt, files.dbt, ["-m", "dbt.cli.main", "parse", "--profiles-dir", "."])).seconds,
      SQLMesh: (
        await python(mesh, files.mesh, [
          "-c",
          `import sqlmesh; assert len(sqlmesh.Context(paths=".").models) == ${entities}`,
        ])
      ).seconds,
      Lakewright: (await lakewright(project(ours, files.ours), ["render"])).seconds,
    },
  };
}
