/** Reads the start of a sample file into columns of text. */
import { open } from "node:fs/promises";
import { parse } from "csv-parse/sync";
import { isLosslessNumber, parse as parseJson } from "lossless-json";
import { messageOf, UsageError } from "../../errors.ts";
import { isSplitBetweenQuotes, withoutGuard } from "./quotes.ts";

const MOST_BYTES = 4 * 1024 * 1024;
const DELIMITERS = [",", ";", "\t", "|"];

export interface SampleOptions {
  delimiter?: string | undefined;
  encoding?: string | undefined;
  /** False where the first line is a row. */
  header?: boolean | undefined;
}

export interface SampleColumn {
  /** The file's name for it. */
  header: string;
  /** Null for an empty field. */
  values: (string | null)[];
  /** In JSON: some records lack it. */
  optional?: boolean;
  /** Some values are marked as text, by JSON's quotes or Excel's guard; or are objects or arrays. */
  holds?: "strings" | "nested" | undefined;
}

export interface Sample {
  type: "csv" | "json";
  delimiter?: string;
  columns: SampleColumn[];
  rows: number;
  /** In CSV: the lines of rows that were left out, as they are split between two quotes. */
  splitLines?: number[];
  /** True where the file goes on beyond what was read. */
  partial: boolean;
}

export async function readSample(path: string, options: SampleOptions = {}): Promise<Sample> {
  const { text, partial } = await readStart(path, options.encoding ?? "utf-8");
  if (text.trim() === "") throw new UsageError(`${path} is empty`, "Give a sample with a header and some rows.");
  const isJson = /\.(json|jsonl|ndjson)$/i.test(path);
  if (isJson && partial && /^\s*\[/.test(text))
    throw new UsageError(`${path} is a JSON array of more than 4 MB`, "Give a smaller sample.");
  try {
    return { ...(isJson ? readJson(text) : readCsv(text, partial, options)), partial };
  } catch (error) {
    const hint = isJson
      ? "It must be an array of objects, or one object on each line."
      : "Every line must have the same fields. Name the separator with --delimiter, and cut titles and footers from the sample.";
    throw new UsageError(`cannot read ${path} as ${isJson ? "JSON" : "CSV"}: ${messageOf(error)}`, hint);
  }
}

async function readStart(path: string, encoding: string): Promise<{ text: string; partial: boolean }> {
  const buffer = Buffer.alloc(MOST_BYTES + 1);
  try {
    const file = await open(path);
    const { bytesRead } = await file.read(buffer).finally(() => file.close());
    const partial = bytesRead > MOST_BYTES;
    const text = new TextDecoder(encoding, { fatal: true }).decode(buffer.subarray(0, bytesRead), { stream: partial });
    return { text: partial ? text.slice(0, text.lastIndexOf("\n") + 1) : text, partial };
  } catch (error) {
    const hint =
      error instanceof Error && "syscall" in error
        ? "Name a CSV or JSON file on this machine."
        : "Name the file's encoding, as in --encoding windows-1252.";
    throw new UsageError(`cannot read ${path}: ${messageOf(error)}`, hint);
  }
}

function readCsv(text: string, partial: boolean, options: SampleOptions): Omit<Sample, "partial"> {
  const firstLine =
    text
      .trimStart()
      .replace(/"[^"]*"/g, "")
      .split(/[\r\n]/, 1)[0] ?? "";
  const width = (delimiter: string) => firstLine.split(delimiter).length;
  const delimiter = options.delimiter ?? DELIMITERS.reduce((best, next) => (width(next) > width(best) ? next : best));
  const records: string[][] = [];
  const splitLines: number[] = [];
  const bytes = Buffer.from(text);
  let start = 0;
  const keep = (record: string[], { bytes: end, lines }: { bytes: number; lines: number }): undefined => {
    const written = bytes.toString("utf8", start, end).replace(/^[\r\n]+|[\r\n]+$/g, "");
    const isHeader = start === 0 && options.header !== false;
    start = end;
    if (!isHeader && isSplitBetweenQuotes(written, delimiter)) splitLines.push(lines);
    else records.push(record);
  };
  try {
    parse(bytes, { delimiter, relax_quotes: true, skip_empty_lines: true, on_record: keep });
  } catch (error) {
    // The end of what was read may fall inside a quoted value.
    if (!partial || (error as { code?: string }).code !== "CSV_QUOTE_NOT_CLOSED") throw error;
  }
  const headers = options.header === false ? (records[0] ?? []).map(() => "") : (records.shift() ?? []);
  // Files that were joined together repeat their header.
  const rows = records.filter(
    (record) => options.header === false || record.some((field, index) => field !== headers[index]),
  );
  const columns = headers.map((header, index): SampleColumn => {
    const fields = rows.map((record) => record[index] ?? "");
    return {
      header: withoutGuard(header),
      values: fields.map((field) => withoutGuard(field) || null),
      holds: fields.some((field) => withoutGuard(field) !== field) ? "strings" : undefined,
    };
  });
  return { type: "csv", delimiter, columns, rows: rows.length, splitLines };
}

function readJson(text: string): Omit<Sample, "partial"> {
  const lines = () => text.split("\n").filter((line) => line.trim() !== "");
  const items = /^\s*\[/.test(text) ? (parseJson(text) as unknown[]) : lines().map((line) => parseJson(line));
  const isNested = (value: unknown) => typeof value === "object" && value !== null && !isLosslessNumber(value);
  if (items.length === 0) throw new Error("it has no records");
  const records = items.map((item, index) => {
    if (!isNested(item) || Array.isArray(item)) throw new Error(`record ${index + 1} is not an object`);
    return new Map(Object.entries(item as object));
  });
  const columns = [...new Set(records.flatMap((record) => [...record.keys()]))].map((header): SampleColumn => {
    const values = records.map((record) => record.get(header) ?? null);
    return {
      header,
      values: values.map((value) => (value === null || value === "" ? null : String(value))),
      optional: records.some((record) => !record.has(header)),
      holds: values.some(isNested)
        ? "nested"
        : values.some((value) => typeof value === "string")
          ? "strings"
          : undefined,
    };
  });
  return { type: "json", columns, rows: records.length };
}
