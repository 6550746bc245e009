// A hundredth of a source's rows change. One stage reads only its change feed, and the other all of it.
import { inEngine } from "../engine.mjs";
import { project } from "../scratch.mjs";
import { mustAgree, timedRun } from "../stage.mjs";

const TITLE = "1% changed, read from a change feed";

export const goals = { [TITLE]: { against: ["whole source"], times: 1.05 } };

const waysToRead = (table) => ({
  "whole source": ["keys: [id]", `SELECT id, amount, a_id FROM ${table}`],
  Lakewright: [
    `keys: [id]\norder_by: [version]\ndeletes: { when: "change = 'delete'" }`,
    `SELECT id, amount, a_id, _commit_version AS version, _change_type AS change
    FROM table_changes('${table}', {{ watermark(version, 0) }})
    WHERE _commit_version > {{ watermark(version, -1) }} AND _change_type <> 'update_preimage'`,
  ],
});

/** The second change is timed, as the first one's feed still starts at the commit of all rows. */
export async function measure({ dimensionRows, factRows }, round) {
  const [source, times] = [`feed${round}`, {}];
  const schemaOf = (way) => `${source}_${way.slice(0, 5).toLowerCase()}`;
  const ways = Object.entries(waysToRead(`${source}.f`));
  await inEngine("sources.make_fact_with_feed", source, "f", dimensionRows, factRows);
  for (const day of [0, 1, 2]) {
    if (day) await inEngine("sources.change_facts", source, ["f"]);
    for (const [way, [definition, stage]] of ways) {
      const files = { "models/facts/t.yml": `table: ${schemaOf(way)}.t\n${definition}`, "models/facts/t.sql": stage };
      times[way] = await timedRun(project(schemaOf(way), files));
    }
  }
  await mustAgree(ways.map(([way]) => `SELECT id, amount, a_id FROM ${schemaOf(way)}.t`));
  return { [TITLE]: times };
}
