// A Spark standalone cluster on loopback: a master and two workers of one core each.
import { spawn } from "node:child_process";
import { join } from "node:path";
import { peerPackages } from "./engine.mjs";
import { scratch } from "./scratch.mjs";
import { serverSupport } from "./test-support.mjs";

/** Gives the master's URL. The cluster ends with this process. */
export async function startCluster() {
  const port = await (await serverSupport()).freePort();
  const home = join(peerPackages(), "pyspark");
  const env = { ...process.env, SPARK_HOME: home, SPARK_SCALA_VERSION: "2.13", SPARK_LOCAL_IP: "127.0.0.1" };
  const start = (role, ...args) => {
    const command = ["-cp", `${home}/jars/*`, "-Dspark.master.rest.enabled=false", `org.apache.spark.deploy.${role}`];
    const child = spawn("java", [...command, "-h", "127.0.0.1", "--webui-port", "0", ...args], {
      env,
      stdio: "ignore",
    });
    child.unref();
    process.on("exit", () => child.kill());
  };
  const url = `spark://127.0.0.1:${port}`;
  start("master.Master", "-p", String(port));
  for (const name of ["one", "two"]) start("worker.Worker", "-c", "1", "-m", "2g", "-d", join(scratch, name), url);
  return url;
}
