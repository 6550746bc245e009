/** A key as salted digests, so that it never leaves this machine. The rule is that of base/key_digests.py. */
import { createHash } from "node:crypto";
import { UsageError } from "../errors.ts";

export interface KeyValue {
  column: string;
  /** Spark's name for the column's type. */
  type: string;
  text: string;
}

const DIGEST_LENGTH = 32;

/** 007 and 7.0 are 7. */
function plainNumber(text: string): string | undefined {
  const [, sign, whole, fraction] = /^([+-]?)0*(\d+)(?:\.(\d*?)0*)?$/.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const digits = fraction ? `${whole}.${fraction}` : whole;
  return sign === "-" && digits !== "0" ? `-${digits}` : digits;
}

/** How its own column holds the value, then how a copy of another type does. No message quotes the value. */
function spellingsOf({ column, type, text }: KeyValue): string[] {
  const number = plainNumber(text.trim());
  const refuse = (form: string) => new UsageError(`the value for ${column} is no ${type}`, `Write it as ${form}.`);
  if (/^(string|varchar|char)/.test(type)) return [`t:${text}`, ...(number ? [`n:${number}`] : [])];
  if (/^((tiny|small|big)?int$|decimal)/.test(type)) {
    if (!number || (type.endsWith("int") && number.includes("."))) throw refuse("a plain number");
    return [`n:${number}`, `t:${number}`];
  }
  if (type !== "date")
    throw new UsageError(`${column} is of type ${type}, which is no key`, "Erase by text, a number or a date.");
  if (!/^\d{4}-\d\d-\d\d$/.test(text) || new Date(text).toJSON()?.slice(0, 10) !== text) throw refuse("2001-12-31");
  return [`t:${text}`];
}

/** The first is that of the key as its own table holds it. */
export function keyDigests(salt: string, key: KeyValue[]): string[] {
  const digest = (text: string) => createHash("sha256").update(`${salt}${text}`).digest("hex").slice(0, DIGEST_LENGTH);
  const combinations = key.reduce<string[][]>(
    (starts, value) => starts.flatMap((start) => spellingsOf(value).map((text) => [...start, digest(text)])),
    [[]],
  );
  return combinations.map((digests) => digests.join("."));
}
