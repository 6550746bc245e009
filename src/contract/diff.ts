/** What `diff` asks of Spark, and what it finds for each table. */
import { z } from "zod";
import { TableWrite } from "./results.ts";

const names = z.array(z.string());
const texts = z.record(z.string(), z.string().nullable());

export const DiffVersions = z.strictObject({
  start: z.string(),
  end: z.string(),
  open_end: z.string().nullable(),
  is_dated: z.boolean().describe("The rows say when they took effect. Otherwise the time is that of a run."),
});

export const DiffTable = z.strictObject({
  table: z.string().describe("schema.table, which may end in *."),
  keys: names,
  was: z.record(z.string(), names).describe("By column, its earlier names."),
  personal: names.nullable().describe("Null where not even an error can hold a personal value."),
  personal_all_but: names.nullable(),
  surrogate_key: z.string().nullable(),
  unknown_key: z.int(),
  versions: DiffVersions.nullable(),
  points_at: z.record(z.string(), z.string()).describe("By column, the dimension whose surrogate keys it holds."),
});
export type DiffTable = z.infer<typeof DiffTable>;

export const DiffTarget = z.strictObject({
  name: z.string(),
  catalog: names.describe("The parts of a table's name before its schema."),
  schema_prefix: z.string(),
});

export const DiffRun = z.strictObject({
  run: z.string(),
  started_ms: z.int(),
  writes: z.array(TableWrite).describe("One for each table."),
});

export const DiffArguments = z.strictObject({
  tables: z.array(DiffTable),
  dimensions: z.array(DiffTable).describe("Those that the tables point at."),
  claimed: names.describe("Tables that no name with a * stands for."),
  against: DiffTarget.nullable(),
  before: DiffRun.nullable(),
  ignore: names.describe("Columns to leave out, in lower case."),
  samples: z.int().describe("How many of each kind of change, for each table."),
  preview: z.literal(true),
});
export type DiffArguments = z.infer<typeof DiffArguments>;

export const DiffSample = z.strictObject({
  change: z.enum(["added", "removed", "changed"]),
  key: texts,
  before: texts.describe("Of a changed row, only the columns that differ."),
  after: texts,
  rows: z.int().describe("Above 1 where a key or a whole row repeats."),
});
export type DiffSample = z.infer<typeof DiffSample>;

export const DiffOfColumn = z.strictObject({
  column: z.string(),
  change: z.enum(["added", "dropped", "retyped", "renamed"]),
  before: z.string().nullable().describe("Its type; of a renamed one, its name."),
  after: z.string().nullable(),
});
export type DiffOfColumn = z.infer<typeof DiffOfColumn>;

export const TableDiff = z.strictObject({
  table: z.string(),
  status: z
    .enum(["same", "differs", "added", "removed", "skipped", "failed"])
    .describe("added and removed: the table is on one side only."),
  added: z.int(),
  removed: z.int(),
  changed: z.int(),
  columns: z.record(z.string(), z.int()).describe("By column, in how many of the changed rows it differs."),
  samples: z.array(DiffSample),
  keys: names.describe("What rows were matched by. Without any, whole rows were."),
  schema: z.array(DiffOfColumn),
  notes: names.describe("With the reason for skipped, and the error for failed."),
});
export type TableDiff = z.infer<typeof TableDiff>;
