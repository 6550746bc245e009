/** The user's cache folder: Python environments and jars, each fetched once and shared by all projects. */
import { spawn } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { LakewrightError, messageOf } from "../../errors.ts";
import type { Say } from "../../say.ts";
import type { Jar } from "./versions.ts";

const MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2";

export function cachePath(...parts: string[]): string {
  const base =
    process.env.XDG_CACHE_HOME ?? join(homedir(), process.platform === "darwin" ? "Library/Caches" : ".cache");
  return join(process.env.LAKEWRIGHT_CACHE ?? join(base, "lakewright"), ...parts);
}

/** Makes `path` under another name and then renames it, so that a kill or a second command never leaves half of it. */
async function makeOnce(path: string, make: (draft: string) => Promise<void>): Promise<string> {
  if (existsSync(path)) return path;
  const draft = `${path}.${randomUUID().slice(0, 8)}.partial`;
  await mkdir(dirname(path), { recursive: true });
  try {
    await make(draft);
    await rename(draft, path).catch((error) => (existsSync(path) ? undefined : Promise.reject(error)));
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return path;
}

/** The interpreter of an environment that holds `packages`. Run its tools as modules: their scripts do not survive the rename. */
export async function pythonEnvironment(
  name: string,
  packages: string[],
  findPython: () => string,
  say: Say,
): Promise<string> {
  const folder = await makeOnce(cachePath(name), async (draft) => {
    const python = findPython();
    say(`Installing ${packages.join(", ")} in ${cachePath(name)}. This happens once and takes a few minutes.`);
    await runStep(python, ["-m", "venv", draft], say, "On Debian and Ubuntu, install the python3-venv package.");
    const pip = ["-m", "pip", "install", "--disable-pip-version-check", "--progress-bar", "off", ...packages];
    await runStep(
      join(draft, "bin", "python"),
      pip,
      say,
      "Check that pip can reach its package index, then try again.",
    );
  });
  return join(folder, "bin", "python");
}

function runStep(program: string, args: string[], say: Say, hint: string): Promise<void> {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"] });
  const lines: string[] = [];
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on("line", (line) => {
      lines.push(line);
      const progress = /^\s*(Collecting \S+|Building wheel for \S+(?=.*started)|Installing collected packages)/.exec(
        line,
      );
      if (progress) say(`  ${progress[1]}`);
    });
  }
  return new Promise((resolve, reject) => {
    const fail = (cause: string) => reject(new LakewrightError(`setting up the local engine failed: ${cause}`, hint));
    child.on("error", (error) => fail(error.message));
    child.on("close", (code) => (code === 0 ? resolve() : fail(lines.slice(-6).join("\n"))));
  });
}

/** The path of a jar from Maven Central, or from the mirror in LAKEWRIGHT_MAVEN. */
export function cachedJar({ coordinate, sha256 }: Jar, say: Say): Promise<string> {
  const [group = "", artifact, version] = coordinate.split(":");
  const file = `${artifact}-${version}.jar`;
  return makeOnce(cachePath("jars", file), async (draft) => {
    const repository = (process.env.LAKEWRIGHT_MAVEN ?? MAVEN_CENTRAL).replace(/\/$/, "");
    say(`  Fetching ${file}`);
    try {
      const reply = await fetch(`${repository}/${group.replaceAll(".", "/")}/${artifact}/${version}/${file}`);
      if (!reply.ok) throw new Error(`HTTP ${reply.status}`);
      const bytes = Buffer.from(await reply.arrayBuffer());
      if (createHash("sha256").update(bytes).digest("hex") !== sha256) throw new Error("its checksum is wrong");
      await writeFile(draft, bytes);
    } catch (error) {
      const hint = `Check the network, name a Maven mirror in LAKEWRIGHT_MAVEN, or put the file in ${cachePath("jars")}.`;
      throw new LakewrightError(`cannot fetch ${file}: ${messageOf(error)}`, hint);
    }
  });
}
