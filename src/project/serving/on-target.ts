/** The `grants` and `after` that reach a target, for a platform to say what it cannot do. */
import type { Entity } from "../kinds/index.ts";
import type { Project } from "../load-project.ts";
import type { WrittenServing } from "./fields.ts";

type ServingTarget = WrittenServing & { schema_prefix?: string | undefined };
type Refresh = NonNullable<WrittenServing["after"]>[number];

/** Of all refreshes of one thing, the first with credentials lends them to the others. So only that one is given. */
export function refreshesOn({ config, entities }: Project, target: ServingTarget): Refresh[] {
  const inherited = target.schema_prefix ? [] : [...entities.map(({ serving }) => serving), config];
  const distinct = new Map<string, Refresh>();
  for (const entry of [...inherited, target].flatMap((serving) => serving?.after ?? [])) {
    const key = JSON.stringify(entry.refresh ?? null).toLowerCase();
    if (entry.refresh && !distinct.get(key)?.client_id) distinct.set(key, entry);
  }
  return [...distinct.values()];
}

/** The entities whose tables someone is to have a privilege on. The runtime's serve/tables.py has the same rule. */
export function grantedOn(
  { config, entities }: Project,
  target: ServingTarget,
  privilege: "select" | "modify",
): Entity[] {
  const names = (serving: WrittenServing | undefined) => Boolean(serving?.grants?.[privilege]?.length);
  const isSandbox = Boolean(target.schema_prefix);
  const isShared = names(target) || (!isSandbox && names(config));
  const inherits = (entity: Entity) =>
    "load" in entity && !entity.load.table.startsWith("bronze.") && entity.serving?.grants?.inherit !== false;
  return entities.filter(
    (entity) => !("parts" in entity) && ((isShared && inherits(entity)) || (!isSandbox && names(entity.serving))),
  );
}
