/** `add dimension` and `add fact`: a definition and a stage that read an existing table. */
import { UsageError } from "../errors.ts";
import { sqlName } from "../generator/stage-sql.ts";
import { suggest } from "../project/diagnostics.ts";
import type { DimensionEntity } from "../project/kinds/dimension.ts";
import { hasName } from "../project/models/names.ts";
import type { ExistingTable } from "./existing-table.ts";
import { SOUNDS_LIKE_KEY } from "./guess-key.ts";
import { type Draft, newEntityPath, type Proposal } from "./proposal.ts";
import { comment, fileOf, inlineMap, list, review, scalar, snakeCase } from "./yaml-text.ts";

export interface ModelOptions {
  name?: string | undefined;
  keys?: string[] | undefined;
  /** For a dimension: its type 2 columns, or ["all"]. */
  history?: string[] | undefined;
}

/** Bare, these would be read as SQL and not as a column. */
const SQL_WORDS = /^(all|case|current_\w+|distinct|false|from|null|select|session_user|true|user)$/i;

const nounOf = (name: string) => snakeCase(name.replace(/.*\./, "")).replace(/^(dim|fact)_/, "");

export function proposeDimension(draft: Draft, table: ExistingTable, options: ModelOptions = {}): Proposal {
  const name = options.name ?? `dim_${nounOf(table.name)}`;
  const names = table.columns.map((column) => column.name);
  const guessed = [names.find((column) => SOUNDS_LIKE_KEY.test(snakeCase(column))) ?? names[0] ?? ""];
  const known = options.keys ? spelt(options.keys, table) : table.keys;
  const tracked = options.history?.join() === "all" ? "all" : options.history && list(spelt(options.history, table));
  return withStage(draft, "dimension", name, table, [
    known.length > 0 ? `keys: ${list(known)}` : review("guessed from the column's name", `keys: ${list(guessed)}`),
    `surrogate_key: ${scalar(unusedName(`${nounOf(name)}_key`, names))}`,
    tracked
      ? `history: ${tracked}`
      : comment("history: all  # or a list of columns, to keep a version for each change"),
  ]);
}

export function proposeFact(draft: Draft, table: ExistingTable, options: ModelOptions = {}): Proposal {
  const name = options.name ?? `fact_${nounOf(table.name)}`;
  const keys = options.keys ? spelt(options.keys, table) : table.keys;
  const taken = table.columns.map((column) => column.name);
  const time = table.columns.find(({ type }) => /^(date|timestamp)/.test(type))?.name;
  const lookups = draft.entities.flatMap((dimension) => {
    if (dimension.kind !== "dimension" || dimension.load.table === table.name) return [];
    return matchesOf(dimension, table).flatMap(({ column, match }) => {
      taken.push(unusedName(column, taken));
      const asOf = dimension.history && time;
      return [
        `  ${scalar(taken.at(-1) ?? column)}:`,
        `    dimension: ${scalar(dimension.name)}`,
        `    match: ${inlineMap(match)}`,
        ...(asOf ? [review("the time of the event, which picks the version", `    as_of: ${scalar(asOf)}`)] : []),
      ];
    });
  });
  return withStage(draft, "fact", name, table, [
    keys.length > 0
      ? `keys: ${list(keys)}`
      : review("each run rewrites the table; write keys: [...] instead to merge", "load: replace"),
    lookups.length > 0
      ? review("matched by the columns' names", "lookups:")
      : comment("lookups: no dimension's keys were found among the columns"),
    ...lookups,
  ]);
}

/** The ways in which a table's columns seem to point at a dimension. */
function matchesOf(
  dimension: DimensionEntity,
  { columns }: ExistingTable,
): { column: string; match: Record<string, string> }[] {
  if (dimension.calendar) {
    const days = columns.filter(({ type }) => type === "date");
    return days.map(({ name }) => ({ column: `${snakeCase(name)}_key`, match: { date: name } }));
  }
  const noun = nounOf(dimension.name);
  const pairs = dimension.load.keys.flatMap((key): [string, string][] => {
    const word = snakeCase(key);
    // A bare id or code is each table's own.
    const spellings = [
      `${noun}_${word}`,
      `${noun.replace(/s$/, "")}_${word}`,
      ...(/^(id|key|code|number|name)$/.test(word) ? [] : [word]),
    ];
    const found = spellings.flatMap((spelling) => columns.filter(({ name }) => snakeCase(name) === spelling))[0];
    return found ? [[key, found.name]] : [];
  });
  const column = dimension.surrogateKey;
  return column && pairs.length === dimension.load.keys.length ? [{ column, match: Object.fromEntries(pairs) }] : [];
}

function withStage(draft: Draft, kind: string, name: string, table: ExistingTable, lines: string[]): Proposal {
  const path = newEntityPath(draft, kind, name);
  const columns = table.columns.map(
    (column) => `  ${SQL_WORDS.test(column.name) ? `\`${column.name}\`` : sqlName(column.name)}`,
  );
  const files = {
    [`${path}.yml`]: fileOf(review(`proposed from ${table.name}. Its rows come from ${name}.sql.`), ...lines),
    [`${path}.sql`]: fileOf("SELECT", columns.join(",\n"), `FROM ${table.name}`),
  };
  return { files, notes: [], next: [`lakewright run -s +${name}`] };
}

/** As the table spells them. */
function spelt(given: string[], { name, columns }: ExistingTable): string[] {
  const names = columns.map((column) => column.name);
  return given.map((column) => {
    const found = names.find((other) => hasName([column], other));
    if (found) return found;
    throw new UsageError(`${name} has no column "${column}"`, suggest(column, names, "columns"));
  });
}

function unusedName(wish: string, taken: string[]): string {
  let name = hasName(taken, wish) ? wish.replace(/(_key)?$/, "_sk") : wish;
  for (let count = 2; hasName(taken, name); count++) name = `${wish}_${count}`;
  return name;
}
