/** The keys that a catalog may be told of. A primary key needs NOT NULL, which must never fail a load. */
import type { Entity } from "../kinds/index.ts";
import { CALENDAR_KEYS } from "../models/calendar.ts";
import { lookupsOf } from "../models/lookups.ts";
import { hasName } from "../models/names.ts";

/** Undefined where no columns are both unique in the table and sure to have a value. */
export function primaryKeyOf(entity: Entity): string[] | undefined {
  if (!("load" in entity) || (entity.kind === "table" && entity.isView)) return undefined;
  const { keys, mode } = entity.load;
  if (entity.kind === "dimension") {
    if (entity.surrogateKey) return [entity.surrogateKey];
    if (entity.calendar) return [CALENDAR_KEYS[0]];
  }
  if (keys.length === 0 || (mode !== "merge" && mode !== "replace")) return undefined;
  if (entity.kind === "format" || entity.kind === "seed") return keys;
  const filled = entity.checks.flatMap((check) =>
    check.rule === "not_null" && check.severity === "error" && !check.where ? check.column : [],
  );
  if (!keys.every((key) => hasName(filled, key))) return undefined;
  return entity.kind === "dimension" && entity.history ? [...keys, entity.history.from] : keys;
}

/** By the column that a lookup fills: the dimension's table and its key. */
export function foreignKeysOf(entity: Entity): Record<string, [string, string]> {
  return Object.fromEntries(
    lookupsOf(entity).flatMap(({ column, target }) => {
      const [key] = (target && primaryKeyOf(target)) ?? [];
      return target && key ? [[column, [target.load.table, key]]] : [];
    }),
  );
}
