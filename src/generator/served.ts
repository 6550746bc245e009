/** What a step's declaration says for its table's readers. */
import type { ServedEntity } from "../contract/serving.ts";
import { clientOf } from "../project/entra-client.ts";
import { formatsOfTable } from "../project/formats/shared-table.ts";
import type { Entity } from "../project/kinds/index.ts";
import type { Project } from "../project/load-project.ts";
import { personalColumns } from "../project/personal/personal-columns.ts";
import { foreignKeysOf, primaryKeyOf } from "../project/serving/declared-keys.ts";
import { afterActions, granteesOf } from "../project/serving/read-serving.ts";
import { unlessBare, unlessEmpty } from "./python.ts";
import { destination } from "./steps/publish.ts";

/** Undefined where there is nothing to say. A format with parts leaves it to them. */
export function servedFacts(entity: Entity, project: Project): ServedEntity | undefined {
  if ("parts" in entity) return undefined;
  const tables = "load" in entity ? [entity.load] : entity.tables;
  // Each format of a shared table may run alone, so each says all that holds for the table.
  const writers: Entity[] = entity.kind === "format" ? formatsOfTable(project.entities, entity.load.table) : [entity];
  const servings = writers.map(({ serving }) => serving);
  const personal = tables.map(({ table }) => [table, personalColumns(project, table).columns] as const);
  const facts: ServedEntity = {
    grants: granteesOf(servings),
    inherits_grants: servings.some((serving) => serving?.grants?.inherit === false) ? false : undefined,
    adopted: unlessEmpty(tables.filter(({ adopt }) => adopt).map(({ table }) => table)),
    published: publishedTo(entity),
    after: entity.serving && unlessEmpty(afterActions(project, entity.serving, entity)),
    primary_key: writers.every(primaryKeyOf) ? primaryKeyOf(writers[0] ?? entity) : undefined,
    foreign_keys: unlessBare(foreignKeysOf(entity)) as ServedEntity["foreign_keys"],
    personal: unlessBare(
      Object.fromEntries(personal.filter(([, columns]) => columns.length > 0)),
    ) as ServedEntity["personal"],
  };
  return Object.values(facts).some((fact) => fact !== undefined) ? facts : undefined;
}

function publishedTo(entity: Entity): ServedEntity["published"] {
  if (!("publish" in entity && entity.publish)) return undefined;
  const { publish, load } = entity;
  return { warehouse: publish.warehouse, table: destination(load, publish), client: clientOf(publish) };
}
