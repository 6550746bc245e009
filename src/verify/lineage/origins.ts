/** The stored columns that a value in a query goes back to. */
import { type Edge, type Supply, supplies, type Use } from "./graph.ts";

export interface Origin {
  from: Edge["from"];
  how: Supply | Use;
  /** Where the value is a struct: the field of it that this origin fills. */
  into?: string[];
}

export const distinct = <T>(items: T[]): T[] => [...new Map(items.map((it) => [JSON.stringify(it), it])).values()];

/** What was a mere use stays that use, whatever is done with the value later. */
export const taken = (origins: Origin[], as: "computed" | Use): Origin[] =>
  distinct(origins.map(({ from, how }) => ({ from, how: supplies(how) ? as : how })));

export const putInField = (origins: Origin[], name: string): Origin[] =>
  origins.map((origin) => ({ ...origin, into: [name, ...(origin.into ?? [])] }));

export function fieldOf(origins: Origin[], name: string): Origin[] {
  return origins.flatMap(({ from, how, into: [first, ...rest] = [] }): Origin[] => {
    if (first === undefined)
      return [{ from: how === "copy" ? { ...from, field: [...(from.field ?? []), name] } : from, how }];
    return first.toLowerCase() === name.toLowerCase() ? [{ from, how, ...(rest.length > 0 && { into: rest }) }] : [];
  });
}
