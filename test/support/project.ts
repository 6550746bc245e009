import { spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { afterAll, test } from "vitest";
import { withWorkspace } from "../../src/platforms/open-workspace.ts";
import { loadProject } from "../../src/project/load-project.ts";
import { rowObjects } from "../../src/run/query.ts";
import { run } from "../../src/run/run.ts";
import { checkResult } from "./contract.ts";

/** Set by `npm run test:long`, for the cases that take too long for the suite. */
export const RUNS_LONG_TESTS = Boolean(process.env.LAKEWRIGHT_TEST_LONG);
export const longTest = test.runIf(RUNS_LONG_TESTS);

export const REPOSITORY = resolve(import.meta.dirname, "../..");

/** Public data sets that lie beside the checkout. Tests that need them skip, with a message, where they do not. */
export const DATA = resolve(process.env.LAKEWRIGHT_TEST_DATA ?? join(REPOSITORY, "../shared/data"));
export const NO_DATA = `needs the public data sets in ${DATA}`;
export const hasData = existsSync(DATA);

const folders = [];
afterAll(() => {
  if (!process.env.LAKEWRIGHT_TEST_KEEP)
    for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});

export function temporaryFolder() {
  folders.push(mkdtempSync(join(tmpdir(), "lakewright-test-")));
  return folders.at(-1);
}

/** A project in a temporary folder, with a catalog of its own on the shared engine. */
export class TestProject {
  root = temporaryFolder();

  /** `files` maps paths to text or bytes. lakewright.yml is supplied if it is not among them. */
  constructor(files = {}) {
    mkdirSync(join(this.root, "models"));
    this.write({ "lakewright.yml": "name: demo\n", ...files });
  }

  path(...parts) {
    return join(this.root, ...parts);
  }

  /** Null removes a file. */
  write(files) {
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(this.path(path)), { recursive: true });
      if (content === null) rmSync(this.path(path));
      else writeFileSync(this.path(path), content);
    }
    return this;
  }

  read(path) {
    return readFileSync(this.path(path), "utf8");
  }

  load() {
    return loadProject(this.root);
  }

  /** What `validate` would report. */
  faults() {
    try {
      this.load();
      return [];
    } catch (error) {
      if (!error.diagnostics) throw error;
      return error.diagnostics;
    }
  }

  /** Runs through the library, and holds the result to the contract. `result.step` holds the steps by name. */
  async run(options = {}) {
    const result = checkResult(await run(this.load(), options));
    return { ...result, step: Object.fromEntries(result.steps.map((step) => [step.name, step])) };
  }

  /** Runs, and throws the errors unless the run succeeds. */
  async runOk(options = {}) {
    const result = await this.run(options);
    if (result.status === "succeeded") return result;
    throw new Error([result.error, ...result.steps.map(({ error }) => error)].filter(Boolean).join("\n"));
  }

  /** Runs the statements in turn on the local target, and gives the last one's rows as objects. */
  sql(...statements) {
    return withWorkspace(this.load(), {}, async (workspace) => {
      let result = { columns: [], rows: [], truncated: false };
      for (const statement of statements) result = await workspace.query(statement, 1_000_000);
      return rowObjects(result);
    });
  }

  /** Like `sql`, with each row as an array. */
  async rows(...statements) {
    return (await this.sql(...statements)).map(Object.values);
  }

  /** Runs the built bin. */
  cli(args, env = {}) {
    return this.spawn(args, env).ended;
  }

  spawn(args, env = {}) {
    const child = spawn(process.execPath, [process.env.LAKEWRIGHT_TEST_BIN, ...args], {
      cwd: this.root,
      env: { ...process.env, ...env },
    });
    const seen = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"])
      child[name].setEncoding("utf8").on("data", (text) => {
        seen[name] += text;
      });
    child.stdin.end();
    const ended = new Promise((done) =>
      child.on("close", (code) => done({ ...seen, code, json: () => JSON.parse(seen.stdout) })),
    );
    return { child, seen, ended };
  }
}
