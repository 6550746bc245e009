import { execFileSync } from "node:child_process";
import { cpSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { writeDeclarations } from "../../../scripts/declarations.mjs";
import { types } from "../../../src/report/types.ts";
import { typeErrors } from "../../support/compile.ts";
import { PAGES } from "../../support/docs.ts";
import { REPOSITORY, TestProject } from "../../support/project.ts";
import { STATE, struct } from "./fixtures.ts";

const FILES = {
  "models/formats/customer.yml": `description: "Ends a comment */ early"
keys: [number]
columns:
  number: int
  name: { type: string, nullable: false, description: What they are called }
  credit limit: "decimal(10,2)"
  'say "hi"': boolean
  2nd: date`,
  "models/tables/a_1.sql": "SELECT 1",
  "models/tables/a1.sql": "SELECT 1",
  "models/tables/unrun.sql": "SELECT 1",
  [`${STATE}/columns.json`]: JSON.stringify({
    "gold.a1": struct({ id: "long" }),
    "gold.a_1": struct({ lines: { type: "array", containsNull: false, elementType: struct({ "a b": "short" }) } }),
    "gold.removed": struct({ id: "long" }),
  }),
};

const CONSUMER = `
import { deploy, load, plan, query, render, report, rowObjects, run, status, types, UsageError } from "lakewright";
import type { Plan, Project, RunResult } from "lakewright";
import type { SilverCustomerRow, Tables } from "./lakewright-tables.js";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

export const exact: [
  Same<keyof Tables, "silver.customer" | "gold.a1" | "gold.a_1">,
  Same<SilverCustomerRow, { number: number; name: string; "credit limit": string | null; 'say "hi"': boolean | null; "2nd": string | null }>,
  Same<Tables["gold.a1"], { id: number | string | null }>,
  Same<Tables["gold.a_1"], { lines: { "a b": number | null }[] | null }>,
  Same<Project["config"]["parallelism"], number>,
  Same<ReturnType<typeof render>, Map<string, string>>,
] = [true, true, true, true, true, true];

export async function release(): Promise<string[]> {
  const project = load(".");
  const planned: Plan = await plan(project, { target: "prod" });
  const written: number = planned.differs ? (await deploy(project, { target: "prod", prune: true })).written : 0;
  const result: RunResult = await run(project, { select: ["+a1"], onProgress: ({ steps }) => steps.length + written });
  if ((await status(project))?.run !== result.run) throw new UsageError((await report(project)).html);
  (await types(project)).source.trim();
  // @ts-expect-error: no such option
  await run(project, { selects: [] });
  // @ts-expect-error: no such status
  if (result.status === "fine") return [];
  const rows = rowObjects<Tables["silver.customer"]>(await query(project, "SELECT * FROM silver.customer"));
  // @ts-expect-error: it may be null
  rows[0]?.["credit limit"].trim();
  return rows.map(({ name }) => name);
}
`;

const MANUAL = Object.fromEntries(
  PAGES.flatMap(({ path, blocks }) =>
    blocks.flatMap(({ language, code }, index) => (language === "ts" ? [[`${basename(path)}-${index}.ts`, code]] : [])),
  ),
);

test("an application and the manual's examples compile against the package, which can be called", async () => {
  const project = new TestProject({ ...FILES, ...MANUAL, "app.ts": CONSUMER });
  const installed = project.path("node_modules/lakewright");
  cpSync(join(dirname(process.env.LAKEWRIGHT_TEST_BIN), ".."), `${installed}/dist`, { recursive: true });
  cpSync(join(REPOSITORY, "package.json"), `${installed}/package.json`);
  for (const folder of ["templates", "node_modules"])
    symlinkSync(join(REPOSITORY, folder), `${installed}/${folder}`, "junction");
  writeDeclarations(`${installed}/dist/types`);

  const written = await project.cli(["types", "--json"]);
  expect(written.json()).toMatchObject({ changed: true, tables: ["gold.a1", "gold.a_1", "silver.customer"] });
  expect(written.stderr).toBe("Left out, as no run on local has made them yet: gold.unrun.\n");
  expect(project.read("lakewright-tables.ts")).toContain("/** string. What they are called */");
  expect(MANUAL).toHaveProperty(["library.md-0.ts"]);
  expect(typeErrors(project, ["app.ts", ...Object.keys(MANUAL)])).toBe("");

  const script = 'import { load, render } from "lakewright"; console.log([...render(load()).keys()].join())';
  const rendered = execFileSync("node", ["--input-type=module", "-e", script], { cwd: project.root, encoding: "utf8" });
  expect(rendered).toContain("databricks/formats/customer");
});

test("--check fails on a stale file and leaves it alone", async () => {
  const project = new TestProject({ ...FILES, "rows.ts": "old" });
  expect((await project.cli(["types", "--out", "rows.ts", "--check"])).code).toBe(1);
  expect(project.read("rows.ts")).toBe("old");
});

test("a project whose columns are all unknown is told to run first", async () => {
  const project = new TestProject({ "models/tables/a.sql": "SELECT 1" });
  await expect(types(project.load())).rejects.toMatchObject({ hint: expect.stringContaining("lakewright run") });
});

test("an export's pattern stands for the tables that it made, and the longest pattern wins", async () => {
  const erp = (pattern) => `url: jdbc:postgresql://localhost/erp\ntables: ["${pattern}"]`;
  const shape = struct({ id: "integer" });
  const project = new TestProject({
    "models/exports/everything.yml": erp("*"),
    "models/exports/sales.yml": erp("Sales.*"),
    [`${STATE}/columns.json`]: JSON.stringify({ "bronze.sales_a": shape, "bronze.hr_b": shape, "bronze.gone": null }),
  });
  expect(await types(project.load())).toMatchObject({ tables: ["bronze.hr_b", "bronze.sales_a"], missing: [] });
});
