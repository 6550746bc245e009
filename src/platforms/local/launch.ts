/** Sets up, starts and stops the local engine. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import { totalmem } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { LakewrightError } from "../../errors.ts";
import { packagePath } from "../../package.ts";
import type { PythonPackage } from "../../project/formats/file-types/file-type.ts";
import { PYARROW } from "../../project/formats/file-types/parquet.ts";
import { requirementOf } from "../../project/formats/packages.ts";
import type { Say } from "../../say.ts";
import { addPackage, cachedJar, cachePath, jarPath, pythonEnvironment } from "./cache.ts";
import { Engine } from "./engine.ts";
import { checkJava, findPython, javaProgram } from "./prerequisites.ts";
import { SPARK_RELEASES, type SparkRelease, type SparkVersion } from "./versions.ts";

const HOME_IS_TAKEN = 75;
const MAX_START_MS = 600_000;

export interface EngineOptions {
  home: string;
  spark: SparkVersion;
  /** Keeps it running until it has been idle this long. Without, it stops with this process. */
  idleSeconds?: number | undefined;
  say: Say;
}

export interface OpenEngine {
  engine: Engine;
  /** Stops the engine if it was started for this process alone. */
  release(): Promise<void>;
}

export async function installEngine(spark: SparkVersion, say: Say): Promise<{ python: string; jars: string[] }> {
  const release = SPARK_RELEASES[spark];
  if (process.platform === "win32")
    throw new LakewrightError("the local engine does not run on Windows", "Run it in WSL.");
  checkJava(release);
  const python = await enginePython(release, say);
  return { python, jars: await Promise.all(release.jars.map((jar) => cachedJar(jar, say))) };
}

/** Whether opening the engine would download nothing. */
export async function isEngineAtHand(home: string, spark: SparkVersion): Promise<boolean> {
  const release = SPARK_RELEASES[spark];
  const parts = [cachePath(environmentOf(release)), ...release.jars.map(jarPath)];
  return parts.every((path) => existsSync(path)) || (await Engine.find(home)) !== undefined;
}

const environmentOf = ({ pyspark }: SparkRelease): string => `spark-${pyspark}`;

/** Also for an engine that is running. */
export async function installPackages(spark: SparkVersion, packages: PythonPackage[], say: Say): Promise<void> {
  for (const needed of packages) await addPackage(await enginePython(SPARK_RELEASES[spark], say), needed, say);
}

/** Both platforms ship it, and large CSV files are read faster with it. It has no wheels for a later Python. */
const WITH_PYARROW = `${requirementOf(PYARROW)}; python_version < "3.15"`;

export function enginePython(release: SparkRelease, say: Say): Promise<string> {
  const packages = [`pyspark==${release.pyspark}`, WITH_PYARROW];
  return pythonEnvironment(environmentOf(release), packages, () => findPython(release), say);
}

/** The home's running engine, or else a new one. */
export async function openEngine(options: EngineOptions): Promise<OpenEngine> {
  const { home, spark, idleSeconds, say } = options;
  const { pyspark, delta } = SPARK_RELEASES[spark];
  let engine = await Engine.find(home);
  let child: Awaited<ReturnType<typeof spawnEngine>> | undefined;
  for (const started = Date.now(); !engine; engine = await Engine.find(home)) {
    // While another command's engine starts or stops, the home is taken, and ours ends at once.
    if (!child || child.exitCode === HOME_IS_TAKEN) {
      const first = !child;
      if (child) await sleep(1000);
      child = await spawnEngine(options);
      if (first)
        say(
          `Starting Spark ${pyspark} with Delta ${delta}${idleSeconds ? "" : " (`lakewright engine start` keeps it warm)"}`,
        );
    } else if (child.exitCode !== null || child.signalCode || Date.now() - started > MAX_START_MS) {
      child.kill();
      const log = join(home, "engine.log");
      throw new LakewrightError(
        `the local engine did not start:\n${readFileSync(log, "utf8").trim().split("\n").slice(-8).join("\n")}`,
        `Its whole log is ${log}.`,
      );
    }
    await sleep(100);
  }
  if (engine.info.spark !== pyspark) {
    throw new LakewrightError(
      `the running engine has Spark ${engine.info.spark}, not ${pyspark}`,
      "Stop it with `lakewright engine stop`.",
    );
  }
  if (idleSeconds) await engine.call("/keep", { idle_seconds: idleSeconds });
  const own = child;
  const release = async () => {
    if (!own?.stdin || own.exitCode !== null || own.signalCode) return;
    own.stdin.end();
    // It stays while another command uses it, so do not wait for long.
    const giveUp = new AbortController();
    await Promise.race([once(own, "exit"), sleep(5000, undefined, giveUp).catch(() => {})]);
    giveUp.abort();
  };
  return { engine, release };
}

async function spawnEngine({ home, spark, idleSeconds, say }: EngineOptions) {
  const { python, jars } = await installEngine(spark, say);
  mkdirSync(home, { recursive: true });
  writeFileSync(join(home, ".gitignore"), "*\n");
  const memory = process.env.LAKEWRIGHT_MEMORY ?? `${Math.max(1, Math.min(4, Math.floor(totalmem() / 2 ** 32)))}g`;
  const master = process.env.LAKEWRIGHT_MASTER ?? "local[*]";
  const options = {
    home,
    jars,
    memory,
    master,
    idle_seconds: idleSeconds ?? null,
    cache: resolve(cachePath()),
    java: javaProgram(),
  };
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(LAKEWRIGHT_SECRET_|SPARK_|PYSPARK_|HADOOP_|PYTHON)/.test(name),
  );
  const log = openSync(join(home, "engine.log"), "a");
  const child = spawn(python, ["-m", "lakewright_engine", JSON.stringify(options)], {
    cwd: home,
    // In a process group of its own, so that Ctrl-C reaches only the command, which then cancels the run in good order.
    detached: true,
    stdio: [idleSeconds ? "ignore" : "pipe", log, log],
    env: {
      ...Object.fromEntries(inherited),
      TZ: "UTC",
      SPARK_LOCAL_IP: "127.0.0.1",
      PYSPARK_PYTHON: python,
      PYTHONPATH: packagePath("engine"),
      LC_ALL: process.platform === "linux" ? "C.UTF-8" : process.env.LC_ALL,
    },
  });
  closeSync(log);
  child.unref();
  (child.stdin as Socket | null)?.on("error", () => {}).unref();
  return child;
}

/** False if none was running. */
export async function stopEngine(home: string): Promise<boolean> {
  const engine = await Engine.find(home);
  if (!engine) return false;
  await engine.call("/stop", {});
  for (let waited = 0; waited < 150 && isRunning(engine.info.pid, home); waited++) await sleep(100);
  return true;
}

function isRunning(pid: number, home: string): boolean {
  try {
    // The engine removes this mark last. Its process id can outlive it where nothing reaps orphans.
    return process.kill(pid, 0) && readFileSync(join(home, "engine.busy")) !== undefined;
  } catch {
    return false;
  }
}
