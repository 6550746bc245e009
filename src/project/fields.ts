/** Schemas for values that several kinds of definition share. */
import { z } from "zod";
import { LoadRule, LostColumnRule, UpdateRule } from "../contract/loads.ts";
import { entityServingFields } from "./serving/fields.ts";
import { todoField } from "./todo.ts";

export const NAME = /^[A-Za-z][A-Za-z0-9_]{0,79}$/;
export const NAME_HINT = "Use up to 80 letters, digits and underscores, starting with a letter.";

export const name = z.string().regex(NAME, `this is not a valid name\n${NAME_HINT}`);

export const tableName = z
  .string()
  .regex(
    /^\w+\.\w+$/,
    "a table is named schema.table\nUse letters, digits and underscores; the target supplies the catalog.",
  )
  .toLowerCase();

export const columnNames = z.array(z.string().min(1)).min(1);

export const seconds = z.number().positive().max(604_800);

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };

/** Of a length of time such as 30s or 2h. */
export const secondsOf = (duration: string): number =>
  Number.parseInt(duration, 10) * (UNIT_SECONDS[duration.slice(-1)] ?? 1);

const loadMode = z
  .union([
    LoadRule.exclude(["replace_by"]),
    z.strictObject({
      replace_by: columnNames.describe("The stored rows that share these columns' values with a new row are replaced."),
    }),
  ])
  .describe("How rows enter the table. Default: merge with keys, replace without.");

const deletes = z
  .union([
    z.enum(["ignore", "missing"]),
    z.strictObject({
      when: z.string().min(1).describe("A SQL condition on the incoming row that marks its key as deleted."),
    }),
  ])
  .describe("ignore (the default), missing (each load is a full snapshot) or { when: <SQL condition> }.");

/** Keys of every entity. */
export const commonFields = {
  kind: z.string().optional().describe("The entity's kind, where its folder does not say."),
  description: z.string().optional().describe("What the entity holds."),
  tags: z.array(z.string()).default([]).describe("Labels for selecting with tag:<label>."),
  depends_on: z.array(z.string()).optional().describe("Entities or tables to wait for, beyond those the SQL reads."),
  timeout: seconds.optional().describe("Seconds that the step may take. Default: the project's."),
  ...entityServingFields,
  todo: todoField,
};

/** Keys of a column, in every entity that loads one Delta table. */
export const columnFields = {
  description: z.string().optional().describe("What the column holds."),
  personal: z
    .boolean()
    .optional()
    .describe("true masks its values in samples and messages, downstream too. false undoes what it would inherit."),
  on_update: UpdateRule.optional().describe(
    "In a merge: overwrite; keep_first, the first value that is not null stays; ignore_null, a null means as it " +
      "was; or on_change, written only when another column changes. Default: the entity's.",
  ),
  was: z
    .union([z.string().min(1), columnNames])
    .optional()
    .describe("Its earlier name, or several, oldest first. The stored column is renamed, with its data and history."),
  convert: z
    .boolean()
    .optional()
    .describe("true casts the stored values to the column's new type. One that does not fit fails the step."),
};

/** Keys of every entity that loads one Delta table. */
export const loadFields = {
  table: tableName.optional().describe("The table to load, as schema.table."),
  keys: columnNames.optional().describe("The columns that identify a row."),
  load: loadMode.optional(),
  order_by: columnNames.optional().describe("Lets a key repeat: the highest wins, also against the stored row."),
  deletes: deletes.default("ignore"),
  on_update: UpdateRule.optional().describe("In a merge, the rule of each column without its own. Default: overwrite."),
  on_lost_column: LostColumnRule.optional().describe(
    "For a stored column that the new rows lack: keep it, with a warning (the default); fail; or drop it.",
  ),
  adopt: z.boolean().default(false).describe("Allows writing a table that Lakewright did not create."),
  full_refresh: z.boolean().optional().describe("false makes --full-refresh pass over this entity."),
};
