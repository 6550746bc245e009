/** `add format`: a definition proposed from a sample file. */
import { basename, dirname, parse, resolve } from "node:path";
import { DEFAULT_FILE_TYPE, FILE_TYPES, type FileTypeName } from "../project/formats/file-types/index.ts";
import { describeSample, fileTypeOf, type SampleColumn, type SampleOptions, withoutGzip } from "./describe-sample.ts";
import { guessKey } from "./guess-key.ts";
import { type Draft, newEntityPath, type Proposal } from "./proposal.ts";
import { fileOf, inlineMap, list, review, scalar, snakeCase } from "./yaml-text.ts";

export interface FormatOptions extends SampleOptions {
  name?: string | undefined;
  /** Default: by the file's extension. */
  type?: FileTypeName | undefined;
}

const MAX_NAME_LENGTH = 60;
const DOUBTFUL_SETTINGS = {
  skip_rows: "every file must have as many lines above its header",
  skip_footer: "every file must have a footer of this length, or rows are lost",
  ragged: "a short row is filled with nulls",
  row_names: "the field without a heading is taken to be the first",
  thousands: "1,500 is taken for 1500",
};

type Column = SampleColumn & { name: string };

const CLOSING_MONTH =
  /(?<=\p{L})[-_ .]+(january|february|march|april|may|june|july|august|september|october|november|december)$/iu;

/** What stays the same from one delivery to the next: the name without a closing date, month or number. */
function stemOf(file: string): string {
  return parse(withoutGzip(file))
    .name.replace(/(?<=\p{L})[-_ .]+\d[\d\-_ .TZ]*$|(?<=\p{L})\d{6,}$/u, "")
    .replace(CLOSING_MONTH, "");
}

export async function proposeFormat(draft: Draft, file: string, options: FormatOptions = {}): Promise<Proposal> {
  const stem = stemOf(file);
  const name = options.name ?? snakeCase(stem);
  const path = newEntityPath(draft, "format", name);
  const type = options.type ?? fileTypeOf(file);
  const sample = await describeSample(file, type, options);
  const columns = nameColumns(sample.columns);
  const repeatsLater = async (key: number[]) =>
    sample.is_partial && type === "csv" && (await describeSample(file, type, options, key)).key_repeats_later;
  const keys = await keysOf(columns, repeatsLater);
  const count = columns[0]?.values.length;
  const rows = `${sample.is_partial ? "the first " : ""}${count} ${count === 1 ? "row" : "rows"}`;
  const text = fileOf(
    review(`proposed from ${rows} of ${basename(file)}. Check the types and the key, then remove these marks.`),
    !basename(file).startsWith(name) && `files: ${scalar(`landing/${stem.replace(/[*?[\]{}]/g, "?")}*`)}`,
    type !== DEFAULT_FILE_TYPE && `type: ${type}`,
    keys.length > 0
      ? review("unique in the sample; a later row with the same key replaces the earlier", `keys: ${list(keys)}`)
      : review(
          "no likely key, so every file adds its rows. Or write keys: [...] to merge, or load: replace",
          "load: append",
        ),
    Object.keys(sample.settings).length > 0 &&
      review(doubtOfSettings(sample.settings), `${type}: ${inlineMap(sample.settings)}`),
    sample.ignores_extra_columns &&
      review("a column has values but no name, and is not loaded", "extra_columns: ignore"),
    "columns:",
    ...columns.map((column) => columnLine(column, type)),
  );
  const notes = [...sample.notes];
  if (columns.some(({ header }) => /^(?!\.$)[\d.,:/ -]+$/.test(header ?? ""))) {
    notes.unshift("The first line looks like a row. If it is one, add the format again with --no-header.");
  }
  const hasLanded = dirname(resolve(file)) === resolve(draft.root, "files/landing");
  return {
    files: { [`${path}.yml`]: text },
    notes,
    next: [
      ...(hasLanded ? [] : ["Put the file in the landing folder (locally, files/landing/)"]),
      `lakewright run -s ${name}`,
    ],
  };
}

/** Below the rows that were sampled, single columns have been checked. A pair takes another reading. */
async function keysOf(columns: Column[], repeatsLater: (key: number[]) => Promise<boolean>): Promise<string[]> {
  const keys = guessKey(
    columns.map(({ name, guess, values, repeats_later }) => ({
      name,
      type: guess.type,
      values: repeats_later ? values.map(() => null) : values,
    })),
  );
  const positions = keys.map((key) => columns.findIndex(({ name }) => name === key));
  return keys.length > 1 && (await repeatsLater(positions)) ? [] : keys;
}

function doubtOfSettings(settings: object): string {
  return Object.entries(DOUBTFUL_SETTINGS)
    .flatMap(([key, doubt]) => (key in settings ? [doubt] : []))
    .join("; ");
}

function nameColumns(columns: SampleColumn[]): Column[] {
  const taken = new Set<string>();
  return columns.map((column, index) => {
    const base = shortened(snakeCase(column.header ?? "").replace(/^\d/, "column_$&")) || `column_${index + 1}`;
    let name = base;
    for (let count = 2; taken.has(name); count++) name = `${base}_${count}`;
    taken.add(name);
    return { ...column, name };
  });
}

/** At the end of a word, where there is one. */
function shortened(name: string): string {
  return name.length > MAX_NAME_LENGTH ? name.slice(0, MAX_NAME_LENGTH + 1).replace(/_[^_]*$|.$/, "") : name;
}

function columnLine({ name, header, optional, options, guess }: Column, fileType: FileTypeName): string {
  const { type, format, century_from, null_values, fraction, doubt } = guess;
  const isPath = FILE_TYPES[fileType].isNested && /[./@]/.test(header ?? "");
  const more = {
    [isPath ? "path" : "header"]: header && header.toLowerCase() !== name ? header : undefined,
    ...options,
    format: format ?? undefined,
    century_from: century_from ?? undefined,
    null_values: null_values ?? undefined,
    fraction: fraction ?? undefined,
    optional: optional || undefined,
  };
  const isPlain = Object.values(more).every((value) => value === undefined);
  return review(doubt ?? undefined, `  ${scalar(name)}: ${isPlain ? type : inlineMap({ type, ...more })}`);
}
