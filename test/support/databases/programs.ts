/** Finds the database servers' programs, installs them where they are missing, and runs them. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cachePath } from "../../../src/platforms/local/cache.ts";

export const isRoot = process.getuid?.() === 0;

function find(name, conda) {
  const debian = existsSync("/usr/lib/postgresql") ? readdirSync("/usr/lib/postgresql").sort().reverse() : [];
  return [
    ...debian.map((version) => `/usr/lib/postgresql/${version}/bin`),
    ...process.env.PATH.split(delimiter),
    "/usr/sbin",
    ...(conda ? [cachePath(`test-${conda}`, "bin")] : []),
  ]
    .map((folder) => join(folder, name))
    .find(existsSync);
}

async function installFromDebian(packages) {
  const apt = (...args) => {
    const command = ["env", "DEBIAN_FRONTEND=noninteractive", "RUNLEVEL=1", "apt-get", "-qq", ...args];
    execFileSync(isRoot ? "env" : "sudo", isRoot ? command : ["-n", ...command], { stdio: ["ignore", "ignore", 2] });
  };
  for (let attempt = 1; ; attempt++) {
    try {
      apt("update"); // it does not wait for another test file's apt-get, hence the attempts
      return apt("-o", "DPkg::Lock::Timeout=600", "install", "-y", "--no-install-recommends", ...packages);
    } catch (error) {
      if (attempt === 5) throw error;
      await sleep(5000);
    }
  }
}

function maySudo() {
  try {
    execFileSync("sudo", ["-n", "true"], { stdio: "ignore" });
    return true;
  } catch {
    return false;
  }
}

/** The path of each program, by its name. */
export async function programs(names, { debian, conda }) {
  if (!names.every((name) => find(name, conda))) {
    console.error(`Installing ${debian.join(" ")} for the tests.`);
    if (find("apt-get") && (isRoot || maySudo())) await installFromDebian(debian);
    else if (find("micromamba")) {
      execFileSync("micromamba", ["create", "-qy", "-p", cachePath(`test-${conda}`), "-c", "conda-forge", conda]);
    } else throw new Error(`Install ${conda}, so that ${names.join(", ")} are on the PATH, or install micromamba.`);
  }
  return Object.fromEntries(names.map((name) => [name, find(name, conda)]));
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((done) => server.close(done));
  return port;
}

/** Starts a server, waits until `ask` stops throwing, and returns what stops it. It also ends with this process. */
export async function serve(program, args, options, stopSignal, ask) {
  const child = spawn(program, args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  child.stderr.on("data", (text) => {
    log = (log + text).slice(-4000);
  });
  const signal = () => child.kill(stopSignal);
  process.once("exit", signal);
  const ended = once(child, "exit").then(() => process.off("exit", signal));
  for (;;) {
    try {
      ask();
      return () => {
        signal();
        return ended;
      };
    } catch {
      if (child.exitCode !== null) throw new Error(`${program} did not start:\n${log}`);
      await sleep(200);
    }
  }
}
