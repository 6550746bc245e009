// The one engine on which every contender runs: a classic session, or Spark Connect with serverless compute's refusals.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { home, lakewright, project, scratch } from "./scratch.mjs";
import { bundled } from "./test-support.mjs";

const PEERS = ["dbt-core==1.11.16", "dbt-spark==1.11.0", "sqlmesh==0.236.4", "pandas==2.3.3", "pyspark==4.1.1"];
export const PEER_FOLDER = resolve(".lakewright/bench-peers");
const PEER_CODE = resolve("bench/peers");
const CLASSES = join(scratch, "classes");

export function installPeers() {
  if (existsSync(join(PEER_FOLDER, PEERS.join()))) return;
  execFileSync("python3", ["-m", "venv", PEER_FOLDER], { stdio: "inherit" });
  execFileSync(`${PEER_FOLDER}/bin/python`, ["-m", "pip", "install", "--quiet", ...PEERS], { stdio: "inherit" });
  writeFileSync(join(PEER_FOLDER, PEERS.join()), "");
}

export const peerPackages = () => join(PEER_FOLDER, "lib", readdirSync(join(PEER_FOLDER, "lib"))[0], "site-packages");

Object.assign(process.env, {
  BENCH_SCRATCH: scratch,
  MAX_FORK_WORKERS: "1",
  DO_NOT_TRACK: "1",
  SQLMESH__DISABLE_ANONYMIZED_ANALYTICS: "true",
  JAVA_TOOL_OPTIONS: `${process.env.JAVA_TOOL_OPTIONS ?? ""} -Dspark.delta.logStore.file.impl=SlowCommits`,
});

const STARTS = {
  async classic() {
    const root = project("engine", {});
    const workers = `-Dspark.python.daemon.module=storage_worker -Dspark.executorEnv.PYTHONPATH=${PEER_CODE}`;
    const env = { JAVA_TOOL_OPTIONS: `${process.env.JAVA_TOOL_OPTIONS} ${workers}` };
    const { stdout } = await lakewright(root, ["engine", "start"], env);
    return { pid: JSON.parse(stdout).pid, stop: () => lakewright(root, ["engine", "stop"]) };
  },
  async serverless() {
    const { startConnectEngine } = await bundled("test/support/stand-ins/databricks/connect-engine.ts");
    mkdirSync(home, { recursive: true });
    return { stop: await startConnectEngine(home, [CLASSES], process.env.LAKEWRIGHT_MEMORY ?? "4g") };
  },
};

let engine;
export const engineProcess = () => engine.pid;

/** What a notebook on this engine must put up with. */
export const enginePlugins = () => (engine.kind === "serverless" ? [{ file: join(PEER_CODE, "serverless.py") }] : []);

export async function useEngine(kind) {
  if (engine?.kind !== kind) await restartEngine(kind);
}

export async function restartEngine(kind = engine.kind) {
  const hasOtherCatalog = engine?.kind !== kind;
  await stopEngine();
  if (hasOtherCatalog) rmSync(home, { recursive: true, force: true }); // its tables' folders would block their names
  if (!existsSync(CLASSES)) await prepareEngine();
  engine = { kind, ...(await STARTS[kind]()) };
  await inEngine("storage.totals"); // which puts the classes within the engine's reach
}

export async function stopEngine() {
  await engine?.stop();
  engine = undefined;
}

async function prepareEngine() {
  const { installEngine, installPackages } = await bundled("src/platforms/local/launch.ts");
  const { PYARROW } = await bundled("src/project/formats/file-types/parquet.ts");
  await installPackages("4.1", [PYARROW], console.error); // an engine that an earlier release set up lacks it
  const { python, jars } = await installEngine("4.1", console.error);
  const spark = execFileSync(python, ["-c", "import pyspark; print(pyspark.__path__[0], end='')"]);
  const classPath = [`${spark}/jars/*`, ...jars].join(":");
  const source = join(PEER_CODE, "SlowCommits.java");
  execFileSync("javac", ["-proc:none", "-cp", classPath, "-d", CLASSES, source], { stdio: "pipe" });
}

/** Calls `module.function` of bench/peers. Gives its seconds, which leave out imports, and its value. */
export async function inEngine(name, ...args) {
  const [module, call] = name.split(".");
  const notebook = `# Databricks notebook source
import json, sys, time
sys.path += [path for path in ${JSON.stringify([PEER_CODE, peerPackages()])} if path not in sys.path]
import ${module}
started = time.perf_counter()
value = ${module}.${call}(spark, *json.loads(dbutils.widgets.get("args")))
dbutils.notebook.exit(json.dumps({"seconds": time.perf_counter() - started, "value": value}))`;
  const reply = await execute({
    home,
    platform: "databricks",
    notebooks: { "/peer": notebook },
    entry: "/peer",
    parameters: { args: JSON.stringify(args) },
    jars: [CLASSES],
    plugins: enginePlugins(),
  });
  if (!reply.exit_value) throw new Error(`${name} failed: ${reply.trace ?? reply.error}`);
  return JSON.parse(reply.exit_value);
}

function execute(execution) {
  const { port, token } = JSON.parse(readFileSync(join(home, "engine.json"), "utf8"));
  const headers = { authorization: `Bearer ${token}` };
  return new Promise((done, fail) => {
    request({ host: "127.0.0.1", port, path: "/execute", method: "POST", headers }, (reply) => done(json(reply)))
      .on("error", fail)
      .end(JSON.stringify(execution));
  });
}
