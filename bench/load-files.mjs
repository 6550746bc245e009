// Loads the same CSV files three ways, and checks that the tables agree.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { inEngine } from "./engine.mjs";
import { project, scratch } from "./scratch.mjs";
import { mustAgree, peer, timedRun } from "./stage.mjs";

export const SALES_COLUMNS = "{ id: bigint, name: string, city: string, quantity: int, price: double, day: date }";

export const salesProject = (name) =>
  project(name, { "models/formats/sales.yml": `table: ${name}.ours\nkeys: [id]\ncolumns: ${SALES_COLUMNS}` });

/** Gives the files' folder, and the root of a project in which copies of them have landed. */
export async function landSales(name, files, rows, order) {
  const folder = join(scratch, `${name}_files`);
  await inEngine("sources.write_csv_files", folder, files, rows, order);
  const root = salesProject(name);
  cpSync(folder, join(root, "files/landing"), { recursive: true, preserveTimestamps: true });
  return { folder, root };
}

export async function loadFiles(name, files, rows, order = "ascending") {
  const { folder, root } = await landSales(name, files, rows, order);
  const times = {
    "hand-written": (await peer("by_hand.load_file_by_file", folder, name)).seconds,
    unchecked: (await peer("by_hand.load_unchecked", folder, name)).seconds,
    Lakewright: await timedRun(root),
  };
  await mustAgree(
    ["ours", "by_hand", "unchecked"].map(
      (table) => `SELECT id, name, city, quantity, price, day FROM ${name}.${table}`,
    ),
  );
  return times;
}
