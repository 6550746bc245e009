// The ways to time a contender. Each prints its file calls, Spark jobs and commits, which noise cannot move.
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { basename, join, resolve } from "node:path";
import { enginePlugins, inEngine } from "./engine.mjs";
import { lakewright, scratch, writeFiles } from "./scratch.mjs";

export const conditions = {
  /** The delays of peers/storage.py are multiplied by this. 0 is the local disk. */
  storage: 0,
  /** So that no contender pays for clearing up after the one before. It takes about a second each time. */
  collectsGarbage: false,
};

/** Of all the machine's cores together, since it started. */
const busySeconds = () => cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0) / 1000;

async function measured(who, work) {
  if (conditions.collectsGarbage) await inEngine("sources.collect_garbage");
  const { value: before } = await inEngine("storage.totals", conditions.storage);
  const busyBefore = busySeconds();
  const outcome = await work();
  const busy = busySeconds() - busyBefore;
  const { value: after } = await inEngine("storage.totals");
  const counts = Object.keys(after).map((what) => `${after[what] - before[what]} ${what}`);
  console.error(
    `${who}: ${outcome.seconds.toFixed(1)} s, ${busy.toFixed(1)} s of processor time, ${counts.join(", ")}`,
  );
  return outcome;
}

/** Times a rival, which is a `module.function` of bench/peers. */
export const peer = (name, ...args) => measured(name, () => inEngine(name, ...args));

/** The seconds of a whole `lakewright run`. With BENCH_PROFILE set, it also prints where its steps spent them. */
export async function timedRun(root, { without } = {}) {
  const log = join(scratch, "profile.log");
  const plugins = ["storage_plugin", process.env.BENCH_PROFILE && "timing", without && "without_fast_path"]
    .filter(Boolean)
    .map((name) => ({ file: resolve(`bench/peers/${name}.py`), options: { log, without } }));
  writeFiles(scratch, { "profile.log": "", "home/plugins.json": JSON.stringify([...enginePlugins(), ...plugins]) });
  const { seconds, stdout } = await measured(`Lakewright, ${basename(root)}`, () => lakewright(root, ["run"]));
  const [note] = JSON.parse(stdout).notes;
  if (note) throw new Error(`the run did not go the usual way: ${note}`);
  if (process.env.BENCH_PROFILE) console.error(`  ${largestShares(readFileSync(log, "utf8")).join(", ")}`);
  return seconds;
}

function largestShares(profile) {
  const totals = new Map();
  for (const [, name, taken] of profile.matchAll(/(\S+) (\S+)\n/g))
    totals.set(name, (totals.get(name) ?? 0) + Number(taken));
  const sum = [...totals.values()].reduce((one, other) => one + other, 0);
  const largest = [...totals].sort((one, other) => other[1] - one[1]).slice(0, 8);
  return largest.map(([name, taken]) => `${name} ${Math.round((100 * taken) / sum)}%`);
}

/** Throws unless every query gives the same rows, and some. */
export async function mustAgree(queries) {
  const { value } = await inEngine("sources.digests", queries);
  if (new Set(value).size > 1 || value[0].startsWith("0 "))
    throw new Error(`the tables differ:\n${queries.map((query, at) => `${value[at]}  ${query}`).join("\n")}`);
}
