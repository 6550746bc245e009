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

/** Touches only the top-level folders that `files` has something in. With `check`, it touches nothing. */
export function syncOutput(root: string, files: Map<string, string>, check = false): OutputChanges {
  const folder = join(root, OUTPUT_FOLDER);
  const ours = new Set([...files.keys()].map((path) => `${path.split("/", 1)[0]}/**`));
  const ignore = PLATFORMS.flatMap(({ bundle }) => bundle?.toolFolders ?? []).map((name) => `*/${name}/**`);
  const present = new Set(globSync([...ours], { cwd: folder, dot: true, ignore }));
  const differs = (path: string, text: string) =>
    readFileSync(join(folder, path), "utf8").replaceAll("\r\n", "\n") !== text;
  const stale = [...files].filter(([path, text]) => !present.has(path) || differs(path, text));
  const removed = [...present].filter((path) => !files.has(path)).sort();
  if (!check) {
    for (const path of removed) {
      rmSync(join(folder, path));
      for (
        let above = dirname(path);
        above !== "." && readdirSync(join(folder, above)).length === 0;
        above = dirname(above)
      ) {
        rmdirSync(join(folder, above));
      }
    }
    for (const parent of new Set(stale.map(([path]) => dirname(path))))
      mkdirSync(join(folder, parent), { recursive: true });
    for (const [path, text] of stale) writeFileSync(join(folder, path), text);
  }
  return { written: stale.map(([path]) => path), removed, unchanged: files.size - stale.length };
}
