/** Keeps dist-notebooks/ equal to what is rendered. */
import { mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { PLATFORMS } from "../platforms/index.ts";
import type { FilesInTurn } from "./render.ts";

export const OUTPUT_FOLDER = "dist-notebooks";

export interface OutputChanges {
  /** Paths under the output folder that were missing or differed. */
  written: string[];
  /** Paths that are no longer rendered. */
  removed: string[];
  unchanged: number;
}

/** What `writeOutput` would change. Only the top-level folders that `files` has something in are looked at. */
export function compareOutput(root: string, files: FilesInTurn): OutputChanges {
  const folder = join(root, OUTPUT_FOLDER);
  const ignore = PLATFORMS.flatMap(({ bundle }) => bundle?.toolFolders ?? []).map((name) => `*/${name}/**`);
  const differs = (path: string, text: string) =>
    readFileSync(join(folder, path), "utf8").replaceAll("\r\n", "\n") !== text;
  const [listed, unclaimed] = [new Set<string>(), new Set<string>()];
  const changes: OutputChanges = { written: [], removed: [], unchanged: 0 };
  for (const [path, text] of files()) {
    const top = `${path.split("/", 1)[0]}/**`;
    if (!listed.has(top)) for (const found of globSync(top, { cwd: folder, dot: true, ignore })) unclaimed.add(found);
    listed.add(top);
    if (!unclaimed.delete(path) || differs(path, text)) changes.written.push(path);
    else changes.unchanged++;
  }
  return { ...changes, removed: [...unclaimed].sort() };
}

export function writeOutput(root: string, files: FilesInTurn): OutputChanges {
  const folder = join(root, OUTPUT_FOLDER);
  const changes = compareOutput(root, files);
  for (const path of changes.removed) removeWithEmptyFolders(folder, path);
  for (const parent of new Set(changes.written.map(dirname))) mkdirSync(join(folder, parent), { recursive: true });
  const written = new Set(changes.written);
  for (const [path, text] of written.size ? files() : [])
    if (written.has(path)) writeFileSync(join(folder, path), text);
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
