/** The edges that an entity's keys state, with no SQL to analyse. */
import type { DimensionEntity } from "../../project/kinds/dimension.ts";
import type { Entity } from "../../project/kinds/index.ts";
import { CALENDAR_KEYS } from "../../project/models/calendar.ts";
import type { Check } from "../../project/models/checks.ts";
import { isByKey, type Lookup, lookupsOf, matchesOf } from "../../project/models/lookups.ts";
import { hasName } from "../../project/models/names.ts";
import { expansionsOf } from "../../project/sql/read-sql.ts";
import type { Column } from "../deep/scratch-catalog.ts";
import { addedColumns } from "../deep/table-columns.ts";
import type { Edge, Supply, Use } from "./graph.ts";

/** An entity that loads one table. */
export type Loader = Extract<Entity, { load: unknown }>;

export type Hop = Omit<Edge, "entity">;

export const hops = (table: string, columns: string[], how: Supply | Use, to: Edge["to"] = { table }): Hop[] =>
  columns.map((column) => ({ from: { table, column }, to, how }));

/** `columns` are those of its table, where they are known. */
export function definedEdges(entity: Loader, columns: Column[] | null): Hop[] {
  const { load, tableProperties, checks } = entity;
  const { table } = load;
  return [
    ...hops(table, [...load.keys, ...load.replaceBy], "key"),
    ...hops(table, [...load.orderBy, ...(entity.kind === "format" ? entity.fileOrder : [])], "order"),
    ...hops(table, [...tableProperties.clusterBy, ...tableProperties.partitionBy], "layout"),
    ...hops(table, watermarksOf(entity), "watermark"),
    ...checks.flatMap((check) => checkEdges(check, table)),
    ...lookupsOf(entity).flatMap((lookup) => lookupEdges(lookup, table)),
    ...(entity.kind === "dimension" ? memberEdges(entity, columns ?? []) : []),
  ];
}

function watermarksOf(entity: Loader): string[] {
  if (!("stage" in entity && "query" in entity.stage)) return [];
  return expansionsOf(entity.stage).flatMap(({ query }) =>
    query.parts.flatMap((part) => (part.type === "value" && part.of.type === "watermark" ? part.of.column : [])),
  );
}

function checkEdges(check: Check, table: string): Hop[] {
  if (check.rule === "references")
    return [
      ...hops(table, Object.values(check.match), "check"),
      ...hops(check.table, Object.keys(check.match), "check", { table }),
    ];
  return hops(table, "column" in check ? [check.column] : "columns" in check ? check.columns : [], "check");
}

function lookupEdges(lookup: Lookup, table: string): Hop[] {
  const { column, target, asOf, carry, missing } = lookup;
  if (!target) return [];
  const [theirs, key, matches] = [target.load.table, { table, column }, matchesOf(lookup)];
  const dating = target.history ? [target.history.from, target.history.to] : [];
  const inferring = missing === "infer" ? matches.filter((match) => isByKey(match, target)) : [];
  return [
    ...hops(theirs, [target.surrogateKey ?? CALENDAR_KEYS[0]], "copy", key),
    ...hops(table, [...matches.flatMap(Object.values), ...(asOf ? [asOf] : [])], "lookup", key),
    ...hops(theirs, [...matches.flatMap(Object.keys), ...dating], "lookup", key),
    ...Object.entries(carry).flatMap(([their, own]) => [
      ...hops(theirs, [their], "copy", { table, column: own }),
      ...hops(table, [column], "lookup", { table, column: own }),
    ]),
    ...inferring
      .flatMap(Object.entries)
      .flatMap(([their, own]) => hops(table, [own], "copy", { table: theirs, column: their })),
  ];
}

function memberEdges(dimension: DimensionEntity, columns: Column[]): Hop[] {
  const { load, surrogateKey, history } = dimension;
  const { table, keys } = load;
  const keying = surrogateKey ? hops(table, keys, "key", { table, column: surrogateKey }) : [];
  if (!history) return keying;
  const dating = history.effectiveFrom ? [history.effectiveFrom] : [];
  const untracked = [...keys, ...dating, ...addedColumns(dimension).map(({ name }) => name)];
  const tracked =
    history.tracked === "all" ? columns.flatMap(({ name }) => (hasName(untracked, name) ? [] : name)) : history.tracked;
  return [
    ...keying,
    ...hops(table, [...tracked, ...dating], "history"),
    ...[history.from, history.to].flatMap((column) => hops(table, dating, "computed", { table, column })),
  ];
}
