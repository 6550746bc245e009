// What the other scripts share: running a program, and setting up a fresh clone.
import { spawnSync } from "node:child_process";
import { existsSync, statSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

/** Ends this script unless the program's exit code is one of `fine`. */
export function run(program, args, { fine = [0], ...options } = {}) {
  const { status, error } = spawnSync(program, args, { stdio: "inherit", ...options });
  if (error) console.error(`Cannot run ${program}: ${error.message}`);
  if (!fine.includes(status)) process.exit(status || 1);
  return status;
}

export function installPackages() {
  const installed = "node_modules/.package-lock.json";
  if (!existsSync(installed) || statSync(installed).mtimeMs + 5000 < statSync("package-lock.json").mtimeMs)
    run("npm", ["ci"]);
}

/** A Python environment in .lakewright/ that holds just these pinned packages. Returns the folder of its programs. */
export function installPython(name, packages) {
  const folder = `.lakewright/${name}`;
  const mark = `${folder}/${packages.join()}`;
  if (!existsSync(mark)) {
    run("python3", ["-m", "venv", folder]);
    run(`${folder}/bin/python`, ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", ...packages]);
    writeFileSync(mark, "");
  }
  return `${folder}/bin`;
}
