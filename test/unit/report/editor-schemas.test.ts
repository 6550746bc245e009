import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import Ajv from "ajv";
import picomatch from "picomatch";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { editorSchemas, writeEditorSchemas } from "../../../src/project/editor-schemas.ts";
import { REPOSITORY, TestProject } from "../../support/project.ts";

const ajv = new Ajv({ strict: false, validateFormats: false, allErrors: true });
const SETTINGS = ".vscode/settings.json";

test("the settings give each file of the example one schema, which accepts it and refuses a misspelt key", () => {
  const project = new TestProject();
  writeEditorSchemas(project.root);
  const wiring = Object.entries(JSON.parse(project.read(SETTINGS))["yaml.schemas"]).map(([path, globs]) => ({
    matches: picomatch(globs),
    accepts: ajv.compile(JSON.parse(project.read(path))),
  }));
  const files = globSync(["lakewright.yml", "models/**/*.yml"], { cwd: REPOSITORY, ignore: "**/*.test.yml" });
  expect(files.length).toBeGreaterThan(3);
  for (const file of files) {
    const [{ accepts }, ...others] = wiring.filter(({ matches }) => matches(file));
    const value = parse(readFileSync(`${REPOSITORY}/${file}`, "utf8"));
    expect([file, others, accepts(value) || accepts.errors]).toEqual([file, [], true]);
    expect(accepts({ ...value, descripton: "" })).toBe(false);
  }
  expect(wiring.filter(({ matches }) => matches("models/facts/fact_order.test.yml"))).toEqual([]);
  expect(wiring.filter(({ matches }) => matches("models/Facts/sales/fact_order.yaml"))).toHaveLength(1);
});

test("every key has a description", () => {
  const bare = (schema, path) =>
    Object.entries(schema).flatMap(([key, inner]) => {
      if (typeof inner !== "object" || inner === null) return [];
      const own = path.at(-1) === "properties" && path.at(-2) !== "properties" && !inner.description;
      return [...(own ? [[...path, key].join(".")] : []), ...bare(inner, [...path, key])];
    });
  expect(editorSchemas().flatMap(({ name, schema }) => bare(schema, [name]))).toEqual([]);
});

test("the schemas apply in the project's own model folders", () => {
  const project = new TestProject({ "lakewright.yml": "name: demo\nmodels: [lake, ./mart]\nfaulty: true" });
  writeEditorSchemas(project.root);
  const matches = picomatch(JSON.parse(project.read(SETTINGS))["yaml.schemas"]["./.vscode/lakewright/fact.json"]);
  expect(["lake", "mart", "models"].map((top) => matches(`${top}/facts/a.yml`))).toEqual([true, true, false]);
});

test("the user's settings are kept", () => {
  const project = new TestProject({ [SETTINGS]: '{ "editor.tabSize": 3, "yaml.schemas": { "mine.json": "x.yml" } }' });
  writeEditorSchemas(project.root);
  expect(JSON.parse(project.read(SETTINGS))).toMatchObject({
    "editor.tabSize": 3,
    "yaml.schemas": { "mine.json": "x.yml", "./.vscode/lakewright/project.json": ["lakewright.yml"] },
  });
  expect(writeEditorSchemas(project.root).written).not.toContain(SETTINGS);
});

test("settings with comments are left alone, and the user is told what to add", () => {
  const project = new TestProject({ [SETTINGS]: "// mine\n{}" });
  expect(writeEditorSchemas(project.root).notes).toEqual([expect.stringContaining('"yaml.schemas": {')]);
  expect(project.read(SETTINGS)).toBe("// mine\n{}");
});

test("docs/reference/definitions.md is not stale", () => {
  const { status, stderr } = spawnSync("node", ["scripts/reference.mjs", "--check"], {
    cwd: REPOSITORY,
    encoding: "utf8",
  });
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
});
