import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { loadProject } from "../../../src/project/load-project.ts";
import { query } from "../../../src/run/query.ts";
import { derivedColumns } from "../../../src/verify/deep/table-columns.ts";
import { REPOSITORY, temporaryFolder } from "../../support/project.ts";

const page = readFileSync(join(REPOSITORY, "docs/tutorial.md"), "utf8");
const steps = [...page.matchAll(/^## (\d.*)[\s\S]*?^```sh\n([\s\S]*?)^```\n\n```text\n([\s\S]*?)\n```/gm)].map(
  ([, title, commands, shown], index) => ({ title, commands, shown, index }),
);
const folder = temporaryFolder();
let printed: string[];

beforeAll(async () => {
  const script = [
    "set -e",
    'lakewright() { "$NODE" "$LAKEWRIGHT_TEST_BIN" "$@"; }',
    steps.map(({ commands }) => commands).join("printf '\\f'\n"),
  ].join("\n");
  const options = { cwd: folder, env: { ...process.env, NODE: process.execPath } };
  const { stdout } = await promisify(execFile)("bash", ["-c", script], options).catch((error) => {
    throw new Error(`${error.stdout}\n${error.stderr}`);
  });
  printed = stdout.split("\f");
});

test("every block of commands is run", () => {
  expect(steps.length).toBe(page.match(/^```sh$/gm).length);
  expect(printed.length).toBe(steps.length);
});

test.each(steps)("$title prints what the page shows", ({ shown, index }) => {
  expect(printed[index]).toContain(shown);
});

test("the mistake ends validate with exit code 2", () => {
  expect(printed.join("")).toContain("exit code 2");
});

test.each([
  ["dim_station", "SELECT * FROM silver.station"],
  ["fact_ride", "SELECT ride_id, station_id, started_at, true AS is_long FROM silver.ride"],
])("the columns that validate --deep derives for %s are the real table's", async (name, stage) => {
  const project = loadProject(join(folder, "demo"));
  const columnsOf = async (sql) => (await query(project, `${sql} LIMIT 0`)).columns;
  const spelt = (columns) => columns.map(({ name, type }) => `${name} ${type}`).sort();
  const entity = project.entities.find((other) => other.name === name);
  const real = (await columnsOf(`SELECT * FROM gold.${name}`)).filter((column) => !column.name.startsWith("_"));
  expect(spelt(derivedColumns(entity, await columnsOf(stage)))).toEqual(spelt(real));
});
