// A delivery of one file, where a great many were processed before it and where none was.
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inEngine } from "../engine.mjs";
import { salesProject } from "../load-files.mjs";
import { scratch, writeFiles } from "../scratch.mjs";
import { mustAgree, timedRun } from "../stage.mjs";

const TITLE = "A delivery after many processed files";
const DELIVERIES = 3;

export const goals = { [TITLE]: { against: ["after none"], times: 0.83 } };

/** The first delivery makes the table, so the others are timed. */
async function deliveries(name, processedFiles) {
  const [root, folder] = [
    writeFiles(salesProject(name), { "files/landing/.keep": "" }),
    join(scratch, `${name}_files`),
  ];
  await inEngine("sources.write_csv_files", folder, 1 + DELIVERIES, 1000, "ascending");
  const deliver = (number) => {
    const file = `sales_000${number}.csv`;
    renameSync(join(folder, file), join(root, "files/landing", file));
    return timedRun(root);
  };
  await deliver(0);
  for (let number = 0; number < processedFiles; number++)
    writeFileSync(join(root, `files/processed/loaded/sales_earlier_${number}.csv`), "");
  return deliver;
}

export async function measure({ processedFiles }, round) {
  const [none, many] = [`processed${round}_none`, `processed${round}_many`];
  const ways = { "after none": await deliveries(none, 0), Lakewright: await deliveries(many, processedFiles) };
  const times = { "after none": 0, Lakewright: 0 };
  for (let number = 1; number <= DELIVERIES; number++)
    for (const [who, deliver] of Object.entries(ways)) times[who] += (await deliver(number)) / DELIVERIES;
  await mustAgree([none, many].map((schema) => `SELECT * FROM ${schema}.ours`));
  return { [TITLE]: times };
}
