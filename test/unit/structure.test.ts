/** The shape of src/: which folder may import which, and that a platform keeps to its own folder. */
import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, test } from "vitest";
import { PLATFORMS } from "../../src/platforms/index.ts";
import { REPOSITORY } from "../support/project.ts";

/** A folder imports only from the rows below its own. Files directly in src/ are in the last row. */
const LAYERS = [
  ["cli", "index.ts"],
  ["report", "scaffold", "erase"],
  ["verify"],
  ["run"],
  ["deploy"],
  ["lock"],
  ["platforms"],
  ["git", "http"],
  ["generator"],
  ["project"],
  ["contract"],
];
/** The one way up: the project file's schema and the renderer are made from what the platforms give. */
const PLATFORM_INDEX = "platforms/index.ts";
/** These commands run on this machine by their nature. */
const ENGINE_USERS = /^(verify\/(check|deep|ask-runtime)|cli\/commands\/engine|scaffold\/describe-sample)/;

const textsIn = (folder, ending) =>
  readdirSync(join(REPOSITORY, folder), { recursive: true })
    .filter((path) => path.endsWith(ending))
    .map((path) => [path, readFileSync(join(REPOSITORY, folder, path), "utf8")]);

const sources = textsIn("src", ".ts");
const imports = sources.flatMap(([from, text]) =>
  [...text.matchAll(/(?:^(?:import|export) (type )?[^;"]*from |(import\())"(\.[^"]+)"/gm)].map(
    ([, isType, isLazy, to]) => ({ from, to: posix.join(from, "..", to), isEager: !isType && !isLazy }),
  ),
);
const described = (found) => found.map(({ from, to }) => `${from} -> ${to}`);
const folderOf = (path) => path.split("/")[0];
const platformFolderOf = (path) => /^platforms\/(\w+)\//.exec(path)?.[1];

function layerOf(path) {
  const index = LAYERS.findIndex((layer) => layer.includes(folderOf(path)));
  if (index < 0 && path.includes("/")) throw new Error(`${folderOf(path)}/ is in no layer`);
  return index < 0 ? LAYERS.length : index;
}

function loadedWith(path) {
  const loaded = new Set();
  const visit = (from) => {
    for (const { to } of imports.filter((it) => it.isEager && it.from === from && !loaded.has(it.to))) {
      loaded.add(to);
      visit(to);
    }
  };
  visit(path);
  return [...loaded];
}

test("imports between folders point down", () => {
  const between = imports.filter(({ from, to }) => folderOf(from) !== folderOf(to) && to.includes("/"));
  expect(between.length).toBeGreaterThan(100);
  const wrong = between.filter(({ from, to }) => to !== PLATFORM_INDEX && layerOf(to) <= layerOf(from));
  expect(described(wrong)).toEqual([]);
});

test("the list of platforms loads no workspace, and nothing that needs the list", () => {
  const loaded = loadedWith(PLATFORM_INDEX);
  expect(loaded).toContain("platforms/fabric/target.ts");
  expect(loaded.filter((path) => path === PLATFORM_INDEX || /workspace\.ts$|^(http|git)\//.test(path))).toEqual([]);
});

test("each platform's folder is listed, and only the list reaches into it", () => {
  const folders = new Set(sources.flatMap(([path]) => platformFolderOf(path) ?? []));
  expect(PLATFORMS.map(({ name }) => name).sort()).toEqual([...folders].sort());
  const wrong = imports.filter(({ from, to }) => {
    const folder = platformFolderOf(to);
    const isAllowed = from === "platforms/list.ts" || (folder === "local" && ENGINE_USERS.test(from));
    return folder && folder !== platformFolderOf(from) && !isAllowed;
  });
  expect(described(wrong)).toEqual([]);
});

test("no code outside a platform's folder quotes its name", () => {
  const quoting = (texts, isOwn) =>
    texts.flatMap(([path, text]) =>
      PLATFORMS.filter(({ name }) => text.includes(`"${name}"`) && !isOwn(path, name)).map(
        ({ name }) => `${path}: ${name}`,
      ),
    );
  expect(quoting(sources, (path, name) => platformFolderOf(path) === name).sort()).toEqual([
    "platforms/local/imitations.ts: databricks", // the rendering that the engine executes by default
    "project/default-target.ts: local", // a target's name
    "project/exports/schema.ts: local", // a time zone
  ]);
  const runtime = textsIn("templates/runtime", ".py").filter(([, text]) => /\.platform\b|"notebookutils"/.test(text));
  expect(runtime.map(([path]) => path).filter((path) => !/^(base\/hosts|stage)\//.test(path))).toEqual([]);
  expect(quoting(textsIn("engine", ".py"), (path) => path.includes("/platforms/"))).toEqual([]);
});
