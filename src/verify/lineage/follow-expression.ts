/** The origins of one expression's value. */
import { fieldOf, type Origin, putInField, taken } from "./origins.ts";
import type { Expression, Plan } from "./plans.ts";

export interface Scope {
  attribute(id: number | undefined, isOuter: boolean): Origin[];
  subquery(plan: Plan): { values: Origin[]; uses: Origin[] };
}

/** Spark gives these their window's order as arguments. */
const RANKS = ["Rank", "DenseRank", "PercentRank"];

export function followExpression({ kind, children, id, fields, plan }: Expression, scope: Scope): Origin[] {
  if (kind === "AttributeReference" || kind === "OuterReference") return scope.attribute(id, kind === "OuterReference");
  if (plan) {
    const { values, uses } = scope.subquery(plan);
    return kind === "Exists" ? uses : [...values, ...uses];
  }
  const inputs = children.map((child) => followExpression(child, scope));
  const [first = [], ...others] = inputs;
  if (kind === "Alias" || kind === "WindowExpression") return inputs.flat();
  // A cast of a struct pairs its fields by position, so their names no longer lead back.
  if (kind === "Cast" && !fields)
    return first.flatMap((origin) => (origin.into ? taken([origin], "computed") : origin));
  if (kind === "GetStructField") return fieldOf(first, fields?.[0] ?? "");
  if (kind === "CreateNamedStruct")
    return (fields ?? []).flatMap((name, at) => putInField(inputs[2 * at + 1] ?? [], name));
  if (kind === "WindowSpecDefinition" || RANKS.includes(kind)) return taken(inputs.flat(), "window");
  if (kind === "AggregateExpression") return [...first, ...taken(others.flat(), "filter")];
  return taken(inputs.flat(), kind === "Count" ? "count" : "computed");
}
