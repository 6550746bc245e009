/** Keeps dist-notebooks/ equal to what is rendered. */
import { mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { PLATFORMS } from "../platforms/index.ts";

export const OUTPUT_FOLDER = "dist-notebooks";

export interface OutputChanges {
  /** Paths under the output folder that were missing or differed. */
  written: string[];
  /** Paths that are no longer rendered. */
  removed: string[];
  unchanged: number;
}

/** What `writeOutput` would change. Only the top-level folders that `files` has something in are looked at. */
export function compareOutput(root: string, files: Map<string, string>): OutputChanges {
  const folder = join(root, OUTPUT_FOLDER);
  const ours = new Set([...files.keys()].map((path) => `${path.split("/", 1)[0]}/**`));
  const ignore = PLATFORMS.flatMap(({ bundle }) => bundle?.toolFolders ?? []).map((name) => `*/${name}/**`);
  const present = new Set(globSync([...ours], { cwd: folder, dot: true, ignore }));
  const differs = (path: string, text: string) =>
    readFileSync(join(folder, path), "utf8").replaceAll("\r\n", "\n") !== text;
  const written = [...files].filter(([path, text]) => !present.has(path) || differs(path, text)).map(([path]) => path);
  const removed = [...present].filter((path) => !files.has(path)).sort();
  return { written, removed, unchanged: files.size - written.length };
}

export function writeOutput(root: string, files: Map<string, string>): OutputChanges {
  const folder = join(root, OUTPUT_FOLDER);
  const changes = compareOutput(root, files);
  for (const path of changes.removed) removeWithEmptyFolders(folder, path);
  for (const parent of new Set(changes.written.map(dirname))) mkdirSync(join(folder, parent), { recursive: true });
  for (const path of changes.written) writeFileSync(join(folder, path), files.get(path) ?? "");
  return changes;
}

function removeWithEmptyFolders(folder: string, path: string): void {
  rmSync(join(folder, path));
  let above = dirname(path);
  while (above !== "." && readdirSync(join(folder, above)).length === 0) {
    rmdirSync(join(folder, above));
    above = dirname(above);
  }
}
