/** `add format`: a definition proposed from a sample file. */
import { basename, parse } from "node:path";
import { type Draft, newEntityPath, type Proposal } from "./proposal.ts";
import { guessKey } from "./sample/guess-key.ts";
import { guessType, type TypeGuess } from "./sample/guess-type.ts";
import { readSample, type Sample, type SampleColumn, type SampleOptions } from "./sample/read-sample.ts";
import { fileOf, inlineMap, list, review, scalar, snakeCase } from "./yaml-text.ts";

export interface FormatOptions extends SampleOptions {
  name?: string | undefined;
}

type Column = SampleColumn & TypeGuess & { name: string };

export async function proposeFormat(draft: Draft, file: string, options: FormatOptions = {}): Promise<Proposal> {
  // What stays the same from one delivery to the next: the name without a closing date or number.
  const stem = parse(file).name.replace(/(?<=\p{L})[-_ .]+\d[\d\-_ .TZ]*$|(?<=\p{L})\d{6,}$/u, "");
  const name = options.name ?? snakeCase(stem);
  const path = newEntityPath(draft, "format", name);
  const sample = await readSample(file, options);
  const decimal = decimalMark(sample);
  const columns = nameColumns(sample.columns).map((column) => ({ ...column, ...columnType(column, decimal) }));
  const keys = guessKey(columns);
  const csv = {
    delimiter: sample.delimiter === "," ? undefined : sample.delimiter,
    decimal: decimal === "." ? undefined : decimal,
    encoding: options.encoding,
    header: options.header === false ? false : undefined,
  };
  const rows = `${sample.partial ? "the first " : ""}${sample.rows} ${sample.rows === 1 ? "row" : "rows"}`;
  const text = fileOf(
    review(`proposed from ${rows} of ${basename(file)}. Check the types and the key, then remove these marks.`),
    !basename(file).startsWith(name) && `files: ${scalar(`landing/${stem.replace(/[*?[\]{}]/g, "?")}*`)}`,
    sample.type === "json" && "type: json",
    keys.length > 0
      ? review("unique in the sample; a later row with the same key replaces the earlier", `keys: ${list(keys)}`)
      : review(
          "no likely key, so every file adds its rows. Or write keys: [...] to merge, or load: replace",
          "load: append",
        ),
    sample.type === "json" && options.encoding && `json: ${inlineMap({ encoding: options.encoding })}`,
    sample.type === "csv" && Object.values(csv).some((value) => value !== undefined) && `csv: ${inlineMap(csv)}`,
    "columns:",
    ...columns.map(columnLine),
  );
  const looksLikeData = options.header !== false && columns.some(({ header }) => /^[\d.,:/ -]+$/.test(header));
  return {
    files: { [`${path}.yml`]: text },
    notes: [
      ...(looksLikeData
        ? ["The first line looks like a row. If it is one, add the format again with --no-header."]
        : []),
      ...splitRowNotes(sample),
    ],
    next: ["Put the file in the landing folder (locally, files/landing/)", `lakewright run -s ${name}`],
  };
}

function splitRowNotes({ splitLines: [first, ...others] = [] }: Sample): string[] {
  if (first === undefined) return [];
  const where = `line ${first}${others.length > 0 ? ` and ${others.length} more` : ""}`;
  return [
    `On ${where}, a quote opens in the middle of a field and closes in a later one. A run takes that for a bad row: ` +
      "put a separator before the quote, or quote each of those fields.",
  ];
}

/** A comma, where some column has it between digits and none has a point there. */
function decimalMark({ type, columns }: Sample): string {
  const uses = (mark: string) =>
    columns.some(({ values }) => guessType(present(values), mark).type.startsWith("decimal"));
  const onlyGroups = columns.every(({ values }) =>
    present(values).every((value) => !/^-?\d*,(\d{1,2}|\d{4,})$/.test(value)),
  );
  return type === "csv" && !onlyGroups && uses(",") && !uses(".") ? "," : ".";
}

function present(values: (string | null)[]): string[] {
  return values.filter((value) => value !== null);
}

function columnType({ values, holds }: SampleColumn, decimal: string): TypeGuess {
  if (holds === "nested") return { type: "string", format: "json", doubt: "objects or arrays, kept as JSON text" };
  const guess = guessType(present(values), decimal);
  return holds === "strings" && !/^(date|timestamp|string)/.test(guess.type) ? { type: "string" } : guess;
}

function nameColumns(columns: SampleColumn[]): (SampleColumn & { name: string })[] {
  const taken = new Set<string>();
  return columns.map((column, index) => {
    const base = snakeCase(column.header).replace(/^\d/, "column_$&") || `column_${index + 1}`;
    let name = base;
    for (let count = 2; taken.has(name); count++) name = `${base}_${count}`;
    taken.add(name);
    return { ...column, name };
  });
}

function columnLine({ name, header, type, format, centuryFrom, optional, doubt }: Column): string {
  const more = {
    header: header && header.toLowerCase() !== name ? header : undefined,
    format,
    century_from: centuryFrom,
    optional: optional || undefined,
  };
  const isPlain = Object.values(more).every((value) => value === undefined);
  return review(doubt, `  ${scalar(name)}: ${isPlain ? type : inlineMap({ type, ...more })}`);
}
