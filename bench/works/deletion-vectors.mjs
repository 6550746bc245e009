// A merge that changes a hundredth of the rows, in a table with deletion vectors and in one without.
import { project, writeFiles } from "../scratch.mjs";
import { mustAgree, timedRun } from "../stage.mjs";

const TITLE = "1% changed, with deletion vectors";

export const goals = { [TITLE]: { against: ["without"], times: 1.05 } };

const stage = (rows, day) => `SELECT /*+ COALESCE(2) */ id, concat('s', id % 50) AS segment, md5(string(id)) AS label,
  if(id % 100 < ${day}, id % 100, -1) AS amount FROM range(${rows})`;

/** The second change is timed, because it also pays for reading past the first one's vectors. */
export async function measure({ factRows }, round) {
  const ways = { without: false, Lakewright: true };
  const schemaOf = (way) => `vectors${round}_${ways[way]}`;
  const times = {};
  for (const day of [0, 1, 2])
    for (const [way, hasVectors] of Object.entries(ways)) {
      const definition = `table: ${schemaOf(way)}.t\nkeys: [id]\nproperties: { delta.enableDeletionVectors: "${hasVectors}" }`;
      const root = project(schemaOf(way), { "models/facts/t.yml": definition });
      times[way] = await timedRun(writeFiles(root, { "models/facts/t.sql": stage(factRows, day) }));
    }
  await mustAgree(Object.keys(ways).map((way) => `SELECT * FROM ${schemaOf(way)}.t`));
  return { [TITLE]: times };
}
