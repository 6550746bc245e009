/** What an erasure asks of the runtime, worked out from the definitions and the column graph. */
import type { EraseArguments, PublishedCopy, Remainder } from "../contract/erasures.ts";
import { destination } from "../generator/steps/publish.ts";
import { compilePattern, fileTakers } from "../project/formats/landing.ts";
import { formatsOfTable } from "../project/formats/shared-table.ts";
import type { Entity } from "../project/kinds/index.ts";
import type { Project } from "../project/load-project.ts";
import { lookupsOf, matchesOf } from "../project/models/lookups.ts";
import { personalColumns } from "../project/personal/personal-columns.ts";
import { hasPersonal, isPersonal } from "../project/personal/personal-set.ts";
import type { Column } from "../verify/deep/scratch-catalog.ts";
import type { ColumnGraph } from "../verify/lineage/graph.ts";
import { type Followed, followKey, remainder } from "./follow-key.ts";
import { type KeyValue, keyDigests } from "./key-digests.ts";
import { columnNamed, type SourceTable, sameName, sourceEntity, tablesOf, tablesWithKey } from "./sources.ts";

export interface ErasureRequest {
  entity: string;
  key: Record<string, string>;
  salt: string;
  graph: ColumnGraph;
  /** The columns of the target's exported tables. */
  exported: Map<string, Column[]>;
}

export interface ErasurePlan {
  request: Omit<EraseArguments, "preview">;
  /** What the definitions alone show will stay. */
  remaining: Remainder[];
}

export function planErasure(
  project: Project,
  { entity: name, key, salt, graph, exported }: ErasureRequest,
): ErasurePlan {
  const entity = sourceEntity(project, name);
  const given = Object.entries(key).sort(([one], [other]) => (one.toLowerCase() < other.toLowerCase() ? -1 : 1));
  const columns = given.map(([column]) => column.toLowerCase());
  const tables = tablesOf(entity, exported);
  const sources = tablesWithKey(project, tables, name, columns);
  const keys = sources.map((source) =>
    given.map(([column, text]) => ({ column, text, type: (columnNamed(source.columns, column) as Column).type })),
  );
  const folded = keys.map((values) => values.map((value) => ({ ...value, text: value.text.trim().toLowerCase() })));
  const digestsOf = (all: KeyValue[][]) => [...new Set(all.flatMap((values) => keyDigests(salt, values)))];
  const formats = sources.flatMap(({ table }) => formatsOfTable(project.entities, table));
  const writersOf = (table: string) => formats.filter(({ load }) => load.table === table).map((each) => each.name);
  const starts = new Map(sources.map(({ table }) => [table, writersOf(table)]));
  const followed = followKey(project, graph, starts, columns);

  const touched = [...followed.places.map(({ table }) => table), ...followed.remaining.map(({ place }) => place)];
  const concerned = project.entities.filter(({ writes }) => writes.some((write) => touched.includes(write.name)));
  const takers = [...new Set(formats.map((format) => format.partOf ?? format.name))];
  const personal = formats.flatMap((format) =>
    format.columns
      .filter((column) => isPersonal(personalColumns(project, format.load.table), column.name))
      .flatMap((column) => [column.name, String(column.path ?? column.header ?? column.name)]),
  );
  const quarantines = new Set(
    project.entities.flatMap((each) =>
      each.kind === "format" && takers.includes(each.name) ? (each.quarantine?.table ?? []) : [],
    ),
  );
  const copies = concerned.flatMap(publishedCopy);
  const unsearched = tables.filter(
    ({ table }) => !starts.has(table) && hasPersonal(personalColumns(project, table)) && !name.includes("."),
  );
  return {
    request: {
      entity: name.includes(".") ? (sources[0]?.name ?? name) : entity.name,
      columns,
      salt,
      digests: digestsOf(keys),
      similar: digestsOf(folded),
      places: [
        ...[...quarantines].map((table) => ({ table, entities: [], action: "hold" as const, columns: [] })),
        ...followed.places,
      ],
      formats: takers,
      patterns: fileTakers(project.entities).map(({ files }) => compilePattern(files).regex),
      exported: entity.kind === "export" ? Object.fromEntries(sources.map(({ table }) => [table, entity.name])) : {},
      published: copies.filter(({ source }) => followed.places.some(({ table }) => table === source)),
      steps: [...new Set([entity.name, ...takers, ...concerned.map((each) => each.name)])],
      personal: [...new Set(personal.map((column) => column.toLowerCase()))],
    },
    remaining: [
      ...unsearched.map((each) =>
        remainder(each.table, `It has personal columns, but not this key. Erase from ${each.name} by its own.`),
      ),
      ...sources.flatMap((source) => otherValues(project, source, columns)),
      ...followed.remaining,
      ...copies
        .filter(({ source }) => followed.remaining.some(({ place }) => place === source))
        .map(({ warehouse, table, source }) => remainder(`${warehouse}.${table}`, `It is a copy of ${source}.`)),
      ...project.entities.flatMap((each) => [
        ...references(each, followed),
        ...inferredMembers(project, each, followed),
      ]),
    ],
  };
}

/** An address may change while the row's own key stays, and the rows from before the change are not found by it. */
function otherValues(project: Project, { table, keys, name }: SourceTable, columns: string[]): Remainder[] {
  const changing = columns.filter(
    (column) => isPersonal(personalColumns(project, table), column) && !keys.some((key) => sameName(key, column)),
  );
  if (keys.length === 0 || changing.length === 0) return [];
  const own = keys.join(" and ");
  const what = `Earlier or later rows with the same ${own} and another ${changing.join(" or ")} stay, and can be loaded again.`;
  return [remainder(table, `${what} If there may be any, erase from ${name} by ${own} too.`)];
}

/** A lookup that infers members has copied the key into a dimension which the erasure does not otherwise reach. */
function inferredMembers(project: Project, entity: Entity, { holders }: Followed): Remainder[] {
  const held = ("load" in entity && holders.get(entity.load.table)?.flat()) || [];
  return lookupsOf(entity).flatMap((lookup) => {
    const table = lookup.target?.load.table;
    if (lookup.missing !== "infer" || !table || holders.has(table)) return [];
    const copied = matchesOf(lookup)
      .flatMap((match) => Object.entries(match))
      .filter(
        ([theirs, own]) => held.includes(own.toLowerCase()) && isPersonal(personalColumns(project, table), theirs),
      );
    const what = `A member that ${entity.name} has inferred may have the key in ${copied.map(([theirs]) => theirs).join(", ")}.`;
    return copied.length > 0 ? remainder(table, `${what} Erase from the dimension's own source too.`) : [];
  });
}

function publishedCopy(entity: Entity): PublishedCopy[] {
  if (!("publish" in entity) || !entity.publish) return [];
  const { warehouse, columns = [], adopt, tenant_id = "", client_id = "", client_secret } = entity.publish;
  const table = destination(entity.load, entity.publish);
  const principal = client_secret && { principal: { tenant_id, client_id, secret: client_secret.secret } };
  return [{ entity: entity.name, source: entity.load.table, warehouse, table, columns, adopt, ...principal }];
}

/** A lookup or a check shows that a table names the person by a key that it has from another source. */
function references(entity: Entity, { holders }: Followed): Remainder[] {
  if (!("load" in entity) || holders.has(entity.load.table)) return [];
  const looked = lookupsOf(entity).flatMap((lookup) =>
    matchesOf(lookup).map((match) => ({ table: lookup.target?.load.table ?? "", match })),
  );
  const checked =
    "checks" in entity ? entity.checks.flatMap((check) => (check.rule === "references" ? check : [])) : [];
  const named = [...looked, ...checked].flatMap(({ table, match }) => {
    const own = (column: string) => Object.entries(match).find(([theirs]) => sameName(theirs, column))?.[1];
    return (holders.get(table) ?? []).filter((columns) => columns.every(own)).map((columns) => columns.map(own));
  });
  return [...new Set(named.map((columns) => columns.join(", ")))].map((columns) =>
    remainder(
      entity.load.table,
      `Rows that name the person in ${columns} come from another source, and stay. To remove them, erase from that.`,
    ),
  );
}
