/** The personal columns of each table: those that are marked, and those downstream that may hold their values. */
import { lakeName } from "../exports/tables.ts";
import type { Entity } from "../kinds/index.ts";
import type { Project } from "../load-project.ts";
import { filledBy, lookupsOf, matchesOf } from "../models/lookups.ts";
import type { Query } from "../sql/parse-query.ts";
import { expansionsOf } from "../sql/read-sql.ts";
import {
  ALL_PERSONAL,
  hasPersonal,
  isPersonal,
  NOTHING_PERSONAL,
  type PersonalSet,
  unionOf,
  without,
} from "./personal-set.ts";
import { throughSql } from "./through-sql.ts";

/** By `schema.table`. An export's pattern ends in `*`. */
type ByTable = Map<string, PersonalSet>;

const KNOWN = new WeakMap<Project, ByTable>();

/** The columns that an entity's own definition marks, by their names in the lake. `table` picks one of an export's. */
function markedColumns(entity: Entity, table?: string): string[] {
  if ("parts" in entity) return [];
  if (entity.kind !== "export") return marks(entity, true);
  return entity.tables
    .filter((exported) => table === undefined || standsFor(exported.table, table))
    .flatMap((exported) => (exported.personal ?? []).map((name) => lakeName(exported, name)));
}

/** Of a table, as `schema.table`. Below a `SELECT *` it may name columns that the table does not have. */
export const personalColumns = (project: Project, table: string): PersonalSet => inTable(followMarks(project), table);

/** What an entity's step masks. Undefined where it neither reads nor writes anything personal. */
export function personalOfStep(project: Project, entity: Entity): PersonalSet | undefined {
  const known = followMarks(project);
  const writers: Entity[] = "parts" in entity ? entity.parts : [entity];
  const tables = writers.flatMap((writer) =>
    "load" in writer ? writer.load.table : writer.writes.map(({ name }) => name),
  );
  const own = unionOf(...tables.map((table) => inTable(known, table)));
  const reads = writers.flatMap((writer) => writer.reads);
  if (!hasPersonal(own) && !reads.some(({ name }) => touchesPersonal(project, name))) return undefined;
  // A source's errors and watermarks use its own names for the columns.
  const atSource = entity.kind === "export" ? entity.tables.flatMap(({ personal = [] }) => personal) : [];
  const found = writers.flatMap((writer) => ("checks" in writer ? writer.checks : []));
  const queried = found.flatMap((check) => (check.rule === "no_rows" ? fromQuery(check.query, known) : []));
  return unionOf(own, ...queried, { columns: [...atSource, ...namesOfMembers(entity, known)] });
}

/** Whether an error in reading a table can quote a personal value. A view's SQL runs when it is read. */
export function touchesPersonal(project: Project, table: string): boolean {
  const known = followMarks(project);
  if (known.size === 0) return false;
  const reached = new Set([table]);
  for (const name of reached) {
    if (hasPersonal(inTable(known, name))) return true;
    for (const entity of project.entities.filter((other) => mayMakeView(other, name)))
      for (const read of entity.reads) reached.add(read.name);
  }
  return false;
}

function mayMakeView(entity: Entity, table: string): boolean {
  if (!("stage" in entity)) return false;
  const isView = entity.kind === "table" && Boolean(entity.isView);
  return standsFor(entity.source, table) ? entity.stage.form !== "none" : isView && standsFor(entity.load.table, table);
}

/** A lookup's error names the members that fit by the dimension's own columns. */
function namesOfMembers(entity: Entity, known: ByTable): string[] {
  return lookupsOf(entity).flatMap(({ target }) => {
    if (!target) return [];
    const names = [...target.load.keys, ...(target.history ? [target.history.from] : [])];
    return names.filter((name) => isPersonal(inTable(known, target.load.table), name));
  });
}

const marks = ({ personal = {} }: Entity, wanted: boolean): string[] =>
  Object.keys(personal).filter((name) => personal[name] === wanted);

/** A name with no schema, or with a catalog, may be that of a table of the project. */
function standsFor(written: string, name: string): boolean {
  const length = Math.min(2, name.split(".").length);
  const [own = "", other = ""] = [written, name].map((text) => text.split(".").slice(-length).join("."));
  return own.endsWith("*") ? other.startsWith(own.slice(0, -1)) : own === other;
}

const inTable = (known: ByTable, name: string): PersonalSet =>
  unionOf(...[...known].flatMap(([table, set]) => (standsFor(table, name) ? [set] : [])));

/** Goes round until nothing is added, as a check or an inferred member leads against the graph. */
function followMarks(project: Project): ByTable {
  const known: ByTable = KNOWN.get(project) ?? new Map();
  if (KNOWN.has(project)) return known;
  KNOWN.set(project, known);
  for (let grows = project.entities.some((entity) => markedColumns(entity).length > 0); grows; ) {
    grows = false;
    for (const [table, found] of project.entities.flatMap((entity) => brought(entity, project, known))) {
      const before = known.get(table) ?? NOTHING_PERSONAL;
      const after = unionOf(before, found);
      if (JSON.stringify(after) === JSON.stringify(before)) continue;
      known.set(table, after);
      grows = true;
    }
  }
  return known;
}

/** What an entity brings to each table that it writes. */
function brought(entity: Entity, project: Project, known: ByTable): [string, PersonalSet][] {
  if (entity.kind === "export")
    return entity.tables.map(({ table }) => [table, { columns: markedColumns(entity, table) }]);
  if ("parts" in entity) return [];
  const { load } = entity;
  const inputs = [fromStage(entity, project, known), fromLookups(entity, known), { columns: marks(entity, true) }];
  const staged = without(unionOf(...inputs), marks(entity, false));
  const cleared = without(unionOf(staged, { columns: datedBy(entity, staged) }), marks(entity, false));
  const earlier = Object.entries(load.changes?.was ?? {}).flatMap(([name, was]) =>
    isPersonal(cleared, name) ? was : [],
  );
  const own = unionOf(cleared, { columns: earlier });
  const tables: [string, PersonalSet][] = [[load.table, own]];
  if ("source" in entity && entity.writes.some(({ name }) => name === entity.source)) tables.push([entity.source, own]);
  if ("quarantine" in entity && entity.quarantine && hasPersonal(own))
    tables.push([entity.quarantine.table, ALL_PERSONAL]);
  for (const lookup of lookupsOf(entity)) {
    const { missing, target } = lookup;
    const pairs = matchesOf(lookup).flatMap((match) => Object.entries(match));
    const columns = pairs.flatMap(([key, column]) => (isPersonal(own, column) ? key : []));
    if (missing === "infer" && target)
      tables.push([
        target.load.table,
        without({ columns: columns.map((name) => name.toLowerCase()) }, marks(target, false)),
      ]);
  }
  return tables;
}

function fromStage(entity: Entity, { entities, graph }: Project, known: ByTable): PersonalSet {
  if (!("stage" in entity)) return NOTHING_PERSONAL;
  const { stage } = entity;
  const inTables = (tables: { name: string }[]) => unionOf(...tables.map(({ name }) => inTable(known, name)));
  if (stage.form === "none") return inTable(known, entity.source);
  if (stage.form === "notebook") {
    const needed = entities.filter(({ name }) => graph[entity.name]?.needs.includes(name));
    return hasPersonal(inTables(needed.flatMap(({ writes }) => writes))) ? ALL_PERSONAL : NOTHING_PERSONAL;
  }
  const selected = unionOf(...expansionsOf(stage).map(({ query }) => fromQuery(query, known)));
  // CREATE VIEW name (a, b) gives the columns other names, by position.
  return hasPersonal(selected) && stage.clauses.startsWith("(") ? ALL_PERSONAL : selected;
}

function fromQuery(query: Query, known: ByTable): PersonalSet {
  if (!query.readsOnlyTables) return known.size > 0 ? ALL_PERSONAL : NOTHING_PERSONAL;
  return throughSql(query, unionOf(...query.reads.map(({ name }) => inTable(known, name))));
}

/** The columns that spell a personal date again: a calendar's key and columns, and a version's start and end. */
function datedBy(entity: Entity, staged: PersonalSet): string[] {
  const days = lookupsOf(entity).filter(({ target }) => target?.calendar);
  const personalDays = days.filter((lookup) =>
    matchesOf(lookup).some((match) => Object.values(match).some((name) => isPersonal(staged, name))),
  );
  const history = entity.kind === "dimension" ? entity.history : undefined;
  const isDated = history?.effectiveFrom && isPersonal(staged, history.effectiveFrom);
  return [...personalDays.flatMap(filledBy), ...(isDated ? [history.from, history.to] : [])];
}

/** A column that is matched with a personal one holds the same values, and so does one that is carried. */
function fromLookups(entity: Entity, known: ByTable): PersonalSet {
  const columns = lookupsOf(entity).flatMap((lookup) => {
    const theirs = inTable(known, lookup.target?.load.table ?? "");
    const pairs = [...matchesOf(lookup), lookup.carry].flatMap((paired) => Object.entries(paired));
    return pairs.flatMap(([their, own]) => (isPersonal(theirs, their) ? own : []));
  });
  return { columns };
}
