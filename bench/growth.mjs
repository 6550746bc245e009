// Lakewright alone, at one size and at ten times that: its time, and the peak memory of Node and of Python.
import { renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { engineProcess, inEngine } from "./engine.mjs";
import { salesProject } from "./load-files.mjs";
import { manyTables } from "./many-tables.mjs";
import { pythonPeakKb } from "./python-memory.mjs";
import { BIN, project, scratch, timed, writeFiles } from "./scratch.mjs";

const SAY_PEAK = 'data:text/javascript,process.on("exit",()=>console.log(process.resourceUsage().maxRSS))';

async function measure(root, command) {
  const { seconds, stdout } = await timed(process.execPath, ["--import", SAY_PEAK, BIN, "-C", root, "--json", command]);
  return { seconds, nodeKb: Number(stdout.trim().split("\n").at(-1)) };
}

async function load(files, rows) {
  const name = `grow_${files}_${rows}`;
  const root = writeFiles(salesProject(name), { "files/.keep": "" });
  await inEngine("sources.write_csv_files", join(scratch, `${name}_files`), files, rows, "shuffled");
  const megabytes = statSync(join(scratch, `${name}_files/sales_0000.csv`)).size / 1e6;
  renameSync(join(scratch, `${name}_files`), join(root, "files/landing"));
  return { ...(await measure(root, "run")), remark: files === 1 ? `${megabytes.toFixed(0)} MB` : "" };
}

function render(count) {
  const files = manyTables(count, (index) => (index ? `SELECT id FROM gold.t${index >> 1}` : "SELECT 1 AS id"));
  return measure(project(`grow_${count}`, files), "render");
}

let pastRuns = 0;

/** The median of the three runs that follow so many others. */
async function runAfter(count) {
  const root = project("grow_runs", { "models/tables/one.sql": "SELECT 1 AS id" });
  const runs = [];
  for (; pastRuns < count + 3; pastRuns++) runs.push(await measure(root, "run"));
  return runs.slice(-3).sort((one, other) => one.seconds - other.seconds)[1];
}

const GROWTHS = {
  "Files of 1,000 rows": [200, (count) => load(count, 1000)],
  "Rows of one file": [4_000_000, (count) => load(1, count)],
  "Entities rendered": [2000, render],
  "Past runs": [10, runAfter],
};

export async function reportGrowth() {
  await load(20, 10_000);
  console.log("| Of | From | To | Times as long | Node, MB | Python so far, MB |\n|---|---|---|---|---|---|");
  for (const [name, [count, work]] of Object.entries(GROWTHS)) {
    const [small, large] = [await work(count), await work(10 * count)];
    const cell = (size, { seconds, remark }) =>
      `${size.toLocaleString("en")}${remark ? ` (${remark})` : ""}: ${seconds.toFixed(1)} s`;
    const memory = [large.nodeKb, pythonPeakKb(engineProcess())].map((kb) => Math.round(kb / 1024));
    const ratio = (large.seconds / small.seconds).toFixed(1);
    console.log(`| ${[name, cell(count, small), cell(10 * count, large), ratio, ...memory].join(" | ")} |`);
  }
}
