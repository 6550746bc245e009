// The folder in which a benchmark works, and the command line that it times.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";

export const BIN = resolve(".lakewright/bench-build/cli/main.js");

export const scratch = mkdtempSync(join(tmpdir(), "lakewright-bench-"));
export const home = join(scratch, "home");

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
