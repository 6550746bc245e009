/** What an entity's failure, or its new rows, mean for those that read it. */
import { listAt } from "../../list-at.ts";
import type { Project } from "../../project/load-project.ts";
import type { Trail } from "./trail.ts";

type TrailOf = (name: string) => Trail;

function readersIn({ graph }: Project): (name: string) => string[] {
  const readers = new Map<string, string[]>();
  for (const [name, { needs }] of Object.entries(graph)) for (const need of needs) listAt(readers, need).push(name);
  return (name) => readers.get(name) ?? [];
}

/** By failing entity, all that is downstream of it, nearest first. */
export function heldBack(project: Project, trailOf: TrailOf): Map<string, string[]> {
  const readers = readersIn(project);
  const failing = project.entities.filter(({ name }) => trailOf(name).failures.size > 0);
  return new Map(
    failing.map(({ name }) => {
      // Where only some tables of an export fail, a reader that was not skipped reads the others.
      const isPartial = !trailOf(name).failures.has(name);
      const found = new Set(readers(name).filter((reader) => !isPartial || trailOf(reader).skips.size > 0));
      for (const one of found) for (const reader of readers(one)) found.add(reader);
      return [name, [...found]];
    }),
  );
}

/** By entity, one upstream of it whose newest rows have not reached it. A view has no rows of its own to fall behind. */
export function outdated(project: Project, trailOf: TrailOf): Map<string, string> {
  const { entities } = project;
  const staged = new Set(entities.flatMap((entity) => ("stage" in entity ? entity.name : [])));
  const views = new Set(entities.flatMap((entity) => (entity.kind === "table" && entity.isView ? entity.name : [])));
  const allReaders = readersIn(project);
  const readers = (name: string) => allReaders(name).filter((reader) => staged.has(reader));
  const found = new Map<string, string>();
  for (const { name: input } of entities) {
    const changed = trailOf(input).lastChange?.age ?? Number.POSITIVE_INFINITY;
    const reached = new Set(readers(input));
    for (const name of reached) {
      if (views.has(name)) for (const reader of readers(name)) reached.add(reader);
      else if ((trailOf(name).lastSuccess?.age ?? 0) > changed) found.set(name, input);
    }
  }
  for (const [name, input] of found)
    for (const reader of readers(name)) if (!found.has(reader)) found.set(reader, input);
  return found;
}
