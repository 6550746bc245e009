/** The user's cache folder: Python environments and jars, each fetched once and shared by all projects. */
import { spawn } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { existsSync, lstatSync } from "node:fs";
import { mkdir, readdir, readlink, rename, rm, symlink, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve } from "node:path";
import { createInterface } from "node:readline";
import { LakewrightError, messageOf } from "../../errors.ts";
import type { PythonPackage } from "../../project/formats/file-types/file-type.ts";
import { requirementOf } from "../../project/formats/packages.ts";
import type { Say } from "../../say.ts";
import type { Jar } from "./versions.ts";

const MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2";

export function cachePath(...parts: string[]): string {
  const base =
    process.env.XDG_CACHE_HOME ?? join(homedir(), process.platform === "darwin" ? "Library/Caches" : ".cache");
  return join(process.env.LAKEWRIGHT_CACHE ?? join(base, "lakewright"), ...parts);
}

const draftOf = (path: string): string => `${path}.${randomUUID().slice(0, 8)}.partial`;

/** Makes `path` under another name and then renames it, so that a kill or a second command never leaves half of it. */
async function makeOnce(path: string, make: (draft: string) => Promise<void>): Promise<string> {
  if (existsSync(path)) return path;
  const draft = draftOf(path);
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
    const names = packages.map((requirement) => requirement.split(";")[0]);
    say(`Installing ${names.join(", ")} in ${cachePath(name)}. This happens once and may take a few minutes.`);
    await runStep(python, ["-m", "venv", draft], say, "On Debian and Ubuntu, install the python3-venv package.");
    await pipInstall(join(draft, "bin", "python"), packages, say);
  });
  return join(folder, "bin", "python");
}

/**
 * Adds a package to an environment, which an earlier release may have made and an engine may be using. It is installed
 * beside the others and then linked in, so that neither a kill nor a second command leaves half of it.
 */
export async function addPackage(python: string, needed: PythonPackage, say: Say): Promise<void> {
  const [environment, requirement] = [resolve(python, "../.."), requirementOf(needed)];
  const [version = ""] = await readdir(join(environment, "lib"));
  const placeOf = (name: string) => join(environment, "lib", version, "site-packages", name);
  const isInstalledThere = (name: string) => lstatSync(placeOf(name), { throwIfNoEntry: false })?.isDirectory();
  if (isInstalledThere(needed.name)) return;
  const folder = await makeOnce(join(environment, "added", requirement), async (draft) => {
    say(`Installing ${requirement} in ${environment}. This happens once.`);
    await pipInstall(python, ["--target", draft, requirement], say);
  });
  for (const name of await readdir(folder)) {
    const link = placeOf(name);
    const target = relative(dirname(link), join(folder, name));
    if (isInstalledThere(name) || (await readlink(link).catch(() => "")) === target) continue;
    const draft = draftOf(link);
    await symlink(target, draft);
    await rename(draft, link);
  }
}

function pipInstall(python: string, args: string[], say: Say): Promise<void> {
  const pip = ["-m", "pip", "install", "--disable-pip-version-check", "--progress-bar", "off", ...args];
  return runStep(python, pip, say, "Check that pip can reach its package index, then try again.");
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
  return new Promise((done, reject) => {
    const fail = (cause: string) => reject(new LakewrightError(`setting up Python failed: ${cause}`, hint));
    child.on("error", (error) => fail(error.message));
    child.on("close", (code) => (code === 0 ? done() : fail(lines.slice(-6).join("\n"))));
  });
}

export const jarPath = ({ coordinate }: Jar): string =>
  cachePath("jars", `${coordinate.split(":").slice(1, 3).join("-")}.jar`);

/** The path of a jar from Maven Central, or from the mirror in LAKEWRIGHT_MAVEN. */
export function cachedJar(jar: Jar, say: Say): Promise<string> {
  const [group = "", artifact, version] = jar.coordinate.split(":");
  const file = basename(jarPath(jar));
  return makeOnce(jarPath(jar), async (draft) => {
    const repository = (process.env.LAKEWRIGHT_MAVEN ?? MAVEN_CENTRAL).replace(/\/$/, "");
    say(`  Fetching ${file}`);
    try {
      const reply = await fetch(`${repository}/${group.replaceAll(".", "/")}/${artifact}/${version}/${file}`);
      if (!reply.ok) throw new Error(`HTTP ${reply.status}`);
      const bytes = Buffer.from(await reply.arrayBuffer());
      if (createHash("sha256").update(bytes).digest("hex") !== jar.sha256) throw new Error("its checksum is wrong");
      await writeFile(draft, bytes);
    } catch (error) {
      const hint = `Check the network, name a Maven mirror in LAKEWRIGHT_MAVEN, or put the file in ${cachePath("jars")}.`;
      throw new LakewrightError(`cannot fetch ${file}: ${messageOf(error)}`, hint);
    }
  });
}
