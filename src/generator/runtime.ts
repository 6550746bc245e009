/** Turns the packages of templates/runtime into notebooks: a contents list, then the modules under their headings. */
import { readFileSync } from "node:fs";
import { posix } from "node:path";
import { globSync } from "tinyglobby";
import { packagePath } from "../package.ts";
import type { Cell, Notebook } from "./notebook.ts";

/** The packages of the notebook that every step pulls in. Each other package is a notebook of its own. */
const CORE_PACKAGES = ["contract", "base", "catalog", "run", "serve", "load", "staging", "actions"];
const CORE_SUMMARY =
  "What every step shares: platform calls, the scheduler, the lock, the state log and loading a table. " +
  "A run starts at `run_project`, and a load at `commit_rows`. A merge mostly runs as `merge_only_changes`. " +
  "Dimensions, history and facts are in `runtime_model`.";

/** Neighbouring modules share a cell up to this length, as Fabric executes at most 256 cells in a run. */
const MAX_CELL_LINES = 400;

/** All modules share a notebook's namespace, so imports between them are dropped. They still give the order. */
const OWN_IMPORT = /^from (\.+)([\w.]*) import (?:\([^)]*\)|.*)\n/gm;

/** Imports that only a type checker follows. The annotations that use them are quoted, so a notebook needs none. */
const TYPING_ONLY =
  /^if TYPE_CHECKING:\n(?:\n* {4}.*\n)+|^from typing import TYPE_CHECKING\n|TYPE_CHECKING, |, TYPE_CHECKING$/gm;

interface Module {
  /** Such as intake/readers/xml/paths. */
  path: string;
  source: string;
  imports: string[];
}

export const runtimePath = (name: string): string => `lakewright/runtime_${name}`;

export function runtimeNotebook(name: string): Notebook {
  const own = (name === "core" ? CORE_PACKAGES : [name]).flatMap(modulesIn);
  const modules = name === "stage" ? [...baseModulesOf(own), ...own] : own;
  const parts = inPackages(modules);
  const contents = parts.map(([folder, members]) =>
    [
      `- **${folder}**`,
      ...members.map(({ path, source }) => `  - \`${nameInPackage(path)}\`: ${summaryOf(source)}`),
    ].join("\n"),
  );
  const heading = [
    `# Lakewright runtime: ${name}`,
    name === "core" ? CORE_SUMMARY : summaryOf(read(`${name}/__init__`)),
    "Other notebooks pull this one in with `%run`. A deploy replaces it.",
    `## Contents\n\n${contents.join("\n")}`,
  ];
  const cells = parts.flatMap(([folder, members]): Cell[] => [
    { type: "markdown", text: `## ${folder}\n\n${summaryOf(read(`${folder}/__init__`))}` },
    ...cellsOf(members),
  ]);
  return {
    path: runtimePath(name),
    role: "runtime",
    cells: [{ type: "markdown", text: heading.join("\n\n") }, ...cells],
  };
}

const read = (path: string): string => readFileSync(packagePath("templates", "runtime", `${path}.py`), "utf8");

/** The first line of a module's docstring. */
const summaryOf = (source: string): string => /^"""(.*?)(?:"""|$)/m.exec(source)?.[1] ?? "";

function modulesIn(folder: string): Module[] {
  const files = globSync(`${folder}/**/*.py`, { cwd: packagePath("templates", "runtime"), ignore: "**/__init__.py" });
  return files.sort().map((file) => {
    const path = file.slice(0, -".py".length);
    const source = read(path);
    const imports = [...source.matchAll(OWN_IMPORT)].map(([, dots = "", name = ""]) =>
      posix.join(path, "../".repeat(dots.length), name.replaceAll(".", "/")),
    );
    return { path, source, imports };
  });
}

/** A stage notebook does not pull in the core, so it gets its own copy of the little that it imports from there. */
const baseModulesOf = (importers: Module[]): Module[] =>
  modulesIn("base").filter(({ path }) => importers.some(({ imports }) => imports.includes(path)));

/** Such as intake/readers. Deeper folders belong to it, so that it may import from them, and they from it. */
const packageOf = (path: string): string => posix.dirname(path).split("/").slice(0, 2).join("/");

const nameInPackage = (path: string): string => posix.relative(packageOf(path), path);

/** Each package with its modules, all after what they import. */
function inPackages(modules: Module[]): [string, Module[]][] {
  const folders = [...new Set(modules.map(({ path }) => packageOf(path)))];
  const membersOf = (folder: string) => modules.filter(({ path }) => packageOf(path) === folder);
  const importedBy = (folder: string) => membersOf(folder).flatMap(({ imports }) => imports.map(packageOf));
  return importsFirst(folders, importedBy, String).map((folder) => [
    folder,
    importsFirst(
      membersOf(folder),
      ({ imports }) => imports,
      ({ path }) => path,
    ),
  ]);
}

function importsFirst<T>(items: T[], importsOf: (item: T) => string[], nameOf: (item: T) => string): T[] {
  const ordered = new Set<T>();
  const add = (item: T, importers: T[]): void => {
    if (importers.includes(item)) throw new Error(`the runtime's imports form a cycle at ${nameOf(item)}`);
    if (ordered.has(item)) return;
    const imports = importsOf(item);
    for (const other of items) if (other !== item && imports.includes(nameOf(other))) add(other, [...importers, item]);
    ordered.add(item);
  };
  for (const item of items) add(item, []);
  return [...ordered];
}

function cellsOf(members: Module[]): Cell[] {
  const groups: Module[][] = [];
  for (const module of members) {
    const last = groups.at(-1);
    if (last && linesIn([...last, module]) <= MAX_CELL_LINES) last.push(module);
    else groups.push([module]);
  }
  return groups.flatMap((group): Cell[] => [
    { type: "markdown", text: `### ${group.map(({ path }) => `\`${nameInPackage(path)}\``).join(", ")}` },
    {
      type: "python",
      text: group.map((module) => `# ===== ${module.path}.py =====\n${codeOf(module)}`).join("\n\n\n"),
    },
  ]);
}

const linesIn = (modules: Module[]): number => modules.flatMap(({ source }) => source.split("\n")).length;

function codeOf({ source }: Module): string {
  const code = source
    .replace(OWN_IMPORT, "")
    .replace(TYPING_ONLY, "")
    .replace(/\n{4,}/g, "\n\n\n");
  return code.trimEnd();
}
