/** Remembers, on this machine, the runs that later ones have made irrelevant, so that they are read only once. */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Project } from "../../project/load-project.ts";

const LEAST_WORTH_KEEPING = 20;

const fileOf = ({ root }: Project, target: string) => join(root, ".lakewright/spent-runs", `${target}.json`);

/** None once the project has another entity, which any run may bear on. Losing the file costs only time. */
export function spentRuns(project: Project, target: string): Set<string> {
  try {
    const { entities, runs } = JSON.parse(readFileSync(fileOf(project, target), "utf8"));
    const known = new Set(entities);
    return new Set(project.entities.every(({ name }) => known.has(name)) ? runs : []);
  } catch {
    return new Set();
  }
}

export function keepSpentRuns(project: Project, target: string, runs: string[]): void {
  if (runs.length < LEAST_WORTH_KEEPING) return;
  const file = fileOf(project, target);
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, JSON.stringify({ entities: project.entities.map(({ name }) => name), runs }));
  } catch {
    // The checkout may be read-only.
  }
}
