/** The variables that one run overrides. */
import { UsageError } from "../errors.ts";
import { suggest } from "../project/diagnostics.ts";
import type { Variables } from "../project/entity.ts";

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const DATE = /^\d{4}-\d\d-\d\d(?![^ T])/;

/** From the flags `--var name=value`. A value is all that follows the first =. */
export function parseVariables(flags: string[]): Record<string, string> {
  const values = new Map<string, string>();
  for (const flag of flags) {
    const [, name, value] = /^([^=]+)=(.*)$/s.exec(flag) ?? [];
    if (name === undefined || value === undefined)
      throw new UsageError(`--var ${flag} is not a name with a value`, "Write --var name=value.");
    if (values.has(name)) throw new UsageError(`--var gives ${name} twice`, "Give each variable once.");
    values.set(name, value);
  }
  return Object.fromEntries(values);
}

/** Each value in the type that the variable has in `defined`. Text is read as a number or a boolean only for those. */
export function typedVariables(given: Variables, defined: Variables): Variables {
  const typed = Object.entries(given).map(([name, value]) => {
    if (!Object.hasOwn(defined, name))
      throw new UsageError(`there is no variable "${name}"`, suggest(name, Object.keys(defined), "variables"));
    return [name, typedLike(defined[name], value, name)];
  });
  return Object.fromEntries(typed);
}

function typedLike(usual: unknown, value: unknown, name: string): Variables[string] {
  const refusal = (what: string, hint: string) =>
    new UsageError(`the variable ${name} is ${what}, which ${JSON.stringify(value)} is not`, hint);
  const text = String(value);
  if (typeof usual === "boolean") {
    if (!/^(true|false)$/i.test(text)) throw refusal("true or false", `Write --var ${name}=${!usual}.`);
    return text.toLowerCase() === "true";
  }
  if (typeof usual === "number") {
    if (!NUMBER.test(text)) throw refusal("a number", `Write it like --var ${name}=${usual}.`);
    if (Math.abs(Number(text)) > Number.MAX_SAFE_INTEGER)
      throw refusal("a number of at most 15 digits", "To make it text, quote its value in lakewright.yml.");
    return Number(text);
  }
  if (typeof value !== "string") throw refusal("text", "Give its value as a string.");
  // With ANSI mode off, Spark would read such a day as null, and the run would quietly load nothing.
  if (DATE.test(String(usual)) && DATE.test(text) && !isRealDay(text.slice(0, 10)))
    throw refusal("a date", "Write a day that the calendar has, as year-month-day.");
  return value;
}

const isRealDay = (day: string): boolean => new Date(day).toJSON()?.startsWith(day) ?? false;
