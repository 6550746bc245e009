/** Who has been erased from a target, as salted digests, and what `erase` is asked and answers. */
import { z } from "zod";

const names = z.array(z.string());
const digests = names.describe("Each is the digests of a key's columns, joined by dots. See base/key_digests.py.");

export const PersonalNames = z.strictObject({
  columns: names.describe("In lower case."),
  all_but: names.optional().describe("Where it cannot be told which: every column counts but these."),
});

export const ErasedMembers = z
  .strictObject({ table: z.string(), columns: names, surrogate_key: z.string() })
  .describe("The versions of a dimension whose `columns` hold the key.");

export const ErasurePlace = z.strictObject({
  table: z.string(),
  entities: names.describe("Those that load it."),
  action: z
    .enum(["delete", "blank", "rebuild", "hold"])
    .describe("hold: a format's step erases from it. As after a rebuild, no earlier version may be restored."),
  columns: names.describe("Those that hold the key; with `through`, the one that holds a surrogate key."),
  through: ErasedMembers.optional(),
  guards: z.boolean().optional().describe("Later loads pass over the key: in a source, or of a dimension's member."),
  blank: PersonalNames.optional(),
  keep: names.optional().describe("The columns that are never blanked."),
  disguise: names.optional().describe("Personal columns that tell rows apart. Text in them gives way to its digest."),
});
export type ErasurePlace = z.infer<typeof ErasurePlace>;

export const ErasureRule = z.strictObject({
  place: ErasurePlace,
  digests,
  clean_from: z
    .tuple([z.string(), z.int()])
    .optional()
    .describe("Of a table that is rebuilt or held: its id, and its first version without these people."),
});

export const ErasureRecord = z.strictObject({
  run: z.string().describe("The run that began it."),
  at: z.string(),
  by: z.string(),
  entity: z.string(),
  columns: names,
  digest: z.string(),
  finished_at: z.string().nullable(),
});
export type ErasureRecord = z.infer<typeof ErasureRecord>;

export const ErasureRegister = z
  .strictObject({
    salt: z.string(),
    records: z.array(ErasureRecord),
    rules: z.array(ErasureRule),
    restored: names.describe("The tables that a rollback has restored, and has not erased from again yet."),
  })
  .partial()
  .describe("The journal erasures/register. It must not be lost, or later deliveries bring people back.");
export type ErasureRegister = z.infer<typeof ErasureRegister>;

export const FileSwap = z
  .strictObject({ remove: names, copy: z.array(z.tuple([z.string(), z.string()])) })
  .describe("A file in erasures/swaps/, while files are replaced by their copies without a person.");

export const PublishedCopy = z.strictObject({
  entity: z.string(),
  source: z.string(),
  warehouse: z.string(),
  table: z.string(),
  columns: names,
  adopt: z.boolean(),
  principal: z.strictObject({ tenant_id: z.string(), client_id: z.string(), secret: z.string() }).optional(),
});
export type PublishedCopy = z.infer<typeof PublishedCopy>;

export const EraseArguments = z.strictObject({
  entity: z.string(),
  columns: names,
  salt: z.string(),
  digests: digests.describe("The first is that of the key as its own table holds it. The key itself is never sent."),
  similar: digests.describe("Of the key in lower case and without spaces around it. They are not kept."),
  places: z.array(ErasurePlace).describe("Each after those that it is made from."),
  formats: names.describe("The steps that take the files."),
  patterns: names.describe("Of all the project's formats, as regular expressions."),
  exported: z.record(z.string(), z.string()).describe("By table, the export whose folders hold its rows."),
  published: z.array(PublishedCopy),
  steps: names.describe("Those whose past results may quote the person."),
  personal: names.describe("The personal columns of the formats, by name and by heading, in lower case."),
  preview: z.boolean().describe("Changes nothing, and leaves no row in the state log."),
});
export type EraseArguments = z.infer<typeof EraseArguments>;

export const Removal = z.strictObject({
  place: z.string().describe("A table, or a path under the files root."),
  action: z.enum(["delete", "blank", "rebuild", "rewrite", "remove", "publish", "redact"]),
  rows: z.int().nullable().describe("Null where they cannot be counted."),
  reason: z.string().optional().describe("Why a file is removed and not rewritten."),
});
export type Removal = z.infer<typeof Removal>;

export const Remainder = z.strictObject({
  place: z.string(),
  kind: z.enum(["old_versions", "table_log", "data"]),
  what: z.string(),
  until: z.string().nullable().describe("The time from which it can be cleared. Null: somebody has to act."),
});
export type Remainder = z.infer<typeof Remainder>;

export const ErasureFindings = z.strictObject({ removed: z.array(Removal), remaining: z.array(Remainder) });
