import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { installEngine, installPackages } from "../../src/platforms/local/launch.ts";
import { FILE_TYPES } from "../../src/project/formats/file-types/index.ts";

/** The engine's Python, with the libraries for workbooks and Parquet. */
export async function pythonWithReaders() {
  const { python } = await installEngine("4.1", console.error);
  await installPackages("4.1", [FILE_TYPES.parquet.package, FILE_TYPES.excel.package], console.error);
  return python;
}

/** The files under a folder in which any of the texts occurs, however they are packed. */
export const filesHolding = (python, folder, ...texts) =>
  JSON.parse(execFileSync(python, [join(import.meta.dirname, "every_byte.py"), folder, ...texts]).toString());

/** An erasure's removals as `place action rows`, without the parts of a path that differ from run to run. */
export const removalsOf = ({ removed }) =>
  removed.map(({ place, action, rows }) =>
    [place.replace(/\/(delivery=|\d{8}T).*/, ""), action, ...(rows === null ? [] : [rows])].join(" "),
  );

export const dataRemaining = ({ remaining }) =>
  remaining.filter(({ kind }) => kind === "data").map(({ place, what }) => `${place}: ${what}`);
