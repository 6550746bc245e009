/** `changed:<ref>`: the entities whose rendered work differs from that at a git ref. */

import { compileProject } from "../generator/compile.ts";
import { NoProjectAtRef, projectAtRef } from "../git/project-at-ref.ts";
import type { Project } from "../project/load-project.ts";

/** By entity, all that decides what its step does on a target: its code, and the variables that it uses. */
function workOf(project: Project, target: string): Map<string, string> {
  const vars = { ...project.config.vars, ...project.config.targets[target]?.vars };
  return new Map(
    compileProject(project).map(({ entity, hash }) => [
      entity.name,
      JSON.stringify([hash, entity.variables.map((name) => vars[name])]),
    ]),
  );
}

export async function changedSince(project: Project, ref: string, target: string): Promise<string[]> {
  const before = await projectAtRef(project, ref, (then) => workOf(then, target)).catch((error) => {
    if (error instanceof NoProjectAtRef) return new Map<string, string>();
    throw error;
  });
  return [...workOf(project, target)].filter(([name, work]) => before.get(name) !== work).map(([name]) => name);
}
