// The brokerage example through its three batches, at one scale and at a tenth of it. Every table is checked.
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { importBrokerage } from "../../examples/brokerage/bundle.mjs";
import { lakewright, scratch } from "../scratch.mjs";

const { BATCHES, compare, differences, generate, land } = await importBrokerage();
const WARM_UP_SCALE = 1;

/** The source rows, and the seconds of each batch's run. Each scale has a catalog of its own on the one engine. */
async function build(scale, batches = BATCHES) {
  const root = join(scratch, "brokerage", `${scale}_${batches.length}`);
  const generated = join(root, "generated");
  for (const path of ["lakewright.yml", "models"])
    cpSync(join("examples/brokerage", path), join(root, path), { recursive: true });
  const command = (...args) => lakewright(root, args, { LAKEWRIGHT_ENGINE: join(scratch, "home") });
  const rowsOf = async (sql) => JSON.parse((await command("query", sql)).stdout).map(Object.values);
  const rows = generate(generated, { scale, seed: 1 });
  const seconds = [];
  for (const batch of batches) {
    land(generated, batch, root);
    const run = await command("run");
    seconds.push(run.seconds);
    const slowest = JSON.parse(run.stdout).steps.toSorted((one, other) => other.seconds - one.seconds);
    const shown = slowest.slice(0, 4).map((step) => `${step.name} ${step.seconds.toFixed(0)} s`);
    console.error(`Scale ${scale}, batch ${batch}: ${run.seconds.toFixed(1)} s (${shown.join(", ")})`);
    const faults = differences(await compare(rowsOf, generated, batch));
    if (faults.length === 0) continue;
    console.error(`Wrong rows at scale ${scale}, after batch ${batch}:\n${faults.join("\n")}`);
    process.exitCode = 1;
  }
  rmSync(generated, { recursive: true });
  return [rows, ...seconds, seconds.reduce((sum, each) => sum + each)];
}

export async function reportBrokerage(scale) {
  if (!(scale >= 10 && scale % 10 === 0)) throw new Error("--scale takes a multiple of 10");
  // Otherwise the smaller one would pay for Java's compiling, and flatter the ratio.
  await build(WARM_UP_SCALE, BATCHES.slice(0, 2));
  const [small, large] = [await build(scale / 10), await build(scale)];
  const line = (...cells) => console.log(`| ${cells.join(" | ")} |`);
  line("Source rows", ...BATCHES.map((batch) => `Batch ${batch}`), "All three");
  line(...small.map(() => "---"));
  for (const [rows, ...seconds] of [small, large])
    line(rows.toLocaleString("en"), ...seconds.map((each) => `${each.toFixed(1)} s`));
  line(...large.map((figure, index) => `${(figure / small[index]).toFixed(1)} times`));
}
