/** What the local target holds, as far as its files tell without Spark. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { TableShapes } from "../../contract/state.ts";
import { shortHash } from "../../generator/short-hash.ts";
import { nearestLocalTarget, plainLocalTarget } from "../../platforms/local/pick-target.ts";
import { stateFolder } from "../../platforms/target-settings.ts";
import type { Project } from "../../project/load-project.ts";

export interface LocalTables {
  spark: string;
  /** The project's tables that have been loaded. */
  names: string[];
  /** Changes when the columns of one of these tables may have. A name may end in `*`. */
  stamp(tables: string[]): string;
}

/** Undefined for a file that is missing or cut short. */
export function readJsonFile<T>(path: string): T | undefined {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch {
    return undefined;
  }
}

export function localTables(project: Project, target: string): LocalTables {
  const local = nearestLocalTarget(project, target) ?? plainLocalTarget();
  const shapes =
    readJsonFile<TableShapes>(resolve(project.root, local.files, stateFolder(project, local), "columns.json")) ?? {};
  const names = Object.keys(shapes).filter((name) => shapes[name]);
  const stampOf = (table: string) => {
    const noted = names.filter((name) => (table.endsWith("*") ? name.startsWith(table.slice(0, -1)) : name === table));
    if (noted.length > 0) return noted.map((name) => [name, shapes[name]?.fields]);
    // No run notes the columns of a table from outside the project, so any commit counts.
    const [name = "", schema] = table.split(".").reverse();
    const log = resolve(project.root, local.home, "warehouse", schema ? `${schema}.db` : "", name, "_delta_log");
    return existsSync(log) ? readdirSync(log).sort() : null;
  };
  return { spark: local.spark, names, stamp: (tables) => shortHash(JSON.stringify(tables.map(stampOf))) };
}
