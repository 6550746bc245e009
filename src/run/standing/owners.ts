/** From a table that a run wrote to the entities that it belongs to. */
import type { Project } from "../../project/load-project.ts";

/** `schema.table`, as the definitions name it, of a name that may have a catalog and the target's prefix. */
export function definedName(qualified: string, prefix = ""): string {
  return qualified.toLowerCase().split(".").slice(-2).join(".").slice(prefix.length);
}

/** A fact that infers members also writes their dimension, but does not own it. */
export function ownersOf({ entities }: Project, table: string): string[] {
  const fits = ({ name }: { name: string }) =>
    name.endsWith("*") ? table.startsWith(name.slice(0, -1)) : name === table;
  return entities.flatMap(({ name, kind, writes }) =>
    (kind === "export" ? writes : writes.slice(0, 1)).some(fits) ? name : [],
  );
}
