/** Follows a person from the source tables through the column graph, and decides what becomes of each table. */
import type { ErasurePlace, Remainder } from "../contract/erasures.ts";
import type { DimensionEntity } from "../project/kinds/dimension.ts";
import type { Entity } from "../project/kinds/index.ts";
import type { Project } from "../project/load-project.ts";
import { lookupsOf } from "../project/models/lookups.ts";
import { personalColumns } from "../project/personal/personal-columns.ts";
import { isPersonal } from "../project/personal/personal-set.ts";
import { type ColumnGraph, type Edge, type GraphTable, supplies } from "../verify/lineage/graph.ts";
import { sameName } from "./sources.ts";

type Made = Pick<GraphTable, "table" | "columns">;
type Members = NonNullable<ErasurePlace["through"]>;

/** What a column holds of the person once the tables above it have been dealt with. */
interface Trace {
  /** A copy of the key's column at this position, or of the surrogate key of these members. */
  key?: number | Members | undefined;
  /** rows: it comes from rows that are deleted. blank: from values that are blanked. stays: from ones that remain. */
  fate?: "rows" | "blank" | "stays" | undefined;
}

/** By column, in lower case. `*` stands for any column that is not known. */
type Traces = Map<string, Trace>;

export interface Followed {
  /** Each after those that it is made from. */
  places: ErasurePlace[];
  remaining: Remainder[];
  /** For each table that has the key, the columns that hold it, in the key's order. */
  holders: Map<string, string[][]>;
}

const lower = (names: (string | undefined)[]): string[] => names.flatMap((name) => name?.toLowerCase() ?? []);

const areSame = (columns: string[], keys: string[]): boolean =>
  columns.length === keys.length && lower(keys).every((key) => columns.includes(key));

export const remainder = (place: string, what: string): Remainder => ({ place, kind: "data", what, until: null });

/** `sources` has, for each table in which the erasure starts, the entities that load it. */
export function followKey(
  project: Project,
  graph: ColumnGraph,
  sources: Map<string, string[]>,
  key: string[],
): Followed {
  const walk = new Walk(project, graph, lower(key));
  for (const [table, entities] of sources) walk.start(table, entities);
  for (const { writes } of project.entities) for (const { name } of writes.toReversed()) walk.tracesOf(name);
  return walk.followed;
}

class Walk {
  readonly followed: Followed = { places: [], remaining: [], holders: new Map() };
  readonly #traces = new Map<string, Traces>();
  readonly #project: Project;
  readonly #graph: ColumnGraph;
  readonly #key: string[];
  /** By the key's position, whether that column is itself personal. */
  readonly #isKeyPersonal: boolean[] = [];

  constructor(project: Project, graph: ColumnGraph, key: string[]) {
    [this.#project, this.#graph, this.#key] = [project, graph, key];
  }

  start(table: string, entities: string[]): void {
    const keys = this.#key.map((name, key): [string, Trace] => [name, { key, fate: "rows" }]);
    this.#traces.set(table, new Map([["*", { fate: "rows" }], ...keys]));
    this.followed.places.push({ table, entities, action: "delete", columns: this.#key, guards: true });
    this.followed.holders.set(table, [this.#key]);
    for (const [at, name] of this.#key.entries())
      this.#isKeyPersonal[at] ||= isPersonal(personalColumns(this.#project, table), name);
  }

  tracesOf(table: string): Traces {
    const known = this.#traces.get(table);
    if (known) return known;
    this.#traces.set(table, new Map()); // a table may read itself
    const entity = this.#project.entities.find(({ writes }) => writes.some(({ name }) => name === table));
    const columns = this.#graph.tables.find((each) => each.table === table)?.columns ?? null;
    if (entity && "stage" in entity) this.#traces.set(table, this.#settle({ table, columns }, entity));
    else if (entity?.kind === "format" && entity.quarantine?.table === table) {
      const loaded = ("parts" in entity ? entity.parts : [entity]).map(({ load }) => this.tracesOf(load.table));
      if (loaded.some((traces) => traces.size > 0)) this.#traces.set(table, new Map([["*", { fate: "rows" }]]));
    }
    return this.#traces.get(table) as Traces;
  }

  #traceOf({ table, column }: Edge["from"]): Trace {
    const traces = this.tracesOf(table);
    return traces.get(column.toLowerCase()) ?? traces.get("*") ?? {};
  }

  /** A column holds the key only if all that supplies it does. In a union with other ids, the same value is another's. */
  #arriving({ table }: Made, entity: Entity): Traces {
    const feeds = new Map<string, Edge[]>();
    for (const edge of this.#graph.edges) {
      const { from, to, how } = edge;
      if (to.table !== table || !to.column || !supplies(how) || edge.entity !== entity.name || from.table === table)
        continue;
      feeds.set(to.column.toLowerCase(), [...(feeds.get(to.column.toLowerCase()) ?? []), edge]);
    }
    const traces: Traces = new Map();
    for (const [column, edges] of feeds) {
      const from = edges.map((edge) => this.#traceOf(edge.from));
      const isCopy = edges.every(({ how, from, to }) => how === "copy" && !from.field && !to.field);
      const key = isCopy && from.every((each) => each.key === from[0]?.key) ? from[0]?.key : undefined;
      traces.set(column, { key, fate: worstFate(from) });
    }
    // What a notebook stages is no better known than the table that is loaded from it.
    const hidden = "stage" in entity && entity.stage.form === "notebook" ? entity.load.table : table;
    const unseen = this.#graph.unknown.flatMap((each) => (each.table === hidden && !each.condition ? each.reads : []));
    const fate = worstFate(unseen.flatMap((name) => [...this.tracesOf(name).values()]));
    return fate ? traces.set("*", { fate }) : traces;
  }

  #settle(found: Made, entity: Extract<Entity, { stage: unknown }>): Traces {
    const { table } = found;
    const traces = this.#arriving(found, entity);
    const isStage = table !== entity.load.table;
    if (isStage ? entity.stage.form === "view" : "isView" in entity && entity.isView) return traces;

    const place = { table, entities: [entity.name] };
    const keyed = this.#keyColumns(traces);
    if (keyed.length > 0) this.followed.holders.set(table, keyed);
    if (keyed.length > 0 && !isStage && entity.kind === "dimension" && entity.surrogateKey)
      return this.#blankMembers(found, entity, traces, keyed);
    const ofDeleted = keyed.filter((columns) => columns.some((name) => traces.get(name)?.fate === "rows"));
    if (ofDeleted.length > 0) {
      const own = isStage ? undefined : ofDeleted.find((columns) => areSame(columns, entity.load.keys));
      for (const columns of own ? [own] : ofDeleted) this.followed.places.push({ ...place, action: "delete", columns });
      // Beside the row's own key, another copy names someone that it only refers to, such as a manager.
      const referring = [...new Set(ofDeleted.flat())].filter((name) => own && !own.includes(name));
      if (referring.length === 0) return traces;
      const what = `Rows with the key in ${referring.join(", ")} are other people's, and stay with what they say of the person.`;
      if (isRebuiltByRun(entity)) this.followed.places.push({ ...place, action: "rebuild", columns: [] });
      else this.followed.remaining.push(remainder(table, what));
      return traces;
    }

    const fixed = isStage ? [] : lower([...entity.load.keys, ...entity.load.replaceBy]);
    const open = [...traces].filter(([, { fate }]) => fate).map(([name]) => name);
    const blankable = open.filter((name) => traces.get(name)?.fate === "blank" && name !== "*");
    const blanks = this.#blanksBelowDimension(entity, traces, keyed, blankable, fixed);
    this.followed.places.push(...blanks.map((blank) => ({ ...place, ...blank })));
    const done = blanks.flatMap(({ blank, disguise = [] }) => [...(blank?.columns ?? []), ...disguise]);
    const left = open.filter((name) => !done.includes(name));
    if (left.length === 0) return traces;
    if (
      (isStage ? entity.load.mode !== "append" : isRebuiltByRun(entity)) &&
      left.every((name) => traces.get(name)?.fate !== "stays")
    ) {
      this.followed.places.push({ ...place, action: "rebuild", columns: [] });
      return traces;
    }
    this.followed.remaining.push(remainder(table, this.#whyLeft(entity, left, traces)));
    for (const name of left) traces.set(name, { fate: "stays" });
    return traces;
  }

  /** Each choice of a column for each of the key's. */
  #keyColumns(traces: Traces): string[][] {
    const holding = (at: number) => [...traces].filter(([, { key }]) => key === at).map(([name]) => name);
    return this.#key.reduce<string[][]>(
      (starts, _, at) => starts.flatMap((start) => holding(at).map((name) => [...start, name])),
      [[]],
    );
  }

  #blankMembers(found: Made, entity: DimensionEntity, traces: Traces, keyed: string[][]): Traces {
    const { load, history, lookups, name } = entity;
    const { table } = found;
    const [personal, keys] = [personalColumns(this.#project, table), lower(load.keys)];
    const dating = [history?.from, history?.to, history?.current, history?.effectiveFrom, "_seen"];
    const own = lower([entity.surrogateKey, "is_inferred", ...dating, ...lookups.map(({ column }) => column)]);
    const keep = [...own, ...keys, ...lower(load.orderBy)];
    const isMember = (columns: string[]) => areSame(columns, keys);
    // Beside the member's own key, another copy names someone that the row only refers to.
    const columns = keyed.find(isMember) ?? (keyed[0] as string[]);
    for (const other of keyed.filter((each) => each !== columns))
      this.followed.remaining.push(remainder(table, `Rows with the key in ${other.join(", ")} are other members'.`));
    const disguise = [
      ...columns.filter((_, at) => this.#isKeyPersonal[at]),
      ...keys.filter((column) => personal.columns.includes(column) && !columns.includes(column)),
    ];
    const blank = { columns: personal.columns, ...(personal.allBut && { all_but: personal.allBut }) };
    const guards = isMember(columns);
    this.followed.places.push({ table, entities: [name], action: "blank", columns, blank, keep, disguise, guards });

    const isBlanked = (column: string) =>
      disguise.includes(column) || (isPersonal(personal, column) && ![...keep, ...columns].includes(column));
    const names = lower(found.columns?.map((column) => column.name) ?? [...traces.keys()]);
    if (!names.some(isBlanked))
      this.followed.remaining.push(remainder(table, "No column is marked `personal`, so the rows stay as they are."));
    if (history && !guards)
      this.followed.remaining.push(remainder(table, `Versions with another ${columns.join(", ")} stay as they are.`));
    const below: Traces = new Map();
    for (const column of names) {
      const at = columns.indexOf(column);
      below.set(column, { key: at < 0 ? undefined : at, fate: isBlanked(column) ? "blank" : undefined });
    }
    const members = { table, columns, surrogate_key: entity.surrogateKey as string };
    return below.set(members.surrogate_key.toLowerCase(), { key: members });
  }

  /** What a lookup carries goes by that lookup's key. Other values are blanked only if one column says whose they are. */
  #blanksBelowDimension(entity: Entity, traces: Traces, keyed: string[][], blankable: string[], fixed: string[]) {
    const blanks: Omit<ErasurePlace, "table" | "entities">[] = [];
    let open = blankable;
    const add = (columns: string[], wanted: string[], through?: Members) => {
      const disguise = wanted.filter((name) => typeof traces.get(name)?.key === "number");
      const names = wanted.filter((name) => !disguise.includes(name) && !fixed.includes(name));
      if (names.length + disguise.length === 0) return;
      blanks.push({ action: "blank", columns, blank: { columns: names }, disguise, ...(through && { through }) });
      open = open.filter((name) => !wanted.includes(name));
    };
    const membersIn = (column: string) => {
      const key = traces.get(column.toLowerCase())?.key;
      return typeof key === "object" ? key : undefined;
    };
    for (const { column, carry } of lookupsOf(entity)) {
      const carried = open.filter((name) => Object.values(carry).some((own) => sameName(own, name)));
      if (membersIn(column)) add(lower([column]), carried, membersIn(column));
    }
    const surrogates = [...traces.keys()].filter(membersIn);
    if (keyed.length === 1) add(keyed[0] as string[], open);
    else if (keyed.length === 0 && surrogates.length === 1) add(surrogates, open, membersIn(surrogates[0] as string));
    return blanks;
  }

  #whyLeft(entity: Entity, left: string[], traces: Traces): string {
    const unseen = this.#graph.unknown.find((each) => each.entity === entity.name && !each.condition);
    const named = left.filter((name) => name !== "*");
    const cause = left.some((name) => traces.get(name)?.fate === "stays")
      ? "It is made from a table in which the person remains"
      : unseen || named.length === 0
        ? `Its columns cannot be followed (${unseen?.reason ?? "its stage cannot be seen"}), and it keeps earlier rows`
        : `It keeps earlier rows, and has ${named.join(", ")} from the person's rows without their key`;
    return `${cause}. Delete the person's rows yourself, or use \`run -s ${entity.name} --full-refresh\`.`;
  }
}

const worstFate = (traces: Trace[]): Trace["fate"] =>
  (["stays", "rows", "blank"] as const).find((fate) => traces.some((each) => each.fate === fate));

/** Whether an ordinary run leaves nothing of its earlier rows. */
function isRebuiltByRun(entity: Extract<Entity, { stage: unknown }>): boolean {
  const { mode, deletes, onUpdate } = entity.load;
  return mode === "replace" || (deletes === "missing" && !onUpdate && !("history" in entity && entity.history));
}
