import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { packagePath } from "../../../../src/package.ts";
import { Engine } from "../../../../src/platforms/local/engine.ts";
import { installEngine } from "../../../../src/platforms/local/launch.ts";
import { connectPython } from "./python.ts";

/** Starts connect-engine.py in `home` with these JDBC drivers, and gives the function that stops it. */
export async function startConnectEngine(home, drivers = [], memory = "2g") {
  const [spark, python] = await Promise.all([installEngine("4.1", console.error), connectPython()]);
  const packages = execFileSync(spark.python, ["-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]);
  const inherited = Object.entries(process.env).filter(([name]) => !/^(SPARK_|PYSPARK_|HADOOP_|PYTHON)/.test(name));
  const log = openSync(join(home, "engine.log"), "a");
  const readLog = () => readFileSync(join(home, "engine.log"), "utf8");
  const script = packagePath("test/support/stand-ins/databricks/connect-engine.py");
  const child = spawn(python, [script, home, memory, ...spark.jars, ...drivers], {
    cwd: home,
    stdio: ["pipe", log, log],
    env: {
      ...Object.fromEntries(inherited),
      ...{
        TZ: "UTC",
        LC_ALL: "C.UTF-8",
        SPARK_LOCAL_IP: "127.0.0.1",
        PYSPARK_PYTHON: python,
        no_grpc_proxy: "127.0.0.1",
      },
      PYTHONPATH: [packagePath("engine"), String(packages).trim()].join(delimiter),
    },
  });
  const ended = once(child, "exit");
  while (!(await Engine.find(home))) {
    if (child.exitCode !== null || child.signalCode) throw new Error(readLog());
    await sleep(200);
  }
  return async () => {
    child.stdin.end();
    const [code] = await ended;
    if (code) throw new Error(`A notebook was still running. Its stacks end this log:\n${readLog().slice(-20_000)}`);
  };
}
