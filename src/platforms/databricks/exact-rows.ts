/**
 * Exact values from a warehouse. The driver rounds timestamps to milliseconds and merges columns of one name,
 * so a query's rows are fetched as JSON that Spark itself has written, and read here by their types.
 */
import { isLosslessNumber, isSafeNumber, parse } from "lossless-json";
import type { QueryResult } from "../workspace.ts";

const JSON_OPTIONS = `map('ignoreNullFields', 'false', 'timeZone', 'UTC',
  'timestampFormat', "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", 'timestampNTZFormat', "yyyy-MM-dd'T'HH:mm:ss.SSSSSS")`;

type Columns = QueryResult["columns"];

export function asJsonRows(query: string, columns: Columns, limit: number): string {
  const names = columns.map((_, index) => `c${index}`).join(", ");
  return `SELECT to_json(struct(${names}), ${JSON_OPTIONS}) AS json FROM (\n${query}\n) AS result(${names}) LIMIT ${limit}`;
}

export function readJsonRow(json: string, columns: Columns): unknown[] {
  const row = parse(json) as Record<string, unknown>;
  return columns.map(({ type }, index) => exact(row[`c${index}`], type));
}

/** The types between the angle brackets of array<…>, map<…> or struct<…>. */
function innerTypes(type: string): string[] {
  const parts = [""];
  let depth = 0;
  for (const character of type.slice(type.indexOf("<") + 1, -1)) {
    depth += Number("<(".includes(character)) - Number(">)".includes(character));
    if (character === "," && depth === 0) parts.push("");
    else parts[parts.length - 1] += character;
  }
  return parts;
}

function exact(value: unknown, type = ""): unknown {
  if (isLosslessNumber(value)) {
    if (type.startsWith("decimal")) return withoutExponent(value.value);
    return /^(double|float)/.test(type) || isSafeNumber(value.value) ? Number(value.value) : value.value;
  }
  if (typeof value === "string") return type.startsWith("timestamp") ? value.replace(".000000", "") : value;
  if (value === null || typeof value !== "object") return value ?? null;
  const inner = innerTypes(type);
  if (Array.isArray(value)) return value.map((item) => exact(item, inner[0]));
  const entries = Object.entries(value).map(([key, item]) => {
    if (type.startsWith("map<")) return [mapKey(key, inner[0]), exact(item, inner[1])];
    return [key, exact(item, inner.find((field) => field.startsWith(`${key}:`))?.slice(key.length + 1))];
  });
  return Object.fromEntries(entries);
}

/** As keys, Spark writes dates as days and timestamps as microseconds. */
function mapKey(key: string, type = ""): string {
  if (!/^-?\d+$/.test(key) || !/^(date|timestamp)/.test(type)) return key;
  if (type === "date") return new Date(Number(key) * 86_400_000).toISOString().slice(0, 10);
  const micros = ((BigInt(key) % 1_000_000n) + 1_000_000n) % 1_000_000n;
  const second = new Date(Number((BigInt(key) - micros) / 1000n)).toISOString().slice(0, 19);
  return `${second}${micros ? `.${String(micros).padStart(6, "0")}` : ""}${type === "timestamp" ? "Z" : ""}`;
}

/** Java writes small decimals like 1.20E-7. */
function withoutExponent(number: string): string {
  const [, sign, first, rest = "", exponent] = /^(-?)(\d)(?:\.(\d+))?E-(\d+)$/.exec(number) ?? [];
  return exponent ? `${sign}0.${"0".repeat(Number(exponent) - 1)}${first}${rest}` : number;
}

/** A value as the driver gives it, for statements that are not queries. */
export function fromDriver(value: unknown, type = ""): unknown {
  if (typeof value === "bigint") return isSafeNumber(String(value)) ? Number(value) : String(value);
  if (value instanceof Date) return value.toISOString().replace(type === "date" ? /T.*/ : /\.000(?=Z)/, "");
  if (Buffer.isBuffer(value)) return value.toString("base64");
  if (Array.isArray(value)) return value.map((item) => fromDriver(item));
  if (value === null || typeof value !== "object") return value ?? null;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fromDriver(item)]));
}
