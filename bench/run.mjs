// npm run bench -- [--size quick|full] [--repeats 1] [--storage 0,0.2,1,5] [--files 200] [--cluster]
//                  [--only files,processed,large,workbook,xml,serverless,star,growing,export,render]
//                  [--only fast-paths,deletion-vectors,change-feed]
// npm run bench -- --growth
// npm run bench -- --brokerage [--scale 1000]
import { rmSync } from "node:fs";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { installPackages, run } from "../scripts/tools.mjs";
import { startCluster } from "./cluster.mjs";
import { installPeers, stopEngine, useEngine } from "./engine.mjs";
import { reportGrowth } from "./growth.mjs";
import { scratch } from "./scratch.mjs";
import { conditions } from "./stage.mjs";

const SIZES = {
  warmUp: {
    files: 2,
    processedFiles: 10,
    largeRows: 50_000,
    workbookRows: 2000,
    xmlMegabytes: 1,
    dimensionRows: 1000,
    factRows: 10_000,
    entities: 20,
    smallTables: 2,
    exportRows: 10_000,
  },
  quick: {
    files: 5,
    processedFiles: 10_000,
    largeRows: 500_000,
    workbookRows: 10_000,
    xmlMegabytes: 10,
    dimensionRows: 2000,
    factRows: 50_000,
    entities: 100,
    smallTables: 3,
    exportRows: 200_000,
    smallStar: true,
    withoutLowest: true,
  },
  full: {
    files: 200,
    processedFiles: 100_000,
    largeRows: 5_000_000,
    workbookRows: 200_000,
    xmlMegabytes: 500,
    dimensionRows: 20_000,
    factRows: 1_000_000,
    entities: 2000,
    smallTables: 40,
    exportRows: 4_000_000,
  },
};

const text = (value) => ({ type: "string", default: value });
const { values } = parseArgs({
  options: {
    size: text("quick"),
    repeats: text("1"),
    only: text("files,large,workbook,xml,star,export,render,serverless"),
    storage: text("1"),
    files: { type: "string" },
    cluster: { type: "boolean" },
    growth: { type: "boolean" },
    brokerage: { type: "boolean" },
    scale: text("1000"),
  },
});

const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];
const spread = (numbers) =>
  `${median(numbers).toFixed(1)} s (${Math.min(...numbers).toFixed(1)} to ${Math.max(...numbers).toFixed(1)})`;

/** Each sample maps a case to the seconds of each contender. */
function report(samples, goals) {
  for (const name of Object.keys(samples[0])) {
    const times = Object.fromEntries(
      Object.keys(samples[0][name]).map((who) => [who, samples.map((sample) => sample[name][who])]),
    );
    const { against, times: onDisk, onStorage = onDisk } = goals[name];
    const goal = conditions.storage ? onStorage : onDisk;
    const ratioOf = (own) => (Math.min(...against.map((who) => median(times[who]))) / median(own)).toFixed(2);
    const ratio = ratioOf(times.Lakewright) + (times.lowest ? ` (lowest: ${ratioOf(times.lowest)})` : "");
    const contenders = Object.entries(times).map(([who, seconds]) => `${who} ${spread(seconds)}`);
    console.log(
      `| ${name} | ${conditions.storage} | ${contenders.join("; ")} | ${ratio} | ${goal}, against ${against.join(" or ")} |`,
    );
  }
}

async function compare() {
  console.log(`${cpus().length} cores. Size ${values.size}, median and range of ${values.repeats}.\n`);
  console.log("| Work | Storage | Seconds | Times as fast | Goal at full size |\n|---|---|---|---|---|");
  const remarks = [];
  const size = { ...SIZES[values.size], ...(values.files && { files: Number(values.files) }) };
  for (const name of values.only.split(",")) {
    const { measure, goals, remark, engine = "classic", warmsUpItself } = await import(`./works/${name}.mjs`);
    await useEngine(engine);
    Object.assign(conditions, { storage: 0, collectsGarbage: false });
    if (values.size === "full" && !warmsUpItself) await measure({ ...SIZES.warmUp, smallStar: true }, 0);
    let round = 0;
    for (const storage of values.storage.split(",").map(Number)) {
      Object.assign(conditions, { storage, collectsGarbage: values.size === "full" });
      const samples = [];
      while (samples.length < Number(values.repeats)) samples.push(await measure(size, ++round));
      report(samples, goals);
    }
    remarks.push(remark?.());
  }
  for (const remark of remarks.filter(Boolean)) console.log(`\n${remark}`);
}

installPackages();
run("node", ["scripts/build.mjs"], { env: { ...process.env, LAKEWRIGHT_DIST: ".lakewright/bench-build" } });
installPeers();
try {
  if (values.cluster) process.env.LAKEWRIGHT_MASTER = await startCluster();
  if (values.growth) process.env.LAKEWRIGHT_MEMORY = "2g";
  if (values.brokerage || values.growth) await useEngine("classic");
  if (values.brokerage) await (await import("./works/brokerage.mjs")).reportBrokerage(Number(values.scale));
  else await (values.growth ? reportGrowth() : compare());
} finally {
  await stopEngine();
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}
