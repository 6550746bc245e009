/** What each kind of entity contributes to the notebooks. */
import type { ColumnChanges } from "../../project/column-changes.ts";
import type { Load } from "../../project/load-rules.ts";
import type { Notebook } from "../notebook.ts";
import { Call, unlessBare, unlessEmpty } from "../python.ts";
import { sqlExpression } from "../sql-to-python.ts";

export interface StepSource {
  /** Markdown that says what the step does. It goes under the heading, and is no part of the step's work. */
  summary: string;
  /** The body of the step's function, indented by four. `step` is in scope. */
  body: string;
  /** The folders of templates/runtime that the body uses, beside `core`. */
  runtimes: string[];
  /** True when the same definition, variables and input tables always give the same table. */
  repeatable: boolean;
  /** Further arguments for the step's declaration; see StepDefinition in the runtime. */
  declare?: Record<string, unknown>;
  /** The same, for what only spares work. They are no part of the step's hash. */
  hints?: Record<string, unknown>;
  /** Notebooks of its own, such as a user's stage notebook. */
  notebooks?: Notebook[];
}

/** The runtime's `Target` for a load. */
export function targetCall(load: Load, more: Record<string, unknown> = {}): Call {
  return new Call(
    "Target",
    {
      load: load.mode,
      keys: unlessEmpty(load.keys),
      replace_by: unlessEmpty(load.replaceBy),
      order_by: unlessEmpty(load.orderBy),
      delete_missing: load.deletes === "missing" || undefined,
      delete_when: load.deleteWhen && sqlExpression(load.deleteWhen.parts),
      on_update: load.onUpdate && new Call("UpdateRules", {}, [load.onUpdate.default, load.onUpdate.byColumn]),
      changes: load.changes && changesCall(load.changes),
      adopt: load.adopt || undefined,
      ...more,
    },
    [load.table],
  );
}

function changesCall({ was, convert, onLost }: ColumnChanges): Call {
  return new Call("ColumnChanges", {
    was: unlessBare(was),
    convert: unlessEmpty(convert),
    on_lost: onLost === "keep" ? undefined : onLost,
  });
}

/** The part of a step's declaration that follows from its load. */
export function declareLoad(load: Load): Record<string, unknown> {
  return { full_refresh: load.fullRefresh ? undefined : false, replace_by: unlessEmpty(load.replaceBy) };
}

/** How a load reads in a notebook's heading. */
export function describeLoad({ mode, table, keys, replaceBy }: Load): string {
  const list = (names: string[]) => names.map((name) => `\`${name.replace(/[`\s]+/g, " ")}\``).join(", ");
  return {
    merge: `merges into \`${table}\` on ${list(keys)}, touching only rows that changed`,
    append: `appends to \`${table}\``,
    replace: `replaces the rows of \`${table}\``,
    replace_by: `replaces the rows of \`${table}\` that share a value of ${list(replaceBy)} with the new ones`,
  }[mode];
}
