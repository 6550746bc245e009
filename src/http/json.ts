/** JSON that keeps 64-bit ids whole. */
import { isInteger, isSafeNumber, parse, stringify } from "lossless-json";

/** Integers past 2^53 become strings. Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return parse(text, null, (digits) => (isInteger(digits) && !isSafeNumber(digits) ? digits : Number(digits)));
  } catch {
    return undefined;
  }
}

/** A bigint is written as bare digits. */
export const writeJson = (value: unknown): string => stringify(value) ?? "";
