import type { FactEntity } from "../../project/kinds/fact.ts";
import { Call } from "../python.ts";
import { markdownText } from "../templates.ts";
import { membersCall } from "./dimension.ts";
import { describeLoad, type StepSource } from "./step-code.ts";
import { tableStep } from "./table.ts";

export function factStep(entity: FactEntity): StepSource {
  const lookups = entity.lookups.flatMap(({ target, ...lookup }) => (target ? [{ ...lookup, target }] : []));
  if (lookups.length === 0) return tableStep(entity);
  const calls = lookups.map(({ column, target, match, asOf, missing }) => {
    return new Call("Lookup", { table: target.load.table, members: membersCall(target), match, as_of: asOf, missing }, [
      column,
    ]);
  });
  const found = lookups.map(({ column, target, asOf }) =>
    markdownText(`${column} in ${target.name}${asOf ? ` as of ${asOf}` : ""}`),
  );
  // Adding placeholders is a write, so the fact takes the same turn at the table as the dimension's own step.
  const held = lookups
    .filter(({ missing }) => missing === "infer")
    .map(({ target }) => [`table ${target.load.table}`, [1, 1]]);
  return tableStep(entity, {
    template: "steps/fact.py.njk",
    context: { lookups: calls },
    does: `looks up ${found.join(", ")}, and ${describeLoad(entity.load)}`,
    declare: { limits: held.length > 0 ? Object.fromEntries(held) : undefined },
  });
}
