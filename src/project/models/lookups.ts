/** A fact's lookups, which turn natural keys into surrogate keys. */
import { z } from "zod";
import { type Location, type Report, suggest } from "../diagnostics.ts";
import type { Definition, EntityBase } from "../entity.ts";
import type { DimensionEntity } from "../kinds/dimension.ts";
import { CALENDAR_KEYS } from "./calendar.ts";
import { columnPairs } from "./checks.ts";
import { hasName } from "./names.ts";

export const lookupsField = z
  .record(
    z.string().min(1),
    z.strictObject({
      dimension: z.string().describe("The dimension's name."),
      match: columnPairs.describe("Each key column of the dimension, with the stage's column that holds it."),
      as_of: z.string().min(1).optional().describe("The stage's column with the event's time. Default: the latest."),
      missing: z
        .enum(["unknown", "infer", "fail"])
        .default("unknown")
        .describe("Where there is no such member: use the unknown one, add a placeholder, or fail the step."),
    }),
  )
  .default({})
  .describe("By the column to fill, where its surrogate key is found.");

export interface Lookup {
  /** The fact's column that takes the key. */
  column: string;
  dimension: string;
  match: Record<string, string>;
  asOf: string | undefined;
  missing: "unknown" | "infer" | "fail";
  at: Record<"dimension" | "match" | "as_of" | "missing", Location>;
}

/** `identity` holds the columns by which the fact's rows are told apart or replaced. */
export function readLookups(
  written: z.output<typeof lookupsField>,
  identity: string[],
  { source, fault }: Definition,
): Lookup[] {
  const inputs = Object.values(written).flatMap(({ match, as_of }) => [...Object.values(match), as_of ?? ""]);
  return Object.entries(written).map(([column, { dimension, match, as_of, missing }], index) => {
    const locate = (key: string) => source.locate(["lookups", column, key]);
    if (hasName([...inputs, ...Object.keys(written).slice(0, index)], column)) {
      const hint = "The fact keeps the columns that it matches on, so give the surrogate key another name.";
      fault(["lookups", column], `"${column}" is already a column of a lookup`, hint);
    } else if (hasName(identity, column)) {
      const hint = "A late version may change it. Use the stage's own columns in keys, order_by and replace_by.";
      fault(["lookups", column], `"${column}" is looked up, so it cannot identify a row`, hint);
    }
    const at = {
      dimension: locate("dimension"),
      match: locate("match"),
      as_of: locate("as_of"),
      missing: locate("missing"),
    };
    return { column, dimension, match, asOf: as_of, missing, at };
  });
}

const isDimension = (entity: EntityBase): entity is DimensionEntity => "kind" in entity && entity.kind === "dimension";

/** The lookup's dimension, once it is known to fit. */
export function linkLookup(
  { dimension: name, match, missing, at }: Lookup,
  all: ReadonlyMap<string, EntityBase>,
  report: Report,
): DimensionEntity | undefined {
  const dimension = all.get(name.toLowerCase());
  if (!dimension || !isDimension(dimension)) {
    const names = [...all.values()].filter(isDimension).map((entity) => entity.name);
    report(at.dimension, `"${name}" is no dimension of this project`, suggest(name, names, "dimensions"));
    return undefined;
  }
  const { calendar, surrogateKey, load, file } = dimension;
  if (!calendar && !surrogateKey)
    report(at.dimension, `${name} has no surrogate key to look up`, `Add surrogate_key to ${file}.`);
  if (calendar && missing === "infer")
    report(at.missing, "a day cannot be inferred", "Widen the calendar, and use unknown or fail.");
  const given = Object.keys(match);
  const choices = calendar ? CALENDAR_KEYS.map((key) => [key]) : [load.keys];
  if (!choices.some((keys) => keys.length === given.length && keys.every((key) => hasName(given, key)))) {
    const forms = choices.map((keys) => `{ ${keys.map((key) => `${key}: <the stage's column>`).join(", ")} }`);
    report(at.match, `match must name the keys of ${name}`, `Write ${forms.join(" or ")}.`);
  }
  return dimension;
}
