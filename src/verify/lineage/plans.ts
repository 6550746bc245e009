/** Spark's analysed plans as plain data. templates/query_plans.py is the other side. */
import { readFileSync } from "node:fs";
import { packagePath } from "../../package.ts";
import type { ScratchCatalog } from "../deep/scratch-catalog.ts";

/** `kind` is the name of Spark's class, here and in a plan. */
export interface Expression {
  kind: string;
  children: Expression[];
  /** The attribute that it reads or, for an alias, defines. */
  id?: number;
  /** The field that it takes from a struct, or those of the struct that it gives. */
  fields?: string[];
  /** Of a subquery. */
  plan?: Plan;
}

export interface Plan {
  kind: string;
  output: { name: string; id: number }[];
  expressions: Expression[];
  children: Plan[];
  /** Of a view, with its catalog. Every table is a view in the scratch catalog. */
  table?: string;
  /** Where its SELECT stands in the query, in code points. */
  span?: [start: number, end: number];
  /** How many of an aggregate's first expressions are those of GROUP BY. */
  groups?: number;
  /** Joins a common table expression, or a recursion, to its references. */
  label?: number;
}

export type PlanAnswer = { plan: Plan; error?: undefined } | { error: string };

export async function plansOf(catalog: ScratchCatalog, queries: string[]): Promise<PlanAnswer[]> {
  if (queries.length === 0) return [];
  const script = readFileSync(packagePath("templates", "query_plans.py"), "utf8");
  return JSON.parse(await catalog.call(script, "plans_of", JSON.stringify(queries)));
}
