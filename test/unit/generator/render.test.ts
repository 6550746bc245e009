import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { renderFiles, renderNotebooks } from "../../../src/generator/render.ts";
import { runtimeNotebook } from "../../../src/generator/runtime.ts";
import { exampleProject } from "../../support/example.ts";
import { REPOSITORY, TestProject } from "../../support/project.ts";

test("the same bytes in any folder, for any target, with any line ends", () => {
  const other = exampleProject();
  other.write({
    "lakewright.yml": other.read("lakewright.yml").replace("catalog: dev", "catalog: other").replace("500", "9"),
    "models/dimensions/dim_account.sql": other.read("models/dimensions/dim_account.sql").replaceAll("\n", "\r\n"),
  });
  expect(renderFiles(other.load())).toEqual(renderFiles(exampleProject().load()));
});

test("render writes, --check finds what is stale, and a removed entity's notebooks go", async () => {
  const project = new TestProject({ "models/tables/a.sql": "SELECT 1", "models/tables/b.sql": "SELECT 2" });
  expect((await project.cli(["render"])).code).toBe(0);
  expect(project.read("dist-notebooks/databricks/tables/b.py")).toMatch(/^# Databricks notebook source\n/);
  expect(project.read("dist-notebooks/fabric/tables/demo_b.Notebook/notebook-content.py")).toMatch(
    /^# Fabric notebook source\n/,
  );
  project.write({ "models/tables/b.sql": null });
  expect(await project.cli(["render", "--check"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("tables/b.py"),
  });
  await project.cli(["render"]);
  expect(existsSync(project.path("dist-notebooks/fabric/tables/demo_b.Notebook"))).toBe(false);
});

test("a project too large to hold its files gets the same ones", async () => {
  const names = Array.from({ length: 4001 }, (_, index) => `models/tables/t${index}.sql`);
  const project = new TestProject(Object.fromEntries(names.map((name) => [name, "SELECT 1"])));
  const { written } = JSON.parse((await project.cli(["render", "--json"])).stdout);
  const files = renderFiles(project.load());
  expect(written).toEqual([...files.keys()]);
  expect(written.filter((path) => project.read(`dist-notebooks/${path}`) !== files.get(path))).toEqual([]);
});

test("a large project stays under Fabric's 256 executed cells", () => {
  const files = Object.fromEntries(
    Array.from({ length: 300 }, (_, index) => [`models/tables/t${index}.sql`, "SELECT 1"]),
  );
  const shared = renderNotebooks(new TestProject(files).load(), "fabric").filter(({ role }) => role !== "entity");
  expect(shared.flatMap(({ text }) => text.match(/^# (PARAMETERS )?CELL \*/gm)).length).toBeLessThan(100);
});

test("so does the worst case: every runtime notebook, and 64 notebooks of steps", () => {
  const packages = readdirSync(join(REPOSITORY, "templates/runtime")).filter((name) => /^[a-z]+$/.test(name));
  const notebooks = ["core", ...packages.filter((name) => !/^(stage|probe)$/.test(name))].map(runtimeNotebook);
  const cells = notebooks.flatMap(({ cells }) => cells.filter(({ type }) => type === "python"));
  const texts = new Set(cells.map(({ text }) => text)); // the core's packages were rendered twice
  const orchestratorCells = 15;
  expect(texts.size + 64 + orchestratorCells).toBeLessThan(256);
});

test("runtime modules share one namespace, so no two give a name different meanings", () => {
  const root = join(REPOSITORY, "templates/runtime");
  const files = readdirSync(root, { recursive: true }).filter(
    (file) => file.endsWith(".py") && !file.startsWith("stage/"),
  );
  const program = `
import ast, json, sys
meanings = {name: {"a parameter"} for name in "select job catalog_name files_root full_refresh force run_id overrides result spark".split()}
for file, text in json.load(sys.stdin):
    for node in ast.parse(text).body:
        if isinstance(node, ast.Import):
            found = [(a.asname or a.name.split(".")[0], a.name.split(".")[0]) for a in node.names]
        elif isinstance(node, ast.ImportFrom):
            found = [(a.asname or a.name, f"{node.module}.{a.name}") for a in node.names if not node.level or a.asname]
        else:
            targets = getattr(node, "targets", [getattr(node, "target", None)])
            names = [getattr(node, "name", None), *(getattr(target, "id", None) for target in targets)]
            found = [(name, file) for name in names if name]
        for name, meaning in found:
            meanings.setdefault(name, set()).add(meaning)
print(json.dumps({name: sorted(all) for name, all in meanings.items() if len(all) > 1}))`;
  const input = JSON.stringify(files.map((file) => [file, readFileSync(join(root, file), "utf8")]));
  expect(JSON.parse(execFileSync("python3", ["-c", program], { input, encoding: "utf8" }))).toEqual({});
});

test("the runtime's cells compile, with no import of another module and nothing meant for a type checker", () => {
  const packages = readdirSync(join(REPOSITORY, "templates/runtime")).filter((name) => !name.startsWith("__"));
  const cells = packages.flatMap((name) => runtimeNotebook(name).cells).filter(({ type }) => type === "python");
  const texts = cells.map(({ text }) => text);
  expect(texts.filter((text) => /^\s*from \.|TYPE_CHECKING/m.test(text))).toEqual([]);
  const program = "import json, sys\nprint(len([compile(text, 'cell', 'exec') for text in json.load(sys.stdin)]))";
  expect(Number(execFileSync("python3", ["-c", program], { input: JSON.stringify(texts) }))).toBe(cells.length);
});
