// The one engine on which every contender runs, and the ways to time something on it.
import { execFile, execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { cpus, tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";

const PEERS = ["dbt-core==1.11.16", "dbt-spark==1.11.0", "sqlmesh==0.236.4", "pandas==2.3.3", "pyspark==4.1.1"];
export const PEER_FOLDER = resolve(".lakewright/bench-peers");
export const BIN = resolve(".lakewright/bench-build/cli/main.js");

export const scratch = mkdtempSync(join(tmpdir(), "lakewright-bench-"));
const home = join(scratch, "home");
const engineProject = join(scratch, "engine");

export function installPeers() {
  if (existsSync(join(PEER_FOLDER, PEERS.join()))) return;
  execFileSync("python3", ["-m", "venv", PEER_FOLDER], { stdio: "inherit" });
  execFileSync(`${PEER_FOLDER}/bin/python`, ["-m", "pip", "install", "--quiet", ...PEERS], { stdio: "inherit" });
  writeFileSync(join(PEER_FOLDER, PEERS.join()), "");
}

export const peerPackages = () => join(PEER_FOLDER, "lib", readdirSync(join(PEER_FOLDER, "lib"))[0], "site-packages");

export function writeFiles(root, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

/** A Lakewright project whose tables are in the engine's own catalog, beside the peers'. */
export function project(name, models, settings = "") {
  const config = `name: ${name}\n${settings}\ntargets: { local: { platform: local, home: ${JSON.stringify(home)} } }\n`;
  return writeFiles(join(scratch, name), { "lakewright.yml": config, "models/.keep": "", ...models });
}

/** The wall time of a whole process, in seconds, and what it printed. */
export async function timed(program, args, { env, ...options } = {}) {
  const started = performance.now();
  const { stdout } = await promisify(execFile)(program, args, {
    maxBuffer: 2 ** 30,
    env: { ...process.env, LAKEWRIGHT_ENGINE: "", ...env },
    ...options,
  });
  return { seconds: (performance.now() - started) / 1000, stdout };
}

export const lakewright = (root, args, env) => timed(process.execPath, [BIN, "-C", root, "--json", ...args], { env });

/** Of all the machine's cores together, since it started. */
const busySeconds = () => cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0) / 1000;
const busySince = (before) => `${(busySeconds() - before).toFixed(1)} s of processor time`;

/** The seconds of a whole `lakewright run`. With BENCH_PROFILE set, it also prints where its steps spent them. */
export async function timedRun(root, { without } = {}) {
  await collectGarbage();
  const [log, busy] = [join(scratch, "profile.log"), busySeconds()];
  const plugins = [
    process.env.BENCH_PROFILE && "timing",
    process.env.BENCH_SQL_ONLY && "sql_only",
    without && "without_fast_path",
  ]
    .filter(Boolean)
    .map((name) => ({ file: resolve(`bench/peers/${name}.py`), options: { log, without } }));
  writeFiles(scratch, { "profile.log": "", "home/plugins.json": JSON.stringify(plugins) });
  const { seconds } = await lakewright(root, ["run"]);
  if (!process.env.BENCH_PROFILE) return seconds;
  const totals = new Map();
  for (const [, name, taken] of readFileSync(log, "utf8").matchAll(/(\S+) (\S+)\n/g))
    totals.set(name, (totals.get(name) ?? 0) + Number(taken));
  const sum = [...totals.values()].reduce((one, other) => one + other, 0);
  const largest = [...totals].sort((one, other) => other[1] - one[1]).slice(0, 8);
  const shares = largest.map(([name, taken]) => `${name} ${Math.round((100 * taken) / sum)}%`);
  console.error(`${basename(root)}, ${seconds.toFixed(1)} s, ${busySince(busy)}: ${shares.join(", ")}`);
  return seconds;
}

let engine;
export const engineProcess = () => engine.pid;

/** Gives the seconds that the engine took to start. */
export async function startEngine({ env, collectsGarbage }) {
  const quiet = { MAX_FORK_WORKERS: "1", DO_NOT_TRACK: "1", SQLMESH__DISABLE_ANONYMIZED_ANALYTICS: "true" };
  const { seconds, stdout } = await lakewright(project("engine", {}), ["engine", "start"], { ...quiet, ...env });
  engine = { pid: JSON.parse(stdout).pid, collectsGarbage };
  return seconds;
}

export async function cleanUp() {
  if (existsSync(engineProject)) await lakewright(engineProject, ["engine", "stop"]);
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}

export function callEngine(path, body) {
  const { port, token } = JSON.parse(readFileSync(join(home, "engine.json"), "utf8"));
  return new Promise((done, fail) => {
    const options = { host: "127.0.0.1", port, path, method: "POST", headers: { authorization: `Bearer ${token}` } };
    request(options, (reply) => done(json(reply)))
      .on("error", fail)
      .end(JSON.stringify(body));
  });
}

/** Calls `module.function` of bench/peers inside the engine. Gives its seconds, which leave out imports, and its value. */
export async function peer(name, ...args) {
  const [module, call] = name.split(".");
  if (module !== "sources") await collectGarbage();
  const paths = [resolve("bench/peers"), peerPackages()];
  const notebook = `# Databricks notebook source
import json, sys, time
sys.path += [path for path in ${JSON.stringify(paths)} if path not in sys.path]
import ${module}
started = time.perf_counter()
value = ${module}.${call}(spark, *json.loads(dbutils.widgets.get("args")))
dbutils.notebook.exit(json.dumps({"seconds": time.perf_counter() - started, "value": value}))`;
  const execution = {
    home,
    platform: "databricks",
    notebooks: { "/peer": notebook },
    entry: "/peer",
    parameters: { args: JSON.stringify(args) },
  };
  const busy = busySeconds();
  const reply = await callEngine("/execute", execution);
  if (process.env.BENCH_PROFILE && module !== "sources") console.error(`${name}, ${busySince(busy)}`);
  if (!reply.exit_value) throw new Error(`${name} failed: ${reply.trace ?? reply.error}`);
  return JSON.parse(reply.exit_value);
}

/** So that no contender pays for clearing up after the one before. It takes about a second each time. */
async function collectGarbage() {
  if (engine.collectsGarbage) await peer("sources.collect_garbage");
}

/** Throws unless every query gives the same rows, and some. */
export async function mustAgree(queries) {
  const { value } = await peer("sources.digests", queries);
  if (new Set(value).size > 1 || value[0].startsWith("0 "))
    throw new Error(`the tables differ:\n${queries.map((query, at) => `${value[at]}  ${query}`).join("\n")}`);
}
