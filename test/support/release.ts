/** Earlier releases, built from git history, so that a test can run them beside today's code. */
import { execFile, execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, beforeEach, describe } from "vitest";
import { REPOSITORY } from "./project.ts";

/** Every release whose projects and data must carry on, by version. */
export const RELEASES = {
  "0.1.0": "65e958ea0755a53493c679952d1e405eaad40ecd",
};

const CACHE = join(REPOSITORY, ".lakewright/releases");

class Release {
  /** `folder` holds its source, and `bin` is its built command line. */
  constructor(folder, bin) {
    this.folder = folder;
    this.bin = bin;
  }

  /** Like `TestProject.cli`, with this release's bin. */
  cli(project, args, env = {}) {
    return new Promise((done) => {
      const options = { cwd: project.root, env: { ...process.env, ...env }, maxBuffer: 2 ** 28 };
      const child = execFile(process.execPath, [this.bin, ...args], options, (_, stdout, stderr) =>
        done({ code: child.exitCode, stdout, stderr }),
      );
      child.stdin.end();
    });
  }

  /** What a command prints with --json. Throws unless it exits with `code`. */
  async json(project, args, { code = 0, env = {} } = {}) {
    const ended = await this.cli(project, [...args, "--json"], env);
    if (ended.code === code) return JSON.parse(ended.stdout);
    throw new Error(`${this.bin} ${args.join(" ")} exited with ${ended.code}:\n${ended.stderr}\n${ended.stdout}`);
  }
}

export const today = new Release(REPOSITORY, process.env.LAKEWRIGHT_TEST_BIN);

/**
 * Declares a suite for each release. `suite(old, setUp)` gives its preparation to `setUp`, in place of `beforeAll`,
 * so that nothing runs where the tests are skipped.
 */
export function describeUpgrade(suite, versions = Object.keys(RELEASES)) {
  describe.each(versions)("from %s", (version) => {
    const commit = RELEASES[version];
    if (isOutOfReach(commit)) {
      beforeEach(({ skip }) => skip(`needs commit ${commit.slice(0, 7)}; get it with git fetch --unshallow`));
      return suite(undefined, () => {});
    }
    const old = new Release();
    beforeAll(() => {
      old.folder = build(commit);
      old.bin = join(old.folder, "dist/cli/main.js");
    }, 600_000);
    suite(old, beforeAll);
  });
}

const git = (...args) => spawnSync("git", args, { cwd: REPOSITORY, encoding: "utf8" });

/** A whole clone that lacks the commit is not excused: its history was rewritten, and the tests must say so. */
function isOutOfReach(commit) {
  const isWholeClone = git("rev-parse", "--is-shallow-repository").stdout?.trim() === "false";
  return !isWholeClone && git("cat-file", "-e", `${commit}^{commit}`).status !== 0;
}

/** Builds under another name and then renames, as several test files may ask at once. */
function build(commit) {
  const run = (cwd, program, args, env = {}) =>
    execFileSync(program, args, { cwd, env: { ...process.env, ...env }, stdio: "pipe", encoding: "utf8" });
  const lock = JSON.parse(run(REPOSITORY, "git", ["show", `${commit}:package-lock.json`]));
  // Without a node_modules of its own, the build finds the checkout's further up.
  const sharesPackages = isInstalled(lock);
  const folder = join(CACHE, sharesPackages ? commit : `${commit}-own-packages`);
  if (existsSync(folder)) return folder;

  mkdirSync(CACHE, { recursive: true });
  const draft = mkdtempSync(`${folder}.partial-`);
  try {
    run(REPOSITORY, "git", ["archive", "--output", join(draft, "source.tar"), commit]);
    run(draft, "tar", ["-xf", "source.tar"]);
    rmSync(join(draft, "source.tar"));
    if (!sharesPackages) run(draft, "npm", ["ci", "--prefix", draft, "--include=dev", "--ignore-scripts"]);
    run(draft, process.execPath, ["scripts/build.mjs"], { LAKEWRIGHT_DIST: "dist" });
    renameSync(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return folder;
}

/** Whether the checkout has all that a lock file needs to build and run, in the same versions. */
function isInstalled({ packages }) {
  const needed = Object.entries(packages).filter(([path, { dev }]) => path && (!dev || path.endsWith("/esbuild")));
  return needed.every(([path, { version, optional, devOptional }]) => {
    const manifest = join(REPOSITORY, path, "package.json");
    if (!existsSync(manifest)) return optional || devOptional;
    return JSON.parse(readFileSync(manifest, "utf8")).version === version;
  });
}

/** What a script that reads `before` would miss in `after`: each path that is gone, or has lost its type. */
export function lostFromJson(before, after) {
  const now = typesByPath(after);
  return [...typesByPath(before)].flatMap(([path, types]) => {
    if (!now.has(path)) return [`${path} is gone`];
    const lost = [...types].filter((type) => type !== "null" && !now.get(path).has(type));
    return lost.map((type) => `${path} was ${type}, and is ${[...now.get(path)].join(" or ")}`);
  });
}

/** The elements of an array share one path. */
function typesByPath(value, path = "$", found = new Map()) {
  const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  found.set(path, (found.get(path) ?? new Set()).add(type));
  if (type === "array") for (const element of value) typesByPath(element, `${path}[]`, found);
  if (type === "object") for (const [key, inner] of Object.entries(value)) typesByPath(inner, `${path}.${key}`, found);
  return found;
}
